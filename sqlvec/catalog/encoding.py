"""How the catalog is stored. This is part of the file format.

It is lines of JSON: `HEADER`, and then one line for each object.

- A record of `schema.py` is an object whose "is" names its class. Fields that have their
  default are left out, so a later release reads it even if it has added fields.
- A tuple is an array, and a mapping is `{"is": "map", "items": {...}}`.
- A type is `{"is": "type", "oid": 1043, "modifier": [20]}`, an array type is
  `{"is": "array", "element": ...}`, and an enum type also holds its name, labels and their orders.
  A relation's row type is `{"is": "row", "oid": 16400, "name": "t"}`, without its columns.

A line stands alone, so a change to one table among thousands decodes and encodes one line.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec

from sqlvec import errors, schema
from sqlvec.catalog.builtin_types import builtin_type_by_oid
from sqlvec.schema import Definition
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Type
from sqlvec.types.enums import EnumType, enum_type
from sqlvec.types.records import RECORD, RecordType

HEADER = b'{"catalog":1}'

_RECORDS = {
    name: kind
    for name, kind in vars(schema).items()
    if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == schema.__name__
}


def encode_object(definition: Definition) -> bytes:
    return msgspec.json.encode(_to_plain(definition))


@lru_cache(maxsize=1 << 15)
def decode_object(line: bytes) -> Definition:
    try:
        return _from_plain(msgspec.json.decode(line))  # type: ignore[no-any-return]
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise unreadable(repr(error)) from error


def unreadable(detail: str) -> errors.Error:
    hint = "The database may have been changed by a later release of sqlvec."
    return errors.DataCorrupted("could not read the catalog", detail=detail, hint=hint)


def _to_plain(item: Any) -> Any:
    match item:
        case None | str() | int() | float():
            return item
        case tuple():
            return [_to_plain(part) for part in item]
        case Mapping():
            return {"is": "map", "items": {key: _to_plain(part) for key, part in item.items()}}
        case ArrayType():
            return {"is": "array", "element": _to_plain(item.element)}
        case EnumType():
            named = {"oid": item.oid, "name": item.name, "spelling": item.sql_name}
            return {"is": "enum", **named, "labels": item.labels, "orders": item.orders}
        case RecordType(category="C"):
            return {"is": "row", "oid": item.oid, "name": item.name}
        case Type():
            return {"is": "type", "oid": item.oid, "modifier": item.modifier}
    plain = {"is": type(item).__name__}
    for field in fields(item):
        if (value := getattr(item, field.name)) != field.default:
            plain[field.name] = _to_plain(value)
    return plain


def _from_plain(plain: Any) -> Any:
    if isinstance(plain, list):
        return tuple(map(_from_plain, plain))
    if not isinstance(plain, dict):
        return plain
    match kind := plain.pop("is"):
        case "map":
            return {key: _from_plain(part) for key, part in plain["items"].items()}
        case "array":
            return array_of(_from_plain(plain["element"]))
        case "enum":
            enum = enum_type(plain["name"], plain["oid"], plain["labels"], plain["orders"])
            return replace(enum, sql_name=plain["spelling"])
        case "row":
            return RecordType(plain["name"], plain["oid"], RECORD.array_oid, "C")
        case "type":
            base, modifier = builtin_type_by_oid(plain["oid"]), tuple(plain["modifier"])
            if base is None:
                raise KeyError(f"type {plain['oid']}")
            return replace(base, modifier=modifier) if modifier else base
    return _RECORDS[kind](**{name: _from_plain(part) for name, part in plain.items()})
