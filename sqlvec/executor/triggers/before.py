"""BEFORE triggers for each row, which may change the row or have it skipped."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sqlvec.catalog.names import Names, per_catalog
from sqlvec.executor.routines import Firing, Row, already_modified
from sqlvec.executor.run import Host
from sqlvec.executor.triggers.firing import applies, rows_of, stored_rows, triggers_for
from sqlvec.schema import FunctionDef, TableDef, TriggerDef
from sqlvec.sql.binder.routines import may_touch_tables
from sqlvec.sql.expressions import Const
from sqlvec.sql.plan import Write
from sqlvec.tables.reader import TableReader
from sqlvec.tables.table import Table
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column


class Allowed(NamedTuple):
    """The rows that triggers have let through."""

    rows: Array  # their positions
    values: dict[int, Column]  # by column id: those given, and any others that have been changed


def needs_single_rows(plan: Write, names: Names) -> bool:
    """Return whether a trigger could tell if the rows of a write did not go one at a time."""
    triggers = [t for event in plan.triggered for t in plan.table.triggers_on(event)]
    if len(plan.events) > 1 and any(t.for_each_row for t in triggers):  # an upsert mixes its events
        return True
    return sees_earlier_rows(triggers, names)


def sees_earlier_rows(triggers: Iterable[TriggerDef], names: Names) -> bool:
    """Return whether a function that runs between one row's write and the next may read tables."""
    for trigger in (each for each in triggers if each.for_each_row):
        used = [oid for oid, _ in trigger.condition.uses] if trigger.condition else []
        used += [trigger.function] if trigger.timing == "before" else []
        if any(_touches_tables(names, oid) for oid in used):
            return True
    return False


@per_catalog
def _touches_tables(names: Names, oid: int) -> bool:
    return isinstance(found := names.by_oid(oid), FunctionDef) and may_touch_tables(found, names)


def before_rows(
    host: Host,
    table: TableDef,
    event: str,
    size: int,
    slots: Array | None,
    values: Mapping[int, Column],
    assigned: Collection[int] = (),
) -> Allowed | None:
    """Fire the triggers for the rows in `slots`, or for new ones. Return None if there are none."""
    if not (triggers := triggers_for(table, event, "before", True, assigned)):
        return None
    columns, stored = table.visible_columns, host.workspace.table(table)
    olds: Sequence[Row | None] = [None] * size if slots is None else stored_rows(stored, slots)
    news = rows_of(table, values, size)
    if event == "update":
        is_new = [c.id in values or bool(c.generated) for c in columns]
        news = [
            tuple([n if given else o for given, o, n in zip(is_new, old or (), new, strict=True)])
            for old, new in zip(olds, news, strict=True)
        ]
    kept: dict[int, Row] = {}
    for position, (old, row) in enumerate(zip(olds, news, strict=True)):
        host.check_for_interrupt()
        for trigger in triggers:
            firing = Firing(table, trigger, event, old, None if event == "delete" else row)
            if applies(host, firing):
                if (returned := host.fire_trigger(firing)) is None:
                    break
                row = returned
        else:
            kept[position] = row
    rows = np.array([*kept], np.intp)
    if slots is not None and (latest := host.workspace.table(table)) is not stored:
        check_unchanged(stored, latest, slots[rows], f"{event}d")
    written = {
        column.id: Column.of(column.type, [row[at] for row in kept.values()])
        for at, column in enumerate(columns if event != "delete" else ())
        if not column.generated
        and (column.id in values or any(row[at] is not news[n][at] for n, row in kept.items()))
    }
    return Allowed(rows, written)


def check_unchanged(earlier: TableReader, latest: TableReader, slots: Array, fate: str) -> None:
    """Raise if a program has written some of these locked rows, which are about to be written."""
    assert isinstance(earlier, Table) and isinstance(latest, Table)
    was, now = earlier.tail.rows, latest.tail.rows
    if earlier is latest or (
        earlier.sealed is latest.sealed
        and all(was.get(slot, ()) is now.get(slot, ()) for slot in slots.tolist())
    ):
        return
    if latest.has_rows(slots):
        types = [column.type for column in latest.definition.visible_columns]
        pairs = zip(stored_rows(earlier, slots), stored_rows(latest, slots), strict=True)
        if all(all(map(_is_same, types, *pair)) for pair in pairs):
            return
    raise already_modified(fate)


def _is_same(type: Type, one: Value, other: Value) -> bool:
    return one is other or Const(type, one) == Const(type, other)
