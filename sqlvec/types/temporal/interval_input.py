"""Interval input: words (`1 day 2 hours ago`), the SQL standard's forms and ISO 8601."""

import re

from sqlvec import errors
from sqlvec.types.temporal.calendar import DAY, HOUR, MINUTE, SECOND, divide

_SPELLINGS = {
    "microsecond": "us usec usecs usecond useconds microsecon",
    "millisecond": "ms msec msecs msecond mseconds millisecon",
    "second": "s sec secs second seconds",
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w week weeks",
    "month": "mon mons month months",
    "quarter": "qtr quarter",
    "year": "y yr yrs year years",
    "decade": "dec decs decade decades",
    "century": "c cent century centuries",
    "millennium": "mil mils millennia millennium",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}

MICROSECONDS_IN = {
    "microsecond": 1,
    "millisecond": 1000,
    "second": SECOND,
    "minute": MINUTE,
    "hour": HOUR,
}
MONTHS_IN = {"year": 12, "decade": 120, "century": 1200, "millennium": 12000}
_LONGEST_TEXT = 256
_SECONDS_AND_BELOW = ("second", "millisecond", "microsecond")

_FIELD = re.compile(
    r"""(?P<sign>[+-]?)\s*(?:
        (?P<clock>\d+:[\d:.]*)
        | (?P<years>\d+)-(?P<months>\d+)
        | (?P<number>\d+\.?\d*|\.\d+)(?![./-])
    ) | (?P<word>[a-z]+) | (?P<wrong>[^\s!-*,/:-@\[-`{-~])""",
    re.VERBOSE | re.ASCII,
)
_CLOCK = re.compile(r"(\d+):(\d*)(?::(\d*))?(\.\d*)?")
_ISO_NUMBER = r"(-?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?)"
_ISO_FIELD = re.compile(rf"{_ISO_NUMBER}([A-Z])", re.ASCII)
# The alternative forms have no letters: P0001-06-15T10:30, or with every digit P00010615T103000.
_ISO_DATE, _ISO_TIME = (
    re.compile(rf"{_ISO_NUMBER}(?:{mark}{_ISO_NUMBER}(?:{mark}{_ISO_NUMBER})?)?", re.ASCII)
    for mark in "-:"
)
_ISO_BASIC_DATE = re.compile(r"(-?)(\d{4})(\d\d)(\d\d)(\.\d*)?", re.ASCII)
_ISO_BASIC_TIME = re.compile(r"(-?)(\d\d)(\d\d)(\d\d)(\.\d*)?", re.ASCII)
_ISO_DATE_UNITS = {"Y": "year", "M": "month", "W": "week", "D": "day"}
_ISO_TIME_UNITS = {"H": "hour", "M": "minute", "S": "second"}


def unit_named(word: str) -> str | None:
    """Return the full singular name of a unit of time. Only ten letters count."""
    return _UNITS.get(word.lower()[:10])


