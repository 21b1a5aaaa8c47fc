"""regclass and its kin: oids that are read and printed as the names of their objects."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlvec import errors
from sqlvec.catalog.names import Names, Relation, qualified
from sqlvec.catalog.system.objects import builtin_functions, schema_oids
from sqlvec.catalog.system.session import DATABASE, USER, USER_OID, session
from sqlvec.schema import FunctionDef
from sqlvec.types.integers import INT2, INT4, INT8, OID, OidType
from sqlvec.types.registry import (
    CASTS,
    FUNCTIONS,
    CastContext,
    Volatility,
    cast,
    function,
    register_type,
    relabel,
)
from sqlvec.types.text import NAME, TEXT, VARCHAR, quote_identifier

_NAME_PART = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^\s."]+))\s*')
_NOT_FOUND = (
    errors.AmbiguousFunction,
    errors.InvalidName,
    errors.InvalidSchemaName,
    errors.UndefinedFunction,
    errors.UndefinedObject,
    errors.UndefinedTable,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ObjectIdType(OidType):
    find: Callable[[Names, str], int]
    spell: Callable[[Names, int], str | None]  # None if no object has the oid

    def parse(self, text: str) -> int:
        if text == "-":
            return 0
        if text.isascii() and text.isdigit():
            return OID.parse(text)
        return self.find(session().names(), text)

    def format(self, value: int) -> str:
        return self.spell(session().names(), value) or str(value) if value else "-"

    def to_python(self, value: int) -> str:
        return self.format(value)

    def encode(self, value: int) -> bytes:
        return OID.encode(value)

    def decode(self, data: bytes) -> int:
        return int(data)


def split_name(text: str) -> tuple[str | None, str]:
    """The schema, if there is one, and the name, from how SQL would write them."""
    if not re.fullmatch(rf"{_NAME_PART.pattern}(?:\.{_NAME_PART.pattern})*", text):
        raise errors.InvalidName("invalid name syntax")
    *places, name = (
        NAME.parse(quoted.replace('""', '"') or plain.lower())
        for quoted, plain in _NAME_PART.findall(text)
    )
    if len(places) > 2:
        raise errors.SqlSyntaxError(f"improper qualified name (too many dotted names): {text}")
    if len(places) == 2 and places[0] != DATABASE:
        raise errors.unsupported("a reference to another database")
    return places[-1] if places else None, name


def _spell_relation(names: Names, oid: int) -> str | None:
    found = names.by_oid(oid)
    return names.relation_name(found) if isinstance(found, Relation) else None


def _find_type(names: Names, text: str) -> int:
    # Reading the name of a type takes the parser, so a higher layer registers this.
    oid: int = FUNCTIONS["$type_oid"][0].run(text)
    return oid


def _spell_type(names: Names, oid: int) -> str | None:
    type = names.type_by_oid(oid)
    return None if type is None else str(type)


def _find_schema(names: Names, text: str) -> int:
    outer, name = split_name(text)
    if outer is not None:
        raise errors.InvalidName("invalid name syntax")
    names.check_schema(name)
    return schema_oids(names)[name]


def _spell_schema(names: Names, oid: int) -> str | None:
    found = (name for name, other in schema_oids(names).items() if other == oid)
    return next(map(quote_identifier, found), None)


def _find_function(names: Names, text: str) -> int:
    schema, name = split_name(text)
    oids = [found.oid for found in names.functions(schema, name)]
    if schema in (None, "pg_catalog"):
        oids += [oid for oid, found in builtin_functions().items() if found.name == name]
    if not oids:
        raise errors.UndefinedFunction(f'function "{text}" does not exist')
    if len(oids) > 1:
        raise errors.AmbiguousFunction(f'more than one function named "{text}"')
    return oids[0]


def _spell_function(names: Names, oid: int) -> str | None:
    if isinstance(found := names.by_oid(oid), FunctionDef):
        alone = [other.oid for other in names.functions(None, found.name)] == [oid]
        return qualified(None if alone else found.schema, found.name)
    if builtin := builtin_functions().get(oid):
        return qualified(None if len(FUNCTIONS[builtin.name]) == 1 else "pg_catalog", builtin.name)
    return None


def _find_role(names: Names, text: str) -> int:
    if split_name(text) != (None, USER):
        raise errors.UndefinedObject(f'role "{text}" does not exist')
    return USER_OID


def _parse_or_null(type: ObjectIdType, text: str) -> int | None:
    try:
        return type.parse(text)
    except _NOT_FOUND:
        return None


def _register(
    name: str,
    oid: int,
    array_oid: int,
    find: Callable[[Names, str], int],
    spell: Callable[[Names, int], str | None],
) -> ObjectIdType:
    type = ObjectIdType(name, oid, array_oid, "N", dtype=OID.dtype, find=find, spell=spell)
    relabel(type, OID, CastContext.IMPLICIT)
    relabel(OID, type, CastContext.IMPLICIT)
    for integer in (INT2, INT4, INT8):
        CASTS[integer.oid, oid] = CASTS[integer.oid, OID.oid]
    for integer in (INT4, INT8):
        CASTS[oid, integer.oid] = CASTS[OID.oid, integer.oid]
    function(f"to_{name}", [TEXT], type, volatility=Volatility.STABLE)(
        partial(_parse_or_null, type)
    )
    return register_type(type)


REGCLASS = _register(
    "regclass",
    2205,
    2210,
    lambda names, text: names.relation(*split_name(text)).oid,
    _spell_relation,
)
_register("regtype", 2206, 2211, _find_type, _spell_type)
REGNAMESPACE = _register("regnamespace", 4089, 4090, _find_schema, _spell_schema)
_register("regproc", 24, 1008, _find_function, _spell_function)
_register("regrole", 4096, 4097, _find_role, lambda _, oid: {USER_OID: USER}.get(oid))
for _text in (TEXT, VARCHAR):
    cast(_text, REGCLASS, CastContext.IMPLICIT, volatility=Volatility.STABLE)(REGCLASS.parse)
