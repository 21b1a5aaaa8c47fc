"""The order of joins, the side that each gathers, and where an index stands in for a hash table.

Nested joins are taken apart into a list of inputs and a pool of conditions. From each input that
could come first, the cheapest next one is added until none is left, and the cheapest whole wins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from operator import attrgetter

from sqlvec.planner.access import OrderedScan
from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    filtered,
    is_volatile,
    join_key,
    map_plans,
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
from sqlvec.sql.tree import conjunction, conjuncts, free_columns

# Only the smallest inputs are tried first, and next, or the search would be cubic.
_MOST_STARTS, _MOST_STEPS = 6, 8
_position = attrgetter("position")


def order_joins(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Join the inputs of each FROM clause in the order, and by the method, that costs least."""
    estimates = Estimates(plan, statistics)

    def in_subqueries(terms: Terms) -> Terms:
        return [map_plans(term, visit) for term in terms]

    def visit(node: p.Plan) -> p.Plan:
        if not _can_take_apart(node):
            return map_plans(node, visit)
        parts: list[_Part] = []
        terms: Terms = []
        _take_apart(node, parts, terms)
        parts = [(kind, visit(x), in_subqueries(on)) for kind, x, on in parts]
        search = _Search(parts, in_subqueries(terms), estimates)
        return with_columns(search.cheapest(), node.columns)

    return visit(plan)


_Part = tuple[JoinKind, p.Plan, Terms]  # an input, with the condition of a join that is not inner


def _can_take_apart(plan: p.Plan) -> bool:
    """Return whether a filter or join may be reordered.

    Moving anything volatile would change how often it runs.
    """
    if isinstance(plan, p.Filter):
        return _can_take_apart(plan.source) and not is_volatile(plan.condition)
    if not isinstance(plan, p.Join) or plan.kind is JoinKind.FULL:
        return False
    return not is_volatile(plan.right) and not any(map(is_volatile, conjuncts(plan.condition)))


def _take_apart(plan: p.Plan, parts: list[_Part], terms: Terms) -> None:
    """Add a join tree's inputs to `parts`, and its conditions to `terms`.

    An outer, semi or anti join may wait until after any inner join: it keeps its right side.
    """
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
    position: int  # in the FROM clause, which settles ties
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
    rows: float
    cost: float
    leads: bool  # it must stay on the left; see `_Search._leads`


@dataclass(frozen=True)
class _Step:
    """An input that could be joined next."""

    input: _Input
    condition: tuple[_Term, ...]
    then: tuple[_Term, ...]  # what else can be tested once it is there

    @property
    def matches(self) -> float:
        return self.input.rows * _share(self.condition)

    @property
    def growth(self) -> float:
        """The rows that it makes of each row so far."""
        return joined_rows(self.input.kind, 1, self.input.rows, self.matches) * _share(self.then)


class _Frontier:
    """The steps that could come next. Taking one changes only those that share a term with it."""

    def __init__(self, inputs: Sequence[_Input], terms: Sequence[_Term]) -> None:
        self._owners = {id: input for input in inputs for id in input.columns}
        self._waiting = set(inputs)
        self._columns: set[int] = set()  # of the inputs that have been taken
        self._terms = defaultdict[_Input, list[_Term]](list)
        self._dependants = defaultdict[_Input, list[_Input]](list)
        for term in terms:
            for owner in self._owners_of(term.uses):
                self._terms[owner].append(term)
        for input in inputs:
            for owner in self._owners_of(input.needs):
                self._dependants[owner].append(input)
        self._steps: dict[_Input, _Step] = {}
        self._related: dict[_Input, float] = {}  # to those taken, each with its growth
        self._unrelated: dict[_Input, float] = {}
        for input in inputs:
            self._offer(input)

    def _owners_of(self, columns: frozenset[int]) -> set[_Input]:
        return {self._owners[id] for id in columns}

    def take(self, input: _Input) -> None:
        self._waiting.remove(input)
        self._columns |= input.columns
        self._related.pop(input, None)
        self._unrelated.pop(input, None)
        sharing = [self._owners_of(term.uses) for term in self._terms[input]]
        touched = self._waiting & set(self._dependants[input]).union(*sharing)
        for other in sorted(touched, key=_position):
            self._offer(other)

    def _offer(self, input: _Input) -> None:
        if not input.needs <= self._columns:
            return
        due = tuple(t for t in self._terms[input] if t.uses - input.columns <= self._columns)
        is_inner = input.kind is JoinKind.INNER
        step = _Step(input, due, ()) if is_inner else _Step(input, input.condition, due)
        is_related = not _stands_alone(input) or any(term.uses - input.columns for term in due)
        self._steps[input] = step
        (self._related if is_related else self._unrelated)[input] = step.growth

    def steps(self) -> list[_Step]:
        # A cross product is a last resort: were an estimate wrong, it would be quadratic.
        growth = self._related or self._unrelated
        inputs = sorted(sorted(growth, key=growth.__getitem__)[:_MOST_STEPS], key=_position)
        return [self._steps[input] for input in inputs]


