"""One client's session: its transaction state, settings and plan cache. Front ends call this."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from time import monotonic, time_ns
from traceback import clear_frames
from typing import IO, Any, TypeVar

from sqlvec import errors
from sqlvec.limits.watchdog import supervise
from sqlvec.session import bulk, explain, lock_table, named  # noqa: F401 (they register statements)
from sqlvec.session.commands import CONTROLLING, RECOVERING, Arguments, perform
from sqlvec.session.parameters import Parameters, in_order, plain, type_if_plain, type_of
from sqlvec.session.plan_cache import parsed
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Result, combined
from sqlvec.session.templates import Instance, Templates
from sqlvec.session.transactions import Transactions
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bindable, bind
from sqlvec.storage.locks.layout import IDLE_SINCE, SIGNAL, STATEMENT_START, TRANSACTION_START
from sqlvec.types.base import Type
from sqlvec.types.environment import environment

R = TypeVar("R")

_QUICKLY_PARSED = 1000  # characters
_ROWS_AT_ONCE = 16_384  # of executemany


class _Text:
    """A parsed text, with its plans if it is one statement that can be planned."""

    __slots__ = ("plans", "script", "width")

    def __init__(self, script: syntax.Script) -> None:
        self.script = script
        only = script.statements[0] if len(script.statements) == 1 else None
        self.plans = Plans(only) if isinstance(only, Bindable) else None
        self.width = -1 if script.style == "pyformat" else script.parameter_count


class Session(Transactions):
    def __init__(self, path: str | None, autocommit: bool, immutable: bool) -> None:
        super().__init__(path, immutable)
        self.autocommit = autocommit  # if not, a statement outside a transaction block opens one
        self._templates = Templates(self.plan_cache)

    def execute(
        self, sql: str, parameters: Parameters | None = None, stream: IO[bytes] | None = None
    ) -> Result | None:
        """Run `sql`, and return the result of its first statement, if any. The others follow it.

        Parameters that cannot be passed leave the transaction as it was, as they do in psycopg.
        """
        if sql is not self.backend.query and isinstance(sql, str):
            self.backend.show_query(sql)
        key = (sql, False) if parameters is None else sql
        text: _Text | None = self.plan_cache.get(key) if type(sql) is str else None
        if text is None:
            if parameters is None and type(sql) is str and (like := self._templates.instance(sql)):
                return self.as_statement(self._like_earlier, like)
            text = self._text(sql, parameters is not None)
        if type(parameters) is not tuple or len(parameters) != text.width:
            parameters = in_order(text.script, () if parameters is None else parameters)
        types: tuple[Any, ...] = (*map(type_if_plain, parameters),)
        if not all(types):
            parameters = list(map(plain, parameters))
            types = tuple(map(type_of, parameters))
        if text.plans is not None:
            return self.as_statement(self._query, text.plans, parameters, types)
        return self.as_statement(self._script, text.script, Arguments(parameters, types, stream))

    def execute_many(self, sql: str, rows: Iterable[Parameters], returning: bool = False) -> Result:
        """Run `sql` for each of `rows`, atomically.

        The result counts the rows of all runs, and with `returning` holds them.
        """
        text = self._text(sql, True)
        self.backend.show_query(sql)
        if len(text.script.statements) != 1:
            raise errors.SqlSyntaxError("executemany takes exactly one statement")
        if not isinstance(rows, Iterable):
            raise errors.SqlSyntaxError(f"executemany needs rows, not {type(rows).__name__}")
        return self.as_statement(self._execute_many, text, rows, returning)

    def load(self, table: str, data: Mapping[str, bulk.ColumnSource]) -> Result:
        def load() -> Result:
            self.start_statement()
            result = bulk.load(self, table, data)
            self.has_read = True
            return result

        self.backend.show_query(f"COPY {table} FROM STDIN")
        return self.as_statement(load)

    def begin(self) -> None:
        self.transaction_time, self.in_transaction_block = time_ns() // 1000, True
        self.show_state()

    def as_statement(self, work: Callable[..., R], *arguments: Any) -> R:
        """Do `work` as one statement: all of it or, outside a transaction block, none."""
        shown = self.backend.words
        self.statement_time = shown[STATEMENT_START] = time_ns() // 1000
        self.watch.restart()
        if not self.in_transaction_block:
            self.transaction_time = self.statement_time
            self.in_transaction_block = not self.autocommit
        token = environment.set(self)
        try:
            shown[IDLE_SINCE] = 0
            if shown[SIGNAL]:
                self.is_cancelled = False  # it came too late for the last statement
                self.check_for_interrupt()  # but a termination stays
            result = supervise(self.watch, work, arguments)
            if isinstance(result, Result) and result.only_read and not self.in_transaction_block:
                self.has_read = False
                self.workspace.shared.release_snapshot()
            else:
                self.end_statement()
                if self.in_transaction_block and shown[TRANSACTION_START] != self.transaction_time:
                    self.show_state()
            return result
        except BaseException as error:
            try:
                self.fail_statement()
            except BaseException:  # Ctrl-C again, or on top of an error
                self.fail_statement()
                raise
            if isinstance(error, errors.Error):
                # A frame that holds its own error is a cycle, which would keep the callers' frames
                # alive, and with them a dropped connection and its locks.
                clear_frames(error.__traceback__)
            if isinstance(error, MemoryError):
                raise errors.OutOfMemory("out of memory") from None
            raise
        finally:
            environment.reset(token)
            self.backend.words[IDLE_SINCE] = time_ns()

    def _text(self, sql: str, placeholders: bool) -> _Text:
        if not isinstance(sql, str):
            raise errors.SqlSyntaxError(f"a query must be a str, not {type(sql).__name__}")
        text: _Text | None = self.plan_cache.get(key := sql if placeholders else (sql, False))
        if text is None:
            try:
                script = self._parse(sql, placeholders)
                if placeholders and not script.parameter_count and "%%" in sql:
                    # No placeholder tells the style, and psycopg's is the one with an escape.
                    script = self._parse(sql.replace("%%", "%"), False)
                text = _Text(script)
            except errors.Error:
                self.in_transaction_block |= not self.autocommit
                self.fail_statement()
                raise
            self.plan_cache.put(key, text, sql, text.plans)
        return text

    def _parse(self, sql: str, placeholders: bool) -> syntax.Script:
        watch, self.is_cancelled = self.watch, False
        watch.parse_seconds = 0.0
        watch.restart()
        started = watch.started
        if len(sql) < _QUICKLY_PARSED:
            watch.started = math.inf  # so that no timeout ever keeps a ROLLBACK from running
        script = supervise(watch, parsed, (sql, placeholders))
        if self.is_cancelled:
            watch.check()
        watch.parse_seconds = monotonic() - started
        return script

    def _script(self, script: syntax.Script, arguments: Arguments) -> Result | None:
        arguments = arguments._replace(is_alone=len(script.statements) < 2)
        if arguments.values and not arguments.is_alone:
            raise errors.SqlSyntaxError("cannot insert multiple commands into a prepared statement")
        results: list[Result] = []
        for statement in script.statements:
            if results:
                self.watch.restart()
            if self.is_cancelled:
                self.check_for_interrupt()
            results.append(self._statement(statement, arguments))
        for result, following in pairwise(results):
            result.following, result.only_read = following, False
        return results[0] if results else None

    def _statement(self, statement: syntax.Statement, arguments: Arguments) -> Result:
        self.between_statements()
        if isinstance(statement, Bindable):
            return self._query(Plans(statement), arguments.values, arguments.types)
        if not isinstance(statement, RECOVERING):
            self.start_statement()
        result = perform(statement, self, arguments)
        self.has_read |= not isinstance(statement, CONTROLLING)
        return result

    def _query(self, plans: Plans, values: Sequence[Any], types: tuple[Type, ...]) -> Result:
        self.start_statement()
        return plans.run(self, types, values)

    def _like_earlier(self, like: Instance) -> Result:
        self.start_statement()
        if not like.is_faithful(self.context()):
            return self._query(Plans(like.literal_statement()), (), ())
        try:
            return self._query(like.template.plans, like.values, like.template.types)
        except (errors.DataError, errors.ProgrammingError):
            bind(like.literal_statement(), self.names())  # its error shows the literal's place
            raise

    def _execute_many(self, text: _Text, rows: Iterable[Parameters], returning: bool) -> Result:
        statement, results, left = text.script.statements[0], [Result("", 0)], iter(rows)
        if text.plans and isinstance(rows, Sequence) and len(rows) > _ROWS_AT_ONCE:
            self.start_statement()  # after the first chunk, the write lock is held
            known = (list(map(plain, in_order(text.script, row))) for row in rows)
            bulk.prefetch_many(self, text.plans, known)
        while chunk := self.next_rows(text.script, left):
            if text.plans:
                bulk.prefetch_many(self, text.plans, chunk)
            batched = None
            if text.plans and isinstance(statement, syntax.Insert) and len(chunk) > 8:
                batched = bulk.insert_many(self, text.plans, chunk, returning)
            for result in [batched] if batched else (self._one_of_many(text, row) for row in chunk):
                if returning:
                    results.append(result)
                else:
                    results[0] = Result(result.tag, results[0].count + max(result.count, 0))
            self.has_read = True
        return combined(results[1:] or results)

    def next_rows(self, script: syntax.Script, rows: Iterator[Parameters]) -> list[Sequence[Any]]:
        """Return the next chunk of parameters.

        The iterator may reuse a buffer, or run statements here, which must not commit.
        """
        was_in_block, self.in_transaction_block = self.in_transaction_block, True
        try:
            chunk = [bulk.kept_row(in_order(script, row)) for row in islice(rows, _ROWS_AT_ONCE)]
        finally:
            self.in_transaction_block, self.backend.words[IDLE_SINCE] = was_in_block, 0
        self.check_for_interrupt()
        self.start_statement()
        return chunk

    def _one_of_many(self, text: _Text, values: Sequence[Any]) -> Result:
        self.check_for_interrupt()
        types = tuple(map(type_of, values))
        if text.plans is None:
            return self._statement(text.script.statements[0], Arguments(values, types))
        self.between_statements()
        return self._query(text.plans, values, types)
