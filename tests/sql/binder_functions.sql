CREATE TABLE docs (id bigint PRIMARY KEY, body text, embedding vector(2))
--> ok

INSERT INTO docs VALUES (1, 'east', '[1,0]'), (2, 'north', '[0,1]'), (3, 'between', '[1,1]')
--> ok 3

CREATE FUNCTION nearest(query vector(2), k int DEFAULT 2, floor float8 DEFAULT -1) RETURNS TABLE (id bigint, similarity float8) LANGUAGE sql STABLE AS $$ SELECT id, 1 - (embedding <=> query) FROM docs WHERE 1 - (embedding <=> query) > floor ORDER BY embedding <=> query LIMIT k $$
--> ok

SELECT * FROM nearest('[1,0.1]')
--> id:20 | similarity:701
--> 1 | 0.995037
--> 3 | 0.773957

SELECT id FROM nearest(floor => 0.9, query => '[1,0.1]')
--> id:20
--> 1

SELECT n.id FROM nearest((SELECT embedding FROM docs WHERE id = 2), 1) n
--> id:20
--> 2

SELECT d.id, n.* FROM docs d, nearest(d.embedding, (d.id % 2)::int) n
--> id:20 | id:20 | similarity:701
--> 1 | 1 | 1.0
--> 3 | 3 | 1.0

SELECT * FROM nearest('[1,0.1]') WITH ORDINALITY
--> id:20 | similarity:701 | ordinality:20
--> 1 | 0.995037 | 1
--> 3 | 0.773957 | 2

SELECT (nearest('[0,1]', 1)).id
--> id:20
--> 2

SELECT * FROM nearest()
--> error 42883

SELECT * FROM nearest('[1,0]', 1::bigint)
--> error 42883

CREATE FUNCTION plus(a int, b int DEFAULT 1) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT AS 'SELECT coalesce($1, 0) + plus.b'
--> ok

CREATE FUNCTION plus(a text, b text) RETURNS text LANGUAGE sql RETURN a || b
--> ok

SELECT plus(1), plus(1, 2), plus(NULL::int, 2), plus('1', '2'), plus(b => 5, a => 1)
--> plus:20 | plus:20 | plus:20 | plus:25 | plus:20
--> 2 | 3 | None | '12' | 6

SELECT plus(count(*)::int), sum(plus(id::int)) FROM docs
--> plus:20 | sum:1700
--> 4 | Decimal(9)

SELECT plus(generate_series(1, 2), 10)
--> plus:20
--> 11
--> 12

SELECT * FROM plus(1) AS p
--> p:20
--> 2

CREATE FUNCTION minus_itself(x float8) RETURNS float8 LANGUAGE sql AS 'SELECT x - x'
--> ok

SELECT max(abs(minus_itself(random()))) FROM generate_series(1, 20)
--> max:701
--> 0.0

CREATE FUNCTION any_id() RETURNS bigint LANGUAGE sql AS 'SELECT id FROM docs ORDER BY random()'
--> ok

SELECT count(DISTINCT any_id()) FROM generate_series(1, 100)
--> count:20
--> 3

CREATE FUNCTION body_of(id bigint) RETURNS text LANGUAGE sql STABLE AS 'SELECT body FROM docs WHERE id >= body_of.id ORDER BY id'
--> ok

SELECT n, body_of(n) FROM generate_series(2, 4) n
--> n:23 | body_of:25
--> 2 | 'north'
--> 3 | 'between'
--> 4 | None

CREATE FUNCTION after(n int) RETURNS SETOF docs LANGUAGE sql STRICT AS 'SELECT * FROM docs WHERE id > coalesce(n, 0)'
--> ok

SELECT id, body FROM after(1)
--> id:20 | body:25
--> 2 | 'north'
--> 3 | 'between'

SELECT id FROM after(NULL)
--> id:20

CREATE FUNCTION bodies() RETURNS SETOF text LANGUAGE sql AS 'SELECT body FROM docs'
--> ok

SELECT b, b.b FROM bodies() b
--> b:25 | b:25
--> 'between' | 'between'
--> 'east' | 'east'
--> 'north' | 'north'

SELECT upper(bodies())
--> upper:25
--> 'BETWEEN'
--> 'EAST'
--> 'NORTH'

CREATE FUNCTION halves(n int, OUT low int, OUT high int) LANGUAGE sql AS 'SELECT n / 2, n - n / 2'
--> ok

SELECT *, (halves(3)).high FROM halves(5)
--> low:23 | high:23 | high:23
--> 2 | 3 | 2

CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS 'SELECT body FROM docs'
--> error 42P13

CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS 'SELECT 1, 2'
--> error 42P13

CREATE FUNCTION wrong(a int) RETURNS int LANGUAGE sql AS 'SELECT $2'
--> error 42P02

CREATE VIEW short AS SELECT id, body AS word FROM docs WHERE length(body) < 6
--> ok

SELECT a.word, b.word FROM short a JOIN short b ON a.id < b.id
--> word:25 | word:25
--> 'east' | 'north'

SELECT word FROM short GROUP BY id
--> error 42803

CREATE FUNCTION add_doc(n bigint, word text) RETURNS bigint LANGUAGE sql AS 'INSERT INTO docs VALUES (n, word), (n + 1, word) RETURNING id'
--> ok

CREATE FUNCTION shout(n bigint) RETURNS void LANGUAGE sql STRICT AS 'UPDATE docs SET body = upper(body) WHERE id >= coalesce(n, 0)'
--> ok

CREATE FUNCTION take(n bigint) RETURNS SETOF docs LANGUAGE sql STRICT AS 'WITH gone AS (DELETE FROM docs WHERE id > coalesce(n, 0) RETURNING *) SELECT * FROM gone'
--> ok

SELECT add_doc(4, 'new')
--> add_doc:20
--> 4

SELECT shout(5)
--> shout:2278
--> None

SELECT shout(NULL)
--> shout:2278
--> None

SELECT id FROM take(NULL)
--> id:20

SELECT id, body FROM take(3) ORDER BY id DESC LIMIT 1
--> id:20 | body:25
--> 5 | 'NEW'

SELECT id, body FROM docs
--> id:20 | body:25
--> 1 | 'east'
--> 2 | 'north'
--> 3 | 'between'

CREATE FUNCTION wrong() RETURNS int LANGUAGE sql AS 'DELETE FROM docs'
--> error 42P13

CREATE FUNCTION joined(words text[]) RETURNS text LANGUAGE sql IMMUTABLE AS $$ SELECT array_to_string(words, ' ') $$
--> ok

CREATE INDEX ON docs (joined(ARRAY[body]))
--> ok

CREATE INDEX ON docs (joined(ARRAY[now()::text]))
--> error 42P17

CREATE FUNCTION lower(word text) RETURNS text LANGUAGE sql RETURN 'mine'
--> ok

SELECT lower('A'), public.lower('A')
--> lower:25 | lower:25
--> 'a' | 'mine'

CREATE SEQUENCE ticks
--> ok

CREATE FUNCTION tick() RETURNS void LANGUAGE sql AS $$ SELECT nextval('ticks') $$
--> ok

SELECT tick() FROM docs
--> tick:2278
--> None
--> None
--> None

SELECT max(nextval('ticks')) <> max(nextval('ticks')), currval('ticks') FROM docs
--> ?column?:16 | currval:20
--> True | 9

SELECT DISTINCT nextval('ticks'), nextval('ticks')
--> nextval:20 | nextval:20
--> 10 | 11
