"""Bound expressions: every name is resolved and every node has a type.

Nodes are frozen and compare by structure, so equal expressions are equal objects.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from typing import TYPE_CHECKING

from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type, Value
from sqlvec.types.registry import Function

if TYPE_CHECKING:
    from sqlvec.sql.plan import Plan


@dataclass(frozen=True)  # without slots, so that every node has room for `per_node`
class Expr:
    type: Type


@dataclass(frozen=True, slots=True, eq=False)
class Const(Expr):
    value: Value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Const) or self.type != other.type:
            return False
        if self.value is None or other.value is None:
            return self.value is other.value
        return self.type.encode(self.value) == other.type.encode(other.value)

    def __hash__(self) -> int:
        return hash(self.value) if isinstance(self.value, int | str) else hash(self.type)


@dataclass(frozen=True, slots=True)
class Param(Expr):
    """A parameter of the statement, counted from 0. Its value arrives already of `type`."""

    index: int


_column_ids = count(1)


@dataclass(frozen=True, slots=True)
class ColumnRef(Expr):
    """A column that some plan node produces, known everywhere by an id that is its alone.

    One that the input of the node using it does not produce is an outer reference: it has
    one value, from the current row of an enclosing `Subquery` or lateral `Join`.
    """

    id: int
    name: str = field(compare=False)  # these two are for messages and EXPLAIN
    table: str | None = field(default=None, compare=False)

    @staticmethod
    def new(type: Type, name: str, table: str | None = None) -> ColumnRef:
        return ColumnRef(type, next(_column_ids), name, table)


@dataclass(frozen=True, slots=True)
class Call(Expr):
    """A function or operator, with defaults filled in and arguments cast to its parameters."""

    function: Function
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class SqlFunction(Function):
    """A function written in SQL that was not inlined, for deparsing. It cannot be run."""

    oid: int
    schema: str


class ArrayVariadic(Function):
    """A variadic function called as `f(VARIADIC array)`, whose last parameter is the array."""


@dataclass(frozen=True, slots=True)
class Cast(Expr):
    """`operand` converted to `type` and fitted to its modifier; see `types/casts.py`."""

    operand: Expr
    explicit: bool = field(default=False, compare=False)


INSTEAD_OF = "$instead_of"  # the function that writes a row of a view, by its triggers
NAMES_OF_OBJECTS = ("regclass", "regtype", "regnamespace", "regproc", "regprocedure", "regrole")


def deferred_literal(node: object) -> str | None:
    """Return the text of a literal that is read on each run: a time, or the name of an object.

    The binder adds no other unasked cast from a text constant to those types.
    """
    if not isinstance(node, Cast) or node.explicit or not isinstance(node.operand, Const):
        return None
    type = node.type.element if isinstance(node.type, ArrayType) else node.type
    varies = type.category == "D" or type.name in NAMES_OF_OBJECTS
    return node.operand.value if varies and node.operand.type.name == "text" else None


@dataclass(frozen=True, slots=True)
class And(Expr):
    """A conjunction. Later operands see only the rows that earlier ones have not decided."""

    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Or(Expr):
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Not(Expr):
    operand: Expr


@dataclass(frozen=True, slots=True)
class IsNull(Expr):
    operand: Expr


@dataclass(frozen=True, slots=True)
class Case(Expr):
    """The result of the first true condition, or else `default`."""

    conditions: tuple[Expr, ...]
    results: tuple[Expr, ...]
    default: Expr


@dataclass(frozen=True, slots=True)
class Coalesce(Expr):
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Let(Expr):
    """`body`, in which `column` stands for `value`, computed once for each row.

    It is for a value that must not be repeated, as in `CASE floor(random() * 3) WHEN ...`.
    """

    column: ColumnRef
    value: Expr
    body: Expr


@dataclass(frozen=True, slots=True)
class NewSnapshot(Expr):
    """The body of a VOLATILE function, which sees what its statement has written so far."""

    value: Expr
    tables: frozenset[int]  # the oids of those that it reads


@dataclass(frozen=True, slots=True)
class Quantified(Expr):
    """`operand op ANY (array)`, or ALL if `every`. An IN list is `= ANY` over an array."""

    operator: Function
    operand: Expr
    array: Expr
    every: bool = False


class SubqueryKind(Enum):
    SCALAR = auto()  # the only column of at most one row
    ARRAY = auto()  # the only column, gathered into an array
    EXISTS = auto()
    ANY = auto()  # whether `test` is true for some row; ALL is NOT ANY of the negated test


@dataclass(frozen=True, slots=True)
class Subquery(Expr):
    kind: SubqueryKind
    plan: Plan
    test: Expr | None = None  # over the enclosing row and the columns of `plan`


@dataclass(frozen=True, slots=True)
class SortKey:
    expression: Expr
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True, slots=True)
class AggregateCall(Expr):
    """A call of an aggregate or a window function, directly in an `Aggregate` or `Window` node.

    For `WITHIN GROUP`, the ordered expression is the first argument and also `order`.
    """

    function: Function
    arguments: tuple[Expr, ...]
    distinct: bool = False
    order: tuple[SortKey, ...] = ()
    filter: Expr | None = None


def column_for(value: Expr) -> ColumnRef:
    """Return a new column to hold `value`, named after it."""
    if isinstance(value, ColumnRef):
        return ColumnRef.new(value.type, value.name, value.table)
    name = value.function.name if isinstance(value, Call | AggregateCall) else "key"
    return ColumnRef.new(value.type, name)
