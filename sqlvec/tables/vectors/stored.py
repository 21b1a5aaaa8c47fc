"""One version of a vector index: its record, and the arrays that the record names."""

from __future__ import annotations

from functools import cached_property

import msgspec
import numpy as np

from sqlvec.index.calibration import Calibration
from sqlvec.index.codecs import Codec
from sqlvec.index.memory import Moved
from sqlvec.index.nodes import node_item, packed_degree
from sqlvec.index.scores import TRAILER
from sqlvec.index.search import Stored
from sqlvec.index.simd import GROUP
from sqlvec.index.sketches import group_item, groups_of
from sqlvec.index.state import Graph
from sqlvec.schema import IndexDef
from sqlvec.storage.arrays import FixedArray
from sqlvec.storage.wide import MOVE
from sqlvec.tables.columns import VectorColumn
from sqlvec.tables.key_encodings import Rows
from sqlvec.tables.key_index import covered
from sqlvec.tables.sealed import Sealed
from sqlvec.tables.vectors.spaces import Points, Space
from sqlvec.types.base import Array
from sqlvec.types.index_methods import VECTOR_METHODS

_DEFAULT_M = 16
_NODE_BLOCK_BYTES = 32 << 10  # a whole block is read and verified for the one node that a hop wants


class IndexRecord(msgspec.Struct, frozen=True, array_like=True):
    centre: bytes = b""  # these two are the codec's
    spread: float = 1.0
    count: int = 0  # of entries
    live: int = 0
    linked: int = 0  # the entries before this are in the graph or the lists
    trained_on: int = 0  # how many rows there were
    calibrated_at: int = 0  # `count` at the time
    calibration: Calibration = Calibration()
    codes: int = 0  # an array of code rows, by entry
    entries: int = 0  # an array of int32 entries, by slot
    nodes: list[int] = []  # HNSW: an array for each layer
    centres: int = 0  # IVF: a block of code rows
    runs: list[int] = []  # IVF: for each run of entries, a block of the int64 starts of its lists
    successor: int = 0  # the record of an index that is being built to take over
    handed_over: int = 0  # the slots before this have been offered to the successor
    sketches: int = 0  # an array of groups of them; an index may do without
    added: int = 0  # entries, since the calibration
    first_cost: float = 0  # that of its first calibration
    moves: list[int] = []  # for each layer of `nodes`, as in `storage/wide.py`
    packed_degree: int = 0  # if nodes are packed; otherwise they are 2 m links
    findings: list[int] = []  # blocks of trials, towards the next calibration
    tried: int = 0  # rows, in those
    to_try: int = 0  # rows in all; 0 if no calibration is under way


def packed_degree_for(codec: Codec, index: IndexDef) -> int:
    """Return the degree of a new graph if its nodes are to be packed, or else 0."""
    return packed_degree(codec, _m_of(index)) if VECTOR_METHODS[index.method].is_graph else 0


def empty_graph(codec: Codec, index: IndexDef) -> Graph:
    degree = packed_degree_for(codec, index)
    return Graph((), 0, degree or 2 * _m_of(index), degree > 0)


def _m_of(index: IndexDef) -> int:
    return int(dict(index.options).get("m", _DEFAULT_M))


def _moved(items: FixedArray, moves: FixedArray) -> Moved:
    return Moved(items, None if moves.is_zero else moves)


