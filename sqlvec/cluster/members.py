"""The files of a sharded database, and what each keeps of the commits that they share."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec
from xxhash import xxh3_64_intdigest

from sqlvec import errors
from sqlvec.storage.byte_locks import ByteLock
from sqlvec.storage.failures import translate
from sqlvec.storage.two_phase import Member
from sqlvec.tables.workspace import Workspace

COORDINATOR_FILE = "coordinator.db"
_OWNER_EXITS = 10  # seconds that the processes of a Ray which has just ended may linger


def shard_file(number: int | str) -> str:
    return f"shard-{number}.db"


class Note(msgspec.Struct, frozen=True, array_like=True):
    """A file's record of its commits, which are numbered from 1.

    It is MessagePack, under `layout.MEMBER_ROOT`. `clock` has, for each shard and then the
    coordinator, the last commit that it took part in, as of this file's own last one.
    """

    database: str
    member: int  # this file's place in `clock`
    clock: tuple[int, ...]

    @property
    def commit(self) -> int:
        return self.clock[self.member]

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


def find_lagging(notes: Sequence[Note]) -> Note | None:
    """Return a note that lacks a commit which another knows it to be part of, if there is one.

    If there is none, they all show the database as it was after the latest of their commits.
    """
    latest = max(notes, key=lambda note: note.commit)
    return next((note for note in notes if note.commit < latest.clock[note.member]), None)


def advance_clock(clock: tuple[int, ...], members: Iterable[int]) -> tuple[int, ...]:
    """Return `clock` after one more commit, of these members."""
    number, members = max(clock) + 1, set(members)
    return tuple(number if member in members else last for member, last in enumerate(clock))


_decode_note = lru_cache(16)(msgspec.msgpack.Decoder(Note).decode)


class MemberWorkspace(Workspace):
    transaction_class, takes_turns = Member, True
    shared: Member
    _digest = (0, xxh3_64_intdigest(b""))

    def note(self) -> Note | None:
        return _decode_note(data) if (data := self.shared.read_note()) else None

    def catalog_digest(self) -> int:
        """Return the digest of the committed catalog. Every member has the same bytes."""
        if (version := self.catalog_version(False)) != self._digest[0]:
            self._digest = version, xxh3_64_intdigest(self.read_catalog(False))
        return self._digest[1]


class Claim:
    """The lock of the one actor that serves a file, held until its process ends."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._lock = open(f"{path}-actor-writer", "ab", buffering=0)  # noqa: SIM115
            lock, deadline = ByteLock(self._lock.fileno(), 0), time.monotonic() + _OWNER_EXITS
            while not lock.try_lock():
                if time.monotonic() > deadline:
                    self._lock.close()
                    raise errors.ObjectInUse(
                        f'"{os.path.dirname(path)}" is being served by another Ray cluster',
                        hint="To share it between processes, "
                        "run `ray start --head` and give each its address.",
                    )
                time.sleep(0.01)
            open(path, "ab").close()
            self._file = os.stat(path)
        except OSError as error:
            raise translate(error, path) from None

    @property
    def is_replaced(self) -> bool:
        try:
            return not os.path.samestat(os.stat(self._path), self._file)
        except OSError:
            return False

    def check(self) -> None:
        """Raise if the file is gone or replaced.

        Opening its path again would give another file, or make a new one.
        """
        if self.is_replaced or not os.path.exists(self._path):
            raise errors.IoError(
                f'"{self._path}" on {socket.gethostname()} was deleted or replaced while in use',
                hint="Put the file back, and connect again.",
            )


def missing_file_error(path: str, where: str) -> errors.Error:
    return errors.UndefinedFile(
        f'part of the sharded database is missing: "{path}" is not on {where}',
        hint="Start the node that has it, or put the file back.",
    )
