"""Dense vectors as 4-bit codes, from which a distance is estimated with a known error.

A vector is normalised (for cosine), centred, rotated and rounded to 16 levels on a scale of its
own. The rotation makes any vector's coordinates look Gaussian, so one rounding rule suits all
data, and spreads the rounding error evenly, so its effect on a distance can be bounded.

For transformed vectors x and y, L2 and cosine order as |x|^2 / 2 - x . y, and the inner product
as bias(x) - x . y, where the bias undoes the centring.
"""

import math
from typing import Annotated, Any

import numpy as np

from sqlvec.index import simd
from sqlvec.index.jit import ReadInt64s, array, helper, kernel, summing
from sqlvec.index.memory import Array
from sqlvec.index.metrics import COSINE, NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import (
    BIAS,
    CODEC,
    LENGTH,
    ROTATED,
    SCALE,
    TRAILER,
    finish_probe,
    probe_from_code,
)
from sqlvec.index.simd import CACHE_LINE, float32s, int8s, int32s, uint8s

_LEVEL_SPACING = 0.335  # in standard deviations: the best 16 even levels for a Gaussian
_LONGEST = 1e9  # times the typical length; longer vectors are shortened, lest scores overflow


@summing
def _squared_length(address: int, dimensions: int) -> float:
    vector, square = float32s(address), 1e-300
    for i in range(dimensions):
        square += np.float64(vector[i]) * np.float64(vector[i])
    return square


@summing
def _centre(codec: Any, source: int, factor: float) -> tuple[float, float]:
    """Write a multiple of a vector, centred, to the scratch.

    Return its length, and its inner-product bias.
    """
    vector, centre, out = float32s(source), float32s(codec.centre), float32s(codec.scratch)
    shrink = codec.shrink
    if codec.metric == COSINE:
        factor = 1 / math.sqrt(_squared_length(source, codec.dimensions))
    square = along_centre = 0.0
    for i in range(codec.dimensions):
        gap = (vector[i] * factor - centre[i]) * shrink
        square += gap * gap
        along_centre += gap * centre[i] * shrink
    cut = min(1.0, _LONGEST / math.sqrt(square + 1e-300))
    for i in range(codec.dimensions):
        out[i] = (vector[i] * factor - centre[i]) * (shrink * cut)
    for i in range(codec.dimensions, 2 * codec.size):
        out[i] = 0
    return math.sqrt(square) * cut, -along_centre * cut


@helper
def _rotate(codec: Any) -> tuple[int, float]:
    """Mix the scratch by rounds of random signs and butterflies. Return where, and the gain."""
    half = 4 * codec.size  # in bytes
    source, target = codec.scratch, codec.scratch + 2 * half
    for round in range(codec.rounds):
        for at in range(0, half, 4 * simd.LANES):
            signs = simd.load_floats(codec.signs + round * half + at)
            first = simd.add_product(simd.zero_floats(), signs, simd.load_floats(source + at))
            simd.store_butterflies(target + 2 * at, first, simd.load_floats(source + half + at))
        source, target = target, source
    return source, math.sqrt(1 << codec.rounds)


@summing
def _round_to_levels(rotated: int, size: int, spacing: float, row: int) -> float:
    """Write the levels. Return their product with the vector."""
    values, packed = float32s(rotated), uint8s(row)
    to_level = np.float32(1 / spacing)
    zero, top, middle = np.float32(0), np.float32(15), np.float32(7.5)
    along = zero
    for line in range(0, size, CACHE_LINE):
        for i in range(CACHE_LINE):
            x, y = values[2 * line + i], values[2 * line + CACHE_LINE + i]
            low = min(max(np.floor(x * to_level + np.float32(8)), zero), top)
            high = min(max(np.floor(y * to_level + np.float32(8)), zero), top)
            packed[line + i] = np.int32(low) + 16 * np.int32(high)
            along += x * (low - middle) + y * (high - middle)
    return float(along)


@helper
def in_float32(codec: Any, vector: int) -> int:
    """Return the address of a stored vector's float32 form, which may be in the scratch."""
    if not codec.is_half:
        return vector
    wide = codec.scratch + 16 * codec.size
    for i in range(codec.dimensions):
        bits = simd.uint16s(vector)[i]
        int32s(wide)[i] = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13
    for i in range(codec.dimensions):
        float32s(wide)[i] *= np.float32(2.0**112)  # the difference between the exponents' biases
    return wide  # type: ignore[no-any-return]


@kernel
def encode(codecs: Annotated[Array, array(CODEC)], addresses: ReadInt64s, row: int) -> None:
    codec = codecs[0]
    size = codec.size
    for i in range(len(addresses)):
        length, bias = _centre(codec, in_float32(codec, addresses[i]), 1.0)
        rotated, gain = _rotate(codec)
        spacing = max(_LEVEL_SPACING * length * gain / math.sqrt(2 * size), 1e-30)
        along = _round_to_levels(rotated, size, spacing, row)
        trailer = float32s(row + size)
        # This scale makes the estimate of a product unbiased, and exact along the vector itself.
        trailer[SCALE] = length * length * gain / along if length > 1e-20 else 0.0
        trailer[BIAS], trailer[LENGTH] = bias, length
        row += size + TRAILER


@kernel
def add_up(rows: int, size: int, starts: ReadInt64s, sums: int) -> None:
    """Sum the rotated vectors that each run of rows between two `starts` stands for."""
    for run in range(len(starts) - 1):
        total = float32s(sums + 8 * size * run)
        for i in range(2 * size):
            total[i] = 0
        for number in range(starts[run], starts[run + 1]):
            row = rows + number * (size + TRAILER)
            scale, middle = float32s(row + size)[SCALE], np.float32(7.5)
            for line in range(0, size, CACHE_LINE):
                for i in range(CACHE_LINE):
                    byte = uint8s(row + line)[i]
                    total[2 * line + i] += scale * (np.float32(byte & 15) - middle)
                    total[2 * line + CACHE_LINE + i] += scale * (np.float32(byte >> 4) - middle)


@summing
def make_probe(codec: Any, query: int, probe: int) -> None:
    """Fill in `probe` from what `Codec.query` made."""
    if codec.kind != ROTATED:
        probe_from_code(codec, query + 4 * codec.dimensions, probe)
        return
    factor, is_product = 1.0, codec.metric == NEGATIVE_INNER_PRODUCT
    if is_product:
        # Any multiple of the query orders the rows alike, so take the one as long as a typical row.
        # Centring would drown a shorter one in the rounding error of the centre.
        typical = math.sqrt(_squared_length(codec.centre, codec.dimensions) + codec.shrink**-2)
        factor = typical / math.sqrt(_squared_length(query, codec.dimensions))
    length, _ = _centre(codec, query, factor)
    rotated, gain = _rotate(codec)
    largest = np.int32(1 << 23)  # as bits, which is the smallest normal number
    for i in range(2 * codec.size):
        largest = max(largest, np.int32(int32s(rotated)[i] & 0x7FFFFFFF))
    step = max(np.float64(simd.from_ordered_bits(largest)) / 127, 1e-30)
    to_level, total = np.float32(1 / step), np.int32(0)
    for i in range(2 * codec.size):
        level = np.int32(np.rint(float32s(rotated)[i] * to_level))
        int8s(probe)[i] = level
        total = np.int32(total + level)
    finish_probe(probe + 2 * codec.size, step / gain, total, length, is_product)
