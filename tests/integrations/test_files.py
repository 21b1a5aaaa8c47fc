"""`import_file` and `export_file`."""

import datetime as dt
import gzip
import json
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlvec
from sqlvec.integrations.files import delimited, documents
from sqlvec.repl.cli import main


@pytest.fixture
def load(db, tmp_path):
    def load(content, suffix="csv", table="t", **options):
        file = tmp_path / f"data.{suffix}"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sqlvec.import_file(db, table, file, **{"index": None, **options})

    return load


def rows(db, table="t"):
    return db.execute(f"TABLE {table}").fetchtext()


def types(db, table="t"):
    sql = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    return dict(db.execute(f"{sql} WHERE attrelid = ?::regclass AND attnum > 0", (table,)))


TEXTS = ["", " ", "a,b;c|d\te", 'say "x"', "1\r\n2\n", "\\N", "NULL", "007", "=1", "'=1", "日本 ✅"]
VALUES = {
    "boolean": ["t", "f"],
    "smallint": ["-32768"],
    "integer": ["2147483647"],
    "bigint": ["-9223372036854775808"],
    "real": ["0.1", "NaN", "-Infinity", "-0", "1e-45"],
    "double precision": ["0.30000000000000004", "1e300", "NaN", "Infinity", "5e-324"],
    "numeric": ["1.10", "123456789012345678901234567890.000000000001", "NaN"],
    "numeric(10,2)": ["-12.50"],
    "text": TEXTS,
    "varchar(5)": ["abc"],
    "char(4)": ["ab"],
    "bytea": ["\\x00ff", "\\x"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "date": ["2024-02-29", "0001-01-01"],
    "time": ["23:59:59.999999"],
    "timestamp": ["2024-02-29 01:02:03.000004"],
    "timestamptz": ["2024-02-29 01:02:03+05:30"],
    "interval": ["-1 year 2 days 03:00:00.5"],
    "json": ['{"b":1,"a":[1.10]}'],
    "jsonb": ['{"a": [1.10, null, "é"]}', '"text"', "-5", "true", "[]"],
    "integer[]": ["{1,NULL,3}", "{}"],
    "double precision[]": ["{0.1,NaN}"],
    "text[]": ['{"a,b","NULL",NULL,"","\\\\\\""}'],
    "boolean[]": ["{t,f}"],
    "date[]": ["{2024-01-01}"],
    "jsonb[]": ['{"{\\"a\\": 1.10}","\\"x\\"","[1]"}'],
    "bit(3)": ["010"],
    "tsvector": ["'a':1 'b':2"],
    "tsquery": ["a & !b"],
    "jsonpath": ["$.a[*]"],
    "mood": ["NA", "-"],
    "vector(3)": ["[0.1,-0,3.4028235e38]", "[1,2,3]"],
    "vector": ["[1]", "[1,2]"],
    "halfvec(2)": ["[0.1,65504]"],
    "sparsevec(9)": ["{1:0.5,9:2}/9", "{}/9"],
}


@pytest.mark.parametrize("format", ["csv", "tsv.gz", "json", "jsonl", "parquet"])
def test_every_type_makes_the_round_trip(db, tmp_path, format):
    db.execute("CREATE TYPE mood AS ENUM ('NA', '-'); SET timezone = 'Asia/Kolkata'")
    db.execute(f"CREATE TABLE t ({', '.join(f'c{i} {type}' for i, type in enumerate(VALUES))})")
    db.load("t", {f"c{i}": (v + [None] * 12)[:12] for i, v in enumerate(VALUES.values())})
    db.execute("CREATE TABLE same AS TABLE t LIMIT 0")
    file = tmp_path / f"t.{format}"
    assert sqlvec.export_file(db, "t", file).rows == 12
    sqlvec.import_file(db, "same", file)
    assert rows(db, "same") == rows(db)
    found = sqlvec.import_file(db, "new", file, index=None).columns
    if format == "parquet":
        assert found == {name: type.replace("mood", "text") for name, type in types(db).items()}
        assert rows(db, "new") == rows(db)
    else:
        kept = "boolean,bigint,double precision,numeric,text,bytea,uuid,date,time,timestamp"
        for type in [*kept.split(","), "timestamptz"]:
            name = f"c{list(VALUES).index(type)}"
            assert found[name] == types(db)[name]
            select = f"SELECT {name}::text FROM "
            assert db.execute(select + "new").fetchall() == db.execute(select + "t").fetchall()


def test_npy_makes_the_round_trip(db, tmp_path):
    held = ["boolean", "smallint", "integer", "bigint", "real", "double precision", "text", "date"]
    held += ["timestamp", "vector(3)", "halfvec(2)"]
    db.execute(f"CREATE TABLE t ({', '.join(f'c{i} {type}' for i, type in enumerate(held))})")
    db.load("t", {f"c{i}": (VALUES[type] * 11)[:11] for i, type in enumerate(held)})
    sqlvec.export_file(db, "TABLE t;", tmp_path / "t.npy")
    assert sqlvec.import_file(db, "new", tmp_path / "t.npy", index=None).columns == types(db)
    assert rows(db, "new") == rows(db)
    sqlvec.export_file(db, "SELECT c9 FROM t", tmp_path / "matrix.npy")
    assert np.load(tmp_path / "matrix.npy")[1].tolist() == [1, 2, 3]
    with pytest.raises(sqlvec.DataError, match="row 1 is NULL"):
        sqlvec.export_file(db, "SELECT NULL::int", tmp_path / "null.npy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["matrix.npy", "t.npy"]


@pytest.mark.parametrize("save", [np.asarray, np.asfortranarray, lambda m: m.astype(">f8")])
def test_a_matrix_is_numbered_indexed_and_searchable(db, tmp_path, save):
    matrix = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    np.save(file := tmp_path / "m.npy", save(matrix))
    imported = sqlvec.import_file(db, "m", file)
    sqlvec.import_file(db, "m", file, append=True)
    ids, vectors = zip(*db.execute("TABLE m"), strict=True)
    assert ids == tuple(range(100))
    np.testing.assert_array_equal(vectors, np.vstack([matrix, matrix]))
    assert (
        "vector_cosine_ops"
        in db.execute("SELECT string_agg(indexdef, '') FROM pg_indexes").fetchone()[0]
    )
    assert db.execute(imported.query).fetchone() in [(0,), (50,)]


CLEAN = """id,name,price,day,ok,v
1,Zoë,1234.5,2024-01-31,true,"[0.5,1]"
2,"a, b",3.25,2024-02-03,false,"[2,3]"
3,Bob,,2023-12-25,true,"[4,5]"
"""
SEMICOLONS = CLEAN.replace(",", ";").replace("a; b", "a, b").replace("5;1]", "5,1]")
SEMICOLONS = SEMICOLONS.replace("2;3]", "2,3]").replace("4;5]", "4,5]")


def with_dates(spelling):
    text = CLEAN
    for day in (dt.date(2024, 1, 31), dt.date(2024, 2, 3), dt.date(2023, 12, 25)):
        text = text.replace(day.isoformat(), day.strftime(spelling))
    return text


RESAVED = {
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "Excel's sep": "sep=;\n" + SEMICOLONS,
    "capitals": CLEAN.replace("id,name", "ID , Name").replace("true", "TRUE"),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,,,,\n2") + ",,,,,\n\n",
    "title": "Sales, by day\n\n" + CLEAN,
    "padded title": "Report;;;;;\nExported:;2024-03-01;;;;\n;;;;;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "spaces": SEMICOLONS.replace(";", "; ").replace("Bob", "Bob "),
    "all quoted": '"id","name","price","day","ok","v"\n'
    + CLEAN.partition("\n")[2].replace("3,Bob,,", '"3","Bob","",'),
    "decimal comma": SEMICOLONS.replace("1234.5", "1.234,5").replace("3.25", "3,25"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "n/a": CLEAN.replace("Bob,", "Bob,n/a"),
    "numpy": CLEAN.replace('"[0.5,1]"', '"[ 0.5\n  1. ]"')
    .replace("[2,3]", "array([2., 3.], dtype=float32)")
    .replace("[4,5]", "[np.float32(4.0), np.float32(5.0)]"),
    **{
        spelling: with_dates(spelling)
        for spelling in (
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d-%b-%y",
            "%d %b %Y",
            '"%B %d, %Y"',
        )
    },
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_gives_the_clean_table(db, load, name):
    assert load(RESAVED[name]).columns == {
        "id": "bigint",
        "name": "text",
        "price": "double precision",
        "day": "date",
        "ok": "boolean",
        "v": "vector(2)",
    }
    assert rows(db) == [
        ("1", "Zoë", "1234.5", "2024-01-31", "t", "[0.5,1]"),
        ("2", "a, b", "3.25", "2024-02-03", "f", "[2,3]"),
        ("3", "Bob", None, "2023-12-25", "t", "[4,5]"),
    ]


@pytest.mark.parametrize(
    ("values", "type"),
    [
        (["1", "007"], "text"),
        (["+4912345"], "text"),
        (["2310009E13"], "text"),
        (["１２"], "text"),
        (["1", "9223372036854775808"], "numeric"),
        (["1.5", "9007199254740993"], "numeric"),
        (["1.1", "1.10"], "numeric"),
        (["0.1234567890123456789"], "numeric"),
        (["1,2", "3,4"], "text"),
        (["NA", "DE"], "text"),
        (["2024-01-01 00:00:00.123456789"], "text"),
        (["[1] A footnote", "[2] Another"], "text"),
        (['{"a": 1}', "[true]"], "jsonb"),
        (["1"] * 9 + ["x"], "text"),
        (["x"] + ["1"] * 9, "text"),
    ],
)
def test_no_type_is_chosen_that_would_change_a_value(db, load, monkeypatch, values, type):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 2)
    cells = (value.replace('"', '""') for value in values)
    assert load("a,b\n" + "".join(f'"{cell}",x\n' for cell in cells)).columns["a"] == type
    assert [row[0] for row in rows(db)] == values


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("d\n01/02/2024", 'line 2, column "d".*day or its month', {"dates": "dmy"}, "2024-02-01"),
        ("n;m\n1.234;x", "line 2.*decimals or thousands", {"decimal": ","}, "1234"),
        ("1,a\n2,b", "line 1.*not like a header", {"header": 0}, "1"),
        ("Al,30\nBo,41", "line 1.*not like a header", {"header": 0}, "Al"),
        ("Al,1990\nBo,1985", "line 1.*not like a header", {"header": 0}, "Al"),
        ("007,a\n008,b", "line 1.*not like a header", {"header": 0}, "007"),
        ("1 2 3\n4 5 6", "(?s)line 1.*spaces", {"header": 0, "delimiter": " "}, "1"),
        ("the 0.1 0.2\nof 0.3 0.4", "(?s)line 1.*spaces", {"header": 0, "delimiter": " "}, "the"),
        ('a\tb\n"x\t1\ny\t2\nz"\t3', "line 2.*closes on line 4", {"quotes": False}, '"x'),
        ('a,b\nx,"y\nz,w"', "line 2.*closes on line 3", {"quotes": True}, "x"),
        ("a,b\nx", 'line 2, column "b"', {"pad": True}, "x"),
        ("My notes\n\nbody\nx", "a title or a header", {"header": 3}, "x"),
        ("body\nHello, all\nGood, bad\nUp, down", "line 1.*fewer names", {"header": 2}, "Good"),
        ("text,\nfoo,bar\nbaz,qux", "line 1.*fewer names", {"header": 1}, "foo"),
        ("Notes, May\nid,body\n1,x\n2,y", "line 2.*second header", {"header": 2}, "1"),
        ("a,b\nkg,m\n1,2\n3,4", "line 2.*second header", {"skip": [2]}, "1"),
        ("a,b\nx,1\ny,2\nTotal,3", "line 4.*totals", {"skip": [4]}, "x"),
        ("a\né".encode("cp1252"), "line 2.*0xe9", {"encoding": "cp1252"}, "é"),
        ("a\né".encode("utf-16"), "utf-16", {"encoding": "utf-16"}, "é"),
        ('a\tb\n"x" y\t1', "line 2.*closing quote", {"quotes": False}, '"x" y'),
        ('v\n"[0.5,1]"\n"[1]"', "line 3.*dimensions", {"types": {"V": "real[]"}}, "{0.5,1}"),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(db, load, content, message, options, expected):
    with pytest.raises(sqlvec.Error, match=message):
        load(content)
    load(content, **options)
    assert rows(db)[0][0] == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('9,x,"[0.1 0.2 ... 0.9]"', 'line 8, column "v": the vector is cut short'),
        ('9,x,"[1,2,3]"', 'line 8, column "v": expected 2 dimensions, not 3'),
        ('9,x,"[1,nan]"', 'line 8, column "v": NaN'),
        ("9,x,oops", 'line 8, column "v": invalid input'),
        ("9,x", 'line 8, column "v": no value'),
        ('9,x,"[1,2]",more', 'line 8: "more" is past the last column'),
        ('9,x\0,"[1,2]"', 'line 8, column "body".*NUL'),
        ('9,"x', "line 8: a quote is never closed"),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(db, load, monkeypatch, row, message):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 2)
    good = "id,body,v\n" + '1,"two\nlines","[0.5,2]"\n' * 3
    if replace := "nan" in row:
        load(good)
    with pytest.raises(sqlvec.Error, match=message):
        load(good + row + "\n", replace=replace)
    if replace:
        assert len(rows(db)) == 3
    else:
        assert db.execute("SELECT to_regclass('t')").fetchone() == (None,)


def test_a_tables_own_types_and_constraints_name_the_row(db, load):
    db.execute('CREATE TABLE t (id serial PRIMARY KEY, "Code" varchar(3), n int2 CHECK (n > 0))')
    for content, message in [
        ("id,n\n1,1\n2,1\n1,1", "line 4.*duplicate key"),
        ("id,n\n1,1\n2,x", 'line 3, column "n"'),
        ("id,n\n1,1\n2,0", "line 3.*check constraint"),
        ("id,code\n1,abcd", 'line 2, column "Code".*too long'),
        ("id,nope\n1,1", '"nope", which table t lacks'),
    ]:
        with pytest.raises(sqlvec.Error, match=message):
            load(content)
    load("N,CODE,id\n12.0,1e3,7")
    db.execute("INSERT INTO t DEFAULT VALUES")
    assert rows(db) == [("7", "1e3", "12"), ("8", None, None)]


def test_no_number_is_changed_unseen_to_fit_a_column(db, load, tmp_path):
    db.execute("CREATE TABLE t (n int)")
    np.save(tmp_path / "n.npy", [2.0, 1.5])
    pq.write_table(pa.table({"n": [2.0, None, 1.5]}), tmp_path / "n.parquet")
    for name, row in (("n.npy", 1), ("n.parquet", 3)):
        with pytest.raises(sqlvec.DataError, match=f'row {row}, column "n".*"1.5"'):
            sqlvec.import_file(db, "t", tmp_path / name)
    assert '"007" lost its leading 0' in load("n\n007").notes[0]


def test_replacing_with_the_same_options_finds_the_types_anew(load):
    sqlvec.register_model("ones", lambda texts: [[1]] * len(texts))
    options = {"embed": "body", "model": "ones", "replace": True}
    load("body,n\nx,1", **options)
    assert load("body,n\nx,1.5", **options).columns["n"] == "double precision"
    assert "embedding" in load("body,n\nx,2", replace=True).columns


def test_a_table_with_rows_needs_to_be_told_what_to_do(db, load):
    load("id,a,b\n1,x,p\n2,y,q")
    db.execute("CREATE INDEX mine ON t (a)")
    with pytest.raises(sqlvec.Error, match=r"already has rows\n.*--append"):
        load("id,a\n3,z")
    load("id,a\n3,z", append=True)
    load("ID,a\n2,new\n4,w", key="Id")
    expected = [("1", "x", "p"), ("2", "new", "q"), ("3", "z", None), ("4", "w", None)]
    assert rows(db, "t ORDER BY id") == expected
    for content, message in [("id,a\n1,a\n1,b", "line 3.*same key"), ("id,a\n,a", "key is empty")]:
        with pytest.raises(sqlvec.IntegrityError, match=message):
            load(content, key="id")
    assert rows(db, "t ORDER BY id") == expected
    load("b,a,id\nr,s,9", replace=True)
    assert rows(db) == [("9", "s", "r")]
    assert db.execute("SELECT to_regclass('mine')::text").fetchone() == ("mine",)
    assert load("other\nture", replace=True).columns == {"other": "text"}
    assert load("other\ntrue", replace=True).columns == {"other": "boolean"}
    db.execute("CREATE VIEW v AS TABLE t")
    load("other\nfalse", replace=True)
    assert rows(db, "v") == [("f",)]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("a\n1\n2\n#DIV/0!", '"#DIV/0!" on line 4 is not a number'),
        ("a\n$5", "has a unit"),
        ('a\n"1,5"', "--decimal"),
        ("a\n1\nn/a", "became NULL"),
        ("a\n x", "Spaces"),
        ("a\ne\u0301", "NFC"),
        ("# Source: a survey\nbody\nx", "header is on line 2"),
        ("Notes\nname,city\nAl,Rome", "header is on line 2"),
        ("born\n31/01/45", "1970 to 2069"),
        ("a\n'=x", "Apostrophes"),
        ("day\n45306", "serial dates"),
        ("Title\n\na,b\n1,2", "header is on line 3"),
    ],
)
def test_what_the_user_would_not_expect_is_noted(load, content, note):
    assert note in load(content).notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "country,2019,2020\nNO,5,6",
        "country,2024\nNO,5",
        "word,0,1,2\nthe,0.5,0.25,1",
        'id,body\n1,"Dear Al\nWell, thanks"',
        'name,body\nAl,"Dear Al\nWell, thanks"',
    ],
)
def test_numbered_headings_and_texts_of_several_lines_raise_no_doubt(load, content):
    assert load(content).rows == 1


