"""What a search's filter and joins cost, in nanoseconds. An index knows its own costs."""

from dataclasses import replace
from typing import NamedTuple

from sqlvec.planner.access.chunks import chunk_indexed_term
from sqlvec.planner.analysis import is_lateral, transform_plans
from sqlvec.planner.estimates import HASHED_ROW, RESTART, Estimates
from sqlvec.planner.search import JoinEstimate, Search
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjuncts, free_columns, walk
from sqlvec.types.base import OBJECT

EXACT, FILTER_FIRST, ANN_FIRST = "exact scan", "filter-then-ANN", "ANN-then-filter"

FEWEST_ROWS = 256  # a smaller table is scanned exactly
MOST_NEIGHBOURS = 4096  # and so is any for a larger k
INDEXED_ROW = 2.0  # to have a row's slot from a scalar index


class FilterCosts(NamedTuple):
    tested_row: float  # to test a row picked from anywhere
    scanned_row: float  # and one in a scan


def filter_costs(condition: e.Expr, row: frozenset[int]) -> FilterCosts:
    nodes = list(walk(condition))
    read = {node for node in nodes if isinstance(node, e.ColumnRef) and node.id in row}
    types = [column.type for column in read]
    tested = sum(5 if t.dtype != OBJECT else 60 if t.category == "S" else 900 for t in types)
    scanned: float = sum(1 if type.dtype != OBJECT else 4 for type in types)
    if chunk_indexed_term(conjuncts(condition), row):
        scanned = 0.5
    subplans = [node.plan for node in nodes if isinstance(node, e.Subquery)]
    restarts = RESTART * sum(not row.isdisjoint(free_columns(plan)) for plan in subplans)
    return FilterCosts(tested + restarts, scanned + restarts)


def weigh_searches(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Note on each search what its joins are expected to cost, now that they are in order."""

    def weigh(node: p.Plan) -> p.Plan:
        if not isinstance(node, Search) or node.nearby is None:
            return node
        estimates = Estimates(plan, statistics)
        setup, per_row = estimates.cost(node.nearby), 0.0
        for join in walk(node.nearby):
            if isinstance(join, p.Join) and is_lateral(join):
                each = estimates.lateral_cost(join.right)
                setup, per_row = setup - estimates.rows(join.left) * each, per_row + each
            elif isinstance(join, p.Join):
                per_row += HASHED_ROW
        rows, cost = estimates.rows(node.source), estimates.cost(node.source)
        return replace(node, joins=JoinEstimate(rows, cost, max(setup, 0), per_row))

    return transform_plans(plan, weigh)
