"""Batches into a table, with the file's line in any error."""

from collections.abc import Mapping

import sqlvec
from sqlvec import errors
from sqlvec.integrations.files import tables
from sqlvec.integrations.files.source import Batch, Source

_ROW_ERRORS = (
    errors.DataError,
    errors.IntegrityError,
    errors.DatatypeMismatch,
    errors.ProgramLimitExceeded,
    errors.StatementTooComplex,
)
_BATCH, _KEYS = "pg_temp.sqlvec_import_batch", "pg_temp.sqlvec_import_keys"


class Inserter:
    def __init__(self, db: sqlvec.Connection, table: str, source: Source) -> None:
        self.db, self.table, self.source = db, table, source

    def add(self, batch: Batch) -> None:
        """A batch that fails is halved until its first bad row stands alone."""
        try:
            with self.db.transaction():
                self._store(batch)
            return
        except _ROW_ERRORS as error:
            if len(batch.places) == 1:
                raise self._located(error, batch) from None
        half = len(batch.places) // 2
        self.add(batch.part(0, half))
        self.add(batch.part(half, len(batch.places)))

    def _store(self, batch: Batch) -> None:
        self.db.load(self.table, batch.columns)

    def _located(self, error: errors.Error, row: Batch) -> errors.Error:
        column = error.column or self._column_at_fault(row)
        detail = (error.detail or "").removeprefix(f'In column "{column}".').strip()
        message = error.message if len(error.message) < 200 else error.message[:150] + "…"
        return type(error)(
            f"{self.source.place(row.places[0], column)}: {message}",
            detail=detail[:500] or None,
            hint=error.hint,
            table=error.table,
            column=column,
            constraint=error.constraint,
        )

    def _column_at_fault(self, row: Batch) -> str | None:
        """The one whose value does not fit its type, if that is the matter."""
        for name in row.columns:
            try:
                with self.db.transaction():
                    self._make_empty_copy(_BATCH + "_cell", tables.quoted(self.db, name))
                    self.db.load(_BATCH + "_cell", {name: row.columns[name]})
                    self.db.execute(f"DROP TABLE {_BATCH}_cell")
            except _ROW_ERRORS:
                return name
        return None

    def _make_empty_copy(self, name: str, columns: str) -> None:
        self.db.execute(f"CREATE TEMP TABLE {name} AS SELECT {columns} FROM {self.table} LIMIT 0")

    def finish(self) -> None:
        """Called after the last batch."""


class Upserter(Inserter):
    """Updates the row that has the same key, if there is one. It needs no unique index."""

    def __init__(
        self, db: sqlvec.Connection, table: str, source: Source, types: Mapping[str, str], key: str
    ) -> None:
        super().__init__(db, table, source)
        self.key, names = key, [tables.quoted(db, name) for name in types]
        quoted_key = tables.quoted(db, key)
        self._make_empty_copy(_BATCH, ", ".join(names))
        db.execute(f"CREATE TEMP TABLE {_KEYS} ({quoted_key} {types[key]} PRIMARY KEY)")
        changes = ", ".join(f"{name} = new.{name}" for name in names if name != quoted_key)
        self._merge = (
            f"MERGE INTO {table} AS old USING {_BATCH} AS new"
            f" ON old.{quoted_key} = new.{quoted_key}"
            f" WHEN MATCHED THEN {f'UPDATE SET {changes}' if changes else 'DO NOTHING'}"
            f" WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) OVERRIDING SYSTEM VALUE"
            f" VALUES ({', '.join(f'new.{name}' for name in names)})"
        )

    def _store(self, batch: Batch) -> None:
        try:
            self.db.load(_KEYS, {self.key: batch.columns[self.key]})
        except errors.IntegrityError as error:
            is_null = isinstance(error, errors.NotNullViolation)
            problem = "the key is empty" if is_null else "an earlier row has the same key"
            detail = None if is_null else error.detail
            raise type(error)(problem, detail=detail, column=self.key) from None
        self.db.load(_BATCH, batch.columns)
        self.db.execute(self._merge)
        self.db.execute(f"TRUNCATE {_BATCH}")

    def finish(self) -> None:
        self.db.execute(f"DROP TABLE {_BATCH}, {_KEYS}")
