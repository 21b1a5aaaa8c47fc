CREATE TABLE p (id int, t text, pattern text)
--> ok

INSERT INTO p VALUES (1, 'Élan', 'É%'), (2, '50%', '%\%'), (3, E'a\nb', 'a_b'), (4, '', '_'), (5, NULL, '%')
--> ok 5

SELECT t LIKE pattern, t ILIKE 'él%', t NOT LIKE '%a%', t LIKE '%n', t LIKE '_%_%_' FROM p ORDER BY id
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | False | True | True
--> True | False | True | False | True
--> True | False | False | False | True
--> False | False | True | False | False
--> None | None | None | None | None

SELECT 'a_c' LIKE 'a#_c' ESCAPE '#', 'a\c' LIKE 'a\c' ESCAPE '', 'a'::char(3) LIKE 'a', 'ab'::bytea LIKE 'a_'
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | False | True

SELECT 'ab' LIKE 'a\'
--> error 22025

SELECT 'a' LIKE 'a' ESCAPE 'xy'
--> error 22025

SELECT repeat('a', 300) LIKE repeat('%a', 40) || '%b'
--> ?column?:16
--> False

SELECT 'abc' SIMILAR TO '%(b|d)%', 'abc' SIMILAR TO 'a.c', 'a%' SIMILAR TO '[a-c][%]', substring('foobar' SIMILAR '%#"o_b#"%' ESCAPE '#')
--> ?column?:16 | ?column?:16 | ?column?:16 | substring:25
--> True | False | True | 'oob'

SELECT t ~ '^[[:upper:]]\w+$', t ~* 'éLAN', t !~ 'a.b', t ~ '(?n)^b', t ~ pattern FROM p ORDER BY id
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | True | True | False | False
--> False | False | True | False | False
--> False | False | False | True | False
--> False | False | True | False | False
--> None | None | None | None | None

SELECT 'a cat' ~ '\mcat\M', 'a cat' ~ '\bcat', 'concat' ~ '\ycat', E'a\n' ~ 'a$', 'a.c' ~ '***=a.c', 'aa' ~ '(a)\1', 'a{' ~ 'a{'
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> True | False | False | False | True | True | True

SELECT 'a' ~ '('
--> error 2201B

SELECT 'a' ~ 'a**'
--> error 2201B

SELECT 'a' ~ '[b-a]'
--> error 2201B

SELECT 'a' ~ '\q'
--> error 2201B

SELECT 'a' ~ 'a{256}'
--> error 2201B

SELECT 'a' ~ '(?P<name>a)'
--> error 2201B

SELECT substring('abcd' FROM 'a|ab|abc'), substring('XY1234Z', 'Y*?([0-9]{1,3})'), substring('ab', '(x)?b')
--> substring:25 | substring:25 | substring:25
--> 'abc' | '1' | None

SELECT regexp_match('abc01234xyz', '(.*?)(\d+)(.*)'), regexp_match('a', 'b'), regexp_match('A B', 'a \s b', 'ix')
--> regexp_match:1009 | regexp_match:1009 | regexp_match:1009
--> ['abc', '0', ''] | None | ['A B']

SELECT substring(repeat('some words ', 50) FROM '(?:\w+ ?){1,20}')
--> substring:25
--> 'some words some words some words some words some words some words some words some words some words some words '

SELECT regexp_match('a', 'a', 'g')
--> error 22023

SELECT regexp_match('a', 'a', 'z')
--> error 22023

SELECT regexp_matches('k=1, j=', '(\w)=(\d)?', 'g')
--> regexp_matches:1009
--> ['j', None]
--> ['k', '1']

SELECT regexp_replace('abc', 'b*', 'X', 'g'), regexp_replace('ab ab', '(a)(b)', '\2\1[\&]\\\3'),
  regexp_replace('a a a', 'a', 'X', 2, 2), regexp_replace('<b>x</b>', '<.*?>', '', 'g')
--> regexp_replace:25 | regexp_replace:25 | regexp_replace:25 | regexp_replace:25
--> 'XaXXcX' | 'ba[ab]\\ ab' | 'a a X' | 'x'

SELECT regexp_count('aXaxa', 'x', 1, 'i'), regexp_instr('ab12cd345', '\d+', 1, 2, 1),
  regexp_substr('ab12cd345', '([a-z]+)(\d+)', 1, 2, '', 2), regexp_like('A', 'a', 'i')
--> regexp_count:23 | regexp_instr:23 | regexp_substr:25 | regexp_like:16
--> 2 | 10 | '345' | True

SELECT regexp_count('a', 'a', 0)
--> error 22023

SELECT regexp_split_to_array(' a  b', '\s+'), regexp_split_to_array('a b', '\s*'), regexp_split_to_array('', ',')
--> regexp_split_to_array:1009 | regexp_split_to_array:1009 | regexp_split_to_array:1009
--> ['', 'a', 'b'] | ['a', 'b'] | ['']

SELECT * FROM regexp_split_to_table('a,b,', ',')
--> regexp_split_to_table:25
--> ''
--> 'a'
--> 'b'

-- A back reference to a group that took no part.
SELECT 'z' ~ '$()|^\1', '' ~ '$()|^\1', 'a' ~ '^(b)?a\1?$', 'ba' ~ '^(b)?a\1*$', 'a' ~ '()*\1', 'ab' ~ '(x)\1|$', 'a' ~ '^(b)?a(\1)?$'
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16
--> False | True | False | True | True | True | True
