"""Measure what effort each recall needs, using the index's own rows as queries.

A walk avoids the query's own entry, so the graph answers as if it had never held it. One wide walk
shows, for every neighbour, the least effort that would have found it.
"""

import math
import threading
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sqlvec.index.jit import on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.search import Searcher, Stored

QUERIES = 1000
# Part of the file format: a calibration holds an effort for each k and each share of misses.
_KS = (1, 3, 10, 30, 100, 300, 1000, 3000)
_MISSES = (0.5, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_CERTAIN = 4.0  # standard errors
# Recall at a large k varies little from query to query, so few are followed that deep.
_SHALLOW_K, _DEEP_EVERY = 30, 12

Calibration = list[list[float]]


def calibrate(
    stored: Stored,
    entries: Array,
    slots: Array,
    queries: Sequence[Array],
    check: Callable[[], None],
) -> Calibration:
    """From some live rows. An effort is infinite where no walk that beats a scan sufficed."""
    local, resolving = threading.local(), threading.Lock()
    deep = [k for k in _KS if k <= max(stored.count // 50, 300)]

    def measure(number: int) -> list[Array]:
        ks = deep if number % _DEEP_EVERY == 0 else [k for k in _KS if k <= _SHALLOW_K]
        if stored.centres is None:
            widest = max(min(stored.count // 200, 1000), 200, 3 * ks[-1])
        else:
            widest = max(len(stored.centres) * 2 // 3, 1)
        return _needs(
            local.searcher, entries.item(number), slots[number], queries[number], ks, widest
        )

    def measure_some(numbers: Array) -> list[list[Array]]:
        if not hasattr(local, "searcher"):
            local.searcher = Searcher(stored, resolving)
        return list(map(measure, numbers.tolist()))

    pieces = on_all_cores(measure_some, np.array_split(np.arange(len(entries)), 32), check)
    by_query = [needs for piece in pieces for needs in piece]
    return [
        _efforts(np.array([needs[i] for needs in by_query if i < len(needs)]))
        for i in range(len(deep))
    ]


def _needs(
    searcher: Searcher, entry: int, slot: int, query: Array, ks: list[int], widest: int
) -> list[Array]:
    """For each k, the effort that each of the k true neighbours needs."""
    found = searcher.rank(query, None, ks[-1] + 1, _CERTAIN)
    others = searcher.slots[:found] != slot
    true_slots, true_distances = searcher.slots[:found][others], searcher.distances[:found][others]
    slots, places, reaches = searcher.reaches(query, ks[-1], widest, entry)
    _, true, met = np.intersect1d(true_slots, slots, assume_unique=True, return_indices=True)
    all_needs = []
    for k in ks:
        needs = np.full(len(true_slots), np.inf)
        needs[true] = np.maximum(reaches[met], searcher.effort_to_hold(places[met], k)).clip(1)
        # Any row tied with the k-th will do.
        tied = np.searchsorted(true_distances, true_distances[:k][-1], "right")
        all_needs.append(np.resize(np.sort(needs[:tied])[:k], k))
    return all_needs


def _efforts(needs: Array) -> list[float]:
    """For each share of misses, from a row of needs for each query."""
    ordered = np.sort(needs, axis=None)

    def allowing(misses: float) -> float:
        return float(ordered[len(ordered) - 1 - int(max(misses, 0) * len(ordered))])

    # The queries are a sample: aim one standard error above the target.
    doubts = [(needs > allowing(m)).mean(axis=1).std() / math.sqrt(len(needs)) for m in _MISSES]
    return [allowing(misses - doubt) for misses, doubt in zip(_MISSES, doubts, strict=True)]


def effort_for(calibration: Calibration, k: int, recall: float) -> float:
    """What finds this share of the nearest k; infinite if no walk is known to."""
    ks, rarities = _KS[: len(calibration)], [1 / share for share in _MISSES]
    by_k = [_interpolate(rarities, efforts, 1 / (1 - recall)) for efforts in calibration]
    return _interpolate(ks, by_k, k)


def _interpolate(xs: Sequence[float], ys: list[float], x: float) -> float:
    """Along straight lines on logarithmic axes. Past the last point nothing is known."""
    if x <= xs[0]:
        return ys[0]
    for (left, low), (right, high) in pairwise(zip(xs, ys, strict=True)):
        if x <= right * 1.000001:
            share = min(math.log(x / left) / math.log(right / left), 1)
            return float(low ** (1 - share) * high**share)
    return math.inf
