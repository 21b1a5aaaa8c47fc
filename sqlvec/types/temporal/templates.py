"""Templates such as `YYYY-MM-DD HH24:MI`, and `to_char`, which fills them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from sqlvec import errors
from sqlvec.types.number_templates import ordinal_suffix, roman_numeral
from sqlvec.types.registry import Volatility, function
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY, DAY_NAMES, MONTH_NAMES, SECOND, divide
from sqlvec.types.temporal.datetimes import TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.fields import DATE_FIELDS
from sqlvec.types.temporal.interval import INTERVAL, Interval
from sqlvec.types.temporal.zones import Zone, format_offset, session_zone
from sqlvec.types.text import TEXT


@dataclass(frozen=True, slots=True)
class _Parts:
    """A moment or an interval in fields. Only a moment has a place in the calendar."""

    year: int
    month: int
    day: int
    time: int
    days: int | None = None
    zone: Zone | None = None
    offset: int = 0

    @property
    def date(self) -> int:
        if self.days is None:
            raise errors.InvalidDatetimeFormat(
                "invalid format specification for an interval value",
                hint="An interval has no place in the calendar.",
            )
        return self.days

    @property
    def era_year(self) -> int:
        return 1 - self.year if self.year <= 0 and self.days is not None else self.year

    @property
    def ordinal(self) -> int:
        if self.days is None:
            return (self.year * 12 + self.month) * 30 + self.day
        return int(calendar.day_of_year(self.days))

    def clock(self, field: int) -> int:
        return calendar.split_clock(self.time)[field]

    def field(self, name: str) -> int:
        return int(DATE_FIELDS[name](self.date))


def _last_digits(number: int, count: int) -> int:
    return divide(number, 10**count)[1]


# Each numeric pattern's width and value.
NUMBERS: dict[str, tuple[int, Callable[[_Parts], int]]] = {
    "HH24": (2, lambda p: p.clock(0)),
    "HH12": (2, lambda p: divide(p.clock(0), 12)[1] or 12),
    "MI": (2, lambda p: p.clock(1)),
    "SS": (2, lambda p: p.clock(2)),
    "SSSS": (1, lambda p: divide(p.time, SECOND)[0]),
    "YYYY": (4, lambda p: p.era_year),
    "YYY": (3, lambda p: _last_digits(p.era_year, 3)),
    "YY": (2, lambda p: _last_digits(p.era_year, 2)),
    "Y": (1, lambda p: _last_digits(p.era_year, 1)),
    "IYYY": (4, lambda p: abs(p.field("isoyear"))),
    "IYY": (3, lambda p: abs(p.field("isoyear")) % 1000),
    "IY": (2, lambda p: abs(p.field("isoyear")) % 100),
    "I": (1, lambda p: abs(p.field("isoyear")) % 10),
    "CC": (2, lambda p: divide(p.year, 100)[0] if p.days is None else p.field("century")),
    "Q": (1, lambda p: divide(p.month - 1, 3)[0] + 1),
    "MM": (2, lambda p: p.month),
    "WW": (2, lambda p: divide(p.ordinal - 1, 7)[0] + 1),
    "W": (1, lambda p: divide(p.day - 1, 7)[0] + 1),
    "IW": (2, lambda p: p.field("week")),
    "DDD": (3, lambda p: p.ordinal),
    "IDDD": (3, lambda p: (p.field("week") - 1) * 7 + p.field("isodow")),
    "DD": (2, lambda p: p.day),
    "D": (1, lambda p: p.field("dow") + 1),
    "ID": (1, lambda p: p.field("isodow")),
    "J": (1, lambda p: p.field("julian")),
}
# Each word's padded width and its spelling, whose case follows the pattern's.
_WORDS: dict[str, tuple[int, Callable[[_Parts], str]]] = {
    "MONTH": (9, lambda p: MONTH_NAMES[p.field("month") - 1]),
    "MON": (0, lambda p: MONTH_NAMES[p.field("month") - 1][:3]),
    "DAY": (9, lambda p: DAY_NAMES[p.field("dow")]),
    "DY": (0, lambda p: DAY_NAMES[p.field("dow")][:3]),
    "RM": (4, lambda p: roman_numeral((p.month - (p.month > 0 or p.year > 0)) % 12 + 1)),
    "AM": (0, lambda p: "PM" if divide(p.clock(0), 24)[1] >= 12 else "AM"),
    "A.M.": (0, lambda p: "P.M." if divide(p.clock(0), 24)[1] >= 12 else "A.M."),
    "AD": (0, lambda p: "BC" if p.field("year") < 0 else "AD"),
    "A.D.": (0, lambda p: "B.C." if p.field("year") < 0 else "A.D."),
    "TZ": (0, lambda p: _abbreviation(p)),
    "TZH": (0, lambda p: _offset(p)[:3]),
    "TZM": (0, lambda p: _offset(p)[4:] or "00"),
    "OF": (0, lambda p: _offset(p)),
    "Y,YYY": (0, lambda p: f"{p.era_year:05,}"),
    "FX": (0, lambda p: ""),
}
FRACTIONS = {f"FF{digits}": digits for digits in range(1, 7)}
_SYNONYMS = {"HH": "HH12", "SSSSS": "SSSS", "MS": "FF3", "US": "FF6"}
_SYNONYMS |= {"PM": "AM", "P.M.": "A.M.", "BC": "AD", "B.C.": "A.D."}


def _abbreviation(parts: _Parts) -> str:
    instant = parts.date * DAY + parts.time - parts.offset
    return parts.zone.abbreviation(instant) if parts.zone else ""


def _offset(parts: _Parts) -> str:
    parts.field("day")  # refuses an interval
    return format_offset(parts.offset)[:6].removesuffix(":00")


_NAMES = [*NUMBERS, *_WORDS, *FRACTIONS, *_SYNONYMS]
_SPELLINGS = [*_NAMES, *map(str.lower, _NAMES), "Month", "Mon", "Day", "Dy"]
_ITEM = re.compile(
    r"(?P<fill>FM|fm|TM|tm)?(?:"
    rf"(?P<name>{'|'.join(map(re.escape, sorted(_SPELLINGS, key=len, reverse=True)))})"
    r'(?P<suffix>TH|th|SP)?|"(?P<quoted>(?:\\.|[^"])*)"?|\\(?=")(?P<escaped>")|(?P<other>.)|$)',
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Item:
    """A pattern, or else text that stands for itself."""

    pattern: str  # its usual name, or empty
    text: str  # as it was written
    padded: bool = True
    suffix: str = ""
    quoted: bool = False


@lru_cache(256)
def read_template(template: str) -> tuple[Item, ...]:
    items = []
    for match in _ITEM.finditer(template):
        if name := match["name"]:
            pattern = _SYNONYMS.get(name.upper(), name.upper())
            translated = (match["fill"] or "").upper() == "TM"
            padded = not match["fill"] or (translated and pattern not in ("MONTH", "DAY"))
            items.append(Item(pattern, name, padded, match["suffix"] or ""))
        elif match["quoted"]:
            items.append(Item("", re.sub(r"\\(.)", r"\1", match["quoted"]), quoted=True))
        elif text := match["escaped"] or match["other"]:
            items.append(Item("", text))
    return tuple(items)


def _fill(item: Item, parts: _Parts) -> str:
    if not item.pattern:
        return item.text
    # An interval of no whole month has no quarter, and one of no year either has no numeral.
    if not parts.month and (item.pattern == "Q" or (item.pattern == "RM" and not parts.year)):
        return ""
    if item.pattern in _WORDS:
        width, spell = _WORDS[item.pattern]
        word = spell(parts).ljust(width * item.padded)
        if item.text.islower():
            return word.lower()
        return word.upper() if item.text.isupper() and item.pattern != "TZ" else word
    if digits := FRACTIONS.get(item.pattern):
        text = f"{divide(parts.clock(3), 10 ** (6 - digits))[0]:0{digits}}"
    else:
        width, value = NUMBERS[item.pattern]
        number = value(parts)
        has_room_for_sign = number < 0 and item.pattern not in ("DD", "DDD", "WW")
        text = f"{number:0{(width + has_room_for_sign) * item.padded}}"
    if item.suffix in ("TH", "th"):
        text += ordinal_suffix(text, item.suffix)
    return text


def _format(parts: _Parts, template: str) -> str | None:
    return "".join([_fill(item, parts) for item in read_template(template)]) if template else None


@function("to_char", [TIMESTAMP, TEXT], TEXT, volatility=Volatility.STABLE)
def _format_moment(moment: int, template: str, zone: Zone | None = None) -> str | None:
    if calendar.is_infinite(moment):
        return None
    offset = zone.offset(moment) if zone else 0
    days, time = divmod(moment + offset, DAY)
    return _format(_Parts(*calendar.civil(days), time, days, zone, offset), template)


@function("to_char", [TIMESTAMPTZ, TEXT], TEXT, volatility=Volatility.STABLE)
def format_instant(instant: int, template: str) -> str | None:
    return _format_moment(instant, template, session_zone())


@function("to_char", [INTERVAL, TEXT], TEXT, volatility=Volatility.STABLE)
def _format_interval(interval: Interval, template: str) -> str | None:
    if interval.infinite:
        return None
    parts = _Parts(*divide(interval.months, 12), interval.days, interval.microseconds)
    return _format(parts, template)
