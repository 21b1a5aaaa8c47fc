"""`ts_headline`: the stretches of a document that show best why it matches, with words marked."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.types.integers import INT4
from sqlvec.types.json import JSON, JSONB, Jsonb, tree
from sqlvec.types.text import TEXT
from sqlvec.types.text_search.configurations import (
    Configuration,
    configured,
    has_position,
    is_too_long,
)
from sqlvec.types.text_search.matching import Locate, Places, holds, places
from sqlvec.types.text_search.query import AND, NOT, PHRASE, Lexeme, Node, Query, operands
from sqlvec.types.text_search.tokens import Kind, tokenize
from sqlvec.types.text_search.tsquery import TSQUERY
from sqlvec.types.text_search.tsvector import LAST_POSITION, search_key

_WHOLES = {Kind.URL, Kind.COMPOUND, Kind.MIXED_COMPOUND}  # their parts are shown instead
_UNCOUNTED = {Kind.BLANK, Kind.TAG, *_WHOLES}
_POOR_ENDS = {Kind.NUMBER, Kind.MARKUP, *_UNCOUNTED}


@dataclass(frozen=True, slots=True)
class _Options:
    max_words: int = 35
    min_words: int = 15
    short_word: int = 3
    max_fragments: int = 0
    start_sel: str = "<b>"
    stop_sel: str = "</b>"
    fragment_delimiter: str = " ... "
    highlight_all: bool = False


_OPTION_FIELDS = {field.name.replace("_", ""): field for field in fields(_Options)}
_OPTION = re.compile(
    r"""[\s,]*+(?:"(?P<quoted>[^"]*)"|(?P<name>[^\s=]+))\s*=\s*(?:
        E?'(?P<single>(?:[^']|'')*+)' | "(?P<double>(?:[^"]|"")*+)" | (?P<bare>[^\s'"][^\s,]*)
    )""",
    re.VERBOSE,
)


@lru_cache(64)
def _read_options(text: str) -> _Options:
    given: dict[str, Any] = {}
    at = 0
    while match := _OPTION.match(text, at):
        at, name = match.end(), match["name"] or match["quoted"]
        single = (match["single"] or "").replace("''", "'").replace("\\\\", "\\")
        value = match["bare"] or single or (match["double"] or "").replace('""', '"')
        if (field := _OPTION_FIELDS.get(name.lower())) is None:
            raise errors.InvalidParameterValue(f'unrecognized headline parameter: "{name}"')
        if field.type is bool:
            given[field.name] = value.lower() in ("1", "on", "true", "t", "y", "yes")
        else:
            given[field.name] = INT4.parse(value) if field.type is int else value
    if text[at:].replace(",", "").strip():
        raise errors.SqlSyntaxError(f'invalid parameter list format: "{text}"')
    options = _Options(**given)
    rules = {
        "MinWords must be less than MaxWords": options.min_words < options.max_words,
        "MinWords must be positive": options.min_words > 0,
        "ShortWord must be >= 0": options.short_word >= 0,
        "MaxFragments must be >= 0": options.max_fragments >= 0,
    }
    for message, is_met in rules.items():
        if not is_met and not options.highlight_all:
            raise errors.InvalidParameterValue(message)
    return options


class _Word(NamedTuple):
    """A token. One that matches several of the query's lexemes has a silent copy for each."""

    kind: Kind
    text: str
    position: int = 0
    lexeme: Lexeme | None = None
    is_copy: bool = False


def _required_places(node: Node, locate: Locate) -> list[Places] | None:
    """Return sets of places, one from each of which a match needs, or None if there is no match."""
    if isinstance(node, Lexeme) or node.operator == PHRASE:
        found = places(node, locate)
        return None if not found else [] if found.negated else [found]
    parts = [_required_places(part, locate) for part in node.parts]
    matched = [part for part in parts if part is not None]
    if node.operator == NOT:
        return None if matched else []
    if node.operator == AND:
        return [found for part in matched for found in part] if None not in parts else None
    required: list[Places] = []
    for part in matched:
        either = {
            Places(a.ends | b.ends, False, max(a.width, b.width)) for a in required for b in part
        }
        required = list(either) or required or part
    return required if matched else None


