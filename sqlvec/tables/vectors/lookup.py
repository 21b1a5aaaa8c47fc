"""A vector index as a search sees it: what is stored, overlaid with the table's tail."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sqlvec.index.jit import cores, on_all_cores
from sqlvec.index.scores import TRAILER
from sqlvec.index.search import Searcher
from sqlvec.tables.key_index import index_columns
from sqlvec.tables.vectors.stored import VectorIndex
from sqlvec.types.base import Array, Value

if TYPE_CHECKING:
    from sqlvec.tables.table import Table

# By method: the setting that ported programs use, and pgvector's default for it.
_KNOBS = {"hnsw": ("hnsw.ef_search", 40), "ivfflat": ("ivfflat.probes", 1)}
_MOST_REMEMBERED = 10_000


class _TailRow(NamedTuple):
    row: object  # the tail's own, whose identity shows that it has not changed
    code: bytes
    address: int  # of its vector; 0 if it has no entry
    gain: int  # in live entries, over the sealed row in its slot
    owner: object


class SealedLookup:
    """What the versions of a table with one sealed part have in common."""

    def __init__(self, index: VectorIndex) -> None:
        self.index, self.columns = index, index_columns(index.index)
        self.tail_rows: dict[int, _TailRow] = {}
        self.efforts: dict[tuple[int, float], float] = {}
        self.tail_in_use: object = None
        self._resolving = threading.Lock()
        self._stored = index.for_kernels()

    @cached_property
    def searcher(self) -> Searcher:
        return self.new_searcher()

    def new_searcher(self) -> Searcher:
        return Searcher(self._stored, self._resolving)

    def learn(self, table: Table, slots: list[int]) -> None:
        """Work out the codes of these rows of the tail."""
        index, rows = self.index, table.tail.rows
        points = index.points(table, np.array([s for s in slots if rows[s] is not None], np.int64))
        codes = map(bytes, index.codec.encode(points.vectors, points.slots))
        addresses = points.vectors.tolist() if index.space.is_dense else [1] * len(points.slots)
        found = dict(zip(points.slots.tolist(), zip(codes, addresses, strict=True), strict=True))
        for slot in slots:
            code, address = found.get(slot, (bytes(index.codec.size + TRAILER), 0))
            if not address:  # it is scanned all the same, and must name its own slot
                code = code[:-4] + slot.to_bytes(4, "little")
            gain = bool(address) - (slot < index.rows.record.end and index.entries.get(slot) >= 0)
            self.tail_rows[slot] = _TailRow(rows[slot], code, address, gain, points.owner)


class VectorLookup:
    def __init__(self, sealed: SealedLookup, table: Table) -> None:
        self._sealed, index = sealed, sealed.index
        known, rows = sealed.tail_rows, table.tail.rows
        slots = sorted(table.tail.touching(sealed.columns))
        if unknown := [s for s in slots if s not in known or known[s].row is not rows[s]]:
            sealed.learn(table, unknown)
        self._tail = [known[slot] for slot in slots]
        _, codes, addresses, gains, _ = zip(*self._tail, strict=True) if slots else [()] * 5
        self._tail_arrays = (
            np.array(slots, np.int64),
            np.frombuffer(b"".join(codes), np.uint8),
            np.array(addresses, np.int64),
        )
        record = self._record = index.record
        self.live, self.entries = record.live + sum(gains), record.count + len(slots)
        self.ranks_truly = index.space.is_dense
        self._lists = len(index.starts[0]) - 1 if record.runs else 0
        self.most_effort = self._lists or self.entries
        self.effort_name = "Probes" if self._lists else "Hops"
        self._vector, self._query = index.space.vector, index.codec.query
        self._row_cost = 2 + index.codec.size / (32 if index.space.type.name != "sparsevec" else 2)

    def query_of(self, value: Value) -> Array | None:
        """What the searcher takes for a value; None if only an exact scan can answer for it."""
        vector = self._vector(value)
        return None if vector is None else self._query(vector)

    def effort(self, depth: int, recall: float, settings: Mapping[str, Any]) -> float:
        """What a walk needs to find the nearest `depth` entries; infinite if only a scan will."""
        knob, default = _KNOBS[self._sealed.index.index.method]
        least = max(settings[knob] or (1 if recall else default), 1 if self._lists else depth)
        if not recall and self._lists:
            return max(least, depth * self._lists / self.entries)
        if not recall or not self._record.calibration.efforts:
            return least
        efforts = self._sealed.efforts
        if (depth, recall) not in efforts:
            if len(efforts) > _MOST_REMEMBERED:
                efforts.clear()
            efforts[depth, recall] = self._record.calibration.effort_for(depth, recall)
        return max(efforts[depth, recall], least)

    def walk_cost(self, effort: float) -> float:
        """In nanoseconds, as is `scan_cost`."""
        if math.isinf(effort):
            return math.inf
        in_order: float = self.entries - self._record.linked
        if self._lists:
            in_order += self._lists + effort * (20 + self._record.linked / self._lists)
            return in_order * self._row_cost
        return in_order * self._row_cost + (effort + 10) * 17 * (25 + 2 * self._row_cost)

    def scan_cost(self, rows: float | None) -> float:
        """Of ranking so many rows from all over the index, or all its entries."""
        return (
            self.entries * (self._row_cost + 3)
            if rows is None
            else rows * (2 * self._row_cost + 10)
        )

    def searcher(self) -> Searcher:
        """Versions with the same sealed part take turns with one."""
        sealed = self._sealed
        if sealed.tail_in_use is not self._tail:
            sealed.searcher.set_tail(*self._tail_arrays)
            sealed.tail_in_use = self._tail
        return sealed.searcher

    def nearest_many(
        self, queries: list[Array], k: int, effort: int, margin: float, check: Callable[[], None]
    ) -> list[tuple[Array, int]]:
        """For each query, the slots and the depth of `Searcher.nearest`; on all cores."""
        local = threading.local()

        def search(piece: list[Array]) -> list[tuple[Array, int]]:
            if not hasattr(local, "searcher"):
                local.searcher = self._sealed.new_searcher()
                local.searcher.set_tail(*self._tail_arrays)
            searcher, answers = local.searcher, []
            for query in piece:
                found = searcher.nearest(query, k, effort, margin)
                answers.append((searcher.slots[:found].copy(), int(searcher.state["depth"])))
            return answers

        size = min(max(len(queries) // (4 * cores()), 16), 512)
        pieces = [queries[start : start + size] for start in range(0, len(queries), size)]
        return [answer for piece in on_all_cores(search, pieces, check) for answer in piece]

    def unindexed_among(self, slots: Array) -> Array:
        """The live rows that have no entry, such as those with a NULL vector."""
        touched, _, addresses = self._tail_arrays
        sealed = np.setdiff1d(self._sealed.index.indexed_among(slots), touched)
        return np.setdiff1d(slots, np.concatenate([sealed, touched[addresses != 0]]))
