"""Finds a query's lexemes and phrases in many tsvectors at once, with no loop over rows.

The vectors are laid end to end, and searched as one array of bytes. Only the entries that are
found get decoded. `matching.py` and `ranking.py` do the same for one vector, and for any query.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from sqlvec.limits.watch import check
from sqlvec.types.base import Array
from sqlvec.types.column import Column
from sqlvec.types.text_search.configurations import LONGEST_LEXEME
from sqlvec.types.text_search.query import AND, NOT, PHRASE, Lexeme, Node, Query, count_nodes

_FEWEST_ROWS = 32  # below which a loop over the rows is quicker
_MOST_NODES = 128  # of a query, as each takes arrays of its own
_BYTES_AT_ONCE = 1 << 23
_BYTES_FOR_A_ROW = 256  # besides its own, so that the number of rows is bounded too
_WORDS_IN_CACHE = 1 << 17
_MARGIN = b"\0\0"  # before the first vector, so that no candidate for an entry starts below 0
_PADDING = b"\xff" * (LONGEST_LEXEME + 4)  # after the last, so that any key can be compared there
POSITION_BITS = 16  # enough for any position plus any distance


class Entries(NamedTuple):
    """The entries that a lexeme finds, in the order in which they are stored."""

    rows: Array
    starts: Array  # in the text, which orders a row's entries by their words
    counts: Array  # of occurrences; 0 where positions were stripped
    occurrences: Array  # those of every entry, end to end


def spans(starts: Array, counts: Array) -> Array:
    """Return `range(start, start + count)` for each pair, end to end."""
    ends = counts.cumsum()
    places: Array = (starts + counts - ends).repeat(counts)
    places += np.arange(len(places))
    return places


def changes(keys: Array) -> Array:
    """Return a mask of the keys that differ from the one before. The first does."""
    mask = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=mask[1:])
    return mask


class Documents:
    """Some tsvectors, end to end."""

    def __init__(self, vectors: list[bytes], lengths: Array) -> None:
        self.vectors, self.is_empty = vectors, lengths == 0
        self._text = np.frombuffer(b"".join([_MARGIN, *vectors, _PADDING]), np.uint8)
        self._ends = lengths.cumsum() + len(_MARGIN)
        self._found: dict[bytes, Entries] = {}

    def __len__(self) -> int:
        return len(self.vectors)

    def entries(self, key: bytes) -> Entries:
        """Return what a `tsvector.search_key` finds."""
        if key not in self._found:
            text, starts = self._text, self._starts(key)
            first = starts + len(key) if key[-1] == 0 else self._next(0, starts + len(key)) + 1
            sizes = self._next(0xFF, first) - first
            packed = text[spans(first, sizes)]
            # Each character is an occurrence, and has one byte that does not continue another.
            leads = np.concatenate(([0], ((packed & 0xC0) != 0x80).cumsum()))
            bounds = sizes.cumsum()
            decoded = str(packed.data, "utf-8", "surrogatepass").encode(
                "utf-32-le", "surrogatepass"
            )
            self._found[key] = Entries(
                self._ends.searchsorted(starts, "right"),
                starts,
                leads[bounds] - leads[bounds - sizes],
                np.frombuffer(decoded, "<u4").astype(np.intp),
            )
        return self._found[key]

    def _starts(self, key: bytes) -> Array:
        """Return each place where `key` stands in the text."""
        check()
        text = self._text
        if len(key) < 3:
            found = [(text == key[1]).nonzero()[0] - 1]
        else:
            # Aligned 16-bit words compare fastest. One of the key's, at either alignment, leaves
            # few places; its later letters leave the fewest.
            words, found = text[: len(text) & ~1].view("<u2"), []
            offsets = 2 if len(key) > 3 else 0, 3 if len(key) > 4 else 1
            for start, at in product(range(0, len(words), _WORDS_IN_CACHE), offsets):
                part, word = words[start : start + _WORDS_IN_CACHE], key[at : at + 2]
                places = (part == int.from_bytes(word, "little")).nonzero()[0]
                found.append(2 * places + (2 * start - at))
        starts: Array = np.concatenate(found)
        starts = starts.compress(text.take(starts) == key[0])
        return np.sort(starts.compress(self._windows(starts, len(key)) == key), kind="stable")

    def _windows(self, starts: Array, width: int) -> Array:
        """Return the `width` bytes from each start on, as strings."""
        everywhere = np.ndarray(len(self._text) - width + 1, f"S{width}", self._text, 0, 1)
        windows: Array = everywhere[starts]
        return windows

    def _next(self, byte: int, places: Array) -> Array:
        """Return where `byte` first stands at or after each place."""
        found, pending, width = places.copy(), np.arange(len(places)), 8
        while len(pending):
            is_there = self._windows(found[pending], width).view(np.uint8) == byte
            steps = is_there.reshape(-1, width).argmax(axis=1)
            missing = (~is_there[np.arange(0, len(is_there), width) + steps]).nonzero()[0]
            steps[missing] = width
            found[pending] += steps
            pending, width = pending[missing], min(4 * width, len(_PADDING))
        return found

    def _count_in_rows(self, mask: Array) -> Array:
        counts: Array = np.diff(mask.nonzero()[0].searchsorted(self._ends), prepend=0)
        return counts

    @cached_property
    def sizes(self) -> Array:
        """Each vector's `tsvector.size`."""
        return self._count_in_rows(self._text == 0xFF)

    @cached_property
    def lengths(self) -> Array:
        """Each vector's `tsvector.length`."""
        text = self._text
        is_mark, is_zero = text == 0xFF, text == 0
        in_word = np.logical_xor.accumulate(is_mark | is_zero)  # the margin has two zeros
        counts = ~(in_word | is_zero) & ((text & 0xC0) != 0x80)
        counts[:-1] |= is_zero[:-1] & is_mark[1:]  # a word without positions
        counts[: len(_MARGIN)] = False
        return self._count_in_rows(counts)

    def occurrences(self, lexeme: Lexeme) -> tuple[Array, Array, Array]:
        """Return the row, the entry's start and the value of each one that `lexeme` allows."""
        found = self.entries(lexeme.key)
        columns = *(part.repeat(found.counts) for part in found[:2]), found.occurrences
        kept = (
            (lexeme.weights >> (found.occurrences & 3)) & 1 == 1 if lexeme.weights else slice(None)
        )
        return columns[0][kept], columns[1][kept], columns[2][kept]

    def phrase(self, words: Sequence[Lexeme], distances: Sequence[int]) -> list[Array]:
        """Return for each word which of its `occurrences` it has in each match of a phrase."""
        places = [
            rows << POSITION_BITS | found >> 2 for rows, _, found in map(self.occurrences, words)
        ]
        chosen, at = [np.arange(len(places[0]))], places[0]
        for following, distance in zip(places[1:], distances, strict=True):
            at = at + distance
            index = following.searchsorted(at)
            is_there = np.append(following, -1)[index] == at
            chosen, at = [each[is_there] for each in (*chosen, index)], at[is_there]
        return chosen

    def satisfy(self, node: Node) -> Array:
        """Return a mask of the vectors that match a query."""
        mask = np.zeros(len(self), bool)
        if isinstance(node, Lexeme) and not node.weights:
            mask[self._ends.searchsorted(self._starts(node.key), "right")] = True
        elif isinstance(node, Lexeme):
            found = self.entries(node.key)
            mask[found.rows[found.counts == 0]] = True
            mask[self.occurrences(node)[0]] = True
        elif node.operator == PHRASE:
            words = words_of(node)
            mask[self.occurrences(words[0])[0][self.phrase(words, node.distances)[0]]] = True
        elif node.operator == NOT:
            mask = ~self.satisfy(node.parts[0])
        else:
            combine = np.logical_and if node.operator == AND else np.logical_or
            mask = combine.reduce([self.satisfy(part) for part in node.parts])
        return mask


