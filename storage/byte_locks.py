"""Locks on single bytes that belong to an open file, and not to a process.

A POSIX record lock is lost when its process closes any descriptor of the file, as copying the
file does. These last until they are given back or their own descriptor is closed.
"""

import errno
import os
import struct
import sys
from collections.abc import Callable
from functools import partial

if sys.platform == "win32":
    import msvcrt
    import threading

    _seeking = threading.RLock()  # threads share a descriptor's position

    def _set(descriptor: int, byte: int, mode: int) -> None:
        with _seeking:
            os.lseek(descriptor, byte, os.SEEK_SET)
            msvcrt.locking(descriptor, mode, 1)

    def _request(descriptor: int, byte: int, mode: int) -> Callable[[], object]:
        return partial(_set, descriptor, byte, mode)

    _EXCLUSIVE, _NONE = msvcrt.LK_NBLCK, msvcrt.LK_UNLCK

    def is_shared(path: str) -> bool:
        """Return whether anybody has the file open, which on Windows forbids renaming it."""
        try:
            os.rename(path, path)
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def share(descriptor: int) -> None:
        """Do nothing, as having the file open is enough."""

    def is_taken(descriptor: int, byte: int) -> bool:
        """Return whether another open file has a lock on a byte."""
        if is_free := (lock := ByteLock(descriptor, byte)).try_lock():
            lock.unlock()
        return not is_free

else:
    import fcntl

    _EXCLUSIVE, _NONE = fcntl.F_WRLCK, fcntl.F_UNLCK
    # These are F_OFD_SETLK and F_OFD_GETLK, which a Python built on an old system does not name.
    if sys.platform == "darwin":
        _SET, _GET = 90, 92

        def _flock(byte: int, kind: int) -> bytes:
            return struct.pack("qqihh", byte, 1, 0, kind, os.SEEK_SET)

        _KIND = slice(20, 22)
    else:
        _SET, _GET = 37, 36

        def _flock(byte: int, kind: int) -> bytes:
            return struct.pack("hhqqi0q", kind, os.SEEK_SET, byte, 1, 0)

        _KIND = slice(0, 2)

    def _request(descriptor: int, byte: int, kind: int) -> Callable[[], object]:
        return partial(fcntl.fcntl, descriptor, _SET, _flock(byte, kind))

    def is_shared(path: str) -> bool:
        """Return whether anybody has a lock on the file's first byte."""
        try:
            with open(path, "rb", buffering=0) as file:
                return is_taken(file.fileno(), 0)
        except (FileNotFoundError, PermissionError):
            return False

    def is_taken(descriptor: int, byte: int) -> bool:
        """Return whether another open file has a lock on a byte."""
        found = fcntl.fcntl(descriptor, _GET, _flock(byte, _EXCLUSIVE))
        return int.from_bytes(found[_KIND], sys.byteorder) != _NONE

    def share(descriptor: int) -> None:
        """Take a shared lock on the first byte, as LMDB does on a lock file that it uses."""
        _request(descriptor, 0, fcntl.F_RDLCK)()


class ByteLock:
    """The exclusive lock on one byte of an open file."""

    def __init__(self, descriptor: int, byte: int) -> None:
        self._lock = _request(descriptor, byte, _EXCLUSIVE)
        self.unlock = _request(descriptor, byte, _NONE)  # no Python, so no Ctrl-C comes before it

    def try_lock(self) -> bool:
        """Lock the byte, and return True, unless another open file has it."""
        try:
            self._lock()
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            return False
        return True
