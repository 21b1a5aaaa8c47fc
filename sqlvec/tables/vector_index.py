"""An HNSW index in blocks, and its upkeep. Importing this imports numba.

New rows get codes at once and are scanned until enough wait to be linked together. A deleted
row's entry stays in the graph as a way through, until so many are dead that it is built anew.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from sqlvec.index import calibration, codes
from sqlvec.index.clustering import locality_order
from sqlvec.index.distances import distances
from sqlvec.index.linking import link
from sqlvec.index.memory import InMemory, aligned
from sqlvec.index.metrics import COSINE
from sqlvec.index.search import Graph, Searcher
from sqlvec.index.walk import layer_size
from sqlvec.schema import IndexDef
from sqlvec.storage.arrays import FixedArray
from sqlvec.tables.columns import VectorColumn, as_vectors
from sqlvec.tables.index_kinds import graph_metric
from sqlvec.tables.key_index import Rows, covered, index_columns
from sqlvec.tables.sealed import Sealed
from sqlvec.types.base import Array
from sqlvec.types.column import Vectors

_DEFAULT_M, _DEFAULT_EF_CONSTRUCTION = 16, 100
_FEWEST_WAITING, _MOST_WAITING = 512, 4096
_DEAD_SHARE = 1 / 3  # of all entries, at which the index is built anew
_GROWTH_TO_REBUILD, _GROWTH_TO_RECALIBRATE = 4, 1.25

Check = Callable[[], None]


class GraphRecord(msgspec.Struct, frozen=True, array_like=True):
    centre: bytes
    spread: float
    count: int = 0  # of entries
    live: int = 0
    linked: int = 0
    built_at: int = 0  # `count` at the last build, and at the last calibration
    calibrated_at: int = 0
    calibration: calibration.Calibration = []
    codes: int = 0  # arrays: code rows by entry, int32 entries by slot, and each layer's links
    entries: int = 0
    links: list[int] = []


class VectorIndex:
    def __init__(self, rows: Sealed, index: IndexDef, id: int) -> None:
        self.rows, self.index, self.id, self.txn = rows, index, id, rows.txn
        self.columns = index_columns(index)
        self._column = index.keys[0].column
        self._type = rows.definition.column(self._column).type
        self.dimensions = self._type.modifier[0]
        self.record = (
            msgspec.msgpack.decode(self.txn.read(id), type=GraphRecord)
            if id
            else GraphRecord(bytes(4 * self.dimensions), 1.0)
        )
        metric = graph_metric(index)
        assert metric is not None
        centre = np.frombuffer(self.record.centre, np.float32)
        self._quantiser = codes.Quantiser(metric, centre, self.record.spread)
        options = dict(index.options)
        self._degree = 2 * int(options.get("m", _DEFAULT_M))
        self._build_effort = max(
            int(options.get("ef_construction", _DEFAULT_EF_CONSTRUCTION)), self._degree
        )
        self._efforts: dict[tuple[int, float], float] = {}
        self.tail_owner: object = None

    # Searching

    def effort(self, k: int, recall: float) -> float:
        """The beam that reaches `recall` at `k`; infinite if only a scan will."""
        effort = self._efforts.get((k, recall))
        if effort is None:
            curves = self.record.calibration
            effort = calibration.effort_for(curves, k, recall) if curves else k
            if len(self._efforts) < 10_000:
                self._efforts[k, recall] = effort
        return effort

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self._graph(self.record))

    def _graph(self, record: GraphRecord) -> Graph:
        column = self.rows.column(self._column)
        assert isinstance(column, VectorColumn)
        return Graph(
            self._quantiser,
            self._codes(record.codes),
            record.count,
            [self._links(id) for id in record.links],
            record.linked,
            self._entry_array(record.entries),
            record.live < record.count,
            column.values,
            self.rows.record.end,
        )

    def _codes(self, id: int) -> FixedArray:
        return FixedArray(self.txn, id, codes.code_row(self.dimensions))

    def _links(self, id: int) -> FixedArray:
        return FixedArray(self.txn, id, np.dtype((np.int32, (self._degree,))))

    def _entry_array(self, id: int) -> FixedArray:
        return FixedArray(self.txn, id, np.dtype(np.int32), -1)

    @cached_property
    def _entries(self) -> FixedArray:
        return self._entry_array(self.record.entries)

    def indexed_among(self, slots: Array) -> Array:
        return slots[self._entries.take(slots) >= 0] if len(slots) else slots  # type: ignore[no-any-return]

    def indexable(self, rows: Rows, slots: Array) -> tuple[Array, Vectors]:
        """The rows that have a distance to a query, and their vectors."""
        slots = covered(self.index, rows, slots)
        vectors = as_vectors(self._type, rows.read(self._column, slots))
        has_distance = ~vectors.null_mask()
        if self._quantiser.metric == COSINE and len(slots):
            to_itself = distances(COSINE, vectors.addresses, vectors.addresses, self.dimensions)
            has_distance &= ~np.isnan(to_itself)
        addresses = vectors.addresses[has_distance]
        return slots[has_distance], Vectors(addresses, vectors.item, vectors.owner)

    # Upkeep

    def changed(self, removed: Array, added: Array, check: Check) -> int:
        """The index's new block, once it has followed these changes to its rows."""
        record = self.record
        removed = self.indexed_among(removed)
        slots, vectors = self.indexable(self.rows, added)
        count, live = record.count + len(slots), record.live - len(removed) + len(slots)
        if not len(removed) and not len(slots):
            return self.id
        if (
            count - live > count * _DEAD_SHARE
            or len(slots) >= record.count
            or count > record.built_at * _GROWTH_TO_REBUILD
        ):
            return self.built(check)
        entries = self._entries.updated(removed, lambda _: -1)
        record = replace(record, live=record.live - len(removed), entries=entries.id)
        return self._extended(record, slots, vectors, check)

    def built(self, check: Check) -> int:
        """The block of a new index of all the rows."""
        slots, vectors = self.indexable(self.rows, self.rows.slots())
        if not len(slots):
            return 0
        fresh = VectorIndex(self.rows, self.index, 0)
        quantiser = codes.Quantiser.train(
            self._quantiser.metric, vectors.addresses, self.dimensions
        )
        fresh._quantiser = quantiser
        record = GraphRecord(quantiser.centre.tobytes(), quantiser.spread, built_at=len(slots))
        return fresh._extended(record, slots, vectors, check)

    def _extended(self, record: GraphRecord, slots: Array, vectors: Vectors, check: Check) -> int:
        unordered = self._quantiser.encode(vectors.addresses, slots, check)
        order = locality_order(unordered, check)
        rows = np.take(unordered, order, 0, aligned(unordered.shape, np.uint8), "clip")
        del unordered
        numbers = np.arange(record.count, record.count + len(slots))
        by_slot = np.empty_like(numbers)
        by_slot[order] = numbers
        is_first = not record.count
        record = replace(
            record,
            count=record.count + len(slots),
            live=record.live + len(slots),
            codes=self._codes(record.codes).updated(numbers, rows.__getitem__).id,
            entries=self._entry_array(record.entries).updated(slots, by_slot.__getitem__).id,
        )
        most_waiting = min(max(record.count // 128, _FEWEST_WAITING), _MOST_WAITING)
        if record.count - record.linked > (_FEWEST_WAITING if is_first else most_waiting):
            record = self._linked(record, InMemory(rows) if is_first else None, check)
            if record.count >= record.calibrated_at * _GROWTH_TO_RECALIBRATE:
                record = self._calibrated(record, check)
        children = [record.codes, record.entries, *record.links]
        return self.txn.write(msgspec.msgpack.encode(record), children)

    def _linked(self, record: GraphRecord, in_memory: InMemory | None, check: Check) -> GraphRecord:
        stored = self._codes(record.codes)
        if in_memory is None:
            stored.item_addresses(np.arange(0, record.count, 1 << stored.shift))  # resolves all
        arrays = [self._links(id) for id in record.links]
        old = [
            array.read(0, layer_size(record.linked, layer)) for layer, array in enumerate(arrays)
        ]
        waiting = range(record.linked, record.count)
        new = link(
            self._quantiser,
            in_memory or stored,
            old,
            waiting,
            self._degree,
            self._build_effort,
            check,
        )
        ids = []
        for layer, rows in enumerate(new):
            is_changed = np.ones(len(rows), bool)
            if layer < len(old):
                is_changed[: len(old[layer])] = (rows[: len(old[layer])] != old[layer]).any(axis=1)
            changed = np.flatnonzero(is_changed)
            array = arrays[layer] if layer < len(old) else self._links(0)
            ids.append(array.updated(changed, lambda part: rows[changed[part]]).id)  # noqa: B023
        return replace(record, linked=record.count, links=ids)

    def _calibrated(self, record: GraphRecord, check: Check) -> GraphRecord:
        by_slot = self._entry_array(record.entries).read(0, self.rows.record.end)
        slots = np.random.default_rng(0).permutation(np.flatnonzero(by_slot > 0))
        slots = slots[: calibration.QUERIES]
        queries = as_vectors(self._type, self.rows.read(self._column, slots)).matrix()
        curves = calibration.calibrate(self._graph(record), by_slot[slots], slots, queries, check)
        return replace(record, calibration=curves, calibrated_at=record.count)


class VectorLookup:
    """An index as of one version of its table, whose tail has `touched` some slots."""

    def __init__(self, sealed: VectorIndex, table: Rows, touched: Array, live: Array) -> None:
        self.sealed, self._touched = sealed, touched
        self._indexed, self._vectors = sealed.indexable(table, live)
        record = sealed.record
        self.live = record.live - len(sealed.indexed_among(touched)) + len(self._indexed)
        self.entries = record.count + len(touched)
        self.unlinked = self.entries - record.linked

    def searcher(self) -> Searcher:
        """Versions with the same sealed part take turns with one."""
        searcher = self.sealed.searcher
        if self.sealed.tail_owner is not self._vectors:
            addresses = np.zeros(len(self._touched), np.int64)
            addresses[self._touched.searchsorted(self._indexed)] = self._vectors.addresses
            searcher.set_tail(self._touched, addresses)
            self.sealed.tail_owner = self._vectors
        return searcher

    def unindexed_among(self, slots: Array) -> Array:
        """The live rows that have no entry, such as those with a NULL vector."""
        sealed = np.setdiff1d(self.sealed.indexed_among(slots), self._touched)
        return np.setdiff1d(slots, np.concatenate([sealed, self._indexed]))
