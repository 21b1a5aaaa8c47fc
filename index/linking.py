"""Add entries to the graph, on all cores. Only codes are read, never the vectors."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import helper, inline, kernel, on_all_cores, progress
from sqlvec.index.memory import Array, InMemory, Paged, aligned, locate, prefetch_item
from sqlvec.index.metrics import NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import PROBE_TRAILER, SPARSE, probe_bias, probe_from_code, score
from sqlvec.index.simd import exchange_byte, int32s, int64, int64s
from sqlvec.index.walk import (
    CODES,
    LAYER_SHIFT,
    LINKS,
    Walker,
    begin_walk,
    entry_in,
    layer_count,
    layer_size,
    make_key,
    offer,
    score_in,
    walk_layer,
)

# A link is dropped when a kept one is this many times closer to its target, in squared distance.
_OCCLUSION = 1.15
_GUARDIANS = 3  # so many of a row's nearest neighbours keep their links to it
_PIECE = 1024


def link(
    codec: Codec,
    codes: Paged,
    old_links: list[Array],
    entries: range,
    degree: int,
    effort: int,
    check: Callable[[], None],
) -> list[Array]:
    """Each layer's links, once `entries` have joined those before them. `codes` is resolved."""
    # Rows have spare room while linking, so that they are pruned now and then, not at each link.
    layers = [
        aligned((layer_size(entries.stop, layer), degree + degree // 2), np.int32)
        for layer in range(layer_count(entries.stop))
    ]
    for rows, old in zip(layers, old_links, strict=False):
        rows[: len(old), :degree] = old
    locks, local = np.zeros(entries.stop, np.uint8), threading.local()

    def states() -> Array:
        if not hasattr(local, "walker"):
            walker = local.walker = Walker(codec, entries.stop + effort)
            walker.attach_graph(codes, entries.stop, list(map(InMemory, layers)), entries.stop)
            walker.own("locks", locks)
            walker.own("kept", aligned((degree + 1, 2 * codec.size + PROBE_TRAILER), np.int8))
            walker.own("chosen", np.empty(2 * degree, np.int32))
        return local.walker.states  # type: ignore[no-any-return]

    def insert(piece: Array) -> None:
        _insert(states(), piece, 0, degree, effort)
        bar.update(len(piece))

    # Pass by pass, each twice as dense as the last: the graph grows evenly, as it would in random
    # order, while entries that are close, and numbered so, still follow each other in the cache.
    numbers = np.arange(max(entries.start, 1), entries.stop)
    if len(layers) > len(old_links) > 0:  # old entries are not yet in the new top layers
        step = 1 << LAYER_SHIFT * len(old_links)
        _insert(states(), np.arange(step, entries.start, step), len(old_links), degree, effort)
    lowest_bit = numbers & -numbers
    with progress("Linking", len(numbers)) as bar:
        for bit in np.unique(lowest_bit)[::-1]:
            on_all_cores(insert, _pieces(numbers[lowest_bit == bit]), check)
    for layer, rows in enumerate(layers):
        crowded = np.flatnonzero(rows[:, degree]) << LAYER_SHIFT * layer
        on_all_cores(
            lambda piece, layer=layer: _trim(states(), piece, layer, degree),  # type: ignore[misc]
            _pieces(crowded),
            check,
        )
    return [rows[:, :degree] for rows in layers]


def _pieces(entries: Array) -> list[Array]:
    size = min(max(len(entries) // 8, 64), _PIECE)
    return [entries[start : start + size] for start in range(0, len(entries), size)]


@inline
def _code(state: Any, entry: int) -> int:
    return locate(state.pages[CODES], entry, state.blank)


@inline
def _links(state: Any, layer: int, entry: int) -> int:
    return locate(state.pages[LINKS + layer], entry >> LAYER_SHIFT * layer, state.blank)


@inline
def _kept_probe(state: Any, number: int) -> int:
    return state.kept + number * (2 * state.codec.size + PROBE_TRAILER)  # type: ignore[no-any-return]


@inline
def _holds(links: int, count: int, entry: int) -> bool:
    found = False
    for i in range(count):
        found |= int32s(links)[i] == entry
    return found


@helper
def _choose(state: Any, probe: int, candidates: int, size: int, degree: int, out: int) -> int:
    """Write to `out` the sorted `candidates` that no better one occludes. Return how many."""
    codec = state.codec
    own_bias = probe_bias(codec, probe)
    # Scores of inner products have no zero to scale from.
    is_distance = codec.kind != SPARSE or codec.metric != NEGATIVE_INNER_PRODUCT
    occlusion = np.float32(_OCCLUSION if is_distance else 1)
    kept = 0
    for i in range(size):
        key = int64s(candidates)[i]
        entry, apart = entry_in(key), score_in(key) + own_bias
        row, is_occluded = _code(state, entry), entry == 0
        # Copies of one vector would occlude each other, and then could not be reached.
        if not (is_distance and apart <= 0 and kept < degree // 2):
            for j in range(kept):
                other = _kept_probe(state, j)
                between = score(codec, other, row) + probe_bias(codec, other)
                if occlusion * between < apart:
                    is_occluded = True
                    break
        if not is_occluded:
            int32s(out)[kept] = entry
            probe_from_code(codec, row, _kept_probe(state, kept))
            kept += 1
            if kept == degree:
                break
    return kept


@helper
def _prune(state: Any, layer: int, entry: int, degree: int) -> None:
    """Cut an entry's links down to `degree` at most."""
    codec, room = state.codec, state.pages[LINKS + layer].stride >> 2
    links, probe = int32s(_links(state, layer, entry)), _kept_probe(state, degree)
    probe_from_code(codec, _code(state, entry), probe)
    size = 0
    while size < room and links[size]:
        prefetch_item(_code(state, int64(links[size])), state.pages[CODES].stride)
        size += 1
    for i in range(size):
        other = int64(links[i])
        offer(state.keys, i, make_key(score(codec, probe, _code(state, other)), other))
    chosen = state.chosen + 4 * degree
    kept = _choose(state, probe, state.keys, size, degree, chosen)
    # An outlier is nobody's near neighbour, and can be found only from its own nearest.
    dependants = 0
    for i in range(size):
        other = entry_in(int64s(state.keys)[i])
        is_dropped = dependants < degree // 2 and not _holds(chosen, kept, other)
        if is_dropped and _holds(_links(state, layer, other), _GUARDIANS, entry):
            int64s(state.rows)[dependants] = other
            dependants += 1
    # They displace the furthest links, other than those to dependants.
    spare = kept + dependants - degree
    for i in range(kept - 1, -1, -1):
        other = int64(int32s(chosen)[i])
        if spare > 0 and (spare > i or not _holds(_links(state, layer, other), _GUARDIANS, entry)):
            int32s(chosen)[i] = 0
            spare -= 1
    size = 0
    for i in range(kept + dependants):
        links[size] = int32s(chosen)[i] if i < kept else int64s(state.rows)[i - kept]
        size += links[size] != 0
    for i in range(size, room):
        links[i] = 0


@helper
def _add_link(state: Any, layer: int, source: int, target: int, degree: int) -> None:
    """Walks read links without the lock: whatever they see is some entry, or zero."""
    while exchange_byte(state.locks + source, np.uint8(1)):
        pass
    links = int32s(_links(state, layer, source))
    if links[(state.pages[LINKS + layer].stride >> 2) - 1]:
        _prune(state, layer, source, degree)
    place = 0
    while links[place] and links[place] != target:
        place += 1
    links[place] = target
    exchange_byte(state.locks + source, np.uint8(0))


@kernel
def _insert(states: Array, entries: Array, lowest: int, degree: int, effort: int) -> None:
    """Link each entry in all its layers from `lowest` up."""
    state = states[0]
    for entry in entries:
        probe_from_code(state.codec, _code(state, entry), state.probe)
        size = begin_walk(state, entry)
        for layer in range(state.layers - 1, lowest - 1, -1):
            is_member = entry & ((1 << LAYER_SHIFT * layer) - 1) == 0
            size = walk_layer(
                state, layer, size, int64(0), effort if is_member else 2, effort, effort
            )
            if is_member:
                kept = _choose(state, state.probe, state.beam, size, degree, state.chosen)
                for i in range(kept):
                    other = int64(int32s(state.chosen)[i])
                    _add_link(state, layer, entry, other, degree)
                    _add_link(state, layer, other, entry, degree)
                if kept == 0 or entry_in(int64s(state.beam)[0]) == 0:
                    _add_link(state, layer, entry & 0, entry, degree)


@kernel
def _trim(states: Array, entries: Array, layer: int, degree: int) -> None:
    for entry in entries:
        _prune(states[0], layer, entry, degree)
