"""Measure how wide a beam each recall needs, using the index's own rows as queries.

The walk avoids the query's own entry, so the graph answers as if it had never held it. One wide
walk shows, for every neighbour, the narrowest beam that would have found it.
"""

import math
import threading
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from sqlvec.index.jit import on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.search import Graph, Searcher

QUERIES = 1000
# Part of the file format: a calibration holds an effort for each k and each share of misses.
_KS = (1, 3, 10, 30, 100)
_MISSES = (0.5, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_CERTAIN = 5.0  # standard errors

Calibration = list[list[float]]


def calibrate(
    graph: Graph, entries: Array, slots: Array, queries: Array, check: Callable[[], None]
) -> Calibration:
    """From some live rows. An effort is infinite where no walk sufficed."""
    # Past this a scan of all codes is cheaper than a walk.
    widest = min(max(graph.count // 128, 3 * _KS[-1]), 4096)
    local, resolving = threading.local(), threading.Lock()

    class SharingSearcher(Searcher):
        def resolve_wanted(self) -> None:
            with resolving:
                super().resolve_wanted()

    def measure(numbers: Array) -> list[list[Array]]:
        if not hasattr(local, "searcher"):
            with resolving:
                local.searcher = SharingSearcher(graph)
        return [
            _needs(local.searcher, entries.item(i), slots[i], queries[i], widest) for i in numbers
        ]

    pieces = np.array_split(np.arange(len(entries)), 32)
    by_query = [needs for piece in on_all_cores(measure, pieces, check) for needs in piece]
    return [_efforts(np.array(needs)) for needs in zip(*by_query, strict=True)]


def _needs(searcher: Searcher, entry: int, slot: int, query: Array, widest: int) -> list[Array]:
    """For each k, the effort that each of the k true neighbours needs."""
    found = searcher.rank(query, None, _KS[-1] + 1, _CERTAIN)
    own = searcher.slots[:found] == slot
    true_slots, true_distances = searcher.slots[:found][~own], searcher.distances[:found][~own]
    slots, efforts = searcher.efforts_to_meet(query, widest, entry)
    needs = np.full(len(true_slots), np.inf)
    _, true_places, places = np.intersect1d(true_slots, slots, return_indices=True)
    needs[true_places] = efforts[places]
    # Any row tied with the k-th will do.
    bounds = true_distances[np.minimum(_KS, len(true_distances)) - 1]
    ties = np.searchsorted(true_distances, bounds, "right")
    return [np.sort(needs[:tied])[:k] for k, tied in zip(_KS, ties, strict=True)]


def _efforts(needs: Array) -> list[float]:
    """For each share of misses, from a row of needs for each query."""
    ordered = np.sort(needs, axis=None)

    def allowing(misses: float) -> float:
        return float(ordered[len(ordered) - 1 - int(max(misses, 0) * len(ordered))])

    # The queries are a sample: aim one standard error above the target.
    doubts = [(needs > allowing(m)).mean(axis=1).std() / math.sqrt(len(needs)) for m in _MISSES]
    return [allowing(misses - doubt) for misses, doubt in zip(_MISSES, doubts, strict=True)]


def effort_for(calibration: Calibration, k: int, recall: float) -> float:
    """The beam that finds this share of the nearest k; infinite if no walk is known to."""
    if 1 - recall < _MISSES[-1] * 0.999:
        return math.inf
    misses = [1 / share for share in _MISSES]
    by_k = [_interpolate(misses, efforts, 1 / (1 - recall)) for efforts in calibration]
    # Effort grows more slowly than k, so past the last k this errs on the safe side.
    return max(_interpolate(_KS, by_k, k) * max(k / _KS[-1], 1), k)


def _interpolate(xs: Sequence[float], ys: list[float], x: float) -> float:
    """Along straight lines on logarithmic axes, and level beyond the ends."""
    if x <= xs[0]:
        return ys[0]
    for (left, low), (right, high) in pairwise(zip(xs, ys, strict=True)):
        if x <= right * 1.000001:
            share = min(math.log(x / left) / math.log(right / left), 1)
            return float(low ** (1 - share) * high**share)
    return ys[-1]
