"""The binary forms of numbers, strings, times and vectors."""

import struct
from decimal import ROUND_DOWN, Decimal

import numpy as np

from sqlvec import errors
from sqlvec.types import numeric
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.bits import Bits, BitType
from sqlvec.types.boolean import BooleanType
from sqlvec.types.bytea import BYTEA, ByteaType
from sqlvec.types.enums import EnumType
from sqlvec.types.floats import FloatType
from sqlvec.types.integers import IntegerType
from sqlvec.types.json.documents import JsonbType, JsonType
from sqlvec.types.json.paths import JsonPathType
from sqlvec.types.registry import function
from sqlvec.types.sparsevec import SparseVector, SparseVectorType
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.datetimes import DateType, TimestampType, TimeType
from sqlvec.types.temporal.interval import Interval, IntervalType
from sqlvec.types.text import ByteType, TextType
from sqlvec.types.text_search.configurations import RegconfigType
from sqlvec.types.tid import TidType
from sqlvec.types.uuid import UuidType
from sqlvec.types.vector import FLOAT16, FLOAT32, HALFVEC, VECTOR, VectorType
from sqlvec.types.wire.forms import Form, binary_form, malformed, textual

Number = IntegerType | FloatType | BooleanType  # any bits are a value, and go as they are

_CODES = {"b1": "?", "i2": "h", "i4": "i", "i8": "q", "u4": "I", "f4": "f", "f8": "d"}
_DAYS_TO_2000 = calendar.days_of(2000, 1, 1)  # PostgreSQL counts from there
_INTERVAL = struct.Struct(">qii")
_VECTOR_HEADER = struct.Struct(">HH")  # the dimensions, and a zero
_SWAPPED = {each: each.newbyteorder(">") for each in (FLOAT16, FLOAT32)}
_SPARSE_HEADER = struct.Struct(">iii")  # the dimensions, the entries, and a zero
_NUMERIC_HEADER = struct.Struct(">HhHH")  # the digits, the weight of the first, the sign, the scale
_NEGATIVE = 0x4000
_SPECIAL_SIGNS = {"NaN": 0xC000, "Infinity": 0xD000, "-Infinity": 0xF000}
_SPECIALS = {sign: Decimal(name) for name, sign in _SPECIAL_SIGNS.items()}


@binary_form.register(IntegerType | FloatType | BooleanType | RegconfigType)
def _fixed(type: Type) -> Form:
    layout = struct.Struct(">" + struct_code(type))
    return Form(layout.pack, lambda data: layout.unpack(data)[0])


def struct_code(type: Type) -> str:
    return _CODES[type.dtype.str[1:]]


@binary_form.register
def _text(type: TextType | EnumType | JsonType) -> Form:
    return textual(type)


@binary_form.register
def _versioned(type: JsonbType | JsonPathType) -> Form:
    return textual(type, version=b"\1")


@binary_form.register
def _byte(type: ByteType) -> Form:
    return Form(type.key, lambda data: type.of_byte(*struct.unpack("B", data)))


@binary_form.register
def _bytes(type: ByteaType) -> Form:
    return Form(bytes, bytes)


@binary_form.register
def _uuid(type: UuidType) -> Form:
    return Form(bytes, lambda data: struct.unpack("16s", data)[0])


@binary_form.register
def _tid(type: TidType) -> Form:
    """Return the form of a tid: a block in four bytes and an offset in two.

    The offset counts from 1, where a slot does from 0.
    """

    def send(slot: int) -> bytes:
        if slot + 1 >= 2**48:
            raise errors.NumericValueOutOfRange("tid out of range")
        return (slot + 1).to_bytes(6)

    return Form(send, lambda data: int.from_bytes(*struct.unpack("6s", data)) - 1)


@binary_form.register
def _dated(type: DateType | TimestampType) -> Form:
    pack, unpack = _fixed(type)
    shift, is_infinite, checked = (
        (_DAYS_TO_2000, calendar.is_infinite_date, calendar.checked_date)
        if isinstance(type, DateType)
        else (_DAYS_TO_2000 * calendar.DAY, calendar.is_infinite, calendar.checked_timestamp)
    )

    def receive(data: bytes) -> Value:
        count = unpack(data)
        return count if is_infinite(count) else checked(count + shift)

    return Form(lambda value: pack(value if is_infinite(value) else value - shift), receive)


