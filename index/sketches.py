"""One bit a dimension, to tell that a row is too far without reading its code.

Most rows of a list or a scan are nowhere near. A *sketch* is the sign of each level of a rotated
code, and those of 32 entries make a *group*: byte 0 of each, then byte 1 of each and so on,
then the float32 scales, biases and lengths. A probe has a table of 16 sums for every 4 dimensions,
so one byte shuffle looks up a whole group's.
"""

import math
from typing import Any

import numpy as np

from sqlvec.index.jit import helper, kernel, summing
from sqlvec.index.memory import Array, aligned
from sqlvec.index.scores import BIAS, BIAS_WEIGHT, LENGTH, SCALE, SQUARE_WEIGHT, TRAILER
from sqlvec.index.simd import (
    CACHE_LINE,
    GROUP,
    add_looked_up,
    float32s,
    gather_bits,
    int32s,
    store_table,
    uint8s,
)

MIDDLE = 31  # of a table's values, four of which must fit in a byte
_LEVELS_EXCESS = 1.02  # a Gaussian's levels are so much larger, on average, than it is
# The variance of an estimated cosine, times the dimensions. The signs' share of it comes only
# from the part of the probe that is at right angles to the row.
_SIGNS_VARIANCE, _OTHER_VARIANCE = math.pi / 2 - 1, 0.03

# `dimensions` is 0 where no signs are read, and `tables` and `scratch` are addresses. The rest
# is about the probe: `doubt` is the square of the margin over the dimensions.
SCREEN = np.dtype(
    [(name, np.int64) for name in ("dimensions", "tables", "scratch")]
    + [(name, np.float32) for name in ("step", "square", "bias_weight", "square_weight", "doubt")],
    align=True,
)


def screen_in(dimensions: int) -> tuple[tuple[float, ...], Array]:
    """Return a `SCREEN` record, and the memory that it works in."""
    memory = aligned(4 * dimensions + 8 * GROUP, np.uint8)
    tables = memory.ctypes.data
    return (dimensions, tables, tables + 4 * dimensions, 0, 0, 0, 0, 0), memory


def group_item(size: int) -> np.dtype[Any]:
    """Return the dtype of one group of sketches, for codes of this size."""
    return np.dtype((np.uint8, (GROUP * (size // 4 + 12),)))


def groups_of(rows: Array) -> Array:
    """Return the sketches of the rotated code rows of whole groups."""
    size = rows.shape[1] - TRAILER
    groups = aligned((len(rows) // GROUP, group_item(size).itemsize), np.uint8)
    _sketch(rows.ctypes.data, len(rows), size, groups.ctypes.data, groups.shape[1])
    return groups


@kernel
def _sketch(rows: int, count: int, size: int, groups: int, stride: int) -> None:
    for number in range(count):
        row, place = rows + number * (size + TRAILER), number % GROUP
        group, magnitude = groups + number // GROUP * stride, np.int32(0)
        for line in range(0, size, CACHE_LINE):
            for half in range(2):
                signs = gather_bits(row + line, 8 << 4 * half)
                for byte in range(8):
                    uint8s(group)[(line // 4 + 8 * half + byte) * GROUP + place] = signs >> 8 * byte
            for i in range(CACHE_LINE):
                packed = np.int32(uint8s(row + line)[i])
                low, high = np.int32(2 * (packed & 15) - 15), np.int32(2 * (packed >> 4) - 15)
                magnitude = np.int32(magnitude + abs(low) + abs(high))
        own, out = float32s(row + size), float32s(group + size // 4 * GROUP + 4 * place)
        # As for a code, the estimate of a product is exact along the vector itself.
        along = own[SCALE] * magnitude / 2 / _LEVELS_EXCESS
        out[SCALE * GROUP] = own[LENGTH] / along * own[LENGTH] if along > 0 else 0
        out[BIAS * GROUP], out[LENGTH * GROUP] = own[BIAS], own[LENGTH]


@helper
def aim_screen(screen: Any, probe: int, margin: float) -> None:
    """Have it pass the rows that are within `margin` standard errors of being near the probe."""
    largest = np.int32(MIDDLE + 1)
    for i in range(screen.dimensions >> 2):
        four, total = int32s(probe)[i], np.int32(0)
        for byte in range(4):
            total = np.int32(total + abs(np.int32(np.int8(four >> 8 * byte))))
        largest = max(largest, total)
    scale = 1024 * MIDDLE // largest
    for i in range(0, screen.dimensions, 4):
        store_table(screen.tables + 4 * i, probe + i, scale)
    to_value = np.float32(scale / 1024)
    own = float32s(probe + screen.dimensions)
    screen.step, screen.square = own[SCALE] / to_value, own[LENGTH] * own[LENGTH]
    screen.bias_weight, screen.square_weight = own[BIAS_WEIGHT], own[SQUARE_WEIGHT]
    screen.doubt = margin * margin / screen.dimensions


@summing
def may_beat(screen: Any, group: int, worst: Any) -> int:
    """Return a bit for each row of the group: whether its score may be below `worst`."""
    dimensions, sums, flags = screen.dimensions, int32s(screen.scratch), screen.scratch + 4 * GROUP
    step, probe_square, doubt = screen.step, screen.square, screen.doubt
    bias_weight, square_weight, tables = screen.bias_weight, screen.square_weight, screen.tables
    for i in range(GROUP):
        sums[i] = -MIDDLE * (dimensions >> 2)
    for at in range(0, 4 * dimensions, 16 * GROUP):
        add_looked_up(flags - 4 * GROUP, group + at, tables + at)
    rows = float32s(group + 4 * dimensions)
    for i in range(GROUP):
        square = rows[LENGTH * GROUP + i] * rows[LENGTH * GROUP + i]
        # The product that would give that score, and how far the estimate falls short of it.
        needed = bias_weight * rows[BIAS * GROUP + i] + square_weight * square - worst
        short = needed - rows[SCALE * GROUP + i] * step * np.float32(sums[i])
        most = probe_square * square
        across = max(most - needed * needed, np.float32(0))
        variance = np.float32(_SIGNS_VARIANCE) * across + np.float32(_OTHER_VARIANCE) * most
        uint8s(flags)[i] = not short * abs(short) > doubt * variance
    return gather_bits(flags, 1)  # type: ignore[no-any-return]
