"""How the text that SET is given becomes the value of a setting."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from sqlvec import errors
from sqlvec.types.temporal import INTERVAL
from sqlvec.types.temporal.zones import fixed_zone, time_zone
from sqlvec.types.text_search import REGCONFIG

# Turns the text of a value into (the value, its text as SHOW prints it), given the setting's name.
Reader = Callable[[str, str], tuple[Any, str]]

_INT_MAX = 2**31 - 1
MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1, "us": 0.001}
KILOBYTES = {"TB": 2**30, "GB": 2**20, "MB": 2**10, "kB": 1, "B": 2**-10}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)\s*([a-zA-Z]*)\s*")
_LIST_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")*)"|([^\s",][^\s,]*))\s*(?:,(?!\s*$)|$)')
_DATE_ORDERS = {
    **dict.fromkeys(("mdy", "us", "noneuro", "noneuropean", "default"), "MDY"),
    **dict.fromkeys(("dmy", "euro", "european"), "DMY"),
    "ymd": "YMD",
}


def _invalid(name: str, text: str, hint: str | None = None) -> errors.Error:
    return errors.InvalidParameterValue(
        f'invalid value for parameter "{name}": "{text}"', hint=hint
    )


def as_text(name: str, text: str) -> tuple[str, str]:
    return text, text


def boolean(name: str, text: str) -> tuple[bool, str]:
    word = text.lower()
    if word in ("on", "1") or (word and ("true".startswith(word) or "yes".startswith(word))):
        return True, "on"
    if word in ("of", "off", "0") or (word and ("false".startswith(word) or "no".startswith(word))):
        return False, "off"
    raise errors.InvalidParameterValue(f'parameter "{name}" requires a Boolean value')


def choice(*choices: str) -> Reader:
    def read(name: str, text: str) -> tuple[str, str]:
        for known in choices:
            if known.lower() == text.lower():
                return known, known
        raise _invalid(name, text, f"Available values: {', '.join(choices)}.")

    return read


def boolean_or(*choices: str) -> Reader:
    def read(name: str, text: str) -> tuple[str, str]:
        with suppress(errors.InvalidParameterValue):
            text = boolean(name, text)[1]
        return choice(*choices, "on", "off")(name, text)

    return read


def _quantity(name: str, text: str, units: Mapping[str, float]) -> float:
    match = _QUANTITY.fullmatch(text)
    if not match or (match[2] and match[2] not in units):
        hint = f"Valid units for this parameter are {', '.join(units)}." if units else None
        raise _invalid(name, text, hint)
    number = float(match[1]) * units.get(match[2], 1)
    if not math.isfinite(number):
        raise _invalid(name, text)
    return number


def _check_range(name: str, number: float, low: float, high: float) -> None:
    if not low <= number <= high:
        raise errors.InvalidParameterValue(
            f'{number:.10g} is outside the valid range for parameter "{name}" '
            f"({low:.10g} .. {high:.10g})"
        )


def real(low: float, high: float = math.inf) -> Reader:
    def read(name: str, text: str) -> tuple[float, str]:
        number = _quantity(name, text, {})
        _check_range(name, number, low, high)
        return number, f"{number:g}"

    return read


def integer(low: int, high: int = _INT_MAX, units: Mapping[str, float] = {}) -> Reader:
    def read(name: str, text: str) -> tuple[int, str]:
        number = round(_quantity(name, text, units))
        _check_range(name, number, low, high)
        for unit, size in units.items():
            if number > 0 and number % size == 0:
                return number, f"{number // size}{unit}"
        return number, str(number)

    return read


def only(reader: Reader, *honoured: Any) -> Reader:
    """Wrap `reader` to refuse the values that are not built.

    This is for a setting that changes results.
    """

    def read(name: str, text: str) -> tuple[Any, str]:
        value, shown = reader(name, text)
        if value not in honoured:
            raise errors.unsupported(f"{name} = {shown}")
        return value, shown

    return read


def search_path(name: str, text: str) -> tuple[tuple[str, ...], str]:
    schemas, offset = [], 0
    while offset < len(text.rstrip()):
        if not (match := _LIST_ITEM.match(text, offset)):
            raise _invalid(name, text, "List syntax is invalid.")
        schemas.append(match[2].lower() if match[1] is None else match[1].replace('""', '"'))
        offset = match.end()
    return tuple(schemas), text


def zone_name(name: str, text: str) -> tuple[str, str]:
    if match := re.fullmatch(r"(?i)interval\s*'([^']*)'", text):
        offset = INTERVAL.parse(match[1])
        if offset.months or offset.days:
            raise _invalid(name, text, "A time zone's offset cannot have months or days.")
        zone = fixed_zone(offset.microseconds).name
    else:
        zone = time_zone(text).name
    return zone, zone


def date_style(name: str, text: str) -> tuple[str, str]:
    words = {word.strip() for word in text.lower().split(",")}
    if words & {"sql", "postgres", "german"}:
        raise errors.unsupported(f"{name} = {text}")
    orders = {_DATE_ORDERS.get(word) for word in words - {"iso"}} or {"MDY"}
    if None in orders or len(orders) > 1:
        raise _invalid(name, text)
    style = f"ISO, {orders.pop()}"
    return style, style


def encoding(name: str, text: str) -> tuple[str, str]:
    spelled = re.sub(r"[\W_]", "", text).lower()
    if spelled == "sqlascii":  # which asks for no conversion, as psql does in the C locale
        return "SQL_ASCII", "SQL_ASCII"
    if spelled not in ("utf8", "unicode"):
        raise errors.unsupported(f"{name} = {text}")
    return "UTF8", "UTF8"


def search_configuration(name: str, text: str) -> tuple[str, str]:
    try:
        language = REGCONFIG.format(REGCONFIG.parse(text))
    except errors.UndefinedObject:
        raise _invalid(name, text) from None
    return f"pg_catalog.{language}", f"pg_catalog.{language}"
