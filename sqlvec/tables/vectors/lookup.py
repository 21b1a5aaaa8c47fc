"""A vector index as a search sees it: what is stored, overlaid with the table's tail."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sqlvec.index.jit import cores, on_all_cores
from sqlvec.index.scores import TRAILER
from sqlvec.index.search import USUAL_TAIL, Answers, Searcher
from sqlvec.schema import IndexDef
from sqlvec.tables.sealed import Sealed
from sqlvec.tables.vectors.calibrating import calibration_of
from sqlvec.tables.vectors.stored import VectorIndex
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column
from sqlvec.types.index_methods import VECTOR_METHODS

if TYPE_CHECKING:
    from sqlvec.tables.table import Table

_MOST_RECALLS = 64


class _TailRow(NamedTuple):
    code: bytes
    address: int  # of its vector; 0 if it has no entry
    owner: object


class _Shared:
    """What the versions of a table with one sealed part have in common."""

    def __init__(self, index: VectorIndex) -> None:
        self.index = index
        self.tail_in_use: object = None
        self._resolving, calibration = threading.Lock(), calibration_of(index)
        self.efforts_at = lru_cache(_MOST_RECALLS)(calibration.efforts_at)
        self._stored = replace(
            index.for_kernels(), tuning_for=calibration.tuning_for, hardness=calibration.hardness
        )

    @cached_property
    def searcher(self) -> Searcher:
        return self.new_searcher()

    def new_searcher(self, tail: int = 0) -> Searcher:
        return Searcher(self._stored, self._resolving, tail)


class VectorLookup:
    @staticmethod
    def of(rows: Sealed, index: IndexDef) -> VectorLookup:
        """Return the lookup of a table with no tail."""
        stored = VectorIndex.open(rows, index, rows.record.indexes[index.oid])
        return VectorLookup(_Shared(stored), {}, stored.record.live)

    def after(self, table: Table, slots: list[int]) -> VectorLookup:
        """Return the lookup of a later version, whose tail has changed these rows."""
        if not slots:
            return self
        index, tail, live = self._sealed.index, self._tail.copy(), self.live
        present = [slot for slot in slots if table.tail.rows[slot] is not None]
        points = index.points(table, np.array(present, np.int64))
        codes = map(bytes, index.codec.encode(points.vectors, points.slots))
        addresses = points.vectors.tolist() if index.space.is_dense else [1] * len(points.slots)
        rows = map(_TailRow, codes, addresses, repeat(points.owner))
        found = dict(zip(points.slots.tolist(), rows, strict=True))
        no_entry = _TailRow(bytes(index.codec.size + TRAILER), 0, None)
        for slot in slots:
            if slot in tail:
                live -= bool(tail[slot].address)
            elif slot < index.rows.record.end:
                live -= index.entries.get(slot) >= 0
            tail[slot] = found.get(slot, no_entry)
        return VectorLookup(self._sealed, tail, live + len(found))

    def __init__(self, sealed: _Shared, tail: dict[int, _TailRow], live: int) -> None:
        self._sealed, self._tail, index, slots = sealed, tail, sealed.index, sorted(tail)
        codes, addresses, _ = zip(*map(tail.get, slots), strict=True) if tail else [()] * 3
        self._tail_arrays = (
            np.array(slots, np.int64),
            np.frombuffer(b"".join(codes), np.uint8),
            np.array(addresses, np.int64),
        )
        record = self._record = index.record
        self.live, self.entries = live, record.count + len(tail)
        self.ranks_truly = index.space.is_dense
        self._lists = len(index.starts[0]) - 1 if record.runs else 0
        self.most_effort = self._lists or self.entries
        self.effort_name = "Probes" if self._lists else "Hops"
        self._vector, self._query = index.space.vector, index.codec.query
        self._row_cost = 2 + index.codec.size / (32 if index.space.type.name != "sparsevec" else 2)
        pictured = record.packed_degree * (4 + index.codec.size / 24)
        self._hop_cost = pictured or index.degree / 2 * (25 + 2 * self._row_cost)

    def query_of(self, value: Value) -> Array | None:
        """Return what the searcher takes for a value, or None if only an exact scan can answer."""
        vector = self._vector(value)
        return None if vector is None else self._query(vector)

    def effort(self, depth: int, recall: float, settings: Mapping[str, Any]) -> float:
        """Return the effort that finds the nearest `depth` entries.

        It is infinite if only a scan will.
        """
        method = VECTOR_METHODS[self._sealed.index.index.method]
        asked = settings[method.effort_setting] or (1 if recall else method.default_effort)
        least = max(asked, 1 if self._lists else depth)
        if not recall and self._lists:
            return max(least, depth * self._lists / self.entries)
        if not recall or not self._record.calibration.efforts:
            return least
        return max(self._sealed.efforts_at(recall)(depth), least)

    def walk_cost(self, effort: float) -> float:
        """Estimate the cost of a walk in nanoseconds."""
        if math.isinf(effort):
            return math.inf
        in_order: float = self.entries - self._record.linked
        if self._lists:
            in_order += self._lists + effort * (20 + self._record.linked / self._lists)
            return in_order * self._row_cost
        return in_order * self._row_cost + (effort + 25) * self._hop_cost

    def scan_cost(self, rows: float | None) -> float:
        """Estimate the nanoseconds to rank so many rows from all over the index, or all entries."""
        return (
            self.entries * (self._row_cost + 3)
            if rows is None
            else rows * (2 * self._row_cost + 10)
        )

    def searcher(self) -> Searcher:
        """Return the searcher, set to this version's tail.

        Versions with the same sealed part take turns with one, if it has room for their tails.
        """
        sealed = self._sealed
        if sealed.tail_in_use is not self._tail:
            if len(self._tail) > USUAL_TAIL:
                return self._own_searcher
            sealed.searcher.set_tail(*self._tail_arrays)
            sealed.tail_in_use = self._tail
        return sealed.searcher

    def _new_searcher(self) -> Searcher:
        searcher = self._sealed.new_searcher(len(self._tail))
        searcher.set_tail(*self._tail_arrays)
        return searcher

    _own_searcher = cached_property(_new_searcher)

    def nearest_many(
        self, queries: Column, k: int, effort: int, margin: float, check: Callable[[], None]
    ) -> Answers:
        """Search on all cores, as `Searcher.nearest`.

        Slots are filled up with -1. A query that only an exact scan can answer gets none.
        """
        local, size = threading.local(), queries.size
        out = Answers(np.full((size, k), -1), np.zeros((size, k)), np.zeros(size, np.int64))

        def search(rows: Array) -> None:
            if not hasattr(local, "searcher"):
                local.searcher = self._new_searcher()
            found = list(map(self.query_of, queries.take(rows).tolist()))
            if len(rows := rows[[query is not None for query in found]]):
                matrix = np.array([query for query in found if query is not None])
                part = Answers(*(array[rows] for array in out))
                local.searcher.nearest_many(matrix, effort, margin, part)
                for array, filled in zip(out, part, strict=True):
                    array[rows] = filled

        pieces = max(min(size // 32, 4 * cores()), size // 512 + 1)
        on_all_cores(search, np.array_split(np.arange(size), pieces), check)
        return out

    def unindexed_among(self, slots: Array) -> Array:
        """Return the live rows that have no entry, such as those with a NULL vector."""
        touched, _, addresses = self._tail_arrays
        sealed = np.setdiff1d(self._sealed.index.indexed_among(slots), touched)
        return np.setdiff1d(slots, np.concatenate([sealed, touched[addresses != 0]]))
