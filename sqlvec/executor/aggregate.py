"""GROUP BY. The rows are numbered by group, and each function then works on whole columns.

SELECT tag, count(*), sum(price) FILTER (WHERE paid), array_agg(DISTINCT buyer ORDER BY buyer)
FROM sales GROUP BY tag
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import repeat

import numpy as np

from sqlvec.executor import spill
from sqlvec.executor.batch import BATCH_ROWS, Batch, gather
from sqlvec.executor.expressions import truth
from sqlvec.executor.large_aggregate import compile_large
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, first_rows, group_rows, key_codes, pack, stable_order
from sqlvec.executor.run import Run
from sqlvec.executor.supplied_rows import Given
from sqlvec.planner.partial_aggregates import MERGING
from sqlvec.sql.expressions import (
    AggregateCall,
    And,
    Case,
    Coalesce,
    ColumnRef,
    Const,
    Expr,
    Or,
    SortKey,
)
from sqlvec.sql.plan import Aggregate, Columns
from sqlvec.types.apply import implementation
from sqlvec.types.base import Array
from sqlvec.types.column import Column, take_each
from sqlvec.types.groups import Groups

MERGE_ROWS = 32 * BATCH_ROWS  # how many rows are summed up at a time, where that can be done


class Aggregation:
    """One call of an aggregate or window function, over columns of `Operands`."""

    def __init__(self, call: AggregateCall, operands: Operands) -> None:
        self.call = call
        self.function = implementation(call.function, [item.type for item in call.arguments])
        condition = call.filter
        if isinstance(condition, And | Or):  # without its NULLs, it is tested as WHERE is
            condition = Coalesce(condition.type, (condition, Const(condition.type, False)))
        self._filter = None if condition is None else operands.add(condition)
        self.arguments = [operands.add(self._guarded(item)) for item in call.arguments]
        columns = dict(zip(call.arguments, self.arguments, strict=True))
        self._order = [
            (key, columns.get(key.expression) or operands.add(self._guarded(key.expression)))
            for key in call.order
        ]
        if call.distinct:
            self._order += [(SortKey(argument), argument) for argument in self.arguments]

    def of_operands(self) -> AggregateCall:
        """Return the call with a column in place of each expression."""
        order = [replace(key, expression=column) for key, column in self._order]
        return replace(
            self.call,
            arguments=tuple(self.arguments),
            order=tuple(order[: len(self.call.order)]),
            filter=self._filter,
        )

    def _guarded(self, expr: Expr) -> Expr:
        """Return `expr`, for only the rows that pass the FILTER."""
        if self._filter is None or isinstance(expr, ColumnRef | Const):
            return expr
        return Case(expr.type, (self._filter,), (expr,), Const(expr.type, None))

    def counted(self, rows: Batch) -> Array | None:
        """Return a mask of the rows that the function is to see; None for all of them."""
        masks = [truth(rows.column(self._filter.id))] if self._filter else []
        if self.call.function.strict:
            masks += [~c.nulls for c in self.columns(rows, None) if c.nulls is not None]
        mask: Array | None = np.logical_and.reduce(masks) if masks else None
        return None if mask is None or mask.all() else mask

    def columns(self, rows: Batch, chosen: Array | None) -> list[Column]:
        """Return the arguments, of the `chosen` rows or of all."""
        columns = [rows.column(argument.id) for argument in self.arguments]
        return columns if chosen is None else take_each(columns, chosen)

    def over_groups(self, rows: Batch, groups: Codes) -> Column:
        ids, mask = groups.values, self.counted(rows)
        chosen = None if mask is None else mask.nonzero()[0]
        if self._order:
            chosen = self._ordered(rows, groups, mask)
        if chosen is not None:
            ids = ids[chosen]
        return self.function(Groups(ids, groups.bound, self.call.type), *self.columns(rows, chosen))  # type: ignore[no-any-return]

    @property
    def can_merge(self) -> bool:
        return self.call.function.name in MERGING and not self._order

    def merged(self, results: Column, groups: Codes) -> Column:
        """Return one result for each group, from results for parts of it."""
        present = (~results.null_mask()).nonzero()[0]
        sets = Groups(groups.values[present], groups.bound, self.call.type)
        if self.call.function.name == "count":
            return Column(sets.fold(np.add, results.values, 0))
        return self.function(sets, results.take(present))  # type: ignore[no-any-return]

    def _ordered(self, rows: Batch, groups: Codes, mask: Array | None) -> Array:
        """Return the counted rows in the call's order, without repeats if it is DISTINCT."""
        keys = [key_codes(key, rows.column(column.id)) for key, column in self._order]
        codes = pack([groups, *keys], rows.size)
        order = stable_order(codes)
        if mask is not None:
            order = order[mask[order]]
        return order[np.diff(codes.values[order], prepend=-1) != 0] if self.call.distinct else order


