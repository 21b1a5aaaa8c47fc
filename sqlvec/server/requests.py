"""The messages that a client sends once it is in. A malformed one raises `MALFORMED`.

Each reader takes a message's body. Names and SQL stay bytes, since bad UTF-8 is a lesser error.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from sqlvec.types.wire.forms import Unpacker

MALFORMED = (struct.error, ValueError)

T = TypeVar("T")
Formats = tuple[int, ...]
_LONGEST_REMEMBERED = 2048  # bytes
# Of the unnamed portal, and for all its rows.
EXECUTE = b"E\0\0\0\x09\0\0\0\0\0"
DESCRIBE_AND_EXECUTE = b"D\0\0\0\x06P\0" + EXECUTE
_length_at = struct.Struct(">i").unpack_from


def _remembered(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Cache `read` for what is short, and much the same from one query to the next."""
    cached = lru_cache(maxsize=1024)(read)
    return lambda data: cached(data) if len(data) < _LONGEST_REMEMBERED else read(data)


def query(body: bytes) -> tuple[bytes]:
    source = Unpacker(body)
    sql = source.terminated()
    source.end()
    return (sql,)


@_remembered
def parse(body: bytes) -> tuple[bytes, bytes, tuple[int, ...]]:
    """Read a Parse message: the statement's name, its text, and the oids of its parameters."""
    source = Unpacker(body)
    request = source.terminated(), source.terminated(), source.counted("I")
    source.end()
    return request


def bind(body: bytes) -> tuple[bytes, bytes, Formats, list[bytes | None], Formats]:
    """Read a Bind message.

    It has the portal, the statement, the parameters' formats and values, and the results' formats.
    """
    at = body.index(0, body.index(0) + 1) + 1
    at += 4 + 2 * int.from_bytes(body[at : at + 2])
    portal, statement, formats, count = _bind_head(body[:at])
    fields, at = _fields(body, at, count)
    return portal, statement, formats, fields, _formats(body[at:])


@lru_cache(maxsize=256)
def sequels(portal: bytes) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
    """Return how the messages after a Bind begin if they execute its portal, and if they sync."""
    name = portal + b"\0"
    describe = b"D" + (len(name) + 5).to_bytes(4) + b"P" + name
    execute = b"E" + (len(name) + 8).to_bytes(4) + name
    return (execute, describe + execute), (b"S", describe + b"S")


def _fields(data: bytes, at: int, count: int) -> tuple[list[bytes | None], int]:
    """Read `count` fields, and return where they end, which may be past the end of the data."""
    fields: list[bytes | None] = []
    for _ in range(count):
        (length,) = _length_at(data, at)
        at += 4
        if length < -1:
            raise ValueError("impossible length")
        fields.append(None if length < 0 else data[at : (at := at + length)])
    return fields, at


@_remembered
def _bind_head(data: bytes) -> tuple[bytes, bytes, Formats, int]:
    source = Unpacker(data)
    return source.terminated(), source.terminated(), source.counted("H"), source.number("H")


@_remembered
def _formats(data: bytes) -> Formats:
    source = Unpacker(data)
    formats = source.counted("H")
    source.end()
    return formats


@_remembered
def target(body: bytes) -> tuple[bool, bytes]:
    """Read a Describe or Close message: whether it names a portal, and the name."""
    if body[:1] not in (b"P", b"S"):
        raise ValueError("neither a portal nor a statement")
    return body[:1] == b"P", *query(body[1:])


@_remembered
def execute(body: bytes) -> tuple[bytes, int]:
    """Read an Execute message: the portal, and the most rows to send if that is above zero."""
    source = Unpacker(body)
    request = source.terminated(), source.number("i")
    source.end()
    return request


def nothing(body: bytes) -> tuple[()]:
    if body:
        raise ValueError("bytes are left over")
    return ()


def anything(body: bytes) -> tuple[()]:
    return ()
