CREATE TABLE pet (id int, name text, age int)
--> ok

INSERT INTO pet VALUES (1, 'Rex', 3), (2, 'Tom', 9)
--> ok 2

CREATE VIEW everyone AS SELECT * FROM pet
--> ok

CREATE VIEW old (who) AS SELECT pet.name, age + 1 AS soon FROM pet WHERE age > 5
--> ok

CREATE VIEW names AS SELECT upper(who) FROM old
--> ok

ALTER TABLE pet ADD kind text, ADD soon int
--> ok

ALTER TABLE pet RENAME name TO nick
--> ok

ALTER TABLE pet RENAME TO animal
--> ok

CREATE TABLE pet (unrelated int)
--> ok

ALTER VIEW old RENAME COLUMN who TO whom
--> ok

ALTER VIEW old RENAME TO senior
--> ok

TABLE everyone
--> id:23 | name:25 | age:23
--> 1 | 'Rex' | 3
--> 2 | 'Tom' | 9

TABLE senior
--> whom:25 | soon:23
--> 'Tom' | 10

TABLE names
--> upper:25
--> 'TOM'

ALTER TABLE animal DROP kind
--> ok

ALTER TABLE animal DROP id
--> error 2BP01

ALTER TABLE animal ALTER age TYPE bigint
--> error 0A000

ALTER TABLE animal ALTER soon TYPE bigint
--> ok

CREATE VIEW senior AS SELECT 1
--> error 42P07

CREATE OR REPLACE VIEW pet AS SELECT 1
--> error 42809

CREATE OR REPLACE VIEW senior AS SELECT nick AS whom FROM animal
--> error 42P16

CREATE OR REPLACE VIEW senior AS SELECT nick, age AS soon FROM animal
--> error 42P16

CREATE OR REPLACE VIEW senior AS SELECT nick AS whom, 1.5 AS soon FROM animal
--> error 42P16

CREATE OR REPLACE VIEW senior AS SELECT nick AS whom, age AS soon, true AS added FROM animal
--> ok

TABLE names
--> upper:25
--> 'REX'
--> 'TOM'

CREATE VIEW bad AS SELECT 1 AS a, 2 AS a
--> error 42701

CREATE VIEW bad (a, b) AS SELECT 1
--> error 42601

CREATE VIEW bad AS SELECT absent FROM animal
--> error 42703

CREATE VIEW bad AS WITH gone AS (DELETE FROM animal RETURNING id) SELECT * FROM gone
--> error 0A000

CREATE INDEX ON senior (whom)
--> error 42809

TRUNCATE senior
--> error 42809

DROP VIEW senior
--> error 2BP01

DROP VIEW senior, names
--> ok

DROP VIEW animal
--> error 42809

ALTER TABLE animal DROP id CASCADE
--> ok

TABLE everyone
--> error 42P01

CREATE SCHEMA zoo
--> ok

CREATE TABLE zoo.animal AS SELECT 'Leo' AS nick
--> ok

SET search_path = zoo
--> ok

CREATE VIEW public.wild AS SELECT nick FROM animal
--> ok

RESET search_path
--> ok

TABLE wild
--> nick:25
--> 'Leo'

CREATE TEMP TABLE scratch AS SELECT 1 AS a
--> ok

CREATE VIEW fleeting AS TABLE scratch
--> ok

TABLE pg_temp.fleeting
--> a:23
--> 1

CREATE MATERIALIZED VIEW bad AS TABLE scratch
--> error 0A000

CREATE MATERIALIZED VIEW ages (n) AS SELECT age FROM animal WITH NO DATA
--> ok

TABLE ages
--> error 55000

CREATE UNIQUE INDEX ON ages ((n % 2))
--> ok

REFRESH MATERIALIZED VIEW ages
--> error 23505

UPDATE animal SET age = 4 WHERE age = 3
--> ok 1

ALTER TABLE animal RENAME age TO years
--> ok

REFRESH MATERIALIZED VIEW ages
--> ok

TABLE ages
--> n:23
--> 4
--> 9

INSERT INTO ages VALUES (1)
--> error 42809

ALTER TABLE ages ADD a int
--> error 42809

REFRESH MATERIALIZED VIEW animal
--> error 0A000

DROP TABLE ages
--> error 42809

DROP TABLE animal
--> error 2BP01

DROP SCHEMA zoo
--> error 2BP01

DROP SCHEMA zoo CASCADE
--> ok

TABLE wild
--> error 42P01

DROP TABLE animal CASCADE
--> ok

DROP MATERIALIZED VIEW ages
--> error 42P01

DROP MATERIALIZED VIEW IF EXISTS ages
--> ok

-- A dump creates views over a materialized view before it fills it.
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS a WITH NO DATA
--> ok

CREATE VIEW onlooker AS TABLE unfilled
--> ok

TABLE onlooker
--> error 55000

REFRESH MATERIALIZED VIEW unfilled
--> ok

TABLE onlooker
--> a:23
--> 1

-- A view's dates and times are read once, in the session that creates it.
SET TIME ZONE 'Asia/Tokyo'
--> ok

CREATE VIEW in_tokyo AS SELECT '2020-01-01' AS label, timestamptz '2020-01-01' AS a, '1/2/2020'::date AS b,
(at > '2020-01-01')::text AS c, '{2020-01-01}'::timestamptz[]::text AS d, (SELECT at < $$2020-01-01$$) AS e
FROM (VALUES ('2019-12-31 20:00+00'::timestamptz)) v(at) GROUP BY at > '2020-01-01', (SELECT at < '2020-01-01')
--> ok

SET TIME ZONE 'UTC'; SET DateStyle = 'ISO, DMY'
--> ok

SELECT label, a::text, b::text, c, d, e FROM in_tokyo
--> label:25 | a:25 | b:25 | c:25 | d:25 | e:16
--> '2020-01-01' | '2019-12-31 15:00:00+00' | '2020-01-02' | 'true' | '{"2019-12-31 15:00:00+00"}' | False

RESET DateStyle
--> ok
