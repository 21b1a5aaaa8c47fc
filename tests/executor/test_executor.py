"""Operators over many batches agree with sqlite3, and large inputs are not quadratic."""

import sqlite3

import numpy as np
import pytest

import sqlvec
from sqlvec.executor.batch import Batch, gather
from sqlvec.executor.expressions import compile_expression
from sqlvec.executor.matching import expand_runs
from sqlvec.executor.operator import Compiler
from sqlvec.sql.expressions import Call, ColumnRef, Param
from sqlvec.types.column import Coded, Column, Repeated
from sqlvec.types.frames import fold_ranges
from sqlvec.types.registry import FUNCTIONS
from sqlvec.types.text import TEXT
from sqlvec.types.vector import VectorType

ROWS = 80_000
TABLES = {
    "facts": f"""
        SELECT n AS id, nullif(n * 7919 % 1009, 5) AS k,
            CAST(n AS bigint) * n * 7001 % 999999937 AS wide,
            CAST(n * 31 % 977 AS float8) / 4 AS x, 'tag' || nullif(n * 13 % 23, 0) AS tag
        FROM series WHERE n <= {ROWS}""",
    "dims": """
        SELECT n AS id, nullif(n % 700, 3) AS k, 'tag' || n % 29 AS tag,
            CAST(n AS bigint) * n * 7001 % 999999937 AS wide
        FROM series WHERE n <= 1500""",
}


@pytest.fixture(scope="module")
def databases():
    ours, theirs = sqlvec.connect(":memory:", autocommit=True), sqlite3.connect(":memory:")
    for name, query in TABLES.items():
        series = f"generate_series(1, {ROWS}) AS series(n)"
        ours.execute(f"CREATE TABLE {name} AS {query.replace('series', series)}")
        rows = ours.execute(f"SELECT * FROM {name}")
        columns = [column[0] for column in rows.description]
        theirs.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
        theirs.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", rows)
    theirs.execute("CREATE INDEX dims_k ON dims (k)")
    yield ours, theirs
    ours.close()
    theirs.close()


ORDERED = [
    "SELECT id FROM facts ORDER BY tag DESC NULLS LAST, x, wide DESC, id",
    "SELECT id, tag FROM facts ORDER BY k NULLS FIRST, x DESC, id LIMIT 100 OFFSET 30",
    "SELECT id FROM facts ORDER BY tag || wide DESC NULLS LAST, id LIMIT 7",
    "SELECT id FROM facts ORDER BY x + k DESC NULLS LAST, id LIMIT 5",
    "SELECT f.id, d.id FROM facts f JOIN dims d ON f.k = d.k ORDER BY d.wide, f.wide, f.id LIMIT 9",
]
UNORDERED = [
    "SELECT id FROM facts WHERE (k < 20 OR tag IN ('tag1', 'tag7', 'none')) AND x > 230",
    "SELECT tag, k % 5, count(*), sum(k), min(wide), max(x), avg(x) FROM facts GROUP BY 1, 2",
    "SELECT k, count(DISTINCT tag), min(tag), sum(id) FILTER (WHERE x > 9) FROM facts GROUP BY k",
    "SELECT CASE WHEN k < 9 THEN 'low' WHEN k < 99 THEN tag END, count(*) FROM facts GROUP BY 1",
    "SELECT DISTINCT tag, k / 100 FROM facts",
    "SELECT d.tag, count(*), sum(f.id) FROM facts f LEFT JOIN dims d ON f.k = d.k GROUP BY 1",
    "SELECT f.id, d.id FROM facts f JOIN dims d ON f.k = d.k AND f.tag = d.tag",
    "SELECT f.id, d.id FROM dims d JOIN facts f ON f.wide = d.wide",
    """SELECT count(*), count(f.id), count(d.id), sum(d.k) FROM facts f
       FULL JOIN dims d ON f.k = d.k AND f.id % 1000 > d.id""",
    "SELECT count(*), sum(a.id) FROM dims a LEFT JOIN dims b ON a.id + b.id < 900 WHERE a.k < 200",
    """SELECT count(*), sum(id) FROM facts f
       WHERE NOT EXISTS (SELECT 1 FROM dims d WHERE d.k = f.k AND d.id > f.x * 5)""",
    "SELECT k IN (SELECT k FROM dims WHERE id > 1000), count(*) FROM facts GROUP BY 1",
    "SELECT sum((SELECT id FROM dims d WHERE d.k = f.k % 50 ORDER BY 1 LIMIT 1)) FROM dims f",
    "SELECT k, tag FROM facts EXCEPT SELECT k, tag FROM dims",
    """SELECT id, rank() OVER w, sum(k) OVER w, min(x) OVER (w ROWS 100 PRECEDING),
       count(k) OVER (PARTITION BY tag ORDER BY wide RANGE 9000000 PRECEDING)
       FROM facts WHERE id % 8 = 0 WINDOW w AS (PARTITION BY tag ORDER BY wide, id)""",
]


@pytest.mark.parametrize("sql", ORDERED + UNORDERED)
def test_agrees_with_sqlite(databases, sql):
    ours, theirs = (db.execute(sql).fetchall() for db in databases)
    assert theirs
    if sql in UNORDERED:
        ours, theirs = (
            sorted(rows, key=lambda row: [(cell is None, cell) for cell in row])
            for rows in (ours, theirs)
        )
    assert ours == theirs


