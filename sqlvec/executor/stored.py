"""Batches of a table's rows, whose columns are read from storage when they are asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, repeat
from math import inf
from operator import is_not
from sys import getsizeof
from types import NoneType

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch, Derivation, DerivationKey, bounded
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.limits.account import SMALLEST_BATCH_BYTES
from sqlvec.limits.watch import account
from sqlvec.planner.access import IndexScan, OrderedScan
from sqlvec.schema import SLOT
from sqlvec.sql.plan import Columns, Scan
from sqlvec.sql.tree import children, free_columns
from sqlvec.storage.store import CACHE_BYTES
from sqlvec.tables.columns import CHUNK, EncodedColumn, VectorColumn
from sqlvec.tables.pages import growth
from sqlvec.tables.reader import TableReader
from sqlvec.tables.sealed import Sealed
from sqlvec.tables.table import Table
from sqlvec.tables.widths import chunk_width, row_width, slot_widths
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, concatenate
from sqlvec.types.sizes import column_bytes

_ROWS_PER_RENT = 4  # that are computed in bulk for what one costs among a few
_MOST_DERIVED = 8 * CHUNK  # rows, so that no statement waits long for them

Layout = dict[int, int]  # a table's column ids, by `ColumnRef.id`


def layout_of(outputs: Columns, column_ids: tuple[int, ...]) -> Layout:
    return {output.id: id for output, id in zip(outputs, column_ids, strict=True)}


class _ScanLayout(Layout):
    """A layout that knows which of its columns will be read."""

    read: tuple[int, ...]  # the table's ids for them


def scan_layout(plan: Scan | IndexScan | OrderedScan, compiler: Compiler) -> Layout:
    layout = _ScanLayout(layout_of(plan.outputs, plan.column_ids))
    live = compiler.liveness.of(plan).union(*map(free_columns, children(plan)))
    layout.read = tuple(column_id for id, column_id in layout.items() if id in live)
    return layout


def _read_ids(layout: Layout) -> tuple[int, ...]:
    return layout.read if isinstance(layout, _ScanLayout) else (*layout.values(),)


class StoredRows(Batch):
    """The rows in any `slots`."""

    __slots__ = ("layout", "slots", "table")

    def __init__(self, table: TableReader, layout: Layout, slots: Array) -> None:
        self.size = len(slots)
        self.columns = {}
        self.table = table
        self.layout = layout
        self.slots = slots

    def column(self, id: int) -> Column:
        column = self.columns.get(id)
        if column is None:
            column = self.columns[id] = self.table.read(self.layout[id], self.slots)
        return column

    def take(self, rows: Array) -> Batch:
        return StoredRows(self.table, self.layout, self.slots[rows])

    def footprint(self) -> int:
        if not isinstance(self.table, Table):
            return 8 * self.size + super().footprint()
        return self.size * (8 + row_width(self.table.sealed, _read_ids(self.layout)))

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        """Take scattered rows from the values for the whole table, once those would pay.

        They never do for a function of a parameter, such as a rank for one query.
        """
        table, (_, other_values) = self.table, key
        is_few = 1 < self.size < CHUNK // 16 and not other_values
        if (
            is_few
            and type(table) is Table
            and table.tail.rows.keys().isdisjoint(self.slots.tolist())
        ):
            whole = _derived_for_all(table.sealed, self.layout, id, key, compute, self.size)
            if whole is not None:
                return whole.take(self.slots)
        return compute(self.column(id))


class ChunkRows(Batch):
    """Sealed rows of one chunk: those at `offsets`, or all of them."""

    __slots__ = ("ascends", "layout", "offsets", "sealed", "start", "stop")

    def __init__(
        self,
        sealed: Sealed,
        layout: Layout,
        start: int,
        offsets: Array | None,
        ascends: bool = False,
    ) -> None:
        self.sealed, self.layout, self.offsets, self.ascends = sealed, layout, offsets, ascends
        self.start, self.stop = start, min(start + CHUNK, sealed.record.end)
        self.size = self.stop - start if offsets is None else len(offsets)
        self.columns = {}

    def _slots(self) -> Array:
        return (
            np.arange(self.start, self.stop) if self.offsets is None else self.offsets + self.start
        )

    def positions_of(self, offsets: Array) -> Array:
        """Return the positions of those of these ascending offsets that it has.

        It must `ascend`.
        """
        if self.offsets is None:
            return offsets
        positions = self.offsets.searchsorted(offsets)
        found: Array = positions[self.offsets.take(positions, mode="clip") == offsets]
        return found

    def _own(self, whole: Column) -> Column:
        return whole if self.offsets is None else whole.take(self.offsets)

    def _is_dense(self) -> bool:
        return self.size * 16 > self.stop - self.start

    def footprint(self) -> int:
        return self.size * (8 + chunk_width(self.sealed, _read_ids(self.layout), self.start))

    def is_too_wide(self, id: int) -> bool:
        """Return whether a column of the chunk is too large to be read and cached whole."""
        column_id = self.layout[id]
        size = chunk_width(self.sealed, (column_id,), self.start) * (self.stop - self.start)
        if size <= SMALLEST_BATCH_BYTES:
            return False
        most = growth(self.sealed.columns[column_id].type) * CACHE_BYTES // 2
        return size > min(most, account().limit // 4)

    def pieces(self) -> Iterable[ChunkRows]:
        """Return its rows in batches of bounded size."""
        widths = slot_widths(self.sealed, _read_ids(self.layout), self.start)
        offsets = np.arange(self.size) if self.offsets is None else self.offsets
        cuts = np.diff(widths[offsets].cumsum() // account().batch_bytes).nonzero()[0] + 1
        return (
            ChunkRows(self.sealed, self.layout, self.start, part, self.ascends)
            for part in np.split(offsets, cuts)
        )

    def fetch(self, id: int) -> Column:
        if self.layout[id] == SLOT:
            return Column(self._slots())
        column = self.sealed.columns[self.layout[id]]
        if isinstance(column, EncodedColumn) and self.is_too_wide(id):
            return column.take_once(self._slots())
        if self._is_dense() and not isinstance(column, VectorColumn):
            return self._own(column.chunk(self.start, self.stop))
        return column.take(self._slots())

    def take(self, rows: Array) -> Batch:
        offsets = rows if self.offsets is None else self.offsets[rows]
        return ChunkRows(self.sealed, self.layout, self.start, offsets)

    def derived(self, id: int, key: DerivationKey, compute: Derivation) -> Column:
        """Compute for the whole chunk and keep that, unless it fails for some row of the chunk."""
        column = self.sealed.columns[self.layout[id]]
        assert isinstance(column, EncodedColumn)
        newest, content = column.version(self.start)
        cache, own_key = self.sealed.txn.cache_for(newest), (content, self.stop, key)
        whole: Column | errors.Error | float = 0 if (kept := cache.get(own_key)) is None else kept
        # Sparse rows are counted, until they have cost as much as the whole chunk would.
        if isinstance(whole, int) and not self._is_dense() and whole < self.stop - self.start:
            cache.put(own_key, whole + self.size, 0)
        elif isinstance(whole, int):
            try:
                whole = self._derived_for_chunk(id, column, compute)
            except errors.ROW_ERRORS as error:
                whole = error.with_traceback(None)
            cache.put(own_key, whole, _size_of(whole) if isinstance(whole, Column) else 0)
        return self._own(whole) if isinstance(whole, Column) else compute(self.column(id))

    def _derived_for_chunk(
        self, id: int, column: EncodedColumn, compute: Derivation
    ) -> Column | float:
        """Return a function of every slot's value, or minus infinity if that is too large."""
        if not self.is_too_wide(id):
            return _coded(compute(column.chunk(self.start, self.stop)))
        results, room = [], account().batch_bytes
        for piece in ChunkRows(self.sealed, {id: self.layout[id]}, self.start, None).pieces():
            results.append(compute(column.take_once(piece._slots())))
            if (room := room - column_bytes(results[-1])) < 0:
                return -inf
        return _coded(concatenate(results))


