"""What a system relation is, and how names find one. `catalog.system` declares them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlvec import errors
from sqlvec.catalog.unbuilt_relations import is_in_postgresql
from sqlvec.types.base import Type, Value
from sqlvec.types.column import Column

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
    read: Callable[[Any], Contents]  # of a `Names`, which is built on this module
    retired: tuple[str, ...] = ()  # text columns that older clients ask for, NULL and unlisted


Relations = Mapping[tuple[str, str], SystemRelation]  # by schema and name
_declare: Callable[[], Relations]


def register_system_relations(declare: Callable[[], Relations]) -> None:
    """Say how to declare the relations, which is done only once a statement names one."""
    global _declare
    _declare = declare


@cache
def system_relations() -> Relations:
    """Return every system relation."""
    return _declare()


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
