SELECT ROW(1, 'a b', NULL, '', ARRAY[1, 2]), ROW('q"\', ROW(true, 1.50))::text, ARRAY[ROW(1, 'x')]::text
--> row:2249 | row:25 | array:25
--> ('1', 'a b', None, '', '{1,2}') | '("q""\\\\","(t,1.50)")' | '{"(1,x)"}'

SELECT r, count(*) FROM (SELECT ROW(n % 2, nullif(n % 3, 0)) AS r FROM generate_series(1, 8) AS n) AS t GROUP BY r ORDER BY r
--> r:2249 | count:20
--> ('0', '1') | 1
--> ('0', '2') | 2
--> ('0', None) | 1
--> ('1', '1') | 2
--> ('1', '2') | 1
--> ('1', None) | 1

SELECT a = b, a < b FROM (SELECT ROW(1, NULL::int) AS a, ROW(1, NULL::int) AS b OFFSET 0) AS t
--> ?column?:16 | ?column?:16
--> True | False

SELECT a = b FROM (SELECT ROW(1) AS a, ROW('x'::text) AS b OFFSET 0) AS t
--> error 42804

SELECT '(1,2)'::record
--> error 0A000

CREATE TYPE level AS ENUM ('low', 'high')
--> ok

CREATE TABLE alerts (level level UNIQUE, history level[])
--> ok

INSERT INTO alerts VALUES ('high', '{low,high}'), ('low', NULL)
--> ok 2

INSERT INTO alerts VALUES ('medium', NULL)
--> error 22P02

ALTER TYPE level ADD VALUE 'medium' BEFORE 'high'
--> ok

ALTER TYPE level RENAME VALUE 'low' TO 'calm'
--> ok

INSERT INTO alerts VALUES ('medium', '{medium}')
--> ok 1

SELECT level, history, level > 'medium', level::text > 'medium' FROM alerts ORDER BY level
--> level:extension | history:extension | ?column?:16 | ?column?:16
--> 'calm' | None | False | False
--> 'medium' | '{medium}' | False | False
--> 'high' | '{calm,high}' | True | False

SELECT min(level), max(level) FROM alerts WHERE level <> 'high'
--> min:extension | max:extension
--> 'calm' | 'medium'

SELECT enum_first(NULL::level), enum_last(NULL::level), enum_range(NULL::level), enum_range('medium'::level, NULL)
--> enum_first:extension | enum_last:extension | enum_range:extension | enum_range:extension
--> 'calm' | 'high' | '{calm,medium,high}' | '{medium,high}'

SELECT level + 1 FROM alerts
--> error 42883

SELECT level::int FROM alerts
--> error 42846
