"""Turns the statements that assign, query and return into closures."""

from collections.abc import Callable
from time import time_ns

from sqlvec import errors
from sqlvec.catalog.builtin_types import TRIGGER
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.prepared import Prepared
from sqlvec.session.results import Result, Shape
from sqlvec.session.routines.conversions import conversion, require_same_fields
from sqlvec.session.routines.frame import Frame, frames
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.queries import rows_of
from sqlvec.session.routines.steps import RETURNING, Code, Leaving, compile_step
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.routines import routine_of
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.sql.tree import walk
from sqlvec.types.base import VOID, Type, Value
from sqlvec.types.records import RecordType

_COUNTING = ("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE")


@compile_step.register
def _assign(step: pl.Assign, program: Program) -> Code:
    compute, store = program.embedded(step.value).value, program.store(step.target)
    return lambda frame: store(frame, *compute(frame))


@compile_step.register
def _run(step: pl.Run, program: Program) -> Code:
    wanted = None if step.into is None else 2 if step.into.strict else 1
    embedded = (
        program.embedded(step.query, None, wanted) if isinstance(step.query, pl.Sql) else None
    )
    query = embedded.run if embedded else program.query(step.query)
    into = step.into and _into(step.into, embedded is not None, program)

    def run(frame: Frame) -> None:
        result = query(frame)
        prepared = embedded and embedded.prepared
        if prepared and result.tag == "CALL":
            _store_outputs(prepared, result, frame, program)
            return
        frame.row_count = max(result.count, 0)
        if prepared:
            frame.values[program.found] = result.count > 0
        if into:
            into(frame, result)
        elif result.shape and not step.discards:
            hint = "If you want to discard the results of a SELECT, use PERFORM instead."
            raise errors.SqlSyntaxError(
                "query has no destination for result data",
                hint=hint if result.tag == "SELECT" else None,
            )

    return run


def _into(into: pl.Into, is_static: bool, program: Program) -> Callable[[Frame, Result], None]:
    store = program.store_row(into.targets)

    def assign(frame: Frame, result: Result) -> None:
        if result.shape is None:
            raise errors.SqlSyntaxError("INTO used with a command that cannot return data")
        if into.strict and not result.count:
            raise errors.NoDataFound("query returned no rows")
        is_write = is_static and result.tag in _COUNTING[1:]
        if result.count > 1 and (into.strict or is_write):
            hint = "Make sure the query returns a single row, or use LIMIT 1."
            raise errors.TooManyRows("query returned more than one row", hint=hint)
        if is_static:
            frame.row_count = min(result.count, 1)
        store(frame, result.first_row(), result.shape.row_type)

    return assign


def _store_outputs(prepared: Prepared, result: Result, frame: Frame, program: Program) -> None:
    """Give what a procedure has returned to the variables that were its arguments."""
    if result.shape is None:
        return
    call = next(n for n in walk(prepared.bound.plan) if (f := routine_of(n)) and f.is_procedure)
    function = routine_of(call)
    assert function is not None and isinstance(call, e.Call)
    arguments = (a for a, mode in zip(call.arguments, function.modes, strict=True) if mode != "i")
    returned = zip(arguments, result.shape.row_type.fields, result.tuples(0, 1)[0], strict=True)
    for argument, (name, type), value in returned:
        variable = argument.operand if isinstance(argument, e.Cast) else argument
        if not isinstance(variable, e.Param):
            raise errors.SqlSyntaxError(
                f'procedure parameter "{name}" is an output parameter '
                "but corresponding argument is not writable"
            )
        if (declared := program.tree.variables[variable.index]).constant:
            raise errors.ErrorInAssignment(f'variable "{declared.name}" is declared CONSTANT')
        program.store(pl.Target(variable.index))(frame, value, type)


