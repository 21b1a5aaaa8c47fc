"""Functions of text. Those that only cut and join serve bytea too."""

import operator
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import AnyStr

import numpy as np

from sqlvec import errors
from sqlvec.limits.pacing import paced
from sqlvec.limits.watch import check_length, reserve
from sqlvec.types.arrays import array_of, check_size
from sqlvec.types.base import Array, Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.bytea import BYTEA
from sqlvec.types.comparison import COMPARISONS
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Form, function
from sqlvec.types.text import BPCHAR, TEXT, unpadded

_unary = partial(function, parameters=[TEXT], result=TEXT)

# PostgreSQL's C.UTF-8 maps case one character to one, where Python turns ß into SS.


def _first_single(*mappings: str) -> str:
    return next(mapping for mapping in mappings if len(mapping) == 1)


@_unary("upper")
def upper(text: str) -> str:
    result = text.upper()
    if len(result) == len(text):
        return result
    return "".join(_first_single(c.upper(), c.title(), c) for c in text)


@_unary("lower")
def lower(text: str) -> str:
    return (text if text.isascii() else text.replace("Σ", "σ").replace("İ", "i")).lower()


@_unary("casefold")
def _fold_case(text: str) -> str:
    return "".join(_first_single(c.casefold(), c.lower(), c) for c in text)


@_unary("initcap")
def _capitalize_words(text: str) -> str:
    return re.sub(r"(?:[^\W\d_]|[0-9])+", lambda word: upper(word[0][0]) + lower(word[0][1:]), text)


function("length char_length character_length", [TEXT], INT4)(len)
function("length octet_length", [BYTEA], INT4)(len)
function("bit_length", [TEXT], INT4)(lambda text: 8 * len(text.encode()))
function("bit_length", [BYTEA], INT4)(lambda data: 8 * len(data))
function("length char_length character_length", [BPCHAR], INT4)(lambda text: len(unpadded(text)))
for _type in (TEXT, BPCHAR):
    function("octet_length", [_type], INT4)(lambda text: len(text.encode()))
function("^@ starts_with", [TEXT, TEXT], BOOL)(str.startswith)
for _symbol in ("<", "<=", ">", ">="):  # those of text_pattern_ops, which differ only by collation
    function(f"~{_symbol}~", [TEXT, TEXT], BOOL)(COMPARISONS[_symbol])
function("ascii", [TEXT], INT4)(lambda text: ord(text[0]) if text else 0)
function("left", [TEXT, INT4], TEXT)(lambda text, count: text[:count])
function("right", [TEXT, INT4], TEXT)(lambda text, count: text[-count:] if count else "")


def _substring(string: AnyStr, start: int, count: int | None = None) -> AnyStr:
    if count is not None and count < 0:
        raise errors.SubstringError("negative substring length not allowed")
    return string[max(start - 1, 0) : None if count is None else max(start + count - 1, 0)]


def _overlay(string: AnyStr, placed: AnyStr, start: int, count: int | None = None) -> AnyStr:
    head = _substring(string, 1, start - 1)
    end = INT4.checked(start + (len(placed) if count is None else count))
    return _append(head + placed, _substring(string, end))


def _position(string: AnyStr, sought: AnyStr) -> int:
    return string.find(sought) + 1


def _append(head: AnyStr, tail: AnyStr) -> AnyStr:
    check_length(len(head) + len(tail))
    return head + tail


def _append_each(heads: Array, tails: Array) -> Array:
    lengths = np.add(*(np.fromiter(map(len, side.tolist()), np.int64) for side in (heads, tails)))
    check_length(int(lengths.max()))
    reserve(int(lengths.sum()))
    return np.add(heads, tails)


def _trim(strip: Callable[[AnyStr, AnyStr], AnyStr], string: AnyStr, unwanted: AnyStr) -> AnyStr:
    if len(unwanted) > 256:  # it is searched for each character that goes
        distinct = set(unwanted)
        unwanted = "".join(distinct) if isinstance(unwanted, str) else bytes(distinct)
    return strip(string, unwanted)


def _register_shared(type: Type, python_type: type[str | bytes]) -> None:
    function("||", [type, type], type, form=Form.ARRAYS, single=_append)(_append_each)
    function("position", [type, type], INT4)(_position)
    function("reverse", [type], type)(lambda string: string[::-1])
    for numbers in ([INT4], [INT4, INT4]):
        function("substring substr", [type, *numbers], type)(_substring)
        function("overlay", [type, type, *numbers], type)(_overlay)
    for name, method in (("btrim", "strip"), ("ltrim", "lstrip"), ("rtrim", "rstrip")):
        function(name, [type, type], type)(partial(_trim, getattr(python_type, method)))
        if type is TEXT:
            _unary(name)(operator.methodcaller(method, " "))


_register_shared(TEXT, str)
_register_shared(BYTEA, bytes)
function("strpos", [TEXT, TEXT], INT4)(_position)


