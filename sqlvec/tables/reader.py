"""What can be asked of any table, whether its rows are in this file or on shards."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from sqlvec.schema import IndexDef, TableDef
from sqlvec.tables.sealed import NO_SLOTS
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.keys import NULL, column_keys


class TableReader(Protocol):
    """One version of a table, in which a row is known by its slot.

    Range scans, searches and compiled pipelines need more, and run where the `Table` itself is.
    """

    definition: TableDef
    memo: dict[object, Any]  # for what callers derive from this version

    @property
    def count(self) -> int:
        """The number of its rows."""

    @property
    def lasting_memo(self) -> dict[object, Any]:
        """A place for estimates, which a few small writes do not outdate."""

    def slots(self) -> Array:
        """Return the slots of all its rows, ascending."""

    def live_sample(self) -> Array:
        """Return the slots of some rows from all over the table."""

    def read(self, column_id: int, slots: Array) -> Column:
        """Return one column of some rows."""

    def with_keys(self, index: IndexDef, keys: Sequence[tuple[bytes, ...]]) -> list[Array]:
        """Return the slots for each of `keys`, which has values for a B-tree's first columns."""

    def stored_bytes(self, index: IndexDef | None) -> int:
        """Return the size of one index, or of the rows without any."""


def find_all(table: TableReader, index: IndexDef, values: Sequence[Column]) -> tuple[Array, Array]:
    """Find the rows with these values in a B-tree's first columns: positions in them, and slots."""
    types = (table.definition.column(key.column).type for key in index.keys)
    keys = list(zip(*map(column_keys, types, values), strict=True))
    sought = [i for i, parts in enumerate(keys) if not (index.nulls_distinct and NULL in parts)]
    found = table.with_keys(index, [keys[i] for i in sought])
    positions = np.repeat(np.array(sought, np.intp), list(map(len, found)))
    return positions, np.concatenate([NO_SLOTS, *found])
