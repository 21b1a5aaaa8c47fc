"""Find nearest neighbours: codes pick the candidates, and true distances rank them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache

from sqlvec.index.codecs import Codec
from sqlvec.index.distances import distance
from sqlvec.index.jit import helper, inline, kernel
from sqlvec.index.memory import Array, Paged, aligned, locate, prefetch_item
from sqlvec.index.rotated import in_float32, make_probe
from sqlvec.index.scanning import add_rest, add_span, forget_spans, next_chunk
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
from sqlvec.index.sketches import aim_screen
from sqlvec.index.walk import (
    AHEAD,
    CODES,
    ENTRIES,
    MOVES,
    NO_KEY,
    SKETCHES,
    VECTORS,
    Walker,
    begin_walk,
    code_of,
    entry_in,
    fetch_codes,
    keys_below,
    make_key,
    missed,
    offer,
    score_in,
    walk_layer,
)

MAX_TAIL = 4096
LEAST_K = 10  # a graph is walked as for this many: fewer give too unsteady a horizon
SPARE = 6  # places in a beam beyond 1.25 k, for rows whose estimates are too far
MOST_SPARE = 64  # and one more for each list that is probed, up to this
_MOST_HOPS = 20  # times the average query's, and times k in a large graph
# In standard errors: sketches are held against a bound that is looser than the final one.
_SCREEN_LEEWAY = 0.4
_TURN = aligned(CACHE_LINE, np.uint8)  # set while a thread is in Python between two searches
_MOST_TRIES = 2000  # for the turn: about as long as sleeping on the GIL and being woken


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
    # For a k and an effort: the slack of a graph's walk, and the effort that it makes regardless.
    slack_for: Callable[[int, int], tuple[float, int]] = lambda k, effort: (0.0, effort)


def widest_walk(entries: int) -> int:
    """For a small k. Calibration looks no further, so nothing that it promises needs more."""
    return min(max(entries // 200, 200), 1000)


class Searcher(Walker):
    """Searches one index from one thread. Each result is a view that the next call overwrites.

    A walk's *effort* is the lists that it probes or, in a graph, its hops for an average query.
    """

    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        """Searchers that work at the same time share the lock `resolving`."""
        capacity = stored.count + MAX_TAIL
        super().__init__(stored.codec, capacity)
        self._resolving, self._slack_for = resolving, stored.slack_for
        self._tuned_for, self._least, self._widest = (0, 0), 0, widest_walk(stored.count)
        self._slacks = LRUCache[tuple[int, int], tuple[float, int]](4096)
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
            self.own("nearest_lists", np.empty(len(stored.centres) + 1, np.int64))
        spans = int(self.state["lists"] * self.state["runs"]) + 2
        self.own("spans", np.empty((spans, 2), np.int64))
        self.state["has_dead"] = stored.has_dead
        self.own("turn", _TURN)
        self.chosen = self.own("chosen", np.empty(capacity, np.int32))
        self.slots = self.own("slots", np.empty(capacity, np.int64))
        self.distances = self.own("distances", np.empty(capacity, np.float64))

    def set_tail(self, slots: Array, codes: Array, vectors: Array) -> None:
        """Newer truth about the ascending `slots`: a code row for each, and its vector's address.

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

    def nearest(self, query: Array, k: int, effort: int, margin: float, avoid: int = 0) -> int:
        """Walk, then `rank` what the beam holds, unless the margin is negative.

        It finds nothing if the codes are too coarse here for so narrow a beam to be trusted.
        `state["depth"]` is left as the k-th live entry's place in the beam, counted from 1.
        """
        if (k, effort) != self._tuned_for:
            if (k, effort) not in self._slacks:
                self._slacks[k, effort] = self._slack_for(k, effort)
            self._tuned_for = k, effort
            self.state["most"] = min(_MOST_HOPS * effort, max(self._widest, _MOST_HOPS * k))
            self.state["slack"], self._least = self._slacks[k, effort]
        while (found := _nearest(self.states, query, k, self._least, margin, avoid)) < 0:
            self._resolve()
        return found

    def candidates(
        self, query: Array, depth: int, effort: int, margin: float, avoid: int = 0
    ) -> Array:
        """The slots of a walk's beam, roughly nearest first, with -1 for dead entries."""
        return self.slots[: self.nearest(query, depth, effort, -margin, avoid)]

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
    """Entries of the tail follow the stored ones. -1 if the slot has none."""
    place = _place_in_tail(state, slot)
    if place >= 0:
        return state.count + place if int64s(state.tail_vectors)[place] else -1
    return int64(int32s(locate(state.pages[ENTRIES], slot, state.blank))[0])


