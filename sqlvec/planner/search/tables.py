"""Make the `Search` for a FROM clause: its table and index, its query vector and its bound.

    SELECT c.id FROM chunks c JOIN docs d ON d.id = c.doc WHERE d.owner = $1
    ORDER BY c.e <=> $2 LIMIT 10

Joins are planned twice, over all of the table and over its nearest rows. A run picks one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlvec.planner.access.indexes import indexes_of
from sqlvec.planner.analysis import Terms, column_ids, filtered, is_volatile, with_columns
from sqlvec.planner.estimates import Estimates
from sqlvec.planner.filters import push
from sqlvec.planner.search import Nearest, Placement, Search
from sqlvec.planner.search.orders import Distance, Order, cutoff_of, distance_of
from sqlvec.planner.statistics import Statistics
from sqlvec.schema import SLOT, IndexDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.implication import ALWAYS, unwidened
from sqlvec.sql.plan import JoinKind
from sqlvec.sql.tree import conjunction, conjuncts, free_columns, transform
from sqlvec.types.index_methods import VECTOR_METHODS
from sqlvec.types.integers import INT8
from sqlvec.types.operator_classes import OPERATOR_CLASSES

_FEW_QUERIES = 16
_ROWS_A_SEARCH = 500  # joining and sorting this many costs about as much as one search


class Context(NamedTuple):
    statistics: Statistics
    estimates: Callable[[], Estimates]


@dataclass(frozen=True)
class Demand:
    """What the plan above needs. It is a search if all of `orders` turn out to be one distance."""

    count: e.Expr
    offset: e.Expr | None
    ties: bool
    groups: tuple[e.Expr, ...] = ()
    orders: tuple[Order, ...] = ()
    directions: frozenset[tuple[bool, bool]] = frozenset()  # DESC, and NULLS FIRST
    obstacle: str | None = None  # why every row is needed after all, for EXPLAIN to say

    def also_by(self, *keys: e.SortKey) -> Demand:
        orders = (Order(key.expression, not key.descending) for key in keys)
        directions = self.directions | {(key.descending, key.nulls_first) for key in keys}
        return replace(self, orders=(*self.orders, *orders), directions=directions)

    @property
    def unindexed(self) -> Placement:
        """Where the rows without a distance come.

        NaN is above every number, so it leads under DESC as NULL does.
        """
        if self.directions == {(False, False)}:
            return "last"
        return "mixed" if self.groups or len(self.directions) > 1 else "first"


class _Descent(NamedTuple):
    """The way from the top of a FROM clause down to one of its tables."""

    scan: p.Scan
    terms: Terms  # of the filter on the table itself
    is_padded: bool  # whether an outer join adds rows in which the table's columns are NULL
    # The clause over other rows of the table, passing on one more column, and padded or not.
    rebuild: Callable[[p.Plan, e.ColumnRef, bool], p.Plan]


def search_in(plan: p.Plan, demand: Demand, context: Context) -> p.Plan | None:
    """Return `plan`, or enough of its rows for `demand`, or None if that is not for the nearest."""
    distances = [found for order in demand.orders if (found := distance_of(order))]
    expression, rising = demand.orders[0]
    if not distances and (opposite := distance_of(Order(expression, not rising))):
        distances, demand = [opposite], replace(demand, obstacle="the farthest rows are asked for")
    if not distances or any(is_volatile(distance.call) for distance in distances):
        return None
    if len(distances) < len(demand.orders):
        demand = replace(
            demand, obstacle=demand.obstacle or "rows are also needed in another order"
        )
    row, first = column_ids(plan), distances[0]
    left, right = first.call.arguments
    choices: list[tuple[float, p.Plan]] = []
    for vector, query in ((left, right), (right, left)):
        if row.isdisjoint(wanted := free_columns(query)):
            return _search(plan, vector, distances, demand, context)
        if not (parts := _without_input(plan, wanted & row)):
            continue
        # The nearest pairs are among the nearest rows to each query.
        queries, rest = parts[0], push(parts[1], [])
        search = _search(rest, vector, distances, demand, context)
        if search and search.index and row.isdisjoint(free_columns(queries)):
            searches, pairs = map(context.estimates().rows, (queries, plan))
            if searches <= max(_FEW_QUERIES, pairs / _ROWS_A_SEARCH) and not is_volatile(rest):
                choices.append((searches, p.Join(JoinKind.INNER, queries, search)))
    return with_columns(min(choices, key=lambda c: c[0])[1], plan.columns) if choices else None


def _without_input(plan: p.Plan, ids: frozenset[int]) -> tuple[p.Plan, p.Plan] | None:
    """Return the joined input that has the columns `ids`, and `plan` with that as its outer row."""
    if isinstance(plan, p.Filter) and (parts := _without_input(plan.source, ids)):
        return parts[0], filtered(parts[1], conjuncts(plan.condition))
    if not isinstance(plan, p.Join) or plan.kind is JoinKind.FULL:
        return None
    is_inner = plan.kind is JoinKind.INNER
    if ids <= column_ids(plan.left):
        if parts := _without_input(plan.left, ids):
            return parts[0], replace(plan, left=parts[1])
        return (plan.left, filtered(plan.right, conjuncts(plan.condition))) if is_inner else None
    if ids <= column_ids(plan.right) and is_inner:
        if parts := _without_input(plan.right, ids):
            return parts[0], replace(plan, right=parts[1])
        return plan.right, filtered(plan.left, conjuncts(plan.condition))
    return None


def _search(
    plan: p.Plan, vector: e.Expr, distances: list[Distance], demand: Demand, context: Context
) -> Search | None:
    row, operator = column_ids(plan), distances[0].operator

    def query_in(distance: Distance | None) -> e.Expr | None:
        query = distance.from_vector(vector) if distance and distance.operator == operator else None
        is_fixed = query and row.isdisjoint(free_columns(query)) and not is_volatile(query)
        return query if is_fixed else None

    ids, queries = free_columns(vector) & row, list(map(query_in, distances))
    if not ids or not all(queries) or not (descent := _descend(plan, ids)):
        return None
    scan = descent.scan
    choices, obstacle = _usable_indexes(descent, vector, operator, context.statistics)
    index = choices[0][0] if choices else None
    if index and demand.obstacle:
        index, obstacle = None, demand.obstacle
    if index and descent.is_padded and (demand.unindexed != "last" or not _is_column(vector)):
        index, obstacle = None, "an outer join adds rows that may come first"
    slot, place = e.ColumnRef.new(INT8, "slot"), e.ColumnRef.new(INT8, "place")
    terms, bounds = Terms(), Terms()
    in_sight = ids | free_columns(plan)  # a Project on the way may hide the table's other columns
    for term in descent.terms:
        may_bound = index and not descent.is_padded and free_columns(term) <= in_sight
        cutoff = cutoff_of(term, row) if may_bound else None
        query = cutoff and query_in(distance_of(cutoff[0]))
        (bounds if query else terms).append(term)
        queries.append(query)
    whole = replace(scan, outputs=(*scan.outputs, slot), column_ids=(*scan.column_ids, SLOT))
    own = filtered(whole, terms)
    source, nearby = descent.rebuild(own, slot, True), None
    if source is not own and index:
        nearest = Nearest((*scan.outputs, place), scan.table, scan.column_ids, slot)
        # Copied, because EXPLAIN tells nodes apart by identity.
        nearby = transform(
            descent.rebuild(filtered(nearest, terms), place, False),
            lambda node: replace(node) if isinstance(node, p.Plan) else node,
        )
    layout = {column.id: id for column, id in zip(whole.outputs, whole.column_ids, strict=True)}
    return Search(
        *(nearby, source, plan.columns, scan.table, layout, slot, distances[0].call),
        queries=tuple(dict.fromkeys(filter(None, queries))),
        count=demand.count,
        offset=demand.offset,
        index=index,
        obstacle=obstacle,
        choices=choices if index and choices[0][1] is not ALWAYS else (),
        unindexed=demand.unindexed,
        is_padded=descent.is_padded,
        bound=conjunction(bounds),
        groups=demand.groups,
        ties=demand.ties,
    )


def _is_column(vector: e.Expr) -> bool:
    return _is_column(vector.operand) if isinstance(vector, e.Cast) else type(vector) is e.ColumnRef


def _descend(plan: p.Plan, ids: frozenset[int]) -> _Descent | None:
    """Find the way to the table with the columns `ids`.

    It leads through nodes that treat each of its rows alone.
    """
    if not ids <= column_ids(plan):
        return None
    match plan:
        case p.Scan():
            return _Descent(plan, [], False, lambda rows, *_: rows)
        case p.Filter(source=p.Scan() as scan):
            return _Descent(scan, conjuncts(plan.condition), False, lambda rows, *_: rows)
        case p.Filter() | p.Project() | p.Unnest():
            side, below = "source", plan.source
        case p.Join() if plan.kind is not JoinKind.FULL:
            side, below = (
                ("left", plan.left) if ids <= column_ids(plan.left) else ("right", plan.right)
            )
        case _:
            return None
    if (descent := _descend(below, ids)) is None:
        return None
    pads = side == "right" and isinstance(plan, p.Join) and plan.kind is JoinKind.LEFT

    def rebuild(rows: p.Plan, added: e.ColumnRef, padded: bool) -> p.Plan:
        changes: dict[str, Any] = {side: descent.rebuild(rows, added, padded)}
        if isinstance(plan, p.Project):
            changes |= {
                "outputs": (*plan.outputs, added),
                "expressions": (*plan.expressions, added),
            }
        elif pads and not padded:
            changes["kind"] = JoinKind.INNER
        return replace(plan, **changes)

    return descent._replace(is_padded=descent.is_padded or pads, rebuild=rebuild)


def _usable_indexes(
    descent: _Descent, vector: e.Expr, operator: str, statistics: Statistics
) -> tuple[tuple[tuple[IndexDef, e.Expr], ...], str | None]:
    """Return the indexes that can serve, the best first and each with its proviso, or why none."""
    obstacle, usable = "no vector index matches", []
    for indexed in indexes_of(descent.scan, statistics.names, VECTOR_METHODS, [vector]):
        index, operator_class = indexed.index, indexed.index.keys[0].operator_class or ""
        if indexed.keys[0] != unwidened(vector):
            continue
        if OPERATOR_CLASSES[operator_class].distance != operator:
            obstacle = (
                f"{index.name} has the operator class {operator_class}, not one for {operator}"
            )
        elif proviso := indexed.serves(descent.terms):
            usable.append((index, proviso))
        else:
            obstacle = f"the filter does not imply the predicate of {index.name}"
    usable.sort(key=lambda choice: choice[0].predicate is None)
    return tuple(usable), None if usable else obstacle
