"""The write lock: one holder among all threads and processes, and waiters served in order.

The system frees it when its holder dies. Order is kept by a folder of tickets, which exists
only while someone waits. Each waiter holds a lock on its ticket, so a dead one's is recognised.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sqlvec import errors

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.01


def lock_file(file: BinaryIO, wait: bool = False) -> bool:
    """Whether the lock was had."""
    import portalocker  # which is slow to import, and a reader never needs

    try:
        portalocker.lock(
            file, portalocker.LOCK_EX if wait else portalocker.LOCK_EX | portalocker.LOCK_NB
        )
    except portalocker.AlreadyLocked:
        return False
    return True


def unlock_file(file: BinaryIO) -> None:
    import portalocker

    portalocker.unlock(file)


def is_locked(path: Path) -> bool:
    """Whether the file's owner is still there."""
    with suppress(FileNotFoundError), open(path, "rb+") as file:
        return not lock_file(file)
    return False


def wait_until(
    attempt: Callable[[], bool],
    timeout: float | None,
    check_for_interrupt: Callable[[], None],
    lock: str,
) -> None:
    start = time.monotonic()
    while not attempt():
        waited = time.monotonic() - start
        if timeout is not None and waited >= timeout:
            raise errors.LockNotAvailable(
                "canceling statement due to lock timeout",
                detail=f"Another connection holds {lock}.",
                hint="Have the other connection let go of it, or raise lock_timeout.",
            )
        check_for_interrupt()
        time.sleep(min(_SHORTEST_PAUSE + waited / 20, _LONGEST_PAUSE))


class WriteLock:
    def __init__(self, database: str) -> None:
        # Not LMDB's own lock file: closing that would drop this process's readers.
        self._file = open(database + "-writer", "ab", buffering=0)  # noqa: SIM115
        self._queue = database + "-queue"
        self._may_hold = False

    def acquire(self, timeout: float | None, check_for_interrupt: Callable[[], None]) -> None:
        self._may_hold = True
        if not self._has_waiters() and lock_file(self._file):
            return
        with self._ticket() as ticket:
            wait_until(
                lambda: not self._has_waiters(before=ticket) and lock_file(self._file),
                timeout,
                check_for_interrupt,
                "the database's write lock",
            )

    def release(self) -> None:
        if self._may_hold:
            unlock_file(self._file)
            self._may_hold = False

    def close(self) -> None:
        self._file.close()

    def _has_waiters(self, before: str = "~") -> bool:
        try:
            tickets = sorted(os.listdir(self._queue))
        except FileNotFoundError:
            return False
        for name in (name for name in tickets if name < before):
            with suppress(OSError):  # its owner has just left
                if is_locked(path := Path(self._queue, name)):
                    return True
                path.unlink()
        return False

    @contextmanager
    def _ticket(self) -> Iterator[str]:
        path = Path(self._queue, f"{time.monotonic_ns():020}-{os.getpid()}-{id(self)}")
        file = None
        while file is None:
            with suppress(FileNotFoundError, FileExistsError):  # the last waiter removes the folder
                path.parent.mkdir(exist_ok=True)
                file = path.open("wb")
        try:
            lock_file(file)
            yield path.name
        finally:
            file.close()
            with suppress(OSError):
                path.unlink(missing_ok=True)
                path.parent.rmdir()
