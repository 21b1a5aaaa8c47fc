"""Operators and results that do not fit in memory give the answers of those that do."""

import gc
import os
import re
import resource
import shutil
import stat
import tempfile
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

import sqlvec
from sqlvec.executor.spill import file
from sqlvec.repl import display
from tests.server.process import PASSWORD, connect, wait_for
from tests.spilling import RECORDED, recorded_differences, spilling

# A value of each type, from a number below 13. Some are equal without being the same.
VALUES = {
    "bool": "n % 2 = 0",
    "int2": "n",
    "int8": "n * 700000000000000000 - 4",
    "float4": "(ARRAY['NaN', '-0', '0', 'Infinity', n::text])[1 + n % 5]",
    "float8": "n / 4.0",
    "numeric": "CASE n WHEN 7 THEN 'NaN' ELSE round(n / 2, n % 3) END",
    "text": "repeat('é', n * n)",
    "char(4)": "n / 2",
    "bytea": "decode(md5(n::text), 'hex')",
    "uuid": "md5(n::text)",
    "date": "date '2000-01-01' + n",
    "time": "time '10:00' + n * interval '1 hour'",
    "timestamptz": "to_timestamp(n * 1e8)",
    "interval": "CASE n % 2 WHEN 0 THEN n / 2 * interval '1 day' ELSE n / 2 * interval '24 h' END",
    "jsonb": "jsonb_build_object('a', ARRAY[round(n / 2, n % 2), NULL])",
    "int[]": "array_fill(n, ARRAY[2], ARRAY[n % 3])",
    "text[]": "ARRAY[n::text, NULL]",
    "vector(2)": "ARRAY[n % 3, n]",
    "vector": "array_fill(n, ARRAY[1 + n % 2])",
    "halfvec(2)": "ARRAY[n % 3, n]",
    "sparsevec(9)": "'{2:' || n || '}/9'",
    "bit(5)": "n",
    "tsvector": "'w' || n || ':3'",
    "tsquery": "'a & w' || n",
    "mood": "(ARRAY['sad', 'calm', 'glad'])[1 + n % 3]",
    "record": "ROW(n % 2, 'x' || n)",
    "json": "'[ ' || n || ']'",
    "jsonpath": "'$[' || n || '] ? (@ like_regex \"a+\" || @.abs() > 1.5)'",
}
UNORDERED = "json", "jsonpath"  # which can only be carried along
CARRYING = [
    "SELECT id, v::text FROM t ORDER BY id % 3 DESC, k NULLS FIRST",
    "SELECT b.v FROM t a JOIN t b USING (k) WHERE a.id = b.id + 4",
]
COMPARING = [
    "SELECT id, v FROM t ORDER BY v DESC OFFSET 3",
    "SELECT DISTINCT ON (v) v, id FROM t",
    "SELECT a.id, b.id, b.v FROM t a LEFT JOIN t b ON a.v = b.v AND a.k < b.k",
]


def load(db, type, rows=16):
    cast = "" if type == "record" else f"::{type}"
    db.execute(
        f"""CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad'); SET sqlvec.execution = batches;
        CREATE TABLE numbers AS SELECT id, nullif(id % 4, 3) AS k, id * 7 % 13 AS n
        FROM generate_series(1, {rows}) id"""
    )
    query = f"SELECT id, k, CASE WHEN n <> 5 THEN ({VALUES[type]}){cast} END AS v FROM numbers"
    if cast:
        db.execute(f"CREATE TABLE t (id int, k int, v {type}); INSERT INTO t {query}")
    else:
        query = f"WITH t AS ({query}) "
    return "" if cast else query


def agree(db, sql, allowance):
    expected = db.execute(sql).fetchtext()
    with spilling(allowance):
        assert db.execute(sql).fetchtext() == expected != [], sql
        with pytest.raises(sqlvec.OperationalError, match="temp_file_limit"):  # so it does spill
            db.execute(f"SET LOCAL temp_file_limit = 0; EXPLAIN ANALYZE {sql}")


