"""Numbers that no rollback undoes: the positions of sequences, and the next oid.

A counter that has moved since the file was opened is in shared memory, where every connection sees
it at once. Each commit copies all of those into its head. So whichever connection drew a number, it
is on disk as soon as any row that holds it.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlvec.storage.locks import Locks
from sqlvec.storage.locks.cells import DROPPED, KEY, SET, STATE, UNSET, VALUE


class Counters:
    """One connection's way to the counters. Any change must be made within `atomically`."""

    def __init__(self, locks: Locks, stored: Callable[[], dict[int, int]]) -> None:
        """Take what has not moved from `stored`, the counters of any head since the opening."""
        self._locks, self._stored = locks, stored
        self.atomically = locks.latched
        self.unsaved = False  # whether this connection has moved one since its last commit

    def get(self, key: int) -> int | None:
        cell = self._locks.cells.find(key)
        if cell is None or cell[STATE] == DROPPED:  # which an older snapshot may still ask for
            return self._stored().get(key)
        return cell[VALUE] if cell[STATE] == SET else None

    def set(self, key: int, value: int | None, unset: int = UNSET) -> None:
        # In this order, so that a commit, which takes no latch, never reads half of a change.
        self.unsaved = True
        cell = self._locks.cells.find(key) or self._vacant_cell()
        if value is not None:
            cell[VALUE] = value
        cell[STATE] = unset if value is None else SET
        cell[KEY] = key + 1

    def drop(self, key: int) -> None:
        """Remove a counter that nothing will use again."""
        self.set(key, None, DROPPED)

    def _vacant_cell(self) -> memoryview:
        cells, stored = self._locks.cells, self._stored()
        for cell in cells.having(STATE, DROPPED):
            if cell[KEY] - 1 not in stored:
                cell[KEY] = 0
                return cell
        return cells.append()

    def to_save(self, counters: dict[int, int], drops: bool = True) -> dict[int, int]:
        """Return the counters of a new head, given the last one's."""
        counters = counters.copy()
        for segment in self._locks.cells.used():
            words = iter(segment.tolist())
            for key, state, value in zip(words, words, words, strict=True):
                if key and state == SET:
                    counters[key - 1] = value
                elif drops or state == UNSET:
                    counters.pop(key - 1, None)
        return counters

    def saved(self) -> None:
        self.unsaved = False

    def all(self) -> dict[int, int]:
        """Return the counters for a copy of the snapshot, as they stand now."""
        return self.to_save(self._stored(), drops=False)
