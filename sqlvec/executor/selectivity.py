"""How many rows a search's filter keeps, estimated on each run from the values it is given."""

from collections.abc import Callable

from sqlvec import errors
from sqlvec.executor.expressions import Condition, compile_value
from sqlvec.executor.index_scan import compile_probe
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.executor.stored import Layout, StoredRows
from sqlvec.planner.access import IndexScan
from sqlvec.planner.search import Search
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Filter
from sqlvec.sql.tree import free_columns, walk
from sqlvec.tables.table import Table

_MOST_REMEMBERED = 4096

# The rows that match, and those that an index would offer the filter, if one serves.
Estimator = Callable[[Table, Run], tuple[float, float | None]]


def compile_estimator(plan: Search, layout: Layout, test: Condition) -> Estimator:
    source = plan.source.source if isinstance(plan.source, Filter) else plan.source
    sample = _compile_sampling(plan, layout, test)
    if not isinstance(source, IndexScan):
        return lambda table, run: (sample(table, run), None)
    probe_of = compile_probe(source, Compiler())
    is_all = source is plan.source and not source.rechecks

    def estimate(table: Table, run: Run) -> tuple[float, float | None]:
        offered = probe_of(table, run).count()
        return offered if is_all or offered < 1000 else min(offered, sample(table, run)), offered

    return estimate


def _compile_sampling(
    plan: Search, layout: Layout, test: Condition
) -> Callable[[Table, Run], float]:
    assert plan.condition is not None
    outer = free_columns(plan.condition) - layout.keys()
    inputs = [
        (node.type, compile_value(node, Compiler()))
        for node in walk(plan.condition)
        if isinstance(node, e.Param) or (isinstance(node, e.ColumnRef) and node.id in outer)
    ]

    def sample(table: Table, run: Run) -> float:
        memo = table.sealed.memo
        key = sample, *[exact_key(type, value(run)) for type, value in inputs]
        share: float | None = memo.get(key)
        if share is None:
            rows = StoredRows(table, layout, table.live_sample())
            try:
                share = len(test(rows, run)) / max(rows.size, 1)
            except errors.DataError:  # only the scan can tell if that row reaches the expression
                share = 0
            if len(memo) > _MOST_REMEMBERED:
                memo.clear()
            memo[key] = share
        return share * table.count

    return sample
