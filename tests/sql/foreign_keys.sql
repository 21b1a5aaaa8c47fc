CREATE TABLE shelves (room text, number int, note text, PRIMARY KEY (room, number))
--> ok

CREATE TABLE books (id int PRIMARY KEY, number bigint, room varchar(4),
  FOREIGN KEY (number, room) REFERENCES shelves (number, room) ON UPDATE CASCADE ON DELETE SET NULL (number))
--> ok

CREATE TABLE lamps (room text, number int, FOREIGN KEY (room, number) REFERENCES shelves MATCH FULL ON DELETE RESTRICT)
--> ok

INSERT INTO shelves VALUES ('hall', 1), ('hall', 2), ('den', 1)
--> ok 3

INSERT INTO books VALUES (1, 1, 'hall'), (2, 2, 'hall'), (3, 1, 'den'), (4, 77, NULL)
--> ok 4

INSERT INTO books VALUES (5, 2, 'den')
--> error 23503

-- It would be 1 if it were cut to an integer.
INSERT INTO books VALUES (5, 4294967297, 'den')
--> error 23503

INSERT INTO lamps VALUES ('den', NULL)
--> error 23503

INSERT INTO lamps VALUES (NULL, NULL), ('den', 1)
--> ok 2

UPDATE lamps SET number = NULL
--> error 23503

UPDATE shelves SET number = number + 10 WHERE room = 'hall'
--> ok 2

UPDATE shelves SET room = 'library' WHERE number = 11
--> error 22001

UPDATE shelves SET room = room, number = number, note = 'dusty'
--> ok 3

UPDATE shelves SET number = 5 WHERE room = 'den'
--> error 23503

DELETE FROM shelves WHERE room = 'den'
--> error 23001

DELETE FROM shelves WHERE number = 12
--> ok 1

SELECT * FROM books
--> id:23 | number:20 | room:1043
--> 1 | 11 | 'hall'
--> 2 | None | 'hall'
--> 3 | 1 | 'den'
--> 4 | 77 | None

CREATE TABLE teams (id int PRIMARY KEY)
--> ok

CREATE TABLE players (name text, team int DEFAULT 0 REFERENCES teams ON DELETE SET DEFAULT ON UPDATE SET NULL,
  label text GENERATED ALWAYS AS (name || coalesce(team, -1)::text) STORED, CHECK (name <> 'kit' OR team IS NOT NULL))
--> ok

INSERT INTO teams VALUES (0), (1), (2), (3)
--> ok 4

INSERT INTO players VALUES ('ann', 1), ('bo', 2), ('kit', 3)
--> ok 3

DELETE FROM teams WHERE id = 1
--> ok 1

DELETE FROM teams WHERE id = 0
--> error 23503

UPDATE teams SET id = 20 WHERE id = 2
--> ok 1

UPDATE teams SET id = 30 WHERE id = 3
--> error 23514

SELECT * FROM players
--> name:25 | team:23 | label:25
--> 'ann' | 0 | 'ann0'
--> 'bo' | None | 'bo-1'
--> 'kit' | 3 | 'kit3'

-- Keys are checked when the statement ends.
WITH team AS (INSERT INTO teams VALUES (8)) INSERT INTO players VALUES ('cy', 8)
--> ok 1

CREATE TABLE links (id int PRIMARY KEY, next int REFERENCES links ON UPDATE CASCADE ON DELETE CASCADE)
--> ok

CREATE INDEX ON links (next)
--> ok

INSERT INTO links SELECT n, CASE WHEN n % 40 <> 0 THEN n + 1 END FROM generate_series(1, 2000) n
--> ok 2000

UPDATE links SET id = -id WHERE id IN (2, 3)
--> ok 2

SELECT * FROM links WHERE id < 5
--> id:23 | next:23
--> -2 | -3
--> -3 | 4
--> 1 | -2
--> 4 | 5

DELETE FROM links WHERE id = 80
--> ok 1

SELECT count(*), sum(id) FROM links
--> count:20 | sum:20
--> 1960 | 1998570

INSERT INTO links VALUES (5001, 5002), (5002, 5001)
--> ok 2

DELETE FROM links WHERE id = 5001 RETURNING id
--> id:23
--> 5001

SELECT count(*) FROM links WHERE id > 5000
--> count:20
--> 0

CREATE TABLE prices (amount numeric PRIMARY KEY)
--> ok

CREATE TABLE offers (amount int CONSTRAINT priced REFERENCES prices DEFERRABLE)
--> ok

INSERT INTO prices VALUES (1.00), (2.5)
--> ok 2

INSERT INTO offers VALUES (1)
--> ok 1

INSERT INTO offers VALUES (2)
--> error 23503

DELETE FROM prices WHERE amount = 1
--> error 23503

BEGIN
--> ok

