"""Run trial searches, which show how far a walk must go to find a query's true neighbours.

One wide walk gives each neighbour's *need*: the least slack that would have found it. The queries
come in families:

- The index's own rows, each hidden from its own walk.
- The same with their *twins* hidden too. A copy, a near copy or an overlapping chunk would lead the
  walk straight to the neighbours, as nothing leads a new query's.
- Queries unlike the rows: blends of them, analogies (a - b + c), noisy rows, and noise.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import kernel, on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.scores import probe_from_code, score
from sqlvec.index.search import Searcher, Stored, Tuning, narrowest_beam, widest_beam
from sqlvec.index.simd import int32s, int64s
from sqlvec.index.walk import LEAST_K, TRACED_KS, code_of, entry_in, missed, slack_to

T = TypeVar("T")
R = TypeVar("R")

KS = (1, 3, *TRACED_KS)  # part of the file format: they label a calibration's tables
_CERTAIN = 4.0  # standard errors
# Recall at a large k varies little from query to query, so few trials are followed that deep:
# one in so many goes to each k.
_FOLLOWED = {30: 1, 100: 3, 300: 12, 1000: 24, 3000: 48}
_TWIN_GAP = 2  # rows are twins if all others are this many times as far, in squared distance
_LEVELS = 3  # of twins: copies may lie among near copies, and those in a tight cluster
# For each of the index's rows that is tried, so many queries of each unlike family.
_PAIRS, _NEW_PAIRS, _CROWDS, _ANALOGIES, _NOISY = 0.3, 0.3, 0.15, 0.15, 0.08
_CROWD = 5
_NONE_HIDDEN = np.zeros((0, 2), np.int32)


class Sample(NamedTuple):
    """Some live rows, in random order."""

    entries: Array
    slots: Array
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
    hidden: Array = _NONE_HIDDEN  # rows of an entry and its slot


class _Tracer(Searcher):
    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        super().__init__(replace(stored, tuning_for=self._by_effort_alone), resolving)
        self.own("reach", np.zeros(len(self.slots), np.int32))
        self._trace = self.own("trace", np.empty((2 * len(self.slots), len(TRACED_KS)), np.float32))
        self._places = np.full(stored.slots + 1, -1, np.int32)  # in the beam, by slot
        self._beam = np.zeros(0, np.int64)  # the slots in it

    @staticmethod
    def _by_effort_alone(k: int, effort: int) -> Tuning:
        return Tuning(-1e9, 0, effort)

    def _tune(self, k: int, effort: int) -> None:
        super()._tune(k, effort)
        if self.state["lists"]:  # room for twins, and for the rows that show them to be that
            self.state["spare"] = widest_beam(0, 0)

    def trial(self, depth: int, vector: Any, hidden: Array) -> Trial | None:
        """Search for a vector as if the `hidden` rows were not there. None if it is near none."""
        ks, query = [k for k in KS if k <= depth], self.codec.query(vector)
        self.state["hidden_count"] = len(self.own("hidden", hidden[:, 0].copy()))
        effort = int(self.state["lists"]) or widest_beam(self._count, ks[-1])
        beam = self._beam = self.candidates(query, ks[-1], effort, _CERTAIN).copy()
        true_slots, distances = self._truth(query, ks[-1], hidden[:, 1])
        if not len(distances) or np.isnan(distances[0]):
            return None
        self._places[beam] = np.arange(len(beam))  # dead entries mark the last
        places, self._places[beam] = self._places[true_slots], -1
        return Trial([self._outcome(k, places, distances) for k in ks], self.features.copy())

    def _truth(self, query: Array, k: int, hidden: Array) -> tuple[Array, Array]:
        """Return the slots and distances of the true nearest, and leave the beam as it is."""
        keys = self._owned["beam"][: len(self._beam)]
        walked = keys.copy()
        # Every list has just been scanned.
        among = self._beam[self._beam >= 0] if self.state["lists"] else None
        found = self.rank(query, among, k + len(hidden), _CERTAIN)
        keys[:] = walked
        others = (self.slots[:found, None] != hidden).all(axis=1)
        return self.slots[:found][others], self.distances[:found][others]

    def _outcome(self, k: int, places: Array, distances: Array) -> Outcome:
        walked = max(k, LEAST_K)
        most = widest_beam(self._count, k)
        hops = np.maximum.accumulate(self._trace[: self.state["hops"], TRACED_KS.index(walked)])
        # Any row tied with the k-th will do.
        needs = np.empty(distances.searchsorted(distances[:k][-1], "right"))
        reach = _find_needs(self.states, places, walked, len(self._beam), most, hops, needs)
        needs.sort()
        needs = needs[:k] if len(needs) >= k else np.resize(needs, k)
        return Outcome(needs, hops if self.state["lists"] else hops[:most], reach)

    def twins(self, own: Array) -> list[Array]:
        """Return ever larger groups of the rows that the last walk found close about its `own`."""
        entries, gaps = np.empty(len(self._beam), np.int32), np.empty(len(self._beam))
        while not _find_gaps(self.states, own.item(0), entries, gaps):
            self._resolve()
        rows = np.stack([entries, self._beam], axis=1, dtype=np.int32)
        order = gaps.argsort()
        gaps = gaps[order].clip(0)[: 3 * len(gaps) // 4]
        ends = (np.flatnonzero(_TWIN_GAP * gaps[:-1] < gaps[1:]) + 1).tolist()
        del ends[_LEVELS - 1 : -1]
        return [np.concatenate([own, rows[order[:end]]]) for end in ends]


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
def _find_gaps(states: Array, entry: int, entries: Array, gaps: Array) -> bool:
    """List the beam's entries, and how far each is from this one. False if any are unresolved."""
    state, codec = states[0], states[0].codec
    probe_from_code(codec, code_of(state, entry), state.kept)
    own = score(codec, state.kept, code_of(state, entry))
    for place in range(len(gaps)):
        entries[place] = other = entry_in(int64s(state.beam)[place])
        gaps[place] = score(codec, state.kept, code_of(state, other)) - own
    return not missed(state)


