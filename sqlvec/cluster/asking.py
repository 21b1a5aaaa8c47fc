"""A session's calls to the shards, on behalf of its running statement."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlvec import errors
from sqlvec.cluster import fragments  # noqa: F401 (it registers its rewrite)
from sqlvec.cluster.protocol import Access, Actor, Operation, Scene, Stale, call_shards, send
from sqlvec.cluster.scenes import changed_settings
from sqlvec.cluster.shard import Reply
from sqlvec.session import Session


class AskingSession(Session):
    statement_id = 0  # by which it is cancelled in other processes

    def scene(self) -> Scene:
        times = self.transaction_time, self.statement_time
        return Scene(self.statement_id, changed_settings(self), *times)

    def ask(
        self,
        shards: Sequence[Actor],
        operation: Operation,
        arguments: Mapping[int, tuple[Any, ...]],
        access: Callable[[int], Access],
    ) -> dict[int, Reply]:
        scene = self.scene()
        each = {shard: (access(shard), scene, operation, own) for shard, own in arguments.items()}
        try:
            replies: dict[int, Reply] = call_shards(shards, "do", each, self.check_for_interrupt)
        except (KeyboardInterrupt, errors.OperationalError) as error:
            for shard in () if isinstance(error, Stale) else arguments:  # some may be at work
                send(shards[shard], "cancel", scene.statement)
            raise
        self.notices += dict.fromkeys(text for reply in replies.values() for text in reply.notices)
        return replies
