SELECT '[-1:0]={"[[1, 2]]",1}'::jsonb[], '[2:2]={"[]"}'::json[]
--> jsonb:3807 | json:199
--> [[[1, 2]], 1] | [[]]

SELECT array_fill(ARRAY[1], ARRAY[2])
--> error 42704

SELECT j @> j, j @> (j || 'true'), j @> (j || '1.0'), j @> (j || '[[2]]'), j @> (j || '[[3]]'), j @> (j || '"1"')
FROM (SELECT jsonb_agg(g) || '[[2, 4], null]' AS j FROM generate_series(1, 20) g) s
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | False | True | True | False | False

SELECT count(*), sum(length(upper(g::text) || 'x')), count(nullif(g::text, '300')), count(concat(nullif(g % 2, 0)::text))
FROM generate_series(1, 1000) g
--> count:20 | sum:20 | count:20 | count:20
--> 1000 | 3893 | 999 | 1000

SELECT array_sort('{1.0,NULL,3,2}'::numeric[], true), array_sort('{b,a,NULL,c}'::text[]), cardinality('{{1,2},{3,4}}'::int[])
--> array_sort:1231 | array_sort:1009 | cardinality:23
--> [None, Decimal(3), Decimal(2), Decimal(1.0)] | ['a', 'b', 'c', None] | 4

SELECT split_part('a,b,c', ',', 2), split_part('a,b,c', ',', 3), split_part('a,b,c', ',', 4), split_part('a,b,c', ',', -3)
--> split_part:25 | split_part:25 | split_part:25 | split_part:25
--> 'b' | 'c' | '' | 'a'

SELECT btrim('abcxcba', repeat('abc', 100)), rtrim('abcxcba'::bytea, repeat('ab', 200)::bytea)
--> btrim:25 | rtrim:17
--> 'x' | b'abcxc'

SELECT repeat('ab', 200) ~ ('^' || repeat('ab{1}', 199) || 'a?b+$'), repeat('ab', 200) LIKE '%' || repeat('ab', 150) || '_', repeat('a.', 200) LIKE '_%' || repeat('a.', 150)
--> ?column?:16 | ?column?:16 | ?column?:16
--> True | False | True

SELECT g, (g, 2) < (2, g + 1), g IN (1, g * 2, NULL), (g, g) NOT IN ((1, 1), (2, NULL)) FROM generate_series(1, 3) g
--> g:23 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | True | False
--> 2 | True | None | None
--> 3 | False | None | True
