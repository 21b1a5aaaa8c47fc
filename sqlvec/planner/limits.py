"""A page of a join's rows, without joining the rows of the other pages."""

from dataclasses import replace

from sqlvec.planner.analysis import (
    column_ids,
    expressions,
    is_volatile,
    operation,
    transform_plans,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, free_columns

_HUGE = 1 << 61


def limit_before_joining(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Repeat ORDER BY ... LIMIT on the left of LEFT JOINs whose right sides it does not read.

    Each left row gives at least one row, so the first n rows come from the first n left rows.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        match node:
            case p.Limit(source=p.Sort(source=p.Join()) as sort, count=e.Expr() as count, ties=()):
                if not any(map(is_volatile, (*expressions(node), *expressions(sort)))):
                    rows = _limited(sort.source, sort.keys, _rows_read(count, node.offset))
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


def _rows_read(count: e.Expr, offset: e.Expr | None) -> e.Expr:
    """`count + offset`, or NULL for no limit where that might overflow."""
    if offset is None:
        return count
    match count, offset:
        case e.Const(value=int(rows)), e.Const(value=int(skipped)):
            return e.Const(count.type, min(max(rows + skipped, 0), _HUGE))
    small = [operation(x, "<", e.Const(count.type, _HUGE)) for x in (count, offset)]
    fits, total = conjunction(list(filter(None, small))), operation(count, "+", offset)
    assert fits is not None and total is not None
    return e.Case(count.type, (fits,), (total,), e.Const(count.type, None))
