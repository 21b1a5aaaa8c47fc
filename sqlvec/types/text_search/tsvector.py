"""tsvector. A value is its own stored form, so that a search never has to unpack it.

For each lexeme in byte order there is 0xFF, the lexeme, 0x00 and its occurrences. An occurrence is
the number 4 * position + weight, encoded as UTF-8 encodes a character. Neither 0xFF nor 0x00 can
appear elsewhere, so `bytes.find` locates a lexeme or a prefix.
"""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice

from sqlvec import errors
from sqlvec.types.base import Type, bytes_key
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import register_type
from sqlvec.types.text_search.configurations import LONGEST_LEXEME

WEIGHTS = "DCBA"  # from the lightest, which is 0
LAST_POSITION = 16383
_MOST_OCCURRENCES = 256
_MOST_BYTES = 2**20 - 1
MOST_SCANNED = 1 << 14  # bytes; in a longer vector, bisection finds a lexeme sooner

# A lexeme as both types spell it: in quotes or bare, with backslash escapes.
QUOTED = r"'(?P<quoted>(?:[^'\\]|\\.|'')*+)'"
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r"[\\'](.)", re.DOTALL)
# After a position, PostgreSQL passes over digits, and over a D that another weight follows.
_OCCURRENCE = r"(\d++)[\ddD]*+([*a-cA-C]?)\d*+"
_ENTRY = re.compile(
    rf"\s*+(?:{QUOTED}|(?P<bare>(?:[^\s'\\]|\\.)(?:[^\s:\\]|\\.)*+))"
    rf"(?::(?P<positions>{_OCCURRENCE}(?:,{_OCCURRENCE})*+)(?=\s|\Z)|(?![:\\]))",
    re.DOTALL | re.ASCII,
)


def unquote(match: re.Match[str]) -> bytes:
    if match["quoted"] is None:
        return _ESCAPE.sub(r"\1", match["bare"]).encode()
    return _ESCAPE_IN_QUOTES.sub(r"\1", match["quoted"]).encode()


def quote(lexeme: bytes) -> str:
    return "'" + lexeme.decode().replace("\\", "\\\\").replace("'", "''") + "'"


def pack(occurrences: Iterable[int]) -> bytes:
    return "".join(map(chr, occurrences)).encode("utf-8", "surrogatepass")


def unpack(packed: bytes) -> Sequence[int]:
    if packed.isascii():
        return packed
    return list(map(ord, packed.decode("utf-8", "surrogatepass")))


def _fields(vector: bytes) -> list[bytes]:
    """Split a vector into lexemes, at the odd places, each followed by its packed occurrences."""
    return vector.replace(b"\0", b"\xff").split(b"\xff")


def _packed_entries(vector: bytes) -> dict[bytes, bytes]:
    fields = _fields(vector)
    return dict(zip(fields[1::2], fields[2::2], strict=True))


def _join(entries: Iterable[tuple[bytes, bytes]]) -> bytes:
    return _checked(b"\xff".join([b"", *map(b"\0".join, entries)]))


def entries(vector: bytes) -> dict[bytes, Sequence[int]]:
    """Map each lexeme to its occurrences."""
    return {lexeme: unpack(packed) for lexeme, packed in _packed_entries(vector).items()}


def lexemes(vector: bytes) -> list[bytes]:
    return _fields(vector)[1::2]


def length(vector: bytes) -> int:
    """Count the occurrences, where a lexeme without any counts as one."""
    packed = _fields(vector)[2::2]
    return len(b"".join(packed).decode("utf-8", "surrogatepass")) + packed.count(b"")


def search_key(lexeme: bytes, prefix: bool) -> bytes:
    return b"\xff" + lexeme + (b"" if prefix else b"\0")


def find(vector: bytes, key: bytes) -> list[tuple[bytes, bytes]]:
    """Return each lexeme that a `search_key` finds, with its packed occurrences."""
    found = []
    at = vector.find(key) if len(vector) <= MOST_SCANNED else _bisect(vector, key)
    while at >= 0:
        end = vector.find(0xFF, at + 1)
        lexeme, _, packed = vector[at + 1 : end if end > 0 else None].partition(b"\0")
        found.append((lexeme, packed))
        at = end if end > 0 and vector.startswith(key, end) else -1
    return found


def _bisect(vector: bytes, key: bytes) -> int:
    """Return what `vector.find(key)` does, by bisection."""

    def entry_around(at: int) -> bytes:
        start = vector.rfind(0xFF, 0, at + 1)
        return vector[start : start + len(key)]

    at = bisect_left(range(len(vector)), key, key=entry_around)
    return at if vector.startswith(key, at) else -1


def size(vector: bytes) -> int:
    """Count the lexemes."""
    return vector.count(0xFF)


def _tidy(occurrences: Iterable[int], most: int = _MOST_OCCURRENCES) -> bytes:
    """Sort and pack occurrences. A position that repeats keeps its greatest weight."""
    by_position = {found >> 2: found for found in sorted(occurrences)}
    return pack(islice(by_position.values(), most))


def build(occurrences: Mapping[bytes, Iterable[int]], most: int = _MOST_OCCURRENCES) -> bytes:
    return _join((lexeme, _tidy(occurrences[lexeme], most)) for lexeme in sorted(occurrences))


