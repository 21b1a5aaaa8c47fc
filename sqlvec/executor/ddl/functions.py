"""Runs CREATE and ALTER of functions and procedures."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.builtin_types import TRIGGER
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, is_temporary
from sqlvec.catalog.names import Names, signature
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.lookup import find_object, signature_type
from sqlvec.executor.ddl.stored_sql import keep
from sqlvec.schema import NO_TABLE, FunctionDef, ParameterDef, TableDef, ViewDef
from sqlvec.settings import Settings
from sqlvec.sql import syntax
from sqlvec.sql.binder import check_function
from sqlvec.sql.binder.inlining import is_generic
from sqlvec.sql.binder.overloads import POLYMORPHIC
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.floats import FLOAT4
from sqlvec.types.records import RECORD, RecordType

# Settings that change no result, so a function that sets them means the same without them.
_TUNING = (
    "hnsw.", "ivfflat.", "enable_", "max_parallel_", "jit", "work_mem", "plan_cache_mode",
    "statement_timeout",  # which PostgreSQL, too, reads before the function is called
)  # fmt: skip
_MODE_LETTERS = {"in": "i", "out": "o", "inout": "b", "variadic": "v", "table": "t"}


@perform.register
def create_function(statement: syntax.CreateFunction, edit: Edit) -> None:
    schema = creation_schema(edit.names, statement.name)
    inputs = _parameters(edit, statement.parameters, "in", "inout", "variadic")
    function = FunctionDef(
        edit.new_oid(schema == TEMPORARY_SCHEMA),
        schema,
        statement.name.name,
        inputs,
        RECORD,
        statement.body,
        returns_set=statement.returns_set or any(p.mode == "table" for p in statement.parameters),
        columns=_parameters(edit, statement.parameters, "out", "inout", "table"),
        volatility=statement.volatility,
        strict=statement.strict,
        language=statement.language,
        is_procedure=statement.is_procedure,
        modes="".join(_MODE_LETTERS[parameter.mode] for parameter in statement.parameters),
        security_definer=statement.security_definer,
        leakproof=statement.leakproof,
        parallel=statement.parallel,
        cost=_estimate("COST", statement.cost, FunctionDef.cost),
        rows=_estimate("ROWS", statement.rows, FunctionDef.rows),
    )
    function = _with_result(
        edit.names, _with_settings(function, statement.settings), statement.returns
    )
    _check_types(function)
    if old := same_signature(edit.names, function):
        if not statement.replace:
            raise duplicate_function(function)
        _check_replaces(old, function)
        function = replace(function, oid=old.oid, comment=old.comment)
    edit.put(function)
    if edit.host.settings.values["check_function_bodies"]:
        check_function(function, edit.names)


@perform.register
def alter_routine(statement: syntax.AlterRoutine, edit: Edit) -> None:
    function, options = (
        find_object(edit.names, statement.kind, statement.object),
        dict(statement.options),
    )
    assert isinstance(function, FunctionDef)
    if function.is_procedure and options.keys() - {"security"}:
        raise errors.InvalidFunctionDefinition("invalid attribute in procedure definition")
    if "security" in options:
        options["security_definer"] = options.pop("security") == "definer"
    for clause in options.keys() & {"cost", "rows"}:
        options[clause] = _estimate(clause.upper(), options[clause], 0)
    edit.put(_with_settings(replace(function, **options), statement.settings))


def _check_types(function: FunctionDef) -> None:
    inputs, outputs = signature(function), (function.result, *(c.type for c in function.columns))
    if function.result == TRIGGER and function.language == "sql":
        raise errors.InvalidFunctionDefinition("SQL functions cannot return type trigger")
    if function.result == TRIGGER and inputs:
        raise errors.InvalidFunctionDefinition("trigger functions cannot have declared arguments")
    if RECORD in inputs and function.language == "sql":
        raise errors.InvalidFunctionDefinition("SQL functions cannot have arguments of type record")
    decided = {type.name.startswith("anycompatible") for type in POLYMORPHIC.intersection(inputs)}
    if {
        type.name.startswith("anycompatible") for type in POLYMORPHIC.intersection(outputs)
    } - decided:
        raise errors.InvalidFunctionDefinition("cannot determine result data type")
    if function.is_procedure and is_generic(function):
        raise errors.unsupported("a procedure with a polymorphic or record parameter")
    if not is_temporary(function.oid) and any(
        t.category == "C" and is_temporary(t.oid) for t in inputs
    ):
        raise errors.unsupported("a permanent function that takes rows of a temporary table")


def _estimate(clause: str, written: str | None, default: float) -> float:
    estimate = default if written is None else FLOAT4.parse(written)
    if estimate <= 0:
        raise errors.InvalidParameterValue(f"{clause} must be positive")
    return float(estimate)


def same_signature(names: Names, function: FunctionDef) -> FunctionDef | None:
    overloads = names.functions(function.schema, function.name)
    return next((found for found in overloads if signature(found) == signature(function)), None)


def duplicate_function(function: FunctionDef) -> errors.Error:
    message = f'function "{function.name}" already exists with same argument types'
    return errors.DuplicateFunction(message)


def _parameters(
    edit: Edit, written: Sequence[syntax.FunctionParameter], *modes: str
) -> tuple[ParameterDef, ...]:
    parameters: list[ParameterDef] = []
    for item in (item for item in written if item.mode in modes):
        type = signature_type(edit.names, item.type)
        element = type.element if isinstance(type, ArrayType) else type
        is_plain_input = item.mode == "in" and element is type and not item.default
        if item.mode == "variadic" or (isinstance(element, RecordType) and not is_plain_input):
            feature = "VARIADIC" if item.mode == "variadic" else "this use of a composite type"
            raise errors.unsupported(f"{feature} in a function's parameters", item.position)
        if type in POLYMORPHIC and item.default:
            raise errors.unsupported("a default for a polymorphic parameter", item.position)
        if item.name and any(item.name == earlier.name for earlier in parameters):
            message = f'parameter name "{item.name}" used more than once'
            raise errors.InvalidFunctionDefinition(message, position=item.position)
        if item.default and item.mode == "out":
            raise errors.InvalidFunctionDefinition("only input parameters can have default values")
        default = None
        if "in" in modes and item.default:
            default = keep(edit, item.default, "default", NO_TABLE, type).text
        elif parameters and parameters[-1].default is not None:
            message = "input parameters after one with a default value must also have defaults"
            raise errors.InvalidFunctionDefinition(message, position=item.position)
        parameters.append(ParameterDef(item.name, type, default))
    return tuple(parameters)


def _with_result(
    names: Names, function: FunctionDef, written: syntax.TypeName | None
) -> FunctionDef:
    if written and (written.name, written.array) == (TRIGGER.name, False):
        declared: Type | None = TRIGGER
    else:
        declared = signature_type(names, written) if written else None
    if function.columns:
        result = (
            RECORD if function.columns[1:] or function.is_procedure else function.columns[0].type
        )
        if declared and declared != result:
            message = f"function result type must be {result} because of OUT parameters"
            raise errors.InvalidFunctionDefinition(message)
        return replace(function, result=result)
    if declared is None:
        raise errors.InvalidFunctionDefinition("function result type must be specified")
    if isinstance(declared, ArrayType) and isinstance(declared.element, RecordType):
        raise errors.unsupported("a function that returns an array of a composite type")
    relation = names.by_oid(declared.oid)
    if isinstance(declared, RecordType) and isinstance(relation, TableDef | ViewDef):
        if relation.temporary and function.schema != TEMPORARY_SCHEMA:
            raise errors.unsupported("a permanent function that returns rows of a temporary table")
        columns = tuple(ParameterDef(c.name, c.type) for c in relation.visible_columns)
        return replace(function, columns=columns, row_of=relation.oid)
    return replace(function, result=declared)


def _with_settings(function: FunctionDef, settings: Sequence[syntax.Set]) -> FunctionDef:
    """Add SET clauses, or take away those that have no value.

    In SQL, which may be inlined, those other than the search path must change no result.
    """
    trial, path, tuning = Settings(), function.search_path, dict(function.tuning)
    for setting in settings:
        name = setting.name
        if not name:
            path, tuning = None, {}
            continue
        if function.language == "sql" and not name.startswith((*_TUNING, "search_path")):
            raise errors.unsupported(f"SET {name} on an SQL function", setting.position)
        trial.set(name, setting.value)
        if name == "search_path":
            path = None if setting.value is None else trial.values[name]
        elif setting.value is None:
            tuning.pop(name, None)
        else:
            tuning[name] = setting.value
    return replace(function, search_path=path, tuning=tuple(tuning.items()))


def _check_replaces(old: FunctionDef, new: FunctionDef) -> None:
    def result(function: FunctionDef) -> object:
        columns = function.columns if function.columns[1:] else ()
        return function.result, function.returns_set, function.row_of or columns

    if old.is_procedure != new.is_procedure:
        raise errors.WrongObjectType("cannot change routine kind")
    problems = ["change return type of existing function"] if result(old) != result(new) else []
    for was, parameter in zip(old.parameters, new.parameters, strict=True):
        if was.name not in (None, parameter.name):
            problems.append(f'change name of input parameter "{was.name}"')
        if was.default is not None and parameter.default is None:
            problems.append("remove parameter defaults from existing function")
    if problems:
        hint = f"Use DROP FUNCTION {old.name}({', '.join(map(repr, signature(old)))}) first."
        raise errors.InvalidFunctionDefinition(f"cannot {problems[0]}", hint=hint)
