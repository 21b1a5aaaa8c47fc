"""What one statement holds in memory and in temporary files, as its operators report it."""

from __future__ import annotations

from sqlvec import errors
from sqlvec.limits import memory

MEMORY_SETTING = "sqlvec.statement_memory"
DISK_SETTING = "temp_file_limit"
SMALLEST_BATCH_BYTES = 64 << 10
_LARGEST_BATCH_BYTES = 32 << 20
_SMALLEST_LIMIT = 1 << 20


class Account:
    def __init__(self, memory_kilobytes: int = 0, disk_kilobytes: int = -1) -> None:
        self.limit = max(1024 * memory_kilobytes or memory.total() // 2, _SMALLEST_LIMIT)
        self.batch_bytes = min(self.limit // 16, _LARGEST_BATCH_BYTES)
        self.held = self.spilled = 0
        self._disk_kilobytes = disk_kilobytes

    def require(self, more: int = 0) -> None:
        """Raise if the statement cannot afford what it holds, and `more` bytes."""
        if self.held + more > self.limit:
            raise errors.OutOfMemory(
                "out of memory",
                detail=f"The statement needs more than its limit of {self.limit >> 20} MB.",
                hint=f"Work on fewer rows at a time, or raise {MEMORY_SETTING}.",
            )

    def spill(self, size: int) -> None:
        """Charge for bytes that are about to go to a temporary file."""
        if 0 <= 1024 * self._disk_kilobytes < self.spilled + size:
            raise errors.ConfigurationLimitExceeded(
                f'temporary file size exceeds "{DISK_SETTING}" ({self._disk_kilobytes}kB)'
            )
        self.spilled += size


class Reservation:
    """One operator's part of an account. It is given back when this is dropped."""

    __slots__ = ("_account", "size")

    def __init__(self, account: Account) -> None:
        self._account, self.size = account, 0

    def __del__(self) -> None:
        self._account.held -= self.size

    @property
    def allowance(self) -> int:
        """The size at which to spill: a fifth of what the other operators have left.

        The rest is for the copies that sorting or hashing makes, and for operators yet to start.
        """
        account = self._account
        return max((account.limit - account.held + self.size) // 5, account.limit // 64)

    def resize(self, size: int) -> None:
        self._account.held += size - self.size
        self.size = size

    def require(self, more: int) -> None:
        """Grow by bytes that cannot be spilled, or raise."""
        self._account.require(more)
        self.resize(self.size + more)
