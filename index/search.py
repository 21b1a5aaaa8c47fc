"""Find nearest neighbours: codes pick the candidates, and true distances rank them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from sqlvec.index.codecs import Codec
from sqlvec.index.distances import distance
from sqlvec.index.hardness import FEATURES, hardness_of
from sqlvec.index.jit import ReadFloat32s, ReadInt64s, helper, inline, kernel
from sqlvec.index.lists import probe_lists
from sqlvec.index.memory import Array, Moved, Paged, aligned, locate, locate_moved, prefetch_item
from sqlvec.index.rotated import in_float32, make_probe
from sqlvec.index.scanning import (
    KTH_DOUBT,
    add_rest,
    doubtful_key,
    forget_spans,
    is_hidden,
    next_chunk,
    scan_into_beam,
    screen_spans,
)
from sqlvec.index.scores import score, score_error, slot_of
from sqlvec.index.simd import (
    CACHE_LINE,
    GROUP,
    HAS_SHUFFLE,
    exchange_byte,
    float64s,
    int32s,
    int64,
    int64s,
)
from sqlvec.index.state import (
    AHEAD,
    CODES,
    ENTRIES,
    LEAST_K,
    NO_KEY,
    SKETCHES,
    THREAD,
    VECTORS,
    Graph,
    States,
    Walker,
    code_of,
    entry_in,
    fetch_codes,
    forget_misses,
    horizon_of,
    make_key,
    misses,
    offer,
    score_in,
)
from sqlvec.index.walk import ADMIT_ALL, FAR, descend, walk_layer

USUAL_TAIL = 4096  # rows that any searcher has room for
SPARE = 6  # places in a beam beyond 1.25 k, for rows whose estimates are too far
_MOST_SPARE = 64  # and one more for each list that is probed, up to this
_SCAN_MARGIN = 0.5  # more standard errors than a walk's: a scan's misses are not calibrated
_HARD = 2  # a hardness that few queries exceed
_ADMIT = 0.1  # more slack, for entries that are queued in case another picture shows them nearer
_TURN = aligned(CACHE_LINE, np.uint8)  # set while a thread is in Python between two searches
_MOST_TRIES = 2000  # for the turn: about as long as sleeping on the GIL and being woken


class Tuning(NamedTuple):
    """How far a walk goes."""

    slack: float
    gain: float  # more slack for each unit of the query's hardness
    least: int  # the effort that it makes regardless


class Answers(NamedTuple):
    """What many searches have found, with a row for each."""

    slots: Array  # k of them, nearest first
    distances: Array
    depths: Array


@dataclass(frozen=True)
class Stored:
    """An index as it is stored: code rows, and a graph or lists over the first `linked` of them.

    The rest wait, and are scanned. An entry is dead once `entries`, which holds each slot's entry
    or -1, no longer names it.
    """

    codec: Codec
    codes: Paged
    count: int
    linked: int
    entries: Paged
    has_dead: bool
    vectors: Moved | None  # by slot, if they are dense
    slots: int  # one more than the highest
    sketches: Paged | None = None  # by group
    graph: Graph | None = None
    centres: Array | None = None  # a code row for each list
    starts: Array | None = None  # for each run of entries, where each list begins, and the end
    tuning_for: Callable[[int, int], Tuning] = lambda k, effort: Tuning(0, 0, effort)
    hardness: Sequence[float] = ()  # a graph's model of it

    def most_hops(self, k: int) -> int:
        """Return how far a walk may go. Calibration looks no further."""
        return widest_beam(self.count, k) * (2 if self.graph and self.graph.is_packed else 1)


def widest_beam(entries: int, k: int) -> int:
    """Return how many entries a beam may grow to."""
    return min(max(entries // 200, 200), 1000) + 3 * max(k, LEAST_K)


@inline
def narrowest_beam(k: int) -> int:
    return k + k // 4 + SPARE


class Searcher(Walker):
    """Searches one index from one thread. Each result is a view that the next call overwrites.

    A walk's *effort* is the lists that it probes, or its hops in a graph, for an average query.
    """

    def __init__(self, stored: Stored, resolving: threading.Lock, tail: int = 0) -> None:
        """Set up a searcher, with room for a `tail` of so many rows.

        Searchers that work at the same time share the lock `resolving`.
        """
        capacity = stored.count + max(tail, USUAL_TAIL)
        super().__init__(stored.codec, capacity, resolving)
        self._stored, self._tuned_for, self._least = stored, (0, 0), 0
        self._tunings = LRUCache[tuple[int, int], Tuning](4096)
        self.state["count"], self.state["linked"] = stored.count, stored.linked
        self.attach(CODES, stored.codes, stored.count)
        self.attach(ENTRIES, stored.entries, stored.slots)
        if stored.graph is not None:
            self.attach_graph(stored.graph)
        if stored.sketches is not None and HAS_SHUFFLE:
            self.attach(SKETCHES, stored.sketches, stored.count // GROUP + 1)
            self.make_screen()
        if stored.vectors is not None:
            self.attach_moved(VECTORS, stored.vectors, stored.slots)
        if stored.centres is not None and stored.starts is not None:
            self.state["lists"], self.state["runs"] = len(stored.centres), len(stored.starts)
            self.own("centres", stored.centres)
            self.own("starts", stored.starts)
            self.own("list_keys", np.empty(len(stored.centres), np.int64))
            self.own("nearest_lists", np.empty(len(stored.centres) + 1, np.int64))
        spans = int(self.state["lists"] * self.state["runs"]) + 2
        self.own("spans", np.empty((spans, 2), np.int64))
        self.state["has_dead"] = stored.has_dead
        self.own("turn", _TURN)
        self.own("hardness", np.array(stored.hardness or [0] * (3 * FEATURES + 1), np.float32))
        self.features = self.own("features", np.zeros(FEATURES, np.float32))
        self.slots = self.own("slots", np.empty(capacity, np.int64))
        self.distances = self.own("distances", np.empty(capacity, np.float64))

    def set_tail(self, slots: Array, codes: Array, vectors: Array) -> None:
        """Overlay the ascending `slots` with a newer code row for each, and its vector's address.

        The address is 0 for a row that has no entry, and any other number if it is not needed.
        Every live slot beyond the stored ones must be among them.
        """
        assert self._stored.count + len(slots) <= self._capacity
        self.own("tail_slots", slots)
        self.own("tail_codes", codes)
        self.own("tail_vectors", vectors)
        self.state["tail_size"] = len(slots)

    def nearest(self, query: Array, k: int, effort: int, margin: float) -> int:
        """Walk, then `rank` what the beam holds, unless the margin is negative.

        It finds nothing if the codes are too coarse here for so narrow a beam to be trusted. If
        even the widest is too narrow, it scans, and `state["gave_up"]` says so.
        `state["depth"]` is left as the k-th live entry's place in the beam, counted from 1.
        """
        if (k, effort) != self._tuned_for:
            self._tune(k, effort)
        if self.scratch is not THREAD.scratch:
            self.take_scratch()
        while (found := _nearest(self.states, query, k, self._least, margin)) < 0:
            if found == _GAVE_UP:
                return self._scan_instead(query, k, margin)
            self.resolve_wanted()
        return found

    def nearest_many(self, queries: Array, effort: int, margin: float, out: Answers) -> None:
        """Do as `nearest` for each row of a matrix. Leave alone the places that it cannot fill."""
        k, state, done = out.slots.shape[1], self.state, 0
        while done < len(queries):
            # One by itself tunes the walk. Later, it is one that the kernel could not finish.
            found = min(self.nearest(queries[done], k, effort, margin), k)
            out.slots[done, :found] = self.slots[:found]
            out.distances[done, :found], out.depths[done] = self.distances[:found], state["depth"]
            if (done := done + 1) < len(queries):
                state["query_count"], state["query_size"] = len(queries) - done, queries.strides[0]
                for field, array in zip(
                    ("answers", "answer_distances", "depths"), out, strict=True
                ):
                    state[field] = array[done:].ctypes.data
                done += _nearest(self.states, queries[done], k, self._least, margin)

    def _tune(self, k: int, effort: int) -> None:
        if (k, effort) not in self._tunings:
            self._tunings[k, effort] = self._stored.tuning_for(k, effort)
        state, self._tuned_for = self.state, (k, effort)
        state["base_slack"], state["gain"], self._least = self._tunings[k, effort]
        state["most"] = widest_beam(self._stored.count, k)
        state["most_hops"] = max(self._stored.most_hops(k), self._least + 1)
        state["spare"] = min(effort, _MOST_SPARE) if state["lists"] else 0

    def _scan_instead(self, query: Array, k: int, margin: float) -> int:
        wanted = k if margin >= 0 else 2 * k + SPARE  # a filter may look past the k-th
        found = self.rank(query, None, wanted, abs(margin))
        self.state["depth"] = min(found, k)
        return found if margin >= 0 else min(found, wanted)

    def candidates(self, query: Array, depth: int, effort: int, margin: float) -> Array:
        """Return the slots of a walk's beam, roughly nearest first, with -1 for dead entries."""
        return self.slots[: self.nearest(query, depth, effort, -margin)]

    def estimated(self) -> int:
        """Return how many distances the last walk estimated."""
        return int(self.state["visited"] + self.state["gave_up"] * self._stored.count)

    def rank(self, query: Array, slots: Array | None, k: int, margin: float) -> int:
        """Put the nearest `k` or more of `slots`, or of all, in `self.slots`. Return how many.

        They are in order of true distance, which is in `self.distances`. A row is left out if
        its estimate is a little over `margin` standard errors too far.
        """
        margin += _SCAN_MARGIN
        given, everything = (_NO_SLOTS, True) if slots is None else (slots, False)
        if self.scratch is not THREAD.scratch:
            self.take_scratch()
        while (found := _rank(self.states, query, given, everything, k, margin)) < 0:
            self.resolve_wanted()
        return found


