"""The interval type: months, days and microseconds, which only a calendar can add together."""

from __future__ import annotations

import struct
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple, Self

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Type
from sqlvec.types.environment import environment
from sqlvec.types.registry import register_type
from sqlvec.types.temporal import calendar
from sqlvec.types.temporal.calendar import DAY, HOUR, MINUTE, divide, format_fraction
from sqlvec.types.temporal.interval_input import read_interval
from sqlvec.types.temporal.zones import MICROSECOND


class Interval(NamedTuple):
    months: int = 0
    days: int = 0
    microseconds: int = 0

    @property
    def span(self) -> int:
        """Its length in microseconds, with 30 days to a month. Intervals compare by this."""
        return (self.months * 30 + self.days) * DAY + self.microseconds

    @property
    def infinite(self) -> int:
        """Its sign if it is infinite, and otherwise 0."""
        return (self == FOREVER) - (self == MINUS_FOREVER)

    def negated(self) -> Interval:
        if self.infinite:
            return infinite_interval(-self.infinite)
        return checked_interval(-self.months, -self.days, -self.microseconds)


FOREVER = Interval(2**31 - 1, 2**31 - 1, 2**63 - 1)
MINUS_FOREVER = Interval(-(2**31), -(2**31), -(2**63))


def infinite_interval(sign: float) -> Interval:
    return FOREVER if sign > 0 else MINUS_FOREVER


def out_of_range() -> errors.Error:
    return errors.DatetimeFieldOverflow("interval out of range")


def checked_interval(months: int, days: int, microseconds: int) -> Interval:
    value = Interval(months, days, microseconds)
    fits = -(2**31) <= months < 2**31 and -(2**31) <= days < 2**31
    if not fits or not -(2**63) <= microseconds < 2**63 or value.infinite:
        raise out_of_range()
    return value


def checked_precision(precision: int, type_name: str) -> int:
    if precision < 0:
        message = f"{type_name.upper()}({precision}) precision must not be negative"
        raise errors.InvalidParameterValue(message)
    return min(precision, 6)


# The field qualifiers, by the bit masks that stand for them in pg_attribute.
_QUALIFIERS = {
    0x7FFF: "",
    0x0004: "year",
    0x0002: "month",
    0x0008: "day",
    0x0400: "hour",
    0x0800: "minute",
    0x1000: "second",
    0x0006: "year to month",
    0x0408: "day to hour",
    0x0C08: "day to minute",
    0x1C08: "day to second",
    0x0C00: "hour to minute",
    0x1C00: "hour to second",
    0x1800: "minute to second",
}
_MASKS = {qualifier: mask for mask, qualifier in _QUALIFIERS.items()}
_ANY_PRECISION = 0xFFFF
_STORED = struct.Struct("<iiq")


def interval_modifier(qualifier: str, precision: int | None = None) -> tuple[int, int]:
    """Return the modifier of `interval day to second(3)` and the like."""
    if (mask := _MASKS.get(qualifier.lower())) is None:
        raise errors.SqlSyntaxError(f'invalid interval qualifier "{qualifier}"')
    return mask, _ANY_PRECISION if precision is None else precision


