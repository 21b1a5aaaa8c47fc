"""The newest changes to a table, row by row, so that a small write stays small.

Each write adds one block, which is the table's root and has the previous root as its child.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from sqlvec.schema import TableDef
from sqlvec.types.base import OBJECT, Type, Value

MAX_ROWS = 256  # and as many blocks
MAX_BYTES = 4 << 20

Row = dict[int, Value] | None  # new values by column id, or None for a deleted row


class TailRecord(msgspec.Struct, frozen=True, array_like=True, tag=1):
    previous: int
    count: int  # of the table's live rows
    reused: int  # how many of the sealed part's free slots are taken
    end: int  # one more than the highest slot used
    rows: dict[int, dict[int, Any] | None]  # by slot; a value is a number or its stored bytes


def _encode(type: Type, value: Value) -> object:
    if value is None or type.dtype != OBJECT:
        return value
    return type.encode(value) if type.stored_dtype == OBJECT else value.tobytes()


def _decode(type: Type, data: Any) -> Value:
    if data is None or type.dtype != OBJECT:
        return data
    item = type.stored_dtype
    return type.decode(data) if item == OBJECT else np.frombuffer(data, item.base)


def encode_rows(definition: TableDef, rows: dict[int, Row]) -> dict[int, dict[int, Any] | None]:
    types = {column.id: column.type for column in definition.columns}
    return {
        slot: row and {id: _encode(types[id], value) for id, value in row.items()}
        for slot, row in rows.items()
    }


@dataclass(frozen=True)
class Tail:
    count: int
    end: int
    reused: int = 0
    rows: dict[int, Row] = field(default_factory=dict)
    blocks: int = 0
    size: int = 0

    @property
    def is_full(self) -> bool:
        return max(len(self.rows), self.blocks) >= MAX_ROWS or self.size > MAX_BYTES

    def after(self, definition: TableDef, record: TailRecord, size: int) -> Tail:
        types = {column.id: column.type for column in definition.columns}
        rows = dict(self.rows)
        for slot, row in record.rows.items():
            if row is None:
                rows[slot] = None
            else:
                values = {id: _decode(types[id], data) for id, data in row.items() if id in types}
                rows[slot] = (rows.get(slot) or {}) | values
        blocks, size = self.blocks + 1, self.size + size
        return Tail(record.count, record.end, record.reused, rows, blocks, size)

    def touching(self, columns: frozenset[int], slots: Iterable[int]) -> list[int]:
        """Those of the slots whose row is deleted, or has a new value in one of these columns."""
        rows = ((slot, self.rows[slot]) for slot in set(slots))
        return [slot for slot, row in rows if row is None or not columns.isdisjoint(row)]
