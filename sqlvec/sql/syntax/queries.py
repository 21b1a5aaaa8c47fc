"""Queries and their clauses."""

from __future__ import annotations

import typing
from dataclasses import field

from sqlvec.sql.syntax.base import Name, Node, Statement, TypeName, node
from sqlvec.sql.syntax.expressions import Expr, SortItem, Window

if typing.TYPE_CHECKING:
    from sqlvec.sql.syntax.writes import Write


@node
class Search(Node):
    depth_first: bool
    columns: tuple[str, ...]
    into: str


@node
class Cycle(Node):
    """`CYCLE columns SET mark TO marked DEFAULT unmarked USING path`."""

    columns: tuple[str, ...]
    mark: str
    path: str
    marked: Expr | None = None
    unmarked: Expr | None = None


@node
class CommonTable(Node):
    name: str
    columns: tuple[str, ...]
    statement: Query | Write
    materialized: bool | None = None
    search: Search | None = None
    cycle: Cycle | None = None


@node
class With(Node):
    tables: tuple[CommonTable, ...]
    recursive: bool = False


@node
class Locking(Node):
    strength: typing.Literal["update", "no key update", "share", "key share"]
    tables: tuple[Name, ...] = ()
    wait: typing.Literal["nowait", "skip locked"] | None = None


@node
class Query(Statement):
    """What every query may have. Clauses outside parentheses are merged with those inside."""

    with_: With | None = field(default=None, kw_only=True)
    order: tuple[SortItem, ...] = field(default=(), kw_only=True)
    limit: Expr | None = field(default=None, kw_only=True)  # LIMIT ALL is a NULL literal
    offset: Expr | None = field(default=None, kw_only=True)
    with_ties: bool = field(default=False, kw_only=True)
    locking: tuple[Locking, ...] = field(default=(), kw_only=True)


@node
class Target(Node):
    expression: Expr
    alias: str | None = None


@node
class Select(Query):
    targets: tuple[Target, ...]
    from_: tuple[FromItem, ...] = ()
    where: Expr | None = None
    group: tuple[Expr, ...] = ()
    having: Expr | None = None
    windows: tuple[tuple[str, Window], ...] = ()
    distinct: bool = False
    distinct_on: tuple[Expr, ...] = ()  # if any, `distinct` is set too


@node
class Values(Query):
    rows: tuple[tuple[Expr, ...], ...]


@node
class SetOperation(Query):
    operator: typing.Literal["union", "intersect", "except"]
    left: Query
    right: Query
    all: bool = False


@node
class Alias(Node):
    name: str
    columns: tuple[str, ...] = ()


@node
class FromItem(Node):
    pass


@node
class FromTable(FromItem):
    name: Name
    alias: Alias | None = None


@node
class FromQuery(FromItem):
    query: Query
    alias: Alias | None = None
    lateral: bool = False


@node
class FromFunction(FromItem):
    """One call, or several under ROWS FROM. It is lateral whether or not it says so."""

    calls: tuple[Expr, ...]
    alias: Alias | None = None
    ordinality: bool = False
    definitions: tuple[tuple[str, TypeName], ...] = ()  # `AS t(a int, b text)`


@node
class Join(FromItem):
    kind: typing.Literal["inner", "left", "right", "full", "cross"]
    left: FromItem
    right: FromItem
    on: Expr | None = None
    using: tuple[str, ...] = ()
    natural: bool = False
    alias: Alias | None = None  # `(a JOIN b ON ...) AS alias`
    using_alias: str | None = None
