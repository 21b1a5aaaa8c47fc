"""True distances between float32 vectors, summed in float32 as pgvector sums them."""

import math

import numpy as np

from sqlvec.index import simd
from sqlvec.index.jit import Float64s, ReadInt64s, helper, kernel
from sqlvec.index.memory import Array, prefetch_item
from sqlvec.index.metrics import COSINE, L1, L2


@helper
def distance(metric: int, a: int, b: int, dimensions: int) -> float:
    """Return the distance between the vectors at two addresses.

    The cosine distance to a zero vector is NaN.
    """
    whole = dimensions - dimensions % simd.LANES
    lanes = a_lanes = b_lanes = simd.zero_floats()
    for offset in range(0, 4 * whole, 4 * simd.LANES):
        xs, ys = simd.load_floats(a + offset), simd.load_floats(b + offset)
        if metric == L2:
            gaps = simd.subtract(xs, ys)
            lanes = simd.add_product(lanes, gaps, gaps)
        elif metric == L1:
            lanes = simd.add_magnitude(lanes, simd.subtract(xs, ys))
        else:
            lanes = simd.add_product(lanes, xs, ys)
            a_lanes = simd.add_product(a_lanes, xs, xs)
            b_lanes = simd.add_product(b_lanes, ys, ys)
    total = simd.add_floats(lanes)
    a_square, b_square = simd.add_floats(a_lanes), simd.add_floats(b_lanes)
    for i in range(whole, dimensions):
        x, y = simd.float32s(a)[i], simd.float32s(b)[i]
        total += (x - y) * (x - y) if metric == L2 else abs(x - y) if metric == L1 else x * y
        a_square += x * x
        b_square += y * y
    wide = np.float64(total)
    if metric == COSINE:
        similarity = wide / math.sqrt(np.float64(a_square) * np.float64(b_square))
        return 0.0 if similarity > 1 else 2.0 if similarity < -1 else float(1 - similarity)
    return math.sqrt(wide) if metric == L2 else float(wide if metric == L1 else -wide)


@kernel
def _distances(
    metric: int, left: ReadInt64s, right: ReadInt64s, dimensions: int, out: Float64s
) -> None:
    for i in range(len(left)):
        coming = left[min(i + 2, len(left) - 1)]
        if coming != left[i] + 8 * dimensions:  # the processor follows a run better by itself
            prefetch_item(coming, 4 * dimensions)
        out[i] = distance(metric, left[i], right[min(i, len(right) - 1)], dimensions)


def distances(metric: int, left: Array, right: Array, dimensions: int) -> Array:
    """Return the distances between the vectors at two arrays of addresses.

    The shorter may hold just one.
    """
    if len(left) < len(right):
        left, right = right, left
    out = np.empty(len(left))
    _distances(metric, np.ascontiguousarray(left), np.ascontiguousarray(right), dimensions, out)
    return out
