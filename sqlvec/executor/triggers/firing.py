"""Which triggers an event fires, and the rows that they are given."""

from collections.abc import Callable, Collection, Mapping
from itertools import repeat

from sqlvec.catalog.names import Names, per_catalog
from sqlvec.executor.expressions import compile_value
from sqlvec.executor.operator import Compiler
from sqlvec.executor.routines import Firing, Row
from sqlvec.executor.run import Host, Run
from sqlvec.schema import TableDef, TriggerDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import plan as p
from sqlvec.sql.binder import bind_stored_query
from sqlvec.sql.binder.triggers import condition_parts
from sqlvec.sql.tree import substitute
from sqlvec.tables.reader import TableReader
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column

Relation = TableDef | ViewDef


def triggers_for(
    relation: Relation, event: str, timing: str, for_each_row: bool, assigned: Collection[int] = ()
) -> list[TriggerDef]:
    """Return the triggers to fire, in order. An update has set the columns `assigned`."""
    return [
        trigger
        for trigger in relation.triggers_on(event)
        if (trigger.timing, trigger.for_each_row) == (timing, for_each_row)
        and (event != "update" or not trigger.columns or {*trigger.columns} & {*assigned})
    ]


def applies(host: Host, firing: Firing) -> bool:
    """Test a trigger's WHEN."""
    if firing.trigger.condition is None:
        return True
    test = _condition(host.names(), firing.relation, firing.trigger.oid)
    nulls = (None,) * len(firing.relation.visible_columns)
    return bool(test(Run(host, (*(firing.old or nulls), *(firing.new or nulls)))))


@per_catalog
def _condition(names: Names, relation: Relation, oid: int) -> Callable[[Run], Value]:
    query = next(trigger.condition for trigger in relation.triggers if trigger.oid == oid)
    assert query is not None
    condition, *sides = condition_parts(bind_stored_query(query, names).plan)
    width = len(relation.visible_columns)
    positions = {column.id: at for at, column in enumerate(relation.visible_columns)}
    values: dict[int, e.Expr] = {}
    for side, scan in enumerate(sides):
        ids = scan.column_ids if isinstance(scan, p.Scan) else ()  # a view's has no rows to name
        for column, id in zip(scan.columns, ids, strict=False):
            values[column.id] = e.Const(column.type, None)
            if id in positions:
                values[column.id] = e.Param(column.type, side * width + positions[id])
    return compile_value(substitute(condition, values), Compiler())


def rows_of(table: TableDef, values: Mapping[int, Column], size: int) -> list[Row]:
    """Return rows as triggers see them, with NULL for the columns that `values` lacks."""
    columns = (
        values[c.id].tolist() if c.id in values else repeat(None, size)
        for c in table.visible_columns
    )
    return [*zip(*columns, strict=True)] or [()] * size


def stored_rows(stored: TableReader, slots: Array) -> list[Row]:
    table = stored.definition
    return rows_of(
        table, {c.id: stored.read(c.id, slots) for c in table.visible_columns}, len(slots)
    )
