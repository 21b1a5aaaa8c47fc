"""count, sum and avg, and the boolean and bitwise folds."""

from decimal import Decimal, localcontext
from functools import partial

import numpy as np

from sqlvec.types.base import ANY, Array, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Coded, Column
from sqlvec.types.floats import FLOAT8, FLOATS, overflow
from sqlvec.types.groups import RowSets, folding
from sqlvec.types.integers import INT2, INT4, INT8, INTEGERS
from sqlvec.types.numeric import EXACT, NUMERIC, ZERO, checked, divide, rounded, scale


@folding("count", [], INT8, one_group=lambda types, rows: len(rows))
@folding("count", [ANY], INT8, one_group=lambda types, values: len(values))
def _count(sets: RowSets, column: Column | None = None) -> Column:
    return Column(sets.sizes())


def unless_empty(sets: RowSets, results: Array) -> Column:
    return Column(results, sets.sizes() == 0)


def exact_sums(sets: RowSets, numbers: Array) -> list[Decimal]:
    """Return the totals of integers of any width, or of Decimals."""
    if numbers.dtype == object:
        with localcontext(EXACT):
            return list(map(checked, sets.fold(np.add, numbers, ZERO)))
    numbers = numbers.astype(np.int64, copy=False)
    largest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
    if largest * len(numbers) < 1 << 63:
        return list(map(Decimal, sets.fold(np.add, numbers, 0).tolist()))
    high, low = (sets.fold(np.add, half, 0).tolist() for half in np.divmod(numbers, 1 << 32))
    return [Decimal((upper << 32) + lower) for upper, lower in zip(high, low, strict=True)]


def _column_sums(sets: RowSets, column: Column) -> list[Decimal]:
    """Return `exact_sums`, adding numerics as integers where few distinct ones need converting."""
    if isinstance(column, Coded) and 4 * len(column.dictionary) < column.size:
        entries = list(map(Decimal, column.dictionary.tolist()))
        scales = np.array(list(map(scale, entries)))
        unit = int(scales.max())
        if all(entry.is_finite() and entry.adjusted() + unit < 18 for entry in entries):
            units = np.array([int(EXACT.scaleb(entry, unit)) for entry in entries])
            totals = (EXACT.scaleb(total, -unit) for total in exact_sums(sets, units[column.codes]))
            return list(
                map(rounded, totals, sets.fold(np.maximum, scales[column.codes], 0).tolist())
            )
    return exact_sums(sets, column.values)


def float_sums(sets: RowSets, numbers: Array, identity: float = 0.0) -> Array:
    with np.errstate(all="ignore"):
        totals = sets.fold(np.add, numbers, identity)
    check_overflow(sets, totals, numbers)
    return totals


def check_overflow(sets: RowSets, results: Array, *inputs: Array) -> None:
    """Raise if finite inputs have given a result that is not."""
    if not (finite := np.isfinite(results)).all():
        finite_inputs = sets.fold(np.logical_and, np.logical_and.reduce(np.isfinite(inputs)), True)
        if (finite_inputs & ~finite).any():
            raise overflow()


def _one_sum(types: object, numbers: list[int]) -> int | None:
    return sum(numbers) if numbers else None


def _one_exact_sum(types: object, numbers: list[Value]) -> Decimal | None:
    with localcontext(EXACT):
        return checked(sum(numbers, ZERO)) if numbers else None


def _one_exact_average(types: object, numbers: list[Value]) -> Decimal | None:
    total = _one_exact_sum(types, numbers)
    return None if total is None else divide(total, Decimal(len(numbers)))


@folding("sum", [INT2], INT8, one_group=_one_sum)
@folding("sum", [INT4], INT8, one_group=_one_sum)
def _sum_of_small_integers(sets: RowSets, column: Column) -> Column:
    return unless_empty(sets, sets.fold(np.add, column.values.astype(np.int64), 0))


@folding("sum", [INT8], NUMERIC, one_group=_one_exact_sum)
@folding("sum", [NUMERIC], NUMERIC, one_group=_one_exact_sum)
def _exact_sum(sets: RowSets, column: Column) -> Column:
    return unless_empty(sets, np.fromiter(_column_sums(sets, column), object))


def _float_sum(sets: RowSets, column: Column) -> Column:
    return unless_empty(sets, float_sums(sets, column.values, identity=-0.0))


def _exact_average(sets: RowSets, column: Column) -> Column:
    pairs = zip(_column_sums(sets, column), sets.sizes().tolist(), strict=True)
    return Column.of(NUMERIC, [divide(total, Decimal(n)) if n else None for total, n in pairs])


def _float_average(sets: RowSets, column: Column) -> Column:
    sizes, totals = sets.sizes(), float_sums(sets, column.values.astype(float, copy=False))
    return Column(totals / np.maximum(sizes, 1), sizes == 0)


def _fold(operation: np.ufunc, identity: Value, sets: RowSets, column: Column) -> Column:
    return unless_empty(sets, sets.fold(operation, column.values, identity))


for _type in (*INTEGERS, NUMERIC):
    folding("avg", [_type], NUMERIC, one_group=_one_exact_average)(_exact_average)

for _float in FLOATS:
    folding("sum", [_float], _float)(_float_sum)
    folding("avg", [_float], FLOAT8)(_float_average)

for _type in INTEGERS:
    folding("bit_and", [_type], _type)(partial(_fold, np.bitwise_and, -1))
    folding("bit_or", [_type], _type)(partial(_fold, np.bitwise_or, 0))
    folding("bit_xor", [_type], _type)(partial(_fold, np.bitwise_xor, 0))

_every = folding("bool_and every", [BOOL], BOOL, one_group=lambda _, each: min(each, default=None))
_every(partial(_fold, np.logical_and, True))
_some = folding("bool_or", [BOOL], BOOL, one_group=lambda _, each: max(each, default=None))
_some(partial(_fold, np.logical_or, False))
