"""Calls that are not inlined: of PL/pgSQL, of procedures, and of SQL that is not one plain query.

Such a call is an ordinary function to the planner and the executor. The session runs its body.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol, cast

from sqlvec import errors
from sqlvec.catalog.builtin_types import TRIGGER
from sqlvec.catalog.names import Names, row_type, signature
from sqlvec.catalog.system.definitions import parameter_modes
from sqlvec.schema import FunctionDef, ParameterDef, TableDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import row_fields
from sqlvec.sql.binder.containers import assign_subscript
from sqlvec.sql.binder.dispatch import bind_expression, bind_statement, stored_text
from sqlvec.sql.binder.inlining import Invocation, invoke
from sqlvec.sql.binder.overloads import choose, choose_function, overloads
from sqlvec.sql.binder.results import ONE_ROW, project
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.binder.variables import Variables, WithElement
from sqlvec.sql.parser import parse
from sqlvec.sql.parser.plpgsql import Header, parse_program
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.types.base import VOID, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.environment import environment
from sqlvec.types.records import RECORD, RecordType, layout, record_of
from sqlvec.types.registry import Form, Function, Volatility

TRIGGER_VARIABLES = (
    "new", "old", "tg_name", "tg_when", "tg_level", "tg_op", "tg_relid", "tg_relname",
    "tg_table_name", "tg_table_schema", "tg_nargs", "tg_argv",
)  # fmt: skip
# A program with none of these words, and no call of another, touches no table.
_REACHING_TABLES = frozenset({
    "select", "table", "insert", "update", "delete", "merge", "truncate", "copy", "execute", "call",
    "do", "perform", "from", "create", "alter", "drop", "refresh", "open", "ts_stat",
    "currval", "lastval",  # which tell how far a write has got, as its table would
})  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Routine(e.SqlFunction):
    definition: FunctionDef

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Routine) and self.oid == other.oid

    def __hash__(self) -> int:
        return self.oid


class _Caller(Protocol):
    def call_routine(
        self, key: str, function: FunctionDef, result: Type, arguments: Sequence[Value]
    ) -> Value: ...


def program_of(function: FunctionDef) -> pl.Program:
    """Return the tree of a function in PL/pgSQL."""
    returns: Any = "void" if function.result == VOID else "value"
    returns = (
        "set"
        if function.returns_set
        else "procedure"
        if function.is_procedure and function.oid
        else returns
    )
    parameters = tuple(parameter.name for _, parameter in parameter_modes(function))
    provided = ("found", *(TRIGGER_VARIABLES if function.result == TRIGGER else ()))
    has_outputs = bool(function.columns) and function.row_of is None
    with stored_text():
        return parse_program(
            function.body, Header(function.name, parameters, provided, returns, has_outputs)
        )


@lru_cache(maxsize=256)
def statements_of(body: str) -> tuple[s.Statement, ...]:
    with stored_text():
        return parse(body).statements


def may_touch_tables(function: FunctionDef, names: Names) -> bool:
    """Tell from its words whether a function might read or write any table."""
    if function.language == "sql":
        return True
    words = program_of(function).words
    return not words.isdisjoint(_REACHING_TABLES) or any(
        other.name in words for other in names.all(FunctionDef)
    )


def is_one_query(function: FunctionDef) -> bool:
    """Return whether a function is in SQL, and has a body that can stand in for a call."""
    statements = statements_of(function.body) if function.language == "sql" else ()
    if function.is_procedure or (function.result == RECORD and not function.columns):
        return False
    return len(statements) == 1 and isinstance(statements[0], s.Query | s.Write)


def is_inlined(function: FunctionDef, node: s.FunctionCall, scope: Scope) -> bool:
    if not scope.names.reads_bodies and function.language == "sql" and not function.is_procedure:
        return function.result != RECORD or bool(function.columns)
    if function.oid in scope.text.expanding or not is_one_query(function):
        return False
    (body,) = statements_of(function.body)
    ctes = body.with_.tables if isinstance(body, s.Query) and body.with_ else ()
    parts = (body, *(cte.statement for cte in ctes))
    if not (targets := [part.table.name for part in parts if isinstance(part, s.Write)]):
        return True
    names = scope.names.within_function(function)
    if any(getattr(names.find_relation(t.schema, t.name), "triggers", ()) for t in targets):
        return False
    # A statement reads one snapshot, so a second call would not see what the first had written.
    match scope.text.statement.root:
        case s.Select(targets=(s.Target(call),), from_=(), where=None) if not scope.block.sets:
            return call is node
        case s.Select(from_=(s.FromFunction(calls=(call,)),), with_=None):
            return call is node
    return False


def result_type(function: FunctionDef, names: Names) -> Type:
    relation = function.row_of and names.by_oid(function.row_of)
    if isinstance(relation, TableDef | ViewDef):
        return row_type(relation)
    if function.result != RECORD:
        return function.result
    columns = enumerate(function.columns, 1)
    return record_of((column.name or f"column{n}", column.type) for n, column in columns)


def call_routine(call: Invocation, result: Type, scope: Scope) -> e.Call:
    """Return a call whose body the session runs. It gives `result`, or a set of those."""
    function = call.function
    if function.result == TRIGGER:
        raise errors.FeatureNotSupported("trigger functions can only be called as triggers")
    key = repr((function.oid, *map(layout, (result, *signature(function)))))

    def run(*arguments: Value) -> Value:
        return cast(_Caller, environment.get()).call_routine(key, function, result, arguments)

    volatility = Volatility[function.volatility.upper()]
    if scope.text.inline:  # so it is never run while a statement is planned
        volatility = Volatility.EFFECTS if function.volatility == "volatile" else Volatility.STABLE
    named = tuple((c.name, c.type) for c in function.columns if c.name)
    routine = Routine(
        function.name,
        tuple(argument.type for argument in call.arguments),
        result,
        run,
        form=Form.SET if function.returns_set else Form.VALUES,
        strict=function.strict,
        volatility=volatility,
        columns=result.fields if isinstance(result, RecordType) else named,
        oid=function.oid,
        schema=function.schema,
        definition=function,
    )
    return e.Call(result, routine, call.arguments)


def routine_of(node: object) -> FunctionDef | None:
    is_call = isinstance(node, e.Call) and isinstance(node.function, Routine)
    return node.function.definition if is_call else None  # type: ignore[attr-defined]


def as_value(call: e.Call, function: FunctionDef, scope: Scope) -> e.Expr:
    """Return a call in an expression. It may need its statement to write row by row."""
    if isinstance(call.type, RecordType) and not call.type.fields:
        raise errors.unsupported("a function that returns an undeclared record, outside FROM")
    statement, names = scope.text.statement, scope.names
    if call.function.volatility < Volatility.EFFECTS or function.returns_set:
        return call
    if not (statement.written or statement.may_write_any) or not may_touch_tables(function, names):
        return call
    tables = (t.oid for t in names.all(TableDef)) if statement.may_write_any else statement.written
    return e.NewSnapshot(call.type, call, frozenset(tables))


@bind_statement.of(s.Call)
def _call_procedure(node: s.Call, scope: Scope) -> Query:
    """Bind CALL, which has an argument for each output too. They all go to the session."""
    call, name = node.call, node.call.name
    given = [bind_expression(each, scope.within(clauses.CALL)) for each in call.arguments]
    scope.names.check_schema(name.schema)
    found = {each.oid: each for each in scope.names.functions(name.schema, name.name)}
    candidates = overloads(map(_as_called, found.values()), len(given), call.names)
    types = [argument.type for argument in given]
    spelled = f"{name}({', '.join(repr(type.base) for type in types)})"
    if not choose(candidates, types):
        raise errors.UndefinedFunction(f"procedure {spelled} does not exist")
    invocation = invoke(choose_function(str(name), candidates, given), given, scope)
    function = found[invocation.function.oid]
    if not function.is_procedure:
        hint = "To call a function, use SELECT."
        raise errors.WrongObjectType(f"{spelled} is not a procedure", hint=hint)
    result = result_type(function, scope.names)
    value = call_routine(replace(invocation, function=function), result, scope)
    plan = project(ONE_ROW, [value], [name.name])
    if not function.columns:
        return Query(p.Filter(plan, e.IsNull(BOOL, plan.columns[0])), (), returns_rows=False)
    fields = row_fields(plan.columns[0])
    names = tuple(field.name for field in fields)
    return Query(project(plan, [field.value for field in fields], names), names)


def _as_called(function: FunctionDef) -> FunctionDef:
    listed: list[ParameterDef] = [parameter for _, parameter in parameter_modes(function)]
    return replace(function, parameters=tuple(listed)) if function.is_procedure else function


@bind_expression.of(WithElement)
def _with_element(node: WithElement, scope: Scope) -> e.Expr:
    whole, value = (bind_expression(each, scope) for each in (node.element.whole, node.value))
    name = node.element.whole.parts[-1] if isinstance(node.element.whole, s.ColumnName) else ""
    return assign_subscript(whole, s.ColumnTarget(name, node.element.subscripts), value, scope)


@dataclass(frozen=True)
class TransitionTable:
    """The rows that a statement has written, which its AFTER triggers read like a CTE."""

    variables: Variables
    slot: int

    def scan(self) -> Query:
        rows = self.variables.value(self.slot)
        assert isinstance(rows.type, RecordType)
        outputs = tuple(e.ColumnRef.new(type, name) for name, type in rows.type.fields)
        plan = p.Unnest(ONE_ROW, (e.Call(RECORD, _ROWS_OF, (rows,)),), (outputs,))
        return Query(plan, tuple(column.name for column in outputs))


_ROWS_OF = Function(
    "transition_table", (RECORD,), RECORD, iter, form=Form.SET, volatility=Volatility.STABLE
)
