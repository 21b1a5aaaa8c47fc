"""PEP 249, parameters, and data in and out."""

import datetime as dt
import enum
import io
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlvec
from sqlvec import errors


class Colour(enum.Enum):
    RED = 1


@pytest.fixture
def notes(db):
    db.execute(
        "CREATE TABLE notes (id bigserial PRIMARY KEY, n int, body text, meta jsonb, e vector(3))"
    )
    return db


def test_the_module_has_what_pep_249_lists(db):
    assert (sqlvec.apilevel, sqlvec.threadsafety, sqlvec.paramstyle) == ("2.0", 2, "qmark")
    assert issubclass(errors.UniqueViolation, sqlvec.IntegrityError)
    assert issubclass(db.IntegrityError, sqlvec.DatabaseError)
    given = "a", sqlvec.Binary(b"b"), 1, sqlvec.DateFromTicks(0), sqlvec.TimeFromTicks(0)
    codes = [column.type_code for column in db.execute("SELECT ?, ?, ?, ?, ?", given).description]
    assert codes == [sqlvec.STRING, sqlvec.BINARY, sqlvec.NUMBER, sqlvec.DATETIME, sqlvec.DATETIME]
    assert codes[0] != sqlvec.NUMBER


@pytest.mark.parametrize(
    "value, type_name",
    [
        *((True, "boolean"), (7, "smallint"), (70_000, "integer"), (2**40, "bigint")),
        *((2**70, "numeric"), (0.1, "double precision"), (Decimal("1.50"), "numeric")),
        *((np.int32(7), "integer"), (np.float32(0.5), "real"), (np.True_, "boolean")),
        *((b"\0\xff", "bytea"), (uuid.UUID(int=5), "uuid"), ({"a": [1, None]}, "jsonb")),
        *(([1, None, 70_000], "integer[]"), ([[0.5], [1.0]], "double precision[]")),
        *(
            (["a", "b'c"], "text[]"),
            (dt.date(2024, 2, 29), "date"),
            (dt.timedelta(1, 2), "interval"),
        ),
        (dt.datetime(2024, 1, 2, 3), "timestamp without time zone"),
        (dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), "timestamp with time zone"),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_as_it_went(db, value, type_name):
    assert db.execute("SELECT $1, pg_typeof($1)::text", (value,)).fetchone() == (value, type_name)


@pytest.mark.parametrize(
    "sql, parameters",
    [
        ("SELECT ?::jsonb ? ?, 7 % 4, '?%'", ['{"k": 1}', "k"]),
        ("SELECT $2::jsonb ? $1, 7 % 4, '?%'", ["k", '{"k": 1}']),
        ("SELECT %s ? %s, 7 %% 4, '?%%'", [{"k": 1}, "k"]),
        ("SELECT %(m)s ? %(k)s, 7 %% 4, '?%%'", {"m": {"k": 1}, "k": "k", "unused": 0}),
        ("""SELECT '{"k": 1}'::jsonb ? 'k', 7 % 4, '?%'""", None),
    ],
)
def test_parameter_styles(db, sql, parameters):
    assert db.execute(sql, parameters).fetchone() == (True, 3, "?%")


@pytest.mark.parametrize("parameters", [None, (), [], {}])
def test_empty_parameters_unescape_percent_signs_as_in_psycopg(db, parameters):
    sign = "%%" if parameters is None else "%"
    for number in range(4):  # the later ones share a plan
        cursor = db.execute(f"""SELECT {number}, '{{}}'::jsonb ? 'k', '%%s' AS "%%" """, parameters)
        assert cursor.fetchone() == (number, False, f"{sign}s")
        assert cursor.description[2].name == sign


@pytest.mark.parametrize(
    "sql, sqlstate, column, constraint",
    [
        ("INSERT INTO p VALUES (1, 1)", "23505", None, "p_pkey"),
        ("INSERT INTO p VALUES (NULL, 1)", "23502", "id", None),
        ("INSERT INTO p VALUES (0, 1)", "23514", None, "p_id_check"),
        ("INSERT INTO p VALUES (2, 9)", "23503", None, "p_up_fkey"),
        ("ALTER TABLE p ALTER up SET NOT NULL", "23502", "up", None),
        ("ALTER TABLE p ADD CONSTRAINT big CHECK (id > 5)", "23514", None, "big"),
    ],
)
def test_diag_names_what_was_violated(db, sql, sqlstate, column, constraint):
    db.execute("CREATE TABLE p (id int PRIMARY KEY CHECK (id > 0), up int REFERENCES p)")
    db.execute("INSERT INTO p VALUES (1)")
    with pytest.raises(sqlvec.IntegrityError) as caught:
        db.execute(sql)
    diag = caught.value.diag
    assert (diag.severity, diag.sqlstate, diag.schema_name) == ("ERROR", sqlstate, "public")
    assert (diag.table_name, diag.column_name, diag.constraint_name) == ("p", column, constraint)


def test_diag_has_the_fields_of_psycopg(db):
    from psycopg.errors import Diagnostic

    with pytest.raises(sqlvec.Error) as caught:
        db.execute("SELECT nothing")
    fields = {name: getattr(caught.value.diag, name) for name in dir(Diagnostic) if name[0] != "_"}
    assert fields["message_primary"] == 'column "nothing" does not exist'
    assert (fields["statement_position"], fields["table_name"]) == ("8", None)


def test_strings_and_lists_take_their_type_from_the_context(db):
    sql = "SELECT 1 + ?, ? <-> '[0,0]'::vector, 2 = ANY(?), ?::text"
    assert db.execute(sql, ("2", [3, 4], np.array([1, 2]), Colour.RED)).fetchone() == (
        3,
        5,
        True,
        "RED",
    )


@pytest.mark.parametrize(
    "sql, parameters, state",
    [
        ("SELECT ?", (), "42P02"),
        ("SELECT ?", (1, 2), "42P02"),
        ("SELECT %(a)s", {}, "42P02"),
        ("SELECT ?", "a", "42601"),
        ("SELECT ?", {"a": 1}, "42601"),
        ("SELECT ?; SELECT 2", (1,), "42601"),
        ("SELECT ?", (object(),), "42804"),
        ("SELECT ?", ("a\0b",), "22021"),
        (b"SELECT 1", None, "42601"),
    ],
)
def test_bad_parameters_are_named(db, sql, parameters, state):
    with pytest.raises(sqlvec.Error) as caught:
        db.execute(sql, parameters)
    assert caught.value.sqlstate == state


def test_fetching(db):
    cursor = db.execute("SELECT i FROM generate_series(1, 3000) i")
    assert (cursor.rowcount, cursor.statusmessage) == (3000, "SELECT 3000")
    assert [cursor.fetchone(), next(cursor), *cursor.fetchmany(2)] == [(1,), (2,), (3,), (4,)]
    assert [i for (i,) in cursor] == list(range(5, 3001))
    assert (cursor.fetchone(), cursor.fetchall(), cursor.rownumber) == (None, [], 3000)
    assert cursor.execute("SELECT 1; SELECT true").fetchall() == [(1,)]
    assert cursor.nextset()
    assert (cursor.fetchtext(), cursor.nextset()) == ([("t",)], None)
    with pytest.raises(sqlvec.ProgrammingError):
        cursor.execute("SET a.b = 1").fetchone()
    cursor.close()
    with pytest.raises(sqlvec.InterfaceError):
        cursor.execute("SELECT 1")


def test_results_outlive_their_rows_and_connection(notes):
    notes.load("notes", {"e": np.ones((2000, 3)), "meta": [{"a": []}] * 2000})
    cursor = notes.execute("SELECT e, meta FROM notes")
    notes.execute("DROP TABLE notes")
    notes.close()
    (vector, meta), second = cursor.fetchmany(2)
    assert (vector.dtype, vector.flags.owndata, vector.tolist()) == (np.float32, True, [1, 1, 1])
    meta["a"].append(1)
    assert second[1] == {"a": []}
    with pytest.raises(sqlvec.InterfaceError):
        notes.execute("SELECT 1")


def test_with_commits_or_rolls_back_and_closes(path):
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE t AS SELECT 1 AS n")
    with pytest.raises(KeyError), sqlvec.connect(path) as db:
        db.execute("DELETE FROM t")
        raise KeyError
    assert db.closed
    with sqlvec.connect(path) as db:
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]


