"""Take ever more of the nearest rows, until what comes of them is enough.

It is enough when it holds k results, or k groups, or when the rows have gone past the bound on
the distance. How far down the index's order that happens is the depth, and a walk counts only if
it was wide enough to find that many entries at the recall target.
"""

from collections.abc import Callable, Hashable
from math import ceil, inf

import numpy as np

from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.expressions import Scope
from sqlvec.executor.operator import Compiler, Operator
from sqlvec.executor.ordering import distinct_rows
from sqlvec.executor.run import Run
from sqlvec.executor.search.filter_cache import FilterCache
from sqlvec.executor.search.report import Report
from sqlvec.executor.search.route import FIRST_BOUNDED_DEPTH, SHORTFALL, Query, Route, Step
from sqlvec.executor.search.row_filters import RowFilter, compile_row_filter
from sqlvec.executor.stored import StoredRows
from sqlvec.planner.analysis import column_ids
from sqlvec.planner.search import Search
from sqlvec.planner.search.costs import ANN_FIRST, FILTER_FIRST, MOST_NEIGHBOURS
from sqlvec.tables.table import Table
from sqlvec.types.base import Array

_SPARE = 1.1  # of depth, over what is expected to be needed
_ROWS_A_GROUP = 2  # a first guess, among the nearest rows
_FIRST_BOUNDED_SCAN = 256
_MOST_REMEMBERED = 4096
_GROWTH = 4
_DEEPEST_FORCED = 4096


