"""When an `executemany` of INSERT ... ON CONFLICT DO UPDATE may run as one statement."""

from collections.abc import Sequence

from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.tree import walk
from sqlvec.types.column import Column

# A cast within one of these keeps different values apart, but for spaces at the end of a text.
_FAMILIES = {"int2", "int4", "int8"}, {"text", "varchar"}, {"uuid"}


def are_independent(insert: p.Insert, row: Sequence[e.Expr], parameters: Sequence[Column]) -> bool:
    """Return whether no proposed `row` can meet another: keys differ, and no update moves one."""
    conflict = insert.on_conflict
    if insert.triggered:  # which would see one statement in place of many
        return False
    if conflict is not None and conflict.provisos:  # each row's parameters choose its indexes
        return False
    if conflict is None or not conflict.assignments:
        return True
    updating = [conflict.condition, *(value for _, value in conflict.assignments)]
    if any(isinstance(node, e.Param) for x in updating if x for node in walk(x)):
        return False
    sources = dict(zip(insert.source.columns, row, strict=True))
    proposed = {id: sources.get(x) if isinstance(x, e.ColumnRef) else x for id, x in insert.values}
    unchanged = proposed.keys() - {id for id, _ in conflict.assignments}
    if any(index.unique and set(index.column_ids) - unchanged for index in insert.table.indexes):
        return False
    for index in conflict.arbiters:
        positions = [_parameter_in(proposed[key.column]) for key in index.keys]
        parts = [_keys(parameters[position]) for position in positions if position is not None]
        if not parts or len(set(zip(*parts, strict=True))) < len(parts[0]):
            return False
    return True


def _parameter_in(value: e.Expr | None) -> int | None:
    """Return the position of the parameter that `value` is, if its values stay distinct."""
    types = set()
    while isinstance(value, e.Cast) and not (value.explicit and value.type.modifier):
        types.add(value.type.name)
        value = value.operand
    if isinstance(value, e.Param) and any({*types, value.type.name} <= f for f in _FAMILIES):
        return value.index
    return None


def _keys(column: Column) -> list[object]:
    return [key.rstrip(" ") if isinstance(key, str) else key for key in column.tolist()]
