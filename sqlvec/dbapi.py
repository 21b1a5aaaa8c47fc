"""The DB-API (PEP 249), with psycopg 3's habits."""

from __future__ import annotations

import datetime as dt
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, Self

from sqlvec import errors, frames
from sqlvec.session import Session
from sqlvec.session.parameters import Parameters
from sqlvec.session.results import Description, Parsers, Result
from sqlvec.session.transaction import Transaction
from sqlvec.types.registry import TYPES

if TYPE_CHECKING:
    import pandas as pd

apilevel = "2.0"
threadsafety = 2  # threads may share a connection, and take turns at it
paramstyle = "qmark"

Row = tuple[Any, ...]
_ROWS_AT_ONCE = 1024  # converted ahead when rows are fetched one by one


def connect(
    path: str | os.PathLike[str], autocommit: bool = False, immutable: bool = False
) -> Connection:
    """Open the database at `path`, creating it if need be; ":memory:" is a throw-away one.

    With `immutable`, no lock is taken and nothing may write to the file meanwhile.

    >>> with connect(":memory:") as db:
    ...     db.execute("SELECT cosine(?, '[0,1]'::vector)", ([1, 0],)).fetchone()
    (1.0,)
    """
    name = os.fsdecode(path)
    return Connection(Session(None if name == ":memory:" else name, autocommit, immutable))


class Connection:
    # So that setting an option which only other drivers have is an error, and is not ignored.
    __slots__ = ("__weakref__", "_blocks", "_lock", "_release", "_session")

    Error, Warning, InterfaceError = errors.Error, errors.Warning, errors.InterfaceError
    DatabaseError, DataError = errors.DatabaseError, errors.DataError
    OperationalError, IntegrityError = errors.OperationalError, errors.IntegrityError
    InternalError, ProgrammingError = errors.InternalError, errors.ProgrammingError
    NotSupportedError = errors.NotSupportedError

    def __init__(self, session: Session) -> None:
        self._session: Session | None = session
        self._lock = threading.RLock()
        _connections.add(self)
        self._blocks = 0  # how many `transaction()`s are open
        self._release = weakref.finalize(self, session.disconnect)
        self._release.atexit = False  # another thread may still be reading the file

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Commit, or roll back after an exception; then close."""
        try:
            if kind is None and not self.closed:
                self.commit()
        finally:
            self.close()

    def _open(self) -> Session:
        if self._session is None:
            raise errors.InterfaceError("the connection is closed")
        return self._session

    @property
    def closed(self) -> bool:
        return self._session is None

    @property
    def in_transaction(self) -> bool:
        return self._open().transaction.in_block

    @property
    def notices(self) -> list[str]:
        """What statements had to say that was not an error. The list is yours to clear."""
        return self._open().notices

    @property
    def autocommit(self) -> bool:
        return self._open().autocommit

    @autocommit.setter
    def autocommit(self, value: bool) -> None:
        if self.in_transaction and value != self.autocommit:
            raise errors.ActiveSqlTransaction("cannot change autocommit inside a transaction")
        self._open().autocommit = value

    def close(self) -> None:
        """Roll back what is not committed, and let go of the file."""
        with self._lock:
            session, self._session = self._session, None
            try:
                self._release()
            except BaseException:  # Ctrl-C must not leave a lock held
                if session:
                    session.disconnect()
                raise

    def cancel(self) -> None:
        """Stop the statement that is running, from another thread."""
        self._open().is_cancelled = True

    def cursor(self) -> Cursor:
        self._open()
        return Cursor(self)

    def execute(self, sql: str, parameters: Parameters | None = None) -> Cursor:
        return Cursor(self).execute(sql, parameters)

    def executemany(
        self, sql: str, rows: Iterable[Parameters], *, returning: bool = False
    ) -> Cursor:
        return Cursor(self).executemany(sql, rows, returning=returning)

    def load(self, table: str, data: Any) -> int:
        """Insert a DataFrame, an Arrow table or a dict of arrays, atomically. Count the rows.

        Columns go by name, and those left out get their defaults. Vectors are fastest as a matrix.
        """
        columns = frames.columns_of(data)
        with self._lock:
            return self._open().load(table, columns).count

    def commit(self) -> None:
        """Commit the transaction.

        It is on disk when this returns. A failed transaction is rolled back, and this raises.
        """
        self._refuse_in_block("commit")
        self._commit()

    def _commit(self) -> None:
        if (
            not self._end_if_only_read(Transaction.commit)
            and self.execute("COMMIT").statusmessage != "COMMIT"
        ):
            raise errors.InFailedSqlTransaction(
                "the transaction was rolled back, because one of its statements had failed"
            )

    def rollback(self) -> None:
        self._refuse_in_block("rollback")
        if not self._end_if_only_read(Transaction.rollback):
            self.execute("ROLLBACK")

    def _end_if_only_read(self, end: Callable[[Transaction], None]) -> bool:
        """End a transaction that has only read, and return whether none is left.

        A pool ends one after each search, so skip the SQL.
        """
        with self._lock:
            session = self._open()
            if session.transaction.in_block and not (
                self._has_written() or session.transaction.has_failed or session.transaction.state
            ):
                end(session.transaction)
            return not session.transaction.in_block

    def _has_written(self) -> bool:
        """Return whether the transaction has written.

        If not, the end of the transaction takes microseconds.
        """
        workspace = self._open().workspace
        return workspace.shared.writing or workspace.has_temporary

    def _refuse_in_block(self, method: str) -> None:
        if self._blocks:
            raise errors.ProgrammingError(f"{method}() cannot be called inside transaction()")

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Run the block in a transaction, or in a savepoint, that an exception rolls back."""
        savepoint = f"_sqlvec_{self._blocks}" if self.in_transaction else None
        if savepoint:
            self.execute(f"SAVEPOINT {savepoint}")
        self._blocks += 1
        try:
            if not savepoint:
                self._open().begin()
            yield self
            if savepoint:
                self.execute(f"RELEASE {savepoint}")
            else:
                self._commit()
        except BaseException:
            if not self.closed and self.in_transaction:
                # If Ctrl-C came just after the release, the whole transaction fails.
                with suppress(errors.InvalidSavepointSpecification):
                    self.execute(
                        f"ROLLBACK TO {savepoint}; RELEASE {savepoint}" if savepoint else "ROLLBACK"
                    )
            raise
        finally:
            self._blocks -= 1


