"""What recorded answers cannot show of programs: plans, notices, limits and other connections."""

import threading

import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.executor.search import VectorSearch


@pytest.fixture
def db():
    with sqlvec.connect(":memory:", autocommit=True) as db:
        yield db


def define(db, head, body):
    db.execute(f"CREATE FUNCTION {head} LANGUAGE plpgsql AS $f$ {body} $f$")


@pytest.mark.parametrize(
    "body",
    [
        "BEGIN LOOP END LOOP; END",
        "BEGIN LOOP BEGIN LOOP END LOOP; EXCEPTION WHEN query_canceled THEN END; END LOOP; END",
    ],
)
def test_an_endless_loop_obeys_the_timeout(db, body):
    db.execute("SET statement_timeout = 50")
    with pytest.raises(errors.QueryCanceled, match="timeout"):
        db.execute(f"DO $$ {body} $$")


def test_an_endless_loop_is_cancelled_and_undone(db):
    db.execute("CREATE TABLE t (n int)")
    stop = threading.Event()

    def cancel():
        while not stop.wait(0.05):
            db.cancel()

    (thread := threading.Thread(target=cancel)).start()
    try:
        with pytest.raises(errors.QueryCanceled):
            db.execute(
                "DO $$ BEGIN INSERT INTO t VALUES (1);"
                "BEGIN LOOP END LOOP; EXCEPTION WHEN OTHERS THEN END; END $$"
            )
    finally:
        stop.set()
        thread.join()
    assert db.execute("SELECT count(*) FROM t").fetchone() == (0,)


@pytest.mark.parametrize(
    "body",
    [
        "RETURN CASE WHEN n > 0 THEN f(n + 1) END;",
        "RETURN (SELECT max(f(n + i)) FROM generate_series(1, 2) i WHERE i > 0);",
    ],
)
def test_endless_recursion_is_too_complex(db, body):
    define(db, "f(n int) RETURNS int STABLE", f"BEGIN {body} END")
    with pytest.raises(errors.StatementTooComplex):
        db.execute("SELECT f(1)")


def test_an_error_has_its_call_stack(db):
    define(db, "inner_one(n int, t text) RETURNS int", "BEGIN\nRAISE 'no' USING DETAIL = n; END")
    with pytest.raises(errors.RaiseException) as caught:
        db.execute("DO $$ BEGIN PERFORM inner_one(7, ''); END $$")
    assert caught.value.detail == "7"
    assert caught.value.diag.context.splitlines() == [
        "PL/pgSQL function inner_one(integer,text) line 2 at RAISE",
        "SQL statement \"SELECT inner_one(7, '')\"",
        "PL/pgSQL function inline_code_block line 1 at PERFORM",
    ]


def test_notices_follow_client_min_messages(db):
    db.execute("DO $$ BEGIN RAISE DEBUG 'a'; RAISE NOTICE 'b %', true; RAISE WARNING 'c'; END $$")
    assert [(n.severity, n) for n in db.notices] == [("NOTICE", "b t"), ("WARNING", "c")]


def test_a_search_in_a_function_is_planned_once(db, monkeypatch):
    db.execute("CREATE TABLE t (id int, e vector(2))")
    db.load("t", {"id": np.arange(100), "e": np.arange(200, dtype="f4").reshape(-1, 2)})
    define(
        db,
        "near(q vector, k int) RETURNS SETOF int SET search_path = pg_catalog, public",
        "BEGIN RETURN QUERY SELECT id FROM t ORDER BY e <-> q LIMIT k; END",
    )
    searches, make = [], VectorSearch.__init__
    monkeypatch.setattr(VectorSearch, "__init__", lambda *a: searches.append(make(*a)))

    def search(n):
        return db.execute("SELECT * FROM near(?, 1)", ([2.0 * n, 2.0 * n + 1],)).fetchall()

    assert [search(n) for n in range(5)] == [[(n,)] for n in range(5)]
    assert (planned := len(searches))
    assert search(50) == [(50,)]
    assert len(searches) == planned


def test_a_stable_function_gives_an_index_its_key(db):
    db.execute("CREATE TABLE t AS SELECT generate_series(1, 999) AS id; CREATE INDEX ON t (id)")
    define(db, "me() RETURNS int STABLE", "BEGIN RETURN 7; END")
    assert "t_id_idx" in str(db.execute("EXPLAIN SELECT * FROM t WHERE id = me()").fetchall())


def test_a_procedure_cannot_commit_a_part_of_a_script(db):
    db.execute(
        "CREATE TABLE t (n int); CREATE PROCEDURE p() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'"
    )
    with pytest.raises(errors.InvalidTransactionTermination):
        db.execute("INSERT INTO t VALUES (1); CALL p()")
    db.execute("CALL p()")
    assert db.execute("TABLE t").fetchall() == []


