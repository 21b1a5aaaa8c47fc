"""psql's backslash commands."""

from __future__ import annotations

import io
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, NamedTuple

import sqlvec
from sqlvec.repl import describe, listings, render
from sqlvec.repl.arguments import Mistake, Quit, is_true, words
from sqlvec.repl.script import Backslash, Script, Statement, lines_of

if TYPE_CHECKING:
    from sqlvec.repl.shell import Shell

FORMATS = ("table", "csv", "tsv", "json", "jsonl", "markdown")
_SWITCHES = ("AUTOCOMMIT", "ON_ERROR_STOP", "QUIET")
_ALIASES = {"quit": "q", "include": "i", "include_relative": "ir", "edit": "e", "print": "p"}
_ALIASES |= {"reset": "r", "h": "?", "help": "?"}
_DESCRIBING = re.compile(r"d([tivms]*|[nfTx])([S+]*)")
_QUOTED = r"""'(?:[^']|'')*'|"[^"]*\""""
_COPY = re.compile(
    rf"""(?P<source>(?:{_QUOTED}|[^'"])+?)(?<=[\s)"])(?P<way>from|to)\b\s*"""
    rf"""(?:'(?P<quoted>(?:[^']|'')*)'|(?P<word>[^\s;']+))(?P<options>.*)""",
    re.IGNORECASE | re.DOTALL,
)


Action = Callable[..., bool | None]  # False if it failed, and has said why


class Command(NamedTuple):
    usage: str
    summary: str
    run: Action
    fewest: int
    most: int


COMMANDS: dict[str, Command] = {}


def _command(usage: str, summary: str) -> Callable[[Action], Action]:
    """Return a decorator that registers a backslash command.

    The usage tells how many arguments there may be. The function gets them after the shell.
    """

    def register(function: Action) -> Action:
        name, *arguments = usage.split()
        fewest = sum(not argument.startswith("[") for argument in arguments)
        most = sys.maxsize if "..." in usage else len(arguments)
        COMMANDS[name] = Command(usage, summary, function, fewest, most)
        return function

    return register


def run_backslash(shell: Shell, command: Backslash) -> bool | None:
    name = _ALIASES.get(name := command.name.rstrip(";"), name)
    name = "copy" if name.lower() == "copy" else name
    if shell.restriction is not None and name != "unrestrict":
        raise Mistake("backslash commands are restricted; only \\unrestrict is allowed")
    if name in ("copy", "!"):
        return COMMANDS[name].run(shell, command.arguments)
    if name not in COMMANDS and not _DESCRIBING.fullmatch(name):
        raise Mistake(f"invalid command \\{command.name}\nTry \\? for help.")
    arguments = words(command.arguments, shell.variables)
    if describing := _DESCRIBING.fullmatch(name):
        return _describe(shell, *describing.groups(), *arguments[:1])
    _, _, run, fewest, most = COMMANDS[name]
    if len(arguments) < fewest:
        raise Mistake(f"\\{name}: missing required argument")
    for extra in arguments[most:]:
        shell.complain(f'\\{name}: extra argument "{extra}" ignored')
    return run(shell, *arguments[:most])


def _describe(shell: Shell, kinds: str, flags: str, pattern: str = "") -> bool:
    pattern = pattern.rstrip(";")
    if pattern and not kinds:
        grids = list(describe.relations(shell.db, pattern, "+" in flags))
        for grid in grids:
            shell.display.grid(grid, may_expand=False)
        if not grids:
            raise Mistake(f'Did not find any relation named "{pattern}".')
        return True
    what, cursor = listings.listing(shell.db, kinds, pattern, "+" in flags, "S" in flags)
    if cursor.rowcount or kinds in ("n", "f", "T", "x"):
        shell.display.result(cursor, f"List of {what}")
    else:
        named = f' named "{pattern}"' if pattern else ""
        shell.complain(f"Did not find any {what}{named}.")
    return True


@_command("? [TOPIC]", "show this help")
def _help(shell: Shell, _: str = "") -> None:
    usages = [*listings.HELP, *(each[:2] for each in COMMANDS.values() if each.summary)]
    lines = [f"  \\{usage:<24}{summary}" for usage, summary in usages]
    shell.display.text("\n".join([*lines, "", KEYS]))


KEYS = """End a statement with a semicolon. Tab completes, Ctrl-R searches the history,
Alt-Enter starts a line, Ctrl-C cancels a statement, and Ctrl-D quits."""


@_command("q", "quit")
def _quit(_: Shell) -> None:
    raise Quit


