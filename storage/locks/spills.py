"""The ends of long logs, which lie in files so that millions of locks take no memory."""

from __future__ import annotations

import io
import mmap
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sqlvec.storage import files
from sqlvec.storage.failures import translate

Name = tuple[int, bool]  # a record's token, and whether the log is its session's


class Spills:
    def __init__(self, database: str | None) -> None:
        """Keep files beside `database`. With none, no other process looks, and memory will do."""
        self._database, self._folder = database, Path(f"{database}-locks")
        self._own: dict[Name, BinaryIO] = {}
        self._seeking = threading.RLock()

    def _path(self, name: Name) -> Path:
        return self._folder / f"{name[0]:x}.{'session' if name[1] else 'transaction'}"

    def _open(self, path: Path, flags: int = 0) -> BinaryIO:
        if self._database is None:
            return io.BytesIO()
        while True:
            files.make_folder_beside(self._database, self._folder)
            with suppress(FileNotFoundError):  # the last user has just removed the folder
                descriptor = files.open_beside(self._database, path, os.O_RDWR | flags)
                return open(descriptor, "rb+", buffering=0)

    def map(self, name: str, size: int) -> memoryview:
        """Map a file that all processes share, and that stays until the next opens it alone."""
        if self._database is None:
            return memoryview(bytearray(size))
        try:
            with self._open(self._folder / name, os.O_APPEND) as file:
                while (missing := size - os.fstat(file.fileno()).st_size) > 0:
                    file.write(bytes(missing))
                return memoryview(mmap.mmap(file.fileno(), size))
        except OSError as error:
            raise translate(error, str(self._folder)) from None

    def write(self, name: Name, position: int, data: bytes) -> None:
        try:
            with self._seeking:
                if name not in self._own:
                    self._own[name] = self._open(self._path(name))
                file, rest = self._own[name], memoryview(data)
                file.seek(position)
                while rest:
                    rest = rest[file.write(rest) :]
        except OSError as error:
            raise translate(error, str(self._folder)) from None

    def read(self, name: Name, position: int, size: int) -> bytes:
        """Return part of any process's log. It is short if the locks have just been released."""
        try:
            with self._seeking:
                if (own := self._own.get(name)) is not None:
                    own.seek(position)
                    return own.read(size)
            if self._database is not None:
                with suppress(FileNotFoundError), open(self._path(name), "rb") as file:
                    file.seek(position)
                    return file.read(size)
        except OSError as error:
            raise translate(error, str(self._folder)) from None
        return b""

    def remove(self, token: int, of_session: tuple[bool, ...] = (False, True)) -> None:
        for name in ((token, each) for each in of_session):
            with self._seeking:
                if (own := self._own.get(name)) is not None:
                    own.close()
                    del self._own[name]
            if self._database is not None:
                with suppress(OSError):  # there is none, or others have theirs in the folder
                    self._path(name).unlink()
                    self._folder.rmdir()

    def abandon(self) -> None:
        """Close the parent's files, in a forked child."""
        self._seeking = threading.RLock()
        while self._own:
            self._own.popitem()[1].close()
