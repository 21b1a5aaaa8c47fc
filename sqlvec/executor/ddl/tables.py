"""CREATE TABLE, with LIKE and AS."""

from collections.abc import Sequence
from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA
from sqlvec.executor.ddl.columns import (
    declared_type,
    implied_constraints,
    with_column,
    with_source,
)
from sqlvec.executor.ddl.constraints import with_constraints
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.indexes import index_statement, with_index
from sqlvec.executor.ddl.lookup import find_column, find_table_or_view
from sqlvec.executor.ddl.options import checked_options
from sqlvec.executor.ddl.rows import create, insert_result
from sqlvec.executor.ddl.sequences import identity_sequence, options_of
from sqlvec.executor.ddl.stored_sql import as_written
from sqlvec.schema import ColumnDef, TableDef, ViewDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bound, bind
from sqlvec.types.base import Type

Relation = TableDef | ViewDef


@perform.register
def create_table(statement: syntax.CreateTable, edit: Edit) -> None:
    table = new_table(edit, statement)
    if table is None:
        return
    columns: list[syntax.ColumnDefinition] = []
    constraints: list[syntax.Constraint] = []
    models: list[tuple[Relation, frozenset[str]]] = []
    for element in statement.elements:
        if isinstance(element, syntax.ColumnDefinition):
            table = with_column(table, element.name, declared_type(edit.names, element.type))
            columns.append(element)
            constraints.extend(implied_constraints(element))
        elif isinstance(element, syntax.Like):
            model = find_table_or_view(edit.names, element.table)
            models.append((model, element.including))
            for column in model.visible_columns:
                table = with_column(table, column.name, column.type)
                columns.append(_column_like(edit, model, column, element.including))
                constraints.extend(columns[-1].constraints)
        else:
            constraints.append(replace(element, not_valid=False))  # an empty table proves it
    for written in columns:
        table = with_source(edit, table, find_column(table, written.name).id, written)
    for model, including in models:
        table = _with_parts_like(edit, table, model, including)
    create(edit, with_constraints(edit, table, constraints))


@perform.register
def create_table_as(statement: syntax.CreateTableAs, edit: Edit) -> int | None:
    query = bind(statement.query, edit.names, edit.parameter_types)
    table = new_table(edit, statement)
    if table is None:
        return None
    for name, type in result_columns(query, statement.columns):
        table = with_column(table, name, type)
    create(edit, table)
    return insert_result(edit, table, query.plan) if statement.with_data else None


def new_table(
    edit: Edit, statement: syntax.CreateTable | syntax.CreateTableAs | syntax.CreateView
) -> TableDef | None:
    """Return a table without columns, or None if IF NOT EXISTS found one."""
    name = statement.name.name
    schema = creation_schema(edit.names, statement.name, statement.temporary)
    temporary = schema == TEMPORARY_SCHEMA
    if not edit.is_free(schema, name, statement.if_not_exists):
        return None
    edit.check_type_name_is_free(schema, name)
    options = checked_options("table", statement.options)
    on_commit = None if isinstance(statement, syntax.CreateView) else statement.on_commit
    if on_commit and not temporary:
        raise errors.InvalidTableDefinition("ON COMMIT can only be used on temporary tables")
    table = TableDef(
        edit.new_oid(temporary), schema, name, (), temporary=temporary, options=options
    )
    return replace(table, on_commit=on_commit) if on_commit else table


def result_columns(query: Bound, names: Sequence[str]) -> list[tuple[str, Type]]:
    """Return the columns of a query, of which the first take the `names` given."""
    if len(names) > len(query.column_names):
        raise errors.SqlSyntaxError("too many column names were specified")
    types = (column.type for column in query.plan.columns)
    return list(zip((*names, *query.column_names[len(names) :]), types, strict=True))


def _column_like(
    edit: Edit, model: Relation, column: ColumnDef, including: frozenset[str]
) -> syntax.ColumnDefinition:
    not_null = column.not_null_constraint
    constraints = (syntax.NotNull(column.name, name=not_null.name),) if not_null else ()
    written = syntax.ColumnDefinition(column.name, syntax.TypeName(column.type.name), constraints)
    if column.collation:
        written = replace(written, collation=syntax.Name(column.collation))
    if column.identity and "identity" in including and isinstance(model, TableDef):
        options = options_of(identity_sequence(edit.names, model, column))
        return replace(written, identity=syntax.Identity(column.identity == "always", options))
    if column.generated and "generated" in including:
        return replace(written, generated=as_written(column.generated), virtual=column.virtual)
    if column.default and not column.identity and "defaults" in including:
        return replace(written, default=as_written(column.default))
    return written


def _with_parts_like(
    edit: Edit, table: TableDef, model: Relation, including: frozenset[str]
) -> TableDef:
    for column in model.visible_columns if "comments" in including else ():
        table = table.with_column(replace(find_column(table, column.name), comment=column.comment))
    if not isinstance(model, TableDef):
        return table
    constraints: list[syntax.Constraint] = []
    for check in model.checks if "constraints" in including else ():
        constraints.append(syntax.Check(as_written(check.condition), name=check.name))
    for index in model.indexes if "indexes" in including else ():
        statement = index_statement(model, index)
        if index.constraint is None:
            table = with_index(edit, table, statement)
            continue
        names = tuple(model.column(key.column).name for key in index.keys)
        is_primary = index.constraint == "primary key"
        constraints.append(
            syntax.Unique(names, is_primary, index.nulls_distinct, statement.include, index.options)
        )
    return with_constraints(edit, table, constraints)
