-- A VOLATILE function sees what its own statement has written so far.
CREATE TABLE ranks (id int PRIMARY KEY, n int)
--> ok

CREATE FUNCTION next_rank() RETURNS int LANGUAGE sql AS 'SELECT coalesce(max(n), 0) + 1 FROM ranks'
--> ok

CREATE FUNCTION stable_rank() RETURNS int LANGUAGE sql STABLE AS 'SELECT coalesce(max(n), 0) + 1 FROM ranks'
--> ok

CREATE FUNCTION total() RETURNS bigint LANGUAGE sql AS 'SELECT (SELECT count(*) FROM ranks)'
--> ok

CREATE FUNCTION via_stable() RETURNS int LANGUAGE sql AS 'SELECT stable_rank()'
--> ok

CREATE FUNCTION via_volatile() RETURNS int LANGUAGE sql STABLE AS 'SELECT next_rank()'
--> ok

CREATE FUNCTION rank_of(k int) RETURNS int LANGUAGE sql STRICT AS 'SELECT n FROM ranks WHERE id = k'
--> ok

CREATE FUNCTION plus_total(k bigint) RETURNS bigint LANGUAGE sql AS 'SELECT k * 100 + count(*) FROM ranks'
--> ok

CREATE FUNCTION below(k int) RETURNS SETOF int LANGUAGE sql AS 'SELECT max(id) FROM ranks WHERE id < k'
--> ok

INSERT INTO ranks VALUES (1, next_rank()), (2, next_rank()), (3, stable_rank()), (4, via_stable()), (5, via_volatile()) RETURNING *
--> id:23 | n:23
--> 1 | 1
--> 2 | 2
--> 3 | 1
--> 4 | 1
--> 5 | 3

INSERT INTO ranks SELECT g, next_rank() FROM generate_series(6, 8) g RETURNING *, total()
--> id:23 | n:23 | total:20
--> 6 | 4 | 6
--> 7 | 5 | 7
--> 8 | 6 | 8

INSERT INTO ranks SELECT g, 0 FROM generate_series(9, 11) g RETURNING id, total(), stable_rank()
--> id:23 | total:20 | stable_rank:23
--> 10 | 10 | 7
--> 11 | 11 | 7
--> 9 | 9 | 7

INSERT INTO ranks SELECT g, 0 FROM generate_series(12, 30) g WHERE total() < 14 RETURNING id
--> id:23
--> 12
--> 13
--> 14

DELETE FROM ranks WHERE total() > 3 AND id > 2 RETURNING id, total()
--> id:23 | total:20
--> 10 | 6
--> 11 | 5
--> 12 | 4
--> 13 | 3
--> 3 | 13
--> 4 | 12
--> 5 | 11
--> 6 | 10
--> 7 | 9
--> 8 | 8
--> 9 | 7

DELETE FROM ranks WHERE id = 14
--> ok 1

INSERT INTO ranks SELECT g, rank_of(g - 1) * 2 FROM generate_series(3, 6) g RETURNING *
--> id:23 | n:23
--> 3 | 4
--> 4 | 8
--> 5 | 16
--> 6 | 32

INSERT INTO ranks SELECT g, (SELECT next_rank()) FROM generate_series(7, 8) g RETURNING *
--> id:23 | n:23
--> 7 | 33
--> 8 | 33

INSERT INTO ranks SELECT g, (SELECT next_rank() + 0 * g) FROM generate_series(9, 10) g RETURNING *
--> id:23 | n:23
--> 10 | 35
--> 9 | 34

INSERT INTO ranks SELECT g, plus_total((SELECT count(*) FROM ranks WHERE id > 0 * g)) FROM generate_series(11, 12) g RETURNING *
--> id:23 | n:23
--> 11 | 1010
--> 12 | 1011

INSERT INTO ranks SELECT g, b FROM generate_series(13, 15) g, below(g) b RETURNING *
--> id:23 | n:23
--> 13 | 12
--> 14 | 13
--> 15 | 14

INSERT INTO ranks SELECT g, below(g) FROM generate_series(16, 18) g RETURNING *
--> id:23 | n:23
--> 16 | 15
--> 17 | 16
--> 18 | 17

