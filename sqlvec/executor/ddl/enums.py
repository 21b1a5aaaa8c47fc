"""Enum types. A row stores a label's sort order, so no change to a type touches a row."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from sqlvec import errors
from sqlvec.catalog.catalog import TEMPORARY_SCHEMA
from sqlvec.catalog.dependencies import enum_oid
from sqlvec.executor.ddl.edit import Edit, creation_schema, perform
from sqlvec.executor.ddl.naming import MAX_NAME_BYTES
from sqlvec.executor.ddl.stored_sql import restating
from sqlvec.schema import ColumnDef, Definition, EnumDef, TableDef
from sqlvec.sql import syntax
from sqlvec.types.arrays import ArrayType, array_of
from sqlvec.types.base import Type


@perform.register
def create_enum(statement: syntax.CreateEnum, edit: Edit) -> None:
    name, labels = statement.name.name, statement.labels
    schema = creation_schema(edit.names, statement.name)
    edit.check_type_name_is_free(schema, name)
    for label in labels:
        _check_length(label)
    if len(set(labels)) < len(labels):
        raise errors.UniqueViolation(f'enum type "{name}" has a label more than once')
    oid = edit.new_oid(schema == TEMPORARY_SCHEMA, 2)
    edit.put(EnumDef(oid, schema, name, labels, tuple(map(float, range(1, len(labels) + 1)))))


def add_label(edit: Edit, enum: EnumDef, action: syntax.AddValue) -> None:
    _check_length(action.label)
    if action.label in enum.labels:
        edit.refuse(_duplicate(action.label), action.if_not_exists)
        return
    if action.before is not None:
        at = _position(enum, action.before)
    else:
        at = len(enum.labels) if action.after is None else _position(enum, action.after) + 1
    before, after = enum.orders[:at], enum.orders[at:]
    if before and after:
        order = (before[-1] + after[0]) / 2
    else:
        order = before[-1] + 1 if before else after[0] - 1 if after else 1.0
    if order in enum.orders:
        raise errors.ProgramLimitExceeded("too many labels were added at this place in the enum")
    labels = (*enum.labels[:at], action.label, *enum.labels[at:])
    put_enum(edit, replace(enum, labels=labels, orders=(*before, order, *after)))


def rename_label(edit: Edit, enum: EnumDef, old: str, new: str) -> None:
    _check_length(new)
    at = _position(enum, old)
    if new in enum.labels:
        raise _duplicate(new)
    with restating(edit, lambda used: used[0] == enum.oid):
        put_enum(edit, replace(enum, labels=(*enum.labels[:at], new, *enum.labels[at + 1 :])))


def put_enum(edit: Edit, enum: EnumDef) -> None:
    """Replace an enum, and the copy of its labels in every definition that has the type."""
    edit.put(enum)
    changed = list(_using(edit, edit.names.enum_type(enum)))
    edit.put(*changed)
    for definition in changed:
        if isinstance(definition, TableDef):
            edit.conform(definition)


def _using(edit: Edit, enum: Type) -> Iterator[Definition]:
    def update(item: Any) -> Any:
        if isinstance(item, Type):
            if enum_oid(item) != enum.oid:
                return item
            return array_of(enum) if isinstance(item, ArrayType) else enum
        if isinstance(item, tuple):
            items = tuple(map(update, item))
            return item if all(a is b for a, b in zip(items, item, strict=True)) else items
        if not is_dataclass(item) or isinstance(item, type):
            return item
        old = {field.name: getattr(item, field.name) for field in fields(item)}
        new = {name: value for name, was in old.items() if (value := update(was)) is not was}
        if "type" in new and isinstance(item, ColumnDef) and item.missing is not None:
            new["missing"] = new["type"].format(item.type.parse(item.missing))
        return replace(item, **new) if new else item

    for definition in edit.names.everything():
        if (updated := update(definition)) is not definition:
            yield updated


def _position(enum: EnumDef, label: str) -> int:
    if label not in enum.labels:
        raise errors.InvalidParameterValue(f'"{label}" is not an existing enum label')
    return enum.labels.index(label)


def _duplicate(label: str) -> errors.Error:
    return errors.DuplicateObject(f'enum label "{label}" already exists')


def _check_length(label: str) -> None:
    if len(label.encode()) > MAX_NAME_BYTES:
        detail = f"Labels must be {MAX_NAME_BYTES} bytes or less."
        raise errors.InvalidName(f'invalid enum label "{label}"', detail=detail)
