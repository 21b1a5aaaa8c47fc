"""Calls of functions: plain, set-returning, aggregate and window."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from string import ascii_lowercase, ascii_uppercase

from sqlvec import errors
from sqlvec.schema import FunctionDef
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import columns_used, row_fields, unique_if_volatile
from sqlvec.sql.binder.coercion import Quoted, can_coerce, comparable, resolve_unknown
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.inlining import Invocation, inline_value, invoke
from sqlvec.sql.binder.overloads import (
    Overload,
    call_function,
    choose,
    choose_function,
    make_call,
    overloads,
)
from sqlvec.sql.binder.routines import as_value, call_routine, is_inlined, result_type, routine_of
from sqlvec.sql.binder.scalars import bind_condition, bind_conditional, explicit_cast
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.binder.windows import bind_sort_key, bind_window
from sqlvec.sql.tree import free_columns
from sqlvec.types.apply import on_values
from sqlvec.types.arrays import ArrayType, array_of, flatten
from sqlvec.types.base import ANY, ANYARRAY, Type, Value
from sqlvec.types.integers import INT4
from sqlvec.types.records import RecordType
from sqlvec.types.registry import FUNCTIONS, TYPES, CastContext, Form, Function
from sqlvec.types.text import TEXT
from sqlvec.unbuilt import unbuilt

_CONDITIONALS = ("coalesce", "nullif", "greatest", "least")
# In the C collation, only these letters have a case.
_ASCII_CASES = {
    "lower": (ascii_uppercase, ascii_lowercase),
    "upper": (ascii_lowercase, ascii_uppercase),
}
ORDERED_SET = ("mode", "percentile_cont", "percentile_disc")
_HYPOTHETICAL_SET = ("rank", "dense_rank", "percent_rank", "cume_dist")


@bind_expression.of(s.FunctionCall)
def _call(node: s.FunctionCall, scope: Scope) -> e.Expr:
    call = bind_call(node, scope)
    value = inline_value(call, scope) if isinstance(call, Invocation) else call
    if isinstance(call, e.Call) and (found := routine_of(call)):
        value = as_value(call, found, scope)
    if not (isinstance(value, e.Call) and value.function.form is Form.SET):
        return value
    if not scope.clause.sets:
        raise errors.FeatureNotSupported(
            f"set-returning functions are not allowed in {scope.clause.name}",
            hint="You might be able to move the set-returning function into a LATERAL FROM item.",
        )
    return scope.block.sets.setdefault(value, e.ColumnRef.new(value.type, node.name.name))


def bind_call(node: s.FunctionCall, scope: Scope) -> e.Expr | Invocation:
    """Bind the call itself. FROM, or an expression, makes what it needs of a set or an SQL body."""
    name, schema = node.name.name, node.name.schema
    if schema is None and name in (*_CONDITIONALS, "grouping"):
        _check_plain(node)
        return _grouping(node, scope) if name == "grouping" else bind_conditional(node, scope)
    if name == "merge_action" and not node.arguments:
        return _merge_action(scope)
    if node.within_group and name in _HYPOTHETICAL_SET:
        raise errors.unsupported(f"{name} as a hypothetical-set aggregate")
    ordered = tuple(item.expression for item in node.order) if node.within_group else ()
    arguments = [bind_expression(argument, scope) for argument in (*ordered, *node.arguments)]
    candidates = _candidates(node, len(arguments), scope)
    if schema in (None, "pg_catalog"):
        unmatched = len(arguments) == 1 and not choose(candidates, [arguments[0].type])
        if unmatched and (value := _without_function(name, arguments[0], scope)):
            _check_plain(node)
            return value
        if not (candidates or name in FUNCTIONS) and name in unbuilt("functions"):
            raise errors.unsupported(f"function {name}")
    overload = choose_function(str(node.name), candidates, arguments)
    if isinstance(overload.function, FunctionDef):
        _check_plain(node)
        invocation = invoke(overload, arguments, scope)
        scope.noted(node.name, invocation.function)
        if is_inlined(overload.function, node, scope):
            return invocation
        if overload.function.is_procedure:
            hint = "To call a procedure, use CALL."
            raise errors.WrongObjectType(f"{node.name} is a procedure", hint=hint)
        return call_routine(invocation, result_type(invocation.function, scope.names), scope)
    call = scope.noted(node.name, make_call(overload, arguments))
    if call.function.form in (Form.AGGREGATE, Form.WINDOW):
        return _aggregate_or_window(node, call, scope)
    _check_plain(node)
    if call.function.when_stored and scope.text.expanding:
        return replace(call, function=call.function.when_stored)
    match node.arguments:
        case (s.Collate(collation=s.Name("C" | "POSIX")),) if name in _ASCII_CASES:
            alphabets = (e.Const(TEXT, letters) for letters in _ASCII_CASES[name])
            return call_function("translate", *call.arguments, *alphabets)
    return call


def _candidates(node: s.FunctionCall, count: int, scope: Scope) -> list[Overload]:
    name, schema, names = node.name.name, node.name.schema, scope.names
    if len(set(node.names)) < len(node.names):
        raise errors.SqlSyntaxError("argument name used more than once")
    if not names.is_builtin_schema(schema):
        names.check_schema(schema)
    written = names.functions(schema, name)
    # PostgreSQL has no `embed`, so a schema that comes from there may have its own.
    hidden = name.startswith("$") or (written and (schema or name == "embed"))
    functions = [] if hidden else FUNCTIONS.get(name, [])
    if node.variadic:
        functions = [_taking_an_array(function) for function in functions if function.variadic]
    return overloads([*functions, *written], count, node.names)


def _without_function(name: str, argument: e.Expr, scope: Scope) -> e.Expr | None:
    """Bind `name(x)` as a question about its type, a field or a cast, if it is one."""
    if name == "pg_typeof":
        type = argument.type if isinstance(argument, Quoted) else resolve_unknown(argument).type
        return e.Const(TYPES["regtype"], type.oid)
    if isinstance(argument.type, RecordType):
        return next((field.value for field in row_fields(argument) if field.name == name), None)
    target = scope.names.find_type(None, name)
    if (
        target
        and target.category not in "CP"
        and can_coerce(argument.type, target, CastContext.EXPLICIT)
    ):
        return explicit_cast(argument, target)
    return None


def _merge_action(scope: Scope) -> e.Expr:
    for level in scope.outwards():
        if level.block.merge_action is not None:
            return e.Const(TEXT, level.block.merge_action)
    raise errors.SqlSyntaxError("MERGE_ACTION() can only be used in the RETURNING list of a MERGE")


def _check_plain(node: s.FunctionCall) -> None:
    markers = {
        f"{node.name}(*)": node.star,
        "DISTINCT": node.distinct,
        "WITHIN GROUP": node.within_group,
        "ORDER BY": node.order,
        "FILTER": node.filter,
        "OVER": node.over,
    }
    for marker, present in markers.items():
        if present:
            raise errors.WrongObjectType(
                f"{marker} specified, but {node.name} is not an aggregate function"
            )


@cache
def _taking_an_array(function: Function) -> Function:
    """Return a variadic function as `f(VARIADIC array)` calls it."""
    if function.form in (Form.SET, Form.AGGREGATE):
        raise errors.unsupported(f"VARIADIC in a call of {function.name}")
    *fixed, repeated = function.parameters

    def run(types: tuple[Type, ...], *values: Value) -> Value:
        array, array_type = values[-1], types[-1]
        assert isinstance(array_type, ArrayType)
        if array is None and function.name != "format":  # which takes it for no arguments
            return None
        items = flatten(array or [])
        spread_types = [*types[:-1], *[array_type.element] * len(items)]
        return on_values(function, spread_types, function.result)(*values[:-1], *items)

    parameters = (*fixed, ANYARRAY if repeated == ANY else array_of(repeated))
    return e.ArrayVariadic(
        function.name,
        parameters,
        function.result,
        run,
        strict=False,
        typed=True,
        volatility=function.volatility,
    )


def _aggregate_or_window(node: s.FunctionCall, call: e.Call, scope: Scope) -> e.Expr:
    _check_markers(node, call.function)
    arguments = tuple(map(unique_if_volatile, call.arguments))
    if node.distinct:
        arguments = tuple(map(comparable, arguments))
    if node.within_group:
        item = node.order[0]
        order = [e.SortKey(comparable(arguments[0]), item.descending, item.nulls_first)]
    else:
        order = [bind_sort_key(item, scope) for item in node.order]
    if node.distinct:
        order = [_among(arguments, key) for key in order]
    condition = bind_condition(node.filter, scope.within(clauses.FILTER)) if node.filter else None
    result = e.AggregateCall(
        call.type, call.function, arguments, node.distinct, tuple(order), condition
    )
    column = e.ColumnRef.new(call.type, node.name.name)
    if node.over is None:
        level = _aggregating_level(free_columns(result), scope)
        return level.block.aggregates.setdefault(result, column)
    if not scope.clause.windows:
        raise errors.WindowingError(f"window functions are not allowed in {scope.clause.name}")
    used = free_columns(result)
    if used & scope.block.window_ids:
        raise errors.WindowingError("window function calls cannot be nested")
    _check_no_sets(used, scope, "window")
    window = bind_window(node.over, scope)
    return scope.block.windows.setdefault(window, {}).setdefault(result, column)


def _among(arguments: Sequence[e.Expr], key: e.SortKey) -> e.SortKey:
    for argument in arguments:
        if key.expression in (argument, argument.operand if isinstance(argument, e.Cast) else None):
            return replace(key, expression=argument)
    raise errors.InvalidColumnReference(
        "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
    )


def _check_markers(node: s.FunctionCall, function: Function) -> None:
    name = function.name
    if function.form is Form.WINDOW and not node.over:
        raise errors.WrongObjectType(f"window function {name} requires an OVER clause")
    if function.form is Form.AGGREGATE and not (node.star or node.arguments or node.order):
        raise errors.WrongObjectType(
            f"{name}(*) must be used to call a parameterless aggregate function"
        )
    if node.within_group and name not in ORDERED_SET:
        raise errors.WrongObjectType(
            f"{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
        )
    if name in ORDERED_SET and not node.within_group:
        raise errors.WrongObjectType(f"WITHIN GROUP is required for ordered-set aggregate {name}")
    if node.over and (node.distinct or node.order):
        marker = "DISTINCT" if node.distinct else "aggregate ORDER BY"
        raise errors.FeatureNotSupported(f"{marker} is not implemented for window functions")
    if node.filter and function.form is Form.WINDOW:
        raise errors.FeatureNotSupported(
            "FILTER is not implemented for non-aggregate window functions"
        )


def _aggregating_level(used: frozenset[int], scope: Scope) -> Scope:
    """Return the query that an aggregate belongs to: the innermost whose columns it reads."""
    level = scope
    if scope.parent:
        level = next((outer for outer in scope.outwards() if used & outer.column_ids()), scope)
    if not level.clause.aggregates:
        raise errors.GroupingError(f"aggregate functions are not allowed in {level.clause.name}")
    if used & level.block.aggregate_ids:
        raise errors.GroupingError("aggregate function calls cannot be nested")
    if used & scope.block.window_ids:
        raise errors.GroupingError("aggregate function calls cannot contain window function calls")
    _check_no_sets(used, scope, "aggregate")
    return level


def _check_no_sets(used: frozenset[int], scope: Scope, kind: str) -> None:
    if any(column.id in used for column in scope.block.sets.values()):
        raise errors.FeatureNotSupported(
            f"{kind} function calls cannot contain set-returning function calls"
        )


def _grouping(node: s.FunctionCall, scope: Scope) -> e.Expr:
    if not 0 < len(node.arguments) < INT4.dtype.itemsize * 8:
        raise errors.SqlSyntaxError("GROUPING takes between 1 and 31 arguments")
    keys = tuple(resolve_unknown(bind_expression(argument, scope)) for argument in node.arguments)
    level = _aggregating_level(columns_used(keys), scope)
    return level.block.groupings.setdefault(keys, e.ColumnRef.new(INT4, "grouping"))
