"""Ingestion: beside embedding alone, at ten times the size, and with a slow extractor."""

import re
import string
import time
from itertools import count, islice

import numpy as np

import sqlvec
from benchmarks import targets
from benchmarks.suites.hops import read
from sqlvec import graph
from sqlvec.models.chunks import LONGEST_CHUNK

_EMBEDDED = 300  # paragraphs
_SLOW_CHUNKS = 18


def _seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _ingest(bench, documents, **options):
    def work():
        result = graph.ingest(bench.new_folder() / "graph.db", documents, **options)
        assert result.stored == len(documents), result

    return _seconds(work)


def _more(documents):
    """The documents, and then again and again with other names in them."""
    for turn in count():
        ending = string.ascii_lowercase[turn % 26] * -(-turn // 26)

        def renamed(text, ending=ending):
            return re.sub(r"\b[A-Z][a-z]{4,}", lambda word: word[0] + ending, text)

        for title, text, _ in documents:
            yield graph.Document(renamed(title), renamed(text), f"{turn} {title}")


def _wait_a_second(text):
    time.sleep(1)
    return graph.extract(text)


def run(bench):
    report, model = bench.report, sqlvec.load_model()
    if not bench.options.hotpot:
        report.note("Skipped: no --hotpot FILE was given.")
        return
    documents = read(bench.options.hotpot)[1]
    _ingest(bench, documents[-20:])
    some = documents[: bench.options.rows or _EMBEDDED]
    alone = _seconds(lambda: model.embed(f"{title}\n{text}" for title, text, _ in some))
    whole = _ingest(bench, some)
    report.judge(targets.INGEST, whole / alone)

    # The model's time is linear, and would hide any growth in the rest.
    random, size = np.random.default_rng(0), bench.options.rows or 500
    free = sqlvec.register_model("random", lambda texts: random.normal(size=(len(texts), 384)))
    usual, tenfold = (
        _ingest(bench, list(islice(_more(documents), n)), model=free.name)
        for n in (size, 10 * size)
    )
    report.judge(targets.INGEST_GROWTH, tenfold / usual / 10)

    long = (text for _, text, _ in documents if 0.7 * LONGEST_CHUNK < len(text) < LONGEST_CHUNK)
    full = list(islice((text for text in long if model.share(text) < 0.95), _SLOW_CHUNKS))
    assert len(full) == _SLOW_CHUNKS
    slow = _ingest(bench, [graph.Document("Long", "\n\n".join(full))], extractor=_wait_a_second)
    report.judge(targets.SLOW_EXTRACTOR, slow)
    cases = {
        f"Embedding {len(some):,} paragraphs": alone,
        "Ingesting them": whole,
        f"Ingesting {size:,}, with a model that takes no time": usual,
        f"Ingesting {10 * size:,}, likewise": tenfold,
        f"Ingesting {_SLOW_CHUNKS} chunks, with an extractor that waits a second for each": slow,
    }
    report.table([{"Case": case, "Seconds": seconds} for case, seconds in cases.items()])
