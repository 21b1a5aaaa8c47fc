"""Window: the rows are sorted once, and each row's frame becomes a range of positions.

SELECT rank() OVER w, avg(price) OVER (w ROWS 6 PRECEDING) FROM sales
WINDOW w AS (PARTITION BY shop ORDER BY day)
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Literal, cast

import numpy as np

from sqlvec import errors
from sqlvec.executor import spill
from sqlvec.executor.aggregate import Aggregation
from sqlvec.executor.batch import BATCH_ROWS, Batch, Extended, Taken
from sqlvec.executor.large_window import LargeCall, with_results
from sqlvec.executor.operands import Operands
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.ordering import Codes, key_codes, pack, stable_order
from sqlvec.executor.run import Run
from sqlvec.executor.window_functions import Runs, WindowRows
from sqlvec.sql.expressions import SortKey
from sqlvec.sql.plan import Columns, FrameBound, Window
from sqlvec.types.base import Array
from sqlvec.types.column import Column, concatenate
from sqlvec.types.frames import Frames
from sqlvec.types.groups import FOLDING, Groups
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Form

Ranges = tuple[tuple[Array, Array], ...]
_NEGATIVE_OFFSET = "invalid preceding or following size in window function"


@build.register
def _window(plan: Window, compiler: Compiler) -> Operator:
    operands = Operands(plan.source, compiler)
    partition, within = list(map(operands.add, plan.partition)), operands.sort_keys(plan.order)
    keys = [*map(SortKey, partition), *within]
    key_ids, split = operands.ids(key.expression for key in keys), len(plan.partition)
    calls = {
        out.id: Aggregation(c, operands) for out, c in zip(plan.outputs, plan.calls, strict=True)
    }
    start = _Edge(plan, plan.frame.start, operands, is_end=False)
    end = _Edge(plan, plan.frame.end, operands, is_end=True)
    is_running = plan.frame.start == FrameBound("preceding") and not plan.frame.exclude

    def window(run: Run) -> Iterable[Batch]:
        rows = spill.hold(operands.batches(run), ids := operands.live_ids())
        if isinstance(rows, Batch):
            return (in_memory(rows, run),) if rows.size else ()
        return by_partitions(rows, ids, run)

    def by_partitions(chunks: spill.Chunks, ids: set[int], run: Run) -> Iterator[Batch]:
        for rows in spill.groups(chunks, ids, partition, within):
            if isinstance(rows, Batch):
                yield in_memory(rows, run)
                continue
            order, used = cast(Columns, [k.expression for k in within]), (*operands.used.values(),)
            results = {
                id: LargeCall(plan, call, partial(one_call, id), used, order).results(rows, run)
                for id, call in calls.items()
            }
            yield from with_results(rows, results)

    def one_call(id: int, rows: Batch, run: Run) -> Column:
        return in_memory(rows, run, [id]).column(id)

    def in_memory(rows: Batch, run: Run, wanted: Iterable[int] = calls) -> Batch:
        codes = list(map(key_codes, keys, map(rows.column, key_ids)))
        by_partition = pack(codes[:split], rows.size)
        by_order = pack([by_partition, *codes[split:]], rows.size)
        order = stable_order(by_order)
        rows = Taken(rows, order)
        partitions, peers = Runs.of(by_partition.values[order]), Runs.of(by_order.values[order])
        starts = start.positions(rows, partitions, peers)
        ends = np.maximum(starts, end.positions(rows, partitions, peers))
        ranges = _excluding(plan.frame.exclude, starts, ends, peers)
        results = {}
        for id in wanted:
            run.host.check_for_interrupt()
            call = calls[id]
            frames = Frames(ranges, call.call.type)
            if call.call.function.form is Form.WINDOW:
                layout = WindowRows(partitions, peers, frames)
                results[id] = call.function(layout, *call.columns(rows, None))
            else:
                results[id] = _aggregate(call, rows, frames, is_running, run)
        return Extended(rows, results)

    return window


class _Edge:
    """Finds each frame's first row, or the row after its last."""

    def __init__(self, plan: Window, bound: FrameBound, operands: Operands, is_end: bool) -> None:
        self.unit, self.bound, self.is_end = plan.frame.unit, bound, is_end
        self.name = "ending" if is_end else "starting"
        if bound.offset is None:
            return
        self.offset_id = operands.add(bound.offset).id
        if self.unit == "range":
            (self.key,) = plan.order  # of the same type as the edge
            self.key_id = operands.add(self.key.expression).id

    def positions(self, rows: Batch, partitions: Runs, peers: Runs) -> Array:
        side, preceding = self.bound.side, self.bound.side == "preceding"
        if side != "current" and self.bound.offset is None:
            return partitions.starts if preceding else partitions.ends
        if side != "current" and self.unit == "range":
            return self._by_value(rows, partitions)
        steps = 0 if side == "current" else min(self._count(rows), rows.size)
        steps = (-steps if preceding else steps) + self.is_end
        if self.unit == "rows":
            positions = np.arange(steps, rows.size + steps)
        else:
            positions = peers.bounds.take(peers.numbers + steps, mode="clip")
        return np.clip(positions, partitions.starts, partitions.ends)

    def _count(self, rows: Batch) -> int:
        count: int | None = rows.column(self.offset_id).take(np.arange(1)).tolist()[0]
        if count is None:
            raise errors.NullValueNotAllowed(f"frame {self.name} offset must not be null")
        if count < 0:
            message = f"frame {self.name} offset must not be negative"
            raise errors.InvalidPrecedingOrFollowingSize(message)
        return count

    def _by_value(self, rows: Batch, partitions: Runs) -> Array:
        values, edges = rows.column(self.key_id), rows.column(self.offset_id)
        if (edges.null_mask() & ~values.null_mask()).any():
            raise errors.NullValueNotAllowed(f"frame {self.name} offset must not be null")
        preceding, is_beyond = self.bound.side == "preceding", None
        if self.key.expression.type == INT8:
            edges, is_beyond = _stepped(values, edges.values, preceding != self.key.descending)
        # Number the values and the edges together, so that the two can be compared.
        numbers = Codes(np.tile(partitions.numbers, 2), len(partitions.bounds))
        codes = pack([numbers, key_codes(self.key, concatenate([values, edges]))], 2 * rows.size)
        own, wanted = np.split(codes.values, 2)
        if (wanted > own if preceding else wanted < own).any():
            raise errors.InvalidPrecedingOrFollowingSize(_NEGATIVE_OFFSET)
        positions = own.searchsorted(wanted, "right" if self.is_end else "left")
        if is_beyond is not None:
            side: Literal["left", "right"] = "left" if preceding else "right"
            positions[is_beyond] = own.searchsorted(wanted[is_beyond], side)
        return positions


