"""The statements and expressions within a program, each planned once and run many times."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.executor.compiled.expressions import stored_form
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.routines import Programs, is_in_stored_program
from sqlvec.executor.run import Run
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import command_tag, perform
from sqlvec.session.plan_cache import parsed
from sqlvec.session.prepared import Plans, Prepared
from sqlvec.session.results import Context, Result
from sqlvec.session.routines.frame import Frame, add_context
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import InProgram, Variables, WithElement
from sqlvec.sql.binder.routines import routine_of
from sqlvec.sql.syntax import plpgsql as pl
from sqlvec.sql.tree import tables_written, volatility, walk
from sqlvec.types.base import Type, Value
from sqlvec.types.records import layout
from sqlvec.types.registry import Volatility

_PLANNED = (s.Query, s.Insert, s.Update, s.Delete, s.Merge, s.Call)
_OF_TRANSACTIONS = (s.Begin, s.Commit, s.Rollback, s.Savepoint, s.Release, s.RollbackTo)
_PLAIN = (e.Const, e.Param, e.Call, e.Cast)  # which need no batch to be computed
_MOST_LAYOUTS = 32
_ROWS_AT_ONCE = 1024
_IN_A_BLOCK = Arguments(is_alone=False, is_whole=False)


class Embedded:
    """A statement, with a plan for each layout that its record variables have had.

    If only so many of its rows are `wanted`, a query computes and locks no more.
    """

    def __init__(
        self,
        sql: pl.Sql,
        conflict: pl.Conflict,
        records: Sequence[int],
        statement: s.Statement | None = None,
        wanted: int | None = None,
    ) -> None:
        self._wanted = wanted
        self.sql, self._conflict, self._records = sql, conflict, records
        self._statement, self._plans = statement, dict[object, Plans]()
        self.prepared: Prepared | None = None  # the latest
        # For an expression that needs no query: what it is good for, its code and its type.
        self._plain: tuple[Context, object, Callable[[Run], Value], Type] | None = None

    @property
    def size(self) -> int:
        return sum(plans.size for plans in self._plans.values())

    @property
    def statement(self) -> s.Statement:
        if self._statement is None:
            (statement,) = parsed(self.sql.text, False).statements
            if self.sql.element and isinstance(statement, s.Select):
                first, *others = statement.targets
                changed = s.Target(WithElement(self.sql.element, first.expression))
                statement = replace(statement, targets=(changed, *others))
            self._statement = statement
        return self._statement

    def _layouts(self, frame: Frame) -> object:
        return (*[id(frame.types[slot]) for slot in self._records],)

    def value(self, frame: Frame) -> tuple[Value, Type]:
        """Compute an expression, and return its value and type."""
        session, plain, key = frame.session, self._plain, self._records and self._layouts(frame)
        if plain and plain[0] is session.context() and plain[1] == key:
            return plain[2](Run(session, frame.values)), plain[3]
        prepared = self._ready(frame)
        assert prepared.shape is not None
        if len(types := prepared.shape.types) != 1:
            raise errors.SqlSyntaxError(f"query returned {len(types)} columns")
        if prepared is not self.prepared:
            self.prepared, compute = prepared, _without_query(prepared.bound.plan)
            self._plain = compute and (prepared.context, key, compute, types[0])
            if compute:
                return compute(Run(session, frame.values)), types[0]
        result = prepared.run(Run(session, frame.values, frame.view))
        if result.count > 1:
            raise errors.CardinalityViolation("query returned more than one row")
        return result.first_row()[0], types[0]

    def run(self, frame: Frame, is_quoted: bool = True) -> Result:
        """Run a statement. If it `is_quoted`, its text is part of the context of an error."""
        is_planned = isinstance(self.statement, _PLANNED)
        prepared = self.prepared = self._ready(frame) if is_planned else None
        try:
            if prepared is None:
                return self._command(frame)
            return prepared.run(Run(frame.session, frame.values, frame.view))
        except errors.Error as error:
            if is_quoted:
                add_context(error, f'SQL statement "{self.sql.text}"')
            raise

    def _in_program(self, statement: s.Statement, frame: Frame, is_kept: bool) -> InProgram:
        assert isinstance(statement, _PLANNED)
        values = None if is_kept else [*frame.values]
        variables = Variables(self.sql.slots, [*frame.types], self._conflict, frame.tables, values)
        return InProgram(statement, variables)

    def _ready(self, frame: Frame) -> Prepared:
        session = frame.session
        _start_statement(frame)
        plans = self._plans.get(key := self._records and self._layouts(frame))
        if plans is None:
            if len(self._plans) >= _MOST_LAYOUTS:
                self._plans.clear()
            statement = _limited(self.statement, self._wanted)
            plans = self._plans[key] = Plans(self._in_program(statement, frame, True))
        prepared = plans.ready(session, ())
        if prepared.writes or prepared.needs_lock:
            _check_may_write(prepared, frame)
        if session.transaction.in_block and prepared.reads is not session.locks.reads:
            session.locks.note_reads(prepared.reads, session.transaction.has_savepoints)
        return prepared

    def _command(self, frame: Frame) -> Result:
        statement, session = self.statement, frame.session
        _check_command(statement, frame)
        if isinstance(statement, s.CreateTableAs):
            statement = replace(statement, query=self._in_program(statement.query, frame, False))
        elif isinstance(statement, s.Explain) and isinstance(statement.statement, _PLANNED):
            explained = self._in_program(statement.statement, frame, False)
            statement = replace(statement, statement=explained)
        _start_statement(frame)
        if isinstance(statement, s.Do):
            return perform(statement, session, _IN_A_BLOCK)
        in_block, session.transaction.in_block = session.transaction.in_block, True
        try:
            return perform(statement, session, _IN_A_BLOCK)
        finally:
            session.transaction.in_block = in_block


def _limited(statement: s.Statement, rows: int | None) -> s.Statement:
    if rows is None or not isinstance(statement, s.Query) or statement.limit is not None:
        return statement
    if statement.order and not statement.locking:  # a LIMIT would make a search approximate
        return statement
    return replace(statement, limit=s.Literal("integer", str(rows)))


def _without_query(plan: p.Plan) -> Callable[[Run], Value] | None:
    """Compile the SELECT of nothing but calls, of which most expressions are made."""
    if not (isinstance(plan, p.Project) and plan.source == p.Values((), ((),))):
        return None
    (value,) = plan.expressions
    if volatility(value) is Volatility.WRITES or not all(type(n) in _PLAIN for n in walk(value)):
        return None
    if any((f := routine_of(n)) and f.volatility == "stable" for n in walk(value)):
        return None  # it reads the snapshot that its statement is given
    compute, plain = compile_value(value, Compiler()), stored_form(value.type)
    if plain is None or isinstance(value, e.Const | e.Param):
        return compute
    return lambda run: None if (found := compute(run)) is None else plain(found)


def _start_statement(frame: Frame) -> None:
    """Let a statement of a volatile program see the latest commit, if its transaction may."""
    session = frame.session
    if frame.is_outermost:  # so what earlier statements have superseded can be freed, too
        session.transaction.between_statements()
        session.transaction.start_statement()
    elif frame.is_volatile and session.workspace.isolation.is_needed:
        session.workspace.isolation.catch_up()


def _not_volatile(command: str) -> errors.Error:
    return errors.FeatureNotSupported(f"{command} is not allowed in a non-volatile function")


def _being_altered() -> errors.Error:
    return errors.ObjectInUse("a function cannot change a table while that is being altered")


def _check_may_write(prepared: Prepared, frame: Frame) -> None:
    written = tables_written(prepared.bound.plan)
    if not frame.is_volatile and (written or prepared.bound.locks_rows):
        raise _not_volatile(prepared.tag if written else "SELECT FOR UPDATE")
    programs = frame.session.state[Programs]
    if not written.isdisjoint(programs.altered):
        raise _being_altered()
    programs.has_written = True


def _check_command(statement: s.Statement, frame: Frame) -> None:
    if isinstance(statement, _OF_TRANSACTIONS):
        raise errors.FeatureNotSupported("unsupported transaction command in a function")
    if not frame.is_volatile:
        raise _not_volatile(command_tag(statement))
    state = frame.session.state
    if isinstance(statement, s.Vacuum) and statement.vacuum:
        raise errors.ActiveSqlTransaction("VACUUM cannot be executed from a function")
    if isinstance(statement, s.Copy) and statement.path is None:
        raise errors.FeatureNotSupported("cannot COPY to/from client in a function")
    if isinstance(statement, s.Copy) and is_in_stored_program(state):
        raise errors.InsufficientPrivilege("a function cannot COPY to or from a file")
    if isinstance(statement, s.Definition | s.Copy) and state[Programs].altered:
        raise _being_altered()
    state[Programs].has_written = True


def execute(text: str, arguments: Sequence[tuple[Value, Type]], caller: Frame) -> Result:
    """Run the statements of EXECUTE. They see its arguments and transition tables, and no more."""
    session = caller.session
    given = [*arguments, *((caller.values[n], caller.types[n]) for n in caller.tables.values())]
    frame = Frame(session, "", [value for value, _ in given], [type for _, type in given])
    frame.is_volatile, frame.is_outermost = caller.is_volatile, caller.is_outermost
    frame.view = caller.view
    frame.tables = {name: n for n, name in enumerate(caller.tables, len(arguments))}
    key = "EXECUTE", text, *frame.tables, *map(layout, frame.types)
    statements: list[Embedded] | None = session.plan_cache.get(key)
    if statements is None:
        sql = pl.Sql(text, {(f"${n + 1}",): n for n in range(len(arguments))}, frozenset())
        statements = [Embedded(sql, "error", (), each) for each in parsed(text, False).statements]
        if len(statements) == 1:
            session.plan_cache.offer(key, statements, text, statements[0])
    result = Result("")
    caller.subtransactions += 1  # so that nothing it calls may commit
    try:
        for statement in statements:
            result = statement.run(frame)
    finally:
        caller.subtransactions -= 1
    return result


def rows_of(result: Result) -> Iterator[tuple[Value, ...]]:
    start = 0
    while start < result.count:
        stop = min(start + _ROWS_AT_ONCE, result.piece_end(start))
        yield from result.tuples(start, stop)
        start = stop
