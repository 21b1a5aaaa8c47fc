"""DB-lock, through which processes share the last commit and the snapshots that they hold.

It takes the place of LMDB's table of readers, which knows a process by its pid and by a POSIX
record lock. Pids repeat between containers, and a process loses such a lock by copying the file.

    i64 word
    0         LMDB's magic number with a format of ours, so that LMDB refuses to join
    1         the inode of the database
    2         the number of the last commit
    3         that of the commit being written; higher than the last if its writer has died
    4 to 13   two `Commit`s, of which commit n has number n % 2
    14        whether a pin past the first 500 has ever been used
    15        the first block id that no connection has reserved
    16 to 19  for the writer's lock and that of the ids: a futex, and whether anybody sleeps on it
    24 on     pins: each is the oldest commit that one connection may be reading
    then      the lock table (`locks/layout.py`)

Every user shares a lock on byte 0, a writer has byte 1, and a pin's owner the byte of its number.
Byte 2 is held to reserve ids, and byte 2**20 + n while blocks from id n on are staged.
"""

from __future__ import annotations

import errno
import mmap
import os
import random
import shutil
import struct
import threading
import time
import weakref
from array import array
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

import msgspec
import numpy as np

from sqlvec import errors
from sqlvec.limits import watch
from sqlvec.storage import byte_locks, files, futex
from sqlvec.storage.byte_locks import ByteLock

MAX_CONNECTIONS = 16_000
LATEST, ATTEMPT = 2, 3  # places in `words`
UNPINNED = (1 << 63) - 1

_FORMAT = struct.pack("=II", 0xBEEFC0DE, 0x53510002)
_COMMITS, _CROWDED, _PINS = (slice(4, 9), slice(9, 14)), 14, 24
_FIRST_PINS = 500  # while these are enough a commit looks at no others, and numpy keeps the GIL
_LOCK_TABLE_BYTES = 81 << 10  # room for its first 32 connections, even if the disk fills
_NEXT_BLOCK, _WRITER_BELL, _RESERVING_BELL = 15, 16, 18
_WRITER_BYTE, _RESERVING_BYTE, _STAGING_BYTES = 1, 2, 1 << 20
_POLL = 0.02  # seconds, between a waiter's looks for a cancel, or for the holder's death
_places = random.SystemRandom()  # which neither a fork nor the user's seed makes repeat


class Commit(msgspec.Struct, frozen=True):
    """What a commit left in the file, by which the file can be told from any other."""

    number: int
    size: int  # of the file, which only grows
    header: int  # a digest of LMDB's
    head: int  # a digest, too
    modified: int  # the file's time, where the head has no nonce and so could be another file's


def _blank(inode: int, pins: int) -> bytes:
    start = _FORMAT + struct.pack("=Q", inode % (1 << 64))
    return start.ljust(8 * _PINS, b"\0") + array("q", [UNPINNED]).tobytes() * pins


class _Mutex:
    """A byte's lock between processes, whose waiters sleep until a release wakes the first."""

    def __init__(self, descriptor: int, byte: int, words: memoryview, bell: int) -> None:
        """Use two of the `words`: the `bell`, and then one that says whether anybody listens."""
        self._lock, self._words, self._bell = ByteLock(descriptor, byte), words, bell
        self._address = np.frombuffer(words, np.uint8).ctypes.data + 8 * bell

    def holding(self, work: Callable[[], None], while_waiting: Callable[[], None] | None) -> None:
        """Do the work under the lock. Without `while_waiting`, only if that is free."""
        try:
            if self._lock.try_lock() or (while_waiting and self._wait(while_waiting)):
                work()
        finally:
            try:  # noqa: SIM105 - Ctrl-C could come inside suppress()
                self._lock.unlock()
            except PermissionError:  # Windows objects if it was not held
                pass
            if self._words[self._bell + 1]:
                self._ring()

    def _wait(self, while_waiting: Callable[[], None]) -> bool:
        words, start = self._words, time.monotonic()
        while True:
            seen, words[self._bell + 1] = words[self._bell], 1
            if self._lock.try_lock():
                return True
            if (waited := time.monotonic() - start) > _POLL:
                while_waiting()
            futex.sleep(self._address, seen, _POLL, waited)

    def _ring(self) -> None:
        words, bell = self._words, self._bell
        words[bell + 1], words[bell] = 0, (words[bell] + 1) % (1 << 31)
        if futex.wake(self._address, 1):
            words[bell + 1] = 1  # there may be more


