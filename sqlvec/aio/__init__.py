"""The DB-API for asyncio. No statement runs on the event loop, and cancelling a task stops its."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from sqlvec import errors
from sqlvec.aio.worker import Worker
from sqlvec.dbapi import Connection, Cursor, Row, connect
from sqlvec.session.parameters import Parameters
from sqlvec.session.results import Description

if TYPE_CHECKING:
    import pandas as pd

P = ParamSpec("P")
T = TypeVar("T")

_FEW_ROWS = 256  # take less time to convert than to hand to the thread and back


def connect_async(
    path: str | os.PathLike[str], autocommit: bool = False, immutable: bool = False
) -> Opening:
    """Open an `AsyncConnection`, as `connect` would. Await it, or use it in `async with`."""
    return Opening(_open(partial(connect, path, autocommit, immutable)))


async def _open(open_connection: Callable[[], Connection]) -> AsyncConnection:
    worker = Worker()
    try:
        return AsyncConnection(await worker.run(None, open_connection), worker)
    except BaseException:
        worker.stop(lambda: None)
        raise


class Opening(Coroutine[Any, Any, "AsyncConnection"]):
    """A coroutine that opens a connection, and is also that connection's `async with`."""

    def __init__(self, opening: Coroutine[Any, Any, AsyncConnection]) -> None:
        self._opening = opening

    def send(self, value: Any) -> Any:
        return self._opening.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._opening.throw(*exception)

    def close(self) -> None:
        self._opening.close()

    def __await__(self) -> Generator[Any, None, AsyncConnection]:
        return self._opening.__await__()

    async def __aenter__(self) -> AsyncConnection:
        self._connection = await self._opening
        return self._connection

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._connection.__aexit__(kind)


class AsyncConnection:
    """A `Connection` for asyncio.

    Tasks may share it, and its transaction. Their statements run in the order of the calls.
    """

    __slots__ = ("__weakref__", "_stop", "_sync", "_worker")

    def __init__(self, connection: Connection, worker: Worker) -> None:
        self._sync, self._worker = connection, worker
        self._stop = weakref.finalize(self, worker.stop, connection.close)
        self._stop.atexit = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Commit, or roll back after an exception; then close."""
        try:
            if kind is None and not self.closed:
                await self.commit()
        finally:
            await self.close()

    @property
    def closed(self) -> bool:
        return self._sync.closed or not self._worker.is_alive

    @property
    def in_transaction(self) -> bool:
        return self._sync.in_transaction

    @property
    def notices(self) -> list[str]:
        return self._sync.notices

    @property
    def autocommit(self) -> bool:
        return self._sync.autocommit

    @autocommit.setter
    def autocommit(self, value: bool) -> None:
        if not self._worker.is_idle:
            raise errors.ActiveSqlTransaction("cannot change autocommit while a statement runs")
        self._sync.autocommit = value

    async def close(self) -> None:
        """Roll back what is not committed, and let go of the file."""
        try:
            if self._worker.is_alive:
                await self._worker.run(None, self._sync.close)
        finally:
            self._stop()

    def terminate(self) -> None:
        """Close the connection without waiting, so that it works outside any task."""
        self._stop()

    def cancel(self) -> None:
        """Stop the statement that is running, which then raises 57014 in its task."""
        with suppress(errors.InterfaceError):
            self._sync.cancel()

    async def run(
        self,
        function: Callable[Concatenate[Connection, P], T],
        /,
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> T:
        """Call `function` with the plain connection, off the event loop."""
        bound = partial(function, **keywords) if keywords else function
        return await self._worker.run(self.cancel, bound, self._sync, *arguments)

    def cursor(self) -> AsyncCursor:
        return AsyncCursor(self, self._sync.cursor())

    async def execute(self, sql: str, parameters: Parameters | None = None) -> AsyncCursor:
        cursor = await self._worker.run(self.cancel, self._sync.execute, sql, parameters)
        return AsyncCursor(self, cursor)

    async def executemany(
        self, sql: str, rows: Iterable[Parameters], *, returning: bool = False
    ) -> AsyncCursor:
        return await self.cursor().executemany(sql, rows, returning=returning)

    async def load(self, table: str, data: Any) -> int:
        return await self.run(Connection.load, table, data)

    async def commit(self) -> None:
        """Commit the transaction.

        Once it is called it is carried out, even if the task is cancelled. So is `rollback`.
        """
        await self._end_transaction(self._sync.commit)

    async def rollback(self) -> None:
        await self._end_transaction(self._sync.rollback)

    async def _end_transaction(self, end: Callable[[], None]) -> None:
        if self._worker.is_idle and not self.closed and not self._sync._has_written():
            end()
        else:
            await self._worker.run(None, end)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Self]:
        """Run the block in a transaction, or in a savepoint, that an exception rolls back."""
        block = ExitStack()
        try:
            await self._worker.run(None, block.enter_context, self._sync.transaction())
            yield self
        except BaseException:
            if self._worker.is_alive:
                await self._worker.run(None, block.__exit__, *sys.exc_info())
            raise
        await self._worker.run(None, block.close)


class AsyncCursor:
    """A `Cursor` for asyncio."""

    __slots__ = ("_sync", "connection")

    def __init__(self, connection: AsyncConnection, cursor: Cursor) -> None:
        self.connection, self._sync = connection, cursor

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sync.close()

    async def close(self) -> None:
        self._sync.close()

    async def _run(self, method: Callable[..., object], *arguments: Any) -> Self:
        await self.connection._worker.run(self.connection.cancel, method, *arguments)
        return self

    async def execute(self, sql: str, parameters: Parameters | None = None) -> Self:
        return await self._run(self._sync.execute, sql, parameters)

    async def executemany(
        self, sql: str, rows: Iterable[Parameters], *, returning: bool = False
    ) -> Self:
        return await self._run(partial(self._sync.executemany, returning=returning), sql, rows)

    async def copy(self, sql: str, file: IO[bytes]) -> Self:
        return await self._run(self._sync.copy, sql, file)

    def nextset(self) -> bool | None:
        return self._sync.nextset()

    @property
    def closed(self) -> bool:
        return self._sync.closed

    @property
    def description(self) -> Sequence[Description] | None:
        return self._sync.description

    @property
    def rowcount(self) -> int:
        return self._sync.rowcount

    @property
    def rownumber(self) -> int | None:
        return self._sync.rownumber

    @property
    def statusmessage(self) -> str | None:
        return self._sync.statusmessage

    @property
    def arraysize(self) -> int:
        return self._sync.arraysize

    @arraysize.setter
    def arraysize(self, size: int) -> None:
        self._sync.arraysize = size

    async def _fetch(self, fetch: Callable[[], T], size: int) -> T:
        worker = self.connection._worker
        return await worker.run(None, fetch) if size > _FEW_ROWS and worker.is_alive else fetch()

    async def fetchone(self) -> Row | None:
        return self._sync.fetchone()

    async def fetchmany(self, size: int | None = None) -> list[Row]:
        size = self.arraysize if size is None else size
        return await self._fetch(partial(self._sync.fetchmany, size), size)

    async def fetchall(self) -> list[Row]:
        return await self._fetch(self._sync.fetchall, self._sync.rowcount)

    async def fetchtext(self, size: int | None = None) -> list[tuple[str | None, ...]]:
        return await self._fetch(partial(self._sync.fetchtext, size), size or self._sync.rowcount)

    async def df(self) -> pd.DataFrame:
        return await self._fetch(self._sync.df, sys.maxsize)  # it may have to import pandas

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Row:
        if (row := self._sync.fetchone()) is None:
            raise StopAsyncIteration
        return row
