\set n 3
\set words 'it''s a\\b' " c"
\set query 'SELECT :n AS n;'
\echo :n :'n' :"n" :nope :{?n} :{?nope}
SELECT :n AS :"words", :'words' AS text, ':n' AS kept, 1::text, (ARRAY[1, 2])[1:2], $x$ :n; $x$;
:query
/* a /* nested */ comment; \echo hidden */ SELECT E'\';' AS "a;b" -- and; \echo another
;
SELECT 6 * 7 AS answer, NULL AS n \gset my_
\echo :my_answer :my_n \\ SELECT 1 AS same_line;
\unset n
\echo -n :n ''
\echo `echo from the system`
CREATE FUNCTION two() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT 2; END;
SELECT two() \g
\gx
SELECT 'forgotten'
\r
\p
\x
SELECT 1 AS a, E'x\ny' AS long_name, NULL AS b UNION ALL SELECT 22, repeat('z', 30), 'q';
SELECT 1 WHERE false;
\x auto
\x off
\pset null NIL
\t
SELECT 1, NULL;
\t off
SELECT 1 AS first \; SELECT 2 AS second;
\q
SELECT 'never';
