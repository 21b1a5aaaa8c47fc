"""A connection's hold on the file: its snapshot, and the blocks and roots it has written since.

New blocks wait in memory. When they grow large they are staged: committed to LMDB while nothing
refers to them. A transaction's whole state is the roots that it has replaced, which are laid over
those of each snapshot that it adopts, and at last over the head that its commit finds.

The rules for reading in place are all here:
- Only a block of a page or more has an address in the file. A smaller one moves when its
  neighbours change, and is copied.
- An address is good under any snapshot whose roots reach the block.
- A block is verified when it is first resolved.
- No id is used twice, so what is derived from a block is never out of date, even after a rollback.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

import lmdb
import numpy as np
from msgspec.structs import replace

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.cache import Cache
from sqlvec.storage.commits import Change, CommitQueue, Request
from sqlvec.storage.counters import Counters
from sqlvec.storage.failures import damaged, translate
from sqlvec.storage.layout import Bytes, Head
from sqlvec.storage.lock_file import LATEST, UNPINNED
from sqlvec.storage.locks import Locks, Mode
from sqlvec.storage.store import CACHE_BYTES, Snapshot, Store
from sqlvec.storage.unpublished import Unpublished

T = TypeVar("T")
Roots = dict[int, int]
Replaced = dict[int, tuple[int, int]]  # by key: a committed root, and the block in its place or 0

STAGE_BYTES = 32 << 20
_WORTH_RECLAIMING = 24  # blocks: a commit that frees so many is followed by an empty one
_MAX_ADDRESSES = 1 << 18
_LONGEST_WRITE = 5.0  # seconds, within which no lock_timeout fails a commit
_WHOLE_FILE = 0  # in place of a table's id, for a sole writer's lock
_NOTHING_REPLACED: Replaced = {}

_queues: weakref.WeakKeyDictionary[Store, CommitQueue] = weakref.WeakKeyDictionary()


def _refuse_closed() -> NoReturn:
    raise errors.ConnectionDoesNotExist("the connection is closed")


def _refuse_inherited() -> NoReturn:
    raise errors.ConnectionDoesNotExist(
        "the connection belongs to the parent process", hint="Connect again after a fork."
    )


class Contents(NamedTuple):
    store: Store
    commit: int  # LMDB's number for it
    head: Head
    read: layout.Reader


class Draft:
    """Roots in the making: a transaction's own, as they are laid over `committed` ones."""

    __slots__ = ("_framed", "commit", "committed", "oldest_read", "published", "roots", "write")

    def __init__(
        self, committed: Roots, framed: layout.Reader, write: Callable[[Bytes, Sequence[int]], int]
    ) -> None:
        self.committed, self.roots = committed, committed.copy()
        self._framed, self.write = framed, write
        # A commit sets these: its number, the roots of the one before, and the oldest in use.
        self.commit, self.published, self.oldest_read = 0, committed, 0

    def read(self, id: int) -> memoryview:
        return layout.payload_of(self._framed(id))

    def decoded(self, id: int, decode: Callable[[memoryview], T]) -> T:
        return decode(self.read(id))


# Given a root's key, its old block and the one that replaced it, returns one that also has the
# changes which others have committed since.
Merge = Callable[[Draft, int, int, int], int]


