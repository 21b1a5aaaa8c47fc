"""What sqlglot's parser is shown.

Given raw SQL, sqlglot renames functions, reads other dialects' keywords, and takes exponential
time or Python's whole stack on nested brackets. So it gets rewritten tokens, for one level of
brackets at a time. Keywords and operators stay, and each operand becomes a numbered stand-in:

    a.n + f(b) * 2 <=> c               x0 + x1 * x2 | x3
    SELECT a FROM t JOIN u ON p        SELECT x0 FROM x1 JOIN x2 ON x3

Its tree says how they group. Outlines repeat far more than statements do, so trees are cached.
"""

from functools import cache, lru_cache
from itertools import count
from typing import Any

from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token as GlotToken
from sqlglot.tokenizer_core import TokenType

from sqlvec.sql.parser.reader import Reader
from sqlvec.sql.parser.tokens import Token

_DIALECT = Postgres()
_LONGEST_CACHED = 100
_STAND_INS = (exp.Column, exp.Identifier, exp.Table, exp.TableAlias)


@cache
def _tokens_of(phrase: str) -> list[GlotToken]:
    # At the very start of a text, sqlglot would take DO for a command and swallow the rest.
    return _DIALECT.tokenize(f", {phrase}")[1:]


def _parse(phrases: tuple[str, ...]) -> exp.Expr | None:
    numbers = count()
    tokens = [
        # The line number comes back in errors, and leads to the phrase.
        GlotToken(TokenType.VAR, str(next(numbers)), line)
        if token.text == "x"
        else GlotToken(token.token_type, token.text, line)
        for line, phrase in enumerate(phrases)
        for token in _tokens_of(phrase)
    ]
    return _DIALECT.parser().parse(tokens, "")[0]


_parse_cached = lru_cache(maxsize=1024)(_parse)


class Outline:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.phrases: list[str] = []
        self._origins: list[Token] = []
        self._parts: list[tuple[Any, Token]] = []
        self._taken: set[int] = set()
        self.position = reader.token.position

    def add(self, phrase: str, origin: Token, *parts: object) -> None:
        """Append SQL in which each `x` stands for one of `parts`. Errors point at `origin`."""
        self.phrases.append(phrase)
        self._origins.append(origin)
        for part in parts:
            self._parts.append((part, origin))

    def parse(self) -> Any:
        """Return sqlglot's tree, which is shared and must not be changed."""
        parse = _parse_cached if len(self.phrases) <= _LONGEST_CACHED else _parse
        try:
            return parse(tuple(self.phrases))
        except ParseError as error:
            if isinstance(error.__cause__, RecursionError):
                raise error.__cause__ from None
            raise self.reader.error(self._origins[error.errors[0]["line"]]) from None

    def take(self, node: exp.Expr) -> Any:
        """Return what a stand-in of the tree stands for."""
        if type(node) not in _STAND_INS or not node.name.isdigit():
            raise self.rejection(node)
        number = int(node.name)
        self._taken.add(number)
        return self._parts[number][0]

    def origin(self, node: exp.Expr) -> Token:
        """Return the token that the first stand-in under `node` came from."""
        names = (identifier.name for identifier in node.find_all(exp.Identifier))
        first = min(map(int, filter(str.isdigit, names)), default=None)
        return self.reader.token if first is None else self._parts[first][1]

    def rejection(self, node: exp.Expr) -> Exception:
        return self.reader.error(self.origin(node))

    def finish(self) -> None:
        """Make sure that nothing was dropped on the way through sqlglot."""
        for number, (_, origin) in enumerate(self._parts):
            if number not in self._taken:
                raise self.reader.error(origin)
