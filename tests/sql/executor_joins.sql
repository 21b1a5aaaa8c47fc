CREATE TABLE a (id int, k int, s text)
--> ok

CREATE TABLE b (id int, k bigint, s text)
--> ok

CREATE TABLE nothing (id int, k int, s text)
--> ok

INSERT INTO a VALUES (1, 1, 'x'), (2, 1, 'y'), (3, 2, NULL), (4, NULL, 'x'), (5, 7, 'z')
--> ok 5

INSERT INTO b VALUES (10, 1, 'x'), (11, 1, 'x'), (12, 2, NULL), (13, NULL, 'y'), (14, 9000000000, 'w')
--> ok 5

SELECT a.id, b.id FROM a JOIN b ON a.k = b.k
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 2 | 10
--> 2 | 11
--> 3 | 12

SELECT a.id, b.id FROM a JOIN b ON b.s = a.s AND b.k = a.k
--> id:23 | id:23
--> 1 | 10
--> 1 | 11

SELECT a.id, b.id, b.s FROM a LEFT JOIN b ON a.k = b.k AND a.id + 9 <> b.id
--> id:23 | id:23 | s:25
--> 1 | 11 | 'x'
--> 2 | 10 | 'x'
--> 3 | None | None
--> 4 | None | None
--> 5 | None | None

SELECT a.id, b.id FROM a RIGHT JOIN b ON a.s = b.s
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 2 | 13
--> 4 | 10
--> 4 | 11
--> None | 12
--> None | 14

SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND a.id < 2
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 2 | None
--> 3 | None
--> 4 | None
--> 5 | None
--> None | 12
--> None | 13
--> None | 14

SELECT k, a.id, b.id FROM a FULL JOIN b USING (k)
--> k:20 | id:23 | id:23
--> 1 | 1 | 10
--> 1 | 1 | 11
--> 1 | 2 | 10
--> 1 | 2 | 11
--> 2 | 3 | 12
--> 7 | 5 | None
--> 9000000000 | None | 14
--> None | 4 | None
--> None | None | 13

SELECT a.id, b.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 2 | 10
--> 2 | 11
--> 3 | 12
--> 4 | 13

SELECT a.id, b.id FROM a JOIN b ON a.s IS NOT DISTINCT FROM b.s AND a.k = b.k
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 3 | 12

SELECT a.id, b.id FROM a LEFT JOIN b ON a.k > b.k
--> id:23 | id:23
--> 1 | None
--> 2 | None
--> 3 | 10
--> 3 | 11
--> 4 | None
--> 5 | 10
--> 5 | 11
--> 5 | 12

SELECT a.id, b.id FROM a JOIN b ON a.k = b.k OR a.s = b.s
--> id:23 | id:23
--> 1 | 10
--> 1 | 11
--> 2 | 10
--> 2 | 11
--> 2 | 13
--> 3 | 12
--> 4 | 10
--> 4 | 11

SELECT a.id, b.id FROM a JOIN b ON a.id + 10 = b.id - 1
--> id:23 | id:23
--> 1 | 12
--> 2 | 13
--> 3 | 14

SELECT a.id, b.id FROM a LEFT JOIN b ON b.id = 12 AND a.id > 3
--> id:23 | id:23
--> 1 | None
--> 2 | None
--> 3 | None
--> 4 | 12
--> 5 | 12

SELECT count(*), sum(a.id * b.id) FROM a, b
--> count:20 | sum:20
--> 25 | 900

SELECT a.id, n.s FROM a LEFT JOIN nothing n ON a.k = n.k
--> id:23 | s:25
--> 1 | None
--> 2 | None
--> 3 | None
--> 4 | None
--> 5 | None

SELECT a.id, n.id FROM nothing n FULL JOIN a ON a.k = n.k
--> id:23 | id:23
--> 1 | None
--> 2 | None
--> 3 | None
--> 4 | None
--> 5 | None

SELECT a.id, n.id FROM a FULL JOIN nothing n ON a.k = n.k
--> id:23 | id:23
--> 1 | None
--> 2 | None
--> 3 | None
--> 4 | None
--> 5 | None

SELECT a.id FROM a JOIN nothing n ON a.k = n.k
--> id:23

SELECT a.id, one, coalesce(one, 0) FROM a LEFT JOIN (SELECT k, 1 AS one FROM b) c ON c.k = a.k
--> id:23 | one:23 | coalesce:23
--> 1 | 1 | 1
--> 1 | 1 | 1
--> 2 | 1 | 1
--> 2 | 1 | 1
--> 3 | 1 | 1
--> 4 | None | 0
--> 5 | None | 0

