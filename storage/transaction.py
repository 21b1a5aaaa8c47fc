"""A connection's hold on the file: its snapshot, and the blocks it has written since.

New blocks wait in memory. When they grow large they are staged: committed to LMDB while nothing
refers to them. So a transaction's whole state is `roots`, and a savepoint is an earlier `roots`.

The rules for reading in place are all here:
- Only a block of a page or more has an address in the file. A smaller one moves when its
  neighbours change, and is copied.
- An address is good under any snapshot whose roots reach the block.
- A block is verified when it is first resolved.
- What is derived from an uncommitted block is cached in the transaction alone, because a
  rollback lets its id be used again.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn, TypeVar

import lmdb
import numpy as np

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.cache import Cache
from sqlvec.storage.counters import Counters
from sqlvec.storage.failures import damaged, translate
from sqlvec.storage.layout import Bytes, Head
from sqlvec.storage.lock import WriteLock
from sqlvec.storage.lock_file import LATEST, UNPINNED
from sqlvec.storage.locks import Locks
from sqlvec.storage.store import CACHE_BYTES, Snapshot, Store
from sqlvec.storage.unpublished import Unpublished

T = TypeVar("T")
Roots = dict[int, int]

STAGE_BYTES = 32 << 20
_WORTH_RECLAIMING = 24  # blocks: a commit that frees so many is followed by an empty one
_MAX_ADDRESSES = 1 << 18


def _refuse_closed() -> NoReturn:
    raise errors.ConnectionDoesNotExist("the connection is closed")


def _refuse_inherited() -> NoReturn:
    raise errors.ConnectionDoesNotExist(
        "the connection belongs to the parent process", hint="Connect again after a fork."
    )


def _keys_from(txn: Snapshot, id: int) -> list[bytes]:
    cursor = txn.cursor()
    is_any = cursor.set_range(layout.block_key(id))
    return [bytes(key) for key in cursor.iternext(values=False)] if is_any else []


class Contents(NamedTuple):
    store: Store
    commit: int  # LMDB's number for it
    head: Head
    read: layout.Reader


class Transaction:
    is_member = False  # whether it may write to a file that has `layout.MEMBER_ROOT`

    def __init__(
        self,
        path: str | None,
        *,
        immutable: bool = False,
        private: bool = False,
        folder: str | None = None,
    ) -> None:
        """Open `path`, or a throw-away database in `folder`. Nobody else opens a `private` one."""
        self.immutable = immutable
        self.roots: Roots = {}  # replaced, never changed
        self.writing = False
        self.unreadable: Container[int] = ()  # blocks at which LMDB would give up the snapshot
        self.commits = 0  # tells whether a commit that raised took effect first
        self._head, self._head_version = Head(), 0
        self._snapshot: Snapshot | None = None
        self._lock: WriteLock | None = None
        self.reading = threading.RLock()  # held in LMDB's calls, so that a fork can wait for them
        self._forget_writes()
        if path is None:
            self._store = Store.temporary(self, folder)
        elif private:
            self._store, self.is_member = Store.private(path, self), True
        else:
            self._store = Store.open(path, self, immutable=immutable)
        try:
            self._join_store()
            self._store.catch_up(waits=False)
            self.locks, itself = Locks(self._store.lock_table), weakref.proxy(self)
            self.sequences = Counters(self.locks, lambda: itself._head.counters)
        except BaseException:
            self._store.leave(self)
            raise

    def _join_store(self) -> None:
        store = self._store
        try:
            self._words, self._pin = store.lock_file.words, store.lock_file.new_pin()
        except OSError as error:
            raise translate(error, store.path) from None
        self._free_pin = weakref.finalize(self, store.lock_file.free, self._pin)
        self._free_pin.atexit = False
        self._begin: Callable[..., Snapshot] = store.env.begin
        self._status: Callable[[], object] = store.status

    def _forget_writes(self) -> None:
        self._next_block = 0
        self._new = Unpublished()
        self._own_cache: Cache | None = None
        self._has_swept, self._last_write = False, 0

    # Snapshots

    def take_snapshot(self) -> None:
        """See the latest commit, unless a snapshot is held already. Every statement calls this."""
        if self._snapshot is not None:
            return self._require_intact()
        words, version = self._words, self._head_version
        try:
            with self.reading:
                # A pin holds only if its commit is still the last one after it has been set.
                words[self._pin] = version
                if (status := self._status()) != self._store.intact_status:
                    self._store.require_intact(status)
                snapshot = self._begin(None, None, False, True)  # with buffers
                if snapshot.id() == version == words[LATEST]:
                    self._snapshot = snapshot
                else:
                    snapshot.abort()
                    self._adopt_latest()
        except BaseException as error:
            if self._snapshot is None:
                words[self._pin] = UNPINNED
            if isinstance(error, lmdb.Error):
                raise translate(error, self._store.path) from None
            raise
        if not self.writing:
            self.roots = self._head.roots
        return None

    def _require_intact(self) -> None:
        if (status := self._status()) != self._store.intact_status:
            with self.reading:
                self._store.require_intact(status)

    def _adopt_latest(self) -> None:
        snapshot = self._store.begin_latest()
        try:
            self._head, self._head_version = self._store.head(snapshot), snapshot.id()
        except BaseException:
            snapshot.abort()  # now, as the traceback would keep it open
            raise
        self._snapshot, self._words[self._pin] = snapshot, self._head_version

    def _renew_snapshot(self) -> None:
        """Take a writer's next snapshot, in one step, so that Ctrl-C cannot leave it none."""
        try:
            with self.reading:
                self._snapshot = self._store.begin_latest()
                self._words[self._pin] = self._snapshot.id()
        except lmdb.Error as error:
            raise translate(error, self._store.path) from None

    def release_snapshot(self) -> None:
        if self._snapshot is not None and not self.writing:
            with self.reading:
                snapshot, self._snapshot, self._words[self._pin] = self._snapshot, None, UNPINNED
                snapshot.abort()

    # Reading

    def _framed(self, id: int) -> memoryview:
        if (waiting := self._new.waiting.get(id)) is not None:
            return memoryview(waiting)
        assert self._snapshot is not None, "blocks are read under a snapshot"
        if id in self.unreadable:
            raise damaged(f"block {id} has a wrong page header")
        with self.reading:
            try:
                return self._store.block(self._snapshot, id)
            except errors.DataCorrupted:
                if self.writing:  # LMDB may have given up the snapshot, and a repair goes on
                    self._renew_snapshot()
                raise

    def read(self, id: int) -> memoryview:
        """Return a block's payload. Copy what must outlast the next write or the snapshot."""
        return layout.payload_of(self._framed(id))

    def locate(self, id: int, size: int) -> int | memoryview:
        """Return the address of a block of `size` bytes that is read in place, or its payload."""
        if address := self._store.addresses.get(id):
            return address
        payload = self.read(id)
        if len(payload) != size or size < self._store.page_size or id in self._new.waiting:
            return payload
        address = np.frombuffer(payload, np.uint8).ctypes.data
        if self.is_committed(id):
            if len(self._store.addresses) > _MAX_ADDRESSES:  # most are of blocks long gone
                self._store.addresses = {}
            self._store.addresses[id] = address
        return address

    def size_under(self, id: int, skipping: Container[int] = ()) -> int:
        """Return the bytes of a block and all that it reaches, in whole pages where it has any."""
        total, pending, page = 0, [id] if id else [], self._store.page_size
        while pending:
            framed = self._framed(pending.pop())
            pages = -(-(len(framed) + 16) // page) * page
            total += len(framed) if 2 * len(framed) < page else pages
            pending += (child for child in layout.children_of(framed) if child not in skipping)
        return total

    def known_addresses(self, ids: Iterable[int]) -> list[int]:
        """Return the address of each block that this process has located before, or else 0."""
        known = self._store.addresses
        return [known.get(id, 0) for id in ids]

    def is_committed(self, id: int) -> bool:
        return id < self._head.next_block

    def cache_for(self, newest: int) -> Cache:
        """Return the cache for what is derived from blocks with ids up to `newest`."""
        if self.is_committed(newest):
            return self._store.cache
        if self._own_cache is None:
            self._own_cache = Cache(CACHE_BYTES // 2)
        return self._own_cache

    def cached(self, newest: int, key: Hashable, make: Callable[[], tuple[T, int]]) -> T:
        """Return the value that `make` gives with its size, made once while there is room."""
        cache = self.cache_for(newest)
        value: T | None = cache.get(key)
        if value is None:
            value, size = make()
            cache.put(key, value, size, newest)
        return value

    def decoded(self, id: int, decode: Callable[[memoryview], tuple[T, int]]) -> T:
        value: T | None = self._store.cache.get(id) if id < self._head.next_block else None
        return self.cached(id, id, lambda: decode(self.read(id))) if value is None else value

    @property
    def counters(self) -> dict[int, int]:
        return self.sequences.all()

    def newer_root(self, key: int, decode: Callable[[bytes], T]) -> T | None:
        """Return a root of the latest commit, decoded, if it is not the snapshot's."""
        if self._head_version == self._words[LATEST]:
            return None
        with self.reading, self._store.begin_latest() as latest:
            if (root := self._store.head(latest).roots.get(key, 0)) == self._head.roots.get(key, 0):
                return None
            value: T | None = self._store.cache.get((root, "newer"))
            if value is None:
                data = bytes(layout.payload_of(self._store.block(latest, root)))
                self._store.cache.put((root, "newer"), value := decode(data), 8 * len(data), root)
            return value

    # Writing

    def start_writing(
        self, timeout: float | None, check_for_interrupt: Callable[[], None], renews: bool = False
    ) -> None:
        """Take the write lock, and a snapshot of the latest commit.

        A snapshot that is held already must still show the latest roots, unless it `renews`.
        """
        if self.writing:
            return
        if self.immutable:
            raise errors.ReadOnlySqlTransaction("cannot write to a database opened as immutable")
        try:
            has_waited = False
            if self._store.durable:
                self._lock = self._lock or WriteLock(self._store.path)
                if has_waited := not self._lock.try_acquire():
                    if renews:
                        self.release_snapshot()  # or it would keep pages from being used again
                    self._lock.acquire(timeout, check_for_interrupt)
                self._store.catch_up(waits=True)
            if has_waited or self._snapshot is None or self._head_version != self._words[LATEST]:
                self._take_latest_snapshot(renews)
            if layout.MEMBER_ROOT in self.roots and not self.is_member:
                raise errors.ObjectNotInPrerequisiteState(
                    f'cannot write to "{self._store.path}", which is part of a sharded database',
                    hint="Write through sqlvec.cluster.connect().",
                )
            self._next_block, self.writing = self._head.next_block, True
        except BaseException as error:
            if self._lock is not None:
                self._lock.release()
            if isinstance(error, OSError | lmdb.Error):
                raise translate(error, self._store.path) from None
            raise

    def _take_latest_snapshot(self, renews: bool) -> None:
        if self._snapshot is not None and not renews and self._latest_head().roots != self.roots:
            raise errors.SerializationFailure(
                "could not serialize access due to concurrent update",
                hint="The transaction might succeed if retried.",
            )
        self.release_snapshot()
        self.take_snapshot()

    def _latest_head(self) -> Head:
        self._require_intact()
        with self.reading, self._store.begin_latest() as latest:
            return self._store.head(latest)

    def write(self, payload: Bytes, children: Sequence[int] = ()) -> int:
        """Add a block and return its id. It is kept only if a root comes to reach it."""
        assert self.writing, "blocks are written under the write lock"
        if self._new.waiting_bytes > STAGE_BYTES:
            self._stage()
        children = [*filter(None, children)]
        id = self._next_block + bool(children)
        self._next_block += 2
        self._new.add(id, payload, children)
        return id

    def set_root(self, key: int, id: int) -> None:
        """Point a root at a block. Id 0 removes the root."""
        roots = {**self.roots, key: id}
        if not id:
            del roots[key]
        self.roots = roots

    def undo(self, savepoint: Roots | None) -> None:
        """Return to earlier `roots`; None stands for any from before the lock was taken."""
        if self.writing:
            self.roots = self._head.roots if savepoint is None else savepoint

    @property
    def has_new_blocks(self) -> bool:
        return self.writing and self._next_block != self._head.next_block

    @property
    def should_prune(self) -> bool:
        return self._new.unpruned_bytes > STAGE_BYTES // 2

    def drop_superseded(self, savepoints: Iterable[Roots]) -> None:
        """Between statements, forget the blocks that nothing reaches, rather than stage them."""
        if self.should_prune:
            tops = (id for roots in (self.roots, *savepoints) for id in roots.values())
            obsolete = self._new.prune(tops)
            if obsolete or self._new.waiting_bytes > STAGE_BYTES // 4:
                # ROLLBACK TO must work on a full disk; the next write or the commit reports it.
                with suppress(errors.DiskFull):
                    self._stage(obsolete)

    def _stage(self, obsolete: Iterable[int] = ()) -> None:
        self._new.staged.update(self._new.waiting)  # first: Ctrl-C may come once they are stored
        self._apply(self._new.waiting, obsolete, None)
        self._new.staged.difference_update(obsolete)
        self._renew_snapshot()
        self._new.waiting, self._new.waiting_bytes = {}, 0

    def _apply(self, added: Iterable[int], removed: Iterable[int], head: Head | None) -> None:
        def change(txn: Snapshot) -> None:
            assert self._snapshot is not None
            if txn.id() > max(self._snapshot.id(), self._last_write) + 1:
                raise errors.ObjectInUse(
                    "another connection wrote to the database while this one held the write lock",
                    detail=f'File "{self._store.path}-writer" may have been deleted while open.',
                    hint="Connect again.",
                )
            keys = list(map(layout.block_key, removed))
            if not self._has_swept:
                keys += _keys_from(txn, self._head.next_block)
            if keys:
                self._store.guard.before_deleting(keys)
            for key in keys:
                txn.delete(key)
            for id in added:
                if not txn.put(key := layout.block_key(id), self._new.waiting[id], append=True):
                    txn.put(key, self._new.waiting[id])  # it is out of order
            txn.put(layout.HEAD_KEY, layout.encode_head(head or self._head, txn.id()))
            self._last_write = txn.id()

        self._store.write(change)
        self._has_swept = True
        if head is not None:  # so that the next snapshot need not read it back
            self._head, self._head_version = head, self._last_write

    def commit(self) -> None:
        """Publish `roots`, on disk when this returns, and let go of the lock and the snapshot.

        It retires every id it was given, even if undone, so callers may keep what they read.
        """
        if not self.writing:
            if self._store.inherited:
                _refuse_inherited()
            self._unlock()
            return
        try:
            if self.roots is not self._head.roots or self.sequences.unsaved or self.has_new_blocks:
                self._publish()
            self.commits += 1
        except BaseException:
            self.commits += self._is_published()  # Ctrl-C may come just after the write
            raise
        finally:
            self.writing = False  # at once: a rollback must not publish over this commit
            self._let_go()

    def _is_published(self) -> bool:
        with suppress(lmdb.Error, errors.Error):
            head = self._latest_head()
            return (head.next_block, head.roots) == (self._next_block, self.roots)
        return False

    def rollback(self) -> None:
        """Drop all writes but the counters. It may follow an interrupted commit or rollback."""
        self.roots = self._head.roots
        # If the disk is full, a later writer sweeps the blocks, and only unused numbers repeat.
        try:
            if self.writing and (self.sequences.unsaved or self._new.staged):
                with suppress(errors.OperationalError):
                    self._publish()
        finally:
            self.writing = False
            self._let_go()

    def _let_go(self) -> None:
        self._forget_writes()
        self._unlock()

    def _unlock(self) -> None:
        if self._lock is not None:
            self._lock.release()
        self.release_snapshot()

    def _publication(self) -> tuple[Head, list[int], list[int]]:
        """Return the head that a commit writes, the blocks that it adds, and those it removes."""
        reached = self._new.reached(self.roots.values())
        removed = list(self._new.staged - reached)
        if replaced := set(self._head.roots.values()) - reached:
            self._require_intact()
            try:
                removed += layout.reach(self._framed, replaced, skipping=reached)
            except errors.DataCorrupted:
                removed = self._all_unreached()
        self._next_block += 2  # so that of two heads, the later can be told
        head = Head(self._next_block, self.roots, self.sequences.to_save(self._head.counters))
        return head, [*filter(reached.__contains__, self._new.waiting)], removed

    def _publish(self) -> None:
        head, added, removed = self._publication()
        if is_rewrite := len(removed) >= _WORTH_RECLAIMING:
            # Largest first, before smaller blocks break up the free runs of pages that they need.
            added.sort(key=lambda id: -(len(self._new.waiting[id]) // self._store.page_size))
        if removed:
            self._store.cache.forget(removed)
        self._apply(added, removed, head)
        self.sequences.saved()
        if is_rewrite:
            # LMDB lets no write use the pages that the one before it freed.
            with suppress(errors.OperationalError):
                self._apply((), (), head)

    def _all_unreached(self) -> list[int]:
        """Find the unreached blocks by a full scan, as a damaged one cannot name its children."""
        try:
            reached = layout.reach(self._framed, self.roots.values())
        except errors.DataCorrupted:  # the repair of the last such block clears up for all
            return []
        return list(self._store.guard.stored_blocks() - reached)

    # The whole file

    def contents(self) -> Contents:
        """Return the file's contents, which are good while the snapshot that this takes is held."""
        self.take_snapshot()
        return Contents(self._store, self._head_version, self._head, self._framed)

    def replace_file(self, copy: str) -> None:
        """Put a copy in the file's place, with the write lock held and nothing written."""
        self.locks.pack_up()
        try:
            self.writing, self._head_version = False, 0
            self.release_snapshot()
            self._store.replace_with(copy)
        finally:
            self._free_pin()
            self._join_store()
            self._let_go()
            self.locks.move_to(self._store.lock_table)

    # Ending

    def close(self) -> None:
        if not self._store.inherited:
            self.rollback()
            self._leave_lock_file(_refuse_closed)
        if self._lock is not None:
            self._lock.close()
        self.locks.close()
        self._store.leave(self)

    def _leave_lock_file(self, refuse: Callable[[], NoReturn]) -> None:
        """Let go of the pin, which may next be another connection's, and refuse any snapshot."""
        self._words, self._pin, self._status = memoryview(bytearray(8)).cast("q"), 0, refuse
        self._free_pin()

    def abandon(self) -> None:
        """Give up the parent's snapshot and lock without ending them, in a forked child."""
        self._snapshot, self.writing = None, False
        self._free_pin.detach()
        self._leave_lock_file(_refuse_inherited)
        self.locks.abandon()
        if self._lock is not None:
            self._lock.close()
            self._lock = None
        self._forget_writes()
