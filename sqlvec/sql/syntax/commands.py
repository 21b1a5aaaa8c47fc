"""Statements about the session: transactions, settings, prepared statements and cursors."""

from __future__ import annotations

import typing
from dataclasses import dataclass

from sqlvec.sql.syntax.base import Name, Node, Options, Statement, TypeName, node
from sqlvec.sql.syntax.expressions import Expr, FunctionCall
from sqlvec.sql.syntax.queries import Query
from sqlvec.sql.syntax.writes import Write


@node
class TransactionModes(Node):
    isolation: str | None = None  # "read committed", "repeatable read", ...
    read_only: bool | None = None
    deferrable: bool | None = None


@node
class Begin(Statement):
    modes: TransactionModes
    tag: str = "BEGIN"  # or "START TRANSACTION"


@node
class Do(Statement):
    body: str


@node
class Call(Statement):
    call: FunctionCall


@node
class Commit(Statement):
    chain: bool = False


@node
class Rollback(Statement):
    chain: bool = False


@node
class Savepoint(Statement):
    name: str


@node
class Release(Statement):
    name: str


@node
class RollbackTo(Statement):
    name: str


@node
class SetTransaction(Statement):
    modes: TransactionModes
    session: bool = False  # SET SESSION CHARACTERISTICS


@node
class SetConstraints(Statement):
    names: tuple[Name, ...]  # empty for ALL
    deferred: bool


@node
class Set(Statement):
    """A SET statement.

    `value` is ready for `Settings.set`. SET TIME ZONE, SCHEMA and NAMES come here too.
    """

    name: str
    value: str | None  # None is DEFAULT
    local: bool = False


@node
class Reset(Statement):
    name: str | None  # None is ALL


@node
class Show(Statement):
    name: str | None  # None is ALL


@node
class Discard(Statement):
    what: typing.Literal["all", "plans", "sequences", "temp"]


@node
class Explain(Statement):
    """An EXPLAIN statement.

    `EXPLAIN ANALYZE VERBOSE` is given as the options `(analyze, verbose)`.
    """

    statement: Statement
    options: Options = ()


@node
class Vacuum(Statement):
    """VACUUM, or ANALYZE alone if not `vacuum`. No `tables` means all of them."""

    tables: tuple[tuple[Name, tuple[str, ...]], ...]  # each with its columns
    options: Options = ()
    vacuum: bool = True


@node
class Lock(Statement):
    tables: tuple[Name, ...]
    mode: str = "access exclusive"
    nowait: bool = False


@node
class Checkpoint(Statement):
    pass


@node
class Prepare(Statement):
    name: str
    types: tuple[TypeName, ...]  # of the first parameters
    parameter_count: int
    statement: Query | Write


@node
class Execute(Statement):
    name: str
    arguments: tuple[Expr, ...]


@node
class Deallocate(Statement):
    name: str | None  # None is ALL


@node
class Declare(Statement):
    name: str
    query: Query
    scroll: bool
    hold: bool


@node
class Fetch(Statement):
    """Go `count` rows on, or back if it is negative, giving each row on the way."""

    name: str
    count: int
    absolute: bool  # from the start, or back from the end
    one_row: bool  # only the row it arrives at
    move: bool  # MOVE only counts the rows


@node
class Close(Statement):
    name: str | None  # None is ALL


@node
class Unlisten(Statement):
    pass


@dataclass(frozen=True, slots=True)
class Script:
    """The statements of one text, and how to match values to their parameters."""

    statements: tuple[Statement, ...]
    style: typing.Literal["qmark", "numeric", "format", "pyformat"] | None = None
    parameter_count: int = 0
    parameter_names: tuple[str, ...] = ()  # by index, in the pyformat style
