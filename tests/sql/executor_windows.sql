CREATE TABLE t (id int, g text, k int, v int, x float8, d numeric, day date)
--> ok

INSERT INTO t VALUES (1, 'a', 1, 10, 0.1, 1.5, '2024-01-01'), (2, 'a', 1, NULL, 0.2, 2.25, '2024-01-02'), (3, 'a', 2, 30, 'NaN', NULL, '2024-01-04'),
  (4, 'a', 5, -5, 1e20, 4, '2024-01-04'), (5, 'a', NULL, 7, 1, 'NaN', NULL), (6, 'b', 3, 1, 0.5, 1, '2024-03-01'), (7, NULL, 2147483647, 2, NULL, 0.001, '2024-03-02')
--> ok 7

SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w FROM t WINDOW w AS (PARTITION BY g ORDER BY k)
--> id:23 | rank:20 | dense_rank:20 | percent_rank:701 | cume_dist:701
--> 1 | 1 | 1 | 0.0 | 0.4
--> 2 | 1 | 1 | 0.0 | 0.4
--> 3 | 3 | 2 | 0.5 | 0.6
--> 4 | 4 | 3 | 0.75 | 0.8
--> 5 | 5 | 4 | 1.0 | 1.0
--> 6 | 1 | 1 | 0.0 | 1.0
--> 7 | 1 | 1 | 0.0 | 1.0

SELECT id, row_number() OVER w, ntile(3) OVER w, ntile(10) OVER w, ntile(NULL) OVER w FROM t WINDOW w AS (ORDER BY id DESC)
--> id:23 | row_number:20 | ntile:23 | ntile:23 | ntile:23
--> 1 | 7 | 3 | 7 | None
--> 2 | 6 | 3 | 6 | None
--> 3 | 5 | 2 | 5 | None
--> 4 | 4 | 2 | 4 | None
--> 5 | 3 | 1 | 3 | None
--> 6 | 2 | 1 | 2 | None
--> 7 | 1 | 1 | 1 | None

SELECT ntile(0) OVER () FROM t
--> error 22014

SELECT id, lag(v) OVER w, lead(g) OVER w, lag(v, 2, -id) OVER w, lead(v, k) OVER w, lag(v, -1) OVER w, lead(v, NULL, 0) OVER w FROM t WINDOW w AS (PARTITION BY g ORDER BY id)
--> id:23 | lag:23 | lead:25 | lag:23 | lead:23 | lag:23 | lead:23
--> 1 | None | 'a' | -1 | None | None | None
--> 2 | 10 | 'a' | -2 | 30 | 30 | None
--> 3 | None | 'a' | 10 | 7 | -5 | None
--> 4 | 30 | 'a' | None | None | 7 | None
--> 5 | -5 | None | 30 | None | None | None
--> 6 | None | None | -6 | None | None | None
--> 7 | None | None | -7 | None | None | None

SELECT id, first_value(v) OVER w, last_value(id) OVER w, nth_value(id, 2) OVER w, nth_value(id, k) OVER w FROM t WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)
--> id:23 | first_value:23 | last_value:23 | nth_value:23 | nth_value:23
--> 1 | 10 | 2 | 2 | 1
--> 2 | 10 | 3 | 2 | 1
--> 3 | None | 4 | 3 | 3
--> 4 | 30 | 5 | 4 | None
--> 5 | -5 | 6 | 5 | None
--> 6 | 7 | 7 | 6 | 7
--> 7 | 1 | 7 | 7 | None

SELECT nth_value(id, 0) OVER () FROM t
--> error 22016

SELECT id, count(*) OVER (), sum(v) OVER (PARTITION BY g), sum(v) OVER (ORDER BY k), avg(v) OVER (PARTITION BY g ORDER BY k DESC), max(g) OVER (ORDER BY id) FROM t
--> id:23 | count:20 | sum:20 | sum:20 | avg:1700 | max:25
--> 1 | 7 | 42 | 10 | Decimal(10.5000000000000000) | 'a'
--> 2 | 7 | 42 | 10 | Decimal(10.5000000000000000) | 'a'
--> 3 | 7 | 42 | 40 | Decimal(10.6666666666666667) | 'a'
--> 4 | 7 | 42 | 36 | Decimal(1.00000000000000000000) | 'a'
--> 5 | 7 | 42 | 45 | Decimal(7.0000000000000000) | 'a'
--> 6 | 7 | 1 | 41 | Decimal(1.00000000000000000000) | 'b'
--> 7 | 7 | 2 | 38 | Decimal(2.0000000000000000) | 'b'

