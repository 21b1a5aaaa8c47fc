CREATE TABLE items (id int PRIMARY KEY, name varchar(5) NOT NULL, price numeric(6, 2), e vector(2));
INSERT INTO items VALUES (1, 'pen', 1.5, '[1,0]'), (2, 'ink', 4, '[0,1]'), (3, 'pad', NULL, '[1,1]');
CREATE TABLE log (n serial, line text)
--> ok

CREATE FUNCTION flow(n int) RETURNS text LANGUAGE plpgsql AS $$
<<top>> DECLARE s text := ''; k CONSTANT int NOT NULL DEFAULT 2; m ALIAS FOR $1; x int; row int[];
BEGIN
  FOR i IN 1..m LOOP CONTINUE WHEN i = k; s := s || i; END LOOP;
  FOR i IN REVERSE 10 .. 1 BY 4 LOOP s = s || ',' || i; END LOOP;
  <<outer>> LOOP
    WHILE n > 0 LOOP n := n - 1; EXIT outer WHEN n = 1; CONTINUE outer; END LOOP;
    EXIT;
  END LOOP outer;
  FOREACH x IN ARRAY ARRAY[[7, 8], [9, NULL]] LOOP s := s || coalesce(x::text, '?'); END LOOP;
  FOREACH row SLICE 1 IN ARRAY ARRAY[[1, 2], [3, 4]] LOOP s := s || row::text; END LOOP;
  DECLARE s text := 'inner'; BEGIN top.s := top.s || s || flow.n; END;
  CASE n WHEN 0, 1 THEN s := s || ' low'; ELSE s := s || ' high'; END CASE;
  IF n IS NULL THEN RETURN NULL; ELSIF n > 5 THEN RETURN 'big'; ELSE NULL; END IF;
  RETURN s;
END $$
--> ok

SELECT n, flow(n) FROM generate_series(0, 5) n
--> n:23 | flow:25
--> 0 | ',10,6,2789?{1,2}{3,4}inner0 low'
--> 1 | '1,10,6,2789?{1,2}{3,4}inner0 low'
--> 2 | '1,10,6,2789?{1,2}{3,4}inner1 low'
--> 3 | '13,10,6,2789?{1,2}{3,4}inner1 low'
--> 4 | '134,10,6,2789?{1,2}{3,4}inner1 low'
--> 5 | '1345,10,6,2789?{1,2}{3,4}inner1 low'

SELECT flow(NULL)
--> error 22004

CREATE FUNCTION lookup(wanted int, OUT label text, OUT cost numeric, OUT hit boolean) AS $$
DECLARE r items%ROWTYPE; p items.price%TYPE; q p%TYPE := 1.005;
BEGIN
  SELECT * INTO r FROM items WHERE id = wanted;
  hit := FOUND; p := r.price * 1.111; r.name := upper(r.name);
  SELECT r.name, p + q INTO label, cost;
END $$ LANGUAGE plpgsql STABLE
--> ok

SELECT n, l.* FROM generate_series(1, 4) n, lookup(n) l
--> n:23 | label:25 | cost:1700 | hit:16
--> 1 | 'PEN' | Decimal(2.68) | True
--> 2 | 'INK' | Decimal(5.45) | True
--> 3 | 'PAD' | None | True
--> 4 | None | None | False

SELECT lookup(1)::text, (lookup(2)).cost
--> lookup:25 | cost:1700
--> '(PEN,2.68,t)' | Decimal(5.45)

CREATE FUNCTION nearest(query vector, k int DEFAULT 2) RETURNS TABLE (id int, distance float8)
LANGUAGE plpgsql SET search_path = '' AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY SELECT id, e OPERATOR(public.<->) query FROM public.items ORDER BY 2, id LIMIT k;
  id := -1; distance := FOUND::int; RETURN NEXT;
END $$
--> ok

SELECT *, current_setting('search_path') FROM nearest('[0,1]')
--> id:23 | distance:701 | current_setting:25
--> -1 | 1.0 | '"$user", public'
--> 2 | 0.0 | '"$user", public'
--> 3 | 1.0 | '"$user", public'

SELECT nearest('[1,0]', k => 1)::text
--> nearest:25
--> '(-1,1)'
--> '(1,0)'

CREATE FUNCTION cheap(most numeric) RETURNS SETOF items LANGUAGE plpgsql STRICT AS $$
DECLARE r record;
BEGIN
  FOR r IN SELECT * FROM items WHERE price <= most ORDER BY id LOOP RETURN NEXT r; END LOOP;
  RETURN QUERY EXECUTE 'SELECT * FROM items WHERE id = $1' USING 3;
