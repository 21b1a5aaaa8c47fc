"""Run statements and backslash commands on one connection, and print what comes of them."""

from __future__ import annotations

import io
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import sqlvec
from sqlvec import errors
from sqlvec.repl import render
from sqlvec.repl.arguments import Mistake, is_true
from sqlvec.repl.backslash import run_backslash
from sqlvec.repl.display import Display, write_data
from sqlvec.repl.render import warn
from sqlvec.repl.script import Script, Statement, lines_of

_COPY_FROM_STDIN = re.compile(r"copy\s+[^(\s].*\bfrom\s+stdin\b", re.IGNORECASE | re.DOTALL)
_COPY_TO_STDOUT = re.compile(r"copy\b.*\bto\s+stdout\b[^']*(?:'[^']*'[^']*)*\Z", re.I | re.DOTALL)
_NEEDS_NO_BEGIN = re.compile(r"(?:abort|begin|commit|end|rollback|start|vacuum)\b", re.IGNORECASE)
_MOST_NESTED_FILES = 50


def open_script(file: Path | int) -> IO[str]:
    """Open a script as text.

    Bytes that are not UTF-8 get as far as the parser, whose error shows their line.
    """
    is_path = isinstance(file, Path)
    return open(file, encoding="utf-8-sig", errors="surrogateescape", newline="", closefd=is_path)


