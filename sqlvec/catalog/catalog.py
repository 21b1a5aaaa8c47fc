"""Every object of a database, or every temporary object of a session, as one immutable value."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from operator import eq
from typing import Any, ClassVar, Generic, TypeVar

from sqlvec.catalog import encoding
from sqlvec.schema import (
    Definition,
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

FIRST_TEMPORARY_OID = 2**31
TEMPORARY_SCHEMA = "pg_temp"
PUBLIC = SchemaDef(2200, "public", "standard public schema")

D = TypeVar("D", bound=Definition)
K = TypeVar("K")
V = TypeVar("V")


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


@dataclass(frozen=True, eq=False)
class _Lookup(Generic[K, V]):
    """A table of what the objects of a catalog list, built when it is first needed.

    A change to the catalog patches it, so that restoring thousands of tables stays quick.
    """

    entries: Callable[[Definition], Iterable[tuple[K, V]]]

    def patch(
        self, table: dict[K, Any], old: Iterable[Definition], new: Iterable[Definition]
    ) -> None:
        for key, _ in chain.from_iterable(map(self.entries, old)):
            table.pop(key, None)
        table.update(chain.from_iterable(map(self.entries, new)))


class _GroupedLookup(_Lookup[K, V]):
    """A lookup in which a key has several values, by the oid of the object that lists each."""

    def patch(
        self, table: dict[K, Any], old: Iterable[Definition], new: Iterable[Definition]
    ) -> None:
        groups: dict[K, dict[int, V]] = {}
        for found, added in (*((o, False) for o in old), *((n, True) for n in new)):
            for key, value in self.entries(found):
                if key not in groups:
                    groups[key] = table[key] = dict(table.get(key, ()))
                if added:
                    groups[key][found.oid] = value
                else:
                    groups[key].pop(found.oid, None)


def _indexes(found: Definition) -> list[IndexOf]:
    return [IndexOf(found, index) for index in found.indexes] if isinstance(found, TableDef) else []


def _named(found: Iterable[Any], kind: Any) -> list[tuple[tuple[str, str], Any]]:
    return [((each.schema, each.name), each) for each in found if isinstance(each, kind)]


_INDEXES = _Lookup(lambda found: [(index.oid, index) for index in _indexes(found)])
_RELATIONS = _Lookup(lambda found: _named((found, *_indexes(found)), UserRelation))
_ENUMS = _Lookup(lambda found: _named([found], EnumDef))
_SCHEMAS = _Lookup(lambda found: [(found.name, found)] if isinstance(found, SchemaDef) else [])
_EXTENSIONS = _Lookup(
    lambda found: [(found.name, found)] if isinstance(found, ExtensionDef) else []
)
_EMPTY_VIEWS = _Lookup(
    lambda t: [(t.oid, t)] if isinstance(t, TableDef) and not t.populated else []
)
_FUNCTIONS = _GroupedLookup(lambda found: _named([found], FunctionDef))
_CONSTRAINTS = _GroupedLookup(
    lambda t: [((t.schema, c.name), t) for c in t.constraints] if isinstance(t, TableDef) else []
)
_CHILDREN = _GroupedLookup(
    lambda t: [(key.parent, t) for key in t.foreign_keys] if isinstance(t, TableDef) else []
)
_SEQUENCES = _GroupedLookup(
    lambda s: [(s.owner[0], s)] if isinstance(s, SequenceDef) and s.owner else []
)


class Catalog:
    """Objects by oid, oldest first."""

    # The last one encoded, with its bytes: the next statement is about to ask for it.
    _latest: ClassVar[tuple[bytes, Catalog] | None] = None

    def __init__(self, lines: dict[int, bytes], objects: dict[int, Definition]) -> None:
        self.objects = objects
        self._lines = lines
        self._tables: dict[_Lookup[Any, Any], dict[Any, Any]] = {}

    @staticmethod
    def decode(data: bytes) -> Catalog:
        """Read a stored catalog. No bytes at all stand for a new database."""
        if not data:
            return Catalog({}, {}).put(PUBLIC)
        if (latest := Catalog._latest) and latest[0] == data:
            return latest[1]
        header, *lines = data.split(b"\n")
        if header != encoding.HEADER:
            raise encoding.unreadable(f"Its header is {header[:40]!r}.")
        objects = {found.oid: found for found in map(encoding.decode_object, lines)}
        return Catalog(dict(zip(objects, lines, strict=True)), objects)

    def encode(self) -> bytes:
        data = b"\n".join([encoding.HEADER, *self._lines.values()])
        Catalog._latest = data, self
        return data

    def put(self, *definitions: Definition, removing: Collection[int] = ()) -> Catalog:
        """Return a catalog with these objects added or replaced, less those of `removing`."""
        lines = {d.oid: encoding.encode_object(d) for d in definitions if d.oid not in removing}
        # Read back, they are just what a later reader of the file gets.
        new = {oid: encoding.decode_object(line) for oid, line in lines.items()}
        old = [self.objects[oid] for oid in (*new, *removing) if oid in self.objects]
        changed = Catalog(self._lines | lines, self.objects | new)
        for oid in removing:
            changed._lines.pop(oid, None)
            changed.objects.pop(oid, None)
        for lookup, table in self._tables.copy().items():
            changed._tables[lookup] = table.copy()
            lookup.patch(changed._tables[lookup], old, new.values())
        return changed

    @staticmethod
    def merge(old: bytes, own: bytes, other: bytes) -> bytes:
        """Return a stored catalog with the changes of two that came of `old`, to other objects."""
        before, after, latest = (Catalog.decode(data)._lines for data in (old, own, other))
        lines = latest | {oid: line for oid, line in after.items() if before.get(oid) != line}
        kept = (line for oid, line in lines.items() if oid in after or oid not in before)
        return b"\n".join([encoding.HEADER, *kept])

    def agrees_on(self, other: Catalog, table: int) -> bool:
        """Return whether two catalogs have the same table, and the same keys that refer to it."""
        keys = ([key for _, key in each.references(table)] for each in (self, other))
        return self._lines.get(table) == other._lines.get(table) and eq(*keys)

    def all(self, kind: type[D]) -> Iterator[D]:
        return (found for found in self.objects.values() if isinstance(found, kind))

    def _table(self, lookup: _Lookup[Any, Any]) -> dict[Any, Any]:
        if (table := self._tables.get(lookup)) is None:
            lookup.patch(table := {}, (), self.objects.values())
            self._tables[lookup] = table
        return table

    def _group(self, lookup: _GroupedLookup[Any, Any], key: object) -> list[Any]:
        group = self._table(lookup).get(key)
        return [group[oid] for oid in sorted(group)] if group else []

    @property
    def indexes(self) -> Mapping[int, IndexOf]:
        return self._table(_INDEXES)

    @property
    def relations(self) -> Mapping[tuple[str, str], UserRelation]:
        """Tables, views, sequences and indexes, by schema and name."""
        return self._table(_RELATIONS)

    @property
    def schemas(self) -> Mapping[str, SchemaDef]:
        return self._table(_SCHEMAS)

    @property
    def enums(self) -> Mapping[tuple[str, str], EnumDef]:
        return self._table(_ENUMS)

    @property
    def extensions(self) -> Mapping[str, ExtensionDef]:
        return self._table(_EXTENSIONS)

    @property
    def unpopulated(self) -> Collection[TableDef]:
        """The materialized views that were made WITH NO DATA."""
        return self._table(_EMPTY_VIEWS).values()

    def functions(self, schema: str, name: str) -> list[FunctionDef]:
        return self._group(_FUNCTIONS, (schema, name))

    def constraint_owners(self, schema: str, name: str) -> list[TableDef]:
        """Return the tables that have a constraint of this name."""
        return self._group(_CONSTRAINTS, (schema, name))

    def owned_sequences(self, table: int) -> list[SequenceDef]:
        return self._group(_SEQUENCES, table)

    def references(self, parent: int) -> list[tuple[TableDef, ForeignKeyDef]]:
        """Return the foreign keys that point at a table, oldest first, each with its own table."""
        children = self._group(_CHILDREN, parent)
        keys = ((child, key) for child in children for key in child.foreign_keys)
        return sorted((pair for pair in keys if pair[1].parent == parent), key=lambda p: p[1].oid)
