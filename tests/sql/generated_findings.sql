-- A constant among grouping sets is one item of the select list, not every equal constant.
SELECT 1 AS level, 1 AS one, count(*) + 1 AS more FROM generate_series(1, 3) GROUP BY ROLLUP (1) ORDER BY 1
--> level:23 | one:23 | more:20
--> 1 | 1 | 4
--> None | 1 | 4

SELECT 'a' AS first, 'a' AS second, upper('a') FROM generate_series(1, 3) GROUP BY ROLLUP (2) ORDER BY 2 DESC
--> first:25 | second:25 | upper:25
--> 'a' | None | 'A'
--> 'a' | 'a' | 'A'

SELECT 2::int, coalesce(2::int, 0), rank() OVER (ORDER BY 2::int) FROM generate_series(1, 3) GROUP BY GROUPING SETS (2::int, ())
--> int4:23 | coalesce:23 | rank:20
--> 2 | 2 | 1
--> None | 2 | 2

-- One call has two ways to fail, so over many rows the plan decides which comes first.
SELECT '1'::jsonb #- ARRAY['a']
--> error 22023

SELECT '[1]'::jsonb #- ARRAY['a']
--> error 22P02

SELECT '{}'::int[]::vector
--> error 22000

SELECT '{1,NULL}'::int[]::vector
--> error 22004

CREATE TABLE twice AS SELECT n AS id, n % 7 AS parent, n::text AS label FROM generate_series(1, 200) n
--> ok

-- A correlated subquery that is written once and used several times.
SELECT count(*) FROM twice a
WHERE (SELECT length(string_agg(b.label, ',')) FROM twice b WHERE b.parent = a.id) IN (a.id, a.id + 95, a.parent + 93)
   OR a.id = 9
--> count:20
--> 1

SELECT count(*) FROM twice a
WHERE (SELECT count(*) FROM twice b WHERE b.parent = a.id) BETWEEN a.id - 20 AND a.id * 6
--> count:20
--> 16

SELECT sum(x), count(*)
FROM (SELECT id, (SELECT sum(1 / b.id + b.id) FROM twice b WHERE b.parent = a.id) AS x FROM twice a) s
WHERE x > id OR x + id < 5
--> sum:1700 | count:20
--> Decimal(17259) | 6
