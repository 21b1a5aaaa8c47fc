"""The objects of a database, listed and numbered as PostgreSQL's catalogs would have them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlvec.catalog.builtin_types import element_of
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf, UserRelation
from sqlvec.catalog.extensions import extension_of_type
from sqlvec.catalog.names import Names, Relation, per_catalog
from sqlvec.catalog.sequences import SEQUENCE_COLUMNS
from sqlvec.catalog.system_relation import SystemRelation, system_relations
from sqlvec.schema import (
    CheckDef,
    ColumnDef,
    ConstraintDef,
    EnumDef,
    ExtensionDef,
    ForeignKeyDef,
    FunctionDef,
    IndexDef,
    Reference,
    SchemaDef,
    SequenceDef,
    TableDef,
    TriggerDef,
    ViewDef,
)
from sqlvec.types.base import Type

PG_CATALOG = 11
_FIXED_SCHEMAS = {"pg_catalog": PG_CATALOG, "information_schema": 13328, TEMPORARY_SCHEMA: 13329}

# The oids of the catalogs that pg_description and pg_depend say an object is in.
CLASSES = {
    "pg_am": 2601,
    "pg_attrdef": 2604,
    "pg_cast": 2605,
    "pg_class": 1259,
    "pg_constraint": 2606,
    "pg_extension": 3079,
    "pg_namespace": 2615,
    "pg_opclass": 2616,
    "pg_operator": 2617,
    "pg_opfamily": 2753,
    "pg_proc": 1255,
    "pg_rewrite": 2618,
    "pg_trigger": 2620,
    "pg_type": 1247,
}
ACCESS_METHODS = {
    "heap": 2,
    "btree": 403,
    "hash": 405,
    "gist": 783,
    "gin": 2742,
    "ivfflat": 13990,
    "hnsw": 13991,
}
_METHOD_COMMENTS = {
    "heap": "heap table access method",
    "btree": "b-tree index access method",
    "gist": "GiST index access method",
    "gin": "GIN index access method",
}
COLLATIONS = {"default": 100, "C": 950, "POSIX": 951, "pg_c_utf8": 811, "ucs_basic": 962}


@per_catalog
def schema_oids(names: Names) -> dict[str, int]:
    return _FIXED_SCHEMAS | {name: schema.oid for name, schema in names.shared.schemas.items()}


def indexes(names: Names) -> Iterator[IndexOf]:
    return (IndexOf(table, index) for table in names.all(TableDef) for index in table.indexes)


def user_relations(names: Names) -> list[UserRelation]:
    return [*names.all(TableDef), *names.all(ViewDef), *names.all(SequenceDef), *indexes(names)]


def relations(names: Names) -> list[Relation]:
    return [*user_relations(names), *system_relations().values()]


def relation_kind(relation: Relation) -> str:
    """Return the relation's pg_class.relkind."""
    if isinstance(relation, TableDef):
        return "m" if relation.query else "r"
    if isinstance(relation, SystemRelation):
        return "r" if relation.oid < 10_000 else "v"  # PostgreSQL numbers its views from there
    return {ViewDef: "v", SequenceDef: "S", IndexOf: "i"}[type(relation)]


def attributes(relation: Relation) -> list[ColumnDef]:
    """Return the columns that pg_attribute lists, each with its `number`."""
    if isinstance(relation, TableDef):
        return sorted(relation.visible_columns, key=lambda column: column.number)
    if isinstance(relation, ViewDef):
        return [replace(column, number=column.id) for column in relation.columns]
    if isinstance(relation, IndexOf):
        ids = (*(key.column for key in relation.index.keys), *relation.index.included)
        columns = [(_index_column_name(c), c.type) for c in map(relation.table.column, ids)]
    else:
        columns = list(
            relation.columns if isinstance(relation, SystemRelation) else SEQUENCE_COLUMNS
        )
    return [ColumnDef(i, name, type, number=i) for i, (name, type) in enumerate(columns, 1)]


def _index_column_name(column: ColumnDef) -> str:
    if column.expression is None:
        return column.name
    # A call gives its name, and so does a column or a call under a cast.
    named = re.match(r"(?:\w+\.)?(\w+)\(|\(+(?:\w+\.)?(\w+)(?:\(.*\))?\)::", column.expression)
    return named[1] or named[2] if named else "expr"


def has_default(column: ColumnDef) -> bool:
    """Tell whether a column shows a default or generation expression. An identity hides its own."""
    return not column.identity and bool(column.default or column.generated)


@per_catalog
def default_oids(names: Names) -> Mapping[Reference, int]:
    """Number the defaults, by table and column id. The oids last until the catalog changes."""
    tables = names.all(TableDef)
    columns = ((t.oid, c.id) for t in tables for c in t.visible_columns if has_default(c))
    return {column: oid for oid, column in enumerate(columns, 1 << 30)}


@per_catalog
def owned_sequences(names: Names) -> Mapping[Reference, SequenceDef]:
    """Return the sequences that columns own, by table and column id."""
    return {found.owner: found for found in names.all(SequenceDef) if found.owner}


class Constraint(NamedTuple):
    table: TableDef
    definition: ConstraintDef

    @property
    def kind(self) -> str:
        """The kind of constraint, as SQL spells it."""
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
@per_catalog
def constraints(names: Names) -> Mapping[int, Constraint]:
    return {c.oid: Constraint(table, c) for table in names.all(TableDef) for c in table.constraints}


@per_catalog
def comments(names: Names) -> Mapping[tuple[int, str, int], str]:
    """Return the comments, by the object's oid, its catalog, and a column's number or 0."""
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
    found |= {(oid, "pg_trigger", 0): each.comment for oid, (_, each) in triggers(names).items()}
    found |= {(d.oid, "pg_proc", 0): d.comment for d in names.all(FunctionDef)}
    found |= {(d.oid, "pg_extension", 0): d.comment for d in names.all(ExtensionDef)}
    found |= {
        (oid, "pg_am", 0): _METHOD_COMMENTS.get(n, f"{n} index access method")
        for n, oid in ACCESS_METHODS.items()
    }
    found[PG_CATALOG, "pg_namespace", 0] = "system catalog schema"
    return {key: comment for key, comment in found.items() if comment is not None}


@per_catalog
def triggers(names: Names) -> dict[int, tuple[TableDef | ViewDef, TriggerDef]]:
    """Return every trigger by its oid, with its table or view."""
    owners = (found for found in names.everything() if isinstance(found, TableDef | ViewDef))
    return {trigger.oid: (owner, trigger) for owner in owners for trigger in owner.triggers}


def type_schema(names: Names, type: Type) -> str:
    element = element_of(type)
    if element.category in "CE" and isinstance(
        found := names.by_oid(element.oid), EnumDef | TableDef | ViewDef
    ):
        return found.schema
    return names.extension_schemas["vector"] if extension_of_type(element) else "pg_catalog"


def collation(type: Type, declared: str | None = None) -> int:
    """Return a collation's oid: unless declared, "C" for names, the default for strings, or 0."""
    if declared:
        return COLLATIONS.get(declared, COLLATIONS["pg_c_utf8"])
    element = element_of(type)
    return (
        COLLATIONS["C" if element.name == "name" else "default"] if element.category == "S" else 0
    )
