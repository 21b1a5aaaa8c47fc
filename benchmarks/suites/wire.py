"""Through psycopg, beside a pgvector server: top 10, and loading by binary COPY."""

import statistics
import time

from benchmarks import targets
from benchmarks.engines import Pgvector, SqlvecHnsw
from benchmarks.engines.served import SqlvecServed
from benchmarks.postgres import copy_into
from benchmarks.report import ratio
from benchmarks.tasks import Task
from benchmarks.tuning import race, rate_of

_LOADS = 3


def run(bench):
    own = SqlvecServed(bench.data, bench.new_folder())
    bench.callback(own.close)
    own.copy_from(bench.engines([SqlvecHnsw])[SqlvecHnsw.name])
    _search(own, bench)
    _load({own.name: own.db, **({Pgvector.name: bench.server} if bench.server else {})}, bench)


def _search(own, bench):
    engines, report = {own.name: own, **bench.engines([Pgvector])}, bench.report
    trials = race(engines, Task(bench.data), report, bench.seconds(0.9), fewest=100)
    report.note(
        "One client on loopback, without TLS, with prepared statements and binary values. Each "
        f"server runs at its cheapest setting with recall@10 of at least {targets.RECALL}."
    )
    report.table(
        [
            {
                "Server": name,
                "Setting": best.label,
                "Recall": best.recall,
                "Queries/s": best.rate or "misses the recall",
                "P50 ms": best.round.milliseconds(50),
                "P99 ms": best.round.milliseconds(99),
            }
            for name, best in trials.items()
        ]
    )
    rates = rate_of(trials, own.name), rate_of(trials, Pgvector.name)
    report.judge(targets.WIRE_SEARCH, ratio(*rates))


def _load(servers, bench):
    vectors, seconds = bench.data.vectors, {name: [] for name in servers}
    types = {"id": "integer", "embedding": "vector"}
    for _ in range(_LOADS + 1):
        for name, db in servers.items():
            vector = f"vector({vectors.shape[1]})" + " STORAGE PLAIN" * (name == Pgvector.name)
            db.execute(f"CREATE TABLE loaded (id integer PRIMARY KEY, embedding {vector})")
            start = time.perf_counter()
            copy_into(db, "loaded", types, {"id": range(len(vectors)), "embedding": vectors})
            seconds[name].append(time.perf_counter() - start)
            assert db.execute("SELECT count(*) FROM loaded").fetchone() == (len(vectors),)
            db.execute("DROP TABLE loaded")
    rates = {name: len(vectors) / statistics.median(taken[1:]) for name, taken in seconds.items()}
    bench.report.note(
        "Binary COPY, a `write_row` for each row, into a new table with a primary key, until it "
        f"is committed. The median of {_LOADS} loads, after one to warm up."
    )
    bench.report.table([{"Server": name, "Rows/s": rate} for name, rate in rates.items()])
    bench.report.judge(targets.WIRE_COPY, ratio(rates[SqlvecServed.name], rates.get(Pgvector.name)))
