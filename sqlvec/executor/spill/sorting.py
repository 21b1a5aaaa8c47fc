"""A stable merge sort: each chunk is sorted and written as a run, and the runs are merged."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from sqlvec.executor.batch import Batch, Extended, gather
from sqlvec.executor.ordering import sort_order
from sqlvec.executor.spill.buffer import detached, hold, part
from sqlvec.executor.spill.file import TemporaryFile
from sqlvec.executor.spill.tape import Tape, frame_bytes
from sqlvec.limits.account import Reservation
from sqlvec.limits.watch import account
from sqlvec.sql.expressions import ColumnRef, SortKey
from sqlvec.types.base import Array
from sqlvec.types.column import Column

_MOST_RUNS = 64  # that are merged at once; each has a frame or two in memory


def numbered(batches: Iterable[Batch], id: int) -> Iterator[Batch]:
    """Give the rows their positions as a column, by which their order can be restored."""
    start = 0
    for batch in batches:
        yield Extended(batch, {id: Column(np.arange(start, start := start + batch.size))})


def sort(
    batches: Iterable[Batch], ids: Collection[int], keys: Sequence[SortKey]
) -> Iterator[Batch]:
    """Yield the rows in the order of `keys`, each of which is a column. Spill only if need be."""
    rows = hold(batches, ids)
    if not isinstance(rows, Batch):
        yield from merge_sort(rows, ids, keys)
    elif rows.size:
        yield rows.take(_order(keys, rows))


def merge_sort(
    chunks: Iterable[Batch], ids: Collection[int], keys: Sequence[SortKey]
) -> Iterator[Batch]:
    """Yield the rows of `chunks` in the order of `keys`, each of which is a column."""
    runs = [*map(partial(_sorted_run, ids, keys, TemporaryFile()), chunks)]
    reservation = Reservation(account())
    while runs:
        widest = max(frame_bytes(), *(run.footprint // run.size for run in runs))
        most = min(max(reservation.allowance // (2 * widest), 2), _MOST_RUNS)
        reservation.resize(2 * widest * min(most, len(runs)))
        if len(runs) <= most:
            yield from _merge(runs, keys)
            return
        runs = _fewer(runs, keys, most)


def _order(keys: Sequence[SortKey], rows: Batch) -> Array:
    columns = [rows.column(cast(ColumnRef, key.expression).id) for key in keys]
    return sort_order(keys, columns, rows.size)


def _sorted_run(
    ids: Collection[int], keys: Sequence[SortKey], file: TemporaryFile, chunk: Batch
) -> Tape:
    return Tape(ids, file).write([chunk.take(_order(keys, chunk))])


def _fewer(runs: list[Tape], keys: Sequence[SortKey], most: int) -> list[Tape]:
    """Merge neighbouring runs, each at most once, until no more than `most` are left."""
    file, merged = TemporaryFile(), list[Tape]()
    while (count := min(most, len(runs), len(merged) + len(runs) - most + 1)) > 1:
        merged.append(Tape(runs[0].ids, file).write(_merge(runs[:count], keys)))
        runs = runs[count:]
    return merged + runs


class _Reader:
    """A run that is being merged. `rows` are its next ones."""

    def __init__(self, run: Tape) -> None:
        self._frames, self._unread = iter(run), run.size
        self.rows, self._refill_at = Batch(0, {}), 0
        self.drop(0)

    @property
    def has_more(self) -> bool:
        return self._unread > 0

    def drop(self, count: int) -> None:
        """Pass over some rows, and read on if less than half a frame is left."""
        self.rows = part(self.rows, count, self.rows.size)
        if self._unread and self.rows.size <= self._refill_at:
            frame = next(self._frames)
            self.rows = detached(gather((self.rows, frame), ()), frame.columns)
            self._unread, self._refill_at = self._unread - frame.size, frame.size // 2


def _merge(runs: Sequence[Tape], keys: Sequence[SortKey]) -> Iterator[Batch]:
    """Merge many rows at a step: all those at hand that no unread row can come before."""
    readers, ids = list(map(_Reader, runs)), runs[0].ids
    while readers := [reader for reader in readers if reader.rows.size]:
        sources = _contenders(readers, keys)
        rows, sizes = gather([r.rows for r in sources], ()), [r.rows.size for r in sources]
        if len(sources) > 1:
            order, ends = _order(keys, rows), np.cumsum(sizes)
            order = _through_first(order, ends[[r.has_more for r in sources]] - 1)
            owners = np.repeat(np.arange(len(sizes)), sizes)[order]
            rows = detached(rows.take(order), ids)
            sizes = np.bincount(owners, minlength=len(sizes)).tolist()
        yield rows
        for reader, count in zip(sources, sizes, strict=True):
            reader.drop(count)


def _contenders(readers: list[_Reader], keys: Sequence[SortKey]) -> list[_Reader]:
    """Return the runs that have rows for the next step. If the input was in order, that is one."""
    ends = [reader.rows.take(np.array([0, reader.rows.size - 1])) for reader in readers]
    last_rows = 2 * np.flatnonzero([reader.has_more for reader in readers]) + 1
    order = _through_first(_order(keys, gather(ends, ())), last_rows)
    return [readers[number] for number in np.unique(order // 2).tolist()]


def _through_first(order: Array, rows: Array) -> Array:
    """Return `order` as far as the first of `rows` that is in it."""
    is_wanted = np.zeros(len(order), bool)
    is_wanted[rows] = True
    return order[: is_wanted[order].argmax() + 1] if len(rows) else order
