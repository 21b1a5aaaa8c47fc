"""A sequence's position is kept in two of the workspace's counters.

The first holds the last value given out. While it is unset, the second may hold the next one.
"""

from sqlvec.schema import SequenceDef
from sqlvec.tables.workspace import Workspace
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT8

COUNTERS_PER_SEQUENCE = 2
SEQUENCE_COLUMNS = (("last_value", INT8), ("log_cnt", INT8), ("is_called", BOOL))


def read_position(workspace: Workspace, sequence: SequenceDef) -> tuple[int, bool]:
    """Return a sequence's `last_value` and `is_called`."""
    last = workspace.counter(sequence.counter, sequence.temporary)
    if last is not None:
        return last, True
    upcoming = workspace.counter(sequence.counter + 1, sequence.temporary)
    return sequence.first if upcoming is None else upcoming, False


def write_position(workspace: Workspace, sequence: SequenceDef, value: int, called: bool) -> None:
    workspace.set_counter(sequence.counter, sequence.temporary, value if called else None)
    if not called:
        workspace.set_counter(sequence.counter + 1, sequence.temporary, value)
