"""What a search promises: every row asked for, true distances, the recall target, its snapshot."""

import numpy as np
import pytest

import sqlvec
from tests.marks import slow
from tests.searches import (
    EXACT,
    IDS,
    MANY_QUERIES,
    METHODS,
    OWNERS,
    QUERIES,
    ROWS,
    SCAN,
    TAGS,
    VECTORS,
    WALK,
    create,
    figure,
    uses,
)
from tests.vectors import OPERATORS, embeddings, plan_of, recall, true_distances

each_method = pytest.mark.parametrize("method", METHODS)
Q = (QUERIES[0],)


def search(where=None, metric="l2", k=10):
    where = f"WHERE {where}" if where else ""
    return f"SELECT id FROM chunks {where} ORDER BY e {OPERATORS[metric]} $1 LIMIT {k}"


@pytest.mark.parametrize(
    "metric, target, k",
    [("l2", 0.9, 10), ("cosine", 0.98, 1), ("l2", 0.995, 10), ("cosine", 0.98, 200)],
)
def test_recall_meets_its_target(library, metric, target, k):
    library.execute(f"SET sqlvec.recall = {target}; SET sqlvec.strategy = '{WALK}'")
    sql, queries = search(metric=metric, k=k), embeddings({1: 2000, 10: 1000, 200: 60}[k], seed=1)
    assert uses(plan_of(library, sql, Q), WALK)
    assert recall(library, sql, metric, VECTORS, queries, k) >= target - 0.01


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize("tag, strategy", [("rare", SCAN), ("common", WALK)])
def test_each_run_chooses_its_strategy(library, tag, strategy, has_index):
    if has_index:
        library.execute("CREATE INDEX ON chunks (tag)")
    sql = "SELECT id FROM chunks ORDER BY cosine(e, ?) LIMIT 10 WHERE tag = ?"
    assert uses(plan_of(library, sql, (*Q, tag)), strategy)
    assert any(strategy in line for (line,) in library.execute(f"EXPLAIN {sql}", (*Q, tag)))
    sql = search(f"tag = '{tag}'", "cosine")
    assert recall(library, sql, "cosine", VECTORS, MANY_QUERIES, 10, tag == TAGS) >= 0.97


FILTERS = {
    "or": ("id % 10 = 3 OR tag = 'rare'", (IDS % 10 == 3) | (TAGS == "rare")),
    "fewer than k": ("id < 7", IDS < 7),
    "far from most queries": ("x > 8", VECTORS[:, 0] > 8),
    "in": ("doc IN (SELECT id FROM docs WHERE owner < 10)", (OWNERS >= 0) & (OWNERS < 10)),
    "not in": ("doc NOT IN (SELECT id FROM docs WHERE owner >= 50)", OWNERS < 50),
    "exists": ("EXISTS (SELECT FROM docs d WHERE d.id = doc AND owner = 7)", OWNERS == 7),
    "not exists": ("NOT EXISTS (SELECT FROM docs d WHERE d.id = doc)", OWNERS < 0),
}


@pytest.mark.parametrize("strategy", ["auto", SCAN, WALK])
@pytest.mark.parametrize("name", FILTERS)
def test_no_filter_makes_an_answer_short(library, strategy, name):
    where, allowed = FILTERS[name]
    library.execute(f"SET sqlvec.strategy = '{strategy}'")
    is_forced = strategy != "auto" and allowed.sum() >= 10
    assert uses(plan_of(library, search(where), Q), *[strategy] * int(is_forced))
    # A scan misses next to nothing, and nor does a walk that has had to go far.
    is_short_walk = strategy != SCAN and allowed.mean() > 0.09
    queries = MANY_QUERIES if is_short_walk else QUERIES[: 50 if strategy == "auto" else 15]
    assert recall(library, search(where), "l2", VECTORS, queries, 10, allowed) >= 0.97


