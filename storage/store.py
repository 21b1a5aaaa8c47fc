"""The open file. A process has one `Store` for each database, shared by its connections."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeAlias
from weakref import WeakSet, WeakValueDictionary, finalize

import lmdb

from sqlvec import errors
from sqlvec.storage import files, layout, semaphore
from sqlvec.storage.cache import Cache
from sqlvec.storage.failures import MAX_SNAPSHOTS, foreign, not_alone, open_elsewhere, translate
from sqlvec.storage.guard import Guard
from sqlvec.storage.pages import Pages, is_lmdb

CACHE_BYTES = 256 << 20
# A map cannot grow while it is read, and a process has room for some hundreds of this size.
_MAP_BYTES = 256 << 30
_LOCK_FILE_BYTES = 128 + 64 * MAX_SNAPSHOTS
_OPENING_ATTEMPTS = 20

Snapshot: TypeAlias = "lmdb.Transaction[memoryview]"

_stores: WeakValueDictionary[files.Identity | None, Store] = WeakValueDictionary()
# Held to open and close, and over a fork. An LMDB write in progress holds `Store._writing`.
_opening = threading.RLock()


class Store:
    def __init__(
        self, path: str, *, immutable: bool = False, durable: bool = True, locks: bool = True
    ) -> None:
        self.path, self.immutable, self.durable = path, immutable, durable
        self._locks = locks and not immutable
        self.users: WeakSet[Any] = WeakSet()  # a fork uses their `reading` and `abandon()`
        self.inherited = False
        self._writing = threading.Lock()
        self._lock_path = path + "-lock"
        self._lock_identity: files.Identity | None = None
        self._semaphore: semaphore.WriterSemaphore | None = None
        self._attach()

    # Opening and closing

    @staticmethod
    def open(path: str, user: object, *, immutable: bool = False) -> Store:
        """By real path, because a second name would mean a second lock, and lost commits."""
        with _opening:
            try:
                path = os.path.realpath(path)
                identity = files.identity_of(path)
                for each in list(_stores.values()):
                    if each.inherited and (each.path == path or each._file.identity == identity):
                        each._detach()
                if (store := _stores.get(identity)) and store.path == path:
                    store.users.add(user)
                    if identity in _stores:  # garbage collection may just have closed it
                        return store._admit(user, immutable)
                files.refuse_unsafe(path, immutable)
                if identity in _stores:
                    raise open_elsewhere(path)
                store = Store(path, immutable=immutable)
            except (lmdb.Error, OSError) as error:
                raise translate(error, path) from None
            except ValueError as error:  # such as a NUL
                raise errors.InvalidParameterValue(f"invalid path {path!r}: {error}") from None
            store.users.add(user)
            return store

    @staticmethod
    def temporary(user: object) -> Store:
        """A database that is gone when its user is."""
        folder = ""
        try:
            folder = tempfile.mkdtemp(prefix="sqlvec-")
            with _opening:
                store = Store(os.path.join(folder, "db"), durable=False)
                store.users.add(user)
            if os.name != "posix":
                finalize(store, shutil.rmtree, folder, ignore_errors=True)
            return store
        except (lmdb.Error, OSError) as error:
            if not folder and isinstance(error, FileNotFoundError):  # it could write to none
                raise errors.DiskFull(str(error.strerror), hint="Check free space.") from None
            raise translate(error, folder or tempfile.gettempdir()) from None
        finally:
            if folder and os.name == "posix":  # so that not even a kill leaves it behind
                shutil.rmtree(folder, ignore_errors=True)

    @staticmethod
    def private(path: str, user: object) -> Store:
        """A file that nobody else knows of yet. Its user syncs it."""
        with _opening:
            store = Store(path, durable=False, locks=False)
            store.users.add(user)
            return store

    def permissions(self) -> int:
        return stat.S_IMODE(os.fstat(self._file.stream.fileno()).st_mode)

    def _admit(self, user: object, immutable: bool) -> Store:
        """A further user, who is no worse off than the first if the file was cut since."""
        try:
            if self.immutable and not immutable:
                raise errors.ObjectInUse(f'database "{self.path}" is open as immutable')
            if self.guard.pages.metas()[1].size > self.guard.pages.file_size():
                with self.env.begin():
                    self.guard.verify_latest()
        except BaseException:
            self.leave(user)
            raise
        return self

    def leave(self, user: object) -> None:
        with _opening:
            self.users.discard(user)
            if not self.users and not self.inherited:
                self._detach()

    def _attach(self) -> None:
        self.cache = Cache(CACHE_BYTES)
        self.addresses: dict[int, int] = {}  # of committed blocks that have been verified
        # Until it shares the file, whoever is alone with it can set it up undisturbed.
        for _ in range(_OPENING_ATTEMPTS):
            self._file = files.OpenFile(self.path, writable=not self.immutable)
            try:
                is_alone = not self._locks or self._file.take_alone()
                if self._file.is_in_place() and self._start(is_alone):
                    _stores[self._file.identity] = self
                    return
            except BaseException:
                self._file.close()
                raise
            self._file.close()
            time.sleep(0.005)  # another process was failing to open it, or has just replaced it
        raise open_elsewhere(self.path)

    def _start(self, is_alone: bool) -> bool:
        """False if those who have the file open use another lock file than the one beside it."""
        self.guard = Guard(pages := Pages(self._file.stream, self.path))
        is_new = not pages.file_size() and not self.immutable
        had_lock_file = os.path.exists(self._lock_path)
        if not is_alone and not had_lock_file:
            return False
        if not is_new:
            self._refuse_before_mapping(is_at_rest=not had_lock_file)
        try:
            if not self._map_with_own_lock_file(is_alone):
                return False
            try:
                self._check_contents()
            except BaseException:
                self.env.close()
                raise
        except BaseException:
            with suppress(OSError):
                if is_alone and is_new:
                    os.truncate(self.path, 0)  # half of a first page would be taken for damage
                if is_alone and not had_lock_file and self._locks:
                    os.unlink(self._lock_path)
            raise
        if self._locks:
            self._file.share()
        return True

    def _refuse_before_mapping(self, is_at_rest: bool) -> None:
        """LMDB maps as much as the header says, and on Windows that lengthens the file."""
        pages = self.guard.pages
        if not is_lmdb(self._file.stream.read(32)):
            raise foreign(self.path)
        meta = pages.metas()[1]
        if meta.size > 2 * pages.file_size() + (1 << 30):
            raise pages.damaged("the file is cut short")
        if is_at_rest and meta.commit and not any(pages.find(meta, [layout.HEAD_KEY])):
            raise foreign(self.path)

    def _map_with_own_lock_file(self, is_alone: bool) -> bool:
        """The lock file may still serve a database that was deleted or replaced while open."""
        if not self._locks:
            self._map()
            return True
        # LMDB must not open one that this process uses: closing either would unlock both.
        found = files.identity_of(self._lock_path)
        if not any(found and store._lock_identity == found for store in _stores.values()):
            self._map()
            with ExitStack() as unless_used:
                unless_used.callback(self.env.close)
                self.env.reader_check()  # or dead readers would add up until none could open it
                if self._lock_file_agrees(is_alone):
                    unless_used.pop_all()
                    return True
        if is_alone:
            os.unlink(self._lock_path)
            self._map()
        return is_alone

    def _lock_file_agrees(self, is_alone: bool) -> bool:
        with self.env.begin() as before:
            last = self.guard.pages.metas()[1].commit
            with self.env.begin() as after:
                # The lock file learns of another process's commit just after the file does.
                return before.id() <= last <= after.id() + (not is_alone or os.name != "posix")

    def _map(self) -> None:
        pages = self.guard.pages
        size = pages.file_size() and pages.metas()[1].size
        # Windows makes the file, which is sparse, as long as the map, and cannot shorten it in use.
        map_size = max(_MAP_BYTES, 1 << (4 * size).bit_length(), pages.file_size())
        if self._locks:
            files.reserve(self._lock_path, _LOCK_FILE_BYTES)
            self._lock_identity = files.identity_of(self._lock_path)
        while True:
            try:
                self.env = lmdb.open(
                    self.path,
                    map_size=map_size,
                    subdir=False,
                    readonly=self.immutable,
                    lock=self._locks,
                    sync=self.durable,
                    mode=0o666,
                    max_readers=MAX_SNAPSHOTS,
                    lib_version=0,
                )
                return
            except lmdb.MemoryError:  # address space is limited
                map_size //= 4
                if map_size < max(size, 1 << 24):
                    raise

    def _check_contents(self) -> None:
        with self.env.begin() as txn:
            self.guard.verify_latest()
            is_blank = txn.id() == 0
        if is_blank and not self.immutable:
            empty = layout.encode_head(layout.Head(), 1)
            self.write(lambda txn: txn.put(layout.HEAD_KEY, empty, overwrite=False))
            if self.durable:
                files.sync_folder(self.path)
        with self.env.begin(buffers=True) as snapshot:
            if (head := self._get(snapshot, layout.HEAD_KEY)) is None:
                raise foreign(self.path)
            layout.decode_head(head)

    def _detach(self) -> None:
        if _stores.get(self._file.identity) is self:
            del _stores[self._file.identity]
        self._unmap()
        self._file.close()

    def _unmap(self) -> None:
        self.env.close()
        used, self._semaphore = self._semaphore, None
        if used:
            used.close()

    # Reading

    def _get(self, snapshot: Snapshot, key: bytes) -> memoryview | None:
        try:
            self.guard.before_reading(key)
            return snapshot.get(key)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def head(self, snapshot: Snapshot) -> layout.Head:
        value = self._get(snapshot, layout.HEAD_KEY)
        if value and layout.commit_of(value) != snapshot.id() and self.durable and self._locks:
            self._require_in_place()  # the lock file may tell of a file that replaced this one
        return layout.decode_head(value)

    def has_block(self, snapshot: Snapshot, id: int) -> bool:
        return self._get(snapshot, layout.block_key(id)) is not None

    def block(self, snapshot: Snapshot, id: int) -> memoryview:
        """Its frame, verified."""
        return layout.verify(id, self._get(snapshot, layout.block_key(id)))

    # Writing

    def write(self, change: Callable[[Snapshot], object]) -> None:
        """One LMDB write transaction. It begins and ends on the calling thread, as it must.

        Not a generator's context, which Ctrl-C can leave suspended with both locks held.
        """
        try:
            if self.durable:
                self._require_in_place()
                # Windows cannot delete an open file, and may not tell its identity.
                if os.name == "posix" and files.identity_of(self._lock_path) != self._lock_identity:
                    raise errors.IoError(
                        f'lock file "{self._lock_path}" was deleted or replaced while open',
                        hint="Close every connection to the database, and connect again.",
                    )
            with self._writing, self.env.begin(write=True, buffers=True) as txn:
                self.guard.before_writing()
                change(txn)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def is_behind(self) -> bool:
        """Whether the file has a commit that snapshots do not show: see `catch_up`."""
        try:
            last = self.env.info()["last_txnid"]
            with self.env.begin() as latest:
                return latest.id() < last
        except lmdb.Error:  # the first statement will report it
            return False

    def catch_up(self) -> None:
        """With the write lock held: mend what a writer's death may have left.

        LMDB commits to the file and then tells the lock file, which snapshots go by. If a writer
        dies between the two, only the start of another write mends that.
        """
        self._require_in_place()
        try:
            with self._writing:
                if semaphore.MAY_BE_USED:
                    self._semaphore = self._semaphore or semaphore.WriterSemaphore(self._lock_path)
                    self._semaphore.reclaim(lambda: self.env.info()["last_txnid"])
                with self.env.begin(write=True) as txn:
                    txn.abort()
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def tidy(self) -> None:
        """After a commit, with the write lock still held."""
        with self._writing:
            self.env.reader_check()  # a killed reader would pin pages for ever
            size = (self.env.info()["last_pgno"] + 1) * self.env.stat()["psize"]
        # LMDB may leave its last pages unwritten, which would look like a cut file.
        if self.guard.pages.file_size() < size:
            os.ftruncate(self._file.stream.fileno(), size)

    def _require_in_place(self) -> None:
        try:
            if not self._file.is_in_place():
                raise errors.IoError(
                    f'database "{self.path}" was deleted or replaced while open',
                    hint="Connect again.",
                )
        except OSError as error:
            raise translate(error, self.path) from None

    def require_alone(self) -> None:
        """With the write lock held, which keeps the file in place while its lock changes."""
        with _opening:
            self._take_alone()
            self._file.share()

    def _take_alone(self) -> None:
        self._require_in_place()
        files.refuse_unsafe(self.path, self.immutable)
        if len(self.users) > 1 or not self._file.take_alone():
            raise not_alone(self.path)

    def replace_with(self, copy: str) -> None:
        """With the write lock held, and no snapshot. Afterwards, no earlier address is good."""
        with _opening:
            self._take_alone()
            old = self._file
            try:
                del _stores[old.identity]
                self.env.close()
                if os.name != "posix":
                    old.close()
                os.replace(copy, self.path)
                files.sync_folder(self.path)
            finally:
                old.close()
                self._unmap()
                self._attach()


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
        store._file.forget()
        for user in store.users:
            user.abandon()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
