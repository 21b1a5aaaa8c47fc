"""Limit, which tells its input how many rows are wanted and then stops it.

SELECT nextval('s'), title FROM books ORDER BY title LIMIT 10 OFFSET 20
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile
from operator import eq

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, first
from sqlvec.executor.expressions import Scope, compile_value
from sqlvec.executor.failures import skip
from sqlvec.executor.matching import growing_pieces
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.project import compile_projection
from sqlvec.executor.run import Run
from sqlvec.executor.sort import Head, compile_top
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.plan import Filter, Join, Limit, LockRows, Plan, Project, Sort, Unnest
from sqlvec.sql.tree import has_effects
from sqlvec.types.keys import column_keys


def compile_bounds(plan: Limit, compiler: Compiler) -> Callable[[Run], tuple[int | None, int]]:
    """Compile a Limit's checked count, which is None for no limit, and its offset."""
    count_of = None if plan.count is None else compile_value(plan.count, compiler)
    offset_of = None if plan.offset is None else compile_value(plan.offset, compiler)

    def bounds(run: Run) -> tuple[int | None, int]:
        offset = 0 if offset_of is None else offset_of(run) or 0
        if offset < 0:
            raise errors.InvalidRowCountInResultOffsetClause("OFFSET must not be negative")
        count = None if count_of is None else count_of(run)
        if count is not None and count < 0:
            raise errors.InvalidRowCountInLimitClause("LIMIT must not be negative")
        return count, offset

    return bounds


@build.register
def _limit(plan: Limit, compiler: Compiler) -> Operator:
    bounds = compile_bounds(plan, compiler)
    if plan.count is not None and has_effects(plan.source):
        _spare_later_rows(plan.source, compiler)
    head = _head_with_ties(plan, compiler) if plan.ties else compile_head(plan.source, compiler)

    def limit(run: Run) -> Iterable[Batch]:
        count, offset = bounds(run)
        if count == 0:
            return ()
        batches = head(run, None if count is None else offset + count)
        return skip(batches, offset) if offset else batches

    return limit


def _spare_later_rows(plan: Plan, compiler: Compiler) -> None:
    """Keep effects from rows past the limit, as in `WHERE pg_try_advisory_lock(id) LIMIT 1`."""
    while isinstance(plan, Project):  # `compile_head` sees to these
        plan = plan.source
    while isinstance(plan, Project | Filter | Unnest | Join | LockRows):
        compiler.step_into(plan, has_effects)
        plan = plan.left if isinstance(plan, Join) else plan.source


def compile_head(plan: Plan, compiler: Compiler) -> Head:
    """Compile the first rows of `plan`.

    A Project computes no others, and a Sort orders no others.
    """
    compiler.liveness.of(plan)  # as `compile` would
    if isinstance(plan, Sort):
        return compiler.measure(plan, compile_top(plan, compiler))
    if isinstance(plan, Project) and not compiler.sees_writes(plan):
        head, project = compile_head(plan.source, compiler), compile_projection(plan, compiler)
        if project is None:
            return compiler.measure(plan, head)
        return compiler.measure(plan, lambda run, count: project(head(run, count), run))
    source = compiler.compile(plan)
    return lambda run, count: source(run) if count is None else first(source(run), count)


def _head_with_ties(plan: Limit, compiler: Compiler) -> Head:
    source, keys = compiler.compile(plan.source), [key.expression for key in plan.ties]
    evaluate = Scope(column_ids(plan), compiler).columns(keys)
    types = [key.type for key in keys]

    def keys_from(batch: Batch, start: int, run: Run) -> Iterator[tuple[bytes, ...]]:
        for piece in growing_pieces(batch.size - start, 16, 4096):
            columns = evaluate(batch.take(piece + start), run)
            yield from zip(*map(column_keys, types, columns), strict=True)

    def through_ties(run: Run, count: int) -> Iterator[Batch]:
        last = None  # the keys of the row that makes the count
        for batch in source(run):
            stop = min(count, batch.size)
            if batch.size >= count:
                following = keys_from(batch, max(count - 1, 0), run)
                last = next(following) if count else last
                stop += len(list(takewhile(partial(eq, last), following)))
            if stop < batch.size:
                yield batch.take(np.arange(stop))
                return
            yield batch
            count = max(count - stop, 0)

    return lambda run, count: source(run) if count is None else through_ties(run, count)
