-- Text in and out.
SELECT '{"é":1,"zz":2,"b":{"bb":0,"c":[]},"abc":3,"b":{}}'::jsonb::text
--> text:25
--> '{"b": {}, "zz": 2, "é": 1, "abc": 3}'

SELECT '[1e2,1.0e-7,-0,-0.00,1.50,123456789012345678901234567890.5,"1E-7",0e5]'::jsonb::text
--> text:25
--> '[100, 0.00000010, 0, 0.00, 1.50, 123456789012345678901234567890.5, "1E-7", 0]'

SELECT '"\u00e9\ud83d\ude00\/\b\u001f"'::jsonb::text, ' [1, 2 ] '::json::text
--> text:25 | text:25
--> '"é😀/\\b\\u001f"' | ' [1, 2 ] '

SELECT '[1.5, 1e2, 12345678901234567890123]'::jsonb, '{"a": 1, "a": 2.50}'::json
--> jsonb:3802 | json:114
--> [1.5, 100, 12345678901234567890123] | {'a': 2.5}

SELECT length('1e5000'::jsonb::text), length(repeat('9', 5000)::jsonb::text)
--> length:23 | length:23
--> 5001 | 5000

SELECT '1e200000'::jsonb
--> error 22003

SELECT '"\u0000"'::jsonb
--> error 22P05

SELECT '"\u0000"'::json::text
--> text:25
--> '"\\u0000"'

SELECT '["\u0000"]'::json ->> 0
--> error 22P05

SELECT '"\ud800"'::jsonb
--> error 22P02

SELECT ''::jsonb
--> error 22P02

SELECT '[1,]'::json
--> error 22P02

SELECT '01'::jsonb
--> error 22P02

SELECT '{"a":1} x'::json
--> error 22P02

SELECT repeat('[', 100000)::jsonb
--> error 54001

SELECT repeat('[', 100000)::json
--> error 54001

SELECT length((repeat('[', 200) || repeat(']', 200))::jsonb::text)
--> length:23
--> 400

SELECT v::jsonb::text FROM (VALUES ('{}'), ('[]'), ('null'), ('1'), ('-2.5'), ('"b"'), ('"ab"'),
  ('true'), ('false'), ('[2]'), ('[1,1]'), ('[[]]'), ('[null]'), ('{"b":1}'), ('{"aa":1}'),
  ('{"a":1,"b":1}')) AS t(v) ORDER BY v::jsonb
--> v:25
--> '[]'
--> 'null'
--> '"ab"'
--> '"b"'
--> '-2.5'
--> '1'
--> 'false'
--> 'true'
--> '[null]'
--> '[2]'
--> '[[]]'
--> '[1, 1]'
--> '{}'
--> '{"aa": 1}'
--> '{"b": 1}'
--> '{"a": 1, "b": 1}'

-- Parts.
CREATE TABLE docs (id int, j json, b jsonb)
--> ok

INSERT INTO docs SELECT id, v::json, v::jsonb FROM (VALUES (1, '{"a": {"x":  [1, "t\n", null]}, "n": 1.50}'),
  (2, '[10, {"a": true}]'), (3, '"a"'), (4, 'null'), (5, NULL), (6, '{"a": 1, "a": null}')) AS t(id, v)
--> ok 6

SELECT id, (j -> 'a')::text, j ->> 'a', (b -> 'a')::text, b ->> 'a', j ->> 'n', b ->> 'n' FROM docs ORDER BY id
--> id:23 | text:25 | ?column?:25 | text:25 | ?column?:25 | ?column?:25 | ?column?:25
--> 1 | '{"x":  [1, "t\\n", null]}' | '{"x":  [1, "t\\n", null]}' | '{"x": [1, "t\\n", null]}' | '{"x": [1, "t\\n", null]}' | '1.50' | '1.50'
--> 2 | None | None | None | None | None | None
--> 3 | None | None | None | None | None | None
--> 4 | None | None | None | None | None | None
--> 5 | None | None | None | None | None | None
--> 6 | 'null' | None | 'null' | None | None | None

