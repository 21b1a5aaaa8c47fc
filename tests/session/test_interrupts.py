"""Ctrl-C at each point in turn where Python could deliver it.

SQLVEC_INTERRUPT_EVERY=1 tries them all; by default, those outside the transaction code are sampled.
"""

import itertools
import os
import subprocess
import sys
from contextlib import suppress

import pytest

import sqlvec
from sqlvec import errors
from tests.stress import staging_at
from tests.vectors import embeddings

EVERY = int(os.environ.get("SQLVEC_INTERRUPT_EVERY", 0))
DELICATE = (
    "storage.commits",
    "locks.owner",
    "locks.waiting",
    "session.transaction",
    "session.core",
    "dbapi",
)
NAMES_OF_DELICATE = ("commit", "rollback", "snapshot", "_let_go", "_stage", "_apply", "close")


class CtrlC:
    """Python delivers a signal as a function starts, and as one written in C returns."""

    def __init__(self, also=()):
        """`also` names more functions in which every point is tried."""
        self.tried, self.error, self._names = set(), None, NAMES_OF_DELICATE + also

    def _hook(self, frame, event, _):
        module = frame.f_globals.get("__name__", "")
        if event not in ("call", "c_return") or not module.startswith("sqlvec."):
            return
        caller = frame.f_back
        point = frame.f_code, frame.f_lasti, caller.f_code, caller.f_lasti
        is_delicate = module.endswith(DELICATE) or frame.f_code.co_name.endswith(self._names)
        if point not in self.tried:
            self.tried.add(point)
            if is_delicate or len(self.tried) % (EVERY or 12) == 0:
                self.has_come = True
                raise KeyboardInterrupt

    def during(self, action):
        """Whether there was a point left to try. The exception is kept, as a shell keeps it."""
        self.has_come = False
        try:
            sys.setprofile(self._hook)
            action()
        except KeyboardInterrupt as error:
            self.error = error
        finally:
            sys.setprofile(None)
        return self.has_come


# Python reports an exception in a generator that is being closed, and goes on.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def pair(pair):
    pair[0].execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
    pair[0].execute("CREATE SEQUENCE numbers")
    return pair


def value(db, table="t"):
    return db.execute(f"SELECT n FROM {table} WHERE id = ?", (1,)).fetchone()[0]


def assert_holds_nothing(one, two):
    """No lock and no snapshot."""
    before = value(two)
    two.execute("BEGIN; LOCK t NOWAIT; UPDATE t SET n = n + 100; COMMIT")
    assert two.execute("SELECT pg_try_advisory_xact_lock(1)").fetchone() == (True,)
    assert value(one) == before + 100


def test_a_commit_keeps_tables_temporary_tables_and_settings_together(pair):
    one, two = pair
    one.execute("CREATE TEMP TABLE mine AS TABLE t")
    ctrl_c, outcomes = CtrlC(), set()
    for number in itertools.count(1):
        one.execute("BEGIN; SELECT nextval('numbers'), pg_advisory_xact_lock(1)")
        one.execute("UPDATE t SET n = ?", (number,))
        one.execute("UPDATE mine SET n = ?", (number,))
        one.execute("SELECT set_config('app.n', ?, false)", (str(number),))
        if not ctrl_c.during(one.commit):
            break
        one.rollback()
        setting = one.execute("SELECT current_setting('app.n', true)").fetchone()[0]
        kept = {value(two) == number, value(one, "mine") == number, setting == str(number)}
        assert len(kept) == 1
        outcomes |= kept
        assert_holds_nothing(one, two)
    assert outcomes == {False, True}


def fail(db):
    with suppress(errors.UniqueViolation):
        db.execute("INSERT INTO t VALUES (2, nextval('numbers')), (1, 0)")


def time_out(db, other):
    other.execute("BEGIN; LOCK t")
    try:
        with suppress(errors.LockNotAvailable):
            db.execute("SET lock_timeout = 2; UPDATE t SET n = -1")
    finally:
        other.rollback()


