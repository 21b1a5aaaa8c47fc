"""Probe IVF's lists, nearest centre first, until the next centre is past the horizon.

So a query that falls between many lists probes more of them than one that falls in a few.
"""

from typing import Any

from sqlvec.index.jit import helper
from sqlvec.index.scanning import add_span, forget_spans, scan_into_beam
from sqlvec.index.scores import score
from sqlvec.index.simd import int32s, int64s
from sqlvec.index.state import (
    CODES,
    NO_KEY,
    entry_in,
    horizon_of,
    last_key,
    make_key,
    offer,
    score_in,
    trace_hop,
)

_FIRST_ROUND, _LEAST_ROUND = 4, 8  # lists probed before the horizon is drawn, and drawn again


@helper
def _choose_lists(state: Any, done: int, wanted: int, worst: int) -> int:
    """Follow the `done` in `nearest_lists` with the next, up to the key `worst`. Count those."""
    keys, nearest = int64s(state.list_keys), int64s(state.nearest_lists)
    last, chosen = nearest[done - 1] if done else -(2**63), 0
    for list in range(state.lists):
        if (keys[list] <= worst) & (keys[list] > last):
            offer(state.nearest_lists + 8 * done, chosen, keys[list])
            chosen = min(chosen + 1, wanted)
            worst = nearest[done + chosen - 1] if chosen == wanted else worst
    return chosen


@helper
def _add_list(state: Any, place: int, size: int) -> None:
    """Add the spans of the list at this place in `nearest_lists`."""
    key = int64s(state.nearest_lists)[place]
    if state.trace:
        trace_hop(state, place, score_in(key), size)
    for run in range(state.runs):
        at = run * (state.lists + 1) + entry_in(key)
        first, stop = int64s(state.starts)[at], int64s(state.starts)[at + 1]
        add_span(state, first, stop)
        state.visited += stop - first
        for entry in range(first, stop if state.trace else first):
            int32s(state.reach)[entry] = place


@helper
def probe_lists(state: Any, k: int, least: int, width: int, most: int, margin: float) -> int:
    """Fill the beam from `least` lists or more, and return its size."""
    for list in range(state.lists):
        centre = state.centres + list * state.pages[CODES].stride
        int64s(state.list_keys)[list] = make_key(score(state.codec, state.probe, centre), list)
    state.visited, state.slack = state.lists, state.base_slack
    size = done = 0
    count = _choose_lists(state, done, min(_FIRST_ROUND, state.lists // 8 + 1), NO_KEY)
    state.anchor = score_in(int64s(state.nearest_lists)[count - 1])
    while count:
        forget_spans(state)
        for place in range(done, done + count):
            _add_list(state, place, size)
        size = scan_into_beam(state, 0, size, k, width, most, margin)
        done += count
        wanted = max(done // 2, _LEAST_ROUND)
        if done < least:
            count = _choose_lists(state, done, min(wanted, least - done), NO_KEY)
        else:
            horizon = last_key(horizon_of(state, size, k, state.slack))
            count = _choose_lists(state, done, wanted, horizon)
    state.hops = done
    forget_spans(state)
    return size
