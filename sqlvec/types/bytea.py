"""bytea. Values are `bytes`."""

import re
from typing import Any

from sqlvec import errors
from sqlvec.limits.watch import MAX_VALUE_BYTES, check_length, too_long
from sqlvec.types.base import Array, Type, Value, bytes_key
from sqlvec.types.column import Column
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import register_type
from sqlvec.types.text import checked_text

_ESCAPE = re.compile(rb"\\(\\|[0-3][0-7][0-7])?")


def from_hex(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:
        stray = re.search(r"[^0-9a-fA-F\s]", text, re.ASCII)
        problem = f'digit: "{stray[0]}"' if stray else "data: odd number of digits"
        raise errors.InvalidParameterValue(f"invalid hexadecimal {problem}") from None


def from_escapes(text: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        if match[1] is None:
            raise errors.InvalidTextRepresentation("invalid input syntax for type bytea")
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 8)])

    return _ESCAPE.sub(unescape, checked_text(text).encode())


class ByteaType(Type):
    def parse(self, text: str) -> bytes:
        return from_hex(text[2:]) if text.startswith("\\x") else from_escapes(text)

    def format(self, value: bytes) -> str:
        check_length(2 * len(value))
        return "\\x" + value.hex()

    def from_python(self, value: Any) -> Value:
        if isinstance(value, bytes | bytearray | memoryview):
            if len(data := bytes(value)) > MAX_VALUE_BYTES:
                raise too_long()
            return data
        return super().from_python(value)

    def encode(self, value: bytes) -> bytes:
        return value

    decode = staticmethod(bytes)  # type: ignore[assignment]

    def key(self, value: bytes) -> bytes:
        return bytes_key(value)

    def sortable(self, column: Column) -> Array:
        return column.values


BYTEA = register_type(ByteaType("bytea", 17, 1001, "U"))
register_comparisons(BYTEA)