SELECT id, count(v) OVER w, sum(x) OVER w, sum(d) OVER w, avg(d) OVER w, min(x) OVER w, max(x) OVER w, min(d) OVER w, stddev(v) OVER w, var_pop(x) OVER w FROM t WINDOW w AS (ORDER BY id ROWS 1 PRECEDING)
--> id:23 | count:20 | sum:701 | sum:1700 | avg:1700 | min:701 | max:701 | min:1700 | stddev:1700 | var_pop:701
--> 1 | 1 | 0.1 | Decimal(1.5) | Decimal(1.50000000000000000000) | 0.1 | 0.1 | Decimal(1.5) | None | 0.0
--> 2 | 1 | 0.3 | Decimal(3.75) | Decimal(1.8750000000000000) | 0.1 | 0.2 | Decimal(1.5) | None | 0.0025
--> 3 | 1 | nan | Decimal(2.25) | Decimal(2.2500000000000000) | 0.2 | nan | Decimal(2.25) | None | nan
--> 4 | 2 | nan | Decimal(4) | Decimal(4.0000000000000000) | 1e+20 | nan | Decimal(4) | Decimal(24.7487373415291634) | nan
--> 5 | 2 | 1e+20 | Decimal(NaN) | Decimal(NaN) | 1.0 | 1e+20 | Decimal(4) | Decimal(8.4852813742385703) | 2.5e+39
--> 6 | 2 | 1.5 | Decimal(NaN) | Decimal(NaN) | 0.5 | 1.0 | Decimal(1) | Decimal(4.2426406871192851) | 0.0625
--> 7 | 2 | 0.5 | Decimal(1.001) | Decimal(0.50050000000000000000) | 0.5 | 0.5 | Decimal(0.001) | Decimal(0.70710678118654752440) | 0.0

SELECT id, array_agg(id) OVER w, sum(v) OVER w, count(*) OVER w, first_value(id) OVER w FROM t WINDOW w AS (PARTITION BY g ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING)
--> id:23 | array_agg:1007 | sum:20 | count:20 | first_value:23
--> 1 | [3, 4] | 25 | 2 | 3
--> 2 | [4, 5] | 2 | 2 | 4
--> 3 | [5] | 7 | 1 | 5
--> 4 | None | None | 0 | None
--> 5 | None | None | 0 | None
--> 6 | None | None | 0 | None
--> 7 | None | None | 0 | None

SELECT id, count(*) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING), count(*) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 9223372036854775806 FOLLOWING) FROM t WHERE id = 1
--> id:23 | count:20 | count:20
--> 1 | 0 | 1

SELECT id, sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING), sum(id) OVER (PARTITION BY g ORDER BY k GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING), sum(id) OVER (PARTITION BY g ORDER BY k GROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM t
--> id:23 | sum:20 | sum:20 | sum:20
--> 1 | 6 | None | 12
--> 2 | 6 | None | 12
--> 3 | 12 | 3 | 9
--> 4 | 17 | 6 | 5
--> 5 | 12 | 7 | None
--> 6 | 13 | None | None
--> 7 | 16 | None | None

SELECT id, sum(id) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING), sum(id) OVER (PARTITION BY g ORDER BY k DESC RANGE BETWEEN 3 PRECEDING AND 1 PRECEDING), sum(id) OVER (ORDER BY k NULLS FIRST RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) FROM t
--> id:23 | sum:20 | sum:20 | sum:20
--> 1 | 12 | 3 | 5
--> 2 | 12 | 3 | 5
--> 3 | 12 | 4 | 8
--> 4 | 4 | None | 17
--> 5 | 5 | 5 | 5
--> 6 | 13 | None | 11
--> 7 | 7 | None | 21

SELECT id, sum(id) OVER (ORDER BY day RANGE interval '2 days' PRECEDING), sum(id) OVER (ORDER BY x RANGE BETWEEN 0.3 PRECEDING AND 0.3 FOLLOWING), sum(id) OVER (ORDER BY d RANGE 1 PRECEDING) FROM t
--> id:23 | sum:20 | sum:20 | sum:20
--> 1 | 1 | 3 | 7
--> 2 | 3 | 9 | 3
--> 3 | 9 | 3 | 3
--> 4 | 9 | 4 | 4
--> 5 | 5 | 5 | 5
--> 6 | 6 | 8 | 13
--> 7 | 13 | 7 | 7