class _Document:
    """A text, cut into words for a headline.

    Stretches are ranges of `words`, with both ends included.
    """

    def __init__(
        self, configuration: Configuration, text: str, query: Query, options: _Options
    ) -> None:
        self.root, self.options = query.root, options
        self.words = list(self._read(configuration, text, operands(query.root)))
        self.matched = [index for index, word in enumerate(self.words) if word.lexeme]

    @staticmethod
    def _read(configuration: Configuration, text: str, lexemes: list[Lexeme]) -> Iterator[_Word]:
        position = 0
        for token in tokenize(text):
            found = []
            if has_position(token):
                position = min(position + 1, LAST_POSITION)
                if word := configuration.normalize(token):
                    key = search_key(word, prefix=False)
                    found = [lexeme for lexeme in lexemes if key.startswith(lexeme.key)]
            for number, lexeme in enumerate(found):
                yield _Word(*token, position, lexeme, number > 0)
            if not found and not is_too_long(token):
                yield _Word(*token)

    def is_counted(self, index: int) -> bool:
        return self.words[index].kind not in _UNCOUNTED

    def is_hit(self, index: int) -> bool:
        return self.words[index].lexeme is not None and not self.words[index].is_copy

    def is_poor_end(self, index: int) -> bool:
        word = self.words[index]
        is_short = len(word.text.encode()) <= self.options.short_word
        return (word.kind in _POOR_ENDS or is_short) and not self.is_hit(index)

    def locator(self, matched: list[int]) -> Locate:
        positions: defaultdict[Lexeme | None, list[int]] = defaultdict(list)
        for index in matched:
            positions[self.words[index].lexeme].append(self.words[index].position)
        return positions.__getitem__

    def covers(self) -> Iterator[tuple[int, int]]:
        """Yield each shortest stretch that satisfies the query."""
        if not self.root or not (found := _required_places(self.root, self.locator(self.matched))):
            return
        required = [(sorted(each.ends), each.width) for each in found]
        positions = [self.words[index].position for index in self.matched]
        start = 0
        while all(ends[-1] - width >= start for ends, width in required):
            end = max(ends[bisect_left(ends, start + width)] for ends, width in required)
            start = max(start, min(ends[bisect_right(ends, end) - 1] - w for ends, w in required))
            inside = self.matched[bisect_left(positions, start) : bisect_right(positions, end)]
            if inside and holds(self.root, self.locator(inside)):
                yield inside[0], inside[-1]
            start += 1

    def advance(self, first: int, last: int, most: int) -> tuple[int, int]:
        """Return the index after `most` counted words or after `last`, and the count."""
        index, count = first, 0
        while index <= last and count < most:
            count += self.is_counted(index)
            index += 1
        return index, count

    def hits(self, first: int, last: int) -> int:
        inside = self.matched[bisect_left(self.matched, first) : bisect_right(self.matched, last)]
        return sum(map(self.is_hit, inside))

    def opening(self) -> tuple[int, int]:
        return 0, self.advance(0, len(self.words) - 1, self.options.min_words)[0] - 1

    def fit(self, first: int, last: int) -> tuple[int, int]:
        """Return a cover, lengthened or cut to between MinWords and MaxWords and to end well."""
        fewest, most = self.options.min_words, self.options.max_words
        after, count = self.advance(first, last, most)
        end = after - 1
        if count >= most:
            index = min(after, last)
            while count > fewest and self.is_poor_end(index):
                count -= self.is_counted(index)
                end = index = index - 1
            return first, end

        def is_enough(index: int) -> bool:
            return count >= most or (count >= fewest and not self.is_poor_end(index))

        while not is_enough(end) and end + 1 < len(self.words):
            end += 1
            count += self.is_counted(end)
        is_short = count < fewest
        while is_short and first > 0:
            first -= 1
            count += self.is_counted(first)
            is_short = not is_enough(first)
        return first, end

    def best_stretch(self) -> tuple[int, int]:
        """Choose the stretch to show.

        It prefers a whole cover, then the most hits, then a good end, then the earliest.
        """
        scores: dict[tuple[int, int], tuple[bool, int, bool]] = {}
        for first, last in self.covers():
            start, end = stretch = self.fit(first, last)
            score = (end >= last, self.hits(start, end), not self.is_poor_end(end))
            scores[stretch] = max(score, scores.get(stretch, score))
        return max(scores, key=scores.__getitem__) if scores else self.opening()

    def pieces(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield covers, cut to MaxWords and to end in hits, with their counts of hits and words."""
        for first, last in self.covers():
            while first <= last:
                first = next(filter(self.is_hit, range(first, last + 1)), last)
                after, count = self.advance(first, last, self.options.max_words)
                end = min(after, last)
                while after < last and end > first and not self.is_hit(end):
                    count -= self.is_counted(end)
                    end -= 1
                yield first, end, self.hits(first, after - 1), count
                first = end + 1

    def widen(self, edge: int, step: int, room: int, shown: set[int]) -> tuple[int, int]:
        """Move a fragment's edge out by up to `room` words to a good end.

        The result is that edge and the room used.
        """
        index, used = edge, 0
        while 0 <= index + step < len(self.words) and used < room and index + step not in shown:
            index += step
            used += self.is_counted(index)
        while index != edge and self.is_poor_end(index):
            used -= self.is_counted(index)
            index -= step
        return index, used

    def fragments(self) -> set[int]:
        shown: set[int] = set()
        pieces = sorted(self.pieces(), key=lambda piece: (-piece[2], piece[3]))
        for _ in range(self.options.max_fragments):
            if not pieces:
                break
            first, last, _, count = pieces[0]
            room = self.options.max_words - count
            first, used = self.widen(first, -1, room // 2, shown)
            last, _ = self.widen(last, 1, room - used, shown)
            shown.update(range(first, last + 1))
            pieces = [piece for piece in pieces if piece[1] < first or piece[0] > last]
        return shown or set(range(self.opening()[1] + 1))

    def show(self, word: _Word) -> str:
        if word.kind is Kind.TAG and not self.options.highlight_all:
            return " "
        if word.kind in _WHOLES:
            return ""
        return (
            self.options.start_sel + word.text + self.options.stop_sel if word.lexeme else word.text
        )

    def headline(self) -> str:
        shown: Container[int]
        if self.options.max_fragments:
            shown = self.fragments()
        elif self.options.highlight_all:
            shown = range(len(self.words))
        else:
            first, last = self.best_stretch()
            shown = range(first, last + 1)
        originals = (index for index, word in enumerate(self.words) if not word.is_copy)
        return self.options.fragment_delimiter.join(
            "".join(self.show(self.words[index]) for index in run)
            for is_shown, run in groupby(originals, shown.__contains__)
            if is_shown
        )


@configured("ts_headline", [TEXT, TSQUERY], TEXT)
@configured("ts_headline", [TEXT, TSQUERY, TEXT], TEXT)
def _headline(configuration: Configuration, text: str, query: Query, options: str = "") -> str:
    return _Document(configuration, text, query, _read_options(options)).headline()


def _with_headlines(node: tree.Tree, configuration: Configuration, *arguments: Any) -> tree.Tree:
    if isinstance(node, dict):
        return {key: _with_headlines(item, configuration, *arguments) for key, item in node.items()}
    if isinstance(node, list):
        return [_with_headlines(item, configuration, *arguments) for item in node]
    return _headline(configuration, node, *arguments) if isinstance(node, str) else node


@configured("ts_headline", [JSONB, TSQUERY], JSONB)
@configured("ts_headline", [JSONB, TSQUERY, TEXT], JSONB)
def _jsonb_headlines(configuration: Configuration, document: Jsonb, *arguments: Any) -> Jsonb:
    return Jsonb(_with_headlines(document.root, configuration, *arguments))


@configured("ts_headline", [JSON, TSQUERY], JSON)
@configured("ts_headline", [JSON, TSQUERY, TEXT], JSON)
def _json_headlines(configuration: Configuration, document: str, *arguments: Any) -> str:
    return tree.compact(_with_headlines(tree.load(document), configuration, *arguments)).decode()
