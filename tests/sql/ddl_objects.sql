CREATE TYPE size AS ENUM ('small', 'large')
--> ok

CREATE TYPE size AS ENUM ()
--> error 42710

CREATE TABLE size (a int)
--> error 42710

CREATE TABLE box (s size DEFAULT 'small' CHECK (s <> 'large' OR n > 0), n int, history size[])
--> ok

CREATE TYPE box AS ENUM ()
--> error 42710

CREATE INDEX ON box (s)
--> ok

INSERT INTO box VALUES ('large', 1, '{small,large}'), (DEFAULT, 2, NULL)
--> ok 2

ALTER TABLE box ADD was size DEFAULT 'small'
--> ok

ALTER TYPE size ADD VALUE 'medium' BEFORE 'large'
--> ok

ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small'
--> ok

ALTER TYPE size ADD VALUE 'huge'
--> ok

ALTER TYPE size ADD VALUE 'huge'
--> error 42710

ALTER TYPE size ADD VALUE IF NOT EXISTS 'huge'
--> ok

ALTER TYPE size ADD VALUE 'vast' AFTER 'absent'
--> error 22023

INSERT INTO box VALUES ('medium', 3), ('tiny', 4), ('huge', 5)
--> ok 3

ALTER TYPE size RENAME VALUE 'small' TO 'little'
--> ok

ALTER TYPE size RENAME VALUE 'large' TO 'big'
--> ok

ALTER TYPE size RENAME VALUE 'big' TO 'huge'
--> error 42710

CREATE VIEW sized AS SELECT s::text AS label FROM box WHERE s > 'medium'::size
--> ok

ALTER TYPE size RENAME TO bulk
--> ok

INSERT INTO box (n) VALUES (6)
--> ok 1

INSERT INTO box VALUES ('big', 0)
--> error 23514

SELECT s, n, history::text, was FROM box WHERE s < 'huge' ORDER BY s, n
--> s:extension | n:23 | history:25 | was:extension
--> 'tiny' | 4 | None | 'little'
--> 'little' | 2 | None | 'little'
--> 'little' | 6 | None | 'little'
--> 'medium' | 3 | None | 'little'
--> 'big' | 1 | '{little,big}' | 'little'

TABLE sized
--> label:25
--> 'big'
--> 'huge'

SELECT column_default FROM information_schema.columns WHERE table_name = 'box' AND column_name = 's'
--> column_default:1043
--> "'little'::bulk"

DROP VIEW sized
--> ok

-- How migration tools take a label away.
CREATE TYPE fewer AS ENUM ('little')
--> ok

ALTER TABLE box ALTER was TYPE fewer USING was::text::fewer
--> error 42804

ALTER TABLE box ALTER was DROP DEFAULT, ALTER was TYPE fewer USING was::text::fewer, ALTER was SET DEFAULT 'little'
--> ok

DROP TYPE bulk
--> error 2BP01

DROP TYPE bulk CASCADE
--> ok

SELECT * FROM box WHERE n = 1
--> n:23 | was:extension
--> 1 | 'little'

DROP TYPE bulk
--> error 42704

DROP TYPE int4
--> error 2BP01

CREATE FUNCTION plus(a int, b int DEFAULT 1) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT a + b'
--> ok

CREATE FUNCTION plus(int, int) RETURNS int LANGUAGE sql AS 'SELECT 1'
--> error 42723

CREATE FUNCTION plus(text) RETURNS text LANGUAGE sql RETURN $1 || '+'
--> ok

SELECT plus(1), plus(b => 5, a => 2), plus('c'::text)
--> plus:23 | plus:23 | plus:25
--> 2 | 7 | 'c+'

CREATE OR REPLACE FUNCTION plus(a int, b int DEFAULT 1) RETURNS bigint LANGUAGE sql AS 'SELECT 1'
--> error 42P13

CREATE OR REPLACE FUNCTION plus(x int, b int DEFAULT 1) RETURNS int LANGUAGE sql AS 'SELECT 1'
--> error 42P13

CREATE OR REPLACE FUNCTION plus(a int, b int) RETURNS int LANGUAGE sql AS 'SELECT 1'
--> error 42P13

CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT true'
--> error 42P13

CREATE FUNCTION bad() RETURNS int LANGUAGE sql AS 'SELECT a FROM absent'
--> error 42P01

CREATE FUNCTION bad(a int DEFAULT 1, b int) RETURNS int LANGUAGE sql AS 'SELECT 1'
--> error 42P13

CREATE FUNCTION bad(a int, a int) RETURNS int LANGUAGE sql AS 'SELECT 1'
--> error 42P13

CREATE FUNCTION bad(OUT a int) RETURNS text LANGUAGE sql AS 'SELECT 1'
--> error 42P13

SET check_function_bodies = off
--> ok

CREATE FUNCTION early() RETURNS int LANGUAGE sql AS 'SELECT a FROM later'
--> ok

