"""pg_catalog and information_schema: ordinary relations whose rows are made from the catalog."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from sqlvec import errors
from sqlvec.catalog.system.absent import is_in_postgresql
from sqlvec.types.base import Type, Value
from sqlvec.types.column import Column

if TYPE_CHECKING:
    from sqlvec.catalog.names import Names

SYSTEM_SCHEMAS = ("pg_catalog", "information_schema")


@dataclass(frozen=True, eq=False)
class Contents:
    """The rows of a system relation, each the internal values in the order of its columns.

    Tools read a catalog again for each row of another, so each column is made only once.
    """

    rows: Sequence[Sequence[Value]]
    # By position, the columns that depend on more than the catalog, as functions of a row.
    fresh: Mapping[int, Callable[[Sequence[Value]], Value]] = field(default_factory=dict)
    _made: dict[int, Column] = field(default_factory=dict)

    def column(self, position: int, type: Type) -> Column:
        if position in self.fresh:
            return Column.of(type, list(map(self.fresh[position], self.rows)))
        if position not in self._made:
            self._made[position] = Column.of(type, [row[position] for row in self.rows])
        return self._made[position]


@dataclass(frozen=True, eq=False)
class SystemRelation:
    oid: int
    schema: str
    name: str
    columns: tuple[tuple[str, Type], ...]
    read: Callable[[Names], Contents]
    retired: tuple[str, ...] = ()  # text columns that older clients ask for, NULL and unlisted


@cache
def system_relations() -> Mapping[tuple[str, str], SystemRelation]:
    """Every system relation, by schema and name. They are declared when first asked for."""
    from sqlvec.catalog.system import (  # noqa: F401
        declaration,
        empty,
        information_schema,
        information_schema_routines,
        pg_database,
        pg_depend,
        pg_functions,
        pg_operators,
        pg_relations,
        pg_statistics,
        pg_text_search,
        pg_types,
    )

    return declaration.RELATIONS


@cache
def _by_oid() -> Mapping[int, SystemRelation]:
    return {found.oid: found for found in system_relations().values()}


def system_relation_by_oid(oid: int) -> SystemRelation | None:
    return _by_oid().get(oid)


def find_system_relation(schema: str, name: str) -> SystemRelation | None:
    # Every unqualified table name is tried in pg_catalog first, which must not load the relations.
    if schema == "information_schema" or (schema == "pg_catalog" and name.startswith("pg_")):
        found = system_relations().get((schema, name))
        if found is None and is_in_postgresql(schema, name):
            raise errors.unsupported(f"the system relation {schema}.{name}")
        return found
    return None
