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
from sqlvec.index.metrics import NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import BIAS, CODEC, LENGTH, PROBE_TRAILER, score
from sqlvec.index.simd import (
    float32s,
    from_ordered_bits,
    int32s,
    int64,
    int64s,
    ordered_bits,
    prefetch,
    uint8s,
)
from sqlvec.index.sketches import SCREEN

LAYER_SHIFT = 5
MAX_DEGREE = 320
TRACED_KS = (1, 3, 10, 30, 100, 300, 1000, 3000)
# Positions in `pages`; layer L's links are LINKS + L.
CODES, SKETCHES, ENTRIES, VECTORS, MOVES, LINKS = range(6)
AHEAD = 16  # how many rows are prefetched
NO_KEY = 2**63 - 1  # worse than any
_MAX_LAYERS = 7

_NUMBERS = (
    *("blank", "probe", "beam", "seen", "visits", "rows", "keys"),  # addresses of scratch memory
    "passed",
    *("trace", "reach", "chosen", "slots", "distances", "kept", "locks", "turn"),
    *("most", "layers", "linked", "count", "has_dead"),
    *("lists", "runs", "centres", "starts", "nearest_lists"),
    *("spans", "span", "span_count"),
    *("tail_size", "tail_slots", "tail_codes", "tail_vectors"),
    *("hops", "visited", "reranked", "depth"),  # what the last call did
)
STATE = np.dtype(
    [("codec", CODEC), ("screen", SCREEN), ("pages", PAGES, (LINKS + _MAX_LAYERS,))]
    + [("slack", np.float32)]
    + [(name, np.int64) for name in _NUMBERS],
    align=True,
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
        self.own("passed", np.empty(MAX_DEGREE + 1, np.int32))
        self.own("keys", np.empty(MAX_DEGREE + 1, np.int64))
        # The system gives these pages only as they are touched.
        self.own("beam", np.empty(capacity + 1, np.int64))
        self.own("visits", np.empty(capacity + 1, np.int32))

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
def code_of(state: Any, entry: int) -> int:
    """Entries of the tail follow the stored ones."""
    if entry >= state.count:
        return state.tail_codes + (entry - state.count) * state.pages[CODES].stride  # type: ignore[no-any-return]
    return locate(state.pages[CODES], entry, state.blank)


@inline
def fetch_codes(state: Any, entries: int, first: int, stop: int) -> None:
    """Put their code rows in `state.rows`, and on their way from memory."""
    for i in range(first, stop):
        int64s(state.rows)[i] = row = code_of(state, int64(int32s(entries)[i]))
        prefetch_item(row, state.pages[CODES].stride)


@inline
def keys_below(state: Any, entries: int, count: int, worst: int) -> int:
    """Put in `state.keys` the keys of up to `MAX_DEGREE` entries that beat `worst`. Count them.

    All are scored before any is acted on: no branch then waits for a cache miss.
    """
    codec, probe, keys, better = state.codec, state.probe, int64s(state.keys), int64(0)
    fetch_codes(state, entries, int64(0), min(2 * AHEAD, count))
    for i in range(count):
        fetch_codes(state, entries, i + 2 * AHEAD, min(i + 2 * AHEAD + 1, count))
        estimate = score(codec, probe, int64s(state.rows)[i])
        keys[better] = make_key(estimate, int64(int32s(entries)[i]))
        better += keys[better] < worst
    return better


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


@inline
def score_in(key: int) -> Any:
    return from_ordered_bits(np.int32(key >> 32))


@inline
def slack_unit(state: Any, kth: Any) -> Any:
    """What a slack is a share of: the k-th distance, or for inner products the query's length."""
    own = float32s(state.probe + 2 * state.codec.size)
    if state.codec.metric == NEGATIVE_INNER_PRODUCT:
        return own[LENGTH]
    return max(kth + own[BIAS], np.float32(0))


@inline
def _horizon(state: Any, size: int, k: int) -> int:
    """The key of a score that is the slack beyond the k-th best."""
    if k == 0:
        return -(2**63)
    if size < k:
        return NO_KEY
    kth = score_in(int64s(state.beam)[k - 1])
    return make_key(kth + state.slack * slack_unit(state, kth), int64(2**31 - 1))


@helper
def _trace(state: Any, hop: int, cursor: int, size: int) -> None:
    """For calibration: for each k, the slack that this hop needs."""
    beam, slacks = int64s(state.beam), float32s(state.trace + 4 * hop * len(TRACED_KS))
    for i, k in enumerate(TRACED_KS):
        slacks[i] = 0
        if cursor >= k and size >= k:
            kth = score_in(beam[k - 1])
            gap = score_in(beam[cursor]) - kth
            slacks[i] = gap / slack_unit(state, kth) if gap > 0 else 0


@helper
def walk_layer(
    state: Any, layer: int, size: int, k: int, effort: int, width: int, most: int
) -> int:
    """Follow links from the best `effort` of the beam, and from all within the k-th's horizon.

    So an easy query stops early, and one with no clear nearest goes on. With k = 0 there is no
    horizon. The beam keeps those and the best `width`, up to `most` in all. Return its size.
    """
    links, blank = state.pages[LINKS + layer], state.blank
    beam, visits, keys = int64s(state.beam), int32s(state.visits), int64s(state.keys)
    shift, degree = LAYER_SHIFT * layer, links.stride >> 2
    for i in range(size):
        beam[i] &= ~1
    visited, cursor, hops, horizon = state.visited, 0, 0, _horizon(state, size, k)
    while cursor < size and (cursor < effort or beam[cursor] <= horizon):
        beam[cursor] |= 1
        neighbours = int32s(locate(links, entry_in(beam[cursor]) >> shift, blank))
        first = visited
        for i in range(degree):
            visited = _visit(state, int64(neighbours[i]), visited)
        fresh = visited - first
        if state.trace:
            _trace(state, int64(hops), int64(cursor), size)
            for i in range(fresh):
                int32s(state.reach)[visits[first + i]] = 0 if layer else hops
        hops += 1
        worst = max(beam[width - 1], horizon) if size >= width else NO_KEY
        for i in range(keys_below(state, state.visits + 4 * first, fresh, worst)):
            cursor = min(cursor, offer(state.beam, size, keys[i]))
            size = min(size + 1, most)
            at = locate(links, entry_in(keys[i]) >> shift, blank)
            prefetch(at)
            prefetch(at + 64)
        horizon = _horizon(state, size, k)
        while size > width and beam[size - 1] > horizon:
            size -= 1
        while cursor < size and beam[cursor] & 1:
            cursor += 1
    state.visited, state.hops = visited, hops
    return size
