"""The operators and functions of regular expressions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from sqlvec import errors
from sqlvec.limits.watch import joined
from sqlvec.types.arrays import array_of
from sqlvec.types.base import Array, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.functions.like import similar_to_regex
from sqlvec.types.functions.regex_syntax import Pattern, compile_pattern
from sqlvec.types.integers import INT4
from sqlvec.types.registry import F, Form, function
from sqlvec.types.text import BPCHAR, NAME, TEXT

if TYPE_CHECKING:
    from collections.abc import Callable

    from regex import Match

_TEXTS = array_of(TEXT)
_TEXT_PARAMETERS = ("string", "pattern", "replacement", "flags")


def _overloads(
    name: str, required: str, optional: str, result: Type, **options: Form
) -> Callable[[F], F]:
    """Register the function with each number of its `optional` parameters."""
    names = f"{required} {optional}".split()

    def register(run: F) -> F:
        for count in range(len(required.split()), len(names) + 1):
            types = [TEXT if parameter in _TEXT_PARAMETERS else INT4 for parameter in names[:count]]
            function(name, types, result, names=tuple(names[:count]), **options)(run)
        return run

    return register


def _test(flags: str, negated: bool, texts: Array, patterns: Array) -> Array:
    compiled = partial(compile_pattern, flags=flags, only_whether=True)
    if len(patterns) == 1:
        matches = map(compiled(patterns[0]).search, texts.tolist())
    else:
        matches = map(
            Pattern.search, map(compiled, patterns), np.broadcast_to(texts, len(patterns))
        )
    result = np.fromiter(matches, bool, max(len(texts), len(patterns)))
    return ~result if negated else result


for _type in (TEXT, BPCHAR, NAME):
    for _symbol in ("~", "~*", "!~", "!~*"):
        _register = function(_symbol, [_type, TEXT], BOOL, form=Form.ARRAYS)
        _register(partial(_test, "i" if "*" in _symbol else "", "!" in _symbol))


def _without_global(name: str, pattern: str, flags: str) -> Pattern:
    if "g" in flags:
        raise errors.InvalidParameterValue(f'{name}() does not support the "global" option')
    return compile_pattern(pattern, flags)


def _check(name: str, value: int, least: int, most: int = INT4.range.stop) -> None:
    if not least <= value <= most:
        raise errors.InvalidParameterValue(f'invalid value for parameter "{name}": {value}')


def _captured(match: Match[str]) -> list[str | None]:
    return list(match.groups() or [match[0]])


@_overloads("regexp_like", "string pattern", "flags", BOOL)
def _like(text: str, pattern: str, flags: str = "") -> bool:
    return _without_global("regexp_like", pattern, flags).search(text) is not None


@_overloads("regexp_match", "string pattern", "flags", _TEXTS)
def _match(text: str, pattern: str, flags: str = "") -> list[str | None] | None:
    match = _without_global("regexp_match", pattern, flags).search(text)
    return _captured(match) if match else None


@_overloads("regexp_matches", "string pattern", "flags", _TEXTS, form=Form.SET)
def _matches(text: str, pattern: str, flags: str = "") -> Iterator[list[str | None]]:
    matches = compile_pattern(pattern, flags.replace("g", "")).matches(text)
    return map(_captured, matches if "g" in flags else islice(matches, 1))


@function("substring", [TEXT, TEXT], TEXT)
def _substring(text: str, pattern: str) -> str | None:
    match = compile_pattern(pattern).search(text)
    return _captured(match)[0] if match else None


@function("substring", [TEXT, TEXT, TEXT], TEXT)
def _similar_substring(text: str, pattern: str, escape: str) -> str | None:
    return _substring(text, similar_to_regex(pattern, escape))


@_overloads("regexp_count", "string pattern", "start flags", INT4)
def _count(text: str, pattern: str, start: int = 1, flags: str = "") -> int:
    _check("start", start, 1)
    return sum(1 for _ in _without_global("regexp_count", pattern, flags).matches(text, start - 1))


def _span(text: str, pattern: Pattern, start: int, nth: int, group: int) -> tuple[int, int]:
    """Return where a group of the nth match lies, or (-1, -1)."""
    _check("start", start, 1)
    _check("n", nth, 1)
    _check("subexpr", group, 0)
    match = next(islice(pattern.matches(text, start - 1), nth - 1, None), None)
    groups = pattern.compiled.groups
    return match.span(min(group, groups)) if match and group <= max(groups, 1) else (-1, -1)


@_overloads("regexp_instr", "string pattern", "start N endoption flags subexpr", INT4)
def _position(
    text: str,
    pattern: str,
    start: int = 1,
    nth: int = 1,
    end: int = 0,
    flags: str = "",
    group: int = 0,
) -> int:
    _check("endoption", end, 0, 1)
    return _span(text, _without_global("regexp_instr", pattern, flags), start, nth, group)[end] + 1


@_overloads("regexp_substr", "string pattern", "start N flags subexpr", TEXT)
def _nth_substring(
    text: str, pattern: str, start: int = 1, nth: int = 1, flags: str = "", group: int = 0
) -> str | None:
    first, end = _span(text, _without_global("regexp_substr", pattern, flags), start, nth, group)
    return text[first:end] if first >= 0 else None


_REFERENCE = re.compile(r"\\([1-9&\\])")


def _expand(replacement: str, match: Match[str]) -> str:
    def referent(reference: re.Match[str]) -> str:
        if reference[1] == "\\":
            return "\\"
        group = 0 if reference[1] == "&" else int(reference[1])
        return match[group] or "" if group <= match.re.groups else ""

    return _REFERENCE.sub(referent, replacement) if "\\" in replacement else replacement


@_overloads("regexp_replace", "string pattern replacement start", "N flags", TEXT)
def _replace(text: str, pattern: str, new: str, start: int, nth: int = 1, flags: str = "") -> str:
    """Replace the nth match, or every one if `nth` is 0."""
    _check("start", start, 1)
    _check("n", nth, 0)
    matches = compile_pattern(pattern, flags.replace("g", "")).matches(text, start - 1)
    parts, copied = [], 0
    for match in islice(matches, nth - 1, nth) if nth else matches:
        parts += [text[copied : match.start()], _expand(new, match)]
        copied = match.end()
    return joined("", [*parts, text[copied:]])


@_overloads("regexp_replace", "string pattern replacement", "flags", TEXT)
def _replace_first_or_all(text: str, pattern: str, new: str, flags: str = "") -> str:
    return _replace(text, pattern, new, 1, 0 if "g" in flags else 1, flags)


@_overloads("regexp_split_to_array", "string pattern", "flags", _TEXTS)
@_overloads("regexp_split_to_table", "string pattern", "flags", TEXT, form=Form.SET)
def _split(text: str, pattern: str, flags: str = "") -> list[str]:
    parts, copied = [], 0
    for match in _without_global("regexp_split_to_array", pattern, flags).matches(text):
        if match.start() < len(text) and match.end() > copied:  # an empty match makes no empty part
            parts.append(text[copied : match.start()])
            copied = match.end()
    return [*parts, text[copied:]]
