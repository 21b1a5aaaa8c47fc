"""The part of a table that is in column blocks, with its indexes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from sqlvec.schema import IndexDef, TableDef
from sqlvec.storage.arrays import FixedArray
from sqlvec.storage.transaction import Transaction
from sqlvec.tables import kernels
from sqlvec.tables.columns import CHUNK, NO_ARRAYS, ArrayIds, StoredColumn, open_column
from sqlvec.tables.tail import RowCodec
from sqlvec.types.base import Array
from sqlvec.types.column import Column

NO_SLOTS = np.empty(0, np.int64)
_SAMPLE_ROWS = 1024
_MOST_REMEMBERED = 4096


class SealedRecord(msgspec.Struct, frozen=True, array_like=True, tag=0):
    end: int = 0  # one more than the highest slot used
    count: int = 0  # of live rows
    dead: int = 0  # an array of flags, by slot
    columns: dict[int, ArrayIds] = {}
    indexes: dict[int, int] = {}  # blocks by oid; 0 for an empty index
    pristine: tuple[int, ...] = ()  # the vector indexes that hold nothing of a lost row

    def write(self, txn: Transaction) -> int:
        arrays = [id for ids in self.columns.values() for id in ids]
        return txn.write(msgspec.msgpack.encode(self), [self.dead, *arrays, *self.indexes.values()])


@dataclass(frozen=True)
class Edit:
    """Changes to many rows. Every array of slots ascends."""

    written: Mapping[int, tuple[Array, Column]]  # by column id
    inserted: Array
    deleted: Array

    def touching(self, columns: frozenset[int]) -> Array:
        """Return the slots where one of these columns, or the row's existence, may have changed."""
        changes = [slots for id, (slots, _) in self.written.items() if id in columns]
        changes = [slots for slots in (*changes, self.inserted, self.deleted) if len(slots)]
        if all(slots is changes[0] for slots in changes):
            return changes[0] if changes else NO_SLOTS
        return np.unique(np.concatenate(changes))


class _Columns(dict[int, StoredColumn]):
    """A table's columns by id, each opened when it is first asked for."""

    def __init__(self, txn: Transaction, definition: TableDef, record: SealedRecord) -> None:
        self._txn, self._definition, self._record = txn, definition, record

    def __missing__(self, id: int) -> StoredColumn:
        ids = self._record.columns.get(id, NO_ARRAYS)
        column = self[id] = open_column(self._txn, self._definition.column(id), ids, is_new=False)
        return column


class Sealed:
    def __init__(self, txn: Transaction, definition: TableDef, record: SealedRecord) -> None:
        self.txn, self.definition, self.record = txn, definition, record
        kernels.anticipate(definition)
        self._dead = FixedArray(txn, record.dead, np.dtype(bool))
        self.columns = _Columns(txn, definition, record)
        self.memo: dict[object, Any] = {}  # what callers derive from the sealed rows
        self.slots_reused = 0  # how many of the first `free_slots` the tail has been seen to have

    @cached_property
    def codec(self) -> RowCodec:
        return RowCodec(self.definition)

    @cached_property
    def index_columns(self) -> dict[int, frozenset[int]]:
        """The columns that decide a row's place in each index, by its oid."""
        return {
            index.oid: frozenset(filter(None, (index.predicate, *(k.column for k in index.keys))))
            for index in self.definition.indexes
        }

    @cached_property
    def unique_indexes(self) -> list[IndexDef]:
        return [i for i in self.definition.indexes if i.unique and i.oid in self.record.indexes]

    @cached_property
    def unique_columns(self) -> frozenset[int]:
        return frozenset().union(*(self.index_columns[index.oid] for index in self.unique_indexes))

    def remember(self, key: object, value: object) -> None:
        if len(self.memo) >= _MOST_REMEMBERED:
            self.memo.clear()
        self.memo[key] = value

    def read(self, column_id: int, slots: Array) -> Column:
        return self.columns[column_id].take(slots)

    def live_among(self, slots: Array) -> Array:
        slots = slots[slots < self.record.end]
        return slots if self.record.count == self.record.end else slots[~self._dead.take(slots)]

    def dead_in_chunk(self, start: int) -> Array | None:
        """Return a mask of a chunk's dead slots, or None if it has none."""
        if self.record.count == self.record.end:
            return None
        is_dead = self._dead.read(start, min(start + CHUNK, self.record.end))
        return is_dead if is_dead.any() else None

    def slots(self) -> Array:
        if self.record.count == self.record.end:
            return np.arange(self.record.end)
        return np.flatnonzero(~self._dead.read(0, self.record.end))

    @cached_property
    def sample(self) -> Array:
        """Some live slots from all over the table, ascending."""
        if self.record.count <= 2 * _SAMPLE_ROWS:
            return self.slots()
        tries = _SAMPLE_ROWS * self.record.end // self.record.count
        return self.live_among(
            np.unique(np.random.default_rng(0).integers(self.record.end, size=tries))
        )

    @cached_property
    def free_slots(self) -> Array:
        if self.record.count == self.record.end:
            return NO_SLOTS
        return np.flatnonzero(self._dead.read(0, self.record.end))

    def edited(self, edit: Edit) -> Sealed:
        """Return the version whose rows are changed, and whose indexes are yet to follow."""
        old, known = self.record, {column.id: column for column in self.definition.columns}
        columns = {id: ids for id, ids in old.columns.items() if id in known}
        for id, (slots, values) in edit.written.items():
            is_new = not old.end and len(slots) == len(edit.inserted)
            stored = open_column(self.txn, known[id], columns.get(id, NO_ARRAYS), is_new)
            columns[id] = stored.updated(slots, values, old.end)
        dead = self._dead.updated(edit.inserted[edit.inserted < old.end], lambda _: False)
        end = max(old.end, 1 + edit.inserted.max(initial=-1), 1 + edit.deleted.max(initial=-1))
        # Other transactions may have claimed slots that they are yet to fill, or never will.
        is_unused = np.ones(end - old.end, bool)
        is_unused[edit.inserted[edit.inserted >= old.end] - old.end] = False
        unused = np.flatnonzero(is_unused) + old.end
        gone = np.concatenate([edit.deleted[edit.deleted < old.end], unused])
        dead = dead.updated(gone, lambda _: True)
        count = old.count + len(edit.inserted) - len(self.live_among(edit.deleted))
        if not count:
            return Sealed(self.txn, self.definition, SealedRecord())
        return Sealed(self.txn, self.definition, SealedRecord(int(end), count, dead.id, columns))