class _Search:
    def __init__(self, parts: list[_Part], terms: Terms, estimates: Estimates) -> None:
        self.estimates = estimates
        self.columns = frozenset[int]().union(*(column_ids(plan) for _, plan, _ in parts))
        self.terms = tuple(map(self._term, terms))
        self.inputs = tuple(self._input(position, *part) for position, part in enumerate(parts))
        self.methods: dict[tuple[_Input, tuple[_Term, ...]], tuple[bool, float | None]] = {}

    def _term(self, expression: e.Expr) -> _Term:
        uses = free_columns(expression) & self.columns
        return _Term(expression, uses, self.estimates.share(expression, self.columns))

    def _input(self, position: int, kind: JoinKind, plan: p.Plan, on: Terms) -> _Input:
        condition, columns = tuple(map(self._term, on)), column_ids(plan)
        outer = free_columns(plan) & self.columns
        needs = outer.union(*(term.uses for term in condition)) - columns
        rows, cost = self.estimates.rows(plan), self.estimates.cost(plan)
        return _Input(position, kind, plan, condition, columns, needs, bool(outer), rows, cost)

    def cheapest(self) -> p.Plan:
        starts = sorted(self._starts(), key=lambda start: start[1].rows)
        starts = [start for start in starts if _is_ordered(start[0])] or starts
        starts = ([start for start in starts if start[1].leads] or starts)[:_MOST_STARTS]
        return min(starmap(self._complete, starts), key=lambda whole: whole.cost).plan

    def _leads(self, input: _Input) -> bool:
        """Return whether the input must go left.

        An ordered scan does, so that the joins keep its order, and a recursion's last round, so
        that the right side is gathered once.
        """
        return _is_ordered(input) or not input.columns.isdisjoint(self.estimates.last_rounds)

    def _starts(self) -> Iterator[tuple[_Input, _Partial]]:
        for first in self.inputs:
            start = _Partial(first.plan, first.rows, first.cost, self._leads(first))
            if not _stands_alone(first):
                if not (keys := self._distinct_keys(first)):
                    continue
                # Without duplicates, `x IN (few rows)` is an inner join, and may use x's index.
                plan, cost = p.Distinct(first.plan, keys), start.cost + start.rows * HASHED_ROW
                start = replace(start, plan=plan, cost=cost)
            yield first, _tested(start, [t for t in self.terms if t.uses <= first.columns])

    def _distinct_keys(self, input: _Input) -> tuple[e.Expr, ...]:
        if input.kind is not JoinKind.SEMI or input.lateral:
            return ()
        keys = [join_key(term.expression, input.needs, input.columns) for term in input.condition]
        return tuple(key[1] for key in keys if key) if all(keys) else ()

    def _complete(self, first: _Input, partial: _Partial) -> _Partial:
        frontier = _Frontier(self.inputs, first.condition + self.terms)
        frontier.take(first)
        for _ in self.inputs[1:]:
            joins = ((self._join(partial, step), step.input) for step in frontier.steps())
            partial, input = min(joins, key=lambda join: (join[0].rows, join[0].cost))
            frontier.take(input)
        return partial

    def _join(self, left: _Partial, step: _Step) -> _Partial:
        input, kind = step.input, step.input.kind
        terms = [term.expression for term in step.condition]
        rows = max(joined_rows(kind, left.rows, input.rows, step.matches), 1.0)
        sides = left.plan, input.plan
        if input.lateral:
            cost = left.rows * (RESTART + input.cost)
        else:
            hashed, lookup_cost = self._methods(input, step.condition)
            cost = input.cost + pairing_cost(left.rows, input.rows, hashed)
            if lookup_cost is not None and left.rows * lookup_cost < cost:
                sides, terms = (left.plan, filtered(input.plan, terms)), []
                cost = left.rows * lookup_cost
            elif kind is JoinKind.INNER and left.rows < input.rows and not left.leads:
                sides = input.plan, left.plan
                cost = input.cost + pairing_cost(input.rows, left.rows, hashed)
        cost += left.cost + rows * HASHED_ROW
        plan = p.Join(kind, *sides, conjunction(terms))
        return _tested(_Partial(plan, rows, cost, left.leads or self._leads(input)), step.then)

    def _methods(self, input: _Input, condition: tuple[_Term, ...]) -> tuple[bool, float | None]:
        """Return whether `condition` can be hashed, and what an index costs per left row."""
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


def _is_ordered(input: _Input) -> bool:
    rows = input.plan
    while isinstance(rows, p.Filter | p.Project | p.Join):
        rows = rows.left if isinstance(rows, p.Join) else rows.source
    return isinstance(rows, OrderedScan)


def _stands_alone(input: _Input) -> bool:
    return input.kind is JoinKind.INNER and not input.needs


def _share(terms: Sequence[_Term]) -> float:
    return combined([term.share for term in terms])


def _tested(partial: _Partial, terms: Sequence[_Term]) -> _Partial:
    if not terms:
        return partial
    plan = filtered(partial.plan, (term.expression for term in terms))
    return replace(partial, plan=plan, rows=max(partial.rows * _share(terms), 1.0))