def save_lists(db, file, name, lists):
    frame = pd.DataFrame({name: lists})
    if file.suffix == ".npy":
        np.save(file, np.array([(each,) for each in lists], [(name, "f8", len(lists[0]))]))
    elif file.suffix == ".jsonl":
        file.write_text("\n".join(json.dumps({name: each}) for each in lists))
    else:
        (frame.to_csv if file.suffix == ".csv" else frame.to_parquet)(file, index=False)
    return sqlvec.import_file(db, "t", file, index=None)


EMBEDDINGS = np.random.default_rng(0).normal(0, 0.05, (200, 48))


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "npy"])
@pytest.mark.parametrize(
    ("name", "lists"),
    [
        ("ts", [[1700000000.5, 1700000060.5]]),
        ("ts", [[1700000000.0 + 128 * i for i in range(40)]]),
        ("position_vector", [[-122.41941550123, 37.77492950123]]),
        ("outline", [[-0.12775829, 51.50735091] * 20]),
        ("prices", [[19.99, 250.1]]),
        ("late", [[0.5, 1.5]] * 3000 + [[0.123456789012, 1.5]]),
    ],
    ids=range(6),
)
def test_lists_of_measurements_keep_every_digit(db, tmp_path, format, name, lists):
    imported = save_lists(db, tmp_path / f"t.{format}", name, lists)
    assert imported.columns == {name: "double precision[]"}
    assert [each for (each,) in db.execute("TABLE t")] == lists
    assert f"{name}=vector({len(lists[0])})" in imported.notes[0]


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "npy"])
@pytest.mark.parametrize(
    ("name", "matrix", "is_rounded"),
    [
        ("features", EMBEDDINGS, True),
        ("features", EMBEDDINGS.astype("f4"), False),
        ("embedding", EMBEDDINGS[:, :3], True),
        ("xy", np.array([[0.1, 0.2]]), False),
        ("features", np.maximum(EMBEDDINGS, 0), True),
        ("features", 50 * EMBEDDINGS, True),
    ],
    ids=range(6),
)
def test_embeddings_become_vectors(db, tmp_path, format, name, matrix, is_rounded):
    imported = save_lists(db, tmp_path / f"t.{format}", name, matrix.tolist())
    assert imported.columns == {name: f"vector({matrix.shape[1]})"}
    np.testing.assert_array_equal([v for (v,) in db.execute("TABLE t")], matrix.astype("f4"))
    assert ["rounded to float32" in note for note in imported.notes] == [True] * is_rounded


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_only_among_embeddings_is_another_length_a_bad_row(db, tmp_path, format):
    file, scores = tmp_path / f"t.{format}", [[0.5, 0.25]] * 40 + [[0.1, 0.2, 0.3]]
    with pytest.raises(sqlvec.DataError, match="expected 48 dimensions, not 2"):
        save_lists(db, file, "features", [*EMBEDDINGS.tolist(), [0.5, 1.0]])
    save_lists(db, file, "scores", scores)
    assert [each for (each,) in db.execute("TABLE t")] == scores


