"""What clients, the coordinator and the shards say to each other, and how a call is awaited."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from sqlvec import errors
from sqlvec.cluster.serialization import Packed, pack, unpack

T = TypeVar("T")
Check = Callable[[], None]
Actor = Any  # Ray's handle
Operation = Callable[..., Any]  # a function of a module, which is sent by its name
Arguments = Mapping[int, tuple[Any, ...]]  # for each shard that is called
Ask = Callable[[Operation, Arguments], dict[int, Any]]  # the results are by shard too
Changes = tuple[tuple[str, str], ...]  # the settings that are not the default, as texts

PATIENCE = 30  # seconds that a statement waits for Ray to restart a worker, on a busy node too
_POLL = 0.05  # seconds between looks for a cancel


class Latest(NamedTuple):
    """A shard's last commit, if its catalog has this digest."""

    catalog: int


class Pinned(NamedTuple):
    """A snapshot that the coordinator took on all shards between two commits."""

    token: int


class Lease(NamedTuple):
    """The right to write to the shards. A later one ends it, and so does a shard's restart."""

    epoch: int  # higher each time that the coordinator starts
    number: int


class Writing(NamedTuple):
    """The open transaction, after so many of its writes."""

    lease: Lease
    version: int
    oldest: int  # no earlier version will be asked for again
    makes_next: bool = False  # whether the operation is the next write


Access = Latest | Pinned | Writing


class CallContext(NamedTuple):
    """What an operation may know of the statement that it serves."""

    call: int  # by which it is cancelled
    settings: Changes
    transaction_time: int = 0
    statement_time: int = 0


class Stale(errors.ConnectionFailure):
    """What was asked for is gone: the catalog has changed, or a shard has been restarted."""


def actor_method(method: Callable[..., Any]) -> Callable[[Any, Packed], Packed]:
    """Wrap an actor's method to take and return packed values.

    Our errors go back as values, and so as they are.
    """

    @wraps(method, assigned=("__name__", "__doc__"))
    def serve(self: Any, arguments: Packed) -> Packed:
        try:
            result = method(self, *unpack(arguments))
            return result if isinstance(result, Packed) else pack(result)
        except errors.Error as error:
            return pack(error)

    del serve.__wrapped__  # Ray checks calls against the signature
    return serve


def send(actor: Actor, method: str, *arguments: object) -> ray.ObjectRef[Packed]:
    call: ray.ObjectRef[Packed] = getattr(actor, method).remote(pack(arguments))
    return call


def receive(calls: Mapping[str, ray.ObjectRef[Packed]], check: Check = lambda: None) -> list[Any]:
    """Return every result, or else the first error. The keys name those who were called."""
    while True:
        try:
            results = list(map(unpack, ray.get(list(calls.values()), timeout=_POLL)))
            break
        except GetTimeoutError:
            check()
        except RayError:
            for name, call in calls.items():
                with translating(name), suppress(GetTimeoutError):
                    ray.get(call, timeout=0)
            raise
    for result in results:
        if isinstance(result, errors.Error):
            raise result
    return results


@contextmanager
def translating(name: str) -> Iterator[None]:
    try:
        yield
    except RayTaskError as error:
        raise errors.InternalFault(f"{name} failed: {error.cause!r}") from error
    except RayError as error:
        reason = str(error).strip().partition("\n")[0]
        raise errors.ConnectionFailure(f"{name} is unavailable", detail=reason) from None


def call_shards(
    shards: Sequence[Actor],
    method: str,
    arguments: Arguments,
    check: Check = lambda: None,
) -> dict[int, Any]:
    """Call `method` on several shards at once, and return their results by shard."""
    calls = {f"shard {n}": send(shards[n], method, *own) for n, own in arguments.items()}
    return dict(zip(arguments, receive(calls, check), strict=True))


def patiently(
    attempt: Callable[[], T], check: Check = lambda: None, timeout: float | None = None
) -> T:
    """Try again while a worker is away. An attempt that fails so must leave nothing behind."""
    deadline, pause = None, 0.0
    while True:
        try:
            return attempt()
        except errors.ConnectionFailure:
            deadline = deadline or time.monotonic() + min(PATIENCE, timeout or PATIENCE)
            if time.monotonic() > deadline:
                raise
        check()
        time.sleep(pause)
        pause = 2 * _POLL
