"""Functions that turn values into text, and their inverses."""

import re
import string
from decimal import Decimal
from functools import partial

from sqlvec import errors
from sqlvec.limits.watch import check_length, joined
from sqlvec.types.arrays import array_of
from sqlvec.types.base import ANY, ANYELEMENT, ANYNONARRAY, SPACES, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.casts import value_converter
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import EXACT, NUMERIC
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT, quote_identifier, quote_literal

Types = tuple[Type, ...]

# The text of some types depends on settings.
_of_any_type = partial(function, result=TEXT, typed=True, volatility=Volatility.STABLE)


def _as_text(type: Type, value: Value) -> str | None:
    """Cast a value to text, which for booleans and padded strings is not how they print."""
    return value_converter(type, TEXT, explicit=True)(value)  # type: ignore[no-any-return]


@_of_any_type("||", [TEXT, ANYNONARRAY])
@_of_any_type("||", [ANYNONARRAY, TEXT])
def _join_as_text(types: Types, left: Value, right: Value) -> str:
    text = f"{_as_text(types[0], left)}{_as_text(types[1], right)}"
    check_length(len(text))
    return text


def _join(separator: str, types: Types, values: tuple[Value, ...]) -> str:
    return joined(
        separator, [t.format(v) for t, v in zip(types, values, strict=True) if v is not None]
    )


@_of_any_type("concat", [ANY], strict=False, variadic=True)
def _concatenate(types: Types, *values: Value) -> str:
    return _join("", types, values)


@_of_any_type("concat_ws", [TEXT, ANY], strict=False, variadic=True)
def _concatenate_with(types: Types, separator: str | None, *values: Value) -> str | None:
    return None if separator is None else _join(separator, types[1:], values)


@function("quote_nullable", [TEXT], TEXT, strict=False)
def _quote_nullable(text: str | None) -> str:
    return "NULL" if text is None else quote_literal(text)


@_of_any_type("quote_literal", [ANYELEMENT])
@_of_any_type("quote_nullable", [ANYELEMENT], strict=False)
def _quote_value(types: Types, value: Value) -> str:
    return _quote_nullable(_as_text(types[0], value))


function("quote_literal", [TEXT], TEXT)(quote_literal)
function("quote_ident", [TEXT], TEXT)(quote_identifier)

_SPECIFIER = re.compile(
    r"%%|%(?:(?P<position>\d+)\$)?(?P<left>-*)"
    r"(?:(?P<width>\d+)|(?P<star>\*)(?:(?P<width_position>\d+)\$)?)?(?P<kind>.?)",
    re.ASCII | re.DOTALL,
)


@_of_any_type("format", [TEXT], strict=False)
@_of_any_type("format", [TEXT, ANY], strict=False, variadic=True)
def _format(types: Types, template: str | None, *values: Value) -> str | None:
    last = length = 0

    def argument(position: str | None) -> str | None:
        nonlocal last
        last = last + 1 if position is None else INT4.parse(position)
        if not last:
            message = "format specifies argument 0, but arguments are numbered from 1"
            raise errors.InvalidParameterValue(message)
        if last > len(values):
            raise errors.InvalidParameterValue("too few arguments for format()")
        return None if values[last - 1] is None else types[last].format(values[last - 1])

    def expand(match: re.Match[str]) -> str:
        nonlocal length
        if match[0] == "%%":
            return "%"
        kind = match["kind"]
        if kind not in ("s", "I", "L"):
            problem = f'unrecognized format() type specifier "{kind}"'
            raise errors.InvalidParameterValue(
                problem if kind else "unterminated format() type specifier",
                hint='For a single "%" use "%%".',
            )
        digits = argument(match["width_position"]) if match["star"] else match["width"]
        width, text = INT4.parse(digits or "0"), argument(match["position"])
        if kind == "I":
            if text is None:
                message = "null values cannot be formatted as an SQL identifier"
                raise errors.NullValueNotAllowed(message)
            text = quote_identifier(text)
        text = _quote_nullable(text) if kind == "L" else text or ""
        check_length(length := length + max(INT4.checked(abs(width)), len(text)))
        return text.ljust(abs(width)) if match["left"] or width < 0 else text.rjust(width)

    return None if template is None else _SPECIFIER.sub(expand, template)


def _in_base(code: str, bits: int, number: int) -> str:
    return format(number % 2**bits, code)


for _name, _code in (("to_bin", "b"), ("to_oct", "o"), ("to_hex", "x")):
    function(_name, [INT4], TEXT)(partial(_in_base, _code, 32))
    function(_name, [INT8], TEXT)(partial(_in_base, _code, 64))

_IDENTIFIER = re.compile(
    r'\s*(?:"((?:[^"]|"")++)"|([A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*))\s*(\.?)', re.ASCII
)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@function("parse_ident", [TEXT, BOOL], array_of(TEXT), names=("str", "strict"), defaults=(True,))
def _parse_identifier(text: str, strict: bool) -> list[str]:
    names, position = [], 0
    while match := _IDENTIFIER.match(text, position):
        names.append(match[1].replace('""', '"') if match[1] else match[2].translate(_ASCII_LOWER))
        position = match.end()
        if not match[3]:
            if strict and position < len(text):
                break
            return names
    raise errors.InvalidParameterValue(f'string is not a valid identifier: "{text}"')


_SIZE_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")
_BYTES_IN = {unit.lower(): 1024**power for power, unit in enumerate(_SIZE_UNITS)} | {"": 1, "b": 1}
_SIZE = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*(.*)", re.ASCII | re.DOTALL)


@function("pg_size_pretty", [INT8], TEXT)
@function("pg_size_pretty", [NUMERIC], TEXT)
def _pretty_size(size: int | Decimal) -> str:
    """Spell a size in the smallest unit that needs no more than 10,239 of it."""
    size = Decimal(size)
    if not size.is_finite():
        return f"{size} {_SIZE_UNITS[-1]}"
    if size.copy_abs() < 10_240:
        return f"{size:f} bytes"
    for power in range(1, len(_SIZE_UNITS)):
        count = (int(size.copy_abs()) + 1024**power // 2) // 1024**power
        if count < 10_240:
            break
    return f"{Decimal(count).copy_sign(size)} {_SIZE_UNITS[power]}"


@function("pg_size_bytes", [TEXT], INT8)
def _size_in_bytes(text: str) -> Value:
    match = _SIZE.fullmatch(text.strip(SPACES).lower())
    if match is None or match[2] not in _BYTES_IN:
        hint = f"Valid units are {', '.join(_SIZE_UNITS)}."
        raise errors.InvalidParameterValue(f'invalid size: "{text}"', hint=hint)
    return INT8.from_python(EXACT.multiply(NUMERIC.parse(match[1]), _BYTES_IN[match[2]]))
