"""Opens a database that a caller names, and runs short queries on a connection."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlvec
from sqlvec import errors

Database = sqlvec.Connection | str | os.PathLike[str]


@contextmanager
def opened(database: Database, may_create: bool = False) -> Iterator[sqlvec.Connection]:
    """Yield the caller's own connection, which stays open, or else a new one for the block."""
    if not isinstance(database, str | bytes | os.PathLike):
        check_connection(database)
        yield database
        return
    if not may_create and (name := os.fsdecode(database)) != ":memory:":
        if not os.path.exists(name):
            raise errors.UndefinedFile(f'database "{name}" does not exist')
        if os.path.isfile(name) and not os.path.getsize(name):  # connecting would fill it
            raise errors.UndefinedFile(f'file "{name}" is empty, and is not a database')
    with sqlvec.connect(database, autocommit=True) as db:
        yield db


def check_connection(db: object) -> None:
    if not isinstance(db, sqlvec.Connection):
        raise errors.InterfaceError(
            f"expected a connection from sqlvec.connect, not {type(db).__name__}",
            hint="On an async connection, use `await db.run(function, *arguments)`.",
        )


def rows(db: sqlvec.Connection, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
    return db.execute(sql, parameters or None).fetchall()


def column(db: sqlvec.Connection, sql: str, *parameters: object) -> list[Any]:
    return [row[0] for row in rows(db, sql, *parameters)]


def scalar(db: sqlvec.Connection, sql: str, *parameters: object) -> Any:
    return rows(db, sql, *parameters)[0][0]


def exists(db: sqlvec.Connection, relation: str) -> bool:
    return bool(scalar(db, "SELECT to_regclass(?) IS NOT NULL", relation))


def literal(db: sqlvec.Connection, text: str) -> str:
    return str(scalar(db, "SELECT quote_literal(?::text)", text))
