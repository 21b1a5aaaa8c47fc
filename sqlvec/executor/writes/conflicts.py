"""ON CONFLICT, a batch at a time, with the outcome that taking rows one by one would have.

INSERT INTO hits VALUES ('home', 1) ON CONFLICT (page) DO UPDATE SET n = hits.n + excluded.n
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Extended, Gathered, Paired, narrow
from sqlvec.executor.expressions import compile_condition, compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.ordering import first_rows, group_rows
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows, layout_of
from sqlvec.executor.writes.changes import already_written, before_update, insert_rows, update_rows
from sqlvec.executor.writes.keys import find_unique, is_true
from sqlvec.executor.writes.rows import RowRules, Values, compile_values
from sqlvec.planner.analysis import column_ids
from sqlvec.schema import IndexDef
from sqlvec.sql.binder.conflicts import no_arbiter
from sqlvec.sql.plan import Insert, OnConflict
from sqlvec.types.base import Array
from sqlvec.types.column import Column, Repeated, take_each

NONE = -1  # as a slot, no row is in the way; as a group, the row can conflict with no other


class Upsert:
    def __init__(
        self, plan: Insert, clause: OnConflict, rules: RowRules, compiler: Compiler
    ) -> None:
        self.table, self.arbiters = plan.table, clause.arbiters
        self._candidates = [
            (index, compile_value(proviso, compiler))
            for index, proviso in zip(clause.arbiters, clause.provisos, strict=False)
        ]
        self.updates = bool(clause.assignments)
        self.existing = clause.existing.outputs
        self.layout = layout_of(self.existing, clause.existing.column_ids)
        available = column_ids(clause.existing).union(rules.layout)
        self.evaluate = compile_values(clause.assignments, available, compiler)
        self.condition = clause.condition and compile_condition(
            clause.condition, available, compiler
        )
        self.rules = RowRules(
            plan.table, plan.rules, (id for id, _ in clause.assignments), compiler
        )

    def write(self, proposed: Batch, values: Values, run: Run) -> list[Batch]:
        """Insert, update for or skip each proposed row. Returns the rows written, in order."""
        if self._candidates:
            self._choose_arbiters(run)
        if not self.updates:
            free = np.flatnonzero(self._settled(values, proposed.size, run) == NONE)
            rows = free[_unopposed(self._groups(_take(values, free), len(free)), len(free))]
            return [self._insert(proposed, values, rows, run)] if len(rows) else []
        written: list[Batch] = []
        while proposed.size:
            later = self._write_first_of_each_key(proposed, values, written, run)
            if not len(later):
                break
            # These now meet a row just written, and fail, unless the update changed its key.
            proposed, values = proposed.take(later), _take(values, later)
        return written

    def _choose_arbiters(self, run: Run) -> None:
        self.arbiters = tuple(index for index, holds in self._candidates if holds(run))
        if not self.arbiters:
            raise no_arbiter()

    def _write_first_of_each_key(
        self, proposed: Batch, values: Values, written: list[Batch], run: Run
    ) -> Array:
        """Write one row for each key, and return the rows that must wait for that."""
        slots = self._settled(values, proposed.size, run)
        again = already_written(run, self.table, slots)
        if again is not None and again.any():
            raise _affected_twice()
        acts = slots == NONE
        conflicts = np.flatnonzero(~acts)
        if self.condition and len(conflicts):
            both = self._beside_existing(proposed, conflicts, slots, run)
            conflicts = conflicts[self.condition(both, run)]
        acts[conflicts] = True
        waits = np.zeros(proposed.size, bool)
        for groups in self._groups(values, proposed.size):
            waits |= _after_first(groups, acts)

        updated = np.flatnonzero(acts & ~waits & (slots != NONE))
        inserted = np.flatnonzero(~waits & (slots == NONE))
        done: list[Batch] = []
        if len(updated):
            both = self._beside_existing(proposed, updated, slots, run)
            kept, rules, changes = before_update(
                run, self.rules, slots[updated], self.evaluate(both, run)
            )
            if kept is not None:
                updated, both = updated[kept], narrow(both, kept)
        if len(updated):
            rows = update_rows(run, rules, slots[updated], changes)
            done.append(Paired(rows, self.rules.layout, both))
            if len(inserted) and self._moved_onto(changes, values, inserted, run):
                raise _affected_twice()
        if len(inserted):
            done.append(self._insert(proposed, values, inserted, run))
        if len(done) == 2:
            done = [Gathered(done).take(np.concatenate([updated, inserted]).argsort())]
        written += done
        return np.flatnonzero(waits)

    def _moved_onto(self, changes: Values, values: Values, rows: Array, run: Run) -> bool:
        """Return whether an update has given some row the key that one of `rows` proposes."""
        if not any(key.column in changes for index in self.arbiters for key in index.keys):
            return False
        return bool((self._in_the_way(_take(values, rows), len(rows), run) != NONE).any())

    def _insert(self, proposed: Batch, values: Values, rows: Array, run: Run) -> Batch:
        insert_rows(run, self.table, _take(values, rows), len(rows))
        nothing: dict[int, Column] = {
            ref.id: Repeated(ref.type, None, len(rows)) for ref in self.existing
        }
        return Extended(narrow(proposed, rows), nothing)  # for RETURNING old.*

    def _beside_existing(self, proposed: Batch, rows: Array, slots: Array, run: Run) -> Batch:
        stored = run.host.workspace.table(self.table)
        existing = StoredRows(stored, self.layout, slots[rows])
        return Paired(existing, self.layout, narrow(proposed, rows))

    def _settled(self, values: Values, size: int, run: Run) -> Array:
        """Return `_in_the_way`, once no other transaction can change that."""
        find, isolation = partial(self._in_the_way, values, size, run), run.host.workspace.isolation
        return isolation.arbitrate(self.table, self.arbiters, values, find, self.updates)

    def _in_the_way(self, values: Values, size: int, run: Run) -> Array:
        """Return, for each proposed row, the slot of a stored row that it conflicts with."""
        stored, slots = run.host.workspace.table(self.table), np.full(size, NONE)
        for index in reversed(self.arbiters):
            rows, keys = _keys_in(index, values, size)
            if len(rows):
                found = find_unique(stored, index, keys)
                slots[rows[found != NONE]] = found[found != NONE]
        return slots

    def _groups(self, values: Values, size: int) -> list[Array]:
        """Number the rows' keys, for each arbiter in which proposed rows share one."""
        contested = []
        for index in self.arbiters if size > 1 else ():
            rows, keys = _keys_in(index, values, size)
            types = (self.table.column(key.column).type for key in index.keys)
            ids, count = group_rows(types, keys, len(rows))
            if count < len(rows):
                contested.append(np.full(size, NONE))
                contested[-1][rows] = ids
        return contested


