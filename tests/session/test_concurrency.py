"""Connections beside each other: in threads, in processes, across a fork and through kill -9."""

import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from weakref import WeakSet

import lmdb
import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.storage import transaction
from tests.stress import PROCESSES

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


@pytest.fixture
def pair(pair):
    pair[0].execute("CREATE TABLE total AS SELECT 0 AS n")
    return pair


def total(db):
    return db.execute("SELECT n FROM total").fetchone()[0]


def append_for_ever(path, pipe):
    db = sqlvec.connect(path)
    while True:
        (start,) = db.execute("SELECT n FROM total FOR UPDATE").fetchone()
        ids = np.arange(start, start + (300 if start % 7 == 0 else 3))
        db.load("docs", {"id": ids, "e": np.stack([ids, ids % 13, ids % 5], axis=1)})
        db.execute("UPDATE total SET n = n + ?", (len(ids),))
        db.commit()
        pipe.send(start + len(ids))


@pytest.mark.usefixtures("brief_calibration")
@pytest.mark.slow
def test_a_reader_sees_each_commit_and_a_kill_loses_none(pair, path):
    db, rng = pair[0], random.Random(0)
    db.execute("CREATE TABLE docs (id int PRIMARY KEY, e vector(3))")
    db.execute("CREATE INDEX ON docs USING hnsw (e vector_l2_ops)")
    for _ in range(3):
        commits, pipe = PROCESSES.Pipe(duplex=False)
        with pipe:
            (writer := PROCESSES.Process(target=append_for_ever, args=(path, pipe))).start()
        try:
            for _ in range(30):
                last = (acknowledged := commits.recv()) - 1
                query = [last, last % 13, last % 5]
                found = db.execute("SELECT id FROM docs ORDER BY e <-> ? LIMIT 1", (query,))
                assert found.fetchone() == (last,)
            time.sleep(rng.random() / 20)
        finally:
            writer.kill()
            writer.join()
        with commits, suppress(EOFError, BrokenPipeError):
            while True:
                acknowledged = commits.recv()
        count, highest, n = db.execute(
            "SELECT count(*), max(id), min(n) FROM docs, total"
        ).fetchone()
        assert count == highest + 1 == n >= acknowledged


def increment(path, times=50):
    with sqlvec.connect(path, autocommit=True) as db:
        for _ in range(times):
            db.execute("UPDATE total SET n = n + 1")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_processes_lose_no_update_and_leave_the_parents_snapshot_alone(pair, path, method):
    pair[0].execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM total")
    workers = [
        multiprocessing.get_context(method).Process(target=increment, args=(path, 50)) for _ in "ab"
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert (total(pair[0]), total(pair[1])) == (0, 100)
    with pytest.raises(errors.SerializationFailure):
        pair[0].execute("UPDATE total SET n = 0")
    pair[0].rollback()


def test_threads_lose_no_update_and_may_finish_each_others_transactions(pair, path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [path] * 4))
        pool.submit(pair[0].execute, "BEGIN; UPDATE total SET n = n + 1").result()
    assert total(pair[1]) == 200
    pair[0].commit()
    assert total(pair[1]) == 201


def test_waiters_are_served_in_order(pair, path):
    def append(digit):
        with sqlvec.connect(path) as db:
            db.execute("UPDATE total SET n = 10 * n + ?", (digit,))

    pair[0].execute("BEGIN; SELECT FROM total FOR UPDATE")
    with ThreadPoolExecutor(4) as pool:
        for digit in range(1, 5):
            pool.submit(append, digit)
            while (
                pair[1].execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]
                < digit
            ):
                time.sleep(0.01)
        pair[0].commit()
    assert total(pair[0]) == 1234


def test_a_waiter_gives_up_but_temporary_tables_need_no_lock(pair):
    one, two = pair
    one.execute("BEGIN; DELETE FROM total")
    two.execute("SET lock_timeout = '50ms'")
    for sql in ("UPDATE total SET n = 1", "SELECT * FROM total FOR UPDATE NOWAIT"):
        with pytest.raises(errors.LockNotAvailable):
            two.execute(sql)
    two.execute(
        "CREATE TEMP TABLE mine (id serial, n int); INSERT INTO mine (n) SELECT n FROM total"
    )
    assert two.execute("SELECT * FROM mine").fetchall() == [(1, 0)]


def test_a_dropped_connection_rolls_back(pair, path):
    sqlvec.connect(path).execute("UPDATE total SET n = 5")
    pair[0].execute("SET lock_timeout = 100; UPDATE total SET n = n + 1")
    assert total(pair[0]) == 1


def test_a_cached_plan_follows_another_connections_ddl(pair):
    one, two = pair
    one.execute("BEGIN; DROP TABLE total; CREATE TABLE total AS SELECT 'mine' AS n")
    assert total(one) == "mine"
    one.execute("ROLLBACK")
    two.execute("BEGIN; DROP TABLE total; CREATE TABLE total AS SELECT 2.5::real AS n; COMMIT")
    assert total(one) == 2.5


