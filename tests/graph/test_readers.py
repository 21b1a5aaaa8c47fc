"""Documents of each kind, good and bad, through the commands."""

import gzip
import json
import re
import sys

import pytest

import sqlvec
from sqlvec.graph import chunking, documents, readers
from sqlvec.models.chunks import LONGEST_CHUNK
from sqlvec.repl.cli import main
from tests.graphs import MODEL, pdf, register

BAG_OF_WORDS = register()
PLAIN = "Café Müller opened in Zürich.\n\nIt’s run by José Ruiz."
MARKDOWN = """---
title: "Field notes"
---
# Trip

## Day one
We met **Ada
Okafor** &amp; ran [`sync_all`](http://x.invalid). <script>alert(1)</script>

| Who | Where |
|---|---|
| Bo Lind | Oslo |
"""
PAGE = """<html><head><meta charset="windows-1252"><title>Caf\xe9s</title><style>p {}</style>
<body><nav>Home</nav><h1>Best</h1><p>Ask <b>Bo</b> Lind<p>1 &lt; 2<!-- no --><ul><li>a<li>b</ul>
<table><tr><td>c<td>d</table>"""


def read(tmp_path, name, data, encoding=None):
    (tmp_path / name).write_bytes(data)
    found = list(readers.read(str(tmp_path / name), encoding))
    assert not [each for each in found if isinstance(each, documents.Failure)]
    chunks = (
        chunk for each in found for chunk in chunking.chunk_document(each, BAG_OF_WORDS).chunks
    )
    return [(chunk.heading, chunk.text) for chunk in chunks]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text(tmp_path, encoding, newline):
    data = PLAIN.replace("\n", newline).encode(encoding)
    assert read(tmp_path, "my_notes.txt", data) == [("my notes", PLAIN)]


def test_a_name_may_be_wrapped_but_does_not_span_short_lines():
    text = "After a long and careful search, the board has chosen Ada\nOkafor.\nBo Lind\nLi Wei"
    found = [entity.name for entity in sqlvec.graph.extract(text).entities]
    assert found == ["Ada Okafor", "Bo Lind", "Li Wei"]


def test_padding_and_pasted_spaces(tmp_path):
    assert read(tmp_path, "a.md", "#\xa0Top\nSome text\0".encode()) == [("Top", "Some text")]


def test_a_named_encoding(tmp_path):
    assert read(tmp_path, "a", "Москва".encode("cp1251"), "cp1251") == [("a", "Москва")]
    assert read(tmp_path, "a", "£5 €6 ½".encode("cp1252"), "cp1252") == [("a", "£5 €6 ½")]


@pytest.mark.parametrize("encoding", ["nonsense", "hex", 5])
def test_what_is_no_encoding_of_text_is_refused(db, encoding):
    with pytest.raises(sqlvec.errors.InvalidParameterValue, match="no encoding"):
        sqlvec.graph.ingest(db, encoding=encoding)


def test_markdown(tmp_path):
    text = "We met Ada Okafor & ran `sync_all`.\n\n| Who | Where\n| Bo Lind | Oslo"
    assert read(tmp_path, "a.md", MARKDOWN.encode()) == [("Field notes / Trip / Day one", text)]


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("Use Vec<u8>, Map<K, V> or List<Object>.", None),
        ("Put a <script> or <title> tag first, then run `</script>`.", None),
        ("<hostname>\nis your machine", "<hostname> is your machine"),
        ('<b>Bold</b><br>and <a name="x">![a map](a.png)<!-- no -->', "Bold\nand a map"),
        ("> " * 30 + "deep", "deep"),
    ],
)
def test_markdown_keeps_what_only_looks_like_html(tmp_path, written, seen):
    assert read(tmp_path, "a.md", written.encode()) == [("a", seen or written)]


def test_headings_that_a_chunk_has_no_room_for_are_in_its_text(tmp_path):
    long = "A paragraph above a rule. " * 20
    (_, first), (_, second) = read(
        tmp_path, "a.md", f"## B\n## C\n## D\n## E\nx\n\n{long}\n---\ny".encode()
    )
    assert (first, second) == ("B\n\nx", f"{long.strip()}\n\ny")


def test_html(tmp_path):
    expected = [("Cafés / Best", "Ask Bo Lind\n\n1 < 2\n\n- a\n- b\n\n| c | d")]
    assert read(tmp_path, "a.HTML", PAGE.encode("cp1252")) == expected
    assert read(tmp_path, "deep.html", b"<div>" * 5000 + b"x") == [("deep", "x")]


