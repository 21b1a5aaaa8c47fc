CREATE TABLE a (id int PRIMARY KEY, tags text[], numbers int[], prices numeric(4, 1)[])
--> ok

INSERT INTO a VALUES (1, '{x,"y z",NULL}', '{{1,2},{3,4}}', '{1.25,2}'), (2, '{x}', '[0:2]={7,8,9}', '{NULL}'),
  (3, '{}', '{}', '{}'), (4, NULL, '{1,2}', NULL), (5, '{w,x}', '{1,NULL}', '{NaN}')
--> ok 5

SELECT tags, tags::text, numbers, numbers::text, prices FROM a ORDER BY a.numbers
--> tags:1009 | tags:25 | numbers:1007 | numbers:25 | prices:1231
--> [] | '{}' | [] | '{}' | []
--> None | None | [1, 2] | '{1,2}' | None
--> ['x', 'y z', None] | '{x,"y z",NULL}' | [[1, 2], [3, 4]] | '{{1,2},{3,4}}' | [Decimal(1.3), Decimal(2.0)]
--> ['w', 'x'] | '{w,x}' | [1, None] | '{1,NULL}' | [Decimal(NaN)]
--> ['x'] | '{x}' | [7, 8, 9] | '[0:2]={7,8,9}' | [None]

