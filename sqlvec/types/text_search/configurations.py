"""Text search configurations, which turn text into lexemes, and regconfig, which names one."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Type
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.environment import environment
from sqlvec.types.functions.strings import lower
from sqlvec.types.integers import INT2, INT4, INT8, OID
from sqlvec.types.registry import (
    CASTS,
    CastContext,
    F,
    Volatility,
    function,
    register_type,
    relabel,
)
from sqlvec.types.text_search.tokens import Kind, Token, split_at_tags, tokenize_run

LONGEST_LEXEME = 2046  # bytes
_LONGEST_STEMMED = 1000
_LONGEST_CACHED = 64
_CACHED = 1 << 17

_STEMMED = {Kind.WORD, Kind.COMPOUND}
_UNINDEXED = {Kind.MARKUP, Kind.TAG, Kind.BLANK}

_Stem = Callable[[str], str]
_SHORT_DOUBLE = re.compile(r"([aeo]([bdfgmnprt])\2)(?:ed|ing)(?:ly)?s?")
# The words that PostgreSQL's english configuration leaves out, as Snowball chose them.
_ENGLISH_STOP_WORDS = """
    a about above after again against all am an and any are as at be because been before being
    below between both but by can did do does doing don down during each few for from further
    had has have having he her here hers herself him himself his how i if in into is it its
    itself just me more most my myself no nor not now of off on once only or other our ours
    ourselves out over own s same she should so some such t than that the their theirs them
    themselves then there these they this those through to too under until up very was we were
    what when where which while who whom why will with you your yours yourself yourselves
"""


def _stem_english(stem: _Stem, word: str) -> str:
    return match[1] if (match := _SHORT_DOUBLE.fullmatch(word)) else stem(word)  # added, egging


def _stem_romanian(stem: _Stem, word: str) -> str:
    return stem(word.replace("ș", "ş").replace("ț", "ţ")).replace("ş", "ș").replace("ţ", "ț")


# PostgreSQL took its stemmers from Snowball between two releases. These are the changes it has.
_AMENDMENTS = {"english": _stem_english, "romanian": _stem_romanian}


class Configuration:
    """A text search configuration.

    A lexeme is UTF-8. A stop word has a position but no lexeme, and is given as None.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._stop_words = frozenset(_ENGLISH_STOP_WORDS.split() if name == "english" else ())
        self._of_word = lru_cache(_CACHED)(self._stem)
        self._of_short_chunk = lru_cache(_CACHED)(self._of_chunk)

    @cached_property
    def _stemmer(self) -> Any:
        # Not snowballstemmer.stemmer(), which prefers any version of PyStemmer that it finds.
        module = import_module(f"snowballstemmer.{self.name}_stemmer")
        return getattr(module, f"{self.name.title()}Stemmer")

    def _stem(self, word: str) -> bytes | None:
        if word in self._stop_words:
            return None
        stem = self._stemmer().stemWord  # a stemmer has state, so threads must not share one
        amended = _AMENDMENTS.get(self.name)
        return ((amended(stem, word) if amended else stem(word)) or word).encode()

    def normalize(self, token: Token) -> bytes | None:
        """Return the lexeme of a token that `has_position`."""
        word = lower(token.text)
        if self.name == "simple" or token.kind not in _STEMMED:
            return word.encode()
        if len(token.text.encode()) > _LONGEST_STEMMED:
            return word.encode()
        return self._of_word(word)

    def _of_run(self, text: str) -> tuple[bytes | None, ...]:
        return tuple([self.normalize(token) for token in tokenize_run(text) if has_position(token)])

    def _of_chunk(self, chunk: str) -> tuple[bytes | None, ...]:
        """Return the lexemes of what lies between two spaces."""
        if chunk.isascii() and chunk.isalpha() and len(chunk) <= LONGEST_LEXEME:
            return (self.normalize(Token(Kind.WORD, chunk)),)
        return self._of_run(" " + chunk)

    def _of_any_chunk(self, chunk: str) -> tuple[bytes | None, ...]:
        is_short = len(chunk) <= _LONGEST_CACHED
        return self._of_short_chunk(chunk) if is_short else self._of_chunk(chunk)

    def lexemes(self, text: str) -> list[bytes | None]:
        """Return a lexeme for each position, from the first."""
        found: list[bytes | None] = []
        for run, shows, tag in split_at_tags(text):
            chunks = (run + tag[:1]).split() if shows else []
            if shows and run.startswith((".", "~")):  # a path, as it would not be after a space
                found += self._of_run(chunks.pop(0))
            are_short = max(map(len, chunks), default=0) <= _LONGEST_CACHED
            read = self._of_short_chunk if are_short else self._of_any_chunk
            found += chain.from_iterable(map(read, chunks))
        return found


