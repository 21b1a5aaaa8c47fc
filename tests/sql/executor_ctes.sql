CREATE TABLE edges (a int, b int)
--> ok

INSERT INTO edges VALUES (1, 2), (2, 3), (3, 1), (3, 4), (5, 6)
--> ok 5

WITH once AS (SELECT random() AS r) SELECT x.r = y.r FROM once x, once y
--> ?column?:16
--> True

WITH e AS MATERIALIZED (SELECT a, b FROM edges) SELECT x.a, y.b FROM e x JOIN e y ON x.b = y.a
--> a:23 | b:23
--> 1 | 3
--> 2 | 1
--> 2 | 4
--> 3 | 2

WITH unread AS MATERIALIZED (SELECT 1 / (a - a) FROM edges) SELECT 1
--> ?column?:23
--> 1

SELECT a, (WITH near AS MATERIALIZED (SELECT b FROM edges WHERE a = e.a) SELECT count(*) FROM near x, near y) FROM edges e
--> a:23 | count:20
--> 1 | 1
--> 2 | 1
--> 3 | 4
--> 3 | 4
--> 5 | 1

WITH RECURSIVE reach(n) AS (SELECT 1 UNION SELECT b FROM edges JOIN reach ON a = n) SELECT n FROM reach
--> n:23
--> 1
--> 2
--> 3
--> 4

WITH RECURSIVE reach(n) AS (SELECT 1 UNION SELECT b FROM reach JOIN edges ON a = n) SELECT x.n, y.n FROM reach x JOIN reach y ON x.n = y.n + 1
--> n:23 | n:23
--> 2 | 1
--> 3 | 2
--> 4 | 3

WITH RECURSIVE walk(n, path) AS (SELECT 1, ARRAY[1] UNION ALL SELECT b, path || b FROM walk, edges WHERE a = n AND b <> ALL (path)) SELECT * FROM walk
--> n:23 | path:1007
--> 1 | [1]
--> 2 | [1, 2]
--> 3 | [1, 2, 3]
--> 4 | [1, 2, 3, 4]

WITH RECURSIVE forever(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM forever) SELECT n FROM forever WHERE n % 3 = 0 LIMIT 3
--> n:23
--> 3
--> 6
--> 9

WITH RECURSIVE c(n, s) AS (SELECT 1, 'kept' UNION ALL SELECT n + 1, s FROM c WHERE n < 1500) SELECT sum(n), min(s) FROM c
--> sum:20 | min:25
--> 1125750 | 'kept'

WITH RECURSIVE c(n) AS (VALUES (1), (1), (NULL) UNION SELECT nullif(n + 1, 4) FROM c) SELECT n FROM c
--> n:23
--> 1
--> 2
--> 3
--> None

WITH RECURSIVE c(n) AS (SELECT a FROM edges WHERE a > 9 UNION ALL SELECT n FROM c) SELECT n FROM c
--> n:23

WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n * 1000 FROM c) SELECT count(*) FROM c
--> error 22003

SELECT a, (WITH RECURSIVE r(n) AS (SELECT e.a UNION SELECT b FROM edges JOIN r ON a = n) SELECT count(*) FROM r) FROM edges e
--> a:23 | count:20
--> 1 | 4
--> 2 | 4
--> 3 | 4
--> 3 | 4
--> 5 | 2

WITH gone AS (DELETE FROM edges WHERE a = 5 RETURNING *) SELECT count(*) FROM edges
--> count:20
--> 5

SELECT count(*) FROM edges
--> count:20
--> 4

-- Set-returning functions.
SELECT * FROM generate_series(10, 1, -4) WITH ORDINALITY
--> generate_series:23 | ordinality:20
--> 10 | 1
--> 2 | 3
--> 6 | 2

SELECT generate_series(1, 3), generate_series(1, 2)
--> generate_series:23 | generate_series:23
--> 1 | 1
--> 2 | 2
--> 3 | None

SELECT a, generate_series(a, b) FROM edges
--> a:23 | generate_series:23
--> 1 | 1
--> 1 | 2
--> 2 | 2
--> 2 | 3
--> 3 | 3
--> 3 | 4

SELECT * FROM generate_series(1, NULL)
--> generate_series:23

SELECT * FROM unnest(ARRAY[1, 2], ARRAY['a', NULL, 'c']) WITH ORDINALITY AS u(n, s, i)
--> n:23 | s:25 | i:20
--> 1 | 'a' | 1
--> 2 | None | 2
--> None | 'c' | 3

SELECT count(*), sum(n), max(i), bool_and(n = 3 * i - 2) FROM generate_series(1, 30000, 3) WITH ORDINALITY AS g(n, i)
--> count:20 | sum:20 | max:20 | bool_and:16
--> 10000 | 149995000 | 10000 | True

SELECT count(*), bool_and(n = i) FROM unnest(ARRAY(SELECT generate_series(1, 3000))) WITH ORDINALITY AS u(n, i)
--> count:20 | bool_and:16
--> 3000 | True

SELECT a, count(*), max(i) FROM edges, generate_series(1, b * 100) WITH ORDINALITY AS g(n, i) GROUP BY a
--> a:23 | count:20 | max:20
--> 1 | 200 | 200
--> 2 | 300 | 300
--> 3 | 500 | 400

SELECT min(n), count(*) FROM generate_series(9223372036854775000, 9223372036854775807) n
--> min:20 | count:20
--> 9223372036854775000 | 808

SELECT generate_series(1, 9223372036854775807) LIMIT 2
--> generate_series:20
--> 1
--> 2

SELECT * FROM jsonb_each('{"a": 1, "b": null}'), jsonb_array_elements_text('["x", null]')
--> key:25 | value:3802 | value:25
--> 'a' | 1 | 'x'
--> 'a' | 1 | None
--> 'b' | None | 'x'
--> 'b' | None | None

SELECT jsonb_each_text('{"a": 1}'), jsonb_array_elements('[1, 2]')
--> jsonb_each_text:2249 | jsonb_array_elements:3802
--> ('a', '1') | 1
--> None | 2

SELECT * FROM upper('x') WITH ORDINALITY, lower(NULL)
--> upper:25 | ordinality:20 | lower:25
--> 'X' | 1 | None
