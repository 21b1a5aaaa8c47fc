"""Binds functions in FROM."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import columns_used, make_array, row_fields
from sqlvec.sql.binder.calls import bind_call
from sqlvec.sql.binder.coercion import resolve_unknown
from sqlvec.sql.binder.dispatch import Source, bind_expression, bind_source, located
from sqlvec.sql.binder.inlining import (
    Invocation,
    changing_tables,
    inline_rows,
    inline_value,
    result_fields,
    returns_row,
)
from sqlvec.sql.binder.overloads import call_function
from sqlvec.sql.binder.relations import aliased
from sqlvec.sql.binder.results import ONE_ROW, column_name, project
from sqlvec.sql.binder.routines import call_routine, routine_of
from sqlvec.sql.binder.scalars import bind_type
from sqlvec.sql.binder.scope import Field, Relation, Scope
from sqlvec.types.arrays import ArrayType
from sqlvec.types.integers import INT8
from sqlvec.types.records import RecordType, record_of
from sqlvec.types.registry import Form

# These take the shape of their rows from the column definitions that follow the call.
_SHAPED_BY_DEFINITIONS = {
    f"{json}_to_{rows}": f"{json}_populate_{rows}"
    for json in ("json", "jsonb")
    for rows in ("record", "recordset")
}


@bind_source.of(s.FromFunction)
def _functions(node: s.FromFunction, scope: Scope) -> Source:
    scope = scope.within(clauses.FROM_FUNCTION)
    calls = [part for call in node.calls for part in _split_unnest(call)]
    bound = [_bind(call, node.definitions, scope) for call in calls]
    names = [column_name(call, scope) for call in calls]
    if node.alias and len(calls) == 1:
        names = [node.alias.name]
    match bound:
        case [Invocation(function) as call] if not node.ordinality and (
            body := _inlined(call, scope)
        ):
            plan = body
            fields = result_fields(function, plan)
            if not function.columns:
                fields = [Field(names[0], fields[0].value)]
            relation = Relation(names[0], tuple(fields), scalar=not returns_row(function))
        case _:
            values = [inline_value(b, scope) if isinstance(b, Invocation) else b for b in bound]
            names_of_values = map(_value_name, bound, names)
            plan, fields = _unnest(values, list(names_of_values), node.ordinality)
            scalar = len(fields) == 1 and not isinstance(values[0].type, RecordType)
            relation = Relation(names[0], tuple(fields), scalar=scalar)
    return Source(plan, (aliased(relation, node.alias),))


def _inlined(call: Invocation, scope: Scope) -> p.Plan | None:
    """Return the body of a set-returning function, unless each call needs a snapshot of its own."""
    if not call.function.returns_set:
        return None
    plan = inline_rows(call, scope)
    is_lateral = bool(columns_used(call.arguments))
    return None if is_lateral and changing_tables(call.function, plan, scope) else plan


def _split_unnest(call: s.Expr) -> list[s.Expr]:
    """Read `unnest(a, b)` as `ROWS FROM (unnest(a), unnest(b))`."""
    if isinstance(call, s.FunctionCall) and call.name == s.Name("unnest") and call.arguments:
        return [replace(call, arguments=(argument,)) for argument in call.arguments]
    return [call]


def _bind(
    node: s.Expr, definitions: tuple[tuple[str, s.TypeName], ...], scope: Scope
) -> e.Expr | Invocation:
    if not isinstance(node, s.FunctionCall):
        return resolve_unknown(bind_expression(node, scope))
    with located(node):
        populate = _SHAPED_BY_DEFINITIONS.get(node.name.name)
        if populate and definitions:
            if len(dict(definitions)) < len(definitions):
                raise errors.DuplicateColumn("column name specified more than once")
            row = record_of((name, bind_type(type, scope)) for name, type in definitions)
            arguments = [bind_expression(argument, scope) for argument in node.arguments]
            return call_function(populate, e.Const(row, None), *arguments)
        call = None if populate else bind_call(node, scope)
        if call is None or (not definitions and _lacks_fields(call)):
            raise errors.SqlSyntaxError(
                'a column definition list is required for functions returning "record"'
            )
        if definitions and isinstance(call, e.Call) and _is_anonymous_record(call):
            return _defined_as(call, definitions, scope)
        if definitions:
            raise errors.SqlSyntaxError(
                'a column definition list is only allowed for functions returning "record"'
            )
        return call


def _is_anonymous_record(call: e.Call) -> bool:
    return isinstance(call.type, RecordType) and not call.function.columns


def _lacks_fields(call: e.Expr | Invocation) -> bool:
    """Return whether it gives a bare `record`, so that only definitions can give its columns."""
    if not isinstance(call, e.Call) or not isinstance(call.type, RecordType):
        return False
    if not routine_of(call) and call.function.name not in _SHAPED_BY_DEFINITIONS.values():
        return False
    return call.type.category != "C" and not row_fields(call)


def _defined_as(
    call: e.Call, definitions: tuple[tuple[str, s.TypeName], ...], scope: Scope
) -> e.Call:
    row = record_of((name, bind_type(type, scope)) for name, type in definitions)
    if function := routine_of(call):
        return call_routine(Invocation(function, call.arguments), row, scope)
    if _lacks_fields(call):
        return replace(call, type=row, arguments=(e.Const(row, None), *call.arguments[1:]))
    if [field.value.type.oid for field in row_fields(call)] != [t.oid for _, t in row.fields]:
        raise errors.DatatypeMismatch(
            "function return row and query-specified return row do not match"
        )
    return replace(call, type=row)


def _value_name(call: e.Expr | Invocation, otherwise: str) -> str:
    """Name a function's one column.

    A function of one value calls it after its OUT parameter, if it has one.
    """
    if isinstance(call, Invocation) and call.function.columns:
        return call.function.columns[0].name or otherwise
    if isinstance(call, e.Call) and call.function.columns:
        return call.function.columns[0][0]
    return otherwise


def _unnest(values: list[e.Expr], names: list[str], numbered: bool) -> tuple[p.Plan, list[Field]]:
    """Return the rows of `values` side by side, with a column for each field of a record."""
    columns = [e.ColumnRef.new(value.type, name) for value, name in zip(values, names, strict=True)]
    ordinality = e.ColumnRef.new(INT8, "ordinality") if numbered else None
    plan: p.Plan
    outputs: tuple[p.Columns, ...]
    if numbered or any(isinstance(v, e.Call) and v.function.form is Form.SET for v in values):
        outputs = tuple((column,) for column in columns)
        plan = p.Unnest(ONE_ROW, tuple(map(_as_call, values)), outputs, ordinality)
    else:
        plan = p.Project(ONE_ROW, tuple(columns), tuple(values))
    fields = [
        field
        for column in plan.columns
        for field in (
            row_fields(column)
            if isinstance(column.type, RecordType)
            else [Field(column.name, column)]
        )
    ]
    if all(isinstance(field.value, e.ColumnRef) for field in fields):
        return plan, fields
    if isinstance(plan, p.Unnest) and all(len(call.function.columns) > 1 for call in plan.calls):
        outputs = tuple(
            tuple(e.ColumnRef.new(field.value.type, field.name) for field in row_fields(column))
            for column in columns
        )
        plan = replace(plan, outputs=outputs)
    else:
        plan = project(plan, [field.value for field in fields], [field.name for field in fields])
    return plan, [Field(column.name, column) for column in plan.columns]


def _as_call(value: e.Expr) -> e.Call:
    if isinstance(value, e.Call):
        return value
    if isinstance(value.type, ArrayType):
        raise errors.unsupported("an array expression in ROWS FROM")
    return call_function("unnest", make_array(value.type, [value]))
