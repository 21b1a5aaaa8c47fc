"""Expressions that read no row, and their values where those are known before a run."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql.tree import Node, free_columns, transform, volatility, walk
from sqlvec.types.apply import on_values
from sqlvec.types.base import Value
from sqlvec.types.casts import value_converter
from sqlvec.types.registry import Volatility


def is_run_constant(expression: e.Expr) -> bool:
    """Return whether the expression has one value for a whole run, which is cheap to work out."""
    if free_columns(expression) or volatility(expression) >= Volatility.VOLATILE:
        return False
    return not any(map(_is_costly, walk(expression)))


def _is_costly(node: Node) -> bool:
    return isinstance(node, e.Subquery) or (isinstance(node, e.Call) and node.function.costly)


def folded(expression: e.Expr) -> e.Expr:
    """Return the expression with each immutable operation on constants replaced by its result.

    One that fails is left as it is, since no row may ever reach it.
    """
    return transform(expression, _fold)


def _fold(node: Node) -> Node:
    match node:
        case e.Not(operand=e.Const(value=value)):
            return e.Const(node.type, None if value is None else not value)
        case e.IsNull(operand=e.Const(value=value)):
            return e.Const(node.type, value is None)
        case e.Coalesce(operands=(e.Const(value=value) as first, *rest)) if rest:
            return first if value is not None else _fold(e.Coalesce(node.type, tuple(rest)))
        case e.Coalesce(operands=(only,)):
            return only
        case e.Cast(operand=e.Const() as operand):
            convert = value_converter(operand.type, node.type, node.explicit)
            return _applied(node, convert, [operand])
        case e.Call(function=function, arguments=arguments) if not function.costly:
            constants = [argument for argument in arguments if isinstance(argument, e.Const)]
            if len(constants) == len(arguments):
                call = on_values(function, [constant.type for constant in constants], node.type)
                return _applied(node, call, constants)
    return node


def _applied(node: e.Expr, call: Callable[..., Value], arguments: Sequence[e.Const]) -> e.Expr:
    if volatility(node) is Volatility.IMMUTABLE:
        with suppress(*errors.ROW_ERRORS):
            return e.Const(node.type, call(*[argument.value for argument in arguments]))
    return node
