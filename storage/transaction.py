"""A connection's hold on the file: the blocks and roots that it has written, and their commit.

New blocks wait in memory. When they grow large they are staged: committed to LMDB while nothing
refers to them. A transaction's whole state is the roots that it has replaced, which are laid over
those of each snapshot that it adopts, and at last over the head that its commit finds.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.commits import Change, CommitQueue, Request
from sqlvec.storage.counters import Counters
from sqlvec.storage.drafts import NOTHING_REPLACED, Draft, Merge, Replaced, Roots, refuse_merge
from sqlvec.storage.layout import Bytes, Head
from sqlvec.storage.lock_file import LATEST
from sqlvec.storage.locks import Locks, Mode
from sqlvec.storage.reader import Reader
from sqlvec.storage.store import Snapshot, Store

STAGE_BYTES = 32 << 20
_WORTH_RECLAIMING = 24  # blocks: a commit that frees so many is followed by an empty one
_LONGEST_WRITE = 5.0  # seconds, within which no lock_timeout fails a commit
_WHOLE_FILE = 0  # in place of a table's id, for a sole writer's lock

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


class Transaction(Reader):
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
        super().__init__()
        self.immutable = immutable
        self.merge: Merge = refuse_merge
        self.commits = 0  # tells whether a commit that raised took effect first
        self._request: Request | None = None
        self._waiting_since, self._before_sole_writing = 0.0, 0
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
        super()._join_store()
        self._queue = _queues.setdefault(self._store, CommitQueue())
        self._next_block = self._last_block = 0  # the ids that it has reserved

    @property
    def counters(self) -> dict[int, int]:
        return self.sequences.all()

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

    @property
    def has_company(self) -> bool:
        """Whether another connection of the process waits to commit, as this one does."""
        return len(self._queue) > 1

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
        self.replaced, self.roots = NOTHING_REPLACED, self.base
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

    def abandon(self) -> None:
        """Give up the parent's snapshot and lock without ending them, in a forked child."""
        self._snapshot, self._earlier, self._request = None, (), None
        self.writing = self.is_sole_writer = False
        self._free_pin.detach()
        self._leave_lock_file(_refuse_inherited)
        self.locks.abandon()
        self._forget_writes()
