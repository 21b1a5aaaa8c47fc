"""The newest changes to a table, row by row, so that a small write stays small.

A commit adds one record of them, which is the table's root and has the previous root as its child.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np

from sqlvec.schema import TableDef
from sqlvec.types.base import OBJECT, Type, Value

MAX_ROWS = 256  # and as many records
MAX_WRITES = 1024  # of a row, however many of them are to the same one
MAX_BYTES = 4 << 20

Values = dict[int, Value]  # by column id
Row = Values | None  # the new values, or None for a deleted row
StoredRows = dict[int, dict[int, Any] | None]  # by slot; a value is a number or its stored bytes


class TailRecord(msgspec.Struct, frozen=True, array_like=True, tag=1):
    previous: int
    count: int  # of the table's live rows
    reused: int  # read by no version since the first
    end: int  # one more than the highest slot used
    rows: StoredRows


def _coders(type: Type) -> tuple[Callable[[Value], bytes], Callable[[bytes], Value]]:
    if (item := type.stored_dtype) == OBJECT:
        return type.encode, type.decode
    return np.ndarray.tobytes, partial(np.frombuffer, dtype=item.base)


class RowCodec:
    """Turns the rows of one table into those of its tail records, and back."""

    def __init__(self, definition: TableDef) -> None:
        self._coded = [
            (c.id, *_coders(c.type)) for c in definition.columns if c.type.dtype == OBJECT
        ]

    def encode(self, rows: Mapping[int, Row]) -> tuple[StoredRows, int]:
        """Return the stored rows, and roughly their size.

        A value that may change, or may lie in the file, is replaced in `rows` with its own copy.
        """
        stored: StoredRows = dict.fromkeys(rows)
        size = 0
        for slot, row in rows.items():
            if row is not None:
                stored[slot] = values = row.copy()
                size += 8 * len(row)
                for id, encode, decode in self._coded:
                    if (value := row.get(id)) is not None:
                        data = values[id] = encode(value)
                        size += len(data)
                        if type(value) is not str:
                            row[id] = decode(data)
        return stored, size

    def decode(self, stored: StoredRows) -> dict[int, Row]:
        rows: dict[int, Row] = dict.fromkeys(stored)
        for slot, values in stored.items():
            if values is not None:
                rows[slot] = row = values.copy()
                for id, _, decode in self._coded:
                    if (data := values.get(id)) is not None:
                        row[id] = decode(data)
        return rows


def overlay(rows: dict[int, Row], later: Mapping[int, Row]) -> None:
    """Change `rows` by some `later` ones. No row of either is itself changed."""
    if rows.keys().isdisjoint(later):
        rows.update(later)
        return
    for slot, row in later.items():
        rows[slot] = earlier | row if row is not None and (earlier := rows.get(slot)) else row


def merged(writes: Iterable[StoredRows]) -> StoredRows:
    """Return the rows as some writes leave them, which come oldest first."""
    rows: StoredRows = {}
    for later in writes:
        overlay(rows, later)
    return rows


class Tail(msgspec.Struct, frozen=True):
    count: int
    end: int
    rows: dict[int, Row] = {}
    written: tuple[int, ...] = ()  # the slots in the order of their writes, so some may repeat
    records: int = 0  # with the one that a transaction's own writes will make
    size: int = 0

    @property
    def is_full(self) -> bool:
        return (
            max(len(self.rows), self.records) >= MAX_ROWS
            or len(self.written) >= MAX_WRITES
            or self.size > MAX_BYTES
        )

    def after(self, count: int, end: int, rows: Mapping[int, Row], records: int, size: int) -> Tail:
        """Return the tail with the `rows` of some more records, and a new count and end."""
        overlay(joined := self.rows.copy(), rows)
        written, records, size = (*self.written, *rows), self.records + records, self.size + size
        return Tail(count, end, joined, written, records, size)

    def touching(self, columns: frozenset[int], slots: Iterable[int]) -> list[int]:
        """Return the slots whose row is deleted, or has a new value in one of these columns."""
        rows = self.rows
        return [s for s in set(slots) if (row := rows[s]) is None or not columns.isdisjoint(row)]
