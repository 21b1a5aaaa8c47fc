"""The functions that work only over a window. Each takes `WindowRows`, then its arguments."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from sqlvec import errors
from sqlvec.types.aggregates.extremes import values_at
from sqlvec.types.base import ANYCOMPATIBLE, ANYELEMENT, Array
from sqlvec.types.column import Column, concatenate
from sqlvec.types.floats import FLOAT8
from sqlvec.types.frames import Frames
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.registry import Form, function

_window_function = partial(function, form=Form.WINDOW, strict=False)


@dataclass(frozen=True)
class Runs:
    """Sorted rows, cut wherever a key changes: into partitions, or into groups of peers."""

    numbers: Array  # of each row's run
    bounds: Array  # where each run starts, and then where the last one ends

    @classmethod
    def of(cls, keys: Array) -> Self:
        changes = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
        return cls(np.cumsum(changes[:-1]) - 1, changes.nonzero()[0])

    @cached_property
    def starts(self) -> Array:
        """For each row, the first row of its run."""
        return self.bounds.take(self.numbers)

    @cached_property
    def ends(self) -> Array:
        """For each row, the row after the last of its run."""
        return self.bounds[1:].take(self.numbers)


@dataclass(frozen=True)
class WindowRows:
    partitions: Runs
    peers: Runs
    frames: Frames

    @property
    def positions(self) -> Array:
        return np.arange(len(self.peers.numbers))

    @property
    def partition_sizes(self) -> Array:
        return self.partitions.ends - self.partitions.starts


@_window_function("row_number", [], INT8)
def _row_number(rows: WindowRows) -> Column:
    return Column(rows.positions - rows.partitions.starts + 1)


@_window_function("rank", [], INT8)
def _rank(rows: WindowRows) -> Column:
    return Column(rows.peers.starts - rows.partitions.starts + 1)


@_window_function("dense_rank", [], INT8)
def _dense_rank(rows: WindowRows) -> Column:
    return Column(rows.peers.numbers - rows.peers.numbers[rows.partitions.starts] + 1)


@_window_function("percent_rank", [], FLOAT8)
def _percent_rank(rows: WindowRows) -> Column:
    return Column((_rank(rows).values - 1) / np.maximum(rows.partition_sizes - 1, 1))


@_window_function("cume_dist", [], FLOAT8)
def _cume_dist(rows: WindowRows) -> Column:
    return Column((rows.peers.ends - rows.partitions.starts) / rows.partition_sizes)


@_window_function("ntile", [INT4], INT4)
def _ntile(rows: WindowRows, tiles: Column) -> Column:
    # The count comes from a partition's first row that has one, and the tiles start there.
    given = np.append((~tiles.null_mask()).nonzero()[0], tiles.size)
    firsts = given[given.searchsorted(rows.partitions.starts)]
    before = rows.positions - firsts
    counts = np.where(before < 0, 1, tiles.values.take(firsts, mode="clip"))
    if (counts <= 0).any():
        message = "argument of ntile must be greater than zero"
        raise errors.InvalidArgumentForNtileFunction(message)
    # The first `larger` tiles each take one of the rows that are left over.
    size, larger = np.divmod(rows.partition_sizes, counts)
    tile = np.maximum(before // (size + 1), (before - larger) // np.maximum(size, 1))
    return Column((tile + 1).astype(INT4.dtype), before < 0)


def _shifted(
    direction: int,
    rows: WindowRows,
    values: Column,
    offsets: Column | None = None,
    defaults: Column | None = None,
) -> Column:
    here = rows.positions
    there = here + direction * (1 if offsets is None else offsets.values.astype(np.int64))
    inside = (there >= rows.partitions.starts) & (there < rows.partitions.ends)
    if defaults is None:
        there = np.where(inside, there, -1)
    else:
        values, there = concatenate([values, defaults]), np.where(inside, there, here + len(here))
    return values_at(values, there if offsets is None else np.where(offsets.null_mask(), -1, there))


for _name, _direction in (("lag", -1), ("lead", 1)):
    for _parameters in ([ANYELEMENT], [ANYELEMENT, INT4], [ANYCOMPATIBLE, INT4, ANYCOMPATIBLE]):
        _window_function(_name, _parameters, _parameters[0])(partial(_shifted, _direction))


@_window_function("first_value", [ANYELEMENT], ANYELEMENT)
def _first_value(rows: WindowRows, values: Column) -> Column:
    return values_at(values, rows.frames.rows_at(np.zeros(values.size, np.intp)))


@_window_function("last_value", [ANYELEMENT], ANYELEMENT)
def _last_value(rows: WindowRows, values: Column) -> Column:
    return values_at(values, rows.frames.rows_at(rows.frames.sizes() - 1))


@_window_function("nth_value", [ANYELEMENT, INT4], ANYELEMENT)
def _nth_value(rows: WindowRows, values: Column, numbers: Column) -> Column:
    if ((numbers.values <= 0) & ~numbers.null_mask()).any():
        message = "argument of nth_value must be greater than zero"
        raise errors.InvalidArgumentForNthValueFunction(message)
    offsets = np.where(numbers.null_mask(), -1, numbers.values - 1)
    return values_at(values, rows.frames.rows_at(offsets))
