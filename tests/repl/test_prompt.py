"""The interactive shell, in a real pseudo-terminal."""

import asyncio
import shlex
import subprocess
import sys
import threading

import pytest
from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from sqlvec.repl.cli import main
from sqlvec.repl.shell import Shell
from tests.terminal import Terminal

PROMPT = r"sqlvec=>\Z"


def python(code):
    return shlex.join([sys.executable, "-c", f"import sys; {code}"])


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """One for all the tests, which leave it at an empty prompt."""
    editor = python(
        "f = open(sys.argv[1], 'r+'); t = f.read(); f.seek(0); f.write(t.replace('20', '21'))"
    )
    pager = python("print('paged', len(sys.stdin.readlines()))")
    folder = tmp_path_factory.mktemp("shell")
    with Terminal("notes.db", folder=folder, EDITOR=editor, PAGER=pager) as terminal:
        terminal.type(until=PROMPT)
        terminal.run("CREATE TABLE notes (id int, headline text, v vector(9));", "CREATE TABLE")
        yield terminal
        terminal.type("\x04")
        assert terminal.status() == 0


def test_a_statement_of_several_lines_can_be_edited_and_is_highlighted(shell):
    shell.type("\x0cSELECT (40 +\r'1\r", r"\Asqlvec=> SELECT \(40 \+\n +\(> '1\n +'>\Z")
    assert shell.screen.buffer[0][10].fg == "blue"
    up, end = "\x1b[A", "\x05"
    shell.type(f"');{up}{up}{end} 1 +\r", r" 42\n\(1 row\).*" + PROMPT)


def test_the_prompt_shows_the_transaction(shell):
    shell.run("BEGIN;", "\nBEGIN", "*")
    shell.run("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;", "\nSET", "*")
    shell.run("\\nope", "invalid command", "*")
    screen = shell.run("SELECT nope;", "does not exist", "!")
    assert "LINE 1: SELECT nope;\n               ^\n" in screen
    shell.run("ROLLBACK;", "\nROLLBACK")


def test_ctrl_c_cancels_only_the_statement(shell):
    shell.run("CREATE TEMP TABLE kept AS SELECT 7 * 11 AS n;", "SELECT 1")
    shell.type("SELECT 'abandoned\x03", "abandoned\n" + PROMPT)
    shell.type("TABLE kept; SELECT pg_sleep(1000);\r", r" 77\n\(1 row\)")
    shell.type("\x03", "canceling statement.*" + PROMPT)
    shell.run("TABLE kept;", " 77")


def test_tab_completes_what_is_in_scope(shell):
    shell.type("\x0cSELECT * FROM note\t", r"\Asqlvec=> SELECT \* FROM notes")
    shell.type(" n WHERE n.head\t", r"WHERE n\.headline")
    shell.type(" = '';\r", r"\(0 rows\).*" + PROMPT)


def test_the_editor_gets_the_last_statement(shell):
    shell.run("SELECT 2 * 20;", " 40")
    shell.run("\\e", " 42")
    shell.type("\x0cSELECT 3 * 20 \\e\r", r"sqlvec=> SELECT 3 \* 21\Z")
    shell.type(";\r", " 63.*" + PROMPT)


def test_results_fit_or_page(shell):
    wide = "SELECT repeat('word ', 30) AS a, array_fill(1, '{9}')::vector AS v;"
    shell.run(wide, r"word +\| \[1,\.\.\.\] \(9\)\n word word")
    columns = ", ".join(f"repeat('x', 30) {name}" for name in "abcde")
    shell.run(f"SELECT {columns};", r"\[ RECORD 1 \].*\ne \| x{30}\n")
    shell.run("SELECT generate_series(1, 100);", "paged 104")


def test_stored_escapes_do_not_reach_the_terminal(shell):
    shell.run("CREATE TABLE odd AS SELECT chr(27) || ']0;title' || chr(7) AS t;", "SELECT 1")
    for line in ("TABLE odd;", "COPY odd TO STDOUT;", "SELECT t::int FROM odd;"):
        shell.run(line, r"\\x1B\]0;title\\x07")
    shell.run("\\pset format csv \\\\ TABLE odd; \\pset format table", r"\\x1B\]0;title\\x07")
    assert shell.screen.title == ""


def test_rows_can_be_typed_into_a_copy(shell):
    shell.run("CREATE TABLE typed (a int);", "CREATE TABLE\n?")
    shell.type("\\copy typed from stdin\r", "Enter the rows")
    shell.type("1\r2\r\\.\r", "COPY 2\n" + PROMPT)


def test_history_reaches_the_next_session_and_can_be_searched(shell):
    shell.run("SELECT 111 * 3 AS needle;", "333")
    shell.run("SELECT 0;", "1 row")
    folder = shell.process.cwd
    assert (folder / "history").stat().st_mode & 0o777 == 0o600
    with Terminal(folder=folder) as second:
        second.type(until=PROMPT)
        second.type("\x1b[A", r"SELECT 0;\Z")
        second.type("\x12NEED", r"SELECT 111")
        second.type("\r\r", "333.*" + PROMPT)
        second.type("\\q\r")
        assert second.status() == 0


@pytest.mark.parametrize(
    ("content", "status", "shown"), [("", 0, " 42\n"), ("Notes.", 1, "ERROR:")]
)
def test_a_prompt_may_end_at_any_moment_of_the_loading(
    content, status, shown, tmp_path, monkeypatch, capsys
):
    """The loading thread is held up until a line is entered and that prompt's loop is closed.

    That happens when it first reaches for the loop, or else when it connects.
    """
    has_ended = threading.Event()

    def held_up(function):
        def call(*arguments, **options):
            if threading.current_thread() is not main_thread and not has_ended.is_set():
                keys.send_text("SELECT 6 * 7;\r\\q\r")
                assert has_ended.wait(120)
            return function(*arguments, **options)

        return call

    def prompt(*arguments, **options):
        try:
            return ask(*arguments, **options)
        finally:
            has_ended.set()

    ask, loop, main_thread = PromptSession.prompt, asyncio.BaseEventLoop, threading.current_thread()
    monkeypatch.setattr(PromptSession, "prompt", prompt)
    monkeypatch.setattr(loop, "call_soon_threadsafe", held_up(loop.call_soon_threadsafe))
    monkeypatch.setattr(Shell, "connect", held_up(Shell.connect))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setenv("SQLVEC_HISTORY", str(tmp_path / "history"))
    if content:
        (tmp_path / "notes").write_text(content * 3000)
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        ended_with = main([str(tmp_path / "notes")])
    assert shown in "".join(capsys.readouterr())
    assert ended_with == status


def test_a_file_that_is_no_database_ends_the_prompt(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database.\n" * 1000)
    with Terminal("notes.txt", folder=tmp_path) as terminal:
        assert terminal.status() == 1
        assert "ERROR:" in terminal.text


def test_the_prompt_needs_none_of_the_slow_imports():
    code = "import sys, sqlvec.repl.cli, sqlvec.repl.prompt; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "sqlglot", "pygments", "sqlvec.dbapi"}.intersection(loaded)
