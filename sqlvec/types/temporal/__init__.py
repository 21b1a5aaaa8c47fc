"""Dates, times, timestamps and intervals."""

from sqlvec.types.temporal import functions, template_input  # noqa: F401
from sqlvec.types.temporal.datetimes import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.interval import INTERVAL, Interval, interval_modifier
from sqlvec.types.temporal.zones import time_zone

__all__ = [
    "DATE",
    "INTERVAL",
    "TIME",
    "TIMESTAMP",
    "TIMESTAMPTZ",
    "Interval",
    "interval_modifier",
    "time_zone",
]
