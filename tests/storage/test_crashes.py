"""Short runs of tests/stress, and what a process leaves behind when it dies, stops or forks."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress

import pytest

import sqlvec
from sqlvec import errors
from sqlvec.session import results
from sqlvec.storage import lock_file, store
from tests.stress import PROCESSES, bank, interrupts, kills, machine, staging_at

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork or signals")


@pytest.mark.slow
def test_kills_of_eight_writers_lose_no_commit(path):
    figures = kills.run(path, 4, seed=0)
    assert figures["transactions"] and figures["transactions of its neighbours"]


@needs_posix
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_leaves_whole_transactions(path):
    figures = interrupts.run(path, 3, seed=0)
    assert sum(count for name, count in figures.items() if name.startswith("interrupts")) == 3


def test_eight_writers_and_four_readers_keep_the_books(path):
    assert min(bank.run(path, 1, seed=0)["commits of each writer"]) > 0


@pytest.mark.slow
def test_two_connections_agree_with_a_model(path):
    assert machine.run(path, 300, seed=0)["steps done"] > 150


@pytest.fixture
def db(path):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE total AS SELECT 0 AS n; SET lock_timeout = '20s'")
        yield db


def total(db, table="total"):
    return db.execute(f"SELECT sum(n) FROM {table}").fetchone()[0]


def hold(path, sql, has_run):
    db = sqlvec.connect(path)
    db.execute(sql)
    has_run.set()
    time.sleep(100)


@pytest.fixture
def start(path):
    """Starts a process that runs some SQL, and then stays in its transaction."""
    processes = []

    def start(sql, waits=True):
        has_run = PROCESSES.Event()
        processes.append(PROCESSES.Process(target=hold, args=(path, sql, has_run)))
        processes[-1].start()
        assert not waits or has_run.wait(60)
        return processes[-1]

    yield start
    for process in processes:
        kill(process)


def kill(process):
    process.kill()
    process.join()


def pages_used(db, temporary=False):
    workspace = db._session.workspace
    return (workspace._private if temporary else workspace.shared)._store.env.info()["last_pgno"]


def growth_over_commits(db):
    before = pages_used(db)
    for _ in range(40):
        db.execute("TRUNCATE total; INSERT INTO total SELECT generate_series(1, 3000)")
    return pages_used(db) - before


def test_a_reader_keeps_its_pages_though_its_pin_is_past_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(lock_file, "_FIRST_PINS", 1)
    with sqlvec.connect(path := tmp_path / "crowded.db", autocommit=True) as db:
        db.execute("CREATE TABLE total AS SELECT generate_series(1, 5000) AS n")
        with sqlvec.connect(path) as reader:
            reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
            growth_over_commits(db)
            assert reader.execute("SELECT sum(n) FROM total").fetchone() == (12_502_500,)


def test_a_dead_reader_pins_nothing(db, start):
    reader = start("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
    pinned = growth_over_commits(db)
    kill(reader)
    assert growth_over_commits(db) < pinned / 4


@needs_posix
def test_dead_readers_do_not_use_up_the_connections(tmp_path, monkeypatch):
    def die_reading():
        reader = sqlvec.connect(path)
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
        os._exit(0)

    def read_until_refused():
        held = []
        with pytest.raises(errors.TooManyConnections):
            while True:
                held.append(sqlvec.connect(path))
                held[-1].execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT")
        os._exit(0)

    monkeypatch.setattr(lock_file, "MAX_CONNECTIONS", 8)
    with sqlvec.connect(path := tmp_path / "few.db") as db:
        assert [in_child(die_reading) for _ in range(16)] == [0] * 16
        assert in_child(read_until_refused) == 0
        assert db.execute("SELECT 1").fetchone() == (1,)


def test_a_dead_writer_leaves_no_lock_and_no_blocks(db, path, start):
    with staging_at(10_000):
        writer = start(
            "INSERT INTO total SELECT generate_series(1, 99999); SELECT pg_advisory_lock(1)"
        )
    kill(writer)
    db.execute("SELECT pg_advisory_lock(1); UPDATE total SET n = n + 1")
    assert total(db) == 1
    assert sqlvec.check(path) == []


@needs_posix
@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_a_dead_or_suspended_waiter_holds_up_nobody(db, path, start, fate):
    db.execute("BEGIN; LOCK total")
    waiter = start("UPDATE total SET n = 5", waits=False)
    while not db.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount:
        time.sleep(0.01)
    os.kill(waiter.pid, getattr(signal, fate))
    os.waitid(os.P_PID, waiter.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    db.execute("COMMIT; UPDATE total SET n = n + 1")
    assert total(db) == 1


@needs_posix
@pytest.mark.parametrize("who", ["old connection", "new connection"])
def test_a_commit_is_seen_though_its_writer_died_before_telling_the_lock_file(db, path, who):
    def die_at_the_end_of_a_commit():
        other = sqlvec.connect(path, autocommit=True)
        lock_file.LockFile.publish = lambda *_: os._exit(0)
        other.execute("UPDATE total SET n = 1")
        os._exit(1)

    db.execute("CREATE TABLE a (); CREATE TABLE b ()")
    assert in_child(die_at_the_end_of_a_commit) == 0
    assert total(db) == 0
    if who == "new connection":
        with sqlvec.connect(path) as new:
            assert total(new) == 1
    db.execute("UPDATE total SET n = n + 10")
    assert total(db) == 11
    assert sqlvec.check(path) == []


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    kill(child)
    return child.exitcode


@needs_posix
def test_an_inherited_connection_is_refused_and_the_parents_transaction_goes_on(db, path):
    def misuse():
        for action in (db.commit, lambda: total(db), lambda: db.execute("DELETE FROM total")):
            with pytest.raises(errors.ConnectionDoesNotExist, match="parent process"):
                action()
            db.rollback()
        db.close()
        with sqlvec.connect(path) as own:
            assert total(own) == 0
            assert own.execute("SELECT pg_try_advisory_lock(1)").fetchone() == (False,)
            with pytest.raises(errors.LockNotAvailable):
                own.execute("LOCK total NOWAIT")
            own.rollback()

    db.execute("CREATE TEMP TABLE mine AS SELECT generate_series(1, 1000) AS n")
    db.execute("BEGIN; UPDATE total SET n = 1; SELECT pg_advisory_lock(1)")
    assert in_child(misuse) == 0
    db.commit()
    assert (total(db), total(db, "mine")) == (1, 500500)


@needs_posix
def test_a_connection_that_another_thread_was_using_at_the_fork_does_not_hang(db):
    def misuse():
        with pytest.raises(errors.ConnectionDoesNotExist):
            total(db)
        db.close()

    def rows():
        has_begun.set()
        may_end.wait()
        yield (1,)

    has_begun, may_end = threading.Event(), threading.Event()
    thread = threading.Thread(target=db.executemany, args=("UPDATE total SET n = ?", rows()))
    thread.start()
    has_begun.wait()
    try:
        assert in_child(misuse) == 0
    finally:
        may_end.set()
        thread.join()
    assert total(db) == 1


@needs_posix
def test_a_child_can_work_though_a_thread_was_deriving_something_at_the_fork(db, path, monkeypatch):
    def describe_slowly(*arguments):
        if threading.current_thread() is thread:
            has_begun.set()
            may_end.wait()
        return describe(*arguments)

    def work():
        with sqlvec.connect(path) as own:
            assert own.execute("TABLE total").description[0].name == "n"

    has_begun, may_end, describe = threading.Event(), threading.Event(), results._describe
    monkeypatch.setattr(results, "_describe", describe_slowly)
    thread = threading.Thread(target=lambda: db.execute("TABLE total").description)
    thread.start()
    has_begun.wait()
    try:
        assert in_child(work) == 0
    finally:
        may_end.set()
        thread.join()


def increment(path):
    with sqlvec.connect(path) as db:
        return db.execute("UPDATE total SET n = n + 1 RETURNING n").fetchone()[0]


def divide(path):
    with sqlvec.connect(path) as db:
        db.execute("UPDATE total SET n = n / 0")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_pool_returns_rows_and_errors(db, path, method):
    with multiprocessing.get_context(method).Pool(1 if method != "fork" else 3) as pool:
        assert sorted(pool.map(increment, [path] * 20)) == list(range(1, 21))
        with pytest.raises(errors.DivisionByZero):
            pool.apply(divide, (path,))


def test_a_connection_dropped_after_an_error_lets_go_without_garbage_collection(db, path):
    def work():
        other = sqlvec.connect(path)
        other.execute("UPDATE total SET n = 5; SAVEPOINT s")
        with suppress(errors.DuplicateTable):
            other.execute("CREATE TABLE total ()")

    gc.disable()
    try:
        work()
        db.execute("BEGIN; LOCK total NOWAIT; COMMIT")
    finally:
        gc.enable()
    assert total(db) == 0


def test_a_commit_does_not_depend_on_the_temporary_tables_disk(db, monkeypatch):
    def write_unless_temporary(self, *arguments):
        if not self.durable:
            raise errors.DiskFull("no room for temporary tables")
        write(self, *arguments)

    db.execute("CREATE TEMP TABLE mine AS SELECT 0 AS n")
    write = store.Store.write
    monkeypatch.setattr(store.Store, "write", write_unless_temporary)
    db.execute("BEGIN; UPDATE total SET n = 1; UPDATE mine SET n = 1; COMMIT")
    with staging_at(1000), pytest.raises(errors.DiskFull):
        db.execute("UPDATE total SET n = 2; INSERT INTO mine SELECT generate_series(1, 50000)")
    assert (total(db), total(db, "mine")) == (1, 1)


def test_a_failed_commit_undoes_the_temporary_tables_too(db, path):
    db.execute("CREATE TEMP TABLE mine AS SELECT 0 AS n")
    db.execute("BEGIN; UPDATE total SET n = 1; UPDATE mine SET n = 1")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(errors.DiskFull):
        patch.setattr(store.Store, "write", fill_the_disk)
        db.commit()
    assert (total(db), total(db, "mine")) == (0, 0)


def fill_the_disk(*_):
    raise errors.DiskFull("no room")


def test_dropped_temporary_tables_give_their_space_back(db):
    used = []
    with staging_at(100_000):
        for _ in range(30):
            db.execute("CREATE TEMP TABLE mine AS SELECT generate_series(1, 100000) AS n")
            assert total(db, "mine") == 5000050000
            db.execute("DROP TABLE mine")
            used.append(pages_used(db, temporary=True))
    assert used[-1] < 2 * used[5]
