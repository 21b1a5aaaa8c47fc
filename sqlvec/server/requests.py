"""The messages that a client sends once it is in. A malformed one raises `MALFORMED`.

Each reader takes a message's body. Names and SQL stay bytes, since bad UTF-8 is a lesser error.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from sqlvec.types.wire.forms import Unpacker

MALFORMED = (struct.error, ValueError)

T = TypeVar("T")
Formats = tuple[int, ...]
_BIND = ord("B")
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
    at = _first_field(body)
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


def _first_field(bind: bytes) -> int:
    at = bind.index(0, bind.index(0) + 1) + 1
    return at + 4 + 2 * int.from_bytes(bind[at : at + 2])


def _fields(data: bytes, at: int, count: int) -> tuple[list[bytes | None], int]:
    """And where they end, which may be past the end of the data."""
    fields: list[bytes | None] = []
    for _ in range(count):
        (length,) = _length_at(data, at)
        at += 4
        if length < -1:
            raise ValueError("impossible length")
        fields.append(None if length < 0 else data[at : (at := at + length)])
    return fields, at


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


class Packet(NamedTuple):
    """[Parse] Bind [Describe] Execute Sync of the unnamed portal, less the parameters' values."""

    parse: bytes  # the whole message, if there is one
    head: bytes  # of the Bind's body, before the values
    width: int  # how many there are
    tail: bytes  # from after them to the end
    after_bind: int  # how many bytes of that are the later messages
    statement: bytes
    describes: bool
    most: int

    @staticmethod
    def of(data: bytes) -> "Packet | None":
        """If that is what the data holds."""
        bodies, starts, at = {}, {}, 0
        try:
            for kind in b"PBDES":
                if data[at : at + 1] == bytes([kind]):
                    starts[kind], at = at, at + 1 + _length_at(data, at + 1)[0]
                    bodies[chr(kind)] = data[starts[kind] + 5 : at]
            portal, name, _, width = _bind_head(head := bodies["B"][: _first_field(bodies["B"])])
            start = starts[ord("B")]
            executed, most = execute(bodies["E"])
            is_unnamed = not (portal or executed or ("P" in bodies and (name or bodies["P"][0])))
            if (
                at != len(data)
                or bodies["S"]
                or not is_unnamed
                or bodies.get("D", b"P\0") != b"P\0"
            ):
                return None
            tail = data[_fields(data, start + 5 + len(head), width)[1] :]
        except (KeyError, IndexError, *MALFORMED):
            return None
        after_bind = len(data) - (start + 5 + len(bodies["B"]))
        return Packet(data[:start], head, width, tail, after_bind, name, "D" in bodies, most)

    def values_in(self, data: bytes) -> list[bytes | None] | None:
        """If the data is this packet in every other way."""
        parse, head, width, tail, after_bind, _, _, _ = self
        at = len(parse)
        if not (data.startswith(head, at + 5) and data.startswith(parse) and data[at] == _BIND):
            return None
        try:
            fields, end = _fields(data, at + 5 + len(head), width)
        except MALFORMED:
            return None
        is_whole = _length_at(data, at + 1)[0] == len(data) - after_bind - at - 1
        return fields if is_whole and data[end:] == tail else None
