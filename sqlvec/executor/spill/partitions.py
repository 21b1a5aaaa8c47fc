"""The two sides of a join, each cut by a hash of its keys, so that the parts can meet in memory."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, pairwise

import numpy as np

from sqlvec.executor.batch import Batch
from sqlvec.executor.spill.buffer import Chunks, chunks_of, hold
from sqlvec.executor.spill.file import TemporaryFile
from sqlvec.executor.spill.tape import Tape
from sqlvec.limits.account import Reservation
from sqlvec.limits.watch import account
from sqlvec.types.base import Array

_BITS = 8  # of the hash, which choose a row's bucket
_BYTES_PER_ROW = 64  # of a hash table

Hashes = Callable[[Batch], Array]  # 64 unsigned bits a row, of which the highest are the best


class Partitions:
    """The right side of a join, in a temporary file."""

    def __init__(self, chunks: Chunks, ids: Collection[int], hashes: Hashes) -> None:
        self._ids, self._parts = ids, list[list[Tape]]()
        self._part_of_bucket = np.zeros(1 << _BITS, np.uint8)
        # Its size is not known yet, so the buckets are many. Neighbours that fit make one part.
        room, size = Reservation(account()).allowance * 3 // 4, 0
        buckets = _distribute(chunks, ids, partial(_buckets, hashes))
        for bucket, tape in sorted(buckets.items()):
            more = tape.footprint + _BYTES_PER_ROW * tape.size
            if not self._parts or size + more > room:
                self._part_of_bucket[bucket:], size = len(self._parts), 0
                self._parts.append([])
            self._parts[-1].append(tape)
            size += more

    def beside(
        self, chunks: Chunks, ids: Collection[int], hashes: Hashes
    ) -> Iterator[tuple[Tape | None, Chunks]]:
        """Cut the left side alike. Yield each part of it, if any, with the right rows for it.

        Those are several chunks only if many have one key, or there are very many.
        """
        lefts = _distribute(chunks, ids, lambda rows: self._part_of_bucket[_buckets(hashes, rows)])
        for number, tapes in enumerate(self._parts):
            yield lefts.get(number), self._chunks(tapes)

    def _chunks(self, tapes: list[Tape]) -> Chunks:
        reservation = Reservation(account())
        held = hold(chain.from_iterable(tapes), self._ids)
        for chunk in chunks_of(held, self._ids):
            reservation.resize(_BYTES_PER_ROW * chunk.size)
            yield chunk


def _buckets(hashes: Hashes, rows: Batch) -> Array:
    return (hashes(rows) >> np.uint64(64 - _BITS)).astype(np.uint8)


def _distribute(
    chunks: Chunks, ids: Collection[int], numbers_of: Callable[[Batch], Array]
) -> dict[int, Tape]:
    """Write each row to the tape with its number. Rows on one tape keep their order."""
    file, tapes = TemporaryFile(), dict[int, Tape]()
    for chunk in chunks:
        numbers = numbers_of(chunk)
        order = numbers.argsort(kind="stable")
        for number, (start, stop) in enumerate(pairwise([0, *np.bincount(numbers).cumsum()])):
            if start < stop:
                tape = tapes.setdefault(number, Tape(ids, file))
                tape.write([chunk.take(order[start:stop])])
        del chunk  # or it would be held beside the next
    return tapes
