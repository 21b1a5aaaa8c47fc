"""A table's column in blocks, by slot: numbers, rows of numbers, or encoded values."""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sqlvec.limits.pacing import paced
from sqlvec.limits.watch import account
from sqlvec.schema import ColumnDef
from sqlvec.storage import wide
from sqlvec.storage.arrays import BytesArray, FixedArray
from sqlvec.storage.store import CACHE_BYTES
from sqlvec.storage.transaction import Transaction
from sqlvec.tables.pages import PageOf, decoded_pages, number_pages, unkept_pages
from sqlvec.types.base import OBJECT, Array, Type, Value
from sqlvec.types.column import Coded, Column, Repeated, Vectors, concatenate

CHUNK = 32_768  # slots that are scanned, decoded and cached together
ArrayIds = tuple[int, int, int]  # directories: of the values, the NULL flags and vectors' moves
NO_ARRAYS = 0, 0, 0

_FLAG = np.dtype(bool)


def open_column(txn: Transaction, column: ColumnDef, ids: ArrayIds, is_new: bool) -> StoredColumn:
    """Open a column. Unwritten slots read as `column.missing`, unless the table `is_new`."""
    missing = None if column.missing is None else column.type.parse(column.missing)
    item = column.type.stored_dtype
    if item == OBJECT:
        fill = None if missing is None else column.type.encode(missing)
        return EncodedColumn(column.type, BytesArray(txn, ids[0], fill))
    values = FixedArray(txn, ids[0], item, 0 if missing is None else missing)
    nulls = FixedArray(txn, ids[1], _FLAG, missing is None and not is_new)
    if item.shape:
        return VectorColumn(column.type, values, nulls, FixedArray(txn, ids[2], wide.MOVE))
    return NumberColumn(column.type, values, nulls)


def as_vectors(type: Type, column: Column) -> Vectors:
    """Return a column as `Vectors`, for a type whose values all have one length."""
    if isinstance(column, Vectors):
        return column
    zeros = np.zeros(1, type.stored_dtype)[0]
    rows = [zeros if value is None else value for value in column.tolist()]
    return Vectors.of_matrix(np.array(rows, zeros.dtype).reshape(-1, len(zeros)), column.nulls)


class StoredColumn(ABC):
    type: Type
    get: Callable[[int], Value]  # one slot's value; made for each column, since it is called often
    page_of: PageOf

    @abstractmethod
    def take(self, slots: Array) -> Column: ...

    @abstractmethod
    def chunk(self, start: int, stop: int) -> Column:
        """Return the values in one chunk's slots, live or dead."""

    @abstractmethod
    def updated(self, slots: Array, column: Column, end: int) -> ArrayIds:
        """Write `column` at the ascending `slots`, in a table whose slots had come to `end`."""

    @abstractmethod
    def scrubbed(self, is_live: Array) -> ArrayIds:
        """Blank everything but the values of the live slots, of which this is a mask."""


class _FixedColumn(StoredColumn):
    def __init__(self, type: Type, values: FixedArray, nulls: FixedArray) -> None:
        self.type, self.values, self.nulls = type, values, nulls

    def _has_value(self, is_live: Array) -> Array:
        return is_live if self.nulls.is_zero else is_live & ~self.nulls.read(0, len(is_live))

    def _updated_nulls(self, slots: Array, column: Column) -> int:
        if self.nulls.id and self.nulls.is_zero and column.nulls is None:
            return self.nulls.id
        return self.nulls.updated(slots, column.null_mask().__getitem__).id


def _unless_null(nulls: FixedArray, get: Callable[[int], Value]) -> Callable[[int], Value]:
    if nulls.is_zero:
        return get
    is_null = nulls.reader()
    return lambda slot: None if is_null(slot) else get(slot)


class NumberColumn(_FixedColumn):
    def __init__(self, type: Type, values: FixedArray, nulls: FixedArray) -> None:
        super().__init__(type, values, nulls)
        self.get = _unless_null(nulls, values.reader())
        self.page_of = number_pages(values, nulls)

    def take(self, slots: Array) -> Column:
        nulls = self.nulls
        return Column(self.values.take(slots), None if nulls.is_zero else nulls.take(slots))

    def chunk(self, start: int, stop: int) -> Column:
        nulls = None if self.nulls.is_zero else self.nulls.read(start, stop)
        return Column(self.values.read(start, stop), nulls)

    def updated(self, slots: Array, column: Column, end: int) -> ArrayIds:
        values = self.values.updated(slots, column.values.__getitem__)
        return values.id, self._updated_nulls(slots, column), 0

    def scrubbed(self, is_live: Array) -> ArrayIds:
        return self.values.only(self._has_value(is_live)).id, self.nulls.only(is_live).id, 0


class VectorColumn(_FixedColumn):
    def __init__(
        self, type: Type, values: FixedArray, nulls: FixedArray, moves: FixedArray
    ) -> None:
        super().__init__(type, values, nulls)
        self.moves, move_of = moves, moves.reader()
        self.get = _unless_null(nulls, lambda slot: values.get(slot + move_of(slot)))
        self.page_of = unkept_pages(self.get)

    def take(self, slots: Array) -> Vectors:
        nulls = None if self.nulls.is_zero else self.nulls.take(slots)
        addresses = self.values.item_addresses(wide.places_of(self.moves, slots))
        return Vectors(addresses, self.values.item, self.values, nulls)

    def chunk(self, start: int, stop: int) -> Column:
        return self.take(np.arange(start, stop))

    def updated(self, slots: Array, column: Column, end: int) -> ArrayIds:
        def matrix(rows: Array) -> Array:
            return as_vectors(self.type, column.take(rows)).matrix()

        values, moves = wide.replaced(self.values, self.moves, end, slots, matrix)
        return values.id, self._updated_nulls(slots, column), moves.id

    def scrubbed(self, is_live: Array) -> ArrayIds:
        places = wide.places_of(self.moves, np.flatnonzero(self._has_value(is_live)))
        is_used = np.zeros(places.max(initial=0) + 1, bool)
        is_used[places] = True
        return self.values.only(is_used).id, self.nulls.only(is_live).id, self.moves.id


