"""Wide items, such as vectors, that can be replaced here and there without rewriting their blocks.

Changing one item in a hundred would rewrite half the blocks of a `FixedArray`. Here such items
move to free blocks instead, and the blocks that have the most gaps are emptied to make more.
"""

from collections.abc import Callable

import numpy as np

from sqlvec.storage.arrays import FixedArray
from sqlvec.storage.layout import Array

MOVE = np.dtype(np.int32)
_SLAB_BYTES = 1 << 20
_MOST_REWRITTEN = 3  # times the items that change


def places_of(moves: FixedArray, positions: Array) -> Array:
    """Return where the items at `positions` lie: item i is at i + moves[i]."""
    return positions if moves.is_zero else positions + moves.take(positions)


def replaced(
    items: FixedArray,
    moves: FixedArray,
    end: int,
    positions: Array,
    new: Callable[[Array], Array],
    most_gaps: float = 0.1,
) -> tuple[FixedArray, FixedArray]:
    """Return both arrays with new items at the ascending `positions`. There were `end` before.

    `new` gives the items for some indexes into `positions`. The more gaps are allowed, as a share
    of the blocks in use, the fewer items have to move to close them.
    """
    size, blocks = 1 << items.shift, np.unique(positions >> items.shift)
    rewritten = np.count_nonzero(items.ids[blocks[blocks < len(items.ids)]])
    if moves.is_zero and (rewritten - 1) * size <= _MOST_REWRITTEN * len(positions):
        return items.updated(positions, _by_slabs(new, len(positions), items)), moves

    places = np.arange(end) + moves.read(0, end)
    stays = np.ones(end, bool)
    stays[positions[positions < end]] = False
    filled = np.bincount(places[stays] >> items.shift, minlength=len(items.ids))
    filled[_worth_emptying(filled, size, len(positions), most_gaps)] = 0
    evicted = np.flatnonzero(stays & (filled.take(places >> items.shift, mode="clip") == 0))
    evicted = evicted[np.argsort(places[evicted])]

    moving = np.concatenate([positions, evicted])
    needed = -(-len(moving) // size)
    free = np.flatnonzero(np.append(filled, np.zeros(needed)) == 0)
    written = dict.fromkeys(free[free < len(items.ids)].tolist(), 0)

    def contents(numbers: Array) -> Array:
        slab, fresh = np.zeros(len(numbers), items.item), numbers[numbers < len(positions)]
        if len(fresh):
            slab[: len(fresh)] = new(fresh)
        old = places[moving[numbers[len(fresh) : len(moving) - numbers[0]]]]
        slab[len(fresh) : len(fresh) + len(old)] = items.take_by_block(old)
        return slab

    content = _by_slabs(contents, needed * size, items)
    for number, block in enumerate(free[:needed].tolist()):
        written[block] = items.write_block(content(slice(number * size, (number + 1) * size)))
    targets = ((free[:needed, None] << items.shift) + np.arange(size)).ravel()[: len(moving)]
    order = np.argsort(moving)
    return items.with_blocks(written), moves.updated(
        moving[order], (targets - moving)[order].__getitem__
    )


def _by_slabs(
    make: Callable[[Array], Array], count: int, like: FixedArray
) -> Callable[[slice], Array]:
    """Return a function from ascending slices to their items, which it makes many at a time."""
    start, slab, size = 0, np.zeros(0), max(_SLAB_BYTES // like.item.itemsize, 1)

    def items(part: slice) -> Array:
        nonlocal start, slab
        if part.stop > start + len(slab):
            start = part.start
            slab = make(np.arange(start, min(max(part.stop, start + size), count)))
        return slab[part.start - start : part.stop - start]

    return items


def _worth_emptying(filled: Array, size: int, coming: int, most_gaps: float) -> Array:
    """Return the emptiest blocks, as many as bring the gaps within bounds."""
    used = np.flatnonzero(filled)
    used = used[np.argsort(filled[used], kind="stable")]
    gaps = size - filled[used]
    excess = gaps.sum() - most_gaps * (len(used) * size + coming)
    return used[: np.searchsorted(np.cumsum(gaps), excess) + 1] if excess > size else used[:0]
