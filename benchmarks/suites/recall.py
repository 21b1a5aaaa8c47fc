"""Whether the recall target holds for any k, on a fresh index and after churn."""

import time
from functools import partial

import numpy as np

from benchmarks import targets
from benchmarks.engines import SqlvecHnsw, SqlvecIvf
from benchmarks.tasks import Task
from benchmarks.timing import Contender, alternate
from benchmarks.tuning import trial

_TARGETS = (0.9, 0.98, 0.995)
_DEPTHS = (1, 10, 200)


def run(bench):
    tasks = {k: Task(bench.data, k) for k in _DEPTHS}
    for name, fresh in bench.engines([SqlvecHnsw, SqlvecIvf]).items():
        _sweep(fresh, fresh.ids, tasks, f"{name}, fresh", bench)
        if bench.options.churn:
            with bench.report.attempt(f"Churning {name}"):
                _after_churn(fresh, tasks, bench)
        bench.report.verdicts()


def _sweep(engine, ids, tasks, case, bench):
    rows, margins, short = [], [], 0
    for target in _TARGETS:
        row = {"Target": target}
        for k, task in tasks.items():
            fewest = max(10_000 // k, 200)  # the mean settles slowly when k is small
            found = trial(engine, task, {"recall": target}, bench.seconds(1), fewest, ids)
            row |= {f"Recall@{k}": f"{found.recall:.4f}", f"Queries/s @{k}": found.round.rate}
            margins.append(found.recall - target)
            short += found.short
        rows.append(row)
    bench.report.note(f"{case}:")
    bench.report.table(rows)
    bench.report.judge(targets.RECALL_MARGIN, min(margins), case)
    bench.report.judge(targets.SHORT_ANSWERS, short, case)


def _after_churn(fresh, tasks, bench):
    report, churned, times = bench.report, bench.copy(type(fresh)), bench.options.churn
    vector_of, commits = _churn(churned, times)
    case = f"{fresh.name}, replaced {times}x"
    _sweep(churned, lambda answer: vector_of[churned.ids(answer)], tasks, case, bench)
    contenders = {
        state: Contender(partial(engine.searcher, tasks[10], {}), tasks[10].arguments)
        for state, engine in (("fresh", fresh), ("churned", churned))
    }
    rounds = alternate(contenders, report, bench.seconds(0.2))
    report.note(
        f"{len(commits)} commits took {sum(commits):.1f} s: the median {np.median(commits):.3f} s "
        f"and the slowest {max(commits):.3f} s."
    )
    report.judge(targets.CHURNED_TIME, rounds["fresh"].rate / rounds["churned"].rate, case)
    report.judge(targets.CHURNED_SIZE, churned.size() / bench.builds[fresh.name].size, case)


def _churn(engine, times):
    """Replace every row, 1% in a commit: half by UPDATE, and half by DELETE and INSERT.

    Each time over, the data set's vectors are dealt to the rows anew, so the true answers stay.
    Returns which vector each id now has, and the seconds that each transaction took.
    """
    random, vectors, db = np.random.default_rng(8), engine.data.vectors, engine.db
    size, commits = len(vectors), []
    live, next_id, vector_of = np.arange(size), size, np.full(size * (times + 1), -1)
    for _ in range(times):
        dealt = random.permutation(size)
        for rows in np.array_split(random.permutation(size), 100):
            updated, replaced = np.array_split(rows, 2)
            changes = list(zip(vectors[dealt[updated]], live[updated].tolist(), strict=True))
            gone, live[replaced] = live[replaced], next_id + np.arange(len(replaced))
            start = time.perf_counter()
            with db.transaction():
                db.executemany("UPDATE docs SET embedding = $1 WHERE id = $2", changes)
                db.execute("DELETE FROM docs WHERE id = ANY($1)", (gone.tolist(),))
                engine.insert(live[replaced].tolist(), vectors[dealt[replaced]])
            commits.append(time.perf_counter() - start)
            vector_of[gone], vector_of[live[rows]] = -1, dealt[rows]
            next_id += len(replaced)
    return vector_of, commits
