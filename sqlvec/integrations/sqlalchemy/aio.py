"""The dialect of `create_async_engine`: an async connection, in the shape of a plain one."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Self

from sqlalchemy.engine import AdaptedConnection
from sqlalchemy.util import await_only

import sqlvec
from sqlvec.integrations.sqlalchemy.dialect import SqlvecDialect


class _Cursor(sqlvec.Cursor):
    """A cursor that awaits its statements.

    Only running a statement can wait. Its rows are in memory afterwards.
    """

    __slots__ = ("_driver",)

    def __init__(self, driver: sqlvec.AsyncConnection, plain: sqlvec.Connection) -> None:
        super().__init__(plain)
        self._driver = driver

    def execute(self, sql: str, parameters: Any = None, **options: Any) -> Self:
        execute = super().execute
        return await_only(self._driver.run(lambda _: execute(sql, parameters, **options)))

    def executemany(self, sql: str, rows: Iterable[Any], **options: Any) -> Self:
        execute = super().executemany
        return await_only(self._driver.run(lambda _: execute(sql, rows, **options)))

    async def _async_soft_close(self) -> None:
        """Do nothing. SQLAlchemy calls this before it hands a result to code that cannot await."""


class _Connection(AdaptedConnection):
    __slots__ = ("_plain",)
    _connection: Any

    def __init__(self, driver: sqlvec.AsyncConnection) -> None:
        self._connection = driver
        self._plain = await_only(driver.run(lambda plain: plain))

    @property
    def closed(self) -> bool:
        return bool(self._connection.closed)

    @property
    def in_transaction(self) -> bool:
        return self._plain.in_transaction

    @property
    def autocommit(self) -> bool:
        return self._plain.autocommit

    @autocommit.setter
    def autocommit(self, value: bool) -> None:
        self._connection.autocommit = value

    def cursor(self) -> _Cursor:
        return _Cursor(self._connection, self._plain)

    def commit(self) -> None:
        await_only(self._connection.commit())

    def rollback(self) -> None:
        await_only(self._connection.rollback())

    def close(self) -> None:
        await_only(self._connection.close())


class _Module:
    """A stand-in for the module `sqlvec`, with another `connect`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sqlvec, name)

    def connect(
        self,
        *arguments: Any,
        async_creator_fn: Callable[..., Awaitable[Any]] = sqlvec.connect_async,
        **options: Any,
    ) -> _Connection:
        return _Connection(await_only(async_creator_fn(*arguments, **options)))


class AsyncSqlvecDialect(SqlvecDialect):
    is_async = True
    supports_statement_cache = True
    has_terminate = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return _Module()

    def get_driver_connection(self, connection: Any) -> Any:
        return connection.driver_connection

    def do_terminate(self, dbapi_connection: Any) -> None:
        """Close without awaiting, as after a cancellation or from the garbage collector."""
        dbapi_connection.driver_connection.terminate()
