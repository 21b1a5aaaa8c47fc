"""Roughly how much memory values and columns take. Many values are judged by a sample."""

from sys import getsizeof

import msgspec
import numpy as np

from sqlvec.types.base import OBJECT, Array, Value
from sqlvec.types.column import Coded, Column, Repeated, Vectors

# Multiples of the golden ratio spread evenly, and fall in step with no period in the data.
_FRACTIONS = np.arange(16) * 0.6180339887 % 1
_ITEMS_SAMPLED = 4
_DEEPEST = 8


def column_bytes(column: Column) -> int:
    """Return the bytes of a column if no two of its rows shared a value, as they may."""
    if isinstance(column, Vectors):
        return column.size * (column.item.itemsize + 8)
    if isinstance(column, Repeated):
        return column.size * (value_bytes(column.value) if column.dtype == OBJECT else 8)
    if isinstance(column, Coded):
        used = _mean_bytes(column.dictionary[_sample(column.codes)]) * column.size
        if len(column.dictionary) <= column.size:
            return used
        return max(used, _mean_bytes(_sample(column.dictionary)) * len(column.dictionary))
    values = column.values
    return _mean_bytes(_sample(values)) * column.size if values.dtype == OBJECT else values.nbytes


def _sample(values: Array) -> Array:
    if len(values) <= len(_FRACTIONS):
        return values
    return values[(_FRACTIONS * len(values)).astype(np.intp)]


def _mean_bytes(values: Array) -> int:
    return 8 + sum(map(value_bytes, values.tolist())) // max(len(values), 1)


def value_bytes(value: Value, depth: int = 0) -> int:
    """Return the bytes of a value with all that is inside it."""
    size = getsizeof(value)
    if type(value) is str or depth > _DEEPEST:
        return size
    if isinstance(value, np.ndarray):
        return size if value.flags.owndata else size + value.nbytes
    if isinstance(value, msgspec.Struct):
        return size + sum(value_bytes(part, depth) for part in msgspec.structs.astuple(value))
    if isinstance(value, dict):  # its values differ too much for a small sample
        items, step = [*value.values()], 1 + len(value) // 32
        size += 56 * len(items)
    elif isinstance(value, list | tuple):
        items, step = value, 1 + len(value) // (_ITEMS_SAMPLED if type(value) is list else 32)  # type: ignore[assignment]
    else:
        return size
    sample = [value_bytes(item, depth + 1) for item in items[::step]]
    return size + sum(sample) * len(items) // max(len(sample), 1)
