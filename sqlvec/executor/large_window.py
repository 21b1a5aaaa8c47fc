"""A window's partition that does not fit in memory.

SELECT row_number() OVER w, lag(at) OVER w, sum(amount) OVER w FROM events WINDOW w AS (ORDER BY at)

The partition is on a tape, in order. Each call reads it by itself, is computed for a part at a time
as if that were all, and is corrected by what came before. Where that cannot be done, the call's
operands are held whole, and only the other columns stay on tape.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.aggregate import Aggregation
from sqlvec.executor.batch import Batch, Extended, gather
from sqlvec.executor.operator import Compiler
from sqlvec.executor.ordering import Codes
from sqlvec.executor.run import Run
from sqlvec.executor.supplied_rows import Given
from sqlvec.sql.expressions import ColumnRef, Const, Expr
from sqlvec.sql.plan import Aggregate, Columns, FrameBound, Window
from sqlvec.types.column import Column, Repeated, concatenate
from sqlvec.types.registry import Form

_COPIES = 3  # of its operands, about, that the work on a partition makes
_MOST_NEIGHBOURS = 10_000
_FIRST, _LAST, _CURRENT = FrameBound("preceding"), FrameBound("following"), FrameBound("current")

# One call's results for a whole partition that is in memory.
Compute = Callable[[Batch, Run], Column]


class LargeCall:
    """One call of `plan`, over a tape that has the `operands`, among which are the `order` keys."""

    def __init__(
        self, plan: Window, call: Aggregation, compute: Compute, operands: Columns, order: Columns
    ) -> None:
        self._frame, self._call, self._compute = plan.frame, call, compute
        self._operands, self._order = operands, order
        self._ids = [column.id for column in operands]

    def results(self, tape: spill.Tape, run: Run) -> Iterator[Column]:
        """Yield the results for all the rows, any number at a time."""
        frame, function = self._frame, self._call.call.function
        rows = (spill.detached(batch, self._ids) for batch in tape)
        if function.name in ("row_number", "rank", "dense_rank"):
            return self._numbers(rows, run)
        if (reach := self._reach()) is not None and reach <= _MOST_NEIGHBOURS:
            return self._among_neighbours(rows, reach, run)
        if function.form is Form.AGGREGATE and frame.start == _FIRST and not frame.exclude:
            is_running = frame.end == _CURRENT
            if frame.end == _LAST or (is_running and frame.unit != "rows" and not self._order):
                return iter([_repeated(self._total(tape, run), tape.size)])
            if is_running and self._call.can_merge:
                return self._running(rows, run)
        return iter([self._compute(spill.hold_all(rows, self._ids, _COPIES), run)])

    def _chunks(self, rows: Iterable[Batch]) -> spill.Chunks:
        return spill.chunks_of(spill.hold(rows, self._ids), self._ids)

    def _reach(self) -> int | None:
        """Return how many rows away a row's result may look, if that is known."""
        call, frame = self._call.call, self._frame
        if call.function.name in ("lag", "lead"):
            return _distance(call.arguments[1]) if call.arguments[1:] else 1
        if call.function.form is Form.WINDOW and not call.function.name.endswith("_value"):
            return None
        if frame.unit != "rows":
            return None
        reaches = [0 if x == _CURRENT else _distance(x.offset) for x in (frame.start, frame.end)]
        return None if None in reaches else max(cast(list[int], reaches))

    def _among_neighbours(self, rows: Iterable[Batch], reach: int, run: Run) -> Iterator[Column]:
        kept, done = Batch(0, {}), 0  # the last rows read, and how many of those have their results
        for chunk in self._chunks(rows):
            both = gather((kept, chunk), ())
            stop = max(both.size - reach, done)
            yield self._compute(both, run).take(np.arange(done, stop))
            first = max(stop - reach, 0)
            kept = spill.detached(both.take(np.arange(first, both.size)), self._ids)
            done = stop - first
        if done < kept.size:
            yield self._compute(kept, run).take(np.arange(done, kept.size))

    def _numbers(self, rows: Iterable[Batch], run: Run) -> Iterator[Column]:
        """Number each chunk after the row before it, with which its first rows may tie."""
        is_dense = self._call.call.function.name == "dense_rank"
        last, number, count = Batch(0, {}), 1, 1  # that row, its result and its position
        for chunk in self._chunks(rows):
            own = self._compute(gather((last, chunk), ()), run).values[last.size :]
            numbers = np.where(own == 1, number, own + (number if is_dense else count) - 1)
            yield Column(numbers)
            number, count = numbers.item(-1), count + last.size + chunk.size - 1
            last = spill.detached(chunk.take(np.array([chunk.size - 1])), self._ids)

    def _running(self, rows: Iterable[Batch], run: Run) -> Iterator[Column]:
        """Merge the result so far into those of each part. Peers must be in one part."""
        parts: Iterable[Batch | spill.Tape]
        if self._frame.unit == "rows":
            parts = self._chunks(rows)
        else:
            parts = spill.whole_groups(rows, self._ids, self._order)
        so_far = None
        for part in parts:
            own = self._compute(part, run) if isinstance(part, Batch) else self._total(part, run)
            if so_far is not None:
                both = concatenate([so_far.take(np.zeros(own.size, np.intp)), own])
                own = self._call.merged(both, Codes(np.tile(np.arange(own.size), 2), own.size))
            so_far = own.take(np.array([own.size - 1]))
            yield own if isinstance(part, Batch) else _repeated(own, part.size)

    def _total(self, tape: spill.Tape, run: Run) -> Column:
        """Return the aggregate of all the rows, as a column of one."""
        call, given = self._call.of_operands(), Given(self._operands)
        output = ColumnRef.new(call.type, "result")
        (row,) = Compiler().compile(Aggregate(given, (), (call,), (output,)))(
            given.supply(run, tape)
        )
        return row.column(output.id)


def _repeated(one: Column, size: int) -> Column:
    return Repeated(one.values.dtype, one.tolist()[0], size)


def _distance(offset: Expr | None) -> int | None:
    return abs(offset.value or 0) if isinstance(offset, Const) else None


def with_results(tape: spill.Tape, results: dict[int, Iterator[Column]]) -> Iterator[Batch]:
    """Yield the rows of `tape`, with a column from each of `results`."""
    readers = {id: _Reader(columns) for id, columns in results.items()}
    for rows in tape:
        yield Extended(rows, {id: reader.read(rows.size) for id, reader in readers.items()})


class _Reader:
    """Cuts a sequence of columns anew."""

    def __init__(self, columns: Iterator[Column]) -> None:
        self._columns, self._column, self._done = columns, Column(np.zeros(0)), 0

    def read(self, count: int) -> Column:
        parts = []
        while count:
            if self._done == self._column.size:
                self._column, self._done = next(self._columns), 0
            stop = min(self._done + count, self._column.size)
            parts.append(self._column.take(np.arange(self._done, stop)))
            count, self._done = count - (stop - self._done), stop
        return concatenate(parts)
