CREATE TABLE owners (id int PRIMARY KEY, name text, notes json)
--> ok

CREATE TABLE pets (id bigint PRIMARY KEY, owner int, name text, age int)
--> ok

INSERT INTO owners VALUES (1, 'ann', '{}'), (2, 'bo', '[]'), (3, NULL, NULL)
--> ok 3

INSERT INTO pets VALUES (1, 1, 'rex', 3), (2, 1, 'tom', 5), (4, 2, 'bo', 3), (5, NULL, 'sly', NULL)
--> ok 4

SELECT id FROM owners, pets
--> error 42702

SELECT owners.id FROM owners o
--> error 42P01

SELECT o.age FROM owners o
--> error 42703

SELECT 1 FROM owners, owners
--> error 42712

SELECT 1 FROM owners o JOIN pets o ON true
--> error 42712

SELECT public.owners.name, public.owners.* FROM owners WHERE id = 1
--> name:25 | id:23 | name:25 | notes:114
--> 'ann' | 1 | 'ann' | {}

SELECT *
--> error 42601

SELECT FROM owners
--> 
--> 
--> 
--> 

SELECT * FROM owners o (a, b) WHERE a = 1
--> a:23 | b:25 | notes:114
--> 1 | 'ann' | {}

SELECT * FROM owners o (a, b, c, d)
--> error 42P10

SELECT * FROM owners JOIN pets USING (id)
--> id:20 | name:25 | notes:114 | owner:23 | name:25 | age:23
--> 1 | 'ann' | {} | 1 | 'rex' | 3
--> 2 | 'bo' | [] | 1 | 'tom' | 5

SELECT id, owners.id, pets.id FROM owners FULL JOIN pets USING (id)
--> id:20 | id:23 | id:20
--> 1 | 1 | 1
--> 2 | 2 | 2
--> 3 | 3 | None
--> 4 | None | 4
--> 5 | None | 5

SELECT id, u.id FROM owners RIGHT JOIN pets USING (id) AS u
--> id:20 | id:20
--> 1 | 1
--> 2 | 2
--> 4 | 4
--> 5 | 5

SELECT * FROM (SELECT id AS owner, name FROM owners) o NATURAL LEFT JOIN pets
--> owner:23 | name:25 | id:20 | age:23
--> 1 | 'ann' | None | None
--> 2 | 'bo' | 4 | 3
--> 3 | None | None | None

SELECT * FROM owners JOIN pets USING (age)
--> error 42703

SELECT j.age FROM (owners JOIN pets USING (id)) j
--> age:23
--> 3
--> 5

SELECT pets.age FROM (owners JOIN pets USING (id)) j
--> error 42P01

SELECT 1 FROM owners a, owners b JOIN pets p ON p.owner = a.id
--> error 42P01

SELECT 1 FROM owners JOIN pets ON age
--> error 42804

SELECT 1 FROM owners o, (SELECT o.id) x
--> error 42P01

SELECT x.* FROM owners o, LATERAL (SELECT o.id, o.id, 'a') x
--> id:23 | id:23 | ?column?:25
--> 1 | 1 | 'a'
--> 2 | 2 | 'a'
--> 3 | 3 | 'a'

SELECT o.id, x.id FROM owners o LEFT JOIN LATERAL (SELECT o.id FROM pets WHERE owner = o.id LIMIT 1) x ON true
--> id:23 | id:23
--> 1 | 1
--> 2 | 2
--> 3 | None

SELECT 1 FROM owners o RIGHT JOIN LATERAL (SELECT o.id) x ON true
--> error 42P10

SELECT o.id, count(p), json_agg(p ORDER BY p.id)::text FROM owners o LEFT JOIN pets p ON p.owner = o.id GROUP BY o.id
--> id:23 | count:20 | json_agg:25
--> 1 | 2 | '[{"id":1,"owner":1,"name":"rex","age":3}, \n {"id":2,"owner":1,"name":"tom","age":5}]'
--> 2 | 1 | '[{"id":4,"owner":2,"name":"bo","age":3}]'
--> 3 | 0 | '[null]'

