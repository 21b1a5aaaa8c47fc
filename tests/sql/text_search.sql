-- The parser's kinds of token.
SELECT text, to_tsvector('english', text)
  FROM unnest(ARRAY['Mail ann.lee@mail.example.org or see https://example.org:8080/docs/a?b=1.',
  'Open /usr/local/lib.so, ~/notes and read.me2 and/or ../up',
  'From -3 to +4.5e-2, v1.2 or 10.0.3; 1,000 2024-01-02',
  'well-known utf8-encoded naïve-Bayes gpt-4 top-level-3',
  '<p class="x">Fish &amp; chips</p><script>hidden()</script><!-- no --> a < b',
  'ΟΔΟΣ 東京 l''été snake_case U.S.A.',
  'Added eggs, evening news; a biologist''s emergencies at university', '']) text
--> text:25 | to_tsvector:3614
--> "Added eggs, evening news; a biologist's emergencies at university" | "'add':1 'biologist':6 'egg':2 'emerg':8 'even':3 'news':4 'univers':10"
--> "ΟΔΟΣ 東京 l'été snake_case U.S.A." | "'case':6 'l':3 'snake':5 'u.s.a':7 'été':4 'οδοσ':1 '東京':2"
--> '' | ''
--> '<p class="x">Fish &amp; chips</p><script>hidden()</script><!-- no --> a < b' | "'b':4 'chip':2 'fish':1"
--> 'From -3 to +4.5e-2, v1.2 or 10.0.3; 1,000 2024-01-02' | "'+4.5e-2':4 '-01':11 '-02':12 '-3':2 '000':9 '1':8 '10.0.3':7 '2024':10 'v1.2':5"
--> 'Mail ann.lee@mail.example.org or see https://example.org:8080/docs/a?b=1.' | "'/docs/a?b=1.':7 'ann.lee@mail.example.org':2 'example.org:8080':6 'example.org:8080/docs/a?b=1.':5 'mail':1 'see':4"
--> 'Open /usr/local/lib.so, ~/notes and read.me2 and/or ../up' | "'/notes':3 '/up':7 '/usr/local/lib.so':2 'and/or':6 'open':1 'read.me2':5"
--> 'well-known utf8-encoded naïve-Bayes gpt-4 top-level-3' | "'-4':11 '3':15 'bay':9 'encod':6 'gpt':10 'known':3 'level':14 'naïv':8 'naïve-bay':7 'top':13 'top-level':12 'utf8':5 'utf8-encoded':4 'well':2 'well-known':1"

SELECT to_tsvector('romanian', 'Copiii aleargă în grădină'), to_tsvector('Walking home')
--> to_tsvector:3614 | to_tsvector:3614
--> "'alearg':2 'copii':1 'grădin':4 'în':3" | "'home':2 'walk':1"

SELECT 'pg_catalog.English'::regconfig, 'simple'::regconfig::oid, get_current_ts_config(),
  to_tsvector(('sim' || 'ple')::regconfig, 'The Cats')
--> regconfig:3734 | oid:26 | get_current_ts_config:3734 | to_tsvector:3614
--> 'english' | 3748 | 'english' | "'cats':2 'the':1"

SELECT 'elvish'::regconfig
--> error 42704

SELECT cardinality(positions), positions[255] FROM unnest(to_tsvector(repeat('echo ', 300)))
--> cardinality:23 | positions:21
--> 255 | 255

SELECT to_tsvector(repeat('a ', 16381) || 'one two two three ' || repeat('x', 2047))
--> to_tsvector:3614
--> "'one':16382 'three':16383 'two':16383"

SELECT to_tsvector('{"title": "Red foxes", "tags": ["wild", 3, true]}'::jsonb),
  to_tsvector('simple', '{"b": "x", "a": "y"}'::json),
  jsonb_to_tsvector('{"size": 3, "name": "Foxes"}', '["key", "numeric"]')
--> to_tsvector:3614 | to_tsvector:3614 | jsonb_to_tsvector:3614
--> "'fox':4 'red':3 'wild':1" | "'x':1 'y':3" | "'3':5 'name':1 'size':3"

SELECT jsonb_to_tsvector('{}', '"strings"')
--> error 22023

-- Input and output.
SELECT $$b:2,1,2A 'it''s':3c a\ b c:99999$$::tsvector, $$a & (b | !c) <2> 'd e':*ab$$::tsquery,
  'a <-> (b <-> c) | (d | e)'::tsquery, ''::tsquery
