CREATE TABLE n (id int PRIMARY KEY, s smallint, i int, b bigint, r real, d double precision)
--> ok

INSERT INTO n VALUES (1, 32767, 2147483647, 9223372036854775807, 3e38, 1e308),
  (2, -32768, -2147483648, -9223372036854775808, 1e-44, 1e-320), (3, -7, 7, -7, 0.1, 'NaN'),
  (4, 0, 0, 0, '-0', '-Infinity'), (5, NULL, NULL, NULL, NULL, NULL)
--> ok 5

SELECT s + 1, i - b, s * 2::bigint FROM n WHERE id > 2 ORDER BY id
--> ?column?:23 | ?column?:20 | ?column?:20
--> -6 | 14 | -14
--> 1 | 0 | 0
--> None | None | None

SELECT s + s FROM n
--> error 22003

SELECT i + 1 FROM n
--> error 22003

SELECT b - 1 FROM n
--> error 22003

SELECT b * 2 FROM n
--> error 22003

SELECT b - b, b * (id % 2), i::bigint * i FROM n ORDER BY id
--> ?column?:20 | ?column?:20 | ?column?:20
--> 0 | 9223372036854775807 | 4611686014132420609
--> 0 | 0 | 4611686018427387904
--> 0 | -7 | 49
--> 0 | 0 | 0
--> None | None | None

SELECT -i FROM n
--> error 22003

SELECT abs(b) FROM n
--> error 22003

SELECT i / -1 FROM n
--> error 22003

SELECT i % -1, s / 2, s % 2, b / -2, b % 4 FROM n ORDER BY id
--> ?column?:23 | ?column?:23 | ?column?:23 | ?column?:20 | ?column?:20
--> 0 | 16383 | 1 | -4611686018427387903 | 3
--> 0 | -16384 | 0 | 4611686018427387904 | 0
--> 0 | -3 | -1 | 3 | -3
--> 0 | 0 | 0 | 0 | 0
--> None | None | None | None | None

SELECT 1 / i FROM n
--> error 22012

SELECT 14 / i FROM n WHERE i <> 0 ORDER BY id
--> ?column?:23
--> 0
--> 0
--> 2

SELECT 5 & 3, 5 | 3, 5 # 3, ~5, 1 << 33, 1::bigint << 33, -16 >> 2, 1::smallint << 15
--> ?column?:23 | ?column?:23 | ?column?:23 | ?column?:23 | ?column?:23 | ?column?:20 | ?column?:23 | ?column?:21
--> 1 | 7 | 6 | -6 | 2 | 8589934592 | -4 | -32768

SELECT gcd(12, -18), lcm(4, 6), to_hex(-1), to_bin(5), to_oct(8::bigint)
--> gcd:23 | lcm:23 | to_hex:25 | to_bin:25 | to_oct:25
--> 6 | 12 | 'ffffffff' | '101' | '10'

SELECT lcm(2147483647, 2)
--> error 22003

SELECT ' 0x1F '::int, '1_000'::smallint, '-0b101'::bigint, (-1)::oid, 4294967295::oid::int
--> int4:23 | int2:21 | int8:20 | oid:26 | int4:23
--> 31 | 1000 | -5 | 4294967295 | -1

SELECT '1__0'::int
--> error 22P02

SELECT '1.0'::int
--> error 22P02

SELECT '32768'::smallint
--> error 22003

SELECT i::smallint FROM n
--> error 22003

SELECT 2.5::float8::int, 3.5::float8::int, 2.5::int, (-2.5)::int
--> int4:23 | int4:23 | int4:23 | int4:23
--> 2 | 4 | 3 | -3

SELECT 9223372036854775807::float8::bigint
--> error 22003

SELECT 'NaN'::float8::int
--> error 22003

SELECT r, r::text, r::float8::text, d::text FROM n ORDER BY id
--> r:700 | r:25 | r:25 | d:25
--> 3e+38 | '3e+38' | '3.0000000054977558e+38' | '1e+308'
--> 1e-44 | '1e-44' | '9.80908925027372e-45' | '1e-320'
--> 0.1 | '0.1' | '0.10000000149011612' | 'NaN'
--> -0.0 | '-0' | '-0' | '-Infinity'
--> None | None | None | None

SELECT 1e15::float8::text, 123456789012345::float8::text, 1e23::float8::text,
  1234567::real::text, 100000::real::text, 0.0001::real::text, 0.00001::float8::text
--> text:25 | text:25 | text:25 | text:25 | text:25 | text:25 | text:25
--> '1e+15' | '123456789012345' | '9.999999999999999e+22' | '1.234567e+06' | '100000' | '0.0001' | '1e-05'

