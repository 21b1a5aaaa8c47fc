"""Casts, arithmetic, aggregates and operator classes of dense vectors. See also distances.py."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.arrays import array_of, is_nested
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.bits import BIT, Bits
from sqlvec.types.casts import value_converter
from sqlvec.types.column import Column, Vectors
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.float_text import doubles
from sqlvec.types.floats import FLOAT4, FLOAT8
from sqlvec.types.groups import aggregate
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.operator_classes import OperatorClass, register_operator_class
from sqlvec.types.registry import CastContext, Form, cast, function
from sqlvec.types.vector import (
    FLOAT32,
    HALFVEC,
    VECTOR,
    EmbeddingType,
    VectorType,
    check_same_dimensions,
)

NUMBER_ARRAYS = tuple(map(array_of, (INT4, FLOAT4, FLOAT8, NUMERIC)))
DISTANCES = {"l2": "<->", "ip": "<#>", "cosine": "<=>", "l1": "<+>"}
_as_reals = value_converter(array_of(NUMERIC), array_of(FLOAT4), explicit=True)


def _on_each_vector(kernel: Callable[[Array], Array], result: Type) -> Callable[[Column], Column]:
    """Lift a function of the last axis, so that a column of one length is done in one call."""

    def run(column: Column) -> Column:
        if not isinstance(column, Vectors):
            return Column.of(result, [v if v is None else kernel(v) for v in column.tolist()])
        if column.nulls is not None and column.nulls.any():
            present = ~column.nulls
            return run(column.take(np.flatnonzero(present))).spread(present)
        results = kernel(column.matrix())
        return Vectors.of_matrix(results) if results.ndim == 2 else Column(results)

    return run


def norm(vectors: Array) -> Any:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors, dtype=np.float64))


def normalize(vectors: Array) -> Array:
    """Scale vectors to length 1. A zero vector stays as it is."""
    lengths = norm(vectors)[..., None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
    return scaled.astype(np.float32).astype(vectors.dtype, copy=False)


def _dimensions(column: Column) -> Column:
    if isinstance(column, Vectors):
        return Column(np.full(column.size, column.item.shape[0], INT4.dtype), column.nulls)
    return Column.of(INT4, [None if v is None else len(v) for v in column.tolist()])


def array_elements(type: EmbeddingType, element: Type, values: list[Value]) -> Array:
    """Return the numbers of an array that is cast to `type`, as reals."""
    if element == NUMERIC and not is_nested(values):
        values = _as_reals(values)
    try:
        numbers = doubles(values)
    except struct.error:  # it has a NULL or a second dimension, for this to report
        numbers = type.numbers_of(values, 1)
    type.check_dimensions(len(numbers))
    with np.errstate(over="ignore"):  # pgvector reports too large a double as an infinity
        return numbers.astype(FLOAT32)


def _from_array(type: VectorType, element: Type, values: list[Value]) -> Array:
    return type.narrow(array_elements(type, element, values))


def _without_overflow(result: Array) -> Array:
    if not np.isfinite(result).all():
        raise errors.NumericValueOutOfRange("value out of range: overflow")
    return result


def _elementwise(type: VectorType, operation: np.ufunc, left: Array, right: Array) -> Array:
    check_same_dimensions(len(left), len(right), type.name)
    with np.errstate(all="ignore"):
        result = _without_overflow(operation(left, right))
    if operation is np.multiply and ((result == 0) & (left != 0) & (right != 0)).any():
        raise errors.NumericValueOutOfRange("value out of range: underflow")
    return result


def _concatenate(type: VectorType, left: Array, right: Array) -> Array:
    type.check_dimensions(len(left) + len(right))
    return np.concatenate((left, right))


def _subvector(type: VectorType, vector: Array, start: int, count: int) -> Array:
    part = vector[max(start - 1, 0) : max(start - 1 + count, 0)]
    type.check_dimensions(len(part))
    return part


def _total(type: VectorType, vectors: list[Array], dtype: Any) -> Array:
    for dimensions in set(map(len, vectors)):
        check_same_dimensions(len(vectors[0]), dimensions, type.name)
    with np.errstate(all="ignore"):
        return _without_overflow(np.add.reduce(np.array(vectors), axis=0, dtype=dtype))


def _average(type: VectorType, vectors: list[Array]) -> Array:
    return _mean(type, _total(type, vectors, np.float64), len(vectors))


def _mean(type: VectorType, total: Array, count: int) -> Array:
    return type.narrow(total / count)


def _register(type: VectorType, norm_name: str) -> None:
    name, pair, on_columns = type.name, [type, type], {"form": Form.COLUMNS}
    register_comparisons(type)
    for names, operation in (("+ add", np.add), ("- sub", np.subtract), ("* mul", np.multiply)):
        run = partial(_elementwise, type, operation)
        function(names.replace(" ", f" {name}_"), pair, type)(run)
    function(f"|| {name}_concat", pair, type)(partial(_concatenate, type))
    function("subvector", [type, INT4, INT4], type)(partial(_subvector, type))
    function("vector_dims", [type], INT4, **on_columns)(_dimensions)
    function(norm_name, [type], FLOAT8, **on_columns)(_on_each_vector(norm, FLOAT8))
    function("l2_normalize", [type], type, **on_columns)(_on_each_vector(normalize, type))
    function("binary_quantize", [type], BIT)(lambda vector: Bits.of_flags(vector > 0))
    aggregate("sum", [type], type)(partial(_total, type, dtype=type.element))
    aggregate("avg", [type], type)(partial(_average, type))
    # The two halves of avg. What passes between them has 64-bit elements.
    aggregate("$wide_sum", [type], type)(partial(_total, type, dtype=np.float64))
    function("$wide_mean", [type, INT8], type)(partial(_mean, type))
    for source in NUMBER_ARRAYS:
        cast(source, type, CastContext.ASSIGNMENT)(partial(_from_array, type, source.element))
    for metric, operator in DISTANCES.items():
        methods = ("hnsw",) if metric == "l1" else ("hnsw", "ivfflat")
        default = (type, metric) == (VECTOR, "l2")  # for ivfflat; hnsw has no default
        register_operator_class(
            OperatorClass(f"{name}_{metric}_ops", methods, type, default, distance=operator)
        )


_register(VECTOR, "vector_norm")
_register(HALFVEC, "l2_norm")
for _source, _target, _context in (
    (VECTOR, HALFVEC, CastContext.IMPLICIT),
    (HALFVEC, VECTOR, CastContext.ASSIGNMENT),
):
    cast(_source, _target, _context, form=Form.COLUMNS, single=_target.narrow)(
        _on_each_vector(_target.narrow, _target)
    )
    cast(_source, array_of(FLOAT4), _context)(np.ndarray.tolist)
