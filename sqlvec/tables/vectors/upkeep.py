"""Keep a vector index true to its rows, with work in proportion to each change.

New rows get codes at once, and are scanned until enough wait to be linked together. A deleted
row's entry stays, as a way through the graph, until a new row takes its place. When many are dead
all the same, or the rows have outgrown or strayed from what the index was trained on, a successor
is built beside it, a step with each change, and takes over.
"""

from collections.abc import Callable

import numpy as np

from sqlvec.index import clustering
from sqlvec.index.codecs import slots_of
from sqlvec.index.simd import GROUP
from sqlvec.tables.kernels import MOST_UNLINKED
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.tables.vectors import building, graphs
from sqlvec.tables.vectors.building import Built, Check
from sqlvec.tables.vectors.calibrating import calibrated, calibrating
from sqlvec.tables.vectors.spaces import Points
from sqlvec.tables.vectors.stored import IndexRecord, VectorIndex, packed_degree_for
from sqlvec.types.base import Array
from sqlvec.types.index_methods import VECTOR_METHODS

_FEWEST_JOINING = 128  # entries; a commit needs free room for all the nodes that they change
_DEAD_SHARE, _OUTGROWN = 0.22, 3  # either starts a successor
_STRAYED = 1.6  # and so do searches that have become so many times as costly
_DEAD_TO_REUSE = 0.125  # the lists are worth rewriting for this share
_DEAD_IN_BLOCK = 0.06  # and a block of a graph's codes for this
_REFILLED_PARTS = 4  # of the first run of lists, one of which is rewritten at a time
_PACE = 12  # entries handed to the successor for each row that changes
_GRAPH_PACE = 3  # as linking one takes far longer than listing it
_SMALL_STEP = 4096  # an index of no more rows is rebuilt at once


def follow(index: VectorIndex, removed: Array, added: Array, check: Check) -> VectorIndex:
    """Return the index after some rows of its table have gone, or changed, and others have come."""
    removed, points = index.indexed_among(removed), index.points(index.rows, added)
    if not (changes := len(removed) + len(points.slots)):
        return index
    record = index.record
    count, live = record.count + len(points.slots), record.live - len(removed) + len(points.slots)
    is_worn = count - live > count * _DEAD_SHARE
    # Lists must multiply with the rows. A graph needs only enough to have trained its codes.
    is_trained = bool(record.nodes) and record.trained_on >= _SMALL_STEP
    is_worn |= live > record.trained_on * _OUTGROWN and not is_trained
    is_worn |= live > MOST_UNLINKED >= record.trained_on
    is_worn |= record.calibration.cost > _STRAYED * record.first_cost > 0
    is_worn |= record.packed_degree != packed_degree_for(index.codec, index.index)
    if len(points.slots) >= record.count or (is_worn and live <= max(_PACE * changes, _SMALL_STEP)):
        return build(index, check)
    index = _added(_without(index, removed), points, check)
    index = calibrating(index, changes, points.slots, check)
    if record.successor:
        successor = VectorIndex.open(index.rows, index.index, record.successor)
        successor = _without(successor, successor.indexed_among(removed))
    elif is_worn:
        successor = _empty_successor(index, check)
    else:
        return index
    return _hand_over(index, successor, points.slots, changes, check)


def build(index: VectorIndex, check: Check) -> VectorIndex:
    """Return a new index of all the rows."""
    points = index.points(index.rows, index.rows.slots())
    if not len(points.slots):
        return VectorIndex(index.rows, index.index, IndexRecord())
    built = building.build(index.space, index.index, points, check)
    return calibrated(_stored(index, built, len(points.slots), check), check)


def scrubbed(index: VectorIndex, check: Check) -> VectorIndex:
    """Return the index with nothing in it that came from the vectors of rows that have gone.

    A graph keeps the links among its rows, which take most of a build, and all else is made anew.
    Lists are built again, as their centres are made of vectors.
    """
    record, is_live = index.record, index.liveness()
    if not record.nodes or record.successor or not is_live[0]:  # the way in cannot be cut out
        return build(index, check)
    index = _with_stand_ins(index, is_live, check)
    empty = _empty_successor(index, check)

    def recoded(part: slice) -> Array:
        points = index.points(index.rows, slots_of(index.codes.take_by_block(entries[part])))
        return empty.codec.encode(points.vectors, points.slots, check)

    entries = np.arange(record.count)
    fresh = _with_codes(empty, entries, recoded).replace(
        count=record.count,
        live=record.live,
        entries=record.entries,
        packed_degree=record.packed_degree,
    )
    return calibrated(graphs.with_changes(fresh, graphs.all_links(index), check), check)


