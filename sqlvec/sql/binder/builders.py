"""Builds the small pieces that several kinds of bound expression are made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from sqlvec.schema import TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql.binder.coercion import fold
from sqlvec.sql.binder.overloads import construct
from sqlvec.sql.binder.scope import Field
from sqlvec.sql.tree import free_columns, volatility, walk
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4
from sqlvec.types.records import RecordType, record_of
from sqlvec.types.registry import Volatility

TRUE, FALSE = e.Const(BOOL, True), e.Const(BOOL, False)
_MOST_COPIED = 200  # nodes


def all_of(terms: Sequence[e.Expr]) -> e.Expr:
    return e.And(BOOL, tuple(terms)) if len(terms) > 1 else next(iter(terms), TRUE)


def any_of(terms: Sequence[e.Expr]) -> e.Expr:
    return e.Or(BOOL, tuple(terms)) if len(terms) > 1 else next(iter(terms), FALSE)


def negate(term: e.Expr, negated: bool = True) -> e.Expr:
    return e.Not(BOOL, term) if negated else term


def columns_used(values: Iterable[e.Expr]) -> frozenset[int]:
    return frozenset[int]().union(*map(free_columns, values))


def is_repeatable(value: e.Expr) -> bool:
    """Return whether `value` written twice gives one result, and runs no query twice for a row."""
    return volatility(value) < Volatility.VOLATILE and not any(
        isinstance(node, e.Subquery) and free_columns(node) for node in walk(value)
    )


def _is_small(value: e.Expr) -> bool:
    """Return whether to copy `value`. Copies of copies double at each level of nesting."""
    steps = (node for node in walk(value) if not isinstance(node, e.Const))
    return next(islice(steps, _MOST_COPIED, None), None) is None


def evaluate_once(
    values: Sequence[e.Expr], build: Callable[..., e.Expr], queries_first: bool = False
) -> e.Expr:
    """Return `build(*values)`, which may use each of them any number of times.

    With `queries_first`, no subquery among them is copied into the result either.
    """

    def can_copy(value: e.Expr) -> bool:
        if queries_first and any(isinstance(node, e.Subquery) for node in walk(value)):
            return False
        return _is_small(value) and is_repeatable(value)

    shared = [v if can_copy(v) else e.ColumnRef.new(v.type, "value") for v in values]
    body = build(*shared)
    for column, value in reversed(list(zip(shared, values, strict=True))):
        if column is not value and isinstance(column, e.ColumnRef):
            body = e.Let(body.type, column, value, body)
    return body


def unique_if_volatile(value: e.Expr) -> e.Expr:
    """Return `value`, made unequal to every other expression if it is volatile.

    An equal one might stand in for it.
    """
    return value if volatility(value) < Volatility.VOLATILE else made_unique(value)


def made_unique(value: e.Expr) -> e.Expr:
    """Return an expression for `value` that is equal to no other."""
    column = e.ColumnRef.new(value.type, "value")
    return e.Let(value.type, column, value, column)


def is_construct(value: e.Expr, name: str) -> bool:
    return isinstance(value, e.Call) and value.function.name == name


def make_row(fields: Sequence[Field], of: TableDef | ViewDef | None = None) -> e.Expr:
    type = record_of((field.name, field.value.type) for field in fields)
    if of:
        type = replace(type, name=of.name, oid=of.oid, category="C")
    return construct("$row", type, *(field.value for field in fields))


def row_fields(row: e.Expr) -> list[Field]:
    assert isinstance(row.type, RecordType)
    if isinstance(row, e.Call) and is_construct(row, "$row"):
        return [Field(n, v) for (n, _), v in zip(row.type.fields, row.arguments, strict=True)]
    return [
        Field(name, construct("$field", type, row, e.Const(INT4, position)))
        for position, (name, type) in enumerate(row.type.fields)
    ]


def make_array(element: Type, items: Sequence[e.Expr]) -> e.Expr:
    return construct("$array", array_of(element), *items)


def constant_array(array: e.Expr) -> e.Expr:
    """Return `array` as one constant, if it is an `ARRAY[...]` of constants."""
    if isinstance(array, e.Cast):
        folded = fold(replace(array, operand=constant_array(array.operand)))
        return folded if isinstance(folded, e.Const) else array
    if isinstance(array, e.Call) and is_construct(array, "$array"):
        items = [fold(item) for item in array.arguments]
        values = [item.value for item in items if isinstance(item, e.Const)]
        if len(values) == len(items) and not (items and isinstance(items[0].type, ArrayType)):
            return e.Const(array.type, values)
    return array
