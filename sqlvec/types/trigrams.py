"""pg_trgm: how alike texts are by their three-letter pieces, and an index of those pieces."""

import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import accumulate, chain

from sqlvec.types.arrays import array_of
from sqlvec.types.base import Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.environment import environment
from sqlvec.types.floats import FLOAT4
from sqlvec.types.functions.strings import lower
from sqlvec.types.operator_classes import (
    EVERYTHING,
    AtLeast,
    Graded,
    Lookup,
    Match,
    OperatorClass,
    Term,
    all_of,
    any_of,
    register_operator_class,
)
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT
from sqlvec.types.text_search.tokens import compiled

_WORD = r"[\p{Alphabetic}\p{Nd}]+"
_ASCII_WORD = re.compile(r"[a-z0-9]+")


def _words(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else compiled(_WORD)).findall(lower(text))


def _windows(text: str) -> tuple[bytes, ...]:
    return tuple([text[at : at + 3].encode() for at in range(len(text) - 2)])


@lru_cache(1 << 16)
def _of_word(word: str) -> tuple[bytes, ...]:
    return _windows(f"  {word} ")


def trigrams(text: str) -> set[bytes]:
    return set(chain.from_iterable(map(_of_word, _words(text))))


# One argument is usually the same on every row.
_remembered = lru_cache(256)(trigrams)


def _ratio(shared: int, total: int) -> float:
    return FLOAT4.nearest(shared / total) if shared else 0.0


def _similarity(a: str, b: str, threshold: float | None = None) -> float:
    """Return shared trigrams over all trigrams. There is no quicker test against a threshold."""
    these, those = _remembered(a), _remembered(b)
    shared = len(these & those)
    return _ratio(shared, len(these) + len(those) - shared)


def _word_similarity(
    needle: str, text: str, threshold: float | None = None, strict: bool = False
) -> float:
    """Return the similarity to the text's best run of trigrams; if `strict`, of whole words.

    One pass, as in pg_trgm: the run's end moves on, and its start moves up whenever that helps.
    Given a threshold, the result is only sure to lie on the right side of it.
    """
    wanted, words = _remembered(needle), list(map(_of_word, _words(text)))
    sequence = list(chain.from_iterable(words))
    bound = _ratio(len(wanted.intersection(sequence)), len(wanted))
    if not bound or bound < (threshold or 0):
        return bound
    bounds = set(accumulate(map(len, words), initial=0))
    last_seen: dict[bytes, int] = {}  # the run's trigrams
    start = 0 if strict else next(at for at, found in enumerate(sequence) if found in wanted)
    shared, best = 0, 0.0
    for end in range(start, len(sequence)):
        trigram = sequence[end]
        shared += trigram in wanted and trigram not in last_seen
        last_seen[trigram] = end
        if not (end + 1 in bounds if strict else trigram in wanted):
            continue
        first, common, distinct, score = start, shared, len(last_seen), -1.0
        for at in range(first, end + 1):
            if not strict or at in bounds:
                candidate = common / (len(wanted) + distinct - common)
                if candidate > score:
                    score, start, shared = candidate, at, common
            if last_seen[sequence[at]] == at:
                distinct -= 1
                common -= sequence[at] in wanted
        best = max(best, FLOAT4.nearest(score))
        if best >= (bound if threshold is None else threshold):
            break
        for at in range(first, start):
            if last_seen[sequence[at]] == at:
                del last_seen[sequence[at]]
    return best


def _threshold(name: str) -> float:
    return float(environment.get().setting(f"pg_trgm.{name}_threshold"))


def _register_measure(name: str, measure: Callable[..., float], *symbols: str) -> None:
    """Register a similarity and its operators.

    `symbols` are the test and the distance, and then any that swap their arguments.
    """

    def passes(a: str, b: str) -> bool:
        threshold = _threshold(name)
        return measure(a, b, threshold) >= threshold

    def distance(a: str, b: str) -> float:
        return FLOAT4.nearest(1 - measure(a, b))

    function(name, [TEXT, TEXT], FLOAT4)(measure)
    function(symbols[0], [TEXT, TEXT], BOOL, volatility=Volatility.STABLE)(passes)
    function(symbols[1], [TEXT, TEXT], FLOAT4)(distance)
    if symbols[2:]:
        function(symbols[2], [TEXT, TEXT], BOOL, volatility=Volatility.STABLE)(
            lambda a, b: passes(b, a)
        )
        function(symbols[3], [TEXT, TEXT], FLOAT4)(lambda a, b: distance(b, a))


_register_measure("similarity", _similarity, "%", "<->")
_register_measure("word_similarity", _word_similarity, "<%", "<<->", "%>", "<->>")
_register_measure(
    "strict_word_similarity", partial(_word_similarity, strict=True), "<<%", "<<<->", "%>>", "<->>>"
)


@function("show_limit", [], FLOAT4, volatility=Volatility.STABLE)
def _show_limit() -> float:
    return FLOAT4.nearest(_threshold("similarity"))


@cache
def _checksum_table() -> list[int]:
    return [~zlib.crc32(bytes([byte]), 0xFFFFFFFF) & 0xFFFFFFFF for byte in range(256)]


def _three_bytes(trigram: bytes) -> bytes:
    """Return a trigram in three bytes.

    pg_trgm cuts longer trigrams down by a CRC of its own, which feeds bits in backwards.
    """
    if len(trigram) == 3:
        return trigram
    checksum = 0xFFFFFFFF
    for byte in trigram:
        checksum = _checksum_table()[checksum >> 24 ^ byte] ^ (checksum << 8 & 0xFFFFFFFF)
    return (checksum ^ 0xFFFFFFFF).to_bytes(4, "little")[:3]


