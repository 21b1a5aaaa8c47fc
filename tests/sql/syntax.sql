CREATE TABLE t (a int, b int, "Mixed Case" text)
--> ok

INSERT INTO t VALUES (1, 10, 'x'), (2, 20, 'y'), (3, NULL, NULL)
--> ok 3

-- Distances bind less tightly than arithmetic, and more tightly than comparisons.
SELECT '[1,2]'::vector <-> '[1,1]'::vector + '[0,1]' AS l2, '[1,2]'::vector <#> '[1,1]' < 0 AS dot,
  '[1,2]'::vector <+> '[1,1]'::vector * '[3,3]' AS l1, B'101' <~> B'110' = 2 AS hamming,
  B'11' <%> B'10' AS jaccard
--> l2:701 | dot:16 | l1:701 | hamming:16 | jaccard:701
--> 0.0 | True | 3.0 | True | 0.5

SELECT 1 - '[1,0]'::vector <=> '[0,1]'::vector
--> error 42883

SELECT ARRAY[1] || ARRAY[2] @> ARRAY[2] AS a, '{"a": {"b": 1}}'::jsonb -> 'a' ->> 'b' || 'x' AS b,
  coalesce('{"a": 1}'::jsonb -> 'z', '2') AS c, 'word' <% 'a word' AS d
--> a:16 | b:25 | c:3802 | d:16
--> True | '1x' | 2 | True

SELECT -2 ^ 2 AS a, 2 ^ 3 ^ 2 AS b, @ -5 + 1 AS c, ~ 1 + 1 AS d, 1 << 1 + 1 AS e, 7 % 4 * 2 AS f,
  2 OPERATOR(pg_catalog.*) 3 + 1 AS g, 1<-1 AS h, 3*-1 AS i
--> a:701 | b:701 | c:23 | d:23 | e:23 | f:23 | g:23 | h:16 | i:23
--> 4.0 | 64.0 | 4 | -3 | 4 | 6 | 8 | False | -3

SELECT NOT NULL IS NULL AS a, 1 = 2 IS FALSE AS b, NULL IS NULL = true AS c, true = NOT false AS d,
  1 BETWEEN 0 AND 2 AND false AS e, 1 IS DISTINCT FROM 2 IS TRUE AS f, NULL::bool IS UNKNOWN AS g
--> error 42601

SELECT 2 BETWEEN SYMMETRIC 3 AND 1 AS a, 2 NOT BETWEEN SYMMETRIC 3 AND 1 AS b,
  'a%' LIKE 'a' || '#%' ESCAPE '#' AS c, 'ab' NOT SIMILAR TO '(a|b)+' AS d,
  'ab' ILIKE ANY (ARRAY['A%']) AS e, 1 IN (1, 2)::int AS f
--> a:16 | b:16 | c:16 | d:16 | e:16 | f:23
--> True | False | True | False | True | 1

SELECT timestamp '2024-01-01 12:00' AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo' + interval '1' hour
--> ?column?:1114
--> datetime(2024-01-01 22:00:00)

SELECT 1 UNION SELECT 2 INTERSECT SELECT 3 ORDER BY 1
--> ?column?:23
--> 1

(SELECT a FROM t ORDER BY a DESC) LIMIT 1
--> a:23
--> 3

SELECT ((SELECT 1) + 1) AS a, ((SELECT 1) UNION SELECT 1) AS b, 2 IN ((SELECT a FROM t)) AS c
--> a:23 | b:23 | c:16
--> 2 | 1 | True

SELECT count(*) FROM t x, t y RIGHT JOIN t z ON y.a = z.b
--> count:20
--> 9

SELECT x.a, z.a FROM t x LEFT JOIN t y JOIN t z ON y.a = z.a + 1 ON x.a = y.a
--> a:23 | a:23
--> 1 | None
--> 2 | 1
--> 3 | 2

SELECT a FROM t ORDER BY b USING > OFFSET 1 ROW FETCH NEXT ROW ONLY
--> a:23
--> 2

SELECT LIMIT 1
--> 
--> 

SELECT 0x1F AS a, 0o17 AS b, 0b11 AS c, 1_000 AS d, .5 AS e, 1.e2 AS f, -2147483648 AS g, - -1 AS h
--> a:23 | b:23 | c:23 | d:23 | e:1700 | f:1700 | g:23 | h:23
--> 31 | 15 | 3 | 1000 | Decimal(0.5) | Decimal(100) | -2147483648 | 1

SELECT ARRAY[0, -0, 1, -2, 3.50, 4e2, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 020]::text AS a,
  $$0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19$$ AS b
--> a:25 | b:25
--> '{0,0,1,-2,3.50,400,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20}' | '0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19'

SELECT E'\303\251\t\'' AS a, U&'\00e9\+01F600' AS b, U&'!0041' UESCAPE '!' AS U&"\0062c", $q$ $$ $q$ AS d,
  'one' -- a comment
  'two' AS e, /* nested /* comment */ here */ E'\uD83D\uDE00' AS f
--> a:25 | b:25 | bc:25 | d:25 | e:25 | f:25
--> "é\t'" | 'é😀' | 'A' | ' $$ ' | 'onetwo' | '😀'

