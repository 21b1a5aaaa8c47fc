"""Changes to a table. Each function takes one version and returns the next."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from sqlvec import errors
from sqlvec.schema import IndexDef
from sqlvec.storage.ordered import OrderedKeys
from sqlvec.tables.index_kinds import VECTOR_METHODS
from sqlvec.tables.key_index import KeyIndex
from sqlvec.tables.sealed import NO_SLOTS, Edit, Sealed
from sqlvec.tables.table import Table
from sqlvec.tables.tail import MAX_ROWS, Row, Values
from sqlvec.types.base import Array
from sqlvec.types.column import Column

if TYPE_CHECKING:
    from sqlvec.tables.vectors.building import Prebuilt

MAX_SLOTS = (1 << 31) - (1 << 16)
Check = Callable[[], None]


def insert(
    table: Table, columns: Mapping[int, Column], size: int, check: Check
) -> tuple[Table, Array]:
    """Add rows, and also return their slots. Those of deleted rows are used first."""
    if size < MAX_ROWS:
        table, listed = insert_rows(table, _as_rows(columns, size), check)
        return table, np.array(listed, np.int64)
    table = seal(table, check)
    free, new = _new_slots(table, size)
    slots = np.concatenate([free, np.arange(new.start, new.stop)])
    written = {id: (slots, column) for id, column in columns.items()}
    return _edit(table, Edit(written, slots, NO_SLOTS), check), slots


def update(table: Table, slots: Array, columns: Mapping[int, Column], check: Check) -> Table:
    if len(slots) < MAX_ROWS:
        rows = zip(slots.tolist(), _as_rows(columns, len(slots)), strict=True)
        return update_rows(table, dict(rows), check)
    order = np.argsort(slots, kind="stable")
    ascending = slots[order]
    written = {id: (ascending, column.take(order)) for id, column in columns.items()}
    return _edit(seal(table, check), Edit(written, NO_SLOTS, NO_SLOTS), check)


def delete(table: Table, slots: Array, check: Check) -> Table:
    if len(slots) < MAX_ROWS:
        counts = table.count - len(slots), table.tail.reused, table.tail.end
        return _append(table, dict.fromkeys(slots.tolist()), counts, check)
    return _edit(seal(table, check), Edit({}, NO_SLOTS, np.sort(slots)), check)


def _new_slots(table: Table, size: int) -> tuple[Array, range]:
    """Return the slots for so many new rows: some that are free, and some past the end."""
    tail = table.tail
    if tail.end + size > MAX_SLOTS:
        raise errors.ProgramLimitExceeded(f"a table can hold at most {MAX_SLOTS} rows")
    free = table.sealed.free_slots[tail.reused : tail.reused + size]
    return free, range(tail.end, tail.end + size - len(free))


def _as_rows(columns: Mapping[int, Column], size: int) -> list[Values]:
    lists = [column.tolist() for column in columns.values()]
    rows = zip(*lists, strict=True) if lists else [()] * size
    return [dict(zip(columns, row, strict=True)) for row in rows]


# Small writes. The table keeps the dictionaries that it is given.


def insert_rows(table: Table, rows: Sequence[Values], check: Check) -> tuple[Table, list[int]]:
    """Add rows to the tail, and also return their slots."""
    tail, (free, new) = table.tail, _new_slots(table, len(rows))
    slots = [*free.tolist(), *new]
    counts = tail.count + len(rows), tail.reused + len(free), new.stop
    return _append(table, dict(zip(slots, rows, strict=True)), counts, check), slots


def update_rows(table: Table, rows: dict[int, Row], check: Check) -> Table:
    """Give new values for the same columns to rows, by slot."""
    return _append(table, rows, (table.count, table.tail.reused, table.tail.end), check)


def _append(
    table: Table, rows: dict[int, Row], counts: tuple[int, int, int], check: Check
) -> Table:
    if not rows:
        return table
    table = table.with_rows(rows, *counts)
    if written := next(iter(rows.values())):
        for index in table.sealed.unique_indexes:
            if not table.sealed.index_columns[index.oid].isdisjoint(written):
                _check_unique(table, index, rows)
    return seal(table, check) if table.tail.is_full else table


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
            id = _follow(index, id, old, removed, new, added, check)
            if len(removed):
                pristine.discard(index.oid)
        if not id:
            pristine.add(index.oid)
        indexes[index.oid] = id
    return _with_indexes(new, indexes, pristine)


def _follow(
    index: IndexDef, id: int, old: Sealed, removed: Array, new: Sealed, added: Array, check: Check
) -> int:
    """Return the block of an index, once it has lost some old rows and gained some new ones."""
    if index.method in VECTOR_METHODS:
        from sqlvec.tables.vectors import stored, upkeep  # numba is slow to import

        before = stored.VectorIndex.open(new, index, id)
        after = upkeep.follow(before, removed, added, check)
        return id if after is before else after.write()
    keys = KeyIndex(new.definition, index, OrderedKeys(new.txn, id))
    return keys.changed(old, removed, new, added).id


def _build(index: IndexDef, rows: Sealed, check: Check, prebuilt: Prebuilt | None) -> int:
    if index.method not in VECTOR_METHODS:
        return _follow(index, 0, rows, NO_SLOTS, rows, rows.slots(), check)
    from sqlvec.tables.vectors import stored, upkeep

    empty = stored.VectorIndex.open(rows, index, 0)
    return upkeep.build(
        empty, check, prebuilt.built_for(empty.space.type, index) if prebuilt else None
    ).write()


def _with_indexes(sealed: Sealed, indexes: dict[int, int], pristine: Container[int] = ()) -> Table:
    known = {column.id for column in sealed.definition.columns}
    columns = {id: arrays for id, arrays in sealed.record.columns.items() if id in known}
    of_vectors = (each.oid for each in sealed.definition.indexes if each.method in VECTOR_METHODS)
    kept = tuple(oid for oid in of_vectors if oid in pristine)
    record = replace(sealed.record, columns=columns, indexes=indexes, pristine=kept)
    return Table.open(sealed.txn, sealed.definition, record.write(sealed.txn))


def conform(table: Table, check: Check, prebuilt: Prebuilt | None = None) -> Table:
    """Keep the columns and indexes of the table's definition, building the indexes it lacks."""
    table = seal(table, check)
    sealed, indexes, pristine = table.sealed, {}, set(table.sealed.record.pristine)
    for index in table.definition.indexes:
        id = sealed.record.indexes.get(index.oid)
        if id is None:
            id = _build(index, sealed, check, prebuilt) if sealed.record.count else 0
            if prebuilt is None:  # which may be of rows that have gone since
                pristine.add(index.oid)
        indexes[index.oid] = id
    return _with_indexes(sealed, indexes, pristine)
