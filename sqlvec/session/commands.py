"""Statements that are not planned: transaction control, settings, definitions and COPY."""

import re
from functools import singledispatch

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.executor.copy import execute_copy
from sqlvec.executor.ddl import (
    discard_temporary,
    execute_ddl,
    touches_only_temporary,
)
from sqlvec.executor.routines import Programs
from sqlvec.executor.run import Run
from sqlvec.executor.sequences import Drawn
from sqlvec.executor.writes import set_constraints
from sqlvec.schema import TableDef
from sqlvec.session.arguments import Arguments
from sqlvec.session.core import SessionCore
from sqlvec.session.embedding_prefetch import prefetch_for_alter
from sqlvec.session.parameters import reader
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Result
from sqlvec.settings import check_transaction_modes
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import bind
from sqlvec.storage.locks import Mode

# Only these may follow a failure in a transaction block.
RECOVERING = (s.Commit, s.Rollback, s.RollbackTo)
# These read no table, so they leave the isolation level open.
CONTROLLING = (
    *RECOVERING,
    s.Begin,
    s.Savepoint,
    s.Release,
    s.Set,
    s.SetTransaction,
    s.Reset,
    s.Show,
    s.Lock,
)

_TAGS = {
    s.CreateEnum: "CREATE TYPE",
    s.RefreshView: "REFRESH MATERIALIZED VIEW",
    s.Truncate: "TRUNCATE TABLE",
}


@singledispatch
def perform(statement: s.Statement, session: SessionCore, arguments: Arguments) -> Result:
    raise errors.unsupported(_words(statement))


def _words(statement: s.Statement) -> str:
    return " ".join(re.findall("[A-Z][a-z]*", type(statement).__name__)).upper()


def command_tag(statement: s.Statement) -> str:
    tag = _TAGS.get(type(statement), _words(statement))
    match statement:
        case s.Drop() | s.Alter():
            return f"{tag} {statement.kind.upper()}"
        case s.AlterRoutine():
            return f"ALTER {statement.kind.upper()}"
        case s.CreateView(materialized=True):
            return "CREATE MATERIALIZED VIEW"
        case s.CreateFunction(is_procedure=True):
            return "CREATE PROCEDURE"
        case s.Vacuum(vacuum=False):
            return "ANALYZE"
    return tag


@perform.register
def _begin(statement: s.Begin, session: SessionCore, arguments: Arguments) -> Result:
    if session.transaction.in_block and (session.transaction.has_read or session.is_remote):
        session.notice(errors.Caution("there is already a transaction in progress", "25001"))
    session.transaction.in_block = True
    _set_modes(statement.modes, session)
    return Result(statement.tag)


def _set_modes(modes: s.TransactionModes, session: SessionCore, prefix: str = "") -> None:
    if modes.isolation is not None:
        _set(session, f"{prefix}transaction_isolation", modes.isolation)
    if modes.read_only is not None:
        _set(session, f"{prefix}transaction_read_only", str(modes.read_only))
    if modes.deferrable is not None:  # it changes nothing, as a reader never has to wait
        _set(session, f"{prefix}transaction_deferrable", str(modes.deferrable))


def _set(session: SessionCore, name: str, value: str | None, local: bool = False) -> None:
    before = session.settings.values
    session.settings.set(name, value, local)
    if session.transaction.has_read or session.transaction.has_savepoints:
        check_transaction_modes(before, session.settings.values)


@perform.register
def _end(statement: s.Commit | s.Rollback, session: SessionCore, arguments: Arguments) -> Result:
    if statement.chain:
        session.transaction.require_block(f"{_words(statement)} AND CHAIN")
    if not session.transaction.in_block:
        session.notice(errors.Caution("there is no transaction in progress", "25P01"))
    values = session.settings.values
    commits = isinstance(statement, s.Commit) and not session.transaction.has_failed
    if commits:
        session.transaction.commit()
    else:
        session.transaction.rollback()
    if statement.chain:
        session.transaction.in_block, session.transaction.time = True, session.statement_time
        modes = (values[f"transaction_{mode}"] for mode in ("isolation", "read_only", "deferrable"))
        _set_modes(s.TransactionModes(*modes), session)
    return Result("COMMIT" if commits else "ROLLBACK")


@perform.register
def _savepoint(statement: s.Savepoint, session: SessionCore, arguments: Arguments) -> Result:
    session.transaction.savepoint(statement.name)
    return Result("SAVEPOINT")


@perform.register
def _release(statement: s.Release, session: SessionCore, arguments: Arguments) -> Result:
    session.transaction.release(statement.name)
    return Result("RELEASE")


