"""Measure what effort each recall needs, using the index's own rows as queries.

A walk avoids the query's own entry, so the graph answers as if it had never held it. One wide walk
shows, for every neighbour, the *need*: the least slack (in a graph) or the fewest probes (of
lists) that would have found it.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from sqlvec.index.jit import kernel, on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.scores import score
from sqlvec.index.search import LEAST_K, MOST_SPARE, SPARE, Searcher, Stored, widest_walk
from sqlvec.index.simd import int32s, int64s
from sqlvec.index.walk import TRACED_KS, code_of, entry_in, score_in, slack_unit

QUERIES = 1000
# These and TRACED_KS are part of the file format: they label a calibration's tables.
_MISSES = (0.5, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_TYPICAL_K, _TYPICAL_RECALL = 10, 0.9
_ROWS_A_HOP = 20.0  # new ones that it meets
_CERTAIN = 4.0  # standard errors
# Recall at a large k varies little from query to query, so few are followed that deep.
_SHALLOW_K, _DEEP_EVERY = 30, 12
_NO_HOPS = np.zeros(0, np.float32)


class Calibration(msgspec.Struct, frozen=True, array_like=True):
    """Tables by k and then by share of misses. Infinite where no walk that beats a scan did."""

    efforts: list[list[float]] = []
    slacks: list[list[float]] = []  # a graph's
    cost: float = 0  # roughly, the rows that a typical search looks at

    def efforts_at(self, recall: float) -> Callable[[int], float]:
        """For a k, what finds this share of the nearest; infinite if no walk is known to."""
        return _by_k(self.efforts, recall)

    def need_for(self, k: int, recall: float) -> float:
        """Likewise, but comparable between sets of queries, as a graph's hops are not."""
        return _by_k((1 + np.array(self.slacks)).tolist() or self.efforts, recall)(k)

    def slack_for(self, k: int, effort: int) -> tuple[float, int]:
        """See `Stored.slack_for`. An effort beyond the table is simply made."""
        efforts = np.array(
            [_interpolate(TRACED_KS, by_k, k) for by_k in zip(*self.efforts, strict=True)]
        )
        if not self.slacks or not (known := np.isfinite(efforts)).any():
            return 0.0, effort
        slacks = [
            _interpolate(TRACED_KS, [1 + s for s in by_k], k) - 1
            for by_k in zip(*self.slacks, strict=True)
        ]
        slack = float(np.interp(effort, efforts[known], np.array(slacks)[known]))
        return slack, effort if effort > efforts[known][-1] + 1 else 1


class _Trial(NamedTuple):
    """One query at one k."""

    needs: Array  # of each of its k true neighbours
    hops: Array  # the least slack that makes each hop, ascending
    has_copy: bool  # which leads the walk straight to the neighbours, as nothing would a stranger


class _Tracer(Searcher):
    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        super().__init__(replace(stored, slack_for=Calibration().slack_for), resolving)
        self.own("reach", np.zeros(len(self.slots), np.int32))
        self._places = np.full(stored.slots + 1, -1, np.int32)  # in the beam, by slot
        self._has_lists = stored.centres is not None
        if not self._has_lists:
            self._trace = self.own("trace", np.empty((len(self.slots), len(TRACED_KS)), np.float32))

    def trials(
        self, entry: int, slot: int, query: Array, ks: list[int], widest: int
    ) -> list[_Trial]:
        found = self.rank(query, None, ks[-1] + 1, _CERTAIN)
        others = self.slots[:found] != slot
        true_slots, distances = self.slots[:found][others], self.distances[:found][others]
        beam = self.candidates(query, ks[-1], widest, _CERTAIN, entry)
        self._places[beam] = np.arange(len(beam))  # dead entries mark the last
        places, self._places[beam] = self._places[true_slots], -1
        trials, has_copy = [], _meets_copy(self.states, entry, len(beam))
        for k in ks:
            walked, hops = k, _NO_HOPS
            if not self._has_lists:
                walked = max(k, LEAST_K)
                hops = np.maximum.accumulate(
                    self._trace[: self.state["hops"], TRACED_KS.index(walked)]
                )
            # Any row tied with the k-th will do.
            needs = np.empty(distances.searchsorted(distances[:k][-1], "right"))
            _find_needs(self.states, places, walked, len(beam), hops, needs)
            needs.sort()
            trials.append(
                _Trial(needs[:k] if len(needs) >= k else np.resize(needs, k), hops, has_copy)
            )
        return trials


