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
from sqlvec.index.memory import Array, Paged, locate, prefetch_item
from sqlvec.index.rotated import in_float32, make_probe
from sqlvec.index.scores import score, score_error, slot_of
from sqlvec.index.simd import float64s, int32s, int64, int64s
from sqlvec.index.walk import (
    CODES,
    ENTRIES,
    MOVES,
    VECTORS,
    Walker,
    begin_walk,
    entry_in,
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
_MOST_HOPS = 20  # times the average query's
_AHEAD = 8  # how many rows a scan prefetches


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
    links: Sequence[Paged] = ()  # by layer
    centres: Array | None = None  # a code row for each list
    starts: Array | None = None  # for each run of entries, where each list begins, and the end
    # For a k and an effort: the slack of a graph's walk, and the effort that it makes regardless.
    slack_for: Callable[[int, int], tuple[float, int]] = lambda k, effort: (0.0, effort)


class Searcher(Walker):
    """Searches one index from one thread. Each result is a view that the next call overwrites.

    A walk's *effort* is the lists that it probes or, in a graph, its hops for an average query.
    """

    def __init__(self, stored: Stored, resolving: threading.Lock) -> None:
        """Searchers that work at the same time share the lock `resolving`."""
        capacity = stored.count + MAX_TAIL
        super().__init__(stored.codec, capacity)
        self._resolving, self._slack_for = resolving, stored.slack_for
        self._tuned_for, self._least = (0, 0), 0
        self._slacks = LRUCache[tuple[int, int], tuple[float, int]](4096)
        with resolving:
            self.attach_graph(stored.codes, stored.count, stored.links, stored.linked)
            self.attach(ENTRIES, stored.entries, stored.slots + MAX_TAIL)
            if stored.vectors is not None:
                self.attach(VECTORS, stored.vectors[0], stored.slots)
                self.attach(MOVES, stored.vectors[1], stored.slots)
        if stored.centres is not None and stored.starts is not None:
            self.state["lists"], self.state["runs"] = len(stored.centres), len(stored.starts)
            self.own("centres", stored.centres)
            self.own("starts", stored.starts)
            self.own("nearest_lists", np.empty(len(stored.centres) + 1, np.int64))
        self.state["has_dead"] = stored.has_dead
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
            self._tuned_for, self.state["most"] = (k, effort), _MOST_HOPS * effort
            self.state["slack"], self._least = self._slacks[k, effort]
        while (found := _nearest(self.states, query, k, self._least, margin, avoid)) < 0:
            self._resolve()
        return found

    def candidates(self, query: Array, depth: int, effort: int, avoid: int = 0) -> Array:
        """The slots of a walk's beam, roughly nearest first, with -1 for dead entries."""
        return self.slots[: self.nearest(query, depth, effort, -1.0, avoid)]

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
def _code(state: Any, entry: int) -> int:
    if entry >= state.count:
        return state.tail_codes + (entry - state.count) * state.pages[CODES].stride  # type: ignore[no-any-return]
    return locate(state.pages[CODES], entry, state.blank)


@inline
def _live_slot(state: Any, entry: int) -> int:
    """Or -1."""
    slot = slot_of(state.codec, _code(state, entry))
    if state.has_dead or entry >= state.count:
        return slot if _entry_of(state, slot) == entry else -1
    return slot if _place_in_tail(state, slot) < 0 else -1


@helper
def _scan(state: Any, row: int, first: int, stop: int, keys: int, size: int, width: int) -> int:
    """Offer the rows that lie side by side from `row` to the `keys`. Return their new number."""
    codec, probe, stride = state.codec, state.probe, state.pages[CODES].stride
    worst = int64s(keys)[size - 1] if size == width else 2**63 - 1
    for entry in range(first, stop):
        prefetch_item(row + _AHEAD * stride, stride)
        key = make_key(score(codec, probe, row), entry)
        if key < worst:
            offer(keys, size, key)
            size = min(size + 1, width)
            worst = int64s(keys)[size - 1] if size == width else worst
        row += stride
    return size


@helper
def _scan_entries(state: Any, first: int, stop: int, size: int, width: int) -> int:
    codes = state.pages[CODES]
    while first < stop:
        end = min((first | codes.mask) + 1, stop)
        size = _scan(state, locate(codes, first, state.blank), first, end, state.beam, size, width)
        first = end
    return size


@helper
def _probe_lists(state: Any, probes: int, width: int) -> int:
    """Scan the lists with the nearest centres."""
    size = int64(0)
    probes = min(probes, state.lists)
    _scan(state, state.centres, size, state.lists, state.nearest_lists, size, probes)
    state.visited = state.lists
    for place in range(probes):
        for run in range(state.runs):
            at = run * (state.lists + 1) + entry_in(int64s(state.nearest_lists)[place])
            first, stop = int64s(state.starts)[at], int64s(state.starts)[at + 1]
            size = _scan_entries(state, first, stop, size, width)
            state.visited += stop - first
            for entry in range(first, stop if state.reach else first):
                int32s(state.reach)[entry] = place + 1
    return size


@helper
def _fill_beam(state: Any, k: int, effort: int, avoid: int) -> int:
    everything, size = state.count + state.tail_size, int64(0)
    k = k if state.lists else max(k, LEAST_K)
    width = k + k // 4 + SPARE
    width = min(width + min(effort, MOST_SPARE) if state.lists else max(width, effort), everything)
    if state.lists:
        size = _probe_lists(state, effort, width)
    elif state.linked:
        size = begin_walk(state, avoid)
        for layer in range(state.layers - 1, 0, -1):
            size = walk_layer(state, layer, size, int64(0), int64(1), width, width)
        size = walk_layer(
            state, int64(0), size, k, effort, width, min(max(state.most, width), everything)
        )
        width = max(width, size)
    size = _scan_entries(state, state.linked, state.count, size, width)
    end = state.count + state.tail_size
    return _scan(state, state.tail_codes, state.count, end, state.beam, size, width)


@helper
def _shortlist(state: Any, size: int, k: int, margin: float) -> int:
    """Keep those of the `chosen` entries that may be among the nearest k. Return how many."""
    chosen, lowest, best = int32s(state.chosen), float64s(state.distances), int64s(state.beam)
    codec, probe, stride = state.codec, state.probe, state.pages[CODES].stride
    bound, ranked, kept = np.float32(np.inf), 0, 0
    for i in range(size):
        if i + _AHEAD < size:
            prefetch_item(_code(state, int64(chosen[i + _AHEAD])), stride)
        entry = int64(chosen[i])
        row = _code(state, entry)
        estimate = score(codec, probe, row)
        doubt = np.float32(margin) * score_error(codec, probe, row)
        if not estimate - doubt > bound:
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
        slots[i] = slot_of(codec, _code(state, entry))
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
    if size < k + SPARE or size == state.count + state.tail_size:
        return False
    middle, last = int64s(state.beam)[k // 2], int64s(state.beam)[size - 1]
    error = score_error(state.codec, state.probe, _code(state, entry_in(last)))
    return bool(0 < score_in(last) - score_in(middle) < 0.75 * error)


@kernel
def _nearest(states: Array, query: Any, k: int, effort: int, margin: float, avoid: int) -> int:
    """With a negative margin, it only lists the beam's slots."""
    state, source, live = states[0], int64(query.ctypes.data), 0
    make_probe(state.codec, source, state.probe)
    size = _fill_beam(state, k, effort, avoid)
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
    return -1 if missed(state) else size


@kernel
def _rank(states: Array, query: Any, slots: Array, everything: bool, k: int, margin: float) -> int:
    state, source, size = states[0], int64(query.ctypes.data), 0
    make_probe(state.codec, source, state.probe)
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
    size = _rank_chosen(state, source, size, k, margin)
    return -1 if missed(state) else size
