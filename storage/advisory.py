"""Advisory locks, which hold among all connections of all processes.

    DATABASE-advisory/guard             locked by whoever is changing the folder
    DATABASE-advisory/OWNER             locked by a connection for as long as it lives
    DATABASE-advisory/KEY/OWNER.MODE    an empty file for each lock that is held

A claim counts only while its owner's file is locked, so those of a dead process lapse. A
connection needs two descriptors, however many locks it holds. Waiters are served in no order.
"""

import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sqlvec.storage.lock import is_locked, lock_file, unlock_file
from sqlvec.storage.store import translate


class Claim(NamedTuple):
    key: str
    shared: bool


class AdvisoryLocks:
    """Those of one connection. Its own claims never conflict, and each may be taken many times."""

    def __init__(self, database: str | None) -> None:
        """With no `database`, there is nobody to share them with."""
        self.of_transaction: list[Claim] = []
        self._of_session: Counter[Claim] = Counter()
        self._held: Counter[Claim] = Counter()  # of both kinds
        self._folder = database and Path(database + "-advisory")
        self._owner = uuid.uuid4().hex
        self._sign_of_life: BinaryIO | None = None

    def try_acquire(self, claim: Claim, for_transaction: bool) -> bool:
        if self._folder and not self._held[claim] and not self._stake(self._folder, claim):
            return False
        self._held[claim] += 1
        if for_transaction:
            self.of_transaction.append(claim)
        else:
            self._of_session[claim] += 1
        return True

    def release(self, claim: Claim) -> bool:
        """Give back a session's lock once, if it is held."""
        if not self._of_session[claim]:
            return False
        _take_one(self._of_session, claim)
        self._let_go(claim)
        return True

    def release_session(self) -> None:
        for claim in list(self._of_session.elements()):
            self.release(claim)

    def release_transaction(self, keep: int = 0) -> None:
        """All but the first `keep`, which were taken before a savepoint."""
        while len(self.of_transaction) > keep:
            self._let_go(self.of_transaction.pop())

    def close(self) -> None:
        try:
            self.release_transaction()
            self.release_session()
            if self._sign_of_life:
                Path(self._sign_of_life.name).unlink(missing_ok=True)
        finally:
            self.abandon()

    def abandon(self) -> None:
        """In a forked child: forget the parent's locks without ending them."""
        if self._sign_of_life:
            self._sign_of_life.close()
        self._sign_of_life, self.of_transaction = None, []
        self._of_session, self._held = Counter(), Counter()

    def _path(self, folder: Path, claim: Claim) -> Path:
        return folder / claim.key / f"{self._owner}.{'shared' if claim.shared else 'exclusive'}"

    def _stake(self, folder: Path, claim: Claim) -> bool:
        path = self._path(folder, claim)
        with _guarded(folder):
            if self._sign_of_life is None:
                self._sign_of_life = (folder / self._owner).open("wb")
                lock_file(self._sign_of_life, wait=True)
            path.parent.mkdir(exist_ok=True)
            for other in path.parent.iterdir():
                if other.stem == self._owner or (claim.shared and other.suffix == ".shared"):
                    continue
                if is_locked(folder / other.stem):
                    return False
                other.unlink()
                (folder / other.stem).unlink(missing_ok=True)
            path.touch()
        return True

    def _let_go(self, claim: Claim) -> None:
        _take_one(self._held, claim)
        if self._folder and claim not in self._held:
            path = self._path(self._folder, claim)
            with _guarded(self._folder):
                path.unlink(missing_ok=True)
                with suppress(OSError):  # others share the lock
                    path.parent.rmdir()


def _take_one(counts: Counter[Claim], claim: Claim) -> None:
    counts[claim] -= 1
    if not counts[claim]:
        del counts[claim]


@contextmanager
def _guarded(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(exist_ok=True)
        with (folder / "guard").open("ab") as guard:
            lock_file(guard, wait=True)
            try:
                yield
            finally:
                unlock_file(guard)  # closing would not, if another thread has forked
    except OSError as error:
        raise translate(error, str(folder)) from None
