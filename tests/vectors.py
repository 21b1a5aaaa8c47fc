"""Seeded vectors with the structure of embeddings, and exact answers from numpy."""

from unittest.mock import patch

import numpy as np

OPERATORS = {
    "l2": "<->",
    "cosine": "<=>",
    "ip": "<#>",
    "l1": "<+>",
    "hamming": "<~>",
    "jaccard": "<%>",
}


def calibrating_briefly():
    """Calibration is most of a small index's cost. Tests of the recall target keep it whole."""
    return patch("sqlvec.index.calibration.QUERIES", 250)


def embeddings(count, dimensions=48, seed=0):
    """Overlapping clusters near a 16-dimensional plane. Sets with any seed share the clusters."""
    shape = np.random.default_rng(99)
    centres, plane = shape.normal(size=(30, 16)), shape.normal(size=(16, dimensions))
    random = np.random.default_rng(seed)
    points = centres[random.integers(30, size=count)] + 0.8 * random.normal(size=(count, 16))
    return (points @ plane + 0.5 * random.normal(size=(count, dimensions))).astype(np.float32)


def true_distances(metric, vectors, query):
    vectors, query = vectors.astype(np.float64), query.astype(np.float64)
    if metric == "l2":
        return np.linalg.norm(vectors - query, axis=1)
    if metric == "l1":
        return np.abs(vectors - query).sum(axis=1)
    if metric == "ip":
        return -vectors @ query
    return 1 - vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


def _distances_from_each(metric, vectors, queries):
    """As `true_distances`, but by matrix products, for many queries."""
    vectors = vectors.astype(np.float64)
    squares = np.einsum("ij,ij->i", vectors, vectors)
    for start in range(0, len(queries), 100):
        part = np.array(queries[start : start + 100], np.float64)
        for query, products in zip(part, part @ vectors.T, strict=True):
            if metric == "l2":
                yield np.sqrt(np.maximum(squares - 2 * products + query @ query, 0))
            elif metric == "cosine":
                yield 1 - products / np.sqrt(squares * (query @ query))
            else:
                yield -products if metric == "ip" else true_distances(metric, vectors, query)


def plan_of(db, sql, parameters=None):
    return "\n".join(line for (line,) in db.execute(f"EXPLAIN ANALYZE {sql}", parameters))


def recall(db, sql, metric, vectors, queries, k, allowed=None):
    """The mean recall of `sql`, which takes the query and returns row numbers of `vectors`.

    It also holds every answer to be whole, to be in order, and to have only `allowed` rows.
    """
    allowed = np.ones(len(vectors), bool) if allowed is None else allowed
    wanted, hits = min(k, allowed.sum()), 0
    for query, distances in zip(
        queries, _distances_from_each(metric, vectors, queries), strict=True
    ):
        ids = [row[0] for row in db.execute(sql, (query,))]
        assert len(ids) == len(set(ids)) == wanted
        assert allowed[ids].all()
        found = distances[ids]
        slack = 1e-5 * np.abs(found).max() + 1e-6 * (metric == "cosine")
        assert (np.diff(found) >= -slack).all()
        nearest = np.sort(distances[allowed & (distances <= found.max())])
        hits += (found <= nearest[wanted - 1] + slack).sum()
    return hits / wanted / len(queries)
