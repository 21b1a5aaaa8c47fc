"""Questions that several rewrites ask of expressions and plans."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.memo import per_node
from sqlvec.sql.tree import (
    Node,
    children,
    conjunction,
    conjuncts,
    free_columns,
    map_children,
    substitute,
    volatility,
)
from sqlvec.types.registry import FUNCTIONS, Volatility
from sqlvec.types.text import TEXT

N = TypeVar("N", bound=Node)
Terms = list[e.Expr]  # conditions that must all hold

COMPARISONS = frozenset({"=", "<>", "<", "<=", ">", ">="})
RANKINGS = frozenset({"row_number", "rank", "dense_rank"})

_NEVER_RAISE = COMPARISONS | {"$distinct"}
_WIDENING_CASTS = frozenset(
    {
        ("int2", "int4"),
        ("int2", "int8"),
        ("int4", "int8"),
        ("float4", "float8"),
        ("varchar", "text"),
        ("name", "text"),
        *(
            (integer, wide)
            for integer in ("int2", "int4", "int8")
            for wide in ("numeric", "float8")
        ),
    }
)


@per_node
def column_ids(plan: p.Plan) -> frozenset[int]:
    return frozenset([column.id for column in plan.columns])


def is_volatile(node: Node) -> bool:
    return volatility(node) >= Volatility.VOLATILE


def is_fixed(expression: e.Expr, row: frozenset[int]) -> bool:
    """Return whether the expression has one value for all the rows that have the columns `row`."""
    return row.isdisjoint(free_columns(expression)) and not is_volatile(expression)


@per_node
def has_subquery(node: Node) -> bool:
    return isinstance(node, e.Subquery) or any(map(has_subquery, children(node)))


def is_widening(cast: e.Cast) -> bool:
    pair = (cast.operand.type.name, cast.type.name)
    return pair in _WIDENING_CASTS and not cast.type.modifier


def cannot_raise(expression: e.Expr) -> bool:
    """Return whether no row can make it fail or have an effect. When in doubt, it can."""
    match expression:
        case e.Const() | e.Param() | e.ColumnRef():
            return True
        case e.Cast() if not is_widening(expression):
            return False
        case e.Call(function=function) | e.Quantified(operator=function):
            if function.name not in _NEVER_RAISE and function.name != "$array":
                return False
        case e.Subquery() | e.AggregateCall():
            return False
    return all(isinstance(child, e.Expr) and cannot_raise(child) for child in children(expression))


def equality(term: e.Expr) -> tuple[e.Expr, e.Expr] | None:
    """Return the two sides of `a = b`."""
    if isinstance(term, e.Call) and term.function.name == "=" and len(term.arguments) == 2:
        return term.arguments[0], term.arguments[1]
    return None


def operation(one: e.Expr, symbol: str, other: e.Expr) -> e.Expr | None:
    """Return `one symbol other`, if there is such an operator that needs no cast."""
    oids = [(TEXT if x.type.name == "varchar" else x.type).oid for x in (one, other)]
    found = (f for f in FUNCTIONS[symbol] if [type.oid for type in f.parameters] == oids)
    return next((e.Call(function.result, function, (one, other)) for function in found), None)


def join_key(
    term: e.Expr, left: frozenset[int], right: frozenset[int]
) -> tuple[e.Expr, e.Expr] | None:
    """Return the sides over `left` and over `right` of an equality that a hash join can use."""
    if (sides := equality(term)) is None:
        return None
    for one, other in (sides, sides[::-1]):
        ones, others = free_columns(one), free_columns(other)
        if ones & left and others & right and not ones & right and not others & left:
            return one, other
    return None


def split(terms: Terms, test: Callable[[e.Expr], bool]) -> tuple[Terms, Terms]:
    """Return the terms that pass `test`, and the others."""
    passed: Terms = []
    failed: Terms = []
    for term in terms:
        (passed if test(term) else failed).append(term)
    return passed, failed


def filtered(plan: p.Plan, terms: Iterable[e.Expr]) -> p.Plan:
    """Return `plan` under one `Filter`, whose own terms come first."""
    added = list(terms)
    if not added:
        return plan
    if isinstance(plan, p.Filter):
        added, plan = conjuncts(plan.condition) + added, plan.source
    condition = conjunction(added)
    assert condition is not None
    return p.Filter(plan, condition)


def with_columns(plan: p.Plan, columns: p.Columns) -> p.Plan:
    """Return `plan` with just `columns`, in that order."""
    return plan if plan.columns == columns else p.Project(plan, columns, columns)


def definitions(project: p.Project) -> dict[int, e.Expr]:
    """Return the expression behind each output that is not simply passed on."""
    pairs = zip(project.outputs, project.expressions, strict=True)
    return {output.id: expression for output, expression in pairs if output != expression}


def inputs(plan: p.Plan) -> Iterator[p.Plan]:
    return (child for child in children(plan) if isinstance(child, p.Plan))


def expressions(plan: p.Plan) -> Iterator[e.Expr]:
    """Yield the expressions of the node itself, not of its inputs."""
    return (child for child in children(plan) if isinstance(child, e.Expr))


def map_expressions(plan: p.Plan, change: Callable[[e.Expr], e.Expr]) -> p.Plan:
    return map_children(plan, lambda child: change(child) if isinstance(child, e.Expr) else child)


def map_plans(node: N, change: Callable[[p.Plan], p.Plan]) -> N:
    """Apply `change` to the nearest plans under `node`: its inputs, and its subqueries' plans."""

    def visit(child: Node) -> Node:
        if isinstance(child, p.Plan):
            return change(child)
        # Calling `visit` would make a cycle, which keeps the tables that `change` knows alive.
        return map_plans(child, change) if has_subquery(child) else child

    return map_children(node, visit)


def transform_plans(plan: p.Plan, change: Callable[[p.Plan], p.Plan]) -> p.Plan:
    """Apply `change` to every plan node, those of subqueries too, from the bottom up."""

    def visit(node: p.Plan) -> p.Plan:
        return change(map_plans(node, visit))

    return visit(plan)


def without_row_locks(plan: p.Plan) -> p.Plan:
    """Return a plan that has the same rows where nobody else writes, and locks none."""

    def unlocked(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.LockRows):
            return node
        return (
            node.source.source if node.column and isinstance(node.source, p.Limit) else node.source
        )

    return transform_plans(plan, unlocked)


def substitute_in_node(plan: p.Plan, replacements: dict[int, e.Expr]) -> p.Plan:
    """Replace columns in the expressions of the node itself."""
    if not replacements:
        return plan
    return map_expressions(plan, lambda expression: substitute(expression, replacements))


def is_lateral(join: p.Join) -> bool:
    return not free_columns(join.right).isdisjoint(column_ids(join.left))
