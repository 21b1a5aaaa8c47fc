"""Finds a page of rows without joining or ranking the rows of the other pages."""

from dataclasses import replace

from sqlvec.planner.analysis import (
    RANKINGS,
    column_ids,
    expressions,
    is_volatile,
    transform_plans,
)
from sqlvec.planner.search import Search
from sqlvec.planner.statistics import Statistics, is_local
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import folded
from sqlvec.sql.tree import free_columns, substitute
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Function


def limit_before_joining(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Repeat ORDER BY ... LIMIT on the left of LEFT JOINs whose right sides it does not read.

    Each left row gives at least one row, so the first n rows come from the first n left rows.
    So do the first n groups, if they are grouped by the left rows' primary key.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        match node:
            case p.Limit(source=p.Sort(source=p.Join()) as sort, count=e.Expr() as count, ties=()):
                if not any(map(is_volatile, (*expressions(node), *expressions(sort)))):
                    rows = _limited(sort.source, sort.keys, rows_read(count, node.offset))
                    return replace(node, source=replace(sort, source=rows or sort.source))
            case p.Limit(source=p.Sort(source=p.Aggregate() as groups) as sort, ties=()):
                if node.count and not is_volatile(node) and (keys := _of_grouped_row(sort, groups)):
                    rows = _limited(groups.source, keys, rows_read(node.count, node.offset))
                    groups = replace(groups, source=rows or groups.source)
                    return replace(node, source=replace(sort, source=groups))
        return node

    return transform_plans(plan, rewrite)


def _of_grouped_row(sort: p.Sort, groups: p.Aggregate) -> tuple[e.SortKey, ...]:
    """Return the order in terms of the leftmost table, if each group has just one row of that."""
    table = groups.source
    while isinstance(table, p.Join) and table.kind is p.JoinKind.LEFT:
        table = table.left
    if not isinstance(table := table.source if isinstance(table, p.Filter) else table, p.Scan):
        return ()
    grouped = {
        id for x, id in zip(table.outputs, table.column_ids, strict=True) if x in groups.keys
    }
    primary = table.table.primary_key
    if primary is None or not {k.column for k in primary.keys} <= grouped:
        return ()
    values = [*groups.keys, *(_any_value(call) for call in groups.calls)]
    defined = {x.id: value for x, value in zip(groups.outputs, values, strict=True) if value}
    keys = tuple(replace(k, expression=substitute(k.expression, defined)) for k in sort.keys)
    return keys if all(free_columns(k.expression) <= column_ids(table) for k in keys) else ()


def _any_value(call: e.AggregateCall) -> e.Expr | None:
    return call.arguments[0] if call.function.name == "any_value" and not call.filter else None


def _limited(plan: p.Plan, keys: tuple[e.SortKey, ...], count: e.Expr) -> p.Plan | None:
    if not isinstance(plan, p.Join) or plan.kind is not p.JoinKind.LEFT:
        return None
    if any(free_columns(key.expression) & column_ids(plan.right) for key in keys):
        return None
    if isinstance(plan.left, Search) and plan.left.keys == keys:
        return None  # it has only the first rows already
    left = _limited(plan.left, keys, count) or p.Limit(p.Sort(plan.left, keys), count)
    return replace(plan, left=left)


def limit_before_ranking(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Repeat ORDER BY ... LIMIT beneath a window that only ranks rows, in that same order.

    A rank depends only on the rows before it, so the others need not be sorted.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        match node:
            case p.Limit(source=p.Sort(source=p.Window() as window) as sort, ties=()) if node.count:
                own = (x for step in (node, sort, window) for x in expressions(step))
                if (keys := _ranked_order(sort, window)) and not any(map(is_volatile, own)):
                    first = p.Limit(p.Sort(window.source, keys), rows_read(node.count, node.offset))
                    return replace(node, source=replace(sort, source=replace(window, source=first)))
        return node

    return transform_plans(plan, rewrite)


def _ranked_order(sort: p.Sort, window: p.Window) -> tuple[e.SortKey, ...]:
    """Return the sort's order in terms of the window's input, if that is the order of its ranks."""
    names = {call.function.name for call in window.calls}
    if window.partition or not window.order or not names <= RANKINGS:
        return ()
    keys = sort.keys
    if keys and keys[0].expression in window.outputs and not keys[0].descending:
        keys = window.order + keys[1:]
    later = keys[len(window.order) :]
    # Later keys would choose among ties that row_number has told apart in a way of its own.
    if keys[: len(window.order)] != window.order or (later and "row_number" in names):
        return ()
    ranks = {output.id for output in window.outputs}
    return () if any(free_columns(key.expression) & ranks for key in later) else keys


def drop_repeated_sorts(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Drop a Sort whose rows are in its order already, as filters and joins keep their input's."""

    def rewrite(node: p.Plan) -> p.Plan:
        if isinstance(node, p.Sort) and _order_of(node.source)[: len(node.keys)] == node.keys:
            return node if any(map(is_volatile, expressions(node))) else node.source
        return node

    return transform_plans(plan, rewrite) if is_local(statistics.view) else plan


def _order_of(plan: p.Plan) -> tuple[e.SortKey, ...]:
    match plan:
        case Search() | p.Sort():
            return plan.keys
        case p.Limit() | p.Filter():
            return _order_of(plan.source)
        case p.Join() if plan.kind is not p.JoinKind.FULL:
            return _order_of(plan.left)
    return ()


def _total(count: int | None, offset: int | None) -> int | None:
    return None if count is None else min(max(count + (offset or 0), 0), 2**63 - 1)


_TOTAL = Function("count_and_offset", (INT8, INT8), INT8, _total, strict=False)


def rows_read(count: e.Expr, offset: e.Expr | None) -> e.Expr:
    """Return how many rows a Limit reads, those that it skips included. NULL is all."""
    return count if offset is None else folded(e.Call(INT8, _TOTAL, (count, offset)))
