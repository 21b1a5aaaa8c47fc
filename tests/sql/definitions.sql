CREATE TYPE mood AS ENUM ('calm', 'it''s ok')
--> ok

CREATE TABLE notes (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, gone int, tag varchar(9) COLLATE "C", mood mood DEFAULT 'calm', body text, at timestamptz, embedding vector(2) CHECK (embedding <-> '[0,0]' < 9)) WITH (fillfactor = 70)
--> ok

ALTER TABLE notes DROP COLUMN gone, SET (parallel_workers = 2), REPLICA IDENTITY DEFAULT, SET WITHOUT CLUSTER
--> ok

CREATE TABLE links (id int REFERENCES notes, weight real)
--> ok

CREATE INDEX by_half ON notes USING hnsw ((embedding::halfvec(2)) halfvec_l2_ops) WHERE similarity(body, 'x') > 0.5
--> ok

CREATE VIEW everything AS SELECT * FROM notes WHERE mood <> 'calm' AND tag LIKE 'a%'
--> ok

CREATE VIEW ranked (note, distance) WITH (security_invoker) AS SELECT n.id, embedding <=> '[1,2]', rank() OVER (PARTITION BY mood ORDER BY weight DESC NULLS LAST), CASE WHEN weight > 1 THEN 'heavy' END AS kind FROM notes n LEFT JOIN links l ON l.id = n.id WHERE body % 'word' ORDER BY 2 LIMIT 3 OFFSET 1
--> ok

CREATE VIEW totals AS WITH heavy AS (SELECT id FROM links WHERE weight BETWEEN 1 AND 2) SELECT notes.id, body, count(*) FILTER (WHERE EXISTS (SELECT 1 FROM heavy WHERE heavy.id = notes.id)), extract(year FROM at AT TIME ZONE 'UTC') AS year FROM notes GROUP BY notes.id HAVING count(*) > 0
--> ok

CREATE VIEW both_kinds AS SELECT id, trim(body) AS body FROM notes WHERE id IN (1, 2) UNION ALL SELECT n, n::text FROM generate_series(1, 3) n ORDER BY id
--> ok

ALTER TABLE notes RENAME COLUMN body TO words
--> ok

ALTER TABLE notes ADD COLUMN weight int
--> ok

ALTER TABLE links RENAME TO edges
--> ok

SELECT relname, pg_get_viewdef(oid), pg_get_viewdef(oid, true) FROM pg_class WHERE relname IN ('everything', 'ranked', 'totals', 'both_kinds')
--> relname:19 | pg_get_viewdef:25 | pg_get_viewdef:25
--> 'both_kinds' | ' SELECT notes.id,\n    TRIM(BOTH FROM notes.words) AS body\n   FROM notes\n  WHERE (notes.id = ANY (ARRAY[1, 2]))\nUNION ALL\n SELECT n.n AS id,\n    (n.n)::text AS body\n   FROM generate_series(1, 3) n(n)\n  ORDER BY 1;' | ' SELECT notes.id,\n    TRIM(BOTH FROM notes.words) AS body\n   FROM notes\n  WHERE notes.id = ANY (ARRAY[1, 2])\nUNION ALL\n SELECT n.n AS id,\n    n.n::text AS body\n   FROM generate_series(1, 3) n(n)\n  ORDER BY 1;'
--> 'everything' | " SELECT id,\n    tag,\n    mood,\n    words AS body,\n    at,\n    embedding\n   FROM notes\n  WHERE ((mood <> 'calm'::mood) AND ((tag)::text ~~ 'a%'::text));" | " SELECT id,\n    tag,\n    mood,\n    words AS body,\n    at,\n    embedding\n   FROM notes\n  WHERE mood <> 'calm'::mood AND tag::text ~~ 'a%'::text;"
--> 'ranked' | " SELECT n.id AS note,\n    (n.embedding <=> '[1,2]'::vector) AS distance,\n    rank() OVER (PARTITION BY n.mood ORDER BY l.weight DESC NULLS LAST) AS rank,\n        CASE\n            WHEN (l.weight > (1)::double precision) THEN 'heavy'::text\n            ELSE NULL::text\n        END AS kind\n   FROM (notes n\n     LEFT JOIN edges l ON ((l.id = n.id)))\n  WHERE (n.words % 'word'::text)\n  ORDER BY (n.embedding <=> '[1,2]'::vector)\n OFFSET 1\n LIMIT 3;" | " SELECT n.id AS note,\n    n.embedding <=> '[1,2]'::vector AS distance,\n    rank() OVER (PARTITION BY n.mood ORDER BY l.weight DESC NULLS LAST) AS rank,\n        CASE\n            WHEN l.weight > 1::double precision THEN 'heavy'::text\n            ELSE NULL::text\n        END AS kind\n   FROM notes n\n     LEFT JOIN edges l ON l.id = n.id\n  WHERE n.words % 'word'::text\n  ORDER BY (n.embedding <=> '[1,2]'::vector)\n OFFSET 1\n LIMIT 3;"
--> 'totals' | " WITH heavy AS (\n         SELECT edges.id\n           FROM edges\n          WHERE ((edges.weight >= (1)::double precision) AND (edges.weight <= (2)::double precision))\n        )\n SELECT id,\n    words AS body,\n    count(*) FILTER (WHERE (EXISTS ( SELECT 1\n           FROM heavy\n          WHERE (heavy.id = notes.id)))) AS count,\n    EXTRACT(year FROM (at AT TIME ZONE 'UTC'::text)) AS year\n   FROM notes\n  GROUP BY id\n HAVING (count(*) > 0);" | " WITH heavy AS (\n         SELECT edges.id\n           FROM edges\n          WHERE edges.weight >= 1::double precision AND edges.weight <= 2::double precision\n        )\n SELECT id,\n    words AS body,\n    count(*) FILTER (WHERE (EXISTS ( SELECT 1\n           FROM heavy\n          WHERE heavy.id = notes.id))) AS count,\n    EXTRACT(year FROM (at AT TIME ZONE 'UTC'::text)) AS year\n   FROM notes\n  GROUP BY id\n HAVING count(*) > 0;"

