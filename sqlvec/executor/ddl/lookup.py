"""Find the object that a statement names, and make sure that it is of the right kind."""

from collections.abc import Iterable

from sqlvec import errors
from sqlvec.catalog.builtin_types import PSEUDO_TYPES
from sqlvec.catalog.catalog import IndexOf, UserRelation
from sqlvec.catalog.names import Names, signature
from sqlvec.catalog.system.definitions import parameter_modes
from sqlvec.catalog.system.session import ROLES, USER
from sqlvec.catalog.system_relation import SYSTEM_SCHEMAS, SystemRelation
from sqlvec.schema import (
    ColumnDef,
    ConstraintDef,
    Definition,
    EnumDef,
    ExtensionDef,
    FunctionDef,
    SchemaDef,
    SequenceDef,
    TableDef,
    TriggerDef,
    ViewDef,
)
from sqlvec.sql import syntax
from sqlvec.sql.binder.overloads import POLYMORPHIC
from sqlvec.types.base import Type

Object = Definition | IndexOf

# What IF EXISTS excuses.
NOT_FOUND = (
    errors.UndefinedTable,
    errors.UndefinedObject,
    errors.UndefinedFunction,
    errors.InvalidSchemaName,
)
RELATION_KINDS = ("table", "view", "materialized view", "index", "sequence")
_KINDS: dict[type, str] = {
    TableDef: "table",
    ViewDef: "view",
    IndexOf: "index",
    SequenceDef: "sequence",
    EnumDef: "type",
    FunctionDef: "function",
    SchemaDef: "schema",
    ExtensionDef: "extension",
}


def kind_of(found: Object) -> str:
    """Return what SQL calls this kind of object."""
    if isinstance(found, FunctionDef) and found.is_procedure:
        return "procedure"
    is_materialized = isinstance(found, TableDef) and found.query is not None
    return "materialized view" if is_materialized else _KINDS[type(found)]


def wrong_kind(found: Object, kind: str, hint: str | None = None) -> errors.Error:
    article = "an" if kind == "index" else "a"
    return errors.WrongObjectType(f'"{found.name}" is not {article} {kind}', hint=hint)


def find_relation(names: Names, name: syntax.Name, *kinds: str) -> UserRelation:
    """Return a relation that users may change, of one of the `kinds` if any are given."""
    names.check_schema(name.schema, name.position)
    found = names.relation(name.schema, name.name, name.position)
    if isinstance(found, SystemRelation):
        raise errors.InsufficientPrivilege(f'permission denied: "{name.name}" is a system catalog')
    if kinds and kind_of(found) not in kinds:
        raise wrong_kind(found, kinds[0])
    return found


def find_table(names: Names, name: syntax.Name, materialized: bool = False) -> TableDef:
    """Return a table, or if `materialized` allows it a materialized view."""
    found = find_relation(names, name)
    if not isinstance(found, TableDef) or (found.query and not materialized):
        raise wrong_kind(found, "table or materialized view" if materialized else "table")
    return found


def find_table_or_view(names: Names, name: syntax.Name) -> TableDef | ViewDef:
    found = find_relation(names, name)
    if not isinstance(found, TableDef | ViewDef):
        raise wrong_kind(found, "table or view")
    return found


def find_column(relation: TableDef | ViewDef, name: str) -> ColumnDef:
    column = relation.find_column(name)
    if column is None:
        raise no_such_column(relation, name)
    return column


def column_ids(table: TableDef, names: Iterable[str]) -> tuple[int, ...]:
    return tuple(find_column(table, name).id for name in names)


def no_such_column(relation: TableDef | ViewDef, name: str) -> errors.Error:
    return errors.UndefinedColumn(f'column "{name}" of relation "{relation.name}" does not exist')


def find_constraint(table: TableDef, name: str) -> ConstraintDef:
    constraint = table.find_constraint(name)
    if constraint is None:
        raise no_such_constraint(table, name)
    return constraint


def no_such_constraint(table: TableDef, name: str) -> errors.Error:
    return errors.UndefinedObject(f'constraint "{name}" of relation "{table.name}" does not exist')


def find_trigger(relation: TableDef | ViewDef, name: str | None) -> TriggerDef:
    for trigger in relation.triggers:
        if trigger.name == name:
            return trigger
    raise errors.UndefinedObject(f'trigger "{name}" for table "{relation.name}" does not exist')


def find_extension(names: Names, name: str) -> ExtensionDef | None:
    return names.shared.extensions.get(name)


def find_object(names: Names, kind: str, written: syntax.ObjectName) -> Object:
    name = written.name
    found: Object | None
    if kind in RELATION_KINDS:
        return find_relation(names, name, kind)
    names.check_schema(name.schema, name.position)
    if kind in ("function", "procedure", "routine"):
        found = _find_function(names, kind, written)
        if kind not in (kind_of(found), "routine"):
            raise wrong_kind(found, kind)
        return found
    if kind == "schema":
        names.check_schema(name.name)
        if name.name not in names.shared.schemas:
            message = f'schema "{name.name}" is required by the database system'
            raise (errors.DependentObjectsStillExist if name.name in SYSTEM_SCHEMAS
                   else errors.InvalidSchemaName)(message)  # fmt: skip
        return names.shared.schemas[name.name]
    if kind == "extension":
        found = find_extension(names, name.name)
    else:
        found = names.find_enum(name.schema, name.name)
        if found is None and names.find_type(name.schema, name.name):
            message = f"type {name} is required by the database system or by a relation"
            raise errors.DependentObjectsStillExist(message)
    if found is None:
        raise errors.UndefinedObject(f'{kind} "{name}" does not exist', position=name.position)
    return found


def _find_function(names: Names, kind: str, written: syntax.ObjectName) -> FunctionDef:
    overloads = names.functions(written.name.schema, written.name.name)
    spelled = f'"{written.name}"'
    if written.arguments is not None:
        wanted = tuple(signature_type(names, argument) for argument in written.arguments)
        overloads = [function for function in overloads if wanted in _signatures(function)]
        spelled = f"{written.name}({', '.join(map(repr, wanted))})"
    else:
        overloads = [function for function in overloads if kind in (kind_of(function), "routine")]
    if not overloads:
        raise errors.UndefinedFunction(f"{kind} {spelled} does not exist")
    if len(overloads) > 1:
        hint = "Give the argument types to choose one."
        raise errors.AmbiguousFunction(f"function name {spelled} is not unique", hint=hint)
    return overloads[0]


def signature_type(names: Names, written: syntax.TypeName) -> Type:
    """Return the type of a function's parameter or result, which has no modifier."""
    if isinstance(written, syntax.ColumnType):
        return find_column(find_table_or_view(names, written.table), written.name).type.base
    is_plain = written.schema in (None, "pg_catalog") and not written.array
    if is_plain and PSEUDO_TYPES.get(written.name) in POLYMORPHIC:
        return PSEUDO_TYPES[written.name]
    return names.type(written).base


def _signatures(function: FunctionDef) -> list[tuple[Type, ...]]:
    """Return the lists of types that name a function. That of a procedure may have its outputs."""
    everything = tuple(parameter.type for _, parameter in parameter_modes(function))
    return [signature(function), *[everything] * function.is_procedure]


def check_role(name: str | None) -> None:
    """Raise unless a role has this name. None stands for the current user."""
    if name is not None and name not in ROLES.values():
        hint = f"The one role is {USER}. pg_dump leaves owners out if it is given --no-owner."
        raise errors.UndefinedObject(f'role "{name}" does not exist', hint=hint)
