"""Vectors as 4-bit codes, from which a distance is estimated with a known error.

A vector is normalised (for cosine), centred, rotated and rounded to 16 levels on a scale of its
own. The rotation makes any vector's coordinates look Gaussian, so one rounding rule suits all
data, and spreads the rounding error evenly, so its effect on a distance can be bounded.

All three metrics then order as one *score*, where x and y are the transformed vectors:

    score(x, y) = bias(x) + bias(y) - x . y

For L2 and cosine the bias is half the squared length. For inner product it undoes the centring.

A code row is `width / 2` bytes of levels, then float32 scale, bias and error, then the int32
slot of its table row. A *probe* is what codes are compared with: `width` int8s, then float32
step, correction, bias and length.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sqlvec.index import simd
from sqlvec.index.jit import helper, inline, kernel, on_all_cores, summing
from sqlvec.index.memory import Array, aligned, copy_items
from sqlvec.index.metrics import COSINE, NEGATIVE_INNER_PRODUCT
from sqlvec.index.simd import CACHE_LINE, float32s, int8s, uint8s

TRAILER = 16
SCALE, BIAS, ERROR, SLOT = range(4)  # positions in a code row's trailer
STEP, CORRECTION, PROBE_BIAS, LENGTH = range(4)  # and in a probe's

_LEVEL_SPACING = 0.335  # in standard deviations: the best 16 even levels for a Gaussian
_LONGEST = 1e9  # times the typical length; longer vectors are shortened, lest scores overflow
_SAMPLE = 4096

# Addresses: `centre`, the rotation's `signs`, and `scratch` for two rotated vectors.
TRANSFORM = np.dtype(
    [(name, np.int64) for name in ("metric", "dimensions", "width", "rounds")]
    + [(name, np.int64) for name in ("centre", "signs", "scratch")]
    + [("shrink", np.float64)]
)


def code_width(dimensions: int) -> int:
    """Dimensions after padding to whole cache lines of codes."""
    return -(-dimensions // (2 * CACHE_LINE)) * 2 * CACHE_LINE


def code_row(dimensions: int) -> np.dtype[Any]:
    return np.dtype((np.uint8, (code_width(dimensions) // 2 + TRAILER,)))


@dataclass(frozen=True, eq=False)
class Quantiser:
    metric: int
    centre: Array  # float32
    spread: float  # the typical distance from the centre, which becomes 1

    @staticmethod
    def train(metric: int, addresses: Array, dimensions: int) -> Quantiser:
        """On the float32 vectors at `addresses`; for cosine, none may be zero."""
        if not len(addresses):
            return Quantiser(metric, np.zeros(dimensions, np.float32), 1.0)
        chosen = np.random.default_rng(0).permutation(addresses)[:_SAMPLE]
        sample = copy_items(chosen, np.dtype((np.float32, (dimensions,)))).astype(np.float64)
        if metric == COSINE:
            sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        centre = np.median(sample, axis=0)  # a few huge vectors must not drag it away
        lengths = np.linalg.norm(sample - centre, axis=1)
        centre = sample[lengths <= 10 * np.median(lengths)].mean(axis=0)
        lengths = np.linalg.norm(sample - centre, axis=1)
        spread = np.median(lengths) or lengths.max() or np.linalg.norm(centre) or 1
        return Quantiser(metric, centre.astype(np.float32), float(spread))

    @cached_property
    def width(self) -> int:
        return code_width(len(self.centre))

    @cached_property
    def _signs(self) -> Array:
        # Part of the file format, so not left to a library's random generator.
        rounds = self.width.bit_length() + 1
        noise = hashlib.shake_128(b"sqlvec rotation").digest(rounds * self.width // 2)
        signs = np.where(np.frombuffer(noise, np.uint8) & 1, 1, -1).astype(np.float32)
        return signs.reshape(rounds, -1)

    def describe(self, scratch: Array) -> tuple[float, ...]:
        """A `TRANSFORM` record that works in `scratch`, of 2 * width float32s."""
        sizes = self.metric, len(self.centre), self.width, len(self._signs)
        addresses = (array.ctypes.data for array in (self.centre, self._signs, scratch))
        return (*sizes, *addresses, 1 / self.spread)

    def encode(
        self, addresses: Array, slots: Array, check: Callable[[], None] = lambda: None
    ) -> Array:
        """A code row for each of the float32 vectors at `addresses`."""
        rows = aligned((len(slots), self.width // 2 + TRAILER), np.uint8)

        def encode_from(start: int) -> None:
            scratch = aligned(2 * self.width, np.float32)
            transform = np.array([self.describe(scratch)], TRANSFORM)
            part = slice(start, start + 8192)
            _encode(transform, addresses[part].copy(), slots[part].copy(), rows[part].ctypes.data)

        on_all_cores(encode_from, range(0, len(slots), 8192), check)
        return rows


def slots_of(rows: Array) -> Array:
    return rows.view(np.int32)[:, SLOT - TRAILER // 4].astype(np.int64)


def decode(rows: Array) -> Array:
    """Roughly the transformed vectors, though with their coordinates in another order."""
    packed = rows[:, :-TRAILER]
    levels = np.concatenate([packed & 15, packed >> 4], axis=1).astype(np.float32)
    levels -= 7.5
    levels *= rows.view(np.float32)[:, SCALE - TRAILER // 4, None]
    return levels


@summing
def _centre(transform: Any, source: int) -> tuple[float, float]:
    """Write the centred vector to the scratch. Return its length and bias."""
    vector, centre, out = float32s(source), float32s(transform.centre), float32s(transform.scratch)
    factor, shrink = 1.0, transform.shrink
    if transform.metric == COSINE:
        square = 1e-300
        for i in range(transform.dimensions):
            square += np.float64(vector[i]) * np.float64(vector[i])
        factor = 1 / math.sqrt(square)
    square = along_centre = 0.0
    for i in range(transform.dimensions):
        gap = (vector[i] * factor - centre[i]) * shrink
        square += gap * gap
        along_centre += gap * centre[i] * shrink
    cut = min(1.0, _LONGEST / math.sqrt(square + 1e-300))
    for i in range(transform.dimensions):
        out[i] = (vector[i] * factor - centre[i]) * (shrink * cut)
    for i in range(transform.dimensions, transform.width):
        out[i] = 0
    length = math.sqrt(square) * cut
    if transform.metric == NEGATIVE_INNER_PRODUCT:
        return length, -along_centre * cut
    return length, length * length / 2


@helper
def _rotate(transform: Any) -> tuple[int, float]:
    """Mix the scratch by rounds of random signs and butterflies. Return where, and the gain."""
    half = 2 * transform.width  # in bytes
    source, target = transform.scratch, transform.scratch + 2 * half
    for round in range(transform.rounds):
        for at in range(0, half, 4 * simd.FLOAT_LANES):
            signs = simd.load_floats(transform.signs + round * half + at)
            first = simd.add_product(simd.zero_floats(), signs, simd.load_floats(source + at))
            simd.store_butterflies(target + 2 * at, first, simd.load_floats(source + half + at))
        source, target = target, source
    return source, math.sqrt(1 << transform.rounds)


@summing
def _round_to_levels(rotated: int, width: int, spacing: float, row: int) -> tuple[float, float]:
    """Write the levels. Return their product with the vector, and with themselves."""
    values, packed = float32s(rotated), uint8s(row)
    to_level = np.float32(1 / spacing)
    zero, top, middle = np.float32(0), np.float32(15), np.float32(7.5)
    along = square = zero
    for line in range(0, width // 2, CACHE_LINE):
        for i in range(CACHE_LINE):
            x, y = values[2 * line + i], values[2 * line + CACHE_LINE + i]
            low = min(max(np.floor(x * to_level + np.float32(8)), zero), top)
            high = min(max(np.floor(y * to_level + np.float32(8)), zero), top)
            packed[line + i] = np.int32(low) + 16 * np.int32(high)
            along += x * (low - middle) + y * (high - middle)
            square += (low - middle) * (low - middle) + (high - middle) * (high - middle)
    return float(along), float(square)


@kernel
def _encode(transforms: Array, addresses: Array, slots: Array, row: int) -> None:
    transform = transforms[0]
    width = transform.width
    for i in range(len(addresses)):
        length, bias = _centre(transform, addresses[i])
        rotated, gain = _rotate(transform)
        spacing = max(_LEVEL_SPACING * length * gain / math.sqrt(width), 1e-30)
        along, square = _round_to_levels(rotated, width, spacing, row)
        # This scale makes the estimate of a product unbiased, and exact along the vector itself.
        scale = length * length * gain / along if length > 1e-20 else 0.0
        error = math.sqrt(max(scale * scale * square - length * length, 0.0) / width)
        trailer = float32s(row + width // 2)
        trailer[SCALE], trailer[BIAS] = scale, bias
        trailer[ERROR] = error if length < _LONGEST / 2 else 100 * _LONGEST**2
        simd.int32s(row + width // 2)[SLOT] = slots[i]
        row += width // 2 + TRAILER


@summing
def make_probe(transform: Any, source: int, probe: int) -> None:
    """From the float32 vector at `source`."""
    length, bias = _centre(transform, source)
    rotated, gain = _rotate(transform)
    largest = np.int32(1 << 23)  # as bits, which is the smallest normal number
    for i in range(transform.width):
        largest = max(largest, np.int32(simd.int32s(rotated)[i] & 0x7FFFFFFF))
    step = max(np.float64(simd.from_ordered_bits(largest)) / 127, 1e-30)
    to_level, total = np.float32(1 / step), np.int32(0)
    for i in range(transform.width):
        level = np.int32(np.rint(float32s(rotated)[i] * to_level))
        int8s(probe)[i] = level
        total = np.int32(total + level)
    _finish_probe(probe + transform.width, step / gain, total, bias, length)


@inline
def _finish_probe(at: int, step: float, total: Any, bias: float, length: float) -> None:
    trailer = float32s(at)
    trailer[STEP], trailer[CORRECTION] = step, 7.5 * total
    trailer[PROBE_BIAS], trailer[LENGTH] = bias, length


@helper
def probe_from_code(row: int, width: int, probe: int) -> None:
    """For comparing two codes. Its length is not set."""
    total = np.int32(0)
    for line in range(0, width // 2, CACHE_LINE):
        packed, levels = uint8s(row + line), int8s(probe + 2 * line)
        for i in range(CACHE_LINE):
            low, high = np.int8(2 * (packed[i] & 15) - 15), np.int8(2 * (packed[i] >> 4) - 15)
            levels[i], levels[CACHE_LINE + i] = low, high
            total = np.int32(total + low + high)
    trailer = float32s(row + width // 2)
    _finish_probe(probe + width, trailer[SCALE] / 2, total, trailer[BIAS], 0.0)


@inline
def score(probe: int, row: int, width: int) -> Any:
    """The float32 estimate, less the probe's own bias, which is the same for every row."""
    sums = simd.zero_sums()
    size = width >> 1
    for line in range(0, size, CACHE_LINE):
        sums = simd.multiply_add_codes(sums, row + line, probe + 2 * line)
    own, other = float32s(probe + width), float32s(row + size)
    product = (np.float32(simd.add_sums(sums)) - own[CORRECTION]) * own[STEP]
    return other[BIAS] - other[SCALE] * product


@inline
def score_error(probe: int, row: int, width: int) -> Any:
    """The standard deviation of `score`'s error, allowing also for float32's own rounding."""
    own, other = float32s(probe + width), float32s(row + (width >> 1))
    rounding = np.float32(2e-7) * (abs(other[BIAS]) + abs(own[PROBE_BIAS]))
    return own[LENGTH] * other[ERROR] + rounding


@inline
def slot_of(row: int, width: int) -> Any:
    return np.int64(simd.int32s(row + (width >> 1))[SLOT])
