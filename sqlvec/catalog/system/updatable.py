"""Which relations and columns can be written."""

from sqlvec.catalog.names import Names
from sqlvec.catalog.sql_printer import sql_printer
from sqlvec.catalog.system.object_ids import REGCLASS
from sqlvec.catalog.system.registration import of_catalog
from sqlvec.schema import TableDef, ViewDef
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT2, INT4

_EVENT_BITS = {"update": 4, "insert": 8, "delete": 16}


def writable_columns(names: Names, relation: object) -> frozenset[str] | None:
    """Return the names of the columns that can be set, or None if no write at all is possible."""
    if isinstance(relation, ViewDef):
        return sql_printer().writable_columns(names, relation)
    if isinstance(relation, TableDef) and relation.query is None:
        return frozenset(column.name for column in relation.visible_columns)
    return None


@of_catalog("pg_relation_is_updatable", [REGCLASS, BOOL], INT4)
def _possible_writes(names: Names, oid: int, with_triggers: bool) -> int:
    columns = writable_columns(names, relation := names.by_oid(oid))
    if columns or (columns is not None and isinstance(relation, TableDef)):
        return sum(_EVENT_BITS.values())
    events = {"delete"} if columns is not None else set()
    if with_triggers and isinstance(relation, ViewDef):
        events.update(filter(relation.is_written_by_trigger, _EVENT_BITS))
    return sum(map(_EVENT_BITS.__getitem__, events))


@of_catalog("pg_column_is_updatable", [REGCLASS, INT2, BOOL], BOOL)
def _is_writable(names: Names, oid: int, number: int, with_triggers: bool) -> bool:
    writable = writable_columns(names, relation := names.by_oid(oid))
    if isinstance(relation, ViewDef) and with_triggers and relation.is_written_by_trigger("update"):
        return number > 0
    if isinstance(relation, ViewDef) and writable:
        return any(c.number == number and c.name in writable for c in relation.columns)
    return bool(writable) and number > 0
