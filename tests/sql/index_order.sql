CREATE TABLE users (id int PRIMARY KEY, name text)
--> ok

INSERT INTO users SELECT i, 'u' || i % 7 FROM generate_series(1, 3000, 2) i
--> ok 1500

CREATE TABLE t (id int PRIMARY KEY, a int, b text, c float8, d numeric, f bool, owner int)
--> ok

INSERT INTO t SELECT i, nullif(i % 5, 0), nullif('k' || i % 11, 'k3'), CASE i % 400 WHEN 0 THEN 'NaN' WHEN 1 THEN NULL ELSE i % 70 - 20.5::float8 END, i % 90 / 4.0, i % 3 = 0, i * 7 % 3000 FROM generate_series(1, 2000) i
--> ok 2000

CREATE INDEX ON t (a, b, id)
--> ok

CREATE INDEX ON t (c DESC NULLS LAST, id)
--> ok

CREATE INDEX ON t (d)
--> ok

CREATE INDEX ON t (f, id)
--> ok

CREATE INDEX ON t (owner) WHERE a > 2
--> ok

INSERT INTO t VALUES (0, 1, 'k0', -99, -1, false, 1), (2001, NULL, NULL, 'Infinity', 99, NULL, 3)
--> ok 2

UPDATE t SET a = 4, b = 'zz' WHERE id IN (11, 12)
--> ok 2

DELETE FROM t WHERE id IN (66, 1999)
--> ok 2

SELECT id FROM t ORDER BY a, b, id LIMIT 3
--> id:23
--> 0
--> 121
--> 176

SELECT id FROM t ORDER BY a DESC, b DESC, id DESC LIMIT 3
--> id:23
--> 2001
--> 1950
--> 1895

SELECT id FROM t ORDER BY a DESC NULLS LAST, b DESC NULLS LAST, id LIMIT 4
--> id:23
--> 11
--> 12
--> 9
--> 64

SELECT id FROM t ORDER BY a NULLS FIRST, b, id DESC LIMIT 3 OFFSET 36
--> id:23
--> 1970
--> 1915
--> 1860

SELECT id FROM t ORDER BY a, a DESC, owner, id LIMIT 3
--> id:23
--> 0
--> 1286
--> 1

SELECT id, c FROM t ORDER BY c DESC NULLS LAST, id LIMIT 7
--> id:23 | c:701
--> 400 | nan
--> 800 | nan
--> 1200 | nan
--> 1600 | nan
--> 2000 | nan
--> 2001 | inf
--> 69 | 48.5

SELECT id, c FROM t ORDER BY c, id DESC LIMIT 3
--> id:23 | c:701
--> 0 | -99.0
--> 1960 | -20.5
--> 1890 | -20.5

SELECT id FROM t WHERE a = 2 AND (b, id) > ('k1', 1900) ORDER BY b, id LIMIT 4
--> id:23
--> 1937
--> 1992
--> 32
--> 87

SELECT id FROM t WHERE (a, b, id) <= (2, 'k0', 100) ORDER BY a DESC, b DESC, id DESC LIMIT 4
--> id:23
--> 77
--> 22
--> 1961
--> 1906

SELECT id FROM t WHERE (a, b) > (4, NULL) ORDER BY a, b, id LIMIT 2
--> id:23

SELECT id FROM t WHERE (a, b) < (2, NULL) ORDER BY a DESC, b, id LIMIT 2
--> id:23
--> 0
--> 121

SELECT id FROM t WHERE c < 10.5 OR c = 10.5 AND id > 1900 ORDER BY c DESC, id LIMIT 4
--> id:23
--> 1921
--> 1991
--> 30
--> 100

SELECT id FROM t WHERE a IS NULL AND b LIKE 'k1%' ORDER BY b DESC, id LIMIT 3
--> id:23
--> 10
--> 65
--> 120

SELECT id FROM t WHERE NOT f ORDER BY id DESC LIMIT 3
--> id:23
--> 2000
--> 1997
--> 1996

SELECT id FROM t WHERE a IN (4, 3) ORDER BY owner, id LIMIT 3
--> id:23
--> 429
--> 858
--> 859

SELECT id FROM t WHERE id % 997 = 0 ORDER BY d DESC, id LIMIT 5
--> id:23
--> 1994
--> 997
--> 0

SELECT count(*) FROM (SELECT FROM t ORDER BY d FETCH FIRST 2 ROWS WITH TIES) s
--> count:20
--> 23