SELECT id, d > 1e308, d = 'NaN', r = 0, r = 0.1, r = 0.1::real FROM n ORDER BY d, id
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 4 | False | False | True | False | False
--> 2 | False | False | False | False | False
--> 1 | False | False | False | False | False
--> 3 | True | True | False | False | True
--> 5 | None | None | None | None | None

SELECT r + r FROM n
--> error 22003

SELECT d * 10 FROM n
--> error 22003

SELECT d / 1e10 FROM n
--> error 22003

SELECT d::real FROM n WHERE id = 2
--> error 22003

SELECT d / 0, d - d FROM n WHERE id = 3
--> ?column?:701 | ?column?:701
--> nan | nan

SELECT r / 0 FROM n WHERE id = 3
--> error 22012

SELECT '1e400'::float8
--> error 22003

SELECT greatest(s, i, d), least(s, i, d), nullif(i, 7), d IS DISTINCT FROM 'NaN' FROM n ORDER BY id
--> greatest:701 | least:701 | nullif:23 | ?column?:16
--> 1e+308 | 32767.0 | 2147483647 | True
--> 1e-320 | -2147480000.0 | -2147483648 | True
--> nan | -7.0 | None | False
--> 0.0 | -inf | 0 | True
--> None | None | None | True

SELECT round(2.5::float8), ceil(-0.5::float8)::text, trunc(-1.7::float8), sign(-2::float8), |/ 2, ||/ 27, @ -3
--> round:701 | ceil:25 | trunc:701 | sign:701 | ?column?:701 | ?column?:701 | ?column?:23
--> 2.0 | '-0' | -1.0 | -1.0 | 1.41421 | 3.0 | 3

SELECT exp(1), ln(10), log(1000), 2 ^ 10, power(2, -1), degrees(pi()), atan2(1, 2), sinh(1000), erf(1)
--> exp:701 | ln:701 | log:701 | ?column?:701 | power:701 | degrees:701 | atan2:701 | sinh:701 | erf:701
--> 2.71828 | 2.30259 | 3.0 | 1024.0 | 0.5 | 180.0 | 0.463648 | inf | 0.842701

SELECT sind(30)::text, cosd(60)::text, tand(45)::text, tand(90), asind(0.5)::text, acosd(-0.5)::text
--> sind:25 | cosd:25 | tand:25 | tand:701 | asind:25 | acosd:25
--> '0.5' | '0.5' | '1' | inf | '30' | '120'

SELECT sqrt(-1)
--> error 2201F

SELECT ln(0)
--> error 2201E

SELECT exp(1000)
--> error 22003

SELECT exp(-1000)
--> error 22003

SELECT (-8)::float8 ^ 0.5
--> error 2201F

SELECT asin(2)
--> error 22003

SELECT width_bucket(5.35::float8, 0, 10, 5), width_bucket(10::float8, 0, 10, 5), width_bucket(1::float8, 10, 0, 5)
--> width_bucket:23 | width_bucket:23 | width_bucket:23
--> 3 | 6 | 5

SELECT width_bucket(1::float8, 2, 2, 5)
--> error 2201G

SELECT ' Tr '::boolean, 'of'::boolean, 2::boolean, true::int, true::text, false < true
--> bool:16 | bool:16 | bool:16 | int4:23 | text:25 | ?column?:16
--> True | False | True | 1 | 'true' | True

SELECT 'o'::boolean
--> error 22P02

SELECT * FROM generate_series(2147483647, 2147483640, -3)
--> generate_series:23
--> 2147483641
--> 2147483644
--> 2147483647

SELECT generate_series(1, 2, 0)
--> error 22023

SELECT bool_and(x >= 0 AND x < 1), count(DISTINCT x), min(k), max(k)
  FROM (SELECT random() AS x, random(1, 3) AS k FROM generate_series(1, 500)) AS draws
--> bool_and:16 | count:20 | min:23 | max:23
--> True | 500 | 1 | 3

SELECT setseed(0.25)
--> setseed:2278
--> ''

SELECT setseed(2)
--> error 22023

SELECT random(2, 1)
--> error 22023

SELECT pg_size_pretty(10239::bigint), pg_size_pretty(-10485247::bigint), pg_size_pretty(1e20), pg_size_bytes('1.5 GB')
--> pg_size_pretty:25 | pg_size_pretty:25 | pg_size_pretty:25 | pg_size_bytes:20
--> '10239 bytes' | '-10239 kB' | '88818 PB' | 1610612736

SELECT num_nulls(1, NULL, 'a'), num_nonnulls(1, NULL, 'a')
--> num_nulls:23 | num_nonnulls:23
--> 1 | 2
