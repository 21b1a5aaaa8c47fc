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
import msgspec
from xxhash import xxh3_64_intdigest

from sqlvec import errors
from sqlvec.limits import watch
from sqlvec.storage import files, layout
from sqlvec.storage.cache import Cache
from sqlvec.storage.environment import Environment
from sqlvec.storage.failures import foreign, not_alone, open_elsewhere, overwritten, translate
from sqlvec.storage.guard import Guard
from sqlvec.storage.lock_file import ATTEMPT, LATEST, Commit, LockFile
from sqlvec.storage.locks import LockTable
from sqlvec.storage.pages import Pages, commit_in, is_lmdb

CACHE_BYTES = 256 << 20
_RECENT_BYTES = 1 << 20
_CLOCK_TICK = 0.02  # seconds, within which two changes may leave a file with the same time
_OPENING_ATTEMPTS = 20

Snapshot: TypeAlias = "lmdb.Transaction[memoryview]"

_stores: WeakValueDictionary[files.Identity | None, Store] = WeakValueDictionary()
# Held to open and close, and over a fork. An LMDB write in progress holds `Store._writing`.
_opening = threading.RLock()


class _Sighting(msgspec.Struct, frozen=True):
    """The file as it was found intact, by which it is quick to find it so again."""

    commit: int
    status: object  # taken before its size was checked, so the same one makes `place` safe to read
    modified: float
    metas: tuple[bytes, bytes]
    place: memoryview  # of the head, in the map
    head: bytes


