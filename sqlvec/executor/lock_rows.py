"""LockRows, which locks each row that it passes on, and checks again one that has changed.

SELECT id FROM jobs WHERE state = 'new' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Extended, Padded, Paired, gather, narrow
from sqlvec.executor.expressions import (
    Evaluator,
    compile_condition,
    compile_expression,
    compile_value,
)
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows, layout_of
from sqlvec.planner.analysis import column_ids
from sqlvec.schema import TableDef
from sqlvec.sql.plan import LockRows
from sqlvec.storage.locks import RowMode
from sqlvec.types.base import Array
from sqlvec.types.column import Column, Repeated

MODES = {
    "key share": RowMode.KEY_SHARE,
    "share": RowMode.SHARE,
    "no key update": RowMode.NO_KEY_UPDATE,
    "update": RowMode.UPDATE,
}
_SKIPPED_ROWS = 16  # that a sort under SKIP LOCKED first allows for
_WIDENING = 8
_MISSES_BEFORE_SIFTING = 2
_MOST_ROWS = 1 << 62


def first_window(plan: LockRows, wanted: int) -> int:
    """Return how many sorted rows to ask for at first, when so many are to be locked."""
    skips = any(wait == "skip locked" for _, wait in plan.locks)
    return min(wanted + _SKIPPED_ROWS * skips, _MOST_ROWS)


def not_available(table: TableDef) -> errors.Error:
    return errors.LockNotAvailable(f'could not obtain lock on row in relation "{table.name}"')


@build.register
def _lock_rows(plan: LockRows, compiler: Compiler) -> Operator:
    source, locker = compiler.compile(plan.source), _Locker(plan, compiler)
    count_of = plan.count and compile_value(plan.count, compiler)
    offset_of = plan.offset and compile_value(plan.offset, compiler)

    def widening(run: Run, wanted: int | None) -> Iterator[Batch]:
        """Yield the sorted rows, asking for more of them each time that they run out."""
        assert plan.column is not None
        window = wanted and first_window(plan, wanted)
        seen = np.zeros((0, len(plan.target)), np.int64)  # each row's slots
        while True:
            run.outer[plan.column.id] = window
            batch = gather(source(run), plan.columns)
            rows = np.stack([slots.values for slots in locker.slots(batch, run)], axis=1)
            yield narrow(batch, np.flatnonzero(is_new := _are_unseen(rows, seen)))
            if window is None or batch.size < window:
                return
            window = _WIDENING * window + _SKIPPED_ROWS
            seen = np.concatenate([seen, rows[is_new]])

    def lock_rows(run: Run) -> Iterable[Batch]:
        count = count_of(run) if count_of else None
        wanted = None if count is None else count + ((offset_of(run) if offset_of else 0) or 0)
        batches = source(run) if plan.column is None else widening(run, wanted)
        if not run.host.workspace.isolation.is_contested(plan.target[0].table):
            return batches
        if wanted is not None:
            return locker.lock_first(batches, wanted, run)
        if plan.is_for_write and not compiler.watched:
            batches = [gather(batches, plan.columns)]
        return (locker.lock(batch, run) for batch in batches if batch.size)

    return lock_rows


def _are_unseen(rows: Array, seen: Array) -> Array:
    """Return a mask of the rows that are not among those `seen`. A join may repeat one."""
    is_new = np.ones(len(rows), bool)
    if np.array_equal(rows[: len(seen)], seen):  # as it is unless ties or a search have moved them
        is_new[: len(seen)] = False
        return is_new
    left = Counter(map(tuple, seen.tolist()))
    for position, row in enumerate(map(tuple, rows.tolist())):
        left[row] -= 1
        is_new[position] = left[row] < 0
    return is_new


class _Locker:
    def __init__(self, plan: LockRows, compiler: Compiler) -> None:
        self._plan, self._compiler, self._columns = plan, compiler, column_ids(plan)
        self._slots = [compile_expression(slot, self._columns, compiler) for slot in plan.slots]
        self._targets = [*zip(plan.target, self._slots, plan.locks, strict=True)]

    def slots(self, batch: Batch, run: Run) -> list[Column]:
        return [evaluate(batch, run) for evaluate in self._slots]

    def lock_first(self, batches: Iterable[Batch], wanted: int, run: Run) -> Iterator[Batch]:
        """Lock only as many rows as are still wanted, and after that one for each that is read."""
        for batch in batches:
            start = misses = 0
            while start < batch.size:
                stop = min(start + max(wanted, 1), batch.size)
                locked = self.lock(narrow(batch, np.arange(start, stop)), run)
                start, wanted = stop, wanted - locked.size
                yield locked
                run.host.check_for_interrupt()
                if (misses := 0 if locked.size else misses + 1) == _MISSES_BEFORE_SIFTING:
                    batch = self._without_held(batch.take(np.arange(start, batch.size)), run)
                    start = 0

    def _without_held(self, batch: Batch, run: Run) -> Batch:
        """Drop at once the rows that would be skipped one by one."""
        locks = run.host.workspace.shared.locks
        for scan, evaluate, (strength, wait) in self._targets:
            if wait == "skip locked" and batch.size:
                is_free = locks.are_free(
                    scan.table.oid, evaluate(batch, run).values, MODES[strength]
                )
                batch = narrow(batch, np.flatnonzero(is_free))
        return batch

    def lock(self, batch: Batch, run: Run) -> Batch:
        """Return the rows that could be locked and still qualify, as they now are."""
        plan, locks = self._plan, run.host.workspace.shared.locks
        mark = locks.mark()
        for scan, evaluate, (strength, wait) in self._targets:
            column, oid, mode = evaluate(batch, run), scan.table.oid, MODES[strength]
            slots = column.values if column.nulls is None else column.values[~column.nulls]
            if plan.is_for_write:
                # Two writes that lock in the same order cannot deadlock.
                slots = np.sort(slots, kind="stable")
            if wait == "skip locked":
                batch = narrow(batch, np.flatnonzero(locks.lock_free_rows(oid, slots, mode)))
            elif not locks.lock_rows(oid, slots, mode, wait is None):
                raise not_available(scan.table)
        is_changed, is_deleted = np.zeros((2, batch.size), bool)
        for scan, evaluate, (strength, _) in self._targets:
            slots = (column := evaluate(batch, run)).values
            slots = slots if column.nulls is None else np.where(column.nulls, -1, slots)
            isolation = run.host.workspace.isolation
            if masks := isolation.outdated(scan.table, slots, MODES[strength], run.view):
                is_changed |= masks[0]
                is_deleted |= masks[1]
        if not is_changed.any():
            return batch
        if is_deleted.all():
            locks.release(mark)
        return self._checked_again(batch, is_changed, is_deleted, run)

    def _checked_again(self, batch: Batch, is_changed: Array, is_deleted: Array, run: Run) -> Batch:
        plan, updated = self._plan, np.flatnonzero(is_changed & ~is_deleted)
        parts = [(rows := np.flatnonzero(~is_changed), batch.take(rows))]
        if len(updated):
            latest = batch.take(updated)
            for scan, slots in zip(plan.target, self.slots(latest, run), strict=True):
                layout = layout_of(scan.outputs, scan.column_ids)
                stored = StoredRows(run.host.workspace.table(scan.table), layout, slots.values)
                latest = Paired(stored, layout, latest)
            latest = self._recomputed(latest, run)
            if plan.condition is not None:
                passed = compile_condition(plan.condition, self._columns, Compiler())(latest, run)
                if plan.in_source is not None:
                    failed = np.delete(np.arange(latest.size), passed)
                    mark = Repeated(plan.in_source.type, None, len(failed))
                    alone = Extended(latest.take(failed), {plan.in_source.id: mark})
                    parts.append((updated[failed], self._recomputed(alone, run)))
                latest, updated = narrow(latest, passed), updated[passed]
            parts.append((updated, latest))
        if plan.pads and len(lost := np.setdiff1d(np.flatnonzero(is_changed), updated)):
            absent = Padded(batch.take(lost[:0]), np.zeros(len(lost), bool))
            unmatched = Paired(absent, column_ids(plan.target[0]), batch.take(lost))
            parts.append((lost, self._recomputed(unmatched, run)))
        positions = np.concatenate([rows for rows, _ in parts])
        return gather((part for _, part in parts), plan.columns).take(positions.argsort())

    @cached_property
    def _computations(self) -> list[tuple[int, Evaluator]]:
        computed = self._plan.recomputed
        return [(c.id, compile_expression(x, self._columns, Compiler())) for c, x in computed]

    def _recomputed(self, batch: Batch, run: Run) -> Batch:
        for id, evaluate in self._computations:
            batch = Extended(batch, {id: evaluate(batch, run)})
        return batch
