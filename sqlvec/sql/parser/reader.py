"""A cursor over tokens, with the small pieces of grammar that every statement shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Literal, TypeVar

from sqlvec import errors
from sqlvec.limits.stack import make_room
from sqlvec.sql import syntax as s
from sqlvec.sql.parser.tokens import Kind, Lexer, Token, syntax_error
from sqlvec.types.keywords import NOT_COLUMN_NAMES, RESERVED

T = TypeVar("T")
Phrase = TypeVar("Phrase", bound=str)
Style = Literal["qmark", "numeric", "format", "pyformat"]

MAX_DEPTH = 200  # of brackets and CASEs inside one another
MAX_PARAMETERS = 65_535  # the highest `$n`
MAX_CHAIN = 1000  # longer ones are parsed, but a later pass may run out of stack and refuse them
MAX_LENGTH = 256 << 20  # characters
_USUAL_DEPTH, _USUAL_CHAIN = 12, 50  # which Python's default recursion limit allows for
_QUERY_CONTINUES = {")", "union", "intersect", "except", "order", "limit", "offset", "fetch", "for"}


@cache
def _keys(phrase: str) -> list[str]:
    return phrase.split()


def too_complex(position: int | None = None) -> errors.Error:
    return errors.StatementTooComplex(
        "statement is nested too deeply",
        hint=f"Brackets and CASE expressions may be nested {MAX_DEPTH} deep.",
        position=position,
    )


def _pair_brackets(tokens: list[Token]) -> None:
    opened: list[Token] = []
    cases = deepest = 0
    for index, token in enumerate(tokens):
        key = token.key
        if key in ("(", "["):
            token.close = len(tokens) - 1
            opened.append(token)
        elif key in (")", "]") and opened:
            opened.pop().close = index
        elif key in ("case", "end", ";"):
            cases = {"case": cases + 1, "end": max(cases - 1, 0), ";": 0}[key]
        else:
            continue
        deepest = max(deepest, len(opened) + cases)
        if deepest > MAX_DEPTH:
            raise too_complex(token.position)
    if deepest > _USUAL_DEPTH:
        make_room()


def make_room_for_chain(length: int) -> None:
    """Make room for operators, joins, UNIONs or CTEs in a row, which nest without brackets."""
    if length > _USUAL_CHAIN:
        make_room()


class Reader(ABC):
    """A cursor over tokens.

    A phrase is a string of keywords and symbols with spaces between, as in "if not exists".
    """

    def __init__(self, sql: str, placeholders: bool) -> None:
        if len(sql) > MAX_LENGTH:
            raise errors.ProgramLimitExceeded(
                f"statement is longer than {MAX_LENGTH >> 20} MB",
                hint="Pass large values as parameters, or load them with COPY.",
            )
        self._lexer = Lexer(sql, placeholders)
        self._tokens = self._lexer.tokens
        _pair_brackets(self._tokens)
        self.index = 0
        self.token = self._tokens[0]
        self.style: Style | None = None
        self.parameter_count = 0
        self.parameter_names: dict[str, int] = {}
        self.between_depth = 0  # of BETWEENs inside one another, in the last expression read

    # Expressions and queries contain each other, so each reaches the other through the reader.

    @abstractmethod
    def expression(self, restricted: bool = False) -> s.Expr:
        """Read an expression. If `restricted`, stop before AND, NOT, IN and the like."""

    @abstractmethod
    def query(self) -> s.Query: ...

    @abstractmethod
    def query_or_write(self) -> s.Query | s.Write: ...

    @abstractmethod
    def joined_tables(self) -> s.FromItem: ...

    def move_to(self, index: int) -> None:
        self.index = min(index, len(self._tokens) - 1)
        self.token = self._tokens[self.index]

    def advance(self) -> Token:
        token = self.token
        if token.kind is not Kind.END:
            self.index += 1
            self.token = self._tokens[self.index]
        return token

    def peek(self, count: int = 1) -> Token:
        return self._tokens[min(self.index + count, len(self._tokens) - 1)]

    def at(self, phrase: str) -> bool:
        keys = _keys(phrase)
        return self.token.key == keys[0] and all(
            self.peek(count).key == key for count, key in enumerate(keys)
        )

    def at_end(self) -> bool:
        return self.token.kind is Kind.END or self.token.key == ";"

    def at_query(self) -> bool:
        """Return whether the parenthesis that opens here holds a query and nothing else."""
        tokens, index = self._tokens, self.index
        if tokens[index].key != "(":
            return False
        while tokens[index + 1].key == "(":
            index += 1
            if self.peek(tokens[index].close + 1 - self.index).key not in _QUERY_CONTINUES:
                return False
        key = tokens[index + 1].key
        return key in ("select", "with", "table") or (
            key == "values" and tokens[index + 2].key == "("
        )

    def accept(self, phrase: str) -> bool:
        if self.token.key == phrase:
            self.advance()
            return True
        if " " in phrase and self.at(phrase):
            self.move_to(self.index + len(_keys(phrase)))
            return True
        return False

    def expect(self, phrase: str) -> None:
        for key in _keys(phrase):
            if self.token.key != key:
                raise self.error()
            self.advance()

    def choose(self, *phrases: Phrase) -> Phrase | None:
        """Accept the first of `phrases` that is here."""
        for phrase in phrases:
            if self.accept(phrase):
                return phrase
        return None

    def one_of(self, *phrases: Phrase) -> Phrase:
        if phrase := self.choose(*phrases):
            return phrase
        raise self.error()

    def refuse(self, features: Mapping[str, str]) -> None:
        """Raise 0A000 if one of these phrases is here, naming its feature."""
        for phrase, feature in features.items():
            if self.at(phrase):
                raise errors.unsupported(feature, self.token.position)

    def error(self, token: Token | None = None, hint: str | None = None) -> errors.Error:
        return syntax_error(self._lexer.sql, token or self.token, hint)

    def text_since(self, first: Token) -> str:
        text = self._lexer.sql[first.start : self._tokens[self.index - 1].end]
        return self._lexer.unescape_percent(text)

    def listed(self, read: Callable[["Reader"], T]) -> tuple[T, ...]:
        items = [read(self)]
        while self.token.key == ",":
            self.advance()
            items.append(read(self))
        return tuple(items)

    def enclosed(self, read: Callable[["Reader"], T]) -> T:
        self.expect("(")
        inside = read(self)
        self.expect(")")
        return inside

    def enclosed_list(self, read: Callable[["Reader"], T], empty: bool = False) -> tuple[T, ...]:
        self.expect("(")
        items = () if empty and self.token.key == ")" else self.listed(read)
        self.expect(")")
        return items

    def at_name(self, keywords: frozenset[str] = NOT_COLUMN_NAMES) -> bool:
        kind = self.token.kind
        return kind is Kind.QUOTED or (kind is Kind.WORD and self.token.key not in keywords)

    def name(self, keywords: frozenset[str] = NOT_COLUMN_NAMES) -> str:
        """Read an identifier, which must be quoted if it is one of `keywords`."""
        if not self.at_name(keywords):
            hint = f'Write "{self.token.text}" in double quotes if it is meant as a name.'
            raise self.error(hint=hint if self.token.key in ("user", "order", "group") else None)
        return self.advance().text

    def label(self) -> str:
        """Read an identifier where any keyword will do, as after a dot or AS."""
        return self.name(frozenset())

    def word_or_string(self) -> str:
        return self.string() if self.token.kind is Kind.STRING else self.name(RESERVED)

    def names(self) -> tuple[str, ...]:
        return self.enclosed_list(Reader.name)

    def optional_names(self) -> tuple[str, ...]:
        return self.names() if self.token.key == "(" else ()

    def dotted_name(self) -> tuple[str, ...]:
        parts = [self.name()]
        while self.accept("."):
            parts.append(self.label())
        return tuple(parts)

    def at_copied_type(self) -> bool:
        """Return whether a dotted name and `%` are here, as in `t.id%TYPE`."""
        ahead = 1
        while self.peek(ahead).key == ".":
            ahead += 2
        return self.peek(ahead).key == "%"

    def qualified_name(self) -> s.Name:
        position = self.token.position
        return qualify(self.dotted_name(), position)

    def table_name(self) -> s.Name:
        """Read a table's name. None inherits from another, so `ONLY t` and `t *` both mean `t`."""
        if self.accept("only"):
            return self.enclosed(Reader.qualified_name) if self.at("(") else self.qualified_name()
        name = self.qualified_name()
        self.accept("*")
        return name

    def string(self) -> str:
        if self.token.kind is not Kind.STRING:
            raise self.error()
        return self.advance().text

    def number(self) -> str:
        """Read a number with an optional sign, and return its text."""
        sign = "-" if self.choose("+", "-") == "-" else ""
        if self.token.kind not in (Kind.INTEGER, Kind.DECIMAL):
            raise self.error()
        return sign + self.advance().text

    def at_number(self) -> bool:
        return self.token.kind in (Kind.INTEGER, Kind.DECIMAL) or self.token.key in ("+", "-")

    def integer(self) -> int:
        """Read an unsigned integer that fits 32 bits."""
        token = self.token
        if token.kind is not Kind.INTEGER or len(token.text) > 10 or int(token.text) >= 2**31:
            raise self.error()
        return int(self.advance().text)

    def stored(self, restricted: bool = False) -> s.Stored:
        first = self.token
        expression = self.expression(restricted)
        return s.Stored(expression, self.text_since(first), position=first.position)

    def at_parameter(self) -> bool:
        """Return whether a placeholder is here, given that an operand is expected."""
        token = self.token
        return token.kind is Kind.PARAMETER or (self._lexer.qmark_style and token.key[:1] == "?")

    def parameter(self) -> s.Parameter:
        token, index = self.token, self.parameter_count
        text, position = token.text, token.position
        style: Style
        if text[0] == "$":
            if not (len(text) < 10 and 0 < int(text[1:]) <= MAX_PARAMETERS):
                raise errors.UndefinedParameter(f"there is no parameter {text}", position=position)
            style, index = "numeric", int(text[1:]) - 1
        elif text.startswith("%("):
            style, index = "pyformat", self.parameter_names.setdefault(text[2:-2], index)
        else:
            style = "format" if text == "%s" else "qmark"
        if self.style not in (None, style):
            raise self.error(hint="A statement may use only one style of placeholder.")
        self.style, self.parameter_count = style, max(self.parameter_count, index + 1)
        if text in ("?|", "?&"):  # a placeholder and then an operator, after all
            token.text = token.key = text[1]
            token.start += 1
        else:
            self.advance()
        return s.Parameter(index, position=position)


def qualify(parts: tuple[str, ...], position: int | None) -> s.Name:
    if len(parts) == 3:
        raise errors.unsupported(f'the database name in "{".".join(parts)}"', position)
    if len(parts) > 3:
        raise errors.SqlSyntaxError(
            f"improper qualified name (too many dotted names): {'.'.join(parts)}", position=position
        )
    return s.Name(*reversed(parts), position=position)


def read_expression(reader: Reader) -> s.Expr:
    return reader.expression()


def read_query(reader: Reader) -> s.Query:
    return reader.query()
