"""How this package uses a caller's connection, and leaves its transaction as it was."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import (
    check_connection,
    exists,
)

_turns: WeakKeyDictionary[sqlvec.Connection, threading.RLock] = WeakKeyDictionary()


class caller_transaction:
    """A block that uses the caller's connection.

    Statements join the caller's transaction if one is open, and otherwise leave none open. It is a
    class, since generators would add a tenth to the time of a short walk.
    """

    def __init__(self, db: sqlvec.Connection) -> None:
        check_connection(db)
        self.db, self._is_switched = db, False
        self._turn = _turns.get(db) or _turns.setdefault(db, threading.RLock())

    def __enter__(self) -> None:
        self._turn.acquire()
        try:
            if not (self.db.autocommit or self.db.in_transaction):
                self.db.autocommit = self._is_switched = True
        except BaseException:
            self._turn.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            if self._is_switched and not self.db.closed:
                self.db.autocommit = False
        finally:
            self._turn.release()


class reading(caller_transaction):
    """A `caller_transaction` that raises if the database has no graph."""

    def __enter__(self) -> None:
        # A statement that failed for want of a table would spoil the caller's transaction.
        if self.db.in_transaction and not has_graph(self.db):
            raise _no_graph()
        super().__enter__()

    def __exit__(self, *failure: object) -> None:
        super().__exit__()
        if failure[0] in (errors.UndefinedTable, errors.InvalidSchemaName):
            raise _no_graph() from None


@contextmanager
def writing(db: sqlvec.Connection) -> Iterator[None]:
    """Run the block as the graph's only writer, so that what it reads stays true."""
    with reading(db), db.transaction():
        db.execute("LOCK TABLE graph.jobs IN EXCLUSIVE MODE")
        yield


def has_graph(db: sqlvec.Connection) -> bool:
    return exists(db, "graph.jobs")


def _no_graph() -> errors.Error:
    return errors.UndefinedTable(
        "the database has no graph", hint="Make one with: sqlvec ingest DB PATH"
    )
