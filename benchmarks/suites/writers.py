"""Many clients at once: small commits, open transactions, pgbench, and a server's use of cores."""

import multiprocessing
import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import sqlvec
from benchmarks import postgres, targets
from benchmarks.engines.served import served
from benchmarks.report import ratio

IN_PROCESS, SERVED, POSTGRES = "In process", "Over the wire", "PostgreSQL"
_CLIENTS, _ROUNDS, _SCALE = 8, 3, 10
_TABLES = f"""
CREATE TABLE events (id bigserial PRIMARY KEY, client int, body text);
CREATE TABLE progress (client int PRIMARY KEY, done int);
INSERT INTO progress SELECT generate_series(1, {_CLIENTS}), 0"""
_BALANCES = Path(__file__).with_name("pgbench_balances.sql")
_READS = {
    "A row by its key": "SELECT abalance FROM pgbench_accounts WHERE aid = :aid",
    "A page of 20 rows, summed": """SELECT bid, sum(abalance) FROM pgbench_accounts
        WHERE aid BETWEEN :aid AND :aid + 19 GROUP BY bid""",
}


def run(bench):
    folder = bench.new_folder()
    own = bench.enter_context(served(path := folder / "served.db"))
    servers = {SERVED: own, **({POSTGRES: bench.server} if bench.server else {})}
    connectors = {IN_PROCESS: partial(sqlvec.connect, folder / "own.db", autocommit=True)}
    for name, db in servers.items():
        connectors[name] = partial(postgres.connect, db.info.dsn, password=db.info.password)
    _small_transactions(connectors, bench)
    if not shutil.which("pgbench"):
        bench.report.note("Skipped pgbench and the server's cores: pgbench is not on PATH.")
        return
    _standard_script(servers, bench)
    if shutil.which("taskset"):
        _cores(path, folder, bench)


def _take_turns(contenders):
    """Return the median of what each function gives, after a round to warm up."""
    rounds = [{name: rate() for name, rate in contenders.items()} for _ in range(_ROUNDS + 1)]
    return {name: median(each[name] for each in rounds[1:]) for name in contenders}


def _insert(db, client):
    db.execute("INSERT INTO events (client, body) VALUES ($1, $2)", (client, "x" * 100))


def _wait_between_writes(db, client):
    with db.transaction():
        _insert(db, client)
        time.sleep(0.05)
        db.execute("UPDATE progress SET done = done + 1 WHERE client = $1", (client,))


def _client(connect, work, together, seconds, number):
    """Return how many transactions it committed, and when it began and ended."""
    with connect() as db:
        for _ in range(3):  # so that its statements are prepared
            work(db, number)
        together.wait(120)
        start, done = time.monotonic(), 0
        while time.monotonic() < start + seconds:
            work(db, number)
            done += 1
        return done, start, time.monotonic()


def _rate(pool, connect, *arguments):
    with connect() as db:
        (before,) = db.execute("SELECT count(*) FROM events").fetchone()
        results = pool.map(partial(_client, connect, *arguments), range(1, _CLIENTS + 1))
        done, starts, ends = zip(*results, strict=True)
        (after,) = db.execute("SELECT count(*) FROM events").fetchone()
    assert after - before == sum(done) + 3 * _CLIENTS
    return sum(done) / (max(ends) - min(starts))


def _small_transactions(connectors, bench):
    for connect in connectors.values():
        with connect() as db:
            for sql in _TABLES.split(";"):
                db.execute(sql)
    spawn, rows = multiprocessing.get_context("spawn"), []
    with (
        spawn.Manager() as manager,
        ThreadPoolExecutor(_CLIENTS) as threads,
        ProcessPoolExecutor(_CLIENTS, spawn) as processes,
    ):
        for work, label, clients, pool, (in_process, over_the_wire) in (
            (_insert, "Insert a row", "threads", threads, targets.MANY_INSERTERS),
            (_insert, "Insert a row", "processes", processes, targets.MANY_INSERTERS),
            (_wait_between_writes, "Wait 50 ms", "threads", threads, targets.OPEN_TRANSACTIONS),
        ):
            arguments = work, manager.Barrier(_CLIENTS), bench.seconds(1)
            rates = _take_turns(
                {name: partial(_rate, pool, each, *arguments) for name, each in connectors.items()}
            )
            rows.append({"Work": label, "Clients": f"{_CLIENTS} {clients}", **rates})
            for name, target in (IN_PROCESS, in_process), (SERVED, over_the_wire):
                bench.report.judge(target, ratio(rates[name], rates.get(POSTGRES)), clients)
    bench.report.note(
        "Durable transactions a second. Each client has a connection of its own. One that waits "
        "does so between an INSERT and an UPDATE of its own row."
    )
    bench.report.table(rows)


def _pgbench(db, *options):
    environment = {**os.environ, "PGPASSWORD": db.info.password}
    command = ["pgbench", *map(str, options), db.info.dsn]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(ended.stderr)
    return ended.stdout


def _tps(db, clients, bench, *options):
    seconds = max(round(bench.seconds(2)), 1)
    output = _pgbench(db, "--no-vacuum", "--client", clients, "--time", seconds, *options)
    return float(re.search(r"tps = ([\d.]+)", output)[1])


def _standard_script(servers, bench):
    rows = []
    for db in servers.values():
        _pgbench(db, "--initialize", "--scale", _SCALE)
    for clients in 1, 8, 32:
        rates = _take_turns({n: partial(_tps, db, clients, bench) for n, db in servers.items()})
        share = ratio(rates[SERVED], rates.get(POSTGRES))
        rows.append({"Clients": clients, **rates, "Ratio": share})
    for name, db in servers.items():
        agree, transactions = db.execute(_BALANCES.read_text()).fetchone()
        assert agree and transactions, f"{name}: the balances do not agree with the history"
    bench.report.note(
        f"Transactions a second of pgbench's standard script, at scale {_SCALE} and with its "
        "default of simple queries. Afterwards every balance agreed with the history."
    )
    bench.report.table(rows)


def _cores(path, folder, bench):
    cores, rows = sorted(os.sched_getaffinity(0)), []
    with served(path, cores[:1]) as one, served(path, cores[:2]) as two:
        for label, sql in _READS.items():
            (script := folder / "script").write_text(f"\\set aid random(1, 100000)\n{sql};\n")
            options = _CLIENTS, bench, "--protocol", "prepared", "--file", script
            servers = {"One core": one, "Two cores": two}
            rates = _take_turns({name: partial(_tps, db, *options) for name, db in servers.items()})
            rows.append({"Statement": label, **rates})
            bench.report.judge(targets.TWO_CORES, rates["Two cores"] / rates["One core"], label)
    bench.report.note(
        f"Prepared statements a second from {_CLIENTS} clients of pgbench, which shares the two "
        "cores, to a server that may use one of them or both."
    )
    bench.report.table(rows)