_NO_SLOTS = np.empty(0, np.int64)
_UNRESOLVED, _GAVE_UP = -1, -2  # what kernels return in place of a count


@inline
def _place_in_tail(state: Any, slot: int) -> int:
    slots, low, span = int64s(state.tail_slots), 0, state.tail_size
    if span == 0:
        return -1
    while span > 1:
        half = span >> 1
        low += half * (slots[low + half] <= slot)
        span -= half
    return low if slots[low] == slot else -1


@inline
def _entry_of(state: Any, slot: int) -> int:
    """Return a slot's entry, or -1 if it has none. Entries of the tail follow the stored ones."""
    place = _place_in_tail(state, slot)
    if place >= 0:
        return state.count + place if int64s(state.tail_vectors)[place] else -1
    return int64(int32s(locate(state.pages[ENTRIES], slot, state.blank))[0])


@inline
def _live_slot(state: Any, entry: int) -> int:
    """Return the table slot of an entry, or -1 if its row has been deleted or replaced."""
    slot = slot_of(state.codec, code_of(state, entry))
    if entry >= state.count:
        return slot
    if state.has_dead:
        return slot if _entry_of(state, slot) == entry else -1
    return slot if _place_in_tail(state, slot) < 0 else -1


@helper
def _walk_graph(state: Any, k: int, least: int, width: int) -> int:
    """Find the query's neighbourhood, judge its hardness there, and walk on to its horizon."""
    descend(state, 0)
    # The queue must already hold what the slack, once it is known, will reach.
    is_open = least > 1 or state.trace or k > LEAST_K
    state.admit = ADMIT_ALL if is_open else state.base_slack + _HARD * state.gain + 2 * _ADMIT
    size = walk_layer(state, 0, 0, LEAST_K, width, 0, FAR)
    if misses(state):
        return size
    state.slack = max(state.base_slack + state.gain * hardness_of(state, size), np.float32(0))
    state.admit = ADMIT_ALL if least > 1 or state.trace else np.float32(_ADMIT)
    return walk_layer(state, 0, size, k, width, least, FAR)


