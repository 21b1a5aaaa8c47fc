"""A statement that is run again and again answers as it does the first time."""

import gc
import shutil
import tracemalloc
import weakref
from contextlib import ExitStack
from itertools import count, product
from uuid import UUID

import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.executor.memo import memo_of
from sqlvec.executor.run import Run
from sqlvec.session import plan_cache
from sqlvec.session.prepared import Prepared
from tests.vectors import calibrating_briefly

SEARCH = "SELECT id, name FROM docs ORDER BY e <-> ? LIMIT 5"
BY_KEY = "SELECT name, e FROM docs WHERE id = ?"
VECTORS = np.random.default_rng(0).normal(size=(6000, 8)).astype(np.float32)
_spellings = count()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("repeated") / "docs.db"
    with sqlvec.connect(path, autocommit=True) as db, calibrating_briefly():
        db.execute("CREATE TABLE docs (id int PRIMARY KEY, name text UNIQUE, e vector(8))")
        ids = np.arange(len(VECTORS))
        db.load("docs", {"id": ids, "name": [f"n{id}" for id in ids], "e": VECTORS})
        for operator_class in ("l2", "ip", "cosine"):
            db.execute(f"CREATE INDEX ON docs USING hnsw (e vector_{operator_class}_ops)")
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path)


@pytest.fixture
def db(path):
    with sqlvec.connect(path, autocommit=True) as db:
        yield db


def warm(db, sql, *parameters):
    for _ in range(4):
        db.execute(sql, parameters)


def outcome(db, sql, parameters):
    try:
        return repr(db.execute(sql, parameters).fetchall())
    except errors.Error as error:
        return error.sqlstate, str(error)


def assert_as_new(db, sql, *parameters):
    assert outcome(db, sql, parameters) == outcome(db, f"{sql} --{next(_spellings)}", parameters)


@pytest.mark.parametrize("operator", ["<->", "<#>", "<=>"])
def test_any_query_vector(db, operator):
    sql, vector = SEARCH.replace("<->", operator), VECTORS[7]
    spoiled = [np.append(vector[1:], np.float32(x)) for x in (np.nan, np.inf, -np.inf, 3e38)]
    shapes = [vector[1:], vector[None], VECTORS[:8, 0], vector[::-1], np.zeros(8, np.float32)]
    kinds = [None, vector.tolist(), str(vector.tolist()), np.frombuffer(vector.tobytes(), "f4")]
    for query in (vector, *spoiled, *shapes, *kinds, vector.astype("f8"), vector.astype(">f4")):
        warm(db, sql, VECTORS[0])
        assert_as_new(db, sql, query)


@pytest.mark.parametrize(
    "shown", ["e <=> $1", "1 - (e <=> $1)", "(e <=> $1) * 1e308 * 1e308", "1 / (e <=> $1)"]
)
def test_a_distance_that_is_shown(db, shown):
    sql = f"SELECT id, {shown} FROM docs ORDER BY e <=> $1 LIMIT 5 OFFSET 1"
    for query in (VECTORS[1], VECTORS[2].tolist(), [1e39] * 8, ["1"] * 8, [None] * 8, []):
        db.execute("RESET ALL")
        repeated = [outcome(db, sql, (query,)) for _ in range(3)]
        db.execute("SET sqlvec.rewrites = off")
        assert repeated == [outcome(db, sql, (query,))] * 3
    db.execute("RESET ALL")
    warm(db, "SELECT 1 - (e <=> $1) AS near FROM docs ORDER BY near DESC LIMIT 5", VECTORS[1])


def test_any_limit_and_offset(db):
    sql = "SELECT id FROM docs ORDER BY e <-> ? LIMIT ? OFFSET ?"
    for bounds in ((5, 1), (3, 1), (5, 0), (0, 1), (-1, 1), (None, 5990), (5, True)):
        warm(db, sql, VECTORS[0], 5, 1)
        assert_as_new(db, sql, VECTORS[1], *bounds)


def test_any_key(db):
    for key in (3, -1, 40_000, 2**31, 2**70, None, "4", "x", 4.0, 4.5, True, np.int64(5)):
        warm(db, BY_KEY, 1)
        assert_as_new(db, BY_KEY, key)
    sql = "SELECT id FROM docs WHERE name = ?"
    for key in ("n3", "n3 ", "", "n\0", "\ud800", 3, None, UUID(int=1)):
        warm(db, sql, "n1")
        assert_as_new(db, sql, key)


