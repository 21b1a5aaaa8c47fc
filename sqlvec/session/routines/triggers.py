"""The way into a trigger's function, which is told of its row and its event in variables."""

from sqlvec.catalog.names import row_type
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.executor.routines import Firing, Programs, Row
from sqlvec.session.core import SessionCore
from sqlvec.session.routines.calls import compiled, with_settings
from sqlvec.types.arrays import array_of
from sqlvec.types.base import Type, Value
from sqlvec.types.integers import INT4, OID
from sqlvec.types.text import NAME, TEXT

# Those of the binder's `TRIGGER_VARIABLES`, after NEW and OLD.
_TYPES = (NAME, TEXT, TEXT, TEXT, OID, NAME, NAME, NAME, INT4, array_of(TEXT))


def fire_trigger(session: SessionCore, firing: Firing) -> Row | None:
    """Run a trigger's function, and return the row that it has returned."""
    relation, trigger, event, old, new, tables = firing
    function = session.names().function(trigger.function)

    def types() -> tuple[Type, list[Type]]:
        row = row_type(relation)
        return row, [row, row, *_TYPES]

    def call() -> Value:
        code = compiled(session, (function.oid, relation, *tables), function, types)
        frame, first = code.frame(session, ()), code.program.found + 1
        frame.values[first : first + 2 + len(_TYPES)] = (
            *(new, old, trigger.name, trigger.timing.upper()),
            *("ROW" if trigger.for_each_row else "STATEMENT", event.upper()),
            *(relation.oid, relation.name, relation.name, relation.schema, len(trigger.arguments)),
            from_zero([*trigger.arguments]) if trigger.arguments else None,
        )
        if tables:
            frame.tables = {name: at for at, name in enumerate(tables, len(frame.values))}
            frame.values += tables.values()
            frame.types += [code.program.result] * len(tables)
        programs = session.state[Programs]
        programs.trigger_depth += 1
        try:
            return code.run(frame)
        finally:
            programs.trigger_depth -= 1

    row: Row | None = with_settings(session, function, call)
    return row