@helper
def _fill_beam(state: Any, k: int, least: int, margin: float) -> int:
    everything, size, k = state.count + state.tail_size, 0, max(k, LEAST_K)
    width = min(max(narrowest_beam(k) + state.spare, 0 if state.lists else least), everything)
    most, state.gave_up, state.margin = min(max(state.most, width), everything), False, margin
    if state.lists or state.is_packed or state.linked < state.count:
        screen_spans(state, margin)
    if state.lists:
        size = probe_lists(state, k, least, width, most, margin)
    elif state.linked:
        size = _walk_graph(state, k, least, width)
    listed = add_rest(state, state.linked)
    size = scan_into_beam(state, listed, size, k, width, most, margin)
    if size == most < everything:
        state.gave_up |= int64s(state.beam)[size - 1] <= doubtful_key(state, k, margin)
    return size


@helper
def _shortlist(state: Any, size: int, k: int, margin: float) -> int:
    """Leave in `chosen` the live entries that may be among the nearest k. Return how many."""
    chosen, lowest, best = int32s(state.chosen), float64s(state.distances), int64s(state.beam)
    codec, probe = state.codec, state.probe
    bound, ranked, kept, done = np.float32(np.inf), 0, 0, 0
    while True:
        entries, count = next_chunk(state, done, size, best[k - 1] if ranked == k else NO_KEY)
        if not count:
            break
        done += count
        fetch_codes(state, entries, 0, min(AHEAD, count))
        for i in range(count):
            fetch_codes(state, entries, i + AHEAD, min(i + AHEAD + 1, count))
            entry, row = int64(int32s(entries)[i]), int64s(state.rows)[i]
            estimate = score(codec, probe, row)
            doubt = np.float32(margin) * score_error(codec, probe, row)
            if estimate - doubt > bound:
                continue
            if _live_slot(state, entry) >= 0 and not is_hidden(state, entry):
                chosen[kept], lowest[kept] = entry, estimate - doubt
                kept += 1
                offer(state.beam, ranked, make_key(estimate + KTH_DOUBT * doubt, entry))
                ranked = min(ranked + 1, k)
                if ranked == k:
                    bound = score_in(best[k - 1])
    size, kept = kept, 0
    for i in range(size):
        chosen[kept], lowest[kept] = chosen[i], lowest[i]
        kept += not lowest[kept] > bound
    return kept


