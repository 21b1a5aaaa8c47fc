"""What holds for every search of one version of a table, with one LIMIT and one set of settings."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Mapping
from functools import lru_cache
from math import ceil, inf
from statistics import NormalDist
from typing import Any, NamedTuple

from sqlvec.executor.search.report import Report
from sqlvec.index import precompile
from sqlvec.planner.search import Search
from sqlvec.planner.search.costs import ANN_FIRST, EXACT, FEWEST_ROWS, MOST_NEIGHBOURS
from sqlvec.schema import IndexDef
from sqlvec.tables.key_index import covered
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.table import Table
from sqlvec.types.base import Array

Query = Any  # a vector, in the form that its index takes

# A walk may be this much narrower than hindsight asks, since as many others are wider.
SHORTFALL = 1.25
FIRST_BOUNDED_DEPTH = 48  # as there is no telling how many rows lie within a bound
_MOST_WITHOUT_KERNELS = 200_000  # rows that are scanned, rather than wait for the index's kernels


class Step(NamedTuple):
    """A walk that is to find the nearest `depth` entries."""

    depth: float
    effort: float  # infinite to filter first
    budget: float  # what it costs to filter first


def find_obstacle(
    plan: Search,
    table: Table,
    count: int | None,
    offset: int,
    settings: Mapping[str, Any],
    is_explained: bool,
) -> str | None:
    """Return why an exact scan must answer.

    The Limit has its say about a count that is out of range. EXPLAIN shows a search as it is once
    the kernels have been compiled.
    """
    if plan.index is None:
        return plan.obstacle
    if count is None or count <= 0 or offset < 0:
        return "no number of rows is asked for"
    forced = settings["sqlvec.strategy"]
    is_many = count + offset > MOST_NEIGHBOURS and plan.bound is None
    obstacles = (
        (forced == EXACT, "sqlvec.strategy asks for it"),
        (settings["sqlvec.recall"] == 1, "sqlvec.recall is 1"),
        (not table.count, "the table is empty"),
        (forced == "auto" and table.count < FEWEST_ROWS, "the table is small"),
        (forced == "auto" and is_many, "so many rows are asked for"),
    )
    if reason := next((reason for applies, reason in obstacles if applies), None):
        return reason
    may_scan = forced == "auto" and table.count <= _MOST_WITHOUT_KERNELS and not is_explained
    if may_scan and precompile.is_compiling():
        return "the kernels are being compiled"
    if not table.vector_lookup(plan.index).live:
        return "no row has a distance"
    if plan.unindexed == "mixed" and len(unindexed_slots(table, plan.index)):
        return "rows without a distance may come first"
    return None


def unindexed_slots(table: Table, index: IndexDef) -> Array:
    """Return the slots of the rows that the index covers and whose distance is NULL or NaN."""
    if (key := ("unindexed", index)) not in table.memo:
        lookup = table.vector_lookup(index)
        is_whole = lookup.live == table.count
        slots = NO_SLOTS if is_whole else covered(index, table, table.slots())
        table.memo[key] = lookup.unindexed_among(slots) if len(slots) else slots
    return table.memo[key]  # type: ignore[no-any-return]


@lru_cache(64)
def _margin_at(recall: float) -> float:
    """Return how far an estimate may be from its distance, in standard errors."""
    return NormalDist().inv_cdf(1 - min(1 - recall, 0.1) / 2)


class Route:
    """How to search one version of a table. That keeps its routes, and they do not keep it."""

    def __init__(
        self,
        plan: Search,
        table: Table,
        count: int,
        offset: int,
        settings: Mapping[str, Any],
        report: Report | None,
    ) -> None:
        assert plan.index is not None
        self.plan, self.settings, self.report = plan, settings, report
        self._table = weakref.ref(table)
        self.count, self.offset = count, offset
        self.k = count + offset + plan.ties  # one more distance shows that a tie is whole
        self.lookup = lookup = table.vector_lookup(plan.index)
        self.recall, self.forced = settings["sqlvec.recall"], settings["sqlvec.strategy"]
        self.margin = _margin_at(self.recall)
        # Whether rows that have no entry must be added, to come first.
        self.is_led = plan.unindexed == "first" and not plan.bound and len(self.unindexed()) > 0
        is_exact = bool(plan.keys) and lookup.ranks_truly and not self.is_led
        self.is_in_order = is_exact and len(plan.keys) == 1
        # Later sort keys have a say only among rows at one distance.
        self.is_in_order_unless_tied = is_exact and plan.keys[0].expression == plan.distance
        # Whether a search ends at the bound. If k is small, it only drops the rows beyond that.
        is_cut = self.is_in_order and plan.unindexed == "last" and self.k <= FIRST_BOUNDED_DEPTH
        self.is_bounded = plan.bound is not None and not is_cut
        # Whether the nearest k of the rows that pass a filter, if any, are all that is wanted.
        is_joined = plan.nearby is not None and not plan.keys
        self.is_simple = not (is_joined or self.is_bounded or plan.groups or plan.ties)
        self._live_k = min(self.k, lookup.live)
        # Of a walk without a filter; infinite where a scan is cheaper.
        depth = self._live_k * lookup.entries / lookup.live
        self.effort = self.affordable(self.effort_at(depth), lookup.scan_cost(None))
        self.first_steps: dict[Hashable, Step] = {}  # with a filter, by the values that it reads

    @property
    def table(self) -> Table:
        return self._table()  # type: ignore[return-value]

    def unindexed(self) -> Array:
        assert self.plan.index is not None
        return unindexed_slots(self.table, self.plan.index)

    def effort_at(self, depth: float) -> float:
        """Return the effort that finds the nearest `depth` entries, dead and filtered ones too."""
        return self.lookup.effort(min(ceil(depth), self.lookup.entries), self.recall, self.settings)

    def affordable(self, effort: float, budget: float) -> float:
        """Return `effort`, or infinity if a walk with it is not the way to go."""
        if self.forced != "auto":
            return min(effort, self.lookup.most_effort) if self.forced == ANN_FIRST else inf
        is_cheaper = effort < inf and self.lookup.walk_cost(effort) < budget
        return min(effort, self.lookup.most_effort) if is_cheaper else inf

    def prefers_scan(self, effort: float, rows: int) -> bool:
        """Return whether to rank so many rows, which are at hand, rather than walk."""
        return effort == inf or self.affordable(effort, self.lookup.scan_cost(rows)) == inf

    def nearest(self, query: Query) -> int:
        """Leave the nearest k of all rows in the searcher. Return how many it holds."""
        lookup, k, effort = self.lookup, self._live_k, self.effort
        searcher = lookup.searcher()
        while effort < inf:
            found = searcher.nearest(query, k, ceil(effort), self.margin)
            if self.report:
                visited, reranked = searcher.estimated(), searcher.state["reranked"]
                self.report.add(distances_estimated=visited, distances_computed=reranked)
                self.report.add(rows_matched=found, widenings=0)
            if found >= k and lookup.live == lookup.entries:
                return found
            # Dead entries may have crowded the query's neighbourhood.
            wanted = self.effort_at(searcher.state["depth"]) if found >= k else 4 * effort
            if wanted <= effort * SHORTFALL:
                return found
            is_widest = effort >= lookup.most_effort
            effort = inf if is_widest else self.affordable(wanted, lookup.scan_cost(None))
            if self.report:
                self.report.add(widenings=1)
        return self.rank(query, None, k)

    def rank(self, query: Query, slots: Array | None, k: int) -> int:
        """Leave the nearest `k` or more of `slots`, or of all, in the searcher. Return how many."""
        lookup = self.lookup
        size, k = lookup.live if slots is None else len(slots), min(k, lookup.live)
        # With few rows to choose from, a wide margin costs little.
        found = lookup.searcher().rank(query, slots, k, self.margin + (size < 4 * k))
        if self.report:
            self.report.add(distances_estimated=size, distances_computed=found, widenings=0)
        return found
