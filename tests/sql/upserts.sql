CREATE TABLE stock (sku int PRIMARY KEY, label text UNIQUE, n int NOT NULL DEFAULT 0 CHECK (n < 100),
  twice int GENERATED ALWAYS AS (n * 2) STORED)
--> ok

INSERT INTO stock VALUES (1, 'a', 1), (2, 'b', 2) ON CONFLICT (sku) DO UPDATE SET n = 0
--> ok 2

-- Rows come back in the order proposed, whether updated or inserted.
WITH written AS (
  INSERT INTO stock AS s VALUES (3, 'c', 3), (2, 'x', 5), (4, 'd', 4), (1, 'y', 6)
  ON CONFLICT (sku) DO UPDATE SET n = s.n + excluded.twice RETURNING *
) SELECT array_agg(sku), array_agg(label), array_agg(twice) FROM written
--> array_agg:1007 | array_agg:1009 | array_agg:1007
--> [3, 2, 4, 1] | ['c', 'b', 'd', 'a'] | [6, 24, 8, 26]

INSERT INTO stock VALUES (1, 'z', 60) ON CONFLICT (sku) DO UPDATE SET n = excluded.twice
--> error 23514

INSERT INTO stock VALUES (1, 'z', 100) ON CONFLICT DO NOTHING
--> error 23514

INSERT INTO stock VALUES (1, 'z', 1) ON CONFLICT (sku) DO UPDATE SET n = NULL
--> error 23502

INSERT INTO stock (sku) VALUES (1), (1) ON CONFLICT (sku) DO UPDATE SET n = 9
--> error 21000

-- A row that the condition passed over has not been affected.
INSERT INTO stock (sku, n) VALUES (3, 1), (3, 2), (3, 30) ON CONFLICT (sku) DO UPDATE SET n = excluded.n WHERE excluded.n > stock.n RETURNING *
--> sku:23 | label:25 | n:23 | twice:23
--> 3 | 'c' | 30 | 60

INSERT INTO stock (sku, n) VALUES (3, 40), (3, 1) ON CONFLICT (sku) DO UPDATE SET n = excluded.n WHERE excluded.n > stock.n
--> error 21000

INSERT INTO stock (sku) VALUES (9), (9) ON CONFLICT (sku) DO UPDATE SET n = 1 WHERE false
--> error 21000

-- The first row moves the key out of the way of the second.
INSERT INTO stock (sku) VALUES (4), (4) ON CONFLICT (sku) DO UPDATE SET sku = 40 RETURNING sku, label
--> sku:23 | label:25
--> 4 | None
--> 40 | 'd'

INSERT INTO stock (sku) VALUES (4), (41) ON CONFLICT (sku) DO UPDATE SET sku = 41
--> error 21000

-- The second is skipped, so it does not stand in the way of the third.
INSERT INTO stock VALUES (10, 'p'), (10, 'q'), (11, 'q'), (12, 'p'), (13, 'a'), (13, NULL), (14, NULL) ON CONFLICT DO NOTHING RETURNING sku, label
--> sku:23 | label:25
--> 10 | 'p'
--> 11 | 'q'
--> 13 | None
--> 14 | None

INSERT INTO stock (sku, label) VALUES (20, NULL), (21, NULL) ON CONFLICT (label) DO UPDATE SET n = 1
--> ok 2

INSERT INTO stock (sku, n) SELECT n % 50, n % 7 FROM generate_series(1, 5000) n ON CONFLICT DO NOTHING
--> ok 39

INSERT INTO stock (sku, n) SELECT n, 1 FROM generate_series(30, 3000) n ON CONFLICT (sku) DO UPDATE SET n = stock.n + (SELECT count(*) FROM stock s WHERE s.sku = excluded.sku)
--> ok 2971

SELECT count(*), sum(n), sum(twice) FROM stock
--> count:20 | sum:20 | sum:20
--> 3001 | 3144 | 6288

WITH first AS (INSERT INTO stock (sku) VALUES (-1) RETURNING sku) INSERT INTO stock (sku) SELECT sku FROM first ON CONFLICT (sku) DO UPDATE SET n = 1
--> error 21000

CREATE TABLE accounts (email text, active bool, visits int DEFAULT 1)
--> ok

CREATE UNIQUE INDEX ON accounts (lower(email)) WHERE active
--> ok

INSERT INTO accounts VALUES ('A@x', true), ('a@X', false), ('a@x', NULL), ('a@x', true) ON CONFLICT DO NOTHING RETURNING email, active
--> email:25 | active:16
--> 'A@x' | True
--> 'a@X' | False
--> 'a@x' | None

INSERT INTO accounts VALUES ('A@X', true), ('A@X', false) ON CONFLICT (lower(email)) WHERE active DO UPDATE SET visits = accounts.visits + 1 RETURNING *
--> email:25 | active:16 | visits:23
--> 'A@X' | False | 1
--> 'A@x' | True | 2

INSERT INTO accounts VALUES ('A@X', true) ON CONFLICT (lower(email)) DO NOTHING
--> error 42P10

CREATE TABLE settings (scope text, name text, value int, UNIQUE NULLS NOT DISTINCT (scope, name))
--> ok

INSERT INTO settings VALUES (NULL, 'a', 1), (NULL, 'a', 2), ('s', 'a', 3) ON CONFLICT DO NOTHING
--> ok 2

INSERT INTO settings VALUES (NULL, 'a', 5) ON CONFLICT (name, scope) DO UPDATE SET value = settings.value + excluded.value RETURNING *
--> scope:25 | name:25 | value:23
--> None | 'a' | 6

CREATE TABLE loose (n int)
--> ok

INSERT INTO loose VALUES (1), (1) ON CONFLICT DO NOTHING
--> ok 2

INSERT INTO settings VALUES ('s', 'a', 10), ('s', 'b', 20) ON CONFLICT (scope, name) DO UPDATE SET value = excluded.value RETURNING old.value, new.value, xmax = 0 AS inserted
--> value:23 | value:23 | inserted:16
--> 3 | 10 | False
--> None | 20 | True

-- So many keys are matched against whole columns rather than looked up.
INSERT INTO accounts SELECT CASE WHEN n = 1 THEN 'a@x' ELSE n % 30 || '@x' END, n < 50 FROM generate_series(1, 60) n ON CONFLICT DO NOTHING
--> ok 41

INSERT INTO accounts SELECT n || '@x', true FROM generate_series(20, 60) n ON CONFLICT (lower(email)) WHERE active DO UPDATE SET visits = 9
--> ok 41

SELECT active, visits, count(*) FROM accounts GROUP BY 1, 2
--> active:16 | visits:23 | count:20
--> False | 1 | 13
--> None | 1 | 1
--> True | 1 | 51
--> True | 2 | 1
--> True | 9 | 10

INSERT INTO settings SELECT nullif(n, 1), 'a', n FROM generate_series(1, 40) n ON CONFLICT DO NOTHING
--> ok 39