def _checked(vector: bytes) -> bytes:
    if len(vector) > _MOST_BYTES // 3 and (needed := _postgres_length(vector)) > _MOST_BYTES:
        message = f"string is too long for tsvector ({needed} bytes, max {_MOST_BYTES} bytes)"
        raise errors.ProgramLimitExceeded(message)
    return vector


def _postgres_length(vector: bytes) -> int:
    """Return the bytes that PostgreSQL spends on lexemes and positions.

    It limits and sorts by them.
    """
    total = 0
    for lexeme, occurrences in entries(vector).items():
        total += len(lexeme)
        if occurrences:
            total += total % 2 + 2 + 2 * len(occurrences)
    return total


def occurrence(position: int, weight: int = 0) -> int:
    return 4 * min(position, LAST_POSITION) + weight


@cache
def _first_positions() -> list[bytes]:
    return [pack([occurrence(position)]) for position in range(1, LAST_POSITION)]


def of_sequence(sequence: Sequence[bytes | None]) -> bytes:
    """Return the vector of lexemes at positions 1, 2, 3 and so on, where None is a gap."""
    most = _MOST_OCCURRENCES - 1
    if len(sequence) < LAST_POSITION:
        packed: dict[bytes, bytes] = {}
        for lexeme, position in zip(sequence, _first_positions(), strict=False):
            if lexeme in packed:
                packed[lexeme] += position
            elif lexeme:
                packed[lexeme] = lexeme + b"\0" + position
        if len(sequence) <= most or max(map(len, packed.values()), default=0) <= most:
            return _checked(b"\xff".join([b"", *sorted(packed.values())]))
    occurrences: dict[bytes, list[int]] = {}
    for number, lexeme in enumerate(sequence, 1):
        if lexeme:
            occurrences.setdefault(lexeme, []).append(occurrence(number))
    return build(occurrences, most)


def weighted(vector: bytes, weight: int) -> bytes:
    entries = _packed_entries(vector).items()
    return _join((lexeme, _moved(packed, 0, weight)) for lexeme, packed in entries)


def concatenate(first: bytes, second: bytes) -> bytes:
    """Concatenate two vectors. The positions of the second follow the last of the first."""
    merged = _packed_entries(first)
    offset = max(unpack(b"".join(merged.values())), default=0) >> 2
    for lexeme, packed in _packed_entries(second).items():
        moved = _moved(packed, offset, None)
        merged[lexeme] = _tidy(unpack(merged[lexeme] + moved)) if lexeme in merged else moved
    return _join(sorted(merged.items()))


@lru_cache(1 << 14)
def _moved(packed: bytes, offset: int, weight: int | None) -> bytes:
    return _tidy(
        occurrence((found >> 2) + offset, found & 3 if weight is None else weight)
        for found in unpack(packed)
    )


def _read_occurrence(digits: str, letter: str, whole: str) -> int:
    if not (digits := digits.lstrip("0")):
        raise errors.SqlSyntaxError(f'wrong position info in tsvector: "{whole}"')
    return occurrence(int(digits[:6]), WEIGHTS.index(letter.upper().replace("*", "A") or "D"))


def _show_occurrence(found: int) -> str:
    return f"{found >> 2}{WEIGHTS[found & 3] if found & 3 else ''}"


class TsvectorType(Type):
    def parse(self, text: str) -> bytes:
        occurrences: dict[bytes, list[int]] = {}
        at = 0
        while (match := _ENTRY.match(text, at)) and (lexeme := unquote(match)):
            if len(lexeme) > LONGEST_LEXEME:
                message = f"word is too long ({len(lexeme)} bytes, max {LONGEST_LEXEME} bytes)"
                raise errors.ProgramLimitExceeded(message)
            listed = re.findall(_OCCURRENCE, match["positions"] or "")
            occurrences.setdefault(lexeme, []).extend(
                _read_occurrence(n, w, text) for n, w in listed
            )
            at = match.end()
        if text[at:].strip():
            raise errors.SqlSyntaxError(f'syntax error in tsvector: "{text}"')
        return build(occurrences)

    def format(self, value: bytes) -> str:
        return " ".join(
            quote(lexeme) + (":" + ",".join(map(_show_occurrence, found)) if found else "")
            for lexeme, found in entries(value).items()
        )

    to_python = format

    def encode(self, value: bytes) -> bytes:
        return value

    def decode(self, data: bytes) -> bytes:
        return data

    def key(self, value: bytes) -> bytes:
        """Return a key that sorts smaller vectors first.

        Within a lexeme, more and later occurrences come first.
        """
        parts = [struct.pack(">II", 4 * size(value) + _postgres_length(value), size(value))]
        for lexeme, found in entries(value).items():
            inverted = struct.pack(
                f">{len(found) + 1}H", *(0xFFFF - n for n in (len(found), *found))
            )
            parts += [b"\0" if found else b"\1", bytes_key(lexeme), inverted]
        return b"".join(parts)


TSVECTOR = register_type(TsvectorType("tsvector", 3614, 3643, "U"))
register_comparisons(TSVECTOR)
