"""INSERT, UPDATE, DELETE, MERGE and COPY."""

from __future__ import annotations

import typing

from sqlvec.sql.syntax.base import Name, Node, Options, Statement, node
from sqlvec.sql.syntax.expressions import Expr, Slice, Stored
from sqlvec.sql.syntax.queries import FromItem, FromTable, Query, Target, With


@node
class ColumnTarget(Node):
    name: str
    subscripts: tuple[Expr | Slice, ...] = ()


@node
class Assignment(Node):
    """`a = value`, or `(a, b) = value` if `multiple`, where the value is a row or a subquery."""

    targets: tuple[ColumnTarget, ...]
    value: Expr
    multiple: bool = False


@node
class IndexElement(Node):
    """A key of an index. A plain column is a `ColumnName` of one part."""

    key: Stored
    operator_class: Name | None = None
    options: Options = ()
    descending: bool = False
    nulls_first: bool = False  # with the default filled in
    collation: Name | None = None


@node
class OnConflict(Node):
    """An ON CONFLICT clause, which is DO NOTHING if there are no `assignments`."""

    elements: tuple[IndexElement, ...] = ()
    index_where: Expr | None = None
    constraint: str | None = None
    assignments: tuple[Assignment, ...] = ()
    where: Expr | None = None


@node
class Insert(Statement):
    table: FromTable
    columns: tuple[ColumnTarget, ...]
    source: Query | None  # None is DEFAULT VALUES
    overriding: typing.Literal["system", "user"] | None = None
    on_conflict: OnConflict | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class Update(Statement):
    table: FromTable
    assignments: tuple[Assignment, ...]
    from_: tuple[FromItem, ...] = ()
    where: Expr | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class Delete(Statement):
    table: FromTable
    using: tuple[FromItem, ...] = ()
    where: Expr | None = None
    returning: tuple[Target, ...] = ()
    with_: With | None = None


@node
class MergeClause(Node):
    when: typing.Literal["matched", "not matched", "not matched by source"]
    condition: Expr | None
    action: typing.Literal["update", "delete", "insert", "nothing"]
    assignments: tuple[Assignment, ...] = ()
    columns: tuple[ColumnTarget, ...] = ()
    values: tuple[Expr, ...] | None = None  # None is DEFAULT VALUES
    overriding: typing.Literal["system", "user"] | None = None


@node
class Merge(Statement):
    table: FromTable
    source: FromItem
    on: Expr
    clauses: tuple[MergeClause, ...]
    returning: tuple[Target, ...] = ()
    with_: With | None = None


Write = Insert | Update | Delete | Merge


@node
class Copy(Statement):
    """A COPY statement.

    Older option syntax is translated: `CSV HEADER` is `(format csv, header)`.
    """

    source: Name | Query | Write
    columns: tuple[str, ...]
    direction: typing.Literal["from", "to"]
    path: str | None  # None is STDIN or STDOUT
    options: tuple[tuple[str, str | tuple[str, ...] | None], ...] = ()  # a column list, or "*"
    where: Expr | None = None