def words_of(node: Node) -> list[Lexeme]:
    """Return the parts of a phrase that are whole words."""
    parts = [node] if isinstance(node, Lexeme) else node.parts
    return [part for part in parts if isinstance(part, Lexeme) and not part.prefix]


def _has_plain_phrases(node: Node) -> bool:
    if isinstance(node, Lexeme):
        return True
    if node.operator == PHRASE:
        return len(words_of(node)) == len(node.parts)
    return all(map(_has_plain_phrases, node.parts))


def _is_scannable(root: Node) -> bool:
    return count_nodes(root) <= _MOST_NODES and _has_plain_phrases(root)


def _pieces(vectors: list[bytes]) -> Iterator[Documents]:
    lengths = np.fromiter(map(len, vectors), np.intp, len(vectors))
    cuts = changes((lengths + _BYTES_FOR_A_ROW).cumsum() // _BYTES_AT_ONCE).nonzero()[0].tolist()
    for start, stop in pairwise([*cuts, len(vectors)]):
        yield Documents(vectors[start:stop], lengths[start:stop])


def scan(vectors: Column, query: Query, compute: Callable[[Documents], Array]) -> Column | None:
    """Compute a value for each vector, or return None if they are better done one by one.

    That is so for a few rows, and for a phrase of anything but whole words.
    """
    if len(vectors) < _FEWEST_ROWS or query.root is None or not query.derived(_is_scannable):
        return None
    return Column(np.concatenate([*map(compute, _pieces(vectors.tolist()))]))
