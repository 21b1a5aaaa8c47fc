"""What a statement runs against: a session's tables, transaction, settings and catalog."""

from __future__ import annotations

from sqlvec import errors
from sqlvec.catalog.catalog import Catalog
from sqlvec.catalog.names import Names
from sqlvec.executor.routines import Firing, Row
from sqlvec.limits.watch import Watch
from sqlvec.session import forking
from sqlvec.session.plan_cache import PlanCache
from sqlvec.session.results import CONTEXT_SETTINGS, Context
from sqlvec.session.transaction import MOST_NOTICES, OpenCursor, Transaction
from sqlvec.settings import Settings
from sqlvec.storage.locks import Locks, Patience
from sqlvec.storage.locks.layout import TRANSACTION_START
from sqlvec.tables.workspace import Workspace
from sqlvec.types.environment import State

_RECENT_CONTEXTS = 4


class SessionCore:
    """The executor's `Host`. A `Session` adds SQL text to it; a shard is sent plans instead."""

    workspace_class = Workspace
    transaction_class = Transaction

    def __init__(self, path: str | None, immutable: bool) -> None:
        forking.mend()
        self.workspace = self.workspace_class(path, immutable)
        self.workspace.check_for_interrupt = self.check_for_interrupt
        self.settings = Settings()
        self.notices: list[str] = []
        self.state = State()
        self.statements: dict[str, object] = {}  # by PREPARE
        self.plan_cache = PlanCache()
        self.cursors: dict[str, OpenCursor] = {}
        self.is_remote = False
        self.watch = Watch(self)
        self.statement_time = 0
        self.locks: Locks = self.workspace.shared.locks
        self.locks.patience = self._patience
        self.backend = self.locks.backend
        self.backend.introduce()
        self._application_name: object = None  # as it was last shown
        self.transaction = self.transaction_class(self)
        self.show_state()
        self._catalogs = [(0, Catalog.decode(b""))] * 2  # shared and temporary, with versions
        self._context: Context | None = None
        self._recent: list[Context] = []
        self._context_versions: tuple[int, int] | None = None
        self._context_settings: object = None

    @property
    def transaction_time(self) -> int:
        return self.transaction.time

    def setting(self, name: str) -> str:
        return self.settings.show(name)

    def replace_settings(self, settings: Settings) -> None:
        """Take on another client's settings. No rollback undoes this."""
        self.settings = settings
        self.transaction.keep_settings()

    def notice(self, message: str) -> None:
        self.notices.append(message)
        del self.notices[:-MOST_NOTICES]  # a statement that only reads never ends a transaction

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
            # A function with a search path of its own goes back and forth between two.
            recent = [c for c in self._recent if c.catalogs == (shared, temporary)]
            context = next((each for each in recent if each.settings == texts), None)
            if context is None:
                context = Context(Names(shared, temporary, values["search_path"]), texts)
                self._recent = [context, *recent[:_RECENT_CONTEXTS]]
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

    def fire_trigger(self, firing: Firing) -> Row | None:
        raise errors.unsupported("a trigger on shards")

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
        transaction = self.transaction
        start = transaction.time if transaction.in_block else 0
        self.backend.words[TRANSACTION_START] = -start if transaction.has_failed else start
        if (name := self.settings.values["application_name"]) is not self._application_name:
            self.backend.describe(application_name=name)
            self._application_name = name

    def _patience(self) -> Patience:
        deadlock_timeout = self.settings.values["deadlock_timeout"] / 1000
        return Patience(
            self.settings.lock_timeout, deadlock_timeout, self.watch.check_while_waiting
        )

    def disconnect(self) -> None:
        """Let go of the file, and of the cursors' rows, which a reference cycle would keep."""
        self.workspace.close()
        self.transaction.forget()