@inline
def _vector(state: Any, entry: int, slot: int) -> int:
    if entry >= state.count:
        return int64s(state.tail_vectors)[entry - state.count]  # type: ignore[no-any-return]
    return locate_moved(state.pages[VECTORS], state.pages[VECTORS + 1], slot, state.blank)


@helper
def _sort_results(state: Any, size: int) -> None:
    """Sort the results by distance, then slot, with NaN last. It is a Shell sort."""
    slots, distances = int64s(state.slots), float64s(state.distances)
    gap = size
    while gap > 1:
        gap = 1 if gap < 24 else gap // 3 + 1
        for i in range(gap, size):
            slot, value, place = slots[i], distances[i], i
            while place >= gap:
                other = distances[place - gap]
                is_tied = other == value and slots[place - gap] > slot
                if not (other > value or is_tied or (other != other and value == value)):
                    break
                slots[place], distances[place] = slots[place - gap], other
                place -= gap
            slots[place], distances[place] = slot, value


@helper
def _rank_chosen(state: Any, query: int, size: int, k: int, margin: float) -> int:
    size = _shortlist(state, size, k, margin)
    codec, slots, vectors = state.codec, int64s(state.slots), int64s(state.beam)
    for i in range(size):
        entry = int64(int32s(state.chosen)[i])
        slots[i] = slot_of(codec, code_of(state, entry))
        if codec.dimensions:
            vectors[i] = _vector(state, entry, slots[i])
            prefetch_item(vectors[i], 512)  # enough to have every row on its way
    for i in range(size if codec.dimensions else 0):
        prefetch_item(vectors[min(i + 1, size - 1)], state.pages[VECTORS].stride)
        vector = in_float32(codec, vectors[i])
        float64s(state.distances)[i] = distance(codec.metric, vector, query, codec.dimensions)
    for i in range(size):
        slots[i] = slots[i] << 32 | int32s(state.chosen)[i]
    _sort_results(state, size)
    for i in range(size):
        slots[i], int32s(state.chosen)[i] = slots[i] >> 32, entry_in(slots[i])
    state.reranked = size
    return size