def _with_stand_ins(index: VectorIndex, is_live: Array, check: Check) -> VectorIndex:
    """Give each dead entry the code of some live row, and the links that go with that code."""
    dead, live = np.flatnonzero(~is_live), np.flatnonzero(is_live)
    if not len(dead):
        return index
    models = np.sort(np.random.default_rng(0).choice(live, len(dead)))
    index = _with_codes(index, dead, index.codes.take_by_block(models).__getitem__)
    return graphs.joined(index, dead[dead < index.record.linked], check)


def _stored(like: VectorIndex, built: Built, trained_on: int, check: Check) -> VectorIndex:
    write, count, codec = like.txn.write, len(built.rows), built.codec
    degree = packed_degree_for(codec, like.index)
    record = IndexRecord(codec.centre, codec.spread, trained_on=trained_on, packed_degree=degree)
    index = _with_rows(VectorIndex(like.rows, like.index, record), np.arange(count), built.rows)
    index = graphs.with_changes(index.replace(count=count, live=count), built.layers, check)
    if built.centres is not None:
        index = index.replace(centres=write(built.centres.tobytes()))
    if built.starts is not None:
        index = index.replace(runs=[write(built.starts.tobytes())], linked=count)
    return index


def _with_rows(index: VectorIndex, entries: Array, rows: Array) -> VectorIndex:
    """Return the index with these code rows of live rows as the ascending `entries`."""
    order = np.argsort(slots := slots_of(rows))
    by_slot = index.entries.updated(slots[order], entries[order].__getitem__)
    return _with_codes(index.replace(entries=by_slot.id), entries, rows.__getitem__)


