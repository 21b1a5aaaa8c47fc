"""Take the order of a Sort from a B-tree, so that the Limit above it can stop early.

    SELECT * FROM messages WHERE thread = $1 AND (at, id) < ($2, $3)
    ORDER BY at DESC, id DESC LIMIT 20

Filters and joins keep the order of their first input, so the table may lie beneath some.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from sqlvec.planner.access import Adaptive, OrderedScan, first_input
from sqlvec.planner.access.indexes import Indexed, indexes_of
from sqlvec.planner.access.methods import ACCESS_METHODS, key_range, key_ranges
from sqlvec.planner.access.paths import candidates, certain_index_scan
from sqlvec.planner.analysis import (
    Terms,
    column_ids,
    filtered,
    is_lateral,
    is_volatile,
    transform_plans,
    with_columns,
)
from sqlvec.planner.estimates import HASHED_ROW, SCANNED_ROW, Estimates
from sqlvec.planner.limits import rows_read
from sqlvec.planner.search.costs import filter_costs
from sqlvec.planner.statistics import Statistics, is_local
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.implication import ALWAYS, unwidened
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, walk
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT8

_WALKED_ENTRY = 100.0  # nanoseconds, for leaves that are not all decoded yet
_FETCHED_ROW = 20.0  # to read a sort key of a row that another index has found
_MOST_CHOICES = 8  # of indexes that serve only for some parameters
_MOST_COPIED = 2000  # nodes; copies of copies would double at each level of nesting
_ONE = e.Const(INT8, 1)


class _Descent(NamedTuple):
    """The way from the top of a FROM clause down to one of its tables."""

    scan: p.Scan
    terms: Terms  # of the filter on the table itself
    rebuild: Callable[[p.Plan], p.Plan]  # the clause, with other rows of it as the first input
    is_joined: bool = False


class _Walk(NamedTuple):
    """A B-tree's way to give the first `given` of some sort keys."""

    indexed: Indexed
    proviso: e.Expr
    used: Terms  # those that narrow what is read of it
    undecided: Terms  # those that each row must still be tested for
    fixed: int
    order: tuple[e.SortKey, ...]
    given: int


