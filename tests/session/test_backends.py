"""LOCK TABLE, sequences, and the views and functions about connections, among real processes."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sqlvec
from sqlvec import errors

PROGRAM = """
import sqlvec, sys
db = sqlvec.connect(sys.argv[1], autocommit=True)
for line in sys.stdin:
    try:
        cursor = db.execute(line.strip())
        print(cursor.fetchall() if cursor.description else "done", flush=True)
    except sqlvec.Error as error:
        print(error.sqlstate, flush=True)
"""


class Other:
    """A connection in another process."""

    def __init__(self, popen):
        self.popen = popen
        [(self.pid,)] = eval(self.ask("SELECT pg_backend_pid()"))

    def send(self, sql):
        print(sql, file=self.popen.stdin, flush=True)

    def answer(self):
        return self.popen.stdout.readline().strip()

    def ask(self, sql):
        self.send(sql)
        return self.answer()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


@pytest.fixture
def other(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, path], **pipes) as popen:
        try:
            yield Other(popen)
        finally:
            popen.kill()


def value(db, sql, *parameters):
    return db.execute(f"SELECT {sql}", parameters).fetchone()[0]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_another_process_is_seen_cancelled_and_terminated(pair, path, other):
    def activity():
        columns = "state, wait_event_type, wait_event, query, application_name, xact_start IS NULL"
        return db.execute(
            f"SELECT {columns} FROM pg_stat_activity WHERE pid = {other.pid}"
        ).fetchone()

    db = pair[0]
    own = value(db, "pg_backend_pid()")
    assert value(db, "count(DISTINCT pid) FROM pg_stat_activity") == 3
    db.execute("SELECT pg_advisory_lock(1, -2)")
    other.ask("SET application_name = 'other'")
    assert activity() == (
        "idle",
        "Client",
        "ClientRead",
        "SET application_name = 'other'",
        "other",
        True,
    )

    other.send(waiting := "SELECT pg_advisory_lock(1, -2), 'a private word'")
    until(lambda: value(db, "pg_blocking_pids(?)", other.pid) == [own])
    assert activity() == ("active", "Lock", "advisory", waiting, "other", False)
    assert value(db, "pg_isolation_test_session_is_blocked(?, ?)", other.pid, [own])
    assert not value(db, "pg_isolation_test_session_is_blocked(?, '{}')", other.pid)
    locks = "SELECT pid, classid, objid, objsubid, mode, waitstart IS NULL FROM pg_locks"
    key = 1, 2**32 - 2, 2, "ExclusiveLock"
    assert set(db.execute(locks)) == {(other.pid, *key, False), (own, *key, True)}
    assert not any(b"private" in file.read_bytes() for file in Path(path).parent.iterdir())

    assert value(db, "pg_cancel_backend(?)", other.pid)
    assert other.answer() == "57014"
    assert value(db, "pg_cancel_backend(?)", other.pid)  # which an idle one ignores
    assert other.ask("BEGIN; SELECT pg_advisory_xact_lock(3)") == "done"
    assert activity()[::5] == ("idle in transaction", False)

    assert value(db, "pg_terminate_backend(?, 1000)", other.pid)
    assert value(db, "pg_try_advisory_lock(3)")
    assert activity() is None
    assert [other.ask("COMMIT"), other.ask("SELECT 1")] == ["57P01"] * 2


def test_a_terminated_statement_commits_nothing(pair):
    first, second = pair
    first.execute("CREATE TABLE t (n int)")
    with pytest.raises(errors.AdminShutdown):
        first.execute("INSERT INTO t VALUES (1); SELECT pg_terminate_backend(pg_backend_pid())")
    second.execute("INSERT INTO t VALUES (2)")
    assert value(second, "sum(n) FROM t") == 2


def test_a_connection_keeps_its_pid_and_locks_when_the_file_is_replaced(path):
    crowd = [sqlvec.connect(path, autocommit=True) for _ in range(40)]
    with crowd.pop() as db:
        for each in crowd:
            each.close()
        db.execute("CREATE SEQUENCE s; SELECT nextval('s'), pg_advisory_lock(1)")
        pid = value(db, "pg_backend_pid()")
        db.execute("VACUUM FULL")
        with sqlvec.connect(path) as later:
            assert later.execute("SELECT pid FROM pg_locks").fetchall() == [(pid,)]
            assert value(later, "nextval('s')") == 2


def test_a_transaction_holds_what_it_has_read_but_never_waits_to_read(pair):
    reader, locker = pair
    reader.execute("CREATE TABLE t (n int); CREATE VIEW v AS TABLE t")
    reader.execute("BEGIN; TABLE t")
    with pytest.raises(errors.LockNotAvailable, match='on relation "t"'):
        locker.execute("BEGIN; LOCK v NOWAIT")
    locker.rollback()
    reader.commit()
    locker.execute("BEGIN; LOCK v NOWAIT")
    held = "array_agg(relation::regclass || ' ' || mode ORDER BY relation) FROM pg_locks"
    reader.execute("BEGIN; TABLE t")
    assert value(reader, held) == ["t AccessExclusiveLock", "v AccessExclusiveLock"]


def test_new_readers_do_not_starve_a_table_lock(pair, path):
    reader, locker = pair
    reader.execute("CREATE TABLE t (n int)")
    reader.execute("BEGIN; TABLE t; SAVEPOINT s; ROLLBACK TO s")
    pid = value(locker, "pg_backend_pid()")
    with ThreadPoolExecutor() as pool, sqlvec.connect(path) as late:
        locking = pool.submit(locker.execute, "BEGIN; LOCK t")
        until(lambda: value(late, "pg_blocking_pids(?)", pid))
        late.commit()
        late.execute("TABLE t")
        reader.commit()
        locking.result()
        locker.commit()
        reader.execute("BEGIN; SAVEPOINT s; TABLE t; ROLLBACK TO s")
        locker.execute("BEGIN; LOCK t NOWAIT")


def test_a_number_that_a_committed_row_holds_is_not_drawn_again(path, other):
    other.ask("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (DEFAULT), (DEFAULT)")
    other.kill()
    with sqlvec.connect(path) as db:
        assert value(db, "nextval('t_id_seq')") == 3


def test_open_transactions_draw_in_turn_and_a_commit_saves_all_draws(path, other):
    other.ask("CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE u (id int)")
    assert other.ask("BEGIN") == "done"
    with sqlvec.connect(path) as db:
        assert value(db, "nextval('t_id_seq')") == 1
        assert other.ask("INSERT INTO t DEFAULT VALUES RETURNING id") == "[(2,)]"
        assert value(db, "nextval('t_id_seq'), currval('t_id_seq')") == 3
        db.rollback()
        assert other.ask("SELECT nextval('t_id_seq')") == "[(4,)]"
        other.kill()
        db.execute("INSERT INTO u VALUES (4)")
    with sqlvec.connect(path) as db:
        assert value(db, "nextval('t_id_seq')") == 5
        db.rollback()
    with sqlvec.connect(path) as db:
        assert value(db, "nextval('t_id_seq')") == 6


def test_ddl_spares_a_sequence_that_another_has_not_committed(pair):
    first, second = pair
    first.execute("BEGIN; CREATE SEQUENCE s; SELECT nextval('s'), nextval('s')")
    second.execute("CREATE TABLE t (n int)")
    first.commit()
    second.execute("DROP TABLE t")
    assert value(second, "nextval('s')") == 3


def test_a_kept_snapshot_draws_from_a_sequence_as_it_now_is(pair):
    first, second = pair
    first.execute("CREATE SEQUENCE s; SELECT nextval('s')")
    first.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    second.execute("ALTER SEQUENCE s RESTART 100")
    second.execute("CREATE TABLE t (n int)")
    assert [value(db, "nextval('s')") for db in (first, second, first)] == [100, 101, 102]


@pytest.mark.parametrize("execution", ["rows", "batches"])
def test_a_statement_that_has_waited_draws_from_a_restarted_sequence(pair, execution):
    first, second = pair
    first.execute("CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY, n bigint)")
    first.execute(f"INSERT INTO t VALUES (1, 0); SET sqlvec.execution = {execution}")
    pid = value(first, "pg_backend_pid()")
    second.execute("BEGIN; SELECT FROM t FOR UPDATE")
    with ThreadPoolExecutor() as pool:
        update = pool.submit(first.execute, "UPDATE t SET n = nextval('s') WHERE id = 1")
        until(lambda: value(second, "pg_blocking_pids(?)", pid))
        second.execute("ALTER SEQUENCE s RESTART 100; COMMIT")
        update.result()
    assert second.execute("SELECT n, nextval('s') FROM t").fetchone() == (100, 101)


def test_more_sequences_than_the_lock_file_has_room_for(pair, other):
    names = [f"s{number}" for number in range(300)]
    pair[0].execute("".join(f"CREATE SEQUENCE {name};" for name in names))
    draw = "SELECT sum(nextval(oid)) FROM pg_class WHERE relkind = 'S'"
    assert pair[0].execute(draw).fetchone() == (300,)
    assert "600" in other.ask(draw)
    assert pair[1].execute(draw).fetchone() == (900,)
