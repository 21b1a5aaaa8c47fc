"""pg_catalog and information_schema: ordinary relations whose rows are made from the catalog."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from sqlvec import errors
from sqlvec.catalog.system.absent import is_in_postgresql
from sqlvec.types.base import Type, Value

if TYPE_CHECKING:
    from sqlvec.catalog.names import Names

SYSTEM_SCHEMAS = ("pg_catalog", "information_schema")


@dataclass(frozen=True, eq=False)
class SystemRelation:
    """`rows` gives a tuple of internal values for each row, in the order of `columns`."""

    oid: int
    schema: str
    name: str
    columns: tuple[tuple[str, Type], ...]
    rows: Callable[[Names], Iterable[tuple[Value, ...]]]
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
