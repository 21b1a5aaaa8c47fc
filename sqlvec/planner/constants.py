"""Conditions that read no row, decided before the rows are read.

They mostly come from an inlined function's arguments, or from a statement with optional parts.
"""

from dataclasses import dataclass, replace

from sqlvec.planner.analysis import transform_plans
from sqlvec.planner.search.orders import Order, distance_of
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.constants import folded, is_run_constant
from sqlvec.sql.tree import Node, transform, walk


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
    return node


def _constant(expression: e.Expr) -> e.Const | None:
    value = folded(expression) if is_run_constant(expression) else None
    return value if isinstance(value, e.Const) else None


def _truth(condition: e.Expr) -> bool | None:
    """Return whether a condition is true, or None if only a run can tell."""
    constant = _constant(condition)
    return None if constant is None else bool(constant.value)


def switch_between_distances(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Plan a query once for each distance that its parameters can choose to order by.

    `ORDER BY CASE $1 WHEN 'cosine' THEN e <=> $2 ELSE e <-> $2 END LIMIT 5` is one of two searches.
    """

    def rewrite(node: p.Plan) -> p.Plan:
        if not (
            isinstance(node, p.Limit) and isinstance(sort := node.source, p.Sort) and sort.keys
        ):
            return node
        first, *later = sort.keys
        case = next(filter(_chooses_distance, walk(first.expression)), None)
        if not isinstance(case, e.Case):
            return node

        def ordered_by(result: e.Expr) -> p.Plan:
            key = transform(first.expression, lambda part: result if part == case else part)
            return replace(
                node, source=replace(sort, keys=(replace(first, expression=key), *later))
            )

        return Switch(
            case.conditions, tuple(map(ordered_by, case.results)), ordered_by(case.default)
        )

    return transform_plans(plan, rewrite)


def _chooses_distance(node: Node) -> bool:
    if not isinstance(node, e.Case) or not all(map(is_run_constant, node.conditions)):
        return False
    orders = (Order(result, rising) for result in node.results for rising in (True, False))
    return any(map(distance_of, orders))
