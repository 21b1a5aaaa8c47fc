"""The manual's examples run, each in a folder of its own, and its links lead somewhere.

Commands that need a terminal, a server or PostgreSQL run elsewhere: the README's in test_tour.py
and .ci/run, those of moving.md and tools.md in tests/tools, and the `console` sessions of `serve`
and `view` in .ci/subcommands.
"""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

import sqlvec
from sqlvec.repl.cli import main
from tests.graphs import pdf

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# The files that each page's commands take for granted.
GIVEN = {
    "care.md": {},
    "files.md": {
        "docs.csv": b"id,body\n1,Low fares to Lisbon\n2,Lentil soup\n",
        "changes.jsonl": json.dumps({"id": 2, "body": "Pea soup"}).encode(),
    },
    "graph.md": {
        "handbook/films.md": b"# Blue Harbour\nIts director was Ada Okafor.",
        "report.pdf": pdf(["Blue Harbour was shown in Oslo."]),
        "people.jsonl": json.dumps({"title": "Ada Okafor", "text": "Born in Bergen."}).encode(),
    },
    "shell.md": {"a.sql": b"SELECT 2;", "dump.sql": b"CREATE TABLE notes (body text);"},
}
DOCS = """
CREATE TABLE docs (id int PRIMARY KEY, tag text, embedding vector(3));
INSERT INTO docs VALUES (1, 'home', '[1,2,3]'), (2, 'work', '[3,2,1]'), (3, 'work', '[1,2,4]');
"""


def examples(language, but=()):
    return [
        pytest.param(page.name, code, id=page.name)
        for page in PAGES
        if page.name not in ("cluster.md", *but)  # which needs Ray, and has a test of its own
        for code in re.findall(rf"(?s)```(?:{language})\n(.*?)```", page.read_text("utf-8"))
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(("page", "code"), examples("python"))
def test_python(page, code, folder):
    exec(compile(code, page, "exec"), {})
    assert list(folder.glob("*.db"))


@pytest.mark.parametrize(("page", "code"), examples("sql"))
def test_sql(page, code, db):
    """Those on `docs` find the nearest rows that are tagged as work."""
    db.execute(DOCS)
    statements, last = sqlvec.split_statements(code)
    for sql in filter(None, [*statements, last]):
        cursor = db.execute(sql, ([1, 2, 3], "work") if "embedding, ?" in sql else None)
        assert cursor.statusmessage
        if sql.strip().startswith("SELECT id FROM docs"):
            assert cursor.fetchall() == [(3,), (2,)]


@pytest.mark.parametrize(
    ("page", "code"),
    examples("sh|bash", but=["README.md", "benchmarks.md", "moving.md", "tools.md"]),
)
def test_commands(page, code, folder, monkeypatch, capsys):
    """In this process, which spares each command the imports and the loading of the model."""
    sqlvec.connect("notes.db").close()
    for name, content in GIVEN[page].items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    for line in code.splitlines():
        program, *words = shlex.split(line, comments=True)
        words, source = (words[:-2], words[-1]) if "<" in words else (words, os.devnull)
        with open(source, encoding="utf-8") as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            assert (program, main(words), capsys.readouterr().err) == ("sqlvec", 0, ""), line


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text("utf-8"))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (name or page.name)
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
