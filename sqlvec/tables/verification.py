"""Compare an index with what its table's rows say that it must hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sqlvec.schema import IndexDef
from sqlvec.storage.ordered import OrderedKeys
from sqlvec.tables.columns import CHUNK
from sqlvec.tables.key_index import KeyIndex
from sqlvec.tables.table import Table
from sqlvec.types.base import Array
from sqlvec.types.index_methods import VECTOR_METHODS

if TYPE_CHECKING:
    from sqlvec.tables.vectors.stored import VectorIndex

# Processors round differently, so a few of a code's bytes may differ from those computed now.
_MOST_UNLIKE = 0.5


def index_faults(table: Table, index: IndexDef) -> Iterator[str]:
    """Yield what is wrong with an index. A later fault may only follow from the first."""
    id = table.sealed.record.indexes.get(index.oid)
    if id is None:
        yield "it has no storage"
    elif index.method in VECTOR_METHODS:
        from sqlvec.tables.vectors.stored import VectorIndex  # numba is slow to import

        yield from _vector_faults(VectorIndex.open(table.sealed, index, id))
    else:
        yield from _key_faults(table, KeyIndex(table.definition, index, OrderedKeys(table.txn, id)))


def _key_faults(table: Table, stored: KeyIndex) -> Iterator[str]:
    expected = stored.entries_of(table.sealed, table.sealed.slots())
    if fault := stored.keys.difference_from(expected):
        yield fault
    if stored.index.unique:
        lookup = table.key_lookup(stored.index)
        newer = (key for keys in lookup.newer.values() for key in keys)
        is_twice = any(len(lookup.with_prefix(key)) > 1 for key in newer)
        if is_twice or len(expected.keys) < len(expected.slots):
            yield "two rows have the same key"


def _vector_faults(index: VectorIndex) -> Iterator[str]:
    from sqlvec.tables.vectors.graphs import graph_faults

    record, slots = index.record, index.rows.slots()
    live = 0
    for part in np.array_split(slots, len(slots) // CHUNK + 1):
        points = index.points(index.rows, part)
        if not len(points.slots):
            continue
        entries = index.entries.take(points.slots)
        if entries.min() < 0 or entries.max() >= record.count:
            yield "it lacks some rows"
        expected = index.codec.encode(points.vectors, points.slots)
        if not _are_alike(index.codes.take_by_block(entries), expected, index.codec.size):
            yield "it holds other vectors than its rows do"
        live += len(points.slots)
    if live != record.live or live != (index.entries.read(0, index.rows.record.end) >= 0).sum():
        yield "it holds rows that its table does not"
    if not index.has_true_sketches():
        yield "its sketches are of other vectors than its codes"
    if fault := graph_faults(index):
        yield fault
    if record.runs:
        starts = index.starts.ravel()
        if (starts[0], starts[-1]) != (0, record.linked) or (np.diff(starts) < 0).any():
            yield "its lists do not cover its rows"


def _are_alike(stored: Array, expected: Array, size: int) -> bool:
    from sqlvec.index.codecs import slots_of

    codes = stored[:, :size], expected[:, :size]
    unlike, used = np.not_equal(*codes).sum(axis=1), np.logical_or(*codes).sum(axis=1)
    is_same_row = slots_of(stored) == slots_of(expected)
    return bool((is_same_row & (unlike <= _MOST_UNLIKE * used)).all())
