"""Functions that describe the database and its objects. Each gives NULL for an oid of nothing."""

from collections.abc import Callable, Iterator
from functools import partial

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA, IndexOf
from sqlvec.catalog.extensions import EXTENSIONS
from sqlvec.catalog.names import Names, Relation, qualified
from sqlvec.catalog.sequences import read_position
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.builtins import builtin_definition, builtin_functions
from sqlvec.catalog.system.column_types import INT2VECTOR, NODE_TREE, OIDVECTOR
from sqlvec.catalog.system.object_ids import REGCLASS, split_name
from sqlvec.catalog.system.parentheses import without_idle_parentheses
from sqlvec.catalog.system.registration import of_catalog, rows_function, stable
from sqlvec.catalog.system.session import ROLES, USER, UTF8, database, session
from sqlvec.schema import FunctionDef, SequenceDef, TableDef, ViewDef
from sqlvec.types import keywords
from sqlvec.types.arrays import array_of, flatten
from sqlvec.types.base import Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT2, INT4, INT8, OID
from sqlvec.types.registry import TYPES, Form
from sqlvec.types.text import NAME, TEXT

_PLAIN = {"defaults": (False,)}  # the last parameter asks for the pretty form


@of_catalog("format_type", [OID, INT4], TEXT, strict=False)
def _format_type(names: Names, oid: int | None, typmod: int | None) -> str | None:
    if oid is None:
        return None
    type = names.type_by_oid(oid)
    return definitions.type_text(type, typmod) if type else "???" if oid else "-"


@stable("pg_get_expr", [NODE_TREE, OID, BOOL], TEXT, **_PLAIN)
def _expression(text: str, relation: int, pretty: bool) -> str:
    return without_idle_parentheses(text) if pretty else text


@of_catalog("pg_get_indexdef", [OID], TEXT)
@of_catalog("pg_get_indexdef", [OID, INT4, BOOL], TEXT)
def _index(names: Names, oid: int, position: int = 0, pretty: bool = False) -> str | None:
    found = names.by_oid(oid)
    if not isinstance(found, IndexOf):
        return None
    if not position:
        return definitions.index_text(names, found, pretty)
    ids = (*(key.column for key in found.index.keys), *found.index.included)
    if not 0 < position <= len(ids):
        return ""
    return definitions.index_column_text(
        names, found.table, found.table.column(ids[position - 1]), pretty
    )


@of_catalog("pg_get_constraintdef", [OID, BOOL], TEXT, **_PLAIN)
def _constraint(names: Names, oid: int, pretty: bool) -> str | None:
    found = objects.constraints(names).get(oid)
    return found and definitions.constraint_text(names, found, pretty)


@of_catalog("pg_get_viewdef", [OID, BOOL], TEXT, **_PLAIN)
@of_catalog("pg_get_viewdef", [TEXT, BOOL], TEXT, **_PLAIN)
@of_catalog("pg_get_viewdef", [OID, INT4], TEXT)
def _view(names: Names, view: int | str, layout: bool | int) -> str | None:
    found = names.by_oid(REGCLASS.parse(view) if isinstance(view, str) else view)
    if not (isinstance(found, TableDef | ViewDef) and found.query):
        return None
    return definitions.view_text(names, found, layout is not False)


@of_catalog("pg_get_ruledef", [OID, BOOL], TEXT, **_PLAIN)
def _rule(names: Names, oid: int, pretty: bool) -> str | None:
    """Print a rule. The only rules are those that stand for views, whose oids they share."""
    found, query = names.by_oid(oid), _view(names, oid, pretty)
    if not (query and isinstance(found, Relation)):
        return None
    name = names.relation_name(found) if pretty else qualified(found.schema, found.name)
    return f'CREATE RULE "_RETURN" AS\n    ON SELECT TO {name} DO INSTEAD {query}'


@of_catalog("pg_get_functiondef", [OID], TEXT)
def _function(names: Names, oid: int) -> str | None:
    if oid in builtin_functions():
        raise errors.unsupported("the definition of a built-in function")
    found = names.by_oid(oid)
    return definitions.function_text(names, found) if isinstance(found, FunctionDef) else None


def _describe_function(
    describe: Callable[[Names, FunctionDef], Value], names: Names, oid: int
) -> Value:
    found = builtin_definition(oid) or names.by_oid(oid)
    return describe(names, found) if isinstance(found, FunctionDef) else None


_DESCRIPTIONS: dict[str, Callable[[Names, FunctionDef], str | None]] = {
    "pg_get_function_result": definitions.result_text,
    "pg_get_function_arguments": partial(definitions.arguments_text, defaults=True),
    "pg_get_function_identity_arguments": definitions.arguments_text,
}
for _name, _describe in _DESCRIPTIONS.items():
    of_catalog(_name, [OID], TEXT)(partial(_describe_function, _describe))


@of_catalog("pg_get_serial_sequence", [TEXT, TEXT], TEXT)
def _serial_sequence(names: Names, table_name: str, column_name: str) -> str | None:
    table = names.relation(*split_name(table_name))
    for column in objects.attributes(table):
        if column.name == column_name:
            sequence = objects.owned_sequences(names).get((table.oid, column.id))
            return qualified(sequence.schema, sequence.name) if sequence else None
    raise errors.UndefinedColumn(
        f'column "{column_name}" of relation "{table.name}" does not exist'
    )


@of_catalog("obj_description", [OID], TEXT)
@of_catalog("obj_description shobj_description", [OID, NAME], TEXT)
def _comment(names: Names, oid: int, *catalogs: str) -> str | None:
    found = (objects.comments(names).get((oid, name, 0)) for name in catalogs or objects.CLASSES)
    return next(filter(None, found), None)