SELECT row_to_json(x), to_jsonb(x.*), (x).* FROM (SELECT 1 AS a, 'b' AS b) x
--> row_to_json:114 | to_jsonb:3802 | a:23 | b:25
--> {'a': 1, 'b': 'b'} | {'a': 1, 'b': 'b'} | 1 | 'b'

SELECT o.*, count(*) FROM owners o JOIN pets p ON p.owner = o.id GROUP BY o.id
--> id:23 | name:25 | notes:114 | count:20
--> 1 | 'ann' | {} | 2
--> 2 | 'bo' | [] | 1

SELECT p.name FROM owners o JOIN pets p ON p.owner = o.id GROUP BY o.id
--> error 42803

SELECT age + 1 AS older, (age + 1) * 2, count(*) FROM pets GROUP BY older
--> older:23 | ?column?:23 | count:20
--> 4 | 8 | 2
--> 6 | 12 | 1
--> None | None | 1

SELECT age / 2 AS age, count(*) FROM pets GROUP BY age
--> age:23 | count:20
--> 1 | 2
--> 2 | 1
--> None | 1

SELECT 'all', age, count(*) FROM pets GROUP BY 1, 2
--> ?column?:25 | age:23 | count:20
--> 'all' | 3 | 2
--> 'all' | 5 | 1
--> 'all' | None | 1

SELECT age FROM pets GROUP BY age + 1
--> error 42803

SELECT age FROM pets GROUP BY 2
--> error 42P10

SELECT age FROM pets GROUP BY 'age'
--> error 42601

SELECT count(*) FROM pets GROUP BY 1
--> error 42803

SELECT notes FROM owners GROUP BY notes
--> error 42883

SELECT (SELECT name FROM owners WHERE id = owner), count(*) FROM pets GROUP BY (SELECT name FROM owners WHERE id = owner)
--> name:25 | count:20
--> 'ann' | 2
--> 'bo' | 1
--> None | 1

SELECT (SELECT name FROM owners WHERE id = owner), max(age) FROM pets GROUP BY owner
--> name:25 | max:23
--> 'ann' | 5
--> 'bo' | 3
--> None | None

SELECT (SELECT age) FROM pets GROUP BY owner
--> error 42803

SELECT (SELECT max(age) FROM owners LIMIT 1) FROM pets
--> max:23
--> 5

SELECT owner FROM pets GROUP BY owner HAVING EXISTS (SELECT FROM owners WHERE id = count(pets.id))
--> owner:23
--> 1
--> 2
--> None

SELECT 1 FROM pets HAVING count(*) > 3
--> ?column?:23
--> 1

SELECT age AS years FROM pets GROUP BY age HAVING years > 1
--> error 42703

SELECT 1 FROM pets WHERE count(*) > 1
--> error 42803

SELECT max(count(*)) FROM pets
--> error 42803

SELECT max(rank() OVER ()) FROM pets
--> error 42803

SELECT count() FROM pets
--> error 42809

SELECT count(*) FILTER (WHERE age > 3), count(DISTINCT age), string_agg(DISTINCT name, ',' ORDER BY name DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY age), mode() WITHIN GROUP (ORDER BY age), max('a') FROM pets
--> count:20 | count:20 | string_agg:25 | percentile_cont:701 | mode:23 | max:25
--> 1 | 2 | 'tom,sly,rex,bo' | 3.0 | 3 | 'a'

SELECT array_agg(DISTINCT name ORDER BY age) FROM pets
--> error 42P10

SELECT sum(age) FILTER (WHERE max(age) > 1) FROM pets
--> error 42803

SELECT owner, age, count(*), grouping(owner, age) FROM pets GROUP BY ROLLUP (owner, age)
--> owner:23 | age:23 | count:20 | grouping:23
--> 1 | 3 | 1 | 0
--> 1 | 5 | 1 | 0
--> 1 | None | 2 | 1
--> 2 | 3 | 1 | 0
--> 2 | None | 1 | 1
--> None | None | 1 | 0
--> None | None | 1 | 1
--> None | None | 4 | 3

