"""Views and materialized views."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, is_temporary
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl.columns import check_storable, with_column
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.lookup import find_table, wrong_kind
from sqlvec.executor.ddl.options import checked_options
from sqlvec.executor.ddl.rows import create, insert_result
from sqlvec.executor.ddl.stored_sql import keep_query
from sqlvec.executor.ddl.tables import new_table, result_columns
from sqlvec.schema import ColumnDef, StoredQuery, ViewDef
from sqlvec.sql import syntax
from sqlvec.sql.binder import Bound, bind, bind_stored_query, deferred_literal
from sqlvec.sql.expressions import Param
from sqlvec.sql.time_literals import with_absolute_times
from sqlvec.sql.tree import is_write, walk


@perform.register
def create_view(statement: syntax.CreateView, edit: Edit) -> int | None:
    runs = statement.materialized and statement.with_data
    bound = bind(statement.query, edit.names if runs else edit.names.for_definitions)
    for node in walk(bound.plan):
        if is_write(node):
            message = "views must not contain data-modifying statements in WITH"
            raise errors.FeatureNotSupported(message)
        if isinstance(node, Param):
            raise errors.UndefinedParameter(f"there is no parameter ${node.index + 1}")
    text = statement.text
    if any(map(deferred_literal, walk(bound.plan))):
        text = with_absolute_times(text, edit.names.for_definitions)
    query = keep_query(edit.names, text, bound)
    reads_temporary = any(is_temporary(oid) for oid, _ in query.uses)
    if statement.materialized:
        if reads_temporary:
            message = "materialized views must not use temporary tables or views"
            raise errors.FeatureNotSupported(message)
        return _create_materialized(edit, statement, bound, query)
    name = statement.name.name
    if reads_temporary and not statement.temporary:
        edit.notice(f'view "{name}" will be a temporary view')
    schema = creation_schema(edit.names, statement.name, statement.temporary or reads_temporary)
    options = checked_options("view", statement.options)
    columns = _view_columns(bound, statement.columns)
    old = edit.names.find_relation(schema, name)
    if old is not None and statement.replace:
        if not isinstance(old, ViewDef):
            raise errors.WrongObjectType(f'"{name}" is not a view')
        edit.put(replace(_replaced(edit.names, old, columns, query), options=options))
    else:
        edit.is_free(schema, name)
        edit.check_type_name_is_free(schema, name)
        temporary = schema == TEMPORARY_SCHEMA
        oid = edit.new_oid(temporary)
        edit.put(ViewDef(oid, schema, name, columns, query, temporary, options=options))
    return None


def _view_columns(bound: Bound, names: tuple[str, ...]) -> tuple[ColumnDef, ...]:
    columns: dict[str, ColumnDef] = {}
    for id, (name, type) in enumerate(result_columns(bound, names), 1):
        if name in columns:
            raise errors.DuplicateColumn(f'column "{name}" specified more than once')
        check_storable(name, type)
        columns[name] = ColumnDef(id, name, type, number=id)
    return tuple(columns.values())


def _replaced(
    names: Names, old: ViewDef, columns: tuple[ColumnDef, ...], query: StoredQuery
) -> ViewDef:
    """Return a view with a new query. Other views rely on its columns, so it may only gain some."""
    if len(columns) < len(old.columns):
        raise errors.InvalidTableDefinition("cannot drop columns from view")
    for was, column in zip(old.columns, columns, strict=False):
        if was.name != column.name:
            message = f'cannot change name of view column "{was.name}" to "{column.name}"'
            hint = "Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead."
            raise errors.InvalidTableDefinition(message, hint=hint)
        if was.type != column.type:
            raise errors.InvalidTableDefinition(
                f'cannot change data type of view column "{was.name}" '
                f"from {was.type} to {column.type}"
            )
    if _reads(names, query, old.oid):
        raise errors.InvalidObjectDefinition(f'view "{old.name}" would be defined by itself')
    return replace(old, columns=(*old.columns, *columns[len(old.columns) :]), query=query)


def _reads(names: Names, query: StoredQuery, oid: int) -> bool:
    used = {pin.oid for pin in query.pins.values()}
    views = (found for found in map(names.by_oid, used) if isinstance(found, ViewDef))
    return oid in used or any(_reads(names, view.query, oid) for view in views)


def _create_materialized(
    edit: Edit, statement: syntax.CreateView, bound: Bound, query: StoredQuery
) -> int | None:
    table = new_table(edit, statement)
    if table is None:
        return None
    for name, type in result_columns(bound, statement.columns):
        table = with_column(table, name, type)
    create(edit, table := replace(table, query=query, populated=statement.with_data))
    return insert_result(edit, table, bound.plan) if statement.with_data else None


@perform.register
def refresh_view(statement: syntax.RefreshView, edit: Edit) -> None:
    table = find_table(edit.names, statement.name, materialized=True)
    if table.query is None:
        raise errors.FeatureNotSupported(wrong_kind(table, "materialized view").message)
    plan = bind_stored_query(table.query, edit.names).plan
    edit.truncate(table)
    if table.populated != statement.with_data:
        edit.put(table := replace(table, populated=statement.with_data))
    if statement.with_data:
        insert_result(edit, table, plan)
