"""A session's calls to the shards, on behalf of its running statement."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from typing import TypeVar

from sqlvec import errors
from sqlvec.cluster import fragments  # noqa: F401 (it registers its rewrite)
from sqlvec.cluster.call_context import changed_settings
from sqlvec.cluster.protocol import (
    Access,
    Actor,
    Arguments,
    CallContext,
    Operation,
    Stale,
    call_shards,
    patiently,
    send,
)
from sqlvec.cluster.shard import Reply
from sqlvec.cluster.statements import refusal
from sqlvec.schema import FunctionDef
from sqlvec.session import Session
from sqlvec.types.base import Type, Value

T = TypeVar("T")


class ShardCallingSession(Session):
    def call_routine(
        self, key: str, function: FunctionDef, result: Type, arguments: Sequence[Value]
    ) -> Value:
        raise refusal(f"calling {function.name}, which is not one SQL statement to inline,")

    def call_context(self) -> CallContext:
        """Make the context of one call.

        Its id is new, so a late cancel cannot reach the next attempt.
        """
        times = self.transaction.time, self.statement_time
        return CallContext(secrets.randbits(63), changed_settings(self), *times)

    def patiently(self, attempt: Callable[[], T]) -> T:
        timeout = self.settings.values["statement_timeout"] / 1000
        return patiently(attempt, self.check_for_interrupt, timeout or None)

    def ask(
        self,
        shards: Sequence[Actor],
        operation: Operation,
        arguments: Arguments,
        access: Callable[[int], Access],
    ) -> dict[int, Reply]:
        context = self.call_context()
        each = {shard: (access(shard), context, operation, own) for shard, own in arguments.items()}
        try:
            replies: dict[int, Reply] = call_shards(shards, "do", each, self.check_for_interrupt)
        except (KeyboardInterrupt, errors.OperationalError) as error:
            for shard in () if isinstance(error, Stale) else arguments:  # some may be at work
                send(shards[shard], "cancel", context.call)
            raise
        self.notices += dict.fromkeys(text for reply in replies.values() for text in reply.notices)
        return replies
