"""The ranks of `ranking.py`, for many tsvectors at once.

Sums are taken in the same order and rounded at the same steps, so the results are the same bits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sqlvec.types.base import Array
from sqlvec.types.text_search import ranking
from sqlvec.types.text_search.bulk_search import POSITION_BITS, Documents, changes, spans, words_of
from sqlvec.types.text_search.query import AND, NOT, PHRASE, Lexeme, Node, Query, operands
from sqlvec.types.text_search.ranking import Weights

_MOST_PAIRS = 512  # of occurrences in a row; with more, `ts_rank` does that row alone
_NEARNESS = np.array([*ranking.NEARNESS, ranking.FAR], np.float32)


def _rounds(groups: Array) -> Iterator[Array]:
    """Yield the position of each run's first item, then of its second if it has one, and so on."""
    is_first = np.append(changes(groups), True)
    at = is_first[:-1].nonzero()[0]
    while len(at):
        yield at
        at = at + 1
        at = at[~is_first[at]]


class _Found(NamedTuple):
    """The entries of some keys, by row and then by key, with an occurrence for a stripped one."""

    rows: Array
    keys: Array
    is_stripped: Array
    entries: Array  # of each occurrence
    occurrences: Array


def _find(documents: Documents, keys: list[bytes]) -> _Found:
    found = list(map(documents.entries, keys))
    rows, _, counts, stored = map(np.concatenate, zip(*found, strict=True))
    numbers = np.arange(len(keys)).repeat([len(each.rows) for each in found])
    order = rows.argsort(kind="stable")
    firsts = np.where(counts, counts.cumsum() - counts, len(stored))[order]
    sizes = np.maximum(counts[order], 1)
    occurrences = np.append(stored, ranking.UNPLACED)[spans(firsts, sizes)]
    entries = np.arange(len(rows)).repeat(sizes)
    return _Found(rows[order], numbers[order], counts[order] == 0, entries, occurrences)


def _by_frequency(weights: Weights, documents: Documents, keys: list[bytes]) -> Array:
    found = _find(documents, keys)
    heaviness = np.array(weights, np.float32)[found.occurrences & 3]
    total, counted = np.zeros((2, len(found.rows)), np.float32)
    most = np.full(len(found.rows), -1, np.float32)
    for number, at in enumerate(_rounds(found.entries), 1):
        entries, weight = found.entries[at], heaviness[at]
        total[entries] += (share := weight / np.float32(number**2))
        heavier = (weight > most[entries]).nonzero()[0]
        most[entries[heavier]], counted[entries[heavier]] = weight[heavier], share[heavier]
    frequencies = (most + total - counted).astype(float) / ranking.ZETA_2
    ranks = np.zeros(len(documents), np.float32)
    for at in _rounds(found.rows):
        ranks[found.rows[at]] = ranks[found.rows[at]] + frequencies[at]
    return ranks / np.float32(len(keys))


def _by_nearness(weights: Weights, documents: Documents, keys: list[bytes]) -> Array:
    found = _find(documents, keys)
    groups = found.rows * len(keys) + found.keys
    rows, entries, occurrences = found.rows[found.entries], found.entries, found.occurrences
    # An occurrence pairs with those of each earlier key, or of its last entry if it is a prefix.
    earlier = changes(groups[::-1])[::-1][entries].nonzero()[0]
    their_groups = groups[entries[earlier]]
    firsts = their_groups.searchsorted(rows * len(keys))
    counts = their_groups.searchsorted(groups[entries]) - firsts
    is_crowded = np.bincount(rows, counts, len(documents)) > _MOST_PAIRS
    counts[is_crowded[rows]] = 0
    these, those = np.arange(len(rows)).repeat(counts), earlier[spans(firsts, counts)]
    gaps = np.abs((occurrences[these] >> 2) - (occurrences[those] >> 2))
    kept = (gaps > 0) | found.is_stripped[entries[these]] | found.is_stripped[entries[those]]
    order = (entries[these] * len(keys) + found.keys[entries[those]]).argsort(kind="stable")
    these, those, gaps = (each[order[kept[order]]] for each in (these, those, gaps))

    heaviness = np.array(weights, np.float32)[occurrences & 3]
    nearness = _NEARNESS.take(np.where(gaps, gaps, len(_NEARNESS)), mode="clip")
    evidence = np.sqrt(heaviness[these] * heaviness[those] * nearness).astype(float)
    ranks, rows = np.full(len(documents), ranking.NO_EVIDENCE, np.float32), rows[these]
    for number, at in enumerate(_rounds(rows)):
        doubt = 1 - ranks[rows[at]].astype(float)
        ranks[rows[at]] = 1 - doubt * (1 - evidence[at]) if number else evidence[at]
    for row in is_crowded.nonzero()[0].tolist():
        ranks[row] = ranking.by_nearness(weights, documents.vectors[row], keys)
    return ranks


def _divisors(documents: Documents, normalization: int, log: np.ufunc) -> Iterator[Array]:
    def sizes() -> Array:
        return np.maximum(documents.sizes, 1)

    def lengths() -> Array:
        return np.maximum(documents.lengths, 1)

    return ranking.divisors(lengths, sizes, normalization, log, np.log2)


def rank(weights: Weights, query: Query, normalization: int, documents: Documents) -> Array:
    """Return each document's `ts_rank`."""
    measure = _by_nearness if query.derived(ranking.is_ranked_by_nearness) else _by_frequency
    ranks = measure(weights, documents, query.derived(ranking.search_keys))
    ranks[documents.is_empty] = 0
    for divisor in _divisors(documents, normalization, np.log2):
        ranks = (ranks / divisor).astype(np.float32)
    return ranks / (ranks + 1) if normalization & ranking.TO_UNIT else ranks


