"""Date and time input. Text is cut into fields, and each is read in the light of those before."""

import re
from dataclasses import dataclass

from sqlvec import errors
from sqlvec.types.environment import environment
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY, HOUR, MINUTE, SECOND
from sqlvec.types.temporal.zones import UNIVERSAL, Zone, find_zone, fixed_zone, session_zone

_MONTHS = {
    spelling.lower(): number
    for number, name in enumerate(calendar.MONTH_NAMES, 1)
    for spelling in (name, name[:3])
} | {"sept": 9}
_WEEKDAYS = {s.lower() for name in calendar.DAY_NAMES for s in (name, name[:3])}
_WEEKDAYS |= {"tues", "weds", "thur", "thurs"}
_RELATIVE_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DATE_PARTS = ("year", "month", "day")
_LONGEST_TEXT = 150

_ISO = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d)(\.\d{1,9})?)?"
    r"(?:(Z|\+00(?::00)?)|([+-](?:0\d|1[0-4])(?::[0-5]\d)?))?)?",
    re.ASCII,
)
_FIELD = re.compile(
    rf"""(?P<clock>\d+:[\d:.]*)
    | (?P<date>\d+(?P<mark>[-/.])(?:\d+(?P=mark)(?:\d|(?P=mark))*|[a-z](?:[a-z\d]|(?P=mark))*)
        | \d+[-/]\d*
        | (?:{"|".join(_MONTHS)})[-/.][-/.a-z\d]*)
    | (?P<number>\d+\.?\d*|\.\d+)
    | (?P<offset>[+-]\s*\d[\d:.-]*)
    | (?P<word>(?:t|j|[ap]m|{"|".join(_MONTHS)})(?=[+\d]) | [a-z]+(?:[-/.+\d][-/.+:\w]*)?)
    | (?P<wrong>[^\s!-*,/:-@\[-`{{-~])""",
    re.VERBOSE | re.ASCII,
)
_CLOCK = re.compile(r"(\d+):(\d*)(?::(\d*))?(\.\d*)?")
_OFFSET = re.compile(r"([+-])\s*(\d+)(?::(\d*))?(?::(\d*))?")


@dataclass(slots=True)
class Moment:
    """What the text said. Whatever a type has no use for, it leaves aside."""

    days: int = 0
    time: int = 0
    zone: Zone | None = None
    infinite: int = 0  # or the sign of an infinity


def clock_time(hour: int, minute: int, second: int, microseconds: int) -> int | None:
    """Return the microseconds since midnight, if the time is valid. 24:00 and leap seconds are."""
    time = hour * HOUR + minute * MINUTE + second * SECOND + microseconds
    fits = hour >= 0 and 0 <= minute < 60 and 0 <= second <= 60 and microseconds >= 0
    return time if fits and time <= DAY else None


def offset_zone(text: str) -> Zone | None:
    """Return the zone of an ISO 8601 offset, which counts eastwards."""
    if not (match := _OFFSET.fullmatch(text)):
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[1:])
    if match[3] is None and len(match[2]) > 2:
        hours, minutes = divmod(hours, 100)
    if hours > 15 or minutes > 59 or seconds > 59:
        message = f'time zone displacement out of range: "{text}"'
        raise errors.InvalidTimeZoneDisplacementValue(message)
    offset = hours * HOUR + minutes * MINUTE + seconds * SECOND
    return fixed_zone(-offset if match[1] == "-" else offset)


def _microseconds(fraction: str | None) -> int:
    return round(float(f"0{fraction}") * SECOND) if fraction else 0


def read_moment(text: str, type_name: str) -> Moment:
    """Parse the input of the named type. Only `time` can do without a date."""
    if type_name != "time" and (match := _ISO.fullmatch(text)):
        year, month, day, hour, minute, second = map(int, match.groups("0")[:6])
        time = clock_time(hour, minute, second, _microseconds(match[7]))
        if year and time is not None and calendar.is_valid_day(year, month, day):
            zone = UNIVERSAL if match[8] else offset_zone(match[9]) if match[9] else None
            return Moment(calendar.days_of(year, month, day), time, zone)
    return _Reader(text, type_name).read()