class IntervalType(Type):
    """The type interval. Its modifier is the qualifier's mask and the precision."""

    def __repr__(self) -> str:
        digits = "" if self._precision is None else f"({self._precision})"
        return f"interval {self._qualifier}".rstrip() + digits

    @property
    def _qualifier(self) -> str:
        return _QUALIFIERS[self.modifier[0]] if self.modifier else ""

    @property
    def _precision(self) -> int | None:
        return self.modifier[1] if self.modifier and self.modifier[1] != _ANY_PRECISION else None

    @property
    def typmod(self) -> int:
        return self.modifier[0] << 16 | self.modifier[1] if self.modifier else -1

    def modified(self, modifier: tuple[int, ...]) -> Self:
        """Return the type with a precision alone, or with what `interval_modifier` returns."""
        if len(modifier) == 1:
            modifier = interval_modifier("", modifier[0])
        if len(modifier) != 2 or modifier[0] not in _QUALIFIERS:
            raise errors.InvalidParameterValue("invalid INTERVAL type modifier")
        mask, precision = modifier
        if precision != _ANY_PRECISION:
            precision = checked_precision(precision, self.name)
        return replace(self, modifier=(mask, precision))

    def fit(self, value: Interval, explicit: bool) -> Interval:
        if value.infinite:
            return value
        months, days, time = value
        match self._qualifier.rpartition(" ")[2]:
            case "year":
                return Interval(divide(months, 12)[0] * 12)
            case "month":
                return Interval(months)
            case "day":
                return Interval(months, days)
            case "hour":
                time -= divide(time, HOUR)[1]
            case "minute":
                time -= divide(time, MINUTE)[1]
        if self._precision is not None:
            time = calendar.round_microseconds(time, self._precision)
        return checked_interval(months, days, time)

    def parse(self, text: str) -> Interval:
        """Parse an interval.

        The qualifier gives a bare number its unit, as in `interval '3' day`.
        """
        word = text.strip().lower()
        if word in ("infinity", "+infinity", "-infinity"):
            return MINUS_FOREVER if word[0] == "-" else FOREVER
        return checked_interval(*read_interval(text, self._qualifier))

    def format(self, value: Interval) -> str:
        if value.infinite:
            return "infinity" if value == FOREVER else "-infinity"
        if environment.get().setting("intervalstyle") == "iso_8601":
            return _format_iso(value)
        return _format_words(value)

    def to_python(self, value: Interval) -> timedelta:
        years, months = divide(value.months, 12)
        try:
            return timedelta(years * 365 + months * 30 + value.days, 0, value.microseconds)
        except OverflowError:
            raise beyond_python(self, value) from None

    def from_python(self, value: Any) -> Interval:
        if isinstance(value, timedelta):
            return checked_interval(0, value.days, value.seconds * 10**6 + value.microseconds)
        if not isinstance(value, np.timedelta64) or np.isnat(value):
            return super().from_python(value)  # type: ignore[no-any-return]
        if np.datetime_data(value.dtype)[0] in "YM":
            return checked_interval(int(value.astype("m8[M]").astype(np.int64)), 0, 0)
        return checked_interval(0, *divmod(numpy_microseconds(value), DAY))

    def encode(self, value: Interval) -> bytes:
        return _STORED.pack(*value)

    def decode(self, data: bytes) -> Interval:
        return Interval._make(_STORED.unpack(data))

    def key(self, value: Interval) -> bytes:
        return (value.span + (1 << 79)).to_bytes(10)


def numpy_microseconds(value: np.timedelta64) -> int:
    """Count whole microseconds, as numpy's own conversion wraps around when there are too many."""
    unit, count = np.datetime_data(value.dtype)
    if unit in ("ns", "ps", "fs", "as", "generic"):
        return int(value.astype("m8[us]").astype(np.int64))
    step: timedelta = np.timedelta64(count, unit).item()  # type: ignore[call-overload]
    return int(value.astype(np.int64)) * (step // MICROSECOND)


def beyond_python(type: Type, value: object) -> errors.Error:
    return errors.DatetimeFieldOverflow(
        f'{type.base} "{type.format(value)}" is outside the range of Python\'s datetime module',
        hint="Cast it to text to read it.",
    )


def _format_words(value: Interval) -> str:
    parts, after_negative = [], False
    counts = (*divide(value.months, 12), value.days)
    for count, unit in zip(counts, ("year", "mon", "day"), strict=True):
        if count:
            plus = "+" if after_negative and count > 0 else ""
            parts.append(f"{plus}{count} {unit}{'' if count == 1 else 's'}")
            after_negative = count < 0
    if value.microseconds or not parts:
        sign = "-" if value.microseconds < 0 else "+" if after_negative else ""
        parts.append(sign + calendar.format_clock(abs(value.microseconds)))
    return " ".join(parts)


def _format_iso(value: Interval) -> str:
    def labelled(counts: tuple[int, ...], units: str) -> str:
        return "".join(f"{n}{unit}" for n, unit in zip(counts, units, strict=True) if n)

    hours, minutes, seconds, fraction = calendar.split_clock(value.microseconds)
    date = labelled((*divide(value.months, 12), value.days), "YMD")
    time = labelled((hours, minutes), "HM")
    if seconds or fraction or not (date or time):
        sign = "-" if value.microseconds < 0 else ""
        time += f"{sign}{abs(seconds)}{format_fraction(abs(fraction))}S"
    return f"P{date}T{time}".removesuffix("T")


INTERVAL = register_type(IntervalType("interval", 1186, 1187, "T", preferred=True))
