"""k-means over code rows: IVF's lists, and an order in which a graph's neighbours share pages."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import Float32s, Int64s, array, kernel, on_all_cores, progress
from sqlvec.index.memory import Array, aligned
from sqlvec.index.scores import CODEC, PROBE_TRAILER, TRAILER, probe_from_code, score

Check = Callable[[], None]
_Codecs = Annotated[Array, array(CODEC)]
_Roads = Annotated[Array, array(np.int32, 2)]

ROWS_PER_CENTRE = 48  # to train on
_ROUNDS = 6
_BRANCHES, _SMALLEST_CLUSTER = 48, 48
_SCORES_AT_ONCE = 1 << 21
_WORTH_ROADS, _TRIED, _TRIED_IN_TRAINING = 2000, 600, 256  # centres: in all, and at each step


@kernel
def _assign(
    codecs: _Codecs, probe: int, rows: int, centres: int, roads: _Roads, out: Int64s
) -> None:
    """Try the centres in the last row of `roads`; then those near the best, while that changes."""
    codec = codecs[0]
    stride = codec.size + TRAILER
    for i in range(len(out)):
        probe_from_code(codec, rows + i * stride, probe)
        best, lowest, road = 0, np.float32(np.inf), len(roads) - 1
        while True:
            for centre in roads[road]:
                estimate = score(codec, probe, centres + centre * stride)
                if estimate < lowest:
                    best, lowest = centre, estimate
            if best == road or len(roads) == 1:
                break
            road = best
        out[i] = best


@kernel
def _score_all(codecs: _Codecs, probe: int, row: int, centres: int, out: Float32s) -> None:
    codec = codecs[0]
    probe_from_code(codec, row, probe)
    for centre in range(len(out)):
        out[centre] = score(codec, probe, centres + centre * (codec.size + TRAILER))


def _probing(codec: Codec) -> tuple[Array, Array]:
    """Return a thread's `CODEC` record, and room for its probe."""
    probe = aligned(2 * codec.size + PROBE_TRAILER, np.int8)
    return np.array([codec.describe(probe)], CODEC), probe


def _roads(codec: Codec, centres: Array, rows: int, width: int) -> Array:
    """Return for `_assign` each centre's nearest centres, and some to start from.

    If it is as quick to try them all, return all.
    """
    count = len(centres)
    if count < _WORTH_ROADS or rows < 8 * count:
        return np.arange(count, dtype=np.int32)[None]
    roads, scores = np.empty((count + 1, width), np.int32), np.empty(count, np.float32)
    record, probe = _probing(codec)
    for centre, row in enumerate(centres):
        _score_all(record, probe.ctypes.data, row.ctypes.data, centres.ctypes.data, scores)
        roads[centre] = scores.argpartition(width)[:width]
    roads[count] = np.arange(width)  # they are in no order
    return roads


def nearest_centres(
    codec: Codec, rows: Array, centres: Array, check: Check, tried: int = _TRIED
) -> Array:
    """Return the nearest centre of each row.

    Among very many, a few rows get one that is only nearly the nearest.
    """
    labels, step = np.empty(len(rows), np.int64), _SCORES_AT_ONCE // len(centres) + 1
    roads = _roads(codec, centres, len(rows), tried)

    def assign(start: int) -> None:
        (record, probe), part = _probing(codec), slice(start, start + step)
        addresses = probe.ctypes.data, rows[part].ctypes.data, centres.ctypes.data
        _assign(record, *addresses, roads, labels[part])
        bar.update(len(labels[part]))

    with progress("Clustering", len(rows)) as bar:
        on_all_cores(assign, range(0, len(rows), step), check)
    return labels


def k_means(codec: Codec, rows: Array, count: int, check: Check) -> Array:
    """Find at most `count` centres for `rows`, which come in random order."""
    centres = rows[:count]
    for _ in range(_ROUNDS):
        labels = nearest_centres(codec, rows, centres, check, _TRIED_IN_TRAINING)
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        centres = codec.centres(rows[order], starts)
    return centres


def locality_order(codec: Codec, rows: Array, check: Check) -> Array:
    """Return a permutation of the code rows: cluster by cluster, and likewise within each."""
    random = np.random.default_rng(0)
    ordered, pending = [], [np.arange(len(rows))]
    while pending:
        members = pending.pop()
        count = min(len(members) // _SMALLEST_CLUSTER, _BRANCHES)
        if count >= 4:
            check()
            sample = random.permutation(members)[: count * ROWS_PER_CENTRE]
            centres = k_means(codec, rows[sample], count, check)
            labels = nearest_centres(
                codec, rows if len(members) == len(rows) else rows[members], centres, check
            )
            if np.bincount(labels).max() < 0.9 * len(members):  # or else they are mostly copies
                pending += [members[labels == label] for label in range(len(centres))]
                continue
        ordered.append(members)
    return np.concatenate(ordered)
