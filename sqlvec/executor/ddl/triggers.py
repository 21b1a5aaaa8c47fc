"""Runs CREATE TRIGGER, and the statements that change a trigger."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.builtin_types import TRIGGER
from sqlvec.catalog.catalog import is_temporary
from sqlvec.catalog.names import Names, qualified
from sqlvec.executor.ddl.alter_table import alter_table
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.lookup import find_column, find_table_or_view, find_trigger
from sqlvec.executor.ddl.stored_sql import keep_query
from sqlvec.schema import FunctionDef, StoredQuery, TableDef, TriggerDef, ViewDef
from sqlvec.sql import expressions as e
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind
from sqlvec.sql.binder.triggers import condition_parts, condition_query
from sqlvec.sql.parser import parse
from sqlvec.sql.tree import free_columns, walk
from sqlvec.unbuilt import unbuilt


@perform.register
def create_trigger(statement: syntax.CreateTrigger, edit: Edit) -> None:
    relation = find_table_or_view(edit.names, statement.table)
    edit.locks.relation(relation.oid)
    _check_kind(statement, relation)
    _check_transition_tables(statement, relation)
    written = statement.condition
    condition = _condition(statement, written, relation, edit.names) if written else None
    function = _function(statement.function, edit.names)
    used = (function.oid, *(oid for oid, _ in (condition.uses if condition else ())))
    if not relation.temporary and any(map(is_temporary, used)):
        raise errors.unsupported("a temporary object in the definition of a permanent one")
    if len(set(statement.columns)) < len(statement.columns):
        raise errors.DuplicateColumn("a column is specified more than once")
    old = next((each for each in relation.triggers if each.name == statement.name), None)
    if old and not statement.replace:
        raise _duplicate(statement.name, relation)
    trigger = TriggerDef(
        old.oid if old else edit.new_oid(relation.temporary),
        statement.name,
        function.oid,
        statement.timing,
        statement.events,
        statement.for_each_row,
        statement.arguments,
        tuple(find_column(relation, name).id for name in statement.columns),
        condition,
        statement.old_table,
        statement.new_table,
        comment=old.comment if old else None,
    )
    edit.put(relation.with_trigger(trigger))


def _duplicate(name: str, relation: TableDef | ViewDef) -> errors.Error:
    return errors.DuplicateObject(f'trigger "{name}" for relation "{relation.name}" already exists')


def _check_kind(statement: syntax.CreateTrigger, relation: TableDef | ViewDef) -> None:
    is_instead, truncates = statement.timing == "instead of", "truncate" in statement.events
    if isinstance(relation, ViewDef):
        kind = "TRUNCATE" if truncates else "row-level BEFORE or AFTER"
        if truncates or (statement.for_each_row and not is_instead):
            detail = f"Views cannot have {kind} triggers."
            raise errors.WrongObjectType(f'"{relation.name}" is a view', detail=detail)
    elif relation.query:
        raise errors.WrongObjectType(f'relation "{relation.name}" cannot have triggers')
    elif is_instead:
        detail = "Tables cannot have INSTEAD OF triggers."
        raise errors.WrongObjectType(f'"{relation.name}" is a table', detail=detail)
    problems = {
        "TRUNCATE FOR EACH ROW triggers are not supported": truncates and statement.for_each_row,
        "INSTEAD OF triggers must be FOR EACH ROW": is_instead and not statement.for_each_row,
        "INSTEAD OF triggers cannot have WHEN conditions": is_instead and statement.condition,
        "a view's triggers cannot have column lists": isinstance(relation, ViewDef)
        and statement.columns,
    }
    for message in filter(problems.get, problems):
        raise errors.FeatureNotSupported(message)


def _check_transition_tables(statement: syntax.CreateTrigger, relation: TableDef | ViewDef) -> None:
    old, new, (event, *others) = statement.old_table, statement.new_table, statement.events
    if not (old or new):
        return
    if isinstance(relation, ViewDef):
        detail = "Triggers on views cannot have transition tables."
        raise errors.WrongObjectType(f'"{relation.name}" is a view', detail=detail)
    if statement.timing != "after":
        message = "transition table name can only be specified for an AFTER trigger"
        raise errors.InvalidObjectDefinition(message)
    if others or statement.columns or event == "truncate":
        raise errors.FeatureNotSupported(
            "transition tables cannot be specified for triggers with more than one event, "
            "a column list or TRUNCATE"
        )
    if (old and event == "insert") or (new and event == "delete"):
        age = "OLD" if event == "insert" else "NEW"
        raise errors.InvalidObjectDefinition(f"{age} TABLE cannot be specified for {event.upper()}")
    if old == new:
        raise errors.InvalidObjectDefinition("OLD TABLE name and NEW TABLE name cannot be the same")


def _condition(
    statement: syntax.CreateTrigger,
    written: syntax.Stored,
    relation: TableDef | ViewDef,
    names: Names,
) -> StoredQuery:
    text = condition_query(qualified(relation.schema, relation.name), written)
    (query,) = parse(text).statements
    assert isinstance(query, syntax.Query)
    try:
        bound = bind(query, names.for_definitions)
    except errors.Error as error:
        error.position = written.position
        raise
    condition, *sides = condition_parts(bound.plan)
    if any(isinstance(node, e.Subquery) for node in walk(condition)):
        raise errors.FeatureNotSupported("cannot use subquery in trigger WHEN condition")
    old, new = ([c for c in side.columns if c.id in free_columns(condition)] for side in sides)
    is_before, events = statement.timing == "before", statement.events
    generated = {column.name for column in relation.visible_columns if column.generated}
    problems = {
        "statement trigger's WHEN condition cannot reference column values": (old or new)
        and not statement.for_each_row,
        "INSERT trigger's WHEN condition cannot reference OLD values": old and "insert" in events,
        "DELETE trigger's WHEN condition cannot reference NEW values": new and "delete" in events,
        "BEFORE trigger's WHEN condition cannot reference NEW generated columns": is_before
        and any(column.name in generated for column in new),
    }
    for message in filter(problems.get, problems):
        raise errors.InvalidObjectDefinition(message)
    if any(column.name == "ctid" for column in (*old, *new)):
        raise errors.unsupported("ctid in a trigger's WHEN condition")
    return keep_query(names, text, bound)


def _function(name: syntax.Name, names: Names) -> FunctionDef:
    names.check_schema(name.schema, name.position)
    found = next((f for f in names.functions(name.schema, name.name) if not f.parameters), None)
    if found is None and name.name in unbuilt("functions"):
        raise errors.unsupported(f"function {name.name}")
    if found is None:
        raise errors.UndefinedFunction(f"function {name}() does not exist")
    if found.result != TRIGGER:
        raise errors.InvalidObjectDefinition(f"function {name} must return type trigger")
    return found


@perform.register
def rename_trigger(statement: syntax.AlterTrigger, edit: Edit) -> None:
    relation = find_table_or_view(edit.names, statement.trigger.name)
    trigger = find_trigger(relation, statement.trigger.member)
    if any(each.name == statement.name for each in relation.triggers if each is not trigger):
        raise _duplicate(statement.name, relation)
    edit.put(relation.with_trigger(replace(trigger, name=statement.name)))


@alter_table.register
def _switch_triggers(action: syntax.SwitchTriggers, edit: Edit, table: TableDef) -> None:
    has_keys = table.foreign_keys or edit.names.referencing(table)
    if action.includes_keys and action.mode == "D" and has_keys:
        raise errors.FeatureNotSupported(
            "DISABLE TRIGGER ALL is not supported on a table with foreign keys",
            hint="DISABLE TRIGGER USER disables all triggers, and leaves the keys checked.",
        )
    for trigger in table.triggers if action.name is None else [find_trigger(table, action.name)]:
        table = table.with_trigger(replace(trigger, enabled=action.mode))
    edit.put(table)