SELECT ARRAY['', 'null', 'a,b', 'q"\', ' ']::text, '{ a b , "NULL", NULL, \N\U\L\L }'::text[]
--> array:25 | text:1009
--> '{"","null","a,b","q\\"\\\\"," "}' | ['a b', 'NULL', None, 'NULL']

SELECT '{{1},{2,3}}'::int[]
--> error 22P02

SELECT '{1,}'::int[]
--> error 22P02

SELECT '[1:3]={1}'::int[]
--> error 22P02

SELECT '{{{{{{{1}}}}}}}'::int[]
--> error 54000

SELECT ARRAY[ARRAY[1], ARRAY[2, 3]]
--> error 2202E

SELECT numbers[1], numbers[2][1], numbers[:1], numbers[2:], numbers[1:2][2:2], numbers[NULL] FROM a ORDER BY id
--> numbers:23 | numbers:23 | numbers:1007 | numbers:1007 | numbers:1007 | numbers:23
--> None | 3 | [[1, 2]] | [[3, 4]] | [[2], [4]] | None
--> 8 | None | [7, 8] | [9] | [] | None
--> None | None | [] | [] | [] | None
--> 1 | None | [1] | [2] | [] | None
--> 1 | None | [1] | [None] | [] | None

SELECT array_dims(numbers), array_ndims(numbers), array_length(numbers, 1), array_lower(numbers, 1),
  array_upper(numbers, 2), cardinality(numbers) FROM a ORDER BY id
--> array_dims:25 | array_ndims:23 | array_length:23 | array_lower:23 | array_upper:23 | cardinality:23
--> '[1:2][1:2]' | 2 | 2 | 1 | 2 | 4
--> '[0:2]' | 1 | 3 | 0 | None | 3
--> None | None | None | None | None | 0
--> '[1:2]' | 1 | 2 | 1 | None | 2
--> '[1:2]' | 1 | 2 | 1 | None | 2

SELECT tags @> '{x}', tags <@ '{w,x}', tags && '{w,NULL}', tags @> '{NULL}', tags = '{x}', 'x' = ANY (tags) FROM a ORDER BY id
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | False | False | False | False | True
--> True | True | False | False | True | True
--> False | True | False | False | False | False
--> None | None | None | None | None | None
--> True | True | True | False | False | True

SELECT ARRAY[1.0] = ARRAY[1.00], ARRAY[1] < ARRAY[1, 0], ARRAY[1, NULL] > ARRAY[1, 9], '[0:0]={1}' = ARRAY[1]
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | True | False

SELECT ARRAY[1] || 2, 0 || ARRAY[1], ARRAY[1] || ARRAY[2.5], ARRAY[[1, 2]] || ARRAY[3, 4], NULL::int[] || 1, array_cat(NULL::int[], NULL)
--> ?column?:1007 | ?column?:1007 | ?column?:1231 | ?column?:1007 | ?column?:1007 | array_cat:1007
--> [1, 2] | [0, 1] | [Decimal(1), Decimal(2.5)] | [[1, 2], [3, 4]] | [1] | None

SELECT ARRAY[[1, 2]] || ARRAY[3]
--> error 2202E

SELECT ARRAY[[1, 2]] || 3
--> error 22000

SELECT array_position(tags, NULL), array_positions(tags, 'x'), array_remove(tags, 'x'), array_replace(tags, NULL, '?'),
  array_to_string(numbers, '-', '*') FROM a ORDER BY id
--> array_position:23 | array_positions:1007 | array_remove:1009 | array_replace:1009 | array_to_string:25
--> 3 | [1] | ['y z', None] | ['x', 'y z', '?'] | '1-2-3-4'
--> None | [1] | [] | ['x'] | '7-8-9'
--> None | [] | [] | [] | ''
--> None | None | None | None | '1-2'
--> None | [2] | ['w'] | ['w', 'x'] | '1-*'

SELECT array_position(numbers, 1) FROM a
--> error 0A000

SELECT array_sort(ARRAY[2, NULL, 1]), array_sort(ARRAY[2, NULL, 1], true), array_reverse(ARRAY[[1], [2]]), trim_array(ARRAY[1, 2], 1)
--> array_sort:1007 | array_sort:1007 | array_reverse:1007 | trim_array:1007
--> [1, 2, None] | [None, 2, 1] | [[2], [1]] | [1]

SELECT array_fill(7, ARRAY[2, 2], ARRAY[0, 5])::text, array_fill('x'::text, ARRAY[0]), width_bucket(5, ARRAY[1, 5, 9])
--> array_fill:25 | array_fill:1009 | width_bucket:23
--> '[0:1][5:6]={{7,7},{7,7}}' | [] | 2

SELECT array_fill(0, ARRAY[100000, 100000])
--> error 54000

SELECT array_sort(array_shuffle(ARRAY[1, 2, 3])), cardinality(array_sample(ARRAY[1, 2, 3], 2))
--> array_sort:1007 | cardinality:23
--> [1, 2, 3] | 2

SELECT unnest(numbers), generate_subscripts(numbers, 1) FROM a
--> unnest:23 | generate_subscripts:23
--> 1 | 1
--> 1 | 1
--> 1 | 1
--> 2 | 2
--> 2 | 2
--> 3 | None
--> 4 | None
--> 7 | 0
--> 8 | 1
--> 9 | 2
--> None | 2

SELECT ARRAY[1.5, NULL]::int[], ARRAY[[1], [2]]::text[], '{abc}'::varchar(2)[], ARRAY[0.1]::real[], ARRAY['\x00'::bytea]::text
--> array:1007 | array:1009 | varchar:1015 | array:1021 | array:25
--> [2, None] | [['1'], ['2']] | ['ab'] | [0.1] | '{"\\\\x00"}'

SELECT ARRAY[70000]::smallint[]
--> error 22003

UPDATE a SET numbers[5] = 5, tags[0:1] = '{p,q}' WHERE id IN (2, 3, 4) RETURNING numbers::text, tags::text
--> numbers:25 | tags:25
--> '[0:5]={7,8,9,NULL,NULL,5}' | '[0:1]={p,q}'
--> '[5:5]={5}' | '[0:1]={p,q}'
--> '{1,2,NULL,NULL,5}' | '[0:1]={p,q}'

UPDATE a SET numbers[2][1] = 0 WHERE id = 1 RETURNING numbers
--> numbers:1007
--> [[1, 2], [0, 4]]

UPDATE a SET numbers[3][1] = 0 WHERE id = 1
--> error 2202E

UPDATE a SET numbers[2000000000] = 0 WHERE id = 5
--> error 54000

CREATE INDEX ON a USING gin (tags)
--> ok

SELECT id FROM a WHERE tags @> '{x}'
--> id:23
--> 1
--> 5

SELECT id FROM a WHERE tags @> '{}'
--> id:23
--> 1
--> 2
--> 3
--> 4
--> 5

SELECT id FROM a WHERE tags <@ '{w,x}'
--> id:23
--> 5

SELECT id FROM a WHERE tags && '{w,p,NULL}'
--> id:23
--> 2
--> 3
--> 4
--> 5

SELECT id FROM a WHERE tags = '{x,"y z",NULL}'
--> id:23
--> 1