@pytest.mark.parametrize("type", VALUES)
def test_every_type_spills(db, type):
    prefix = load(db, type)
    for sql in CARRYING + COMPARING * (type not in UNORDERED):
        agree(db, prefix + sql, 150)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a.id, b.id FROM t a FULL JOIN t b ON a.id = b.id + 60 AND a.k = b.k ORDER BY 1, 2",
        "SELECT a.id, b.id FROM t a JOIN t b ON a.k IS NOT DISTINCT FROM b.k AND a.id + b.id = 98",
        "SELECT a.id, b.v FROM t a LEFT JOIN t b ON b.id > a.id + 95",
        "SELECT id FROM t a WHERE EXISTS (SELECT FROM t b WHERE a.k = b.k AND b.id > 2 * a.id)",
        "SELECT id FROM t a WHERE NOT EXISTS (SELECT FROM t b WHERE a.v = b.v AND b.id > a.id)",
        "SELECT id, (id, k) NOT IN (SELECT id + 8, k FROM t) FROM t",
        "SELECT id FROM t WHERE id = 1 OR id IN (SELECT id * 7 FROM t)",
        "SELECT count(*), avg(id), avg(id / 4.0::real), avg(id * interval '1 day') FROM t",
        "SELECT avg(ARRAY[id, 1]::vector) FILTER (WHERE id > 9), max(v) FROM t GROUP BY k",
        "SELECT id / 2, sum(k), bit_xor(id) FROM t GROUP BY 1 ORDER BY 1",
        """SELECT k, count(DISTINCT v) FILTER (WHERE id < 20), avg(DISTINCT id % 9), count(*),
        array_agg(id ORDER BY v, id), string_agg(DISTINCT v, ''), stddev(id)
        FROM t GROUP BY k ORDER BY k""",
        "SELECT percentile_cont(0.3) WITHIN GROUP (ORDER BY id DESC), count(DISTINCT id) FROM t",
        "SELECT id / 3, k FROM t UNION SELECT id / 5, k FROM t",
        "SELECT k FROM t EXCEPT ALL SELECT k FROM t WHERE id > 7 ORDER BY 1",
        "SELECT k FROM t INTERSECT ALL SELECT k FROM t WHERE id % 7 = 0 ORDER BY 1",
        "SELECT id / 2 FROM t INTERSECT SELECT k * 9 FROM t ORDER BY 1",
        "SELECT k FROM t EXCEPT SELECT id FROM t ORDER BY 1",
        "SELECT id, v, sum(id) OVER (PARTITION BY id / 5 ORDER BY v ROWS 2 PRECEDING) FROM t",
        """SELECT v, row_number() OVER w, rank() OVER w, dense_rank() OVER w, sum(id) OVER w,
        max(v) FILTER (WHERE id > 60) OVER w, avg(id) OVER w, ntile(7) OVER w, lag(v) OVER w,
        lead(id, 30, 0) OVER w FROM t WINDOW w AS (ORDER BY least(id / 3, 9) DESC)""",
        """SELECT id, count(k) OVER (w ROWS UNBOUNDED PRECEDING),
        last_value(v) OVER (w ROWS 2 PRECEDING),
        array_agg(id) OVER (w ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING EXCLUDE TIES)
        FROM t WINDOW w AS (PARTITION BY id > 9 ORDER BY id / 2) ORDER BY id""",
        """SELECT q, ts_rank_cd('a:1 w1:2', q)
        FROM (SELECT ('a & w' || id)::tsquery q FROM t OFFSET 0) ORDER BY 2""",
        "SELECT v, row_number() OVER (), avg(k) OVER (), stddev(k) OVER () FROM t",
        "WITH c AS MATERIALIZED (SELECT * FROM t) SELECT * FROM c UNION ALL SELECT * FROM c",
        """WITH RECURSIVE r AS (SELECT id, v FROM t UNION ALL SELECT id * 4, v FROM r WHERE id < 50)
        SELECT * FROM r ORDER BY 1, 2""",
    ],
)
def test_every_operator_spills(db, sql):
    load(db, "text", 100)
    agree(db, sql, 700)


