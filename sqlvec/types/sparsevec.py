"""pgvector's `sparsevec`: a vector of up to a billion dimensions, few of which are not zero."""

import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.float_text import write_floats
from sqlvec.types.floats import FLOAT8
from sqlvec.types.operator_classes import OperatorClass, register_operator_class
from sqlvec.types.registry import CastContext, cast, function, register_type
from sqlvec.types.vector import (
    HALFVEC,
    VECTOR,
    EmbeddingType,
    VectorType,
    check_same_dimensions,
    element_keys,
)
from sqlvec.types.vector_functions import DISTANCES, NUMBER_ARRAYS, array_elements, norm, normalize

MAX_NONZERO = 16000
_INTEGER = r"\s*([+-]?\d{1,100})\s*"
_LITERAL = re.compile(r"\s*\{([^}]*)\}\s*/" + _INTEGER, re.ASCII)
_NOT_ZERO = re.compile(r"[\s+-]*+(?:0x[0.]*+[1-9a-f]|[0.]*+[1-9])", re.IGNORECASE)
_ENTRY = re.compile(_INTEGER + ":(.*)", re.ASCII | re.DOTALL)


@dataclass(frozen=True, slots=True, eq=False)
class SparseVector:
    dimensions: int
    indexes: Array  # int32, ascending from 0
    values: Array  # float32, none of them zero

    def __len__(self) -> int:
        return self.dimensions


class SparseVectorType(EmbeddingType):
    """The type sparsevec. Dimensions, indexes and values each take 4 little-endian bytes."""

    def checked(self, dimensions: int, indexes: Array, numbers: Array) -> SparseVector:
        """Make a checked value from entries in any order, of which some may be zero."""
        self.check_dimensions(dimensions)
        values = self.narrow(numbers)
        kept = np.flatnonzero(values)
        kept = kept[np.argsort(indexes[kept])]
        indexes = indexes[kept]
        if len(kept) > MAX_NONZERO:
            raise errors.ProgramLimitExceeded(
                f"sparsevec cannot have more than {MAX_NONZERO} non-zero elements"
            )
        if len(kept) and (indexes[0] < 0 or indexes[-1] >= dimensions):
            raise errors.DataException("sparsevec index out of bounds")
        if (indexes[1:] == indexes[:-1]).any():
            raise errors.DataException("sparsevec indices must not contain duplicates")
        return SparseVector(dimensions, indexes.astype(np.int32), values[kept])

    def parse(self, text: str) -> SparseVector:
        literal = _LITERAL.fullmatch(text)
        if literal is None:
            raise self.malformed(
                text, "A sparse vector is written as {index:value,...}/dimensions."
            )
        indexes, numbers = [], []
        for part in literal[1].split(",") if literal[1].strip() else ():
            entry = _ENTRY.fullmatch(part)
            if entry is None:
                raise self.malformed(text)
            number = self.parse_element(entry[2], text)
            if not number and _NOT_ZERO.match(entry[2]):  # it would be dropped
                raise self.out_of_range(entry[2].strip())
            indexes.append(min(max(int(entry[1]) - 1, -1), self.max_dimensions))
            numbers.append(number)
        return self.checked(int(literal[2]), np.array(indexes, np.int64), np.array(numbers))

    def format(self, value: SparseVector) -> str:
        entries = zip(value.indexes.tolist(), write_floats(value.values).split(","), strict=False)
        return "{" + ",".join(f"{i + 1}:{text}" for i, text in entries) + f"}}/{value.dimensions}"

    def to_python(self, value: SparseVector) -> str:
        return self.format(value)

    def from_python(self, value: Any) -> SparseVector:
        """Read a dense sequence, pgvector's SparseVector, or one row of a SciPy matrix."""
        if hasattr(value, "to_text"):
            return self.parse(value.to_text())
        if hasattr(value, "tocoo"):
            entries = value.tocoo()
            if math.prod(entries.shape[:-1]) != 1:
                raise errors.DataException("array must be 1-D")
            return self.checked(entries.shape[-1], entries.col, entries.data)
        numbers = self.numbers_of(value, 1)
        return self.checked(len(numbers), np.arange(len(numbers)), numbers)

    def encode(self, value: SparseVector) -> bytes:
        header = value.dimensions.to_bytes(4, "little")
        return header + value.indexes.tobytes() + value.values.tobytes()

    def decode(self, data: bytes) -> SparseVector:
        words = np.frombuffer(bytes(data), np.int32)
        middle = len(words) // 2 + 1
        return SparseVector(int(words[0]), words[1:middle], words[middle:].view(np.float32))

    def key(self, value: SparseVector) -> bytes:
        # The order is that of the dense forms. An entry meets a zero in any vector whose next
        # entry is later, so an early negative one sorts first and an early positive one last.
        # The end of the vector sorts between the two kinds, as the zeros do.
        entries = np.empty(len(value.values), [("sign", "u1"), ("index", ">i4"), ("value", ">i4")])
        positive = value.values > 0
        entries["sign"] = 2 * positive
        entries["index"] = np.where(positive, self.max_dimensions - value.indexes, value.indexes)
        entries["value"] = element_keys(value.values)
        return entries.tobytes() + b"\x01" + value.dimensions.to_bytes(4)


