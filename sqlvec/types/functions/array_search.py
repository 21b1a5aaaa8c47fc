"""Functions that look for elements in arrays, and the inverted index that serves them."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import partial

import numpy as np

from sqlvec import errors
from sqlvec.types.arrays import (
    ArrayType,
    Items,
    array_of,
    flatten,
    is_nested,
    lower_bounds,
    shaped_like,
    starting_at,
)
from sqlvec.types.base import ANYARRAY, ANYCOMPATIBLE, ANYCOMPATIBLEARRAY, Array, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4
from sqlvec.types.keys import value_key
from sqlvec.types.operator_classes import (
    Lookup,
    OperatorClass,
    Term,
    all_of,
    any_of,
    register_operator_class,
)
from sqlvec.types.registry import Form, function
from sqlvec.types.text import TEXT, VARCHAR

Types = tuple[ArrayType, ...]


def _equatable(type: ArrayType, array: Items) -> Sequence[Hashable]:
    """Return the elements as objects that Python equates as SQL does, with None for NULL."""
    element = type.element
    if element.dtype.kind in "biu" or element.oid in (TEXT.oid, VARCHAR.oid):
        return flatten(array)
    return [None if value is None else value_key(element, value) for value in flatten(array)]


def _pairs(
    types: Types, arrays: Array, others: Array
) -> Iterator[tuple[Sequence[Hashable], set[Hashable]]]:
    """Return the elements of each array, with those of its partner. A constant is examined once."""
    left = [_equatable(types[0], array) for array in arrays.tolist()]
    right = [set(_equatable(types[0], array)) for array in others.tolist()]
    size = max(len(left), len(right))
    return zip(left * (size // len(left)), right * (size // len(right)), strict=True)


_operator = partial(function, parameters=[ANYARRAY] * 2, result=BOOL, form=Form.ARRAYS, typed=True)


@_operator("@>")
def _contains(types: Types, arrays: Array, wanted: Array) -> Array:
    pairs = _pairs(types, arrays, wanted)
    return np.array([None not in needed and not needed.difference(held) for held, needed in pairs])


@_operator("<@")
def _is_contained(types: Types, arrays: Array, allowed: Array) -> Array:
    pairs = _pairs(types, arrays, allowed)
    return np.array([choices.issuperset(held) and None not in held for held, choices in pairs])


@_operator("&&")
def _overlaps(types: Types, arrays: Array, others: Array) -> Array:
    pairs = _pairs(types, *sorted((arrays, others), key=len, reverse=True))
    return np.array([not choices.intersection(held) <= {None} for held, choices in pairs])


def _is_equal(types: Types, array: Items, sought: Value) -> list[bool]:
    """Tell for each element whether it is not distinct from `sought`."""
    (wanted,) = _equatable(types[0], [sought])
    return [element == wanted for element in _equatable(types[0], array)]


def _check_flat(array: Items, action: str) -> None:
    if is_nested(array):
        raise errors.unsupported(f"{action} multidimensional arrays")


_searching = partial(function, strict=False, typed=True)
_ARRAY_AND_ELEMENT = [ANYCOMPATIBLEARRAY, ANYCOMPATIBLE]


@_searching("array_positions", _ARRAY_AND_ELEMENT, array_of(INT4))
def _positions(types: Types, array: Items | None, sought: Value) -> list[int] | None:
    if not array:
        return array
    _check_flat(array, "searching for elements in")
    found = enumerate(_is_equal(types, array, sought), lower_bounds(array)[0])
    return [position for position, is_equal in found if is_equal]


@_searching("array_position", _ARRAY_AND_ELEMENT, INT4)
@_searching("array_position", [*_ARRAY_AND_ELEMENT, INT4], INT4)
def _position(
    types: Types, array: Items | None, sought: Value, start: int | None = INT4.range.start
) -> int | None:
    if not array:
        return None
    _check_flat(array, "searching for elements in")
    if sought is None and all(element is not None for element in array):
        return None
    if start is None:
        raise errors.NullValueNotAllowed("initial position must not be null")
    (first,), (wanted,) = lower_bounds(array), _equatable(types[0], [sought])
    try:
        return _equatable(types[0], array).index(wanted, max(start - first, 0)) + first
    except ValueError:
        return None


@_searching("array_remove", _ARRAY_AND_ELEMENT, ANYCOMPATIBLEARRAY)
def _remove(types: Types, array: Items | None, unwanted: Value) -> Items | None:
    if not array:
        return array
    _check_flat(array, "removing elements from")
    marked = zip(array, _is_equal(types, array, unwanted), strict=True)
    return starting_at([element for element, drop in marked if not drop], lower_bounds(array))


@_searching("array_replace", [*_ARRAY_AND_ELEMENT, ANYCOMPATIBLE], ANYCOMPATIBLEARRAY)
def _replace(types: Types, array: Items | None, old: Value, new: Value) -> Items | None:
    if not array:
        return array
    marked = zip(flatten(array), _is_equal(types, array, old), strict=True)
    return shaped_like(array, [new if is_old else element for element, is_old in marked])


@function("width_bucket", [ANYCOMPATIBLE, ANYCOMPATIBLEARRAY], INT4, typed=True)
def _width_bucket(types: tuple[Type, ...], operand: Value, thresholds: Items) -> int:
    if is_nested(thresholds):
        raise errors.ArraySubscriptError("thresholds must be one-dimensional array")
    if any(threshold is None for threshold in thresholds):
        raise errors.NullValueNotAllowed("thresholds array must not contain NULLs")
    key = partial(value_key, types[0])
    return bisect_right(thresholds, key(operand), key=key)


# An array's entries are the keys of its elements, NULL's included, or this if it has none.
_EMPTY = b"\0"


def _entries(type: Type, array: Items) -> set[bytes]:
    assert isinstance(type, ArrayType)
    return {value_key(type.element, element) for element in flatten(array)} or {_EMPTY}


def _terms(type: Type, array: Items) -> list[Term]:
    """Return a term for each element that is not NULL."""
    present = [element for element in flatten(array) if element is not None]
    return list(map(Term, sorted(_entries(type, present) - {_EMPTY})))


def _find_containing(type: Type, array: Items) -> Lookup:
    is_plain = bool(array) and all(element is not None for element in flatten(array))
    return Lookup(all_of(_terms(type, array)), exact=is_plain)


register_operator_class(
    OperatorClass(
        "array_ops",
        ("gin",),
        ANYARRAY,
        default=True,
        entries=_entries,
        lookups={
            "@>": _find_containing,
            "&&": lambda type, array: Lookup(any_of(_terms(type, array)), exact=True),
            "<@": lambda type, array: Lookup(any_of([Term(_EMPTY), *_terms(type, array)])),
            "=": lambda type, array: Lookup(all_of(map(Term, sorted(_entries(type, array))))),
        },
    )
)
