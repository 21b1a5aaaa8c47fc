"""Bit strings, `bit` and `bit varying`, with pgvector's distances between them."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Array, Type, bytes_key
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.floats import FLOAT8
from sqlvec.types.groups import aggregate
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.operator_classes import OperatorClass, register_operator_class
from sqlvec.types.registry import CastContext, cast, function, register_type, relabel

MAX_LENGTH = 83_886_080


@dataclass(frozen=True, slots=True)
class Bits:
    """The `length` lowest bits of `number`, of which the first is the most significant."""

    number: int
    length: int

    @staticmethod
    def wrap(number: int, length: int) -> "Bits":
        return Bits(number & ((1 << length) - 1), length)

    @staticmethod
    def of_flags(flags: Array) -> "Bits":
        return Bits(int.from_bytes(np.packbits(flags).tobytes()) >> (-len(flags) % 8), len(flags))

    def __str__(self) -> str:
        return f"{self.number:0{self.length}b}" if self.length else ""

    def packed(self) -> bytes:
        """Return the bits, padded at the end with zeros to whole bytes."""
        return (self.number << (-self.length % 8)).to_bytes((self.length + 7) // 8)


class BitType(Type):
    """A bit string's type. A value is stored as its count of padding bits, then `Bits.packed`."""

    def modified(self, modifier: tuple[int, ...]) -> Self:
        if len(modifier) != 1:
            raise errors.InvalidParameterValue("invalid type modifier")
        if not 1 <= modifier[0] <= MAX_LENGTH:
            problem = "must be at least 1" if modifier[0] < 1 else f"cannot exceed {MAX_LENGTH}"
            raise errors.InvalidParameterValue(f"length for type {self.name} {problem}")
        return replace(self, modifier=modifier)

    def fit(self, value: Bits, explicit: bool) -> Bits:
        length = self.modifier[0] if self.modifier else value.length
        if value.length == length or (self.name == "varbit" and value.length < length):
            return value
        if explicit:
            return Bits((value.number << length) >> value.length, length)
        if self.name == "varbit":
            raise errors.StringDataRightTruncation(f"bit string too long for type {self}")
        raise errors.StringDataLengthMismatch(
            f"bit string length {value.length} does not match type {self}"
        )

    def parse(self, text: str) -> Bits:
        hexadecimal = text.startswith(("x", "X"))
        digits = text[1:] if hexadecimal or text.startswith(("b", "B")) else text
        if wrong := re.search("[^0-9a-fA-F]" if hexadecimal else "[^01]", digits):
            base = "hexadecimal" if hexadecimal else "binary"
            raise errors.InvalidTextRepresentation(f'"{wrong[0]}" is not a valid {base} digit')
        width = 4 if hexadecimal else 1
        return Bits(int(digits or "0", 1 << width), width * len(digits))

    def to_python(self, value: Bits) -> str:
        return str(value)

    def from_python(self, value: Any) -> Bits:
        """Read bytes, a sequence of booleans or of ones and zeros, or pgvector's Bit."""
        if hasattr(value, "to_text"):
            return self.parse(value.to_text())
        if isinstance(value, bytes | bytearray):
            return Bits(int.from_bytes(value), 8 * len(value))
        flags = np.asarray(value, object)
        if flags.ndim != 1 or not all(np.isscalar(flag) and flag in (0, 1) for flag in flags):
            raise errors.DatatypeMismatch(
                f"cannot use this Python {type(value).__name__} as type {self}",
                hint="Give a string of ones and zeros, a sequence of booleans, or packed bytes.",
            )
        return Bits.of_flags(flags.astype(bool))

    def encode(self, value: Bits) -> bytes:
        return bytes([-value.length % 8]) + value.packed()

    def decode(self, data: bytes) -> Bits:
        return Bits(int.from_bytes(data[1:]) >> data[0], 8 * (len(data) - 1) - data[0])

    def key(self, value: Bits) -> bytes:
        return bytes_key(value.packed()) + value.length.to_bytes(4)


BIT = register_type(BitType("bit", 1560, 1561, "V"))
VARBIT = register_type(BitType("varbit", 1562, 1563, "V", sql_name="bit varying", preferred=True))
register_comparisons(BIT)
register_comparisons(VARBIT)
relabel(BIT, VARBIT, CastContext.IMPLICIT)
relabel(VARBIT, BIT, CastContext.IMPLICIT)


def _to_integer(type: Type, bits: Bits) -> int:
    width: int = 8 * type.dtype.itemsize
    if bits.length > width:
        raise errors.NumericValueOutOfRange(f"{type} out of range")
    return bits.number - ((bits.number >> (width - 1)) << width)


