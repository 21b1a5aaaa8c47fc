"""Writes that are merged with others': large ones, staged blocks, DDL, index builds and commits."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import sqlvec
from sqlvec import errors
from sqlvec.executor.ddl import concurrent_index
from sqlvec.storage import commits
from sqlvec.storage.layout import HISTORY_ROOT
from sqlvec.storage.locks import Locks
from sqlvec.storage.transaction import Transaction
from sqlvec.tables import writing
from sqlvec.tables.isolation import Isolation
from tests.stress import staging_at

FILL = "INSERT INTO t SELECT i, i, 'row ' || i FROM generate_series(?::int, ?) i"


@pytest.fixture
def pair(pair, path):
    pair[0].execute("CREATE TABLE t (id int PRIMARY KEY, n int, body text)")
    pair[0].execute(FILL, (1, 1000))
    for db in pair:
        db.execute("SET lock_timeout = '1ms'")  # so that any wait fails
    yield pair
    assert sqlvec.check(path) == []


def one_value(db, sql, *parameters):
    return db.execute(sql, parameters or None).fetchone()[0]


def tail_of(db, name):
    """Return the tail of a table, as the connection's last statement read it."""
    session = db._session
    return session.workspace.local_table(session.names().relation(None, name)).tail


def rows(db):
    return dict(db.execute("SELECT id, n FROM t").fetchall())


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
@pytest.mark.parametrize("first", [0, 1])
def test_large_writes_to_one_table_do_not_wait_for_each_other(pair, level, first):
    expected = {id: id for id in range(1, 1001)}
    with staging_at(5000):
        for db in pair:
            db.execute(f"BEGIN ISOLATION LEVEL {level}")
        for number, db in enumerate(pair):
            db.execute(FILL, (start := 2000 + 1000 * number, start + 599))
            db.execute("UPDATE t SET n = -n WHERE id <= 600 AND id % 2 = ?", (number,))
            db.execute("DELETE FROM t WHERE id BETWEEN 601 AND 1000 AND id % 2 = ?", (number,))
            expected |= {id: id for id in range(start, start + 600)}
        pair[first].commit()
        seen = one_value(pair[1 - first], "SELECT count(*) FROM t")
        assert seen == (1800 if level == "READ COMMITTED" else 1400)
        pair[1 - first].commit()
    expected = {id: -n if id <= 600 else n for id, n in expected.items() if not 600 < id <= 1000}
    assert rows(pair[0]) == rows(pair[1]) == expected
    assert one_value(pair[0], "SELECT body FROM t WHERE id = 3599") == "row 3599"


def test_a_large_write_and_its_savepoint_survive_the_commits_of_others(pair):
    one, two = pair
    two.execute("CREATE TABLE other (n int)")
    with staging_at(5000):
        one.execute("BEGIN")
        one.execute(FILL, (2000, 4999))
        one.execute("SAVEPOINT s; UPDATE t SET n = 0 WHERE id >= 2000")
        for id in range(1, 301):
            two.execute("UPDATE t SET n = -1 WHERE id = ?", (id,))
        two.execute("INSERT INTO other SELECT generate_series(1, 5000); DROP TABLE other")
        assert one_value(one, "SELECT count(*) FROM t WHERE n <= 0") == 3300
        one.execute("ROLLBACK TO s; COMMIT")
    assert rows(two) == {
        id: -1 if id <= 300 else id for id in (*range(1, 1001), *range(2000, 5000))
    }


def test_the_slots_of_a_transaction_that_rolled_back_are_used_again(pair):
    one, two = pair
    one.execute("BEGIN; INSERT INTO t VALUES (-1), (-2)")
    two.execute(FILL, (2000, 2299))
    one.rollback()
    two.execute("INSERT INTO t VALUES (-3), (-4)")
    assert one_value(two, "SELECT max(ctid) FROM t") == one_value(
        two, "SELECT ctid FROM t WHERE id = 2299"
    )


def test_connections_share_a_tail_and_each_reads_the_blocks_itself(pair, path):
    with sqlvec.connect(path, autocommit=True) as third:
        pair[0].execute(FILL, (1001, 1003))
        third.execute("UPDATE t SET id = -id WHERE id IN (5, 1002)")
        assert one_value(pair[1], "SELECT n FROM t WHERE id = -5") == 5
        pair[1].execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 FROM t LIMIT 1")
        third.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 FROM t LIMIT 1")
        assert tail_of(third, "t") is tail_of(pair[1], "t")
    found = [pair[1].execute("SELECT n FROM t WHERE id = ?", (id,)).fetchall() for id in (5, 6)]
    assert found == [[], [(6,)]]
    with pytest.raises(errors.UniqueViolation):
        pair[1].execute(FILL, (-1002, -1002))
    pair[1].rollback()


