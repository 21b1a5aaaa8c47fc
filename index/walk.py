"""Best-first search of the layered graph, shared by searches and the build.

An *entry* is a code row's number. Entry e is in layer L if it is a multiple of 32**L, so layers
need no bookkeeping, and entry 0 is the way in. A row of links is padded with zeros.

The *beam* holds the best entries met so far, as sorted int64 keys:
score << 32 | entry << 1 | whether its links have been followed.

A walk ends at its *horizon*, a score that lies a *slack* beyond the k-th best.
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
LEAST_K = 10  # a search walks as for this many: fewer give too unsteady a horizon
TRACED_KS = (LEAST_K, 30, 100, 300, 1000, 3000)
# Positions in `pages`; layer L's links are LINKS + L.
CODES, SKETCHES, ENTRIES, VECTORS, MOVES, LINKS = range(6)
AHEAD = 16  # how many rows are prefetched
NO_KEY = 2**63 - 1  # worse than any
_MAX_LAYERS = 7

_NUMBERS = (
    *("blank", "probe", "beam", "seen", "visits", "rows", "keys"),  # addresses of scratch memory
    *("passed", "estimates", "features"),
    *("hidden", "hidden_count", "first_met"),  # entries that a search is not to meet
    *("trace", "reach", "chosen", "slots", "distances", "kept", "locks", "turn"),
    *("hardness", "spare", "most", "layers", "linked", "count", "has_dead"),
    *("lists", "runs", "centres", "starts", "list_keys", "nearest_lists"),
    *("spans", "span", "span_count"),
    *("tail_size", "tail_slots", "tail_codes", "tail_vectors"),
    *("hops", "visited", "reranked", "depth", "gave_up"),  # what the last call did
)
STATE = np.dtype(
    [("codec", CODEC), ("screen", SCREEN), ("pages", PAGES, (LINKS + _MAX_LAYERS,))]
    # `slack` is this query's: the calibrated `base_slack`, and `gain` times its hardness.
    + [(name, np.float32) for name in ("slack", "base_slack", "gain", "anchor")]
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
        self.own("estimates", np.empty(capacity + 1, np.float32))  # of the visits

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
        """Resolve the blocks that a kernel wanted, after it has returned -1."""
        for array, table in self._paged.values():
            for block in np.flatnonzero(table == WANTED).tolist():
                array.resolve(block)
                table[block] = array.addresses(0)[block]


@helper
def missed(state: Any) -> bool:
    """Return whether the kernel met an unresolved block since this was last asked."""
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
    """Return the address of an entry's code row. Entries of the tail follow the stored ones."""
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
def keys_below(state: Any, entries: int, count: int, worst: int, estimates: int) -> int:
    """Put in `state.keys` the keys of up to `MAX_DEGREE` entries that beat `worst`. Count them.

    All are scored, into `estimates`, before any is acted on: no branch then waits for a cache miss.
    """
    codec, probe, keys, better = state.codec, state.probe, int64s(state.keys), int64(0)
    fetch_codes(state, entries, int64(0), min(2 * AHEAD, count))
    for i in range(count):
        fetch_codes(state, entries, i + 2 * AHEAD, min(i + 2 * AHEAD + 1, count))
        float32s(estimates)[i] = estimate = score(codec, probe, int64s(state.rows)[i])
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
    """Put entry 0 in the beam, and return its size. The walk meets no hidden entry, nor `avoid`."""
    for i in range(state.visited):
        uint8s(state.seen)[int32s(state.visits)[i] >> 3] = 0
    visited = _visit(state, avoid, int64(0)) if avoid else int64(0)
    for i in range(state.hidden_count):
        visited = _visit(state, int64(int32s(state.hidden)[i]), visited)
    state.first_met, state.visited, state.hops = visited, _visit(state, int64(0), visited), 0
    row = locate(state.pages[CODES], int64(0), state.blank)
    float32s(state.estimates)[visited] = estimate = score(state.codec, state.probe, row)
    int64s(state.beam)[0] = make_key(estimate, int64(0))
    return 1


@inline
def score_in(key: int) -> Any:
    return from_ordered_bits(np.int32(key >> 32))


@inline
def last_key(estimate: Any) -> int:
    """Return the worst key that has this score."""
    return make_key(estimate, int64(2**31 - 1)) | 1