@dataclass(frozen=True)
class _Whole:
    """Every value in a column's blocks, then one of the fill."""

    column: Column


class EncodedColumn(StoredColumn):
    """A chunk is decoded once for each distinct value, and cached as a `Coded` column."""

    def __init__(self, type: Type, values: BytesArray) -> None:
        self.type, self.values = type, values
        self._whole: Callable[[], _Whole | None] = lambda: None
        self._rows_read = self._bytes_read = 0
        self.get = values.reader(type.decode)
        self.page_of = decoded_pages(values, type, self.get)

    def take(self, slots: Array) -> Column:
        if len(slots) == 1:
            return Repeated(OBJECT, self.get(slots.item()), 1)
        whole = self._whole() or self._join_if_due(len(slots))
        if whole is not None:
            return whole.column.take(np.minimum(slots, whole.column.size - 1))
        column, size = self._decode(self.values.take(slots.tolist()))
        self._rows_read += len(slots)
        self._bytes_read += size
        return column

    def take_once(self, slots: Array) -> Column:
        """Return `take(slots)`, and cache nothing."""
        return self._decode(self.values.take(slots.tolist(), remember=False))[0]

    def _join_if_due(self, wanted: int) -> _Whole | None:
        """Decode the whole column once reading it row by row has cost about as much."""
        end = len(self.values.ids) << self.values.shift
        if (self._rows_read + wanted) * 8 < end or self._rows_read < 64:
            return None
        if self._bytes_read * end > self._rows_read * min(CACHE_BYTES // 2, account().limit // 4):
            return None

        def join() -> tuple[_Whole, int]:
            chunks = [
                self.chunk(start, min(start + CHUNK, end + 1)) for start in range(0, end + 1, CHUNK)
            ]
            return _Whole(concatenate(chunks)), self._bytes_read * end // self._rows_read

        key = self.values.id, self.values.directory.fill, self.type
        whole = self.values.txn.cached(self.values.id, key, join)
        self._whole, self._rows_read, self._bytes_read = weakref.ref(whole), 0, 0
        return whole

    def version(self, start: int) -> tuple[int, Hashable]:
        """Return the newest block of a chunk, and a key for its content."""
        newest, key = self.values.version(start, start + CHUNK)
        return newest, (key, self.type)

    def chunk(self, start: int, stop: int) -> Column:
        column = self._decoded_chunk(start)
        if column.size < stop - start:  # past the last block, all is fill
            fill = self._decode([self.values.directory.fill] * (stop - start - column.size))[0]
            return concatenate([column, fill])
        return column if column.size == stop - start else _first(column, stop - start)

    def _decoded_chunk(self, start: int) -> Column:
        """Return a chunk from the cache, or put it there.

        A column that is larger than the cache would only flush it, so keeps just its latest chunk.
        """
        newest, key = self.version(start)
        cache, latest_key = self.values.txn.cache_for(newest), ("latest chunk", self.values.id)
        column: Column | None = cache.get(key)
        if column is None and (latest := cache.get(latest_key)) and latest[0] == key:
            column = latest[1]
        if column is None:
            end = len(self.values.ids) << self.values.shift
            stop = max(min(end, start + CHUNK), start + 1)
            column, size = self._decode(self.values.read(start, stop))
            if size * end <= CACHE_BYTES * CHUNK:
                cache.put(key, column, size, newest)
            else:
                cache.put(latest_key, (key, column), size, newest)
        return column

    def _decode(self, encoded: list[bytes | None]) -> tuple[Column, int]:
        """Return the column of some stored values, and roughly its size in memory."""
        distinct: dict[Any, int] = dict.fromkeys(paced(encoded), 0)
        has_nulls = distinct.pop(None, None) is not None
        if not distinct:
            return Column.of(self.type, encoded), 9 * len(encoded)
        values = np.fromiter(map(self.type.decode, paced([*distinct])), object, len(distinct))
        size = 4 * len(encoded) + 100 * len(distinct) + 2 * sum(map(len, distinct))
        if len(distinct) == len(encoded):
            return Column(values), size
        positions = {data: position for position, data in enumerate(distinct)} | {None: -1}
        codes = np.fromiter(map(positions.__getitem__, paced(encoded)), np.int32, len(encoded))
        return Coded(np.maximum(codes, 0), values, codes < 0 if has_nulls else None), size

    def updated(self, slots: Array, column: Column, end: int) -> ArrayIds:
        encode = self.type.encode

        def encoded(part: slice) -> list[bytes | None]:
            values = column.take(np.arange(part.start, part.stop)).tolist()
            return [None if value is None else encode(value) for value in values]

        return self.values.updated(slots, encoded).id, 0, 0

    def scrubbed(self, is_live: Array) -> ArrayIds:
        return self.values.without(np.flatnonzero(~is_live)).id, 0, 0


def _first(column: Column, size: int) -> Column:
    nulls = None if column.nulls is None or not column.nulls[:size].any() else column.nulls[:size]
    if isinstance(column, Coded):
        return Coded(column.codes[:size], column.dictionary, nulls)
    return Column(column.values[:size], nulls)
