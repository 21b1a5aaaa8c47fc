"""Who waits for whom: the queue for each lock, and the cycles that make a deadlock.

A queue is the records that await one thing, in the order of their tickets. Tickets decide only
what is fair, never what is safe, so anybody may change one.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from time import time_ns
from typing import NamedTuple

from sqlvec.storage.locks.layout import PID, READS, RECORD, TICKET, WAIT, WAIT_START
from sqlvec.storage.locks.logs import Logs, bucket_of_lock
from sqlvec.storage.locks.modes import CONFLICTS, Kind, Lock, Mode
from sqlvec.storage.locks.table import LockTable

_FIRST_TICKET, _BETWEEN_TICKETS = 1 << 40, 1 << 16
_SUSPENDED_AFTER = 2_000_000  # microseconds

Queue = list[tuple[int, int, int]]  # in order: of each waiter its ticket, slot and mode


class Waiter(NamedTuple):
    ticket: int
    slot: int
    lock: Lock
    pid: int = 0
    since: int = 0


class Edge(NamedTuple):
    """One wait for another connection. It is soft if that is only ahead in the queue."""

    waiter: Waiter
    blocker: int
    is_soft: bool


class Queues:
    def __init__(self, table: LockTable) -> None:
        self.table, self.logs = table, Logs(table)

    def waiter(self, slot: int) -> Waiter | None:
        words = self.table.words(slot)
        ticket, *lock, since, _ = WAIT.unpack_from(words, 8 * TICKET)
        return Waiter(ticket, slot, Lock(*lock), words[PID], since) if since and lock[0] else None

    def rivals(self, slot: int, lock: Lock, modes: int = 0) -> tuple[list[int], list[int]]:
        """Return who else holds a lock in `modes`, or in conflict, and who else claims it so."""
        modes = modes or CONFLICTS[lock.mode]
        holders: list[int] = []
        claimants: list[int] = []
        suspects = self.table.in_bucket(bucket_of_lock(lock), modes, but=slot)
        suspects = self.logs.mentioning(suspects, lock)
        if lock.kind == Kind.TABLE and modes & Mode.ACCESS_SHARE:
            suspects = sorted({*suspects, *self.table.having(READS)} - {slot})
        for other in suspects:
            held, claimed = self.logs.modes(other, lock)
            if (held | claimed) & modes and self.table.is_alive(other):
                (holders if held & modes else claimants).append(other)
        return holders, claimants

    def queue(self, slot: int, lock: Lock) -> Queue:
        """Return the others that await what `lock` is on, but the suspended. Some may be dead."""
        table, queue, target, unpack = self.table, [], lock[1:4], WAIT.unpack_from
        others = table.in_bucket(bucket_of_lock(lock), 0xFF, but=slot)
        memory, first = table.memory, table.first + 8 * TICKET
        awake = time_ns() // 1000 - _SUSPENDED_AFTER
        for other in others:
            ticket, mode, kind, object, item, bits, since, beat = unpack(
                memory, first + other * RECORD
            )
            if since and (kind, object, item) == target and bits & lock.bits and beat > awake:
                queue.append((ticket, other, mode))
        return sorted(queue)

    def place(self, slot: int, lock: Lock, queue: Queue) -> tuple[Waiter, int | None]:
        """Give a newcomer its place: last, or before the first waiter that it blocks, if any."""
        if not queue:
            return Waiter(_FIRST_TICKET, slot, lock), None
        held = self.logs.modes(slot, lock)[0]
        for ticket, other, mode in queue if held else ():
            if CONFLICTS.get(mode, 0) & held and self.table.is_alive(other):
                return Waiter(ticket - 1, slot, lock), other
        return Waiter(queue[-1][0] + _BETWEEN_TICKETS, slot, lock), None

    def ahead(self, waiter: Waiter, queue: Queue) -> Iterator[int]:
        """Yield those that a waiter must let go first, from the nearest on.

        One that shares a row already lets none.
        """
        lock, before = waiter.lock, queue[: bisect_left(queue, waiter[:2])]
        if before and not (lock.kind == Kind.ROW and self.logs.modes(waiter.slot, lock)[0]):
            for _, other, mode in reversed(before):
                if mode & CONFLICTS[lock.mode] and self.table.is_alive(other):
                    yield other

    def edges(self, waiter: Waiter) -> list[Edge]:
        """Return a waiter's edges: to the holders, and then to those ahead."""
        # The queue first, since a waiter becomes a holder before it leaves.
        ahead = list(self.ahead(waiter, self.queue(waiter.slot, waiter.lock)))
        holders = self.rivals(waiter.slot, waiter.lock)[0]
        hard = [Edge(waiter, holder, False) for holder in holders]
        return hard + [Edge(waiter, other, True) for other in ahead[::-1] if other not in holders]

    def cycle(self, start: Waiter, with_soft: bool) -> list[Edge]:
        """Return the edges of a shortest cycle of waits through `start`, if there is one."""
        reached_by: dict[int, Edge] = {}
        for waiter in (pending := [start]):
            if with_soft:
                edges = self.edges(waiter)
            else:
                edges = [Edge(waiter, h, False) for h in self.rivals(waiter.slot, waiter.lock)[0]]
            for edge in edges:
                if edge.blocker == start.slot:
                    cycle = [edge]
                    while cycle[-1].waiter is not start:
                        cycle.append(reached_by[cycle[-1].waiter.slot])
                    return cycle[::-1]
                if edge.blocker not in reached_by and (blocker := self.waiter(edge.blocker)):
                    reached_by[edge.blocker] = edge
                    pending.append(blocker)
        return []

    def untangle(self, slot: int) -> None:
        """Reorder queues until no cycle through a waiter is owed to their order alone."""
        for _ in self.table.having(WAIT_START) * 2:
            cycle = self.cycle(start, True) if (start := self.waiter(slot)) else []
            if not (soft := [edge for edge in cycle if edge.is_soft]):
                return
            waiter, blocker, _is_soft = soft[-1]
            if ahead := self.waiter(blocker):
                self.table.words(waiter.slot)[TICKET] = ahead.ticket - 1
