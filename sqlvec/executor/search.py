"""Nearest-neighbour search, by whichever strategy is cheapest for this run's values.

    SELECT id FROM docs WHERE tag = $1 ORDER BY embedding <=> $2 LIMIT 10

- filter-then-ANN finds the matching rows and scans their codes.
- ANN-then-filter walks the graph and tests the filter on what it finds. It widens the walk until
  that holds enough rows, or gives way to filter-then-ANN when that has become the cheaper.
- An exact scan sorts by true distance. It also answers whatever the other two cannot in full.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.expressions import compile_condition, compile_value
from sqlvec.executor.given import Given
from sqlvec.executor.limit import compile_bounds
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.selectivity import compile_estimator
from sqlvec.executor.stored import StoredRows, layout_of
from sqlvec.planner import search_costs
from sqlvec.planner.analysis import is_volatile
from sqlvec.planner.search import Search
from sqlvec.planner.search_costs import ANN_FIRST, EXACT, FILTER_FIRST, SearchCosts
from sqlvec.schema import SLOT
from sqlvec.sql.plan import Limit, Sort
from sqlvec.sql.tree import free_columns
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.types.base import Array

if TYPE_CHECKING:
    from sqlvec.index.search import Searcher
    from sqlvec.tables.vectors.lookup import VectorLookup

_PGVECTOR_EF_SEARCH = 40
_SHORTFALL = 1.25  # a walk may be this much narrower than hindsight asks; others are wider


@dataclass(slots=True)
class Route:
    """What holds for every search of one version of a table, with one k and one set of settings."""

    table: Table
    settings: object
    k: int
    lookup: VectorLookup
    recall: float
    least_effort: int
    margin: float  # in standard errors of an estimated distance
    forced: str
    effort: float = math.inf  # without a filter; infinite where a scan is cheaper

    def effort_at(self, depth: float) -> float:
        """The beam that finds the nearest `depth` entries, dead and filtered ones included."""
        k = math.ceil(depth)
        calibrated = self.lookup.effort(k, self.recall, self.settings)
        return max(calibrated, self.least_effort)


class VectorSearch:
    def __init__(self, plan: Search, compiler: Compiler) -> None:
        self.plan, self.metrics = plan, compiler.metrics_of(plan)
        self.layout = layout = layout_of(plan.columns, plan.column_ids)
        self.slot = plan.columns[plan.column_ids.index(SLOT)].id
        self.source = compiler.compile(plan.source)
        self.query = compile_value(plan.query, compiler)
        self.given = Given(plan.columns)
        ordered = Limit(Sort(self.given, plan.keys), plan.count, plan.offset)
        self.order = compiler.compile(ordered)
        self.bounds = compile_bounds(ordered, compiler)
        # NULL and NaN distances have no entry in the index, and under DESC they come first.
        self.unindexed_lead = plan.keys[0].descending or plan.keys[0].nulls_first
        self.route: Route | None = None
        self.test = plan.condition and compile_condition(
            plan.condition, frozenset(layout), compiler
        )
        self.estimate = self.test and compile_estimator(plan, layout, self.test)
        self.is_repeatable = not (plan.condition and is_volatile(plan.condition))
        read = free_columns(plan.condition) if plan.condition else frozenset()
        self.dimensions = (
            plan.table.column(plan.index.keys[0].column).type.modifier[0] if plan.index else 0
        )
        self.costs = SearchCosts.of(self.dimensions, (c.type for c in plan.columns if c.id in read))

    def __call__(self, run: Run) -> Iterable[Batch]:
        count, offset = self.bounds(run)
        if count == 0:
            return ()
        table, route = run.view.table(self.plan.table), self.route
        k = table.count if count is None else count + offset
        if not (
            route
            and route.table is table
            and route.k == k
            and route.settings is run.host.settings.values
        ):
            route = self.route = self._route(table, k, run)
            if route is None:
                return self._exact(run)
        query = self.query(run)
        if query is None or len(query) != self.dimensions:
            return self._exact(run, "the query is NULL, or has other dimensions")
        if not query.flags.writeable:  # numba would compile its kernels again
            query = query.copy()
        searcher = route.lookup.searcher()
        if self.test is None:
            found, is_all = (
                self._unfiltered(route, searcher, query),
                route.lookup.live == table.count,
            )
        else:
            found, is_all = self._filtered(route, searcher, query, run)
        if (found < k and not is_all) or (found and math.isnan(searcher.distances.item(0))):
            return self._exact(run, "some of the rows have no distance")
        if self.plan.is_plain:
            return (StoredRows(table, self.layout, searcher.slots[offset : min(k, found)].copy()),)
        batches: list[Batch] = [StoredRows(table, self.layout, searcher.slots[:found].copy())]
        if self.unindexed_lead and route.lookup.live < table.count:
            batches.append(self._unindexed(route, run))
        return self.order(self.given.supply(run, batches))

    def preview(self, run: Run) -> None:
        """For EXPLAIN: report the strategy that a run would begin with."""
        count, offset = self.bounds(run)
        table = run.table(self.plan.table)
        if route := self._route(
            table, table.count if count is None else max(count + offset, 1), run
        ):
            self._choose(route, run)

    def _report(self, **details: object) -> None:
        if self.metrics is not None:
            self.metrics.details |= {k.replace("_", " ").title(): v for k, v in details.items()}

    def _tally(self, **counts: Any) -> None:
        if self.metrics is not None:
            for label, count in counts.items():
                label = label.replace("_", " ").title()
                self.metrics.details[label] = self.metrics.details.get(label, 0) + int(count)  # type: ignore[operator]

    def _route(self, table: Table, k: int, run: Run) -> Route | None:
        """None if an exact scan must answer."""
        settings, index = run.host.settings.values, self.plan.index
        recall, forced = settings["sqlvec.recall"], settings["sqlvec.strategy"]
        obstacles = (
            (index is None, self.plan.obstacle),
            (forced == EXACT, "sqlvec.strategy asks for it"),
            (recall == 1, "sqlvec.recall is 1"),
            (not table.count, "the table is empty"),
            (forced == "auto" and table.count < search_costs.FEWEST_ROWS, "the table is small"),
            (k > search_costs.MOST_NEIGHBOURS or (index and not table.vector_lookup(index).ranks_truly), "so many rows are asked for"),
        )
        if reason := next((reason for applies, reason in obstacles if applies), None):
            self._report(strategy=EXACT, reason=reason)
            return None
        assert index is not None
        least = settings["hnsw.ef_search"] or (1 if recall else _PGVECTOR_EF_SEARCH)
        margin = NormalDist().inv_cdf(1 - min(1 - recall, 0.1) / 2)
        lookup = table.vector_lookup(index)
        route = Route(table, settings, k, lookup, recall, least, margin, forced)
        effort = route.effort_at(min(k, table.count) * lookup.entries / max(lookup.live, 1))
        if self._walks(route, effort, self.costs.scan_all(lookup.entries)):
            route.effort = min(effort, lookup.entries)
        return route

    def _walks(self, route: Route, effort: float, scan_cost: float) -> bool:
        if route.forced != "auto":
            return route.forced == ANN_FIRST and self.is_repeatable
        return self.is_repeatable and route.lookup.walk_cost(effort) < scan_cost

    def _choose(self, route: Route, run: Run) -> tuple[float, float]:
        """The effort of the first walk, infinite to filter first, and the cost of that."""
        rows, effort = route.table.count, route.effort
        matches, scan_cost = float(rows), self.costs.scan_all(route.lookup.entries)
        if self.estimate is not None:
            matches, offered = self.estimate(route.table, run) if self.is_repeatable else (0, None)
            scan_cost = self.costs.scan(matches, offered, rows)
            depth = 1.1 * min(route.k, rows) * route.lookup.entries / max(matches, 1)
            effort = route.effort_at(depth)
            is_walk = self._walks(route, effort, scan_cost)
            effort = min(effort, route.lookup.entries) if is_walk else math.inf
        if self.metrics is not None:
            self._report(
                strategy=FILTER_FIRST if math.isinf(effort) else ANN_FIRST,
                estimate=f"{matches:.0f} of {rows} rows match ({matches / rows:.2%})",
                recall_target=route.recall,
            )
            if effort < math.inf:
                self._report(beam=math.ceil(effort))
        return effort, scan_cost

    def _exact(self, run: Run, reason: str | None = None) -> Iterable[Batch]:
        if reason:
            self._report(strategy=EXACT, reason=reason)
        return self.order(self.given.supply(run, self.source(run)))

    def _unfiltered(self, route: Route, searcher: Searcher, query: Array) -> int:
        k, effort, entries = min(route.k, route.lookup.entries), route.effort, route.lookup.entries
        while effort < math.inf:
            found = searcher.nearest(query, k, math.ceil(effort), route.margin)
            if self.metrics is not None:
                self._tally_walk(route, searcher)
            if found >= k and route.lookup.live == entries:
                return found
            wanted = route.effort_at(searcher.state["depth"]) if found >= k else 4 * effort
            if wanted <= effort * _SHORTFALL:
                return found
            can_widen = effort < entries and self._walks(
                route, wanted, self.costs.scan_all(entries)
            )
            effort = min(wanted, entries) if can_widen else math.inf
            self._tally(widenings=1)
        return self._rank(route, searcher, query, None)

    def _filtered(
        self, route: Route, searcher: Searcher, query: Array, run: Run
    ) -> tuple[int, bool]:
        """How many rows were found, and whether those are all that match."""
        assert self.test is not None
        k, entries = route.k, route.lookup.entries
        effort, scan_cost = self._choose(route, run)
        while effort < math.inf:
            beam = searcher.candidates(query, k, math.ceil(effort))
            if self.metrics is not None:
                self._tally_walk(route, searcher)
            places = (beam >= 0).nonzero()[0]
            rows = StoredRows(route.table, self.layout, beam[places])
            passed = self.test(rows, run)
            is_enough = len(passed) >= k
            depth = (
                places.item(passed.item(k - 1)) + 1
                if is_enough
                else effort * k / (len(passed) + 0.5)
            )
            wanted = route.effort_at(depth)
            if is_enough and wanted <= effort * _SHORTFALL:
                return self._rank(route, route.lookup.searcher(), query, rows.slots[passed]), False
            wanted = max(wanted * 1.1, effort * _SHORTFALL)
            can_widen = effort < entries and self._walks(route, wanted, scan_cost)
            effort = min(wanted, entries) if can_widen else math.inf
            self._tally(widenings=1)
            searcher = route.lookup.searcher()  # a subquery may have used it for another version
        self._report(strategy=FILTER_FIRST)
        found = [batch.column(self.slot).values for batch in self.source(run)]
        slots = found[0] if len(found) == 1 else np.concatenate([NO_SLOTS, *found])
        ranked = self._rank(route, route.lookup.searcher(), query, slots)
        return ranked, ranked == len(slots)

    def _rank(self, route: Route, searcher: Searcher, query: Array, slots: Array | None) -> int:
        k = max(min(route.k, route.lookup.entries), 1)
        # With few rows to choose from, a wide margin costs little.
        is_few = (route.lookup.entries if slots is None else len(slots)) < 4 * k
        found = searcher.rank(query, slots, k, route.margin + 0.5 + is_few)
        if self.metrics is not None:
            size = route.lookup.live if slots is None else len(slots)
            self._tally(rows_matched=size, distances_estimated=size, distances_computed=found)
            self._tally(widenings=0)
        return found

    def _tally_walk(self, route: Route, searcher: Searcher) -> None:
        self._tally(distances_estimated=searcher.state["visited"])
        if self.test is None:
            self._tally(distances_computed=searcher.state["reranked"], widenings=0)

    def _unindexed(self, route: Route, run: Run) -> Batch:
        table, key = route.table, ("unindexed", self.plan.index)
        if key not in table.memo:
            table.memo[key] = route.lookup.unindexed_among(table.slots())
        rows = StoredRows(table, self.layout, table.memo[key])
        return narrow(rows, self.test(rows, run)) if self.test else rows


@build.register
def _search(plan: Search, compiler: Compiler) -> Operator:
    search = VectorSearch(plan, compiler)
    if search.metrics is None:
        return search.__call__

    def reporting(run: Run) -> Iterable[Batch]:
        search.preview(run)
        return search(run)

    return reporting
