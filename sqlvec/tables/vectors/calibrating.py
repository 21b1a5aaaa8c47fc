"""Calibrate a stored vector index: when that is due, and on which rows.

The trials take seconds. So a small change makes only its share of them, and the index keeps their
findings until there are enough.
"""

import math
import threading

import msgspec
import numpy as np
from cachetools import LRUCache, cached

from sqlvec.index import calibration
from sqlvec.index.calibration import Calibration
from sqlvec.index.trials import Findings, Sample, Trials
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.vectors.building import HELD_OUT_EVERY, Check
from sqlvec.tables.vectors.stored import VectorIndex
from sqlvec.types.base import Array

_NEW_TO_RECALIBRATE = 0.25
_DRIFT_STEPS, _LEAST_DRIFT_STEP = 32, 256  # new rows are tried at each 32nd of the index
_DRIFT_QUERIES = 12
_PACE = 32  # a calibration is done by the time that one row in so many has changed
# A small index is not worth many trials, nor a drift that may recur. Fewer aim a little higher.
_FEWEST_QUERIES, _ROWS_A_QUERY = 250, 10
_FEWEST_AT_ONCE = 6  # enough to blend
_DRIFT_LOSS = 0.01  # of recall
_DRIFTED_RECALLS = {0.98: 0.92, 0.8: 0.55}  # by target: new rows that get less have drifted


def calibrated(index: VectorIndex, check: Check) -> VectorIndex:
    """Return the index with a calibration made now, if it needs one."""
    return calibrating(index, index.record.count, NO_SLOTS, check)


def calibrating(index: VectorIndex, changes: int, added: Array, check: Check) -> VectorIndex:
    """Return the index after the share of calibration that so many changed rows pay for.

    One begins when the index has grown, or the `added` rows have drifted.
    """
    record, is_outdated = index.record, index.record.calibration.is_outdated
    if not record.linked:
        return index
    if not (to_try := record.to_try):
        if is_outdated or record.added >= record.calibrated_at * _NEW_TO_RECALIBRATE:
            to_try = _rows_to_try(index)
        elif _has_drifted(index, added, check):
            to_try = min(_FEWEST_QUERIES, _rows_to_try(index))
        else:
            return index
    share = 1 if is_outdated else _PACE * changes / max(record.live, 1)
    rows = min(max(math.ceil(share * to_try), _FEWEST_AT_ONCE), to_try - record.tried)
    findings = _try(index, record.tried, rows, check)
    if record.tried + rows < to_try:
        block = index.txn.write(msgspec.msgpack.encode(findings))
        return index.replace(
            findings=[*record.findings, block], tried=record.tried + rows, to_try=to_try
        )
    earlier = [
        msgspec.msgpack.decode(index.txn.read(id), type=list[Findings]) for id in record.findings
    ]
    measured = calibration.calibrate(index.for_kernels(), sum(earlier, findings), check)
    first_cost = measured.cost if is_outdated else record.first_cost or measured.cost
    return index.replace(
        calibration=measured, calibrated_at=record.count, added=0, first_cost=first_cost
    ).replace(findings=[], tried=0, to_try=0)


def calibration_of(index: VectorIndex) -> Calibration:
    """Return the calibration to search by. Readers cannot store one in place of an outdated one."""
    stored = index.record.calibration
    return _measure_in_memory(index) if stored.is_outdated else stored


@cached(LRUCache(256), lambda index: msgspec.msgpack.encode(index.record), threading.Lock())
def _measure_in_memory(index: VectorIndex) -> Calibration:
    findings = _try(index, 0, _rows_to_try(index), lambda: None)
    return calibration.calibrate(index.for_kernels(), findings, lambda: None)


def _rows_to_try(index: VectorIndex) -> int:
    return min(calibration.QUERIES, max(index.record.live // _ROWS_A_QUERY, _FEWEST_QUERIES))


def _try(index: VectorIndex, first: int, rows: int, check: Check) -> list[Findings]:
    """Try some rows, if there are any."""
    slots = np.flatnonzero(index.entries.read(0, index.rows.record.end) > 0)
    sample = _sample(index, slots, rows, first)
    return [Trials(index.for_kernels(), check).run(sample, first)] if len(slots) else []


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


def _sample(index: VectorIndex, slots: Array, most: int, seed: int = 0) -> Sample:
    """Choose among some slots. For lists, those that have trained no centre come first."""
    random = np.random.default_rng(seed)
    is_held_out = slots % HELD_OUT_EVERY == 0 if index.record.centres else np.ones(len(slots), bool)
    parts = slots[is_held_out], slots[~is_held_out]
    slots = np.concatenate([random.choice(p, min(most, len(p)), replace=False) for p in parts])[
        :most
    ]
    values = index.rows.read(index.index.keys[0].column, slots).tolist()
    return Sample(index.entries.take(slots).tolist(), list(map(index.space.vector, values)))