SELECT 1 AS ÄBC, 2 AS a234567890123456789012345678901234567890123456789012345678901234567890
--> Äbc:23 | a23456789012345678901234567890123456789012345678901234567890123:23
--> 1 | 2

SELECT exclude, glob, xor, regexp, rlike, qualify, if, set, values, time, escape
FROM (SELECT 1 exclude, 2 glob, 3 xor, 4 regexp, 5 rlike, 6 qualify, 7 if, 8 set, 9 values, 10 time, 11 escape) update
--> exclude:23 | glob:23 | xor:23 | regexp:23 | rlike:23 | qualify:23 | if:23 | set:23 | values:23 | time:23 | escape:23
--> 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11

SELECT 'ab'::char AS a, char 'ab' AS b, 1::float(24) AS c, '{1}'::int ARRAY[1] AS d, 'abc'::character varying(2) AS e
--> a:1042 | b:1042 | c:700 | d:1007 | e:1043
--> 'a' | 'ab' | 1.0 | [1] | 'ab'

SELECT substring('hello' FOR 2) AS a, trim(LEADING 'x' FROM 'xax') AS b, position('l' IN 'hello') AS c,
  overlay('hello' PLACING 'J' FROM 1 FOR 1) AS d, extract('year' FROM date '2024-05-06') AS e
--> a:25 | b:25 | c:23 | d:25 | e:1700
--> 'he' | 'ax' | 3 | 'Jello' | Decimal(2024)

SELECT '1'::string
--> error 42704

SELECT ifnull(1, 2)
--> error 42883

SELECT E'\xff'
--> error 22021

SELECT E'\uD83D'
--> error 42601

SELECT 1x
--> error 42601

SELECT ""
--> error 42601

SELECT 'open
--> error 42601

SELECT 1 /* open
--> error 42601

SELECT 1 {# template #}
--> error 42601

SELECT 1 == 1
--> error 42883

SELECT 1 < 2 < 3
--> error 42601

SELECT 'a' LIKE 'b' LIKE 'c'
--> error 42601

SELECT 1 IN ()
--> error 42601

SELECT a,, b FROM t
--> error 42601

SELECT a, FROM t
--> error 42601

SELECT CAST(a AS int FROM t
--> error 42601

SELECT ARRAY[1][1]
--> error 42601

SELECT * FROM t x JOIN t y
--> error 42601

SELECT * FROM t x CROSS JOIN t y ON true
--> error 42601

SELECT * FROM (t)
--> error 42601

SELECT a FROM t GROUP BY
--> error 42601

SELECT a FROM t ORDER BY a WHERE a = 1
--> error 42601

SELECT a FROM t ORDER BY a ASC DESC
--> error 42601

SELECT a FROM t LIMIT 1, 2
--> error 42601

SELECT a FROM t QUALIFY a = 1
--> error 42601

(SELECT a FROM t LIMIT 1) LIMIT 2
--> error 42601

SELECT a FROM t FETCH FIRST 1 ROW WITH TIES
--> error 42601

SELECT a FROM t UNION SELECT a FROM t FOR UPDATE
--> error 0A000

SELECT sum(a) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM t
--> error 42P20

FROM t
--> error 42601

VALUES 1, 2
--> error 42601

INSERT INTO t
--> error 42601

UPDATE t
--> error 42601

UPDATE t SET a = 0 WHERE a = 1 WHERE a = 2
--> error 42601

UPDATE t SET a = 0 FROM t u WHERE u.a = 1 LIMIT 1 WHERE true
--> error 42601

UPDATE t SET t.a = 0
--> error 42703

DELETE t
--> error 42601

DELETE FROM t LIMIT 1
--> error 42601

DELETE FROM t USING t u ORDER BY 1
--> error 42601

CREATE TABLE u (a, b)
--> error 42601

CREATE TABLE u (a int) garbage
--> error 42601

CREATE TABLE u (a int DEFAULT 1 DEFAULT 2)
--> error 42601

CREATE TABLE u (a int NULL NOT NULL)
--> error 42601

SELECT a, b, "Mixed Case" INTO TEMP kept FROM t
--> ok

TABLE kept
--> a:23 | b:23 | Mixed Case:25
--> 1 | 10 | 'x'
--> 2 | 20 | 'y'
--> 3 | None | None

CREATE TABLE written (n int)
--> ok

CREATE VIEW writes AS WITH w AS (SELECT 1) INSERT INTO written VALUES (1)
--> error 42601

CREATE TABLE writes AS WITH w AS (SELECT 1) DELETE FROM written RETURNING n
--> error 42601

SELECT (WITH w AS (SELECT 1) UPDATE written SET n = 1 RETURNING n)
--> error 42601

SELECT * FROM (WITH w AS (SELECT 1) DELETE FROM written RETURNING n) d
--> error 42601

DECLARE c CURSOR WITH HOLD FOR WITH w AS (SELECT 1) DELETE FROM written
--> error 42601

INSERT INTO written WITH w AS (SELECT 1) DELETE FROM written RETURNING n
--> error 42601

(WITH w AS (SELECT 1) MERGE INTO written USING w ON true WHEN MATCHED THEN DELETE)
--> error 42601

WITH w AS (SELECT 1) INSERT INTO written WITH w AS (SELECT 1) TABLE w
--> ok 1
