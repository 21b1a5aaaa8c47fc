"""How a column's values reach the kernels: which codec suits them, and which have a distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sqlvec.index import metrics
from sqlvec.index.codecs import BitsCodec, BytesCodec, Codec, RotatedCodec, SparseCodec
from sqlvec.index.distances import distances
from sqlvec.index.gathering import copy_items
from sqlvec.schema import IndexDef
from sqlvec.tables.columns import as_vectors
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.operator_classes import OPERATOR_CLASSES

_METRICS = {
    "<->": metrics.L2,
    "<=>": metrics.COSINE,
    "<#>": metrics.NEGATIVE_INNER_PRODUCT,
    "<+>": metrics.L1,
    "<~>": metrics.HAMMING,
    "<%>": metrics.JACCARD,
}


@dataclass(frozen=True)
class Points:
    """Rows that have a distance to a query, with their vectors as a codec takes them."""

    slots: Array
    vectors: Array
    owner: object  # keeps the memory behind addresses alive


class Space:
    def __init__(self, type: Type, index: IndexDef) -> None:
        self.type, self.dimensions = type, type.modifier[0]
        self.is_dense = type.name in ("vector", "halfvec")
        self.metric = _METRICS[OPERATOR_CLASSES[index.keys[0].operator_class or ""].distance or ""]

    def codec(self, centre: bytes = b"", spread: float = 1.0) -> Codec:
        dense = BytesCodec if self.metric == metrics.L1 else RotatedCodec
        kind = (
            dense if self.is_dense else SparseCodec if self.type.name == "sparsevec" else BitsCodec
        )
        return kind(self.metric, self.dimensions, self.type.name == "halfvec", centre, spread)

    def points(self, slots: Array, column: Column) -> Points:
        present = ~column.null_mask()
        if not self.is_dense:
            vectors = [self.vector(value) for value in column.tolist()]
            present &= np.array([vector is not None for vector in vectors], bool)
            return Points(slots[present], np.fromiter(vectors, object, len(vectors))[present], None)
        dense = as_vectors(self.type, column)
        if self.metric == metrics.COSINE and len(slots):
            if self.type.name == "vector":
                at = dense.addresses
                present &= ~np.isnan(distances(self.metric, at, at, self.dimensions))
            else:
                parts = np.array_split(np.arange(len(slots)), len(slots) // 4096 + 1)
                present &= np.concatenate(
                    [copy_items(dense.addresses[p], dense.item).any(axis=1) for p in parts]
                )
        return Points(slots[present], dense.addresses[present], dense.owner)

    def vector(self, value: Value) -> Any:
        """Return a value as `Codec.query` takes it.

        That is None if it is NULL, or plainly has no distance to this space.
        """
        if value is None:
            return None
        if self.type.name == "bit":
            return value.packed() if value.length == self.dimensions else None
        if len(value) != self.dimensions:
            return None
        if self.is_dense:
            return value
        is_zero = self.metric == metrics.COSINE and not len(value.values)
        return None if is_zero else (value.indexes, value.values)
