"""A process's view of the lock table's records: whose they are, and whether they are alive."""

from __future__ import annotations

import mmap
import os
import secrets
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress

import numpy as np

from sqlvec import errors
from sqlvec.storage import futex
from sqlvec.storage.failures import translate
from sqlvec.storage.lock_file import LockFile
from sqlvec.storage.locks.cells import Cells
from sqlvec.storage.locks.layout import (
    BELL,
    CELLS,
    EXCLUDED,
    FEWEST_RECORDS,
    FILTER,
    GENERATION,
    HEADER,
    HELD,
    IDLE_SINCE,
    IS_AWAITED,
    PID,
    RECORD,
    TERMINATED,
    TOKEN,
)
from sqlvec.storage.locks.spills import Spills

_MOST_RECORDS = 1 << 14
_CROWD = 32  # connections
_FIRST_BYTE = 1 << 15  # of those whose locks show a record's owner to be alive: past every pin's
_GENERATIONS = (1 << 31) // _MOST_RECORDS - 2  # so that a pid is an int4


@cache
def _masking(modes: int) -> bytes:
    return bytes(value & modes for value in range(256))


class LockTable:
    def __init__(
        self,
        lock_file: LockFile,
        database: str,
        is_single: bool,
        catch_up: Callable[[bool], None] | None = None,
    ) -> None:
        """Join the table in a lock file. If that `is_single`, it will have but one connection.

        The method `catch_up` publishes what a dead process committed, before its locks lapse.
        """
        self._file, self.database = lock_file, database
        self._catch_up = weakref.WeakMethod(catch_up) if catch_up else lambda: None
        self.spills = Spills(None if lock_file.memory is None else database)
        self._growing = threading.RLock()
        if lock_file.memory is None:
            size = HEADER + RECORD * (FEWEST_RECORDS if is_single else _MOST_RECORDS)
            self._start, memory = 0, mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        else:
            self._start, memory = len(lock_file.words) * 8, lock_file.memory
        self.first = self._start + HEADER  # where the records start
        header = memoryview(memory)[self._start + CELLS : self.first]
        self.excluded = memoryview(memory)[self._start + EXCLUDED :][:8].cast("Q")
        self.cells = Cells(header.cast("q"), self.spills)
        self._maps: list[mmap.mmap] = []  # which another thread may be asleep on
        self._adopt(memory, 0)

    def _adopt(self, memory: mmap.mmap, level: int) -> None:
        # Other threads go on meanwhile, so what they read last is set last.
        self.memory = memory
        self._address = np.frombuffer(memory, np.uint8).ctypes.data
        self.all_words = memoryview(memory)[: len(memory) // 8 * 8].cast("q")
        self._maps.append(memory)
        self._level = level

    def extent(self) -> tuple[int, int]:
        """Return how many records there are now, and where the byte is that will tell of more."""
        while self.memory[flag := self._start + (level := self._level) + 1]:
            self._grow(level + 1)
        return FEWEST_RECORDS << level, flag

    def _grow(self, level: int) -> None:
        with self._growing:
            if level > self._level:
                size, memory = self.first + RECORD * (FEWEST_RECORDS << level), self.memory
                try:
                    memory = memory if size <= len(memory) else self._file.map_at_least(size)
                except OSError as error:
                    raise translate(error, self.database) from None
                memory[self._start + level] = 1
                self._adopt(memory, level)

    # Records

    def offset(self, slot: int) -> int:
        return self.first + slot * RECORD

    def words(self, slot: int) -> memoryview:
        start = (self.first + slot * RECORD) >> 3
        return self.all_words[start : start + FILTER // 8]

    def having(self, word: int) -> list[int]:
        """Return the slots in which a word is not 0."""
        end = self.offset(self.extent()[0])
        column = self.all_words[self.first // 8 + word : end // 8 : RECORD // 8]
        return [slot for slot, value in enumerate(column) if value]

    def in_bucket(self, bucket: int, modes: int, but: int) -> list[int]:
        """Return the other slots whose filters have any of the modes in a bucket."""
        count = self.extent()[0]
        column = self.memory[self.first + FILTER + bucket : self.first + count * RECORD : RECORD]
        slots = [*compress(range(count), column.translate(_masking(modes)))]
        if but in slots:
            slots.remove(but)
        return slots

    def is_alive(self, slot: int) -> bool:
        """Return whether a record counts. One that was terminated does until its statement ends."""
        words = self.words(slot)
        if words[TERMINATED] == words[PID] and words[IDLE_SINCE]:
            return False
        if not (is_alive := self._file.is_claimed(_FIRST_BYTE + slot)):
            self._finish_commit_of(slot)
        return is_alive

    def _finish_commit_of(self, slot: int) -> None:
        if self.words(slot)[HELD] and (catch_up := self._catch_up()):
            catch_up(True)

    def register(self, pid: int = 0) -> int:
        """Claim an empty record, and return its slot. It keeps an earlier `pid` if it can."""
        wanted = (pid - 1) % _MOST_RECORDS if pid else None
        slot = next((each for each in self._candidates(wanted) if self._claim(each)), None)
        if slot is None:
            raise errors.TooManyConnections(f"more than {_MOST_RECORDS} connections are open")
        try:
            self._finish_commit_of(slot)
            self._wipe(slot)
        except BaseException:
            self._file.give_back(_FIRST_BYTE + slot)
            raise
        words = self.words(slot)
        generation = (
            pid // _MOST_RECORDS if slot == wanted else words[GENERATION] % _GENERATIONS + 1
        )
        words[GENERATION], words[TOKEN] = generation, secrets.randbits(63)
        words[PID] = generation * _MOST_RECORDS + slot + 1
        return slot

    def _claim(self, slot: int) -> bool:
        while slot >= (count := self.extent()[0]):
            self._grow((count // FEWEST_RECORDS).bit_length())
        return self._file.claim(_FIRST_BYTE + slot)

    def _candidates(self, wanted: int | None) -> Iterator[int]:
        """Yield slots, low ones first, and without a system call for each of a crowd."""
        if wanted is not None:
            yield wanted
        yield from range(few := min(count := self.extent()[0], _CROWD))
        yield from sorted(range(few, count), key=set(self.having(PID)).__contains__)
        yield from range(count, _MOST_RECORDS)

    def _wipe(self, slot: int) -> None:
        words, start = self.words(slot), self.offset(slot)
        token, words[PID] = words[TOKEN], 0
        # Not the bell, or a waiter could sleep through this.
        self.memory[start + 8 * TOKEN : start + 8 * BELL] = bytes(8 * (BELL - TOKEN))
        self.ring(slot)
        self.memory[start + 8 * IS_AWAITED : start + RECORD] = bytes(RECORD - 8 * IS_AWAITED)
        for of_session in (False, True) if token else ():
            self.spills.remove((token, of_session))

    def free(self, slot: int, process: int) -> None:
        """Give up a record with all of its locks, unless it is a forked child's parent's."""
        if process == os.getpid() and self._file.owns(_FIRST_BYTE + slot):
            self._wipe(slot)
            self._file.give_back(_FIRST_BYTE + slot)

    # Waking

    def ring(self, slot: int) -> None:
        """Wake those who wait for a record's owner."""
        words = self.words(slot)
        if words[IS_AWAITED]:
            words[IS_AWAITED], words[BELL] = 0, (words[BELL] + 1) % (1 << 31)
            futex.wake(self._address + self.offset(slot) + 8 * BELL)

    def listen(self, slot: int) -> int:
        """Ask a record's owner to ring, and return what `sleep` needs."""
        words = self.words(slot)
        seen, words[IS_AWAITED] = words[BELL], 1
        return seen

    def sleep(self, slot: int, seen: int, seconds: float, waited: float) -> None:
        futex.sleep(self._address + self.offset(slot) + 8 * BELL, seen, seconds, waited)
