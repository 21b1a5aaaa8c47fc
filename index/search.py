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
from sqlvec.index.jit import helper, inline, kernel
from sqlvec.index.lists import probe_lists
from sqlvec.index.memory import Array, Paged, aligned, locate, prefetch_item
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
from sqlvec.index.scores import PROBE_TRAILER, score, score_error, slot_of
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
from sqlvec.index.walk import (
    AHEAD,
    ENTRIES,
    LEAST_K,
    MOVES,
    NO_KEY,
    SKETCHES,
    VECTORS,
    Walker,
    begin_walk,
    code_of,
    entry_in,
    fetch_codes,
    make_key,
    missed,
    offer,
    score_in,
    slack_to,
    walk_layer,
    widen_beam,
)

MAX_TAIL = 4096
SPARE = 6  # places in a beam beyond 1.25 k, for rows whose estimates are too far
_MOST_SPARE = 64  # and one more for each list that is probed, up to this
LEAST_REACH = 0.5  # of its slack: a walk whose beam is full before that gives way to a scan
_SCAN_MARGIN = 0.5  # more standard errors than a walk's: a scan's misses are not calibrated
_UPPER_WIDTH = 4  # of the beam in the upper layers, where few of the nearest are
_TURN = aligned(CACHE_LINE, np.uint8)  # set while a thread is in Python between two searches
_MOST_TRIES = 2000  # for the turn: about as long as sleeping on the GIL and being woken


class Tuning(NamedTuple):
    """How far a walk goes."""

    slack: float
    gain: float  # more slack for each unit of the query's hardness
    least: int  # the effort that it makes regardless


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
    # Dense vectors, and the int32 moves that say where: a slot's is at slot + moves[slot].
    vectors: tuple[Paged, Paged] | None
    slots: int  # one more than the highest
    sketches: Paged | None = None  # by group
    links: Sequence[Paged] = ()  # by layer
    centres: Array | None = None  # a code row for each list
    starts: Array | None = None  # for each run of entries, where each list begins, and the end
    tuning_for: Callable[[int, int], Tuning] = lambda k, effort: Tuning(0, 0, effort)
    hardness: Sequence[float] = ()  # a graph's model of it


