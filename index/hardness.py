"""Tell a hard query from an easy one, by what the first hops of its walk have found.

A query that resembles the rows lands among neighbours that are also each other's. A sum of
vectors, or one from another source, lies beside its neighbours or between several groups of them,
and its walk must look further. Which signs matter depends on the data, so each index fits a linear
model to its own trials.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sqlvec.index.jit import helper
from sqlvec.index.memory import Array
from sqlvec.index.scores import LENGTH, probe_bias, probe_from_code, score
from sqlvec.index.simd import float32s, int64s
from sqlvec.index.state import LEAST_K, code_of, entry_in, score_in, slack_scale

FEATURES = 7  # they and their order are part of the file format
_EASY_SHARE = 0.7  # of ordinary queries, whose hardness is 0
_FARTHEST = 4  # standard deviations: the model is not trusted beyond
_RIDGE = 0.005


@helper
def hardness_of(state: Any, size: int) -> Any:
    """Return the hardness of a walk whose best `LEAST_K` have all been followed.

    `state.hardness` has the model: a low, a high and a weight for each feature, then a constant.
    """
    codec, beam, features = state.codec, int64s(state.beam), float32s(state.features)
    count = min(size, LEAST_K)
    kth, unit = slack_scale(state, score_in(beam[count - 1]))
    # Squared distances, in units of the k-th: from the query to the best, and from it and the
    # best to the others.
    to_best, to_others, among = 1 + (score_in(beam[0]) - kth) / unit, 0.0, 0.0
    probe_from_code(codec, code_of(state, entry_in(beam[0])), state.kept)
    for place in range(1, count):
        row = code_of(state, entry_in(beam[place]))
        to_others += (1 + (score_in(beam[place]) - kth) / unit) / (count - 1)
        among += (score(codec, state.kept, row) + probe_bias(codec, state.kept)) / (count - 1)
    among /= unit
    features[0], features[1], features[2] = to_best, to_others, among / to_others
    features[3] = (to_best + among - to_others) / np.sqrt(abs(to_best * among))  # an angle
    features[4] = np.log(unit)
    features[5] = np.log(float32s(state.probe + 2 * codec.size)[LENGTH])
    features[6] = np.log(np.float32(state.hops))
    model = float32s(state.hardness)
    total = model[3 * FEATURES]
    for i in range(FEATURES):
        low, high = model[3 * i], model[3 * i + 1]
        total += model[3 * i + 2] * (min(features[i], high) if features[i] > low else low)
    return max(total, np.float32(0))


def fit(ordinary: Array, unlike: Array, needs: Array) -> list[float]:
    """Return a model that tells the `unlike` queries with great `needs` from `ordinary` ones.

    Each has a row of features. Hardness counts in standard deviations among the ordinary.
    """
    usual = np.ma.masked_invalid(ordinary.astype(np.float64))
    middle, spread = usual.mean(axis=0).filled(0), usual.std(axis=0).filled(0)
    spread = np.maximum(spread, 1e-3 * (1 + np.abs(middle)))
    low, high = middle - _FARTHEST * spread, middle + _FARTHEST * spread
    clipped = _clipped(np.concatenate([ordinary, unlike]), low, high)
    standard = (clipped - clipped.mean(axis=0)) / spread
    ranks = np.sort(needs).searchsorted(needs) / len(needs)
    products = standard.T @ standard + _RIDGE * len(standard) * np.eye(FEATURES)
    weights = np.linalg.solve(products, ranks @ standard[len(ordinary) :]) / spread
    sums = clipped[: len(ordinary)] @ weights
    scale = max(sums.std(), 1e-3)
    table = np.stack([low, high, weights / scale], axis=1)
    return [*table.ravel().tolist(), -float(np.quantile(sums, _EASY_SHARE) / scale)]


def predict(model: Sequence[float], features: Array) -> Array:
    """Return what `hardness_of` would for each row of features."""
    if not model:
        return np.zeros(len(features))
    low, high, weights = np.reshape(model[:-1], (FEATURES, 3)).T
    return np.maximum(_clipped(features, low, high) @ weights + model[-1], 0)  # type: ignore[no-any-return]


def _clipped(features: Array, low: Array, high: Array) -> Array:
    return np.minimum(np.fmax(features, low), high)
