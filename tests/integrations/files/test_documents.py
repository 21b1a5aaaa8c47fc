"""JSON in its usual shapes, and files that are broken."""

import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlvec
from sqlvec.integrations.files import documents
from tests.integrations.files import rows


def test_nan_in_a_document_becomes_a_string(db, load, tmp_path):
    value = {"a": float("nan"), "b": [-float("inf")], "c": 'a "NaN"'}
    pq.write_table(pa.table({"m": [value]}), file := tmp_path / "t.parquet")
    sqlvec.import_file(db, "p", file)
    assert "became strings" in load(json.dumps({"m": value}), "jsonl").notes[0]
    expected = {"a": "NaN", "b": ["-Infinity"], "c": 'a "NaN"'}
    assert db.execute("TABLE t UNION ALL TABLE p").fetchall() == [(expected,)] * 2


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