def test_aggregates_merge_partial_results(databases, monkeypatch):
    monkeypatch.setattr("sqlvec.executor.aggregate.MERGE_ROWS", 1000)
    calls = "count(*), count(k), sum(k), sum(wide), min(tag), max(x), sum(x) FILTER (WHERE id < 9)"
    for clauses in ("", "GROUP BY k % 7 ORDER BY k % 7 NULLS LAST"):
        ours, theirs = (db.execute(f"SELECT {calls} FROM facts {clauses}") for db in databases)
        assert ours.fetchall() == theirs.fetchall()


def test_numerics_that_repeat_keep_their_scales(databases):
    db, _ = databases
    price = "CASE WHEN id % 3 = 0 THEN 1.5 WHEN id > 6 THEN -0.25 ELSE 7 END"
    sql = f"SELECT sum({price})::text FROM dims GROUP BY id > 6 ORDER BY id > 6"
    assert db.execute(sql).fetchall() == [("31.0",), ("498.00",)]


def test_long_lists_and_chains(databases):
    db, _ = databases
    ids = list(range(0, 200_000, 2))
    assert db.execute("SELECT count(*) FROM facts WHERE id = ANY (?)", (ids,)).fetchone() == (
        40_000,
    )
    chain = " OR ".join(f"id - {n} = 0" for n in range(1000))
    assert db.execute(f"SELECT count(*) FROM dims WHERE {chain}").fetchone() == (999,)


def test_semi_join_does_not_expand_duplicates(databases):
    db, _ = databases
    exists = "EXISTS (SELECT FROM facts b WHERE b.id % 2 = a.id % 2 AND b.id <> a.id)"
    assert db.execute(f"SELECT count(*) FROM facts a WHERE {exists}").fetchone() == (ROWS,)


def test_moving_aggregates_over_wide_frames(databases):
    db, _ = databases
    rows = db.execute(
        "SELECT sum(x) OVER w, max(id) OVER w, sum(x) OVER (ORDER BY id) FROM facts"
        " WINDOW w AS (ORDER BY id ROWS BETWEEN CURRENT ROW AND 30000 FOLLOWING) ORDER BY id"
    ).fetchall()
    ids = np.arange(1, ROWS + 1)
    totals, lasts = np.cumsum([0, *(ids * 31 % 977 / 4)]), np.minimum(ids + 30_000, ROWS)
    spreads = db.execute("SELECT var_pop(id::float8) OVER (ORDER BY id) FROM facts ORDER BY id")
    assert np.allclose(np.ravel(spreads.fetchall()), (ids**2 - 1) / 12)
    assert rows == list(zip(totals[lasts] - totals[ids - 1], lasts, totals[1:], strict=True))


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize(("operation", "identity"), [(np.add, 0), (np.maximum, -1)])
def test_folds_over_ranges(operation, identity, running):
    random = np.random.default_rng(1)
    values = random.integers(0, 1000, 500).astype(float)
    ends = np.arange(1, 501)
    starts = (ends - 1) // 200 * 200 if running else random.integers(0, ends + 1)
    expected = [
        operation.reduce(values[start:end], initial=identity)
        for start, end in zip(starts, ends, strict=True)
    ]
    assert fold_ranges(operation, values, identity, starts, ends).tolist() == expected


def test_runs_are_cut_into_bounded_pieces():
    starts, lengths = np.array([5, 0, 9, 2, 0]), np.array([70_000, 0, 61_072, 3, 0])
    pieces = list(expand_runs(starts, lengths))
    assert [(len(runs), finished) for runs, _, finished in pieces] == [
        (65536, 0),
        (65536, 3),
        (3, 5),
    ]
    expected = np.concatenate(list(map(np.arange, starts, starts + lengths)))
    assert (np.concatenate([positions for _, positions, _ in pieces]) == expected).all()


def test_gathered_text_stays_coded():
    columns = [
        Coded(np.arange(90) % 2, np.array(["a", "b"], object), np.arange(90) == 7),
        Repeated(TEXT, None, 50),
        Repeated(TEXT, "c", 50),
        Column.of(TEXT, ["d", None]),
    ]
    column = gather([Batch(part.size, {1: part}) for part in columns], ()).column(1)
    assert isinstance(column, Coded)
    assert column.tolist() == [value for part in columns for value in part.tolist()]


def test_derived_keys_ignore_column_ids_but_not_parameters():
    keys = []

    class Stored(Batch):
        def derived(self, id, key, compute):
            keys.append(key)
            return super().derived(id, key, compute)

    class Run:
        parameters = ()

    concatenate = next(f for f in FUNCTIONS["||"] if f.parameters == (TEXT, TEXT))
    for suffix in "xxy":
        column, Run.parameters = ColumnRef.new(TEXT, "name"), [suffix]
        call = Call(TEXT, concatenate, (column, Param(TEXT, 0)))
        evaluate = compile_expression(call, frozenset([column.id]), Compiler())
        assert evaluate(Stored(1, {column.id: Column.of(TEXT, ["a"])}), Run).tolist() == [
            "a" + suffix
        ]
    assert keys[0] == keys[1] != keys[2]
    assert len(set(keys)) == 2


def test_a_value_built_from_parameters_is_built_once_a_run(db, monkeypatch):
    parsed, parse = [], VectorType.parse
    monkeypatch.setattr(VectorType, "parse", lambda *a: parsed.append(a[1]) or parse(*a))
    db.execute("CREATE TABLE t AS SELECT ARRAY[n]::vector AS e FROM generate_series(1, 3) n")
    sql = """SELECT e <-> $1::text::vector FROM t
        WHERE e <#> $1::text::vector < 0 ORDER BY e <+> $1::text::vector"""
    assert [db.execute(sql, (text,)).fetchall() for text in ("[1]", "[5]")] == [
        [(0,), (1,), (2,)],
        [(2,), (3,), (4,)],
    ]
    assert parsed == ["[1]", "[5]"]
