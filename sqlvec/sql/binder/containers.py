"""Arrays and rows: their constructors, and subscripts to read and to assign."""

from collections.abc import Sequence

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.builders import make_array, make_row
from sqlvec.sql.binder.coercion import assign, coerce, resolve_unknown, try_coerce, unify
from sqlvec.sql.binder.columns import bind_items
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.overloads import call_function, call_operator, construct
from sqlvec.sql.binder.scope import Field, Scope
from sqlvec.types.arrays import ArrayType, array_of, stacks
from sqlvec.types.integers import INT4, INTEGERS
from sqlvec.types.number_lists import literals_type
from sqlvec.types.registry import FUNCTIONS, TYPES, CastContext
from sqlvec.types.subscripts import FROM_START, TO_END
from sqlvec.types.text import NAME, TEXT

Subscripts = Sequence[s.Expr | s.Slice]


@bind_expression.of(s.Row)
def _row(node: s.Row, scope: Scope) -> e.Expr:
    return anonymous_row(bind_items(node.fields, scope))


def anonymous_row(values: Sequence[e.Expr]) -> e.Expr:
    return make_row(
        [Field(f"f{number}", resolve_unknown(value)) for number, value in enumerate(values, 1)]
    )


@bind_expression.of(s.Array)
def _array(node: s.Array, scope: Scope) -> e.Expr:
    return bind_array(node, scope)


def bind_array(node: s.Array, scope: Scope, target: ArrayType | None = None) -> e.Expr:
    """Bind `ARRAY[...]`. With the `target` of a cast around it, each element is cast instead."""
    if node.elements and isinstance(numbers := node.elements[0], s.Numbers):
        own = array_of(literals_type(numbers.text))
        value = e.Const(own, own.parse(f"{{{numbers.text}}}"))
        return coerce(value, target, CastContext.EXPLICIT) if target else value
    items = [
        bind_array(item, scope, target)
        if isinstance(item, s.Array)
        else bind_expression(item, scope)
        for item in node.elements
    ]
    if target:
        nested = any(stacks(item.type) for item in items)
        type = target if nested else target.element
        return make_array(type, [coerce(item, type, CastContext.EXPLICIT) for item in items])
    if not items:
        raise errors.IndeterminateDatatype(
            "cannot determine type of empty array",
            hint="Explicitly cast to the desired type, for example ARRAY[]::integer[].",
        )
    return make_array(*unify(items, "ARRAY"))


@bind_expression.of(s.Subscript)
def _subscript(node: s.Subscript, scope: Scope) -> e.Expr:
    value = resolve_unknown(bind_expression(node.operand, scope))
    if value.type == NAME and len(node.subscripts) == 1 and isinstance(node.subscripts[0], s.Expr):
        # A name is also an array of "char", from 0, by which clients tell array types.
        start = call_operator("+", bind_expression(node.subscripts[0], scope), e.Const(INT4, 1))
        letter = call_function("substr", value, start, e.Const(INT4, 1))
        return coerce(letter, TYPES["char"], CastContext.EXPLICIT)
    if _is_jsonb(value):
        path = _jsonb_path(node.subscripts, scope)
        return call_operator("#>", value, make_array(TEXT, path))
    assert isinstance(value.type, ArrayType)
    positions = _positions(node.subscripts, scope)
    if _is_slice(node.subscripts):
        return construct("$slice", value.type, value, *positions)
    return construct("$subscript", value.type.element, value, *positions)


def assign_subscript(whole: e.Expr, target: s.ColumnTarget, value: e.Expr, scope: Scope) -> e.Expr:
    """Return what `whole` becomes by `SET target = value`."""
    if _is_jsonb(whole):
        if "$assign_jsonb" not in FUNCTIONS:
            raise errors.unsupported("assignment to a jsonb subscript")
        path = make_array(TEXT, _jsonb_path(target.subscripts, scope))
        value = assign(value, whole.type, target.name)
        return construct("$assign_jsonb", whole.type, whole, path, value)
    assert isinstance(whole.type, ArrayType)
    positions = _positions(target.subscripts, scope)
    if _is_slice(target.subscripts):
        value = assign(value, whole.type, target.name)
        return construct("$assign_slice", whole.type, whole, value, *positions)
    value = assign(value, whole.type.element, target.name)
    return construct("$assign_subscript", whole.type, whole, value, *positions)


def _is_jsonb(value: e.Expr) -> bool:
    """Tell the two things that take subscripts apart, and refuse any other."""
    if value.type.name != "jsonb" and not isinstance(value.type, ArrayType):
        raise errors.DatatypeMismatch(
            f"cannot subscript type {value.type.base} because it does not support subscripting"
        )
    return value.type.name == "jsonb"


def _is_slice(subscripts: Subscripts) -> bool:
    return any(isinstance(subscript, s.Slice) for subscript in subscripts)


def _positions(subscripts: Subscripts, scope: Scope) -> list[e.Expr]:
    """Return a position for each subscript, or two if any of them is a slice."""

    def position(node: s.Expr | None, omitted: int = 1) -> e.Expr:
        if node is None:
            return e.Const(INT4, omitted)
        value = try_coerce(bind_expression(node, scope), INT4, CastContext.ASSIGNMENT)
        if value is None:
            raise errors.DatatypeMismatch("array subscript must have type integer")
        return value

    positions, sliced = [], _is_slice(subscripts)
    for subscript in subscripts:
        if isinstance(subscript, s.Slice):
            positions += [position(subscript.lower, FROM_START), position(subscript.upper, TO_END)]
        else:
            positions += [position(None), position(subscript)] if sliced else [position(subscript)]
    return positions


def _jsonb_path(subscripts: Subscripts, scope: Scope) -> list[e.Expr]:
    path = []
    for subscript in subscripts:
        if isinstance(subscript, s.Slice):
            raise errors.DatatypeMismatch("jsonb subscript does not support slices")
        step = resolve_unknown(bind_expression(subscript, scope))
        if step.type.category != "S" and step.type not in INTEGERS[:2]:
            raise errors.DatatypeMismatch(
                f"subscript type {step.type.base} is not supported",
                hint="jsonb subscript must be coercible to either integer or text.",
            )
        path.append(coerce(step, TEXT, CastContext.EXPLICIT))
    return path
