"""The lock table by itself, against a model and between real threads and processes."""

import itertools
import os
import random
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from sqlvec import errors
from sqlvec.storage.locks import Mode, Patience, RowMode, advisory_lock, queues, waiting
from sqlvec.storage.transaction import Transaction

# PostgreSQL's table of conflicts between row locks, from its manual.
ROW_CONFLICTS = {
    RowMode.KEY_SHARE: {RowMode.UPDATE},
    RowMode.SHARE: {RowMode.NO_KEY_UPDATE, RowMode.UPDATE},
    RowMode.NO_KEY_UPDATE: {RowMode.SHARE, RowMode.NO_KEY_UPDATE, RowMode.UPDATE},
    RowMode.UPDATE: {RowMode.KEY_SHARE, RowMode.SHARE, RowMode.NO_KEY_UPDATE, RowMode.UPDATE},
}
PROGRAM = """
import sys
import numpy as np
from sqlvec.storage.locks import *
from sqlvec.storage.transaction import Transaction
locks = (transaction := Transaction(sys.argv[1])).locks
locks.backend.introduce()
print(locks.backend.pid, flush=True)
for line in sys.stdin:
    print(eval(line), flush=True)
"""


@pytest.fixture
def connect(path):
    def connect(deadlock_timeout=100.0):
        locks = stack.enter_context(closing(Transaction(str(path)))).locks
        locks.backend.introduce()
        locks.patience = lambda: Patience(30.0, deadlock_timeout)
        return locks

    with ExitStack() as stack:
        yield connect


@pytest.fixture
def pool():
    with ThreadPoolExecutor(12) as pool:
        yield pool


class Process:
    def __init__(self, path):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.popen = subprocess.Popen([sys.executable, "-c", PROGRAM, path], **pipes)
        self.pid = int(self.popen.stdout.readline())

    def start(self, call):
        print(call, file=self.popen.stdin)

    def do(self, call):
        self.start(call)
        return self.popen.stdout.readline().strip()

    def close(self):
        with self.popen:
            self.popen.kill()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def blocked(pool, locks, call, *arguments):
    future = pool.submit(getattr(locks, call), *arguments)
    until(lambda: locks.backend.blockers(locks.backend.pid) or future.done())
    assert not future.done()
    return future


def test_rows_are_granted_as_a_model_says(connect):
    chance, owners = random.Random(1), [connect() for _ in range(3)]
    held = [[] for _ in owners]  # of each: a mark, a table, rows and a mode
    refused = 0
    for _ in range(600):
        who, table = chance.randrange(3), chance.randrange(2)
        locks, mode = owners[who], chance.choice(list(ROW_CONFLICTS))
        if chance.random() < 0.25 and held[who]:
            kept = chance.randrange(len(held[who]))
            locks.release(held[who][kept][0])
            del held[who][kept:]
            continue
        rows = chance.sample(range(chance.choice([300, 90_000])), chance.choice([1, 5, 40, 280]))
        others = [each for other in {0, 1, 2} - {who} for each in held[other]]
        taken = {r for _, t, rs, m in others if t == table and m in ROW_CONFLICTS[mode] for r in rs}
        mark, free = locks.mark(), [row not in taken for row in rows]
        if chance.random() < 0.5:
            assert locks.lock_free_rows(table, np.array(rows), mode).tolist() == free
            got = set(rows) - taken
        else:
            assert locks.lock_rows(table, np.array(rows), mode, wait=False) == all(free)
            got = set(rows[: [*free, False].index(False)])
        held[who].append((mark, table, got, mode))
        refused += not all(free)
    assert 100 < refused < 400


def test_a_crowd_of_threads_is_let_in_one_at_a_time(connect, pool):
    inside, most = [], []

    def work(locks):
        for turn in range(40):
            if locks.lock_key(1, -5, wait=turn % 3 > 0):
                inside.append(locks)
                time.sleep(0)
                most.append(len(inside))
                inside.pop()
                locks.release()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        list(pool.map(work, [connect() for _ in range(40)][::4]))
    finally:
        sys.setswitchinterval(interval)
    assert set(most) == {1}
    assert len(most) >= 10 * 26


