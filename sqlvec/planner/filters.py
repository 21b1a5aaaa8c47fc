"""Moves filters as near to the tables as they can go."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    definitions,
    equality,
    filtered,
    has_subquery,
    is_volatile,
    map_plans,
    operation,
    split,
    with_columns,
)
from sqlvec.planner.projections import can_inline
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.plan import JoinKind
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, substitute


def simplify_outer_joins(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Stop padding with NULLs where a condition further up would discard the padded rows.

    `a LEFT JOIN b ON ... WHERE b.x > 0` is an inner join, which can be reordered.
    """
    return _simplify(plan, frozenset())


def _simplify(node: p.Plan, needed: frozenset[int]) -> p.Plan:
    """Simplify the outer joins under `node`.

    `needed` are columns without which no row of `node` counts.
    """
    if isinstance(node, p.Join):
        return _simplify_join(node, needed)
    source = node.source if isinstance(node, p.Filter | p.Project | p.Sort) else None
    if isinstance(node, p.Filter):
        needed |= _rejected_nulls(node.condition)
    elif isinstance(node, p.Project):
        pairs = zip(node.outputs, node.expressions, strict=True)
        needed = frozenset(id for out, x in pairs if out.id in needed for id in _null_with(x))
    return map_plans(node, lambda c: _simplify(c, needed if c is source else frozenset()))


def _simplify_join(join: p.Join, needed: frozenset[int]) -> p.Plan:
    columns = join.columns
    left_needed = not needed.isdisjoint(column_ids(join.left))
    right_needed = not needed.isdisjoint(column_ids(join.right))
    if right_needed and (
        join.kind is JoinKind.LEFT or (join.kind is JoinKind.FULL and left_needed)
    ):
        join = replace(join, kind=JoinKind.INNER)
    elif join.kind is JoinKind.FULL and left_needed:
        join = replace(join, kind=JoinKind.LEFT)
    elif join.kind is JoinKind.FULL and right_needed:
        join = p.Join(JoinKind.LEFT, join.right, join.left, join.condition)

    own = frozenset() if join.condition is None else _rejected_nulls(join.condition)
    on_left, on_right = {
        JoinKind.INNER: (needed | own, needed | own),
        JoinKind.SEMI: (needed | own, own),
        JoinKind.LEFT: (needed, own),
        JoinKind.ANTI: (needed, own),
        JoinKind.FULL: (frozenset[int](), frozenset[int]()),
    }[join.kind]
    sides = {id(join.left): on_left, id(join.right): on_right}
    simplified = map_plans(join, lambda c: _simplify(c, sides.get(id(c), frozenset())))
    return with_columns(simplified, columns)


def _rejected_nulls(condition: e.Expr) -> frozenset[int]:
    """Return the columns that keep `condition` from being true by being NULL."""
    match condition:
        case e.And(operands=operands):
            return frozenset[int]().union(*map(_rejected_nulls, operands))
        case e.Or(operands=operands):
            return frozenset.intersection(*map(_rejected_nulls, operands))
        case e.Not(operand=e.IsNull(operand=operand)):
            return _null_with(operand)
        case e.Quantified(operator=operator, operand=operand, every=False) if operator.strict:
            return _null_with(operand)
    return _null_with(condition)


def _null_with(expression: e.Expr) -> frozenset[int]:
    """Return the columns that make `expression` NULL by being NULL."""
    match expression:
        case e.ColumnRef(id=id):
            return frozenset({id})
        case e.Cast(operand=operand) | e.Not(operand=operand):
            return _null_with(operand)
        case e.Call(function=function, arguments=arguments) if function.strict:
            return frozenset[int]().union(*map(_null_with, arguments))
    return frozenset()


