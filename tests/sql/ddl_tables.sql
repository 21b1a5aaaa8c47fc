CREATE TABLE author (id serial PRIMARY KEY, name text NOT NULL UNIQUE, born int CHECK (born > 1000),
  died int, CHECK (died > born), CHECK (born < 3000), UNIQUE (born, died), UNIQUE (id))
--> ok

SELECT conname, contype FROM pg_constraint WHERE conrelid = 'author'::regclass
--> conname:19 | contype:18
--> 'author_born_check' | 'c'
--> 'author_born_check1' | 'c'
--> 'author_born_died_key' | 'u'
--> 'author_check' | 'c'
--> 'author_id_not_null' | 'n'
--> 'author_name_key' | 'u'
--> 'author_name_not_null' | 'n'
--> 'author_pkey' | 'p'

SELECT relname, relkind FROM pg_class WHERE relname LIKE 'author%'
--> relname:19 | relkind:18
--> 'author' | 'r'
--> 'author_born_died_key' | 'i'
--> 'author_id_seq' | 'S'
--> 'author_name_key' | 'i'
--> 'author_pkey' | 'i'

CREATE TABLE author (a int)
--> error 42P07

CREATE TABLE IF NOT EXISTS author (a int)
--> ok

CREATE TABLE author_pkey (a int)
--> error 42P07

CREATE TABLE t (a int, a text)
--> error 42701

CREATE TABLE t (a integr)
--> error 42704

CREATE TABLE t (a record)
--> error 42P16

CREATE TABLE t (xmin int)
--> error 42701

CREATE TABLE t (a varchar(0))
--> error 22023

CREATE TABLE t (a int, PRIMARY KEY (b))
--> error 42703

CREATE TABLE t (a int, UNIQUE (a, a))
--> error 42701

CREATE TABLE t (a json UNIQUE)
--> error 42704

CREATE TABLE t (a int DEFAULT true)
--> error 42804

CREATE TABLE t (a int, b int DEFAULT a)
--> error 0A000

CREATE TABLE t (a int DEFAULT (SELECT 1))
--> error 0A000

CREATE TABLE t (a int CHECK (a))
--> error 42804

CREATE TABLE t (a int CHECK (sum(a) > 0))
--> error 42803

CREATE TABLE t (a int CONSTRAINT c CHECK (a > 0), CONSTRAINT c UNIQUE (a))
--> error 42710

CREATE TABLE t (a serial DEFAULT 1)
--> error 42601

CREATE TABLE t (a serial NULL)
--> error 42601

CREATE TABLE t (a text GENERATED ALWAYS AS IDENTITY)
--> error 22023

CREATE TABLE t (a int GENERATED ALWAYS AS (b) STORED, b int GENERATED ALWAYS AS (1) STORED)
--> error 42P17

CREATE TABLE t (a int COLLATE "C")
--> error 42804

CREATE TABLE t (a int) WITH (fillfactor = 5)
--> error 22023

CREATE TABLE t (a int) WITH (colour = 5)
--> error 22023

CREATE TABLE t (a int) ON COMMIT DROP
--> error 42P16

CREATE TABLE pg_catalog.t (a int)
--> error 42501

CREATE TEMP TABLE public.t (a int)
--> error 42P16

-- A failed statement leaves no sequence behind.
SELECT count(*) FROM pg_class WHERE relname = 't_a_seq'
--> count:20
--> 0

CREATE UNLOGGED TABLE t (a text COLLATE "C", b interval day to second(1), c _int4)
  WITH (fillfactor = 70, autovacuum_enabled = false)
--> ok

CREATE TABLE nothing ()
--> ok

INSERT INTO nothing DEFAULT VALUES
--> ok 1

SELECT count(*) FROM nothing
--> count:20
--> 1

CREATE TABLE a_table_whose_name_is_so_long_that_every_generated_name_is_cut (
  "ein_sehr_länger_spaltenname_der_auch_gekürzt_wird" serial UNIQUE CHECK (true))
--> ok

SELECT relname FROM pg_class WHERE relname LIKE 'a_table_whose%'
--> relname:19
--> 'a_table_whose_name_is_so_long_ein_sehr_länger_spaltenname__key'
--> 'a_table_whose_name_is_so_long_ein_sehr_länger_spaltenname__seq'
--> 'a_table_whose_name_is_so_long_that_every_generated_name_is_cut'

CREATE TABLE "Odd ""one'" ("Key" serial PRIMARY KEY, "select" int CHECK ("select" > "Key"))
--> ok

INSERT INTO "Odd ""one'" ("select") VALUES (5) RETURNING *
--> Key:23 | select:23
--> 1 | 5

INSERT INTO "Odd ""one'" ("select") VALUES (0)
--> error 23514