def is_too_long(token: Token) -> bool:
    return len(token.text.encode()) > LONGEST_LEXEME


def has_position(token: Token) -> bool:
    return token.kind not in _UNINDEXED and not is_too_long(token)


# A configuration's oid is its place here, and is stored in regconfig columns.
_LANGUAGES = """
    arabic armenian basque catalan danish dutch english estonian finnish french german greek hindi
    hungarian indonesian irish italian lithuanian nepali norwegian portuguese romanian russian
    serbian spanish swedish tamil turkish yiddish
"""
# These need stop lists, or stemmers, that the stemming library does not have.
_UNSUPPORTED = {
    *("danish", "dutch", "estonian", "finnish", "french", "german", "hindi", "hungarian"),
    *("italian", "nepali", "norwegian", "portuguese", "russian", "spanish", "swedish"),
    *("turkish", "yiddish"),
}
_OIDS = {"simple": 3748} | {name: 13271 + 2 * i for i, name in enumerate(_LANGUAGES.split())}
_BY_NAME = {name: Configuration(name) for name in _OIDS if name not in _UNSUPPORTED}
CONFIGURATIONS = {_OIDS[name]: configuration for name, configuration in _BY_NAME.items()}
_NAME = re.compile(r'(?:(?i:pg_catalog)\.|"pg_catalog"\.)?(?:"(.*)"|(.*))', re.DOTALL)


def configuration(oid: int) -> Configuration:
    if (found := CONFIGURATIONS.get(oid)) is None:
        raise errors.UndefinedObject(f"text search configuration with OID {oid} does not exist")
    return found


class RegconfigType(Type):
    def parse(self, text: str) -> int:
        if text.isascii() and text.isdigit():
            return OID.parse(text)
        quoted, plain = _NAME.findall(text.strip())[0]
        name = quoted or plain.lower()
        if name in _UNSUPPORTED:
            raise errors.unsupported(f'text search configuration "{name}"')
        if name not in _OIDS:
            raise errors.UndefinedObject(f'text search configuration "{name}" does not exist')
        return _OIDS[name]

    def format(self, value: int) -> str:
        return CONFIGURATIONS[value].name if value in CONFIGURATIONS else str(value)

    to_python = format

    def from_python(self, value: Any) -> Any:
        return OID.from_python(value)


REGCONFIG = register_type(RegconfigType("regconfig", 3734, 3735, "N", dtype=np.dtype(np.uint32)))
register_comparisons(REGCONFIG)
relabel(OID, REGCONFIG, CastContext.IMPLICIT)
relabel(REGCONFIG, OID, CastContext.IMPLICIT)
for _integer in (INT2, INT4, INT8):
    CASTS[_integer.oid, REGCONFIG.oid] = CASTS[_integer.oid, OID.oid]
for _integer in (INT4, INT8):
    CASTS[REGCONFIG.oid, _integer.oid] = CASTS[OID.oid, _integer.oid]

_oid_named = lru_cache(64)(REGCONFIG.parse)


@function("get_current_ts_config", [], REGCONFIG, volatility=Volatility.STABLE)
def default_oid() -> int:
    return _oid_named(environment.get().setting("default_text_search_config"))


def configured(name: str, parameters: list[Type], result: Type) -> Callable[[F], F]:
    """Register a function of a `Configuration`: with a regconfig first, and with the default."""

    def register(run: F) -> F:
        function(name, [REGCONFIG, *parameters], result)(
            lambda oid, *arguments: run(configuration(oid), *arguments)
        )
        function(name, parameters, result, volatility=Volatility.STABLE)(
            lambda *arguments: run(configuration(default_oid()), *arguments)
        )
        return run

    return register
