"""COPY ... TO."""

from collections.abc import Callable, Iterable
from typing import IO

import numpy as np

from sqlvec import errors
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

_ROWS_AT_ONCE = 4096  # as text, a vector takes kilobytes


def prepare_dump(statement: syntax.Copy, options: Options, run: Run) -> Callable[[IO[bytes]], int]:
    plan, names, table = _source(statement, run)
    operator, format = Compiler().compile(plan), format_for(options)
    quoted = flags("FORCE_QUOTE", options.force_quote, names, table)
    alone = len(names) == 1

    def fields(type: Type, column: Column, force_quote: bool) -> list[str]:
        texts = (None if value is None else type.format(value) for value in column.tolist())
        return [
            options.null
            if text is None
            else format.encode(text, force_quote or (alone and text == END_OF_DATA))
            for text in texts
        ]

    def encoded(records: Iterable[Iterable[str]]) -> bytes:
        text = "".join([options.delimiter.join(record) + "\n" for record in records])
        try:
            return text.encode(options.encoding)
        except UnicodeEncodeError as error:
            message = f'character "{text[error.start]}" has no equivalent in {options.encoding}'
            raise errors.UntranslatableCharacter(message) from None

    def dump(file: IO[bytes]) -> int:
        if options.header:
            file.write(encoded([map(format.encode, names)]))
        count = 0
        for batch in operator(run):
            for start in range(0, batch.size, _ROWS_AT_ONCE):
                part = batch.take(np.arange(start, min(start + _ROWS_AT_ONCE, batch.size)))
                pairs = zip(plan.columns, quoted, strict=True)
                columns = [fields(ref.type, part.column(ref.id), force) for ref, force in pairs]
                file.write(encoded(zip(*columns, strict=True) if columns else [()] * part.size))
                run.host.check_for_interrupt()
            count += batch.size
        return count

    return dump


def _source(statement: syntax.Copy, run: Run) -> tuple[Plan, list[str], TableDef | None]:
    names, source = run.host.names(), statement.source
    if not isinstance(source, syntax.Name):
        bound = bind(source, names)
        if not bound.returns_rows:
            raise errors.FeatureNotSupported("COPY query must have a RETURNING clause")
        rewrites = run.host.settings.values["sqlvec.rewrites"]
        plan = optimize(bound.plan, Statistics(names, run.view), rewrites)
        return plan, list(bound.column_names), None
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
