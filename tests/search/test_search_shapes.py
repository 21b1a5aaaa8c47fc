"""Every way to write a search reaches the index, and gives what an exact scan would."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from tests.searches import (
    EXACT,
    MANY_QUERIES,
    QUERIES,
    ROWS,
    SCAN,
    VECTORS,
    WALK,
    figure,
    uses,
)
from tests.vectors import plan_of, true_distances

Q = (QUERIES[0],)
JOINED = "chunks c JOIN docs d ON d.id = c.doc"
RANKED = "SELECT id, {}() OVER (ORDER BY e <-> $1) AS r FROM chunks"
MATCH_CHUNKS = """
    CREATE FUNCTION match_chunks(query vector(48), threshold float, wanted int)
    RETURNS TABLE (id int, similarity float) LANGUAGE sql STABLE AS $$
        SELECT id, 1 - (e <=> query) FROM chunks WHERE 1 - (e <=> query) > threshold
        ORDER BY e <=> query LIMIT wanted
    $$"""

# The first column of each identifies a result.
SHAPES = {
    "similarity": "SELECT id FROM chunks ORDER BY 1 - (e <=> $1) DESC LIMIT 10",
    "second key": "SELECT id, cosine_distance($1, e) AS d FROM chunks ORDER BY 2, id LIMIT 10",
    "with ties": "SELECT id FROM chunks ORDER BY e <-> $1 FETCH FIRST 10 ROWS WITH TIES",
    "order outside": "SELECT id FROM (SELECT id, e <=> $1 AS d FROM chunks) s ORDER BY d LIMIT 10",
    "limit outside": "SELECT id FROM (SELECT * FROM chunks ORDER BY e <-> $1) s LIMIT 10",
    "query from a subquery": """WITH q AS (SELECT $1::vector AS v)
        SELECT id, e <=> (SELECT v FROM q) AS d FROM chunks ORDER BY d LIMIT 10""",
    "query from a CTE": """WITH q AS MATERIALIZED (SELECT $1::vector AS v)
        SELECT c.id FROM q, docs d, chunks c WHERE d.id = c.doc ORDER BY e <=> q.v LIMIT 10""",
    "query from a row": """SELECT b.id FROM chunks a, chunks b
        WHERE a.id = (SELECT id FROM chunks ORDER BY e <-> $1 LIMIT 1) AND b.doc <> a.doc
        ORDER BY a.e <-> b.e LIMIT 10""",
    "several queries": """SELECT doc FROM chunks, (VALUES ($1::vector), ($1 + $1)) q (v)
        GROUP BY doc ORDER BY min(e <-> v) LIMIT 10""",
    "narrowed": "SELECT id, (1 - (e <=> $1))::real AS s FROM chunks ORDER BY s DESC LIMIT 10",
    "cast": "SELECT id FROM chunks ORDER BY (e::vector <=> $1)::numeric LIMIT 10",
    "constant case": """SELECT id FROM chunks
        ORDER BY CASE upper('c') WHEN 'L' THEN e <-> $1 WHEN 'C' THEN e <=> $1 END LIMIT 10""",
    "case of the run": """SELECT id FROM chunks ORDER BY CASE WHEN $1::vector IS NULL THEN x END,
        CASE WHEN vector_dims($1) = 48 THEN e <=> $1 ELSE e <-> $1 END LIMIT 10""",
    "after a fixed key": """SELECT id FROM chunks WHERE tag = 'common'
        ORDER BY tag, e <-> $1 LIMIT 10""",
    "distinct distances": """SELECT DISTINCT ON (e <-> $1) (c.id, n)::text
        FROM chunks c, generate_series(1, 2) n ORDER BY e <-> $1, n DESC LIMIT 10""",
    "union": """SELECT id FROM (SELECT id, e FROM chunks WHERE tag = 'common'
        UNION ALL SELECT -id, e FROM chunks WHERE tag = 'other') s ORDER BY e <-> $1 LIMIT 10""",
    "fusion": f"""WITH near AS ({RANKED.format("rank")} ORDER BY e <-> $1 LIMIT 20),
        late AS (SELECT id, rank() OVER (ORDER BY id DESC) AS r FROM chunks WHERE tag = 'rare')
        SELECT id FROM near FULL JOIN late USING (id)
        ORDER BY coalesce(1.0 / (60 + near.r), 0) + coalesce(1.0 / (60 + late.r), 0) DESC, id
        LIMIT 10""",
    "join": f"SELECT c.id, owner FROM {JOINED} ORDER BY e <-> $1 LIMIT 10 OFFSET 2",
    "join and filters": f"""SELECT c.id FROM {JOINED} WHERE owner < 30 AND tag = 'common'
        ORDER BY e <-> $1 LIMIT 10""",
    "join of few": f"SELECT c.id FROM {JOINED} WHERE d.id = 7 ORDER BY e <-> $1 LIMIT 10",
    "join that repeats": """SELECT (c.id, n)::text FROM chunks c
        JOIN generate_series(1, 2) n ON c.id % 3 < n ORDER BY e <-> $1, n LIMIT 10""",
    "left join": """SELECT c.id FROM chunks c LEFT JOIN docs d ON d.id = c.doc AND owner > 20
        WHERE d.id IS NULL ORDER BY e <-> $1 LIMIT 10""",
    "padded": """SELECT (d.id, c.id)::text FROM docs d LEFT JOIN chunks c
        ON d.id = c.doc AND tag = 'rare' WHERE d.id < 1000 ORDER BY e <-> $1, d.id LIMIT 10""",
    "best chunk": """SELECT doc, min(e <-> $1) AS d, any_value(tag) FROM chunks
        GROUP BY doc ORDER BY d LIMIT 10""",
    "best chunk, joined": f"""SELECT d.id, owner, max(1 - (e <=> $1)) AS s FROM {JOINED}
        WHERE owner < 50 GROUP BY d.id HAVING max(1 - (e <=> $1)) > 0.7 ORDER BY s DESC LIMIT 10""",
    "few groups": "SELECT tag FROM chunks GROUP BY tag ORDER BY min(e <-> $1) LIMIT 10",
    "distinct": "SELECT DISTINCT doc, e <-> $1 AS d FROM chunks ORDER BY d LIMIT 10",
    "distinct on": """SELECT doc FROM (SELECT DISTINCT ON (doc) doc, e <-> $1 AS d FROM chunks
        ORDER BY doc, d) s ORDER BY d LIMIT 10""",
    "rank under a limit": RANKED.format("rank") + " ORDER BY e <-> $1 LIMIT 10",
    "ordered by rank": RANKED.format("row_number") + " ORDER BY r LIMIT 10",
    "bounded row number": f"SELECT id FROM ({RANKED.format('row_number')}) s WHERE r < 11",
    "bounded rank": f"WITH s AS ({RANKED.format('dense_rank')}) SELECT id FROM s WHERE 10 >= r",
    "rank of groups": """SELECT doc FROM (SELECT doc, rank() OVER (ORDER BY min(e <-> $1)) AS r
        FROM chunks GROUP BY doc) s WHERE r <= 10""",
    "bound and join": f"""SELECT c.id FROM {JOINED} WHERE owner < 50 AND 18 > e <-> $1
        ORDER BY e <-> $1 LIMIT 40""",
    "function": "SELECT id FROM match_chunks($1, 0.85, 20)",
}


def agreement(db, sql, queries, truths=None):
    """The share of an exact scan's results that `sql` finds. Without a bound, it finds as many.

    `truths` is a list that keeps the scan's results, for another index over the same rows.
    """
    answers = [[row[0] for row in db.execute(sql, (query,))] for query in queries]
    if not (truths := [] if truths is None else truths):
        db.execute("SET sqlvec.recall = 1")
        truths += [[row[0] for row in db.execute(sql, (query,))] for query in queries]
    pairs = list(zip(answers, truths, strict=True))
    if not any(bound in sql for bound in ("HAVING", "18 >", "match_chunks")):
        assert all(len(answer) == len(truth) for answer, truth in pairs)
    hits = sum((Counter(answer) & Counter(truth)).total() for answer, truth in pairs)
    return hits / sum(map(len, truths))


TRUTHS = defaultdict(list)


@pytest.mark.parametrize("name", SHAPES)
def test_it_reaches_the_index(library, name):
    library.execute(MATCH_CHUNKS)
    assert uses(plan_of(library, SHAPES[name], Q))
    # Were the inner search to miss its row, the outer one would be asked another question.
    queries = VECTORS if name == "query from a row" else QUERIES
    assert agreement(library, SHAPES[name], queries[:40], TRUTHS[name]) >= 0.95


@pytest.mark.parametrize("name", SHAPES)
def test_with_effort_enough_each_strategy_gives_the_rows_as_written(library, name):
    library.execute(MATCH_CHUNKS)
    library.execute("SET hnsw.ef_search = 1000; SET ivfflat.probes = 1000")
    answers = []
    for strategy in (SCAN, WALK, EXACT):
        library.execute(f"SET sqlvec.strategy = '{strategy}'")
        answers.append([row[0] for row in library.execute(SHAPES[name], Q)])
    if "a.e" not in SHAPES[name] and "q, docs" not in SHAPES[name]:  # those are cross products
        library.execute("SET sqlvec.rewrites = off")
    written = [row[0] for row in library.execute(SHAPES[name], Q)]
    assert written
    assert answers == [written] * 3


@pytest.mark.parametrize("owners, strategy", [(1, SCAN), (80, WALK)])
def test_each_run_costs_a_join_both_ways(library, owners, strategy):
    sql = f"SELECT c.id FROM {JOINED} WHERE owner < $2 AND d.id % 9 < $2 ORDER BY e <-> $1 LIMIT 10"
    assert uses(plan_of(library, sql, (*Q, owners)), strategy)
    assert any(strategy in line for (line,) in library.execute(f"EXPLAIN {sql}", (*Q, owners)))


def test_a_shown_distance_is_the_searchs_own_only_for_the_same_vector(library):
    sql = "SELECT id, e <-> %s FROM chunks ORDER BY e <-> %s LIMIT 5"
    assert "THEN distance ELSE" in plan_of(library, sql, Q * 2)
    for shown in QUERIES[:2]:
        ids, distances = zip(*library.execute(sql, (shown, *Q)), strict=True)
        assert np.allclose(distances, true_distances("l2", VECTORS[list(ids)], shown), rtol=1e-4)


def test_a_vector_may_be_passed_once_for_each_mention(library):
    sql = "SELECT id FROM chunks WHERE e <-> %s < 25 ORDER BY e <-> %s LIMIT 5"
    assert uses(plan_of(library, sql, Q * 2), WALK)
    assert "different vectors" in plan_of(library, sql, QUERIES[:2].tolist())
    within = np.flatnonzero(true_distances("l2", VECTORS, QUERIES[0]) < 25)
    nearest = within[np.argsort(true_distances("l2", VECTORS[within], QUERIES[1]))[:5]]
    assert [id for (id,) in library.execute(sql, tuple(QUERIES[:2]))] == nearest.tolist()


@pytest.mark.parametrize(
    "right",
    [
        ", LATERAL (SELECT id FROM chunks ORDER BY e <-> v LIMIT 5) n",
        ", LATERAL (SELECT id FROM chunks WHERE id % 2 = q.id % 2 ORDER BY e <-> v LIMIT 5) n",
        """LEFT JOIN LATERAL (SELECT -id AS id, 1 - (e <=> v) AS s FROM chunks
        ORDER BY s DESC LIMIT 4) n ON s > 0""",
    ],
    ids=["plain", "filtered", "left"],
)
def test_lateral_searches_run_together(library, right):
    library.execute("INSERT INTO queries VALUES (-1, NULL)")
    sql = f"SELECT (q.id, CASE WHEN q.id >= 0 THEN n.id END)::text FROM queries q {right} WHERE $1"
    plan = plan_of(library, sql, (True,))
    assert uses(plan, WALK, EXACT)
    assert figure(plan, "Searched Together") >= 90
    library.load("queries", {"id": np.arange(len(MANY_QUERIES)) + len(QUERIES), "v": MANY_QUERIES})
    assert agreement(library, sql, [True]) >= 0.97


def test_a_lateral_search_keeps_each_rows_order_and_offset(library):
    library.execute("SET hnsw.ef_search = 100; SET ivfflat.probes = 20")
    inner = "SELECT id FROM chunks ORDER BY e <-> {} LIMIT 3 OFFSET 2"
    sql = f"SELECT n.id FROM queries, LATERAL ({inner.format('v')}) n"
    assert "Searched Together: 100" in plan_of(library, sql)
    singly = [row for query in QUERIES for row in library.execute(inner.format("?"), (query,))]
    assert library.execute(sql).fetchall() == singly


@pytest.mark.parametrize(
    "sql, reason",
    [
        ("SELECT id FROM chunks ORDER BY e <+> $1 LIMIT 3", "operator class"),
        ("SELECT id FROM queries ORDER BY v <-> $1 LIMIT 3", "no vector index"),
        ("SELECT id FROM chunks ORDER BY e <-> $1 DESC LIMIT 3", "farthest"),
        ("SELECT count(*) OVER () FROM chunks ORDER BY e <-> $1 LIMIT 3", "window"),
        ("SELECT rank() OVER (ORDER BY id) FROM chunks ORDER BY e <-> $1 LIMIT 3", "another order"),
        ("SELECT count(*) FROM chunks GROUP BY tag ORDER BY min(e <-> $1) LIMIT 2", "count()"),
        ("SELECT max(e <-> $1) FROM chunks GROUP BY tag ORDER BY min(e <-> $1) LIMIT 2", "order"),
    ],
)
def test_explain_says_why_an_index_is_not_used(library, sql, reason):
    plan = plan_of(library, sql, Q)
    assert f"Strategy: {EXACT}" in plan
    assert reason in plan.split("Reason:")[1].splitlines()[0]
    answer = library.execute(sql, Q).fetchall()
    library.execute("SET sqlvec.rewrites = off")
    assert answer == library.execute(sql, Q).fetchall()


@pytest.mark.parametrize(
    "sql, count",
    [
        ("SELECT id FROM chunks WHERE e <-> $1 < $2", 500),
        (f"SELECT id FROM ({RANKED.format('rank')}) s WHERE r > 100 AND $2 > 0.0", ROWS - 100),
        (
            f"SELECT id FROM ({RANKED.format('rank')}) s WHERE r % 1000 = 0 AND $2 > 0.0 LIMIT 15",
            15,
        ),
    ],
)
def test_what_is_not_a_search_is_exact(library, sql, count):
    radius = np.sort(true_distances("l2", VECTORS, *Q))[499:501].mean()
    assert "Vector Search" not in plan_of(library, sql, (*Q, radius))
    assert len(library.execute(sql, (*Q, radius)).fetchall()) == count


def test_a_partial_index_serves_filters_that_imply_its_predicate(library):
    predicate = "WHERE id < 600"
    library.execute(f"CREATE INDEX by_l1 ON chunks USING hnsw (e vector_l1_ops) {predicate}")
    sql = "SELECT id FROM chunks {} ORDER BY -(e <+> $1) DESC LIMIT 10"
    assert "does not imply the predicate of by_l1" in plan_of(library, sql.format(""), Q)
    sql = sql.format(f"{predicate} AND tag = 'common'")
    assert uses(plan_of(library, sql, Q))
    assert agreement(library, sql, QUERIES[:20]) >= 0.95


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT q.id, c.id FROM queries q JOIN chunks c ON c.doc = nullif(q.id, 3) * 50",
        "SELECT q.id, x FROM queries q LEFT JOIN chunks ON doc = q.id * 50::int8 AND x > q.id % 2",
        "SELECT id FROM queries q WHERE NOT EXISTS (SELECT FROM chunks WHERE doc = q.id * 50)",
    ],
)
def test_a_join_of_few_rows_looks_their_keys_up_together(library, sql):
    library.execute("CREATE INDEX by_doc ON chunks (doc)")
    library.execute("UPDATE chunks SET doc = nullif(id * 50, 0) WHERE id < 9")
    assert "Index Scan using by_doc" in plan_of(library, sql)
    answer = Counter(library.execute(sql))
    library.execute("SET sqlvec.rewrites = off")
    assert answer == Counter(library.execute(sql))


def test_a_write_can_choose_its_rows_by_a_search(library):
    nearest = "SELECT id FROM chunks ORDER BY e <-> $1 LIMIT 3"
    found = library.execute(nearest, Q).fetchall()
    deleted = library.execute(f"DELETE FROM chunks WHERE id IN ({nearest}) RETURNING id", Q)
    assert sorted(deleted) == sorted(found)
    assert not set(found) & set(library.execute(nearest, Q))
