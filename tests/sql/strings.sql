CREATE TABLE s (id int, t text, v varchar(3), c char(4))
--> ok

INSERT INTO s VALUES (1, 'Zoë', 'ab    ', 'a'), (2, 'abc ', 'abc', 'abc '), (3, '', '', ''), (4, NULL, NULL, NULL)
--> ok 4

INSERT INTO s (v) VALUES ('abcd')
--> error 22001

SELECT t, v, c, length(c), octet_length(c), c || '|', concat(c, '|'), c = v, c = t FROM s ORDER BY t
--> t:25 | v:1043 | c:1042 | length:23 | octet_length:23 | ?column?:25 | concat:25 | ?column?:16 | ?column?:16
--> '' | '' | '    ' | 0 | 4 | '|' | '    |' | True | True
--> 'Zoë' | 'ab ' | 'a   ' | 1 | 4 | 'a|' | 'a   |' | False | False
--> 'abc ' | 'abc' | 'abc ' | 3 | 4 | 'abc|' | 'abc |' | True | False
--> None | None | None | None | None | None | '|' | None | None

SELECT 'abcd'::varchar(2), 12345::char(2), 'abc'::char, 'xyz'::"char", length(repeat('é', 40)::name)
--> varchar:1043 | bpchar:1042 | bpchar:1042 | char:18 | length:23
--> 'ab' | '12' | 'a' | 'x' | 31

SELECT upper('straße ᾳ'), lower('ΟΔΟΣ İ'), initcap('o''neil mc-éwan 2nd_a'), casefold('ẞ Σ')
--> upper:25 | lower:25 | initcap:25 | casefold:25
--> 'STRAßE ᾼ' | 'οδοσ i' | "O'Neil Mc-Éwan 2nd_A" | 'ß σ'

SELECT substr('abcdef', 0, 3), substr('abcdef', -5), substring('abcdef' FROM 5 FOR 9), left('abc', -1), right('abc', -1)
--> substr:25 | substr:25 | substring:25 | left:25 | right:25
--> 'ab' | 'abcdef' | 'ef' | 'ab' | 'bc'

SELECT substr('abc', 1, -1)
--> error 22011

SELECT overlay('abcdef' PLACING 'XY' FROM 2 FOR 3), position('c' IN 'abc'), strpos('abc', ''), 'abc' ^@ 'ab', 'B' ~<~ 'a'
--> overlay:25 | position:23 | strpos:23 | ?column?:16 | ?column?:16
--> 'aXYef' | 3 | 1 | True | True

SELECT trim(BOTH 'xy' FROM 'yxaxy'), ltrim(E' \ta'), rtrim('a..', '.'), lpad('abc', 2), rpad('a', 6, 'xy'), lpad('a', 3, '')
--> btrim:25 | ltrim:25 | rtrim:25 | lpad:25 | rpad:25 | lpad:25
--> 'a' | '\ta' | 'a' | 'ab' | 'axyxyx' | 'a'

SELECT replace('aaa', 'aa', 'b'), replace('a', '', 'b'), translate('abca', 'aba', 'X'), reverse('éa'), repeat('a', -1)
--> replace:25 | replace:25 | translate:25 | reverse:25 | repeat:25
--> 'ba' | 'a' | 'XcX' | 'aé' | ''

SELECT repeat('abc', 1000000000)
--> error 54000

SELECT lpad('a', 2000000000)
--> error 54000

SELECT split_part('a,b,c', ',', -1), split_part('a,b', ',', 3), string_to_array('a,,b', ',', ''), string_to_array('ab', NULL)
--> split_part:25 | split_part:25 | string_to_array:1009 | string_to_array:1009
--> 'c' | '' | ['a', None, 'b'] | ['a', 'b']

SELECT split_part('a', ',', 0)
--> error 22023

SELECT * FROM string_to_table('x y z', ' ', 'y')
--> string_to_table:25
--> 'x'
--> 'z'
--> None

SELECT ascii('é'), chr(233), unistr('\0041\+01F600\d83d\de00'), normalize(U&'e\0301') = 'é', U&'e\0301' IS NFD NORMALIZED
--> ascii:23 | chr:25 | unistr:25 | ?column?:16 | is_normalized:16
--> 233 | 'é' | 'A😀😀' | True | True

SELECT chr(0)
--> error 54000