@binary_form.register
def _time(type: TimeType) -> Form:
    pack, unpack = _fixed(type)

    def receive(data: bytes) -> Value:
        if not 0 <= (time := unpack(data)) <= calendar.DAY:
            raise errors.DatetimeFieldOverflow("time out of range")
        return time

    return Form(pack, receive)


@binary_form.register
def _interval(type: IntervalType) -> Form:
    return Form(
        lambda value: _INTERVAL.pack(*value[::-1]),
        lambda data: Interval(*_INTERVAL.unpack(data)[::-1]),
    )


@binary_form.register
def _numeric(type: numeric.NumericType) -> Form:
    return Form(_send_numeric, _receive_numeric)


def _send_numeric(value: Decimal) -> bytes:
    """Return the binary form of a numeric, whose digits are to the base 10,000."""
    if not value.is_finite():
        scale = 32 * value.is_infinite()  # which means nothing, but is what PostgreSQL sends
        return _NUMERIC_HEADER.pack(0, 0, _SPECIAL_SIGNS[str(value)], scale)
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    whole = "0" * (-len(whole) % 4) + whole
    text = whole + fraction + "0" * (-len(fraction) % 4)
    leading_zeros = (len(text) - len(text.lstrip("0"))) // 4
    digits = [int(text[i : i + 4]) for i in range(4 * leading_zeros, len(text.rstrip("0")), 4)]
    weight = len(whole) // 4 - 1 - leading_zeros if digits else 0
    header = _NUMERIC_HEADER.pack(len(digits), weight, _NEGATIVE * (value < 0), len(fraction))
    return header + struct.pack(f">{len(digits)}H", *digits)


def _receive_numeric(data: bytes) -> Decimal:
    count, weight, sign, scale = _NUMERIC_HEADER.unpack_from(data)
    digits = struct.unpack(f">{count}H", data[_NUMERIC_HEADER.size :])
    if sign in _SPECIALS:
        return _SPECIALS[sign]
    if sign not in (0, _NEGATIVE) or scale > numeric.MAX_SCALE or max(digits, default=0) > 9999:
        raise ValueError("not a numeric")
    text = "-" * bool(sign) + "0" + "".join([f"{digit:04}" for digit in digits])
    return numeric.rounded(Decimal(f"{text}e{4 * (weight + 1 - count)}"), scale, ROUND_DOWN)


@binary_form.register
def _bits(type: BitType) -> Form:
    def receive(data: bytes) -> Bits:
        (length,) = struct.unpack_from(">I", data)
        if len(data) - 4 != (length + 7) // 8:
            raise ValueError("wrong length")
        return Bits(int.from_bytes(data[4:]) >> (-length % 8), length)

    return Form(lambda value: value.length.to_bytes(4) + value.packed(), receive)


@binary_form.register
def _vector(type: VectorType) -> Form:
    swapped = _SWAPPED[type.element]
    return Form(
        lambda value: _VECTOR_HEADER.pack(len(value), 0) + value.astype(swapped).tobytes(),
        lambda data: type.narrow(vector_elements(type, data)),
    )


for _type in (VECTOR, HALFVEC):
    function(f"{_type.name}_send", [_type], BYTEA)(_vector(_type).send)


def vector_elements(type: VectorType, data: bytes) -> Array:
    """Read a binary vector's elements, which are not yet known to be finite."""
    element, start = type.element, _VECTOR_HEADER.size
    dimensions, zero = _VECTOR_HEADER.unpack_from(data) if len(data) >= start else (1, 0)
    if zero or not 0 < dimensions * element.itemsize == len(data) - start:
        type.check_dimensions(dimensions)
        raise malformed(type)
    if dimensions > type.max_dimensions:
        type.check_dimensions(dimensions)
    return np.frombuffer(data, _SWAPPED[element], dimensions, start).astype(element)


@binary_form.register
def _sparse_vector(type: SparseVectorType) -> Form:
    def send(value: SparseVector) -> bytes:
        header = _SPARSE_HEADER.pack(value.dimensions, len(value.indexes), 0)
        return header + value.indexes.astype(">i4").tobytes() + value.values.astype(">f4").tobytes()

    def receive(data: bytes) -> SparseVector:
        dimensions, count, zero = _SPARSE_HEADER.unpack_from(data)
        words = np.frombuffer(data, ">i4", offset=_SPARSE_HEADER.size)
        if zero or len(words) != 2 * count:
            raise ValueError("wrong length")
        return type.checked(dimensions, words[:count], words[count:].view(">f4"))

    return Form(send, receive)
