"""Filter and Project, which take each batch as it comes.

SELECT id, price * quantity FROM items WHERE quantity > 0
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Extended, Renamed, narrow
from sqlvec.executor.expressions import Scope, compile_condition
from sqlvec.executor.failures import bisect_failure
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.limits.watch import account
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.expressions import ColumnRef
from sqlvec.sql.plan import Filter, Project
from sqlvec.sql.tree import has_effects
from sqlvec.types.base import OBJECT
from sqlvec.types.column import concatenate
from sqlvec.types.registry import Volatility
from sqlvec.types.sizes import column_bytes

_FEW_ROWS = 256  # are projected at once, unless the rows before them were wide
_FIRST_ROWS = 16

Projection = Callable[[Iterable[Batch], Run], Iterable[Batch]]


@build.register
def _filter(plan: Filter, compiler: Compiler) -> Operator:
    source = compiler.compile(plan.source)
    condition = compile_condition(plan.condition, column_ids(plan.source), compiler)

    def until_failure(batch: Batch, run: Run, error: errors.Error) -> Iterator[Batch]:
        """Yield what passes before the first row that fails, since a LIMIT may need no more."""
        for rows, outcome in bisect_failure(condition, batch, run, error):
            if isinstance(outcome, errors.Error):
                raise outcome
            yield narrow(batch, rows[outcome])

    def filter_rows(run: Run) -> Iterator[Batch]:
        for batch in source(run):
            try:
                rows = condition(batch, run)
            except errors.ROW_ERRORS as error:
                if has_effects(plan.condition):
                    raise
                yield from until_failure(batch, run, error)
            else:
                if len(rows):
                    yield narrow(batch, rows)

    return filter_rows


@build.register
def _project(plan: Project, compiler: Compiler) -> Operator:
    source, project = compiler.compile(plan.source), compile_projection(plan, compiler)
    return source if project is None else lambda run: project(source(run), run)


def compile_projection(plan: Project, compiler: Compiler) -> Projection | None:
    """Return what `plan` does to batches; None if it only drops columns, which takes no work."""
    scope = Scope(column_ids(plan.source), compiler)
    old_ids, computed, effects = {}, {}, []
    for output, expr in zip(plan.outputs, plan.expressions, strict=True):
        if not isinstance(expr, ColumnRef) or expr.id not in scope.available:
            computed[output.id] = scope.column(expr)
            effects.append(scope.reads(expr).volatility)
        elif expr.id != output.id:
            old_ids[output.id] = expr.id
    if not computed:
        return (lambda batches, run: map(Renamed, batches, repeat(old_ids))) if old_ids else None

    def project(batch: Batch, run: Run) -> Extended:
        added = {id: evaluate(batch, run) for id, evaluate in computed.items()}
        return Extended(Renamed(batch, old_ids) if old_ids else batch, added)

    def project_row_by_row(batch: Batch, run: Run) -> Extended:
        if batch.size <= 1:
            return project(batch, run)
        rows = [project(batch.take(row), run) for row in np.arange(batch.size)[:, None]]
        added = {id: concatenate([row.column(id) for row in rows]) for id in computed}
        return Extended(Renamed(batch, old_ids), added)

    # In `SELECT nextval('s'), nextval('s')`, each column depends on how far the other has got.
    each = project_row_by_row if effects.count(Volatility.WRITES) > 1 else project
    if any(output.id in computed and output.type.dtype == OBJECT for output in plan.outputs):
        return partial(_in_pieces, each)
    return lambda batches, run: map(each, batches, repeat(run))


def _in_pieces(
    project: Callable[[Batch, Run], Extended], batches: Iterable[Batch], run: Run
) -> Iterator[Batch]:
    """Project so many rows at a time that the new values stay bounded, going by the latest."""
    step = 0  # not known yet
    for batch in batches:
        if not step and batch.size <= _FEW_ROWS:
            yield project(batch, run)
            continue
        start = 0
        while start < batch.size:
            rows = np.arange(start, start := min(start + (step or _FIRST_ROWS), batch.size))
            result = project(narrow(batch, rows), run)
            size = sum(map(column_bytes, result.added.values()))
            step = max(len(rows) * account().batch_bytes // size, 1)
            yield result
