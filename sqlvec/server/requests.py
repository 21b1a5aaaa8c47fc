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
_length_at = struct.Struct(">i").unpack_from


def query(body: bytes) -> tuple[bytes]:
    source = Unpacker(body)
    sql = source.terminated()
    source.end()
    return (sql,)


def parse(body: bytes) -> tuple[bytes, bytes, tuple[int, ...]]:
    """The statement's name, its text, and the oids of its parameters."""
    source = Unpacker(body)
    request = source.terminated(), source.terminated(), source.counted("I")
    source.end()
    return request


def bind(body: bytes) -> tuple[bytes, bytes, Formats, list[bytes | None], Formats]:
    """The portal, the statement, the parameters' formats and values, and the results' formats."""
    at = body.index(0, body.index(0) + 1) + 1
    at += 4 + 2 * int.from_bytes(body[at : at + 2])
    portal, statement, formats, count = _bind_head(body[:at])
    fields: list[bytes | None] = []
    for _ in range(count):
        (length,) = _length_at(body, at)
        at += 4
        if length < -1:
            raise ValueError("impossible length")
        fields.append(None if length < 0 else body[at : (at := at + length)])
    return portal, statement, formats, fields, _formats(body[at:])


def _remembered(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """For what is short, and much the same from one query to the next."""
    cached = lru_cache(maxsize=1024)(read)
    return lambda data: cached(data) if len(data) < 256 else read(data)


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
    """Of Describe and Close: whether it is a portal and not a statement, and its name."""
    if body[:1] not in (b"P", b"S"):
        raise ValueError("neither a portal nor a statement")
    return body[:1] == b"P", *query(body[1:])


@_remembered
def execute(body: bytes) -> tuple[bytes, int]:
    """The portal, and the most rows to send if that is above zero."""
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
