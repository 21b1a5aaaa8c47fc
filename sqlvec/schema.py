"""Plain records that describe tables, columns and indexes.

Expressions are kept as SQL text. An index on an expression is an index on a hidden generated
column, and a partial index's predicate is another, so index upkeep never has to run SQL.
"""

from dataclasses import dataclass
from typing import Literal

from sqlvec.types.base import Type

SLOT = 0  # the id of the pseudo-column that holds each row's slot number, a bigint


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
    constraint: Literal["primary key", "unique"] | None = None


@dataclass(frozen=True)
class CheckDef:
    oid: int
    name: str
    condition: str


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


@dataclass(frozen=True, eq=False)
class TableDef:
    oid: int
    schema: str
    name: str
    columns: tuple[ColumnDef, ...]
    indexes: tuple[IndexDef, ...] = ()
    checks: tuple[CheckDef, ...] = ()
    foreign_keys: tuple[ForeignKeyDef, ...] = ()
    temporary: bool = False

    def column(self, id: int) -> ColumnDef:
        return next(column for column in self.columns if column.id == id)

    @property
    def visible_columns(self) -> tuple[ColumnDef, ...]:
        return tuple(column for column in self.columns if not column.hidden)