class Store:
    def __init__(self, path: str, *, immutable: bool = False, durable: bool = True) -> None:
        """Open a file. One that is not `durable` has a single user, and nobody else knows it."""
        self.path, self.immutable, self.durable = path, immutable, durable
        self.is_shared = durable and not immutable
        self.users: WeakSet[Any] = WeakSet()  # a fork uses their `reading` and `abandon()`
        self.inherited = False
        self.has_several = False  # users, when one last came or went
        self._writing = threading.Lock()
        self._lock_path = path + "-lock"
        self._attach()

    # Opening and closing

    @staticmethod
    def open(path: str, user: object, *, immutable: bool = False) -> Store:
        """Join or open the store at a real path. A second name would mean lost commits."""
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
    def temporary(user: object, parent: str | None) -> Store:
        """Make a database that is gone when its user is."""
        folder = ""
        try:
            folder = tempfile.mkdtemp(prefix="sqlvec-", dir=parent)
            with _opening:
                store = Store(os.path.join(folder, "db"), durable=False)
                store.users.add(user)
            if os.name != "posix":
                finalize(store, shutil.rmtree, folder, ignore_errors=True)
            return store
        except (lmdb.Error, OSError) as error:
            if not folder and isinstance(error, FileNotFoundError):  # it could write to none
                raise errors.DiskFull(str(error.strerror), hint="Check free space.") from None
            raise translate(error, folder or parent or tempfile.gettempdir()) from None
        finally:
            if folder and os.name == "posix":  # so that not even a kill leaves it behind
                shutil.rmtree(folder, ignore_errors=True)

    @staticmethod
    def private(path: str, user: object) -> Store:
        """Open a file that nobody else knows of yet. Its user syncs it."""
        with _opening:
            store = Store(path, durable=False)
            store.users.add(user)
            return store

    def permissions(self) -> int:
        return stat.S_IMODE(os.fstat(self._file.stream.fileno()).st_mode)

    def _admit(self, user: object, immutable: bool) -> Store:
        """Admit a further user, who is no worse off than the first if the file was cut since."""
        try:
            if self.immutable and not immutable:
                raise errors.ObjectInUse(f'database "{self.path}" is open as immutable')
            with ExitStack() as pinned:
                self._pin_all(pinned)
                if self.guard.pages.metas()[1].size > self.guard.pages.file_size():
                    self.guard.verify_latest()
                self.require_intact()
        except BaseException:
            self.leave(user)
            raise
        self.has_several = len(self.users) > 1
        return self

    def leave(self, user: object) -> None:
        with _opening:
            self.users.discard(user)
            self.has_several = len(self.users) > 1
            if not self.users and not self.inherited:
                self._detach()

    def _pin_all(self, stack: ExitStack) -> None:
        """Keep the last commit's pages, and every later one's, until the stack is closed."""
        stack.callback(self.lock_file.free, pin := self.lock_file.new_pin())
        self.lock_file.words[pin] = 0

    def _attach(self) -> None:
        self.cache, self.recent = Cache(CACHE_BYTES), Cache(_RECENT_BYTES)
        self.common: WeakValueDictionary[Any, Any] = WeakValueDictionary()  # for the layers above
        self.latest_head = -1, layout.Head()  # the last one read or written, after its commit
        self.intact_status: object = None  # that of the file when it was last found intact
        self._is_overwritten = False
        self._sighting: _Sighting | None = None
        self.oldest_read = 0  # during a write, the oldest commit that any connection may be reading
        self.addresses: dict[int, int] = {}  # of committed blocks that have been verified
        # Until it shares the file, whoever is alone with it can set it up undisturbed.
        for _ in range(_OPENING_ATTEMPTS):
            self._file = files.OpenFile(self.path, writable=not self.immutable)
            try:
                is_alone = not self.is_shared or self._file.take_alone()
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
        """Map and check the file. Returns False if its other users have another lock file."""
        self.guard = Guard(pages := Pages(self._file.stream, self.path))
        self.status = self._file.watcher() if self.durable else type(None)
        joined = LockFile.join(self._file) if self.is_shared else None
        if not joined and not is_alone:
            return False
        with ExitStack() as on_failure, ExitStack() as pinned:
            if joined:
                on_failure.callback(joined.leave)
                self.lock_file = joined
                self._pin_all(pinned)
            if joined or self.immutable or pages.file_size():
                self._refuse_before_mapping()
            else:  # half of a first page would be taken for damage
                on_failure.callback(_quietly, os.truncate, self.path, 0)
            if not joined:
                self._create_lock_file(on_failure)
            self._map()
            on_failure.callback(self._environment.close)
            if joined:
                self._environment.start_at(joined.words[LATEST])
                self.require_intact()
            self.guard.verify_latest()
            if not joined:
                self._publish()
            self._check_head()
            self.lock_table = LockTable(self.lock_file, self.path, not self.durable, self.catch_up)
            on_failure.pop_all()
        if self.is_shared:
            self._file.share()
        return True

    def _refuse_before_mapping(self) -> None:
        """Refuse a foreign or truncated file before it is mapped.

        LMDB maps as much as the header says, and on Windows that lengthens the file.
        """
        pages = self.guard.pages
        if not is_lmdb(self._file.stream.read(32)):
            raise foreign(self.path)
        meta = pages.metas()[1]
        if meta.size > 2 * pages.file_size() + (1 << 30):
            raise pages.damaged("the file is cut short")
        if meta.commit and not any(pages.find(meta, [layout.HEAD_KEY])):
            self.guard.verify_latest()  # it may be ours, and damaged
            raise foreign(self.path)

    def _create_lock_file(self, on_failure: ExitStack) -> None:
        if self.is_shared and not os.path.exists(self._lock_path):
            on_failure.callback(_quietly, os.unlink, self._lock_path)
        self.lock_file = LockFile.create(self._file) if self.is_shared else LockFile()
        on_failure.callback(self.lock_file.leave)

    def _map(self) -> None:
        pages = self.guard.pages
        used = pages.file_size() and pages.metas()[1].size
        self._environment = Environment(
            self.path, used, readonly=self.immutable, durable=self.durable, shared=self.is_shared
        )
        self.env = self._environment.lmdb
        self.page_size = pages.metas()[1].page_size

    def _check_head(self) -> None:
        if not self.lock_file.words[LATEST] and not self.immutable:
            empty = layout.encode_head(layout.Head(), 1)
            self.write(lambda txn: txn.put(layout.HEAD_KEY, empty, overwrite=False))
            if self.durable:
                files.sync_folder(self.path)
        with self.begin_latest() as snapshot:
            if (head := self._get(snapshot, layout.HEAD_KEY)) is None:
                raise foreign(self.path)
            layout.decode_head(head)

    def _detach(self) -> None:
        if _stores.get(self._file.identity) is self:
            del _stores[self._file.identity]
        self._unmap()
        self._file.close()

    def _unmap(self) -> None:
        self._sighting = None
        self._environment.close()
        self.lock_file.leave()

    # Whether the file is still the one that was opened. All of these need a pin to be held.

    def require_intact(self, status: object = None) -> None:
        """Raise if anything but a commit has changed the file, before its map is touched.

        The caller may just have taken the `status`. Once the file's time is past, that of an intact
        file spares later callers for as long as it stays so.
        """
        if not self.durable:
            return None
        status, seen = status or self.status(), self._sighting
        try:
            if not (
                seen
                and seen.status == status
                and seen.commit == self.lock_file.words[LATEST]
                and seen.metas == self.guard.pages.raw_metas(self.page_size)
                and seen.head == seen.place.tobytes()
                and not self._is_overwritten
            ):
                return self._examine(status)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None
        if abs(time.time() - seen.modified) > _CLOCK_TICK:
            self.intact_status = status
        return None

    def _examine(self, status: object) -> None:
        commit = self.lock_file.last_commit()  # first, as the file is never behind it
        found = os.fstat(self._file.stream.fileno())
        is_intact = not self._is_overwritten and self._holds(commit, status, found)
        # The writer of a later commit has just asked the same, and may have moved what we read.
        if not is_intact and self.lock_file.last_commit() == commit:
            self._is_overwritten = True
        if self._is_overwritten:
            self.intact_status = None
            raise overwritten(self.path)
        if is_intact and abs(time.time() - found.st_mtime) > _CLOCK_TICK:
            self.intact_status = status

    def _holds(self, commit: Commit, status: object, found: os.stat_result) -> bool:
        if found.st_size < commit.size:
            return False
        metas = self.guard.pages.raw_metas(self.page_size)
        attempt = self.lock_file.words[ATTEMPT]
        if _digest(metas[commit.number % 2]) != commit.header:
            return False
        if max(map(commit_in, metas)) > attempt:
            return False
        if attempt == commit.number and commit.modified not in (0, found.st_mtime_ns):
            return False
        with self.begin_latest() as snapshot:
            if snapshot.id() != commit.number:
                return True
            place = self._get(snapshot, layout.HEAD_KEY) or memoryview(b"")
            if _digest(head := place.tobytes()) != commit.head:
                return False
        if not commit.modified:
            self._sighting = _Sighting(commit.number, status, found.st_mtime, metas, place, head)
        return True

    def _publish(self) -> None:
        """Show the file's last commit to every process, as the only writer."""
        info, descriptor = self.env.info(), self._file.stream.fileno()
        number, size = info["last_txnid"], (info["last_pgno"] + 1) * self.page_size
        if not self.durable:
            self.lock_file.words[LATEST] = number
            return
        metas = self.guard.pages.raw_metas(self.page_size)  # first, as a read may change the status
        status = self.status()
        # LMDB may leave its last pages unwritten, which would look like a cut file.
        if (found := os.fstat(descriptor)).st_size < size and not self.immutable:
            _quietly(os.ftruncate, descriptor, size)
            status, found = self.status(), os.fstat(descriptor)
        self._environment.advance_to(number)
        with self.env.begin(buffers=True) as snapshot:
            place = self._get(snapshot, layout.HEAD_KEY) or memoryview(b"")
            modified, head = 0 if layout.has_nonce(place) else found.st_mtime_ns, place.tobytes()
        header = _digest(metas[number % 2])
        self.lock_file.publish(Commit(number, found.st_size, header, _digest(head), modified))
        if not modified:
            self._sighting = _Sighting(number, status, found.st_mtime, metas, place, head)

    # Reading

    def begin_latest(self) -> Snapshot:
        """Begin reading the last commit. The caller has pinned it, or an earlier one."""
        while True:
            self._environment.advance_to(self.lock_file.words[LATEST])
            snapshot = self.env.begin(buffers=True)
            if snapshot.id() >= self.lock_file.words[LATEST]:
                return snapshot
            snapshot.abort()  # the second commit after it may have been writing over its header

    def _get(self, snapshot: Snapshot, key: bytes) -> memoryview | None:
        try:
            self.guard.before_reading(key)
            return snapshot.get(key)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def head(self, snapshot: Snapshot, commit: int) -> layout.Head:
        """Return the head of a snapshot, which shows this commit."""
        number, head = self.latest_head
        if number != commit:
            head = layout.decode_head(self._get(snapshot, layout.HEAD_KEY))
            self.latest_head = commit, head
        return head

    def has_block(self, snapshot: Snapshot, id: int) -> bool:
        return self._get(snapshot, layout.block_key(id)) is not None

    def block(self, snapshot: Snapshot, id: int) -> memoryview:
        """Return a block's frame, verified."""
        return layout.verify(id, self._get(snapshot, layout.block_key(id)))

    # Writing

    def write(
        self,
        change: Callable[[Snapshot], object],
        settle: Callable[[int], None] = lambda latest: None,
        while_waiting: Callable[[], None] = watch.check,
    ) -> None:
        """Run one LMDB write transaction. It begins and ends on the calling thread, as it must.

        However it ends, `settle` is told the last commit before another can be made.
        Not a generator's context, which Ctrl-C can leave suspended with both locks held.
        """

        def commit() -> None:
            self.require_intact()
            self._mend()
            if self.is_shared:
                self.oldest_read = self.lock_file.oldest()
                self._environment.keep_pages_of(self.oldest_read)
            try:
                self.lock_file.announce()
                with self.env.begin(write=True, buffers=True) as txn:
                    self.guard.before_writing()
                    change(txn)
                self._publish()
                settle(self.lock_file.words[LATEST])
            except BaseException:
                self._publish()
                settle(self.lock_file.words[LATEST])
                raise

        try:
            if self.durable:
                self._require_in_place()
                # Windows cannot delete an open file, and may not tell its identity.
                found = files.identity_of(self._lock_path)
                if os.name == "posix" and found != self.lock_file.identity:
                    raise errors.IoError(
                        f'lock file "{self._lock_path}" was deleted or replaced while open',
                        hint="Close every connection to the database, and connect again.",
                    )
            with self._writing:
                self.lock_file.as_writer(commit, while_waiting)
        except (lmdb.Error, OSError) as error:
            raise translate(error, self.path) from None

    def catch_up(self, waits: bool) -> None:
        """Publish a commit whose writer died before it could. It `waits` for a live one."""
        is_behind = self.lock_file.words[ATTEMPT] > self.lock_file.words[LATEST]
        if is_behind and (waits or not self._writing.locked()):
            try:
                with self._writing:
                    self.lock_file.as_writer(self._mend, watch.check if waits else None)
            except (lmdb.Error, OSError) as error:
                raise translate(error, self.path) from None

    def _mend(self) -> None:
        if self.durable and self.lock_file.words[ATTEMPT] > self.lock_file.words[LATEST]:
            self.require_intact()
            files.sync(self._file.stream.fileno())
            self._publish()
        self._environment.advance_to(self.lock_file.words[LATEST])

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
        """Raise if another has the file open."""
        with _opening:
            self._take_alone()
            self._file.share()

    def _take_alone(self) -> None:
        self._require_in_place()
        files.refuse_unsafe(self.path, self.immutable)
        if len(self.users) > 1 or not self._file.take_alone():
            raise not_alone(self.path)

    def replace_with(self, copy: str, commit: int) -> None:
        """Put a copy of the last `commit` in the file's place. No earlier address stays good."""
        with _opening:
            self._take_alone()
            if self.lock_file.words[ATTEMPT] != commit:  # another has come, written and gone
                self._file.share()
                raise not_alone(self.path)
            old = self._file
            try:
                del _stores[old.identity]
                self._unmap()
                if os.name != "posix":
                    old.close()
                os.replace(copy, self.path)
                files.sync_folder(self.path)
            finally:
                old.close()
                self._unmap()
                self._attach()


def _digest(data: layout.Bytes) -> int:
    return xxh3_64_intdigest(data) >> 1  # to fit a signed word


def _quietly(action: Callable[..., object], *arguments: object) -> None:
    with suppress(OSError):
        action(*arguments)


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
        store.lock_file.close()
        for user in store.users:
            user.abandon()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
