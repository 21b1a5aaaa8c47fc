SELECT show_trgm('a-b CAT cat'), show_trgm('né 東'), show_trgm('?!'), show_limit()
--> show_trgm:1009 | show_trgm:1009 | show_trgm:1009 | show_limit:700
--> ['  a', '  b', '  c', ' a ', ' b ', ' ca', 'at ', 'cat'] | ['0xa1c3f3', '0x1b0ad0', '  n', '0x24fa63', '0x626c2d'] | [] | 0.3

SELECT a, b, similarity(a, b)::text, word_similarity(a, b)::text, strict_word_similarity(a, b)::text
  FROM (VALUES ('harbour', 'Harbor'), ('light', 'the lighthouse lights'), ('old pier',
  'an older, colder pier'), ('', 'x'), ('Ünïcode', 'ünïcodes'), ('ab ab', 'ab')) pairs (a, b)
--> a:25 | b:25 | similarity:25 | word_similarity:25 | strict_word_similarity:25
--> '' | 'x' | '0' | '0' | '0'
--> 'ab ab' | 'ab' | '1' | '1' | '1'
--> 'harbour' | 'Harbor' | '0.5' | '0.625' | '0.5'
--> 'light' | 'the lighthouse lights' | '0.2777778' | '0.8333333' | '0.625'
--> 'old pier' | 'an older, colder pier' | '0.47058824' | '0.5714286' | '0.5714286'
--> 'Ünïcode' | 'ünïcodes' | '0.7' | '0.875' | '0.7'

SELECT 'light' <% 'lighthouse', 'lighthouse' %> 'light', 'light' <<% 'lighthouse',
  'a light' %>> 'light', 'light' <<-> 'lighthouse', 'lighthouse' <->> 'light',
  'light' <<<-> 'lighthouse', 'lighthouse' <->>> 'light'
--> ?column?:16 | ?column?:16 | ?column?:16 | ?column?:16 | ?column?:700 | ?column?:700 | ?column?:700 | ?column?:700
--> True | True | False | True | 0.166667 | 0.166667 | 0.583333 | 0.583333

CREATE TABLE ports (name varchar(40))
--> ok

INSERT INTO ports VALUES ('Portsmouth'), ('Plymouth'), ('Port of Spain'), ('Newport News'),
  ('100% Harbour'), ('--'), (NULL)
--> ok 7

CREATE INDEX ON ports USING gin (name gin_trgm_ops)
--> ok

SELECT name FROM ports WHERE name % 'portsmuth'
--> name:1043
--> 'Portsmouth'

SELECT name FROM ports WHERE 'port' <% name
--> name:1043
--> 'Newport News'
--> 'Port of Spain'
--> 'Portsmouth'

SELECT name FROM ports WHERE name %>> 'spain'
--> name:1043
--> 'Port of Spain'

SELECT name FROM ports WHERE name LIKE '%mouth'
--> name:1043
--> 'Plymouth'
--> 'Portsmouth'

SELECT name FROM ports WHERE name ILIKE 'port_of%'
--> name:1043
--> 'Port of Spain'

SELECT name FROM ports WHERE name LIKE '100\% H%'
--> name:1043
--> '100% Harbour'

SELECT name FROM ports WHERE name LIKE '%-%'
--> name:1043
--> '--'

SELECT name FROM ports WHERE name = '--'
--> name:1043
--> '--'

SELECT name FROM ports WHERE name ~ '^(Ports|Ply)mouth$'
--> name:1043
--> 'Plymouth'
--> 'Portsmouth'

SELECT name FROM ports WHERE name ~* 'ports?\s+(of|news)'
--> name:1043
--> 'Newport News'
--> 'Port of Spain'

SET pg_trgm.similarity_threshold = 0
--> ok

SELECT count(*) FROM ports WHERE name % 'zzz'
--> count:20
--> 6

SET pg_trgm.word_similarity_threshold = 1
--> ok

SELECT name FROM ports WHERE name %> 'port'
--> name:1043
--> 'Port of Spain'
