"""The select list, and the clauses that refer to it and come last: ORDER BY, DISTINCT and LIMIT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder import clauses
from sqlvec.sql.binder.builders import is_repeatable, made_unique, unique_if_volatile
from sqlvec.sql.binder.coercion import comparable
from sqlvec.sql.binder.columns import bind_item, is_star
from sqlvec.sql.binder.dispatch import bind_expression, located
from sqlvec.sql.binder.locking import lock_selected
from sqlvec.sql.binder.results import extend, project, unnest_sets
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.binder.windows import bind_count
from sqlvec.sql.tree import has_effects


@dataclass(slots=True)
class SelectList:
    values: list[e.Expr]
    names: list[str]
    written: dict[int, s.Expr] = field(default_factory=dict)  # by position, unless from a star
    keys: dict[e.Expr, int] = field(default_factory=dict)  # the position of each used as a key

    @staticmethod
    def bind(targets: Sequence[s.Target], scope: Scope) -> SelectList:
        bound = SelectList([], [])
        for target in targets:
            if not is_star(target.expression):
                bound.written[len(bound.values)] = target.expression
            for column in bind_item(target.expression, scope, target.alias):
                bound.values.append(column.value)
                bound.names.append(column.name)
        return bound

    def key(
        self, node: s.Expr, scope: Scope, need: str, by_name: bool = True, in_sets: bool = False
    ) -> e.Expr:
        """Bind a key to sort or group by: a result column's name or number, or an expression.

        In grouping sets, two columns with one expression are two keys: a set may have only one.
        """
        with located(node):
            position = self._position(node, scope.clause.name, by_name)
            if position is None:
                return comparable(bind_expression(node, scope), need)
            return self._key_at(position, need, in_sets)

    def _key_at(self, position: int, need: str, in_sets: bool = False) -> e.Expr:
        value = comparable(self.values[position], need)
        if self.keys.setdefault(value, position) != position:
            value = made_unique(value) if in_sets else unique_if_volatile(value)
            self.keys.setdefault(value, position)
        self.values[position] = value
        return value

    def _position(self, node: s.Expr, clause: str, by_name: bool) -> int | None:
        match node:
            case s.Literal("integer", text) if len(text) < len("2147483647"):
                if not 1 <= int(text) <= len(self.values):
                    raise errors.InvalidColumnReference(
                        f"{clause} position {text} is not in select list"
                    )
                return int(text) - 1
            case s.Literal():
                raise errors.SqlSyntaxError(f"non-integer constant in {clause}")
            case s.ColumnName((name,)) if by_name and name in self.names:
                first, *others = (i for i, other in enumerate(self.names) if other == name)
                if any(self.values[i] != self.values[first] for i in others):
                    raise errors.AmbiguousColumn(f'{clause} "{name}" is ambiguous')
                return first
        # A subquery has new columns each time it is bound, so only its text shows it is the same.
        return next((i for i, written in self.written.items() if written == node), None)

    def sort_keys(self, items: Sequence[s.SortItem], scope: Scope) -> list[e.SortKey]:
        return [
            e.SortKey(
                self.key(item.expression, scope, "ordering"), item.descending, item.nulls_first
            )
            for item in items
        ]

    def distinct_keys(
        self, node: s.Select, order: list[e.SortKey], scope: Scope
    ) -> list[e.Expr] | None:
        """Return what DISTINCT compares.

        For DISTINCT ON, `order` is made to begin with all of them.
        """
        if not node.distinct:
            return None
        if not node.distinct_on:
            for position in range(len(self.values)):
                self._key_at(position, "equality")
            if any(key.expression not in self.values for key in order):
                raise errors.InvalidColumnReference(
                    "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
                )
            return list(dict.fromkeys(self.values))
        keys = list(dict.fromkeys(self.key(key, scope, "equality") for key in node.distinct_on))
        sorted_by = list(dict.fromkeys(key.expression for key in order))
        if any(value not in keys for value in sorted_by[: len(keys)]):
            raise errors.InvalidColumnReference(
                "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
            )
        order.extend(e.SortKey(key) for key in keys if key not in sorted_by)
        return keys


def order_and_limit(
    node: s.Query,
    plan: p.Plan,
    values: Sequence[e.Expr],
    names: Sequence[str],
    order: Sequence[e.SortKey],
    distinct: Sequence[e.Expr] | None,
    scope: Scope,
    sets: dict[e.ColumnRef, e.Call] | None = None,
) -> Query:
    """Order and cut the rows of `plan`, and compute `values` for only those that are left.

    The set-returning calls `sets` are made once the rows are distinct.
    """
    whole_rows = isinstance(node, s.Select) and node.distinct and not node.distinct_on
    keys = dict.fromkeys([*(key.expression for key in order), *(distinct or ())])
    early = {
        key: e.ColumnRef.new(key.type, names[values.index(key)] if key in values else "key")
        for key in keys
        if (whole_rows and not isinstance(key, e.ColumnRef)) or not is_repeatable(key)
    }
    if early:
        plan = extend(plan, {column: key for key, column in early.items()})
        values = [early.get(value, value) for value in values]
        order = [replace(k, expression=early.get(k.expression, k.expression)) for k in order]
        distinct = distinct and [early.get(key, key) for key in distinct]
    if distinct is not None and whole_rows:
        plan = p.Distinct(plan, tuple(distinct))
    if order:
        plan = p.Sort(plan, tuple(order))
    if distinct is not None and not whole_rows:
        plan = p.Distinct(plan, tuple(distinct))
    plan = unnest_sets(plan, sets or {})
    if node.with_ties and not node.order:
        raise errors.SqlSyntaxError("WITH TIES cannot be specified without ORDER BY clause")
    count = bind_count(node.limit, scope.within(clauses.LIMIT)) if node.limit else None
    offset = bind_count(node.offset, scope.within(clauses.OFFSET)) if node.offset else None
    if node.with_ties and isinstance(count, e.Const) and count.value is None:
        raise errors.InvalidRowCountInLimitClause("row count cannot be null with WITH TIES")
    if node.locking:
        plan = lock_selected(plan, node.locking, scope, count, offset)
    if node.offset:  # the rows that it skips draw their numbers too
        effects = {i: e.column_for(x) for i, x in enumerate(values) if has_effects(x)}
        plan = extend(plan, {column: values[i] for i, column in effects.items()})
        values = [effects.get(i, value) for i, value in enumerate(values)]
    if node.limit or node.offset:
        plan = p.Limit(
            plan, count, offset, tuple(order[: len(node.order)]) if node.with_ties else ()
        )
    return Query(project(plan, values, names), tuple(names))