@of_catalog("col_description", [OID, INT4], TEXT)
def _column_comment(names: Names, oid: int, number: int) -> str | None:
    return objects.comments(names).get((oid, "pg_class", number))


@of_catalog("pg_relation_is_publishable", [REGCLASS], BOOL)
def _is_publishable(names: Names, oid: int) -> bool | None:
    found = names.by_oid(oid)
    if found is None:
        return None
    return isinstance(found, TableDef) and not found.temporary and found.query is None


@of_catalog("current_schemas", [BOOL], array_of(NAME))
def _schemas(names: Names, implicit: bool) -> list[str]:
    first = [TEMPORARY_SCHEMA] * any(table.temporary for table in names.all(TableDef))
    first = [name for name in (*first, "pg_catalog") if implicit and name not in names.schemas]
    return [*first, *names.schemas]


@stable("version", [], TEXT)
def _version() -> str:
    from importlib.metadata import version  # it is slow to import

    return f"PostgreSQL {session().settings.show('server_version')} (sqlvec {version('sqlvec')})"


of_catalog("current_schema", [], NAME)(lambda names: next(iter(names.schemas), None))
of_catalog("pg_my_temp_schema", [], OID)(lambda names: objects.schema_oids(names)[TEMPORARY_SCHEMA])
stable("current_database current_catalog", [], NAME)(database)
stable("current_user current_role session_user user", [], NAME)(lambda: USER)
stable("pg_get_userbyid", [OID], NAME)(lambda oid: ROLES.get(oid, f"unknown (OID={oid})"))
stable("pg_encoding_to_char", [INT4], NAME)(lambda number: "UTF8" if number == UTF8 else "")
stable("pg_client_encoding getdatabaseencoding", [], NAME)(lambda: "UTF8")
stable("pg_is_other_temp_schema", [OID], BOOL)(lambda _: False)  # those are never seen
stable("system_user", [], TEXT)(lambda: None)  # nobody is authenticated
stable("pg_stat_get_numscans", [OID], INT8)(lambda _: None)  # scans are not counted
stable("pg_is_in_recovery", [], BOOL)(lambda: False)

stable("pg_char_to_encoding", [NAME], INT4)(
    lambda name: UTF8 if name.upper().replace("-", "") in ("UTF8", "UNICODE") else -1
)
stable("pg_tablespace_location", [OID], TEXT)(lambda _: "")  # as for PostgreSQL's default one
of_catalog("oidvectortypes", [OIDVECTOR], TEXT)(
    lambda names, oids: ", ".join(_format_type(names, oid, None) or "" for oid in oids)
)
rows_function("pg_available_extensions", [], name=NAME, default_version=TEXT, comment=TEXT)(
    lambda: [(name, *details) for name, details in EXTENSIONS.items()]
)


@rows_function("pg_get_sequence_data", [REGCLASS], last_value=INT8, is_called=BOOL)
def _sequence_data(oid: int) -> list[tuple[int | None, bool | None]]:
    found = session().names().by_oid(oid)
    return [
        read_position(session().workspace, found)
        if isinstance(found, SequenceDef)
        else (None, None)
    ]


@rows_function("pg_options_to_table", [array_of(TEXT)], option_name=TEXT, option_value=TEXT)
def _options(options: list[str | None]) -> Iterator[tuple[str, str | None]]:
    for name, given, value in (option.partition("=") for option in flatten(options) if option):
        yield name, value if given else None


@rows_function(
    "pg_get_keywords",
    [],
    word=TEXT,
    catcode=TYPES["char"],
    barelabel=BOOL,
    catdesc=TEXT,
    baredesc=TEXT,
)
def _keywords() -> Iterator[tuple[Value, ...]]:
    kinds = (
        (keywords.RESERVED, "R", "reserved"),
        (keywords.NOT_COLUMN_NAMES, "T", "reserved (can be function or type name)"),
        (keywords.COLUMN_NAMES_ONLY, "C", "unreserved (cannot be function or type name)"),
        (keywords.KEYWORDS, "U", "unreserved"),
    )
    for word in sorted(keywords.KEYWORDS):
        _, code, description = next(kind for kind in kinds if word in kind[0])
        bare = word not in keywords.NOT_BARE_LABELS
        yield word, code, bare, description, "can be bare label" if bare else "requires AS"


# information_schema's way to number the elements of an array, on which JDBC drivers rely.
for _array in (INT2VECTOR, OIDVECTOR, *map(array_of, (INT2, INT4, OID, TEXT))):
    rows_function("_pg_expandarray", [_array], x=_array.element, n=INT4)(
        lambda array: [(item, n) for n, item in enumerate(array, 1)]
    )


@of_catalog("pg_get_triggerdef", [OID, BOOL], TEXT, **_PLAIN)
def _trigger(names: Names, oid: int, pretty: bool) -> str | None:
    found = objects.triggers(names).get(oid)
    return found and definitions.trigger_text(names, *found, pretty)


# No oid is that of a statistics object, a partitioned table or a parsed function body.
stable(
    "pg_get_statisticsobjdef pg_get_statisticsobjdef_columns pg_get_partkeydef "
    "pg_get_partition_constraintdef pg_get_function_sqlbody",
    [OID],
    TEXT,
)(lambda _: None)
stable(
    "pg_partition_ancestors", [REGCLASS], REGCLASS, form=Form.SET, columns=(("relid", REGCLASS),)
)(lambda _: ())
rows_function(
    "pg_partition_tree", [REGCLASS], relid=REGCLASS, parentrelid=REGCLASS, isleaf=BOOL, level=INT4
)(lambda _: ())
