"""`to_timestamp` and `to_date`, which read text as a template lays it out."""

import re

from sqlvec import errors
from sqlvec.types.number_templates import roman_numeral
from sqlvec.types.registry import Volatility, function
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY_NAMES, HOUR, MINUTE, MONTH_NAMES, SECOND
from sqlvec.types.temporal.datetime_input import Moment
from sqlvec.types.temporal.datetimes import DATE, TIMESTAMPTZ
from sqlvec.types.temporal.templates import FRACTIONS, NUMBERS, Item, read_template
from sqlvec.types.temporal.zones import Zone, abbreviated_zone, fixed_zone
from sqlvec.types.text import TEXT

_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_OFFSET = re.compile(r"([+-]?)(\d{1,2})(?::(\d{1,2}))?", re.ASCII)
_YEAR_WITH_COMMA = re.compile(r"(\d{1,6}),(\d{1,3})", re.ASCII)
_SEPARATOR = re.compile(r"[\s!-/:-@\[-`{-~]", re.ASCII)

_YEARS = {"YYYY", "YYY", "YY", "Y", "IYYY", "IYY", "IY", "I"}
_ISO_PATTERNS = {"IYYY", "IYY", "IY", "I", "IW", "ID", "IDDD"}
_GREGORIAN_PATTERNS = {"YYYY", "YYY", "YY", "Y", "Y,YYY", "MM", "MON", "MONTH", "RM"}
_GREGORIAN_PATTERNS |= {"WW", "W", "DDD", "DD", "D"}

# The field that each word sets, and its spellings in order from 1.
_LONGEST_ABBREVIATION = 10
_CHOICES = {
    "MONTH": ("MM", MONTH_NAMES),
    "MON": ("MM", tuple(name[:3] for name in MONTH_NAMES)),
    "RM": ("MM", tuple(map(roman_numeral, range(1, 13)))),
    "DAY": ("D", DAY_NAMES),
    "DY": ("D", tuple(name[:3] for name in DAY_NAMES)),
    "AM": ("half", ("AM", "PM")),
    "A.M.": ("half", ("A.M.", "P.M.")),
    "AD": ("era", ("AD", "BC")),
    "A.D.": ("era", ("A.D.", "B.C.")),
}


def _nearest_year(year: int) -> int:
    """Complete a short year. A year of under four digits is taken to lie near 2020."""
    return year + (2000 if year < 70 else 1900 if year < 100 else 2000 if year < 520 else 1000)


