"""Random writes, through the tail and the blocks, against a dict; with each kind of index."""

import copy
import cProfile
import itertools
import random

import numpy as np
import pytest

import sqlvec
from tests.marks import slow

SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, n bigint, tag text, tags int[], v vector(4));
CREATE INDEX ON t (n); CREATE INDEX ON t (tag, n); CREATE INDEX ON t USING gin (tags);
CREATE INDEX ON t (lower(tag)) WHERE n > 50; CREATE INDEX ON t USING hnsw (v vector_l2_ops)
"""
FILTERS = {
    "n = 7": lambda n, tag, tags, v: n == 7,
    "n IS NULL": lambda n, tag, tags, v: n is None,
    "n > 20 AND n <= 23": lambda n, tag, tags, v: n is not None and 20 < n <= 23,
    "n IN (1, 99, NULL) OR tag = 'B'": lambda n, tag, tags, v: n in (1, 99) or tag == "B",
    "tag = 'a' AND n < 30": lambda n, tag, tags, v: tag == "a" and n is not None and n < 30,
    "tag LIKE 'long%'": lambda n, tag, tags, v: (tag or "").startswith("long"),
    "lower(tag) = 'b' AND n > 50": lambda n, tag, tags, v: tag == "B" and (n or 0) > 50,
    "tags @> '{1,2}'": lambda n, tag, tags, v: {1, 2} <= set(tags or ()),
}


def random_row(rng):
    values = (
        rng.randrange(100),
        rng.choices(["a", "B", "", "long" * 600], [9, 9, 1, 0.2])[0],
        rng.sample(range(6), rng.randrange(4)),
        [rng.randrange(1000) for _ in range(4)],
    )
    return tuple(None if rng.random() < 0.1 else value for value in values)


def write_something(db, model, rng):
    ids = rng.sample(sorted(model), min(rng.choice([1, 2, 40, 700]), len(model)))
    match rng.choice(["insert", "insert", "update", "move", "delete"]):
        case "insert":
            new = {id: random_row(rng) for id in rng.sample(range(10**6), rng.choice([1, 90, 900]))}
            new = {id: row for id, row in new.items() if id not in model}
            db.executemany(
                "INSERT INTO t VALUES (?, ?, ?, ?, ?)", [(id, *r) for id, r in new.items()]
            )
            model |= new
        case "update":
            n, tag, tags, _ = random_row(rng)
            db.execute(
                "UPDATE t SET n = ?, tag = ?, tags = ? WHERE id = ANY(?)", (n, tag, tags, ids)
            )
            model |= {id: (n, tag, tags, model[id][3]) for id in ids}
        case "move":
            db.execute("UPDATE t SET v = v + '[1,2,3,4]' WHERE id = ANY(?)", (ids,))
            for id in ids:
                *rest, v = model[id]
                model[id] = (*rest, v and [x + i + 1 for i, x in enumerate(v)])
        case "delete":
            assert db.execute("DELETE FROM t WHERE id = ANY(?)", (ids,)).rowcount == len(ids)
            for id in ids:
                del model[id]


def check(db, model, rng):
    rows = db.execute("SELECT id, n, tag, tags, v FROM t").fetchall()
    assert {id: (*rest, v if v is None else v.tolist()) for id, *rest, v in rows} == model
    assert len(rows) == len(model)
    for condition, test in FILTERS.items():
        found = sorted(id for (id,) in db.execute(f"SELECT id FROM t WHERE {condition}"))
        assert found == sorted(id for id, row in model.items() if test(*row)), condition
    top = db.execute("SELECT id FROM t ORDER BY n DESC, id LIMIT 30 OFFSET 5").fetchall()
    order = sorted(model, key=lambda id: (-1000 if model[id][0] is None else -model[id][0], id))
    assert [id for (id,) in top] == order[5:35]
    if vectors := [row[3] for row in model.values() if row[3]]:
        query = rng.choice(vectors)
        found = db.execute("SELECT v <-> ? AS d FROM t ORDER BY d LIMIT 5", (query,)).fetchall()
        assert found[0] == (0,)
        assert len(found) == min(5, len(model))
        exact = np.linalg.norm(np.array(vectors) - query, axis=1)
        assert all(d is None or np.isclose(exact, d).any() for (d,) in found)


@pytest.mark.parametrize("seed", [slow(0), 1, slow(2)])
@pytest.mark.usefixtures("brief_calibration")
def test_a_table_follows_its_model(path, seed):
    rng, model, committed = random.Random(seed), {}, {}
    with sqlvec.connect(path) as db, sqlvec.connect(path, autocommit=True) as other:
        db.execute(SCHEMA)
        db.commit()
        for _ in range(45):
            before = copy.copy(model)
            db.execute("SAVEPOINT s")
            write_something(db, model, rng)
            match rng.choice(["commit", "commit", "go on", "go on", "undo", "rollback", "clash"]):
                case "commit":
                    db.commit()
                    committed = copy.copy(model)
                case "rollback":
                    db.rollback()
                    model = copy.copy(committed)
                case "undo":
                    db.execute("ROLLBACK TO s")
                    model = before
                case "clash" if model:
                    with pytest.raises(sqlvec.errors.UniqueViolation):
                        db.execute("INSERT INTO t SELECT * FROM t LIMIT ?", (rng.choice([1, 500]),))
                    db.execute("ROLLBACK TO s")
                    model = before
            check(db, model, rng)
            if rng.random() < 0.3:
                check(other, committed, rng)


@pytest.mark.parametrize("condition", FILTERS)
def test_each_filter_above_uses_an_index(db, condition):
    db.execute(SCHEMA)
    plan = db.execute(f"EXPLAIN SELECT id FROM t WHERE {condition}").fetchall()
    assert any("Index Scan" in line for (line,) in plan)


def test_the_slots_of_deleted_rows_are_used_again(path, tmp_path):
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute("CREATE TABLE t (id int PRIMARY KEY, v vector(256))")
        sizes = []
        for start in range(0, 40_000, 1000):
            db.execute("DELETE FROM t WHERE id < ?", (start - 4000,))
            db.load("t", {"id": np.arange(start, start + 1000), "v": np.ones((1000, 256))})
            sizes.append((tmp_path / "test.db").stat().st_size)
    assert sizes[-1] < 1.3 * sizes[10]


def test_only_rows_that_reach_an_expression_can_fail_it(db):
    db.execute("CREATE TABLE t AS SELECT i, i::text AS s FROM generate_series(1, 1000) i")
    db.execute("INSERT INTO t SELECT -i, 'x' FROM generate_series(1, 300) i")
    assert db.execute("SELECT sum(s::int) FROM t WHERE i > 0").fetchone() == (500500,)
    with pytest.raises(sqlvec.errors.InvalidTextRepresentation):
        db.execute("SELECT sum(s::int) FROM t")
    db.execute("DELETE FROM t WHERE i < 0")
    assert db.execute("SELECT sum(s::int) FROM t").fetchone() == (500500,)


def test_the_cache_lets_go_of_blocks_that_commits_free(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, s text)")
    cache, sizes = db._session.workspace.shared._store.cache, []
    for round in range(12):
        db.execute("DELETE FROM t")
        db.execute("INSERT INTO t SELECT n, ? || n FROM generate_series(1, 3000) n", (str(round),))
        assert db.execute("SELECT s FROM t WHERE id = 7").fetchone() == (f"{round}7",)
        sizes.append(cache._size)
    assert 0 < sizes[-1] < 2 * sizes[1]


def calls_of(action):
    """How many functions it calls, which unlike its time is the same on every run."""
    profile = cProfile.Profile()
    profile.runcall(action)
    return sum(entry.callcount for entry in profile.getstats())


def test_a_savepoint_costs_the_same_however_many_are_open(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY); CREATE TEMP TABLE mine (id int); BEGIN")
    ids = itertools.count()

    def write(rows):
        for id in itertools.islice(ids, rows):
            db.execute("SAVEPOINT s")
            db.execute("INSERT INTO t VALUES (?)", (id,))

    write(256)
    early = calls_of(lambda: write(256))
    write(2048)
    assert calls_of(lambda: write(256)) < 1.2 * early
    db.execute("RELEASE s; RELEASE s; ROLLBACK TO s")
    assert db.execute("SELECT count(*) FROM t").fetchone() == (2813,)


def test_a_transactions_small_writes_are_stored_as_one_block(path):
    with sqlvec.connect(path) as db, sqlvec.connect(path, autocommit=True) as other:
        db.execute("CREATE TABLE t (id int PRIMARY KEY, a text, b text); COMMIT")
        db.execute("INSERT INTO t SELECT n, 'a', 'b' FROM generate_series(1, 3) n")
        db.execute("UPDATE t SET a = 'x' WHERE id < 3; DELETE FROM t WHERE id = 1")
        db.execute("SAVEPOINT s; UPDATE t SET a = 'undone'; ROLLBACK TO s")
        db.execute("UPDATE t SET b = 'y'; ALTER TABLE t RENAME b TO c")
        db.commit()
        assert other.execute("TABLE t").fetchall() == [(2, "x", "y"), (3, "a", "y")]
        (table,) = other._session.workspace._latest.values()
        assert table.tail.records == 1


def test_files_with_the_same_block_ids_share_no_values():
    with sqlvec.connect(":memory:") as one, sqlvec.connect(":memory:") as two:
        for value, db in enumerate((one, two), 1):
            db.execute(f"CREATE TABLE t AS SELECT {value} AS n FROM generate_series(1, 300)")
            assert db.execute("SELECT sum(n) FROM t").fetchone() == (300 * value,)
