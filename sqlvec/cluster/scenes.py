"""Carry a statement's settings and times to another process, and a cancel after them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from sqlvec.session.transactions import Transactions
from sqlvec.settings import Settings

S = TypeVar("S", bound=Transactions)
Changes = tuple[tuple[str, str], ...]

_DEFAULTS = Settings().values


def changed_settings(session: Transactions) -> Changes:
    settings = session.settings
    values = settings.values
    if values is _DEFAULTS:
        return ()
    changed = (name for name in values if name not in _DEFAULTS or values[name] != _DEFAULTS[name])
    return tuple((name, settings.show(name)) for name in changed)


def adopt_settings(session: Transactions, changes: Changes) -> None:
    """Equal ones are left as they are, and with them whatever was cached under them."""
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

    def take(self) -> S:
        try:
            return self._idle.pop()
        except IndexError:
            return self._open()

    def give_back(self, session: S) -> None:
        session.rollback()
        self._idle.append(session)

    @contextmanager
    def lent(self) -> Iterator[S]:
        session = self.take()
        try:
            yield session
        finally:
            self.give_back(session)

    @contextmanager
    def serving(self, session: S, statement: int) -> Iterator[None]:
        """Meanwhile, `cancel` reaches it."""
        self._serving[session] = statement
        try:
            yield
        finally:
            del self._serving[session]

    def cancel(self, statement: int) -> None:
        for session, served in self._serving.copy().items():
            if served == statement:
                session.is_cancelled = True
