"""An entry's record in one layer of a graph: all that a hop reads, in one run of memory.

A *node* begins with its int32 links, best first, and padded with zeros. A *packed* node goes on
with the entry's code row, and then, for each 16 links, a rough picture of those neighbours:

    16 float32    biases
    16 bfloat16   scales
    16 bfloat16   shares
    2 bytes a dimension: for each 16 dimensions, 2 x 16 bytes of signs, 8 signs to a byte

The signs are of the part of a neighbour that is at right angles to the row. That part is short,
so they err far less than the signs of the whole would. A neighbour's score is about

    bias - share * (probe . row) - scale * (probe . signs)
"""

from typing import Annotated, Any

import numpy as np

from sqlvec.index import simd
from sqlvec.index.codecs import Codec
from sqlvec.index.jit import array, inline, kernel, summing
from sqlvec.index.memory import Array, aligned, prefetch_item
from sqlvec.index.metrics import NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import BIAS, CODEC, LENGTH, ROTATED, SCALE, TRAILER
from sqlvec.index.simd import CACHE_LINE, LANES, float32s, int32s, uint8s, uint16s
from sqlvec.index.sketches import MIDDLE

FACTORS = 8 * LANES  # bytes
STEP = 8 * LANES  # the bytes of signs for 64 dimensions
_SCALES, _SHARES = 4 * LANES, 6 * LANES
# Fewer dimensions have codes as small as their signs, and more would overflow 16-bit sums.
_PACKED_DIMENSIONS = range(33, 4097)


def packed_degree(codec: Codec, m: int) -> int:
    """Return how many links a packed node has, or 0 if this codec's nodes are not packed."""
    is_packed = codec.kind == ROTATED and codec.dimensions in _PACKED_DIMENSIONS
    return -(-m // LANES) * LANES if is_packed else 0


def node_item(codec: Codec, degree: int, is_packed: bool) -> np.dtype[Any]:
    """Return the dtype of a node, as int32s."""
    pictures = degree // LANES * (FACTORS + 4 * codec.size)
    size = 4 * degree + is_packed * (codec.size + 2 * TRAILER + pictures)
    return np.dtype((np.int32, (size // 4,)))


@inline
def first_picture(node: int, degree: int, size: int) -> int:
    """Return the address of the picture of a node's first 16 neighbours."""
    return node + 4 * degree + size + 2 * TRAILER


@inline
def neighbours_scores(screen: Any, picture: int, sums: Any, along: Any) -> Any:
    """Return 16 scores, given the sums that their signs looked up and the row's product."""
    middle = np.float32(MIDDLE * (screen.dimensions >> 2)) * screen.step
    across = simd.add_product(simd.splat(middle), simd.floats_of(sums), simd.splat(-screen.step))
    total = simd.add_product(simd.load_floats(picture), simd.load_brief(picture + _SCALES), across)
    return simd.add_product(total, simd.load_brief(picture + _SHARES), simd.splat(-along))


def packed(codec: Codec, links: Array, own: Array, neighbours: Array) -> Array:
    """Return packed nodes, given the addresses of their code rows and of their neighbours'."""
    nodes = np.zeros(len(links), node_item(codec, links.shape[1], True))
    nodes[:, : links.shape[1]] = links
    scratch = aligned(4 * codec.size, np.float32)
    _pack(np.array([codec.describe(scratch)], CODEC), nodes, own, neighbours)
    return nodes


@kernel
def _pack(
    codecs: Annotated[Array, array(CODEC)],
    nodes: Annotated[Array, array(np.int32, 2)],
    own: Annotated[Array, array(np.int64)],
    neighbours: Annotated[Array, array(np.int64, 2)],
) -> None:
    codec, degree = codecs[0], neighbours.shape[1]
    size, anchor = codec.size, codec.scratch
    for number in range(len(nodes)):
        node = np.int64(nodes.ctypes.data) + 4 * number * nodes.shape[1]
        simd.copy_bytes(node + 4 * degree, own[number], size + TRAILER)
        square = _unpack(own[number], size, anchor, anchor)
        for link in range(degree):
            prefetch_item(neighbours[min(number + 1, len(nodes) - 1), link], size + TRAILER)
            picture = first_picture(node, degree, size) + link // LANES * (FACTORS + 4 * size)
            if int32s(node)[link]:
                _draw(codec, own[number], square, neighbours[number, link], picture, link % LANES)
            else:
                float32s(picture)[link % LANES] = np.inf


@summing
def _unpack(row: int, size: int, out: int, other: int) -> Any:
    """Write a code row's levels as float32s. Return their product with those at `other`."""
    middle, product = np.float32(7.5), np.float32(0)
    for line in range(0, size, CACHE_LINE):
        for i in range(CACHE_LINE):
            byte = np.int32(uint8s(row + line)[i])
            float32s(out + 8 * line)[i] = np.float32(np.int32(byte & 15)) - middle
            float32s(out + 8 * line)[CACHE_LINE + i] = np.float32(np.int32(byte >> 4)) - middle
    for i in range(2 * size):
        product += float32s(out)[i] * float32s(other)[i]
    return product


@summing
def _draw(codec: Any, row: int, square: Any, neighbour: int, picture: int, lane: int) -> None:
    """Draw a neighbour in one lane of a picture. The scratch begins with the row's levels."""
    size, zero = codec.size, np.float32(0)
    anchor, rest = codec.scratch, codec.scratch + 8 * size
    own, other = float32s(row + size), float32s(neighbour + size)
    share = _unpack(neighbour, size, rest, anchor) / square
    # Against a far shorter row, the probe's rounding would be magnified.
    is_anchored = own[SCALE] > np.float32(1e-3) * other[SCALE]
    share, length, magnitude, lean = share if is_anchored else zero, zero, np.float32(1e-20), zero
    for i in range(2 * size):
        level = float32s(anchor)[i]
        float32s(rest)[i] = x = float32s(rest)[i] - share * level
        length, magnitude = length + x * x, magnitude + abs(x)
        lean += level if x > 0 else -level
    for part in range(2 * size // LANES):
        signs = simd.lanes_below(simd.zero_floats(), simd.load_floats(rest + 4 * LANES * part))
        out = uint8s(picture + FACTORS + 2 * LANES * part + lane)
        out[0], out[LANES] = signs & 15 | signs >> 4 & 240, signs >> 4 & 15 | signs >> 8 & 240
    scale = length / magnitude
    share -= scale * lean / square  # what the signs see of the row itself
    is_product = codec.metric == NEGATIVE_INNER_PRODUCT
    float32s(picture)[lane] = other[BIAS] if is_product else other[LENGTH] * other[LENGTH] / 2
    uint16s(picture + _SCALES)[lane] = _brief(scale * other[SCALE])
    uint16s(picture + _SHARES)[lane] = _brief(
        share * other[SCALE] / own[SCALE] if is_anchored else zero
    )


@inline
def _brief(number: Any) -> int:
    """Return the nearest bfloat16's bits."""
    return (simd.float_bits(number) + 0x8000) >> 16  # type: ignore[no-any-return]
