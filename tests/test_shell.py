"""The `sqlvec` command: in this process where that shows enough, else as a real one."""

import os
import signal
import subprocess
import sys

import pexpect
import pytest

import sqlvec
from sqlvec.repl.cli import main
from sqlvec.repl.commands import demo
from sqlvec.repl.script import Script

COMMAND = [sys.executable, "-m", "sqlvec"]


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


def test_tables_align_wide_and_hostile_text(run):
    sql = r"SELECT * FROM (VALUES (1, '日本'), (NULL, E'a\n\x1b[2J'), (100, NULL)) v (n, word)"
    assert run("-c", sql)[1].splitlines() == [
        "  n  |  word",
        "-----+---------",
        "   1 | 日本",
        "     | a      +",
        "     | \\x1B[2J",
        " 100 |",
        "(3 rows)",
        "",
    ]


def test_a_script_stops_at_its_first_error(run, tmp_path):
    script, database = tmp_path / "script.sql", tmp_path / "notes.db"
    script.write_text(
        "INSERT INTO t VALUES (1);\n\nSELECT 1,\n  '日本', nope;\nDROP TABLE t;", "utf-8"
    )
    status, out, err = run(database, "-c", "CREATE TABLE t (a int)", "-f", script, "-c", "TABLE t")
    assert (status, out) == (1, "CREATE TABLE\nINSERT 0 1\n")
    assert err.splitlines() == [
        f'{script}:3: ERROR:  column "nope" does not exist',
        "LINE 4:   '日本', nope;",
        "                  ^",
    ]
    with sqlvec.connect(database) as db:
        assert db.execute("TABLE t").fetchall() == [(1,)]


def test_a_dump_saved_on_windows(run, tmp_path):
    lines = ["\\restrict key", "CREATE TABLE t (a text);", "COPY t FROM stdin;", "it's; é", "\\."]
    script = tmp_path / "dump.sql"
    script.write_bytes("\r\n".join([*lines, "COPY t TO STDOUT"]).encode("utf-8-sig"))
    assert run("-f", script) == (0, "CREATE TABLE\nCOPY 1\nit's; é\n", "")


def test_a_file_in_another_encoding(run, tmp_path):
    script = tmp_path / "latin.sql"
    script.write_bytes("\nSELECT 'é';".encode("latin-1"))
    status, _, err = run("-f", script)
    assert status == 1
    assert 'invalid byte sequence for encoding "UTF8": 0xe9\nLINE 2' in err


def test_a_missing_script_creates_no_database(run, tmp_path):
    status, _, err = run(tmp_path / "new.db", "-f", tmp_path / "absent.sql")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "absent.sql" in err


def test_notices_and_uncommitted_work_are_reported(run):
    status, _, err = run("-c", "BEGIN; DROP TABLE IF EXISTS t")
    assert status == 0
    assert "NOTICE:" in err
    assert "rolled back" in err


def test_reading_ahead_of_a_long_statement_loses_nothing():
    long = "SELECT $$" + "a;\n" * 3000 + "$$;"
    script = Script(f"{long}\n\\q\nCOPY t FROM stdin;\n'\n\\.\nSELECT 2".splitlines(keepends=True))
    commands = iter(script)
    assert [next(commands) for _ in range(3)] == [
        (long, 1),
        ("\\q", 3002),
        ("COPY t FROM stdin;", 3003),
    ]
    assert list(script.copy_data()) == ["'\n"]
    assert list(commands) == [("SELECT 2", 3006)]


@pytest.mark.parametrize(("ending", "status"), [("interrupt", 130), ("closed pipe", 141)])
def test_piped_statements_run_as_they_arrive_and_end_quietly(ending, status):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, bufsize=0, **pipes) as process:
        process.stdin.write(b"BEGIN;\n")
        assert process.stdout.readline() == b"BEGIN\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b"SELECT 1;\n")
        assert (process.stderr.read(), process.wait()) == (b"", status)


def test_the_prompt():
    environment = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    shell = pexpect.spawn(COMMAND[0], COMMAND[1:], env=environment, encoding="utf-8", timeout=60)

    def type_then(keys, expected):
        shell.send(keys)
        shell.expect_exact(expected)
        shell.expect_exact("sqlvec=")

    shell.expect_exact("sqlvec=>")
    type_then("SELECT 40 +\r2;\r", " 42\r\n(1 row)")
    type_then("SELECT 'abandoned\x03SELECT nope;\r", 'column "nope" does not exist')
    shell.send("SELECT 7 * 11; SELECT pg_sleep(100);\r")
    shell.expect_exact(" 77\r\n(1 row)")
    type_then("\x03", "canceling statement")
    type_then("COPY (SELECT chr(27) || 'c') TO STDOUT;\r", "\\x1Bc")
    shell.send("\x04")
    shell.expect(pexpect.EOF)
    shell.close()
    assert shell.exitstatus == 0


def test_the_demo_searches_and_leaves_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_MOST_ROWS", 1500)
    monkeypatch.setattr(demo, "_SEARCHES", [("narrow", "module", "asyncio", "cancel a task")])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("demo")
    assert (status, list(tmp_path.iterdir())) == (0, [])
    assert "(10 rows)" in out
    assert "Vector Search" in out
