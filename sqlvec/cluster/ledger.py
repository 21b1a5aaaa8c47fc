"""Commits over the shards, one at a time, and the snapshots that are taken between them.

A commit of several shards has two phases. Each prepares; the coordinator's own commit is the
decision; each follows it. After any failure the ledger is *unsettled*, and before anything else
happens every shard ends what it has open, as the coordinator's file says.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count

from sqlvec import errors
from sqlvec.cluster.members import MemberWorkspace, Note, advance_clock, find_lagging, shard_file
from sqlvec.cluster.protocol import Actor, Check, Lease, Stale, call_shards, patiently, send
from sqlvec.storage.two_phase import Member

_POLL = 0.05  # seconds


class Ledger:
    def __init__(self, path: str, shards: Sequence[Actor], epoch: int) -> None:
        self.shards, self._path = shards, path
        self._lock = threading.Lock()
        self._lease: Lease | None = None  # None while it is unsettled
        self._leases = map(partial(Lease, epoch), count())
        self._note = Note("", len(shards), ())  # what the coordinator's would be, were it current
        self._catalog = 0  # its digest
        self._pins: set[int] = set()

    @contextmanager
    def _settled(self, check: Check) -> Iterator[Lease]:
        """Hold off commits for the block, and yield the lease."""
        while not self._lock.acquire(timeout=_POLL):
            check()
        try:
            yield self._lease or self._settle(check)
        finally:
            self._lock.release()

    def _settle(self, check: Check = lambda: None) -> Lease:
        with closing(MemberWorkspace(self._path, False)) as own:
            own.shared.take_snapshot()
            note, self._catalog = own.note(), own.catalog_digest()
        assert note is not None
        lease, pins = next(self._leases), self._pins.copy()
        decisions = {n: (lease, note.clock[n], pins) for n in range(len(self.shards))}
        notes = self._verified(note, call_shards(self.shards, "settle", decisions, check).values())
        clock = max(notes, key=lambda each: each.commit).clock
        self._note = Note(note.database, note.member, clock)
        self._lease = lease
        return lease

    @staticmethod
    def _verified(own: Note, of_shards: Iterable[Note | None]) -> list[Note]:
        notes = [own]
        for shard, note in enumerate(of_shards):
            if note is None or (note.database, note.member) != (own.database, shard):
                raise errors.DataCorrupted(
                    f'"{shard_file(shard)}" is not shard {shard} of this database'
                )
            notes.append(note)
        if late := find_lagging(notes):
            name = "the coordinator's file" if late is own else f'"{shard_file(late.member)}"'
            raise errors.DataCorrupted(
                f"{name} is an older copy than the other files of the sharded database",
                hint="Put the latest one back, or restore a copy made by sqlvec.cluster.to_file.",
            )
        return notes

    def lease(self, check: Check) -> Lease:
        """Return the right to write to the shards.

        Only the holder of the coordinator's write lock may use it.
        """
        with self._settled(check) as lease:
            return lease

    def abort(self) -> None:
        """End the lease, with the write lock held.

        The shards hear of it when they are next needed.
        """
        self._lease = None

    # Snapshots

    def pin(self, catalog: int, check: Check) -> int:
        """Take one on every shard, if the catalog still has this digest. `unpin` must follow."""
        with self._settled(check):
            if catalog != self._catalog:
                raise Stale("the catalog keeps changing")
            self._pins.add(token := secrets.randbits(63))
            try:
                each = dict.fromkeys(range(len(self.shards)), (token, self._pins.copy()))
                self._verified(self._note, call_shards(self.shards, "pin", each, check).values())
            except BaseException:
                self.unpin(token)
                raise
            return token

    def unpin(self, token: int) -> None:
        self._pins.discard(token)
        for shard in self.shards:
            send(shard, "unpin", token)

    # Commits

    def commit(
        self,
        lease: Lease,
        written: Collection[int],
        catalog: int | None,
        own: Member,
        commit_own: Callable[[], None],
    ) -> None:
        """Commit the shards `written` and the coordinator. `catalog` is the digest of a new one.

        A `ConnectionFailure` means that nothing was committed.
        """
        with self._lock:
            self._lease, before = None, self._note
            has_two_phases = len(written) > 1 or catalog is not None
            clock = advance_clock(
                before.clock, [*written, before.member] if has_two_phases else written
            )
            after = Note(before.database, before.member, clock)
            each = {n: (lease, Note(after.database, n, clock)) for n in written}
            if has_two_phases:
                call_shards(self.shards, "prepare", each)
                own.write_note(after.encode())
            commit_own()  # if not the decision, then sequences, which must be ahead of their rows
            try:
                call_shards(self.shards, "commit", each)
            except errors.Error:
                if has_two_phases or self._has_committed(after):
                    return
                raise
            self._lease, self._note = lease, after
            self._catalog = self._catalog if catalog is None else catalog

    def _has_committed(self, expected: Note) -> bool:
        """Return whether a shard that failed while it committed alone did commit."""
        with suppress(errors.Error):
            patiently(self._settle)
            return self._note == expected
        raise errors.TransactionResolutionUnknown(
            "a shard was lost while the statement committed, which it has done wholly or not at all"
        )
