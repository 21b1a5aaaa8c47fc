"""The result columns of a query: their names, and their conversion to other types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.coercion import resolve_unknown
from sqlvec.sql.binder.dispatch import bind_statement
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.tree import free_columns

ONE_ROW = p.Values((), ((),))
UNNAMED = "?column?"

new_cte_id = count(1).__next__


def project(source: p.Plan, values: Sequence[e.Expr], names: Sequence[str]) -> p.Project:
    """Return `values` as columns.

    One of `source` is passed on as itself, the first time it is listed.
    """
    unlisted = {column.id for column in source.columns}
    outputs = []
    for value, name in zip(values, names, strict=True):
        if isinstance(value, e.ColumnRef) and value.id in unlisted:
            unlisted.remove(value.id)
            outputs.append(value)
        else:
            outputs.append(e.ColumnRef.new(value.type, name))
    return p.Project(source, tuple(outputs), tuple(values))


def extend(source: p.Plan, added: dict[e.ColumnRef, e.Expr]) -> p.Plan:
    """Return `source` with more columns."""
    if not added:
        return source
    return p.Project(source, (*source.columns, *added), (*source.columns, *added.values()))


def after_write(write: p.Plan, then: Callable[[p.Plan], p.Plan]) -> p.Plan:
    """Return `then` of the rows of `write`, which runs to its end whether or not they are read."""
    outputs = tuple(e.ColumnRef.new(column.type, column.name) for column in write.columns)
    rows = p.CteScan(outputs, new_cte_id(), "written")
    return p.With(then(rows), rows.cte, rows.name, write, timing="first")


def unnest_sets(
    source: p.Plan, pending: dict[e.ColumnRef, e.Call], wanted: frozenset[int] | None = None
) -> p.Plan:
    """Add to `source` the `wanted` set-returning calls, or all, and take them out of `pending`.

    Calls run in step, after those whose results are their arguments.
    """
    needs = {column: free_columns(call) for column, call in pending.items()}
    chosen: list[e.ColumnRef] = []
    for column in reversed(pending):  # a call was bound after its arguments
        if wanted is None or column.id in wanted:
            chosen.insert(0, column)
            wanted = wanted and wanted | needs[column]
    while chosen:
        waiting = {column.id for column in chosen}
        ready = [column for column in chosen if not needs[column] & waiting]
        calls = tuple(map(pending.pop, ready))
        source = p.Unnest(source, calls, tuple((column,) for column in ready))
        chosen = [column for column in chosen if column in pending]
    return source


def convert_columns(plan: p.Plan, convert: Callable[[int, e.Expr], e.Expr]) -> p.Plan:
    """Return `plan` with each column converted, given its position.

    A select list's quoted literals and parameters stay untyped until here, so that a UNION or an
    INSERT can decide their type. The `Project` that holds them is on top, but for any `With`.
    """
    if isinstance(plan, p.With):
        return replace(plan, source=convert_columns(plan.source, convert))
    source, values = plan, tuple[e.Expr, ...](plan.columns)
    if isinstance(plan, p.Project):
        source, values = plan.source, plan.expressions
    converted = [convert(position, value) for position, value in enumerate(values)]
    if all(new is old for new, old in zip(converted, values, strict=True)):
        return plan
    return project(source, converted, [column.name for column in plan.columns])


def bind_query(node: s.Statement, scope: Scope) -> Query:
    """Bind a query within `scope`, where nothing decides the types of its columns."""
    query = bind_statement(node, scope.nested())
    plan = convert_columns(query.plan, lambda _, value: resolve_unknown(value))
    return Query(plan, query.names, query.returns_rows)


def column_name(node: s.Expr, scope: Scope) -> str:
    """Return what PostgreSQL calls a result column without an alias, once bound in `scope`."""
    return _given_name(node, scope) or _fallback_name(node)


def _given_name(node: s.Expr | None, scope: Scope) -> str | None:
    match node:
        case s.ColumnName():
            return node.parts[-1]
        case s.Star(qualifier=(*_, name)):
            return name
        case s.FunctionCall():
            return node.name.name
        case s.Field():
            return node.name or _given_name(node.operand, scope)
        case s.Cast() | s.Collate() | s.Subscript():
            return _given_name(node.operand, scope)
        case s.Case():
            return _given_name(node.default, scope)
        case s.Array():
            return "array"
        case s.Row():
            return "row"
        case s.Subquery(kind="scalar"):
            return scope.block.subquery_names[id(node)]
        case s.Subquery():
            return node.kind
    return None


def _fallback_name(node: s.Expr) -> str:
    match node:
        case s.Cast():
            return node.type.name
        case s.Case():
            return "case"
        case s.Collate() | s.Subscript():
            return _fallback_name(node.operand)
    return UNNAMED