def test_a_forced_walk_gives_way_long_before_it_covers_the_table(library):
    library.execute(f"SET sqlvec.strategy = '{WALK}'")
    plan = plan_of(library, search("id % 2000 = 0"), Q)
    assert uses(plan, SCAN)
    assert figure(plan, "Distances Estimated") < ROWS


def test_a_volatile_filter_is_tested_once_for_each_row(library):
    library.execute("CREATE SEQUENCE tests")
    assert len(library.execute(search("nextval('tests') % 2 = 0"), Q).fetchall()) == 10
    assert library.execute("SELECT currval('tests')").fetchone() == (ROWS,)


def test_long_and_late_pages_are_full(library):
    assert uses(plan_of(library, search(k=200), Q))
    assert recall(library, search(k=200), "l2", VECTORS, QUERIES[:50], 200) >= 0.97
    page = search() + " OFFSET 40"
    assert uses(plan_of(library, page, Q))
    for query in QUERIES[:20]:
        distances = true_distances("l2", VECTORS, query)
        found = np.array(
            [(distances < distances[id]).sum() for (id,) in library.execute(page, (query,))]
        )
        assert len(found) == 10
        assert found.min() >= 40
        assert found.max() < 60


def test_the_least_effort_still_gives_whole_pages(library):
    library.execute("SET sqlvec.recall = 0; SET hnsw.ef_search = 1; SET ivfflat.probes = 1")
    for sql in (search(k=200), search("id % 50 = 0", k=200), search(FILTERS["in"][0], k=200)):
        assert len(library.execute(f"{sql} OFFSET 40", Q).fetchall()) == 200
    assert len(library.execute(search(k=ROWS + 5), Q).fetchall()) == ROWS


def test_distances_are_true_and_pages_follow_on(library):
    sql = "SELECT id, e <=> $1 AS d FROM chunks ORDER BY d LIMIT $2 OFFSET $3"
    whole = library.execute(sql, (*Q, 30, 0)).fetchall()
    assert library.execute(sql, (*Q, 10, 20)).fetchall() == whole[20:]
    ids, shown = zip(*whole, strict=True)
    assert list(shown) == sorted(shown)
    np.testing.assert_allclose(shown, true_distances("cosine", VECTORS[list(ids)], *Q), atol=1e-6)


def test_a_limit_is_checked_as_any_other_is(library):
    sql = "SELECT id FROM chunks ORDER BY e <-> $1 LIMIT $2 OFFSET $3"
    assert library.execute(sql, (*Q, 0, 0)).fetchall() == []
    assert len(library.execute(sql, (*Q, None, ROWS - 3)).fetchall()) == 3
    for bounds, sqlstate in (((-1, 0), "2201W"), ((5, -1), "2201X")):
        with pytest.raises(sqlvec.DataError) as raised:
            library.execute(sql, (*Q, *bounds))
        assert raised.value.sqlstate == sqlstate
        library.rollback()


@pytest.mark.parametrize("strategy", ["auto", SCAN, WALK])
def test_a_bound_stops_the_search(library, strategy):
    library.execute(f"SET sqlvec.strategy = '{strategy}'")
    sql, hits = search("e <-> $1 < $2", k=500), 0
    for query in QUERIES[:20]:
        distances = true_distances("l2", VECTORS, query)
        radius = np.sort(distances)[149:151].mean()
        ids = [id for (id,) in library.execute(sql, (query, radius))]
        assert (np.diff(distances[ids]) >= -1e-5).all()
        assert (distances[ids] < radius).all()
        hits += len(set(ids))
    assert hits / 20 / 150 >= 0.97
    plan = plan_of(library, sql, (query, radius))
    assert uses(plan)
    assert "Seq Scan on chunks  (rows=20000) (never executed)" in plan
    assert figure(plan, "Distances Computed") < ROWS / 10


