"""Follow a LIMIT, or a bound on a row's rank, down to the rows that are ordered by distance.

    SELECT doc, min(e <=> $1) AS d FROM chunks GROUP BY doc ORDER BY d LIMIT 10

The nodes on the way stay as they are. Each is one whose first results come out the same if it
sees only the nearest rows, so a `Search` can go beneath it and hold the others back.
"""

from dataclasses import replace
from functools import cache
from operator import is_

from sqlvec.planner.analysis import (
    RANKINGS,
    column_ids,
    definitions,
    equality,
    is_volatile,
    transform_plans,
    with_columns,
)
from sqlvec.planner.estimates import Estimates
from sqlvec.planner.search import Search
from sqlvec.planner.search.key_joins import join_nearest_rows
from sqlvec.planner.search.orders import Order, cutoff_of, simplified
from sqlvec.planner.search.tables import Context, Demand, search_in
from sqlvec.planner.statistics import Statistics, is_local
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import conjuncts, free_columns, substitute

_INTEGERS = ("int2", "int4", "int8")


def recognise_searches(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Put a `Search` wherever only the rows nearest to some vector can reach the result."""
    context = Context(statistics, cache(lambda: Estimates(plan, statistics)))

    def recognise(node: p.Plan) -> p.Plan:
        if not isinstance(node, p.Limit | p.Filter):
            return node
        demand = _of_limit(node) if isinstance(node, p.Limit) else _rank_demand(node)
        source = demand and _push_demand(demand, node.source, context)
        if not source:
            return node
        return _absorb_sort(replace(node, source=source), is_local(statistics.view))

    return transform_plans(plan, recognise)


def _of_limit(limit: p.Limit) -> Demand | None:
    if limit.count is None or any(map(is_volatile, filter(None, (limit.count, limit.offset)))):
        return None
    return Demand(limit.count, limit.offset, ties=bool(limit.ties))


def _rank_demand(node: p.Filter) -> Demand | None:
    """Return the demand made by `WHERE rank <= 20`, or `= 1`, just above the window."""
    window = node.source
    if not isinstance(window, p.Window) or is_volatile(node.condition):
        return None
    calls: dict[e.Expr, e.AggregateCall] = dict(zip(window.outputs, window.calls, strict=True))
    row = column_ids(window)
    for term in conjuncts(node.condition):
        if cutoff := cutoff_of(term, row):
            order, last = cutoff
        elif (sides := equality(term)) and row.isdisjoint(free_columns(sides[1])):
            order, last = Order(sides[0], True), sides[1]
        else:
            continue
        if order.expression in calls and order.rising and last.type.name in _INTEGERS:
            return Demand(last, None, ties=calls[order.expression].function.name != "row_number")
    return None


def _absorb_sort(node: p.Plan, is_local: bool) -> p.Plan:
    """Let a search, which finds the rows of its table in order, take over the Sort and Limit."""
    match node:
        case p.Limit(source=p.Sort(source=Search() as search, keys=keys)):
            if not search.index or search.keys or search.ties or search.groups:
                return node
            if search.nearby is None and (is_local or search.bound is None):
                return replace(search, keys=keys)
            if is_local and (joined := join_nearest_rows(search, keys)):
                return with_columns(replace(node, source=p.Sort(joined, keys)), node.columns)
    return node


def _push_demand(demand: Demand, plan: p.Plan, context: Context) -> p.Plan | None:
    """Return `plan` with a `Search` somewhere in it, if it can have one."""
    below: Demand | None
    match plan:
        case p.Project():
            is_barred = demand.orders and any(map(is_volatile, plan.expressions))
            below = None if is_barred else _in_terms_of(demand, definitions(plan))
        case p.Sort():
            below = demand if demand.orders else demand.also_by(plan.keys[0]) if plan.keys else None
        case p.Window():
            below = _through_window(demand, plan)
        case p.Aggregate():
            below = _through_aggregate(demand, plan)
        case p.Distinct():
            below = _through_distinct(demand, plan)
        case p.Filter(source=p.Aggregate() | p.Window()):
            below = _through_cutoffs(demand, plan)
        case p.With():
            below = demand
        case p.SetOperation(operation="union", all=True) if demand.orders:
            return _in_each_branch(demand, plan, context)
        case _:
            return search_in(plan, demand, context) if demand.orders else None
    source = _push_demand(below, plan.source, context) if below else None
    return source and replace(plan, source=source)


def _in_terms_of(demand: Demand, defined: dict[int, e.Expr]) -> Demand:
    orders = tuple(Order(substitute(x, defined), rising) for x, rising in demand.orders)
    groups = tuple(substitute(key, defined) for key in demand.groups)
    return replace(demand, orders=orders, groups=groups)


def _in_each_branch(demand: Demand, union: p.SetOperation, context: Context) -> p.Plan | None:
    """Search each branch of a union. The nearest rows of all are among the nearest of each."""
    ids, branches = [column.id for column in union.outputs], []
    for branch in union.inputs:
        own = _in_terms_of(demand, dict(zip(ids, branch.columns, strict=True)))
        branches.append(_push_demand(own, branch, context) or branch)
    is_same = all(map(is_, branches, union.inputs))
    return None if is_same else replace(union, inputs=tuple(branches))


def _through_window(demand: Demand, window: p.Window) -> Demand | None:
    """Carry a demand below a window. A rank depends only on the rows before it."""
    if demand.groups:
        return None
    ranks = all(call.function.name in RANKINGS for call in window.calls)
    if window.partition or not window.order or not ranks:
        return replace(demand, obstacle="a window needs every row") if demand.orders else None
    by_rank = [Order(output, True) for output in window.outputs]
    orders = tuple(order for order in demand.orders if order not in by_rank)
    return replace(demand, orders=orders).also_by(window.order[0])


def _through_aggregate(demand: Demand, aggregate: p.Aggregate) -> Demand | None:
    """Carry a demand below a GROUP BY.

    The least distance in a group is that of the first of its rows to be found.
    """
    if not aggregate.keys or not demand.orders or demand.groups:
        return None
    extremes: dict[Order, e.SortKey] = {}
    for output, call in zip(aggregate.outputs[len(aggregate.keys) :], aggregate.calls, strict=True):
        name = call.function.name
        if name not in ("min", "max", "any_value") or call.filter or is_volatile(call):
            demand = replace(demand, obstacle=f"{name}() needs every row of a group")
        elif name != "any_value":
            extremes[Order(output, name == "min")] = e.SortKey(call.arguments[0], name == "max")
    is_by_extreme = all(simplified(order) in extremes for order in demand.orders)
    if not is_by_extreme or any(map(is_volatile, aggregate.keys)):
        return None
    return replace(demand, orders=(), groups=aggregate.keys).also_by(*extremes.values())


def _through_distinct(demand: Demand, distinct: p.Distinct) -> Demand | None:
    """Carry a demand below a DISTINCT.

    A group's first row is its nearest, if its rows are sorted so or are all as near.
    """
    if demand.groups or any(map(is_volatile, distinct.keys)):
        return None
    demand = replace(demand, groups=distinct.keys)
    keys = distinct.source.keys if isinstance(distinct.source, p.Sort) else ()
    if not demand.orders:  # DISTINCT ON gives its groups in the order of the Sort beneath
        return replace(demand, ties=demand.ties or len(keys) > 1) if keys else None
    if all(order.expression in distinct.keys for order in demand.orders):
        return demand
    within = next((key for key in keys if key.expression not in distinct.keys), None)
    return demand.also_by(within) if within else None


def _through_cutoffs(demand: Demand, node: p.Filter) -> Demand | None:
    """Carry a demand below a filter.

    `HAVING min(distance) < 0.3` drops only groups that come after all those it keeps.
    """
    cutoffs = [cutoff_of(term, column_ids(node)) for term in conjuncts(node.condition)]
    if not demand.orders or not all(cutoffs):
        return None
    return replace(demand, orders=(*demand.orders, *(found[0] for found in cutoffs if found)))
