"""The `sqlvec` command: in this process where that shows enough, else as a real one."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sqlvec
from sqlvec.repl.cli import main
from sqlvec.repl.commands import demo
from sqlvec.repl.completion import suggest
from sqlvec.repl.script import Script
from sqlvec.repl.vocabulary import read_vocabulary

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


def test_commands_know_their_lines():
    long = "SELECT $$" + "a;\n" * 3000 + "$$;"
    script = Script(f"{long}\n\\q\nCOPY t FROM stdin;\n'\n\\.\nSELECT 2".splitlines(True), {})
    commands = iter(script)
    assert [next(commands) for _ in range(3)] == [
        (long, 1),
        ("q", "", 3002),
        ("COPY t FROM stdin;", 3003),
    ]
    assert list(script.copy_data()) == ["'\n"]
    assert (list(commands), script.take()) == ([], ("SELECT 2", 3006))


@pytest.mark.parametrize(("ending", "status"), [("interrupt", 130), ("closed pipe", 141)])
def test_piped_statements_run_as_they_arrive_and_end_quietly(ending, status):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, bufsize=0, **pipes) as process:
        process.stdin.write(b"BEGIN;\n")
        assert process.stdout.readline() == b"BEGIN\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdin.close()  # Python sees a signal that just precedes a read only after it
        else:
            process.stdout.close()
            process.stdin.write(b"SELECT 1;\n")
        assert (process.stderr.read(), process.wait()) == (b"", status)


@pytest.mark.parametrize("name", ["describe", "variables"])
def test_backslash_commands_print_what_psql_does(run, name):
    """To record an answer: psql -X -f NAME.sql > NAME.out, in an empty database."""
    script = Path(__file__).parents[1] / "psql" / f"{name}.sql"
    status, out, err = run("-f", script)
    assert (status, err) == (0, "")
    recorded = script.with_suffix(".out").read_text("utf-8")
    assert list(map(str.rstrip, out.splitlines())) == list(map(str.rstrip, recorded.splitlines()))


def test_files_are_included_and_copied(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    Path("sub/a.sql").write_text("\\ir b.sql\n\\copy t (a) from stdin\n=1\n\\.\nSELECT nope;")
    Path("sub/b.sql").write_text("CREATE TABLE t (a text)")
    status, _, err = run("t.db", "-c", "\\i sub/a.sql", "-c", "DROP TABLE t")
    assert (status, err.split(": ")[0]) == (1, str(Path("sub/a.sql:5")))
    there = "\\copy (SELECT a FROM t WHERE a <> ') to x') to 'it''s.csv' with (format csv, header)"
    back = "\\copy t from 'it''s.csv' csv header"
    assert run("t.db", "-c", there, "-c", back) == (0, "COPY 1\nCOPY 1\n", "")
    assert run("t.db", "-c", "\\copy nope to 'it''s.csv'")[0] == 1
    assert Path("it's.csv").read_text() == "a\n=1\n"
    assert "database itself" in run("t.db", "-c", "\\copy t to t.db")[2]
    assert "database itself" in run("t.db", "-c", "\\cd sub\n\\copy t to ../t.db")[2]
    monkeypatch.chdir(tmp_path)
    assert run("t.db", "-c", "\\copy t to stdout")[1] == "=1\n=1\n"
    assert run("t.db", "-tc", "TABLE t \\g rows.txt") == (0, "", "")
    assert Path("rows.txt").read_text() == " =1\n =1\n\n"
    Path("loop.sql").write_text("\\i loop.sql")
    assert "include each other" in run("-f", "loop.sql")[2]


def test_a_dump_can_run_no_commands(run, tmp_path):
    status, _, err = run("-c", f"\\restrict key\n\\! touch {tmp_path}/made")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert "restricted" in err


def test_switches(run):
    assert run("-v", "ON_ERROR_STOP=off", "-qtc", "SELECT nope; SELECT 1 a")[:2] == (0, " 1\n\n")
    sql = "CREATE TABLE t (); ROLLBACK; TABLE t"
    assert "does not exist" in run("-v", "AUTOCOMMIT=off", "-c", sql)[2]
    assert re.search(r"\(1 row\)\n\nTime: [\d.]+ ms", run("-c", "\\timing", "-c", "SELECT 1")[1])


def test_only_the_table_format_abbreviates(run):
    vector = list(range(1, 21))
    sql = f"CREATE TABLE t AS SELECT 1.50 AS n, '{vector}'::vector AS v, E'=<b>|\\n' AS t; TABLE t"
    whole = str(vector).replace(" ", "")
    assert " 1.50 | [1,2,3,...] (20) | =<b>|+" in run("-c", sql)[1]
    assert json.loads(run("--format=json", "-c", sql)[1]) == [
        {"n": 1.5, "v": vector, "t": "=<b>|\n"}
    ]
    _, out, err = run("--format=csv", "-c", sql)
    assert (out, "marked 1 cell " in err) == (f'n,v,t\n1.50,"{whole}","\'=<b>|\n"\n', True)
    assert run("--format=csv", "--raw", "-tc", sql)[1:] == (f'1.50,"{whole}","=<b>|\n"\n', "")
    rule, row = run("--format=markdown", "-c", sql)[1].splitlines()[1:3]
    assert (rule[:9], row) == ("| ---: | ", f"| 1.50 | {whole} | =\\<b>\\|<br> |")


@pytest.fixture(scope="module")
def known():
    with sqlvec.connect(":memory:") as db:
        db.execute("""
            CREATE TABLE docs (id int PRIMARY KEY, body text, embedding halfvec(3));
            CREATE SCHEMA app;
            CREATE TABLE app."Donors" ("Born" date, bank text);
        """)
        return read_vocabulary(db)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sel|", "select"),
        ("SELECT * FROM do|", "docs"),
        ("SELECT * FROM app.|", '"Donors"'),
        ("SELECT bod| FROM docs", "body"),
        ('SELECT ban| FROM docs; TABLE app."Donors"', ""),
        ('SELECT d.b| FROM docs, app."Donors" AS d', '"Born" bank'),
        ("SELECT * FROM docs ORDER BY cosine_d|", "cosine_distance"),
        ("SELECT * FROM docs WH|", "WHEN WHERE"),
        ("WITH recent AS (SELECT 1) SELECT * FROM rec|", "recent"),
        ("INSERT INTO docs (id, |", "id body embedding"),
        ("UPDATE docs SET emb|edding = NULL", "embedding embed"),
        ("CREATE INDEX ON docs USING h|", "hash hnsw"),
        (
            "CREATE INDEX ON docs USING ivfflat (embedding |)",
            "halfvec_cosine_ops halfvec_ip_ops halfvec_l2_ops",
        ),
        ("DROP INDEX IF EXISTS do|", "docs_pkey"),
        ("SELECT 1::half|", "halfvec"),
        ("CREATE TABLE t (a int, b spa|", "sparsevec"),
        ("SET hnsw.ef_|", "hnsw.ef_search"),
        ("SELECT 'from do|", ""),
        ("\\tim|", "\\timing"),
        ("\\dt+ do|", "docs"),
    ],
)
def test_completion(known, text, expected):
    _, found = suggest(text.replace("|", ""), text.index("|"), known)
    assert [each.text for each in found] == expected.split()


def test_the_demo_searches_and_leaves_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_MOST_ROWS", 1500)
    monkeypatch.setattr(demo, "_SEARCHES", [("narrow", "module", "asyncio", "cancel a task")])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    status, out, _ = run("demo")
    assert (status, list(tmp_path.iterdir())) == (0, [])
    assert "(10 rows)" in out
    assert "Vector Search" in out
