"""GROUP BY: the `Aggregate` node, and expressions restated over its columns."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations, product
from math import prod
from typing import Any, TypeVar

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql import syntax as s
from sqlvec.sql.binder.builders import columns_used
from sqlvec.sql.binder.calls import ORDERED_SET
from sqlvec.sql.binder.overloads import call_function
from sqlvec.sql.binder.results import new_cte_id
from sqlvec.sql.binder.scope import Scope
from sqlvec.sql.tree import map_children, substitute
from sqlvec.types.integers import INT4

N = TypeVar("N")
GroupingSet = tuple[e.Expr, ...]

_MOST_GROUPING_SETS = 4096


def grouping_sets(
    items: Sequence[s.Expr], bind_key: Callable[[s.Expr], e.Expr]
) -> list[GroupingSet]:
    """Return the sets of keys that a GROUP BY list stands for: one, without ROLLUP and the like."""

    def keys(node: s.Expr) -> GroupingSet:
        if isinstance(node, s.Row):
            return tuple(chain.from_iterable(map(keys, node.fields)))
        return (bind_key(node),)

    def sets(node: s.Expr) -> list[GroupingSet]:
        if not isinstance(node, s.GroupingSet):
            return [keys(node)]
        if node.kind == "sets":
            return [found for item in node.items for found in sets(item)]
        parts = list(map(keys, node.items))
        sizes = range(len(parts), -1, -1)
        if node.kind == "rollup":
            _check_count(len(sizes))
            return [sum(parts[:size], ()) for size in sizes]
        _check_count(2 ** len(parts))
        return [sum(chosen, ()) for size in sizes for chosen in combinations(parts, size)]

    choices = list(map(sets, items))
    _check_count(prod(map(len, choices)))
    return [tuple(dict.fromkeys(sum(chosen, ()))) for chosen in product(*choices)]


def _check_count(count: int) -> None:
    if count > _MOST_GROUPING_SETS:
        raise errors.StatementTooComplex(
            f"too many grouping sets present (maximum {_MOST_GROUPING_SETS})"
        )


class Grouping:
    """One SELECT's groups. Restate every expression above them, and then ask for the plan."""

    def __init__(
        self, source: p.Plan, sets: list[GroupingSet], selected: Sequence[e.Expr], scope: Scope
    ) -> None:
        self._source, self._sets, self._block = source, sets, scope.block
        self._selected, self._text = selected, scope.text
        self._ungrouped = {column.id for column in source.columns}
        self._outputs = {key: e.column_for(key) for key in dict.fromkeys(chain.from_iterable(sets))}
        self._keys = list(self._outputs)
        self._kinds = {type(key) for key in self._keys if not isinstance(key, e.Const)}
        self._dependent = _determined_by(set(sets[0]).intersection(*sets), scope)

    def restate(self, node: N) -> N:
        """Return `node` over the grouped rows."""
        if isinstance(node, e.SortKey | p.Window):
            return map_children(node, self.restate)
        if isinstance(node, e.Const) and self._is_constant_key(node):
            return self._outputs[node]  # type: ignore[return-value]
        return self._restate(node)  # type: ignore[no-any-return]

    def _is_constant_key(self, item: e.Const) -> bool:
        """Return whether a grouping set that lacks the key `item` makes this mention of it NULL.

        That happens to one whole item of the select list, and not to other equal constants.
        """
        if len(self._sets) == 1 or item not in self._keys:
            return False
        key = self._keys[self._keys.index(item)]
        equals = sorted((v for v in self._selected if v == key), key=lambda v: v is not key)
        return not any(item is other for other in equals[1:])

    def _restate(self, node: Any) -> Any:
        if type(node) in self._kinds and node in self._outputs:
            return self._outputs[node]
        if not (isinstance(node, e.ColumnRef) and node.id in self._ungrouped):
            return map_children(node, self._restate)
        if node.id in self._dependent:
            self._text.uses.keys.add(self._dependent[node.id])
        # A stored view can have lost its key. It cannot be run, but must still be shown or dropped.
        elif self._text.names.reads_bodies or not self._text.pins:
            name = f"{node.table}.{node.name}" if node.table else node.name
            raise errors.GroupingError(
                f'column "{name}" must appear in the GROUP BY clause '
                "or be used in an aggregate function"
            )
        call = e.AggregateCall(node.type, call_function("any_value", node).function, (node,))
        return self._block.aggregates.setdefault(call, e.column_for(node))

    def plan(self) -> p.Plan:
        if any(key not in self._keys for keys in self._block.groupings for key in keys):
            raise errors.GroupingError(
                "arguments to GROUPING must be grouping expressions of the associated query level"
            )
        for call in list(self._block.aggregates):
            if call.function.name in ORDERED_SET:
                for direct in call.arguments[1:]:  # only to check that it is one value a group
                    self.restate(direct)
        calls = tuple(self._block.aggregates)
        outputs = (*self._outputs.values(), *self._block.aggregates.values())
        if len(self._sets) == 1 and not self._block.groupings:
            return p.Aggregate(self._source, tuple(self._keys), calls, outputs)
        # Each set groups the same rows, which are read once.
        needed = columns_used([*self._keys, *calls])
        columns = tuple(column for column in self._source.columns if column.id in needed)
        cte = new_cte_id()
        branches = tuple(self._branch(keys, cte, columns) for keys in self._sets)
        outputs = (*outputs, *self._block.groupings.values())
        union = p.SetOperation(outputs, "union", True, branches)
        return p.With(union, cte, "grouped", p.Project(self._source, columns, columns))

    def _branch(self, keys: GroupingSet, cte: int, columns: p.Columns) -> p.Plan:
        """Return the rows of one grouping set, with NULL for the keys that it lacks."""
        scan = p.CteScan(tuple(map(e.column_for, columns)), cte, "grouped")
        copies: dict[int, e.Expr] = {
            c.id: copy for c, copy in zip(columns, scan.outputs, strict=True)
        }
        calls = tuple(self._block.aggregates)
        outputs = tuple(map(e.column_for, (*keys, *calls)))
        grouped = substitute(p.Aggregate(scan, keys, calls, outputs), copies)
        values = (
            *(outputs[keys.index(k)] if k in keys else e.Const(k.type, None) for k in self._keys),
            *outputs[len(keys) :],
            *(_grouping_mask(asked, keys) for asked in self._block.groupings),
        )
        return p.Project(grouped, tuple(map(e.column_for, values)), values)


def _grouping_mask(asked: Sequence[e.Expr], present: GroupingSet) -> e.Expr:
    """Return the value of a GROUPING call.

    GROUPING(...) has a bit for each argument, set if the row is not grouped by it.
    """
    return e.Const(INT4, sum(1 << i for i, key in enumerate(reversed(asked)) if key not in present))


def _determined_by(keys: set[e.Expr], scope: Scope) -> dict[int, int]:
    """Map the id of each column of a table whose primary key is among `keys` to that key's oid."""
    determined: dict[int, int] = {}
    for scan in (relation.scan for relation in scope.relations):
        if scan and (index := scan.table.primary_key):
            columns = dict(zip(scan.column_ids, scan.outputs, strict=True))
            if all(columns[key.column] in keys for key in index.keys):
                determined.update((column.id, index.oid) for column in scan.outputs)
    return determined
