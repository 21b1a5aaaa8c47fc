"""Compiled pipelines give the rows of the batch operators, and give way to them when they must."""

import itertools
import math
import random

import numpy as np
import pytest

import sqlvec
from sqlvec import errors
from sqlvec.executor.compiled import code
from sqlvec.storage.cache import Cache
from sqlvec.tables import pages
from sqlvec.types.apply import on_columns, on_values
from sqlvec.types.column import Column
from sqlvec.types.floats import FLOATS
from sqlvec.types.registry import FUNCTIONS

SETUP = """
CREATE TABLE tenants (id int PRIMARY KEY, name text UNIQUE, credit numeric);
CREATE TABLE documents (
    id bigint PRIMARY KEY, uid uuid UNIQUE, tenant int, parent bigint, title varchar(40),
    at timestamptz, meta jsonb, score float8, tags text[]
);
CREATE TABLE chunks (id int PRIMARY KEY, document bigint, place int, body text, e vector(4));
CREATE INDEX ON documents (tenant, at);
CREATE INDEX ON documents (parent);
CREATE INDEX ON chunks (document, place);
INSERT INTO tenants SELECT n, 't' || n, nullif(n % 5, 0) * 1.50 FROM generate_series(0, 39) n;
INSERT INTO documents
SELECT n, lpad(to_hex(n), 32, '0')::uuid, nullif(n % 41, 7), nullif(n / 3, n), 'title ' || n % 90,
    '2026-01-01'::timestamptz + n * interval '1 hour', jsonb_build_object('page', n % 9),
    nullif(n % 11, 0) / 4.0, ARRAY['a' || n % 3, 'b' || n % 4]
FROM generate_series(0, 599) n;
INSERT INTO chunks
SELECT n, n / 4, n % 4, repeat('x', n % 700 * 4), ARRAY[sin(n), cos(n), sin(n * 7), n % 13]
FROM generate_series(0, 2399) n;
CREATE INDEX ON chunks USING hnsw (e vector_l2_ops);
"""
CHANGES = """
DELETE FROM chunks WHERE id % 37 = 0;
DELETE FROM documents WHERE id % 29 = 3;
UPDATE documents SET tenant = tenant + 1, title = NULL, at = at - interval '9 d' WHERE id % 8 = 1;
UPDATE tenants SET name = name || 'x' WHERE id % 6 = 0;
INSERT INTO chunks SELECT n, n % 40, 9, 'new', '[1,2,3,4]' FROM generate_series(3000, 3050) n;
"""
REQUIRED = "ALTER document SET NOT NULL, ADD {}"
NEAR = "e <-> ARRAY[coalesce($1::int, 0) % 3, 1, 0, coalesce($1, 0) % 13]::vector"
STATEMENTS = [
    "SELECT * FROM documents WHERE id = $1",
    "SELECT id + 1, upper(title), score * 2 FROM documents WHERE id = $1 AND tenant > 3 LIMIT 1",
    "SELECT id FROM documents WHERE uid = lpad(to_hex($1::int), 32, '0')::uuid",
    "SELECT * FROM tenants WHERE name = 't' || $1::int",
    "SELECT * FROM chunks WHERE id = ANY (ARRAY[$1::int, NULL, $1 * 37, $1, 3001])",
    "SELECT id FROM chunks WHERE document IN ($1, 5, 1000) AND place = 1",
    "SELECT id FROM chunks WHERE id BETWEEN $1 AND $1 + 9 OR document = 3",
    "SELECT id, at FROM documents WHERE tenant = $1 ORDER BY at DESC LIMIT 5 OFFSET 2",
    "SELECT id FROM documents WHERE id > $1 AND title LIKE '%1%' ORDER BY id LIMIT 3",
    "SELECT id FROM documents WHERE tenant = $1 ORDER BY score DESC, title NULLS FIRST, id",
    "SELECT score FROM documents WHERE tenant = $1 ORDER BY score FETCH FIRST 3 ROWS WITH TIES",
    "SELECT greatest(score, 1, NULL), least(tags, '{a1}', NULL), nullif(title, 'title 6'),"
    " score IS DISTINCT FROM nullif(0.5, $1) FROM documents WHERE parent = $1",
    "SELECT DISTINCT meta, tags FROM documents WHERE parent = $1",
    "SELECT c.body, d.title, t.credit FROM chunks c JOIN documents d ON d.id = c.document"
    " LEFT JOIN tenants t ON t.id = d.tenant WHERE c.id = $1 * 5",
    "SELECT d.id, c.id, c.e FROM documents d LEFT JOIN chunks c ON c.document = d.id AND place > 2"
    " WHERE d.parent = $1 ORDER BY 1, 2",
    "SELECT d.id, t.name, t.credit FROM documents d LEFT JOIN tenants t ON t.id = d.id % 50"
    " WHERE d.tenant = $1 ORDER BY at LIMIT 9",
    "SELECT id, count(*) OVER () FROM documents WHERE tenant = $1 ORDER BY at DESC LIMIT 5",
    "SELECT d.id, d.title, count(c.id) FROM documents d LEFT JOIN chunks c ON c.document = d.id"
    " WHERE tenant = $1 GROUP BY d.id ORDER BY at LIMIT 4 OFFSET 1",
    "SELECT id FROM documents d WHERE tenant = $1"
    " AND NOT EXISTS (SELECT FROM documents WHERE parent = d.id) ORDER BY id",
    "SELECT id, (SELECT count(*) FROM chunks WHERE document = d.id),"
    " (SELECT json_agg(id ORDER BY place DESC) FROM chunks WHERE document = d.id),"
    " d.parent NOT IN (SELECT tenant FROM documents WHERE parent = d.id)"
    " FROM documents d WHERE tenant = $1 ORDER BY at LIMIT 6",
    "SELECT id % 3, count(DISTINCT score), min(title), max(at), sum(id), avg(tenant),"
    " count(*) FILTER (WHERE 'a1' = ANY (tags)) FROM documents WHERE tenant = $1 GROUP BY 1",
    "SELECT id, row_number() OVER w, rank() OVER w, dense_rank() OVER w FROM documents"
    " WHERE tenant = $1 WINDOW w AS (PARTITION BY nullif(id % 3, 1) ORDER BY score DESC)",
    "SELECT n, title FROM unnest(ARRAY[9, $1::int, 2]) WITH ORDINALITY u (id, n)"
    " JOIN documents USING (id) ORDER BY n",
    "SELECT id FROM documents WHERE parent = $1 UNION SELECT document FROM chunks WHERE id = $1",
    "WITH mine AS MATERIALIZED (SELECT id, score FROM documents WHERE parent = $1)"
    " SELECT * FROM mine a FULL JOIN mine b ON a.id = b.id + 1",
    "WITH RECURSIVE up AS (SELECT id, parent, title::text AS path FROM documents WHERE id = $1 * 9"
    " UNION SELECT d.id, d.parent, d.title || path FROM up JOIN documents d ON d.id = up.parent)"
    " SELECT * FROM up",
    f"SELECT id, body, 1 - ({NEAR}) FROM chunks ORDER BY {NEAR} LIMIT 5 OFFSET 1",
    f"SELECT n.id, d.title, far FROM (SELECT *, {NEAR} AS far FROM chunks WHERE place < 3"
    " ORDER BY far LIMIT 4) n JOIN documents d ON d.id = n.document ORDER BY far, n.id",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "application.db"
    with sqlvec.connect(path, autocommit=True) as db:
        db.execute(SETUP)
    return path


@pytest.fixture
def db(path):
    with sqlvec.connect(path) as db:
        yield db
        db.rollback()


def run(db, sql, *parameters):
    """The rows, and whether a pipeline made them."""
    cursor = db.execute(sql, parameters)
    return cursor.fetchall(), cursor._result._tuples is not None


def warm(db, sql, *parameters):
    return [run(db, sql, *parameters) for _ in range(3)][-1]


@pytest.mark.parametrize("changes", ["", CHANGES], ids=["sealed", "changed"])
def test_an_applications_statements_are_compiled_and_agree_with_batches(db, changes):
    db.execute(changes)
    keys = [*range(0, 44, 3), None]
    db.execute("SET sqlvec.execution = batches")
    expected = {sql: [repr(run(db, sql, key)[0]) for key in keys] for sql in STATEMENTS}
    db.execute("RESET sqlvec.execution")
    for sql in STATEMENTS:
        assert warm(db, sql, 4)[1], sql
        assert [repr(run(db, sql, key)[0]) for key in keys] == expected[sql], sql


@pytest.mark.parametrize(
    ("constraints", "join", "searches_first"),
    [
        (REQUIRED, "JOIN documents d ON d.id = c.document", True),
        ("ALTER place DROP DEFAULT", "LEFT JOIN documents d ON d.id = c.document * 2", True),
        (REQUIRED, "JOIN documents d ON d.id = c.id", False),
        (REQUIRED, "JOIN documents d ON d.parent = c.document", False),
        (f"{REQUIRED} DEFERRABLE", "JOIN documents d ON d.id = document", False),
        (f"{REQUIRED} NOT VALID", "JOIN documents d ON d.id = document", False),
        ("ADD {}", "JOIN documents d ON d.id = c.document", False),
        (REQUIRED, "JOIN documents d ON d.id = document AND score > 1", False),
    ],
)
def test_a_search_comes_before_the_joins_that_keep_its_rows(db, constraints, join, searches_first):
    key = "FOREIGN KEY (document) REFERENCES documents"
    db.execute(f"ALTER TABLE chunks {constraints.format(key)}")
    sql = f"SELECT c.id, d.title, {NEAR} FROM chunks c {join} ORDER BY 3 LIMIT 5 OFFSET 2"
    plan = "\n".join(line for (line,) in db.execute(f"EXPLAIN {sql}", (4,)))
    assert "Vector Search using" in plan and ("Nearest Rows" not in plan) == searches_first
    found = warm(db, sql, 4)[0]
    db.execute("SET sqlvec.rewrites = off")
    assert found == run(db, sql, 4)[0]


def test_pages_hold_every_kind_of_value_and_leave_with_the_cache(db):
    db.execute("CREATE TABLE kinds (id int PRIMARY KEY, n int8, t text, j jsonb, b bool)")
    db.execute(
        "INSERT INTO kinds SELECT n, nullif(n, 300), repeat('é', nullif(n, 2) / 700 * 2000),"
        " CASE WHEN n % 3 > 0 THEN to_jsonb(n) END, nullif(n % 2 = 0, n = 5)"
        " FROM generate_series(0, 799) n"
    )
    db.execute("ALTER TABLE kinds ADD u text DEFAULT 'new', ADD v int DEFAULT 7, ADD w date")
    everything = db.execute("SELECT * FROM kinds ORDER BY id").fetchall()
    db.execute("SET sqlvec.execution = rows")
    sql = "SELECT * FROM kinds WHERE id = ANY ($1) ORDER BY id"
    for ids in ([2], [1, 2, 3, 5, 255, 256, 300, 301, 699, 700, 799]):
        assert run(db, sql, ids) == ([everything[id] for id in ids], True)

    cache, loads = Cache(1000), []

    def load(number):
        cache.put(number, page := pages._Cached([number]), 600)
        return loads.append(number) or page

    table = pages._PageTable(load)
    assert [table[number] for number in (1, 1, 2, 1)] == [[1], [1], [2], [1]]
    assert (loads, [*table]) == ([1, 2, 1], [1])


def test_a_write_finds_its_rows_as_batches_do(db):
    sql = (
        "UPDATE chunks c SET place = t.id FROM documents d LEFT JOIN tenants t ON t.id = d.tenant"
        " WHERE c.document = d.id AND d.id = ? RETURNING c.id, c.place, d.title, t.name"
    )
    answers = []
    for mode in ("batches", "rows"):
        db.execute(f"SET sqlvec.execution = {mode}")
        answers.append([run(db, sql, id)[0] for id in range(5, 10)])
        db.rollback()
    assert answers[0] == answers[1]
    assert answers[0][2][0] == (28, None, "title 7", None)


def test_a_statement_is_not_compiled_until_it_is_repeated(db):
    code._compiled.cache_clear()
    sql = "SELECT title FROM documents WHERE id = ?"
    assert [run(db, sql, 1), run(db, sql, 1)] == [([("title 1",)], False)] * 2
    assert not code._compiled.cache_info().misses
    assert run(db, sql, 2) == ([("title 2",)], True)


def test_many_rows_go_to_batches_and_few_come_back(db):
    sql = "SELECT id, body FROM chunks WHERE id < ?"
    assert warm(db, sql, 3)[1]
    for _ in range(5):
        rows, is_compiled = run(db, sql, 2000)
        assert (len(rows), is_compiled) == (2000, False)
    assert [run(db, sql, 3)[1] for _ in range(10)][-1]


def test_large_values_are_read_by_rows_only_one_at_a_time(db):
    db.execute("CREATE TABLE files (id int PRIMARY KEY, content text)")
    db.execute("INSERT INTO files SELECT n, repeat('x', 40000) FROM generate_series(1, 256) n")
    assert warm(db, "SELECT content FROM files WHERE id = ?", 3)[1]
    assert warm(db, "SELECT id FROM files WHERE id < ?", 9)[1]
    assert not warm(db, "SELECT content FROM files WHERE id < ?", 9)[1]


def test_an_error_is_that_of_the_batches(db):
    sql = "SELECT id FROM documents WHERE parent = 2 AND 10 / (id - ?) > 0 AND id - 7 <> 0"
    assert warm(db, sql, 1) == ([(6,), (8,)], True)
    assert run(db, sql, 7)[0] == [(8,)]
    with pytest.raises(errors.DivisionByZero):
        run(db, sql, 6)


def test_nan_is_the_largest_number_and_equals_itself(db):
    db.execute("UPDATE documents SET score = 'NaN' WHERE id IN (6, 8)")
    db.execute("SET sqlvec.execution = rows")
    sql = "SELECT count(*), score > 1e300 FROM documents WHERE parent = 2 GROUP BY score"
    assert run(db, f"{sql} ORDER BY score")[0] == [(1, False), (2, True)]


def test_users_text_never_enters_generated_code(db, monkeypatch):
    texts, compile = [], code._compiled
    monkeypatch.setattr(code, "_compiled", lambda text: texts.append(text) or compile(text))
    name = '"secret""); raise #\n"'
    db.execute(f"CREATE TABLE {name} ({name} text PRIMARY KEY, n int)")
    db.execute(f"INSERT INTO {name} VALUES ('secret''\\', 31337)")
    sql = f"SELECT {name} || 'secret', n + 31337 AS secret FROM {name} WHERE {name} = 'secret''\\'"
    assert warm(db, sql) == ([("secret'\\secret", 62674)], True)
    assert texts and not any("secret" in text or "31337" in text for text in texts)


def test_what_python_cannot_nest_runs_in_batches(db):
    db.execute("SET sqlvec.execution = rows")
    arms = " ".join(f"WHEN {n} THEN {-n}" for n in range(150))
    assert run(db, f"SELECT CASE id {arms} END FROM chunks WHERE id = 140") == ([(-140,)], False)


@pytest.mark.parametrize("mode", ["auto", "rows"])
def test_a_recursion_stops_at_a_limit_or_a_timeout(db, mode):
    db.execute(f"SET sqlvec.execution = {mode}")
    doubling = "WITH RECURSIVE t (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t)"
    assert warm(db, f"{doubling} SELECT length(s) FROM t LIMIT 12")[0][-1] == (2048,)
    counting = "WITH RECURSIVE t (n, s) AS (SELECT 1, 'a' UNION SELECT n + 1, s FROM t)"
    assert warm(db, f"{counting} SELECT * FROM t LIMIT 1 OFFSET 9000")[0] == [(9001, "a")]
    db.execute("SET statement_timeout = 50")
    with pytest.raises(errors.QueryCanceled):
        db.execute(f"{counting} SELECT count(*) FROM t")


def test_explain_analyze_has_the_figures_of_the_way_that_ran(db):
    def explained(sql):
        lines = db.execute(f"EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) {sql}")
        return "\n".join(line for (line,) in lines)

    sql = "SELECT id, (SELECT count(*) FROM chunks WHERE document = d.id) FROM documents d WHERE {}"
    few = explained(sql.format("parent = 2"))
    assert "Compiled: true" in few
    assert "on documents (actual rows=3.00 loops=1)" in few
    assert "on chunks (actual rows=4.00 loops=3)" in few
    many = explained("SELECT body FROM chunks WHERE id < 2000")
    assert "Compiled" not in many and "(actual rows=2000.00 loops=1)" in many


def test_arithmetic_on_single_floats_is_that_on_arrays():
    def outcome(compute):
        try:
            return repr(compute())
        except errors.DataError as error:
            return error.message

    choose = random.Random(0)
    numbers = [0.0, -0.0, 1e-45, 5e-324, 3e38, -1e308, math.inf, math.nan]
    numbers += [choose.uniform(-9, 9) for _ in range(4)]
    functions = [f for name in "+-*/" for f in FUNCTIONS[name] if len(f.parameters) == 2]
    for function in (f for f in functions if set(f.parameters) <= set(FLOATS)):
        forms = [
            form(function, function.parameters, function.result) for form in (on_values, on_columns)
        ]
        for pair in itertools.product(numbers, repeat=2):
            pair = [type.nearest(x) for type, x in zip(function.parameters, pair, strict=True)]
            columns = [Column.of(t, [x]) for t, x in zip(function.parameters, pair, strict=True)]
            with np.errstate(all="raise"):
                one = outcome(lambda: forms[0](*pair))  # noqa: B023
            assert one == outcome(lambda: forms[1](columns, 1).tolist()[0]), pair  # noqa: B023
