"""LMDB's own pages, read without LMDB, which trusts them and can crash on a damaged one.

These are the layouts of LMDB 0.9 on a 64-bit machine, in its byte order.

    page     u64 its number, u16 unused, u16 kind, u16 start and u16 end of the unused middle,
             then the u16 offset of each node. The nodes fill the page's end, at even offsets.
    node     u32 size of the value, u16 flags, u16 size of the key, the key, the value.
             In a branch, the first six bytes are a child's number, and there is no value.
    extent   A value too large for a node: u64 page number, u16 unused, u16 kind, u32 count of
             pages, the value. The node holds the page number instead.
    meta     Pages 0 and 1. Commit n writes its number and the roots of two trees to page n % 2.
             One tree holds our keys, and the other lists of free pages.
"""

from __future__ import annotations

import os
import struct
import sys
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import BinaryIO, NamedTuple

from sqlvec import errors
from sqlvec.storage import failures

HEADER = 16
FIRST_PAGE = 2
NO_PAGE = (1 << 64) - 1
END_KEY = b"\xff" * 9  # above any that we store

_MAGIC, _VERSION = 0xBEEFC0DE, 1
_BRANCH, _LEAF, _EXTENT, _META = 1, 2, 4, 8
_HAS_EXTENT = 1
_ORDER_FLAGS, _INTEGER_KEYS = 0x7E, 0x08
_DEEPEST = 32
_PAGE = struct.Struct("=Q2xHHH")
_NODE = struct.Struct("=IHH")
_EXTENT_HEADER = struct.Struct("=Q2xHI")
_META_PAGE = struct.Struct("=Q2xH4xII16x" + "IHH5Q" * 2 + "QQ")
_NUMBER = struct.Struct("=Q")


class Tree(NamedTuple):
    flags: int
    depth: int
    branches: int
    leaves: int
    extent_pages: int
    entries: int
    root: int


