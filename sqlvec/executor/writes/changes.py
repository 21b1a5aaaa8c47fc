"""Hand finished rows to the workspace, and note what foreign keys will have to look at."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sqlvec.executor.batch import Batch
from sqlvec.executor.ordering import group_rows, pack
from sqlvec.executor.outer import exact_codes
from sqlvec.executor.run import Run
from sqlvec.executor.stored import StoredRows
from sqlvec.executor.writes.rows import RowRules, Values
from sqlvec.schema import ForeignKeyDef, TableDef
from sqlvec.tables.reader import TableReader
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
    slots = run.host.workspace.insert(table, values, size)
    _mark_written(run, table, slots)
    for key in table.foreign_keys:
        queue(run, KeyChange("referenced", table, key, [values[id] for id in key.columns]))
    return slots


def update_rows(run: Run, rules: RowRules, slots: Array, values: Values) -> Batch:
    """Give `values` to the rows in `slots`, and return those rows as they now are."""
    table = rules.table
    stored = run.host.workspace.table(table)
    rows = rules.complete(StoredRows(stored, rules.layout, slots), values, run)
    for child, key in run.host.names().referencing(table):
        if change := _changed_keys(table, stored, slots, key.parent_columns, values, exactly=True):
            queue(run, KeyChange("updated", child, key, *change))
    for key in table.foreign_keys:
        if change := _changed_keys(table, stored, slots, key.columns, values, exactly=False):
            queue(run, KeyChange("referenced", table, key, change[1]))
    run.host.workspace.update(table, slots, values)
    _mark_written(run, table, slots)
    return rows


def delete_rows(run: Run, table: TableDef, slots: Array) -> None:
    stored = run.host.workspace.table(table)
    for child, key in run.host.names().referencing(table):
        old = [stored.read(id, slots) for id in key.parent_columns]
        queue(run, KeyChange("deleted", child, key, old))
    run.host.workspace.delete(table, slots)
    _mark_written(run, table, slots)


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
