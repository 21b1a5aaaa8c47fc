"""How much memory a table's values take once they are read, estimated without reading them all."""

from collections.abc import Iterable

import numpy as np

from sqlvec import errors
from sqlvec.schema import SLOT
from sqlvec.tables.columns import CHUNK, EncodedColumn
from sqlvec.tables.pages import growth
from sqlvec.tables.sealed import Sealed
from sqlvec.types.base import Array

_OBJECT_BYTES = 64  # besides its content
_CHUNKS_SAMPLED = 4


def slot_widths(sealed: Sealed, column_ids: Iterable[int], start: int) -> Array:
    """Return the bytes that these columns take in memory, for each slot of a chunk."""
    stop = min(start + CHUNK, sealed.record.end)
    widths = np.zeros(stop - start, np.int64)
    for id in column_ids:
        column = None if id == SLOT else sealed.columns[id]
        if isinstance(column, EncodedColumn):
            lengths = _lengths(column, start, stop).repeat(1 << column.values.shift)
            widths += _OBJECT_BYTES + growth(column.type) * lengths[: len(widths)]
        else:
            widths += column.type.stored_dtype.itemsize if column else 8
    return widths


def _lengths(column: EncodedColumn, start: int, stop: int) -> Array:
    def measure() -> tuple[Array, int]:
        lengths = column.values.widths(start, stop)
        return lengths, lengths.nbytes

    newest, content = column.values.version(start, stop)
    try:
        return column.values.txn.cached(newest, (_lengths, content), measure)
    except errors.DataCorrupted:  # perhaps in rows that the statement will not read
        return np.zeros(1 + ((stop - start) >> column.values.shift), np.int64)


def chunk_width(sealed: Sealed, column_ids: tuple[int, ...], start: int) -> int:
    """Return the mean of `slot_widths`."""
    width: int | None = sealed.memo.get(key := (chunk_width, column_ids, start))
    if width is None:
        sealed.remember(key, width := int(slot_widths(sealed, column_ids, start).mean()))
    return width


def row_width(sealed: Sealed, column_ids: tuple[int, ...]) -> int:
    """Return the mean bytes of these columns in memory, for a row from anywhere in the table."""
    width: int | None = sealed.memo.get(key := (row_width, column_ids))
    if width is None:
        end = sealed.record.end
        starts = range(0, end, CHUNK * (1 + end // (CHUNK * _CHUNKS_SAMPLED)))
        widths = [slot_widths(sealed, column_ids, start) for start in starts]
        sealed.remember(
            key, width := sum(int(w.sum()) for w in widths) // (sum(map(len, widths)) or 1)
        )
    return width
