"""The untyped syntax tree: what a statement says, before any name is looked up.

Unquoted identifiers are folded to lower case, and sugar is gone as in PostgreSQL's grammar:

    a BETWEEN b AND c       a >= b AND a <= c           a LIKE b ESCAPE c    a ~~ like_escape(b, c)
    a SIMILAR TO b          a ~ similar_to_escape(b)    a AT TIME ZONE z     timezone(z, a)
    EXTRACT(f FROM a)       extract('f', a)             POSITION(a IN b)     position(b, a)
    SUBSTRING(a FROM b)     substring(a, b)             TRIM(LEADING FROM a) ltrim(a)
    date '2020-01-01'       '2020-01-01'::date          double precision     float8
    current_timestamp       current_timestamp()         (a, b) OVERLAPS (..) overlaps(a, b, ..)
    a != b                  a <> b                      TABLE t              SELECT * FROM t
    a NOT IN (query)        NOT (a = ANY (query))       -1                   one Literal

Nodes compare by structure. Positions and source texts take no part in that.
"""

from __future__ import annotations

import typing
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")
Options = tuple[tuple[str, str | None], ...]  # `(name = value, name)`, each value as text


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, slots=True)(cls)


@node
class Node:
    # Characters into the parsed text, counted from 1, as errors report it.
    position: int | None = field(default=None, compare=False, repr=False, kw_only=True)


@node
class Name(Node):
    """The name of a table, function, type or other object that lives in a schema."""

    name: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@node
class TypeName(Node):
    """A type by its name in pg_type. A bare `char` or `bit` has the modifier 1 filled in."""

    name: str
    schema: str | None = None
    modifiers: tuple[int, ...] = ()
    array: bool = False
    interval_fields: str | None = None  # "year", "day to second", ...


# Expressions


@node
class Expr(Node):
    pass


@node
class Literal(Expr):
    """A constant as written. A boolean is "true" or "false"; bits start with "b" or "x"."""

    kind: typing.Literal["integer", "decimal", "string", "boolean", "bits", "null"]
    text: str  # an integer is in plain decimal digits, of any size, with "-" if negative


@node
class Parameter(Expr):
    index: int  # counted from 0


@node
class ColumnName(Expr):
    parts: tuple[str, ...]  # the column, after its table and schema if given


@node
class Star(Expr):
    """`*` or `t.*`. The one in `count(*)` is `FunctionCall.star` instead."""

    qualifier: tuple[str, ...] = ()


@node
class Default(Expr):
    """The keyword DEFAULT, which the binder allows only as a value of INSERT or UPDATE."""


@node
class Operator(Expr):
    """`left name right`, or a prefix operator if `left` is None."""

    name: str
    left: Expr | None
    right: Expr


@node
class And(Expr):
    operands: tuple[Expr, ...]


@node
class Or(Expr):
    operands: tuple[Expr, ...]


@node
class Not(Expr):
    operand: Expr


@node
class Is(Expr):
    operand: Expr
    test: typing.Literal["null", "true", "false", "unknown"]
    negated: bool = False


@node
class IsDistinct(Expr):
    left: Expr
    right: Expr
    negated: bool = False


@node
class InList(Expr):
    operand: Expr
    items: tuple[Expr, ...]
    negated: bool = False


@node
class Quantified(Expr):
    """`left operator ANY (right)`, or ALL if `every`; `right` is an array or a query."""

    operator: str
    left: Expr
    right: Expr | Query
    every: bool = False


@node
class Subquery(Expr):
    kind: typing.Literal["scalar", "exists", "array"]
    query: Query


@node
class Cast(Expr):
    operand: Expr
    type: TypeName


@node
class Collate(Expr):
    operand: Expr
    collation: Name


@node
class Case(Expr):
    """With an `operand`, each of `conditions` is a value to compare it with."""

    operand: Expr | None
    conditions: tuple[Expr, ...]
    results: tuple[Expr, ...]
    default: Expr | None


@node
class Array(Expr):
    elements: tuple[Expr, ...]


@node
class Row(Expr):
    """`ROW(a, b)` or `(a, b)`."""

    fields: tuple[Expr, ...]


