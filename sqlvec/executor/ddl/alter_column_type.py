"""ALTER COLUMN ... TYPE: a new column takes the place of the old one.

Whatever mentions the column is defined again from its text, against the new type. A statement's
changes of type are made together, so each USING sees the old row and a key can change at both ends.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.executor.ddl.columns import (
    check_collation,
    check_storable,
    with_default,
    with_generation,
)
from sqlvec.executor.ddl.constraints import check_key_types
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.indexes import index_statement, with_index
from sqlvec.executor.ddl.lookup import find_column
from sqlvec.executor.ddl.rows import Snapshot, save
from sqlvec.executor.ddl.sequences import check_identity_type, owned_sequences, with_type
from sqlvec.executor.ddl.stored_sql import as_written, keep, views_using
from sqlvec.schema import ColumnDef, ForeignKeyDef, IndexDef, Reference, TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import TableExpression, bind_table_expression
from sqlvec.types.base import Type

Successors = Mapping[Reference, ColumnDef]  # each new column, by the one that it replaces


def change_types(
    edit: Edit, table: TableDef, actions: Sequence[syntax.SetType], before: Snapshot
) -> None:
    successors: dict[Reference, ColumnDef] = {}
    fills: dict[int, TableExpression] = {}
    for action in actions:
        old, type = find_column(table, action.column), edit.names.type(action.type)
        value = _converted(edit, before.table, old, type, action)
        _check_unused(edit, table, old)
        if (table.oid, old.id) in successors:
            raise errors.FeatureNotSupported(f'cannot alter type of column "{old.name}" twice')
        old = replace(old, collation=check_collation(edit, type, action.collation))
        table = table.with_column(old)
        if type != old.type or action.using:
            id = table.last_column_id + len(successors) + 1
            successors[table.oid, old.id] = replace(old, id=id, type=type, missing=None)
            if not old.generated:
                fills[id] = value
    save(edit, table := _with_successors(edit, table, successors), fills, before)
    for oid in {child.oid for child, _ in edit.names.referencing(table)} - {table.oid}:
        save(edit, _with_keys_moved(edit, edit.names.table(oid), successors))
    for sequence in owned_sequences(edit.names, table):
        if sequence.owner and (new := successors.get(sequence.owner)):
            sequence = with_type(sequence, new.type) if new.identity else sequence
            edit.put(replace(sequence, owner=(table.oid, new.id)))


def _converted(
    edit: Edit, table: TableDef, old: ColumnDef, type: Type, action: syntax.SetType
) -> TableExpression:
    """Return the new column's value, over the old row."""
    check_storable(old.name, type)
    if old.identity:
        check_identity_type(type)
    if old.generated and action.using:
        message = "cannot specify USING when altering type of generated column"
        raise errors.InvalidColumnDefinition(message)
    source = action.using.expression if action.using else syntax.ColumnName((old.name,))
    try:
        return bind_table_expression(source, "using", table, edit.names, type)
    except errors.DatatypeMismatch as error:
        what = f'{"result of USING clause for " if action.using else ""}column "{old.name}"'
        hint = f'You might need to specify "USING {old.name}::{type}".'
        message = f"{what} cannot be cast automatically to type {type.base}"
        raise errors.DatatypeMismatch(message, hint=None if action.using else hint) from error


def _check_unused(edit: Edit, table: TableDef, column: ColumnDef) -> None:
    used = (table.oid, column.id)
    views = (f"view {view.name}" for view in views_using(edit.names, lambda other: other == used))
    generated = (f"generated column {c.name}" for c in table.visible_columns if used in c.uses)
    triggers = (
        f"trigger {t.name}" for t in table.triggers if used in t.uses or column.id in t.columns
    )
    for user in (*views, *generated, *triggers):
        raise errors.FeatureNotSupported(
            "cannot alter type of a column used by a view, a generated column or a trigger",
            detail=f'{user} depends on column "{column.name}"',
        )


def _with_successors(edit: Edit, old: TableDef, successors: Successors) -> TableDef:
    def is_affected(id: int) -> bool:
        return any(used in successors for used in ((old.oid, id), *old.column(id).uses))

    stale = [index for index in old.indexes if any(map(is_affected, index.column_ids))]
    table = old.without_indexes({index.oid for index in stale})
    columns = tuple(successors.get((old.oid, column.id), column) for column in table.columns)
    table = replace(table, columns=columns, last_column_id=old.last_column_id + len(successors))
    for column in successors.values():
        table = _with_source_again(edit, table, column)
    for check in table.checks:
        if any(used in successors for used in check.uses):
            kept = keep(edit, as_written(check.condition), "check", table)
            table = table.with_part(replace(check, condition=kept.text, uses=kept.uses))
    for index in stale:
        table = _with_index_again(edit, table, index, index_statement(old, index))
    table = replace(table, indexes=tuple(sorted(table.indexes, key=lambda index: index.oid)))
    return _with_keys_moved(edit, table, successors)


def _with_source_again(edit: Edit, table: TableDef, column: ColumnDef) -> TableDef:
    if column.generated:
        return with_generation(edit, table, column, as_written(column.generated))
    if column.default is None:
        return table
    try:
        return with_default(edit, table, column, as_written(column.default))
    except errors.DatatypeMismatch as error:
        message = f'default for column "{column.name}" cannot be cast automatically'
        raise errors.DatatypeMismatch(f"{message} to type {column.type.base}") from error


def _with_index_again(
    edit: Edit, table: TableDef, old: IndexDef, statement: syntax.CreateIndex
) -> TableDef:
    table = with_index(edit, table, statement)
    *others, built = table.indexes
    index = replace(old, keys=built.keys, predicate=built.predicate, included=built.included)
    return replace(table, indexes=(*others, index))


def _with_keys_moved(edit: Edit, table: TableDef, successors: Successors) -> TableDef:
    """Return `table`, with its foreign keys on the new columns at either end."""

    def moved(owner: int, ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(new.id if (new := successors.get((owner, id))) else id for id in ids)

    def update(key: ForeignKeyDef) -> ForeignKeyDef:
        key = replace(
            key,
            columns=moved(table.oid, key.columns),
            on_delete_columns=moved(table.oid, key.on_delete_columns),
            parent_columns=moved(key.parent, key.parent_columns),
        )
        check_key_types(
            table, key, table if key.parent == table.oid else edit.names.table(key.parent)
        )
        return key

    return replace(table, foreign_keys=tuple(map(update, table.foreign_keys)))
