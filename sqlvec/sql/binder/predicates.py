"""Operators and tests, over values, rows, arrays and subqueries."""

from collections.abc import Sequence
from functools import partial

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import (
    FALSE,
    all_of,
    any_of,
    constant_array,
    evaluate_once,
    make_array,
    negate,
    row_fields,
)
from sqlvec.sql.binder.coercion import (
    Quoted,
    as_boolean,
    can_coerce,
    coerce,
    find_common_type,
    resolve_unknown,
    unify,
)
from sqlvec.sql.binder.columns import bind_items
from sqlvec.sql.binder.containers import anonymous_row
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.overloads import (
    call_operator,
    choose_operator,
    concrete_types,
    construct,
    pass_argument,
)
from sqlvec.sql.binder.parameters import OpenParameter, SequenceParameter, is_untyped
from sqlvec.sql.binder.results import bind_query, project
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.tree import free_columns
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.comparison import COMPARISONS
from sqlvec.types.records import RecordType

Row = Sequence[e.Expr]


def bind_subquery(node: s.Query, scope: Scope) -> Query:
    if not scope.clause.subqueries:
        raise errors.FeatureNotSupported(f"cannot use subquery in {scope.clause.name}")
    return bind_query(node, scope)


@bind_expression.of(s.Subquery)
def _subquery(node: s.Subquery, scope: Scope) -> e.Expr:
    keys = scope.block.key_subqueries
    if keys and node in keys and (scope.clause.aggregates or scope.clause is clauses.GROUP_BY):
        query = keys[node] = keys[node] or bind_subquery(node.query, scope)
    else:
        query = bind_subquery(node.query, scope)
    if node.kind == "exists":
        return e.Subquery(BOOL, e.SubqueryKind.EXISTS, query.plan)
    if len(query.names) != 1:
        raise errors.SqlSyntaxError("subquery must return only one column")
    scope.block.subquery_names[id(node)] = query.names[0]
    type = query.plan.columns[0].type
    if node.kind == "array":
        return e.Subquery(array_of(type), e.SubqueryKind.ARRAY, query.plan)
    return e.Subquery(type, e.SubqueryKind.SCALAR, query.plan)


def only_row(plan: p.Plan) -> e.Expr:
    """Return the one row of a subquery, as a record."""
    row = anonymous_row(plan.columns)
    return e.Subquery(row.type, e.SubqueryKind.SCALAR, project(plan, [row], ["row"]))


@bind_expression.of(s.Operator)
def _operator(node: s.Operator, scope: Scope) -> e.Expr:
    match node.left, node.right:
        case None, operand:
            return call_operator(node.name, bind_expression(operand, scope))
        case s.Row(fields=left), s.Row(fields=right):
            return compare_rows(node.name, bind_items(left, scope), bind_items(right, scope))
        case s.Row(fields=fields), s.Subquery(kind="scalar", query=query):
            row, plan = bind_items(fields, scope), bind_subquery(query, scope).plan
            _check_width(row, plan)
            return evaluate_once(
                [only_row(plan)],
                lambda found: compare_rows(node.name, row, [f.value for f in row_fields(found)]),
            )
    assert node.left
    operands = bind_expression(node.left, scope), bind_expression(node.right, scope)
    return call_operator(node.name, *operands)


def _pairs(left: Row, right: Row) -> list[tuple[e.Expr, e.Expr]]:
    if len(left) != len(right):
        raise errors.SqlSyntaxError("unequal number of entries in row expressions")
    return list(zip(left, right, strict=True))


def compare_rows(symbol: str, left: Row, right: Row) -> e.Expr:
    """Compare two rows field by field. The first pair that differs decides an inequality."""
    pairs = _pairs(left, right)
    if not pairs:
        raise errors.FeatureNotSupported("cannot compare rows of zero length")
    tests = [call_operator(symbol, *pair) for pair in pairs]
    for test in tests:
        if test.type != BOOL:
            raise errors.DatatypeMismatch(
                f"row comparison operator must yield type boolean, not type {test.type}"
            )
    if symbol == "=" or len(tests) == 1:
        return all_of(tests)
    if symbol == "<>":
        return any_of(tests)
    if symbol not in COMPARISONS:
        raise errors.unsupported(f"row comparison with operator {symbol}")

    def unless_tied(rest: e.Expr, *pair: e.Expr) -> e.Expr:
        return any_of([call_operator(symbol[0], *pair), all_of([call_operator("=", *pair), rest])])

    result: e.Expr = tests[-1]
    for test in reversed(tests[:-1]):
        result = evaluate_once(test.arguments, partial(unless_tied, result))
    return result


@bind_expression.of(s.Is)
def _is(node: s.Is, scope: Scope) -> e.Expr:
    value = bind_expression(node.operand, scope)
    if node.test == "null":
        return _is_null(value, node.negated)
    value = as_boolean(value, f"IS {'NOT ' * node.negated}{node.test.upper()}")
    if node.test == "unknown":
        return _is_null(value, node.negated)
    holds = e.Coalesce(BOOL, (negate(value, node.test == "false"), FALSE))
    return negate(holds, node.negated)


def _is_null(value: e.Expr, negated: bool) -> e.Expr:
    """Bind IS NULL or IS NOT NULL. A row is NULL if all its fields are, and NOT NULL if none is."""

    def test(operand: e.Expr) -> e.Expr:
        return negate(e.IsNull(BOOL, operand), negated)

    if isinstance(value.type, RecordType) and value.type.fields:
        return evaluate_once([value], lambda row: all_of([test(f.value) for f in row_fields(row)]))
    if isinstance(value.type, RecordType) and not negated:
        return negate(e.Coalesce(BOOL, (construct("$has_value", BOOL, value), FALSE)))
    return test(value.leave_open() if isinstance(value, OpenParameter) else resolve_unknown(value))


