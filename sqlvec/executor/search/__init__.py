"""Nearest-neighbour search, by whichever strategy is cheapest for this run's values.

    SELECT id FROM docs WHERE tag = $1 ORDER BY embedding <=> $2 LIMIT 10

- filter-then-ANN finds the matching rows and scans their codes.
- ANN-then-filter walks the index and tests what it finds. It widens the walk until that holds
  enough rows, or gives way to filter-then-ANN when that has become the cheaper.
- An exact scan passes on every row, for a Sort to order by true distance.

`route.py` has what the index and the settings decide, `row_filters.py` the filter or the joins, and
`widening.py` the two strategies that use them. `lateral.py` runs many searches at once, and
`filter_cache.py` keeps the rows of a filter that recurs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import repeat
from math import isnan
from types import NoneType
from weakref import WeakKeyDictionary

import numpy as np

from sqlvec.executor.batch import Batch, Extended, bounded, gather
from sqlvec.executor.expressions import Scope, compile_value
from sqlvec.executor.memo import memo_of
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.executor.search.report import Report
from sqlvec.executor.search.route import Query, Route, find_obstacle
from sqlvec.executor.search.widening import Widening
from sqlvec.executor.stored import StoredRows, rows_at
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.analysis import column_ids
from sqlvec.planner.search import Search
from sqlvec.planner.search.costs import EXACT
from sqlvec.sql.expressions import ColumnRef, Const, Expr
from sqlvec.sql.plan import Limit, Scan, Sort
from sqlvec.sql.tree import transform
from sqlvec.tables.table import Table
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column


class _Page:
    """Where a search without a filter leaves its rows, while its tables and its route stay."""

    def __init__(self, version: object, route: Route, ranked: tuple[Array, Array]) -> None:
        self.version, self.route, self.ranked = version, route, ranked
        self.distances = route.lookup.searcher().distances


class VectorSearch:
    def __init__(self, plan: Search, compiler: Compiler) -> None:
        self.plan, metrics = plan, compiler.metrics_of(plan)
        self.report = None if metrics is None else Report(metrics)
        self.count = compile_value(plan.count, compiler)
        self.offset = plan.offset and compile_value(plan.offset, compiler)
        self._has_fixed_bounds = all(isinstance(x, Const | None) for x in (plan.count, plan.offset))
        self.query, *self.respellings = [compile_value(x, compiler) for x in plan.queries]
        self.choices = [
            (compile_value(proviso, compiler), replace(plan, index=index))
            for index, proviso in plan.choices
        ]
        self._page: Callable[[], _Page | None] = NoneType  # the last run's, which the memo holds
        self.source = compiler.compile(plan.source)
        self.widening = Widening(plan, self.source, compiler, self.report)
        self.given = Given(plan.outputs)
        ordered = Limit(Sort(self.given, plan.keys), plan.count, plan.offset)
        self.order = compiler.compile(ordered) if plan.keys else None
        self.is_filtered = not isinstance(plan.source, Scan)
        # Under EXPLAIN ANALYZE, any other kind reports its strategy as it chooses one.
        self.needs_preview = bool(self.report) and not (
            self.is_filtered or plan.groups or plan.ties
        )
        if plan.measured:
            self._distance = Scope(column_ids(plan), compiler).column(plan.distance)
        self._within = plan.bound and _compile_bound(plan, plan.bound, compiler)

    def route(self, run: Run) -> Route | None:
        """Return how to search in this run, or None if an exact scan must answer."""
        count, offset = self.count(run), (self.offset and self.offset(run)) or 0
        key, plan = self._chosen(run) if self.choices else (self, self.plan)
        if plan is None:
            self._note_exact("no index matches these parameters")
            return None
        table, settings = run.view.local_table(plan.table), run.host.settings.values
        if (routes := table.memo.get(Route)) is None:
            routes = table.memo[Route] = WeakKeyDictionary()
        route: Route | None = routes.get(key)
        if route and route.settings is settings and route.count == count and route.offset == offset:
            return route
        if obstacle := find_obstacle(plan, table, count, offset, settings, bool(self.report)):
            self._note_exact(obstacle)
            return None
        route = routes[key] = Route(plan, table, count, offset, settings, self.report)
        return route

    def _chosen(self, run: Run) -> tuple[object, Search | None]:
        """Return the plan with the index that this run's parameters match, after a key for it."""
        key, plan = next((choice for choice in self.choices if choice[0](run)), (None, None))
        if self.report and plan and plan.index:
            self.report.note(index=plan.index.name)
        return key, plan

    def __call__(self, run: Run) -> Iterable[Batch]:
        if (route := self.route(run)) is None or (query := self._query(route, run)) is None:
            return self._exact(run)
        if not route.is_simple:
            rows, is_all = self.widening.enough(route, query, run)
            return self._ordered(run, (rows,)) if is_all else self._completed(route, run, rows)
        if (ranked := self._ranked(route, query, run)) is None:
            return self._exact(run)
        rows = StoredRows(route.table, self.plan.layout, ranked[0].copy())
        if not route.is_in_order:
            return self._completed(route, run, rows)
        measured = self.plan.measured
        return bounded(
            Extended(rows, {measured.id: Column(ranked[1].copy())}) if measured else rows
        )

    def nearest(self, run: Run) -> tuple[Array, Array]:
        """Return the slots of a search with `keys`, and their distances if they are `measured`.

        The arrays are good only until the next search.
        """
        page = self._page()
        if (
            page
            and page.version is run.view.version
            and (route := page.route).settings is run.host.settings.values
            and (self._has_fixed_bounds or self.route(run) is route)
            and (query := route.lookup.query_of(self.query(run))) is not None
            and route.nearest(query) >= route.k
            and not isnan(page.distances.item(0))
        ):
            return page.ranked
        return self._nearest_anew(run)

    def _nearest_anew(self, run: Run) -> tuple[Array, Array]:
        route = self.route(run)
        if route and route.is_in_order and route.is_simple:
            query = self._query(route, run)
            if query is not None and (ranked := self._ranked(route, query, run)):
                is_plain = not (self.is_filtered or self.respellings or self.choices)
                if is_plain and not self._within and len(ranked[0]) == route.count:
                    kept = memo_of(run)[self.widening] = _Page(run.view.version, route, ranked)
                    self._page = weakref.ref(kept)
                return ranked
        elif route and route.is_in_order_unless_tied and route.is_simple:
            query = self._query(route, run)
            if query is not None and (ranked := self._ranked(route, query, run)):
                (slots, distances), page = ranked, slice(route.offset, route.k)
                if len({*(first := distances[: route.k + 1].tolist())}) == len(first):
                    return slots[page], distances[page]
        rows, measured = gather(self(run), (*self.plan.columns, self.plan.slot)), self.plan.measured
        slots = rows.column(self.plan.slot.id).values
        return slots, np.array(rows.column(measured.id).tolist(), object) if measured else slots

    def _query(self, route: Route, run: Run) -> Query | None:
        """Return the vector as the index takes it, or None if an exact scan must answer."""
        value = self.query(run)
        if (query := route.lookup.query_of(value)) is None:
            self._note_exact("the query is NULL, or does not suit the index")
        elif self.respellings and not self._is_one_vector(value, run):
            self._note_exact("the distances are from different vectors")
            return None
        return query

    def _ranked(self, route: Route, query: Query, run: Run) -> tuple[Array, Array] | None:
        """Return the nearest slots and their distances, or None if an exact scan must answer.

        They are the page that is asked for if the route `is_in_order`, and otherwise include it.
        """
        k = route.k
        if self.is_filtered:
            slots = self.widening.contenders(route, query, run)
            found, available = route.rank(query, slots, k), len(slots)
        else:
            found, available = route.nearest(query), route.table.count
        searcher = route.lookup.searcher()
        if (found < k and found < available) or (found and isnan(searcher.distances.item(0))):
            self._note_exact("some of the rows have no distance")
            return None
        start, stop = (route.offset, k if k < found else found) if route.is_in_order else (0, found)
        ranked = searcher.slots[start:stop], searcher.distances[start:stop]
        return self._within(route.table, *ranked, run) if self._within else ranked

    def preview(self, run: Run) -> None:
        """Report for EXPLAIN the strategy that a run would begin with."""
        if route := self.route(run):
            self.widening.first_step(route, run)

    def _is_one_vector(self, value: Value, run: Run) -> bool:
        """Return whether every mention of the query vector has this value.

        A client that passes the vector once for each mention makes each a parameter.
        """
        type = self.plan.queries[0].type
        key = exact_key(type, value)
        return all(exact_key(type, other(run)) == key for other in self.respellings)

    def _note_exact(self, reason: str) -> None:
        if self.report:
            self.report.note(strategy=EXACT, reason=reason)

    def _exact(self, run: Run) -> Iterable[Batch]:
        if self.plan.nearby and self.plan.keys:
            slots = self.widening.row_filter.slots(run)
            assert slots is not None
            batches = rows_at(run.table(self.plan.table), self.plan.layout, slots)
        else:
            batches = self.source(run)
        return self._ordered(run, map(self.widening.within_bound, batches, repeat(run)))

    def _completed(self, route: Route, run: Run, rows: Batch) -> Iterable[Batch]:
        """Return the results in order, after any rows with no index entry that come first."""
        if not route.is_led:
            return self._ordered(run, (rows,))
        leading, _ = self.widening.row_filter.apply(route.table, route.unindexed(), run)
        return self._ordered(run, (leading, rows))

    def _ordered(self, run: Run, batches: Iterable[Batch]) -> Iterable[Batch]:
        batches = self.order(self.given.supply(run, batches)) if self.order else batches
        if self.plan.measured is None:
            return batches
        id = self.plan.measured.id
        return (Extended(rows, {id: self._distance(rows, run)}) for rows in batches if rows.size)


def _compile_bound(
    plan: Search, bound: Expr, compiler: Compiler
) -> Callable[[Table, Array, Array, Run], tuple[Array, Array]]:
    """Compile a function that cuts ranked slots and their distances off at the bound."""
    column = ColumnRef.new(plan.distance.type, "distance")
    if plan.ranks_by_distance:
        bound = transform(bound, lambda node: column if node == plan.distance else node)
    test = Scope(frozenset([*plan.layout, column.id]), compiler).condition(bound)

    def within(table: Table, slots: Array, distances: Array, run: Run) -> tuple[Array, Array]:
        slots, distances = slots.copy(), distances.copy()  # the bound may have a search in it
        rows = Extended(StoredRows(table, plan.layout, slots), {column.id: Column(distances)})
        inside = test(rows, run)
        return slots[inside], distances[inside]

    return within


@build.register
def _search(plan: Search, compiler: Compiler) -> Operator:
    search = VectorSearch(plan, compiler)
    if not search.needs_preview:
        return search.__call__

    def reporting(run: Run) -> Iterable[Batch]:
        search.preview(run)
        return search(run)

    return reporting
