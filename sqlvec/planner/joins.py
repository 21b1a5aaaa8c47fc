"""The order of joins, the side that each gathers, and where an index stands in for a hash table.

Nested joins are taken apart into a list of inputs and a pool of conditions. From each input that
could come first, the cheapest next one is added until none is left, and the cheapest whole wins.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    filtered,
    is_volatile,
    join_key,
    with_columns,
)
from sqlvec.planner.estimates import (
    HASHED_ROW,
    RESTART,
    Estimates,
    combined,
    joined_rows,
    pairing_cost,
)
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.plan import JoinKind
from sqlvec.sql.tree import Node, conjunction, conjuncts, free_columns, map_children

_MOST_STARTS = 6  # only the smallest inputs are tried first, or the search would be cubic


def order_joins(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Join the inputs of each FROM clause in the order, and by the method, that costs least."""
    estimates = Estimates(plan, statistics)

    def visit(node: Node) -> Node:
        if not (isinstance(node, p.Plan) and _can_take_apart(node)):
            return map_children(node, visit)
        parts: list[_Part] = []
        terms: Terms = []
        _take_apart(node, parts, terms)
        parts = [(kind, visit(x), [visit(t) for t in on]) for kind, x, on in parts]  # type: ignore[misc]
        search = _Search(parts, [visit(term) for term in terms], estimates)  # type: ignore[misc]
        return with_columns(search.cheapest(), node.columns)

    return visit(plan)  # type: ignore[return-value]


_Part = tuple[JoinKind, p.Plan, Terms]  # an input, with the condition of a join that is not inner


def _can_take_apart(plan: p.Plan) -> bool:
    """Moving anything volatile would change how often it runs."""
    if isinstance(plan, p.Filter):
        return _can_take_apart(plan.source) and not is_volatile(plan.condition)
    if not isinstance(plan, p.Join) or plan.kind is JoinKind.FULL:
        return False
    return not is_volatile(plan.right) and not any(map(is_volatile, conjuncts(plan.condition)))


def _take_apart(plan: p.Plan, parts: list[_Part], terms: Terms) -> None:
    """An outer, semi or anti join may wait until after any inner join: it keeps its right side."""
    if not _can_take_apart(plan):
        parts.append((JoinKind.INNER, plan, []))
    elif isinstance(plan, p.Filter):
        _take_apart(plan.source, parts, terms)
        terms += conjuncts(plan.condition)
    elif isinstance(plan, p.Join):
        _take_apart(plan.left, parts, terms)
        if plan.kind is JoinKind.INNER:
            _take_apart(plan.right, parts, terms)
            terms += conjuncts(plan.condition)
        else:
            parts.append((plan.kind, plan.right, conjuncts(plan.condition)))


@dataclass(frozen=True, eq=False)
class _Term:
    expression: e.Expr
    uses: frozenset[int]  # of the inputs' columns
    share: float


@dataclass(frozen=True, eq=False)
class _Input:
    kind: JoinKind
    plan: p.Plan
    condition: tuple[_Term, ...]
    columns: frozenset[int]
    needs: frozenset[int]  # columns of other inputs, which must therefore come before it
    lateral: bool
    rows: float
    cost: float


@dataclass(frozen=True)
class _Partial:
    """Some of the inputs, joined."""

    plan: p.Plan
    columns: frozenset[int]
    rows: float
    cost: float
    inputs: tuple[_Input, ...]  # those still to join
    terms: tuple[_Term, ...]  # those still to test


