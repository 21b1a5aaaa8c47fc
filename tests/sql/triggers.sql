CREATE TABLE log (n serial, line text);
CREATE FUNCTION seen() RETURNS text[] LANGUAGE sql AS $$
  WITH taken AS (DELETE FROM log RETURNING *) SELECT array_agg(line ORDER BY n) FROM taken $$;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log (line) VALUES (concat_ws(' ', TG_NAME, TG_WHEN, TG_LEVEL, TG_OP, TG_TABLE_NAME,
    TG_ARGV[0], OLD::text, NEW::text, nullif(pg_trigger_depth(), 1)));
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TRIGGER bs BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON t EXECUTE FUNCTION tell();
CREATE TRIGGER br BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tell('it''s', 2);
CREATE TRIGGER ar AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE PROCEDURE tell();
CREATE TRIGGER "as" AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON t FOR STATEMENT EXECUTE FUNCTION tell()
--> ok

INSERT INTO t VALUES (1, 'a'), (2, 'b')
--> ok 2

SELECT seen()
--> seen:1009
--> ['bs BEFORE STATEMENT INSERT t', "br BEFORE ROW INSERT t it's (1,a,)", "br BEFORE ROW INSERT t it's (2,b,)", 'ar AFTER ROW INSERT t (1,a,2)', 'ar AFTER ROW INSERT t (2,b,4)', 'as AFTER STATEMENT INSERT t']

UPDATE t SET name = 'c' WHERE id = 2
--> ok 1

DELETE FROM t WHERE false
--> ok 0

INSERT INTO t VALUES (3, 'd'), (1, 'e') ON CONFLICT (id) DO UPDATE SET name = excluded.name
--> ok 2

SELECT seen()
--> seen:1009
--> ['bs BEFORE STATEMENT UPDATE t', "br BEFORE ROW UPDATE t it's (2,b,4) (2,c,)", 'ar AFTER ROW UPDATE t (2,b,4) (2,c,4)', 'as AFTER STATEMENT UPDATE t', 'bs BEFORE STATEMENT DELETE t', 'as AFTER STATEMENT DELETE t', 'bs BEFORE STATEMENT INSERT t', 'bs BEFORE STATEMENT UPDATE t', "br BEFORE ROW INSERT t it's (3,d,)", "br BEFORE ROW INSERT t it's (1,e,)", "br BEFORE ROW UPDATE t it's (1,a,2) (1,e,)", 'ar AFTER ROW INSERT t (3,d,6)', 'ar AFTER ROW UPDATE t (1,a,2) (1,e,2)', 'as AFTER STATEMENT UPDATE t', 'as AFTER STATEMENT INSERT t']

MERGE INTO t USING (VALUES (4), (1), (2)) s(id) ON t.id = s.id
WHEN MATCHED AND t.id = 1 THEN UPDATE SET name = 'm' WHEN MATCHED THEN DELETE
WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'n')
--> ok

TRUNCATE t
--> ok

SELECT seen()
--> seen:1009
--> ['bs BEFORE STATEMENT INSERT t', 'bs BEFORE STATEMENT UPDATE t', 'bs BEFORE STATEMENT DELETE t', "br BEFORE ROW INSERT t it's (4,n,)", "br BEFORE ROW UPDATE t it's (1,e,2) (1,m,)", "br BEFORE ROW DELETE t it's (2,c,4)", 'ar AFTER ROW INSERT t (4,n,8)', 'ar AFTER ROW UPDATE t (1,e,2) (1,m,2)', 'ar AFTER ROW DELETE t (2,c,4)', 'as AFTER STATEMENT DELETE t', 'as AFTER STATEMENT UPDATE t', 'as AFTER STATEMENT INSERT t', 'bs BEFORE STATEMENT TRUNCATE t', 'as AFTER STATEMENT TRUNCATE t']

ALTER TABLE t DISABLE TRIGGER USER, ENABLE ALWAYS TRIGGER ar; DROP TRIGGER bs ON t;
ALTER TRIGGER ar ON t RENAME TO audit; COMMENT ON TRIGGER audit ON t IS 'all';
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.name = 'skip' OR OLD.name = 'KEEP' THEN RETURN NULL; END IF;
  IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
  NEW.name := upper(coalesce(NEW.name, 'none'));
  IF NEW.name = 'MOVE' THEN NEW.id := NEW.id + 10; END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION tidy()
--> ok

INSERT INTO t VALUES (1, 'keep'), (2, 'skip'), (3, NULL), (4, 'x') RETURNING *
--> id:23 | name:25 | twice:23
--> 1 | 'KEEP' | 2
--> 3 | 'NONE' | 6
--> 4 | 'X' | 8

