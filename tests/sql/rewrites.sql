-- Queries that a careless rewrite would get wrong.
CREATE TABLE authors (id int PRIMARY KEY, name text, born int, mentor int)
--> ok

CREATE TABLE posts (id int PRIMARY KEY, author int, likes int, views int, topic text)
--> ok

CREATE INDEX ON posts (author)
--> ok

INSERT INTO authors SELECT n, 'a' || n, CASE WHEN n % 5 <> 0 THEN 1950 + n END, nullif(n / 3, 0) FROM generate_series(1, 40) n
--> ok 40

-- Authors 31 to 40 have no posts, and only posts without a known author have no views.
INSERT INTO posts SELECT n, CASE WHEN n % 100 = 0 THEN NULL WHEN n % 100 = 1 THEN 99 ELSE n % 30 + 1 END,
  nullif(n % 7, 0), CASE WHEN n % 100 < 2 THEN 0 ELSE n END, 't' || n % 4 FROM generate_series(1, 2000) n
--> ok 2000

SELECT count(*), count(p.id) FROM authors a LEFT JOIN posts p ON p.author = a.id AND a.born > 1970
--> count:20 | count:20
--> 548 | 516

SELECT count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id WHERE p.likes > 5
--> count:20
--> 280

SELECT count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id WHERE p.likes > 5 OR a.id > 35
--> count:20
--> 285

SELECT count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id WHERE coalesce(p.likes, 9) > 5
--> count:20
--> 570

SELECT count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id WHERE p.likes <> ALL ('{}'::int[])
--> count:20
--> 1970

SELECT count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id WHERE NOT (p.likes > 5 AND a.id < 20)
--> count:20
--> 1614

SELECT count(*) FROM authors a FULL JOIN posts p ON p.author = a.id WHERE p.topic = 't0'
--> count:20
--> 500

SELECT * FROM authors a FULL JOIN posts p ON p.author = a.id WHERE p.id IN (1, 2, 100)
--> id:23 | name:25 | born:23 | mentor:23 | id:23 | author:23 | likes:23 | views:23 | topic:25
--> 3 | 'a3' | 1953 | 1 | 2 | 3 | 2 | 2 | 't2'
--> None | None | None | None | 1 | 99 | 1 | 0 | 't1'
--> None | None | None | None | 100 | None | 2 | 0 | 't0'

SELECT count(*) FROM authors a FULL JOIN posts p ON p.author = a.id AND p.likes = 1 AND a.born > 1960
--> count:20
--> 2024

-- A constant on the padded side must still turn into NULL.
SELECT a.id, s.one, s.likes FROM authors a LEFT JOIN (SELECT 1 AS one, coalesce(likes, 0) AS likes, id FROM posts WHERE id < 8) s ON s.id = a.id WHERE a.id BETWEEN 6 AND 9
--> id:23 | one:23 | likes:23
--> 6 | 1 | 6
--> 7 | 1 | 0
--> 8 | None | None
--> 9 | None | None

SELECT a.id, v.x FROM authors a LEFT JOIN (VALUES (2, 'two')) v (id, x) USING (id) WHERE a.id < 4
--> id:23 | x:25
--> 1 | None
--> 2 | 'two'
--> 3 | None

SELECT a.id, l.same FROM authors a LEFT JOIN LATERAL (SELECT a.id AS same FROM posts WHERE id = a.id * 60) l ON true WHERE a.id IN (33, 34)
--> id:23 | same:23
--> 33 | 33
--> 34 | None

SELECT a.id, p.id FROM authors a LEFT JOIN posts p ON p.id = a.id AND p.id = 3 WHERE a.id < 5
--> id:23 | id:23
--> 1 | None
--> 2 | None
--> 3 | 3
--> 4 | None

SELECT a.id, m.id, p.id FROM authors a LEFT JOIN authors m ON m.id = a.mentor JOIN posts p ON p.id = coalesce(m.id, 500) WHERE a.id < 5
--> id:23 | id:23 | id:23
--> 1 | None | 500
--> 2 | None | 500
--> 3 | 1 | 1
--> 4 | 1 | 1

