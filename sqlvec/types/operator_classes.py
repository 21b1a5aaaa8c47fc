"""Operator classes: which operators an inverted or a vector index can answer, and how."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from sqlvec.types.base import Type, Value


@dataclass(frozen=True, slots=True)
class Term:
    """Rows that have this entry, or with `prefix` any entry that begins so."""

    entry: bytes
    prefix: bool = False


@dataclass(frozen=True, slots=True)
class AtLeast:
    """Rows that match `count` of `parts`. A count of 0 is every row: the index cannot help."""

    count: int
    parts: tuple[Match, ...]


@dataclass(frozen=True, slots=True)
class Graded:
    """Rows that have the term of one of `grades`, and match as many of `parts` as it asks."""

    grades: tuple[tuple[Term, int], ...]
    parts: tuple[Term, ...]

    @property
    def loosest(self) -> AtLeast:
        return AtLeast(min((count for _, count in self.grades), default=1), self.parts)


Match = Term | AtLeast | Graded
EVERYTHING = AtLeast(0, ())


def all_of(parts: Iterable[Match]) -> Match:
    needed = tuple(part for part in parts if part != EVERYTHING)
    return AtLeast(len(needed), needed)


def any_of(parts: Iterable[Match]) -> Match:
    choices = tuple(parts)
    return EVERYTHING if EVERYTHING in choices else AtLeast(1, choices)


@dataclass(frozen=True, slots=True)
class Lookup:
    """Every row that satisfies the operator matches. If `exact`, no other row does."""

    match: Match
    exact: bool = False


@dataclass(frozen=True)
class OperatorClass:
    name: str
    methods: tuple[str, ...]
    type: Type  # may be ANYARRAY
    default: bool = False
    # Inverted indexes: a value's entries (part of the file format), and by the name of each
    # operator with the indexed value on its left, the look-up for the value on its right.
    # Both are first given the type of the value.
    entries: Callable[[Type, Value], Iterable[bytes]] | None = None
    lookups: Mapping[str, Callable[[Type, Value], Lookup]] = field(default_factory=dict)
    # Vector indexes: the distance operator.
    distance: str | None = None


OPERATOR_CLASSES: dict[str, OperatorClass] = {}


def register_operator_class(operator_class: OperatorClass) -> None:
    OPERATOR_CLASSES[operator_class.name] = operator_class
