"""Memory in which a process shows its connections' texts, such as their queries.

A query holds its user's data, which must not outlive the process or reach a disk. So a board is an
anonymous file. On Linux, another process of the same user reads it through /proc.
"""

from __future__ import annotations

import mmap
import os
import secrets
import sys
import threading
from contextlib import suppress

PLACE_BYTES = 2048
_CHUNK_BYTES = 1 << 19

Address = tuple[int, int, int, int]  # a process, its descriptor, the board's name, a place


class _Board:
    def __init__(self) -> None:
        self.name, self.descriptor = secrets.randbits(63), -1
        self.chunks: list[memoryview] = []
        self.vacant: list[int] = []
        self.growing = threading.RLock()

    def grow(self) -> None:
        start, memory = len(self.chunks) * _CHUNK_BYTES, None
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):  # then only this process will see the texts
                if self.descriptor < 0:
                    self.descriptor = os.memfd_create(f"sqlvec-{self.name}")
                    os.fchmod(self.descriptor, 0o600)
                os.ftruncate(self.descriptor, start + _CHUNK_BYTES)
                memory = mmap.mmap(self.descriptor, _CHUNK_BYTES, offset=start)
        self.chunks.append(memoryview(memory or bytearray(_CHUNK_BYTES)))
        self.vacant += reversed(range(start, start + _CHUNK_BYTES, PLACE_BYTES))

    def view(self, place: int) -> memoryview:
        chunk, start = divmod(place, _CHUNK_BYTES)
        return self.chunks[chunk][start : start + PLACE_BYTES]


_board = _Board()


def take() -> tuple[Address, memoryview]:
    """Return an empty place on this process's board."""
    with _board.growing:
        if not _board.vacant:
            _board.grow()
        place = _board.vacant.pop()
    return (os.getpid(), _board.descriptor, _board.name, place), _board.view(place)


def give_back(address: Address) -> None:
    if address[2] == _board.name:
        _board.view(address[3])[:] = bytes(PLACE_BYTES)
        _board.vacant.append(address[3])


def read(address: Address) -> bytes | None:
    """Return what is at a place, or None if this process may not see it."""
    process, descriptor, name, place = address
    if name == _board.name:
        return bytes(_board.view(place))
    path = f"/proc/{process}/fd/{descriptor}"
    with suppress(OSError):
        # In another container, the same pid is some other process.
        if os.readlink(path) == f"/memfd:sqlvec-{name} (deleted)":
            with open(path, "rb", buffering=0) as file:
                file.seek(place)
                return file.read(PLACE_BYTES).ljust(PLACE_BYTES, b"\0")
    return None


def _forget_parent() -> None:
    global _board
    if _board.descriptor >= 0:
        os.close(_board.descriptor)
    _board = _Board()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_parent)
