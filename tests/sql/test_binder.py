"""What recorded answers cannot show: parameter types, the shapes of plans, and stored text."""

import numpy as np
import pytest

import sqlvec
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.binder import SequenceParameter, bind, bind_table_expression
from sqlvec.sql.deparse import deparse
from sqlvec.sql.parser import parse
from sqlvec.sql.tree import substitute, walk
from sqlvec.types.base import UNKNOWN
from sqlvec.types.environment import environment
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT2, INT8

FLOATS, SMALL, LARGE = map(SequenceParameter, (FLOAT8, INT2, INT8))
STRINGS = SequenceParameter(UNKNOWN)

SCHEMA = """
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TABLE t (
    id int PRIMARY KEY, b bigint, n numeric(6,2), x text, v varchar(5), c char(3), o bool, a int[],
    j jsonb, at timestamptz, m mood, "Order" bit(3), e vector(2), h halfvec(2)
);
CREATE FUNCTION nearest(q vector, k int) RETURNS TABLE (id int) LANGUAGE sql
    AS 'SELECT id FROM t ORDER BY e <=> q LIMIT k'
"""


@pytest.fixture(scope="module")
def db():
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute(SCHEMA)
        db.execute("SELECT FROM t")  # which loads the catalog, for `names`
        yield db


@pytest.fixture
def names(db):
    token = environment.set(db._session)
    yield db._session.names()
    environment.reset(token)


def bound(names, sql, *types):
    return bind(parse(sql, placeholders=False).statements[0], names, types)


def spine(plan):
    return [type(plan).__name__, *(spine(plan.source) if isinstance(plan, p.Pipe) else ())]


@pytest.mark.parametrize(
    ("sql", "given", "expected"),
    [
        ("SELECT $1", UNKNOWN, "text"),
        ("SELECT 1", UNKNOWN, "text"),
        ("SELECT $1 IS NULL", UNKNOWN, "text"),
        ("SELECT FROM t WHERE $1 IS NULL OR id = $1", UNKNOWN, "integer"),
        ("SELECT FROM t WHERE at > $1", UNKNOWN, "timestamp with time zone"),
        ("SELECT FROM t WHERE m IN ($1, 'low')", UNKNOWN, "mood"),
        ("SELECT FROM t WHERE j @> $1", UNKNOWN, "jsonb"),
        ("SELECT FROM t WHERE id = ANY($1)", UNKNOWN, "integer[]"),
        ("SELECT FROM t LIMIT $1", UNKNOWN, "bigint"),
        ("SELECT jsonb_build_object('k', $1)", UNKNOWN, "text"),
        ("SELECT id FROM t UNION SELECT $1", UNKNOWN, "integer"),
        ("INSERT INTO t (at) SELECT $1", UNKNOWN, "timestamp with time zone"),
        ("INSERT INTO t (n) VALUES ($1)", UNKNOWN, "numeric"),
        ("SELECT $1", FLOATS, "double precision[]"),
        ("SELECT unnest($1)", STRINGS, "text[]"),
        ("SELECT e <=> $1 FROM t", FLOATS, "vector"),
        ("SELECT $1 <-> h FROM t", FLOATS, "halfvec"),
        ("SELECT cosine(e, $1) FROM t", SMALL, "vector"),
        ("SELECT $1 <=> $1", FLOATS, "vector"),
        ("SELECT vector_dims($1)", FLOATS, "vector"),
        ("SELECT $1::vector", FLOATS, "vector"),
        ("SELECT $1::sparsevec", FLOATS, "sparsevec"),
        ("SELECT * FROM nearest($1, 5)", FLOATS, "vector"),
        ("SELECT id = ANY($1) FROM t", SMALL, "integer[]"),
        ("SELECT id = ANY($1) FROM t", LARGE, "bigint[]"),
        ("SELECT m = ANY($1) FROM t", STRINGS, "mood[]"),
        ("SELECT a && $1 FROM t", SMALL, "integer[]"),
        ("SELECT a || $1 FROM t", SMALL, "integer[]"),
        ("SELECT j ?| $1 FROM t", STRINGS, "text[]"),
        ("SELECT j @> $1 FROM t", STRINGS, "jsonb"),
        ("UPDATE t SET j = $1", SMALL, "jsonb"),
    ],
)
def test_a_parameter_takes_its_type_from_the_context(names, sql, given, expected):
    result = bound(names, sql, given)
    assert list(map(repr, result.parameter_types)) == [expected]
    for node in walk(result.plan):
        assert type(node).__module__ in (e.__name__, p.__name__)
        assert not isinstance(node, e.Param) or node.type == result.parameter_types[0]
        if given is not UNKNOWN:
            assert not (isinstance(node, e.Cast) and isinstance(node.operand, e.Param))


@pytest.mark.parametrize(
    ("sql", "value", "sqlstate"),
    [
        ("SELECT FROM t WHERE id = ?", [1], "42883"),
        ("SELECT FROM t WHERE x = ANY(?)", [1], "42883"),
        ("SELECT upper(?)", ["a"], "42883"),
        ("INSERT INTO t (id) VALUES (?)", [1], "42804"),
        ("INSERT INTO t (id, e) VALUES (1, ?)", np.ones(3), "22000"),
        ("SELECT FROM t WHERE id = ?", "one", "22P02"),
    ],
)
def test_a_parameter_that_does_not_fit_is_refused(db, sql, value, sqlstate):
    with pytest.raises(sqlvec.Error) as caught:
        db.execute(sql, (value,))
    assert caught.value.sqlstate == sqlstate


