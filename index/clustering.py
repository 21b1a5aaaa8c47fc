"""k-means over code rows: IVF's lists, and an order in which a graph's neighbours share pages."""

from collections.abc import Callable

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import kernel, on_all_cores, progress
from sqlvec.index.memory import Array, aligned
from sqlvec.index.scores import CODEC, PROBE_TRAILER, TRAILER, probe_from_code, score

Check = Callable[[], None]

ROWS_PER_CENTRE = 48  # to train on
_ROUNDS = 6
_BRANCHES, _SMALLEST_CLUSTER = 48, 48
_SCORES_AT_ONCE = 1 << 21


@kernel
def _assign(codecs: Array, probe: int, rows: int, centres: int, count: int, out: Array) -> None:
    codec = codecs[0]
    stride = codec.size + TRAILER
    for i in range(len(out)):
        probe_from_code(codec, rows + i * stride, probe)
        best, lowest = 0, np.float32(np.inf)
        for centre in range(count):
            estimate = score(codec, probe, centres + centre * stride)
            if estimate < lowest:
                best, lowest = centre, estimate
        out[i] = best


def nearest_centres(codec: Codec, rows: Array, centres: Array, check: Check) -> Array:
    labels, step = np.empty(len(rows), np.int64), _SCORES_AT_ONCE // len(centres) + 1

    def assign(start: int) -> None:
        probe = aligned(2 * codec.size + PROBE_TRAILER, np.int8)
        record, part = np.array([codec.describe(probe)], CODEC), slice(start, start + step)
        addresses = probe.ctypes.data, rows[part].ctypes.data, centres.ctypes.data
        _assign(record, *addresses, len(centres), labels[part])
        bar.update(len(labels[part]))

    with progress("Clustering", len(rows)) as bar:
        on_all_cores(assign, range(0, len(rows), step), check)
    return labels


def k_means(codec: Codec, rows: Array, count: int, check: Check) -> Array:
    """At most `count` centres for `rows`, which come in random order."""
    centres = rows[:count]
    for _ in range(_ROUNDS):
        labels = nearest_centres(codec, rows, centres, check)
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        centres = codec.centres(rows[order], starts)
    return centres


def locality_order(codec: Codec, rows: Array, check: Check) -> Array:
    """A permutation of the code rows: cluster by cluster, and likewise within each."""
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
