"""Work out from an index's trials what slack each k and recall needs, and what that costs.

Every family of queries that resemble the rows must meet the target, and every other family must
come within `_TOLERANCE` of it. A graph gives hard queries more slack than easy ones, by whichever
*gain* makes ordinary queries cheapest.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from sqlvec.index import hardness
from sqlvec.index.memory import Array
from sqlvec.index.search import Stored, Tuning
from sqlvec.index.trials import KS, LADDER, Findings, Sample, Trial, Trials
from sqlvec.index.walk import LEAST_REACH

QUERIES = _ENOUGH_QUERIES = 1000  # with fewer, calibration is more cautious
# These are part of the file format: they label a calibration's tables.
_MISSES = (0.5, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002, 0.001)
_TOLERANCE = 0.02
# Hiding a row leaves a hole in the graph, so its trial misses more than a new query would.
_HOLE_TOLERANCE = 0.006
# A row's twins have drawn a list's centre towards it, which hides up to this share of its misses.
_LEAK = 0.5
_TYPICAL_K, _TYPICAL_MISSES, _DEFAULT_MISSES = 10, 0.1, 0.02
_GAINS = (0, 0.12, 0.25, 0.5, 1, 2)  # times the slack that is needed without any
_ROWS_A_HOP = 20.0  # new ones that it meets
_SCANNED_A_HOP = 64.0  # rows that a scan gets through in the same time
_BETWEEN_RUNGS = np.concatenate([[0], (LADDER[:-1] + LADDER[1:] - 1) / 2, LADDER[-1:]])


class Calibration(msgspec.Struct, frozen=True, array_like=True):
    """An index's slacks and efforts, by k and then by share of misses.

    They are infinite where only a scan will do.
    """

    efforts: list[list[float]] = []
    slacks: list[list[float]] = []
    cost: float = 0  # roughly, the rows that a typical search looks at
    gains: list[float] = []  # by k
    hardness: list[float] = []  # a graph's model of it

    @property
    def is_outdated(self) -> bool:
        """Whether it was measured on the rows alone, as it was in sqlvec 0.1.0."""
        return bool(self.efforts) and not self.gains

    def efforts_at(self, recall: float) -> Callable[[int], float]:
        """Return a function of k: the effort that finds this share of the nearest k."""
        rarities = [1 / share for share in _MISSES]
        by_k = [_interpolate(rarities, efforts, 1 / (1 - recall)) for efforts in self.efforts]
        return partial(_interpolate, KS, by_k)

    def tuning_for(self, k: int, effort: int) -> Tuning:
        """Return how to walk with this effort. One that is beyond the table is simply made."""
        efforts, slacks = (
            np.array([_interpolate(KS, by_k, k, logarithmic) for by_k in zip(*table, strict=True)])
            for table, logarithmic in ((self.efforts, True), (self.slacks, False))
        )
        if not (known := np.isfinite(efforts)).any():
            return Tuning(0, 0, effort)
        return Tuning(
            float(np.interp(effort, efforts[known], slacks[known])),
            _interpolate(KS, self.gains, k, logarithmic=False),
            effort if effort > efforts[known][-1] + 1 else 1,
        )


class _Aim(NamedTuple):
    tolerance: float  # the share of misses that is allowed beyond the target's
    caution: float = 1
    scale: float = 1  # of the target's share


class _Family:
    """The outcomes of a family's trials at one k."""

    def __init__(self, trials: list[Trial], hardnesses: Array, k: int) -> None:
        place = KS.index(k)
        deep = [number for number, trial in enumerate(trials) if place < len(trial.outcomes)]
        self._outcomes = outcomes = [trials[number].outcomes[place] for number in deep]
        self._hardnesses = hardnesses[deep]
        # With this much slack a walk gives way to a scan, which finds everything.
        self._scans = np.array([outcome.reach for outcome in outcomes]) / LEAST_REACH
        needs = np.frombuffer(b"".join(outcome.needs for outcome in outcomes), np.float32)
        self.needs = np.minimum(needs.reshape(len(deep), k), self._scans[:, None])

    def base_needs(self, gain: float) -> Array:
        """Return the needs, less the slack that their queries' hardness earns."""
        return self.needs - gain * self._hardnesses[:, None]  # type: ignore[no-any-return]

    def sufficient(self, gain: float, shares: Sequence[float], caution: float = 1) -> Array:
        """Return the base slacks that meet all but these shares of the needs.

        The trials are a sample, so it aims `caution` standard errors higher.
        """
        needs = self.base_needs(gain)
        if not len(needs):
            return np.full(len(shares), -np.inf)
        ordered = np.sort(needs, axis=None)

        def allowing(misses: float) -> float:
            return float(ordered[len(ordered) - 1 - int(max(misses, 0) * len(ordered))])

        doubts = [(needs > allowing(m)).mean(axis=1).std() / math.sqrt(len(needs)) for m in shares]
        return np.array([allowing(m - caution * d) for m, d in zip(shares, doubts, strict=True)])

    def efforts(self, gain: float, slacks: Array, entries: int) -> Array:
        """Return the mean hops or probes at each base slack. A scan counts as many."""
        is_costed = np.array([bool(outcome.costs) for outcome in self._outcomes])
        costs = np.frombuffer(b"".join(outcome.costs for outcome in self._outcomes), np.float32)
        own = slacks + gain * self._hardnesses[is_costed, None]
        rungs = (costs.reshape(-1, 1, len(LADDER)) <= own[..., None]).sum(axis=2)
        scanned = (own >= self._scans[is_costed, None]) * entries / _SCANNED_A_HOP
        efforts = (_BETWEEN_RUNGS[rungs] + scanned).sum(axis=0) / max(len(own), 1)
        efforts[:] = efforts if len(own) else np.inf
        return np.where(slacks < np.inf, efforts, np.inf)


