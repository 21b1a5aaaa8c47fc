"""Find the rows that have given keys: by index when they are few, else by reading whole columns."""

from collections.abc import Sequence

import numpy as np

from sqlvec.executor.lookup import MISSING, Lookup
from sqlvec.schema import IndexDef
from sqlvec.tables.reader import TableReader, find_all
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column

_SCANNED_PER_LOOKUP = 50  # rows of a column that can be read in the time of one index look-up
_FEW_KEYS = 16


def is_worth_an_index(keys: int, table: TableReader) -> bool:
    return keys <= _FEW_KEYS or keys * _SCANNED_PER_LOOKUP < table.count


def find_unique(table: TableReader, index: IndexDef, keys: Sequence[Column]) -> Array:
    """Return, for each key of a unique index, the slot of its row or MISSING."""
    if is_worth_an_index(keys[0].size, table):
        (positions, slots), found = find_all(table, index, keys), np.full(keys[0].size, MISSING)
        found[positions] = slots
        return found
    slots = table.slots()
    if index.predicate is not None:
        slots = slots[is_true(table.read(index.predicate, slots))]
    types = [table.definition.column(key.column).type for key in index.keys]
    stored = [table.read(key.column, slots) for key in index.keys]
    return matched(types, keys, stored, slots, nulls_match=not index.nulls_distinct)


def matched(
    types: Sequence[Type],
    keys: Sequence[Column],
    among: Sequence[Column],
    labels: Array,
    nulls_match: bool = False,
) -> Array:
    """Return, for each of `keys`, the label of a row of `among` that equals it, or MISSING."""
    lookup = Lookup(types, among, [nulls_match] * len(types))
    by_code = np.full(lookup.bound + 1, MISSING)
    by_code[lookup.codes] = labels
    by_code[MISSING] = MISSING
    return by_code[lookup.find(keys)]


def is_true(column: Column) -> Array:
    return column.values & ~column.null_mask()