def test_arrays_are_read_as_numpy_prints_them(db, load):
    load('ts\n"[1700000000.5 1. nan]"\n"array([1.5, 2.])"')
    assert rows(db) == [("{1700000000.5,1,NaN}",), ("{1.5,2}",)]


def test_categories_keep_their_digits(db):
    db.execute("CREATE TABLE t (n bigint)")
    db.load("t", pd.DataFrame({"n": pd.Categorical([2**60 + 1, None])}))
    assert db.execute("TABLE t").fetchall() == [(2**60 + 1,), (None,)]


def test_lists_beyond_the_machines_numbers_are_numeric(db, load):
    load('{"a": [0.12345678901234567890123], "b": [18446744073709551615, 1]}', "jsonl")
    assert rows(db) == [("{0.12345678901234567890123}", "{18446744073709551615,1}")]


def test_a_matrix_goes_into_the_column_that_a_table_has_for_it(db, tmp_path):
    np.save(file := tmp_path / "m.npy", [[1700000000.5, 2.5]])
    db.execute("CREATE TABLE a (n int, ts float8[]); CREATE TABLE b (ts float8[], v vector(2))")
    assert not sqlvec.import_file(db, "a", file).notes
    assert "rounded" in sqlvec.import_file(db, "b", file).notes[0]
    assert rows(db, "a") + rows(db, "b") == [(None, "{1700000000.5,2.5}"), (None, "[1.7e+09,2.5]")]


