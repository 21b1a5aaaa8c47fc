CREATE SEQUENCE up
--> ok

SELECT lastval()
--> error 55000

SELECT sum(nextval('up')), count(*) FROM generate_series(1, 100000)
--> sum:1700 | count:20
--> Decimal(5000050000) | 100000

SELECT currval('up'), lastval()
--> currval:20 | lastval:20
--> 100000 | 100000

BEGIN
--> ok

SELECT nextval('up')
--> nextval:20
--> 100001

ROLLBACK
--> ok

SELECT nextval('up')
--> nextval:20
--> 100002

BEGIN
--> ok

ALTER SEQUENCE up RESTART
--> ok

SELECT nextval('up')
--> nextval:20
--> 1

ROLLBACK
--> ok

SELECT nextval('up')
--> nextval:20
--> 100003

BEGIN
--> ok

DROP SEQUENCE up
--> ok

ROLLBACK
--> ok

SELECT nextval('public.UP'::text)
--> nextval:20
--> 100004

SELECT setval('up', 10), nextval('up')
--> setval:20 | nextval:20
--> 10 | 11

SELECT setval('up', 0)
--> error 22003

SELECT nextval(NULL)
--> nextval:20
--> None

ALTER SEQUENCE up MAXVALUE 5
--> error 22023

CREATE SEQUENCE down INCREMENT -3 MINVALUE -7 CYCLE
--> ok

SELECT array_agg(nextval('down')) FROM generate_series(1, 8)
--> array_agg:1016
--> [-1, -4, -7, -1, -4, -7, -1, -4]

SELECT s, nextval(s) FROM (VALUES ('up'), ('down'), (NULL), ('up')) AS t (s)
--> s:25 | nextval:20
--> 'down' | -7
--> 'up' | 12
--> 'up' | 13
--> None | None

CREATE SEQUENCE wide MINVALUE -9223372036854775808 START -9223372036854775808 INCREMENT 9223372036854775807
--> ok

SELECT nextval('wide') FROM generate_series(1, 3)
--> nextval:20
--> -1
--> -9223372036854775808
--> 9223372036854775806

SELECT nextval('wide')
--> error 2200H

CREATE SEQUENCE tiny AS smallint START 32766
--> ok

SELECT nextval('tiny') FROM generate_series(1, 3)
--> error 2200H

SELECT currval('tiny')
--> currval:20
--> 32767

ALTER SEQUENCE tiny AS integer
--> ok

SELECT nextval('tiny')
--> nextval:20
--> 32768

CREATE SEQUENCE up
--> error 42P07

CREATE SEQUENCE IF NOT EXISTS up
--> ok

CREATE SEQUENCE bad INCREMENT 0
--> error 22023

CREATE SEQUENCE bad START 0
--> error 22023

CREATE SEQUENCE bad MINVALUE 5 MAXVALUE 5
--> error 22023

CREATE SEQUENCE bad AS smallint MAXVALUE 40000
--> error 22023

CREATE SEQUENCE bad AS text
--> error 22023

CREATE SEQUENCE bad CACHE 0
--> error 22023

CREATE TABLE t (id int DEFAULT nextval('up'), n serial)
--> ok

SELECT nextval('t')
--> error 42809

DROP SEQUENCE up
--> error 2BP01

DROP SEQUENCE t_n_seq
--> error 2BP01

ALTER SEQUENCE up OWNED BY t.absent
--> error 42703

ALTER SEQUENCE up OWNED BY public.t.id
--> ok

SET search_path = ''
--> ok

INSERT INTO public.t DEFAULT VALUES RETURNING *
--> id:23 | n:23
--> 14 | 1

RESET search_path
--> ok

DROP SEQUENCE t_n_seq CASCADE
--> ok

INSERT INTO t DEFAULT VALUES
--> error 23502

CREATE TABLE borrower (id int DEFAULT nextval('up'))
--> ok

DROP TABLE t
--> error 2BP01

DROP TABLE t, borrower
--> ok

SELECT nextval('up')
--> error 42P01

CREATE TEMP TABLE mine (id serial)
--> ok

INSERT INTO mine VALUES (DEFAULT), (DEFAULT) RETURNING id
--> id:23
--> 1
--> 2

SELECT last_value, is_called FROM down
--> last_value:20 | is_called:16
--> -7 | True
