"""Stores batches in a table, with the file's line in any error."""

from collections.abc import Mapping, Sequence

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import literal
from sqlvec.integrations.files import tables
from sqlvec.integrations.files.source import Batch, Source
from sqlvec.integrations.files.tables import Column

_ROW_ERRORS = (
    errors.DataError,
    errors.IntegrityError,
    errors.DatatypeMismatch,
    errors.ProgramLimitExceeded,
    errors.StatementTooComplex,
)
_BATCH, _KEYS = "pg_temp.sqlvec_import_batch", "pg_temp.sqlvec_import_keys"
_ABSENT = "sqlvec_import_absent"  # the column of `_BATCH` for `Batch.absent`


def loader_for(
    db: sqlvec.Connection,
    table: str,
    source: Source,
    columns: Mapping[str, Column],
    key: Sequence[str],
) -> "Inserter":
    """Choose the quickest way that stores the rows rightly. `columns` is by the file's names."""
    if key or any(columns[name].has_default for name in source.partial if name in columns):
        return Merger(db, table, source, columns, key)
    return Inserter(db, table, source)


class Inserter:
    def __init__(self, db: sqlvec.Connection, table: str, source: Source) -> None:
        self.db, self.table, self.source = db, table, source

    def add(self, batch: Batch) -> None:
        """Store a batch. A batch that fails is halved until its first bad row stands alone."""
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
        """Return the column whose value does not fit its type, if that is the matter."""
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
        """Clean up after the last batch."""


class Merger(Inserter):
    """Updates the row that has the same key, if there is one, and adds the others.

    A field that a record lacks keeps its value, or in a new row gets the column's default. The key
    needs no unique index.
    """

    def __init__(
        self,
        db: sqlvec.Connection,
        table: str,
        source: Source,
        columns: Mapping[str, Column],
        key: Sequence[str],
    ) -> None:
        super().__init__(db, table, source)
        self.key = [columns[name].name for name in key]
        names = {name: tables.quoted(db, column.name) for name, column in columns.items()}
        listed = ", ".join(names.values())
        self._make_empty_copy(_BATCH, listed + f", '' AS {_ABSENT}" * bool(source.partial))
        inserted = ", ".join(self._value(n, names[n], self._default(c)) for n, c in columns.items())
        insert = f"({listed}) OVERRIDING SYSTEM VALUE"
        if not key:
            self._sql = f"INSERT INTO {table} {insert} SELECT {inserted} FROM {_BATCH} AS new"
            return
        keys = [names.pop(name) for name in key]
        self._make_empty_copy(_KEYS, ", ".join(keys))
        db.execute(f"ALTER TABLE {_KEYS} ADD PRIMARY KEY ({', '.join(keys)})")
        changes = ", ".join(f"{q} = {self._value(n, q, f'old.{q}')}" for n, q in names.items())
        self._sql = (
            f"MERGE INTO {table} AS old USING {_BATCH} AS new"
            f" ON {' AND '.join(f'old.{name} = new.{name}' for name in keys)}"
            f" WHEN MATCHED THEN {f'UPDATE SET {changes}' if changes else 'DO NOTHING'}"
            f" WHEN NOT MATCHED THEN INSERT {insert} VALUES ({inserted})"
        )

    def _default(self, column: Column) -> str:
        drawn = column.sequence and f"nextval({literal(self.db, column.sequence)})"
        value = column.default or drawn
        return f"({value})::{column.type}" if value else "NULL"

    def _value(self, name: str, quoted: str, otherwise: str) -> str:
        if name not in self.source.partial or otherwise == "NULL":
            return f"new.{quoted}"
        is_absent = f"substr(new.{_ABSENT}, {self.source.partial.index(name) + 1}, 1) = '1'"
        return f"CASE WHEN {is_absent} THEN {otherwise} ELSE new.{quoted} END"

    def _store(self, batch: Batch) -> None:
        if self.key:
            self._note_keys(batch)
        absent = {_ABSENT: batch.absent} if self.source.partial else {}
        self.db.load(_BATCH, batch.columns | absent)
        self.db.execute(self._sql)
        self.db.execute(f"TRUNCATE {_BATCH}")

    def _note_keys(self, batch: Batch) -> None:
        try:
            self.db.load(_KEYS, {name: batch.columns[name] for name in self.key})
        except errors.IntegrityError as error:
            is_null = isinstance(error, errors.NotNullViolation)
            problem = "the key is empty" if is_null else "an earlier row has the same key"
            detail = None if is_null else error.detail
            raise type(error)(problem, detail=detail, column=error.column or self.key[0]) from None

    def finish(self) -> None:
        self.db.execute(f"DROP TABLE {_BATCH}" + f", {_KEYS}" * bool(self.key))