@function("chr", [INT4], TEXT)
def _character(code: int) -> str:
    if code < 0:
        raise errors.InvalidParameterValue("character number must be positive")
    if not _is_character(code):
        raise errors.ProgramLimitExceeded(f"requested character not valid for encoding: {code}")
    return chr(code)


def _is_character(code: int) -> bool:
    return 0 < code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF


@function("repeat", [TEXT, INT4], TEXT)
def _repeat(text: str, count: int) -> str:
    check_length((len(text) if text.isascii() else len(text.encode())) * count)
    return text * count


def _padding(text: str, length: int, fill: str) -> str:
    missing = length - len(text) if fill else 0
    if missing <= 0:
        return ""
    check_length(4 * length)
    return (fill * -(-missing // len(fill)))[:missing]


@function("lpad", [TEXT, INT4, TEXT], TEXT)
@function("lpad", [TEXT, INT4], TEXT)
def _pad_left(text: str, length: int, fill: str = " ") -> str:
    return _padding(text, length, fill) + text[: max(length, 0)]


@function("rpad", [TEXT, INT4, TEXT], TEXT)
@function("rpad", [TEXT, INT4], TEXT)
def _pad_right(text: str, length: int, fill: str = " ") -> str:
    return text[: max(length, 0)] + _padding(text, length, fill)


@function("replace", [TEXT, TEXT, TEXT], TEXT)
def _replace(text: str, old: str, new: str) -> str:
    if not old:
        return text
    if len(new) > len(old):
        check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@function("translate", [TEXT, TEXT, TEXT], TEXT)
def _translate(text: str, old: str, new: str) -> str:
    # Backwards, so that the first mention of a character wins.
    return text.translate({ord(old[i]): new[i : i + 1] for i in reversed(range(len(old)))})


@function("split_part", [TEXT, TEXT, INT4], TEXT)
def _split_part(text: str, delimiter: str, position: int) -> str:
    if not position:
        raise errors.InvalidParameterValue("field position must not be zero")
    parts = text.split(delimiter, max(position, -1)) if delimiter else [text]
    return parts[position - (position > 0)] if abs(position) <= len(parts) else ""


def _split(text: str | None, delimiter: str | None, null: str | None = None) -> list[str | None]:
    if not text:
        return []
    check_size(1, len(text) if delimiter is None else text.count(delimiter) if delimiter else 1)
    parts = list(text) if delimiter is None else text.split(delimiter) if delimiter else [text]
    return [None if part == null else part for part in parts]


def _split_to_array(text: str | None, *options: str | None) -> list[str | None] | None:
    return None if text is None else _split(text, *options)


for _texts in ([TEXT] * 2, [TEXT] * 3):
    function("string_to_array", _texts, array_of(TEXT), strict=False)(_split_to_array)
    function("string_to_table", _texts, TEXT, strict=False, form=Form.SET)(_split)


_MOST_MARKS = 1000


def _in_normal_form(run: Callable[..., object], text: str, form: str) -> object:
    if form.upper() not in ("NFC", "NFD", "NFKC", "NFKD"):
        raise errors.InvalidParameterValue(f"invalid normalization form: {form}")
    if len(text) > _MOST_MARKS and not text.isascii():  # Python sorts them by insertion
        is_mark = bytes(map(bool, map(unicodedata.combining, paced(text))))
        if b"\1" * _MOST_MARKS in is_mark:
            raise errors.ProgramLimitExceeded(f"text has {_MOST_MARKS} combining marks in a row")
    return run(form.upper(), text)


_normalizing = partial(function, parameters=[TEXT, TEXT], defaults=("NFC",))
_normalizing("normalize", result=TEXT)(partial(_in_normal_form, unicodedata.normalize))
_normalizing("is_normalized", result=BOOL)(partial(_in_normal_form, unicodedata.is_normalized))


@function("unicode_assigned", [TEXT], BOOL)
def _is_assigned(text: str) -> bool:
    return "Cn" not in map(unicodedata.category, text)


_UNICODE_ESCAPE = re.compile(r"\\(\\|u?[0-9a-fA-F]{4}|\+[0-9a-fA-F]{6}|U[0-9a-fA-F]{8})?")


@_unary("unistr")
def _unescape_unicode(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1] is None:
            raise errors.SqlSyntaxError("invalid Unicode escape")
        code = ord("\\") if match[1] == "\\" else int(match[1].lstrip("uU"), 16)
        if not 0 < code <= 0x10FFFF:
            raise errors.InvalidParameterValue(f"invalid Unicode code point: {code:04X}")
        return chr(code)

    try:  # the round trip joins surrogate pairs
        return (
            _UNICODE_ESCAPE.sub(unescape, text).encode("utf-16", "surrogatepass").decode("utf-16")
        )
    except UnicodeDecodeError:
        raise errors.SqlSyntaxError("invalid Unicode surrogate pair") from None