class _Reading:
    """The running totals, and which units have been given."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.months = self.days = self.microseconds = 0
        self.given: set[str] = set()

    def malformed(self) -> errors.Error:
        message = f'invalid input syntax for type interval: "{self.text}"'
        return errors.InvalidDatetimeFormat(message)

    def overflow(self) -> errors.Error:
        return errors.IntervalFieldOverflow(f'interval field value out of range: "{self.text}"')

    def claim(self, *units: str) -> None:
        if self.given.intersection(units):
            raise self.malformed()
        self.given.update(units)

    def integer(self, digits: str) -> int:
        if len(digits := digits.lstrip("0")) > 19:
            raise self.overflow()
        return int(digits or 0)

    def add(self, number: str, unit: str) -> None:
        """Add so many of a unit.

        A fraction spills into the smaller fields, except that of a year, which is rounded.
        """
        sign = -1 if number.startswith("-") else 1
        digits, _, decimals = number.lstrip("+-").partition(".")
        whole, fraction = sign * self.integer(digits), sign * float(f"0.{decimals}")
        if unit in MICROSECONDS_IN:
            self.microseconds += whole * MICROSECONDS_IN[unit]
            self._add_time(fraction * MICROSECONDS_IN[unit])
        elif unit in MONTHS_IN:
            self.months += whole * MONTHS_IN[unit] + round(fraction * MONTHS_IN[unit])
        elif unit == "month":
            self.months += whole
            self._add_days(fraction * 30)
        elif unit in ("week", "day"):
            self.days += whole * (7 if unit == "week" else 1)
            self._add_days(fraction * (7 if unit == "week" else 1))
        else:
            raise self.malformed()
        counted = self.months if unit == "month" else divide(self.months, 12)[0]
        fits = -(2**31) <= counted < 2**31 and -(2**31) <= self.days < 2**31
        if not fits or not -(2**63) <= self.microseconds < 2**63:
            raise self.overflow()

    def _add_days(self, days: float) -> None:
        self.days += int(days)
        self._add_time((days - int(days)) * DAY)

    def _add_time(self, microseconds: float) -> None:
        whole = int(microseconds)
        self.microseconds += whole + round(microseconds - whole)

    def add_clock(self, sign: str, clock: str, qualifier: str) -> None:
        if not (match := _CLOCK.fullmatch(clock)):
            raise self.malformed()
        hours, minutes, seconds, fraction = match.groups()
        if seconds is None and (fraction or qualifier == "minute to second"):
            hours, minutes, seconds = "0", hours, minutes
        if self.integer(minutes) > 59 or self.integer(seconds or "") > 60:
            raise self.overflow()
        self.claim("hour", "minute", *_SECONDS_AND_BELOW)
        self.add(sign + hours, "hour")
        self.add(sign + minutes, "minute")
        self.add(sign + (seconds or "0") + (fraction or ""), "second")

    def read_fields(self, qualifier: str) -> None:
        """Read the fields from right to left, since a unit follows its number."""
        fields = list(_FIELD.finditer(self.text.lower()))
        ago = bool(fields) and fields[-1]["word"] == "ago"
        unit, awaits_number = qualifier.rpartition(" ")[2] or "second", False
        for field in reversed(fields[:-1] if ago else fields):
            if field["word"]:
                if awaits_number or not (named := unit_named(field["word"])):
                    raise self.malformed()
                unit = named
            elif field["clock"]:
                self.add_clock(field["sign"], field["clock"], qualifier)
                unit = "day"
            elif field["years"]:
                if self.integer(field["months"]) > 11:
                    raise self.overflow()
                self.claim(unit := "month")
                self.add(field["sign"] + field["years"], "year")
                self.add(field["sign"] + field["months"], "month")
            elif number := field["number"]:
                is_split = unit == "second" and not float(number).is_integer()
                self.add(field["sign"] + number, unit)
                self.claim(*(_SECONDS_AND_BELOW if is_split else [unit]))
                unit = "day" if unit == "hour" else unit
            else:
                raise self.malformed()
            awaits_number = bool(field["word"])
        if awaits_number or not self.given:
            raise self.malformed()
        if ago:
            self.months, self.days, self.microseconds = -self.months, -self.days, -self.microseconds

    def read_iso(self) -> None:
        if self.text == "P":
            raise self.malformed()
        date, *times = self.text[1:].split("T")
        self.read_iso_part(date, _ISO_DATE_UNITS, _ISO_BASIC_DATE, _ISO_DATE)
        for time in times:
            self.read_iso_part(time, _ISO_TIME_UNITS, _ISO_BASIC_TIME, _ISO_TIME)

    def read_iso_part(
        self, part: str, units: dict[str, str], basic: re.Pattern[str], extended: re.Pattern[str]
    ) -> None:
        """Add the date or the time of an ISO 8601 duration."""
        order = [unit for unit in units.values() if unit != "week"]
        if match := basic.fullmatch(part):
            sign, *numbers, fraction = match.groups("")
            fields = [(sign + number, unit) for number, unit in zip(numbers, order, strict=True)]
            # PostgreSQL takes this form's fraction of a second for one of a microsecond.
            fields.append((f"{sign}0{fraction}", "day" if "day" in order else "microsecond"))
        elif match := extended.fullmatch(part):
            fields = list(zip(match.groups("0"), order, strict=True))
        elif _ISO_FIELD.sub("", part):
            raise self.malformed()
        else:
            fields = [(number, units.get(mark, "")) for number, mark in _ISO_FIELD.findall(part)]
        for number, unit in fields:
            if abs(value := float(number)) > 1e15:
                raise self.overflow()
            self.add(f"{value:.20f}", unit)


def read_interval(text: str, qualifier: str) -> tuple[int, int, int]:
    """Parse an interval into months, days and microseconds.

    `qualifier` is such as "day to hour", or empty.
    """
    reading = _Reading(text)
    if len(text) > _LONGEST_TEXT:
        raise reading.malformed()
    if text.startswith("P"):
        reading.read_iso()
    else:
        reading.read_fields(qualifier)
    return reading.months, reading.days, reading.microseconds