def test_inserters_ask_for_no_slot_that_another_has_claimed(pair, monkeypatch):
    monkeypatch.setattr(Locks, "_contend", lambda *_: pytest.fail("it contended"))
    monkeypatch.setattr(Isolation, "lock_keys", lambda *_: None)  # which may share a bucket
    for id, db in enumerate(pair * 3, 2000):
        db.execute("BEGIN" if id < 2002 else "SELECT")
        db.execute(FILL, (id, id))
    for db in pair:
        db.execute("COMMIT")
    assert len(rows(pair[0])) == 1006


def test_writers_that_always_overlap_use_the_slots_of_deleted_rows(pair):
    one, two = pair
    one.execute("CREATE TABLE queue (id int); INSERT INTO queue VALUES (-1)")
    one.execute("BEGIN; INSERT INTO queue VALUES (0)")
    for id in range(1, 12):
        two.execute("BEGIN")
        two.execute("INSERT INTO queue SELECT ? FROM generate_series(1, 100)", (id,))
        one.execute("DELETE FROM queue WHERE id = ?", (id - 1,))
        one.commit()
        one, two = two, one
    assert one_value(one, "SELECT count(*) FROM queue") == 101
    assert tail_of(one, "queue").end < 600


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_large_write_from_an_old_snapshot_is_sealed_by_its_commit(pair, level):
    one, two = pair
    one.execute("CREATE TABLE other (n int)")
    one.execute(f"BEGIN ISOLATION LEVEL {level}; TABLE other")
    two.execute("UPDATE t SET n = 0")
    one.execute(FILL, (1001, 2000))
    one.commit()
    assert one_value(two, "SELECT sum(n) FROM t") == sum(range(1001, 2001))
    assert not tail_of(two, "t").rows


def test_a_serializable_commit_that_seals_still_checks_its_reads(pair):
    one, two = pair
    one.execute("CREATE TABLE other (n int)")
    one.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE other")
    one.execute(FILL, (1001, 2000))
    two.execute("INSERT INTO other VALUES (1)")
    with pytest.raises(errors.SerializationFailure):
        one.commit()


def test_a_terminated_writer_whose_blocks_another_has_replaced_is_told_why(pair):
    one, two = pair
    pid = one_value(one, "SELECT pg_backend_pid()")
    one.execute("BEGIN; SAVEPOINT s; UPDATE t SET n = 1")
    two.execute(f"SELECT pg_terminate_backend({pid}); UPDATE t SET n = 2")
    with pytest.raises(errors.AdminShutdown):
        one.execute("SELECT 1")
    one.close()
    assert set(rows(two).values()) == {2}


def test_a_dropped_writer_may_be_collected_within_a_commit(pair, path, monkeypatch):
    def collect_first(*arguments):
        kept.clear()
        return applied(*arguments)

    def refuse_to_wait(_):
        raise AssertionError("it waits for its own thread")

    pair[0].execute("CREATE SEQUENCE s")
    kept, applied = [sqlvec.connect(path)], commits._applied
    kept[0].execute("SELECT nextval('s')")
    monkeypatch.setattr(commits, "_applied", collect_first)
    monkeypatch.setattr(Transaction, "_while_waiting", refuse_to_wait)
    pair[0].execute("DELETE FROM t WHERE id = 1")
    assert one_value(pair[0], "SELECT count(*) FROM pg_stat_activity") == 2
    assert one_value(pair[0], "SELECT nextval('s')") == 2


@pytest.mark.parametrize(
    "change", ["UPDATE t SET n = n WHERE id = 7", "DELETE FROM t WHERE id = 7"]
)
def test_an_old_snapshot_learns_just_what_has_changed_through_several_seals(pair, change):
    one, two = pair
    two.execute("UPDATE t SET n = 0 WHERE id = 8")
    one.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    two.execute(change)
    for start in (2000, 3000, 4000):  # the first takes the slot of a deleted row
        two.execute(FILL, (start, start + 299))
    assert one.execute("UPDATE t SET n = -1 WHERE id <> 7").rowcount == 999
    with pytest.raises(errors.SerializationFailure, match=change.split()[0].lower()):
        one.execute("UPDATE t SET n = -1 WHERE id = 7")
    one.rollback()
    two.execute(FILL, (5000, 5299))
    shared = two._session.workspace.shared
    shared.take_snapshot()
    assert shared.size_under(shared.roots[HISTORY_ROOT]) < 300  # nobody needs the rest
    shared.release_snapshot()


