"""The catalogs of types, functions and access methods."""

from functools import cache
from itertools import count

from sqlvec.catalog.extensions import extension_of_type
from sqlvec.catalog.names import Names, row_type
from sqlvec.catalog.system import definitions, objects
from sqlvec.catalog.system.builtins import (
    builtin_definition,
    builtin_functions,
    conversion_functions,
    listed_types,
)
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.installed import extension_schema, function_schema
from sqlvec.schema import EnumDef, FunctionDef, TableDef, ViewDef
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Value
from sqlvec.types.enums import EnumType
from sqlvec.types.registry import Form

_LANGUAGES = {"internal": 12, "c": 13, "sql": 14}


@relation(
    "pg_type",
    objects.CLASSES["pg_type"],
    """oid:oid typname typnamespace:oid typowner:oid=10 typlen:int2 typbyval:bool typtype:char
    typcategory:char typispreferred:bool typisdefined:bool=t typdelim:char=, typrelid:oid
    typsubscript:regproc typelem:oid typarray:oid typinput:regproc typoutput:regproc
    typreceive:regproc typsend:regproc typmodin:regproc typmodout:regproc typanalyze:regproc
    typalign:char typstorage:char typnotnull:bool typbasetype:oid typtypmod:int4=-1 typndims:int4
    typcollation:oid typdefaultbin:pg_node_tree typdefault:text typacl:aclitem[]""",
)
def _types(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    types = [*listed_types(), *map(names.enum_type, names.all(EnumDef))]
    rows = (
        row_type(found) for found in names.everything() if isinstance(found, TableDef | ViewDef)
    )
    for type in (*types, *(array_of(element) for element in types if element.array_oid), *rows):
        is_row = type.category == "C"
        extension = extension_of_type(type)
        schema = (
            extension_schema(names, extension) if extension else objects.type_schema(names, type)
        )
        length, by_value, alignment, storage = objects.type_storage(type)
        yield {
            "oid": type.oid,
            "typname": type.name,
            "typnamespace": schemas[schema],
            "typlen": length,
            "typbyval": by_value,
            "typtype": {"C": "c", "E": "e", "P": "p", "X": "p"}.get(type.category, "b"),
            "typcategory": type.category,
            "typispreferred": type.preferred,
            "typelem": type.element.oid if isinstance(type, ArrayType) else 0,
            "typarray": 0 if is_row else type.array_oid,
            "typrelid": type.oid if is_row else 0,
            **conversion_functions(type),
            "typalign": alignment,
            "typstorage": storage,
            "typcollation": objects.collation(type),
        }


@relation("pg_enum", 3501, "oid:oid enumtypid:oid enumsortorder:float4 enumlabel")
def _labels(names: Names) -> Rows:
    oids = count(1 << 30)
    for enum in map(names.enum_type, names.all(EnumDef)):
        assert isinstance(enum, EnumType)
        for label, order in zip(enum.labels, enum.orders, strict=True):
            yield {
                "oid": next(oids),
                "enumtypid": enum.oid,
                "enumsortorder": order,
                "enumlabel": label,
            }


@relation(
    "pg_proc",
    objects.CLASSES["pg_proc"],
    """oid:oid proname pronamespace:oid=11 proowner:oid=10 prolang:oid=12 procost:float4=1
    prorows:float4 provariadic:oid prosupport:regproc prokind:char=f prosecdef:bool
    proleakproof:bool proisstrict:bool proretset:bool provolatile:char proparallel:char=u
    pronargs:int2 pronargdefaults:int2 prorettype:oid proargtypes:oidvector proallargtypes:oid[]
    proargmodes:char[] proargnames:text[] proargdefaults:pg_node_tree protrftypes:oid[] prosrc:text
    probin:text prosqlbody:pg_node_tree proconfig:text[] proacl:aclitem[]""",
)
def _functions(names: Names) -> Rows:
    schemas = objects.schema_oids(names)
    for oid, builtin in builtin_functions().items():
        yield _builtin_rows()[oid] | {"pronamespace": schemas[function_schema(names, builtin)]}
    for function in names.all(FunctionDef):
        settings = [f"{name}={value}" for name, value in definitions.function_settings(function)]
        defaults = (definitions.parameter_default(names, each) for each in function.parameters)
        yield _function_row(function) | {
            "pronamespace": schemas[function.schema],
            "prolang": _LANGUAGES["sql"],
            "proconfig": settings or None,
            "proargdefaults": ", ".join(filter(None, defaults)) or None,
        }


def _function_row(function: FunctionDef) -> dict[str, Value]:
    inputs, parameters = function.parameters, definitions.parameter_modes(function)
    labels = [parameter.name or "" for _, parameter in parameters]
    row = {
        "oid": function.oid,
        "proname": function.name,
        "procost": function.cost,
        "prorows": function.rows * function.returns_set,
        "prosecdef": function.security_definer,
        "proleakproof": function.leakproof,
        "proisstrict": function.strict,
        "proretset": function.returns_set,
        "provolatile": function.volatility[0],
        "proparallel": function.parallel[0],
        "pronargs": len(inputs),
        "pronargdefaults": sum(parameter.default is not None for parameter in inputs),
        "prorettype": function.row_of or function.result.oid,
        "proargtypes": from_zero([parameter.type.oid for parameter in inputs]),
        "proargnames": labels if any(labels) else None,
        "prosrc": function.body,
    }
    if any(mode != "i" for mode, _ in parameters):
        row["proallargtypes"] = [parameter.type.oid for _, parameter in parameters]
        row["proargmodes"] = [mode for mode, _ in parameters]
    return row


@cache
def _builtin_rows() -> dict[int, dict[str, Value]]:
    return {
        oid: _function_row(definition)
        | {
            "provariadic": builtin.parameters[-1].oid if builtin.variadic else 0,
            "prokind": {Form.AGGREGATE: "a", Form.WINDOW: "w"}.get(builtin.form, "f"),
        }
        for oid, builtin in builtin_functions().items()
        if (definition := builtin_definition(oid))
    }


@relation(
    "pg_language",
    2612,
    """oid:oid lanname lanowner:oid=10 lanispl:bool lanpltrusted:bool lanplcallfoid:oid
    laninline:oid lanvalidator:oid lanacl:aclitem[]""",
)
def _languages(names: Names) -> Rows:
    return ({"oid": oid, "lanname": n, "lanpltrusted": n == "sql"} for n, oid in _LANGUAGES.items())


@relation("pg_am", 2601, "oid:oid amname amhandler:regproc amtype:char")
def _access_methods(names: Names) -> Rows:
    for name, oid in objects.ACCESS_METHODS.items():
        yield {"oid": oid, "amname": name, "amtype": "t" if name == "heap" else "i"}


@relation(
    "pg_collation",
    3456,
    """oid:oid collname collnamespace:oid=11 collowner:oid=10 collprovider:char
    collisdeterministic:bool=t collencoding:int4=-1 collcollate:text collctype:text
    colllocale:text collicurules:text collversion:text""",
    retired="colliculocale",
)
def _collations(names: Names) -> Rows:
    yield {"oid": 100, "collname": "default", "collprovider": "d"}
    for oid, name in ((950, "C"), (951, "POSIX")):
        yield {
            "oid": oid,
            "collname": name,
            "collprovider": "c",
            "collcollate": name,
            "collctype": name,
        }
    for oid, name, locale in ((811, "pg_c_utf8", "C.UTF-8"), (962, "ucs_basic", "C")):
        yield {
            "oid": oid,
            "collname": name,
            "collprovider": "b",
            "collencoding": 6,
            "colllocale": locale,
        }
