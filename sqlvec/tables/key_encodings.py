"""How each kind of index turns rows into ordered keys. Index upkeep knows only `KeyEncoding`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from sqlvec.schema import IndexDef
from sqlvec.storage.entries import Entries
from sqlvec.tables.columns import CHUNK
from sqlvec.tables.postings import entries_of, entry_key, inverted_entries
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.keys import NULL, column_keys, value_key
from sqlvec.types.operator_classes import OPERATOR_CLASSES


class Rows(Protocol):
    def read(self, column_id: int, slots: Array) -> Column: ...


class KeyEncoding(Protocol):
    """The keys that one index has for rows. They are part of the file format."""

    def row_keys(self, values: Sequence[Value], slot: int) -> list[bytes]:
        """Return the keys of one row, from its values in the index's key columns."""

    def entries(self, rows: Rows, slots: Array) -> Entries:
        """Return the entries of one or more rows."""


class BTreeKeys:
    """A row has one key: its values' keys, end to end."""

    def __init__(self, index: IndexDef, types: Sequence[Type]) -> None:
        self._index, self._types = index, types

    def row_keys(self, values: Sequence[Value], slot: int) -> list[bytes]:
        return [self._joined(list(map(value_key, self._types, values)), slot)]

    def entries(self, rows: Rows, slots: Array) -> Entries:
        columns = [rows.read(key.column, slots) for key in self._index.keys]
        parts = list(map(column_keys, self._types, columns))
        if len(parts) == 1 and columns[0].nulls is None:
            return Entries.of(parts[0], slots)
        return Entries.of(list(map(self._joined, zip(*parts, strict=True), slots.tolist())), slots)

    def _joined(self, parts: Sequence[bytes], slot: int) -> bytes:
        # A key with a NULL in it equals no other, and its slot makes it so.
        is_apart = self._index.unique and self._index.nulls_distinct and NULL in parts
        return b"".join(parts) + (slot.to_bytes(4) if is_apart else b"")


class InvertedKeys:
    """A row has a key for each entry that an operator class finds in its values."""

    def __init__(self, index: IndexDef, types: Sequence[Type]) -> None:
        self._index, self._types = index, types
        self._classes = [OPERATOR_CLASSES.get(key.operator_class or "") for key in index.keys]

    def row_keys(self, values: Sequence[Value], slot: int) -> list[bytes]:
        return [
            entry_key(position, entry)
            for position, value in enumerate(values)
            for entry in entries_of(self._classes[position], self._types[position], value)
        ]

    def entries(self, rows: Rows, slots: Array) -> Entries:
        def parts(column_id: int) -> Iterator[tuple[Array, Column]]:
            for part in np.array_split(slots, len(slots) // CHUNK + 1):
                yield part, rows.read(column_id, part)

        columns = (parts(key.column) for key in self._index.keys)
        return inverted_entries(list(zip(self._classes, self._types, columns, strict=True)))


KEY_ENCODINGS: dict[str, Callable[[IndexDef, Sequence[Type]], KeyEncoding]] = {
    "btree": BTreeKeys,
    "hash": BTreeKeys,
    "gin": InvertedKeys,
    "gist": InvertedKeys,
}
