"""What depends on what. Every kind of DROP goes through `drop`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from sqlvec import errors
from sqlvec.catalog.builtin_types import EXTENSION_TYPES
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.names import Names, signature
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.lookup import Object, kind_of
from sqlvec.executor.ddl.stored import enum_oid
from sqlvec.schema import (
    WHOLE,
    Definition,
    ExtensionDef,
    FunctionDef,
    Reference,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type


class Part(NamedTuple):
    """Something that can be dropped: a whole object, or a piece of a table."""

    kind: Literal["object", "column", "default", "index", "constraint"]
    owner: int  # the oid of the object or table
    id: int = WHOLE  # a column's id, or the oid of an index or constraint

    @property
    def reference(self) -> Reference | None:
        """How others refer to it, if they can."""
        if self.kind == "index":
            return self.id, WHOLE
        return (self.owner, self.id) if self.kind in ("object", "column") else None

    @staticmethod
    def of(found: Object) -> "Part":
        if isinstance(found, IndexOf):
            return Part("index", found.table.oid, found.oid)
        return Part("object", found.oid)


class Edge(NamedTuple):
    dependent: Part
    needs: Reference
    automatic: bool = False  # it goes with what it needs, even without CASCADE


def drop(edit: Edit, targets: Iterable[Part], cascade: bool) -> None:
    """Remove `targets` with what belongs to them, and under CASCADE all that needs them."""
    names, asked = edit.names, list(targets)
    if not asked:
        return
    graph: defaultdict[Reference | None, list[Edge]] = defaultdict(list)
    for edge in _Edges(names).all():
        graph[edge.needs].append(edge)
    doomed = _reach(graph, asked)
    edges = (edge for part in doomed for edge in graph.get(part.reference, ()))
    belonging = {*asked, *(edge.dependent for edge in edges if edge.automatic)}
    others = [part for part in doomed if part not in belonging]
    if others and not cascade:
        lines = (
            f"{describe(names, part)} depends on {describe(names, doomed[part])}" for part in others
        )
        what = describe(names, asked[0]) if len(asked) == 1 else "the desired objects"
        raise errors.DependentObjectsStillExist(
            f"cannot drop {what} because other objects depend on {'them' if asked[1:] else 'it'}",
            detail="\n".join(lines),
            hint="Use DROP ... CASCADE to drop the dependent objects too.",
        )
    if others:
        what = f"{len(others)} other objects" if others[1:] else describe(names, others[0])
        edit.notice(f"drop cascades to {what}")
    _remove(edit, set(doomed))


def describe(names: Names, part: Part) -> str:
    """As PostgreSQL's messages put it."""
    owner = names.by_oid(part.owner)
    assert isinstance(owner, Definition)
    whole = f"{kind_of(owner)} {owner.name}"
    if isinstance(owner, FunctionDef):
        return f"{whole}({', '.join(map(repr, signature(owner)))})"
    if part.kind == "object" or not isinstance(owner, TableDef):
        return whole
    if part.kind in ("column", "default"):
        column = f"column {owner.column(part.id).name} of {whole}"
        return column if part.kind == "column" else f"default value for {column}"
    name = next(p.name for p in (*owner.indexes, *owner.constraints) if p.oid == part.id)
    return f"index {name}" if part.kind == "index" else f"constraint {name} on {whole}"


def _reach(graph: Mapping[Reference | None, list[Edge]], start: list[Part]) -> dict[Part, Part]:
    """Everything that needs `start`, directly or not, each with the part that led to it."""
    reached = {part: part for part in start}
    pending = list(start)
    while pending:
        part = pending.pop()
        for edge in graph.get(part.reference, ()):
            if edge.dependent not in reached:
                reached[edge.dependent] = part
                pending.append(edge.dependent)
    return reached


