"""One client's session: it turns SQL text into statements, and runs them. Front ends call this."""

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
from sqlvec.session.arguments import Arguments
from sqlvec.session.commands import CONTROLLING, RECOVERING, perform
from sqlvec.session.core import SessionCore
from sqlvec.session.long_lists import plans_for
from sqlvec.session.parameters import Parameters, in_order, plain, type_of
from sqlvec.session.plan_cache import parsed
from sqlvec.session.prepared import Plans
from sqlvec.session.results import Result, combined
from sqlvec.session.routines import call_routine, fire_trigger
from sqlvec.session.statement import Statement
from sqlvec.session.templates import Templates
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bindable
from sqlvec.storage.locks.layout import IDLE_SINCE, SIGNAL, STATEMENT_START, TRANSACTION_START
from sqlvec.types.environment import environment

R = TypeVar("R")

_QUICKLY_PARSED = 1000  # characters
_NO_ARGUMENTS = Arguments()
_ROWS_AT_ONCE = 16_384  # of executemany


class Session(SessionCore):
    call_routine, fire_trigger = call_routine, fire_trigger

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
        if parameters is None:
            statement, parameters = self.prepare_literal(sql), ()
        else:
            statement = (type(sql) is str and self.plan_cache.get(sql)) or self.prepare(sql, True)
        return self.run(statement, statement.bind(parameters, stream))

    def prepare(self, sql: str, placeholders: bool) -> Statement:
        """Return the statement for `sql`, in which `?` and `%s` may be `placeholders`."""
        if not isinstance(sql, str):
            raise errors.SqlSyntaxError(f"a query must be a str, not {type(sql).__name__}")
        statement: Statement | None = self.plan_cache.get(
            key := sql if placeholders else (sql, False)
        )
        if statement is None:
            statement = self._read(sql, placeholders)
            keep = self.plan_cache.offer if self.is_remote else self.plan_cache.put
            keep(key, statement, sql, statement.plans)
        return statement

    def prepare_literal(self, sql: str) -> Statement:
        """Prepare a text that takes no parameters, and may share the plans of others like it."""
        known = type(sql) is str and (
            self.plan_cache.get((sql, False)) or self._templates.instance(sql)
        )
        return known or self.prepare(sql, False)

    def execute_many(self, sql: str, rows: Iterable[Parameters], returning: bool = False) -> Result:
        """Run `sql` for each of `rows`, atomically.

        The result counts the rows of all runs, and with `returning` holds them.
        """
        statement = self.prepare(sql, True)
        self.backend.show_query(sql)
        if statement.node is None:
            raise errors.SqlSyntaxError("executemany takes exactly one statement")
        if not isinstance(rows, Iterable):
            raise errors.SqlSyntaxError(f"executemany needs rows, not {type(rows).__name__}")
        return self.as_statement(self._execute_many, statement, rows, returning)

    def load(self, table: str, data: Mapping[str, bulk.ColumnSource]) -> Result:
        def load() -> Result:
            self.transaction.start_statement()
            result = bulk.load(self, table, data)
            self.transaction.has_read = True
            return result

        self.backend.show_query(f"COPY {table} FROM STDIN")
        return self.as_statement(load)

    def begin(self) -> None:
        self.transaction.time, self.transaction.in_block = time_ns() // 1000, True
        self.show_state()

    def as_statement(self, work: Callable[..., R], *arguments: Any) -> R:
        """Do `work` as if it were a statement."""
        found: list[R] = []
        task = Statement(self.backend.query, lambda *_: found.append(work(*arguments)))
        self.run(task, _NO_ARGUMENTS)
        return found.pop()

    def run(self, statement: Statement, arguments: Arguments) -> Result | None:
        """Execute a statement: all of it or, outside a transaction block, none."""
        backend, transaction = self.backend, self.transaction
        if statement.text is not backend.query:
            backend.show_query(statement.text)
        shown = backend.words
        self.statement_time = shown[STATEMENT_START] = time_ns() // 1000
        self.watch.restart()
        if not transaction.in_block:
            transaction.time = transaction.unsynced_since or self.statement_time
            transaction.in_block = not self.autocommit
        token = environment.set(self)
        try:
            shown[IDLE_SINCE] = 0
            if shown[SIGNAL]:
                self.is_cancelled = False  # it came too late for the last statement
                self.check_for_interrupt()  # but a termination stays
            result = supervise(self.watch, statement.execute, self, arguments)
            if result and result.only_read and not transaction.in_block:
                transaction.has_read = False
                self.workspace.shared.release_snapshot()
            else:
                self.end_statement()
                if transaction.in_block:
                    shown[TRANSACTION_START] = transaction.time
            return result
        except BaseException as error:
            try:
                transaction.fail_statement()
            except BaseException:  # Ctrl-C again, or on top of an error
                transaction.fail_statement()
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
            backend.words[IDLE_SINCE] = time_ns()

    def end_statement(self) -> None:
        if self.transaction.in_block:
            self.transaction.between_statements()
        else:
            self.transaction.commit()

    def _read(self, sql: str, placeholders: bool) -> Statement:
        """Parse `sql`, within a statement's limits. An error fails the transaction."""
        watch, self.is_cancelled = self.watch, False
        self.backend.show_query(sql)
        watch.parse_seconds = 0.0
        watch.restart()
        started = watch.started
        if len(sql) < _QUICKLY_PARSED:
            watch.started = math.inf  # so that no timeout ever keeps a ROLLBACK from running
        try:
            statement = supervise(watch, self._parse, sql, placeholders)
            if self.is_cancelled:
                watch.check()
        except errors.Error:
            self.transaction.in_block |= not self.autocommit
            self.transaction.fail_statement()
            raise
        watch.parse_seconds = monotonic() - started
        return statement

    def _parse(self, sql: str, placeholders: bool) -> Statement:
        script = parsed(sql, placeholders)
        if placeholders and not script.parameter_count and "%%" in sql:
            # No placeholder tells the style, and psycopg's is the one with an escape.
            script = parsed(sql.replace("%%", "%"), False)
        if len(script.statements) == 1 and isinstance(only := script.statements[0], Bindable):
            plans = plans_for(only, script.parameter_count, self.plan_cache)
            return Statement.of(sql, script, plans.run, plans)
        return self._unplanned(sql, script)

    @staticmethod
    def _unplanned(sql: str, script: syntax.Script) -> Statement:
        """Return a statement that keeps no plans: a command, or several statements, or none."""
        return Statement.of(sql, script, lambda session, given: session._script(script, given))

    def _script(self, script: syntax.Script, arguments: Arguments) -> Result | None:
        if len(script.statements) > 1:
            if arguments.values:
                raise errors.SqlSyntaxError(
                    "cannot insert multiple commands into a prepared statement"
                )
            arguments = Arguments(stream=arguments.stream, is_alone=False, is_whole=False)
        results: list[Result] = []
        for statement in script.statements:
            if results:
                self.watch.restart()
            if self.is_cancelled:
                self.check_for_interrupt()
            results.append(self._statement(statement, arguments))
        for result, following in pairwise(results):
            result.following = following
        return results[0] if results else None

    def _statement(self, statement: syntax.Statement, arguments: Arguments) -> Result:
        self.transaction.between_statements()
        if isinstance(statement, syntax.Call) and not arguments.is_alone:
            was_in_block, self.transaction.in_block = self.transaction.in_block, True
            try:  # so that it cannot commit a part of the script
                return Plans(statement).run(self, arguments)
            finally:
                self.transaction.in_block = was_in_block
        if isinstance(statement, Bindable):
            return Plans(statement).run(self, arguments)
        if not isinstance(statement, RECOVERING):
            self.transaction.start_statement()
        result = perform(statement, self, arguments)
        self.transaction.has_read |= not isinstance(statement, CONTROLLING)
        return result

    def _execute_many(
        self, statement: Statement, rows: Iterable[Parameters], returning: bool
    ) -> Result:
        script, plans, results, left = (
            statement.script,
            statement.plans,
            [Result("", 0)],
            iter(rows),
        )
        if plans and isinstance(rows, Sequence) and len(rows) > _ROWS_AT_ONCE:
            self.transaction.start_statement()  # after the first chunk, locks are held
            known = (list(map(plain, in_order(script, row))) for row in rows)
            bulk.prefetch_many(self, plans, known)
        while chunk := self.next_rows(script, left):
            if plans:
                bulk.prefetch_many(self, plans, chunk)
            batched = None
            if (
                plans
                and isinstance(statement.node, syntax.Insert)
                and len(chunk) >= bulk.FEWEST_BATCHED
            ):
                batched = bulk.insert_many(self, plans, chunk, returning)
            for result in (
                [batched] if batched else (self._one_of_many(statement, row) for row in chunk)
            ):
                if returning:
                    results.append(result)
                else:
                    results[0] = Result(result.tag, results[0].count + max(result.count, 0))
            self.transaction.has_read = True
        return combined(results[1:] or results)

    def next_rows(self, script: syntax.Script, rows: Iterator[Parameters]) -> list[Sequence[Any]]:
        """Return the next chunk of parameters.

        The iterator may reuse a buffer, or run statements here, which must not commit.
        """
        was_in_block, self.transaction.in_block = self.transaction.in_block, True
        try:
            chunk = [bulk.kept_row(in_order(script, row)) for row in islice(rows, _ROWS_AT_ONCE)]
        finally:
            self.transaction.in_block, self.backend.words[IDLE_SINCE] = was_in_block, 0
        self.check_for_interrupt()
        self.transaction.start_statement()
        return chunk

    def _one_of_many(self, statement: Statement, values: Sequence[Any]) -> Result:
        self.check_for_interrupt()
        self.transaction.between_statements()
        result = statement.execute(self, Arguments(values, tuple(map(type_of, values))))
        assert result is not None
        return result
