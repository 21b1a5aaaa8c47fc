"""Literals, parameters, casts, logic and the conditional expressions."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.builders import FALSE, TRUE, evaluate_once, negate, row_fields
from sqlvec.sql.binder.coercion import (
    Quoted,
    as_boolean,
    check_comparable,
    coerce,
    resolve_unknown,
    unify,
)
from sqlvec.sql.binder.containers import bind_array
from sqlvec.sql.binder.dispatch import bind_expression, located
from sqlvec.sql.binder.overloads import call_operator, construct
from sqlvec.sql.binder.parameters import is_untyped
from sqlvec.sql.binder.scope import Scope
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.bits import BIT
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.registry import CastContext

# Text always sorts by code point, which is what all of these ask for.
_COLLATIONS = {"default", "C", "POSIX", "C.utf8", "C.UTF-8", "ucs_basic", "pg_c_utf8"}


@bind_expression.of(s.Literal)
def _literal(node: s.Literal, scope: Scope) -> e.Expr:
    match node.kind:
        case "string" | "null":
            text = None if node.kind == "null" else node.text
            return Quoted(UNKNOWN, text, node.position, scope.text.is_direct)
        case "boolean":
            return TRUE if node.text == "true" else FALSE
        case "bits":
            return e.Const(BIT, BIT.parse(node.text))
        case "integer" if type := integer_type(node.text):
            return e.Const(type, int(node.text))
    return e.Const(NUMERIC, NUMERIC.parse(node.text))


def integer_type(digits: str) -> Type | None:
    """Return the type of an integer literal, or None if only numeric holds it."""
    if len(digits) > len(str(INT8.range.start)):
        return None
    return INT4 if (number := int(digits)) in INT4.range else INT8 if number in INT8.range else None


@bind_expression.of(s.Parameter)
def _parameter(node: s.Parameter, scope: Scope) -> e.Expr:
    text = scope.text
    if text.variables and (variable := text.variables.find((f"${node.index + 1}",))):
        return variable
    if text.function is None:
        return text.statement.parameters.use(node.index)
    if not 0 <= node.index < len(text.arguments):
        raise errors.UndefinedParameter(f"there is no parameter ${node.index + 1}")
    return text.arguments[node.index]


@bind_expression.of(s.Default)
def _default(node: s.Default, scope: Scope) -> e.Expr:
    raise errors.SqlSyntaxError("DEFAULT is not allowed in this context")


def bind_type(name: s.TypeName, scope: Scope) -> Type:
    type = scope.names.type(name)
    scope.text.uses.types.add((type.element if isinstance(type, ArrayType) else type).oid)
    return type


@bind_expression.of(s.Cast)
def _cast(node: s.Cast, scope: Scope) -> e.Expr:
    target = bind_type(node.type, scope)
    if isinstance(node.operand, s.Array) and isinstance(target, ArrayType):
        return bind_array(node.operand, scope, target)
    return explicit_cast(bind_expression(node.operand, scope), target)


def explicit_cast(value: e.Expr, target: Type) -> e.Expr:
    if isinstance(target, RecordType) and target.fields:
        return cast_row(value, target)
    value = coerce(value, target, CastContext.EXPLICIT)
    return value if value.type == target else e.Cast(target, value, True)


def cast_row(value: e.Expr, target: RecordType) -> e.Expr:
    """Return `value` as the row of a table."""
    if isinstance(value, Quoted) and value.text is None:
        return e.Const(target, None)
    if not isinstance(value.type, RecordType):
        return coerce(value, target, CastContext.EXPLICIT)
    if len(value.type.fields) != len(target.fields):
        raise errors.CannotCoerce(f"cannot cast type {RECORD} to a row of another length")
    pairs = zip(row_fields(value), target.fields, strict=True)
    return construct("$row", target, *(explicit_cast(old.value, type) for old, (_, type) in pairs))


@bind_expression.of(s.Collate)
def _collate(node: s.Collate, scope: Scope) -> e.Expr:
    value = bind_expression(node.operand, scope)
    element = value.type.element if isinstance(value.type, ArrayType) else value.type
    if element.category != "S" and not is_untyped(element):
        raise errors.DatatypeMismatch(f"collations are not supported by type {value.type.base}")
    if node.collation.name not in _COLLATIONS:
        raise errors.unsupported(f'collation "{node.collation.name}"')
    return value


def bind_condition(node: s.Expr, scope: Scope, construct: str | None = None) -> e.Expr:
    with located(node):
        return as_boolean(bind_expression(node, scope), construct or scope.clause.name)


@bind_expression.of(s.And)
def _and(node: s.And, scope: Scope) -> e.Expr:
    return e.And(BOOL, tuple(bind_condition(operand, scope, "AND") for operand in node.operands))


@bind_expression.of(s.Or)
def _or(node: s.Or, scope: Scope) -> e.Expr:
    return e.Or(BOOL, tuple(bind_condition(operand, scope, "OR") for operand in node.operands))


@bind_expression.of(s.Not)
def _not(node: s.Not, scope: Scope) -> e.Expr:
    return negate(bind_condition(node.operand, scope, "NOT"))


def _without_sets(scope: Scope, construct: str) -> Scope:
    """Return `scope` with set-returning functions forbidden.

    A set-returning function would run even for rows that take another branch.
    """
    clause = scope.clause
    return scope.within(replace(clause, name=construct, sets=False)) if clause.sets else scope


@bind_expression.of(s.Case)
def _case(node: s.Case, scope: Scope) -> e.Expr:
    scope = _without_sets(scope, "CASE")

    def build(operand: e.Expr | None = None) -> e.Expr:
        conditions, results = [], []
        for condition, result in zip(node.conditions, node.results, strict=True):
            with located(condition):
                test = bind_expression(condition, scope)
                test = call_operator("=", operand, test) if operand else test
                conditions.append(as_boolean(test, "CASE/WHEN"))
            results.append(bind_expression(result, scope))
        otherwise = bind_expression(node.default, scope) if node.default else Quoted(UNKNOWN, None)
        # PostgreSQL lets ELSE speak first when it chooses the type.
        type, (default, *converted) = unify([otherwise, *results], "CASE")
        return e.Case(type, tuple(conditions), tuple(converted), default)

    if node.operand is None:
        return build()
    return evaluate_once([resolve_unknown(bind_expression(node.operand, scope))], build)


def bind_conditional(node: s.FunctionCall, scope: Scope) -> e.Expr:
    """Bind COALESCE, GREATEST, LEAST or NULLIF."""
    name = node.name.name
    if not node.arguments or (name == "nullif" and len(node.arguments) != 2):
        raise errors.SqlSyntaxError(f"wrong number of arguments for {name.upper()}")
    scope = _without_sets(scope, "COALESCE") if name == "coalesce" else scope
    arguments = [bind_expression(argument, scope) for argument in node.arguments]
    if name == "nullif":
        return _null_if(*call_operator("=", *arguments).arguments)
    type, operands = unify(arguments, name.upper())
    if name == "coalesce":
        return e.Coalesce(type, operands)
    check_comparable(type, "ordering")
    return construct(f"${name}", type, *operands)


def _null_if(left: e.Expr, right: e.Expr) -> e.Expr:
    if left.type.oid == right.type.oid:
        return construct("$nullif", left.type, left, right)

    def build(value: e.Expr) -> e.Expr:
        equal = call_operator("=", value, right)
        return e.Case(value.type, (equal,), (e.Const(value.type, None),), value)

    return evaluate_once([left], build)
