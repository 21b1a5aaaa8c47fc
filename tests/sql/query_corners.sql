-- Rows of no columns.
CREATE TABLE bare ()
--> ok

INSERT INTO bare DEFAULT VALUES
--> ok 1

SELECT count(*) FROM bare b, LATERAL (VALUES (b.*)) v
--> count:20
--> 1

SELECT count(*) FROM bare b, LATERAL (VALUES (b.*), (b.*)) v
--> count:20
--> 2

SELECT count(*) FROM bare b, LATERAL (VALUES (b.*) UNION VALUES (b.*) LIMIT 5) v
--> count:20
--> 1

SELECT ROW() IS NULL, ROW() IS NOT NULL, ROW(ROW()) IS NULL, b IS NULL, b IS NOT NULL, ROW(b.*) IS NULL FROM bare b
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | False | True | True | True

SELECT b IS NULL, b IS NOT NULL FROM (SELECT) one LEFT JOIN bare b ON false
--> ?column?:16 | ?column?:16
--> True | False

SELECT r IS NULL, r IS NOT NULL, s IS NULL FROM (SELECT ROW() AS r) q, (SELECT) s
--> ?column?:16 | ?column?:16 | ?column?:16
--> True | True | True

SELECT coalesce(NULL::record, ROW(1, 2)) IS NULL, (ARRAY[ROW(1, 2)]::record[])[1] IS NULL, ROW(1, 2)::record IS NULL, NULL::record IS NULL
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | False | False | True

SELECT r IS NULL FROM (SELECT NULL::record UNION ALL SELECT ROW(1, 2)) v(r)
--> ?column?:16
--> False
--> True

-- A round of a recursion that never ends.
WITH RECURSIVE a(n) AS (SELECT 1 UNION ALL (WITH RECURSIVE b(n) AS (SELECT n FROM a UNION ALL SELECT n FROM b) SELECT n FROM b)) SELECT n FROM a LIMIT 5
--> n:23
--> 1
--> 1
--> 1
--> 1
--> 1

WITH RECURSIVE a(n) AS (SELECT 'x' UNION (WITH RECURSIVE b(n) AS (SELECT n FROM a UNION ALL SELECT n || 'x' FROM b) SELECT n FROM b)) SELECT n FROM a LIMIT 3
--> n:25
--> 'x'
--> 'xx'
--> 'xxx'

WITH RECURSIVE a(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM a), b(n) AS (SELECT n FROM a UNION ALL SELECT n + 1 FROM b) SELECT n FROM b LIMIT 3
--> n:23
--> 1
--> 2
--> 3

WITH RECURSIVE a(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM a), b(n) AS (SELECT n FROM a UNION ALL SELECT n + 1 FROM b) SELECT n FROM b UNION ALL SELECT n FROM a LIMIT 3
--> n:23
--> 1
--> 2
--> 3

-- One expression under two names, in grouping sets.
SELECT n AS p, n AS q FROM (VALUES (7)) v(n) GROUP BY p, ROLLUP (q)
--> p:23 | q:23
--> 7 | 7
--> 7 | None

SELECT n AS p, n AS q, n + 1 AS r, grouping(n) FROM (VALUES (7), (8)) v(n) GROUP BY CUBE (p, q)
--> p:23 | q:23 | r:23 | grouping:23
--> 7 | 7 | 8 | 0
--> 7 | None | 8 | 0
--> 8 | 8 | 9 | 0
--> 8 | None | 9 | 0
--> None | 7 | None | 1
--> None | 8 | None | 1
--> None | None | None | 1

SELECT n + 1 AS p, n + 1 AS q FROM (VALUES (7)) v(n) GROUP BY GROUPING SETS ((1), (2))
--> p:23 | q:23
--> 8 | None
--> None | 8

SELECT n AS p, n AS q FROM (VALUES (7)) v(n) GROUP BY ROLLUP (n) ORDER BY q, p
--> p:23 | q:23
--> 7 | 7
--> None | None

SELECT n AS p, n AS q FROM (VALUES (7)) v(n) GROUP BY ROLLUP (q, p)
--> p:23 | q:23
--> 7 | 7
--> None | 7
--> None | None

SELECT 1 AS p, 1 AS q, 1 AS r GROUP BY CUBE (p, q)
--> p:23 | q:23 | r:23
--> 1 | 1 | 1
--> 1 | None | 1
--> None | 1 | 1
--> None | None | 1

