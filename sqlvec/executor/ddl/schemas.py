"""CREATE SCHEMA and CREATE EXTENSION."""

from sqlvec import errors
from sqlvec.catalog.extensions import EXTENSIONS
from sqlvec.catalog.names import Names
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.lookup import check_role, find_extension
from sqlvec.schema import ExtensionDef, SchemaDef
from sqlvec.sql import syntax


@perform.register
def create_schema(statement: syntax.CreateSchema, edit: Edit) -> None:
    check_role(statement.owner)
    try:
        check_schema_name(edit.names, statement.name)
    except errors.DuplicateSchema as error:
        edit.refuse(error, statement.if_not_exists)
    else:
        edit.put(SchemaDef(edit.new_oid(False), statement.name))


def check_schema_name(names: Names, name: str) -> None:
    if name.startswith("pg_"):
        detail = 'The prefix "pg_" is reserved for system schemas.'
        raise errors.ReservedName(f'unacceptable schema name "{name}"', detail=detail)
    if names.has_schema(name):
        raise errors.DuplicateSchema(f'schema "{name}" already exists')


@perform.register
def create_extension(statement: syntax.CreateExtension, edit: Edit) -> None:
    name = statement.name
    # Every PostgreSQL database has plpgsql, so old dumps name it whether or not they use it.
    if name == "plpgsql" or find_extension(edit.names, name):
        error = errors.DuplicateObject(f'extension "{name}" already exists')
        edit.refuse(error, statement.if_not_exists)
        return
    if name not in EXTENSIONS:
        hint = f"sqlvec has {', '.join(EXTENSIONS)}."
        raise errors.FeatureNotSupported(f'extension "{name}" is not available', hint=hint)
    version, description = EXTENSIONS[name]
    if statement.version not in (None, version):
        message = f'extension "{name}" has no version "{statement.version}"'
        raise errors.InvalidParameterValue(message, hint=f"Its version is {version}.")
    edit.names.check_schema(statement.schema)
    schema = statement.schema or creation_schema(edit.names, syntax.Name(name))
    edit.put(ExtensionDef(edit.new_oid(False), schema, name, version, description))