def test_a_result_outlives_later_runs(db):
    warm(db, SEARCH, VECTORS[0])
    warm(db, BY_KEY, 0)
    nearest, row = db.execute(SEARCH, (VECTORS[1],)), db.execute(BY_KEY, (1,))
    db.execute(SEARCH, (VECTORS[2],))
    db.execute("DROP TABLE docs")
    assert nearest.fetchone() == (1, "n1")
    assert np.array_equal(row.fetchone()[1], VECTORS[1])


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM docs WHERE id = 1",
        "UPDATE docs SET name = 'new' WHERE id = 1",
        "DROP TABLE docs",
        "CREATE TEMPORARY TABLE docs (id int, name text, e vector(8))",
        "SET search_path = nowhere",
    ],
)
@pytest.mark.parametrize(("sql", "parameter"), [(SEARCH, VECTORS[1]), (BY_KEY, 1)])
def test_its_own_changes_and_their_rollback(db, change, sql, parameter):
    before = outcome(db, sql, (parameter,))
    db.execute("BEGIN")
    warm(db, sql, parameter)
    db.execute(change)
    assert outcome(db, sql, (parameter,)) != before
    db.execute("ROLLBACK")
    assert outcome(db, sql, (parameter,)) == before


@pytest.mark.parametrize(("isolation", "name"), [("READ COMMITTED", "new"), ("SERIALIZABLE", "n1")])
def test_the_commits_of_others(db, path, isolation, name):
    warm(db, BY_KEY, 1)
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}")
    for _ in range(3):
        db.execute(BY_KEY, (1,))
    with sqlvec.connect(path, autocommit=True) as other:
        other.execute("UPDATE docs SET name = 'new' WHERE id = 1")
    assert db.execute(BY_KEY, (1,)).fetchone()[0] == name


def test_a_transaction_opens_and_fails_as_ever(path):
    with sqlvec.connect(path) as db:
        warm(db, BY_KEY, 1)
        db.commit()
        db.execute(BY_KEY, (1,))
        assert db.in_transaction
        with pytest.raises(errors.DataError):
            db.execute("SELECT 1 / 0")
        with pytest.raises(errors.InFailedSqlTransaction):
            db.execute(BY_KEY, (1,))
        db.rollback()


