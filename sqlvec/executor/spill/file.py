"""A temporary file. Only its owner can read it and it has no name, so not even a kill leaves it."""

import errno
import os
import shutil
import sys
import tempfile
import threading
import weakref
from typing import IO

from sqlvec import errors
from sqlvec.limits.account import Account
from sqlvec.limits.watch import account, close_with_statement

_BYTES_BETWEEN_LOOKS = 32 << 20  # at the free space
_MOST_SPARED = 1 << 30  # of the disk, on which the database may be too
_OUT_OF_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOENT  # the last: no usable folder


class TemporaryFile:
    """Bytes that are appended, and read back by their place.

    It closes when it is dropped or, unless it `lasts`, when its statement ends.
    """

    def __init__(self, lasts: bool = False) -> None:
        try:
            self._file = tempfile.TemporaryFile(buffering=0, prefix="sqlvec-")  # noqa: SIM115
        except OSError as error:
            raise _failure("create", error) from None
        self._account, self._size = account(), [0]
        close = weakref.finalize(self, _close, self._file, self._account, self._size)
        close.atexit = False
        if not lasts:
            close_with_statement(close)
        self._seeking = threading.Lock()

    def append(self, data: bytes) -> tuple[int, int]:
        """Write `data`, and return its offset and length."""
        (offset,), rest = self._size, memoryview(data)
        self._account.spill(len(data))
        self._size[0] += len(data)
        try:
            if offset // _BYTES_BETWEEN_LOOKS < self._size[0] // _BYTES_BETWEEN_LOOKS:
                _leave_room()
            self._file.seek(offset)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise _failure("write to", error) from None
        return offset, len(data)

    def read(self, offset: int, length: int) -> bytes:
        try:
            data = self._read_some(offset, length)
            while len(data) < length:
                if not (more := self._read_some(offset + len(data), length - len(data))):
                    raise OSError(errno.EIO, "it was cut short")
                data += more
        except OSError as error:
            raise _failure("read from", error) from None
        return data

    def _read_some(self, offset: int, length: int) -> bytes:
        if sys.platform != "win32":  # a forked child shares the file's position
            return os.pread(self._file.fileno(), length, offset)
        with self._seeking:
            self._file.seek(offset)
            return self._file.read(length)


def _close(file: IO[bytes], charged: Account, size: list[int]) -> None:
    charged.spilled -= size[0]
    file.close()


def _leave_room() -> None:
    disk = shutil.disk_usage(tempfile.gettempdir())
    if disk.free < min(disk.total // 20, _MOST_SPARED):
        raise OSError(errno.ENOSPC, "the disk is nearly full")


def _failure(action: str, error: OSError) -> errors.Error:
    folder = f' in "{tempfile.tempdir}"' if tempfile.tempdir else ""
    message = f"could not {action} a temporary file{folder}: {error.strerror}"
    if error.errno in _OUT_OF_SPACE:
        return errors.DiskFull(message, hint="Free some space, or set TMPDIR to another folder.")
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return errors.InsufficientResources(message, hint="Close cursors, or raise ulimit -n.")
    return errors.IoError(message)
