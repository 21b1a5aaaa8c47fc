"""Whether the default recall holds among copies, and for queries that are unlike the rows."""

from dataclasses import replace

import numpy as np

from benchmarks import targets
from benchmarks.engines import SqlvecHnsw, SqlvecIvf

_RECALL, _ROWS, _UNLIKE_QUERIES = 0.98, 60_000, 400
_DEPTHS = {1: 1000, 10: 500, 100: 200}  # the queries that it takes for each k's mean to settle
# How many times each row is stored, and the cosine between two of its copies.
_TABLES = {
    "no copies": (1, 1),
    "2 copies": (2, 1),
    "5 copies": (5, 1),
    "20 copies": (20, 1),
    "5 near copies": (5, 0.99),
}
_ALIKE = "Held-out rows"


def run(bench):
    report = bench.report
    for case, (copies, cosine) in _TABLES.items():
        data = _with_copies(bench.data.cut(_ROWS // copies), copies, cosine)
        families = {name: replace(data, queries=q) for name, q in _families(data).items()}
        bounds = {name: family.nearest(list(_DEPTHS)) for name, family in families.items()}
        rows = []
        for kind in (SqlvecHnsw, SqlvecIvf):
            engine = kind(data, bench.new_folder())
            engine.build()
            for place, k in enumerate(_DEPTHS):
                found = {n: _recall(engine, f, bounds[n][:, place], k) for n, f in families.items()}
                rows.append(
                    {"Index": kind.name, "k": k} | {n: f"{r:.3f}" for n, r in found.items()}
                )
                where = f"{case}, {kind.name}, k = {k}"
                report.judge(targets.RECALL_MARGIN, found.pop(_ALIKE) - _RECALL, where)
                report.judge(targets.UNLIKE_MARGIN, min(found.values()) - _RECALL, where)
            engine.close()
            engine.path.unlink()
        report.note(f"With {case}:")
        report.table(rows)


def _recall(engine, family, bounds, k):
    sql, queries = engine.sql(k), family.queries[: _DEPTHS[k]]
    answers = [np.ravel(engine.db.execute(sql, (query,)).fetchall()) for query in queries]
    return family.recall(answers, bounds, k)


def _as_rows_are(data, vectors):
    if data.metric == "cosine":
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors.astype(np.float32)


def _noise(random, like, count):
    """Return vectors in random directions, of about the mean length of those given."""
    size = np.linalg.norm(like, axis=1).mean() / np.sqrt(like.shape[1])
    return random.standard_normal((count, like.shape[1]), np.float32) * size


def _with_copies(data, copies, cosine):
    random = np.random.default_rng(1)
    chosen = random.permutation(np.arange(copies * len(data.vectors)) // copies)
    vectors = data.vectors[chosen]
    if cosine < 1:
        noise = np.sqrt(1 / cosine - 1) * _noise(random, vectors, len(vectors))
        vectors = _as_rows_are(data, vectors + noise)
    return replace(data, vectors=vectors, labels=data.labels[chosen])


def _families(data):
    random, held_out = np.random.default_rng(2), data.queries

    def some(vectors):
        return vectors[random.integers(len(vectors), size=_UNLIKE_QUERIES)]

    shift, noise = _noise(random, held_out, 1), _noise(random, held_out, _UNLIKE_QUERIES)
    unlike = {
        "Two rows' mean": (some(data.vectors) + some(data.vectors)) / 2,
        "Two others' mean": (some(held_out) + some(held_out)) / 2,
        "a - b + c": some(held_out) - some(held_out) + some(held_out),
        "Shifted, noisy": some(held_out) + shift + noise,
        "Noise": noise,
    }
    return {_ALIKE: held_out} | {name: _as_rows_are(data, q) for name, q in unlike.items()}
