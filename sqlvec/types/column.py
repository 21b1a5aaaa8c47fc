"""Columns: runs of values of one type, in whichever shape is cheapest. None is ever changed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, repeat
from operator import is_
from typing import Any

import numpy as np

from sqlvec.index.gathering import copy_items
from sqlvec.types.base import OBJECT, Array, Type, Value


class Column:
    """Values in an array of the type's dtype. Where `nulls` is true they mean nothing."""

    __slots__ = ("_values", "nulls", "size")

    def __init__(self, values: Array, nulls: Array | None = None) -> None:
        self._values = values
        self.nulls = nulls  # None when no value is NULL; a mask may still be all false
        self.size = len(values)

    @staticmethod
    def of(type: Type, values: Collection[Value]) -> Column:
        """Make a column of single values, with None for NULL."""
        nulls = None
        if any(map(is_, values, repeat(None))):
            nulls = np.fromiter(map(is_, values, repeat(None)), bool, len(values))
            if type.dtype != OBJECT:
                values = [0 if value is None else value for value in values]
        return Column(np.fromiter(values, type.dtype, len(values)), nulls)

    def __len__(self) -> int:
        return self.size

    @property
    def values(self) -> Array:
        return self._values

    def take(self, rows: Array) -> Column:
        """Return the values at the integer positions `rows`."""
        return Column(self._values[rows], None if self.nulls is None else self.nulls[rows])

    def tolist(self) -> list[Value]:
        """Return single values, with None for NULL."""
        if self.nulls is None:
            return self.values.tolist()  # type: ignore[no-any-return]
        values = self.values.astype(object)
        values[self.nulls] = None
        return values.tolist()  # type: ignore[no-any-return]

    def null_mask(self) -> Array:
        return np.zeros(self.size, bool) if self.nulls is None else self.nulls

    def spread(self, present: Array) -> Column:
        """Return a longer column: these values where the mask `present` is true, else NULL."""
        if not self.size:
            return Column(np.zeros(len(present), self.values.dtype), ~present)
        column = self.take(np.maximum(np.cumsum(present) - 1, 0))
        nulls = ~present if column.nulls is None else ~present | column.nulls
        if isinstance(column, Coded):
            return Coded(column.codes, column.dictionary, nulls)
        return Column(column.values, nulls)


class Repeated(Column):
    """One value, `size` times: a constant, a parameter or a column of an outer row."""

    __slots__ = ("dtype", "value")

    def __init__(self, type: Type | np.dtype[Any], value: Value, size: int) -> None:
        self.dtype = type.dtype if isinstance(type, Type) else type
        self.value = value
        self.nulls = np.ones(size, bool) if value is None else None
        self.size = size

    @property
    def values(self) -> Array:
        values = np.zeros(self.size, self.dtype)
        if self.value is not None:
            values.fill(self.value)
        return values

    def take(self, rows: Array) -> Column:
        return Repeated(self.dtype, self.value, len(rows))

    def tolist(self) -> list[Value]:
        return [self.value] * self.size


class Coded(Column):
    """Positions in a dictionary of values, so that work is done once for each entry.

    The dictionary has no NULLs. It may repeat a value, and hold some that no row uses.
    Every code is a valid position, even at a NULL.
    """

    __slots__ = ("codes", "dictionary")

    def __init__(self, codes: Array, dictionary: Array, nulls: Array | None = None) -> None:
        self.codes = codes
        self.dictionary = dictionary
        self.nulls = nulls
        self.size = len(codes)

    @property
    def values(self) -> Array:
        return self.dictionary.take(self.codes)

    def take(self, rows: Array) -> Column:
        nulls = None if self.nulls is None else self.nulls[rows]
        return Coded(self.codes[rows], self.dictionary, nulls)

    def compact(self) -> tuple[Array, Column]:
        """Return new codes for a column without NULLs, and only the entries that they use."""
        if self.size < 256 and len(self.dictionary) > self.size:  # too few to be worth sorting
            return np.arange(self.size), Column(self.values)
        if len(self.dictionary) > 8 * self.size:
            used, codes = np.unique(self.codes, return_inverse=True)
            return codes, Column(self.dictionary[used])
        is_used = np.zeros(len(self.dictionary), bool)
        is_used[self.codes] = True
        if is_used.all():
            return self.codes, Column(self.dictionary)
        return (np.cumsum(is_used) - 1).take(self.codes), Column(self.dictionary[is_used])


