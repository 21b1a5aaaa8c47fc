"""Which rows of a table the commits since some snapshot have changed.

A writer asks this of each row that it locks, since a slot alone does not tell: its row may have
been updated, or deleted and replaced. The tail's records answer for small writes. A commit that
replaces them, with a seal or a large write, leaves their slots and its own under `HISTORY_ROOT`:

    the directory    by the root that such a commit made: its number, and the block of its steps
    a step           a root, and the slots that the commit after it changed; the newest comes first

An entry is dropped once no connection reads an earlier commit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from sqlvec.schema import TableDef
from sqlvec.storage.drafts import Draft, Roots
from sqlvec.storage.layout import HISTORY_ROOT
from sqlvec.tables.sealed import NO_SLOTS, SealedRecord
from sqlvec.tables.tail import StoredRows
from sqlvec.types.base import Array

Decoded = Callable[[int, Callable[[memoryview], Any]], Any]  # given a block and its decoder
Directory = dict[int, tuple[int, int]]

_NIL = msgspec.Raw(msgspec.msgpack.encode(None))


class Step(msgspec.Struct, frozen=True, array_like=True):
    previous: int
    rows: dict[int, bool]  # by slot, whether the row was deleted
    changed: bytes = b""  # more slots, as the i64 start and stop of each run
    deleted: bytes = b""


class SealedWrites(msgspec.Struct, frozen=True, eq=False):
    """The rows that a transaction has written into a table's blocks: the last, and the earlier."""

    table: TableDef
    earlier: SealedWrites | None
    changed: Array  # with the inserted and the deleted
    deleted: Array


class RecordOutline(msgspec.Struct, frozen=True, array_like=True, tag=1):
    """A `TailRecord` whose values are left encoded."""

    previous: int
    count: int
    reused: int
    end: int
    rows: dict[int, msgspec.Raw]


decode_outline = msgspec.msgpack.Decoder(SealedRecord | RecordOutline).decode
_decode_directory = msgspec.msgpack.Decoder(Directory).decode
_decode_steps = msgspec.msgpack.Decoder(list[Step]).decode


class Changes:
    """The rows that have changed between two committed versions of a table."""

    def __init__(self, root: int) -> None:
        self._root = root  # of the later version
        self._rows: dict[int, bool] = {}
        self._changed = self._deleted = NO_SLOTS  # runs
        self.is_everything = False  # the table has been truncated, rewritten or dropped

    def extend_to(self, root: int, roots: Roots, decoded: Decoded) -> None:
        """Add the changes up to a later `root`, which is one of `roots`."""
        if root == self._root:
            return
        for step in _steps_back(root, _directory(roots, decoded), decoded):
            for slot, is_deleted in step.rows.items():
                self._rows[slot] = is_deleted or self._rows.get(slot, False)
            if step.changed:
                self._changed = _union(self._changed, np.frombuffer(step.changed, "<i8"))
                self._deleted = _union(self._deleted, np.frombuffer(step.deleted, "<i8"))
            if step.previous == self._root:
                break
        else:
            self.is_everything = True
        self._root = root

    def __contains__(self, slot: int) -> bool:
        if slot in self._rows or self.is_everything:
            return True
        return bool(len(self._changed) and self._changed.searchsorted(slot, "right") & 1)

    def has_any(self, slots: Sequence[int] | Array) -> bool:
        if isinstance(slots, np.ndarray):
            return bool(self.among(slots)[0].any())
        return any(map(self.__contains__, slots))

    def is_deleted(self, slot: int) -> bool:
        if self._rows.get(slot) or self.is_everything:
            return True
        return bool(len(self._deleted) and self._deleted.searchsorted(slot, "right") & 1)

    def among(self, slots: Array) -> tuple[Array, Array]:
        """Return masks of the slots that have changed, and of those whose row has been deleted."""
        if self.is_everything:
            return np.ones(len(slots), bool), np.ones(len(slots), bool)
        is_changed = (self._changed.searchsorted(slots, "right") & 1).astype(bool)
        is_deleted = (self._deleted.searchsorted(slots, "right") & 1).astype(bool)
        if not self._rows.keys().isdisjoint(listed := slots.tolist() if self._rows else []):
            is_changed |= [slot in self._rows for slot in listed]
            is_deleted |= [self._rows.get(slot, False) for slot in listed]
        return is_changed, is_deleted


def _directory(roots: Roots, decoded: Decoded) -> Directory:
    return decoded(roots[HISTORY_ROOT], _decode_directory) if HISTORY_ROOT in roots else {}


def _decode_step(payload: memoryview) -> Step | None:
    """Return the step of a tail record, or None for a sealed one."""
    if isinstance(record := decode_outline(payload), SealedRecord):
        return None
    return Step(record.previous, {slot: row == _NIL for slot, row in record.rows.items()})


def _steps_back(root: int, directory: Directory, decoded: Decoded) -> Iterator[Step]:
    """Yield the steps that led to a root, newest first, as far as they are known."""
    while root and root not in directory:
        if (step := decoded(root, _decode_step)) is None:
            return
        yield step
        root = step.previous
    while root in directory:
        yield from (steps := decoded(directory[root][1], _decode_steps))
        root = steps[-1].previous


def step_of(writes: SealedWrites | None, rows: StoredRows) -> Step:
    """Return a transaction's changes to a table, but for the root that they come after."""
    changed, deleted = [NO_SLOTS], [NO_SLOTS]
    while writes is not None:
        changed.append(writes.changed)
        deleted.append(writes.deleted)
        writes = writes.earlier
    few = {slot: row is None for slot, row in rows.items()}
    return Step(0, few, _runs(changed).tobytes(), _runs(deleted).tobytes())


def record(draft: Draft, own: dict[int, Step]) -> None:
    """Keep the steps of the tables whose tails a commit replaces, given its own for each."""
    directory = _directory(draft.roots, draft.decoded)
    kept = {root: x for root, x in directory.items() if draft.oldest_read < x[0] <= draft.commit}
    is_read_earlier = draft.oldest_read < draft.commit - 1
    for oid, step in own.items():
        steps = [msgspec.structs.replace(step, previous=draft.committed[oid])]
        earlier = _steps_back(steps[0].previous, directory, draft.decoded)
        while steps[-1].previous not in directory and (
            (is_read_earlier or steps[-1].previous != draft.published.get(oid))
            and (found := next(earlier, None))
        ):
            steps.append(found)
        kept[draft.roots[oid]] = draft.commit, draft.write(msgspec.msgpack.encode(steps), ())
    children = [block for _, block in kept.values()]
    draft.roots[HISTORY_ROOT] = draft.write(msgspec.msgpack.encode(kept), children)


def _runs(parts: Sequence[Array]) -> Array:
    """Return the start and the stop of each run of these slots, in one ascending array."""
    slots = np.sort(np.concatenate(parts), kind="stable")
    return _joined(slots, slots + 1)


def _union(runs: Array, others: Array) -> Array:
    both = np.concatenate([runs, others])
    return _joined(np.sort(both[::2]), np.sort(both[1::2]))


def _joined(starts: Array, stops: Array) -> Array:
    """Return the runs that ascending starts and stops cover."""
    if not len(starts):
        return NO_SLOTS
    gaps = np.flatnonzero(starts[1:] > stops[:-1])
    edges = starts[np.append(0, gaps + 1)], stops[np.append(gaps, -1)]
    return np.stack(edges, axis=1).ravel().astype("<i8")