def _refuse_merge(draft: Draft, key: int, old: int, own: int) -> int:
    raise errors.ObjectInUse(
        "another connection wrote to the database while this one was to be its only writer",
        hint="Connect again.",
    )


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
        # These three are replaced, never changed. `roots` are `base` with what is `replaced`.
        self.base: Roots = {}
        self.replaced = _NOTHING_REPLACED
        self.roots = self.base
        self.merge: Merge = _refuse_merge
        self.writing = self.is_sole_writer = False
        self.unreadable: Container[int] = ()  # blocks at which LMDB would give up the snapshot
        self.commits = 0  # tells whether a commit that raised took effect first
        self._head, self._head_version = Head(), 0
        self._snapshot: Snapshot | None = None  # that of `_head`, the latest that it has seen
        self._earlier: tuple[Snapshot, ...] = ()  # those with blocks that it lacks, oldest first
        self._pinned_roots = self.base
        self._request: Request | None = None
        self._waiting_since, self._before_sole_writing = 0.0, 0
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
        self._queue = _queues.setdefault(store, CommitQueue())
        self._next_block = self._last_block = 0  # the ids that it has reserved
        self._caught_up_to = 0  # the last commit to which `catch_up` has moved the `base`
        self.is_shared = store.is_shared

    def _forget_writes(self) -> None:
        self.replaced, self.roots = _NOTHING_REPLACED, self.base
        self._new = Unpublished()
        self._own_cache: Cache | None = None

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
        self._pinned_roots = roots = self._head.roots
        if self.replaced:
            return self._lay_over(roots, self.replaced)
        self.base = self.roots = roots
        return None

    def _require_intact(self) -> None:
        if (status := self._status()) != self._store.intact_status:
            with self.reading:
                self._store.require_intact(status)

    def _adopt_latest(self) -> None:
        snapshot = self._store.begin_latest()
        try:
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

    @property
    def counters(self) -> dict[int, int]:
        return self.sequences.all()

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

    # Writing

    def begin_writing(self) -> None:
        """Become one of the file's writers, whose caller locks what it changes."""
        if self.immutable:
            raise errors.ReadOnlySqlTransaction("cannot write to a database opened as immutable")
        if layout.MEMBER_ROOT in self.roots and not self.is_member:
            raise errors.ObjectNotInPrerequisiteState(
                f'cannot write to "{self._store.path}", which is part of a sharded database',
                hint="Write through sqlvec.cluster.connect().",
            )
        self.writing = True

    def start_writing(self, timeout: float | None = None) -> None:
        """Become the file's sole writer, and take a snapshot of the latest commit.

        This is for a file whose writers all take turns so, or that has no other.
        """
        if self.is_sole_writer:
            return
        self.release_snapshot()  # or it would keep pages from being used again
        self._before_sole_writing = self.locks.mark()
        if self.is_shared:
            self.locks.lock_table_within(_WHOLE_FILE, Mode.EXCLUSIVE, timeout)
            self._store.catch_up(waits=True)
        try:
            self.take_snapshot()
            self.begin_writing()
        finally:
            self.is_sole_writer = True  # so that a rollback frees the lock

    def write(self, payload: Bytes, children: Sequence[int] = ()) -> int:
        """Add a block and return its id. It is kept only if a root comes to reach it."""
        assert self.writing, "blocks are written by a writer"
        if self._new.waiting_bytes > STAGE_BYTES:
            self._stage()
        return self._add(payload, children)

    def _add(self, payload: Bytes, children: Sequence[int]) -> int:
        if self._next_block >= self._last_block:
            lowest = max(self._next_block, self._head.next_block)
            start = self._store.lock_file.reserve_blocks(lowest, layout.IDS_RESERVED)
            self._next_block, self._last_block = start, start + layout.IDS_RESERVED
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
        replaced = {**self.replaced, key: (self.base.get(key, 0), id)}
        if replaced[key] == (0, 0):
            del replaced[key]
        self.replaced, self.roots = replaced, roots

    def undo(self, earlier: Replaced) -> None:
        """Return to what was `replaced` at an earlier time. A snapshot is held."""
        if earlier is not self.replaced:
            self._lay_over(self.base, earlier)

    def draft(self) -> Draft:
        return Draft(self.roots, self._framed, self._add)

    def _lay_over(self, base: Roots, replaced: Replaced) -> None:
        if replaced:
            replaced = self._merged(draft := Draft(base, self._framed, self._add), replaced)
        self.base, self.replaced, self.roots = base, replaced, draft.roots if replaced else base

    def _merged(self, draft: Draft, replaced: Replaced) -> Replaced:
        """Put blocks in the place of a draft's roots, with what others have changed since."""
        for key, (old, id) in replaced.items():
            if (committed := draft.committed.get(key, 0)) != old:
                id = self.merge(draft, key, old, id)
                replaced = {**replaced, key: (committed, id)}
            if id:
                draft.roots[key] = id
            else:
                draft.roots.pop(key, None)
        return replaced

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

    def _stage(self, obsolete: Collection[int] = ()) -> None:
        new = self._new
        new.staged.update(new.waiting)  # first: Ctrl-C may come once they are stored
        for start in (spans := new.cover(new.waiting)):
            self._store.lock_file.start_staging(start)

        def prepare(head: Head, txn: Snapshot) -> Change:
            return Change(replace(head, staged=head.staged | spans), new.waiting.items(), obsolete)

        self._submit(Request(prepare))
        new.staged.difference_update(obsolete)
        if self._snapshot is not None:
            self._renew_snapshot()
        new.waiting, new.waiting_bytes = {}, 0

    def _submit(self, request: Request) -> None:
        self._withdraw()
        self._request, self._waiting_since = request, 0.0
        try:
            self._queue.submit(self._store, request, self._while_waiting)
        except errors.Error:
            self._withdraw()
            if request.head is None:  # or it was too late to give up
                raise
        self._request = None

    def _while_waiting(self) -> None:
        """Give up the wait for another's write if told to, or if that may have been suspended."""
        timeout, _, check = self.locks.patience()
        check()
        self._waiting_since = self._waiting_since or time.monotonic()
        if timeout and time.monotonic() > self._waiting_since + max(timeout, _LONGEST_WRITE):
            raise errors.LockNotAvailable(
                "canceling statement due to lock timeout",
                detail="Another process has been writing to the file for all that time.",
            )

    def _withdraw(self) -> None:
        """End a write that was interrupted, and that another thread may have taken on."""
        if self._request is not None:
            self._queue.withdraw(self._request)
            self._request = None

    def commit(self, complete: Callable[[Draft], None] | None = None) -> None:
        """Publish what is `replaced`, on disk when this returns, and let go of the snapshot.

        `complete` may change the new roots further, or refuse them, while no other commit can.
        """
        if not self.writing:
            if self._store.inherited:
                _refuse_inherited()
            self._unlock()
            return
        request, removed = None, set[int]()
        try:
            if complete or self.replaced or self.sequences.unsaved or self._new.staged:
                removed = self._superseded() if self.replaced else removed
                request = Request(lambda head, txn: self._change(head, txn, removed, complete))
                self._submit(request)
        finally:
            try:
                self._withdraw()
            finally:  # Ctrl-C may come just after the write
                if request is not None and request.head is not None:
                    self.commits += 1
                    self.writing = False  # at once: a rollback must not remove what it staged
        if request is not None and request.head is not None:  # the next snapshot need not read it
            self._head, self._head_version = request.head, request.number
            self.base = request.head.roots
            self.sequences.saved()
        self.writing = False
        self._let_go()
        if len(removed) >= _WORTH_RECLAIMING:
            # LMDB lets no write use the pages that the one before it freed.
            with suppress(errors.OperationalError):
                self._submit(Request(lambda head, _: Change(head)))

    def rollback(self) -> None:
        """Drop all writes but the counters. It may follow an interrupted commit or rollback."""
        self._withdraw()
        self.replaced, self.roots = _NOTHING_REPLACED, self.base
        # If the disk is full, a later writer sweeps the blocks, and only unused numbers repeat.
        # The same holds for a dropped connection that is collected within another's commit.
        try:
            has_traces = self.writing and (self.sequences.unsaved or self._new.staged)
            if has_traces and self._queue.leader != threading.get_ident():
                with suppress(errors.OperationalError):
                    self._submit(Request(lambda head, txn: self._change(head, txn, set(), None)))
                    self.sequences.saved()
        finally:
            self._withdraw()
            self.writing = False
            self._let_go()

    def _let_go(self) -> None:
        for start in self._new.spans:
            self._store.lock_file.stop_staging(start)
        self._forget_writes()
        self._unlock()

    def _unlock(self) -> None:
        if self.is_sole_writer:
            self.locks.release(self._before_sole_writing)
            self.is_sole_writer = False
        self.release_snapshot()

    def _superseded(self) -> set[int]:
        """Return the blocks of the snapshot that the new roots do not reach."""
        self.take_snapshot()
        reached = self._new.reached(id for _, id in self.replaced.values())
        try:
            olds = (old for old, _ in self.replaced.values() if old)
            return layout.reach(self._framed, olds, skipping=reached)
        except errors.DataCorrupted:
            return self._all_unreached() | {old for old, _ in self.replaced.values()} - reached

    def _all_unreached(self) -> set[int]:
        """Find the unreached blocks by a full scan, as a damaged one cannot name its children."""
        try:
            reached = layout.reach(self._framed, self.roots.values())
        except errors.DataCorrupted:  # the repair of the last such block clears up for all
            return set()
        stored = self._store.guard.stored_blocks()
        if self._head_version != self._words[LATEST] or self._head.roots != self.base:
            return set()  # they are not of one moment
        return {id for id in stored - reached if self._head.has_committed(id)}

    def _change(
        self,
        head: Head,
        txn: Snapshot,
        superseded: set[int],
        complete: Callable[[Draft], None] | None,
    ) -> Change:
        """Return what a commit does to the newest `head`, whose blocks `txn` has."""
        store, new = self._store, self._new

        def framed(id: int) -> memoryview:
            waiting = new.waiting.get(id)
            return store.block(txn, id) if waiting is None else memoryview(waiting)

        draft = Draft(head.roots, framed, self._add)
        self._merged(draft, self.replaced)
        if complete is not None:
            draft.commit, draft.oldest_read = txn.id(), store.oldest_read
            draft.published = store.head(txn, draft.commit - 1).roots
            complete(draft)
        reached = new.reached(draft.roots.values())
        removed = superseded | (new.staged - reached)
        if not reached.issuperset(head.roots.values()):
            removed |= layout.reach(framed, head.roots.values(), skipping=reached | superseded)
        added = [each for each in new.waiting.items() if each[0] in reached]
        if len(removed) >= _WORTH_RECLAIMING:
            # Largest first, before smaller blocks break up the free runs of pages that they need.
            added.sort(key=lambda each: -(len(each[1]) // store.page_size))
        staged = {start: stop for start, stop in head.staged.items() if start not in new.spans}
        counters = self.sequences.to_save(head.counters)
        return Change(
            replace(head, roots=draft.roots, counters=counters, staged=staged), added, removed
        )

    # The whole file

    def contents(self) -> Contents:
        """Return the file's contents, which are good while the snapshot that this takes is held."""
        self.take_snapshot()
        return Contents(self._store, self._head_version, self._head, self._framed)

    def replace_file(self, copy: str) -> None:
        """Put a copy of the snapshot in the file's place, unless another has committed since."""
        self.locks.pack_up()
        try:
            commit, self._head_version = self._head_version, 0
            self.release_snapshot()
            self._store.replace_with(copy, commit)
        finally:
            self._free_pin()
            self._join_store()
            self._let_go()
            self.locks.move_to(self._store.lock_table)

    # Ending

    def close(self) -> None:
        if not self._store.inherited:
            self.rollback()
            self.locks.end_transaction()
            self._leave_lock_file(_refuse_closed)
        self.locks.close()
        self._store.leave(self)

    def _leave_lock_file(self, refuse: Callable[[], NoReturn]) -> None:
        """Let go of the pin, which may next be another connection's, and refuse any snapshot."""
        self._words, self._pin, self._status = memoryview(bytearray(8)).cast("q"), 0, refuse
        self._free_pin()

    def abandon(self) -> None:
        """Give up the parent's snapshot and lock without ending them, in a forked child."""
        self._snapshot, self._earlier, self._request = None, (), None
        self.writing = self.is_sole_writer = False
        self._free_pin.detach()
        self._leave_lock_file(_refuse_inherited)
        self.locks.abandon()
        self._forget_writes()
