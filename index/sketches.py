"""One bit a dimension, to tell that a row is too far without reading its code.

Searches wait on memory, and most rows that they meet are nowhere near. A *sketch* is a quarter of
a rotated code: the sign of each level, then a trailer like the code's own. At 384 dimensions it
is one cache line. It is compared with three bits a dimension of the probe, held as three *planes*.
"""

import math
from typing import Any

import numpy as np

from sqlvec.index.jit import helper, inline, kernel
from sqlvec.index.memory import Array, aligned
from sqlvec.index.scores import BIAS, BIAS_WEIGHT, LENGTH, SCALE, SQUARE_WEIGHT, TRAILER
from sqlvec.index.simd import (
    CACHE_LINE,
    copy_bytes,
    count_bits,
    float32s,
    gather_bits,
    int8s,
    int64,
    int64s,
    uint8s,
)

_LEVEL_SPACING = 0.586  # in standard deviations: the best 8 even levels for a Gaussian
# The variance of an estimated cosine, times the dimensions. The signs' share of it comes only
# from the part of the probe that is at right angles to the row.
_SIGNS_VARIANCE, _PLANES_VARIANCE = math.pi / 2 - 1, 0.061

# `words` is 0 where there are no sketches. `planes` is the address of three words for each of a
# sketch's. The rest is about the probe: `doubt` is the square of the margin over the dimensions.
SCREEN = np.dtype(
    [(name, np.int64) for name in ("words", "planes")]
    + [(name, np.float32) for name in ("step", "square", "bias_weight", "square_weight", "doubt")],
    align=True,
)


def sketches_of(rows: Array) -> Array:
    """For rotated code rows."""
    size = rows.shape[1] - TRAILER
    sketches = aligned((len(rows), size // 4 + TRAILER), np.uint8)
    _sketch(rows.ctypes.data, len(rows), size, sketches.ctypes.data)
    return sketches


@kernel
def _sketch(row: int, count: int, size: int, sketch: int) -> None:
    for _ in range(count):
        magnitude = np.int32(0)
        for line in range(0, size, CACHE_LINE):
            signs, packed = int64s(sketch + line // 4), uint8s(row + line)
            signs[0], signs[1] = gather_bits(row + line, 8), gather_bits(row + line, 128)
            for i in range(CACHE_LINE):
                low, high = np.int32(packed[i] & 15), np.int32(packed[i] >> 4)
                magnitude = np.int32(magnitude + abs(2 * low - 15) + abs(2 * high - 15))
        trailer = sketch + size // 4
        copy_bytes(trailer, row + size, TRAILER)
        scale, length = float32s(trailer)[SCALE], float32s(trailer)[LENGTH]
        # As for a code, the estimate of a product is exact along the vector itself.
        float32s(trailer)[SCALE] = 2 * length / magnitude * length / scale if scale > 0 else 0
        row, sketch = row + size + TRAILER, trailer + TRAILER


@helper
def aim_screen(screen: Any, probe: int, scratch: int, margin: float) -> None:
    """Have it pass the rows that are within `margin` standard errors of being near the probe."""
    dimensions, levels, coarse = 64 * screen.words, int8s(probe), uint8s(scratch)
    square = along = np.int32(0)
    for i in range(dimensions):
        square = np.int32(square + np.int32(levels[i]) * np.int32(levels[i]))
    to_level = np.float32(math.sqrt(dimensions / max(square, 1)) / _LEVEL_SPACING)
    for i in range(dimensions):
        scaled = np.float32(levels[i]) * to_level + np.float32(4)
        level = np.int32(min(max(scaled, np.float32(0)), np.float32(7)))
        coarse[i] = level
        along = np.int32(along + np.int32(levels[i]) * np.int32(2 * level - 7))
    for word in range(screen.words):
        for plane in range(3):
            int64s(screen.planes)[3 * word + plane] = gather_bits(scratch + 64 * word, 1 << plane)
    own = float32s(probe + dimensions)
    screen.step, screen.square = own[SCALE] * square / max(along, 1), own[LENGTH] * own[LENGTH]
    screen.bias_weight, screen.square_weight = own[BIAS_WEIGHT], own[SQUARE_WEIGHT]
    screen.doubt = margin * margin / dimensions


@inline
def may_beat(screen: Any, sketch: int, worst: Any) -> bool:
    """Whether the row's score may be below `worst`."""
    signs, planes = int64s(sketch), int64s(screen.planes)
    ones = twos = fours = word = int64(0)
    while True:  # which LLVM leaves alone: there are too few words for its vector loops
        for i in (word, word + 1):
            ones += count_bits(signs[i] ^ planes[3 * i])
            twos += count_bits(signs[i] ^ planes[3 * i + 1])
            fours += count_bits(signs[i] ^ planes[3 * i + 2])
        word += 2
        if word >= screen.words:
            break
    agreement = np.float32(7 * 64 * screen.words - 2 * (ones + 2 * twos + 4 * fours))
    other = float32s(sketch + 8 * screen.words)
    square = other[LENGTH] * other[LENGTH]
    # The product that would give that score, and how far the estimate falls short of it.
    needed = screen.bias_weight * other[BIAS] + screen.square_weight * square - worst
    short = needed - other[SCALE] * screen.step * agreement
    most = screen.square * square
    across = max(most - needed * needed, np.float32(0))
    variance = np.float32(_SIGNS_VARIANCE) * across + np.float32(_PLANES_VARIANCE) * most
    return not short * abs(short) > screen.doubt * variance
