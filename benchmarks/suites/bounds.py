"""What must not grow with the table: a cold search's reads, and the slowest small commit."""

import os
import time

import numpy as np
import psutil

import sqlvec
from benchmarks import targets
from benchmarks.datasets import blends
from benchmarks.engines import SqlvecHnsw, SqlvecIvf

_COLD_SEARCHES, _ROWS_A_COMMIT, _COMMITS = 20, 20, 400


def run(bench):
    rows = []
    for kind in (SqlvecHnsw, SqlvecIvf):
        engine = bench.copy(kind)
        engine.close()
        read = [_cold_megabytes(engine, query) for query in bench.data.queries[:_COLD_SEARCHES]]
        with sqlvec.connect(engine.path, autocommit=True) as engine.db:
            commits = _small_commits(engine, round(_COMMITS * bench.options.patience))
        rows.append(
            {
                "Engine": kind.name,
                "File MB": engine.size() / 1e6,
                "Cold search, median MB": float(np.median(read)),
                "Most": max(read),
                "Commit, median ms": float(np.median(commits)),
                "Slowest": max(commits),
            }
        )
        bench.report.judge(targets.COLD_SEARCH, float(np.median(read)), kind.name)
        bench.report.judge(targets.SLOWEST_COMMIT, max(commits), kind.name)
    bench.report.note(
        "A cold search is the first of a connection, at the default recall, with none of the file "
        f"in the page cache. A small commit deletes or inserts {_ROWS_A_COMMIT} rows, by turns."
    )
    bench.report.table(rows)
    bench.report.verdicts()


def _cold_megabytes(engine, query):
    with open(engine.path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    db, process = sqlvec.connect(engine.path), psutil.Process()
    before = process.io_counters().read_bytes
    db.execute(engine.sql(), (query,)).fetchall()
    db.close()
    return (process.io_counters().read_bytes - before) / 1e6


def _small_commits(engine, turns):
    """Return the milliseconds of each commit, once the file has been read."""
    data, count, seconds = engine.data, turns * _ROWS_A_COMMIT, []
    sqlvec.check(engine.path)
    for query in data.queries:
        engine.db.execute(engine.sql(), (query,))
    vectors, _ = blends(data.metric, data.vectors, data.labels, count, seed=20)
    doomed = np.random.default_rng(20).choice(len(data.vectors), count, replace=False)
    for part in np.split(np.arange(count), turns):
        start = time.perf_counter()
        engine.db.execute("DELETE FROM docs WHERE id = ANY($1)", (doomed[part].tolist(),))
        middle = time.perf_counter()
        engine.insert(len(data.vectors) + part, vectors[part])
        seconds += middle - start, time.perf_counter() - middle
    return [1000 * each for each in seconds]