class LockFile:
    """A process's view of the lock file. With no `path`, it is a table for this process alone."""

    def __init__(self, path: str | None = None) -> None:
        self._descriptor: int | None = None
        self._owned: dict[int, object] = {}  # pins, and the lock table's bytes
        self._path, self.identity = path, None
        self.memory: mmap.mmap | None = None
        self._reserving = threading.Lock()
        if path is None:
            self.words = memoryview(bytearray(_blank(0, 1))).cast("q")
            return
        # A map keeps its descriptor's locks alive, in a forked child too, so it gets its own.
        with open(path, "rb+", buffering=0) as file:
            self.memory = mmap.mmap(file.fileno(), 0)
        self.words = memoryview(self.memory)[: 8 * (_PINS + MAX_CONNECTIONS)].cast("q")
        self._pins = np.frombuffer(self.words, np.int64)[_PINS:]
        self._first_pins = self._pins[:_FIRST_PINS]
        self._descriptor = os.open(path, os.O_RDWR)
        self._writer = _Mutex(self._descriptor, _WRITER_BYTE, self.words, _WRITER_BELL)
        self._reserver = _Mutex(self._descriptor, _RESERVING_BYTE, self.words, _RESERVING_BELL)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._close.atexit = False
        self.identity = files.identity_of(self._descriptor)
        byte_locks.share(self._descriptor)

    @staticmethod
    def join(database: files.OpenFile) -> LockFile | None:
        """Open the lock file if it is in use, and for this very database."""
        path, start = database.path + "-lock", _blank(database.inode, 0)[:16]
        with suppress(FileNotFoundError):
            if byte_locks.is_shared(path):
                with open(path, "rb") as file:
                    if file.read(len(start)) == start:
                        return LockFile(path)
        return None

    @staticmethod
    def create(database: files.OpenFile) -> LockFile:
        """Set up the lock file for a database that nobody else has open."""
        path = database.path + "-lock"
        is_reusable = os.access(path, os.R_OK | os.W_OK) and not os.path.islink(path)
        # If it is in use, that is for a database which was deleted or replaced while open.
        if not is_reusable or byte_locks.is_shared(path):
            with suppress(FileNotFoundError):
                os.unlink(path)
        with open(files.open_beside(database.path, path, os.O_RDWR), "rb+") as file:
            file.write(_blank(database.inode, MAX_CONNECTIONS) + bytes(_LOCK_TABLE_BYTES))
            file.truncate()
        shutil.rmtree(database.path + "-locks", ignore_errors=True)  # of killed processes
        return LockFile(path)

    def map_at_least(self, size: int) -> mmap.mmap:
        """Map the file anew, once it has `size` bytes. Appending spoils no other process's."""
        assert self._path is not None
        with open(os.open(self._path, os.O_RDWR | os.O_APPEND), "ab+") as file:
            if files.identity_of(file.fileno()) != self.identity:
                raise FileNotFoundError(errno.ENOENT, "its lock file was replaced while open")
            file.write(bytes(max(size - os.fstat(file.fileno()).st_size, 0)))
            file.flush()
            return mmap.mmap(file.fileno(), 0)

    def close(self) -> None:
        """Close the file. In a forked child, this leaves the parent its locks."""
        if self._descriptor is not None:
            self._descriptor = None
            self._close()

    def leave(self) -> None:
        """Give back every lock and close, as a new child process may share the descriptor."""
        for byte in list(self._owned):
            (self.free if byte < len(self.words) else self.give_back)(byte)
        if self._descriptor is not None:
            with suppress(OSError):
                ByteLock(self._descriptor, 0).unlock()
        self.close()

    # Commits

    def last_commit(self) -> Commit:
        while True:
            number = self.words[LATEST]
            commit = Commit(*self.words[_COMMITS[number % 2]])
            if self.words[LATEST] == number:
                return commit

    def announce(self) -> None:
        """Say that the file is about to change."""
        self.words[ATTEMPT] = self.words[LATEST] + 1

    def publish(self, commit: Commit) -> None:
        self.words[_COMMITS[commit.number % 2]] = array("q", msgspec.structs.astuple(commit))
        self.words[LATEST] = commit.number
        self.words[ATTEMPT] = commit.number

    def as_writer(self, work: Callable[[], None], while_waiting: Callable[[], None] | None) -> None:
        """Do the work while no other process writes. Without `while_waiting`, only if none does."""
        if self._descriptor is None:
            work()
        else:
            self._writer.holding(work, while_waiting)

    # Block ids

    @property
    def next_block(self) -> int:
        return self.words[_NEXT_BLOCK]

    def reserve_blocks(self, lowest: int, count: int) -> int:
        """Return the first of `count` ids, from `lowest` up, that nobody else will be given."""
        start = 0

        def reserve() -> None:
            nonlocal start
            start = max(self.words[_NEXT_BLOCK], lowest)
            self.words[_NEXT_BLOCK] = start + count

        with self._reserving:
            if self._descriptor is None:
                reserve()
            else:
                self._reserver.holding(reserve, watch.check)
        return start

    def start_staging(self, first: int) -> None:
        """Keep the staged range of ids that starts at `first` from being swept."""
        self.claim(_STAGING_BYTES + first)

    def stop_staging(self, first: int) -> None:
        if self.owns(_STAGING_BYTES + first):
            self.give_back(_STAGING_BYTES + first)

    def is_staging(self, first: int) -> bool:
        """Return whether the owner of the staged range that starts at `first` still needs it."""
        return self.is_claimed(_STAGING_BYTES + first)

    # Pins

    def new_pin(self) -> int:
        """Claim a pin, and return its place in `words`. A private table needs none to hold."""
        if self._descriptor is None:
            return _PINS
        count, few = len(self._pins), len(self._first_pins)
        # At random, so that processes share no cache line, and few attempts meet a taken one.
        near, far = _places.randrange(few), _places.randrange(count)
        for place in chain(range(near, few), range(near), range(far, count), range(far)):
            if place >= few:
                self.words[_CROWDED] = 1
            if self.claim(pin := _PINS + place):
                self.words[pin] = UNPINNED
                return pin
        raise errors.TooManyConnections(f"more than {count} connections are open")

    def claim(self, byte: int) -> bool:
        """Lock a byte, and return True, unless any connection of any process has it."""
        if self._owned.setdefault(byte, token := object()) is not token:
            return False
        if self._descriptor is not None and not ByteLock(self._descriptor, byte).try_lock():
            del self._owned[byte]
            return False
        return True

    def owns(self, byte: int) -> bool:
        return byte in self._owned

    def is_claimed(self, byte: int) -> bool:
        if byte in self._owned or self._descriptor is None:
            return byte in self._owned
        return byte_locks.is_taken(self._descriptor, byte)

    def give_back(self, byte: int) -> None:
        if self._descriptor is not None:
            ByteLock(self._descriptor, byte).unlock()
        del self._owned[byte]

    def free(self, pin: int) -> None:
        if self._descriptor is not None and pin in self._owned:
            self.words[pin] = UNPINNED
            self.give_back(pin)

    def oldest(self) -> int:
        """Return the oldest commit that may be being read, and clear the pins of the dead."""
        latest = self.words[LATEST]
        pins = self._pins if self.words[_CROWDED] else self._first_pins
        if 1 not in (pins < latest).tobytes():  # which is quicker than any()
            return latest
        held = np.flatnonzero(pins < latest)
        for oldest, place in sorted(zip(pins[held].tolist(), held.tolist(), strict=True)):
            if not self.claim(_PINS + place):
                return min(int(oldest), latest)
            self.free(_PINS + place)
        return latest
