"""COPY ... FROM: records become batches, which go in as those of an INSERT do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from io import TextIOWrapper
from itertools import chain, islice
from typing import IO

import numpy as np

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.copy.binary import BinaryReader, Rows
from sqlvec.executor.copy.formats import format_for
from sqlvec.executor.copy.options import Options, copied_columns, flags
from sqlvec.executor.expressions import Condition, compile_condition, compile_expression
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.executor.supplied_rows import Given
from sqlvec.executor.triggers import Written, begin_statement
from sqlvec.executor.writes.rows import FAILED_ROW
from sqlvec.schema import ColumnDef, TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind_defaults, bind_insert_from, bind_table_expression
from sqlvec.sql.expressions import ColumnRef, Expr
from sqlvec.sql.tree import free_columns, substitute, tables_seen_anew
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column
from sqlvec.types.wire import read_column

Record = tuple[int, list[str]]  # the number of its first line, and its raw fields

_ROWS_AT_ONCE = 4096  # as text, a vector takes kilobytes
_SMALL_PIECE_BYTES, _LARGE_PIECE_BYTES, _ENTRY_BYTES = 2**22, 2**30, 32
_LONGEST_SHOWN = 100


def prepare_load(statement: syntax.Copy, options: Options, run: Run) -> Callable[[IO[bytes]], int]:
    loader = _BinaryLoader if options.binary else _TextLoader
    return loader(loaded_table(statement, run.host.names()), statement, options, run).load


def loaded_table(statement: syntax.Copy, names: Names) -> TableDef:
    name = statement.source
    assert isinstance(name, syntax.Name)
    table = names.relation(name.schema, name.name, name.position)
    if not isinstance(table, TableDef) or table.query is not None:
        raise errors.WrongObjectType(f'cannot copy to "{table.name}", which is not a table')
    return table


class _Loader(ABC):
    def __init__(self, table: TableDef, statement: syntax.Copy, options: Options, run: Run) -> None:
        self.table, self.options, self.run = table, options, run
        self.columns = copied_columns(table, statement.columns)

        # Batches have every column, defaults included, because WHERE may name any.
        names, compiler, stored = run.host.names(), Compiler(), copied_columns(table, ())
        defaults = bind_defaults(table, names)
        if not statement.where:  # a default that reads the table is left to the INSERT, row by row
            stored = [
                column
                for column in stored
                if column in self.columns or table.oid not in tables_seen_anew(defaults[column.id])
            ]
        self.refs = {column.id: ColumnRef.new(column.type, column.name) for column in stored}
        self.defaults = {
            id: compile_expression(defaults[id], frozenset(), compiler) for id in self.refs
        }
        self.where = statement.where and self._compile_where(statement.where)
        self.source = Given(tuple(self.refs.values()))
        plan = bind_insert_from(table, [column.name for column in stored], self.source, names)
        run.host.transaction.note_reads(plan)
        for id in self.refs:
            run.host.transaction.note_reads(defaults[id])
        self.insert = compiler.compile(plan)
        self.lines: Array = np.zeros(0, int)  # of the rows in the latest batch

    def _compile_where(self, where: syntax.Expr) -> Condition:
        bound = bind_table_expression(where, "check", self.table, self.run.host.names())
        refs: dict[int, Expr] = {ref.id: self.refs[id] for id, ref in bound.row if id in self.refs}
        if free_columns(bound.expression) - refs.keys():
            message = "generated columns are not supported in COPY FROM WHERE conditions"
            raise errors.InvalidColumnReference(message)
        available = frozenset(ref.id for ref in self.refs.values())
        self.run.host.transaction.note_reads(bound.expression)
        return compile_condition(substitute(bound.expression, refs), available, Compiler())

    def load(self, file: IO[bytes]) -> int:
        count = 0
        begin_statement(self.run, [Written(self.table, "insert")] if self.table.triggers else ())
        try:
            with closing(self._batches(file)) as batches:
                for first in batches:
                    piece = self.source.supply(self.run, self._piece(first, batches))
                    count += sum(batch.size for batch in self.insert(piece))
        except errors.Error as error:
            if FAILED_ROW in self.run.scratch:
                self._locate(error, self.lines[self.run.scratch[FAILED_ROW]])
            raise
        return count

    def _piece(self, batch: Batch, more: Iterator[Batch]) -> Iterator[Batch]:
        """Yield the next rows to store. Small pieces are stored while the sender makes more.

        Each may rewrite a whole B-tree, so it outweighs those. Other indexes do best in bulk.
        """
        table, indexes = self.table, self.table.indexes
        if all(index.method == "btree" for index in indexes):
            entries = len(indexes) * self.run.host.workspace.table(table).count
            room = max(_SMALL_PIECE_BYTES, entries * _ENTRY_BYTES)
        else:
            room = _LARGE_PIECE_BYTES
        row_bytes = sum(column.type.stored_dtype.itemsize for column in table.columns)
        for each in chain([batch], more):
            yield each
            if (room := room - each.size * row_bytes) <= 0:
                return

    @abstractmethod
    def _batches(self, file: IO[bytes]) -> Generator[Batch]: ...

    def _batch(self, lines: Array, copied: Iterable[Column]) -> Batch:
        """Return the rows that begin on those lines, with defaults, less those that WHERE drops."""
        self.run.host.check_for_interrupt()
        ids = [self.refs[column.id].id for column in self.columns]
        size, columns = len(lines), dict(zip(ids, copied, strict=True))
        for id, ref in self.refs.items():
            if ref.id not in columns:
                columns[ref.id] = self.defaults[id](Batch(size, {}), self.run)
        batch, self.lines = Batch(size, columns), lines
        if self.where:
            rows = self.where(batch, self.run)
            batch, self.lines = narrow(batch, rows), lines[rows]
        return batch

    def _locate(
        self,
        error: errors.Error,
        line: int,
        column: ColumnDef | None = None,
        raw: str | None = None,
    ) -> errors.Error:
        place = f"COPY {self.table.name}, line {line}"
        if column is not None:
            place, error.column = f"{place}, column {column.name}", column.name
        if raw is not None:
            place += f': "{raw[:_LONGEST_SHOWN]}{"..." * (len(raw) > _LONGEST_SHOWN)}"'
        error.schema, error.table = self.table.schema, self.table.name
        error.context = place
        if not self.run.host.is_remote:  # a server's client prints the context itself
            error.detail = place if error.detail is None else f"{error.detail}\n{place}"
        return error


class _BinaryLoader(_Loader):
    def _batches(self, file: IO[bytes]) -> Generator[Batch]:
        reader = BinaryReader(file, len(self.columns))
        try:
            for rows in reader:
                lines = reader.count + 1 + np.arange(len(rows.starts))
                yield self._batch(
                    lines, [self._read(rows, i, lines) for i in range(len(self.columns))]
                )
        except errors.BadCopyFileFormat as error:
            raise self._locate(error, reader.count + 1) from None

    def _read(self, rows: Rows, position: int, lines: Array) -> Column:
        column = self.columns[position]
        starts, lengths = rows.starts[:, position], rows.lengths[:, position]
        try:
            return read_column(column.type, rows.data, starts, lengths)
        except errors.Error:
            for row, line in enumerate(lines):
                try:
                    read_column(column.type, rows.data, starts[row:][:1], lengths[row:][:1])
                except errors.Error as error:
                    raise self._locate(error, line, column) from None
            raise


class _TextLoader(_Loader):
    def __init__(self, table: TableDef, statement: syntax.Copy, options: Options, run: Run) -> None:
        super().__init__(table, statement, options, run)
        self.format = format_for(options)
        listed = [column.name for column in self.columns]
        self.never_null = flags("FORCE_NOT_NULL", options.force_not_null, listed, table)
        self.null_if_quoted = flags("FORCE_NULL", options.force_null, listed, table)
        self.skipped = 0

    def _batches(self, file: IO[bytes]) -> Generator[Batch]:
        encoding = "utf-8-sig" if self.options.encoding == "utf-8" else self.options.encoding
        text = TextIOWrapper(file, encoding, newline="")
        try:
            records = self._records(text)
            while some := list(islice(records, _ROWS_AT_ONCE)):
                try:
                    values = self._parse(some)
                except errors.Error:
                    some = [record for record in some if self._is_good(record)]
                    values = self._parse(some)
                if some:
                    lines = np.array([line for line, _ in some])
                    yield self._batch(lines, self._columns(some, values))
        finally:
            text.detach()
        if self.skipped and self.options.log_verbosity != "silent":
            rows = "1 row was" if self.skipped == 1 else f"{self.skipped} rows were"
            self.run.host.notices.append(f"{rows} skipped due to data type incompatibility")

    def _records(self, text: IO[str]) -> Iterator[Record]:
        """Yield the records that follow the header, if there is one."""
        records = self.format.records(text)
        try:
            if self.options.header:
                self._check_header(next(records, (1, []))[1])
            for line, fields in records:
                yield line, fields if self.columns or fields != [""] else []
        except UnicodeDecodeError as error:
            line = self.format.line + 1 + error.object.count(b"\n", 0, error.start)
            encoding = self.options.encoding.upper().replace("-", "")
            byte = error.object[error.start]
            failure = errors.CharacterNotInRepertoire(
                f'invalid byte sequence for encoding "{encoding}": 0x{byte:02x}',
                hint="If the file has another encoding, name it with the ENCODING option.",
            )
            raise self._locate(failure, line) from None
        except errors.Error as error:
            raise self._locate(error, max(self.format.line, 1)) from None

    def _wrong_width(self, fields: list[str]) -> errors.Error:
        if len(fields) > len(self.columns):
            return errors.BadCopyFileFormat("extra data after last expected column")
        hint = f"Fields are split at {self.options.delimiter!r}; see the DELIMITER option."
        return errors.BadCopyFileFormat(
            f'missing data for column "{self.columns[len(fields)].name}"',
            hint=hint if "".join(fields).strip() else "The line is blank.",
        )

    def _check_header(self, fields: list[str]) -> None:
        if not self.options.header_must_match:
            return
        if len(fields) != len(self.columns):
            counts = f"got {len(fields)}, expected {len(self.columns)}"
            raise errors.BadCopyFileFormat(f"wrong number of fields in header line: {counts}")
        for number, (raw, column) in enumerate(zip(fields, self.columns, strict=True), 1):
            if (name := self.format.decode(raw)) != column.name:
                raise errors.BadCopyFileFormat(
                    f"column name mismatch in header line field {number}: "
                    f'got "{name}", expected "{column.name}"'
                )

    def _parse(self, records: list[Record]) -> list[list[Value]]:
        positions = range(len(self.columns))
        for _, fields in records:
            if len(fields) != len(positions):
                raise self._wrong_width(fields)
        return [self._values(i, [fields[i] for _, fields in records]) for i in positions]

    def _values(self, position: int, raws: Sequence[str]) -> list[Value]:
        """Parse the fields of one column, with None for NULL and for DEFAULT."""
        type, decode, options = self.columns[position].type, self.format.decode, self.options
        if (
            options.default is not None
            and options.default in raws
            and self.columns[position].default is None
        ):
            detail = f'Column "{self.columns[position].name}" has no default value.'
            raise errors.BadCopyFileFormat("unexpected default marker in COPY data", detail=detail)
        absent = (options.default, None if self.never_null[position] else options.null)
        texts = [None if raw in absent else decode(raw) for raw in raws]
        if self.null_if_quoted[position]:
            pairs = zip(texts, raws, strict=True)
            texts = [None if text == options.null != raw else text for text, raw in pairs]
        values = [None if text is None else type.parse(text) for text in texts]
        return [v if v is None else type.fit(v, False) for v in values] if type.modifier else values

    def _is_good(self, record: Record) -> bool:
        """Tell whether a record loads. A bad one that is not to be skipped raises."""
        line, fields = record
        misfit = None if len(fields) == len(self.columns) else self._wrong_width(fields)
        # A bad value is met before a missing one, but after a surplus one.
        for position, raw in enumerate(fields if len(fields) <= len(self.columns) else ()):
            try:
                self._values(position, [raw])
            except errors.Error as error:
                column, error.hint = self.columns[position], misfit.hint if misfit else error.hint
                self._skip(self._locate(error, line, column, raw), line, column)
                return False
        if misfit:
            raise self._locate(misfit, line) from None
        return True

    def _skip(self, error: errors.Error, line: int, column: ColumnDef) -> None:
        malformed = isinstance(error, errors.BadCopyFileFormat | errors.CharacterNotInRepertoire)
        if malformed or not self.options.skips_bad_rows:
            raise error from None
        self.skipped += 1
        if (limit := self.options.reject_limit) is not None and self.skipped > limit:
            message = (
                f"skipped more than REJECT_LIMIT ({limit}) rows due to data type incompatibility"
            )
            raise errors.InvalidTextRepresentation(message, detail=error.detail) from None
        if self.options.log_verbosity == "verbose":
            self.run.host.notices.append(
                f"skipping row due to data type incompatibility at line {line} "
                f'for column "{column.name}"'
            )

    def _columns(self, records: list[Record], parsed: list[list[Value]]) -> Iterator[Column]:
        marker = self.options.default
        for position, (column, values) in enumerate(zip(self.columns, parsed, strict=True)):
            if marker is not None:
                rows = [row for row, (_, raws) in enumerate(records) if raws[position] == marker]
                defaults = self.defaults[column.id](Batch(len(rows), {}), self.run).tolist()
                for row, value in zip(rows, defaults, strict=True):
                    values[row] = value
            yield Column.of(column.type, values)