@pytest.mark.parametrize("autocommit", [False, True])
def test_transaction_blocks_nest(path, autocommit):
    with sqlvec.connect(path, autocommit) as db:
        with db.transaction():
            db.execute("CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1)")
            with pytest.raises(errors.UniqueViolation), db.transaction():
                db.execute("INSERT INTO t VALUES (2); INSERT INTO t VALUES (1)")
            with pytest.raises(sqlvec.ProgrammingError):
                db.commit()
        assert not db.in_transaction
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]


def test_committing_a_failed_transaction_raises(path):
    with sqlvec.connect(path) as db:
        db.execute("CREATE TABLE t ()")
        with pytest.raises(errors.DivisionByZero):
            db.execute("SELECT 1 / 0")
        with pytest.raises(errors.InFailedSqlTransaction):
            db.commit()
        assert db.execute("SELECT to_regclass('t')").fetchone() == (None,)


@pytest.mark.parametrize("count", [3, 500])
def test_executemany_is_atomic_and_takes_any_iterable(notes, count):
    def rows(last):
        buffer = np.zeros(3)
        for i in range(count):
            buffer[0] = i
            yield (None if i % 2 else i * 1000), buffer
        yield 0, last

    sql = "INSERT INTO notes (n, e) VALUES (? + 1, ?)"
    with pytest.raises(errors.DataException):
        notes.executemany(sql, rows([1, 2]))
    assert notes.executemany(sql, rows(None)).rowcount == count + 1
    stored = notes.execute("SELECT n, (e::real[])[1] FROM notes ORDER BY id").fetchall()
    assert stored == [(None if i % 2 else i * 1000 + 1, i) for i in range(count)] + [(1, None)]