def test_a_tight_bound_needs_one_short_walk_whatever_the_limit(library):
    radius = np.sort(true_distances("l2", VECTORS, *Q))[4:6].mean()
    plan = plan_of(library, search("e <-> $1 < $2", k=100_000), (*Q, radius))
    assert uses(plan, WALK)
    assert figure(plan, "Widenings") == 0
    assert figure(plan, "Distances Estimated") < ROWS / 4


@pytest.mark.parametrize("changed", [1, 100, 2000])
def test_a_search_sees_its_own_writes_until_they_are_undone(library, changed):
    before = library.execute(search(), Q).fetchall()
    vectors, live = np.vstack([VECTORS, embeddings(changed, seed=2)]), np.ones(ROWS + changed, bool)
    library.load("chunks", {"id": np.arange(changed) + ROWS, "e": vectors[ROWS:]})
    library.execute("DELETE FROM chunks WHERE id < ? OR id = ?", (changed, before[0][0]))
    live[:changed] = live[before[0][0]] = False
    library.execute("UPDATE chunks SET e = ? WHERE id = 19999", Q)
    vectors[19999] = QUERIES[0]
    assert library.execute(search(), Q).fetchone() == (19999,)
    assert library.execute(search(), (vectors[-1],)).fetchone() == (len(vectors) - 1,)
    assert recall(library, search(), "l2", vectors, MANY_QUERIES, 10, live) >= 0.97
    library.rollback()
    assert library.execute(search(), Q).fetchall() == before


def test_deleting_most_rows_makes_a_search_no_slower(library):
    before = figure(plan_of(library, search(), Q), "Distances Estimated")
    library.execute("DELETE FROM chunks WHERE id % 10 > 0")
    plan = plan_of(library, search(), Q)
    assert uses(plan)
    # A code read in a scan costs far less than one met on a walk.
    assert figure(plan, "Distances Estimated") <= (ROWS / 10 if uses(plan, SCAN) else before)
    assert recall(library, search(), "l2", VECTORS, MANY_QUERIES, 10, IDS % 10 == 0) >= 0.97


@pytest.mark.parametrize("method", [slow("hnsw"), "ivfflat"])
def test_an_index_made_on_an_empty_table_grows_with_it(db, method):
    create(db, method, VECTORS[:0])
    assert db.execute(search(), Q).fetchall() == []
    for part in np.array_split(IDS[:8000], 16):
        db.load("chunks", {"id": part, "e": VECTORS[part]})
    db.execute(f"SET sqlvec.strategy = '{WALK}'")
    assert uses(plan_of(db, search(), Q), WALK)
    assert recall(db, search(), "l2", VECTORS[:8000], MANY_QUERIES, 10) >= 0.97


