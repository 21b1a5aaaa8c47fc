"""All the queries in one statement, on two cores, beside SymphonyQG's batch call."""

from functools import partial

import numpy as np

from benchmarks import targets
from benchmarks.engines import SqlvecHnsw
from benchmarks.engines.base import BUILD_THREADS
from benchmarks.engines.libraries import SymphonyQG
from benchmarks.tasks import Task
from benchmarks.timing import Contender, alternate
from benchmarks.tuning import tune


def run(bench):
    engines, task, report = bench.engines([SqlvecHnsw, SymphonyQG]), Task(bench.data), bench.report
    tuned = {name: tune(engine, task, bench.seconds(0.9), 100) for name, engine in engines.items()}
    starts = {SqlvecHnsw.name: _statement, SymphonyQG.name: _call}
    contenders = {
        name: Contender(partial(starts[name], engine, task, tuned[name].setting), [()] * 10)
        for name, engine in engines.items()
    }
    rounds, count = alternate(contenders, report, bench.seconds(0.3)), len(task.arguments)
    report.note("The queries are rows of a table for sqlvec, and one matrix for SymphonyQG.")
    report.table(
        [
            {
                "Engine": name,
                "Setting": tuned[name].label,
                "Recall": task.grade(_ids(contenders[name].start()(), count)).recall,
                "Queries/s": count * round.rate,
            }
            for name, round in rounds.items()
        ]
    )
    if len(rounds) == 2:
        own, peer = rounds[SqlvecHnsw.name].rate, rounds[SymphonyQG.name].rate
        report.judge(targets.BATCH_OVER_SYMPHONY, own / peer)
    report.verdicts()


def _statement(engine, task, setting):
    db, queries = engine.db, engine.data.queries
    db.execute("DROP TABLE IF EXISTS questions")
    db.execute(f"CREATE TEMPORARY TABLE questions (embedding vector({engine.dimensions}))")
    db.load("questions", {"embedding": queries})
    search = engine.sql(task.k).replace("$1", "q.embedding")
    return engine.runner(f"SELECT near.id FROM questions q, LATERAL ({search}) near", setting)


def _call(engine, task, setting):
    search, queries = engine.index.search, engine.data.queries
    return lambda: search(queries, task.k, setting["ef"], num_threads=BUILD_THREADS)[0]


def _ids(answer, queries):
    return np.reshape(answer, (queries, -1)).tolist()
