"""Rows in a temporary file, in the order in which they were written."""

from __future__ import annotations

import pickle
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlvec.executor.batch import Batch
from sqlvec.executor.spill.buffer import pieces
from sqlvec.executor.spill.file import TemporaryFile
from sqlvec.limits.watch import account, check
from sqlvec.types.column import Coded, Column, Repeated, Vectors

_SMALLEST_FRAME_BYTES, _LARGEST_FRAME_BYTES = 32 << 10, 1 << 20
_FRAMES_IN_MEMORY = 512  # that the statement's limit has room for


def frame_bytes() -> int:
    return min(
        max(account().limit // _FRAMES_IN_MEMORY, _SMALLEST_FRAME_BYTES), _LARGEST_FRAME_BYTES
    )


class Tape:
    """The columns `ids` of some rows, in *frames*, which are read one at a time.

    Tapes may share a file. Frames are pickled, which is safe as nothing else can write there.
    """

    def __init__(self, ids: Collection[int], file: TemporaryFile | None = None) -> None:
        self.ids, self._file = ids, file or TemporaryFile()
        self.size = 0  # in rows
        self.footprint = 0  # of all its frames, once read
        self._starts, self._offsets, self._lengths = array("q"), array("q"), array("q")

    def write(self, batches: Iterable[Batch]) -> Tape:
        """Add the rows of `batches`, and return the tape."""
        most_bytes = frame_bytes()
        for batch in batches:
            for frame in pieces(batch, self.ids, most_bytes):
                check()
                columns = {id: _packed(column) for id, column in frame.columns.items()}
                offset, length = self._file.append(pickle.dumps((frame.size, columns), 5))
                self._starts.append(self.size)
                self._offsets.append(offset)
                self._lengths.append(length)
                self.size += frame.size
                self.footprint += frame.footprint()
        return self

    def __iter__(self) -> Iterator[Batch]:
        for number in range(len(self._starts)):
            check()
            yield self._frame(number)

    def frame_with(self, row: int) -> tuple[int, Batch]:
        """Return the frame that has a row, after the number of the frame's first row."""
        number = bisect_right(self._starts, row) - 1
        return self._starts[number], self._frame(number)

    def _frame(self, number: int) -> Batch:
        size, columns = pickle.loads(self._file.read(self._offsets[number], self._lengths[number]))
        return Batch(size, {id: make(*parts) for id, (make, *parts) in columns.items()})


def _packed(column: Column) -> tuple[Any, ...]:
    """Return what makes the column again, and its arguments. None points into the database."""
    if isinstance(column, Vectors):
        return Vectors.of_matrix, column.matrix(), column.nulls
    if isinstance(column, Repeated):
        return Repeated, column.dtype, column.value, column.size
    if isinstance(column, Coded):
        return Coded, column.codes, column.dictionary, column.nulls
    return Column, column.values, column.nulls
