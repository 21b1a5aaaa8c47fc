"""The actor that owns one shard's file. It reads for anyone, and writes for the coordinator."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.cluster.call_context import SessionPool, adopt_settings
from sqlvec.cluster.members import Claim, MemberWorkspace, Note, missing_file_error
from sqlvec.cluster.protocol import (
    PATIENCE,
    Access,
    CallContext,
    Latest,
    Lease,
    Operation,
    Pinned,
    Stale,
    Writing,
    actor_method,
)
from sqlvec.cluster.serialization import Packed, pack
from sqlvec.executor.run import Run
from sqlvec.limits.watchdog import supervise
from sqlvec.session.core import SessionCore
from sqlvec.storage.failures import translate
from sqlvec.tables.workspace import View
from sqlvec.types.environment import environment


class Reply(NamedTuple):
    value: Any
    notices: list[str]
    note: Note | None  # of the snapshot, if the shard chose it


class ShardSession(SessionCore):
    workspace_class = MemberWorkspace
    workspace: MemberWorkspace

    def perform(
        self, context: CallContext, view: View, operation: Operation, arguments: Any
    ) -> Any:
        adopt_settings(self, context.settings)
        self.transaction.time, self.statement_time = (
            context.transaction_time,
            context.statement_time,
        )
        self.notices = []
        self.watch.restart()
        run = Run(self)
        run.view = view
        token = environment.set(self)
        try:
            return supervise(self.watch, lambda run, rest: operation(run, *rest), run, arguments)
        finally:
            environment.reset(token)


class Shard:
    def __init__(self, path: str) -> None:
        """Set up the actor's state.

        This cannot fail, or Ray would not restart it. The file is opened when it is needed.
        """
        self._path = path
        self._claim: Claim | None = None
        self._opening = threading.Lock()
        self._sessions = SessionPool(self._open)
        self._pins: dict[int, tuple[ShardSession, threading.Lock]] = {}
        self._is_in_doubt = False  # whether the others may have a commit that this one has not
        self._offering, self._offered = threading.Lock(), Lease(0, 0)  # the latest to arrive
        self._writing = threading.Lock()  # for all that follows
        self._writer: ShardSession | None = None
        self._lease: Lease | None = None  # what the coordinator's writes must show
        self._prepared: int | None = None  # the commit's number
        self._views: dict[int, View] = {}  # of the open transaction, by ascending version

    def _open(self) -> ShardSession:
        if not os.path.exists(self._path):
            raise missing_file_error(self._path, socket.gethostname())
        if self._claim:
            self._claim.check()
        session = ShardSession(self._path, False)
        with self._opening:
            if self._claim is None:
                held = Claim(self._path)
                session.transaction.start_statement()
                self._is_in_doubt = session.workspace.shared.promise() is not None
                session.transaction.rollback()
                self._claim = held
        return session

    @actor_method
    def create(self, note: Note) -> None:
        """Create the shard's file.

        An earlier attempt may have left the file, with nothing in it.
        """
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            open(self._path, "ab").close()
        except OSError as error:
            raise translate(error, self._path) from None
        with self._sessions.lent() as session:
            session.transaction.start_writing("CREATE")
            if session.workspace.catalog_version(False):
                raise errors.DuplicateFile(f'"{self._path}" belongs to another database')
            session.workspace.shared.write_note(note.encode())
            session.transaction.commit()

    @actor_method
    def is_replaced(self) -> bool:
        return bool(self._claim and self._claim.is_replaced)

    # Operations

    @actor_method
    def do(
        self, access: Access, context: CallContext, operation: Operation, arguments: Any
    ) -> Packed:
        with self._session_for(access) as (session, view):
            note = session.workspace.note() if isinstance(access, Latest) else None
            with self._sessions.serving(session, context.call):
                value = session.perform(context, view, operation, arguments)
            return pack(Reply(value, session.notices, note))  # while vectors can be read in place

    @actor_method
    def cancel(self, call: int) -> None:
        self._sessions.cancel(call)

    def _session_for(self, access: Access) -> AbstractContextManager[tuple[ShardSession, View]]:
        match access:
            case Latest():
                return self._latest(access)
            case Pinned():
                return self._pinned(access)
            case Writing():
                return self._in_transaction(access)

    @contextmanager
    def _latest(self, access: Latest) -> Iterator[tuple[ShardSession, View]]:
        with self._sessions.lent() as session:
            if self._is_in_doubt:
                raise Stale("a commit is under way")
            session.transaction.start_statement()
            if session.workspace.catalog_digest() != access.catalog:
                raise Stale("the catalog has changed")
            yield session, session.workspace.view()

    # Snapshots

    @actor_method
    def pin(self, token: int, live: set[int]) -> Note | None:
        self._unpin_all_but(live)
        session = self._sessions.take()
        session.transaction.start_statement()
        note = session.workspace.note()
        self._pins[token] = session, threading.Lock()  # last, as `unpin` may come at any moment
        return note

    @actor_method
    def unpin(self, token: int) -> None:
        self._unpin(token)

    def _unpin_all_but(self, live: set[int]) -> None:
        """Release the snapshots not in `live`, which are those of a coordinator that has died."""
        for token in self._pins.copy().keys() - live:
            self._unpin(token)

    def _unpin(self, token: int) -> None:
        if pin := self._pins.pop(token, None):
            session, in_use = pin
            session.is_cancelled = True
            with in_use:
                self._sessions.give_back(session)

    @contextmanager
    def _pinned(self, access: Pinned) -> Iterator[tuple[ShardSession, View]]:
        if pin := self._pins.get(access.token):
            session, in_use = pin
            with in_use:
                if access.token in self._pins:
                    yield session, session.workspace.view()
                    return
        raise Stale("a shard has lost the statement's snapshot")

    # Transactions

    @actor_method
    def settle(self, lease: Lease, decided: int, live: set[int]) -> Note | None:
        """End what was left open: by a commit, if it was prepared as `decided`. Accept `lease`.

        Whatever is still on its way, even another `settle`, shows an old lease and is refused.
        """
        with self._offering:
            if lease < self._offered:
                raise Stale("the shard has a later lease")
            self._offered = lease
            if self._writer:
                self._writer.is_cancelled = True
        self._unpin_all_but(live)
        with self._writing:
            if lease != self._offered:
                raise Stale("the shard has a later lease")
            self._lease, self._writer = None, self._writer or self._open()
            writer, member = self._writer, self._writer.workspace.shared
            self._end(
                writer.transaction.commit
                if self._prepared == decided
                else writer.transaction.rollback
            )
            member.start_writing(PATIENCE)
            member.resolve(decided)
            writer.transaction.start_statement()
            note = writer.workspace.note()
            writer.transaction.rollback()
            self._lease, self._is_in_doubt = lease, False
            return note

    @actor_method
    def prepare(self, lease: Lease, note: Note) -> None:
        with self._writing:
            workspace = self._leased(lease).workspace
            workspace.store_write_set()
            member = workspace.shared
            member.write_note(note.encode())
            self._is_in_doubt = True
            member.prepare(note.commit)
            self._prepared = note.commit

    @actor_method
    def commit(self, lease: Lease, note: Note) -> None:
        with self._writing:
            writer = self._leased(lease)
            if self._prepared is None:
                writer.workspace.shared.write_note(note.encode())
            self._end(writer.transaction.commit)
            self._is_in_doubt = False

    def _end(self, ending: Callable[[], None]) -> None:
        self._prepared, self._views = None, {}
        ending()

    def _leased(self, lease: Lease) -> ShardSession:
        if not (lease == self._lease == self._offered and self._writer):
            raise Stale("a shard has lost the statement's writes")
        return self._writer

    @contextmanager
    def _in_transaction(self, access: Writing) -> Iterator[tuple[ShardSession, View]]:
        with self._writing:
            writer = self._leased(access.lease)
            workspace = writer.workspace
            if not self._views:
                workspace.shared.start_writing(PATIENCE)
                self._views[0] = workspace.view()
            if next(iter(self._views)) < access.oldest:
                self._views = {n: view for n, view in self._views.items() if n >= access.oldest}
                workspace.drop_superseded(self._views.values())
            yield writer, self._views[access.version]
            if access.makes_next:
                self._views[access.version + 1] = workspace.view()
