"""What stands between a table's rows and a search's results: nothing, a filter, or joins.

A row filter runs either way round. It can test the few rows that a walk has found, or find all the
rows that would pass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sqlvec.executor.batch import Batch, Extended, gather
from sqlvec.executor.expressions import compile_condition
from sqlvec.executor.index_scan import compile_probe
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.search.sampling import SampleRows, compile_inputs, compile_sampling
from sqlvec.executor.stored import StoredRows, layout_of
from sqlvec.planner.access import IndexScan
from sqlvec.planner.analysis import is_volatile
from sqlvec.planner.search import Nearest, Search
from sqlvec.planner.search.costs import INDEXED_ROW, filter_costs
from sqlvec.sql import plan as p
from sqlvec.sql.expressions import Expr
from sqlvec.sql.tree import conjunction
from sqlvec.tables.reader import TableReader
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.column import Column

_FEW_OFFERED = 1000  # rows from an index, which are not worth a sample
_JOINED_SAMPLE = 256


class Survivors(NamedTuple):
    slots: Array | None  # None for all the table's
    # The results that come of some of those slots, each with its place among them.
    among: Callable[[Array], tuple[Batch, Array]]
    everything: Callable[[], Batch]


class RowFilter:
    """A test of a search's rows. This base class lets every row through."""

    per_row = 0.0  # the cost of `apply`

    def __init__(self, plan: Search, source: Operator) -> None:
        self.plan, self.source = plan, source
        # If not, a row must not be tested twice, and so no walk can be widened.
        self.is_repeatable = not is_volatile(plan.source)
        self.inputs = compile_inputs(plan.source, plan.table)  # all that an estimate depends on

    def estimate(self, table: Table, run: Run) -> tuple[float, float]:
        """Estimate how many rows pass, and how much more it costs to find them all."""
        return table.count, 0

    def apply(self, table: TableReader, slots: Array, run: Run) -> tuple[Batch, Array]:
        """Return the results of the rows in `slots`, and the place in `slots` of each."""
        return self._unfiltered(table, slots)

    def passing(self, table: TableReader, slots: Array, run: Run) -> Array:
        """Return the ascending places in `slots` of the rows that have a result."""
        return self.apply(table, slots, run)[1]

    def slots(self, run: Run) -> Array | None:
        """Return the slots of the rows that pass, or None if all do."""
        return None

    def survivors(self, table: Table, run: Run) -> Survivors:
        slots = self.slots(run)
        return Survivors(
            slots,
            lambda some: self._unfiltered(table, some),
            lambda: self._unfiltered(table, table.slots() if slots is None else slots)[0],
        )

    def _unfiltered(self, table: TableReader, slots: Array) -> tuple[Batch, Array]:
        return StoredRows(table, self.plan.layout, slots), np.arange(len(slots))


def condition_of(source: p.Plan) -> Expr | None:
    """Return all that a filter and a scalar index ask of a table's rows."""
    nodes = (source.source, source) if isinstance(source, p.Filter) else (source,)
    return conjunction([n.condition for n in nodes if isinstance(n, p.Filter | IndexScan)])


class ConditionFilter(RowFilter):
    def __init__(self, plan: Search, source: Operator, condition: Expr, compiler: Compiler) -> None:
        super().__init__(plan, source)
        row = frozenset(plan.layout)
        self.test = compile_condition(condition, row, compiler)
        self.per_row, self._scanned_row = filter_costs(condition, row)
        self._share = compile_sampling(
            self.inputs,
            lambda table, slots, run: self.test(SampleRows(table, plan.layout, slots), run),
        )
        scan = plan.source.source if isinstance(plan.source, p.Filter) else plan.source
        self._probe = compile_probe(scan, Compiler()) if isinstance(scan, IndexScan) else None
        self._index_decides = isinstance(plan.source, IndexScan) and not plan.source.rechecks

    def estimate(self, table: Table, run: Run) -> tuple[float, float]:
        if self._probe is None:
            return self._share(table, run) * table.count, table.count * self._scanned_row
        offered = self._probe(table, run).count()
        if self._index_decides:
            return offered, offered * INDEXED_ROW
        share = 1 if offered < _FEW_OFFERED else self._share(table, run)
        return min(offered, share * table.count), offered * (INDEXED_ROW + self.per_row)

    def apply(self, table: TableReader, slots: Array, run: Run) -> tuple[Batch, Array]:
        passed = self.passing(table, slots, run)
        return StoredRows(table, self.plan.layout, slots[passed]), passed

    def passing(self, table: TableReader, slots: Array, run: Run) -> Array:
        return self.test(StoredRows(table, self.plan.layout, slots), run)

    def slots(self, run: Run) -> Array:
        found = [batch.column(self.plan.slot.id).values for batch in self.source(run)]
        return found[0] if len(found) == 1 else np.concatenate([NO_SLOTS, *found])


