"""Advisory locks, which hold among all connections of all processes.

    DATABASE-advisory/guard             locked by whoever is taking a lock
    DATABASE-advisory/OWNER             locked by a connection for as long as it lives
    DATABASE-advisory/KEY/OWNER.MODE    an empty file for each lock that is held

A claim counts only while its owner's file is locked, so those of a dead process lapse. A
connection needs two descriptors, however many locks it holds. Waiters are served in no order.
"""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sqlvec.storage.failures import translate
from sqlvec.storage.files import make_folder_beside
from sqlvec.storage.lock import is_locked, lock_file, open_to_lock, unlock_file


class Claim(NamedTuple):
    key: str
    shared: bool


class AdvisoryLocks:
    """One connection's advisory locks. Its own claims never conflict, and may be repeated."""

    def __init__(self, database: str | None) -> None:
        """Start with no lock. With no `database`, there is nobody to share them with."""
        self.of_transaction: dict[Claim, None] = {}  # in the order taken
        self._of_session: dict[Claim, int] = {}  # and how many times
        self._database = database or ""
        self._folder = database and Path(database + "-advisory")
        self._owner = uuid.uuid4().hex
        self._sign_of_life: BinaryIO | None = None

    def try_acquire(self, claim: Claim, for_transaction: bool) -> bool:
        try:
            if self._folder and not self._stake(self._folder, claim):
                return False
            if for_transaction:
                self.of_transaction[claim] = None
            else:
                self._of_session[claim] = self._of_session.get(claim, 0) + 1
        except BaseException as error:
            if claim not in self.of_transaction and claim not in self._of_session:
                self._withdraw(claim)
            if isinstance(error, OSError):
                raise translate(error, str(self._folder)) from None
            raise
        return True

    # A claim is forgotten only once it is withdrawn, so an interrupted release can be repeated.

    def release(self, claim: Claim) -> bool:
        """Give back a session's lock once, if it is held."""
        times = self._of_session.get(claim, 0)
        if times > 1:
            self._of_session[claim] = times - 1
        elif times:
            if claim not in self.of_transaction:
                self._withdraw(claim)
            del self._of_session[claim]
        return times > 0

    def release_session(self) -> None:
        for claim in list(self._of_session):
            self._of_session[claim] = 1
            self.release(claim)

    def release_transaction(self, keep: int = 0) -> None:
        """Release the transaction's locks but the first `keep`, which a savepoint has."""
        for claim in list(self.of_transaction)[keep:]:
            if claim not in self._of_session:
                self._withdraw(claim)
            del self.of_transaction[claim]

    def close(self) -> None:
        sign_of_life = self._sign_of_life
        try:
            self.release_transaction()
            self.release_session()
        finally:
            self.abandon()
        if sign_of_life and self._folder:
            with suppress(OSError):  # only now, as Windows cannot remove an open file
                (self._folder / self._owner).unlink()

    def abandon(self) -> None:
        """Forget the parent's locks without ending them, in a forked child."""
        if self._sign_of_life:
            self._sign_of_life.close()
        self._sign_of_life, self.of_transaction, self._of_session = None, {}, {}

    def _path(self, folder: Path, claim: Claim) -> Path:
        return folder / claim.key / f"{self._owner}.{'shared' if claim.shared else 'exclusive'}"

    def _stake(self, folder: Path, claim: Claim) -> bool:
        make_folder_beside(self._database, folder)
        if self._sign_of_life is None:
            sign_of_life = open_to_lock(self._database, folder / self._owner)
            lock_file(sign_of_life, wait=True)
            self._sign_of_life = sign_of_life
        with open_to_lock(self._database, folder / "guard") as guard:
            try:
                lock_file(guard, wait=True)
                while True:
                    with suppress(FileNotFoundError):  # the last holder has removed the folder
                        return self._stake_if_free(folder, claim)
            finally:
                unlock_file(guard)

    def _stake_if_free(self, folder: Path, claim: Claim) -> bool:
        path = self._path(folder, claim)
        for each in folder, path.parent:
            make_folder_beside(self._database, each)
        for other in path.parent.iterdir():
            if other.stem == self._owner or (claim.shared and other.suffix == ".shared"):
                continue
            if is_locked(folder / other.stem):
                return False
            other.unlink(missing_ok=True)
            (folder / other.stem).unlink(missing_ok=True)
        path.touch()
        return True

    def _withdraw(self, claim: Claim) -> None:
        """Remove a claim's file.

        Without the guard: garbage collection may close a connection while another holds that.
        """
        if self._folder:
            path = self._path(self._folder, claim)
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise translate(error, str(self._folder)) from None
            with suppress(OSError):  # others share the lock
                path.parent.rmdir()