INSERT INTO ranks SELECT g, total() FROM generate_series(19, 25) g ORDER BY g DESC LIMIT 3 RETURNING *
--> id:23 | n:23
--> 25 | 18
--> 24 | 19
--> 23 | 20

WITH fresh AS (SELECT g, total() FROM generate_series(26, 28) g) INSERT INTO ranks SELECT * FROM fresh RETURNING *
--> id:23 | n:23
--> 26 | 21
--> 27 | 22
--> 28 | 23

INSERT INTO ranks SELECT 29, total() UNION ALL SELECT 30, total() RETURNING *
--> id:23 | n:23
--> 29 | 24
--> 30 | 25

WITH added AS (INSERT INTO ranks VALUES (31, 0), (32, 0) RETURNING id) SELECT id, total() FROM added
--> id:23 | total:20
--> 31 | 27
--> 32 | 28

WITH added AS (INSERT INTO ranks VALUES (33, 0), (34, 0)) SELECT total()
--> total:20
--> 28

WITH added AS (INSERT INTO ranks VALUES (35, 0), (36, 0) RETURNING id) SELECT id, total() FROM added LIMIT 1
--> id:23 | total:20
--> 35 | 31

SELECT total()
--> total:20
--> 32

TRUNCATE ranks
--> ok

INSERT INTO ranks VALUES (1, 1), (2, 2), (3, 3)
--> ok 3

UPDATE ranks SET n = next_rank() RETURNING *
--> id:23 | n:23
--> 1 | 4
--> 2 | 5
--> 3 | 6

UPDATE ranks SET n = n + 10 WHERE next_rank() < 10 RETURNING *
--> id:23 | n:23
--> 1 | 14

UPDATE ranks SET (id, n) = (SELECT id, next_rank()) WHERE id > 1 RETURNING *
--> id:23 | n:23
--> 2 | 15
--> 3 | 16

UPDATE ranks SET n = 0 RETURNING id, next_rank()
--> id:23 | next_rank:23
--> 1 | 17
--> 2 | 17
--> 3 | 1

INSERT INTO ranks VALUES (1, 0), (4, next_rank()), (2, 0), (5, next_rank()) ON CONFLICT (id) DO UPDATE SET n = next_rank() RETURNING *
--> id:23 | n:23
--> 1 | 1
--> 2 | 3
--> 4 | 2
--> 5 | 4

INSERT INTO ranks VALUES (1, 0), (2, 0), (3, 0) ON CONFLICT (id) DO UPDATE SET n = next_rank() WHERE next_rank() < 7 RETURNING *
--> id:23 | n:23
--> 1 | 5
--> 2 | 6

INSERT INTO ranks VALUES (9, next_rank()), (9, 0) ON CONFLICT (id) DO UPDATE SET n = 1
--> error 21000

INSERT INTO ranks VALUES (9, next_rank()), (9, 0), (10, next_rank()) ON CONFLICT DO NOTHING RETURNING *
--> id:23 | n:23
--> 10 | 8
--> 9 | 7

TRUNCATE ranks
--> ok

INSERT INTO ranks VALUES (1, 1), (3, 2), (5, 3)
--> ok 3

MERGE INTO ranks USING generate_series(1, 6) g ON id = g WHEN MATCHED AND g = 5 THEN DELETE WHEN MATCHED THEN UPDATE SET n = next_rank() WHEN NOT MATCHED THEN INSERT VALUES (g, next_rank()) RETURNING merge_action(), ranks.*, total()
--> merge_action:25 | id:23 | n:23 | total:20
--> 'DELETE' | 5 | 3 | 4
--> 'INSERT' | 2 | 5 | 4
--> 'INSERT' | 4 | 7 | 5
--> 'INSERT' | 6 | 8 | 5
--> 'UPDATE' | 1 | 4 | 3
--> 'UPDATE' | 3 | 6 | 4

MERGE INTO ranks USING generate_series(7, 12) g ON id = g WHEN NOT MATCHED AND total() < 7 THEN INSERT VALUES (g, 0) RETURNING id
--> id:23
--> 7
--> 8

