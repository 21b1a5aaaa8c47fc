CREATE TABLE posts (id int PRIMARY KEY, title text, code int UNIQUE)
--> ok

CREATE VIEW counted AS SELECT id, max(title) FROM posts GROUP BY id
--> ok

CREATE VIEW titles AS SELECT title FROM posts GROUP BY id
--> ok

CREATE VIEW above AS SELECT * FROM titles
--> ok

CREATE VIEW nested AS SELECT 1 AS n WHERE EXISTS (SELECT FROM posts GROUP BY id ORDER BY length(title))
--> ok

CREATE MATERIALIZED VIEW kept AS SELECT rank() OVER (ORDER BY title) FROM posts GROUP BY id
--> ok

SELECT r.ev_class::regclass::text FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
JOIN pg_constraint c ON c.oid = d.refobjid WHERE c.conname = 'posts_pkey'
--> ev_class:25
--> 'kept'
--> 'nested'
--> 'titles'

ALTER TABLE posts DROP CONSTRAINT posts_pkey
--> error 2BP01

ALTER TABLE posts DROP CONSTRAINT posts_pkey, ADD PRIMARY KEY (id)
--> error 2BP01

DROP INDEX posts_pkey CASCADE
--> error 2BP01

ALTER TABLE posts DROP id
--> error 2BP01

ALTER TABLE posts DROP CONSTRAINT posts_code_key
--> ok

ALTER TABLE posts RENAME CONSTRAINT posts_pkey TO posts_key
--> ok

ALTER TABLE posts DROP CONSTRAINT posts_key CASCADE
--> ok

SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
--> relname:19
--> 'counted'
--> 'posts'

-- ALTER CONSTRAINT changes only what it names.
CREATE TABLE parent (k int PRIMARY KEY)
--> ok

CREATE TABLE late (k int CONSTRAINT late_key REFERENCES parent DEFERRABLE INITIALLY DEFERRED,
n int CONSTRAINT present NOT NULL CONSTRAINT positive CHECK (n > 0))
--> ok

ALTER TABLE late ALTER CONSTRAINT late_key ENFORCED
--> ok

ALTER TABLE late ALTER CONSTRAINT late_key
--> ok

SELECT condeferrable, condeferred FROM pg_constraint WHERE conname = 'late_key'
--> condeferrable:16 | condeferred:16
--> True | True

ALTER TABLE late ALTER CONSTRAINT late_key DEFERRABLE
--> ok

SELECT condeferrable, condeferred FROM pg_constraint WHERE conname = 'late_key'
--> condeferrable:16 | condeferred:16
--> True | False

ALTER TABLE late ALTER CONSTRAINT late_key INITIALLY IMMEDIATE
--> ok

SELECT condeferrable, condeferred FROM pg_constraint WHERE conname = 'late_key'
--> condeferrable:16 | condeferred:16
--> False | False

ALTER TABLE late ALTER CONSTRAINT late_key NO INHERIT
--> error 42809

ALTER TABLE late ALTER CONSTRAINT late_key NOT VALID
--> error 0A000

ALTER TABLE late ALTER CONSTRAINT present INHERIT
--> ok

ALTER TABLE late ALTER CONSTRAINT present NO INHERIT
--> ok

ALTER TABLE late ALTER CONSTRAINT present DEFERRABLE
--> error 42809

ALTER TABLE late ALTER CONSTRAINT positive ENFORCED
--> error 42809

-- USING reads the row as it was before the statement.
CREATE TABLE people (given text, family text, n int, whole text GENERATED ALWAYS AS (given || '!') STORED, CHECK (given <> family))
--> ok

INSERT INTO people SELECT 'g' || i, 'f' || i, i FROM generate_series(1, 300) i
--> ok 300

INSERT INTO people VALUES ('a', 'b', 0)
--> ok 1

ALTER TABLE people ALTER n TYPE bigint, DROP n
--> error 42703

ALTER TABLE people ADD m int, ALTER n TYPE bigint USING m
--> error 42703

ALTER TABLE people ALTER given TYPE text USING whole || family, DROP family, DROP whole,
ADD family int DEFAULT 7, ALTER n TYPE text USING n || given
--> ok

SELECT * FROM people WHERE n IN ('0a', '299g299')
--> given:25 | n:25 | family:23
--> 'a!b' | '0a' | 7
--> 'g299!f299' | '299g299' | 7

ALTER TABLE people OWNER TO nobody_at_all
--> error 42704

ALTER TABLE people OWNER TO postgres
--> ok

ALTER VIEW counted OWNER TO nobody_at_all
--> error 42704

CREATE SCHEMA owned AUTHORIZATION nobody_at_all
--> error 42704

ALTER SCHEMA public OWNER TO nobody_at_all
--> error 42704

CREATE INDEX doubled ON late ((n * 2), k)
--> ok

ALTER INDEX doubled ALTER COLUMN 1 SET STATISTICS 50
--> ok

ALTER INDEX doubled ALTER 2 SET STATISTICS 50
--> error 0A000

ALTER INDEX doubled ALTER 3 SET STATISTICS 50
--> error 42703

ALTER INDEX doubled ALTER 1 SET STATISTICS -2
--> error 22023

ALTER TABLE late ALTER 1 SET STATISTICS 50
--> error 0A000

CREATE TABLE checked (n int CHECK (tableoid::regclass::text = 'checked' OR n > 0), o oid GENERATED ALWAYS AS (tableoid) STORED)
--> ok

INSERT INTO checked VALUES (0) RETURNING o::regclass::text
--> o:25
--> 'checked'

ALTER TABLE checked RENAME n TO m
--> ok

SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'checked'::regclass
--> pg_get_constraintdef:25
--> "CHECK (((((tableoid)::regclass)::text = 'checked'::text) OR (m > 0)))"

CREATE INDEX ON checked ((tableoid::int8 + m))
--> error 0A000

CREATE INDEX ON checked (m) WHERE tableoid > 0
--> error 0A000
