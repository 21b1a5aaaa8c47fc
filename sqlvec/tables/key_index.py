"""B-tree and inverted indexes. Both are ordered keys: a row has one key, or one for each entry."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from operator import itemgetter

import numpy as np

from sqlvec import errors
from sqlvec.schema import IndexDef, TableDef
from sqlvec.storage.entries import END, NO_ENTRIES, Entries
from sqlvec.storage.ordered import DuplicateKey, OrderedKeys
from sqlvec.tables.key_encodings import KEY_ENCODINGS, Rows
from sqlvec.tables.postings import matching, term_range
from sqlvec.tables.sealed import NO_SLOTS, Sealed
from sqlvec.types.base import Array, Value
from sqlvec.types.operator_classes import Graded, Match, Term


def covered(index: IndexDef, rows: Rows, slots: Array) -> Array:
    """Return those of `slots` that pass a partial index's predicate."""
    if index.predicate is None:
        return slots
    passes = rows.read(index.predicate, slots)
    return slots[passes.values & ~passes.null_mask()]


class KeyIndex:
    """The sealed part of an index."""

    def __init__(self, definition: TableDef, index: IndexDef, keys: OrderedKeys) -> None:
        self.table, self.index, self.keys = definition, index, keys
        self.types = [definition.column(key.column).type for key in index.keys]
        self._encoding = KEY_ENCODINGS[index.method](index, self.types)
        self.row_keys = self._encoding.row_keys

    @property
    def id(self) -> int:
        return self.keys.id

    def entries_of(self, rows: Rows, slots: Array) -> Entries:
        slots = covered(self.index, rows, slots)
        return self._encoding.entries(rows, slots) if len(slots) else NO_ENTRIES

    def changed(self, old: Sealed, removed: Array, new: Sealed, added: Array) -> KeyIndex:
        entries = self.entries_of(old, removed), self.entries_of(new, added)
        try:
            return KeyIndex(self.table, self.index, self.keys.changed(*entries, self.index.unique))
        except DuplicateKey as clash:
            values = [new.columns[key.column].get(clash.slot) for key in self.index.keys]
            raise self.violation(values) from None

    def violation(self, values: Sequence[Value]) -> errors.Error:
        columns = [self.table.column(key.column) for key in self.index.keys]
        names = ", ".join(str(c.generated) if c.hidden else c.name for c in columns)
        texts = ", ".join(
            "null" if value is None else type.format(value)
            for type, value in zip(self.types, values, strict=True)
        )
        return errors.UniqueViolation(
            f'duplicate key value violates unique constraint "{self.index.name}"',
            detail=f"Key ({names})=({texts}) already exists.",
            schema=self.table.schema,
            table=self.table.name,
            constraint=self.index.name,
        )


