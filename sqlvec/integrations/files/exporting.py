"""Writes a query's rows to a file, a batch at a time."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import IO, TYPE_CHECKING, NamedTuple, cast

import sqlvec
from sqlvec import errors
from sqlvec.integrations.connections import Database, exists, opened
from sqlvec.integrations.files import tables
from sqlvec.integrations.files.source import BATCH_BYTES, family, is_vector
from sqlvec.integrations.files.streams import FileName, format_of, writing
from sqlvec.integrations.files.values import Field, fields_of
from sqlvec.integrations.files.writers import Row, Writer, text_writer
from sqlvec.integrations.progress import progress_bar

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CONTROLS = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_WRAPPER = "SELECT * FROM (\n"


class Exported(NamedTuple):
    rows: int
    marked_cells: int  # that a spreadsheet would have run as formulas


def export_file(
    db: Database,
    query: str,
    file: FileName,
    *,
    format: str | None = None,
    raw: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Exported:
    """Write the rows of `query`, or of the table that it names, to `file`: all of them, or none.

    `db` is a connection or the path of a database. In CSV and TSV, text that a spreadsheet would
    run as a formula gets an apostrophe before it, unless `raw` is set.
    """
    format = format_of(file, format)
    path = None if isinstance(db, sqlvec.Connection) else db
    with opened(db) as db, db.transaction():
        query = _one_query(db, query)
        fields = _fields(db, query)
        with (
            writing(file, overwrite, path) as out,
            closing(_writer(format, out, fields, raw)) as writer,
            progress_bar(progress, "Writing", None, " rows") as bar,
        ):

            def write(rows: Sequence[Row]) -> None:
                writer.write(rows)
                bar.update(len(rows))

            selected = ", ".join(
                f"encode({family(type)}_send(c{i}), 'hex')"
                if writer.takes_binary_vectors and is_vector(type)
                else f"c{i}"
                for i, (_, type, _) in enumerate(fields)
            )
            names = ", ".join(f"c{i}" for i in range(len(fields)))
            # Unlike a cursor, COPY does not hold the result in memory.
            copy = f"COPY (SELECT {selected} FROM ({query}\n) AS q ({names})) TO STDOUT"
            count = db.cursor().copy(copy, cast(IO[bytes], rows := _Rows(write))).rowcount
            rows.pass_on()
            writer.finish()
    return Exported(count, writer.marked_cells)


def _one_query(db: sqlvec.Connection, query: str) -> str:
    if query and exists(db, table := tables.table_name(db, query)):
        return f"TABLE {table}"
    statements, rest = sqlvec.split_statements(query)
    if len(statements) + bool(rest) != 1:
        raise errors.SqlSyntaxError("an export takes exactly one query, or the name of a table")
    if re.fullmatch(r"[\w.]+", rest):
        raise errors.UndefinedTable(f'relation "{rest}" does not exist')
    return query if rest else query[: query.index(statements[0]) + len(statements[0]) - 1]


def _fields(db: sqlvec.Connection, query: str) -> list[Field]:
    try:
        description = db.execute(f"{_WRAPPER}{query}\n) AS q LIMIT 0").description
    except errors.Error as error:
        error.position = error.position and min(error.position - len(_WRAPPER), len(query) + 1)
        if not re.search(r"(?i)\b(select|table|values)\b", query.split("(")[0]):
            error.hint = error.hint or "An export takes a SELECT, or the name of a table."
        raise
    if not description:
        raise errors.SqlSyntaxError("the query has no columns to export")
    return fields_of(db, description)


def _writer(format: str, out: IO[bytes], fields: Sequence[Field], raw: bool) -> Writer:
    if format == "parquet":
        from sqlvec.integrations.files.parquet import ParquetWriter  # it needs an extra

        return ParquetWriter(out, fields)
    if format == "npy":
        from sqlvec.integrations.files.arrays import ArrayWriter

        return ArrayWriter(out, fields)
    return text_writer(format, lambda text: out.write(text.encode()), fields, raw)


class _Rows(io.RawIOBase):
    """A file that takes COPY's text format, and passes on its rows."""

    def __init__(self, take: Callable[[Sequence[Row]], None]) -> None:
        self._take, self._waiting = take, bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        self._waiting += data
        if len(self._waiting) > BATCH_BYTES // 4:
            self.pass_on()
        return memoryview(data).nbytes

    def pass_on(self) -> None:
        lines, newline, self._waiting = self._waiting.rpartition(b"\n")
        if newline:
            self._take([[*map(_value, line.split("\t"))] for line in lines.decode().split("\n")])


def _value(field: str) -> str | None:
    if "\\" not in field:
        return field
    return None if field == "\\N" else _ESCAPE.sub(lambda m: _CONTROLS.get(m[1], m[1]), field)
