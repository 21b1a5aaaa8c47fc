"""Start-up, a reader's memory, two readers at once, and P99 beside a writer."""

import json
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np

from benchmarks import targets
from benchmarks.datasets import blends
from benchmarks.engines import SqlvecHnsw
from benchmarks.memory import private_bytes
from benchmarks.report import ratio
from benchmarks.suites import workers
from benchmarks.tasks import Columns
from benchmarks.timing import median_round

_ROUNDS = 3
_TENANTS = 1000
_NEW_ROWS = 30_000
_IMPORTS = "import numba, sqlglot; print()"
_FIRST_ANSWER = (
    "import sys, sqlvec; path, sql, query = sys.argv[1:]; "
    "print(sqlvec.connect(path).execute(sql, (query,)).fetchall())"
)


def run(bench):
    engine = _with_tenants(bench)
    _start_up(engine, bench)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as first, ProcessPoolExecutor(1, spawn) as second:
        _two_readers(engine, first, second, bench)
        _beside_a_writer(engine, first, second, bench)
        memory = ratio(first.submit(private_bytes).result(), 1e6)
        bench.report.judge(targets.READER_MEMORY, memory, "after all of this, with two connections")


def _with_tenants(bench):
    """The n-th tenant has rows, and asks queries, in proportion to 1 / n."""
    data, random = bench.data, np.random.default_rng(9)
    weights = 1 / np.arange(1, _TENANTS + 1)
    tenants = random.choice(_TENANTS, len(data.vectors), p=weights / weights.sum())
    engine = bench.copy(SqlvecHnsw, Columns("tenants", {"tenant": tenants.tolist()}, ("tenant",)))
    new, _ = blends(data.metric, data.vectors, data.labels, _NEW_ROWS, seed=10)
    for name, vectors in (("queries", data.queries), ("new", new)):
        np.save(engine.folder / f"{name}.npy", vectors)
        np.save(engine.folder / f"{name}-tenants.npy", random.choice(tenants, len(vectors)))
    return engine


def _seconds_to_first_line(*arguments):
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-uc", *arguments], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - start
        process.stdout.read()
    if process.returncode:
        raise RuntimeError(f"the new process exited with {process.returncode}")
    return seconds


def _start_up(engine, bench):
    query = json.dumps(bench.data.queries[0].tolist())
    scripts = ([_IMPORTS], [_FIRST_ANSWER, engine.path, engine.sql(), query])
    rounds = [[_seconds_to_first_line(*script) for script in scripts] for _ in range(_ROUNDS + 1)]
    imports, answer = map(median, zip(*rounds[1:], strict=True))
    bench.report.table([{"Import numba and sqlglot, s": imports, "First answer, s": answer}])
    bench.report.judge(targets.START_UP, answer / imports, "kernels cached")


def _two_readers(engine, first, second, bench):
    def rate(processes, threads):
        arguments = (engine.path, engine.sql(), bench.seconds(0.5), threads)
        running = [process.submit(workers.read, *arguments) for process in processes]
        rounds = [round for future in running for round in future.result()]
        return sum(len(round.latencies) for round in rounds) / bench.seconds(0.5)

    rate([first], 1), rate([first], 1)
    memory = ratio(first.submit(private_bytes).result(), 1e6)
    bench.report.judge(targets.READER_MEMORY, memory, "one connection")
    cases = {
        "one": ([first], 1),
        "two threads": ([first], 2),
        "two processes": ([first, second], 1),
    }
    rounds = [[rate(*case) for case in cases.values()] for _ in range(_ROUNDS + 1)]
    rates = dict(zip(cases, map(median, zip(*rounds[1:], strict=True)), strict=True))
    bench.report.table([{"Readers": name, "Queries/s": rate} for name, rate in rates.items()])
    for name in ("two threads", "two processes"):
        bench.report.judge(targets.TWO_READERS, rates[name] / rates["one"], name)


def _beside_a_writer(engine, reader, writer, bench):
    seconds, rows = bench.seconds(1.5), []

    def read(sql):
        return reader.submit(workers.read, engine.path, sql, seconds).result()[0]

    def p99(round):
        return round.milliseconds(99)

    writer.submit(workers.write, engine.path, seconds).result()
    for case, condition in (("no filter", None), (f"{_TENANTS:,} tenants", "tenant = $2")):
        sql, quiet, busy, commits = engine.sql(condition=condition), [], [], 0
        read(sql)
        for _ in range(_ROUNDS):
            quiet.append(read(sql))
            writing = writer.submit(workers.write, engine.path, seconds)
            busy.append(read(sql))
            commits += writing.result()
        quiet, busy = median_round(quiet, p99), median_round(busy, p99)
        rows.append(
            {
                "Search": case,
                "Quiet P50 ms": quiet.milliseconds(50),
                "Quiet P99 ms": p99(quiet),
                "Busy P50 ms": busy.milliseconds(50),
                "Busy P99 ms": p99(busy),
                "Writer's commits/s": commits / (_ROUNDS * seconds),
            }
        )
        bench.report.judge(targets.BUSY_P99, p99(busy) / p99(quiet), case)
    bench.report.table(rows)