class Shell:
    db: sqlvec.Connection  # after `connect`, which the prompt puts off

    def __init__(self, path: str, display: Display) -> None:
        self.path, self.display = path, display
        self.file = Path(path).absolute()  # which \cd does not move
        self.variables = {"AUTOCOMMIT": "on", "ON_ERROR_STOP": "on", "QUIET": "off"}
        self.timing = False
        self.restriction: str | None = None  # the key of a dump that has turned commands off
        self.last = Statement("", 1)
        self.edited = ""  # in an editor, for the history
        self.script = Script((), self.variables)  # that is being run
        self.files: list[str] = []  # that are being run, the innermost last
        self.has_failed = False  # the transaction
        self.may_have_new_names = False
        self._place = ""

    def connect(self) -> None:
        self.db = sqlvec.connect(self.path, autocommit=True)

    def close(self) -> None:
        if hasattr(self, "db"):
            self.db.close()

    def is_on(self, variable: str) -> bool:
        return is_true(self.variables.get(variable, "off"), variable)

    def say(self, message: str) -> None:
        """Print a message for the user.

        What is not a result stays out of output that a program will read.
        """
        if self.is_on("QUIET"):
            return
        if not self.display.is_for_programs:
            print(render.printable(message))
        elif sys.stderr.isatty():
            warn(message)

    def run_text(self, text: str) -> bool:
        """Run what was given with -c. A COPY in it reads the standard input."""
        return self.run(Script(lines_of(text), self.variables))

    def run_path(self, path: Path) -> bool:
        with open_script(path) as lines:
            return self.run_file(lines, str(path))

    def run_file(self, lines: Iterable[str], name: str) -> bool:
        if len(self.files) == _MOST_NESTED_FILES:
            raise Mistake(f"{name}: files include each other more than {len(self.files)} deep")
        self.files.append(name)
        try:
            return self.run(Script(lines, self.variables))
        finally:
            self.files.pop()

    def run(self, script: Script, finish: bool = True) -> bool:
        """Run it up to its first error, and say whether it came to its end.

        To `finish` is to run a last statement that has no semicolon.
        """
        outer, self.script = self.script, script
        try:
            for command in script:
                step: Callable[[], bool | None]
                if isinstance(command, Statement):
                    step = partial(self.execute, command)
                else:
                    step = partial(run_backslash, self, command)
                if not self._attempt(step, command.line) and self.is_on("ON_ERROR_STOP"):
                    return False
            if finish and script.waits_for == "*" and not script.pending:
                warn("ERROR:  unterminated /* comment")
                return False
            if finish and (last := script.take()):
                is_done = self._attempt(partial(self.execute, last), last.line)
                return is_done or not self.is_on("ON_ERROR_STOP")
            return True
        finally:
            self.script = outer

    def _attempt(self, step: Callable[[], bool | None], line: int) -> bool:
        self._place = place = f"{self.files[-1]}:{line}: " if self.files else ""
        try:
            return step() is not False
        except BrokenPipeError:
            raise
        except Mistake as mistake:
            warn(f"{place}{mistake}")
        except OSError as error:
            warn(place + render.failure(error))
        except sqlvec.Error as error:
            if isinstance(error.__cause__, BrokenPipeError):  # COPY's reader has gone away
                raise error.__cause__ from None
            self.check_transaction()
            warn(place + render.report(error))
        finally:
            sys.stdout.flush()
        return False

    def complain(self, message: str) -> None:
        warn(self._place + message)

    def check_transaction(self) -> None:
        """Find out whether the last error has failed the transaction."""
        self.has_failed = False
        if self.db.in_transaction:
            try:
                self.db.execute("SHOW timezone")
            except errors.InFailedSqlTransaction:
                self.has_failed = True

    def execute(
        self,
        statement: Statement,
        show: Callable[[sqlvec.Cursor], None] | None = None,
        file: IO[bytes] | None = None,
    ) -> bool:
        """Run a statement, show its result or its error, and return whether it succeeded.

        `file` is the STDIN or STDOUT of a COPY.
        """
        self.last, sql = statement, statement.text
        if self.variables.get("ECHO") in ("queries", "all"):
            print(render.printable(sql))
        if not (self.is_on("AUTOCOMMIT") or self.db.in_transaction or _NEEDS_NO_BEGIN.match(sql)):
            self.db.execute("BEGIN")
        is_dump = file is None and _COPY_TO_STDOUT.match(sql) is not None
        start = time.perf_counter()
        try:
            try:
                cursor = self._dump(sql) if is_dump else self._send(sql, file)
            finally:
                seconds = time.perf_counter() - start
                for notice in self.db.notices:
                    self.complain(f"NOTICE:  {notice}")
                self.db.notices.clear()
        except sqlvec.Error as error:
            if isinstance(error.__cause__, BrokenPipeError):
                raise
            self.check_transaction()
            self.complain(render.report(error, sql, statement.line))
            self._say_time(seconds)
            return False
        self.has_failed = False
        while not is_dump:
            (show or self.show)(cursor)
            if not cursor.nextset():
                break
        self._say_time(seconds)
        return True

    def show(self, cursor: sqlvec.Cursor) -> None:
        """Print the rows of a statement, and its command tag unless the rows say it all."""
        tag, has_rows = cursor.statusmessage or "", cursor.description is not None
        self.may_have_new_names |= tag.startswith(("CREATE", "ALTER", "DROP"))
        if has_rows:
            self.display.result(cursor)
        if tag and (not has_rows or tag.startswith(("INSERT", "UPDATE", "DELETE", "MERGE"))):
            self.say(tag)

    def _say_time(self, seconds: float) -> None:
        if self.timing:
            clock = f" ({int(seconds // 60):02}:{seconds % 60:06.3f})" * (seconds >= 1)
            (warn if self.display.is_for_programs else print)(
                f"Time: {1000 * seconds:.3f} ms{clock}"
            )

    def _dump(self, sql: str) -> sqlvec.Cursor:
        if not sys.stdout.isatty():
            return self.db.cursor().copy(sql, sys.stdout.buffer)
        cursor = self.db.cursor().copy(sql, dump := io.BytesIO())
        write_data(dump.getvalue().decode(errors="replace"))
        return cursor

    def _send(self, sql: str, file: IO[bytes] | None) -> sqlvec.Cursor:
        if file is None and not _COPY_FROM_STDIN.match(sql):
            return self.db.execute(sql)
        with ExitStack() as stack:
            if file is None and not self.files and not sys.stdin.isatty():
                file = sys.stdin.buffer
            elif file is None:
                file = stack.enter_context(TemporaryFile())
                file.writelines(line.encode(errors="surrogateescape") for line in self._copy_data())
                file.seek(0)
            return self.db.cursor().copy(sql, file)

    def _copy_data(self) -> Iterable[str]:
        pasted = self.script.copy_data()
        if self.files:
            return pasted
        if lines := list(pasted):
            return lines
        print("Enter the rows, and then a line with a backslash and a period.", flush=True)
        return Script(sys.stdin, {}).copy_data()