@perform.register
def _rollback_to(statement: s.RollbackTo, session: SessionCore, arguments: Arguments) -> Result:
    session.transaction.rollback_to(statement.name)
    return Result("ROLLBACK")


@perform.register
def _set_transaction(
    statement: s.SetTransaction, session: SessionCore, arguments: Arguments
) -> Result:
    _set_modes(statement.modes, session, "default_" * statement.session)
    return Result("SET")


@perform.register
def _set_constraints(
    statement: s.SetConstraints, session: SessionCore, arguments: Arguments
) -> Result:
    set_constraints(statement, session)
    return Result("SET CONSTRAINTS")


@perform.register
def _set_setting(statement: s.Set, session: SessionCore, arguments: Arguments) -> Result:
    if statement.local and arguments.is_alone and not session.transaction.in_block:
        session.notice(errors.Caution("SET LOCAL can only be used in transaction blocks", "25P01"))
    _set(session, statement.name, statement.value, statement.local)
    return Result("SET")


@perform.register
def _reset(statement: s.Reset, session: SessionCore, arguments: Arguments) -> Result:
    if statement.name is None:
        session.settings.reset_all()
    else:
        _set(session, statement.name, None)
    return Result("RESET")


@perform.register
def _show(statement: s.Show, session: SessionCore, arguments: Arguments) -> Result:
    settings, name = session.settings, statement.name
    if name is None:
        rows = [(*row, "") for row in settings.all()]
        return Result.of_texts("SHOW", ["name", "setting", "description"], rows, session.context())
    return Result.of_texts(
        "SHOW", [settings.spelling(name)], [[settings.show(name)]], session.context()
    )


@perform.register
def _discard(statement: s.Discard, session: SessionCore, arguments: Arguments) -> Result:
    if statement.what == "all":
        if session.transaction.in_block:
            raise errors.ActiveSqlTransaction("DISCARD ALL cannot run inside a transaction block")
        session.settings.reset_all()
        session.statements.clear()
        session.cursors.clear()
        session.locks.release_session()
    if statement.what in ("all", "temp"):
        discard_temporary(Run(session))
    if statement.what in ("all", "sequences"):
        session.state.pop(Drawn, None)
    return Result(f"DISCARD {statement.what.upper()}")


@perform.register
def _checkpoint(statement: s.Checkpoint, session: SessionCore, arguments: Arguments) -> Result:
    return Result("CHECKPOINT")  # every commit is on disk already


@perform.register
def _define(
    statement: s.Definition | s.Vacuum, session: SessionCore, arguments: Arguments
) -> Result:
    tag = command_tag(statement)
    if not isinstance(statement, s.Vacuum):
        session.transaction.require_read_write(tag)
    if isinstance(statement, s.Alter):
        prefetch_for_alter(statement, session)
    if not touches_only_temporary(statement, session.names()):
        session.transaction.start_writing(tag)
    types = arguments.types
    if types and isinstance(statement, s.CreateTableAs):
        types = bind(statement.query, session.names(), types).parameter_types
    values = [reader(type)(value) for type, value in zip(types, arguments.values, strict=True)]
    programs = session.state[Programs]
    altered, programs.altered = programs.altered, _tables_worked_through(statement, session.names())
    try:
        count = execute_ddl(statement, Run(session, values), types)
    finally:
        programs.altered = altered
    return Result(tag) if count is None else Result("SELECT", count)


def _tables_worked_through(statement: s.Statement, names: Names) -> list[int]:
    """Return the tables for whose rows a statement may call functions, which must leave them be."""
    match statement:
        case (
            s.Alter(object=s.ObjectName(name=name))
            | s.CreateIndex(table=name)
            | s.RefreshView(name=name)
        ):
            found = names.find_relation(name.schema, name.name)
            return [found.oid] if found else []
        case s.Reindex() | s.Vacuum():
            return [table.oid for table in names.all(TableDef)]
    return []


@perform.register
def _copy(statement: s.Copy, session: SessionCore, arguments: Arguments) -> Result:
    source = statement.source
    if not isinstance(source, s.Name):
        Plans(source).ready(session, ())
    elif statement.direction == "from":
        _lock_loaded(source, session)
    return Result("COPY", execute_copy(statement, Run(session), arguments.stream))


def _lock_loaded(name: s.Name, session: SessionCore) -> None:
    """Lock the table that COPY loads. After a wait, the name may be another's."""
    locked = None
    while (found := session.names().relation(name.schema, name.name, name.position)) is not locked:
        if not isinstance(found, TableDef) or found.temporary:
            return
        session.transaction.start_writing("COPY")
        session.transaction.lock_table(locked := found, Mode.ROW_EXCLUSIVE)
    session.transaction.has_read = True