class Meta(NamedTuple):
    page_size: int
    free: Tree
    main: Tree
    last_page: int
    commit: int

    @property
    def size(self) -> int:
        return (self.last_page + 1) * self.page_size

    def pages_for(self, size: int) -> int:
        """Return the length of the extent for a value of this size."""
        return -(-(HEADER + size) // self.page_size)


class Node(NamedTuple):
    key: bytes
    page: int  # a branch's child or a value's extent; 0 if the value is in the node
    offset: int  # of the value, in the file
    size: int


class Leaf(NamedTuple):
    """The page in which LMDB looks for the keys from `low` up to but not including `high`."""

    low: bytes
    high: bytes
    nodes: list[Node]


def is_lmdb(start: bytes) -> bool:
    """Return whether these are the first bytes of an LMDB file."""
    return start[HEADER : HEADER + 4] == struct.pack("=I", _MAGIC)


def commit_in(raw_meta: bytes) -> int:
    return int.from_bytes(raw_meta[-_NUMBER.size :], sys.byteorder)


class Pages:
    """Reads a file's pages. Those of a meta stay in place while a snapshot no newer is held."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file, self.path, self.descriptor = file, path, file.fileno()
        self._seeking = threading.Lock()

    def damaged(self, what: str) -> errors.DataCorrupted:
        return failures.damaged(what, self.path)

    def file_size(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def read(self, offset: int, size: int) -> bytes:
        self._require(offset + size)
        return self._read_some(offset, size)

    def _read_some(self, offset: int, size: int) -> bytes:
        if sys.platform != "win32":
            return os.pread(self._file.fileno(), size, offset)
        with self._seeking:
            self._file.seek(offset)
            return self._file.read(size)

    def _require(self, end: int) -> None:
        if end > self.file_size():
            raise self.damaged("the file is cut short")

    def metas(self) -> tuple[Meta, Meta]:
        """Return the older meta and the newer. They are read twice, as one may be changing."""
        seen = None
        while seen != (found := (first := self._meta(0, 0), self._meta(1, first.page_size))):
            seen = found
        if found[0].page_size != found[1].page_size:
            raise self.damaged("its first two pages disagree on the size of a page")
        return found if found[0].commit < found[1].commit else found[::-1]

    def raw_metas(self, page_size: int) -> tuple[bytes, bytes]:
        """Return the bytes of the metas in pages 0 and 1, whatever they are."""
        data = self._read_some(0, page_size + _META_PAGE.size)
        return data[: _META_PAGE.size], data[page_size:]

    def _meta(self, number: int, offset: int) -> Meta:
        own, kind, magic, version, *rest = _META_PAGE.unpack(self.read(offset, _META_PAGE.size))
        meta = Meta(rest[0], Tree(*rest[1:8]), Tree(*rest[9:16]), *rest[16:])
        if (
            (own, kind, magic, version) != (number, _META, _MAGIC, _VERSION)
            or meta.page_size not in (4096, 8192, 16384, 32768)
            or (meta.free.flags & _ORDER_FLAGS, meta.main.flags) != (_INTEGER_KEYS, 0)
            or max(meta.free.depth, meta.main.depth) > _DEEPEST
            or (meta.commit and meta.commit % 2 != number)
        ):
            raise self.damaged(f"page {number} is not a valid header")
        return meta

    def nodes(self, meta: Meta, number: int, is_leaf: bool) -> list[Node]:
        """Return a page's nodes, or raise unless LMDB can follow every offset and size in it."""
        if not FIRST_PAGE <= number <= meta.last_page:
            raise self.damaged(f"its tree refers to page {number}, which does not exist")
        start = number * meta.page_size
        data = self.read(start, meta.page_size)
        try:
            nodes = _parse(data, number, is_leaf)
        except (struct.error, ValueError):
            raise self.damaged(f"page {number} of its tree is malformed") from None
        if not is_leaf:
            return nodes
        extents = [
            (node.page, node.page + meta.pages_for(node.size)) for node in nodes if node.page
        ]
        if extents:
            end = max(stop for _, stop in extents)
            if min(extents)[0] < FIRST_PAGE or end > meta.last_page + 1:
                raise self.damaged(f"page {number} of its tree refers to pages that do not exist")
            self._require(end * meta.page_size)
        return nodes

    def leaf_for(self, meta: Meta, key: bytes) -> Leaf:
        """Find a key's leaf by the way that LMDB will take, verifying each page on it."""
        return next(self._leaves(meta, [key]))[0]

    def find(self, meta: Meta, keys: Iterable[bytes]) -> Iterator[Node]:
        """Yield the nodes of those of the keys that are there."""
        for leaf, own in self._leaves(meta, sorted(keys)):
            by_key = {node.key: node for node in leaf.nodes}
            yield from (by_key[key] for key in own if key in by_key)

    def _leaves(self, meta: Meta, keys: list[bytes]) -> Iterator[tuple[Leaf, list[bytes]]]:
        """Yield the leaves that ascending keys lead to, with their keys. No page is read twice."""

        def under(
            number: int, depth: int, low: bytes, high: bytes, keys: list[bytes]
        ) -> Iterator[tuple[Leaf, list[bytes]]]:
            if number == NO_PAGE or depth <= 1:
                nodes = [] if number == NO_PAGE else self.nodes(meta, number, is_leaf=True)
                yield Leaf(low, high, nodes), keys
                return
            nodes = self.nodes(meta, number, is_leaf=False)
            bounds = [low, *(node.key for node in nodes[1:]), high]
            if any(left >= right for left, right in pairwise(bounds)):
                raise self.damaged(f"the keys in page {number} of its tree are out of order")
            for after, own in groupby(keys, partial(bisect_right, bounds)):
                page = nodes[after - 1].page
                yield from under(page, depth - 1, bounds[after - 1], bounds[after], list(own))

        return under(meta.main.root, meta.main.depth, b"", END_KEY, keys) if keys else iter(())

    def extent_length(self, meta: Meta, node: Node) -> int | None:
        """Return an extent's pages as its header has them; None if the header is not its own."""
        header = self.read(node.page * meta.page_size, HEADER)
        own, kind, length = _EXTENT_HEADER.unpack(header)
        return length if (own, kind) == (node.page, _EXTENT) else None

    def mend_extent(self, meta: Meta, node: Node) -> None:
        """Repair an extent's header before a deletion, as LMDB frees the pages that it names."""
        length = meta.pages_for(node.size)
        if self.extent_length(meta, node) != length:
            with open(self.path, "rb+") as file:
                file.seek(node.page * meta.page_size)
                file.write(_EXTENT_HEADER.pack(node.page, _EXTENT, length))


def _parse(data: bytes, number: int, is_leaf: bool) -> list[Node]:
    own, kind, lower, upper = _PAGE.unpack_from(data)
    count = (lower - HEADER) // 2
    is_sound = (own, kind) == (number, _LEAF if is_leaf else _BRANCH) and not lower % 2
    if not is_sound or count < (1 if is_leaf else 2) or lower > upper:
        raise ValueError
    nodes, ends = [], {}
    for offset in struct.unpack_from(f"={count}H", data, HEADER):
        size, flags, key_size = _NODE.unpack_from(data, offset)
        end = offset + _NODE.size + key_size
        key = data[end - key_size : end]
        if not is_leaf:
            nodes.append(Node(key, flags << 32 | size, 0, 0))
        elif not flags:
            nodes.append(Node(key, 0, number * len(data) + end, size))
            end += size
        elif flags == _HAS_EXTENT and (page := _NUMBER.unpack_from(data, end)[0]):
            nodes.append(Node(key, page, page * len(data) + HEADER, size))
            end += _NUMBER.size
        else:
            raise ValueError
        ends[offset] = end + end % 2
    for _ in nodes:  # each begins where another ends
        upper = ends.pop(upper, -1)
    if upper != len(data):
        raise ValueError
    return nodes