def _from_integer(types: tuple[Type, Type], number: int) -> Bits:
    return Bits.wrap(number, max(types[1].typmod, 1))


for _integer in (INT4, INT8):
    cast(BIT, _integer, CastContext.EXPLICIT)(partial(_to_integer, _integer))
    cast(_integer, BIT, CastContext.EXPLICIT, typed=True)(_from_integer)


def _register_logic(symbol: str, name: str, operation: Callable[[int, int], int]) -> None:
    @function(f"{symbol} bit{name}", [BIT, BIT], BIT)
    def combine(left: Bits, right: Bits) -> Bits:
        if left.length != right.length:
            raise errors.StringDataLengthMismatch(
                f"cannot {name.upper()} bit strings of different sizes"
            )
        return Bits(operation(left.number, right.number), left.length)

    aggregate(f"bit_{name}", [BIT], BIT)(partial(reduce, combine))


_register_logic("&", "and", operator.and_)
_register_logic("|", "or", operator.or_)
_register_logic("#", "xor", operator.xor)


@function("<< bitshiftleft", [BIT, INT4], BIT)
def _shift(bits: Bits, count: int) -> Bits:
    moved = bits.number << min(count, bits.length) if count > 0 else bits.number >> -count
    return Bits.wrap(moved, bits.length)


@function("|| bitcat", [VARBIT, VARBIT], VARBIT)
def _concatenate(left: Bits, right: Bits) -> Bits:
    return Bits(left.number << right.length | right.number, left.length + right.length)


@function("substring", [BIT, INT4], BIT)
@function("substring", [BIT, INT4, INT4], BIT)
def _substring(bits: Bits, start: int, count: int | None = None) -> Bits:
    if count is not None and count < 0:
        raise errors.SubstringError("negative substring length not allowed")
    end = bits.length if count is None else min(max(start - 1 + count, 0), bits.length)
    return Bits.wrap(bits.number >> (bits.length - end), max(end - max(start - 1, 0), 0))


@function("overlay", [BIT, BIT, INT4], BIT)
@function("overlay", [BIT, BIT, INT4, INT4], BIT)
def _overlay(bits: Bits, placed: Bits, start: int, count: int | None = None) -> Bits:
    rest = _substring(bits, start + (placed.length if count is None else count))
    return reduce(_concatenate, (_substring(bits, 1, start - 1), placed, rest))


def _place(bits: Bits, index: int) -> int:
    if not 0 <= index < bits.length:
        raise errors.ArraySubscriptError(
            f"bit index {index} out of valid range (0..{bits.length - 1})"
        )
    return bits.length - 1 - index


@function("set_bit", [BIT, INT4, INT4], BIT)
def _set_bit(bits: Bits, index: int, bit: int) -> Bits:
    place = _place(bits, index)
    if bit not in (0, 1):
        raise errors.InvalidParameterValue("new bit must be 0 or 1")
    return Bits(bits.number & ~(1 << place) | bit << place, bits.length)


function("get_bit", [BIT, INT4], INT4)(lambda bits, index: bits.number >> _place(bits, index) & 1)
function(">> bitshiftright", [BIT, INT4], BIT)(lambda bits, count: _shift(bits, -count))
function("~ bitnot", [BIT], BIT)(lambda bits: Bits.wrap(~bits.number, bits.length))
function("length bit_length", [BIT], INT4)(lambda bits: bits.length)
function("octet_length", [BIT], INT4)(lambda bits: (bits.length + 7) // 8)
function("bit_count", [BIT], INT8)(lambda bits: bits.number.bit_count())
function("position", [BIT, BIT], INT4)(
    lambda bits, part: str(bits).find(str(part)) + 1 if bits.length else 0
)


@function("<~> hamming_distance", [BIT, BIT], FLOAT8)
def _hamming(left: Bits, right: Bits) -> float:
    if left.length != right.length:
        raise errors.DataException(f"different bit lengths {left.length} and {right.length}")
    return float((left.number ^ right.number).bit_count())


@function("<%> jaccard_distance", [BIT, BIT], FLOAT8)
def _jaccard(left: Bits, right: Bits) -> float:
    different, shared = _hamming(left, right), (left.number & right.number).bit_count()
    return 1 - shared / (shared + different) if shared else 1.0


register_operator_class(OperatorClass("bit_hamming_ops", ("hnsw", "ivfflat"), BIT, distance="<~>"))
register_operator_class(OperatorClass("bit_jaccard_ops", ("hnsw",), BIT, distance="<%>"))
