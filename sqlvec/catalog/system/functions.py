"""Functions that describe the database and its objects. Each gives NULL for an oid of nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf
from sqlvec.catalog.extensions import EXTENSIONS
from sqlvec.catalog.names import Names, Relation, qualified
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.column_types import NODE_TREE
from sqlvec.catalog.system.object_ids import REGCLASS, REGNAMESPACE, split_name
from sqlvec.catalog.system.parentheses import without_idle_parentheses
from sqlvec.catalog.system.session import DATABASE, USER, USER_OID, UTF8, session
from sqlvec.schema import FunctionDef, TableDef, ViewDef
from sqlvec.types.arrays import array_of
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4, OID
from sqlvec.types.records import record_of
from sqlvec.types.registry import F, Form, Volatility, function
from sqlvec.types.text import NAME, TEXT

_stable = partial(function, volatility=Volatility.STABLE)
_PLAIN = {"defaults": (False,)}  # the last parameter asks for the pretty form


def _of_catalog(
    name: str, parameters: Sequence[Type], result: Type, **options: Any
) -> Callable[[F], F]:
    """Register a function whose implementation first takes the session's `Names`."""

    def register(run: F) -> F:
        _stable(name, parameters, result, **options)(lambda *rest: run(session().names(), *rest))
        return run

    return register


@_of_catalog("format_type", [OID, INT4], TEXT, strict=False)
def _format_type(names: Names, oid: int | None, typmod: int | None) -> str | None:
    if oid is None:
        return None
    type = names.type_by_oid(oid)
    return definitions.type_text(type, typmod) if type else "???" if oid else "-"


@_stable("pg_get_expr", [NODE_TREE, OID, BOOL], TEXT, **_PLAIN)
def _expression(text: str, relation: int, pretty: bool) -> str:
    return without_idle_parentheses(text) if pretty else text


@_of_catalog("pg_get_indexdef", [OID], TEXT)
@_of_catalog("pg_get_indexdef", [OID, INT4, BOOL], TEXT)
def _index(names: Names, oid: int, position: int = 0, pretty: bool = False) -> str | None:
    found = names.by_oid(oid)
    if not isinstance(found, IndexOf):
        return None
    if not position:
        return definitions.index_text(names, found, pretty)
    ids = (*(key.column for key in found.index.keys), *found.index.included)
    if not 0 < position <= len(ids):
        return ""
    return definitions.index_column_text(names, found.table.column(ids[position - 1]), pretty)


@_of_catalog("pg_get_constraintdef", [OID, BOOL], TEXT, **_PLAIN)
def _constraint(names: Names, oid: int, pretty: bool) -> str | None:
    found = objects.constraints(names).get(oid)
    return found and definitions.constraint_text(names, found, pretty)


@_of_catalog("pg_get_viewdef", [OID, BOOL], TEXT, **_PLAIN)
@_of_catalog("pg_get_viewdef", [TEXT, BOOL], TEXT, **_PLAIN)
@_of_catalog("pg_get_viewdef", [OID, INT4], TEXT)
def _view(names: Names, view: int | str, layout: bool | int) -> str | None:
    found = names.by_oid(REGCLASS.parse(view) if isinstance(view, str) else view)
    query = found.query if isinstance(found, TableDef | ViewDef) else None
    return definitions.view_text(query) if query else None


def _describe_function(
    describe: Callable[[Names, FunctionDef], Value], names: Names, oid: int
) -> Value:
    found = names.by_oid(oid)
    return describe(names, found) if isinstance(found, FunctionDef) else None


for _name, _describe in {
    "pg_get_functiondef": definitions.function_text,
    "pg_get_function_result": definitions.result_text,
    "pg_get_function_arguments": lambda _, f: definitions.parameters_text(f.parameters, True),
    "pg_get_function_identity_arguments": lambda _, f: definitions.parameters_text(f.parameters),
}.items():
    _of_catalog(_name, [OID], TEXT)(partial(_describe_function, _describe))


@_of_catalog("pg_get_serial_sequence", [TEXT, TEXT], TEXT)
def _serial_sequence(names: Names, table_name: str, column_name: str) -> str | None:
    table = names.relation(*split_name(table_name))
    for column in objects.attributes(table):
        if column.name == column_name:
            sequence = objects.owned_sequence(names, table.oid, column)
            return qualified(sequence.schema, sequence.name) if sequence else None
    raise errors.UndefinedColumn(
        f'column "{column_name}" of relation "{table.name}" does not exist'
    )


@_of_catalog("obj_description", [OID], TEXT)
@_of_catalog("obj_description shobj_description", [OID, NAME], TEXT)
def _comment(names: Names, oid: int, *catalogs: str) -> str | None:
    found = (objects.comments(names).get((oid, name, 0)) for name in catalogs or objects.CLASSES)
    return next(filter(None, found), None)


