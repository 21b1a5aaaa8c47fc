"""A connection's tables: the shared ones in the file, and its own temporary ones.

Temporary tables live in one endless transaction on a throw-away file. To commit them is only to
remember their roots, which cannot fail, so they stand or fall with the shared file's commit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from sqlvec import errors
from sqlvec.schema import TableDef
from sqlvec.storage.counters import Counters
from sqlvec.storage.drafts import Draft, Replaced, Roots
from sqlvec.storage.locks import Locks
from sqlvec.storage.transaction import Transaction
from sqlvec.tables import history, kernels, merging, writing
from sqlvec.tables.history import SealedWrites
from sqlvec.tables.isolation import Isolation
from sqlvec.tables.merging import CATALOG, Merger
from sqlvec.tables.reader import TableReader
from sqlvec.tables.sealed import NO_SLOTS, SealedRecord
from sqlvec.tables.table import Table
from sqlvec.tables.tail import MAX_ROWS, Row, Values
from sqlvec.tables.unique_keys import parts_of_columns, parts_of_rows, parts_of_slots
from sqlvec.tables.write_set import Delta, WriteSet
from sqlvec.types.base import Array
from sqlvec.types.column import Column

T = TypeVar("T")

_NO_ROOTS: Roots = {}
_NO_WRITES: WriteSet = {}
_NONE_SEALED: dict[int, SealedWrites | None] = {}


class Savepoint(msgspec.Struct, frozen=True):
    """A transaction's whole state at one moment. It keeps no table in memory."""

    shared: Roots
    temporary: Roots
    write_set: WriteSet
    replaced: Replaced
    sealed_writes: dict[int, SealedWrites | None]


class View:
    """Every table at one moment."""

    __slots__ = ("_tables", "_workspace", "base", "shared", "temporary", "version", "write_set")

    def __init__(
        self, workspace: Workspace, shared: Roots, temporary: Roots, write_set: WriteSet
    ) -> None:
        self._workspace = workspace
        self.shared, self.temporary, self.write_set = shared, temporary, write_set
        self.base = workspace.shared.base  # the committed roots that it was made from
        self.version = object()  # stands for this view, and keeps none of its tables alive
        self._tables: dict[TableDef, Table] = {}

    def table(self, definition: TableDef) -> TableReader:
        return self.local_table(definition)

    def local_table(self, definition: TableDef) -> Table:
        """Return a table whose blocks and indexes are in this process."""
        table = self._tables.get(definition)
        if table is None:
            roots, oid = self.temporary if definition.temporary else self.shared, definition.oid
            table = self._workspace.table_at(definition, roots.get(oid, 0), self.write_set.get(oid))
            self._tables[definition] = table
        return table


