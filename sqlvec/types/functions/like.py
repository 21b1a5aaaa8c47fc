"""LIKE and ILIKE, and the translation of SIMILAR TO into a regular expression."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from itertools import repeat

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Array, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.bytea import BYTEA
from sqlvec.types.functions.regex_syntax import Pattern, in_short_runs
from sqlvec.types.functions.strings import lower
from sqlvec.types.registry import Form, function
from sqlvec.types.text import BPCHAR, NAME, TEXT

Matcher = Callable[[Iterable[str]], Iterable[object]]  # a truth value for each text

_TOKEN = re.compile(r"\\.?|.", re.DOTALL)
_LONGEST_SEGMENT = 50  # a search takes up to the text's length times a segment's


@lru_cache(maxsize=512)
def _matcher(pattern: str) -> Matcher:
    tokens = _TOKEN.findall(pattern)
    if tokens[-1:] == ["\\"]:
        return partial(_refuse_where, _matcher(pattern[:-1] + "_%"))
    segments: list[list[str]] = [[]]  # what lies between the percent signs
    for token in tokens:
        if token == "%":
            segments.append([])
        else:
            segments[-1].append(token)
    if "_" not in tokens:
        match ["".join(token[-1] for token in segment) for segment in segments]:
            case [whole]:
                return partial(_each, operator.eq, whole)
            case [prefix, ""]:
                return partial(_each, str.startswith, prefix)
            case ["", suffix]:
                return partial(_each, str.endswith, suffix)
            case ["", middle, ""]:
                return partial(_each, operator.contains, middle)
    first, *others = (
        in_short_runs("." if t == "_" else re.escape(t[-1]) for t in s) for s in segments
    )
    # The earliest place for each segment is always the best, so the match never backtracks.
    rest = "".join(f"(?>.*?{middle})" for middle in others[:-1]) + (
        ".*" + others[-1] if others else ""
    )
    if max(map(len, segments)) > _LONGEST_SEGMENT:
        import regex  # slower, but it can be stopped

        return partial(map, Pattern(regex.compile(rf"(?s)\A{first}{rest}\Z"), 0).search)
    return partial(map, re.compile(first + rest, re.DOTALL).fullmatch)


def _each(test: Callable[[str, str], bool], fixed: str, texts: Iterable[str]) -> Iterable[bool]:
    return map(test, texts, repeat(fixed))


def _refuse_where(reaches_the_end: Matcher, texts: Iterable[str]) -> Iterable[bool]:
    for reached in reaches_the_end(texts):
        if reached:
            raise errors.InvalidEscapeSequence("LIKE pattern must not end with escape character")
        yield False


def _like(
    prepare: Callable[..., str] | None, negated: bool, texts: Array, patterns: Array
) -> Array:
    def prepared(strings: Array) -> list[str]:
        return list(map(prepare, strings.tolist())) if prepare else strings.tolist()

    if len(patterns) == 1:
        matches = _matcher(prepared(patterns)[0])(prepared(texts))
    else:
        pairs = zip(*map(prepared, np.broadcast_arrays(texts, patterns)), strict=True)
        matches = (any(_matcher(pattern)([text])) for text, pattern in pairs)
    result = np.fromiter(matches, bool, max(len(texts), len(patterns)))
    return ~result if negated else result


def _one_like(prepare: Callable[..., str] | None, negated: bool, text: str, pattern: str) -> bool:
    if prepare:
        text, pattern = prepare(text), prepare(pattern)
    return any(_matcher(pattern)([text])) != negated


def _register(name: str, types: list[Type], prepare: Callable[..., str] | None) -> None:
    for prefix, negated in (("", False), ("!", True)):
        single = partial(_one_like, prepare, negated)
        register = function(prefix + name, types, BOOL, form=Form.ARRAYS, single=single)
        register(partial(_like, prepare, negated))


_bytes_as_text = operator.methodcaller("decode", "latin-1")

for _type in (TEXT, BPCHAR, NAME):
    _register("~~", [_type, TEXT], None)
    _register("~~*", [_type, TEXT], lower)
_register("~~", [BYTEA, BYTEA], _bytes_as_text)


def _escaped_tokens(pattern: str, escape: str) -> list[str]:
    """Split a pattern into single characters, and pairs that begin with the escape character."""
    if len(escape) > 1:
        hint = "Escape string must be empty or one character."
        raise errors.InvalidEscapeSequence("invalid escape string", hint=hint)
    return re.findall(f"{re.escape(escape)}.|.", pattern, re.DOTALL)


@function("like_escape", [TEXT, TEXT], TEXT)
def _with_backslashes(pattern: str, escape: str) -> str:
    """Return the pattern, with a backslash as its escape character."""
    return "".join(
        "\\" + token[1:] if token[0] == escape else token.replace("\\", "\\\\")
        for token in _escaped_tokens(pattern, escape)
    )


@function("like_escape", [BYTEA, BYTEA], BYTEA)
def _bytes_with_backslashes(pattern: bytes, escape: bytes) -> bytes:
    return _with_backslashes(_bytes_as_text(pattern), _bytes_as_text(escape)).encode("latin-1")


_SIMILAR = {"%": ".*", "_": ".", "(": "(?:", "\\": "\\\\", ".": "\\.", "^": "\\^", "$": "\\$"}


@function("similar_to_escape", [TEXT, TEXT], TEXT)
@function("similar_to_escape", [TEXT], TEXT)
def similar_to_regex(pattern: str, escape: str = "\\") -> str:
    """Translate a SIMILAR TO pattern. Escaped double quotes mark the part to capture."""
    separators = ["){1,1}?(", "){1,1}(?:"]
    parts: list[str] = []
    depth = opened_at = 0  # of brackets, within which little is translated
    for token in _escaped_tokens(pattern, escape):
        if token == escape + '"' and escape and not depth:
            if not separators:
                raise errors.InvalidUseOfEscapeCharacter(
                    "SQL regular expression may not contain more than two "
                    "escape-double-quote separators"
                )
            parts.append(separators.pop(0))
        elif token[0] == escape:
            parts.append("\\" + token[1] if token[1:] else "")
        elif depth:
            is_first = parts[opened_at + 1 :] in ([], ["^"])
            depth += (token == "[") - (token == "]" and not is_first)
            parts.append(token.replace("\\", "\\\\"))
        else:
            depth, opened_at = int(token == "["), len(parts)
            parts.append(_SIMILAR.get(token, token))
    return f"^(?:{''.join(parts)})$"