SELECT a.id, b.id, c.id FROM a LEFT JOIN b ON a.k = b.k LEFT JOIN a c ON c.s = b.s WHERE c.id IS DISTINCT FROM 4
--> id:23 | id:23 | id:23
--> 1 | 10 | 1
--> 1 | 11 | 1
--> 2 | 10 | 1
--> 2 | 11 | 1
--> 3 | 12 | None
--> 4 | None | None
--> 5 | None | None

SELECT x, y FROM (VALUES ('NaN'::float8), (0), (1)) l(x) JOIN (VALUES ('NaN'::float4), ('-0'), (2)) r(y) ON x = y
--> x:701 | y:700
--> 0.0 | -0.0
--> nan | nan

SELECT x, y FROM (VALUES (1.0), ('NaN'), (3)) l(x) JOIN (VALUES (1.00), ('NaN'), (2)) r(y) ON x = y
--> x:1700 | y:1700
--> Decimal(1.0) | Decimal(1.00)
--> Decimal(NaN) | Decimal(NaN)

SELECT x, y FROM (VALUES (ARRAY[1, NULL]), ('{2}')) l(x) JOIN (VALUES (ARRAY[1, NULL]), ('{3}')) r(y) ON x = y
--> x:1007 | y:1007
--> [1, None] | [1, None]

-- Semi and anti joins.
SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE b.k = a.k)
--> id:23
--> 1
--> 2
--> 3

SELECT id FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.k AND b.id > a.id + 9)
--> id:23
--> 2
--> 3
--> 4
--> 5

SELECT id FROM a WHERE EXISTS (SELECT FROM b WHERE b.k < a.k)
--> id:23
--> 3
--> 5

SELECT id FROM a WHERE NOT EXISTS (SELECT FROM nothing n WHERE n.k = a.k)
--> id:23
--> 1
--> 2
--> 3
--> 4
--> 5

-- Lateral joins.
SELECT a.id, c.id FROM a, LATERAL (SELECT id FROM b WHERE b.k = a.k ORDER BY id DESC LIMIT 1) c
--> id:23 | id:23
--> 1 | 11
--> 2 | 11
--> 3 | 12

SELECT a.id, c.id FROM a LEFT JOIN LATERAL (SELECT id FROM b WHERE b.k <= a.k ORDER BY id LIMIT 2) c ON c.id > 10
--> id:23 | id:23
--> 1 | 11
--> 2 | 11
--> 3 | 11
--> 4 | None
--> 5 | 11

SELECT a.id, n FROM a LEFT JOIN generate_series(2, a.k) n ON n % 2 = 0
--> id:23 | n:23
--> 1 | None
--> 2 | None
--> 3 | 2
--> 4 | None
--> 5 | 2
--> 5 | 4
--> 5 | 6

SELECT a.id, u.* FROM a LEFT JOIN unnest(ARRAY[a.s, 'q'], ARRAY[a.k]) WITH ORDINALITY AS u(s, k, i) ON u.k = a.id OR u.s > 'x'
--> id:23 | s:25 | k:23 | i:20
--> 1 | 'x' | 1 | 1
--> 2 | 'y' | 1 | 1
--> 3 | None | None | None
--> 4 | None | None | None
--> 5 | 'z' | 7 | 1

SELECT a.id, count(*), count(n) FROM a LEFT JOIN generate_series(1, (a.k - 1) * 900) n ON n > 900 GROUP BY a.id
--> id:23 | count:20 | count:20
--> 1 | 1 | 0
--> 2 | 1 | 0
--> 3 | 1 | 0
--> 4 | 1 | 0
--> 5 | 4500 | 4500

SELECT id FROM a WHERE NOT EXISTS (SELECT FROM generate_series(1, a.k) n WHERE n = a.id)
--> id:23
--> 2
--> 3
--> 4

SELECT a.id, c.* FROM a, LATERAL (SELECT count(*), max(b.id) + a.id FROM b WHERE b.s = a.s) c
--> id:23 | count:20 | ?column?:23
--> 1 | 2 | 12
--> 2 | 1 | 15
--> 3 | 0 | None
--> 4 | 2 | 15
--> 5 | 0 | None

SELECT a.id, x, y FROM a, LATERAL (SELECT a.id * 2 AS x) p, LATERAL (SELECT x + a.k AS y) q
--> id:23 | x:23 | y:23
--> 1 | 2 | 3
--> 2 | 4 | 5
--> 3 | 6 | 8
--> 4 | 8 | None
--> 5 | 10 | 17

SELECT g, count(h) FROM generate_series(1, 40) g LEFT JOIN LATERAL (SELECT h FROM generate_series(1, g % 3) h LIMIT 5) s ON true WHERE g % 8 = 1 GROUP BY g
--> g:23 | count:20
--> 1 | 1
--> 17 | 2
--> 25 | 1
--> 33 | 0
--> 9 | 0

