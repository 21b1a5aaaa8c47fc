"""The entries that a search is to score: first any that are listed, then *spans* of them.

They come in chunks, so that each is screened against the best that earlier ones gave.
"""

from typing import Any

import numpy as np

from sqlvec.index.jit import helper, inline
from sqlvec.index.memory import locate, prefetch_item
from sqlvec.index.scores import score_error
from sqlvec.index.simd import GROUP, int32s, int64s, lowest_bit
from sqlvec.index.sketches import aim_screen, may_beat
from sqlvec.index.state import (
    NO_KEY,
    SKETCHES,
    code_of,
    entry_in,
    keys_below,
    last_key,
    offer,
    score_in,
)

_CHUNK = 256
KTH_DOUBT = np.float32(0.4)  # the k-th estimate is uncertain too, though less than any one row's
# In standard errors: sketches are held against a bound that is looser than the final one.
_SCREEN_LEEWAY = 0.4


@inline
def forget_spans(state: Any) -> None:
    state.span = state.span_count = 0


@inline
def add_span(state: Any, first: int, stop: int) -> None:
    spans = int64s(state.spans + 16 * state.span_count)
    spans[0], spans[1] = first, stop
    state.span_count += first < stop


@helper
def add_rest(state: Any, first: int) -> int:
    """Add the entries from `first` on to the scan.

    The tail's are listed, and their count is returned.
    """
    add_span(state, first, state.count)
    listed = 0
    for place in range(state.tail_size):
        int32s(state.chosen)[listed] = state.count + place
        listed += int64s(state.tail_vectors)[place] != 0
    return listed


@helper
def next_chunk(state: Any, done: int, listed: int, worst: int) -> tuple[int, int]:
    """Return where the int32 entries are that follow the `done` ones, and how many; 0 at the end.

    `state.chosen` has the `listed`. Of the others, it skips some whose keys are not below `worst`.
    """
    if done < listed:
        return state.chosen + 4 * done, min(listed - done, _CHUNK)
    sketches, passed, count = state.pages[SKETCHES], int32s(state.passed), 0
    is_screened = sketches.table and worst != NO_KEY
    while count < GROUP and state.span < state.span_count:
        span = int64s(state.spans + 16 * state.span)
        first, base = span[0], span[0] & -GROUP
        span[0] = stop = min(base + GROUP, span[1])
        state.span += stop == span[1]
        rows = (1 << stop - base) - (1 << first - base)
        if is_screened:
            if state.span < state.span_count:
                coming = int64s(state.spans)[2 * state.span]
                prefetch_item(locate(sketches, coming // GROUP, state.blank), sketches.stride)
            group = locate(sketches, base // GROUP, state.blank)
            rows &= may_beat(state.screen, group, score_in(worst))
        while rows:
            passed[count] = base + lowest_bit(rows)
            rows &= rows - 1
            count += 1
    return state.passed, count


@helper
def screen_spans(state: Any, margin: float) -> None:
    """Prepare to skip the entries whose sketches are `margin` standard errors too far."""
    if state.screen.dimensions:
        aim_screen(state.screen, state.probe, margin - _SCREEN_LEEWAY)


@inline
def doubtful_key(state: Any, k: int, margin: float) -> int:
    """Return the worst key whose entry may yet be nearer than the beam's k-th."""
    kth = int64s(state.beam)[k - 1]
    error = score_error(state.codec, state.probe, code_of(state, entry_in(kth)))
    return last_key(score_in(kth) + np.float32(margin) * (error + KTH_DOUBT * error))


@inline
def is_hidden(state: Any, entry: int) -> bool:
    """Return whether calibration has hidden this entry from the search."""
    found = False
    for i in range(state.hidden_count):
        found |= int32s(state.hidden)[i] == entry
    return found


@helper
def scan_into_beam(
    state: Any, listed: int, size: int, k: int, width: int, most: int, margin: float
) -> int:
    """Offer the listed entries and the spans to the beam, and return its size.

    It keeps the best `width`, and any others that may be among the nearest k, up to `most`.
    """
    beam, done = int64s(state.beam), 0
    while True:
        worst = NO_KEY
        if size >= width:
            worst = max(beam[width - 1], doubtful_key(state, min(k, width), margin))
            while beam[size - 1] > worst:
                size -= 1
            worst = beam[most - 1] if size == most else worst
        entries, count = next_chunk(state, done, listed, worst)
        if not count:
            return size
        for i in range(keys_below(state, entries, count, worst)):
            key = int64s(state.keys)[i]
            if not is_hidden(state, entry_in(key)):
                offer(state.beam, size, key)
                size = min(size + 1, most)
        done += count