def read_in_index_order(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Let ORDER BY ... LIMIT, min and max read no more of an index than their result needs."""
    if not is_local(statistics.view):
        return plan  # each shard does this for its own rows

    def rewrite(node: p.Plan) -> p.Plan:
        if isinstance(node, p.Limit):
            return _stopping_early(node, statistics) or node
        if isinstance(node, p.Aggregate) and node.calls and not node.keys:
            return _extremes(node, statistics) or node
        return node

    return transform_plans(plan, rewrite)


def _extremes(aggregate: p.Aggregate, statistics: Statistics) -> p.Plan | None:
    """Turn `min(a)` into `(SELECT a WHERE a IS NOT NULL ORDER BY a LIMIT 1)`, and so each call."""
    rows = aggregate.source
    if not isinstance(rows.source if isinstance(rows, p.Filter) else rows, p.Scan):
        return None
    subqueries = []
    for call in aggregate.calls:
        if call.function.name not in ("min", "max") or call.filter:
            return None
        (value,), is_max = call.arguments, call.function.name == "max"
        present = filtered(rows, [e.Not(BOOL, e.IsNull(BOOL, value))])
        first = p.Limit(p.Sort(present, (e.SortKey(value, is_max, is_max),)), _ONE)
        if not (found := _stopping_early(first, statistics)):
            return None
        shown = p.Project(found, (e.ColumnRef.new(call.type, call.function.name),), (value,))
        subqueries.append(e.Subquery(call.type, e.SubqueryKind.SCALAR, shown))
    return p.Project(p.Values((), ((),)), aggregate.outputs, tuple(subqueries))


def _stopping_early(limit: p.Limit, statistics: Statistics) -> p.Plan | None:
    sort = limit.source
    if not isinstance(sort, p.Sort) or limit.count is None or is_volatile(limit):
        return None
    if isinstance(limit.count, e.Const) and limit.count.value is None:
        return None
    keys = sort.keys
    ids = free_columns(keys[0].expression) & column_ids(sort) if keys else None
    if not ids or not (descent := _descend(sort.source, ids)) or not descent.scan.table.indexes:
        return None
    scan, terms, row = descent.scan, descent.terms, column_ids(descent.scan)
    uses = [*terms, *(key.expression for key in keys)]
    indexes = list(indexes_of(scan, statistics.names, ACCESS_METHODS, uses))
    walks = _worth_trying(list(_walks(descent, indexes, keys)))
    others = candidates(indexes, terms, row) if walks else []
    if not walks or any(other.is_one_row for other in others):
        return None
    if next(islice(walk(sort), _MOST_COPIED, None), None):
        return None
    spare = 1.0
    if descent.is_joined:
        estimates = Estimates(sort, statistics)
        spare = max(statistics.rows(scan.table) / estimates.rows(sort), 1.0)
    plan: p.Plan = limit
    for found in reversed(walks):
        ordered = _ordered(limit, keys, descent, found, spare)
        used = frozenset(map(id, found.used))
        is_whole = not found.undecided and found.given == len(keys)
        # Without it, a Sort would read every one of the same entries.
        is_narrowest = bool(others) and all(other.used <= used for other in others)
        is_safe = (is_whole or is_narrowest) and not descent.is_joined
        is_sure = is_safe and found.proviso is ALWAYS
        plan = ordered if is_sure else Adaptive(ordered, plan, found.proviso)
    return plan


def _descend(plan: p.Plan, ids: frozenset[int]) -> _Descent | None:
    """Find the table that has the columns `ids`, if it can be the first input of `plan`."""
    if not ids <= column_ids(plan):
        return None
    match plan:
        case p.Scan():
            return _Descent(plan, [], lambda rows: rows)
        case p.Filter(source=p.Scan() as scan):
            return _Descent(scan, conjuncts(plan.condition), lambda rows: rows)
        case p.Filter() | p.Project():
            below, over = plan.source, partial(_with_source, plan)
        case p.Join() if plan.kind is not p.JoinKind.FULL and ids <= column_ids(plan.left):
            below, over = plan.left, partial(_with_left, plan)
        case p.Join(kind=p.JoinKind.INNER) if not is_lateral(plan):
            below, over = plan.right, partial(_with_left, replace(plan, right=plan.left))
        case _:
            return None
    if (descent := _descend(below, ids)) is None:
        return None
    return descent._replace(rebuild=lambda rows: over(descent.rebuild(rows)), is_joined=True)


def _with_source(plan: p.Pipe, source: p.Plan) -> p.Plan:
    return replace(plan, source=source)


def _with_left(join: p.Join, left: p.Plan) -> p.Plan:
    return replace(join, left=left)


def _walks(
    descent: _Descent, indexes: list[Indexed], keys: tuple[e.SortKey, ...]
) -> Iterator[_Walk]:
    table, terms, row = descent.scan.table, descent.terms, column_ids(descent.scan)
    for indexed in indexes:
        index = indexed.index
        if not ACCESS_METHODS[index.method].gives_order:
            continue
        equal = key_range(index, indexed.keys, terms, row)[0].equal
        fixed = len(list(takewhile(lambda test: not test.many, equal)))
        settled = indexed.keys[:fixed]
        places = [i for i, key in enumerate(keys) if unwidened(key.expression) not in settled]
        wanted = [keys[i] for i in places]
        columns = [table.column(key.column) for key in index.keys[fixed:]]
        order = []
        for key, indexed_key, column in zip(wanted, indexed.keys[fixed:], columns, strict=False):
            if unwidened(key.expression) != indexed_key:
                break
            order.append(replace(key, nulls_first=key.descending) if column.not_null else key)
        if not order or not (proviso := indexed.serves(terms)):
            continue
        given = len(keys) if len(order) == len(wanted) else places[len(order)]
        is_unique = index.unique and all(table.column(k.column).not_null for k in index.keys)
        if is_unique and len(order) == len(columns) and not descent.is_joined:
            given = len(keys)  # no two rows tie, so later keys decide nothing
        ranges = key_ranges(index, indexed.keys, terms, row)
        undecided = [t for t in terms if t not in ranges.decided and not indexed.guarantees(t)]
        yield _Walk(indexed, proviso, ranges.used, undecided, fixed, tuple(order), given)


def _worth_trying(walks: list[_Walk]) -> list[_Walk]:
    """Return the best walk that always serves, after the better ones that serve in some runs."""

    def merit(found: _Walk) -> tuple[int, ...]:
        is_partial = found.indexed.predicate is not None
        return found.fixed, len(found.used), is_partial, found.given, found.proviso is ALWAYS

    walks = sorted(walks, key=merit, reverse=True)
    certain = next((i for i, found in enumerate(walks) if found.proviso is ALWAYS), len(walks))
    return walks[:certain][:_MOST_CHOICES] + walks[certain : certain + 1]


def _ordered(
    limit: p.Limit, keys: tuple[e.SortKey, ...], descent: _Descent, found: _Walk, spare: float
) -> p.Plan:
    assert limit.count is not None
    scan, wanted = descent.scan, rows_read(limit.count, limit.offset)
    source = OrderedScan(
        *(scan.outputs, scan.table, scan.column_ids, scan.alias),
        *(found.indexed.index, found.indexed.keys),
        condition=conjunction([term for term in descent.terms if term in found.used]),
        fixed=found.fixed,
        order=found.order,
        wanted=wanted if found.given == len(keys) else rows_read(wanted, _ONE),
        spare=spare,
    )
    rows = descent.rebuild(filtered(source, found.undecided))
    if found.given < len(keys):  # the later keys decide among the rows that tie in these
        rows = p.Sort(p.Limit(rows, wanted, ties=keys[: found.given]), keys)
    return with_columns(replace(limit, source=rows), limit.columns)


def weigh_ordered_scans(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Say how far each `Adaptive` may read its index, now that its joins are in order.

    One whose joins are not expected to gain by the index's order becomes the plan that sorts.
    """

    def weigh(node: p.Plan) -> p.Plan:
        if not isinstance(node, Adaptive):
            return node
        if not isinstance(scan := first_input(node.ordered), OrderedScan):
            return node.otherwise  # the joins need another input first
        steps = list(_steps(node.ordered))
        conditions = [step.condition for step in steps if isinstance(step, p.Filter)]
        costs = [filter_costs(condition, column_ids(scan)) for condition in conditions]
        tested = sum(cost.tested_row for cost in costs)
        if joins := [step for step in steps if isinstance(step, p.Join)]:
            estimates = Estimates(plan, statistics)
            if estimates.cost(node.ordered) >= (whole := estimates.cost(node.otherwise)):
                return node.otherwise
            tested += sum(
                estimates.lateral_cost(j.right) if is_lateral(j) else HASHED_ROW for j in joins
            )
            sorted_row = whole / max(statistics.rows(scan.table), 1)
        elif _is_indexed(node.otherwise, statistics):
            sorted_row = _FETCHED_ROW + tested
        else:
            sorted_row = SCANNED_ROW + sum(cost.scanned_row for cost in costs)
        return replace(node, share=sorted_row / (_WALKED_ENTRY + tested))

    return transform_plans(plan, weigh)


def _steps(plan: p.Plan) -> Iterator[p.Plan]:
    """Yield the nodes that the rows of a plan's first input go through, from the top."""
    while isinstance(plan, p.Pipe | p.Join):
        yield plan
        plan = plan.source if isinstance(plan, p.Pipe) else plan.left


def _is_indexed(plan: p.Plan, statistics: Statistics) -> bool:
    *_, last = plan, *_steps(plan)
    if isinstance(last, p.Filter) and isinstance(last.source, p.Scan):
        return bool(certain_index_scan(last.source, conjuncts(last.condition), statistics))
    return False
