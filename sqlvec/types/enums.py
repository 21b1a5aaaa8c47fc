"""Enumerated types.

A value is its label's sort order, a float. Values therefore compare as numbers do, and stored ones
stay valid when a label is renamed or another is added between two.
"""

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Type, Value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EnumType(Type):
    labels: tuple[str, ...]
    orders: tuple[float, ...]  # ascending: the value of each label
    dtype: np.dtype[Any] = np.dtype(float)  # noqa: RUF009

    @cached_property
    def _orders(self) -> dict[str, float]:
        return dict(zip(self.labels, self.orders, strict=True))

    @cached_property
    def _labels(self) -> dict[float, str]:
        return dict(zip(self.orders, self.labels, strict=True))

    def parse(self, text: str) -> float:
        if text not in self._orders:
            raise errors.InvalidTextRepresentation(f'invalid input value for enum {self}: "{text}"')
        return self._orders[text]

    def format(self, value: Value) -> str:
        return self._labels[value]

    def to_python(self, value: Value) -> str:
        return self._labels[value]

    def from_python(self, value: Any) -> Value:
        return (
            self.parse(value.name) if isinstance(value, enum.Enum) else super().from_python(value)
        )


def enum_type(name: str, oid: int, labels: Iterable[str], orders: Iterable[float]) -> EnumType:
    """Return the type of an enum. Its array type takes the next oid."""
    return EnumType(name, oid, oid + 1, "E", labels=tuple(labels), orders=tuple(map(float, orders)))
