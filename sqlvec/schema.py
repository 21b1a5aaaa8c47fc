"""Plain records that describe tables, columns, indexes and the other objects of a database.

Expressions are kept as SQL text. An index on an expression is an index on a hidden generated
column, and a partial index's predicate is another, so index upkeep never has to run SQL.

Field names are part of the file format (see `catalog/encoding.py`): a new one needs a default.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from sqlvec.types.base import Type

SLOT = 0  # the id of the pseudo-column that holds each row's slot number, a bigint

# Something depended on: an object's oid, then the id of one of its columns, or WHOLE.
Reference = tuple[int, int]
WHOLE = 0


@dataclass(frozen=True)
class NotNullDef:
    oid: int
    name: str
    comment: str | None = None


@dataclass(frozen=True)
class ColumnDef:
    id: int  # from 1, never used twice in a table; a change of type takes a new one
    name: str
    type: Type
    not_null: bool = False
    default: str | None = None
    generated: str | None = None
    identity: Literal["always", "by default"] | None = None  # `default` then holds the nextval
    missing: str | None = None  # the text form of its value in rows older than the column
    hidden: bool = False  # made for an index; no query can name it
    number: int = 0  # pg_attribute.attnum, which outlives a change of type; 0 if hidden
    not_null_constraint: NotNullDef | None = None
    virtual: bool = False  # generated and not declared STORED, though it is stored all the same
    expression: str | None = None  # of a hidden column: the index key or predicate it stands for
    uses: tuple[Reference, ...] = ()  # by `default` or `generated`
    comment: str | None = None
    collation: str | None = None  # recorded only, as all those that are accepted compare alike


@dataclass(frozen=True)
class IndexKey:
    column: int
    operator_class: str | None = None  # None for a B-tree's default
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class IndexDef:
    oid: int
    name: str
    method: str  # btree, hash, gin, gist, hnsw or ivfflat
    keys: tuple[IndexKey, ...]
    unique: bool = False
    nulls_distinct: bool = True
    predicate: int | None = None  # a hidden boolean column; only its true rows are indexed
    options: tuple[tuple[str, str], ...] = ()
    constraint: Literal["primary key", "unique"] | None = None  # it shares the name and the oid
    included: tuple[int, ...] = ()  # INCLUDE; recorded only, as any column is read by its slot
    comment: str | None = None
    constraint_comment: str | None = None

    @property
    def column_ids(self) -> tuple[int, ...]:
        """The ids of all the columns, hidden or not, that it is made of."""
        predicate = () if self.predicate is None else (self.predicate,)
        return (*(key.column for key in self.keys), *predicate, *self.included)


@dataclass(frozen=True)
class CheckDef:
    oid: int
    name: str
    condition: str
    validated: bool = True
    uses: tuple[Reference, ...] = ()
    comment: str | None = None


ReferentialAction = Literal["no action", "restrict", "cascade", "set null", "set default"]


@dataclass(frozen=True)
class ForeignKeyDef:
    oid: int
    name: str
    columns: tuple[int, ...]
    parent: int  # the oid of the referenced table
    parent_index: int  # the oid of its unique index
    parent_columns: tuple[int, ...]
    on_delete: ReferentialAction = "no action"
    on_update: ReferentialAction = "no action"
    match_full: bool = False
    deferrable: bool = False
    initially_deferred: bool = False
    validated: bool = True
    on_delete_columns: tuple[int, ...] = ()  # those that SET NULL or SET DEFAULT sets, if not all
    comment: str | None = None


ConstraintDef = NotNullDef | CheckDef | IndexDef | ForeignKeyDef


@dataclass(frozen=True)
class Pin:
    """What the name of a relation in a stored query meant when the query was written."""

    oid: int
    columns: tuple[tuple[str, int], ...] = ()  # the name that each had then, and its id


@dataclass(frozen=True)
class StoredQuery:
    """A view's text, with what keeps its meaning through renames and added columns."""

    text: str
    search_path: tuple[str, ...]
    pins: Mapping[str, Pin] = field(default_factory=dict)  # by the dotted name as written
    aliases: tuple[tuple[str, str, int], ...] = ()  # schema, name and oid of types and functions
    uses: tuple[Reference, ...] = ()