@node
class Slice(Node):
    lower: Expr | None
    upper: Expr | None


@node
class Subscript(Expr):
    """`operand[1][2:3]`: subscripts that follow one another are one node."""

    operand: Expr
    subscripts: tuple[Expr | Slice, ...]


@node
class Field(Expr):
    """`(operand).name`, or `(operand).*` if `name` is None."""

    operand: Expr
    name: str | None


@node
class SortItem(Node):
    expression: Expr
    descending: bool = False
    nulls_first: bool = False  # with the default filled in


@node
class FrameBound(Node):
    kind: typing.Literal["preceding", "current row", "following"]
    offset: Expr | None = None  # None is UNBOUNDED


@node
class Frame(Node):
    mode: typing.Literal["rows", "range", "groups"]
    start: FrameBound
    end: FrameBound
    exclude: typing.Literal["current row", "group", "ties"] | None = None


@node
class Window(Node):
    """`OVER (base PARTITION BY ... ORDER BY ... frame)`, or just `OVER base` if `bare`."""

    base: str | None = None
    partition: tuple[Expr, ...] = ()
    order: tuple[SortItem, ...] = ()
    frame: Frame | None = None
    bare: bool = False


@node
class FunctionCall(Expr):
    """Any call, including COALESCE, NULLIF, GREATEST, LEAST and GROUPING."""

    name: Name
    arguments: tuple[Expr, ...] = ()
    names: tuple[str, ...] = ()  # of the last arguments, given as `name => value`
    star: bool = False
    distinct: bool = False
    variadic: bool = False  # the last argument is marked VARIADIC
    order: tuple[SortItem, ...] = ()
    within_group: bool = False  # `order` came from WITHIN GROUP
    filter: Expr | None = None
    over: Window | None = None


@node
class GroupingSet(Expr):
    """Only in GROUP BY. An item that is a `Row` stands for its fields, `()` for none."""

    kind: typing.Literal["rollup", "cube", "sets"]
    items: tuple[Expr, ...]


@node
class Stored(Node):
    """An expression that DDL keeps, with text that `parse_expression` turns back into it."""

    expression: Expr
    text: str = field(compare=False)


# Queries


@node
class Statement(Node):
    pass


@node
class Search(Node):
    depth_first: bool
    columns: tuple[str, ...]
    into: str


@node
class Cycle(Node):
    """`CYCLE columns SET mark TO marked DEFAULT unmarked USING path`."""

    columns: tuple[str, ...]
    mark: str
    path: str
    marked: Expr | None = None
    unmarked: Expr | None = None


@node
class CommonTable(Node):
    name: str
    columns: tuple[str, ...]
    statement: Query | Write
    materialized: bool | None = None
    search: Search | None = None
    cycle: Cycle | None = None


@node
class With(Node):
    tables: tuple[CommonTable, ...]
    recursive: bool = False


@node
class Locking(Node):
    strength: typing.Literal["update", "no key update", "share", "key share"]
    tables: tuple[Name, ...] = ()
    wait: typing.Literal["nowait", "skip locked"] | None = None


@node
class Query(Statement):
    """What every query may have. Clauses outside parentheses are merged with those inside."""

    with_: With | None = field(default=None, kw_only=True)
    order: tuple[SortItem, ...] = field(default=(), kw_only=True)
    limit: Expr | None = field(default=None, kw_only=True)  # LIMIT ALL is a NULL literal
    offset: Expr | None = field(default=None, kw_only=True)
    with_ties: bool = field(default=False, kw_only=True)
    locking: tuple[Locking, ...] = field(default=(), kw_only=True)


@node
class Target(Node):
    expression: Expr
    alias: str | None = None


@node
class Select(Query):
    targets: tuple[Target, ...]
    from_: tuple[FromItem, ...] = ()
    where: Expr | None = None
    group: tuple[Expr, ...] = ()
    having: Expr | None = None
    windows: tuple[tuple[str, Window], ...] = ()
    distinct: bool = False
    distinct_on: tuple[Expr, ...] = ()  # if any, `distinct` is set too