def calibrate(
    stored: Stored, findings: Sequence[Findings], check: Callable[[], None]
) -> Calibration:
    """Work out the slack that each k and recall needs, from all that the trials have found."""
    rows = [trials for some in findings for trials in some.alike]
    alike = _by_level(rows)
    if not alike:
        return Calibration([[math.inf] * len(_MISSES)], [[0.0] * len(_MISSES)], gains=[0.0])
    # A new query may or may not have twins among the rows, so the first two families set the cost.
    ordinary = [trial for family in alike[:2] for trial in family]
    by_family = zip(*(some.unlike for some in findings), strict=True)
    unlike = [family for parts in by_family if (family := list(chain(*parts)))]
    is_graph = stored.centres is None
    model = _fit_hardness(ordinary[-len(alike[0]) :], unlike) if is_graph and unlike else []
    families = [ordinary, *alike, *unlike]
    caution = math.sqrt(max(_ENOUGH_QUERIES / len(alike[0]), 1))
    twinned = sum(len(trials) > 1 for trials in rows) / len(rows)
    strict = _Aim(_HOLE_TOLERANCE, caution) if is_graph else _Aim(0, caution, 1 - _LEAK * twinned)
    aims = [strict] * (1 + len(alike)) + [_Aim(_TOLERANCE)] * len(unlike)
    hardnesses = [hardness.predict(model, _features(family)) for family in families]
    efforts, slacks, gains, cost = [], [], [], 0.0
    for k in KS[: max(len(trial.outcomes) for trial in families[0])]:
        check()
        at_k = [_Family(*pair, k) for pair in zip(families, hardnesses, strict=True)]
        usual, sufficient = at_k[0], partial(_sufficient, at_k, aims)
        gain = _cheapest_gain(usual, sufficient, stored.count) if model else 0.0
        base = sufficient(gain, _MISSES)
        # Where any slack will do, the table still needs a number to interpolate from.
        base = np.maximum(base, base[np.isfinite(base)].min(initial=0))
        gains.append(gain)
        slacks.append(base.tolist())
        efforts.append(usual.efforts(gain, base, stored.count).tolist())
        if k == _TYPICAL_K:
            typical = usual.efforts(0, usual.sufficient(0, [_TYPICAL_MISSES]), stored.count)
            cost = min(typical.item() * _rows_per_effort(stored), stored.count)
    return Calibration(efforts, slacks, cost, gains, model)


