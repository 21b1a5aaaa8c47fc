"""The messages that a client sends once it is in. A malformed one ends the connection.

Each reader takes a message's body. Names and SQL stay bytes, since bad UTF-8 is a lesser error.
"""

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from sqlvec.server.channel import violation
from sqlvec.types.wire.forms import Unpacker

T = TypeVar("T")
Formats = tuple[int, ...]
_LONGEST_REMEMBERED = 2048  # bytes
# An Execute for all the rows of the unnamed portal. The groups are any Describe of it that comes
# before, and any Sync that comes after, which is not part of the match.
EXECUTION = re.compile(rb"(D\0\0\0\x06P\0)?E\0\0\0\x09\0\0\0\0\0(?=(S\0\0\0\x04)?)")
EXECUTION_BYTES = 17  # at most


def _reader(kind: str) -> Callable[[Callable[[Unpacker], T]], Callable[[bytes], T]]:
    """Make the reader of a kind of message, from a function that must take all of its body."""

    def decorate(take: Callable[[Unpacker], T]) -> Callable[[bytes], T]:
        def read(body: bytes) -> T:
            try:
                request = take(source := Unpacker(body))
                source.end()
            except (struct.error, ValueError):
                raise violation(f'invalid format of message type "{kind}"') from None
            return request

        return read

    return decorate


def _remembered(read: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Cache `read` for what is short, and much the same from one query to the next."""
    cached = lru_cache(maxsize=1024)(read)
    return lambda data: cached(data) if len(data) < _LONGEST_REMEMBERED else read(data)


query = _reader("Q")(Unpacker.terminated)
sync, flush = (_reader(kind)(lambda _: None) for kind in "SH")


@_remembered
@_reader("P")
def parse(source: Unpacker) -> tuple[bytes, bytes, tuple[int, ...]]:
    """Read a Parse message: the statement's name, its text, and the oids of its parameters."""
    return source.terminated(), source.terminated(), source.counted("I")


class Bind(NamedTuple):
    """All of a Bind message but its values."""

    portal: bytes
    statement: bytes
    formats: Formats
    width: int  # the number of values
    result_formats: Formats


@_reader("B")
def bind(source: Unpacker) -> Bind:
    head = source.terminated(), source.terminated(), source.counted("H")
    for _ in range(width := source.number("H")):
        source.field()
    return Bind(*head, width, source.counted("H"))


def around_values(request: Bind) -> tuple[bytes, bytes]:
    """Return the bytes of a Bind's body before its values, and those after them."""
    before, after = (
        struct.pack(f">H{len(formats)}H", len(formats), *formats)
        for formats in (request.formats, request.result_formats)
    )
    return b"%b\0%b\0%b" % (*request[:2], before) + request.width.to_bytes(2), after


@lru_cache(maxsize=256)
def sequels(portal: bytes) -> tuple[tuple[bytes, ...], tuple[bytes, ...]]:
    """Return how the messages after a Bind begin if they execute its portal, and if they sync."""
    name = portal + b"\0"
    describe = b"D" + (len(name) + 5).to_bytes(4) + b"P" + name
    execute = b"E" + (len(name) + 8).to_bytes(4) + name
    return (execute, describe + execute), (b"S", describe + b"S")


def _target(source: Unpacker) -> tuple[bool, bytes]:
    """Read a Describe or Close message: whether it names a portal, and the name."""
    if (what := source.number("B")) not in b"PS":
        raise ValueError("neither a portal nor a statement")
    return what == ord("P"), source.terminated()


describe, close = (_remembered(_reader(kind)(_target)) for kind in "DC")


@_remembered
@_reader("E")
def execute(source: Unpacker) -> tuple[bytes, int]:
    """Read an Execute message: the portal, and the most rows to send if that is above zero."""
    return source.terminated(), source.number("i")
