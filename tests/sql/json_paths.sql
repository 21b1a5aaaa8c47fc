-- How paths are read and printed.
SELECT p::jsonpath::text FROM unnest(ARRAY['$', 'STRICT $.a."b c"[*].*', 'lax $[0, 1 to last - 1]', '$.**.a.**{2}.**{1 to last}',
  '1 + 2 * -3 - (4 - 5)', '-$.a', '(1 + 2).abs()', '1.5.type()', '$x.size', '$"a b"', '0x1F + 1_000 + .5 + 1e-3',
  '$ ? (@ > 1 && @ < 5 && !(@ == 2) || exists(@.a))', '($ <> null) is unknown', '$ starts with $p',
  '$ like_regex "^a\\d" flag "mi"', '"\x41\u00e9\u{1F600}\n"', '$.decimal(4, -1)', '$ /* why */ .true',
  '$.a ? (@ like_regex "x" && @ starts with "y")']) AS p
--> p:25
--> '"Aé😀\\n"'
--> '$"a b"'
--> '$"x"."size"'
--> '$'
--> '$."a"?(@ like_regex "x" && @ starts with "y")'
--> '$."true"'
--> '$.**."a".**{2}.**{1 to last}'
--> '$.decimal(4,-1)'
--> '$?((@ > 1 && @ < 5) && !(@ == 2) || exists (@."a"))'
--> '$[0,1 to last - 1]'
--> '($ != null) is unknown'
--> '($ like_regex "^a\\\\d" flag "im")'
--> '($ starts with $"p")'
--> '(((31 + 1000) + 0.5) + 0.001)'
--> '((1 + 2 * -3) - (4 - 5))'
--> '(-$."a")'
--> '(1 + 2).abs()'
--> '(1.5).type()'
--> 'strict $."a"."b c"[*].*'

SELECT ''::jsonpath
--> error 22P02

SELECT '$.'::jsonpath
--> error 42601

SELECT '@.a'::jsonpath
--> error 42601

SELECT 'last'::jsonpath
--> error 42601

SELECT '$ ? (@.a)'::jsonpath
--> error 42601

SELECT '$ == 1 == 1'::jsonpath
--> error 42601

SELECT '1a'::jsonpath
--> error 42601

SELECT '007'::jsonpath
--> error 42601

SELECT '"open'::jsonpath
--> error 42601

SELECT '$.nothing()'::jsonpath
--> error 42601

SELECT '$ like_regex "("'::jsonpath
--> error 2201B

SELECT '$ like_regex "a" flag "z"'::jsonpath
--> error 42601

CREATE TABLE doc (d jsonb)
--> ok

INSERT INTO doc VALUES ('{"n": [1, 2.5, -3], "s": ["Ab", "b\nc"], "o": [{"k": 1, "v": [7]}, {"k": 2}], "z": null, "m": [[1], 2, "3"]}')
--> ok 1

-- Accessors and filters, lax and then strict.
SELECT p, jsonb_path_query_array(d, p::jsonpath, '{"x": 2, "list": [1, 7]}')::text,
  jsonb_path_query_array(d, ('strict ' || p)::jsonpath, '{"x": 2, "list": [1, 7]}', true)::text,
  d @? replace(replace('strict ' || p, '$x', '2'), '$list', '1')::jsonpath
  FROM doc, unnest(ARRAY['$.o.k', '$.o[*].v', '$.o[*].v[*]', '$.n[last, 0 to 1]', '$.n[1.9]', '$.n[1 to 9]', '$.z[0]', '$.z[*]',
  '$.o.*', '$.**.k', '$.o.**{2}', '$.o.**{last}', '$.n ? (@ > $x)', '$.n[*] ? (@ == $list)', '$.m[*] ? (@ > 0)',
  '$.m[*] ? ((@ > 0) is unknown)', '$.o[*] ? (exists(@.v)).k', '$.o[*] ? (!(@.k == 1)).k', '$.z ? (@ != 1)', '$.z ? (@ == null)',
  '$.s[*] ? (@ starts with "A")', '$.s[*] ? (@ like_regex "^a" flag "i")', '$.s[*] ? (@ like_regex "^c" flag "m")',
  '$.s[*] ? (@ like_regex "b.c")', '$.s[*] ? (@ like_regex "b.c" flag "s")', '$.s[*] ? (@ like_regex "." flag "q")',
  '$.m[*] == 2', '$.n[0] == true', '$.missing == 1', '$.n[*] ? (@ / 0 > 1 || @ < 0)', '$.n[$.o[0].k]']) AS p
