"""Checks of what callers pass."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from sqlvec import errors
from sqlvec.graph.documents import Document


def each_of(values: Any) -> Iterable[Any]:
    """Return `values` as an iterable. One value stands for a list of it."""
    is_one = isinstance(values, str | bytes | Mapping | Document) or not isinstance(
        values, Iterable
    )
    return [values] if is_one else values


def listed(values: Any) -> list[Any]:
    return list(each_of(values))


def check_count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise errors.InvalidParameterValue(
            f"{name} must be a whole number of at least {least}, not {value!r}"
        )
    return min(int(value), 2**31 - 2)
