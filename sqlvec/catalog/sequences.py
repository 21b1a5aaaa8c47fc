"""A sequence's position is kept in two counters.

The first holds the last value given out. While it is unset, the second may hold the next one.
"""

from sqlvec.schema import SequenceDef
from sqlvec.storage.counters import Counters
from sqlvec.tables.workspace import Workspace
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT8

COUNTERS_PER_SEQUENCE = 2
SEQUENCE_COLUMNS = (("last_value", INT8), ("log_cnt", INT8), ("is_called", BOOL))

Position = tuple[int, bool]  # `last_value` and `is_called`


def read_position(workspace: Workspace, sequence: SequenceDef) -> Position:
    return position_in(workspace.counters(sequence.temporary), sequence)


def position_in(counters: Counters, sequence: SequenceDef) -> Position:
    last = counters.get(sequence.counter)
    if last is not None:
        return last, True
    upcoming = counters.get(sequence.counter + 1)
    return sequence.first if upcoming is None else upcoming, False


def write_position(counters: Counters, sequence: SequenceDef, value: int, called: bool) -> None:
    if not called:
        counters.set(sequence.counter + 1, value)
    counters.set(sequence.counter, value if called else None)