def _derived_for_all(
    sealed: Sealed, layout: Layout, id: int, key: DerivationKey, compute: Derivation, wanted: int
) -> Column | None:
    """Return a function of a column for every sealed slot, or None while too few have asked."""
    column, end = sealed.columns[layout[id]], sealed.record.end
    assert isinstance(column, EncodedColumn)
    newest = column.values.id
    cache = sealed.txn.cache_for(newest)
    whole_key = newest, column.values.directory.fill, column.type, end, key
    known: Column | float = cache.get(whole_key) or 0  # until there is a column, the rows so far
    if isinstance(known, Column):
        return known
    if known * _ROWS_PER_RENT < end or end > _MOST_DERIVED:
        cache.put(whole_key, known + wanted, 0, newest)
        return None
    if row_width(sealed, (layout[id],)) * end > account().limit // 4:
        return None
    try:
        chunks = (ChunkRows(sealed, layout, start, None) for start in range(0, end, CHUNK))
        whole = concatenate([chunk.derived(id, key, compute) for chunk in chunks])
    except errors.ROW_ERRORS:  # perhaps for a row that nobody asks for
        cache.put(whole_key, -inf, 0, newest)
        return None
    fits = (size := _size_of(whole)) < CACHE_BYTES // 8
    cache.put(whole_key, whole if fits else -inf, size if fits else 0, newest)
    return whole


