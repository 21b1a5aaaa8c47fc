"""On macOS and most BSDs, LMDB's writers take a named semaphore, which a death does not give back.

This does there what LMDB's robust mutex does elsewhere. Its lock file then begins:

    offset
    40    u64   the number of the commit that snapshots show
    64    32 bytes: the name of the writers' semaphore
"""

import ctypes
import os
import struct
import sys
import time
from collections.abc import Callable

MAY_BE_USED = os.name == "posix" and sys.platform != "linux"

_COMMIT_AT, _NAME_AT, _NAME_BYTES = 40, 64, 32
_PATIENCE = 2  # seconds; only a program that ignores the write lock could be alive and hold it


class WriterSemaphore:
    def __init__(self, lock_path: str) -> None:
        # Closed only after LMDB has closed it, as closing drops this process's locks on the file.
        self._lock_file = os.open(lock_path, os.O_RDWR)
        self._name = os.pread(self._lock_file, _NAME_BYTES, _NAME_AT).partition(b"\0")[0]
        self._libc = ctypes.CDLL(None)
        self._libc.sem_open.restype = ctypes.c_ssize_t

    def reclaim(self, last_commit: Callable[[], int]) -> None:
        """With the write lock held, so that whoever holds the semaphore is dead."""
        if not self._name.startswith(b"/MDBw"):
            return
        if (address := self._libc.sem_open(self._name, 0)) in (0, -1):  # as systems spell failure
            return
        semaphore, deadline = ctypes.c_void_p(address), time.monotonic() + _PATIENCE
        try:
            # If Ctrl-C comes while this holds it, the next writer takes it for a death.
            while self._libc.sem_trywait(semaphore):
                if time.monotonic() > deadline:
                    os.pwrite(self._lock_file, struct.pack("=Q", last_commit()), _COMMIT_AT)
                    break
                time.sleep(0.01)
            self._libc.sem_post(semaphore)
        finally:
            self._libc.sem_close(semaphore)

    def close(self) -> None:
        os.close(self._lock_file)
