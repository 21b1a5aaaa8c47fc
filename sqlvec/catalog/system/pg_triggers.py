"""The catalogs of triggers."""

from collections import Counter

from sqlvec.catalog.names import Names
from sqlvec.catalog.sql_printer import sql_printer
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.information_schema import named

_TYPE_BITS = {"before": 2, "insert": 4, "delete": 8, "update": 16, "truncate": 32, "instead of": 64}


@relation(
    "pg_trigger",
    objects.CLASSES["pg_trigger"],
    """oid:oid tgrelid:oid tgparentid:oid tgname tgfoid:oid tgtype:int2 tgenabled:char
    tgisinternal:bool tgconstrrelid:oid tgconstrindid:oid tgconstraint:oid tgdeferrable:bool
    tginitdeferred:bool tgnargs:int2 tgattr:int2vector tgargs:bytea tgqual:pg_node_tree tgoldtable
    tgnewtable""",
)
def _triggers(names: Names) -> Rows:
    for owner, trigger in objects.triggers(names).values():
        bits = (_TYPE_BITS.get(word, 0) for word in (trigger.timing, *trigger.events))
        yield {
            "oid": trigger.oid,
            "tgrelid": owner.oid,
            "tgname": trigger.name,
            "tgfoid": trigger.function,
            "tgtype": sum(bits) + trigger.for_each_row,
            "tgenabled": trigger.enabled,
            "tgnargs": len(trigger.arguments),
            "tgattr": from_zero([owner.column(id).number for id in trigger.columns]),
            "tgargs": b"".join(argument.encode() + b"\0" for argument in trigger.arguments),
            "tgqual": trigger.condition
            and sql_printer().condition(names, trigger.condition, False),
            "tgoldtable": trigger.old_table,
            "tgnewtable": trigger.new_table,
        }


@relation(
    "information_schema.triggers",
    13560,
    """trigger_catalog trigger_schema trigger_name event_manipulation:varchar event_object_catalog
    event_object_schema event_object_table action_order:int4=NULL action_condition:varchar
    action_statement:varchar action_orientation:varchar action_timing:varchar
    action_reference_old_table action_reference_new_table action_reference_old_row
    action_reference_new_row created:timestamptz""",
)
def _standard_triggers(names: Names) -> Rows:
    order = Counter[object]()
    for owner, trigger in objects.triggers(names).values():
        own, condition = named("trigger", owner.schema, trigger.name), trigger.condition
        for event in (event for event in trigger.events if event != "truncate"):
            order[kind := (owner.oid, event, trigger.timing, trigger.for_each_row)] += 1
            yield dict(
                own,
                event_manipulation=event.upper(),
                event_object_catalog=own["trigger_catalog"],
                event_object_schema=owner.schema,
                event_object_table=owner.name,
                action_order=order[kind],
                action_condition=condition and sql_printer().condition(names, condition, False),
                action_statement=definitions.trigger_action(names, trigger),
                action_orientation="ROW" if trigger.for_each_row else "STATEMENT",
                action_timing=trigger.timing.upper(),
                action_reference_old_table=trigger.old_table,
                action_reference_new_table=trigger.new_table,
            )