SELECT owner, age, sum(age) FROM pets GROUP BY CUBE (owner, age) HAVING count(*) > 1
--> owner:23 | age:23 | sum:20
--> 1 | None | 8
--> None | 3 | 6
--> None | None | 11

SELECT owner, name, count(*) FROM pets WHERE id < 3 GROUP BY owner, GROUPING SETS ((name), ())
--> owner:23 | name:25 | count:20
--> 1 | 'rex' | 1
--> 1 | 'tom' | 1
--> 1 | None | 2

SELECT count(*) FROM pets WHERE false GROUP BY ()
--> count:20
--> 0

SELECT grouping(age) FROM pets GROUP BY owner
--> error 42803

SELECT name AS age FROM pets ORDER BY age
--> age:25
--> 'bo'
--> 'rex'
--> 'sly'
--> 'tom'

SELECT name AS age FROM pets ORDER BY age + 0, id
--> age:25
--> 'rex'
--> 'bo'
--> 'tom'
--> 'sly'

SELECT name AS x, age AS x FROM pets ORDER BY x
--> error 42702

SELECT id, id FROM pets ORDER BY id DESC
--> id:20 | id:20
--> 5 | 5
--> 4 | 4
--> 2 | 2
--> 1 | 1

SELECT name FROM pets ORDER BY 0
--> error 42P10

SELECT name FROM owners ORDER BY notes
--> error 42883

SELECT count(*) FROM (SELECT r, lag(r) OVER () AS before FROM (SELECT random() AS r FROM generate_series(1, 50) ORDER BY r) x) y WHERE r < before
--> count:20
--> 0

SELECT DISTINCT age / 2 FROM pets ORDER BY age / 2 DESC
--> ?column?:23
--> None
--> 2
--> 1

SELECT DISTINCT age FROM pets ORDER BY name
--> error 42P10

SELECT DISTINCT notes FROM owners
--> error 42883

SELECT DISTINCT ON (owner) name FROM pets ORDER BY owner, age DESC
--> name:25
--> 'tom'
--> 'bo'
--> 'sly'

SELECT DISTINCT ON (age, owner) age, owner FROM pets ORDER BY 2, 1 LIMIT 3
--> age:23 | owner:23
--> 3 | 1
--> 5 | 1
--> 3 | 2

SELECT DISTINCT ON (owner) name FROM pets ORDER BY age
--> error 42P10

SELECT id FROM pets ORDER BY id LIMIT '2' OFFSET 0.6
--> id:20
--> 2
--> 4

SELECT age FROM pets ORDER BY age FETCH FIRST 1 ROW WITH TIES
--> age:23
--> 3
--> 3

SELECT id FROM pets ORDER BY id LIMIT (SELECT min(id) FROM owners)
--> id:20
--> 1

SELECT id FROM pets LIMIT age
--> error 42P10

SELECT id FROM pets LIMIT true
--> error 42804

SELECT id FROM pets WHERE id = 1 FOR UPDATE OF pets NOWAIT
--> id:20
--> 1

SELECT id FROM pets FOR UPDATE OF owners
--> error 42P01

SELECT count(*) FROM pets FOR SHARE
--> error 0A000

SELECT 1 FROM owners LEFT JOIN pets ON true FOR UPDATE
--> error 0A000

SELECT id, rank() OVER w, sum(age) OVER (w ROWS 1 PRECEDING), count(*) OVER (ORDER BY age DESC RANGE BETWEEN 2 PRECEDING AND CURRENT ROW) FROM pets WINDOW w AS (ORDER BY id)
--> id:20 | rank:20 | sum:20 | count:20
--> 1 | 1 | 3 | 3
--> 2 | 2 | 8 | 1
--> 4 | 3 | 8 | 3
--> 5 | 4 | 3 | 1