UPDATE t SET name = CASE id WHEN 3 THEN 'move' ELSE 'skip' END RETURNING old.id, new.*
--> id:23 | id:23 | name:25 | twice:23
--> 3 | 13 | 'MOVE' | 26

INSERT INTO t VALUES (1, 'y'), (4, 'z') ON CONFLICT (id) DO UPDATE SET name = 'w' RETURNING *
--> id:23 | name:25 | twice:23
--> 4 | 'W' | 8

DELETE FROM t
--> ok 2

SELECT seen()
--> seen:1009
--> ['audit AFTER ROW INSERT t (1,KEEP,2)', 'audit AFTER ROW INSERT t (3,NONE,6)', 'audit AFTER ROW INSERT t (4,X,8)', 'audit AFTER ROW UPDATE t (3,NONE,6) (13,MOVE,26)', 'audit AFTER ROW UPDATE t (4,X,8) (4,W,8)', 'audit AFTER ROW DELETE t (13,MOVE,26)', 'audit AFTER ROW DELETE t (4,W,8)']

DROP TRIGGER audit ON t; DROP TRIGGER tidy ON t;
CREATE TRIGGER of_twice AFTER UPDATE OF twice ON t FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER changed BEFORE UPDATE OF name ON t FOR EACH ROW WHEN (old.name <> new.name) EXECUTE FUNCTION tell();
CREATE TRIGGER whole AFTER UPDATE ON t FOR EACH ROW WHEN (old.* IS DISTINCT FROM new.*) EXECUTE FUNCTION tell();
ALTER TABLE t RENAME name TO label;
UPDATE t SET label = label; UPDATE t SET id = id; UPDATE t SET label = 'new'
--> ok

SELECT seen()
--> seen:1009
--> ['of_twice AFTER ROW UPDATE t (1,KEEP,2) (1,KEEP,2)', 'of_twice AFTER ROW UPDATE t (1,KEEP,2) (1,KEEP,2)', 'changed BEFORE ROW UPDATE t (1,KEEP,2) (1,new,)', 'of_twice AFTER ROW UPDATE t (1,KEEP,2) (1,new,2)', 'whole AFTER ROW UPDATE t (1,KEEP,2) (1,new,2)']

SELECT tgname, tgtype, tgenabled, tgattr::text, tgargs, pg_get_triggerdef(oid), pg_get_triggerdef(oid, true)
FROM pg_trigger WHERE NOT tgisinternal
--> tgname:19 | tgtype:21 | tgenabled:18 | tgattr:25 | tgargs:17 | pg_get_triggerdef:25 | pg_get_triggerdef:25
--> 'as' | 60 | 'D' | '' | b'' | 'CREATE TRIGGER "as" AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.t FOR EACH STATEMENT EXECUTE FUNCTION tell()' | 'CREATE TRIGGER "as" AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON t FOR EACH STATEMENT EXECUTE FUNCTION tell()'
--> 'br' | 31 | 'D' | '' | b"it's\x002\x00" | "CREATE TRIGGER br BEFORE INSERT OR DELETE OR UPDATE ON public.t FOR EACH ROW EXECUTE FUNCTION tell('it''s', '2')" | "CREATE TRIGGER br BEFORE INSERT OR DELETE OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tell('it''s', '2')"
--> 'changed' | 19 | 'O' | '2' | b'' | 'CREATE TRIGGER changed BEFORE UPDATE OF label ON public.t FOR EACH ROW WHEN ((old.label <> new.label)) EXECUTE FUNCTION tell()' | 'CREATE TRIGGER changed BEFORE UPDATE OF label ON t FOR EACH ROW WHEN (old.label <> new.label) EXECUTE FUNCTION tell()'
--> 'of_twice' | 17 | 'O' | '3' | b'' | 'CREATE TRIGGER of_twice AFTER UPDATE OF twice ON public.t FOR EACH ROW EXECUTE FUNCTION tell()' | 'CREATE TRIGGER of_twice AFTER UPDATE OF twice ON t FOR EACH ROW EXECUTE FUNCTION tell()'
--> 'whole' | 17 | 'O' | '' | b'' | 'CREATE TRIGGER whole AFTER UPDATE ON public.t FOR EACH ROW WHEN ((old.* IS DISTINCT FROM new.*)) EXECUTE FUNCTION tell()' | 'CREATE TRIGGER whole AFTER UPDATE ON t FOR EACH ROW WHEN (old.* IS DISTINCT FROM new.*) EXECUTE FUNCTION tell()'

