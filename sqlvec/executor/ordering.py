"""Sorts and groups by several columns, which are first packed into one integer a row."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sqlvec.limits.pacing import over_numbers
from sqlvec.sql.expressions import SortKey
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column
from sqlvec.types.ordering import identities, ranks

_MAX_BOUND = 1 << 62
_FEW_ROWS = 256  # below this, packing costs more than it saves


class Codes(NamedTuple):
    """For each row an int64 in `range(bound)`, which orders and equates as the row does."""

    values: Array
    bound: int


def key_codes(key: SortKey, column: Column) -> Codes:
    numbers = ranks(key.expression.type, column)
    return _codes(~numbers if key.descending else numbers, column.nulls, key.nulls_first)


def equality_codes(type: Type, column: Column) -> Codes:
    """Return codes in no useful order, which are cheaper for text."""
    return _codes(identities(type, column), column.nulls, nulls_first=False)


def _codes(numbers: Array, nulls: Array | None, nulls_first: bool) -> Codes:
    if nulls is None or not nulls.any():
        return from_zero(numbers)
    codes, bound = from_zero(numbers[~nulls])
    padded = np.full(len(nulls), 0 if nulls_first else bound)
    padded[~nulls] = codes + nulls_first
    return Codes(padded, bound + 1)


def from_zero(numbers: Array) -> Codes:
    """Return codes in the order of any int64s."""
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    if high - low >= _MAX_BOUND:
        return _by_sorting(numbers)
    return Codes(numbers - low if low else numbers, high - low + 1)


def distinct_numbers(numbers: Array) -> tuple[Array, Array]:
    """Return each number once, in order, and where among those each of `numbers` is."""
    own = numbers if numbers.flags.owndata else numbers.copy()  # not a view of the file
    return over_numbers(len(own), lambda: np.unique(own, return_inverse=True))


def _by_sorting(numbers: Array) -> Codes:
    distinct, codes = distinct_numbers(numbers)
    return Codes(codes, len(distinct))


def dense(codes: Codes) -> Codes:
    """Return the same order, with every code below the bound in use."""
    values, bound = codes
    if bound > 4 * len(values) + 1024:
        return _by_sorting(values)
    used = np.zeros(bound, bool)
    used[values] = True
    count = int(np.count_nonzero(used))
    return codes if count == bound else Codes((np.cumsum(used) - 1).take(values), count)


def pack(keys: Iterable[Codes], size: int) -> Codes:
    """Return codes in the order of the first key, then of the second, and so on."""
    packed = None
    for key in keys:
        if packed is None:
            packed = key
            continue
        if packed.bound * key.bound > _MAX_BOUND:
            key = dense(key)
        if packed.bound * key.bound > _MAX_BOUND:
            packed = dense(packed)
        packed = Codes(packed.values * key.bound + key.values, packed.bound * key.bound)
    return Codes(np.zeros(size, np.int64), 1) if packed is None else packed


def stable_order(codes: Codes) -> Array:
    """Return the permutation that sorts `codes`, and leaves equal ones in their order."""
    size = len(codes.values)
    if size < _FEW_ROWS:
        return codes.values.argsort(kind="stable")
    bits = size.bit_length()
    if codes.bound << bits > _MAX_BOUND:
        codes = dense(codes)
    # numpy sorts plain numbers with SIMD, several times as fast as it finds a stable permutation.
    tagged: Array = (codes.values << bits) | np.arange(size)
    over_numbers(size, tagged.sort)
    tagged &= (1 << bits) - 1
    return tagged


def sort_order(keys: Sequence[SortKey], columns: Sequence[Column], size: int) -> Array:
    """Return the stable permutation for ORDER BY, given a column for each key."""
    if size >= _FEW_ROWS or not keys:
        return stable_order(pack(map(key_codes, keys, columns), size))
    numbers = []
    for key, column in zip(keys, columns, strict=True):
        rank = ranks(key.expression.type, column)
        if column.nulls is not None:
            numbers.append(~column.nulls if key.nulls_first else column.nulls)
            rank = rank * ~column.nulls
        numbers.append(~rank if key.descending else rank)
    return np.lexsort(numbers[::-1])


def group_rows(types: Iterable[Type], columns: Iterable[Column], size: int) -> Codes:
    """Return a number for each row's group, and how many there are. NULLs are equal here."""
    return dense(pack(map(equality_codes, types, columns), size))


def first_rows(ids: Array, count: int) -> Array:
    """Return the position of each group's first row."""
    firsts = np.full(count, len(ids))
    np.minimum.at(firsts, ids, np.arange(len(ids)))
    return firsts


def distinct_rows(types: Iterable[Type], columns: Iterable[Column], size: int) -> Array:
    """Return the ascending positions of the rows that equal no earlier one."""
    return np.sort(first_rows(*group_rows(types, columns, size)))
