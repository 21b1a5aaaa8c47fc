CREATE TABLE links (a int, b int, weight int, label text)
--> ok

INSERT INTO links SELECT n / 3, n, nullif(n % 5, 0), 'l' || n % 2 FROM generate_series(1, 9000) n UNION ALL SELECT 20, n, 1, 'hub' FROM generate_series(5000, 6500) n UNION ALL VALUES (40, 1, 2, 'back'), (4, NULL, 1, 'open'), (4, 13, 9, 'twice')
--> ok 10504

CREATE INDEX ON links (a)
--> ok

CREATE INDEX ON links (b)
--> ok

WITH RECURSIVE up AS (SELECT 8000 AS id UNION SELECT a FROM links JOIN up ON b = id) SELECT * FROM up
--> id:23
--> 0
--> 1
--> 10
--> 13
--> 2666
--> 296
--> 3
--> 32
--> 4
--> 40
--> 8000
--> 888
--> 98

WITH RECURSIVE down (id, depth) AS (SELECT 1, 0 UNION SELECT b, depth + 1 FROM down JOIN links ON a = id WHERE depth < 6) SELECT depth, count(*), count(id), sum(id) FROM down GROUP BY 1 ORDER BY 1
--> depth:23 | count:20 | count:20 | sum:20
--> 0 | 1 | 1 | 1
--> 1 | 3 | 3 | 12
--> 2 | 10 | 9 | 117
--> 3 | 27 | 27 | 1080
--> 4 | 82 | 82 | 9802
--> 5 | 246 | 246 | 88464
--> 6 | 739 | 738 | 796914

WITH RECURSIVE down (id, total) AS (SELECT 1, 0 UNION ALL SELECT b, total + weight FROM down JOIN links ON a = id AND b > a AND label <> 'l0' AND b < 200) SELECT * FROM down
--> id:23 | total:23
--> 1 | 0
--> 101 | 8
--> 105 | None
--> 107 | None
--> 11 | 4
--> 135 | None
--> 137 | None
--> 141 | None
--> 143 | None
--> 15 | None
--> 153 | None
--> 155 | None
--> 159 | None
--> 161 | None
--> 17 | None
--> 27 | 9
--> 29 | 11
--> 3 | 3
--> 33 | 7
--> 35 | None
--> 45 | None
--> 47 | None
--> 5 | None
--> 51 | None
--> 53 | None
--> 81 | 10
--> 83 | 12
--> 87 | 13
--> 89 | 15
--> 9 | 7
--> 99 | 11

WITH RECURSIVE w (id, depth) AS (SELECT 1, 0 UNION SELECT b, depth + 1 FROM w, LATERAL (SELECT DISTINCT b FROM links WHERE a = id ORDER BY b DESC LIMIT 2) s WHERE depth < 3) SELECT * FROM w
--> id:23 | depth:23
--> 1 | 0
--> 14 | 2
--> 16 | 2
--> 17 | 2
--> 4 | 1
--> 43 | 3
--> 44 | 3
--> 49 | 3
--> 5 | 1
--> 50 | 3
--> 52 | 3
--> 53 | 3
--> None | 2

WITH RECURSIVE w (id, depth) AS (SELECT 6, 0 UNION ALL SELECT b, depth + 1 FROM w, LATERAL (SELECT b FROM links WHERE a = id ORDER BY weight NULLS FIRST, b DESC LIMIT 3 - depth OFFSET depth % 2) s WHERE depth < 3) SELECT * FROM w
--> id:23 | depth:23
--> 162 | 3
--> 170 | 3
--> 175 | 3
--> 177 | 3
--> 18 | 1
--> 19 | 1
--> 20 | 1
--> 54 | 2
--> 56 | 2
--> 58 | 2
--> 59 | 2
--> 6 | 0
--> 6499 | 2
--> 6500 | 2

WITH RECURSIVE w (id, depth) AS (SELECT 13, 0 UNION SELECT there, depth + 1 FROM w, LATERAL (SELECT DISTINCT there FROM (SELECT a AS here, b AS there FROM links UNION ALL SELECT b, a FROM links) e WHERE here = id ORDER BY there LIMIT 3) s WHERE depth < 3) SELECT * FROM w
--> id:23 | depth:23
--> 0 | 3
--> 1 | 2
--> 117 | 2
--> 118 | 2
--> 12 | 2
--> 120 | 2
--> 13 | 0
--> 13 | 2
--> 3 | 3
--> 351 | 3
--> 352 | 3
--> 354 | 3
--> 355 | 3
--> 36 | 3
--> 360 | 3
--> 361 | 3
--> 37 | 3
--> 39 | 1
--> 39 | 3
--> 4 | 1
--> 4 | 3
--> 40 | 1
--> 40 | 3

WITH RECURSIVE w (id, depth) AS (SELECT b, 0 FROM links WHERE a = ANY ('{2,3}') UNION SELECT l.b, depth + 1 FROM w, LATERAL (SELECT b FROM links WHERE b > id * 2 AND b <= id * 2 + 2 ORDER BY b LIMIT 1) l WHERE depth < 2) SELECT * FROM w
--> id:23 | depth:23
--> 10 | 0
--> 11 | 0
--> 13 | 1
--> 15 | 1
--> 17 | 1
--> 19 | 1
--> 21 | 1
--> 23 | 1
--> 27 | 2
--> 31 | 2
--> 35 | 2
--> 39 | 2
--> 43 | 2
--> 47 | 2
--> 6 | 0
--> 7 | 0
--> 8 | 0
--> 9 | 0

WITH RECURSIVE n (i, is_even) AS (VALUES (1, false) UNION ALL SELECT i + 1, NOT is_even FROM n) SELECT sum(i), count(*) FILTER (WHERE is_even) FROM (SELECT * FROM n LIMIT 500) s
--> sum:20 | count:20
--> 125250 | 250

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i * 1000 FROM n) SELECT * FROM n LIMIT 4
--> i:23
--> 1
--> 1000
--> 1000000
--> 1000000000

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i * 1000 FROM n) SELECT * FROM n
--> error 22003

WITH RECURSIVE w (id) AS (SELECT 0 WHERE true UNION SELECT b FROM w, LATERAL (SELECT b FROM links WHERE a = id + 99999 ORDER BY b LIMIT -1) s) SELECT * FROM w
--> error 2201W

SELECT x, (WITH RECURSIVE up AS (SELECT x AS id UNION SELECT a FROM links JOIN up ON b = id WHERE a > x / 100) SELECT sum(id) FROM up) FROM (VALUES (900), (7000), (NULL)) v (x)
--> x:23 | sum:20
--> 7000 | 10455
--> 900 | 1344
--> None | None
