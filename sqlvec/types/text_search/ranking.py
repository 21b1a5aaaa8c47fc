"""`ts_rank`, by the frequency and nearness of a query's lexemes, and `ts_rank_cd`, by covers.

Steps are rounded to float32 where PostgreSQL's are, so that ties and orders come out the same.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise, product
from typing import Any

from sqlvec.types.floats import FLOAT4
from sqlvec.types.text_search import tsvector
from sqlvec.types.text_search.matching import holds
from sqlvec.types.text_search.query import AND, PHRASE, Lexeme, Node, Operation, Query, operands
from sqlvec.types.text_search.tsvector import LAST_POSITION, unpack

Weights = tuple[float, ...]  # of D, C, B and A

# The bits of the normalization argument.
_LOG_LENGTH, _LENGTH, COVER_GAPS, _LEXEMES, _LOG_LEXEMES, TO_UNIT = 1, 2, 4, 8, 16, 32


_single = FLOAT4.nearest
DEFAULT_WEIGHTS = tuple(map(_single, (0.1, 0.2, 0.4, 1.0)))
ZETA_2 = 1.64493406685  # the sum of 1 / n**2, which no run of occurrences can exceed
NEARNESS = [_single(1 / (1.005 + 0.05 * math.exp(gap / 1.5 - 2))) for gap in range(101)]
FAR, NO_EVIDENCE = _single(1e-30), _single(1e-20)
UNPLACED = (tsvector.occurrence(LAST_POSITION),)  # stands in where positions were stripped


def search_keys(root: Node) -> list[bytes]:
    by_word = {lexeme.word: lexeme.key for lexeme in operands(root)}
    return [by_word[word] for word in sorted(by_word)]


@lru_cache(1 << 14)
def _frequency(weights: Weights, packed: bytes) -> float:
    """Weigh a lexeme's occurrences.

    The nth occurrence counts for 1 / n**2 of its weight, but the heaviest counts in full.
    """
    heaviness = [weights[found & 3] for found in unpack(packed) or UNPLACED]
    total = 0.0
    for number, weight in enumerate(heaviness, 1):
        total = _single(total + _single(weight / number**2))
    most = max(heaviness)
    counted = _single(most / (heaviness.index(most) + 1) ** 2)
    return _single(_single(most + total) - counted) / ZETA_2


def _by_frequency(weights: Weights, vector: bytes, keys: list[bytes]) -> float:
    rank = 0.0
    for key in keys:
        for _, packed in tsvector.find(vector, key):
            rank = _single(rank + _frequency(weights, packed))
    return _single(rank / len(keys))


def by_nearness(weights: Weights, vector: bytes, keys: list[bytes]) -> float:
    """Rank by taking each pair of occurrences of different lexemes as independent evidence."""
    rank = None
    earlier: list[Iterable[int]] = []
    for key in keys:
        entries = [unpack(packed) or UNPLACED for _, packed in tsvector.find(vector, key)]
        for these in entries:
            for those in earlier:
                is_unplaced = these is UNPLACED or those is UNPLACED
                for this, that in product(these, those):
                    gap = abs((this >> 2) - (that >> 2))
                    if gap or is_unplaced:
                        part = _evidence(weights[this & 3], weights[that & 3], min(gap or 101, 101))
                        rank = part if rank is None else _single(1 - (1 - rank) * (1 - part))
        earlier += entries[-1:]
    return NO_EVIDENCE if rank is None else rank


@lru_cache(1 << 12)
def _evidence(weight: float, other_weight: float, gap: int) -> float:
    nearness = NEARNESS[gap] if gap < len(NEARNESS) else FAR
    return _single(math.sqrt(_single(_single(weight * other_weight) * nearness)))


def is_ranked_by_nearness(root: Node) -> bool:
    is_conjunction = isinstance(root, Operation) and root.operator in (AND, PHRASE)
    return is_conjunction and len(search_keys(root)) > 1


def rank(weights: Weights, query: Query, normalization: int, vector: bytes) -> float:
    """Return the `ts_rank` of a vector for a query, neither of which is empty."""
    measure = by_nearness if query.derived(is_ranked_by_nearness) else _by_frequency
    rank = measure(weights, vector, query.derived(search_keys))
    if not normalization:
        return rank
    for divisor in _divisors(vector, normalization, math.log2):
        rank = _single(rank / divisor)
    return _single(rank / _single(rank + 1)) if normalization & TO_UNIT else rank


def divisors(
    length: Callable[[], Any],
    size: Callable[[], Any],
    normalization: int,
    log: Callable[[Any], Any],
    log2: Callable[[Any], Any],
) -> Iterator[Any]:
    """Yield what a rank is divided by, as numbers or as arrays of them."""
    if normalization & _LOG_LENGTH:
        yield log(length() + 1)
    if normalization & _LENGTH:
        yield length()
    if normalization & _LEXEMES:
        yield size()
    if normalization & _LOG_LEXEMES:
        yield log2(size() + 1)


def _divisors(vector: bytes, normalization: int, log: Callable[[float], float]) -> Iterator[float]:
    length, size = partial(tsvector.length, vector), partial(tsvector.size, vector)
    return divisors(length, size, normalization, log, math.log2)


# An occurrence in the document, and a bit for each of the query's lexemes that it satisfies.
_Hit = tuple[int, int]


class _CoverFinder:
    """Finds each shortest stretch of a document that satisfies a query."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.bits = {lexeme: 1 << n for n, lexeme in enumerate(dict.fromkeys(operands(root)))}
        self.reach = self._reach_by_position if _has_phrase(root) else self._reach_by_presence
        self.is_enough = lru_cache(1 << 10)(self._is_enough)

    def _hits(self, vector: bytes) -> list[_Hit]:
        hits: defaultdict[tuple[int, bytes], int] = defaultdict(int)
        for lexeme, bit in self.bits.items():
            for word, packed in tsvector.find(vector, lexeme.key):
                for found in filter(lexeme.allows, unpack(packed)):
                    hits[found, word] |= bit
        return [(key[0], hits[key]) for key in sorted(hits)]

    def _is_enough(self, seen: int) -> bool:
        return holds(self.root, lambda lexeme: [1] if seen & self.bits[lexeme] else [])

    def _reach_by_presence(self, hits: list[_Hit], indexes: range) -> int | None:
        """Return the first of `indexes` by which the hits met so far satisfy the query."""
        seen = 0
        for index in indexes:
            seen |= hits[index][1]
            if self.is_enough(seen):
                return index
        return None

    def _reach_by_position(self, hits: list[_Hit], indexes: range) -> int | None:
        seen: dict[Lexeme, list[int]] = {lexeme: [] for lexeme in self.bits}
        for index in indexes:
            found, bits = hits[index]
            for lexeme, bit in self.bits.items():
                if bits & bit:
                    seen[lexeme].append(found >> 2)
            if holds(self.root, seen.__getitem__):
                return index
        return None

    def covers(self, vector: bytes) -> Iterator[list[int]]:
        """Yield the occurrences in each cover."""
        hits, start = self._hits(vector), 0
        while (last := self.reach(hits, range(start, len(hits)))) is not None:
            first = self.reach(hits, range(last, start - 1, -1))
            if first is not None:
                yield [found for found, _ in hits[first : last + 1]]
            start = (start if first is None else first) + 1


def _has_phrase(node: Node) -> bool:
    if isinstance(node, Lexeme):
        return False
    return node.operator == PHRASE or any(map(_has_phrase, node.parts))


def rank_covers(weights: Weights, query: Query, normalization: int, vector: bytes) -> float:
    """Return the `ts_rank_cd` of a vector for a query, neither of which is empty."""
    rank, centres = 0.0, []
    for cover in query.derived(_CoverFinder).covers(vector):
        first, last, steps = cover[0] >> 2, cover[-1] >> 2, len(cover) - 1
        inverses = sum(1 / w if (w := weights[found & 3]) else math.inf for found in cover)
        noise = last - first - steps if last - first >= steps else steps // 2
        rank += len(cover) / inverses / (1 + noise)
        centres.append((first + last) / 2)
    if normalization:
        rank /= math.prod(_divisors(vector, normalization, math.log))
    if normalization & COVER_GAPS:
        closeness = sum(1 / (b - a) for a, b in pairwise(centres) if b > a)
        rank /= len(centres) / closeness if closeness else 1
    return _single(rank / (rank + 1) if normalization & TO_UNIT else rank)