SELECT a.id, m.id, p.id FROM authors a LEFT JOIN (authors m JOIN posts p ON p.id = m.id AND p.likes > 1) ON m.id = a.mentor WHERE a.id IN (1, 4, 7)
--> id:23 | id:23 | id:23
--> 1 | None | None
--> 4 | None | None
--> 7 | 2 | 2

SELECT count(*) FROM authors a, posts p WHERE (a.id = p.author AND p.likes = 1) OR (a.id = p.author AND a.born IS NULL)
--> count:20
--> 623

SELECT count(*) FROM posts WHERE likes = 1 OR (likes = 1 AND views > 1000)
--> count:20
--> 286

-- Filters that must stay above what they follow.
SELECT * FROM (SELECT id FROM posts ORDER BY id LIMIT 5) s WHERE id > 3
--> id:23
--> 4
--> 5

SELECT * FROM (SELECT id, topic, row_number() OVER (PARTITION BY topic ORDER BY id) AS n FROM posts) s WHERE topic = 't1' AND id BETWEEN 10 AND 20
--> id:23 | topic:25 | n:20
--> 13 | 't1' | 4
--> 17 | 't1' | 5

SELECT * FROM (SELECT DISTINCT ON (topic) topic, id FROM posts ORDER BY topic, id) s WHERE id > 2 AND topic <> 't0'
--> topic:25 | id:23
--> 't3' | 3

SELECT * FROM (SELECT count(*) AS n FROM posts) s WHERE false
--> n:20

SELECT count(*) FROM posts HAVING 1 > 2
--> count:20

SELECT * FROM (SELECT topic, sum(likes) AS likes FROM posts GROUP BY topic) s WHERE topic > 't1' AND likes > 0
--> topic:25 | likes:20
--> 't2' | 1502
--> 't3' | 1498

SELECT * FROM (SELECT id FROM authors EXCEPT SELECT author FROM posts) s WHERE id % 2 = 0
--> id:23
--> 32
--> 34
--> 36
--> 38
--> 40

SELECT * FROM (SELECT id, 'author' FROM authors UNION ALL SELECT id::bigint, topic FROM posts) s (id, what) WHERE id = 7
--> id:20 | what:25
--> 7 | 'author'
--> 7 | 't3'

-- A guard stays before what it guards.
SELECT count(*) FROM posts WHERE abs(views) <> 0 AND 100 / views > 1
--> count:20
--> 49

SELECT count(*) FROM (SELECT 100 / views AS share FROM posts WHERE abs(views) > 0) s WHERE share > 1
--> count:20
--> 49

-- Volatile expressions run as often as they were written to.
CREATE SEQUENCE ticks
--> ok

SELECT count(*) FROM (SELECT nextval('ticks') AS t, id FROM authors) s WHERE t = t AND t > 0
--> count:20
--> 40

SELECT currval('ticks')
--> currval:20
--> 40

WITH once AS (SELECT nextval('ticks') AS t) SELECT count(DISTINCT t) FROM authors, once
--> count:20
--> 1

SELECT count(DISTINCT t) FROM authors, (SELECT nextval('ticks') AS t) s
--> count:20
--> 1

SELECT count(DISTINCT t) FROM authors a, LATERAL (SELECT nextval('ticks') + 0 * a.id AS t) s
--> count:20
--> 40

SELECT currval('ticks')
--> currval:20
--> 82

-- Subqueries.
SELECT count(*) FROM authors WHERE id IN (SELECT author FROM posts)
--> count:20
--> 30

SELECT count(*) FROM authors WHERE id NOT IN (SELECT author FROM posts)
--> count:20
--> 0

SELECT count(*) FROM authors a WHERE NOT EXISTS (SELECT FROM posts WHERE author = a.id)
--> count:20
--> 10

SELECT count(*) FROM authors a WHERE NOT EXISTS (SELECT FROM posts WHERE author = a.id AND a.born > 1960)
--> count:20
--> 24

SELECT count(*) FROM authors a WHERE EXISTS (SELECT count(*) FROM posts WHERE author = a.id)
--> count:20
--> 40

SELECT count(*) FROM authors a WHERE EXISTS (SELECT FROM posts WHERE author = a.id LIMIT 0)
--> count:20
--> 0

SELECT count(*) FROM authors a WHERE EXISTS (SELECT FROM posts WHERE author = a.id OFFSET 66)
--> count:20
--> 16

