"""Every operator class, odd data, and upkeep, on both kinds of index."""

import os

import numpy as np
import psutil
import pytest

import sqlvec
from sqlvec.index import calibration, clustering, trials
from tests.searches import METHODS, figure
from tests.vectors import OPERATORS, embeddings, plan_of, recall

ROWS = 3000
VECTORS, QUERIES = embeddings(ROWS, 64), embeddings(160, 64, seed=1)
CLASSES = [
    *(
        ("hnsw", t, m)
        for t in ("vector", "halfvec", "sparsevec")
        for m in ("l2", "cosine", "ip", "l1")
    ),
    *(("ivfflat", t, m) for t in ("vector", "halfvec") for m in ("l2", "cosine", "ip")),
    *(("hnsw", "bit", "hamming"), ("hnsw", "bit", "jaccard"), ("ivfflat", "bit", "hamming")),
]
SEARCH = "SELECT id FROM docs ORDER BY e <-> ? LIMIT 10"


def create(db, vectors, method=None):
    db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, e vector({vectors.shape[1]}))")
    db.load("docs", {"id": np.arange(len(vectors)), "e": vectors})
    if method:
        db.execute(f"CREATE INDEX search ON docs USING {method} (e vector_l2_ops)")


@pytest.mark.parametrize("method, type, metric", CLASSES)
@pytest.mark.usefixtures("brief_calibration")
def test_each_operator_class_agrees_with_a_scan(db, method, type, metric):
    vectors, queries = VECTORS, QUERIES[: 60 if method == "ivfflat" else 8]  # lists miss more
    if type == "sparsevec":
        vectors, queries = (v * (v > 3) for v in (vectors, queries))
    cast = "binary_quantize({}::vector)::bit(64)" if type == "bit" else f"{{}}::vector::{type}(64)"
    create(db, vectors[:1200])
    db.execute(f"CREATE INDEX ON docs USING {method} (({cast.format('e')}) {type}_{metric}_ops)")
    db.load("docs", {"id": np.arange(1200, 1300), "e": vectors[1200:1300]})
    distance = f"{cast.format('e')} {OPERATORS[metric]} {cast.format('$1')}"
    sql = f"SELECT {distance} FROM docs ORDER BY 1 LIMIT 10"
    for strategy in ("exact scan", "ANN-then-filter", "filter-then-ANN"):
        db.execute(f"SET sqlvec.strategy = '{strategy}'")
        assert strategy in plan_of(db, sql, (queries[0],))
        found = np.array([db.execute(sql, (query,)).fetchall() for query in queries])[..., 0]
        if strategy == "exact scan":
            farthest = found[:, -1:]
        assert (np.diff(found) >= 0).all()
        assert (found <= farthest).mean() >= 0.95


ODD = {
    "constant": lambda v: np.ones_like(v),
    "huge": lambda v: v * 1e15,
    "tiny": lambda v: v * 1e-15,
    "uncentred": lambda v: v + 1000,
    "one dimension": lambda v: v[:, :1].copy(),
    "far clusters": lambda v: v + 500 * (np.arange(len(v)) % 3)[:, None],
    "a few giants": lambda v: v * np.where(np.arange(len(v)) % 200 == 199, 1e12, 1)[:, None],
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ODD)
@pytest.mark.usefixtures("brief_calibration")
def test_odd_vectors_are_ordinary_data(db, method, shape):
    vectors, queries = (ODD[shape](v).astype(np.float32) for v in (VECTORS, QUERIES))
    create(db, vectors, method)
    assert "using search" in plan_of(db, SEARCH, (queries[0],))
    assert recall(db, SEARCH, "l2", vectors, queries, 10) >= 0.96


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "rows, times, growth",
    [(600, 10, 1.5), (5000, 1, 2.6)],  # a larger index has its successor beside it
)
@pytest.mark.slow
def test_a_table_replaced_by_drifting_rows_stays_small_and_true(db, method, rows, times, growth):
    step, vectors, random = rows // 100, embeddings(rows), np.random.default_rng(0)
    create(db, vectors, method)
    size = "SELECT pg_relation_size('search')"
    (fresh,) = db.execute(size).fetchone()
    for turn in range(1, 100 * times + 1):
        ids, drift = random.choice(rows, step, replace=False), turn / 20
        vectors[ids] = embeddings(step, seed=turn + 1) + drift
        with db.transaction():
            if turn % 4:
                db.execute("DELETE FROM docs WHERE id = ANY(?)", (ids,))
                db.load("docs", {"id": ids, "e": vectors[ids]})
            else:
                changes = zip(vectors[ids], ids, strict=True)
                db.executemany("UPDATE docs SET e = ? WHERE id = ?", changes)
        if turn % (25 * times) == 0:
            queries = embeddings(500, seed=1) + drift - 1.5
            assert "using search" in plan_of(db, SEARCH, (queries[0],))
            assert recall(db, SEARCH, "l2", vectors, queries, 10) >= 0.97
            assert db.execute(size).fetchone()[0] < growth * fresh