CREATE VIEW twice AS SELECT n AS p, n AS q FROM (VALUES (7)) v(n) GROUP BY p, ROLLUP (q)
--> ok

SELECT * FROM twice
--> p:23 | q:23
--> 7 | 7
--> 7 | None

-- DISTINCT ON beside a set-returning function.
SELECT DISTINCT ON (k) k, unnest(ARRAY['x', 'y']) FROM (VALUES (1), (1)) v(k) ORDER BY k
--> k:23 | unnest:25
--> 1 | 'x'
--> 1 | 'y'

SELECT DISTINCT ON (k) k, unnest(ARRAY['x', 'y']) FROM (VALUES (1), (1)) v(k)
--> k:23 | unnest:25
--> 1 | 'x'

SELECT DISTINCT ON (k) k, generate_series(1, j) FROM (VALUES (1, 0), (1, 3), (2, 2), (3, 2)) v(k, j) ORDER BY k, j LIMIT 3
--> k:23 | generate_series:23
--> 2 | 1
--> 2 | 2
--> 3 | 1

SELECT DISTINCT ON (k) k, generate_series(1, 3) g, generate_series(4, 5) FROM (VALUES (1), (1)) v(k) ORDER BY k, g DESC
--> k:23 | g:23 | generate_series:23
--> 1 | 3 | None

SELECT DISTINCT ON (g) k, generate_series(1, 2) g FROM (VALUES (1), (1)) v(k) ORDER BY g
--> k:23 | g:23
--> 1 | 1
--> 1 | 2

SELECT DISTINCT ON (k) k, generate_series(1, count(*)), rank() OVER (ORDER BY j) FROM (VALUES (1, 1), (1, 1), (1, 2)) v(k, j) GROUP BY k, j ORDER BY k, j
--> k:23 | generate_series:20 | rank:20
--> 1 | 1 | 1
--> 1 | 2 | 1

-- OVERRIDING USER VALUE draws one number for each row.
CREATE TABLE tickets (id int GENERATED ALWAYS AS IDENTITY, note text DEFAULT 'none')
--> ok

INSERT INTO tickets OVERRIDING USER VALUE VALUES (50), (DEFAULT) RETURNING id
--> id:23
--> 1
--> 2

INSERT INTO tickets OVERRIDING USER VALUE VALUES (DEFAULT, DEFAULT) RETURNING *
--> id:23 | note:25
--> 3 | 'none'

INSERT INTO tickets OVERRIDING USER VALUE SELECT * FROM tickets RETURNING id
--> id:23
--> 4
--> 5
--> 6

MERGE INTO tickets USING (VALUES (1)) v ON false WHEN NOT MATCHED THEN INSERT OVERRIDING USER VALUE VALUES (DEFAULT) RETURNING id
--> id:23
--> 7

-- A missing OLD or NEW row.
CREATE TABLE plain (n int UNIQUE)
--> ok

CREATE VIEW tagged AS SELECT n, 'tag'::text AS label, coalesce(n, 0) AS m FROM plain
--> ok

INSERT INTO tagged (n) VALUES (1) RETURNING old::text, old.label, old.m, new::text, old IS NULL
--> old:25 | label:25 | m:23 | new:25 | ?column?:16
--> None | None | None | '(1,tag,1)' | True

INSERT INTO tagged (n) VALUES (1), (2) ON CONFLICT (n) DO UPDATE SET n = 3 RETURNING old::text, old.*, new.*
--> old:25 | n:23 | label:25 | m:23 | n:23 | label:25 | m:23
--> '(1,tag,1)' | 1 | 'tag' | 1 | 3 | 'tag' | 3
--> None | None | None | None | 2 | 'tag' | 2

INSERT INTO tagged (n) VALUES (3), (4) ON CONFLICT (n) DO UPDATE SET n = 5 RETURNING old.label
--> label:25
--> 'tag'
--> None

DELETE FROM tagged WHERE n > 3 RETURNING new::text, new.*, old::text, tagged::text
--> new:25 | n:23 | label:25 | m:23 | old:25 | tagged:25
--> None | None | None | None | '(4,tag,4)' | '(4,tag,4)'
--> None | None | None | None | '(5,tag,5)' | '(5,tag,5)'

