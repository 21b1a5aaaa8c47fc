"""The rows that pass a search's filter or joins, kept while the same values keep coming.

    ... FROM chunks c JOIN documents d ON d.id = c.document WHERE d.tenant = $1 ORDER BY e <=> $2

An application has far fewer tenants than queries. With one tenant's rows at hand, a walk tests its
beam by a mask, and a scan of those rows has nothing to find first.
"""

import weakref
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from operator import call, is_
from time import perf_counter_ns

import numpy as np

from sqlvec import errors
from sqlvec.executor.run import Run
from sqlvec.executor.search.row_filters import RowFilter
from sqlvec.planner.access import IndexScan, OrderedScan
from sqlvec.planner.search import Nearest, Search
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import free_ctes, walk
from sqlvec.storage.store import CACHE_BYTES
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.casts import cast_volatility
from sqlvec.types.registry import Volatility

_FIRST_GUESS = 50  # nanoseconds for each row of the table, to find those that pass
_SPARSEST_MASKED = 64  # slots for each row that passes; fewer rows are scanned, not walked to
_TABLE_READS = p.Scan | IndexScan | OrderedScan | Nearest
_OF_NO_TABLE = p.Values | p.CteScan | p.SetOperation | p.Recursion


@dataclass(eq=False)
class Passing:
    """The rows that pass a filter, while its tables are these versions."""

    slots: Array
    tables: list["weakref.ref[Table]"]
    mask: Array | None  # by slot, and false at -1


class FilterCache:
    """One search's sets of rows, by the values that its filter reads. They are in the file's cache.

    A set is found only when testing beams without one has taken as long as the last set did. So a
    filter whose values or tables keep changing costs at most twice what it would without.
    """

    def __init__(self, plan: Search, row_filter: RowFilter) -> None:
        self._filter, self._key = row_filter, object()
        read = (node.table for node in walk(plan.source) if isinstance(node, _TABLE_READS))
        self._tables = [*dict.fromkeys([plan.table, *read])]
        self._credit, self._cost = 0.0, 0.0  # nanoseconds

    @staticmethod
    def of(plan: Search, row_filter: RowFilter) -> "FilterCache | None":
        """Return a cache, if the rows depend on nothing but the filter's inputs and tables."""
        for node in walk(plan.source):
            if isinstance(node, p.Source) and not isinstance(node, _TABLE_READS | _OF_NO_TABLE):
                return None
            if isinstance(node, e.Expr) and _own_volatility(node) > Volatility.IMMUTABLE:
                return None
        return None if free_ctes(plan.source) else FilterCache(plan, row_filter)

    def get(self, inputs: Hashable, is_needed: bool, run: Run) -> Passing | None:
        """Return the rows for values that have come before, if they are known or worth finding."""
        table, *_ = tables = [*map(run.view.local_table, self._tables)]
        cache, key = table.txn.cache_for(0), (self._key, inputs)
        known: Passing | None = cache.get(key)
        if known and all(map(is_, tables, map(call, known.tables))):
            return known
        if is_needed:
            slots = self._filter.slots(run)
        elif not self._is_paid_for(table, run) or (slots := self._try_to_find(run)) is None:
            return None
        assert slots is not None
        known = Passing(slots.copy(), [*map(weakref.ref, tables)], None)
        if len(slots) * _SPARSEST_MASKED > table.tail.end:
            known.mask = np.zeros(table.tail.end + 1, bool)
            known.mask[slots] = True
        cache.put(key, known, slots.nbytes + (0 if known.mask is None else known.mask.nbytes))
        return known

    def _is_paid_for(self, table: Table, run: Run) -> bool:
        if not self._cost:
            self._cost = self._filter.estimate(table, run)[1] + _FIRST_GUESS * table.count
        return self._credit >= self._cost and table.count <= CACHE_BYTES // 64

    def _try_to_find(self, run: Run) -> Array | None:
        start, self._credit, self._cost = perf_counter_ns(), 0, inf
        with suppress(*errors.ROW_ERRORS):  # perhaps for a row that no search comes to
            slots = self._filter.slots(run)
            self._cost = perf_counter_ns() - start
            return slots
        return None

    def passing(self, table: Table, slots: Array, run: Run) -> Array:
        """Test some rows as the filter does, for want of a set, and note how long that takes."""
        start, places = perf_counter_ns(), self._filter.passing(table, slots, run)
        self._credit += perf_counter_ns() - start
        return places


def _own_volatility(node: e.Expr) -> Volatility:
    """Return an expression's volatility, apart from the tables that its subqueries read."""
    if isinstance(node, e.Call | e.AggregateCall):
        return max(node.function.volatility, Volatility(node.function.costly))
    if isinstance(node, e.Quantified):
        return node.operator.volatility
    if isinstance(node, e.Cast):
        return cast_volatility(node.operand.type, node.type)
    return Volatility.VOLATILE if isinstance(node, e.NewSnapshot) else Volatility.IMMUTABLE
