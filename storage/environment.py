"""Opens LMDB with a lock file that no other process sees, and tells it what the others do.

LMDB names its lock file after the path that it is given, so it is given an alias. In that file:

    u64   the commit at which transactions begin, after a mutex whose size depends on the system
    u32   how many places for readers have been used
    ...   from a multiple of 64 on, a place for each reader: u64 its commit, i32 its pid

The first place stands for the readers of every process, which `lock_file.py` keeps track of.
"""

from __future__ import annotations

import mmap
import os
import struct
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import lmdb

from sqlvec.storage.failures import MAX_SNAPSHOTS

_LOCK_FILE_BYTES = 256 + 64 * MAX_SNAPSHOTS
# A map cannot grow while it is read, and a process has room for 500 of the largest. After the
# first few, the nth gets an nth, so that ten thousand take less than half of the address space.
_LARGEST_MAP, _SMALLEST_MAP, _FULL_MAPS = 256 << 30, 16 << 20, 32

_open: weakref.WeakSet[Environment] = weakref.WeakSet()


class Environment:
    def __init__(
        self, path: str, used: int, *, readonly: bool, durable: bool, shared: bool
    ) -> None:
        """Map a file that has `used` bytes. Unless it is `shared`, a writer is its only reader."""
        self._words: memoryview | None = None
        self._advancing = threading.Lock()
        self._leftovers = ExitStack()
        if not shared:
            self.lmdb = _map(path, used, readonly=readonly, sync=durable, lock=False)
        else:
            with _alias(path, self._leftovers) as alias, open(alias + "-lock", "rb+") as file:
                self.lmdb = _map(alias, used, readonly=readonly, sync=durable, lock=True)
                self._take_first_place(mmap.mmap(file.fileno(), 0))
        _open.add(self)

    def _take_first_place(self, memory: mmap.mmap) -> None:
        # A reader gives up its place when its object is freed, not when it ends, so it has no name.
        commit, start = self.lmdb.begin().id(), memory[:256]
        count, vacated = struct.pack("=QI", commit, 1), struct.pack("=qi", -1, 0)
        at_count = next(at for at in range(8, 128, 8) if start.startswith(count, at))
        at_place = next(at for at in range(128, 256, 64) if start.startswith(vacated, at))
        struct.pack_into("=i", memory, at_place + 8, os.getpid())
        self._words = memoryview(memory).cast("q")
        self._commit, self._oldest = at_count // 8, at_place // 8

    def advance_to(self, commit: int) -> None:
        """Have transactions begin at a commit, unless they begin at a later one already."""
        if self._words is not None and self._words[self._commit] < commit:
            with self._advancing:
                if self._words[self._commit] < commit:
                    self._words[self._commit] = commit

    def start_at(self, commit: int) -> None:
        """Have transactions begin at the last published commit, not the last in the file."""
        if self._words is not None:
            self._words[self._commit] = commit

    def keep_pages_of(self, commit: int) -> None:
        """Have the next write spare the pages of this commit and of all later ones."""
        if self._words is not None:
            self._words[self._oldest] = commit

    def close(self) -> None:
        self.lmdb.close()
        self._words = None
        _open.discard(self)
        with suppress(OSError):
            self._leftovers.close()


def _map(path: str, used: int, *, readonly: bool, sync: bool, lock: bool) -> lmdb.Environment:
    share = _LARGEST_MAP * _FULL_MAPS // max(len(_open), _FULL_MAPS) // _SMALLEST_MAP
    # Windows makes the file, which is sparse, as long as the map, and cannot shorten it in use.
    size = max(share * _SMALLEST_MAP, 1 << (4 * used).bit_length(), os.path.getsize(path))
    while True:
        try:
            return lmdb.open(
                path,
                map_size=size,
                subdir=False,
                readonly=readonly,
                lock=lock,
                sync=sync,
                max_readers=MAX_SNAPSHOTS + 1,
                max_spare_txns=0,  # or one would keep the first place
                lib_version=0,
            )
        except lmdb.MemoryError:  # address space is limited
            size //= 4
            if size < max(used, _SMALLEST_MAP):
                raise


@contextmanager
def _alias(path: str, leftovers: ExitStack) -> Iterator[str]:
    """Yield another name for a file, with a new lock file beside it."""
    if os.name != "posix":
        # Windows drops the dots and spaces that end a path, and cannot delete an open file.
        alias = path + f"{os.getpid():b}".translate(str.maketrans("01", " ."))
        leftovers.callback(os.unlink, alias + "-lock")
        Path(alias + "-lock").write_bytes(bytes(_LOCK_FILE_BYTES))
        yield alias
        return
    # A full or read-only folder must not keep the database from being read.
    for parent in (None, "/dev/shm", last := os.path.dirname(path)):
        with ExitStack() as stack:
            try:
                folder = stack.enter_context(tempfile.TemporaryDirectory("", "sqlvec-", parent))
                os.symlink(path, alias := os.path.join(folder, "db"))
                # Not sparse: on a full disk, writing to a hole through a map is a signal.
                Path(alias + "-lock").write_bytes(bytes(_LOCK_FILE_BYTES))
            except OSError:
                if parent is last:
                    raise
                continue
            yield alias
            return