@bind_expression.of(s.IsDistinct)
def _is_distinct(node: s.IsDistinct, scope: Scope) -> e.Expr:
    if isinstance(node.left, s.Row) and isinstance(node.right, s.Row):
        pairs = _pairs(bind_items(node.left.fields, scope), bind_items(node.right.fields, scope))
    else:
        pairs = [(bind_expression(node.left, scope), bind_expression(node.right, scope))]
    return negate(any_of([_distinct(*pair) for pair in pairs]), node.negated)


def _distinct(left: e.Expr, right: e.Expr) -> e.Expr:
    for value, other in ((left, right), (right, left)):
        if isinstance(other, Quoted) and other.text is None:
            return negate(e.IsNull(BOOL, resolve_unknown(value)))
    _, operands = unify(call_operator("=", left, right).arguments, "IS DISTINCT FROM")
    return construct("$distinct", BOOL, *operands)


@bind_expression.of(s.InList)
def _in_list(node: s.InList, scope: Scope) -> e.Expr:
    symbol, combine = ("<>", all_of) if node.negated else ("=", any_of)
    rows = [item for item in node.items if isinstance(item, s.Row)]
    if isinstance(node.operand, s.Row) and len(rows) == len(node.items):
        row = bind_items(node.operand.fields, scope)
        listed = [bind_items(each.fields, scope) for each in rows]
        return evaluate_once(
            row, lambda *own: combine([compare_rows(symbol, own, r) for r in listed])
        )
    operand = bind_expression(node.operand, scope)
    items = [bind_expression(item, scope) for item in node.items]
    fixed: list[e.Expr] = []
    varying: list[e.Expr] = []
    for item in items:
        is_fixed = isinstance(item, e.Const | Quoted) or not free_columns(item)
        (fixed if is_fixed else varying).append(item)
    type = _listed_type([operand.type, *(item.type for item in fixed)])
    arrays = []
    if len(fixed) > 1 and type is not None:
        arrays, items = [make_array(type, [coerce(item, type) for item in fixed])], varying

    def build(value: e.Expr) -> e.Expr:
        others = [as_boolean(call_operator(symbol, value, item), "IN") for item in items]
        return combine([*(quantify(symbol, value, a, node.negated) for a in arrays), *others])

    return evaluate_once([operand], build) if len(arrays) + len(items) > 1 else build(operand)


def _listed_type(types: Sequence[Type]) -> Type | None:
    """Return the type in which the items of an IN make one array, if they can."""
    type = find_common_type(types)
    return None if isinstance(type, ArrayType | RecordType) else type


@bind_expression.of(s.InArray)
def _in_array(node: s.InArray, scope: Scope) -> e.Expr:
    operand, array = bind_expression(node.operand, scope), bind_expression(node.array, scope)
    if (type := _listed_type([operand.type, _element_type(array.type, operand.type)])) is None:
        raise errors.DatatypeMismatch("the items of the list must be compared one by one")
    symbol = "<>" if node.negated else "="
    return quantify(symbol, operand, coerce(array, array_of(type)), node.negated)


@bind_expression.of(s.Quantified)
def _quantified(node: s.Quantified, scope: Scope) -> e.Expr:
    if not isinstance(node.right, s.Query):
        operand = bind_expression(node.left, scope)
        return quantify(node.operator, operand, bind_expression(node.right, scope), node.every)
    plan = bind_subquery(node.right, scope).plan
    if isinstance(node.left, s.Row):
        row = bind_items(node.left.fields, scope)
    else:
        row = [bind_expression(node.left, scope)]
    _check_width(row, plan)
    if node.every and node.operator == "<>":  # NOT IN, whose equalities can be hashed
        test = compare_rows("=", row, plan.columns)
    else:
        test = negate(compare_rows(node.operator, row, plan.columns), node.every)
    return negate(e.Subquery(BOOL, e.SubqueryKind.ANY, plan, test), node.every)


def _check_width(row: Row, plan: p.Plan) -> None:
    if len(plan.columns) != len(row):
        amount = "many" if len(plan.columns) > len(row) else "few"
        raise errors.SqlSyntaxError(f"subquery has too {amount} columns")


def quantify(symbol: str, operand: e.Expr, array: e.Expr, every: bool) -> e.Expr:
    element = _element_type(array.type, operand.type)
    operator = choose_operator(symbol, [operand.type, element])
    if operator.result != BOOL:
        raise errors.WrongObjectType("op ANY/ALL (array) requires operator to yield boolean")
    left, right = concrete_types(operator.parameters, [operand, e.Const(element, None)])
    if isinstance(right, ArrayType):
        raise errors.UndefinedObject(f"could not find array type for data type {right}")
    array = coerce(array, array_of(right))
    return e.Quantified(BOOL, operator, pass_argument(operand, left), constant_array(array), every)


def _element_type(array: Type, operand: Type) -> Type:
    if isinstance(array, SequenceParameter):
        return UNKNOWN if can_coerce(array.element, operand) else array.element
    if is_untyped(array):
        return UNKNOWN
    if not isinstance(array, ArrayType):
        raise errors.WrongObjectType("op ANY/ALL (array) requires array on right side")
    return array.element
