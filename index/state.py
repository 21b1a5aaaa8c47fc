"""What a search works with: one record that all its kernels share, and the memory that it names.

An *entry* is a code row's number. The *beam* holds the best entries that a search has met, as
sorted int64 keys: score << 32 | entry. A search ends at its *horizon*, a score that lies a *slack*
beyond the k-th best.
"""

import threading
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import array, helper, inline
from sqlvec.index.memory import (
    PAGES,
    WANTED,
    Array,
    Moved,
    Paged,
    aligned,
    blank_address,
    describe,
    locate,
    locate_moved,
    prefetch_item,
)
from sqlvec.index.metrics import NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import BIAS, CODEC, LENGTH, PROBE_TRAILER, score
from sqlvec.index.simd import float32s, from_ordered_bits, int32s, int64, int64s, ordered_bits
from sqlvec.index.sketches import SCREEN, screen_in

LAYER_SHIFT = 5  # entry e is in layer L of a graph if it is a multiple of 32**L
MAX_DEGREE = 320
QUEUE = 1 << 16  # places in a walk's queue
LEAST_K = 10  # a search walks as for this many: fewer give too unsteady a horizon
TRACED_KS = (LEAST_K, 30, 100, 300, 1000, 3000)
# Positions in `pages`. Layer L's nodes are at NODES + 2 L. Moves follow what they move.
CODES, SKETCHES, ENTRIES, VECTORS, NODES = 0, 1, 2, 3, 5
AHEAD = 16  # how many rows are prefetched
NO_KEY = 2**63 - 1  # worse than any
_MAX_LAYERS = 7

_NUMBERS = (
    *("blank", "probe", "beam", "rows", "keys"),  # addresses of scratch memory
    *("passed", "estimates", "features"),
    *("queue", "met", "places", "ring", "queued"),  # see `walk.py`
    *("hidden", "hidden_count", "skips_copies"),  # entries that a search is not to meet
    *("trace", "reach", "sought", "chosen", "slots", "distances", "kept", "turn"),
    *("hardness", "spare", "most", "most_hops", "count", "has_dead"),
    *("layers", "linked", "degree", "is_packed", "codes_in_nodes"),
    *("lists", "runs", "centres", "starts", "list_keys", "nearest_lists"),
    *("spans", "span", "span_count"),
    *("tail_size", "tail_slots", "tail_codes", "tail_vectors"),
    *("query_size", "query_count", "answers", "answer_distances", "depths"),  # a batch
    *("hops", "visited", "reranked", "depth", "gave_up"),  # what the last call did
)
STATE = np.dtype(
    [("codec", CODEC), ("screen", SCREEN), ("pages", PAGES, (NODES + 2 * _MAX_LAYERS,))]
    # `slack` is this query's: the calibrated `base_slack`, and `gain` times its hardness.
    + [(name, np.float32) for name in ("slack", "base_slack", "gain", "anchor", "admit", "margin")]
    + [(name, np.int64) for name in _NUMBERS],
    align=True,
)
States = Annotated[Array, array(STATE)]


class Graph(NamedTuple):
    """The nodes of each layer, over the first `linked` entries. `nodes.py` has their form."""

    layers: Sequence[Moved]
    linked: int
    degree: int
    is_packed: bool


