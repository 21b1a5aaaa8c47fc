"""What a connection does when its claim may have a rival: give way, queue, sleep, or fail."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable
from typing import NamedTuple

from sqlvec import errors
from sqlvec.storage.locks.layout import (
    BELL,
    CLAIMED,
    HEARTBEAT,
    HELD,
    LATCH,
    PID,
    TICKET,
    WAIT,
    WAIT_START,
)
from sqlvec.storage.locks.logs import bucket_of_lock
from sqlvec.storage.locks.modes import CONFLICTS, Kind, Lock, Mode
from sqlvec.storage.locks.queues import Edge, Queues, Waiter
from sqlvec.storage.locks.table import LockTable

# In seconds. A release wakes a waiter; it polls for a cancel, and for a holder's death.
_POLL, _POLL_PER_WAITER, _LONGEST_POLL = 0.02, 0.002, 0.4
_CLAIM_PAUSE = 0.0001
_CLAIM_PATIENCE = 0.5  # after which a rival's claim is taken for that of a suspended process
_BETWEEN_SEARCHES = 5  # for a deadlock. The first search is enough, unless its waiter is suspended.
_random = random.SystemRandom()


class Patience(NamedTuple):
    """How a connection waits, in seconds. `check` raises if its statement is to stop."""

    lock_timeout: float | None = None
    deadlock_timeout: float = 1.0
    check: Callable[[], None] = lambda: None


def wait_for_latch(
    table: LockTable, slot: int, own: memoryview, fence: Callable[[], None], patience: Patience
) -> None:
    """Return once the filter `own` is the only one to claim the latch. The lowest slot's stays."""
    start = time.monotonic()
    while rivals := list(filter(table.is_alive, table.in_bucket(LATCH, 0xFF, but=slot))):
        if rivals[0] < slot:
            own[LATCH] = 0
        if (waited := time.monotonic() - start) > _POLL:
            patience.check()
            if waited > max(patience.lock_timeout or math.inf, _CLAIM_PATIENCE):
                raise _timeout(f"Process {table.words(rivals[0])[PID]} is suspended in nextval.")
        time.sleep(min(waited / 8, _POLL))
        own[LATCH] = Mode.EXCLUSIVE
        fence()


def _timeout(detail: str) -> errors.Error:
    return errors.LockNotAvailable(
        "canceling statement due to lock timeout",
        detail=detail,
        hint="Have the other connection let go of it, or raise lock_timeout.",
    )