CREATE FUNCTION nearest(query vector, OUT note int, INOUT wanted mood DEFAULT 'calm') LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER COST 5 SET work_mem = '8MB' AS 'SELECT id, mood FROM notes ORDER BY embedding <=> query LIMIT 1'
--> ok

CREATE FUNCTION how_many(least_id int DEFAULT 0) RETURNS TABLE (n bigint) LANGUAGE sql ROWS 1 AS 'SELECT count(*) FROM notes WHERE id > least_id'
--> ok

CREATE FUNCTION free() RETURNS int LANGUAGE sql COST 0 AS 'SELECT 1'
--> error 22023

SELECT pg_get_functiondef('how_many(int)'::regprocedure), pg_get_function_result('nearest(vector, mood)'::regprocedure)
--> pg_get_functiondef:25 | pg_get_function_result:25
--> 'CREATE OR REPLACE FUNCTION public.how_many(least_id integer DEFAULT 0)\n RETURNS TABLE(n bigint)\n LANGUAGE sql\n ROWS 1\nAS $function$SELECT count(*) FROM notes WHERE id > least_id$function$\n' | 'record'

SELECT prosecdef, proparallel, procost, proconfig FROM pg_proc WHERE proname = 'nearest'
--> prosecdef:16 | proparallel:18 | procost:700 | proconfig:1009
--> True | 's' | 5.0 | ['work_mem=8MB']

SELECT routine_name, data_type, security_type, parameter_name, parameter_mode, parameter_default FROM information_schema.routines r JOIN (SELECT specific_name, parameter_name, parameter_mode, parameter_default FROM information_schema.parameters) p USING (specific_name) WHERE routine_name = 'how_many'
--> routine_name:19 | data_type:1043 | security_type:1043 | parameter_name:19 | parameter_mode:1043 | parameter_default:1043
--> 'how_many' | 'bigint' | 'INVOKER' | 'least_id' | 'IN' | '0'
--> 'how_many' | 'bigint' | 'INVOKER' | 'n' | 'OUT' | None

-- What pg_dump sees.
SET search_path = ''
--> ok

