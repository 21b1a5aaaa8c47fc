CREATE TABLE t (id int, n bigint, x float8, d numeric, s text, b boolean)
--> ok

INSERT INTO t VALUES (1, 9223372036854775807, 'NaN', 'NaN', 'b', true), (2, -9223372036854775808, '-Infinity', -1.5, 'a', false),
  (3, NULL, NULL, NULL, NULL, NULL), (4, 0, 0, 1.0, '', true), (5, 0, '-0', 1.00, 'ab', false), (6, 7, 'Infinity', 'Infinity', 'b', NULL)
--> ok 6

SELECT id FROM t ORDER BY n, id
--> id:23
--> 2
--> 4
--> 5
--> 6
--> 1
--> 3

SELECT id FROM t ORDER BY n DESC, id DESC
--> id:23
--> 3
--> 1
--> 6
--> 5
--> 4
--> 2

SELECT id FROM t ORDER BY x NULLS FIRST, id DESC
--> id:23
--> 3
--> 2
--> 5
--> 4
--> 6
--> 1

SELECT id FROM t ORDER BY d DESC NULLS LAST, id
--> id:23
--> 1
--> 6
--> 4
--> 5
--> 2
--> 3

SELECT id FROM t ORDER BY b, s DESC, id
--> id:23
--> 5
--> 2
--> 1
--> 4
--> 3
--> 6

SELECT id FROM t ORDER BY ARRAY[id % 2, -id]
--> id:23
--> 6
--> 4
--> 2
--> 5
--> 3
--> 1

SELECT id FROM t ORDER BY id % 3, id LIMIT 3 OFFSET 1
--> id:23
--> 6
--> 1
--> 4

SELECT id FROM t ORDER BY id LIMIT NULL OFFSET NULL
--> id:23
--> 1
--> 2
--> 3
--> 4
--> 5
--> 6

SELECT id FROM t ORDER BY id OFFSET 5
--> id:23
--> 6

SELECT id FROM t ORDER BY id OFFSET 6
--> id:23

SELECT id FROM t ORDER BY id LIMIT 9223372036854775807 OFFSET 4
--> id:23
--> 5
--> 6

SELECT 1 / (id - id) FROM t LIMIT 0
--> ?column?:23

SELECT id FROM t ORDER BY id LIMIT (SELECT count(*) FROM t WHERE b)
--> id:23
--> 1
--> 2

SELECT id FROM t LIMIT -1
--> error 2201W

SELECT id FROM t OFFSET -1
--> error 2201X

SELECT s FROM t ORDER BY s DESC NULLS LAST FETCH FIRST 1 ROW WITH TIES
--> s:25
--> 'b'
--> 'b'

SELECT n FROM t ORDER BY n OFFSET 1 FETCH FIRST 1 ROW WITH TIES
--> n:20
--> 0
--> 0

SELECT n FROM t ORDER BY n FETCH FIRST 10 ROWS WITH TIES
--> n:20
--> -9223372036854775808
--> 0
--> 0
--> 7
--> 9223372036854775807
--> None

SELECT 6 / (3 - g) FROM generate_series(1, 5) g LIMIT 2
--> ?column?:23
--> 3
--> 6

SELECT g FROM generate_series(1, 3000) g ORDER BY g % 7 DESC, nullif(g % 5, 0) NULLS FIRST, g DESC LIMIT 4
--> g:23
--> 2995
--> 2960
--> 2925
--> 2890

SELECT g FROM generate_series(1, 3000) g ORDER BY nullif(g % 1000, 0) DESC, g LIMIT 5
--> g:23
--> 1000
--> 2000
--> 3000
--> 999
--> 1999

SELECT DISTINCT n FROM t
--> n:20
--> -9223372036854775808
--> 0
--> 7
--> 9223372036854775807
--> None

SELECT count(*) FROM (SELECT DISTINCT x FROM t) a, (SELECT DISTINCT d FROM t) b
--> count:20
--> 25

SELECT DISTINCT ON (b) b, id FROM t ORDER BY b, id DESC
--> b:16 | id:23
--> False | 5
--> True | 4
--> None | 6

SELECT DISTINCT id % 2, b IS NULL FROM t
--> ?column?:23 | ?column?:16
--> 0 | False
--> 0 | True
--> 1 | False
--> 1 | True

SELECT DISTINCT s FROM t WHERE id > 100
--> s:25

-- Set operations.
CREATE TABLE l (k int, s text)
--> ok

CREATE TABLE r (k int, s text)
--> ok

INSERT INTO l VALUES (1, 'a'), (1, 'a'), (1, 'a'), (2, NULL), (2, NULL), (3, 'c')
--> ok 6

INSERT INTO r VALUES (1, 'a'), (1, 'a'), (2, NULL), (4, 'd')
--> ok 4

SELECT * FROM l UNION SELECT * FROM r
--> k:23 | s:25
--> 1 | 'a'
--> 2 | None
--> 3 | 'c'
--> 4 | 'd'

SELECT k FROM l UNION ALL SELECT k FROM r UNION ALL SELECT 9
--> k:23
--> 1
--> 1
--> 1
--> 1
--> 1
--> 2
--> 2
--> 2
--> 3
--> 4
--> 9

SELECT * FROM l INTERSECT SELECT * FROM r
--> k:23 | s:25
--> 1 | 'a'
--> 2 | None

SELECT * FROM l INTERSECT ALL SELECT * FROM r
--> k:23 | s:25
--> 1 | 'a'
--> 1 | 'a'
--> 2 | None

SELECT * FROM l EXCEPT SELECT * FROM r
--> k:23 | s:25
--> 3 | 'c'

SELECT * FROM l EXCEPT ALL SELECT * FROM r
--> k:23 | s:25
--> 1 | 'a'
--> 2 | None
--> 3 | 'c'

SELECT * FROM l EXCEPT SELECT * FROM r WHERE false
--> k:23 | s:25
--> 1 | 'a'
--> 2 | None
--> 3 | 'c'

SELECT * FROM l WHERE false INTERSECT SELECT * FROM r
--> k:23 | s:25

SELECT * FROM l WHERE false UNION SELECT * FROM r WHERE false
--> k:23 | s:25

SELECT k, k FROM l UNION SELECT 1, 2.5
--> k:23 | k:1700
--> 1 | Decimal(1)
--> 1 | Decimal(2.5)
--> 2 | Decimal(2)
--> 3 | Decimal(3)