def test_nanoseconds_in_an_array_are_noted(db, tmp_path):
    np.save(
        file := tmp_path / "t.npy", np.array(["2024-01-31T10:00:00.123456789", "NaT"], "M8[ns]")
    )
    assert "nanoseconds" in sqlvec.import_file(db, "t", file).notes[0]
    assert rows(db) == [("0", "2024-01-31 10:00:00.123456"), ("1", None)]


def test_nan_in_a_document_becomes_a_string(db, load, tmp_path):
    value = {"a": float("nan"), "b": [-float("inf")], "c": 'a "NaN"'}
    pq.write_table(pa.table({"m": [value]}), file := tmp_path / "t.parquet")
    sqlvec.import_file(db, "p", file)
    assert "became strings" in load(json.dumps({"m": value}), "jsonl").notes[0]
    expected = {"a": "NaN", "b": ["-Infinity"], "c": 'a "NaN"'}
    assert db.execute("TABLE t UNION ALL TABLE p").fetchall() == [(expected,)] * 2


def test_long_headings_stay_apart_in_any_order(db, load):
    first, second = (f"{'Is it good ' * 6}{what}{' in your view' * 4}" for what in "AB")
    load(f"id,{first},{second}\n1,a,b")
    load(f"{second},{first},id\nd,c,2", append=True)
    lines = json.dumps({"id": 3, second: "f"}) + "\n" + json.dumps({"id": 4, first: "g"})
    load(lines, "jsonl", append=True)
    load(f"id,{second}\n5,b", key=second)
    expected = [("2", "c", "d"), ("3", None, "f"), ("4", "g", None), ("5", "a", "b")]
    assert rows(db, "t ORDER BY id") == expected


