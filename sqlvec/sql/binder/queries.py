"""VALUES, and UNION, INTERSECT and EXCEPT."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.coercion import check_comparable, coerce, common_type, fold, unify
from sqlvec.sql.binder.columns import bind_items
from sqlvec.sql.binder.ctes import with_ctes
from sqlvec.sql.binder.dispatch import bind_statement
from sqlvec.sql.binder.ordering import SelectList, order_and_limit
from sqlvec.sql.binder.relations import query_relation
from sqlvec.sql.binder.results import convert_columns
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.types.base import Type


@bind_statement.of(s.Values)
def _values(node: s.Values, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_values)


def _bind_values(node: s.Values, scope: Scope) -> Query:
    inner = scope.within(clauses.VALUES)
    rows = [bind_items(row, inner) for row in node.rows]
    check_same_length(rows)
    unified = [unify(cells, "VALUES") for cells in zip(*rows, strict=True)]
    types = [type for type, _ in unified]
    names = tuple(f"column{number}" for number in range(1, len(types) + 1))
    cells = tuple(tuple(fold(column[row]) for _, column in unified) for row in range(len(rows)))
    plan = p.Values(tuple(map(e.ColumnRef.new, types, names)), cells)
    return _ordered(node, Query(plan, names), scope)


def check_same_length(rows: Sequence[Sequence[object]]) -> None:
    if len(set(map(len, rows))) > 1:
        raise errors.SqlSyntaxError("VALUES lists must all be the same length")


@bind_statement.of(s.SetOperation)
def _set_operation(node: s.SetOperation, scope: Scope) -> Query:
    return with_ctes(node, scope, _bind_set_operation)


def _bind_set_operation(node: s.SetOperation, scope: Scope) -> Query:
    name = node.operator.upper()
    operands = _operands(node)
    if any(operand.locking for operand in operands):
        raise errors.FeatureNotSupported(f"FOR UPDATE is not allowed with {name}")
    first, *others = (bind_statement(operand, scope.nested()) for operand in operands)
    types = [column.type for column in first.plan.columns]
    for other in others:
        if len(other.names) != len(types):
            raise errors.SqlSyntaxError(f"each {name} query must have the same number of columns")
        pairs = zip(types, other.plan.columns, strict=True)
        types = [common_type([type, column.type], name) for type, column in pairs]
    if not (node.all and node.operator == "union"):
        for type in types:
            check_comparable(type)
    inputs = tuple(_as_types(query.plan, types) for query in (first, *others))
    outputs = tuple(map(e.ColumnRef.new, types, first.names))
    plan = p.SetOperation(outputs, node.operator, node.all, inputs)
    return _ordered(node, Query(plan, first.names), scope)


def _operands(node: s.SetOperation) -> list[s.Query]:
    """Return the inputs. A chain of the same UNION is one operation, however long."""
    operands, left = [node.right], node.left
    while (
        isinstance(left, s.SetOperation)
        and (left.operator, node.operator, left.all) == ("union", "union", node.all)
        and not has_clauses(left)
    ):
        operands.append(left.right)
        left = left.left
    return [left, *reversed(operands)]


def has_clauses(query: s.Query) -> bool:
    """Return whether it has WITH, ORDER BY or another of the clauses that all queries can have."""
    return bool(query.with_ or query.order or query.limit or query.offset or query.locking)


def _as_types(plan: p.Plan, types: Sequence[Type]) -> p.Plan:
    return convert_columns(plan, lambda position, value: coerce(value, types[position]))


def _ordered(node: s.Query, query: Query, scope: Scope) -> Query:
    if node.locking:
        raise errors.FeatureNotSupported("FOR UPDATE is not allowed with VALUES or set operations")
    if not (node.order or node.limit or node.offset):
        return query
    scope = scope.seeing([query_relation(None, query)])
    columns = SelectList(list(query.plan.columns), list(query.names))
    order = columns.sort_keys(node.order, scope.within(replace(clauses.VALUES, name="ORDER BY")))
    if isinstance(node, s.SetOperation) and any(k.expression not in columns.values for k in order):
        raise errors.FeatureNotSupported(
            "invalid UNION/INTERSECT/EXCEPT ORDER BY clause",
            detail="Only result column names can be used, not expressions or functions.",
        )
    return order_and_limit(node, query.plan, columns.values, query.names, order, None, scope)
