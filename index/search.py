"""Find nearest neighbours: codes pick the candidates, and true distances rank them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sqlvec.index.codes import Quantiser, make_probe, score, score_error, slot_of
from sqlvec.index.distances import distance
from sqlvec.index.jit import helper, inline, kernel
from sqlvec.index.memory import Array, Paged, locate, prefetch_item
from sqlvec.index.simd import float64s, from_ordered_bits, int32s, int64s
from sqlvec.index.walk import (
    CODES,
    ENTRIES,
    VECTORS,
    Walker,
    begin_walk,
    entry_in,
    make_key,
    missed,
    offer,
    walk_layer,
)

MAX_TAIL = 4096
_AHEAD = 8  # how many rows a scan prefetches


@dataclass(frozen=True)
class Graph:
    """An index as it is stored. Entries from `linked` up are not in the graph, and are scanned.

    An entry is dead once `entries`, which holds each slot's entry or -1, no longer names it.
    """

    quantiser: Quantiser
    codes: Paged
    count: int
    links: Sequence[Paged]
    linked: int
    entries: Paged
    has_dead: bool
    vectors: Paged  # by slot
    slots: int  # one more than the highest


class Searcher(Walker):
    """Searches one `Graph` from one thread. Each result is a view that the next call overwrites."""

    def __init__(self, graph: Graph) -> None:
        capacity = graph.count + MAX_TAIL
        super().__init__(graph.quantiser, capacity)
        self.attach_graph(graph.codes, graph.count, graph.links, graph.linked)
        self.attach(ENTRIES, graph.entries, graph.slots + MAX_TAIL)
        self.attach(VECTORS, graph.vectors, graph.slots)
        self.state["has_dead"] = graph.has_dead
        self.chosen = self.own("chosen", np.empty(capacity, np.int32))
        self.slots = self.own("slots", np.empty(capacity, np.int64))
        self.distances = self.own("distances", np.empty(capacity, np.float64))

    def set_tail(self, slots: Array, vectors: Array) -> None:
        """Newer truth about the ascending `slots`: the address of each one's vector, or 0."""
        assert len(slots) <= MAX_TAIL
        readable = np.where(vectors, vectors, self.state["blank"])
        self.own("tail_codes", self._quantiser.encode(readable, slots))
        self.own("tail_slots", slots)
        self.own("tail_vectors", vectors)
        self.state["tail_size"] = len(slots)

    def nearest(self, query: Array, k: int, effort: int, margin: float, avoid: int = 0) -> int:
        """Walk with a beam of `effort`, then `rank` what it holds.

        `state["depth"]` is left as the k-th live entry's place in the beam, counted from 1.
        """
        while (found := _nearest(self.states, query, k, effort, margin, avoid)) < 0:
            self.resolve_wanted()
        return found

    def candidates(self, query: Array, effort: int) -> Array:
        """The slots of a walk's beam, roughly nearest first, with -1 for dead entries."""
        found = self.nearest(query, 0, effort, 0.0)
        return self.slots[:found]

    def efforts_to_meet(self, query: Array, effort: int, avoid: int) -> tuple[Array, Array]:
        """The slots of a wide beam, and for each the narrowest beam that would hold it."""
        if not self.state["reach"]:
            self._reach = self.own("reach", np.zeros(len(self.slots), np.int32))
        found = self.nearest(query, 0, effort, 0.0, avoid)
        live = np.flatnonzero(self.slots[:found] >= 0)
        efforts = np.maximum(self._reach[self.chosen[: len(live)]], live + 1)
        self._reach[self.visits[: self.state["visited"]]] = 0
        return self.slots[live], efforts

    def rank(self, query: Array, slots: Array | None, k: int, margin: float) -> int:
        """Put the nearest `k` or more of `slots`, or of all, in `self.slots`. Return how many.

        They are in order of true distance, which is in `self.distances`. A row is left out if
        its estimate is `margin` standard errors too far.
        """
        given, everything = (_NO_SLOTS, True) if slots is None else (slots, False)
        while (found := _rank(self.states, query, given, everything, k, margin)) < 0:
            self.resolve_wanted()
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
    return np.int64(int32s(locate(state.pages[ENTRIES], slot, state.blank))[0])  # type: ignore[return-value]


@inline
def _code(state: Any, entry: int) -> int:
    if entry >= state.count:
        return state.tail_codes + (entry - state.count) * state.pages[CODES].stride  # type: ignore[no-any-return]
    return locate(state.pages[CODES], entry, state.blank)


@inline
def _live_slot(state: Any, entry: int) -> int:
    """Or -1."""
    slot = slot_of(_code(state, entry), state.transform.width)
    if state.has_dead or entry >= state.count:
        return slot if _entry_of(state, slot) == entry else -1  # type: ignore[no-any-return]
    return slot if _place_in_tail(state, slot) < 0 else -1  # type: ignore[no-any-return]