SELECT relname, pg_get_viewdef(oid), reloptions FROM pg_class WHERE relname IN ('everything', 'ranked', 'notes')
--> relname:19 | pg_get_viewdef:25 | reloptions:1009
--> 'everything' | " SELECT id,\n    tag,\n    mood,\n    words AS body,\n    at,\n    embedding\n   FROM public.notes\n  WHERE ((mood <> 'calm'::public.mood) AND ((tag)::text ~~ 'a%'::text));" | None
--> 'notes' | None | ['fillfactor=70', 'parallel_workers=2']
--> 'ranked' | " SELECT n.id AS note,\n    (n.embedding OPERATOR(public.<=>) '[1,2]'::public.vector) AS distance,\n    rank() OVER (PARTITION BY n.mood ORDER BY l.weight DESC NULLS LAST) AS rank,\n        CASE\n            WHEN (l.weight > (1)::double precision) THEN 'heavy'::text\n            ELSE NULL::text\n        END AS kind\n   FROM (public.notes n\n     LEFT JOIN public.edges l ON ((l.id = n.id)))\n  WHERE (n.words OPERATOR(public.%) 'word'::text)\n  ORDER BY (n.embedding OPERATOR(public.<=>) '[1,2]'::public.vector)\n OFFSET 1\n LIMIT 3;" | ['security_invoker=true']

SELECT attnum, attname, attisdropped, format_type(nullif(atttypid, 0), atttypmod), attcollation::int, pg_get_expr(adbin, adrelid) FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = 'public.notes'::regclass AND attnum > 0
--> attnum:21 | attname:19 | attisdropped:16 | format_type:25 | attcollation:23 | pg_get_expr:25
--> 1 | 'id' | False | 'integer' | 0 | None
--> 2 | '........pg.dropped.2........' | True | None | 0 | None
--> 3 | 'tag' | False | 'character varying(9)' | 950 | None
--> 4 | 'mood' | False | 'public.mood' | 0 | "'calm'::public.mood"
--> 5 | 'words' | False | 'text' | 100 | None
--> 6 | 'at' | False | 'timestamp with time zone' | 0 | None
--> 7 | 'embedding' | False | 'public.vector(2)' | 0 | None
--> 8 | 'weight' | False | 'integer' | 0 | None

SELECT pg_get_indexdef('public.by_half'::regclass), pg_get_indexdef('public.by_half'::regclass, 0, true), pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE conname = 'notes_embedding_check'
--> pg_get_indexdef:25 | pg_get_indexdef:25 | pg_get_constraintdef:25 | pg_get_constraintdef:25
--> "CREATE INDEX by_half ON public.notes USING hnsw (((embedding)::public.halfvec(2)) public.halfvec_l2_ops) WHERE (public.similarity(words, 'x'::text) > (0.5)::double precision)" | "CREATE INDEX by_half ON public.notes USING hnsw ((embedding::public.halfvec(2)) public.halfvec_l2_ops) WHERE public.similarity(words, 'x'::text) > 0.5::double precision" | "CHECK (((embedding OPERATOR(public.<->) '[0,0]'::public.vector) < (9)::double precision))" | "CHECK ((embedding OPERATOR(public.<->) '[0,0]'::public.vector) < 9::double precision)"

SELECT 'public.nearest'::regproc::regprocedure::text, 'public.<=>(public.vector,public.vector)'::regoperator::text, to_regprocedure('nothing(int)')::text
--> text:25 | text:25 | to_regprocedure:25
--> 'public.nearest(public.vector,public.mood)' | 'public.<=>(public.vector,public.vector)' | None

SELECT pg_describe_object(classid, objid, objsubid), pg_describe_object(refclassid, refobjid, refobjsubid), deptype FROM pg_depend WHERE (refobjid = 'public.notes'::regclass AND refobjsubid = 1 AND pg_describe_object(classid, objid, 0) NOT LIKE '%not_null%') OR (classid = 'pg_rewrite'::regclass AND refclassid = 'pg_constraint'::regclass AND objid > 16384)
--> pg_describe_object:25 | pg_describe_object:25 | deptype:18
--> 'constraint links_id_fkey on table public.edges' | 'column id of table public.notes' | 'n'
--> 'constraint notes_pkey on table public.notes' | 'column id of table public.notes' | 'a'
--> 'rule _RETURN on view public.both_kinds' | 'column id of table public.notes' | 'n'
--> 'rule _RETURN on view public.everything' | 'column id of table public.notes' | 'n'
--> 'rule _RETURN on view public.ranked' | 'column id of table public.notes' | 'n'
--> 'rule _RETURN on view public.totals' | 'column id of table public.notes' | 'n'
--> 'rule _RETURN on view public.totals' | 'constraint notes_pkey on table public.notes' | 'n'
--> 'sequence public.notes_id_seq' | 'column id of table public.notes' | 'i'

