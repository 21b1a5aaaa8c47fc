"""Packed nodes, linking and the walk, against numpy."""

import threading

import numpy as np
import pytest

from sqlvec.index import clustering, metrics
from sqlvec.index.codecs import RotatedCodec
from sqlvec.index.linking import Linker
from sqlvec.index.memory import InMemory, Moved
from sqlvec.index.nodes import packed
from sqlvec.index.search import Answers, Searcher, Stored, Tuning
from sqlvec.index.state import LAYER_SHIFT, Graph
from sqlvec.types.column import Vectors
from tests.vectors import embeddings, true_distances

METRICS = {"l2": metrics.L2, "cosine": metrics.COSINE, "ip": metrics.NEGATIVE_INNER_PRODUCT}


def go_on():
    pass


class Index:
    def __init__(self, matrix, metric="l2", degree=16):
        self.vectors, self.count, self.degree = Vectors.of_matrix(matrix), len(matrix), degree
        self.codec = RotatedCodec(METRICS[metric], matrix.shape[1]).trained(self.vectors.addresses)
        rows = self.codec.encode(self.vectors.addresses, np.arange(self.count))
        self.codes = InMemory(rows[clustering.locality_order(self.codec, rows, go_on)])
        empty, is_live = Graph((), 0, degree, True), np.ones(self.count, bool)
        linker = Linker(self.codec, self.codes, is_live, empty, 64, go_on)
        self.links = [change.links for change in linker.link(np.arange(self.count))]

    def _nodes(self, layer, is_packed):
        links, at = self.links[layer], self.codes.item_addresses
        own, others = at(np.arange(len(links)) << LAYER_SHIFT * layer), at(links.astype(np.int64))
        return Moved(InMemory(packed(self.codec, links, own, others) if is_packed else links), None)

    def searcher(self, slack, is_packed=True):
        layers = [self._nodes(layer, is_packed) for layer in range(len(self.links))]
        stored = Stored(
            *(self.codec, self.codes, self.count, self.count),
            entries=InMemory(np.zeros(self.count, np.int32)),
            has_dead=False,
            vectors=Moved(InMemory(self.vectors.owner), None),
            slots=self.count,
            graph=Graph(layers, self.count, self.degree, is_packed),
            tuning_for=lambda k, effort: Tuning(slack, 0, 1),
        )
        return Searcher(stored, threading.Lock())


def recall_and_hops(searcher, metric, matrix, queries):
    hits = hops = 0
    for query in queries:
        searcher.nearest(query, 10, 1, 3.0)
        nearest = true_distances(metric, matrix, query).argsort()[:10]
        hits += len(np.intersect1d(searcher.slots[:10], nearest))
        hops += searcher.state["hops"]
    return hits / 10 / len(queries), hops / len(queries)


@pytest.mark.parametrize(
    "metric, dimensions, degree", [("l2", 100, 16), ("cosine", 384, 16), ("ip", 200, 32)]
)
def test_pictures_lead_a_walk_nearly_as_well_as_codes(metric, dimensions, degree):
    matrix, queries = embeddings(3000, dimensions), embeddings(60, dimensions, seed=1)
    index = Index(matrix, metric, degree)
    by_codes, by_pictures = (
        recall_and_hops(index.searcher(0.15, is_packed), metric, matrix, queries)
        for is_packed in (False, True)
    )
    assert by_pictures[0] > 0.95
    assert by_pictures[1] < 1.5 * by_codes[1]


def test_nodes_are_full_and_every_row_has_links_that_lead_to_it():
    bottom = Index(embeddings(3000)).links[0]
    assert (bottom > 0).mean() > 0.99
    assert np.bincount(bottom.ravel())[1:].min() >= 2
    assert all(len(set(row[row > 0])) == (row > 0).sum() for row in bottom)
    assert not (bottom[1:] == np.arange(1, len(bottom))[:, None]).any()


def test_clusters_that_no_short_link_joins_are_all_reached():
    random = np.random.default_rng(0)
    centres = 20 * random.normal(size=(60, 64))
    matrix = (np.repeat(centres, 100, axis=0) + 8 * random.normal(size=(6000, 64))).astype("f4")
    searcher, missed = Index(matrix).searcher(0.2), 0
    for slot in range(0, 6000, 20):
        searcher.nearest(matrix[slot], 10, 1, 3.0)
        missed += searcher.slots[0] != slot
    assert missed <= 3


def test_a_batch_gets_the_answers_of_its_queries_one_by_one():
    searcher, queries = Index(embeddings(2000)).searcher(0.3), embeddings(40, seed=1)
    queries[::7] = np.random.default_rng(0).normal(0, 50, queries[::7].shape)  # these are scanned
    out = Answers(np.full((40, 5), -1), np.zeros((40, 5)), np.zeros(40, np.int64))
    searcher.nearest_many(queries, 1, 3.0, out)
    scans = 0
    for query, slots, distances in zip(queries, out.slots, out.distances, strict=True):
        searcher.nearest(query, 5, 1, 3.0)
        scans += searcher.state["gave_up"]
        assert slots.tolist() == searcher.slots[:5].tolist()
        assert distances.tolist() == searcher.distances[:5].tolist()
    assert 0 < scans < 40


def test_a_searcher_may_pass_from_thread_to_thread():
    matrix = embeddings(2000)
    searcher, found = Index(matrix).searcher(0.2), []

    def search(slot):
        searcher.nearest(matrix[slot], 1, 1, 3.0)
        found.append((searcher.slots.item(0), searcher.scratch))

    search(5)
    (thread := threading.Thread(target=search, args=[6])).start()
    thread.join()
    search(7)
    slots, scratches = zip(*found, strict=True)
    assert slots == (5, 6, 7)
    assert scratches[0] is scratches[2] is not scratches[1]
