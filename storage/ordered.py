"""Ordered keys: a sorted set of (key, slot) entries, as a directory over leaves of a few KB.

A batch of changes is often spread over most of the leaves. So, as in a buffer tree, changes wait in
the directory until their leaf has enough to be worth writing, and are applied when it is read.

The directory is a MessagePack list: the leaves' first entries, their ids and their sizes. If any
changes wait, the removed and then the added entries follow, each with their number in each leaf.
"""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from types import NoneType
from typing import NamedTuple

import msgspec
import numpy as np

from sqlvec.limits.pacing import paced
from sqlvec.limits.watch import check
from sqlvec.storage.entries import (
    END,
    NO_ENTRIES,
    SLOT_MASK,
    Entries,
    are_among,
    merged,
    number_together,
)
from sqlvec.storage.layout import Array
from sqlvec.storage.transaction import Transaction

_LEAF_BYTES = 12_000
_ENTRIES_PER_CHANGE = 24  # a leaf with no more than this many for each waiting change is written
# So many batches of changes may wait, since each batch rewrites them all; within these bounds.
_WAITING_BATCHES, _ALWAYS_WAITING, _MOST_WAITING = 8, 4096, 1 << 18
_NO_SLOTS, _NO_RUN = NO_ENTRIES.slots, slice(0)


class DuplicateKey(Exception):
    """A unique set would hold a key twice. `slot` is that of a new entry with it."""

    def __init__(self, slot: int) -> None:
        self.slot = slot


class _Waiting(NamedTuple):
    """Entries that are yet to leave their leaves, or to join them."""

    entries: Entries
    before: Array  # how many belong to the leaves before each one

    def of_leaf(self, number: int) -> Entries:
        return self.entries.part(self.before.item(number), self.before.item(number + 1))


class _Directory:
    def __init__(
        self, firsts: Entries, leaves: list[int], sizes: Array, removed: _Waiting, added: _Waiting
    ) -> None:
        self.firsts, self.leaves, self.sizes = firsts, leaves, sizes  # all as they are stored
        self.removed, self.added = removed, added
        self.before: list[int] = (_sums(sizes) - removed.before + added.before).tolist()
        self.is_changed: list[int] = np.diff(removed.before + added.before).tolist()

    @cached_property
    def changed_keys(self) -> frozenset[bytes]:
        return frozenset(self.removed.entries.keys.tolist() + self.added.entries.keys.tolist())

    @staticmethod
    def decode(payload: memoryview) -> tuple[_Directory, int]:
        encoded, ids, sizes, *changes = msgspec.msgpack.decode(payload)
        firsts, size = Entries.decode(encoded)
        waiting = [_Waiting(NO_ENTRIES, np.zeros(len(ids) + 1, np.int64))] * 2
        for position, (encoded, counts) in enumerate(changes):
            entries, more = Entries.decode(encoded)
            waiting[position], size = _Waiting(entries, _sums(counts)), size + more
        return _Directory(firsts, ids, np.array(sizes, np.int64), *waiting), 2 * size


def _sums(counts: Array | list[int]) -> Array:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


_EMPTY = _Directory(NO_ENTRIES, [], _NO_SLOTS, *[_Waiting(NO_ENTRIES, _sums([]))] * 2)