@node
class Values(Query):
    rows: tuple[tuple[Expr, ...], ...]


@node
class SetOperation(Query):
    operator: typing.Literal["union", "intersect", "except"]
    left: Query
    right: Query
    all: bool = False


@node
class Alias(Node):
    name: str
    columns: tuple[str, ...] = ()


@node
class FromItem(Node):
    pass


@node
class FromTable(FromItem):
    name: Name
    alias: Alias | None = None


@node
class FromQuery(FromItem):
    query: Query
    alias: Alias | None = None
    lateral: bool = False


@node
class FromFunction(FromItem):
    """One call, or several under ROWS FROM. It is lateral whether or not it says so."""

    calls: tuple[Expr, ...]
    alias: Alias | None = None
    ordinality: bool = False
    definitions: tuple[tuple[str, TypeName], ...] = ()  # `AS t(a int, b text)`


@node
class Join(FromItem):
    kind: typing.Literal["inner", "left", "right", "full", "cross"]
    left: FromItem
    right: FromItem
    on: Expr | None = None
    using: tuple[str, ...] = ()
    natural: bool = False
    alias: Alias | None = None  # `(a JOIN b ON ...) AS alias`
    using_alias: str | None = None


# Writes


@node
class ColumnTarget(Node):
    name: str
    subscripts: tuple[Expr | Slice, ...] = ()


@node
class Assignment(Node):
    """`a = value`, or `(a, b) = value` if `multiple`, where the value is a row or a subquery."""

    targets: tuple[ColumnTarget, ...]
    value: Expr
    multiple: bool = False


@node
class IndexElement(Node):
    """A key of an index. A plain column is a `ColumnName` of one part."""

    key: Stored
    operator_class: Name | None = None
    options: Options = ()
    descending: bool = False
    nulls_first: bool = False  # with the default filled in
    collation: Name | None = None


@node
class OnConflict(Node):
    """DO NOTHING if there are no `assignments`."""

    elements: tuple[IndexElement, ...] = ()
    index_where: Expr | None = None
    constraint: str | None = None
    assignments: tuple[Assignment, ...] = ()
    where: Expr | None = None


@node
class Insert(Statement):
    table: FromTable
    columns: tuple[ColumnTarget, ...]
    source: Query | None  # None is DEFAULT VALUES
    overriding: typing.Literal["system", "user"] | None = None
    on_conflict: OnConflict | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class Update(Statement):
    table: FromTable
    assignments: tuple[Assignment, ...]
    from_: tuple[FromItem, ...] = ()
    where: Expr | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class Delete(Statement):
    table: FromTable
    using: tuple[FromItem, ...] = ()
    where: Expr | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class MergeClause(Node):
    when: typing.Literal["matched", "not matched", "not matched by source"]
    condition: Expr | None
    action: typing.Literal["update", "delete", "insert", "nothing"]
    assignments: tuple[Assignment, ...] = ()
    columns: tuple[ColumnTarget, ...] = ()
    values: tuple[Expr, ...] | None = None  # None is DEFAULT VALUES
    overriding: typing.Literal["system", "user"] | None = None


@node
class Merge(Statement):
    table: FromTable
    source: FromItem
    on: Expr
    clauses: tuple[MergeClause, ...]
    returning: tuple[Target, ...] = ()
    with_: With | None = None


Write = Insert | Update | Delete | Merge


@node
class Copy(Statement):
    """Older option syntax is translated: `CSV HEADER` is `(format csv, header)`."""

    source: Name | Query | Write
    columns: tuple[str, ...]
    direction: typing.Literal["from", "to"]
    path: str | None  # None is STDIN or STDOUT
    options: tuple[tuple[str, str | tuple[str, ...] | None], ...] = ()  # a column list, or "*"
    where: Expr | None = None


# Definitions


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
    """`numbers` holds "start", "increment", "minvalue", "maxvalue", "cache" and "restart".

    A value of None is NO MINVALUE, NO MAXVALUE or a bare RESTART.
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
    """`constraints` are those written on the column, each naming it as a table's would."""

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
    """Also SELECT ... INTO."""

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
class FunctionParameter(Node):
    """A column of RETURNS TABLE is a parameter of mode "table"."""

    name: str | None
    type: TypeName
    mode: typing.Literal["in", "out", "inout", "variadic", "table"] = "in"
    default: Stored | None = None


