"""Every object of a database, or every temporary object of a session, as one immutable value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from sqlvec.catalog import encoding
from sqlvec.schema import (
    Definition,
    EnumDef,
    ForeignKeyDef,
    FunctionDef,
    IndexDef,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)

FIRST_TEMPORARY_OID = 2**31
TEMPORARY_SCHEMA = "pg_temp"
PUBLIC = SchemaDef(2200, "public", "standard public schema")

D = TypeVar("D", bound=Definition)


@dataclass(frozen=True)
class IndexOf:
    """An index as an object in its own right, which has the schema of its table."""

    table: TableDef
    index: IndexDef

    @property
    def oid(self) -> int:
        return self.index.oid

    @property
    def schema(self) -> str:
        return self.table.schema

    @property
    def name(self) -> str:
        return self.index.name

    @property
    def temporary(self) -> bool:
        return self.table.temporary


UserRelation = TableDef | ViewDef | SequenceDef | IndexOf


def is_temporary(oid: int) -> bool:
    return oid >= FIRST_TEMPORARY_OID


class Catalog:
    """Objects by oid, oldest first. Each look-up table is built when it is first needed."""

    def __init__(self, lines: dict[int, bytes], objects: dict[int, Definition]) -> None:
        self.objects: Mapping[int, Definition] = objects
        self._lines = lines

    @staticmethod
    def decode(data: bytes) -> Catalog:
        """No bytes at all are a new database."""
        if not data:
            return Catalog({}, {}).put(PUBLIC)
        header, *lines = data.split(b"\n")
        if header != encoding.HEADER:
            raise encoding.unreadable(f"Its header is {header[:40]!r}.")
        objects = {found.oid: found for found in map(encoding.decode_object, lines)}
        return Catalog(dict(zip(objects, lines, strict=True)), objects)

    def encode(self) -> bytes:
        return b"\n".join([encoding.HEADER, *self._lines.values()])

    def put(self, *definitions: Definition) -> Catalog:
        """With these added, or in place of those that have their oids."""
        lines = self._lines | {d.oid: encoding.encode_object(d) for d in definitions}
        return Catalog(lines, {**self.objects, **{d.oid: d for d in definitions}})

    def without(self, *oids: int) -> Catalog:
        lines, objects = dict(self._lines), dict(self.objects)
        for oid in oids:
            del lines[oid], objects[oid]
        return Catalog(lines, objects)

    def all(self, kind: type[D]) -> Iterator[D]:
        return (found for found in self.objects.values() if isinstance(found, kind))

    @cached_property
    def indexes(self) -> Mapping[int, IndexOf]:
        return {i.oid: IndexOf(table, i) for table in self.all(TableDef) for i in table.indexes}

    @cached_property
    def relations(self) -> Mapping[tuple[str, str], UserRelation]:
        """Tables, views, sequences and indexes, by schema and name."""
        everything = (*self.objects.values(), *self.indexes.values())
        return {(r.schema, r.name): r for r in everything if isinstance(r, UserRelation)}

    @cached_property
    def schemas(self) -> Mapping[str, SchemaDef]:
        return {schema.name: schema for schema in self.all(SchemaDef)}

    @cached_property
    def enums(self) -> Mapping[tuple[str, str], EnumDef]:
        return {(enum.schema, enum.name): enum for enum in self.all(EnumDef)}

    @cached_property
    def functions(self) -> Mapping[tuple[str, str], list[FunctionDef]]:
        overloads = defaultdict(list)
        for function in self.all(FunctionDef):
            overloads[function.schema, function.name].append(function)
        return dict(overloads)

    @cached_property
    def constraint_owners(self) -> Mapping[tuple[str, str], int]:
        """By schema and name, the oid of a table that has such a constraint."""
        return {(t.schema, c.name): t.oid for t in self.all(TableDef) for c in t.constraints}

    @cached_property
    def references(self) -> Mapping[int, list[tuple[TableDef, ForeignKeyDef]]]:
        """Foreign keys with their tables, by the oid of the table that they point at."""
        by_parent = defaultdict(list)
        for table in self.all(TableDef):
            for key in table.foreign_keys:
                by_parent[key.parent].append((table, key))
        return {oid: sorted(keys, key=lambda pair: pair[1].oid) for oid, keys in by_parent.items()}
