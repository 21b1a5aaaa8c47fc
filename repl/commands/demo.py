"""Search the docstrings of Python's standard library."""

import math
import re
import statistics
import sysconfig
import textwrap
import time
import zlib
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import sqlvec
from sqlvec.repl.grid import Grid
from sqlvec.repl.render import warn

_MOST_ROWS, _DIMENSIONS, _BUCKETS, _TIMED_RUNS = 20_000, 256, 2**15, 200
_SKIPPED = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}
# Many times quicker than `ast`, and no module is imported.
_DOCSTRING = re.compile(
    r'^( *)(?:async )?(def|class) (\w+)[^:]{0,400}:\s*r?"""(.*?)"""', re.MULTILINE | re.DOTALL
)
_SEARCHES = (
    ("narrow", "module", "json", "turn a string into a Python object"),
    ("broad", "kind", "method", "wait until another thread releases the lock"),
)


class Passage(NamedTuple):
    module: str
    kind: str
    name: str
    body: str


def read_passages(library: Path) -> Iterator[Passage]:
    """Yield each distinct paragraph of prose in the docstrings under `library`."""
    seen = set()
    for top in sorted(set(library.iterdir()) - {library / name for name in _SKIPPED}):
        for path in sorted(top.rglob("*.py")) if top.is_dir() else [top]:
            if path.suffix != ".py" or _SKIPPED.intersection(path.relative_to(library).parts):
                continue
            source = path.read_text(encoding="utf-8", errors="replace")
            for indent, keyword, name, docstring in _DOCSTRING.findall(source):
                kind = "class" if keyword == "class" else "method" if indent else "function"
                for paragraph in re.split(r"\n\s*\n", docstring):
                    body = " ".join(paragraph.split())
                    if body[:1].isalpha() and len(_words(body)) >= 3 and body not in seen:
                        seen.add(body)
                        yield Passage(top.stem, kind, name, body)


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z]{2,}", text.lower())}


class WordVectors:
    """A toy embedding model.

    Each word is hashed to a random direction. A text is their sum, rare words counting most.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        counts = Counter(word for text in texts for word in _words(text))
        self._weights = {word: math.log(1 + len(texts) / n) for word, n in counts.items()}
        random = np.random.default_rng(0)
        self._directions = random.standard_normal((_BUCKETS, _DIMENSIONS), dtype=np.float32)

    def embed(self, text: str) -> NDArray[np.float32]:
        words = sorted(_words(text))
        weights = np.array([self._weights.get(word, 1.0) for word in words], np.float32)
        vector: NDArray[np.float32]
        vector = weights @ self._directions[[zlib.crc32(w.encode()) % _BUCKETS for w in words]]
        return vector


@contextmanager
def _timed(step: str) -> Iterator[None]:
    print(step, end="", flush=True)
    start = time.perf_counter()
    yield
    print(f"  -- {time.perf_counter() - start:.2f} s")


def add_arguments(parser: ArgumentParser) -> None:
    """Add nothing, since the demo takes no arguments."""


def run(arguments: Namespace) -> int:
    library = Path(sysconfig.get_path("stdlib"))
    with _timed("-- Reading the docstrings of Python's standard library"):
        passages = list(islice(read_passages(library), _MOST_ROWS))
    if not passages:
        warn(f"sqlvec: the demo needs the standard library's source, and {library} has none")
        return 1
    with _timed(f"-- Hashing the words of {len(passages):,} paragraphs into vectors"):
        model = WordVectors([passage.body for passage in passages])
        embeddings = np.stack([model.embed(passage.body) for passage in passages])
    with (
        TemporaryDirectory(prefix="sqlvec-demo-") as folder,
        sqlvec.connect(Path(folder, "demo.db"), autocommit=True) as db,
    ):
        _load(db, passages, embeddings)
        for breadth, column, value, question in _SEARCHES:
            matching = sum(getattr(passage, column) == value for passage in passages)
            print(f"\n-- A {breadth} filter: {matching / len(passages):.1%} of the rows match.")
            _search(db, column, value, question, model)
    print("\n-- The demo's database is gone. Start your own with: sqlvec notes.db")
    return 0


def _load(db: sqlvec.Connection, passages: list[Passage], embeddings: NDArray[np.float32]) -> None:
    table = (
        "CREATE TABLE docs (id bigserial PRIMARY KEY, module text, kind text, name text,\n"
        f"                   body text, embedding vector({_DIMENSIONS}));"
    )
    print(f"\n{table}")
    db.execute(table)
    with _timed('db.load("docs", columns)'):
        columns = dict(zip(Passage._fields, map(list, zip(*passages, strict=True)), strict=True))
        db.load("docs", {**columns, "embedding": embeddings})
    print("-- The first run on a machine also compiles the index's kernels, once.")
    for sql in (
        "CREATE INDEX ON docs USING hnsw (embedding vector_cosine_ops);",
        "CREATE INDEX ON docs (module);",
    ):
        with _timed(sql):
            db.execute(sql)


def _search(
    db: sqlvec.Connection, column: str, value: str, question: str, model: WordVectors
) -> None:
    sql = f"SELECT name, body FROM docs ORDER BY cosine(embedding, ?) LIMIT 10 WHERE {column} = ?"
    parameters = (model.embed(question), value)
    print(f"{sql};\n-- with the vector of {question!r}, and {value!r}\n")
    rows = [
        (name, textwrap.shorten(body, 72, placeholder="..."))
        for name, body in db.execute(sql, parameters)
    ]
    print(*Grid(("name", "body"), rows).table(), sep="\n")
    seconds = []
    for _ in range(_TIMED_RUNS):
        start = time.perf_counter()
        db.execute(sql, parameters).fetchall()
        seconds.append(time.perf_counter() - start)
    print("\nEXPLAIN ANALYZE ...")
    for (line,) in db.execute(f"EXPLAIN ANALYZE {sql}", parameters):
        print(f"  {line}")
    print(f"\n-- {statistics.median(seconds) * 1000:.3f} ms a query (median of {_TIMED_RUNS} runs)")
