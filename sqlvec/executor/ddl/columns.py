"""Columns, and where their values come from: defaults, serial, identity and generation.

Each function returns the table as it is to become.
"""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.names import Names, qualified
from sqlvec.executor.ddl.edit import Edit
from sqlvec.executor.ddl.naming import constraint_name
from sqlvec.executor.ddl.sequences import create_column_sequence
from sqlvec.executor.ddl.stored_sql import keep
from sqlvec.schema import WHOLE, ColumnDef, NotNullDef, TableDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import bind_table_expression
from sqlvec.sql.expressions import Const
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import Type
from sqlvec.types.integers import INT2, INT4, INT8
from sqlvec.types.text import quote_literal

MAX_COLUMNS = 1600
SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_SERIALS = {
    "smallserial": INT2, "serial2": INT2, "serial": INT4, "serial4": INT4,
    "bigserial": INT8, "serial8": INT8,
}  # fmt: skip


def declared_type(names: Names, written: syntax.TypeName) -> Type:
    if not _is_serial(written):
        return names.type(written)
    if written.array:
        raise errors.unsupported("an array of serial", written.position)
    return names.type(replace(written, name=_SERIALS[written.name].name))


def _is_serial(written: syntax.TypeName) -> bool:
    return written.schema is None and written.name in _SERIALS


def check_storable(name: str, type: Type) -> None:
    element = type.element if isinstance(type, ArrayType) else type
    if element.category == "C":
        raise errors.unsupported("a column of a composite type")
    if element.category in "PX":
        raise errors.InvalidTableDefinition(f'column "{name}" has pseudo-type {type}')


def check_collation(edit: Edit, type: Type, collation: syntax.Name | None) -> str | None:
    """Check a collation, and return the name to record. All accepted ones compare alike."""
    if collation is not None:
        table = TableDef(0, "", "", (ColumnDef(1, "value", type),))
        expression = syntax.Collate(syntax.ColumnName(("value",)), collation)
        bind_table_expression(expression, "using", table, edit.names)
    return collation.name if collation and collation.name != "default" else None


def check_column_name(name: str) -> None:
    if name in SYSTEM_COLUMNS:
        raise errors.DuplicateColumn(f'column name "{name}" conflicts with a system column name')


def with_column(table: TableDef, name: str, type: Type) -> TableDef:
    """Return the table with a bare column added at the end."""
    if table.find_column(name):
        raise errors.DuplicateColumn(f'column "{name}" specified more than once')
    check_column_name(name)
    check_storable(name, type)
    id, number = table.last_column_id + 1, table.last_column_number + 1
    if len(table.visible_columns) >= MAX_COLUMNS:
        raise errors.TooManyColumns(f"tables can have at most {MAX_COLUMNS} columns")
    columns = (*table.columns, ColumnDef(id, name, type, number=number))
    return replace(table, columns=columns, last_column_id=id, last_column_number=number)


def with_source(edit: Edit, table: TableDef, id: int, written: syntax.ColumnDefinition) -> TableDef:
    """Give a bare column its default, sequence or generation expression."""
    column, is_serial = table.column(id), _is_serial(written.type)
    if collation := check_collation(edit, column.type, written.collation):
        table = table.with_column(column := replace(column, collation=collation))
    where = f'for column "{column.name}" of table "{table.name}"'
    if sum(map(bool, (is_serial, written.default, written.identity, written.generated))) > 1:
        message = f"more than one default, identity or generation expression specified {where}"
        raise errors.SqlSyntaxError(message, position=written.position)
    says_not_null = any(isinstance(c, syntax.NotNull) for c in written.constraints)
    if written.nullable and (is_serial or written.identity or says_not_null):
        message = f"conflicting NULL/NOT NULL declarations {where}"
        raise errors.SqlSyntaxError(message, position=written.position)
    if is_serial:
        return _with_sequence(edit, table, column, syntax.SequenceOptions())
    if written.identity:
        return with_identity(edit, table, column, written.identity)
    if written.generated:
        column = replace(column, virtual=written.virtual)
        return with_generation(edit, table, column, written.generated)
    return with_default(edit, table, column, written.default) if written.default else table


def implied_constraints(written: syntax.ColumnDefinition) -> tuple[syntax.Constraint, ...]:
    """Return the constraints written on a column, and the NOT NULL that comes with a sequence."""
    if _is_serial(written.type) or written.identity:
        return (*written.constraints, syntax.NotNull(written.name))
    return written.constraints


def with_default(
    edit: Edit, table: TableDef, column: ColumnDef, default: syntax.Stored | None
) -> TableDef:
    kept = default and keep(edit, default, "default", table, column.type)
    if not kept or (isinstance(kept.expression, Const) and kept.expression.value is None):
        return table.with_column(replace(column, default=None, uses=()))
    return table.with_column(replace(column, default=kept.text, uses=kept.uses))


def with_generation(
    edit: Edit, table: TableDef, column: ColumnDef, expression: syntax.Stored
) -> TableDef:
    kept = keep(edit, expression, "generated", table, column.type)
    table = table.with_column(replace(column, generated=kept.text, uses=kept.uses))
    # The binder sees only the generated columns that come before this one.
    if any((table.oid, column.id) in c.uses for c in table.visible_columns):
        message = f'cannot use generated column "{column.name}" in column generation expression'
        raise errors.InvalidObjectDefinition(message, position=expression.position)
    return table


def with_identity(
    edit: Edit, table: TableDef, column: ColumnDef, identity: syntax.Identity
) -> TableDef:
    column = replace(column, identity="always" if identity.always else "by default")
    return _with_sequence(edit, table, column, identity.options)


def _with_sequence(
    edit: Edit, table: TableDef, column: ColumnDef, options: syntax.SequenceOptions
) -> TableDef:
    sequence = create_column_sequence(edit, table, column, options)
    default = f"nextval({quote_literal(qualified(sequence.schema, sequence.name))}::regclass)"
    return table.with_column(replace(column, default=default, uses=((sequence.oid, WHOLE),)))


def with_not_null(
    edit: Edit, table: TableDef, column: ColumnDef, name: str | None = None
) -> TableDef:
    if column.not_null:
        return table
    name = constraint_name(edit.names, table, name, [column.name], "not_null")
    constraint = NotNullDef(edit.new_oid(table.temporary), name)
    return table.with_column(replace(column, not_null=True, not_null_constraint=constraint))


def without_not_null(table: TableDef, column: ColumnDef) -> TableDef:
    if column.identity:
        message = f'column "{column.name}" of relation "{table.name}" is an identity column'
        raise errors.SqlSyntaxError(message)
    if table.primary_key and any(key.column == column.id for key in table.primary_key.keys):
        raise errors.InvalidTableDefinition(f'column "{column.name}" is in a primary key')
    return table.with_column(replace(column, not_null=False, not_null_constraint=None))
