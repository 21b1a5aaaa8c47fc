"""Time zones by name, abbreviation, offset or POSIX rule, and the session's own."""

import io
import re
import struct
import zoneinfo
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

import numpy as np

from sqlvec import errors
from sqlvec.types.environment import environment
from sqlvec.types.temporal.abbreviations import FIXED, HOME_ZONES, Meaning, meanings_in
from sqlvec.types.temporal.calendar import (
    DAY,
    DAYS_IN_400_YEARS,
    HOUR,
    SECOND,
    Numbers,
    days_of,
    split_clock,
)

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
_EARLIEST, _LATEST = days_of(2, 1, 1) * DAY, days_of(9000, 1, 1) * DAY

_POSIX = re.compile(r"(?:<([^>]*)>|([^\d,+-]*))([+-]?)(\d++)(?::(\d++))?(?::(\d++))?(.*)", re.ASCII)
_HOURS = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Zone:
    name: str  # as SHOW prints it
    rules: tzinfo
    fixed: int | None = None  # microseconds east of Greenwich, if that never changes
    is_summer: bool = False  # it is an abbreviation of summer time

    def offset(self, instant: Numbers) -> Numbers:
        """Return the microseconds east of Greenwich at an instant."""
        return _each(self._offset_at, instant) if self.fixed is None else self.fixed

    def to_local(self, instant: Numbers) -> Numbers:
        return instant + self.offset(instant)

    def to_instant(self, local: Numbers) -> Numbers:
        return local - (_each(self._offset_of, local) if self.fixed is None else self.fixed)

    def abbreviation(self, instant: int) -> str:
        return self._aware(instant).tzname() or ""

    def _aware(self, instant: int) -> datetime:
        return self.rules.fromutc(_like(instant).replace(tzinfo=self.rules))

    def _offset_at(self, instant: int) -> int:
        return _microseconds(self._aware(instant).utcoffset())

    def _offset_of(self, local: int) -> int:
        # A time that is skipped or repeated is read as standard time: the smaller offset.
        moment = _like(local)
        return min(_microseconds(self.rules.utcoffset(moment.replace(fold=f))) for f in (0, 1))


@dataclass(frozen=True, slots=True)
class _Abbreviated(Zone):
    """An abbreviation in the zone of `rules`: at any instant, it means what it last meant there."""

    meanings: tuple[Meaning, ...] = ()

    def _offset_at(self, instant: int) -> int:
        later = bisect_right(self.meanings, instant, key=lambda meaning: meaning.since)
        return self.meanings[max(later - 1, 0)].offset

    def _offset_of(self, local: int) -> int:
        return self._offset_at(local - Zone._offset_of(self, local))


def _microseconds(offset: timedelta | None) -> int:
    return offset // MICROSECOND if offset else 0


def _like(moment: int) -> datetime:
    """Return a datetime under the same zone rules, even beyond Python's years."""
    if moment > _LATEST:
        moment = _LATEST + (moment - _LATEST) % (DAYS_IN_400_YEARS * DAY)
    return EPOCH + max(moment, _EARLIEST) * MICROSECOND


def _each(offset_of: Callable[[int], int], moments: Numbers) -> Numbers:
    """Return the offsets, looked up once for each day on which they do not change."""
    if isinstance(moments, int):
        return offset_of(moments)
    days, day_of_row = np.unique(moments // DAY, return_inverse=True)
    first, last = (
        np.array([offset_of(day * DAY + time) for day in days.tolist()]) for time in (0, DAY - 1)
    )
    offsets, changing = first[day_of_row], (first != last)[day_of_row]
    offsets[changing] = [offset_of(moment) for moment in moments[changing].tolist()]
    return offsets


def format_offset(offset: int) -> str:
    hours, minutes, seconds, _ = split_clock(abs(offset))
    text = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}:{seconds:02}"
    return text.removesuffix(":00").removesuffix(":00")


def _check_offset(offset: int) -> None:
    if abs(offset) >= DAY:
        raise errors.InvalidParameterValue("a time zone's offset must be less than 24 hours")


def fixed_zone(offset: int, name: str = "", abbreviation: str | None = None) -> Zone:
    _check_offset(offset)
    if abbreviation is None:
        abbreviation = format_offset(offset)
    name = name or f"<{abbreviation}>{format_offset(-offset) if offset else '-00'}"
    return Zone(name, timezone(offset * MICROSECOND, abbreviation), offset)


UNIVERSAL = Zone("UTC", UTC, 0)


