"""The keys that rows have in unique indexes, whether they are stored, proposed or plain values."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from sqlvec.schema import IndexDef, TableDef
from sqlvec.tables.table import Table
from sqlvec.tables.tail import Values
from sqlvec.types.base import Array
from sqlvec.types.boolean import BOOL
from sqlvec.types.column import Column
from sqlvec.types.keys import NULL, column_keys, value_key

Key = bytes | None  # None for a row that can conflict with no other
KeyParts = Callable[[int], list[bytes]]  # given a column's id, the key of each row's value in it

_TRUE = value_key(BOOL, True)


def unique_keys(index: IndexDef, parts: KeyParts) -> list[Key]:
    """Return each row's key in a unique index."""
    rows = zip(*[parts(key.column) for key in index.keys], strict=True)
    keys = [None if NULL in row and index.nulls_distinct else b"".join(row) for row in rows]
    if index.predicate is None:
        return keys
    return [
        k if test == _TRUE else None for k, test in zip(keys, parts(index.predicate), strict=True)
    ]


def parts_of_slots(table: Table, slots: Sequence[int] | Array) -> KeyParts:
    def parts(id: int) -> list[bytes]:
        type = table.sealed.columns[id].type
        if isinstance(slots, np.ndarray):
            return column_keys(type, table.read(id, slots))
        return [value_key(type, table.value(id, slot)) for slot in slots]

    return parts


def parts_of_columns(
    table: TableDef, columns: Mapping[int, Column], others: KeyParts | None = None
) -> KeyParts:
    """Return the parts of rows that have these columns, and in any further one `others`."""

    def parts(id: int) -> list[bytes]:
        if others is not None and id not in columns:
            return others(id)
        return column_keys(table.column(id).type, columns[id])

    return parts


def parts_of_rows(
    table: Table, rows: Collection[Values], others: KeyParts | None = None
) -> KeyParts:
    """Return the parts of rows that all have the same columns, and in any further one `others`."""

    def parts(id: int) -> list[bytes]:
        if others is not None and id not in next(iter(rows)):
            return others(id)
        type = table.sealed.columns[id].type
        return [value_key(type, row[id]) for row in rows]

    return parts
