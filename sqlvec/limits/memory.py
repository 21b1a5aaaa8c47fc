"""How much memory there is, and how much this process holds."""

import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


@cache
def total() -> int:
    """Return the bytes of the machine, or of the container if that has fewer."""
    sizes = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return int(min(sizes))


@lru_cache(maxsize=1)
def in_use_at(moment: int) -> int | None:
    """Return one reading for all who ask at the same moment, as hundreds of statements may."""
    return in_use()


def in_use() -> int | None:
    """Return the bytes that this process holds.

    None if the system will not say, as when the process has no file descriptor to spare.
    """
    try:
        return _private_bytes()
    except (OSError, psutil.Error):
        return None


def _private_bytes() -> int:
    """Return the bytes held, without the pages of mapped files, which the system can take back."""
    if sys.platform == "linux":
        own = psutil.Process().memory_info()
        return int(own.rss - own.shared)
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().private)
    machine = psutil.virtual_memory()  # a process's own figures include its mapped files
    return int(machine.total - machine.available)
