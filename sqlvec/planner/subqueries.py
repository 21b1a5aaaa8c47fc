"""Turns subqueries into joins, so that they run once instead of once for each outer row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sqlvec.planner.analysis import (
    Terms,
    cannot_raise,
    column_ids,
    definitions,
    expressions,
    filtered,
    has_subquery,
    is_lateral,
    is_volatile,
    map_expressions,
    transform_plans,
    with_columns,
)
from sqlvec.planner.correlation import Uncorrelated, for_existence, uncorrelate
from sqlvec.planner.estimates import Estimates, pairing_cost
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.expressions import SubqueryKind
from sqlvec.sql.plan import JoinKind
from sqlvec.sql.tree import (
    Node,
    children,
    conjunction,
    conjuncts,
    free_columns,
    map_children,
    renumbered,
    substitute,
    walk,
)

_ZERO_WHEN_EMPTY = ("count", "regr_count")  # every other aggregate of no rows is NULL


def join_lateral_subqueries(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Turn `a, LATERAL (SELECT ... FROM b WHERE b.k = a.k)` into an ordinary join."""

    def flatten(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Join) or not is_lateral(node):
            return node
        inner = uncorrelate(node.right, column_ids(node.left), conjuncts(node.condition))
        if inner is None:
            return node
        join = p.Join(node.kind, node.left, inner.plan, conjunction(inner.terms))
        return with_columns(join, node.columns)

    return transform_plans(plan, flatten)


