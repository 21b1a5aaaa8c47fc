"""Adding, subtracting and scaling dates, times and intervals."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Type, Value
from sqlvec.types.column import Column
from sqlvec.types.environment import environment
from sqlvec.types.floats import FLOAT8
from sqlvec.types.groups import RowSets, folding
from sqlvec.types.integers import INT4
from sqlvec.types.registry import Form, Volatility, function
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import (
    DAY,
    SECOND,
    Numbers,
    checked_timestamp,
    divide,
    is_infinite,
    is_infinite_date,
)
from sqlvec.types.temporal.conversions import local_date, midnight, to_instant, to_local
from sqlvec.types.temporal.datetimes import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.elementwise import elementwise
from sqlvec.types.temporal.interval import (
    INTERVAL,
    Interval,
    checked_interval,
    infinite_interval,
    out_of_range,
)
from sqlvec.types.temporal.zones import UNIVERSAL, Zone, given_zone
from sqlvec.types.text import TEXT

STABLE = Volatility.STABLE


def shift(moment: Numbers, interval: Interval, zone: Zone = UNIVERSAL) -> Numbers:
    """Add an interval to a moment.

    Months and days move the zone's calendar; microseconds are time that passes.
    """
    if interval.infinite:
        end = calendar.INFINITY if interval.infinite > 0 else calendar.MINUS_INFINITY
        if is_infinite(moment) and moment != end:
            raise errors.DatetimeFieldOverflow("timestamp out of range")
        return end
    if is_infinite(moment):
        return moment
    if interval.months:
        local = calendar.add_months(zone.to_local(moment), interval.months)
        moment = checked_timestamp(zone.to_instant(local))
    if interval.days:
        moment = checked_timestamp(zone.to_instant(zone.to_local(moment) + interval.days * DAY))
    return checked_timestamp(moment + interval.microseconds)


def shift_instant(instant: Numbers, interval: Interval, zone: str | None = None) -> Numbers:
    return shift(instant, interval, given_zone(zone))


def _shift_instant_back(instant: Numbers, interval: Interval, zone: str | None = None) -> Numbers:
    return shift_instant(instant, interval.negated(), zone)


def _add_days(date: Numbers, days: Numbers) -> Numbers:
    return date if is_infinite_date(date) else calendar.checked_date(date + days)


@elementwise("timestamp", [DATE, TIME], TIMESTAMP)
def _add_time(date: Numbers, time: Numbers) -> Numbers:
    start = midnight(date)
    return start if is_infinite(start) else checked_timestamp(start + time)


@elementwise("timestamptz", [DATE, TIME], TIMESTAMPTZ, volatility=STABLE)
def _instant_of(date: Numbers, time: Numbers) -> Numbers:
    return to_instant(_add_time(date, time))


def advance_clock(time: Numbers, interval: Interval) -> Numbers:
    if interval.infinite:
        raise errors.DatetimeFieldOverflow("cannot add infinite interval to time")
    return (time + interval.microseconds) % DAY


def _register_sum(
    start: Type,
    step: Type,
    result: Type,
    add: Callable[..., Any],
    negate: Callable[..., Value] | None = Interval.negated,
    **options: Any,
) -> None:
    """Register `start + step`, `step + start` and, given a way to negate, `start - step`."""
    elementwise("+", [start, step], result, **options)(add)
    elementwise("+", [step, start], result, **options)(lambda b, a: add(a, b))
    if negate:
        elementwise("-", [start, step], result, **options)(lambda a, b: add(a, negate(b)))


_register_sum(DATE, INT4, DATE, _add_days, lambda days: -days)
_register_sum(DATE, TIME, TIMESTAMP, _add_time, None)
_register_sum(DATE, INTERVAL, TIMESTAMP, lambda date, interval: shift(midnight(date), interval))
_register_sum(TIME, INTERVAL, TIME, advance_clock)
_register_sum(TIMESTAMP, INTERVAL, TIMESTAMP, shift)
_register_sum(TIMESTAMPTZ, INTERVAL, TIMESTAMPTZ, shift_instant, volatility=STABLE)

for _name, _run in (("date_add", shift_instant), ("date_subtract", _shift_instant_back)):
    elementwise(_name, [TIMESTAMPTZ, INTERVAL], TIMESTAMPTZ, volatility=STABLE)(_run)
    elementwise(_name, [TIMESTAMPTZ, INTERVAL, TEXT], TIMESTAMPTZ)(_run)


@elementwise("-", [DATE, DATE], INT4)
def _days_between(later: Numbers, earlier: Numbers) -> Numbers:
    if is_infinite_date(later) or is_infinite_date(earlier):
        raise errors.DatetimeFieldOverflow("cannot subtract infinite dates")
    return later - earlier


@function("-", [TIME, TIME], INTERVAL)
def _time_between(later: int, earlier: int) -> Interval:
    return Interval(0, 0, later - earlier)


def _infinite_gap(later: int, earlier: int) -> Interval:
    if later == earlier:
        raise out_of_range()
    return infinite_interval(later - earlier)


@function("-", [TIMESTAMP, TIMESTAMP], INTERVAL)
@function("-", [TIMESTAMPTZ, TIMESTAMPTZ], INTERVAL)
def _elapsed(later: int, earlier: int) -> Interval:
    if is_infinite(later) or is_infinite(earlier):
        return _infinite_gap(later, earlier)
    if not -(2**63) <= later - earlier < 2**63:
        raise out_of_range()
    return Interval(0, *divide(later - earlier, DAY))


@function("age", [TIMESTAMP, TIMESTAMP], INTERVAL)
def _age(later: int, earlier: int) -> Interval:
    """Return the difference field by field, as people give ages."""
    if is_infinite(later) or is_infinite(earlier):
        return _infinite_gap(later, earlier)
    if later < earlier:
        return _age(earlier, later).negated()
    year, month, day = calendar.civil(later // DAY)
    first_year, first_month, first_day = calendar.civil(earlier // DAY)
    months = (year - first_year) * 12 + month - first_month
    days, time = divmod((day - first_day) * DAY + later % DAY - earlier % DAY, DAY)
    if days < 0:
        months, days = months - 1, days + calendar.month_length(first_year, first_month)
    return Interval(months, days, time)


@function("age", [TIMESTAMPTZ, TIMESTAMPTZ], INTERVAL)
def _age_of_instants(later: int, earlier: int) -> Interval:
    return _age(to_local(later), to_local(earlier))


@function("age", [TIMESTAMP], INTERVAL, volatility=STABLE)
def _age_today(earlier: int) -> Interval:
    return _age(midnight(local_date(environment.get().transaction_time)), earlier)


@function("age", [TIMESTAMPTZ], INTERVAL, volatility=STABLE)
def _age_of_instant_today(earlier: int) -> Interval:
    return _age_today(to_local(earlier))


function("-", [INTERVAL], INTERVAL)(Interval.negated)


@function("+", [INTERVAL, INTERVAL], INTERVAL)
def _add_intervals(a: Interval, b: Interval) -> Interval:
    if not (a.infinite or b.infinite):
        return checked_interval(a.months + b.months, a.days + b.days, a[2] + b[2])
    if a.infinite == -b.infinite:
        raise out_of_range()
    return a if a.infinite else b


@function("-", [INTERVAL, INTERVAL], INTERVAL)
def _subtract_intervals(a: Interval, b: Interval) -> Interval:
    return _add_intervals(a, b.negated())


def _scale(interval: Interval, scaled: Callable[[int], float]) -> Interval:
    """Multiply or divide an interval.

    Fractions of months become days, and fractions of days time. Nothing carries upwards.
    """
    months, days, time = map(scaled, interval)
    if not all(map(math.isfinite, (months, days, time))):
        raise out_of_range()
    more_days = round((months - int(months)) * 30 * SECOND) / SECOND
    seconds = round((days - int(days) + more_days - int(more_days)) * 86400 * SECOND) / SECOND
    carried = int(seconds / 86400)
    time += (seconds - carried * 86400) * SECOND
    return checked_interval(int(months), int(days) + int(more_days) + carried, round(time))


@function("*", [INTERVAL, FLOAT8], INTERVAL)
def _multiply(interval: Interval, factor: float) -> Interval:
    if interval.infinite or math.isinf(factor):
        if not (interval.span and factor) or math.isnan(factor):
            raise out_of_range()
        return infinite_interval(interval.span * factor)
    return _scale(interval, lambda field: field * factor)


function("*", [FLOAT8, INTERVAL], INTERVAL)(lambda factor, interval: _multiply(interval, factor))


@function("/", [INTERVAL, FLOAT8], INTERVAL)
def _divide(interval: Interval, divisor: float) -> Interval:
    if divisor == 0:
        raise errors.DivisionByZero("division by zero")
    if interval.infinite:
        return _multiply(interval, divisor if math.isfinite(divisor) else math.nan)
    return _scale(interval, lambda field: field / divisor)


@folding("sum", [INTERVAL], INTERVAL)
def _sum(sets: RowSets, column: Column) -> Column:
    # The fold starts from 0, since numpy would take an empty `Interval` for a sequence.
    add = np.frompyfunc(lambda a, b: _add_intervals(a, b) if a and b else a or b, 2, 1)
    return Column(sets.fold(add, column.values, 0), sets.sizes() == 0)


@folding("avg", [INTERVAL], INTERVAL)
def _average(sets: RowSets, column: Column) -> Column:
    pairs = zip(_sum(sets, column).tolist(), sets.sizes().tolist(), strict=True)
    return Column.of(INTERVAL, [_divide(total, float(n)) if n else None for total, n in pairs])


@function("justify_hours", [INTERVAL], INTERVAL)
def _justify_hours(interval: Interval) -> Interval:
    if interval.infinite:
        return interval
    days, time = divide(interval.days * DAY + interval.microseconds, DAY)
    return checked_interval(interval.months, days, time)


@function("justify_days", [INTERVAL], INTERVAL)
def _justify_days(interval: Interval) -> Interval:
    if interval.infinite:
        return interval
    months, days = divide(interval.months * 30 + interval.days, 30)
    return checked_interval(months, days, interval.microseconds)


@function("justify_interval", [INTERVAL], INTERVAL)
def _justify(interval: Interval) -> Interval:
    if interval.infinite:
        return interval
    days, time = divide(interval.span, DAY)
    return checked_interval(*divide(days, 30), time)


@function("generate_series", [TIMESTAMP, TIMESTAMP, INTERVAL], TIMESTAMP, form=Form.SET)
def _series(moment: int, stop: int, step: Interval, zone: Zone = UNIVERSAL) -> Iterator[int]:
    if not step.span or step.infinite:
        problem = "be infinite" if step.infinite else "equal zero"
        raise errors.InvalidParameterValue(f"step size cannot {problem}")
    is_rising = step.span > 0
    while moment <= stop if is_rising else moment >= stop:
        yield moment
        moment = shift(moment, step, zone)


_SERIES = [TIMESTAMPTZ, TIMESTAMPTZ, INTERVAL]


@function("generate_series", _SERIES, TIMESTAMPTZ, form=Form.SET, volatility=STABLE)
@function("generate_series", [*_SERIES, TEXT], TIMESTAMPTZ, form=Form.SET)
def _zoned_series(start: int, stop: int, step: Interval, zone: str | None = None) -> Iterator[int]:
    return _series(start, stop, step, given_zone(zone))