class _Scanner:
    """A reader of text by a template.

    Spaces and separators are forgiven, unless the template has `FX`.
    """

    def __init__(self, text: str, template: str) -> None:
        self.text, self.items = text, read_template(template)
        self.at = 0
        self.is_exact = False
        self.spare = 0  # characters skipped beyond those that the template asked for
        self.zone: Zone | None = None
        self.fields: dict[str, int] = {}

    def invalid(self, item: Item) -> errors.Error:
        shown = self.text[self.at :].split(" ")[0]
        return errors.InvalidDatetimeFormat(f'invalid value "{shown}" for "{item.text}"')

    def overflow(self) -> errors.Error:
        return errors.DatetimeFieldOverflow(f'date/time field value out of range: "{self.text}"')

    def set(self, field: str, value: int) -> None:
        if self.fields.get(field) not in (None, 0, value):
            message = f'conflicting values for "{field}" field in formatting string'
            raise errors.InvalidDatetimeFormat(message)
        self.fields[field] = value

    def skip_spaces(self) -> None:
        while not self.is_exact and self.text[self.at : self.at + 1].isspace():
            self.at += 1
            self.spare += 1

    def scan(self) -> Moment:
        patterns = {item.pattern for item in self.items}
        if patterns & _ISO_PATTERNS and patterns & _GREGORIAN_PATTERNS:
            raise errors.InvalidDatetimeFormat(
                "invalid combination of date conventions",
                hint="Use either ISO week dates or Gregorian dates in one template.",
            )
        for position, item in enumerate(self.items):
            if item.pattern or position == 0:
                self.skip_spaces()
            self.is_exact |= item.pattern == "FX"
            if self.at >= len(self.text):
                break
            if not item.pattern:
                self.skip_literal(item)
            elif item.pattern != "FX":
                self.scan_field(item, self.items[position + 1 : position + 2])
                self.spare = 0
                self.skip_spaces()
        return self.moment(bool(patterns & _ISO_PATTERNS))

    def skip_literal(self, item: Item) -> None:
        if self.is_exact:
            self.at += len(item.text)
        elif not item.quoted and _SEPARATOR.match(item.text):
            is_there = _SEPARATOR.match(self.text, self.at) is not None
            self.at += is_there
            self.spare += is_there - 1
        else:
            already_skipped = min(max(self.spare, 0), len(item.text))
            self.spare -= already_skipped
            self.at += len(item.text) - already_skipped

    def scan_field(self, item: Item, following: tuple[Item, ...]) -> None:
        pattern = item.pattern
        if pattern in ("TZH", "OF") or (pattern == "TZ" and not self.text[self.at].isalpha()):
            self.scan_offset(item)
        elif pattern == "TZ":
            self.scan_abbreviation(item)
        elif pattern in _CHOICES:
            field, words = _CHOICES[pattern]
            rest = self.text[self.at :].upper()
            found = [word for word in words if rest.startswith(word.upper())]
            if not found:
                raise self.invalid(item)
            word = max(found, key=len)
            self.set(field, words.index(word) + 1)
            self.at += len(word)
        elif pattern == "Y,YYY":
            year = self.take(_YEAR_WITH_COMMA, item)
            self.set("year", int(year[1]) * 1000 + int(year[2]))
        else:
            self.scan_number(item, following)
        self.at += 2 * (item.suffix in ("TH", "th"))

    def take(self, form: re.Pattern[str], item: Item) -> re.Match[str]:
        if not (match := form.match(self.text, self.at)):
            raise self.invalid(item)
        self.at = match.end()
        return match

    def scan_abbreviation(self, item: Item) -> None:
        """Take the longest that the text begins with."""
        for length in range(_LONGEST_ABBREVIATION, 0, -1):
            if zone := abbreviated_zone(name := self.text[self.at : self.at + length]):
                self.zone, self.at = zone, self.at + len(name)
                return
        raise self.invalid(item)

    def scan_offset(self, item: Item) -> None:
        # A minus sign may have been skipped as a separator.
        was_skipped = self.spare > 0 and self.text[self.at - 1] == "-"
        match = self.take(_OFFSET, item)
        self.set("west", match[1] == "-" or (was_skipped and not match[1]))
        self.set("TZH", int(match[2]))
        if item.pattern == "TZH":
            self.at = match.end(2)
        elif match[3]:
            self.set("TZM", int(match[3]))

    def scan_number(self, item: Item, following: tuple[Item, ...]) -> None:
        """Read a number. A number has a fixed width only where digits follow it directly."""
        pattern, start = item.pattern, self.at
        digits = self.take(_INTEGER, item)[0]
        touches_digits = any(
            other.pattern in NUMBERS or other.pattern in FRACTIONS or other.text[0].isdigit()
            for other in following
        )
        if touches_digits and item.padded and not item.suffix:
            width = FRACTIONS.get(pattern) or (NUMBERS[pattern][0] if pattern in NUMBERS else 2)
            digits, self.at = digits[:width], start
            if len(digits) < width or not _INTEGER.fullmatch(digits):
                raise self.invalid(item)
            self.at += width
        if len(digits) > 10 or abs(number := int(digits)) >= 2**31:
            raise self.overflow()
        if pattern in FRACTIONS:
            self.set("fraction", number * 10 ** max(6 - len(digits), 0))
            if item.text.upper().startswith("FF"):
                self.set("precision", FRACTIONS[pattern])
        elif pattern in _YEARS:
            is_short = len(pattern) < 4 and len(digits) < 4
            self.set("year", _nearest_year(number) if is_short else number)
            self.set("lacks_century", len(pattern) <= 2)
        elif pattern == "ID":
            self.set("D", number % 7 + 1)
        else:
            self.set(pattern, number)

    def moment(self, is_iso: bool) -> Moment:
        field = self.fields.get
        zone = self.zone
        if "TZH" in self.fields or "TZM" in self.fields:
            if field("TZH", 0) > 15 or not 0 <= field("TZM", 0) < 60:
                message = f'time zone displacement out of range: "{self.text}"'
                raise errors.InvalidTimeZoneDisplacementValue(message)
            offset = field("TZH", 0) * HOUR + field("TZM", 0) * MINUTE
            zone = fixed_zone(-offset if field("west") else offset)
        return Moment(self.days(is_iso), self.time(), zone)

    def time(self) -> int:
        field = self.fields.get
        hour, minute, second, _ = calendar.split_clock(field("SSSS", 0) * SECOND)
        hour = field("HH24") or field("HH12") or hour
        minute, second, fraction = (
            field("MI") or minute,
            field("SS") or second,
            field("fraction", 0),
        )
        if "HH12" in self.fields or "half" in self.fields:
            if not 1 <= hour <= 12:
                raise errors.InvalidDatetimeFormat(
                    f'hour "{hour}" is invalid for the 12-hour clock',
                    hint="Use HH24, or an hour from 1 to 12.",
                )
            hour = hour % 12 + 12 * (field("half") == 2)
        if not (
            0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and 0 <= fraction < SECOND
        ):
            raise self.overflow()
        fraction = calendar.round_microseconds(fraction, field("precision", 6))
        return hour * HOUR + minute * MINUTE + second * SECOND + fraction

    def year(self) -> int:
        field = self.fields.get
        year, century = field("year", 0), field("CC", 0)
        if century > 0 and (not year or field("lacks_century")):
            year = (century - 1) * 100 + (year % 100 or 100 if year else 1)
        year = -year if field("era") == 2 else year
        return year + (year < 0)

    def days(self, is_iso: bool) -> int:
        field, year = self.fields.get, self.year()
        if field("J"):
            return self.fields["J"] - calendar.JULIAN_DAY_OF_1970
        if is_iso and (field("IW") or field("IDDD")):
            ordinal = field("IDDD") or field("IW", 0) * 7 - 6 + (field("D", 2) - 2) % 7
            return int(calendar.iso_year_start(year)) + ordinal - 1
        month = field("MM") or 1
        day = field("W", 0) * 7 - 6 if field("W") else field("DD") or 1
        if ordinal := field("WW", 0) * 7 - 6 if field("WW") else field("DDD", 0):
            if not year and not field("era"):
                message = "cannot calculate day of year without year information"
                raise errors.InvalidDatetimeFormat(message)
            found_year, found_month, found_day = calendar.civil(calendar.days_of(year, 1, ordinal))
            if found_year != year:
                raise self.overflow()
            month, day = month if month > 1 else found_month, day if day > 1 else found_day
        if not calendar.is_valid_day(year, month, day):
            raise self.overflow()
        return int(calendar.days_of(year, month, day))


@function("to_timestamp", [TEXT, TEXT], TIMESTAMPTZ, volatility=Volatility.STABLE)
def _to_timestamp(text: str, template: str) -> int:
    return TIMESTAMPTZ.of_moment(_Scanner(text, template).scan())


@function("to_date", [TEXT, TEXT], DATE, volatility=Volatility.STABLE)
def _to_date(text: str, template: str) -> int:
    return DATE.of_moment(_Scanner(text, template).scan())
