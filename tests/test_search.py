"""What a search promises: every row asked for, true distances, the recall target, its snapshot."""

import numpy as np
import pytest

import sqlvec
from tests.vectors import OPERATORS, embeddings, plan_of, recall, true_distances

ROWS = 20_000
VECTORS, QUERIES = embeddings(ROWS), embeddings(150, seed=1)
IDS = np.arange(ROWS)
TAGS = np.where(IDS % 1000 == 0, "rare", np.where(IDS % 2, "common", "other"))


def create(db, vectors, metric="l2", **columns):
    db.execute(f"CREATE TABLE docs (id int PRIMARY KEY, tag text, e vector({vectors.shape[1]}))")
    db.load("docs", {"id": np.arange(len(vectors)), "e": vectors, **columns})
    db.execute(f"CREATE INDEX ON docs USING hnsw (e vector_{metric}_ops)")


@pytest.fixture(scope="module")
def indexed():
    with sqlvec.connect(":memory:") as db:
        create(db, VECTORS, tag=TAGS)
        for metric in ("cosine", "ip"):
            db.execute(f"CREATE INDEX ON docs USING hnsw (e vector_{metric}_ops)")
        db.commit()
        yield db


@pytest.fixture
def docs(indexed):
    yield indexed
    indexed.rollback()


def search(where="true", metric="l2", k=10):
    where = "" if where == "true" else f"WHERE {where}"
    return f"SELECT id FROM docs {where} ORDER BY e {OPERATORS[metric]} ? LIMIT {k}"


@pytest.mark.parametrize("metric", OPERATORS)
@pytest.mark.parametrize("target, k", [(0.9, 10), (0.98, 1), (0.98, 10), (0.995, 10), (0.98, 200)])
def test_recall_meets_its_target(docs, metric, target, k):
    docs.execute(f"SET sqlvec.recall = {target}; SET sqlvec.strategy = 'ANN-then-filter'")
    sql, queries = search(metric=metric, k=k), embeddings(600 if k == 1 else 100, seed=1)
    assert "ANN-then-filter" in plan_of(docs, sql, (queries[0],))
    assert recall(docs, sql, metric, VECTORS, queries, k) >= target - 0.01


@pytest.mark.parametrize("has_index", [False, True])
@pytest.mark.parametrize(
    "tag, strategy", [("rare", "filter-then-ANN"), ("common", "ANN-then-filter")]
)
def test_each_run_chooses_its_strategy(docs, tag, strategy, has_index):
    if has_index:
        docs.execute("CREATE INDEX ON docs (tag)")
    sql = "SELECT id FROM docs ORDER BY cosine(e, ?) LIMIT 10 WHERE tag = ?"
    assert strategy in plan_of(docs, sql, (QUERIES[0], tag))
    assert any(strategy in line for (line,) in docs.execute(f"EXPLAIN {sql}", (QUERIES[0], tag)))
    assert (
        recall(
            docs, search(f"tag = '{tag}'", "cosine"), "cosine", VECTORS, QUERIES, 10, tag == TAGS
        )
        >= 0.97
    )


@pytest.mark.parametrize("strategy", ["auto", "filter-then-ANN", "ANN-then-filter", "exact scan"])
@pytest.mark.parametrize(
    "where, allowed",
    [
        ("id % 10 = 3 OR tag = 'rare'", (IDS % 10 == 3) | (TAGS == "rare")),
        ("id < 7", IDS < 7),
        ("(e::real[])[1] > 8", VECTORS[:, 0] > 8),
        ("id IN (SELECT id * 7 FROM docs)", IDS % 7 == 0),
    ],
    ids=["or", "fewer than k", "far from most queries", "subquery"],
)
def test_no_filter_makes_an_answer_short(docs, strategy, where, allowed):
    docs.execute(f"SET sqlvec.strategy = '{strategy}'")
    queries = QUERIES[:3] if "real" in where else QUERIES[:30]
    assert recall(docs, search(where), "l2", VECTORS, queries, 10, allowed) >= 0.96


def test_the_least_effort_still_gives_whole_pages(docs):
    docs.execute("SET sqlvec.recall = 0; SET hnsw.ef_search = 1")
    assert (
        len(docs.execute(search("id % 50 = 0", k=200) + " OFFSET 40", (QUERIES[0],)).fetchall())
        == 200
    )
    assert len(docs.execute(search(k=ROWS + 5), (QUERIES[0],)).fetchall()) == ROWS


