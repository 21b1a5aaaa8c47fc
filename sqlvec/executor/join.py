"""Joins of every kind. All but FULL keep the order of their left rows.

    SELECT * FROM chunks c LEFT JOIN docs d ON d.id = c.doc AND d.at < c.at
    SELECT * FROM queries q, LATERAL (SELECT id FROM docs ORDER BY e <=> q.e LIMIT 3) best

The first gathers its right side once; see `matching.py` and `large_join.py`.
The second runs it for each left row.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import (
    BATCH_ROWS,
    NO_ROWS,
    Batch,
    Padded,
    Paired,
    gather,
    narrow,
    null_rows,
    pick,
)
from sqlvec.executor.index_scan import compile_lookups
from sqlvec.executor.large_join import LargeJoin
from sqlvec.executor.matching import Candidates, Matcher, Matches, RightSide, bounded_matches
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.outer import remembered
from sqlvec.executor.run import Run
from sqlvec.executor.search.lateral import compile_searches
from sqlvec.executor.unnest import compile_expansion
from sqlvec.planner.access import IndexScan
from sqlvec.planner.analysis import column_ids, is_volatile
from sqlvec.sql.plan import Filter, Join, JoinKind, Unnest, Values
from sqlvec.sql.tree import conjunction, conjuncts, free_columns
from sqlvec.types.base import Array

_FILTERS = (JoinKind.SEMI, JoinKind.ANTI)


@build.register
def _join(plan: Join, compiler: Compiler) -> Operator:
    left_ids, right_ids = column_ids(plan.left), column_ids(plan.right)
    left = compiler.compile(plan.left)
    if lateral_ids := free_columns(plan.right) & left_ids:
        return _lateral_join(plan, left, sorted(lateral_ids), compiler)
    right, live = compiler.compile(plan.right), compiler.liveness
    matcher = Matcher(plan.condition, left_ids, right_ids, compiler)

    def arrange(run: Run) -> RightSide | LargeJoin:
        rows = spill.hold(right(run), live.of(plan.right))
        if not isinstance(rows, Batch):
            return LargeJoin(plan, live, matcher, rows, run)
        return matcher.arrange(rows if rows.size else gather((), plan.right.columns), run)

    return _gathered_join(plan, left, remembered(plan.right, arrange), matcher)


def _gathered_join(
    plan: Join, left: Operator, right_side: Callable[[Run], RightSide | LargeJoin], matcher: Matcher
) -> Operator:
    kind, left_ids = plan.kind, matcher.left_ids

    def join(run: Run) -> Iterator[Batch]:
        for batch in (batches := iter(left(run))):
            if not batch.size:
                continue
            if isinstance(right := right_side(run), LargeJoin):
                yield from right.batches(chain([batch], batches), run)
                return
            if not right.rows.size and kind in (JoinKind.INNER, JoinKind.SEMI):
                return
            if kind in _FILTERS:
                yield _filtered(kind, batch, matcher.has_match(batch, right, run))
            else:
                yield from _joined(kind, batch, left_ids, matcher.matches(batch, right, run))

    def full_join(run: Run) -> Iterator[Batch]:
        if isinstance(right := right_side(run), LargeJoin):
            yield from right.batches(left(run), run)
            return
        matched = np.zeros(right.rows.size, bool)

        def note(matches: Matches) -> Matches:
            matched[matches.right_rows] = True
            return matches

        for batch in left(run):
            yield from _joined(kind, batch, left_ids, map(note, matcher.matches(batch, right, run)))
        if len(rows := (~matched).nonzero()[0]):
            yield Paired(
                null_rows(plan.left.columns, len(rows)), left_ids, narrow(right.rows, rows)
            )

    return full_join if kind is JoinKind.FULL else join


def _lateral_join(plan: Join, left: Operator, ids: list[int], compiler: Compiler) -> Operator:
    kind, left_ids = plan.kind, column_ids(plan.left)
    inner, terms = plan.right, conjuncts(plan.condition)
    while isinstance(inner, Filter):
        terms = [inner.condition, *terms]
        inner = inner.source
    if isinstance(inner, Unnest) and inner.source == Values((), ((),)):
        candidates, condition = _from_functions(inner, left_ids, compiler), conjunction(terms)
    elif isinstance(inner, IndexScan) and inner.equal_keys and not is_volatile(plan.right):
        candidates, condition = compile_lookups(inner, left_ids, compiler), conjunction(terms)
    elif searches := compile_searches(plan.right, left_ids, compiler):
        candidates, condition = searches, plan.condition
    else:
        candidates, condition = _row_by_row(plan, ids, compiler), plan.condition
    matcher = Matcher(condition, left_ids, column_ids(plan.right), compiler, hashed=False)

    def join(run: Run) -> Iterator[Batch]:
        for batch in left(run):
            found = chain.from_iterable(map(bounded_matches, candidates(batch, run)))
            pieces = (matcher.passing(batch, pairs, run) for pairs in found)
            if kind not in _FILTERS:
                yield from _joined(kind, batch, left_ids, pieces)
                continue
            matched = np.zeros(batch.size, bool)
            for matches in pieces:
                matched[matches.left_rows] = True
            yield _filtered(kind, batch, matched)

    return join


def _from_functions(right: Unnest, left_ids: frozenset[int], compiler: Compiler) -> Candidates:
    """Compile the right side of `LEFT JOIN unnest(tags)`.

    It can take its arguments a batch at a time.
    """
    expand, metrics = compile_expansion(right, left_ids, compiler), compiler.metrics_of(right)

    def candidates(batch: Batch, run: Run) -> Iterator[Matches]:
        if metrics:
            metrics.loops += batch.size
        for rows, results in expand(batch, run):
            if metrics:
                metrics.rows += results.size
            yield Matches(rows, results, NO_ROWS, int(rows[-1]))
        yield Matches(NO_ROWS, gather((), right.columns), NO_ROWS, batch.size)

    return candidates


def _row_by_row(plan: Join, ids: list[int], compiler: Compiler) -> Candidates:
    right = compiler.compile(plan.right)
    first_is_enough = plan.kind in _FILTERS and plan.condition is None

    def candidates(batch: Batch, run: Run) -> Iterator[Matches]:
        owners: list[int] = []
        parts: list[Batch] = []
        # Few left rows at first, in case a LIMIT needs no more.
        held, due = 0, 16

        def flush(finished: int) -> Matches:
            left_rows = np.repeat(np.array(owners, np.intp), [part.size for part in parts])
            found = Matches(left_rows, gather(parts, plan.right.columns), NO_ROWS, finished)
            owners.clear()
            parts.clear()
            return found

        columns = [batch.column(id).tolist() for id in ids]
        for row, values in enumerate(zip(*columns, strict=True)):
            run.host.check_for_interrupt()
            if row == due:
                yield flush(row)
                held, due = 0, row + min(row, 4096)
            outer = dict(zip(ids, values, strict=True))
            run.outer.update(outer)
            for part in right(run):
                if not part.size:
                    continue
                owners.append(row)
                parts.append(part)
                if first_is_enough:
                    break
                if (held := held + part.size) >= BATCH_ROWS:
                    yield flush(row)
                    held = 0
                    run.outer.update(outer)  # a subquery further up may have bound the same ids
        yield flush(batch.size)

    return candidates


def _filtered(kind: JoinKind, left: Batch, matched: Array) -> Batch:
    return narrow(left, (matched if kind is JoinKind.SEMI else ~matched).nonzero()[0])


def _joined(
    kind: JoinKind, left: Batch, left_ids: frozenset[int], pieces: Iterable[Matches]
) -> Iterator[Batch]:
    """Yield the pairs as rows. An outer join adds the left rows without any, each in its place."""
    matched, done = np.zeros(left.size, bool), 0
    for rows, right, _, finished in pieces:
        if kind is not JoinKind.INNER:
            matched[rows] = True
            lonely, done = done + (~matched[done:finished]).nonzero()[0], finished
            if len(lonely):
                places = rows.searchsorted(lonely)
                right = Padded(right, np.insert(np.ones(len(rows), bool), places, False))
                rows = np.insert(rows, places, lonely)
        if len(rows):
            is_whole = len(rows) == left.size and bool((rows[1:] > rows[:-1]).all())
            yield Paired(left if is_whole else pick(left, rows), left_ids, right)
