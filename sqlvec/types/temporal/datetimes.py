"""date, time, timestamp and timestamptz: days or microseconds since 1970, or since midnight."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import repeat
from operator import add
from typing import Any, Self

import numpy as np

from sqlvec import errors
from sqlvec.types.base import FEW_VALUES, Type, Value
from sqlvec.types.registry import register_type
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY, INFINITY, MINUS_INFINITY
from sqlvec.types.temporal.datetime_input import Moment, read_moment
from sqlvec.types.temporal.interval import beyond_python, checked_precision, numpy_microseconds
from sqlvec.types.temporal.zones import EPOCH, MICROSECOND, UNIVERSAL, format_offset, session_zone

_EPOCH_ORDINAL = EPOCH.toordinal()
_AWARE_EPOCH = EPOCH.replace(tzinfo=dt.UTC)
_YEAR_2000 = calendar.days_of(2000, 1, 1) * DAY
_YEAR_1, _YEAR_10000 = (calendar.days_of(year, 1, 1) * DAY for year in (1, 10_000))
_formatted_offset = lru_cache(256)(format_offset)


def _python_moment(value: Any) -> Moment | None:
    """Return a date or a datetime of Python, pandas or numpy. An aware one is given in UTC."""
    if value != value:  # "not a time", in numpy and pandas
        return None
    if isinstance(value, dt.datetime):
        if value.utcoffset() is None:
            return Moment(*divmod((value - EPOCH) // MICROSECOND, DAY))
        return Moment(*divmod((value - _AWARE_EPOCH) // MICROSECOND, DAY), UNIVERSAL)
    if isinstance(value, dt.date):
        return Moment(value.toordinal() - _EPOCH_ORDINAL)
    if not isinstance(value, np.datetime64):
        return None
    if np.datetime_data(value.dtype)[0] in "YM":
        value = value.astype("M8[D]")
    return Moment(*divmod(numpy_microseconds(value.astype(value.dtype.str.replace("M", "m"))), DAY))


def _format_infinity(value: int) -> str:
    return "infinity" if value > 0 else "-infinity"


class _Dated(Type):
    """A type that is read from a date, with or without a time and a zone."""

    def of_moment(self, moment: Moment) -> int:
        raise NotImplementedError

    def parse(self, text: str) -> int:
        return self.of_moment(read_moment(text, self.sql_name.replace(" without time zone", "")))

    def from_python(self, value: Any) -> Value:
        if (moment := _python_moment(value) if np.ndim(value) == 0 else None) is None:
            return super().from_python(value)
        if moment.zone is not None and self.oid != TIMESTAMPTZ.oid:
            # An instant is cast, as it would be had a driver sent it.
            moment = Moment(*divmod(session_zone().to_local(moment.days * DAY + moment.time), DAY))
        return self.of_moment(moment)


class _WithPrecision(Type):
    """A type whose modifier is the number of decimals in its seconds."""

    def __repr__(self) -> str:
        digits = f"({self.modifier[0]})" if self.modifier else ""
        return self.sql_name.replace(" ", f"{digits} ", 1)

    def modified(self, modifier: tuple[int, ...]) -> Self:
        if len(modifier) != 1:
            raise errors.InvalidParameterValue("invalid type modifier")
        return replace(self, modifier=(checked_precision(modifier[0], self.name),))


class DateType(_Dated):
    def of_moment(self, moment: Moment) -> int:
        if moment.infinite:
            return calendar.DATE_INFINITY if moment.infinite > 0 else calendar.DATE_MINUS_INFINITY
        return int(calendar.checked_date(moment.days))

    def format(self, value: int) -> str:
        if calendar.is_infinite_date(value):
            return _format_infinity(value)
        return calendar.format_date(value)

    def to_python(self, value: int) -> dt.date:
        try:
            return dt.date.fromordinal(value + _EPOCH_ORDINAL)
        except (ValueError, OverflowError):
            raise beyond_python(self, value) from None


class TimeType(_WithPrecision):
    def fit(self, value: int, explicit: bool) -> int:
        return calendar.round_microseconds(value, self.modifier[0]) if self.modifier else value

    def parse(self, text: str) -> int:
        return read_moment(text, "time").time

    def format(self, value: int) -> str:
        return calendar.format_clock(value)

    def to_python(self, value: int) -> dt.time:
        if value == DAY:
            raise beyond_python(self, value)
        return (EPOCH + value * MICROSECOND).time()

    def from_python(self, value: Any) -> Value:
        if not isinstance(value, dt.time):
            return super().from_python(value)
        if value.tzinfo is not None:
            raise errors.unsupported("time with time zone")
        return (dt.datetime.combine(EPOCH, value) - EPOCH) // MICROSECOND


class TimestampType(_Dated, _WithPrecision):
    def fit(self, value: int, explicit: bool) -> int:
        if not self.modifier or calendar.is_infinite(value):
            return value
        # PostgreSQL counts from 2000, so that is the zero which halves are rounded away from.
        rounded = calendar.round_microseconds(value - _YEAR_2000, self.modifier[0])
        return int(calendar.checked_timestamp(rounded + _YEAR_2000))

    def of_moment(self, moment: Moment) -> int:
        if moment.infinite:
            return INFINITY if moment.infinite > 0 else MINUS_INFINITY
        return int(calendar.checked_timestamp(self._count(moment)))

    def _count(self, moment: Moment) -> int:
        return moment.days * DAY + moment.time

    def format(self, value: int) -> str:
        if calendar.is_infinite(value):
            return _format_infinity(value)
        local, zone = self._local(value)
        if _YEAR_1 <= local < _YEAR_10000:  # Python writes these several times as quickly
            text = str(EPOCH + local * MICROSECOND)
            return (text.rstrip("0") if local % 1_000_000 else text) + zone
        return calendar.format_date(local // DAY, f" {calendar.format_clock(local % DAY)}{zone}")

    def _local(self, value: int) -> tuple[int, str]:
        return value, ""

    def to_python(self, value: int) -> dt.datetime:
        try:
            return EPOCH + value * MICROSECOND
        except OverflowError:
            raise beyond_python(self, value) from None

    def all_to_python(self, values: Sequence[Value]) -> Sequence[object]:
        if len(values) > FEW_VALUES:
            with suppress(TypeError, OverflowError):  # one is NULL, or beyond Python's years
                return [*self._after_epoch(np.array(values, np.int64).view("m8[us]").tolist())]
        return super().all_to_python(values)

    def _after_epoch(self, spans: list[dt.timedelta]) -> Iterator[dt.datetime]:
        return map(add, repeat(EPOCH), spans)


class TimestampTzType(TimestampType):
    def from_python(self, value: Any) -> Value:
        if type(value) is dt.datetime and value.utcoffset() is not None:
            return (value - _AWARE_EPOCH) // MICROSECOND
        return super().from_python(value)

    def _after_epoch(self, spans: list[dt.timedelta]) -> Iterator[dt.datetime]:
        if (rules := session_zone().rules) is dt.UTC:
            return map(add, repeat(_AWARE_EPOCH), spans)
        return map(rules.fromutc, map(add, repeat(EPOCH.replace(tzinfo=rules)), spans))

    def _count(self, moment: Moment) -> int:
        return int((moment.zone or session_zone()).to_instant(super()._count(moment)))

    def _local(self, value: int) -> tuple[int, str]:
        offset = session_zone().offset(value)
        return value + offset, _formatted_offset(offset)

    def to_python(self, value: int) -> dt.datetime:
        try:
            return (_AWARE_EPOCH + value * MICROSECOND).astimezone(session_zone().rules)
        except OverflowError:
            raise beyond_python(self, value) from None


_DAYS, _MICROSECONDS = np.dtype(np.int32), np.dtype(np.int64)

DATE = register_type(DateType("date", 1082, 1182, "D", sql_name="date", dtype=_DAYS))
TIME = register_type(
    TimeType("time", 1083, 1183, "D", sql_name="time without time zone", dtype=_MICROSECONDS)
)
TIMESTAMP = register_type(
    TimestampType(
        "timestamp", 1114, 1115, "D", sql_name="timestamp without time zone", dtype=_MICROSECONDS
    )
)
TIMESTAMPTZ = register_type(
    TimestampTzType(
        "timestamptz",
        1184,
        1185,
        "D",
        sql_name="timestamp with time zone",
        dtype=_MICROSECONDS,
        preferred=True,
    )
)