def test_many_runs_and_parts_agree_with_numpy(small):
    keys = np.random.default_rng(0).zipf(1.3, 40_000) % 5000
    small.execute("CREATE TABLE t (id int, k int)")
    small.load("t", {"id": np.arange(len(keys)), "k": keys})
    small.execute("SET temp_file_limit = 0")
    queries = {
        "SELECT id FROM t ORDER BY k": keys.argsort(kind="stable"),
        "SELECT count(*) FROM t GROUP BY k, id % 9 ORDER BY k, id % 9": np.unique(
            keys * 9 + np.arange(len(keys)) % 9, return_counts=True
        )[1],
        "SELECT b.k FROM t a LEFT JOIN t b ON a.k = b.id": keys[keys],
    }
    for sql in queries:
        with pytest.raises(sqlvec.OperationalError, match="temp_file_limit"):
            small.execute(sql)
    small.execute("RESET temp_file_limit")
    for sql, expected in queries.items():
        assert [value for (value,) in small.execute(sql)] == expected.tolist()


@pytest.mark.slow
def test_recorded_joins_spill():
    with spilling(60) as writes:
        assert [*recorded_differences(RECORDED / "executor_joins.sql")] == []
    assert len(writes) > 500


@pytest.fixture(scope="module")
def wide():
    """A table of 12 MB, and statements that may use a third of that."""
    with sqlvec.connect(":memory:", autocommit=True) as db:
        db.execute(
            """CREATE TABLE t AS SELECT id, repeat(md5(id::text), 125) AS body
            FROM generate_series(1, 3000) id; CREATE INDEX ON t (id);
            SET sqlvec.statement_memory = '4MB'"""
        )
        yield db


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("SELECT * FROM t", 3000),
        ("SELECT * FROM t WHERE id > 1000", 2000),
        ("SELECT id FROM t WHERE upper(body) LIKE 'C4CA4238%'", 1),
        ("SELECT repeat(md5(id::text), 125) FROM t", 3000),
        ("SELECT * FROM t ORDER BY body", 3000),
        ("SELECT * FROM t ORDER BY body LIMIT 5", 5),
        pytest.param("SELECT * FROM t a JOIN t b USING (body)", 3000, marks=pytest.mark.slow),
        pytest.param("SELECT body, count(*) FROM t GROUP BY body", 3000, marks=pytest.mark.slow),
    ],
)
def test_memory_stays_within_the_limit(wide, sql, count):
    wide.execute("SELECT max(upper(body)) FROM t WHERE id < 9")  # imports and caches
    tracemalloc.start()
    try:
        assert sum(1 for _ in wide.execute(sql)) == count
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - kept < 4 << 20


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id FROM t ORDER BY -id",
        "SELECT DISTINCT ON (id % 999) id, rank() OVER (ORDER BY id) FROM t",
        "SELECT count(*) FROM t a JOIN t b ON a.id + 0 = b.id + 1",
        "UPDATE t SET id = id",
        "DELETE FROM t",
    ],
)
def test_columns_that_nothing_reads_take_no_room(wide, sql):
    wide.execute("BEGIN; SET LOCAL temp_file_limit = 0")
    try:
        assert wide.execute(sql).rowcount > 0
    finally:
        wide.execute("ROLLBACK")


def temporary_files():
    """The descriptors of files that have no name."""
    found = []
    for descriptor in map(int, os.listdir("/dev/fd")):
        try:
            status = os.fstat(descriptor)
        except OSError:  # that of the listing
            continue
        if stat.S_ISREG(status.st_mode) and not status.st_nlink:
            found.append((descriptor, stat.S_IMODE(status.st_mode)))
    return set(found)


LARGE = "SELECT g, g::text AS s FROM generate_series(1, 9000) g"
ROWS = [(g, str(g)) for g in range(1, 9001)]


@pytest.fixture
def small(db):
    db.execute("SET sqlvec.statement_memory = '1MB'")
    return db


