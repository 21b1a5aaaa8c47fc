"""The keys and values of the LMDB file, format version 2. docs/format.md has the whole picture.

A database is a forest of immutable blocks. A commit adds blocks, points the head at new roots
and deletes the blocks that those no longer reach. Numbers are little-endian, except in keys.

    key                 value
    "sqlvec"            u32 format version, then a frame (seed 0) around the head
    "~" u64 block id    a frame (seed: the id) around the block

    frame offset
    0     u64   XXH3-64 of all that follows
    8     u64   length of the payload
    16    u64   around the head: the number of the LMDB commit that wrote it, or 0
    24    u64   around the head: a random nonce, so that no other file has this head; or 0
    32    16 zero bytes: with LMDB's 16-byte page header, they align the payload to 64
    48    the payload
    ...   i64 ids of the blocks that belong to this one; no block has two parents

A block's id is its version: no committed id is used twice. It is odd if the block has children.
Id 0 stands for no block. Ids in `Head.staged`, or from `Head.next_block` up, are those of
unfinished transactions, and no root reaches them.
"""

import os
import struct
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from sqlvec import errors
from sqlvec.storage.failures import damaged

FORMAT_VERSION = 2  # a file of an earlier one is also a file of this
HEAD_KEY = b"sqlvec"
LAST_KEY = b"~" + b"\xff" * 8
FRAME_HEADER = 48
IDS_RESERVED = 1 << 20  # by a connection, at a time
MEMBER_ROOT = -1  # a file with this root commits together with others: see `two_phase.py`
PROMISE = 2**63 - 2  # the id of the block that a prepared file has, which is past every other
HISTORY_ROOT = -2  # which rows recent commits changed, for older snapshots; a copy goes without

Bytes = bytes | bytearray | memoryview
Array = NDArray[Any]
Reader = Callable[[int], memoryview]  # gives the verified frame of a block

_U64, _FIELDS = struct.Struct("<Q"), struct.Struct("<QQQ")


class Head(msgspec.Struct, frozen=True, array_like=True):
    """What a commit publishes, in MessagePack. Its dictionaries are replaced, never changed."""

    next_block: int = 2
    roots: dict[int, int] = {}  # block ids, by the number of the object they hold
    counters: dict[int, int] = {}  # these outlive a rollback
    staged: dict[int, int] = {}  # ranges of ids: the stop of each, by its start
    removals: int = 0  # while this stays the same, later snapshots have every block of earlier ones

    def has_committed(self, id: int) -> bool:
        """Return whether a block that the file holds is not that of an unfinished transaction."""
        return id < self.next_block and not any(a <= id < b for a, b in self.staged.items())


def block_key(id: int) -> bytes:
    return b"~" + id.to_bytes(8)


def block_id(key: bytes | memoryview) -> int:
    """Return the id in a block's key, or 0 for the head's."""
    return 0 if key == HEAD_KEY else int.from_bytes(key[1:])


def frame(id: int, payload: Bytes, children: Sequence[int] = (), commit: int = 0) -> bytearray:
    ids = struct.pack(f"<{len(children)}q", *children)
    framed = bytearray().join((bytes(FRAME_HEADER), payload, ids))
    _FIELDS.pack_into(framed, 8, len(payload), commit, commit and int.from_bytes(os.urandom(8)))
    _U64.pack_into(framed, 0, xxh3_64_intdigest(memoryview(framed)[8:], id))
    return framed


def verify(id: int, framed: memoryview | None) -> memoryview:
    """Return `framed`, or raise if it is not what was written under this id."""
    if framed is not None and framed[:8] == _U64.pack(xxh3_64_intdigest(framed[8:], id)):
        return framed
    name = f"block {id}" if id else "its head"
    raise damaged(f"{name} is missing" if framed is None else f"{name} has a wrong checksum")


def payload_of(framed: memoryview) -> memoryview:
    return framed[FRAME_HEADER : FRAME_HEADER + _U64.unpack_from(framed, 8)[0]]


def children_of(framed: memoryview) -> list[int]:
    start = FRAME_HEADER + _U64.unpack_from(framed, 8)[0]
    return np.frombuffer(framed[start:], "<i8").tolist()  # type: ignore[no-any-return]


def reach(read: Reader, tops: Iterable[int], skipping: Container[int] = ()) -> set[int]:
    """Return these blocks and all that are under them. Only those with children are read."""
    reached, pending = set(), list(tops)
    while pending:
        if (id := pending.pop()) not in skipping:
            reached.add(id)
            if id & 1:
                pending += children_of(read(id))
    return reached


def encode_head(head: Head, commit: int) -> bytes:
    return FORMAT_VERSION.to_bytes(4, "little") + frame(0, msgspec.msgpack.encode(head), (), commit)


def commit_of(head: memoryview) -> int:
    return int.from_bytes(head[4:][16:24], "little")


def has_nonce(head: memoryview) -> bool:
    return head[4:][24:32] != bytes(8)


def decode_head(value: memoryview | None) -> Head:
    version = FORMAT_VERSION if value is None else int.from_bytes(value[:4], "little")
    if not version:
        raise damaged("its head has no format version")
    if version > FORMAT_VERSION:
        raise errors.FeatureNotSupported(
            f"the database has format version {version}, and this sqlvec reads {FORMAT_VERSION}",
            hint="Upgrade sqlvec.",
        )
    return _head_decoder.decode(payload_of(verify(0, value and value[4:])))


_head_decoder = msgspec.msgpack.Decoder(Head)
