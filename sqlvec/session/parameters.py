"""Python values as SQL values: their types as psycopg sees them, and their conversion."""

import array
import datetime as dt
import enum
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial, singledispatch
from types import NoneType
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.sql.binder import SequenceParameter
from sqlvec.sql.syntax import Script
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import UNKNOWN, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.bytea import BYTEA
from sqlvec.types.column import Column
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.integers import INT2, INT4, INT8, IntegerType
from sqlvec.types.json import JSONB
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.temporal import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.text import TEXT, TextType, checked_text
from sqlvec.types.uuid import UUID
from sqlvec.types.vector import VectorType
from sqlvec.types.wire import receiver

Parameters = Sequence[Any] | Mapping[str, Any]

_MOST_JOINED = 1 << 24  # characters
_sequence_of = cache(SequenceParameter)
_WIDENINGS = (INT2, INT4, INT8, NUMERIC), (INT2, INT4, FLOAT8)
_BY_DTYPE: dict[np.dtype[Any], Type] = {
    np.dtype(code): type
    for codes, type in (
        *(("?", BOOL), ("i1 u1 i2", INT2), ("u2 i4", INT4), ("u4 i8", INT8), ("u8", NUMERIC)),
        *(("f2 f4", FLOAT4), ("f8", FLOAT8)),
    )
    for code in codes.split()
}
_SEQUENCE_BY_DTYPE = {dtype: _sequence_of(type) for dtype, type in _BY_DTYPE.items()}
_BY_CLASS: dict[type, Type] = {
    **dict.fromkeys((str, NoneType), UNKNOWN),
    **dict.fromkeys((bytes, bytearray, memoryview), BYTEA),
    **dict.fromkeys((dt.timedelta, np.timedelta64), INTERVAL),
    bool: BOOL,
    float: FLOAT8,
    Decimal: NUMERIC,
    dict: JSONB,
    uuid.UUID: UUID,
    dt.date: DATE,
    dt.time: TIME,
    np.datetime64: TIMESTAMP,
    **{dtype.type: type for dtype, type in _BY_DTYPE.items()},
}
_PLAIN = {*_BY_CLASS, int, dt.datetime} - {np.datetime64, np.timedelta64}
_CONVERTED = frozenset({bool, int, float, Decimal, uuid.UUID, dt.date, dt.time, dt.datetime})
IMMUTABLE = _CONVERTED | {str, bytes, NoneType}  # classes of plain values
_PLAIN_TYPES = {kind: type for kind, type in _BY_CLASS.items() if kind in _PLAIN}


def in_order(script: Script, parameters: Parameters) -> Sequence[Any]:
    """Return the value for each placeholder."""
    is_positional = type(parameters) is tuple and script.style != "pyformat"
    if is_positional and len(parameters) == script.parameter_count:
        return parameters  # type: ignore[return-value]
    if isinstance(parameters, Mapping):
        if script.parameter_count and script.style != "pyformat":
            raise errors.SqlSyntaxError("a mapping of parameters needs %(name)s placeholders")
        if missing := [name for name in script.parameter_names if name not in parameters]:
            raise errors.UndefinedParameter(f"query parameter missing: {', '.join(missing)}")
        return [parameters[name] for name in script.parameter_names]
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence | np.ndarray):
        raise errors.SqlSyntaxError(
            f"parameters must be a sequence or a mapping, not {type(parameters).__name__}"
        )
    if script.style == "pyformat":
        raise errors.SqlSyntaxError("%(name)s placeholders need a mapping of parameters")
    if len(parameters) != script.parameter_count:
        raise errors.UndefinedParameter(
            f"the query has {script.parameter_count} placeholders"
            f" but {len(parameters)} parameters were passed",
            hint="A vector is one parameter: pass (vector,)." if len(parameters) > 16 else None,
        )
    return parameters


def plain(value: Any) -> Any:
    """Return the value in a class that `type_of` knows. What pandas calls missing is None."""
    kind = type(value)
    if kind in _PLAIN or (kind is np.ndarray and value.ndim and value.dtype in _BY_DTYPE):
        return value
    if isinstance(value, list | tuple):
        return value if set(map(type, value)) <= _PLAIN else list(map(plain, value))
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, str | int) else value.name
    if isinstance(value, np.generic | np.ndarray):
        return _from_numpy(value)
    return _from_library(value)


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else value
    if isinstance(value, np.generic):
        return float(value) if isinstance(value, np.floating) else value.item()
    if not value.ndim:
        return None if np.ma.is_masked(value) else plain(value[()])
    is_regular = value.dtype in _BY_DTYPE and not np.ma.is_masked(value)
    return np.asarray(value) if is_regular else list(map(plain, value))


def _from_library(value: Any) -> Any:
    """Convert another library's value to a plain one.

    Such values are known by their looks, so that no library need be imported.
    """
    match type(value).__name__:
        case "NAType" | "NaTType":
            return None
        case "Json" | "Jsonb" if hasattr(value, "obj"):  # psycopg's
            return (value.dumps or json.dumps)(value.obj)
        case "Bit" | "SparseVector" if hasattr(value, "to_text"):  # pgvector's
            return value.to_text()
    if isinstance(value, dt.date | dt.timedelta):  # pandas' own, whose numpy form has no zone
        return value
    if convert := getattr(value, "as_py", None) or getattr(value, "to_pylist", None):  # Arrow's
        return plain(convert())
    if hasattr(value, "__array__") or isinstance(value, array.array | range):
        return plain(np.asarray(value))
    return plain(value.to_numpy()) if hasattr(value, "to_numpy") else value