def test_a_search_is_bound_lean(names):
    sql = "SELECT upper(x), e <=> $1 AS distance FROM t WHERE o ORDER BY distance LIMIT 10"
    assert spine(bound(names, sql, FLOATS).plan) == ["Project", "Limit", "Sort", "Filter", "Scan"]


def test_a_function_is_inlined_with_its_arguments(names):
    plan = bound(names, "SELECT * FROM nearest($1, 5)", FLOATS).plan
    assert spine(plan) == ["Project", "Project", "Limit", "Sort", "Scan"]
    limit = plan.source.source
    assert limit.count == e.Const(INT8, 5)
    assert deparse(limit.source.keys[0].expression) == "(e <=> $1)"


def test_an_in_list_is_one_constant(names):
    items = list(range(2000))
    plan = bound(names, f"SELECT FROM t WHERE b IN ({str(items)[1:-1]})").plan
    assert plan.source.condition.array.value == items


def test_locks_are_found_in_subqueries(names):
    result = bound(names, "SELECT (SELECT id FROM t FOR SHARE NOWAIT)")
    assert result.locks_rows
    assert not bound(names, "SELECT id FROM t").locks_rows


def test_a_cached_plan_reads_time_literals_again(db):
    answers = []
    for zone in ("Asia/Tokyo", "UTC"):
        db.execute(f"SET TIME ZONE '{zone}'")
        answers += db.execute("SELECT extract(epoch FROM timestamptz '1970-01-02')").fetchone()
    assert answers == [15 * 3600, 24 * 3600]


@pytest.mark.parametrize(
    ("sql", "culprit"),
    [
        ("SELECT id, nothing FROM t", "nothing"),
        ("SELECT id FROM t WHERE b > 'many'", "'many'"),
        ("SELECT 1 FROM t, absent", "absent"),
        ("SELECT 1, upper(id) FROM t", "upper"),
        ("SELECT 1 FROM t WHERE max(id) > 1", "max"),
    ],
)
def test_an_error_points_at_its_cause(db, sql, culprit):
    with pytest.raises(sqlvec.Error) as caught:
        db.execute(sql)
    assert caught.value.position == sql.index(culprit) + 1


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("id > -1 AND b < 5000000000", "((id > '-1'::integer) AND (b < '5000000000'::bigint))"),
        ("n > 1.5 OR n < 0", "((n > 1.5) OR (n < (0)::numeric))"),
        ("x NOT IN ('a', 'it''s')", "(x <> ALL (ARRAY['a'::text, 'it''s'::text]))"),
        ("b IN (1, 2)", "(b = ANY (ARRAY[(1)::bigint, (2)::bigint]))"),
        ("v LIKE 'a%'", "((v)::text ~~ 'a%'::text)"),
        ("c = 'ab'", "(c = 'ab'::bpchar)"),
        ("\"Order\" = B'101'", '("Order" = \'101\'::"bit")'),
        ("o IS NOT TRUE AND x IS NOT NULL", "((o IS NOT TRUE) AND (x IS NOT NULL))"),
        ("a[:2] = ARRAY[-id, a[1]]", "(a[:2] = ARRAY[(- id), a[1]])"),
        ("at < current_timestamp", "(at < CURRENT_TIMESTAMP)"),
        ("e::halfvec(2)", "(e)::halfvec(2)"),
        ("at > '2020-01-01' AND extract(year FROM at) > 1", None),
        ("b IN (1, 2, id) AND v IN ('a', NULL) AND id = ANY (a) AND m IN ('low', 'high')", None),
        ("id = ANY ('{}') OR id = ANY ('{{1},{2}}') OR a <> ARRAY[]::int[]", None),
        ("CASE id WHEN 1 THEN 'a' WHEN 2.5 THEN x END", None),
        ("CASE floor(random() * 2) WHEN 0 THEN 'a' WHEN 1 THEN 'b' END", None),
        ("coalesce(nullif(x, ''), greatest(v, c)) || nullif(id, b) || id", None),
        ("id IS NOT DISTINCT FROM b AND (id, x) < (1, 'a') AND (NOT o) IS FALSE", None),
        ("j['a'][0] -> 'b' #>> '{c}' = E'back\\\\slash'", None),
        ("trim(x) = substring(x FROM 2) AND position('a' IN x) > 0 AND left(x, 1) = user", None),
        ("at AT TIME ZONE 'UTC' - interval '1' day < localtimestamp(2)", None),
        ("concat_ws('-', VARIADIC a) || make_interval(days => id)::text", None),
        ("v::varchar || 'abc'::varchar(2) || n::numeric(3,1) || (a[1:2])[1]", None),
        ("to_tsvector('english', x) @@ 'a & b' AND ROW(id, x) = ANY (ARRAY[ROW(1, x)])", None),
    ],
)
def test_stored_text_binds_to_the_same_expression(names, written, stored):
    table = names.relation(None, "t")
    first = bind_table_expression(written, "using", table, names)
    text = deparse(first.expression)
    assert text == (stored or text)
    second = bind_table_expression(text, "using", table, names)
    columns = {new.id: old for (_, old), (_, new) in zip(first.row, second.row, strict=True)}
    if isinstance(first.expression, e.Let):
        columns[second.expression.column.id] = first.expression.column
        assert substitute(second.expression.body, columns) == first.expression.body
    else:
        assert substitute(second.expression, columns) == first.expression
