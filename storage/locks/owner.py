"""One connection's locks: taking them, and giving them back."""

from __future__ import annotations

import os
import threading
import weakref
from array import array
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sqlvec.storage.failures import translate
from sqlvec.storage.lock_file import LockFile
from sqlvec.storage.locks.backends import Backend
from sqlvec.storage.locks.hints import Hints
from sqlvec.storage.locks.layout import (
    BUCKETS,
    CLAIMED,
    EPOCH,
    FILTER,
    HELD,
    IS_AWAITED,
    LATCH,
    MOST_HINTS,
    MOST_READS,
    READS,
    RECORD,
    WAIT_START,
)
from sqlvec.storage.locks.logs import LogWriter, bucket_of, bucket_of_lock
from sqlvec.storage.locks.modes import CONFLICTS, ENTRIES, ENTRY, Kind, Lock, Mode
from sqlvec.storage.locks.queues import Queues
from sqlvec.storage.locks.reads import Reads
from sqlvec.storage.locks.session_locks import SessionLocks
from sqlvec.storage.locks.table import LockTable
from sqlvec.storage.locks.waiting import Contest, Patience, wait_for_latch

T = TypeVar("T")
Numbers = NDArray[np.int64]

_TABLE, _ROW, _KEY, _EXCLUSIVE = Kind.TABLE, Kind.ROW, Kind.KEY, Mode.EXCLUSIVE
_ACCESS_EXCLUSIVE, _NO_READS = Mode.ACCESS_EXCLUSIVE, array("q", [0] * MOST_READS)
_NO_HINTS = array("q", [0] * MOST_HINTS)
_SIZE, _pack, _number = ENTRY.size, ENTRY.pack, int.from_bytes
_MOST_REMEMBERED = 1 << 12  # entries, beyond which one may be logged twice
_FEW, _AT_ONCE = 24, 1 << 17  # rows or keys: taken one by one, and as one array


