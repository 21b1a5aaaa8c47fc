"""Documents from SQL values. Each function writes json's text, which its jsonb twin then reads."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from sqlvec import errors
from sqlvec.types.arrays import ArrayType, flatten, is_nested
from sqlvec.types.base import ANY, ANYARRAY, ANYELEMENT, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.groups import aggregate
from sqlvec.types.json.accessors import TEXTS
from sqlvec.types.json.documents import JSON, JSONB, DocumentType
from sqlvec.types.json.tree import quote
from sqlvec.types.records import RECORD, RecordType
from sqlvec.types.registry import Volatility, function
from sqlvec.types.text import TEXT

Types = tuple[Type, ...]
Writer = Callable[[Value], str]

_NUMBERS = frozenset(("int2", "int4", "int8", "float4", "float8", "numeric"))
_STABLE = {"typed": True, "volatility": Volatility.STABLE}  # output may follow the time zone


def iso_8601(type: Type, value: Value) -> str:
    """Return a date or a time with a T before the time, and minutes in any offset."""
    text = re.sub(r" (?=\d)", "T", type.format(value))
    return re.sub(r"(T.*[+-]\d\d)(?=$| )", r"\1:00", text)


def _write_number(type: Type, value: Value) -> str:
    text = type.format(value)
    return text if text[-1].isdigit() else quote(text)  # JSON has no NaN or infinity


def _write_array(write: Writer, values: list[Value], separator: str = ",") -> str:
    if is_nested(values):
        return f"[{separator.join([_write_array(write, row) for row in values])}]"
    return f"[{separator.join(map(write, values))}]"


def _write_record(type: RecordType, values: tuple[Value, ...], separator: str = ",") -> str:
    if len(type.fields) != len(values):
        raise errors.unsupported("JSON of a record whose field types are not known")
    members = [
        f"{quote(name)}:{writer(field)(value)}"
        for (name, field), value in zip(type.fields, values, strict=True)
    ]
    return "{" + separator.join(members) + "}"


def writer(type: Type) -> Writer:
    """Return the function from a value of `type`, or NULL, to its JSON text."""
    return _writer(id(type), type)  # records of different fields are equal types


@lru_cache(256)
def _writer(_: int, type: Type) -> Writer:
    if isinstance(type, ArrayType):
        return _or_null(partial(_write_array, writer(type.element)))
    if isinstance(type, RecordType):
        return _or_null(partial(_write_record, type))
    if isinstance(type, DocumentType):
        return _or_null(type.format)
    if type == BOOL:
        return _or_null(lambda value: "true" if value else "false")
    if type.category == "N" and type.name in _NUMBERS:
        return _or_null(partial(_write_number, type))
    if type.category == "D":
        return _or_null(lambda value: quote(iso_8601(type, value)))
    return _or_null(lambda value: quote(type.format(value)))


def _or_null(write: Writer) -> Writer:
    return lambda value: "null" if value is None else write(value)


def _is_composite(type: Type) -> bool:
    return isinstance(type, ArrayType | RecordType)


def _key(target: DocumentType, type: Type, key: Value) -> str:
    if key is None:
        error = errors.NullValueNotAllowed if target is JSON else errors.InvalidParameterValue
        raise error("null value not allowed for object key")
    if type is TEXT:
        return quote(key)
    if _is_composite(type) or isinstance(type, DocumentType):
        raise errors.InvalidParameterValue(
            "key value must be scalar, not array, composite, or json"
        )
    text = writer(type)(key)
    return text if text.startswith('"') else quote(text)


def _members(keys: Iterable[str], values: Iterable[str]) -> str:
    return ", ".join([f"{key} : {value}" for key, value in zip(keys, values, strict=True)])


def _write_each(types: Sequence[Type], values: Sequence[Value]) -> list[str]:
    return [writer(type)(value) for type, value in zip(types, values, strict=True)]


def _build_array(target: DocumentType, types: Types, *values: Value) -> Value:
    return target.trust(f"[{', '.join(_write_each(types, values))}]")


def _build_object(target: DocumentType, types: Types, *values: Value) -> Value:
    if len(values) % 2:
        raise errors.InvalidParameterValue(
            "argument list must have even number of elements",
            hint=f"Give {target.name}_build_object a key, then its value, for each member.",
        )
    keys = map(partial(_key, target), types[::2], values[::2])
    return target.trust("{" + _members(keys, _write_each(types[1::2], values[1::2])) + "}")


def _object_of_texts(target: DocumentType, keys: list[Value], values: list[Value]) -> Value:
    if is_nested(keys) or is_nested(values):
        raise errors.ArraySubscriptError("wrong number of array subscripts")
    if len(keys) != len(values):
        raise errors.ArraySubscriptError("there must be as many keys as values")
    members = _members(map(partial(_key, JSON, TEXT), keys), map(writer(TEXT), values))
    return target.trust("{" + members + "}")


def _object_of_pairs(target: DocumentType, pairs: list[Value]) -> Value:
    texts = flatten(pairs)
    if is_nested(pairs) and len(texts) != 2 * len(pairs):
        raise errors.ArraySubscriptError("array must have two columns")
    return _object_of_texts(target, texts[::2], texts[1::2])


def _gather_array(target: DocumentType, strict: bool, types: Types, values: list[Value]) -> Value:
    write, composite = writer(types[0]), _is_composite(types[0])
    parts: list[str] = []
    for value in values:
        if value is not None or not strict:
            new_line = composite and parts and value is not None
            parts.append("\n " + write(value) if new_line else write(value))
    return target.trust(f"[{', '.join(parts)}]")


def _gather_object(
    target: DocumentType, variant: str, types: Types, keys: list[Value], values: list[Value]
) -> Value:
    names = [_key(target, types[0], key) for key in keys]
    if "unique" in variant and len(set(names)) < len(names):
        raise errors.DuplicateJsonObjectKeyValue("duplicate JSON object key value")
    if "strict" in variant:
        names = [name for name, value in zip(names, values, strict=True) if value is not None]
        values = [value for value in values if value is not None]
    return target.trust("{ " + _members(names, map(writer(types[1]), values)) + " }")


def _register(target: DocumentType) -> None:
    name, lax = target.name, {**_STABLE, "strict": False}
    function(f"to_{name}", [ANYELEMENT], target, **_STABLE)(
        lambda types, value: target.trust(writer(types[0])(value))
    )
    for suffix, build in (("array", _build_array), ("object", _build_object)):
        run = partial(build, target)
        function(f"{name}_build_{suffix}", [], target, **lax)(run)
        function(f"{name}_build_{suffix}", [ANY], target, variadic=True, **lax)(run)
    function(f"{name}_object", [TEXTS], target)(partial(_object_of_pairs, target))
    function(f"{name}_object", [TEXTS, TEXTS], target)(partial(_object_of_texts, target))
    for variant in ("", "_strict"):
        aggregate(f"{name}_agg{variant}", [ANYELEMENT], target, **lax)(
            partial(_gather_array, target, bool(variant))
        )
    for variant in ("", "_strict", "_unique", "_unique_strict"):
        aggregate(f"{name}_object_agg{variant}", [ANY, ANY], target, **lax)(
            partial(_gather_object, target, variant)
        )


_register(JSON)
_register(JSONB)


@function("array_to_json", [ANYARRAY, BOOL], JSON, defaults=(False,), **_STABLE)
def _array_to_json(types: tuple[ArrayType, Type], values: list[Value], pretty: bool) -> str:
    return _write_array(writer(types[0].element), values, ",\n " if pretty else ",")


@function("row_to_json", [RECORD, BOOL], JSON, defaults=(False,), **_STABLE)
def _row_to_json(types: tuple[RecordType, Type], values: tuple[Value, ...], pretty: bool) -> str:
    return _write_record(types[0], values, ",\n " if pretty else ",")
