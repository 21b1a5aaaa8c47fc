"""The benchmarks' vector sets. Each is made once, with fixed seeds, and cached."""

import gzip
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xxhash

import sqlvec

CACHE = Path(os.environ.get("SQLVEC_BENCH_CACHE", Path.home() / ".cache" / "sqlvec-benchmarks"))
WORDNET = Path("/usr/share/wordnet")  # Debian: wordnet-base
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist
MODEL = "all-MiniLM-L6-v2#onnx/model_quantized.onnx"  # the 8-bit weights, which are quicker
QUERIES = 1000


@dataclass(frozen=True)
class Dataset:
    """Rows, and queries that resemble them but are not among them."""

    name: str
    metric: str  # "l2", or "cosine", for which the vectors have unit length
    vectors: np.ndarray
    labels: np.ndarray  # a category for each row, correlated with its vector
    queries: np.ndarray
    query_labels: np.ndarray

    def cut(self, rows=None, queries=None):
        """A random sample of the rows, and the first of the queries."""
        data = replace(
            self, queries=self.queries[:queries], query_labels=self.query_labels[:queries]
        )
        if rows is None or rows >= len(self.vectors):
            return data
        kept = np.sort(np.random.default_rng(0).permutation(len(self.vectors))[:rows])
        return replace(
            data, name=f"{self.name}-{rows}", vectors=self.vectors[kept], labels=self.labels[kept]
        )

    def nearest(self, k, allowed=None):
        """For each query, the distance to its true k-th neighbour among the `allowed` rows.

        With a list for k, each query has a row of them.
        """
        rows = self.vectors if allowed is None else self.vectors[allowed]
        lengths = np.einsum("ij,ij->i", rows, rows)
        k = np.minimum(k, len(rows))
        spare = min(2 * k.max() + 10, len(rows))  # the scores below are rounded
        bounds = []
        for queries in np.array_split(self.queries, len(self.queries) // 50 + 1):
            for query, scores in zip(queries, lengths - 2 * queries @ rows.T, strict=True):
                best = np.argpartition(scores, spare - 1)[:spare]
                bounds.append(np.sort(np.linalg.norm(rows[best] - query, axis=1))[k - 1])
        return np.array(bounds)

    def hits(self, ids, query, bound):
        """How many of the rows lie within `bound` of the query; ties count."""
        distances = np.linalg.norm(self.vectors[np.unique(ids)] - query, axis=1)
        return int((distances <= bound * (1 + 1e-6)).sum())

    def recall(self, answers, bounds, k):
        """The share of `k` rows a query that lie within its true k-th distance."""
        return sum(map(self.hits, answers, self.queries, bounds)) / (k * len(answers))


def blends(metric, vectors, labels, count, seed):
    """New vectors and their labels: each lies between two `vectors` of the same category."""
    random = np.random.default_rng(seed)
    by_label = np.argsort(labels, kind="stable")
    starts, sizes = np.searchsorted(labels[by_label], labels), np.bincount(labels)[labels]
    first = random.integers(len(vectors), size=count)
    second = by_label[starts[first] + random.integers(sizes[first])]
    made = vectors[first]
    for part in np.array_split(np.arange(count), 50):
        weights = random.uniform(0.3, 1, (len(part), 1))
        made[part] += weights * vectors[second[part]]
        is_unit = metric == "cosine"
        made[part] /= np.linalg.norm(made[part], axis=1, keepdims=True) if is_unit else 1 + weights
    return made, labels[first]


def _hold_out(name, metric, vectors, labels, size=None):
    order = np.random.default_rng(0).permutation(len(vectors))
    queries, rows = order[:QUERIES], np.sort(order[QUERIES:][:size])
    return Dataset(name, metric, vectors[rows], labels[rows], vectors[queries], labels[queries])


def wordnet_glosses():
    """Princeton WordNet 3.0: each synset's gloss and the number of its lexicographer file."""
    lines = [
        line
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text(encoding="utf-8").splitlines()
        if not line.startswith(" ")
    ]
    glosses = [line.partition("|")[2].strip() for line in lines]
    return glosses, np.array([int(line.split()[1]) for line in lines])


def _embedded(name, texts):
    path = CACHE / f"{name}.npy"
    if not path.exists():
        print(f"Embedding {len(texts):,} texts, once; this may take minutes.", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, sqlvec.load_model(MODEL).embed(texts))
    return np.load(path)


def _wordnet():
    glosses, labels = wordnet_glosses()
    return _embedded("wordnet", glosses), labels


def wordnet():
    """116,659 x 384 sentence embeddings."""
    return _hold_out("wordnet", "cosine", *_wordnet())


def wordnet_small():
    """10,000 of the same."""
    return _hold_out("wordnet-10k", "cosine", *_wordnet(), size=10_000)


def wordnet_million():
    """A million synthetic rows, each a blend of two WordNet vectors of the same category."""
    made = blends("cosine", *_wordnet(), count=1_000_000 + QUERIES, seed=1)
    return _hold_out("wordnet-1m", "cosine", *made)


def hotpot(path):
    """The distinct sentences in a gzipped JSON Lines file of HotpotQA (Yang et al., 2018).

    Sentences that were gathered for the same question share one of 20 categories.
    """
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        labels = {
            sentence.strip(): number % 20
            for number, line in enumerate(lines)
            for _, paragraph in json.loads(line)["context"]
            for sentence in paragraph
            if sentence.strip()
        }
    digest = xxhash.xxh64_hexdigest("\n".join(labels).encode())
    vectors = _embedded(f"hotpot-{digest}", list(labels))
    return _hold_out("hotpot", "cosine", vectors, np.array(list(labels.values())))


def fashion():
    """Zalando's Fashion-MNIST: 69,000 x 784 raw pixels."""

    def read(kind, header):
        files = [FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.concatenate(
            [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
        )

    images = read("images-idx3", 16).reshape(-1, 784).astype(np.float32)
    return _hold_out("fashion-mnist", "l2", images, read("labels-idx1", 8).astype(np.int64))


def words(path):
    """The first 200,000 word vectors of a .npy file, such as a spaCy model's `vocab/vectors`."""
    vectors = np.array(np.load(path, mmap_mode="r")[:200_000], np.float32)
    vectors = vectors[vectors.any(axis=1)]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return _hold_out("words", "cosine", vectors, np.zeros(len(vectors), np.int64))


DATASETS = {"small": wordnet_small, "medium": wordnet, "large": wordnet_million, "fashion": fashion}