SELECT extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE classid = 'pg_type'::regclass AND objid = 'public.halfvec'::regtype AND deptype = 'e'
--> extname:19
--> 'vector'

SELECT tableoid::regclass::text, typname, typname[0], typinput::text, typrelid <> 0 FROM pg_type WHERE typname IN ('int4', '_int4', 'interval', 'mood', 'notes', 'vector', 'trigger')
--> tableoid:25 | typname:19 | typname:18 | typinput:25 | ?column?:16
--> 'pg_type' | '_int4' | '_' | 'array_in' | False
--> 'pg_type' | 'int4' | 'i' | 'int4in' | False
--> 'pg_type' | 'interval' | 'i' | 'interval_in' | False
--> 'pg_type' | 'mood' | 'm' | 'enum_in' | False
--> 'pg_type' | 'notes' | 'n' | 'record_in' | True
--> 'pg_type' | 'trigger' | 't' | 'trigger_in' | False
--> 'pg_type' | 'vector' | 'v' | 'public.vector_in' | False

SELECT last_value, is_called FROM pg_get_sequence_data('public.notes_id_seq')
--> last_value:20 | is_called:16
--> 1 | False

SELECT acldefault('f', 10)::text, nspacl::text, (SELECT count(*) FROM aclexplode(nspacl)) FROM pg_namespace WHERE nspname = 'public'
--> acldefault:25 | nspacl:25 | count:20
--> '{=X/postgres,postgres=X/postgres}' | '{pg_database_owner=UC/pg_database_owner,=U/pg_database_owner}' | 3

SELECT * FROM pg_options_to_table('{a=1,b,c=x=y}')
--> option_name:25 | option_value:25
--> 'a' | '1'
--> 'b' | None
--> 'c' | 'x=y'

-- A function's body is read when it is called, under the caller's search path.
CREATE VIEW public.counted AS SELECT n FROM public.how_many()
--> ok

SELECT * FROM public.counted
--> error 42P01

RESET search_path
--> ok

SELECT * FROM counted
--> n:20
--> 0

-- What JDBC and DBeaver ask.
SELECT (information_schema._pg_expandarray(indkey)).n, (information_schema._pg_expandarray(indkey)).x FROM pg_index WHERE indexrelid = 'notes_pkey'::regclass
--> n:23 | x:21
--> 1 | 1

SELECT catcode, count(*), count(*) FILTER (WHERE barelabel) FROM pg_get_keywords() GROUP BY 1
--> catcode:18 | count:20 | count:20
--> 'C' | 63 | 60
--> 'R' | 78 | 56
--> 'T' | 23 | 20
--> 'U' | 330 | 319

SELECT name, setting, unit, vartype, context, reset_val FROM pg_settings WHERE name IN ('search_path', 'statement_timeout', 'work_mem', 'enable_sort')
--> name:25 | setting:25 | unit:25 | vartype:25 | context:25 | reset_val:25
--> 'enable_sort' | 'on' | None | 'bool' | 'user' | 'on'
--> 'search_path' | '"$user", public' | None | 'string' | 'user' | '"$user", public'
--> 'statement_timeout' | '0' | 'ms' | 'integer' | 'user' | '0'
--> 'work_mem' | '4096' | 'kB' | 'integer' | 'user' | '4096'

SELECT c.relname, pg_get_expr(c.relpartbound, c.oid), pg_get_partkeydef(c.oid), pg_total_relation_size(c.oid) >= pg_relation_size(c.oid) FROM pg_class c LEFT JOIN pg_description d ON d.objoid = c.oid WHERE c.relnamespace = 2200::int8 AND c.relkind NOT IN ('i', 'I', 'c')
--> relname:19 | pg_get_expr:25 | pg_get_partkeydef:25 | ?column?:16
--> 'both_kinds' | None | None | True
--> 'counted' | None | None | True
--> 'edges' | None | None | True
--> 'everything' | None | None | True
--> 'notes' | None | None | True
--> 'notes_id_seq' | None | None | True
--> 'ranked' | None | None | True
--> 'totals' | None | None | True