SELECT trigger_name, event_manipulation, action_order, action_condition, action_statement, action_timing
FROM information_schema.triggers
--> trigger_name:19 | event_manipulation:1043 | action_order:23 | action_condition:1043 | action_statement:1043 | action_timing:1043
--> 'as' | 'DELETE' | 1 | None | 'EXECUTE FUNCTION tell()' | 'AFTER'
--> 'as' | 'INSERT' | 1 | None | 'EXECUTE FUNCTION tell()' | 'AFTER'
--> 'as' | 'UPDATE' | 1 | None | 'EXECUTE FUNCTION tell()' | 'AFTER'
--> 'br' | 'DELETE' | 1 | None | "EXECUTE FUNCTION tell('it''s', '2')" | 'BEFORE'
--> 'br' | 'INSERT' | 1 | None | "EXECUTE FUNCTION tell('it''s', '2')" | 'BEFORE'
--> 'br' | 'UPDATE' | 1 | None | "EXECUTE FUNCTION tell('it''s', '2')" | 'BEFORE'
--> 'changed' | 'UPDATE' | 2 | '(old.label <> new.label)' | 'EXECUTE FUNCTION tell()' | 'BEFORE'
--> 'of_twice' | 'UPDATE' | 1 | None | 'EXECUTE FUNCTION tell()' | 'AFTER'
--> 'whole' | 'UPDATE' | 2 | '(old.* IS DISTINCT FROM new.*)' | 'EXECUTE FUNCTION tell()' | 'AFTER'

SELECT pg_describe_object(refclassid, refobjid, refobjsubid), deptype FROM pg_depend
WHERE objid = (SELECT oid FROM pg_trigger WHERE tgname = 'of_twice')
--> pg_describe_object:25 | deptype:18
--> 'column twice of table t' | 'n'
--> 'function tell()' | 'n'
--> 'table t' | 'a'

ALTER TABLE t DROP label
--> error 2BP01

ALTER TABLE t ALTER label TYPE varchar
--> error 0A000

DROP FUNCTION tell
--> error 2BP01

ALTER TABLE t DROP label CASCADE; DROP FUNCTION tidy
--> ok

SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
--> tgname:19
--> 'as'
--> 'br'
--> 'of_twice'
--> 'whole'

-- Cascades fire triggers, and fill transition tables.
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, version int DEFAULT 0);
INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (10, 1), (11, 1), (20, 2);
CREATE FUNCTION sum_up() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE total text;
BEGIN
  EXECUTE 'SELECT sum(parent * $1) FROM gone' INTO total USING 10;
  INSERT INTO log (line) SELECT concat_ws(' ', TG_OP, count(*), total) FROM gone;
  RETURN NULL;
END $$;
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN NEW.version := OLD.version + 1; NEW.id = NEW.id + NEW.version; RETURN NEW; END $$;
CREATE TRIGGER bump BEFORE UPDATE ON child FOR EACH ROW EXECUTE FUNCTION bump()
--> ok

UPDATE child SET version = 7, id = id + 100 WHERE id = 20 RETURNING *
--> id:23 | parent:23 | version:23
--> 121 | 2 | 1

CREATE TRIGGER d AFTER DELETE ON child REFERENCING OLD TABLE gone EXECUTE FUNCTION sum_up();
CREATE TRIGGER u AFTER UPDATE ON child REFERENCING OLD TABLE AS was NEW TABLE AS gone EXECUTE FUNCTION sum_up();
CREATE TRIGGER r AFTER DELETE OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER r AFTER DELETE OR UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION tell();
UPDATE parent SET id = 5 WHERE id = 1; DELETE FROM parent WHERE id = 2
--> ok

SELECT seen()
--> seen:1009
--> ['r AFTER ROW UPDATE parent (1) (5)', 'r AFTER ROW UPDATE child (10,1,0) (11,5,1)', 'r AFTER ROW UPDATE child (11,1,0) (12,5,1)', 'UPDATE 2 100', 'r AFTER ROW DELETE parent (2)', 'r AFTER ROW DELETE child (121,2,1)', 'DELETE 1 20']

-- A BEFORE trigger sees the rows that its statement has written so far.
CREATE TABLE ranks (n int, rank int);
CREATE FUNCTION rank_it() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN SELECT count(*) INTO NEW.rank FROM ranks; RETURN NEW; END $$;
CREATE TRIGGER rank_it BEFORE INSERT ON ranks FOR EACH ROW EXECUTE FUNCTION rank_it();
INSERT INTO ranks SELECT generate_series(1, 3)
--> ok

