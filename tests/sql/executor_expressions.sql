CREATE TABLE t (id int PRIMARY KEY, n int, raw text, flag boolean, tags text[], meta jsonb)
--> ok

INSERT INTO t VALUES (1, 0, 'x', true, '{a,b}', '{"lang": "en", "n": 1}'), (2, 5, '12', false, '{}', '{"lang": "de"}'),
  (3, NULL, NULL, NULL, NULL, NULL), (4, -2, '7', true, '{c,NULL}', '{"lang": "en", "n": 4}')
--> ok 4

-- Only the rows that reach an expression can raise its errors.
SELECT id, CASE WHEN n <> 0 THEN 10 / n WHEN n = 0 THEN -1 END FROM t
--> id:23 | case:23
--> 1 | -1
--> 2 | 2
--> 3 | None
--> 4 | -5

SELECT id FROM t WHERE n = 0 OR 10 / n > 1
--> id:23
--> 1
--> 2

SELECT id, n <> 0 AND 10 / n > 1, n = 0 OR 10 / n > 1 FROM t
--> id:23 | ?column?:16 | ?column?:16
--> 1 | False | True
--> 2 | True | True
--> 3 | None | None
--> 4 | False | False

SELECT id, coalesce(nullif(n, 5), 100 / n, 7) FROM t
--> id:23 | coalesce:23
--> 1 | 0
--> 2 | 20
--> 3 | 7
--> 4 | -2

SELECT id, CASE WHEN raw ~ '^[0-9]+$' THEN raw::int ELSE length(raw) END FROM t
--> id:23 | length:23
--> 1 | 1
--> 2 | 12
--> 3 | None
--> 4 | 7

SELECT id, CASE WHEN id > 9 THEN (SELECT id FROM t) END FROM t
--> id:23 | case:23
--> 1 | None
--> 2 | None
--> 3 | None
--> 4 | None

SELECT 10 / n FROM t
--> error 22012

SELECT 10 / n FROM t WHERE id > 100
--> ?column?:23

SELECT raw::int FROM t
--> error 22P02

-- Three-valued logic.
SELECT a, b, a AND b, a OR b, NOT a, a IS NULL FROM (VALUES (true), (false), (NULL)) x(a), (VALUES (true), (false), (NULL)) y(b)
--> a:16 | b:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | False | False | False | True | False
--> False | None | False | None | True | False
--> False | True | False | True | True | False
--> None | False | False | None | None | True
--> None | None | None | None | None | True
--> None | True | None | True | None | True
--> True | False | False | True | False | False
--> True | None | None | True | False | False
--> True | True | True | True | False | False

SELECT id FROM t WHERE NOT (flag AND n > 0)
--> id:23
--> 1
--> 2
--> 4

SELECT id FROM t WHERE (flag OR n > 0) AND (raw = 'x' OR n < 0 OR id = 2)
--> id:23
--> 1
--> 2
--> 4

SELECT NULL::boolean AND false, NULL::boolean OR true, NULL::boolean AND true, CASE WHEN NULL THEN 1 ELSE 2 END
--> ?column?:16 | ?column?:16 | ?column?:16 | case:23
--> False | True | None | 2

SELECT id, CASE n WHEN 0 THEN 'zero' WHEN 5 THEN 'five' ELSE raw END FROM t
--> id:23 | raw:25
--> 1 | 'zero'
--> 2 | 'five'
--> 3 | None
--> 4 | '7'

SELECT id, CASE WHEN flag THEN tags ELSE '{z}' END, coalesce(meta, '{}') FROM t
--> id:23 | case:1009 | coalesce:3802
--> 1 | ['a', 'b'] | {'n': 1, 'lang': 'en'}
--> 2 | ['z'] | {'lang': 'de'}
--> 3 | ['z'] | {}
--> 4 | ['c', None] | {'n': 4, 'lang': 'en'}

SELECT count(*) FROM generate_series(1, 200) WHERE CASE floor(random() * 2)::int WHEN 0 THEN true WHEN 1 THEN true END
--> count:20
--> 200

SELECT count(DISTINCT random()) FROM t
--> count:20
--> 4

-- ANY, ALL and IN.
SELECT id, n IN (0, 5), n IN (0, 1, 2, 3), n IN (0, 1, 2, NULL), n NOT IN (0, 1, 2), n NOT IN (0, 1, 2, NULL) FROM t
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | True | True | False | False
--> 2 | True | False | None | True | None
--> 3 | None | None | None | None | None
--> 4 | False | False | None | True | None

SELECT id, n = ANY ('{}'::int[]), n <> ALL ('{}'::int[]), n = ANY (NULL::int[]), n = ANY ('{{0,1},{5,6}}') FROM t
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | False | True | None | True
--> 2 | False | True | None | True
--> 3 | False | True | None | None
--> 4 | False | True | None | False

SELECT id, n > ANY ('{1,-3}'), n > ALL ('{1,-3}'), n >= ALL ('{0,NULL}'), n <> ANY ('{5,5}'), n = ALL ('{5,5}') FROM t
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | False | None | True | False
--> 2 | True | True | None | False | True
--> 3 | None | None | None | None | None
--> 4 | True | False | False | True | False

SELECT id, 'a' = ANY (tags), 'a' <> ALL (tags), raw = ANY (tags) FROM t
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | False | False
--> 2 | False | True | False
--> 3 | None | None | None
--> 4 | None | None | None

SELECT id, 5 IN (n, id), id NOT IN (n, 4), raw LIKE ANY (ARRAY['1%', 'x']), raw IN ('x', 'y', '7') FROM t
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | False | True | True | True
--> 2 | True | True | True | False
--> 3 | None | None | None | None
--> 4 | False | False | False | True

SELECT id FROM t WHERE id = ANY ('{-9223372036854775808,2,4,9223372036854775807}'::bigint[])
--> id:23
--> 2
--> 4

SELECT x, x IN ('NaN', 0, 1.5) FROM (VALUES ('NaN'::float8), ('-0'), (1.5), (2)) v(x)
--> x:701 | ?column?:16
--> -0.0 | True
--> 1.5 | True
--> 2.0 | False
--> nan | True

SELECT x, x IN ('NaN', 0, 1.50) FROM (VALUES ('NaN'::numeric), (0.00), (1.5), (2)) v(x)
--> x:1700 | ?column?:16
--> Decimal(0.00) | True
--> Decimal(1.5) | True
--> Decimal(2) | False
--> Decimal(NaN) | True

SELECT 50 > ALL (ARRAY(SELECT generate_series(1, 49))), 49 > ALL (ARRAY(SELECT generate_series(1, 49)))
--> ?column?:16 | ?column?:16
--> True | False

SELECT id, meta ->> 'lang' = 'en', (meta ->> 'n')::int + 1, meta @> '{"n": 4}', upper(raw) || id FROM t
--> id:23 | ?column?:16 | ?column?:23 | ?column?:16 | ?column?:25
--> 1 | True | 2 | False | 'X1'
--> 2 | False | None | False | '122'
--> 3 | None | None | None | None
--> 4 | True | 5 | True | '74'

-- Each row takes its numbers in turn.
CREATE SEQUENCE s
--> ok

SELECT nextval('s') AS a, nextval('s') AS b FROM generate_series(1, 3)
--> a:20 | b:20
--> 1 | 2
--> 3 | 4
--> 5 | 6

SELECT nextval('s') FROM generate_series(1, 100) LIMIT 2
--> nextval:20
--> 7
--> 8

VALUES (nextval('s'), nextval('s')), (nextval('s'), nextval('s'))
--> column1:20 | column2:20
--> 11 | 12
--> 9 | 10