def test_executemany_upserts_one_row_after_another(notes):
    sql = "INSERT INTO notes (id, n) VALUES (?, 1) ON CONFLICT (id) DO UPDATE SET n = notes.n + 1"
    notes.executemany(sql, [(i % 2,) for i in range(40)])
    assert notes.execute("SELECT id, n FROM notes ORDER BY id").fetchall() == [(0, 20), (1, 20)]


COLUMNS = {"N": [1, None], "body": ["é", None], "meta": [{"a": 1}, None], "e": [[1.0, 2, 3], None]}


@pytest.mark.parametrize(
    "make", [dict, pd.DataFrame, pa.table, lambda c: pd.DataFrame(c).convert_dtypes()]
)
def test_load(notes, make):
    assert notes.load("public.NOTES", make(COLUMNS)) == 2
    rows = notes.execute("SELECT id, n, body, meta, e::text FROM notes ORDER BY id").fetchall()
    assert rows == [(1, 1, "é", {"a": 1}, "[1,2,3]"), (2, None, None, None, None)]


@pytest.mark.parametrize(
    "data, state",
    [
        ({"n": np.array([2**40])}, "22003"),
        ({"n": ["x"]}, "22P02"),
        ({"e": np.ones((2, 4))}, "22000"),
        ({"e": np.array([[1, np.nan, 2]])}, "22000"),
        ({"n": [1], "body": ["a", "b"]}, "22000"),
        ({"id": np.zeros(1000, int)}, "23505"),
        ({"n); DROP TABLE notes; --": [1]}, "42703"),
        ({"n": 5}, "42804"),
        ([(1, 2)], "42804"),
    ],
)
def test_a_bad_load_changes_nothing(notes, data, state):
    with pytest.raises(sqlvec.Error) as caught:
        notes.load("notes", data)
    assert caught.value.sqlstate == state
    assert notes.execute("SELECT count(*) FROM notes").fetchone() == (0,)


def test_a_data_frame_goes_out_and_in_again(db):
    db.execute(
        "CREATE TABLE t (big bigint, f real, ok bool, s text, at timestamptz, d date, e vector(2))"
    )
    db.execute(
        "INSERT INTO t VALUES (2^62 ::int8 + 1, 0.5, true, 'a', now(), '2024-02-29', '[1,2]')"
    )
    db.execute("UPDATE t SET big = 4611686018427387905; INSERT INTO t DEFAULT VALUES")
    frame = db.execute("SELECT * FROM t").df()
    assert (frame["big"][0], str(frame["big"].dtype)) == (2**62 + 1, "Int64")
    db.load("t", frame)
    assert db.execute("SELECT count(*) FROM t GROUP BY t::text").fetchall() == [(2,), (2,)]
    assert list(db.execute("SELECT 1 AS a, 2 AS a WHERE false").df().columns) == ["a", "a"]


