"""The reading half of a transaction: its snapshot, the pin that keeps it, and its blocks.

The rules for reading in place are all here:
- Only a block of a page or more has an address in the file. A smaller one moves when its
  neighbours change, and is copied.
- An address is good under any snapshot whose roots reach the block.
- A block is verified when it is first resolved.
- No id is used twice, so what is derived from a block is never out of date, even after a rollback.
"""

from __future__ import annotations

import abc
import threading
import weakref
from collections.abc import Callable, Container, Hashable, Iterable
from typing import Any, NoReturn, TypeVar

import lmdb
import numpy as np

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.cache import Cache
from sqlvec.storage.drafts import NOTHING_REPLACED, Replaced, Roots
from sqlvec.storage.failures import damaged, translate
from sqlvec.storage.layout import Head
from sqlvec.storage.lock_file import LATEST, UNPINNED
from sqlvec.storage.store import CACHE_BYTES, Snapshot, Store
from sqlvec.storage.unpublished import Unpublished

T = TypeVar("T")

_MAX_ADDRESSES = 1 << 18


class Reader(abc.ABC):
    """Reads the blocks of a snapshot, and the new ones that a `Transaction` has laid over it."""

    _store: Store

    def __init__(self) -> None:
        # These three are replaced, never changed. `roots` are `base` with what is `replaced`.
        self.base: Roots = {}
        self.replaced = NOTHING_REPLACED
        self.roots = self.base
        self.writing = self.is_sole_writer = False
        self.unreadable: Container[int] = ()  # blocks at which LMDB would give up the snapshot
        self._head, self._head_version = Head(), 0
        self._snapshot: Snapshot | None = None  # that of `_head`, the latest that it has seen
        self._earlier: tuple[Snapshot, ...] = ()  # those with blocks that it lacks, oldest first
        self._pinned_roots = self.base
        self.reading = threading.RLock()  # held in LMDB's calls, so that a fork can wait for them
        self._forget_writes()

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
        self._caught_up_to = 0  # the last commit to which `catch_up` has moved the `base`
        self.is_shared = store.is_shared

    def _leave_lock_file(self, refuse: Callable[[], NoReturn]) -> None:
        """Let go of the pin, which may next be another connection's, and refuse any snapshot."""
        self._words, self._pin, self._status = memoryview(bytearray(8)).cast("q"), 0, refuse
        self._free_pin()

    def _forget_writes(self) -> None:
        self.replaced, self.roots = NOTHING_REPLACED, self.base
        self._new = Unpublished()
        self._own_cache: Cache | None = None

    @abc.abstractmethod
    def _lay_over(self, base: Roots, replaced: Replaced) -> None:
        """Make these the `base` and what is `replaced`, merged with what others have changed."""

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
                    self._adopt_latest(snapshot)
        except BaseException as error:
            if self._snapshot is None:
                words[self._pin] = UNPINNED
            if isinstance(error, lmdb.Error):
                raise translate(error, self._store.path) from None
            raise
        self._pinned_roots = roots = self._head.roots
        if self.replaced:
            return self._lay_over(roots, self.replaced)
        self.base = self.roots = roots
        return None

    def _require_intact(self) -> None:
        if (status := self._status()) != self._store.intact_status:
            with self.reading:
                self._store.require_intact(status)

    def _adopt_latest(self, snapshot: Snapshot) -> None:
        """Adopt a snapshot that has just begun, or a later one if that is behind."""
        try:
            if snapshot.id() < self._words[LATEST]:
                snapshot.abort()
                snapshot = self._store.begin_latest()
            self._head, self._head_version = (
                self._store.head(snapshot, snapshot.id()),
                snapshot.id(),
            )
        except BaseException:
            snapshot.abort()  # now, as the traceback would keep it open
            raise
        self._snapshot, self._words[self._pin] = snapshot, self._head_version

    @property
    def latest_roots(self) -> Roots:
        """The committed roots as of `catch_up`. All that they reach can be read."""
        return self._head.roots

    def catch_up(self, keeps_base: Callable[[], bool]) -> None:
        """See the latest commit too, and make it the `base` unless it `keeps_base`.

        Whatever could be read before still can, until the snapshot is released.
        """
        if self._head_version != self._words[LATEST]:
            self._require_intact()
            self._renew_snapshot()
        if self.base is not self._head.roots and not keeps_base():
            self._caught_up_to = self._head_version
            self._lay_over(self._head.roots, self.replaced)

    def _renew_snapshot(self) -> None:
        """Take the next snapshot, in one step, so that Ctrl-C cannot leave it none."""
        try:
            with self.reading:
                snapshot, earlier = self._store.begin_latest(), self._earlier
                head = self._store.head(snapshot, version := snapshot.id())
                is_unchanged = head.roots == self._pinned_roots or not self.is_shared
                if self._snapshot and not is_unchanged and head.removals != self._head.removals:
                    earlier += (self._snapshot,)
                self._snapshot, self._earlier = snapshot, earlier
                self._head, self._head_version = head, version
                if is_unchanged:
                    self._words[self._pin] = version
        except lmdb.Error as error:
            raise translate(error, self._store.path) from None

    def keep_only_base(self) -> None:
        """Between statements, end every snapshot but that of the `base` and the latest."""
        if len(self._earlier) > 1:
            with self.reading:
                self._earlier = (*(s for s in self._earlier if s.id() >= self._caught_up_to),)[:1]

    def release_snapshot(self) -> None:
        if self._snapshot is not None and not self.is_sole_writer:
            with self.reading:
                snapshot, self._snapshot, self._words[self._pin] = self._snapshot, None, UNPINNED
                self._earlier = ()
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
                for snapshot in self._earlier:
                    if self._store.has_block(snapshot, id):
                        return self._store.block(snapshot, id)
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
        return id not in self._new.waiting and id not in self._new.staged

    def cache_for(self, newest: int) -> Cache:
        """Return the cache for what is derived from some blocks, of which this has the highest id.

        An uncommitted one may have a lower id, so a key must name each block, or their parent.
        """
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
        value: T | None = self._store.cache.get(id)
        return self.cached(id, id, lambda: decode(self.read(id))) if value is None else value

    def decoded_recently(self, id: int, decode: Callable[[memoryview], T]) -> T:
        """Return a short-lived block, which each connection of the process may come to read."""
        if not (store := self._store).has_several:
            return decode(self.read(id))
        value: T | None = store.recent.get(key := (id, decode))
        if value is None:
            store.recent.put(key, value := decode(payload := self.read(id)), 4 * len(payload))
        return value

    @property
    def common(self) -> weakref.WeakValueDictionary[Any, Any] | None:
        """A weak mapping that the process's connections to the file share, if there are several."""
        return self._store.common if self._store.has_several else None

    def newer_root(self, key: int, decode: Callable[[bytes], T]) -> T | None:
        """Return a root of the latest commit, decoded, if it is not the snapshot's."""
        if self._head_version == self._words[LATEST] and self.base is self._head.roots:
            return None
        with self.reading, self._store.begin_latest() as latest:
            root = self._store.head(latest, latest.id()).roots.get(key, 0)
            if root == self.base.get(key, 0):
                return None
            value: T | None = self._store.cache.get((root, "newer"))
            if value is None:
                data = bytes(layout.payload_of(self._store.block(latest, root)))
                self._store.cache.put((root, "newer"), value := decode(data), 8 * len(data), root)
            return value
