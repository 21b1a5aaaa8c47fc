"""What the executor knows of the programs that a session is running."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from sqlvec import errors
from sqlvec.schema import TableDef, TriggerDef, ViewDef
from sqlvec.tables.workspace import View
from sqlvec.types.base import Value
from sqlvec.types.environment import State, environment
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Volatility, function

Row = tuple[Value, ...]


class Firing(NamedTuple):
    """One call of a trigger's function."""

    relation: TableDef | ViewDef
    trigger: TriggerDef
    event: str
    old: Row | None = None
    new: Row | None = None
    tables: Mapping[str, list[Row]] = {}  # the transition tables, by name


class RunningProgram(Protocol):
    @property
    def is_stored(self) -> bool:
        """Whether its text comes from the file, unlike that of DO."""


class Programs:
    """A session's running programs, and what the statements around them must allow for."""

    def __init__(self) -> None:
        self.stack: list[RunningProgram] = []  # the outermost first
        self.has_written = False  # ever, so until then no statement need look for its doings
        self.trigger_depth = 0
        self.view: View | None = None  # of the innermost statement that calls functions
        self.altered: Sequence[int] = ()  # the oids of the tables that DDL is working through


def is_in_stored_program(state: State) -> bool:
    return Programs in state and any(each.is_stored for each in state[Programs].stack)


def already_modified(fate: str) -> errors.Error:
    return errors.TriggeredDataChangeViolation(
        f"tuple to be {fate} was already modified by an operation triggered by the current command",
        hint="Consider using an AFTER trigger instead of a BEFORE trigger "
        "to propagate changes to other rows.",
    )


@function("pg_trigger_depth", [], INT4, volatility=Volatility.STABLE)
def _trigger_depth() -> int:
    return environment.get().state[Programs].trigger_depth
