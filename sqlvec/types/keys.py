"""Values as bytes that compare in SQL's order, for indexes and for values inside values."""

import math
import struct
from collections.abc import Callable
from functools import partial

import numpy as np

from sqlvec.types.base import OBJECT, Array, Type, Value
from sqlvec.types.column import Coded, Column

PRESENT, NULL = b"\x01", b"\x02"  # each key begins with one, so NULL sorts last
_INTEGER_ZERO = int.from_bytes(PRESENT + (1 << 63).to_bytes(8))
_SHARING_KEYS = ({"int2", "int4", "int8"}, {"float4", "float8"}, {"text", "varchar", "name"})


def share_keys(one: Type, other: Type) -> bool:
    """Return whether values of the two types compare with each other as their keys do."""
    return one.oid == other.oid or any({one.name, other.name} <= names for names in _SHARING_KEYS)


def ordered_integers(numbers: Array) -> Array:
    """Map numbers to unsigned 64-bit integers in the same order. NaN is last, and -0 is 0."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64).view(np.uint64) ^ np.uint64(1 << 63)
    bits = np.where(np.isnan(numbers), np.nan, numbers.astype(np.float64) + 0.0).view(np.int64)
    return (bits ^ ((bits >> 63) | np.int64(-(1 << 63)))).view(np.uint64)


def value_key(type: Type, value: Value) -> bytes:
    """Return the key of one value. All integer types share their keys, as do both floats."""
    if value is None:
        return NULL
    if (kind := type.dtype.kind) == "O":
        return PRESENT + type.key(value)
    if kind == "f":
        bits = int.from_bytes(struct.pack(">d", value + 0.0 if value == value else math.nan))
        return PRESENT + (bits ^ ((1 << 64) - 1 if bits >> 63 else 1 << 63)).to_bytes(8)
    return _integer_key(int(value))


def key_function(type: Type) -> Callable[[Value], bytes]:
    """Return `value_key` for one type, and for values that are not NULL."""
    if type.dtype == OBJECT:
        key = type.key
        return lambda value: PRESENT + key(value)
    return _integer_key if type.dtype.kind in "biu" else partial(value_key, type)


def _integer_key(number: int) -> bytes:
    return (number + _INTEGER_ZERO).to_bytes(9)


def column_keys(type: Type, column: Column) -> list[bytes]:
    """Return `value_key` of each row."""
    if type.dtype != OBJECT:
        packed = np.empty(column.size, [("flag", "S1"), ("number", ">u8")])
        packed["flag"], packed["number"] = PRESENT, ordered_integers(column.values)
        keys = packed.view("V9").astype(object)
    elif isinstance(column, Coded) and len(column.dictionary) < column.size:
        entries = [value_key(type, value) for value in column.dictionary]
        keys = np.fromiter(entries, object, len(entries))[column.codes]
    else:
        return [value_key(type, value) for value in column.tolist()]
    if column.nulls is not None:
        keys[column.nulls] = NULL
    return keys.tolist()  # type: ignore[no-any-return]