SELECT t.id, name FROM users u JOIN t ON owner = u.id ORDER BY t.id DESC LIMIT 3
--> id:23 | name:25
--> 2001 | 'u3'
--> 1997 | 'u5'
--> 1995 | 'u5'

SELECT t.id FROM t WHERE NOT EXISTS (SELECT FROM users u WHERE u.id = owner) ORDER BY id LIMIT 3 OFFSET 1
--> id:23
--> 4
--> 6
--> 8

SELECT n, s.id FROM generate_series(0, 2) n LEFT JOIN LATERAL (SELECT id FROM t WHERE a = n ORDER BY b DESC, id DESC LIMIT 2) s ON true ORDER BY 1, 2
--> n:23 | id:23
--> 0 | None
--> 1 | 1906
--> 1 | 1961
--> 2 | 1917
--> 2 | 1972

SELECT id FROM t ORDER BY id LIMIT 0
--> id:23

SELECT id FROM t WHERE id > 1997 ORDER BY id LIMIT (SELECT NULL::int) OFFSET NULL
--> id:23
--> 1998
--> 2000
--> 2001

SELECT id FROM t WHERE f ORDER BY d LIMIT -1
--> error 2201W

SELECT id FROM t WHERE id > 1997 ORDER BY id LIMIT 9223372036854775807 OFFSET 1
--> id:23
--> 2000
--> 2001

SELECT min(c), max(c), min(d), max(id) FROM t
--> min:701 | max:701 | min:1700 | max:23
--> -99.0 | nan | Decimal(-1) | 2001

SELECT min(b), max(b) FROM t WHERE a = 4
--> min:25 | max:25
--> 'k0' | 'zz'

SELECT min(b), max(b) FROM t WHERE a = 9
--> min:25 | max:25
--> None | None

SELECT max(id) FROM t WHERE b = 'zz' HAVING max(id) > 3
--> max:23
--> 12

SELECT n, (SELECT max(b) FROM t WHERE a = n) FROM generate_series(3, 5) n ORDER BY n
--> n:23 | max:25
--> 3 | 'k9'
--> 4 | 'zz'
--> 5 | None

SELECT id FROM t WHERE (1 IS NULL OR id < 3) AND CASE WHEN 'x' = 'y' THEN 1 / 0 > id ELSE true END ORDER BY CASE 2 WHEN 1 THEN a WHEN 2 THEN -id END LIMIT 5
--> id:23
--> 2
--> 1
--> 0

SELECT id, (id > 1 OR NULL OR false), (id > 1 OR 1 = 1) FROM t WHERE id < 3 ORDER BY id
--> id:23 | ?column?:16 | ?column?:16
--> 0 | None | True
--> 1 | None | True
--> 2 | True | True

SELECT id, upper(b) || 'x', length(upper(b)) FROM t WHERE id < 30 AND upper(b) > 'K7' ORDER BY upper(b), id LIMIT 4
--> id:23 | ?column?:25 | length:23
--> 8 | 'K8x' | 2
--> 19 | 'K8x' | 2
--> 9 | 'K9x' | 2
--> 20 | 'K9x' | 2

SELECT id, substr(b, 2)::int FROM t WHERE b <> 'zz' AND substr(b, 2)::int > 9 ORDER BY substr(b, 2)::int, id LIMIT 2
--> id:23 | substr:23
--> 10 | 10
--> 21 | 10

SELECT id, rank() OVER w, dense_rank() OVER w FROM t WINDOW w AS (ORDER BY d DESC) ORDER BY d DESC, id LIMIT 4 OFFSET 21
--> id:23 | rank:20 | dense_rank:20
--> 1889 | 2 | 2
--> 1979 | 2 | 2
--> 88 | 24 | 3
--> 178 | 24 | 3

SELECT id, rank() OVER (ORDER BY upper(b)) AS r, upper(b) FROM t ORDER BY r, id DESC LIMIT 3 OFFSET 180
--> id:23 | r:20 | upper:25
--> 1992 | 181 | 'K1'
--> 1981 | 181 | 'K1'
--> 1970 | 181 | 'K1'

SELECT id, row_number() OVER (ORDER BY c DESC, id) AS r FROM t WHERE f ORDER BY r LIMIT 3 OFFSET 1
--> id:23 | r:20
--> 1200 | 2
--> 69 | 3
--> 279 | 4