class KeyLookup:
    """An index as of one version of its table: `newer` has the keys of the rows in the tail."""

    def __init__(
        self, sealed: KeyIndex, newer: dict[int, list[bytes]], entries: list[tuple[bytes, int]]
    ) -> None:
        self.sealed, self.newer, self._newer_entries = sealed, newer, entries
        if not newer:
            self.slot_of = sealed.keys.only  # type: ignore[method-assign]

    def over(self, sealed: KeyIndex) -> KeyLookup:
        """Return the same look-up, with another connection's way to the sealed part."""
        return KeyLookup(sealed, self.newer, self._newer_entries)

    def after(self, changes: dict[int, list[bytes]]) -> KeyLookup:
        """Return the look-up of a later version, in which these slots have these keys."""
        if not changes:
            return self
        entries = self._newer_entries.copy()
        for slot, keys in changes.items():
            for key in self.newer.get(slot, ()):
                del entries[bisect_left(entries, (key, slot))]
            for key in keys:
                insort(entries, (key, slot))
        return KeyLookup(self.sealed, self.newer | changes, entries)

    @cached_property
    def _outdated(self) -> Array:
        return np.array(sorted(self.newer), np.int64)

    def _newer_between(self, low: bytes, high: bytes | None) -> list[tuple[bytes, int]]:
        entries = self._newer_entries
        stop = None if high is None else bisect_left(entries, (high,))
        return entries[bisect_left(entries, (low,)) : stop]

    def _current(self, slots: Array) -> Array:
        if len(slots) < 32 and self.newer.keys().isdisjoint(slots.tolist()):
            return slots
        return slots[self._is_current(slots)]

    def _is_current(self, slots: Array) -> Array:
        outdated = self._outdated
        return outdated.take(outdated.searchsorted(slots), mode="clip") != slots  # type: ignore[no-any-return]

    def between(self, low: bytes, high: bytes | None) -> Array:
        """Return the slots of keys from `low` up to but not including `high`, in any order."""
        pieces = [*self.sealed.keys.between(low, high)]
        slots = pieces[0] if len(pieces) == 1 else np.concatenate([NO_SLOTS, *pieces])
        if not self.newer:
            return slots
        slots = self._current(slots)
        if newer := self._newer_between(low, high):
            return np.concatenate([slots, [slot for _, slot in newer]])
        return slots

    def slot_of(self, key: bytes) -> int | None:
        """Return the slot of a unique index's whole key, once its table's writes are checked."""
        place = bisect_left(entries := self._newer_entries, (key,))
        if place < len(entries) and entries[place][0] == key:
            return entries[place][1]
        return None if (slot := self.sealed.keys.only(key)) in self.newer else slot

    def with_key(self, key: bytes) -> Array:
        """Return `with_prefix` for a whole key that has no NULL."""
        slots = None if self.newer else self.sealed.keys.in_one_leaf(key)
        return self.with_prefix(key) if slots is None else slots

    def is_duplicated(self, key: bytes) -> bool:
        """Return whether a second row has a unique index's key, which a row of the tail has."""
        place = bisect_left(entries := self._newer_entries, (key,)) + 1
        if place < len(entries) and entries[place][0] == key:
            return True
        return (slot := self.sealed.keys.only(key)) is not None and slot not in self.newer

    def slots_of(self, prefix: bytes, is_whole: bool, most: int) -> list[int] | None:
        """Return `with_prefix` as an ascending list, or None if that is far longer than `most`.

        A prefix `is_whole` if it has all the keys, and no NULL.
        """
        keys = self.sealed.keys
        found = keys.in_one_leaf(prefix) if is_whole else keys.prefix_in_one_leaf(prefix)
        if found is not None:
            slots: list[int] = found.tolist()
        else:
            slots = []
            for piece in keys.between(prefix, prefix + END):
                slots += piece.tolist()
                if len(slots) > most:
                    return None
        if self.newer:
            slots = [*filterfalse(self.newer.__contains__, slots)]
            slots += map(itemgetter(1), self._newer_between(prefix, prefix + END))
        slots.sort()
        return slots

    def with_prefix(self, prefix: bytes) -> Array:
        return self.between(prefix, prefix + END)

    def count(self, low: bytes, high: bytes | None) -> int:
        """Estimate the length of `between`, without reading the slots."""
        newer = len(self._newer_between(low, high)) if self.newer else 0
        return self.sealed.keys.count(low, high) + newer

    def in_order(
        self, ranges: Sequence[tuple[bytes, bytes]], backwards: bool, size: int
    ) -> Iterator[Array]:
        """Yield the slots of ascending, disjoint ranges of keys, in key order or its reverse.

        No piece is empty. The first has about `size` slots or fewer, and later ones grow.
        """
        step = -1 if backwards else 1
        for low, high in ranges[::step]:
            runs = self.sealed.keys.runs(low, high, backwards, size)
            if not self.newer:
                for leaf, start, stop in runs:
                    yield leaf.slots[start:stop][::step]
                continue
            newer = self._newer_between(low, high)
            for leaf, start, stop in runs:
                among: list[tuple[bytes, int]] = []
                if newer:
                    first, last = (bisect_left(newer, (leaf.key_at(i),)) for i in (start, stop - 1))
                    ahead, newer, among = *(newer[:first], newer[last:])[::step], newer[first:last]
                    if ahead:
                        yield _slots_of(ahead)[::step]
                if len(slots := self._merged(leaf, start, stop, among)):
                    yield slots[::step]
            if newer:
                yield _slots_of(newer)[::step]

    def _merged(
        self, leaf: Entries, start: int, stop: int, newer: list[tuple[bytes, int]]
    ) -> Array:
        """Return the current slots of a run of a leaf, with `newer` entries in their places."""
        slots = leaf.slots[start:stop]
        if not newer:
            return self._current(slots)
        kept = self._is_current(slots).nonzero()[0]
        places = [leaf.count_through(key) - start - 0.5 for key, _ in newer]
        order = np.concatenate([kept, places]).argsort(kind="stable")
        return np.concatenate([slots[kept], _slots_of(newer)])[order]

    def estimate(self, position: int, match: Match) -> float:
        """Return an upper bound on the rows of `matching`."""
        if isinstance(match, Term):
            return self.count(*term_range(position, match))
        if isinstance(match, Graded):
            return self.estimate(position, match.loosest)
        if match.count <= 0:
            return np.inf
        sizes = sorted(self.estimate(position, part) for part in match.parts)
        return sum(sizes[: max(len(sizes) - match.count + 1, 0)])

    def matching(self, position: int, match: Match, end: int) -> Array | None:
        """Return the ascending slots that match in one key of an inverted index; None for all."""

        def slots_of(term: Term) -> Array:
            slots = self.between(*term_range(position, term))
            return np.sort(slots, kind="stable") if self.newer else slots

        return matching(match, slots_of, end)


def _slots_of(entries: list[tuple[bytes, int]]) -> Array:
    return np.array([slot for _, slot in entries], np.int64)
