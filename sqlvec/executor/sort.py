"""Sort, and its cheaper form under a LIMIT.

    SELECT * FROM events ORDER BY at DESC, id LIMIT 10

Only the keys are sorted. Other columns are read afterwards, for the rows that are asked for.
Rows that do not fit in memory are merged from a temporary file.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import BATCH_ROWS, Batch, Gathered, first, narrow
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import sort_order
from sqlvec.executor.run import Run
from sqlvec.sql.expressions import SortKey
from sqlvec.sql.plan import Sort
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, Repeated, concatenate
from sqlvec.types.ordering import ranks

# Yields no more than so many rows of a plan, or all of them for None.
Head = Callable[[Run, int | None], Iterable[Batch]]


@build.register
def _sort(plan: Sort, compiler: Compiler) -> Operator:
    head = compile_top(plan, compiler)
    return lambda run: head(run, None)


def compile_top(plan: Sort, compiler: Compiler) -> Head:
    operands = Operands(plan.source, compiler)
    keys = operands.sort_keys(plan.keys)
    ids = operands.ids(key.expression for key in keys)

    def best(batch: Batch, count: int | None) -> Array:
        """Return the positions of the first `count` rows, in order."""
        if count is None or not _is_worth_thinning(batch, count) or not keys:
            return sort_order(keys, list(map(batch.column, ids)), batch.size)[:count]
        rows = _contenders(keys[0], batch.column(ids[0]), count)
        order = sort_order(keys, list(map(narrow(batch, rows).column, ids)), len(rows))
        return rows.take(order[:count])

    def top(run: Run, count: int | None) -> Iterable[Batch]:
        batches, held_ids = operands.batches(run), operands.live_ids()
        rows = spill.hold(batches if count is None else survivors(batches, count), held_ids)
        if isinstance(rows, Batch):
            return (rows.take(best(rows, count)),) if rows.size > 1 else (rows,)[: rows.size]
        ordered = spill.merge_sort(rows, held_ids, keys)
        return ordered if count is None else first(ordered, count)

    def thinned(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
        """Yield large batches without the rows that `count` earlier ones beat on the first key."""
        leaders: list[Column] = []
        for batch in batches:
            if _is_worth_thinning(batch, count):
                known = sum(column.size for column in leaders)
                values = concatenate([*leaders, batch.column(ids[0])])
                kept = _contenders(keys[0], values, count)
                values, batch = values.take(kept), narrow(batch, kept[kept >= known] - known)
                leaders = [values.take(sort_order(keys[:1], [values], values.size)[:count])]
            if batch.size:
                yield batch

    def survivors(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
        """Yield, in their order, rows among which are the first `count`."""
        buffer, rest = None, thinned(batches, count) if keys else iter(batches)
        if (latest := next(rest, None)) is None:
            return
        for batch in rest:
            buffer = buffer or spill.Buffer(operands.live_ids())
            buffer.add(latest)
            latest, is_many = batch, buffer.rows > max(2 * count, BATCH_ROWS // 2)
            if is_many or (buffer.rows > count and buffer.may_be_full):
                # Survivors keep their order, so that ties fall as in a full sort.
                candidates = Gathered(buffer.drain())
                for part in candidates.split(np.sort(best(candidates, count))):
                    buffer.add(part)
                del candidates
            if buffer.is_full():
                break
        yield from buffer.drain() if buffer else ()
        yield latest
        yield from rest

    return top


def _is_worth_thinning(batch: Batch, count: int) -> bool:
    """Return whether ruling rows out by the first key is quicker than sorting them all."""
    return batch.size >= 512 + 2 * count


def _contenders(key: SortKey, column: Column, count: int) -> Array:
    """Return the ascending positions of the rows that the first key alone does not rule out."""
    type, nulls = key.expression.type, column.nulls
    if nulls is not None and nulls.any():
        present = (~nulls).nonzero()[0]
        if len(present) <= count:
            return np.arange(column.size)
        kept = nulls & key.nulls_first
        kept[present[_contenders(key, column.take(present), count)]] = True
    elif type.dtype == OBJECT and not isinstance(column, Coded):
        # Ranking text means sorting it, which is what this is here to avoid.
        values = type.sortable(column)
        last = (heapq.nlargest if key.descending else heapq.nsmallest)(count, values.tolist())[-1]
        bound = Repeated(OBJECT, last, 1).values
        kept = ~(values < bound if key.descending else bound < values)
    else:
        numbers = ~ranks(type, column) if key.descending else ranks(type, column)
        kept = numbers <= np.partition(numbers, count - 1)[count - 1]
    return kept.nonzero()[0]
