"""Best-first search of the layered graph, shared by searches and the build.

A *hop* reads one node. It scores that entry well, for the beam, and its neighbours roughly, for
the *queue*. If the node is not packed, their codes are read instead.

The queue has no order. `met` has an entry for each of its places, and `queue` an int32 key: the
upper half of a distance's ordered bits, and then the place. Each node's picture of an entry errs
in its own way, so the key follows their (geometric) mean. `places` says where an entry is
queued. It is never cleared, since `met` confirms it.

Several entries are taken at a time, so that their misses of the cache and the TLB overlap. They
wait in the `ring`, and each node is prefetched bit by bit during the hop before it.
"""

from typing import Any

import numpy as np

from sqlvec.index import simd
from sqlvec.index.jit import helper, inline
from sqlvec.index.memory import prefetch_run
from sqlvec.index.nodes import FACTORS, STEP, first_picture, neighbours_scores
from sqlvec.index.scanning import KTH_DOUBT
from sqlvec.index.scores import bias_of, probe_bias, product_with, score, score_error
from sqlvec.index.simd import LANES, either, float32s, int32s, int64, int64s, ordered_bits, uint16s
from sqlvec.index.state import (
    LAYER_SHIFT,
    MAX_DEGREE,
    NODES,
    QUEUE,
    code_of,
    entry_in,
    keys_below,
    make_key,
    misses,
    node_of,
    offer,
    score_in,
    slack_scale,
    slack_to,
    trace_hop,
)

ADMIT_ALL = np.float32(1e9)
LEAST_REACH = 0.5  # of its slack: a walk that runs out of hops before that gives way to a scan
SOUGHT = -2  # in `state.reach`
_UPPER_ADMIT = np.float32(0.25)  # entries so much further than the best are queued for lower layers
_WIDTH = 4  # entries taken at a time
_RING = 16  # places for nodes, and then as many for their entries
_TAKEN = 2**31 - 1  # the key of an entry that is no longer queued
_PLACE = QUEUE - 1
FAR = np.float32(1e38)  # a score beyond any, for a walk with no ceiling


