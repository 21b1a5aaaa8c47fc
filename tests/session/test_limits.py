"""Real use fits within the limits, and what does not is refused. Each try has its own process."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from itertools import count as counter
from itertools import product
from random import Random

import pytest

import sqlvec
from sqlvec.limits import memory, pacing
from sqlvec.sql.parser import parse, tokenizer, tokens

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["sqlvec.dbapi", "pytest"])
SERIES = "generate_series(1, 10000000000) g"


def capped(function, *arguments):
    """Call it with 2 GB of memory and 20 s of CPU. A crash breaks the pool, and fails the test."""
    with ProcessPoolExecutor(1, FORKS) as pool:
        return pool.submit(_under_caps, function, *arguments).result()


def _under_caps(function, *arguments):
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    with sqlvec.connect(":memory:", autocommit=True) as db:
        return function(db, *arguments)


def outcome(db, sql, parameters=None):
    """The first value of the last statement, or the SQLSTATE. The connection must still work."""
    try:
        cursor = db.execute(sql, parameters)
        while cursor.nextset():
            pass
        return cursor.fetchone()[0]
    except sqlvec.Error as error:
        assert db.execute("RESET statement_timeout; SELECT 1").nextset()
        return error.sqlstate


def listed(template, count, separator=", "):
    return separator.join(template.format(n, next=n + 1) for n in range(count))


def nested(opening, inner, closing, depth):
    return opening * depth + inner + closing * depth


def recursive(seed, step, result):
    return f"WITH RECURSIVE t(v) AS (SELECT {seed} UNION ALL SELECT {step} FROM t) {result} FROM t"


def views(count):
    """Each is made on its own and then pointed at the one before, which takes linear time."""
    made = listed("CREATE VIEW v{} AS SELECT 0 AS a", count, ";")
    template = "CREATE OR REPLACE VIEW v{0} AS SELECT a + 1 AS a FROM v{next}"
    return f"{made}; {listed(template, count - 1, ';')}; SELECT a FROM v0"


def count_where(condition):
    return f"SELECT count(*) FROM generate_series(1, 100) g WHERE {condition}"


def within(template, inner, depth):
    """`template` around `inner`, and around that again, with a number for each level."""
    for n in reversed(range(depth)):
        inner = template.format(n, next=n + 1, inner=inner)
    return inner


def count_from(tables):
    return f"SELECT count(*) FROM pair a0 {tables}"


def insert_values(count):
    rows = listed("({0}, 'row {0}')", count)
    return f"CREATE TEMP TABLE t{count} (a int, b text); INSERT INTO t{count} VALUES {rows}; " + (
        f"SELECT count(*) FROM t{count}"
    )


# fmt: off
WITHIN = {
    "VALUES": (lambda: insert_values(10_000), 10_000),
    "IN": (lambda: count_where(f"g IN ({listed('{}', 100_000)})"), 100),
    "OR": (lambda: count_where(listed("g = {}", 1000, " OR ")), 100),
    "casts": (lambda: "SELECT 1" + "::text::int" * 500, 1),
    "NOT": (lambda: "SELECT " + "NOT " * 1000 + "true", True),
    "CASE on CASE": (
        lambda: "SELECT " + nested("CASE ", "1", " WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60), 1),
    "IN on IN": (lambda: count_where(nested("(", "(g = 1)", " IN (g = 2, true))", 40)), 99),
    "views": (lambda: views(100), 99),
    "JSON": (lambda: f"SELECT jsonb_typeof('{nested('[', '', ']', 200)}')", "array"),
    "brackets in a JSON string": (
        lambda: f"""SELECT json_array_length('["\\\\", "\\"{"[" * 300}"]')""", 2),
    "regular expression": (lambda: f"SELECT 'a' ~ '{nested('(', 'a', ')', 200)}'", True),
    "long pattern": (
        lambda: "SELECT repeat('1', 5000) ~ (repeat('1{1}', 60) || repeat('1', 4940))", True),
    "long LIKE": (lambda: f"SELECT repeat('ab', 99) LIKE '%{'_b' * 40}%'", True),
    "dimensions": (lambda: "SELECT vector_dims(array_fill(1, '{16000}')::vector)", 16_000),
}
PAST = {
    "length": (lambda: " " * (256 * 2**20 + 1), "54000"),
    "brackets": (lambda: "SELECT " + nested("(", "1", ")", 10_000), "54001"),
    "chain": (lambda: "SELECT 1" + " + 1" * 10_000, "54001"),
    "views": (lambda: views(101), "54001"),
    "JSON": (lambda: "SELECT repeat('[', 10000000)::jsonb", "54001"),
    "built JSON": (lambda: recursive("'1'::jsonb", "jsonb_build_array(v)", "SELECT v"), "54001"),
    "array literal": (lambda: "SELECT repeat('{', 1000000)::int[]", "54000"),
    "tsquery": (lambda: "SELECT (repeat('!(', 100000) || 'a')::tsquery", "54001"),
    "jsonpath": (lambda: "SELECT (repeat('(', 100000) || '$')::jsonpath", "54001"),
    "jsonpath arithmetic": (lambda: "SELECT ('$' || repeat(' - 2', 400))::jsonpath", "54001"),
    "regular expression": (lambda: "SELECT 'a' ~ repeat('(', 1000000)", "2201B"),
    "repeats": (lambda: "SELECT 'a' ~ '((a{255}){255}){255}'", "2201B"),
    "dimensions": (lambda: "SELECT array_fill(1, '{16001}')::vector", "54000"),
    "repeat": (lambda: "SELECT repeat('ab', 1000000000)", "54000"),
    "lpad": (lambda: "SELECT lpad('', 2000000000)", "54000"),
    "array_fill": (lambda: "SELECT array_fill(1, '{100000,100000}')", "54000"),
    "string_agg": (
        lambda: "SELECT string_agg(repeat('x', 1000000), '') FROM generate_series(1, 2000)",
        "54000"),
    "regexp_replace": (
        lambda: "SELECT regexp_replace(repeat('x', 2000), 'x', repeat('y', 1000000), 'g')",
        "54000"),
    "combining marks": (lambda: r"SELECT normalize(repeat(U&'\0301\0316', 100000))", "54000"),
    "power": (lambda: "SELECT 9::numeric ^ 1000000000", "22003"),
    "squaring": (lambda: recursive("2::numeric", "v * v", "SELECT v"), "22003"),
}
HUNGRY = {
    "array_agg": f"SELECT array_agg(g) FROM {SERIES}",
    "one value": "SELECT repeat('x', 1000000000)",
    "many values": f"SELECT max(repeat('x', 100000 + g::int)) FROM {SERIES}",
    "concatenation": f"SELECT max(repeat('x', 1000000) || g::text) FROM {SERIES}",
    "array of a query": f"SELECT ARRAY(SELECT g FROM {SERIES})",
    "window": "SELECT ntile(9) OVER () FROM generate_series(1, 3000000) g",
    "recursive UNION": "WITH RECURSIVE t(v) AS (SELECT g FROM generate_series(1, 999) g "
                       "UNION SELECT v + 999 FROM t) SELECT count(*) FROM t",
    "array_fill": "SELECT array_fill(1, '{100000000}')",
    "doubling text": recursive("'x'", "v || v", "SELECT v"),
    "doubling array": recursive("ARRAY[1]", "v || v", "SELECT v"),
    "doubling quotes": "SELECT " + nested("ROW(", "' '", ")", 50) + "::text",
}
SPILLING = {
    "series": f"SELECT * FROM {SERIES}",
    "cross join": "SELECT * FROM generate_series(1, 99999) a, generate_series(1, 99999) b",
    "sort": f"SELECT g FROM {SERIES} ORDER BY g DESC",
    "many values": f"SELECT repeat('x', 100000 + g::int) FROM {SERIES}",
    "concatenation": f"SELECT repeat('x', 1000000) || g::text FROM {SERIES}",
}
ENDLESS = {
    "parse": lambda: "SELECT " + "1 + a, " * 3_000_000,
    "scan": lambda: f"SELECT count(*) FROM {SERIES}",
    "join": lambda: "SELECT count(*) FROM generate_series(1, 999999) a, "
                    "generate_series(1, 999999) b WHERE a + b < 0",
    "recursion": lambda: recursive("1", "v", "SELECT count(*)"),
    "regular expression": lambda: "SELECT repeat('a', 5000) || 'c' ~ '^(a|aa)*$'",
    "LIKE": lambda: "SELECT repeat('a', 3000000) LIKE '%' || repeat('a_', 3000) || 'b%'",
    "one long call": lambda: "SELECT casefold(repeat('x', 50000000))",
    "insert": lambda: f"CREATE TABLE t (a bigint UNIQUE); INSERT INTO t SELECT g FROM {SERIES}",
    "COPY": lambda: f"COPY (SELECT g FROM {SERIES}) TO '{os.devnull}'",
    "sleep": lambda: "SELECT pg_sleep(1000)",
}
SCALED = {
    "VALUES": (100, insert_values),
    "IN": (500, lambda n: count_where(f"g IN ({listed('{}', n)})")),
    "OR": (30, lambda n: count_where(listed("g = {}", n, " OR "))),
    "chain": (20, lambda n: count_where("g" + " + 1" * n + " > 0")),
    "GROUP BY": (20, lambda n: f"SELECT 1 FROM abs(1) g GROUP BY {listed('g + {}', n)}"),
    "string": (1_200_000, lambda n: f"SELECT length($${'x' * n}$$)"),
    "JSON": (1000, lambda n: f"SELECT jsonb_array_length('[{listed('[{}]', n)}]')"),
    "chain of joins": (
        8, lambda n: count_from(listed("JOIN pair a{next} ON a{next}.id = a{0}.k", n, " "))),
    "star of joins": (8, lambda n: count_from(listed("JOIN pair a{next} USING (id)", n, " "))),
    "scalar subqueries": (
        4, lambda n: within("SELECT ({inner}) FROM pair WHERE id = 1", "SELECT 1", n)),
    "IN subqueries": (
        4, lambda n: within("SELECT id FROM pair WHERE k IN ({inner})", "SELECT 1", n)),
    "EXISTS": (4, lambda n: count_from("WHERE " + within(
        "EXISTS (SELECT FROM pair a{next} WHERE id = a{0}.k AND {inner})", "true", n))),
    "CTEs": (5, lambda n: "WITH c0 AS (TABLE pair), "
        + listed("c{next} AS (SELECT * FROM c{0} WHERE k > -{0})", n) + f" TABLE c{n}"),
}
# fmt: on


def try_case(db, cases, name):
    return outcome(db, globals()[cases][name][0]())


@pytest.mark.parametrize("name", WITHIN)
def test_within_the_limits(name):
    assert capped(try_case, "WITHIN", name) == WITHIN[name][1]


@pytest.mark.parametrize("name", PAST)
def test_past_the_limits(name):
    assert capped(try_case, "PAST", name) == PAST[name][1]


def store_long_text(db):
    text = "it's long\n" * 10_000_000
    db.execute("CREATE TABLE t (body text)")
    db.execute("INSERT INTO t VALUES (?)", (text,))
    return outcome(db, "SELECT body FROM t") == text


def test_a_text_of_100_mb():
    assert capped(store_long_text)


def pass_a_huge_value(db):
    return outcome(db, "SELECT length(?)", (bytes(2**30),))


def test_a_parameter_of_over_1_gb():
    assert capped(pass_a_huge_value) == "54000"


def peak_growth(db, sql):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    state = outcome(db, f"SET sqlvec.statement_memory = '30MB'; {sql}")
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return state, growth >> (20 if sys.platform == "darwin" else 10)


@pytest.mark.parametrize("name", HUNGRY)
def test_one_statement_has_only_so_much_memory(name):
    state, megabytes = capped(peak_growth, HUNGRY[name])
    assert state == "53200"
    assert megabytes < 200


@pytest.mark.parametrize("name", SPILLING)
def test_endless_rows_end_at_the_limit_of_temporary_files(name):
    state, megabytes = capped(peak_growth, f"SET temp_file_limit = '80MB'; {SPILLING[name]}")
    assert state == "53400"
    assert megabytes < 60


def without_a_limit_of_its_own(db):
    db.execute("SET sqlvec.statement_memory = '1TB'")
    resource.setrlimit(resource.RLIMIT_DATA, (900 << 20, 900 << 20))
    return outcome(db, HUNGRY["one value"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_memory_that_the_system_refuses():
    assert capped(without_a_limit_of_its_own) == "53200"


def without_descriptors(db):
    sql = "SELECT length(pg_sleep(0.03) || repeat('x', 2000000))"
    outcome(db, sql)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
    return outcome(db, sql)


def test_a_statement_runs_where_memory_cannot_be_measured():
    assert capped(without_descriptors) == 2_000_000


def test_waiting_for_the_write_lock_costs_no_memory(path, monkeypatch):
    def grow(_):
        readings.append(len(readings) << 20)
        if len(readings) > 40:
            enough.set()
        return readings[-1]

    readings, enough = [], threading.Event()
    with sqlvec.connect(path) as holder, sqlvec.connect(path, autocommit=True) as waiter:
        waiter.execute("CREATE TABLE t (n int)")
        waiter.execute("SET sqlvec.statement_memory = '30MB'; SET lock_timeout = 0")
        monkeypatch.setattr(memory, "total", lambda: 60 << 20)
        holder.execute("LOCK t")
        monkeypatch.setattr(memory, "in_use_at", lambda at: 0 if enough.is_set() else grow(at))
        releaser = threading.Thread(target=lambda: enough.wait(60) and holder.commit())
        releaser.start()
        state = outcome(waiter, "INSERT INTO t VALUES (1) RETURNING n")
        enough.set()
        releaser.join()
    assert state == 1


def test_a_statement_is_stopped_before_the_machine_runs_out(db, monkeypatch):
    readings = counter(0, memory.total() // 4)
    monkeypatch.setattr(memory, "in_use_at", lambda _: next(readings))
    assert outcome(db, ENDLESS["scan"]()) == "53200"


def test_a_statement_is_not_charged_for_other_threads(db):
    def rows():
        for number in range(3):
            other = threading.Thread(target=lambda: taken.append(b"x" * (20 << 20)))
            other.start()
            other.join()
            time.sleep(0.03)  # long enough to be looked at
            yield (number,)

    taken = []
    db.execute("CREATE TABLE t (n int); SET sqlvec.statement_memory = '10MB'")
    assert (
        db.executemany("INSERT INTO t VALUES (? + length(repeat('x', 2000000)))", rows()).rowcount
        == 3
    )


def test_long_documents_meet_long_queries():
    words = "string_agg('w' || g, ' ') FROM generate_series(1, 5000) g"
    keys = "array_agg('w' || g) FROM generate_series(1, 5000) g"
    queries = ["w1", "w", "w999", "w9990", "a", "z", "w299:*", "x:*", "w7 <-> w8", "w8 <-> w7"]
    with sqlvec.connect(":memory:") as db:
        db.execute(f"CREATE TABLE t (s, a) AS SELECT (SELECT {words}), (SELECT {keys})")
        sql = "SELECT s @@ s, s @@ (s || ' x'), to_jsonb(a) ?& a, to_jsonb(a) ?& (a || 'x'::text)"
        assert db.execute(f"{sql} FROM t").fetchone() == (True, False, True, False)
        sql = "SELECT q FROM (SELECT to_tsvector(s) v FROM t), unnest(?::text[]) q"
        found = db.execute(f"{sql} WHERE v @@ q::tsquery", (queries,)).fetchall()
        assert {q for (q,) in found} == {"w1", "w999", "w299:*", "w7 <-> w8"}


def stop(db, name, how):
    """The outcome, and the seconds of CPU that it took: those do not grow on a busy machine."""
    sql = ENDLESS[name]()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        while not sqlvec.limits.watch.running:
            time.sleep(0.01)
        time.sleep(0.2)
        return db.cancel() if how == "cancel" else os.kill(os.getpid(), signal.SIGINT)

    if how == "timeout":
        db.execute("SET statement_timeout = 200")
    else:
        threading.Thread(target=interrupt, daemon=True).start()
    start = time.process_time()
    try:
        state = outcome(db, sql)
    except KeyboardInterrupt:
        state = "interrupted"
    seconds = time.process_time() - start
    return state, seconds, outcome(db, "CREATE TABLE t AS SELECT 7; TABLE t")


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *product(ENDLESS, ["timeout"]),
        *product(["regular expression", "one long call", "insert"], ["cancel", "Ctrl-C"]),
    ],
)
def test_any_statement_stops_within_a_second(name, how):
    state, seconds, afterwards = capped(stop, name, how)
    assert state == ("interrupted" if how == "Ctrl-C" else "57014")
    assert seconds < 1.2
    assert afterwards == 7


def test_each_statement_of_a_text_has_its_own_timeout(db):
    assert (
        outcome(
            db,
            "SELECT pg_sleep(2); SET statement_timeout = 1900; SELECT count(*) "
            "FROM generate_series(1, 10)",
        )
        == 10
    )


def test_the_watchdog_leaves_the_users_code_alone(db):
    finished = []

    def rows():
        deadline = time.monotonic() + 0.2
        db.cancel()
        while time.monotonic() < deadline:
            pass
        finished.append(True)
        yield (1,)

    db.execute("CREATE TABLE t (a int)")
    with pytest.raises(sqlvec.errors.QueryCanceled):
        db.executemany("INSERT INTO t VALUES (?)", rows())
    assert finished


def deep_statements():
    return [
        "SELECT " + nested("abs(", "g", ")", 199) + " FROM abs(1) g",
        "SELECT " + nested("(SELECT ", "1", ")", 60),
        "SELECT g" + " * 1" * 1000 + " FROM abs(1) g GROUP BY g" + " * 1" * 1000,
        "SELECT 1" + " INTERSECT SELECT 1" * 300,
        f"SELECT jsonb_array_length('{nested('[', '', ']', 200)}'::jsonb::text::jsonb)",
        f"SELECT ('a' ~ '{nested('(', 'a', ')', 200)}')::int",
        f"SELECT jsonb_path_query('1', '{nested('-(', '$', ')', 50)}')",
    ]


def on_a_thread(db, stack_size):
    limit, outcomes = sys.getrecursionlimit(), []
    outcome(db, "SELECT " + nested("(", "1", ")", 200))  # so that the main thread has made room
    threading.stack_size(stack_size)
    thread = threading.Thread(
        target=lambda: outcomes.extend(outcome(db, s) for s in deep_statements())
    )
    thread.start()
    thread.join()
    return outcomes, sys.getrecursionlimit() - limit


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Python guards the C stack itself")
@pytest.mark.parametrize("kilobytes", [128, 512, 8192])
def test_deep_statements_fit_the_stack_or_are_refused(kilobytes):
    outcomes, raised_by = capped(on_a_thread, kilobytes << 10)
    assert len(outcomes) == len(deep_statements())
    assert set(outcomes) <= ({1} if kilobytes > 512 else {1, "54001", "2201B"})
    assert raised_by == 0


def cost(db, name):
    """For the size and ten times the size: calls made, and peak bytes. Neither is noisy."""
    size, make = SCALED[name]
    db.execute("CREATE TABLE pair (id int PRIMARY KEY, k int); INSERT INTO pair VALUES (1, 1)")
    outcome(db, make(1))
    costs = []
    for sql in (make(size), make(10 * size)):
        calls = iter(range(10**9))
        tracemalloc.start()
        sys.setprofile(lambda *_, calls=calls: next(calls))
        assert not isinstance(outcome(db, sql), str)
        sys.setprofile(None)
        costs.append((next(calls), tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    return costs


@pytest.mark.parametrize("name", SCALED)
@pytest.mark.slow
def test_ten_times_the_input_costs_about_ten_times(name):
    (calls, peak), (more_calls, higher_peak) = capped(cost, name)
    assert more_calls < 13 * calls
    assert higher_peak < 16 * peak


def test_a_sort_in_runs_is_stable(monkeypatch):
    monkeypatch.setattr(pacing, "_OBJECTS_AT_ONCE", 128)
    random = Random(0)
    for distinct in (1, 3, 50, 10**6):
        keys = [random.randrange(distinct) for _ in range(3000)]
        assert pacing.sorted_positions(keys) == sorted(range(3000), key=keys.__getitem__)


def test_long_strings_read_as_short_ones_do(monkeypatch):
    pieces = ["'a''b'", r"E'a\'b'", "$$a'b$$", "$x$ $$ $x$", '"a\'b"', "/* ' /* */ $$ */ 1"]
    pieces += ["-- '\n1", "a$b$", r"date'a\'", "'ab'\n'cd'", "U&'abc'", "x'abc'", "'", "$$", "e"]
    pieces.append(listed("{}", 40))

    def read(sql):
        try:
            return repr(parse(sql))
        except sqlvec.Error as error:
            return error.message, error.position

    random = Random(0)
    texts = ["SELECT " + ", ".join(random.choices(pieces, k=3)) for _ in range(500)]
    expected = list(map(read, texts))
    monkeypatch.setattr(tokenizer, "_LONG", 1)
    monkeypatch.setattr(tokens, "_WINDOW", 70)
    assert list(map(read, texts)) == expected