class Workspace:
    transaction_class = Transaction
    takes_turns = False  # whether its file has one writer at a time

    def __init__(self, path: str | None, immutable: bool) -> None:
        self.shared = self.transaction_class(path, immutable=immutable)
        self.check_for_interrupt: Callable[[], None] = lambda: None
        self._private: Transaction | None = None
        self._private_roots = self._committed_private_roots = _NO_ROOTS
        self.has_temporary = False
        self._latest: dict[int, Table] = {}  # by oid
        self.isolation = Isolation(self, self.shared.is_shared and not self.takes_turns)
        self.shared.merge = self.merger = Merger()
        self._write_set = _NO_WRITES  # replaced, never changed
        # Likewise. By oid, its writes into a table's blocks; None if it has made them anew.
        self._sealed_writes, self._has_full_tail = _NONE_SEALED, False
        self._view = View(self, _NO_ROOTS, _NO_ROOTS, _NO_WRITES)

    def _transaction(self, temporary: bool) -> Transaction:
        if not temporary:
            return self.shared
        self._private, self.has_temporary = self._private or Transaction(None), True
        self._private.start_writing()
        return self._private

    def _set_root(self, temporary: bool, key: int, id: int) -> None:
        transaction = self._transaction(temporary)
        transaction.set_root(key, id)
        if temporary:
            self._private_roots = transaction.roots

    def advisory_locks(self) -> Locks:
        """Return where advisory locks are taken. Shards refuse."""
        return self.shared.locks

    # Transactions

    def view(self) -> View:
        view = self._view
        if (
            view.shared is not self.shared.roots
            or view.write_set is not self._write_set
            or view.temporary is not self._private_roots
        ):
            view = self._view = View(self, self.shared.roots, self._private_roots, self._write_set)
        return view

    @property
    def has_written(self) -> bool:
        return bool(self._write_set or self.shared.replaced)

    def savepoint(self) -> Savepoint:
        shared, sealed = self.shared, self._sealed_writes
        return Savepoint(
            shared.roots, self._private_roots, self._write_set, shared.replaced, sealed
        )

    def restore(self, savepoint: Savepoint) -> None:
        """Undo the writes that have been made since a savepoint. A snapshot is held."""
        self.shared.undo(savepoint.replaced)
        self._write_set, self._sealed_writes = savepoint.write_set, savepoint.sealed_writes
        if self._private is not None:
            self._private.roots = self._private_roots = savepoint.temporary

    def drop_superseded(self, kept: Iterable[Savepoint | View]) -> None:
        """Between statements, free the blocks that only versions other than the `kept` need."""
        private = self._private
        if self.shared.should_prune or (private is not None and private.should_prune):
            kept = list(kept)  # only now, as there may be many
            self.shared.drop_superseded(each.shared for each in kept)
            if private is not None:
                roots = (each.temporary for each in kept)
                private.drop_superseded([self._committed_private_roots, *roots])

    def store_write_set(self, only_temporary: bool = False) -> None:
        """Turn each table's small writes into a block. Nobody else may write to those tables."""
        for oid, delta in self._write_set.items():
            if delta.table.temporary or not only_temporary:
                transaction = self._transaction(delta.table.temporary)
                draft = transaction.draft()
                merging.append(draft, oid, delta, self._latest.get(oid))
                self._adopt_root(oid, delta, transaction.roots[oid], draft.roots[oid])
                self._replace(delta.table, draft.roots[oid])

    def _adopt_root(self, oid: int, delta: Delta, previous: int, root: int) -> None:
        if (table := self._latest.get(oid)) and table.delta is delta and table.root == previous:
            table.adopt_root(root)

    def commit_shared(self) -> None:
        """Commit the shared tables. If this raises, `rollback` must follow."""
        if self._private is not None:
            self.store_write_set(only_temporary=True)
            self._private.drop_superseded([self._committed_private_roots])
        if self.has_written:
            if self._sealed_writes or self._has_full_tail:
                # Nothing more is read, and a snapshot from before another's seal could not seal.
                self.isolation.keeping_snapshot(self.isolation.is_doomed, self._seal_full_tails)
            self._commit_writes()
        else:
            self.shared.commit()
        if self.isolation.is_in_use:
            self.isolation.forget()

    def _seal_full_tails(self) -> None:
        """Seal the full tails of the tables written, so that no reader pays for them."""
        self.shared.take_snapshot()
        self.isolation.catch_up()  # also, little is then left to merge while others wait
        sealed = {oid: writes for oid, writes in self._sealed_writes.items() if writes is not None}
        for oid, writes in (sealed | self._write_set).items():
            if oid in self.shared.roots:
                self._seal_if_full(self.local_table(writes.table))

    def _commit_writes(self) -> None:
        shared, write_set, isolation = self.shared, self._write_set, self.isolation
        steps: dict[int, history.Step] = {}
        appended: dict[int, tuple[int, int]] = {}  # by oid, the roots before and after the delta
        if shared.replaced:
            # What was read before it reached the file is a private copy.
            self._forget(lambda table: self._is_uncommitted(table, table.sealed_root))
            for oid, writes in self._sealed_writes.items():
                if writes is not None and oid in shared.base and oid in shared.roots:
                    rows = write_set[oid].rows() if oid in write_set else {}
                    steps[oid] = history.step_of(writes, rows)

        def complete(draft: Draft) -> None:
            if isolation.read:
                isolation.check_reads(draft.committed)
            for oid, delta in write_set.items():
                previous = draft.roots[oid]
                merging.append(draft, oid, delta, self._latest.get(oid))
                appended[oid] = previous, draft.roots[oid]
                if shared.has_company and not delta.is_large():
                    Table.offer(shared, draft.roots[oid])
            if steps:
                history.record(draft, steps)

        shared.commit(complete)
        self._forget_writes()
        for oid, roots in appended.items():
            self._adopt_root(oid, write_set[oid], *roots)

    def _forget_writes(self) -> None:
        self._write_set, self._sealed_writes, self._has_full_tail = _NO_WRITES, _NONE_SEALED, False
        self.merger.catalogs.clear()

    def commit_temporary(self) -> None:
        self._committed_private_roots = self._private_roots

    def rollback(self) -> None:
        self._forget_writes()
        self.isolation.forget()
        tables = self._latest.values()
        if self.shared.writing or any(self._is_uncommitted(each, each.root) for each in tables):
            self._forget(lambda table: self._is_uncommitted(table, table.root))
        self.shared.rollback()
        if self._private is not None:
            self._private.roots = self._private_roots = self._committed_private_roots

    def _is_uncommitted(self, table: Table, block: int) -> bool:
        return table.txn is self.shared and not self.shared.is_committed(block)

    def forget_dropped_tables(self) -> None:
        """Forget the tables that another connection has dropped, or a rollback has undone."""
        for oid in self._latest.keys() - self.shared.roots.keys() - self._private_roots.keys():
            del self._latest[oid]

    def _forget(self, is_unwanted: Callable[[Table], bool]) -> None:
        self._latest = {oid: table for oid, table in self._latest.items() if not is_unwanted(table)}
        self._view = View(self, _NO_ROOTS, _NO_ROOTS, _NO_WRITES)

    def close(self) -> None:
        self._forget(lambda _: True)
        self.isolation.forget()
        self.shared.close()
        if self._private is not None:
            self._private.writing = False  # nothing in its file is worth undoing
            self._private.close()

    # The catalog and counters

    def catalog_version(self, temporary: bool) -> int:
        """Return a number that changes with the catalog."""
        return self.catalog_versions()[temporary]

    def catalog_versions(self) -> tuple[int, int]:
        """Return the version of the shared catalog, and that of the temporary one."""
        return self.shared.roots.get(CATALOG, 0), self._private_roots.get(CATALOG, 0)

    def read_catalog(self, temporary: bool) -> bytes:
        version = self.catalog_version(temporary)
        return bytes(self._transaction(temporary).read(version)) if version else b""

    def write_catalog(self, temporary: bool, data: bytes) -> None:
        if not temporary and CATALOG not in self.shared.replaced:
            self.merger.catalogs[self.catalog_version(False)] = self.read_catalog(False)
        self._set_root(temporary, CATALOG, self._transaction(temporary).write(data))

    def newer_catalog(self, decode: Callable[[bytes], T]) -> T | None:
        """Return the catalog that another has committed since the snapshot, if any has."""
        return self.shared.newer_root(CATALOG, decode)

    def counters(self, temporary: bool) -> Counters:
        return (self._transaction(True) if temporary else self.shared).sequences

    # Tables

    def table(self, definition: TableDef) -> TableReader:
        """Return a table with every write so far."""
        return self.view().table(definition)

    def local_table(self, definition: TableDef) -> Table:
        return self.view().local_table(definition)

    def table_at(self, definition: TableDef, root: int, delta: Delta | None) -> Table:
        if not root:
            raise errors.DataCorrupted(f'table "{definition.name}" has no storage')
        table = self._latest.get(definition.oid)
        if (
            table is None
            or table.root != root
            or table.delta is not delta
            or table.definition is not definition
        ):
            table = Table.open(self._transaction(definition.temporary), definition, root, table)
            table = self._latest[definition.oid] = table.with_delta(delta) if delta else table
        return table

    def _publish(self, table: Table, changed: Array = NO_SLOTS, deleted: Array = NO_SLOTS) -> None:
        """Make a sealed version of a table the latest. It has the last one's writes, and these."""
        definition, oid = table.definition, table.definition.oid
        self._latest[oid] = table
        is_anew = (earlier := self._sealed_writes.get(oid)) is None and oid in self._sealed_writes
        if not is_anew and self.isolation.is_contested(definition):
            rows = self._write_set[oid].rows() if oid in self._write_set else {}
            gone = [slot for slot, row in rows.items() if row is None]
            sealed = np.array([*rows], np.int64), np.array(gone, np.int64)
            earlier = SealedWrites(definition, earlier, *sealed)
            writes = SealedWrites(definition, earlier, changed, deleted)
            self._sealed_writes = {**self._sealed_writes, oid: writes}
        self._replace(definition, table.root)

    def _replace(self, definition: TableDef, root: int) -> None:
        """Give a table a root that takes the place of its small writes too; 0 removes it."""
        self._set_root(definition.temporary, definition.oid, root)
        if definition.oid in self._write_set:
            write_set = self._write_set.copy()
            del write_set[definition.oid]
            self._write_set = write_set

    def create(self, definition: TableDef) -> None:
        kernels.anticipate(definition, is_new=True)
        transaction = self._transaction(definition.temporary)
        empty = Table.open(transaction, definition, SealedRecord().write(transaction))
        if not definition.temporary:
            self._sealed_writes = {**self._sealed_writes, definition.oid: None}
        self._publish(writing.conform(empty, self.check_for_interrupt))

    truncate = create

    def drop(self, definition: TableDef) -> None:
        self._latest.pop(definition.oid, None)
        self._replace(definition, 0)

    def alter(self, definition: TableDef) -> None:
        """Build the indexes that are new, and drop the indexes and columns that are gone."""
        self._publish(writing.conform(self.local_table(definition), self.check_for_interrupt))

    def amend(self, definition: TableDef, slots: Array, columns: Mapping[int, Column]) -> None:
        """Give rows of the tail the values that a new index needs, and seal them into it."""
        table = self.local_table(definition)
        if columns and len(slots):
            rows = zip(slots.tolist(), writing.as_rows(columns, len(slots)), strict=True)
            table = table.with_rows(dict(rows), 0, 0)
        self._publish(writing.seal(table, self.check_for_interrupt))

    def forget_tables(self) -> None:
        """Forget every table, as their addresses may be those of a file that has been replaced."""
        self._forget(lambda _: True)

    def unsealed_rows(self, oid: int) -> int:
        """Return how many rows of a table are in the write set."""
        return self._write_set[oid].count if oid in self._write_set else 0

    # Every row is written by one of these. The caller has locked the table, and any rows that it
    # changes: the `slots` are of live rows, each once.

    def insert(self, definition: TableDef, columns: Mapping[int, Column], size: int) -> Array:
        isolation = self.isolation
        if size < MAX_ROWS:
            return np.array(self.insert_rows(definition, writing.as_rows(columns, size)), np.int64)
        self.await_kernels(definition, definition, size)
        if isolation.takes_table(definition, size):
            slots = np.asarray(writing.vacant_slots(self.local_table(definition), size))
        else:
            parts = parts_of_columns(definition, columns)
            isolation.lock_keys(self.local_table(definition), None, None, parts)
            slots = np.asarray(isolation.claim_slots(definition, size))
        if isolation.may_seal(definition, size):
            table, check = self.local_table(definition), self.check_for_interrupt
            self._publish(writing.insert(table, slots, columns, check), slots)
        else:
            rows = zip(slots.tolist(), writing.as_rows(columns, size), strict=True)
            self._append(definition, dict(rows), size, slots.item(-1) + 1)
        return slots

    def update(self, definition: TableDef, slots: Array, columns: Mapping[int, Column]) -> None:
        isolation, size = self.isolation, len(slots)
        if size >= MAX_ROWS:
            self.await_kernels(definition, definition)
        old = parts_of_slots(table := self.local_table(definition), slots)
        isolation.lock_keys(table, slots, columns, parts_of_columns(definition, columns, old))
        if size >= MAX_ROWS and isolation.may_seal(definition, size):
            table, check = self.local_table(definition), self.check_for_interrupt
            self._publish(writing.update(table, slots, columns, check), slots)
        elif size:
            rows = zip(slots.tolist(), writing.as_rows(columns, size), strict=True)
            self._append(definition, dict(rows), 0, 0)

    def delete(self, definition: TableDef, slots: Array) -> None:
        isolation, size = self.isolation, len(slots)
        if size >= MAX_ROWS:
            self.await_kernels(definition, definition)
        if not isolation.takes_table(definition, size):
            gone = slots if size >= MAX_ROWS else slots.tolist()
            isolation.lock_keys(self.local_table(definition), gone, None, None)
        if size >= MAX_ROWS and isolation.may_seal(definition, size):
            table, check = self.local_table(definition), self.check_for_interrupt
            self._publish(writing.delete(table, slots, check), slots, slots)
        elif size:
            self._append(definition, dict.fromkeys(slots.tolist()), -size, 0)

    # The same for a few rows of a local table, as plain values. It keeps the dictionaries.

    def insert_rows(self, definition: TableDef, rows: Sequence[Values]) -> list[int]:
        if not rows:
            return []
        table = self.local_table(definition)
        self.isolation.lock_keys(table, None, None, parts_of_rows(table, rows))
        slots = [*map(int, self.isolation.claim_slots(definition, len(rows)))]
        self._append(definition, dict(zip(slots, rows, strict=True)), len(rows), slots[-1] + 1)
        return slots

    def update_rows(self, definition: TableDef, rows: dict[int, Values]) -> None:
        if not rows:
            return
        table, written = self.local_table(definition), next(iter(rows.values()))
        if not table.sealed.unique_columns.isdisjoint(written):
            parts = parts_of_rows(table, rows.values(), parts_of_slots(table, slots := [*rows]))
            self.isolation.lock_keys(table, slots, written, parts)
        self._append(definition, rows, 0, 0)  # type: ignore[arg-type]

    def _append(self, definition: TableDef, rows: dict[int, Row], growth: int, end: int) -> None:
        table = writing.append(self.local_table(definition), rows, growth, end)
        assert table.delta is not None
        self._latest[definition.oid] = table
        self._write_set = {**self._write_set, definition.oid: table.delta}
        if self.isolation.read:
            self.isolation.refuse_if_doomed()
        if table.tail.is_full:
            self._has_full_tail = True
            # A few rows wait for the commit, or an idle transaction would keep others from sealing.
            if table.delta.is_large() or not self.isolation.is_contested(definition):
                self._seal_if_full(table)

    def _seal_if_full(self, table: Table) -> None:
        if not table.tail.is_full:
            return
        definition, check = table.definition, self.check_for_interrupt
        if kernels.postpones_seal(definition, table.tail, check):
            return
        if self.isolation.may_seal(definition):
            self._publish(writing.seal(self.local_table(definition), check))

    def await_kernels(self, old: TableDef, new: TableDef, more_rows: int = 0) -> None:
        """Wait for any kernels that writing a table's blocks will call. Do so before locking it."""
        if kernels.has_vector_index(new):
            kernels.prepare(self.local_table(old).count + more_rows, self.check_for_interrupt)