_connections: weakref.WeakSet[Connection] = weakref.WeakSet()


def _unlock_after_fork() -> None:
    """Give each connection a new lock in a forked child.

    One that another thread was using is then refused, rather than waited for.
    """
    for connection in _connections:
        connection._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_after_fork)


class Cursor:
    """A cursor, as PEP 249 has it.

    Its rows stay readable after later statements, commits and the connection's close.
    """

    __slots__ = ("_ahead", "_position", "_result", "arraysize", "closed", "connection", "parsers")

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self.closed = False
        self.parsers: Parsers | None = None  # by `type_code`, what makes a value of its text
        self._result: Result | None = None
        self._position = 0
        self._ahead: list[Row] | None = None  # the next rows, last first

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the rows, but keep `rowcount` and `statusmessage`."""
        result, self.closed, self._ahead = self._result, True, None
        self._result = result and Result(result.tag, result.count)

    def execute(
        self, sql: str, parameters: Parameters | None = None, *, _file: IO[bytes] | None = None
    ) -> Self:
        """Run `sql`, and return the cursor.

        If `sql` is several statements, `nextset` leads from one result to the next.
        """
        connection, self._result, self._position, self._ahead = self.connection, None, 0, None
        with connection._lock:
            if (session := connection._session) is None or self.closed:
                session = self._session()
            self._result = session.execute(sql, parameters, _file)
        return self

    def copy(self, sql: str, file: IO[bytes]) -> Self:
        """Run a COPY, with a binary `file` as its STDIN or STDOUT."""
        return self.execute(sql, _file=file)

    def executemany(self, sql: str, rows: Iterable[Parameters], *, returning: bool = False) -> Self:
        """Run one statement for each row of parameters: for all of them, or for none.

        With `returning`, the rows of all the runs can be fetched, in order, as one result.
        """
        self._result, self._position, self._ahead = None, 0, None
        with self.connection._lock:
            self._result = self._session().execute_many(sql, rows, returning)
        return self

    def _session(self) -> Session:
        if self.closed:
            raise errors.InterfaceError("the cursor is closed")
        return self.connection._open()

    def nextset(self) -> bool | None:
        if self._result is None or self._result.following is None:
            return None
        self._result, self._position, self._ahead = self._result.following, 0, None
        return True

    @property
    def description(self) -> Sequence[Description] | None:
        return self._result.shape.description if self._result and self._result.shape else None

    @property
    def rowcount(self) -> int:
        return self._result.count if self._result else -1

    @property
    def rownumber(self) -> int | None:
        return self._position if self._result and self._result.shape else None

    @property
    def statusmessage(self) -> str | None:
        """PostgreSQL's command tag, such as "INSERT 0 3"."""
        return self._result.status if self._result else None

    def _rows(self) -> Result:
        if self._result is None or self._result.shape is None:
            problem = "the cursor is closed" if self.closed else "there are no rows to fetch"
            raise (errors.InterfaceError if self.closed else errors.InvalidCursorName)(problem)
        return self._result

    def _advance(self, size: int | None, as_text: bool = False) -> list[Row]:
        result, start = self._rows(), self._position
        stop = result.count if size is None else min(start + max(size, 0), result.count)
        rows = result.rows(start, stop, as_text, self.parsers)
        self._position, self._ahead = stop, None
        return rows

    def fetchone(self) -> Row | None:
        if not self._ahead:
            if (result := self._result) is None or result.shape is None:
                result = self._rows()
            stop = min(self._position + _ROWS_AT_ONCE, result.count)
            self._ahead = result.some_rows(self._position, stop, False, self.parsers)[::-1]
            if not self._ahead:
                return None
        self._position += 1
        return self._ahead.pop()

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._advance(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        if (result := self._result) is None or result.shape is None:
            result = self._rows()
        rows = result.rows(self._position, result.count, False, self.parsers)
        self._position, self._ahead = result.count, None
        return rows

    def fetchtext(self, size: int | None = None) -> list[tuple[str | None, ...]]:
        """Return the remaining rows, or the next `size`, with values as PostgreSQL prints them."""
        return self._advance(size, as_text=True)

    def df(self) -> pd.DataFrame:
        """Return the remaining rows as a pandas DataFrame."""
        frame = frames.data_frame(result := self._rows(), self._position)
        self._position, self._ahead = result.count, None
        return frame

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def setinputsizes(self, sizes: object) -> None:
        """Do nothing, as PEP 249 allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Do nothing, as PEP 249 allows."""


class TypeGroup(frozenset[int]):
    """A set of types that equals the `type_code` of each."""

    def __eq__(self, other: object) -> bool:
        return other in self if isinstance(other, int) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = frozenset.__hash__


def _group(names: str) -> TypeGroup:
    return TypeGroup(TYPES[name].oid for name in names.split())


STRING = _group("text varchar bpchar name char")
BINARY = _group("bytea")
NUMBER = _group("int2 int4 int8 float4 float8 numeric")
DATETIME = _group("date time timestamp timestamptz interval")
ROWID = _group("oid")

Date, Time, Timestamp, Binary = dt.date, dt.time, dt.datetime, bytes
DateFromTicks, TimestampFromTicks = dt.date.fromtimestamp, dt.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> dt.time:
    return TimestampFromTicks(ticks).time()