class Widening:
    def __init__(
        self, plan: Search, source: Operator, compiler: Compiler, report: Report | None
    ) -> None:
        self.plan, self.report = plan, report
        self.row_filter = compile_row_filter(plan, source, compiler)
        self._cache = None if report else FilterCache.of(plan, self.row_filter)
        scope = Scope(column_ids(plan), compiler)
        self.bound = plan.bound and scope.condition(plan.bound)
        groupings = filter(None, (plan.groups, (plan.distance,) * plan.ties))
        self._groupings = [([x.type for x in keys], scope.columns(keys)) for keys in groupings]

    def first_step(self, route: Route, run: Run) -> Step:
        return self._first_step(route, self.row_filter.inputs(run), run)

    def _first_step(self, route: Route, key: Hashable, run: Run) -> Step:
        step = route.first_steps.get(key)
        if step is None or self.report:
            if len(route.first_steps) > _MOST_REMEMBERED:
                route.first_steps.clear()
            step = route.first_steps[key] = self._choose(route, run)
        return step

    def _choose(self, route: Route, run: Run) -> Step:
        row_filter, lookup, rows = self.row_filter, route.lookup, route.table.count
        matches, finding = (
            row_filter.estimate(route.table, run) if row_filter.is_repeatable else (rows, 0)
        )
        depth = min(route.k, rows) * lookup.entries / max(min(matches, lookup.live), 1)
        if self._groupings:
            depth *= _ROWS_A_GROUP
        elif matches < rows:
            depth *= _SPARE
        if route.is_bounded:
            depth = min(depth, FIRST_BOUNDED_DEPTH)
        scans = 2 if route.is_bounded else 1  # the first seldom gets past the bound
        budget = finding + scans * lookup.scan_cost(matches if matches < rows else None)
        step = self._step(route, depth, route.effort_at(depth), budget)
        if self.report:
            self.report.note(
                strategy=ANN_FIRST if step.effort < inf else FILTER_FIRST,
                estimate=f"{matches:.0f} of {rows} rows match ({matches / rows:.2%})",
                recall_target=route.recall,
                reason=None,
            )
            if step.effort < inf:
                self.report.note(**{lookup.effort_name: ceil(step.effort)})
        return step

    def _step(self, route: Route, depth: float, effort: float, budget: float) -> Step:
        depth, row_filter = min(depth, route.lookup.entries), self.row_filter
        # No cost stops a forced walk, and a beam's upkeep grows as the square of its width.
        if not row_filter.is_repeatable or (route.forced == ANN_FIRST and depth > _DEEPEST_FORCED):
            return Step(depth, inf, budget)
        tested = max(depth, min(effort, route.lookup.most_effort))
        return Step(depth, route.affordable(effort, budget - tested * row_filter.per_row), budget)

    def within_bound(self, rows: Batch, run: Run) -> Batch:
        return narrow(rows, self.bound(rows, run)) if self.bound and rows.size else rows

    def contenders(self, route: Route, query: Query, run: Run) -> Array:
        """Return the slots of rows that pass a filter, the nearest k among them."""
        slots: Array | None
        key, lookup, mask = self.row_filter.inputs(run), route.lookup, None
        test: Callable[[Table, Array, Run], Array] = self.row_filter.passing
        if (step := route.first_steps.get(key)) is None or self._cache is None:
            step = self._first_step(route, key, run)
        elif (known := self._cache.get(key, step.effort == inf, run)) is None:
            test = self._cache.passing
        elif route.prefers_scan(step.effort, len(known.slots)):
            return known.slots
        else:
            mask = known.mask
        while step.effort < inf:
            beam = self._beam(route, query, step)
            if mask is not None:
                places = mask.take(beam).nonzero()[0]
            elif lookup.live == lookup.entries:
                places = test(route.table, beam, run)
            else:
                places = (beam >= 0).nonzero()[0]
                places = places[test(route.table, beam[places], run)]
            if (wider := self._wider(route, step, len(beam), places, inf, run)) is None:
                slots = beam[places]
                break
            step = wider
        else:
            slots = self._filter_first().slots(run) if mask is None else mask.nonzero()[0]
        assert slots is not None
        if self.report:
            self.report.add(rows_matched=len(slots))
        return slots

    def enough(self, route: Route, query: Query, run: Run) -> tuple[Batch, bool]:
        """Return some results, and whether they are all there are, with or without a distance."""
        rows = self._walk(route, query, run)
        if rows is None:
            return self._scan(route, query, run)
        if self.report:
            self.report.add(rows_matched=rows.size, distances_computed=rows.size)
        return rows, False

    def _walk(self, route: Route, query: Query, run: Run) -> Batch | None:
        """Walk the index ever wider, and return enough results.

        None if it is cheaper to filter first, or has become so.
        """
        step = self.first_step(route, run)
        while step.effort < inf:
            beam = self._beam(route, query, step)
            size, places = len(beam), (beam >= 0).nonzero()[0]
            slots, reached = beam[places], inf
            if self.bound:
                inside = self.bound(StoredRows(route.table, self.plan.layout, slots), run)
                beyond = inside.item(-1) + 1 if len(inside) else 0
                reached = places.item(beyond) + 1 if beyond < len(places) else _GROWTH * size + 1
                slots, places = slots[inside], places[inside]
            rows, passed = self.row_filter.apply(route.table, slots, run)
            counted = places[self.counted(rows, passed, run)]
            if (wider := self._wider(route, step, size, counted, reached, run)) is None:
                return rows
            step = wider
        self._filter_first()
        return None

    def _filter_first(self) -> RowFilter:
        if self.report:
            self.report.note(strategy=FILTER_FIRST)
        return self.row_filter

    def _beam(self, route: Route, query: Query, step: Step) -> Array:
        """Return a walk's slots, roughly nearest first, with -1 for dead entries."""
        searcher = route.lookup.searcher()  # a subquery may have used it for another version
        beam = searcher.candidates(query, ceil(step.depth), ceil(step.effort), route.margin)
        if self.report:
            self.report.add(distances_estimated=searcher.estimated(), widenings=0)
        return beam.copy()  # and may again

    def _wider(
        self, route: Route, step: Step, size: int, counted: Array, reached: float, run: Run
    ) -> Step | None:
        """Return the step after a walk, or None if that was enough.

        `counted` has the places of the results in its beam, and a bound was `reached` at one.
        """
        lookup, (depth, effort, budget) = route.lookup, step
        if len(counted) >= route.k:
            reached = min(reached, counted.item(route.k - 1) + 1)
        elif reached > size:
            reached = min(reached, max(size, depth) * route.k / (len(counted) + 0.5))
        if reached <= size and (
            reached <= depth
            or min(route.effort_at(reached), lookup.most_effort) <= effort * SHORTFALL
        ):
            return None
        if effort >= lookup.most_effort and depth >= lookup.entries:
            return Step(depth, inf, budget)
        run.host.check_for_interrupt()
        if self.report:
            self.report.add(widenings=1)
        if route.forced == ANN_FIRST:  # with no scan to give way to, overshooting is dear
            reached = min(reached, _GROWTH * max(size, depth))
        depth = max(reached * _SPARE, depth * SHORTFALL)
        is_dry = size < depth  # more depth alone would not give more rows
        wanted = max(route.effort_at(depth), effort * (2 if is_dry else SHORTFALL))
        return self._step(route, depth, wanted, budget)

    def _scan(self, route: Route, query: Query, run: Run) -> tuple[Batch, bool]:
        survivors = self.row_filter.survivors(route.table, run)
        size = route.table.count if survivors.slots is None else len(survivors.slots)
        if self.report:
            self.report.add(rows_matched=size, widenings=0)
        k = route.k * (_GROWTH if self._groupings else 1)
        k = min(k, _FIRST_BOUNDED_SCAN) if self.bound else k
        while k <= min(size / 2, MOST_NEIGHBOURS):  # past that, codes save no work
            found = route.rank(query, survivors.slots, k)
            slots = route.lookup.searcher().slots[:found].copy()
            if self.bound:
                slots = slots[self.bound(StoredRows(route.table, self.plan.layout, slots), run)]
            rows, places = survivors.among(slots)
            counted = self.counted(rows, places, run)
            # Only the first k of the ranked rows are sure to have no gaps between them.
            is_enough = len(counted) >= route.k and counted.item(route.k - 1) < k
            if is_enough or (self.bound and len(slots) < k):
                return rows, False
            if found < k:
                break
            k *= _GROWTH
            if self.report:
                self.report.add(widenings=1)
        return self.within_bound(survivors.everything(), run), True

    def counted(self, rows: Batch, places: Array, run: Run) -> Array:
        """Return the ascending places of the results that count towards k: each group's first."""
        if not self._groupings or not rows.size:
            return places if self.plan.nearby is None else np.sort(places)
        order = places.argsort(kind="stable")
        for types, keys in self._groupings:
            order = order[distinct_rows(types, keys(rows.take(order), run), len(order))]
        return places[order]
