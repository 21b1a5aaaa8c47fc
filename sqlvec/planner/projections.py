"""Moves Projects out of the way, so that a view or a subquery reads like the query written flat."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from sqlvec.planner.analysis import (
    column_ids,
    definitions,
    expressions,
    filtered,
    has_subquery,
    is_lateral,
    is_volatile,
    map_plans,
    substitute_in_node,
    transform_plans,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import is_run_constant
from sqlvec.sql.tree import Node, conjuncts, free_columns, substitute, walk

E = TypeVar("E", bound=e.Expr)

# An expression is copied to each place that uses it. Past this many nodes in all it is left where
# it is, or views that each use the last one's column twice would double at every level.
_MOST_COPIED = 200


def lift_projections(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Move each `Project` as far up as it can go, and merge it with the one that it meets.

    `SELECT b FROM (SELECT a + 1 AS b FROM t) s WHERE b > 2 LIMIT 5` becomes
    `SELECT a + 1 FROM t WHERE a + 1 > 2 LIMIT 5`. Expressions only ever see fewer rows by it.
    """
    return transform_plans(plan, _lift)


def _lift(node: p.Plan) -> p.Plan:
    match node:
        case p.Join():
            return _lift_over_join(node)
        case p.Project(source=p.Project() as inner) | p.Aggregate(source=p.Project() as inner):
            return _merge(node, inner)
        case p.Limit(source=p.Sort(source=p.Project() as inner) as sort):
            # Only the keys are then computed for all rows, and the rest for those returned.
            if can_inline(inner, (*expressions(sort), *expressions(node))):
                sorted_rows = _bypass(sort, inner)
                limit = substitute_in_node(replace(node, source=sorted_rows), definitions(inner))
                return replace(inner, source=limit)
        case p.Filter() | p.Limit():
            if isinstance(below := node.source, p.Project) and can_inline(below, expressions(node)):
                return replace(below, source=_bypass(node, below))
        case p.Sort() | p.Distinct() | p.Window() | p.Unnest():
            if isinstance(below := node.source, p.Project) and _leaves_work(below, node):
                return _over(_bypass(node, below), node.columns, definitions(below))
    return node


def can_inline(project: p.Project, users: Iterable[Node]) -> bool:
    """Return whether `users` may compute what they need of `project` for themselves."""
    computed = _computed(project)
    if any(map(is_volatile, computed.values())):
        return False
    uses = _uses(users) if computed else {}
    return all(_can_copy(computed[id], times) for id, times in uses.items() if id in computed)


def _computed(project: p.Project) -> dict[int, e.Expr]:
    plain = e.ColumnRef | e.Const | e.Param
    return {id: x for id, x in definitions(project).items() if not isinstance(x, plain)}


def _uses(users: Iterable[Node]) -> Counter[int]:
    return Counter(n.id for user in users for n in walk(user) if isinstance(n, e.ColumnRef))


def _can_copy(expression: e.Expr, times: int) -> bool:
    return is_small(expression, times) and not has_subquery(expression)


