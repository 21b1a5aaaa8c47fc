"""Finds rows by key, a column at a time: the hash table behind joins and IN."""

from collections.abc import Sequence
from itertools import count, repeat

import numpy as np

from sqlvec.executor.ordering import distinct_numbers
from sqlvec.limits.pacing import paced
from sqlvec.sql.expressions import Call, Expr, Not
from sqlvec.types.base import OBJECT, Array, Type
from sqlvec.types.column import Coded, Column, Repeated
from sqlvec.types.keys import ordered_integers

MISSING = -1
_FIRST = np.zeros(1, np.intp)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def same_keys(a: Type, b: Type) -> bool:
    """Return whether values of the two types are equal just when their keys in a `Lookup` are."""
    numbers = a.category == b.category == "N" and a.dtype.kind == b.dtype.kind != "O"
    return numbers or (a.oid == b.oid and a.comparable)


def as_equality(expr: Expr) -> tuple[Expr, Expr, bool] | None:
    """Return the sides of an equality that a `Lookup` can answer, and whether NULL equals NULL."""
    match expr:
        case Call(function=function, arguments=(a, b)) if function.name == "=":
            nulls_match = False
        case Not(operand=Call(function=function, arguments=(a, b))) if function.name in (
            "<>",
            "$distinct",
        ):
            nulls_match = function.name == "$distinct"
        case _:
            return None
    return (a, b, nulls_match) if same_keys(a.type, b.type) else None


class _Integers:
    """Numbers a set of int64s from 0: by subtraction if they are close, else by binary search."""

    def __init__(self, keys: Array) -> None:
        self.low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, -1)
        self.bound = high - self.low + 1
        self.sorted: Array | None = None
        if self.bound > 4 * len(keys) + 65_536:
            self.sorted, self.codes = distinct_numbers(keys)
            self.bound = len(self.sorted)
        else:
            self.codes = keys - self.low

    def find(self, keys: Array) -> Array:
        if self.sorted is None:
            # Whatever wraps around is out of range as an unsigned number too.
            codes = keys - self.low
            return np.where(codes.view(np.uint64) < self.bound, codes, MISSING)
        if min(len(keys), self.bound) > 4096:
            # In order, each search finds the cache as the one before left it.
            order, codes = keys.argsort(), np.empty(len(keys), np.intp)
            codes[order] = self.sorted.searchsorted(keys[order])
        else:
            codes = self.sorted.searchsorted(keys)
        return np.where(self.sorted.take(codes, mode="clip") == keys, codes, MISSING)


class _Objects:
    """Numbers a set of hashable objects from 0."""

    def __init__(self, keys: Array) -> None:
        self.numbers = dict(zip(paced([*dict.fromkeys(paced(keys.tolist()))]), count()))
        self.bound = len(self.numbers)
        self.codes = self.find(keys)

    def find(self, keys: Array) -> Array:
        found = map(self.numbers.get, paced(keys.tolist()), repeat(MISSING))
        return np.fromiter(found, np.intp, len(keys))


class _Keys:
    """What to look up for a column: a key for each value, or for each dictionary entry."""

    def __init__(self, type: Type, column: Column) -> None:
        self.nulls = column.nulls if column.nulls is not None and column.nulls.any() else None
        if self.nulls is not None:
            column = column.take((~self.nulls).nonzero()[0])
        self.entries: Array | None = None  # of the rows that are not NULL
        if isinstance(column, Coded):
            self.entries, column = column.compact()
        elif isinstance(column, Repeated) and column.size > 1:
            self.entries, column = np.zeros(column.size, np.intp), column.take(_FIRST)
        keys = type.sortable(Column(column.values))
        if type.dtype == OBJECT:
            self.keys = keys
        elif keys.dtype.kind == "f":
            self.keys = ordered_integers(keys).view(np.int64)
        else:
            self.keys = keys.astype(np.int64, copy=False)

    def by_row(self, codes: Array, null_code: int) -> Array:
        """Turn codes of the keys into codes of the column's rows."""
        if self.entries is not None:
            codes = codes.take(self.entries)
        if self.nulls is None:
            return codes
        padded = np.full(len(self.nulls), null_code)
        padded[~self.nulls] = codes
        return padded


def hashes(types: Sequence[Type], columns: Sequence[Column], size: int) -> Array:
    """Return 64 bits for each row, the same for rows that a `Lookup` finds equal."""
    mixed = np.zeros(size, np.uint64)
    for type, column in zip(types, columns, strict=False):
        keys = _Keys(type, column)
        numbers = keys.keys
        if type.dtype == OBJECT:
            numbers = np.fromiter(map(hash, paced(numbers.tolist())), np.int64, len(numbers))
        mixed = (mixed ^ keys.by_row(numbers, 0).view(np.uint64)) * _MULTIPLIER
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER
    return mixed


class Lookup:
    """Gives equal rows one code in `range(bound)`. Some codes may belong to no row.

    A row with a NULL has the code MISSING, except in a column for which `nulls_match`.
    """

    def __init__(
        self, types: Sequence[Type], columns: Sequence[Column], nulls_match: Sequence[bool] = ()
    ) -> None:
        self._columns: list[tuple[Type, _Integers | _Objects, int]] = []
        self._prefixes: list[_Integers] = []  # of the first two columns, the first three, ...
        for position, (type, column) in enumerate(zip(types, columns, strict=True)):
            keys = _Keys(type, column)
            numbering = (_Objects if type.dtype == OBJECT else _Integers)(keys.keys)
            null_code = numbering.bound if nulls_match and nulls_match[position] else MISSING
            self._columns.append((type, numbering, null_code))
            codes = keys.by_row(numbering.codes, null_code)
            if not position:
                self.codes: Array = codes
                self.bound: int = numbering.bound + 1
                continue
            pairs = _pair(self.codes, codes, numbering.bound + 1)
            self._prefixes.append(prefix := _Integers(pairs))
            self.codes, self.bound = np.where(pairs < 0, MISSING, prefix.codes), prefix.bound
        # One more than the codes, so that MISSING indexes a count of zero.
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=self.bound + 1)

    def find(self, columns: Sequence[Column]) -> Array:
        """Return for each row the code of the rows that equal it, or one whose count is zero."""
        found = _FIRST
        for position, (type, numbering, null_code) in enumerate(self._columns):
            keys = _Keys(type, columns[position])
            codes = keys.by_row(numbering.find(keys.keys), null_code)
            if position:
                pairs = _pair(found, codes, numbering.bound + 1)
                codes = np.where(pairs < 0, MISSING, self._prefixes[position - 1].find(pairs))
            found = codes
        return found

    def contains(self, columns: Sequence[Column]) -> Array:
        return self.counts[self.find(columns)] > 0


def _pair(first: Array, second: Array, second_bound: int) -> Array:
    return np.where((first < 0) | (second < 0), MISSING, first * second_bound + second)
