"""Variance, standard deviation, correlation and linear regression."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import partial

import numpy as np

from sqlvec.types.aggregates.sums import check_overflow, exact_sums, float_sums
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.floats import FLOAT8, FLOATS
from sqlvec.types.frames import fold_ranges
from sqlvec.types.functions.numeric_math import square_root
from sqlvec.types.groups import RowSets, folding
from sqlvec.types.integers import INT8, INTEGERS
from sqlvec.types.numeric import EXACT, NAN, NUMERIC, ZERO, divide, scale


def _exact_spread(sample: bool, root: bool, sets: RowSets, column: Column) -> Column:
    def spread(n: int, total: Decimal, squares: Decimal) -> Decimal | None:
        if n <= sample:
            return None
        if not total.is_finite():
            return NAN
        if (numerator := n * squares - total * total) <= 0:
            return ZERO
        variance = divide(numerator, Decimal(n * (n - sample)))
        return square_root(variance, scale(variance)) if root else variance

    numbers = column.values
    wide = numbers.astype(np.int64 if numbers.itemsize <= 4 else object)
    with localcontext(EXACT):
        sums = exact_sums(sets, numbers), exact_sums(sets, wide * wide)
        return Column.of(NUMERIC, list(map(spread, sets.sizes().tolist(), *sums)))


class _Deviations:
    """Sums of products of deviations from the mean, by the method of Youngs and Cramer.

    It is stable, and since PostgreSQL uses it too, results agree to the last digit.
    """

    def __init__(self, sets: RowSets, rows: int) -> None:
        self._sets, self.sizes = sets, sets.sizes()
        (self._order, self._starts), self._ends = sets.runs(rows), np.arange(1, rows + 1)
        self.seen: Array = self._ends - self._starts + 0.0  # in the row's run, itself included
        self.weights = np.maximum(self.seen * (self.seen - 1), 1)

    def gaps(self, column: Column) -> Array:
        """Return, in the runs' order, `seen` times each row's distance from the mean so far."""
        numbers: Array = column.values.astype(float)[self._order]
        totals = fold_ranges(np.add, numbers, 0.0, self._starts, self._ends)
        return numbers * self.seen - totals  # type: ignore[no-any-return]

    def total(self, terms: Array, *columns: Column) -> Array:
        """Return each set's sum of `terms`, which are products of the gaps of `columns`."""
        by_row = np.empty_like(terms)
        by_row[self._order] = terms
        totals = self._sets.fold(np.add, by_row, 0.0)
        check_overflow(self._sets, totals, *(column.values for column in columns))
        return np.where(np.isfinite(totals), totals, np.nan)


def _float_spread(sample: bool, root: bool, sets: RowSets, column: Column) -> Column:
    deviations = _Deviations(sets, column.size)
    with np.errstate(all="ignore"):
        squares = deviations.total(deviations.gaps(column) ** 2 / deviations.weights, column)
        variances = squares / (deviations.sizes - sample)
        return Column(np.sqrt(variances) if root else variances, deviations.sizes <= sample)


for _names, _sample, _root in (
    ("var_pop", False, False),
    ("var_samp variance", True, False),
    ("stddev_pop", False, True),
    ("stddev_samp stddev", True, True),
):
    for _exact in (*INTEGERS, NUMERIC):
        folding(_names, [_exact], NUMERIC)(partial(_exact_spread, _sample, _root))
    for _float in FLOATS:
        folding(_names, [_float], FLOAT8, needs_runs=True)(partial(_float_spread, _sample, _root))


@dataclass(frozen=True)
class _Moments:
    """The size of each group, its sums, and its sums of products of deviations."""

    n: Array
    x: Array
    y: Array
    xx: Array
    yy: Array
    xy: Array


_Formula = Callable[[_Moments], tuple[Array, Array | bool]]  # the results, and where they are NULL

_REGRESSIONS: dict[str, _Formula] = {
    "regr_avgx": lambda m: (m.x / m.n, False),
    "regr_avgy": lambda m: (m.y / m.n, False),
    "regr_sxx": lambda m: (m.xx, False),
    "regr_syy": lambda m: (m.yy, False),
    "regr_sxy": lambda m: (m.xy, False),
    "covar_pop": lambda m: (m.xy / m.n, False),
    "covar_samp": lambda m: (m.xy / (m.n - 1), m.n < 2),
    "corr": lambda m: (m.xy / np.sqrt(m.xx * m.yy), (m.xx == 0) | (m.yy == 0)),
    "regr_r2": lambda m: (np.where(m.yy == 0, 1.0, m.xy * m.xy / (m.xx * m.yy)), m.xx == 0),
    "regr_slope": lambda m: (m.xy / m.xx, m.xx == 0),
    "regr_intercept": lambda m: ((m.y - m.x * m.xy / m.xx) / m.n, m.xx == 0),
}


def _regression(formula: _Formula, sets: RowSets, y: Column, x: Column) -> Column:
    deviations = _Deviations(sets, x.size)
    with np.errstate(all="ignore"):
        dx, dy, scales = deviations.gaps(x), deviations.gaps(y), 1 / deviations.weights
        moments = _Moments(
            deviations.sizes,
            float_sums(sets, x.values),
            float_sums(sets, y.values),
            deviations.total(dx * dx * scales, x),
            deviations.total(dy * dy * scales, y),
            deviations.total(dx * dy * scales, x, y),
        )
        results, undefined = formula(moments)
    return Column(results, (moments.n == 0) | undefined)


for _name, _formula in _REGRESSIONS.items():
    folding(_name, [FLOAT8, FLOAT8], FLOAT8, needs_runs=True)(partial(_regression, _formula))

folding("regr_count", [FLOAT8, FLOAT8], INT8)(lambda sets, y, x: Column(sets.sizes()))