def test_a_large_result_is_in_a_private_file_that_goes_with_it(small):
    before = temporary_files()
    cursor = small.execute(f"{LARGE} ORDER BY -g DESC")
    assert [mode for _, mode in temporary_files() - before] == [0o600]
    assert cursor.rowcount == 9000
    small.close()
    assert [cursor.fetchone(), *cursor.fetchmany(4000), next(cursor)] == ROWS[:4002]
    assert cursor.fetchtext(1) == [("4003", "4003")]
    assert [*cursor.df().itertuples(index=False, name=None)] == ROWS[4003:]
    assert cursor.fetchall() == []
    cursor.close()
    assert temporary_files() <= before


def test_a_large_result_is_of_one_snapshot_and_its_writes_are_done(small):
    small.execute("CREATE TABLE t (g int, s text)")
    written, read = small.execute(f"INSERT INTO t {LARGE} RETURNING *"), small.execute("TABLE t")
    small.execute("DROP TABLE t")
    assert written.fetchall() == [*read] == ROWS


def test_a_large_cursor_scrolls_and_goes_with_its_connection(small):
    before = temporary_files()
    small.execute(f"DECLARE c SCROLL CURSOR WITH HOLD FOR {LARGE}")
    for command, rows in [
        ("FETCH 700", ROWS[:700]),
        ("FETCH BACKWARD 650", ROWS[698:48:-1]),
        ("FETCH ABSOLUTE -2", [ROWS[-2]]),
        ("FETCH ALL", ROWS[-1:]),
        ("FETCH NEXT", []),
        ("FETCH BACKWARD ALL", ROWS[::-1]),
    ]:
        assert [*small.execute(f"{command} FROM c")] == rows
    assert temporary_files() - before
    small.close()
    assert temporary_files() <= before


def test_files_close_when_a_statement_fails_or_stops_early(small):
    before = temporary_files()
    ordered = f"WITH c AS MATERIALIZED ({LARGE} ORDER BY 2)"
    assert small.execute(f"{ordered} SELECT g FROM c LIMIT 1").fetchall() == [(1,)]
    assert temporary_files() <= before
    with pytest.raises(sqlvec.DataError):
        small.execute(f"{ordered} SELECT g::text, 1 / (g - 999) FROM c")
    assert temporary_files() <= before


@pytest.mark.parametrize("sql", [LARGE, f"SELECT max(g) FROM ({LARGE} ORDER BY 2 OFFSET 1)"])
def test_a_full_disk_is_an_error(small, sql):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(sqlvec.OperationalError, match="write to a temporary file") as error:
            small.execute(sql)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.sqlstate == "53100"
    assert small.execute(sql).fetchone()


def test_the_last_of_a_disk_is_spared(small, monkeypatch):
    disk = shutil.disk_usage(tempfile.gettempdir())
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk._replace(free=1 << 20))
    monkeypatch.setattr(file, "_BYTES_BETWEEN_LOOKS", 10_000)
    with pytest.raises(sqlvec.OperationalError, match="the disk is nearly full"):
        small.execute(LARGE)


def test_a_large_portal_is_sent_in_parts_and_goes_with_its_client(path):
    sqlvec.connect(path).close()
    with sqlvec.serve(path, port=0, password=PASSWORD) as server:
        gc.disable()
        try:
            with closing(connect(server, autocommit=False)) as db:
                before = temporary_files()
                db.execute("SET sqlvec.statement_memory = '1MB'")
                assert (
                    db.execute(LARGE).fetchall()
                    == db.execute(LARGE, binary=True).fetchall()
                    == ROWS
                )
                db.execute(f"DECLARE c CURSOR FOR {LARGE}; SAVEPOINT s")
                assert db.execute("FETCH 5000 FROM c").fetchall() == ROWS[:5000]
                assert temporary_files() - before
            wait_for(lambda: temporary_files() <= before)
        finally:
            gc.enable()


@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
def test_the_shell_prints_the_rows_after_those_that_it_measured(small, format, monkeypatch, capfd):
    def printed():
        display.Display(format, pager=False).result(small.execute(f"{LARGE} LIMIT 1200"))
        return re.sub("[- ]", "", capfd.readouterr().out)

    whole = printed()
    monkeypatch.setattr(display, "_CHARACTERS_AT_ONCE", 100)
    assert printed() == whole
    assert len(whole.splitlines()) > 1200
