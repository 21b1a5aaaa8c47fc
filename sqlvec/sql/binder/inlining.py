"""Functions written in SQL. A call is replaced by the body, which the planner then sees through."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlvec import errors
from sqlvec.schema import FunctionDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.binder.builders import (
    any_of,
    evaluate_once,
    is_repeatable,
    make_row,
    negate,
    row_fields,
)
from sqlvec.sql.binder.coercion import coerce, fold, resolve_unknown, try_coerce
from sqlvec.sql.binder.containers import anonymous_row
from sqlvec.sql.binder.dispatch import bind_expression, bind_statement, stored_text
from sqlvec.sql.binder.overloads import (
    POLYMORPHIC,
    Overload,
    call_function,
    concrete_types,
    pass_argument,
)
from sqlvec.sql.binder.results import ONE_ROW, after_write, convert_columns, extend, project
from sqlvec.sql.binder.scope import Field, Scope, Text
from sqlvec.sql.parser import parse, parse_expression
from sqlvec.sql.tree import Node, free_columns, tables_written, transform, volatility, walk
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import VOID, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT8
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.registry import CastContext, Volatility

_ONE = e.Const(INT8, 1)


@dataclass(frozen=True, slots=True)
class Invocation:
    function: FunctionDef
    arguments: tuple[e.Expr, ...]  # one for each parameter, in their order


def invoke(overload: Overload, given: Sequence[e.Expr], scope: Scope) -> Invocation:
    function = overload.function
    assert isinstance(function, FunctionDef)
    scope.text.uses.functions.add(function.oid)
    wanted = concrete_types(overload.wanted, given)
    passed = dict(zip(overload.places, map(pass_argument, given, wanted), strict=True))
    if is_generic(function):
        function = _specialized(function, overload, given, passed)
    for place, parameter in enumerate(function.parameters):
        if place not in passed and parameter.default is not None:
            with stored_text():
                outside = Scope.outermost(scope.names.within_function(function))
                default = bind_expression(parse_expression(parameter.default), outside)
                passed[place] = coerce(default, parameter.type.base, CastContext.ASSIGNMENT)
    arguments = [passed[place] for place in sorted(passed)]
    return Invocation(function, tuple(map(fold, arguments) if scope.text.inline else arguments))


def is_generic(function: FunctionDef) -> bool:
    """Return whether each call decides the types of some of its parameters."""
    return any(each.type in POLYMORPHIC or each.type == RECORD for each in function.parameters)


def _specialized(
    function: FunctionDef, overload: Overload, given: Sequence[e.Expr], passed: dict[int, e.Expr]
) -> FunctionDef:
    """Return a generic function with the types that it has in one call."""

    def concrete(type: Type) -> Type:
        return concrete_types((*overload.wanted, type), given)[-1]

    parameters = tuple(
        replace(each, type=passed[at].type if each.type == RECORD else concrete(each.type))
        for at, each in enumerate(function.parameters)
    )
    columns = tuple(replace(each, type=concrete(each.type)) for each in function.columns)
    if function.result in POLYMORPHIC and isinstance(concrete(function.result), RecordType):
        raise errors.unsupported("a polymorphic function that returns a row")
    return replace(
        function, parameters=parameters, columns=columns, result=concrete(function.result)
    )


def body_scope(function: FunctionDef, arguments: Sequence[e.Expr], caller: Text) -> Scope:
    names, expanding = caller.names.within_function(function), caller.around(function.oid)
    text = Text(
        caller.statement, names, function=function, arguments=arguments, expanding=expanding
    )
    return Scope(text)


def bind_body(function: FunctionDef, scope: Scope) -> p.Plan:
    """Return the rows of the body, with a column for each one that the function declares."""
    types = [column.type for column in function.columns] or [function.result]
    if not scope.names.reads_bodies:
        nulls = [e.Const(type.base, None) for type in types]
        return project(ONE_ROW, nulls, [function.name] * len(nulls))
    with stored_text():
        plan = _bind_statement_of(function, scope)
        if function.result == VOID:
            plan = _for_effect(plan, function.name)
            if function.returns_set:  # no row, but a condition that computes the one there is
                return p.Filter(plan, negate(e.IsNull(BOOL, plan.columns[0])))
            return plan
        if len(types) > 1 and [isinstance(c.type, RecordType) for c in plan.columns] == [True]:
            fields = row_fields(plan.columns[0])
            plan = project(plan, [f.value for f in fields], [f.name for f in fields])
        if len(plan.columns) != len(types):
            raise mismatch(function, f"Final statement must return {len(types)} column(s).")

        def convert(position: int, value: e.Expr) -> e.Expr:
            declared = types[position].base
            converted = try_coerce(value, declared, CastContext.ASSIGNMENT)
            if converted is None:
                raise mismatch(
                    function,
                    f"Final statement returns {value.type.base} instead of {declared} "
                    f"at column {position + 1}.",
                )
            return converted

        return convert_columns(plan, convert)


def _for_effect(plan: p.Plan, name: str) -> p.Plan:
    """Return one row of void, once all of `plan` has been computed."""
    plan = convert_columns(plan, lambda _, value: resolve_unknown(value))
    rows = _subquery(e.SubqueryKind.ARRAY, project(plan, [anonymous_row(plan.columns)], [name]))
    nothing = e.Let(VOID, e.ColumnRef.new(rows.type, name), rows, e.Const(VOID, None))
    return project(ONE_ROW, [nothing], [name])


def _bind_statement_of(function: FunctionDef, scope: Scope) -> p.Plan:
    (statement,) = parse(function.body, placeholders=False).statements
    query = bind_statement(statement, scope)
    if not query.returns_rows and function.result != VOID:
        raise mismatch(function, "Function's final statement must be SELECT or have RETURNING.")
    if not any(isinstance(node, p.Write) for node in walk(query.plan)):
        return query.plan
    is_called = not scope.text.statement.checks_function
    if is_called and function.volatility != "volatile":
        raise errors.FeatureNotSupported("writing is not allowed in a non-volatile function")
    plan = query.plan if query.returns_rows else project(query.plan, (), ())
    return after_write(
        convert_columns(plan, lambda _, value: resolve_unknown(value)), lambda rows: rows
    )


def mismatch(function: FunctionDef, detail: str) -> errors.Error:
    message = f"return type mismatch in function declared to return {function.result}"
    return errors.InvalidFunctionDefinition(message, detail=detail)


def result_fields(function: FunctionDef, plan: p.Plan) -> list[Field]:
    names = [column.name for column in function.columns] or [function.name]
    return [
        Field(name or f"column{number}", column)
        for number, (name, column) in enumerate(zip(names, plan.columns, strict=True), 1)
    ]


def returns_row(function: FunctionDef) -> bool:
    return len(function.columns) > 1 or function.row_of is not None


def _null_tests(function: FunctionDef, arguments: Sequence[e.Expr]) -> list[e.Expr]:
    """Return the tests for NULL arguments. A STRICT function gives nothing if any is true."""
    doubtful = [a for a in arguments if not isinstance(a, e.Const) or a.value is None]
    return [e.IsNull(BOOL, argument) for argument in doubtful] if function.strict else []


def inline_rows(call: Invocation, scope: Scope) -> p.Plan:
    """Replace a set-returning function in FROM by its body."""
    function = call.function
    shared = {
        place: e.ColumnRef.new(argument.type, "argument")
        for place, argument in enumerate(call.arguments)
        if not is_repeatable(argument)
    }
    arguments = [shared.get(place, argument) for place, argument in enumerate(call.arguments)]
    plan = _guarded_body(function, arguments, scope)
    if not shared:
        return plan
    computed = extend(ONE_ROW, {column: call.arguments[place] for place, column in shared.items()})
    return p.Project(p.Join(p.JoinKind.INNER, computed, plan), plan.columns, plan.columns)


def _guarded_body(function: FunctionDef, arguments: Sequence[e.Expr], scope: Scope) -> p.Plan:
    plan = bind_body(function, body_scope(function, arguments, scope.text))
    if not (tests := _null_tests(function, arguments)):
        return plan
    called = negate(any_of(tests))

    def guard(node: Node) -> Node:
        if isinstance(node, p.Write):
            return replace(node, source=p.Filter(node.source, called))
        return node

    return p.Filter(transform(plan, guard), called)


def _may_see_writes(function: FunctionDef, scope: Scope) -> bool:
    statement = scope.text.statement
    return function.volatility == "volatile" and bool(statement.written or statement.may_write_any)


def changing_tables(function: FunctionDef, body: Node, scope: Scope) -> frozenset[int]:
    """Return the tables in which a call must see what its own statement has written, by oid."""
    if not _may_see_writes(function, scope) or tables_written(body):
        return frozenset()
    statement = scope.text.statement
    read = frozenset(node.table.oid for node in walk(body) if isinstance(node, p.Scan))
    return read if statement.may_write_any else read & statement.written


def inline_value(call: Invocation, scope: Scope) -> e.Expr:
    """Replace a function in an expression by its body.

    One that returns a set becomes `unnest(ARRAY(body))`.
    """
    function = call.function

    def one_column(plan: p.Plan) -> p.Plan:
        if not returns_row(function):
            return plan
        return project(plan, [make_row(result_fields(function, plan))], [function.name])

    def in_snapshot(body: e.Expr) -> e.Expr:
        tables = changing_tables(function, body, scope)
        return e.NewSnapshot(body.type, body, tables) if tables else body

    def gather(*arguments: e.Expr) -> e.Expr:
        plan = one_column(_guarded_body(function, arguments, scope))
        if function.result == VOID:  # which has no array type
            plan = project(plan, [_ONE], [function.name])
        if isinstance(plan.columns[0].type, ArrayType):
            raise errors.unsupported("an SQL function that returns a set of arrays, outside FROM")
        return in_snapshot(_subquery(e.SubqueryKind.ARRAY, plan))

    def compute(*arguments: e.Expr) -> e.Expr:
        inside = body_scope(function, arguments, scope.text)
        plan = one_column(bind_body(function, inside))
        if not (isinstance(plan, p.Project) and plan.source is ONE_ROW):
            value = in_snapshot(_subquery(e.SubqueryKind.SCALAR, p.Limit(plan, _ONE)))
        elif inside.text.uses.relations:
            value = in_snapshot(plan.expressions[0])
        else:  # PostgreSQL inlines this too, so a STABLE function in it sees the caller's snapshot
            value = plan.expressions[0]
        if tests := _null_tests(function, arguments):
            return e.Case(value.type, (any_of(tests),), (e.Const(value.type, None),), value)
        return value

    build = gather if function.returns_set else compute
    value = evaluate_once(call.arguments, build, queries_first=_may_see_writes(function, scope))
    if function.returns_set:
        rows = call_function("unnest", value)
        return replace(rows, type=VOID) if function.result == VOID else rows
    return value if scope.text.inline else _left_as_call(call, value)


def _left_as_call(call: Invocation, inlined: e.Expr) -> e.Call:
    """Return a call that is not inlined.

    As in PostgreSQL, it is as immutable as either its declaration or its body makes it.
    """
    function = call.function
    declared = e.SqlFunction(
        function.name,
        tuple(parameter.type for parameter in function.parameters),
        inlined.type,
        NotImplemented,
        volatility=min(Volatility[function.volatility.upper()], volatility(inlined)),
        oid=function.oid,
        schema=function.schema,
    )
    return e.Call(inlined.type, declared, call.arguments)


def _subquery(kind: e.SubqueryKind, plan: p.Plan) -> e.Expr:
    type = plan.columns[0].type
    query = e.Subquery(array_of(type) if kind is e.SubqueryKind.ARRAY else type, kind, plan)
    if free_columns(plan) or volatility(plan) < Volatility.VOLATILE:
        return query
    # A subquery that reads nothing of the row runs once, but a volatile function runs for each.
    return evaluate_once(
        [call_function("random")],
        lambda token: replace(query, plan=p.Filter(plan, negate(e.IsNull(BOOL, token)))),
    )
