"""A filter's rows are kept for values that recur, and never outlast what they depend on."""

import tracemalloc

import numpy as np
import pytest

import sqlvec
from sqlvec.executor.search import filter_cache
from sqlvec.executor.search.row_filters import ConditionFilter, SemiJoinFilter

ROWS = 3000
POINTS = np.random.default_rng(0).normal(size=(ROWS, 3)).astype("f4")
FILTERS = [
    "WHERE c.doc % 3 = $2",
    "WHERE c.doc = $2",
    "JOIN docs d ON d.id = c.doc WHERE d.owner = $2",
    "JOIN docs d ON d.id IN (c.doc, c.doc + 3) WHERE d.owner = $2",
    "WHERE doc IN (SELECT id FROM docs WHERE owner = $2)",
    "WHERE doc % 3 = (SELECT max(owner) FROM docs WHERE id = $2)",
    "WHERE doc % 3 = ($2 + current_setting('app.shift')::int) % 3",
    "JOIN docs d ON d.id = c.doc WHERE owner = $2 AND 1 / (d.id - 1) < 9 AND c.doc <> 1",
]
CHANGES = [
    "SELECT 1",
    "UPDATE docs SET owner = (owner + 1) % 3",
    "DELETE FROM chunks WHERE id % 20 = 1",
    "INSERT INTO chunks SELECT id + 5000, doc + 1, e + '[.01,0,0]' FROM chunks WHERE id < 100",
    "SET app.shift = 1",
]


@pytest.fixture(scope="module")
def filled():
    with sqlvec.connect(":memory:") as db:
        db.execute("CREATE TABLE chunks (id int PRIMARY KEY, doc int, e vector(3))")
        db.load("chunks", {"id": np.arange(ROWS), "doc": np.arange(ROWS) // 10, "e": POINTS})
        db.execute("CREATE INDEX ON chunks USING hnsw (e vector_l2_ops)")
        db.execute(
            "CREATE TABLE docs AS SELECT id, id % 3 AS owner FROM generate_series(0, 299) id"
        )
        db.execute("ALTER TABLE docs ADD PRIMARY KEY (id); SET app.shift = 0")
        db.commit()
        yield db


@pytest.fixture
def db(filled, monkeypatch):
    monkeypatch.setattr(filter_cache.FilterCache, "_is_paid_for", lambda *_: True)
    yield filled
    filled.rollback()


def search(clause):
    return f"SELECT c.id FROM chunks c {clause} ORDER BY e <-> $1 LIMIT 4 OFFSET 1"


@pytest.mark.parametrize("strategy", ["auto", "ANN-then-filter"])
@pytest.mark.parametrize("clause", FILTERS)
def test_a_repeated_filter_follows_its_values_and_tables(db, clause, strategy):
    db.execute(f"SET sqlvec.strategy = '{strategy}'; SET hnsw.ef_search = 200")
    exact = search(clause).replace("e <-> $1", "(e <-> $1) + 0 * c.id")
    for change in CHANGES:
        db.execute(change)
        for value in (0, 2):
            expected = db.execute(exact, (POINTS[1], value)).fetchall()
            for _ in range(3):
                assert db.execute(search(clause), (POINTS[1], value)).fetchall() == expected


@pytest.mark.parametrize(("clause", "kind"), [(0, ConditionFilter), (2, SemiJoinFilter)])
def test_a_kept_filter_is_not_run_though_other_tables_change(db, monkeypatch, clause, kind):
    db.execute("CREATE TABLE log (n int)")
    for _ in range(6):
        expected = db.execute(search(FILTERS[clause]), (POINTS[1], 1)).fetchall()
    db.execute("INSERT INTO log VALUES (1)")
    monkeypatch.setattr(kind, "passing", None)
    monkeypatch.setattr(kind, "slots", None)
    assert db.execute(search(FILTERS[clause]), (POINTS[1], 1)).fetchall() == expected


def test_a_kept_filter_does_not_keep_its_long_values(db):
    def run(number):
        sql = search("WHERE c.doc::text = left($2, 2)")
        return [db.execute(sql, (POINTS[1], str(number) * 100_000)).fetchall() for _ in range(3)]

    run(10)
    tracemalloc.start()
    try:
        for number in range(11, 31):
            assert all(id // 10 == number for rows in run(number) for (id,) in rows)
        assert tracemalloc.get_traced_memory()[0] < 2_000_000
    finally:
        tracemalloc.stop()
