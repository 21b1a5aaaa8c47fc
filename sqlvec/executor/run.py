"""One run of one statement: everything that its operators and functions can reach."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, cast

from sqlvec.catalog.names import Names
from sqlvec.executor.routines import Firing, Row
from sqlvec.schema import TableDef
from sqlvec.settings import Settings
from sqlvec.sql.tree import Node
from sqlvec.tables.reader import TableReader
from sqlvec.tables.workspace import View, Workspace
from sqlvec.types.base import Value
from sqlvec.types.environment import State, environment


class HostTransaction(Protocol):
    """The session's transaction, as the executor sees it."""

    in_block: bool
    time: int
    state: State  # emptied when it ends

    def lock_table(self, table: TableDef, mode: int) -> None:
        """Lock a table that is to be written, or whose rows are to be locked, and catch up."""

    def note_reads(self, node: Node) -> None:
        """Note the tables that a plan or an expression is about to read."""

    def keeps_snapshot(self) -> bool:
        """Return whether the transaction is bound to its snapshot."""


class Host(Protocol):
    """The session, as the executor sees it."""

    settings: Settings
    notices: list[str]
    is_remote: bool  # if so, it may not name the server's files or choose what it loads
    statement_time: int
    state: State  # kept until the connection closes, such as `currval`s

    @property
    def transaction(self) -> HostTransaction: ...

    @property
    def workspace(self) -> Workspace: ...

    def names(self) -> Names:
        """Return the catalog as it now stands, seen through `search_path`."""

    def check_for_interrupt(self) -> None:
        """Raise if the statement was cancelled or has run out of time."""

    def fire_trigger(self, firing: Firing) -> Row | None:
        """Run a trigger's function, and return the row that it returns."""

    def note_constant(self, size: int) -> None:
        """Count the bytes of a value that the running plan has computed, and will keep."""


class Run:
    __slots__ = ("host", "outer", "parameters", "scratch", "view")

    def __init__(
        self, host: Host, parameters: Sequence[Value] = (), view: View | None = None
    ) -> None:
        self.host = host
        self.parameters = parameters
        self.view = view or host.workspace.view()
        self.outer: dict[int, Value] = {}  # the values of outer references, by column id
        self.scratch: dict[object, Any] = {}  # what operators keep for the length of the run

    def table(self, definition: TableDef) -> TableReader:
        """Return the table as it was when this run began.

        A new `Run` sees what this one has written.
        """
        return self.view.table(definition)

    def with_new_snapshot(self) -> Run:
        """Return a run with the same outer rows, which sees all that has been written so far."""
        view = self.host.workspace.view()
        if view is self.view:
            return self
        latest: Run | None = self.scratch.get(Run)
        if latest is None or latest.view is not view:
            latest = self.scratch[Run] = Run(self.host, self.parameters)
            latest.outer = self.outer
        return latest


def current_host() -> Host:
    """Return the session, for registry functions that need more than their arguments."""
    return cast(Host, environment.get())