class _Grouping:
    """The keys and the calls of an aggregate, over columns of `Operands`."""

    def __init__(self, plan: Aggregate, operands: Operands) -> None:
        self.outputs = plan.outputs
        self.keys = tuple(map(operands.add, plan.keys))
        self.calls = [Aggregation(call, operands) for call in plan.calls]
        self.ids = [output.id for output in plan.outputs]

    def summarise(self, rows: Batch, run: Run) -> Batch:
        """Return a row for each group."""
        groups, columns = _group(rows, self.keys)
        if not groups.bound:
            return gather((), self.outputs)
        for call in self.calls:
            run.host.check_for_interrupt()
            columns.append(call.over_groups(rows, groups))
        return Batch(groups.bound, dict(zip(self.ids, columns, strict=True)))

    def merge(self, summaries: Batch) -> Batch:
        """Return a row for each group, from rows for parts of it."""
        groups, columns = _group(summaries, self.outputs[: len(self.keys)])
        for call, id in zip(self.calls, self.ids[len(self.keys) :], strict=True):
            columns.append(call.merged(summaries.column(id), groups))
        return Batch(groups.bound, dict(zip(self.ids, columns, strict=True)))


def _group(rows: Batch, keys: Columns) -> tuple[Codes, list[Column]]:
    """Return each row's group, and each group's keys."""
    if not keys:
        return Codes(np.broadcast_to(np.intp(0), rows.size), 1), []
    columns = [rows.column(key.id) for key in keys]
    groups = group_rows([key.type for key in keys], columns, rows.size)
    return groups, take_each(columns, first_rows(*groups))


@build.register
def _aggregate(plan: Aggregate, compiler: Compiler) -> Operator:
    operands = Operands(plan.source, compiler)
    grouping, inputs = _Grouping(plan, operands), operands.used
    merges = all(call.can_merge for call in grouping.calls)
    chunk_rows = MERGE_ROWS if merges else math.inf

    def only_operands(batch: Batch) -> Batch:
        """Return the operands and nothing else, which for count(*) is nothing at all."""
        return Batch(batch.size, {id: batch.column(id) for id in inputs} if batch.size else {})

    @cache
    def large() -> Callable[[spill.Chunks, Run], Iterable[Batch]]:
        calls = tuple(call.of_operands() for call in grouping.calls)
        simple = Aggregate(Given(tuple(inputs.values())), grouping.keys, calls, plan.outputs)
        return compile_large(
            simple, lambda x: _Grouping(x, Operands(x.source, Compiler())).summarise
        )

    def aggregate(run: Run) -> Iterable[Batch]:
        rows = spill.hold(map(only_operands, operands.batches(run)), inputs, chunk_rows)
        if isinstance(rows, Batch):
            return (grouping.summarise(rows if rows.size else gather((), inputs.values()), run),)
        if not merges:
            return large()(rows, run)
        summaries, keys = map(grouping.summarise, rows, repeat(run)), plan.outputs[: len(plan.keys)]
        return spill.reduce(summaries, grouping.ids, keys, grouping.merge)

    return aggregate