class JoinFilter(RowFilter):
    def __init__(self, plan: Search, source: Operator, nearby: p.Plan, compiler: Compiler) -> None:
        super().__init__(plan, source)
        self._place = plan.nearest_rows.outputs[-1].id
        self._nearby, self.per_row = compiler.compile(nearby), plan.joins.per_row
        # EXPLAIN ANALYZE is not to count the sample among the nearest rows.
        unmeasured = self._nearby if compiler.metrics is None else Compiler().compile(nearby)
        self._share = compile_sampling(
            self.inputs,
            lambda table, slots, run: np.unique(self._joined(unmeasured, slots, run)[1]),
            _JOINED_SAMPLE,
        )

    def estimate(self, table: Table, run: Run) -> tuple[float, float]:
        joins = self.plan.joins
        if joins.cost < joins.setup + _JOINED_SAMPLE * joins.per_row / 4:
            return min(joins.rows, table.count), joins.cost - joins.setup
        matches = self._share(table, run) * table.count
        # A sample cannot tell none from a few.
        matches = matches or min(joins.rows, table.count / _JOINED_SAMPLE / 2)
        return matches, joins.cost - joins.setup

    def apply(self, table: TableReader, slots: Array, run: Run) -> tuple[Batch, Array]:
        return self._joined(self._nearby, slots, run)

    def _joined(self, nearby: Operator, slots: Array, run: Run) -> tuple[Batch, Array]:
        run.outer[self.plan.slot.id] = slots
        rows = gather(nearby(run), self.plan.columns)
        return rows, rows.column(self._place).values if rows.size else NO_SLOTS

    def survivors(self, table: Table, run: Run) -> Survivors:
        rows = gather(self.source(run), self.plan.source.columns)
        column = rows.column(self.plan.slot.id)
        owners = np.where(column.null_mask(), -1, column.values)  # an outer join pads with NULL
        order = owners.argsort(kind="stable")
        owners = owners[order]

        def among(slots: Array) -> tuple[Batch, Array]:
            starts = owners.searchsorted(slots)
            lengths = owners.searchsorted(slots, "right") - starts
            places = np.repeat(np.arange(len(slots)), lengths)
            positions = np.arange(len(places)) + (starts - lengths.cumsum() + lengths)[places]
            return rows.take(order[positions]), places

        return Survivors(owners[np.diff(owners, prepend=-1) > 0], among, lambda: rows)


class SemiJoinFilter(JoinFilter):
    """Joins that only test a row. It is its own one result, if it has any match in them."""

    survivors = RowFilter.survivors

    def apply(self, table: TableReader, slots: Array, run: Run) -> tuple[Batch, Array]:
        passed = self.passing(table, slots, run)
        return StoredRows(table, self.plan.layout, slots[passed]), passed

    def passing(self, table: TableReader, slots: Array, run: Run) -> Array:
        return np.bincount(self._joined(self._nearby, slots, run)[1]).nonzero()[0]

    def slots(self, run: Run) -> Array:
        is_found = np.zeros(run.view.local_table(self.plan.table).tail.end, bool)
        for batch in self.source(run):
            if batch.size:
                is_found[batch.column(self.plan.slot.id).values] = True
        return is_found.nonzero()[0]


def compile_row_filter(plan: Search, source: Operator, compiler: Compiler) -> RowFilter:
    if plan.nearby is not None:
        return (SemiJoinFilter if plan.keys else JoinFilter)(plan, source, plan.nearby, compiler)
    condition = condition_of(plan.source) if plan.index else None
    return (
        RowFilter(plan, source)
        if condition is None
        else ConditionFilter(plan, source, condition, compiler)
    )


@build.register
def _nearest(plan: Nearest, compiler: Compiler) -> Operator:
    *outputs, place = plan.outputs
    layout = layout_of(tuple(outputs), plan.column_ids)

    def rows(run: Run) -> tuple[Batch]:
        slots = run.outer[plan.slots.id]
        stored = StoredRows(run.table(plan.table), layout, slots)
        return (Extended(stored, {place.id: Column(np.arange(len(slots)))}),)

    return rows