class Scratch:
    """One thread's working memory. The system gives its pages only as they are touched."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.arrays = {
            "queue": aligned(QUEUE + MAX_DEGREE, np.int32),
            "met": np.zeros(QUEUE, np.int32),
            "places": np.zeros(capacity, np.uint16),
            "ring": np.empty(64, np.int64),
            "beam": np.empty(capacity + QUEUE, np.int64),
            "chosen": np.empty(capacity, np.int32),
            "rows": np.empty(MAX_DEGREE, np.int64),
            "keys": np.empty(MAX_DEGREE + 1, np.int64),
            "passed": np.empty(MAX_DEGREE + 1, np.int32),
            "estimates": aligned(MAX_DEGREE, np.float32),
        }


class _Thread(threading.local):
    scratch = Scratch(0)


THREAD = _Thread()


class Walker:
    """A `STATE` record, and the memory that it points to. One thread at a time may use it."""

    def __init__(self, codec: Codec, capacity: int, resolving: threading.Lock) -> None:
        """Make a record for so many entries. Walkers that work at once share `resolving`."""
        self.states = np.zeros(1, STATE)
        self.state: Any = self.states[0]
        self.scratch: Scratch | None = None
        self._capacity, self._resolving = capacity, resolving
        self._paged: dict[int, tuple[Paged, Array]] = {}
        self._owned: dict[str, Array] = {"rotated": codec.scratch()}
        self.codec, self.state["codec"] = codec, codec.describe(self._owned["rotated"])
        self.state["blank"] = blank_address()
        for probe in ("probe", "kept"):
            self.own(probe, aligned(2 * codec.size + PROBE_TRAILER, np.int8))

    def take_scratch(self) -> None:
        """Work in the calling thread's memory. Every call of a kernel needs this first."""
        if THREAD.scratch.capacity < self._capacity:
            THREAD.scratch = Scratch(self._capacity * 5 // 4)
        self.scratch = THREAD.scratch
        for field, scratch in self.scratch.arrays.items():
            self.own(field, scratch)

    def own(self, field: str, array: Array) -> Array:
        self._owned[field] = array
        self.state[field] = array.ctypes.data
        return array

    def attach(self, position: int, array: Paged, size: int) -> None:
        with self._resolving:
            table = array.addresses(size)
        self._paged[position] = array, table
        self.state["pages"][position] = describe(array, table)

    def attach_moved(self, position: int, array: Moved, size: int) -> None:
        self.attach(position, array.items, size)
        if array.moves is not None:
            self.attach(position + 1, array.moves, size)

    def attach_graph(self, graph: Graph) -> None:
        for layer, nodes in enumerate(graph.layers):
            self.attach_moved(NODES + 2 * layer, nodes, layer_size(graph.linked, layer))
        state = self.state
        state["layers"], state["linked"] = len(graph.layers), graph.linked
        state["degree"], state["is_packed"] = graph.degree, graph.is_packed
        if graph.is_packed:
            self.make_screen()

    def make_screen(self) -> None:
        """Make room for the tables by which sketches are read."""
        self.state["screen"], self._owned["tables"] = screen_in(2 * self.codec.size)

    def resolve_wanted(self) -> None:
        """Resolve the blocks that a kernel has marked, so that it can be run again."""
        with self._resolving:
            for paged, table in self._paged.values():
                for block in np.flatnonzero(table == WANTED).tolist():
                    paged.resolve(block)
                    table[block] = paged.addresses(0)[block]


def layer_size(entries: int, layer: int) -> int:
    return -(-entries >> LAYER_SHIFT * layer)


@helper
def misses(state: Any) -> int:
    """Return how often the kernel has met an unresolved block."""
    total = 0
    for position in range(NODES + 2 * state.layers):
        total += state.pages[position].missed
    return total


@helper
def forget_misses(state: Any) -> None:
    for position in range(NODES + 2 * state.layers):
        state.pages[position].missed = 0


@inline
def make_key(estimate: Any, entry: int) -> int:
    return int64(ordered_bits(estimate)) << 32 | entry


@inline
def entry_in(key: int) -> int:
    return key & 0xFFFFFFFF


@inline
def score_in(key: int) -> Any:
    return from_ordered_bits(np.int32(key >> 32))


@inline
def last_key(estimate: Any) -> int:
    """Return the worst key that has this score."""
    return make_key(estimate, 2**32 - 1)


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
def node_of(state: Any, layer: int, entry: int) -> int:
    """Return the address of an entry's node in a layer."""
    position = NODES + 2 * layer
    nodes, moves = state.pages[position], state.pages[position + 1]
    return locate_moved(nodes, moves, entry >> LAYER_SHIFT * layer, state.blank)


@inline
def code_of(state: Any, entry: int) -> int:
    """Return the address of an entry's code row. Entries of the tail follow the stored ones.

    After a walk, the copy in the entry's node is the one that is in the cache.
    """
    if entry < state.codes_in_nodes:
        return node_of(state, 0, entry) + 4 * state.degree  # type: ignore[no-any-return]
    if entry >= state.count:
        return state.tail_codes + (entry - state.count) * state.pages[CODES].stride  # type: ignore[no-any-return]
    return locate(state.pages[CODES], entry, state.blank)


@inline
def fetch_codes(state: Any, entries: int, first: int, stop: int) -> None:
    """Put their code rows in `state.rows`, and on their way from memory."""
    for i in range(first, stop):
        int64s(state.rows)[i] = row = code_of(state, int32s(entries)[i])
        prefetch_item(row, state.pages[CODES].stride)


@helper
def keys_below(state: Any, entries: int, count: int, worst: int) -> int:
    """Put in `state.keys` the keys of up to `MAX_DEGREE` entries that beat `worst`. Count them.

    All are scored, into `state.estimates`, before any is acted on: no branch then waits for a
    cache miss.
    """
    codec, probe, keys, better = state.codec, state.probe, int64s(state.keys), 0
    fetch_codes(state, entries, 0, min(2 * AHEAD, count))
    for i in range(count):
        fetch_codes(state, entries, i + 2 * AHEAD, min(i + 2 * AHEAD + 1, count))
        float32s(state.estimates)[i] = estimate = score(codec, probe, int64s(state.rows)[i])
        keys[better] = make_key(estimate, int32s(entries)[i])
        better += keys[better] < worst
    return better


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
def horizon_of(state: Any, size: int, k: int, slack: Any) -> Any:
    """Return the worst score that is within a slack of the beam's k-th."""
    if size < k:
        return np.float32(np.inf)
    origin, unit = slack_scale(state, score_in(int64s(state.beam)[k - 1]))
    return origin + slack * unit


@helper
def slack_to(state: Any, estimate: Any, size: int, k: int) -> Any:
    """Return the least slack that brings a score within the horizon; -inf if any would."""
    if size < k:
        return np.float32(-np.inf)
    origin, unit = slack_scale(state, score_in(int64s(state.beam)[k - 1]))
    gap = estimate - origin
    return gap / unit if gap > 0 or (state.lists and unit > 0) else np.float32(-np.inf)


@helper
def trace_hop(state: Any, hop: int, estimate: Any, size: int) -> None:
    """Record for calibration the slack that this hop needs, for each k."""
    slacks = float32s(state.trace + 4 * hop * len(TRACED_KS))
    for i, k in enumerate(TRACED_KS):
        slacks[i] = slack_to(state, estimate, size, k)