TABLE ranks
--> n:23 | rank:23
--> 1 | 0
--> 2 | 1
--> 3 | 2

CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF pg_trigger_depth() = 1 OR TG_OP = 'INSERT' THEN EXECUTE TG_ARGV[0] USING OLD.n; END IF;
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER a BEFORE UPDATE ON ranks FOR EACH ROW EXECUTE FUNCTION meddle('DELETE FROM ranks WHERE n = $1 + 1');
CREATE TRIGGER b BEFORE DELETE ON ranks FOR EACH ROW EXECUTE FUNCTION meddle('UPDATE ranks SET rank = 9 WHERE n = $1');
CREATE TRIGGER c AFTER INSERT ON ranks EXECUTE FUNCTION meddle('INSERT INTO ranks SELECT 1 WHERE false')
--> ok

UPDATE ranks SET rank = 0
--> error 27000

DELETE FROM ranks
--> error 27000

INSERT INTO ranks VALUES (4)
--> error 54001

CREATE VIEW totals AS SELECT parent, count(*) AS children FROM child GROUP BY parent;
CREATE FUNCTION instead() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'DELETE' THEN RETURN OLD; END IF;
  IF NEW.parent < 0 THEN RETURN NULL; END IF;
  NEW.children := coalesce(NEW.children, 0) + 100;
  RETURN NEW;
END $$;
CREATE TRIGGER a INSTEAD OF INSERT OR UPDATE OR DELETE ON totals FOR EACH ROW EXECUTE FUNCTION instead();
CREATE TRIGGER b INSTEAD OF INSERT OR UPDATE OR DELETE ON totals FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER s AFTER UPDATE ON totals EXECUTE FUNCTION tell()
--> ok

INSERT INTO totals (parent) VALUES (7), (-1)
--> ok 1

UPDATE totals t SET children = children + id FROM parent WHERE id = t.parent RETURNING t.*
--> parent:23 | children:20
--> 5 | 107

WITH gone AS (DELETE FROM totals RETURNING children) SELECT 1
--> ?column?:23
--> 1

SELECT seen()
--> seen:1009
--> ['b INSTEAD OF ROW INSERT totals (7,100)', 'b INSTEAD OF ROW UPDATE totals (5,2) (5,107)', 's AFTER STATEMENT UPDATE totals', 'b INSTEAD OF ROW DELETE totals (5,2)']

SELECT is_updatable, is_trigger_updatable, pg_relation_is_updatable('totals', true)
FROM information_schema.views WHERE table_name = 'totals'
--> is_updatable:1043 | is_trigger_updatable:1043 | pg_relation_is_updatable:23
--> 'NO' | 'YES' | 28

CREATE VIEW writing AS WITH gone AS (DELETE FROM totals RETURNING children) TABLE gone
--> error 0A000

CREATE FUNCTION add_total(n int) RETURNS void LANGUAGE sql STRICT AS 'INSERT INTO totals VALUES (n)';
DO $$ BEGIN PERFORM add_total(NULL); PERFORM add_total(3); END $$
--> ok

SELECT seen()
--> seen:1009
--> ['b INSTEAD OF ROW INSERT totals (3,100)']

DROP FUNCTION tell CASCADE
--> ok

SELECT tgname FROM pg_trigger WHERE tgrelid = 'totals'::regclass
--> tgname:19
--> 'a'

SELECT instead()
--> error 0A000

CREATE TRIGGER x INSTEAD OF INSERT ON t FOR EACH ROW EXECUTE FUNCTION bump()
--> error 42809

CREATE TRIGGER x AFTER INSERT ON totals FOR EACH ROW EXECUTE FUNCTION bump()
--> error 42809

CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW WHEN (old.id > 0) EXECUTE FUNCTION bump()
--> error 42P17

CREATE TRIGGER x AFTER INSERT ON t FOR EACH ROW WHEN (new.id > (SELECT 1)) EXECUTE FUNCTION bump()
--> error 0A000

CREATE TRIGGER x BEFORE INSERT ON t REFERENCING NEW TABLE n EXECUTE FUNCTION bump()
--> error 42P17

CREATE TRIGGER x AFTER INSERT ON t EXECUTE FUNCTION seen()
--> error 42P17

CREATE TRIGGER bump AFTER INSERT ON child EXECUTE FUNCTION bump()
--> error 42710

DROP TRIGGER x ON t
--> error 42704

DROP TRIGGER IF EXISTS x ON nothing
--> ok