SELECT owner, sum(count(*)) OVER (ORDER BY max(id)) FROM pets GROUP BY owner
--> owner:23 | sum:1700
--> 1 | Decimal(2)
--> 2 | Decimal(3)
--> None | Decimal(4)

SELECT sum(age) OVER () FROM pets GROUP BY owner
--> error 42803

SELECT rank() FROM pets
--> error 42809

SELECT rank() OVER w FROM pets
--> error 42704

SELECT rank() OVER (w ORDER BY age) FROM pets WINDOW w AS (ORDER BY id)
--> error 42P20

SELECT sum(rank() OVER ()) OVER () FROM pets
--> error 42P20

SELECT 1 FROM pets WHERE rank() OVER () = 1
--> error 42P20

SELECT count(*) OVER (RANGE 1 PRECEDING) FROM pets
--> error 42P20

SELECT count(*) OVER (ORDER BY name RANGE 1 PRECEDING) FROM pets
--> error 0A000

SELECT count(*) OVER (ORDER BY age RANGE -1 PRECEDING) FROM pets
--> error 22013

SELECT count(*) OVER (ORDER BY id ROWS age PRECEDING) FROM pets
--> error 42P10

SELECT count(*) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM pets
--> error 42P20

SELECT id FROM owners WHERE (id, name) IN (SELECT owner, name FROM pets)
--> id:23
--> 2

SELECT id, id NOT IN (SELECT owner FROM pets), id >= ALL (SELECT owner FROM pets WHERE age > 0), id <> ALL (SELECT 1), ARRAY(SELECT name FROM pets WHERE owner = owners.id ORDER BY 1) FROM owners
--> id:23 | ?column?:16 | ?column?:16 | ?column?:16 | array:1009
--> 1 | False | False | False | ['rex', 'tom']
--> 2 | False | True | True | ['bo']
--> 3 | None | True | True | []

SELECT 1 IN (SELECT 1, 2)
--> error 42601

SELECT (SELECT 1, 2)
--> error 42601

SELECT 1 IN (SELECT '1')
--> error 42883

VALUES (1, 'a'), (2.5, NULL), ('3', 'c') ORDER BY column1 DESC LIMIT 2
--> column1:1700 | column2:25
--> Decimal(3) | 'c'
--> Decimal(2.5) | None

VALUES (1), (1, 2)
--> error 42601

VALUES (1), (true)
--> error 42804

SELECT 1 AS n UNION SELECT '2' UNION SELECT 2.5 UNION ALL SELECT NULL ORDER BY n DESC
--> n:1700
--> None
--> Decimal(2.5)
--> Decimal(2)
--> Decimal(1)

SELECT NULL UNION SELECT NULL UNION SELECT 1
--> error 42804

SELECT id FROM owners EXCEPT (SELECT id FROM pets ORDER BY id LIMIT 1) INTERSECT SELECT 1
--> id:20
--> 2
--> 3

SELECT 1 UNION SELECT 1, 2
--> error 42601

SELECT id FROM owners UNION SELECT name FROM pets
--> error 42804

SELECT notes FROM owners UNION SELECT '{}'
--> error 42883

SELECT id FROM owners UNION SELECT 1 ORDER BY -id
--> error 0A000

SELECT id FROM owners UNION SELECT 1 ORDER BY name
--> error 42703

WITH pets (n) AS (SELECT count(*) FROM pets), twice AS (SELECT n * 2 FROM pets) SELECT * FROM twice, pets
--> ?column?:20 | n:20
--> 8 | 4

WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a
--> error 42P01

WITH RECURSIVE a AS (SELECT * FROM b), b AS (SELECT 1 AS x) SELECT * FROM a
--> x:23
--> 1

WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 3
--> error 42712

WITH unused AS (SELECT nothing) SELECT 1
--> error 42703

WITH RECURSIVE r (n, path) AS (SELECT 1, 'a' UNION ALL SELECT n + 1, path || n FROM r WHERE n < 3) SELECT * FROM r
--> n:23 | path:25
--> 1 | 'a'
--> 2 | 'a1'
--> 3 | 'a12'

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT 2.5) SELECT * FROM r
--> n:1700
--> Decimal(1)
--> Decimal(2.5)

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n + 0.5 FROM r) SELECT * FROM r
--> error 42804

