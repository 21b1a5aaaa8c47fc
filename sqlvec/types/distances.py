"""pgvector's distances between dense vectors, and `cosine`, which is the cosine distance."""

from functools import partial

import numpy as np

from sqlvec.extras import import_whole
from sqlvec.index import metrics
from sqlvec.types.base import Array
from sqlvec.types.column import Column, Repeated, Vectors
from sqlvec.types.floats import FLOAT8
from sqlvec.types.registry import Form, function
from sqlvec.types.vector import HALFVEC, VECTOR, check_same_dimensions

# Each distance by its operator, with its metric and the functions that are the same.
DISTANCES = {
    "<->": (metrics.L2, "l2_distance"),
    "<=>": (metrics.COSINE, "cosine_distance cosine"),
    "<#>": (metrics.NEGATIVE_INNER_PRODUCT, ""),
    "<+>": (metrics.L1, "l1_distance"),
}
_WIDEN_ROWS = 4096  # halfvecs are made float32 this many at a time


def _in_float32(column: Column) -> Vectors:
    """Widen a column of one length, without NULLs. A repeated vector is given once."""
    if isinstance(column, Vectors):
        is_single = column.item.base == np.float32
        return column if is_single else Vectors.of_matrix(column.matrix().astype(np.float32))
    values = [column.value] if isinstance(column, Repeated) else column.tolist()
    return Vectors.of_matrix(np.array(values, np.float32))


def _lengths(column: Column) -> Array:
    if isinstance(column, Vectors):
        return np.array(column.item.shape)
    values = [column.value] if isinstance(column, Repeated) else column.values
    return np.fromiter(map(len, values), np.int64, len(values))


def _between(metric: int, sign: int, a: Column, b: Column) -> Column:
    import_whole("numba")  # only now, as it is slow
    from sqlvec.index.distances import distances

    if a.nulls is not None or b.nulls is not None:
        present = ~(a.null_mask() | b.null_mask())
        a, b = (column.take(np.flatnonzero(present)) for column in (a, b))
        a.nulls = b.nulls = None
        return (_between(metric, sign, a, b) if a.size else Column(np.empty(0))).spread(present)
    is_whole = isinstance(a, Vectors) and (a.item.base == np.float32 or a.size <= _WIDEN_ROWS)
    if is_whole and a.size and isinstance(b, Repeated):
        xs, ys = _in_float32(a), _in_float32(b)
        check_same_dimensions(xs.item.shape[0], length := len(b.value))
        found = distances(metric, xs.addresses, ys.addresses, length)
        return Column(found if sign > 0 else -found)
    left, right = np.broadcast_arrays(_lengths(a), _lengths(b))
    if len(wrong := np.flatnonzero(left != right)):
        check_same_dimensions(left.item(wrong[0]), right.item(wrong[0]))
    result = np.empty(a.size)
    for length in np.unique(left).tolist():
        rows = np.flatnonzero(np.broadcast_to(left == length, a.size))
        for start in range(0, len(rows), _WIDEN_ROWS):
            part = rows[start : start + _WIDEN_ROWS]
            xs, ys = _in_float32(a.take(part)), _in_float32(b.take(part))
            result[part] = distances(metric, xs.addresses, ys.addresses, length)
    return Column(result if sign > 0 else -result)


for _type in (VECTOR, HALFVEC):
    _register = partial(function, parameters=[_type, _type], result=FLOAT8, form=Form.COLUMNS)
    for _operator, (_metric, _names) in DISTANCES.items():
        _register(f"{_operator} {_names}")(partial(_between, _metric, 1))
    _register("inner_product")(partial(_between, metrics.NEGATIVE_INNER_PRODUCT, -1))