SET CONSTRAINTS priced DEFERRED
--> ok

INSERT INTO offers VALUES (7), (8)
--> ok 2

DELETE FROM prices WHERE amount = 1
--> ok 1

INSERT INTO prices VALUES (7), (1)
--> ok 2

DELETE FROM offers WHERE amount = 8
--> ok 1

COMMIT
--> ok

BEGIN
--> ok

SET CONSTRAINTS ALL DEFERRED
--> ok

DELETE FROM prices WHERE amount = 7
--> ok 1

SET CONSTRAINTS priced IMMEDIATE
--> error 23503

ROLLBACK
--> ok

BEGIN
--> ok

SET CONSTRAINTS ALL DEFERRED
--> ok

SAVEPOINT s
--> ok

INSERT INTO offers VALUES (9)
--> ok 1

ROLLBACK TO s
--> ok

COMMIT
--> ok

-- The row that had satisfied the check is rolled back.
BEGIN
--> ok

SET CONSTRAINTS ALL DEFERRED
--> ok

INSERT INTO offers VALUES (9)
--> ok 1

SAVEPOINT s
--> ok

INSERT INTO prices VALUES (9)
--> ok 1

SET CONSTRAINTS ALL IMMEDIATE
--> ok

ROLLBACK TO s
--> ok

COMMIT
--> error 23503

SELECT * FROM offers
--> amount:23
--> 1
--> 7

BEGIN
--> ok

SET CONSTRAINTS nothing DEFERRED
--> error 42704

ROLLBACK
--> ok

BEGIN
--> ok

SET CONSTRAINTS links_next_fkey DEFERRED
--> error 42809

ROLLBACK
--> ok

CREATE TABLE eggs (team int REFERENCES teams DEFERRABLE INITIALLY DEFERRED)
--> ok

INSERT INTO eggs VALUES (404)
--> error 23503

ALTER TABLE books ADD FOREIGN KEY (id) REFERENCES teams
--> error 23503

ALTER TABLE books ADD FOREIGN KEY (id) REFERENCES teams NOT VALID
--> ok

UPDATE books SET id = id
--> ok 4

UPDATE books SET id = 9 WHERE id = 1
--> error 23503

-- A child's value must equal the parent's as it is, and not once it is cut to the parent's type.
CREATE TABLE days (d date PRIMARY KEY, r float4 UNIQUE, s int2 UNIQUE, v varchar(2) UNIQUE, c char(3) UNIQUE, n name UNIQUE, t timestamp UNIQUE)
--> ok

INSERT INTO days VALUES ('2020-01-01', 0.1, 1, 'ab', 'ab', repeat('x', 63), '2020-01-01')
--> ok 1

CREATE TABLE moments (d timestamp REFERENCES days ON UPDATE CASCADE ON DELETE CASCADE, z timestamptz REFERENCES days, r float8 REFERENCES days (r), s int8 REFERENCES days (s), v text REFERENCES days (v), c text REFERENCES days (c), n text REFERENCES days (n), t date REFERENCES days (t))
--> ok

INSERT INTO moments (d) VALUES ('2020-01-01 12:00')
--> error 23503

INSERT INTO moments (z) VALUES ('2020-01-01 12:00')
--> error 23503

INSERT INTO moments (r) VALUES (0.1)
--> error 23503

INSERT INTO moments (r) VALUES (1e300)
--> error 23503

INSERT INTO moments (s) VALUES (65537)
--> error 23503

INSERT INTO moments (v) VALUES ('abc')
--> error 23503

INSERT INTO moments (v) VALUES ('ab ')
--> error 23503

INSERT INTO moments (n) VALUES (repeat('x', 64))
--> error 23503

INSERT INTO moments (c) VALUES ('ab ')
--> ok 1

INSERT INTO moments (d, r, s, n) VALUES ('2020-01-01', 0.1::float4, 1, repeat('x', 63))
--> ok 1

INSERT INTO moments (z, t) VALUES ('2020-01-01', '2020-01-01')
--> ok 1

UPDATE moments SET d = d + interval '1 hour'
--> error 23503

UPDATE days SET d = '2021-01-01'
--> error 23503

DELETE FROM moments WHERE z IS NOT NULL
--> ok 1

UPDATE days SET d = '2021-01-01'
--> ok 1

SELECT d::text FROM moments WHERE d IS NOT NULL
--> d:25
--> '2021-01-01 00:00:00'

CREATE TABLE noons AS SELECT '2021-01-01 12:00'::timestamp AS t
--> ok

ALTER TABLE noons ADD FOREIGN KEY (t) REFERENCES days
--> error 23503

DELETE FROM moments WHERE d IS NULL
--> ok 1

DELETE FROM days
--> ok 1

SELECT count(*) FROM moments
--> count:20
--> 0
