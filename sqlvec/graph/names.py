"""Names as keys: the spellings of one name share a key.

>>> key("The Nestlé Co.") == key("NESTLE") and key("J. R. R. Tolkien") == key("JRR Tolkien")
True
"""

import html
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import regex

LONGEST_NAME = 200  # characters

# Scripts that put no space between words are read a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(
    rf"""(?V1x) &\#?\w+; | & | [{_UNSPACED}]
    | (?<!{_LETTER}) \p{{Lu}} (?: \.\ ?\p{{Lu}} (?!{_LETTER}) )+
    | {_LETTER}+ (?: ['’] {_LETTER}+ )* (?: (?: \+\+ | \# ) (?!{_LETTER}) )?"""
)
_DROPPED = regex.compile(r"['’]s$|[\p{InCombiningDiacriticalMarks}'’. ]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_QUALIFIED = regex.compile(r"(.+?) \(([^()]+)\)")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


HONORIFICS = word_set("mr mrs ms dr prof professor sir dame")
COMPANY_FORMS = word_set("inc incorporated ltd limited llc plc corp corporation co gmbh")
PLACE_PREFIXES = word_set(
    "new north south east west upper lower great san santa saint st fort port"
)
FUNCTION_WORDS = word_set(
    """a about above according after again against all along also although am among an and another
    any are around as at be because been before being below besides between both but by can
    could despite did do does doing down due during each either even every few following for from
    further had has have having he her here hers him his how however i if in instead into is it its
    just later many may me meanwhile might more most much must my neither no nor not now of off on
    once only onto or other our out over own per please same several shall she should since so some
    still such than that the their them then there therefore these they this those though through
    thus to today too under unless unlike until up upon us very via was we were what when where
    whether which while who whom whose why will with within without would yes yet you your"""
)


class Token(NamedTuple):
    word: str  # folded
    start: int
    end: int
    is_capital: bool


@lru_cache(1 << 16)
def _fold(written: str) -> str:
    if written[0] == "&":
        written = html.unescape(written)
        if not written.isalnum():
            return "and" if written == "&" else ""
    folded = unicodedata.normalize("NFKD", written).casefold().translate(_PLAIN_LETTERS)
    return _DROPPED.sub("", folded)


def tokens(text: str) -> list[Token]:
    return [
        Token(word, *match.span(), not written.islower() and written != written.lower())
        for match in _TOKEN.finditer(text)
        if (word := _fold(written := match[0]))
    ]


def words(text: str) -> list[str]:
    return list(filter(None, map(_fold, _TOKEN.findall(text))))


def content_words(text: str) -> set[str]:
    return set(map(_fold, set(_TOKEN.findall(text)))) - FUNCTION_WORDS - {""}


@lru_cache(1 << 16)
def key(name: str) -> str:
    """Return a name's key, which its spellings share.

    It has no case, accents, punctuation, leading "the", honorific or company's form.
    """
    parts = words(name[:LONGEST_NAME])
    if len(parts) > 1 and (parts[0] == "the" or (parts[0] in HONORIFICS and len(parts) > 2)):
        del parts[0]
    while len(parts) > 1 and parts[-1] in COMPANY_FORMS and parts[-2] != "and":
        del parts[-1]
    return " ".join(parts)


def unqualified(name: str) -> tuple[str, str]:
    """Split a name from the qualifier that tells it from its namesakes.

    >>> unqualified("Mercury (planet)")
    ('Mercury', 'planet')
    """
    match = _QUALIFIED.fullmatch(name) if name.endswith(")") else None
    return (match[1], match[2]) if match else (name, "")


def phrases(parts: list[str], longest: int) -> list[tuple[int, int, str]]:
    """Return the start, end and key of each run of up to `longest` words."""
    return [
        (start, end, " ".join(parts[start:end]))
        for start in range(len(parts))
        for end in range(start + 1, min(start + longest, len(parts)) + 1)
    ]