class Vectors(Column):
    """Vectors of one length, left where they lie: each row is the address of its elements.

    Addresses into the file are good only while the statement that read them runs.
    """

    __slots__ = ("addresses", "item", "owner")

    def __init__(
        self, addresses: Array, item: np.dtype[Any], owner: object, nulls: Array | None = None
    ) -> None:
        self.addresses = addresses  # readable even at a NULL
        self.item = item  # such as (float32, (384,))
        self.owner = owner  # keeps private memory alive
        self.nulls = nulls
        self.size = len(addresses)

    @staticmethod
    def of_matrix(matrix: Array, nulls: Array | None = None) -> Vectors:
        matrix = np.ascontiguousarray(matrix)
        item = np.dtype((matrix.dtype, matrix.shape[1:]))
        addresses = matrix.ctypes.data + np.arange(len(matrix), dtype=np.int64) * item.itemsize
        return Vectors(addresses, item, matrix, nulls)

    def matrix(self) -> Array:
        """Return a copy, with a row for each vector."""
        return copy_items(self.addresses, self.item)

    @property
    def values(self) -> Array:
        return np.fromiter(self.matrix(), object, self.size)

    def take(self, rows: Array) -> Column:
        nulls = None if self.nulls is None else self.nulls[rows]
        return Vectors(self.addresses[rows], self.item, self.owner, nulls)


def take_each(columns: Iterable[Column], rows: Array) -> list[Column]:
    return [column.take(rows) for column in columns]


def concatenate(columns: Sequence[Column]) -> Column:
    """Return one or more columns of one type, end to end."""
    columns = [column for column in columns if column.size] or columns[:1]
    first = columns[0]
    if len(columns) == 1:
        return first
    nulls = None
    if any(column.nulls is not None for column in columns):
        nulls = np.concatenate([column.null_mask() for column in columns])
    if any(isinstance(column, Coded) for column in columns) and (coded := _recode(columns)):
        return Coded(*coded, nulls)
    if isinstance(first, Vectors):
        vectors = [c for c in columns if isinstance(c, Vectors) and c.item == first.item]
        if len(vectors) == len(columns):
            addresses = np.concatenate([c.addresses for c in vectors])
            return Vectors(addresses, first.item, [c.owner for c in vectors], nulls)
    return Column(np.concatenate([column.values for column in columns]), nulls)


def _recode(columns: Sequence[Column]) -> tuple[Array, Array] | None:
    """Return codes for all the rows in one dictionary, unless it is too long to save any work."""
    parts = [_as_coded(column) for column in columns]
    dictionaries = {id(dictionary): dictionary for _, dictionary in parts if len(dictionary)}
    if len(dictionaries) == 1:
        return np.concatenate([codes for codes, _ in parts]), dictionaries.popitem()[1]
    *starts, entries = accumulate(map(len, dictionaries.values()), initial=0)
    if not 0 < entries <= sum(map(len, columns)) // 2:
        return None
    offsets = dict(zip(dictionaries, starts, strict=True))
    moved = [np.add(codes, offsets.get(id(each), 0), dtype=np.intp) for codes, each in parts]
    return np.concatenate(moved), np.concatenate(list(dictionaries.values()))


def _as_coded(column: Column) -> tuple[Array, Array]:
    """Return codes and a dictionary, which is empty if every row is NULL."""
    if isinstance(column, Coded):
        return column.codes, column.dictionary
    present = ~column.null_mask()
    if isinstance(column, Repeated):
        return np.zeros(column.size, np.intp), column.take(np.flatnonzero(present[:1])).values
    return np.maximum(np.cumsum(present) - 1, 0), column.values[present]
