"""VectorStore.search against the same search written in SQL, on the same table."""

from functools import partial

import numpy as np

import sqlvec
from benchmarks import targets
from benchmarks.timing import Contender, alternate

_TAGS, _YEARS = 50, 100
_TAG, _YEAR = "metadata ->> 'tag'", "(metadata ->> 'year')::integer"

# Each has a condition, and from a tag and a year makes its parameters and the equivalent filter.
_CASES = {
    "No filter": ("", lambda tag, year: ((), None)),
    "Equality, 2%": (f"{_TAG} = $2", lambda tag, year: ((tag,), {"tag": tag})),
    "Equality, 1%": (f"{_YEAR} = $2", lambda tag, year: ((year,), {"year": year})),
    "$ne, 98%": (f"{_TAG} <> $2", lambda tag, year: ((tag,), {"tag": {"$ne": tag}})),
    "$gte, 50%": (f"{_YEAR} >= $2", lambda tag, year: ((year,), {"year": {"$gte": year}})),
    "$in, 4%": (
        f"{_TAG} = ANY ($2)",
        lambda tag, year: (([tag, "tag0"],), {"tag": {"$in": [tag, "tag0"]}}),
    ),
    "$and, 1%": (
        f"{_TAG} = $2 AND {_YEAR} < $3",
        lambda tag, year: ((tag, year), {"$and": [{"tag": tag}, {"year": {"$lt": year}}]}),
    ),
    "$or, 51%": (
        f"{_TAG} = $2 OR {_YEAR} < $3",
        lambda tag, year: ((tag, year), {"$or": [{"tag": tag}, {"year": {"$lt": year}}]}),
    ),
}


def run(bench):
    data, random = bench.data, np.random.default_rng(8)
    path, size = bench.new_folder() / "store.db", len(data.vectors)
    store = bench.enter_context(sqlvec.VectorStore(path, data.metric))
    pairs = random.integers((_TAGS, _YEARS), size=(size, 2)).tolist()
    store.add(range(size), data.vectors, [{"tag": f"tag{t}", "year": y} for t, y in pairs])
    execute = bench.enter_context(sqlvec.connect(path, autocommit=True)).cursor().execute
    queries = data.queries[:100]
    asked = random.integers((1, 45), (_TAGS, 55), size=(len(queries), 2)).tolist()
    operator, rows = "<=>" if data.metric == "cosine" else "<->", []

    def in_sql(sql):
        return lambda parameters: execute(sql, parameters).fetchall()

    for case, (condition, make) in _CASES.items():
        where = condition and f"WHERE {condition}"
        sql = f"SELECT id FROM vector_items {where} ORDER BY embedding {operator} $1 LIMIT 10"
        made = [(query, *make(f"tag{t}", y)) for query, (t, y) in zip(queries, asked, strict=True)]
        contenders = {
            "SQL": Contender(partial(in_sql, sql), [((q, *values),) for q, values, _ in made]),
            "VectorStore": Contender(lambda: store.search, [(q, 10, f) for q, _, f in made]),
        }
        # Whole passes, so that both have seen every filter before they are timed.
        rounds = alternate(contenders, bench.report, 0, fewest=len(queries))
        times = {name: 1e6 / round.rate for name, round in rounds.items()}
        rows.append({"Search": case, **times, "Ratio": times["VectorStore"] / times["SQL"]})
        bench.report.judge(targets.STORE_OVER_SQL, rows[-1]["Ratio"], case)
    bench.report.note("Microseconds a top-10 search. The filter changes from query to query.")
    bench.report.table(rows)
