"""What the planner may know of the data. It is read from the tables, so it needs no ANALYZE."""

from collections import Counter
from dataclasses import dataclass
from functools import singledispatch

from sqlvec.catalog.names import Names
from sqlvec.schema import TableDef
from sqlvec.tables.reader import TableReader
from sqlvec.tables.table import Table
from sqlvec.tables.widths import row_width
from sqlvec.tables.workspace import View
from sqlvec.types.keys import column_keys

_BYTES_AT_ONCE = 1 << 19


@singledispatch
def is_local(view: View) -> bool:
    """Return whether the tables' rows and indexes are in this process."""
    return True


@dataclass(frozen=True)
class Statistics:
    names: Names
    view: View

    def rows(self, table: TableDef) -> int:
        return self.view.table(table).count

    def distinct(self, table: TableDef, column_id: int) -> float:
        stored = self.view.table(table)
        if not table.column(column_id).type.comparable or any(
            index.unique
            and index.predicate is None
            and [k.column for k in index.keys] == [column_id]
            for index in table.indexes
        ):
            return stored.count
        memo = stored.lasting_memo
        if (key := ("distinct", column_id)) not in memo:
            memo[key] = _estimate_distinct(stored, column_id)
        return float(memo[key])


def _estimate_distinct(table: TableReader, column_id: int) -> float:
    """Estimate a column's distinct values from a sample, as Haas and Stokes do.

    Values seen just once stand for those not seen.
    """
    slots, type = table.live_sample(), table.definition.column(column_id).type
    width = row_width(table.sealed, (column_id,)) if isinstance(table, Table) else 0
    step = 1 + _BYTES_AT_ONCE // (1 + width)
    samples = (table.read(column_id, slots[at : at + step]) for at in range(0, len(slots), step))
    keys = [hash(key) for sample in samples for key in column_keys(type, sample)]
    counts = Counter(keys).values()
    once = sum(count == 1 for count in counts)
    return (
        len(keys)
        * len(counts)
        / max(len(keys) - once + once * len(keys) / max(table.count, 1), 1e-9)
    )
