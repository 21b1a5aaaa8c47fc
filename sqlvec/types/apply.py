"""Call a function on columns or on single values, whichever form it is written in."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.limits.pacing import steps
from sqlvec.limits.watch import reserve
from sqlvec.types.base import OBJECT, Array, Type, Value
from sqlvec.types.column import Coded, Column, Repeated, concatenate
from sqlvec.types.registry import Bulk, Form, Function, Volatility
from sqlvec.types.sizes import column_bytes

OnColumns = Callable[[Sequence[Column], int], Column]


def implementation(function: Function, types: Sequence[Type]) -> Callable[..., Any]:
    """Return `function.run`, told the arguments' types if it asks for them."""
    return partial(function.run, tuple(types)) if function.typed else function.run


def on_values(function: Function, types: Sequence[Type], result: Type) -> Callable[..., Value]:
    """Return the function over one value for each argument, with None for NULL."""
    run = implementation(function, types)

    dtypes = [type.dtype for type in types]

    def as_arrays(*values: Value) -> Value:
        return run(*map(np.fromiter, zip(values), dtypes)).astype(result.dtype, copy=False).item(0)

    def as_columns(*values: Value) -> Value:
        return run(*map(Repeated, dtypes, values, repeat(1))).tolist()[0]

    through_batches = as_arrays if function.form is Form.ARRAYS else as_columns
    single = run if function.form is Form.VALUES else function.single or through_batches

    def unless_null(*values: Value) -> Value:
        for value in values:
            if value is None:
                return None
        return single(*values)

    return unless_null if function.strict else single


def on_columns(function: Function, types: Sequence[Type], result: Type) -> OnColumns:
    """Return the function over columns of a given size. A value that no row has raises no error."""
    run, on_one_row = implementation(function, types), on_values(function, types, result)
    form, strict = function.form, function.strict
    repeatable = function.volatility < Volatility.VOLATILE
    # A value of variable size may take any time, and a loop in C cannot be interrupted.
    is_paced = any(type.dtype == OBJECT for type in types)

    def on_each_row(columns: Sequence[Column], size: int) -> Column:
        if function.bulk and (results := _in_bulk(function.bulk, columns)) is not None:
            return results
        if size <= _FIRST_STEP or not is_paced:
            return at_once(columns, size)
        flat = [c if type(c) is Repeated else Column(c.values, c.nulls) for c in columns]
        pieces, held = [], 0
        for rows in steps(size, _FIRST_STEP):
            pieces.append(at_once([_cut(c, rows) for c in flat], rows.stop - rows.start))
            reserve(held := held + column_bytes(pieces[-1]))
        return concatenate(pieces)

    def at_once(columns: Sequence[Column], size: int) -> Column:
        if form is Form.ARRAYS:
            arrays = [(c.take(_FIRST) if type(c) is Repeated else c).values for c in columns]
            return Column((run(*arrays) if arrays else run(size)).astype(result.dtype, copy=False))
        if not columns:
            return Column.of(result, [run() for _ in range(size)])
        return Column.of(result, list(map(run, *(column.tolist() for column in columns))))

    def on_each_entry(columns: Sequence[Column], codes: Array, entries: Column) -> Column:
        positions = np.arange(entries.size)
        arguments = [c.take(positions) if type(c) is Repeated else entries for c in columns]
        return _decode(on_each_row(arguments, entries.size), codes)

    def call(columns: Sequence[Column], size: int) -> Column:
        if not size:
            return Column(np.empty(0, result.dtype))
        varying = [column for column in columns if type(column) is not Repeated]
        if repeatable and not varying:
            values = [column.value for column in columns if isinstance(column, Repeated)]
            return Repeated(result, on_one_row(*values), size)
        if form is Form.COLUMNS:
            return run(*columns)  # type: ignore[no-any-return]
        masks = [c.nulls for c in columns if c.nulls is not None and c.nulls.any()]
        if masks and strict:
            present = ~np.logical_or.reduce(masks)
            rows = np.flatnonzero(present)
            kept = [_without_mask(column.take(rows)) for column in columns]
            return call(kept, len(rows)).spread(present)
        if repeatable and not masks and len(varying) == 1 and isinstance(varying[0], Coded):
            coded = varying[0]
            if len(coded.dictionary) * _ROWS_PER_ENTRY <= size:
                with suppress(errors.Error):  # the entry at fault may be one that no row uses
                    return on_each_entry(columns, coded.codes, Column(coded.dictionary))
            if not function.bulk or len(coded.dictionary) < size:
                return on_each_entry(columns, *coded.compact())
        return on_each_row(columns, size)

    return call


_FIRST = np.zeros(1, np.intp)
_FIRST_STEP = 256  # rows
_ROWS_PER_ENTRY = 64  # with this many, finding the entries in use costs more than it can save


def _in_bulk(bulk: Bulk, columns: Sequence[Column]) -> Column | None:
    arguments: list[Value] = list(columns)
    for position, column in enumerate(columns):
        if position != bulk.argument:
            # A join with one row, as in `FROM docs, to_tsquery($1) q`, may have copied its value.
            values = [column.value] if type(column) is Repeated else column.tolist()
            if not all(map(is_, values, repeat(values[0]))):
                return None
            arguments[position] = values[0]
    return bulk.run(*arguments)  # type: ignore[no-any-return]


def _cut(column: Column, rows: slice) -> Column:
    if isinstance(column, Repeated):
        return Repeated(column.dtype, column.value, rows.stop - rows.start)
    return Column(column.values[rows], None if column.nulls is None else column.nulls[rows])


def _without_mask(taken: Column) -> Column:
    taken.nulls = None
    return taken


def _decode(entries: Column, codes: Array) -> Column:
    """Turn results for a dictionary's entries into results for its rows."""
    if entries.values.dtype != object:
        nulls = None if entries.nulls is None else entries.nulls.take(codes)
        return Column(entries.values.take(codes), nulls)
    if entries.nulls is None:
        return Coded(codes, entries.values)
    if entries.nulls.all():
        return Repeated(entries.values.dtype, None, len(codes))
    positions = np.maximum(np.cumsum(~entries.nulls) - 1, 0)
    return Coded(positions[codes], entries.values[~entries.nulls], entries.nulls[codes])
