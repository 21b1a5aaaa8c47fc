"""GROUP BY. The rows are numbered by group, and each function then works on whole columns.

SELECT tag, count(*), sum(price) FILTER (WHERE paid), array_agg(DISTINCT buyer ORDER BY buyer)
FROM sales GROUP BY tag
"""

from collections.abc import Iterable

import numpy as np

from sqlvec.executor.batch import Batch, gather
from sqlvec.executor.expressions import truth
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, first_rows, group_rows, key_codes, pack, stable_order
from sqlvec.executor.run import Run
from sqlvec.sql.expressions import AggregateCall, Case, ColumnRef, Const, Expr, SortKey
from sqlvec.sql.plan import Aggregate
from sqlvec.types.apply import implementation
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.groups import Groups


class Aggregation:
    """One call of an aggregate or window function, over columns of `Operands`."""

    def __init__(self, call: AggregateCall, operands: Operands) -> None:
        self.call = call
        self.function = implementation(call.function, [item.type for item in call.arguments])
        self._filter = call.filter and operands.add(call.filter)
        self.arguments = [operands.add(self._guarded(item)) for item in call.arguments]
        columns = dict(zip(call.arguments, self.arguments, strict=True))
        self._order = [
            (key, columns.get(key.expression) or operands.add(self._guarded(key.expression)))
            for key in call.order
        ]
        if call.distinct:
            self._order += [(SortKey(argument), argument) for argument in self.arguments]

    def _guarded(self, expr: Expr) -> Expr:
        """`expr`, for only the rows that pass the FILTER."""
        if self._filter is None or isinstance(expr, ColumnRef | Const):
            return expr
        return Case(expr.type, (self._filter,), (expr,), Const(expr.type, None))

    def counted(self, rows: Batch) -> Array | None:
        """A mask of the rows that the function is to see; None for all of them."""
        masks = [truth(rows.column(self._filter.id))] if self._filter else []
        if self.call.function.strict:
            masks += [~c.nulls for c in self.columns(rows, None) if c.nulls is not None]
        mask: Array | None = np.logical_and.reduce(masks) if masks else None
        return None if mask is None or mask.all() else mask

    def columns(self, rows: Batch, chosen: Array | None) -> list[Column]:
        """The arguments, of the `chosen` rows or of all."""
        columns = [rows.column(argument.id) for argument in self.arguments]
        return columns if chosen is None else [column.take(chosen) for column in columns]

    def over_groups(self, rows: Batch, groups: Codes) -> Column:
        ids, mask = groups.values, self.counted(rows)
        chosen = None if mask is None else mask.nonzero()[0]
        if self._order:
            chosen = self._ordered(rows, groups, mask)
        if chosen is not None:
            ids = ids[chosen]
        return self.function(Groups(ids, groups.bound, self.call.type), *self.columns(rows, chosen))  # type: ignore[no-any-return]

    def _ordered(self, rows: Batch, groups: Codes, mask: Array | None) -> Array:
        """The counted rows in the call's order, without repeats if it is DISTINCT."""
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

    def aggregate(run: Run) -> Iterable[Batch]:
        # Hold on to nothing but the operands, which for count(*) is nothing at all.
        batches = (
            Batch(batch.size, {id: batch.column(id) for id in inputs})
            for batch in operands.batches(run)
            if batch.size
        )
        rows = gather(batches, inputs.values())
        columns = [rows.column(id) for id in key_ids]
        if columns:
            groups = group_rows(key_types, columns, rows.size)
            firsts = first_rows(*groups)
            columns = [column.take(firsts) for column in columns]
        else:
            groups = Codes(np.broadcast_to(np.intp(0), rows.size), 1)
        if not groups.bound:
            return ()
        for call in calls:
            run.host.check_for_interrupt()
            columns.append(call.over_groups(rows, groups))
        return (Batch(groups.bound, dict(zip(outputs, columns, strict=True))),)

    return aggregate
