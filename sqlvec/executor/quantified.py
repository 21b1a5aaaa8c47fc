"""ANY and ALL over an array, and so IN lists.

SELECT * FROM docs WHERE id = ANY ($1) AND 'draft' <> ALL (tags)
"""

from collections.abc import Iterable
from itertools import chain, repeat

import numpy as np

from sqlvec.executor.batch import Batch
from sqlvec.executor.expressions import Evaluator, Scope, build_expression, once, truth
from sqlvec.executor.lookup import Lookup, same_keys
from sqlvec.executor.outer import remembered
from sqlvec.executor.run import Run
from sqlvec.sql.expressions import Call, Quantified
from sqlvec.types.apply import on_columns
from sqlvec.types.arrays import ArrayType, flatten
from sqlvec.types.base import Array
from sqlvec.types.column import Column, Repeated


@build_expression.register
def _quantified(expr: Quantified, scope: Scope) -> Evaluator:
    assert isinstance(expr.array.type, ArrayType)
    element, decisive = expr.array.type.element, not expr.every
    operand = scope.column(expr.operand)
    compare = on_columns(expr.operator, [expr.operand.type, element], expr.type)

    def result(settled: Array, unknown: Array | None) -> Column:
        """Return true for ANY, or false for ALL, where one comparison has settled it."""
        nulls = None if unknown is None else unknown & ~settled
        return Column(settled if decisive else ~settled, nulls)

    def compare_with_each(values: Column, others: Iterable[Column]) -> Column:
        settled, unknown = np.zeros((2, values.size), bool)
        for other in others:
            compared = compare([values, other], values.size)
            settled |= truth(compared, decisive)
            unknown |= compared.null_mask()
        return result(settled, unknown)

    def compare_with_own(values: Column, arrays: Column) -> Column:
        lists = [flatten(array or []) for array in arrays.tolist()]
        rows = np.repeat(np.arange(values.size), list(map(len, lists)))
        elements = Column.of(element, list(chain.from_iterable(lists)))
        compared = compare([values.take(rows), elements], len(rows))
        settled, unknown = np.zeros(values.size, bool), arrays.null_mask().copy()
        settled[rows[truth(compared, decisive)]] = True
        unknown[rows[compared.null_mask()]] = True
        return result(settled, unknown)

    if scope.varies(expr.array):
        if _lists_single_values(expr):
            assert isinstance(expr.array, Call)
            others = scope.columns(expr.array.arguments)
            return lambda batch, run: compare_with_each(operand(batch, run), others(batch, run))
        arrays = scope.column(expr.array)
        return lambda batch, run: compare_with_own(operand(batch, run), arrays(batch, run))

    array = scope.value(expr.array)
    is_membership = expr.operator.name == ("<>" if expr.every else "=")
    hashable = is_membership and same_keys(expr.operand.type, element)

    def prepare(run: Run) -> tuple[Column, Lookup | None] | None:
        if (value := array(run)) is None:
            return None
        elements = Column.of(element, flatten(value))
        return elements, Lookup([element], [elements]) if hashable and elements.size > 2 else None

    prepared = once(prepare) if scope.is_constant(expr.array) else remembered(expr.array, prepare)

    def evaluate(batch: Batch, run: Run) -> Column:
        values = operand(batch, run)
        if not batch.size or (found := prepared(run)) is None:
            return Repeated(expr.type, None, batch.size)
        elements, lookup = found
        if lookup is not None:
            unknown = values.nulls if elements.nulls is None else np.ones(batch.size, bool)
            return result(lookup.contains([values]), unknown)
        if elements.size > 16 * batch.size:
            return compare_with_own(values, Repeated(expr.array.type, array(run), batch.size))
        others = map(Repeated, repeat(element), elements.tolist(), repeat(batch.size))
        return compare_with_each(values, others)

    return evaluate


def _lists_single_values(expr: Quantified) -> bool:
    """Return whether the array is written out, as in `x IN (a, b)`, and so need not be built."""
    if not isinstance(expr.array, Call) or expr.array.function.name != "$array":
        return False
    return not any(isinstance(item.type, ArrayType) for item in expr.array.arguments)
