"""Carry a statement's settings and times to another process, and a cancel after them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from sqlvec.cluster.protocol import Changes
from sqlvec.session.core import SessionCore
from sqlvec.settings import Settings

S = TypeVar("S", bound=SessionCore)

_DEFAULTS = Settings().values
_CANCELS_KEPT = 64


def changed_settings(session: SessionCore) -> Changes:
    settings = session.settings
    values = settings.values
    if values is _DEFAULTS:
        return ()
    changed = (name for name in values if name not in _DEFAULTS or values[name] != _DEFAULTS[name])
    return tuple((name, settings.show(name)) for name in changed)


def adopt_settings(session: SessionCore, changes: Changes) -> None:
    """Give the session these settings.

    Equal ones are left as they are, and with them whatever was cached under them.
    """
    if changes != changed_settings(session):
        settings = Settings()
        for name, text in changes:
            settings.set(name, text)
        session.replace_settings(settings)


class SessionPool(Generic[S]):
    """An actor's sessions, each lent to one thread at a time. They keep their plans."""

    def __init__(self, open: Callable[[], S]) -> None:
        self._open = open
        self._idle: list[S] = []
        self._serving: dict[S, int] = {}
        self._cancelled: deque[int] = deque(maxlen=_CANCELS_KEPT)  # one may overtake its call

    def take(self) -> S:
        try:
            return self._idle.pop()
        except IndexError:
            return self._open()

    def give_back(self, session: S) -> None:
        session.transaction.rollback()
        self._idle.append(session)

    @contextmanager
    def lent(self) -> Iterator[S]:
        session = self.take()
        try:
            yield session
        finally:
            self.give_back(session)

    @contextmanager
    def serving(self, session: S, call: int) -> Iterator[None]:
        """Let `cancel(call)` reach the session during the block."""
        session.is_cancelled = False
        self._serving[session] = call
        if call in self._cancelled.copy():
            session.is_cancelled = True
        try:
            yield
        finally:
            del self._serving[session]

    def cancel(self, call: int) -> None:
        self._cancelled.append(call)
        for session, served in self._serving.copy().items():
            if served == call:
                session.is_cancelled = True