SELECT count(*) FROM authors a WHERE EXISTS (SELECT FROM posts p, authors m WHERE p.author = a.id AND m.mentor = a.id AND p.likes > m.id)
--> count:20
--> 1

SELECT count(*) FROM authors a WHERE a.mentor IN (SELECT likes FROM posts WHERE author = a.id)
--> count:20
--> 18

SELECT count(*) FROM posts WHERE id IN (SELECT mentor FROM authors WHERE id < 9)
--> count:20
--> 2

SELECT count(*) FILTER (WHERE has), count(*) FILTER (WHERE NOT has) FROM (SELECT EXISTS (SELECT FROM posts WHERE author = a.mentor * 3) AS has FROM authors a) s
--> count:20 | count:20
--> 30 | 10

SELECT count(*) FROM authors a WHERE born IS NULL OR NOT EXISTS (SELECT FROM posts WHERE author = a.id AND likes = a.mentor)
--> count:20
--> 26

SELECT id, (SELECT count(*) + 1 FROM posts WHERE author = a.id), (SELECT max(likes) FROM posts WHERE author = a.id) FROM authors a ORDER BY 2, 1 DESC LIMIT 12
--> id:23 | ?column?:20 | max:23
--> 40 | 1 | None
--> 39 | 1 | None
--> 38 | 1 | None
--> 37 | 1 | None
--> 36 | 1 | None
--> 35 | 1 | None
--> 34 | 1 | None
--> 33 | 1 | None
--> 32 | 1 | None
--> 31 | 1 | None
--> 22 | 61 | 6
--> 21 | 61 | 6

SELECT sum(n) FROM (SELECT (SELECT count(*) FROM posts WHERE author = a.id HAVING count(*) > 66) AS n FROM authors a) s
--> sum:1700
--> Decimal(1072)

SELECT count(*) FROM authors a WHERE (SELECT count(*) FROM posts WHERE author = a.id) = 0
--> count:20
--> 10

-- Posts that no author asks for would divide by zero.
SELECT count(*) FROM authors a WHERE (SELECT sum(1000 / views) FROM posts WHERE author = a.id) > 100
--> count:20
--> 30

SELECT count(*) FROM authors a WHERE (SELECT count(*) FROM posts WHERE author = a.id AND 1000 / views > 9) > 3
--> count:20
--> 8

SELECT sum(CASE WHEN author < 99 THEN (SELECT sum(1000 / views) FROM posts q WHERE q.author = p.author) END) FROM posts p WHERE id < 150
--> sum:1700
--> Decimal(29481)

SELECT count(name), count(*) FROM (SELECT (SELECT name FROM authors WHERE id = p.author AND born > 1960) AS name FROM posts p) s
--> count:20 | count:20
--> 1038 | 2000

SELECT count(x) FROM (SELECT (SELECT 1 FROM authors WHERE id = p.author) AS x FROM posts p) s
--> count:20
--> 1960

SELECT (SELECT id FROM authors WHERE mentor = p.author) FROM posts p
--> error 21000

SELECT count(*) FROM authors a, LATERAL (SELECT likes + a.id AS n FROM posts WHERE author = a.id) l WHERE n > 30
--> count:20
--> 198

SELECT count(*) FROM authors a LEFT JOIN LATERAL (SELECT id FROM posts WHERE author = a.id AND likes > a.mentor) l ON true
--> count:20
--> 451

SELECT a.id, l.id FROM authors a, LATERAL (SELECT id FROM posts WHERE author = a.id ORDER BY id DESC LIMIT 1) l WHERE a.id < 4
--> id:23 | id:23
--> 1 | 1980
--> 2 | 1981
--> 3 | 1982

SELECT a.id, n FROM authors a, generate_series(1, a.id) n WHERE a.id < 4 AND n > 1
--> id:23 | n:23
--> 2 | 2
--> 3 | 2
--> 3 | 3

WITH unread AS (SELECT 1 / 0), few AS (SELECT * FROM posts WHERE likes = 1) SELECT count(*) FROM few JOIN authors a ON a.id = few.author WHERE a.id = 2
--> count:20
--> 9

