"""Array constructors and subscripts, which the binder calls for `ARRAY[...]` and `a[...]`."""

from collections.abc import Sequence
from math import prod

import numpy as np

from sqlvec import errors
from sqlvec.types.arrays import (
    Items,
    check_size,
    flatten,
    lower_bounds,
    nest,
    shape,
    stack,
    stacks,
    starting_at,
)
from sqlvec.types.base import ANYARRAY, ANYCOMPATIBLE, ANYCOMPATIBLEARRAY, ANYELEMENT, Type, Value
from sqlvec.types.integers import INT4
from sqlvec.types.registry import function

# What stands for the omitted bounds of `a[:j]` and `a[i:]`.
FROM_START, TO_END = INT4.range[0], INT4.range[-1]


@function("$array", [ANYCOMPATIBLE], ANYCOMPATIBLEARRAY, strict=False, variadic=True, typed=True)
def make_array(types: tuple[Type, ...], *elements: Value) -> Items:
    """Compute `$array(a, ...)`, which is `ARRAY[a, ...]`.

    It takes values or arrays of one type, or nothing.
    """
    return stack(elements) if types and stacks(types[0]) else list(elements)


@function("$subscript", [ANYARRAY, INT4], ANYELEMENT, variadic=True)
def subscript(array: Items, *subscripts: int) -> Value:
    """Compute `$subscript(a, i, ...)`, which is `a[i]...`."""
    lower = lower_bounds(array)
    if len(subscripts) != len(lower):
        return None
    for position, first in zip(subscripts, lower, strict=True):
        if not 0 <= position - first < len(array):
            return None
        array = array[position - first]
    return array


@function("$slice", [ANYARRAY, INT4], ANYARRAY, variadic=True)
def slice_array(array: Items, *bounds: int) -> Items:
    """Compute `$slice(a, i, j, ...)`, which is `a[i:j]...`.

    Beside a slice, a plain `[j]` means `[1:j]`.
    """
    lower = lower_bounds(array)
    if len(bounds) > 2 * len(lower):
        return []
    cuts = [
        slice(max(start - first, 0), max(end - first + 1, 0))
        for start, end, first in zip(bounds[::2], bounds[1::2], lower, strict=False)
    ]
    result = _cut(array, cuts)
    return result if flatten(result) else []


def _cut(array: Items, cuts: Sequence[slice]) -> Items:
    return [_cut(part, cuts[1:]) for part in array[cuts[0]]] if cuts[1:] else array[cuts[0]]


@function("$assign_subscript", [ANYARRAY, ANYELEMENT, INT4], ANYARRAY, strict=False, variadic=True)
def assign_subscript(array: Items | None, value: Value, *subscripts: int | None) -> Items:
    """Compute `$assign_subscript(a, value, i, ...)`: `a` after `SET a[i]... = value`."""
    positions = _required(subscripts)
    if array and len(positions) != len(shape(array)):
        raise errors.ArraySubscriptError("wrong number of array subscripts")
    return _assign(array or [], [value], [range(position, position + 1) for position in positions])


@function("$assign_slice", [ANYARRAY, ANYARRAY, INT4], ANYARRAY, strict=False, variadic=True)
def assign_slice(array: Items | None, source: Items | None, *bounds: int | None) -> Items | None:
    """Compute `$assign_slice(a, source, i, j, ...)`: `a` after `SET a[i:j]... = source`."""
    limits = _required(bounds)
    if source is None:
        return array
    ranges = [range(start, end + 1) for start, end in zip(limits[::2], limits[1::2], strict=True)]
    if array:
        extents = _extents(array)
        if len(ranges) > len(extents):
            raise errors.ArraySubscriptError("wrong number of array subscripts")
        ranges = [*map(_fill_bounds, ranges, extents), *extents[len(ranges) :]]
    elif FROM_START in limits or TO_END in limits:
        raise errors.ArraySubscriptError("array slice subscript must provide both boundaries")
    if not all(ranges):
        raise errors.ArraySubscriptError("upper bound cannot be less than lower bound")
    return _assign(array or [], flatten(source), ranges)


def _required(subscripts: Sequence[int | None]) -> list[int]:
    if None in subscripts:
        raise errors.NullValueNotAllowed("array subscript in assignment must not be null")
    return [position for position in subscripts if position is not None]


def _extents(array: Items) -> list[range]:
    dimensions = zip(lower_bounds(array), shape(array), strict=True)
    return [range(first, first + length) for first, length in dimensions]


def _fill_bounds(given: range, extent: range) -> range:
    start = extent.start if given.start == FROM_START else given.start
    return range(start, extent.stop if given.stop > TO_END else given.stop)


def _assign(array: Items, elements: Items, ranges: list[range]) -> Items:
    """Put `elements` in the block that `ranges` span. Only a single dimension can grow."""
    old = _extents(array) or ranges
    new = [
        range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(old, ranges, strict=True)
    ]
    if len(new) > 1 and new != old:
        raise errors.ArraySubscriptError("array subscript out of range")
    lengths = [len(extent) for extent in new]
    check_size(len(lengths), prod(lengths))
    if len(elements) < prod(map(len, ranges)):
        raise errors.ArraySubscriptError("source array too small")
    grid = np.empty(lengths, object)
    for values, block in ((flatten(array), old), (elements, ranges)):
        if values:
            cuts = (
                slice(b.start - n.start, b.stop - n.start) for b, n in zip(block, new, strict=True)
            )
            view = grid[tuple(cuts)]
            view[...] = np.fromiter(values, object, view.size).reshape(view.shape)
    return starting_at(nest(grid.ravel().tolist(), lengths), [extent.start for extent in new])
