"""Which rows of a gathered right side go with the rows of each left batch.

Equalities between the sides are looked up, which leaves each left row a run of candidates.
Without any, its run is the whole right side. The rest of the condition is then tested on the
pairs, a bounded number at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import BATCH_ROWS, NO_ROWS, Batch, Paired, bounded, pick
from sqlvec.executor.expressions import Condition, Scope, compile_condition
from sqlvec.executor.failures import bisect_failure
from sqlvec.executor.lookup import Lookup, as_equality
from sqlvec.executor.operator import Compiler
from sqlvec.executor.ordering import Codes, stable_order
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import cannot_raise
from sqlvec.planner.postponement import Lenient
from sqlvec.sql.expressions import Expr
from sqlvec.sql.tree import conjunction, conjuncts
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.registry import Volatility


class Key(NamedTuple):
    left: Expr
    right: Expr
    nulls_match: bool


class Matches(NamedTuple):
    """Some matching pairs, in the order of their left rows."""

    left_rows: Array
    right: Batch  # a row for each pair
    right_rows: Array  # where those are in the gathered side, if there is one
    finished: int  # the left rows before this one have no more matches to come


# For a left batch, the pairs that a lateral right side gives, before the condition is tested.
Candidates = Callable[[Batch, Run], Iterator[Matches]]


def bounded_matches(matches: Matches) -> Iterator[Matches]:
    """Yield the candidates of a lateral join in parts, whose right rows are `bounded`."""
    left_rows, stop = matches.left_rows, 0
    for right in bounded(matches.right):
        start, stop = stop, stop + right.size
        finished = left_rows.item(stop) if stop < len(left_rows) else matches.finished
        yield Matches(left_rows[start:stop], right, NO_ROWS, finished)


def growing_pieces(size: int, first: int, most: int) -> Iterator[Array]:
    """Yield the positions of `size` left rows; few at first, in case a LIMIT needs no more."""
    start = 0
    while start < size:
        stop = min(start + min(max(3 * start, first), most), size)
        yield np.arange(start, stop)
        start = stop


class RightSide:
    """The gathered rows, arranged so that those with equal keys are one run."""

    def __init__(self, rows: Batch, keys: Sequence[Key], columns: Sequence[Column]) -> None:
        self.rows = rows
        self.key_columns = columns
        self.lookup: Lookup | None = None
        if keys:
            types = [key.right.type for key in keys]
            self.lookup = Lookup(types, columns, [key.nulls_match for key in keys])

    @cached_property
    def arrangement(self) -> tuple[Array, Array]:
        """The rows in order of their keys' codes, and where each code's run starts."""
        assert self.lookup is not None
        codes, counts = self.lookup.codes, self.lookup.counts
        order = stable_order(Codes(codes + 1, len(counts)))  # rows without a code come first
        return order[len(order) - counts.sum() :], np.cumsum(counts) - counts

    def runs(self, columns: Sequence[Column], size: int) -> tuple[Array, Array]:
        """Return the start and length of each left row's run of candidates, given its keys."""
        if self.lookup is None:
            return np.zeros(size, np.intp), np.full(size, self.rows.size)
        codes = self.lookup.find(columns)
        return self.arrangement[1][codes], self.lookup.counts[codes]

    def rows_at(self, positions: Array) -> Array:
        return positions if self.lookup is None else self.arrangement[0][positions]