MERGE INTO tagged USING (VALUES (2), (1)) v(k) ON n = k WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (k) RETURNING old::text, new::text, old.m, new.m
--> old:25 | new:25 | m:23 | m:23
--> '(2,tag,2)' | None | 2 | None
--> None | '(1,tag,1)' | None | 1

INSERT INTO plain VALUES (NULL) RETURNING old::text, new::text, old.tableoid IS NULL, new.tableoid IS NULL
--> old:25 | new:25 | ?column?:16 | ?column?:16
--> None | '()' | True | False

DELETE FROM plain WHERE n IS NULL RETURNING old::text, new::text, old.tableoid IS NULL, new.tableoid IS NULL
--> old:25 | new:25 | ?column?:16 | ?column?:16
--> '()' | None | False | True

-- A whole row has the columns that its table has now, under their own names.
SELECT row_to_json(p), to_jsonb(p.*), row_to_json(ROW(p.*)) FROM plain p(m)
--> row_to_json:114 | to_jsonb:3802 | row_to_json:114
--> {'n': 1} | {'n': 1} | {'f1': 1}

SELECT row_to_json(t) FROM tagged t(a, b)
--> row_to_json:114
--> {'n': 1, 'label': 'tag', 'm': 1}

SELECT row_to_json(s) FROM (SELECT * FROM plain) s(m)
--> row_to_json:114
--> {'m': 1}

SELECT row_to_json(j) FROM (plain JOIN tagged USING (n)) j(a)
--> row_to_json:114
--> {'a': 1, 'label': 'tag', 'm': 1}

SELECT row_to_json(a) FROM pg_am a(x, y) WHERE y = 'no such method'
--> row_to_json:114

CREATE VIEW as_json AS SELECT to_jsonb(p) AS doc, p::text AS shown, to_jsonb(t) AS tagged FROM plain p(m), tagged t
--> ok

ALTER TABLE plain ADD extra int DEFAULT 5
--> ok

CREATE OR REPLACE VIEW tagged AS SELECT n, 'tag'::text AS label, coalesce(n, 0) AS m, 1 AS one FROM plain
--> ok

SELECT * FROM as_json
--> doc:3802 | shown:25 | tagged:3802
--> {'n': 1, 'extra': 5} | '(1,5)' | {'m': 1, 'n': 1, 'one': 1, 'label': 'tag'}

ALTER TABLE plain RENAME extra TO more
--> ok

SELECT * FROM as_json
--> doc:3802 | shown:25 | tagged:3802
--> {'n': 1, 'more': 5} | '(1,5)' | {'m': 1, 'n': 1, 'one': 1, 'label': 'tag'}

CREATE VIEW later AS SELECT to_jsonb(p) AS doc FROM plain p
--> ok

ALTER TABLE plain DROP more
--> ok

SELECT * FROM later, as_json
--> doc:3802 | doc:3802 | shown:25 | tagged:3802
--> {'n': 1} | {'n': 1} | '(1)' | {'m': 1, 'n': 1, 'one': 1, 'label': 'tag'}

DROP TABLE plain
--> error 2BP01

-- A row of NULLs is not a missing row.
SELECT k, s::text FROM (VALUES (1), (2)) v(k) LEFT JOIN (SELECT NULL::int AS a) s ON k = 1
--> k:23 | s:25
--> 1 | '()'
--> 2 | None

SELECT a::text, b::text, (SELECT count(b)) FROM (SELECT NULL::int) a FULL JOIN (SELECT NULL::text, NULL::int) b ON false GROUP BY a, b
--> a:25 | b:25 | count:20
--> '()' | None | 0
--> None | '(,)' | 1

SELECT k, json_agg(s)::text FROM (VALUES (1), (2)) v(k) LEFT JOIN LATERAL (SELECT NULL::int AS a WHERE k = 1) s ON true GROUP BY k
--> k:23 | json_agg:25
--> 1 | '[{"a":null}]'
--> 2 | '[null]'

CREATE VIEW padded AS WITH w AS (SELECT NULL::int AS a) SELECT k, w::text AS w, j::text AS j FROM (VALUES (1), (2), (3)) v(k) LEFT JOIN (w RIGHT JOIN (VALUES (1), (2)) u(m) ON m = 1) ON m = k LEFT JOIN (w x CROSS JOIN w y) j ON k = 2
--> ok

SELECT * FROM padded
--> k:23 | w:25 | j:25
--> 1 | '()' | None
--> 2 | None | '(,)'
--> 3 | None | None

