"""One library of documents and their chunks for each kind of index, shared by the search tests."""

import os
import re
import shutil
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest

import sqlvec
from tests.vectors import embeddings

METHODS = ("hnsw", "ivfflat")
WALK, SCAN, EXACT = "ANN-then-filter", "filter-then-ANN", "exact scan"

ROWS = 20_000
VECTORS, QUERIES = embeddings(ROWS), embeddings(100, seed=1)
# Recall has a deviation of about 0.05 from query to query, and is allowed 0.01 under its target.
MANY_QUERIES = embeddings(600, seed=1)
IDS = np.arange(ROWS)
TAGS = np.where(IDS % 1000 == 0, "rare", np.where(IDS % 2, "common", "other"))
# A document's chunks lie near one another, as they do in life. The last few have no document.
DOCS = np.argsort(np.argsort(VECTORS[:, 0].round() * 1000 + VECTORS[:, 1])) // 5
KNOWN_DOCS = np.arange(3900)
OWNERS = np.where(len(KNOWN_DOCS) > DOCS, DOCS % 100, -1)


def create(db, method, vectors, metric="l2", **columns):
    others = "id int PRIMARY KEY, doc int, tag text, x real"
    db.execute(f"CREATE TABLE chunks ({others}, e vector({vectors.shape[1]}))")
    db.load("chunks", {"id": np.arange(len(vectors)), "e": vectors, **columns})
    db.execute(f"CREATE INDEX by_{metric} ON chunks USING {method} (e vector_{metric}_ops)")


def _fill(db, method):
    create(db, method, VECTORS, tag=TAGS, doc=DOCS, x=VECTORS[:, 0])
    db.execute(f"CREATE INDEX by_cosine ON chunks USING {method} (e vector_cosine_ops)")
    db.execute("CREATE TABLE docs (id int PRIMARY KEY, owner int)")
    db.load("docs", {"id": KNOWN_DOCS, "owner": KNOWN_DOCS % 100})
    db.execute("CREATE TABLE queries (id int PRIMARY KEY, v vector(48))")
    db.load("queries", {"id": np.arange(len(QUERIES)), "v": QUERIES})


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """Yield a function from a method to its library. The first worker to need one builds it."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    @cache
    def library_of(method):
        if not (original := shared / f"{method}-library.db").exists():
            with sqlvec.connect(new := own / f"{method}-new.db") as db:
                _fill(db, method)
            new.replace(original)
        copy = shutil.copy(original, own / f"{method}-copy.db")
        return stack.enter_context(sqlvec.connect(copy))

    with ExitStack() as stack:
        yield library_of


@pytest.fixture(params=METHODS)
def library(request, libraries):
    """Whatever a test writes or sets is rolled back."""
    yield (db := libraries(request.param))
    db.rollback()


def figure(plan, label):
    """A count that EXPLAIN ANALYZE shows."""
    return int(re.search(rf"{label}: (\d+)", plan)[1])


def uses(plan, *strategies):
    """Whether each search in the plan ran on an index, by one of these strategies or by any."""
    found = set(re.findall("Strategy: (.*)", plan))
    return "Vector Search using by_" in plan and found <= set(strategies or (WALK, SCAN))
