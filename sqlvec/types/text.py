"""The character types. Values are `str`, and sort by code point as in the C.UTF-8 collation."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

import numpy as np

from sqlvec import errors
from sqlvec.limits.watch import MAX_VALUE_BYTES, too_long
from sqlvec.types.base import Array, Type, Value, bytes_key
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.integers import INT4
from sqlvec.types.keywords import COLUMN_NAMES_ONLY, NOT_COLUMN_NAMES
from sqlvec.types.registry import CastContext, cast, register_type, relabel

MAX_NAME_BYTES = 63
MAX_DECLARED_LENGTH = 10_485_760

_KEY_WORDS = NOT_COLUMN_NAMES | COLUMN_NAMES_ONLY
_PLAIN_IDENTIFIER = re.compile("[a-z_][a-z0-9_]*")


def quote_identifier(name: str) -> str:
    """Return the name as SQL text, in quotes only if it needs them."""
    if _PLAIN_IDENTIFIER.fullmatch(name) and name not in _KEY_WORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


def checked_text(text: str) -> str:
    """Return `text`, if PostgreSQL could hold it."""
    if "\0" in text:
        raise errors.CharacterNotInRepertoire('invalid byte sequence for encoding "UTF8": 0x00')
    length = len(text)
    if not text.isascii():
        try:
            length = len(text.encode())
        except UnicodeEncodeError as error:
            message = f'invalid code point for encoding "UTF8": U+{ord(text[error.start]):04X}'
            raise errors.CharacterNotInRepertoire(message) from None
    if length > MAX_VALUE_BYTES:
        raise too_long()
    return text


class TextType(Type):
    def parse(self, text: str) -> str:
        return checked_text(text)

    def from_python(self, value: Any) -> Value:
        if isinstance(value, str | int | np.integer | Decimal | UUID) and not isinstance(
            value, bool
        ):
            return self.parse(str(value))
        return super().from_python(value)

    def encode(self, value: str) -> bytes:
        return value.encode()

    decode = staticmethod(bytes.decode)  # type: ignore[assignment]

    def key(self, value: str) -> bytes:
        return bytes_key(value.encode())

    def sortable(self, column: Column) -> Array:
        return column.values


class VarcharType(TextType):
    @property
    def typmod(self) -> int:
        return self.modifier[0] + 4 if self.modifier else -1

    def modified(self, modifier: tuple[int, ...]) -> Self:
        if len(modifier) != 1:
            raise errors.InvalidParameterValue("invalid type modifier")
        if not 1 <= modifier[0] <= MAX_DECLARED_LENGTH:
            message = f"length for type {self.base} must be between 1 and {MAX_DECLARED_LENGTH}"
            raise errors.InvalidParameterValue(message)
        return replace(self, modifier=modifier)

    def fit(self, value: str, explicit: bool) -> str:
        if not self.modifier or len(value) <= self.modifier[0]:
            return value
        if not explicit and value[self.modifier[0] :].strip(" "):
            raise errors.StringDataRightTruncation(f"value too long for type {self}")
        return value[: self.modifier[0]]


class PaddedType(VarcharType):
    """The type character(n), whose trailing spaces are kept but do not count."""

    def fit(self, value: str, explicit: bool) -> str:
        return super().fit(value, explicit).ljust(self.modifier[0]) if self.modifier else value

    def key(self, value: str) -> bytes:
        return super().key(unpadded(value))

    def sortable(self, column: Column) -> Array:
        return np.fromiter(map(unpadded, column.values), object, len(column))


class NameType(TextType):
    def parse(self, text: str) -> str:
        return checked_text(text).encode()[:MAX_NAME_BYTES].decode(errors="ignore")


class ByteType(TextType):
    """The catalogs' one-byte "char". A byte beyond ASCII is held as its octal escape."""

    def parse(self, text: str) -> str:
        if re.fullmatch(r"\\[0-3][0-7][0-7]", text):
            return self.of_byte(int(text[1:], 8))
        return self.of_byte(checked_text(text).encode()[0]) if text else ""

    def of_byte(self, byte: int) -> str:
        return f"\\{byte:o}" if byte > 127 else chr(byte) if byte else ""

    def key(self, value: str) -> bytes:
        return bytes([int(value[1:], 8) if len(value) > 1 else ord(value or "\0")])

    def sortable(self, column: Column) -> Array:
        return Type.sortable(self, column)


TEXT = register_type(TextType("text", 25, 1009, "S", preferred=True))
VARCHAR = register_type(VarcharType("varchar", 1043, 1015, "S", sql_name="character varying"))
BPCHAR = register_type(PaddedType("bpchar", 1042, 1014, "S", sql_name="character"))
NAME = register_type(NameType("name", 19, 1003, "S"))
CHAR = register_type(ByteType("char", 18, 1002, "Z", sql_name='"char"'))

for _type in (TEXT, BPCHAR, NAME, CHAR):  # varchar borrows the operators of text
    register_comparisons(_type)
register_comparisons(NAME, TEXT)
register_comparisons(TEXT, NAME)


@cast(BPCHAR, TEXT, CastContext.IMPLICIT)
@cast(BPCHAR, VARCHAR, CastContext.IMPLICIT)
def unpadded(value: str) -> str:
    return value.rstrip(" ")


@cast(BPCHAR, NAME, CastContext.IMPLICIT)
def _padded_to_name(value: str) -> str:
    return unpadded(NAME.parse(value))


@cast(BOOL, TEXT, CastContext.ASSIGNMENT)
@cast(BOOL, VARCHAR, CastContext.ASSIGNMENT)
@cast(BOOL, BPCHAR, CastContext.ASSIGNMENT)
def _spell_boolean(value: bool) -> str:
    return "true" if value else "false"


@cast(CHAR, INT4, CastContext.EXPLICIT)
def _byte_to_integer(value: str) -> int:
    return int.from_bytes(CHAR.key(value), signed=True)


@cast(INT4, CHAR, CastContext.EXPLICIT)
def _integer_to_byte(number: int) -> str:
    if not -128 <= number <= 127:
        raise errors.NumericValueOutOfRange('"char" out of range')
    return CHAR.of_byte(number % 256)


for _type in (VARCHAR, NAME, CHAR):
    relabel(_type, TEXT, CastContext.IMPLICIT)
relabel(VARCHAR, BPCHAR, CastContext.IMPLICIT)
for _type in (VARCHAR, BPCHAR):
    relabel(TEXT, _type, CastContext.IMPLICIT)
for _type in (TEXT, VARCHAR):
    cast(_type, NAME, CastContext.IMPLICIT)(NAME.parse)
