"""Walk and rewrite bound trees. A node's children are found from its fields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from functools import cache
from operator import attrgetter, is_
from typing import Any, TypeVar

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.memo import per_node
from sqlvec.types.casts import cast_volatility
from sqlvec.types.registry import Volatility

Node = e.Expr | p.Plan
N = TypeVar("N")

_NODES = (e.Expr, p.Plan)
# Records that hold nodes without being one.
_HOLDERS = (e.SortKey, p.Frame, p.FrameBound, p.Rules, p.OnConflict)
# Fields that declare columns; all others use them.
_DECLARING = {"outputs", "ordinality", "row", "target", "existing", "column"}

_LEAVES = frozenset({e.Const, e.Param, e.ColumnRef})
_NO_IDS = frozenset[int]()
_id_of = attrgetter("id")


@cache
def _child_fields(kind: Any) -> tuple[str, ...]:
    return tuple(f.name for f in fields(kind) if f.name not in _DECLARING)


def _field_values(item: Any) -> list[Any]:
    return [getattr(item, name) for name in _child_fields(item.__class__)]


def _collect(items: Iterable[Any], found: list[Node]) -> list[Node]:
    for item in items:
        if isinstance(item, _NODES):
            found.append(item)
        elif isinstance(item, tuple):
            _collect(item, found)
        elif isinstance(item, _HOLDERS):
            _collect(_field_values(item), found)
    return found


def children(node: Node) -> tuple[Node, ...]:
    """Return the expressions and plans directly under `node`."""
    return () if type(node) in _LEAVES else _children(node)


@per_node
def _children(node: Node) -> tuple[Node, ...]:
    return tuple(_collect(_field_values(node), []))


def walk(node: Node) -> Iterator[Node]:
    """Yield `node` and everything under it, subqueries included, parents first."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))


