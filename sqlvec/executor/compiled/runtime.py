"""What generated functions call while they run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat
from operator import is_
from typing import NamedTuple

import numpy as np

from sqlvec.executor.batch import Batch
from sqlvec.executor.run import Run
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column

SHARED = ("MOST_ROWS", "NeedsBatches", "UNSET", "earned")  # known to every function by these names
MOST_ROWS = 1024  # that one loop takes, whatever its budget
MOST_SLOTS = 8192  # that are taken from an index, which may only be counted
UNSET = object()

Row = tuple[Value, ...]


class NeedsBatches(Exception):
    """The rows are too many, or a value is unusual. The batch operators start again."""


class RowChanged(NeedsBatches):
    """Another transaction has changed a row, which must be checked again."""

    def __init__(self, is_deleted: bool = False) -> None:
        self.is_deleted = is_deleted


def earned(run: Run, rows: int, saving: int) -> int:
    """Return what a loop saves over batches. As its budget cannot stop it, a cancel must."""
    if rows > 16:
        if rows > MOST_ROWS:
            raise NeedsBatches
        run.host.check_for_interrupt()
    return rows * saving


def listed(slots: Array | None) -> list[int]:
    if slots is None or len(slots) > MOST_SLOTS:
        raise NeedsBatches
    return slots.tolist()  # type: ignore[no-any-return]


def first_slots(pieces: Iterable[Array], count: int) -> list[int]:
    """Return the first `count` slots of an ordered scan, or all if that is negative."""
    if not 0 <= count <= MOST_SLOTS:
        count = MOST_SLOTS + 1
    slots: list[int] = []
    for piece in pieces:
        slots += piece[: count - len(slots)].tolist()
        if len(slots) == count:
            break
    if len(slots) > MOST_SLOTS:
        raise NeedsBatches
    return slots


def few(values: Iterable[Value]) -> list[Value]:
    """Return the values of a set-returning function, which may be endless."""
    if len(first := [*islice(values, MOST_ROWS + 1)]) > MOST_ROWS:
        raise NeedsBatches
    return first


class _Lists(dict[int, list[Value]]):
    """A batch's columns by id, each fetched when it is first asked for."""

    __slots__ = ("batch",)
    batch: Batch

    def __missing__(self, id: int) -> list[Value]:
        values = self[id] = self.batch.column(id).tolist()
        return values


def rows_of(batches: Iterable[Batch]) -> Iterator[list[tuple[_Lists, int]]]:
    """Yield the rows of each batch, as its columns and a position in them."""
    for batch in batches:
        if batch.size > MOST_ROWS:
            raise NeedsBatches
        lists = _Lists()
        lists.batch = batch
        yield [*zip(repeat(lists), range(batch.size))]


def column_of(rows: Sequence[tuple[_Lists, int]], id: int, type: Type) -> Column:
    """Return one column of some rows that `rows_of` gave."""
    lists, positions = zip(*rows, strict=True) if rows else ((), ())
    if lists and all(map(is_, lists, repeat(lists[0]))):
        return rows[0][0].batch.take(np.array(positions)).column(id)
    return Column.of(type, [own[id][position] for own, position in rows])


class Order(NamedTuple):
    """One key of a sort, whose values Python compares as SQL does."""

    key: Callable[[Row], Value]
    descending: bool
    nulls_first: bool


def sort(rows: list[Row], orders: Sequence[Order]) -> list[Row]:
    """Return the rows in order, with ties as they came."""
    if len(rows) > 1:
        for key, descending, nulls_first in reversed(orders):
            try:
                rows = sorted(rows, key=key, reverse=descending)
            except TypeError:  # there is a NULL
                nulls = [row for row in rows if key(row) is None]
                rows = [row for row in rows if key(row) is not None]
                rows.sort(key=key, reverse=descending)
                rows = nulls + rows if nulls_first else rows + nulls
    return rows
