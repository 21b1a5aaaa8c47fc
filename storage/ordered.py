"""Ordered keys: a sorted set of (key, slot) entries, as a directory over leaves of a few KB.

Keys are bytes, and none may be a prefix of another. That makes trailing zeros meaningless, so
keys are held without them, as numpy's byte strings are. Changes are merged in by the batch.
"""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from types import NoneType

import msgspec
import numpy as np

from sqlvec.limits.pacing import over_numbers, paced, sorted_positions
from sqlvec.limits.watch import check
from sqlvec.storage.layout import Array
from sqlvec.storage.transaction import Transaction

_LEAF_BYTES = 12_000
_WIDEST_PADDED = 128  # beyond this, padding every key to the longest wastes too much
_SLOT_MASK = (1 << 32) - 1


def successor(prefix: bytes) -> bytes | None:
    """The bound just past all keys that begin with `prefix`; None is the end."""
    kept = prefix.rstrip(b"\xff")
    return kept[:-1] + bytes([kept[-1] + 1]) if kept else None


def _key_array(keys: Sequence[bytes]) -> Array:
    if (widest := max(map(len, paced(keys)), default=0)) <= _WIDEST_PADDED:
        return np.fromiter(paced(keys), (np.bytes_, max(widest, 1)), len(keys))
    return np.array([key.rstrip(b"\0") for key in paced(keys)], object)


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Like np.unique with its inverse, but quick on runs that are sorted already."""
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
        """Entry i has the slot `slots[i]` and the key `keys[i]`, or `keys[which[i]]`."""
        distinct, ranks = _distinct(_key_array(keys))
        ranks = ranks if which is None else ranks[which]
        return Entries.from_numbers(distinct, np.sort(ranks << 32 | slots))

    @staticmethod
    def from_numbers(keys: Array, numbers: Array) -> Entries:
        """From sorted numbers: the position of the key, then the slot in the low 32 bits."""
        ranks = numbers >> 32
        starts = np.flatnonzero(np.diff(ranks, prepend=-1))
        return Entries(keys[ranks[starts]], np.append(starts, len(ranks)), numbers & _SLOT_MASK)

    @cached_property
    def listed(self) -> tuple[list[bytes], list[int]]:
        return self.keys.tolist(), self.starts.tolist()

    def span(self, low: bytes, high: bytes | None) -> tuple[int, int]:
        """How many entries have a key below `low`, and below `high`."""
        keys, starts = self.listed
        first = bisect_left(keys, low.rstrip(b"\0"))
        if high is None:
            return starts[first], starts[-1]
        high, stop = high.rstrip(b"\0"), first + 1
        if stop >= len(keys) or keys[stop] < high or keys[first] >= high:  # not just one key
            stop = bisect_left(keys, high, first)
        return starts[first], starts[stop]

    def key_at(self, position: int) -> bytes:
        """Return the key of the entry at a position in `slots`."""
        keys, starts = self.listed
        return keys[bisect_right(starts, position) - 1]

    def count_through(self, key: bytes) -> int:
        """Return how many entries have a key no greater than the whole key `key`."""
        keys, starts = self.listed
        return starts[bisect_right(keys, key)]

    def encode(self) -> bytes:
        """A MessagePack list: the keys, then each one's count of slots and the slots, as u32."""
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
        return entries, 3 * len(payload) + 100 * len(keys)


NO_ENTRIES = Entries.of([], np.empty(0, np.int64))
_NO_SLOTS = NO_ENTRIES.slots
_leaf_decoder = msgspec.msgpack.Decoder(tuple[list[bytes], bytes, bytes])


def _number_together(runs: Sequence[Entries]) -> tuple[Array, list[Array]]:
    """All the keys, and each run as numbers for `Entries.from_numbers`."""
    keys, ranks = _distinct(np.concatenate([run.keys for run in runs]))
    parts = np.split(ranks, np.cumsum([len(run.keys) for run in runs[:-1]]))
    return keys, [
        np.repeat(part << 32, np.diff(run.starts)) | run.slots
        for run, part in zip(runs, parts, strict=True)
    ]


