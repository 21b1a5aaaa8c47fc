"""Lists of numbers become vectors if they are embeddings, and otherwise keep every digit."""

import json

import numpy as np
import pandas as pd
import pytest

import sqlvec
from tests.integrations.files import rows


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


def test_lists_beyond_the_machines_numbers_are_numeric(db, load):
    load('{"a": [0.12345678901234567890123], "b": [18446744073709551615, 1]}', "jsonl")
    assert rows(db) == [("{0.12345678901234567890123}", "{18446744073709551615,1}")]


def test_a_matrix_goes_into_the_column_that_a_table_has_for_it(db, tmp_path):
    np.save(file := tmp_path / "m.npy", [[1700000000.5, 2.5]])
    db.execute("CREATE TABLE a (n int, ts float8[]); CREATE TABLE b (ts float8[], v vector(2))")
    assert not sqlvec.import_file(db, "a", file).notes
    assert "rounded" in sqlvec.import_file(db, "b", file).notes[0]
    assert rows(db, "a") + rows(db, "b") == [(None, "{1700000000.5,2.5}"), (None, "[1.7e+09,2.5]")]