SPARSEVEC = register_type(
    SparseVectorType("sparsevec", 16388, 16389, "U", max_dimensions=1_000_000_000)
)
register_comparisons(SPARSEVEC)


def _from_array(element: Type, values: list[Value]) -> SparseVector:
    return SPARSEVEC.from_python(array_elements(SPARSEVEC, element, values))


def _to_dense(type: VectorType, vector: SparseVector) -> Array:
    type.check_dimensions(vector.dimensions)
    dense = np.zeros(vector.dimensions, type.element)
    dense[vector.indexes] = type.narrow(vector.values)
    return dense


for _dense in (VECTOR, HALFVEC):
    cast(_dense, SPARSEVEC, CastContext.IMPLICIT)(SPARSEVEC.from_python)
    cast(SPARSEVEC, _dense, CastContext.ASSIGNMENT)(partial(_to_dense, _dense))
for _array in NUMBER_ARRAYS:
    cast(_array, SPARSEVEC, CastContext.ASSIGNMENT)(partial(_from_array, _array.element))
for _metric, _operator in DISTANCES.items():
    register_operator_class(
        OperatorClass(f"sparsevec_{_metric}_ops", ("hnsw",), SPARSEVEC, distance=_operator)
    )


@function("l2_norm", [SPARSEVEC], FLOAT8)
def _norm(vector: SparseVector) -> float:
    return float(norm(vector.values))


@function("l2_normalize", [SPARSEVEC], SPARSEVEC)
def _normalize(vector: SparseVector) -> SparseVector:
    return SPARSEVEC.checked(vector.dimensions, vector.indexes, normalize(vector.values))


def _aligned(left: SparseVector, right: SparseVector) -> tuple[Array, Array]:
    """Return both vectors as dense ones over the dimensions in which either is not zero."""
    check_same_dimensions(left.dimensions, right.dimensions, "sparsevec")
    indexes = np.union1d(left.indexes, right.indexes)
    a, b = np.zeros((2, len(indexes)), np.float32)
    a[indexes.searchsorted(left.indexes)] = left.values
    b[indexes.searchsorted(right.indexes)] = right.values
    return a, b


# Sums are in single precision, as pgvector's are, so that they overflow where those do.
_distance = partial(function, parameters=[SPARSEVEC, SPARSEVEC], result=FLOAT8)


@_distance("sparsevec_l2_squared_distance")
@np.errstate(over="ignore")
def _squared_l2(left: SparseVector, right: SparseVector) -> float:
    return float(np.square(np.subtract(*_aligned(left, right))).sum())


@_distance("<+> l1_distance")
@np.errstate(over="ignore")
def _l1(left: SparseVector, right: SparseVector) -> float:
    return float(np.abs(np.subtract(*_aligned(left, right))).sum())


@_distance("inner_product")
def _inner_product(left: SparseVector, right: SparseVector) -> float:
    check_same_dimensions(left.dimensions, right.dimensions, "sparsevec")
    if not len(right.indexes):
        return 0.0
    places = right.indexes.searchsorted(left.indexes)
    shared = right.indexes.take(places, mode="clip") == left.indexes
    return float(np.vdot(left.values[shared], right.values[places[shared]]))


@_distance("<=> cosine_distance cosine")
def _cosine(left: SparseVector, right: SparseVector) -> float:
    product = _inner_product(left, right)
    squares = float(np.vdot(left.values, left.values)) * float(np.vdot(right.values, right.values))
    similarity = product / math.sqrt(squares) if squares else math.nan
    return similarity if math.isnan(similarity) else 1 - min(max(similarity, -1.0), 1.0)


_distance("<-> l2_distance")(lambda left, right: math.sqrt(_squared_l2(left, right)))
_distance("<#> sparsevec_negative_inner_product")(lambda left, right: -_inner_product(left, right))
