"""The benchmarks' vector sets. Each is made once, with fixed seeds, and cached."""

import gzip
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("SQLVEC_BENCH_CACHE", Path.home() / ".cache" / "sqlvec-benchmarks"))
WORDNET = Path("/usr/share/wordnet")  # Debian: wordnet-base
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist
MODEL = "Xenova/all-MiniLM-L6-v2"
QUERIES = 1000


@dataclass(frozen=True)
class Dataset:
    """Rows, and queries that resemble them but are not among them."""

    name: str
    metric: str  # "cosine" or "l2"
    vectors: np.ndarray
    labels: np.ndarray  # a category for each row, correlated with its vector
    queries: np.ndarray
    query_labels: np.ndarray

    def nearest(self, k, allowed=None):
        """For each query, the distance to its true k-th neighbour among the `allowed` rows."""
        rows = self.vectors if allowed is None else self.vectors[allowed]
        lengths = np.einsum("ij,ij->i", rows, rows)
        bounds = []
        for queries in np.array_split(self.queries, 20):
            scores = lengths - 2 * queries @ rows.T
            for query, best in zip(
                queries, np.argpartition(scores, 2 * k)[:, : 2 * k], strict=True
            ):
                bounds.append(np.sort(np.linalg.norm(rows[best] - query, axis=1))[k - 1])
        return np.array(bounds)

    def recall(self, answers, bounds, k):
        """The share of `k` rows a query that lie within its true k-th distance; ties count."""
        hits = sum(
            (
                np.linalg.norm(self.vectors[list(set(ids))] - query, axis=1) <= bound * (1 + 1e-6)
            ).sum()
            for ids, query, bound in zip(answers, self.queries, bounds, strict=True)
        )
        return float(hits / (k * len(answers)))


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


def _embed(texts):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Padding, Tokenizer

    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    vectors = np.empty((len(texts), 384), np.float32)
    by_length = np.argsort([len(text) for text in texts], kind="stable")
    for batch in np.array_split(by_length, len(texts) // 64):
        encoded = tokenizer.encode_batch([texts[i] for i in batch], padding=Padding())
        ids = np.array([e.ids for e in encoded])
        mask = np.array([e.attention_mask for e in encoded])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        vectors[batch] = (model.run(None, feed)[0] * mask[..., None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _wordnet():
    glosses, labels = wordnet_glosses()
    path = CACHE / "wordnet.npy"
    if not path.exists():
        print("Embedding WordNet's glosses, once; this takes several minutes.", flush=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, _embed(glosses))
    return np.load(path), labels


def wordnet():
    """116,659 x 384 sentence embeddings."""
    return _hold_out("wordnet", "cosine", *_wordnet())


def wordnet_small():
    """10,000 of the same."""
    return _hold_out("wordnet-10k", "cosine", *_wordnet(), size=10_000)


def wordnet_million():
    """A million synthetic rows, each a blend of two WordNet vectors of the same category."""
    vectors, labels = _wordnet()
    random = np.random.default_rng(1)
    by_label = np.argsort(labels, kind="stable")
    starts, sizes = np.searchsorted(labels[by_label], labels), np.bincount(labels)[labels]
    first = random.integers(len(vectors), size=1_000_000 + QUERIES)
    second = by_label[starts[first] + random.integers(sizes[first])]
    blends = vectors[first]
    for part in np.array_split(np.arange(len(blends)), 50):
        blends[part] += random.uniform(0.3, 1, (len(part), 1)) * vectors[second[part]]
        blends[part] /= np.linalg.norm(blends[part], axis=1, keepdims=True)
    return _hold_out("wordnet-1m", "cosine", blends, labels[first])


def fashion():
    """Zalando's Fashion-MNIST: 69,000 x 784 raw pixels."""

    def read(kind, header):
        files = [FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.concatenate(
            [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
        )

    images = read("images-idx3", 16).reshape(-1, 784).astype(np.float32)
    return _hold_out("fashion-mnist", "l2", images, read("labels-idx1", 8).astype(np.int64))


DATASETS = {"small": wordnet_small, "medium": wordnet, "large": wordnet_million, "fashion": fashion}
