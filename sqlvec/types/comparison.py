"""The six comparison operators, and the constructs built on them. All go by `Type.sortable`."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import ANYARRAY, ANYCOMPATIBLE, ANYENUM, Array, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column, Repeated
from sqlvec.types.registry import Form, function

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def compare(symbol: str, types: tuple[Type, ...], left: Array, right: Array) -> Array:
    """Return `left symbol right` for values without NULLs, of which one may broadcast."""
    test = COMPARISONS[symbol]
    left, right = types[0].sortable(Column(left)), types[1].sortable(Column(right))
    result: Array = test(left, right)
    if left.dtype.kind == "f":
        left_nan, right_nan = np.isnan(left), np.isnan(right)
        if left_nan.any() or right_nan.any():  # NaN is the largest number, and equals itself
            return np.where(left_nan | right_nan, test(left_nan, right_nan), result)
    return result


def register_comparisons(type: Type, other: Type | None = None) -> None:
    """Register `=`, `<` and the rest, between `type` and itself or `other`."""
    register = partial(function, form=Form.ARRAYS, typed=True, compares=True)
    as_in_python = type.dtype.kind in "biu" or type.name == "text"
    for symbol, test in COMPARISONS.items():
        single = test if as_in_python else None
        register(symbol, [type, other or type], BOOL, single=single)(partial(compare, symbol))


for _type in (BOOL, ANYARRAY, ANYENUM):
    register_comparisons(_type)


def _holds(symbol: str, type: Type, left: Column, right: Column) -> Array:
    """Return a mask of the rows where the comparison is true, which it is not beside a NULL."""
    if not type.comparable:
        raise errors.UndefinedFunction(f"operator does not exist: {type} {symbol} {type}")
    result = np.zeros(left.size, bool)
    rows = np.flatnonzero(~(left.null_mask() | right.null_mask()))
    if len(rows):
        sides = [
            side.take(rows[:1] if isinstance(side, Repeated) else rows) for side in (left, right)
        ]
        result[rows] = compare(symbol, (type, type), sides[0].values, sides[1].values)
    return result


_construct = partial(function, form=Form.COLUMNS, strict=False, typed=True)


@_construct("$distinct", [ANYCOMPATIBLE, ANYCOMPATIBLE], BOOL)
def is_distinct(types: tuple[Type, ...], left: Column, right: Column) -> Column:
    """Compute `$distinct(a, b)`, which is `a IS DISTINCT FROM b`, for two values of one type."""
    return Column(_holds("<>", types[0], left, right) | (left.null_mask() != right.null_mask()))


@_construct("$nullif", [ANYCOMPATIBLE, ANYCOMPATIBLE], ANYCOMPATIBLE)
def null_if(types: tuple[Type, ...], left: Column, right: Column) -> Column:
    """Compute `$nullif(a, b)`, which is `NULLIF(a, b)`, for two values of one type."""
    return Column(left.values, left.null_mask() | _holds("=", types[0], left, right))


def _extreme(symbol: str, types: tuple[Type, ...], *columns: Column) -> Column:
    """Compute `$greatest(a, ...)` or `$least(a, ...)`, for values of one type.

    NULLs are ignored.
    """

    def better(best: Column, other: Column) -> Column:
        replaced = best.null_mask() | _holds(symbol, types[0], other, best)
        nulls = best.null_mask() & other.null_mask()
        return Column(np.where(replaced, other.values, best.values), nulls)

    return reduce(better, columns)


_construct("$greatest", [ANYCOMPATIBLE], ANYCOMPATIBLE, variadic=True)(partial(_extreme, ">"))
_construct("$least", [ANYCOMPATIBLE], ANYCOMPATIBLE, variadic=True)(partial(_extreme, "<"))