class _Hits:
    """Each occurrence that the query asks for, in the order of the rows and their positions."""

    def __init__(self, documents: Documents, root: Node) -> None:
        self.documents = documents
        lexemes = list(dict.fromkeys(operands(root)))
        found = list(map(documents.occurrences, lexemes))
        rows, starts, occurrences = map(np.concatenate, zip(*found, strict=True))
        # Words at one position go by weight and then by spelling, as in PostgreSQL.
        keys = (rows << POSITION_BITS | occurrences) << 24 | starts
        order = keys.argsort(kind="stable")
        is_new = changes(keys[order])  # two lexemes of a query may find the same word
        self.rows, self.occurrences = rows[order[is_new]], occurrences[order[is_new]]
        numbers = np.empty_like(order)
        numbers[order] = is_new.cumsum() - 1
        bounds = np.cumsum([len(rows) for rows, _, _ in found[:-1]], dtype=np.intp)
        self._of_lexeme = dict(zip(lexemes, np.split(numbers, bounds), strict=True))

    def extents(self, term: Node) -> tuple[Array, Array]:
        """Return the first and the last hit of each match of a lexeme or a phrase."""
        if isinstance(term, Lexeme):
            return self._of_lexeme[term], self._of_lexeme[term]
        words = words_of(term)
        chosen = zip(words, self.documents.phrase(words, term.distances), strict=True)
        hits = [self._of_lexeme[word][matched] for word, matched in chosen]
        return reduce(np.minimum, hits), reduce(np.maximum, hits)


def _reach(root: Node, size: int, extents: Callable[[Node], Sequence[Array]]) -> Array:
    """Return for each hit the first by which those from it on satisfy the query, or `size`."""
    completed: dict[Node, Array] = {}  # likewise, for each lexeme and phrase
    has_negation = False

    def advance(node: Node, at: Array, wanted: bool) -> Array:
        """Move past hits at which `node` is not yet as wanted, and stay where it is so."""
        nonlocal has_negation
        if isinstance(node, Lexeme) or node.operator == PHRASE:
            if node not in completed:
                (firsts, lasts), ends = extents(node), np.full(size, size)
                ends[firsts] = lasts
                completed[node] = np.minimum.accumulate(ends[::-1])[::-1]
            seen = completed[node]
            return np.maximum(at, seen) if wanted else np.where(at < seen, at, size)
        if node.operator == NOT:
            has_negation = True
            return advance(node.parts[0], at, not wanted)
        if (node.operator == AND) == wanted:
            return reduce(lambda at, part: advance(part, at, wanted), node.parts, at)
        return reduce(np.minimum, (advance(part, at, wanted) for part in node.parts))

    at = advance(root, np.arange(size), True)
    # Without negation, a part that has come true stays so. With it, one step can undo another.
    while has_negation and ((further := advance(root, at, True)) != at).any():
        at = further
    return at


def _covers(hits: _Hits, root: Node) -> tuple[Array, Array]:
    """Return the first and the last hit of each cover."""
    size, rows = len(hits.rows), np.append(hits.rows, -1)
    final, starts = size - 1, np.arange(size)
    lasts = _reach(root, size, hits.extents)
    backwards = _reach(root, size, lambda term: [final - end for end in hits.extents(term)[::-1]])
    firsts = final - backwards.take(final - lasts, mode="clip")
    is_open, is_cover = rows[lasts] == hits.rows, firsts >= starts
    following = np.where(is_cover, firsts, starts) + 1
    goes_on = is_open & (rows[following] == hits.rows)
    is_tried, at = np.zeros(size, bool), changes(hits.rows).nonzero()[0]
    while len(at):
        is_tried[at] = True
        at = following[at[goes_on[at]]]
    found = (is_tried & is_open & is_cover).nonzero()[0]
    return firsts[found], lasts[found]


def rank_covers(weights: Weights, query: Query, normalization: int, documents: Documents) -> Array:
    """Return each document's `ts_rank_cd`."""
    assert query.root is not None
    hits, size = _Hits(documents, query.root), len(documents)
    firsts, lasts = _covers(hits, query.root)
    rows, counts, positions = hits.rows[firsts], lasts - firsts + 1, hits.occurrences >> 2
    with np.errstate(divide="ignore"):
        inverses = (1 / np.array(weights))[hits.occurrences[spans(firsts, counts)] & 3]
    # Unlike `add.reduceat`, `bincount` adds in order.
    densities = counts / np.bincount(np.arange(len(counts)).repeat(counts), inverses)
    noise = positions[lasts] - positions[firsts] - (counts - 1)
    noise = np.where(noise >= 0, noise, (counts - 1) // 2)
    ranks: Array = np.bincount(rows, densities / (1 + noise), size).astype(float)
    ranks /= reduce(np.multiply, _divisors(documents, normalization, np.log), np.ones(1))
    if normalization & ranking.COVER_GAPS:
        gaps = np.diff((positions[firsts] + positions[lasts]) / 2)
        counted = (gaps > 0) & (rows[1:] == rows[:-1])
        closeness = np.bincount(rows[1:][counted], 1 / gaps[counted], size)
        spread = closeness.nonzero()[0]
        ranks[spread] /= np.bincount(rows, minlength=size)[spread] / closeness[spread]
    return (ranks / (ranks + 1) if normalization & ranking.TO_UNIT else ranks).astype(np.float32)