EVENTS = ("insert", "update", "delete", "truncate")  # in the order of their statement triggers


@dataclass(frozen=True)
class TriggerDef:
    oid: int
    name: str
    function: int  # its oid
    timing: str  # "before", "after" or "instead of"
    events: tuple[str, ...]
    for_each_row: bool = False
    arguments: tuple[str, ...] = ()
    columns: tuple[int, ...] = ()  # of UPDATE OF
    condition: StoredQuery | None = None  # WHEN, as the WHERE of a query over OLD and NEW
    old_table: str | None = None
    new_table: str | None = None
    enabled: str = "O"  # as pg_trigger has it. "D" and "R" do not fire.
    comment: str | None = None

    @property
    def uses(self) -> tuple[Reference, ...]:
        """What it needs, but for its own table and the columns of UPDATE OF."""
        return ((self.function, WHOLE), *(self.condition.uses if self.condition else ()))


class HasTriggers:
    triggers: tuple[TriggerDef, ...]  # by name, which is the order in which they fire

    def triggers_on(self, event: str) -> list[TriggerDef]:
        return [each for each in self.triggers if event in each.events and each.enabled in "OA"]

    def with_trigger(self, trigger: TriggerDef) -> Self:
        """Return a copy with `trigger`, in place of any that has its oid."""
        others = (each for each in self.triggers if each.oid != trigger.oid)
        triggers = tuple(sorted((*others, trigger), key=lambda each: each.name))
        return replace(self, triggers=triggers)  # type: ignore[type-var]


class HasColumns:
    columns: tuple[ColumnDef, ...]

    def column(self, id: int) -> ColumnDef:
        return next(column for column in self.columns if column.id == id)

    def find_column(self, name: str) -> ColumnDef | None:
        return next((c for c in self.columns if c.name == name and not c.hidden), None)

    @property
    def visible_columns(self) -> tuple[ColumnDef, ...]:
        return tuple(column for column in self.columns if not column.hidden)

    def with_column(self, column: ColumnDef) -> Self:
        """Return a copy with `column` in place of the one that has its id."""
        columns = tuple(column if old.id == column.id else old for old in self.columns)
        return replace(self, columns=columns)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class TableDef(HasColumns, HasTriggers):
    """A table, or with a `query` a materialized view."""

    oid: int
    schema: str
    name: str
    columns: tuple[ColumnDef, ...]
    indexes: tuple[IndexDef, ...] = ()
    checks: tuple[CheckDef, ...] = ()
    foreign_keys: tuple[ForeignKeyDef, ...] = ()
    temporary: bool = False
    last_column_id: int = 0  # the highest ever given out, dropped columns included
    last_column_number: int = 0  # likewise
    query: StoredQuery | None = None
    populated: bool = True  # false after WITH NO DATA, when reading it is an error
    on_commit: Literal["preserve rows", "delete rows", "drop"] = "preserve rows"
    comment: str | None = None
    options: tuple[tuple[str, str], ...] = ()  # recorded only
    triggers: tuple[TriggerDef, ...] = ()

    def with_generated(self, ids: Iterable[int]) -> frozenset[int]:
        """Return the ids of the columns that an update sets, and of those generated anew by it."""
        used = {(self.oid, id) for id in ids}
        sets_any = any(t.for_each_row and t.timing == "before" for t in self.triggers_on("update"))
        following = (c.id for c in self.columns if c.generated and (sets_any or used & {*c.uses}))
        return frozenset((*(id for _, id in used), *following))

    @property
    def primary_key(self) -> IndexDef | None:
        return next((index for index in self.indexes if index.constraint == "primary key"), None)

    @property
    def constraints(self) -> tuple[ConstraintDef, ...]:
        not_nulls = (c.not_null_constraint for c in self.columns if c.not_null_constraint)
        keys = (index for index in self.indexes if index.constraint)
        return (*not_nulls, *self.checks, *keys, *self.foreign_keys)

    def find_constraint(self, name: str) -> ConstraintDef | None:
        return next((found for found in self.constraints if found.name == name), None)

    def with_part(self, part: ConstraintDef) -> Self:
        """Return a copy with an index or a constraint in place of the one that has its oid."""

        def swap(old: Any) -> Any:
            return part if old is not None and old.oid == part.oid else old

        return replace(
            self,
            columns=tuple(
                replace(c, not_null_constraint=swap(c.not_null_constraint)) for c in self.columns
            ),
            indexes=tuple(map(swap, self.indexes)),
            checks=tuple(map(swap, self.checks)),
            foreign_keys=tuple(map(swap, self.foreign_keys)),
        )

    def without_indexes(self, oids: Collection[int]) -> Self:
        """Return a copy without these indexes and their hidden columns."""
        indexes = tuple(index for index in self.indexes if index.oid not in oids)
        needed = {id for index in indexes for id in index.column_ids}
        columns = tuple(c for c in self.columns if not c.hidden or c.id in needed)
        return replace(self, columns=columns, indexes=indexes)