RESET check_function_bodies
--> ok

CREATE TABLE later (a int DEFAULT plus(1))
--> ok

CREATE OR REPLACE FUNCTION plus(a int, b int DEFAULT 1) RETURNS int LANGUAGE sql AS 'SELECT a + b + 100'
--> ok

INSERT INTO later DEFAULT VALUES
--> ok 1

SELECT early()
--> early:23
--> 102

CREATE FUNCTION rows_of(low int) RETURNS SETOF later LANGUAGE sql STABLE SET search_path = public
  AS $$ SELECT * FROM later WHERE a > low $$
--> ok

CREATE FUNCTION pairs(v vector(2)) RETURNS TABLE (n int, d float8) LANGUAGE sql
  AS $$ SELECT a, vector_norm(v) FROM later $$
--> ok

ALTER TABLE later ADD b int
--> ok

SELECT * FROM rows_of(0), pairs('[3,4,0]')
--> a:23 | b:23 | n:23 | d:701
--> 102 | None | 102 | 5.0

DROP FUNCTION plus
--> error 42725

DROP FUNCTION plus(int)
--> error 42883

DROP FUNCTION plus(int, int)
--> error 2BP01

DROP FUNCTION plus(text), early
--> ok

DROP FUNCTION IF EXISTS early()
--> ok

ALTER FUNCTION plus RENAME TO more
--> ok

INSERT INTO later DEFAULT VALUES RETURNING a
--> a:23
--> 102

-- IMMUTABLE is taken at its word, and a stored call outlives renames.
CREATE FUNCTION joined(a text[]) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT (SELECT array_to_string(a, ' ')) $$
--> ok

CREATE TABLE tagged (tags text[] CHECK (joined(tags) <> ''), words text GENERATED ALWAYS AS (joined(tags)) STORED)
--> ok

CREATE UNIQUE INDEX ON tagged (joined(tags)) WHERE joined(tags) <> 'any'
--> ok

ALTER TABLE tagged RENAME tags TO labels
--> ok

ALTER FUNCTION joined RENAME TO spaced
--> ok

SELECT indexdef FROM pg_indexes WHERE tablename = 'tagged'
--> indexdef:25
--> "CREATE UNIQUE INDEX tagged_joined_idx ON public.tagged USING btree (spaced(labels)) WHERE (spaced(labels) <> 'any'::text)"

INSERT INTO tagged VALUES ('{a,b}') RETURNING words
--> words:25
--> 'a b'

INSERT INTO tagged VALUES ('{"a b"}')
--> error 23505

INSERT INTO tagged VALUES ('{}')
--> error 23514

CREATE FUNCTION echo(x fewer DEFAULT 'little') RETURNS text LANGUAGE sql AS 'SELECT x::text'
--> ok

ALTER TYPE fewer RENAME TO least_of
--> ok

ALTER TYPE least_of RENAME VALUE 'little' TO 'wee'
--> ok

SELECT echo()
--> echo:25
--> 'wee'

COMMENT ON TABLE later IS 'Rows'
--> ok

COMMENT ON COLUMN later.a IS 'Number'
--> ok

COMMENT ON COLUMN later.absent IS 'Number'
--> error 42703

COMMENT ON VIEW later IS 'Rows'
--> error 42809

COMMENT ON CONSTRAINT absent ON later IS 'None'
--> error 42704

ALTER TABLE later ALTER a TYPE bigint
--> ok

SELECT obj_description('later'::regclass, 'pg_class'), col_description('later'::regclass, 1)
--> obj_description:25 | col_description:25
--> 'Rows' | 'Number'

COMMENT ON TABLE later IS NULL
--> ok

SELECT obj_description('later'::regclass, 'pg_class')
--> obj_description:25
--> None

DROP TABLE later
--> error 2BP01

DROP TABLE later CASCADE
--> ok

SELECT * FROM rows_of(0)
--> error 42883

CREATE SCHEMA pg_mine
--> error 42939

CREATE SCHEMA IF NOT EXISTS public
--> ok

DROP SCHEMA absent
--> error 3F000

DROP SCHEMA IF EXISTS absent
--> ok

DROP TABLE absent.t
--> error 3F000

DROP TABLE IF EXISTS absent.t
--> ok

CREATE EXTENSION absent
--> error 0A000

CREATE SCHEMA extensions
--> ok

CREATE EXTENSION "uuid-ossp" WITH SCHEMA extensions
--> ok

DROP SCHEMA extensions
--> error 2BP01

DROP EXTENSION "uuid-ossp"
--> ok

DROP EXTENSION "uuid-ossp"
--> error 42704

DROP SCHEMA public CASCADE
--> ok

CREATE TABLE homeless (a int)
--> error 3F000

CREATE SCHEMA public
--> ok

CREATE TABLE box (a int)
--> ok