@inline
def _live_slot(state: Any, entry: int) -> int:
    """Or -1."""
    slot = slot_of(state.codec, code_of(state, entry))
    if entry >= state.count:
        return slot
    if state.has_dead:
        return slot if _entry_of(state, slot) == entry else -1
    return slot if _place_in_tail(state, slot) < 0 else -1


@helper
def _aim_screen(state: Any, margin: float) -> None:
    """Once the spans are known: a walk alone has no use for it."""
    if state.screen.dimensions and state.span_count:
        aim_screen(state.screen, state.probe, margin - _SCREEN_LEEWAY)


@helper
def _add_lists(state: Any, probes: int) -> None:
    """Add the spans of the lists with the nearest centres."""
    nearest, probes = int64s(state.nearest_lists), min(probes, state.lists)
    state.visited = state.lists
    for list in range(state.lists):
        centre = state.centres + list * state.pages[CODES].stride
        key = make_key(score(state.codec, state.probe, centre), list)
        if list < probes or key < nearest[probes - 1]:
            offer(state.nearest_lists, min(list, probes), key)
    for place in range(probes):
        for run in range(state.runs):
            at = run * (state.lists + 1) + entry_in(nearest[place])
            first, stop = int64s(state.starts)[at], int64s(state.starts)[at + 1]
            add_span(state, first, stop)
            state.visited += stop - first
            for entry in range(first, stop if state.reach else first):
                int32s(state.reach)[entry] = place + 1


@helper
def _fill_beam(state: Any, k: int, effort: int, margin: float, avoid: int) -> int:
    everything, size = state.count + state.tail_size, int64(0)
    k = k if state.lists else max(k, LEAST_K)
    width = k + k // 4 + SPARE
    width = min(width + min(effort, MOST_SPARE) if state.lists else max(width, effort), everything)
    if state.lists:
        _add_lists(state, effort)
    elif state.linked:
        size = begin_walk(state, avoid)
        above = width // 8 + 2  # few of the nearest are in the upper layers
        for layer in range(state.layers - 1, 0, -1):
            size = walk_layer(state, layer, size, int64(0), int64(1), above, above)
        size = walk_layer(
            state, int64(0), size, k, effort, width, min(max(state.most, width), everything)
        )
        width = max(width, size)
    listed = add_rest(state, state.linked)
    _aim_screen(state, margin)
    beam, done = int64s(state.beam), int64(0)
    while True:
        worst = beam[size - 1] if size == width else NO_KEY
        entries, count = next_chunk(state, done, listed, worst)
        if not count:
            return size
        for i in range(keys_below(state, entries, count, worst)):
            offer(state.beam, size, int64s(state.keys)[i])
            size = min(size + 1, width)
        done += count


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
            if not estimate - doubt > bound and _live_slot(state, entry) >= 0:
                chosen[kept], lowest[kept] = entry, estimate - doubt
                kept += 1
                # The k-th estimate is uncertain too, though less so than any one row's.
                offer(state.beam, ranked, make_key(estimate + np.float32(0.4) * doubt, entry))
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
    """A Shell sort by distance, then slot. NaN is last."""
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
    """Whether codes cannot tell the beam's rows apart, as in a tight cluster far from the centre.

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
    """A thread that finds the GIL taken sleeps, and waking it takes longer than a search."""
    for _ in range(_MOST_TRIES):
        if not exchange_byte(state.turn, np.uint8(1)):
            break


@kernel
def _nearest(states: Array, query: Any, k: int, effort: int, margin: float, avoid: int) -> int:
    """With a negative margin, it only lists the beam's slots."""
    state, source, live = states[0], int64(query.ctypes.data), 0
    _give_up_turn(state)
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    size = _fill_beam(state, k, effort, abs(margin), avoid)
    if not state.reach and _is_blurred(state, size, k):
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
    return -1 if missed(state) else size


@kernel
def _rank(states: Array, query: Any, slots: Array, everything: bool, k: int, margin: float) -> int:
    state, source, size = states[0], int64(query.ctypes.data), int64(0)
    _give_up_turn(state)
    make_probe(state.codec, source, state.probe)
    forget_spans(state)
    if everything:
        size = add_rest(state, int64(0))
        _aim_screen(state, margin)
    for slot in slots:
        entry = _entry_of(state, slot)
        if entry >= 0 and size < state.count + state.tail_size:
            int32s(state.chosen)[size] = entry
            size += 1
    size = _rank_chosen(state, source, size, k, margin)
    _wait_for_turn(state)
    return -1 if missed(state) else size
