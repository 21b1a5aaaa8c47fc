"""Two applications' statements beside PostgreSQL, in process and over the wire."""

import math
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np

import sqlvec
from benchmarks import targets
from benchmarks.applications import DIMENSIONS, Maker, rag, shop
from benchmarks.engines.served import served
from benchmarks.report import ratio
from benchmarks.timing import Contender, alternate

SIZES = {"small": 10_000, "large": 100_000}  # rows with a vector
_OWN = "In process", "Wire"
_PEER = "PostgreSQL"
_CHECKED = 10  # calls of each statement
_LEAST_RECALL = 0.9  # over so few calls, below which sqlvec's answers count as wrong


def run(bench):
    report, options = bench.report, bench.options
    report.note(
        "Calls a second, with sqlvec's default settings and pgvector's default search. The rows "
        "are synthetic. Both servers are on loopback, through psycopg with prepared statements and "
        "text values. Answers are checked first, and a search's against an exact one."
    )
    for size in [options.rows] if options.rows else [SIZES[name] for name in options.sizes]:
        for module in (rag, shop):
            application = module.application(size)
            title = f"{application.name}, {size:,} vectors"
            report.heading(f"Everyday: {title}")
            with report.attempt(title), _connections(bench) as connections:
                _measure(application, connections, bench)
            report.verdicts()


@contextmanager
def _connections(bench):
    """Yield a connection to an empty database for each contender."""
    folder = bench.new_folder()
    with ExitStack() as stack:
        sqlvec.connect(folder / "served.db").close()
        own = sqlvec.connect(folder / "own.db", autocommit=True), served(folder / "served.db")
        connections = dict(zip(_OWN, map(stack.enter_context, own), strict=True))
        if server := bench.server:
            server.execute("CREATE SCHEMA everyday")
            stack.callback(server.execute, "DROP SCHEMA everyday CASCADE")
            server.execute("SET search_path = everyday, public")
            stack.callback(server.execute, "RESET search_path")
            connections[_PEER] = server
        yield connections


def _measure(application, connections, bench):
    report, rows = bench.report, []

    def judge(name, goals, rates, recalls):
        ratios = {way: ratio(rates.get(way), rates.get(_PEER)) for way in _OWN}
        for goal, measured in zip(goals, ratios.values(), strict=True):
            report.judge(goal, measured, name)
        shown = " / ".join(f"{recall:.2f}" for recall in recalls.values())
        times = {f"{way} / {_PEER}": measured for way, measured in ratios.items()}
        rows.append({"Work": name, **rates, **times, "Recall of each": shown})

    loads = {name: _load(application, db) for name, db in connections.items()}
    judge("Load by executemany, and index: rows, once", targets.LOAD, loads, {})
    cursors = {name: db.cursor() for name, db in connections.items()}

    def compare(works):
        # All are checked before any is timed, as each contender then writes a different amount.
        checked = []
        for work in works:
            with report.attempt(work.name):
                checked.append((work, _check(work, cursors)))
        for work, recalls in checked:
            contenders = {name: _contender(work, cursor) for name, cursor in cursors.items()}
            rounds = alternate(contenders, report, bench.seconds(0.1))
            judge(work.name, work.targets, {n: round.rate for n, round in rounds.items()}, recalls)

    compare(application.reads)
    cliffs = []
    for cliff in application.cliffs:
        with report.attempt(cliff.change):
            cliffs.append(_cliff(cliff, cursors, bench))
    compare(application.writes)
    report.table(rows)
    report.table(cliffs)


def _contender(work, cursor):
    return Contender(lambda: partial(work.run, cursor), work.arguments)


def _load(application, db):
    """Create and fill the tables. Return the rows a second, with the time of their indexes."""
    _warm_up(db)
    _run_script(db, application.tables)
    start = time.perf_counter()
    with db.transaction():
        for table, rows in application.rows.items():
            values = ", ".join(f"${n + 1}" for n in range(len(rows[0])))
            db.cursor().executemany(f"INSERT INTO {table} VALUES ({values})", rows)
    _run_script(db, application.indexes)
    seconds = time.perf_counter() - start
    for table in application.rows:
        db.execute(f"VACUUM ANALYZE {table.split()[0]}")
    return sum(map(len, application.rows.values())) / seconds


def _run_script(db, script):
    for sql in script.split(";"):  # a prepared statement holds only one
        db.execute(sql)


def _warm_up(db):
    """Have the kernels compiled or loaded before a build is timed."""
    db.execute(f"CREATE TABLE warm (embedding vector({DIMENSIONS}))")
    db.cursor().executemany("INSERT INTO warm VALUES ($1)", list(zip(Maker(0).vector_texts(600))))
    for metric in ("cosine", "l2"):
        db.execute(f"CREATE INDEX ON warm USING hnsw (embedding vector_{metric}_ops)")
    db.execute("DROP TABLE warm")


def _check(work, cursors):
    """Raise unless the contenders' answers agree. Return each one's recall, if it is a search."""
    calls = work.arguments[:_CHECKED]

    def answers(cursor, calls=calls):
        return [work.run(cursor, *values) for values in calls]

    if not work.is_approximate:
        first, *others = map(answers, cursors.values())
        if not any(first) or not all(agree(first, other) for other in others):
            raise AssertionError("the answers differ, or there are none")
        return {}
    found, exact = {name: [] for name in cursors}, []
    for values in calls:
        # Each runs it twice, so that one which also writes leaves them all with the same rows.
        for name, cursor in cursors.items():
            found[name] += answers(cursor, [values])
        for cursor in cursors.values():
            with _without_vector_indexes(cursor, cursor is cursors.get(_PEER)):
                (rows,) = answers(cursor, [values])
        exact.append(rows)  # the last contender's
    recalls = {name: recall(own, exact) for name, own in found.items()}
    if min(recalls[name] for name in _OWN) < _LEAST_RECALL:
        raise AssertionError(f"the answers are not the nearest rows: {recalls}")
    return recalls


@contextmanager
def _without_vector_indexes(cursor, is_postgres):
    setting, value = ("enable_indexscan", "off") if is_postgres else ("sqlvec.recall", 1)
    cursor.execute(f"SET {setting} = {value}")
    cursor.execute("DISCARD PLANS")
    try:
        yield
    finally:
        cursor.execute(f"RESET {setting}")
        cursor.execute("DISCARD PLANS")


def agree(one, other):
    """Whether two values, rows or lists of them are equal, but for the last digits of floats."""
    one, other = (x.to_numpy() if hasattr(x, "to_numpy") else x for x in (one, other))
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(agree, one, other))
    return math.isclose(one, other, abs_tol=1e-5) if isinstance(one, float) else one == other


def recall(answers, exact):
    """Return the share of the exact answers' rows that `answers` has, whole."""
    hits = sum(
        any(row[0] == wanted[0] and agree(row, wanted) for row in rows)
        for rows, truth in zip(answers, exact, strict=True)
        for wanted in truth
    )
    return hits / sum(map(len, exact))


def _cliff(cliff, cursors, bench):
    _check(cliff.changed, cursors)
    row = {"Change": cliff.change}
    for way in _OWN:
        works = {"plain": cliff.plain, "changed": cliff.changed}
        contenders = {name: _contender(work, cursors[way]) for name, work in works.items()}
        rounds = alternate(contenders, bench.report, bench.seconds(0.05))
        plain, changed = (1e6 / rounds[name].rate for name in works)
        row |= {f"{way}: µs before": plain, f"{way}: µs after": changed}
        bench.report.judge(targets.CLIFF, changed / plain, f"{cliff.change} ({way.lower()})")
    return row
