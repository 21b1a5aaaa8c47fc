"""Search first and join afterwards, where the joins keep every row of the searched table.

    SELECT c.body, d.title FROM chunks c JOIN documents d ON d.id = c.document
    ORDER BY c.embedding <=> $1 LIMIT 10

If a foreign key gives each chunk its document, only the nearest ten need to be joined. Other
joins may drop rows, so the search first has them test its rows.
"""

from dataclasses import replace

from sqlvec.planner.analysis import (
    column_ids,
    equality,
    is_lateral,
    is_volatile,
    transform_plans,
    with_columns,
)
from sqlvec.planner.limits import rows_read
from sqlvec.planner.search import Nearest, Search
from sqlvec.planner.search.orders import Order, distance_of
from sqlvec.planner.statistics import Statistics
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.implication import unwidened
from sqlvec.sql.tree import Node, conjuncts, free_columns, transform


def search_before_joining(plan: p.Plan, statistics: Statistics) -> p.Plan:
    """Repeat ORDER BY a distance ... LIMIT on the one table that the order reads."""

    def rewrite(node: p.Plan) -> p.Plan:
        match node:
            case p.Limit(source=p.Sort(source=p.Join(), keys=(first, *_)) as sort, ties=()):
                if node.count and distance_of(Order(first.expression, not first.descending)):
                    rows = _limited(sort.source, sort.keys, rows_read(node.count, node.offset))
                    limited = replace(node, source=replace(sort, source=rows or sort.source))
                    return with_columns(limited, node.columns)
        return node

    # Part way through a write, a foreign key may not hold.
    return plan if is_volatile(plan) else transform_plans(plan, rewrite)


def join_nearest_rows(search: Search, keys: tuple[e.SortKey, ...]) -> p.Plan | None:
    """Return a search's joins over just the first rows of its table that have a match in them."""
    if search.nearby is None or search.is_padded or is_volatile(search):
        return None
    *outputs, place = search.nearest_rows.outputs
    if not all(
        free_columns(key.expression) & column_ids(search) <= {*search.layout} for key in keys
    ):
        return None
    count = rows_read(search.count, search.offset)
    rows = replace(search, outputs=tuple(outputs), keys=keys, count=count, offset=None)

    def rebuilt(node: Node) -> Node:
        match node:
            case Nearest(slots=search.slot):
                return rows
            case p.Filter() if node.source is rows:  # they have passed it
                return rows
            case p.Join(kind=p.JoinKind.SEMI | p.JoinKind.ANTI) if node.left is rows:
                return rows
            case p.Project() if node.outputs[-1:] == (place,):
                return p.Project(node.source, node.outputs[:-1], node.expressions[:-1])
        return replace(node) if isinstance(node, p.Plan) else node  # EXPLAIN goes by identity

    return transform(search.nearby, rebuilt)


def _limited(plan: p.Plan, keys: tuple[e.SortKey, ...], count: e.Expr) -> p.Plan | None:
    """Return `plan` over only the first `count` rows of the table that `keys` read, if it can."""
    if isinstance(plan.source if isinstance(plan, p.Filter) else plan, p.Scan):
        return p.Limit(p.Sort(plan, keys), count)
    if not isinstance(plan, p.Join):
        return None
    read = frozenset[int]().union(*(free_columns(key.expression) for key in keys))
    if plan.kind is p.JoinKind.INNER and not is_lateral(plan) and read & column_ids(plan.right):
        plan = replace(plan, left=plan.right, right=plan.left)
    if read & column_ids(plan.right) or not _keeps_every_row(plan):
        return None
    left = _limited(plan.left, keys, count)
    return left and replace(plan, left=left)


def _keeps_every_row(join: p.Join) -> bool:
    """Return whether each left row is sure to be among the rows of `join`."""
    parent = join.right
    if join.kind is not p.JoinKind.INNER or not isinstance(parent, p.Scan):
        return join.kind is p.JoinKind.LEFT
    sides = [equality(term) or (term,) for term in conjuncts(join.condition)]
    equated = {frozenset(map(unwidened, pair)) for pair in sides}
    theirs = dict(zip(parent.column_ids, parent.outputs, strict=True))
    for child in _unpadded_scans(join.left):
        ours = dict(zip(child.column_ids, child.outputs, strict=True))
        for key in child.table.foreign_keys:
            pairs = zip(
                map(ours.get, key.columns), map(theirs.get, key.parent_columns), strict=True
            )
            holds = key.validated and not key.deferrable and key.parent == parent.table.oid
            is_required = all(child.table.column(id).not_null for id in key.columns)
            if holds and is_required and equated == {*map(frozenset, pairs)}:
                return True
    return False


def _unpadded_scans(plan: p.Plan) -> list[p.Scan]:
    """Return the scans of which each row of `plan` holds a real row."""
    match plan:
        case p.Scan():
            return [plan]
        case p.Filter(source=rows) | p.Join(kind=p.JoinKind.LEFT, left=rows):
            return _unpadded_scans(rows)
        case p.Join(kind=p.JoinKind.INNER):
            return _unpadded_scans(plan.left) + _unpadded_scans(plan.right)
    return []
