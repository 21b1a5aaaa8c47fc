"""A page of a join's rows, without joining the rows of the other pages."""

from dataclasses import replace

from sqlvec.planner.analysis import (
    column_ids,
    expressions,
    is_volatile,
    transform_plans,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import folded
from sqlvec.sql.tree import free_columns
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Function


def limit_before_joining(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Repeat ORDER BY ... LIMIT on the left of LEFT JOINs whose right sides it does not read.

    Each left row gives at least one row, so the first n rows come from the first n left rows.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        match node:
            case p.Limit(source=p.Sort(source=p.Join()) as sort, count=e.Expr() as count, ties=()):
                if not any(map(is_volatile, (*expressions(node), *expressions(sort)))):
                    rows = _limited(sort.source, sort.keys, rows_read(count, node.offset))
                    return replace(node, source=replace(sort, source=rows or sort.source))
        return node

    return transform_plans(plan, rewrite)


def _limited(plan: p.Plan, keys: tuple[e.SortKey, ...], count: e.Expr) -> p.Plan | None:
    if not isinstance(plan, p.Join) or plan.kind is not p.JoinKind.LEFT:
        return None
    if any(free_columns(key.expression) & column_ids(plan.right) for key in keys):
        return None
    left = _limited(plan.left, keys, count) or p.Limit(p.Sort(plan.left, keys), count)
    return replace(plan, left=left)


def _total(count: int | None, offset: int | None) -> int | None:
    return None if count is None else min(max(count + (offset or 0), 0), 2**63 - 1)


_TOTAL = Function("count_and_offset", (INT8, INT8), INT8, _total, strict=False)


def rows_read(count: e.Expr, offset: e.Expr | None) -> e.Expr:
    """Return how many rows a Limit reads, those that it skips included. NULL is all."""
    return count if offset is None else folded(e.Call(INT8, _TOTAL, (count, offset)))
