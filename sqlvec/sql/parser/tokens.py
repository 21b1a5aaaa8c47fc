"""Cuts text into tokens.

sqlglot's tokenizer finds the words, strings and comments. It is given no keywords, so it yields
symbols one at a time, and they are joined here into operators by PostgreSQL's rules.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from sqlglot import tokenizer_core as glot
from sqlglot.tokenizer_core import TokenType

from sqlvec import errors
from sqlvec.sql.parser import escapes
from sqlvec.sql.parser.tokenizer import NUMBER_LIST, scan


class Kind(Enum):
    WORD = auto()
    QUOTED = auto()  # an identifier in double quotes
    STRING = auto()
    BITS = auto()
    INTEGER = auto()
    DECIMAL = auto()
    NUMBERS = auto()  # all that is between the brackets of a long list of plain numbers
    PARAMETER = auto()  # `$1`, `%s` or `%(name)s`, as written
    OPERATOR = auto()
    PUNCTUATION = auto()
    END = auto()


@dataclass(slots=True)
class Token:
    kind: Kind
    text: str  # folded or decoded
    start: int
    end: int
    key: str = ""  # what the grammar matches: the text of a word, operator or punctuation mark
    close: int = 0  # for an opening bracket, the index of its partner

    @property
    def position(self) -> int:
        return self.start + 1


_DIGITS = r"[0-9](?:_?[0-9])*"
_NUMBER = re.compile(
    r"(?P<radix>0[xX](?:_?[0-9a-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+)"
    rf"|(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?"
)
_PLAIN_NUMBER = re.compile(r"(?!-0,)-?(?:0|[1-9][0-9]*+)(\.[0-9]++)?(e[-+]?[0-9]++)?")
# Strings and whole lists are matched only so as not to search the numbers of a vector in vain.
_STRING_OR_RUN = re.compile(rf"'[^']*+'|{NUMBER_LIST}|(?:, ?{_PLAIN_NUMBER.pattern}(?=,)){{16,}}+")
_WORD_PART = re.compile(r"[A-Za-z_\x80-\U0010ffff][\w$]*")
_NUMBERED = re.compile(r"\$[0-9]+")
_FORMAT = re.compile(r"%(?:\([^()]+\))?s(?![\w$])")
_PUNCTUATION = re.compile(r"::|:=|\.\.|[()\[\],;:.]")
_OPERATOR = re.compile(r"(?:(?!--|/\*)[-+*/<>=~!@#%^&|`?])+")
_FORMAT_OPERATOR = re.compile(rf"(?:%%|(?!--|/\*|{_FORMAT.pattern})[-+*/<>=~!@#%^&|`?])+")
_QMARK_OPERATOR = re.compile(r"@\?|\?(?:\|(?!\|)|&(?!&))?|[^?]+")
_CONTINUATION = re.compile(r"[ \t\f]*+(?:--[^\r\n]*+)?[\r\n](?:\s|--[^\r\n]*+)*+")
_UNENCODABLE = re.compile("[\0\ud800-\udfff]")
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NAME_BYTES = 63
_WINDOW = 1 << 20  # characters in one search, during which a statement cannot be stopped
_STRINGS = {
    TokenType.STRING,
    TokenType.NATIONAL_STRING,
    TokenType.BYTE_STRING,
    TokenType.UNICODE_STRING,
    TokenType.HEX_STRING,
    TokenType.BIT_STRING,
}


def syntax_error(sql: str, token: Token, hint: str | None = None) -> errors.Error:
    place = "at end of input" if token.kind is Kind.END else _near(sql[token.start : token.end])
    return errors.SqlSyntaxError(f"syntax error {place}", position=token.position, hint=hint)


def _near(text: str) -> str:
    return f'at or near "{text}"' if len(text) <= 200 else f'at or near "{text[:200]}..."'


def _truncate(name: str) -> str:
    if len(name) * 4 <= _NAME_BYTES:
        return name
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


class Lexer:
    """Makes `tokens`, which end with an END token, and finds the style of the placeholders."""

    def __init__(self, sql: str, placeholders: bool) -> None:
        if ("\0" in sql or not sql.isascii()) and (found := _UNENCODABLE.search(sql)):
            # Python reads a byte that is not UTF-8 as a surrogate, 0xdc00 above it.
            code = f"{ord(found[0]):02x}".removeprefix("dc")
            raise errors.CharacterNotInRepertoire(
                f'invalid byte sequence for encoding "UTF8": 0x{code}',
                hint="SQL must be UTF-8 text without NUL characters.",
                position=found.start() + 1,
            )
        self.sql = sql
        self._runs: dict[int, int] = {}  # from start to end
        self._raw, complete, self._lists = scan(
            "".join(map(self._hide_runs, range(0, len(sql), _WINDOW)))
        )
        if not complete:
            raise self._unfinished()
        self._next = 0
        self.percent_style = placeholders and self._uses_percent_style()
        self.qmark_style = placeholders and not self.percent_style and not self._uses_numbers()
        self.tokens = self._read_all()

    def _hide_runs(self, start: int) -> str:
        """Return a window of the text without long lists of numbers.

        `_read_run` is many times faster for those. If one proves to be inside a string or comment
        no harm is done: texts come from `sql`.
        """

        def hide(match: re.Match[str]) -> str:
            if match[0][0] != ",":
                return match[0]
            self._runs[start + match.start()] = start + match.end()
            return ",".ljust(len(match[0]))

        return _STRING_OR_RUN.sub(hide, self.sql[start : start + _WINDOW])

    def _read_run(self, start: int) -> Iterator[Token]:
        for match in _PLAIN_NUMBER.finditer(self.sql, start, self._runs[start]):
            yield Token(Kind.PUNCTUATION, ",", start, start + 1, ",")
            yield Token(Kind.DECIMAL if match.lastindex else Kind.INTEGER, match[0], *match.span())
            start = match.end()

    def _unfinished(self) -> errors.Error:
        start = self._raw[-1].end + 1 if self._raw else 0
        rest = self.sql[start:].lstrip()
        position = len(self.sql) - len(rest) + 1
        if re.match(r"[bBxX]'[^']*'", rest):
            return errors.InvalidTextRepresentation(
                f"invalid digit in bit string {_near(rest)}", position=position
            )
        kinds = {"/": "/* comment", '"': "quoted identifier", "$": "dollar-quoted string"}
        what = kinds.get(rest[:1], "quoted string")
        return errors.SqlSyntaxError(f"unterminated {what} {_near(rest)}", position=position)

    def _starts(self, symbol: str) -> list[int]:
        if symbol not in self.sql:
            return []
        return [raw.start for raw in self._raw if self.sql[raw.start] == symbol]

    def _uses_percent_style(self) -> bool:
        return any(
            _FORMAT.match(self.sql, start) or self.sql.startswith("%%", start)
            for start in self._starts("%")
        )

    def _uses_numbers(self) -> bool:
        return any(_NUMBERED.match(self.sql, start) for start in self._starts("$"))

    def _read_all(self) -> list[Token]:
        tokens: list[Token] = []
        sql, raws = self.sql, self._raw
        offset = 0
        while self._next < len(raws):
            raw = raws[self._next]
            if raw.end < offset:
                self._next += 1
                continue
            start = max(raw.start, offset)
            first = sql[start]
            if start in self._runs:
                tokens.extend(self._read_run(start))
            elif first in ",()[]":
                tokens.append(Token(Kind.PUNCTUATION, first, start, start + 1, first))
                if end := self._lists.get(start + 1):
                    tokens.append(Token(Kind.NUMBERS, sql[start + 1 : end], start + 1, end))
            else:
                tokens.append(self._read(raw, start))
            offset = tokens[-1].end
        tokens.append(Token(Kind.END, "", len(sql), len(sql)))
        return tokens

    def _read(self, raw: glot.Token, start: int) -> Token:
        sql, kind, end = self.sql, raw.token_type, raw.end + 1
        if sql[start] in "0123456789." and (match := _NUMBER.match(sql, start)):
            return self._number(match)
        if start == raw.start:
            if kind is TokenType.VAR and sql.startswith(('U&"', 'u&"'), start):
                self._next += 2
                return self._quoted(self._raw[self._next], start, unicode=True)
            if kind is TokenType.VAR:
                text = raw.text.lower() if raw.text.isascii() else raw.text.translate(_FOLD)
                return Token(Kind.WORD, _truncate(text), start, end, text)
            if kind is TokenType.IDENTIFIER:
                return self._quoted(raw, start, unicode=False)
            if kind in _STRINGS:
                return self._string(raw)
            if kind is TokenType.HEREDOC_STRING:
                tag = sql.index("$", start + 1) + 1 - start
                text = self.unescape_percent(sql[start + tag : end - tag])
                return Token(Kind.STRING, text, start, end)
        if match := _NUMBERED.match(sql, start):
            self._refuse_junk(match, "parameter")
            return Token(Kind.PARAMETER, match[0], start, match.end())
        if self.percent_style and (match := _FORMAT.match(sql, start)):
            return Token(Kind.PARAMETER, match[0], start, match.end())
        if match := _PUNCTUATION.match(sql, start):
            return Token(Kind.PUNCTUATION, match[0], start, match.end(), match[0])
        if match := (_FORMAT_OPERATOR if self.percent_style else _OPERATOR).match(sql, start):
            return self._operator(match[0], start)
        raise syntax_error(sql, Token(Kind.PUNCTUATION, "", start, end))

    def unescape_percent(self, text: str) -> str:
        return text.replace("%%", "%") if self.percent_style else text

    def _refuse_junk(self, match: re.Match[str], what: str) -> None:
        if junk := _WORD_PART.match(self.sql, match.end()):
            raise errors.SqlSyntaxError(
                f"trailing junk after {what} {_near(match[0] + junk[0])}",
                position=match.start() + 1,
            )

    def _number(self, match: re.Match[str]) -> Token:
        self._refuse_junk(match, "numeric literal")
        text = match[0].replace("_", "")
        if match["radix"]:
            text = escapes.decimal_digits(text)
        if text.isdigit():
            return Token(Kind.INTEGER, text.lstrip("0") or "0", *match.span())
        return Token(Kind.DECIMAL, text, *match.span())

    def _operator(self, text: str, start: int) -> Token:
        if len(text) > 2 * _NAME_BYTES:
            raise errors.SqlSyntaxError(f"operator too long {_near(text)}", position=start + 1)
        if self.qmark_style and "?" in text:
            text = _QMARK_OPERATOR.findall(text)[0]
        if not any(symbol in text for symbol in "~!@#%^&|`?"):
            text = text.rstrip("+-") or text[0]  # so that `a=-1` is `a = -1`
        name = "<>" if text == "!=" else self.unescape_percent(text)
        kind = Kind.PUNCTUATION if name == "=>" else Kind.OPERATOR
        return Token(kind, name, start, start + len(text), name)

    def _quoted(self, raw: glot.Token, start: int, unicode: bool) -> Token:
        text, end = self.sql[raw.start + 1 : raw.end].replace('""', '"'), raw.end + 1
        if not text:
            raise errors.SqlSyntaxError("zero-length delimited identifier", position=start + 1)
        if unicode:
            text, end = self._decode_unicode(text, start, end)
        return Token(Kind.QUOTED, _truncate(self.unescape_percent(text)), start, end)

    def _string(self, raw: glot.Token) -> Token:
        sql, start, end = self.sql, raw.start, raw.end + 1
        prefix, _, text = sql[start : end - 1].partition("'")
        pieces = [text]
        # Strings with only white space between them, across lines, are one string.
        while (
            (more := self._ahead(1))
            and more.token_type is TokenType.STRING
            and _CONTINUATION.fullmatch(sql, end, more.start)
        ):
            pieces.append(sql[more.start + 1 : more.end])
            end = more.end + 1
            self._next += 1
        text, prefix = self.unescape_percent("".join(pieces)), prefix.lower()
        if prefix in ("b", "x"):
            return Token(Kind.BITS, prefix + text, start, end)
        if prefix == "e":
            return Token(Kind.STRING, escapes.decode_backslashes(text, start + 1), start, end)
        text = text.replace("''", "'")
        if prefix == "u&":
            text, end = self._decode_unicode(text, start, end)
        return Token(Kind.STRING, text, start, end)

    def _ahead(self, count: int) -> glot.Token | None:
        index = self._next + count
        return self._raw[index] if index < len(self._raw) else None

    def _decode_unicode(self, text: str, start: int, end: int) -> tuple[str, int]:
        """Return the text of `U&'...'`, and where it ends once any UESCAPE clause is counted."""
        word, escape = self._ahead(1), self._ahead(2)
        if word and escape and self.sql[word.start : word.end + 1].lower() == "uescape":
            return escapes.decode_unicode(text, escape.text, start + 1), escape.end + 1
        return escapes.decode_unicode(text, "\\", start + 1), end