def _stepped(keys: Column, steps: Array, downwards: bool) -> tuple[Column, Array]:
    """Return the keys moved as far as a bigint goes, and a mask of those that would go further."""
    values, is_present, limits = keys.values, ~keys.null_mask(), np.iinfo(np.int64)
    if (steps[is_present] < 0).any():
        raise errors.InvalidPrecedingOrFollowingSize(_NEGATIVE_OFFSET)
    is_beyond = values < limits.min + steps if downwards else values > limits.max - steps
    moved = values - steps if downwards else values + steps
    moved[is_beyond] = limits.min if downwards else limits.max
    return Column(moved, keys.nulls), is_beyond & is_present


def _excluding(exclude: str | None, starts: Array, ends: Array, peers: Runs) -> Ranges:
    if exclude is None:
        return ((starts, ends),)

    def in_frame(positions: Array) -> Array:
        return np.clip(positions, starts, ends)

    here = np.arange(len(starts))
    own = in_frame(here), in_frame(here + 1)
    hole = own if exclude == "current row" else (in_frame(peers.starts), in_frame(peers.ends))
    before, after = (starts, hole[0]), (hole[1], ends)
    return (before, own, after) if exclude == "ties" else (before, after)


def _aggregate(
    call: Aggregation, rows: Batch, frames: Frames, is_running: bool, run: Run
) -> Column:
    mask = call.counted(rows)
    if mask is not None:
        frames = frames.among(mask)
    columns = call.columns(rows, None if mask is None else mask.nonzero()[0])
    # Neighbours often share a frame: all the peers, or the whole partition.
    is_new = np.logical_or.reduce(
        [np.diff(edges, prepend=-1) != 0 for pair in frames.ranges for edges in pair]
    )
    frames = replace(frames, ranges=tuple((a[is_new], b[is_new]) for a, b in frames.ranges))
    needs_runs = FOLDING.get(call.call.function.run)
    if needs_runs is not None and (is_running or not needs_runs):
        results = [call.function(frames, *columns)]
    else:
        results = []
        for groups, members in _as_groups(frames):
            run.host.check_for_interrupt()
            results.append(call.function(groups, *(column.take(members) for column in columns)))
    return concatenate(results).take(np.cumsum(is_new) - 1)


def _as_groups(frames: Frames) -> Iterator[tuple[Groups, Array]]:
    """Yield each frame as a group with its own copy of the rows, about a batch at a time."""
    sizes = frames.sizes()
    for first, last in pairwise(Runs.of(np.cumsum(sizes) // BATCH_ROWS).bounds):
        counts = sizes[first:last]
        ids = np.repeat(np.arange(last - first), counts)
        offsets = np.arange(len(ids)) - np.repeat(np.cumsum(counts) - counts, counts)
        ranges = tuple((starts[first + ids], ends[first + ids]) for starts, ends in frames.ranges)
        members = replace(frames, ranges=ranges).rows_at(offsets)
        yield Groups(ids, int(last - first), frames.result), members