class _Edges:
    """Every dependency in the catalog, read from the definitions themselves."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.extensions = {found.name: found.oid for found in names.all(ExtensionDef)}

    def all(self) -> Iterator[Edge]:
        names = self.names
        for found in names.everything():
            if isinstance(found, SchemaDef):
                continue
            whole = Part.of(found)
            yield from (Edge(whole, needed) for needed in self._needs(found))
            if schema := names.shared.schemas.get(found.schema):
                yield Edge(whole, (schema.oid, WHOLE))
            if isinstance(found, SequenceDef) and found.owner:
                yield Edge(whole, found.owner, True)
            if isinstance(found, TableDef):
                yield from self._of_columns(found)
                yield from self._of_indexes(found)
                yield from self._of_constraints(found)

    def _needs(self, found: Definition) -> Iterator[Reference]:
        if isinstance(found, TableDef | ViewDef) and found.query:
            yield from found.query.uses
            yield from self._of_types(column.type for column in found.columns)
        elif isinstance(found, FunctionDef):
            typed = (*found.parameters, *(() if found.row_of else found.columns))
            yield from self._of_types((found.result, *(item.type for item in typed)))
            if found.row_of:
                yield found.row_of, WHOLE

    def _of_types(self, types: Iterable[Type]) -> Iterator[Reference]:
        for type in types:
            element = type.element if isinstance(type, ArrayType) else type
            extension = self.extensions.get("vector") if element.name in EXTENSION_TYPES else None
            if oid := enum_oid(type) or extension:
                yield oid, WHOLE

    def _of_columns(self, table: TableDef) -> Iterator[Edge]:
        for column in table.visible_columns:
            part = Part("column", table.oid, column.id)
            yield Edge(part, (table.oid, WHOLE), True)
            yield from (Edge(part, needed) for needed in self._of_types([column.type]))
            if column.default is not None:
                part = Part("default", table.oid, column.id)
                yield Edge(part, (table.oid, column.id), True)
            yield from (Edge(part, needed) for needed in column.uses)

    def _of_indexes(self, table: TableDef) -> Iterator[Edge]:
        trigrams = self.extensions.get("pg_trgm")
        for index in table.indexes:
            part = Part("index", table.oid, index.oid)
            yield Edge(part, (table.oid, WHOLE), True)
            for column in map(table.column, index.column_ids):
                for needed in column.uses if column.hidden else [(table.oid, column.id)]:
                    yield Edge(part, needed, needed[0] == table.oid)
            if trigrams and any("trgm" in (key.operator_class or "") for key in index.keys):
                yield Edge(part, (trigrams, WHOLE))

    def _of_constraints(self, table: TableDef) -> Iterator[Edge]:
        for check in table.checks:
            part = Part("constraint", table.oid, check.oid)
            yield Edge(part, (table.oid, WHOLE), True)
            yield from (Edge(part, needed, needed[0] == table.oid) for needed in check.uses)
        for key in table.foreign_keys:
            part = Part("constraint", table.oid, key.oid)
            yield from (Edge(part, (table.oid, id), True) for id in key.columns)
            yield from (Edge(part, (key.parent, id)) for id in (WHOLE, *key.parent_columns))
            yield Edge(part, (key.parent_index, WHOLE))


def _remove(edit: Edit, doomed: set[Part]) -> None:
    names = edit.names
    gone = {part.owner for part in doomed if part.kind == "object"}
    trimmed = [_without(names.table(oid), doomed) for oid in {p.owner for p in doomed} - gone]
    edit.put(*trimmed, removing=list(gone))
    for table in trimmed:
        edit.workspace.alter(table)
    for found in map(names.by_oid, gone):
        if isinstance(found, TableDef):
            edit.workspace.drop(found)


def _without(table: TableDef, doomed: set[Part]) -> TableDef:
    def ids(kind: str) -> set[int]:
        return {part.id for part in doomed if (part.kind, part.owner) == (kind, table.oid)}

    indexes, constraints = ids("index"), ids("constraint")
    columns, defaults = ids("column"), ids("default")
    table = table.without_indexes(indexes)
    return replace(
        table,
        columns=tuple(
            replace(c, default=None, identity=None, uses=()) if c.id in defaults else c
            for c in table.columns
            if c.id not in columns
        ),
        checks=tuple(check for check in table.checks if check.oid not in constraints),
        foreign_keys=tuple(key for key in table.foreign_keys if key.oid not in constraints),
    )
