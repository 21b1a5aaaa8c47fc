"""One version of a table: its sealed part, overlaid with its tail. It never changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from sqlvec.schema import SLOT, IndexDef, TableDef
from sqlvec.storage.ordered import OrderedKeys
from sqlvec.storage.transaction import Transaction
from sqlvec.tables.columns import CHUNK, as_vectors
from sqlvec.tables.key_index import KeyIndex, KeyLookup, index_columns
from sqlvec.tables.sealed import NO_SLOTS, Sealed, SealedRecord
from sqlvec.tables.tail import Tail, TailRecord
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column, concatenate
from sqlvec.types.keys import NULL, column_keys

if TYPE_CHECKING:
    from sqlvec.tables.vectors.lookup import VectorLookup

_root_decoder = msgspec.msgpack.Decoder(SealedRecord | TailRecord)


class _Readers(dict[int, Callable[[int], Value]]):
    """By column id, the function from a live row's slot to its value, made when it is asked for."""

    def __init__(self, sealed: Sealed, tail: Tail) -> None:
        self._sealed, self._newer = sealed, tail.rows

    def __missing__(self, id: int) -> Callable[[int], Value]:
        columns, newer = self._sealed.columns, self._newer

        def read(slot: int) -> Value:
            if slot in newer and (row := newer[slot]) and id in row:
                return row[id]
            return columns[id].get(slot)

        reader = self[id] = read if newer else columns[id].get
        return reader


