"""The catalogs of types, functions and access methods."""

from itertools import count

from sqlvec.catalog.names import Names
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.column_types import from_zero
from sqlvec.catalog.system.declaration import Rows, relation
from sqlvec.catalog.system.operator_classes import listed_classes
from sqlvec.schema import EnumDef, FunctionDef
from sqlvec.types import base
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.enums import EnumType
from sqlvec.types.registry import TYPES, Form
from sqlvec.types.text_search import CONFIGURATIONS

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
    pseudo_types = (found for found in vars(base).values() if isinstance(found, base.Type))
    types = [*TYPES.values(), *pseudo_types, *map(names.enum_type, names.all(EnumDef))]
    for type in (*types, *(array_of(element) for element in types if element.array_oid)):
        length, by_value, alignment, storage = objects.type_storage(type)
        yield {
            "oid": type.oid,
            "typname": type.name,
            "typnamespace": schemas.get(objects.type_schema(names, type), objects.PG_CATALOG),
            "typlen": length,
            "typbyval": by_value,
            "typtype": {"E": "e", "P": "p", "X": "p"}.get(type.category, "b"),
            "typcategory": type.category,
            "typispreferred": type.preferred,
            "typelem": type.element.oid if isinstance(type, ArrayType) else 0,
            "typarray": type.array_oid,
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
    for oid, builtin in objects.builtin_functions().items():
        yield {
            "oid": oid,
            "proname": builtin.name,
            "provariadic": builtin.parameters[-1].oid if builtin.variadic else 0,
            "prokind": {Form.AGGREGATE: "a", Form.WINDOW: "w"}.get(builtin.form, "f"),
            "proisstrict": builtin.strict,
            "proretset": builtin.form is Form.SET,
            "provolatile": "isvv"[builtin.volatility],
            "pronargs": len(builtin.parameters),
            "pronargdefaults": len(builtin.defaults),
            "prorettype": builtin.result.oid,
            "proargtypes": from_zero([type.oid for type in builtin.parameters]),
            "proargnames": list(builtin.names) or None,
            "prosrc": builtin.name,
        }
    schemas = objects.schema_oids(names)
    for function in names.all(FunctionDef):
        inputs = function.parameters
        outputs = function.columns if function.row_of is None else ()
        labels = [parameter.name or "" for parameter in (*inputs, *outputs)]
        row = {
            "oid": function.oid,
            "proname": function.name,
            "pronamespace": schemas[function.schema],
            "prolang": _LANGUAGES["sql"],
            "procost": 100.0,
            "prorows": 1000.0 * function.returns_set,
            "proisstrict": function.strict,
            "proretset": function.returns_set,
            "provolatile": function.volatility[0],
            "pronargs": len(inputs),
            "pronargdefaults": sum(parameter.default is not None for parameter in inputs),
            "prorettype": function.result.oid,
            "proargtypes": from_zero([parameter.type.oid for parameter in inputs]),
            "proargnames": labels if any(labels) else None,
            "prosrc": function.body,
        }
        if outputs:
            row.update(
                proallargtypes=[parameter.type.oid for parameter in (*inputs, *outputs)],
                proargmodes=["i"] * len(inputs) + ["ot"[function.returns_set]] * len(outputs),
            )
        yield row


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
    "pg_opclass",
    2616,
    """oid:oid opcmethod:oid opcname opcnamespace:oid=11 opcowner:oid=10 opcfamily:oid
    opcintype:oid opcdefault:bool opckeytype:oid""",
)
def _operator_classes(names: Names) -> Rows:
    for (method, name), listed in listed_classes().items():
        yield {
            "oid": listed.oid,
            "opcmethod": objects.ACCESS_METHODS[method],
            "opcname": name,
            "opcintype": listed.type.oid,
            "opcdefault": listed.default,
        }


@relation(
    "pg_collation",
    3456,
    """oid:oid collname collnamespace:oid=11 collowner:oid=10 collprovider:char
    collisdeterministic:bool=t collencoding:int4=-1 collcollate:text collctype:text
    colllocale:text collicurules:text collversion:text""",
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


@relation("pg_ts_config", 3602, "oid:oid cfgname cfgnamespace:oid=11 cfgowner:oid=10 cfgparser:oid")
def _text_search_configurations(names: Names) -> Rows:
    return ({"oid": oid, "cfgname": found.name} for oid, found in CONFIGURATIONS.items())
