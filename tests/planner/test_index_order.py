"""An index gives its order to ORDER BY ... LIMIT, min and max, and they stop early."""

import random
import re

import pytest

import sqlvec
from tests.marks import slow
from tests.planner.test_planner import cases, lines, shape

ROWS = 20_000


@pytest.fixture(scope="module")
def db():
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute(f"""
            CREATE TABLE users (id int PRIMARY KEY, name text);
            CREATE TABLE posts (
                id int PRIMARY KEY, author int, at int NOT NULL, score int, n int, state text,
                m jsonb
            );
            INSERT INTO users SELECT i, 'u' || i FROM generate_series(0, 4999) i;
            INSERT INTO posts
            SELECT i, i % 5000, i / 3, nullif(i % 100, 0), i, 'sn' || i % 3,
                jsonb_build_object('k', i)
            FROM generate_series(1, {ROWS}) i;
            CREATE INDEX feed ON posts (at, id);
            CREATE INDEX by_author ON posts (author, at);
            CREATE INDEX best ON posts (score DESC NULLS LAST, id);
            CREATE INDEX first_state ON posts (n) WHERE state = 'sn0';
            CREATE INDEX by_key ON posts ((m ->> 'k'));
            CREATE INDEX hashed ON users USING hash (name);
        """)
        yield db


def ordered_shape(db, sql):
    return re.sub(r"Index Scan Backward using (\w+) on \w+", r"[\1 backward]", shape(db, sql))


SHAPES = cases("""
    SELECT * FROM posts ORDER BY at, id LIMIT 5
    => Limit([feed])

    SELECT * FROM posts WHERE (at, id) < (900, 7) ORDER BY at DESC, id DESC LIMIT 5
    => Limit([feed backward])

    SELECT * FROM posts WHERE at < 900 OR at = 900 AND id > 7 ORDER BY at DESC, id LIMIT 5
    => Limit([feed backward])

    SELECT * FROM posts WHERE at <= 900 AND (at < 900 OR id < 7) ORDER BY at DESC, id DESC LIMIT 5
    => Adaptive(Limit(Filter([feed backward])),
       Limit(Sort(Index Scan using feed, posts_pkey on posts)))

    SELECT * FROM posts WHERE author = 7 ORDER BY author, at DESC LIMIT 5
    => Limit([by_author backward])

    SELECT * FROM posts WHERE author IN (7, 9) ORDER BY author, at LIMIT 5
    => Limit([by_author])

    SELECT * FROM posts ORDER BY score DESC NULLS LAST, id LIMIT 5
    => Limit([best])

    SELECT * FROM posts ORDER BY id DESC, n LIMIT 5
    => Limit([posts_pkey backward])

    SELECT * FROM posts ORDER BY m ->> 'k' LIMIT 5
    => Limit([by_key])

    SELECT * FROM posts WHERE author = 7 ORDER BY at, n LIMIT 5
    => Limit(Sort(Limit([by_author])))

    SELECT * FROM posts WHERE state = 'sn0' ORDER BY n LIMIT 5
    => Limit([first_state])

    SELECT * FROM posts WHERE n % 7 = 0 ORDER BY id LIMIT 5
    => Adaptive(Limit(Filter([posts_pkey])), Limit(Sort(Filter(posts))))

    SELECT * FROM users u JOIN posts p ON u.id = p.author ORDER BY p.id LIMIT 5
    => Adaptive(Limit(Lateral Join([posts_pkey], [users_pkey])),
       Limit(Sort(Hash Join(posts, users))))

    SELECT * FROM users u JOIN posts p ON u.id = p.author WHERE u.id = 7 ORDER BY p.id LIMIT 5
    => Limit(Sort(Hash Join([by_author], [users_pkey])))

    SELECT min(at), max(score) FROM posts
    => Project(Result, Limit([feed]), Limit([best]))

    SELECT max(at) FROM posts WHERE author = 7
    => Project(Result, Limit([by_author backward]))

    SELECT max(at), count(*) FROM posts
    => Aggregate(posts)

    SELECT max(at), min(n) FROM posts
    => Aggregate(posts)

    SELECT * FROM posts ORDER BY at
    => Sort(posts)

    SELECT * FROM posts ORDER BY n LIMIT 5
    => Limit(Sort(posts))

    SELECT * FROM users ORDER BY name LIMIT 5
    => Limit(Sort(users))

    SELECT * FROM posts WHERE id = 7 ORDER BY at LIMIT 5
    => Limit(Sort([posts_pkey]))

    SELECT * FROM posts WHERE random() < 0.5 ORDER BY id LIMIT 5
    => Limit(Sort(Filter(posts)))

    SELECT * FROM users u LEFT JOIN posts p ON u.id = p.n ORDER BY p.id LIMIT 5
    => Limit(Sort(Hash Left Join(users, posts)))
""")