@pytest.fixture
def without_collector():
    """It comes too seldom to free a table's blocks."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("runs", [1, 4])
@pytest.mark.parametrize(
    ("sql", "parameter"),
    [
        (BY_KEY, 1),
        (SEARCH, VECTORS[1]),
        ("SELECT 1 - (e <=> $1) FROM docs ORDER BY e <=> $1 LIMIT 5", VECTORS[1]),
        ("SELECT id FROM docs WHERE id % 2 = 0 ORDER BY e <-> ? LIMIT 5", VECTORS[1]),
        ("SELECT (SELECT id FROM docs ORDER BY e <-> d.e LIMIT 1) FROM docs d WHERE id < ?", 3),
        (
            "SELECT n.id FROM docs d, LATERAL (SELECT id FROM docs ORDER BY e <-> d.e LIMIT 2) n"
            " WHERE d.id < ?",
            3,
        ),
        ("SELECT count(*) FROM docs a JOIN docs b USING (name) WHERE a.id < ?", 3),
        (f"DELETE FROM docs WHERE name = 'x' AND id IN (SELECT id FROM ({SEARCH}) n)", VECTORS[1]),
    ],
)
def test_a_cached_plan_keeps_no_old_version_alive(db, without_collector, sql, parameter, runs):
    for _ in range(runs):
        db.execute(sql, (parameter,))
    gc.collect(0)  # the planner's garbage, since its recursive closures are cycles
    (table,) = db._session.workspace._latest.values()
    parts = [weakref.ref(table), weakref.ref(table.sealed)]
    del table
    db.execute("DELETE FROM docs WHERE id > 5500")
    assert db.execute("SELECT count(*) FROM docs").fetchone() == (5501,)
    assert [part() for part in parts] == [None, None]


def test_a_plan_that_is_not_cached_leaves_nothing_behind(db):
    for _ in range(20):
        db.execute(f"SELECT 1; {SEARCH.replace('?', repr(str(VECTORS[1].tolist())))}")
    gc.collect()
    assert not memo_of(Run(db._session))


@pytest.mark.slow
def test_the_plan_cache_is_bounded_in_bytes(db, monkeypatch):
    monkeypatch.setattr(plan_cache, "MOST_BYTES", 2 << 20)
    gc.collect()
    tracemalloc.start()
    for size in range(60, 100):
        sql = f"SELECT count(*) FROM docs WHERE id IN (-1, {', '.join('?' * size)})"
        assert db.execute(sql, [*range(size)]).fetchone() == (size,)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 4 << 20  # of about 12 MB in all
    assert db._session.plan_cache.get(sql)


def test_a_process_bounds_the_plans_of_all_its_sessions(path, monkeypatch):
    monkeypatch.setattr(plan_cache, "_caches", {})
    monkeypatch.setattr(plan_cache, "_PARTS_OF_MEMORY", plan_cache.memory.total() >> 19)
    texts = [f"SELECT ?::int AS c{n}" for n in range(20)]
    with ExitStack() as stack:
        connections = [stack.enter_context(sqlvec.connect(path)) for _ in range(5)]
        for db, sql in product(connections, texts):
            db.execute(sql, (1,))
        kept = [sum(bool(db._session.plan_cache.get(x)) for x in texts) for db in connections]
    assert kept[0] == len(texts) and 0 < kept[-1] < len(texts) // 2


def test_the_plan_cache_counts_computed_constants(db):
    tracemalloc.start()
    for n in range(40):
        db.execute(f"SELECT repeat('a', 1000000) = ? AS c{n}", ("b",))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 12 << 20


def test_cached_plans_keep_few_old_catalogs_alive(monkeypatch):
    monkeypatch.setattr(plan_cache, "MOST_BYTES", 2 << 20)
    catalogs = []
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute("".join(f"CREATE SEQUENCE s{number};" for number in range(200)))
        for number in range(30):
            db.execute(f"CREATE TABLE t{number} (id int)")
            db.execute(f"INSERT INTO t{number} VALUES (?)", (number,))
            catalogs.append(weakref.ref(db._session.names().shared))
        gc.collect()
        assert sum(catalog() is not None for catalog in catalogs) < 10


@pytest.mark.parametrize("kind", ["", "TEMPORARY"])
def test_a_table_that_is_gone_is_not_kept_in_memory(db, path, kind):
    db.execute(f"BEGIN; CREATE {kind} TABLE gone AS SELECT 1 AS id; {'' if kind else 'COMMIT'}")
    assert db.execute("SELECT id FROM gone").fetchall() == [(1,)]
    (table,) = map(weakref.ref, db._session.workspace._latest.values())
    with sqlvec.connect(path, autocommit=True) as other:
        db.execute("ROLLBACK") if kind else other.execute("DROP TABLE gone")
    assert db.execute("SELECT count(*) FROM docs").fetchone() == (len(VECTORS),)
    gc.collect()
    assert table() is None


def test_the_notices_of_queries_do_not_pile_up(db):
    for _ in range(1100):
        db.execute("SELECT plainto_tsquery('english', ?)", ("the",))
    assert len(db.notices) == 1000


def test_a_filter_on_scattered_rows_follows_their_changes(db):
    sql = "SELECT id FROM docs WHERE substr(name, 2)::int % 2 = 0 ORDER BY e <-> ? LIMIT 5"
    for vector in VECTORS[:200]:  # enough for the expression to be computed for the whole table
        assert all(id % 2 == 0 for (id,) in db.execute(sql, (vector,)))
    db.execute("UPDATE docs SET name = 'n' || id + 10001 WHERE id IN (2, 3)")
    assert [db.execute(sql, (VECTORS[id],)).fetchone()[0] == id for id in (2, 3)] == [False, True]


@pytest.mark.parametrize("item", ["?", "?::int"])
def test_a_list_of_ids_shares_a_plan_whatever_their_sizes(db, item):
    sql = f"SELECT pg_typeof(?)::text, count(*) FROM docs WHERE id IN ({', '.join([item] * 6)})"
    for ids in product([7, 40_000], repeat=6):
        assert db.execute(sql, (1, *ids)).fetchone() == ("smallint", int(7 in ids))
    assert len(db._session.plan_cache.get(sql).plans._by_types) <= 3
    assert_as_new(db, sql, 40_000, 1, 2, None, "3", 4.0, 2**40)


@pytest.mark.parametrize("item", ["?", "?::int"])
def test_long_lists_of_any_length_share_a_plan(db, item, monkeypatch):
    def run(size):
        listed = ", ".join([item] * size)
        sql = f"SELECT count(*) + ? FROM docs WHERE id IN ({listed}) AND id > ?"
        return db.execute(sql, (100, *range(size - 2), None, 2**20, 2)).fetchone()

    assert run(8) == (103,)
    monkeypatch.delattr(Prepared, "of")
    assert [run(size) for size in (9, 50, 300)] == [(104,), (145,), (395,)]


@pytest.mark.parametrize(
    "operand",
    ["7", "7.5", "16777216::real", "'7'", "'7 '::char(3)", "'7'::varchar", "ARRAY[7]", "NULL::int"],
)
@pytest.mark.parametrize(
    "values",
    [(7, 1), (16777217, None), ("7", "7.5"), ("7 ", None), (1, "7.5"), (7.5, 1), ("{7}", "{}")],
)
def test_a_long_list_means_what_a_short_one_does(operand, values):
    def outcome(negation, repeats):
        listed = ", ".join("?" * 2 * repeats)
        sql = f"SELECT x {negation} IN ({listed}) FROM (SELECT {operand} AS x) t"
        try:
            return db.execute(sql, values * repeats).fetchone()
        except sqlvec.Error as error:
            return error.sqlstate, error.position

    with sqlvec.connect(":memory:", autocommit=True) as db:
        for negation in "", "NOT":
            assert outcome(negation, 5) == outcome(negation, 1)
