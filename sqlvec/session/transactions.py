"""A session's transaction state, and what its statements can see of the session."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlvec import errors
from sqlvec.catalog.catalog import Catalog
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl import before_commit
from sqlvec.executor.run import Run
from sqlvec.executor.writes import CONSTRAINT_MODES, check_deferred
from sqlvec.limits.watch import Watch
from sqlvec.schema import TableDef
from sqlvec.session import forking
from sqlvec.session.plan_cache import PlanCache
from sqlvec.session.results import CONTEXT_SETTINGS, Context, Result
from sqlvec.settings import Settings
from sqlvec.sql.plan import Plan
from sqlvec.sql.tree import tables_read
from sqlvec.storage.locks import Patience
from sqlvec.storage.locks.layout import TRANSACTION_START
from sqlvec.tables.isolation import serialization_failure
from sqlvec.tables.merging import CATALOG
from sqlvec.tables.workspace import Savepoint, Workspace

_ONE_SNAPSHOT = ("repeatable read", "serializable")
_MOST_NOTICES = 1000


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
    constraint_modes: object


class Transactions:
    """A session's transaction state.

    Outside a transaction block, each statement is a transaction of its own.
    """

    workspace_class = Workspace

    def __init__(self, path: str | None, immutable: bool) -> None:
        forking.mend()
        self.workspace = self.workspace_class(path, immutable)
        self.workspace.check_for_interrupt = self.check_for_interrupt
        self.workspace.isolation.keeps_snapshot = self.keeps_snapshot
        self.workspace.merger.merge_catalogs = Catalog.merge
        self.settings = Settings()
        self.notices: list[str] = []
        self.session_state: dict[str, Any] = {}
        self.transaction_state: dict[str, Any] = {}
        self.statements: dict[str, object] = {}  # by PREPARE
        self.plan_cache = PlanCache()
        self.cursors: dict[str, OpenCursor] = {}
        self.is_remote = False
        self.in_transaction_block = False
        self.has_failed = False
        self.has_read = False  # whether the isolation level is now fixed
        self.watch = Watch(self)
        self.transaction_time = self.statement_time = 0
        self._settings_at_start = self.settings.state()
        self._cursors_at_start: frozenset[OpenCursor] = frozenset()
        self.locks = self.workspace.shared.locks
        self.locks.patience = self._patience
        self.backend = self.locks.backend
        self.backend.introduce()
        self._application_name: object = None  # as it was last shown
        self.show_state()
        self._savepoints: list[_Savepoint] = []
        self._catalogs = [(0, Catalog.decode(b""))] * 2  # shared and temporary, with versions
        self._context: Context | None = None
        self._context_versions: tuple[int, int] | None = None
        self._context_settings: object = None

    # What statements see

    def setting(self, name: str) -> str:
        return self.settings.show(name)

    def replace_settings(self, settings: Settings) -> None:
        """Take on another client's settings. No rollback undoes this."""
        self.settings, self._settings_at_start = settings, settings.state()

    def notice(self, message: str) -> None:
        self.notices.append(message)
        del self.notices[:-_MOST_NOTICES]  # a statement that only reads never comes to `_end`

    def names(self) -> Names:
        return self.context().known_names

    def context(self) -> Context:
        """Return what plans are made under. It is the same object while they stay good."""
        versions, values = self.workspace.catalog_versions(), self.settings.values
        context = self._context
        if context and versions == self._context_versions and values is self._context_settings:
            return context
        shared, temporary = self._catalog(False), self._catalog(True)
        if context is None or values is not self._context_settings:
            texts = {name: self.settings.show(name) for name in CONTEXT_SETTINGS}
            context = context if context and context.settings == texts else None
        else:
            texts = context.settings
        names = context and context.known_names
        if not (context and names and names.shared is shared and names.temporary is temporary):
            context = Context(Names(shared, temporary, values["search_path"]), texts)
        self._context, self._context_versions, self._context_settings = context, versions, values
        return context

    def _catalog(self, temporary: bool) -> Catalog:
        version = self.workspace.catalog_version(temporary)
        if self._catalogs[temporary][0] != version:
            catalog = Catalog.decode(self.workspace.read_catalog(temporary))
            self.plan_cache.note_old_catalog(len(self._catalogs[temporary][1].objects))
            self.workspace.forget_dropped_tables()
            self._catalogs[temporary] = version, catalog
        return self._catalogs[temporary][1]

    def note_constant(self, size: int) -> None:
        self.plan_cache.note_constant(size)

    def check_for_interrupt(self) -> None:
        self.watch.check()

    @property
    def is_cancelled(self) -> bool:
        return self.backend.is_cancelled

    @is_cancelled.setter
    def is_cancelled(self, value: bool) -> None:
        self.backend.is_cancelled = value

    def show_state(self) -> None:
        """Bring its row of pg_stat_activity up to date."""
        start = self.transaction_time if self.in_transaction_block else 0
        self.backend.words[TRANSACTION_START] = -start if self.has_failed else start
        if (name := self.settings.values["application_name"]) is not self._application_name:
            self.backend.describe(application_name=name)
            self._application_name = name

    def _patience(self) -> Patience:
        deadlock_timeout = self.settings.values["deadlock_timeout"] / 1000
        return Patience(
            self.settings.lock_timeout, deadlock_timeout, self.watch.check_while_waiting
        )

    # Statements

    def start_statement(self) -> None:
        if self.has_failed:
            raise errors.InFailedSqlTransaction(
                "current transaction is aborted, commands ignored until end of transaction block"
            )
        self.workspace.shared.take_snapshot()

    def start_writing(self, command: str) -> None:
        """Let the transaction write and lock rows, if it may."""
        self.require_read_write(command)
        workspace = self.workspace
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
        if not self.settings.values["transaction_read_only"]:
            self.start_writing(command)

    def lock_table(self, table: TableDef, mode: int) -> None:
        """Lock a table that is to be written, or whose rows are to be locked, and catch up."""
        shared, isolation = self.workspace.shared, self.workspace.isolation
        if not isolation.is_contested(table):
            return
        self.locks.lock_table(table.oid, mode)
        isolation.catch_up()
        if shared.base is not shared.latest_roots:
            old, new = shared.base.get(CATALOG), shared.latest_roots.get(CATALOG)
            if old != new and not self._committed(old).agrees_on(self._committed(new), table.oid):
                raise serialization_failure("concurrent DDL")

    def _committed(self, version: int | None) -> Catalog:
        def decode(data: memoryview) -> tuple[Catalog, int]:
            return Catalog.decode(bytes(data)), 8 * len(data)

        return self.workspace.shared.decoded(version, decode) if version else Catalog.decode(b"")

    @property
    def is_serializable(self) -> bool:
        return bool(self.settings.values["transaction_isolation"] == "serializable")

    def note_reads(self, plan: Plan) -> None:
        """Note the tables that a plan reads, which a SERIALIZABLE commit must find unchanged."""
        if self.is_serializable:
            isolation = self.workspace.isolation
            isolation.read = (isolation.read if self.has_read else set()) | tables_read(plan)
            if self.workspace.has_written:
                isolation.refuse_if_doomed()

    def keeps_snapshot(self) -> bool:
        return self.has_read and self.settings.values["transaction_isolation"] in _ONE_SNAPSHOT

    def end_statement(self) -> None:
        if self.in_transaction_block:
            self.between_statements()
        else:
            self.commit()

    def between_statements(self) -> None:
        workspace = self.workspace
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
        in_block = self.in_transaction_block
        try:
            if not self._savepoints:
                self.rollback()
            else:
                self._undo_writes(self._savepoints[-1])
        finally:
            self.in_transaction_block = self.has_failed = in_block
            self.show_state()
        if self.backend.is_terminated:
            self.rollback()
            self.workspace.close()

    # Transactions

    def commit(self) -> None:
        """Commit tables, settings and held cursors together, wherever Ctrl-C may come."""
        workspace, stands = self.workspace, False
        commits = workspace.shared.commits
        try:
            if self.transaction_state or workspace.has_temporary:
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
        self.workspace.shared.take_snapshot()
        check_deferred(self)
        if self.workspace.catalog_version(True):
            before_commit(Run(self))

    def rollback(self) -> None:
        self._savepoints = []  # first: if this is interrupted, they may lead to freed blocks
        self.workspace.rollback()
        self.settings.restore(self._settings_at_start)
        self._keep_cursors(self._cursors_at_start)
        self._end()

    def _end(self) -> None:
        """Keep whatever has not been undone. It may be repeated."""
        self.workspace.commit_temporary()
        self.in_transaction_block = self.has_failed = self.has_read = False
        if self.transaction_state or self._savepoints or self.notices:
            self.transaction_state, self._savepoints = {}, []
            del self.notices[:-_MOST_NOTICES]
        if self.cursors or self._cursors_at_start:
            self._cursors_at_start = frozenset(c for c in self.cursors.values() if c.holds)
            self._keep_cursors(self._cursors_at_start)
        self.locks.end_transaction()
        self.settings.end_transaction()
        self._settings_at_start = self.settings.state()
        self.show_state()

    def disconnect(self) -> None:
        """Let go of the file, and of the cursors' rows, which a reference cycle would keep."""
        self.workspace.close()
        self.cursors, self._cursors_at_start, self._savepoints = {}, frozenset(), []

    def _keep_cursors(self, kept: frozenset[OpenCursor]) -> None:
        self.cursors = {name: cursor for name, cursor in self.cursors.items() if cursor in kept}

    @property
    def has_savepoints(self) -> bool:
        return bool(self._savepoints)

    def savepoint(self, name: str) -> None:
        self.require_block("SAVEPOINT")
        held = self.locks.mark(), frozenset(self.cursors.values())
        modes = self.transaction_state.get(CONSTRAINT_MODES, {})
        state = self.settings.state(), self.settings.show("transaction_read_only")
        self._savepoints.append(_Savepoint(name, self.workspace.savepoint(), *state, *held, modes))

    def release(self, name: str) -> None:
        position = self._find(name, "RELEASE SAVEPOINT")
        read_only = self._savepoints[position].read_only
        del self._savepoints[position:]
        if read_only != self.settings.show("transaction_read_only"):  # it ends with its savepoint
            self.settings.set("transaction_read_only", read_only)

    def rollback_to(self, name: str) -> None:
        del self._savepoints[self._find(name, "ROLLBACK TO SAVEPOINT") + 1 :]
        savepoint = self._savepoints[-1]
        self._undo_writes(savepoint)
        self.settings.restore(savepoint.settings)
        self._keep_cursors(savepoint.cursors)
        self.transaction_state[CONSTRAINT_MODES] = savepoint.constraint_modes
        self.has_failed = False

    def _undo_writes(self, savepoint: _Savepoint) -> None:
        shared = self.workspace.shared
        if shared.replaced is not savepoint.tables.replaced:
            shared.take_snapshot()
        self.workspace.restore(savepoint.tables)
        self.locks.release(savepoint.locks)
        if not self.keeps_snapshot():
            shared.release_snapshot()

    def _find(self, name: str, command: str) -> int:
        self.require_block(command)
        for position in reversed(range(len(self._savepoints))):
            if self._savepoints[position].name == name:
                return position
        raise errors.InvalidSavepointSpecification(f'savepoint "{name}" does not exist')

    def require_read_write(self, command: str) -> None:
        if self.settings.values["transaction_read_only"]:
            raise errors.ReadOnlySqlTransaction(
                f"cannot execute {command} in a read-only transaction"
            )

    def require_block(self, command: str) -> None:
        if not self.in_transaction_block:
            raise errors.NoActiveSqlTransaction(f"{command} can only be used in transaction blocks")
