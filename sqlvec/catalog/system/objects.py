"""The objects of a database, listed and numbered as PostgreSQL's catalogs would have them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

from sqlvec.catalog.builtin_types import EXTENSION_TYPES
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf, UserRelation
from sqlvec.catalog.names import Names, Relation
from sqlvec.catalog.system import SystemRelation, system_relations
from sqlvec.schema import (
    CheckDef,
    ColumnDef,
    ConstraintDef,
    EnumDef,
    ExtensionDef,
    ForeignKeyDef,
    FunctionDef,
    IndexDef,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.registry import FUNCTIONS, Function

PG_CATALOG = 11
_FIXED_SCHEMAS = {"pg_catalog": PG_CATALOG, "information_schema": 13328, TEMPORARY_SCHEMA: 13329}
_FIRST_BUILTIN_FUNCTION = 7000

# The oids of the catalogs that pg_description and pg_depend say an object is in.
CLASSES = {
    "pg_class": 1259,
    "pg_constraint": 2606,
    "pg_extension": 3079,
    "pg_namespace": 2615,
    "pg_proc": 1255,
    "pg_type": 1247,
}
ACCESS_METHODS = {
    "heap": 2,
    "btree": 403,
    "hash": 405,
    "gist": 783,
    "gin": 2742,
    "ivfflat": 16398,
    "hnsw": 16399,
}


def schema_oids(names: Names) -> dict[str, int]:
    return _FIXED_SCHEMAS | {name: schema.oid for name, schema in names.shared.schemas.items()}


@cache
def builtin_functions() -> Mapping[int, Function]:
    """By oids that may change from one release to the next."""
    named = (
        found for name in sorted(FUNCTIONS) if name.isidentifier() for found in FUNCTIONS[name]
    )
    return dict(enumerate(named, _FIRST_BUILTIN_FUNCTION))


def indexes(names: Names) -> Iterator[IndexOf]:
    return (IndexOf(table, index) for table in names.all(TableDef) for index in table.indexes)


def user_relations(names: Names) -> list[UserRelation]:
    return [*names.all(TableDef), *names.all(ViewDef), *names.all(SequenceDef), *indexes(names)]


def relations(names: Names) -> list[Relation]:
    return [*user_relations(names), *system_relations().values()]


def relation_kind(relation: Relation) -> str:
    """pg_class.relkind."""
    if isinstance(relation, TableDef):
        return "m" if relation.query else "r"
    if isinstance(relation, SystemRelation):
        return "r" if relation.oid < 10_000 else "v"  # PostgreSQL numbers its views from there
    return {ViewDef: "v", SequenceDef: "S", IndexOf: "i"}[type(relation)]


def attributes(relation: Relation) -> list[ColumnDef]:
    """The columns that pg_attribute lists, each with its `number`."""
    if isinstance(relation, TableDef):
        return list(relation.visible_columns)
    if isinstance(relation, ViewDef):
        return [replace(column, number=column.id) for column in relation.columns]
    if isinstance(relation, IndexOf):
        ids = (*(key.column for key in relation.index.keys), *relation.index.included)
        columns = [(_index_column_name(c), c.type) for c in map(relation.table.column, ids)]
    else:
        columns = list(relation.columns) if isinstance(relation, SystemRelation) else []
    return [ColumnDef(i, name, type, number=i) for i, (name, type) in enumerate(columns, 1)]


def _index_column_name(column: ColumnDef) -> str:
    if column.expression is None:
        return column.name
    call = re.match(r"(\w+)\(", column.expression)
    return call[1] if call else "expr"


def default_text(names: Names, column: ColumnDef) -> str | None:
    """A default or a generation expression. That an identity column has a default is hidden."""
    text = None if column.identity else column.default or column.generated
    return text and names.as_seen(text, column.uses)


def owned_sequence(names: Names, table: int, column: ColumnDef) -> SequenceDef | None:
    return next((s for s in names.all(SequenceDef) if s.owner == (table, column.id)), None)


class Constraint(NamedTuple):
    table: TableDef
    definition: ConstraintDef

    @property
    def kind(self) -> str:
        """As SQL spells it."""
        if isinstance(self.definition, IndexDef):
            return (self.definition.constraint or "").upper()
        return {CheckDef: "CHECK", ForeignKeyDef: "FOREIGN KEY"}.get(
            type(self.definition), "NOT NULL"
        )

    @property
    def columns(self) -> list[ColumnDef]:
        table, definition = self
        if isinstance(definition, IndexDef):
            ids = [key.column for key in definition.keys]
        elif isinstance(definition, ForeignKeyDef):
            ids = list(definition.columns)
        elif isinstance(definition, CheckDef):
            ids = [id for oid, id in definition.uses if oid == table.oid and id]
        else:
            ids = [c.id for c in table.columns if c.not_null_constraint == definition]
        return [table.column(id) for id in ids]


# The functions that look one of these up are called for row after row.
@lru_cache(maxsize=1)
def constraints(names: Names) -> Mapping[int, Constraint]:
    return {c.oid: Constraint(table, c) for table in names.all(TableDef) for c in table.constraints}


@lru_cache(maxsize=1)
def comments(names: Names) -> Mapping[tuple[int, str, int], str]:
    """By the object's oid, the catalog that it is in, and a column's number or 0."""
    found: dict[tuple[int, str, int], str | None] = {}
    for relation in user_relations(names):
        record = relation.index if isinstance(relation, IndexOf) else relation
        found[relation.oid, "pg_class", 0] = record.comment
        for column in attributes(relation):
            found[relation.oid, "pg_class", column.number] = column.comment
    for oid, (_, part) in constraints(names).items():
        comment = part.constraint_comment if isinstance(part, IndexDef) else part.comment
        found[oid, "pg_constraint", 0] = comment
    found |= {(d.oid, "pg_namespace", 0): d.comment for d in names.all(SchemaDef)}
    found |= {(d.oid, "pg_type", 0): d.comment for d in names.all(EnumDef)}
    found |= {(d.oid, "pg_proc", 0): d.comment for d in names.all(FunctionDef)}
    found |= {(d.oid, "pg_extension", 0): d.comment for d in names.all(ExtensionDef)}
    return {key: comment for key, comment in found.items() if comment is not None}


def extension_schema(names: Names, name: str) -> str:
    """Where CREATE EXTENSION put it, or would."""
    return next((found.schema for found in names.all(ExtensionDef) if found.name == name), "public")


def element_of(type: Type) -> Type:
    return type.element if isinstance(type, ArrayType) else type


def type_schema(names: Names, type: Type) -> str:
    element = element_of(type)
    if element.category == "E" and isinstance(enum := names.by_oid(element.oid), EnumDef):
        return enum.schema
    return extension_schema(names, "vector") if element.name in EXTENSION_TYPES else "pg_catalog"


def collation(type: Type) -> int:
    """The oid of "C" for names, of the default for other strings, and otherwise 0."""
    element = element_of(type)
    return 0 if element.category != "S" else 950 if element.name == "name" else 100


def type_storage(type: Type) -> tuple[int, bool, str, str]:
    """PostgreSQL's length, passing by value, alignment and storage for a type."""
    element = element_of(type)
    length = _LENGTHS.get(type.name, -1 if type.dtype == object else type.dtype.itemsize)
    length = 4 if type.category == "E" else length
    alignment = {1: "c", 2: "s", 8: "d"}.get(length, "c" if length > 8 else "i")
    wide = element.dtype != object and element.dtype.itemsize == 8 and element.category != "E"
    if element.name == "interval" or (wide and element.name != "date"):
        alignment = "d"
    storage = "e" if type.name in EXTENSION_TYPES else "m" if type.name == "numeric" else "x"
    return length, 0 < length <= 8, alignment, storage if length < 0 else "p"


_LENGTHS = {"char": 1, "date": 4, "float4": 4, "interval": 16, "name": 64, "uuid": 16, "void": 4}
