"""Group commit: the threads that wait to write share one LMDB transaction, and so one flush.

Whoever finds nobody writing leads. It asks each waiting member for its change to the newest head,
writes them all, and wakes the others. A member's failure is its own, and if the write itself fails
each member tries again alone.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.layout import Bytes, Head
from sqlvec.storage.store import Snapshot, Store

_PAUSE = 0.05  # seconds, between a waiting member's looks for a cancel


class Change(NamedTuple):
    """What one member does to the file."""

    head: Head
    added: Iterable[tuple[int, Bytes]] = ()  # frames, with their ids
    removed: Collection[int] = ()


class Request:
    """One member's wish to write. It may be asked to `prepare` more than once, on any thread."""

    def __init__(self, prepare: Callable[[Head, Snapshot], Change], sweeps: bool = True) -> None:
        self.prepare, self.sweeps = prepare, sweeps
        self.head: Head | None = None  # once it is on disk, that of the commit with this number
        self.number = 0
        self.error: Exception | None = None
        self.is_taken = self.is_withdrawn = self.is_alone = False
        self.bell = threading.Lock()  # released to end a pause
        self.bell.acquire()

    def wake(self) -> None:
        with suppress(RuntimeError):  # it has been woken already
            self.bell.release()


class CommitQueue:
    """The requests of one process's connections to one file."""

    def __init__(self) -> None:
        self._waiting: list[Request] = []
        self._leading = threading.Lock()
        self.leader = 0  # the thread that is writing
        self._has_swept = False

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, store: Store, request: Request, while_waiting: Callable[[], None]) -> None:
        """Write a change, on disk when this returns. If it raises, `withdraw` must follow."""
        self._waiting.append(request)
        while request.head is None and request.error is None:
            if not self._leading.locked():
                with self._leading:
                    if request.head is None and request.error is None:
                        self._lead(store, request, while_waiting)
                if len(self._waiting) > 1:
                    self._wake_others(request)
            elif not request.bell.acquire(timeout=_PAUSE):
                while_waiting()
        self._waiting.remove(request)
        if request.error is not None:
            raise request.error

    def withdraw(self, request: Request) -> None:
        """Make sure that a request has been written by now, or never will be."""
        request.is_withdrawn = True
        if request.is_taken:  # the leader sets this first, and then reads the other
            with self._leading:
                pass
        with suppress(ValueError):
            self._waiting.remove(request)
        self._wake_others(request)

    def _wake_others(self, own: Request) -> None:
        """Wake the next leader, first so that its flush overlaps the work of those who are done."""
        done: list[Request] = []
        leader = None
        for request in self._waiting.copy():
            if request.head or request.error:
                done.append(request)
            elif leader is None and not request.is_withdrawn:
                (leader := request).wake()
        for request in done:
            if request is not own:
                request.wake()

    def _lead(self, store: Store, own: Request, while_waiting: Callable[[], None]) -> None:
        members: list[Request] = []
        head, number = None, 0

        def write(txn: Snapshot) -> None:
            nonlocal head, number
            latest = store.head(txn, txn.id() - 1)
            if sweeps := own.sweeps and bool(latest.staged or not self._has_swept):
                latest = _swept(store, txn, latest)
            for request in [own] if own.is_alone else self._waiting.copy():
                if request.head or request.error or (request.is_alone and request is not own):
                    continue
                request.is_taken = True
                if request.is_withdrawn:
                    continue
                try:
                    change = request.prepare(latest, txn)
                except Exception as error:
                    request.error = error
                else:
                    members.append(request)
                    latest = _applied(store, txn, latest, change)
            if members or sweeps:
                # It grows with every commit, so that of two heads the later can be told.
                next_block = max(latest.next_block + 2, store.lock_file.next_block)
                head, number = replace(latest, next_block=next_block), txn.id()
                txn.put(layout.HEAD_KEY, layout.encode_head(head, number))

        def settle(latest: int) -> None:
            if head is not None and latest == number:
                store.latest_head = number, head
                self._has_swept |= own.sweeps
                for request in members:
                    request.number, request.head = number, head

        try:
            self.leader = threading.get_ident()
            store.write(write, settle, while_waiting)
        except errors.OperationalError:
            if own.head is not None or members in ([], [own]):
                raise
            for request in members:
                request.is_alone = True
        finally:
            self.leader = 0


def _applied(store: Store, txn: Snapshot, latest: Head, change: Change) -> Head:
    """Store a change's blocks, and return the head that follows the `latest`."""
    head, added, removed = change
    if removed:
        store.cache.forget(removed)
        _delete(store, txn, [*map(layout.block_key, removed)])
        next_block = max(head.next_block, latest.next_block)
        head = replace(head, next_block=next_block, removals=latest.removals + 1)
    for id, framed in added:
        if not txn.put(key := layout.block_key(id), framed, append=True):
            txn.put(key, framed)  # it is out of order
    return head


def _swept(store: Store, txn: Snapshot, head: Head) -> Head:
    """Delete the blocks that were staged by transactions which ended without a word."""
    live = {start: stop for start, stop in head.staged.items() if store.lock_file.is_staging(start)}
    abandoned = [span for span in head.staged.items() if span[0] not in live]
    cursor, keys = txn.cursor(), []
    for start, stop in (*abandoned, (head.next_block, 1 << 63)):
        store.guard.before_reading(first := layout.block_key(start))
        is_any = cursor.set_range(first)
        while is_any and layout.block_id(key := bytes(cursor.key())) < stop:
            keys.append(key)
            is_any = cursor.next()
    _delete(store, txn, keys)
    return replace(head, staged=live) if abandoned else head


def _delete(store: Store, txn: Snapshot, keys: list[bytes]) -> None:
    if keys:
        store.guard.before_deleting(keys)
    for key in keys:
        txn.delete(key)
