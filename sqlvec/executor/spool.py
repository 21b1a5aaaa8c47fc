"""The rows of a CTE, as the operators that scan it find them in `Run.outer`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sqlvec import errors
from sqlvec.executor import spill
from sqlvec.executor.batch import Batch
from sqlvec.sql.plan import Columns
from sqlvec.types.base import Value
from sqlvec.types.column import Column


class Spool:
    """Batches that are made when a reader first needs them, and kept for the others.

    The latest are in memory. If they are many, the earlier ones are on a tape.
    """

    def __init__(self, batches: Iterable[Batch], columns: Columns) -> None:
        self.ids = [column.id for column in columns]
        self._rest = iter(batches)
        self._failure: errors.Error | None = None  # a reader may recover from it, and read again
        self._made: list[Batch] = []
        self._starts = [0]  # the number of each one's first row, then of the row to come
        self._buffer: spill.Buffer | None = None  # which measures them, unless they are very few
        self._tape: spill.Tape | None = None

    def __iter__(self) -> Iterator[Batch]:
        row = 0
        while row < self._starts[-1] or self._make_more():
            if row < self._starts[0]:
                assert self._tape is not None
                start, batch = self._tape.frame_with(row)
            else:
                number = bisect_right(self._starts, row) - 1
                start, batch = self._starts[number], self._made[number]
            yield batch if start == row else batch.take(np.arange(row - start, batch.size))
            row = start + batch.size

    @property
    def size(self) -> int:
        """The number of rows made so far."""
        return self._starts[-1]

    @property
    def in_memory(self) -> list[Batch] | None:
        """The batches made so far, unless some are on tape."""
        return None if self._tape else self._made

    def filled(self) -> Spool:
        """Make all the rows now, and return the spool."""
        while self._make_more():
            pass
        return self

    def _make_more(self) -> bool:
        if self._failure:
            raise self._failure
        try:
            for batch in self._rest:
                if batch.size:
                    self._keep(batch)
                    return True
        except errors.Error as error:
            self._failure = error
            raise
        return False

    def _keep(self, batch: Batch) -> None:
        end = self._starts[-1] + batch.size
        if self._buffer is None:
            if not self._made and spill.is_small(batch):
                self._made, self._starts = [batch], [0, end]
                return
            self._buffer = spill.Buffer(self.ids)
            for earlier in self._made:
                self._buffer.add(earlier)
        self._buffer.add(batch)
        self._starts.append(end)
        if self._buffer.is_full():
            self._tape = (self._tape or spill.Tape(self.ids)).write([self._buffer.chunk()])
            self._buffer.drain()
            self._starts = [end]
        self._made = self._buffer.parts


def batch_of_rows(columns: Columns, rows: Sequence[Sequence[Value]]) -> Batch:
    """Return a batch of rows that have a value for each of `columns`."""
    made = {c.id: Column.of(c.type, [row[i] for row in rows]) for i, c in enumerate(columns)}
    return Batch(len(rows), made)
