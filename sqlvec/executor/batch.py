"""Batches of rows. A column is fetched or copied only when an operator asks for it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from sqlvec.sql.expressions import ColumnRef
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, Repeated, concatenate

BATCH_ROWS = 65_536  # what an operator that makes rows aims for; none relies on it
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


class Paired(Batch):
    """Two batches of one size, side by side."""

    __slots__ = ("left", "left_ids", "right")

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


class Gathered(Batch):
    """One or more batches, end to end."""

    __slots__ = ("parts",)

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


def pick(batch: Batch, rows: Array) -> Batch:
    """Return `batch.take(rows)` for rows that may repeat.

    Each is read once, however often it is used.
    """
    return Taken(batch, rows) if len(rows) * 4 >= batch.size else batch.take(rows)


def narrow(batch: Batch, rows: Array) -> Batch:
    """Return `batch.take(rows)` for ascending `rows` without repeats, which may be all of them."""
    return batch if len(rows) == batch.size else batch.take(rows)


def single_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield each row of `batches` as a batch of its own."""
    for batch in batches:
        for row in np.arange(batch.size)[:, None]:
            yield narrow(batch, row)