CREATE TABLE book (id int PRIMARY KEY, author bigint REFERENCES author, sequel int REFERENCES book)
--> ok

CREATE TABLE bad (a text REFERENCES author)
--> error 42804

CREATE TABLE bad (a numeric REFERENCES author)
--> error 42804

CREATE TABLE bad (a int REFERENCES author (born))
--> error 42830

CREATE TABLE bad (a int REFERENCES author (born, died))
--> error 42830

CREATE TABLE bad (a int REFERENCES nothing)
--> error 42704

CREATE TABLE bad (a int REFERENCES absent)
--> error 42P01

CREATE TEMP TABLE bad (a int REFERENCES author)
--> error 42P16

INSERT INTO author (name, born) VALUES ('Ada', 1815), ('Mary', 1797)
--> ok 2

INSERT INTO book VALUES (1, 2, NULL), (2, 2, 1)
--> ok 2

TRUNCATE author
--> error 0A000

TRUNCATE book
--> ok

TRUNCATE author RESTART IDENTITY CASCADE
--> ok

INSERT INTO author (name) VALUES ('Jane') RETURNING id
--> id:23
--> 1

BEGIN
--> ok

TRUNCATE author, book RESTART IDENTITY
--> ok

ROLLBACK
--> ok

INSERT INTO author (name) VALUES ('Emily') RETURNING id
--> id:23
--> 2

CREATE TABLE bare (LIKE author, extra int)
--> ok

INSERT INTO bare (name) VALUES ('no id')
--> error 23502

INSERT INTO bare VALUES (1, 'x', 1), (1, 'x', 1)
--> ok 2

CREATE INDEX ON author (lower(name)) WHERE born > 0
--> ok

CREATE TABLE twin (LIKE author INCLUDING ALL)
--> ok

SELECT indexdef FROM pg_indexes WHERE tablename = 'twin'
--> indexdef:25
--> 'CREATE INDEX twin_lower_idx ON public.twin USING btree (lower(name)) WHERE (born > 0)'
--> 'CREATE UNIQUE INDEX twin_born_died_key ON public.twin USING btree (born, died)'
--> 'CREATE UNIQUE INDEX twin_name_key ON public.twin USING btree (name)'
--> 'CREATE UNIQUE INDEX twin_pkey ON public.twin USING btree (id)'

INSERT INTO twin (name) VALUES ('shares the sequence') RETURNING id
--> id:23
--> 3

INSERT INTO twin (name, born) VALUES ('early', 1)
--> error 23514

CREATE TABLE counted (n int GENERATED ALWAYS AS IDENTITY (START 7), d int GENERATED ALWAYS AS (n * 2) STORED)
--> ok

CREATE TABLE recounted (LIKE counted INCLUDING IDENTITY INCLUDING GENERATED)
--> ok

INSERT INTO recounted DEFAULT VALUES RETURNING *
--> n:23 | d:23
--> 7 | 14

CREATE TABLE copied (k) AS SELECT id, name::varchar(9), NULL AS blank, 'x' AS word FROM author
--> ok

SELECT * FROM copied
--> k:23 | name:1043 | blank:25 | word:25
--> 1 | 'Jane' | None | 'x'
--> 2 | 'Emily' | None | 'x'

CREATE TABLE empty AS TABLE copied WITH NO DATA
--> ok

SELECT * FROM empty
--> k:23 | name:1043 | blank:25 | word:25

SELECT 1 AS one INTO single
--> ok

TABLE single
--> one:23
--> 1

CREATE TABLE bad (a, b) AS SELECT 1
--> error 42601

CREATE TABLE bad AS SELECT 1 AS a, 2 AS a
--> error 42701

CREATE TABLE bad AS SELECT 1 / 0 AS a
--> error 22012

TABLE bad
--> error 42P01

CREATE TEMP TABLE single (two int)
--> ok

TABLE single
--> two:23

DROP TABLE single
--> ok

TABLE single
--> one:23
--> 1

BEGIN
--> ok

CREATE TEMP TABLE brief (a int) ON COMMIT DROP
--> ok

CREATE TEMP TABLE emptied ON COMMIT DELETE ROWS AS SELECT 1 AS a
--> ok

TABLE emptied
--> a:23
--> 1

COMMIT
--> ok

TABLE brief
--> error 42P01

TABLE emptied
--> a:23

VACUUM (ANALYZE, VERBOSE false) author
--> ok

ANALYZE author (name)
--> ok

ANALYZE author (nickname)
--> error 42703

VACUUM absent
--> error 42P01

BEGIN
--> ok

ANALYZE
--> ok

VACUUM
--> error 25001

ROLLBACK
--> ok
