"""COPY: both formats, their options, and what a bad file is told."""

import io
import random

import pytest

import sqlvec


@pytest.fixture
def db(db):
    db.execute("CREATE TABLE t (id int NOT NULL DEFAULT 7, note text DEFAULT 'none')")
    return db


def load(db, data, options=""):
    db.execute("TRUNCATE t")
    db.cursor().copy(f"COPY t FROM STDIN {options}", io.BytesIO(data))
    return db.execute("SELECT * FROM t").fetchall()


def dump(db, source="t", options=""):
    db.cursor().copy(f"COPY {source} TO STDOUT {options}", stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "options", "rows"),
    [
        (b"1\ta\n2\t\\N\n3\t\n", "", [(1, "a"), (2, None), (3, "")]),
        (b"1\ta\\tb\\\\N\\101\\x42\\303\\251\\q", "", [(1, "a\tb\\NABéq")]),
        (b"1|a\\|b\\\nc\n\\.\nignored", "(DELIMITER '|')", [(1, "a|b\nc")]),
        (b"\xef\xbb\xbf1\ta\r\n2\tb\r\n", "", [(1, "a"), (2, "b")]),
        (b"1,a\r2,b\r", "CSV", [(1, "a"), (2, "b")]),
        (b'1,\n2,""\n"3",x"a,""b"y\n', "CSV", [(1, None), (2, ""), (3, 'xa,"by')]),
        (b'1,"a\r\n""\n\n"\r\n', "CSV", [(1, 'a\r\n"\n\n')]),
        (
            b"1;'a\\'\\\\\\n'\n",
            "(FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\\')",
            [(1, "a'\\\\n")],
        ),
        (b'1,\n2,""\n', "(FORMAT csv, FORCE_NOT_NULL (note))", [(1, ""), (2, "")]),
        (b'1,\n2,""\n', "(FORMAT csv, FORCE_NULL *)", [(1, None), (2, None)]),
        (b'1,\n2,""\n', "(FORMAT csv, FORCE_NULL *, FORCE_NOT_NULL *)", [(1, ""), (2, None)]),
        (b'?,?\n1,"?"\n', "(FORMAT csv, DEFAULT '?')", [(7, "none"), (1, "?")]),
        (b'id,"note"\n1,a\n', "(FORMAT csv, HEADER match)", [(1, "a")]),
        (b"any thing\n1\ta\n", "(HEADER)", [(1, "a")]),
        (b"1\t\xe9\n", "(ENCODING 'WIN1252')", [(1, "é")]),
        (b"1\ta\nx\tb\n3\tc\n", "(ON_ERROR ignore)", [(1, "a"), (3, "c")]),
        (b"1\ta\n\\N\tb\n3\tc\n", "WHERE id > 1", [(3, "c")]),
        (b"oops\n1,a\n", "(FORMAT csv, ON_ERROR ignore)", [(1, "a")]),
        (b"", "", []),
    ],
)
def test_reads(db, data, options, rows):
    assert load(db, data, options) == rows