SELECT id, j -> 0, b -> 0, j ->> -1, b ->> -1, b -> 2, b -> -3 FROM docs ORDER BY id
--> id:23 | ?column?:114 | ?column?:3802 | ?column?:25 | ?column?:25 | ?column?:3802 | ?column?:3802
--> 1 | None | None | None | None | None | None
--> 2 | 10 | 10 | '{"a": true}' | '{"a": true}' | None | None
--> 3 | None | 'a' | None | 'a' | None | None
--> 4 | None | None | None | None | None | None
--> 5 | None | None | None | None | None | None
--> 6 | None | None | None | None | None | None

SELECT id, j #>> '{a,x,1}', b #>> '{a,x,-3}', b #> '{1,a}', j #>> '{}', b #>> '{}', b #> '{NULL}',
  b #> '{0}' FROM docs ORDER BY id
--> id:23 | ?column?:25 | ?column?:25 | ?column?:3802 | ?column?:25 | ?column?:25 | ?column?:3802 | ?column?:3802
--> 1 | 't\n' | '1' | None | '{"a": {"x":  [1, "t\\n", null]}, "n": 1.50}' | '{"a": {"x": [1, "t\\n", null]}, "n": 1.50}' | None | None
--> 2 | None | None | True | '[10, {"a": true}]' | '[10, {"a": true}]' | None | 10
--> 3 | None | None | None | 'a' | 'a' | None | None
--> 4 | None | None | None | None | None | None | None
--> 5 | None | None | None | None | None | None | None
--> 6 | None | None | None | '{"a": 1, "a": null}' | '{"a": null}' | None | None

SELECT id, b['a']['x'][0], b[1]['a'], b[NULL], json_typeof(j), jsonb_typeof(b),
  json_extract_path_text(j, 'a', 'x') FROM docs ORDER BY id
--> id:23 | b:3802 | b:3802 | b:3802 | json_typeof:25 | jsonb_typeof:25 | json_extract_path_text:25
--> 1 | 1 | None | None | 'object' | 'object' | '[1, "t\\n", null]'
--> 2 | None | True | None | 'array' | 'array' | None
--> 3 | None | None | None | 'string' | 'string' | None
--> 4 | None | None | None | 'null' | 'null' | None
--> 5 | None | None | None | None | None | None
--> 6 | None | None | None | 'object' | 'object' | None

SELECT key, value::text FROM json_each('{"b": [1,  2], "a": null, "b": "x"}') WITH ORDINALITY ORDER BY ordinality
--> key:25 | value:25
--> 'b' | '[1,  2]'
--> 'a' | 'null'
--> 'b' | '"x"'

SELECT * FROM jsonb_each_text('{"b": [1,  2], "a": null, "c": "x"}')
--> key:25 | value:25
--> 'a' | None
--> 'b' | '[1, 2]'
--> 'c' | 'x'

SELECT jsonb_each('{"a": 1}'), json_object_keys('{"k": 1}')
--> jsonb_each:2249 | json_object_keys:25
--> ('a', '1') | 'k'

SELECT value, e FROM jsonb_array_elements('[1, null, "a"]') AS e
--> value:3802 | e:3802
--> 'a' | 'a'
--> 1 | 1
--> None | None

SELECT * FROM json_array_elements_text('[1.0, null, "a", {"b" :1}]')
--> value:25
--> '1.0'
--> 'a'
--> '{"b" :1}'
--> None

SELECT jsonb_object_keys('[]')
--> error 22023

SELECT json_array_elements('{}')
--> error 22023

SELECT json_array_length('3')
--> error 22023

SELECT '2.5'::jsonb::int, '2.50'::jsonb::numeric, '1e2'::jsonb::float8, 'null'::jsonb::int, 'true'::jsonb::bool
--> int4:23 | numeric:1700 | float8:701 | int4:23 | bool:16
--> 3 | Decimal(2.50) | 100.0 | None | True

SELECT '40000'::jsonb::smallint
--> error 22003

SELECT 'true'::jsonb::int
--> error 22023

SELECT '1'::jsonb::bool
--> error 22023

