"""Aggregates that need all of a group's values: arrays, strings, percentiles and the mode."""

import math
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

from sqlvec import errors
from sqlvec.limits.watch import joined
from sqlvec.types.apply import on_values
from sqlvec.types.arrays import Items, array_of, map_elements, stack
from sqlvec.types.base import ANYARRAY, ANYELEMENT, ANYNONARRAY, Type, Value
from sqlvec.types.bytea import BYTEA
from sqlvec.types.floats import FLOAT8
from sqlvec.types.groups import aggregate
from sqlvec.types.keys import value_key
from sqlvec.types.registry import FUNCTIONS
from sqlvec.types.temporal import INTERVAL
from sqlvec.types.text import TEXT

aggregate("array_agg", [ANYNONARRAY], ANYARRAY, strict=False)(list)


@aggregate("array_agg", [ANYARRAY], ANYARRAY, strict=False)
def accumulate_arrays(arrays: list[Items | None]) -> Items:
    if any(array is None for array in arrays):
        raise errors.NullValueNotAllowed("cannot accumulate null arrays")
    if not all(arrays):
        raise errors.ArraySubscriptError("cannot accumulate empty arrays")
    return stack(arrays)


@aggregate("string_agg", [TEXT, TEXT], TEXT, strict=False)
@aggregate("string_agg", [BYTEA, BYTEA], BYTEA, strict=False)
def _string_agg(values: list[Any], delimiters: list[Any]) -> Any:
    """Join a group's values. Each delimiter goes before its own row's value."""
    pairs = [pair for pair in zip(delimiters, values, strict=True) if pair[1] is not None]
    if not pairs:
        return None
    (_, first), *later = pairs
    return joined(first[:0], [first, *(part for pair in later for part in pair if part)])


@aggregate("mode", [ANYELEMENT], ANYELEMENT, typed=True)
def _mode(types: tuple[Type, ...], ordered: list[Value]) -> Value:
    runs = groupby(ordered, partial(value_key, types[0]))
    return max((list(run) for _, run in runs), key=len)[0]


def _checked(fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise errors.NumericValueOutOfRange(f"percentile value {fraction:g} is not between 0 and 1")
    return fraction


def _discrete(ordered: list[Value], fraction: float) -> Value:
    return ordered[max(math.ceil(_checked(fraction) * len(ordered)) - 1, 0)]


def _continuous(type: Type, ordered: list[Value], fraction: float) -> Value:
    position = _checked(fraction) * (len(ordered) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    if position.is_integer():
        return low
    if type is FLOAT8:
        return low + (high - low) * (position % 1)
    add, subtract = _operator("+", type, type), _operator("-", type, type)
    return add(low, _operator("*", type, FLOAT8)(subtract(high, low), position % 1))


def _operator(name: str, *types: Type) -> Callable[..., Value]:
    found = next(function for function in FUNCTIONS[name] if function.parameters == types)
    return on_values(found, types, found.result)


def _register_percentile(
    name: str, type: Type, array: Type, choose: Callable[[list[Value], float], Value]
) -> None:
    """Register a percentile for one fraction and for an array of them."""
    aggregate(name, [type, FLOAT8], type)(lambda ordered, fractions: choose(ordered, fractions[0]))
    aggregate(name, [type, array_of(FLOAT8)], array)(
        lambda ordered, fractions: map_elements(partial(choose, ordered), fractions[0])
    )


_register_percentile("percentile_disc", ANYELEMENT, ANYARRAY, _discrete)
for _type in (FLOAT8, INTERVAL):
    _register_percentile("percentile_cont", _type, array_of(_type), partial(_continuous, _type))
