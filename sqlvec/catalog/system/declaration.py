"""How a system relation is declared: its columns in one string, and its rows as dicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial

from sqlvec.catalog.names import Names
from sqlvec.catalog.system import column_types, object_ids  # noqa: F401
from sqlvec.catalog.system_relation import Contents, SystemRelation
from sqlvec.types.arrays import array_of
from sqlvec.types.base import Type, Value
from sqlvec.types.registry import TYPES

Row = Mapping[str, Value]
Rows = Iterable[Row]
Fresh = Callable[[Names, Sequence[Value]], Value]
Source = Callable[[Names], Rows]

RELATIONS: dict[tuple[str, str], SystemRelation] = {}


def _column(declaration: str) -> tuple[str, Type, Value]:
    declaration, given, default = declaration.partition("=")
    name, _, type_name = declaration.partition(":")
    element = TYPES[type_name.removesuffix("[]") or "name"]
    type = array_of(element) if type_name.endswith("[]") else element
    if given:
        return name, type, None if default == "NULL" else type.parse(default)
    return name, type, {"B": False, "N": 0}.get(type.category)


def relation(
    name: str,
    oid: int,
    columns: str,
    live: bool = False,
    retired: str = "",
    fresh: Mapping[str, Fresh] = {},
) -> Callable[[Source], Source]:
    """Declare the relation whose rows the decorated function gives.

    Each column is `name:type=default`. The type is `name` unless given. The default, for rows that
    leave the column out, is otherwise false, 0 or NULL. Rows are computed once for each state of
    the catalog, unless they are `live` and depend on more than that. If only a column does, `fresh`
    gives its value for a row.
    """
    schema, _, name = name.rpartition(".")
    declared = [_column(declaration) for declaration in columns.split()]
    defaults = {column: default for column, _, default in declared}

    def declare(source: Source) -> Source:
        def read(names: Names) -> Contents:
            rows = [tuple({**defaults, **row}.values()) for row in source(names)]
            positions = list(defaults)
            return Contents(rows, {positions.index(c): partial(f, names) for c, f in fresh.items()})

        typed = tuple((column, type) for column, type, _ in declared)
        kept = read if live else lru_cache(maxsize=2)(read)
        found = SystemRelation(
            oid, schema or "pg_catalog", name, typed, kept, tuple(retired.split())
        )
        RELATIONS[found.schema, name] = found
        return source

    return declare
