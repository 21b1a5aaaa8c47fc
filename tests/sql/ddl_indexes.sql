CREATE TABLE doc (id int, title text, body varchar(99), size int, meta jsonb, raw json, tags text[],
  words tsvector, v vector(3), h halfvec(3), b bit(4), s sparsevec(5))
--> ok

INSERT INTO doc (id, title, size) VALUES (1, 'a', 0), (2, 'A', 5), (3, NULL, 10), (4, NULL, 20)
--> ok 4

CREATE INDEX ON doc (title, size DESC NULLS LAST) INCLUDE (id)
--> ok

CREATE INDEX ON doc (lower(title), (size + 1), (size + 2), (id))
--> ok

CREATE INDEX ON doc (body varchar_pattern_ops, title text_ops) WITH (fillfactor = 80)
--> ok

CREATE INDEX ON doc USING hash (title)
--> ok

CREATE INDEX ON doc USING gin (meta, tags, words)
--> ok

CREATE INDEX ON doc USING gin (meta jsonb_path_ops)
--> ok

CREATE INDEX ON doc USING gin (body public.gin_trgm_ops)
--> ok

CREATE INDEX ON doc USING gist (title gist_trgm_ops)
--> ok

CREATE INDEX ON doc USING gist (words)
--> ok

CREATE INDEX ON doc USING ivfflat (v)
--> ok

CREATE INDEX ON doc USING hnsw (h halfvec_cosine_ops) WITH (m = 4, ef_construction = 8)
--> ok

CREATE INDEX ON doc USING hnsw (b bit_jaccard_ops)
--> ok

CREATE INDEX ON doc USING hnsw (s sparsevec_ip_ops)
--> ok

CREATE INDEX ON doc USING hnsw ((binary_quantize(v)::bit(3)) bit_hamming_ops)
--> ok

SELECT indexdef FROM pg_indexes WHERE tablename = 'doc'
--> indexdef:25
--> "CREATE INDEX doc_body_title_idx ON public.doc USING btree (body varchar_pattern_ops, title) WITH (fillfactor='80')"
--> "CREATE INDEX doc_h_idx ON public.doc USING hnsw (h halfvec_cosine_ops) WITH (m='4', ef_construction='8')"
--> 'CREATE INDEX doc_b_idx ON public.doc USING hnsw (b bit_jaccard_ops)'
--> 'CREATE INDEX doc_binary_quantize_idx ON public.doc USING hnsw (((binary_quantize(v))::bit(3)) bit_hamming_ops)'
--> 'CREATE INDEX doc_body_idx ON public.doc USING gin (body gin_trgm_ops)'
--> 'CREATE INDEX doc_lower_expr_expr1_id_idx ON public.doc USING btree (lower(title), ((size + 1)), ((size + 2)), id)'
--> 'CREATE INDEX doc_meta_idx ON public.doc USING gin (meta jsonb_path_ops)'
--> 'CREATE INDEX doc_meta_tags_words_idx ON public.doc USING gin (meta, tags, words)'
--> 'CREATE INDEX doc_s_idx ON public.doc USING hnsw (s sparsevec_ip_ops)'
--> 'CREATE INDEX doc_title_idx ON public.doc USING hash (title)'
--> 'CREATE INDEX doc_title_idx1 ON public.doc USING gist (title gist_trgm_ops)'
--> 'CREATE INDEX doc_title_size_id_idx ON public.doc USING btree (title, size DESC NULLS LAST) INCLUDE (id)'
--> 'CREATE INDEX doc_v_idx ON public.doc USING ivfflat (v)'
--> 'CREATE INDEX doc_words_idx ON public.doc USING gist (words)'

-- The rows outside a partial index never meet its expression.
CREATE INDEX ON doc ((100 / size))
--> error 22012

CREATE UNIQUE INDEX share ON doc ((100 / size)) WHERE size > 0
--> ok

INSERT INTO doc (id, size) VALUES (5, 0)
--> ok 1

