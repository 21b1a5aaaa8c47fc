"""What the parser does beyond PostgreSQL's grammar, which tests/sql/syntax.sql pins."""

import random
from pathlib import Path

import pytest

import sqlvec
from sqlvec import errors
from sqlvec.sql import syntax as s
from sqlvec.sql.parser import parse, parse_expression, split_statements
from sqlvec.sql.parser.reader import MAX_CHAIN, MAX_DEPTH
from tests.oracle import read_cases


def same(sql, plain, placeholders=False):
    return parse(sql, placeholders).statements == parse(plain).statements


def test_where_may_follow_limit():
    assert same(
        "SELECT a FROM t ORDER BY a LIMIT 5 OFFSET 1 WHERE b FOR UPDATE",
        "SELECT a FROM t WHERE b ORDER BY a LIMIT 5 OFFSET 1 FOR UPDATE",
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a FROM t WHERE a LIMIT 1 WHERE b",
        "SELECT a FROM t UNION SELECT a FROM u LIMIT 1 WHERE b",
        "(SELECT a FROM t) LIMIT 1 WHERE b",
    ],
)
def test_a_late_where_needs_one_unfiltered_select(sql):
    with pytest.raises(errors.SqlSyntaxError):
        parse(sql)


@pytest.mark.parametrize(
    ("sql", "numbered", "style"),
    [
        ("SELECT m ? ?, m ?| ?, m @? ?", "SELECT m ? $1, m ?| $2, m @? $3", "qmark"),
        ("SELECT a=?, ?||'x', ?|1, -?::int", "SELECT a=$1, $2||'x', $3|1, -$4::int", "qmark"),
        ("SELECT '?', a % 2 /* ? */, e<=>?", "SELECT '?', a % 2, e<=>$1", "qmark"),
        ("SELECT 1 LIMIT ? WHERE a = ?", "SELECT 1 WHERE a = $2 LIMIT $1", "qmark"),
        ("SELECT a=%s, a%%%s, m ? %s, '5%%'", "SELECT a=$1, a % $2, m ? $3, '5%'", "format"),
        ("SELECT a <%%> %s, '%s'", "SELECT a <%> $1, '%s'", "format"),
        ("SELECT %(b)s, %(a)s, %(b)s", "SELECT $1, $2, $1", "pyformat"),
        ("SELECT m ? $2, '%%'", "SELECT m ? $2, '%%'", "numeric"),
    ],
)
def test_placeholders(sql, numbered, style):
    script = parse(sql, placeholders=True)
    assert same(sql, numbered, placeholders=True)
    assert (script.style, script.parameter_count) == (style, parse(numbered).parameter_count)


def test_parameter_names_are_in_the_order_of_first_use():
    assert parse("SELECT %(b)s, %(a)s, %(b)s", True).parameter_names == ("b", "a")


@pytest.mark.parametrize("sql", ["SELECT ?, $1", "SELECT %s, ?", "SELECT %s, %(a)s"])
def test_styles_do_not_mix(sql):
    with pytest.raises(errors.SqlSyntaxError):
        parse(sql, placeholders=True)


def test_without_parameters_the_text_is_not_touched():
    assert same("SELECT a %s, m ? k", "SELECT a % s, m ? k")
    assert parse_expression("'%%'") == s.Literal("string", "%%")


@pytest.mark.parametrize(
    ("sql", "feature"),
    [
        ("CREATE CONSTRAINT TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()", "TRIGGER"),
        ("CREATE POLICY p ON t USING (true)", "row-level security"),
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "row-level security"),
        ("CREATE FUNCTION f() RETURNS int AS $$BEGIN END$$ LANGUAGE plperl", "plperl"),
        ("CREATE TABLE t (a int) PARTITION BY RANGE (a)", "partitioning"),
        ("CREATE TYPE p AS (x int)", "composite type"),
        ("DO LANGUAGE plperl $$1$$", "DO"),
        ("GRANT ALL ON t TO someone", "GRANT"),
        ("SELECT * FROM t TABLESAMPLE system (1)", "TABLESAMPLE"),
        ("SELECT json_value(j, '$.a')", "JSON_VALUE"),
    ],
)
def test_refusals_name_the_feature(sql, feature):
    with pytest.raises(errors.FeatureNotSupported, match=feature):
        parse(sql)


