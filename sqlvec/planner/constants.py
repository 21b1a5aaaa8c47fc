"""Conditions and sort keys that read no row, decided before the rows are read.

They mostly come from an inlined function's arguments, or from a statement with optional parts.
"""

from dataclasses import dataclass, replace
from itertools import islice

from sqlvec.planner.analysis import (
    column_ids,
    equality,
    filtered,
    is_fixed,
    is_volatile,
    transform_plans,
)
from sqlvec.planner.search.orders import Order, distance_of
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import folded, is_run_constant
from sqlvec.sql.implication import unwidened
from sqlvec.sql.tree import Node, conjuncts, transform, walk
from sqlvec.types.keys import share_keys

_MOST_COPIED = 5000  # nodes, in all the plans of a Switch


@dataclass(frozen=True, slots=True)
class Switch(p.Plan):
    """The rows of the plan beside the first true condition, or else those of `default`."""

    conditions: tuple[e.Expr, ...]
    plans: tuple[p.Plan, ...]
    default: p.Plan

    @property
    def columns(self) -> p.Columns:
        return self.default.columns

    def describe(self) -> tuple[str, dict[str, object]]:
        return "Switch", {"When": self.conditions}


def decide_constant_conditions(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Drop each arm of a CASE or an OR that constants alone rule out."""
    return transform(plan, _decided)


def _decided(node: Node) -> Node:
    if isinstance(node, e.Case):
        truths = list(map(_truth, node.conditions))
        last = truths.index(True) if True in truths else len(truths)
        default = (*node.results, node.default)[last]
        open_arms = [i for i in range(last) if truths[i] is None]
        if len(open_arms) < len(truths):
            conditions = tuple(node.conditions[i] for i in open_arms)
            results = tuple(node.results[i] for i in open_arms)
            return e.Case(node.type, conditions, results, default) if open_arms else default
    if isinstance(node, e.Or):
        values = [_constant(operand) for operand in node.operands]
        if true := next((value for value in values if value and value.value), None):
            return true
        pairs = zip(node.operands, values, strict=True)
        kept = tuple(operand for operand, value in pairs if not value or value.value is None)
        if 0 < len(kept) < len(values):
            return e.Or(node.type, kept) if kept[1:] else kept[0]
    if isinstance(node, p.Filter):
        terms = conjuncts(node.condition)
        open_terms = [term for term in terms if not (isinstance(term, e.Const) and term.value)]
        if len(open_terms) < len(terms):
            return filtered(node.source, open_terms)
    return node


def _constant(expression: e.Expr) -> e.Const | None:
    value = folded(expression) if is_run_constant(expression) else None
    return value if isinstance(value, e.Const) else None


def _truth(condition: e.Expr) -> bool | None:
    """Return whether a condition is true, or None if only a run can tell."""
    constant = _constant(condition)
    return None if constant is None else bool(constant.value)


def drop_needless_sort_keys(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Drop each sort key that is repeated, or the same in all rows, so that an index can serve."""
    return transform_plans(plan, lambda n: _with_deciding_keys(n) if isinstance(n, p.Sort) else n)


def _with_deciding_keys(sort: p.Sort) -> p.Plan:
    row, keys = column_ids(sort), []
    facts = conjuncts(sort.source.condition) if isinstance(sort.source, p.Filter) else []
    settled = {
        unwidened(one)
        for sides in filter(None, map(equality, facts))
        for one, other in (sides, sides[::-1])
        if is_fixed(other, row) and share_keys(one.type, other.type)
    }
    for key in sort.keys:
        value = unwidened(key.expression)
        if is_volatile(value) or not (value in settled or is_fixed(value, row)):
            keys.append(key)
            settled.add(value)
    if len(keys) == len(sort.keys):
        return sort
    return replace(sort, keys=tuple(keys)) if keys else sort.source


def switch_between_orders(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Plan a page once for each order that its parameters can choose, if an index may give one.

    `ORDER BY CASE $1 WHEN 'cosine' THEN e <=> $2 ELSE e <-> $2 END LIMIT 5` is one of two searches.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Limit) or not isinstance(sort := node.source, p.Sort):
            return node
        cases = [case for key in sort.keys if (case := _chosen_by_run(key.expression))]
        if not cases or _chosen_by_run(sort.keys[0].expression) is None:
            return node
        results = [result for case in cases for result in (*case.results, case.default)]
        is_small = next(islice(walk(sort), _MOST_COPIED // len(results), None), None) is None
        return _switched(node, sort) if is_small and _may_be_indexed(results, sort) else node

    return transform_plans(plan, rewrite)


def _switched(limit: p.Limit, sort: p.Sort) -> p.Plan:
    """Return a plan for each arm of the CASE in the first key that decides anything."""
    rows = _with_deciding_keys(sort)
    if rows is sort.source or not isinstance(rows, p.Sort):
        return replace(limit, source=rows)
    first, *later = rows.keys
    if (case := _chosen_by_run(first.expression)) is None:
        return replace(limit, source=rows)

    def ordered_by(result: e.Expr) -> p.Plan:
        key = transform(first.expression, lambda part: result if part == case else part)
        return _switched(limit, replace(sort, keys=(replace(first, expression=key), *later)))

    return Switch(case.conditions, tuple(map(ordered_by, case.results)), ordered_by(case.default))


def _chosen_by_run(key: e.Expr) -> e.Case | None:
    """Return the one CASE in a sort key, if its conditions read no row."""
    match [node for node in walk(key) if isinstance(node, e.Case)]:
        case [case] if all(map(is_run_constant, case.conditions)):
            return case
    return None


def _may_be_indexed(keys: list[e.Expr], sort: p.Sort) -> bool:
    indexed = {
        output
        for scan in walk(sort)
        if isinstance(scan, p.Scan)
        for output, id in zip(scan.outputs, scan.column_ids, strict=True)
        if any(id in index.column_ids for index in scan.table.indexes)
    }
    orders = (Order(key, rising) for key in keys for rising in (True, False))
    return not indexed.isdisjoint(map(unwidened, keys)) or any(map(distance_of, orders))