def wait_for_number(db, other):
    other.execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
    with suppress(errors.LockNotAvailable):
        db.execute("SET lock_timeout = 2; SELECT nextval('numbers'), pg_advisory_xact_lock(1)")


ACTIONS = {
    "write": lambda db, _: db.execute("UPDATE t SET n = n + 1"),
    "look-up": lambda db, _: [value(db) for _ in range(4)],
    "error": lambda db, _: fail(db),
    "advisory lock": lambda db, _: db.execute("SELECT pg_advisory_xact_lock(1)"),
    "wait": time_out,
    "wait for a number": wait_for_number,
}


@pytest.mark.parametrize("name", ACTIONS)
def test_a_statement_outside_a_transaction_needs_no_rollback(pair, name):
    one, two = pair
    ctrl_c = CtrlC()
    ACTIONS[name](one, two)
    before = value(two)
    while ctrl_c.during(lambda: ACTIONS[name](one, two)):
        two.rollback()
        assert not one.in_transaction
        assert value(two) - before in (0, name == "write")
        assert_holds_nothing(one, two)
        before = value(two)
    assert len(ctrl_c.tried) > 50


def test_a_savepoint_recovers_what_came_before(pair):
    one, two = pair
    ctrl_c = CtrlC()
    with staging_at(1):
        for number in itertools.count(1):
            one.execute("BEGIN")
            one.execute("UPDATE t SET n = ?", (number,))
            one.execute("SAVEPOINT s")
            has_come = ctrl_c.during(lambda: one.execute("UPDATE t SET n = -1"))
            one.execute("ROLLBACK TO s")
            one.commit()
            assert value(one) == value(two) == number
            if not has_come:
                break
    assert number > 30


def test_an_interrupted_search_leaves_no_trace_in_the_next(db):
    def nearest(id):
        return db.execute("SELECT id FROM t ORDER BY e <-> ? LIMIT 1", (vectors[id],)).fetchone()[0]

    vectors, ctrl_c = embeddings(600), CtrlC(also=("searcher", "set_tail", "nearest", "resolve"))
    db.execute("CREATE TABLE t (id int, e vector(48))")
    db.load("t", {"id": list(range(600)), "e": vectors})
    db.execute("CREATE INDEX ON t USING hnsw (e vector_l2_ops)")
    db.execute("SET sqlvec.strategy = 'ANN-then-filter'; BEGIN; LOCK t; SAVEPOINT s")
    has_come = True
    while has_come:
        assert nearest(7) == 7
        db.execute("DELETE FROM t WHERE id = 7")
        has_come = ctrl_c.during(lambda: nearest(7))
        db.execute("ROLLBACK TO s")


@pytest.mark.parametrize("ending", ["rollback", "close"])
def test_an_interrupted_ending_commits_nothing_and_can_be_repeated(pair, path, ending):
    two, ctrl_c = pair[1], CtrlC()
    while True:
        one, before = sqlvec.connect(path), value(two)
        one.execute("UPDATE t SET n = -nextval('numbers')")
        has_come = ctrl_c.during(getattr(one, ending))
        getattr(one, ending)()
        assert value(two) == before
        assert_holds_nothing(two if one.closed else one, two)
        one.close()
        if not has_come:
            break
    assert len(ctrl_c.tried) > 30


FIRST_SEARCH = """
import signal, sys, sqlvec

def press(event, arguments):
    if event == "import" and arguments[0] == "numba.core.decorators" and not pressed:
        pressed.append(True)
        signal.raise_signal(signal.SIGINT)

pressed, db = [], sqlvec.connect(":memory:", autocommit=True)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(press)
for _ in range(2):
    try:
        print(db.execute("SELECT '[0,3]'::vector <-> '[4,0]'").fetchone())
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_ctrl_c_during_a_slow_import_does_not_break_it_for_good():
    output = subprocess.check_output([sys.executable, "-c", FIRST_SEARCH], text=True)
    assert output.split() == ["interrupted", "(5.0,)"]
