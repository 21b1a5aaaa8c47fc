"""The general aggregate functions. Those of JSON, vectors and intervals are with their types."""

from sqlvec.types.aggregates import collecting, extremes, statistics, sums  # noqa: F401
