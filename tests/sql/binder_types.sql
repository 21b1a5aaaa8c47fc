CREATE TABLE t (s smallint, i int, b bigint, n numeric(6,2), r real, f float8, x text, v varchar(5), c char(3), d date, at timestamptz, a int[], j jsonb, raw json, e vector(2))
--> ok

INSERT INTO t VALUES (1, 2, 3, 4.5, 0.1, 0.1, 'x', 'v', 'c', '2024-02-03', '2024-02-03 04:05+00', '{1,2,3}', '{"k": [1, {"m": 2}]}', '{}', '[1,2]')
--> ok 1

SELECT 1, 2147483648, -2147483648, 9223372036854775808, 1.0, 1e2, 'a', NULL, true, B'10'
--> ?column?:23 | ?column?:20 | ?column?:23 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:25 | ?column?:25 | ?column?:16 | ?column?:1560
--> 1 | 2147483648 | -2147483648 | Decimal(9223372036854775808) | Decimal(1.0) | Decimal(100) | 'a' | None | True | '10'

SELECT s + s, s + i, i + b, b + n, n + r, r + r, r + i, r + f, s / 2, i % b, 2 ^ i FROM t
--> ?column?:21 | ?column?:23 | ?column?:20 | ?column?:1700 | ?column?:701 | ?column?:700 | ?column?:701 | ?column?:701 | ?column?:23 | ?column?:20 | ?column?:701
--> 2 | 3 | 5 | Decimal(7.50) | 4.6 | 0.2 | 2.1 | 0.2 | 0 | 2 | 4.0

SELECT r = 0.1, r = '0.1', r = 0.1::real, f = 0.1, r IN (0.1, 0.2), n = '4.5' FROM t
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | True | True | True | True | True

SELECT v || c, x || i, i || x, v || true, 'a' || 'b', a || 4, a || '{5}', c = 'c ', v = c FROM t
--> ?column?:25 | ?column?:25 | ?column?:25 | ?column?:25 | ?column?:25 | ?column?:1007 | ?column?:1007 | ?column?:16 | ?column?:16
--> 'vc' | 'x2' | '2x' | 'vtrue' | 'ab' | [1, 2, 3, 4] | [1, 2, 3, 5] | True | False

SELECT d + 1, d - d, d + interval '1 day', d < at, at - d, d = '2024-02-03' FROM t
--> ?column?:1082 | ?column?:23 | ?column?:1114 | ?column?:16 | ?column?:1186 | ?column?:16
--> date(2024-02-04) | 0 | datetime(2024-02-04 00:00:00) | True | timedelta(4:05:00) | True

SELECT d + '1' FROM t
--> error 42725

SELECT '1' + '2'
--> error 42725

SELECT - '1'
--> error 42725

SELECT 1 + '2', 1.5 * '2', @ '-4.5', sqrt('4'), abs('-1'), length(NULL), round(4, 1), round(i), round(n) FROM t
--> ?column?:23 | ?column?:1700 | ?column?:701 | sqrt:701 | abs:701 | length:23 | round:1700 | round:701 | round:1700
--> 3 | Decimal(3.0) | 4.5 | 2.0 | 1.0 | None | Decimal(4.0) | 2.0 | Decimal(5)

SELECT round(f, 1) FROM t
--> error 42883

SELECT i + 'two' FROM t WHERE false
--> error 22P02

SELECT i FROM t WHERE false AND at > 'sometime'
--> error 22007

SELECT x = i FROM t
--> error 42883

SELECT raw = raw FROM t
--> error 42883

SELECT i || i FROM t
--> error 42883

SELECT upper(i) FROM t
--> error 42883

SELECT no_such_function(1)
--> error 42883

SELECT no_such_schema.upper('a')
--> error 3F000

SELECT pg_catalog.upper('a'), text(1), int4('2'), float8(3), date(at) FROM t
--> upper:25 | text:25 | int4:23 | float8:701 | date:1082
--> 'A' | '1' | 2 | 3.0 | date(2024-02-03)

SELECT CASE WHEN true THEN s ELSE b END, CASE WHEN true THEN n ELSE r END, CASE WHEN true THEN 'a' END, CASE WHEN true THEN v ELSE x END, CASE WHEN true THEN x ELSE v END, CASE WHEN false THEN d ELSE at END FROM t
--> b:20 | r:700 | case:25 | x:25 | v:1043 | at:1184
--> 1 | 4.5 | 'a' | 'v' | 'x' | datetime(2024-02-03 04:05:00+00:00)

