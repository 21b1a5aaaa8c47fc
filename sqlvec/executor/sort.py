"""Sort, and its cheaper form under a LIMIT.

    SELECT * FROM events ORDER BY at DESC, id LIMIT 10

Only the keys are sorted. Other columns are read afterwards, for the rows that are asked for.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, Batch, Gathered, gather
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import key_codes, sort_order
from sqlvec.executor.run import Run
from sqlvec.sql.expressions import SortKey
from sqlvec.sql.plan import Sort
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.ordering import ranks

# Yields no more than so many rows of a plan, or all of them for None.
Head = Callable[[Run, int | None], Iterable[Batch]]


@build.register
def _sort(plan: Sort, compiler: Compiler) -> Operator:
    head = compile_top(plan, compiler)
    return lambda run: head(run, None)


def compile_top(plan: Sort, compiler: Compiler) -> Head:
    keys = plan.keys
    operands = Operands(plan.source, compiler)
    ids = operands.ids(key.expression for key in keys)

    def best(batch: Batch, count: int | None) -> Array:
        return _best_rows(keys, [batch.column(id) for id in ids], batch.size, count)

    def top(run: Run, count: int | None) -> Iterable[Batch]:
        parts: list[Batch] = []
        held = 0
        for batch in operands.batches(run):
            if count is not None and held > max(2 * count, BATCH_ROWS // 2):
                # Survivors keep their order, so that ties fall as in a full sort.
                candidates = Gathered(parts)
                parts, held = candidates.split(np.sort(best(candidates, count))), count
            parts.append(batch)
            held += batch.size
        if not held:
            return ()
        rows = gather(parts, ())
        return (rows.take(best(rows, count)),) if held > 1 else (rows,)

    return top


def _best_rows(
    keys: Sequence[SortKey], columns: Sequence[Column], size: int, count: int | None
) -> Array:
    """The positions of the first `count` rows, in order."""
    if count is None or size < 512 + 2 * count or not keys:
        return sort_order(keys, columns, size)[:count]
    key, column = keys[0], columns[0]
    if column.nulls is not None and column.nulls.any():
        leading = key_codes(key, column).values
    else:
        leading = ranks(key.expression.type, column)
        leading = ~leading if key.descending else leading
    rows = (leading <= np.partition(leading, count - 1)[count - 1]).nonzero()[0]
    order = sort_order(keys, [column.take(rows) for column in columns], len(rows))
    return rows[order[:count]]