SELECT pg_get_viewdef('padded') IS NULL
--> ?column?:16
--> False

-- A parent's key that becomes an equal but different value.
CREATE TABLE parent (k numeric PRIMARY KEY, f float8 UNIQUE, i interval UNIQUE)
--> ok

CREATE TABLE child (k numeric REFERENCES parent ON UPDATE CASCADE, f float8 REFERENCES parent (f) ON UPDATE CASCADE, i interval REFERENCES parent (i) ON UPDATE SET NULL, quiet numeric REFERENCES parent)
--> ok

INSERT INTO parent VALUES (1.0, 0, '1 day')
--> ok 1

INSERT INTO child VALUES (1.0, 0, '1 day', 1.0)
--> ok 1

UPDATE parent SET k = k, f = f, i = i
--> ok 1

SELECT child::text FROM child
--> child:25
--> '(1.0,0,"1 day",1.0)'

UPDATE parent SET k = 1.00, f = '-0', i = '24 hours'
--> ok 1

SELECT child::text FROM child
--> child:25
--> '(1.00,-0,,1.0)'

CREATE TABLE strict_child (k numeric REFERENCES parent ON UPDATE RESTRICT)
--> ok

INSERT INTO strict_child VALUES (1)
--> ok 1

UPDATE parent SET k = 1.00
--> ok 1

UPDATE parent SET k = 1.000
--> error 23001

-- SETOF void has no rows, but its body runs.
CREATE FUNCTION nothing() RETURNS SETOF void LANGUAGE sql AS 'SELECT 1'
--> ok

SELECT count(*) FROM nothing()
--> count:20
--> 0

SELECT count(*) FROM (SELECT nothing()) s
--> count:20
--> 0

SELECT count(*) FROM nothing() WITH ORDINALITY
--> count:20
--> 0

CREATE FUNCTION add_ticket() RETURNS SETOF void LANGUAGE sql AS 'INSERT INTO tickets DEFAULT VALUES'
--> ok

SELECT * FROM add_ticket()
--> add_ticket:2278

SELECT add_ticket()
--> add_ticket:2278

SELECT count(*) FROM tickets
--> count:20
--> 9

-- RANGE frames with an infinite offset.
CREATE TABLE extremes AS SELECT x::float8 AS f, x::float4 AS r, x::numeric AS n, t::timestamp AS t, t::timestamptz AS z, t::date AS d, i::interval AS i FROM (VALUES ('-infinity', '-infinity', '-infinity'), ('5', '2000-01-01', '1 day'), ('infinity', 'infinity', 'infinity'), ('NaN', '2001-01-01', '2 days'), (NULL, NULL, NULL)) v(x, t, i)
--> ok