class _Search:
    def __init__(self, parts: list[_Part], terms: Terms, estimates: Estimates) -> None:
        self.estimates = estimates
        self.columns = frozenset[int]().union(*(column_ids(plan) for _, plan, _ in parts))
        self.terms = tuple(map(self._term, terms))
        self.inputs = tuple(self._input(*part) for part in parts)
        self.methods: dict[tuple[_Input, tuple[_Term, ...]], tuple[bool, float | None]] = {}

    def _term(self, expression: e.Expr) -> _Term:
        uses = free_columns(expression) & self.columns
        return _Term(expression, uses, self.estimates.share(expression, self.columns))

    def _input(self, kind: JoinKind, plan: p.Plan, on: Terms) -> _Input:
        condition, columns = tuple(map(self._term, on)), column_ids(plan)
        outer = free_columns(plan) & self.columns
        needs = outer.union(*(term.uses for term in condition)) - columns
        rows, cost = self.estimates.rows(plan), self.estimates.cost(plan)
        return _Input(kind, plan, condition, columns, needs, bool(outer), rows, cost)

    def cheapest(self) -> p.Plan:
        starts = sorted(self._starts(), key=lambda start: start.rows)
        starts = ([start for start in starts if self._recurs(start)] or starts)[:_MOST_STARTS]
        return min(map(self._complete, starts), key=lambda whole: whole.cost).plan

    def _recurs(self, partial: _Partial) -> bool:
        """The rows of a recursion's last round go on the left, so the right is gathered once."""
        return not partial.columns.isdisjoint(self.estimates.last_rounds)

    def _starts(self) -> Iterator[_Partial]:
        for first in self.inputs:
            others = tuple(other for other in self.inputs if other is not first)
            start = _Partial(first.plan, first.columns, first.rows, first.cost, others, self.terms)
            if first.kind is JoinKind.INNER and not first.needs:
                yield _tested(start)
            elif keys := self._distinct_keys(first):
                # Without duplicates, `x IN (few rows)` is an inner join, and may use x's index.
                plan, cost = p.Distinct(first.plan, keys), start.cost + start.rows * HASHED_ROW
                yield replace(start, plan=plan, cost=cost, terms=first.condition + self.terms)

    def _distinct_keys(self, input: _Input) -> tuple[e.Expr, ...]:
        if input.kind is not JoinKind.SEMI or input.lateral:
            return ()
        keys = [join_key(term.expression, input.needs, input.columns) for term in input.condition]
        return tuple(key[1] for key in keys if key) if all(keys) else ()

    def _complete(self, partial: _Partial) -> _Partial:
        while partial.inputs:
            ready = [input for input in partial.inputs if input.needs <= partial.columns]
            # A cross product is a last resort: were an estimate wrong, it would be quadratic.
            related = [input for input in ready if _is_related(partial, input)] or ready
            steps = (self._join(partial, input) for input in related)
            partial = min(steps, key=lambda step: (step.rows, step.cost))
        return partial

    def _join(self, left: _Partial, input: _Input) -> _Partial:
        kind, condition = input.kind, _condition(left, input)
        terms = [term.expression for term in condition]
        matches = input.rows * combined([term.share for term in condition])
        rows = max(joined_rows(kind, left.rows, input.rows, matches), 1.0)
        plan = p.Join(kind, left.plan, input.plan, conjunction(terms))
        if input.lateral:
            cost = left.rows * (RESTART + input.cost)
        else:
            hashed, lookup_cost = self._methods(input, condition)
            cost = input.cost + pairing_cost(left.rows, input.rows, hashed)
            if lookup_cost is not None and left.rows * lookup_cost < cost:
                plan = p.Join(kind, left.plan, filtered(input.plan, terms))
                cost = left.rows * lookup_cost
            elif kind is JoinKind.INNER and left.rows < input.rows and not self._recurs(left):
                plan = replace(plan, left=plan.right, right=plan.left)
                cost = input.cost + pairing_cost(input.rows, left.rows, hashed)
        inputs = tuple(other for other in left.inputs if other is not input)
        untested = tuple(term for term in left.terms if term not in condition)
        cost += left.cost + rows * HASHED_ROW
        return _tested(_Partial(plan, left.columns | input.columns, rows, cost, inputs, untested))

    def _methods(self, input: _Input, condition: tuple[_Term, ...]) -> tuple[bool, float | None]:
        """Whether `condition` can be hashed, and the cost for each left row of using an index."""
        if (input, condition) not in self.methods:
            terms, others = [term.expression for term in condition], self.columns - input.columns
            hashed = any(join_key(term, others, input.columns) for term in terms)
            cost = None
            right = filtered(input.plan, terms)
            if isinstance(right, p.Filter) and isinstance(right.source, p.Scan):
                lookup = self.estimates.lookup(right.source, conjuncts(right.condition))
                if lookup is not None and free_columns(lookup) & others:
                    cost = self.estimates.lateral_cost(right)
            self.methods[input, condition] = hashed, cost
        return self.methods[input, condition]


def _condition(left: _Partial, input: _Input) -> tuple[_Term, ...]:
    if input.kind is not JoinKind.INNER:
        return input.condition
    columns = left.columns | input.columns
    return tuple(term for term in left.terms if term.uses <= columns)


def _is_related(left: _Partial, input: _Input) -> bool:
    if input.needs or input.kind is not JoinKind.INNER:
        return True
    return any(term.uses & left.columns for term in _condition(left, input))


def _tested(partial: _Partial) -> _Partial:
    """Under a filter with the terms that have all their columns by now."""
    due = [term for term in partial.terms if term.uses <= partial.columns]
    if not due:
        return partial
    return replace(
        partial,
        plan=filtered(partial.plan, (term.expression for term in due)),
        rows=max(partial.rows * combined([term.share for term in due]), 1.0),
        terms=tuple(term for term in partial.terms if term not in due),
    )
