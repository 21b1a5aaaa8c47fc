"""Write a table into another file without the slots of its deleted rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from sqlvec.storage.copies import Rewrites
from sqlvec.storage.transaction import Transaction
from sqlvec.tables import writing
from sqlvec.tables.sealed import SealedRecord
from sqlvec.tables.table import Table

_ROWS_AT_ONCE = 4096  # every column's blocks end there


def repacking(tables: Iterable[Table], dead_share: float, check: Callable[[], None]) -> Rewrites:
    """For those tables in which more than this share of the slots is dead."""
    return {
        table.definition.oid: partial(_repack, table, check)
        for table in tables
        if table.tail.end - table.count > dead_share * table.tail.end
    }


def _repack(table: Table, check: Callable[[], None], txn: Transaction) -> None:
    """Rows keep their order and get new slots, so the indexes are built again."""
    definition, slots = table.definition, table.slots()
    packed = Table(txn, replace(definition, indexes=()), SealedRecord().write(txn))
    for start in range(0, len(slots), _ROWS_AT_ONCE):
        check()
        part = slots[start : start + _ROWS_AT_ONCE]
        columns = {column.id: table.read(column.id, part) for column in definition.columns}
        packed, _ = writing.insert(packed, columns, len(part), check)
        txn.set_root(definition.oid, packed.root)
        txn.drop_superseded([])
    txn.set_root(definition.oid, writing.conform(Table(txn, definition, packed.root), check).root)