@helper
def _fill_beam(state: Any, effort: int, avoid: int) -> int:
    size = 0
    if state.linked:
        size = begin_walk(state, avoid)
        for layer in range(state.layers - 1, -1, -1):
            size = walk_layer(state, layer, size, effort, 1 if layer else effort)
    for entry in range(state.linked, state.count + state.tail_size):
        key = make_key(score(state.probe, _code(state, entry), state.transform.width), entry)
        if size < effort or key < int64s(state.beam)[size - 1]:
            offer(state.beam, size, key)
            size = min(size + 1, effort)
    return size


@helper
def _shortlist(state: Any, size: int, k: int, margin: float) -> int:
    """Keep those of the `chosen` entries that may be among the nearest k. Return how many."""
    chosen, lowest, best = int32s(state.chosen), float64s(state.distances), int64s(state.beam)
    probe, width, stride = state.probe, state.transform.width, state.pages[CODES].stride
    bound, ranked, kept = np.float32(np.inf), 0, 0
    for i in range(size):
        if i + _AHEAD < size:
            prefetch_item(_code(state, np.int64(chosen[i + _AHEAD])), stride)  # type: ignore[arg-type]
        entry: Any = np.int64(chosen[i])
        row = _code(state, entry)
        estimate = score(probe, row, width)
        doubt = np.float32(margin) * score_error(probe, row, width)
        if not estimate - doubt > bound:
            chosen[kept], lowest[kept] = entry, estimate - doubt
            kept += 1
            # The k-th estimate is uncertain too, though less so than any one row's.
            offer(state.beam, ranked, make_key(estimate + np.float32(0.4) * doubt, entry))
            ranked = min(ranked + 1, k)
            if ranked == k:
                bound = from_ordered_bits(np.int32(best[k - 1] >> 32))
    size, kept = kept, 0
    for i in range(size):
        chosen[kept] = chosen[i]
        kept += not lowest[i] > bound
    return kept


@inline
def _vector(state: Any, entry: int, slot: int) -> int:
    if entry >= state.count:
        return int64s(state.tail_vectors)[entry - state.count]  # type: ignore[no-any-return]
    return locate(state.pages[VECTORS], slot, state.blank)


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
    transform, slots, vectors = state.transform, int64s(state.slots), int64s(state.beam)
    for i in range(size):
        entry: Any = np.int64(int32s(state.chosen)[i])
        slots[i] = slot_of(_code(state, entry), transform.width)
        vectors[i] = _vector(state, entry, slots[i])
        prefetch_item(vectors[i], 128)  # enough to start each page's translation
    for i in range(size):
        prefetch_item(vectors[min(i + 1, size - 1)], 4 * transform.dimensions)
        apart = distance(transform.metric, vectors[i], query, transform.dimensions)
        float64s(state.distances)[i] = apart
    _sort_results(state, size)
    state.reranked = size
    return size


@kernel
def _nearest(states: Array, query: Any, k: int, effort: int, margin: float, avoid: int) -> int:
    """With k = 0, it only lists the beam's slots."""
    state, source, live = states[0], np.int64(query.ctypes.data), 0
    make_probe(state.transform, source, state.probe)  # type: ignore[arg-type]
    size = _fill_beam(state, min(effort, state.count + state.tail_size), avoid)
    state.depth = 0
    for i in range(size):
        entry = entry_in(int64s(state.beam)[i])
        int64s(state.slots)[i], int32s(state.chosen)[live] = _live_slot(state, entry), entry
        live += int64s(state.slots)[i] >= 0
        if live == k and not state.depth:
            state.depth = i + 1
    if k:
        size = _rank_chosen(state, source, live, k, margin)  # type: ignore[arg-type]
    return -1 if missed(state) else size


@kernel
def _rank(states: Array, query: Any, slots: Array, everything: bool, k: int, margin: float) -> int:
    state, source, size = states[0], np.int64(query.ctypes.data), 0
    make_probe(state.transform, source, state.probe)  # type: ignore[arg-type]
    for i in range(state.count + state.tail_size if everything else len(slots)):
        if not everything:
            entry = _entry_of(state, slots[i])
        elif state.has_dead or state.tail_size:
            entry = i if _live_slot(state, i) >= 0 else -1
        else:
            entry = i
        if entry >= 0 and size < state.count + state.tail_size:
            int32s(state.chosen)[size] = entry
            size += 1
    size = _rank_chosen(state, source, size, k, margin)  # type: ignore[arg-type]
    return -1 if missed(state) else size
