"""Shared memory for the counters that have moved since the database was opened.

A cell is three words: a key plus one, its state, and its value. The first cells are in the lock
table's header. Each further segment is a file of the folder DB-locks, four times the last in size.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sqlvec.storage.locks.spills import Spills

KEY, STATE, VALUE = range(3)
UNSET, SET, DROPPED = range(3)


class Cells:
    def __init__(self, header: memoryview, spills: Spills) -> None:
        """Use a `header` of one word, which counts the cells, and then the first segment."""
        self._header, self._spills = header, spills
        self._segments = {0: header[1:]}
        self._found: dict[int, memoryview] = {}

    def _segment(self, number: int) -> memoryview:
        if number not in self._segments:
            size = self._segments[0].nbytes << 2 * number
            self._segments[number] = self._spills.map(f"counters.{number}", size).cast("q")
        return self._segments[number]

    def used(self) -> Iterator[memoryview]:
        """Yield the part of each segment that is in use."""
        left, number = 3 * self._header[0], 0
        while left > 0:
            yield (segment := self._segment(number))[:left]
            left, number = left - len(segment), number + 1

    def having(self, word: int, value: int) -> Iterator[memoryview]:
        for segment in self.used():
            for at in np.flatnonzero(np.frombuffer(segment, np.int64)[word::3] == value).tolist():
                yield segment[3 * at : 3 * at + 3]

    def find(self, key: int) -> memoryview | None:
        cell = self._found.get(key)
        if cell is None or cell[KEY] != key + 1:
            if (cell := next(self.having(KEY, key + 1), None)) is None:
                return None
            if len(self._found) > 2 * self._header[0]:  # most are of keys long dropped
                self._found = {}
            self._found[key] = cell
        return cell

    def append(self) -> memoryview:
        """Add a cell that has no key yet. The caller has the latch."""
        at, number = 3 * self._header[0], 0
        while at >= len(segment := self._segment(number)):
            at, number = at - len(segment), number + 1
        segment[at + KEY] = 0
        self._header[0] += 1
        return segment[at : at + 3]
