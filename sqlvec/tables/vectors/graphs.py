"""Keep a stored graph in step with its entries. A changed node moves, and its block stays."""

import numpy as np

from sqlvec.index.linking import Change, Linker
from sqlvec.index.nodes import packed
from sqlvec.index.state import LAYER_SHIFT, layer_size
from sqlvec.storage import wide
from sqlvec.tables.vectors.building import Check, effort_of
from sqlvec.tables.vectors.stored import VectorIndex
from sqlvec.types.base import Array

_MOST_GAPS = 0.16  # each new row changes about ten nodes, so gaps are dear to close


def joined(index: VectorIndex, joining: Array, check: Check) -> VectorIndex:
    """Link the ascending entries. Any that the graph has already is cut out of it first."""
    effort = effort_of(index.index, index.degree)
    linker = Linker(index.codec, index.codes, index.liveness(), index.graph, effort, check)
    return with_changes(index, linker.link(joining), check)


def all_links(index: VectorIndex) -> list[Change]:
    """Return the changes that would make this graph from nothing."""
    item = np.dtype((np.int32, index.degree))
    return [
        Change(
            positions := np.arange(layer_size(index.record.linked, layer)),
            nodes.take(positions, item),
        )
        for layer, nodes in enumerate(index.graph.layers)
    ]


def with_changes(index: VectorIndex, changes: list[Change], check: Check) -> VectorIndex:
    """Return the index with new links for some nodes of each layer."""
    if not changes:
        return index
    nodes, moves = zip(
        *(_changed_layer(index, layer, change, check) for layer, change in enumerate(changes)),
        strict=True,
    )
    linked = max(index.record.linked, int(changes[0].positions.max(initial=-1)) + 1)
    return index.replace(nodes=list(nodes), moves=list(moves), linked=linked)


def _changed_layer(index: VectorIndex, layer: int, change: Change, check: Check) -> tuple[int, int]:
    """Write a layer's changed nodes, and return the ids of its two arrays."""
    record, (nodes, moves) = index.record, index.layer(layer)

    def made(rows: Array) -> Array:
        check()
        links = change.links[rows]
        if not record.packed_degree:
            return links
        own = index.codes.item_addresses(change.positions[rows] << LAYER_SHIFT * layer)
        return packed(index.codec, links, own, index.codes.item_addresses(links.astype(np.int64)))

    if len(change.positions):
        end = layer_size(record.linked, layer) if layer < len(record.nodes) else 0
        nodes, moves = wide.replaced(nodes, moves, end, change.positions, made, _MOST_GAPS)
    return nodes.id, moves.id


def graph_faults(index: VectorIndex) -> str | None:
    """Return what is wrong with a graph, if anything."""
    record, first = index.record, 4 * index.degree
    for layer, nodes in enumerate(index.graph.layers):
        size, shift = layer_size(record.linked, layer), LAYER_SHIFT * layer
        for positions in np.array_split(np.arange(size), size // 4096 + 1):
            found = nodes.take(positions, nodes.items.item)
            links = found[:, : index.degree]
            if links.min() < 0 or links.max() >= record.linked or (links % (1 << shift)).any():
                return "its graph has a link to nowhere"
            if record.packed_degree:
                codes = index.codes.take_by_block(positions << shift)
                if (found.view(np.uint8)[:, first : first + codes.shape[1]] != codes).any():
                    return "its graph holds other vectors than its codes"
    return None