def work_of(db, queries):
    plans = [plan_of(db, SEARCH, (query,)) for query in queries]
    assert all("using search" in plan for plan in plans)
    return np.mean([figure(plan, "Distances Estimated") for plan in plans])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_table_replaced_by_like_rows_stays_as_small_and_as_quick(path, method):
    rows, step = 20_000, 200
    vectors, queries = embeddings(rows, 384), embeddings(600, 384, seed=1)
    with sqlvec.connect(path, autocommit=True) as db:
        create(db, vectors, method)
        size, work = os.path.getsize(path), work_of(db, queries[:100])
        for turn, ids in enumerate(np.random.default_rng(0).permutation(rows).reshape(-1, step)):
            vectors[ids] = embeddings(step, 384, seed=turn + 2)
            with db.transaction():
                db.execute("DELETE FROM docs WHERE id = ANY(?)", (ids,))
                db.load("docs", {"id": ids, "e": vectors[ids]})
        assert recall(db, SEARCH, "l2", vectors, queries, 10) >= 0.97
        assert work_of(db, queries[:100]) < 1.5 * work
    assert os.path.getsize(path) < 1.5 * size
    assert sqlvec.check(path) == []


@pytest.mark.parametrize("method", METHODS)
def test_a_few_deleted_rows_make_no_more_work(db, method):
    vectors = np.random.default_rng(0).normal(size=(8040, 16)).astype(np.float32)
    create(db, vectors[:8000], method)
    db.execute("SET sqlvec.strategy = 'ANN-then-filter'")
    work = work_of(db, queries := vectors[8000:] / 2)
    db.execute("DELETE FROM docs WHERE id < 100")
    assert work_of(db, queries) < 1.2 * work


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("centre, spread", [(30, 0.3), (0, 8)], ids=["tight", "diffuse"])
@pytest.mark.slow
def test_rows_of_a_new_kind_keep_recall_at_its_target(db, method, centre, spread):
    create(db, old := embeddings(10_000, 64), method)
    new, queries = np.split(np.random.default_rng(0).normal(centre, spread, (2700, 64)), [2400])
    vectors = np.vstack([old, new], dtype=np.float32)
    for ids in np.split(np.arange(len(old), len(vectors)), 4):
        db.load("docs", {"id": ids, "e": vectors[ids]})
    queries = np.vstack([queries, embeddings(1200, 64, seed=1)])
    assert recall(db, SEARCH, "l2", vectors, queries, 10) >= 0.97


@pytest.mark.parametrize("method", METHODS)
def test_a_concurrent_build_lets_writers_in_and_catches_up(path, monkeypatch, method):
    vectors, k_means, writes = VECTORS.copy(), clustering.k_means, []

    def write_meanwhile(*arguments):
        if not writes:
            with sqlvec.connect(path) as other:
                other.execute("SET lock_timeout = 1; DELETE FROM docs WHERE id < 100")
                other.execute("UPDATE docs SET e = ? WHERE id = 100", (QUERIES[0],))
                writes.append(other.execute("INSERT INTO docs VALUES (0, ?)", (QUERIES[1],)))
        return k_means(*arguments)

    with sqlvec.connect(path, autocommit=True) as db:
        create(db, vectors)
        monkeypatch.setattr(clustering, "k_means", write_meanwhile)
        db.execute(f"CREATE INDEX CONCURRENTLY ON docs USING {method} (e vector_l2_ops)")
        vectors[[100, 0]] = QUERIES[:2]
        assert [db.execute(SEARCH, (query,)).fetchone() for query in QUERIES[:2]] == [(100,), (0,)]
        live = (np.arange(ROWS) >= 100) | (np.arange(ROWS) == 0)
        assert recall(db, SEARCH, "l2", vectors, QUERIES, 10, live) >= 0.96


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("module, step", [(clustering, "k_means"), (calibration, "calibrate")])
@pytest.mark.usefixtures("brief_calibration")
def test_an_interrupted_build_leaves_the_database_as_it_was(db, monkeypatch, method, module, step):
    def cancelled(*arguments):
        db.cancel()
        return usual(*arguments)

    create(db, VECTORS)
    usual = getattr(module, step)
    monkeypatch.setattr(module, step, cancelled)
    with pytest.raises(sqlvec.errors.QueryCanceled):
        db.execute(f"CREATE INDEX search ON docs USING {method} (e vector_l2_ops)")
    assert db.execute("SELECT count(*), to_regclass('search') FROM docs").fetchone() == (ROWS, None)