@node
class CreateFunction(Definition):
    """LANGUAGE sql. `body` is text for `parse`: `RETURN a` is given as `SELECT a`."""

    name: Name
    parameters: tuple[FunctionParameter, ...]
    returns: TypeName | None  # None if output parameters say it
    returns_set: bool
    body: str
    volatility: typing.Literal["immutable", "stable", "volatile"] = "volatile"
    strict: bool = False
    replace: bool = False
    settings: tuple[Set, ...] = ()


ObjectKind = typing.Literal[
    "table", "view", "materialized view", "index", "sequence", "schema", "type", "function",
    "extension", "column", "constraint",
]  # fmt: skip


@node
class ObjectName(Node):
    name: Name  # for a column or constraint, its table
    member: str | None = None  # the column or constraint
    arguments: tuple[TypeName, ...] | None = None  # of a function, if given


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


@node
class Alter(Definition):
    """ALTER of any kind of object. Only actions that fit `kind` are parsed."""

    kind: ObjectKind
    object: ObjectName
    actions: tuple[Action, ...]
    if_exists: bool = False


@node
class Action(Node):
    pass


@node
class Rename(Action):
    """Of the object itself, or of its column, constraint or enum label called `old`."""

    what: typing.Literal["object", "column", "constraint", "value"]
    old: str | None
    new: str


@node
class SetSchema(Action):
    schema: str


@node
class SetOptions(Action):
    """`SET (name = value)`, or `RESET (name)`."""

    options: Options
    reset: bool = False


@node
class NoEffect(Action):
    """Tuning or ownership that no result depends on. `column`, if any, must exist."""

    what: str  # "owner", "storage", "statistics", ...
    column: str | None = None


@node
class AddColumn(Action):
    column: ColumnDefinition
    if_not_exists: bool = False


@node
class DropColumn(Action):
    column: str
    if_exists: bool = False
    cascade: bool = False


@node
class SetType(Action):
    column: str
    type: TypeName
    using: Stored | None = None
    collation: Name | None = None


@node
class SetDefault(Action):
    column: str
    default: Stored | None  # None drops it


@node
class SetNotNull(Action):
    column: str
    not_null: bool  # False drops it


@node
class SetExpression(Action):
    column: str
    expression: Stored | None  # None drops it
    if_exists: bool = False


@node
class AddIdentity(Action):
    column: str
    identity: Identity


@node
class AlterIdentity(Action):
    column: str
    always: bool | None
    options: SequenceOptions


@node
class DropIdentity(Action):
    column: str
    if_exists: bool = False


@node
class AddConstraint(Action):
    constraint: Constraint


@node
class AlterConstraint(Action):
    name: str
    deferrable: bool
    deferred: bool


@node
class ValidateConstraint(Action):
    name: str


@node
class DropConstraint(Action):
    name: str
    if_exists: bool = False
    cascade: bool = False


@node
class AlterSequence(Action):
    options: SequenceOptions


@node
class AddValue(Action):
    label: str
    if_not_exists: bool = False
    before: str | None = None
    after: str | None = None


# The session


@node
class TransactionModes(Node):
    isolation: str | None = None  # "read committed", "repeatable read", ...
    read_only: bool | None = None


@node
class Begin(Statement):
    modes: TransactionModes
    tag: str = "BEGIN"  # or "START TRANSACTION"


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
    """`value` is ready for `Settings.set`. SET TIME ZONE, SCHEMA and NAMES come here too."""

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
    """`EXPLAIN ANALYZE VERBOSE` is given as the options `(analyze, verbose)`."""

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


@node
class Script:
    """The statements of one text, and how to match values to their parameters."""

    statements: tuple[Statement, ...]
    style: typing.Literal["qmark", "numeric", "format", "pyformat"] | None = None
    parameter_count: int = 0
    parameter_names: tuple[str, ...] = ()  # by index, in the pyformat style