--> p:25 | jsonb_path_query_array:25 | jsonb_path_query_array:25 | ?column?:16
--> '$.**.k' | '[1, 2, 1, 2]' | '[1, 2]' | True
--> '$.m[*] == 2' | '[true]' | '[null]' | True
--> '$.m[*] ? ((@ > 0) is unknown)' | '["3"]' | '[[1], "3"]' | True
--> '$.m[*] ? (@ > 0)' | '[1, 2]' | '[2]' | True
--> '$.missing == 1' | '[false]' | '[null]' | True
--> '$.n ? (@ > $x)' | '[2.5]' | '[]' | False
--> '$.n[$.o[0].k]' | '[2.5]' | '[2.5]' | True
--> '$.n[*] ? (@ / 0 > 1 || @ < 0)' | '[-3]' | '[-3]' | True
--> '$.n[*] ? (@ == $list)' | '[1]' | '[]' | True
--> '$.n[0] == true' | '[null]' | '[null]' | True
--> '$.n[1 to 9]' | '[2.5, -3]' | '[]' | None
--> '$.n[1.9]' | '[2.5]' | '[2.5]' | True
--> '$.n[last, 0 to 1]' | '[-3, 1, 2.5]' | '[-3, 1, 2.5]' | True
--> '$.o.*' | '[1, [7], 2]' | '[]' | None
--> '$.o.**{2}' | '[1, [7], 2]' | '[1, [7], 2]' | True
--> '$.o.**{last}' | '[1, 7, 2]' | '[1, 7, 2]' | True
--> '$.o.k' | '[1, 2]' | '[]' | None
--> '$.o[*] ? (!(@.k == 1)).k' | '[2]' | '[2]' | True
--> '$.o[*] ? (exists(@.v)).k' | '[1]' | '[1]' | True
--> '$.o[*].v' | '[[7]]' | '[[7]]' | None
--> '$.o[*].v[*]' | '[7]' | '[7]' | None
--> '$.s[*] ? (@ like_regex "." flag "q")' | '[]' | '[]' | False
--> '$.s[*] ? (@ like_regex "^a" flag "i")' | '["Ab"]' | '["Ab"]' | True
--> '$.s[*] ? (@ like_regex "^c" flag "m")' | '["b\\nc"]' | '["b\\nc"]' | True
--> '$.s[*] ? (@ like_regex "b.c" flag "s")' | '["b\\nc"]' | '["b\\nc"]' | True
--> '$.s[*] ? (@ like_regex "b.c")' | '[]' | '[]' | False
--> '$.s[*] ? (@ starts with "A")' | '["Ab"]' | '["Ab"]' | True
--> '$.z ? (@ != 1)' | '[null]' | '[null]' | True
--> '$.z ? (@ == null)' | '[null]' | '[null]' | True
--> '$.z[*]' | '[null]' | '[]' | None
--> '$.z[0]' | '[null]' | '[]' | None

-- Arithmetic and methods.
SELECT p, jsonb_path_query_array(d, p::jsonpath)::text FROM doc, unnest(ARRAY['$.n[0] / 3', '$.n[1] * 2', '$.n[2] % 2', '-$.n',
  '$.o[0].v + 1', '$.*.type()', '$.*.size()', '$.n.abs()', '$.n.floor()', '$.n.ceiling()', '$.m[1, 2].double()', '$.n.integer()',
  '"12".bigint()', '"1.50".number()', '$.n.decimal(3, 1)', '"yes".boolean()', '$.n[0].boolean()', '$.n.string()', 'true.string()',
  '$.o[0].keyvalue().key', '"2020-01-02".datetime().type()', '"2020-01-02 03:04:05".datetime()', '"03:04:05.678".time(1)',
  '"2020-01-02T03:04:05".date()', '"2020-01-02".date() < "2020-01-02 00:00:01".timestamp()',
  '"2020-01-02 03:04:05+00".timestamp_tz()', '"01:00:00".time() == "2020-01-02".date()']) AS p
--> p:25 | jsonb_path_query_array:25
--> '"01:00:00".time() == "2020-01-02".date()' | '[null]'
--> '"03:04:05.678".time(1)' | '["03:04:05.7"]'
--> '"1.50".number()' | '[1.50]'
--> '"12".bigint()' | '[12]'
--> '"2020-01-02 03:04:05".datetime()' | '["2020-01-02T03:04:05"]'
--> '"2020-01-02 03:04:05+00".timestamp_tz()' | '["2020-01-02T03:04:05+00:00"]'
--> '"2020-01-02".date() < "2020-01-02 00:00:01".timestamp()' | '[true]'
--> '"2020-01-02".datetime().type()' | '["date"]'
--> '"2020-01-02T03:04:05".date()' | '["2020-01-02"]'
--> '"yes".boolean()' | '[true]'
--> '$.*.size()' | '[3, 3, 2, 2, 1]'
--> '$.*.type()' | '["array", "array", "array", "array", "null"]'
--> '$.m[1, 2].double()' | '[2, 3]'
--> '$.n.abs()' | '[1, 2.5, 3]'
--> '$.n.ceiling()' | '[1, 3, -3]'
--> '$.n.decimal(3, 1)' | '[1.0, 2.5, -3.0]'
--> '$.n.floor()' | '[1, 2, -3]'
--> '$.n.integer()' | '[1, 3, -3]'
--> '$.n.string()' | '["1", "2.5", "-3"]'
--> '$.n[0] / 3' | '[0.33333333333333333333]'
--> '$.n[0].boolean()' | '[true]'
--> '$.n[1] * 2' | '[5.0]'
--> '$.n[2] % 2' | '[-1]'
--> '$.o[0].keyvalue().key' | '["k", "v"]'
--> '$.o[0].v + 1' | '[8]'
--> '-$.n' | '[-1, -2.5, 3]'
--> 'true.string()' | '["true"]'

