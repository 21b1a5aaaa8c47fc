"""A search that no shard can finish alone, as it joins other tables or counts groups.

    SELECT c.id FROM chunks c JOIN docs d ON d.id = c.doc ORDER BY c.e <=> $1 LIMIT 10

The shards give their nearest rows, which are joined here. While too few are left, they are asked
for more. If that gets too deep, all the rows are joined, for a Sort to order by true distance.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from math import ceil

from sqlvec.cluster.tables import SpreadTable
from sqlvec.executor.batch import Batch, gather
from sqlvec.executor.limit import compile_bounds
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.search.route import unindexed_slots
from sqlvec.executor.search.widening import Widening
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.metrics import Metrics
from sqlvec.planner.search import Search
from sqlvec.planner.search.costs import MOST_NEIGHBOURS
from sqlvec.session.explain import preview
from sqlvec.sql import plan as p
from sqlvec.types.base import Array
from sqlvec.types.column import Repeated

_SPARE = 2  # times the depth that is expected to be needed


@dataclass(frozen=True, slots=True, kw_only=True)
class IterativeSearch(Search):
    nearest: p.Join  # of a given depth, and so many of the table's nearest rows, in order


@build.register
def _iterative_search(plan: IterativeSearch, compiler: Compiler) -> Operator:
    source, nearest = compiler.compile(plan.source), compiler.compile(plan.nearest)
    widening, given = Widening(plan, source, compiler, None), plan.nearest.left
    bounds = compile_bounds(p.Limit(plan, plan.count, plan.offset), compiler)
    assert isinstance(given, Given)
    (depth_column,) = given.outputs

    def slots_of_nearest(depth: int, run: Run) -> Array:
        row = Batch(1, {depth_column.id: Repeated(depth_column.type, depth, 1)})
        rows = gather(nearest(given.supply(run, [row])), plan.nearest.columns)
        return rows.column(plan.slot.id).values

    def enough(k: int, run: Run) -> Batch | None:
        table, depth = run.table(plan.table), _SPARE * k
        assert isinstance(table, SpreadTable)
        unindexed = (table.slots_from(unindexed_slots, index) for index in plan.indexes)
        if plan.unindexed != "last" and any(map(len, unindexed)):
            return None  # rows without a distance may come first
        while depth <= MOST_NEIGHBOURS:
            slots = slots_of_nearest(depth, run)
            rows, places = widening.row_filter.apply(table, slots, run)
            found = len(widening.counted(rows, places, run))
            if found >= k or (plan.bound and len(slots) < depth):
                return rows
            if len(slots) < depth:  # an outer join may still add rows
                break
            depth = ceil(_SPARE * depth * k / (found + 0.5))
        return None

    def search(run: Run) -> Iterable[Batch]:
        count, offset = bounds(run)
        rows = enough(count + offset + plan.ties, run) if count else None
        return map(widening.within_bound, source(run), repeat(run)) if rows is None else (rows,)

    return search


@preview.register
def _preview(plan: IterativeSearch, run: Run, metrics: dict[int, Metrics]) -> None:
    metrics[id(plan)].details["Strategy"] = "the shards' nearest rows, then the joins"
