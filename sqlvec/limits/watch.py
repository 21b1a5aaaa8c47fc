"""One session's running statement: whether it was cancelled, or is past its time or memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from threading import get_ident
from time import monotonic
from typing import Any, AnyStr, Protocol

from sqlvec import errors
from sqlvec.limits import memory

MAX_VALUE_BYTES = 2**30 - 5
MEMORY_SETTING = "sqlvec.statement_memory"
_MEASURE_EVERY = 0.01  # seconds, so that a quick statement is never measured
_WORTH_RESERVING = 1 << 20


class Interrupt(BaseException):
    """Unwinds a statement past any handler of errors. The session then raises the `verdict`."""


class _Settings(Protocol):
    @property
    def values(self) -> Mapping[str, Any]: ...


class _Backend(Protocol):
    @property
    def is_cancelled(self) -> bool: ...

    def cancellation(self) -> errors.Error: ...


class _Session(Protocol):
    @property
    def backend(self) -> _Backend: ...

    @property
    def settings(self) -> _Settings: ...


class Watch:
    """Both the statement's own thread and the watchdog ask it for the `verdict`."""

    __slots__ = ("_baseline", "_measured", "_session", "_verdict", "parse_seconds", "started")

    def __init__(self, session: _Session) -> None:
        self._session = session
        self.parse_seconds = 0.0  # what the next statement has spent before it starts
        self.restart()

    def restart(self) -> None:
        """Start counting afresh. Each statement of a text has its own time and memory."""
        self._measured = now = monotonic()
        self.started, self.parse_seconds = now - self.parse_seconds, 0.0
        self._baseline: int | None = None
        self._verdict: errors.Error | None = None

    def verdict(self) -> errors.Error | None:
        """Return why the statement must stop, if it must."""
        if self._session.backend.is_cancelled:
            return self._session.backend.cancellation()
        now, timeout = monotonic(), self._session.settings.values["statement_timeout"]
        if timeout and now > self.started + timeout / 1000:
            return errors.QueryCanceled("canceling statement due to statement timeout")
        if now > self._measured + _MEASURE_EVERY:
            self.measure(0)
        return self._verdict

    def check(self) -> None:
        if error := self.verdict():
            raise error

    def check_while_waiting(self) -> None:
        """Check for a stop while waiting for the write lock.

        What the process takes meanwhile is other threads' memory.
        """
        self._baseline = None
        self.check()

    def measure(self, wanted: int) -> None:
        """Mark the statement to be stopped if `wanted` more bytes would pass its limit.

        Python cannot say whose memory is whose, so a statement answers for all growth.
        """
        started = self.started
        used = memory.in_use() if wanted else memory.in_use_at(int(monotonic() / _MEASURE_EVERY))
        if used is None:
            return
        limit = 1024 * self._session.settings.values[MEMORY_SETTING] or memory.total() // 2
        if started != self.started:  # seen from the watchdog, while the next statement began
            return
        self._measured = monotonic()
        self._baseline = baseline = min(used, self._baseline or used)
        if used - baseline + wanted > limit:
            self._verdict = errors.OutOfMemory(
                "out of memory",
                detail=f"The statement needs more than its limit of {limit >> 20} MB.",
                hint=f"Work on fewer rows at a time, or raise {MEMORY_SETTING}.",
            )


running: dict[int, Watch] = {}  # by thread


def check() -> None:
    """Stop here if the running statement is to stop.

    This is for code that has no session at hand.
    """
    if (watch := running.get(get_ident())) and watch.verdict():
        raise Interrupt


def reserve(size: int) -> None:
    """Stop before one call takes so many bytes, if the statement cannot afford them."""
    if size > _WORTH_RESERVING and (watch := running.get(get_ident())):
        watch.measure(size)
        check()


def too_long() -> errors.Error:
    return errors.ProgramLimitExceeded(
        "requested length too large", detail="A value can be 1 GB long."
    )


def check_length(length: int) -> None:
    """Refuse to build a string that no value could hold, or that the statement cannot afford."""
    if length > _WORTH_RESERVING:
        if length > MAX_VALUE_BYTES:
            raise too_long()
        reserve(length)


def joined(separator: AnyStr, parts: Sequence[AnyStr]) -> AnyStr:
    """Return `separator.join(parts)`, whose length is checked first."""
    check_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1))
    return separator.join(parts)