SELECT jsonb_path_query('{"a": 1}', '$.keyvalue()')
--> jsonb_path_query:3802
--> {'id': 0, 'key': 'a', 'value': 1}

SELECT jsonb_path_query(d, 'strict $.missing') FROM doc
--> error 2203A

SELECT jsonb_path_query(d, 'strict $.n.*') FROM doc
--> error 2203C

SELECT jsonb_path_query(d, 'strict $.z[0]') FROM doc
--> error 22039

SELECT jsonb_path_query(d, 'strict $.n[3]') FROM doc
--> error 22033

SELECT jsonb_path_query(d, '$.n["a"]') FROM doc
--> error 22033

SELECT jsonb_path_query(d, '$.n + 1') FROM doc
--> error 22038

SELECT jsonb_path_query(d, '-$.s') FROM doc
--> error 2203B

SELECT jsonb_path_query(d, '1 / 0') FROM doc
--> error 22012

SELECT jsonb_path_query(d, '$.s.double()') FROM doc
--> error 22036

SELECT jsonb_path_query(d, '$.n.boolean()') FROM doc
--> error 22036

SELECT jsonb_path_query(d, '$.s.datetime()') FROM doc
--> error 22031

SELECT jsonb_path_query(d, '$.n.keyvalue()') FROM doc
--> error 2203C

SELECT jsonb_path_query(d, '$ ? (@ == $nobody)', silent => true) FROM doc
--> error 42704

SELECT jsonb_path_query(d, '$', '1') FROM doc
--> error 22023

SELECT jsonb_path_match('"2020-01-02"', '$.date() < "2020-01-03 00:00:00+00".datetime()')
--> error 0A000

SELECT jsonb_path_match_tz('"2020-01-02"', '$.date() < "2020-01-03 00:00:00+00".datetime()')
--> jsonb_path_match_tz:16
--> True

SELECT d @@ '$.n[*] > 2', d @@ '$.s > 2', d @@ '$.n', d @? '$.n[0] > 5', jsonb_path_exists(d, '$.m[1, 2].abs()'),
  jsonb_path_query_first(d, '$.z'), jsonb_path_query_first(d, '$.none') IS NULL FROM doc
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | jsonb_path_exists:16 | jsonb_path_query_first:3802 | ?column?:16
--> True | None | None | True | True | None | True

SELECT jsonb_path_match(d, '$.n') FROM doc
--> error 22038

-- Long chains are printed with a pair of brackets for each link, and must still be read back.
CREATE TABLE long_paths AS SELECT p::jsonpath FROM (VALUES ('$' || repeat(' - 2', 190) || ' < 0'), (repeat('$ == 2 || ', 2000) || '$ == 1')) v (p)
--> ok

SELECT '1'::jsonb @@ p, md5(p::text) FROM long_paths
--> ?column?:16 | md5:25
--> True | '252fd55d6cd4737f232b4ece783b7272'
--> True | '370690d44b09a9fa3ed7d0935dd97464'

SELECT jsonb_path_query('["2020-01-01T10:00:00+02:00", "2020-01-01 10:00:00.5-03:30", "2020-01-01T10:00:00Z"]', '$[*].datetime()')
--> jsonb_path_query:3802
--> '2020-01-01T10:00:00+00:00'
--> '2020-01-01T10:00:00+02:00'
--> '2020-01-01T10:00:00.5-03:30'

SELECT jsonb_path_query('"2020-01-01T10:00:00.678+02"', '$.timestamp_tz(1).string()')
--> jsonb_path_query:3802
--> '2020-01-01T10:00:00.7+02:00'

SELECT jsonb_path_query_tz('["2020-01-01", "2020-01-01 10:00:00"]', '$[*].timestamp_tz()')
--> jsonb_path_query_tz:3802
--> '2020-01-01T00:00:00+00:00'
--> '2020-01-01T10:00:00+00:00'

SELECT '["a", 1]'::jsonb @? '-$[*]', '["a"]'::jsonb @? '+$[*]', '["a", 1]'::jsonb @? 'strict -$[*]',
'["a", 1]'::jsonb @@ 'exists(-$[*])', '["a", 1]'::jsonb @? '(-$[*]).abs()'
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | False | None | True | None

SELECT jsonb_path_query_tz('"500000-01-01"', p::jsonpath) FROM unnest(ARRAY['$.datetime() > "2000-01-01 00:00:00".datetime()',
'"2000-01-01 00:00:00+01".datetime() >= $.datetime()']) p
--> jsonb_path_query_tz:3802
--> False
--> True