NO_TABLE = TableDef(0, "", "", ())  # for an expression that reads no row


@dataclass(frozen=True, eq=False)
class ViewDef(HasColumns, HasTriggers):
    """A view.

    Column i, whose id is i + 1, is result column i of `query` under a name of its own.
    """

    oid: int
    schema: str
    name: str
    columns: tuple[ColumnDef, ...]
    query: StoredQuery
    temporary: bool = False
    comment: str | None = None
    options: tuple[tuple[str, str], ...] = ()  # recorded only
    triggers: tuple[TriggerDef, ...] = ()

    def is_written_by_trigger(self, event: str) -> bool:
        return any(trigger.timing == "instead of" for trigger in self.triggers_on(event))


@dataclass(frozen=True)
class SequenceDef:
    """A sequence.

    Its last value is kept outside the catalog, in counters that no rollback undoes.
    """

    oid: int
    schema: str
    name: str
    type: Type
    start: int
    increment: int
    minimum: int
    maximum: int
    counter: int  # the first of two oids; RESTART takes fresh ones, so a rollback finds the old
    first: int  # what `nextval` gives while the counters are unset
    cycle: bool = False
    cache: int = 1
    owner: Reference | None = None  # the column that it is dropped with
    temporary: bool = False
    comment: str | None = None


@dataclass(frozen=True)
class EnumDef:
    oid: int  # that of its array type is the next
    schema: str
    name: str
    labels: tuple[str, ...]
    orders: tuple[float, ...]  # ascending; what is stored for each label
    comment: str | None = None


@dataclass(frozen=True)
class ParameterDef:
    name: str | None
    type: Type
    default: str | None = None


@dataclass(frozen=True)
class FunctionDef:
    """A function or a procedure. Its `body` is text, whose names are looked up when it runs."""

    oid: int
    schema: str
    name: str
    parameters: tuple[ParameterDef, ...]  # the inputs
    result: Type  # RECORD if it has several `columns`, or is a `row_of` a relation
    body: str
    returns_set: bool = False
    columns: tuple[ParameterDef, ...] = ()  # from RETURNS TABLE, OUT parameters or `row_of`
    row_of: int | None = None  # RETURNS [SETOF] this relation
    volatility: Literal["immutable", "stable", "volatile"] = "volatile"
    strict: bool = False
    search_path: tuple[str, ...] | None = None  # from SET search_path; otherwise the caller's
    comment: str | None = None
    language: Literal["sql", "plpgsql"] = "sql"
    is_procedure: bool = False
    # These change nothing here, and are recorded for a move to PostgreSQL.
    security_definer: bool = False
    leakproof: bool = False
    parallel: Literal["safe", "restricted", "unsafe"] = "unsafe"
    cost: float = 100.0
    rows: float = 1000.0
    tuning: tuple[tuple[str, str], ...] = ()  # SET clauses other than search_path
    modes: str = ""  # the letters of pg_proc.proargmodes, in the order declared, if recorded


@dataclass(frozen=True)
class SchemaDef:
    oid: int
    name: str
    comment: str | None = None


@dataclass(frozen=True)
class ExtensionDef:
    """A record that CREATE EXTENSION was run. Its types and functions are there regardless."""

    oid: int
    schema: str
    name: str
    version: str
    comment: str | None = None


Definition = TableDef | ViewDef | SequenceDef | EnumDef | FunctionDef | SchemaDef | ExtensionDef