def _map_field(item: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(item, _NODES):
        return change(item)
    if isinstance(item, tuple):
        items = [_map_field(member, change) for member in item]
        return item if all(map(is_, items, item)) else tuple(items)
    return _map_fields(item, change) if isinstance(item, _HOLDERS) else item


def _map_fields(item: Any, change: Callable[[Any], Any]) -> Any:
    changed = {}
    for name in _child_fields(item.__class__):
        old = getattr(item, name)
        if (new := _map_field(old, change)) is not old:
            changed[name] = new
    return replace(item, **changed) if changed else item


def map_children(node: N, change: Callable[[Any], Any]) -> N:
    """Return `node` with `change` applied to each child; the same object if nothing changed."""
    if type(node) in _LEAVES:
        return node
    if not isinstance(node, _NODES):
        return _map_fields(node, change)  # type: ignore[no-any-return]
    old = _children(node)
    new = [change(child) for child in old]
    if all(map(is_, new, old)):
        return node
    in_turn = iter(new)
    return _map_fields(node, lambda _: next(in_turn))  # type: ignore[no-any-return]


def transform(node: N, change: Callable[[Any], Any]) -> N:
    """Apply `change` to every node, children first."""

    def visit(item: Any) -> Any:
        return change(map_children(item, visit))

    return visit(node)  # type: ignore[no-any-return]


def substitute(node: N, replacements: dict[int, e.Expr]) -> N:
    """Return `node` with uses of columns replaced, by column id."""
    return transform(node, lambda n: replacements.get(n.id, n) if isinstance(n, e.ColumnRef) else n)


def renumbered(node: p.Plan) -> p.Plan:
    """Return a copy of `node` in which the columns that it produces have new ids."""
    free, copies = free_columns(node), dict[int, e.ColumnRef]()

    def visit(item: Any) -> Any:
        if isinstance(item, e.ColumnRef):
            new = e.ColumnRef.new(item.type, item.name, item.table)
            return item if item.id in free else copies.setdefault(item.id, new)
        declaring = [f.name for f in fields(item) if f.name in _DECLARING]
        declared = {name: _map_field(getattr(item, name), visit) for name in declaring}
        return map_children(replace(item, **declared) if declared else item, visit)

    return visit(node)  # type: ignore[no-any-return]


@per_node
def free_columns(node: Node) -> frozenset[int]:
    """Return the ids of the columns that `node` uses and that nothing within it produces."""
    if isinstance(node, e.ColumnRef):
        return frozenset([node.id])
    used = _NO_IDS.union(*[free_columns(child) for child in children(node)])
    for columns in _in_sight(node) if used else ():
        used = used.difference(map(_id_of, columns))
    return used


def _in_sight(node: Node) -> list[p.Columns]:
    """Return the columns that `node` and its inputs provide for its expressions."""
    if isinstance(node, e.Let):
        return [(node.column,)]
    provided = [x.columns for x in (node, *children(node)) if isinstance(x, p.Plan)]
    if isinstance(node, p.LockRows) and node.column:
        provided.append((node.column,))
    if isinstance(node, p.Write):
        provided.append(tuple(column for _, column in node.rules.row))
    if isinstance(node, p.Insert) and node.on_conflict:
        provided.append(node.on_conflict.existing.columns)
    return provided


@per_node
def free_ctes(node: Node) -> tuple[int, ...]:
    """Return the CTE's number for each `CteScan` under `node` that reads rows from outside it."""
    if isinstance(node, p.CteScan):
        return (node.cte,)
    own = node.cte if isinstance(node, p.With | p.Recursion) else None
    return tuple([cte for child in children(node) for cte in free_ctes(child) if cte != own])


@per_node
def volatility(node: Node) -> Volatility:
    """Return the highest volatility of anything under `node`."""
    highest = Volatility.IMMUTABLE
    if isinstance(node, e.Call | e.AggregateCall):
        highest = node.function.volatility
    elif isinstance(node, p.Write):
        return Volatility.WRITES
    elif isinstance(node, e.NewSnapshot):
        highest = Volatility.VOLATILE
    elif isinstance(node, e.Cast):
        highest = cast_volatility(node.operand.type, node.type)
    elif isinstance(node, p.Scan | p.SystemScan):
        highest = Volatility.STABLE
    for child in children(node):
        if type(child) not in _LEAVES:
            highest = max(highest, volatility(child))
    return highest


def is_write(node: Node) -> bool:
    """Return whether `node` itself writes a table, or a view by its triggers."""
    return isinstance(node, p.Write) or (
        isinstance(node, e.Call) and node.function.name == e.INSTEAD_OF
    )


def has_effects(node: Node) -> bool:
    """Return whether to evaluate `node` once more, or once less, would leave something changed."""
    return volatility(node) >= Volatility.EFFECTS


@per_node
def tables_seen_anew(node: Node) -> frozenset[int]:
    """Return the oids of the tables that VOLATILE functions under `node` read."""
    if volatility(node) < Volatility.VOLATILE:
        return _NO_IDS
    own = node.tables if isinstance(node, e.NewSnapshot) else _NO_IDS
    return own.union(*map(tables_seen_anew, children(node)))


@per_node
def tables_written(node: Node) -> frozenset[int]:
    """Return the oids of the tables that `node` and the nodes under it write."""
    if volatility(node) < Volatility.WRITES:
        return _NO_IDS
    own = frozenset([node.table.oid]) if isinstance(node, p.Write) else _NO_IDS
    return own.union(*map(tables_written, children(node)))


@per_node
def tables_read(node: Node) -> frozenset[int]:
    """Return the oids of the tables whose rows can affect `node`."""
    reads = isinstance(node, p.Scan) or (isinstance(node, p.Insert) and node.on_conflict)
    own = frozenset([node.table.oid]) if reads else _NO_IDS  # type: ignore[union-attr]
    return own.union(*(tables_read(c) for c in children(node) if type(c) not in _LEAVES))


def conjuncts(condition: e.Expr | None) -> list[e.Expr]:
    """Return the terms that must all be true for `condition` to be."""
    if isinstance(condition, e.And):
        return [term for operand in condition.operands for term in conjuncts(operand)]
    return [] if condition is None else [condition]


def conjunction(terms: list[e.Expr]) -> e.Expr | None:
    """Join terms with AND, as the inverse of `conjuncts`."""
    if len(terms) > 1:
        return e.And(terms[0].type, tuple(terms))
    return terms[0] if terms else None