WITH RECURSIVE up AS (SELECT id, mentor FROM authors WHERE id = 40 UNION ALL SELECT a.id, a.mentor FROM up JOIN authors a ON a.id = up.mentor) SELECT id FROM up WHERE id < 20
--> id:23
--> 1
--> 13
--> 4

SELECT a.id, p.id FROM authors a LEFT JOIN posts p ON p.author = a.id AND p.id < 62 ORDER BY a.id DESC LIMIT 3 OFFSET 7
--> id:23 | id:23
--> 33 | None
--> 32 | None
--> 31 | None

SELECT a.id FROM authors a LEFT JOIN posts p ON p.author = a.id AND p.id < 62 ORDER BY a.id LIMIT (SELECT 3) OFFSET 1
--> id:23
--> 1
--> 2
--> 2

SELECT a.id FROM authors a LEFT JOIN posts p ON p.author = a.id ORDER BY a.id LIMIT (SELECT 9223372036854775807) OFFSET 1968
--> id:23
--> 39
--> 40

CREATE TABLE circles (id int PRIMARY KEY, radius float8, centre vector(2), e vector(2))
--> ok

INSERT INTO circles SELECT g, g % 7, '[0,0]', ARRAY[g, 0]::vector FROM generate_series(1, 20) g
--> ok 20

CREATE INDEX ON circles USING hnsw (e vector_l2_ops)
--> ok

-- A search cannot stop at a bound that reads columns which the subquery does not pass on.
SELECT s.id FROM (SELECT id, e, (SELECT 1) y FROM circles WHERE e <-> '[0,0]' < radius + 0.5) s JOIN circles c ON c.id = s.id + y ORDER BY s.e <-> '[0,0]' LIMIT 3
--> id:23
--> 1
--> 2
--> 3

SELECT s.id FROM (SELECT id, e, (SELECT 1) y FROM circles WHERE e <-> centre < 2.5) s JOIN circles c ON c.id = s.id + y ORDER BY s.e <-> '[0,0]' LIMIT 3
--> id:23
--> 1
--> 2

-- A page of groups comes from a page of rows only if each group is one row, and its order that row's.
SELECT a.id, a.name, count(p.id) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY a.id ORDER BY a.born DESC, a.id LIMIT 4 OFFSET 2
--> id:23 | name:25 | count:20
--> 15 | 'a15' | 67
--> 20 | 'a20' | 67
--> 25 | 'a25' | 66
--> 30 | 'a30' | 66

SELECT a.id, p.topic, sum(p.likes) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY a.id, p.topic ORDER BY a.id DESC, p.topic LIMIT 4
--> id:23 | topic:25 | sum:20
--> 40 | None | None
--> 39 | None | None
--> 38 | None | None
--> 37 | None | None

SELECT a.born, count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY a.born ORDER BY a.born LIMIT 3
--> born:23 | count:20
--> 1951 | 60
--> 1952 | 60
--> 1953 | 67

SELECT a.id, count(p.id) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY a.id ORDER BY 2 DESC, a.id LIMIT 3
--> id:23 | count:20
--> 3 | 67
--> 4 | 67
--> 5 | 67

SELECT a.id, count(p.id) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY a.id HAVING count(p.id) = 0 ORDER BY a.id LIMIT 3
--> id:23 | count:20
--> 31 | 0
--> 32 | 0
--> 33 | 0

SELECT a.id, count(*) FROM authors a LEFT JOIN posts p ON p.author = a.id GROUP BY ROLLUP (a.id) ORDER BY a.id NULLS FIRST LIMIT 3
--> id:23 | count:20
--> None | 1970
--> 1 | 60
--> 2 | 60

-- A join may repeat or drop the nearest rows.
SELECT c.id, d.id FROM circles c JOIN circles d ON d.radius = c.radius AND d.id > c.id AND c.id > 1 ORDER BY c.e <-> '[0,0]', d.id LIMIT 3 OFFSET 1
--> id:23 | id:23
--> 2 | 16
--> 3 | 10
--> 3 | 17

SELECT c.id FROM circles c JOIN circles d ON d.radius = c.radius AND d.id > c.id AND c.id > 1 ORDER BY c.e <-> '[0,0]' LIMIT 4 OFFSET 1
--> id:23
--> 2
--> 3
--> 3
--> 4
