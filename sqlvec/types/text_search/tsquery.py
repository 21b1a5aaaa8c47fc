"""tsquery, and the syntaxes that make one: its own, plain words, a phrase and a web search."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlvec import errors
from sqlvec.types.base import Type, bytes_key
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.environment import environment
from sqlvec.types.registry import register_type
from sqlvec.types.text import TEXT
from sqlvec.types.text_search.configurations import LONGEST_LEXEME, Configuration, configured
from sqlvec.types.text_search.query import (
    AND,
    MOST_DEPTH,
    NOT,
    OR,
    PHRASE,
    Lexeme,
    Node,
    Query,
    checked_distance,
    count_nodes,
    operands,
    operation,
    show,
    too_deep,
)
from sqlvec.types.text_search.tsvector import QUOTED, WEIGHTS, unquote


class _Piece(NamedTuple):
    """Part of a query, with the positions that stop words take up on either side of it."""

    node: Node | None
    before: int = 0
    after: int = 0


def _join(operator: str, pieces: Sequence[_Piece], distances: Sequence[int] = ()) -> _Piece:
    """Stop words drop out, and widen the gaps of a phrase."""
    kept = [piece for piece in pieces if piece.node]
    nodes = [piece.node for piece in kept if piece.node]
    if operator != PHRASE:
        if len(kept) > 1:
            return _Piece(operation(operator, nodes))
        return (
            kept[0] if kept else max(pieces, key=lambda piece: piece.before, default=_Piece(None))
        )
    gaps, gap = [], 0
    for piece, distance in zip(pieces, (0, *distances), strict=False):
        gap += distance + piece.before
        if piece.node:
            gaps.append(gap)
            gap = piece.after
    if not nodes:
        return _Piece(None, gap, gap)
    return _Piece(operation(PHRASE, nodes, gaps[1:]), gaps[0], gap)


def _of_words(
    words: Sequence[bytes | None], operator: str = PHRASE, weights: int = 0, prefix: bool = False
) -> _Piece:
    pieces = [_Piece(Lexeme(word, weights, prefix) if word else None) for word in words]
    return _Piece(_join(operator, pieces, [1] * len(pieces)).node)


def _negated(piece: _Piece) -> _Piece:
    return piece._replace(node=operation(NOT, [piece.node])) if piece.node else piece


_OPERAND = re.compile(
    rf"\s*+(?:{QUOTED}|(?P<bare>(?:[^\s'\\!&|()<:]|\\.)(?:[^\s\\!&|()<:]|\\.)*+))"
    r"(?::(?P<flags>[*a-dA-D]*))?",
    re.DOTALL,
)
_SYMBOLS = {
    symbol: re.compile(r"\s*" + pattern)
    for symbol, pattern in {
        OR: r"\|",
        AND: "&",
        PHRASE: "<(?:-|([0-9]+))>",
        NOT: "!",
        "(": r"\(",
        ")": r"\)",
    }.items()
}


class _Parser:
    """The syntax of tsquery input and, given a configuration for its words, of `to_tsquery`."""

    def __init__(self, text: str, configuration: Configuration | None) -> None:
        self.text, self.configuration = text, configuration
        self.at = 0

    def error(self, problem: str = "syntax error") -> errors.Error:
        hint = "For text that a user typed, use websearch_to_tsquery or plainto_tsquery."
        return errors.SqlSyntaxError(
            f'{problem} in tsquery: "{self.text}"', hint=hint if self.configuration else None
        )

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def parse(self) -> Node | None:
        if not self.text.strip():
            return None
        node = self.chain((OR, AND, PHRASE), 0).node
        if self.text[self.at :].strip():
            raise self.error()
        return node

    def chain(self, operators: tuple[str, ...], depth: int) -> _Piece:
        """Parse a chain of operators. The first of `operators` binds most loosely."""
        pieces: list[_Piece] = []
        distances: list[int] = []
        while True:
            pieces.append(self.chain(operators[1:], depth) if operators[1:] else self.term(depth))
            if not (match := self.take(_SYMBOLS[operators[0]])):
                return _join(operators[0], pieces, distances)
            if operators[0] == PHRASE:
                distances.append(checked_distance(int((match[1] or "1").lstrip("0")[:6] or 0)))

    def term(self, depth: int) -> _Piece:
        if depth > MOST_DEPTH:
            raise too_deep()
        if self.take(_SYMBOLS[NOT]):
            return _negated(self.term(depth + 1))
        if self.take(_SYMBOLS["("]):
            piece = self.chain((OR, AND, PHRASE), depth + 1)
            if not self.take(_SYMBOLS[")"]):
                raise self.error()
            return piece
        if not (match := self.take(_OPERAND)) or not (word := unquote(match)):
            raise self.error("syntax error" if self.text[self.at :].strip() else "no operand")
        flags = (match["flags"] or "").upper()
        weights = sum(1 << bit for bit, letter in enumerate(WEIGHTS) if letter in flags)
        if self.configuration:
            words = self.configuration.lexemes(word.decode())
            return _of_words(words, PHRASE, weights, "*" in flags)
        if len(word) > LONGEST_LEXEME:
            raise errors.ProgramLimitExceeded(f'word is too long in tsquery: "{self.text}"')
        return _Piece(Lexeme(word, weights, "*" in flags))


def _noticing_emptiness(root: Node | None) -> Query:
    if root is None:
        environment.get().notice("text-search query has only stop words or no lexemes, ignored")
    return Query(root)


class TsqueryType(Type):
    def parse(self, text: str) -> Query:
        return Query(_Parser(text, None).parse())

    def format(self, value: Query) -> str:
        return show(value.root) if value.root else ""

    to_python = format

    def key(self, value: Query) -> bytes:
        """Return a key that sorts smaller queries first, then by their text."""
        letters = sum(len(lexeme.word) for lexeme in operands(value.root))
        sizes = count_nodes(value.root).to_bytes(4) + letters.to_bytes(4)
        return sizes + bytes_key(self.encode(value))


TSQUERY = register_type(TsqueryType("tsquery", 3615, 3645, "U"))
register_comparisons(TSQUERY)


@configured("to_tsquery", [TEXT], TSQUERY)
def _to_tsquery(configuration: Configuration, text: str) -> Query:
    return _noticing_emptiness(_Parser(text, configuration).parse())


@configured("plainto_tsquery", [TEXT], TSQUERY)
def all_words(configuration: Configuration, text: str) -> Query:
    return _noticing_emptiness(_of_words(configuration.lexemes(text), AND).node)


@configured("phraseto_tsquery", [TEXT], TSQUERY)
def _phrase(configuration: Configuration, text: str) -> Query:
    return _noticing_emptiness(_of_words(configuration.lexemes(text)).node)


_WEB_OR = re.compile(r"[\s!&|()<]*+or(?=[^-\w]\s*\S)", re.IGNORECASE)
_WEB_TERM = re.compile(r'([-\s!&|()<]*+)(?:"([^"]*)"?|(.[^\s!&|()<":]*))', re.DOTALL)


@configured("websearch_to_tsquery", [TEXT], TSQUERY)
def _web_search(configuration: Configuration, text: str) -> Query:
    """Parse words, "phrases", `or` and `-`. No text is an error."""
    choices: list[list[_Piece]] = [[]]
    at = 0
    while term := _WEB_TERM.match(text, at):
        piece = _of_words(configuration.lexemes(term[2] or term[3] or ""))
        for _ in range(term[1].count("-")):
            piece = _negated(piece)
        choices[-1].append(piece)
        if alternative := _WEB_OR.match(text, term.end()):
            choices.append([])
        at = (alternative or term).end()
    return _noticing_emptiness(_join(OR, [_join(AND, pieces) for pieces in choices]).node)
