"""A connection's tables: the shared ones in the file, and its own temporary ones.

Temporary tables live in one endless transaction on a throw-away file. To commit them is only to
remember their roots, which cannot fail, so they stand or fall with the shared file's commit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec

from sqlvec import errors
from sqlvec.schema import IndexDef, TableDef
from sqlvec.storage.counters import Counters
from sqlvec.storage.locks import Locks
from sqlvec.storage.transaction import Roots, Transaction
from sqlvec.tables import writing
from sqlvec.tables.reader import TableReader
from sqlvec.tables.sealed import SealedRecord
from sqlvec.tables.table import Table
from sqlvec.tables.tail import Row, Values
from sqlvec.tables.write_set import Delta, WriteSet
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column

if TYPE_CHECKING:
    from sqlvec.tables.vectors.building import Prebuilt

T = TypeVar("T")

_CATALOG = 0  # its key among the roots, where a table's is its oid
_NO_ROOTS: Roots = {}
_NO_WRITES: WriteSet = {}


class Savepoint(msgspec.Struct, frozen=True):
    """A transaction's whole state at one moment. It keeps no table in memory."""

    shared: Roots
    temporary: Roots
    write_set: WriteSet
    had_lock: bool


class View:
    """Every table at one moment."""

    __slots__ = ("_tables", "_workspace", "shared", "temporary", "version", "write_set")

    def __init__(
        self, workspace: Workspace, shared: Roots, temporary: Roots, write_set: WriteSet
    ) -> None:
        self._workspace = workspace
        self.shared, self.temporary, self.write_set = shared, temporary, write_set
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

    def __init__(self, path: str | None, immutable: bool) -> None:
        self.shared = self.transaction_class(path, immutable=immutable)
        self.check_for_interrupt: Callable[[], None] = lambda: None
        self._private: Transaction | None = None
        self._private_roots = self._committed_private_roots = _NO_ROOTS
        self.has_temporary = False
        self._prebuilt: Prebuilt | None = None
        self._latest: dict[int, Table] = {}  # by oid
        self._write_set = _NO_WRITES  # replaced, never changed
        self._view = View(self, _NO_ROOTS, _NO_ROOTS, _NO_WRITES)

    def _transaction(self, temporary: bool) -> Transaction:
        if not temporary:
            return self.shared
        self._private, self.has_temporary = self._private or Transaction(None), True
        self._private.start_writing(None, self.check_for_interrupt)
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

    def savepoint(self) -> Savepoint:
        shared = self.shared
        return Savepoint(shared.roots, self._private_roots, self._write_set, shared.writing)

    def restore(self, savepoint: Savepoint) -> None:
        """Undo the writes that have been made since a savepoint."""
        self.shared.undo(savepoint.shared if savepoint.had_lock else None)
        self._write_set = savepoint.write_set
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

    def store_write_set(self) -> None:
        """Turn each table's small writes into one block, which becomes its root."""
        for oid, delta in self._write_set.items():
            record, temporary = delta.record(), delta.table.temporary
            payload = msgspec.msgpack.encode(record)
            root = self._transaction(temporary).write(payload, [record.previous])
            self._set_root(temporary, oid, root)
            if (table := self._latest.get(oid)) and table.delta is delta:
                table.adopt_root(root)
        self._write_set = _NO_WRITES

    def commit_shared(self) -> None:
        """Commit the shared tables. If this raises, `rollback` must follow."""
        self._prebuilt = None
        if self.shared.has_new_blocks:
            # What was read before it reached the file is a private copy.
            self._forget(lambda table: self._is_uncommitted(table, table.sealed_root))
        if self._write_set:
            self.store_write_set()
        if self._private is not None:
            self._private.drop_superseded([self._committed_private_roots])
        self.shared.commit()

    def commit_temporary(self) -> None:
        self._committed_private_roots = self._private_roots

    def rollback(self) -> None:
        self._prebuilt, self._write_set = None, _NO_WRITES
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
        self.shared.close()
        if self._private is not None:
            self._private.writing = False  # nothing in its file is worth undoing
            self._private.close()

    # The catalog and counters

    def catalog_version(self, temporary: bool) -> int:
        """Return a number that changes with the catalog. A rollback lets one be used again."""
        return self.catalog_versions()[temporary]

    def catalog_versions(self) -> tuple[int, int]:
        """Return the version of the shared catalog, and that of the temporary one."""
        return self.shared.roots.get(_CATALOG, 0), self._private_roots.get(_CATALOG, 0)

    def read_catalog(self, temporary: bool) -> bytes:
        version = self.catalog_version(temporary)
        return bytes(self._transaction(temporary).read(version)) if version else b""

    def write_catalog(self, temporary: bool, data: bytes) -> None:
        self._set_root(temporary, _CATALOG, self._transaction(temporary).write(data))

    def newer_catalog(self, decode: Callable[[bytes], T]) -> T | None:
        """Return the catalog that another has committed since the snapshot, if any has."""
        return self.shared.newer_root(_CATALOG, decode)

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

    def _publish(self, table: Table) -> None:
        """Make a version of a table the latest. One with a delta has the root of the last."""
        definition = table.definition
        self._latest[definition.oid] = table
        if table.delta is None:
            self._replace(definition, table.root)
        else:
            self._write_set = {**self._write_set, definition.oid: table.delta}

    def _replace(self, definition: TableDef, root: int) -> None:
        """Give a table a root that takes the place of its small writes too; 0 removes it."""
        self._set_root(definition.temporary, definition.oid, root)
        if definition.oid in self._write_set:
            write_set = self._write_set.copy()
            del write_set[definition.oid]
            self._write_set = write_set

    def create(self, definition: TableDef) -> None:
        transaction = self._transaction(definition.temporary)
        empty = Table.open(transaction, definition, SealedRecord().write(transaction))
        self._publish(writing.conform(empty, self.check_for_interrupt))

    truncate = create

    def drop(self, definition: TableDef) -> None:
        self._latest.pop(definition.oid, None)
        self._replace(definition, 0)

    def alter(self, definition: TableDef) -> None:
        """Build the indexes that are new, and drop the indexes and columns that are gone."""
        table, check = self.local_table(definition), self.check_for_interrupt
        self._publish(writing.conform(table, check, prebuilt=self._prebuilt))

    def prebuild(self, type: Type, index: IndexDef, slots: Array, vectors: Column) -> None:
        """Build a vector index in memory, for `alter` to start from in this transaction."""
        from sqlvec.tables.vectors.building import prebuild  # numba is slow to import

        self._prebuilt = prebuild(type, index, slots, vectors, self.check_for_interrupt)

    def forget_tables(self) -> None:
        """Forget every table, as their addresses may be those of a file that has been replaced."""
        self._forget(lambda _: True)

    def insert(self, definition: TableDef, columns: Mapping[int, Column], size: int) -> Array:
        table, slots = writing.insert(
            self.local_table(definition), columns, size, self.check_for_interrupt
        )
        self._publish(table)
        return slots

    def update(self, definition: TableDef, slots: Array, columns: Mapping[int, Column]) -> None:
        """Change rows. The `slots` are of live rows, each once, as they are for `delete`."""
        table = self.local_table(definition)
        self._publish(writing.update(table, slots, columns, self.check_for_interrupt))

    def delete(self, definition: TableDef, slots: Array) -> None:
        self._publish(writing.delete(self.local_table(definition), slots, self.check_for_interrupt))

    # The same for a few rows of a local table, as plain values. It keeps the dictionaries.

    def insert_rows(self, definition: TableDef, rows: Sequence[Values]) -> list[int]:
        table, slots = writing.insert_rows(
            self.local_table(definition), rows, self.check_for_interrupt
        )
        self._publish(table)
        return slots

    def update_rows(self, definition: TableDef, rows: dict[int, Row]) -> None:
        self._publish(
            writing.update_rows(self.local_table(definition), rows, self.check_for_interrupt)
        )
