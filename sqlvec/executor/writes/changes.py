"""Hand finished rows to the workspace, and note what foreign keys will have to look at."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch
from sqlvec.executor.ordering import group_rows, pack
from sqlvec.executor.outer import exact_codes
from sqlvec.executor.routines import Programs, already_modified
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows
from sqlvec.executor.triggers import (
    Written,
    before_rows,
    check_unchanged,
    note_rows,
    rows_of,
    stored_rows,
    wants_rows,
)
from sqlvec.executor.writes.rows import RowRules, Values
from sqlvec.schema import ForeignKeyDef, TableDef
from sqlvec.tables.reader import TableReader
from sqlvec.tables.workspace import View, Workspace
from sqlvec.types.base import Array
from sqlvec.types.column import Column, concatenate, take_each

KEY_CHANGES = "key changes"  # in `Run.scratch`: a deque of `KeyChange`, in the order they arose


@dataclass(frozen=True, slots=True)
class KeyChange:
    """Values of a foreign key that have appeared in its table `child`, or left its parent."""

    event: Literal["referenced", "deleted", "updated"]
    child: TableDef
    key: ForeignKeyDef
    values: list[Column]
    new_values: Sequence[Column] = ()  # what the parent's keys were updated to


def insert_rows(run: Run, table: TableDef, values: Values, size: int) -> Array:
    check_undisturbed(run, table)
    slots = run.host.workspace.insert(table, values, size)
    _mark_written(run, table, slots)
    if table.triggers and wants_rows(table, "insert"):
        note_rows(run, Written(table, "insert"), None, rows_of(table, values, size))
    for key in table.foreign_keys:
        queue(run, KeyChange("referenced", table, key, [values[id] for id in key.columns]))
    return slots


def before_update(
    run: Run, rules: RowRules, slots: Array, values: Values
) -> tuple[Array | None, RowRules, Values]:
    """Fire BEFORE triggers. Return the positions of the rows to update (None for all), and how."""
    if rules.fires_triggers:
        check_undisturbed(run, table := rules.table, slots)
        if allowed := before_rows(
            run.host, table, "update", len(slots), slots, values, rules.assigned
        ):
            return allowed.rows, rules.also_setting(allowed.values), allowed.values
    return None, rules, values


def before_delete(run: Run, table: TableDef, slots: Array) -> Array | None:
    """Fire BEFORE triggers. Return the positions of the rows to delete, or None for all."""
    if not table.triggers:
        return None
    check_undisturbed(run, table, slots, "deleted")
    allowed = before_rows(run.host, table, "delete", len(slots), slots, {})
    return allowed.rows if allowed else None


def update_rows(run: Run, rules: RowRules, slots: Array, values: Values) -> Batch:
    """Give `values` to the rows in `slots`, and return those rows as they now are."""
    table = rules.table
    check_undisturbed(run, table, slots)
    stored = run.host.workspace.table(table)
    rows = rules.complete(StoredRows(stored, rules.layout, slots), values, run)
    for child, key in run.host.names().referencing(table):
        if change := _changed_keys(table, stored, slots, key.parent_columns, values, exactly=True):
            queue(run, KeyChange("updated", child, key, *change))
    for key in table.foreign_keys:
        if change := _changed_keys(table, stored, slots, key.columns, values, exactly=False):
            queue(run, KeyChange("referenced", table, key, change[1]))
    run.host.workspace.update(table, slots, values)
    if rules.fires_triggers and wants_rows(table, "update"):
        new = stored_rows(run.host.workspace.table(table), slots)
        note_rows(run, Written(table, "update", rules.assigned), stored_rows(stored, slots), new)
    _mark_written(run, table, slots)
    return rows


def delete_rows(run: Run, table: TableDef, slots: Array) -> None:
    check_undisturbed(run, table, slots, "deleted")
    stored = run.host.workspace.table(table)
    for child, key in run.host.names().referencing(table):
        old = [stored.read(id, slots) for id in key.parent_columns]
        queue(run, KeyChange("deleted", child, key, old))
    if table.triggers and wants_rows(table, "delete"):
        note_rows(run, Written(table, "delete"), stored_rows(stored, slots), None)
    run.host.workspace.delete(table, slots)
    _mark_written(run, table, slots)


def check_undisturbed(
    run: Run,
    table: TableDef,
    slots: Array | None = None,
    fate: str = "updated",
    chosen: View | None = None,
) -> None:
    """Raise if a program that the statement called has altered its table or written its rows."""
    if not run.host.state[Programs].has_written:
        return
    now = run.host.names().by_oid(table.oid)
    if now is not table and not (isinstance(now, TableDef) and _same_storage(now, table)):
        raise errors.ObjectInUse(
            f'cannot alter "{table.name}" because it is being used by active queries'
        )
    if slots is not None and not run.host.workspace.local_table(table).has_rows(slots):
        raise already_modified(fate)
    if slots is not None and chosen:
        _check_as_chosen(run.host.workspace, table, slots, fate, chosen)


def _check_as_chosen(
    workspace: Workspace, table: TableDef, slots: Array, fate: str, chosen: View
) -> None:
    """Raise unless locked rows are as in `chosen`, or as others have committed them since."""
    isolation = workspace.isolation
    may_be_outdated = chosen.base is not workspace.view().base and isolation.is_contested(table)
    if may_be_outdated and (changes := isolation.changes(table, chosen.base)) is not None:
        by_others, _ = changes.among(slots)
        if by_others.any():
            committed = isolation.committed(table)
            check_unchanged(committed, workspace.table(table), slots[by_others], fate)
            slots = slots[~by_others]
    if len(slots):
        check_unchanged(chosen.table(table), workspace.table(table), slots, fate)


def _same_storage(one: TableDef, other: TableDef) -> bool:
    return (one.columns, one.indexes) == (other.columns, other.indexes)


def queue(run: Run, change: KeyChange) -> None:
    run.scratch.setdefault(KEY_CHANGES, deque()).append(change)


def already_written(run: Run, table: TableDef, slots: Array) -> Array | None:
    """Return a mask of the `slots` that this statement has written; None if it has written none."""
    written: list[Array] | None = run.scratch.get(("written", table.oid))
    if written is None:
        return None
    # A statement that writes row by row asks once for each, so those slots go into a set.
    singles: set[int] = run.scratch.setdefault(("written singly", table.oid), set())
    while written and len(written[-1]) == 1:
        singles.add(written.pop().item())
    mask = np.isin(slots, np.concatenate(written)) if written else np.zeros(len(slots), bool)
    if singles:
        mask |= np.fromiter(map(singles.__contains__, slots.tolist()), bool, len(slots))
    return mask


def _mark_written(run: Run, table: TableDef, slots: Array) -> None:
    run.scratch.setdefault(("written", table.oid), []).append(slots)


def _changed_keys(
    table: TableDef,
    stored: TableReader,
    slots: Array,
    ids: tuple[int, ...],
    values: Values,
    exactly: bool,
) -> tuple[list[Column], list[Column]] | None:
    """Return the old and the new values of the columns `ids`, in the rows where they differ.

    If `exactly`, so do values that are equal but not the same, such as 1.0 and 1.00.
    """
    if values.keys().isdisjoint(ids):
        return None
    old = [stored.read(id, slots) for id in ids]
    new = [values.get(id, column) for id, column in zip(ids, old, strict=True)]
    both = map(concatenate, zip(old, new, strict=True))
    types = [table.column(id).type for id in ids]
    if exactly:
        groups = pack(map(exact_codes, types, both), 2 * len(slots)).values
    else:
        groups, _ = group_rows(types, both, 2 * len(slots))
    rows = np.flatnonzero(groups[: len(slots)] != groups[len(slots) :])
    return (take_each(old, rows), take_each(new, rows)) if len(rows) else None
