"""A transaction's small writes. They stay in memory, and its commit stores them as one record.

They name rows by slots that the transaction has locked, so they fit any later version of their
table. Nothing here is ever changed, so an earlier write set is all that a savepoint needs of them.
"""

from __future__ import annotations

import msgspec

from sqlvec.schema import TableDef
from sqlvec.tables.tail import MAX_BYTES, MAX_ROWS, StoredRows, merged


class Delta(msgspec.Struct, frozen=True, eq=False):
    """The writes to one table since its root was stored: the last one, and those before it."""

    table: TableDef
    last: StoredRows
    earlier: Delta | None
    # These are of them all.
    growth: int  # in live rows
    end: int  # one more than the highest slot of a new row, or 0
    count: int  # of rows written
    size: int  # in bytes

    def is_large(self) -> bool:
        return self.count >= MAX_ROWS or self.size > MAX_BYTES

    def rows(self) -> StoredRows:
        """Return the rows as all the writes leave them."""
        if self.earlier is None:
            return self.last
        writes = [(delta := self).last]
        while delta.earlier is not None:
            writes.append((delta := delta.earlier).last)
        return merged(reversed(writes))


WriteSet = dict[int, Delta]  # by the table's oid