SELECT id, sum(id) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW), sum(id) OVER (w GROUPS 1 PRECEDING EXCLUDE GROUP), sum(id) OVER (w RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE TIES) FROM t WINDOW w AS (ORDER BY k)
--> id:23 | sum:20 | sum:20 | sum:20
--> 1 | 27 | None | 26
--> 2 | 26 | None | 27
--> 3 | 25 | 3 | 25
--> 4 | 24 | 6 | 16
--> 5 | 23 | 7 | 5
--> 6 | 22 | 3 | 22
--> 7 | 21 | 4 | 12

SELECT id, first_value(id) OVER w, last_value(id) OVER w, nth_value(id, 2) OVER w, string_agg(id::text, '') OVER w, max(g) OVER w FROM t WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW)
--> id:23 | first_value:23 | last_value:23 | nth_value:23 | string_agg:25 | max:25
--> 1 | 2 | 2 | None | '2' | 'a'
--> 2 | 1 | 3 | 3 | '13' | 'a'
--> 3 | 2 | 4 | 4 | '24' | 'a'
--> 4 | 3 | 5 | 5 | '35' | 'a'
--> 5 | 4 | 6 | 6 | '46' | 'b'
--> 6 | 5 | 7 | 7 | '57' | 'a'
--> 7 | 6 | 6 | None | '6' | 'b'

SELECT id, sum(60 / (id - 2)) FILTER (WHERE id <> 2) OVER w, array_agg(v) FILTER (WHERE id % 2 = 0) OVER w, bool_or(v > 20) OVER w FROM t WINDOW w AS (ORDER BY id)
--> id:23 | sum:20 | array_agg:1007 | bool_or:16
--> 1 | -60 | None | False
--> 2 | -60 | [None] | False
--> 3 | 0 | [None] | True
--> 4 | 30 | [None, -5] | True
--> 5 | 50 | [None, -5] | True
--> 6 | 65 | [None, -5, 1] | True
--> 7 | 77 | [None, -5, 1] | True

