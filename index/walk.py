"""Best-first search of the layered graph, shared by searches and the build.

An *entry* is a code row's number. Entry e is in layer L if it is a multiple of 32**L, so layers
need no bookkeeping, and entry 0 is the way in. A row of links is padded with zeros.

The *beam* holds the best entries met so far, as sorted int64 keys:
score << 32 | entry << 1 | whether its links have been followed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import helper, inline
from sqlvec.index.memory import (
    PAGES,
    WANTED,
    Array,
    Paged,
    aligned,
    blank_address,
    describe,
    locate,
    prefetch_item,
)
from sqlvec.index.scores import CODEC, PROBE_TRAILER, score
from sqlvec.index.simd import int32s, int64, int64s, ordered_bits, prefetch, uint8s

LAYER_SHIFT = 5
MAX_DEGREE = 320
CODES, ENTRIES, VECTORS, MOVES, LINKS = range(
    5
)  # positions in `pages`; layer L's links are LINKS + L
_MAX_LAYERS = 7

_NUMBERS = (
    *("blank", "probe", "beam", "seen", "visits", "rows", "keys"),  # addresses of scratch memory
    *("reach", "chosen", "slots", "distances", "kept", "locks"),
    *("layers", "linked", "count", "has_dead"),
    *("lists", "runs", "centres", "starts", "nearest_lists"),
    *("tail_size", "tail_slots", "tail_codes", "tail_vectors"),
    *("visited", "reranked", "depth"),  # what the last call did
)
STATE = np.dtype(
    [("codec", CODEC), ("pages", PAGES, (LINKS + _MAX_LAYERS,))]
    + [(name, np.int64) for name in _NUMBERS]
)


def layer_count(entries: int) -> int:
    return max((entries - 1).bit_length() - 2, 0) // LAYER_SHIFT + 1 if entries else 0


def layer_size(entries: int, layer: int) -> int:
    return -(-entries >> LAYER_SHIFT * layer)


class Walker:
    """One thread's `STATE` record, and the memory that it points to."""

    def __init__(self, codec: Codec, capacity: int) -> None:
        self.states = np.zeros(1, STATE)
        self.state: Any = self.states[0]
        self._paged: dict[int, tuple[Paged, Array]] = {}
        self._owned: dict[str, Array] = {"scratch": codec.scratch()}
        self.codec, self.state["codec"] = codec, codec.describe(self._owned["scratch"])
        self.state["blank"] = blank_address()
        self.own("probe", aligned(2 * codec.size + PROBE_TRAILER, np.int8))
        self.own("seen", np.zeros(capacity // 8 + 1, np.uint8))
        self.own("rows", np.empty(MAX_DEGREE, np.int64))
        self.own("keys", np.empty(MAX_DEGREE + 1, np.int64))
        # The system gives these pages only as they are touched.
        self.own("beam", np.empty(capacity + 1, np.int64))
        self.visits = self.own("visits", np.empty(capacity + 1, np.int32))

    def own(self, field: str, array: Array) -> Array:
        self._owned[field] = array
        self.state[field] = array.ctypes.data
        return array

    def attach(self, position: int, array: Paged, size: int) -> None:
        table = array.addresses(size)
        self._paged[position] = array, table
        self.state["pages"][position] = describe(array, table)

    def attach_graph(self, codes: Paged, count: int, links: Sequence[Paged], linked: int) -> None:
        self.attach(CODES, codes, count)
        for layer, array in enumerate(links):
            self.attach(LINKS + layer, array, layer_size(linked, layer))
        self.state["count"], self.state["layers"], self.state["linked"] = count, len(links), linked

    def resolve_wanted(self) -> None:
        """After a kernel has returned -1."""
        for array, table in self._paged.values():
            for block in np.flatnonzero(table == WANTED).tolist():
                array.resolve(block)
                table[block] = array.addresses(0)[block]


@helper
def missed(state: Any) -> bool:
    """Whether the kernel met an unresolved block since this was last asked."""
    total = 0
    for position in range(LINKS + state.layers):
        total += state.pages[position].missed
        state.pages[position].missed = 0
    return total > 0


@inline
def make_key(estimate: Any, entry: int) -> int:
    return int64(ordered_bits(estimate)) << 32 | entry << 1


@inline
def entry_in(key: int) -> int:
    return (key & 0xFFFFFFFF) >> 1


@inline
def offer(keys: int, size: int, key: int) -> int:
    """Insert among the `size` sorted keys at an address, growing them by one. Return the place."""
    beam = int64s(keys)
    while size > 0 and beam[size - 1] > key:
        beam[size] = beam[size - 1]
        size -= 1
    beam[size] = key
    return size


@inline
def _visit(state: Any, entry: int, visited: int) -> int:
    """Log an entry unless it was seen before, without a branch. Return the log's new length."""
    seen = uint8s(state.seen)
    byte, bit = seen[entry >> 3], 1 << (entry & 7)
    seen[entry >> 3] = byte | bit
    int32s(state.visits)[visited] = entry
    return visited + ((byte & bit) == 0)  # type: ignore[no-any-return]


@helper
def begin_walk(state: Any, avoid: int) -> int:
    """Put entry 0 in the beam, and return its size. The walk will not meet `avoid`."""
    for i in range(state.visited):
        uint8s(state.seen)[int32s(state.visits)[i] >> 3] = 0
    state.visited = _visit(state, int64(0), _visit(state, avoid, int64(0)))
    row = locate(state.pages[CODES], int64(0), state.blank)
    int64s(state.beam)[0] = make_key(score(state.codec, state.probe, row), int64(0))
    return 1


@helper
def walk_layer(state: Any, layer: int, size: int, capacity: int, effort: int) -> int:
    """Follow links until the best `effort` of the beam have none left. Return the beam's size.

    If `state.reach` is set, it gets for each entry the least effort that would have met it.
    """
    codes, links = state.pages[CODES], state.pages[LINKS + layer]
    beam, visits = int64s(state.beam), int32s(state.visits)
    rows, keys = int64s(state.rows), int64s(state.keys)
    codec, probe, blank = state.codec, state.probe, state.blank
    shift, degree, stride = LAYER_SHIFT * layer, links.stride >> 2, codes.stride
    for i in range(size):
        beam[i] &= ~1
    visited, cursor, furthest = state.visited, 0, 0
    while cursor < min(size, effort):
        beam[cursor] |= 1
        neighbours = int32s(locate(links, entry_in(beam[cursor]) >> shift, blank))
        first = visited
        for i in range(degree):
            visited = _visit(state, int64(neighbours[i]), visited)
        fresh = visited - first
        for i in range(fresh):
            rows[i] = locate(codes, int64(visits[first + i]), blank)
            prefetch_item(rows[i], stride)
        if state.reach and layer == 0:
            furthest = max(furthest, cursor + 1)
            for i in range(fresh):
                int32s(state.reach)[visits[first + i]] = furthest
        # Score them all before any is inserted: no branch then waits for a cache miss.
        worst, better = beam[size - 1] if size == capacity else 2**63 - 1, 0
        for i in range(fresh):
            keys[better] = make_key(score(codec, probe, rows[i]), int64(visits[first + i]))
            better += keys[better] < worst
        for i in range(better):
            cursor = min(cursor, offer(state.beam, size, keys[i]))
            size = min(size + 1, capacity)
            at = locate(links, entry_in(keys[i]) >> shift, blank)
            prefetch(at)
            prefetch(at + 64)
        while cursor < size and beam[cursor] & 1:
            cursor += 1
    state.visited = visited
    return size