@function("show_trgm", [TEXT], array_of(TEXT))
def _show(text: str) -> list[str]:
    shortened = sorted(set(map(_three_bytes, trigrams(text))), key=struct.Struct("3b").unpack)
    return [t.decode() if t.replace(b" ", b"a").isalnum() else f"0x{t.hex()}" for t in shortened]


def _terms(found: Iterable[bytes]) -> tuple[Term, ...]:
    return tuple(map(Term, sorted(found)))


def _similar_lookup(name: str, type: Type, text: str) -> Lookup:
    """Look up rows by their share of the text's trigrams, which no measure exceeds."""
    terms, threshold = _terms(trigrams(text)), _threshold(name)
    enough = (n for n in range(len(terms) + 1) if _ratio(n, len(terms)) >= threshold)
    needed = next(enough, 1)
    return Lookup(AtLeast(needed, terms) if needed else EVERYTHING)


_MOST_GRADES = 2000


def _size_entry(size: int) -> bytes:
    return b"\xff" + size.to_bytes(4)  # which no UTF-8 text holds


def _entries(type: Type, text: str) -> set[bytes]:
    found = trigrams(text)
    return {*found, _size_entry(len(found))}


def _similarity_lookup(type: Type, text: str) -> Lookup:
    """Return the index look-up for `%`.

    It can be exact: a row's similarity follows from how many trigrams it has, and how many it
    shares.
    """
    terms, threshold = _terms(trigrams(text)), _threshold("similarity")
    if len(terms) >= _MOST_GRADES * threshold:
        return _similar_lookup("similarity", type, text)
    return Lookup(Graded(_grades(len(terms), threshold), terms), exact=True)


@lru_cache(256)
def _grades(count: int, threshold: float) -> tuple[tuple[Term, int], ...]:
    """Return for each size of row how many of a text's `count` trigrams it must share."""
    grades, shared = [], 1
    for size in range(1, int(count / threshold) + 2):
        while shared <= count and _ratio(shared, max(count + size - shared, 1)) < threshold:
            shared += 1
        if shared <= min(size, count):
            grades.append((Term(_size_entry(size)), shared))
    return tuple(grades)


def _containing(pieces: Iterable[str]) -> Match:
    """Match the rows in which each piece occurs, in any case. A text's ends count as spaces."""
    found: set[bytes] = set()
    for piece in map(lower, pieces):
        for word in compiled(_WORD).finditer(piece):
            before, after = "  " * (word.start() > 0), " " * (word.end() < len(piece))
            found.update(_windows(before + word[0] + after))
    return all_of(_terms(found))


_LIKE_PIECE = re.compile(r"(?:[^%_\\]|\\.)+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def _like_lookup(type: Type, pattern: str) -> Lookup:
    pieces = _LIKE_PIECE.findall(f" {pattern} ")
    return Lookup(_containing(_ESCAPE.sub(r"\1", piece) for piece in pieces))


_REGEX_ATOM = re.compile(
    r"""(?: (?P<literal>[^][\\(){}.*+?|^$] | \\[^a-zA-Z0-9]) | (?P<edge>[$^]) | (?P<open>\((?:\?:)?)
        | (?P<close>\)) | (?P<bar>\|) | \. | \\[dDsSwWmMyYAZ] | \[\^?\]?(?:\[:\w+:\]|[^][\\])*\]
    )(?P<repeat>(?:[*+?]|\{[0-9]+,?[0-9]*\})\??)?""",
    re.VERBOSE,
)


def _regex_choices(atoms: Iterator[re.Match[str]]) -> tuple[Match, str]:
    """Return what a match must contain, up to the end of a group, and how that group repeats."""
    choices: list[Match] = []
    groups: list[Match] = []
    pieces = [""]
    for atom in chain(atoms, [None]):
        if atom is None or atom["close"] or atom["bar"]:
            choices.append(all_of([_containing(pieces), *groups]))
            if atom is None or atom["close"]:
                break
            groups, pieces = [], [""]
        elif atom["open"]:
            group, repeat = _regex_choices(atoms)
            groups += [group] if repeat in ("", "+") else []
            pieces.append("")
        elif not atom["repeat"] and (atom["literal"] or atom["edge"]):
            pieces[-1] += (atom["literal"] or " ")[-1]
        else:
            pieces.append("")
    return any_of(choices), (atom and atom["repeat"]) or ""


def _regex_lookup(type: Type, pattern: str) -> Lookup:
    """Look up a pattern by its literal text, groups and alternatives. Other syntax gets no help."""
    atoms = list(_REGEX_ATOM.finditer(pattern))
    is_understood = sum(len(atom[0]) for atom in atoms) == len(pattern)
    opened, closed = ([atom for atom in atoms if atom[side]] for side in ("open", "close"))
    if not is_understood or not len(closed) == len(opened) < 50 or any(a["repeat"] for a in opened):
        return Lookup(EVERYTHING)
    return Lookup(_regex_choices(iter(atoms))[0])


for _method in ("gin", "gist"):
    register_operator_class(
        OperatorClass(
            f"{_method}_trgm_ops",
            (_method,),
            TEXT,
            entries=_entries,
            lookups={
                "%": _similarity_lookup,
                "%>": partial(_similar_lookup, "word_similarity"),
                "%>>": partial(_similar_lookup, "strict_word_similarity"),
                "=": lambda type, text: Lookup(all_of(_terms(trigrams(text)))),
                **dict.fromkeys(["~~", "~~*"], _like_lookup),
                **dict.fromkeys(["~", "~*"], _regex_lookup),
            },
        )
    )
