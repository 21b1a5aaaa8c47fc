"""The actor that runs every write, and every read that needs the shards more than once.

It is an ordinary session over a `SpreadWorkspace`. Clients hold nothing of a statement, so one that
dies leaves nothing to undo: its statement runs to its end here.
"""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import ray

from sqlvec import errors
from sqlvec.cluster.call_context import SessionPool, adopt_settings, changed_settings
from sqlvec.cluster.discovery import Survey, actor_for, survey
from sqlvec.cluster.ledger import Ledger
from sqlvec.cluster.members import Claim, MemberWorkspace, Note, shard_file
from sqlvec.cluster.protocol import Access, Actor, Arguments, Operation, actor_method, call_shards
from sqlvec.cluster.requests import Request, Response, WouldWrite, carried_state
from sqlvec.cluster.shard import Shard
from sqlvec.cluster.shard_calls import ShardCallingSession
from sqlvec.cluster.workspace import SpreadWorkspace
from sqlvec.session.transaction import Transaction
from sqlvec.storage.failures import translate
from sqlvec.types.environment import State


class _CoordinatorTransaction(Transaction):
    only_reads = True

    def start_writing(self, command: str) -> None:
        if self.only_reads:
            raise WouldWrite(f"{command} writes")
        super().start_writing(command)


class CoordinatorSession(ShardCallingSession):
    workspace_class = SpreadWorkspace
    workspace: SpreadWorkspace
    transaction_class = _CoordinatorTransaction
    transaction: _CoordinatorTransaction

    def __init__(self, path: str, ledger: Ledger) -> None:
        super().__init__(path, True, False)
        self.workspace.ledger, self.workspace.call = ledger, self._call

    def _call(
        self,
        operation: Operation,
        arguments: Arguments,
        access: Callable[[int], Access],
    ) -> dict[int, Any]:
        replies = self.ask(self.workspace.ledger.shards, operation, arguments, access)
        return {shard: reply.value for shard, reply in replies.items()}

    def answer(self, request: Request) -> Response:
        def attempt() -> Any:
            self.state, self.notices = State(request.state), []
            return request.work(self, *request.arguments)

        self.transaction.only_reads = request.is_repeatable
        try:
            adopt_settings(self, request.context.settings)
            value = self.patiently(attempt)
        except errors.Error as error:
            value = error
        self.transaction.rollback()
        self.transaction.start_statement()
        is_known = self.workspace.catalog_digest() == request.catalog
        catalog = None if is_known else self.workspace.read_catalog(False)
        return Response(value, self.notices, changed_settings(self), carried_state(self), catalog)


class Coordinator:
    def __init__(self, path: str) -> None:
        """Set up the actor's state. As for `Shard`, nothing here may fail."""
        self._path, self._folder = path, os.path.dirname(path)
        self._claim: Claim | None = None
        self._lock = threading.Lock()
        self._shards: list[Actor] = []
        self._opened: tuple[Ledger, SessionPool[CoordinatorSession]] | None = None
        # After a restart there is no telling who is still connected, so it stays.
        is_restarted = ray.get_runtime_context().was_current_actor_reconstructed
        self._clients: set[int] = {0} if is_restarted else set()

    @actor_method
    def attach(self, client: int, shards: int | None, creates: bool) -> list[Actor]:
        with self._lock:
            if self._serves_old_files():
                self._stop()  # the client tries again
            self._clients.add(client)  # even if this fails, it will detach
            ledger, _ = self._open(shards, creates)
            if shards not in (None, len(ledger.shards)):
                raise errors.InvalidParameterValue(
                    f'"{self._folder}" has {len(ledger.shards)} shards, not {shards}',
                    hint="To change that, copy it with to_file and then from_file.",
                )
            ledger.lease(lambda: None)  # which checks the files
            return list(ledger.shards)

    def _serves_old_files(self) -> bool:
        """Return whether the folder was deleted, or a file restored, since the actors started."""
        if self._claim and (self._claim.is_replaced or not os.path.exists(self._path)):
            return True
        with suppress(errors.ConnectionFailure):
            each = dict.fromkeys(range(len(self._shards)), ())
            return any(call_shards(self._shards, "is_replaced", each).values())
        return False

    @actor_method
    def detach(self, client: int) -> None:
        """Forget a client. The last to leave stops all the actors, and gets no answer."""
        with self._lock:
            self._clients.discard(client)
            if not self._clients:
                self._stop()

    def _stop(self) -> None:
        for actor in (*self._shards, ray.get_runtime_context().current_actor):
            ray.kill(actor)
        threading.Event().wait()  # with the lock, so that nobody attaches meanwhile

    @actor_method
    def ping(self) -> None:
        """Answer, to show that the actor is alive.

        A write is sent only once this is answered: afterwards, a failure leaves it in doubt.
        """

    @actor_method
    def run(self, request: Request) -> Response:
        with self._lock:
            if self._claim:
                self._claim.check()
            _, sessions = self._open(None, False)
        with sessions.lent() as session, sessions.serving(session, request.context.call):
            return session.answer(request)

    @actor_method
    def cancel(self, call: int) -> None:
        if self._opened:
            self._opened[1].cancel(call)

    def _open(
        self, shards: int | None, creates: bool
    ) -> tuple[Ledger, SessionPool[CoordinatorSession]]:
        if self._opened is None:
            ledger = self._start(shards, creates)
            self._opened = ledger, SessionPool(lambda: CoordinatorSession(self._path, ledger))
        return self._opened

    def _start(self, asked: int | None, creates: bool) -> Ledger:
        """Open or create the database, start its shards and return its ledger.

        The coordinator's file is made first and gets its note last, so creation can resume.
        """
        found = survey(self._folder)
        if not (creates and found.is_new):
            found.holder(os.path.basename(self._path))
        try:
            os.makedirs(self._folder, exist_ok=True)
        except OSError as error:
            raise translate(error, self._folder) from None
        self._claim = self._claim or Claim(self._path)
        with closing(MemberWorkspace(self._path, False)) as own:
            own.shared.start_writing()
            if note := own.note():
                self._start_actors([found.holder(shard_file(n), n) for n in range(note.member)])
            elif own.catalog_version(False) or not creates:
                raise errors.UndefinedFile(f'"{self._folder}" is not a sharded database')
            else:
                note = self._create(
                    found, asked or max(int(ray.cluster_resources().get("CPU", 0)), 1)
                )
            epoch = own.shared.write_note(note.encode())  # no block's id is used twice
            own.commit_shared()
        return Ledger(self._path, self._shards, epoch)

    def _create(self, found: Survey, count: int) -> Note:
        def node_for(shard: int) -> str:
            if (name := shard_file(shard)) in found.files:
                return found.holder(name, shard)
            return found.nodes[shard % len(found.nodes)]

        self._start_actors(list(map(node_for, range(count))))
        database, clock = uuid.uuid4().hex, (0,) * (count + 1)
        call_shards(self._shards, "create", {n: (Note(database, n, clock),) for n in range(count)})
        return Note(database, count, clock)

    def _start_actors(self, nodes: list[str]) -> None:
        paths = (os.path.join(self._folder, shard_file(n)) for n in range(len(nodes)))
        self._shards = [actor_for(Shard, *place) for place in zip(paths, nodes, strict=True)]
