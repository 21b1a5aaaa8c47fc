"""ALTER COLUMN ... TYPE: a new column takes the place of the old one.

Whatever mentions the column is defined again from its text, against the new type.
"""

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
from sqlvec.executor.ddl.rows import Row, save
from sqlvec.executor.ddl.sequences import check_identity_type, owned_sequences, with_type
from sqlvec.executor.ddl.stored import as_written, keep, views_using
from sqlvec.schema import ColumnDef, ForeignKeyDef, IndexDef, TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.expressions import Expr


def change_type(edit: Edit, table: TableDef, old: ColumnDef, action: syntax.SetType) -> None:
    type = edit.names.type(action.type)
    check_storable(old.name, type)
    check_collation(edit, type, action.collation)
    if old.identity:
        check_identity_type(type)
    if old.generated and action.using:
        message = "cannot specify USING when altering type of generated column"
        raise errors.InvalidColumnDefinition(message)
    source = action.using.expression if action.using else syntax.ColumnName((old.name,))
    try:
        value = bind_table_expression(source, "using", table, edit.names, type)
    except errors.DatatypeMismatch as error:
        what = f'{"result of USING clause for " if action.using else ""}column "{old.name}"'
        hint = f'You might need to specify "USING {old.name}::{type}".'
        message = f"{what} cannot be cast automatically to type {type.base}"
        raise errors.DatatypeMismatch(message, hint=None if action.using else hint) from error
    _check_unused(edit, table, old)
    if type != old.type or action.using:
        fill = None if old.generated else (value.row, value.expression)
        _replace_column(edit, table, old, replace(old, type=type), fill)


def _check_unused(edit: Edit, table: TableDef, column: ColumnDef) -> None:
    used = (table.oid, column.id)
    views = (f"view {view.name}" for view in views_using(edit.names, lambda other: other == used))
    generated = (f"generated column {c.name}" for c in table.visible_columns if used in c.uses)
    for user in (*views, *generated):
        raise errors.FeatureNotSupported(
            "cannot alter type of a column used by a view or a generated column",
            detail=f'{user} depends on column "{column.name}"',
        )


def _replace_column(
    edit: Edit, table: TableDef, old: ColumnDef, new: ColumnDef, fill: tuple[Row, Expr] | None
) -> None:
    used = (table.oid, old.id)
    new = replace(new, id=table.last_column_id + 1, missing=None)
    stale = {
        index: index_statement(table, index)
        for index in table.indexes
        if any(id == old.id or used in table.column(id).uses for id in index.column_ids)
    }
    order = [index.oid for index in table.indexes]
    table = table.without_indexes({index.oid for index in stale})
    columns = tuple(new if column.id == old.id else column for column in table.columns)
    table = _with_source_again(edit, replace(table, columns=columns, last_column_id=new.id), new)
    for check in table.checks:
        if used in check.uses:
            kept = keep(edit, as_written(check.condition), "check", table)
            table = table.with_part(replace(check, condition=kept.text, uses=kept.uses))
    for index, statement in stale.items():
        table = _with_index_again(edit, table, index, statement)
    table = replace(table, indexes=tuple(sorted(table.indexes, key=lambda i: order.index(i.oid))))
    table = _with_keys_moved(edit, table, table, old, new)
    save(edit, table, {new.id: fill} if fill else None)
    for oid in {child.oid for child, _ in edit.names.referencing(table)} - {table.oid}:
        save(edit, _with_keys_moved(edit, edit.names.table(oid), table, old, new))
    for sequence in owned_sequences(edit.names, table, old.id):
        sequence = with_type(sequence, new.type) if new.identity else sequence
        edit.put(replace(sequence, owner=(table.oid, new.id)))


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


def _with_keys_moved(
    edit: Edit, table: TableDef, changed: TableDef, old: ColumnDef, new: ColumnDef
) -> TableDef:
    """`table`, with its foreign keys on the new column of `changed` at either end."""

    def moved(owner: int, ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(new.id if (owner, id) == (changed.oid, old.id) else id for id in ids)

    def update(key: ForeignKeyDef) -> ForeignKeyDef:
        key = replace(
            key,
            columns=moved(table.oid, key.columns),
            on_delete_columns=moved(table.oid, key.on_delete_columns),
            parent_columns=moved(key.parent, key.parent_columns),
        )
        parent = changed if key.parent == changed.oid else edit.names.table(key.parent)
        check_key_types(table, key, parent)
        return key

    return replace(table, foreign_keys=tuple(map(update, table.foreign_keys)))