@pytest.mark.parametrize(("sql", "expected"), SHAPES, ids=range(len(SHAPES)))
def test_shape(db, sql, expected):
    assert ordered_shape(db, sql) == expected


def rows_read(db, sql, parameters=()):
    """Return how many rows each scan of posts gave, in the plan's order."""
    plan = "\n".join(line for (line,) in db.execute(f"EXPLAIN ANALYZE {sql}", parameters))
    scans = re.findall(r"Scan.* on posts.*(?:rows=(\d+)\.00 loops|never)", plan)
    return [int(rows or 0) for rows in scans]


def test_a_page_reads_only_its_own_rows(db):
    page = "SELECT * FROM posts WHERE {} ORDER BY at DESC, id DESC LIMIT 20"
    assert rows_read(db, page.format("(at, id) < (?, ?)"), (5000, 0))[0] < 50
    for last in (None, 5000):
        assert rows_read(db, page.format("$1::int IS NULL OR at < $1"), (last,))[0] < 50


def test_a_filter_that_few_rows_pass_gives_way_to_the_scan(db):
    sql = "SELECT * FROM posts WHERE n % ? = 0 ORDER BY id LIMIT 5"
    walked, scanned = rows_read(db, sql, (3,))
    assert walked < 200 and not scanned
    walked, scanned = rows_read(db, sql, (ROWS,))
    assert walked < ROWS / 5 and scanned == ROWS


def test_a_narrow_index_on_the_filter_is_preferred_from_the_start(db):
    sql = "SELECT * FROM posts WHERE author <= ? ORDER BY id LIMIT 5"
    assert rows_read(db, sql, (2,)) == [0, 12]
    assert rows_read(db, sql, (4000,)) == [5, 0]


def test_parameters_choose_a_partial_index_on_each_run(db):
    sql = "SELECT n FROM posts WHERE state = ? ORDER BY n LIMIT 2"
    assert [rows_read(db, sql, (state,))[0] for state in ("sn0", "sn1")] == [2, 0]
    answers = [db.execute(sql, (f"sn{i % 3}",)).fetchall() for i in range(3, 9)]
    assert answers == [[(3,), (6,)], [(1,), (4,)], [(2,), (5,)]] * 2


def test_the_scan_shows_its_condition_and_order(db):
    assert lines(db, "SELECT * FROM posts WHERE author = 7 ORDER BY at DESC LIMIT 1")[-2:] == [
        "        Index Cond: (author = 7)",
        "        Order By: at DESC",
    ]


INDEXES = "(a, b)", "(a, c, id)", "(b DESC, c)", "(c) WHERE a > 2", "(lower(b), id)", "(d)"


