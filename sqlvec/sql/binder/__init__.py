"""Resolve names and give every expression, parameter and result column its type.

No row is read, so the plan holds for any values of the parameters while the catalog stands.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlvec.catalog.names import Names
from sqlvec.schema import FunctionDef, Pin, StoredQuery
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import merge, table_functions  # noqa: F401 (they register their binders)
from sqlvec.sql.binder.changes import bind_delete_from, bind_update_from
from sqlvec.sql.binder.coercion import assign, resolve_unknown
from sqlvec.sql.binder.dispatch import bind_expression, stored_text
from sqlvec.sql.binder.inlining import bind_body, body_scope, is_generic
from sqlvec.sql.binder.inserts import bind_insert_from
from sqlvec.sql.binder.parameters import Parameters, SequenceParameter
from sqlvec.sql.binder.relations import scan_table
from sqlvec.sql.binder.results import bind_query, column_name
from sqlvec.sql.binder.routines import TransitionTable, is_one_query, program_of
from sqlvec.sql.binder.scope import Scope, Statement, Text, Uses
from sqlvec.sql.binder.table_expressions import (
    Kind,
    TableExpression,
    bind_defaults,
    bind_rules,
    bind_table_expression,
)
from sqlvec.sql.binder.variables import InProgram, Variables, WithElement
from sqlvec.sql.expressions import deferred_literal
from sqlvec.sql.parser import parse
from sqlvec.types.base import Type

__all__ = [
    "Bindable",
    "Bound",
    "InProgram",
    "Kind",
    "SequenceParameter",
    "TableExpression",
    "Uses",
    "Variables",
    "WithElement",
    "bind",
    "bind_defaults",
    "bind_delete_from",
    "bind_insert_from",
    "bind_rules",
    "bind_stored_query",
    "bind_table_expression",
    "bind_update_from",
    "bind_value",
    "check_function",
    "deferred_literal",
    "scan_table",
]

Bindable = s.Query | s.Insert | s.Update | s.Delete | s.Merge | s.Call


@dataclass(frozen=True, slots=True)
class Bound:
    plan: p.Plan  # its columns are the result's, in order, if it `returns_rows`
    column_names: tuple[str, ...]
    returns_rows: bool
    parameter_types: tuple[Type, ...]  # what each value must be converted to before a run
    locks_rows: bool  # FOR UPDATE or FOR SHARE, anywhere in it
    uses: Uses


def bind(
    statement: Bindable,
    names: Names,
    parameter_types: Sequence[Type] = (),
    pins: Mapping[str, Pin] | None = None,
) -> Bound:
    """Bind a query or a write into a typed plan.

    A parameter given as UNKNOWN or a `SequenceParameter` takes its type from the context. The
    stored query of a view comes with its `pins`.
    """
    variables = None
    if isinstance(statement, InProgram):
        variables, statement = statement.variables, statement.statement
    state = Statement(parameters := Parameters(parameter_types), statement)
    bound = _bind(statement, names, state, pins or {}, variables)
    # One use as a halfvec must not round what the other uses of that parameter see.
    shared = {index for index in parameters.rounded if parameters.uses[index] > 1}
    if not (shared or state.wants_marks):
        return bound
    again = Statement(Parameters(parameter_types, shared), statement, marks_rows=state.wants_marks)
    return _bind(statement, names, again, pins or {}, variables)


def _bind(
    statement: Bindable,
    names: Names,
    state: Statement,
    pins: Mapping[str, Pin],
    variables: Variables | None,
) -> Bound:
    text = Text(state, names, pins=pins, variables=variables)
    tables = (
        {n: TransitionTable(variables, at) for n, at in variables.tables.items()}
        if variables
        else {}
    )
    query = bind_query(statement, Scope(text, ctes=tables))
    plan = state.parameters.close(query.plan)
    types = tuple(state.parameters.types)
    return Bound(plan, query.names, query.returns_rows, types, state.locks_rows, text.uses)


def bind_stored_query(query: StoredQuery, names: Names) -> Bound:
    (statement,) = parse(query.text, placeholders=False).statements
    assert isinstance(statement, s.Query)
    return bind(statement, names.within(query), pins=query.pins)


def bind_value(expression: s.Expr, names: Names, type: Type | None = None) -> e.Expr:
    """Bind an expression that reads no row, converted as for a column of `type` if given."""
    scope = Scope.outermost(names)
    value = bind_expression(expression, scope)
    return assign(value, type, column_name(expression, scope)) if type else resolve_unknown(value)


def check_function(function: FunctionDef, names: Names) -> Uses:
    """Raise unless the body is valid and gives what `function` declares; return what it names.

    Of a body that is generic or not inlined, only the syntax and its variables' types are checked.
    """
    if not is_one_query(function) or is_generic(function):
        for variable in program_of(function).variables if function.language == "plpgsql" else ():
            if isinstance(variable.type, s.TypeName):
                with stored_text():
                    names.within_function(function).type(variable.type)
        return Uses()
    arguments = [
        e.ColumnRef.new(each.type.base, each.name or "argument") for each in function.parameters
    ]
    scope = body_scope(
        function, arguments, Text(Statement(Parameters(()), checks_function=True), names)
    )
    bind_body(function, scope)
    return scope.text.uses
