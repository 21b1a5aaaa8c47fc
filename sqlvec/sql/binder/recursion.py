"""What is particular to a recursive query: the limits on its step, and SEARCH and CYCLE."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.builders import FALSE, TRUE, make_array, row_fields
from sqlvec.sql.binder.coercion import check_comparable, unify
from sqlvec.sql.binder.containers import anonymous_row
from sqlvec.sql.binder.dispatch import bind_expression
from sqlvec.sql.binder.overloads import call_function, call_operator
from sqlvec.sql.binder.predicates import quantify
from sqlvec.sql.binder.results import project
from sqlvec.sql.binder.scope import Query, Scope
from sqlvec.sql.tree import children
from sqlvec.types.integers import INT8

Values = Sequence[e.Expr]


@dataclass(frozen=True, slots=True)
class Tracked:
    """A column that SEARCH or CYCLE adds."""

    name: str
    first: Callable[[Values], e.Expr]  # from a row of the seed
    following: Callable[[Values, dict[str, e.Expr]], e.Expr]  # from a new row, and these before it
    stop_at: e.Expr | None = None  # a row with this value is not followed


def tracked_columns(node: s.CommonTable, seed: Query, scope: Scope) -> list[Tracked]:
    tracked = []
    if search := node.search:
        key = _key(search.columns, seed, "search")
        tracked.append((_trail if search.depth_first else _depth)(search.into, key))
    if cycle := node.cycle:
        key = _key(cycle.columns, seed, "cycle")
        tracked += [_mark(cycle, key, scope), _trail(cycle.path, key)]
    names = [*seed.names]
    for column in tracked:
        if column.name in names:
            raise errors.SqlSyntaxError(
                f'column name "{column.name}" already used in WITH query column list'
            )
        names.append(column.name)
    return tracked


def _key(names: Sequence[str], seed: Query, clause: str) -> Callable[[Values], Values]:
    if missing := [name for name in names if name not in seed.names]:
        raise errors.SqlSyntaxError(f'{clause} column "{missing[0]}" not in WITH query column list')
    if len(set(names)) < len(names):
        raise errors.DuplicateColumn(f"{clause} column specified more than once")
    positions = [seed.names.index(name) for name in names]
    for position in positions:
        check_comparable(seed.plan.columns[position].type)
    return lambda row: [row[position] for position in positions]


def _trail(name: str, key: Callable[[Values], Values]) -> Tracked:
    """Return the keys of every row on the way to this one."""

    def first(row: Values) -> e.Expr:
        record = anonymous_row(key(row))
        return make_array(record.type, [record])

    return Tracked(
        name, first, lambda row, last: call_function("array_cat", last[name], first(row))
    )


def _depth(name: str, key: Callable[[Values], Values]) -> Tracked:
    def following(row: Values, last: dict[str, e.Expr]) -> e.Expr:
        depth = call_operator("+", row_fields(last[name])[0].value, e.Const(INT8, 1))
        return anonymous_row([depth, *key(row)])

    return Tracked(name, lambda row: anonymous_row([e.Const(INT8, 0), *key(row)]), following)


def _mark(cycle: s.Cycle, key: Callable[[Values], Values], scope: Scope) -> Tracked:
    marks: Values = (TRUE, FALSE)
    if cycle.marked and cycle.unmarked:
        marks = [bind_expression(cycle.marked, scope), bind_expression(cycle.unmarked, scope)]
    type, (marked, unmarked) = unify(marks, "CYCLE")

    def following(row: Values, last: dict[str, e.Expr]) -> e.Expr:
        seen = quantify("=", anonymous_row(key(row)), last[cycle.path], every=False)
        return e.Case(type, (seen,), (marked,), unmarked)

    return Tracked(cycle.mark, lambda row: unmarked, following, marked)


def track_seed(seed: p.Plan, tracked: Sequence[Tracked]) -> p.Plan:
    if not tracked:
        return seed
    values = [*seed.columns, *(column.first(seed.columns) for column in tracked)]
    return project(seed, values, [c.name for c in seed.columns] + [t.name for t in tracked])


def track_step(step: p.Plan, tracked: Sequence[Tracked], last_round: p.Columns) -> p.Plan:
    """Add the tracked columns to a recursion's step.

    `last_round` is the columns by which `step` reads the rows before.
    """
    if not tracked:
        return step
    before = last_round[-len(tracked) :]
    if not (isinstance(step, p.Project) and set(before) <= set(step.source.columns)):
        raise errors.FeatureNotSupported(
            "with a SEARCH or CYCLE clause, the recursive reference must be at the top level "
            "of its right-hand SELECT"
        )
    names = [column.name for column in step.outputs] + [column.name for column in tracked]
    last: dict[str, e.Expr] = {t.name: column for t, column in zip(tracked, before, strict=True)}
    source = step.source
    for column in tracked:
        if column.stop_at:
            source = p.Filter(source, call_operator("<>", last[column.name], column.stop_at))
    rows = p.Project(source, (*step.outputs, *before), (*step.expressions, *before))
    added = [column.following(step.outputs, last) for column in tracked]
    return project(rows, [*step.outputs, *added], names)


def misplaced(name: str, where: str) -> errors.Error:
    return errors.InvalidRecursion(f'recursive reference to query "{name}" must not appear {where}')


def check_step(node: e.Expr | p.Plan, cte: int, name: str) -> bool:
    """Refuse a step whose result would depend on how rows fall into rounds; say if it recurses."""
    if isinstance(node, p.CteScan):
        return node.cte == cte
    reading = [child for child in children(node) if check_step(child, cte, name)]
    if not reading:
        return False
    match node:
        case e.Subquery():
            raise misplaced(name, "within a subquery")
        case p.Aggregate() if node.calls:
            raise errors.InvalidRecursion(
                "aggregate functions are not allowed in a recursive query's recursive term"
            )
        case p.Join(kind=p.JoinKind.FULL):
            raise misplaced(name, "within an outer join")
        case p.Join(kind=p.JoinKind.LEFT) if reading[0] is node.right:
            raise misplaced(name, "within an outer join")
        case p.SetOperation(operation="except") if node.all or reading[0] is node.inputs[1]:
            raise misplaced(name, "within EXCEPT")
        case p.SetOperation(operation="intersect", all=True):
            raise misplaced(name, "within INTERSECT")
    return True