@inline
def _is_blurred(state: Any, size: int, k: int) -> bool:
    """Return whether codes cannot tell the beam's rows apart, as in a tight, far-off cluster.

    Many more such rows may then lie outside the beam. Copies of one vector have no spread at all.
    """
    if size < k + SPARE or size >= state.count:
        return False
    middle, last = int64s(state.beam)[k // 2], int64s(state.beam)[size - 1]
    error = score_error(state.codec, state.probe, code_of(state, entry_in(last)))
    return bool(0 < score_in(last) - score_in(middle) < 0.75 * error)


@inline
def _give_up_turn(state: Any) -> None:
    exchange_byte(state.turn, np.uint8(0))


@inline
def _wait_for_turn(state: Any) -> None:
    """Spin for a while, until it is this thread's turn at the GIL.

    A thread that finds the GIL taken sleeps, and waking it takes longer than a search.
    """
    for _ in range(_MOST_TRIES):
        if not exchange_byte(state.turn, np.uint8(1)):
            break


@kernel
def _nearest(states: States, query: ReadFloat32s, k: int, least: int, margin: float) -> int:
    """Search for a query. If a batch begins with it, return how many of those were answered."""
    state, source = states[0], int64(query.ctypes.data)
    _give_up_turn(state)
    count, state.query_count, answer = state.query_count, 0, 0
    for number in range(max(count, 1)):
        found = _search(state, source + number * state.query_size, k, least, margin)
        answer = number + (found >= 0) if count else found
        if found < 0 or not count:
            break
        for i in range(min(found, k)):
            int64s(state.answers)[number * k + i] = int64s(state.slots)[i]
            float64s(state.answer_distances)[number * k + i] = float64s(state.distances)[i]
        int64s(state.depths)[number] = state.depth
    _wait_for_turn(state)
    return answer


@helper
def _search(state: Any, source: int, k: int, least: int, margin: float) -> int:
    """Walk and rank, or with a negative margin only list the beam's slots."""
    live = 0
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    forget_misses(state)
    state.codes_in_nodes = state.linked * state.is_packed
    size = _fill_beam(state, k, least, abs(margin))
    gave_up = state.gave_up and not state.trace
    if (
        gave_up
        or misses(state)
        or (not state.trace and not state.lists and _is_blurred(state, size, k))
    ):
        size = 0
    if margin < 0 and state.linked and not (state.lists or state.trace):
        # Beyond the horizon a graph's beam has only the rows that the walk came by on its way.
        horizon = horizon_of(state, size, max(k, LEAST_K), state.slack)
        while size > k and score_in(int64s(state.beam)[size - 1]) > horizon:
            size -= 1
    state.depth = 0
    for i in range(size):
        entry = entry_in(int64s(state.beam)[i])
        int64s(state.slots)[i], int32s(state.chosen)[live] = _live_slot(state, entry), entry
        live += int64s(state.slots)[i] >= 0
        if live == k and not state.depth:
            state.depth = i + 1
    if margin >= 0:
        size = _rank_chosen(state, source, live, k, margin)
    return _UNRESOLVED if misses(state) else _GAVE_UP if gave_up else size


@kernel
def _rank(
    states: States, query: ReadFloat32s, slots: ReadInt64s, everything: bool, k: int, margin: float
) -> int:
    state, source, size = states[0], int64(query.ctypes.data), 0
    _give_up_turn(state)
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    forget_misses(state)
    state.codes_in_nodes = 0
    if everything:
        size = add_rest(state, 0)
        screen_spans(state, margin)
    for slot in slots:
        entry = _entry_of(state, slot)
        if entry >= 0 and size < state.count + state.tail_size:
            int32s(state.chosen)[size] = entry
            size += 1
    size = _rank_chosen(state, source, size, k, margin)
    _wait_for_turn(state)
    return _UNRESOLVED if misses(state) else size
