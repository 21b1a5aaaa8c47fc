"""Calibrate a stored vector index: when that is due, and on which rows."""

import threading

import msgspec
import numpy as np
from cachetools import LRUCache, cached

from sqlvec.index import calibration
from sqlvec.index.calibration import Calibration
from sqlvec.index.trials import Sample
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.vectors.building import HELD_OUT_EVERY, Check
from sqlvec.tables.vectors.stored import VectorIndex
from sqlvec.types.base import Array

_NEW_TO_RECALIBRATE = 0.25
_DRIFT_STEPS, _LEAST_DRIFT_STEP = 32, 256  # new rows are tried at each 32nd of the index
_DRIFT_QUERIES = 12
# A small index is not worth many trials, nor a drift that may recur. Fewer aim a little higher.
_FEWEST_QUERIES, _ROWS_A_QUERY = 250, 10
_DRIFT_LOSS = 0.01  # of recall
_DRIFTED_RECALLS = {0.98: 0.92, 0.8: 0.55}  # by target: new rows that get less have drifted


def calibrated_if_due(index: VectorIndex, check: Check, added: Array = NO_SLOTS) -> VectorIndex:
    """Return the index, calibrated again if it has grown or the `added` rows have drifted."""
    record, is_outdated = index.record, index.record.calibration.is_outdated
    is_due = is_outdated or record.added >= record.calibrated_at * _NEW_TO_RECALIBRATE
    if not record.linked or not (is_due or _has_drifted(index, added, check)):
        return index
    measured = _measure(index, calibration.QUERIES if is_due else _FEWEST_QUERIES, check)
    return index.replace(
        calibration=measured,
        calibrated_at=record.count,
        added=0,
        first_cost=measured.cost if is_outdated else record.first_cost or measured.cost,
    )


def calibration_of(index: VectorIndex) -> Calibration:
    """Return the calibration to search by. Readers cannot store one in place of an outdated one."""
    stored = index.record.calibration
    return _measure_in_memory(index) if stored.is_outdated else stored


@cached(LRUCache(256), lambda index: msgspec.msgpack.encode(index.record), threading.Lock())
def _measure_in_memory(index: VectorIndex) -> Calibration:
    return _measure(index, calibration.QUERIES, lambda: None)


def _measure(index: VectorIndex, queries: int, check: Check) -> Calibration:
    slots = np.flatnonzero(index.entries.read(0, index.rows.record.end) > 0)
    queries = min(queries, max(len(slots) // _ROWS_A_QUERY, _FEWEST_QUERIES))
    return calibration.calibrate(index.for_kernels(), _sample(index, slots, queries), check)


def _has_drifted(index: VectorIndex, added: Array, check: Check) -> bool:
    """Return whether the rows just added are much harder to search among than calibration says.

    A few are tried each time that the index has taken a step of new rows.
    """
    record = index.record
    step = max(record.calibrated_at // _DRIFT_STEPS, _LEAST_DRIFT_STEP)
    if record.added % step >= len(added):
        return False
    sample, targets = _sample(index, added, _DRIFT_QUERIES), list(_DRIFTED_RECALLS)
    found = calibration.recalls_of(record.calibration, index.for_kernels(), sample, targets, check)
    # Calibration is for all the rows, so the fewer are new, the worse they must be to matter.
    allowance = _DRIFT_LOSS * record.live / record.added
    return any(
        recall < min(least, target - allowance)
        for recall, (target, least) in zip(found, _DRIFTED_RECALLS.items(), strict=True)
    )


def _sample(index: VectorIndex, slots: Array, most: int) -> Sample:
    slots = np.random.default_rng(0).permutation(slots)
    if index.record.centres:
        slots = slots[np.argsort(slots % HELD_OUT_EVERY > 0, kind="stable")]
    slots = slots[:most]
    values = index.rows.read(index.index.keys[0].column, slots).tolist()
    return Sample(index.entries.take(slots).tolist(), list(map(index.space.vector, values)))
