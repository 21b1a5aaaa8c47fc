"""The catalogs of types, their labels and collations."""

from itertools import count

from sqlvec.catalog.extensions import extension_of_type
from sqlvec.catalog.names import Names, row_type
from sqlvec.catalog.system import objects
from sqlvec.catalog.system.builtins import (
    conversion_functions,
    listed_types,
)
from sqlvec.catalog.system.declaration import Row, Rows, relation
from sqlvec.catalog.system.installed_extensions import extension_schema
from sqlvec.catalog.system.session import UTF8
from sqlvec.catalog.type_layout import type_layout
from sqlvec.schema import EnumDef, TableDef, ViewDef
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.enums import EnumType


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
        length, by_value, alignment, storage = type_layout(type)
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
    "pg_collation",
    3456,
    """oid:oid collname collnamespace:oid=11 collowner:oid=10 collprovider:char
    collisdeterministic:bool=t collencoding:int4=-1 collcollate:text collctype:text
    colllocale:text collicurules:text collversion:text""",
    retired="colliculocale",
)
def _collations(names: Names) -> Rows:
    traits: dict[str, Row] = {
        "default": {"collprovider": "d"},
        "C": {"collprovider": "c", "collcollate": "C", "collctype": "C"},
        "POSIX": {"collprovider": "c", "collcollate": "POSIX", "collctype": "POSIX"},
        "pg_c_utf8": {"collprovider": "b", "collencoding": UTF8, "colllocale": "C.UTF-8"},
        "ucs_basic": {"collprovider": "b", "collencoding": UTF8, "colllocale": "C"},
    }
    for name, oid in objects.COLLATIONS.items():
        yield {"oid": oid, "collname": name, **traits[name]}
