"""The locks that outlast a transaction, which are given back in any order."""

from __future__ import annotations

from sqlvec.storage.locks.layout import BUCKETS, SESSION_ENTRIES
from sqlvec.storage.locks.logs import LogWriter, bucket_of_lock
from sqlvec.storage.locks.modes import ENTRY, Lock
from sqlvec.storage.locks.table import LockTable

_NO_LOCK = bytes(ENTRY.size)


class SessionLocks:
    """A session's log. An entry keeps its place, and one that is given back leaves a hole."""

    def __init__(self, table: LockTable, slot: int) -> None:
        self._table, self._slot, self._words = table, slot, table.words(slot)
        self._log = LogWriter(table, slot, of_session=True)
        self.times: dict[Lock, int] = {}  # that each is held
        self.filter = bytearray(BUCKETS)  # with the modes of them all
        self._places: dict[Lock, int] = {}
        self._holes: list[int] = []

    def add(self, lock: Lock) -> None:
        """Log a lock that the connection has been granted."""
        words = self._words
        self.filter[bucket_of_lock(lock)] |= lock.mode
        try:
            if lock not in self._places:
                self._places[lock] = self._holes.pop() if self._holes else words[SESSION_ENTRIES]
            self._log.write(place := self._places[lock], ENTRY.pack(*lock))
            words[SESSION_ENTRIES], self.times[lock] = max(words[SESSION_ENTRIES], place + 1), 1
        except BaseException:
            self.remove(lock)
            raise

    def remove(self, lock: Lock) -> None:
        """Remove a lock, however many times it is held. It may be repeated."""
        self.times.pop(lock, None)
        if (place := self._places.get(lock)) is None:
            return
        if len(self._places) == 1:
            self.clear()
            return
        if is_logged := place < self._words[SESSION_ENTRIES]:
            self._log.write(place, _NO_LOCK)
        del self._places[lock]
        if is_logged:
            self._holes.append(place)
        self._table.ring(self._slot)

    def clear(self) -> None:
        self.times, self._places, self._holes, self._words[SESSION_ENTRIES] = {}, {}, [], 0
        self.filter[:] = bytes(BUCKETS)
        self._table.ring(self._slot)
        self._log.shrink()
