"""What is built in, numbered as the catalogs list it. Oids may change from release to release."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal

from sqlvec.catalog.builtin_types import CSTRING, INTERNAL, PSEUDO_TYPES
from sqlvec.schema import FunctionDef, ParameterDef
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import ANYARRAY, ANYENUM, Type
from sqlvec.types.registry import CASTS, FUNCTIONS, TYPES, Cast, Form, Function
from sqlvec.types.text import quote_literal
from sqlvec.types.text_search import CONFIGURATIONS

_FIRST_FUNCTION, _FIRST_OPERATOR, _FIRST_CAST = 7000, 10_000, 15_000
_VOLATILITIES: tuple[Literal["immutable", "stable", "volatile"], ...]
_VOLATILITIES = ("immutable", "stable", "volatile", "volatile", "volatile")
# PostgreSQL names the input function of these `int4in`, and that of others `date_in`.
_JOINED = ("bool", "bytea", "char", "name", "int", "text", "reg", "oid", "tid", "xid", "float")
_ALSO_JOINED = ("bpchar", "varchar", "tsvector", "tsquery", "aclitem", "unknown")

SIMPLE_DICTIONARY = 3765
DICTIONARIES = {SIMPLE_DICTIONARY: "simple"} | {
    oid - 1: f"{found.name}_stem" for oid, found in CONFIGURATIONS.items() if found.name != "simple"
}


def listed_types() -> list[Type]:
    """Return the built-in types, without the arrays of them."""
    return [*TYPES.values(), *PSEUDO_TYPES.values()]


def _conversion_prefix(type: Type) -> str:
    if isinstance(type, ArrayType) and type.name.startswith("_"):
        return "array_"
    if type.category in "CE" or type in (ANYARRAY, ANYENUM):
        return {"C": "record_", "E": "enum_"}.get(type.category, type.name[3:] + "_")
    return type.name + "_" * (
        not (type.name.startswith(_JOINED) or type.name in _ALSO_JOINED)
        or type.name in ("interval", "internal")
    )


def _conversions() -> Iterator[Function]:
    """Yield each type's input and output functions.

    Clients tell what kind a type is by their names. SQL cannot call them.
    """
    for type in listed_types():
        prefix = _conversion_prefix(type)
        yield Function(f"{prefix}in", (CSTRING,), type, type.parse)
        yield Function(f"{prefix}out", (type,), CSTRING, type.format)
        yield Function(f"{prefix}recv", (INTERNAL,), type, type.decode)
        yield Function(f"{prefix}send", (type,), TYPES["bytea"], type.encode)


def conversion_functions(type: Type) -> dict[str, int]:
    """Return a type's input and output functions, by their columns in pg_type."""
    prefix, oids = _conversion_prefix(type), builtin_oids()
    suffixes = {"typinput": "in", "typoutput": "out", "typreceive": "recv", "typsend": "send"}
    return {column: oids[prefix + suffix][0] for column, suffix in suffixes.items()}


@cache
def builtin_functions() -> Mapping[int, Function]:
    named = [
        found for name in sorted(FUNCTIONS) if name.isidentifier() for found in FUNCTIONS[name]
    ]
    named += (found for found in _conversions() if found.name not in FUNCTIONS)
    return dict(enumerate(named, _FIRST_FUNCTION))


@cache
def builtin_oids() -> Mapping[str, list[int]]:
    """Map each name to the oids of the built-in functions that have it."""
    oids = defaultdict(list)
    for oid, found in builtin_functions().items():
        oids[found.name].append(oid)
    return dict(oids)


@cache
def builtin_operators() -> Mapping[int, Function]:
    symbols = (name for name in sorted(FUNCTIONS) if not name.isidentifier() and name[0] != "$")
    return dict(enumerate((f for name in symbols for f in FUNCTIONS[name]), _FIRST_OPERATOR))


@cache
def builtin_casts() -> Mapping[int, tuple[int, int, Cast]]:
    """Return the built-in casts, each with the oids of its source and its target."""
    return {oid: (*pair, CASTS[pair]) for oid, pair in enumerate(sorted(CASTS), _FIRST_CAST)}


def builtin_definition(oid: int) -> FunctionDef | None:
    """Return a built-in function, in the terms in which one written in SQL is described."""
    if (found := builtin_functions().get(oid)) is None:
        return None
    types = found.parameters
    labels = [*[None] * (len(types) - len(found.names)), *found.names]
    required = len(types) - len(found.defaults)
    defaults = [
        "NULL" if value is None else f"{quote_literal(type.format(value))}::{type}"
        for type, value in zip(types[required:], found.defaults, strict=True)
    ]
    return FunctionDef(
        oid,
        "pg_catalog",
        found.name,
        tuple(map(ParameterDef, labels, types, [*[None] * required, *defaults])),
        found.result,
        found.name,
        returns_set=found.form is Form.SET,
        columns=tuple(ParameterDef(*column) for column in found.columns),
        volatility=_VOLATILITIES[found.volatility],
        strict=found.strict,
        parallel="safe",
        cost=1.0,
    )