SELECT * FROM jsonb_to_record('{"a": "7", "b": [[1], [2]], "c": {"x": 1}, "d": "s", "e": [1, 2], "f": 1.239}')
  AS t(a int, b int[], c text, d jsonb, e vector, f numeric(4, 2), g date)
--> a:23 | b:1007 | c:25 | d:3802 | e:extension | f:1700 | g:1082
--> 7 | [[1], [2]] | '{"x": 1}' | 's' | float32[1.0, 2.0] | Decimal(1.24) | None

SELECT * FROM json_to_recordset('[{"a": 1, "b": "{x}"}, {"a": null}]') AS t(a int, b text[])
--> a:23 | b:1009
--> 1 | ['x']
--> None | None

SELECT * FROM jsonb_to_record('{"a": 1.5}') AS t(a int)
--> error 22P02

SELECT * FROM jsonb_to_record('{"a": 1}') AS t(a int[])
--> error 22P02

SELECT * FROM jsonb_to_recordset('[1]') AS t(a int)
--> error 22023

SELECT * FROM jsonb_to_record('{"a": "long"}') AS t(a varchar(2))
--> error 22001

SELECT * FROM jsonb_populate_record(NULL::docs, '{"id": 3, "b": [1], "other": 0}')
--> id:23 | j:114 | b:3802
--> 3 | None | [1]

SELECT * FROM json_populate_recordset(NULL::docs, '[{"id": 3}, {"j": {"a": 1}}]')
--> id:23 | j:114 | b:3802
--> 3 | None | None
--> None | {'a': 1} | None

-- Containment.
SELECT a::jsonb @> b::jsonb, a, b FROM (VALUES ('[1, 2]', '[2, 2]'), ('[1]', '[true]'), ('[true]', '1'),
  ('[[1, 2]]', '[1]'), ('[[1, 2]]', '[[1]]'), ('[1.0]', '1'), ('1', '[1]'), ('{"a": null}', '{"a": null}'),
  ('{}', '{"a": null}'), ('{"a": ["x"]}', '{"a": "x"}'), ('[]', '{}'), ('"x"', '"x"'),
  ('[{"a": 1}, {"b": 2}]', '[{"a": 1, "b": 2}]')) AS t(a, b)
--> ?column?:16 | a:25 | b:25
--> False | '1' | '[1]'
--> False | '[1]' | '[true]'
--> False | '[[1, 2]]' | '[1]'
--> False | '[]' | '{}'
--> False | '[true]' | '1'
--> False | '[{"a": 1}, {"b": 2}]' | '[{"a": 1, "b": 2}]'
--> False | '{"a": ["x"]}' | '{"a": "x"}'
--> False | '{}' | '{"a": null}'
--> True | '"x"' | '"x"'
--> True | '[1, 2]' | '[2, 2]'
--> True | '[1.0]' | '1'
--> True | '[[1, 2]]' | '[[1]]'
--> True | '{"a": null}' | '{"a": null}'

SELECT id, b ? 'a', b ?| '{z,n,NULL}', b ?& '{a,NULL}', b ?& '{}', b ?| '{}' FROM docs ORDER BY id
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> 1 | True | True | True | True | False
--> 2 | False | False | False | True | False
--> 3 | True | False | True | True | False
--> 4 | False | False | False | True | False
--> 5 | None | None | None | None | None
--> 6 | True | False | True | True | False

-- Changes.
SELECT ('{"bb": 1}'::jsonb || '{"a": 2}')::text, '1'::jsonb || '2', '{}'::jsonb || '[]', '[1]'::jsonb || '{"a": 1}'
--> text:25 | ?column?:3802 | ?column?:3802 | ?column?:3802
--> '{"a": 2, "bb": 1}' | [1, 2] | [{}] | [1, {'a': 1}]

SELECT '["a", 1, "a"]'::jsonb - 'a', '[1, 2]'::jsonb - -1, '[1]'::jsonb - 5, '[[1, 2]]'::jsonb #- '{0,-2}'
--> ?column?:3802 | ?column?:3802 | ?column?:3802 | ?column?:3802
--> [1] | [1] | [1] | [[2]]

