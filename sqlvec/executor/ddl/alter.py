"""ALTER, for every kind of object: find it, and hand each action to the module that knows it."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.catalog import IndexOf
from sqlvec.executor.ddl import rename
from sqlvec.executor.ddl.alter_column_type import change_types
from sqlvec.executor.ddl.alter_table import alter_table, phase
from sqlvec.executor.ddl.edit import Edit, perform
from sqlvec.executor.ddl.enums import add_label, rename_label
from sqlvec.executor.ddl.lookup import (
    NOT_FOUND,
    Object,
    check_role,
    find_column,
    find_object,
    find_relation,
    kind_of,
)
from sqlvec.executor.ddl.maintenance import rebuild
from sqlvec.executor.ddl.options import checked_options
from sqlvec.executor.ddl.rows import Snapshot, save
from sqlvec.executor.ddl.sequences import alter_sequence
from sqlvec.executor.run import Run
from sqlvec.schema import EnumDef, SequenceDef, TableDef, ViewDef
from sqlvec.sql import syntax
from sqlvec.tables.index_storage import storage_of


@perform.register
def alter(statement: syntax.Alter, edit: Edit) -> None:
    try:
        subject = _find(edit, statement)
    except NOT_FOUND as error:
        edit.refuse(error, statement.if_exists)
        return
    if isinstance(subject, TableDef | ViewDef | SequenceDef):
        edit.locks.relation(subject.oid)
    retypings = [action for action in statement.actions if isinstance(action, syntax.SetType)]
    # USING reads the row as it was, with the columns that this statement drops first.
    before = None
    if retypings and isinstance(subject, TableDef) and subject.query is None:
        before = Snapshot(subject, Run(edit.host))
    for action in sorted(statement.actions, key=phase):
        found = edit.names.by_oid(subject.oid)
        assert isinstance(found, Object)
        if not (action in retypings and isinstance(found, TableDef) and before):
            _apply(edit, found, action)
        elif action is retypings[0]:
            change_types(edit, found, retypings, before)


def _find(edit: Edit, statement: syntax.Alter) -> Object:
    # ALTER TABLE serves for any relation, and so does ALTER INDEX for a rename.
    is_rename = isinstance(statement.actions[0], syntax.Rename)
    if statement.kind == "table" or (statement.kind == "index" and is_rename):
        return find_relation(edit.names, statement.object.name)
    return find_object(edit.names, statement.kind, statement.object)


def _apply(edit: Edit, found: Object, action: syntax.Action) -> None:
    match action, found:
        case syntax.Rename(what="object", new=new), _:
            rename.rename_object(edit, found, new)
        case syntax.Rename(
            what="column", old=str(old), new=new
        ), TableDef() | ViewDef() as relation:
            rename.rename_column(edit, relation, old, new)
        case syntax.Rename(what="constraint", old=str(old), new=new), TableDef() as table:
            rename.rename_constraint(edit, table, old, new)
        case syntax.Rename(what="value", old=str(old), new=new), EnumDef() as enum:
            rename_label(edit, enum, old, new)
        case syntax.AddValue() as addition, EnumDef() as enum:
            add_label(edit, enum, addition)
        case syntax.SetSchema(schema=schema), _:
            rename.move_object(edit, found, schema)
        case syntax.AlterSequence(options=options), SequenceDef() as sequence:
            alter_sequence(edit, sequence, options)
        case syntax.SetOptions() as change, IndexOf() as index:
            _set_index_options(edit, index, change)
        case syntax.SetOptions() as change, TableDef() | ViewDef() as relation:
            owner = "view" if isinstance(relation, ViewDef) else "table"
            edit.put(replace(relation, options=_changed_options(owner, relation.options, change)))
        case syntax.SetOwner(role=role), _:
            check_role(role)
        case syntax.SetIndexStatistics(number=number), _:
            _check_has_statistics(found, number)
        case syntax.NoEffect(column=column), _:
            if column is not None and isinstance(found, TableDef | ViewDef):
                find_column(found, column)
        case syntax.SetDefault(), ViewDef():
            raise errors.unsupported("a default on a view's column")
        case _, TableDef(query=None) as table:
            alter_table(action, edit, table)
        case _:
            message = f'this ALTER action cannot be performed on {kind_of(found)} "{found.name}"'
            raise errors.WrongObjectType(message)


def _check_has_statistics(found: Object, number: int) -> None:
    """Raise unless `found` is an index whose column of this number is an expression."""
    if not isinstance(found, IndexOf):
        raise errors.FeatureNotSupported("cannot refer to non-index column by number")
    if not number:
        raise errors.InvalidParameterValue("column number must be in range from 1 to 32767")
    columns = (*(key.column for key in found.index.keys), *found.index.included)
    if number > len(columns):
        message = f'column number {number} of relation "{found.name}" does not exist'
        raise errors.UndefinedColumn(message)
    if not (column := found.table.column(columns[number - 1])).hidden:
        raise errors.FeatureNotSupported(
            f'cannot alter statistics on non-expression column "{column.name}" '
            f'of index "{found.name}"',
            hint="Alter statistics on table column instead.",
        )


def _set_index_options(edit: Edit, found: IndexOf, change: syntax.SetOptions) -> None:
    """Record an index's options. As in PostgreSQL, they take effect when it is next built.

    That is now, if what is stored could not be read by them.
    """
    old, rows = found.index, edit.workspace.local_table(found.table).sealed
    new = replace(old, options=_changed_options(old.method, old.options, change))
    storage = storage_of(old, edit.host.check_for_interrupt)
    if storage.suits(rows.record.indexes.get(old.oid, 0), rows, new):
        save(edit, found.table.with_part(new))
    else:
        rebuild(edit, found.table.with_part(new), [new])


def _changed_options(
    owner: str, old: syntax.Options, change: syntax.SetOptions
) -> tuple[tuple[str, str], ...]:
    named = dict(change.options)
    kept = tuple((name, value) for name, value in old if name not in named)
    return checked_options(owner, kept if change.reset else kept + change.options)
