"""A search for each of many outer rows, run as a batch on all cores.

    SELECT a.id, b.id FROM docs a,
    LATERAL (SELECT id FROM docs WHERE id <> a.id ORDER BY e <=> a.e LIMIT 5) b

Every row gets one walk, of the same effort. The few that it leaves short are then searched singly.
"""

from collections.abc import Callable, Iterator
from math import ceil, inf, sqrt
from time import perf_counter
from typing import NamedTuple

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, NO_ROWS, Batch, Extended, Paired, narrow, pick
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
from sqlvec.types.column import Column

_FEWEST_TOGETHER = 4
_MOST_TOGETHER = 4096  # of more left rows, fewer go first, in case a LIMIT needs no more
_MOST_PLACES = 16 * BATCH_ROWS  # in all the walks' results


_Stage = Callable[[Array, Batch, Run], tuple[Array, Batch]]


class _Found(NamedTuple):
    """The results of some searches, end to end."""

    owners: Array  # the left row of each
    slots: Array
    distances: Array


_NOTHING = _Found(NO_ROWS, NO_SLOTS, np.zeros(0))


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
    if search.nearby or search.bound:
        return None
    if any(free_columns(bound) & left_ids for bound in filter(None, (search.count, search.offset))):
        return None
    return _Searches(search, above, left_ids, compiler).candidates


def _compile_stage(node: Plan, left_ids: frozenset[int], compiler: Compiler) -> _Stage:
    """Return what a node does to the results of all the searches, each beside its left row."""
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
        first = batch.size if batch.size <= _MOST_TOGETHER else 256
        for piece in growing_pieces(batch.size, first, _MOST_TOGETHER):
            run.host.check_for_interrupt()
            start, left = perf_counter(), batch.take(piece)
            owners, slots, distances = self._found(left, run)
            rows = self._paired(left, owners, slots, run)
            if measured := self.plan.measured:
                if distances.dtype == object:  # it may have NULLs
                    column = Column.of(measured.type, distances.tolist())
                else:
                    column = Column(distances)
                rows = Extended(rows, {measured.id: column})
            for stage, metrics in self.stages:
                owners, rows = stage(owners, rows, run)
                if metrics:
                    metrics.loops += left.size
                    metrics.rows += rows.size
                    metrics.seconds += perf_counter() - start
            yield Matches(piece[owners], rows, NO_ROWS, piece.item(-1) + 1)

    def _paired(self, left: Batch, owners: Array, slots: Array, run: Run) -> Batch:
        """Return the row in each slot beside the left row that owns it."""
        rows = StoredRows(run.table(self.plan.table), self.plan.layout, slots)
        return Paired(pick(left, owners), self.left_ids, rows)

    def _found(self, left: Batch, run: Run) -> _Found:
        """Return the results of each left row, in order."""

        def bind(row: int) -> None:
            one = np.array([row])
            run.outer.update((id, left.column(id).take(one).tolist()[0]) for id in self.outer)

        bind(0)
        route = self.search.route(run) if left.size >= _FEWEST_TOGETHER else None
        parts = [self._together(route, left, run) if route and route.is_in_order else _NOTHING]
        for row in np.flatnonzero(np.bincount(parts[0].owners, minlength=left.size) == 0).tolist():
            run.host.check_for_interrupt()
            bind(row)
            slots, distances = map(np.copy, self.search.nearest(run))
            parts.append(_Found(np.full(len(slots), row), slots, distances))
        if len(parts) == 1:
            return parts[0]
        owners, slots, distances = map(np.concatenate, zip(*parts, strict=True))
        order = owners.argsort(kind="stable")
        return _Found(owners[order], slots[order], distances[order])

    def _together(self, route: Route, left: Batch, run: Run) -> _Found:
        """Return the results of the left rows that one walk settles.

        The first row stands for all in costs.
        """
        lookup, (depth, effort, _) = route.lookup, self.search.widening.first_step(route, run)
        if self.test:  # chance leaves some neighbourhoods with fewer matches than others
            depth *= 1 + min(1, 2 / sqrt(route.k))
            effort = max(effort, route.effort_at(depth))
        k = min(ceil(depth * lookup.live / lookup.entries - 1e-6), lookup.live)
        if effort == inf or k > _MOST_PLACES // 64:
            return _NOTHING
        parts = []
        for rows in growing_pieces(left.size, *[_MOST_PLACES // k] * 2):
            part = self._walked(route, narrow(left, rows), k, ceil(effort), run)
            parts.append(part._replace(owners=rows[part.owners]))
        found = _Found(*map(np.concatenate, zip(*parts, strict=True)))
        if self.search.report:
            self.search.report.add(searched_together=len(found.owners) // route.count)
        return found

    def _walked(self, route: Route, left: Batch, k: int, effort: int, run: Run) -> _Found:
        lookup, check = route.lookup, run.host.check_for_interrupt
        queries = self.queries(left, run)
        slots, distances, depths = lookup.nearest_many(queries, k, effort, route.margin, check)
        is_kept = (slots >= 0) & ~np.isnan(distances)
        if lookup.live < lookup.entries:  # dead entries may have crowded a neighbourhood
            too_deep = [d for d in {*depths.tolist()} if route.effort_at(d) > effort * SHORTFALL]
            is_kept[np.isin(depths, too_deep)] = False
        if self.test:
            owners, places = is_kept.nonzero()
            passed = self.test(self._paired(left, owners, slots[is_kept], run), run)
            is_kept[:] = False
            is_kept[owners[passed], places[passed]] = True
        ranks = is_kept.cumsum(axis=1)
        is_kept &= (ranks > route.offset) & (ranks <= route.k) & (ranks[:, -1:] >= route.k)
        return _Found(is_kept.nonzero()[0], slots[is_kept], distances[is_kept])
