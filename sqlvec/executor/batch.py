"""Batches of rows. A column is fetched or copied only when an operator asks for it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from sqlvec.limits.account import SMALLEST_BATCH_BYTES
from sqlvec.limits.watch import account
from sqlvec.sql.expressions import ColumnRef
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, Repeated, concatenate
from sqlvec.types.sizes import column_bytes

BATCH_ROWS = 65_536  # what an operator that makes rows aims for; none relies on it
_FEWEST_CUT = 16  # no more rows than this are a batch, whatever their size
NO_ROWS: Array = np.zeros(0, np.intp)

Derivation = Callable[[Column], Column]
DerivationKey = tuple[Hashable, tuple[Hashable, ...]]  # its shape, and the other values it reads


class Batch:
    """`size` rows, with columns by `ColumnRef.id`. It may hold more than its plan names."""

    __slots__ = ("columns", "size")

    def __init__(self, size: int, columns: dict[int, Column]) -> None:
        self.size = size
        self.columns = columns  # those at hand so far

    def column(self, id: int) -> Column:
        column = self.columns.get(id)
        if column is None:
            column = self.columns[id] = self.fetch(id)
        return column

    def fetch(self, id: int) -> Column:
        """Produce a column that is not at hand."""
        raise KeyError(id)

    def take(self, rows: Array) -> Batch:
        """Return the rows at the integer positions `rows`."""
        return Taken(self, rows)

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        """Return an immutable function of one column, which stored rows may cache under `key`."""
        return compute(self.column(id))

    def footprint(self) -> int:
        """Return roughly the bytes that it keeps alive, once all its columns are fetched."""
        return sum(map(column_bytes, self.columns.values()))


ONE_ROW = Batch(1, {})


class Taken(Batch):
    __slots__ = ("parent", "rows")

    def __init__(self, parent: Batch, rows: Array) -> None:
        self.size = len(rows)
        self.columns = {}
        self.parent = parent
        self.rows = rows

    def fetch(self, id: int) -> Column:
        column = self.parent.column(id)
        if self.size > 2 * column.size:
            # A join has repeated the rows. Saying so lets later work be done once for each.
            if column.size == 1:
                return Repeated(column.values.dtype, column.tolist()[0], self.size)
            if type(column) is Column and column.values.dtype == OBJECT:
                present = ~column.null_mask()
                if len(entries := column.values[present]):
                    column = Coded(np.maximum(present.cumsum() - 1, 0), entries, column.nulls)
        return column.take(self.rows)

    def take(self, rows: Array) -> Batch:
        return Taken(self.parent, self.rows[rows])

    def footprint(self) -> int:
        return self.parent.footprint() * max(self.size, self.parent.size) // (self.parent.size or 1)


class Extended(Batch):
    """The columns of `parent`, and some more."""

    __slots__ = ("added", "parent")

    def __init__(self, parent: Batch, added: dict[int, Column]) -> None:
        self.size = parent.size
        self.columns = added.copy()
        self.parent = parent
        self.added = added

    def fetch(self, id: int) -> Column:
        return self.parent.column(id)

    def take(self, rows: Array) -> Batch:
        added = {id: column.take(rows) for id, column in self.added.items()}
        return Extended(self.parent.take(rows), added)

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        if id in self.added:
            return compute(self.added[id])
        return self.parent.derived(id, key, compute)

    def footprint(self) -> int:
        return self.parent.footprint() + sum(map(column_bytes, self.added.values()))


class Renamed(Batch):
    """The columns of `parent`, some of them under new ids."""

    __slots__ = ("old_ids", "parent")

    def __init__(self, parent: Batch, old_ids: dict[int, int]) -> None:
        self.size = parent.size
        self.columns = {}
        self.parent = parent
        self.old_ids = old_ids  # by new id

    def fetch(self, id: int) -> Column:
        return self.parent.column(self.old_ids.get(id, id))

    def take(self, rows: Array) -> Batch:
        return Renamed(self.parent.take(rows), self.old_ids)

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        return self.parent.derived(self.old_ids.get(id, id), key, compute)

    def footprint(self) -> int:
        return self.parent.footprint()


class Paired(Batch):
    """Two batches of one size, side by side."""

    __slots__ = ("_footprint", "left", "left_ids", "right")

    def __init__(self, left: Batch, left_ids: Container[int], right: Batch) -> None:
        self.size = left.size
        self.columns = {}
        self.left = left
        self.left_ids = left_ids
        self.right = right

    def fetch(self, id: int) -> Column:
        return (self.left if id in self.left_ids else self.right).column(id)

    def take(self, rows: Array) -> Batch:
        return Paired(self.left.take(rows), self.left_ids, self.right.take(rows))

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        return (self.left if id in self.left_ids else self.right).derived(id, key, compute)

    def footprint(self) -> int:
        if not hasattr(self, "_footprint"):  # both sides may lead to one batch, many times over
            self._footprint = self.left.footprint() + self.right.footprint()
        return self._footprint


class Padded(Batch):
    """The rows of `parent` where the mask `present` is true, and rows of NULLs elsewhere."""

    __slots__ = ("parent", "present")

    def __init__(self, parent: Batch, present: Array) -> None:
        self.size = len(present)
        self.columns = {}
        self.parent = parent
        self.present = present

    def fetch(self, id: int) -> Column:
        return self.parent.column(id).spread(self.present)

    def take(self, rows: Array) -> Batch:
        present = self.present[rows]
        positions = np.cumsum(self.present)[rows[present]] - 1
        return Padded(self.parent.take(positions), present)

    def footprint(self) -> int:
        return self.parent.footprint() + 8 * self.size


class Gathered(Batch):
    """One or more batches, end to end."""

    __slots__ = ("_footprint", "parts")

    def __init__(self, parts: Sequence[Batch]) -> None:
        self.size = sum(part.size for part in parts)
        self.columns = {}
        self.parts = parts

    def fetch(self, id: int) -> Column:
        return concatenate([part.column(id) for part in self.parts])

    def take(self, rows: Array) -> Batch:
        if not 0 < len(rows) * 16 < self.size:
            return Taken(self, rows)
        # So few rows are not worth reading every part for.
        wanted, positions = np.unique(rows, return_inverse=True)
        return Taken(Gathered(self.split(wanted)), positions)

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        if self.size < 1024 * len(self.parts):
            return super().derived(id, key, compute)
        return concatenate([part.derived(id, key, compute) for part in self.parts])

    def footprint(self) -> int:
        if not hasattr(self, "_footprint"):
            self._footprint = sum(part.footprint() for part in self.parts)
        return self._footprint

    def split(self, rows: Array) -> list[Batch]:
        """Return the ascending `rows`, as a batch from each part that has some."""
        starts = np.cumsum([0, *(part.size for part in self.parts)])
        cuts = pairwise(np.searchsorted(rows, starts).tolist())
        return [
            part.take(rows[first:last] - start)
            for part, start, (first, last) in zip(self.parts, starts, cuts, strict=False)
            if first < last
        ]


def gather(batches: Iterable[Batch], columns: Iterable[ColumnRef]) -> Batch:
    """Return all of `batches` as one. `columns` says what it holds if there are none."""
    parts = [batch for batch in batches if batch.size]
    if not parts:
        return Batch(0, {column.id: Column(np.empty(0, column.type.dtype)) for column in columns})
    return parts[0] if len(parts) == 1 else Gathered(parts)


def null_rows(columns: Iterable[ColumnRef], size: int) -> Batch:
    """Return `size` rows in which all of `columns` are NULL."""
    return Padded(gather((), columns), np.zeros(size, bool))


def pick(batch: Batch, rows: Array) -> Batch:
    """Return `batch.take(rows)` for rows that may repeat.

    Each is read once, however often it is used.
    """
    return Taken(batch, rows) if len(rows) * 4 >= batch.size else batch.take(rows)


def narrow(batch: Batch, rows: Array) -> Batch:
    """Return `batch.take(rows)` for ascending `rows` without repeats, which may be all of them."""
    return batch if len(rows) == batch.size else batch.take(rows)


def bounded(batch: Batch) -> Iterable[Batch]:
    """Return `batch` in runs of rows, if its columns would be too large once they are read."""
    if batch.size <= _FEWEST_CUT or (size := batch.footprint()) <= SMALLEST_BATCH_BYTES:
        return (batch,)
    if (step := max(batch.size * account().batch_bytes // size, 1)) >= batch.size:
        return (batch,)
    starts = range(0, batch.size, step)
    return (batch.take(np.arange(start, min(start + step, batch.size))) for start in starts)


def first(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    """Yield the first `count` rows, and ask for no batch after them."""
    for batch in batches:
        yield batch if batch.size <= count else batch.take(np.arange(count))
        if (count := count - batch.size) <= 0:
            return


def single_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield each row of `batches` as a batch of its own."""
    for batch in batches:
        for row in np.arange(batch.size)[:, None]:
            yield narrow(batch, row)
