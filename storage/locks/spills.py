"""The ends of long logs, which lie in files so that millions of locks take no memory.

An owner writes through a map of one window of its file at a time, so a lock needs no system call.
"""

from __future__ import annotations

import mmap
import os
from contextlib import suppress
from pathlib import Path

from sqlvec.storage import files
from sqlvec.storage.failures import translate
from sqlvec.storage.locks.modes import ENTRY

WINDOW = 1 << 13  # entries, whose bytes are a multiple of what any system aligns a map to
_WINDOW_BYTES = WINDOW * ENTRY.size

Name = tuple[int, bool]  # a record's token, and whether the log is its session's


class Spills:
    def __init__(self, database: str | None) -> None:
        """Keep files beside `database`. With none, no other process looks, and memory will do."""
        self._database, self._folder = database, Path(f"{database}-locks")
        self._in_memory: dict[Name, dict[int, memoryview]] = {}

    def map(self, file_name: str, size: int, start: int = 0) -> memoryview:
        """Map part of a file of the folder, which is made or lengthened if need be."""
        if self._database is None:
            return memoryview(bytearray(size))
        try:
            with open(self._open(self._database, file_name), "rb+", buffering=0) as file:
                # Not sparse: on a full disk, writing to a hole through a map is a signal.
                while (missing := start + size - os.fstat(file.fileno()).st_size) > 0:
                    file.write(bytes(missing))
                return memoryview(mmap.mmap(file.fileno(), size, offset=start))
        except OSError as error:
            raise translate(error, str(self._folder)) from None

    def _open(self, database: str, file_name: str) -> int:
        while True:
            files.make_folder_beside(database, self._folder)
            try:
                return files.open_beside(
                    database, self._folder / file_name, os.O_RDWR | os.O_APPEND
                )
            except FileNotFoundError:  # the last user has just removed the folder
                continue

    def window(self, name: Name, number: int) -> memoryview:
        """Return one window of a log, for its owner to write to."""
        if self._database is not None:
            return self.map(_file_name(name), _WINDOW_BYTES, number * _WINDOW_BYTES)
        windows = self._in_memory.setdefault(name, {})
        return windows.get(number) or windows.setdefault(number, self.map("", _WINDOW_BYTES))

    def read(self, name: Name, first: int, end: int) -> bytes:
        """Return entries of one window of any log, or fewer if they have just been released."""
        size, position = ENTRY.size * (end - first), ENTRY.size * first
        if self._database is None:
            number, start = divmod(position, _WINDOW_BYTES)
            return bytes(self._in_memory.get(name, {}).get(number, b"")[start : start + size])
        try:
            with open(os.path.join(self._folder, _file_name(name)), "rb", buffering=0) as file:
                file.seek(position)
                data = file.read(size)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise translate(error, str(self._folder)) from None
        return data[: len(data) // ENTRY.size * ENTRY.size]

    def remove(self, name: Name) -> None:
        self._in_memory.pop(name, None)
        if self._database is not None:
            with suppress(OSError):  # there is none, or others have theirs in the folder
                (self._folder / _file_name(name)).unlink()
                self._folder.rmdir()


def _file_name(name: Name) -> str:
    return f"{name[0]:x}.{'session' if name[1] else 'transaction'}"
