"""What users are told when the file, LMDB or the system fails them."""

import errno
import os

import lmdb

from sqlvec import errors

MAX_SNAPSHOTS = 4096
_OUT_OF_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO  # LMDB's for a short write
_DAMAGE = (
    lmdb.BadTxnError,  # LMDB gives up a snapshot in which it has met damage
    lmdb.CorruptedError,
    lmdb.PageNotFoundError,
    lmdb.InvalidError,
    lmdb.VersionMismatchError,
)


def damaged(what: str, path: str | None = None) -> errors.DataCorrupted:
    name = "the database" if path is None else f'database "{path}"'
    hint = "sqlvec check names all that is damaged, and says what can be repaired."
    return errors.DataCorrupted(f"{name} is damaged: {what}", hint=hint)


def reason(error: errors.Error) -> str:
    """Return the `what` of an error from `damaged`."""
    return error.message.rpartition(" is damaged: ")[2]


def translate(error: lmdb.Error | OSError, path: str) -> errors.Error:
    """Return the SQL error for a failure of LMDB or the system."""
    if isinstance(error, lmdb.ReadersFullError):
        return errors.TooManyConnections(f"a process can hold at most {MAX_SNAPSHOTS} snapshots")
    if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
        return errors.ProgramLimitExceeded(
            f'database "{path}" has outgrown its memory map',
            hint="Close this process's connections and connect again.",
        )
    if isinstance(error, _DAMAGE):
        return damaged(str(error), path)
    code = getattr(error, "errno", None) or getattr(error, "code", None)
    if isinstance(error, lmdb.MemoryError) or code == errno.ENOMEM:
        return errors.OutOfMemory(
            f'out of memory or address space for database "{path}"',
            hint="Close other databases, or raise the limit (ulimit -v).",
        )
    if code in (errno.EMFILE, errno.ENFILE):
        return errors.InsufficientResources(
            f'could not use database "{path}": too many open files',
            hint="Close other databases, or raise the limit (ulimit -n).",
        )
    if isinstance(error, lmdb.DiskError) or code in _OUT_OF_SPACE:
        reason = getattr(error, "strerror", None) or error
        return errors.DiskFull(f'could not write to "{path}": {reason}', hint="Check free space.")
    kind = errors.UndefinedFile if code == errno.ENOENT else errors.IoError
    is_read_only = code in (errno.EROFS, errno.EACCES) and os.access(path, os.R_OK)
    return kind(
        f'could not use database "{path}": {getattr(error, "strerror", None) or error}',
        hint="If nothing writes to it, open it as immutable." if is_read_only else None,
    )


def foreign(path: str) -> errors.Error:
    return errors.DataCorrupted(f'file "{path}" is not a sqlvec database')


def overwritten(path: str) -> errors.Error:
    return errors.IoError(
        f'database "{path}" was overwritten or cut short while open',
        hint="Close every connection to it, in every process, and connect again.",
    )


def not_alone(path: str) -> errors.Error:
    return errors.ObjectInUse(
        f'VACUUM FULL needs exclusive access to database "{path}"',
        detail="Another connection has it open.",
        hint="Close the other connections, or make a compact copy with sqlvec backup.",
    )


def open_elsewhere(path: str) -> errors.Error:
    return errors.ObjectInUse(
        f'database "{path}" is open under another name, with a lock file that was deleted, '
        "or in another version of sqlvec",
        detail="Writers that do not share a lock file lose each other's commits.",
        hint="Close its other connections first.",
    )
