"""Window frames as sets of rows, and folds over them that are never quadratic."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np

from sqlvec.types.base import Array, Type, Value

_SHORT = 32  # ranges up to this long are folded one value at a time, all of them together


@dataclass(frozen=True, slots=True)
class Frames:
    """Set i is the rows from `starts[i]` up to `ends[i]`, in each of `ranges` in turn.

    There are several ranges only where EXCLUDE cuts a hole in the frame.
    """

    ranges: tuple[tuple[Array, Array], ...]
    result: Type

    def sizes(self) -> Array:
        return reduce(np.add, (ends - starts for starts, ends in self.ranges))

    def fold(self, operation: np.ufunc, values: Array, identity: Value) -> Array:
        folds = (fold_ranges(operation, values, identity, *pair) for pair in self.ranges)
        return reduce(operation, folds)

    def runs(self, rows: int) -> tuple[Array, Array]:
        ((starts, _),), marks = self.ranges, np.zeros(rows + 1, np.intp)
        marks[starts] = starts
        return np.arange(rows), np.maximum.accumulate(marks[:rows])

    def among(self, kept: Array) -> Self:
        """Return the same frames, without the rows where the mask `kept` is false."""
        before = np.concatenate([[0], np.cumsum(kept)])
        return replace(self, ranges=tuple((before[a], before[b]) for a, b in self.ranges))

    def rows_at(self, offsets: Array) -> Array:
        """Return the row that lies so far into each frame, counting from 0; -1 if none does."""
        rows = np.full(len(offsets), -1)
        for starts, ends in self.ranges:
            rows = np.where((offsets >= 0) & (offsets < ends - starts), starts + offsets, rows)
            offsets = offsets - (ends - starts)
        return rows


def fold_ranges(
    operation: np.ufunc, values: Array, identity: Value, starts: Array, ends: Array
) -> Array:
    """Apply `operation` over `values[start:end]` for each range."""
    if operation is np.add and values.dtype == np.int64:
        totals = np.concatenate([[0], np.cumsum(values)])
        return totals[ends] - totals[starts]  # type: ignore[no-any-return]
    results, lengths = np.full(len(starts), identity, values.dtype), ends - starts
    short = ((lengths > 0) & (lengths <= _SHORT)).nonzero()[0]
    for step in range(_SHORT):
        if not len(short):
            break
        results[short] = operation(results[short], values[starts[short] + step])
        short = short[lengths[short] > step + 1]
    if len(long := (lengths > _SHORT).nonzero()[0]):
        results[long] = _fold_long(operation, values, identity, starts[long], lengths[long])
    return results


def _fold_long(
    operation: np.ufunc, values: Array, identity: Value, starts: Array, lengths: Array
) -> Array:
    results = np.full(len(starts), identity, values.dtype)
    firsts = np.diff(starts, prepend=-1).nonzero()[0]
    longest = np.maximum.reduceat(lengths, firsts)
    if longest.sum() <= 4 * len(values):
        # Running frames: those with one start are prefixes of one scan.
        for (first, last), length in zip(pairwise([*firsts, len(starts)]), longest, strict=True):
            scan = operation.accumulate(values[starts[first] : starts[first] + length])
            results[first:last] = scan[lengths[first:last] - 1]
        return results
    # Sliding frames: each is a few spans whose lengths are powers of two.
    spans, starts = values, starts.copy()
    for bit in range(int(longest.max()).bit_length()):
        width = 1 << bit
        using = (lengths & width).nonzero()[0]
        results[using] = operation(results[using], spans[starts[using]])
        starts[using] += width
        spans = operation(spans[:-width], spans[width:])
    return results