@helper
def descend(state: Any, lowest: int) -> None:
    """Begin a walk, and follow the nearest entry through each layer above the `lowest`.

    The nearer entries that it met are left in the queue. No hidden entry is.
    """
    keys, met, places = int32s(state.queue), int32s(state.met), uint16s(state.places)
    count = min(state.hidden_count, QUEUE // 2)
    for place in range(count + 1):
        met[place] = entry = int32s(state.hidden)[place] if place < count else 0
        keys[place], places[entry] = _TAKEN if place < count else place, place
    state.queued, state.visited, state.gave_up = count + 1, 0, False
    state.slack, state.admit, ceiling = 0, _UPPER_ADMIT, FAR
    beam, bias = int64s(state.beam), probe_bias(state.codec, state.probe)
    for layer in range(state.layers - 1, lowest, -1):
        state.hops = 0
        size = walk_layer(state, layer, 0, 1, QUEUE, 0, ceiling)
        for i in range(size):  # each has other links in the layer below
            place = int64(places[entry_in(beam[i])])
            keys[place] = _queue_key(score_in(beam[i]) + bias, place)
        ceiling = score_in(beam[0]) if size else FAR
    state.hops = 0


@inline
def enqueue(state: Any, entry: int) -> None:
    """Have the walk begin at this entry too."""
    place = int64(uint16s(state.places)[entry])
    if place >= state.queued or int32s(state.met)[place] != entry:
        uint16s(state.places)[entry] = int32s(state.queue)[state.queued] = state.queued
        int32s(state.met)[state.queued] = entry
        state.queued += 1


@helper
def list_nearest_queued(state: Any, out: int, most: int) -> int:
    """List as int32s about the `most` nearest entries that are still queued. Return how many."""
    keys, low, high = int32s(state.queue), -(1 << 15), _TAKEN >> 16
    while high - low > 1:
        middle, count = (low + high) >> 1, np.int32(0)
        for place in range(state.queued):
            count = np.int32(count + (keys[place] < np.int32(middle << 16)))
        low, high = (middle, high) if count <= most else (low, middle)
    size = 0
    for place in range(state.queued):
        int32s(out)[size] = int32s(state.met)[place]
        size += keys[place] < low << 16
    return size


@inline
def _queue_key(distance: Any, place: int) -> int:
    return int64(ordered_bits(distance)) & ~_PLACE | place


@inline
def _distance_in(key: int) -> Any:
    return simd.from_ordered_bits(np.int32(key & ~_PLACE))


@inline
def _horizons(state: Any, size: int, k: int, ceiling: Any) -> tuple[Any, Any]:
    """Return the worst score that is worth a hop, and the worst that is worth queueing."""
    kth = score_in(int64s(state.beam)[k - 1]) if size >= k else ceiling
    if kth == FAR:
        return FAR, FAR
    origin, unit = slack_scale(state, kth)
    horizon = origin + state.slack * unit
    # Among copies of the query the unit is 0, and a walk that goes on needs their neighbours.
    bound = FAR if state.admit == ADMIT_ALL else min(horizon + state.admit * unit, FAR)
    return min(horizon, ceiling), bound


@helper
def walk_layer(
    state: Any, layer: int, size: int, k: int, width: int, least: int, ceiling: Any
) -> int:
    """Hop to each queued entry that is within the horizon, and under the `ceiling`.

    So an easy query stops early, and one with no clear nearest goes on. The slack grows if need
    be, until `least` hops are made. The beam keeps the best `width`, and any others that may be
    among the nearest k. Return its size.
    """
    codec, ring, stride = state.codec, int64s(state.ring), state.pages[NODES].stride
    taken = done = coming = 0
    horizon, bound = _horizons(state, size, k, ceiling)
    while True:
        if taken - done <= 1:  # one is still to be read, so that the next can be prefetched
            taken = _take(state, layer, size, k, least, horizon, taken, taken == done)
            if taken == done:
                return size
        node, entry = ring[done % _RING], ring[_RING + done % _RING]
        done += 1
        if node != coming:
            prefetch_run(node, node + stride)
        coming = either(done < taken, ring[done % _RING], node)
        if state.is_packed:
            row = node + 4 * state.degree
            ahead = prefetch_run(coming, first_picture(coming, state.degree, codec.size))
            along = product_with(codec, state.probe, row)
            estimate = bias_of(codec, state.probe, row) - along
        else:
            row, ahead, along = code_of(state, max(entry, 0)), coming, np.float32(0)
            estimate = score(codec, state.probe, row)
        if state.skips_copies and _is_in_beam(state, size, estimate):
            continue
        if state.is_packed:
            ahead = _queue_by_picture(state, node, along, bound, ahead)
        else:
            _queue_by_codes(state, node)
        prefetch_run(ahead, coming + stride)
        if entry >= 0:
            size = _keep(state, size, k, width, make_key(estimate, entry), row)
            horizon, bound = _horizons(state, size, k, ceiling)


@inline
def _take(
    state: Any, layer: int, size: int, k: int, least: int, horizon: Any, taken: int, is_idle: bool
) -> int:
    """Move the best few of the queue to the ring. Return how many have been put there in all."""
    keys, ring, first = int32s(state.queue), int64s(state.ring), taken
    bias = probe_bias(state.codec, state.probe)
    limit = _queue_key(horizon + bias, _PLACE)
    best = simd.least_in_lanes(state.queue, state.queued)
    for _ in range(_WIDTH):
        key = simd.least_lane(best)
        if key > limit or state.hops >= state.most_hops or state.queued > QUEUE // 8 * 7:
            if not (is_idle and taken == first and key != _TAKEN):
                break
            if not _goes_on(state, _distance_in(key) - bias, size, k, least):
                break
        best, entry = simd.without_lane(best, key), int64(int32s(state.met)[key & _PLACE])
        keys[key & _PLACE] = _TAKEN
        if state.trace and not layer:
            _trace(state, entry, _distance_in(key) - bias, size)
        state.hops += 1
        # A slack also leads along the layer above, which may be the only way out of a cluster.
        climbs = state.slack > 0 and layer + 1 < state.layers
        for step in range(1 + (climbs and not entry % (1 << LAYER_SHIFT * (layer + 1)))):
            node = node_of(state, layer + step, entry)
            ring[taken % _RING], ring[_RING + taken % _RING] = node, -1 if step else entry
            if node != state.blank:
                taken += 1
            elif 4 * misses(state) > state.hops:  # it has lost its way, and would ask for too much
                return first
    while first < taken:  # a prefetch that misses the TLB stalls the core, so they stall together
        simd.prefetch(ring[first % _RING])
        first = simd.opaque(first + 1)
    return taken


@helper
def _trace(state: Any, entry: int, estimate: Any, size: int) -> None:
    """Record a hop for calibration, whose walk may end once it has met all that it seeks."""
    trace_hop(state, state.hops, estimate, size)
    state.sought -= int32s(state.reach)[entry] == SOUGHT
    int32s(state.reach)[entry] = state.hops


@helper
def _goes_on(state: Any, estimate: Any, size: int, k: int, least: int) -> bool:
    """Return whether a walk that would end hops to its next entry, which has this score."""
    reach = slack_to(state, estimate, size, k)
    if state.hops >= state.most_hops or state.queued > QUEUE // 8 * 7:
        state.gave_up = reach <= np.float32(LEAST_REACH) * state.slack
    elif state.hops < least or (least > 0 and state.sought > 0):
        state.slack = max(state.slack, min(reach, ADMIT_ALL))
        return True
    return False


@inline
def _queue_by_picture(state: Any, node: int, along: Any, bound: Any, ahead: int) -> int:
    """Queue the neighbours whose pictures are within a bound, and prefetch on from `ahead`."""
    keys, met, places = int32s(state.queue), int32s(state.met), uint16s(state.places)
    screen, queued, bias = state.screen, state.queued, probe_bias(state.codec, state.probe)
    picture, signs_size = first_picture(node, state.degree, state.codec.size), 2 * screen.dimensions
    for links in range(node, node + 4 * state.degree, 4 * LANES):
        sums, at, known = simd.zero_words(), 0, queued
        while at < signs_size:
            sums = simd.add_signs(sums, picture + FACTORS + at, screen.tables + 2 * at)
            simd.prefetch(ahead)
            simd.prefetch(ahead + simd.CACHE_LINE)
            at, ahead = simd.opaque(at + STEP), ahead + STEP
        scores = neighbours_scores(screen, picture, sums, along)
        simd.store_ordered(state.estimates, simd.subtract(scores, simd.splat(-bias)))
        near = simd.lanes_below(scores, simd.splat(bound))
        while near:
            lane, near = simd.lowest_bit(near), near & (near - 1)
            other, new = int32s(links)[lane], int64(int32s(state.estimates)[lane])
            place = int64(places[other])
            is_known = (place < known) & (met[place] == other)
            old, place = either(is_known, keys[place], new), either(is_known, place, queued)
            keys[place] = either(old == _TAKEN, _TAKEN, (old + new) >> 1 & ~_PLACE | place)
            places[other], met[place], queued = place, other, queued + 1 - is_known
        picture += FACTORS + signs_size
    state.queued, state.visited = queued, state.visited + state.degree
    return ahead


@helper
def _queue_by_codes(state: Any, node: int) -> None:
    """Score the neighbours that are new, and queue them."""
    keys, met, places = int32s(state.queue), int32s(state.met), uint16s(state.places)
    known = queued = state.queued
    for i in range(min(state.degree, MAX_DEGREE)):
        other = int32s(node)[i]
        place = int64(places[other])
        is_known = (place < known) & (met[place] == other)
        places[other], met[queued] = either(is_known, place, queued), other
        queued += 1 - is_known
    keys_below(state, state.met + 4 * known, queued - known, 0)
    bias = probe_bias(state.codec, state.probe)
    for place in range(known, queued):
        estimate = float32s(state.estimates)[place - known]
        keys[place] = _queue_key(estimate + bias, place)
    state.queued, state.visited = queued, state.visited + queued - known


@inline
def _keep(state: Any, size: int, k: int, width: int, key: int, row: int) -> int:
    """Offer a key to the beam, and return its size."""
    beam, worst = int64s(state.beam), key
    if size >= width:
        doubt = state.margin * (1 + KTH_DOUBT) * score_error(state.codec, state.probe, row)
        worst = max(beam[width - 1], make_key(score_in(beam[k - 1]) + np.float32(doubt), 0))
        if key > worst:
            return size
    offer(state.beam, size, key)
    return size + (size < width or (size < state.most and beam[size] < worst))


@inline
def _is_in_beam(state: Any, size: int, estimate: Any) -> bool:
    found = False
    for i in range(size):
        found |= int64s(state.beam)[i] >> 32 == ordered_bits(estimate)
    return found
