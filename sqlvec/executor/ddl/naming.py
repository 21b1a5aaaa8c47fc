"""The names that PostgreSQL makes up for indexes, constraints and sequences."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.schema import TableDef

MAX_NAME_BYTES = 63


def new_relation_name(names: Names, table: TableDef, columns: Sequence[str], label: str) -> str:
    """Return a name such as `docs_id_seq` that no relation or constraint in the schema has."""

    def is_taken(name: str) -> bool:
        is_constraint = label in ("pkey", "key") and _is_constraint_name(names, table, name)
        return is_constraint or is_relation_name(names, table, name)

    return _choose(table.name, columns, label, is_taken)


def is_relation_name(names: Names, table: TableDef, name: str) -> bool:
    """Return whether a relation beside `table`, which may be ahead of the catalog, has the name."""
    own = (table.name, *(index.name for index in table.indexes))
    return name in own or names.find_relation(table.schema, name) is not None


def constraint_name(
    names: Names, table: TableDef, given: str | None, columns: Sequence[str], label: str
) -> str:
    """Return the name `given` if the table has no such constraint yet, or else one made up."""
    if given is None:
        return _choose(table.name, columns, label, lambda n: _is_constraint_name(names, table, n))
    check_constraint_name_is_free(table, given)
    return given


def check_constraint_name_is_free(table: TableDef, name: str) -> None:
    if table.find_constraint(name):
        message = f'constraint "{name}" for relation "{table.name}" already exists'
        raise errors.DuplicateObject(message)


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return the names with a number after each repeat: `expr, expr1`."""
    chosen: list[str] = []
    for name in names:
        candidates = (f"{name}{number or ''}" for number in count())
        chosen.append(next(candidate for candidate in candidates if candidate not in chosen))
    return chosen


def _is_constraint_name(names: Names, table: TableDef, name: str) -> bool:
    owners = names.catalog_of(table.schema).constraint_owners(table.schema, name)
    return table.find_constraint(name) is not None or any(t.oid != table.oid for t in owners)


def _choose(table: str, columns: Sequence[str], label: str, taken: Callable[[str], bool]) -> str:
    candidates = (_join(table, "_".join(columns), f"{label}{number or ''}") for number in count())
    return next(name for name in candidates if not taken(name))


def _join(table: str, columns: str, label: str) -> str:
    """Return the three parts, with the longer of the first two cut until the whole fits."""
    first, second = table.encode(), columns.encode()
    room = MAX_NAME_BYTES - len(label) - (2 if second else 1)
    while len(first) + len(second) > room:
        first, second = (first[:-1], second) if len(first) > len(second) else (first, second[:-1])
    parts = (first.decode(errors="ignore"), second.decode(errors="ignore"), label)
    return "_".join(filter(None, parts))
