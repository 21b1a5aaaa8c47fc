"""Turns an engine's URL into the arguments of `connect`."""

import os
import shutil
import tempfile
import weakref

from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError
from sqlalchemy.util import asbool

_FORMS = "Write sqlvec:///relative/path.db, sqlvec:////absolute/path.db, or sqlvec:// for memory."


def path_of(url: URL) -> str | os.PathLike[str]:
    if url.host or url.port or url.username or url.password:
        raise ArgumentError(f"A sqlvec URL has no host or user, but this one does: {url}. {_FORMS}")
    if url.database and url.database != ":memory:":
        return os.path.abspath(url.database)  # the pool may connect after a chdir
    return _ThrowAway()


class _ThrowAway:
    """The path of a new database, which is removed once the engine's pool no longer holds this.

    It is a file, so that each connection has transactions of its own, as it will in production.
    """

    def __init__(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="sqlvec-")
        weakref.finalize(self, _remove, self._folder, os.getpid())

    def __fspath__(self) -> str:
        return os.path.join(self._folder, "memory.db")


def _remove(folder: str, creator: int) -> None:
    if os.getpid() == creator:  # not at the exit of a forked child
        shutil.rmtree(folder, ignore_errors=True)


def options_of(url: URL) -> dict[str, bool]:
    if unknown := sorted(url.query.keys() - {"immutable"}):
        raise ArgumentError(f'A sqlvec URL has no option "{unknown[0]}", only "immutable".')
    try:
        return {name: asbool(values[-1]) for name, values in url.normalized_query.items()}
    except ValueError as error:
        raise ArgumentError(f'The option "immutable" of a sqlvec URL is wrong. {error}') from None
