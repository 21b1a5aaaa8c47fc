"""Check and back up a database. Both read one snapshot, beside any writers, and block nobody."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlvec import errors
from sqlvec.dbapi import Connection
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.integrity_check import Problem, find_problems
from sqlvec.schema import TableDef
from sqlvec.session import Session
from sqlvec.storage import copies
from sqlvec.storage.failures import translate
from sqlvec.tables import rewriting
from sqlvec.types.environment import environment

__all__ = ["Problem", "backup", "check"]

Path = str | os.PathLike[str]

# A table with more dead slots than this is worth building its indexes again for a backup.
_MOST_DEAD = 0.25


def check(path: Path, *, immutable: bool = False) -> list[Problem]:
    """Return what is damaged in the database at `path`: nothing, if the list is empty.

    It verifies the file's tree, every checksum, each index against its table, and the constraints.
    It raises only if it cannot look, as when there is no such file.
    """
    problems = []
    try:
        with existing_session(path, immutable) as session:
            for problem in find_problems(Edit(session)):
                problems.append(problem)
    except errors.DataCorrupted as error:
        problems.append(Problem(error.message, "Restore a backup."))
    return problems


def backup(
    path: Path | Connection, destination: Path, *, overwrite: bool = False, immutable: bool = False
) -> None:
    """Write a compact copy of the last commit, which gets its name only once it is whole on disk.

    Every checksum is verified on the way, so damage is an error and never reaches a backup.
    Nor does any value that was deleted or overwritten.
    A connection outside a transaction can stand for `path`, which is how ":memory:" is saved.
    """
    with (
        _session_of(path)
        if isinstance(path, Connection)
        else existing_session(path, immutable) as session
    ):
        session.transaction.start_statement()
        tables = map(session.workspace.local_table, session.names().shared.all(TableDef))
        rewrites = rewriting.rewrites(
            tables,
            lambda table: rewriting.dead_share(table) > _MOST_DEAD,
            session.check_for_interrupt,
        )
        copies.back_up(session.workspace.shared, path_name(destination), overwrite, rewrites)


def path_name(path: Path) -> str:
    if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
        raise errors.InvalidParameterValue(f"invalid path {path!r}")
    return os.fsdecode(path)


@contextmanager
def _session_of(connection: Connection) -> Iterator[Session]:
    with connection._lock:
        if connection.in_transaction:
            raise errors.ActiveSqlTransaction("cannot back up a connection inside a transaction")
        with connection.transaction():
            connection.execute("SELECT")  # an earlier statement's cancel or timeout ends here
            token = environment.set(session := connection._open())
            try:
                yield session
            finally:
                environment.reset(token)


@contextmanager
def existing_session(path: Path, immutable: bool) -> Iterator[Session]:
    """Open a session for the block, on a database that must exist."""
    name = path_name(path)
    try:
        if os.path.getsize(name) == 0 and os.path.isfile(name):
            raise errors.DataCorrupted(f'file "{name}" is empty')
        session = Session(name, True, immutable)
        session.is_remote = True  # a constraint may not load whatever model the file names
        token = environment.set(session)
        try:
            yield session
        finally:
            environment.reset(token)
            session.workspace.close()
    except OSError as error:
        raise translate(error, name) from None
    except MemoryError:
        raise errors.OutOfMemory("out of memory") from None