def widest_beam(entries: int, k: int) -> int:
    """Return how many entries a beam may grow to. Calibration looks no further."""
    return min(max(entries // 200, 200), 1000) + 3 * max(k, LEAST_K)


@inline
def narrowest_beam(k: int) -> int:
    return k + k // 4 + SPARE


class Searcher(Walker):
    """Searches one index from one thread. Each result is a view that the next call overwrites.

    A walk's *effort* is the lists that it probes, or its hops in a graph, for an average query.
    """

    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        """Set up a searcher. Searchers that work at the same time share the lock `resolving`."""
        capacity = stored.count + MAX_TAIL
        super().__init__(stored.codec, capacity)
        self._resolving, self._tuning_for = resolving, stored.tuning_for
        self._tuned_for, self._least, self._count = (0, 0), 0, stored.count
        self._tunings = LRUCache[tuple[int, int], Tuning](4096)
        with resolving:
            self.attach_graph(stored.codes, stored.count, stored.links, stored.linked)
            self.attach(ENTRIES, stored.entries, stored.slots + MAX_TAIL)
            if stored.sketches is not None and HAS_SHUFFLE:
                self.attach(SKETCHES, stored.sketches, stored.count // GROUP + 1)
                screen, dimensions = self.state["screen"], 2 * stored.codec.size
                self._tables = aligned(4 * dimensions + 8 * GROUP, np.uint8)
                screen["dimensions"], screen["tables"] = dimensions, self._tables.ctypes.data
                screen["scratch"] = screen["tables"] + 4 * dimensions
            if stored.vectors is not None:
                self.attach(VECTORS, stored.vectors[0], stored.slots)
                self.attach(MOVES, stored.vectors[1], stored.slots)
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
        self.own("kept", aligned(2 * stored.codec.size + PROBE_TRAILER, np.int8))
        self.features = self.own("features", np.zeros(FEATURES, np.float32))
        self.chosen = self.own("chosen", np.empty(capacity, np.int32))
        self.slots = self.own("slots", np.empty(capacity, np.int64))
        self.distances = self.own("distances", np.empty(capacity, np.float64))

    def set_tail(self, slots: Array, codes: Array, vectors: Array) -> None:
        """Overlay the ascending `slots` with a newer code row for each, and its vector's address.

        The address is 0 for a row that has no entry, and any other number if it is not needed.
        """
        assert len(slots) <= MAX_TAIL
        self.own("tail_slots", slots)
        self.own("tail_codes", codes)
        self.own("tail_vectors", vectors)
        self.state["tail_size"] = len(slots)

    def _resolve(self) -> None:
        with self._resolving:
            self.resolve_wanted()

    def nearest(self, query: Array, k: int, effort: int, margin: float) -> int:
        """Walk, then `rank` what the beam holds, unless the margin is negative.

        It finds nothing if the codes are too coarse here for so narrow a beam to be trusted. If
        even the widest is too narrow, it scans, and `state["gave_up"]` says so.
        `state["depth"]` is left as the k-th live entry's place in the beam, counted from 1.
        """
        if (k, effort) != self._tuned_for:
            self._tune(k, effort)
        while (found := _nearest(self.states, query, k, self._least, margin)) < 0:
            if found == _GAVE_UP:
                return self._scan_instead(query, k, margin)
            self._resolve()
        return found

    def _tune(self, k: int, effort: int) -> None:
        if (k, effort) not in self._tunings:
            self._tunings[k, effort] = self._tuning_for(k, effort)
        state, self._tuned_for = self.state, (k, effort)
        state["base_slack"], state["gain"], self._least = self._tunings[k, effort]
        state["most"] = widest_beam(self._count, k)
        state["spare"] = min(effort, _MOST_SPARE) if state["lists"] else 0

    def _scan_instead(self, query: Array, k: int, margin: float) -> int:
        wanted = k if margin >= 0 else 2 * k + SPARE  # a filter may look past the k-th
        found = self.rank(query, None, wanted, abs(margin) + _SCAN_MARGIN)
        self.state["depth"] = min(found, k)
        return found if margin >= 0 else min(found, wanted)

    def candidates(self, query: Array, depth: int, effort: int, margin: float) -> Array:
        """Return the slots of a walk's beam, roughly nearest first, with -1 for dead entries."""
        return self.slots[: self.nearest(query, depth, effort, -margin)]

    def estimated(self) -> int:
        """Return how many distances the last walk estimated."""
        return int(self.state["visited"] + self.state["gave_up"] * self._count)

    def rank(self, query: Array, slots: Array | None, k: int, margin: float) -> int:
        """Put the nearest `k` or more of `slots`, or of all, in `self.slots`. Return how many.

        They are in order of true distance, which is in `self.distances`. A row is left out if
        its estimate is `margin` standard errors too far.
        """
        given, everything = (_NO_SLOTS, True) if slots is None else (slots, False)
        while (found := _rank(self.states, query, given, everything, k, margin)) < 0:
            self._resolve()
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
def _walk_graph(state: Any, k: int, least: int, width: int, most: int) -> int:
    """Find the query's neighbourhood, judge its hardness there, and walk on to its horizon."""
    bottom, narrow, upper = int64(0), int64(narrowest_beam(LEAST_K)), int64(_UPPER_WIDTH)
    size = begin_walk(state, bottom)
    for layer in range(state.layers - 1, 0, -1):
        size = walk_layer(state, layer, size, bottom, int64(1), upper, upper)
    size = walk_layer(state, bottom, size, bottom, int64(LEAST_K), narrow, narrow)
    state.slack = max(state.base_slack + state.gain * hardness_of(state, size), np.float32(0))
    size = widen_beam(state, size, k, width, most)
    return walk_layer(state, bottom, size, k, least, width, most)


@helper
def _fill_beam(state: Any, k: int, least: int, margin: float) -> int:
    everything, size, k = state.count + state.tail_size, int64(0), max(k, LEAST_K)
    width = min(max(narrowest_beam(k) + state.spare, 0 if state.lists else least), everything)
    most, state.gave_up = min(max(state.most, width), everything), False
    if state.lists:
        screen_spans(state, margin)
        size = probe_lists(state, k, least, width, most, margin)
    elif state.linked:
        size = _walk_graph(state, k, least, width, most)
        if size == most < everything:
            reach = slack_to(state, int64s(state.beam)[size - 1], size, k)
            state.gave_up = reach <= np.float32(LEAST_REACH) * state.slack
        width = max(width, size)
    listed = add_rest(state, state.linked)
    if state.span_count and not state.lists:  # a walk alone has no use for the screen
        screen_spans(state, margin)
    size = scan_into_beam(state, listed, size, k, width, most, margin)
    if size == most < everything:
        state.gave_up |= int64s(state.beam)[size - 1] <= doubtful_key(state, k, margin)
    return size


@helper
def _shortlist(state: Any, size: int, k: int, margin: float) -> int:
    """Leave in `chosen` the live entries that may be among the nearest k. Return how many."""
    chosen, lowest, best = int32s(state.chosen), float64s(state.distances), int64s(state.beam)
    codec, probe = state.codec, state.probe
    bound, ranked, kept, done = np.float32(np.inf), 0, 0, int64(0)
    while True:
        entries, count = next_chunk(state, done, size, best[k - 1] if ranked == k else NO_KEY)
        if not count:
            break
        done += count
        fetch_codes(state, entries, int64(0), min(AHEAD, count))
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
    move = int32s(locate(state.pages[MOVES], slot, state.blank))[0]
    return locate(state.pages[VECTORS], slot + move, state.blank)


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
    _sort_results(state, size)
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
def _nearest(states: Array, query: Any, k: int, least: int, margin: float) -> int:
    """Walk and rank, or with a negative margin only list the beam's slots."""
    state, source, live = states[0], int64(query.ctypes.data), 0
    _give_up_turn(state)
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    size = _fill_beam(state, k, least, abs(margin))
    gave_up = state.gave_up and not state.trace
    if gave_up or (not state.trace and not state.lists and _is_blurred(state, size, k)):
        size = 0
    state.depth = 0
    for i in range(size):
        entry = entry_in(int64s(state.beam)[i])
        int64s(state.slots)[i], int32s(state.chosen)[live] = _live_slot(state, entry), entry
        live += int64s(state.slots)[i] >= 0
        if live == k and not state.depth:
            state.depth = i + 1
    if margin >= 0:
        size = _rank_chosen(state, source, live, k, margin)
    _wait_for_turn(state)
    return _UNRESOLVED if missed(state) else _GAVE_UP if gave_up else size


@kernel
def _rank(states: Array, query: Any, slots: Array, everything: bool, k: int, margin: float) -> int:
    state, source, size = states[0], int64(query.ctypes.data), int64(0)
    _give_up_turn(state)
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    if everything:
        size = add_rest(state, int64(0))
        screen_spans(state, margin)
    for slot in slots:
        entry = _entry_of(state, slot)
        if entry >= 0 and size < state.count + state.tail_size:
            int32s(state.chosen)[size] = entry
            size += 1
    size = _rank_chosen(state, source, size, k, margin)
    _wait_for_turn(state)
    return _UNRESOLVED if missed(state) else size