@pytest.mark.parametrize("option", [{"key": "id"}, {"append": True}])
def test_a_field_that_a_record_lacks_is_left_alone(db, load, monkeypatch, option):
    monkeypatch.setattr(documents, "BATCH_ROWS", 3)
    db.execute("""CREATE TABLE t (id int, a text, b int NOT NULL DEFAULT 7, v vector(1),
                                  n int GENERATED BY DEFAULT AS IDENTITY (START 50));
                  INSERT INTO t VALUES (1, 'x', 1, '[1]', 1), (2, 'y', 2, '[2]', 2)""")
    records = [{"id": 1, "b": 9}, {"id": 2, "a": None}, {"id": 3, "v": [3]}, {"id": 4, "n": 4}]
    load("\n".join(map(json.dumps, records)), "jsonl", **option)
    found = rows(db, "t ORDER BY id, n")
    assert [row[:4] for row in found[-2:]] == [("3", None, "7", "[3]"), ("4", None, "7", None)]
    assert [row[4] for row in found[-2:]] == ["50" if "key" in option else "52", "4"]
    if "key" in option:
        assert found[:2] == [("1", "x", "9", "[1]", "1"), ("2", None, "2", "[2]", "2")]


@pytest.mark.parametrize("ids", [range(501, 504), [7, 3, 5], ["a", "b", "c"]], ids=str)
def test_a_named_index_is_a_column(db, tmp_path, ids):
    frame = pd.DataFrame({"body": list("xyz")}, pd.Index(ids, name="id"))
    frame.to_parquet(file := tmp_path / "t.parquet")
    sqlvec.import_file(db, "t", file)
    both = frame.reset_index()
    for data in (frame, pa.table(frame), both.set_index("id", drop=False), both.set_index([*both])):
        db.load("t", data)
    assert db.execute("SELECT id, body FROM t").fetchall() == [*zip(ids, "xyz", strict=True)] * 5


