"""What is exported comes back as it was, and Parquet and .npy from elsewhere keep their types."""

import datetime as dt
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlvec
from sqlvec.repl.cli import main
from tests.integrations.files import rows, types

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


def test_categories_keep_their_digits(db):
    db.execute("CREATE TABLE t (n bigint)")
    db.load("t", pd.DataFrame({"n": pd.Categorical([2**60 + 1, None])}))
    assert db.execute("TABLE t").fetchall() == [(2**60 + 1,), (None,)]


def test_nanoseconds_in_an_array_are_noted(db, tmp_path):
    np.save(
        file := tmp_path / "t.npy", np.array(["2024-01-31T10:00:00.123456789", "NaT"], "M8[ns]")
    )
    assert "nanoseconds" in sqlvec.import_file(db, "t", file).notes[0]
    assert rows(db) == [("0", "2024-01-31 10:00:00.123456"), ("1", None)]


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
    db.load("t", {"n": values * 100})
    sql = "SELECT n, ARRAY[n] AS a, n * 1e20 AS big, coalesce(n, 'NaN') AS odd FROM t"
    sqlvec.export_file(db, sql, file := tmp_path / "t.parquet")
    table = pq.read_table(file)
    assert table.schema.types == [
        *(pa.decimal128(38, 3), pa.list_(pa.decimal128(38, 3)), pa.decimal256(54, 3), pa.string())
    ]
    assert table["n"].to_pylist() == table["a"].combine_chunks().flatten().to_pylist()
    sqlvec.import_file(db, "back", file)
    assert db.execute("SELECT n FROM back").fetchall() == [(n,) for n in values * 100]
    sqlvec.export_file(db, sql + " LIMIT 0", file, overwrite=True)
    assert pq.read_table(file).num_rows == 0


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


def test_parquet_alone_needs_an_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "sqlvec.integrations.files.parquet", raising=False)
    assert load("a\n1").rows == 1
    with pytest.raises(sqlvec.Error, match=r'^Parquet needs pyarrow: pip install "sqlvec\[.*\]"$'):
        load("x", "parquet")