class DuplicateKey(Exception):
    """A unique set would hold a key twice. `slot` is that of a new entry with it."""

    def __init__(self, slot: int) -> None:
        self.slot = slot


class OrderedKeys:
    """The directory is a MessagePack list: the leaves' first entries, their ids and their sizes."""

    def __init__(self, txn: Transaction, id: int) -> None:
        self.txn, self.id = txn, id
        empty: tuple[Entries, list[int], list[int]] = NO_ENTRIES, [], [0]
        self._firsts, self._leaves, self._before = txn.decoded(id, _directory) if id else empty
        # A leaf is found again without asking the cache, for as long as the cache keeps it.
        self._known: list[Callable[[], Entries | None]] = [NoneType] * len(self._leaves)

    def _leaf(self, number: int) -> Entries:
        if (leaf := self._known[number]()) is None:
            leaf = self.txn.decoded(self._leaves[number], Entries.decode)
            self._known[number] = weakref.ref(leaf)
        return leaf

    def _span(self, low: bytes, high: bytes | None) -> range:
        first, stop = self._firsts.span(low, high)
        return range(first and first - 1, stop)

    def between(self, low: bytes, high: bytes | None) -> Iterator[Array]:
        """Yield the slots of keys from `low` up to but not including `high`, in key order."""
        span = self._span(low, high)
        for number in span:
            leaf = self._leaf(number)
            is_inner = span.start < number < span.stop - 1
            yield leaf.slots if is_inner else leaf.slots[slice(*leaf.span(low, high))]

    def runs(
        self, low: bytes, high: bytes | None, backwards: bool, size: int
    ) -> Iterator[tuple[Entries, int, int]]:
        """Yield the entries of `between` from either end, as a leaf with a start and a stop in it.

        No run is empty. The first has at most `size` entries, and later ones grow.
        """
        span = self._span(low, high)
        for number in reversed(span) if backwards else span:
            leaf = self._leaf(number)
            is_inner = span.start < number < span.stop - 1
            start, stop = (0, len(leaf.slots)) if is_inner else leaf.span(low, high)
            while stop - start > size:
                yield (leaf, stop - size, stop) if backwards else (leaf, start, start + size)
                start, stop = (start, stop - size) if backwards else (start + size, stop)
                size *= 4
            if start < stop:
                yield leaf, start, stop

    def in_one_leaf(self, key: bytes) -> Array | None:
        """The slots of a whole key; None if it begins a leaf, and so may be in several."""
        key, (firsts, before) = key.rstrip(b"\0"), self._firsts.listed
        place = bisect_right(firsts, key)
        if not place or firsts[place - 1] == key:
            return None
        leaf = self._leaf(before[place] - 1)
        keys, starts = leaf.listed
        place = bisect_right(keys, key)
        return (
            leaf.slots[starts[place - 1] : starts[place]] if keys[place - 1] == key else _NO_SLOTS
        )

    def only(self, key: bytes) -> int | None:
        """Return the slot of a key, in a set where no key is held twice."""
        key = key.rstrip(b"\0")
        if not (number := bisect_right(self._firsts.listed[0], key)):
            return None
        leaf = self._known[number - 1]() or self._leaf(number - 1)
        keys = leaf.listed[0]
        place = bisect_right(keys, key) - 1
        return leaf.slots.item(place) if keys[place] == key else None

    def count(self, low: bytes, high: bytes | None) -> int:
        """How many entries `between` would give; it reads two leaves at most."""
        if not (span := self._span(low, high)):
            return 0
        start = self._before[span[0]] + self._leaf(span[0]).span(low, high)[0]
        return max(self._before[span[-1]] + self._leaf(span[-1]).span(low, high)[1] - start, 0)

    def difference_from(self, expected: Entries) -> str | None:
        """In words, unless it holds just these entries, in leaves that its directory leads to."""
        leaves = [self._leaf(number) for number in range(len(self._leaves))]
        _, (wanted, firsts, *held) = _number_together([expected, self._firsts, *leaves])
        numbers = np.concatenate([wanted[:0], *held])
        if not np.array_equal(numbers, wanted):
            lacking, extra = len(np.setdiff1d(wanted, numbers)), len(np.setdiff1d(numbers, wanted))
            return f"it disagrees with its table (entries missing: {lacking}, extra: {extra})"
        sizes = list(map(len, held))
        if sizes != np.diff(self._before).tolist() or firsts.tolist() != [n[0] for n in held]:
            return "its directory does not match its leaves"
        return None

    def changed(self, removed: Entries, added: Entries, unique: bool = False) -> OrderedKeys:
        if not len(removed.slots) and not len(added.slots):
            return self
        touched = self._touched(removed, added, unique)
        leaves = [self._leaf(number) for number in touched]
        runs = [self._firsts, removed, added, *leaves]
        keys, (firsts, gone, new, *old) = _number_together(runs)
        numbers = np.concatenate([gone[:0], *old])
        numbers = np.sort(np.concatenate([numbers[~np.isin(numbers, gone)], new]), kind="stable")
        if unique and len(twice := np.flatnonzero(np.diff(numbers >> 32) == 0)):
            clashing = new[np.isin(new >> 32, numbers[twice] >> 32)]
            raise DuplicateKey(int((clashing & _SLOT_MASK).min()))

        kept = np.delete(np.arange(len(self._leaves)), touched)
        rows = [
            (firsts.item(i), self._leaves[i], self._before[i + 1] - self._before[i])
            for i in kept.tolist()
        ]
        # Touched leaves that are neighbours are cut afresh together, which merges thin ones.
        for run in np.split(numbers, np.unique(np.searchsorted(numbers, firsts[kept]))):
            for piece in _cut(keys, run):
                check()
                leaf = self.txn.write(Entries.from_numbers(keys, piece).encode())
                rows.append((piece.item(0), leaf, len(piece)))
        if not rows:
            return OrderedKeys(self.txn, 0)
        starts, ids, sizes = zip(*sorted(rows), strict=True)
        directory = Entries.from_numbers(keys, np.array(starts)).encode(), ids, sizes
        return OrderedKeys(self.txn, self.txn.write(msgspec.msgpack.encode(directory), ids))

    def _touched(self, removed: Entries, added: Entries, unique: bool) -> list[int]:
        """The leaves that the changes fall in."""
        if not self._leaves:
            return []
        _, (firsts, *changes) = _number_together([self._firsts, removed, added])
        numbers = np.concatenate(changes)
        if unique:  # an equal key with a higher slot may begin the next leaf
            numbers = np.concatenate([numbers, numbers | _SLOT_MASK])
        return np.unique(np.maximum(np.searchsorted(firsts, numbers, "right") - 1, 0)).tolist()  # type: ignore[no-any-return]


def _directory(payload: memoryview) -> tuple[tuple[Entries, list[int], list[int]], int]:
    encoded, ids, sizes = msgspec.msgpack.decode(payload)
    firsts, size = Entries.decode(encoded)
    return (firsts, ids, np.cumsum([0, *sizes]).tolist()), 2 * size


def _cut(keys: Array, numbers: Array) -> list[Array]:
    """Sorted entries as pieces of equal size in bytes, each small enough for a leaf."""
    if not len(numbers):
        return []
    starts = np.flatnonzero(np.diff(numbers >> 32, prepend=-1))
    sizes = np.full(len(numbers), 4)
    sizes[starts] += 2 + np.fromiter(
        map(len, paced(keys[numbers[starts] >> 32].tolist())), np.int64
    )
    ends = np.cumsum(sizes)
    targets = np.linspace(0, ends[-1], ends[-1] // _LEAF_BYTES + 2)
    cuts = np.unique(np.searchsorted(ends, targets, "right"))
    return [numbers[start:stop] for start, stop in pairwise(cuts.tolist())]