SELECT '1'::jsonb - 'a'
--> error 22023

SELECT '{}'::jsonb - 0
--> error 22023

SELECT '[1]'::jsonb #- '{a}'
--> error 22P02

SELECT '{"a": 1}'::jsonb #- '{NULL}'
--> error 22004

SELECT p, jsonb_set(d, p, '0')::text, jsonb_set(d, p, '0', create_if_missing => false)::text
  FROM CAST('{"aa": [1, 2], "s": 1}' AS jsonb) AS d,
  (VALUES ('{}'::text[]), ('{b}'), ('{aa,-1}'), ('{aa,9}'), ('{aa,-9}'), ('{s,x}'), ('{aa,9,x}')) AS t(p)
--> p:1009 | jsonb_set:25 | jsonb_set:25
--> ['aa', '-1'] | '{"s": 1, "aa": [1, 0]}' | '{"s": 1, "aa": [1, 0]}'
--> ['aa', '-9'] | '{"s": 1, "aa": [0, 1, 2]}' | '{"s": 1, "aa": [1, 2]}'
--> ['aa', '9', 'x'] | '{"s": 1, "aa": [1, 2]}' | '{"s": 1, "aa": [1, 2]}'
--> ['aa', '9'] | '{"s": 1, "aa": [1, 2, 0]}' | '{"s": 1, "aa": [1, 2]}'
--> ['b'] | '{"b": 0, "s": 1, "aa": [1, 2]}' | '{"s": 1, "aa": [1, 2]}'
--> ['s', 'x'] | '{"s": 1, "aa": [1, 2]}' | '{"s": 1, "aa": [1, 2]}'
--> [] | '{"s": 1, "aa": [1, 2]}' | '{"s": 1, "aa": [1, 2]}'

SELECT jsonb_set('1', '{a}', '1')
--> error 22023

SELECT jsonb_insert('[1, 2]', '{1}', '0'), jsonb_insert('[1, 2]', '{1}', '0', true), jsonb_insert('{}', '{a}', '0')
--> jsonb_insert:3802 | jsonb_insert:3802 | jsonb_insert:3802
--> [1, 0, 2] | [1, 2, 0] | {'a': 0}

SELECT jsonb_insert('{"a": 1}', '{a}', '0')
--> error 22023

SELECT jsonb_set_lax('{"a": 1}', '{a}', NULL), jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'delete_key'),
  jsonb_set_lax('{"a": 1}', '{a}', NULL, null_value_treatment => 'return_target')
--> jsonb_set_lax:3802 | jsonb_set_lax:3802 | jsonb_set_lax:3802
--> {'a': None} | {} | {'a': 1}

SELECT jsonb_set_lax('{"a": 1}', '{a}', NULL, true, 'raise_exception')
--> error 22004

SELECT json_strip_nulls(' {"a" : null, "b": [1.0, null, "\u0041", {"c": null}]}')::text,
  jsonb_strip_nulls('[null, {"a": null}]', true)
--> json_strip_nulls:25 | jsonb_strip_nulls:3802
--> '{"b":[1.0,null,"A",{}]}' | [{}]

SELECT jsonb_pretty('{"a": [], "b": {}, "c": [1, {"d": "x"}]}'), jsonb_pretty('1')
--> jsonb_pretty:25 | jsonb_pretty:25
--> '{\n    "a": [\n    ],\n    "b": {\n    },\n    "c": [\n        1,\n        {\n            "d": "x"\n        }\n    ]\n}' | '1'

UPDATE docs SET b['a']['y'][2]['z'] = '1' WHERE id IN (1, 5) RETURNING b::text
--> b:25
--> '{"a": {"x": [1, "t\\n", null], "y": [null, null, {"z": 1}]}, "n": 1.50}'
--> '{"a": {"y": [null, null, {"z": 1}]}}'

UPDATE docs SET b[3] = NULL WHERE id = 2 RETURNING b
--> b:3802
--> [10, {'a': True}, None, None]

UPDATE docs SET b[-9] = '1' WHERE id = 2
--> error 22023

UPDATE docs SET b['n']['x'] = '1' WHERE id = 1
--> error 22023