class Table:
    sealed: Sealed
    tail: Tail
    sealed_root: int

    def __init__(
        self, txn: Transaction, definition: TableDef, root: int, earlier: Table | None = None
    ) -> None:
        """If `root` is an `earlier` version plus some small writes, only those are read."""
        self.txn, self.definition, self.root = txn, definition, root
        if earlier is not None and earlier.definition is not definition:
            earlier = None
        records = []
        while earlier is None or root != earlier.root:
            payload = txn.read(root)
            record = _root_decoder.decode(payload)
            if isinstance(record, SealedRecord):
                self.sealed, self.sealed_root = Sealed(txn, definition, record), root
                self.tail, earlier = Tail(record.count, record.end), None
                break
            records.append((record, len(payload)))
            root = record.previous
        else:
            self.sealed, self.sealed_root = earlier.sealed, earlier.sealed_root
            self.tail = earlier.tail
        for change, size in reversed(records):
            self.tail = self.tail.after(definition, change, size)
        # By index oid: the last look-up made for an earlier version, and the slots written since.
        self._inherited: dict[int, tuple[Any, tuple[int, ...]]] = {}
        if earlier is not None:
            written = tuple(slot for change, _ in records for slot in change.rows)
            known = earlier._inherited | {oid: (one, ()) for oid, one in earlier._lookups.items()}
            self._inherited = {oid: (one, since + written) for oid, (one, since) in known.items()}
        self.count = self.tail.count
        self.readers = _Readers(self.sealed, self.tail)
        self._offsets: dict[int, Array | None] = {}
        self._lookups: dict[int, Any] = {}
        self._tail_columns: dict[int, tuple[Array, Column]] = {}
        self.memo: dict[object, Any] = {}  # for what callers derive from this version

    @property
    def lasting_memo(self) -> dict[object, Any]:
        """For estimates, which a few small writes do not outdate."""
        return self.sealed.memo if self.sealed.record.count else self.memo

    # Rows

    @cached_property
    def tail_slots(self) -> Array:
        """The live rows that the tail has inserted or changed, ascending."""
        return np.array(sorted(s for s, row in self.tail.rows.items() if row is not None), np.int64)

    @cached_property
    def _outdated(self) -> Array:
        return np.array(sorted(self.tail.rows), np.int64)

    def chunks(self) -> range:
        """The first slot of each."""
        return range(0, self.sealed.record.end, CHUNK)

    def offsets_in_chunk(self, start: int) -> Array | None:
        """Of the chunk's live rows that the tail does not touch; None if that is all its slots."""
        if start not in self._offsets:
            self._offsets[start] = self._find_offsets(start)
        return self._offsets[start]

    def _find_offsets(self, start: int) -> Array | None:
        is_gone = self.sealed.dead_in_chunk(start)
        if self.tail.rows:
            stop = min(start + CHUNK, self.sealed.record.end)
            low, high = self._outdated.searchsorted([start, stop]).tolist()
            if low < high:
                is_gone = np.zeros(stop - start, bool) if is_gone is None else is_gone.copy()
                is_gone[self._outdated[low:high] - start] = True
        return None if is_gone is None else np.flatnonzero(~is_gone)

    def slots(self) -> Array:
        """Of all live rows, ascending."""
        sealed = self.sealed.slots()
        if not self.tail.rows:
            return sealed
        kept = sealed[~np.isin(sealed, self._outdated)]
        return np.sort(np.concatenate([kept, self.tail_slots]), kind="stable")

    def live_sample(self) -> Array:
        """Some live slots from all over the table."""
        if not self.sealed.record.count:
            return self.tail_slots
        return np.setdiff1d(self.sealed.sample, self._outdated, assume_unique=True)

    def value(self, column_id: int, slot: int) -> Value:
        return self.readers[column_id](slot)

    def read(self, column_id: int, slots: Array) -> Column:
        if column_id == SLOT:
            return Column(slots)
        stored = self.sealed.columns[column_id]
        if self.tail.rows:
            if len(slots) > 32:
                return self._read_with_tail(column_id, slots)
            if not self.tail.rows.keys().isdisjoint(listed := slots.tolist()):
                return Column.of(stored.type, [self.value(column_id, slot) for slot in listed])
        return stored.take(slots)

    def _read_with_tail(self, column_id: int, slots: Array) -> Column:
        changed, values = self.tail_column(column_id)
        places = changed.searchsorted(slots)
        is_newer = changed.take(places, mode="clip") == slots if len(changed) else None
        if is_newer is None or not is_newer.any():
            return self.sealed.read(column_id, slots)
        if is_newer.all():
            return values.take(places)
        older = self.sealed.read(column_id, slots[~is_newer])
        positions = np.where(is_newer, older.size + places, np.cumsum(~is_newer) - 1)
        return concatenate([older, values]).take(positions)

    def tail_column(self, column_id: int) -> tuple[Array, Column]:
        """The ascending slots for which the tail has a value in this column, and the values."""
        if column_id not in self._tail_columns:
            type, rows = self.definition.column(column_id).type, self.tail.rows
            found = {slot: row[column_id] for slot, row in rows.items() if row and column_id in row}
            slots = sorted(found)
            values = Column.of(type, [found[slot] for slot in slots])
            if type.stored_dtype.shape:
                values = as_vectors(type, values)
            self._tail_columns[column_id] = np.array(slots, np.int64), values
        return self._tail_columns[column_id]

    def stored_bytes(self, index: IndexDef | None) -> int:
        """Of one index, or of the rows without any."""
        indexes = self.sealed.record.indexes
        if index is not None:
            return self.txn.size_under(indexes.get(index.oid, 0))
        return self.txn.size_under(self.root, skipping=set(indexes.values()))

    # Indexes

    def has_index(self, index: IndexDef) -> bool:
        return index.oid in self.sealed.record.indexes

    def _last_lookup(self, index: IndexDef) -> tuple[Any, list[int]]:
        """An earlier version's look-up, if there is one, and the slots that it is wrong about."""
        lookup, written = self._inherited.get(index.oid, (None, self.tail.rows))
        return lookup, self.tail.touching(index_columns(index), written)

    def key_lookup(self, index: IndexDef) -> KeyLookup:
        lookup: KeyLookup | None = self._lookups.get(index.oid)
        if lookup is None:
            lookup, slots = self._last_lookup(index)
            if lookup is None:
                keys = OrderedKeys(self.txn, self.sealed.record.indexes[index.oid])
                lookup = KeyLookup(KeyIndex(self.definition, index, keys), {}, [])
            changes = {slot: self._keys_of(lookup.sealed, slot) for slot in slots}
            lookup = self._lookups[index.oid] = lookup.after(changes)
        return lookup

    def _keys_of(self, sealed: KeyIndex, slot: int) -> list[bytes]:
        index = sealed.index
        is_deleted = self.tail.rows[slot] is None
        if is_deleted or (index.predicate and not self.value(index.predicate, slot)):
            return []
        return sealed.row_keys([self.value(key.column, slot) for key in index.keys], slot)

    def vector_lookup(self, index: IndexDef) -> VectorLookup:
        lookup: VectorLookup | None = self._lookups.get(index.oid)
        if lookup is None:
            lookup, slots = self._last_lookup(index)
            if lookup is None:
                from sqlvec.tables.vectors.lookup import VectorLookup  # numba is slow to import

                lookup = VectorLookup.of(self.sealed, index)
            lookup = self._lookups[index.oid] = lookup.after(self, slots)
        return lookup

    def with_keys(self, index: IndexDef, keys: Sequence[tuple[bytes, ...]]) -> list[Array]:
        """For each, the slots of the rows whose first keys in a B-tree are these."""
        lookup = self.key_lookup(index)
        is_whole = bool(keys) and len(keys[0]) == len(index.keys)
        return [*map(lookup.with_key if is_whole else lookup.with_prefix, map(b"".join, keys))]

    def find_all(self, index: IndexDef, key_columns: Sequence[Column]) -> tuple[Array, Array]:
        """The rows with these values in a B-tree's first keys: positions in them, and slots."""
        types = (self.definition.column(key.column).type for key in index.keys)
        keys = list(zip(*map(column_keys, types, key_columns), strict=True))
        sought = [i for i, parts in enumerate(keys) if not (index.nulls_distinct and NULL in parts)]
        found = self.with_keys(index, [keys[i] for i in sought])
        positions = np.repeat(np.array(sought, np.intp), list(map(len, found)))
        return positions, np.concatenate([NO_SLOTS, *found])

    def find(self, index: IndexDef, key_columns: Sequence[Column]) -> Array:
        """For each key of a unique index, the slot of its row or -1."""
        positions, slots = self.find_all(index, key_columns)
        found = np.full(key_columns[0].size, -1)
        found[positions] = slots
        return found
