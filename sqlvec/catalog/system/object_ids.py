"""regclass and its kin: oids that are read and printed as the names of their objects."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sqlvec import errors
from sqlvec.catalog.extensions import extension_of_function
from sqlvec.catalog.names import Names, Relation, qualified, signature
from sqlvec.catalog.system.builtins import (
    DICTIONARIES,
    builtin_functions,
    builtin_oids,
    builtin_operators,
)
from sqlvec.catalog.system.installed_extensions import function_schema
from sqlvec.catalog.system.objects import schema_oids
from sqlvec.catalog.system.session import ROLES, database, session
from sqlvec.schema import FunctionDef
from sqlvec.types.base import Type
from sqlvec.types.integers import INT2, INT4, INT8, OID, OidType
from sqlvec.types.registry import (
    CASTS,
    FUNCTIONS,
    CastContext,
    Function,
    Volatility,
    cast,
    function,
    register_type,
    relabel,
)
from sqlvec.types.text import NAME, TEXT, VARCHAR, quote_identifier

_NAME_PART = re.compile(r'\s*(?:"((?:[^"]|"")+)"|([^\s."]+))\s*')
_LISTED_TYPE = re.compile(r'(?:"[^"]*"|\([^)]*\)|[^,"(])+')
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
    """Return the schema, if there is one, and the name, from how SQL would write them."""
    if not re.fullmatch(rf"{_NAME_PART.pattern}(?:\.{_NAME_PART.pattern})*", text):
        raise errors.InvalidName("invalid name syntax")
    *places, name = (
        NAME.parse(quoted.replace('""', '"') or plain.lower())
        for quoted, plain in _NAME_PART.findall(text)
    )
    if len(places) > 2:
        raise errors.SqlSyntaxError(f"improper qualified name (too many dotted names): {text}")
    if len(places) == 2 and places[0] != database():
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


def _functions_named(names: Names, text: str) -> dict[int, Sequence[Type]]:
    """Return the parameter types of each function of this name, by oid."""
    schema, name = split_name(text)
    found: dict[int, Sequence[Type]] = {f.oid: signature(f) for f in names.functions(schema, name)}
    if names.is_builtin_schema(schema) and not (schema and found):
        found |= {oid: builtin_functions()[oid].parameters for oid in builtin_oids().get(name, ())}
    return found


def _find_function(names: Names, text: str) -> int:
    oids = list(_functions_named(names, text))
    if not oids:
        raise errors.UndefinedFunction(f'function "{text}" does not exist')
    if len(oids) > 1:
        raise errors.AmbiguousFunction(f'more than one function named "{text}"')
    return oids[0]


def _spell_function(names: Names, oid: int) -> str | None:
    found = builtin_functions().get(oid) or names.by_oid(oid)
    if not isinstance(found, Function | FunctionDef):
        return None
    alone = list(_functions_named(names, quote_identifier(found.name))) == [oid]
    schema = found.schema if isinstance(found, FunctionDef) else function_schema(names, found)
    return qualified(None if alone and schema in names.search_order else schema, found.name)


def _split_signature(names: Names, text: str) -> tuple[str, list[int]]:
    """Return a name, and the oids of the types in the parentheses after it."""
    match = re.fullmatch(r'((?:"[^"]*"|[^"(])*)\((.*)\)\s*', text, re.DOTALL)
    if match is None:
        raise errors.InvalidTextRepresentation("expected a list of types in parentheses")
    types = [type.strip() for type in _LISTED_TYPE.findall(match[2]) if not type.isspace()]
    return match[1], [_find_type(names, type) for type in types if type.lower() != "none"]


def _signature_text(names: Names, types: Sequence[Type]) -> str:
    return f"({','.join(str(names.spelled(type)) for type in types)})"


def _find_procedure(names: Names, text: str) -> int:
    name, wanted = _split_signature(names, text)
    for oid, types in _functions_named(names, name).items():
        if [type.oid for type in types] == wanted:
            return oid
    raise errors.UndefinedFunction(f'function "{text}" does not exist')


def _spell_procedure(names: Names, oid: int) -> str | None:
    if builtin := builtin_functions().get(oid):
        prefix = names.extension_prefix(extension_of_function(builtin))
        return prefix + quote_identifier(builtin.name) + _signature_text(names, builtin.parameters)
    if isinstance(found := names.by_oid(oid), FunctionDef):
        return names.function_name(found) + _signature_text(names, signature(found))
    return None


def _find_operator(names: Names, text: str) -> int:
    name, wanted = _split_signature(names, text)
    symbol = name.rpartition(".")[2].strip()
    for oid, found in builtin_operators().items():
        if found.name == symbol and [type.oid for type in found.parameters] == wanted:
            return oid
    raise errors.UndefinedFunction(f"operator does not exist: {text}")


def _spell_operator(names: Names, oid: int) -> str | None:
    if (found := builtin_operators().get(oid)) is None:
        return None
    types = _signature_text(names, found.parameters)
    types = types if found.parameters[1:] else f"(NONE,{types[1:]}"
    return names.extension_prefix(extension_of_function(found)) + found.name + types


def _find_among(objects: Mapping[int, str], missing: str, names: Names, text: str) -> int:
    schema, name = split_name(text)
    for oid, known in objects.items():
        if known == name and schema in (None, "pg_catalog"):
            return oid
    raise errors.UndefinedObject(f'{missing} "{text}" does not exist')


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
REGTYPE = _register("regtype", 2206, 2211, _find_type, _spell_type)
REGNAMESPACE = _register("regnamespace", 4089, 4090, _find_schema, _spell_schema)
REGPROC = _register("regproc", 24, 1008, _find_function, _spell_function)
REGPROCEDURE = _register("regprocedure", 2202, 2207, _find_procedure, _spell_procedure)
REGOPERATOR = _register("regoperator", 2204, 2209, _find_operator, _spell_operator)
relabel(REGPROC, REGPROCEDURE, CastContext.IMPLICIT)
relabel(REGPROCEDURE, REGPROC, CastContext.IMPLICIT)
REGROLE = _register(
    "regrole", 4096, 4097, partial(_find_among, ROLES, "role"), lambda _, oid: ROLES.get(oid)
)
_register(
    "regdictionary",
    3769,
    3770,
    partial(_find_among, DICTIONARIES, "text search dictionary"),
    lambda _, oid: DICTIONARIES.get(oid),
)
for _text in (TEXT, VARCHAR):
    cast(_text, REGCLASS, CastContext.IMPLICIT, volatility=Volatility.STABLE)(REGCLASS.parse)