@_command("x [on|off|auto]", "show each row as a record")
def _expanded(shell: Shell, value: str = "") -> None:
    display = shell.display
    if value.lower() == "auto":
        display.expanded = "auto"
    else:
        is_on = is_true(value, "expanded") if value else display.expanded == "off"
        display.expanded = "on" if is_on else "off"
    shell.say(f"Expanded display is {display.expanded.replace('auto', 'used automatically')}.")


@_command("t [on|off]", "show rows alone, with no header")
def _bare(shell: Shell, value: str = "") -> None:
    shell.display.bare = is_true(value, "tuples_only") if value else not shell.display.bare
    if not value:
        shell.say(f"Tuples only is {'on' if shell.display.bare else 'off'}.")


@_command("timing [on|off]", "show how long each statement takes")
def _timing(shell: Shell, value: str = "") -> None:
    shell.timing = is_true(value, "\\timing") if value else not shell.timing
    shell.say(f"Timing is {'on' if shell.timing else 'off'}.")


@_command("pset OPTION [VALUE]", "set format, null, pager, expanded or tuples_only")
def _pset(shell: Shell, option: str, value: str | None = None) -> None:
    display = shell.display
    if option == "format":
        if (format := (value or display.format).replace("aligned", "table")) not in FORMATS:
            raise Mistake(f"\\pset: allowed formats are {', '.join(FORMATS)}")
        display.format = format
        shell.say(f"Output format is {value or format}.")
    elif option == "null":
        display.null = display.null if value is None else value
        shell.say(f'Null display is "{display.null}".')
    elif option == "pager":
        display.pager = is_true(value, option) if value else not display.pager
        shell.say("Pager is used for long output." if display.pager else "Pager usage is off.")
    elif option in ("x", "expanded", "t", "tuples_only"):
        (_bare if option.startswith("t") else _expanded)(shell, value or "")
    else:
        raise Mistake(f"\\pset: unknown option: {option}")


@_command("set [NAME [VALUE...]]", "set a variable, for :name, :'name' and :\"name\"; or list all")
def set_variable(shell: Shell, name: str = "", *values: str) -> None:
    if not name:
        shell.display.text("\n".join(f"{n} = '{v}'" for n, v in sorted(shell.variables.items())))
    elif not re.fullmatch(r"\w+", name):
        raise Mistake(f'invalid variable name: "{name}"')
    else:
        value = "".join(values)
        if name in _SWITCHES:
            is_true(value := value or "on", name)
        shell.variables[name] = value


@_command("unset NAME", "remove a variable")
def _unset(shell: Shell, name: str) -> None:
    shell.variables.pop(name, None)


@_command("echo [TEXT...]", "print text")
def _echo(_: Shell, *texts: str) -> None:
    is_open = texts[:1] == ("-n",)
    print(render.printable(" ".join(texts[is_open:])), end="" if is_open else "\n")


@_command("i FILE", "run the statements in a file")
def _include(shell: Shell, name: str, folder: str = "") -> bool:
    path = Path(folder, os.path.expanduser(name.rstrip(";")))
    return shell.run_path(path)


@_command("ir FILE", "likewise, finding it from the file that is being run")
def _include_relative(shell: Shell, name: str) -> bool | None:
    return _include(shell, name, os.path.dirname(shell.files[-1]) if shell.files else "")


@_command("copy ...", "COPY, with a file's name relative to the current folder")
def _copy(shell: Shell, text: str) -> bool:
    from sqlvec.integrations.files.streams import reading

    query, rest = _split_query(text)
    if not (parts := _COPY.fullmatch(rest)):
        raise Mistake("\\copy: write TABLE FROM 'FILE', TABLE TO 'FILE' or (QUERY) TO 'FILE'")
    is_load, word = parts["way"].lower() == "from", (parts["word"] or "").lower()
    stream = "FROM STDIN" if is_load else "TO STDOUT"
    statement = Statement(f"COPY {query}{parts['source']} {stream} {parts['options']}", 1)
    if word == "program":
        raise Mistake("\\copy: PROGRAM is not supported")
    if word in ("stdin", "stdout", "pstdin", "pstdout"):
        return shell.execute(statement, file=sys.stdin.buffer if word == "pstdin" else None)
    path = Path(parts["word"] or parts["quoted"].replace("''", "'")).expanduser()
    if is_load:
        with reading(path) as source:
            return shell.execute(statement, file=source.binary())
    return _into_file(shell, path, lambda out: shell.execute(statement, file=out))


def _into_file(shell: Shell, path: Path, execute: Callable[[IO[bytes]], bool]) -> bool:
    from sqlvec.integrations.files.streams import writing

    try:
        with writing(path, overwrite=True, database=shell.file) as out:
            if not execute(out):
                raise _Reported  # which keeps the file as it was
    except _Reported:
        return False
    return True


