CREATE TABLE t (g text, s smallint, i int, b bigint, f real, x float8, d numeric, w text, ok boolean)
--> ok

INSERT INTO t VALUES ('a', 1, 2147483647, 9223372036854775807, 0.1, 0.1, 1.50, 'pear', true), ('a', 2, 2147483647, 9223372036854775807, 0.2, 0.2, 2.5, 'fig', false),
  ('a', 4, -7, -3, 0.7, 0.7, 1.5, 'fig', NULL), ('b', 6, 10, 10, 1.5, 1e10, -3.125, '', true), ('c', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (NULL, 7, 3, 3, -1, -2.5, 100, 'kiwi', true), (NULL, 7, 4, -9223372036854775808, 3, 4, 0.001, NULL, true)
--> ok 7

SELECT g, count(*), count(i), sum(s), sum(i), sum(b), sum(f)::text, sum(x)::text, sum(d) FROM t GROUP BY g
--> g:25 | count:20 | count:20 | sum:20 | sum:20 | sum:1700 | sum:25 | sum:25 | sum:1700
--> 'a' | 3 | 3 | 7 | 4294967287 | Decimal(18446744073709551611) | '1' | '1' | Decimal(5.50)
--> 'b' | 1 | 1 | 6 | 10 | Decimal(10) | '1.5' | '10000000000' | Decimal(-3.125)
--> 'c' | 1 | 0 | None | None | None | None | None | None
--> None | 2 | 2 | 14 | 7 | Decimal(-9223372036854775805) | '2' | '1.5' | Decimal(100.001)

SELECT g, avg(s), avg(i), avg(b), avg(f)::text, avg(x)::text, avg(d) FROM t GROUP BY g
--> g:25 | avg:1700 | avg:1700 | avg:1700 | avg:25 | avg:25 | avg:1700
--> 'a' | Decimal(2.3333333333333333) | Decimal(1431655762.33333333) | Decimal(6148914691236517204) | '0.3333333308498065' | '0.3333333333333333' | Decimal(1.8333333333333333)
--> 'b' | Decimal(6.0000000000000000) | Decimal(10.0000000000000000) | Decimal(10.0000000000000000) | '1.5' | '10000000000' | Decimal(-3.1250000000000000)
--> 'c' | None | None | None | None | None | None
--> None | Decimal(7.0000000000000000) | Decimal(3.5000000000000000) | Decimal(-4611686018427387903) | '1' | '0.75' | Decimal(50.0005000000000000)

SELECT count(*), sum(i), sum(b), avg(b), sum(d), avg(d), min(w), max(w), sum(x)::text FROM t
--> count:20 | sum:20 | sum:1700 | avg:1700 | sum:1700 | avg:1700 | min:25 | max:25 | sum:25
--> 7 | 4294967304 | Decimal(9223372036854775816) | Decimal(1537228672809129303) | Decimal(102.376) | Decimal(17.0626666666666667) | '' | 'pear' | '10000000002.5'

SELECT count(*), count(i), sum(i), sum(b), sum(x), avg(x), avg(d), min(w), max(i), bool_or(ok), array_agg(i), string_agg(w, ','), stddev(x), stddev(i), corr(x, x), any_value(w) FROM t WHERE s > 100
--> count:20 | count:20 | sum:20 | sum:1700 | sum:701 | avg:701 | avg:1700 | min:25 | max:23 | bool_or:16 | array_agg:1007 | string_agg:25 | stddev:701 | stddev:1700 | corr:701 | any_value:25
--> 0 | 0 | None | None | None | None | None | None | None | None | None | None | None | None | None | None

SELECT g, count(*) FROM t WHERE s > 100 GROUP BY g
--> g:25 | count:20

SELECT g, min(s), max(b), min(f), max(x), min(d), max(d), min(w), max(w), min(ARRAY[s, i]) FROM t GROUP BY g
--> g:25 | min:21 | max:20 | min:700 | max:701 | min:1700 | max:1700 | min:25 | max:25 | min:1007
--> 'a' | 1 | 9223372036854775807 | 0.1 | 0.7 | Decimal(1.5) | Decimal(2.5) | 'fig' | 'pear' | [1, 2147483647]
--> 'b' | 6 | 10 | 1.5 | 10000000000.0 | Decimal(-3.125) | Decimal(-3.125) | '' | '' | [6, 10]
--> 'c' | None | None | None | None | None | None | None | None | [None, None]
--> None | 7 | 3 | -1.0 | 4.0 | Decimal(0.001) | Decimal(100) | 'kiwi' | 'kiwi' | [7, 3]

SELECT min(x), max(x), sum(x), min(x::numeric), max(x::numeric), sum(x::numeric), avg(x::numeric), variance(x), variance(x::numeric) FROM (VALUES (1::float8), ('NaN'), ('-Infinity')) v(x)
--> min:701 | max:701 | sum:701 | min:1700 | max:1700 | sum:1700 | avg:1700 | variance:701 | variance:1700
--> -inf | nan | nan | Decimal(-Infinity) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | nan | Decimal(NaN)

SELECT sum(x), avg(x), sum(x::numeric), avg(x::numeric), var_pop(x) FROM (VALUES ('Infinity'::float8), ('-Infinity')) v(x)
--> sum:701 | avg:701 | sum:1700 | avg:1700 | var_pop:701
--> nan | nan | Decimal(NaN) | Decimal(NaN) | nan

SELECT sum(x) FROM (VALUES (1e308::float8), (1e308)) v(x)
--> error 22003

SELECT sum(x) FROM (VALUES (3e38::real), (3e38::real)) v(x)
--> error 22003

SELECT min(date '2024-02-28' + s), max(timestamp '2024-01-01' + s * interval '1 hour'), max(s * interval '1 day'), min(time '10:00' + s * interval '1 min'), max(w::bytea), min(w::varchar) FROM t
--> min:1082 | max:1114 | max:1186 | min:1083 | max:17 | min:25
--> date(2024-02-29) | datetime(2024-01-01 07:00:00) | timedelta(7 days, 0:00:00) | time(10:01:00) | b'pear' | ''

SELECT min(ok) FROM t
--> error 42883

SELECT g, bool_and(ok), bool_or(ok), every(s > 1), bit_and(s), bit_or(i), bit_xor(b) FROM t GROUP BY g
--> g:25 | bool_and:16 | bool_or:16 | every:16 | bit_and:21 | bit_or:23 | bit_xor:20
--> 'a' | False | True | False | 0 | -1 | -3
--> 'b' | True | True | True | 6 | 10 | 10
--> 'c' | None | None | None | None | None | None
--> None | True | True | True | 7 | 7 | -9223372036854775805

SELECT g, var_pop(s), var_samp(i), stddev_pop(b), stddev(d), variance(d) FROM t GROUP BY g
--> g:25 | var_pop:1700 | var_samp:1700 | stddev_pop:1700 | stddev:1700 | variance:1700
--> 'a' | Decimal(1.5555555555555556) | Decimal(1537228681399063905) | Decimal(4347939275110927405) | Decimal(0.57735026918962576451) | Decimal(0.33333333333333333333)
--> 'b' | Decimal(0) | None | Decimal(0) | None | None
--> 'c' | None | None | None | None | None
--> None | Decimal(0) | Decimal(0.50000000000000000000) | Decimal(4611686018427387905) | Decimal(70.7099710118735659) | Decimal(4999.9000005000000000)

SELECT g, var_pop(x)::text, var_samp(f)::text, stddev_pop(x)::text, stddev(x)::text FROM t GROUP BY g
--> g:25 | var_pop:25 | var_samp:25 | stddev_pop:25 | stddev:25
--> 'a' | '0.06888888888888885' | '0.10333332821726805' | '0.26246692913372693' | '0.3214550253664317'
--> 'b' | '0' | None | '0' | None
--> 'c' | None | None | None | None
--> None | '10.5625' | '8' | '3.25' | '4.596194077712559'

SELECT g, corr(x, s), covar_pop(x, s), covar_samp(x, s), regr_count(x, s), regr_avgx(x, s), regr_avgy(x, s), regr_sxx(x, s), regr_syy(x, s), regr_sxy(x, s), regr_slope(x, s), regr_intercept(x, s), regr_r2(x, s) FROM t GROUP BY g
--> g:25 | corr:701 | covar_pop:701 | covar_samp:701 | regr_count:20 | regr_avgx:701 | regr_avgy:701 | regr_sxx:701 | regr_syy:701 | regr_sxy:701 | regr_slope:701 | regr_intercept:701 | regr_r2:701
--> 'a' | 0.984324 | 0.322222 | 0.483333 | 3 | 2.33333 | 0.333333 | 4.66667 | 0.206667 | 0.966667 | 0.207143 | -0.15 | 0.968894
--> 'b' | None | 0.0 | None | 1 | 6.0 | 10000000000.0 | 0.0 | 0.0 | 0.0 | None | None | None
--> 'c' | None | None | None | 0 | None | None | None | None | None | None | None | None
--> None | None | 0.0 | 0.0 | 2 | 7.0 | 0.75 | 0.0 | 21.125 | 0.0 | None | None | None

SELECT g, array_agg(w ORDER BY s DESC, i), string_agg(w, '-' ORDER BY w, s), array_agg(DISTINCT w), count(DISTINCT d), sum(DISTINCT i) FROM t GROUP BY g
--> g:25 | array_agg:1009 | string_agg:25 | array_agg:1009 | count:20 | sum:20
--> 'a' | ['fig', 'fig', 'pear'] | 'fig-fig-pear' | ['fig', 'pear'] | 2 | 2147483640
--> 'b' | [''] | '' | [''] | 1 | 10
--> 'c' | [None] | None | [None] | 0 | None
--> None | ['kiwi', None] | 'kiwi' | ['kiwi', None] | 2 | 7

SELECT array_agg(DISTINCT s ORDER BY s DESC NULLS LAST), string_agg(DISTINCT w, ','), string_agg(w, g ORDER BY s), string_agg(w::bytea, NULL ORDER BY s) FROM t
--> array_agg:1005 | string_agg:25 | string_agg:25 | string_agg:17
--> [7, 6, 4, 2, 1, None] | ',fig,kiwi,pear' | 'pearafigafigbkiwi' | b'pearfigfigkiwi'

SELECT array_agg(ARRAY[s, i] ORDER BY s, i) FROM t
--> array_agg:1007
--> [[1, 2147483647], [2, 2147483647], [4, -7], [6, 10], [7, 3], [7, 4], [None, None]]

SELECT array_agg(a) FROM (VALUES (ARRAY[1]), (NULL)) v(a)
--> error 22004

SELECT array_agg(a) FROM (VALUES (ARRAY[1]), ('{1,2}')) v(a)
--> error 2202E

SELECT array_agg(a) FROM (VALUES ('{}'::int[])) v(a)
--> error 2202E

SELECT g, count(*) FILTER (WHERE ok), sum(12 / (s - 1)) FILTER (WHERE s <> 1), array_agg(s ORDER BY 12 / (s - 1)) FILTER (WHERE s <> 1), count(DISTINCT w) FILTER (WHERE s > 1) FROM t GROUP BY g
--> g:25 | count:20 | sum:20 | array_agg:1005 | count:20
--> 'a' | 1 | 16 | [4, 2] | 1
--> 'b' | 1 | 2 | [6] | 1
--> 'c' | 0 | None | None | 0
--> None | 2 | 4 | [7, 7] | 1

SELECT s % 2, ok, count(*) FROM t GROUP BY 1, 2 HAVING count(*) < 3
--> ?column?:23 | ok:16 | count:20
--> 0 | False | 1
--> 0 | None | 1
--> 0 | True | 1
--> None | None | 1

SELECT count(*) FROM t GROUP BY d
--> count:20
--> 1
--> 1
--> 1
--> 1
--> 1
--> 2

SELECT g, any_value(g || '!') FROM t GROUP BY g
--> g:25 | any_value:25
--> 'a' | 'a!'
--> 'b' | 'b!'
--> 'c' | 'c!'
--> None | None

SELECT g, percentile_cont(0.4) WITHIN GROUP (ORDER BY x), percentile_disc(0.5) WITHIN GROUP (ORDER BY w DESC), mode() WITHIN GROUP (ORDER BY w) FROM t GROUP BY g
--> g:25 | percentile_cont:701 | percentile_disc:25 | mode:25
--> 'a' | 0.18 | 'fig' | 'fig'
--> 'b' | 10000000000.0 | '' | ''
--> 'c' | None | None | None
--> None | 0.1 | 'kiwi' | 'kiwi'

SELECT percentile_cont(ARRAY[0, 0.25, NULL, 1]) WITHIN GROUP (ORDER BY s), percentile_disc(ARRAY[0, 0.5, 1]) WITHIN GROUP (ORDER BY d), percentile_cont(0.3) WITHIN GROUP (ORDER BY s * interval '1 hour'), percentile_cont(NULL::float8) WITHIN GROUP (ORDER BY s) FROM t
--> percentile_cont:1022 | percentile_disc:1231 | percentile_cont:1186 | percentile_cont:701
--> [1.0, 2.5, None, 7.0] | [Decimal(-3.125), Decimal(1.50), Decimal(100)] | timedelta(3:00:00) | None

SELECT percentile_cont(1.5) WITHIN GROUP (ORDER BY s) FROM t
--> error 22003

SELECT percentile_disc(-0.5) WITHIN GROUP (ORDER BY s) FROM t
--> error 22003
