"""Walk and rewrite bound trees. A node's children are found from its fields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from operator import is_
from typing import Any, TypeVar

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.types.casts import cast_volatility
from sqlvec.types.registry import Volatility

Node = e.Expr | p.Plan
N = TypeVar("N")

_NODES = (e.Expr, p.Plan)
# Records that hold nodes without being one.
_HOLDERS = (e.SortKey, p.Frame, p.FrameBound, p.Rules, p.OnConflict)
# Fields that declare columns; all others use them.
_DECLARING = {"outputs", "ordinality", "row", "target", "existing", "column"}


_CHILD_FIELDS: dict[type, tuple[str, ...]] = {e.Const: (), e.Param: (), e.ColumnRef: ()}


def _child_fields(node: Any) -> tuple[str, ...]:
    names = _CHILD_FIELDS.get(type(node))
    if names is None:
        names = tuple(f.name for f in fields(node) if f.name not in _DECLARING)
        _CHILD_FIELDS[type(node)] = names
    return names


def _collect(items: Iterable[Any], found: list[Node]) -> list[Node]:
    for item in items:
        if isinstance(item, _NODES):
            found.append(item)
        elif isinstance(item, tuple):
            _collect(item, found)
        elif isinstance(item, _HOLDERS):
            found += children(item)
    return found


def children(node: Any) -> list[Node]:
    """The expressions and plans directly under `node`."""
    names = _child_fields(node)
    return _collect([getattr(node, name) for name in names], []) if names else []


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything under it, subqueries included, parents first."""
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
    return map_children(item, change) if isinstance(item, _HOLDERS) else item


def map_children(node: N, change: Callable[[Any], Any]) -> N:
    """`node` with `change` applied to each child; the same object if nothing changed."""
    changed = {}
    for name in _child_fields(node):
        old = getattr(node, name)
        if (new := _map_field(old, change)) is not old:
            changed[name] = new
    return replace(node, **changed) if changed else node  # type: ignore[type-var]


def transform(node: N, change: Callable[[Any], Any]) -> N:
    """Apply `change` to every node, children first."""

    def visit(item: Any) -> Any:
        return change(map_children(item, visit))

    return visit(node)  # type: ignore[no-any-return]


def substitute(node: N, replacements: dict[int, e.Expr]) -> N:
    """`node` with uses of columns replaced, by column id."""
    return transform(node, lambda n: replacements.get(n.id, n) if isinstance(n, e.ColumnRef) else n)


def renumbered(node: p.Plan) -> p.Plan:
    """A copy of `node` in which the columns that it produces have new ids."""
    free, copies = free_columns(node), dict[int, e.ColumnRef]()

    def visit(item: Any) -> Any:
        if isinstance(item, e.ColumnRef):
            new = e.ColumnRef.new(item.type, item.name, item.table)
            return item if item.id in free else copies.setdefault(item.id, new)
        declaring = [f.name for f in fields(item) if f.name in _DECLARING]
        declared = {name: _map_field(getattr(item, name), visit) for name in declaring}
        return map_children(replace(item, **declared) if declared else item, visit)

    return visit(node)  # type: ignore[no-any-return]


def free_columns(node: Node) -> frozenset[int]:
    """Ids of the columns that `node` uses and that nothing within it produces."""
    used: set[int] = set()
    produced: set[int] = set()
    for item in walk(node):
        if isinstance(item, e.ColumnRef):
            used.add(item.id)
        elif isinstance(item, e.Let):
            produced.add(item.column.id)
        elif isinstance(item, p.Plan):
            produced.update(column.id for column in item.columns)
            if isinstance(item, p.Write):
                produced.update(column.id for _, column in item.rules.row)
            if isinstance(item, p.Insert) and item.on_conflict:
                produced.update(column.id for column in item.on_conflict.existing.columns)
    return frozenset(used - produced)


def volatility(node: Node) -> Volatility:
    """The highest volatility of anything under `node`."""
    highest = Volatility.IMMUTABLE
    for item in walk(node):
        if isinstance(item, e.Call | e.AggregateCall):
            highest = max(highest, item.function.volatility)
        elif isinstance(item, p.Write):
            return Volatility.WRITES
        elif isinstance(item, e.Cast):
            highest = max(highest, cast_volatility(item.operand.type, item.type))
        elif isinstance(item, p.Scan | p.SystemScan):
            highest = max(highest, Volatility.STABLE)
    return highest


def conjuncts(condition: e.Expr | None) -> list[e.Expr]:
    """The terms that must all be true for `condition` to be."""
    if isinstance(condition, e.And):
        return [term for operand in condition.operands for term in conjuncts(operand)]
    return [] if condition is None else [condition]


def conjunction(terms: list[e.Expr]) -> e.Expr | None:
    """The inverse of `conjuncts`."""
    if len(terms) > 1:
        return e.And(terms[0].type, tuple(terms))
    return terms[0] if terms else None
