"""Sorted (key, slot) entries in arrays, of which B-trees and inverted indexes are made.

Keys are bytes, and none may be a prefix of another. That makes trailing zeros meaningless, so
keys are held without them, as numpy's byte strings are.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import msgspec
import numpy as np

from sqlvec.limits.pacing import over_numbers, paced, sorted_positions
from sqlvec.limits.watch import check
from sqlvec.storage.layout import Array

_WIDEST_PADDED = 128  # beyond this, padding every key to the longest wastes too much
SLOT_MASK = (1 << 32) - 1
# No column's part of a B-tree key begins so. After a prefix, it bounds all keys that have that.
END = b"\xff"


def successor(prefix: bytes) -> bytes | None:
    """Return the bound just past all keys that begin with `prefix`; None is the end."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1]) if kept else None


def _key_array(keys: Sequence[bytes]) -> Array:
    if (widest := max(map(len, paced(keys)), default=0)) <= _WIDEST_PADDED:
        return np.fromiter(paced(keys), (np.bytes_, max(widest, 1)), len(keys))
    return np.array([key.rstrip(b"\0") for key in paced(keys)], object)


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Return what np.unique does with its inverse, but quickly for runs that are sorted already."""
    if keys.dtype == object:
        order = np.array(sorted_positions(keys.tolist()), np.intp)
    else:
        order = over_numbers(len(keys), partial(keys.argsort, kind="stable"))
    keys = keys[order]
    check()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = np.cumsum(is_first) - 1
    return keys[is_first], ranks


@dataclass(frozen=True)
class Entries:
    """Sorted entries. The slots of `keys[i]` are `slots[starts[i]:starts[i + 1]]`."""

    keys: Array
    starts: Array
    slots: Array

    @staticmethod
    def of(keys: Sequence[bytes], slots: Array, which: Array | None = None) -> Entries:
        """Sort entries. The ith has `slots[i]`, with the key `keys[i]` or `keys[which[i]]`."""
        distinct, ranks = _distinct(_key_array(keys))
        ranks = ranks if which is None else ranks[which]
        return Entries.from_numbers(distinct, np.sort(ranks << 32 | slots))

    @staticmethod
    def from_numbers(keys: Array, numbers: Array) -> Entries:
        """Make entries of sorted numbers: a key's position, then a slot in the low 32 bits."""
        ranks = numbers >> 32
        starts = np.flatnonzero(np.diff(ranks, prepend=-1))
        return Entries(keys[ranks[starts]], np.append(starts, len(ranks)), numbers & SLOT_MASK)

    @cached_property
    def listed(self) -> tuple[list[bytes], list[int]]:
        return self.keys.tolist(), self.starts.tolist()

    @cached_property
    def slot_by_key(self) -> dict[bytes, int]:
        """The entries as a dict, if no key is held twice."""
        return dict(zip(self.keys.tolist(), self.slots.tolist(), strict=True))

    @cached_property
    def run_by_key(self) -> dict[bytes, slice]:
        """Where each key's slots are."""
        keys, starts = self.listed
        return dict(zip(keys, map(slice, starts, starts[1:]), strict=True))

    def span(self, low: bytes, high: bytes | None) -> tuple[int, int]:
        """Return how many entries have a key below `low`, and below `high`."""
        keys, starts = self.listed
        first = bisect_left(keys, low.rstrip(b"\0"))
        stop = -1 if high is None else bisect_left(keys, high.rstrip(b"\0"), first)
        return starts[first], starts[stop]

    def key_at(self, position: int) -> bytes:
        """Return the key of the entry at a position in `slots`."""
        keys, starts = self.listed
        return keys[bisect_right(starts, position) - 1]

    def count_through(self, key: bytes) -> int:
        """Return how many entries have a key no greater than the whole key `key`."""
        keys, starts = self.listed
        return starts[bisect_right(keys, key)]

    def part(self, start: int, stop: int) -> Entries:
        """Return the entries from one position in `slots` up to another."""
        if start == stop:
            return NO_ENTRIES
        first, last = self.starts.searchsorted([start + 1, stop]).tolist()
        starts = self.starts[first - 1 : last + 1] - start
        starts[0], starts[-1] = 0, stop - start
        return Entries(self.keys[first - 1 : last], starts, self.slots[start:stop])

    def encode(self) -> bytes:
        """Return a MessagePack list: the keys, each one's count of slots and the slots, as u32."""
        counts, slots = np.diff(self.starts).astype("<u4"), self.slots.astype("<u4")
        # Unique keys, which are the most common, need no counts.
        repeats = counts.data if len(counts) < len(slots) else b""
        return msgspec.msgpack.encode((self.keys.tolist(), repeats, slots.data))

    @staticmethod
    def decode(payload: memoryview | bytes) -> tuple[Entries, int]:
        keys, counts, slots = _leaf_decoder.decode(payload)
        starts = np.arange(len(keys) + 1)
        if counts:
            np.cumsum(np.frombuffer(counts, "<u4"), out=starts[1:])
        entries = Entries(_key_array(keys), starts, np.frombuffer(slots, "<u4").astype(np.int64))
        return entries, 3 * len(payload) + 200 * len(keys)


NO_ENTRIES = Entries.of([], np.empty(0, np.int64))
_leaf_decoder = msgspec.msgpack.Decoder(tuple[list[bytes], bytes, bytes])


def number_together(runs: Sequence[Entries]) -> tuple[Array, list[Array]]:
    """Return all the keys, and each run as numbers for `Entries.from_numbers`."""
    keys, ranks = _distinct(np.concatenate([run.keys for run in runs]))
    parts = np.split(ranks, np.cumsum([len(run.keys) for run in runs[:-1]]))
    return keys, [
        np.repeat(part << 32, np.diff(run.starts)) | run.slots
        for run, part in zip(runs, parts, strict=True)
    ]


def are_among(numbers: Array, among: Array) -> Array:
    """Return a mask of the `numbers` that are in the sorted array `among`."""
    if not len(among):
        return np.zeros(len(numbers), bool)
    found: Array = among.take(among.searchsorted(numbers), mode="clip") == numbers
    return found


def merged(numbers: Array, removed: Array, added: Array) -> Array:
    """Return sorted `numbers` less some and with some others, which are sorted too."""
    return np.sort(np.concatenate([numbers[~are_among(numbers, removed)], added]), kind="stable")
