"""Time zones by name, abbreviation, offset or POSIX rule, and the session's own."""

import io
import re
import struct
import zoneinfo
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

import numpy as np

from sqlvec import errors
from sqlvec.types.environment import environment
from sqlvec.types.temporal.calendar import (
    DAY,
    DAYS_IN_400_YEARS,
    HOUR,
    MINUTE,
    SECOND,
    Numbers,
    days_of,
    split_clock,
)

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
_EARLIEST, _LATEST = days_of(2, 1, 1) * DAY, days_of(9000, 1, 1) * DAY

# Minutes east of Greenwich. Those that mean several things are read as PostgreSQL reads them.
_ABBREVIATIONS_BY_OFFSET = {
    -660: "nut",
    -600: "hst ckt taht",
    -570: "mart",
    -540: "akst gamt",
    -480: "pst akdt",
    -420: "mst pdt",
    -360: "cst mdt galt",
    -300: "est cdt act cot pet",
    -240: "ast edt amt bot gyt vet",
    -210: "nst nft",
    -180: "adt art bra brt clst fkt gft pmst pyst uyt wgt",
    -150: "ndt",
    -120: "brst fnt pmdt uyst wgst",
    -60: "azot egt fnst",
    0: "utc gmt uct ut z zulu wet azost egst",
    60: "bst cet met mez wat wetdst",
    120: "cest eet ist mest mesz sast bdst cetdst metdst",
    180: "eat eest idt msk fet eetdst",
    210: "irt",
    240: "msd azt get mut ret sct",
    270: "aft",
    300: "pkt mvt tft tjt tmt uzt yekt must",
    345: "npt",
    360: "almt bdt btt kgt omst pkst xjt",
    390: "mmt",
    420: "ict cxt krat novt wast almst",
    480: "awst bnt cct hkt irkt myt pht sgt ulat wadt",
    525: "acwst",
    540: "jst kst pwt yakt awsst",
    570: "acst cast",
    600: "aest pgt vlat chut kdt",
    630: "acdt acsst cadt lhst sadt",
    660: "aedt aesst magt pont vut",
    720: "nzst nzt fjt anat gilt mht pett tvt wakt wft",
    765: "chast",
    780: "nzdt fjst tot",
    825: "chadt",
    840: "lint",
}
ABBREVIATIONS = {
    name: minutes * MINUTE
    for minutes, names in _ABBREVIATIONS_BY_OFFSET.items()
    for name in names.split()
}

_POSIX = re.compile(r"(?:<([^>]*)>|([^\d,+-]*))([+-]?)(\d++)(?::(\d++))?(?::(\d++))?(.*)", re.ASCII)
_HOURS = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Zone:
    name: str  # as SHOW prints it
    rules: tzinfo
    fixed: int | None = None  # microseconds east of Greenwich, if that never changes

    def offset(self, instant: Numbers) -> Numbers:
        """Microseconds east of Greenwich at an instant."""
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


def _microseconds(offset: timedelta | None) -> int:
    return offset // MICROSECOND if offset else 0


def _like(moment: int) -> datetime:
    """A datetime under the same zone rules, even beyond Python's years."""
    if moment > _LATEST:
        moment = _LATEST + (moment - _LATEST) % (DAYS_IN_400_YEARS * DAY)
    return EPOCH + max(moment, _EARLIEST) * MICROSECOND


def _each(offset_of: Callable[[int], int], moments: Numbers) -> Numbers:
    """Offsets, looked up once for each day on which they do not change."""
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
    """In microseconds, and no more than a day, which is enough to be refused."""
    return int(max(-86400, min(seconds, 86400))) * SECOND


def _posix_offset(match: re.Match[str]) -> int:
    hours, minutes, seconds = (float(digits or 0) for digits in match.group(4, 5, 6))
    west = _offset(hours * 3600 + minutes * 60 + seconds)
    return west if match[3] == "-" else -west


def _posix_zone(text: str) -> Zone | None:
    """A rule such as `UTC+3` or `CET-1CEST,M3.5.0,M10.5.0/3`, whose offset counts westwards."""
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
    """A zone of the IANA database, or a POSIX rule, in any letter case."""
    if name.upper() == "UTC":
        return UNIVERSAL
    if (spelling := _zone_names().get(name.lower())) is None:
        return _posix_zone(name.upper())
    rules = zoneinfo.ZoneInfo(spelling)
    offset = rules.utcoffset(None)
    return Zone(spelling, rules, None if offset is None else _microseconds(offset))


def find_zone(name: str) -> Zone | None:
    """A zone as timestamps and AT TIME ZONE spell it, where abbreviations come first."""
    if (offset := ABBREVIATIONS.get(name.lower())) is not None:
        return fixed_zone(offset, name.upper(), name.upper())
    return named_zone(name)


@lru_cache(256)
def zone_argument(name: str) -> Zone:
    if (zone := find_zone(name)) is None:
        raise errors.InvalidParameterValue(f'time zone "{name}" not recognized')
    return zone


@lru_cache(256)
def time_zone(name: str) -> Zone:
    """A value of the TimeZone setting, where a plain number is hours east of Greenwich."""
    if _HOURS.fullmatch(name):
        return fixed_zone(_offset(float(name) * 3600))
    if (zone := named_zone(name)) is None:
        raise errors.InvalidParameterValue(f'invalid value for parameter "TimeZone": "{name}"')
    return zone


def session_zone() -> Zone:
    return time_zone(environment.get().setting("timezone"))


def given_zone(name: str | None) -> Zone:
    """The zone of an optional argument."""
    return session_zone() if name is None else zone_argument(name)
