"""The open file. A process has one `Store` for each database, shared by its connections."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakSet, WeakValueDictionary, finalize

import lmdb

from sqlvec import errors
from sqlvec.storage import layout
from sqlvec.storage.cache import Cache

MAX_SNAPSHOTS = 4096
CACHE_BYTES = 256 << 20
# A map cannot grow while it is read, and a process has room for some hundreds of this size.
_MAP_BYTES = 256 << 30
_LMDB_MAGIC, _LMDB_MAGIC_AT = 0xBEEFC0DE.to_bytes(4, "little"), 16

_stores: WeakValueDictionary[tuple[int, int], Store] = WeakValueDictionary()
# Held to open and close, and over a fork. An LMDB write in progress holds `Store._writing`.
_opening = threading.RLock()


def translate(error: lmdb.Error | OSError, path: str) -> errors.Error:
    """The SQL error for a failure of LMDB or the system."""
    if isinstance(error, lmdb.ReadersFullError):
        return errors.TooManyConnections(f"more than {MAX_SNAPSHOTS} snapshots are open")
    if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
        return errors.ProgramLimitExceeded(
            f'database "{path}" has outgrown its memory map',
            hint="Close this process's connections and connect again.",
        )
    if isinstance(error, lmdb.CorruptedError | lmdb.PageNotFoundError | lmdb.InvalidError):
        return errors.DataCorrupted(f'database "{path}" is damaged: {error}')
    code = getattr(error, "errno", None) or getattr(error, "code", None)
    # LMDB reports a write that was cut short as EIO.
    if isinstance(error, lmdb.DiskError) or code in (errno.ENOSPC, errno.EFBIG, errno.EIO):
        return errors.DiskFull(f'could not write to "{path}": {error}', hint="Check free space.")
    reason = getattr(error, "strerror", None) or error
    kind = errors.UndefinedFile if code == errno.ENOENT else errors.IoError
    return kind(f'could not use database "{path}": {reason}')


class Store:
    def __init__(self, path: str, *, immutable: bool = False, durable: bool = True) -> None:
        self.path, self.immutable, self.durable = path, immutable, durable
        self.cache = Cache(CACHE_BYTES)
        self.addresses: dict[int, int] = {}  # of committed blocks that have been verified
        self.users: WeakSet[Any] = WeakSet()  # a fork uses their `reading` and `abandon()`
        self.inherited = False
        self._writing = threading.Lock()
        had_lock_file = os.path.exists(path + "-lock")
        self.env = self._map()
        try:
            self.identity = _identity(path)
            self._check_contents()
        except BaseException:
            self.env.close()
            if not had_lock_file and not immutable:
                os.unlink(path + "-lock")
            raise

    @staticmethod
    def open(path: str, user: object, *, immutable: bool = False) -> Store:
        """By real path, because a second name would mean a second lock, and lost commits."""
        path = os.path.realpath(path)
        with _opening:
            try:
                store = _stores.get(_identity(path)) if os.path.exists(path) else None
                if store is not None and store.inherited:
                    store.env.close()
                elif store is not None and store.path == path:
                    if store.immutable and not immutable:
                        raise errors.ObjectInUse(f'database "{path}" is open as immutable')
                    store.users.add(user)
                    if store.identity in _stores:  # garbage collection may just have closed it
                        return store
                _check_file(path, immutable)
                store = Store(path, immutable=immutable)
            except (lmdb.Error, OSError) as error:
                raise translate(error, path) from None
            store.users.add(user)
            _stores[store.identity] = store
            return store

    @staticmethod
    def temporary(user: object) -> Store:
        """A database that is gone when its user is."""
        folder = tempfile.mkdtemp(prefix="sqlvec-")
        with _opening:
            store = Store(os.path.join(folder, "db"), durable=False)
            store.users.add(user)
            _stores[store.identity] = store
        if os.name == "posix":  # so that not even a kill leaves it behind
            shutil.rmtree(folder)
        else:
            finalize(store, shutil.rmtree, folder, ignore_errors=True)
        return store

    def leave(self, user: object) -> None:
        with _opening:
            self.users.discard(user)
            if not self.users and not self.inherited:
                _stores.pop(self.identity, None)
                self.env.close()

    def write(self, change: Callable[[lmdb.Transaction[memoryview]], object]) -> None:
        """One LMDB write transaction. It begins and ends on the calling thread, as it must.

        Not a generator's context, which Ctrl-C can leave suspended with both locks held.
        """
        try:
            if self.durable:
                self._check_still_in_place()
            with self._writing, self.env.begin(write=True, buffers=True) as txn:
                change(txn)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def tidy(self) -> None:
        """After a commit, with the write lock still held."""
        if self.durable:
            with self._writing:
                self.env.reader_check()  # a killed reader would pin pages for ever
                size = self._used_bytes()
            # LMDB may leave its last pages unwritten, which would look like a cut file.
            if os.path.getsize(self.path) < size:
                os.truncate(self.path, size)

    def _map(self) -> lmdb.Environment:
        size = os.path.getsize(self.path) if os.path.exists(self.path) else 0
        map_size = max(_MAP_BYTES, 1 << (4 * size).bit_length())
        while True:
            try:
                return lmdb.open(
                    self.path,
                    map_size=map_size,
                    subdir=False,
                    readonly=self.immutable,
                    lock=not self.immutable,
                    sync=self.durable,
                    mode=0o666,
                    max_readers=MAX_SNAPSHOTS,
                    lib_version=0,
                )
            except lmdb.MemoryError:  # address space is limited
                map_size //= 4
                if map_size < max(size, 1 << 24):
                    raise

    def _used_bytes(self) -> int:
        return (self.env.info()["last_pgno"] + 1) * self.env.stat()["psize"]

    def _check_contents(self) -> None:
        if self._used_bytes() > os.path.getsize(self.path):
            self._check_not_cut()
        if self.env.info()["last_txnid"] == 0 and not self.immutable:
            empty = layout.encode_head(layout.Head())
            self.write(lambda txn: txn.put(layout.HEAD_KEY, empty, overwrite=False))
            _sync_folder(self.path if self.durable else None)
        with self.env.begin(buffers=True) as txn:
            if (head := txn.get(layout.HEAD_KEY)) is None:
                raise _foreign(self.path)
            layout.decode_head(head)

    def _check_not_cut(self) -> None:
        """Reading past the end of a mapped file kills the process."""
        from lmdb.verify import VerifyError, verify

        try:
            is_cut = bool(verify(self.path, subdir=False))  # type: ignore[no-untyped-call]
        except VerifyError:
            is_cut = True
        # A commit by another process may have been under way.
        if is_cut and self._used_bytes() > os.path.getsize(self.path):
            raise errors.DataCorrupted(f'database "{self.path}" is damaged: the file is cut short')

    def _check_still_in_place(self) -> None:
        if not os.path.exists(self.path) or _identity(self.path) != self.identity:
            raise errors.IoError(f'database "{self.path}" was deleted or replaced while open')


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _foreign(path: str) -> errors.Error:
    return errors.DataCorrupted(f'file "{path}" is not a sqlvec database')


def _check_file(path: str, immutable: bool) -> None:
    """Refuse what is not ours before LMDB puts a lock file beside it."""
    if not immutable and not os.path.exists(path):
        return
    if os.path.exists(path) and not os.path.isfile(path):
        raise errors.IoError(f'could not use database "{path}": it is not a regular file')
    with open(path, "rb") as file:
        start = file.read(_LMDB_MAGIC_AT + len(_LMDB_MAGIC))
    if (start or immutable) and start[_LMDB_MAGIC_AT:] != _LMDB_MAGIC:
        raise _foreign(path)
    if not immutable and os.stat(path).st_nlink > 1:
        raise errors.ObjectInUse(
            f'database "{path}" has a hard link',
            detail="Writers that reach one file by two names lose each other's commits.",
            hint="Remove the link or copy the file. A symbolic link is safe.",
        )


def _sync_folder(path: str | None) -> None:
    """Make a new file's name as durable as its content."""
    if path and os.name == "posix":
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


_held_over_fork: list[Callable[[], None]] = []


def _before_fork() -> None:
    # A child cannot close a file that another thread was reading or writing at the fork.
    _opening.acquire()
    _held_over_fork.append(_opening.release)
    for store in list(_stores.values()):
        for lock in (store._writing, *(user.reading for user in store.users)):
            lock.acquire()
            _held_over_fork.append(lock.release)


def _after_fork() -> None:
    while _held_over_fork:
        _held_over_fork.pop()()


def _after_fork_in_child() -> None:
    # Ending an inherited snapshot would end the parent's; dropping it does not.
    for store in list(_stores.values()):
        store.inherited = True
        for user in store.users:
            user.abandon()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
