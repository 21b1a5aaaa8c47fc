"""Statements of several connections in a fixed order, beside what PostgreSQL did with them.

In interleavings.txt a blank line ends a scenario. Its first line names it. Each step is a line
`a: SQL`, for the connection a, and is followed by its answer or by `waits`, on lines that begin
with `-->`. Then come the answers of those that it let go on. Where the name begins with
`stricter:`, sqlvec may stop short with a serialization failure. To record them all again:

    python -m tests.concurrency.interleavings postgresql://postgres@localhost/postgres
"""

import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path

from psycopg.conninfo import make_conninfo

from tests.concurrency import ERRORS, blockers, connect, pid_of
from tests.oracle import MARK, answer, empty_database

RECORDED = Path(__file__).with_suffix(".txt")
SETUP = """
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t VALUES (1, 10), (2, 20), (3, 30)"""
# Whoever is to find a deadlock sets a shorter timeout.
_SETTINGS = "SET deadlock_timeout = '100s'; SET lock_timeout = '20s'"


def scenarios():
    return RECORDED.read_text().strip().split("\n\n")


def play(scenario, target):
    """Run a scenario's steps on an empty database. Returns it with the answers that they got."""
    title, *lines = scenario.splitlines()
    steps = [line.split(": ", 1) for line in lines if not line.startswith(MARK)]
    names, played, running = sorted({name for name, _ in steps}), [title], {}
    with ExitStack() as stack:
        watcher, *dbs = (stack.enter_context(closing(connect(target))) for _ in [0, *names])
        dbs, pool = dict(zip(names, dbs, strict=True)), stack.enter_context(ThreadPoolExecutor(9))
        watcher.execute(SETUP)
        pids = {name: pid_of(db) for name, db in dbs.items()}
        for db in dbs.values():
            db.execute(_SETTINGS)
        for name, sql in steps:
            played.append(f"{name}: {sql}")
            if name in running:
                played.append(f"{MARK} not run: it still waits")
                continue
            running[name] = pool.submit(_answer, dbs[name], sql)
            _settle(watcher, {pids[each]: step for each, step in running.items()})
            if running[name].done():
                played.append(f"{MARK} {running.pop(name).result()}")
            else:
                played.append(f"{MARK} waits")
            for other in sorted(each for each in running if running[each].done()):
                played.append(f"{MARK} {other}: {running.pop(other).result()}")
        for name in running:
            played.append(f"{MARK} {name} still waits")
            watcher.execute("SELECT pg_cancel_backend($1)", (pids[name],))
    return "\n".join(played)


def _answer(db, statements):
    """Return the answer to the last of some statements, or the first error."""
    for sql in statements.split("; "):
        first, *rows = answer(db, sql, ERRORS)
        if first.startswith("error"):
            break
    return first if first.startswith(("ok", "error")) else "; ".join(rows) or "no rows"


def _settle(watcher, running):
    """Wait until each step has ended, or is held up by a connection that is idle."""
    last = None
    while going := {pid: step for pid, step in running.items() if not step.done()}:
        if wait(going.values(), 0.002, "FIRST_COMPLETED").done:
            continue
        # Of those in a cycle, one will end.
        waits = {pid: blockers(watcher, pid) for pid in going}
        stuck = set()
        for _ in waits:
            stuck = {pid for pid, by in waits.items() if by and by & waits.keys() <= stuck}
        if len(stuck) == len(waits) and waits == last:
            return
        last = waits


def record(url):
    def on_postgres(scenario):
        with empty_database(url) as name:
            return play(scenario, make_conninfo(url, dbname=name))

    RECORDED.write_text("\n\n".join(map(on_postgres, scenarios())) + "\n")


if __name__ == "__main__":
    record(sys.argv[1])
