"""What operators do when an expression fails for some row of a batch.

A row that any term of a condition rejects raises nothing. Conditions run in the cheapest order and
place, and only once one has failed does the work begin of finding out whether its row counts.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.run import Run
from sqlvec.types.base import Array

T = TypeVar("T")
Rows = Callable[[Run], Iterable[Batch]]


def bisect_failure(
    compute: Callable[[Batch, Run], T], batch: Batch, run: Run, error: errors.Error
) -> Iterator[tuple[Array, T | errors.Error]]:
    """Cut a batch for which `compute` raised `error` into pieces, and yield them in order.

    Each is the positions of some rows with their result, or of one row with its error.
    """
    if batch.size <= 1:
        yield np.arange(batch.size), error
        return
    for rows in np.array_split(np.arange(batch.size), 2):
        run.host.check_for_interrupt()
        half = narrow(batch, rows)
        try:
            result = compute(half, run)
        except errors.ROW_ERRORS as again:
            for positions, outcome in bisect_failure(compute, half, run, again):
                yield rows[positions], outcome
        else:
            yield rows, result


def skip(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    """Yield all but the first `count` rows."""
    for batch in batches:
        if count < batch.size:
            yield batch.take(np.arange(count, batch.size)) if count else batch
        count = max(count - batch.size, 0)


def with_fallback(usual: Rows, compile_fallback: Callable[[bool], Rows], repeats: bool) -> Rows:
    """Return `usual`, for which a fallback takes over if it fails for some row.

    `compile_fallback` is told whether the rows must come in the same order. It can take over part
    way through only if the plan `repeats`, which a volatile one does not.
    """
    fallback = cache(compile_fallback)

    def watch(batches: Iterable[Batch], run: Run) -> Iterator[Batch]:
        done = 0
        try:
            for batch in batches:
                done += batch.size
                yield batch
            return
        except errors.ROW_ERRORS:
            if done and not repeats:
                raise
        yield from skip(fallback(done > 0)(run), done)

    def rows(run: Run) -> Iterable[Batch]:
        try:
            batches = usual(run)
        except errors.ROW_ERRORS:
            pass
        else:
            return batches if type(batches) is tuple else watch(batches, run)
        return fallback(False)(run)

    return rows