class _Reader:
    def __init__(self, text: str, type_name: str) -> None:
        self.text, self.type_name = text, type_name
        self.given: dict[str, int] = {}
        self.zone: Zone | None = None
        self.label = ""  # a `T` or `J` that says what the next field is
        self.has_month_name = self.has_short_year = self.has_exact_year = False

    def malformed(self) -> errors.Error:
        message = f'invalid input syntax for type {self.type_name}: "{self.text}"'
        return errors.InvalidDatetimeFormat(message)

    def overflow(self, hint: str | None = None) -> errors.Error:
        message = f'date/time field value out of range: "{self.text}"'
        return errors.DatetimeFieldOverflow(message, hint=hint)

    def set(self, **parts: int) -> None:
        if not self.given.keys().isdisjoint(parts):
            raise self.malformed()
        self.given.update(parts)

    def set_days(self, days: int) -> None:
        year, month, day = calendar.civil(days)
        self.set(year=year, month=month, day=day)
        self.has_exact_year = True

    def set_zone(self, zone: Zone | None) -> None:
        if zone is None or self.zone is not None:
            raise self.malformed()
        self.zone = zone

    def set_time(self, hour: str, minute: str, second: str, fraction: str | None) -> None:
        time = clock_time(int(hour), int(minute or 0), int(second or 0), _microseconds(fraction))
        if time is None:
            raise self.overflow()
        self.set(time=time)

    @property
    def date_parts(self) -> str:
        """The initials of those given so far."""
        if "ordinal" in self.given:
            return "ymd"
        return "".join(part[0] for part in _DATE_PARTS if part in self.given)

    def read(self) -> Moment:
        text = self.text.strip().lower()
        if len(text) > _LONGEST_TEXT:
            raise self.malformed()
        if self.type_name != "time":
            if text in ("infinity", "+infinity", "-infinity"):
                return Moment(infinite=-1 if text[0] == "-" else 1)
            if text == "epoch":
                return Moment(zone=UNIVERSAL)
        for field in _FIELD.finditer(text):
            label, self.label = self.label, ""
            match field.lastgroup:
                case "clock":
                    self.read_clock(field[0])
                case "date":
                    self.read_date(field[0], label)
                case "number":
                    self.read_number(field[0], label)
                case "offset":
                    self.set_zone(offset_zone(field[0]))
                case "word" if not label:
                    self.read_word(field[0])
                case _:
                    raise self.malformed()
        if self.label or (self.type_name == "time" and "time" not in self.given):
            raise self.malformed()
        zone = self.zone
        if "summer" in self.given and (not zone or zone.fixed is None or zone.is_summer):
            raise self.malformed()
        is_dated = self.type_name != "time" or self.date_parts
        return Moment(self.days() if is_dated else 0, self.time(), self.zone)

    def read_clock(self, field: str) -> None:
        if not (match := _CLOCK.fullmatch(field)):
            raise self.malformed()
        hour, minute, second, fraction = match.groups()
        if second is None and fraction:
            hour, minute, second = "0", hour, minute
        self.set_time(hour, minute, second, fraction)

    def read_date(self, field: str, label: str) -> None:
        is_bare_time = self.type_name == "time" and re.fullmatch(r"\d+-\d+", field)
        if label or is_bare_time or self.date_parts.endswith("md"):
            # Not a date after all, but a time run together and its offset: 040506-08.
            time, minus, offset = field.partition("-")
            if not time.isdigit() or not minus:
                raise self.malformed()
            self.read_number(time, label or "t")
            self.set_zone(offset_zone(minus + offset))
            return
        if "time" in self.given or self.zone:
            raise self.malformed()
        parts = re.findall(r"\d+|[a-z]+", field)
        for word in filter(str.isalpha, parts):
            if word not in _MONTHS:
                raise self.malformed()
            self.set(month=_MONTHS[word])
            self.has_month_name = True
        for digits in filter(str.isdigit, parts):
            self.read_date_part(digits)
        if self.date_parts != "ymd":
            raise self.malformed()

    def read_number(self, field: str, label: str) -> None:
        digits, point, decimals = field.partition(".")
        if label == "j" and digits:
            self.set_days(int(digits) - calendar.JULIAN_DAY_OF_1970)
            if point:
                self.set(time=int(float(f"0.{decimals}") * DAY))
        elif label or self.type_name == "time" or self.date_parts == "ymd":
            if len(digits) not in (4, 6):
                raise self.malformed()
            self.set_time(digits[:2], digits[2:4], digits[4:], point + decimals)
        elif point and not self.date_parts:
            self.read_date(field, "")
        elif point:
            raise self.malformed()
        elif len(digits) >= 6 and (not self.date_parts or "time" not in self.given):
            self.set(year=int(digits[:-4]), month=int(digits[-4:-2]), day=int(digits[-2:]))
            self.has_short_year = len(digits) == 6
        else:
            self.read_date_part(digits)

    def read_date_part(self, digits: str) -> None:
        """Read a year, month or day, told apart by length, by what came before and by DateStyle."""
        number, is_long = int(digits), len(digits) >= 3
        order = environment.get().setting("datestyle")[-3:]
        if number >= 2**31:
            raise self.overflow()
        match self.date_parts:
            case "y" if len(digits) == 3 and 1 <= number <= 366:
                part = "ordinal"
            case "":
                part = "year" if is_long or order == "YMD" else "day" if order == "DMY" else "month"
            case "y" | "d":
                part = "month"
            case "m":
                part = "year" if self.has_month_name and (is_long or order == "YMD") else "day"
            case "ym" if self.has_month_name and is_long and self.has_short_year:
                self.given["day"], part = self.given.pop("year"), "year"
            case "ym":
                part = "day"
            case "md":
                part = "year"
            case _:
                raise self.malformed()
        self.set(**{part: number})
        if part == "year":
            self.has_short_year = not is_long

    def read_word(self, word: str) -> None:
        if word in _MONTHS:
            if self.date_parts in ("m", "ym") and not self.has_month_name:
                self.given["day"] = self.given.pop("month")  # as in "8 January"
            self.set(month=_MONTHS[word])
            self.has_month_name = True
        elif word in _WEEKDAYS:
            self.set(weekday=1)
        elif word in ("am", "pm"):
            self.set(afternoon=word == "pm")
        elif word in ("ad", "bc"):
            self.set(before_christ=word == "bc")
        elif word in ("t", "j", "jd", "julian"):
            if self.type_name == "time" and self.date_parts:
                raise self.malformed()
            self.label = word[0]
        elif word == "dst":
            self.set(summer=1)
            if (zone := self.zone) and zone.fixed is not None and not zone.is_summer:
                self.zone = fixed_zone(zone.fixed + HOUR)
        elif word == "allballs":
            self.set(time=0)
            self.set_zone(UNIVERSAL)
        elif word == "now" or word in _RELATIVE_DAYS:
            now = environment.get().transaction_time
            days, time = divmod(session_zone().to_local(now), DAY)
            self.set_days(days + _RELATIVE_DAYS.get(word, 0))
            if word == "now":
                self.set(time=time)
                self.set_zone(fixed_zone(session_zone().offset(now)))
        elif word not in ("at", "on"):
            zone = find_zone(word)
            if zone is None and "/" in word and self.date_parts.endswith("md"):
                raise errors.InvalidParameterValue(f'time zone "{word}" not recognized')
            self.set_zone(zone)

    def time(self) -> int:
        time = self.given.get("time", 0)
        if "afternoon" not in self.given:
            return time
        if time >= 13 * HOUR:
            raise self.overflow()
        return time % (12 * HOUR) + 12 * HOUR * self.given["afternoon"]

    def days(self) -> int:
        year, month, day = (self.given.get(part, 1) for part in _DATE_PARTS)
        is_bc = self.given.get("before_christ")
        if self.has_short_year and not is_bc:
            year += 2000 if year < 70 else 1900
        elif not self.has_exact_year:
            if year == 0:
                raise self.overflow()
            year = 1 - year if is_bc else year
        if not (1 <= month <= 12 and 1 <= day <= 31):
            raise self.overflow('Perhaps you need a different "DateStyle" setting.')
        if self.date_parts != "ymd":
            raise self.malformed()
        if not calendar.is_valid_day(year, month, day):
            raise self.overflow()
        return int(calendar.days_of(year, month, self.given.get("ordinal", day)))