@cache
def _zone_names() -> dict[str, str]:
    from importlib.resources import files  # slow to import, and UTC does without it

    names = files("tzdata").joinpath("zones").read_text(encoding="ascii").split()
    return {name.lower(): name for name in names}


def _offset(seconds: float) -> int:
    """Convert an offset to microseconds, and to no more than the day that gets it refused."""
    return int(max(-86400, min(seconds, 86400))) * SECOND


def _posix_offset(match: re.Match[str]) -> int:
    hours, minutes, seconds = (float(digits or 0) for digits in match.group(4, 5, 6))
    west = _offset(hours * 3600 + minutes * 60 + seconds)
    return west if match[3] == "-" else -west


def _posix_zone(text: str) -> Zone | None:
    """Parse a rule such as `UTC+3` or `CET-1CEST,M3.5.0,M10.5.0/3`. Its offset counts westwards."""
    if not (match := _POSIX.fullmatch(text)):
        return None
    quoted, plain, *_, summer = match.groups(default="")
    if not summer:
        return fixed_zone(_posix_offset(match), text, quoted or plain)
    own = _POSIX.fullmatch(summer.partition(",")[0])
    _check_offset(_posix_offset(match))
    _check_offset(_posix_offset(own) if own else _posix_offset(match) + HOUR)
    # zoneinfo reads such rules from the end of a zone file, so make one that holds nothing else.
    rule = text if "," in summer else text + ",M3.2.0,M11.1.0"
    header = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 0, 0)
    try:
        return Zone(
            text, zoneinfo.ZoneInfo.from_file(io.BytesIO(2 * header + f"\n{rule}\n".encode()))
        )
    except ValueError:
        return None


@lru_cache(256)
def named_zone(name: str) -> Zone | None:
    """Return a zone of the IANA database, or a POSIX rule, in any letter case."""
    if name.upper() == "UTC":
        return UNIVERSAL
    if (spelling := _zone_names().get(name.lower())) is None:
        return _posix_zone(name.upper())
    rules = zoneinfo.ZoneInfo(spelling)
    offset = rules.utcoffset(None)
    return Zone(spelling, rules, None if offset is None else _microseconds(offset))


def _meanings(zone: Zone, abbreviation: str) -> list[Meaning]:
    if zone is UNIVERSAL or zone.name.lower() not in _zone_names():
        return []
    return meanings_in(zone.name).get(abbreviation, []) if abbreviation.isalpha() else []


def abbreviated_zone(name: str) -> Zone | None:
    """Return what an abbreviation stands for, first of all in the session's own zone."""
    return _abbreviated_zone(name.lower(), session_zone())


@lru_cache(256)
def _abbreviated_zone(name: str, zone: Zone) -> Zone | None:
    meanings = _meanings(zone, name) or ([FIXED[name]] if name in FIXED else [])
    if len({(meaning.offset, meaning.is_summer) for meaning in meanings}) == 1:
        fixed = fixed_zone(meanings[0].offset, name.upper(), name.upper())
        return replace(fixed, is_summer=meanings[0].is_summer)
    if not meanings:
        if name not in HOME_ZONES or not (home := named_zone(HOME_ZONES[name])):
            return None
        zone, meanings = home, _meanings(home, name)
    # The zone files have given up many abbreviations for numbers. Those now mean the whole zone.
    return _Abbreviated(name.upper(), zone.rules, meanings=tuple(meanings)) if meanings else zone


def find_zone(name: str) -> Zone | None:
    """Return a zone as timestamps and AT TIME ZONE spell it, where abbreviations come first."""
    return abbreviated_zone(name) or named_zone(name)


def zone_argument(name: str) -> Zone:
    if (zone := find_zone(name)) is None:
        raise errors.InvalidParameterValue(f'time zone "{name}" not recognized')
    return zone


@lru_cache(256)
def time_zone(name: str) -> Zone:
    """Return a value of the TimeZone setting, where a plain number is hours east of Greenwich."""
    if _HOURS.fullmatch(name):
        return fixed_zone(_offset(float(name) * 3600))
    if (zone := named_zone(name)) is None:
        raise errors.InvalidParameterValue(f'invalid value for parameter "TimeZone": "{name}"')
    return zone


def session_zone() -> Zone:
    return time_zone(environment.get().setting("timezone"))


def given_zone(name: str | None) -> Zone:
    """Return the zone of an optional argument."""
    return session_zone() if name is None else zone_argument(name)