--> tsvector:3614 | tsquery:3615 | tsquery:3615 | tsquery:3615
--> "'a b' 'b':1,2A 'c':16383 'it''s':3C" | "'a' & ( 'b' | !'c' ) <2> 'd e':*AB" | "'a' <-> ( 'b' <-> 'c' ) | 'd' | 'e'" | ''

SELECT 'a:0'::tsvector
--> error 42601

SELECT $$'open$$::tsvector
--> error 42601

SELECT '(a | b'::tsquery
--> error 42601

SELECT 'a <20000> b'::tsquery
--> error 22023

SELECT to_tsquery('cats <-> the <-> (of | a) <-> dogs'),
  to_tsquery($$'big old cats':B & !the & well-known:*$$), plainto_tsquery('cats & (dogs'),
  phraseto_tsquery('the cat in the hat')
--> to_tsquery:3615 | to_tsquery:3615 | plainto_tsquery:3615 | phraseto_tsquery:3615
--> "'cat' <3> 'dog'" | "'big':B <-> 'old':B <-> 'cat':B & 'well-known':* <-> 'well':* <-> 'known':*" | "'cat' & 'dog'" | "'cat' <3> 'hat'"

SELECT text, websearch_to_tsquery(text) FROM unnest(ARRAY['cats OR "hot dogs" -"wet fish"',
  'or cats or', 'cats - dogs', 'cats or-else', '"never closed', 'a:b <-> c!', '--cats', '-']) text
--> text:25 | websearch_to_tsquery:3615
--> '"never closed' | "'never' <-> 'close'"
--> '-' | ''
--> '--cats' | "!!'cat'"
--> 'a:b <-> c!' | "'b' & 'c'"
--> 'cats - dogs' | "'cat' & !'dog'"
--> 'cats OR "hot dogs" -"wet fish"' | "'cat' | 'hot' <-> 'dog' & !( 'wet' <-> 'fish' )"
--> 'cats or-else' | "'cat' & 'or-els' <2> 'els'"
--> 'or cats or' | "'cat'"

-- Matching.
SELECT query, 'red:1A fox:2,6 runs:3 reds:5B'::tsvector @@ query::tsquery,
  query::tsquery @@ 'red fox'::tsvector FROM unnest(ARRAY['red & fox', 'red & !fox', '!cat', 'ru:*',
  'red:B', 'red:*B', 'red <-> fox', 'fox <-> red', 'red <2> runs', 'red <-> !fox', '!red <-> fox',
  '(red | cat) <-> fox <-> runs', '(red & reds) <-> fox', '!(red <-> fox)', '']) query
--> query:25 | ?column?:16 | ?column?:16
--> '!(red <-> fox)' | False | True
--> '!cat' | True | True
--> '!red <-> fox' | True | False
--> '' | False | False
--> '(red & reds) <-> fox' | False | False
--> '(red | cat) <-> fox <-> runs' | True | False
--> 'fox <-> red' | False | False
--> 'red & !fox' | False | False
--> 'red & fox' | True | True
--> 'red <-> !fox' | False | False
--> 'red <-> fox' | True | False
--> 'red <2> runs' | True | False
--> 'red:*B' | True | True
--> 'red:B' | False | True
--> 'ru:*' | True | False

SELECT 'Foxes ran'::text @@ 'fox'::tsquery, 'Foxes ran' @@ 'the foxes'
--> ?column?:16 | ?column?:16
--> True | True

-- Small functions.
SELECT 'a:1 b:2A'::tsvector || 'b:1 c'::tsvector, setweight('a:1,700 b', 'b'), setweight('a:1 b:2',
  'A', '{b,z}'), ts_delete('a b c'::tsvector, 'b'), ts_delete('a b c', ARRAY['a', 'c']),
  ts_filter('a:1A,2 b:3', '{a}'), array_to_tsvector('{b,a,b}')
--> ?column?:3614 | setweight:3614 | setweight:3614 | ts_delete:3614 | ts_delete:3614 | ts_filter:3614 | array_to_tsvector:3614
--> "'a':1 'b':2A,3 'c'" | "'a':1B,700B 'b'" | "'a':1 'b':2A" | "'a' 'c'" | "'b'" | "'a':1A" | "'a' 'b'"

SELECT * FROM unnest('a:1,2B b'::tsvector)
--> lexeme:25 | positions:1005 | weights:1009
--> 'a' | [1, 2] | ['D', 'B']
--> 'b' | None | None

SELECT array_to_tsvector('{a,NULL}')
--> error 22004

SELECT array_to_tsvector('{""}')
--> error 2200F

