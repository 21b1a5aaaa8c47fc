"""k-means, and an order of entries in which neighbours share pages and cache lines."""

from collections.abc import Callable

import numpy as np

from sqlvec.index.codes import decode
from sqlvec.index.memory import Array

_BRANCHES, _SMALLEST_CLUSTER, _ROUNDS, _SAMPLE_PER_CENTRE = 64, 64, 5, 64


def nearest_centres(points: Array, centres: Array) -> Array:
    scores = points @ centres.T
    scores -= np.einsum("ij,ij->i", centres, centres) / 2
    return scores.argmax(axis=1)  # type: ignore[no-any-return]


def k_means(points: Array, count: int) -> Array:
    """Centres for `points`, which come in random order."""
    centres = points[:count].copy()
    for _ in range(_ROUNDS):
        members = nearest_centres(points, centres) == np.arange(count)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members.astype(np.float32) @ points, sizes, out=centres, where=sizes > 0)
    return centres


def locality_order(codes: Array, check: Callable[[], None]) -> Array:
    """A permutation of the code rows: cluster by cluster, and likewise within each."""
    random = np.random.default_rng(0)
    ordered, pending = [], [np.arange(len(codes))]
    while pending:
        rows = pending.pop()
        count = min(len(rows) // _SMALLEST_CLUSTER, _BRANCHES)
        if count >= 4:
            check()
            sample = random.permutation(rows)[: count * _SAMPLE_PER_CENTRE]
            centres = k_means(decode(codes[sample]), count)
            parts = np.array_split(rows, len(rows) // 2048 + 1)
            labels = np.concatenate([nearest_centres(decode(codes[p]), centres) for p in parts])
            if np.bincount(labels).max() < 0.9 * len(rows):  # or else they are mostly copies
                pending += [rows[labels == label] for label in range(count)]
                continue
        ordered.append(rows)
    return np.concatenate(ordered)