MERGE INTO ranks USING (VALUES (1), (1)) v(g) ON id = g WHEN MATCHED THEN UPDATE SET n = next_rank()
--> error 21000

ALTER TABLE ranks ALTER n SET DEFAULT next_rank()
--> ok

INSERT INTO ranks (id) VALUES (20), (21) RETURNING *
--> id:23 | n:23
--> 20 | 9
--> 21 | 10

INSERT INTO ranks VALUES (22, DEFAULT), (23, DEFAULT) RETURNING *
--> id:23 | n:23
--> 22 | 11
--> 23 | 12

INSERT INTO ranks SELECT generate_series(24, 25) RETURNING *
--> id:23 | n:23
--> 24 | 13
--> 25 | 14

UPDATE ranks SET n = DEFAULT WHERE id > 23 RETURNING *
--> id:23 | n:23
--> 24 | 15
--> 25 | 16

CREATE VIEW ranked AS SELECT * FROM ranks
--> ok

INSERT INTO ranked VALUES (26, next_rank()), (27, next_rank()) RETURNING *
--> id:23 | n:23
--> 26 | 17
--> 27 | 18

CREATE FUNCTION add_two() RETURNS SETOF ranks LANGUAGE sql AS 'INSERT INTO ranks VALUES (28, next_rank()), (29, next_rank()) RETURNING *'
--> ok

SELECT * FROM add_two()
--> id:23 | n:23
--> 28 | 19
--> 29 | 20

INSERT INTO ranks SELECT generate_series(100, 399)
--> ok 300

SELECT count(DISTINCT n), max(n) - min(n) FROM ranks WHERE id >= 100
--> count:20 | ?column?:23
--> 300 | 299

ALTER TABLE ranks ADD CHECK (total() < 319)
--> ok

SELECT total()
--> total:20
--> 317

INSERT INTO ranks VALUES (400, 0), (401, 0), (402, 0), (403, 0)
--> error 23514

INSERT INTO ranks VALUES (400, 0)
--> ok 1

ALTER TABLE ranks ADD later bigint DEFAULT total()
--> ok

SELECT DISTINCT later FROM ranks
--> later:20
--> 318

-- A CTE that nothing reads is written after the main statement, and the last of them first.
CREATE TABLE turns (id int PRIMARY KEY, n int)
--> ok

INSERT INTO turns VALUES (1, 0)
--> ok 1

WITH a AS (UPDATE turns SET n = 1) UPDATE turns SET n = 2
--> ok 1

SELECT * FROM turns
--> id:23 | n:23
--> 1 | 2

WITH a AS (UPDATE turns SET n = 3), b AS (UPDATE turns SET n = 4) SELECT 1
--> ?column?:23
--> 1

SELECT * FROM turns
--> id:23 | n:23
--> 1 | 4

WITH a AS (DELETE FROM turns) INSERT INTO turns VALUES (1, 5)
--> error 23505

WITH a AS (DELETE FROM turns RETURNING *) INSERT INTO turns SELECT id, 6 FROM a RETURNING *
--> id:23 | n:23
--> 1 | 6

WITH a AS (INSERT INTO turns VALUES (2, 0) RETURNING *) SELECT * FROM a LIMIT 0
--> id:23 | n:23

WITH a AS (UPDATE turns SET n = 7 RETURNING id) MERGE INTO turns USING a ON a.id = turns.id WHEN MATCHED THEN DELETE
--> error 21000

SELECT * FROM turns
--> id:23 | n:23
--> 1 | 6
--> 2 | 0

-- Rows that OFFSET skips have their effects, and rows past a LIMIT have none.
CREATE SEQUENCE s
--> ok

SELECT g, nextval('s') FROM generate_series(1, 9) g ORDER BY g DESC LIMIT 2 OFFSET 3
--> g:23 | nextval:20
--> 6 | 4
--> 5 | 5

SELECT g, nextval('s') FROM generate_series(1, 3) g OFFSET 2
--> g:23 | nextval:20
--> 3 | 8

SELECT g FROM generate_series(1, 99) g WHERE nextval('s') % 2 = 0 LIMIT 2
--> g:23
--> 2
--> 4