INSERT INTO doc (id, size) VALUES (6, 19)
--> error 23505

SELECT * FROM doc WHERE id = 5
--> id:23 | title:25 | body:1043 | size:23 | meta:3802 | raw:114 | tags:1009 | words:3614 | v:extension | h:extension | b:1560 | s:extension
--> 5 | None | None | 0 | None | None | None | None | None | None | None | None

CREATE UNIQUE INDEX ON doc (lower(title))
--> error 23505

CREATE UNIQUE INDEX ON doc (title) NULLS NOT DISTINCT
--> error 23505

CREATE UNIQUE INDEX ON doc (title)
--> ok

CREATE INDEX ON doc (raw)
--> error 42704

CREATE INDEX ON doc (id text_pattern_ops)
--> error 42804

CREATE INDEX ON doc (id jsonb_path_ops)
--> error 42704

CREATE INDEX ON doc ((random()))
--> error 42P17

CREATE INDEX ON doc (id) WHERE now() > '2020-01-01'
--> error 42P17

CREATE INDEX ON doc (id) WHERE size
--> error 42804

CREATE INDEX ON doc (id) INCLUDE (absent)
--> error 42703

CREATE INDEX ON doc USING hash (id, size)
--> error 0A000

CREATE INDEX ON doc USING gin (title)
--> error 42704

CREATE INDEX ON doc USING gin (meta DESC)
--> error 0A000

CREATE INDEX ON doc USING gist (title gin_trgm_ops)
--> error 42704

CREATE INDEX ON doc USING hnsw (v halfvec_l2_ops)
--> error 42804

CREATE INDEX ON doc USING hnsw (v vector_l2_ops) INCLUDE (id)
--> error 0A000

CREATE INDEX ON doc USING hnsw (v vector_l2_ops) WITH (m = 40)
--> error 22023

CREATE INDEX ON doc USING hnsw (v vector_l2_ops) WITH (m = 'many')
--> error 22023

CREATE INDEX ON doc USING hnsw (v vector_l2_ops) WITH (m = 4, m = 4)
--> error 22023

CREATE INDEX ON doc USING hnsw (l2_normalize(v) vector_l2_ops)
--> error 22023

CREATE INDEX ON doc USING ivfflat (b bit_jaccard_ops)
--> error 42704

CREATE INDEX ON doc USING ivfflat (s sparsevec_l2_ops)
--> error 42704

CREATE INDEX ON doc USING gin (id, tags)
--> error 42704

CREATE EXTENSION btree_gin
--> ok

CREATE INDEX mixed ON doc USING gin (id, tags)
--> ok

UPDATE doc SET tags = '{x}' WHERE id < 3
--> ok 2

SELECT id FROM doc WHERE id = 2 AND tags @> '{x}'
--> id:23
--> 2

CREATE INDEX doc ON doc (id)
--> error 42P07

CREATE INDEX ON share (id)
--> error 42809

ALTER INDEX share SET (fillfactor = 50)
--> ok

ALTER INDEX share SET (lists = 50)
--> error 22023

ALTER INDEX share RESET (fillfactor)
--> ok

REINDEX TABLE doc
--> ok

REINDEX INDEX doc
--> error 42809

REINDEX INDEX absent
--> error 42P01

REINDEX SCHEMA public
--> ok

DROP INDEX doc
--> error 42809

DROP TABLE share
--> error 42809

DROP INDEX CONCURRENTLY share
--> ok

INSERT INTO doc (id, size) VALUES (6, 19)
--> ok 1

ALTER TABLE doc ADD PRIMARY KEY (id)
--> ok

DROP INDEX doc_pkey CASCADE
--> error 2BP01

ALTER TABLE doc ALTER v TYPE halfvec(3)
--> error 42704

ALTER TABLE doc ALTER h TYPE vector(3)
--> error 42804

ALTER TABLE doc ALTER h TYPE halfvec(4)
--> ok

DROP EXTENSION btree_gin CASCADE
--> ok
