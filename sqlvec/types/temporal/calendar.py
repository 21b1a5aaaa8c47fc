"""The proleptic Gregorian calendar, counted from 1970-01-01. Year 0 is 1 BC.

The arithmetic has no branches, so that it serves one number or a whole array of them.
"""

from typing import Any, TypeAlias

from sqlvec import errors

Numbers: TypeAlias = Any  # an int, or an array of int64 whose values are finite and far from limits

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

JULIAN_DAY_OF_1970 = 2_440_588
DAYS_IN_400_YEARS = 146_097
_DAYS_FROM_MARCH_OF_YEAR_0 = 719_468

DATE_INFINITY, DATE_MINUS_INFINITY = 2**31 - 1, -(2**31)
INFINITY, MINUS_INFINITY = 2**63 - 1, -(2**63)

# fmt: off
MONTH_NAMES = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)
# fmt: on
DAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")


def days_of(year: Numbers, month: Numbers, day: Numbers) -> Numbers:
    """Return the day number. Months and days beyond their range carry over."""
    # A year that begins in March has its leap day last.
    year, month = divmod(year * 12 + month - 3, 12)
    leap_days = year // 4 - year // 100 + year // 400
    return year * 365 + leap_days + (153 * month + 2) // 5 + day - 1 - _DAYS_FROM_MARCH_OF_YEAR_0


def civil(days: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Return the year, month and day of a day number."""
    era, day = divmod(days + _DAYS_FROM_MARCH_OF_YEAR_0, DAYS_IN_400_YEARS)
    year = (day - day // 1460 + day // 36524 - day // 146096) // 365
    day = day - (365 * year + year // 4 - year // 100)
    month = (5 * day + 2) // 153
    return era * 400 + year + (month >= 10), (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


def month_length(year: Numbers, month: Numbers) -> Numbers:
    return days_of(year, month + 1, 1) - days_of(year, month, 1)


def is_valid_day(year: int, month: int, day: int) -> bool:
    return 1 <= month <= 12 and day >= 1 and (day <= 28 or day <= month_length(year, month))


def weekday(days: Numbers) -> Numbers:
    """Return the day of the week, with 0 for Sunday."""
    return (days + 4) % 7


def monday_of(days: Numbers) -> Numbers:
    return days - (days + 3) % 7


def day_of_year(days: Numbers) -> Numbers:
    return days - days_of(civil(days)[0], 1, 1) + 1


def iso_year(days: Numbers) -> Numbers:
    return civil(monday_of(days) + 3)[0]


def iso_year_start(year: Numbers) -> Numbers:
    return monday_of(days_of(year, 1, 4))


def iso_week(days: Numbers) -> Numbers:
    return (days - iso_year_start(iso_year(days))) // 7 + 1


def add_months(moment: Numbers, months: int) -> Numbers:
    """Return the same day and time in another month, or that month's last day if it is shorter."""
    days, time = divmod(moment, DAY)
    year, month, day = civil(days)
    excess = day - month_length(year, month + months)
    return days_of(year, month + months, day - excess * (excess > 0)) * DAY + time


def split_clock(time: int) -> tuple[int, int, int, int]:
    """Return hours, minutes, seconds and microseconds, each with the sign of `time`."""
    hours, time = divide(time, HOUR)
    minutes, time = divide(time, MINUTE)
    return hours, minutes, *divide(time, SECOND)


def divide(number: int, divisor: int) -> tuple[int, int]:
    """Return the quotient and remainder, rounding towards zero."""
    quotient = abs(number) // divisor * (-1 if number < 0 else 1)
    return quotient, number - quotient * divisor


def round_microseconds(microseconds: int, precision: int) -> int:
    """Round to `precision` decimals of a second, with halves away from zero."""
    step: int = 10 ** (6 - precision)
    return divide(microseconds + (step // 2) * (-1 if microseconds < 0 else 1), step)[0] * step


FIRST_DATE, LAST_DATE = -JULIAN_DAY_OF_1970, days_of(5_874_897, 12, 31)


def is_infinite(moment: Numbers) -> bool:
    return isinstance(moment, int) and moment in (INFINITY, MINUS_INFINITY)


def is_infinite_date(days: Numbers) -> bool:
    return isinstance(days, int) and days in (DATE_INFINITY, DATE_MINUS_INFINITY)


def checked_date(days: Numbers) -> Numbers:
    if isinstance(days, int) and not FIRST_DATE <= days <= LAST_DATE:
        raise errors.DatetimeFieldOverflow("date out of range")
    return days


def checked_timestamp(moment: Numbers) -> Numbers:
    if isinstance(moment, int) and not FIRST_DATE * DAY <= moment < INFINITY:
        raise errors.DatetimeFieldOverflow("timestamp out of range")
    return moment


def format_date(days: int, suffix: str = "") -> str:
    """Print a date in ISO 8601, where the era comes after any `suffix`."""
    year, month, day = civil(days)
    if year > 0:
        return f"{year:04}-{month:02}-{day:02}{suffix}"
    return f"{1 - year:04}-{month:02}-{day:02}{suffix} BC"


def format_clock(time: int) -> str:
    hours, minutes, seconds, fraction = split_clock(time)
    return f"{hours:02}:{minutes:02}:{seconds:02}{format_fraction(fraction)}"


def format_fraction(microseconds: int) -> str:
    return f".{microseconds:06}".rstrip("0") if microseconds else ""