def test_numerics_are_decimals_in_parquet(db, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlvec.integrations.files.exporting.BATCH_BYTES", 4)
    values = [Decimal("12.50"), None, Decimal("-0.001"), Decimal(10**30), Decimal(0)]
    db.execute("CREATE TABLE t (n numeric)")
    db.load("t", {"n": values * 2000})
    sql = "SELECT n, ARRAY[n] AS a, n * 1e20 AS big, coalesce(n, 'NaN') AS odd FROM t"
    sqlvec.export_file(db, sql, file := tmp_path / "t.parquet")
    table = pq.read_table(file)
    assert table.schema.types == [
        *(pa.decimal128(38, 3), pa.list_(pa.decimal128(38, 3)), pa.decimal256(54, 3), pa.string())
    ]
    assert table["n"].to_pylist() == table["a"].combine_chunks().flatten().to_pylist()
    sqlvec.import_file(db, "back", file)
    assert db.execute("SELECT n FROM back").fetchall() == [(n,) for n in values * 2000]
    sqlvec.export_file(db, sql + " LIMIT 0", file, overwrite=True)
    assert pq.read_table(file).num_rows == 0


def test_repeated_options_all_count(path, tmp_path, capsys):
    sqlvec.register_model("letters in all", lambda texts: [[len(text)] for text in texts])
    (file := tmp_path / "t.csv").write_text("a,b,title,body\n1,1,x,yy\nno\n1,2,xxx,y\nno\n")
    options = "--key a --key b --embed title --embed body --skip 3 --skip 5 --no-index"
    command = ["import", path, "t", str(file), "--model", "letters in all", *options.split()]
    assert [main(command), main(command), main([*command, "--model", "other"])] == [0, 0, 1]
    with sqlvec.connect(path) as db:
        sql = "SELECT b, title_embedding::text, body_embedding::text FROM t ORDER BY b"
        assert db.execute(sql).fetchall() == [(1, "[1]", "[2]"), (2, "[3]", "[1]")]
        assert len(types(db)) == 6


def test_serial_dates_on_request(db, load):
    load("a,b\n45306,45325.7500578704", types={"a": "date", "b": "timestamp"})
    assert rows(db) == [("2024-01-15", "2024-02-03 18:00:05")]


def test_names_stay_text(db, load, tmp_path):
    table, heading = 'x"; DROP TABLE kept; -- %s ?', "a\" int); -- '?"
    db.execute("CREATE TABLE kept ()")
    content = json.dumps({heading: 1, "select": "y", "$1": [0.5, 1]})
    for _ in range(2):
        imported = load(content, "jsonl", table, key=heading)
    assert list(imported.columns) == [heading, "select", "$1"]
    assert db.execute(imported.query).fetchall() == [(1, "y")]
    assert sqlvec.export_file(db, table, tmp_path / "it's.csv").rows == 1
    with pytest.raises(sqlvec.ProgrammingError):
        load("a\n1", types={"a": "int); DROP TABLE kept; --"})
    assert rows(db, "kept") == []
    assert list(load("Xmin\n1", table="boxes").columns) == ["xmin_"]
    assert load("a\n1", table="Public.Notes").table == "public.notes"


RECORDS = [
    {"Id": 1, "zip": "123", "tags": ["a"], "meta": {"k": 1.5}, "v": [0.5, 1], "at": "2024-01-31"},
    {"Id": 2, "zip": "4", "tags": [], "meta": "plain", "v": None, "late": True},
]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("json", json.dumps(RECORDS)),
        ("json", "\ufeff" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n")),
        ("json", json.dumps({"count": 2, "data": RECORDS})),
        ("json", "\n\n".join(map(json.dumps, RECORDS))),
        ("json", pd.DataFrame(RECORDS).to_json()),
        ("NDJSON.gz", gzip.compress("\n".join(map(json.dumps, RECORDS)).encode())),
    ],
    ids=range(6),
)
def test_json_in_its_usual_shapes(db, load, monkeypatch, suffix, content):
    monkeypatch.setattr(documents, "_CHUNK", 7)
    assert list(load(content, suffix).columns.items()) == [
        *[("id", "bigint"), ("zip", "text"), ("tags", "text[]"), ("meta", "jsonb")],
        *[("v", "vector(2)"), ("at", "date"), ("late", "boolean")],
    ]
    assert rows(db) == [
        ("1", "123", "{a}", '{"k": 1.5}', "[0.5,1]", "2024-01-31", None),
        ("2", "4", "{}", '"plain"', None, None, "t"),
    ]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        ("jsonl", '{"a": 1}\n\n{"a": 2,,}', "line 3: invalid JSON"),
        ("json", '[{"a": 1},\n{"a": 2}', "line 2: invalid JSON"),
        ("json", '[{"a": 1, "A": 2}]', "both be named"),
        ("jsonl", '{"v": [0.5, 1]}\n{"v": [1, 2]}\n{"v": [1]}', 'line 3, column "v"'),
        ("jsonl", '{"a": "x"}\n{"a": "\\u0000"}', 'line 2, column "a"'),
        ("json", "[" * 100_000, "nested too deeply"),
        ("json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', 'several lists.*"train", "test"'),
        ("json", '{"cat": [0.5, 1], "dog": [1, 2]}', "may be columns, or a vector"),
        ("csv", "", "is empty"),
        ("csv.gz", "a,b", "could not read"),
        ("parquet", "a,b\n1,2\n3,4\n", "cannot be read as Parquet"),
        ("npy", "a,b\n1,2\n3,4\n", "cannot be read as .npy"),
        ("xlsx", "a,b", "cannot tell the format"),
    ],
    ids=range(13),
)
def test_a_broken_file_gets_its_cause(load, suffix, content, message):
    with pytest.raises(sqlvec.Error, match=message):
        load(content, suffix)