@pytest.mark.parametrize(
    ("data", "options", "sqlstate", "place"),
    [
        (b"1\ta\nx\tb\n", "", "22P02", 'line 2, column id: "x"'),
        (b'1,"a\nb"\n99999999999,c\n', "CSV", "22003", "line 3, column id"),
        (b"1\ta\n\\N\tb\n", "", "23502", "line 2"),
        (b"1\ta\n" * 5000 + b"2\n", "", "22P04", "line 5001"),
        (b"1\ta\tb\n", "", "22P04", "line 1"),
        (b"x\ta\tb\n", "(ON_ERROR ignore)", "22P04", "line 1"),
        (b"1\n", "(ON_ERROR ignore)", "22P04", "line 1"),
        (b"x\ta\n1\ta\tb\n", "", "22P02", "line 1"),
        (b"1\ta\n2\tb\rc\n", "", "22P04", "line 2"),
        (b'1,a\n2,"b\n3,c\n', "CSV", "22P04", "line 2"),
        (b"1\ta\n" * 5000 + b"2\t\xe9\n", "", "22021", "line 5001"),
        (b"1\ta\0\n", "", "22021", "line 1"),
        (b"1\t\\xff\n", "", "22021", "line 1, column note"),
        (b"id,name\n", "(FORMAT csv, HEADER match)", "22P04", "line 1"),
        (b"x\ta\ny\tb\n", "(ON_ERROR ignore, REJECT_LIMIT 1)", "22P02", "line 2"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_bad_row_is_named_and_nothing_is_kept(db, data, options, sqlstate, place):
    with pytest.raises(sqlvec.Error) as caught:
        load(db, data, options)
    assert caught.value.sqlstate == sqlstate
    assert f"COPY t, {place}" in caught.value.detail
    assert db.execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_writes(db):
    db.execute("INSERT INTO t VALUES (1, NULL), (2, ''), (3, E'a\"b,\\t\\\\\\n')")
    assert dump(db) == b'1\t\\N\n2\t\n3\ta"b,\\t\\\\\\n\n'
    assert dump(db, options="CSV HEADER") == b'id,note\n1,\n2,""\n3,"a""b,\t\\\n"\n'
    assert dump(db, "t (id)", "(FORMAT csv, FORCE_QUOTE *)") == b'"1"\n"2"\n"3"\n'
    assert dump(db, "(SELECT true, '[1,2]'::vector, ARRAY[1])") == b"t\t[1,2]\t{1}\n"
    assert dump(db, "(DELETE FROM t WHERE id < 3 RETURNING id)") == b"1\n2\n"
    assert db.execute("SELECT id FROM t").fetchall() == [(3,)]


@pytest.mark.parametrize(
    "options", ["", "CSV", "(FORMAT csv, ESCAPE '\\', NULL 'N', DELIMITER '^')"]
)
def test_any_text_survives_a_round_trip(db, options):
    rng = random.Random(1)
    notes = ["".join(rng.choices('\\.N,"\t\r\n^é ', k=rng.randrange(5))) for _ in range(400)]
    rows = [*enumerate(notes), (400, None)]
    db.executemany("INSERT INTO t VALUES (?, ?)", rows)
    assert load(db, dump(db, options=options), options) == rows


def test_files_defaults_and_constraints(db, tmp_path):
    db.execute("CREATE TABLE tags (name varchar(2) PRIMARY KEY)")
    db.execute(
        "CREATE TABLE items (id serial, tag varchar(2) REFERENCES tags, v vector(2),"
        " n int GENERATED ALWAYS AS (id * 10) STORED)"
    )
    (path := tmp_path / "items.csv").write_text('a,"[1,2]"\n,\n')
    with pytest.raises(sqlvec.IntegrityError, match=r"Key \(tag\)=\(a\) is not present"):
        db.execute(f"COPY items (tag, v) FROM '{path}' CSV")
    db.execute("INSERT INTO tags VALUES ('a')")
    assert db.execute(f"COPY items (tag, v) FROM '{path}' CSV").rowcount == 2
    db.execute(f"COPY (SELECT * FROM items) TO '{path}' CSV")
    assert path.read_text() == '3,a,"[1,2]",30\n4,,,40\n'
    with pytest.raises(sqlvec.OperationalError, match="No such file"):
        db.execute(f"COPY items FROM '{tmp_path}/absent'")


@pytest.mark.parametrize(
    ("statement", "sqlstate"),
    [
        ("t TO STDOUT (FORMAT binary, HEADER)", "0A000"),
        ("t TO STDOUT (FORMAT xml)", "22023"),
        ("t TO STDOUT (colour 'red')", "42601"),
        ("t TO STDOUT (HEADER, HEADER)", "42601"),
        ("t TO STDOUT (DELIMITER '||')", "0A000"),
        ("t TO STDOUT (DELIMITER 'n')", "22023"),
        ("t TO STDOUT (QUOTE '#')", "0A000"),
        ("t TO STDOUT (FORMAT csv, NULL 'a,b')", "22023"),
        ("t TO STDOUT (FORMAT csv, FORCE_NULL (id))", "22023"),
        ("t TO STDOUT (ENCODING 'klingon')", "22023"),
        ("t (id) TO STDOUT (FORMAT csv, FORCE_QUOTE (note))", "42P10"),
        ("t (id, id) TO STDOUT", "42701"),
        ("t (name) FROM STDIN", "42703"),
        ("t FROM STDIN (REJECT_LIMIT 1)", "22023"),
        ("(DELETE FROM t) TO STDOUT", "0A000"),
        ("pg_class FROM STDIN", "42809"),
    ],
)
def test_refusals(db, statement, sqlstate):
    with pytest.raises(sqlvec.Error) as caught:
        db.cursor().copy(f"COPY {statement}", io.BytesIO())
    assert caught.value.sqlstate == sqlstate