class _Reported(Exception):
    pass


def _split_query(text: str) -> tuple[str, str]:
    """Split the text before the parenthesis that closes its query, which has a FROM of its own."""
    depth = 0
    for token in re.finditer(rf"{_QUOTED}|[()]", text) if text.startswith("(") else ():
        if not (depth := depth + (token[0] == "(") - (token[0] == ")")):
            return text[: token.start()], text[token.start() :]
    return "", text


def _current(shell: Shell) -> Statement:
    return shell.script.take() or shell.last


@_command("e [FILE]", "edit the last statement, or a file, and then run it")
def _edit(shell: Shell, name: str = "") -> bool:
    names = ("PSQL_EDITOR", "EDITOR", "VISUAL")
    editor = next(filter(None, map(os.environ.get, names)), "notepad" if os.name == "nt" else "vi")
    with TemporaryDirectory() as folder:
        path = Path(name).expanduser() if name else Path(folder, "query.sql")
        if not name:
            path.write_text(_current(shell).text + "\n", "utf-8", "surrogateescape")
            os.utime(path, (0, 0))  # so that even the quickest save is seen
        before = path.stat().st_mtime_ns if path.exists() else None
        quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
        if status := subprocess.call(f"{editor} {quote([str(path.absolute())])}", shell=True):
            raise Mistake(f'the editor "{editor}" ended with status {status}')
        if not path.exists() or path.stat().st_mtime_ns == before:
            return True
        text = path.read_text("utf-8-sig", "surrogateescape")
    shell.edited = text.strip()
    is_done = shell.run(script := Script(lines_of(text), shell.variables), finish=False)
    shell.script.resume(script.pending if is_done else "")
    return is_done


@_command("g [FILE]", "run the statement so far, or the last one again")
def _go(shell: Shell, name: str = "") -> bool:
    statement = _current(shell)
    if not name:
        return shell.execute(statement)
    if name.startswith(("|", "(")):
        raise Mistake("\\g: pipes and options are not supported")

    def execute(out: IO[bytes]) -> bool:
        text = io.TextIOWrapper(out, "utf-8", "backslashreplace", write_through=True)
        try:
            with redirect_stdout(text):
                return shell.execute(statement)
        finally:
            text.detach()

    return _into_file(shell, Path(name).expanduser(), execute)


@_command("gx [FILE]", "likewise, and show its rows as records")
def _go_expanded(shell: Shell, name: str = "") -> bool | None:
    usual, shell.display = shell.display, replace(shell.display, expanded="on")
    try:
        return _go(shell, name)
    finally:
        shell.display = usual


@_command("gset [PREFIX]", "likewise, and keep its one row in variables")
def _go_and_set(shell: Shell, prefix: str = "") -> bool:
    return shell.execute(_current(shell), partial(_keep_row, shell, prefix))


def _keep_row(shell: Shell, prefix: str, cursor: sqlvec.Cursor) -> None:
    if cursor.description is None or cursor.rowcount != 1:
        has_many = cursor.description and cursor.rowcount
        raise Mistake(f"{'more than one row' if has_many else 'no rows'} returned for \\gset")
    for column, text in zip(cursor.description, cursor.fetchtext()[0], strict=True):
        if text is None:
            _unset(shell, prefix + column.name)
        else:
            set_variable(shell, prefix + column.name, text)


@_command("p", "show the statement so far, or the last one")
def _print(shell: Shell) -> None:
    shell.display.text(shell.script.pending.rstrip() or shell.last.text or "Query buffer is empty.")


@_command("r", "forget the statement so far")
def _reset(shell: Shell) -> None:
    shell.script.take()
    shell.say("Query buffer reset (cleared).")


@_command("cd [FOLDER]", "change the current folder")
def _change_folder(_: Shell, folder: str = "~") -> None:
    os.chdir(os.path.expanduser(folder))


@_command("! COMMAND", "run a command of the system")
def _system(_: Shell, command: str) -> None:
    sys.stdout.flush()
    subprocess.call(command or os.environ.get("SHELL", "sh"), shell=True)


# pg_dump writes these around a dump, so that nothing in it can pass for a command.
@_command("restrict KEY", "")
def _restrict(shell: Shell, key: str) -> None:
    shell.restriction = key


@_command("unrestrict KEY", "")
def _unrestrict(shell: Shell, key: str) -> None:
    if key != shell.restriction:
        raise Mistake("\\unrestrict: wrong key")
    shell.restriction = None