def recalls_of(
    calibration: Calibration,
    stored: Stored,
    sample: Sample,
    targets: Sequence[float],
    check: Callable[[], None],
) -> list[float]:
    """Return the recall that searches for these rows get at each target, with a typical k."""
    families, recalls = _by_level(Trials(stored, check).alike(sample)[0]), [1.0] * len(targets)
    for trials in families:
        hardnesses = hardness.predict(calibration.hardness, _features(trials))
        family = _Family(trials, hardnesses, _TYPICAL_K)
        for place, target in enumerate(targets):
            if (effort := calibration.efforts_at(target)(_TYPICAL_K)) < math.inf:
                slack, gain, _ = calibration.tuning_for(_TYPICAL_K, math.ceil(effort))
                recalls[place] = min(recalls[place], (family.base_needs(gain) <= slack).mean())
    return recalls


def _by_level(rows: list[list[Trial]]) -> list[list[Trial]]:
    """Return a family of the rows' trials for each level of twins hidden."""
    levels = range(max(map(len, rows), default=0))
    return [[trials[: level + 1][-1] for trials in rows] for level in levels]


def _features(trials: list[Trial]) -> Array:
    return np.array([trial.features for trial in trials])


def _fit_hardness(ordinary: list[Trial], families: list[list[Trial]]) -> list[float]:
    unlike = [trial for family in families for trial in family]
    needs = _Family(unlike, np.zeros(len(unlike)), _TYPICAL_K).needs.clip(0).mean(axis=1)
    return hardness.fit(_features(ordinary), _features(unlike), needs)


def _sufficient(
    families: list[_Family], aims: list[_Aim], gain: float, shares: Sequence[float]
) -> Array:
    """Return the base slacks at which no family misses more than each share and its tolerance."""
    slacks = [
        family.sufficient(
            gain, [aim.scale * share + aim.tolerance for share in shares], aim.caution
        )
        for family, aim in zip(families, aims, strict=True)
    ]
    return np.max(slacks, axis=0)  # type: ignore[no-any-return]


def _cheapest_gain(
    usual: _Family, sufficient: Callable[[float, Sequence[float]], Array], entries: int
) -> float:
    scale = sufficient(0, [_DEFAULT_MISSES]).item()
    return min(
        [scale * share for share in _GAINS] if 0 < scale < math.inf else [0.0],
        key=lambda gain: usual.efforts(gain, sufficient(gain, [_DEFAULT_MISSES]), entries).item(),
    )


def _rows_per_effort(stored: Stored) -> float:
    if stored.starts is None or stored.centres is None:
        return _ROWS_A_HOP
    sizes = np.diff(stored.starts).sum(axis=0)  # a row is the likelier to be in a longer list
    return float(sizes @ sizes / max(sizes.sum(), 1))


def _interpolate(
    xs: Sequence[float], ys: Sequence[float], x: float, logarithmic: bool = True
) -> float:
    """Interpolate on a logarithmic x axis. Past the last of `ys` nothing is known."""
    if x <= xs[0]:
        return ys[0]
    for (left, low), (right, high) in pairwise(zip(xs, ys, strict=False)):
        if x <= right * 1.000001:
            share = math.log(x / left) / math.log(right / left)
            if share >= 1 or math.isinf(low + high):
                return high if share >= 1 else math.inf
            return low * (high / low) ** share if logarithmic else low + share * (high - low)
    return math.inf
