CREATE TABLE amounts (id int PRIMARY KEY, n numeric UNIQUE, price numeric(6, 2))
--> ok

INSERT INTO amounts VALUES (1, 1.50, 1.005), (2, -0.001, -0.001), (3, 'NaN', 'NaN'), (4, '-Infinity', 9999.994),
  (5, 1e30, 12), (6, NULL, NULL), (7, 'Infinity', -3.5), (8, -12, 0.5)
--> ok 8

SELECT n, price FROM amounts ORDER BY n
--> n:1700 | price:1700
--> Decimal(-Infinity) | Decimal(9999.99)
--> Decimal(-12) | Decimal(0.50)
--> Decimal(-0.001) | Decimal(0.00)
--> Decimal(1.50) | Decimal(1.01)
--> Decimal(1000000000000000000000000000000) | Decimal(12.00)
--> Decimal(Infinity) | Decimal(-3.50)
--> Decimal(NaN) | Decimal(NaN)
--> None | None

INSERT INTO amounts VALUES (9, 1.5, 0)
--> error 23505

INSERT INTO amounts VALUES (9, 2, 9999.995)
--> error 22003

INSERT INTO amounts VALUES (9, 2, 'Infinity')
--> error 22003

SELECT id FROM amounts WHERE n > 1.5 ORDER BY id
--> id:23
--> 3
--> 5
--> 7

SELECT id FROM amounts WHERE n = 'NaN' OR n < price ORDER BY id
--> id:23
--> 2
--> 3
--> 4
--> 8

SELECT n + price, n - n, n * price, price / n, n % 7, -n, abs(n), sign(n) FROM amounts ORDER BY id
--> ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | abs:1700 | sign:1700
--> Decimal(2.51) | Decimal(0.00) | Decimal(1.5150) | Decimal(0.67333333333333333333) | Decimal(1.50) | Decimal(-1.50) | Decimal(1.50) | Decimal(1)
--> Decimal(-0.001) | Decimal(0.000) | Decimal(0.00000) | Decimal(0E-16) | Decimal(-0.001) | Decimal(0.001) | Decimal(0.001) | Decimal(-1)
--> Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN) | Decimal(NaN)
--> Decimal(-Infinity) | Decimal(NaN) | Decimal(-Infinity) | Decimal(0) | Decimal(NaN) | Decimal(Infinity) | Decimal(Infinity) | Decimal(-1)
--> Decimal(1000000000000000000000000000012.00) | Decimal(0) | Decimal(12000000000000000000000000000000.00) | Decimal(1.2000000000000000000E-29) | Decimal(1) | Decimal(-1000000000000000000000000000000) | Decimal(1000000000000000000000000000000) | Decimal(1)
--> None | None | None | None | None | None | None | None
--> Decimal(Infinity) | Decimal(NaN) | Decimal(-Infinity) | Decimal(0) | Decimal(NaN) | Decimal(-Infinity) | Decimal(Infinity) | Decimal(1)
--> Decimal(-11.50) | Decimal(0) | Decimal(-6.00) | Decimal(-0.04166666666666666667) | Decimal(-5) | Decimal(12) | Decimal(12) | Decimal(-1)

SELECT 1 / 3.0, 10 / 3.0, 100000 / 3.0, 1 / 30000.0, 0 / 7.00, 1e25 / 7, div(-7.5, 2)
--> ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | div:1700
--> Decimal(0.33333333333333333333) | Decimal(3.3333333333333333) | Decimal(33333.333333333333) | Decimal(0.000033333333333333333333) | Decimal(0E-20) | Decimal(1428571428571428571428571) | Decimal(-3)

SELECT 1.0 / 0
--> error 22012

SELECT 1.0 % 0
--> error 22012

SELECT 123456789012345678901234567890.123456789 * 987654321098765432109876543210.5
--> ?column?:1700
--> Decimal(121932631137021795226185032733806584357868465172674363664056.1880810845)

SELECT round(2.5), round(-2.5), round(1.2, 3), round(1250.0, -2), trunc(-1.99, 1), ceil(-0.5), floor(-0.5)
--> round:1700 | round:1700 | round:1700 | round:1700 | trunc:1700 | ceil:1700 | floor:1700
--> Decimal(3) | Decimal(-3) | Decimal(1.200) | Decimal(1300) | Decimal(-1.9) | Decimal(0) | Decimal(-1)