def test_a_procedure_takes_parameters(db):
    db.execute("CREATE PROCEDURE p(INOUT n int) LANGUAGE sql AS 'SELECT n + 1'")
    cursor = db.execute("CALL p(?)", (1,))
    assert (cursor.fetchall(), cursor.statusmessage) == ([(2,)], "CALL")


def test_a_stable_function_in_an_assignment_sees_the_latest_commit(tmp_path):
    with (
        sqlvec.connect(tmp_path / "db", autocommit=True) as db,
        sqlvec.connect(tmp_path / "db", autocommit=True) as other,
    ):
        db.execute("CREATE TABLE t (n int); SET statement_timeout = '20s'")
        define(db, "seen() RETURNS bool STABLE", "BEGIN RETURN EXISTS (TABLE t); END")
        body = "DECLARE b bool; BEGIN LOOP b := seen(); IF b THEN RETURN 1; END IF; END LOOP; END"
        define(db, "wait() RETURNS int", body)
        (timer := threading.Timer(0.2, other.execute, ["INSERT INTO t VALUES (1)"])).start()
        assert db.execute("SELECT wait()").fetchall() == [(1,)]
        timer.join()


@pytest.mark.parametrize("meanwhile", ["INSERT INTO log VALUES (1)", "UPDATE t SET n = 5"])
def test_a_commit_does_not_hide_that_a_trigger_wrote_a_later_row(tmp_path, meanwhile):
    with (
        sqlvec.connect(tmp_path / "db", autocommit=True) as db,
        sqlvec.connect(tmp_path / "db", autocommit=True) as other,
    ):
        db.execute("CREATE TABLE t (id int, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
        body = "BEGIN UPDATE t SET n = n + 100 WHERE id = 2; RETURN NEW; END"
        define(db, "f() RETURNS trigger", body)
        db.execute(
            "CREATE TABLE log (n int); CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW "
            "WHEN (NEW.n = -1 AND OLD.id = 1) EXECUTE FUNCTION f()"
        )
        other.execute(f"BEGIN; SELECT FROM t FOR UPDATE; {meanwhile}")
        (timer := threading.Timer(0.2, other.execute, ["COMMIT"])).start()
        with pytest.raises(errors.TriggeredDataChangeViolation):
            db.execute("UPDATE t SET n = -1")
        timer.join()


def test_select_into_locks_only_the_row_that_it_takes(tmp_path):
    with (
        sqlvec.connect(tmp_path / "db") as db,
        sqlvec.connect(tmp_path / "db") as other,
    ):
        db.execute("CREATE TABLE jobs AS SELECT generate_series(1, 3) AS id")
        query = "SELECT id INTO n FROM jobs ORDER BY id FOR UPDATE SKIP LOCKED"
        define(db, "take() RETURNS int", f"DECLARE n int; BEGIN {query}; RETURN n; END")
        db.commit()
        assert [each.execute("SELECT take()").fetchone() for each in (db, other)] == [(1,), (2,)]


def test_each_statement_of_a_volatile_function_sees_the_latest_commit(tmp_path):
    with (
        sqlvec.connect(tmp_path / "db", autocommit=True) as db,
        sqlvec.connect(tmp_path / "db", autocommit=True) as other,
    ):
        db.execute("CREATE TABLE t (n int); SET statement_timeout = '60s'")
        body = (
            "BEGIN WHILE NOT EXISTS (TABLE t) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN 1; END"
        )
        define(db, "wait() RETURNS int", body)
        (timer := threading.Timer(0.1, other.execute, ["INSERT INTO t VALUES (1)"])).start()
        assert db.execute("SELECT wait()").fetchall() == [(1,)]
        timer.join()


@pytest.mark.parametrize(
    "statement",
    [
        "PERFORM embed('a', 'someone/model')",
        "EXECUTE 'SELECT embed(''a'', ''someone/model'')'",
        "DO $$ BEGIN PERFORM embed('a', 'someone/model'); END $$",
        "CREATE TABLE t (b text, e vector(3) GENERATED ALWAYS AS (embed(b, 'someone/model')))",
        "COPY (SELECT 1) TO '{path}'",
    ],
)
def test_a_stored_program_loads_no_model_and_writes_no_file(db, statement, tmp_path):
    define(db, "f() RETURNS int", f"BEGIN {statement.format(path=tmp_path / 'x')}; RETURN 1; END")
    db.execute("CREATE VIEW v AS SELECT f()")
    with pytest.raises(errors.InsufficientPrivilege):
        db.execute("TABLE v")
    assert not (tmp_path / "x").exists()


def test_check_and_backup_run_no_program(tmp_path):
    with sqlvec.connect(tmp_path / "db", autocommit=True) as db:
        define(db, "f(n int) RETURNS int IMMUTABLE", "BEGIN RETURN n; END")
        db.execute(
            "CREATE TABLE t (n int CHECK (f(n) > 0), g int GENERATED ALWAYS AS (f(n)) STORED);"
            "CREATE INDEX ON t (f(n)); INSERT INTO t VALUES (1);"
            "CREATE OR REPLACE FUNCTION f(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql"
            " AS $$ BEGIN RAISE 'ran'; END $$"
        )
    assert not sqlvec.check(tmp_path / "db")
    sqlvec.backup(tmp_path / "db", tmp_path / "copy")
    with (
        sqlvec.connect(tmp_path / "copy", autocommit=True) as db,
        pytest.raises(errors.RaiseException),
    ):
        db.execute("SELECT f(1)")


def test_a_function_cannot_alter_the_table_that_is_being_written(db):
    db.execute("CREATE TABLE t (n int)")
    define(db, "f() RETURNS int", "BEGIN ALTER TABLE t ADD other int; RETURN 1; END")
    define(db, "g() RETURNS int", "BEGIN INSERT INTO t VALUES (1); RETURN 1; END")
    db.execute("SELECT g()")
    for sql in ("INSERT INTO t VALUES (f())", "ALTER TABLE t ADD other int DEFAULT g()"):
        with pytest.raises(errors.ObjectInUse):
            db.execute(sql)


@pytest.fixture
def audited(db):
    """A table whose triggers skip row 0, change the others, and count each statement's rows."""
    db.execute("CREATE TABLE t (n int PRIMARY KEY, e vector(2)); CREATE TABLE counts (n int)")
    change = "IF NEW.n = 0 THEN RETURN NULL; END IF; NEW.e := NEW.e + NEW.e; RETURN NEW;"
    define(db, "change() RETURNS trigger", f"BEGIN {change} END")
    count = "INSERT INTO counts SELECT count(*) FROM added; RETURN NULL;"
    define(db, "count_rows() RETURNS trigger", f"BEGIN {count} END")
    db.execute(
        "CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION change();"
        "CREATE TRIGGER b AFTER INSERT ON t REFERENCING NEW TABLE added"
        " EXECUTE FUNCTION count_rows()"
    )
    return db


@pytest.mark.parametrize("way", ["load", "copy", "executemany"])
def test_every_way_of_writing_fires_triggers(audited, way, tmp_path):
    size = 300
    if way == "load":
        audited.load("t", {"n": np.arange(size), "e": np.ones((size, 2), "f4")})
    elif way == "copy":
        (path := tmp_path / "rows").write_text("".join(f"{n}\t[1,1]\n" for n in range(size)))
        audited.execute(f"COPY t FROM '{path}'")
    else:
        audited.executemany("INSERT INTO t VALUES (?, '[1,1]')", [(n,) for n in range(size)])
    rows = audited.execute("SELECT count(*), min(n) FROM t WHERE e = '[2,2]'").fetchall()
    assert rows == [(size - 1, 1)]
    counts = sorted(n for (n,) in audited.execute("TABLE counts"))
    assert counts == ([0, *[1] * (size - 1)] if way == "executemany" else [size - 1])


def test_a_backup_keeps_triggers(audited, tmp_path):
    sqlvec.backup(audited, tmp_path / "copy")
    with sqlvec.connect(tmp_path / "copy", autocommit=True) as copy:
        assert copy.execute("TABLE counts").fetchall() == []
        copy.execute("INSERT INTO t VALUES (0), (1), (2)")
        assert copy.execute("TABLE counts").fetchall() == [(2,)]


def test_a_trigger_that_only_assigns_leaves_an_update_compiled(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, at timestamptz); INSERT INTO t VALUES (1)")
    define(db, "touch() RETURNS trigger", "BEGIN NEW.at = now(); RETURN NEW; END")
    db.execute("CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch()")
    plan = db.execute("EXPLAIN ANALYZE UPDATE t SET at = NULL WHERE id = 1").fetchall()
    assert "Compiled: true" in str(plan)
    assert db.execute("SELECT at IS NOT NULL FROM t").fetchall() == [(True,)]


def test_a_trigger_loads_no_model(db):
    db.execute("CREATE TABLE t (body text, e vector); INSERT INTO t VALUES ('a')")
    body = "BEGIN NEW.e := embed(NEW.body, 'someone/model'); RETURN NEW; END"
    define(db, "f() RETURNS trigger", body)
    db.execute("CREATE TRIGGER a BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f()")
    for sql in ("INSERT INTO t VALUES ('b')", "UPDATE t SET body = 'b'"):
        with pytest.raises(errors.InsufficientPrivilege):
            db.execute(sql)