@kernel
def _find_needs(states: Array, places: Array, k: int, size: int, hops: Array, out: Array) -> None:
    """For the rows at these places of the beam: what both reaches them and keeps them in it."""
    state, beam = states[0], int64s(states[0].beam)
    kth = score_in(beam[min(k, size) - 1])
    for i in range(len(out)):
        out[i] = np.inf
        if places[i] < 0:
            continue
        reach = int32s(state.reach)[entry_in(beam[places[i]])]
        beyond = places[i] + 1 - (k + k // 4 + SPARE)
        if not state.lists:
            gap = score_in(beam[places[i]]) - kth
            out[i] = max(hops[reach], gap / slack_unit(state, kth) if gap > 0 < beyond else 0)
        elif beyond <= MOST_SPARE:
            out[i] = max(reach, beyond)


@kernel
def _meets_copy(states: Array, entry: int, size: int) -> bool:
    state, found = states[0], False
    own = score(state.codec, state.probe, code_of(state, entry))
    for place in range(size):
        key = int64s(state.beam)[place]
        found |= score_in(key) == own and entry_in(key) != entry
    return found


def calibrate(
    stored: Stored,
    entries: Array,
    slots: Array,
    queries: Sequence[Array],
    check: Callable[[], None],
) -> Calibration:
    """From some live rows."""
    local, resolving = threading.local(), threading.Lock()
    deep = [k for k in TRACED_KS if k <= max(stored.count // 50, 300)]

    def measure(number: int) -> list[_Trial]:
        ks = deep if number % _DEEP_EVERY == 0 else [k for k in deep if k <= _SHALLOW_K]
        if stored.centres is None:
            widest = max(widest_walk(stored.count), 3 * ks[-1])
        else:
            widest = max(len(stored.centres) * 2 // 3, 1)
        tracer: _Tracer = local.tracer
        return tracer.trials(entries.item(number), slots[number], queries[number], ks, widest)

    def measure_some(numbers: Array) -> list[list[_Trial]]:
        if not hasattr(local, "tracer"):
            local.tracer = _Tracer(stored, resolving)
        return list(map(measure, numbers.tolist()))

    pieces = on_all_cores(measure_some, np.array_split(np.arange(len(entries)), 32), check)
    by_k = [[own[i] for piece in pieces for own in piece if i < len(own)] for i in range(len(deep))]
    by_k = list(map(_without_copies, by_k))
    needs = [_sufficient(np.array([trial.needs for trial in trials])) for trials in by_k]
    if stored.starts is None or stored.centres is None:
        found, per_effort = Calibration(list(map(_mean_hops, by_k, needs)), needs), _ROWS_A_HOP
    else:  # a row is the likelier to be in a list, the longer that is
        sizes = np.diff(stored.starts).sum(axis=0)
        found, per_effort = Calibration(needs), float(sizes @ sizes / max(sizes.sum(), 1))
    cost = min(found.efforts_at(_TYPICAL_RECALL)(_TYPICAL_K) * per_effort, stored.count)
    return Calibration(found.efforts, found.slacks, cost)


def _without_copies(trials: list[_Trial]) -> list[_Trial]:
    kept = [trial for trial in trials if not trial.has_copy]
    return kept if 5 * len(kept) >= len(trials) else trials


def _sufficient(needs: Array) -> list[float]:
    """What meets all but each share of misses, from a row of needs for each query."""
    ordered = np.sort(needs, axis=None)

    def allowing(misses: float) -> float:
        return float(ordered[len(ordered) - 1 - int(max(misses, 0) * len(ordered))])

    # The queries are a sample: aim one standard error above the target.
    doubts = [(needs > allowing(m)).mean(axis=1).std() / math.sqrt(len(needs)) for m in _MISSES]
    return [allowing(misses - doubt) for misses, doubt in zip(_MISSES, doubts, strict=True)]


def _mean_hops(trials: list[_Trial], slacks: list[float]) -> list[float]:
    hops = np.mean([trial.hops.searchsorted(slacks, "right") for trial in trials], axis=0)
    return np.where(np.isfinite(slacks), hops, np.inf).tolist()  # type: ignore[no-any-return]


def _by_k(table: list[list[float]], recall: float) -> Callable[[int], float]:
    rarities = [1 / share for share in _MISSES]
    at_recall = [_interpolate(rarities, by_misses, 1 / (1 - recall)) for by_misses in table]
    return partial(_interpolate, TRACED_KS, at_recall)


def _interpolate(xs: Sequence[float], ys: Sequence[float], x: float) -> float:
    """Along straight lines on logarithmic axes. Past the last of `ys` nothing is known."""
    if x <= xs[0]:
        return ys[0]
    for (left, low), (right, high) in pairwise(zip(xs, ys, strict=False)):
        if x <= right * 1.000001:
            share = min(math.log(x / left) / math.log(right / left), 1)
            return float(low ** (1 - share) * high**share)
    return math.inf