KEY, MANY = advisory_lock((1,), False), np.arange(1, 9000, 64)
WAYS = {
    "row": lambda locks: locks.lock_row(1, 65, RowMode.UPDATE, wait=False),
    "rows": lambda locks: locks.lock_free_rows(1, MANY, RowMode.UPDATE)[1],
    "session": lambda locks: locks.lock_for_session(KEY, wait=False),
}


@pytest.mark.parametrize("ways", ["row row", "row rows", "rows row", "session session"])
def test_a_connection_may_be_suspended_at_any_line(connect, ways, monkeypatch):
    """Another runs while it is. The two never both get the lock, and other locks are unharmed."""
    monkeypatch.setattr(waiting, "_CLAIM_PATIENCE", 0)
    stopped, other = connect(), connect()
    take, take_too = map(WAYS.get, ways.split())
    outcomes = set()

    def trace(frame, event, _):
        if event == "line" and ".locks." in frame.f_globals["__name__"] and next(lines) == stop:
            meanwhile.extend([other.lock_row(1, 66, RowMode.UPDATE, wait=False), take_too(other)])
        return trace

    for stop in itertools.count():  # noqa: B007
        lines, meanwhile, earlier = itertools.count(), [], sys.gettrace()
        sys.settrace(trace)
        try:
            got = take(stopped)
        finally:
            sys.settrace(earlier)
        if not meanwhile:
            break
        outcomes.add((bool(got), *map(bool, meanwhile)))
        for locks in stopped, other:
            locks.release()
            locks.release_session()
    assert outcomes == {(True, True, False), (False, True, True)}


def test_no_two_threads_draw_the_same_number(connect, path, pool):
    def add_one(counters):
        before = counters.get(7) or 0
        time.sleep(0)
        counters.set(7, before + 1)
        return before

    def draw(_):
        with closing(Transaction(str(path))) as transaction:
            counters = transaction.sequences
            return [counters.atomically(add_one, counters) for _ in range(50)]

    connect()
    assert sorted(itertools.chain(*pool.map(draw, range(10)))) == list(range(500))


def test_waiters_are_served_in_order_and_a_holder_goes_first(connect, pool):
    holder, strong, weak = connect(), connect(), connect()
    holder.lock_table(1, Mode.ACCESS_SHARE)
    first = blocked(pool, strong, "lock_table", 1, Mode.ACCESS_EXCLUSIVE)
    assert not weak.lock_table(1, Mode.ACCESS_SHARE, wait=False)
    second = blocked(pool, weak, "lock_table", 1, Mode.ACCESS_SHARE)
    assert weak.backend.blockers(weak.backend.pid) == [strong.backend.pid]
    assert holder.lock_table(1, Mode.SHARE, wait=False)
    holder.release()
    assert first.result() and not second.done()
    strong.release()
    assert second.result()


def test_a_row_is_shared_past_its_waiters(connect, pool):
    holder, updater, sharer = connect(), connect(), connect()
    holder.lock_row(1, 7, RowMode.SHARE)
    update = blocked(pool, updater, "lock_row", 1, 7, RowMode.UPDATE)
    assert sharer.lock_row(1, 7, RowMode.SHARE, wait=False)
    holder.release()
    assert sharer.lock_row(1, 7, RowMode.UPDATE, wait=False)
    sharer.release()
    assert update.result()


def test_a_deadlock_has_one_victim(connect, pool):
    ring = [connect(deadlock_timeout=0.02) for _ in range(4)]

    def take_next(row):
        try:
            return ring[row].lock_row(1, (row + 1) % 4, RowMode.UPDATE)
        except errors.DeadlockDetected as error:
            return error.detail.count("blocked by process")
        finally:
            ring[row].release()

    for _ in range(5):
        assert all(locks.lock_row(1, row, RowMode.UPDATE) for row, locks in enumerate(ring))
        assert sorted(pool.map(take_next, range(4))) == [True, True, True, 4]


