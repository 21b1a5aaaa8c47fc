"""Applications for the `everyday` suite: a schema, seeded rows and the statements they send."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from benchmarks.targets import Target

DIMENSIONS = 384
CALLS = 300  # different arguments for each statement
_START = datetime(2026, 1, 1, tzinfo=UTC)
_WORDS = 5000


class Work(NamedTuple):
    """One thing that an application does. `run(cursor, *values)` does it and returns any rows."""

    name: str
    run: Callable
    arguments: Sequence[tuple]
    targets: tuple[Target, Target] | None = None  # in process, and over the wire
    is_approximate: bool = False  # if so, the first column identifies a row


class Cliff(NamedTuple):
    """A fast statement, and the same with one small change."""

    change: str
    plain: Work
    changed: Work


class Application(NamedTuple):
    name: str
    tables: str  # the statements that make them
    rows: dict[str, list[tuple]]  # by table, with its columns in brackets
    indexes: str
    reads: list[Work]
    writes: list[Work]
    cliffs: list[Cliff]


def statement(name, sql, arguments, targets=None, is_approximate=False):
    """Return the work of one statement that gives rows."""

    def run(cursor, *values):
        return cursor.execute(sql, values).fetchall()

    return Work(name, run, arguments, targets, is_approximate)


def variations(sql, arguments, changed, is_approximate=False):
    """Return a cliff for each of the `changed` statements, which may bring their own arguments."""
    plain = statement("", sql, arguments, None, is_approximate)
    return [
        Cliff(change, plain, statement("", other, *(own or [arguments]), None, is_approximate))
        for change, (other, *own) in changed.items()
    ]


class Maker:
    """Seeded synthetic values. Vectors lie in clusters of few dimensions, as embeddings do."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self._centres = self.random.normal(size=(200, 24))
        self._basis = self.random.normal(size=(24, DIMENSIONS)) / 24**0.5
        letters = self.random.choice(list("bcdfghjklmnpqrtvwz"), (_WORDS, 6))
        self._words = np.array(["".join(word) for word in letters])
        weights = 1 / np.arange(20, _WORDS + 20)  # Zipf's law, less the stop words
        self._weights = weights / weights.sum()

    def picks(self, size, count=CALLS):
        return self.random.integers(size, size=count).tolist()

    def vectors(self, count):
        """Return vectors of unit length, as lists."""
        latent = self._centres[self.picks(200, count)] + self.random.normal(0, 0.7, (count, 24))
        made = latent @ self._basis + self.random.normal(0, 0.2, (count, DIMENSIONS))
        return (made / np.linalg.norm(made, axis=1, keepdims=True)).round(7).tolist()

    def vector_texts(self, count):
        sizes = [min(count - start, 1000) for start in range(0, count, 1000)]
        return [str(vector).replace(" ", "") for size in sizes for vector in self.vectors(size)]

    def texts(self, count, words):
        return list(map(" ".join, self.random.choice(self._words, (count, words), p=self._weights)))


def moment(seconds):
    return _START + timedelta(seconds=seconds)
