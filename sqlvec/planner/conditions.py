"""Puts conditions in the form that is cheapest to evaluate and easiest to match to an index."""

from dataclasses import replace

from sqlvec.planner.analysis import (
    cannot_raise,
    column_ids,
    filtered,
    is_volatile,
    transform_plans,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, walk
from sqlvec.types.base import OBJECT


def factor_alternatives(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Turn `(a AND b) OR (a AND c)` into `a AND (b OR c)`, where `a` can be a join or index key.

    `NOT (a OR b)` likewise becomes `NOT a AND NOT b`.
    """

    def factor(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Filter | p.Join) or node.condition is None:
            return node
        terms = [part for term in conjuncts(node.condition) for part in _factors(term)]
        condition = conjunction(terms)
        assert condition is not None
        return replace(node, condition=condition)

    return transform_plans(plan, factor)


def _factors(term: e.Expr) -> list[e.Expr]:
    if isinstance(term, e.Not) and isinstance(term.operand, e.Or):
        return [part for operand in term.operand.operands for part in _denials(operand)]
    if not isinstance(term, e.Or):
        return [term]
    arms = [conjuncts(operand) for operand in term.operands]
    common = [part for part in arms[0] if not is_volatile(part)]
    for arm in arms[1:]:
        if not common:
            break
        present = set(arm)
        common = [part for part in common if part in present]
    if not common:
        return [term]
    shared = set(common)
    rests = [conjunction([part for part in arm if part not in shared]) for arm in arms]
    if any(rest is None for rest in rests):  # an arm that asks for no more makes the others moot
        return common
    return [*common, e.Or(term.type, tuple(filter(None, rests)))]


def _denials(term: e.Expr) -> list[e.Expr]:
    """Return the terms that all hold where `term` is false."""
    parts = conjuncts(term.operand) if isinstance(term, e.Not) else [e.Not(term.type, term)]
    return [factor for part in parts for factor in _factors(part)]


def order_conditions(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Test plain comparisons first and correlated subqueries last.

    All else keeps the order in which it was written, as a guard saves the next term from failing.
    """

    def order(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Filter) or not isinstance(node.condition, e.And):
            return node
        row = column_ids(node.source)
        return filtered(node.source, sorted(conjuncts(node.condition), key=lambda t: _cost(t, row)))

    return transform_plans(plan, order)


def _cost(term: e.Expr, row: frozenset[int]) -> int:
    if cannot_raise(term):
        return any(isinstance(n, e.ColumnRef) and n.type.dtype == OBJECT for n in walk(term))
    correlated = (isinstance(n, e.Subquery) and free_columns(n.plan) & row for n in walk(term))
    return 3 if any(correlated) else 2