SELECT * FROM (SELECT g, nextval('s') FROM generate_series(1, 99) g) q WHERE nextval % 2 = 0 LIMIT 1
--> g:23 | nextval:20
--> 2 | 14

SELECT currval('s')
--> currval:20
--> 14

SELECT g FROM generate_series(1, 5) g WHERE pg_try_advisory_lock(g) LIMIT 2
--> g:23
--> 1
--> 2

SELECT g, pg_advisory_unlock(g) FROM generate_series(1, 3) g
--> g:23 | pg_advisory_unlock:16
--> 1 | True
--> 2 | True
--> 3 | False

CREATE TABLE counted (n bigint)
--> ok

CREATE FUNCTION so_far() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM counted'
--> ok

INSERT INTO counted SELECT * FROM (SELECT so_far() FROM generate_series(1, 9)) q LIMIT 3 RETURNING n
--> n:20
--> 0
--> 1
--> 2

INSERT INTO counted SELECT so_far() FROM generate_series(1, 9) LIMIT 2 OFFSET 1 RETURNING n
--> n:20
--> 3
--> 4

CREATE TABLE latest (id int, n serial, m int)
--> ok

SELECT nextval('latest_n_seq'), currval('latest_n_seq'), lastval() FROM generate_series(1, 3)
--> nextval:20 | currval:20 | lastval:20
--> 1 | 1 | 1
--> 2 | 2 | 2
--> 3 | 3 | 3

INSERT INTO latest (id, m) SELECT g, currval('latest_n_seq') FROM generate_series(1, 3) g RETURNING *
--> id:23 | n:23 | m:23
--> 1 | 4 | 3
--> 2 | 5 | 4
--> 3 | 6 | 5

INSERT INTO latest VALUES (4, DEFAULT, currval('latest_n_seq')), (5, DEFAULT, currval('latest_n_seq')) RETURNING *
--> id:23 | n:23 | m:23
--> 4 | 7 | 7
--> 5 | 8 | 8

SELECT g, currval('latest_n_seq') FROM generate_series(1, 4) g WHERE nextval('latest_n_seq') % 2 = 0
--> g:23 | currval:20
--> 2 | 10
--> 4 | 12

INSERT INTO latest (id) SELECT generate_series(1, 3) RETURNING n, lastval(), currval('latest_n_seq')
--> n:23 | lastval:20 | currval:20
--> 13 | 13 | 13
--> 14 | 14 | 14
--> 15 | 15 | 15

INSERT INTO latest (id) VALUES (1), (2), (3) RETURNING n, lastval()
--> n:23 | lastval:20
--> 16 | 16
--> 17 | 17
--> 18 | 18

INSERT INTO latest VALUES (1, DEFAULT), (2, nextval('latest_n_seq')), (3, 0), (4, DEFAULT) RETURNING n, lastval()
--> n:23 | lastval:20
--> 0 | 20
--> 19 | 19
--> 20 | 20
--> 21 | 21

WITH made AS (INSERT INTO latest (id) SELECT generate_series(7, 9) RETURNING n, lastval()) SELECT * FROM made
--> n:23 | lastval:20
--> 22 | 22
--> 23 | 23
--> 24 | 24

UPDATE latest SET m = nextval('latest_n_seq') WHERE id > 6 RETURNING m - lastval()
--> ?column?:20
--> 0
--> 0
--> 0

SELECT v, lastval() FROM (VALUES (nextval('latest_n_seq')), (nextval('latest_n_seq'))) AS drawn (v)
--> v:20 | lastval:20
--> 28 | 28
--> 29 | 29

CREATE TABLE tickets (id serial, code int UNIQUE)
--> ok

INSERT INTO tickets (code) VALUES (1), (1), (2) ON CONFLICT DO NOTHING RETURNING id, lastval()
--> id:23 | lastval:20
--> 1 | 1
--> 3 | 3

INSERT INTO tickets (code) VALUES (2), (3), (1) ON CONFLICT (code) DO UPDATE SET code = excluded.code RETURNING id, lastval()
--> id:23 | lastval:20
--> 1 | 6
--> 3 | 4
--> 5 | 5