def is_small(expression: e.Expr, times: int = 1) -> bool:
    """Return whether `times` copies of `expression` leave a plan of a reasonable size."""
    return next(islice(walk(expression), _MOST_COPIED // times, None), None) is None


def _leaves_work(project: p.Project, node: p.Pipe) -> bool:
    """Return whether `node` needs nothing that `project` computes, and makes it no more rows."""
    computed = _computed(project)
    if not computed:
        return True
    if isinstance(node, p.Unnest) or any(map(is_volatile, computed.values())):
        return False
    # What reads no row is computed once a run, wherever it stands.
    used = [computed[id] for id in _uses(expressions(node)) if id in computed]
    return all(map(is_run_constant, used)) and can_inline(project, expressions(node))


def _bypass(node: p.Pipe, project: p.Project) -> p.Plan:
    """Return `node` reading from the source of `project`."""
    moved = substitute_in_node(replace(node, source=project.source), definitions(project))
    if isinstance(moved, p.Filter):
        return filtered(moved.source, conjuncts(moved.condition))
    return moved


def _over(source: p.Plan, columns: p.Columns, defined: dict[int, e.Expr]) -> p.Project:
    return p.Project(source, columns, tuple(defined.get(c.id, c) for c in columns))


def _merge(node: p.Pipe, inner: p.Project) -> p.Plan:
    """Fold `inner` into a node that passes none of its columns on, if no work is repeated."""
    if computed := _computed(inner):
        uses = _uses(expressions(node))
        if any(uses[id] > 1 or is_volatile(x) for id, x in computed.items()):
            return node
        # Inside a subquery, an expression would be computed for each of that one's rows.
        if any(has_subquery(x) and computed.keys() & free_columns(x) for x in expressions(node)):
            return node
    merged = _bypass(node, inner)
    assert isinstance(merged, p.Pipe)
    return _merge(merged, merged.source) if isinstance(merged.source, p.Project) else merged


def _lift_over_join(join: p.Join) -> p.Plan:
    columns = join.columns
    defined: dict[int, e.Expr] = {}
    left, right = _as_project(join.left), _as_project(join.right)
    users: list[Node] = list(expressions(join))
    full = join.kind is p.JoinKind.FULL
    if isinstance(left, p.Project) and _can_leave(left, [*users, right], full):
        defined = definitions(left)
        left, right = left.source, substitute(right, defined)
    padded = full or join.kind is p.JoinKind.LEFT
    if isinstance(right, p.Project) and _can_leave(right, users, padded):
        defined |= definitions(right)
        right = right.source
    rebuilt = substitute_in_node(replace(join, left=left, right=right), defined)
    assert isinstance(rebuilt, p.Join)
    simplest = _without_single_row(rebuilt)
    if simplest is rebuilt and left is join.left and right is join.right:
        return join
    return _over(simplest, columns, defined)


def _as_project(plan: p.Plan) -> p.Plan:
    if isinstance(plan, p.Values) and len(plan.rows) == 1 and plan.outputs:
        return p.Project(p.Values((), ((),)), plan.outputs, plan.rows[0])
    return plan


def _can_leave(side: p.Project, users: list[Node], padded: bool) -> bool:
    if padded:  # above the join, only a column of that side is sure to be NULL where it should
        own = column_ids(side.source)
        return all(isinstance(x, e.ColumnRef) and x.id in own for x in side.expressions)
    return can_inline(side, users) and not any(map(has_subquery, side.expressions))


def _without_single_row(join: p.Join) -> p.Plan:
    """Return what is left of joining a SELECT without FROM, once its `Project` has gone up."""
    if join.kind is p.JoinKind.INNER:
        terms = conjuncts(join.condition)
        if _is_single_row(join.left):
            return filtered(join.right, terms)
        if _is_single_row(join.right):
            return filtered(join.left, terms)
        unnest = join.right
        if isinstance(unnest, p.Unnest) and _is_single_row(unnest.source) and is_lateral(join):
            return filtered(replace(unnest, source=join.left), terms)
    return join


def _is_single_row(plan: p.Plan) -> bool:
    return isinstance(plan, p.Values) and plan.rows == ((),)


def drop_unused_columns(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Compute no expression, aggregate or window function whose result nothing reads."""
    return _drop(plan, column_ids(plan))


def _drop(plan: p.Plan, wanted: frozenset[int]) -> p.Plan:
    def kept(outputs: p.Columns, values: tuple[E, ...]) -> tuple[p.Columns, tuple[E, ...]]:
        pairs = [
            (c, x) for c, x in zip(outputs, values, strict=True) if c.id in wanted or is_volatile(x)
        ]
        return tuple(c for c, _ in pairs), tuple(x for _, x in pairs)

    match plan:
        case p.Project():
            plan = p.Project(plan.source, *kept(plan.outputs, plan.expressions))
        case p.Aggregate(keys=keys):
            outputs, calls = kept(plan.outputs[len(keys) :], plan.calls)
            plan = replace(plan, calls=calls, outputs=plan.outputs[: len(keys)] + outputs)
        case p.Window():
            outputs, calls = kept(plan.outputs, plan.calls)
            if not calls:
                return _drop(plan.source, wanted)
            plan = replace(plan, calls=calls, outputs=outputs)
    wanted = wanted.union(*map(free_columns, expressions(plan)))
    by_name: list[p.Plan] = []  # other inputs are read by position, and so in full
    if isinstance(plan, p.Join):
        wanted |= free_columns(plan.right)
        by_name = [plan.left, plan.right]
    elif isinstance(plan, p.Pipe) and not isinstance(plan, p.Write):
        by_name = [plan.source]

    def visit(child: p.Plan) -> p.Plan:
        return _drop(child, wanted if any(child is x for x in by_name) else column_ids(child))

    return map_plans(plan, visit)
