"""DISTINCT and the set operations, which all come down to numbering equal rows.

SELECT DISTINCT ON (doc) * FROM chunks ORDER BY doc, score DESC
SELECT id FROM docs EXCEPT SELECT doc FROM chunks
"""

from collections.abc import Iterable, Iterator

import numpy as np

from sqlvec.executor.batch import Batch, Renamed, gather, narrow
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, distinct_rows, group_rows, stable_order
from sqlvec.executor.run import Run
from sqlvec.sql.plan import Columns, Distinct, Plan, SetOperation
from sqlvec.types.base import Array


@build.register
def _distinct(plan: Distinct, compiler: Compiler) -> Operator:
    operands = Operands(plan.source, compiler)
    ids, types = operands.ids(plan.keys), [key.type for key in plan.keys]

    def distinct(run: Run) -> Iterable[Batch]:
        rows = gather(operands.batches(run), ())
        if rows.size <= 1:
            return (rows,) if rows.size else ()
        return (narrow(rows, distinct_rows(types, map(rows.column, ids), rows.size)),)

    return distinct


def compile_as(plan: Plan, outputs: Columns, compiler: Compiler) -> Operator:
    """Return the rows of `plan`, with its columns under the ids of `outputs`."""
    source = compiler.compile(plan)
    old_ids = {new.id: old.id for new, old in zip(outputs, plan.columns, strict=True)}
    return lambda run: (Renamed(batch, old_ids) for batch in source(run))


@build.register
def _set_operation(plan: SetOperation, compiler: Compiler) -> Operator:
    outputs = plan.outputs
    inputs = [compile_as(input, outputs, compiler) for input in plan.inputs]
    types = [output.type for output in outputs]

    def append(run: Run) -> Iterator[Batch]:
        for input in inputs:
            yield from input(run)

    def union(run: Run) -> Iterable[Batch]:
        rows = gather(append(run), outputs)
        columns = [rows.column(output.id) for output in outputs]
        return (narrow(rows, distinct_rows(types, columns, rows.size)),)

    def compare(run: Run) -> Iterable[Batch]:
        left, right = (gather(input(run), outputs) for input in inputs)
        both = gather((left, right), outputs)
        ids, count = group_rows(types, [both.column(output.id) for output in outputs], both.size)
        ours = ids[: left.size]
        theirs = np.bincount(ids[left.size :], minlength=count)[ours]
        earlier = _earlier_equals(Codes(ours, count))
        # Each right row pairs off with one left row, or without ALL with every one.
        paired = earlier < theirs
        kept = paired if plan.operation == "intersect" else ~paired
        return (narrow(left, (kept if plan.all else kept & (earlier == 0)).nonzero()[0]),)

    if plan.operation != "union":
        return compare
    return append if plan.all else union


def _earlier_equals(codes: Codes) -> Array:
    """Return for each row how many before it have its code."""
    counts = np.bincount(codes.values, minlength=codes.bound)
    earlier = np.empty_like(codes.values)
    earlier[stable_order(codes)] = np.arange(len(earlier)) - (counts.cumsum() - counts).repeat(
        counts
    )
    return earlier
