"""The plan to fall back on when a condition has failed for a row that may not count.

    SELECT * FROM docs d JOIN shops s ON s.id = d.shop WHERE (d.meta ->> 'price')::float > 50

The usual plan tests the price below the join, and so also in documents of no shop. In the plan made
here, what can fail lets the rows that it fails for through, and is tested again above the joins.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlvec.planner.access import IndexScan
from sqlvec.planner.analysis import (
    Terms,
    cannot_raise,
    column_ids,
    definitions,
    filtered,
    inputs,
    is_volatile,
    split,
    substitute_in_node,
)
from sqlvec.planner.filters import passed_through
from sqlvec.planner.projections import is_small
from sqlvec.planner.search import Search
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.memo import per_node
from sqlvec.sql.plan import JoinKind
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, substitute, transform
from sqlvec.types.boolean import BOOL

# A filter may have been pushed through these. More rows may change the order of their results.
_GROUPING = p.Aggregate | p.Distinct | p.Window | p.Sort
_TRUE = e.Const(BOOL, True)


@dataclass(frozen=True, slots=True)
class Lenient(e.Expr):
    """A condition that accepts all the rows that `condition` does, and more instead of failing."""

    condition: e.Expr


class _Postponed(NamedTuple):
    """A plan with more rows than are wanted, and what is still to be done to them."""

    plan: p.Plan
    terms: Terms
    defined: dict[int, e.Expr]  # columns that are still to be computed

    def finished(self, columns: p.Columns) -> p.Plan:
        values = tuple(self.defined.get(column.id, column) for column in columns)
        return p.Project(filtered(self.plan, self.terms), columns, values)


def block_of(plan: p.Plan) -> Iterator[p.Plan]:
    """Yield `plan` and the nodes under it among which conditions can move."""
    yield plan
    for input in _inputs_in_block(plan):
        yield from block_of(input)


def _inputs_in_block(plan: p.Plan) -> Iterable[p.Plan]:
    passes = isinstance(plan, p.Join | p.Filter | p.Project | p.Unnest | _GROUPING)
    return inputs(plan) if passes or _is_union_all(plan) else ()


def _is_union_all(plan: p.Plan) -> bool:
    return isinstance(plan, p.SetOperation) and plan.operation == "union" and plan.all


def may_fail_early(plan: p.Plan) -> bool:
    """Return whether `plan` computes what can fail before it has rejected all that it will."""
    if isinstance(plan, p.Filter) or (isinstance(plan, Search) and plan.index):
        return _may_fail(plan.source)
    return isinstance(plan, p.Join) and _may_fail(plan)


@per_node
def _may_fail(block: p.Plan) -> bool:
    is_safe = all(map(cannot_raise, _movable(block)))
    return not is_safe or any(map(_may_fail, _inputs_in_block(block)))


def _movable(node: p.Plan) -> Terms:
    if isinstance(node, p.Filter | p.Join | IndexScan):
        return conjuncts(node.condition)
    return list(node.expressions) if isinstance(node, p.Project) else []


def postpone_errors(plan: p.Plan, in_order: bool) -> p.Plan:
    """Return a plan with the rows of `plan`, which fails only for rows that nothing rejects.

    With `in_order` they come in the same order, so that it can take over part way through.
    """
    if not isinstance(plan, Search):
        return _postpone(plan, in_order).finished(plan.columns)
    rows, terms, defined = _postpone(filtered(plan.source, conjuncts(plan.bound)), in_order)
    if plan.measured:
        defined = defined | {plan.measured.id: substitute(plan.distance, defined)}
    if plan.keys:  # as in PostgreSQL's index scan, rows beyond the last result cannot fail
        nearest_first = substitute_in_node(p.Sort(rows, plan.keys), defined)
        rows = filtered(nearest_first, terms)
        if plan.nearby:
            rows = p.Distinct(rows, (substitute(plan.slot, defined),))
        rows, terms = p.Limit(rows, plan.count, plan.offset), []
    return _Postponed(rows, terms, defined).finished(plan.columns)


def _postpone(plan: p.Plan, in_order: bool) -> _Postponed:
    match plan:
        case IndexScan() if terms := _fallible(conjuncts(plan.condition)):
            return _Postponed(replace(plan, condition=Lenient(BOOL, plan.condition)), terms, {})
        case p.Filter():
            rows, terms, defined = _postpone(plan.source, in_order)
            condition = substitute(plan.condition, defined)
            if is_volatile(condition):  # it must not be tested twice
                return _Postponed(rows, terms + conjuncts(condition), defined)
            terms = terms + _fallible(conjuncts(condition))
            return _Postponed(p.Filter(rows, Lenient(BOOL, condition)), terms, defined)
        case p.Project():
            below = _postpone(plan.source, in_order)
            defined = {id: substitute(x, below.defined) for id, x in definitions(plan).items()}
            if all(is_small(x) and not is_volatile(x) for x in defined.values()):
                return below._replace(defined=below.defined | defined)
            return _Postponed(replace(plan, source=below.finished(plan.source.columns)), [], {})
        case p.Join():
            return _postpone_in_join(plan, in_order)
        case p.SetOperation() if _is_union_all(plan):
            return _postpone_in_union(plan, in_order)
        case p.Pipe() if isinstance(plan, p.Unnest if in_order else p.Unnest | _GROUPING):
            return _postpone_past(plan, in_order)
    return _Postponed(plan, [], {})


def _postpone_past(plan: p.Pipe, in_order: bool) -> _Postponed:
    """Bring up the terms that read only such columns as a filter could have been pushed on."""
    below = _postpone(plan.source, in_order)
    passed, own = passed_through(plan, []), column_ids(below.plan)
    outputs = {substitute(passed[c.id], below.defined): c for c in plan.columns if c.id in passed}
    lifted: Terms = []
    staying: Terms = []
    for term in below.terms:
        above = transform(term, lambda x: outputs.get(x, x) if isinstance(x, e.Expr) else x)
        if passed and not is_volatile(term) and free_columns(above) & own <= passed.keys():
            lifted.append(above)
        else:
            staying.append(term)
    source = below._replace(terms=staying).finished(plan.source.columns)
    return _Postponed(replace(plan, source=source), lifted, {})


def _postpone_in_union(union: p.SetOperation, in_order: bool) -> _Postponed:
    """Pass on all the columns of each branch, as NULL in the rows of the others."""
    branches = [_postpone(branch, in_order) for branch in union.inputs]
    for position, branch in enumerate(union.inputs):
        rows, own, defined = branches[position]
        # A result that can fail must not be computed for more rows.
        if not all(cannot_raise(defined.get(column.id, column)) for column in branch.columns):
            branches[position] = _Postponed(filtered(rows, own), [], defined)
    added: list[dict[e.ColumnRef, e.Expr]] = []
    terms: Terms = []
    for rows, own, _ in branches:
        used = frozenset[int]().union(*map(free_columns, own))
        copies = {column: e.column_for(column) for column in rows.columns if column.id in used}
        renamed: dict[int, e.Expr] = {column.id: copy for column, copy in copies.items()}
        marker = e.ColumnRef.new(BOOL, "branch")
        added.append({marker: _TRUE} | {copy: column for column, copy in copies.items()})
        terms += [e.Or(BOOL, (e.IsNull(BOOL, marker), substitute(x, renamed))) for x in own]
    extra = [column for columns in added for column in columns]
    plans: list[p.Plan] = []
    for (rows, _, defined), branch, given in zip(branches, union.inputs, added, strict=True):
        values = [defined.get(column.id, column) for column in branch.columns]
        values += [given.get(column, e.Const(column.type, None)) for column in extra]
        plans.append(p.Project(rows, tuple(map(e.column_for, values)), tuple(values)))
    wider = replace(union, outputs=(*union.outputs, *extra), inputs=tuple(plans))
    return _Postponed(wider, terms, {})


def _postpone_in_join(join: p.Join, in_order: bool) -> _Postponed:
    join = _without_fallible_lookup(join)
    may_fail = _may_fail(join.right) or not all(map(cannot_raise, _movable(join)))
    if join.kind in (JoinKind.SEMI, JoinKind.ANTI) and may_fail:
        # As a term of a filter it can wait, like any other.
        found = e.Subquery(BOOL, e.SubqueryKind.ANY, join.right, join.condition or _TRUE)
        term = e.Coalesce(BOOL, (found, e.Const(BOOL, False)))
        kept = term if join.kind is JoinKind.SEMI else e.Not(BOOL, term)
        return _postpone(p.Filter(join.left, kept), in_order)
    left, right = _postpone(join.left, in_order), _postpone(join.right, in_order)
    if join.kind is JoinKind.FULL:
        left = _Postponed(left.finished(join.left.columns), [], {})
        right = _Postponed(right.finished(join.right.columns), [], {})
    rows = substitute(right.plan, left.defined)
    defined = {id: substitute(x, left.defined) for id, x in right.defined.items()}
    early, late = _staged(substitute(join.condition or _TRUE, left.defined | defined))
    late = [substitute(term, left.defined) for term in right.terms] + late
    if join.kind is JoinKind.INNER:
        joined = p.Join(join.kind, left.plan, rows, conjunction(early))
        return _Postponed(joined, left.terms + late, left.defined | defined)
    if join.kind is JoinKind.LEFT and defined:
        rows, defined = _null_when_padded(rows, defined)
    # An outer join needs to know for sure whether a row has a match.
    joined = p.Join(join.kind, left.plan, rows, conjunction(early + late))
    return _Postponed(joined, left.terms, left.defined | defined)


def postpone_into_test(plan: p.Plan, test: e.Expr) -> tuple[p.Plan, e.Expr]:
    """Return more rows than those of `plan`, and a stricter `test` that the same ones pass."""
    rows, terms, defined = _postpone(plan, in_order=False)
    early, late = _staged(substitute(test, defined))
    return rows, e.And(BOOL, (*early, *terms, *late))


def _staged(condition: e.Expr) -> tuple[Terms, Terms]:
    """Return the terms that pair rows without failing, and those that the pairs must then pass."""
    safe, fallible = split(conjuncts(condition), cannot_raise)
    return safe + [Lenient(BOOL, term) for term in fallible if not is_volatile(term)], fallible


def _null_when_padded(rows: p.Plan, defined: dict[int, e.Expr]) -> tuple[p.Plan, dict[int, e.Expr]]:
    matched = e.ColumnRef.new(BOOL, "matched")
    marked = p.Project(rows, (*rows.columns, matched), (*rows.columns, _TRUE))
    return marked, {
        id: e.Case(value.type, (matched,), (value,), e.Const(value.type, None))
        for id, value in defined.items()
    }


def _without_fallible_lookup(join: p.Join) -> p.Join:
    """Hash instead of looking up a key that can fail, which leaves nothing to look for."""
    scan, terms = join.right, conjuncts(join.condition)
    if isinstance(join.right, p.Filter):
        scan, terms = join.right.source, conjuncts(join.right.condition) + terms
    if not isinstance(scan, IndexScan) or not scan.equal_keys or cannot_raise(scan.condition):
        return join
    whole = p.Scan(scan.outputs, scan.table, scan.column_ids, scan.alias)
    return replace(join, right=whole, condition=conjunction(conjuncts(scan.condition) + terms))


def _fallible(terms: Terms) -> Terms:
    return [term for term in terms if not cannot_raise(term)]
