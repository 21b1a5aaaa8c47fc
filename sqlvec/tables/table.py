"""One version of a table: its sealed part, overlaid with its tail. It never changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import repeat
from operator import and_, getitem, is_not, rshift
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from sqlvec.schema import SLOT, IndexDef, TableDef
from sqlvec.storage.ordered import OrderedKeys
from sqlvec.storage.transaction import Transaction
from sqlvec.tables.columns import CHUNK, as_vectors
from sqlvec.tables.key_index import KeyIndex, KeyLookup
from sqlvec.tables.pages import PAGE_BITS, PAGE_MASK
from sqlvec.tables.sealed import Sealed, SealedRecord
from sqlvec.tables.tail import Row, Tail, TailRecord, merged
from sqlvec.tables.write_set import Delta
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column, concatenate

if TYPE_CHECKING:
    from sqlvec.tables.vectors.lookup import VectorLookup

_root_decoder = msgspec.msgpack.Decoder(SealedRecord | TailRecord)
_NO_LOOKUP = None, 0
_BITS, _MASKS = repeat(PAGE_BITS), repeat(PAGE_MASK)
_UNCHANGED = repeat(dict[int, Value]())


def _decode_root(payload: memoryview) -> tuple[SealedRecord | TailRecord, int]:
    return _root_decoder.decode(payload), len(payload)


class Table:
    """A `TableReader` of the blocks under `root`, as a transaction's `delta` has changed them."""

    def __init__(
        self,
        sealed: Sealed,
        sealed_root: int,
        tail: Tail,
        root: int,
        earlier: Table | None = None,
        delta: Delta | None = None,
    ) -> None:
        """Make a version. An `earlier` one has the same sealed part, and the start of its tail."""
        self.txn, self.definition = sealed.txn, sealed.definition
        self.sealed, self.sealed_root, self.tail = sealed, sealed_root, tail
        self.root, self.delta, self.count = root, delta, tail.count
        self._without_delta: Table | None = None
        if delta and earlier:
            self._without_delta = earlier._without_delta or earlier
        # By index oid: the latest look-up, and how many of the tail's writes it has seen.
        self._lookups: dict[int, tuple[Any, int]] = earlier._lookups.copy() if earlier else {}
        self._offsets: dict[int, Array | None] = {}
        self._tail_columns: dict[int, tuple[Array, Column]] = {}
        self.memo: dict[object, Any] = {}  # for what callers derive from this version

    @staticmethod
    def open(
        txn: Transaction, definition: TableDef, root: int, earlier: Table | None = None
    ) -> Table:
        """Read the table at `root`. Of what it shares with an `earlier` one, nothing is read.

        Nor is what it shares with the version that some connection of the process last showed.
        """
        if earlier is not None:
            earlier = (
                earlier._without_delta or earlier if earlier.definition is definition else None
            )
        records: list[TailRecord] = []
        block, size, common = root, 0, txn.common
        shown: Table | None = None if common is None else common.get(definition.oid)
        while earlier is None or block != earlier.root:
            if shown and block == shown.root and shown._can_replace(definition, earlier):
                earlier = shown._copy_for(txn, earlier)
                break
            record, length = txn.decoded_recently(block, _decode_root)
            if isinstance(record, SealedRecord):
                sealed = Sealed(txn, definition, record)
                earlier = Table(sealed, block, Tail(record.count, record.end), block)
            else:
                records.append(record)
                block, size = record.previous, size + length
        if records:
            rows = earlier.sealed.codec.decode(merged(each.rows for each in reversed(records)))
            tail = earlier.tail.after(records[0].count, records[0].end, rows, len(records), size)
            earlier = Table(earlier.sealed, earlier.sealed_root, tail, root, earlier)
        if common is not None and txn.is_committed(root):
            common[definition.oid] = earlier
        return earlier

    @staticmethod
    def offer(txn: Transaction, root: int) -> None:
        """Spare the process's other connections from reading a record that is being committed.

        A read lets go of the GIL, so all who wake after a commit would make the same version.
        """
        txn.decoded_recently(root, _decode_root)

    def _can_replace(self, definition: TableDef, earlier: Table | None) -> bool:
        """Return whether a copy of this loses none of the work that `earlier` has in look-ups."""
        if self.definition is not definition:
            return False
        if earlier is not None and earlier.sealed_root == self.sealed_root:
            for oid, (_, seen) in earlier._lookups.items():
                lookup, own = self._lookups.get(oid, _NO_LOOKUP)
                if own < seen or type(lookup) is not KeyLookup:
                    return False
        return True

    def _copy_for(self, txn: Transaction, earlier: Table | None) -> Table:
        """Return this version for another connection, with the same tail and the same keys of it.

        The copy must hold nothing that reads blocks, as that belongs to one connection.
        """
        if earlier is not None and earlier.sealed_root == self.sealed_root:
            sealed, known = earlier.sealed, earlier._lookups
        else:
            sealed, known = Sealed(txn, self.definition, self.sealed.record), {}
        table = Table(sealed, self.sealed_root, self.tail, self.root)
        for oid, (lookup, seen) in self._lookups.copy().items():
            if type(lookup) is KeyLookup:
                keys = known[oid][0].sealed if oid in known else table._keys(lookup.sealed.index)
                table._lookups[oid] = lookup.over(keys), seen
        return table

    # The write set

    def with_rows(self, rows: dict[int, Row], growth: int, end: int) -> Table:
        """Return the version after a small write. It keeps `rows`. Any new ones stop at `end`."""
        (stored, size), tail = self.sealed.codec.encode(rows), self.tail
        if (before := self.delta) is None:
            delta = Delta(self.definition, stored, None, growth, end, len(rows), size)
        else:
            sums = before.count + len(rows), before.size + size
            totals = before.growth + growth, max(before.end, end), *sums
            delta = Delta(self.definition, stored, before, *totals)
        tail = tail.after(tail.count + growth, max(tail.end, end), rows, before is None, size)
        return Table(self.sealed, self.sealed_root, tail, self.root, self, delta)

    def with_delta(self, delta: Delta) -> Table:
        """Return the version after a transaction's writes, of which this one has none."""
        rows, tail = self.sealed.codec.decode(delta.rows()), self.tail
        tail = tail.after(tail.count + delta.growth, max(tail.end, delta.end), rows, 1, delta.size)
        return Table(self.sealed, self.sealed_root, tail, self.root, self, delta)

    def adopt_root(self, root: int) -> None:
        """Note that `delta` has been stored as the block `root`. No row changes."""
        self.root, self.delta, self._without_delta = root, None, None
        if (common := self.txn.common) is not None:
            common[self.definition.oid] = self

    @property
    def lasting_memo(self) -> dict[object, Any]:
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
        """Return the first slot of each chunk of the sealed part."""
        return range(0, self.sealed.record.end, CHUNK)

    def offsets_in_chunk(self, start: int) -> Array | None:
        """Return the offsets of a chunk's live rows that the tail leaves alone; None for all."""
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
        sealed = self.sealed.slots()
        if not self.tail.rows:
            return sealed
        kept = sealed[~np.isin(sealed, self._outdated)]
        return np.sort(np.concatenate([kept, self.tail_slots]), kind="stable")

    def has_rows(self, slots: Array) -> bool:
        """Return whether all of these slots hold live rows."""
        newer, listed = self.tail.rows, slots.tolist()
        sealed = np.array([slot for slot in listed if slot not in newer], np.int64)
        is_gone = any(newer.get(slot, ()) is None for slot in listed)
        if is_gone or (sealed >= self.sealed.record.end).any():
            return False
        return len(self.sealed.live_among(sealed)) == len(sealed)

    def live_sample(self) -> Array:
        if not self.sealed.record.count:
            return self.tail_slots
        return np.setdiff1d(self.sealed.sample, self._outdated, assume_unique=True)

    def value(self, column_id: int, slot: int) -> Value:
        """Return one value of a live row."""
        if (row := self.tail.rows.get(slot)) and column_id in row:
            return row[column_id]
        return self.sealed.columns[column_id].page_of(slot >> PAGE_BITS)[slot & PAGE_MASK]

    def gather(self, column_ids: Sequence[int], slots: Sequence[int]) -> list[Iterable[Value]]:
        """Return each column's values in a few live rows, to be read once."""
        pages, offsets = [*map(rshift, slots, _BITS)], [*map(and_, slots, _MASKS)]
        columns = self.sealed.columns
        sealed: list[Iterable[Value]]
        sealed = [map(getitem, map(columns[id].page_of, pages), offsets) for id in column_ids]
        if not (newer := self.tail.rows) or newer.keys().isdisjoint(slots):
            return sealed
        rows: list[Any] = [*map(newer.get, slots, _UNCHANGED)]
        return [map(dict.get, rows, repeat(id), sealed[i]) for i, id in enumerate(column_ids)]

    def gather_padded(
        self, column_ids: Sequence[int], slots: Sequence[int | None]
    ) -> list[Iterable[Value]]:
        """Return `gather` for an outer join's rows, whose values are NULL where a slot is None."""
        present = [*filter(partial(is_not, None), slots)]
        columns = self.gather(column_ids, present)  # type: ignore[arg-type]
        if len(present) == len(slots):
            return columns
        return [map(dict(zip(present, each, strict=True)).get, slots) for each in columns]

    def read(self, column_id: int, slots: Array) -> Column:
        if column_id == SLOT:
            return Column(slots)
        stored = self.sealed.columns[column_id]
        if self.tail.rows:
            if len(slots) > 32:
                return self._read_with_tail(column_id, slots)
            if not self.tail.rows.keys().isdisjoint(listed := slots.tolist()):
                return Column.of(stored.type, [*self.gather([column_id], listed)[0]])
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
        """Return the ascending slots for which the tail has values in a column, and the values."""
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
        indexes = self.sealed.record.indexes
        if index is not None:
            return self.txn.size_under(indexes.get(index.oid, 0))
        unstored = self.delta.size if self.delta else 0
        return self.txn.size_under(self.root, skipping=set(indexes.values())) + unstored

    # Indexes

    def has_index(self, index: IndexDef) -> bool:
        return index.oid in self.sealed.record.indexes

    def _unseen(self, index: IndexDef, seen: int) -> list[int]:
        """Return the slots that a look-up is wrong about, if it has `seen` so many writes."""
        return self.tail.touching(self.sealed.index_columns[index.oid], self.tail.written[seen:])

    def _nearest_lookup(
        self, index: IndexDef, make: Callable[[Table, IndexDef], object]
    ) -> tuple[Any, int]:
        """Return the latest look-up. That of the committed rows is kept, for later transactions."""
        known, base = self._lookups.get(index.oid, _NO_LOOKUP), self._without_delta
        if base is not None and (known[0] is None or known[1] < len(base.tail.written)):
            return make(base, index), len(base.tail.written)
        return known

    def key_lookup(self, index: IndexDef) -> KeyLookup:
        known: tuple[KeyLookup | None, int] = self._nearest_lookup(index, Table.key_lookup)
        lookup, seen = known
        if lookup is None:
            lookup = KeyLookup(self._keys(index), {}, [])
        elif seen == len(self.tail.written):
            return lookup
        if slots := self._unseen(index, seen):
            lookup = lookup.after(self._keys_of(lookup.sealed, slots))
        self._lookups[index.oid] = lookup, len(self.tail.written)
        return lookup

    def _keys(self, index: IndexDef) -> KeyIndex:
        keys = OrderedKeys(self.txn, self.sealed.record.indexes[index.oid])
        return KeyIndex(self.definition, index, keys)

    def _keys_of(self, sealed: KeyIndex, slots: list[int]) -> dict[int, list[bytes]]:
        """Return the keys that an index has for each of some rows of the tail."""
        index = sealed.index
        keys: dict[int, list[bytes]] = {}
        for slot in slots:
            row = self.tail.rows[slot]
            if row is None or (index.predicate and not self.value(index.predicate, slot)):
                keys[slot] = []
            else:
                values = [
                    row[key.column] if key.column in row else self.value(key.column, slot)
                    for key in index.keys
                ]
                keys[slot] = sealed.row_keys(values, slot)
        return keys

    def vector_lookup(self, index: IndexDef) -> VectorLookup:
        known: tuple[VectorLookup | None, int] = self._nearest_lookup(index, Table.vector_lookup)
        lookup, seen = known
        if lookup is None:
            from sqlvec.tables.vectors.lookup import VectorLookup  # numba is slow to import

            lookup = VectorLookup.of(self.sealed, index)
        elif seen == len(self.tail.written):
            return lookup
        lookup = lookup.after(self, self._unseen(index, seen))
        self._lookups[index.oid] = lookup, len(self.tail.written)
        return lookup

    def with_keys(self, index: IndexDef, keys: Sequence[tuple[bytes, ...]]) -> list[Array]:
        lookup = self.key_lookup(index)
        is_whole = bool(keys) and len(keys[0]) == len(index.keys)
        return [*map(lookup.with_key if is_whole else lookup.with_prefix, map(b"".join, keys))]