def _with_codes(index: VectorIndex, entries: Array, rows: Callable[[slice], Array]) -> VectorIndex:
    """Return the index with new code rows, and their sketches, at the ascending `entries`."""
    index = index.replace(codes=index.codes.updated(entries, rows).id)
    if not index.codec.has_sketches or (index.record.count and not index.record.sketches):
        return index
    groups = np.unique(entries // GROUP)
    sketches = index.sketches.updated(groups, lambda part: index.sketched(groups[part]))
    return index.replace(sketches=sketches.id)


def _without(index: VectorIndex, slots: Array) -> VectorIndex:
    if not len(slots):
        return index
    entries = index.entries.updated(slots, lambda _: -1)
    return index.replace(entries=entries.id, live=index.record.live - len(slots))


def _added(index: VectorIndex, points: Points, check: Check) -> VectorIndex:
    record, is_graph = index.record, VECTOR_METHODS[index.index.method].is_graph
    if not len(points.slots):
        return index
    rows = index.codec.encode(points.vectors, points.slots, check)
    rows = building.in_locality_order(index.codec, rows, check) if is_graph else rows
    count = record.count + len(rows)
    index = _with_rows(index, np.arange(record.count, count), rows).replace(
        count=count, live=record.live + len(rows), added=record.added + len(rows)
    )
    fewest = _FEWEST_JOINING if record.nodes else MOST_UNLINKED + 1
    if count - record.linked < fewest:
        return index
    return _linked(index, check) if is_graph else _listed(index, check)


def _linked(index: VectorIndex, check: Check) -> VectorIndex:
    record = index.record
    joining = np.arange(record.linked, record.count)
    if record.linked and record.live < record.count:
        is_live = index.liveness()
        rows = index.codes.read(record.linked, record.count)[is_live[record.linked :]]
        reused = _reusable(~is_live[: record.linked], index.codes.shift, len(rows))
        joining = np.concatenate([reused, joining[: len(rows) - len(reused)]])
        index = _with_rows(index, joining, rows)
        index = index.replace(count=record.linked + len(rows) - len(reused))
    return graphs.joined(index, joining, check)


def _reusable(is_dead: Array, shift: int, wanted: int) -> Array:
    """Choose dead entries for new rows to take, from the blocks of codes that have the most."""
    dead = np.flatnonzero(is_dead[1:]) + 1  # entry 0 is the way in
    blocks = dead >> shift
    in_block = np.bincount(blocks)[blocks]
    # Dead entries are a way through a region that has emptied, so half of them stay for now.
    is_spared = (in_block > 1 << shift >> 1) & (np.arange(len(dead)) % 2 == 1)
    is_worth = (in_block >= _DEAD_IN_BLOCK * min(1 << shift, len(is_dead))) & ~is_spared
    order = np.argsort(-in_block[is_worth], kind="stable")
    return np.sort(dead[is_worth][order[:wanted]])


def _listed(index: VectorIndex, check: Check) -> VectorIndex:
    """Sort the waiting entries into a run, merged with earlier runs that are not much longer.

    When many are dead, newer entries take their places in a part of the first run. To rewrite all
    of that at once would need as much room again in the file.
    """
    record, centres = index.record, index.centres
    if centres is None:
        return index
    runs, first, is_live = list(record.runs), record.linked, index.liveness()
    labels = [
        clustering.nearest_centres(
            index.codec, index.codes.read(first, record.count), centres, check
        )
    ]
    is_sparse = record.count - record.live > _DEAD_TO_REUSE * record.count
    oldest = int(index.starts[0][-1]) if runs else 0
    refills = is_sparse and 2 * is_live[oldest:].sum() > oldest - is_live[:oldest].sum()
    while runs and (
        (is_sparse and len(runs) > refills)
        or first - index.starts[len(runs) - 1][0] < 3 * (record.count - first)
    ):
        starts = index.starts[len(runs) - 1]
        labels.insert(0, _labels(starts))
        runs, first = runs[:-1], int(starts[0])
    live = np.flatnonzero(is_live[first:])
    rows, lists = index.codes.read(first, record.count)[live], np.concatenate(labels)[live]
    if refills and runs:
        index, runs[0], is_left = _refilled(index, is_live, rows, lists)
        rows, lists = rows[is_left], lists[is_left]
    order, starts = building.in_lists(lists, len(centres))
    count = first + len(rows)
    return _with_rows(index, np.arange(first, count), rows[order]).replace(
        runs=[*runs, index.txn.write((starts + first).tobytes())], count=count, linked=count
    )


def _labels(starts: Array) -> Array:
    """Return the list of each entry of a run."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def _refilled(
    index: VectorIndex, is_live: Array, rows: Array, lists: Array
) -> tuple[VectorIndex, int, Array]:
    """Move some of these rows into the part of the first run that they can do most for.

    Also returns the run's new block, and a mask of the rows that are left. The part's live entries
    close up, and any dead ones that remain end its last list.
    """
    starts = index.starts[0].copy()
    edges = np.unique(np.linspace(0, len(starts) - 1, _REFILLED_PARTS + 1).astype(int))
    dead = np.diff(np.append(0, np.cumsum(~is_live))[starts[edges]])
    room = np.minimum(dead, np.histogram(lists, edges)[0])
    low, high = edges[(part := room.argmax()) : part + 2]
    moving = np.flatnonzero((low <= lists) & (lists < high))[: room[part]]
    start, stop = int(starts[low]), int(starts[high])
    kept = np.flatnonzero(is_live[start:stop])
    labels = np.concatenate([_labels(starts[low : high + 1])[kept], lists[moving] - low])
    order, within = building.in_lists(labels, high - low)
    starts[low:high] = start + within[:-1]
    together = np.concatenate([index.codes.read(start, stop)[kept], rows[moving]])[order]
    is_left = np.ones(len(rows), bool)
    is_left[moving] = False
    index = _with_rows(index, np.arange(start, start + len(together)), together)
    return index, index.txn.write(starts.tobytes()), is_left


def _empty_successor(index: VectorIndex, check: Check) -> VectorIndex:
    live, slots = index.record.live, index.indexed_among(index.rows.slots())
    wanted = 2 * clustering.ROWS_PER_CENTRE * building.list_count(index.index, live)
    wanted = min(wanted if index.record.centres else _SMALL_STEP, len(slots))
    chosen = np.random.default_rng(0).choice(slots, wanted, replace=False)
    sample = index.points(index.rows, np.sort(chosen))
    return _stored(
        index, building.train(index.space, index.index, sample, live, check), live, check
    )


def _hand_over(
    index: VectorIndex, successor: VectorIndex, added: Array, changes: int, check: Check
) -> VectorIndex:
    """Give the successor more rows for so many changes. Return it once it is whole and calibrated.

    Rows go in slot order, with those of the `added` whose slots have been passed.
    """
    start, end = index.record.handed_over, index.rows.record.end
    most = (_GRAPH_PACE if index.record.nodes else _PACE) * changes
    coming = index.indexed_among(np.arange(start, stop := min(start + _PACE * changes, end)))
    stop = int(coming[most]) if len(coming) > most else stop
    slots = np.concatenate([added[added < start], coming[:most]])
    successor = _added(successor, index.points(index.rows, slots), check)
    if stop == end:
        successor = calibrating(successor, changes, NO_SLOTS, check)
        if not successor.record.to_try:
            return successor
    return index.replace(successor=successor.write(), handed_over=stop)
