"""sqlglot's tokenizer, which finds the words, strings and comments."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import ClassVar, NamedTuple

import msgspec
from sqlglot import tokenizer_core as glot
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import TokenType


class _Tokenizer(Postgres.Tokenizer):
    KEYWORDS: ClassVar[dict[str, TokenType]] = {}
    COMMANDS: ClassVar[set[TokenType]] = set()
    UNICODE_IDENTIFIERS: ClassVar[list[str | tuple[str, str]]] = []


# sqlglot gives every dialect the comments of Jinja templates.
_Tokenizer._COMMENTS.pop("{#", None)

_DIALECT = Postgres()
_LONG = 50_000  # characters
# What may be a list of at least 64 plain numbers in brackets. `is_number_list` says if it is.
NUMBER_LIST = r"\[(?:[-+0-9.eE \t\r\n]{1,40}+,){63}+[-+0-9.eE, \t\r\n]{1,1000000}+\]"
_read_json = msgspec.json.Decoder(msgspec.Raw).decode
_OPENING = re.compile(r"""['"]|--|/\*|\$(?:[^\W\d]\w*)?\$""" + f"|{NUMBER_LIST}")
_CLOSINGS = {"--": "\n", "/*": "*/"}
# Bounded, so that a statement can be stopped between matches.
_ESCAPED = re.compile(r"(?:[^'\\]++|''|\\.){1,100000}+", re.DOTALL)
_PLAIN = re.compile(r"(?:[^']++|''){1,100000}+")


class Scanned(NamedTuple):
    tokens: list[glot.Token]
    is_complete: bool  # or a string or comment was left open
    lists: dict[int, int]  # from the start to the end of each list of numbers that has no tokens


def is_number_list(text: str) -> bool:
    """Tell whether what `NUMBER_LIST` matched is numbers, spelled as JSON allows too."""
    try:
        return bool(_read_json(text))
    except msgspec.DecodeError:
        return False


def scan(sql: str) -> Scanned:
    """Return sqlglot's tokens.

    It takes up to a microsecond for each character, so it is shown long strings and lists empty.
    """
    bodies = _long_bodies(sql) if len(sql) > _LONG or "[" in sql else []
    return (bodies and _without(sql, bodies)) or Scanned(*_tokenize(sql), {})


def _tokenize(sql: str) -> tuple[list[glot.Token], bool]:
    tokenizer = _Tokenizer(_DIALECT)
    try:
        return tokenizer.tokenize(sql), True
    except TokenError:
        return tokenizer.tokens, False


def _long_bodies(sql: str) -> list[tuple[int, int, int]]:
    """Guess where each long string or list opens, and where its text starts and stops."""
    bodies, position = [], 0
    while opening := _OPENING.search(sql, position):
        quote, (first, start) = opening[0], opening.span()
        if quote[0] == "[":
            bodies += [(first, first + 1, start - 1)] if is_number_list(quote) else []
            position = start
            continue
        prefix = sql[max(first - 1, 0) : first].lower()
        stop, closing = start, _CLOSINGS.get(quote, quote)
        if quote == "'" and prefix != "e":
            stop = max(sql.find(quote, start), start)  # many times quicker than the pattern
        while quote == "'" and (part := (_ESCAPED if prefix == "e" else _PLAIN).match(sql, stop)):
            stop = part.end()
        if (stop := sql.find(closing, stop)) < 0:
            break
        if stop - start > _LONG and quote[0] in "'$" and prefix not in ("b", "x"):
            bodies.append((first - (quote == "'" and prefix == "e"), start, stop))
        position = stop + len(closing)
    return bodies


def _without(sql: str, bodies: list[tuple[int, int, int]]) -> Scanned | None:
    """Tokenize around the bodies, or return None unless a token starts at each of the guesses."""
    _, starts, stops = zip(*bodies, strict=True)
    kept = [sql[start:stop] for start, stop in zip((0, *stops), (*starts, len(sql)), strict=True)]
    tokens, complete = _tokenize("".join(kept))
    seams = list(accumulate(map(len, kept[:-1])))
    shifts = [0, *(stop - seam for stop, seam in zip(stops, seams, strict=True))]
    for token in tokens:
        token.start += shifts[bisect_right(seams, token.start)]
        token.end += shifts[bisect_right(seams, token.end)]
    ends = {token.start: token.end for token in tokens}
    lists = {start: stop for first, start, stop in bodies if sql[first] == "["}
    is_right = all(
        first in ends and (start in lists or ends[first] >= stop) for first, start, stop in bodies
    )
    return Scanned(tokens, complete, lists) if is_right else None
