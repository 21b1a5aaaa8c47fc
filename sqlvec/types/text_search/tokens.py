"""Cutting text into tokens of the kinds that PostgreSQL's default parser knows."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import regex


class Kind(Enum):
    WORD = auto()  # letters, perhaps as a part of a compound
    MIXED = auto()  # letters and digits
    COMPOUND = auto()  # words with hyphens; its parts follow it
    MIXED_COMPOUND = auto()
    NUMBER = auto()  # integers, decimals, exponents and versions
    ADDRESS = auto()  # emails, hosts, the paths of URLs and of files
    URL = auto()  # its host and path follow it
    MARKUP = auto()  # entities and protocols
    TAG = auto()
    BLANK = auto()


class Token(NamedTuple):
    kind: Kind
    text: str


_LETTER = r"[\p{Alphabetic}[\p{Nd}--0-9]]"  # the digits of other scripts count as letters
_MARK = r"\p{M}"
_IN_WORD = rf"[{_LETTER}{_MARK}0-9]"
_PART = rf"[0-9]*+{_LETTER}{_IN_WORD}*+"
_MIXED = rf"(?:(?:{_LETTER}(?:{_LETTER}|{_MARK})*+[0-9]|[0-9]++(?:{_LETTER}|{_MARK})){_IN_WORD}*+)"
_EXPONENT = r"[eE][-+]?[0-9]++"

_LABELS = r"[A-Za-z0-9]++(?:[-_.][A-Za-z0-9]++)*"
_HOST = rf"(?![0-9]++{_EXPONENT}){_LABELS}\.[A-Za-z]{{2,}}+(?![0-9])(?::[0-9]++)?"

_FILE_TAIL = r"(?:[-A-Za-z0-9_]|\.[A-Za-z0-9_])*+"
_PARENT = r"\.\.(?=[/\s]|\Z)"
_STEP = rf"(?:(?:/[.~](?=/))*/(?:[.~]?[A-Za-z0-9_]{_FILE_TAIL}|{_PARENT}))"
_FILE = rf"""
    (?:[A-Za-z]++|{_MIXED})(?:\.[A-Za-z0-9_]{_FILE_TAIL}|{_STEP}){_STEP}*+
    | (?:[0-9]++|[.~])?{_STEP}++
    | (?:~[A-Za-z0-9_]{_FILE_TAIL}|{_PARENT}){_STEP}*+"""

_ATTRIBUTES = r"""(?:[-A-Za-z0-9=_\#/:.&?%~\s]|'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")*+"""
_TAG = rf"""<(?:
    (?P<element>(?:/[A-Za-z]|[A-Za-z:_])[-{_LETTER}0-9:_.]*+)(?:/|\s{_ATTRIBUTES})?
    | (?:\?x|![dD]){_ATTRIBUTES}
    | !--.*?--
)>"""

# In order of precedence. A run of blanks swallows any dot or tilde, so only one that follows
# a token directly can begin a path.
_TOKEN = rf"""
    (?P<email>(?![0-9]++{_EXPONENT})(?:{_LABELS}|{_MIXED})@{_HOST})
    | (?P<host>{_HOST})(?P<path>/[!\#-;=?-\[\]_a-z~]++)?
    | (?P<number>[0-9]++(?:\.[0-9]++){{2,}}+
        | (?:[-+](?![0-9]++\.[0-9]++\.[0-9]))?[0-9]++(?:\.[0-9]++(?:{_EXPONENT})?|{_EXPONENT}))
    | (?P<markup>[A-Za-z]++://
        | &(?:[A-Za-z:_][-{_LETTER}0-9:_.]*+|\#[0-9]++|\#[xX][0-9A-Fa-f]++);)
    | (?P<file>{_FILE})
    | (?P<compound>(?:{_PART}|{_MIXED})(?:-{_PART})++)(?P<hyphen>-(?={_IN_WORD}))?
    | (?P<word>{_PART}|{_MIXED})
    | (?P<sign>[-+](?=[0-9]++\.[0-9]++\.[0-9]))
    | (?P<integer>[-+]?[0-9]++)
    | (?P<blank>.[^-+&/<{_LETTER}0-9]*+)
"""
_KINDS = {
    "email": Kind.ADDRESS,
    "host": Kind.ADDRESS,
    "file": Kind.ADDRESS,
    "number": Kind.NUMBER,
    "integer": Kind.NUMBER,
    "markup": Kind.MARKUP,
    "sign": Kind.BLANK,
    "blank": Kind.BLANK,
}
_DIGITS = frozenset("0123456789")
_HYPHEN = Token(Kind.BLANK, "-")


@cache
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Compile a pattern with Unicode properties. The library and the patterns are slow to load."""
    import regex

    return regex.compile(pattern, regex.VERBOSE | regex.DOTALL | regex.VERSION1)


def _word(text: str) -> Token:
    return Token(Kind.WORD if _DIGITS.isdisjoint(text) else Kind.MIXED, text)


def split_at_tags(text: str) -> Iterator[tuple[str, bool, str]]:
    """Yield each run of text, whether it shows (scripts and styles do not), and the next tag."""
    at, shows = 0, True
    for tag in compiled(_TAG).finditer(text) if "<" in text else ():
        yield text[at : tag.start()], shows, tag[0]
        at, element = tag.end(), (tag["element"] or "").lower()
        if element.lstrip("/") in ("script", "style") and text[tag.end("element")] != "/":
            shows = element[0] == "/"
    yield text[at:], shows, ""


def tokenize_run(text: str) -> Iterator[Token]:
    """Yield the tokens of text without tags. No token but a blank spans a space."""
    for match in compiled(_TOKEN).finditer(text):
        group = match.lastgroup or ""
        if group == "word":
            yield _word(match[0])
        elif group == "path":
            yield Token(Kind.URL, match[0])
            yield from (Token(Kind.ADDRESS, match[part]) for part in ("host", "path"))
        elif group in ("compound", "hyphen"):
            whole = match["compound"]
            yield Token(Kind.COMPOUND if _DIGITS.isdisjoint(whole) else Kind.MIXED_COMPOUND, whole)
            parts = [token for part in whole.split("-") for token in (_word(part), _HYPHEN)]
            yield from parts if group == "hyphen" else parts[:-1]
        else:
            yield Token(_KINDS[group], match[0])


def tokenize(text: str) -> Iterator[Token]:
    """Yield the tokens of a text.

    Apart from compounds and URLs, which come before their parts, tokens add up to the text.
    """
    for run, shows, tag in split_at_tags(text):
        if shows:
            tokens = list(tokenize_run(run + tag[:1]))  # ".." is a path only if nothing follows
            yield from tokens[:-1] if tag else tokens
        elif run:
            yield Token(Kind.BLANK, run)
        if tag:
            yield Token(Kind.TAG, tag)
