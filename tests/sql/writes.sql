CREATE TABLE parts (id serial PRIMARY KEY, name text NOT NULL, grams int DEFAULT 10 CHECK (grams > 0),
  kilos float8 GENERATED ALWAYS AS (grams / 1000.0) STORED, code varchar(3) UNIQUE)
--> ok

INSERT INTO parts (name) VALUES ('bolt') RETURNING *
--> id:23 | name:25 | grams:23 | kilos:701 | code:1043
--> 1 | 'bolt' | 10 | 0.01 | None

INSERT INTO parts (name, grams, code) VALUES ('nut', 5, 'n'), ('gear', NULL, 'g'), ('axle', DEFAULT, NULL) RETURNING id, kilos
--> id:23 | kilos:701
--> 2 | 0.005
--> 3 | None
--> 4 | 0.01

INSERT INTO parts (name, grams) SELECT name || '2', grams + 1 FROM parts ORDER BY id RETURNING id, name, kilos
--> id:23 | name:25 | kilos:701
--> 5 | 'bolt2' | 0.011
--> 6 | 'nut2' | 0.006
--> 7 | 'gear2' | None
--> 8 | 'axle2' | 0.011

INSERT INTO parts (name) SELECT name FROM parts WHERE false
--> ok 0

INSERT INTO parts (name) SELECT name FROM parts WHERE false RETURNING id
--> id:23

-- The first bad row decides which error it is.
INSERT INTO parts (id, name, grams) VALUES (50, 'a', 0), (51, NULL, 1)
--> error 23514

INSERT INTO parts (id, name, grams) VALUES (50, NULL, 1), (51, 'a', 0)
--> error 23502

INSERT INTO parts (id, name, grams) VALUES (50, NULL, 0)
--> error 23502

INSERT INTO parts (id, name, code) VALUES (50, 'a', 'long')
--> error 22001

INSERT INTO parts (id, name, code) VALUES (50, 'a', 'x'), (51, 'b', 'x')
--> error 23505

SELECT count(*) FROM parts
--> count:20
--> 8

UPDATE parts SET grams = grams * 100 WHERE name LIKE 'b%' RETURNING name, grams, kilos
--> name:25 | grams:23 | kilos:701
--> 'bolt' | 1000 | 1.0
--> 'bolt2' | 1100 | 1.1

UPDATE parts SET name = upper(name) WHERE id = 2 RETURNING *
--> id:23 | name:25 | grams:23 | kilos:701 | code:1043
--> 2 | 'NUT' | 5 | 0.005 | 'n'

UPDATE parts SET grams = DEFAULT, code = NULL WHERE id = 2 RETURNING grams, kilos, code
--> grams:23 | kilos:701 | code:1043
--> 10 | 0.01 | None

UPDATE parts SET name = NULL WHERE id > 7
--> error 23502

UPDATE parts SET grams = -grams
--> error 23514

UPDATE parts SET code = 'g' WHERE id = 1
--> error 23505

UPDATE parts SET grams = 1 / 0 * grams WHERE id = 1
--> error 22012

UPDATE parts SET grams = 100 / (id - 1) WHERE id > 1
--> ok 7

UPDATE parts SET grams = 1 WHERE id > 100
--> ok 0

-- Both sides of an assignment read the old row.
UPDATE parts SET id = grams + 1000, grams = id WHERE id = 3 RETURNING id, grams
--> id:23 | grams:23
--> 1050 | 3

CREATE TABLE orders (part int, amount int)
--> ok

INSERT INTO orders VALUES (1, 7), (1, 7), (2, 3), (99, 1)
--> ok 4

-- A row that the join meets twice changes once.
UPDATE parts p SET grams = p.grams + o.amount FROM orders o WHERE o.part = p.id RETURNING p.id, p.grams, o.amount
--> id:23 | grams:23 | amount:23
--> 1 | 1007 | 7
--> 2 | 103 | 3

UPDATE parts SET grams = 1 + (SELECT count(*) FROM orders WHERE part = parts.id)
--> ok 8

DELETE FROM parts p USING orders o WHERE o.part = p.id RETURNING p.name, p.grams, o.amount
--> name:25 | grams:23 | amount:23
--> 'NUT' | 2 | 3
--> 'bolt' | 3 | 7

DELETE FROM parts WHERE id NOT IN (SELECT min(id) FROM parts GROUP BY left(name, 2))
--> ok 2

SELECT * FROM parts
--> id:23 | name:25 | grams:23 | kilos:701 | code:1043
--> 4 | 'axle' | 1 | 0.001 | None
--> 5 | 'bolt2' | 1 | 0.001 | None
--> 6 | 'nut2' | 1 | 0.001 | None
--> 7 | 'gear2' | 1 | 0.001 | None

-- Every part of a statement reads the rows as they were when it began.
WITH gone AS (DELETE FROM orders WHERE part = 1 RETURNING *) SELECT (SELECT count(*) FROM gone), count(*) FROM orders
--> count:20 | count:20
--> 2 | 4

WITH moved AS (DELETE FROM orders WHERE part = 2 RETURNING *) INSERT INTO orders SELECT part + n, amount FROM moved, generate_series(1, 3) n
--> ok 3

WITH unread AS (INSERT INTO orders VALUES (7, 7), (8, 8)) UPDATE orders SET amount = 0 WHERE part > 6
--> ok 1

WITH first AS (UPDATE orders SET amount = 50 WHERE part = 3 RETURNING part) UPDATE orders SET amount = 60 WHERE part IN (SELECT part FROM first) OR part = 4
--> ok 1

SELECT * FROM orders
--> part:23 | amount:23
--> 3 | 50
--> 4 | 60
--> 5 | 3
--> 7 | 7
--> 8 | 8
--> 99 | 0

CREATE TABLE ratios (a int, b int CHECK (b <> 0))
--> ok

CREATE UNIQUE INDEX ON ratios ((a / b))
--> ok

INSERT INTO ratios VALUES (1, 0)
--> error 23514

INSERT INTO ratios VALUES (4, 2), (9, 3)
--> ok 2

UPDATE ratios SET b = 4 WHERE a = 9
--> error 23505

UPDATE ratios SET a = 40 WHERE a = 4
--> ok 1

INSERT INTO ratios VALUES (2, 1)
--> ok 1

CREATE TABLE points (id int, at vector(2))
--> ok

INSERT INTO points SELECT n, ARRAY[n, -n]::vector FROM generate_series(1, 3000) n
--> ok 3000

INSERT INTO points SELECT id + 3000, at FROM points WHERE id % 1000 = 0 RETURNING *
--> id:23 | at:extension
--> 4000 | float32[1000.0, -1000.0]
--> 5000 | float32[2000.0, -2000.0]
--> 6000 | float32[3000.0, -3000.0]

UPDATE points SET at = at + at WHERE id > 2999 RETURNING *
--> id:23 | at:extension
--> 3000 | float32[6000.0, -6000.0]
--> 4000 | float32[2000.0, -2000.0]
--> 5000 | float32[4000.0, -4000.0]
--> 6000 | float32[6000.0, -6000.0]

DELETE FROM points WHERE id % 1500 = 0 RETURNING *
--> id:23 | at:extension
--> 1500 | float32[1500.0, -1500.0]
--> 3000 | float32[6000.0, -6000.0]
--> 6000 | float32[6000.0, -6000.0]

DELETE FROM points
--> ok 3000
