"""The planner's choice of strategy against the best forced one, at every selectivity."""

from functools import partial

import numpy as np

from benchmarks import targets
from benchmarks.engines import SqlvecHnsw, SqlvecIvf
from benchmarks.tasks import Columns
from benchmarks.timing import Contender, alternate

_SHARES = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.5, 1)
_FORCED = ("filter-then-ANN", "ANN-then-filter", "exact scan")


def run(bench):
    places = np.random.default_rng(6).permutation(len(bench.data.vectors)).tolist()
    columns = Columns("planner", {"indexed": places, "unindexed": places}, ("indexed",))
    bench.report.note(
        "Milliseconds a query at the default recall. The filter is a range of a random "
        "permutation, which moves from query to query."
    )
    for name, engine in bench.engines([SqlvecHnsw, SqlvecIvf], columns).items():
        for column in columns.values:
            rows = [_compare(engine, column, share, bench) for share in _SHARES]
            bench.report.note(f"{name}, with the filter's column {column}:")
            bench.report.table(rows)
            worst = max(rows, key=lambda row: row["auto / best"])
            case = f"{name}, {column}, worst at {worst['Keeps']}"
            bench.report.judge(targets.PLANNER, worst["auto / best"], case)


def _compare(engine, column, share, bench):
    rows, queries = len(bench.data.vectors), bench.data.queries[:200]
    width = max(round(share * rows), 1)
    starts = np.random.default_rng(7).integers(rows - width + 1, size=len(queries)).tolist()
    arguments = [(query, at, at + width) for query, at in zip(queries, starts, strict=True)]
    sql = engine.sql(condition=f"{column} >= $2 AND {column} < $3")
    contenders = {
        strategy: Contender(partial(engine.runner, sql, {"strategy": strategy}), arguments)
        for strategy in ("auto", *_FORCED)
    }
    rounds = alternate(contenders, bench.report, bench.seconds(0.05), fewest=1)
    times = {strategy: 1000 / round.rate for strategy, round in rounds.items()}
    plan = engine.explain(sql, arguments[0])
    return {
        "Keeps": f"{100 * share:g}%",
        "Chosen": min((name for name in _FORCED if name in plan), key=plan.index, default=None),
        **times,
        "auto / best": times["auto"] / min(times[name] for name in _FORCED if name in times),
    }