def join_tested_subqueries(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Turn IN and EXISTS among the terms of a filter into semi joins, NOT EXISTS into anti joins.

    NOT IN is left alone, as one NULL makes it fail for every row.
    """

    def join(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Filter):
            return node
        terms, outer = conjuncts(node.condition), column_ids(node)
        tests = [_as_join(term, outer) for term in terms]
        if not any(tests) or is_volatile(node.condition):
            return node
        joined = filtered(node.source, (t for t, j in zip(terms, tests, strict=True) if not j))
        for kind, inner in filter(None, tests):
            joined = p.Join(kind, joined, inner.plan, conjunction(inner.terms))
        return joined

    return transform_plans(plan, join)


def _as_join(term: e.Expr, outer: frozenset[int]) -> tuple[JoinKind, Uncorrelated] | None:
    kind, inner = JoinKind.SEMI, None
    match term:
        case e.Subquery(kind=SubqueryKind.ANY):
            inner = uncorrelate(term.plan, outer, conjuncts(term.test))
        case e.Subquery(kind=SubqueryKind.EXISTS):
            inner = uncorrelate(for_existence(term.plan), outer)
        case e.Not(operand=e.Subquery(kind=SubqueryKind.EXISTS) as exists):
            kind, inner = JoinKind.ANTI, uncorrelate(for_existence(exists.plan), outer)
    return None if inner is None else (kind, inner)


def decorrelate_subqueries(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Answer a correlated subquery for all outer rows at once, where that costs less.

    An aggregate becomes a grouped left join, a look-up by a unique key a plain left join, and an
    EXISTS that could not be a semi join becomes an IN, which is hashed.
    """
    rewriter = _Decorrelator(plan, statistics)
    return transform_plans(plan, rewriter.rewrite)


class _Decorrelator:
    def __init__(self, plan: p.Plan, statistics: Statistics) -> None:
        self.estimates = Estimates(plan, statistics)
        ctes = (node.cte for node in walk(plan) if isinstance(node, p.With | p.Recursion))
        self.last_cte = max(ctes, default=0)
        # An expression that is used twice has brought its subquery along, with the same ids.
        self.copies = Counter(x.plan.columns for x in walk(plan) if isinstance(x, e.Subquery))

    def rewrite(self, node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Project | p.Filter | p.Sort | p.Aggregate | p.Update):
            return node
        if not any(map(has_subquery, expressions(node))):
            return node
        columns = node.columns
        plan = self._filter(node) if isinstance(node, p.Filter) else self._pipe(node)
        return plan if isinstance(plan, p.Write) else with_columns(plan, columns)

    def _filter(self, node: p.Filter) -> p.Plan:
        """Decorrelate a filter term by term.

        Each subquery then meets only the rows that got as far as it.
        """
        plan, plain = node.source, Terms()
        for term in conjuncts(node.condition):
            if has_subquery(term):
                step = self._pipe(p.Filter(filtered(plan, plain), term))
                assert isinstance(step, p.Filter)
                plan, plain = filtered(step.source, [step.condition]), []
            else:
                plain.append(term)
        return filtered(plan, plain)

    def _pipe(self, node: p.Pipe) -> p.Plan:
        source, outer = node.source, column_ids(node.source)
        rows = self.estimates.rows(source)
        replacements: dict[int, e.Expr] = {}
        always = not isinstance(node, p.Aggregate)  # whose FILTER may hold rows back
        for subquery, certain in (s for x in expressions(node) for s in _subqueries(x, always)):
            if id(subquery) in replacements:
                continue
            if subquery.kind is SubqueryKind.EXISTS:
                inner = uncorrelate(for_existence(subquery.plan), outer)
                if inner and inner.only_equalities and self._pays(subquery, inner, rows):
                    replacements[id(subquery)] = _hashed_exists(subquery, inner)
            elif subquery.kind is SubqueryKind.SCALAR and (
                joined := self._scalar(subquery, source, outer, rows, certain)
            ):
                source, replacements[id(subquery)] = joined

        def swap(x: Node) -> Node:
            return replacements.get(id(x)) or (
                map_children(x, swap) if isinstance(x, e.Expr) else x
            )

        return map_expressions(replace(node, source=source), swap)  # type: ignore[arg-type]

    def _pays(self, subquery: e.Subquery, inner: Uncorrelated, rows: float) -> bool:
        estimates = self.estimates
        once = estimates.cost(inner.plan) + pairing_cost(rows, estimates.rows(inner.plan), True)
        return once < (rows - 1) * estimates.repeated_cost(subquery.plan, rows)

    def _scalar(
        self,
        subquery: e.Subquery,
        source: p.Plan,
        outer: frozenset[int],
        rows: float,
        certain: bool,
    ) -> tuple[p.Plan, e.Expr] | None:
        """Return `source` joined to what `subquery` needs, and its value over that."""
        plan = subquery.plan
        plan = plan if self.copies[plan.columns] == 1 else renumbered(plan)
        value: e.Expr = plan.columns[0]
        if isinstance(plan, p.Project):
            value, plan = substitute(value, definitions(plan)), plan.source
        if not isinstance(plan, p.Aggregate):
            inner = uncorrelate(plan, outer)
            found = isinstance(value, e.ColumnRef) and value.id in column_ids(plan)
            if inner and found and _is_unique_lookup(inner) and self._pays(subquery, inner, rows):
                return p.Join(JoinKind.LEFT, source, inner.plan, conjunction(inner.terms)), value
            return None
        if plan.keys or is_volatile(subquery) or any(free_columns(c) & outer for c in plan.calls):
            return None
        inner = uncorrelate(plan.source, outer)
        if not (inner and inner.only_equalities and self._pays(subquery, inner, rows)):
            return None
        if _aggregates_safely(plan, inner):
            joined = _grouped_join(source, plan, inner)
        elif certain and (restricted := self._restricted_join(source, plan, inner)):
            joined = restricted
        else:
            return None
        zeros: dict[int, e.Expr] = {
            output.id: e.Coalesce(output.type, (output, e.Const(output.type, 0)))
            for output, call in zip(plan.outputs, plan.calls, strict=True)
            if call.function.name in _ZERO_WHEN_EMPTY
        }
        return joined, substitute(value, zeros)

    def _restricted_join(
        self, source: p.Plan, aggregate: p.Aggregate, inner: Uncorrelated
    ) -> p.Plan | None:
        """Join as `_grouped_join` does, but let only rows that some outer row asks for raise."""
        table, terms = _without_filter(inner.plan)
        if not _reads_safely(table):
            return None
        self.last_cte += 1
        name, columns = f"outer_{self.last_cte}", source.columns
        copies = tuple(e.ColumnRef.new(c.type, c.name, name) for c in columns)
        renamed: dict[int, e.Expr] = {c.id: copy for c, copy in zip(columns, copies, strict=True)}
        asked = conjunction([substitute(term, renamed) for term in inner.terms])
        semi = p.Join(JoinKind.SEMI, table, p.CteScan(copies, self.last_cte, name), asked)
        # A Limit without a count keeps the filter from being pushed back under the join.
        rows = filtered(p.Limit(semi, None) if terms else semi, terms)
        outer_rows = p.CteScan(columns, self.last_cte, name)
        joined = _grouped_join(outer_rows, aggregate, replace(inner, plan=rows))
        return p.With(joined, self.last_cte, name, source, materialized=True)


def _subqueries(expression: e.Expr, certain: bool) -> Iterator[tuple[e.Subquery, bool]]:
    """Yield the outermost subqueries, each with whether every row is sure to reach it."""
    if isinstance(expression, e.Subquery):
        yield expression, certain
        return
    if isinstance(expression, e.NewSnapshot):  # a join would read the statement's snapshot
        return
    branches = isinstance(expression, e.And | e.Or | e.Case | e.Coalesce)
    for i, child in enumerate(children(expression)):
        assert isinstance(child, e.Expr)
        yield from _subqueries(child, certain and not (branches and i))


def _hashed_exists(exists: e.Subquery, inner: Uncorrelated) -> e.Expr:
    keys = tuple(key for _, key in inner.keys)
    outputs = tuple(map(e.column_for, keys))
    test = conjunction(_on_keys(inner, outputs))
    found = e.Subquery(exists.type, SubqueryKind.ANY, p.Project(inner.plan, outputs, keys), test)
    return e.Coalesce(exists.type, (found, e.Const(exists.type, False)))


def _grouped_join(source: p.Plan, aggregate: p.Aggregate, inner: Uncorrelated) -> p.Plan:
    keys = tuple(key for _, key in inner.keys)
    outputs = tuple(map(e.column_for, keys))
    groups = p.Aggregate(inner.plan, keys, aggregate.calls, outputs + aggregate.outputs)
    return p.Join(JoinKind.LEFT, source, groups, conjunction(_on_keys(inner, outputs)))


def _on_keys(inner: Uncorrelated, columns: p.Columns) -> Terms:
    """Return the equalities of `inner`, with `columns` in place of their inner sides."""
    return [
        replace(term, arguments=tuple(column if x is key else x for x in term.arguments))
        for term, (_, key), column in zip(inner.terms, inner.keys, columns, strict=True)
        if isinstance(term, e.Call)
    ]


def _without_filter(plan: p.Plan) -> tuple[p.Plan, Terms]:
    return (plan.source, conjuncts(plan.condition)) if isinstance(plan, p.Filter) else (plan, [])


def _is_unique_lookup(inner: Uncorrelated) -> bool:
    """Return whether it finds one row at most, and the rows that it does not find cannot raise."""
    scan, _ = _without_filter(inner.plan)
    if not isinstance(scan, p.Scan) or not _reads_safely(inner.plan):
        return False
    keys = {key for _, key in inner.keys}
    fixed = {id for id, c in zip(scan.column_ids, scan.outputs, strict=True) if c in keys}
    unique = (index for index in scan.table.indexes if index.unique and index.predicate is None)
    return any(all(key.column in fixed for key in index.keys) for index in unique)


def _reads_safely(plan: p.Plan) -> bool:
    """Return whether reading all of it raises no error that reading a part would not."""
    if isinstance(plan, p.Scan | p.SystemScan | p.CteScan):
        return True
    return isinstance(plan, p.Filter | p.Project | p.Join) and all(
        _reads_safely(child) if isinstance(child, p.Plan) else cannot_raise(child)
        for child in children(plan)
    )


def _aggregates_safely(aggregate: p.Aggregate, inner: Uncorrelated) -> bool:
    def is_safe(call: e.AggregateCall) -> bool:
        exact = all(x.type.name in ("int2", "int4", "int8", "numeric") for x in call.arguments)
        name = call.function.name
        return (name in ("count", "min", "max") or (name in ("sum", "avg") and exact)) and all(
            isinstance(child, e.Expr) and cannot_raise(child) for child in children(call)
        )

    return _reads_safely(inner.plan) and all(map(is_safe, aggregate.calls))
