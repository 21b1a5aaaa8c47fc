"""Compute an expression once, though the select list, WHERE and ORDER BY all repeat it.

    SELECT id, 1 - (e <=> $1) FROM docs WHERE e <=> $1 < 0.5 ORDER BY e <=> $1

It becomes a column at the first step that computes it for every row, so no row meets it sooner.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlvec.planner.access import ChunkIndexScan
from sqlvec.planner.analysis import (
    COMPARISONS,
    column_ids,
    expressions,
    filtered,
    is_volatile,
    map_expressions,
    map_plans,
    transform_plans,
)
from sqlvec.planner.search import Search
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.implication import ALWAYS, same
from sqlvec.sql.tree import Node, children, conjuncts, free_columns, map_children
from sqlvec.types.base import OBJECT

Shared = dict[e.Expr, e.ColumnRef]


def share_common_expressions(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Give a column to each costly expression that a chain of steps over the same rows repeats."""

    def rewrite(node: p.Plan) -> p.Plan:
        if isinstance(node, p.Project):
            return _shared_beneath(_with_searched_distance(node))
        return node if _below(node) else map_plans(node, _shared_within)

    return _shared_within(transform_plans(plan, rewrite))


def _shared_beneath(project: p.Project) -> p.Plan:
    uses = Counter(part for x in _expressions_of_steps(project) for part in _costly_parts(x))
    return _sharing(project, uses, {}) if max(uses.values(), default=0) > 1 else project


def _shared_within(top: p.Plan) -> p.Plan:
    """Share within a chain that no Project ends, and add one to drop the new columns."""
    if not isinstance(top, p.Limit | p.Sort | p.Window):
        return top
    project = p.Project(top, top.columns, top.columns)
    shared = _shared_beneath(_with_searched_distance(project))
    return top if shared is project else shared


def _with_searched_distance(project: p.Project) -> p.Project:
    """Show the distance that a search has computed anyway, and do not read the vectors again."""
    *steps, search = _spine(project)
    if not (isinstance(search, Search) and search.index and search.keys and not search.measured):
        return project
    distance, column = search.distance, e.ColumnRef.new(search.distance.type, "distance")
    if not search.ranks_by_distance:
        return project

    def reused(node: e.Expr) -> e.Expr | None:
        # A client that passes the vector once for each mention makes each a parameter.
        proviso = same(node, distance) if isinstance(node, e.Call) else None
        if proviso is ALWAYS:
            return column
        return proviso and e.Case(node.type, (proviso,), (column,), node)

    plan: p.Plan = replace(search, measured=column)
    is_used = False
    step: Any
    for step in reversed(steps):
        side = _side(step)
        step = map_expressions(step, lambda expression: _replaced(expression, reused))
        is_used |= any(column.id in free_columns(expression) for expression in expressions(step))
        plan = replace(step, **{side: plan})
    assert isinstance(plan, p.Project)
    return plan if is_used else project


def _spine(project: p.Project) -> list[Any]:
    """Return `project`, the steps beneath it that pass on an input's columns, and that input."""
    spine: list[Any] = [project, project.source]
    while _passes_columns_on(step := spine[-1]):
        spine.append(getattr(step, _side(step)))
    return spine


def _passes_columns_on(step: p.Plan) -> bool:
    if isinstance(step, p.Join):
        return step.kind is not p.JoinKind.FULL
    is_pipe = isinstance(step, p.Limit | p.Sort | p.Filter | p.Window)
    return is_pipe and not isinstance(step, ChunkIndexScan)


def _side(step: p.Plan) -> str:
    """Return the name of the input in which a search is looked for."""
    if not isinstance(step, p.Join):
        return "source"
    is_right = isinstance(step.right, Search) and not isinstance(step.left, Search)
    return "right" if is_right and step.kind in (p.JoinKind.INNER, p.JoinKind.LEFT) else "left"


def _below(step: p.Plan) -> p.Plan | None:
    """Return the input of a step that passes on its columns, and is worth looking beneath."""
    if isinstance(step, Search):
        return None if step.index else step.source
    if isinstance(step, ChunkIndexScan):
        return None
    return step.source if isinstance(step, p.Limit | p.Sort | p.Window | p.Filter) else None


def _expressions_of_steps(project: p.Project) -> Iterator[e.Expr]:
    yield from project.expressions
    step = project.source
    while below := _below(step):
        if isinstance(step, p.Sort | p.Window | p.Filter):
            yield from expressions(step)
        step = below


def _sharing(step: p.Plan, uses: Counter[e.Expr], shared: Shared) -> p.Plan:
    """Rebuild the steps from the lowest up, adding to `shared` what each one gives a column."""
    below = step.source if isinstance(step, p.Project) else _below(step)
    assert below is not None
    source = _sharing(below, uses, shared) if _below(below) else below
    match step:
        case Search():
            added = tuple(column for column in source.columns if column in shared.values())
            return replace(step, source=source, outputs=step.outputs + added)
        case p.Filter():
            for term in conjuncts(step.condition):
                source = _extended(source, [term], uses, shared)
                source = filtered(source, [_replaced(term, shared.get)])
            return source
        case p.Sort() | p.Window() | p.Project():
            source = _extended(source, expressions(step), uses, shared)
            step = map_expressions(step, lambda expression: _replaced(expression, shared.get))
    assert isinstance(step, p.Pipe)
    return replace(step, source=source)


def _extended(
    source: p.Plan, evaluated: Iterable[e.Expr], uses: Counter[e.Expr], shared: Shared
) -> p.Plan:
    """Return `source` with a column for each repeated part that `evaluated` always computes."""
    row, pending = column_ids(source), list(evaluated)
    new: dict[e.Expr, None] = {}
    while pending:
        if (part := pending.pop()) in shared:
            continue
        if uses[part] > 1 and not row.isdisjoint(free_columns(part)):
            new[part] = None
        else:
            pending += _always_evaluated(part)
    if not new:
        return source
    values = tuple(_replaced(part, shared.get) for part in new)
    columns = tuple(
        e.ColumnRef.new(part.type, f"common_{n}") for n, part in enumerate(new, len(shared) + 1)
    )
    shared.update(zip(new, columns, strict=True))
    return p.Project(source, source.columns + columns, source.columns + values)


def _always_evaluated(node: e.Expr) -> tuple[e.Expr, ...]:
    match node:
        case e.Call():
            return node.arguments
        case e.Cast() | e.Not() | e.IsNull() | e.Quantified():
            return (node.operand,)
        case e.And() | e.Or() | e.Coalesce():
            return node.operands[:1]
        case e.Case():
            return node.conditions[:1]
    return ()


def _costly_parts(node: Node) -> Iterator[e.Expr]:
    """Yield each call on values of variable size. Arithmetic costs less than a column does."""
    if isinstance(node, e.Call) and node.function.name not in COMPARISONS:
        is_costly = any(argument.type.dtype == OBJECT for argument in node.arguments)
        if is_costly and free_columns(node) and not is_volatile(node):
            yield node
    if isinstance(node, e.Expr) and not isinstance(node, e.Subquery) and free_columns(node):
        for child in children(node):
            yield from _costly_parts(child)


def _replaced(node: e.Expr, replacement: Callable[[e.Expr], e.Expr | None]) -> e.Expr:
    """Replace the largest parts that have a replacement, outside any subquery."""
    if isinstance(node, e.Subquery) or not free_columns(node):
        return node
    return replacement(node) or map_children(node, lambda child: _replaced(child, replacement))
