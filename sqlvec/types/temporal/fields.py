"""Taking dates, times and intervals apart: extract, date_part, date_trunc and date_bin."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Type, Value
from sqlvec.types.floats import FLOAT8
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.registry import Volatility, function
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Numbers,
    checked_timestamp,
    civil,
    days_of,
    divide,
    is_infinite,
)
from sqlvec.types.temporal.conversions import midnight
from sqlvec.types.temporal.datetimes import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.elementwise import elementwise
from sqlvec.types.temporal.interval import INTERVAL, Interval
from sqlvec.types.temporal.interval_input import MICROSECONDS_IN, MONTHS_IN, unit_named
from sqlvec.types.temporal.zones import UNIVERSAL, Zone, given_zone, session_zone
from sqlvec.types.text import TEXT

STABLE = Volatility.STABLE


def _without_year_0(year: Numbers) -> Numbers:
    return year - (year <= 0)


def period_of(years: int, days: Numbers) -> Numbers:
    """Return the century or millennium, which begins with its year 1."""
    return _without_year_0((civil(days)[0] + years - 1) // years)


# Each field is an integer, with the number of decimals that _SCALES gives it.
DATE_FIELDS: dict[str, Callable[[Numbers], Numbers]] = {
    "day": lambda days: civil(days)[2],
    "week": calendar.iso_week,
    "month": lambda days: civil(days)[1],
    "quarter": lambda days: (civil(days)[1] + 2) // 3,
    "year": lambda days: _without_year_0(civil(days)[0]),
    "decade": lambda days: civil(days)[0] // 10,
    "century": partial(period_of, 100),
    "millennium": partial(period_of, 1000),
    "isoyear": lambda days: _without_year_0(calendar.iso_year(days)),
    "dow": calendar.weekday,
    "isodow": lambda days: calendar.weekday(days - 1) + 1,
    "doy": calendar.day_of_year,
    "julian": lambda days: days + calendar.JULIAN_DAY_OF_1970,
}
_CLOCK_FIELDS: dict[str, Callable[[Numbers], Numbers]] = {
    "microsecond": lambda time: time % MINUTE,
    "millisecond": lambda time: time % MINUTE,
    "second": lambda time: time % MINUTE,
    "minute": lambda time: time % HOUR // MINUTE,
    "hour": lambda time: time // HOUR,
}
_ZONE_FIELDS: dict[str, Callable[[Numbers], Numbers]] = {
    "timezone": lambda offset: offset // SECOND,
    "timezone_hour": lambda offset: abs(offset) // HOUR * (1 - 2 * (offset < 0)),
    "timezone_minute": lambda offset: abs(offset) % HOUR // MINUTE * (1 - 2 * (offset < 0)),
}
_SCALES = {"millisecond": 3, "second": 6, "epoch": 6}
_GROWING = {*MONTHS_IN, "isoyear", "julian", "epoch"}  # the others have no value at infinity

_UNITS_OF = {
    DATE: {*DATE_FIELDS, "epoch"},
    TIME: {*_CLOCK_FIELDS, "epoch"},
    TIMESTAMP: {*DATE_FIELDS, *_CLOCK_FIELDS, "epoch"},
    TIMESTAMPTZ: {*DATE_FIELDS, *_CLOCK_FIELDS, *_ZONE_FIELDS, "epoch"},
    INTERVAL: {*_CLOCK_FIELDS, *MONTHS_IN, "day", "week", "month", "quarter", "epoch"},
}


@lru_cache(256)
def _unit(word: str, type: Type, truncating: bool = False) -> str:
    word = word.lower()
    unit = unit_named(word) or word
    is_length = unit_named(word) is not None
    if unit not in _UNITS_OF[TIMESTAMPTZ] or (
        truncating and not (is_length or unit in _ZONE_FIELDS)
    ):
        raise errors.InvalidParameterValue(f'unit "{word}" not recognized for type {type}')
    if unit not in _UNITS_OF[type] or (truncating and not is_length):
        raise errors.FeatureNotSupported(f'unit "{word}" not supported for type {type}')
    return unit


# A field, and the power of ten that it is to be divided by. An infinity is a float.
_Field = tuple[Numbers, int]


def _at_infinity(grows: bool, sign: int) -> _Field:
    return math.copysign(math.inf, sign) if grows else None, 0


def _date_field(unit: str, days: Numbers) -> _Field:
    if calendar.is_infinite_date(days):
        return _at_infinity(unit in _GROWING, days)
    return days * 86400 if unit == "epoch" else DATE_FIELDS[unit](days), 0


def _time_field(unit: str, time: Numbers) -> _Field:
    return time if unit == "epoch" else _CLOCK_FIELDS[unit](time), _SCALES.get(unit, 0)


def _moment_field(unit: str, moment: Numbers, zone: Zone = UNIVERSAL) -> _Field:
    if is_infinite(moment):
        return _at_infinity(unit in _GROWING, moment)
    if unit == "epoch":
        return _time_field(unit, moment)
    if unit in _ZONE_FIELDS:
        return _ZONE_FIELDS[unit](zone.to_local(moment) - moment), 0
    days, time = divmod(zone.to_local(moment), DAY)
    if unit == "julian":
        return _fractional_julian_day(days, time)
    return _date_field(unit, days) if unit in DATE_FIELDS else _time_field(unit, time)


def _fractional_julian_day(days: Numbers, time: Numbers) -> _Field:
    if isinstance(days, np.ndarray):
        days, time = days.astype(object), time.astype(object)  # 20 decimals outgrow int64
    elapsed = (days + calendar.JULIAN_DAY_OF_1970) * DAY + time
    return (elapsed * 10**20 + DAY // 2) // DAY, 20


def _instant_field(unit: str, instant: Numbers) -> _Field:
    return _moment_field(unit, instant, session_zone())


def _interval_field(unit: str, interval: Interval) -> _Field:
    if interval.infinite:
        return _at_infinity(unit in _GROWING or unit in ("day", "hour"), interval.infinite)
    years, months = divide(interval.months, 12)
    if unit == "epoch":
        return years * (365 * DAY + DAY // 4) + interval._replace(months=months).span, 6
    if unit in _CLOCK_FIELDS:
        number, scale = _time_field(unit, abs(interval.microseconds))
        return -number if interval.microseconds < 0 else number, scale
    if unit in MONTHS_IN:
        return divide(interval.months, MONTHS_IN[unit])[0], 0
    quarter = (abs(months) // 3 + 1) * (-1 if interval.months < 0 else 1)
    weeks = divide(interval.days, 7)[0]
    return {"day": interval.days, "week": weeks, "month": months, "quarter": quarter}[unit], 0


def _as_numeric(number: Numbers, scale: int) -> Value:
    if isinstance(number, np.ndarray):
        distinct, codes = np.unique(number, return_inverse=True)
        return np.array([Decimal(f"{n}e-{scale}") for n in distinct.tolist()])[codes]
    if isinstance(number, int):
        return Decimal(f"{number}e-{scale}")
    return None if number is None else Decimal(number)


def _as_float(number: Numbers, scale: int) -> Value:
    return None if number is None else number / 10**scale


def _register_fields(
    type: Type, field: Callable[..., _Field], volatility: Volatility = Volatility.IMMUTABLE
) -> None:
    elementwise("extract", [TEXT, type], NUMERIC, volatility=volatility)(
        lambda word, value: _as_numeric(*field(_unit(word, type), value))
    )
    if type != DATE:
        elementwise("date_part", [TEXT, type], FLOAT8, volatility=volatility)(
            lambda word, value: _as_float(*field(_unit(word, type), value))
        )


_register_fields(DATE, _date_field)
_register_fields(TIME, _time_field)
_register_fields(TIMESTAMP, _moment_field)
_register_fields(TIMESTAMPTZ, _instant_field, STABLE)
_register_fields(INTERVAL, _interval_field)


@elementwise("date_part", [TEXT, DATE], FLOAT8)
def _part_of_date(word: str, days: Numbers) -> Value:
    """Compute `date_part` of a date.

    Unlike `extract`, this gives a date the fields of its midnight.
    """
    return _as_float(*_moment_field(_unit(word, TIMESTAMP), midnight(days)))


def _first_day(unit: str, days: Numbers) -> Numbers:
    if unit in ("day", "week"):
        return calendar.monday_of(days) if unit == "week" else days
    year, month, _ = civil(days)
    if unit in ("month", "quarter"):
        return days_of(year, month - (month - 1) % 3 if unit == "quarter" else month, 1)
    first = 0 if unit == "decade" else 1
    return days_of(year - (year - first) % (MONTHS_IN[unit] // 12), 1, 1)


def _truncate(unit: str, moment: Numbers, zone: Zone) -> Numbers:
    if is_infinite(moment):
        return moment
    local = zone.to_local(moment)
    if unit in MICROSECONDS_IN:
        # The offset stays, so that the two hours of a repeated hour remain apart.
        return moment - local % MICROSECONDS_IN[unit]
    return checked_timestamp(zone.to_instant(_first_day(unit, local // DAY) * DAY))


@elementwise("date_trunc", [TEXT, TIMESTAMP], TIMESTAMP)
def _truncate_local(word: str, local: Numbers) -> Numbers:
    return _truncate(_unit(word, TIMESTAMP, True), local, UNIVERSAL)


@elementwise("date_trunc", [TEXT, TIMESTAMPTZ], TIMESTAMPTZ, volatility=STABLE)
@elementwise("date_trunc", [TEXT, TIMESTAMPTZ, TEXT], TIMESTAMPTZ)
def _truncate_instant(word: str, instant: Numbers, zone: str | None = None) -> Numbers:
    return _truncate(_unit(word, TIMESTAMPTZ, True), instant, given_zone(zone))


@function("date_trunc", [TEXT, INTERVAL], INTERVAL)
def _truncate_interval(word: str, interval: Interval) -> Interval:
    unit = _unit(word, INTERVAL, True)
    if unit == "week":
        raise errors.FeatureNotSupported(
            f'unit "{word}" not supported for type interval',
            detail="A month is not a whole number of weeks.",
        )
    months, days, time = interval
    if interval.infinite:
        return interval
    if unit in MICROSECONDS_IN:
        return Interval(months, days, time - divide(time, MICROSECONDS_IN[unit])[1])
    if unit == "day":
        return Interval(months, days)
    return Interval(months - divide(months, {"month": 1, "quarter": 3, **MONTHS_IN}[unit])[1])


@elementwise("date_bin", [INTERVAL, TIMESTAMP, TIMESTAMP], TIMESTAMP)
@elementwise("date_bin", [INTERVAL, TIMESTAMPTZ, TIMESTAMPTZ], TIMESTAMPTZ)
def _bin(stride: Interval, moment: Numbers, origin: Numbers) -> Numbers:
    if is_infinite(moment):
        return moment
    if is_infinite(origin) or stride.infinite:
        raise errors.DatetimeFieldOverflow("the origin and the stride must be finite")
    if stride.months:
        message = "timestamps cannot be binned into intervals containing months or years"
        raise errors.FeatureNotSupported(message)
    if stride.span <= 0:
        raise errors.DatetimeFieldOverflow("stride must be greater than zero")
    return checked_timestamp(moment - (moment - origin) % stride.span)