-- Building.
CREATE TYPE shade AS ENUM ('dark')
--> ok

SELECT to_jsonb('dark'::shade)
--> to_jsonb:3802
--> 'dark'

ALTER TYPE shade RENAME VALUE 'dark' TO 'dim'
--> ok

SELECT to_jsonb('dim'::shade)
--> to_jsonb:3802
--> 'dim'

SELECT to_json(1.50)::text, to_json(1e20::float8)::text, to_jsonb(1e20::float8)::text, to_json('NaN'::real)::text,
  to_json(7::oid)::text, to_json('[1,2]'::vector)::text, to_jsonb(NULL::int), to_json('\x01'::bytea)::text
--> to_json:25 | to_json:25 | to_jsonb:25 | to_json:25 | to_json:25 | to_json:25 | to_jsonb:3802 | to_json:25
--> '1.50' | '1e+20' | '100000000000000000000' | '"NaN"' | '"7"' | '"[1,2]"' | None | '"\\\\x01"'

SELECT to_json(ARRAY[DATE '2020-01-02', 'infinity'])::text, to_json(TIMESTAMP '0044-03-15 12:00 BC')::text,
  to_json(TIMESTAMPTZ '2020-01-02 03:04:05.6+02')::text, to_json(TIME '01:02')::text, to_json(INTERVAL '1 day 2:00')::text
--> to_json:25 | to_json:25 | to_json:25 | to_json:25 | to_json:25
--> '["2020-01-02","infinity"]' | '"0044-03-15T12:00:00 BC"' | '"2020-01-02T01:04:05.6+00:00"' | '"01:02:00"' | '"1 day 02:00:00"'

SELECT row_to_json(d)::text, to_jsonb(d)::text FROM docs AS d WHERE id IN (3, 4)
--> row_to_json:25 | to_jsonb:25
--> '{"id":3,"j":"a","b":"a"}' | '{"b": "a", "j": "a", "id": 3}'
--> '{"id":4,"j":null,"b":null}' | '{"b": null, "j": null, "id": 4}'

SELECT row_to_json(ROW(1, 'a', ROW(true)), true)::text, array_to_json('{{1,NULL},{3,4}}'::int[], true)::text
--> row_to_json:25 | array_to_json:25
--> '{"f1":1,\n "f2":"a",\n "f3":{"f1":true}}' | '[[1,null],\n [3,4]]'

SELECT json_build_object('a', 1, 2, ARRAY['x'], true, NULL)::text, json_build_array(1, 'a', '{"b": 1}'::jsonb)::text,
  json_build_object()::text, jsonb_build_array()::text, jsonb_build_object('bb', 1, 'a', 2, 'a', 3)::text
--> json_build_object:25 | json_build_array:25 | json_build_object:25 | jsonb_build_array:25 | jsonb_build_object:25
--> '{"a" : 1, "2" : ["x"], "true" : null}' | '[1, "a", {"b": 1}]' | '{}' | '[]' | '{"a": 3, "bb": 1}'

SELECT json_build_object(NULL, 1)
--> error 22004

SELECT jsonb_build_object(NULL, 1)
--> error 22023

SELECT json_build_object(ARRAY[1], 1)
--> error 22023

SELECT json_object('{a,1,b,NULL}')::text, jsonb_object('{{a,1},{b,2}}'), jsonb_object('{a}', '{1}'), json_object('{}')::text
--> json_object:25 | jsonb_object:3802 | jsonb_object:3802 | json_object:25
--> '{"a" : "1", "b" : null}' | {'a': '1', 'b': '2'} | {'a': '1'} | '{}'

SELECT json_object('{a}')
--> error 2202E

SELECT jsonb_object('{a}', '{1,2}')
--> error 2202E

SELECT json_agg(x ORDER BY x)::text, json_agg(ROW(x) ORDER BY x)::text, jsonb_agg_strict(x ORDER BY x),
  json_object_agg(coalesce(x, 0), x ORDER BY x)::text, jsonb_object_agg_strict(coalesce(x, 0), x)
  FROM (VALUES (1), (NULL), (2)) AS t(x)
