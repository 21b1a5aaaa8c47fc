"""One implementation for single values and for whole columns.

The calendar's arithmetic works on ints and arrays alike. Only ints are checked for infinity and
overflow, so an array is passed only when its values are too ordinary to meet either.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sqlvec.types.base import OBJECT, Type, Value
from sqlvec.types.column import Column, Repeated
from sqlvec.types.registry import CastContext, F, Form, cast, function
from sqlvec.types.temporal.calendar import DAY
from sqlvec.types.temporal.interval import Interval

_FEWEST_ROWS = 16  # below this, a loop beats numpy's overhead
_MOST_DAYS = 500_000  # a sum of four such spans, from 1970, still lies after 4714 BC


def _ordinary(column: Column) -> Value:
    """Return a column as one modest value or an array of them, or else None."""
    limit = _MOST_DAYS * DAY
    if isinstance(column, Repeated):
        if isinstance(span := column.value, Interval):
            return span if Interval(*map(abs, span)).span < limit else None
        if column.dtype == OBJECT or column.value is None:
            return column.value
    values = column.values
    if values.dtype == OBJECT:
        return None
    if column.nulls is not None:
        values = np.where(column.nulls, 0, values)
    limit = limit if values.dtype == np.int64 else _MOST_DAYS
    if not -limit < int(values.min()) <= int(values.max()) < limit:
        return None
    return column.value if isinstance(column, Repeated) else values.astype(np.int64, copy=False)


def _on_columns(run: Callable[..., Any], result: Type) -> Callable[..., Column]:
    def call(*columns: Column) -> Column:
        if columns[0].size >= _FEWEST_ROWS:
            arguments = [_ordinary(column) for column in columns]
            masks = [column.nulls for column in columns if column.nulls is not None]
            nulls = np.logical_or.reduce(masks) if masks else None
            if not any(a is None for a in arguments) and not (nulls is not None and nulls.all()):
                values = run(*arguments)
                if isinstance(values, np.ndarray):
                    return Column(values.astype(result.dtype, copy=False), nulls)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return Column.of(result, [None if None in row else run(*row) for row in rows])

    return call


def elementwise(
    names: str, parameters: Sequence[Type], result: Type, **options: Any
) -> Callable[[F], F]:
    """Register a function whose fixed-width arguments may each be an int or an array."""

    def register(run: F) -> F:
        on_columns = _on_columns(run, result)
        function(names, parameters, result, form=Form.COLUMNS, single=run, **options)(on_columns)
        return run

    return register


def elementwise_cast(
    source: Type, target: Type, context: CastContext, **options: Any
) -> Callable[[F], F]:
    def register(run: F) -> F:
        on_columns = _on_columns(run, target)
        cast(source, target, context, form=Form.COLUMNS, single=run, **options)(on_columns)
        return run

    return register