SELECT !!'a'::tsquery, 'a | b'::tsquery <-> 'c', tsquery_phrase('a', 'b', 3), 'a'::tsquery && '',
  numnode('a & b & !c'), querytree('a & !b'), querytree('!a | b'), 'a & b'::tsquery @> 'b',
  'a'::tsquery <@ 'b', 'a & b'::tsquery = '(a) & b'
--> ?column?:3615 | ?column?:3615 | tsquery_phrase:3615 | ?column?:3615 | numnode:23 | querytree:25 | querytree:25 | ?column?:16 | ?column?:16 | ?column?:16
--> "!'a'" | "( 'a' | 'b' ) <-> 'c'" | "'a' <3> 'b'" | "'a'" | 6 | "'a'" | 'T' | True | False | True

SELECT v::tsvector FROM unnest(ARRAY['b', 'a:1', 'a:2', 'a b', 'a', '']) v ORDER BY 1
--> v:3614
--> ''
--> "'a'"
--> "'b'"
--> "'a':2"
--> "'a':1"
--> "'a' 'b'"

-- Ranks, to the last bit.
CREATE TABLE pages (id int, body text, words tsvector)
--> ok

INSERT INTO pages (id, body) VALUES (1,
  'The quick fox jumps over the lazy dog, and the dog chases the fox.'), (2,
  'Foxes, foxes and more foxes.'), (3,
  'A dog sleeps through the long afternoon while somewhere far beyond the old stone wall of the orchard a young fox is hunting voles in the tall wet grass.'),
  (4, NULL), (5, 'Nothing here')
--> ok 5

UPDATE pages SET words = setweight(to_tsvector(left(body, 13)), 'B') || to_tsvector(body)
--> ok 5

SELECT id, query, ts_rank(words, query)::text, ts_rank_cd(words, query)::text FROM pages,
  unnest('{fox, fox & dog, fox | dog, lazi <-> dog, fo:* & !dog, fox:B}'::tsquery[]) query
  WHERE id < 4
--> id:23 | query:3615 | ts_rank:25 | ts_rank_cd:25
--> 1 | "'fo':* & !'dog'" | '0.42498642' | '0.5'
--> 1 | "'fox' & 'dog'" | '0.42498642' | '0.053333335'
--> 1 | "'fox' | 'dog'" | '0.17055734' | '0.8'
--> 1 | "'fox'" | '0.26512378' | '0.6'
--> 1 | "'fox':B" | '0.26512378' | '0.4'
--> 1 | "'lazi' <-> 'dog'" | '0.18490733' | '0.1'
--> 2 | "'fo':* & !'dog'" | '1e-20' | '1.1'
--> 2 | "'fox' & 'dog'" | '1e-20' | '0'
--> 2 | "'fox' | 'dog'" | '0.15847482' | '1.1'
--> 2 | "'fox'" | '0.31694964' | '1.1'
--> 2 | "'fox':B" | '0.31694964' | '0.8'
--> 2 | "'lazi' <-> 'dog'" | '1e-20' | '0'
--> 3 | "'fo':* & !'dog'" | '0.0037437351' | '0'
--> 3 | "'fox' & 'dog'" | '0.0037437351' | '0.005263158'
--> 3 | "'fox' | 'dog'" | '0.15958089' | '0.6'
--> 3 | "'fox'" | '0.06079271' | '0.1'
--> 3 | "'fox':B" | '0.06079271' | '0'
--> 3 | "'lazi' <-> 'dog'" | '1e-20' | '0'

SELECT bits, ts_rank('{0.3, -1, 0.5, 1}', words, 'fox | dog', bits)::text, ts_rank_cd(words,
  'fox & dog', bits)::text FROM pages, unnest(ARRAY[1, 2, 4, 8, 16, 32, 63]) bits WHERE id = 1
--> bits:23 | ts_rank:25 | ts_rank_cd:25
--> 1 | '0.086400755' | '0.022241728'
--> 16 | '0.10646944' | '0.018997718'
--> 2 | '0.029889751' | '0.0053333333'
--> 32 | '0.23011631' | '0.050632913'
--> 4 | '0.2988975' | '0.0038095238'
--> 63 | '0.0005126798' | '9.431653e-06'
--> 8 | '0.04981625' | '0.008888889'

SELECT ts_rank('{0.1, 0.2}', 'a:1'::tsvector, 'a'::tsquery)
--> error 2202E

SELECT ts_rank('{0.1, 0.2, 0.3, 2}', 'a:1'::tsvector, 'a'::tsquery)
--> error 22023