class Trials:
    """Runs the trials of one index, on all cores."""

    def __init__(self, stored: Stored, check: Callable[[], None]) -> None:
        self._stored, self._check = stored, check
        self._local, self._resolving = threading.local(), threading.Lock()

    def _depth(self, number: int) -> int:
        deepest = max(self._stored.count // 50, 300)
        return max(k for k, every in _FOLLOWED.items() if k <= deepest and not number % every)

    def _each(self, run: Callable[[_Tracer, int, T], R], items: Sequence[T]) -> list[R]:
        def run_some(numbers: Array) -> list[R]:
            if not hasattr(self._local, "tracer"):
                self._local.tracer = _Tracer(self._stored, self._resolving)
            return [run(self._local.tracer, n, items[n]) for n in numbers.tolist()]

        pieces = np.array_split(np.arange(len(items)), len(items) // 32 + 1)
        return [found for piece in on_all_cores(run_some, pieces, self._check) for found in piece]

    def alike(self, sample: Sample) -> tuple[list[list[Trial]], list[Array]]:
        """Try the rows. Return a family for each level of twins hidden, and each row's twins."""

        def run(tracer: _Tracer, number: int, vector: Any) -> tuple[list[Trial], Array]:
            own = np.array([[sample.entries[number], sample.slots[number]]], np.int32)
            first = tracer.trial(depth := self._depth(number), vector, own)
            groups = tracer.twins(own)
            trials = [first, *(tracer.trial(depth, vector, group) for group in groups)]
            return list(filter(None, trials)), [*groups, own][0]

        found = self._each(run, sample.vectors)
        rows = [trials for trials, _ in found if trials]
        levels = range(max(map(len, rows), default=0))
        families = [[trials[: level + 1][-1] for trials in rows] for level in levels]
        return families, [twins for _, twins in found]

    def unlike(self, sample: Sample, twins: list[Array]) -> list[list[Trial]]:
        """Try each family of queries that are unlike the rows."""
        # Lists hold their recall on these by themselves, so fewer will do to confirm it.
        count = len(twins) // (1 if self._stored.centres is None else 2)
        families = (
            self._each(lambda tracer, n, query: tracer.trial(self._depth(n), *query), queries)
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
    for matrix in (analogies, (noisy + noise) / 2, noise):
        yield list(map(_Query, matrix.clip(-largest, largest).astype(np.float32)))
