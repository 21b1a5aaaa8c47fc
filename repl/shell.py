"""Run statements on one connection and print what comes of them."""

import io
import sys
from collections.abc import Iterable
from tempfile import TemporaryFile

import sqlvec
from sqlvec.repl import render
from sqlvec.repl.script import Command, Script, reads_stdin, writes_stdout

HELP = "End each statement with a semicolon. Ctrl-C cancels it, and \\q or Ctrl-D quits."


class Quit(Exception):
    """The user asked to leave."""


def warn(message: str) -> None:
    sys.stdout.flush()
    print(render.printable(message), file=sys.stderr)


class Shell:
    def __init__(self, db: sqlvec.Connection) -> None:
        self.db = db

    def run_text(self, text: str) -> bool:
        """Run what was typed or given with -c. A COPY in it reads the standard input."""
        script = Script(io.StringIO(text, newline=""))
        return all(self._run(command, "", None) for command in script)

    def run_file(self, lines: Iterable[str], name: str) -> bool:
        """Run a script up to its first error, and say whether there was none."""
        script = Script(lines)
        return all(self._run(command, f"{name}:{command.line}: ", script) for command in script)

    def _run(self, command: Command, place: str, script: Script | None) -> bool:
        if command.text.startswith("\\"):
            return _backslash(command.text.split()[0], place)
        try:
            try:
                lines = self._execute(command.text, script)
            finally:
                for notice in self.db.notices:
                    warn(f"{place}NOTICE:  {notice}")
                self.db.notices.clear()
        except sqlvec.Error as error:
            if isinstance(error.__cause__, BrokenPipeError):  # COPY's reader has gone away
                raise error.__cause__ from None
            warn(place + render.report(error, command.text, command.line))
            return False
        sys.stdout.writelines(line + "\n" for line in lines)
        sys.stdout.flush()
        return True

    def _execute(self, sql: str, script: Script | None) -> list[str]:
        cursor = self.db.cursor()
        if writes_stdout(sql):
            if not sys.stdout.isatty():
                cursor.copy(sql, sys.stdout.buffer)
                return []
            cursor.copy(sql, dump := io.BytesIO())
            return render.printable(dump.getvalue().decode(errors="replace")).splitlines()
        if not reads_stdin(sql):
            return list(render.result(cursor.execute(sql)))
        if script is None:
            return list(render.result(cursor.copy(sql, sys.stdin.buffer)))
        with TemporaryFile() as data:
            data.writelines(line.encode(errors="surrogateescape") for line in script.copy_data())
            data.seek(0)
            return list(render.result(cursor.copy(sql, data)))


def _backslash(name: str, place: str) -> bool:
    if name in ("\\q", "\\quit"):
        raise Quit
    if name == "\\?":
        print(HELP)
    # pg_dump writes these to turn off psql's commands that reach the system. There are none here.
    elif name not in ("\\restrict", "\\unrestrict"):
        warn(f"{place}invalid command {name}\nTry \\? for help.")
        return False
    return True
