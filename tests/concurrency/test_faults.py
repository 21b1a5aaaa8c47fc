"""A holder or a waiter that dies, stops or is interrupted, and a disk that fills in a commit."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import sqlvec
from sqlvec import errors
from tests.concurrency import blockers, connect, pid_of
from tests.server.process import wait_for
from tests.stress import PROCESSES

full_disk = pytest.importorskip("tests.full_disk", reason="needs fork, signals and limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")

# Each waits for a transaction that has run it too, and adds one to the sum of n.
BUMP = "UPDATE t SET n = n + 1 WHERE id = 1"
CONTESTS = {
    "row": BUMP,
    "key": "INSERT INTO t VALUES (0, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1",
    "table": f"LOCK t IN EXCLUSIVE MODE; {BUMP}",
    "advisory": f"SELECT pg_advisory_xact_lock(1); {BUMP}",
    "large write": "UPDATE t SET n = n + (id = 1)::int",
}
each_contest = pytest.mark.parametrize("sql", CONTESTS.values(), ids=CONTESTS)


@pytest.fixture
def new_connection(tmp_path):
    def new_connection():
        db = stack.enter_context(connect(tmp_path / "test.db"))
        db.execute("SET lock_timeout = '30s'")
        return db

    with ExitStack() as stack:
        yield new_connection


@pytest.fixture
def db(new_connection):
    db = new_connection()
    db.execute("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE other (n int)")
    db.execute("INSERT INTO t SELECT generate_series(1, 400), 0")
    return db


class Child:
    """A process that runs some SQL in a transaction, and commits when it is told to."""

    def __init__(self, path, sql):
        self._pipe, theirs = PROCESSES.Pipe()
        self.process = PROCESSES.Process(target=self._run, args=(path, sql, theirs))
        self.process.start()
        theirs.close()
        self.pid = self.reply()

    @staticmethod
    def _run(path, sql, pipe):
        with connect(path) as db:
            pipe.send(pid_of(db))
            db.execute(f"BEGIN; {sql}")
            pipe.send("has run")
            db.execute(pipe.recv())
            pipe.send("has committed")

    def reply(self):
        assert self._pipe.poll(60)
        return self._pipe.recv()

    def commit(self):
        self._pipe.send("COMMIT")
        return self.reply()

    def signal(self, number):
        os.kill(self.process.pid, number)
        if number != signal.SIGCONT:
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)

    def close(self):
        self.process.kill()
        self.process.join()
        self._pipe.close()


@pytest.fixture
def start(tmp_path):
    def start(sql):
        stack.callback((child := Child(tmp_path / "test.db", sql)).close)
        return child

    with ExitStack() as stack:
        yield start


def total(db):
    """Return the sum of n, having checked that no lock is left."""
    db.execute("BEGIN; LOCK t NOWAIT; SELECT FROM t FOR UPDATE NOWAIT; COMMIT")
    others = "SELECT * FROM pg_locks WHERE pid <> pg_backend_pid()"
    assert db.execute(others).fetchall() == []
    return db.execute("SELECT sum(n) FROM t").fetchone()[0]


@each_contest
def test_a_killed_holder_lets_its_waiter_go_on(db, start, sql):
    holder = start(sql)
    assert holder.reply() == "has run"
    waiter = start(sql)
    wait_for(lambda: blockers(db, waiter.pid) == {holder.pid})
    holder.signal(signal.SIGKILL)
    assert (waiter.reply(), waiter.commit()) == ("has run", "has committed")
    assert total(db) == 1


@each_contest
def test_a_suspended_holder_keeps_its_lock_and_no_more(db, start, sql):
    holder = start(sql)
    assert holder.reply() == "has run"
    holder.signal(signal.SIGSTOP)
    with pytest.raises(errors.LockNotAvailable):
        db.execute(f"BEGIN; SET LOCAL lock_timeout = '50ms'; {sql}")
    db.rollback()
    db.execute("INSERT INTO other SELECT generate_series(1, 1000)")
    holder.signal(signal.SIGCONT)
    assert holder.commit() == "has committed"
    assert total(db) == 1
    assert db.execute("SELECT count(*) FROM other").fetchone() == (1000,)


@each_contest
def test_a_killed_waiter_holds_up_nobody(db, start, sql):
    db.execute(f"BEGIN; {sql}")
    first = start(sql)
    wait_for(lambda: blockers(db, first.pid))
    second = start(sql)
    wait_for(lambda: blockers(db, second.pid))
    first.signal(signal.SIGKILL)
    db.commit()
    assert (second.reply(), second.commit()) == ("has run", "has committed")
    assert total(db) == 2


@pytest.mark.slow
@each_contest
def test_a_suspended_waiter_is_passed_over_and_served_later(db, start, sql):
    db.execute(f"BEGIN; {sql}")
    waiter = start(sql)
    wait_for(lambda: blockers(db, waiter.pid))
    waiter.signal(signal.SIGSTOP)
    db.execute(f"COMMIT; BEGIN; {sql}; COMMIT")
    waiter.signal(signal.SIGCONT)
    assert (waiter.reply(), waiter.commit()) == ("has run", "has committed")
    assert total(db) == 3


@each_contest
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # of an open file
def test_ctrl_c_ends_a_wait_and_spares_the_earlier_work(db, new_connection, sql):
    def press_once_it_waits():
        wait_for(lambda: blockers(holder, pid))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    holder, pid = new_connection(), pid_of(db)
    holder.execute(f"BEGIN; {sql}")
    db.execute("BEGIN; INSERT INTO other VALUES (7); SAVEPOINT s")
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(press_once_it_waits)
        db.execute(sql)
    assert blockers(holder, pid) == set()
    holder.execute(f"COMMIT; BEGIN; {sql}; COMMIT")
    db.execute(f"ROLLBACK TO s; {sql}; COMMIT")
    assert total(holder) == 3
    assert holder.execute("TABLE other").fetchall() == [(7,)]


def write_side_by_side(path, first, count, room=None):
    """Commit from four threads at once. Returns the ids whose commits were acknowledged."""

    def write(thread, db):
        acknowledged = []
        for id in range(first + thread, first + count, 4):
            db.execute("BEGIN")
            try:
                db.execute("UPDATE t SET n = n + 1 WHERE id = $1", (id,))
                db.execute("INSERT INTO notes VALUES ($1, repeat('x', 6000))", (id,))
                together.wait()
                db.commit()
                acknowledged.append(id)
            except errors.DiskFull:
                db.rollback()
        return acknowledged

    together = threading.Barrier(4, timeout=60)
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        dbs = [stack.enter_context(connect(path)) for _ in range(4)]
        if room is not None:
            stack.enter_context(full_disk.limited_files(path.parent, path.stat().st_size + room))
        return sorted(id for each in pool.map(write, range(4), dbs) for id in each)


def assert_just_these_stand(db, path, acknowledged):
    assert total(db) == len(acknowledged)
    for sql in "SELECT id FROM t WHERE n = 1", "SELECT id FROM notes":
        assert sorted(id for (id,) in db.execute(sql)) == sorted(acknowledged)
    assert sqlvec.check(path) == []


def test_a_disk_that_fills_under_many_writers_loses_no_acknowledged_commit(db, tmp_path):
    db.execute("CREATE TABLE notes (id int PRIMARY KEY, body text)")
    acknowledged = write_side_by_side(path := tmp_path / "test.db", 1, 80, 150_000)
    assert 0 < len(acknowledged) < 80
    assert write_side_by_side(path, 81, 8) == list(range(81, 89))
    assert_just_these_stand(db, path, [*acknowledged, *range(81, 89)])


def test_a_process_with_no_room_fails_no_commit_of_another(db, tmp_path):
    db.execute("CREATE TABLE notes (id int PRIMARY KEY, body text)")
    with PROCESSES.Pool(1) as pool:
        cramped = pool.apply_async(write_side_by_side, (path := tmp_path / "test.db", 1, 80, 0))
        assert write_side_by_side(path, 81, 80) == list(range(81, 161))
        acknowledged = cramped.get(60)
    assert_just_these_stand(db, path, [*acknowledged, *range(81, 161)])
