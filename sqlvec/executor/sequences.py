"""nextval, currval, lastval and setval."""

from dataclasses import dataclass, field

import numpy as np

from sqlvec import errors
from sqlvec.catalog.catalog import Catalog
from sqlvec.catalog.sequences import Position, position_in, write_position
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.executor.run import Host, Run, current_host
from sqlvec.schema import SequenceDef
from sqlvec.storage.counters import Counters
from sqlvec.storage.locks import Mode
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column, Repeated
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Form, Volatility, function

_TENTATIVE = (
    "tentative values"  # in `Run.scratch`: each draw's sequence, earlier position and value
)


@dataclass
class Drawn:
    """What one session has drawn."""

    values: dict[int, int] = field(default_factory=dict)  # by the sequence's oid
    latest: int | None = None  # the oid that `nextval` was last called for


def _sequence(host: Host, oid: int) -> SequenceDef:
    found = host.names().by_oid(oid)
    if found is None:
        raise errors.UndefinedTable(f"could not open relation with OID {oid}")
    if not isinstance(found, SequenceDef):
        raise errors.WrongObjectType(f'"{found.name}" is not a sequence')
    return found


def _locked(host: Host, sequence: SequenceDef, caller: str) -> SequenceDef:
    """Keep DDL from a sequence until the transaction ends, and return it as it now stands."""
    if sequence.temporary:
        return sequence
    workspace = host.workspace
    if host.settings.values["transaction_read_only"] or workspace.shared.immutable:
        raise errors.ReadOnlySqlTransaction(f"cannot execute {caller}() in a read-only transaction")
    (locks := workspace.shared.locks).lock_table(sequence.oid, Mode.ROW_EXCLUSIVE)
    newer = workspace.newer_catalog(Catalog.decode)
    if newer is None or locks.table_modes(sequence.oid) >= Mode.SHARE_ROW_EXCLUSIVE:  # its own DDL
        return sequence
    if not isinstance(latest := newer.objects.get(sequence.oid), SequenceDef):
        raise errors.UndefinedTable(f"could not open relation with OID {sequence.oid}")
    return latest


def _next_value(oid: int) -> int:
    host = current_host()
    sequence = _locked(host, _sequence(host, oid), "nextval")
    counters = host.workspace.counters(sequence.temporary)
    value: int = counters.atomically(_step, counters, sequence)[2]
    _remember(host, oid, value)
    return value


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


def _step(counters: Counters, sequence: SequenceDef) -> tuple[SequenceDef, Position, int]:
    """Draw one value. Return it after the sequence and its earlier position."""
    last, called = before = position_in(counters, sequence)
    value = last + sequence.increment if called else last
    if not sequence.minimum <= value <= sequence.maximum:
        if not sequence.cycle:
            raise _exhausted(sequence)
        value = sequence.minimum if sequence.increment > 0 else sequence.maximum
    counters.set(sequence.counter, value)
    return sequence, before, value


