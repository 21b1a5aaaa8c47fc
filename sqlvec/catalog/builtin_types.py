"""The types that every database has, by name and by oid, and those that sqlvec lacks."""

from sqlvec.types import base
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Type
from sqlvec.types.registry import TYPES

EXTENSION_TYPES = frozenset({"vector", "halfvec", "sparsevec"})

# PostgreSQL has these, so a missing one is refused by name and not as a misspelling.
POSTGRESQL_TYPES = frozenset(
    """
    money xml timetz inet cidr macaddr macaddr8 point line lseg box path polygon circle
    int4range int8range numrange tsrange tstzrange daterange
    int4multirange int8multirange nummultirange tsmultirange tstzmultirange datemultirange
    pg_lsn pg_snapshot txid_snapshot xid xid8 cid tid aclitem refcursor oidvector int2vector
    regclass regtype regproc regprocedure regoper regoperator regnamespace regrole regcollation
    regconfig regdictionary cstring trigger event_trigger internal
    any anyelement anyarray anynonarray anyenum anyrange anycompatible anycompatiblearray
    anycompatiblenonarray anycompatiblerange anymultirange anycompatiblemultirange
    """.split()  # noqa: SIM905
)

# The domains of information_schema, with the base type of each that adds no check or default.
STANDARD_DOMAINS = {
    "sql_identifier": "name",
    "character_data": "varchar",
    **dict.fromkeys(("cardinal_number", "time_stamp", "yes_or_no")),
}

CSTRING = Type("cstring", 2275, 0, "P", comparable=False)
INTERNAL = Type("internal", 2281, 0, "P", comparable=False)
TRIGGER = Type("trigger", 2279, 0, "P", comparable=False)
# No value has these types. They stand in signatures, and clients compare those with their oids.
PSEUDO_TYPES = {
    type.name: type
    for type in (
        *(found for found in vars(base).values() if isinstance(found, Type)),
        CSTRING,
        INTERNAL,
        TRIGGER,
        Type("event_trigger", 3838, 0, "P", comparable=False),
    )
}
FIRST_OID = 16_400  # of the objects that users create


def element_of(type: Type) -> Type:
    """Return the type itself, unless it is an array."""
    return type.element if isinstance(type, ArrayType) else type


def builtin_type(name: str) -> Type | None:
    return TYPES.get(name) or (PSEUDO_TYPES[name] if name in ("unknown", "void") else None)


def builtin_type_by_oid(oid: int) -> Type | None:
    for type in (*TYPES.values(), *PSEUDO_TYPES.values()) if 0 < oid < FIRST_OID else ():
        if type.oid == oid:
            return type
        if type.array_oid == oid:
            return array_of(type)
    return None