class Locks:
    """One connection's locks, which never conflict with each other.

    A transaction's are a stack, so a savepoint is a height. A call returns False only if it may
    not `wait`. If one raises, at any point, the locks are as `release` can put right.
    """

    def __init__(self, table: LockTable) -> None:
        self.patience: Callable[[], Patience] = Patience
        self.held = False  # whether the transaction may have a lock
        self.reads: Reads | None = None  # those that its record shows
        self._remembered: set[bytes] = set()  # of its entries
        self._mutex = threading.Lock()  # which is only a fence
        self._packed = b""
        self.backend = Backend()
        self._join(table)

    def _join(self, table: LockTable) -> None:
        try:
            self._slot = slot = table.register(self.backend.pid)
        except OSError as error:
            raise translate(error, table.database) from None
        self._free = weakref.finalize(self, table.free, slot, os.getpid())
        self._free.atexit = False
        self._use(table, slot)
        self.backend.move_to(self._queues, slot)

    def _use(self, table: LockTable, slot: int) -> None:
        self._table, self._slot, self.cells = table, slot, table.cells
        self._excluded, self.hints = table.excluded, Hints(table, slot)
        self._queues, self._words = Queues(table), table.words(slot)
        self._log, self._session = LogWriter(table, slot, False), SessionLocks(table, slot)
        start = table.offset(slot) + FILTER
        self._filter = memoryview(table.memory)[start : start + BUCKETS]
        self._survey()

    def _survey(self) -> None:
        """Prepare to test a bucket of all other filters at once, as one number."""
        table = self._table
        count, more = table.extent()
        others = _number(bytes(slot != self._slot for slot in range(count)))
        self._memory = table.memory
        self._first, self._end = table.first + FILTER, table.offset(count)
        self._conflicts = {mode: others * modes for mode, modes in CONFLICTS.items()}
        self._more = more

    def _fence(self) -> None:
        """Keep the reads that follow from passing the writes before, as a processor would let them.

        It takes a release and then an acquire of a mutex to do so on ARM.
        """
        with self._mutex:
            pass
        with self._mutex:
            pass

    # One at a time. The buckets are `bucket_of`, spelled out to spare each statement the calls.

    def lock_table(self, table: int, mode: int, wait: bool = True) -> bool:
        entry = _pack(mode, _TABLE, table, 0, 1)
        return entry in self._remembered or self._take(
            entry, table & 63, mode, wait, mode == _ACCESS_EXCLUSIVE
        )

    def lock_table_within(self, table: int, mode: int, timeout: float | None) -> None:
        """Lock a table, with a `timeout` in place of the usual one unless that is None."""
        usual = self.patience
        try:
            if timeout is not None:
                self.patience = lambda: usual()._replace(lock_timeout=timeout)
            self.lock_table(table, mode)
        finally:
            self.patience = usual

    def lock_row(self, table: int, row: int, mode: int, wait: bool = True) -> bool:
        entry = _pack(mode, _ROW, table, row >> 6, 1 << (row & 63))
        bucket = 128 + (37 * table + row & 127)
        return entry in self._remembered or self._take(entry, bucket, mode, wait)

    def lock_key(self, index: int, key: int, wait: bool = True) -> bool:
        """Lock a unique index's key, given as a signed 64-bit hash."""
        entry = _pack(_EXCLUSIVE, _KEY, index, key, 1)
        bucket = 128 + (37 * index + key & 127)
        return entry in self._remembered or self._take(entry, bucket, _EXCLUSIVE, wait)

    def lock(self, lock: Lock, wait: bool = True) -> bool:
        entry, is_table = _pack(*lock), lock.kind == _TABLE
        return entry in self._remembered or self._take(
            entry, bucket_of_lock(lock), lock.mode, wait, is_table
        )

    def note_reads(self, reads: Reads, in_savepoint: bool) -> None:
        """Hold the tables that a statement reads, but go on without any that is busy."""
        if self.reads or in_savepoint or not reads.words or self._excluded[0] & reads.buckets:
            for entry in reads.entries - self._remembered:
                bucket = entry[7] & 63
                is_warned = self._excluded[0] >> bucket & 1
                if is_warned and not self._table.in_bucket(bucket, _ACCESS_EXCLUSIVE, but=-1):
                    self._excluded[0] &= ~(1 << bucket)
                self._take(entry, bucket, Mode.ACCESS_SHARE, False)
        else:
            self.reads, self._words[READS:] = reads, reads.words

    def end_transaction(self) -> None:
        """Release all of the transaction's locks, those of its reads too. It may be repeated."""
        self.reads, self._words[READS:] = None, _NO_READS
        if self.held:
            self.release()

    def table_modes(self, table: int) -> int:
        """Return the modes in which this connection holds a table, as bits."""
        return self._queues.logs.modes(self._slot, Lock(0, _TABLE, table))[0]

    def _take(self, entry: bytes, bucket: int, mode: int, wait: bool, looks: bool = False) -> bool:
        """Claim a lock, and keep it if no filter shows a rival. If it `looks`, it trusts none."""
        words, memory, log = self._words, self._memory, self._log
        count, self.held = words[HELD], True
        try:
            if not log.first <= count < log.end:
                self._slide(count)
            log.window[(at := log.base + _SIZE * count) : at + _SIZE] = entry
            words[CLAIMED] = count + 1
            self._filter[bucket] |= mode
            self._fence()
            others = memory[self._first + bucket : self._end : RECORD]
            if _number(others) & self._conflicts[mode] or memory[self._more] or looks:
                return self._contend(entry, wait)
            words[HELD] = count + 1
        except BaseException:
            words[CLAIMED], words[WAIT_START] = words[HELD], 0
            self._table.ring(self._slot)
            raise
        self._remembered.add(entry)
        return True

    def _contend(self, entry: bytes, wait: bool) -> bool:
        if self._memory[self._more]:
            self._survey()
        words, lock = self._words, Lock._make(ENTRY.unpack(entry))
        contest = Contest(self._queues, self._slot, lock, self._fence)
        if not contest.is_won_at_once():
            if not wait:
                words[CLAIMED] = words[HELD]
                return False
            contest.wait(self.patience())
        words[HELD], words[WAIT_START] = words[CLAIMED], 0
        self._remembered.add(entry)
        return True

    def _slide(self, count: int) -> None:
        self._log.slide(count)
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()

    def latched(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do a moment's work on the counters, while no other connection does."""
        try:
            self._filter[LATCH] = _EXCLUSIVE
            self._fence()
            others = self._memory[self._first + LATCH : self._end : RECORD]
            if _number(others) & self._conflicts[_EXCLUSIVE] or self._memory[self._more]:
                if self._memory[self._more]:
                    self._survey()
                wait_for_latch(self._table, self._slot, self._filter, self._fence, self.patience())
            return work(*arguments)
        finally:
            try:
                self._fence()
            finally:
                self._filter[LATCH] = 0

    # By arrays

    def lock_rows(self, table: int, rows: Numbers, mode: int, wait: bool = True) -> bool:
        """Lock rows in their order. One that may not `wait` stops at the first it cannot have."""
        return self._lock_all(Lock(mode, _ROW, table), rows, wait)

    def lock_keys(self, index: int, keys: Numbers, wait: bool = True) -> bool:
        return self._lock_all(Lock(_EXCLUSIVE, _KEY, index), keys, wait)

    def are_free(self, table: int, rows: Numbers, mode: int) -> NDArray[np.bool_]:
        """Return which rows no other transaction has in a mode that conflicts, and lock none."""
        like = Lock(mode, _ROW, table)
        items, places, bits = _grouped(like, rows)
        is_free: NDArray[np.bool_] = self._taken_bits(like, items, HELD)[places] & bits == 0
        return is_free

    def lock_free_rows(self, table: int, rows: Numbers, mode: int) -> NDArray[np.bool_]:
        """Lock the rows that need no wait, and return which they are."""
        if len(rows) <= _FEW:
            return np.array([self.lock_row(table, r, mode, False) for r in rows.tolist()], np.bool_)
        if len(rows) <= _AT_ONCE:
            is_free = self.are_free(table, rows, mode)
            if not is_free.any() or self._take_array(Lock(mode, _ROW, table), rows[is_free]):
                return is_free
        return np.concatenate(
            [self.lock_free_rows(table, h, mode) for h in np.array_split(rows, 2)]
        )

    def _lock_all(self, like: Lock, numbers: Numbers, wait: bool) -> bool:
        if len(numbers) <= _FEW:
            if like.kind == _KEY:
                return all(self.lock_key(like.object, key, wait) for key in numbers.tolist())
            return all(self.lock_row(like.object, row, like.mode, wait) for row in numbers.tolist())
        if len(numbers) <= _AT_ONCE and self._take_array(like, numbers):
            return True
        return all(self._lock_all(like, half, wait) for half in np.array_split(numbers, 2))

    def _take_array(self, like: Lock, numbers: Numbers) -> bool:
        """Lock all of some rows or keys, if nobody holds, claims or awaits any; or else none."""
        words, numbers = self._words, numbers.astype(np.int64, copy=False)
        items, places, bits = _grouped(like, numbers)
        np.bitwise_or.at(wanted := np.zeros(len(items), np.uint64), places, bits)
        if like.kind == _ROW:  # keys are seldom locked twice, and their logs are long
            wanted &= ~self._queues.logs.bits(self._slot, like, like.mode, items, HELD)
        if not len(items := items[wanted != 0]):
            return True
        entries = np.zeros(len(items), ENTRIES)
        entries["mode"], entries["kind"], entries["object"] = like[:3]
        entries["item"], entries["bits"] = items, (wanted := wanted[wanted != 0])
        self.held = True
        try:
            self._log.write(words[HELD], entries.tobytes())
            words[CLAIMED] = words[HELD] + len(entries)
            buckets = bucket_of(like.kind, like.object, numbers)
            np.frombuffer(self._filter, np.uint8)[buckets] |= like.mode
            self._fence()
            if (self._taken_bits(like, items, CLAIMED) & wanted).any():
                return False
            words[HELD] = words[CLAIMED]
            return True
        finally:
            words[CLAIMED] = words[HELD]

    def _taken_bits(self, like: Lock, items: Numbers, upto: int) -> NDArray[np.uint64]:
        """Return the bits of each item that others have, up to HELD, or want too, up to CLAIMED."""
        table, modes, taken = self._table, CONFLICTS[like.mode], np.zeros(len(items), np.uint64)
        for other in table.having(upto):
            if other != self._slot:
                bits = self._queues.logs.bits(other, like, modes, items, upto)
                if bits.any() and table.is_alive(other):
                    taken |= bits
        for waiter in map(self._queues.waiter, table.having(WAIT_START) if upto == CLAIMED else ()):
            if waiter and waiter.lock[1:3] == like[1:3] and waiter.lock.mode & modes:
                taken[items == waiter.lock.item] |= np.uint64(waiter.lock.bits)
        return taken

    # Releasing

    def mark(self) -> int:
        """Return the place to which `release` can return."""
        return self._words[HELD]

    def release(self, mark: int = 0) -> None:
        """Release the transaction's locks that were taken since a mark. It may be repeated."""
        words = self._words
        if mark and mark >= words[HELD]:
            return
        self._remembered.clear()
        words[HELD] = words[CLAIMED] = mark
        words[EPOCH] += 1
        if words[IS_AWAITED]:
            self._table.ring(self._slot)
        if not mark:
            if self._log.first:
                self._log.shrink()
            self.hints.own[:] = _NO_HINTS
            self._filter[:], words[WAIT_START], self.held = self._session.filter, 0, False

    # Locks that outlast the transaction

    def lock_for_session(self, lock: Lock, wait: bool = True) -> bool:
        """Take an advisory or a table's lock, until it is unlocked as many times."""
        if lock in (times := self._session.times):
            times[lock] += 1
            return True
        mark = self.mark()
        try:
            if is_had := self.lock(lock, wait):
                self._session.add(lock)
                self._fence()
            return is_had
        finally:
            self.release(mark)

    def unlock_for_session(self, lock: Lock) -> bool:
        """Give back a session's lock once, and return whether it was held."""
        if (times := self._session.times.get(lock, 0)) > 1:
            self._session.times[lock] -= 1
        else:
            self._session.remove(lock)
        return times > 0

    def release_session(self) -> None:
        self._session.clear()

    # Ending

    def pack_up(self) -> None:
        """Prepare for `move_to`, before the file is replaced and its lock table wiped."""
        self._packed = b"".join(self._queues.logs.of_transaction(self._slot))
        self.backend.pack_up()

    def move_to(self, table: LockTable) -> None:
        """Carry every lock into the table of a file that has replaced the old one."""
        if table is self._table:
            self.backend.move_to(self._queues, self._slot)
            return
        entries, of_session, self._packed = self._packed, self._session.times, b""
        self._free.detach()  # the old table's memory may be the new one's
        self._remembered.clear()
        self._join(table)
        for lock in map(Lock._make, ENTRY.iter_unpack(entries)):
            self._take(_pack(*lock), bucket_of_lock(lock), lock.mode, True)
        for lock, times in of_session.items():
            self.lock_for_session(lock)
            self._session.times[lock] = times

    def close(self) -> None:
        """Free the record and every lock. It may be repeated."""
        self._leave_record()
        self._free()

    def abandon(self) -> None:
        """Forget the parent's locks without ending them, in a forked child."""
        self._mutex = threading.Lock()
        self._free.detach()
        self._leave_record()

    def _leave_record(self) -> None:
        """Turn to a table of its own, since the record may next be another connection's."""
        self.backend.leave()
        self._use(LockTable(LockFile(), self._table.database, is_single=True), 0)


def _grouped(like: Lock, numbers: Numbers) -> tuple[Numbers, NDArray[np.intp], NDArray[np.uint64]]:
    """Return the sorted items that hold some rows or keys, and each one's item and bit."""
    shift = 6 if like.kind == _ROW else 0
    own, bits = numbers >> shift, np.uint64(1) << (numbers & (1 << shift) - 1).astype(np.uint64)
    if not len(own) or (own[1:] < own[:-1]).any():
        return *np.unique(own, return_inverse=True), bits
    starts = np.flatnonzero(np.append(True, own[1:] != own[:-1]))  # a scan's rows are in order
    return own[starts], np.arange(len(starts)).repeat(np.diff(starts, append=len(own))), bits