def random_query(draw):
    value = {
        "id": lambda: draw.randrange(1500),
        "a": lambda: draw.randrange(-1, 6),
        "b": lambda: repr(draw.choice(["", "a", "ab", "B", "b", "c7"])),
        "c": lambda: f"'{draw.choice([-1, 0, 0.5, 3, 40, 'NaN'])}'::float8",
        "d": lambda: draw.randrange(300),
    }
    value["lower(b)"] = value["b"]
    keys = draw.choice(["a b", "a c id", "b c", "c", "lower(b) id", "d", "id", "b", "c id", "d a"])
    x, y = first, second = [*keys.split(), "id"][:2]
    u, v, w, op = value[x](), value[y](), value[x](), draw.choice(["<", "<=", ">", ">="])
    terms = [
        f"({x}, {y}) {op} ({u}, {v})",
        f"({x} {op} {u} OR {x} = {w} AND {y} > {v})",
        f"({x} {op} {u} OR {x} IS NULL)",
        f"({x}, {y}) IN (({u}, {v}), ({w}, {value[second]()}))",
        f"{x} IN ({u}, {w}, {value[first]()})",
        f"{x} {op} {u}",
        f"{x} IS NOT NULL",
        f"a = {value['a']()}",
        "a IS NULL",
        "b LIKE 'a%'",
        f"d % {draw.choice([2, 97])} = 0",
        f"EXISTS (SELECT FROM u WHERE k = d AND n > {draw.randrange(9)})",
    ]
    where = " AND ".join(["true", *draw.sample(terms, draw.randrange(3))])
    if draw.random() < 0.1:
        return f"SELECT min({x})::text, max({x})::text FROM t WHERE {where}"
    joined = draw.choice(["", "", "", "JOIN u j ON j.k = d", "LEFT JOIN u j ON j.k = a"])
    directions = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]
    alike = draw.choice([None, "", "DESC"])
    order = ", ".join(
        f"{k} {draw.choice(directions) if alike is None else alike}" for k in keys.split()
    )
    shown = f"ROW({', '.join(keys.split())})::text"  # the same for rows that tie
    limit = draw.choice(
        ["LIMIT 1", "LIMIT 7 OFFSET 5", "LIMIT 200", "FETCH FIRST 3 ROWS WITH TIES"]
    )
    return f"SELECT {shown} FROM t {joined} WHERE {where} ORDER BY {order} {limit}"


def random_rows(draw, ids):
    for id in ids:
        a, c = draw.choice([None, *range(5)]), draw.choice([None, 0.5, float("nan"), id % 50 + 0.0])
        yield id, a, draw.choice([None, "", "a", "ab", "B", f"c{id % 9}"]), c, draw.randrange(300)


@pytest.mark.parametrize("seed", [0, slow(1)])
def test_the_order_is_that_of_a_sort_through_all_writes(seed, monkeypatch):
    monkeypatch.setattr("sqlvec.storage.ordered._LEAF_BYTES", 300)
    draw = random.Random(seed)
    with sqlvec.connect(":memory:") as db:
        db.execute("""
            CREATE TABLE t (id int PRIMARY KEY, a int, b text, c float8, d int NOT NULL);
            CREATE TABLE u AS SELECT k, k % 10 AS n FROM generate_series(2, 9000, 2) k;
            CREATE UNIQUE INDEX ON u (k)""")
        for index in INDEXES:
            db.execute(f"CREATE INDEX ON t {index}")
        upsert = """INSERT INTO t VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
            DO UPDATE SET a = excluded.a, b = excluded.b, c = excluded.c"""
        walks = 0
        for written in (30, 1200, 5, 90):
            db.executemany(upsert, list(random_rows(draw, draw.sample(range(1500), written))))
            db.execute("DELETE FROM t WHERE id = ANY(?)", (draw.sample(range(1500), 20),))
            for _ in range(30):
                sql, answers = random_query(draw), []
                for rewrites in ("off", "on"):
                    db.execute(f"SET sqlvec.rewrites = {rewrites}")
                    answers.append(db.execute(sql).fetchall())
                assert answers[0] == answers[1], sql
                walks += any("Order By" in line for line in lines(db, sql))
            if draw.random() < 0.5:
                db.commit()
        assert walks > 50
