"""Shards on a local Ray: loading and building on one and on two, and searches beside one file."""

import os
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

import sqlvec
from benchmarks import targets
from benchmarks.engines import SqlvecHnsw
from benchmarks.tasks import Task
from benchmarks.timing import timed
from benchmarks.tuning import race

_BUILDS, _CLIENTS = 3, 4


class Shards(SqlvecHnsw):
    """Each shard has one core, as if it had a machine with no more."""

    def __init__(self, data, folder, count):
        super().__init__(data, folder)
        self.name = f"{count} shard{'s' * (count > 1)}"
        self.db = sqlvec.cluster.connect(folder, count)
        for process in psutil.Process().children(recursive=True):
            for core, number in zip(sorted(os.sched_getaffinity(0)), range(count), strict=False):
                if str(folder / f"shard-{number}.db") in [f.path for f in process.open_files()]:
                    for thread in process.threads():
                        os.sched_setaffinity(thread.id, {core})

    def timed_build(self):
        self.db.execute("DROP TABLE IF EXISTS docs")
        start = time.perf_counter()
        self.fill()
        return time.perf_counter() - start


def run(bench):
    engines = {}
    for count in (1, 2):
        shards = Shards(bench.data.cut(rows=6000), bench.new_folder().resolve(), count)
        bench.callback(shards.close)
        shards.timed_build()  # compiles the kernels
        shards.data = bench.data
        engines[shards.name] = shards
    rounds = [[each.timed_build() for each in engines.values()] for _ in range(_BUILDS)]
    seconds = dict(zip(engines, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    bench.report.judge(targets.TWO_SHARDS, seconds["1 shard"] / seconds["2 shards"])
    sizes = {name: each.db.execute(_SIZE).fetchone()[0] for name, each in engines.items()}

    engines |= bench.engines([SqlvecHnsw])
    task = Task(bench.data)
    trials = race(engines, task, bench.report, bench.seconds(0.9), fewest=100)
    bench.report.note(
        f"Each shard is held to one core; the client and the coordinator share them. A build "
        f"includes the load, and the median of {_BUILDS} counts. The file's build has every core. "
        f"Top 10 at a recall of {targets.RECALL}."
    )
    bench.report.table(
        [
            {
                "Engine": name,
                "Build s": seconds.get(name) or bench.builds[name].seconds,
                "Size / raw": (sizes.get(name) or bench.builds[name].size)
                / bench.data.vectors.nbytes,
                "Recall": best.recall,
                "Queries/s": best.rate,
                "P50 ms": best.round.milliseconds(50),
                "P99 ms": best.round.milliseconds(99),
                f"Queries/s, {_CLIENTS} threads": _together(engines[name], task, best, bench),
            }
            for name, best in trials.items()
        ]
    )


_SIZE = "SELECT pg_total_relation_size('docs')"


def _together(engine, task, best, bench):
    def search(_):
        is_sharded = isinstance(engine, Shards)
        db = (
            sqlvec.cluster.connect(engine.folder)
            if is_sharded
            else sqlvec.connect(engine.path, True)
        )
        with db:
            db.execute(f"SET sqlvec.recall = {best.setting['recall']}")
            sql = engine.sql()

            def call(query):
                return db.execute(sql, (query,)).fetchall()

            timed(call, task.arguments, 0.3)
            ready.wait()
            return timed(call, task.arguments * 100, bench.seconds(2)).rate

    ready = threading.Barrier(_CLIENTS)
    with ThreadPoolExecutor(_CLIENTS) as pool:
        return sum(pool.map(search, range(_CLIENTS)))