def _coded(column: Column) -> Column:
    """Code text with each distinct value once, so that a filter on it compares few."""
    entries = column.dictionary if isinstance(column, Coded) else column.values
    if entries.dtype != OBJECT or not set(map(type, listed := entries.tolist())) <= {str, NoneType}:
        return column
    positions = {
        text: i for i, text in enumerate(filter(partial(is_not, None), dict.fromkeys(listed)))
    }
    if not 0 < len(positions) < len(listed) // 2:
        return column
    codes = np.fromiter(map(positions.get, listed, repeat(0)), np.int32, len(listed))
    dictionary = np.fromiter(positions, object, len(positions))
    return Coded(
        codes[column.codes] if isinstance(column, Coded) else codes, dictionary, column.nulls
    )


def _size_of(column: Column) -> int:
    entries = column.dictionary if isinstance(column, Coded) else column.values
    sample = entries[::64].tolist() if entries.dtype == OBJECT else []
    return 9 * column.size + 64 * sum(map(getsizeof, sample))


def all_rows(table: TableReader, layout: Layout, run: Run) -> Iterator[Batch]:
    if isinstance(table, Table):
        sealed, column_ids = table.sealed, _read_ids(layout)
        for start in table.chunks():
            rows = ChunkRows(sealed, layout, start, table.offsets_in_chunk(start), True)
            size = rows.size * chunk_width(sealed, column_ids, start)
            fits = size <= SMALLEST_BATCH_BYTES or size <= account().batch_bytes
            for piece in (rows,) if fits else rows.pieces():
                run.host.check_for_interrupt()
                yield piece
    if len(others := table.tail_slots if isinstance(table, Table) else table.slots()):
        yield from bounded(StoredRows(table, layout, others))


def rows_at(table: TableReader, layout: Layout, slots: Array) -> Iterable[Batch]:
    if len(slots) <= CHUNK:
        return bounded(StoredRows(table, layout, slots))
    starts = range(0, len(slots), CHUNK)
    batches = (StoredRows(table, layout, slots[start : start + CHUNK]) for start in starts)
    return chain.from_iterable(map(bounded, batches))


@build.register
def _scan(plan: Scan, compiler: Compiler) -> Operator:
    definition, layout = plan.table, scan_layout(plan, compiler)
    return lambda run: all_rows(run.table(definition), layout, run)