class Matcher:
    """A condition over two sides, split into `keys` and a residual."""

    def __init__(
        self,
        condition: Expr | None,
        left_ids: frozenset[int],
        right_ids: frozenset[int],
        compiler: Compiler,
        hashed: bool = True,
    ) -> None:
        self.left_ids = left_ids
        left, right = Scope(left_ids, compiler), Scope(right_ids, compiler)
        self.keys: list[Key] = []
        terms, others = conjuncts(condition), []
        # Then a row whose key fails is paired with every row, and all the terms are tested.
        self.is_lenient = any(isinstance(term, Lenient) for term in terms)
        for term in terms:
            may_be_key = hashed and (not self.is_lenient or _is_harmless(term))
            if key := may_be_key and _as_key(term, left, right):
                self.keys.append(key)
            if not key or self.is_lenient:
                others.append(term)
        self.left_keys = left.columns(key.left for key in self.keys)
        self.right_keys = right.columns(key.right for key in self.keys)
        self.residual: Condition | None = None
        if (residual := conjunction(others)) is not None:
            self.residual = compile_condition(residual, left_ids | right_ids, compiler)

    def arrange(self, right: Batch, run: Run) -> RightSide:
        try:
            return RightSide(right, self.keys if right.size else (), self.right_keys(right, run))
        except errors.ROW_ERRORS:
            if not self.is_lenient:
                raise
            return RightSide(right, (), ())

    def passing(self, left: Batch, candidates: Matches, run: Run) -> Matches:
        """Return those of `candidates` that meet the residual condition."""
        left_rows, right, right_rows, finished = candidates
        if self.residual is None or not right.size:
            return candidates
        kept = self.residual(Paired(pick(left, left_rows), self.left_ids, right), run)
        if len(kept) == right.size:
            return candidates
        right_rows = right_rows[kept] if len(right_rows) else right_rows
        return Matches(left_rows[kept], right.take(kept), right_rows, finished)

    def matches(self, left: Batch, right: RightSide, run: Run) -> Iterator[Matches]:
        """Return every matching pair. The last item has finished all of `left`."""
        starts, lengths = self._runs(left, right, run)
        return self._matches_in_runs(left, right, starts, lengths, run)

    def has_match(self, left: Batch, right: RightSide, run: Run) -> Array:
        """Return a mask of the left rows that have a match."""
        if self.residual is None and right.lookup is not None:
            return right.lookup.contains(self.left_keys(left, run))
        starts, lengths = self._runs(left, right, run)
        if self.residual is None:
            return lengths > 0
        # One match is enough, so try a few candidates of every row, then more of those still open.
        matched, step = np.zeros(left.size, bool), 1
        while open_rows := int(np.count_nonzero(lengths)):
            step = max(step, 1024 // open_rows)
            tried = np.minimum(lengths, step)
            for matches in self._matches_in_runs(left, right, starts, tried, run):
                matched[matches.left_rows] = True
            starts, lengths, step = starts + tried, np.where(matched, 0, lengths - tried), 2 * step
        return matched

    def _runs(self, left: Batch, right: RightSide, run: Run) -> tuple[Array, Array]:
        try:
            return right.runs(self.left_keys(left, run) if right.lookup else (), left.size)
        except errors.ROW_ERRORS as error:
            if not self.is_lenient:
                raise
            keyed = len(right.arrangement[0])
            starts, lengths = np.zeros(left.size, np.intp), np.full(left.size, keyed)
            for rows, keys in bisect_failure(self.left_keys, left, run, error):
                if isinstance(keys, list):
                    starts[rows], lengths[rows] = right.runs(keys, len(rows))
            return starts, lengths

    def _matches_in_runs(
        self, left: Batch, right: RightSide, starts: Array, lengths: Array, run: Run
    ) -> Iterator[Matches]:
        for left_rows, positions, finished in expand_runs(starts, lengths):
            run.host.check_for_interrupt()
            rows = right.rows_at(positions)
            yield self.passing(
                left, Matches(left_rows, pick(right.rows, rows), rows, finished), run
            )


def _is_harmless(term: Expr) -> bool:
    return isinstance(term, Lenient) or cannot_raise(term)


def _as_key(term: Expr, left: Scope, right: Scope) -> Key | None:
    if (equality := as_equality(term.condition if isinstance(term, Lenient) else term)) is None:
        return None
    a, b, nulls_match = equality
    for ours, theirs in ((a, b), (b, a)):
        reads = right.reads(theirs)
        if (
            right.varies(theirs)
            and reads.volatility < Volatility.VOLATILE
            # No outer reference, so that the arranged side serves every outer row.
            and reads.columns <= right.available
            and right.available.isdisjoint(left.reads(ours).columns)
        ):
            return Key(ours, theirs, nulls_match)
    return None


def expand_runs(starts: Array, lengths: Array) -> Iterator[tuple[Array, Array, int]]:
    """Yield every position of every run, with the run's number, at most a batch at a time.

    Each piece also says how many runs are now complete. There is always at least one piece.
    """
    if lengths.max(initial=0) <= 1:
        runs = lengths.nonzero()[0]
        yield runs, (starts[runs] if len(runs) else NO_ROWS), len(lengths)
        return
    ends = np.cumsum(lengths)
    begins, total = ends - lengths, int(ends[-1])
    for low in range(0, total, BATCH_ROWS):
        high = min(low + BATCH_ROWS, total)
        first, last = ends.searchsorted([low, high], side="right").tolist()
        part = slice(first, last + 1)
        sizes = np.minimum(ends[part], high) - np.maximum(begins[part], low)
        runs = np.repeat(np.arange(first, first + len(sizes)), sizes)
        yield runs, np.arange(low, high) + np.repeat(starts[part] - begins[part], sizes), last