@inline
def slack_scale(state: Any, kth: Any) -> tuple[Any, Any]:
    """Return the score that a slack counts from, and its unit.

    In a graph the unit is the k-th distance. A list's rows scatter about its centre by an amount
    that goes as the root of that, and lists are measured from halfway to a near centre, the
    `anchor`. Inner products have no zero to measure from, so their unit is the query's length.
    """
    own = float32s(state.probe + 2 * state.codec.size)
    origin = (kth + state.anchor) * np.float32(0.5) if state.lists else kth
    if state.codec.metric == NEGATIVE_INNER_PRODUCT:
        return origin, own[LENGTH]
    distance = max(kth + own[BIAS], np.float32(0))
    return origin, np.sqrt(distance) if state.lists else distance


@inline
def horizon_of(state: Any, size: int, k: int) -> int:
    """Return the worst key that is within the slack of the beam's k-th."""
    if k == 0:
        return -(2**63)
    if size < k:
        return NO_KEY
    origin, unit = slack_scale(state, score_in(int64s(state.beam)[k - 1]))
    return last_key(origin + state.slack * unit)


@helper
def slack_to(state: Any, key: int, size: int, k: int) -> Any:
    """Return the least slack that brings a key within the horizon; -inf if any would."""
    if size < k:
        return np.float32(-np.inf)
    origin, unit = slack_scale(state, score_in(int64s(state.beam)[k - 1]))
    gap = score_in(key) - origin
    return gap / unit if gap > 0 or (state.lists and unit > 0) else np.float32(-np.inf)


@helper
def trace_hop(state: Any, hop: int, key: int, size: int) -> None:
    """Record for calibration the slack that this hop needs, for each k."""
    slacks = float32s(state.trace + 4 * hop * len(TRACED_KS))
    for i, k in enumerate(TRACED_KS):
        slacks[i] = slack_to(state, key, size, k)


@inline
def _worst_kept(state: Any, size: int, k: int, width: int) -> int:
    """Return the key that an entry must beat to join the beam."""
    if size < width:
        return NO_KEY
    return max(int64(int64s(state.beam)[width - 1]), horizon_of(state, size, k))


@helper
def widen_beam(state: Any, size: int, k: int, width: int, most: int) -> int:
    """Take back the entries that a narrower walk met and dropped. Return the beam's size."""
    beam, visits, estimates = int64s(state.beam), int32s(state.visits), float32s(state.estimates)
    worst = _worst_kept(state, size, k, width)
    for i in range(state.first_met, state.visited):
        key, place = make_key(estimates[i], int64(visits[i])), size
        if key >= worst:
            continue
        while place and beam[place - 1] > key | 1:
            place -= 1
        if not place or beam[place - 1] < key:
            offer(state.beam, size, key)
            size = min(size + 1, most)
            worst = _worst_kept(state, size, k, width)
    return size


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
    visited, cursor, hops, horizon = state.visited, 0, state.hops, horizon_of(state, size, k)
    while True:
        while size > width and beam[size - 1] > horizon:
            size -= 1
        while cursor < size and beam[cursor] & 1:
            cursor += 1
        if cursor >= size or (cursor >= effort and beam[cursor] > horizon):
            break
        beam[cursor] |= 1
        neighbours = int32s(locate(links, entry_in(beam[cursor]) >> shift, blank))
        first = visited
        for i in range(degree):
            visited = _visit(state, int64(neighbours[i]), visited)
        fresh = visited - first
        if state.trace:
            trace_hop(state, hops, beam[cursor], size)
            for i in range(fresh):
                int32s(state.reach)[visits[first + i]] = 0 if layer else hops
        hops += layer == 0
        worst = max(beam[width - 1], horizon) if size >= width else NO_KEY
        entries, estimates = state.visits + 4 * first, state.estimates + 4 * first
        for i in range(keys_below(state, entries, fresh, worst, estimates)):
            cursor = min(cursor, offer(state.beam, size, keys[i]))
            size = min(size + 1, most)
            at = locate(links, entry_in(keys[i]) >> shift, blank)
            prefetch(at)
            prefetch(at + 64)
        horizon = horizon_of(state, size, k)
    for i in range(size if layer else 0):  # each has other links in the layer below
        beam[i] &= ~1
    state.visited, state.hops = visited, hops
    return size
