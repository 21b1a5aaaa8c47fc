"""Changes to a table. Each function takes one version and returns the next."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import filterfalse

import numpy as np
from msgspec.structs import replace

from sqlvec import errors
from sqlvec.schema import IndexDef
from sqlvec.tables.index_storage import Check, storage_of, traceable
from sqlvec.tables.sealed import NO_SLOTS, Edit, Sealed
from sqlvec.tables.table import Table
from sqlvec.tables.tail import MAX_ROWS, Row, Values
from sqlvec.types.base import Array
from sqlvec.types.column import Column

MAX_SLOTS = (1 << 31) - (1 << 16)
Slots = Sequence[int] | Array

# Slots for new rows. Those of deleted rows are used first.


def vacant_slots(table: Table, count: int) -> Slots:
    """Return ascending slots for new rows, in a table that has no other writer."""
    asked = count
    while len(slots := slots_after(table, 0, asked, table.tail.end)) < count:
        asked += count - len(slots)
    return slots


def slots_up_to(table: Table, slot: int, end: int) -> int:
    """Return how many slots `slots_after` must pass, to give only those above `slot`."""
    free = table.sealed.free_slots[table.sealed.slots_reused :]
    return len(free) + slot + 1 - end if slot >= end else int(free.searchsorted(slot, "right"))


def slots_after(table: Table, passed: int, count: int, end: int) -> Slots:
    """Return the vacant ones among the next `count` slots that are free or from `end` on."""
    sealed, used = table.sealed, table.tail.rows
    free = sealed.free_slots
    while sealed.slots_reused < len(free) and free.item(sealed.slots_reused) in used:
        sealed.slots_reused += 1
    start = sealed.slots_reused + passed
    new = range(end + max(start - len(free), 0), end + start + count - len(free))
    if new.stop > MAX_SLOTS:
        raise errors.ProgramLimitExceeded(f"a table can hold at most {MAX_SLOTS} rows")
    if count < MAX_ROWS:
        if start >= len(free):
            return new
        return [*filterfalse(used.__contains__, free[start : start + count].tolist()), *new]
    free = free[start : start + count]
    free = free[~np.isin(free, [*used])] if used else free
    return np.concatenate([free, np.arange(new.start, new.stop)])


# Large writes, which go to the blocks.


def insert(table: Table, slots: Array, columns: Mapping[int, Column], check: Check) -> Table:
    """Add rows in ascending, vacant slots."""
    written = {id: (slots, column) for id, column in columns.items()}
    return _edit(seal(table, check), Edit(written, slots, NO_SLOTS), check)


def update(table: Table, slots: Array, columns: Mapping[int, Column], check: Check) -> Table:
    order = np.argsort(slots, kind="stable")
    ascending = slots[order]
    written = {id: (ascending, column.take(order)) for id, column in columns.items()}
    return _edit(seal(table, check), Edit(written, NO_SLOTS, NO_SLOTS), check)


def delete(table: Table, slots: Array, check: Check) -> Table:
    return _edit(seal(table, check), Edit({}, NO_SLOTS, np.sort(slots)), check)


# Small writes, which go to the tail.


def as_rows(columns: Mapping[int, Column], size: int) -> list[Values]:
    lists = [column.tolist() for column in columns.values()]
    rows = zip(*lists, strict=True) if lists else [()] * size
    return [dict(zip(columns, row, strict=True)) for row in rows]


def append(table: Table, rows: dict[int, Row], growth: int, end: int) -> Table:
    """Give rows new values for the same columns, or delete them. The table keeps `rows`."""
    table = table.with_rows(rows, growth, end)
    if written := next(iter(rows.values())):
        for index in table.sealed.unique_indexes:
            if not table.sealed.index_columns[index.oid].isdisjoint(written):
                _check_unique(table, index, rows)
    return table


def _check_unique(table: Table, index: IndexDef, slots: Iterable[int]) -> None:
    lookup = table.key_lookup(index)
    for slot in slots:
        if any(map(lookup.is_duplicated, lookup.newer[slot])):
            raise lookup.sealed.violation([table.value(key.column, slot) for key in index.keys])


def seal(table: Table, check: Check) -> Table:
    """Move the tail's rows into blocks."""
    if not table.tail.records:
        return table
    columns = {column.id: table.tail_column(column.id) for column in table.definition.columns}
    live = table.tail_slots
    edit = Edit(
        {id: written for id, written in columns.items() if len(written[0])},
        np.setdiff1d(live, table.sealed.live_among(live), assume_unique=True),
        np.array(sorted(slot for slot, row in table.tail.rows.items() if row is None), np.int64),
    )
    return _edit(table, edit, check)


def _edit(table: Table, edit: Edit, check: Check) -> Table:
    old, new = table.sealed, table.sealed.edited(edit)
    indexes, pristine = {}, set(old.record.pristine)
    for index in filter(table.has_index, table.definition.indexes):
        check()
        touched = edit.touching(old.index_columns[index.oid])
        id = old.record.indexes[index.oid] if new.record.count else 0
        if len(touched) and new.record.count:
            removed, added = old.live_among(touched), new.live_among(touched)
            id = storage_of(index, check).follow(id, old, removed, new, added)
            if len(removed):
                pristine.discard(index.oid)
        if not id:
            pristine.add(index.oid)
        indexes[index.oid] = id
    return _with_indexes(new, indexes, pristine)


def _with_indexes(sealed: Sealed, indexes: dict[int, int], pristine: Container[int] = ()) -> Table:
    known = {column.id for column in sealed.definition.columns}
    columns = {id: arrays for id, arrays in sealed.record.columns.items() if id in known}
    kept = tuple(oid for oid in traceable(sealed.definition.indexes) if oid in pristine)
    record = replace(sealed.record, columns=columns, indexes=indexes, pristine=kept)
    return Table.open(sealed.txn, sealed.definition, record.write(sealed.txn))


def conform(table: Table, check: Check) -> Table:
    """Keep the columns and indexes of the table's definition, building the indexes it lacks."""
    table = seal(table, check)
    sealed, indexes, pristine = table.sealed, {}, set(table.sealed.record.pristine)
    for index in table.definition.indexes:
        id = sealed.record.indexes.get(index.oid)
        if id is None:
            id = storage_of(index, check).build(sealed) if sealed.record.count else 0
            pristine.add(index.oid)
        indexes[index.oid] = id
    return _with_indexes(sealed, indexes, pristine)
