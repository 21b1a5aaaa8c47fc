"""Separate a subquery from the conditions that tie it to the outer row."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    filtered,
    is_volatile,
    join_key,
    operation,
    split,
)
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjunction, conjuncts, free_columns


@dataclass(frozen=True)
class Uncorrelated:
    """The rows of the subquery, for an outer row, are those of `plan` that satisfy `terms`."""

    plan: p.Plan
    terms: Terms
    keys: list[tuple[e.Expr, e.Expr]]  # the outer and the inner side of each equality in `terms`

    @property
    def only_equalities(self) -> bool:
        return len(self.keys) == len(self.terms)


def uncorrelate(
    plan: p.Plan, outer: frozenset[int], tests: Terms | None = None
) -> Uncorrelated | None:
    """Return `plan` freed of the columns `outer`, if it can be and then joins by hashing.

    `tests` are further terms over the outer row and the subquery's.
    """
    if is_volatile(plan):
        return None
    plan, lifted = _lift(plan, outer)
    if free_columns(plan) & outer:
        return None
    inner = column_ids(plan)
    terms: Terms = []
    keys: list[tuple[e.Expr, e.Expr]] = []
    for term in lifted + (tests or []):
        key = join_key(term, outer, inner)
        earlier = key and next((other for one, other in keys if one == key[0]), None)
        if key and earlier and (between_them := operation(earlier, "=", key[1])):
            # `b.k = a.k AND c.k = a.k` must leave `b.k = c.k`, or b and c would be crossed.
            plan = filtered(plan, [between_them])
        else:
            terms.append(term)
            keys += [key] if key else []
    return Uncorrelated(plan, terms, keys) if keys else None


def _lift(plan: p.Plan, outer: frozenset[int]) -> tuple[p.Plan, Terms]:
    """Take out the terms that use `outer`, wherever they could as well be tested last."""

    def is_correlated(term: e.Expr) -> bool:
        return bool(free_columns(term) & outer)

    match plan:
        case p.Filter():
            source, lifted = _lift(plan.source, outer)
            correlated, own = split(conjuncts(plan.condition), is_correlated)
            return filtered(source, own), lifted + correlated
        case p.Project():
            source, lifted = _lift(plan.source, outer)
            used = frozenset[int]().union(*map(free_columns, lifted)) - column_ids(plan)
            added = tuple(column for column in source.columns if column.id in used)
            return p.Project(source, plan.outputs + added, plan.expressions + added), lifted
        case p.Join(kind=p.JoinKind.INNER):
            (left, on_left), (right, on_right) = _lift(plan.left, outer), _lift(plan.right, outer)
            correlated, own = split(conjuncts(plan.condition), is_correlated)
            return p.Join(plan.kind, left, right, conjunction(own)), on_left + on_right + correlated
        case p.Join() if plan.kind is not p.JoinKind.FULL:
            left, lifted = _lift(plan.left, outer)
            return replace(plan, left=left), lifted
    return plan, []


def for_existence(plan: p.Plan) -> p.Plan:
    """Strip the nodes on top of `plan` that have no say in whether there is a row."""
    match plan:
        case p.Project() | p.Sort() | p.Distinct() if not is_volatile(plan):
            return for_existence(plan.source)
        case p.Limit(count=e.Const(value=int(count)), offset=None) if count > 0:
            return for_existence(plan.source)
    return plan
