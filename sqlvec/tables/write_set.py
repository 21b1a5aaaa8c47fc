"""A transaction's small writes. They stay in memory, and its commit stores them as one record.

Nothing here is ever changed, so an earlier write set is all that a savepoint needs of them.
"""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from sqlvec.schema import TableDef
from sqlvec.tables.tail import StoredRows, TailRecord, overlay


class Delta(msgspec.Struct, frozen=True, eq=False):
    """The writes to one table since its root was stored: the last one, and those before it."""

    table: TableDef
    last: TailRecord
    earlier: Delta | None
    size: int  # of them all, in bytes

    def record(self) -> TailRecord:
        """Return one record that has the effect of them all."""
        if self.earlier is None:
            return self.last
        records = [(delta := self).last]
        while delta.earlier is not None:
            records.append((delta := delta.earlier).last)
        return merged(reversed(records), self.last)


WriteSet = dict[int, Delta]  # by the table's oid


def merged(records: Iterable[TailRecord], last: TailRecord) -> TailRecord:
    """Return the `last` of some records with the rows of them all, which come oldest first."""
    rows: StoredRows = {}
    for record in records:
        overlay(rows, record.rows)
    return msgspec.structs.replace(last, rows=rows)
