"""A join whose right side does not fit in memory.

Both sides are cut into parts by a hash of their keys, and each pair of parts is joined as usual.
The results are then sorted back into the order of the left rows, on which plans rely.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import Batch, Extended, Paired, narrow, null_rows, pick
from sqlvec.executor.lookup import hashes
from sqlvec.executor.matching import Matcher
from sqlvec.executor.run import Run
from sqlvec.planner.liveness import Liveness
from sqlvec.sql.expressions import ColumnRef, SortKey
from sqlvec.sql.plan import Join, JoinKind
from sqlvec.sql.tree import volatility
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Volatility

_LAST = np.iinfo(np.int64).max  # the position of the right rows that a FULL join adds


class LargeJoin:
    """The right side of a join, spilled. Left rows may be joined with it any number of times."""

    def __init__(
        self, plan: Join, live: Liveness, matcher: Matcher, right: spill.Chunks, run: Run
    ) -> None:
        self._plan, self._matcher = plan, matcher
        self._position = ColumnRef.new(INT8, "position")
        self._left_ids = live.of(plan.left) | {self._position.id}
        self._result_ids = live.of(plan) | {self._position.id}
        # A key that may fail, or differ from one call to the next, cannot choose a row's part.
        self._is_hashed = not matcher.is_lenient and all(
            volatility(key.left) < Volatility.VOLATILE for key in matcher.keys
        )
        ids = live.of(plan.right)
        self._right = spill.Partitions(right, ids, lambda rows: self._hashes(rows, run, False))

    def batches(self, left: Iterable[Batch], run: Run) -> Iterator[Batch]:
        return spill.sort(
            self._in_any_order(left, run), self._result_ids, [SortKey(self._position)]
        )

    def _hashes(self, rows: Batch, run: Run, is_left: bool) -> Array:
        matcher, columns = self._matcher, list[Column]()
        if self._is_hashed:
            columns = (matcher.left_keys if is_left else matcher.right_keys)(rows, run)
        return hashes([key.right.type for key in matcher.keys], columns, rows.size)

    def _in_any_order(self, left: Iterable[Batch], run: Run) -> Iterator[Batch]:
        ids = self._left_ids
        chunks = spill.chunks_of(spill.hold(spill.numbered(left, self._position.id), ids), ids)
        for rows, right in self._right.beside(chunks, ids, lambda x: self._hashes(x, run, True)):
            if rows or self._plan.kind is JoinKind.FULL:
                yield from self._join_parts(rows or (), right, run)

    def _join_parts(self, left: Iterable[Batch], right: spill.Chunks, run: Run) -> Iterator[Batch]:
        plan, kind, ids = self._plan, self._plan.kind, self._left_ids
        matched = np.zeros(left.size if isinstance(left, spill.Tape) else 0, bool)
        for chunk in right:
            yield from self._join_chunk(_with_flags(left, matched), chunk, run)
        for rows, flags in _with_flags(left, matched) if kind is not JoinKind.INNER else ():
            rows = narrow(rows, (flags if kind is JoinKind.SEMI else ~flags).nonzero()[0])
            yield Paired(rows, ids, null_rows(plan.right.columns, rows.size))

    def _join_chunk(
        self, left: Iterable[tuple[Batch, Array]], chunk: Batch, run: Run
    ) -> Iterator[Batch]:
        """Yield the pairs with some right rows, and flag the left rows that have any."""
        matcher, kind, ids = self._matcher, self._plan.kind, self._left_ids
        right, is_used = matcher.arrange(chunk, run), np.zeros(chunk.size, bool)
        for rows, flags in left:
            if kind in (JoinKind.SEMI, JoinKind.ANTI):
                if len(undecided := (~flags).nonzero()[0]):
                    flags[undecided] = matcher.has_match(narrow(rows, undecided), right, run)
                continue
            for pairs in matcher.matches(rows, right, run):
                flags[pairs.left_rows] = is_used[pairs.right_rows] = True
                yield Paired(pick(rows, pairs.left_rows), ids, pairs.right)
        if kind is JoinKind.FULL:
            unused = narrow(chunk, (~is_used).nonzero()[0])
            last = {self._position.id: Column(np.full(unused.size, _LAST))}
            yield Paired(
                Extended(null_rows(self._plan.left.columns, unused.size), last), ids, unused
            )


def _with_flags(batches: Iterable[Batch], flags: Array) -> Iterator[tuple[Batch, Array]]:
    """Yield each batch with its own stretch of `flags`."""
    start = 0
    for batch in batches:
        yield batch, flags[start : (start := start + batch.size)]
