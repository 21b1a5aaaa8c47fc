"""One session's running statement: whether it was cancelled, or is past its time or memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from threading import get_ident
from time import monotonic
from typing import Any, AnyStr, Protocol

from sqlvec import errors
from sqlvec.limits import memory
from sqlvec.limits.account import DISK_SETTING, MEMORY_SETTING, Account

MAX_VALUE_BYTES = 2**30 - 5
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

    __slots__ = (
        "_account",
        "_baseline",
        "_measured",
        "_session",
        "closers",
        "parse_seconds",
        "started",
    )

    def __init__(self, session: _Session) -> None:
        self._session = session
        self.parse_seconds = 0.0  # what the next statement has spent before it starts
        # What closes each temporary file of the statement, as a reference cycle may hold one.
        self.closers: list[Callable[[], object]] = []
        self._baseline = 0.0, 0  # when a statement started, and the least memory seen since
        self.restart()

    def restart(self) -> None:
        """Start counting afresh. Each statement of a text has its own time and memory."""
        self._measured = now = monotonic()
        self.started, self.parse_seconds = now - self.parse_seconds, 0.0
        self._account: Account | None = None

    @property
    def account(self) -> Account:
        if self._account is None:
            settings = self._session.settings.values
            self._account = Account(settings[MEMORY_SETTING], settings[DISK_SETTING])
        return self._account

    def verdict(self) -> errors.Error | None:
        """Return why the statement must stop, if it must."""
        if self._session.backend.is_cancelled:
            return self._session.backend.cancellation()
        now, timeout = monotonic(), self._session.settings.values["statement_timeout"]
        if timeout and now > self.started + timeout / 1000:
            return errors.QueryCanceled("canceling statement due to statement timeout")
        if now > self._measured + _MEASURE_EVERY and self._exhausts_machine():
            return errors.OutOfMemory(
                "out of memory",
                detail="While the statement ran, the process took over half the machine's memory.",
                hint=f"Work on fewer rows at a time, or raise {MEMORY_SETTING}.",
            )
        return None

    def check(self) -> None:
        if error := self.verdict():
            raise error

    def check_while_waiting(self) -> None:
        """Check for a stop while waiting for a lock.

        What the process takes meanwhile is not the statement's doing.
        """
        self._baseline, self._measured = (0.0, 0), monotonic()
        self.check()

    def _exhausts_machine(self) -> bool:
        """Return whether the process has grown so far that the system might soon kill it.

        This is the guard on memory that no operator reports, such as an index build's.
        """
        started, used = self.started, memory.in_use_at(int(monotonic() / _MEASURE_EVERY))
        if used is None or started != self.started:  # to the watchdog, the next may have begun
            return False
        since, baseline = self._baseline
        self._baseline = started, (baseline := min(used, baseline) if since == started else used)
        limit = 1024 * self._session.settings.values[MEMORY_SETTING]
        if used - baseline > max(limit, memory.total() // 2):
            return True
        self._measured = monotonic()
        return False


running: dict[int, Watch] = {}  # by thread


def check() -> None:
    """Stop here if the running statement is to stop.

    This is for code that has no session at hand.
    """
    if (watch := running.get(get_ident())) and watch.verdict():
        raise Interrupt


def account() -> Account:
    """Return the running statement's account."""
    return watch.account if (watch := running.get(get_ident())) else Account()


def close_with_statement(close: Callable[[], object]) -> None:
    if watch := running.get(get_ident()):
        watch.closers.append(close)


def reserve(size: int) -> None:
    """Raise before one call takes so many bytes, if the statement cannot afford them."""
    if size > _WORTH_RESERVING:
        account().require(size)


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
