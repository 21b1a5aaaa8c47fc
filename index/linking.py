"""Add entries to the graph, on all cores. Only codes are read, never the vectors.

Each entry *chooses* near entries, in order of worth, and changes nothing while it does. The choices
are then merged by turns: everyone's first, the links back from those, everyone's second, and so on.
So nodes are full, their links stand best first, and even a remote row has links that lead to it.
"""

import threading
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from sqlvec.index.codecs import Codec
from sqlvec.index.jit import Bools, Int64s, array, helper, inline, kernel, on_all_cores, progress
from sqlvec.index.memory import Array, InMemory, Moved, Paged, aligned
from sqlvec.index.metrics import NEGATIVE_INNER_PRODUCT
from sqlvec.index.scores import PROBE_TRAILER, ROTATED, SPARSE, probe_bias, probe_from_code, score
from sqlvec.index.simd import float32s, int32s, int64s
from sqlvec.index.sketches import aim_screen
from sqlvec.index.state import (
    CODES,
    LAYER_SHIFT,
    MAX_DEGREE,
    Graph,
    States,
    Walker,
    code_of,
    entry_in,
    fetch_codes,
    forget_misses,
    layer_size,
    make_key,
    misses,
    offer,
    score_in,
)
from sqlvec.index.walk import FAR, descend, enqueue, list_nearest_queued, walk_layer

Check = Callable[[], None]
_Links = Annotated[Array, array(np.int32, 2)]

FEW = 1024  # so many entries join in one pass, and are all compared with each other
_NEARBY = 16  # otherwise each is compared with so many on either side
# A candidate is passed over while a chosen entry is nearer to it by this factor. Each pass is more
# tolerant than the last, so the first choices lead in the most different directions.
_TOLERANCES = tuple(map(np.float32, (0.9, 1, 1.1, 1.3, 1e9)))
_MOST_COPIES = 3  # among an entry's choices
_ADMIT = 0.5
_PIECE = 1024


class Change(NamedTuple):
    """The new links of some nodes of a layer."""

    positions: Array  # ascending
    links: Array


class _Care(NamedTuple):
    """How carefully entries choose."""

    pool: int  # candidates
    slack: float  # of the walk that finds them, beyond the nearest quarter of so many
    starts_nearby: bool = False  # at entries of like number, which the order has made near


_ROUGH = _Care(32, 0.05, starts_nearby=True)


def layer_count(entries: int) -> int:
    """Return the layers of a graph, of which the top one has 16 to 512 nodes."""
    return 1 + max((entries - 1).bit_length() - LAYER_SHIFT, 0) // LAYER_SHIFT