SELECT a.attname, dep.objid::regclass::text FROM pg_attribute a LEFT JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.refobjsubid = a.attnum AND dep.deptype = 'i' AND dep.classid = dep.refclassid WHERE a.attrelid = 'notes'::regclass AND a.attnum > 0 AND NOT a.attisdropped
--> attname:19 | objid:25
--> 'at' | None
--> 'embedding' | None
--> 'id' | 'notes_id_seq'
--> 'mood' | None
--> 'tag' | None
--> 'weight' | None
--> 'words' | None

SELECT t.typname, format_type(nullif(t.typbasetype, 0), t.typtypmod), e.typcategory FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem LEFT JOIN pg_class c ON c.oid = t.typrelid WHERE c.relkind IS NULL AND t.typname IN ('_mood', 'notes', 'vector')
--> typname:19 | format_type:25 | typcategory:18
--> '_mood' | None | 'E'
--> 'vector' | None | None

SELECT pg_get_indexdef(indexrelid, 1, true), pg_get_expr(indpred, indrelid), coalesce(pg_stat_get_numscans(indexrelid), 0) FROM pg_index WHERE indexrelid = 'by_half'::regclass
--> pg_get_indexdef:25 | pg_get_expr:25 | coalesce:20
--> '(embedding::halfvec(2))' | "(similarity(words, 'x'::text) > (0.5)::double precision)" | 0

SELECT count(*) FROM pg_rewrite r WHERE r.ev_class = 'ranked'::regclass AND r.rulename <> '_RETURN'::name
--> count:20
--> 0

SELECT has_database_privilege(current_database(), 'connect'), has_column_privilege('notes', 'tag', 'select'), has_function_privilege('how_many(int)', 'execute'), pg_has_role('postgres', 'usage'), pg_tablespace_location(1663), oidvectortypes('23 25')
--> has_database_privilege:16 | has_column_privilege:16 | has_function_privilege:16 | pg_has_role:16 | pg_tablespace_location:25 | oidvectortypes:25
--> True | True | True | True | '' | 'integer, text'

SELECT has_table_privilege('nobody', 'notes', 'select')
--> error 42704

SELECT privilege_type FROM information_schema.table_privileges WHERE table_name = 'edges'
--> privilege_type:1043
--> 'DELETE'
--> 'INSERT'
--> 'REFERENCES'
--> 'SELECT'
--> 'TRIGGER'
--> 'TRUNCATE'
--> 'UPDATE'

-- What can be written through a view.
CREATE SCHEMA writable
--> ok

CREATE TABLE writable.t (a int, b int)
--> ok

CREATE VIEW writable.partly AS SELECT a, b + 1 AS c FROM writable.t WHERE a > 0
--> ok

CREATE VIEW writable.computed AS SELECT c FROM writable.partly
--> ok

CREATE VIEW writable.limited AS SELECT a FROM writable.t LIMIT 1
--> ok

CREATE VIEW writable.spread AS SELECT a, generate_series(1, b) FROM writable.t
--> ok

SELECT table_name::text, v.is_updatable::text, v.is_insertable_into::text, t.is_insertable_into::text,
pg_relation_is_updatable(('writable.' || table_name)::regclass, false)
FROM information_schema.tables t LEFT JOIN information_schema.views v USING (table_schema, table_name)
WHERE table_schema = 'writable'
--> table_name:25 | is_updatable:25 | is_insertable_into:25 | is_insertable_into:25 | pg_relation_is_updatable:23
--> 'computed' | 'NO' | 'NO' | 'NO' | 16
--> 'limited' | 'NO' | 'NO' | 'NO' | 0
--> 'partly' | 'YES' | 'YES' | 'YES' | 28
--> 'spread' | 'NO' | 'NO' | 'NO' | 0
--> 't' | None | None | 'YES' | 28

SELECT table_name::text, column_name::text, is_updatable::text,
pg_column_is_updatable(('writable.' || table_name)::regclass, ordinal_position::int2, false)
FROM information_schema.columns WHERE table_schema = 'writable'
--> table_name:25 | column_name:25 | is_updatable:25 | pg_column_is_updatable:16
--> 'computed' | 'c' | 'NO' | False
--> 'limited' | 'a' | 'NO' | False
--> 'partly' | 'a' | 'YES' | True
--> 'partly' | 'c' | 'NO' | False
--> 'spread' | 'a' | 'NO' | False
--> 'spread' | 'generate_series' | 'NO' | False
--> 't' | 'a' | 'YES' | True
--> 't' | 'b' | 'YES' | True

