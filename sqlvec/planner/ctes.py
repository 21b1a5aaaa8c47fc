"""Inlines the common table expressions that need not be computed apart."""

from sqlvec.planner.analysis import is_volatile, map_plans, transform_plans
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import plan as p
from sqlvec.sql.tree import free_ctes, volatility, walk
from sqlvec.types.registry import Volatility


def inline_ctes(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Put the body of a CTE that is read once where it is read, and drop one that is never read.

    Filters then reach its tables, and its tables join like any others.
    """
    bodies: dict[int, p.Plan] = {}  # on their way down to where they are read

    def inline(node: p.Plan) -> p.Plan:
        if isinstance(node, p.With) and _can_inline(node):
            bodies[node.cte] = inline(node.body)
            return inline(node.source)
        if isinstance(node, p.CteScan) and (body := bodies.pop(node.cte, None)):
            return p.Project(body, node.outputs, body.columns)
        return map_plans(node, inline)

    return inline(transform_plans(plan, _drop_unread))


def _drop_unread(node: p.Plan) -> p.Plan:
    if not isinstance(node, p.With) or node.cte in free_ctes(node.source):
        return node
    return node if volatility(node.body) is Volatility.WRITES else node.source


def _can_inline(node: p.With) -> bool:
    if node.materialized or free_ctes(node.source).count(node.cte) != 1 or is_volatile(node.body):
        return False
    return not any(
        isinstance(n, p.LockRows) or (isinstance(n, p.Recursion) and n.cte == node.cte)
        for n in walk(node.body)
    )
