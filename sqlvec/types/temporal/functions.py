"""The current time, dates and intervals made from numbers, and OVERLAPS."""

import math
import time
from collections.abc import Callable
from typing import Any

from sqlvec import errors
from sqlvec.types.base import Type
from sqlvec.types.boolean import BOOL
from sqlvec.types.environment import environment
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT4
from sqlvec.types.registry import F, Volatility, function
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.arithmetic import advance_clock, shift, shift_instant
from sqlvec.types.temporal.calendar import DAY, HOUR, MINUTE, SECOND, checked_timestamp
from sqlvec.types.temporal.conversions import local_date, local_time, to_instant, to_local
from sqlvec.types.temporal.datetime_input import clock_time, offset_zone
from sqlvec.types.temporal.datetimes import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.interval import INTERVAL, Interval, checked_interval, out_of_range
from sqlvec.types.temporal.templates import format_instant
from sqlvec.types.temporal.zones import given_zone
from sqlvec.types.text import TEXT

STABLE, VOLATILE = Volatility.STABLE, Volatility.VOLATILE


@function("now transaction_timestamp", [], TIMESTAMPTZ, volatility=STABLE)
def _now() -> int:
    return environment.get().transaction_time


@function("statement_timestamp", [], TIMESTAMPTZ, volatility=STABLE)
def _statement_time() -> int:
    return environment.get().statement_time


@function("clock_timestamp", [], TIMESTAMPTZ, volatility=VOLATILE)
def _clock() -> int:
    return time.time_ns() // 1000


@function("timeofday", [], TEXT, volatility=VOLATILE)
def _time_of_day() -> str | None:
    return format_instant(_clock(), "Dy Mon DD HH24:MI:SS.US YYYY TZ")


def _register_current(name: str, type: Type, of_instant: Callable[[int], int]) -> None:
    function(name, [], type, volatility=STABLE)(lambda: of_instant(_now()))
    function(name, [INT4], type, volatility=STABLE)(
        lambda precision: type.modified((precision,)).fit(of_instant(_now()), True)
    )


_register_current("current_timestamp", TIMESTAMPTZ, int)
_register_current("localtimestamp", TIMESTAMP, to_local)
_register_current("localtime", TIME, local_time)
function("current_date", [], DATE, volatility=STABLE)(lambda: local_date(_now()))


@function("current_time", [], TIME, volatility=STABLE)
@function("current_time", [INT4], TIME, volatility=STABLE)
def _current_time(precision: int = 6) -> int:
    raise errors.FeatureNotSupported(
        "time with time zone is not supported", hint="Use localtime or current_timestamp."
    )


function("isfinite", [DATE], BOOL)(lambda days: not calendar.is_infinite_date(days))
function("isfinite", [INTERVAL], BOOL)(lambda interval: not interval.infinite)
for _type in (TIMESTAMP, TIMESTAMPTZ):
    function("isfinite", [_type], BOOL)(lambda moment: not calendar.is_infinite(moment))

_DATE_PARTS = {"year": INT4, "month": INT4, "mday": INT4}
_TIME_PARTS = {"hour": INT4, "min": INT4, "sec": FLOAT8}
_PARTS = _DATE_PARTS | _TIME_PARTS
_INTERVAL_PARTS = dict.fromkeys(["years", "months", "weeks", "days", "hours", "mins"], INT4)


def _maker(result: Type, parts: dict[str, Type], **options: Any) -> Callable[[F], F]:
    """Register `make_date` or its like, whose arguments may be given by name."""
    types = list(parts.values())
    return function(f"make_{result.name}", types, result, names=tuple(parts), **options)


@_maker(DATE, {"year": INT4, "month": INT4, "day": INT4})
def _make_date(year: int, month: int, day: int) -> int:
    """Compute `make_date`. Negative years are BC."""
    if year == 0 or not calendar.is_valid_day(year + (year < 0), month, day):
        message = f"date field value out of range: {year}-{month:02}-{day:02}"
        raise errors.DatetimeFieldOverflow(message)
    return int(calendar.checked_date(calendar.days_of(year + (year < 0), month, day)))


@_maker(TIME, _TIME_PARTS)
def _make_time(hour: int, minute: int, seconds: float) -> int:
    time = clock_time(hour, minute, 0, round(seconds * SECOND)) if 0 <= seconds <= 60 else None
    if time is None:
        message = f"time field value out of range: {hour}:{minute:02}:{seconds:02g}"
        raise errors.DatetimeFieldOverflow(message)
    return time


@_maker(TIMESTAMP, _PARTS)
def _make_timestamp(*parts: Any) -> int:
    return int(checked_timestamp(_make_date(*parts[:3]) * DAY + _make_time(*parts[3:])))


@_maker(TIMESTAMPTZ, _PARTS, volatility=STABLE)
@_maker(TIMESTAMPTZ, _PARTS | {"timezone": TEXT}, volatility=STABLE)
def _make_instant(*parts: Any) -> int:
    name = parts[6] if len(parts) > 6 else None
    zone = offset_zone(name or "") or given_zone(name)
    return int(to_instant(_make_timestamp(*parts[:6]), zone))


@_maker(INTERVAL, _INTERVAL_PARTS | {"secs": FLOAT8}, defaults=(0, 0, 0, 0, 0, 0, 0.0))
def _make_interval(
    years: int, months: int, weeks: int, days: int, hours: int, minutes: int, seconds: float
) -> Interval:
    if not math.isfinite(seconds * SECOND):
        raise out_of_range()
    time = hours * HOUR + minutes * MINUTE + round(seconds * SECOND)
    return checked_interval(years * 12 + months, weeks * 7 + days, time)


@function("to_timestamp", [FLOAT8], TIMESTAMPTZ)
def _from_unix_time(seconds: float) -> int:
    if math.isinf(seconds):
        return calendar.INFINITY if seconds > 0 else calendar.MINUS_INFINITY
    if not math.isfinite(seconds * SECOND):
        raise errors.DatetimeFieldOverflow(f'timestamp out of range: "{seconds:g}"')
    # Counting from 2000 keeps more of a present-day number's digits through the multiplication.
    start = calendar.days_of(2000, 1, 1) * 86400
    return int(checked_timestamp(round((seconds - start) * SECOND) + start * SECOND))


def _overlaps(*ends: int | None) -> bool | None:
    """Return whether two periods overlap.

    Periods are half open, and either end may come first. NULL if an unknown end would decide.
    """
    first, second = (sorted(e for e in pair if e is not None) for pair in (ends[:2], ends[2:]))
    if not first or not second:
        return None
    earlier, later = sorted([first, second])
    if len(earlier) == 2 and earlier[0] < later[0] < earlier[1]:
        return True
    return earlier[0] == later[0] if len(earlier) == len(later) == 2 else None


def _register_overlaps(type: Type, add: Callable[..., int], volatility: Volatility) -> None:
    def end(start: int | None, given: int | Interval | None) -> int | None:
        if isinstance(given, Interval):
            return None if start is None else add(start, given)
        return given

    for first in (type, INTERVAL):
        for second in (type, INTERVAL):
            parameters = [type, first, type, second]
            function("overlaps", parameters, BOOL, strict=False, volatility=volatility)(
                lambda a, b, c, d: _overlaps(a, end(a, b), c, end(c, d))
            )


_register_overlaps(TIME, advance_clock, Volatility.IMMUTABLE)
_register_overlaps(TIMESTAMP, shift, Volatility.IMMUTABLE)
_register_overlaps(TIMESTAMPTZ, shift_instant, STABLE)
