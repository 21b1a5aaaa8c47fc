"""nextval, currval, lastval and setval."""

from dataclasses import dataclass, field

import numpy as np

from sqlvec import errors
from sqlvec.catalog.sequences import read_position, write_position
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.executor.run import Host, Run, current_host
from sqlvec.schema import SequenceDef
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column, Repeated
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Form, Volatility, function

SESSION_KEY = "sequences"
_TENTATIVE = "tentative values"  # in `Run.scratch`: by oid, a sequence with its last value


@dataclass
class _Drawn:
    """What one session has drawn."""

    values: dict[int, int] = field(default_factory=dict)  # by the sequence's oid
    latest: int | None = None  # the oid that `nextval` was last called for


def _drawn(host: Host) -> _Drawn:
    if SESSION_KEY not in host.session_state:
        host.session_state[SESSION_KEY] = _Drawn()
    return host.session_state[SESSION_KEY]  # type: ignore[no-any-return]


def _sequence(host: Host, oid: int) -> SequenceDef:
    found = host.names().by_oid(oid)
    if found is None:
        raise errors.UndefinedTable(f"could not open relation with OID {oid}")
    if not isinstance(found, SequenceDef):
        raise errors.WrongObjectType(f'"{found.name}" is not a sequence')
    return found


def _writable_sequence(host: Host, oid: int, caller: str) -> SequenceDef:
    _require_writable(host, sequence := _sequence(host, oid), caller)
    return sequence


def _require_writable(host: Host, sequence: SequenceDef, caller: str) -> None:
    if host.settings.values["transaction_read_only"] and not sequence.temporary:
        raise errors.ReadOnlySqlTransaction(f"cannot execute {caller}() in a read-only transaction")


def _next_value(oid: int) -> int:
    return int(_draw(current_host(), oid, 1)[0])


@function(
    "nextval", [REGCLASS], INT8, form=Form.COLUMNS, volatility=Volatility.WRITES, single=_next_value
)
def nextval(sequences: Column) -> Column:
    host = current_host()
    if isinstance(sequences, Repeated) and sequences.value is not None:
        return Column(_draw(host, sequences.value, sequences.size))
    values, present = np.zeros(sequences.size, np.int64), ~sequences.null_mask()
    for oid in dict.fromkeys(sequences.values[present].tolist()):
        rows = np.flatnonzero(present & (sequences.values == oid))
        values[rows] = _draw(host, oid, len(rows))
    return Column(values, sequences.nulls)


def _draw(host: Host, oid: int, count: int) -> Array:
    """Return the next `count` values of a sequence, for one change to its counter."""
    sequence = _writable_sequence(host, oid, "nextval")
    step = sequence.increment
    near, far = (sequence.minimum, sequence.maximum)[:: 1 if step > 0 else -1]
    first = _upcoming(host, sequence)
    available = max((far - first) // step + 1, 0)
    values = _progression(first, step, np.arange(min(count, available)))
    if count > available and sequence.cycle:
        lap = min((far - near) // step + 1, count)
        values = np.append(values, _progression(near, step, np.arange(count - available) % lap))
    if len(values):
        _advance(host, sequence, int(values[-1]))
    if len(values) < count:
        raise _exhausted(sequence)
    return values


def _upcoming(host: Host, sequence: SequenceDef) -> int:
    """Return the value that comes next, though it may be out of bounds."""
    position, called = read_position(host.workspace, sequence)
    return position + sequence.increment if called else position


def _advance(host: Host, sequence: SequenceDef, last: int) -> None:
    drawn = _drawn(host)
    drawn.values[sequence.oid], drawn.latest = last, sequence.oid
    write_position(host.workspace, sequence, last, True)


def _exhausted(sequence: SequenceDef) -> errors.Error:
    ascends = sequence.increment > 0
    bound, value = ("maximum", sequence.maximum) if ascends else ("minimum", sequence.minimum)
    message = f'nextval: reached {bound} value of sequence "{sequence.name}" ({value})'
    return errors.SequenceGeneratorLimitExceeded(message)


def next_tentative_value(run: Run, sequence: SequenceDef) -> int:
    """Return what `nextval` would, but leave the sequence alone until `keep_tentative_values`.

    It raises at the end of a sequence, even of one that cycles.
    """
    tentative: dict[int, tuple[SequenceDef, int]] = run.scratch.setdefault(_TENTATIVE, {})
    if earlier := tentative.pop(sequence.oid, None):  # so that the latest comes last
        value = earlier[1] + sequence.increment
    else:
        _require_writable(run.host, sequence, "nextval")
        value = _upcoming(run.host, sequence)
    if not sequence.minimum <= value <= sequence.maximum:
        raise _exhausted(sequence)
    tentative[sequence.oid] = sequence, value
    return value


def keep_tentative_values(run: Run) -> None:
    if _TENTATIVE in run.scratch:
        for sequence, last in run.scratch.pop(_TENTATIVE).values():
            _advance(run.host, sequence, last)


def _progression(first: int, step: int, counts: Array) -> Array:
    # Every result fits a bigint but a product may not, so this wraps around and back on purpose.
    offsets = counts.astype(np.uint64) * np.uint64(step % 2**64)
    return (offsets + np.uint64(first % 2**64)).view(np.int64)


@function("currval", [REGCLASS], INT8, volatility=Volatility.VOLATILE)
def currval(oid: int) -> int:
    host = current_host()
    sequence = _sequence(host, oid)
    if oid not in _drawn(host).values:
        message = f'currval of sequence "{sequence.name}" is not yet defined in this session'
        raise errors.ObjectNotInPrerequisiteState(message)
    return _drawn(host).values[oid]


@function("lastval", [], INT8, volatility=Volatility.VOLATILE)
def lastval() -> int:
    host = current_host()
    drawn = _drawn(host)
    if drawn.latest is None or host.names().by_oid(drawn.latest) is None:
        raise errors.ObjectNotInPrerequisiteState("lastval is not yet defined in this session")
    return drawn.values[drawn.latest]


@function("setval", [REGCLASS, INT8], INT8, volatility=Volatility.WRITES)
@function("setval", [REGCLASS, INT8, BOOL], INT8, volatility=Volatility.WRITES)
def setval(oid: int, value: int, called: bool = True) -> int:
    host = current_host()
    sequence = _writable_sequence(host, oid, "setval")
    if not sequence.minimum <= value <= sequence.maximum:
        raise errors.NumericValueOutOfRange(
            f'setval: value {value} is out of bounds for sequence "{sequence.name}" '
            f"({sequence.minimum}..{sequence.maximum})"
        )
    write_position(host.workspace, sequence, value, called)
    if called:
        _drawn(host).values[oid] = value
    return value
