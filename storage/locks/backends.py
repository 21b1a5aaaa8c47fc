"""The connections of all processes as PostgreSQL's views show them, and signals between them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from time import time_ns
from typing import NamedTuple

import msgspec

from sqlvec import errors
from sqlvec.storage.locks import boards
from sqlvec.storage.locks.layout import (
    BACKEND_START,
    FILTER,
    IDLE_SINCE,
    PID,
    SIGNAL,
    STATEMENT_START,
    TERMINATED,
    TEXTS,
    TRANSACTION_START,
)
from sqlvec.storage.locks.modes import Lock
from sqlvec.storage.locks.queues import Queues, Waiter

_QUERY_BYTES = 1023  # as track_activity_query_size has it
_DESCRIPTION = _QUERY_BYTES + 1

Description = dict[str, str | int | None]


class Activity(NamedTuple):
    """What one connection is doing. Times are in microseconds, and 0 is none."""

    pid: int
    backend_start: int
    transaction_start: int  # of a transaction block
    has_failed: bool
    statement_start: int
    idle_since: int
    waiter: Waiter | None
    query: str | None  # None if its process does not show it to this one
    description: Description


class Backend:
    """One connection's entry among all of the file's.

    Its session sets the `words` that change with each statement itself, to spare it the calls.
    """

    _queues: Queues

    def __init__(self) -> None:
        self.pid = 0
        self.query = ""
        self.words = memoryview(bytearray(FILTER)).cast("q")
        self.words[BACKEND_START] = (now := time_ns()) // 1000
        self.words[IDLE_SINCE] = now
        self._description: Description = {}
        self._texts = memoryview(bytearray(boards.PLACE_BYTES))
        self._give_back: Callable[[], object] = lambda: None

    def pack_up(self) -> None:
        """Keep its words in memory of its own, until `move_to`."""
        self.words = memoryview(bytearray(self.words)).cast("q")

    def move_to(self, queues: Queues, slot: int) -> None:
        words = queues.table.words(slot)
        words[BACKEND_START:] = self.words[BACKEND_START:]
        self._queues, self.words, self.pid = queues, words, words[PID]

    def leave(self) -> None:
        """Stop writing to the record and the board, which may next be another connection's."""
        self.pack_up()
        self._texts = memoryview(bytearray(boards.PLACE_BYTES))
        self._give_back()

    # Its own state

    def introduce(self) -> None:
        """Appear in the views, as a session does and a mere reader of the file does not."""
        address, self._texts = boards.take()
        self._give_back = finalizer = weakref.finalize(self, boards.give_back, address)
        finalizer.atexit = False
        for word, value in enumerate(address, TEXTS):
            self.words[word] = value

    def show_query(self, query: str) -> None:
        self.query = query[:_QUERY_BYTES]  # which is the same object, unless that is long
        data = self.query.encode(errors="replace")[:_QUERY_BYTES]
        self._texts[: len(data) + 1] = data + b"\0"

    def describe(self, **columns: str | int | None) -> None:
        """Set columns of pg_stat_activity. A text is cut to the length of a name."""
        for name, value in columns.items():
            if isinstance(value, str):
                value = value.encode(errors="replace")[:63].decode(errors="ignore")
            self._description[name] = value
        data = msgspec.msgpack.encode(self._description)
        self._texts[_DESCRIPTION : _DESCRIPTION + 2 + len(data)] = len(data).to_bytes(2) + data

    @property
    def is_terminated(self) -> bool:
        return self.words[TERMINATED] == self.pid

    @property
    def is_cancelled(self) -> bool:
        """Whether its statement is to stop. Any thread may set it."""
        return self.words[SIGNAL] != 0 and self.words[SIGNAL] == self.pid

    @is_cancelled.setter
    def is_cancelled(self, value: bool) -> None:
        self.words[SIGNAL] = self.pid if value else 0
        if self.is_terminated:  # last, or this could undo a termination that has just come
            self.words[SIGNAL] = self.pid

    def cancellation(self) -> errors.Error:
        if self.is_terminated:
            return errors.AdminShutdown("terminating connection due to administrator command")
        return errors.QueryCanceled("canceling statement due to user request")

    # All connections

    def _slots(self) -> dict[int, int]:
        table = self._queues.table
        return {
            table.words(slot)[PID]: slot for slot in table.having(TEXTS) if table.is_alive(slot)
        }

    def _slot_of(self, pid: int) -> int | None:
        table = self._queues.table
        found = (slot for slot in table.having(TEXTS) if table.words(slot)[PID] == pid)
        return next(filter(table.is_alive, found), None)

    def is_running(self, pid: int) -> bool:
        return self._slot_of(pid) is not None

    def signal(self, pid: int, terminate: bool = False) -> bool:
        """Cancel a connection's statement, or end the connection. Return whether it exists."""
        if (slot := self._slot_of(pid)) is None:
            return False
        words = self._queues.table.words(slot)
        if terminate:
            words[TERMINATED] = pid
        words[SIGNAL] = pid
        self._queues.table.ring(slot)  # its locks are void, if it is idle
        return True

    def blockers(self, pid: int) -> list[int]:
        """Return the pids that hold what a connection awaits, or are ahead of it in the queue."""
        queues, slot = self._queues, self._slot_of(pid)
        if slot is None or (waiter := queues.waiter(slot)) is None:
            return []
        return [queues.table.words(edge.blocker)[PID] for edge in queues.edges(waiter)]

    def all_locks(self) -> Iterator[tuple[int, Lock, int]]:
        """Yield each table lock, advisory lock and wait: its pid, its lock, the wait's start."""
        for pid, slot in self._slots().items():
            waiter, held = self._queues.waiter(slot), self._queues.logs.whole_objects(slot)
            yield from ((pid, lock, 0) for lock in sorted(held))
            if waiter and waiter.lock not in held:
                yield pid, waiter.lock, waiter.since

    def activities(self) -> Iterator[Activity]:
        for pid, slot in self._slots().items():
            words = self._queues.table.words(slot).tolist()
            yield Activity(
                pid,
                words[BACKEND_START],
                abs(words[TRANSACTION_START]),
                words[TRANSACTION_START] < 0,
                words[STATEMENT_START],
                words[IDLE_SINCE] // 1000,
                self._queues.waiter(slot),
                *_decoded(boards.read(tuple(words[TEXTS : TEXTS + 4]))),  # type: ignore[arg-type]
            )


def _decoded(texts: bytes | None) -> tuple[str | None, Description]:
    if texts is None:
        return None, {}
    query = texts[:_QUERY_BYTES].partition(b"\0")[0].decode(errors="ignore")
    size = int.from_bytes(texts[_DESCRIPTION : _DESCRIPTION + 2])
    with suppress(msgspec.DecodeError, UnicodeDecodeError):  # it has none, or is just changing it
        return query, msgspec.msgpack.decode(texts[_DESCRIPTION + 2 :][:size], type=Description)
    return query, {}
