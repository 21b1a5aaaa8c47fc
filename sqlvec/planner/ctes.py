"""Common table expressions that need not be computed apart."""

from sqlvec.planner.analysis import is_volatile
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, transform, volatility, walk
from sqlvec.types.registry import Volatility


def inline_ctes(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Put the body of a CTE that is read once where it is read, and drop one that is never read.

    Filters then reach its tables, and its tables join like any others.
    """
    return transform(plan, _inline)


def _inline(node: Node) -> Node:
    if not isinstance(node, p.With):
        return node
    reads = [n for n in walk(node.source) if isinstance(n, p.CteScan) and n.cte == node.cte]
    if not reads and volatility(node.body) < Volatility.WRITES:
        return node.source
    recursive = any(isinstance(n, p.Recursion) and n.cte == node.cte for n in walk(node.body))
    if len(reads) != 1 or node.materialized or recursive or is_volatile(node.body):
        return node
    body = p.Project(node.body, reads[0].outputs, node.body.columns)
    return transform(node.source, lambda n: body if n is reads[0] else n)
