"""What depends on what, for DROP and for pg_depend."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from sqlvec.catalog.builtin_types import element_of
from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.extensions import extension_of_type
from sqlvec.catalog.names import Names
from sqlvec.catalog.sql_printer import sql_printer
from sqlvec.schema import (
    WHOLE,
    Definition,
    FunctionDef,
    Reference,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.types.base import Type


class Part(NamedTuple):
    """Something that can be dropped: a whole object, or a piece of a table."""

    kind: Literal["object", "column", "default", "index", "constraint", "trigger"]
    owner: int  # the oid of the object or table
    id: int = WHOLE  # a column's id, or the oid of an index, a constraint or a trigger

    @property
    def reference(self) -> Reference | None:
        """How others refer to it, if they can."""
        if self.kind == "index":
            return self.id, WHOLE
        return (self.owner, self.id) if self.kind in ("object", "column") else None

    @staticmethod
    def of(found: Definition | IndexOf) -> "Part":
        if isinstance(found, IndexOf):
            return Part("index", found.table.oid, found.oid)
        return Part("object", found.oid)


class Edge(NamedTuple):
    dependent: Part
    needs: Reference
    automatic: bool = False  # it goes with what it needs, even without CASCADE


def enum_oid(type: Type | None) -> int | None:
    """Return the enum that `type` is, or is an array of."""
    element = type and element_of(type)
    return element.oid if element and element.category == "E" else None


def grouping_edges(names: Names) -> Iterator[Edge]:
    """Yield an edge from each view to each primary key that lets its GROUP BY omit columns.

    Only binding a view tells, so these are apart from `Edges`, for those who need them.
    """
    for view in names.everything():
        if (
            isinstance(view, TableDef | ViewDef)
            and view.query
            and "group" in view.query.text.lower()
        ):
            keys = sql_printer().view(names, view, False).primary_keys
            yield from (Edge(Part.of(view), (oid, WHOLE)) for oid in sorted(keys))


class Edges:
    """The dependencies that can be read from the definitions themselves."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.extensions = {name: found.oid for name, found in names.shared.extensions.items()}

    def all(self) -> Iterator[Edge]:
        return chain.from_iterable(map(self.of, self.names.everything()))

    def of(self, found: Definition) -> Iterator[Edge]:
        if isinstance(found, SchemaDef):
            return
        whole = Part.of(found)
        yield from (Edge(whole, needed) for needed in self._needs(found))
        if schema := self.names.shared.schemas.get(found.schema):
            yield Edge(whole, (schema.oid, WHOLE))
        if isinstance(found, SequenceDef) and found.owner:
            yield Edge(whole, found.owner, True)
        if isinstance(found, TableDef):
            yield from self._of_columns(found)
            yield from self._of_indexes(found)
            yield from self._of_constraints(found)
        if isinstance(found, TableDef | ViewDef):
            for trigger in found.triggers:
                part, own = Part("trigger", found.oid, trigger.oid), (found.oid, WHOLE)
                needs = (own, *trigger.uses, *((found.oid, id) for id in trigger.columns))
                yield from (Edge(part, needed, needed == own) for needed in dict.fromkeys(needs))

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
            if oid := enum_oid(type) or self.extensions.get(extension_of_type(type) or ""):
                yield oid, WHOLE
            elif type.category == "C":
                yield type.oid, WHOLE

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