END $$
--> ok

SELECT * FROM cheap(2) UNION ALL SELECT * FROM cheap(NULL)
--> id:23 | name:1043 | price:1700 | e:extension
--> 1 | 'pen' | Decimal(1.50) | float32[1.0, 0.0]
--> 3 | 'pad' | None | float32[1.0, 1.0]

CREATE FUNCTION shapes() RETURNS SETOF record LANGUAGE plpgsql AS $$
DECLARE r record; a int[] := '{1}'; j jsonb := '{}';
BEGIN
  FOR n IN 1..2 LOOP
    EXECUTE format('SELECT 0 AS x, %s', (ARRAY['1', '2, 3 AS y'])[n]) INTO r;
    a[n + 1] := n; j['k'] := to_jsonb(r.x + n);
    RETURN NEXT ROW(r.x::text, a, j);
  END LOOP;
END $$
--> ok

SELECT * FROM shapes() AS t(x text, a int[], j jsonb)
--> x:25 | a:1007 | j:3802
--> '0' | [1, 1, 2] | {'k': 2}
--> '0' | [1, 1] | {'k': 1}

SELECT * FROM shapes()
--> error 42601

SELECT * FROM shapes() AS t(x int, a int[], j jsonb)
--> error 42804

CREATE FUNCTION attempt(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE count bigint; detail text; hint text; name text; place text; step int := 0;
BEGIN
  INSERT INTO log (line) VALUES ('kept');
  BEGIN
    step := 1;
    INSERT INTO log (line) VALUES ('undone unless it works');
    EXECUTE command;
    GET DIAGNOSTICS count = ROW_COUNT;
    RETURN count;
  EXCEPTION
    WHEN division_by_zero OR SQLSTATE '22P02' THEN RETURN 'data ' || SQLERRM;
    WHEN integrity_constraint_violation THEN
      GET STACKED DIAGNOSTICS name = CONSTRAINT_NAME, detail = PG_EXCEPTION_DETAIL;
      RETURN concat_ws('|', SQLSTATE, name, detail, step);
    WHEN OTHERS THEN
      GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT, place = PG_EXCEPTION_CONTEXT;
      RETURN concat_ws('|', SQLSTATE, SQLERRM, hint, place);
  END;
END $$
--> ok

SELECT attempt(c) FROM unnest(ARRAY[
  'UPDATE items SET price = price', 'SELECT 1 / (id - 1) FROM items',
  'INSERT INTO items VALUES (1, ''x'')',
  'DO $x$ BEGIN RAISE ''% of %%%'', NULL, 2.50 USING HINT = ''h'', ERRCODE = ''AB123''; END $x$',
  'DO $x$ BEGIN RAISE no_data_found; EXCEPTION WHEN OTHERS THEN RAISE; END $x$',
  'DO $x$ DECLARE n int; BEGIN SELECT id INTO STRICT n FROM items WHERE false; END $x$',
  'DO $x$ BEGIN CASE WHEN false THEN END CASE; END $x$',
  'DO $x$ BEGIN COMMIT; END $x$'
]) c
--> attempt:25
--> '20000|case not found|CASE statement is missing ELSE part.|PL/pgSQL function inline_code_block line 1 at CASE\nSQL statement "DO $x$ BEGIN CASE WHEN false THEN END CASE; END $x$"\nPL/pgSQL function attempt(text) line 8 at EXECUTE'
--> '23505|items_pkey|Key (id)=(1) already exists.|1'
--> '2D000|invalid transaction termination||PL/pgSQL function inline_code_block line 1 at COMMIT\nSQL statement "DO $x$ BEGIN COMMIT; END $x$"\nPL/pgSQL function attempt(text) line 8 at EXECUTE'
--> '3'
--> 'AB123|<NULL> of %2.50|h|PL/pgSQL function inline_code_block line 1 at RAISE\nSQL statement "DO $x$ BEGIN RAISE \'% of %%%\', NULL, 2.50 USING HINT = \'h\', ERRCODE = \'AB123\'; END $x$"\nPL/pgSQL function attempt(text) line 8 at EXECUTE'
--> 'P0002|no_data_found||PL/pgSQL function inline_code_block line 1 at RAISE\nSQL statement "DO $x$ BEGIN RAISE no_data_found; EXCEPTION WHEN OTHERS THEN RAISE; END $x$"\nPL/pgSQL function attempt(text) line 8 at EXECUTE'
--> 'P0002|query returned no rows||PL/pgSQL function inline_code_block line 1 at SQL statement\nSQL statement "DO $x$ DECLARE n int; BEGIN SELECT id INTO STRICT n FROM items WHERE false; END $x$"\nPL/pgSQL function attempt(text) line 8 at EXECUTE'
--> 'data division by zero'

SELECT line, count(*) FROM log GROUP BY line
--> line:25 | count:20
--> 'kept' | 8
--> 'undone unless it works' | 1

SELECT attempt('DO $x$ BEGIN ASSERT 1 > 2, ''no''; END $x$')
--> error P0004

DO $$ DECLARE n int; BEGIN SELECT id INTO STRICT n FROM items; END $$
--> error P0003

DO $$ DECLARE n int; BEGIN UPDATE items SET id = id RETURNING id INTO n; END $$
--> error P0003

DO $$ DECLARE id int; BEGIN PERFORM id FROM items; END $$
--> error 42702

DO $$ DECLARE r record; BEGIN PERFORM r.x; END $$
--> error 55000

DO $$ DECLARE r items; BEGIN r.name := 'too long'; END $$
--> error 22001

DO $$ DECLARE r items; BEGIN r.nothing := 1; END $$
--> error 42703

DO $$ DECLARE n int NOT NULL := 1; BEGIN n := NULL; END $$
--> error 22004

DO $$ DECLARE n CONSTANT int := 1; BEGIN n := 2; END $$
--> error 22005

DO $$ BEGIN SELECT 1; END $$
--> error 42601

DO $$ BEGIN n := 1; END $$
--> error 42601

DO $$ BEGIN EXIT; END $$
--> error 42601

DO $$ BEGIN IF true THEN NULL; END; END $$
--> error 42601

DO $$ BEGIN RAISE '% %', 1; END $$
--> error 42601

DO $$ BEGIN NULL; EXCEPTION WHEN no_such_condition THEN NULL; END $$
--> error 42704

DO $$ BEGIN RAISE; END $$
--> error 0Z002

DO $$ BEGIN EXECUTE NULL; END $$
--> error 22004

DO $$ BEGIN EXECUTE 'COMMIT'; END $$
--> error 0A000

DO $$ BEGIN VACUUM items; END $$
--> error 25001

DO $$ DECLARE most int := 2; BEGIN
  IF NOT EXISTS (SELECT FROM pg_type WHERE typname = 'mood') THEN CREATE TYPE mood AS ENUM ('ok'); END IF;
  CREATE TEMP TABLE few AS SELECT id, 'ok'::mood FROM items WHERE id <= most;
  BEGIN CREATE TABLE few (); CREATE TYPE mood AS ENUM (); EXCEPTION WHEN duplicate_object THEN NULL; END;
  IF false THEN GRANT ALL ON few TO public; END IF;
END $$
--> ok

SELECT id, mood::text, to_regclass('public.few') IS NULL AS undone FROM few
--> id:23 | mood:25 | undone:16
--> 1 | 'ok' | True
--> 2 | 'ok' | True

CREATE FUNCTION silent() RETURNS int LANGUAGE plpgsql AS $$ BEGIN END $$;
CREATE FUNCTION sneaky() RETURNS void LANGUAGE plpgsql STABLE AS $$ BEGIN DELETE FROM log; END $$;
CREATE FUNCTION misshapen() RETURNS SETOF int LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY SELECT 1::int8; END $$;
CREATE FUNCTION endless(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN endless(n + 1); END $$;
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN 2 * n; END $$;
CREATE FUNCTION factorial_of(n int) RETURNS numeric LANGUAGE sql IMMUTABLE
  AS $$ SELECT CASE WHEN n < 2 THEN 1 ELSE n * factorial_of(n - 1) END $$
--> ok

SELECT silent()
--> error 2F005

SELECT sneaky()
--> error 0A000

SELECT misshapen()
--> error 42804

SELECT endless(0)
--> error 54001

SELECT factorial_of(25)
--> factorial_of:1700
--> Decimal(15511210043330985984000000)

CREATE TABLE doubled (n int DEFAULT twice(2) CHECK (twice(n) < 20), d int GENERATED ALWAYS AS (twice(n)) STORED);
CREATE UNIQUE INDEX ON doubled (twice(n));
INSERT INTO doubled VALUES (DEFAULT), (9)
--> ok

SELECT * FROM doubled WHERE twice(n) = 8
--> n:23 | d:23
--> 4 | 8

INSERT INTO doubled VALUES (10)
--> error 23514

DROP FUNCTION twice
--> error 2BP01

CREATE INDEX ON doubled (endless(n))
--> error 42P17

-- A volatile function sees the rows that its statement has written so far.
CREATE FUNCTION next_free() RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN (SELECT max(id) + 1 FROM items); END $$;
INSERT INTO items (id, name) SELECT next_free(), 'new' FROM generate_series(1, 3)
--> ok

SELECT array_agg(id ORDER BY id) FROM items
--> array_agg:1007
--> [1, 2, 3, 4, 5, 6]

CREATE FUNCTION remove(n int) RETURNS int LANGUAGE sql AS $$
  DELETE FROM items WHERE id = n; INSERT INTO log (line) VALUES ('removed ' || $1); SELECT count(*) FROM items $$
--> ok

UPDATE items SET price = remove(id) WHERE id = 6
--> error 27000

SELECT n, remove(n) FROM generate_series(5, 6) n
--> n:23 | remove:23
--> 5 | 5
--> 6 | 4

-- A stable one does not.
CREATE FUNCTION how_many() RETURNS bigint LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN count(*) FROM items; END $$
--> ok

INSERT INTO items (id, name) VALUES (7, 'last') RETURNING how_many()
--> how_many:20
--> 4

CREATE TABLE many AS SELECT generate_series(1, 300) AS n;
CREATE FUNCTION refill(i int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  IF i = 1 THEN DELETE FROM many WHERE n > 1; INSERT INTO many SELECT generate_series(1001, 1299); END IF;
  RETURN i;
END $$
--> ok

UPDATE many SET n = refill(n)
--> error 27000

CREATE FUNCTION note(line text) RETURNS text LANGUAGE sql AS $$ INSERT INTO log (line) VALUES (line) RETURNING line $$
--> ok

SELECT note(name) FROM items
--> note:25
--> 'ink'
--> 'last'
--> 'new'
--> 'pad'
--> 'pen'

CREATE PROCEDURE tally(INOUT total int, step int, OUT shown text) LANGUAGE plpgsql AS $$
BEGIN total := total + step; shown := '#' || total; END $$
--> ok

CALL tally(1, 2, NULL)
--> total:23 | shown:25
--> 3 | '#3'

SELECT tally(1, 2)
--> error 42809

CALL twice(1)
--> error 42809

CALL tally(1)
--> error 42883

CREATE PROCEDURE batches() LANGUAGE plpgsql AS $$
DECLARE total int := 0; shown text;
BEGIN
  DELETE FROM log;
  FOR i IN 1..4 LOOP
    CALL tally(total, i, shown);
    INSERT INTO log (line) VALUES (shown);
    IF i = 2 THEN ROLLBACK; ELSE COMMIT; END IF;
  END LOOP;
  INSERT INTO log (line) VALUES ('lost');
  RAISE 'stop';
END $$
--> ok

CALL batches()
--> error P0001

SELECT line FROM log ORDER BY n
--> line:25
--> '#1'
--> '#6'
--> '#10'

BEGIN
--> ok

CALL batches()
--> error 2D000

ROLLBACK
--> ok

SELECT pg_get_functiondef('tally'::regproc), pg_get_functiondef('silent'::regproc)
--> pg_get_functiondef:25 | pg_get_functiondef:25
--> "CREATE OR REPLACE PROCEDURE public.tally(INOUT total integer, IN step integer, OUT shown text)\n LANGUAGE plpgsql\nAS $procedure$\nBEGIN total := total + step; shown := '#' || total; END $procedure$\n" | 'CREATE OR REPLACE FUNCTION public.silent()\n RETURNS integer\n LANGUAGE plpgsql\nAS $function$ BEGIN END $function$\n'

SELECT routine_name, routine_type, data_type, external_language FROM information_schema.routines
WHERE routine_name IN ('tally', 'flow', 'remove')
--> routine_name:19 | routine_type:1043 | data_type:1043 | external_language:1043
--> 'flow' | 'FUNCTION' | 'text' | 'PLPGSQL'
--> 'remove' | 'FUNCTION' | 'integer' | 'SQL'
--> 'tally' | 'PROCEDURE' | None | 'PLPGSQL'

DROP FUNCTION tally
--> error 42883

DROP PROCEDURE tally(int, int, text); DROP ROUTINE batches, flow
--> ok

CREATE FUNCTION named(n public.items.id%TYPE) RETURNS items.name%TYPE LANGUAGE plpgsql SET work_mem = '1MB'
AS $$ BEGIN RETURN n || current_setting('search_path') || current_setting('app.x', true); END $$;
ALTER FUNCTION named(items.id%TYPE) STABLE STRICT COST 7 SET search_path = pg_catalog SET app.x = 'y' RESET work_mem
--> ok

SELECT named(1), current_setting('search_path'), pg_get_functiondef('named'::regproc)
--> named:1043 | current_setting:25 | pg_get_functiondef:25
--> '1pg_catalogy' | '"$user", public' | 'CREATE OR REPLACE FUNCTION public.named(n integer)\n RETURNS character varying\n LANGUAGE plpgsql\n STABLE STRICT COST 7\n SET search_path TO \'pg_catalog\'\n SET "app.x" TO \'y\'\nAS $function$ BEGIN RETURN n || current_setting(\'search_path\') || current_setting(\'app.x\', true); END $function$\n'

ALTER ROUTINE named SECURITY DEFINER RESET ALL
--> ok

SELECT named(1), prosecdef, proconfig FROM pg_proc WHERE proname = 'named'
--> named:1043 | prosecdef:16 | proconfig:1009
--> '1"$user", public' | True | None

CREATE FUNCTION pair(x anyelement, OUT same anyelement, OUT both_ anyarray) LANGUAGE plpgsql AS $$
DECLARE copy x%TYPE := x; BEGIN same := copy; both_ := ARRAY[x, copy]; END $$;
CREATE FUNCTION first_of(anyarray) RETURNS anyelement LANGUAGE sql AS 'SELECT $1[1]';
CREATE FUNCTION label(i items) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN i.name || i.id; END $$;
CREATE FUNCTION price_of(i items) RETURNS numeric LANGUAGE sql AS 'SELECT i.price';
CREATE FUNCTION id_of(r record) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN r.id; END $$;
ALTER TABLE items DROP e, ADD extra int
--> ok

SELECT a.*, b.*, first_of(b.both_) FROM pair(1) a, pair('x'::text) b
--> same:23 | both_:1007 | same:25 | both_:1009 | first_of:25
--> 1 | [1, 1] | 'x' | ['x', 'x'] | 'x'

SELECT label(i), i.label, price_of(i), id_of(i), id_of(o) FROM items i, (SELECT 0, 'z'::text AS id) o WHERE i.id = 1
--> label:25 | label:25 | price_of:1700 | id_of:25 | id_of:25
--> 'pen1' | 'pen1' | Decimal(1.50) | '1' | 'z'

SELECT pg_get_function_arguments(oid) FROM pg_proc WHERE proname IN ('pair', 'label', 'id_of')
--> pg_get_function_arguments:25
--> 'i items'
--> 'r record'
--> 'x anyelement, OUT same anyelement, OUT both_ anyarray'

SELECT pair('unknown')
--> error 42804

CREATE FUNCTION undecided(int) RETURNS anyelement LANGUAGE sql AS 'SELECT 1'
--> error 42P13

DROP FUNCTION cheap, first_of(anyarray), price_of(items); DROP TABLE items
--> error 2BP01

CREATE FUNCTION walk() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  steps SCROLL CURSOR (low int, high int) FOR SELECT n, -n AS minus FROM generate_series(low, high) n;
  other refcursor; a int; b int; r record;
BEGIN
  FOR x IN steps(high := 2, low := 1) LOOP RETURN NEXT x.minus; END LOOP;
  OPEN steps(10, 15);
  FETCH steps INTO a, b; MOVE FORWARD a - 8 FROM steps; FETCH PRIOR FROM steps INTO r;
  RETURN NEXT concat_ws(' ', a, b, r);
  FETCH ABSOLUTE -2 IN steps INTO a; MOVE ALL IN steps; FETCH NEXT FROM steps INTO b;
  RETURN NEXT concat_ws(' ', a, b, FOUND);
  CLOSE steps;
  OPEN other FOR EXECUTE 'SELECT $1 UNION ALL SELECT 2' USING a;
  LOOP FETCH other INTO a; EXIT WHEN NOT FOUND; RETURN NEXT a; END LOOP;
END $$
--> ok

SELECT array_agg(w) FROM walk() w
--> array_agg:1009
--> ['-1', '-2', '10 -10 (11,-11)', '14 f', '14', '2']

DO $$ DECLARE c CURSOR FOR SELECT 1; BEGIN OPEN c; OPEN c; END $$
--> error 42P03

DO $$ DECLARE c refcursor; BEGIN CLOSE c; END $$
--> error 22004

DO $$ DECLARE n int; BEGIN n := 1 INTO other; END $$
--> error 42601
