"""A partial or an expression index serves a query that implies it, for that run's parameters."""

import random
import re

import numpy as np
import pytest

import sqlvec

ROWS = 2000
VECTORS = np.random.default_rng(0).normal(size=(ROWS, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def table():
    with sqlvec.connect(":memory:") as db:
        db.execute("CREATE TABLE t (id int, n int, model text, m jsonb, body text, e vector(4))")
        ids = range(ROWS)
        columns = {
            "id": ids,
            "n": [None if i % 7 == 0 else i % 100 for i in ids],
            "model": ["abc"[i % 3] for i in ids],
            "m": [
                {"u": f"u{i}", "v": f"u{i + 1}", "raw": str(i) if i % 3 == 0 else "x"} for i in ids
            ],
            "body": [f"cats w{i}" for i in ids],
        }
        db.load("t", columns | {"e": VECTORS})
        db.commit()
        yield db


@pytest.fixture
def db(table):
    yield table
    table.rollback()


def uses_index(db, sql, parameters):
    plan = "\n".join(line for (line,) in db.execute(f"EXPLAIN ANALYZE {sql}", parameters))
    return "using wanted" in plan and not re.search("no index|exact scan", plan)


def without_rewrites(db, sql, parameters):
    db.execute("SET sqlvec.rewrites = off")
    rows = db.execute(sql, parameters).fetchall()
    db.execute("SET sqlvec.rewrites = on")
    return rows


NEAREST = " ORDER BY e <-> '[0,0,0,1]' LIMIT 3"
WORDS = "to_tsvector(?::regconfig, body) @@ plainto_tsquery('english', 'cat w4')"
# An index, a condition, values for which the index must serve it, and those for which it must not.
CASES = [
    ("(id) WHERE n > 10", "id = 50 AND n > ?", [10, 49], [9, None]),
    ("(id) WHERE n > 10", "id = 50 AND n >= ?", [11], [10]),
    ("(id) WHERE n > 10", "id = 50 AND n = ANY(?)", [[11, 50]], [[10, 50]]),
    ("(id) WHERE n > 10", "id = 50 AND (n = 50 OR n = ?)", [11], [3]),
    ("(id) WHERE n BETWEEN 10 AND 60", "id = 50 AND n > 20 AND n < ?", [60], [62]),
    ("(id) WHERE n IS NOT NULL", "id = 50 AND (n + 1 > 0 OR ?)", [False, None], [True]),
    ("(id) WHERE model IN ('a', 'c')", "id < 9 AND model = ?", ["a", "c"], ["b"]),
    ("(id) WHERE model IN ('a', 'c')", "id < 9 AND model = ANY(?)", [["c", "a"]], [["a", "b"]]),
    ("(id) WHERE model <> 'a'", "id < 9 AND model <> ALL(?)", [["a", "b"]], [["b"]]),
    ("(id) WHERE n = 5", "n = ?", [5], [6]),
    ("(id)", "($1::int IS NULL OR id = $1)", [7], [None]),
    ("((m ->> 'u'))", "m ->> ? = 'u4'", ["u"], ["v", None]),
    (
        "(((m ->> 'raw')::int)) WHERE model = 'a'",
        "model = ? AND (m ->> 'raw')::int = 6",
        ["a"],
        ["z"],
    ),
    ("USING gin (to_tsvector('english', body))", WORDS, ["english"], ["simple"]),
    ("USING gin (m) WHERE n < 50", """n <= ? AND m @> '{"u": "u50"}'""", [49], [50]),
    ("USING hnsw (e vector_l2_ops) WHERE model = 'a'", "model = ?" + NEAREST, ["a"], ["b"]),
    ("USING ivfflat (e vector_l2_ops) WHERE n > 10", "n > ?" + NEAREST, [20], [0]),
]


@pytest.mark.usefixtures("brief_calibration")
@pytest.mark.parametrize(("index", "condition", "served", "unserved"), CASES, ids=range(len(CASES)))
def test_each_run_chooses_by_its_own_parameters(db, index, condition, served, unserved):
    db.execute(f"CREATE INDEX wanted ON t {index}")
    sql = f"SELECT id FROM t WHERE {condition}"
    expected = [(value, without_rewrites(db, sql, (value,))) for value in served + unserved]
    for value, rows in expected * 2:
        assert db.execute(sql, (value,)).fetchall() == rows
    for value, _ in expected:
        assert uses_index(db, sql, (value,)) == (value in served)


def test_equal_constants_that_a_function_tells_apart_do_not_match(db):
    db.execute("CREATE INDEX wanted ON t (((id * 1.0)::text))")
    sql = "SELECT id FROM t WHERE (id * ?::numeric)::text = '5.00'"
    assert db.execute(sql, ("1.00",)).fetchall() == [(5,)]
    assert uses_index(db, sql, ("1.0",)) and not uses_index(db, sql, ("1.00",))


def random_condition(draw, depth):
    if depth and draw.random() < 0.6:
        parts = random_condition(draw, depth - 1), random_condition(draw, depth - 1)
        return draw.choice(["({} AND {})", "({} OR {})", "NOT ({} OR {})"]).format(*parts)
    x, (u, v) = draw.choice("aab"), draw.choices(["0", "1", "2", "3", "NULL"], [3, 3, 3, 3, 1], k=2)
    operator = draw.choice(["=", "<>", "<", "<=", ">", ">="])
    test = draw.choice(
        [
            *[f"{x} {operator} {u}", f"{u} {operator} {x}", f"{x} IN ({u}, {v})"] * 2,
            f"{x} {operator} {draw.choice(['ANY', 'ALL'])} (ARRAY[{u}, {v}]::int[])",
            f"{x} {operator} ALL ('{{}}'::int[])",
            f"{x} IS NULL",
        ]
    )
    return draw.choice(["{}", "{}", "NOT {}", "({}) IS TRUE", "({}) IS NOT TRUE"]).format(test)


def test_whatever_is_proved_holds_for_every_row(db):
    """ON CONFLICT succeeds just when there is a proof, and the table has every case there is."""
    db.execute("""
        CREATE TABLE grid AS
        SELECT NULL::int AS k, nullif(a, 5) AS a, nullif(b, 5) AS b
        FROM generate_series(-1, 5) a, generate_series(-1, 5) b""")
    upsert = "INSERT INTO grid SELECT WHERE false ON CONFLICT (k) WHERE {} DO NOTHING"
    draw, proofs = random.Random(0), 0
    for _ in range(25):
        needed = random_condition(draw, 1)
        db.execute(f"CREATE UNIQUE INDEX wanted ON grid (k) WHERE {needed}")
        for fact in (random_condition(draw, 2) for _ in range(16)):
            try:
                with db.transaction():
                    db.execute(upsert.format(fact))
            except sqlvec.errors.InvalidColumnReference:
                continue
            proofs += 1
            lost = f"SELECT count(*) FILTER (WHERE ({fact}) AND ({needed}) IS NOT TRUE) FROM grid"
            assert db.execute(lost).fetchone() == (0,), (fact, needed)
        db.execute("DROP INDEX wanted")
    assert proofs > 30