def test_two_upgrades_are_a_deadlock_at_once(connect, pool):
    first, second = connect(), connect()
    assert first.lock_table(1, Mode.SHARE) and second.lock_table(1, Mode.SHARE)
    upgrade = blocked(pool, first, "lock_table", 1, Mode.EXCLUSIVE)
    with pytest.raises(errors.DeadlockDetected):
        second.lock_table(1, Mode.EXCLUSIVE)
    second.release()
    assert upgrade.result()


def test_a_cycle_through_a_queue_is_undone_by_reordering_it(connect, pool):
    reader, strong, late = connect(deadlock_timeout=0.01), connect(), connect()
    reader.lock_table(1, Mode.ACCESS_SHARE)
    late.lock_table(2, Mode.EXCLUSIVE)
    last = blocked(pool, strong, "lock_table", 1, Mode.ACCESS_EXCLUSIVE)
    passing = blocked(pool, late, "lock_table", 1, Mode.ACCESS_SHARE)
    second = pool.submit(reader.lock_table, 2, Mode.EXCLUSIVE)
    for future, locks in (passing, late), (second, reader), (last, strong):
        assert future.result()
        locks.release()


def test_many_session_locks_outlast_transactions(connect, path):
    first, second = connect(), connect()
    keys = [advisory_lock((key,), False) for key in range(100)]
    assert all(map(first.lock_for_session, keys))
    first.release()
    assert all(map(first.unlock_for_session, keys[::2]))
    assert [second.lock(key, wait=False) for key in keys] == [True, False] * 50
    for locks in first, second:
        locks.close()
    assert not os.path.exists(f"{path}-locks")


def test_millions_of_rows_take_no_memory(connect):
    first, second = connect(), connect()
    tracemalloc.start()
    try:
        for start in range(0, 6_000_000, 100_000):
            first.lock_rows(1, np.arange(start, start + 100_000, 3), RowMode.UPDATE)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 200_000
    for expected in [False, True, True], [True] * 3:
        rows = range(5_900_000, 5_900_003)
        assert [second.lock_row(1, r, RowMode.SHARE, wait=False) for r in rows] == expected
        first.release(10)


def test_a_killed_holder_and_a_killed_waiter_leave_nothing(connect, path, pool):
    own = connect()
    with closing(Process(path)) as holder, closing(Process(path)) as waiter:
        assert holder.do("locks.lock_keys(1, np.arange(5000))") == "True"
        waiter.start("locks.lock_key(1, 4999)")
        until(lambda: own.backend.blockers(waiter.pid) == [holder.pid])
        future = blocked(pool, own, "lock_key", 1, 4999)
    assert future.result()
    assert [each.pid for each in own.backend.activities()] == [own.backend.pid]
    connect()
    assert not os.path.exists(f"{path}-locks")


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_suspended_waiter_is_passed_over(connect, path, monkeypatch):
    first, second = connect(), connect()
    first.lock_key(1, 1)
    with closing(Process(path)) as waiter:
        waiter.start("locks.lock_key(1, 1)")
        until(lambda: first.backend.blockers(waiter.pid))
        waiter.popen.send_signal(signal.SIGSTOP)
        os.waitpid(waiter.popen.pid, os.WUNTRACED)
        first.release()
        monkeypatch.setattr(queues, "_SUSPENDED_AFTER", 50_000)
        assert second.lock_key(1, 1)
        waiter.popen.send_signal(signal.SIGCONT)
        second.release()
        assert waiter.popen.stdout.readline() == "True\n"


def test_a_process_sees_those_who_made_the_table_grow(connect, path):
    with closing(Process(path)) as early:
        assert [connect() for _ in range(70)][-1].lock_table(1, Mode.SHARE)
        assert early.do("locks.lock_table(1, Mode.ROW_EXCLUSIVE, wait=False)") == "False"
        assert early.do("len({each.pid for each in locks.backend.activities()})") == "71"