def _draw(host: Host, oid: int, count: int) -> Array:
    """Return the next `count` values of a sequence, for one change to its counter."""
    sequence = _locked(host, _sequence(host, oid), "nextval")
    counters, step = host.workspace.counters(sequence.temporary), sequence.increment
    near, far = (sequence.minimum, sequence.maximum)[:: 1 if step > 0 else -1]
    lap = (far - near) // step + 1

    def reserve() -> tuple[int, int]:
        position, called = position_in(counters, sequence)
        first = position + step if called else position
        available = min(max((far - first) // step + 1, 0), count)
        if available < count and sequence.cycle:
            counters.set(sequence.counter, near + (count - available - 1) % lap * step)
        elif available:
            counters.set(sequence.counter, first + (available - 1) * step)
        return first, available

    first, available = counters.atomically(reserve)
    values = _progression(first, step, np.arange(available))
    if available < count and sequence.cycle:
        laps = np.arange(count - available) % min(lap, count)
        values = np.append(values, _progression(near, step, laps))
    if len(values):
        _remember(host, oid, int(values[-1]))
    if len(values) < count:
        raise _exhausted(sequence)
    return values


def _remember(host: Host, oid: int, last: int) -> None:
    drawn = host.state[Drawn]
    drawn.values[oid], drawn.latest = last, oid


def _exhausted(sequence: SequenceDef) -> errors.Error:
    ascends = sequence.increment > 0
    bound, value = ("maximum", sequence.maximum) if ascends else ("minimum", sequence.minimum)
    message = f'nextval: reached {bound} value of sequence "{sequence.name}" ({value})'
    return errors.SequenceGeneratorLimitExceeded(message)


def next_tentative_value(run: Run, sequence: SequenceDef) -> int:
    """Draw a value as `nextval` does, for a run that will keep its values or give them back."""
    if run.view.base is not run.host.workspace.shared.base:  # it has caught up since its plan
        sequence = _sequence(run.host, sequence.oid)
    sequence = _locked(run.host, sequence, "nextval")
    counters = run.host.workspace.counters(sequence.temporary)
    draw: tuple[SequenceDef, Position, int] = counters.atomically(_step, counters, sequence)
    run.scratch.setdefault(_TENTATIVE, []).append(draw)
    return draw[2]


def keep_tentative_values(run: Run) -> None:
    for sequence, _, value in run.scratch.pop(_TENTATIVE, ()):
        _remember(run.host, sequence.oid, value)


def give_back_tentative_values(run: Run) -> None:
    """Undo a run's draws, but for those after which another connection has drawn."""
    for sequence, before, value in reversed(run.scratch.pop(_TENTATIVE, ())):
        counters = run.host.workspace.counters(sequence.temporary)
        counters.atomically(_step_back, counters, sequence, before, value)


def _step_back(counters: Counters, sequence: SequenceDef, before: Position, value: int) -> None:
    if counters.get(sequence.counter) == value:
        write_position(counters, sequence, *before)


def _progression(first: int, step: int, counts: Array) -> Array:
    # Every result fits a bigint but a product may not, so this wraps around and back on purpose.
    offsets = counts.astype(np.uint64) * np.uint64(step % 2**64)
    return (offsets + np.uint64(first % 2**64)).view(np.int64)


@function("currval", [REGCLASS], INT8, volatility=Volatility.VOLATILE)
def currval(oid: int) -> int:
    host = current_host()
    sequence = _sequence(host, oid)
    if oid not in host.state[Drawn].values:
        message = f'currval of sequence "{sequence.name}" is not yet defined in this session'
        raise errors.ObjectNotInPrerequisiteState(message)
    return host.state[Drawn].values[oid]


@function("lastval", [], INT8, volatility=Volatility.VOLATILE)
def lastval() -> int:
    host = current_host()
    drawn = host.state[Drawn]
    if drawn.latest is None or host.names().by_oid(drawn.latest) is None:
        raise errors.ObjectNotInPrerequisiteState("lastval is not yet defined in this session")
    return drawn.values[drawn.latest]


@function("setval", [REGCLASS, INT8], INT8, volatility=Volatility.WRITES)
@function("setval", [REGCLASS, INT8, BOOL], INT8, volatility=Volatility.WRITES)
def setval(oid: int, value: int, called: bool = True) -> int:
    host = current_host()
    sequence = _locked(host, _sequence(host, oid), "setval")
    if not sequence.minimum <= value <= sequence.maximum:
        raise errors.NumericValueOutOfRange(
            f'setval: value {value} is out of bounds for sequence "{sequence.name}" '
            f"({sequence.minimum}..{sequence.maximum})"
        )
    counters = host.workspace.counters(sequence.temporary)
    counters.atomically(write_position, counters, sequence, value, called)
    if called:
        host.state[Drawn].values[oid] = value
    return value