@pytest.mark.parametrize(
    "marked",
    ["SELECT 1; SELECT 'é', ^, 2", "SELECT 1 < 2 ^< 3", "SELECT (1^", "DELETE FROM t ^LIMIT 1"],
)
def test_errors_point_at_the_token(marked):
    with pytest.raises(errors.SqlSyntaxError) as caught:
        parse(marked.replace("^", ""))
    assert caught.value.position == marked.index("^") + 1


def test_mutated_statements_fail_only_with_sql_errors():
    generator = random.Random(0)
    cases = [sql.split() for sql, _ in read_cases(Path(__file__).parent / "syntax.sql")]
    outcomes = set()
    for _ in range(1000):
        words, other = (list(case) for case in generator.choices(cases, k=2))
        start = generator.randrange(len(words))
        words[start : start + generator.randrange(3)] = generator.choices(other, k=2)
        try:
            outcomes.add(type(parse(" ".join(words))))
        except sqlvec.Error as error:
            outcomes.add(type(error))
    assert {s.Script, errors.SqlSyntaxError} <= outcomes


def test_stored_text_parses_back():
    (table,) = parse("CREATE TABLE t (a int DEFAULT 7 %% 4 -- why\n NOT NULL)", True).statements
    default = table.elements[0].default
    assert default.text == "7 % 4"
    assert parse_expression(default.text) == default.expression


def test_long_chains_are_flat():
    assert len(parse_expression(" OR ".join(["a = 1"] * 2000)).operands) == 2000


def test_a_run_of_numbers_reads_as_its_items_do():
    generator = random.Random(0)
    spellings = ["0", "-0", "007", "-12", "1.50", "-0.0", "2e-3", "1E3", "0x10", "1 + 1"]
    items = generator.choices(spellings, weights=[30, 1, 1, 30, 30, 30, 30, 1, 1, 1], k=500)
    array = parse_expression(f"ARRAY[{', '.join(items)}]")
    assert array.elements == tuple(map(parse_expression, items))


@pytest.mark.parametrize(
    ("opening", "closing"), [("(", " + 0)"), ("abs(", ")"), ("CASE WHEN true THEN ", " END")]
)
def test_nesting_works_up_to_the_limit(opening, closing):
    def nested(depth):
        return f"SELECT {opening * depth}1{closing * depth}"

    with sqlvec.connect(":memory:") as db:
        assert db.execute(nested(MAX_DEPTH)).fetchall() == [(1,)]
    with pytest.raises(errors.StatementTooComplex):
        parse(nested(MAX_DEPTH + 1))


@pytest.mark.parametrize("link", [" + 0", " UNION SELECT 1"])
def test_chains_work_up_to_the_limit(link):
    with sqlvec.connect(":memory:") as db:
        assert db.execute("SELECT 1" + link * MAX_CHAIN).fetchall() == [(1,)]


def test_a_function_body_keeps_its_own_parameters():
    assert parse("CREATE FUNCTION f(int) RETURNS int RETURN $1 + 1").parameter_count == 0


def test_inputs_that_would_take_exponential_time():
    assert parse_expression("ARRAY[" * 100 + "1" + "]" * 100).elements
    with pytest.raises(errors.SqlSyntaxError):
        parse("SELECT 1 FROM t" + " JOIN t" * 100)
    with pytest.raises(errors.StatementTooComplex):
        parse_expression("(" * 50 + "a" + " BETWEEN b AND c)" * 50)


@pytest.mark.parametrize(
    ("text", "statements", "rest"),
    [
        ("SELECT 1;; -- done", ["SELECT 1;"], ""),
        ("/* ; */ SELECT $$;$$; SELECT 'a;", ["SELECT $$;$$;"], "SELECT 'a;"),
        ("SELECT E'\\';'; /* open;", ["SELECT E'\\';';"], "/* open;"),
        ("SELECT (1;", [], "SELECT (1;"),
        ("f BEGIN ATOMIC CASE END; END; BEGIN;", ["f BEGIN ATOMIC CASE END; END;", "BEGIN;"], ""),
    ],
)
def test_split_statements(text, statements, rest):
    assert split_statements(text) == (statements, rest)
