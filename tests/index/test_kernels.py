"""The kernels against numpy."""

import threading

import numpy as np
import pytest

from sqlvec.index import clustering, metrics
from sqlvec.index.codecs import RotatedCodec
from sqlvec.index.distances import distances
from sqlvec.index.memory import InMemory, Moved, aligned
from sqlvec.index.search import Searcher, Stored
from sqlvec.index.sketches import groups_of
from sqlvec.types.column import Vectors
from tests.vectors import embeddings, true_distances

METRICS = {
    "l2": metrics.L2,
    "cosine": metrics.COSINE,
    "ip": metrics.NEGATIVE_INNER_PRODUCT,
    "l1": metrics.L1,
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimensions", [1, 3, 16, 47, 384, 1537])
def test_distances(metric, dimensions):
    vectors = Vectors.of_matrix(embeddings(20, dimensions))
    found = distances(METRICS[metric], vectors.addresses, vectors.addresses[:1], dimensions)
    expected = true_distances(metric, vectors.owner, vectors.owner[0])
    np.testing.assert_allclose(
        found, expected, rtol=1e-5, atol=1e-6 * np.abs(expected).max() + 1e-6
    )


SHAPES = {
    "plain": lambda v: v,
    "uncentred": lambda v: v + 100,
    "huge": lambda v: v * 1e15,
    "tiny": lambda v: v * 1e-15,
    "unequal": lambda v: v * np.random.default_rng(1).lognormal(0, 1, (len(v), 1)),
    "one-hot": lambda v: v * (np.abs(v) == np.abs(v).max(axis=1, keepdims=True)),
}


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_scan_of_codes_finds_the_nearest_with_few_true_distances(metric, shape):
    matrix = SHAPES[shape](embeddings(2020, 300)).astype(np.float32)
    rows, slots = Vectors.of_matrix(matrix[20:]), np.arange(2000)
    codec = RotatedCodec(METRICS[metric], 300).trained(rows.addresses)
    entries = aligned(8000, np.int32)
    entries[:2000] = slots
    codes = InMemory(codec.encode(rows.addresses, slots))
    vectors = Moved(InMemory(rows.owner), None)
    sketches = InMemory(groups_of(np.resize(codes.array, (2016, codec.size + 16))))
    stored = Stored(codec, codes, 2000, 0, InMemory(entries), False, vectors, 2000, sketches)
    searcher = Searcher(stored, threading.Lock())
    for query in matrix[:20]:
        found = searcher.rank(query, None, 10, 4.0)
        exact = distances(METRICS[metric], rows.addresses, np.array([query.ctypes.data]), 300)
        np.testing.assert_allclose(
            searcher.distances[:10], np.sort(exact)[:10], rtol=1e-6, atol=3e-7
        )
        # Most one-hot vectors are at one and the same distance, and so all have to be ranked.
        assert shape == "one-hot" or found < (1000 if shape == "unequal" else 100)


def test_among_very_many_centres_nearly_every_row_finds_its_nearest():
    matrix = Vectors.of_matrix(embeddings(20_000))
    codec = RotatedCodec(metrics.L2, 48).trained(matrix.addresses)
    rows = codec.encode(matrix.addresses, np.arange(20_000))
    labels = clustering.nearest_centres(codec, rows, rows[:2400], lambda: None)
    exact = clustering.nearest_centres(codec, rows[-2000:], rows[:2400], lambda: None)
    assert np.mean(labels[-2000:] == exact) > 0.99
    assert (labels[:2400] == np.arange(2400)).all()


def test_a_sketch_holds_the_signs_of_its_code():
    rows = Vectors.of_matrix(embeddings(32, 300))
    codec = RotatedCodec(METRICS["l2"], 300).trained(rows.addresses)
    codes = codec.encode(rows.addresses, np.arange(32))
    lines = codes[:, : codec.size].reshape(32, -1, 1, 64)
    levels = np.concatenate([lines & 15, lines >> 4], axis=2).reshape(32, -1)
    signs = np.packbits(levels >= 8, axis=1, bitorder="little")
    assert np.array_equal(groups_of(codes)[0, : signs.size], signs.T.ravel())