WITH RECURSIVE r (n) AS (SELECT n FROM r UNION SELECT 1) SELECT * FROM r
--> error 42P19

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT a.n FROM r a, r b) SELECT * FROM r
--> error 42P19

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT max(n) FROM r) SELECT * FROM r
--> error 42P19

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT (SELECT n FROM r)) SELECT * FROM r
--> error 42P19

WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n FROM owners LEFT JOIN r ON true) SELECT * FROM r
--> error 42P19

SELECT generate_series(1, generate_series(1, 2)) AS n, unnest(ARRAY['a', 'b']) ORDER BY 2, 1
--> n:23 | unnest:25
--> 1 | 'a'
--> 1 | 'b'
--> 2 | 'b'

SELECT unnest(ARRAY[age, owner]) AS n, count(*) FROM pets GROUP BY n
--> n:23 | count:20
--> 1 | 2
--> 2 | 1
--> 3 | 2
--> 5 | 1
--> None | 2

SELECT generate_series(1, count(*)) FROM owners LIMIT 2
--> generate_series:20
--> 1
--> 2

SELECT (jsonb_each('{"a": 1, "b": 2}')).*
--> key:25 | value:3802
--> 'a' | 1
--> 'b' | 2

SELECT 1 WHERE generate_series(1, 2) = 1
--> error 0A000

SELECT CASE WHEN true THEN generate_series(1, 2) END
--> error 0A000

SELECT sum(generate_series(1, 2))
--> error 0A000

SELECT * FROM generate_series(1, generate_series(1, 2))
--> error 0A000

SELECT g, g.g, u, u.* FROM generate_series(1, 2) g, upper('a') u
--> g:23 | g:23 | u:25 | u:25
--> 1 | 1 | 'A' | 'A'
--> 2 | 2 | 'A' | 'A'

SELECT e, e.value FROM jsonb_array_elements('[1]') e
--> e:3802 | value:3802
--> 1 | 1

SELECT * FROM ROWS FROM (generate_series(1, 2), jsonb_each('{"a": 1}'), upper('x')) WITH ORDINALITY AS r (n)
--> n:23 | key:25 | value:3802 | upper:25 | ordinality:20
--> 1 | 'a' | 1 | 'X' | 1
--> 2 | None | None | None | 2

SELECT * FROM unnest(ARRAY[1], ARRAY['a', 'b']), coalesce(NULL, 7)
--> unnest:23 | unnest:25 | coalesce:23
--> 1 | 'a' | 7
--> None | 'b' | 7

SELECT o.id, r.* FROM owners o, jsonb_to_recordset(jsonb_build_array(jsonb_build_object('a', o.id))) AS r (a int, b text)
--> id:23 | a:23 | b:25
--> 1 | 1 | None
--> 2 | 2 | None
--> 3 | 3 | None

SELECT * FROM jsonb_to_record('{"a": [1]}') AS (a int[])
--> a:1007
--> [1]

SELECT * FROM jsonb_to_record('{}')
--> error 42601

SELECT * FROM generate_series(1, 2) AS g (a int)
--> error 42601

SELECT * FROM unnest(ARRAY(SELECT p FROM pets p WHERE id = 1)) WITH ORDINALITY
--> id:20 | owner:23 | name:25 | age:23 | ordinality:20
--> 1 | 1 | 'rex' | 3 | 1

SELECT id, n FROM owners LEFT JOIN generate_series(2, id) n ON n < 3
--> id:23 | n:23
--> 1 | None
--> 2 | 2
--> 3 | 2

CREATE TABLE edges AS SELECT * FROM (VALUES (1, 2), (1, 3), (2, 4), (4, 1)) v (a, b)
--> ok

