"""The ways in which people and programs write values, and how PostgreSQL wants them written."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec

MISSING = frozenset(
    spelled
    for word in ("NA", "N/A", "#N/A", "<NA>", "NaT", "NULL", "None", "-", "")
    for spelled in (word, word.lower())
)
_SEPARATOR = "\0"  # which no value holds


@dataclass(frozen=True)
class Spelling:
    kind: str  # a type, or "number" or "list", whose values decide the type
    pattern: str
    convert: Callable[[str], str] | None = None
    style: str = ""  # the decimal mark, or the order of day and month
    check: Callable[[str], bool] | None = None

    @cached_property
    def _many(self) -> re.Pattern[str]:
        return re.compile(rf"(?:(?:{self.pattern}){_SEPARATOR})*+", re.ASCII | re.DOTALL)

    def fits(self, values: Collection[str]) -> bool:
        """Return whether all of `values` are spelled so.

        One match for all is many times the faster.
        """
        if not self._many.fullmatch(joined(values)):
            return False
        return self.check is None or all(map(self.check, values))


def joined(values: Collection[str]) -> str:
    return _SEPARATOR.join(values) + _SEPARATOR * bool(values)


# Numbers. A leading zero or plus sign would be lost, so it makes a code or a telephone number.
_WHOLE = r"(?:0|[1-9]\d*+)"
_WORDS = r"NaN|nan|-?(?:inf|Inf|Infinity)"
_THIN_SPACES = "\u00a0\u202f\u2009"


def _number(mark: str, group: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})++|{_WHOLE})" if group else _WHOLE
    # With more digits before it and no sign, an E belongs to a code, such as 2310009E13.
    scientific = rf"(?:\d|{_WHOLE}[{mark}]\d++)[eE][-+]?\d{{1,3}}|{_WHOLE}[eE][-+]\d{{1,3}}"
    return rf"-?(?:{whole}(?:[{mark}]\d++)?|[{mark}]\d++|{scientific})|{_WORDS}"


def _translating(mark: str, group: str) -> Callable[[str], str]:
    table = str.maketrans(mark, ".", group)
    return lambda text: text.translate(table)


PLAIN_NUMBER = Spelling("number", _number(".", ""), style=".")
_NUMBERS = [PLAIN_NUMBER] + [
    Spelling("number", _number(mark, group), _translating(mark, group), mark)
    for mark, group in ((".", f",'{_THIN_SPACES}"), (",", f".{_THIN_SPACES}"))
]
NUMBER_TYPES = ("bigint", "double precision", "numeric")  # each holds more spellings
_SMALL_WHOLE = Spelling("bigint", r"(?!-0)-?\d{1,15}+")
_SHORT = Spelling("double precision", rf"(?=[^\0]{{1,15}}\0)-?\d*+(?:\.(?:0|\d*[1-9]))?|{_WORDS}")


def number_types(values: Collection[str]) -> set[str]:
    """Return those of `NUMBER_TYPES` that give all these numbers back as they are written."""
    if _SMALL_WHOLE.fits(values):
        return set(NUMBER_TYPES)
    types = {"numeric"}
    if _SHORT.fits(values) or all(map(_is_double, values)):
        types.add("double precision")
    if all(map(_is_bigint, values)):
        types.add("bigint")
    return types


def _is_bigint(text: str) -> bool:
    is_whole = text.removeprefix("-").isdigit() and text != "-0"
    return is_whole and len(text) <= 20 and -(2**63) <= int(text) < 2**63


def _is_double(text: str) -> bool:
    if repr(number := float(text)) == text or _SHORT.fits([text]):
        return True
    digits, exponent, _ = text.lower().partition("e")
    if not exponent and (digits.endswith("0") and "." in digits and not digits.endswith(".0")):
        return False  # 12.50
    digits = digits.replace(".", "").lstrip("-0")
    printed = f"{abs(number):.{max(len(digits), 1) - 1}e}".partition("e")[0].replace(".", "")
    return not digits or (printed == digits and (bool(exponent) or len(digits) <= 17))


# Dates and times. Digits finer than a microsecond would be lost.
_SECONDS = r":[0-5]\d(?:\.\d{1,6}+0*+)?"
_CLOCK = rf"(?:T|,? )[0-2]?\d:[0-5]\d(?:{_SECONDS})?(?: ?[AaPp][Mm])?"
_ZONE = r" ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d){0,2})"
_DAY, _MONTH = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])"
_MONTH_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_UNAMBIGUOUS = (
    rf"(?!0000)\d{{4}}(?:-{_MONTH}-|/{_MONTH}/){_DAY}"
    rf"|{_DAY}(?:-{_MONTH_NAME}-(?:\d\d){{1,2}}| {_MONTH_NAME} \d{{4}})"
    rf"|{_MONTH_NAME} {_DAY},? \d{{4}}"
)
_DAY_FIRST = rf"{_DAY}(?:(?:\.{_MONTH}\.|-{_MONTH}-)\d{{4}}|/{_MONTH}/(?:\d\d){{1,2}})"
_MONTH_FIRST = rf"{_MONTH}(?:-{_DAY}-\d{{4}}|/{_DAY}/(?:\d\d){{1,2}})"
_YEAR_LAST = re.compile(r"\A(\d\d?)[-./](\d\d?)[-./](\d+)")


def _year_first(day: int, month: int) -> Callable[[str], str]:
    def reorder(match: re.Match[str]) -> str:
        century = "" if len(match[3]) > 2 else "20" if match[3] < "70" else "19"  # as PostgreSQL
        return f"{century}{match[3]}-{match[month]:0>2}-{match[day]:0>2}"

    return lambda text: _YEAR_LAST.sub(reorder, text)


_DATES = [
    Spelling(kind, f"(?:{date}){rest}", convert, style)
    for kind, rest in (
        ("date", ""),
        ("timestamp", f"(?:{_CLOCK})?"),
        ("timestamptz", _CLOCK + _ZONE),
    )
    for date, convert, style in (
        (_UNAMBIGUOUS, None, ""),
        (f"{_UNAMBIGUOUS}|{_DAY_FIRST}", _year_first(1, 2), "dmy"),
        (f"{_UNAMBIGUOUS}|{_MONTH_FIRST}", _year_first(2, 1), "mdy"),
    )
]

SERIAL_DATE = Spelling("number", r"[2-6]\d{4}(?:\.\d++)?")  # from 1954 to 2091


def from_serial(text: str) -> str:
    """Convert a serial date to a timestamp's text.

    Spreadsheets count days from the end of 1899, and give a time as a fraction.
    """
    if not SERIAL_DATE.fits([text]):
        return text
    return str(datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400)))


# Lists of numbers, as JSON, Python and numpy print them.
_ELEMENT = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_SCALAR = r"(?:np\.\w++\()"
_LIST = (
    rf"(?:array\(|tensor\()?\[\s*+(?:\]|{_SCALAR}?{_ELEMENT}(?=[\s,\])])"
    rf"(?:[-+\d.eE,\s…)]++|{_SCALAR}|nan|NaN|inf|Infinity)*+\]?)(?:(?:,\s*+\w++=[^\0=]++)*+\)?)"
)
_WRAPPING = re.compile(r"\A(?:array|tensor)\(|(?<=\])[^\]]*\Z|np\.\w+\(|\)")


def _json_list(text: str) -> str:
    if "(" in text:
        text = _WRAPPING.sub("", text)
    return text if "," in text else re.sub(r"(?<=[^\s\[])\s+(?=[^\s\]])", ",", text)


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
    return True


_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.)*+"|(NaN|-?Infinity)')


def strict_json(text: str) -> str:
    """Put quotes around the bare NaN and Infinity that Python writes."""
    return _STRING_OR_CONSTANT.sub(lambda token: f'"{token[1]}"' if token[1] else token[0], text)


AMOUNT = Spelling("text", r"-?[$€£¥] ?-?\d[\d.,]*+|-?\d[\d.,]*+(?: ?[$€£¥%]| [A-Za-z°]{1,3})")
LIST = Spelling("list", _LIST, _json_list)
_HEX = "[0-9a-fA-F]"

# Where several fit, the first is taken.
SPELLINGS = (
    *_NUMBERS,
    AMOUNT,
    Spelling("boolean", "(?i:true|false)"),
    *_DATES,
    Spelling("time", rf"(?:[01]\d|2[0-3]):[0-5]\d{_SECONDS}"),
    Spelling("uuid", rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"),
    Spelling("bytea", r"\\x(?:[0-9a-f]{2})*+"),
    LIST,
    Spelling("sparsevec", r"\{(?:\d++:[-+\d.e]++,?)*+\}/\d++"),
    Spelling("jsonb", r"[\[{][^\0]*+", check=_is_json),
)

# Text that a spreadsheet would run, and text that would be mistaken for such text, marked.
FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])")


def marked(text: str) -> str:
    """Return `text` as a spreadsheet must get it, to show it and not run it."""
    return "'" + text if FORMULA.match(text) else text


def unmarked(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text
