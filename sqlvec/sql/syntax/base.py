"""What all nodes share, and the names of things."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from typing import TypeVar, dataclass_transform

T = TypeVar("T")
Options = tuple[tuple[str, str | None], ...]  # `(name = value, name)`, each value as text


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def node(cls: type[T]) -> type[T]:
    """Make a dataclass that is quick to create, since every import creates over a hundred.

    Only `__init__` is generated. `Node` has the other methods, and mypy keeps the fields frozen.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # or else `dataclass` works out a signature for it
    return dataclass(eq=False, repr=False, slots=True)(cls)


@cache
def _compared_fields(kind: type) -> Callable[[object], object]:
    return attrgetter("__class__", *(f.name for f in fields(kind) if f.compare))


def _structure(item: object) -> object:
    kind: type = type(item)
    return _compared_fields(kind)(item)


@node
class Node:
    # Characters into the parsed text, counted from 1, as errors report it.
    position: int | None = field(default=None, compare=False, repr=False, kw_only=True)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return _structure(self) == _structure(other)

    def __hash__(self) -> int:
        return hash(_structure(self))

    def __repr__(self) -> str:
        shown = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


@node
class Statement(Node):
    pass


@node
class Name(Node):
    """The name of a table, function, type or other object that lives in a schema."""

    name: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@node
class TypeName(Node):
    """A type by its name in pg_type. A bare `char` or `bit` has the modifier 1 filled in."""

    name: str
    schema: str | None = None
    modifiers: tuple[int, ...] = ()
    array: bool = False
    interval_fields: str | None = None  # "year", "day to second", ...