SELECT 1249::numeric(3, -2), 0.00123::numeric(2, 4), '1_0.5e-1'::numeric, '0x10'::numeric
--> numeric:1700 | numeric:1700 | numeric:1700 | numeric:1700
--> Decimal(1200) | Decimal(0.0012) | Decimal(1.05) | Decimal(16)

SELECT 1::numeric(0)
--> error 22023

SELECT scale(1.500), min_scale(1.500), trim_scale(100.00), scale('NaN'), gcd(1.5, 0.25), factorial(25)
--> scale:23 | min_scale:23 | trim_scale:1700 | scale:23 | gcd:1700 | factorial:1700
--> 3 | 1 | Decimal(100) | None | Decimal(0.25) | Decimal(15511210043330985984000000)

SELECT sqrt(2.0), sqrt(1e20), exp(1.0), exp(-10.0), ln(2.0), ln(1.0001), log(100.0), log(2.0, 1024)
--> sqrt:1700 | sqrt:1700 | exp:1700 | exp:1700 | ln:1700 | ln:1700 | log:1700 | log:1700
--> Decimal(1.414213562373095) | Decimal(10000000000.00000) | Decimal(2.7182818284590452) | Decimal(0.00004539992976248485) | Decimal(0.6931471805599453) | Decimal(0.00009999500033330834) | Decimal(2.0000000000000000) | Decimal(10.0000000000000000)

SELECT 2.0 ^ 10, 2.0 ^ -2, 2 ^ 0.5, 0.0 ^ 0, 1.1 ^ 100, 10.0 ^ 20, 0.5 ^ 'Infinity'::numeric
--> ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700 | ?column?:1700
--> Decimal(1024.0000000000000) | Decimal(0.2500000000000000) | Decimal(1.4142135623730950) | Decimal(1.0000000000000000) | Decimal(13780.612339822270) | Decimal(100000000000000000000.0) | Decimal(0)

SELECT 0.0 ^ -1
--> error 2201F

SELECT log(1.0, 2)
--> error 22012

SELECT 9.9 ^ 2000000000
--> error 22003

SELECT exp(1e10)
--> error 22003

SELECT factorial(100000)
--> error 22003

SELECT '1e1000000'::numeric
--> error 22003

SELECT 0.1::float8::numeric, (1 / 3::float8)::numeric, 0.1::real::numeric, 1e20::float8::numeric
--> numeric:1700 | numeric:1700 | numeric:1700 | numeric:1700
--> Decimal(0.1) | Decimal(0.333333333333333) | Decimal(0.1) | Decimal(100000000000000000000)

SELECT 'NaN'::numeric::int
--> error 0A000

SELECT 1e400::float8
--> error 22003

SELECT * FROM generate_series(0, 1, 0.25) ORDER BY 1
--> generate_series:1700
--> Decimal(0)
--> Decimal(0.25)
--> Decimal(0.50)
--> Decimal(0.75)
--> Decimal(1.00)

SELECT width_bucket(0.3, 0, 0.9, 3), width_bucket('Infinity', 0.0, 1, 3)
--> width_bucket:23 | width_bucket:23
--> 2 | 4

SELECT to_number('.-25', 'S999.99')::text, to_number('25.-', '99.9S')::text, to_number('-5', 'PL9')::text
--> to_number:25 | to_number:25 | to_number:25
--> '-0.25' | '-25' | '-5'

SELECT to_char(n::float8, t), to_char(n::float4, t), to_char(n::numeric, t)
FROM unnest('{NaN,Infinity,-Infinity}'::text[]) n, unnest('{MI9.9,99.999999999,S9}'::text[]) t
--> to_char:25 | to_char:25 | to_char:25
--> ' ##.#########' | ' ##.###' | ' ##.#########'
--> ' ##.#######' | ' ##.' | ' ##.#########'
--> ' #.#' | ' #.#' | ' #.#'
--> ' #.#' | ' #.' | ' #.#'
--> '+#' | '+#' | '+#'
--> '+#' | '+#' | '+#'
--> '-##.#######' | '-##.' | '-##.#########'
--> '-#' | '-#' | '-#'
--> '-#.#' | '-#.' | '-#.#'
