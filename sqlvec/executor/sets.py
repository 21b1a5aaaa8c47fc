"""DISTINCT and the set operations, which all come down to numbering equal rows.

SELECT DISTINCT ON (doc) * FROM chunks ORDER BY doc, score DESC
SELECT id FROM docs EXCEPT SELECT doc FROM chunks
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import Batch, Extended, Renamed, gather, narrow
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, distinct_rows, group_rows, stable_order
from sqlvec.executor.run import Run
from sqlvec.sql.expressions import ColumnRef, SortKey
from sqlvec.sql.plan import Columns, Distinct, Plan, SetOperation
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Repeated
from sqlvec.types.integers import INT8


@build.register
def _distinct(plan: Distinct, compiler: Compiler) -> Operator:
    operands = Operands(plan.source, compiler)
    keys = list(map(operands.add, plan.keys))
    return _compile_distinct(operands.batches, operands.live_ids, keys)


def _compile_distinct(
    source: Operator, live_ids: Callable[[], Collection[int]], keys: Sequence[ColumnRef]
) -> Operator:
    """Compile the first row for each value of `keys`, in the order of `source`."""
    key_ids, types = [key.id for key in keys], [key.type for key in keys]

    def firsts(rows: Batch) -> Batch:
        return narrow(rows, distinct_rows(types, map(rows.column, key_ids), rows.size))

    def distinct(run: Run) -> Iterable[Batch]:
        rows = spill.hold(source(run), ids := live_ids())
        if isinstance(rows, Batch):
            return (firsts(rows),) if rows.size > 1 else (rows,)[: rows.size]
        position = ColumnRef.new(INT8, "position")
        numbered, all_ids = spill.numbered(map(firsts, rows), position.id), [*ids, position.id]
        return spill.sort(
            spill.reduce(numbered, all_ids, keys, firsts), all_ids, [SortKey(position)]
        )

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
    ids, types = [output.id for output in outputs], [output.type for output in outputs]

    def append(run: Run) -> Iterator[Batch]:
        for input in inputs:
            yield from input(run)

    def pair_off(left: Batch, right: Batch) -> Batch:
        both = gather((left, right), outputs)
        groups, count = group_rows(types, map(both.column, ids), both.size)
        ours = groups[: left.size]
        theirs = np.bincount(groups[left.size :], minlength=count)[ours]
        return kept(left, _earlier_equals(Codes(ours, count)), theirs)

    def kept(left: Batch, earlier: Array, theirs: Array | int) -> Batch:
        """Return the rows to yield, given how many equals each has before it and on the right."""
        # Each right row pairs off with one left row, or without ALL with every one.
        paired = earlier < theirs
        wanted = paired if plan.operation == "intersect" else ~paired
        return narrow(left, (wanted if plan.all else wanted & (earlier == 0)).nonzero()[0])

    def compare(run: Run) -> Iterable[Batch]:
        left, right = (spill.hold(input(run), ids) for input in inputs)
        if isinstance(left, Batch) and isinstance(right, Batch):
            return (pair_off(left, right),) if left.size else ()
        return compare_by_groups(spill.chunks_of(left, ids), spill.chunks_of(right, ids))

    def compare_by_groups(left: spill.Chunks, right: spill.Chunks) -> Iterator[Batch]:
        is_left = ColumnRef.new(BOOL, "is left")
        marked = (
            Extended(chunk, {is_left.id: Repeated(BOOL, side is left, chunk.size)})
            for side in (left, right)
            for chunk in side
        )

        def sides(rows: Batch) -> tuple[Batch, Batch]:
            mask = rows.column(is_left.id).values
            return rows.take(mask.nonzero()[0]), rows.take((~mask).nonzero()[0])

        for rows in spill.groups(marked, [*ids, is_left.id], outputs, [SortKey(is_left)]):
            if isinstance(rows, Batch):
                yield pair_off(*sides(rows))
                continue
            before = theirs = 0
            for ours, others in map(sides, rows):  # all are equal, and the right ones come first
                theirs += others.size
                yield kept(ours, np.arange(before, before := before + ours.size), theirs)

    if plan.operation != "union":
        return compare
    return append if plan.all else _compile_distinct(append, lambda: ids, outputs)


def _earlier_equals(codes: Codes) -> Array:
    """Return for each row how many before it have its code."""
    counts = np.bincount(codes.values, minlength=codes.bound)
    earlier = np.empty_like(codes.values)
    earlier[stable_order(codes)] = np.arange(len(earlier)) - (counts.cumsum() - counts).repeat(
        counts
    )
    return earlier
