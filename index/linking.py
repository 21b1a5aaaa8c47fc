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
    code_of,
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
_REMOTE = 1.5  # times as far from its nearest as that is from its own guardians: an outlier
_DETOURS = 3  # so many are tried for a lost link
_PIECE = 1024


def link(
    codec: Codec,
    codes: Paged,
    old_links: list[Array],
    entries: Array,
    degree: int,
    effort: int,
    check: Callable[[], None],
) -> list[Array]:
    """Return each layer's links, once the ascending `entries` have joined. `codes` is resolved.

    An entry that the old graph has too is a dead row's, and is cut out of it first.
    """
    linked = len(old_links[0]) if old_links else 0
    count = max(linked, int(entries.max(initial=-1)) + 1)
    # Rows have spare room while linking, so that they are pruned now and then, not at each link.
    layers = [
        aligned((layer_size(count, layer), degree + degree // 2), np.int32)
        for layer in range(layer_count(count))
    ]
    for rows, old in zip(layers, old_links, strict=False):
        rows[: len(old), :degree] = old
    locks, local = np.zeros(count, np.uint8), threading.local()

    def in_pieces(work: Callable[..., None], entries: Array, *arguments: Any) -> None:
        def do(piece: Array) -> None:
            if not hasattr(local, "walker"):
                walker = local.walker = Walker(codec, count + effort)
                walker.attach_graph(codes, count, list(map(InMemory, layers)), count)
                walker.own("locks", locks)
                walker.own("kept", aligned((degree + 1, 2 * codec.size + PROBE_TRAILER), np.int8))
                walker.own("chosen", np.empty(2 * degree, np.int32))
            work(local.walker.states, piece, degree, *arguments)

        on_all_cores(do, _pieces(entries), check)

    if len(vacated := entries[entries < linked]):
        is_vacated = np.zeros(count, bool)
        is_vacated[vacated] = True
        for layer, (rows, old) in enumerate(zip(layers, old_links, strict=False)):
            shift = LAYER_SHIFT * layer
            is_gone = is_vacated[:: 1 << shift]
            others = np.flatnonzero(~is_gone[: len(old)])
            in_pieces(_bypass, others << shift, layer, is_vacated)
            rows[is_gone] = 0
            entries = np.union1d(entries, others[rows[others, 0] == 0] << shift)  # the stranded
    if len(layers) > len(old_links) > 0:  # old entries are not yet in the new top layers
        step = 1 << LAYER_SHIFT * len(old_links)
        in_pieces(_insert, np.setdiff1d(range(step, linked, step), entries), len(old_links), effort)
    # Pass by pass, each twice as dense as the last: the graph grows evenly, as it would in random
    # order, while entries that are close, and numbered so, still follow each other in the cache.
    entries = entries[entries > 0]
    lowest_bit = entries & -entries
    with progress("Linking", len(entries)) as bar:

        def insert(states: Array, piece: Array, degree: int) -> None:
            _insert(states, piece, degree, 0, effort)
            bar.update(len(piece))

        for bit in np.unique(lowest_bit)[::-1]:
            in_pieces(insert, entries[lowest_bit == bit])
    for layer, rows in enumerate(layers):
        in_pieces(_trim, np.flatnonzero(rows[:, degree]) << LAYER_SHIFT * layer, layer)
    in_pieces(_adopt, entries, effort)
    return [rows[:, :degree] for rows in layers]


def _pieces(entries: Array) -> list[Array]:
    size = min(max(len(entries) // 8, 64), _PIECE)
    return [entries[start : start + size] for start in range(0, len(entries), size)]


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


@inline
def _is_distance(codec: Any) -> bool:
    """Return whether scores are distances. Scores of inner products have no zero to scale from."""
    return bool(codec.kind != SPARSE or codec.metric != NEGATIVE_INNER_PRODUCT)


@inline
def _occludes(codec: Any, probe: int, row: int, apart: Any) -> bool:
    """Return whether these two are so near that a link as long as `apart` is needless."""
    between = score(codec, probe, row) + probe_bias(codec, probe)
    return bool(np.float32(_OCCLUSION if _is_distance(codec) else 1) * between < apart)


@helper
def _choose(state: Any, probe: int, candidates: int, size: int, degree: int, out: int) -> int:
    """Write to `out` the sorted `candidates` that no better one occludes. Return how many."""
    codec = state.codec
    own_bias = probe_bias(codec, probe)
    kept = 0
    for i in range(size):
        key = int64s(candidates)[i]
        entry, apart = entry_in(key), score_in(key) + own_bias
        row, is_occluded = code_of(state, entry), entry == 0
        # Copies of one vector would occlude each other, and then could not be reached.
        if not (_is_distance(codec) and apart <= 0 and kept < degree // 2):
            for j in range(kept):
                if _occludes(codec, _kept_probe(state, j), row, apart):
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
    probe_from_code(codec, code_of(state, entry), probe)
    size = 0
    while size < room and links[size]:
        prefetch_item(code_of(state, int64(links[size])), state.pages[CODES].stride)
        size += 1
    for i in range(size):
        other = int64(links[i])
        offer(state.keys, i, make_key(score(codec, probe, code_of(state, other)), other))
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


@inline
def _lock(state: Any, entry: int) -> None:
    while exchange_byte(state.locks + entry, np.uint8(1)):
        pass


@inline
def _unlock(state: Any, entry: int) -> None:
    exchange_byte(state.locks + entry, np.uint8(0))


@helper
def _add_link(state: Any, layer: int, source: int, target: int, degree: int) -> None:
    """Link `source` to `target`, pruning its links if they are full.

    Walks read links without the lock: whatever they see is some entry, or zero.
    """
    _lock(state, source)
    links = int32s(_links(state, layer, source))
    if links[(state.pages[LINKS + layer].stride >> 2) - 1]:
        _prune(state, layer, source, degree)
    place = 0
    while links[place] and links[place] != target:
        place += 1
    links[place] = target
    _unlock(state, source)


@kernel
def _insert(states: Array, entries: Array, degree: int, lowest: int, effort: int) -> None:
    """Link each entry in all its layers from `lowest` up."""
    state = states[0]
    for entry in entries:
        probe_from_code(state.codec, code_of(state, entry), state.probe)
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


@inline
def _apart(state: Any, entry: int, other: int) -> Any:
    codec, probe = state.codec, state.probe
    probe_from_code(codec, code_of(state, entry), probe)
    return score(codec, probe, code_of(state, other)) + probe_bias(codec, probe)


@inline
def _is_outlier(state: Any, entry: int) -> bool:
    layer, room = int64(0), state.pages[LINKS].stride >> 2
    nearest = int64(int32s(_links(state, layer, entry))[0])
    beyond = _links(state, layer, nearest)
    if not _is_distance(state.codec):
        return not _holds(beyond, room, entry)
    apart = _apart(state, nearest, entry)
    if not _holds(beyond, room, entry):  # a walk would drown in copies if it could reach them all
        return bool(apart > _apart(state, entry, entry))
    usual = _apart(state, nearest, int64(int32s(beyond)[_GUARDIANS - 1] or int32s(beyond)[0]))
    return bool(apart > _REMOTE * usual)


@kernel
def _adopt(states: Array, entries: Array, degree: int, effort: int) -> None:
    """Give each outlier its guardians, in the finished graph.

    No row that came later linked to it, so its links may be from far away, where no walk looks.
    """
    state, bottom = states[0], int64(0)
    for entry in entries:
        if not _is_outlier(state, entry):
            continue
        probe_from_code(state.codec, code_of(state, entry), state.probe)
        size = begin_walk(state, entry)
        for layer in range(state.layers - 1, -1, -1):
            size = walk_layer(state, layer, size, bottom, effort, effort, effort)
        found = int64(0)
        for place in range(size):
            guardian = entry_in(int64s(state.beam)[place])
            if guardian and _link_if_room(state, guardian, entry, degree, degree):
                _link_if_room(state, entry, guardian, degree, found)  # where `_prune` looks
                found += 1
                if found == _GUARDIANS:
                    break


@helper
def _link_if_room(state: Any, source: int, target: int, degree: int, at: int) -> bool:
    """Link `source` to `target` if there is room, and return whether there was.

    The link is in the bottom layer, no further back than `at`, and no other makes way for it.
    """
    _lock(state, source)
    links, place = int32s(_links(state, int64(0), source)), 0
    while place < degree and links[place] and links[place] != target:
        place += 1
    has_room = place < degree
    if has_room:
        while place > at:
            links[place] = links[place - 1]
            place -= 1
        links[place] = target
    _unlock(state, source)
    return has_room


@kernel
def _bypass(states: Array, entries: Array, degree: int, layer: int, is_vacated: Array) -> None:
    """Replace their links to vacated entries by links to where those led."""
    state = states[0]
    room = state.pages[LINKS + layer].stride >> 2
    for entry in entries:
        links, lost = int32s(_links(state, layer, entry)), int32s(state.passed)
        size = count = int64(0)
        for i in range(room):
            count += is_vacated[links[i]]
        if not count:
            continue
        count = 0
        _lock(state, entry)
        for i in range(room):
            other, links[i] = links[i], 0
            if is_vacated[other]:
                lost[count] = other
                count += 1
            elif other:
                links[size] = other
                size += 1
        _unlock(state, entry)
        probe_from_code(state.codec, code_of(state, entry), state.probe)
        for i in range(count):
            other = _detour(state, layer, entry, int64(lost[i]), is_vacated)
            if other:
                _add_link(state, layer, entry, other, degree)
                _add_link(state, layer, other, entry, degree)
        if entry and links[0]:  # it may have lost its guardians
            _add_link(state, layer, int64(links[0]), entry, degree)


@helper
def _detour(state: Any, layer: int, entry: int, lost: int, is_vacated: Array) -> int:
    """Return the nearest of `lost`'s neighbours that `entry`, the probe, has no other way to."""
    codec, room, size = state.codec, state.pages[LINKS + layer].stride >> 2, int64(0)
    links, beyond = _links(state, layer, entry), int32s(_links(state, layer, lost))
    for i in range(room):
        other = int64(beyond[i])
        if other and other != entry and not is_vacated[other] and not _holds(links, room, other):
            estimate = score(codec, state.probe, code_of(state, other))
            offer(state.beam, size, make_key(estimate, other))
            size += 1
    for place in range(min(size, _DETOURS)):
        key, probe = int64s(state.beam)[place], _kept_probe(state, int64(0))
        probe_from_code(codec, code_of(state, entry_in(key)), probe)
        apart, is_occluded = score_in(key) + probe_bias(codec, state.probe), False
        for i in range(room):
            other = int64(int32s(links)[i])
            is_occluded = other != 0 and _occludes(codec, probe, code_of(state, other), apart)
            if is_occluded or not other:
                break
        if not is_occluded:
            return entry_in(key)
    return 0


@kernel
def _trim(states: Array, entries: Array, degree: int, layer: int) -> None:
    for entry in entries:
        _prune(states[0], layer, entry, degree)
