CREATE TABLE coded (id serial, code int)
--> ok

CREATE FUNCTION code() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.code := currval('coded_id_seq'); RETURN NEW; END $$
--> ok

CREATE TRIGGER code BEFORE INSERT ON coded FOR EACH ROW EXECUTE FUNCTION code()
--> ok

INSERT INTO coded (code) VALUES (0), (0), (0) RETURNING *
--> id:23 | code:23
--> 1 | 1
--> 2 | 2
--> 3 | 3

INSERT INTO coded VALUES (DEFAULT, 0), (DEFAULT, 0) RETURNING *
--> id:23 | code:23
--> 4 | 4
--> 5 | 5

INSERT INTO coded SELECT nextval('coded_id_seq') FROM generate_series(1, 2) RETURNING *
--> id:23 | code:23
--> 6 | 6
--> 7 | 7

CREATE SEQUENCE s
--> ok

CREATE FUNCTION latest() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN currval('s'); END $$
--> ok

SELECT nextval('s'), latest() FROM generate_series(1, 3)
--> nextval:20 | latest:20
--> 1 | 1
--> 2 | 2
--> 3 | 3

CREATE TABLE parent (id int PRIMARY KEY)
--> ok

CREATE TABLE child (id int, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE)
--> ok

CREATE TABLE log (event text, rows int, total int)
--> ok

CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO log SELECT TG_OP, count(*), sum(parent) FROM child; RETURN coalesce(NEW, OLD); END $$
--> ok

CREATE TRIGGER look BEFORE UPDATE OR DELETE ON child FOR EACH ROW EXECUTE FUNCTION look()
--> ok

INSERT INTO parent VALUES (1)
--> ok 1

INSERT INTO child VALUES (1, 1), (2, 1), (3, 1)
--> ok 3

UPDATE parent SET id = 2
--> ok 1

DELETE FROM parent
--> ok 1

SELECT * FROM log ORDER BY 1, 2, 3
--> event:25 | rows:23 | total:23
--> 'DELETE' | 1 | 2
--> 'DELETE' | 2 | 4
--> 'DELETE' | 3 | 6
--> 'UPDATE' | 3 | 3
--> 'UPDATE' | 3 | 4
--> 'UPDATE' | 3 | 5

CREATE TABLE capped (id int, depth int)
--> ok

CREATE FUNCTION is_full() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT count(*) >= 2 FROM capped); END $$
--> ok

CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$
--> ok

CREATE TRIGGER skip BEFORE INSERT ON capped FOR EACH ROW WHEN (is_full()) EXECUTE FUNCTION skip()
--> ok

INSERT INTO capped VALUES (1), (2), (3), (4) RETURNING id
--> id:23
--> 1
--> 2

CREATE FUNCTION depth() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.depth := pg_trigger_depth(); RETURN NEW; END $$
--> ok

CREATE TRIGGER depth BEFORE UPDATE ON capped FOR EACH ROW EXECUTE FUNCTION depth()
--> ok

UPDATE capped SET id = id RETURNING *
--> id:23 | depth:23
--> 1 | 1
--> 2 | 1

DO $$ DECLARE n int; BEGIN SELECT nextval('s') INTO n FROM generate_series(1, 10); END $$
--> ok

SELECT currval('s')
--> currval:20
--> 4

DO $$ DECLARE n int; BEGIN SELECT 1 / (3 - g) INTO n FROM generate_series(1, 10) g; END $$
--> ok

DO $$ DECLARE n int; BEGIN SELECT 1 / (3 - g) INTO STRICT n FROM generate_series(1, 10) g; END $$
--> error P0003

DO $$ DECLARE n int; BEGIN WITH made AS (INSERT INTO parent VALUES (7), (8) RETURNING id) SELECT id INTO n FROM made; END $$
--> ok

SELECT count(*) FROM parent
--> count:20
--> 2

CREATE FUNCTION first() RETURNS bigint LANGUAGE sql AS $$ SELECT 1; SELECT nextval('s') FROM generate_series(1, 5) $$
--> ok

SELECT first(), first()
--> first:20 | first:20
--> 5 | 6
