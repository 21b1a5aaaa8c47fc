"""The rows of a CTE, as the operators that scan it find them in `Run.outer`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice

from sqlvec import errors
from sqlvec.executor.batch import Batch
from sqlvec.sql.plan import Columns
from sqlvec.types.base import Value
from sqlvec.types.column import Column


class Spool:
    """Batches that are made when a reader first needs them, and kept for the others."""

    def __init__(self, batches: Iterable[Batch], columns: Columns) -> None:
        self.ids = [column.id for column in columns]
        self._made: list[Batch] = []
        self._rest = iter(batches)
        self._failure: errors.Error | None = None  # a reader may recover from it, and read again

    def __iter__(self) -> Iterator[Batch]:
        for position in count():
            if position == len(self._made):
                self._make_more()
                if position == len(self._made):
                    return
            yield self._made[position]

    def _make_more(self) -> None:
        if self._failure:
            raise self._failure
        try:
            self._made.extend(islice(self._rest, 1))
        except errors.Error as error:
            self._failure = error
            raise


def batch_of_rows(columns: Columns, rows: Sequence[Sequence[Value]]) -> Batch:
    """Return a batch of rows that have a value for each of `columns`."""
    made = {c.id: Column.of(c.type, [row[i] for row in rows]) for i, c in enumerate(columns)}
    return Batch(len(rows), made)