class Contest:
    """One connection's contest for one lock, which it has claimed."""

    def __init__(self, queues: Queues, slot: int, lock: Lock, fence: Callable[[], None]) -> None:
        self._queues, self._slot, self._lock, self._fence = queues, slot, lock, fence
        self._words = queues.table.words(slot)

    def is_won_at_once(self) -> bool:
        """Return whether the lock can be had without waiting. If so, the claim stands."""
        queues, slot, lock = self._queues, self._slot, self._lock
        self._warn_readers()
        holders, claimants = queues.rivals(slot, lock)
        if holders:  # a reader may have slipped in since this one first took the lock
            return lock.kind == Kind.TABLE and bool(queues.logs.modes(slot, lock)[0] & lock.mode)
        if queue := queues.queue(slot, lock):
            must_queue = (
                next(queues.ahead(queues.place(slot, lock, queue)[0], queue), None) is not None
            )
            # As in PostgreSQL, a row that others have is shared past those who wait for it.
            if must_queue and not (lock.kind == Kind.ROW and queues.rivals(slot, lock, 0xFF)[0]):
                return False
        return not claimants or self._settle()

    def _warn_readers(self) -> None:
        if self._lock[:2] == (Mode.ACCESS_EXCLUSIVE, Kind.TABLE):
            self._queues.table.excluded[0] |= 1 << bucket_of_lock(self._lock)

    def _claim(self) -> None:
        self._words[CLAIMED] = self._words[HELD] + 1
        self._fence()

    def _retract(self) -> None:
        self._words[CLAIMED] = self._words[HELD]

    def _settle(self) -> bool:
        """Return whether the claim stands. Of rival claims the lowest slot's does, so one wins."""
        give_up = time.monotonic() + _CLAIM_PATIENCE
        while True:
            holders, claimants = self._queues.rivals(self._slot, self._lock)
            if holders or not claimants or time.monotonic() > give_up:
                return not holders and not claimants
            if claimants[0] < self._slot:
                self._retract()
            time.sleep(_CLAIM_PAUSE)
            self._claim()

    def wait(self, patience: Patience) -> None:
        """Queue until the claim stands. The caller leaves the queue, whatever happens."""
        queues, table, words = self._queues, self._queues.table, self._words
        self._retract()
        waiter, lock = self._join(), self._lock
        start = time.monotonic()
        deadline = start + (patience.lock_timeout or math.inf)
        search_at = start + patience.deadlock_timeout
        watched, seen = None, 0
        while True:
            words[HEARTBEAT] = time.time_ns() // 1000
            self._warn_readers()  # again, since a reader may have undone it by accident
            waiter = waiter._replace(ticket=words[TICKET])
            # It watches the nearest, so a release wakes the head of a queue and no herd.
            blocker = next(queues.ahead(waiter, queue := queues.queue(self._slot, lock)), None)
            if blocker is None:
                blocker = next(iter(queues.rivals(self._slot, lock)[0]), None)
            if blocker is None:
                self._claim()
                if self._settle():
                    return
                self._retract()
            patience.check()
            if (now := time.monotonic()) >= deadline:
                raise self._timeout(queues.edges(waiter))
            if now >= search_at:
                search_at = now + self._search_for_deadlock(waiter)
            elif blocker is not None:
                if blocker == watched:  # so it would have been rung, had it left since `seen`
                    pause = min(_POLL + _POLL_PER_WAITER * len(queue), _LONGEST_POLL)
                    # The end of a plain read rings no bell, and only a table's lock awaits that.
                    most = pause if lock.kind == Kind.TABLE else _LONGEST_POLL
                    until = min(now + most, deadline, search_at)
                    self._sleep(blocker, seen, pause, until, start, patience)
                watched, seen = blocker, table.listen(blocker)
                self._fence()

    def _sleep(
        self, blocker: int, seen: int, pause: float, until: float, start: float, patience: Patience
    ) -> None:
        """Sleep until there may be a reason to read the queue again, which takes long in a crowd.

        After each `pause` it looks only for a cancel, a new ticket and the blocker's death.
        """
        table, ticket = self._queues.table, self._words[TICKET]
        while (now := time.monotonic()) < until:
            table.sleep(blocker, seen, min(pause, until - now), now - start)
            is_rung = table.words(blocker)[BELL] != seen
            if is_rung or self._words[TICKET] != ticket or not table.is_alive(blocker):
                return
            patience.check()

    def _join(self) -> Waiter:
        queues, words, lock, now = self._queues, self._words, self._lock, time.time_ns() // 1000
        waiter, passed = queues.place(self._slot, lock, queues.queue(self._slot, lock))
        waiter = waiter._replace(pid=words[PID], since=now)
        # If each holds what the other wants, there is no need to wait and see.
        other = None if passed is None or lock.kind == Kind.ROW else queues.waiter(passed)
        if other and queues.logs.modes(other.slot, lock)[0] & CONFLICTS[lock.mode]:
            raise self._deadlock([Edge(waiter, other.slot, False), Edge(other, self._slot, False)])
        WAIT.pack_into(words, 8 * TICKET, waiter.ticket, *lock, 0, now)
        words[WAIT_START] = now
        return waiter

    def _search_for_deadlock(self, waiter: Waiter) -> float:
        """Raise if this waiter is the victim of a deadlock, or return when to search again."""
        if not (cycle := self._queues.cycle(waiter, with_soft=False)):
            self._queues.untangle(self._slot)
            return _BETWEEN_SEARCHES
        # The same cycle, found again, was no mixture of moments. And if two of its waiters leave
        # at once, at least one finds it broken, so there are never two victims.
        self._words[WAIT_START] = 0
        self._fence()
        if self._queues.cycle(waiter, with_soft=False) == cycle:
            raise self._deadlock(cycle)
        self._words[WAIT_START] = waiter.since
        return _random.uniform(0.001, _POLL)

    def _pid(self, slot: int) -> int:
        return self._queues.table.words(slot)[PID]

    def _deadlock(self, cycle: list[Edge]) -> errors.Error:
        lines = [
            f"Process {waiter.pid} waits for {waiter.lock.mode_name} on {waiter.lock.target}; "
            f"blocked by process {self._pid(blocker)}."
            for waiter, blocker, _ in cycle
        ]
        return errors.DeadlockDetected(
            "deadlock detected",
            detail="\n".join(lines),
            hint="The transaction might succeed if retried.",
        )

    def _timeout(self, edges: list[Edge]) -> errors.Error:
        holder = f"Process {self._pid(edges[0].blocker)}" if edges else "Another connection"
        verb = "is ahead in the queue for" if edges and edges[0].is_soft else "holds"
        return _timeout(f"{holder} {verb} {self._lock.target}.")
