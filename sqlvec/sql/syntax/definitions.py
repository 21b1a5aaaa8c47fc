"""Statements that create, drop and maintain objects."""

from __future__ import annotations

import typing
from dataclasses import field

from sqlvec.sql.syntax.base import Name, Node, Options, Statement, TypeName, node
from sqlvec.sql.syntax.commands import Set
from sqlvec.sql.syntax.expressions import Stored
from sqlvec.sql.syntax.queries import Query
from sqlvec.sql.syntax.writes import IndexElement


@node
class Definition(Statement):
    """A statement that changes the catalog, or empties or rebuilds what it describes."""


ReferentialAction = typing.Literal["no action", "restrict", "cascade", "set null", "set default"]


@node
class Constraint(Node):
    name: str | None = field(default=None, kw_only=True)
    deferrable: bool = field(default=False, kw_only=True)
    deferred: bool = field(default=False, kw_only=True)  # INITIALLY DEFERRED
    not_valid: bool = field(default=False, kw_only=True)


@node
class NotNull(Constraint):
    column: str


@node
class Check(Constraint):
    condition: Stored


@node
class Unique(Constraint):
    columns: tuple[str, ...]
    primary: bool = False
    nulls_distinct: bool = True
    include: tuple[str, ...] = ()
    options: Options = ()
    index: str | None = None  # USING INDEX, in place of `columns`


@node
class ForeignKey(Constraint):
    columns: tuple[str, ...]
    table: Name
    referenced: tuple[str, ...] = ()
    match_full: bool = False
    on_delete: ReferentialAction = "no action"
    on_update: ReferentialAction = "no action"
    delete_columns: tuple[str, ...] = ()  # ON DELETE SET NULL (columns)


@node
class SequenceOptions(Node):
    """The options of a sequence.

    `numbers` holds "start", "increment", "minvalue", "maxvalue", "cache" and "restart". A value of
    None is NO MINVALUE, NO MAXVALUE or a bare RESTART.
    """

    numbers: tuple[tuple[str, int | None], ...] = ()
    type: TypeName | None = None
    cycle: bool | None = None
    owned_by: tuple[str, ...] | None = None  # the parts of a column's name; empty for NONE
    name: Name | None = None  # SEQUENCE NAME, of an identity column


@node
class Identity(Node):
    always: bool
    options: SequenceOptions


@node
class ColumnDefinition(Node):
    """A column as it is declared.

    `constraints` are those written on the column, each naming it as a table's would.
    """

    name: str
    type: TypeName
    constraints: tuple[Constraint, ...] = ()
    default: Stored | None = None
    identity: Identity | None = None
    generated: Stored | None = None
    virtual: bool = False  # generated, and not STORED
    collation: Name | None = None
    nullable: bool = False  # says NULL


@node
class Like(Node):
    table: Name
    including: frozenset[str] = frozenset()  # "defaults", "indexes", ...; ALL is spelled out


OnCommit = typing.Literal["preserve rows", "delete rows", "drop"]


@node
class CreateTable(Definition):
    name: Name
    elements: tuple[ColumnDefinition | Constraint | Like, ...]
    temporary: bool = False
    if_not_exists: bool = False
    options: Options = ()
    on_commit: OnCommit | None = None


@node
class CreateTableAs(Definition):
    """CREATE TABLE AS, or SELECT ... INTO."""

    name: Name
    columns: tuple[str, ...]
    query: Query
    with_data: bool = True
    temporary: bool = False
    if_not_exists: bool = False
    options: Options = ()
    on_commit: OnCommit | None = None


@node
class CreateView(Definition):
    name: Name
    columns: tuple[str, ...]
    query: Query
    text: str = field(compare=False)  # of the query
    replace: bool = False
    temporary: bool = False
    options: Options = ()
    materialized: bool = False
    with_data: bool = True
    if_not_exists: bool = False


@node
class RefreshView(Definition):
    name: Name
    with_data: bool = True


@node
class CreateIndex(Definition):
    name: str | None
    table: Name
    elements: tuple[IndexElement, ...]
    method: str = "btree"
    unique: bool = False
    nulls_distinct: bool = True
    include: tuple[str, ...] = ()
    options: Options = ()
    where: Stored | None = None
    if_not_exists: bool = False
    concurrently: bool = False


@node
class CreateSequence(Definition):
    name: Name
    options: SequenceOptions
    temporary: bool = False
    if_not_exists: bool = False


@node
class CreateSchema(Definition):
    name: str
    if_not_exists: bool = False
    owner: str | None = None


@node
class CreateExtension(Definition):
    name: str
    if_not_exists: bool = False
    schema: str | None = None
    version: str | None = None


@node
class CreateEnum(Definition):
    name: Name
    labels: tuple[str, ...]


@node
class ColumnType(TypeName):
    """`table.name%TYPE`, in a function's signature."""

    table: Name = field(kw_only=True)


@node
class FunctionParameter(Node):
    """A function's parameter. A column of RETURNS TABLE is a parameter of mode "table"."""

    name: str | None
    type: TypeName
    mode: typing.Literal["in", "out", "inout", "variadic", "table"] = "in"
    default: Stored | None = None


@node
class CreateFunction(Definition):
    """CREATE FUNCTION or PROCEDURE. In `body`, SQL's `RETURN a` is given as `SELECT a`."""

    name: Name
    parameters: tuple[FunctionParameter, ...]
    returns: TypeName | None  # None if output parameters say it
    returns_set: bool
    body: str
    volatility: typing.Literal["immutable", "stable", "volatile"] = "volatile"
    strict: bool = False
    replace: bool = False
    settings: tuple[Set, ...] = ()
    security_definer: bool = False
    leakproof: bool = False
    parallel: typing.Literal["safe", "restricted", "unsafe"] = "unsafe"
    cost: str | None = None
    rows: str | None = None
    language: typing.Literal["sql", "plpgsql"] = "sql"
    is_procedure: bool = False


ObjectKind = typing.Literal[
    "table", "view", "materialized view", "index", "sequence", "schema", "type", "function",
    "procedure", "routine", "extension", "column", "constraint", "trigger",
]  # fmt: skip


@node
class ObjectName(Node):
    name: Name  # for a column, constraint or trigger, its table
    member: str | None = None  # the column, constraint or trigger
    arguments: tuple[TypeName, ...] | None = None  # of a function, if given


@node
class AlterRoutine(Definition):
    """A change to the attributes of a function. RESET is a `Set` of no value, or of no name."""

    kind: ObjectKind
    object: ObjectName
    options: tuple[tuple[str, typing.Any], ...]
    settings: tuple[Set, ...]


@node
class CreateTrigger(Definition):
    name: str
    table: Name
    timing: str  # "before", "after" or "instead of"
    events: tuple[str, ...]
    for_each_row: bool
    function: Name
    arguments: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # of UPDATE OF
    condition: Stored | None = None
    old_table: str | None = None
    new_table: str | None = None
    replace: bool = False


@node
class AlterTrigger(Definition):
    trigger: ObjectName
    name: str  # its new one


@node
class Drop(Definition):
    kind: ObjectKind
    objects: tuple[ObjectName, ...]
    if_exists: bool = False
    cascade: bool = False
    concurrently: bool = False


@node
class Comment(Definition):
    kind: ObjectKind
    object: ObjectName
    text: str | None


@node
class Truncate(Definition):
    tables: tuple[Name, ...]
    restart_identity: bool = False
    cascade: bool = False


@node
class Reindex(Definition):
    kind: typing.Literal["index", "table", "schema", "database"]
    name: Name | None
    concurrently: bool = False
