"""RENAME and SET SCHEMA, for every kind of object."""

from dataclasses import replace

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf
from sqlvec.executor.ddl.columns import check_column_name
from sqlvec.executor.ddl.edit import Edit, creation_schema
from sqlvec.executor.ddl.enums import put_enum
from sqlvec.executor.ddl.functions import duplicate_function, same_signature
from sqlvec.executor.ddl.lookup import Object, find_column, find_constraint
from sqlvec.executor.ddl.naming import check_constraint_name_is_free
from sqlvec.executor.ddl.schemas import check_schema_name
from sqlvec.executor.ddl.sequences import owned_sequences
from sqlvec.executor.ddl.stored_sql import restating
from sqlvec.schema import (
    EnumDef,
    ExtensionDef,
    FunctionDef,
    IndexDef,
    SchemaDef,
    SequenceDef,
    TableDef,
    ViewDef,
)
from sqlvec.sql import syntax

InSchema = TableDef | ViewDef | SequenceDef | EnumDef | FunctionDef | ExtensionDef


def rename_object(edit: Edit, found: Object, name: str) -> None:
    if isinstance(found, IndexOf):
        _rename_index(edit, found.table, found.index, name)
    elif isinstance(found, SchemaDef):
        check_schema_name(edit.names, name)
        contents = [d for d in edit.names.everything() if isinstance(d, InSchema)]
        moved = [replace(d, schema=name) for d in contents if d.schema == found.name]
        _put_renamed(edit, moved, replace(found, name=name))
    else:
        _check_is_free(edit, renamed := replace(found, name=name))
        _put_renamed(edit, [renamed])


def move_object(edit: Edit, found: Object, schema: str) -> None:
    if isinstance(found, IndexOf | SchemaDef):
        raise errors.WrongObjectType(f'cannot change schema of index "{found.name}"')
    if TEMPORARY_SCHEMA in (schema, found.schema):
        raise errors.unsupported("moving objects into or out of temporary schemas")
    if isinstance(found, SequenceDef) and found.owner:
        raise errors.unsupported("moving an owned sequence into another schema")
    if creation_schema(edit.names, syntax.Name(found.name, schema)) == found.schema:
        return
    moved: list[InSchema] = [replace(found, schema=schema)]
    if isinstance(found, TableDef):
        moved.extend(replace(s, schema=schema) for s in owned_sequences(edit.names, found))
        for index in found.indexes:
            edit.is_free(schema, index.name)
    for definition in moved:
        _check_is_free(edit, definition)
    _put_renamed(edit, moved)


def _check_is_free(edit: Edit, definition: InSchema) -> None:
    if isinstance(definition, TableDef | ViewDef | SequenceDef):
        edit.is_free(definition.schema, definition.name)
    if isinstance(definition, TableDef | ViewDef | EnumDef):
        edit.check_type_name_is_free(definition.schema, definition.name)
    if isinstance(definition, FunctionDef) and same_signature(edit.names, definition):
        raise duplicate_function(definition)


def _put_renamed(edit: Edit, definitions: list[InSchema], *schemas: SchemaDef) -> None:
    oids = {definition.oid for definition in definitions}
    with restating(edit, lambda used: used[0] in oids):
        edit.put(*schemas, *definitions)
        for definition in definitions:
            if isinstance(definition, EnumDef):
                put_enum(edit, definition)


def rename_column(edit: Edit, relation: TableDef | ViewDef, old: str, new: str) -> None:
    column = find_column(relation, old)
    if isinstance(relation, TableDef):
        check_column_name(new)
    if relation.find_column(new):
        message = f'column "{new}" of relation "{relation.name}" already exists'
        raise errors.DuplicateColumn(message)
    with restating(edit, lambda used: used == (relation.oid, column.id)):
        edit.put(relation.with_column(replace(column, name=new)))


def rename_constraint(edit: Edit, table: TableDef, old: str, new: str) -> None:
    constraint = find_constraint(table, old)
    if isinstance(constraint, IndexDef):
        _rename_index(edit, table, constraint, new)
    else:
        check_constraint_name_is_free(table, new)
        edit.put(table.with_part(replace(constraint, name=new)))


def _rename_index(edit: Edit, table: TableDef, index: IndexDef, name: str) -> None:
    edit.is_free(table.schema, name)
    if index.constraint:
        check_constraint_name_is_free(table, name)
    edit.put(table.with_part(replace(index, name=name)))
