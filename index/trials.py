"""Run trial searches, which show how far a walk must go to find a query's true neighbours.

One wide walk gives each neighbour's *need*: the least slack that would have found it. The queries
come in families:

- The index's own rows, each hidden from its own walk.
- The same with their *twins* hidden too. A copy, a near copy or an overlapping chunk would lead the
  walk straight to the neighbours, as nothing leads a new query's.
- Queries unlike the rows: blends and sums of them, analogies (a - b + c), noisy rows, and noise.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import kernel, on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.metrics import COSINE
from sqlvec.index.scores import probe_from_code, score
from sqlvec.index.search import Searcher, Stored, Tuning, narrowest_beam, widest_beam
from sqlvec.index.simd import int32s, int64s
from sqlvec.index.walk import LEAST_K, TRACED_KS, code_of, entry_in, missed, slack_to

R = TypeVar("R")

KS = (1, 3, *TRACED_KS)  # part of the file format: they label a calibration's tables
_CERTAIN = 3.0  # standard errors
# Recall at a large k varies little from query to query, so few trials are followed that deep:
# one in so many goes to each k.
_FOLLOWED = {30: 1, 100: 3, 300: 12, 1000: 24, 3000: 48}
_TWIN_GAP = 2  # rows are twins if all others are this many times as far, in squared distance
_LEVELS = 3  # of twins: copies may lie among near copies, and those in a tight cluster
# For each of the index's rows that is tried, so many queries of each unlike family.
_PAIRS, _NEW_PAIRS, _CROWDS, _ANALOGIES, _NOISY = 0.3, 0.3, 0.15, 0.15, 0.08
_CROWD = 5
_TWIN_TRIES = 3  # to hide the twins that a walk did not reach


class Sample(NamedTuple):
    """Some live rows, in random order."""

    entries: Sequence[int]
    vectors: Sequence[Any]  # as `Codec.query` takes them


class Outcome(NamedTuple):
    """What one query needs at one k."""

    needs: Array  # of each of its k true neighbours
    hops: Array  # the least slack that makes each hop, or probes each list, ascending
    reach: float  # the slack at which the beam is full


class Trial(NamedTuple):
    outcomes: list[Outcome]  # for the first of `KS`
    features: Array  # that tell its hardness


class _Query(NamedTuple):
    vector: Any
    hidden: Array = np.zeros(0, np.int32)  # entries


class _Tracer(Searcher):
    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        super().__init__(replace(stored, tuning_for=self._by_effort_alone), resolving)
        self.own("reach", np.zeros(len(self.slots), np.int32))
        self._trace = self.own("trace", np.empty((2 * len(self.slots), len(TRACED_KS)), np.float32))
        self._places = np.full(stored.slots + 1, -1, np.int32)  # in the beam, by slot
        self._keys = self._ranked = np.zeros(0, np.int64)  # the last trial's beam, and true nearest

    @staticmethod
    def _by_effort_alone(k: int, effort: int) -> Tuning:
        return Tuning(-1e9, 0, effort)

    def _tune(self, k: int, effort: int) -> None:
        super()._tune(k, effort)
        if self.state["lists"]:  # room for twins, and for the rows that show them to be that
            self.state["spare"] = widest_beam(0, 0)

    def trial(self, depth: int, vector: Any, hidden: Array) -> Trial | None:
        """Search for a vector as if the `hidden` entries were absent. None if it is near no row."""
        ks, query = [k for k in KS if k <= depth], self.codec.query(vector)
        self.state["hidden_count"] = len(self.own("hidden", hidden.astype(np.int32)))
        effort = int(self.state["lists"]) or widest_beam(self._count, depth)
        slots = self.candidates(query, depth, effort, _CERTAIN).copy()
        beam = self._owned["beam"][: len(slots)]
        self._keys = beam.copy()
        # Where there are lists, all of them have just been scanned.
        found = self.rank(
            query, slots[slots >= 0] if self.state["lists"] else None, depth, _CERTAIN
        )
        beam[:], self._ranked = self._keys, self.chosen[:found]
        if not found or np.isnan(self.distances[0]):
            return None
        self._places[slots] = np.arange(len(slots))  # dead entries mark the last
        places, self._places[slots] = self._places[self.slots[:found]], -1
        outcomes = [self._outcome(k, places, self.distances[:found]) for k in ks]
        return Trial(outcomes, self.features.copy())

    def _outcome(self, k: int, places: Array, distances: Array) -> Outcome:
        walked = max(k, LEAST_K)
        most = widest_beam(self._count, k)
        hops = np.maximum.accumulate(self._trace[: self.state["hops"], TRACED_KS.index(walked)])
        # Any row tied with the k-th will do.
        needs = np.empty(distances.searchsorted(distances[:k][-1], "right"))
        reach = _find_needs(self.states, places, walked, len(self._keys), most, hops, needs)
        needs.sort()
        needs = needs[:k] if len(needs) >= k else np.resize(needs, k)
        return Outcome(needs, hops if self.state["lists"] else hops[:most], reach)

    def of_row(self, depth: int, vector: Any, entry: int) -> tuple[list[Trial], Array]:
        """Try a row, then again without each level of its twins. Also return the closest twins."""
        groups = [np.array([entry])]
        trials = [self.trial(depth, vector, groups[0])]
        met = (self._keys & 0xFFFFFFFF) >> 1
        gaps = self._gaps(entry, met)
        nearest = np.sort(gaps)[: 3 * len(gaps) // 4]
        radii = (nearest[1:][_TWIN_GAP * nearest[:-1] < nearest[1:]] / _TWIN_GAP).tolist()
        del radii[_LEVELS - 1 : -1]
        for radius in radii:
            hidden = np.union1d(groups[-1], met[gaps < radius])
            for _ in range(_TWIN_TRIES):
                trial = self.trial(depth, vector, hidden)
                strays = self._ranked[self._gaps(entry, self._ranked) < radius]
                if not len(strays):
                    groups.append(hidden)
                    trials.append(trial)
                    break
                hidden = np.union1d(hidden, strays)
        return list(filter(None, trials)), groups[:2][-1]

    def _gaps(self, entry: int, others: Array) -> Array:
        gaps, others = np.empty(len(others)), others.astype(np.int64)
        while not _find_gaps(self.states, entry, others, gaps):
            self._resolve()
        return gaps


@kernel
def _find_needs(
    states: Array, places: Array, k: int, size: int, most: int, hops: Array, out: Array
) -> float:
    """Find the slack that reaches and keeps the rows at these places of the beam.

    Returns the slack at which a graph's beam holds the `most` that it may.
    """
    state, beam = states[0], int64s(states[0].beam)
    reach = np.inf if state.lists or size < most else slack_to(state, beam[most - 1], size, k)
    for i in range(len(out)):
        out[i] = np.inf
        if places[i] >= 0:
            need = hops[int32s(state.reach)[entry_in(beam[places[i]])]]
            if not state.lists and places[i] >= narrowest_beam(k):
                need = max(need, slack_to(state, beam[places[i]], size, k))
            if need <= reach:
                out[i] = need
    return float(reach)


@kernel
def _find_gaps(states: Array, entry: int, others: Array, gaps: Array) -> bool:
    """Estimate how far the others are from an entry. False if any block is unresolved."""
    state, codec = states[0], states[0].codec
    probe_from_code(codec, code_of(state, entry), state.kept)
    own = score(codec, state.kept, code_of(state, entry))
    for i in range(len(others)):
        gaps[i] = max(score(codec, state.kept, code_of(state, others[i])) - own, 0)
    return not missed(state)


class Trials:
    """Runs the trials of one index, on all cores."""

    def __init__(self, stored: Stored, check: Callable[[], None]) -> None:
        self._stored, self._check = stored, check
        self._local, self._resolving = threading.local(), threading.Lock()

    def _depth(self, number: int) -> int:
        deepest = max(self._stored.count // 50, 300)
        return max(k for k, every in _FOLLOWED.items() if k <= deepest and not number % every)

    def _each(self, run: Callable[..., R], arguments: Sequence[tuple[Any, Any]]) -> list[R]:
        """Call a method of `_Tracer` with a depth and each pair of arguments."""

        def run_some(numbers: Array) -> list[R]:
            if not hasattr(self._local, "tracer"):
                self._local.tracer = _Tracer(self._stored, self._resolving)
            return [
                run(self._local.tracer, self._depth(n), *arguments[n]) for n in numbers.tolist()
            ]

        pieces = np.array_split(np.arange(len(arguments)), len(arguments) // 32 + 1)
        return [found for piece in on_all_cores(run_some, pieces, self._check) for found in piece]

    def alike(self, sample: Sample) -> tuple[list[list[Trial]], list[Array]]:
        """Try the rows. Return a family for each level of twins hidden, and each row's twins."""
        found = self._each(_Tracer.of_row, list(zip(sample.vectors, sample.entries, strict=True)))
        rows = [trials for trials, _ in found if trials]
        levels = range(max(map(len, rows), default=0))
        families = [[trials[: level + 1][-1] for trials in rows] for level in levels]
        return families, [twins for _, twins in found]

    def unlike(self, sample: Sample, twins: list[Array]) -> list[list[Trial]]:
        """Try each family of queries that are unlike the rows."""
        # Lists hold their recall on these by themselves, so fewer will do to confirm it.
        count = len(twins) // (1 if self._stored.centres is None else 2)
        families = (
            self._each(_Tracer.trial, queries)
            for queries in _unlike_queries(self._stored.codec, sample.vectors, twins, count)
        )
        return [kept for trials in families if (kept := list(filter(None, trials)))]


