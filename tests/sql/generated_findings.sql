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
