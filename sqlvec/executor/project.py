"""Filter and Project, which take each batch as it comes.

SELECT id, price * quantity FROM items WHERE quantity > 0
"""

from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Extended, Renamed, narrow
from sqlvec.executor.expressions import Scope, compile_condition
from sqlvec.executor.failures import bisect_failure
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.expressions import ColumnRef
from sqlvec.sql.plan import Filter, Project
from sqlvec.sql.tree import has_effects
from sqlvec.types.column import concatenate
from sqlvec.types.registry import Volatility

Projection = Callable[[Batch, Run], Batch]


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
    return source if project is None else lambda run: map(project, source(run), repeat(run))


def compile_projection(plan: Project, compiler: Compiler) -> Projection | None:
    """Return what `plan` does to a batch; None if it only drops columns, which takes no work."""
    scope = Scope(column_ids(plan.source), compiler)
    old_ids, computed, effects = {}, {}, []
    for output, expr in zip(plan.outputs, plan.expressions, strict=True):
        if not isinstance(expr, ColumnRef) or expr.id not in scope.available:
            computed[output.id] = scope.column(expr)
            effects.append(scope.reads(expr).volatility)
        elif expr.id != output.id:
            old_ids[output.id] = expr.id
    if not computed:
        return (lambda batch, run: Renamed(batch, old_ids)) if old_ids else None

    def project(batch: Batch, run: Run) -> Batch:
        added = {id: evaluate(batch, run) for id, evaluate in computed.items()}
        return Extended(Renamed(batch, old_ids) if old_ids else batch, added)

    def project_row_by_row(batch: Batch, run: Run) -> Batch:
        if batch.size <= 1:
            return project(batch, run)
        rows = [project(batch.take(row), run) for row in np.arange(batch.size)[:, None]]
        added = {id: concatenate([row.column(id) for row in rows]) for id in computed}
        return Extended(Renamed(batch, old_ids), added)

    # In `SELECT nextval('s'), nextval('s')`, each column depends on how far the other has got.
    return project_row_by_row if effects.count(Volatility.WRITES) > 1 else project
