"""The rewrites that turn a bound plan into the one that runs, in their order."""

from collections.abc import Callable
from functools import singledispatch

from sqlvec.planner.access.order import read_in_index_order, weigh_ordered_scans
from sqlvec.planner.access.paths import choose_access_paths
from sqlvec.planner.common_expressions import share_common_expressions
from sqlvec.planner.conditions import factor_alternatives, order_conditions
from sqlvec.planner.constants import (
    decide_constant_conditions,
    drop_needless_sort_keys,
    switch_between_orders,
)
from sqlvec.planner.ctes import inline_ctes
from sqlvec.planner.filters import push_filters, simplify_outer_joins
from sqlvec.planner.joins import order_joins
from sqlvec.planner.limits import drop_repeated_sorts, limit_before_joining, limit_before_ranking
from sqlvec.planner.projections import drop_unused_columns, lift_projections
from sqlvec.planner.search.costs import weigh_searches
from sqlvec.planner.search.demands import recognise_searches
from sqlvec.planner.search.key_joins import search_before_joining
from sqlvec.planner.statistics import Statistics
from sqlvec.planner.subqueries import (
    decorrelate_subqueries,
    join_lateral_subqueries,
    join_tested_subqueries,
)
from sqlvec.sql.expressions import And, Call, Case, Or, Subquery
from sqlvec.sql.plan import Aggregate, Filter, Join, Limit, Plan, Project, Scan, Sort, Window, With
from sqlvec.sql.tree import walk
from sqlvec.tables.workspace import View

Rewrite = Callable[[Plan, Statistics], Plan]


@singledispatch
def distribute(view: View, plan: Plan, statistics: Statistics) -> Plan:
    """Return `plan` with its parts set to run where the rows are. Here, they are all at hand."""
    return plan


def move_work_to_rows(plan: Plan, statistics: Statistics) -> Plan:
    return distribute(statistics.view, plan, statistics)


# Each runs only if the bound plan has one of the nodes beside it, so simple statements skip most.
REWRITES: tuple[tuple[Rewrite, set[type]], ...] = (
    (inline_ctes, {With}),
    (drop_unused_columns, {Project}),
    (lift_projections, {Project, Join}),
    (factor_alternatives, {Or}),
    (simplify_outer_joins, {Join}),
    (push_filters, {Filter, Join}),
    (join_lateral_subqueries, {Join}),
    (join_tested_subqueries, {Subquery}),
    (order_conditions, {Subquery}),
    (decorrelate_subqueries, {Subquery}),
    (lift_projections, {Join, Subquery}),
    (decide_constant_conditions, {Case, Or}),
    (push_filters, {Join, Subquery}),
    (drop_needless_sort_keys, {Sort}),
    (switch_between_orders, {Case}),
    (search_before_joining, {Join}),
    (limit_before_ranking, {Window}),
    (recognise_searches, {Sort, Window}),
    (limit_before_joining, {Join}),
    (read_in_index_order, {Limit, Aggregate}),
    (order_joins, {Join, Subquery}),
    (lift_projections, {Join, Subquery}),
    (order_conditions, {And, Project, Join}),
    (drop_repeated_sorts, {Join, Subquery}),
    (weigh_searches, {Join, Subquery}),
    (weigh_ordered_scans, {Limit, Aggregate}),
    (move_work_to_rows, {Scan}),
    (choose_access_paths, {Scan}),
    (share_common_expressions, {Call}),
)


def optimize(plan: Plan, statistics: Statistics, rewrites: bool) -> Plan:
    """Return a plan with the rows and columns of `plan`; without `rewrites`, `plan` itself."""
    if not rewrites:
        return plan
    present = set(map(type, walk(plan)))
    for rewrite, nodes in REWRITES:
        if not present.isdisjoint(nodes):
            plan = rewrite(plan, statistics)
    return plan
