"""A session's transaction: its snapshot, its locks on tables, its savepoints and its end."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlvec import errors
from sqlvec.catalog.catalog import Catalog
from sqlvec.executor.ddl import before_commit
from sqlvec.executor.run import Run
from sqlvec.executor.writes import ConstraintModes, check_deferred
from sqlvec.schema import TableDef
from sqlvec.session.results import Result
from sqlvec.sql.tree import Node, tables_read
from sqlvec.tables.isolation import serialization_failure
from sqlvec.tables.merging import CATALOG
from sqlvec.tables.workspace import Savepoint
from sqlvec.types.environment import State

if TYPE_CHECKING:
    from sqlvec.session.core import SessionCore

MOST_NOTICES = 1000
_ONE_SNAPSHOT = ("repeatable read", "serializable")


@dataclass(eq=False)
class OpenCursor:
    rows: Result
    scrolls: bool
    holds: bool  # it outlives its transaction, if that commits
    position: int = 0  # of the current row, counted from 1


@dataclass(frozen=True)
class _Savepoint:
    name: str
    tables: Savepoint
    settings: object
    read_only: str
    locks: int
    cursors: frozenset[OpenCursor]
    constraint_modes: dict[int | None, bool]


class Transaction:
    """The current transaction of a session, and in turn each later one.

    Outside a transaction block, each statement is a transaction of its own.
    """

    def __init__(self, session: SessionCore) -> None:
        self._session, self._workspace, self._locks = session, session.workspace, session.locks
        self.in_block = self.has_failed = False
        self.has_read = False  # whether the isolation level is now fixed
        self.time = 0  # when it began, in microseconds since 1970
        self.unsynced_since = 0  # that time, if it goes on outside a block
        self.state = State()
        self._savepoints: list[_Savepoint] = []
        self._cursors_at_start: frozenset[OpenCursor] = frozenset()
        self.keep_settings()
        self._workspace.isolation.keeps_snapshot = self.keeps_snapshot
        self._workspace.merger.merge_catalogs = Catalog.merge

    def keep_settings(self) -> None:
        """Make the session's settings those that a rollback returns to."""
        self._settings_at_start = self._session.settings.state()

    # Statements

    def start_statement(self) -> None:
        if self.has_failed:
            raise errors.InFailedSqlTransaction(
                "current transaction is aborted, commands ignored until end of transaction block"
            )
        self._workspace.shared.take_snapshot()

    def start_writing(self, command: str) -> None:
        """Let the transaction write and lock rows, if it may."""
        self.require_read_write(command)
        workspace = self._workspace
        if workspace.shared.writing:
            return
        if workspace.takes_turns:
            workspace.shared.start_writing()
        else:
            workspace.shared.begin_writing()
        if workspace.isolation.read and not (self.has_read and self.is_serializable):
            workspace.isolation.forget()  # an earlier statement that only read has left it

    def lock_sequences(self, command: str) -> None:
        """Prepare for nextval and setval, which refuse what is read-only themselves."""
        if not self._session.settings.values["transaction_read_only"]:
            self.start_writing(command)

    def lock_table(self, table: TableDef, mode: int) -> None:
        """Lock a table that is to be written, or whose rows are to be locked, and catch up."""
        shared, isolation = self._workspace.shared, self._workspace.isolation
        if not isolation.is_contested(table):
            return
        self._locks.lock_table(table.oid, mode)
        isolation.catch_up()
        if shared.base is not shared.latest_roots:
            old, new = shared.base.get(CATALOG), shared.latest_roots.get(CATALOG)
            if old != new and not self._committed(old).agrees_on(self._committed(new), table.oid):
                raise serialization_failure("concurrent DDL")

    def _committed(self, version: int | None) -> Catalog:
        def decode(data: memoryview) -> tuple[Catalog, int]:
            return Catalog.decode(bytes(data)), 8 * len(data)

        return self._workspace.shared.decoded(version, decode) if version else Catalog.decode(b"")

    @property
    def is_serializable(self) -> bool:
        return bool(self._session.settings.values["transaction_isolation"] == "serializable")

    def note_reads(self, node: Node) -> None:
        """Note the tables that `node` reads, which a SERIALIZABLE commit must find unchanged."""
        if self.is_serializable:
            isolation = self._workspace.isolation
            isolation.read = (isolation.read if self.has_read else set()) | tables_read(node)
            if self._workspace.has_written:
                isolation.refuse_if_doomed()
        self.has_read = True  # so that no later lock of the same statement moves a kept snapshot

    def keeps_snapshot(self) -> bool:
        return (
            self.has_read
            and self._session.settings.values["transaction_isolation"] in _ONE_SNAPSHOT
        )

    def between_statements(self) -> None:
        workspace = self._workspace
        if workspace.shared.writing or workspace.has_temporary:
            workspace.drop_superseded(savepoint.tables for savepoint in self._savepoints)
        if self.keeps_snapshot():
            workspace.shared.keep_only_base()
        else:
            workspace.shared.release_snapshot()

    def fail_statement(self) -> None:
        """Undo all that no savepoint can bring back, and free its locks, as PostgreSQL does.

        It may be repeated, if it was interrupted.
        """
        in_block = self.in_block
        try:
            # Once it is terminated, others may have written what its locks were to keep.
            if not self._savepoints or self._locks.backend.is_terminated:
                self.rollback()
            else:
                self._undo_writes(self._savepoints[-1])
        finally:
            self.in_block = self.has_failed = in_block
            self._session.show_state()
        if self._locks.backend.is_terminated:
            self.rollback()
            self._workspace.close()

    # Ending

    def commit(self) -> None:
        """Commit tables, settings and held cursors together, wherever Ctrl-C may come."""
        workspace, stands = self._workspace, False
        commits = workspace.shared.commits
        try:
            if self.state or workspace.has_temporary:
                self._finish_deferred_work()
            workspace.commit_shared()
            stands = True
            self._end()
        except BaseException:
            if stands or workspace.shared.commits != commits:
                self._end()
            self.rollback()
            raise

    def _finish_deferred_work(self) -> None:
        self._workspace.shared.take_snapshot()
        check_deferred(self._session)
        if self._workspace.catalog_version(True):
            before_commit(Run(self._session))

    def rollback(self) -> None:
        self._savepoints = []  # first: if this is interrupted, they may lead to freed blocks
        self._workspace.rollback()
        self._session.settings.restore(self._settings_at_start)
        self._keep_cursors(self._cursors_at_start)
        self._end()

    def _end(self) -> None:
        """Keep whatever has not been undone. It may be repeated."""
        self._workspace.commit_temporary()
        self.in_block = self.has_failed = self.has_read = False
        self.unsynced_since = 0
        if self.state or self._savepoints or self._session.notices:
            self.state, self._savepoints = State(), []
            del self._session.notices[:-MOST_NOTICES]
        if self._session.cursors or self._cursors_at_start:
            self._cursors_at_start = frozenset(c for c in self._session.cursors.values() if c.holds)
            self._keep_cursors(self._cursors_at_start)
        self._locks.end_transaction()
        self._session.settings.end_transaction()
        self._settings_at_start = self._session.settings.state()
        self._session.show_state()

    def forget(self) -> None:
        """Let go of the cursors' rows and the savepoints, once the file has been closed."""
        self._session.cursors, self._cursors_at_start, self._savepoints = {}, frozenset(), []

    def _keep_cursors(self, kept: frozenset[OpenCursor]) -> None:
        self._session.cursors = {
            name: cursor for name, cursor in self._session.cursors.items() if cursor in kept
        }

    # Savepoints

    @property
    def has_savepoints(self) -> bool:
        return bool(self._savepoints)

    def savepoint(self, name: str) -> None:
        self.require_block("SAVEPOINT")
        self._add_savepoint(name)

    @contextmanager
    def subtransaction(self) -> Iterator[Callable[[], None]]:
        """Yield what undoes the work of this block, in the middle of a statement."""
        depth = len(self._savepoints)
        try:
            self._add_savepoint("")
            yield partial(self._return_to, self._savepoints[-1], in_statement=True)
        finally:
            del self._savepoints[depth:]

    def _add_savepoint(self, name: str) -> None:
        held = self._locks.mark(), frozenset(self._session.cursors.values())
        modes = self.state[ConstraintModes].deferred
        state = self._session.settings.state(), self._session.settings.show("transaction_read_only")
        self._savepoints.append(_Savepoint(name, self._workspace.savepoint(), *state, *held, modes))

    def release(self, name: str) -> None:
        position = self._find(name, "RELEASE SAVEPOINT")
        read_only = self._savepoints[position].read_only
        del self._savepoints[position:]
        if read_only != self._session.settings.show(
            "transaction_read_only"
        ):  # it ends with its savepoint
            self._session.settings.set("transaction_read_only", read_only)

    def rollback_to(self, name: str) -> None:
        del self._savepoints[self._find(name, "ROLLBACK TO SAVEPOINT") + 1 :]
        self._return_to(self._savepoints[-1], in_statement=False)

    def _return_to(self, savepoint: _Savepoint, in_statement: bool) -> None:
        self._undo_writes(savepoint, in_statement)
        self._session.settings.restore(savepoint.settings)
        self._keep_cursors(savepoint.cursors)
        self.state[ConstraintModes].deferred = savepoint.constraint_modes
        self.has_failed = False

    def _undo_writes(self, savepoint: _Savepoint, in_statement: bool = False) -> None:
        shared = self._workspace.shared
        if shared.replaced is not savepoint.tables.replaced:
            shared.take_snapshot()
        self._workspace.restore(savepoint.tables)
        self._locks.release(savepoint.locks)
        if not (in_statement or self.keeps_snapshot()):
            shared.release_snapshot()

    def _find(self, name: str, command: str) -> int:
        self.require_block(command)
        for position in reversed(range(len(self._savepoints))):
            if self._savepoints[position].name == name:
                return position
        raise errors.InvalidSavepointSpecification(f'savepoint "{name}" does not exist')

    def require_read_write(self, command: str) -> None:
        if self._session.settings.values["transaction_read_only"]:
            raise errors.ReadOnlySqlTransaction(
                f"cannot execute {command} in a read-only transaction"
            )

    def require_block(self, command: str) -> None:
        if not self.in_block:
            raise errors.NoActiveSqlTransaction(f"{command} can only be used in transaction blocks")
