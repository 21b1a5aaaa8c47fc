"""Inserts into the table with an HNSW index, at 1 and at 700 rows a commit."""

import math

import numpy as np

from benchmarks import targets
from benchmarks.datasets import blends
from benchmarks.engines import Pgvector, SqlvecHnsw
from benchmarks.timing import Round, timed

_TURNS = 3


def run(bench):
    data, rows = bench.data, []
    size, peers = len(data.vectors), bench.engines([Pgvector])
    for number, (per_commit, target) in enumerate(targets.INSERTS.items(), 1):
        count = math.ceil(size / 5 / per_commit) * per_commit
        vectors, _ = blends(data.metric, data.vectors, data.labels, count, seed=10 + number)
        ids = range(number * 10**8, number * 10**8 + count)
        commits = [
            (ids[at : at + per_commit], vectors[at : at + per_commit])
            for at in range(0, count, per_commit)
        ]
        rounds = _take_turns(bench.copy(SqlvecHnsw), peers, commits, bench)
        rows += [
            {
                "Engine": name,
                "Rows a commit": per_commit,
                "Rows inserted": per_commit * len(round.latencies),
                "Rows/s": per_commit * round.rate,
                "P50 ms": round.milliseconds(50),
                "Slowest ms": round.milliseconds(100),
            }
            for name, round in rounds.items()
        ]
        if Pgvector.name in rounds:
            bench.report.judge(target, rounds[SqlvecHnsw.name].rate / rounds[Pgvector.name].rate)
    bench.report.note(
        "Every commit is durable, and the new rows are blends of old ones. sqlvec is timed until "
        "its table has grown by a fifth, so that its upkeep counts. pgvector, which links each row "
        "as it comes, stops after a few seconds. One row is an INSERT; 700 are `load` or COPY."
    )
    bench.report.table(rows)


def _take_turns(own, peers, commits, bench):
    latencies = {name: [] for name in (own.name, *peers)}
    share = math.ceil(len(commits) / _TURNS)
    for start in range(0, len(commits), share):
        turn = commits[start : start + share]
        latencies[own.name].extend(timed(own.insert, turn, math.inf).latencies)
        for name, peer in peers.items():
            with bench.report.attempt(name):
                latencies[name].extend(timed(peer.insert, turn, bench.seconds(1)).latencies)
    return {name: Round(np.array(taken)) for name, taken in latencies.items() if taken}