def test_copy_through_a_file_object(notes):
    notes.cursor().copy("COPY notes (n, body) FROM STDIN CSV", io.BytesIO(b'1,"a,b"\n'))
    notes.cursor().copy("COPY (SELECT body FROM notes) TO STDOUT", out := io.BytesIO())
    assert out.getvalue() == b"a,b\n"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (pd.NA, None),
        (pd.NaT, None),
        (np.datetime64("NaT", "s"), None),
        (np.array(3), "3"),
        (np.array(["a"]), "{a}"),
        (np.bytes_(b"a"), "\\x61"),
        (np.longlong(3), "3"),
        (pa.scalar("a"), "a"),
        (range(2), "{0,1}"),
        ([pd.NA, Colour.RED], "{NULL,RED}"),
        ([np.float32(0.5), 2**40], "{0.5,1099511627776}"),
        (pd.Series([1, 2**60 + 1]), "{1,1152921504606846977}"),
        (pd.Series(["a"]), "{a}"),
        (pa.array([1, None]), "{1,NULL}"),
        (np.ma.array([1, 2**60 + 1], mask=[1, 0]), "{NULL,1152921504606846977}"),
        (np.array(["2020-01-02"], "M8[ns]"), '{"2020-01-02 00:00:00"}'),
    ],
)
def test_values_of_numpy_pandas_and_arrow_are_parameters(db, value, text):
    assert db.execute("SELECT ?", (value,)).fetchtext() == [(text,)]


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("?", [2**60 + 1, 0.5]),
        ("?", [Decimal("0.12345678901234567891"), 0.5]),
        ("? / 2", [1, 0.5]),
        ("sqrt(?)", [2, Decimal("0.5")]),
    ],
)
def test_executemany_stores_what_single_runs_store(db, sql, values):
    db.execute("CREATE TABLE many (n numeric); CREATE TABLE single (n numeric)")
    db.executemany(f"INSERT INTO many VALUES ({sql})", [(value,) for value in values * 9])
    for value in values:
        db.execute(f"INSERT INTO single VALUES ({sql})", (value,))
    assert set(db.execute("TABLE many")) == set(db.execute("TABLE single"))


def test_executemany_copies_nested_values_that_are_reused(notes):
    def rows():
        meta = {"seen": []}
        for n in range(2):
            meta["seen"].append(n)
            yield (meta,)

    notes.executemany("INSERT INTO notes (meta) VALUES (?)", rows())
    seen = notes.execute("SELECT meta -> 'seen' FROM notes ORDER BY id").fetchall()
    assert seen == [([0],), ([0, 1],)]


def test_executemany_stays_atomic_when_its_iterator_queries(notes):
    def rows():
        yield from ((n,) for n in range(20_000))
        yield notes.execute("SELECT min(id) FROM notes").fetchone()

    with pytest.raises(errors.UniqueViolation):
        notes.executemany("INSERT INTO notes (id) VALUES (?)", rows())
    assert notes.execute("SELECT count(*) FROM notes").fetchone() == (0,)


def test_a_bad_call_leaves_the_transaction_usable_and_bad_sql_does_not(db):
    db.execute("BEGIN")
    for parameters in [(1, 2), (object(),), "a"]:
        with pytest.raises(sqlvec.ProgrammingError):
            db.execute("SELECT ?", parameters)
    assert db.execute("SELECT 1").fetchone() == (1,)
    with pytest.raises(errors.SqlSyntaxError):
        db.execute("SELEC 1")
    with pytest.raises(errors.InFailedSqlTransaction):
        db.commit()


def test_a_cursor_in_sql_takes_parameters(db):
    db.execute("DECLARE c CURSOR WITH HOLD FOR SELECT generate_series(1, ?::int)", (3,))
    assert db.execute("MOVE 2 c").statusmessage == "MOVE 2"
    assert db.execute("FETCH ALL c").fetchall() == [(3,)]


@pytest.mark.parametrize("sql", ["SELECT gen_salt('bf')", "SHOW shared_buffers", "SET geqo = off"])
def test_what_only_postgresql_has_is_refused_by_name(db, sql):
    with pytest.raises(errors.FeatureNotSupported, match=r"gen_salt|shared_buffers|geqo"):
        db.execute(sql)


@pytest.mark.parametrize("condition", ["true", "n IS NULL", "false"])
def test_times_keep_their_dtypes_in_a_data_frame_whatever_the_rows(db, condition):
    db.execute("SET TIME ZONE 'Asia/Tokyo'")
    frame = db.execute(
        "SELECT to_timestamp(n), to_timestamp(n)::timestamp, sign(n) * interval '1 hour'"
        f" FROM (VALUES (1e11), (NULL)) v (n) WHERE {condition}"
    ).df()
    dtypes = ["datetime64[us, Asia/Tokyo]", "datetime64[us]", "timedelta64[us]"]
    assert list(map(str, frame.dtypes)) == dtypes