@_of_catalog("col_description", [OID, INT4], TEXT)
def _column_comment(names: Names, oid: int, number: int) -> str | None:
    return objects.comments(names).get((oid, "pg_class", number))


@_of_catalog("pg_table_is_visible", [OID], BOOL)
def _relation_is_visible(names: Names, oid: int) -> bool | None:
    found = names.by_oid(oid)
    if not isinstance(found, Relation):
        return None
    visible = names.find_relation(None, found.name)
    return visible is not None and visible.oid == oid


@_of_catalog("pg_type_is_visible", [OID], BOOL)
def _type_is_visible(names: Names, oid: int) -> bool | None:
    type = names.type_by_oid(oid)
    return names.find_type(None, type.name) == type if type else None


@_of_catalog("pg_function_is_visible", [OID], BOOL)
def _function_is_visible(names: Names, oid: int) -> bool | None:
    if isinstance(found := names.by_oid(oid), FunctionDef):
        return any(visible.oid == oid for visible in names.functions(None, found.name))
    return oid in objects.builtin_functions() or None


@_of_catalog("pg_relation_is_publishable", [REGCLASS], BOOL)
def _is_publishable(names: Names, oid: int) -> bool | None:
    found = names.by_oid(oid)
    if found is None:
        return None
    return isinstance(found, TableDef) and not found.temporary and found.query is None


@_of_catalog("current_schemas", [BOOL], array_of(NAME))
def _schemas(names: Names, implicit: bool) -> list[str]:
    first = [TEMPORARY_SCHEMA] * any(table.temporary for table in names.all(TableDef))
    first = [name for name in (*first, "pg_catalog") if implicit and name not in names.schemas]
    return [*first, *names.schemas]


@_stable("version", [], TEXT)
def _version() -> str:
    from importlib.metadata import version  # it is slow to import

    return f"PostgreSQL {session().settings.show('server_version')} (sqlvec {version('sqlvec')})"


def _has_privilege(find: Callable[[str], int], *arguments: Value) -> bool:
    """The one role may do anything, to any object that exists."""
    *role, subject, _ = arguments
    if role not in ([], [USER], [USER_OID]):
        raise errors.UndefinedObject(f'role "{role[0]}" does not exist')
    return bool(find(subject) if isinstance(subject, str) else subject)


for _kind, _type in (("table", REGCLASS), ("sequence", REGCLASS), ("schema", REGNAMESPACE)):
    for _subject in ([TEXT], [OID], [NAME, TEXT], [NAME, OID], [OID, TEXT], [OID, OID]):
        _stable(f"has_{_kind}_privilege", [*_subject, TEXT], BOOL)(
            partial(_has_privilege, _type.parse)
        )

_of_catalog("current_schema", [], NAME)(lambda names: next(iter(names.schemas), None))
_of_catalog("pg_my_temp_schema", [], OID)(
    lambda names: objects.schema_oids(names)[TEMPORARY_SCHEMA]
)
_stable("current_database current_catalog", [], NAME)(lambda: DATABASE)
_stable("current_user current_role session_user user", [], NAME)(lambda: USER)
_stable("pg_get_userbyid", [OID], NAME)(
    lambda oid: USER if oid == USER_OID else f"unknown (OID={oid})"
)
_stable("pg_encoding_to_char", [INT4], NAME)(lambda number: "UTF8" if number == UTF8 else "")
_stable("pg_client_encoding getdatabaseencoding", [], NAME)(lambda: "UTF8")
# Collations and operator classes are all in pg_catalog, and other sessions' schemas are never seen.
_stable("pg_collation_is_visible pg_opclass_is_visible", [OID], BOOL)(lambda _: True)
_stable("pg_is_other_temp_schema", [OID], BOOL)(lambda _: False)
_stable("system_user", [], TEXT)(lambda: None)  # nobody is authenticated
_stable("pg_is_in_recovery", [], BOOL)(lambda: False)

_EXTENSION_COLUMNS = (("name", NAME), ("default_version", TEXT), ("comment", TEXT))
_stable(
    "pg_available_extensions",
    [],
    record_of(_EXTENSION_COLUMNS),
    form=Form.SET,
    columns=_EXTENSION_COLUMNS,
)(lambda: [(name, *details) for name, details in EXTENSIONS.items()])

# No oid is that of a trigger, a rule, a statistics object or a partitioned table.
_stable("pg_get_triggerdef pg_get_ruledef", [OID, BOOL], TEXT, **_PLAIN)(lambda *_: None)
_stable("pg_get_statisticsobjdef_columns pg_get_partkeydef", [OID], TEXT)(lambda _: None)
_stable(
    "pg_partition_ancestors", [REGCLASS], REGCLASS, form=Form.SET, columns=(("relid", REGCLASS),)
)(lambda _: ())