class OrderedKeys:
    def __init__(self, txn: Transaction, id: int) -> None:
        self.txn, self.id = txn, id
        self._directory = directory = txn.decoded(id, _Directory.decode) if id else _EMPTY
        self._firsts, self._before = directory.firsts, directory.before
        # A leaf is found again without asking the cache, for as long as the cache keeps it.
        self._known: list[Callable[[], Entries | None]] = [NoneType] * len(directory.leaves)
        self._known_changed: dict[int, Callable[[], Entries | None]] = {}

    # Reading

    def _stored_leaf(self, number: int) -> Entries:
        if (leaf := self._known[number]()) is None:
            leaf = self.txn.decoded(self._directory.leaves[number], Entries.decode)
            self._known[number] = weakref.ref(leaf)
        return leaf

    def _leaf(self, number: int) -> Entries:
        """Return a leaf with the changes that wait for it."""
        if not self._directory.is_changed[number]:
            return self._known[number]() or self._stored_leaf(number)
        return self._known_changed.get(number, NoneType)() or self._changed_leaf(number)

    def _changed_leaf(self, number: int) -> Entries:
        def apply() -> tuple[Entries, int]:
            changes = self._directory.removed.of_leaf(number), self._directory.added.of_leaf(number)
            keys, numbers = number_together([self._stored_leaf(number), *changes])
            leaf = Entries.from_numbers(keys, merged(*numbers))
            return leaf, 3 * _LEAF_BYTES + 100 * len(leaf.keys)

        leaf = self.txn.cached(self.id, (OrderedKeys, self.id, number), apply)
        self._known_changed[number] = weakref.ref(leaf)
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
        """Return the slots of a whole key; None if it begins a leaf, and so may be in several."""
        key, (firsts, before) = key.rstrip(b"\0"), self._firsts.listed
        if not (place := bisect_right(firsts, key)) or firsts[place - 1] == key:
            return None
        number = before[place] - 1
        if key in self._directory.changed_keys:
            leaf = self._leaf(number)
        else:
            leaf = self._known[number]() or self._stored_leaf(number)
        return leaf.slots[leaf.run_by_key.get(key, _NO_RUN)]

    def prefix_in_one_leaf(self, prefix: bytes) -> Array | None:
        """Return `in_one_leaf` for the keys that begin with the values of some columns."""
        low, high, (firsts, before) = prefix.rstrip(b"\0"), prefix + END, self._firsts.listed
        if not (place := bisect_left(firsts, high)) or firsts[place - 1] >= low:
            return None
        keys, starts = (leaf := self._leaf(before[place] - 1)).listed
        first = bisect_left(keys, low)
        return leaf.slots[starts[first] : starts[bisect_left(keys, high, first)]]

    def only(self, key: bytes) -> int | None:
        """Return the slot of a key, in a set where no key is held twice."""
        if (key := key.rstrip(b"\0")) in self._directory.changed_keys:
            return self._directory.added.entries.slot_by_key.get(key)
        if (number := bisect_right(self._firsts.listed[0], key) - 1) < 0:
            return None
        return (self._known[number]() or self._stored_leaf(number)).slot_by_key.get(key)

    def count(self, low: bytes, high: bytes | None) -> int:
        """Return how many entries `between` would give. It reads two leaves at most."""
        if not (span := self._span(low, high)):
            return 0
        start = self._before[span[0]] + self._leaf(span[0]).span(low, high)[0]
        return max(self._before[span[-1]] + self._leaf(span[-1]).span(low, high)[1] - start, 0)

    def difference_from(self, expected: Entries) -> str | None:
        """Say what is wrong, unless it holds just these entries, where its directory has them."""
        every = range(len(self._directory.leaves))
        runs = [expected, self._firsts, *map(self._leaf, every)]
        _, (wanted, firsts, *held) = number_together(runs)
        numbers = np.concatenate([wanted[:0], *held])
        if not np.array_equal(numbers, wanted):
            lacking, extra = len(np.setdiff1d(wanted, numbers)), len(np.setdiff1d(numbers, wanted))
            return f"it disagrees with its table (entries missing: {lacking}, extra: {extra})"
        sizes = list(map(len, held))
        if sizes != np.diff(self._before).tolist() or (
            numbers.searchsorted(firsts).tolist() != self._before[:-1]
        ):
            return "its directory does not match its leaves"
        return None

    # Writing

    def changed(self, removed: Entries, added: Entries, unique: bool = False) -> OrderedKeys:
        """Return the set without the entries `removed`, which it has, and with those `added`."""
        if not len(removed.slots) and not len(added.slots):
            return self
        directory = self._directory
        if not directory.leaves:
            return self._rewritten([], NO_ENTRIES, added, unique, (NO_ENTRIES, NO_ENTRIES))
        runs = [self._firsts, directory.removed.entries, directory.added.entries, removed, added]
        keys, (firsts, gone, new, leaving, joining) = number_together(runs)
        gone = merged(gone, _NO_SLOTS, leaving[~are_among(leaving, new)])
        new = merged(new, leaving, joining)
        gone, new = gone[~are_among(gone, new)], new[~are_among(new, gone)]

        most = _WAITING_BATCHES * (len(leaving) + len(joining))
        most = min(max(most, _ALWAYS_WAITING), _MOST_WAITING)
        is_due = self._due(firsts, np.concatenate([gone, new]), most, unique)
        gone_now, new_now = is_due[_leaves_of(firsts, gone)], is_due[_leaves_of(firsts, new)]
        if unique:
            self._require_unique(keys, leaving, joining[~is_due[_leaves_of(firsts, joining)]])
        now = Entries.from_numbers(keys, gone[gone_now]), Entries.from_numbers(keys, new[new_now])
        waiting = [Entries.from_numbers(keys, each) for each in (gone[~gone_now], new[~new_now])]
        return self._rewritten(is_due.nonzero()[0].tolist(), *now, unique, waiting)

    def settled(self) -> OrderedKeys:
        """Return the same set with no change waiting, and so with no trace of a removed entry."""
        directory = self._directory
        if not (due := np.flatnonzero(directory.is_changed).tolist()):
            return self
        changes = directory.removed.entries, directory.added.entries
        return self._rewritten(due, *changes, False, (NO_ENTRIES, NO_ENTRIES))

    def _due(self, firsts: Array, changes: Array, most: int, unique: bool) -> Array:
        """Return a mask of the leaves to write now, so that at `most` so many changes wait."""
        leaves = _leaves_of(firsts, changes)
        counts = np.bincount(leaves, minlength=len(firsts))
        is_due: Array = counts * _ENTRIES_PER_CHANGE >= self._directory.sizes
        is_due[0] |= (changes < firsts[0]).any()  # no read looks before the first leaf
        if unique:  # entries with a leaf's first key may lie on both sides of its start
            at_start = np.flatnonzero(np.isin(firsts >> 32, changes >> 32))
            is_due[at_start] = is_due[np.maximum(at_start - 1, 0)] = True
        counts[is_due] = 0
        least_first = counts.argsort(kind="stable")
        is_due[least_first[counts[least_first].cumsum() > most]] = True
        return is_due

    def _require_unique(self, keys: Array, leaving: Array, joining: Array) -> None:
        """Raise if one of the entries `joining` has the key of another, or of one that stays."""
        ranks = joining >> 32
        found = map(self.only, paced(keys[ranks].tolist()))
        holders = np.array([-1 if slot is None else slot for slot in found], np.int64)
        is_taken = (holders >= 0) & ~are_among(ranks << 32 | holders, leaving)
        if len(clashing := joining[is_taken | are_among(ranks, ranks[1:][np.diff(ranks) == 0])]):
            raise DuplicateKey(int((clashing & SLOT_MASK).min()))

    def _rewritten(
        self,
        due: list[int],
        removed: Entries,
        added: Entries,
        unique: bool,
        waiting: Sequence[Entries],
    ) -> OrderedKeys:
        """Apply changes to the leaves that are `due`, and write a directory with the `waiting`."""
        directory = self._directory
        runs = [self._firsts, removed, added, *map(self._stored_leaf, due)]
        keys, (firsts, gone, new, *old) = number_together(runs)
        numbers = merged(np.concatenate([gone[:0], *old]), gone, new)
        if unique and len(twice := np.flatnonzero(np.diff(numbers >> 32) == 0)):
            clashing = new[np.isin(new >> 32, numbers[twice] >> 32)]
            raise DuplicateKey(int((clashing & SLOT_MASK).min()))

        kept = np.delete(np.arange(len(directory.leaves)), due)
        kept_ids = map(directory.leaves.__getitem__, kept.tolist())
        rows = [*zip(firsts[kept].tolist(), kept_ids, directory.sizes[kept].tolist(), strict=True)]
        # Leaves that are neighbours are cut afresh together, which merges thin ones.
        for run in np.split(numbers, np.unique(np.searchsorted(numbers, firsts[kept]))):
            for piece in _cut(keys, run):
                check()
                leaf = self.txn.write(Entries.from_numbers(keys, piece).encode())
                rows.append((piece.item(0), leaf, len(piece)))
        if not rows:
            return OrderedKeys(self.txn, 0)
        starts, ids, sizes = zip(*sorted(rows), strict=True)
        new_firsts = Entries.from_numbers(keys, np.array(starts))
        fields = [new_firsts.encode(), ids, sizes]
        if any(len(entries.slots) for entries in waiting):
            _, (firsts, *changes) = number_together([new_firsts, *waiting])
            for entries, each in zip(waiting, changes, strict=True):
                counts = np.bincount(_leaves_of(firsts, each), minlength=len(ids))
                fields.append((entries.encode(), counts.tolist()))
        return OrderedKeys(self.txn, self.txn.write(msgspec.msgpack.encode(fields), ids))


def _leaves_of(firsts: Array, numbers: Array) -> Array:
    """Return the leaf that each entry belongs to."""
    leaves: Array = np.maximum(firsts.searchsorted(numbers, "right") - 1, 0)
    return leaves


def _cut(keys: Array, numbers: Array) -> list[Array]:
    """Return sorted entries as pieces of equal size in bytes, each of which fits a leaf."""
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