FRAME = pd.DataFrame({"name": ["a", "b"], "n": [1.5, 2.5]}, index=[7, 9])


@pytest.mark.parametrize(
    "content",
    [
        *(FRAME.to_json(orient=orient) for orient in ("columns", "index", "split")),
        json.dumps({"id": [7, 9], "name": ["a", "b"], "n": [1.5, 2.5]}),
        json.dumps({"7": {"id": 7, "name": "a", "n": 1.5}, "9": {"id": 9, "name": "b", "n": 2.5}}),
    ],
    ids=range(5),
)
def test_a_table_in_one_json_object_keeps_its_rows_and_their_ids(db, load, content):
    assert load(content, "json").columns == {
        "id": "bigint",
        "name": "text",
        "n": "double precision",
    }
    assert rows(db) == [("7", "a", "1.5"), ("9", "b", "2.5")]


def test_keys_of_json_rows_stay_text_and_sections_are_no_rows(db, load):
    keyed = load('{"007": {"ID": 1}, "8": {"ID": 2}}', "json")
    assert (list(keyed.columns), rows(db)) == (["key", "id"], [("007", "1"), ("8", "2")])
    assert load('{"size": {"w": 1}, "maker": {"name": "x"}}', "json", "one").rows == 1


@pytest.mark.parametrize("option", [{"header": "1"}, {"skip": "2"}, {"key": 1}, {"types": ["a"]}])
def test_an_option_of_the_wrong_type_is_named(load, option):
    with pytest.raises(sqlvec.Error, match=f"wrong type.*{next(iter(option))}"):
        load("a\n1", **option)


