"""The layout of codes, and the estimate of a distance from them.

A *code row* stands for one vector: a payload of `size` bytes, then a trailer of three float32s and
the int32 slot of its table row. A *probe* is what rows are compared with: `2 * size` bytes, then
float32s. A *score* orders rows as their distance from the probe does. With the probe's bias added
it is a distance too, of a kind that suits the building of graphs and lists.

    kind      payload                                             made by
    ROTATED   4-bit levels; the probe has int8s                   rotated.py
    BYTES     an 8-bit level for each dimension, for L1           codecs.py
    BITS      the bits themselves                                 codecs.py
    SPARSE    ascending (int32 index, float32 value) pairs        codecs.py
"""

import math
from typing import Any

import numpy as np

from sqlvec.index import simd
from sqlvec.index.jit import helper, inline
from sqlvec.index.metrics import HAMMING, L1
from sqlvec.index.simd import CACHE_LINE, float32s, int8s, int32s, int64, int64s, uint8s

ROTATED, BYTES, BITS, SPARSE = range(4)
NO_INDEX = (1 << 31) - 1  # pads a sparse payload

TRAILER, PROBE_TRAILER = 16, 64
# Positions in both trailers. Except for ROTATED, SCALE holds the size of the coding error.
SCALE, BIAS, LENGTH = range(3)
SLOT = 3
CORRECTION, BIAS_WEIGHT, SQUARE_WEIGHT = range(3, 6)  # a ROTATED probe's own

_ROUNDING_ERROR = 0.105  # of 16 levels, relative to a rotated vector's length

# `centre`, `signs` and `scratch` are addresses. `dimensions` is 0 where the kernels cannot work
# out true distances, and `is_half` says that the stored vectors are float16.
CODEC = np.dtype(
    [(name, np.int64) for name in ("kind", "metric", "size", "dimensions", "is_half", "rounds")]
    + [(name, np.int64) for name in ("centre", "signs", "scratch")]
    + [("shrink", np.float64)]
)


@inline
def score(codec: Any, probe: int, row: int) -> Any:
    """Return a row's score as a float32, without the probe's own bias.

    That is the same for every row.
    """
    if codec.kind != ROTATED:
        return _plain_score(codec, probe, row)
    return bias_of(codec, probe, row) - product_with(codec, probe, row)


@inline
def product_with(codec: Any, probe: int, row: int) -> Any:
    """Return the inner product of a probe and a `ROTATED` row."""
    sums, size, line = simd.zero_sums(), codec.size, 0
    while line < size:
        sums = simd.multiply_add_codes(sums, row + line, probe + 2 * line)
        line = simd.opaque(line + CACHE_LINE)
    own, other = float32s(probe + 2 * size), float32s(row + size)
    return (np.float32(simd.add_sums(sums)) - own[CORRECTION]) * own[SCALE] * other[SCALE]


@inline
def bias_of(codec: Any, probe: int, row: int) -> Any:
    """Return what a `ROTATED` row's score would be if their product were 0."""
    own, other = float32s(probe + 2 * codec.size), float32s(row + codec.size)
    return own[BIAS_WEIGHT] * other[BIAS] + own[SQUARE_WEIGHT] * other[LENGTH] * other[LENGTH]


@helper
def _plain_score(codec: Any, probe: int, row: int) -> Any:
    if codec.kind == BYTES:
        total = np.int32(0)
        for i in range(codec.size):
            gap = np.int32(np.int32(uint8s(probe)[i]) - np.int32(uint8s(row)[i]))
            total = np.int32(total + np.int32(abs(gap)))
        return np.float32(total)
    if codec.kind == BITS:
        different = either = 0
        for i in range(codec.size >> 3):
            different += simd.count_bits(int64s(probe)[i] ^ int64s(row)[i])
            either += simd.count_bits(int64s(probe)[i] | int64s(row)[i])
        if codec.metric == HAMMING:
            return np.float32(different)
        return np.float32(different / either if either else 1)
    shared, i, j, end = np.float32(0), 0, 0, codec.size >> 2
    while i < end and j < end and max(int32s(probe)[i], int32s(row)[j]) != NO_INDEX:
        left, right = int32s(probe)[i], int32s(row)[j]
        if left == right:
            x, y = float32s(probe)[i + 1], float32s(row)[j + 1]
            shared += abs(x) + abs(y) - abs(x - y) if codec.metric == L1 else x * y
        i += 2 * (left <= right)
        j += 2 * (right <= left)
    return float32s(row + codec.size)[BIAS] - shared


@inline
def probe_bias(codec: Any, probe: int) -> Any:
    return float32s(probe + 2 * codec.size)[BIAS]


@inline
def score_error(codec: Any, probe: int, row: int) -> Any:
    """Return the standard deviation of `score`'s error, allowing also for float32's rounding."""
    own, other = float32s(probe + 2 * codec.size), float32s(row + codec.size)
    rounding = np.float32(2e-7) * (abs(other[BIAS]) + abs(own[BIAS]))
    if codec.kind != ROTATED:
        return own[LENGTH] * other[SCALE] + own[SCALE] * other[LENGTH] + rounding
    spread = np.float32(_ROUNDING_ERROR / math.sqrt(2 * codec.size))
    return spread * own[LENGTH] * other[LENGTH] + rounding


@inline
def slot_of(codec: Any, row: int) -> int:
    return int64(int32s(row + codec.size)[SLOT])


@helper
def probe_from_code(codec: Any, row: int, probe: int) -> None:
    """Make a probe of a code row, for comparing two rows.

    Rotated ones then compare by L2, whatever the index's metric: a graph of inner products leaves
    the short vectors unreachable.
    """
    size = codec.size
    if codec.kind != ROTATED:
        simd.copy_bytes(probe, row, size)
        simd.copy_bytes(probe + 2 * size, row + size, TRAILER)
        return
    total = np.int32(0)
    for line in range(0, size, CACHE_LINE):
        packed, levels = uint8s(row + line), int8s(probe + 2 * line)
        for i in range(CACHE_LINE):
            low, high = np.int8(2 * (packed[i] & 15) - 15), np.int8(2 * (packed[i] >> 4) - 15)
            levels[i], levels[CACHE_LINE + i] = low, high
            total = np.int32(total + low + high)
    length = np.float64(float32s(row + size)[LENGTH])
    finish_probe(probe + 2 * size, float32s(row + size)[SCALE] / 2, total, length, False)


@inline
def finish_probe(trailer: int, step: float, total: Any, length: float, is_product: bool) -> None:
    """Write the trailer of a probe whose rotated levels sum to `total`."""
    own = float32s(trailer)
    own[SCALE], own[BIAS], own[LENGTH] = step, length * length / 2, length
    own[CORRECTION], own[BIAS_WEIGHT], own[SQUARE_WEIGHT] = (
        7.5 * total,
        is_product,
        (not is_product) / 2,
    )
