"""Parameters, and how those without a type come by one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql.plan import Plan
from sqlvec.sql.tree import transform
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import UNKNOWN, Type
from sqlvec.types.casts import find_cast
from sqlvec.types.registry import CastContext
from sqlvec.types.text import TEXT
from sqlvec.types.vector import HALFVEC, VECTOR

# Besides arrays, what a Python sequence can be, best first.
_SEQUENCE_TYPES = ("vector", "halfvec", "sparsevec", "jsonb", "json")


class SequenceParameter(Type):
    """The type of a Python list or numpy array, until its context makes it an array or a vector.

    If nothing decides, it is an array of `element`, which may itself be UNKNOWN.
    """

    element: Type

    def __init__(self, element: Type) -> None:
        # The oid is no real type's, and tells apart the plans cached for different elements.
        super().__init__("unknown", -element.oid, 0, UNKNOWN.category)
        object.__setattr__(self, "element", element)

    def can_be(self, target: Type) -> bool:
        """Return whether the sequence can be read as `target` with no cast."""
        if not isinstance(target, ArrayType):
            return sequence_rank(target) is not None
        widens = find_cast(self.element, target.element) is CastContext.IMPLICIT
        return widens or self.can_be(target.element)


def is_untyped(type: Type) -> bool:
    """Return whether this is the type of a literal or parameter that waits for its context."""
    return type.category == UNKNOWN.category


def default_type(type: Type) -> Type:
    """Return what a value of `type` is when its context does not say."""
    if isinstance(type, SequenceParameter):
        return array_of(default_type(type.element))
    return TEXT if is_untyped(type) else type


def sequence_rank(target: Type) -> int | None:
    """Return how well a Python sequence fits `target`: lower is better, and None is not at all."""
    if isinstance(target, ArrayType):
        return 0
    return _SEQUENCE_TYPES.index(target.name) + 1 if target.name in _SEQUENCE_TYPES else None


def _at_full_precision(type: Type) -> Type:
    if isinstance(type, ArrayType):
        return array_of(_at_full_precision(type.element))
    return VECTOR if type.base == HALFVEC else type


class Parameters:
    """The types of a statement's parameters. The first use that needs a type fixes it."""

    def __init__(self, types: Sequence[Type], unrounded: Collection[int] = ()) -> None:
        self.types = list(types)
        self.unrounded = unrounded  # sequences that only a cast may make a halfvec
        self.rounded: set[int] = set()  # sequences that are read as a halfvec
        self.uses: Counter[int] = Counter()
        self.some_left_open = False

    def use(self, index: int) -> e.Expr:
        if not 0 <= index < len(self.types):
            raise errors.UndefinedParameter(f"there is no parameter ${index + 1}")
        self.uses[index] += 1
        return self.value(index)

    def value(self, index: int) -> e.Expr:
        type = self.types[index]
        return OpenParameter(type, index, self) if is_untyped(type) else e.Param(type, index)

    def close(self, plan: Plan) -> Plan:
        """Give a type to each parameter that still lacks one, here and in `plan`."""
        self.types = [default_type(type) for type in self.types]
        if not self.some_left_open:
            return plan
        return transform(plan, lambda n: self.value(n.index) if isinstance(n, OpenParameter) else n)


@dataclass(frozen=True, slots=True)
class OpenParameter(e.Expr):
    """A use of a parameter that had no type yet. None outlives binding."""

    index: int
    parameters: Parameters

    def offer(self, type: Type) -> e.Expr:
        """Return the parameter, with this type unless another use has given it one meanwhile."""
        types = self.parameters.types
        current = types[self.index]
        if isinstance(current, SequenceParameter) and not current.can_be(type):
            type = default_type(current)
        elif self.index in self.parameters.unrounded:
            type = _at_full_precision(type)
        elif isinstance(current, SequenceParameter) and _at_full_precision(type.base) != type.base:
            self.parameters.rounded.add(self.index)
        if is_untyped(current):
            types[self.index] = type.base
        return self.parameters.value(self.index)

    def leave_open(self) -> e.Expr:
        """Leave the type for another use to fix, as `id = $1` does in `$1 IS NULL OR id = $1`."""
        self.parameters.some_left_open = True
        return self