def test_parquet_from_other_programs(db, tmp_path):
    moment = pd.Timestamp("2024-01-31 10:00:00.123456789", tz="Europe/Oslo")
    columns = {
        "Kind": (pa.array(["a", None]).dictionary_encode(), "text", "a"),
        "big": (pa.array([2**64 - 1, None], pa.uint64()), "numeric(20,0)", str(2**64 - 1)),
        "price": (pa.array([Decimal("1.50"), None]), "numeric(3,2)", "1.50"),
        "at": (pa.array([moment, None], pa.timestamp("ns", "Europe/Oslo")), None, None),
        "took": (pa.array([dt.timedelta(hours=1), None]), "interval", "01:00:00"),
        "v": (pa.array([[0.5, 1.0], None]), "vector(2)", "[0.5,1]"),
        "vec": (pa.array([[1, 2], None], pa.list_(pa.int8())), "vector(2)", "[1,2]"),
        "ids": (pa.array([[1, 2], [3, 4]]), "bigint[]", "{1,2}"),
        "meta": (pa.array([{"a": [1]}, None]), "jsonb", '{"a": [1]}'),
        "map": (pa.array([[(1, "x")], []], pa.map_(pa.int8(), pa.string())), "jsonb", '{"1": "x"}'),
        "nothing": (pa.nulls(2), "text", None),
    }
    columns["at"] = (columns["at"][0], "timestamp with time zone", "2024-01-31 09:00:00.123456+00")
    pq.write_table(pa.table({n: c[0] for n, c in columns.items()}), file := tmp_path / "t.parquet")
    db.execute("SET timezone = 'UTC'")
    imported = sqlvec.import_file(db, "t", file, index=None)
    assert imported.columns == {name.lower(): column[1] for name, column in columns.items()}
    assert rows(db)[0] == tuple(column[2] for column in columns.values())
    assert "nanoseconds" in imported.notes[0]


def test_formulas_are_marked_counted_and_read_back(tmp_path, capsys):
    db, file = str(tmp_path / "t.db"), tmp_path / "t.csv"
    query = (
        """SELECT -1 AS "=n", unnest(ARRAY['=A1', '@x', E'\\t1', '''+1', '''tis', 'a-b']) AS t"""
    )
    assert main(["export", db, query, str(file)]) == 1
    assert list(tmp_path.iterdir()) == []
    sqlvec.connect(db).close()
    assert main(["export", db, query, str(file)]) == 0
    assert "marked 5 cells" in capsys.readouterr().err
    marked = "'=n,t\n-1,'=A1\n-1,'@x\n-1,\"'\t1\"\n-1,''+1\n-1,'tis\n-1,a-b\n"
    assert main(["export", db, query, str(file), "--raw"]) == 1
    assert file.read_text() == marked
    assert main(["import", db, "t", str(file)]) == 0
    with sqlvec.connect(db) as connection:
        assert rows(connection) == connection.execute(query).fetchtext()
    assert main(["export", db, "t", str(file), "--raw", "--overwrite"]) == 0
    assert file.read_text().startswith("=n,t\n-1,=A1\n")
    assert main(["export", db, "t", db, "--format", "csv", "--overwrite"]) == 1


def test_embeddings_are_made_before_the_lock_and_follow_later_imports(path, tmp_path):
    seen = []

    def lengths(texts):
        with sqlvec.connect(path, autocommit=True) as other:
            other.execute("BEGIN; LOCK other NOWAIT; COMMIT")
        seen.extend(texts)
        return [[len(text), 1] for text in texts]

    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE other ()")
    sqlvec.register_model("file lengths", lengths)
    (file := tmp_path / "t.csv").write_text("id,Body\n1,abc\n2,\n")
    imported = sqlvec.import_file(path, "t", file, embed="BODY", model="file lengths", index=None)
    file.write_text("id,body\n1,abcde\n3,x\n")
    sqlvec.import_file(path, "t", file, key="id")
    assert [seen.count(text) for text in ("abc", "abcde", "x")] == [1, 1, 1]
    with sqlvec.connect(path) as db:
        assert [row[2] for row in rows(db, "t ORDER BY id")] == ["[5,1]", None, "[1,1]"]
        assert db.execute(imported.query).fetchone() == (1, "abcde")


def test_parquet_alone_needs_an_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "sqlvec.integrations.files.parquet", raising=False)
    assert load("a\n1").rows == 1
    with pytest.raises(sqlvec.Error, match=r'^Parquet needs pyarrow: pip install "sqlvec\[.*\]"$'):
        load("x", "parquet")
