"""The recall target holds among copies, and nearly holds for queries that are unlike the rows."""

import numpy as np
import pytest

import sqlvec
from sqlvec.index import calibration
from tests.marks import slow
from tests.searches import METHODS, WALK, create, figure, uses
from tests.vectors import plan_of, recall

ROWS, DIMENSIONS = 10_000, 192
each_method = pytest.mark.parametrize("method", METHODS)


def noise(count, seed):
    return np.random.default_rng(seed).normal(size=(count, DIMENSIONS)) / np.sqrt(DIMENSIONS)


def topical(count, seed):
    """Each vector is about one of 50 topics, and varies along that topic's own 8 directions."""
    random = np.random.default_rng(seed)
    topics, weights = random.integers(50, size=count), random.normal(0, 0.4, (count, 8))
    within = np.einsum("ij,ijk->ik", weights, noise(400, 101).reshape(50, 8, -1)[topics])
    return (noise(50, 100)[topics] + within + 0.4 * noise(count, seed + 50)).astype(np.float32)


VECTORS, NEW = topical(ROWS, 0), topical(900, 1)
UNLIKE = {
    "two rows' sum": VECTORS[:300] + VECTORS[300:600],
    "two others' sum": NEW[:300] + NEW[300:600],
    "a - b + c": NEW[:300] - NEW[300:600] + NEW[600:],
    "shifted and noisy": NEW[:300] + 2 * noise(1, 2) + 2 * noise(300, 3),
    "noise": noise(300, 4),
}


def search(k, condition="true"):
    return f"SELECT id FROM chunks WHERE {condition} ORDER BY e <=> $1 LIMIT {k}"


def index(db, method, vectors):
    """Tables this small are often scanned, which would prove nothing."""
    create(db, method, vectors, "cosine")
    db.execute(f"SET sqlvec.strategy = '{WALK}'")


def with_copies(copies, spread):
    vectors = np.repeat(VECTORS[: ROWS // copies], copies, axis=0) + spread * noise(ROWS, 5)
    return np.random.default_rng(6).permutation(vectors).astype(np.float32)


@pytest.fixture(scope="module", params=METHODS)
def plain(request):
    with sqlvec.connect(":memory:", autocommit=True) as db:
        index(db, request.param, VECTORS)
        yield db


@pytest.mark.parametrize("family", UNLIKE)
@pytest.mark.parametrize("k, queries", [(1, 300), (10, 200), (100, 60)])
def test_queries_unlike_the_rows(plain, family, k, queries):
    assert recall(plain, search(k), "cosine", VECTORS, UNLIKE[family][:queries], k) >= 0.95


@pytest.mark.parametrize("family", ["two rows' sum", "noise"])
def test_queries_unlike_the_rows_under_a_filter(plain, family):
    sql, allowed = search(10, "id % 3 = 0"), np.arange(ROWS) % 3 == 0
    assert recall(plain, sql, "cosine", VECTORS, UNLIKE[family][:200], 10, allowed) >= 0.95


def test_ordinary_queries_do_not_pay_for_hard_ones(plain):
    def work(queries):
        plans = [plan_of(plain, search(10), (query,)) for query in queries[:40]]
        assert all(uses(plan, WALK) for plan in plans)
        return np.median([figure(plan, "Distances Estimated") for plan in plans])

    assert work(NEW) < work(UNLIKE["noise"]) / 2


@each_method
@pytest.mark.parametrize("copies, spread", [slow(2, 0), (20, 0), slow(5, 0.15)])
def test_every_row_has_copies(db, method, copies, spread):
    index(db, method, vectors := with_copies(copies, spread))
    for k in (1, 10):
        assert recall(db, search(k), "cosine", vectors, NEW[:500], k) >= 0.97


@each_method
def test_the_length_of_a_query_makes_no_difference_to_inner_products(db, method):
    """The rows lie to one side of the origin, as those of a model that does not normalise do."""
    vectors, queries = VECTORS + np.float32(0.1), NEW[:100] + np.float32(0.1)
    create(db, method, vectors, "ip")
    db.execute(f"SET sqlvec.strategy = '{WALK}'")
    sql, work = "SELECT id FROM chunks ORDER BY e <#> $1 LIMIT 10", set()
    for factor in np.float32([2**-14, 1, 2**10]):
        assert recall(db, sql, "ip", vectors, queries * factor, 10) >= 0.96
        work.add(figure(plan_of(db, sql, (queries[0] * factor,)), "Distances Estimated"))
    assert len(work) == 1


@each_method
@pytest.mark.usefixtures("brief_calibration")
def test_a_calibration_on_the_rows_alone_is_not_trusted(path, monkeypatch, method):
    """This is the one that sqlvec 0.1.0 stored among copies: one hop or probe finds everything."""
    efforts, slacks = [[1.0] * 10] * 6, [[0.0] * 10] * 6 if method == "hnsw" else []
    with monkeypatch.context() as patched, sqlvec.connect(path) as db:
        outdated = calibration.Calibration(efforts, slacks, 20)
        patched.setattr(calibration, "calibrate", lambda *_: outdated)
        create(db, method, vectors := with_copies(5, 0), "cosine")
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(f"SET sqlvec.strategy = '{WALK}'")
        assert recall(db, search(10), "cosine", vectors, NEW[:300], 10) >= 0.97
        db.load("chunks", {"id": ROWS + np.arange(300), "e": VECTORS[-300:]})
        monkeypatch.delattr(calibration, "calibrate")  # the write has stored a new one
        vectors = np.vstack([vectors, VECTORS[-300:]])
        assert recall(db, search(10), "cosine", vectors, NEW[:300], 10) >= 0.97