def test_a_first_statement_that_reads_and_locks_keeps_its_snapshot(pair, monkeypatch):
    def commit_first(*arguments):
        monkeypatch.undo()
        two.execute("UPDATE t SET n = 0 WHERE id = 1")
        return claim(*arguments)

    (one, two), claim = pair, Isolation.claim_slots
    monkeypatch.setattr(Isolation, "claim_slots", commit_first)
    one.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE TABLE copied AS TABLE t")
    assert one.execute("TABLE copied EXCEPT TABLE t").fetchall() == []
    assert (rows(one)[1], rows(two)[1]) == (1, 0)


def test_changes_to_different_objects_merge(pair):
    one, two = pair
    one.execute("CREATE TABLE gone (); CREATE VIEW v AS SELECT 1 AS a")
    one.execute(
        "BEGIN; CREATE TABLE a (id serial); ALTER TABLE t ADD c int; SAVEPOINT s; DROP VIEW v"
    )
    two.execute("BEGIN; CREATE TABLE b (id serial); INSERT INTO b DEFAULT VALUES; DROP TABLE gone")
    two.commit()
    one.execute("INSERT INTO a SELECT id FROM b; ROLLBACK TO s; INSERT INTO a DEFAULT VALUES")
    two.execute("CREATE TYPE mood AS ENUM ('calm')")
    one.commit()
    found = two.execute(
        "SELECT a.id, b.id, c, v.a, 'calm'::mood, to_regclass('gone') FROM a, b, t, v"
    )
    assert found.fetchone() == (1, 1, None, 1, "calm", None)


@pytest.mark.parametrize(
    ("command", "condition"),
    [
        ("CREATE INDEX CONCURRENTLY i ON t (n)", "n = -5"),
        ("CREATE UNIQUE INDEX CONCURRENTLY i ON t (upper(body))", "upper(body) = 'NEW 5'"),
        ("CREATE INDEX CONCURRENTLY i ON t (id) WHERE n < 0", "id = 5 AND n < 0"),
        (
            "CREATE INDEX CONCURRENTLY i ON t USING gin (to_tsvector('simple', body))",
            "to_tsvector('simple', body) @@ 'new & 5'",
        ),
        ("REINDEX TABLE CONCURRENTLY t", "id = 5 AND n = -5"),
    ],
)
def test_writers_go_on_while_an_index_is_built(pair, monkeypatch, command, condition):
    def build_beside_writes(*arguments):
        monkeypatch.undo()
        two.execute("UPDATE t SET n = -id, body = 'new ' || id WHERE id < 300")
        two.execute("DELETE FROM t WHERE id = 500")
        two.execute(FILL, (2000, 2001))
        return build(*arguments)

    (one, two), build = pair, writing.conform
    monkeypatch.setattr(writing, "conform", build_beside_writes)
    one.execute("SET default_transaction_isolation = serializable")
    one.execute(command)
    assert one_value(one, "SHOW transaction_isolation") == "serializable"
    assert two.execute(f"SELECT id FROM t WHERE {condition}").fetchall() == [(5,)]
    assert len(rows(two)) == 1001


def test_a_duplicate_that_is_written_during_the_build_fails_a_unique_index(pair, monkeypatch):
    def commit_first(*arguments):
        two.commit()
        keep_out(*arguments)

    (one, two), keep_out = pair, concurrent_index._keep_out_writers
    monkeypatch.setattr(concurrent_index, "_keep_out_writers", commit_first)
    two.execute("BEGIN; UPDATE t SET n = 1 WHERE id = 2")
    with pytest.raises(errors.UniqueViolation):
        one.execute("CREATE UNIQUE INDEX CONCURRENTLY i ON t (n)")
    assert one_value(two, "SELECT to_regclass('i')") is None