WITH RECURSIVE w (n) AS (SELECT 1 UNION ALL SELECT b FROM w JOIN edges ON a = n) CYCLE n SET looped USING trail SELECT n, looped, trail::text FROM w
--> n:23 | looped:16 | trail:25
--> 1 | False | '{(1)}'
--> 1 | True | '{(1),(2),(4),(1)}'
--> 2 | False | '{(1),(2)}'
--> 3 | False | '{(1),(3)}'
--> 4 | False | '{(1),(2),(4)}'

WITH RECURSIVE w (n) AS (SELECT 1 UNION ALL SELECT b FROM w, edges WHERE a = n) SEARCH DEPTH FIRST BY n SET place CYCLE n SET looped TO 'y' DEFAULT 'n' USING trail SELECT n, looped FROM w ORDER BY place
--> n:23 | looped:25
--> 1 | 'n'
--> 2 | 'n'
--> 4 | 'n'
--> 1 | 'y'
--> 3 | 'n'

WITH RECURSIVE w (n) AS (SELECT 1 UNION SELECT b FROM w, edges WHERE a = n AND b > a) SEARCH BREADTH FIRST BY n SET place SELECT * FROM w ORDER BY place
--> n:23 | place:2249
--> 1 | ('0', '1')
--> 2 | ('1', '2')
--> 3 | ('1', '3')
--> 4 | ('2', '4')

WITH RECURSIVE w (n) AS (SELECT 1 UNION ALL SELECT * FROM w) CYCLE n SET looped USING trail SELECT n, looped FROM w
--> n:23 | looped:16
--> 1 | False
--> 1 | True

WITH RECURSIVE w (n) AS (SELECT 1 UNION ALL SELECT n FROM w) CYCLE m SET looped USING trail SELECT n FROM w
--> error 42601

WITH w (n) AS (SELECT 1) CYCLE n SET looped USING trail SELECT n FROM w
--> error 42601

SELECT p, name(p), p.row_to_json, p = (SELECT q FROM pets q WHERE id = 1) FROM pets p ORDER BY p DESC
--> p:extension | name:25 | row_to_json:114 | ?column?:16
--> '(5,,sly,)' | 'sly' | {'id': 5, 'owner': None, 'name': 'sly', 'age': None} | False
--> '(4,2,bo,3)' | 'bo' | {'id': 4, 'owner': 2, 'name': 'bo', 'age': 3} | False
--> '(2,1,tom,5)' | 'tom' | {'id': 2, 'owner': 1, 'name': 'tom', 'age': 5} | False
--> '(1,1,rex,3)' | 'rex' | {'id': 1, 'owner': 1, 'name': 'rex', 'age': 3} | True

SELECT max(p)::text, array_agg(p ORDER BY id)::text FROM pets p
--> max:25 | array_agg:25
--> '(5,,sly,)' | '{"(1,1,rex,3)","(2,1,tom,5)","(4,2,bo,3)","(5,,sly,)"}'

SELECT percentile_cont(age) WITHIN GROUP (ORDER BY age) FROM pets
--> error 42803

SELECT id FROM pets ORDER BY id FETCH FIRST NULL ROWS WITH TIES
--> error 2201W

SELECT lower('ÉA' COLLATE "C"), upper('éa' COLLATE "POSIX"), lower('É' COLLATE "default")
--> lower:25 | upper:25 | lower:25
--> 'Éa' | 'éA' | 'é'

SELECT (SELECT name FROM owners WHERE id = owner), count(*) FROM pets GROUP BY 1 HAVING (SELECT name FROM owners WHERE id = owner) > 'b'
--> name:25 | count:20
--> 'bo' | 1

SELECT id, (SELECT max(age) FROM pets WHERE owner = o.id) IN (id + 1, id + 4, 0, 1), ((SELECT max(age) FROM pets WHERE owner = o.id), id) > (3, 1) FROM owners o
--> id:23 | ?column?:16 | ?column?:16
--> 1 | True | True
--> 2 | True | True
--> 3 | None | None

SELECT name.age FROM pets JOIN pets name ON true GROUP BY name.age
--> age:23
--> 3
--> 5
--> None