def test_pdf(tmp_path):
    data = pdf(["The audit was con-", "ducted by Ada Okafor."], "Audit")
    assert read(tmp_path, "a.pdf", data) == [("Audit", "The audit was conducted by Ada Okafor.")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines(tmp_path, encoding):
    lines = '{"title": 1984, "text": "é\u2028b"}\r\n\r\n{"Text": "c", "id": 7}\r\n'.encode(encoding)
    expected = [("1984", "é\u2028b"), ("7", "c")]
    assert read(tmp_path, "a.jsonl", lines) == expected
    assert read(tmp_path, "a.jsonl.gz", gzip.compress(lines)) == expected


@pytest.mark.parametrize("text", ["Dr. Ada Okafor left. " * 300, "x" * 5000, "東京は広い。" * 900])
def test_chunks_lose_nothing_and_end_with_sentences(text):
    pieces = BAG_OF_WORDS.split(text)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert all(len(piece) <= LONGEST_CHUNK and piece[-2:] == text.strip()[-2:] for piece in pieces)


def test_bad_documents_are_named_and_the_others_go_on(tmp_path, path, capsys):
    folder = tmp_path / "in"
    folder.mkdir()
    files = {
        "array.jsonl": (b'[\n{"title": "A", "text": "b"}\n]', "a JSON array"),
        "blank.html": (b"<p> </p>", "is empty"),
        "cut.pdf": (pdf(["Text"])[:200], "cannot be read"),
        "empty.txt": (b"", "is empty"),
        "huge.md": (b"a" * (documents.LONGEST_TEXT + 1), "too large"),
        "noise.txt": (bytes(range(256)), "not text"),
        "rows.jsonl": (b'{"title": "Good", "text": "Fine."}\n{"title": ', "line 2: it is not JSON"),
        "scan.pdf": (pdf([]), "no text"),
    }
    for name, (data, _) in files.items():
        (folder / name).write_bytes(data)
    assert main(["ingest", path, str(folder), "gone.md", "--model", MODEL]) == 1
    out, err = capsys.readouterr()
    assert out == "Ingested 1 document, 9 failed.\n"
    for name, (_, reason) in (files | {"gone.md": (b"", "No such file")}).items():
        assert re.search(f"{name}.*{reason}", err)


def test_the_commands_from_any_folder(tmp_path, path, capsys, monkeypatch):
    title = "<b>x</b>'); DROP TABLE graph.edges; --\x1b[2J"
    (tmp_path / "a.jsonl").write_text(json.dumps({"title": title, "text": "By Ada Okafor: 5%s ?"}))
    (tmp_path / "mine.py").write_text("async def find(text): return [('Ada Okafor', 'author')]")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    own = ["--extractor", "mine.py:find", "--entity-type", "author"]
    assert main(["ingest", path, "a.jsonl", "--model", MODEL, *own]) == 0
    monkeypatch.chdir("below")
    assert main(["ingest", path, "../a.jsonl"]) == 0
    assert capsys.readouterr().out == "Ingested 1 document.\nIngested 0 documents, 1 unchanged.\n"

    assert main(["retrieve", path, "Who is Ada Okafor?", "--json"]) == 0
    hit = json.loads(capsys.readouterr().out)
    assert [step["name"] for step in hit["path"]] == ["Ada Okafor", title]
    assert main(["retrieve", path, "Who is Ada Okafor?"]) == 0
    assert (
        "path: Ada Okafor > <b>x</b>'); DROP TABLE graph.edges; --\\x1B" in capsys.readouterr().out
    )

    assert main(["ingest", path, "--remove", "../a.jsonl"]) == 0
    with sqlvec.connect(path) as db:
        assert sqlvec.graph.retrieve(db, "Who is Ada Okafor?") == []


@pytest.mark.parametrize(
    "words", ["retrieve x.db why", "ingest x.db no.md", "ingest x.db --remove a"]
)
def test_a_mistake_creates_no_database(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 1
    assert "does not exist" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", ["retrieve empty why", "export empty pg_class out.csv"])
def test_reading_makes_no_database_of_an_empty_file(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    assert main(words.split()) == 1
    assert "is empty" in capsys.readouterr().err
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [0]