def test_distances_are_true_and_pages_follow_on(docs):
    sql = "SELECT id, e <=> $1 AS d FROM docs ORDER BY d LIMIT $2 OFFSET $3"
    docs.execute("SET hnsw.ef_search = 500")
    whole = docs.execute(sql, (QUERIES[0], 30, 0)).fetchall()
    assert docs.execute(sql, (QUERIES[0], 10, 20)).fetchall() == whole[20:]
    ids, shown = zip(*whole, strict=True)
    assert list(shown) == sorted(shown)
    np.testing.assert_allclose(
        shown, true_distances("cosine", VECTORS[list(ids)], QUERIES[0]), atol=1e-6
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM docs ORDER BY 1 - (e <=> $1) DESC LIMIT 10",
        "SELECT id, cosine_distance($1, e) AS d FROM docs ORDER BY 2, id LIMIT 10",
        "SELECT id FROM (SELECT id, e <=> $1 AS d FROM docs) s ORDER BY d LIMIT 10",
        "WITH q AS (SELECT $1::vector AS v) SELECT id FROM docs ORDER BY e <=> (SELECT v FROM q) LIMIT 10",
        "SELECT n.id FROM (SELECT $1::vector) q (v), LATERAL (SELECT id FROM docs ORDER BY e <=> v LIMIT 10) n",
    ],
)
def test_other_spellings_reach_the_index(docs, sql):
    assert "ANN-then-filter" in plan_of(docs, sql, (QUERIES[0],))
    assert recall(docs, sql, "cosine", VECTORS, QUERIES[:50], 10) >= 0.97


@pytest.mark.parametrize(
    "setup, sql, reason",
    [
        ("SET sqlvec.recall = 1", search(), "sqlvec.recall is 1"),
        ("SELECT", "SELECT id FROM docs ORDER BY e <+> ? LIMIT 10", "operator class"),
    ],
)
def test_explain_says_why_a_scan_is_exact(docs, setup, sql, reason):
    docs.execute(setup)
    plan = plan_of(docs, sql, (QUERIES[0],))
    assert "exact scan" in plan
    assert reason in plan


def test_what_is_not_a_search_is_exact(docs):
    bound = np.sort(true_distances("l2", VECTORS, QUERIES[0]))[499:501].mean()
    within = docs.execute("SELECT count(*) FROM docs WHERE e <-> ? < ?", (QUERIES[0], bound))
    assert within.fetchone() == (500,)
    counted = docs.execute(
        "SELECT count(*) OVER () FROM docs ORDER BY e <-> ? LIMIT 1", (QUERIES[0],)
    )
    assert counted.fetchone() == (ROWS,)


@pytest.mark.parametrize("changed", [1, 100, 2000])
def test_a_search_sees_its_own_writes_until_they_are_undone(docs, changed):
    before = docs.execute(search(), (QUERIES[0],)).fetchall()
    vectors, live = np.vstack([VECTORS, embeddings(changed, seed=2)]), np.ones(ROWS + changed, bool)
    docs.load("docs", {"id": np.arange(changed) + ROWS, "e": vectors[ROWS:]})
    docs.execute("DELETE FROM docs WHERE id < ? OR id = ?", (changed, before[0][0]))
    live[:changed] = live[before[0][0]] = False
    docs.execute("UPDATE docs SET e = ? WHERE id = 19999", (QUERIES[0],))
    vectors[19999] = QUERIES[0]
    assert docs.execute(search(), (QUERIES[0],)).fetchone() == (19999,)
    assert docs.execute(search(), (vectors[-1],)).fetchone() == (len(vectors) - 1,)
    assert recall(docs, search(), "l2", vectors, QUERIES, 10, live) >= 0.97
    docs.rollback()
    assert docs.execute(search(), (QUERIES[0],)).fetchall() == before


def test_an_index_made_on_an_empty_table_grows_with_it(db):
    create(db, VECTORS[:0])
    assert db.execute(search(), (QUERIES[0],)).fetchall() == []
    for part in np.array_split(IDS[:12_000], 100):
        db.load("docs", {"id": part, "e": VECTORS[part]})
    assert "ANN-then-filter" in plan_of(db, search(), (QUERIES[0],))
    assert recall(db, search(), "l2", VECTORS[:12_000], QUERIES, 10) >= 0.97
    db.execute("DELETE FROM docs WHERE id % 10 > 0")
    assert recall(db, search(), "l2", VECTORS[:12_000], QUERIES, 10, IDS[:12_000] % 10 == 0) >= 0.97


def test_rows_without_a_distance_sort_as_in_a_scan(db):
    create(db, VECTORS[:5], "cosine")
    db.execute("INSERT INTO docs SELECT i FROM generate_series(6, 999) i")
    db.execute("INSERT INTO docs (id, e) VALUES (5, ?)", (np.zeros(48),))
    for order in ("e <=> $1", "1 - (e <=> $1) DESC", "1 - (e <=> $1) DESC NULLS LAST"):
        sql = f"SELECT (e <=> $1)::text FROM docs ORDER BY {order} LIMIT 10"
        answers = []
        for target in (0.98, 1):
            db.execute(f"SET sqlvec.recall = {target}")
            answers.append(db.execute(sql, (QUERIES[0],)).fetchall())
        assert answers[0] == answers[1]
        assert len(answers[0]) == 10


def test_odd_queries_get_postgresqls_answers(docs):
    sql = "SELECT (e <=> $1)::text FROM docs ORDER BY e <=> $1 LIMIT 2"
    assert docs.execute(sql, (np.zeros(48),)).fetchall() == [("NaN",)] * 2
    assert docs.execute(sql, (None,)).fetchall() == [(None,)] * 2
    for query in (np.ones(47), np.full(48, np.nan), np.full(48, np.inf, np.float32)):
        with pytest.raises(sqlvec.errors.DataException):
            docs.execute(sql, (query,))
        docs.rollback()
