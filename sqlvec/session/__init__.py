"""One client's session: its transaction state, settings and plan cache. Front ends call this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from time import time_ns
from typing import IO, Any, TypeVar

from sqlvec import errors
from sqlvec.session import bulk, explaining  # noqa: F401 (registers EXPLAIN)
from sqlvec.session.commands import CONTROLLING, RECOVERING, Arguments, perform
from sqlvec.session.parameters import Parameters, in_order, type_of
from sqlvec.session.prepared import Prepared
from sqlvec.session.results import Result
from sqlvec.session.transactions import Transactions
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bindable
from sqlvec.sql.parser import parse
from sqlvec.types.base import Type
from sqlvec.types.environment import environment

T = TypeVar("T")

_CACHED_TEXTS, _LONGEST_CACHED, _PLANS_PER_TEXT = 512, 50_000, 32
_ROWS_AT_ONCE = 16_384  # of executemany


class _Text:
    """A parsed text and, if it is one statement that can be planned, plans by parameter types."""

    __slots__ = ("plans", "query", "script", "width")

    def __init__(self, script: syntax.Script) -> None:
        self.script = script
        only = script.statements[0] if len(script.statements) == 1 else None
        self.query = only if isinstance(only, Bindable) else None
        self.width = -1 if script.style == "pyformat" else script.parameter_count
        self.plans: dict[tuple[Type, ...], Prepared] = {}


class Session(Transactions):
    def __init__(self, path: str | None, autocommit: bool, immutable: bool) -> None:
        super().__init__(path, immutable)
        self.autocommit = autocommit  # if not, a statement outside a transaction block opens one
        self._texts: tuple[dict[str, _Text], ...] = {}, {}  # without and with placeholders

    def execute(
        self, sql: str, parameters: Parameters | None = None, stream: IO[bytes] | None = None
    ) -> list[Result]:
        """A result for each statement of `sql`."""
        return self._guarded(self._execute, sql, parameters, stream)

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> Result:
        """Atomically. The result counts the rows of all runs, and returns none."""
        return self._guarded(self._execute_many, sql, rows)

    def load(self, table: str, data: Mapping[str, bulk.ColumnSource]) -> Result:
        def load() -> Result:
            self._start_reading()
            result = bulk.load(self, table, data)
            self.has_read = True
            return result

        return self._guarded(load)

    def begin(self) -> None:
        self.transaction_time, self.in_transaction_block = time_ns() // 1000, True

    def _guarded(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do `work` as one statement: all of it or, outside a transaction block, none."""
        self.statement_time, self.is_cancelled = time_ns() // 1000, False
        if not self.in_transaction_block:
            self.transaction_time = self.statement_time
            self.in_transaction_block = not self.autocommit
        token = environment.set(self)
        try:
            result = work(*arguments)
            self.end_statement()
            return result
        except BaseException as error:
            self.fail_statement()
            if isinstance(error, RecursionError):
                raise errors.StatementTooComplex("the statement is nested too deeply") from None
            if isinstance(error, MemoryError):
                raise errors.OutOfMemory("out of memory") from None
            raise
        finally:
            environment.reset(token)

    def _text(self, sql: str, placeholders: bool) -> _Text:
        if not isinstance(sql, str):
            raise errors.SqlSyntaxError(f"a query must be a str, not {type(sql).__name__}")
        texts = self._texts[placeholders]
        text = texts.pop(sql, None) or _Text(parse(sql, placeholders))
        if len(sql) <= _LONGEST_CACHED:
            texts[sql] = text  # last, as the most recently used
            if len(texts) > _CACHED_TEXTS:
                del texts[next(iter(texts))]
        return text

    def _execute(self, sql: str, parameters: Any, stream: IO[bytes] | None) -> list[Result]:
        text = self._text(sql, parameters is not None)
        if type(parameters) is not tuple or len(parameters) != text.width:
            parameters = in_order(text.script, () if parameters is None else parameters)
        if text.query is not None:
            return [self._query(text.query, parameters, text.plans)]
        statements = text.script.statements
        if len(statements) > 1 and len(parameters):
            raise errors.SqlSyntaxError("cannot insert multiple commands into a prepared statement")
        return [self._statement(each, Arguments(parameters, stream)) for each in statements]

    def _statement(self, statement: syntax.Statement, arguments: Arguments) -> Result:
        self.between_statements()
        if isinstance(statement, Bindable):
            return self._query(statement, arguments.values, {})
        if not isinstance(statement, RECOVERING):
            self._start_reading()
        result = perform(statement, self, arguments)
        self.has_read |= not isinstance(statement, CONTROLLING)
        return result

    def _start_reading(self) -> None:
        if self.has_failed:
            raise errors.InFailedSqlTransaction(
                "current transaction is aborted, commands ignored until end of transaction block"
            )
        self.workspace.shared.take_snapshot()

    def _query(
        self, statement: Bindable, values: Sequence[Any], plans: dict[tuple[Type, ...], Prepared]
    ) -> Result:
        self._start_reading()
        types = tuple(map(type_of, values))
        prepared = self._prepared(statement, types, plans)
        if prepared.needs_lock:
            self.take_write_lock(prepared.tag, prepared.bound.nowait)
            prepared = self._prepared(statement, types, plans)
        self.has_read = True
        return prepared.run(prepared.start(self, values))

    def _prepared(
        self, statement: Bindable, types: tuple[Type, ...], plans: dict[tuple[Type, ...], Prepared]
    ) -> Prepared:
        prepared, context = plans.get(types), self.context()
        if (
            prepared is None
            or prepared.context is not context
            or (prepared.sizes and not prepared.fits(self.workspace.view()))
        ):
            if len(plans) >= _PLANS_PER_TEXT:
                plans.clear()
            prepared = plans[types] = Prepared.of(statement, types, context, self)
        return prepared

    def _execute_many(self, sql: str, rows: Iterable[Parameters]) -> Result:
        text, total, pending = self._text(sql, True), Result("", 0), iter(rows)
        if len(text.script.statements) != 1:
            raise errors.SqlSyntaxError("executemany takes exactly one statement")
        statement = text.script.statements[0]
        # The values are copied at once: an iterator may hand out one buffer again and again.
        while chunk := [
            bulk.kept(in_order(text.script, row)) for row in islice(pending, _ROWS_AT_ONCE)
        ]:
            self._start_reading()
            batched = None
            if isinstance(statement, syntax.Insert) and len(chunk) > 8:
                batched = bulk.insert_many(self, statement, chunk)
            for result in [batched] if batched else (self._one_of_many(text, row) for row in chunk):
                total = Result(result.tag, total.count + max(result.count, 0))
            self.has_read = True
        return total

    def _one_of_many(self, text: _Text, values: Sequence[Any]) -> Result:
        self.check_for_interrupt()
        if text.query is None:
            return self._statement(text.script.statements[0], Arguments(values))
        self.between_statements()
        return self._query(text.query, values, text.plans)