SELECT CASE WHEN true THEN i ELSE x END FROM t
--> error 42804

SELECT CASE WHEN true THEN 1 ELSE 'one' END
--> error 22P02

SELECT CASE WHEN 1 THEN 1 END
--> error 42804

SELECT CASE 'a' WHEN 1 THEN 1 END
--> error 42883

SELECT count(*) FROM generate_series(1, 200) WHERE CASE floor(random() * 2) WHEN 0 THEN true WHEN 1 THEN true END
--> count:20
--> 200

SELECT coalesce(NULL, s, n), coalesce(v, 'w'), coalesce(NULL, NULL), greatest(s, f, '7'), least(v, x), nullif(i, 2.0), nullif(s, 5), nullif(v, 'w'), nullif('a', 'b') FROM t
--> coalesce:1700 | coalesce:1043 | coalesce:25 | greatest:701 | least:1043 | nullif:1700 | nullif:21 | nullif:25 | nullif:25
--> Decimal(1) | 'v' | None | 7.0 | 'v' | None | 1 | 'v' | 'a'

SELECT coalesce(j, raw) FROM t
--> error 42846

SELECT greatest(raw, raw) FROM t
--> error 42883

SELECT ARRAY[s, b], ARRAY[i, n], ARRAY['a', NULL], ARRAY[v], ARRAY[a, '{4,5,6}'], ARRAY[[1], [2.5]], ARRAY['1', 2]::text[], ARRAY[]::int[], ARRAY[1, 2]::vector FROM t
--> array:1016 | array:1231 | array:1009 | array:1015 | array:1007 | array:1231 | array:1009 | array:1007 | array:extension
--> [1, 3] | [Decimal(2), Decimal(4.50)] | ['a', None] | ['v'] | [[1, 2, 3], [4, 5, 6]] | [[Decimal(1)], [Decimal(2.5)]] | ['1', '2'] | [] | float32[1.0, 2.0]

SELECT ARRAY[]
--> error 42P18

SELECT ARRAY[1, true]
--> error 42804

SELECT array_append(a, 4.5), array_position(a, '2'), array_cat('{0}', a), cardinality(a), a @> '{1}' FROM t
--> array_append:1231 | array_position:23 | array_cat:1007 | cardinality:23 | ?column?:16
--> [Decimal(1), Decimal(2), Decimal(3), Decimal(4.5)] | 2 | [0, 1, 2, 3] | 3 | True

SELECT a @> ARRAY[1::bigint] FROM t
--> error 42883

SELECT cardinality('{1}')
--> error 42804

SELECT cardinality(i) FROM t
--> error 42883

SELECT to_jsonb('a')
--> error 42804

SELECT a[2], a[2:], a[:1], a[1.6], a['3'], a[9], (a[2:3])[1], j['k'][1]['m'], j['none'] FROM t
--> a:23 | a:1007 | a:1007 | a:23 | a:23 | a:23 | a:23 | j:3802 | j:3802
--> 2 | [2, 3] | [1] | 2 | 3 | None | 2 | 2 | None

SELECT i[1] FROM t
--> error 42804

SELECT a[x] FROM t
--> error 42804

SELECT j[1:2] FROM t
--> error 42804

SELECT 'abcdef'::varchar(3), '1.005'::numeric(4,2), n::int, n::numeric, true::int, x::char(2), CAST('1 day' AS interval), interval '3' day FROM t
--> varchar:1043 | numeric:1700 | n:23 | n:1700 | int4:23 | x:1042 | interval:1186 | interval:1186
--> 'abc' | Decimal(1.01) | 5 | Decimal(4.50) | 1 | 'x ' | timedelta(1 day, 0:00:00) | timedelta(3 days, 0:00:00)

SELECT d::int FROM t
--> error 42846

SELECT '[1,2]'::vector(3) WHERE false
--> error 22000

SELECT 1::no_such_type
--> error 42704

SELECT i IN (1, 2), i IN (1.5, '2'), i NOT IN (1, NULL), i IN (s, b, 2), x IN ('x', v), v IN ('a', 'v'), i IN (2), '2' IN (1, 2), a IN ('{1}', '{1,2,3}'), d IN ('2024-02-03', '2025-01-01') FROM t
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | None | True | True | True | True | True | True | True

SELECT i IN (1, 'x') FROM t
--> error 22P02

