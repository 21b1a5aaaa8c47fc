"""Each connection's logs of locks, which others read while it goes on writing them.

An entry stays in its place for as long as it is held. So a reader misses none that was there when
it began, and whoever adds one later will see the reader's own claim.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sqlvec.storage.locks.layout import (
    CLAIMED,
    EPOCH,
    HELD,
    INLINE,
    LOG,
    READS,
    RECORD,
    SESSION_ENTRIES,
    SESSION_INLINE,
    SESSION_LOG,
    TOKEN,
)
from sqlvec.storage.locks.modes import ENTRIES, ENTRY, TAG, Kind, Lock, Mode
from sqlvec.storage.locks.spills import WINDOW
from sqlvec.storage.locks.table import LockTable

_SIZE = ENTRY.size
_WORTH_SUMMARISING = 1 << 10
_SUMMARY_SIZE = 1 << 22
_MOST_SUMMARIES = 8


def bucket_of(kind: int, object: Any, number: Any) -> Any:
    """Return the place in a filter of a table, or of one or an array of its rows or keys."""
    if kind == Kind.TABLE:
        return object & 63
    if kind in (Kind.ROW, Kind.KEY):
        return 128 + (37 * object + number & 127)
    return 64 + (object + number) % 63


def bucket_of_lock(lock: Lock) -> int:
    return int(bucket_of(lock.kind, lock.object, lock.row if lock.kind == Kind.ROW else lock.item))


def _summary_place(object: Any, item: Any) -> Any:
    return 40_503 * object + item & _SUMMARY_SIZE - 1


class _Summary(NamedTuple):
    """A one-hash Bloom filter of a long log, which spares reading it for each new lock."""

    version: tuple[int, int]
    entries: int  # how many it covers
    marks: NDArray[np.bool_]


class LogWriter:
    """The owner's end of a log. Entry n, if `first <= n < end`, is at `base + n * ENTRY.size`."""

    def __init__(self, table: LockTable, slot: int, of_session: bool) -> None:
        self._spills, self._name = table.spills, (table.words(slot)[TOKEN], of_session)
        log, self._inline = (SESSION_LOG, SESSION_INLINE) if of_session else (LOG, INLINE)
        at = table.offset(slot) + log
        self._in_record = memoryview(table.memory)[at : at + _SIZE * self._inline]
        self._windows: dict[int, memoryview] = {}  # the first, which stays mapped, and the latest
        self._is_long = False
        self.slide(0)

    def slide(self, place: int) -> None:
        """Move to the window that has a place."""
        if place < self._inline:
            window, first, size = self._in_record, 0, self._inline
        else:
            if (number := (place - self._inline) // WINDOW) not in self._windows:
                self._is_long |= number > 0
                kept = {0: self._windows[0]} if 0 in self._windows else {}
                self._windows = {**kept, number: self._spills.window(self._name, number)}
            window, first, size = self._windows[number], self._inline + number * WINDOW, WINDOW
        self.window, self.first, self.end, self.base = window, first, first + size, -_SIZE * first

    def write(self, place: int, entries: bytes) -> None:
        rest = memoryview(entries)
        while rest:
            if not self.first <= place < self.end:
                self.slide(place)
            at, part = self.base + _SIZE * place, rest[: _SIZE * (self.end - place)]
            self.window[at : at + len(part)] = part
            place, rest = self.end, rest[len(part) :]

    def shrink(self) -> None:
        """Remove the file of an empty log, unless it is small enough to keep for the next time."""
        self.slide(0)
        if self._is_long:
            self._windows, self._is_long = {}, False
            self._spills.remove(self._name)


class Logs:
    """A reader of any connection's logs."""

    def __init__(self, table: LockTable) -> None:
        self._table = table
        self._summaries: dict[int, _Summary] = {}

    def _read(self, slot: int, of_session: bool, start: int, end: int) -> Iterator[bytes]:
        table = self._table
        log, inline = (SESSION_LOG, SESSION_INLINE) if of_session else (LOG, INLINE)
        if start < min(end, inline):
            at = table.offset(slot) + log
            yield table.memory[at + _SIZE * start : at + _SIZE * min(end, inline)]
        first, end = max(start - inline, 0), end - inline
        while first < end:
            last = min(end, first + WINDOW - first % WINDOW)
            yield table.spills.read((table.words(slot)[TOKEN], of_session), first, last)
            first = last

    def mentioning(self, slots: list[int], lock: Lock) -> list[int]:
        """Return those of the slots that may hold or claim what `lock` is on. It is quick."""
        table, tag = self._table, ENTRY.pack(*lock)[TAG]
        words, find, found = table.all_words, table.memory.find, []
        for slot in slots:
            at = table.first + slot * RECORD
            count = words[(at >> 3) + CLAIMED]
            if (
                count > INLINE
                or find(tag, at + LOG, at + LOG + _SIZE * count) >= 0
                or words[(at >> 3) + SESSION_ENTRIES]
            ):
                found.append(slot)
        return found

    def _may_have(self, slot: int, lock: Lock, version: tuple[int, int], held: int) -> bool:
        summary = self._summaries.get(slot)
        if summary is None or summary.version != version:
            if len(self._summaries) >= _MOST_SUMMARIES:
                self._summaries = {}
            summary = _Summary(version, 0, np.zeros(_SUMMARY_SIZE, np.bool_))
        for data in self._read(slot, False, summary.entries, held):
            entries = np.frombuffer(data, ENTRIES)
            summary.marks[_summary_place(entries["object"].astype(np.int64), entries["item"])] = (
                True
            )
        self._summaries[slot] = summary._replace(entries=max(held, summary.entries))
        return bool(summary.marks[_summary_place(lock.object, lock.item)])

    def modes(self, slot: int, lock: Lock) -> tuple[int, int]:
        """Return the modes in which a connection holds what `lock` is on, and those it claims."""
        words, tag = self._table.words(slot), ENTRY.pack(*lock)[TAG]
        version, count, end = (words[TOKEN], words[EPOCH]), words[HELD], words[CLAIMED]
        held = 0
        if count < _WORTH_SUMMARISING:
            self._summaries.pop(slot, None)
        if count < _WORTH_SUMMARISING or self._may_have(slot, lock, version, count):
            held = _modes_in(self._read(slot, False, 0, count), tag, lock.bits)
        claimed = count < end and _modes_in(self._read(slot, False, count, end), tag, lock.bits)
        # Last, since a lock moves from the transaction's log to the session's.
        if lock.kind <= Kind.ADVISORY and (count := words[SESSION_ENTRIES]):
            held |= _modes_in(self._read(slot, True, 0, count), tag, lock.bits)
        if lock.kind == Kind.TABLE and lock.object in filter(None, words[READS:]):
            held |= Mode.ACCESS_SHARE
        return held, claimed

    def bits(
        self, slot: int, like: Lock, modes: int, items: NDArray[np.int64], upto: int
    ) -> NDArray[np.uint64]:
        """Return, for each of the sorted `items`, the bits that a transaction has in the modes.

        The items are of the kind and object of `like`. `upto` is HELD or CLAIMED.
        """
        found = np.zeros(len(items), np.uint64)
        for data in self._read(slot, False, 0, self._table.words(slot)[upto]):
            entries = np.frombuffer(data, ENTRIES)
            entries = entries[
                (entries["object"] == like.object)
                & (entries["kind"] == like.kind)
                & (entries["mode"] & modes != 0)
            ]
            places = np.searchsorted(items, entries["item"]) % len(items)
            is_same = items[places] == entries["item"]
            np.bitwise_or.at(found, places[is_same], entries["bits"][is_same].astype(np.uint64))
        return found

    def of_transaction(self, slot: int) -> Iterator[bytes]:
        """Yield the entries that a transaction holds, many at a time."""
        return self._read(slot, False, 0, self._table.words(slot)[HELD])

    def whole_objects(self, slot: int) -> set[Lock]:
        """Return a connection's table and advisory locks, which is what pg_locks shows."""
        session = self._read(slot, True, 0, self._table.words(slot)[SESSION_ENTRIES])
        reads = self._table.words(slot)[READS:]
        found = {Lock(Mode.ACCESS_SHARE, Kind.TABLE, table) for table in reads if table}
        for data in (data for log in (self.of_transaction(slot), session) for data in log):
            entries = np.frombuffer(data, ENTRIES)
            wanted = entries[(entries["kind"] <= Kind.ADVISORY) & (entries["mode"] != 0)]
            found.update(map(Lock._make, wanted.tolist()))
        return found


def _modes_in(log: Iterator[bytes], tag: bytes, bits: int) -> int:
    modes = 0
    for data in log:
        at = -1
        while (at := data.find(tag, at + 1)) >= 0:
            if at % _SIZE == TAG.start:
                entry = ENTRY.unpack_from(data, at - TAG.start)
                modes |= entry[0] if entry[4] & bits else 0
    return modes
