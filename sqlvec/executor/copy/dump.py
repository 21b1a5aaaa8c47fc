"""Runs COPY ... TO."""

from collections.abc import Callable, Iterable
from typing import IO

from sqlvec import errors
from sqlvec.catalog.names import Names
from sqlvec.executor import spill
from sqlvec.executor.copy.binary import HEADER, TRAILER
from sqlvec.executor.copy.formats import END_OF_DATA, format_for
from sqlvec.executor.copy.options import Options, copied_columns, flags
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.planner.optimizer import optimize
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind
from sqlvec.sql.expressions import ColumnRef
from sqlvec.sql.plan import Plan, Scan
from sqlvec.types.base import Type
from sqlvec.types.column import Column
from sqlvec.types.wire import row_encoder

_BYTES_AT_ONCE = 1 << 19  # of values, which as text may take several times as much


def prepare_dump(statement: syntax.Copy, options: Options, run: Run) -> Callable[[IO[bytes]], int]:
    """Return a function that writes a COPY's rows to a file, and counts them.

    Rows go to `writelines`, so that a server can make a message of each.
    """
    plan, names, table = dumped_rows(statement, run.host.names())
    run.host.transaction.note_reads(plan)
    rewrites = run.host.settings.values["sqlvec.rewrites"]
    plan = optimize(plan, Statistics(run.host.names(), run.view), rewrites) if not table else plan
    operator, types = Compiler().compile(plan), [ref.type for ref in plan.columns]
    encoder = _Binary(types) if options.binary else _Text(types, names, table, options)

    ids = [ref.id for ref in plan.columns]

    def dump(file: IO[bytes]) -> int:
        count = 0
        for batch in operator(run):
            for part in spill.pieces(batch, ids, _BYTES_AT_ONCE) if batch.size else ():
                rows = encoder.rows([*map(part.column, ids)], part.size)
                file.writelines(rows if count else encoder.opened(rows))
                count += part.size
                run.host.check_for_interrupt()
        file.writelines(encoder.ending if count else encoder.opened(encoder.ending))
        return count

    return dump


class _Binary:
    def __init__(self, types: list[Type]) -> None:
        self.encode = row_encoder(types, [True] * len(types))
        self.ending = [TRAILER]

    def opened(self, rows: list[bytes]) -> list[bytes]:
        """Put the header before the first row.

        Drivers expect the header in one message with whatever follows it.
        """
        return [HEADER + rows[0], *rows[1:]]

    def rows(self, columns: list[Column], size: int) -> list[bytes]:
        return self.encode(
            [*zip(*(column.tolist() for column in columns), strict=True)] or [()] * size
        )


class _Text:
    def __init__(
        self, types: list[Type], names: list[str], table: TableDef | None, options: Options
    ) -> None:
        self.types, self.names, self.options = types, names, options
        self.format = format_for(options)
        self.quoted = flags("FORCE_QUOTE", options.force_quote, names, table)
        self.ending: list[bytes] = []

    def opened(self, rows: list[bytes]) -> list[bytes]:
        if not self.options.header:
            return rows
        return [self._line(map(self.format.encode, self.names)), *rows]

    def rows(self, columns: list[Column], size: int) -> list[bytes]:
        fields = map(self._fields, self.types, columns, self.quoted)
        return list(map(self._line, zip(*fields, strict=True) if columns else [()] * size))

    def _fields(self, type: Type, column: Column, force_quote: bool) -> list[str]:
        texts = (None if value is None else type.format(value) for value in column.tolist())
        encode, is_alone = self.format.encode, len(self.names) == 1
        return [
            self.options.null
            if text is None
            else encode(text, force_quote or (is_alone and text == END_OF_DATA))
            for text in texts
        ]

    def _line(self, fields: Iterable[str]) -> bytes:
        text, encoding = self.options.delimiter.join(fields) + "\n", self.options.encoding
        try:
            return text.encode(encoding)
        except UnicodeEncodeError as error:
            message = f'character "{text[error.start]}" has no equivalent in {encoding}'
            raise errors.UntranslatableCharacter(message) from None


def dumped_rows(statement: syntax.Copy, names: Names) -> tuple[Plan, list[str], TableDef | None]:
    source = statement.source
    if not isinstance(source, syntax.Name):
        bound = bind(source, names)
        if not bound.returns_rows:
            raise errors.FeatureNotSupported("COPY query must have a RETURNING clause")
        return bound.plan, list(bound.column_names), None
    table = names.relation(source.schema, source.name, source.position)
    if not isinstance(table, TableDef):
        message = f'cannot copy from "{table.name}", which is not a table'
        raise errors.WrongObjectType(message, hint="Try the COPY (SELECT ...) TO variant.")
    if not table.populated:
        raise errors.FeatureNotSupported(
            f'cannot copy from unpopulated materialized view "{table.name}"',
            hint="Use the REFRESH MATERIALIZED VIEW command.",
        )
    columns = copied_columns(table, statement.columns)
    outputs = tuple(ColumnRef.new(column.type, column.name) for column in columns)
    scan = Scan(outputs, table, tuple(column.id for column in columns), table.name)
    return scan, [column.name for column in columns], table