SELECT x IN (1, 2) FROM t
--> error 42883

SELECT i = ANY (a), i > ALL (a), b = ANY (a), n > ANY (a), i = ANY ('{2}'), '2' = ANY (a), x LIKE ANY (ARRAY['y%', 'x%']), v = ANY (ARRAY[v]), i = ANY (NULL), i <> ALL ('{}') FROM t
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | False | True | True | True | True | True | True | None | True

SELECT i = ANY (i) FROM t
--> error 42809

SELECT i + ANY (a) FROM t
--> error 42809

SELECT (1, 2) < (1, 3), (1, NULL) < (2, 0), (1, NULL) < (1, 0), (1, 2) >= (1, 2), (1, NULL) = (2, 1), (1, NULL) <> (1, 1), (i, x) IN ((1, 'a'), (2, 'x')), (i, x) NOT IN ((2, NULL)), (i, x) = (SELECT 2, 'x') FROM t
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | None | True | False | None | True | None | True

SELECT (1, 2) = (1, 2, 3)
--> error 42601

SELECT (1, NULL) IS NULL, (1, NULL) IS NOT NULL, (NULL, NULL) IS NULL, t IS NOT NULL, (1, NULL) IS DISTINCT FROM (1, NULL), s IS DISTINCT FROM b, raw IS DISTINCT FROM NULL, NULL IS NOT DISTINCT FROM NULL FROM t
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | False | True | True | False | True | True | True

SELECT NULL IS TRUE, NULL IS NOT TRUE, false IS FALSE, NULL IS NOT FALSE, NULL IS UNKNOWN, 'yes' AND true
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | True | True | True | True | True

SELECT 1 IS TRUE
--> error 42804

SELECT NOT 1
--> error 42804

SELECT x COLLATE "C", 'a' COLLATE "POSIX" < 'B' FROM t
--> x:25 | ?column?:16
--> 'x' | False

SELECT i COLLATE "C" FROM t
--> error 42804

SELECT pg_typeof(v)::text, pg_typeof('a')::text, pg_typeof(s + b)::text, pg_typeof(a)::text, pg_typeof(e <=> '[1,1]')::text FROM t
--> pg_typeof:25 | pg_typeof:25 | pg_typeof:25 | pg_typeof:25 | pg_typeof:25
--> 'character varying' | 'unknown' | 'bigint' | 'integer[]' | 'double precision'

SELECT make_interval(days => 2, hours => 3), make_interval(1, days => 2), concat_ws('-', VARIADIC a), concat(VARIADIC ARRAY['a', 'b']), format('%s %s', VARIADIC ARRAY['a', 'b']), jsonb_extract_path(j, VARIADIC ARRAY['k', '0']) FROM t
--> make_interval:1186 | make_interval:1186 | concat_ws:25 | concat:25 | format:25 | jsonb_extract_path:3802
--> timedelta(2 days, 3:00:00) | timedelta(367 days, 0:00:00) | '1-2-3' | 'ab' | 'a b' | 1

SELECT make_interval(1, years => 2)
--> error 42883

SELECT make_interval(eons => 2)
--> error 42883

SELECT make_interval(days => 1, days => 2)
--> error 42601

SELECT concat()
--> error 42883

SELECT upper(DISTINCT 'a')
--> error 42809

SELECT upper('a') OVER ()
--> error 42809

SELECT (ROW(1, 2.5)).f2, (t).i, (t.*).x FROM t
--> f2:1700 | i:23 | x:25
--> Decimal(2.5) | 2 | 'x'

SELECT (i).x FROM t
--> error 42809

SELECT (t).nothing FROM t
--> error 42703

SELECT i::text, 1::text, (i), -i, t.x, (SELECT i), (SELECT * FROM (VALUES (1)) v (one)), CASE WHEN true THEN 1 ELSE i END, CASE WHEN true THEN 1 END::text, a[1], ROW(1), ARRAY(SELECT 1), NOT EXISTS (SELECT), nullif(1, 2), 1::int::text FROM t
--> i:25 | text:25 | i:23 | ?column?:23 | x:25 | i:23 | one:23 | i:23 | text:25 | a:23 | row:2249 | array:1007 | ?column?:16 | nullif:23 | text:25
--> '2' | '1' | 2 | -2 | 'x' | 2 | 1 | 1 | '1' | 1 | ('1') | [1] | False | 1 | '1'

SELECT DEFAULT
--> error 42601
