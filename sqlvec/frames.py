"""DataFrames, Arrow tables and arrays, in and out. pandas and pyarrow are imported on demand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlvec import errors
from sqlvec.extras import require
from sqlvec.session.parameters import column_of, common_type, plain, type_of
from sqlvec.session.results import Result
from sqlvec.sql.binder.parameters import is_untyped
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column
from sqlvec.types.vector import VectorType

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("bool", "int2", "int4", "int8", "float4", "float8")
_TIME_DTYPES = {"timestamp": "datetime64[us]", "interval": "timedelta64[us]"}


@dataclass(frozen=True)
class _Data:
    """One column of the application's data. A matrix has a row for each value."""

    values: Array
    nulls: Array | None = None

    def read(self, target: Type) -> tuple[Type, Column]:
        values, nulls = self.values, self.nulls
        if isinstance(target, VectorType) and values.ndim == 2 and len(values):
            return target, target.from_matrix(values, nulls)
        if values.ndim == 1 and values.dtype.kind in "biuf" and target.category in "BN":
            type = type_of(values.dtype.type(0))
            if type.dtype.kind in "bif":
                numbers = values if nulls is None else np.where(nulls, values.dtype.type(0), values)
                return type, Column(numbers.astype(type.dtype, copy=False), nulls)
        listed = list(values) if values.ndim > 1 or values.dtype.kind in "Mm" else values.tolist()
        for row in np.flatnonzero(nulls).tolist() if nulls is not None else ():
            listed[row] = None
        listed = list(map(plain, listed))
        common = None if target.name in ("json", "jsonb") else common_type(listed)
        type = target.base if common is None or is_untyped(common) else common
        return type, column_of(type, listed)


def columns_of(data: Any) -> dict[str, _Data]:
    if isinstance(data, Mapping):
        named = list(data.items())
    elif _is_from("pandas", data) and hasattr(data, "columns"):
        levels = [name for name in data.index.names if name is not None and name not in data]
        named = [(name, data.index.get_level_values(name)) for name in levels] + [*data.items()]
    elif hasattr(data, "__arrow_c_stream__"):
        table = require("pyarrow", "dataframes", "loading an Arrow table").table(data)
        named = [*range_indexes(table.schema, table.num_rows).items()]
        named += zip(table.column_names, table.columns, strict=True)
    else:
        raise errors.DatatypeMismatch(
            f"cannot load a Python {type(data).__name__}",
            hint="Pass a DataFrame, an Arrow table or a dict of columns.",
        )
    columns = {str(name): _column(str(name), values) for name, values in named}
    if len(columns) < len(named):
        raise errors.DuplicateColumn("the data has two columns of one name")
    return columns


def range_indexes(schema: Any, rows: int) -> dict[str, range]:
    """Find a DataFrame's named index of evenly spaced numbers, which Arrow keeps as metadata."""
    try:
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in schema.pandas_metadata["index_columns"]
            if isinstance(index, dict) and index["name"] is not None
        }
    except (TypeError, KeyError, ValueError):  # pandas did not write it
        return {}
    # The metadata outlives a filter, and then says nothing of these rows.
    return {n: r for n, r in ranges.items() if len(r) == rows and n not in schema.names}


def _is_from(package: str, value: object) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _column(name: str, values: Any) -> _Data:
    if _is_from("pandas", values):
        nulls = np.asarray(values.isna())  # in pandas, NaN is how a missing number is spelled
        if values.dtype == "category":  # `to_numpy` would make floats of integers beside a NaN
            values = values.astype(object)
        dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
        is_number = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        array = (
            values.to_numpy(dtype, na_value=dtype.type(0)) if is_number else values.to_numpy(object)
        )
        return _Data(array, nulls if nulls.any() else None)
    if _is_from("pyarrow", values):
        return _from_arrow(values)
    if isinstance(values, np.ndarray) and values.ndim:
        missing = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
        if missing is not None:
            missing = np.asarray(missing.reshape(len(values), -1).any(axis=1))
        return _Data(np.asarray(values), missing)
    if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
        raise errors.DatatypeMismatch(f'column "{name}" is not a sequence of values')
    return _Data(np.fromiter(values, object))


def _from_arrow(values: Any) -> _Data:
    import pyarrow as pa
    import pyarrow.compute as pc

    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    kind, types = array.type, pa.types
    if types.is_integer(kind) or types.is_floating(kind):
        nulls = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
        return _Data((array.fill_null(0) if array.null_count else array).to_numpy(), nulls)
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list and types.is_floating(kind.value_type) and not array.null_count:
        elements = array.flatten()
        if len(pc.unique(pc.list_value_length(array))) == 1 and not elements.null_count:
            return _Data(elements.to_numpy().reshape(len(array), -1))
    return _Data(np.fromiter(array.to_pylist(), object))


def data_frame(result: Result, start: int) -> pd.DataFrame:
    assert result.shape is not None
    pandas, rows = require("pandas", "dataframes", "df()"), np.arange(start, result.count)
    typed = zip(result.shape.types, result.columns, strict=True)
    columns = [_series(pandas, result, type, column.take(rows)) for type, column in typed]
    frame: pd.DataFrame = pandas.DataFrame(dict(enumerate(columns)), index=range(len(rows)))
    return frame.set_axis(list(result.shape.names), axis="columns")


def _series(pandas: Any, result: Result, type: Type, column: Column) -> Any:
    """Convert a column for a DataFrame.

    Integers and booleans with NULLs get pandas' nullable types, so no value is rounded.
    """
    if type.name in _NUMBERS:
        if column.nulls is None or not column.nulls.any():
            return column.values
        if type.dtype.kind == "f":
            return np.where(column.nulls, np.nan, column.values)
        masked = pandas.arrays.BooleanArray if type.name == "bool" else pandas.arrays.IntegerArray
        return masked(column.values, column.nulls)
    dtype = None if type.category == "S" else _TIME_DTYPES.get(type.name, object)
    if type.name == "timestamptz":
        epoch: Any = result.converted({0: type.all_to_python}, [[0]])[0][0]
        dtype = pandas.DatetimeTZDtype("us", epoch.tzinfo)
    (values,) = result.converted({0: type.all_to_python}, [column.tolist()])
    return pandas.Series(np.fromiter(values, object), dtype=dtype)