@pytest.mark.parametrize("execution", ["batches", "rows"])
def test_skip_locked_reads_on_until_it_has_its_rows(pair, execution):
    one, two = pair
    one.execute("BEGIN; SELECT FROM t WHERE id <= 100 AND id <> 50 FOR UPDATE")
    two.execute(f"SET sqlvec.execution = {execution}; BEGIN")
    claim = "SELECT id FROM t ORDER BY id LIMIT 3 FOR UPDATE SKIP LOCKED"
    assert two.execute(claim).fetchall() == [(50,), (101,), (102,)]
    assert one_value(one, "SELECT id FROM t WHERE id = 103 FOR UPDATE NOWAIT") == 103
    assert "Sort" not in str(one.execute(f"EXPLAIN {claim}").fetchall())


@pytest.mark.usefixtures("brief_calibration")
def test_a_search_has_its_own_rows_and_skips_those_of_others(pair):
    one, two = pair
    one.execute(
        "CREATE TABLE p AS SELECT i AS id, ARRAY[i, i % 7]::vector(2) AS e "
        "FROM generate_series(1, 2000) i; CREATE INDEX ON p USING hnsw (e vector_l2_ops)"
    )
    one.execute("BEGIN; INSERT INTO p VALUES (0, '[0,0]'); DELETE FROM p WHERE id = 60")
    two.execute("BEGIN; INSERT INTO p VALUES (-1, '[0,1]'); COMMIT")
    two.execute("BEGIN; SELECT FROM p WHERE id BETWEEN 1 AND 59 FOR UPDATE")
    one.execute("SET sqlvec.strategy = 'ANN-then-filter'")
    search = "SELECT id FROM p ORDER BY e <-> '[0,0]' LIMIT 4 FOR UPDATE SKIP LOCKED"
    assert one.execute(search).fetchall() == [(0,), (-1,), (61,), (62,)]
    assert "p_e_idx" in str(one.execute(f"EXPLAIN {search}").fetchall())


@pytest.mark.parametrize("execution", ["batches", "rows"])
def test_a_deferred_key_locks_its_parent_only_at_the_commit(pair, execution):
    one, two = pair
    one.execute("CREATE TABLE child (parent int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    one.execute(f"SET sqlvec.execution = {execution}; BEGIN; INSERT INTO child VALUES (1), (2)")
    two.execute("DELETE FROM t WHERE id = 2")
    with pytest.raises(errors.ForeignKeyViolation, match="insert or update"):
        one.commit()


@pytest.mark.parametrize("fault", [None, "refused", "full disk"])
def test_commits_that_wait_together_share_a_flush_and_fail_alone(pair, path, monkeypatch, fault):
    def apply_unless_large(store, txn, latest, change):
        if any(len(framed) > 5000 for _, framed in change.added):
            raise errors.DiskFull("no room")
        return applied(store, txn, latest, change)

    members, applied = [sqlvec.connect(path) for _ in range(4)], commits._applied
    if fault == "refused":  # it reads the table that the others, who come first, write
        members[-1].execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; TABLE t")
    for number, db in enumerate(members):
        size = 9000 if fault == "full disk" and db is members[-1] else 1
        db.execute("INSERT INTO t VALUES (?, 0, repeat('x', ?))", (-number, size))
    monkeypatch.setattr(commits, "_applied", apply_unless_large)
    shared = pair[0]._session.workspace.shared
    before, futures = shared._store.env.info()["last_txnid"], []
    with ThreadPoolExecutor(4) as pool, shared._queue._leading:
        for db in members:
            futures.append(pool.submit(db.commit))
            while len(shared._queue._waiting) < len(futures):
                time.sleep(0.001)
    expected = {None: None, "refused": "40001", "full disk": "53100"}[fault]
    assert [each.exception() and each.exception().sqlstate for each in futures] == [
        *[None] * 3,
        expected,
    ]
    assert len(rows(pair[0])) == (1003 if fault else 1004)
    assert shared._store.env.info()["last_txnid"] - before == (3 if fault == "full disk" else 1)
    for db in members:
        db.close()


def test_a_hot_row_loses_no_update_whether_compiled_or_not(pair, path):
    def add(execution):
        with sqlvec.connect(path, autocommit=True) as db:
            db.execute(f"SET sqlvec.execution = {execution}")
            start.wait()
            for _ in range(20):
                db.execute("UPDATE t SET n = n + 1 WHERE id = ?", (1,))
                db.execute("INSERT INTO t VALUES (0, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + 1")

    start = threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, ["rows", "rows", "rows", "batches"]))
    assert (rows(pair[0])[0], rows(pair[0])[1]) == (80, 81)
