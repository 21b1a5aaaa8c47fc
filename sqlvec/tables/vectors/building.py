"""Build a vector index in memory. This touches no storage."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from sqlvec.index import clustering
from sqlvec.index.codecs import Codec
from sqlvec.index.linking import Change, Linker
from sqlvec.index.memory import InMemory, aligned
from sqlvec.schema import IndexDef
from sqlvec.tables.kernels import MOST_UNLINKED
from sqlvec.tables.vectors.spaces import Points, Space
from sqlvec.tables.vectors.stored import empty_graph
from sqlvec.types.base import Array
from sqlvec.types.index_methods import VECTOR_METHODS

Check = Callable[[], None]

HELD_OUT_EVERY = 8  # rows in every so-manyth slot train no centre, so that they can test them
_DEFAULT_EF_CONSTRUCTION = 64
_FEWEST_IN_A_LIST = 16


@dataclass
class Built:
    codec: Codec
    centres: Array | None
    rows: Array  # of codes, by entry
    layers: list[Change] = field(default_factory=list)
    starts: Array | None = None  # of the lists


def train(space: Space, index: IndexDef, sample: Points, rows: int, check: Check) -> Built:
    """Return an index with no entries yet, for `rows` rows that are like the `sample`."""
    codec, centres = space.codec().trained(sample.vectors), None
    if not VECTOR_METHODS[index.method].is_graph and rows > MOST_UNLINKED:
        lists = list_count(index, rows)
        usable = np.flatnonzero(sample.slots % HELD_OUT_EVERY)
        usable = usable if len(usable) > len(sample.slots) // 2 else np.arange(len(sample.slots))
        chosen = np.random.default_rng(0).permutation(usable)[: lists * clustering.ROWS_PER_CENTRE]
        codes = codec.encode(sample.vectors[chosen], sample.slots[chosen], check)
        centres = clustering.k_means(codec, codes, lists, check)
    return Built(codec, centres, codec.encode(sample.vectors[:0], sample.slots[:0]))


def list_count(index: IndexDef, rows: int) -> int:
    asked = int(dict(index.options).get("lists", 3 * math.sqrt(rows)))
    return max(min(asked, rows // _FEWEST_IN_A_LIST), 1)


def build(space: Space, index: IndexDef, points: Points, check: Check) -> Built:
    built = train(space, index, points, len(points.slots), check)
    codec, rows = built.codec, built.codec.encode(points.vectors, points.slots, check)
    if built.centres is not None:
        order, starts = in_lists(
            clustering.nearest_centres(codec, rows, built.centres, check), len(built.centres)
        )
        return Built(codec, built.centres, rows[order], starts=starts)
    rows = in_locality_order(codec, rows, check)
    if not VECTOR_METHODS[index.method].is_graph or len(rows) <= MOST_UNLINKED:
        return Built(codec, None, rows)
    graph, is_live = empty_graph(codec, index), np.ones(len(rows), bool)
    linker = Linker(codec, InMemory(rows), is_live, graph, effort_of(index, graph.degree), check)
    return Built(codec, None, rows, linker.link(np.arange(len(rows))))


def in_lists(labels: Array, lists: int) -> tuple[Array, Array]:
    """Return the order that gathers each list's rows, and where each list then starts."""
    order = np.argsort(labels, kind="stable")
    return order, np.searchsorted(labels[order], np.arange(lists + 1))


def in_locality_order(codec: Codec, rows: Array, check: Check) -> Array:
    order = clustering.locality_order(codec, rows, check)
    return np.take(rows, order, 0, aligned(rows.shape, np.uint8), "clip")


def effort_of(index: IndexDef, degree: int) -> int:
    """Return among how many near entries a graph's entry chooses its links."""
    return max(int(dict(index.options).get("ef_construction", _DEFAULT_EF_CONSTRUCTION)), degree)
