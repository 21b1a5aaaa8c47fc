"""GROUP BY over more rows than fit in memory, with a function whose results do not merge.

SELECT doc, avg(score), count(DISTINCT reader) FROM visits GROUP BY doc

An average becomes a sum and a count, which do merge. For any other function the rows are sorted
into groups. A group that is itself too large is read once for each call.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import Batch
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.partial_aggregates import with_merging_calls
from sqlvec.sql.expressions import AggregateCall, ColumnRef
from sqlvec.sql.plan import Aggregate, Columns, Distinct, Plan, Project
from sqlvec.sql.tree import free_columns

_COPIES = 2  # of a group's arguments, about, that a function makes

Summary = Callable[[Batch, Run], Batch]
Summariser = Callable[[Aggregate], Summary]


def compile_large(
    plan: Aggregate, summariser: Summariser
) -> Callable[[spill.Chunks, Run], Iterable[Batch]]:
    """Compile an aggregate of `Given` rows, whose keys and arguments are all columns.

    `summariser` compiles such an aggregate for rows that are in memory.
    """
    given = cast(Given, plan.source)
    if merging := with_merging_calls(plan):
        operator = build(merging, Compiler())
        return lambda chunks, run: operator(given.supply(run, chunks))
    keys, ids = cast(Columns, plan.keys), [column.id for column in given.outputs]
    outputs, summarise = plan.outputs[len(keys) :], summariser(plan)
    if not keys and len(outputs) == 1 and not plan.calls[0].distinct:  # spilling would not help
        return lambda chunks, run: (summarise(spill.hold_all(chunks, ids, _COPIES), run),)
    calls = [
        _compile_call(*pair, given, summariser) for pair in zip(plan.calls, outputs, strict=True)
    ]

    def summarise_one(group: spill.Tape, run: Run) -> Batch:
        row = next(iter(group)).take(np.arange(1))
        columns = {out.id: row.column(key.id) for out, key in zip(plan.outputs, keys, strict=False)}
        for output, call in zip(outputs, calls, strict=True):
            (result,) = call(given.supply(run, group))
            columns[output.id] = result.column(output.id)
        return Batch(1, columns)

    def by_groups(chunks: spill.Chunks, run: Run) -> Iterator[Batch]:
        for rows in spill.groups(chunks, ids, keys):
            yield summarise(rows, run) if isinstance(rows, Batch) else summarise_one(rows, run)

    return by_groups


def _compile_call(
    call: AggregateCall, output: ColumnRef, given: Given, summariser: Summariser
) -> Operator:
    """Compile one call over all the `given` rows, which holds them only if its function must."""
    needed = tuple(column for column in given.outputs if column.id in free_columns(call))
    source: Plan = Distinct(Project(given, needed, needed), needed) if call.distinct else given
    plan = Aggregate(source, (), (replace(call, distinct=False),), (output,))
    if merging := with_merging_calls(plan):
        return build(merging, Compiler())
    rows, ids = build(source, Compiler()), [column.id for column in needed]
    summarise = summariser(Aggregate(given, (), (call,), (output,)))
    return lambda run: (summarise(spill.hold_all(rows(run), ids, _COPIES), run),)