def test_an_option_of_another_driver_is_not_ignored(db):
    with pytest.raises(AttributeError):
        db.read_only = True


@pytest.mark.parametrize(
    ("values", "action"),
    [
        ("$1, $2, $3", "(name) DO UPDATE SET n = t.n + excluded.n"),
        ("$1, $2, $3", "(name) DO UPDATE SET n = $3 WHERE t.n < excluded.n"),
        ("$1, $2, $3", "(name) DO UPDATE SET name = (t.name::int + t.id % 3 * 40)::text"),
        ("$1, $2, $3", "(name) DO UPDATE SET code = excluded.code"),
        ("$1::varchar(1), $2, $3", "(name) DO UPDATE SET n = t.n + 1"),
        ("$1, $2::int / 2, $3", "(code) DO UPDATE SET n = t.n + 1"),
        ("$1, $2, $3", "DO NOTHING"),
    ],
)
@pytest.mark.parametrize("names", [range(20), [*range(15), 1, 14], [*range(20), "14   "]])
def test_executemany_of_an_upsert_equals_a_run_for_each_row(db, values, action, names):
    sql = f"INSERT INTO t (name, code, n) VALUES ({values}) ON CONFLICT {action} RETURNING *"
    rows = [(str(name), 100 + number, number) for number, name in enumerate(names)]

    def outcome(write):
        db.execute(
            "DROP TABLE IF EXISTS t;"
            "CREATE TABLE t (id serial, name varchar(2) UNIQUE, code int UNIQUE, n int);"
            "INSERT INTO t (name, code, n) VALUES ('1', 1, 5), ('4', 52, 0), ('50', 50, 0)"
        )
        try:
            return write(), db.execute("SELECT * FROM t ORDER BY id").fetchall()
        except sqlvec.IntegrityError as error:
            return error.detail

    assert outcome(lambda: db.executemany(sql, rows, returning=True).fetchall()) == outcome(
        lambda: [found for row in rows for found in db.execute(sql, row)]
    )


def test_a_closed_cursor_keeps_its_count_and_parsers_read_text(db):
    with db.cursor() as cursor:
        cursor.parsers = {3802: str.upper}
        assert cursor.execute("""SELECT '"a"'::jsonb, NULL::jsonb, 1""").fetchall() == [
            ('"A"', None, 1)
        ]
    assert (cursor.rowcount, cursor.description) == (1, None)


@pytest.mark.parametrize("action", ["NOTHING", "UPDATE SET n = 1"])
def test_parameters_choose_the_index_of_an_upsert(db, action):
    """PostgreSQL gives the same, as long as it plans each run with its values."""
    db.execute("""
        CREATE TABLE t (k int, kind varchar(9), n bigint DEFAULT 0);
        CREATE UNIQUE INDEX a ON t (k) WHERE kind = 'a' AND n >= 0;
        CREATE UNIQUE INDEX b ON t (k) WHERE kind = 'b' AND n >= 0;
    """)
    sql = f"INSERT INTO t VALUES (1, ?) ON CONFLICT (k) WHERE kind = ? AND n >= ? DO {action}"
    db.executemany(sql, [("a", "a", 0), ("b", "b", 0)] * 2)
    n = int(action != "NOTHING")
    assert db.execute("TABLE t ORDER BY kind").fetchall() == [(1, "a", n), (1, "b", n)]
    for values, error in [
        (("a", "b", 0), sqlvec.errors.UniqueViolation),
        (("a", "c", 0), sqlvec.errors.InvalidColumnReference),
        (("a", None, 0), sqlvec.errors.InvalidColumnReference),
        (("a", "a", -1), sqlvec.errors.InvalidColumnReference),
    ]:
        with pytest.raises(error), db.transaction():
            db.execute(sql, values)


@pytest.mark.parametrize("symbol", ["=", "<>", "<", "<=", ">", ">="])
def test_a_filter_on_floats_agrees_with_the_comparison_as_a_value(db, symbol):
    db.execute("CREATE TABLE t AS SELECT unnest('{-inf,0,1,inf,NaN,NULL}'::float8[]) AS x")
    for value in (0.0, float("inf"), float("nan")):
        judged = db.execute(f"SELECT x::text, x {symbol} ? FROM t", (value,)).fetchall()
        kept = db.execute(f"SELECT x::text FROM t WHERE x {symbol} ?", (value,)).fetchall()
        assert kept == [(x,) for x, holds in judged if holds]
