"""What the executor knows of the programs that a session is running."""

from collections.abc import Sequence
from typing import Protocol

from sqlvec.types.environment import State


class RunningProgram(Protocol):
    @property
    def is_stored(self) -> bool:
        """Whether its text comes from the file, unlike that of DO."""


class Programs:
    """A session's running programs, and what the statements around them must allow for."""

    def __init__(self) -> None:
        self.stack: list[RunningProgram] = []  # the outermost first
        self.has_written = False  # ever, so until then no statement need look for its doings
        self.altered: Sequence[int] = ()  # the oids of the tables that DDL is working through


def is_in_stored_program(state: State) -> bool:
    return Programs in state and any(each.is_stored for each in state[Programs].stack)
