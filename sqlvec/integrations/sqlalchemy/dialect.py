"""The dialect. It is named "postgresql", so all that is written for PostgreSQL's applies to it:
variants of types, `postgresql_using`, `@compiles` rules and Alembic's operations."""

from __future__ import annotations

from collections import ChainMap
from typing import Any

from sqlalchemy import URL, Connection, Dialect, pool
from sqlalchemy.dialects.postgresql.base import PGDialect, PGExecutionContext
from sqlalchemy.types import TypeEngine

import sqlvec
from sqlvec.integrations.sqlalchemy import dataframes, urls, vectors
from sqlvec.integrations.sqlalchemy.types import COLSPECS

_JSON_OIDS = 114, 3802
# pgvector-python adds its types to the first of these when it is imported.
_TYPES_BY_NAME = ChainMap[str, Any](
    PGDialect.ischema_names,
    {"vector": vectors.VECTOR, "halfvec": vectors.HALFVEC, "sparsevec": vectors.SPARSEVEC},
)


class _Context(PGExecutionContext):
    def create_cursor(self) -> Any:
        cursor: Any = super().create_cursor()
        if deserialize := self.dialect._json_deserializer:
            cursor.parsers = dict.fromkeys(_JSON_OIDS, deserialize)
        return cursor

    def create_server_side_cursor(self) -> Any:
        """Return an ordinary cursor.

        Any cursor keeps its rows as columns, and makes Python values only when asked.
        """
        return self._dbapi_connection.cursor()


class SqlvecDialect(PGDialect):
    driver = "sqlvec"
    supports_statement_cache = True
    supports_server_side_cursors = True
    supports_native_decimal = True
    supports_sane_multi_rowcount = True
    execution_ctx_cls = _Context
    colspecs = {**PGDialect.colspecs, **COLSPECS}  # noqa: RUF012
    ischema_names: Any = _TYPES_BY_NAME

    # `executemany` returns rows in order, and is far quicker than parsing a long VALUES list.
    use_insertmanyvalues = False
    insert_executemany_returning = insert_executemany_returning_sort_by_parameter_order = True
    update_executemany_returning = delete_executemany_returning = True

    def __init__(self, paramstyle: str = "numeric_dollar", **options: Any) -> None:
        """Default to numbered parameters.

        With numbers, a value that is named twice is one parameter, as GROUP BY needs.
        """
        super().__init__(paramstyle=paramstyle, **options)  # type: ignore[no-untyped-call]

    @classmethod
    def import_dbapi(cls) -> Any:
        return sqlvec

    @classmethod
    def get_async_dialect_cls(cls, url: URL) -> type[Dialect]:
        from sqlvec.integrations.sqlalchemy.aio import AsyncSqlvecDialect

        return AsyncSqlvecDialect

    @classmethod
    def get_pool_class(cls, url: URL) -> type[pool.Pool]:
        return pool.AsyncAdaptedQueuePool if cls.is_async else pool.QueuePool

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        options = urls.options_of(url)
        return [urls.path_of(url)], options

    def type_descriptor(self, typeobj: TypeEngine[Any]) -> TypeEngine[Any]:
        if vectors.is_dense(typeobj):
            return vectors.passing_arrays(typeobj)
        return super().type_descriptor(typeobj)  # type: ignore[no-any-return,no-untyped-call]

    def has_table(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> bool:
        dataframes.teach_pandas()  # which always asks this before it creates a table
        exists = super().has_table(connection, table_name, schema, **kw)  # type: ignore[no-untyped-call]
        return bool(exists)

    # Statements

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        """Run a statement, with its values written in where it takes no parameters.

        Programs written for psycopg2 pass values to any statement, such as SET.
        """
        if parameters:
            cursor.execute(*sqlvec.bind_literals(statement, parameters))
        else:
            cursor.execute(statement)

    def do_executemany(
        self, cursor: Any, statement: str, parameters: Any, context: Any = None
    ) -> None:
        is_compiled = context is not None and context.compiled is not None
        returning = is_compiled and bool(context.compiled.effective_returning)
        cursor.executemany(statement, parameters, returning=returning)

    def do_ping(self, dbapi_connection: Any) -> bool:
        _outside_transaction(dbapi_connection, "SELECT 1")  # which fails after a fork
        return True

    def is_disconnect(self, e: Exception, connection: Any, cursor: Any) -> bool:
        is_lost = isinstance(e, sqlvec.errors.ConnectionDoesNotExist | sqlvec.errors.AdminShutdown)
        return is_lost or (isinstance(e, sqlvec.Error) and bool(connection and connection.closed))

    # Transactions

    def get_isolation_level_values(self, dbapi_conn: Any) -> Any:
        levels = super().get_isolation_level_values(dbapi_conn)  # type: ignore[no-untyped-call]
        return (*levels, "AUTOCOMMIT")

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return _outside_transaction(dbapi_connection, "SHOW transaction_isolation").upper()

    def set_isolation_level(self, dbapi_connection: Any, level: str) -> None:
        dbapi_connection.autocommit = level == "AUTOCOMMIT"
        if level != "AUTOCOMMIT":
            _set_default(dbapi_connection, "isolation", level.lower())

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return bool(dbapi_conn.autocommit)

    def get_readonly(self, connection: Any) -> bool:
        return _outside_transaction(connection, "SHOW default_transaction_read_only") == "on"

    def set_readonly(self, connection: Any, value: bool) -> None:
        _set_default(connection, "read_only", "on" if value else "off")

    def get_deferrable(self, connection: Any) -> bool:
        return _outside_transaction(connection, "SHOW default_transaction_deferrable") == "on"

    def set_deferrable(self, connection: Any, value: bool) -> None:
        _set_default(connection, "deferrable", "on" if value else "off")


def _set_default(connection: Any, characteristic: str, value: str) -> None:
    sql = "SELECT set_config($1, $2, false)"
    _outside_transaction(connection, sql, (f"default_transaction_{characteristic}", value))


def _outside_transaction(connection: Any, sql: str, parameters: Any = None) -> str:
    """Return the value that `sql` returns. It opens no transaction, but joins one that is open."""
    was_autocommit = connection.autocommit
    connection.autocommit = was_autocommit or not connection.in_transaction
    try:
        return str(connection.cursor().execute(sql, parameters).fetchone()[0])
    finally:
        if not connection.closed:
            connection.autocommit = was_autocommit
