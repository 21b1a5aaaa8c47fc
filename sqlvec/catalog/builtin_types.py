"""The types that every database has, by name and by oid, and those that sqlvec lacks."""

from sqlvec.types.arrays import array_of
from sqlvec.types.base import UNKNOWN, VOID, Type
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
    """.split()  # noqa: SIM905
)

_PSEUDO_TYPES = {type.name: type for type in (UNKNOWN, VOID)}


def builtin_type(name: str) -> Type | None:
    return TYPES.get(name) or _PSEUDO_TYPES.get(name)


def builtin_type_by_oid(oid: int) -> Type | None:
    for type in (*TYPES.values(), *_PSEUDO_TYPES.values()):
        if type.oid == oid:
            return type
        if type.array_oid == oid and oid:
            return array_of(type)
    return None
