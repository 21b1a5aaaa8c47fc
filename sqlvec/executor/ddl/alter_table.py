"""The actions of ALTER TABLE but for changes of type. Each takes effect before the next."""

from dataclasses import replace
from functools import singledispatch

from sqlvec import errors
from sqlvec.catalog.dependencies import Part
from sqlvec.executor.ddl import columns
from sqlvec.executor.ddl.constraints import with_constraints
from sqlvec.executor.ddl.dependencies import drop
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.lookup import (
    find_column,
    find_constraint,
    no_such_column,
    no_such_constraint,
)
from sqlvec.executor.ddl.rows import regenerate, save
from sqlvec.executor.ddl.sequences import alter_sequence, identity_sequence
from sqlvec.schema import CheckDef, ColumnDef, ForeignKeyDef, IndexDef, NotNullDef, TableDef
from sqlvec.sql import syntax


def phase(action: syntax.Action) -> int:
    """Return when an action runs: PostgreSQL drops first, then changes types, then adds."""
    match action:
        case (
            syntax.DropColumn()
            | syntax.DropConstraint()
            | syntax.DropIdentity()
            | syntax.SetDefault(default=None)
            | syntax.SetNotNull(not_null=False)
            | syntax.SetExpression(expression=None)
        ):
            return 0
        case syntax.SetType():
            return 1
        case syntax.AddColumn():
            return 2
        case syntax.SetNotNull() | syntax.AddConstraint(constraint=syntax.Unique()):
            return 3
    return 4


@singledispatch
def alter_table(action: syntax.Action, edit: Edit, table: TableDef) -> None:
    raise errors.WrongObjectType(f'this ALTER action cannot be performed on table "{table.name}"')


def _about(table: TableDef, column: ColumnDef) -> str:
    return f'column "{column.name}" of relation "{table.name}"'


@alter_table.register
def add_column(action: syntax.AddColumn, edit: Edit, table: TableDef) -> None:
    written = action.column
    if existing := table.find_column(written.name):
        error = errors.DuplicateColumn(f"{_about(table, existing)} already exists")
        edit.refuse(error, action.if_not_exists)
        return
    type = columns.declared_type(edit.names, written.type)
    table = columns.with_column(table, written.name, type)
    table = columns.with_source(edit, table, table.last_column_id, written)
    save(edit, with_constraints(edit, table, columns.implied_constraints(written)))


@alter_table.register
def drop_column(action: syntax.DropColumn, edit: Edit, table: TableDef) -> None:
    if column := table.find_column(action.column):
        drop(edit, [Part("column", table.oid, column.id)], action.cascade)
    else:
        edit.refuse(no_such_column(table, action.column), action.if_exists)


@alter_table.register
def set_default(action: syntax.SetDefault, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if column.identity or column.generated:
        kind = "an identity" if column.identity else "a generated"
        raise errors.SqlSyntaxError(f"{_about(table, column)} is {kind} column")
    save(edit, columns.with_default(edit, table, column, action.default))


@alter_table.register
def set_not_null(action: syntax.SetNotNull, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if action.not_null:
        save(edit, columns.with_not_null(edit, table, column))
    else:
        save(edit, columns.without_not_null(table, column))


@alter_table.register
def set_expression(action: syntax.SetExpression, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if column.generated is None:
        message = f"{_about(table, column)} is not a generated column"
        edit.refuse(errors.ObjectNotInPrerequisiteState(message), action.if_exists)
    elif action.expression:
        regenerate(edit, columns.with_generation(edit, table, column, action.expression), column.id)
    elif column.virtual:
        raise errors.unsupported("DROP EXPRESSION of a virtual generated column")
    else:
        save(edit, table.with_column(replace(column, generated=None, uses=())))


@alter_table.register
def add_identity(action: syntax.AddIdentity, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if not column.not_null:
        problem = "must be declared NOT NULL before identity can be added"
    elif column.identity:
        problem = "is already an identity column"
    elif column.default or column.generated:
        problem = "already has a default value"
    else:
        save(edit, columns.with_identity(edit, table, column, action.identity))
        return
    raise errors.ObjectNotInPrerequisiteState(f"{_about(table, column)} {problem}")


def _not_identity(table: TableDef, column: ColumnDef) -> errors.Error:
    return errors.ObjectNotInPrerequisiteState(f"{_about(table, column)} is not an identity column")


@alter_table.register
def alter_identity(action: syntax.AlterIdentity, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if not column.identity:
        raise _not_identity(table, column)
    alter_sequence(edit, identity_sequence(edit.names, table, column), action.options)
    if action.always is not None:
        column = replace(column, identity="always" if action.always else "by default")
        save(edit, table.with_column(column))


@alter_table.register
def drop_identity(action: syntax.DropIdentity, edit: Edit, table: TableDef) -> None:
    column = find_column(table, action.column)
    if column.identity:
        sequence = identity_sequence(edit.names, table, column)
        drop(edit, [Part.of(sequence), Part("default", table.oid, column.id)], cascade=False)
    else:
        edit.refuse(_not_identity(table, column), action.if_exists)


@alter_table.register
def add_constraint(action: syntax.AddConstraint, edit: Edit, table: TableDef) -> None:
    save(edit, with_constraints(edit, table, [action.constraint]))


@alter_table.register
def alter_constraint(action: syntax.AlterConstraint, edit: Edit, table: TableDef) -> None:
    key = find_constraint(table, action.name)
    if action.of_inheritance and not isinstance(key, NotNullDef):
        raise errors.WrongObjectType(f'constraint "{key.name}" is not a not-null constraint')
    if action.of_inheritance and action.deferrable is None:
        return
    if not isinstance(key, ForeignKeyDef):
        raise errors.WrongObjectType(f'constraint "{key.name}" is not a foreign key constraint')
    if action.deferrable is not None:
        key = replace(key, deferrable=action.deferrable, initially_deferred=action.deferred)
        save(edit, table.with_part(key))


@alter_table.register
def validate_constraint(action: syntax.ValidateConstraint, edit: Edit, table: TableDef) -> None:
    constraint = find_constraint(table, action.name)
    if isinstance(constraint, IndexDef):
        raise errors.WrongObjectType(f'constraint "{constraint.name}" is always valid')
    if isinstance(constraint, CheckDef | ForeignKeyDef):
        save(edit, table.with_part(replace(constraint, validated=True)))


@alter_table.register
def drop_constraint(action: syntax.DropConstraint, edit: Edit, table: TableDef) -> None:
    constraint = table.find_constraint(action.name)
    if constraint is None:
        edit.refuse(no_such_constraint(table, action.name), action.if_exists)
    elif isinstance(constraint, NotNullDef):
        column = next(c for c in table.columns if c.not_null_constraint is constraint)
        save(edit, columns.without_not_null(table, column))
    elif isinstance(constraint, IndexDef):
        drop(edit, [Part("index", table.oid, constraint.oid)], action.cascade)
    else:
        drop(edit, [Part("constraint", table.oid, constraint.oid)], action.cascade)
