"""One call of a program: its variables, where it has got to, and what it may do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from sqlvec import errors
from sqlvec.executor.routines import Programs
from sqlvec.session.core import SessionCore
from sqlvec.tables.workspace import View
from sqlvec.types.base import Type, Value


class Frame:
    __slots__ = (
        *("error", "is_outermost", "is_stored", "is_volatile", "may_commit", "place", "result"),
        *(
            "reraised",
            "row_count",
            "rows",
            "session",
            "subtransactions",
            "tables",
            "title",
            "types",
            "values",
            "view",
        ),
    )

    def __init__(
        self, session: SessionCore, title: str, values: list[Value], types: list[Type]
    ) -> None:
        self.session, self.values, self.types = session, values, types
        self.title, self.place = title, ""
        self.tables: Mapping[str, int] = {}  # the slots of transition tables
        self.is_stored = self.is_volatile = True
        self.is_outermost = False  # whether no statement that reads a table is waiting for it
        self.may_commit = False
        self.view: View | None = None  # that of its caller, if it is to see no later writes
        self.subtransactions = 0
        self.row_count = 0  # of the latest statement
        self.error: errors.Error | None = None  # the one being handled
        self.reraised: errors.Error | None = None  # which has this frame in its context already
        self.result: Value = None
        self.rows: list[Value] = []  # of a function that returns a set

    @property
    def context(self) -> str:
        return f"{self.title} {self.place}".rstrip()

    def locate(self, error: errors.Error) -> None:
        if error is not self.reraised:
            add_context(error, self.context)


def frames(session: SessionCore) -> list[Frame]:
    return cast(list[Frame], session.state[Programs].stack)


def call_stack(session: SessionCore) -> list[str]:
    """Return a line of context for each running program, the innermost first."""
    return [frame.context for frame in reversed(frames(session))]


def add_context(error: errors.Error, line: str) -> None:
    """Say where an error happened. Its position is in a text that the client did not send."""
    error.context = f"{error.context}\n{line}" if error.context else line
    error.position = None