-- Headlines.
SELECT id, options, ts_headline(body, to_tsquery('fox & dog'), options) FROM pages, unnest(ARRAY['',
  'MaxWords=6, MinWords=3', 'MaxFragments=2 MaxWords=5 MinWords=2 FragmentDelimiter=" // "',
  'HighlightAll=true, StartSel=[, StopSel=]']) options WHERE id IN (1, 3, 5)
--> id:23 | options:25 | ts_headline:25
--> 1 | '' | 'The quick <b>fox</b> jumps over the lazy <b>dog</b>, and the <b>dog</b> chases the <b>fox</b>.'
--> 1 | 'HighlightAll=true, StartSel=[, StopSel=]' | 'The quick [fox] jumps over the lazy [dog], and the [dog] chases the [fox].'
--> 1 | 'MaxFragments=2 MaxWords=5 MinWords=2 FragmentDelimiter=" // "' | 'quick <b>fox</b> jumps over // <b>dog</b> chases the <b>fox</b>'
--> 1 | 'MaxWords=6, MinWords=3' | '<b>fox</b> jumps over the lazy <b>dog</b>'
--> 3 | '' | '<b>dog</b> sleeps through the long afternoon while somewhere far beyond the old stone wall of the orchard a young <b>fox</b>'
--> 3 | 'HighlightAll=true, StartSel=[, StopSel=]' | 'A [dog] sleeps through the long afternoon while somewhere far beyond the old stone wall of the orchard a young [fox] is hunting voles in the tall wet grass.'
--> 3 | 'MaxFragments=2 MaxWords=5 MinWords=2 FragmentDelimiter=" // "' | '<b>dog</b> sleeps through the long // young <b>fox</b> is hunting voles'
--> 3 | 'MaxWords=6, MinWords=3' | '<b>dog</b> sleeps through the long afternoon'
--> 5 | '' | 'Nothing here'
--> 5 | 'HighlightAll=true, StartSel=[, StopSel=]' | 'Nothing here'
--> 5 | 'MaxFragments=2 MaxWords=5 MinWords=2 FragmentDelimiter=" // "' | 'Nothing here'
--> 5 | 'MaxWords=6, MinWords=3' | 'Nothing here'

SELECT ts_headline('A <i>well-known</i> fox', 'known'), ts_headline('simple',
  '{"a": ["red fox", 1]}'::jsonb, 'fox'), ts_headline('{"b": "foxes", "a": 1}'::json, 'fox')::text
--> ts_headline:25 | ts_headline:3802 | ts_headline:25
--> 'A  well-<b>known</b>  fox' | {'a': ['red <b>fox</b>', 1]} | '{"b":"<b>foxes</b>","a":1}'

SELECT ts_headline('fox', 'fox'::tsquery, 'MaxWords=2')
--> error 22023

SELECT ts_headline('fox', 'fox'::tsquery, 'Colour=red')
--> error 22023

-- An index changes no answer.
CREATE INDEX ON pages USING gin (words)
--> ok

SELECT id FROM pages WHERE words @@ 'fox & dog'
--> id:23
--> 1
--> 3

SELECT id FROM pages WHERE words @@ 'fox & !dog'
--> id:23
--> 2

SELECT id FROM pages WHERE words @@ '!dog'
--> id:23
--> 2
--> 5

SELECT id FROM pages WHERE words @@ 'noth:* | lazi <-> dog'
--> id:23
--> 1
--> 5

SELECT id FROM pages WHERE words @@ 'dog:B'
--> id:23
--> 3

SELECT id FROM pages WHERE words @@ ''
--> id:23

SELECT 'cat:3dc,4b2,5d1a'::tsvector::text
--> text:25
--> "'cat':3C,4B,5A"

SELECT 'cat:3cd'::tsvector
--> error 42601

SELECT * FROM ts_token_type('default') WHERE tokid < 3
--> tokid:23 | alias:25 | description:25
--> 1 | 'asciiword' | 'Word, all ASCII'
--> 2 | 'word' | 'Word, all letters'

SELECT * FROM ts_stat($$VALUES ('a:1A,2 b'::tsvector), ('a:3B c:1'), (NULL)$$)
--> word:25 | ndoc:23 | nentry:23
--> 'a' | 2 | 3
--> 'b' | 1 | 1
--> 'c' | 1 | 1

SELECT word, nentry FROM ts_stat($$VALUES ('a:1A,2 b'::tsvector), ('a:3B c:1')$$, 'ab')
--> word:25 | nentry:23
--> 'a' | 2

SELECT * FROM ts_stat('SELECT 1')
--> error 22023
