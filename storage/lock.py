"""The write lock: one holder among all threads and processes, and waiters served in order.

The system frees it when its holder dies. Order is kept by a folder of tickets, which exists
only while someone waits. Each waiter holds a lock on its ticket, so a dead one's is recognised,
and touches it as it polls, so a suspended one is passed over. Of the waiters in one process only
the first polls. The others sleep until its turn is theirs, and then show a ticket dated back.
"""

import errno
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sqlvec import errors
from sqlvec.storage import files

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.01
_PAUSE_IN_LINE = 0.4  # behind another thread, between looks for a cancel
_SUSPENDED_AFTER = 2  # seconds

_lines: dict[str, list["WriteLock"]] = {}  # this process's waiters for each database, in order


def _forget_waiters() -> None:
    for line in _lines.values():
        line.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_waiters)


def open_to_lock(database: str, path: str | Path) -> BinaryIO:
    """Open a side file that is only ever locked, making it if need be."""
    return open(files.open_beside(database, path, os.O_RDONLY), "rb", buffering=0)


if sys.platform == "win32":

    def lock_file(file: BinaryIO, wait: bool = False) -> bool:
        """Lock a file, and return whether that could be done."""
        import portalocker  # which is slow to import, and a reader never needs

        while True:
            try:
                portalocker.lock(
                    file, portalocker.LOCK_EX if wait else portalocker.LOCK_EX | portalocker.LOCK_NB
                )
                return True
            except portalocker.AlreadyLocked:  # Windows gives up a wait after ten seconds
                if not wait:
                    return False
            except portalocker.LockException as error:
                raise OSError(errno.ENOLCK, f"could not lock a file: {error.strerror}") from None

    def unlock_file(file: BinaryIO) -> None:
        """Unlock a file now. Closing it would free the lock only later."""
        import portalocker

        with suppress(portalocker.LockException):  # it was not held
            portalocker.unlock(file)

else:
    import fcntl

    def lock_file(file: BinaryIO, wait: bool = False) -> bool:
        """Lock a file, and return whether that could be done."""
        try:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock_file(file: BinaryIO) -> None:
        """Unlock a file. Closing it is not enough, as a forked child may share the lock."""
        fcntl.flock(file, fcntl.LOCK_UN)


def is_locked(path: Path) -> bool:
    """Return whether the file's owner is still there."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        if not lock_file(file):
            return True
        unlock_file(file)
    return False


def wait_until(
    attempt: Callable[[], bool],
    timeout: float | None,
    check_for_interrupt: Callable[[], None],
    lock: str,
    pause: Callable[[float], object] = time.sleep,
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
        pause(min(_SHORTEST_PAUSE + waited / 20, _LONGEST_PAUSE))


class WriteLock:
    def __init__(self, database: str) -> None:
        self._file = open_to_lock(database, database + "-writer")
        self._database, self._queue = database, database + "-queue"
        self._may_hold = False
        self._line = _lines.setdefault(database, [])
        self._bell = threading.Lock()  # released to end a pause
        self._ticket: Path | None = None
        self._ticket_file: BinaryIO | None = None

    def try_acquire(self) -> bool:
        """Take the lock if it is free and nobody waits for it. Return whether it was taken."""
        self._may_hold = True
        if self._line or (os.access(self._queue, os.F_OK) and self._has_waiters()):
            return False
        return lock_file(self._file)

    def acquire(self, timeout: float | None, check_for_interrupt: Callable[[], None]) -> None:
        """Wait for the lock. If this raises, at any point, `release` gives back all it took."""
        if self.try_acquire():
            return
        name = f"{time.perf_counter_ns():020}-{os.getpid()}-{id(self)}"
        ticket = self._ticket = Path(self._queue, name)
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._line.append(self)

        def pause(seconds: float) -> None:
            if self._line[:1] != [self]:
                seconds = max(min(deadline - time.monotonic(), _PAUSE_IN_LINE), 0)
            self._bell.acquire(timeout=seconds)

        def attempt() -> bool:
            if self._line[:1] != [self]:
                return False
            self._show(ticket)
            return not self._has_waiters(before=name) and lock_file(self._file)

        wait_until(attempt, timeout, check_for_interrupt, "the database's write lock", pause)
        self._leave_queue()

    def release(self) -> None:
        if self._may_hold:
            unlock_file(self._file)
            if self._ticket or self._line:
                self._leave_queue()
                self._wake_first()
            self._may_hold = False

    def close(self) -> None:
        """Close the files. A forked child thus leaves its parent the lock and its ticket."""
        self._may_hold = False
        self._file.close()
        self._close_ticket()

    def _has_waiters(self, before: str = "~") -> bool:
        try:
            tickets = sorted(os.listdir(self._queue))
        except OSError:  # there is no queue, or it is just being removed
            return False
        for name in (name for name in tickets if name < before):
            with suppress(OSError):  # its owner has just left
                path = Path(self._queue, name)
                if is_locked(path) and time.time() - path.stat().st_mtime < _SUSPENDED_AFTER:
                    return True
                path.unlink()
        return False

    def _show(self, ticket: Path) -> None:
        """Touch the ticket, or make it: others remove one that is not yet locked, or is stale."""
        if self._ticket_file is not None:
            with suppress(OSError):
                os.utime(ticket)
                return
            self._close_ticket()
        with suppress(OSError):  # the last waiter removes the folder, and only order is at stake
            files.make_folder_beside(self._database, ticket.parent)
            self._ticket_file = open_to_lock(self._database, ticket)
            if not lock_file(self._ticket_file):
                self._close_ticket()

    def _close_ticket(self) -> None:
        if self._ticket_file is not None:
            self._ticket_file.close()
            self._ticket_file = None

    def _leave_queue(self) -> None:
        if self._ticket is not None:
            self._close_ticket()
            with suppress(OSError):
                self._ticket.unlink(missing_ok=True)
                self._ticket.parent.rmdir()
            with suppress(ValueError):
                self._line.remove(self)
            self._ticket = None
            self._wake_first()

    def _wake_first(self) -> None:
        for waiter in self._line[:1]:
            with suppress(RuntimeError):  # it has been woken already
                waiter._bell.release()
