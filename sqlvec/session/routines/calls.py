"""The ways into a program: a call from a plan, and DO."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.names import Names, signature
from sqlvec.catalog.system.definitions import parameter_modes
from sqlvec.executor.routines import Programs
from sqlvec.limits.stack import make_room
from sqlvec.schema import FunctionDef
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import perform
from sqlvec.session.core import SessionCore
from sqlvec.session.results import Result
from sqlvec.session.routines import actions, cursors, reports  # noqa: F401 (they register their steps)
from sqlvec.session.routines.frame import Frame, frames
from sqlvec.session.routines.program import Program
from sqlvec.session.routines.sql_bodies import NO_VARIABLES, compile_sql_body
from sqlvec.session.routines.steps import RETURNING, compile_step
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.routines import program_of
from sqlvec.tables.merging import CATALOG
from sqlvec.tables.workspace import View
from sqlvec.types.base import VOID, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.text import quote_identifier

MAX_DEPTH = 300  # of programs within one another
_USUAL_DEPTH = 4  # which Python's default recursion limit allows for


class Compiled:
    """A function's closures, which are good for as long as the catalog stands."""

    def __init__(
        self, function: FunctionDef, result: Type, names: Names, provided: Sequence[Type] = ()
    ) -> None:
        declared = parameter_modes(function)
        function = replace(function, modes="".join(mode for mode, _ in declared))
        self.function, self.catalogs = function, (names.shared, names.temporary)
        self._inputs = [slot for slot, mode in enumerate(function.modes) if mode in "ib"]
        given = [*(parameter.type for _, parameter in declared), BOOL, *provided]
        if function.language == "sql":
            self.title = f'SQL function "{function.name}"'
            self.program = Program(NO_VARIABLES, function, result, given, names)
            self._code = compile_sql_body(function, self.program)
        else:
            types = f"({','.join(map(repr, signature(function)))})" if function.oid else ""
            name = names.function_name(function) if function.oid else function.name
            self.title = f"PL/pgSQL function {name}{types}"
            self.program = Program(program_of(function), function, result, given, names)
            self._code = compile_step(self.program.tree.block, self.program)
        self._blank: list[Value] = [None] * len(self.program.types)
        self._blank[self.program.found] = False

    @property
    def size(self) -> int:
        return sum(statement.size for statement in self.program.statements)

    def frame(self, session: SessionCore, arguments: Sequence[Value]) -> Frame:
        """Return the frame for a call. That of a procedure has arguments for its outputs too."""
        function, values = self.function, self._blank.copy()
        if function.is_procedure:
            arguments = [arguments[slot] for slot in self._inputs]
        for slot, value in zip(self._inputs, arguments, strict=True):
            values[slot] = value
        frame = Frame(session, self.title, values, self.program.types.copy())
        frame.is_volatile = function.volatility == "volatile"
        if not frame.is_volatile:
            frame.view = _callers_view(session)
        if function.is_procedure:
            stack = frames(session)
            frame.is_outermost = not stack or stack[-1].is_outermost
            is_bound = function.search_path is not None or bool(function.tuning)
            is_bound = is_bound or function.security_definer or function.language == "sql"
            frame.may_commit = not is_bound and (not stack or stack[-1].may_commit)
        return frame

    def run(self, frame: Frame) -> Value:
        function, stack = self.function, frames(frame.session)
        if (depth := len(stack)) >= _USUAL_DEPTH:
            make_room()
            frame.session.check_for_interrupt()
            if depth >= MAX_DEPTH:
                hint = f"Functions and triggers may be nested {MAX_DEPTH} deep."
                raise errors.StatementTooComplex("stack depth limit exceeded", hint=hint)
        programs = frame.session.state[Programs]
        outer = programs.view
        try:
            stack.append(frame)
            programs.view = frame.view
            if self._code(frame) is not RETURNING:
                frame.place, frame.result = "", self._without_return(frame)
        except errors.Error as error:
            frame.locate(error)
            raise
        finally:
            del stack[depth:]
            programs.view = outer
        return frame.rows if function.returns_set else frame.result

    def _without_return(self, frame: Frame) -> Value:
        if self.program.outputs:
            return self.program.output(frame)
        if self.function.returns_set or self.function.result == VOID:
            return ""
        frame.place = ""
        kind = "trigger procedure" if self.function.result.name == "trigger" else "function"
        message = f"control reached end of {kind} without RETURN"
        raise errors.FunctionExecutedNoReturnStatement(message)


def _callers_view(session: SessionCore) -> View | None:
    """Return the calling statement's view, unless its tables have since been defined anew."""
    view, versions = session.state[Programs].view, session.workspace.catalog_versions()
    is_current = view and versions == (view.shared.get(CATALOG, 0), view.temporary.get(CATALOG, 0))
    return view if is_current else None


def compiled(
    session: SessionCore,
    key: Hashable,
    function: FunctionDef,
    types: Callable[[], tuple[Type, Sequence[Type]]],
) -> Compiled:
    """Return a function's closures. `types` gives its result's, and those of special variables."""
    context = session.context()
    names = context.names()
    found: Compiled | None = session.plan_cache.get(key := ("routine", key, None))
    if found is None or found.catalogs != context.catalogs:
        result, provided = types()
        found = Compiled(function, result, names, provided)
        # A running statement keeps the definition that it was planned with.
        if function.body == getattr(names.by_oid(function.oid), "body", None):
            session.plan_cache.put(key, found, function.body, found)
    return found


def with_settings(session: SessionCore, function: FunctionDef, work: Callable[[], Value]) -> Value:
    """Do `work` under the SET clauses of a function."""
    if function.search_path is None and not function.tuning:
        return work()
    # As in PostgreSQL, a timeout is read before the function is called.
    wanted = {name: text for name, text in function.tuning if name != "statement_timeout"}
    if function.search_path is not None:
        wanted["search_path"] = ", ".join(map(quote_identifier, function.search_path)) or '""'
    with session.settings.overridden(wanted):
        return work()


def call_routine(
    session: SessionCore, key: str, function: FunctionDef, result: Type, arguments: Sequence[Value]
) -> Value:
    """Run a function or a procedure, and return its value or the list of its rows.

    Calls with the same `key` have the same function and `result`.
    """

    def call() -> Value:
        code = compiled(session, key, function, lambda: (result, ()))
        return code.run(code.frame(session, arguments))

    return with_settings(session, function, call)


@perform.register
def _do(statement: s.Do, session: SessionCore, arguments: Arguments) -> Result:
    block = FunctionDef(
        0, "", "inline_code_block", (), VOID, statement.body, language="plpgsql", is_procedure=True
    )
    code = Compiled(block, VOID, session.names())
    frame = code.frame(session, ())
    frame.is_stored = False
    frame.may_commit &= arguments.is_alone or bool(frames(session))
    session.transaction.has_read = True
    code.run(frame)
    return Result("DO")
