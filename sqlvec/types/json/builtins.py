"""Other families' casts and functions, over single values."""

from collections.abc import Callable
from functools import cache

from sqlvec.types.apply import on_values
from sqlvec.types.base import Type, Value
from sqlvec.types.casts import value_converter
from sqlvec.types.registry import FUNCTIONS


@cache
def builtin(name: str, *parameters: Type) -> Callable[..., Value]:
    overload = next(f for f in FUNCTIONS[name] if f.parameters == parameters)
    return on_values(overload, parameters, overload.result)


@cache
def convert(source: Type, target: Type) -> Callable[[Value], Value]:
    return value_converter(source, target, explicit=True)
