"""A search for each of many outer rows, run as a batch on all cores.

    SELECT a.id, b.id FROM docs a,
    LATERAL (SELECT id FROM docs WHERE id <> a.id ORDER BY e <=> a.e LIMIT 5) b

Every row gets one walk, of the same effort. The few that it leaves short are then searched singly.
"""

from collections.abc import Callable, Iterator
from math import ceil, inf, sqrt
from time import perf_counter

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, NO_ROWS, Batch, Extended, Paired, pick
from sqlvec.executor.expressions import Scope
from sqlvec.executor.matching import Candidates, Matches, growing_pieces
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.search import VectorSearch
from sqlvec.executor.search.route import SHORTFALL, Route
from sqlvec.executor.search.row_filters import condition_of
from sqlvec.executor.stored import StoredRows
from sqlvec.planner.analysis import column_ids, definitions, is_volatile
from sqlvec.planner.search import Search
from sqlvec.sql.plan import Filter, Plan, Project
from sqlvec.sql.tree import free_columns
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.types.base import Array

_FEWEST_TOGETHER = 4

_Stage = Callable[[Array, Batch, Run], tuple[Array, Batch]]


def compile_searches(
    right: Plan, left_ids: frozenset[int], compiler: Compiler
) -> Candidates | None:
    """Compile the right side of a lateral join, if that is a search with one LIMIT for all rows."""
    search, above = right, list[Project | Filter]()
    while isinstance(search, Project | Filter):
        above.insert(0, search)
        search = search.source
    if not isinstance(search, Search) or not search.keys or is_volatile(right):
        return None
    if any(free_columns(bound) & left_ids for bound in filter(None, (search.count, search.offset))):
        return None
    return _Searches(search, above, left_ids, compiler).candidates


def _compile_stage(node: Plan, left_ids: frozenset[int], compiler: Compiler) -> _Stage:
    """Return what a node does to the results of all the searches, each beside its left row."""
    if isinstance(node, Search) and (measured := node.measured):
        node = Project(node.source, (measured,), (node.distance,))
    if not isinstance(node, Project | Filter):
        return lambda owners, rows, run: (owners, rows)
    scope = Scope(left_ids | column_ids(node.source), compiler)
    if isinstance(node, Project):
        computed = {id: scope.column(x) for id, x in definitions(node).items()}
        return lambda owners, rows, run: (
            owners,
            Extended(rows, {id: compute(rows, run) for id, compute in computed.items()}),
        )
    test = scope.condition(node.condition)
    return lambda owners, rows, run: (owners[kept := test(rows, run)], rows.take(kept))


class _Searches:
    def __init__(
        self,
        plan: Search,
        above: list[Project | Filter],
        left_ids: frozenset[int],
        compiler: Compiler,
    ) -> None:
        self.plan, self.left_ids = plan, left_ids
        self.outer = sorted(free_columns(plan) & left_ids)
        self.search = VectorSearch(plan, compiler)
        self.queries = Scope(left_ids, compiler).column(plan.queries[0])
        condition = condition_of(plan.source)
        self.test = condition and Scope(left_ids | column_ids(plan), compiler).condition(condition)
        self.stages = [
            (_compile_stage(node, left_ids, compiler), compiler.metrics_of(node))
            for node in (plan, *above)
        ]

    def candidates(self, batch: Batch, run: Run) -> Iterator[Matches]:
        for piece in growing_pieces(batch.size, 64, 1024):
            run.host.check_for_interrupt()
            start, left = perf_counter(), batch.take(piece)
            owners, rows = self._paired(left, self._found(left, run), run)
            for stage, metrics in self.stages:
                owners, rows = stage(owners, rows, run)
                if metrics:
                    metrics.loops += left.size
                    metrics.rows += rows.size
                    metrics.seconds += perf_counter() - start
            yield Matches(piece[owners], rows, NO_ROWS, piece.item(-1) + 1)

    def _paired(self, left: Batch, found: list[Array], run: Run) -> tuple[Array, Batch]:
        """Return each left row beside each of its slots, and which left row that is."""
        owners = np.repeat(np.arange(len(found)), list(map(len, found)))
        rows = StoredRows(run.table(self.plan.table), self.plan.layout, np.concatenate(found))
        return owners, Paired(pick(left, owners), self.left_ids, rows)

    def _found(self, left: Batch, run: Run) -> list[Array]:
        """Return the slots of each left row's results, in order."""

        def bind(row: int) -> None:
            one = np.array([row])
            run.outer.update((id, left.column(id).take(one).tolist()[0]) for id in self.outer)

        bind(0)
        route = self.search.route(run) if left.size >= _FEWEST_TOGETHER else None
        settled = self._together(route, left, run) if route and route.is_in_order else {}
        for row in range(left.size):
            if row not in settled:
                run.host.check_for_interrupt()
                bind(row)
                parts = [rows.column(self.plan.slot.id).values for rows in self.search(run)]
                settled[row] = np.concatenate([NO_SLOTS, *parts])
        return [settled[row] for row in range(left.size)]

    def _together(self, route: Route, left: Batch, run: Run) -> dict[int, Array]:
        """Return by left row the results that one walk settles.

        The first row stands for all in costs.
        """
        lookup, (depth, effort, _) = route.lookup, self.search.widening.first_step(route, run)
        if self.test:  # chance leaves some neighbourhoods with fewer matches than others
            depth *= 1 + min(1, 2 / sqrt(route.k))
            effort = max(effort, route.effort_at(depth))
        k = min(ceil(depth * lookup.live / lookup.entries - 1e-6), lookup.live)
        if effort == inf or k * left.size > 16 * BATCH_ROWS:
            return {}
        values = enumerate(self.queries(left, run).tolist())
        queries = {row: q for row, value in values if (q := lookup.query_of(value)) is not None}
        walks = lookup.nearest_many(
            list(queries.values()), k, ceil(effort), route.margin, run.host.check_for_interrupt
        )
        found = [NO_SLOTS] * left.size
        for row, (slots, reached) in zip(queries, walks, strict=True):
            if lookup.live == lookup.entries or route.effort_at(reached) <= effort * SHORTFALL:
                found[row] = slots[:k]
        if self.test:
            owners, rows = self._paired(left, found, run)
            passed = self.test(rows, run)
            starts = owners[passed].searchsorted(np.arange(1, left.size))
            found = np.split(np.concatenate(found)[passed], starts)
        whole = ((row, slots) for row, slots in enumerate(found) if len(slots) >= route.k)
        settled = {row: slots[route.offset : route.k] for row, slots in whole}
        if self.search.report:
            self.search.report.add(searched_together=len(settled))
        return settled