def type_if_plain(value: Any) -> Type | None:
    """Return `type_of` at once for the usual values, and None for any that may not be plain."""
    kind = type(value)
    if kind is int:
        return INT2 if -(1 << 15) <= value < 1 << 15 else _integer_type(value)
    if kind is np.ndarray:
        return _SEQUENCE_BY_DTYPE.get(value.dtype) if value.ndim else None
    return _PLAIN_TYPES.get(kind)


def type_of(value: Any) -> Type:
    """Return the SQL type of a plain value."""
    kind = type(value)
    if kind is np.ndarray:
        return _SEQUENCE_BY_DTYPE[value.dtype]
    return _BY_CLASS.get(kind) or (_integer_type(value) if kind is int else _other_type(value))


@singledispatch
def _other_type(value: Any) -> Type:
    if known := next(filter(None, map(_BY_CLASS.get, type(value).__mro__)), None):
        return known
    raise errors.DatatypeMismatch(f"cannot use a Python {type(value).__name__} as a parameter")


@_other_type.register
def _integer_type(value: int) -> Type:
    if -(1 << 15) <= value < 1 << 15:
        return INT2
    return (
        INT4
        if -(1 << 31) <= value < 1 << 31
        else INT8
        if -(1 << 63) <= value < 1 << 63
        else NUMERIC
    )


@_other_type.register
def _datetime_type(value: dt.datetime) -> Type:
    return TIMESTAMP if value.tzinfo is None else TIMESTAMPTZ


@_other_type.register(list)
@_other_type.register(tuple)
def _list_type(values: Sequence[Any]) -> Type:
    element = common_type(values)
    if element is None:
        types = {type_of(value) for value in values if value is not None}
        element = FLOAT8 if all(type.category == "N" for type in types) else UNKNOWN
    return element if isinstance(element, SequenceParameter) else _sequence_of(element)


def common_type(values: Sequence[Any]) -> Type | None:
    """Return one type that all the values can be read as, if there is one."""
    classes = (all_classes := set(map(type, values))) - {NoneType}
    if classes == {int}:
        present = values if classes == all_classes else [x for x in values if x is not None]
        types = {_integer_type(min(present)), _integer_type(max(present))}
    elif classes <= _BY_CLASS.keys():
        types = {_BY_CLASS[kind] for kind in classes}
    else:
        types = {type_of(value) for value in values if value is not None}
    if len(types) <= 1:
        return types.pop() if types else UNKNOWN
    elements = {each.element for each in types if isinstance(each, SequenceParameter)}
    if len(elements) == len(types):
        widest = _widest(elements - {UNKNOWN})
        return widest and _sequence_of(widest)
    return _widest(types)


def _widest(types: set[Type]) -> Type | None:
    """Return the one of them that holds the values of all exactly."""
    for family in _WIDENINGS:
        if types <= set(family):
            return max(types, key=family.index)
    return next(iter(types)) if len(types) == 1 else None


class BinaryValue(bytes):
    """A parameter in the binary form of its type, as a client of the server sends it."""


class Listed(list[Any]):
    """Parameters that make one array. Each is read as it would be alone."""


def reader(target: Type) -> Callable[[Any], Value]:
    """Return the conversion of a plain value to `target`.

    A `str` is read as a quoted literal is.
    """
    from_python, parse, checked = target.from_python, target.parse, TEXT.from_python
    receive = cache(partial(receiver, target))  # some types have no binary form

    def read(value: Any) -> Value:
        if type(value) is np.ndarray:
            return from_python(value)
        if value is None:
            return None
        if type(value) is Listed and isinstance(target, ArrayType):
            return column_of(target.element, value).tolist()
        if type(value) is BinaryValue:
            return receive()(bytes(value))
        if type(value) is str:
            return parse(checked_text(value))
        return parse(checked(value)) if isinstance(value, str) else from_python(value)

    if isinstance(target, IntegerType):
        numbers = target.range
        return lambda value: value if type(value) is int and value in numbers else read(value)
    if type(target).parse is TextType.parse:
        return lambda value: checked_text(value) if type(value) is str else read(value)
    return read


def column_of(target: Type, values: Sequence[Any]) -> Column:
    classes = set(map(type, values))
    if isinstance(target, VectorType) and classes == {np.ndarray}:
        with suppress(ValueError, errors.Error):  # they differ in length, or one has a fault
            return target.from_matrix(np.array(values))
    if isinstance(target, IntegerType) and classes == {int}:
        with suppress(OverflowError):
            return Column(np.array(values, target.dtype))
    is_text = type(target).parse is TextType.parse and classes == {str}
    if is_text and sum(map(len, values)) < _MOST_JOINED:
        checked_text("".join(values))  # which has a fault if one of them does
        return Column(np.fromiter(values, object, len(values)))
    read = target.from_python if classes <= _CONVERTED else reader(target)
    return Column.of(target, list(map(read, values)))
