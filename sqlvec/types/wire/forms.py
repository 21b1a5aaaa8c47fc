"""What a binary form is. Each class of types registers its own with `binary_form`."""

import struct
from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.types.base import UNKNOWN, VOID, Type, Value

NULL_FIELD = b"\xff\xff\xff\xff"
pack_length = struct.Struct(">i").pack


class Form(NamedTuple):
    send: Callable[[Value], bytes]
    # It checks what it reads, but for the modifier. Bad framing is ValueError or struct.error.
    receive: Callable[[bytes], Value]


@singledispatch
def binary_form(type: Type) -> Form:
    if type not in (UNKNOWN, VOID):
        raise errors.UndefinedFunction(f"type {type} has no binary form")
    return textual(type)


def textual(type: Type, version: bytes = b"") -> Form:
    """Return the text form, after a byte that numbers the layout if there is one."""
    format, parse = type.format, type.parse

    def receive(data: bytes) -> Value:
        if not data.startswith(version):
            raise ValueError("unknown version")
        return parse(decode_text(data[len(version) :]))

    if type.category == "S":  # whose values are their own text
        return Form(str.encode, receive)
    return Form(lambda value: version + format(value).encode(), receive)


def receiver(type: Type) -> Callable[[bytes], Value]:
    """Return a reader of a binary value that may be anything. It raises only SQL errors."""
    read = binary_form(type).receive

    def receive(data: bytes) -> Value:
        try:
            return read(data)
        except (struct.error, ValueError):
            raise malformed(type) from None

    return receive


def malformed(type: Type) -> errors.Error:
    return errors.InvalidBinaryRepresentation(f"incorrect binary data format for type {type.base}")


def decode_text(data: bytes) -> str:
    try:
        if 0 not in data:
            return data.decode()
        byte = 0
    except UnicodeDecodeError as error:
        byte = data[error.start]
    message = f'invalid byte sequence for encoding "UTF8": 0x{byte:02x}'
    raise errors.CharacterNotInRepertoire(message)


def field(data: bytes | None) -> bytes:
    """Return a value after its length."""
    return NULL_FIELD if data is None else pack_length(len(data)) + data


class Unpacker:
    """Reads a message or a value from left to right. Too few or too many bytes raise."""

    __slots__ = ("_at", "_data")

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def numbers(self, format: str) -> tuple[Any, ...]:
        format = ">" + format
        numbers = struct.unpack_from(format, self._data, self._at)
        self._at += struct.calcsize(format)
        return numbers

    def number(self, format: str) -> int:
        return int(self.numbers(format)[0])

    def counted(self, format: str) -> tuple[int, ...]:
        """Read numbers, after a 16-bit count of them."""
        return self.numbers(f"{self.number('H')}{format}")

    def terminated(self) -> bytes:
        """Read up to the next zero byte."""
        start, end = self._at, self._data.index(0, self._at)
        self._at = end + 1
        return self._data[start:end]

    def field(self) -> bytes | None:
        if (length := self.number("i")) == -1:
            return None
        if not 0 <= length <= len(self._data) - self._at:
            raise ValueError("impossible length")
        self._at += length
        return self._data[self._at - length : self._at]

    def end(self) -> None:
        if self._at != len(self._data):
            raise ValueError("bytes are left over")
