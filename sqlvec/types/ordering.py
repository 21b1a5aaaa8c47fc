"""Values as integers, so that sorting, grouping and joining are written once for every type.

The numbers mean something only beside others from the same call, and nothing at a NULL. They are
64-bit, and need not be small or consecutive.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from sqlvec.limits.pacing import paced, sorted_positions
from sqlvec.types.base import OBJECT, Array, Type, Value
from sqlvec.types.column import Coded, Column, Repeated
from sqlvec.types.keys import ordered_integers

_ORDERED_IN_PYTHON = frozenset({"text", "varchar", "name", "bytea", "uuid", "numeric"})


def ranks(type: Type, column: Column) -> Array:
    """Return integers that order and equate as the values do."""
    return _numbered(type, column, _by_sorting)


def identities(type: Type, column: Column) -> Array:
    """Return integers that are equal where the values are.

    They are cheaper than `ranks`, but in no order.
    """
    return _numbered(type, column, _by_hashing)


def python_key(type: Type) -> Callable[[Value], bytes] | None:
    """Return what lets Python compare single values as SQL does; None if, but for NaN, it can."""
    return None if type.dtype != OBJECT or type.name in _ORDERED_IN_PYTHON else type.key


def _numbered(type: Type, column: Column, number_objects: Callable[[Array], Array]) -> Array:
    if isinstance(column, Repeated):
        return np.zeros(column.size, np.int64)
    if isinstance(column, Coded) and column.size:
        codes, entries = column.compact()
        return _numbered(type, entries, number_objects).take(codes)
    if type.dtype == OBJECT and column.nulls is not None:
        rows = np.flatnonzero(~column.nulls)
        present = column.take(rows)
        present.nulls = None
        numbers = np.zeros(column.size, np.int64)
        numbers[rows] = _numbered(type, present, number_objects)
        return numbers
    values = type.sortable(column)
    if values.dtype.kind == "f":
        return (ordered_integers(values) ^ np.uint64(1 << 63)).view(np.int64)
    if values.dtype.kind in "biu":
        return values.astype(np.int64, copy=False)
    return number_objects(values)


def _by_hashing(values: Array) -> Array:
    """Return for each value the position of the first that equals it."""
    first_seen: dict[object, int] = {}
    firsts = map(first_seen.setdefault, paced(values.tolist()), count())
    return np.fromiter(firsts, np.int64, len(values))


def _by_sorting(values: Array) -> Array:
    first = _by_hashing(values)
    distinct = np.flatnonzero(first == np.arange(len(first)))
    order = distinct[np.fromiter(paced(sorted_positions(values[distinct].tolist())), np.intp)]
    rank = np.empty(len(first), np.int64)
    rank[order] = np.arange(len(order))
    return rank.take(first)
