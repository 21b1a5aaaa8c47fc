"""What a session keeps by name: prepared statements and cursors."""

from dataclasses import dataclass
from typing import cast

from sqlvec import errors
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.core import SessionCore
from sqlvec.session.prepared import Plans, shape_of
from sqlvec.session.results import Result
from sqlvec.session.statement import Statement
from sqlvec.session.transaction import OpenCursor
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import bind, bind_value
from sqlvec.sql.tree import is_write, volatility, walk
from sqlvec.types.base import UNKNOWN
from sqlvec.types.registry import Volatility


@dataclass(eq=False)
class NamedStatement:
    statement: Statement  # described. Only the protocol can prepare one that has no plans.


def find_statement(session: SessionCore, name: str) -> NamedStatement:
    if name not in session.statements:
        raise errors.InvalidSqlStatementName(f'prepared statement "{name}" does not exist')
    return cast(NamedStatement, session.statements[name])


@perform.register
def _prepare(statement: s.Prepare, session: SessionCore, arguments: Arguments) -> Result:
    if arguments.values:
        raise errors.UndefinedParameter("PREPARE takes no parameter values", hint="Write $1, $2.")
    names, name = session.names(), statement.name
    types = [names.type(written).base for written in statement.types]
    types += [UNKNOWN] * (statement.parameter_count - len(types))
    bound = bind(statement.statement, names, types)
    if name in session.statements:
        raise errors.DuplicatePreparedStatement(f'prepared statement "{name}" already exists')
    plans, shape = Plans(statement.statement), shape_of(bound, session.context())
    named = Statement.of(session.backend.query, s.Script((plans.statement,)), plans.run, plans)
    session.statements[name] = NamedStatement(named.described(bound.parameter_types, shape))
    return Result("PREPARE")


@perform.register
def _execute(statement: s.Execute, session: SessionCore, arguments: Arguments) -> Result:
    found = find_statement(session, statement.name).statement
    if found.plans is None:
        raise errors.unsupported("EXECUTE of anything but a query, INSERT, UPDATE or DELETE")
    if found.types and len(statement.arguments) != len(found.types):
        raise errors.SqlSyntaxError(
            f'wrong number of parameters for prepared statement "{statement.name}"',
            detail=f"Expected {len(found.types)} parameters but got {len(statement.arguments)}.",
        )
    values = []
    for argument, type in zip(statement.arguments, found.types, strict=False):
        value = bind_value(argument, session.names(), type)
        if any(isinstance(node, e.Subquery) for node in walk(value)):
            raise errors.unsupported("a subquery in a parameter of EXECUTE", argument.position)
        if volatility(value) is Volatility.WRITES:
            session.transaction.lock_sequences("EXECUTE")
        values.append(compile_value(value, Compiler(None))(Run(session)))
    if prefetch := found.plans.ready(session, found.types, lock=False).prefetch:
        prefetch.run(session, Run(session, values))
    prepared = found.plans.ready(session, found.types)
    found.require_shape(prepared.shape)
    return prepared.run(Run(session, values))


@perform.register
def _deallocate(statement: s.Deallocate, session: SessionCore, arguments: Arguments) -> Result:
    if statement.name is None:
        session.statements.clear()
        return Result("DEALLOCATE ALL")
    find_statement(session, statement.name)
    del session.statements[statement.name]
    return Result("DEALLOCATE")


@perform.register
def _declare(statement: s.Declare, session: SessionCore, arguments: Arguments) -> Result:
    """Run DECLARE. The query runs at once, so a cursor holds no snapshot."""
    if arguments.is_alone and not statement.hold:
        session.transaction.require_block("DECLARE CURSOR")
    if statement.name in session.cursors:
        raise errors.DuplicateCursor(f'cursor "{statement.name}" already exists')
    prepared = Plans(statement.query).ready(session, arguments.types)
    if any(map(is_write, walk(prepared.bound.plan))):
        raise errors.unsupported("a cursor for a query that writes")
    rows = prepared.run(prepared.start(session, arguments.values))
    session.cursors[statement.name] = OpenCursor(rows, statement.scroll, statement.hold)
    return Result("DECLARE CURSOR")


def _find_cursor(session: SessionCore, name: str) -> OpenCursor:
    if name not in session.cursors:
        raise errors.InvalidCursorName(f'cursor "{name}" does not exist')
    return session.cursors[name]


@perform.register
def _fetch(statement: s.Fetch, session: SessionCore, arguments: Arguments) -> Result:
    cursor, count = _find_cursor(session, statement.name), statement.count
    start, end = cursor.position, cursor.rows.count + 1
    origin = (end if count < 0 else 0) if statement.absolute else start
    stop = min(max(origin + count, 0), end)
    if not cursor.scrolls and (count < 0 or (stop <= start and 0 < start < end) or stop < start):
        raise errors.ObjectNotInPrerequisiteState(
            "cursor can only scan forward",
            hint="Declare it with SCROLL option to enable backward scan.",
        )
    step = -1 if stop < start else 1
    first = stop if statement.one_row or stop == start else start + step
    low, high = max(min(first, stop), 1), min(max(first, stop), end - 1)
    positions = range(low - 1, high)[::step]
    cursor.position = stop
    if statement.move:
        return Result("MOVE", len(positions))
    return cursor.rows.part("FETCH", positions)


@perform.register
def _close(statement: s.Close, session: SessionCore, arguments: Arguments) -> Result:
    if statement.name is None:
        session.cursors.clear()
        return Result("CLOSE CURSOR ALL")
    _find_cursor(session, statement.name)
    del session.cursors[statement.name]
    return Result("CLOSE CURSOR")


@perform.register
def _unlisten(statement: s.Unlisten, session: SessionCore, arguments: Arguments) -> Result:
    return Result("UNLISTEN")  # LISTEN is refused, so there is never a channel to leave
