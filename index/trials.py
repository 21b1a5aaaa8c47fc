"""Run trial searches, which show how far a walk must go to find a query's true neighbours.

One walk, whose slack grows until it has found them, gives each neighbour's *need*: the least slack
that would have. The queries come in families:

- The index's own rows, each hidden from its own walk.
- The same with their *twins* hidden too. A copy, a near copy or an overlapping chunk would lead the
  walk straight to the neighbours, as nothing leads a new query's.
- Queries unlike the rows: blends and sums of them, analogies (a - b + c), noisy rows, and noise.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import Float64s, Int64s, kernel, on_all_cores
from sqlvec.index.memory import Array
from sqlvec.index.metrics import COSINE
from sqlvec.index.scores import probe_from_code, score
from sqlvec.index.search import Searcher, Stored, Tuning, widest_beam
from sqlvec.index.state import LEAST_K, TRACED_KS, States, code_of, forget_misses, misses
from sqlvec.index.walk import SOUGHT

R = TypeVar("R")

KS = (1, 3, *TRACED_KS)  # part of the file format: they label a calibration's tables
_CERTAIN = 2.5  # standard errors
LADDER = np.unique(np.geomspace(1, 1 << 15, 100).round().astype(int))  # of hops, or probes
_COSTED_EVERY = 3  # so often a row's walk goes as far as any may, to show what each slack costs
_HOPS_FOR_TWINS = 200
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


class Outcome(msgspec.Struct, array_like=True):
    """What one query needs at one k. Its bytes are float32s."""

    needs: bytes  # of each of its k true neighbours
    reach: float  # the slack at which a walk runs out of hops
    costs: bytes  # the least slack that makes each hop of `LADDER`, if the walk went all the way


class Trial(msgspec.Struct, array_like=True):
    outcomes: list[Outcome]  # for the first of `KS`
    features: list[float]  # that tell its hardness


class Findings(msgspec.Struct, array_like=True):
    """The trials of some rows, and of the queries that were made of them."""

    alike: list[list[Trial]]  # for each row: itself, and then without each level of its twins
    unlike: list[list[Trial]]  # by family


class _Query(NamedTuple):
    vector: Any
    hidden: Array = np.zeros(0, np.int32)  # entries


class _Tracer(Searcher):
    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        super().__init__(replace(stored, tuning_for=self._by_effort_alone), resolving)
        self._reach = self.own("reach", np.zeros(len(self.slots), np.int32))  # by entry: its hop
        self._trace = self.own("trace", np.empty((len(self.slots), len(TRACED_KS)), np.float32))
        self._met = self._ranked = np.zeros(0, np.int64)  # the last trial's beam, and true nearest

    @staticmethod
    def _by_effort_alone(k: int, effort: int) -> Tuning:
        return Tuning(-1e9, 0, effort)

    def trial(self, depth: int, vector: Any, hidden: Array, least: int = 1) -> Trial | None:
        """Search for a vector as if the `hidden` entries were absent. None if it is near no row."""
        query, state, is_costed = self.codec.query(vector), self.state, least > _HOPS_FOR_TWINS
        state["hidden_count"] = len(self.own("hidden", hidden.astype(np.int32)))
        if lists := int(state["lists"]):  # all of them are scanned
            slots = self._walk(query, depth, lists).copy()
            distances = self._rank(query, slots[slots >= 0], depth)
            found_at = self._reach[self._ranked]
        else:
            distances = self._rank(query, None, depth)
            linked = self._ranked[self._ranked < self._stored.linked]  # others are met at no cost
            self._reach[linked], self._reach[linked[:depth]] = -1, SOUGHT
            self._walk(query, depth, least, len(linked[:depth]))
            found_at = self._reach[self._ranked].clip(-1)
            self._reach[linked] = 0
        if not len(distances) or np.isnan(distances[0]):
            return None
        slacks = np.maximum.accumulate(self._trace[: state["hops"]])
        outcomes = [
            self._outcome(k, slacks, found_at, distances, is_costed) for k in KS if k <= depth
        ]
        return Trial(outcomes, self.features.tolist())

    def _rank(self, query: Array, slots: Array | None, depth: int) -> Array:
        """Find the true neighbours, and return their distances."""
        found = self.rank(query, slots, depth, _CERTAIN)
        self._ranked = self._owned["chosen"][:found].copy()
        return self.distances[:found].copy()

    def _walk(self, query: Array, depth: int, effort: int, sought: int = 0) -> Array:
        """Walk with the least slack that makes this effort and meets the entries sought."""
        state, k = self.state, depth if self.state["lists"] else LEAST_K
        self._tune(k, effort)
        hops = self._stored.most_hops(depth)
        state["most"], state["most_hops"], state["sought"] = hops, hops + 1, sought
        # Room for twins, and for the rows that show them to be that.
        state["spare"] = widest_beam(0, 0) if state["lists"] else hops
        slots = self.candidates(query, k, effort, _CERTAIN + 0.5)
        self._met = self._owned["beam"][: len(slots)] & 0xFFFFFFFF
        return slots

    def _outcome(
        self, k: int, slacks: Array, found_at: Array, distances: Array, is_costed: bool
    ) -> Outcome:
        """Return the outcome at k, given the hop that found each true neighbour, or -1."""
        most = self._stored.most_hops(k) if self._stored.graph else len(slacks)
        slacks = slacks[: most + 1, TRACED_KS.index(max(k, LEAST_K))]
        reach, slacks = float(slacks[most]) if len(slacks) > most else np.inf, slacks[:most]
        # Any row tied with the k-th will do.
        found_at = found_at[: distances.searchsorted(distances[:k][-1], "right")]
        slacks = np.append(slacks, np.float32(np.inf))
        needs = np.sort(slacks.take(np.minimum(found_at, len(slacks) - 1)))
        costs = slacks.take(LADDER - 1, mode="clip").tobytes() if is_costed else b""
        return Outcome(
            (needs[:k] if len(needs) >= k else np.resize(needs, k)).tobytes(), reach, costs
        )

    def of_row(self, depth: int, vector: Any, entry: int, least: int) -> tuple[list[Trial], Array]:
        """Try a row, then again without each level of its twins. Also return the closest twins."""
        groups = [np.array([entry])]
        trials = [self.trial(depth, vector, groups[0], least)]
        met = self._met
        gaps = self._gaps(entry, met)
        nearest = np.sort(gaps)[: 3 * len(gaps) // 4]
        radii = (nearest[1:][_TWIN_GAP * nearest[:-1] < nearest[1:]] / _TWIN_GAP).tolist()
        del radii[_LEVELS - 1 : -1]
        for radius in radii:
            hidden = np.union1d(groups[-1], met[gaps < radius])
            for _ in range(_TWIN_TRIES):
                trial = self.trial(depth, vector, hidden, least)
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
            self.resolve_wanted()
        return gaps


@kernel
def _find_gaps(states: States, entry: int, others: Int64s, gaps: Float64s) -> bool:
    """Estimate how far the others are from an entry. False if any block is unresolved."""
    state, codec = states[0], states[0].codec
    forget_misses(state)
    probe_from_code(codec, code_of(state, entry), state.kept)
    own = score(codec, state.kept, code_of(state, entry))
    for i in range(len(others)):
        gaps[i] = max(score(codec, state.kept, code_of(state, others[i])) - own, 0)
    return not misses(state)


class Trials:
    """Runs the trials of one index, on all cores."""

    def __init__(self, stored: Stored, check: Callable[[], None]) -> None:
        self._stored, self._check = stored, check
        self._local, self._resolving = threading.local(), threading.Lock()

    def _depth(self, number: int) -> int:
        deepest = max(self._stored.count // 50, 300)
        return max(k for k, every in _FOLLOWED.items() if k <= deepest and not number % every)

    def _each(self, run: Callable[..., R], arguments: Sequence[tuple[Any, ...]]) -> list[R]:
        """Call a method of `_Tracer` with each tuple of arguments."""

        def run_some(some: Sequence[tuple[Any, ...]]) -> list[R]:
            if not hasattr(self._local, "tracer"):
                self._local.tracer = _Tracer(self._stored, self._resolving)
            return [run(self._local.tracer, *each) for each in some]

        size = min(len(arguments) // 4 + 1, 32)
        pieces = [arguments[start : start + size] for start in range(0, len(arguments), size)]
        return [found for piece in on_all_cores(run_some, pieces, self._check) for found in piece]

    def alike(self, sample: Sample, first: int = 0) -> tuple[list[list[Trial]], list[Array]]:
        """Try the rows, numbered from `first`. Return each one's trials, and its twins."""
        arguments = [
            (self._depth(number), *row, _HOPS_FOR_TWINS if number % _COSTED_EVERY else 1 << 30)
            for number, row in enumerate(zip(sample.vectors, sample.entries, strict=True), first)
        ]
        found = self._each(_Tracer.of_row, arguments)
        return [trials for trials, _ in found if trials], [twins for _, twins in found]

    def run(self, sample: Sample, first: int) -> Findings:
        """Try the rows, which are numbered from `first`, and their share of each unlike family."""
        alike, twins = self.alike(sample, first)
        # Lists hold their recall on these by themselves, so fewer will do to confirm it.
        numbers = np.array([first, first + len(twins)]) // (1 if self._stored.graph else 2)
        families = list(_unlike_queries(self._stored.codec, sample.vectors, twins, numbers))
        arguments = [(self._depth(n), *query) for family in families for n, query in family]
        trials = iter(self._each(_Tracer.trial, arguments))
        return Findings(alike, [list(filter(None, islice(trials, len(f)))) for f in families])


