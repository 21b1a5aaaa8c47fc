"""Batches of rows. A column is fetched or copied only when an operator asks for it."""

from __future__ import annotations

from sqlvec.types.base import Array
from sqlvec.types.column import Column

BATCH_ROWS = 65_536  # what an operator that makes rows aims for; none relies on it


class Batch:
    """`size` rows, with columns by `ColumnRef.id`."""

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
        """The rows at the integer positions `rows`."""
        return Taken(self, rows)


class Taken(Batch):
    __slots__ = ("parent", "rows")

    def __init__(self, parent: Batch, rows: Array) -> None:
        self.size = len(rows)
        self.columns = {}
        self.parent = parent
        self.rows = rows

    def fetch(self, id: int) -> Column:
        return self.parent.column(id).take(self.rows)

    def take(self, rows: Array) -> Batch:
        return Taken(self.parent, self.rows[rows])