@pytest.mark.usefixtures("brief_calibration")
def test_a_small_change_makes_only_its_share_of_a_calibration(path, monkeypatch):
    vectors, tried, run = embeddings(24_000, 40), [], trials.Trials.run
    with sqlvec.connect(path) as db:
        create(db, vectors[:18_000], "hnsw")

    def counting(self, sample, first):
        tried.append(range(first, first + len(sample.entries)))
        return run(self, sample, first)

    monkeypatch.setattr(trials.Trials, "run", counting)
    for ids in np.split(np.arange(18_000, 24_000), [4400, *range(4660, 5800, 260)]):
        with sqlvec.connect(path) as db:  # the findings so far are in the file
            db.load("docs", {"id": ids, "e": vectors[ids]})
    assert len(tried) == 3
    assert [number for numbers in tried for number in numbers] == list(range(250))
    assert sqlvec.check(path) == []
    with sqlvec.connect(path) as db:
        assert recall(db, SEARCH, "l2", vectors, embeddings(200, 40, seed=1), 10) >= 0.97


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="the page cache cannot be emptied")
@pytest.mark.usefixtures("brief_calibration")
def test_a_cold_search_reads_little_of_the_file(path):
    vectors, process = embeddings(12_000, 384), psutil.Process()
    with sqlvec.connect(path, autocommit=True) as db:
        create(db, vectors, "hnsw")
        db.execute(SEARCH, (vectors[0],))
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with sqlvec.connect(path) as db:
        db.execute("SET sqlvec.strategy = 'ANN-then-filter'")
        before = process.io_counters().read_bytes
        assert db.execute(SEARCH, (vectors[1],)).fetchone() == (1,)
        if not (read := process.io_counters().read_bytes - before):
            pytest.skip("the file is not on a disk")
        assert read < 4 << 20


@pytest.mark.parametrize("dimensions, m", [(8, 4), (8, 30), (64, 30)])
@pytest.mark.usefixtures("brief_calibration")
def test_a_graph_is_still_read_after_its_m_is_altered(path, dimensions, m):
    vectors = np.ascontiguousarray(VECTORS[:1100, :dimensions])
    with sqlvec.connect(path) as db:
        create(db, vectors[:800], "hnsw")
        db.execute(f"ALTER INDEX search SET (m = {m}); SET sqlvec.strategy = 'ANN-then-filter'")
        assert [db.execute(SEARCH, (v,)).fetchone()[0] for v in vectors[:9]] == [*range(9)]
        db.load("docs", {"id": np.arange(800, 1100), "e": vectors[800:]})
        assert db.execute(SEARCH, (vectors[900],)).fetchone() == (900,)
    assert sqlvec.check(path) == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("brief_calibration")
def test_a_search_sees_a_long_tail_that_another_writer_keeps_from_being_sealed(path, method):
    vectors = embeddings(7000, 8)
    batch = """SELECT b.id FROM docs a, LATERAL (SELECT id FROM docs ORDER BY e <-> a.e LIMIT 1) b
        WHERE a.id >= 6990 ORDER BY a.id"""
    with sqlvec.connect(path) as first, sqlvec.connect(path, autocommit=True) as second:
        create(second, vectors[:600], method)
        first.load("docs", {"id": np.arange(600, 900), "e": vectors[600:900]})
        second.load("docs", {"id": np.arange(900, 7000), "e": vectors[900:]})
        for strategy in ("ANN-then-filter", "filter-then-ANN"):
            second.execute(f"SET sqlvec.strategy = '{strategy}'")
            for id in (5, 6000):
                assert second.execute(SEARCH, (vectors[id],)).fetchone() == (id,)
            assert second.execute(batch).fetchall() == [(id,) for id in range(6990, 7000)]


@pytest.mark.usefixtures("brief_calibration")
def test_a_walk_goes_on_beyond_the_copies_of_its_query(db):
    vectors = np.concatenate([VECTORS[:1500], VECTORS[:20].repeat(31, axis=0)])
    create(db, vectors, "hnsw")
    db.execute("SET sqlvec.strategy = 'ANN-then-filter'")
    for query in vectors[:20]:
        found = db.execute("SELECT e <-> ? FROM docs ORDER BY 1 LIMIT 50", (query,)).fetchall()
        assert found.count((0,)) == 32


@pytest.mark.usefixtures("brief_calibration")
def test_copies_that_come_in_many_batches_are_all_found(db):
    vectors = VECTORS.copy()
    vectors[100::6] = vectors[np.arange(len(vectors[100::6])) % 4]
    create(db, vectors[:1200], "hnsw")
    for ids in np.arange(1200, ROWS).reshape(-1, 300):
        db.load("docs", {"id": ids, "e": vectors[ids]})
    db.execute("SET sqlvec.strategy = 'ANN-then-filter'")
    for query in vectors[:4]:
        found = db.execute("SELECT e <-> ? FROM docs ORDER BY 1 LIMIT 130", (query,)).fetchall()
        assert found.count((0,)) == (vectors == query).all(axis=1).sum()
