"""Prepares tables for a copy of the file, which must hold nothing that was deleted or overwritten.

Old values linger in dead slots, under NULLs, in the gaps of vector columns, in whatever the tail
supersedes, in a B-tree's waiting changes, and in a vector index that has lost rows: in its codes,
and in what it was trained on.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from sqlvec.storage.copies import Rewrites
from sqlvec.storage.transaction import Transaction
from sqlvec.tables import writing
from sqlvec.tables.index_storage import Check, storage_of, traceable
from sqlvec.tables.sealed import SealedRecord
from sqlvec.tables.table import Table
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Column

_ROWS_AT_ONCE = 4096  # every column's blocks end there


def rewrites(
    tables: Iterable[Table], is_repacked: Callable[[Table], bool], check: Check
) -> Rewrites:
    """Return what repacks some of the tables, and scrubs the others where they lie."""
    chosen = Rewrites([], {})
    for table in tables:
        if is_repacked(table):
            chosen.anew[table.definition.oid] = partial(_repack, table, check)
        else:
            chosen.edits.append(partial(_scrub, table, check))
    return chosen


def dead_share(table: Table) -> float:
    """Return the share of a table's slots that hold no row."""
    return (table.tail.end - table.count) / max(table.tail.end, 1)


def _repack(table: Table, check: Check, txn: Transaction) -> None:
    """Write the rows again, in order and without gaps, and build indexes for their new slots."""
    definition, slots = table.definition, table.slots()
    packed = Table.open(txn, replace(definition, indexes=()), SealedRecord().write(txn))
    for start in range(0, len(slots), _ROWS_AT_ONCE):
        check()
        part = slots[start : start + _ROWS_AT_ONCE]
        columns = {column.id: _values(table, column.id, part) for column in definition.columns}
        packed = writing.insert(packed, np.arange(start, start + len(part)), columns, check)
        txn.set_root(definition.oid, packed.root)
        txn.drop_superseded([])
    txn.set_root(
        definition.oid, writing.conform(Table.open(txn, definition, packed.root), check).root
    )


def _values(table: Table, column_id: int, slots: Array) -> Column:
    """Read a column, without what lies under its NULLs."""
    column, type = table.read(column_id, slots), table.definition.column(column_id).type
    is_plain = column.nulls is None or type.stored_dtype == OBJECT
    return column if is_plain else Column.of(type, column.tolist())


def _scrub(table: Table, check: Check, txn: Transaction) -> None:
    """Seal the tail and blank what no row uses. Rows keep their slots, and most blocks stay."""
    definition = table.definition
    sealed = writing.conform(Table.open(txn, definition, table.root), check).sealed
    is_live = np.zeros(sealed.record.end, bool)
    is_live[sealed.slots()] = True
    columns = {}
    for id in sealed.record.columns:
        check()
        columns[id] = sealed.columns[id].scrubbed(is_live)
    indexes = {
        index.oid: storage_of(index, check).scrub(sealed.record.indexes[index.oid], sealed)
        for index in definition.indexes
    }
    record = msgspec.structs.replace(
        sealed.record, columns=columns, indexes=indexes, pristine=traceable(definition.indexes)
    )
    txn.set_root(definition.oid, record.write(txn))