-- Parameters keep the order in which they were declared.
CREATE FUNCTION writable.echo(OUT o int, i int, INOUT b text, OUT bool, j int DEFAULT 1) RETURNS SETOF record
LANGUAGE sql AS 'SELECT i + j, b, true'
--> ok

SELECT parameter_name::text, parameter_mode::text, ordinal_position FROM information_schema.parameters
WHERE specific_schema = 'writable'
--> parameter_name:25 | parameter_mode:25 | ordinal_position:23
--> 'b' | 'INOUT' | 3
--> 'i' | 'IN' | 2
--> 'j' | 'IN' | 5
--> 'o' | 'OUT' | 1
--> None | 'OUT' | 4

SELECT pg_get_function_arguments(oid), pg_get_function_result(oid), proargnames, proargmodes::text
FROM pg_proc WHERE pronamespace = 'writable'::regnamespace
--> pg_get_function_arguments:25 | pg_get_function_result:25 | proargnames:1009 | proargmodes:25
--> 'OUT o integer, i integer, INOUT b text, OUT boolean, j integer DEFAULT 1' | 'SETOF record' | ['o', 'i', 'b', '', 'j'] | '{o,i,b,o,i}'

-- A column that a FULL JOIN merges has no qualifier, so no other may share its name.
CREATE TABLE l (k int, x int); CREATE TABLE r (k int, y int)
--> ok

CREATE VIEW clash(a, b, c, d, e) AS SELECT * FROM l FULL JOIN r USING (k), r r2
--> ok

SELECT pg_get_viewdef('clash', true)
--> pg_get_viewdef:25
--> ' SELECT k AS a,\n    l.x AS b,\n    r.y AS c,\n    r2.k_1 AS d,\n    r2.y AS e\n   FROM l\n     FULL JOIN r USING (k),\n    r r2(k_1, y);'

CREATE VIEW clashes(a, b, c, d, e, f) AS SELECT * FROM l FULL JOIN r USING (k), l l2 NATURAL FULL JOIN r r2
--> ok

SELECT pg_get_viewdef('clashes', true)
--> pg_get_viewdef:25
--> ' SELECT k AS a,\n    l.x AS b,\n    r.y AS c,\n    k_1 AS d,\n    l2.x AS e,\n    r2.y AS f\n   FROM l\n     FULL JOIN r USING (k),\n    l l2(k_1, x)\n     FULL JOIN r r2(k_1, y) USING (k_1);'

CREATE VIEW chained(a, b, c, d, e) AS SELECT * FROM (SELECT 1 AS k) s, l FULL JOIN r USING (k) JOIN l l2 USING (k)
--> ok

SELECT pg_get_viewdef('chained', true)
--> pg_get_viewdef:25
--> ' SELECT s.k_1 AS a,\n    k AS b,\n    l.x AS c,\n    r.y AS d,\n    l2.x AS e\n   FROM ( SELECT 1 AS k) s(k_1),\n    l\n     FULL JOIN r USING (k)\n     JOIN l l2 USING (k);'

SELECT 'a'::information_schema.sql_identifier::text, 'b'::information_schema.character_data
--> text:25 | character_data:1043
--> 'a' | 'b'

SELECT ARRAY['4 5'::int2vector, '', NULL]::text, ARRAY['1'::oidvector]::text, ('{"4 5",6}'::int2vector[])[1]::text,
pg_typeof(ARRAY['4'::int2vector])::text, cardinality(ARRAY['4 5'::int2vector]), ARRAY(SELECT '1 2'::oidvector)::text
--> array:25 | array:25 | text:25 | pg_typeof:25 | cardinality:23 | array:25
--> '{"4 5","",NULL}' | '{1}' | '4 5' | 'int2vector[]' | 1 | '{"1 2"}'

SELECT unnest(ARRAY['4 5'::int2vector, ''] || '{6}'::int2vector[])::text
--> unnest:25
--> ''
--> '4 5'
--> '6'