SELECT concat(1, NULL, true, 1.50), concat_ws('-', 'a', NULL, ARRAY[1]), 'a' || true, 1.50 || 'b'
--> concat:25 | concat_ws:25 | ?column?:25 | ?column?:25
--> '1t1.50' | 'a-{1}' | 'atrue' | '1.50b'

SELECT format('%s|%5s|%-5s|%*s|%1$L|%%', 'a', 'b', 'c', -3, 'd'), format('%I.%I = %L', 'user', 'a"b', NULL)
--> format:25 | format:25
--> "a|    b|c    |d  |'a'|%" | '"user"."a""b" = NULL'

SELECT format('%s %s', 1)
--> error 22023

SELECT format('%d', 1)
--> error 22023

SELECT format('%I', NULL)
--> error 22004

SELECT quote_ident('name'), quote_ident('Select'), quote_literal(E'it''s \\'), quote_literal(5), quote_nullable(NULL::int)
--> quote_ident:25 | quote_ident:25 | quote_literal:25 | quote_literal:25 | quote_nullable:25
--> 'name' | '"Select"' | "E'it''s \\\\'" | "'5'" | 'NULL'

SELECT parse_ident('Public."My ""T"'), parse_ident('a.b(int)', false)
--> parse_ident:1009 | parse_ident:1009
--> ['public', 'My "T'] | ['a', 'b']

SELECT parse_ident('a.')
--> error 22023

SELECT md5('é'), sha256('abc'), crc32('abc'), crc32c('abc'), hashtext('a key for an advisory lock'), hashtextextended('a', -5)
--> md5:25 | sha256:17 | crc32:20 | crc32c:20 | hashtext:23 | hashtextextended:20
--> '66ddcd97cfdeabb2f6fb8a999b4bc76f' | b'\xbax\x16\xbf\x8f\x01\xcf\xeaAA@\xde]\xae"#\xb0\x03a\xa3\x96\x17z\x9c\xb4\x10\xffa\xf2\x00\x15\xad' | 891568578 | 910901175 | 191432840 | 4255227035821428796

SELECT '\x00ff'::bytea || 'a\\\001', length('\x0102'::bytea), get_byte('\x0102', 1), set_bit('\x00'::bytea, 7, 1), 258::smallint::bytea
--> ?column?:17 | length:23 | get_byte:23 | set_bit:17 | bytea:17
--> b'\x00\xffa\\\x01' | 2 | 2 | b'\x80' | b'\x01\x02'

SELECT '\x0'::bytea
--> error 22023

SELECT 'a\b'::bytea
--> error 22P02

SELECT get_byte('a', 1)
--> error 2202E

SELECT encode('\x00ff5c41', 'escape'), encode(repeat('a', 60)::bytea, 'base64'), decode('YQ==', 'base64'), decode('6A 6b', 'hex')
--> encode:25 | encode:25 | decode:17 | decode:17
--> '\\000\\377\\\\A' | 'YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\nYWFh' | b'a' | b'jk'

SELECT decode('YQ', 'base64')
--> error 22023

SELECT convert_to('é', 'LATIN1'), convert_from('\xc3a9', 'UTF8'), convert_from('\x80', 'WIN1252')
--> convert_to:17 | convert_from:25 | convert_from:25
--> b'\xe9' | 'é' | '€'

SELECT convert_from('\xff', 'UTF8')
--> error 22021

SELECT convert_to('€', 'LATIN1')
--> error 22P05

SELECT '{A0EEBC99-9C0B4EF8-BB6D6BB9-BD380A11}'::uuid, uuid_extract_timestamp('019535d9-3df7-79fb-b466-fa907fa17f9e')::text
--> uuid:2950 | uuid_extract_timestamp:25
--> UUID(a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11) | '2025-02-24 02:46:24.503+00'

SELECT 'a0eebc99'::uuid
--> error 22P02

SELECT uuid_extract_version(gen_random_uuid()), uuid_extract_version(uuidv7()), uuidv7() < uuidv7()
--> uuid_extract_version:21 | uuid_extract_version:21 | ?column?:16
--> 4 | 7 | True

SELECT format('hi', VARIADIC NULL::text[]), concat(VARIADIC NULL::text[]), concat_ws(',', VARIADIC NULL::int[])
--> format:25 | concat:25 | concat_ws:25
--> 'hi' | None | None

SELECT format('%s', VARIADIC NULL::text[])
--> error 22023