def _unlike_queries(
    codec: Codec, vectors: Sequence[Any], twins: list[Array], count: int
) -> Iterator[list[_Query]]:
    random = np.random.default_rng(0)

    def parents(share: float, size: int) -> Array:
        return random.integers(len(vectors), size=(int(share * count), size))

    def blend(numbers: Array) -> Any:
        return codec.blend([vectors[number] for number in numbers])

    yield [_Query(blend(pair)) for pair in parents(_PAIRS, 2)]
    yield [
        _Query(blend(pair), np.concatenate([twins[number] for number in pair]))
        for pair in parents(_NEW_PAIRS, 2)
    ]
    yield [_Query(blend(crowd)) for crowd in parents(_CROWDS, _CROWD)]
    if not isinstance(vectors[0], np.ndarray):
        return
    rows, largest = np.array(vectors[: count // 2 + 1], np.float64), np.finfo(np.float32).max
    noisy = rows[: int(_NOISY * count)]
    noise = random.normal(0, np.sqrt(np.median((rows * rows).mean(axis=1))), noisy.shape)
    analogies = np.array([1, -1, 1]) @ rows[parents(_ANALOGIES, 3) % len(rows)]
    # Under the cosine a sum is no different from a blend.
    sums = rows[parents(_PAIRS * (codec.metric != COSINE), 2) % len(rows)].sum(axis=1)
    for matrix in (sums, analogies, (noisy + noise) / 2, noise):
        yield list(map(_Query, matrix.clip(-largest, largest).astype(np.float32)))
