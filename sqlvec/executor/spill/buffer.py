"""Rows in memory, charged to their statement."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from operator import attrgetter

import numpy as np

from sqlvec.executor.batch import Batch, Extended, gather
from sqlvec.limits.account import Reservation
from sqlvec.limits.watch import account
from sqlvec.types.base import Array
from sqlvec.types.column import Coded, Column

FEW_ROWS = 1024
_BYTES_PER_ROW = 40  # for the codes and the order that an operator works out
_BYTES_PER_COLUMN = 200  # of each batch, however few its rows

# Batches that have all their columns at hand, and no others. Each is as large as may be held.
Chunks = Iterator[Batch]


def detached(batch: Batch, ids: Iterable[int]) -> Batch:
    """Return a batch that has these columns at hand, and keeps nothing else alive."""
    return Batch(batch.size, {id: _own(batch.column(id)) for id in ids})


def _own(column: Column) -> Column:
    if isinstance(column, Coded) and len(column.dictionary) > column.size:
        return Column(column.values, column.nulls)
    return column


def part(batch: Batch, start: int, stop: int) -> Batch:
    """Return a run of the rows of a detached batch, detached too."""
    if stop - start == batch.size:
        return batch
    return detached(batch.take(np.arange(start, stop)), batch.columns)


def pieces(batch: Batch, ids: Iterable[int], most_bytes: int) -> Iterator[Batch]:
    """Yield these columns of `batch`, detached, in runs of rows of about `most_bytes`."""
    batch = detached(batch, ids)
    count = min(batch.footprint() // most_bytes, batch.size)
    if count > 1:
        step = -(-batch.size // count)
        for start in range(0, batch.size, step):  # some may have far more than their share
            rows = part(batch, start, min(start + step, batch.size))
            yield from pieces(rows, rows.columns, most_bytes)
    elif batch.size:
        yield batch


class Buffer:
    """Batches, kept as they come for as long as they surely fit, so that they stay unread.

    After that, the columns `ids` are read and measured, and all else is let go.
    """

    def __init__(self, ids: Collection[int]) -> None:
        self.ids, self.reservation = ids, Reservation(account())
        self.parts: list[Batch] = []
        self.rows = 0
        self.is_detached = False

    def add(self, batch: Batch) -> None:
        if self.is_detached:
            batch = detached(batch, self.ids)
        self.parts.append(batch)
        self.rows += batch.size
        overhead = _BYTES_PER_ROW * batch.size + _BYTES_PER_COLUMN * (1 + len(self.ids))
        self.reservation.resize(self.reservation.size + batch.footprint() + overhead)

    @property
    def may_be_full(self) -> bool:
        return self.reservation.size > self.reservation.allowance

    def is_full(self) -> bool:
        if not self.may_be_full:
            return False
        if not self.is_detached:
            self.is_detached = True
            for batch in draining(self.drain()):
                self.add(batch)
        return self.may_be_full

    def drain(self) -> list[Batch]:
        parts, self.parts, self.rows = self.parts, [], 0
        self.reservation.resize(0)
        return parts

    def gathered(self) -> Batch:
        """Return all the rows as one batch, which bears their charge for as long as it lives."""
        return _Charged(gather(self.parts, ()), self.reservation)

    def chunk(self) -> Batch:
        """Take out all the rows. They are charged until the next are added."""
        parts, self.parts, self.rows = self.parts, [], 0
        return detached(gather(parts, ()), self.ids)


class _Charged(Extended):
    __slots__ = ("reservation",)

    def __init__(self, rows: Batch, reservation: Reservation) -> None:
        super().__init__(rows, {})
        self.reservation = reservation

    def take(self, rows: Array) -> Batch:
        return self.parent.take(rows)


def is_small(batch: Batch) -> bool:
    """Return whether a batch may be held unmeasured, so long as it is the only one."""
    return batch.size <= FEW_ROWS


def hold(
    batches: Iterable[Batch], ids: Collection[int], most_rows: float = math.inf
) -> Batch | Chunks:
    """Return all of `batches` as one, or as chunks if they do not fit.

    With no rows, the batch has no columns.
    """
    rest: Iterator[Batch] = filter(attrgetter("size"), batches)
    if (first := next(rest, None)) is None:
        return Batch(0, {})
    if is_small(first):
        if (second := next(rest, None)) is None:
            return first
        rest = chain(draining([second]), rest)
        del second
    buffer = Buffer(ids)
    buffer.add(first)
    del first
    while not buffer.is_full():
        if (batch := next(rest, None)) is None:
            return buffer.gathered()
        if buffer.rows >= most_rows:
            return _chunks(buffer, chain(draining([batch]), rest), most_rows)
        buffer.add(batch)
    return _chunks(buffer, rest, most_rows)


def _chunks(buffer: Buffer, rest: Iterable[Batch], most_rows: float) -> Chunks:
    for batch in chain(draining(buffer.drain()), rest):
        most_bytes = buffer.reservation.allowance // 4
        for piece in pieces(batch, buffer.ids, most_bytes) if buffer.is_detached else (batch,):
            buffer.add(piece)
            if buffer.is_full() or buffer.rows >= most_rows:
                yield buffer.chunk()
                buffer.reservation.resize(0)
    if buffer.rows:
        yield buffer.chunk()


def draining(batches: list[Batch]) -> Iterator[Batch]:
    """Yield the batches of a list, which lets go of each."""
    batches.reverse()
    while batches:
        yield batches.pop()


def chunks_of(held: Batch | Chunks, ids: Iterable[int]) -> Chunks:
    """Return what `hold` gave as chunks, whichever it is."""
    if isinstance(held, Batch):
        return iter([detached(held, ids)] if held.size else [])
    return held


def hold_all(batches: Iterable[Batch], ids: Collection[int], copies: int = 1) -> Batch:
    """Return all of `batches` as one, for work that cannot spill and makes so many `copies`."""
    held = hold(batches, ids)
    if isinstance(held, Batch):
        return held
    buffer, charged = Buffer(ids), account()
    for chunk in held:
        buffer.add(chunk)
        charged.require((copies - 1) * buffer.reservation.size)
    return buffer.gathered()
