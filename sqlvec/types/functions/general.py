"""Functions of enums, and of values of any type."""

from functools import partial

from sqlvec import errors
from sqlvec.types.base import ANY, ANYARRAY, ANYENUM, Value
from sqlvec.types.enums import EnumType
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Volatility, function

_of_enum = partial(function, strict=False, typed=True, volatility=Volatility.STABLE)


@function("num_nulls", [ANY], INT4, strict=False, variadic=True)
def _count_nulls(*values: Value) -> int:
    return sum(value is None for value in values)


@function("num_nonnulls", [ANY], INT4, strict=False, variadic=True)
def _count_values(*values: Value) -> int:
    return len(values) - _count_nulls(*values)


def _enum_end(position: int, types: tuple[EnumType], _: Value) -> float:
    if not types[0].orders:
        raise errors.ObjectNotInPrerequisiteState(f"enum {types[0]} contains no values")
    return types[0].orders[position]


_of_enum("enum_first", [ANYENUM], ANYENUM)(partial(_enum_end, 0))
_of_enum("enum_last", [ANYENUM], ANYENUM)(partial(_enum_end, -1))
_of_enum("enum_range", [ANYENUM], ANYARRAY)(lambda types, _: list(types[0].orders))


@_of_enum("enum_range", [ANYENUM, ANYENUM], ANYARRAY)
def _enum_range(
    types: tuple[EnumType, ...], first: float | None, last: float | None
) -> list[float]:
    return [
        order
        for order in types[0].orders
        if (first is None or first <= order) and (last is None or order <= last)
    ]
