"""Expressions, and the windows and orderings that calls carry."""

from __future__ import annotations

import typing
from dataclasses import field

from sqlvec.sql.syntax.base import Name, Node, TypeName, node

if typing.TYPE_CHECKING:
    from sqlvec.sql.syntax.queries import Query


@node
class Expr(Node):
    pass


@node
class Literal(Expr):
    """A constant as written. A boolean is "true" or "false"; bits start with "b" or "x"."""

    kind: typing.Literal["integer", "decimal", "string", "boolean", "bits", "null"]
    text: str  # an integer is in plain decimal digits, of any size, with "-" if negative


@node
class Parameter(Expr):
    index: int  # counted from 0


@node
class ColumnName(Expr):
    parts: tuple[str, ...]  # the column, after its table and schema if given


@node
class Star(Expr):
    """`*` or `t.*`. The one in `count(*)` is `FunctionCall.star` instead."""

    qualifier: tuple[str, ...] = ()


@node
class Default(Expr):
    """The keyword DEFAULT, which the binder allows only as a value of INSERT or UPDATE."""


@node
class Operator(Expr):
    """`left name right`, or a prefix operator if `left` is None."""

    name: str
    left: Expr | None
    right: Expr


@node
class And(Expr):
    operands: tuple[Expr, ...]


@node
class Or(Expr):
    operands: tuple[Expr, ...]


@node
class Not(Expr):
    operand: Expr


@node
class Is(Expr):
    operand: Expr
    test: typing.Literal["null", "true", "false", "unknown"]
    negated: bool = False


@node
class IsDistinct(Expr):
    left: Expr
    right: Expr
    negated: bool = False


@node
class InList(Expr):
    operand: Expr
    items: tuple[Expr, ...]
    negated: bool = False


@node
class InArray(Expr):
    """An `InList` whose items are those of an array. No text is parsed as one."""

    operand: Expr
    array: Expr
    negated: bool = False


@node
class Quantified(Expr):
    """`left operator ANY (right)`, or ALL if `every`; `right` is an array or a query."""

    operator: str
    left: Expr
    right: Expr | Query
    every: bool = False


@node
class Subquery(Expr):
    kind: typing.Literal["scalar", "exists", "array"]
    query: Query


@node
class Cast(Expr):
    operand: Expr
    type: TypeName


@node
class Collate(Expr):
    operand: Expr
    collation: Name


@node
class Case(Expr):
    """A CASE expression. With an `operand`, each of `conditions` is a value to compare it with."""

    operand: Expr | None
    conditions: tuple[Expr, ...]
    results: tuple[Expr, ...]
    default: Expr | None


@node
class Array(Expr):
    elements: tuple[Expr, ...]


@node
class Numbers(Expr):
    """Many numeric literals with commas between them, as the only element of an `Array`."""

    text: str


@node
class Row(Expr):
    """`ROW(a, b)` or `(a, b)`."""

    fields: tuple[Expr, ...]


@node
class Slice(Node):
    lower: Expr | None
    upper: Expr | None


@node
class Subscript(Expr):
    """`operand[1][2:3]`: subscripts that follow one another are one node."""

    operand: Expr
    subscripts: tuple[Expr | Slice, ...]


@node
class Field(Expr):
    """`(operand).name`, or `(operand).*` if `name` is None."""

    operand: Expr
    name: str | None


@node
class SortItem(Node):
    expression: Expr
    descending: bool = False
    nulls_first: bool = False  # with the default filled in


@node
class FrameBound(Node):
    kind: typing.Literal["preceding", "current row", "following"]
    offset: Expr | None = None  # None is UNBOUNDED


@node
class Frame(Node):
    mode: typing.Literal["rows", "range", "groups"]
    start: FrameBound
    end: FrameBound
    exclude: typing.Literal["current row", "group", "ties"] | None = None


@node
class Window(Node):
    """`OVER (base PARTITION BY ... ORDER BY ... frame)`, or just `OVER base` if `bare`."""

    base: str | None = None
    partition: tuple[Expr, ...] = ()
    order: tuple[SortItem, ...] = ()
    frame: Frame | None = None
    bare: bool = False


@node
class FunctionCall(Expr):
    """Any call, including COALESCE, NULLIF, GREATEST, LEAST and GROUPING."""

    name: Name
    arguments: tuple[Expr, ...] = ()
    names: tuple[str, ...] = ()  # of the last arguments, given as `name => value`
    star: bool = False
    distinct: bool = False
    variadic: bool = False  # the last argument is marked VARIADIC
    order: tuple[SortItem, ...] = ()
    within_group: bool = False  # `order` came from WITHIN GROUP
    filter: Expr | None = None
    over: Window | None = None


@node
class GroupingSet(Expr):
    """ROLLUP, CUBE or GROUPING SETS, in GROUP BY.

    An item that is a `Row` stands for its fields, `()` for none.
    """

    kind: typing.Literal["rollup", "cube", "sets"]
    items: tuple[Expr, ...]


@node
class Stored(Node):
    """An expression that DDL keeps, with text that `parse_expression` turns back into it."""

    expression: Expr
    text: str = field(compare=False)