def _returned(sql: pl.Sql | None, program: Program) -> Callable[[Frame], Value]:
    """Compile the value of RETURN or RETURN NEXT."""
    if sql is None:
        return program.output if program.outputs else lambda frame: ""  # which is void's value
    wanted, compute = program.result, program.embedded(sql).value
    if not isinstance(wanted, RecordType):
        return program.typed(sql, wanted)
    is_trigger, checked = program.function.result == TRIGGER, [wanted]

    def row(frame: Frame) -> Value:
        value, type = compute(frame)
        if value is not None and type is not checked[0]:
            if not isinstance(type, RecordType):
                message = "cannot return non-composite value from function returning composite type"
                raise errors.DatatypeMismatch(message)
            require_same_fields(
                [field for _, field in type.fields],
                [field for _, field in wanted.fields],
                "returned row structure does not match the structure of the triggering table"
                if is_trigger
                else "returned record type does not match expected record type",
            )
            checked[0] = type
        return program.convert(value, type, wanted)

    return row


@compile_step.register
def _return(step: pl.Return, program: Program) -> Code:
    compute = _returned(step.value, program)

    def run(frame: Frame) -> Leaving:
        frame.result = compute(frame)
        return RETURNING

    return run


@compile_step.register
def _return_next(step: pl.ReturnNext, program: Program) -> Code:
    compute = _returned(step.value, program)
    return lambda frame: frame.rows.append(compute(frame))


@compile_step.register
def _return_query(step: pl.ReturnQuery, program: Program) -> Code:
    query, rows = program.query(step.query), ReturnedRows(program.result, _check_structure)

    def run(frame: Frame) -> None:
        result = query(frame)
        if result.shape is None:
            raise errors.SqlSyntaxError(f"{result.tag} does not return tuples")
        frame.rows += rows.of(result)
        frame.row_count, frame.values[program.found] = result.count, result.count > 0

    return run


def _check_structure(given: list[Type], wanted: list[Type]) -> None:
    require_same_fields(given, wanted, "structure of query does not match function result type")


class ReturnedRows:
    """Makes the rows of a query into the values that a function returns."""

    def __init__(self, result: Type, check: Callable[[list[Type], list[Type]], None]) -> None:
        self._result, self._check = result, check
        self._shape: Shape | None = None
        self._is_one_column = False
        self._convert: Callable[[Value], Value] | None = None

    def of(self, result: Result) -> list[Value]:
        assert result.shape is not None
        if result.shape is not self._shape:
            self._adopt(result.shape)
        rows: list[Value] = [*rows_of(result)]
        rows = [value for (value,) in rows] if self._is_one_column else rows
        convert = self._convert
        return [None if row is None else convert(row) for row in rows] if convert else rows

    def _adopt(self, shape: Shape) -> None:
        wanted = self._result
        source: Type = shape.row_type
        if not isinstance(wanted, RecordType):
            self._check([*shape.types], [wanted])
            source = shape.types[0]
        else:
            is_one_row = [isinstance(type, RecordType) for type in shape.types] == [True]
            if is_one_row and self._check is not _check_structure:  # as only SQL allows
                source = shape.types[0]
            assert isinstance(source, RecordType)
            self._check([t for _, t in source.fields], [t for _, t in wanted.fields])
        self._is_one_column = source is not shape.row_type
        self._shape, self._convert = shape, None if wanted == VOID else conversion(source, wanted)


@compile_step.register
def _end_transaction(step: pl.EndTransaction, program: Program) -> Code:
    verb = "commit" if step.commits else "roll back"

    def run(frame: Frame) -> None:
        session = frame.session
        transaction, stack = session.transaction, frames(session)
        if (
            not frame.may_commit
            or transaction.in_block
            or any(f.subtransactions for f in stack[:-1])
        ):
            raise errors.InvalidTransactionTermination("invalid transaction termination")
        if frame.subtransactions:
            message = f"cannot {verb} while a subtransaction is active"
            raise errors.InvalidTransactionTermination(message)
        transaction.in_block, frame.may_commit = True, False  # as deferred work must not commit
        try:
            perform((s.Commit if step.commits else s.Rollback)(step.chain), session, Arguments())
        finally:
            transaction.in_block, frame.may_commit = False, True
        transaction.time = time_ns() // 1000
        transaction.start_statement()
        transaction.has_read = True

    return run
