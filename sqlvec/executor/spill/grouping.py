"""Brings rows with equal keys together, by sorting them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from sqlvec.executor.batch import Batch, gather
from sqlvec.executor.ordering import group_rows
from sqlvec.executor.spill.buffer import chunks_of, detached, hold, hold_all, part
from sqlvec.executor.spill.sorting import merge_sort
from sqlvec.executor.spill.tape import Tape
from sqlvec.sql.expressions import ColumnRef, SortKey


def groups(
    chunks: Iterable[Batch],
    ids: Collection[int],
    keys: Sequence[ColumnRef],
    then: Sequence[SortKey] = (),
) -> Iterator[Batch | Tape]:
    """Yield batches of whole groups, and a tape for each group that is too large for one.

    Within a group, rows are in the order `then`, and otherwise in their own.
    """
    rows = merge_sort(chunks, ids, [*map(SortKey, keys), *then]) if keys or then else chunks
    return whole_groups(rows, ids, keys)


def whole_groups(
    rows: Iterable[Batch], ids: Collection[int], keys: Sequence[ColumnRef]
) -> Iterator[Batch | Tape]:
    """Return `groups`, for rows in which those of each group are together already."""
    if not keys:
        yield Tape(ids).write(rows)
        return
    last = Batch(0, {})  # the latest group, which may go on; its last row if the rest is on tape
    tape: Tape | None = None
    for chunk in chunks_of(hold(rows, ids), ids):
        chunk = detached(gather((last, chunk), ()), ids)
        numbers = group_rows([k.type for k in keys], [chunk.column(k.id) for k in keys], chunk.size)
        starts = (np.flatnonzero(np.diff(numbers.values)) + 1).tolist()
        if not starts:
            tape = (tape or Tape(ids)).write([part(chunk, 0, chunk.size - 1)])
            last = part(chunk, chunk.size - 1, chunk.size)
            continue
        first = starts[0] if tape else 0
        if tape:
            yield tape.write([part(chunk, 0, first)])
        if first < starts[-1]:
            yield part(chunk, first, starts[-1])
        last, tape = part(chunk, starts[-1], chunk.size), None
    yield tape.write([last]) if tape else last


def reduce(
    batches: Iterable[Batch],
    ids: Collection[int],
    keys: Sequence[ColumnRef],
    combine: Callable[[Batch], Batch],
) -> Iterator[Batch]:
    """Yield a row for each group.

    `combine` makes one of each group in a batch. It must take its own results as it takes rows.
    """
    held = hold(batches, ids)
    if isinstance(held, Batch):
        yield combine(held)
        return
    for rows in groups(map(combine, held), ids, keys):
        yield combine(hold_all(rows, ids) if isinstance(rows, Tape) else rows)