def push_filters(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Test each term of a condition on the earliest rows that have its columns.

    A volatile term stays where it was written, so that it is called as often.
    """
    return push(plan, [])


def push(plan: p.Plan, terms: Terms) -> p.Plan:
    """Return the rows of `plan` that satisfy `terms`, none of which is volatile."""
    match plan:
        case p.Filter(source=source, condition=condition):
            volatile, movable = split(_terms_of(condition), is_volatile)
            if volatile:
                return filtered(push(source, movable), volatile + terms)
            return push(source, list(dict.fromkeys(movable + terms)) if terms else movable)
        case p.Join():
            return _push_into_join(plan, terms)
        case p.SetOperation(operation="union" | "intersect"):
            above, below = split(terms, has_subquery)
            ids = [column.id for column in plan.outputs]
            branches = [
                push(branch, _renamed(below, dict(zip(ids, branch.columns, strict=True))))
                for branch in plan.inputs
            ]
            return filtered(replace(plan, inputs=tuple(branches)), above)
        case p.Pipe(source=source):
            passed = passed_through(plan, terms) if terms else {}
            closed = column_ids(plan) - passed.keys()
            below, above = split(terms, lambda t: bool(passed) and not free_columns(t) & closed)
            pushed = push(source, _renamed(below, passed))
            rebuilt = map_plans(plan, lambda c: pushed if c is source else _push_own(c))
            return filtered(rebuilt, above)
    return filtered(map_plans(plan, _push_own), terms)


def _push_own(plan: p.Plan) -> p.Plan:
    return push(plan, [])


def _terms_of(condition: e.Expr | None) -> Terms:
    """Return a condition's terms, less those that are always true.

    The filters of their subqueries are pushed.
    """
    return [map_plans(term, _push_own) for term in conjuncts(condition) if not _is_true(term)]


def passed_through(plan: p.Pipe, terms: Terms) -> dict[int, e.Expr]:
    """Return the columns on which a filter may come before `plan`, as its source has them."""
    keys: Iterable[e.Expr] = ()
    match plan:
        case p.Project() if can_inline(plan, terms):
            return {column.id: column for column in plan.outputs} | definitions(plan)
        case p.Aggregate() if not any(map(is_volatile, (*plan.keys, *plan.calls))):
            pairs = zip(plan.outputs, plan.keys, strict=False)
            return {output.id: key for output, key in pairs if not has_subquery(key)}
        case p.Project():
            keys = [x for out, x in zip(plan.outputs, plan.expressions, strict=True) if out == x]
        case p.Sort() | p.With() | p.Unnest():
            keys = plan.source.columns
        case p.Distinct():
            keys = plan.keys
        case p.Window():
            keys = plan.partition
    return {key.id: key for key in keys if isinstance(key, e.ColumnRef)}


def _push_into_join(join: p.Join, terms: Terms) -> p.Plan:
    kind, left_ids, right_ids = join.kind, column_ids(join.left), column_ids(join.right)
    volatile, own = split(_terms_of(join.condition), is_volatile)
    to_left: Terms = []
    to_right: Terms = []
    if kind is JoinKind.INNER:
        own, terms = own + terms, []
    if kind is not JoinKind.FULL:
        to_left, terms = split(terms, lambda term: not free_columns(term) & right_ids)
        if kind in (JoinKind.INNER, JoinKind.SEMI):
            also, own = split(own, lambda term: not free_columns(term) & right_ids)
            to_left += also
        to_right, own = split(own, lambda term: not free_columns(term) & left_ids)
        on_left, on_right = [*_facts(join.left), *to_left], [*_facts(join.right), *to_right]
        to_right += _derived_equalities(own, on_left, left_ids, on_right, right_ids)
        if kind in (JoinKind.INNER, JoinKind.SEMI):
            to_left += _derived_equalities(own, on_right, right_ids, on_left, left_ids)
    left, right = push(join.left, to_left), push(join.right, to_right)
    return filtered(p.Join(kind, left, right, conjunction(own + volatile)), terms)


def _facts(plan: p.Plan) -> Iterator[e.Expr]:
    """Yield the terms that hold for every row of `plan`."""
    if isinstance(plan, p.Filter):
        yield from conjuncts(plan.condition)
        yield from _facts(plan.source)
    elif isinstance(plan, p.Join) and plan.kind is not JoinKind.FULL:
        yield from _facts(plan.left)
        if plan.kind is JoinKind.INNER:
            yield from _facts(plan.right)


def _derived_equalities(
    condition: Terms, known: Terms, ids: frozenset[int], there: Terms, ids_there: frozenset[int]
) -> Terms:
    """Derive `b = 5` from `a = 5` among the `known` terms and `a = b` in `condition`."""
    constants = {
        column: value
        for sides in filter(None, map(equality, known))
        for column, value in (sides, sides[::-1])
        if isinstance(value, e.Const | e.Param)
    }
    carried: Terms = []
    for term in condition if constants else ():
        sides = equality(term) or ()
        for here, other in zip(sides, sides[::-1], strict=True):
            used = free_columns(other)
            if here in constants and used & ids_there and not used & ids:
                carried += conjuncts(operation(other, "=", constants[here]))
    return [term for term in dict.fromkeys(carried) if term not in there]


def _renamed(terms: Terms, columns: dict[int, e.Expr]) -> Terms:
    return [substitute(term, columns) for term in terms]


def _is_true(term: e.Expr) -> bool:
    return isinstance(term, e.Const) and bool(term.value)