SELECT f::text,
  count(*) OVER (ORDER BY f ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY f ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY f ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY f DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY f DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY f DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> f:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-Infinity' | 1 | 3 | 3 | 3 | 1 | 3
--> '5' | 1 | 1 | 3 | 1 | 1 | 3
--> 'Infinity' | 3 | 1 | 3 | 1 | 3 | 3
--> 'NaN' | 1 | 1 | 1 | 1 | 1 | 1
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT r::text,
  count(*) OVER (ORDER BY r ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY r ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY r ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY r DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY r DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY r DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> r:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-Infinity' | 1 | 3 | 3 | 3 | 1 | 3
--> '5' | 1 | 1 | 3 | 1 | 1 | 3
--> 'Infinity' | 3 | 1 | 3 | 1 | 3 | 3
--> 'NaN' | 1 | 1 | 1 | 1 | 1 | 1
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT n::text,
  count(*) OVER (ORDER BY n ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY n ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY n ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY n DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY n DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY n DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> n:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-Infinity' | 1 | 3 | 3 | 3 | 1 | 3
--> '5' | 1 | 1 | 3 | 1 | 1 | 3
--> 'Infinity' | 3 | 1 | 3 | 1 | 3 | 3
--> 'NaN' | 1 | 1 | 1 | 1 | 1 | 1
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT t::text,
  count(*) OVER (ORDER BY t ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY t ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY t ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY t DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY t DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY t DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> t:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-infinity' | 1 | 4 | 4 | 4 | 1 | 4
--> '2000-01-01 00:00:00' | 1 | 1 | 4 | 1 | 1 | 4
--> '2001-01-01 00:00:00' | 1 | 1 | 4 | 1 | 1 | 4
--> 'infinity' | 4 | 1 | 4 | 1 | 4 | 4
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT z::text,
  count(*) OVER (ORDER BY z ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY z ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY z ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY z DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY z DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY z DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> z:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-infinity' | 1 | 4 | 4 | 4 | 1 | 4
--> '2000-01-01 00:00:00+00' | 1 | 1 | 4 | 1 | 1 | 4
--> '2001-01-01 00:00:00+00' | 1 | 1 | 4 | 1 | 1 | 4
--> 'infinity' | 4 | 1 | 4 | 1 | 4 | 4
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT d::text,
  count(*) OVER (ORDER BY d ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY d ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY d ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY d DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY d DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY d DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> d:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-infinity' | 1 | 4 | 4 | 4 | 1 | 4
--> '2000-01-01' | 1 | 1 | 4 | 1 | 1 | 4
--> '2001-01-01' | 1 | 1 | 4 | 1 | 1 | 4
--> 'infinity' | 4 | 1 | 4 | 1 | 4 | 4
--> None | 1 | 1 | 1 | 1 | 1 | 1

SELECT i::text,
  count(*) OVER (ORDER BY i ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY i ASC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY i ASC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY i DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' PRECEDING),
  count(*) OVER (ORDER BY i DESC RANGE BETWEEN 'infinity' FOLLOWING AND 'infinity' FOLLOWING),
  count(*) OVER (ORDER BY i DESC RANGE BETWEEN 'infinity' PRECEDING AND 'infinity' FOLLOWING)
FROM extremes
--> i:25 | count:20 | count:20 | count:20 | count:20 | count:20 | count:20
--> '-infinity' | 1 | 4 | 4 | 4 | 1 | 4
--> '1 day' | 1 | 1 | 4 | 1 | 1 | 4
--> '2 days' | 1 | 1 | 4 | 1 | 1 | 4
--> 'infinity' | 4 | 1 | 4 | 1 | 4 | 4
--> None | 1 | 1 | 1 | 1 | 1 | 1

-- NULL::record takes its fields from the definitions.
SELECT * FROM jsonb_populate_record(NULL::record, '{"n": 1}') AS t(n int)
--> n:23
--> 1

SELECT * FROM json_populate_recordset(NULL::record, '[{"n": 1}, {"m": "x"}]') AS t(n int, m text)
--> n:23 | m:25
--> 1 | None
--> None | 'x'

SELECT * FROM json_populate_record(ROW(1, 2), '{"f1": 3}') AS t(f1 int, f2 int)
--> f1:23 | f2:23
--> 3 | 2

SELECT * FROM json_populate_record(ROW(1, 2), '{"a": 3}') AS t(a int, b int)
--> a:23 | b:23
--> 1 | 2

SELECT * FROM jsonb_populate_record(NULL::record, '{"n": 1}')
--> error 42601

SELECT jsonb_populate_record(NULL::record, '{"n": 1}')
--> error 0A000

-- The name of an object is looked up even if no row needs it.
SELECT 1 FROM parent WHERE false AND 1::oid = 'no_such_table'::regclass
--> error 42P01

SELECT 'no_such_type'::regtype WHERE false
--> error 42704

SELECT 'no_such_schema'::regnamespace, 1 WHERE false
--> error 3F000

SELECT 'no_such_function'::regproc WHERE false
--> error 42883

SELECT '{parent,no_such_table}'::regclass[] WHERE false
--> error 42P01

SELECT nextval('no_such_sequence') WHERE false
--> error 42P01

SELECT 'no_such_table'::text::regclass WHERE false
--> regclass:2205

SELECT 'parent'::regclass::text, 'int4'::regtype::text
--> text:25 | text:25
--> 'parent' | 'integer'

CREATE VIEW named AS SELECT 'no_such_table'::regclass
--> error 42P01

CREATE TABLE readings AS
SELECT i AS id, (ARRAY['NaN', '1', '-1.5'])[i % 3 + 1]::numeric AS value FROM generate_series(0, 300) i
--> ok

SELECT id FROM readings WHERE value IN (-1.5, 1) ORDER BY value::int2, id LIMIT 1
--> id:23
--> 2

SELECT sum(value::int) FROM readings WHERE value <> 'NaN'
--> sum:20
--> -100
