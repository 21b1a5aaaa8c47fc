"""Limit, which tells its input how many rows are wanted and then stops it.

SELECT nextval('s'), title FROM books ORDER BY title LIMIT 10 OFFSET 20
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, gather
from sqlvec.executor.expressions import Scope, compile_value
from sqlvec.executor.failures import skip
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import group_rows
from sqlvec.executor.project import compile_projection
from sqlvec.executor.run import Run
from sqlvec.executor.sort import Head, compile_top
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.plan import Limit, Plan, Project, Sort


def compile_bounds(plan: Limit, compiler: Compiler) -> Callable[[Run], tuple[int | None, int]]:
    """A run's checked count, which is None for no limit, and offset."""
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
    head = _head_with_ties(plan, compiler) if plan.ties else compile_head(plan.source, compiler)

    def limit(run: Run) -> Iterable[Batch]:
        count, offset = bounds(run)
        if count == 0:
            return ()
        batches = head(run, None if count is None else offset + count)
        return skip(batches, offset) if offset else batches

    return limit


def compile_head(plan: Plan, compiler: Compiler) -> Head:
    """The first rows of `plan`. A Project computes no others, and a Sort orders no others."""
    if isinstance(plan, Sort):
        return compiler.measure(plan, compile_top(plan, compiler))
    if isinstance(plan, Project):
        head, project = compile_head(plan.source, compiler), compile_projection(plan, compiler)
        if project is None:
            return compiler.measure(plan, head)
        return compiler.measure(
            plan, lambda run, count: map(project, head(run, count), repeat(run))
        )
    source = compiler.compile(plan)
    return lambda run, count: source(run) if count is None else _first(source(run), count)


def _first(batches: Iterable[Batch], count: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch if batch.size <= count else batch.take(np.arange(count))
        if (count := count - batch.size) <= 0:
            return


def _head_with_ties(plan: Limit, compiler: Compiler) -> Head:
    source, keys = compiler.compile(plan.source), [key.expression for key in plan.ties]
    evaluate = Scope(column_ids(plan), compiler).columns(keys)

    def head(run: Run, count: int | None) -> Iterable[Batch]:
        rows = gather(source(run), plan.columns)
        if count is None or count >= rows.size:
            return (rows,)
        ids, _ = group_rows([key.type for key in keys], evaluate(rows, run), rows.size)
        ties = np.count_nonzero(ids[count:] == ids[count - 1])
        return (rows.take(np.arange(count + ties)),)

    return head