@pytest.mark.parametrize("how", ["timeout", "cancel", "signal"])
def test_a_statement_can_be_stopped(db, how):
    stop = {"cancel": db.cancel, "signal": lambda: signal.raise_signal(signal.SIGINT)}.get(how)
    db.execute(f"SET statement_timeout = {20_000 if stop else 100}")
    with pytest.raises(KeyboardInterrupt if how == "signal" else errors.QueryCanceled) as raised:
        if stop:
            threading.Timer(0.1, stop).start()
        db.execute("CREATE TABLE t AS SELECT sum(i) FROM generate_series(1, 1000000000000) i")
    assert ("timeout" in str(raised.value)) == (how == "timeout")
    assert db.execute("SELECT to_regclass('t')").fetchone() == (None,)


def test_a_hard_link_is_refused(pair, path, tmp_path):
    (link := tmp_path / "link.db").hardlink_to(path)
    with pytest.raises(errors.ObjectInUse, match="hard link"):
        sqlvec.connect(link)


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot delete an open file")
def test_a_commit_to_a_deleted_file_is_refused(pair, path):
    os.unlink(path)
    with pytest.raises(errors.IoError, match="deleted or replaced"):
        pair[0].execute("UPDATE total SET n = 1")
    assert total(pair[0]) == 0


@pytest.mark.parametrize("kind", ["text", "random", "sqlite", "lmdb", "cut"])
def test_a_file_that_is_not_a_whole_database_is_left_alone(tmp_path, kind):
    file = tmp_path / "file"
    if kind == "lmdb":
        with lmdb.open(str(file), subdir=False, lock=False) as env, env.begin(write=True) as txn:
            txn.put(b"a", b"b")
    elif kind == "cut":
        with sqlvec.connect(other := tmp_path / "whole") as db:
            db.execute("CREATE TABLE t AS SELECT generate_series(1, 100000)")
        file.write_bytes(other.read_bytes()[:100_000])
    else:
        starts = {"text": b"id,name\n", "sqlite": b"SQLite format 3\0" + bytes(8176)}
        file.write_bytes(starts.get(kind) or np.random.default_rng(0).bytes(50_000))
    before = file.read_bytes()
    with pytest.raises(
        errors.DataCorrupted, match="cut short" if kind == "cut" else "not a sqlvec"
    ):
        sqlvec.connect(file)
    assert file.read_bytes() == before
    assert list(tmp_path.glob("file*")) == [file]


def test_an_immutable_database_needs_no_other_file(path, tmp_path):
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE total AS SELECT 3 AS n")
    for other in tmp_path.glob("test.db-*"):
        other.unlink()
    with sqlvec.connect(path, autocommit=True, immutable=True) as db:
        assert total(db) == 3
        with pytest.raises(errors.ReadOnlySqlTransaction):
            db.execute("DELETE FROM total")
    assert os.listdir(tmp_path) == ["test.db"]
    with pytest.raises(errors.UndefinedFile):
        sqlvec.connect(tmp_path / "missing.db", immutable=True)


@pytest.mark.parametrize(
    "undone, redone",
    [
        ("UPDATE total SET n = 1", "UPDATE total SET n = 2"),
        ("ALTER TABLE total RENAME n TO m", "ALTER TABLE total RENAME n TO k"),
    ],
)
def test_work_undone_by_a_savepoint_is_not_taken_for_a_later_commit(pair, undone, redone):
    one, two = pair
    one.execute(f"BEGIN; SAVEPOINT s; {undone}; TABLE total; ROLLBACK TO s; COMMIT")
    two.execute(redone)
    query = "SELECT to_json(total) FROM total"
    assert one.execute(query).fetchall() == two.execute(query).fetchall()


def test_connecting_while_the_last_connection_is_collected(path, monkeypatch):
    last = sqlvec.connect(path)
    add = WeakSet.add

    def add_after_collection(users, user):
        last.close()  # as its finalizer would
        add(users, user)

    monkeypatch.setattr(WeakSet, "add", add_after_collection)
    with sqlvec.connect(path) as db:
        assert db.execute("SELECT 1").fetchone() == (1,)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_can_connect_though_a_thread_was_reading_at_the_fork(pair, path):
    pair[0].execute("CREATE TABLE long AS SELECT repeat('x', 3000) FROM generate_series(1, 300)")
    stop = threading.Event()

    def read():
        while not stop.is_set():
            pair[0].execute("SELECT pg_total_relation_size('long')")

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for _ in range(5):
                child = multiprocessing.get_context("fork").Process(
                    target=increment, args=(path, 1)
                )
                child.start()
                child.join(60)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    reader.result()
    assert total(pair[1]) == 5


def test_a_savepoint_recovers_from_a_full_disk(pair, path, monkeypatch):
    full_disk = pytest.importorskip("tests.full_disk", reason="it limits the size of files")
    one, two = pair
    insert = "INSERT INTO total SELECT generate_series(1, 50000)"
    one.execute(f"BEGIN; {insert}; SAVEPOINT s")
    monkeypatch.setattr(transaction, "STAGE_BYTES", 1000)
    with full_disk.limited_files(os.path.dirname(path), os.path.getsize(path)):
        with pytest.raises(errors.DiskFull):
            one.execute(insert)
        one.execute("ROLLBACK TO s")
    one.commit()
    assert two.execute("SELECT count(n) FROM total").fetchone() == (50001,)