def _keys_in(index: IndexDef, values: Values, size: int) -> tuple[Array, list[Column]]:
    """Return the rows that `index` holds to be unique, and their keys."""
    keys = [values[key.column] for key in index.keys]
    held = np.ones(size, bool)
    if index.predicate is not None:
        held = is_true(values[index.predicate])
    for key in keys if index.nulls_distinct else ():
        if key.nulls is not None:
            held &= ~key.nulls
    rows = np.flatnonzero(held)
    return rows, keys if len(rows) == size else take_each(keys, rows)


def _after_first(groups: Array, acts: Array) -> Array:
    """Return a mask of the rows that come after the first row of their group that `acts`."""
    size = len(groups)
    firsts = first_rows(np.where(acts & (groups != NONE), groups, size), size + 1)
    return (groups != NONE) & (np.arange(size) > firsts[groups])  # type: ignore[no-any-return]


def _unopposed(contested: Sequence[Array], size: int) -> Array:
    """Return a mask of the rows that conflict with no earlier row that is itself inserted."""
    kept = np.ones(size, bool)
    if len(contested) == 1:
        return ~_after_first(contested[0], kept)
    # Whether a row claims its key in one index depends on how it fared in the others.
    claimed: set[tuple[int, int]] = set()
    for row, groups in enumerate(zip(*(ids.tolist() for ids in contested), strict=True)):
        keys = {(index, group) for index, group in enumerate(groups) if group != NONE}
        kept[row] = claimed.isdisjoint(keys)
        if kept[row]:
            claimed |= keys
    return kept


def _take(values: Values, rows: Array) -> Values:
    """Return the ascending `rows` of each column."""
    return {id: c if c.size == len(rows) else c.take(rows) for id, c in values.items()}


def _affected_twice() -> errors.Error:
    return errors.CardinalityViolation(
        "ON CONFLICT DO UPDATE command cannot affect row a second time",
        hint="Ensure that no rows proposed for insertion within the same command "
        "have duplicate constrained values.",
    )