def _unlike_queries(
    codec: Codec, vectors: Sequence[Any], twins: list[Array], numbers: Array
) -> Iterator[list[tuple[int, _Query]]]:
    """Yield each family's numbered queries, for the rows between two `numbers`."""
    random = np.random.default_rng(numbers[0])

    def family(
        share: float, size: int, make: Callable[[Array], _Query]
    ) -> list[tuple[int, _Query]]:
        return [
            (number, make(random.choice(len(vectors), size, replace=len(vectors) < size)))
            for number in range(*(share * numbers).astype(int))
        ]

    def blend(parents: Array) -> Any:
        return codec.blend([vectors[parent] for parent in parents])

    yield family(_PAIRS, 2, lambda pair: _Query(blend(pair)))
    yield family(
        _NEW_PAIRS, 2, lambda pair: _Query(blend(pair), np.concatenate([twins[p] for p in pair]))
    )
    yield family(_CROWDS, _CROWD, lambda crowd: _Query(blend(crowd)))
    if not isinstance(vectors[0], np.ndarray):
        return
    rows, largest = np.array(vectors, np.float64), np.finfo(np.float32).max
    deviation = np.sqrt(np.median((rows * rows).mean(axis=1)))

    def mixed(share: float, weights: list[float], noise: float = 0) -> list[tuple[int, _Query]]:
        def make(parents: Array) -> _Query:
            vector = weights @ rows[parents] + random.normal(0, noise * deviation, rows.shape[1])
            return _Query(vector.clip(-largest, largest).astype(np.float32))

        return family(share, len(weights), make)

    yield mixed(_PAIRS * (codec.metric != COSINE), [1, 1])  # under the cosine, a sum is a blend
    yield mixed(_ANALOGIES, [1, -1, 1])
    yield mixed(_NOISY, [0.5], 0.5)
    yield mixed(_NOISY, [0], 1)