class Linker:
    """Adds entries to one version of a graph, which it does not change."""

    def __init__(
        self, codec: Codec, codes: Paged, is_live: Array, graph: Graph, effort: int, check: Check
    ) -> None:
        """Prepare to link, given a flag for each of the `codes`."""
        self._codec, self._codes, self._is_live, self._graph = codec, codes, is_live, graph
        self._care = _Care(min(effort, MAX_DEGREE - 1), 0.2)
        self._check, self._resolving = check, threading.Lock()

    def link(self, joining: Array) -> list[Change]:
        """Return each layer's changes, once the ascending entries have joined.

        One that the graph has already was a dead row's, and is cut out first. Those that lose
        their best link by that, or half of them, choose again.
        """
        old = self._graph
        count = max(old.linked, int(joining.max(initial=-1)) + 1)
        layers = range(max(len(old.layers), layer_count(count)))
        if len(joining) <= FEW:
            return [self._link_few(layer, joining, count) for layer in layers]
        links = [self._links(layer, np.arange(layer_size(count, layer))) for layer in layers]
        graph = Graph([Moved(InMemory(each), None) for each in links], count, old.degree, False)
        with progress("Linking", 2 * len(joining)) as bar:
            changes = [
                self._link_many(graph, links, layer, joining, bar.update)
                for layer in reversed(layers)
            ]
        return changes[::-1]

    def _links(self, layer: int, positions: Array) -> Array:
        """Return a copy of some nodes' links. Nodes that are yet to be made have none."""
        graph = self._graph
        links = np.zeros((len(positions), graph.degree), np.int32)
        if layer < len(graph.layers):
            old = positions[: positions.searchsorted(layer_size(graph.linked, layer))]
            links[: len(old)] = graph.layers[layer].take(old, np.dtype((np.int32, graph.degree)))
        return links

    def _in_layer(self, layer: int, entries: Array) -> Array:
        return np.compress(entries % (1 << LAYER_SHIFT * layer) == 0, entries)

    def _members(self, layer: int, joining: Array, count: int) -> Array:
        is_new = layer >= len(self._graph.layers)
        return (
            np.arange(0, count, 1 << LAYER_SHIFT * layer)
            if is_new
            else self._in_layer(layer, joining)
        )

    def _link_few(self, layer: int, joining: Array, count: int) -> Change:
        """Link in the stored graph. Only a cut entry's own neighbours forget it.

        The few other links to it lead somewhere far, until later ones have pushed them out.
        """
        shift, members = LAYER_SHIFT * layer, self._members(layer, joining, count)
        cut = members[members < self._graph.linked]
        bereft = np.setdiff1d(self._links(layer, cut >> shift), members)
        stale = bereft[_without(self._links(layer, bereft >> shift), cut)]
        choosers = np.union1d(members, stale[self._is_live[stale]])
        choices = self._choices(self._graph, layer, choosers, self._care)
        owners = np.unique(np.concatenate([choosers, bereft, choices[choices >= 0]]))
        before = self._links(layer, owners >> shift)
        links, is_fresh = before.copy(), np.isin(owners, members)
        links[is_fresh] = 0
        _without(links, cut)
        rows = owners.searchsorted(choices).astype(np.int32)
        _merge(links, is_fresh, choosers, owners.searchsorted(choosers), choices, rows)
        is_changed = is_fresh | (links != before).any(axis=1)
        return Change(owners[is_changed] >> shift, links[is_changed])

    def _link_many(
        self,
        graph: Graph,
        layers: list[Array],
        layer: int,
        joining: Array,
        advance: Callable[[int], object],
    ) -> Change:
        """Link in memory: roughly, in passes that double the density, and then again for good."""
        shift, links = LAYER_SHIFT * layer, layers[layer]
        members, before = self._members(layer, joining, graph.linked), links.copy()
        is_fresh = np.zeros(len(links), bool)
        is_fresh[members >> shift], links[members >> shift] = True, 0
        stale = np.flatnonzero(_without(links, members[members < self._graph.linked])) << shift
        final = links.copy()

        def choose(choosers: Array, care: _Care, links: Array, is_fresh: Array) -> None:
            choices = self._choices(graph, layer, choosers, care, advance)
            _merge(links, is_fresh, choosers, choosers >> shift, choices, choices >> shift)

        if len(members) > FEW:
            upper = self._in_layer(layer + 1, members)
            links[upper >> shift] = layers[layer + 1][upper >> shift + LAYER_SHIFT]
            for bit in reversed(range(shift, shift + LAYER_SHIFT)):
                choose(members[members & -members == 1 << bit], _ROUGH, links, is_fresh & False)
        choose(np.union1d(members, stale[self._is_live[stale]]), self._care, final, is_fresh)
        links[:] = final
        changed = np.flatnonzero(is_fresh | (links != before).any(axis=1))
        return Change(changed, links[changed])

    def _choices(
        self,
        graph: Graph,
        layer: int,
        choosers: Array,
        care: _Care,
        advance: Callable[[int], object] = int,
    ) -> Array:
        """Return each entry's choices, padded with -1."""
        choices, local = np.full((len(choosers), graph.degree), -1, np.int32), threading.local()
        nearby = FEW if len(choosers) <= 2 * FEW else _NEARBY

        def choose(places: Array) -> None:
            if not hasattr(local, "walker"):
                local.walker = self._walker(graph, care)
            walker, left = local.walker, len(places)
            given = layer, care.starts_nearby, choosers, nearby, self._is_live
            while left := _choose_all(walker.states, *given, places[:left], choices):
                walker.resolve_wanted()
            advance(len(places) if not layer else 0)

        size = min(max(len(choosers) // 4, 64), _PIECE)
        pieces = np.split(np.arange(len(choosers)), range(size, len(choosers), size))
        on_all_cores(choose, pieces, self._check)
        return choices

    def _walker(self, graph: Graph, care: _Care) -> Walker:
        count = len(self._is_live)
        walker = Walker(self._codec, count, self._resolving)
        walker.take_scratch()
        walker.attach(CODES, self._codes, count)
        walker.attach_graph(graph)
        walker.own("kept", aligned((graph.degree, 2 * self._codec.size + PROBE_TRAILER), np.int8))
        state = walker.state
        state["count"], state["skips_copies"] = count, self._codec.kind == ROTATED
        state["most"], state["most_hops"], state["base_slack"] = (
            care.pool,
            2 * care.pool,
            care.slack,
        )
        # Links go by L2, whatever the metric that the pictures are drawn for.
        state["is_packed"] &= self._codec.metric != NEGATIVE_INNER_PRODUCT
        return walker


def _without(links: Array, cut: Array) -> Array:
    """Remove the links to some entries. Return which nodes lost their first, or half of them."""
    if not len(cut):
        return np.zeros(len(links), bool)
    is_lost = np.isin(links, cut) & (links > 0)
    rows = np.flatnonzero(is_lost.any(axis=1))
    links[is_lost] = 0
    links[rows] = np.take_along_axis(links[rows], (links[rows] == 0).argsort(1, "stable"), 1)
    return is_lost[:, 0] | (is_lost.any(axis=1) & (links[:, links.shape[1] // 2] == 0))  # type: ignore[no-any-return]


@kernel
def _choose_all(
    states: States,
    layer: int,
    starts_nearby: bool,
    choosers: Int64s,
    nearby: int,
    is_live: Bools,
    places: Int64s,
    choices: _Links,
) -> int:
    """Make the choices at these places. Move up those that met an unresolved block; count them."""
    state, left = states[0], 0
    for place in places:
        forget_misses(state)
        entry = choosers[place]
        probe_from_code(state.codec, code_of(state, entry), state.probe)
        found = _candidates(state, layer, entry, starts_nearby) if layer < state.layers else 0
        fetch_codes(state, state.passed, 0, found)
        if not misses(state):
            mates = choosers[max(place - nearby, 0) : place + nearby + 1]
            out = np.int64(choices.ctypes.data) + 4 * place * state.degree
            _choose(state, entry, _sort_candidates(state, found, mates), is_live, out)
        places[left] = place
        left += misses(state) > 0
    return left


@inline
def _candidates(state: Any, layer: int, entry: int, starts_nearby: bool) -> int:
    """List in `state.passed` up to `state.most` entries near the probe. Return how many."""
    if state.is_packed:
        aim_screen(state.screen, state.probe, 0.0)
    descend(state, state.layers if starts_nearby else layer)
    if starts_nearby:
        step = 1 << LAYER_SHIFT * (layer + 1)
        enqueue(state, entry & (entry - 1))
        enqueue(state, entry & -step)
        enqueue(state, min(entry + step, state.linked - 1) & -step)
    state.slack, state.admit, pool = state.base_slack, _ADMIT, state.most
    size = walk_layer(state, layer, 0, max(pool // 4, 2), pool, 0, FAR)
    for i in range(size):
        int32s(state.passed)[i] = entry_in(int64s(state.beam)[i])
    return size + list_nearest_queued(state, state.passed + 4 * size, pool - size)


@inline
def _sort_candidates(state: Any, found: int, mates: Array) -> int:
    """Put in `state.keys` the entries found, and the nearest of the others that are choosing.

    All are scored anew, as a node may still show the row that had its entry before.
    """
    keys, size, pool = int64s(state.keys), 0, state.most
    for i in range(found + len(mates)):
        other = int32s(state.passed)[i] if i < found else mates[i - found]
        key = make_key(score(state.codec, state.probe, code_of(state, other)), other)
        if i < found or size < pool or key < keys[pool - 1]:
            offer(state.keys, size, key)
            size = min(size + 1, MAX_DEGREE - 1)
    return size


@helper
def _choose(state: Any, entry: int, size: int, is_live: Array, out: int) -> None:
    """Write the best of `state.keys`, in order of worth. Dead entries are a last resort."""
    codec, others, rows = state.codec, int32s(state.passed), int64s(state.rows)
    direct, detour, compared = float32s(state.estimates), float32s(state.queue), int32s(state.met)
    size, copies = _set_copies_apart(state, entry, size, out)
    for i in range(size):
        rows[i], detour[i], compared[i] = code_of(state, others[i]), 1e28, 0
    # Sparse inner products have no zero to scale from.
    is_distance = codec.kind != SPARSE or codec.metric != NEGATIVE_INNER_PRODUCT
    kept, stride = 0, 2 * codec.size + PROBE_TRAILER
    for tolerance in _TOLERANCES:
        is_last = tolerance == _TOLERANCES[-1]
        for i in range(size):
            if copies + kept == state.degree:
                return
            if others[i] < 0 or not (is_last or is_live[others[i]]):
                continue
            least = direct[i] / tolerance if is_distance else -np.inf if is_last else direct[i]
            while compared[i] < kept and detour[i] > least:
                probe = state.kept + compared[i] * stride
                between = score(codec, probe, rows[i]) + probe_bias(codec, probe)
                detour[i], compared[i] = min(detour[i], between), compared[i] + 1
            if detour[i] > least:
                probe_from_code(codec, rows[i], state.kept + kept * stride)
                int32s(out)[copies + kept], others[i], kept = others[i], -1, kept + 1
    for i in range(copies + kept, state.degree):
        int32s(out)[i] = -1


@inline
def _set_copies_apart(state: Any, entry: int, size: int, out: int) -> tuple[int, int]:
    """Write a few of the entry's copies to `out`, and list the other entries with their distances.

    Return both counts.
    """
    codec, probe, keys = state.codec, state.probe, int64s(state.keys)
    own, count, copies = score(codec, probe, code_of(state, entry)), 0, 0
    below, above = -1, 2**31  # the next copy on each side, which joins a new run to an older one
    for i in range(size):
        if score_in(keys[i]) == own:
            other = entry_in(keys[i])
            below = max(below, other) if other < entry else below
            above = min(above, other) if other > entry else above
    for i in range(size):
        other, estimate = entry_in(keys[i]), score_in(keys[i])
        if other == entry or (i and keys[i] == keys[i - 1]):
            continue
        if estimate == own:  # copies link up as a chain, so that none is crowded with the rest
            gap = abs(other - entry) * (other != below) * (other != above)
            offer(state.beam, copies, gap << 32 | other)
            copies = min(copies + 1, _MOST_COPIES, state.degree // 4)
        else:
            int32s(state.passed)[count] = other
            float32s(state.estimates)[count] = estimate + probe_bias(codec, probe)
            count += 1
    for i in range(copies):
        int32s(out)[i] = entry_in(int64s(state.beam)[i])
    return count, copies


@kernel
def _merge(
    links: _Links, is_fresh: Bools, choosers: Int64s, own: Int64s, choices: _Links, rows: _Links
) -> None:
    """Add the choices and the links back. `own` and `rows` say where each has its links.

    A fresh node takes them in turn while it has room. In another, they push back the later links.
    """
    degree = links.shape[1]
    for turn in range(2 * degree):
        for i in range(len(choosers)):
            if choices[i, turn >> 1] >= 0:
                row = rows[i, turn >> 1] if turn & 1 else own[i]
                target = choosers[i] if turn & 1 else choices[i, turn >> 1]
                node = np.int64(links.ctypes.data) + 4 * degree * row
                _insert(node, degree, target, degree if is_fresh[row] else turn)


@inline
def _insert(node: int, degree: int, target: int, at: int) -> None:
    """Put a link no further back than `at`, unless it stands not far behind already."""
    links, place = int32s(node), 0
    if target == 0 or (at >= degree and links[degree - 1]):
        return
    while place < degree and links[place] and links[place] != target:
        place += 1
    if place < degree and links[place] and place <= 2 * at + 2:
        return
    place = min(place, degree - 1)
    while place > at:
        links[place] = links[place - 1]
        place -= 1
    links[place] = target
