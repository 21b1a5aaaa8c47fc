"""What keeps one transaction's writes apart from those of others: its locks, and what they reveal.

Every rule has the same two steps: take a lock, and then look at the latest commit, since the last
holder may have changed the thing locked. READ COMMITTED adopts that commit. REPEATABLE READ keeps
its snapshot, and fails if they differ.

    a row that is changed or locked    its slot, in one of PostgreSQL's four modes
    a new row                          the slot that it takes, which is therefore its own for good
    a unique key that comes or goes    a hash of the key
    a table's blocks                   one writer at a time; the others write only to its tail
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress, filterfalse
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

from sqlvec import errors
from sqlvec.schema import IndexDef, TableDef
from sqlvec.storage.drafts import Roots
from sqlvec.storage.locks import Mode, RowMode
from sqlvec.tables import writing
from sqlvec.tables.history import Changes
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.tables.unique_keys import Key, KeyParts, parts_of_columns, parts_of_slots, unique_keys
from sqlvec.types.base import Array
from sqlvec.types.column import Column

if TYPE_CHECKING:
    from sqlvec.tables.workspace import View, Workspace

Found = TypeVar("Found", bound=tuple[Array, ...])

BULK_ROWS = 10_000  # a write of so many takes its table, if that is free, rather than each key
_MOST_UNSEALED = 50_000  # rows that a write leaves in the tail, rather than wait for the blocks
_BLOCKS = 0  # the key that stands for a table's blocks
_CYCLE = "read/write dependencies among transactions"
_FEW = 8  # locks that are quicker to take one by one
_MISSES_BEFORE_STRIDING = 16
_MOST_PASSED_ON_TRUST = 64  # slots, by the hint of a connection that may have died


def serialization_failure(cause: str = "concurrent update") -> errors.Error:
    return errors.SerializationFailure(
        f"could not serialize access due to {cause}",
        hint="The transaction might succeed if retried.",
    )


class Isolation:
    def __init__(self, workspace: Workspace, is_needed: bool) -> None:
        self._workspace: Workspace = weakref.proxy(workspace)
        self._shared, self.is_needed = workspace.shared, is_needed
        self.locks = workspace.shared.locks
        self.keeps_snapshot: Callable[[], bool] = lambda: False  # the session sets this
        self.forget()

    def forget(self) -> None:
        """Forget what has been learnt in the transaction that ends."""
        self.read: set[int] = set()  # the tables that a SERIALIZABLE transaction has read
        self._changes: dict[int, tuple[int, Changes]] = {}  # by oid, after the root they are since
        self._committed: dict[int, Table] = {}

    @property
    def is_in_use(self) -> bool:
        return bool(self.read or self._changes or self._committed)

    def is_contested(self, definition: TableDef) -> bool:
        """Return whether another connection could write to a table."""
        return self.is_needed and not definition.temporary

    # The latest commit

    def catch_up(self) -> None:
        """See the latest commit. Unless the snapshot is kept, the workspace's view moves to it."""
        self._shared.catch_up(self.keeps_snapshot)

    def keeping_snapshot(self, when: Callable[[], bool], work: Callable[[], None]) -> None:
        """Do some work, in which `when` and not the level says whether the snapshot is kept."""
        usual = self.keeps_snapshot
        try:
            self.keeps_snapshot = when
            work()
        finally:
            self.keeps_snapshot = usual

    def changes(self, definition: TableDef, base: Roots) -> Changes | None:
        """Catch up, and return the rows that others have changed since `base`, if there are any."""
        shared, oid = self._shared, definition.oid
        shared.catch_up(self.keeps_snapshot)
        if (old := base.get(oid, 0)) == (new := (roots := shared.latest_roots).get(oid, 0)):
            return None
        if oid not in self._changes or self._changes[oid][0] != old:
            self._changes[oid] = old, Changes(old)
        (changes := self._changes[oid][1]).extend_to(new, roots, shared.decoded_recently)
        return changes

    def unseen(self, definition: TableDef) -> Changes | None:
        """Return the rows that others have changed since the snapshot, if that is a kept one."""
        if self.is_contested(definition) and self.keeps_snapshot():
            return self.changes(definition, self._shared.base)
        return None

    def committed(self, definition: TableDef) -> Table:
        """Return a table as the latest commit has it, without this transaction's writes."""
        oid, shared = definition.oid, self._shared
        if not (root := shared.latest_roots.get(oid)):
            raise serialization_failure()
        self._committed[oid] = Table.open(shared, definition, root, self._committed.get(oid))
        return self._committed[oid]

    def check_reads(self, committed: Roots) -> None:
        """Refuse a commit that comes after `committed`, if a table that it read has changed."""
        if self._has_read_stale(committed):
            raise serialization_failure(_CYCLE)

    def _has_read_stale(self, committed: Roots) -> bool:
        return any(committed.get(oid) != self._shared.base.get(oid) for oid in self.read)

    def is_doomed(self) -> bool:
        """Return whether `check_reads` refuses the latest commit that has been seen."""
        return self._has_read_stale(self._shared.latest_roots)

    def refuse_if_doomed(self) -> None:
        """Fail now a transaction that has written, if its commit is sure to."""
        if self.is_needed:
            self.catch_up()
            self.check_reads(self._shared.latest_roots)

    # Rows

    def lock_parent(self, definition: TableDef, index: IndexDef, key: bytes) -> bool:
        """Lock the row that a foreign key refers to. Return whether it is there, and unchanged."""
        view = self._workspace.view()
        slot = view.local_table(definition).key_lookup(index).slot_of(key)
        if slot is None or not self.is_contested(definition):
            return slot is not None
        self.locks.lock_row(definition.oid, slot, RowMode.KEY_SHARE)
        return self.is_current(definition, slot, view)

    def is_current(self, definition: TableDef, slot: int, view: View) -> bool:
        """Return whether no other transaction has changed a row since `view`."""
        changes = self.changes(definition, view.base)
        return changes is None or slot not in changes

    def outdated(
        self, definition: TableDef, slots: Array, mode: int, view: View
    ) -> tuple[Array, Array] | None:
        """Return masks of the locked rows that have changed since `view`, and of the deleted ones.

        None stands for no row. With a kept snapshot, any is an error.
        """
        if (changes := self.changes(definition, view.base)) is None:
            return None
        is_changed, is_deleted = (mask & (slots >= 0) for mask in changes.among(slots))
        if mode == RowMode.KEY_SHARE and len(rows := np.flatnonzero(is_changed & ~is_deleted)):
            old, new = view.local_table(definition), self.committed(definition)
            is_changed[rows] = _keys_differ(old, new, slots[rows])
        if not is_changed.any():
            return None
        if self.keeps_snapshot():
            is_gone = is_deleted[is_changed.argmax()]
            raise serialization_failure("concurrent delete" if is_gone else "concurrent update")
        return is_changed, is_deleted

    def lock_found(self, definition: TableDef, find: Callable[[], Found], mode: int) -> Found:
        """Lock the rows that `find` returns, and find them again until none has changed.

        It returns their slots first, of which a negative one is no row.
        """
        while self.is_contested(definition):
            self.catch_up()
            view, found = self._workspace.view(), find()
            slots = found[0][found[0] >= 0]
            self.locks.lock_rows(definition.oid, slots, mode)
            if self.outdated(definition, slots, mode, view) is None:
                return found
        return find()

    # New rows

    def claim_slots(self, definition: TableDef, count: int) -> Sequence[int] | Array:
        """Return ascending slots for new rows, which no other transaction has or will take."""
        shared, workspace = self._shared, self._workspace
        if not self.is_needed or definition.temporary:
            return writing.vacant_slots(workspace.local_table(definition), count)
        while True:
            if (taken := self.unseen(definition)) and taken.is_everything:
                raise serialization_failure()
            base, mark = shared.base, self.locks.mark()
            table = workspace.local_table(definition)
            end = self.committed(definition).tail.end if taken else 0
            slots = self._lock_vacant(table, count, max(end, table.tail.end), taken)
            changes = self.changes(definition, base)
            if changes is None or not changes.has_any(slots):
                return slots
            self.locks.release(mark)

    def _lock_vacant(
        self, table: Table, count: int, end: int, taken: Changes | None
    ) -> Sequence[int] | Array:
        locks, oid = self.locks, table.definition.oid
        parts: list[Sequence[int] | Array] = []
        # Hints from before a seal do not count, or busy writers would never use what it freed.
        blocks, passed = table.sealed_root, 0
        if self._shared.replaced and not self._shared.is_committed(blocks):
            blocks = locks.hints.own_tag(oid)
        if (furthest := locks.hints.furthest(oid, blocks)) >= 0:
            passed = writing.slots_up_to(table, furthest, end)
            if passed > _MOST_PASSED_ON_TRUST:
                passed = writing.slots_up_to(table, locks.hints.furthest(oid, blocks, True), end)
        while count:
            slots, passed = writing.slots_after(table, passed, count, end), passed + count
            if len(slots) <= _FEW:
                vacant = (
                    filterfalse(taken.__contains__, map(int, slots)) if taken else map(int, slots)
                )
                parts.append([s for s in vacant if locks.lock_row(oid, s, RowMode.UPDATE, False)])
            else:
                slots = np.asarray(slots)
                slots = slots if taken is None else slots[~taken.among(slots)[0]]
                parts.append(slots[locks.lock_free_rows(oid, slots, RowMode.UPDATE)])
            count -= len(parts[-1])
            if len(parts) > _MISSES_BEFORE_STRIDING and not len(parts[-1]):
                passed += passed // 4  # another has claimed a long run
        locks.hints.show(oid, blocks, int(parts[-1][-1]))
        return parts[0] if len(parts) == 1 else np.concatenate([NO_SLOTS, *filter(len, parts)])

    # Unique keys

    def lock_keys(
        self,
        table: Table,
        slots: Sequence[int] | Array | None,
        written: Iterable[int] | None,
        new: KeyParts | None,
    ) -> None:
        """Lock the keys that a write gives up or takes, and catch up.

        The rows in `slots` get `new` values in the columns `written`. With no `slots` they are
        inserted, and with no `new` they are deleted.
        """
        definition, taken = table.definition, []
        if not self.is_needed or definition.temporary:
            return
        old = None if slots is None else parts_of_slots(table, slots)
        for index in table.sealed.unique_indexes:
            if written is not None and table.sealed.index_columns[index.oid].isdisjoint(written):
                continue
            olds = unique_keys(index, old) if old else []
            news = unique_keys(index, new) if new else []
            if olds and news:
                differ = [before != after for before, after in zip(olds, news, strict=True)]
                olds, news = [*compress(olds, differ)], [*compress(news, differ)]
                if olds and _can_be_referenced(definition, index):
                    rekeyed = np.asarray(slots)[differ]
                    self.locks.lock_rows(definition.oid, rekeyed, RowMode.UPDATE)
            self._lock_keys(index, olds + news)
            taken.append((index, news))
        self.catch_up()
        if self._shared.base is not self._shared.latest_roots:
            for index, keys in taken:
                self._refuse_unseen(definition, index, keys, False)

    def _lock_keys(self, index: IndexDef, keys: Iterable[Key], wait: bool = True) -> bool:
        locks = self.locks
        hashes = [xxh3_64_intdigest(key) >> 1 for key in keys if key is not None]
        if len(hashes) > _FEW:
            return locks.lock_keys(index.oid, np.array(hashes, np.int64), wait)
        for hash in hashes:  # noqa: SIM110 - which is quicker than all()
            if not locks.lock_key(index.oid, hash, wait):
                return False
        return True

    def _refuse_unseen(
        self, definition: TableDef, index: IndexDef, keys: Iterable[Key], is_arbiter: bool
    ) -> None:
        """Raise if one of the keys has been taken or given up since the kept snapshot."""
        if (changes := self.unseen(definition)) is None:
            return
        latest, own = self.committed(definition), self._workspace.local_table(definition)
        lookup, seen = latest.key_lookup(index), own.key_lookup(index)
        for key in filter(None, keys):
            if (slot := lookup.slot_of(key)) is not None and slot in changes:
                if is_arbiter or definition.oid in self.read:
                    raise serialization_failure("concurrent update" if is_arbiter else _CYCLE)
                raise lookup.sealed.violation([latest.value(k.column, slot) for k in index.keys])
            if (slot := seen.slot_of(key)) is not None and slot in changes:
                raise serialization_failure("concurrent delete")

    def is_settled(self, definition: TableDef, index: IndexDef, key: bytes, slot: int) -> bool:
        """Wait for whoever may be giving up a row's unique key. Return whether it is unchanged."""
        if not self.is_contested(definition):
            return True
        view, mark = self._workspace.view(), self.locks.mark()
        self._lock_keys(index, [key])
        self.locks.release(mark)
        return self.is_current(definition, slot, view)

    def arbitrate(
        self,
        definition: TableDef,
        arbiters: Sequence[IndexDef],
        proposed: Mapping[int, Column],
        find: Callable[[], Array],
        updates: bool,
    ) -> Array:
        """Return what `find` does, for ON CONFLICT, once no other transaction can change that.

        It gives the slot that is in the way of each proposed row, or a negative number. Such a row
        is locked if the statement `updates` it, and the keys of the other rows are.
        """
        if not self.is_contested(definition):
            return find()
        locks, parts = self.locks, parts_of_columns(definition, proposed)
        self.catch_up()
        base, slots = self._shared.base, find()
        is_sole = self.takes_table(definition, len(slots))
        keys = [] if is_sole else [(index, unique_keys(index, parts)) for index in arbiters]
        while True:
            mark, is_free = locks.mark(), slots < 0
            for index, own in () if updates else keys:
                self._lock_keys(index, compress(own, (~is_free).tolist()))
                locks.release(mark)
            steps = [partial(self._lock_keys, i, [*compress(k, is_free.tolist())]) for i, k in keys]
            if updates:
                rows = slots[~is_free]
                steps.append(partial(locks.lock_rows, definition.oid, rows, RowMode.NO_KEY_UPDATE))
            self._lock_together(steps)
            if self.changes(definition, base) is None:
                return slots
            if self.keeps_snapshot():
                self.outdated(definition, slots[~is_free], RowMode.UPDATE, self._workspace.view())
                for index, own in keys:
                    self._refuse_unseen(definition, index, own, True)
                return slots
            base, earlier, slots = self._shared.base, slots, find()
            if np.array_equal(earlier, slots):
                return slots
            locks.release(mark)

    def _lock_together(self, steps: list[partial[bool]]) -> None:
        """Take several sets of locks, and wait for none while holding another."""
        locks = self.locks
        mark, done = locks.mark(), 0
        while done < len(steps):
            if steps[done](not done):
                done += 1
            else:
                locks.release(mark)
                steps.insert(0, steps.pop(done))
                done = 0

    # Tables

    def takes_table(self, definition: TableDef, rows: int) -> bool:
        """Try to keep other writers from a table, if that spares a write many locks on keys."""
        if rows < BULK_ROWS or not self.is_contested(definition):
            return False
        if not any(index.unique for index in definition.indexes):
            return False
        locks = self.locks
        if not locks.lock_table(definition.oid, Mode.SHARE_ROW_EXCLUSIVE, False):
            return False
        self.catch_up()
        return self._shared.base.get(definition.oid) == self._shared.latest_roots.get(
            definition.oid
        )

    def lock_blocks(self, oid: int, wait: bool = True) -> bool:
        """Take the right to replace a table's blocks, which keeps those that it has in the file."""
        return self.locks.lock_key(oid, _BLOCKS, wait)

    def may_seal(self, definition: TableDef, rows: int = 0) -> bool:
        """Return whether a table's tail, and so many more rows, can be written into its blocks."""
        if not self.is_needed or definition.temporary:
            return True
        shared, workspace, oid = self._shared, self._workspace, definition.oid
        mark = self.locks.mark()
        if not self.lock_blocks(oid, rows + workspace.unsealed_rows(oid) >= _MOST_UNSEALED):
            return False
        self.catch_up()
        is_behind = self.unseen(definition)
        sealed = (table := workspace.local_table(definition)).sealed
        # An index may have been built meanwhile, or the snapshot's blocks have been replaced.
        if not sealed.record.indexes.keys() <= sealed.index_columns.keys() or (
            is_behind
            and oid not in shared.replaced
            and table.sealed_root != self.committed(definition).sealed_root
        ):
            self.locks.release(mark)
            return False
        return True


def _can_be_referenced(table: TableDef, index: IndexDef) -> bool:
    is_plain = not any(table.column(key.column).hidden for key in index.keys)
    return index.unique and index.predicate is None and is_plain


def _keys_differ(old: Table, new: Table, slots: Array) -> Array:
    """Return a mask of the rows that differ in a key which a foreign key could refer to."""
    differ = np.zeros(len(slots), bool)
    before, after = parts_of_slots(old, slots), parts_of_slots(new, slots)
    for index in filter(partial(_can_be_referenced, old.definition), old.definition.indexes):
        for key in index.keys:
            differ |= [a != b for a, b in zip(before(key.column), after(key.column), strict=True)]
    return differ