SELECT sum(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM t
--> error 22013

SELECT sum(id) OVER (ORDER BY id ROWS NULL PRECEDING) FROM t
--> error 22004

SELECT sum(id) OVER (ORDER BY id RANGE -1 PRECEDING) FROM t
--> error 22013

SELECT sum(id) OVER (ORDER BY id RANGE BETWEEN CURRENT ROW AND NULL FOLLOWING) FROM t
--> error 22004

SELECT id, stddev(v::float8) OVER w, var_pop(x) OVER w, corr(v, id) FILTER (WHERE id > 1) OVER w FROM t WINDOW w AS (PARTITION BY g ORDER BY k)
--> id:23 | stddev:701 | var_pop:701 | corr:701
--> 1 | None | 0.0025 | None
--> 2 | None | 0.0025 | None
--> 3 | 14.1421 | nan | None
--> 4 | 17.5594 | nan | -1.0
--> 5 | 14.5258 | nan | -0.646585
--> 6 | None | 0.0 | None
--> 7 | None | None | None

SELECT id, sum(v * interval '1 hour') OVER w, avg(v * interval '1 day') OVER (w ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM t WINDOW w AS (ORDER BY id)
--> id:23 | sum:1186 | avg:1186
--> 1 | timedelta(10:00:00) | None
--> 2 | timedelta(10:00:00) | timedelta(10 days, 0:00:00)
--> 3 | timedelta(1 day, 16:00:00) | None
--> 4 | timedelta(1 day, 11:00:00) | timedelta(30 days, 0:00:00)
--> 5 | timedelta(1 day, 18:00:00) | timedelta(-5 days, 0:00:00)
--> 6 | timedelta(1 day, 19:00:00) | timedelta(7 days, 0:00:00)
--> 7 | timedelta(1 day, 21:00:00) | timedelta(1 day, 0:00:00)

SELECT max(a), max(b), sum(a) FROM (SELECT sum(n * interval '1 s') OVER w AS a, sum(n * interval '1 s') OVER (w ROWS 50 PRECEDING) AS b FROM generate_series(1, 400) n WINDOW w AS (ORDER BY n)) s
--> max:1186 | max:1186 | sum:1186
--> timedelta(22:16:40) | timedelta(5:18:45) | timedelta(124 days, 9:13:20)

SELECT id, sum(id) OVER (ORDER BY time '00:00' + id * interval '3 h' RANGE BETWEEN '4 h' PRECEDING AND '7 h' FOLLOWING) FROM t
--> id:23 | sum:20
--> 1 | 6
--> 2 | 10
--> 3 | 14
--> 4 | 18
--> 5 | 22
--> 6 | 18
--> 7 | 13

SELECT row_number() OVER () FROM t WHERE id > 100
--> row_number:20

SELECT g, sum(sum(v)) OVER (ORDER BY g), rank() OVER (ORDER BY count(*) DESC) FROM t GROUP BY g
--> g:25 | sum:1700 | rank:20
--> 'a' | Decimal(42) | 1
--> 'b' | Decimal(43) | 2
--> None | Decimal(45) | 2

SELECT sum(a), sum(b), sum(c), sum(e)::text FROM (
  SELECT min(n * 37 % 101) OVER w AS a, length(max((n * 37 % 101)::text) OVER w) AS b, sum(n / 4.0) OVER w AS c, sum(n / 7::float8) OVER (PARTITION BY n % 2 ORDER BY n) AS e, n
  FROM generate_series(1, 300) n WINDOW w AS (ORDER BY n ROWS BETWEEN 40 PRECEDING AND 5 FOLLOWING) ORDER BY n) s
--> sum:20 | sum:20 | sum:1700 | sum:25
--> 393 | 600 | Decimal(460381.25000000000000000000) | '326267.8571428571'

-- A frame's edge may lie beyond the last bigint.
SELECT n, count(*) OVER (ORDER BY n RANGE BETWEEN 3 PRECEDING AND 3 PRECEDING),
  count(*) OVER (ORDER BY n RANGE BETWEEN 2 PRECEDING AND 9223372036854775807 FOLLOWING),
  count(*) OVER (ORDER BY n RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING),
  count(*) OVER (ORDER BY n RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING)
FROM unnest('{-9223372036854775808,-9223372036854775807,-9223372036854775805,0,NULL,9223372036854775804,9223372036854775806,9223372036854775807}'::bigint[]) n
ORDER BY n
--> n:20 | count:20 | count:20 | count:20 | count:20
--> -9223372036854775808 | 0 | 3 | 7 | 0
--> -9223372036854775807 | 0 | 4 | 6 | 0
--> -9223372036854775805 | 1 | 3 | 5 | 2
--> 0 | 0 | 4 | 4 | 3
--> 9223372036854775804 | 0 | 3 | 3 | 4
--> 9223372036854775806 | 0 | 3 | 2 | 5
--> 9223372036854775807 | 1 | 2 | 1 | 5
--> None | 1 | 1 | 1 | 8

SELECT n, count(*) OVER (ORDER BY n DESC NULLS LAST RANGE BETWEEN 3 PRECEDING AND 3 PRECEDING),
  count(*) OVER (ORDER BY n DESC NULLS LAST RANGE BETWEEN 2 PRECEDING AND 9223372036854775807 FOLLOWING),
  count(*) OVER (ORDER BY n DESC NULLS LAST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING),
  count(*) OVER (ORDER BY n DESC NULLS LAST RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING)
FROM unnest('{-9223372036854775808,-9223372036854775807,-9223372036854775805,0,NULL,9223372036854775804,9223372036854775806,9223372036854775807}'::bigint[]) n
ORDER BY n
--> n:20 | count:20 | count:20 | count:20 | count:20
--> -9223372036854775808 | 1 | 2 | 1 | 5
--> -9223372036854775807 | 0 | 3 | 2 | 5
--> -9223372036854775805 | 0 | 3 | 3 | 4
--> 0 | 0 | 3 | 4 | 3
--> 9223372036854775804 | 1 | 3 | 5 | 2
--> 9223372036854775806 | 0 | 4 | 6 | 0
--> 9223372036854775807 | 0 | 4 | 7 | 0
--> None | 1 | 1 | 1 | 8

-- The tiles start at the first row that has a count.
SELECT g, ntile(CASE WHEN g IN (1, 2, 9) OR g BETWEEN 10 AND 19 THEN NULL ELSE g % 7 END) OVER (PARTITION BY g / 10 ORDER BY g) FROM generate_series(1, 24) g WHERE g NOT BETWEEN 12 AND 19 ORDER BY g
--> g:23 | ntile:23
--> 1 | None
--> 2 | None
--> 3 | 1
--> 4 | 1
--> 5 | 1
--> 6 | 2
--> 7 | 2
--> 8 | 2
--> 9 | 3
--> 10 | None
--> 11 | None
--> 20 | 1
--> 21 | 2
--> 22 | 3
--> 23 | 4
--> 24 | 5