-- Subqueries.
SELECT id, (SELECT max(id) FROM b WHERE b.k = a.k), (SELECT count(*) FROM b) FROM a
--> id:23 | max:23 | count:20
--> 1 | 11 | 5
--> 2 | 11 | 5
--> 3 | 12 | 5
--> 4 | None | 5
--> 5 | None | 5

SELECT id, (SELECT id FROM b WHERE b.k = a.k) FROM a
--> error 21000

SELECT id, (SELECT id FROM b WHERE b.k = a.k) FROM a WHERE id > 2
--> id:23 | id:23
--> 3 | 12
--> 4 | None
--> 5 | None

SELECT id, ARRAY(SELECT id FROM b WHERE b.k = a.k ORDER BY id DESC), EXISTS (SELECT FROM b WHERE b.s = a.s) FROM a
--> id:23 | array:1007 | exists:16
--> 1 | [11, 10] | True
--> 2 | [11, 10] | True
--> 3 | [12] | False
--> 4 | [] | True
--> 5 | [] | False

SELECT ARRAY(SELECT ARRAY[id, k] FROM a ORDER BY id), ARRAY(SELECT id FROM nothing)
--> array:1007 | array:1007
--> [[1, 1], [2, 1], [3, 2], [4, None], [5, 7]] | []

SELECT id, k IN (SELECT k FROM b), k IN (SELECT k FROM b WHERE k > 0), k NOT IN (SELECT k FROM b), k IN (SELECT k FROM nothing) FROM a
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | True | False | False
--> 2 | True | True | False | False
--> 3 | True | True | False | False
--> 4 | None | None | None | False
--> 5 | None | False | None | False

SELECT id, (k, s) IN (SELECT k, s FROM b), (k, s) IN (SELECT k, s FROM b WHERE id < 12) FROM a
--> id:23 | ?column?:16 | ?column?:16
--> 1 | True | True
--> 2 | None | False
--> 3 | None | False
--> 4 | None | None
--> 5 | False | False

SELECT id, k > ANY (SELECT k FROM b), k <= ALL (SELECT k FROM b), k <> ALL (SELECT k FROM b WHERE k < 5), k > ALL (SELECT k FROM nothing) FROM a
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | None | None | False | True
--> 2 | None | None | False | True
--> 3 | True | False | False | True
--> 4 | None | None | None | True
--> 5 | True | False | True | True

SELECT id, k IN (SELECT k FROM b WHERE b.s = a.s), k >= ALL (SELECT k FROM b WHERE b.id < a.id + 10) FROM a
--> id:23 | ?column?:16 | ?column?:16
--> 1 | True | True
--> 2 | None | True
--> 3 | False | True
--> 4 | None | None
--> 5 | False | False

SELECT EXISTS (SELECT 1 / (id - id) FROM a), 2 IN (SELECT k FROM b), 3 IN (SELECT k FROM b), NULL::int IN (SELECT k FROM nothing), 1 IN (SELECT 1)
--> exists:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | None | False | True

SELECT id, (SELECT (SELECT a.id + b.id) FROM b WHERE b.id = a.id + 9) FROM a
--> id:23 | ?column?:23
--> 1 | 11
--> 2 | 13
--> 3 | 15
--> 4 | 17
--> 5 | 19

SELECT id, (SELECT count(*) FROM b JOIN (SELECT k FROM a c WHERE c.id <= a.id) d ON d.k = b.k) FROM a
--> id:23 | count:20
--> 1 | 2
--> 2 | 4
--> 3 | 5
--> 4 | 5
--> 5 | 5

SELECT id, (SELECT count(*) FROM b WHERE b.k IN (SELECT k FROM a c WHERE c.id >= a.id)) FROM a
--> id:23 | count:20
--> 1 | 3
--> 2 | 3
--> 3 | 1
--> 4 | 0
--> 5 | 0

SELECT id, (SELECT count(*) FROM b WHERE b.id = ANY (ARRAY[a.id + 9, a.id + 10, 14])) FROM a
--> id:23 | count:20
--> 1 | 3
--> 2 | 3
--> 3 | 3
--> 4 | 2
--> 5 | 1

SELECT (SELECT x::text FROM b LIMIT 1) FROM (VALUES (1.0), (1.00), (1.0)) v(x)
--> x:25
--> '1.0'
--> '1.0'
--> '1.00'

SELECT count(DISTINCT (SELECT random())), count(DISTINCT (SELECT random() + k * 0)) FROM a
--> count:20 | count:20
--> 1 | 4
