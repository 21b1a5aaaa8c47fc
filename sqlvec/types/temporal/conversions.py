"""Casts among dates and times, and AT TIME ZONE. The implicit casts also serve comparisons."""

from collections.abc import Callable

from sqlvec import errors
from sqlvec.types.base import Type
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import CastContext, Volatility, cast
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY, SECOND, Numbers, checked_timestamp, is_infinite
from sqlvec.types.temporal.datetimes import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.elementwise import elementwise, elementwise_cast
from sqlvec.types.temporal.interval import INTERVAL, Interval
from sqlvec.types.temporal.zones import Zone, fixed_zone, session_zone, zone_argument
from sqlvec.types.text import TEXT

IMPLICIT, ASSIGNMENT, STABLE = CastContext.IMPLICIT, CastContext.ASSIGNMENT, Volatility.STABLE

for _type in (DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL):
    register_comparisons(_type)


@elementwise_cast(DATE, TIMESTAMP, IMPLICIT)
def midnight(days: Numbers) -> Numbers:
    if calendar.is_infinite_date(days):
        return calendar.INFINITY if days > 0 else calendar.MINUS_INFINITY
    return checked_timestamp(days * DAY)


@elementwise_cast(TIMESTAMP, DATE, ASSIGNMENT)
@elementwise("date", [TIMESTAMP], DATE)
def date_of(local: Numbers) -> Numbers:
    if is_infinite(local):
        return calendar.DATE_INFINITY if local > 0 else calendar.DATE_MINUS_INFINITY
    return local // DAY


@elementwise_cast(TIMESTAMP, TIME, ASSIGNMENT)
def time_of(local: Numbers) -> Numbers:
    return None if is_infinite(local) else local % DAY


@elementwise_cast(TIMESTAMP, TIMESTAMPTZ, IMPLICIT, volatility=STABLE)
@elementwise("timezone", [TIMESTAMP], TIMESTAMPTZ, volatility=STABLE)
def to_instant(local: Numbers, zone: Zone | None = None) -> Numbers:
    if is_infinite(local):
        return local
    return checked_timestamp((zone or session_zone()).to_instant(local))


@elementwise_cast(TIMESTAMPTZ, TIMESTAMP, ASSIGNMENT, volatility=STABLE)
@elementwise("timezone", [TIMESTAMPTZ], TIMESTAMP, volatility=STABLE)
def to_local(instant: Numbers, zone: Zone | None = None) -> Numbers:
    if is_infinite(instant):
        return instant
    return checked_timestamp((zone or session_zone()).to_local(instant))


@elementwise_cast(DATE, TIMESTAMPTZ, IMPLICIT, volatility=STABLE)
def _start_of_day(days: Numbers) -> Numbers:
    return to_instant(midnight(days))


@elementwise_cast(TIMESTAMPTZ, DATE, ASSIGNMENT, volatility=STABLE)
@elementwise("date", [TIMESTAMPTZ], DATE, volatility=STABLE)
def local_date(instant: Numbers) -> Numbers:
    return date_of(to_local(instant))


@elementwise_cast(TIMESTAMPTZ, TIME, ASSIGNMENT, volatility=STABLE)
def local_time(instant: Numbers) -> Numbers:
    return time_of(to_local(instant))


@cast(TIME, INTERVAL, IMPLICIT)
def _since_midnight(time: int) -> Interval:
    return Interval(0, 0, time)


@cast(INTERVAL, TIME, ASSIGNMENT)
def _as_time(interval: Interval) -> int:
    if interval.infinite:
        raise errors.DatetimeFieldOverflow("cannot convert infinite interval to time")
    return interval.microseconds % DAY


def _zone_of_interval(offset: Interval) -> Zone:
    if offset.months or offset.days:
        shown = INTERVAL.format(offset)
        message = f'interval time zone "{shown}" must be finite, without months or days'
        raise errors.InvalidParameterValue(message)
    return fixed_zone(calendar.divide(offset.microseconds, SECOND)[0] * SECOND)


def _register_at_time_zone(spelling: Type, zone_of: Callable[..., Zone]) -> None:
    elementwise("timezone", [spelling, TIMESTAMP], TIMESTAMPTZ)(
        lambda zone, local: to_instant(local, zone_of(zone))
    )
    elementwise("timezone", [spelling, TIMESTAMPTZ], TIMESTAMP)(
        lambda zone, instant: to_local(instant, zone_of(zone))
    )


_register_at_time_zone(TEXT, zone_argument)
_register_at_time_zone(INTERVAL, _zone_of_interval)