@each_method
def test_rows_without_a_distance_sort_as_in_a_scan(db, method):
    create(db, method, VECTORS[:5], "cosine", doc=IDS[:5] // 2)
    db.execute("INSERT INTO chunks SELECT i, i % 20 FROM generate_series(6, 999) i")
    db.execute("INSERT INTO chunks (id, e) VALUES (5, ?)", (np.zeros(48),))
    for order in ("{}", "{} NULLS FIRST", "1 - {} DESC", "1 - {} DESC NULLS LAST"):
        for distance, rows in (
            ("(e <=> $1)", "chunks"),
            ("(e <=> $1)", "chunks WHERE id % 3 < 2"),
            ("(e <=> $1)", "chunks JOIN generate_series(0, 500) n ON n = id"),
            ("min(e <=> $1)", "chunks GROUP BY doc"),
        ):
            sql = f"SELECT {distance}::text FROM {rows} ORDER BY {order.format(distance)} LIMIT 10"
            assert "using by_cosine" in plan_of(db, sql, Q)
            answer = db.execute(sql, Q).fetchall()
            db.execute("SET sqlvec.rewrites = off")
            assert answer == db.execute(sql, Q).fetchall(), sql
            assert len(answer) == 10
            db.execute("RESET sqlvec.rewrites")


OUTLIERS = np.random.default_rng(3).normal(size=(1000, 48)).astype(np.float32) * 20
AWKWARD = np.vstack([VECTORS[:10_000], np.repeat(VECTORS[-5:], 300, axis=0), OUTLIERS])


@pytest.fixture(scope="module", params=METHODS)
def awkward(request):
    with sqlvec.connect(":memory:", autocommit=True) as db:
        create(db, request.param, AWKWARD)
        assert uses(plan_of(db, search(), Q), WALK)
        yield db


def test_copies_of_a_vector_do_not_trap_a_walk(awkward):
    assert recall(awkward, search(), "l2", AWKWARD, MANY_QUERIES, 10) >= 0.97
    near_copies = np.repeat(VECTORS[-5:], 4, axis=0) + QUERIES[:20] / 20
    assert recall(awkward, search(k=400), "l2", AWKWARD, near_copies, 400) >= 0.97


def test_a_bound_on_the_rank_keeps_every_tie(awkward):
    ranked = "SELECT rank() OVER (ORDER BY e <-> $1) AS r FROM chunks"
    tied = awkward.execute(f"SELECT r FROM ({ranked}) s WHERE r <= 10", (VECTORS[-1],))
    assert tied.fetchall() == [(1,)] * 300


def test_a_stored_outlier_is_found(awkward):
    assert recall(awkward, search(k=1), "l2", AWKWARD, OUTLIERS, 1) >= 0.999


@pytest.mark.parametrize("seed", [6, slow(9)])
def test_outliers_that_were_linked_early_are_found(db, seed):
    """Their nearest rows joined the graph after them, and had no reason to link to them."""
    outliers = np.random.default_rng(seed).normal(size=(1000, 48)).astype(np.float32) * 20
    create(db, "hnsw", vectors := np.vstack([VECTORS[:10_000], outliers]))
    assert recall(db, search(k=1), "l2", vectors, outliers, 1) >= 0.999


@each_method
def test_inner_product_on_vectors_of_very_different_lengths(db, method):
    lengths = np.random.default_rng(4).lognormal(sigma=1.5, size=(10_000, 1)).astype(np.float32)
    create(db, method, vectors := VECTORS[:10_000] * lengths, "ip")
    assert uses(plan_of(db, search(metric="ip"), Q))
    assert recall(db, search(metric="ip"), "ip", vectors, MANY_QUERIES, 10) >= 0.97


@each_method
@pytest.mark.parametrize("dimensions, rows", [(3072, 300), slow(16_000, 600)])
def test_wide_vectors_are_indexed(db, method, dimensions, rows):
    create(db, method, vectors := embeddings(rows, dimensions), "cosine")
    queries = embeddings(80, dimensions, seed=1)
    assert uses(plan_of(db, search(metric="cosine"), (queries[0],)))
    assert recall(db, search(metric="cosine"), "cosine", vectors, queries, 10) >= 0.97


def test_odd_queries_get_postgresqls_answers(library):
    sql = "SELECT (e <=> $1)::text FROM chunks ORDER BY e <=> $1 LIMIT 2"
    assert library.execute(sql, (np.zeros(48),)).fetchall() == [("NaN",)] * 2
    assert library.execute(sql, (None,)).fetchall() == [(None,)] * 2
    for query in (np.ones(47), np.full(48, np.nan), np.full(48, np.inf, np.float32)):
        with pytest.raises(sqlvec.errors.DataException):
            library.execute(sql, (query,))
        library.rollback()


@pytest.mark.parametrize(
    "setting, reason", [("recall = 1", "sqlvec.recall is 1"), (f"strategy = '{EXACT}'", "asks")]
)
def test_settings_make_a_search_exact(library, setting, reason):
    library.execute(f"SET sqlvec.{setting}")
    plan = plan_of(library, search(), Q)
    assert uses(plan, EXACT)
    assert reason in plan
    assert recall(library, search(), "l2", VECTORS, QUERIES[:5], 10) == 1
