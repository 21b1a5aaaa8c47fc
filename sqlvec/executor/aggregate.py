"""GROUP BY. The rows are numbered by group, and each function then works on whole columns.

SELECT tag, count(*), sum(price) FILTER (WHERE paid), array_agg(DISTINCT buyer ORDER BY buyer)
FROM sales GROUP BY tag
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, Batch, gather
from sqlvec.executor.expressions import truth
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, first_rows, group_rows, key_codes, pack, stable_order
from sqlvec.executor.run import Run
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
from sqlvec.sql.plan import Aggregate
from sqlvec.types.apply import implementation
from sqlvec.types.base import Array
from sqlvec.types.column import Column, take_each
from sqlvec.types.groups import Groups

# Functions whose result for some rows can stand in for those rows, so that they need not be kept.
MERGING = {"count", "sum", "min", "max", "any_value", "bool_and", "bool_or", "bit_and", "bit_or"}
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


@build.register
def _aggregate(plan: Aggregate, compiler: Compiler) -> Operator:
    operands = Operands(plan.source, compiler)
    key_ids, key_types = operands.ids(plan.keys), [key.type for key in plan.keys]
    calls = [Aggregation(call, operands) for call in plan.calls]
    inputs, outputs = operands.used, [output.id for output in plan.outputs]
    key_outputs, call_outputs = outputs[: len(key_ids)], outputs[len(key_ids) :]
    chunk_rows = MERGE_ROWS if all(call.can_merge for call in calls) else math.inf

    def chunks(run: Run) -> Iterator[Batch]:
        """Yield the operands and nothing else, which for count(*) is nothing at all.

        There is always at least one chunk.
        """
        parts: list[Batch] = []
        held = 0
        for batch in operands.batches(run):
            if not batch.size:
                continue
            if held >= chunk_rows:
                yield gather(parts, ())
                parts, held = [], 0
            parts.append(Batch(batch.size, {id: batch.column(id) for id in inputs}))
            held += batch.size
        yield gather(parts, inputs.values())

    def group(rows: Batch, ids: list[int]) -> tuple[Codes, list[Column]]:
        """Return each row's group, and each group's keys."""
        if not ids:
            return Codes(np.broadcast_to(np.intp(0), rows.size), 1), []
        columns = [rows.column(id) for id in ids]
        groups = group_rows(key_types, columns, rows.size)
        firsts = first_rows(*groups)
        return groups, take_each(columns, firsts)

    def summarise(rows: Batch, run: Run) -> Batch:
        groups, columns = group(rows, key_ids)
        if not groups.bound:
            return gather((), plan.outputs)
        for call in calls:
            run.host.check_for_interrupt()
            columns.append(call.over_groups(rows, groups))
        return Batch(groups.bound, dict(zip(outputs, columns, strict=True)))

    def aggregate(run: Run) -> Iterable[Batch]:
        summaries = [summarise(rows, run) for rows in chunks(run)]
        if len(summaries) == 1:
            return summaries
        rows = gather(summaries, ())
        groups, columns = group(rows, key_outputs)
        for call, id in zip(calls, call_outputs, strict=True):
            columns.append(call.merged(rows.column(id), groups))
        return (Batch(groups.bound, dict(zip(outputs, columns, strict=True))),)

    return aggregate
