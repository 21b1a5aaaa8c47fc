"""Which expressions a shard can compute, and what it must be given for them."""

from sqlvec.cluster.serialization import is_registered
from sqlvec.schema import SLOT
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import Node, children, free_columns, map_children, volatility, walk
from sqlvec.types.registry import Function, Volatility


def _function_of(node: Node) -> Function | None:
    if isinstance(node, e.Quantified):
        return node.operator
    return node.function if isinstance(node, e.Call | e.AggregateCall) else None


def _stays_here(node: Node) -> bool:
    """Return whether no shard can compute `node`. A subquery needs all shards' rows."""
    function = _function_of(node)
    return isinstance(node, e.Subquery) or bool(function and not is_registered(function))


def is_portable(value: e.Expr, scan: p.Scan) -> bool:
    """Return whether a shard can compute `value` over the rows of `scan`.

    Whatever is the same for all of them can be an argument.
    """
    columns = dict(zip((ref.id for ref in scan.outputs), scan.column_ids, strict=True))
    slots = {id for id, column in columns.items() if column == SLOT}
    varying = columns.keys() | {node.column.id for node in walk(value) if isinstance(node, e.Let)}

    def can_go(node: Node) -> bool:
        if _stays_here(node):
            return not isinstance(node, e.AggregateCall) and varying.isdisjoint(free_columns(node))
        return all(map(can_go, children(node)))

    is_steady = volatility(value) < Volatility.VOLATILE
    return is_steady and slots.isdisjoint(free_columns(value)) and can_go(value)


def parameterize(plan: p.Plan) -> tuple[p.Plan, list[e.Expr]]:
    """Return `plan` with parameters of its own in place of what a shard lacks, and their values."""
    outer, parameters = free_columns(plan), dict[e.Expr, e.Param]()

    def is_given(node: e.Expr) -> bool:
        if isinstance(node, e.Param | e.ColumnRef):
            return isinstance(node, e.Param) or node.id in outer
        function = _function_of(node)
        is_done_once = bool(function and function.costly) and free_columns(node) <= outer
        return is_done_once or _stays_here(node)

    def visit(node: Node) -> Node:
        if isinstance(node, e.Expr) and is_given(node):
            return parameters.setdefault(node, e.Param(node.type, len(parameters)))
        return map_children(node, visit)

    return map_children(plan, visit), list(parameters)
