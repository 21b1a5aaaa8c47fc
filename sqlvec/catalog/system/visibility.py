"""Whether the search path finds an object by its name alone. NULL for an oid of nothing."""

from sqlvec.catalog.extensions import extension_of_function, extension_of_type
from sqlvec.catalog.names import Names, Relation
from sqlvec.catalog.system.builtins import builtin_functions, builtin_operators
from sqlvec.catalog.system.operator_classes import listed_classes
from sqlvec.catalog.system.registration import of_catalog, stable
from sqlvec.schema import FunctionDef
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import OID
from sqlvec.types.registry import Function


@of_catalog("pg_table_is_visible", [OID], BOOL)
def _relation_is_visible(names: Names, oid: int) -> bool | None:
    found = names.by_oid(oid)
    return names.finds_relation(found) if isinstance(found, Relation) else None


@of_catalog("pg_type_is_visible", [OID], BOOL)
def _type_is_visible(names: Names, oid: int) -> bool | None:
    type = names.type_by_oid(oid)
    if type is None:
        return None
    if extension := extension_of_type(type):
        return not names.extension_prefix(extension)
    return type.category == "P" or names.find_type(None, type.name) == type


@of_catalog("pg_function_is_visible", [OID], BOOL)
def _function_is_visible(names: Names, oid: int) -> bool | None:
    if isinstance(found := names.by_oid(oid), FunctionDef):
        return names.finds_function(found)
    return _builtin_is_visible(names, builtin_functions().get(oid))


def _builtin_is_visible(names: Names, found: Function | None) -> bool | None:
    return None if found is None else not names.extension_prefix(extension_of_function(found))


@of_catalog("pg_operator_is_visible", [OID], BOOL)
def _operator_is_visible(names: Names, oid: int) -> bool | None:
    return _builtin_is_visible(names, builtin_operators().get(oid))


@of_catalog("pg_opclass_is_visible pg_opfamily_is_visible", [OID], BOOL)
def _class_is_visible(names: Names, oid: int) -> bool | None:
    found = (listed for listed in listed_classes().values() if listed.oid == oid)
    return next((not names.extension_prefix(listed.extension) for listed in found), None)


# These objects are all in pg_catalog.
stable(
    "pg_collation_is_visible pg_ts_config_is_visible pg_ts_dict_is_visible "
    "pg_ts_parser_is_visible pg_ts_template_is_visible",
    [OID],
    BOOL,
)(lambda _: True)
# And of these there are none.
stable("pg_conversion_is_visible pg_statistics_obj_is_visible", [OID], BOOL)(lambda _: None)
