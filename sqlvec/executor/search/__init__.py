"""Nearest-neighbour search, by whichever strategy is cheapest for this run's values.

    SELECT id FROM docs WHERE tag = $1 ORDER BY embedding <=> $2 LIMIT 10

- filter-then-ANN finds the matching rows and scans their codes.
- ANN-then-filter walks the index and tests what it finds. It widens the walk until that holds
  enough rows, or gives way to filter-then-ANN when that has become the cheaper.
- An exact scan passes on every row, for a Sort to order by true distance.

`route.py` has what the index and the settings decide, `sieves.py` the filter or the joins, and
`widening.py` the two strategies that use them. `lateral.py` runs many searches at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from math import isfinite, isnan
from typing import Any

import numpy as np

from sqlvec.executor.batch import Batch, Extended
from sqlvec.executor.expressions import Scope, compile_value
from sqlvec.executor.given import Given
from sqlvec.executor.memo import memo_of
from sqlvec.executor.operator import Compiler, Operator, Picker, build
from sqlvec.executor.outer import exact_key
from sqlvec.executor.run import Run
from sqlvec.executor.search.report import Report
from sqlvec.executor.search.route import Route, find_obstacle
from sqlvec.executor.search.widening import Widening
from sqlvec.executor.stored import StoredRows
from sqlvec.planner.analysis import column_ids
from sqlvec.planner.search import Search
from sqlvec.planner.search.costs import EXACT
from sqlvec.sql.expressions import Cast, Const, Param
from sqlvec.sql.plan import Limit, Scan, Sort
from sqlvec.sql.tree import walk
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column
from sqlvec.types.vector import FLOAT32


class VectorSearch:
    def __init__(self, plan: Search, compiler: Compiler) -> None:
        self.plan, metrics = plan, compiler.metrics_of(plan)
        self.report = None if metrics is None else Report(metrics)
        self.count = compile_value(plan.count, compiler)
        self.offset = plan.offset and compile_value(plan.offset, compiler)
        self.query, *self.respellings = [compile_value(x, compiler) for x in plan.queries]
        self.choices = [
            (compile_value(proviso, compiler), replace(plan, index=index))
            for index, proviso in plan.choices
        ]
        self.source = compiler.compile(plan.source)
        self.widening = Widening(plan, self.source, compiler, self.report)
        self.given = Given(plan.outputs)
        ordered = Limit(Sort(self.given, plan.keys), plan.count, plan.offset)
        self.order = compiler.compile(ordered) if plan.keys else None
        # Whether the nearest k of the rows that pass a filter, if any, are all that is wanted.
        self.is_simple = not (plan.nearby or plan.bound or plan.groups or plan.ties)
        self.is_filtered = not isinstance(plan.source, Scan)
        if plan.measured:
            self._distance = Scope(column_ids(plan), compiler).column(plan.distance)

    def route(self, run: Run) -> Route | None:
        """None if an exact scan must answer."""
        count, offset = self.count(run), (self.offset and self.offset(run)) or 0
        memo, settings = memo_of(run), run.host.settings.values
        key, plan = self._chosen(run) if self.choices else (self, self.plan)
        if plan is None:
            self._note_exact("no index matches these parameters")
            return None
        route: Route | None = memo.get(key)
        if route and route.settings is settings and route.count == count and route.offset == offset:
            return route
        table = run.table(self.plan.table)
        if obstacle := find_obstacle(plan, table, count, offset, settings):
            self._note_exact(obstacle)
            return None
        route = memo[key] = Route(plan, table, count, offset, settings, self.report)
        return route

    def _chosen(self, run: Run) -> tuple[object, Search | None]:
        """Return the plan with the index that this run's parameters match, after a key for it."""
        key, plan = next((choice for choice in self.choices if choice[0](run)), (None, None))
        if self.report and plan and plan.index:
            self.report.note(index=plan.index.name)
        return key, plan

    def __call__(self, run: Run) -> Iterable[Batch]:
        if (route := self.route(run)) is None:
            return self._exact(run)
        lookup, value = route.lookup, self.query(run)
        if (query := lookup.query_of(value)) is None:
            return self._exact(run, "the query is NULL, or does not suit the index")
        if self.respellings and not self._is_one_vector(value, run):
            return self._exact(run, "the distances are from different vectors")
        if not self.is_simple:
            rows, is_all = self.widening.enough(route, query, run)
            return self._ordered(run, (rows,)) if is_all else self._completed(route, run, rows)
        if self.is_filtered:
            slots = self.widening.contenders(route, query, run)
            found, available = route.rank(query, slots, route.k), len(slots)
        else:
            found, available = route.nearest(query), route.table.count
        searcher = lookup.searcher()
        if (found < route.k and found < available) or (found and isnan(searcher.distances.item(0))):
            return self._exact(run, "some of the rows have no distance")
        if route.is_in_order:
            page = slice(route.offset, route.k if route.k < found else found)
            rows = StoredRows(route.table, self.plan.layout, searcher.slots[page].copy())
            if (measured := self.plan.measured) is None:
                return (rows,)
            return (Extended(rows, {measured.id: Column(searcher.distances[page].copy())}),)
        rows = StoredRows(route.table, self.plan.layout, searcher.slots[:found].copy())
        return self._completed(route, run, rows)

    def picker(self, run: Run) -> Picker | None:
        """For a parameter as the query, with the same LIMIT and OFFSET."""
        plan, route, query = self.plan, self.route(run), self.plan.queries[0]
        if not (route and route.is_in_order and isinstance(query, Param)):
            return None
        position, kind, lookup = query.index, query.type, route.lookup
        first = self.query(run)
        if query.type.name != "vector" or first is None:
            return None
        shape = first.shape
        if lookup.query_of(first) is not first:
            return None
        bounds = [node for x in (plan.count, plan.offset) if x for node in walk(x)]
        if not all(isinstance(node, Const | Param | Cast) for node in bounds):
            return None
        fixed = [(i, value) for i, value in enumerate(run.parameters) if i != position]
        if {index for index, _ in fixed} != {x.index for x in bounds if isinstance(x, Param)}:
            return None
        searcher, k = lookup.searcher(), route.k
        nearest, distances = searcher.slots[route.offset : k], searcher.distances[route.offset : k]

        def pick(values: Sequence[Any]) -> Array | None:
            for index, bound in fixed:
                if type(values[index]) is not int or values[index] != bound:
                    return None
            vector = values[position]
            if not (type(vector) is np.ndarray and vector.dtype is FLOAT32 and vector.flags.carray):
                if type(vector) not in (np.ndarray, list, str):
                    return None
                vector = kind.parse(vector) if type(vector) is str else kind.from_python(vector)
            if vector.shape != shape or route.nearest(vector) < k:
                return None
            # No distance is finite if an element is not.
            return nearest if isfinite(searcher.distances.item(0)) else None

        picker = Picker.of(route.table, plan.layout, pick)
        if plan.measured:
            picker.readers[plan.measured.id] = lambda _: Column(distances.copy())
        return picker

    def preview(self, run: Run) -> None:
        """For EXPLAIN: report the strategy that a run would begin with."""
        if route := self.route(run):
            self.widening.first_step(route, run)

    def _is_one_vector(self, value: Value, run: Run) -> bool:
        """A client that passes the vector once for each mention makes each a parameter."""
        type = self.plan.queries[0].type
        key = exact_key(type, value)
        return all(exact_key(type, other(run)) == key for other in self.respellings)

    def _note_exact(self, reason: str) -> None:
        if self.report:
            self.report.note(strategy=EXACT, reason=reason)

    def _exact(self, run: Run, reason: str | None = None) -> Iterable[Batch]:
        if reason:
            self._note_exact(reason)
        batches = map(self.widening.within_bound, self.source(run), repeat(run))
        return self._ordered(run, batches)

    def _completed(self, route: Route, run: Run, rows: Batch) -> Iterable[Batch]:
        """With the rows that have no entry in the index, if they come first."""
        if not route.is_led:
            return self._ordered(run, (rows,))
        leading, _ = self.widening.sieve.sift(route.table, route.unindexed(), run)
        return self._ordered(run, (leading, rows))

    def _ordered(self, run: Run, batches: Iterable[Batch]) -> Iterable[Batch]:
        batches = self.order(self.given.supply(run, batches)) if self.order else batches
        if self.plan.measured is None:
            return batches
        id = self.plan.measured.id
        return (Extended(rows, {id: self._distance(rows, run)}) for rows in batches if rows.size)


@build.register
def _search(plan: Search, compiler: Compiler) -> Operator:
    search = VectorSearch(plan, compiler)
    if search.is_filtered or not search.is_simple:
        return search.__call__
    if search.report is None:
        if not search.respellings:
            compiler.pickers[id(plan)] = search.picker
        return search.__call__

    def reporting(run: Run) -> Iterable[Batch]:
        search.preview(run)
        return search(run)

    return reporting
