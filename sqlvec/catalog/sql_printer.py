"""Prints stored SQL for display. That takes the binder, so a higher layer registers how."""

from collections.abc import Callable
from typing import NamedTuple

from sqlvec.catalog.names import Names
from sqlvec.schema import StoredQuery, TableDef, ViewDef


class Shown(NamedTuple):
    text: str
    extensions: frozenset[str]  # those that PostgreSQL would need for it
    primary_keys: frozenset[int] = frozenset()  # those without which its GROUP BY is not valid


class SqlPrinter(NamedTuple):
    view: Callable[[Names, TableDef | ViewDef, bool], Shown]  # the last asks for the pretty form
    expression: Callable[[Names, TableDef, str], Shown]
    # The names of the columns that can be written through a view; None if it cannot even DELETE.
    writable_columns: Callable[[Names, ViewDef], frozenset[str] | None]
    condition: Callable[[Names, StoredQuery, bool], str]  # a trigger's WHEN


_printer: SqlPrinter


def register_sql_printer(printer: SqlPrinter) -> None:
    global _printer
    _printer = printer


def sql_printer() -> SqlPrinter:
    return _printer
