"""nextval, currval, lastval and setval."""

from dataclasses import dataclass, field

import numpy as np

from sqlvec import errors
from sqlvec.catalog.sequences import read_position, write_position
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.executor.run import Host, current_host
from sqlvec.schema import SequenceDef
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column, Repeated
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Form, Volatility, function

SESSION_KEY = "sequences"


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
    sequence = _sequence(host, oid)
    if host.settings.values["transaction_read_only"] and not sequence.temporary:
        raise errors.ReadOnlySqlTransaction(f"cannot execute {caller}() in a read-only transaction")
    return sequence


@function("nextval", [REGCLASS], INT8, form=Form.COLUMNS, volatility=Volatility.WRITES)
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
    """The next `count` values of a sequence, for one change to its counter."""
    sequence = _writable_sequence(host, oid, "nextval")
    step = sequence.increment
    near, far = (sequence.minimum, sequence.maximum)[:: 1 if step > 0 else -1]
    position, called = read_position(host.workspace, sequence)
    first = position + step if called else position
    available = max((far - first) // step + 1, 0)
    values = _progression(first, step, np.arange(min(count, available)))
    if count > available and sequence.cycle:
        lap = min((far - near) // step + 1, count)
        values = np.append(values, _progression(near, step, np.arange(count - available) % lap))
    if len(values):
        drawn = _drawn(host)
        drawn.values[oid], drawn.latest = int(values[-1]), oid
        write_position(host.workspace, sequence, drawn.values[oid], True)
    if len(values) < count:
        bound = "maximum" if step > 0 else "minimum"
        message = f'nextval: reached {bound} value of sequence "{sequence.name}" ({far})'
        raise errors.SequenceGeneratorLimitExceeded(message)
    return values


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