class VectorIndex:
    def __init__(self, rows: Sealed, index: IndexDef, record: IndexRecord) -> None:
        self.rows, self.index, self.record, self.txn = rows, index, record, rows.txn
        self.space = Space(rows.definition.column(index.keys[0].column).type, index)

    @staticmethod
    def open(rows: Sealed, index: IndexDef, id: int) -> VectorIndex:
        record = (
            msgspec.msgpack.decode(rows.txn.read(id), type=IndexRecord) if id else IndexRecord()
        )
        return VectorIndex(rows, index, record)

    def write(self) -> int:
        r = self.record
        children = [r.codes, r.sketches, r.entries, *r.nodes, *r.moves, r.centres, *r.runs]
        return self.txn.write(msgspec.msgpack.encode(r), [*children, *r.findings, r.successor])

    def replace(self, **changes: object) -> VectorIndex:
        return VectorIndex(self.rows, self.index, msgspec.structs.replace(self.record, **changes))

    @cached_property
    def codec(self) -> Codec:
        return self.space.codec(self.record.centre, self.record.spread)

    @cached_property
    def codes(self) -> FixedArray:
        row = np.dtype((np.uint8, (self.codec.size + TRAILER,)))
        return FixedArray(self.txn, self.record.codes, row)

    @cached_property
    def sketches(self) -> FixedArray:
        return FixedArray(self.txn, self.record.sketches, group_item(self.codec.size))

    @cached_property
    def entries(self) -> FixedArray:
        return FixedArray(self.txn, self.record.entries, np.dtype(np.int32), -1)

    @cached_property
    def degree(self) -> int:
        return self.record.packed_degree or 2 * _m_of(self.index)

    def layer(self, layer: int) -> tuple[FixedArray, FixedArray]:
        """Return the arrays of a layer's nodes and of their moves."""
        record = self.record
        nodes, moves = (
            ids[layer] if layer < len(ids) else 0 for ids in (record.nodes, record.moves)
        )
        item = node_item(self.codec, self.degree, record.packed_degree > 0)
        return FixedArray(self.txn, nodes, item, 0, _NODE_BLOCK_BYTES), FixedArray(
            self.txn, moves, MOVE
        )

    @cached_property
    def graph(self) -> Graph:
        record = self.record
        layers = [_moved(*self.layer(layer)) for layer in range(len(record.nodes))]
        return Graph(layers, record.linked, self.degree, record.packed_degree > 0)

    @cached_property
    def centres(self) -> Array | None:
        if not self.record.centres:
            return None
        return np.frombuffer(bytes(self.txn.read(self.record.centres)), self.codes.item)

    @cached_property
    def starts(self) -> Array:
        runs = [np.frombuffer(bytes(self.txn.read(id)), np.int64) for id in self.record.runs]
        return np.array(runs)

    def points(self, rows: Rows, slots: Array) -> Points:
        slots = covered(self.index, rows, slots)
        return self.space.points(slots, rows.read(self.index.keys[0].column, slots))

    def indexed_among(self, slots: Array) -> Array:
        return slots[self.entries.take(slots) >= 0] if len(slots) else slots

    def liveness(self) -> Array:
        """Return for each entry whether a row has it."""
        if self.record.live == self.record.count:
            return np.ones(self.record.count, bool)
        is_live = np.zeros(self.record.count + 1, bool)  # slots with no entry mark the last
        is_live[self.entries.read(0, self.rows.record.end)] = True
        return is_live[:-1]

    def sketched(self, groups: Array) -> Array:
        """Return the groups of sketches with these ascending numbers, as the codes give them."""
        entries = (groups[:, None] * GROUP + np.arange(GROUP)).ravel()
        return groups_of(self.codes.take_by_block(entries))

    def has_true_sketches(self) -> bool:
        """Return whether the sketches have their codes' signs.

        Processors round the rest differently.
        """
        count, signs = -(-self.record.count // GROUP), slice(self.codec.size // 4 * GROUP)
        return not self.record.sketches or all(
            np.array_equal(self.sketches.take_by_block(g)[:, signs], self.sketched(g)[:, signs])
            for g in np.array_split(np.arange(count), count // 256 + 1)
        )

    def for_kernels(self) -> Stored:
        record, column = self.record, self.rows.columns[self.index.keys[0].column]
        return Stored(
            *(self.codec, self.codes, record.count, record.linked, self.entries),
            has_dead=record.live < record.count,
            vectors=_moved(column.values, column.moves)
            if isinstance(column, VectorColumn)
            else None,
            slots=self.rows.record.end,
            sketches=self.sketches if record.sketches else None,
            graph=self.graph if record.nodes else None,
            centres=self.centres if record.runs else None,
            starts=self.starts,
        )
