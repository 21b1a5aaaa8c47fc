"""WITH, recursive or not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from itertools import zip_longest
from typing import TypeVar

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.coercion import check_comparable, coerce, common_type
from sqlvec.sql.binder.dispatch import bind_statement, located
from sqlvec.sql.binder.recursion import (
    check_step,
    misplaced,
    track_seed,
    track_step,
    tracked_columns,
)
from sqlvec.sql.binder.relations import renamed
from sqlvec.sql.binder.results import bind_query, convert_columns, new_cte_id
from sqlvec.sql.binder.scope import Query, Scope

W = TypeVar("W", bound=s.Query | s.Insert | s.Update | s.Delete | s.Merge)


class CommonTable:
    """One entry of WITH. It is bound when first needed, as RECURSIVE lets it use later ones."""

    def __init__(self, node: s.CommonTable, finished: list[CommonTable]) -> None:
        self.node = node
        self.scope: Scope  # set once all its siblings exist
        self.id = new_cte_id()
        self.reads: list[p.CteScan] = []
        self._finished = finished
        self._query: Query | None = None
        self._binding = False

    @property
    def query(self) -> Query:
        if self._query is None:
            if self._binding:
                raise errors.InvalidRecursion(
                    f'recursive query "{self.node.name}" does not have the form '
                    "non-recursive-term UNION [ALL] recursive-term"
                )
            self._binding = True
            with located(self.node):
                self._query = self._named(self._bind())
            self._finished.append(self)
        return self._query

    def scan(self) -> Query:
        query, name = self.query, self.node.name
        if not query.returns_rows:
            raise errors.FeatureNotSupported(
                f'WITH query "{name}" does not have a RETURNING clause'
            )
        self.reads.append(p.CteScan(_fresh_columns(query, name), self.id, name))
        return Query(self.reads[-1], query.names)

    def _named(self, query: Query) -> Query:
        names = renamed(query.names, self.node.columns, f'WITH query "{self.node.name}"')
        return replace(query, names=names)

    def _bind(self) -> Query:
        body, scope = self.node.statement, self.scope
        sees_itself = scope.ctes.get(self.node.name) is self
        if (
            isinstance(body, s.SetOperation)
            and body.operator == "union"
            and sees_itself
            and _mentions(body.right, self.node.name)
        ):
            return with_ctes(body, scope.nested(), self._bind_recursion)
        if self.node.search or self.node.cycle:
            raise errors.SqlSyntaxError("WITH query is not recursive")
        return bind_query(body, scope)

    def _bind_recursion(self, union: s.SetOperation, scope: Scope) -> Query:
        name = self.node.name
        if union.order or union.limit or union.offset or union.locking:
            raise errors.unsupported("ORDER BY, LIMIT, OFFSET or FOR UPDATE in a recursive query")
        seed = self._named(bind_query(union.left, scope))
        last_round = CommonTable(self.node, [])
        tracked = tracked_columns(self.node, seed, scope)
        # The tracked columns have no names yet, so the step's stars leave them out.
        last_round._query = seed = replace(seed, plan=track_seed(seed.plan, tracked))
        inner = replace(scope, ctes={**scope.ctes, name: last_round})
        step = bind_statement(union.right, inner.nested())
        if len(step.names) != len(seed.names):
            raise errors.SqlSyntaxError("each UNION query must have the same number of columns")
        if len(last_round.reads) > 1:
            raise misplaced(name, "more than once")
        check_step(step.plan, last_round.id, name)
        outputs = _fresh_columns(seed, name)

        def convert(position: int, value: e.Expr) -> e.Expr:
            type = outputs[position].type
            overall = common_type([type, value.type], "UNION")
            if overall != type:
                raise errors.DatatypeMismatch(
                    f'recursive query "{name}" column {position + 1} has type {type} '
                    f"in non-recursive term but type {overall} overall",
                    hint="Cast the output of the non-recursive term to the correct type.",
                )
            if not union.all:
                check_comparable(type)
            return coerce(value, type)

        plan = track_step(convert_columns(step.plan, convert), tracked, last_round.reads[0].outputs)
        names = (*seed.names, *(column.name for column in tracked))
        return Query(p.Recursion(outputs, last_round.id, seed.plan, plan, union.all), names)


def _fresh_columns(query: Query, table: str) -> p.Columns:
    pairs = zip_longest(query.plan.columns, query.names)
    return tuple(e.ColumnRef.new(c.type, name or c.name, table) for c, name in pairs)


def _mentions(node: object, name: str) -> bool:
    """Return whether some FROM within `node` has this name, and no WITH in between defines it."""
    if isinstance(node, s.FromTable):
        return node.name == s.Name(name)
    if isinstance(node, tuple):
        return any(_mentions(item, name) for item in node)
    if not isinstance(node, s.Node):
        return False
    inner = node.with_ if isinstance(node, s.Query) else None
    if inner and any(table.name == name for table in inner.tables):
        return not inner.recursive and _mentions(inner, name)
    return any(_mentions(getattr(node, field.name), name) for field in fields(node))


def _is_top_level(node: s.Statement, scope: Scope) -> bool:
    is_body_of_function = scope.text.function is not None and scope.parent is None
    return is_body_of_function or node is scope.text.statement.root


def with_ctes(node: W, scope: Scope, bind: Callable[[W, Scope], Query]) -> Query:
    """Bind `node` by `bind`, with its WITH clause in scope."""
    if node.with_ is None:
        return bind(node, scope)
    finished: list[CommonTable] = []
    own: dict[str, CommonTable] = {}
    for entry in node.with_.tables:
        with located(entry):
            if entry.name in own:
                raise errors.DuplicateAlias(
                    f'WITH query name "{entry.name}" specified more than once'
                )
            if not isinstance(entry.statement, s.Query) and not _is_top_level(node, scope):
                raise errors.FeatureNotSupported(
                    "WITH clause containing a data-modifying statement must be at the top level"
                )
        table = CommonTable(entry, finished)
        table.scope = replace(scope, ctes={**scope.ctes, **own})
        own[entry.name] = table
    scope = replace(scope, ctes={**scope.ctes, **own})
    if node.with_.recursive:
        for table in own.values():
            table.scope = scope
    bodies = {table: table.query.plan for table in own.values()}
    query = bind(node, scope)
    plan = query.plan
    for table in reversed(finished):
        entry = table.node
        if table.reads or not isinstance(entry.statement, s.Query):
            plan = p.With(plan, table.id, entry.name, bodies[table], bool(entry.materialized))
    return replace(query, plan=plan)
