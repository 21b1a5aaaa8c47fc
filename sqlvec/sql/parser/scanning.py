"""sqlglot's tokenizer, which finds the words, strings and comments."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import ClassVar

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
_OPENING = re.compile(r"""['"]|--|/\*|\$(?:[^\W\d]\w*)?\$""")
_CLOSINGS = {"--": "\n", "/*": "*/"}
# Bounded, so that a statement can be stopped between matches.
_ESCAPED = re.compile(r"(?:[^'\\]++|''|\\.){1,100000}+", re.DOTALL)
_PLAIN = re.compile(r"(?:[^']++|''){1,100000}+")


def scan(sql: str) -> tuple[list[glot.Token], bool]:
    """sqlglot's tokens, and whether they reach the end: a string or comment may be left open.

    It takes a microsecond for each character of a string, so it is shown long ones empty.
    """
    if len(sql) > _LONG and (bodies := _long_strings(sql)) and (found := _without(sql, bodies)):
        return found
    return _tokenize(sql)


def _tokenize(sql: str) -> tuple[list[glot.Token], bool]:
    tokenizer = _Tokenizer(_DIALECT)
    try:
        return tokenizer.tokenize(sql), True
    except TokenError:
        return tokenizer.tokens, False


def _long_strings(sql: str) -> list[tuple[int, int, int]]:
    """A guess at where each one's quote opens, and where its text starts and stops."""
    bodies, position = [], 0
    while opening := _OPENING.search(sql, position):
        quote, (first, start) = opening[0], opening.span()
        prefix = sql[max(first - 1, 0) : first].lower()
        stop, closing = start, _CLOSINGS.get(quote, quote)
        while quote == "'" and (part := (_ESCAPED if prefix == "e" else _PLAIN).match(sql, stop)):
            stop = part.end()
        if (stop := sql.find(closing, stop)) < 0:
            break
        if stop - start > _LONG and quote[0] in "'$" and prefix not in ("b", "x"):
            bodies.append((first - (quote == "'" and prefix == "e"), start, stop))
        position = stop + len(closing)
    return bodies


def _without(sql: str, bodies: list[tuple[int, int, int]]) -> tuple[list[glot.Token], bool] | None:
    """None unless a token starts at each of the guesses. The texts of those tokens are lost."""
    firsts, starts, stops = zip(*bodies, strict=True)
    kept = [sql[start:stop] for start, stop in zip((0, *stops), (*starts, len(sql)), strict=True)]
    tokens, complete = _tokenize("".join(kept))
    seams = list(accumulate(map(len, kept[:-1])))
    shifts = [0, *(stop - seam for stop, seam in zip(stops, seams, strict=True))]
    for token in tokens:
        token.start += shifts[bisect_right(seams, token.start)]
        token.end += shifts[bisect_right(seams, token.end)]
    ends = {token.start: token.end for token in tokens}
    is_right = all(ends.get(first, 0) >= stop for first, stop in zip(firsts, stops, strict=True))
    return (tokens, complete) if is_right else None