--> json_agg:25 | json_agg:25 | jsonb_agg_strict:3802 | json_object_agg:25 | jsonb_object_agg_strict:3802
--> '[1, 2, null]' | '[{"f1":1}, \n {"f1":2}, \n {"f1":null}]' | [1, 2] | '{ "1" : 1, "2" : 2, "0" : null }' | {'1': 1, '2': 2}

SELECT jsonb_agg(id), json_object_agg(id, id) FROM docs WHERE false
--> jsonb_agg:3802 | json_object_agg:114
--> None | None

SELECT json_object_agg_unique(1, id) FROM docs
--> error 22030

SELECT jsonb_object_agg(NULL::text, 1)
--> error 22023

-- json keeps escapes that no text can hold, and fails only when its strings are read.
CREATE TABLE escapes (id serial, j json)
--> ok

INSERT INTO escapes (j) VALUES ('["\u0000", 1]'), ('["\ud800", "\uDC00x", "\u0800"]'), ('[{"\ud83d\ud83d": 1}]'),
('["\ud83d\ude04", "\\ud800", "\\u0000"]'), ('[1e999999, -0.0, {"a": 1, "a": 2}]')
--> ok 5

SELECT j::text, json_typeof(j), json_array_length(j), json_build_array(j)::text FROM escapes
--> j:25 | json_typeof:25 | json_array_length:23 | json_build_array:25
--> '["\\u0000", 1]' | 'array' | 2 | '[["\\u0000", 1]]'
--> '["\\ud800", "\\uDC00x", "\\u0800"]' | 'array' | 3 | '[["\\ud800", "\\uDC00x", "\\u0800"]]'
--> '["\\ud83d\\ude04", "\\\\ud800", "\\\\u0000"]' | 'array' | 3 | '[["\\ud83d\\ude04", "\\\\ud800", "\\\\u0000"]]'
--> '[1e999999, -0.0, {"a": 1, "a": 2}]' | 'array' | 3 | '[[1e999999, -0.0, {"a": 1, "a": 2}]]'
--> '[{"\\ud83d\\ud83d": 1}]' | 'array' | 1 | '[[{"\\ud83d\\ud83d": 1}]]'

SELECT j FROM escapes
--> j:114
--> ['\ud800', '\udc00x', 'ࠀ']
--> ['\x00', 1]
--> ['😄', '\\ud800', '\\u0000']
--> [inf, -0.0, {'a': 2}]
--> [{'\ud83d\ud83d': 1}]

SELECT json_array_elements(j)::text FROM escapes
--> json_array_elements:25
--> '"\\\\u0000"'
--> '"\\\\ud800"'
--> '"\\u0000"'
--> '"\\u0800"'
--> '"\\uDC00x"'
--> '"\\ud800"'
--> '"\\ud83d\\ude04"'
--> '-0.0'
--> '1'
--> '1e999999'
--> '{"\\ud83d\\ud83d": 1}'
--> '{"a": 1, "a": 2}'

SELECT j ->> 1 FROM escapes WHERE id = 1
--> error 22P05

SELECT j -> 2 FROM escapes WHERE id = 2
--> error 22P02

SELECT j #> '{}' FROM escapes WHERE id = 3
--> error 22P02

SELECT j ->> 0, j ->> 1, j #>> '{2}', json_strip_nulls(j)::text FROM escapes WHERE id > 3
--> ?column?:25 | ?column?:25 | ?column?:25 | json_strip_nulls:25
--> '1e999999' | '-0.0' | '{"a": 1, "a": 2}' | '[1e999999,-0.0,{"a":1,"a":2}]'
--> '😄' | '\\ud800' | '\\u0000' | '["😄","\\\\ud800","\\\\u0000"]'

SELECT j::jsonb FROM escapes WHERE id = 2
--> error 22P02

SELECT json_array_elements_text(j) FROM escapes WHERE id = 2
--> error 22P02

SELECT json_object_keys(j -> 0) FROM escapes WHERE id = 3
--> error 22P02

SELECT '"\ud80"'::json
--> error 22P02
