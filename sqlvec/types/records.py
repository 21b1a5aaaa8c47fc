"""Row types. Values are tuples, with None for a NULL field."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import msgpack

from sqlvec import errors
from sqlvec.limits.watch import check_length, joined
from sqlvec.types.arrays import ArrayType, is_packed_as_is
from sqlvec.types.base import ANY, SPACES, Array, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.comparison import COMPARISONS, compare
from sqlvec.types.integers import INT4
from sqlvec.types.keys import value_key
from sqlvec.types.registry import Form, function, register_type

Row = tuple[Value, ...]

_FIELD = re.compile(r'((?:[^,)"\\]++|\\.|"(?:[^"\\]++|\\.|"")*+")*+)([,)])', re.DOTALL)
_QUOTED_OR_ESCAPED = re.compile(r'"((?:[^"\\]++|\\.|"")*+)"|\\(.)', re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'[\\"](.)', re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[\s(),"\\]|^\Z', re.ASCII)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecordType(Type):
    """A table's row type (category "C"), or an anonymous one. All the latter equal `RECORD`."""

    fields: tuple[tuple[str, Type], ...] = ()

    def same_columns(self, other: "RecordType") -> bool:
        """Return whether a value of one is a value of the other.

        Equal types do not promise that.
        """
        return _structure(self) == _structure(other)

    def _typed(self, row: Iterable[Any]) -> Iterator[tuple[Type, Any]]:
        items = tuple(row)
        if len(items) != len(self.fields):
            raise errors.unsupported("a mixture of records with different numbers of columns")
        return zip((type for _, type in self.fields), items, strict=True)

    def _texts(self, row: Row) -> list[str | None]:
        return [None if value is None else type.format(value) for type, value in self._typed(row)]

    def parse(self, text: str) -> Row:
        if self == RECORD:
            raise errors.unsupported("input of anonymous composite types")
        body, position, texts = text.strip(SPACES), 1, []
        while field := _FIELD.match(body, position):
            position = field.end()
            texts.append(_QUOTED_OR_ESCAPED.sub(_unquote, field[1]) if field[1] else None)
            if field[2] == ")":
                break
        if not (field and body[0] == "(" and position == len(body)) or len(texts) != len(
            self.fields
        ):
            raise errors.InvalidTextRepresentation(f'malformed record literal: "{text}"')
        return self.from_python(texts)  # type: ignore[no-any-return]

    def format(self, value: Row) -> str:
        return "(" + joined(",", [*map(_write_field, self._texts(value))]) + ")"

    def to_python(self, value: Row) -> object:
        """Return what psycopg would.

        psycopg is not told the types of the fields, so it returns their text.
        """
        if self != RECORD:
            return self.format(value)
        return () if len(value) == 1 and value[0] is None else tuple(self._texts(value))

    def from_python(self, value: Any) -> Value:
        if not isinstance(value, tuple | list) or len(value) != len(self.fields):
            return super().from_python(value)
        return tuple(_field_from_python(type, item) for type, item in self._typed(value))

    def encode(self, value: Row) -> bytes:
        """Return a MessagePack array of the fields."""
        return msgpack.encode(
            [v if v is None or is_packed_as_is(t) else t.encode(v) for t, v in self._typed(value)]
        )

    def decode(self, data: bytes) -> Row:
        fields = self._typed(msgpack.decode(data))
        return tuple(v if v is None or is_packed_as_is(t) else t.decode(v) for t, v in fields)

    def key(self, value: Row) -> bytes:
        return b"".join([value_key(type, field) for type, field in self._typed(value)])


RECORD = register_type(RecordType("record", 2249, 2287, "P"))


def record_of(fields: Iterable[tuple[str, Type]]) -> RecordType:
    """Return the anonymous row type with these names and types."""
    return replace(RECORD, fields=tuple(fields))


def layout(type: Type) -> Hashable:
    """Return a key that, unlike a type itself, tells records apart by their fields."""
    if isinstance(type, ArrayType):
        return (layout(type.element),)
    fields = type.fields if isinstance(type, RecordType) else ()
    return type.oid, type.modifier, *((name, layout(field)) for name, field in fields)


def _structure(type: Type) -> object:
    if isinstance(type, RecordType):
        return [_structure(field) for _, field in type.fields]
    return (_structure(type.element),) if isinstance(type, ArrayType) else type.oid


def _field_from_python(type: Type, item: object) -> Value:
    if item is None:
        return None
    return type.fit(type.parse(item) if isinstance(item, str) else type.from_python(item), False)


def _unquote(match: re.Match[str]) -> str:
    return match[2] or _ESCAPED_IN_QUOTES.sub(r"\1", match[1])


def _write_field(text: str | None) -> str:
    if text is not None and _NEEDS_QUOTES.search(text):
        check_length(len(text) + text.count("\\") + text.count('"'))  # each level doubles them
        return '"' + text.replace("\\", "\\\\").replace('"', '""') + '"'
    return text or ""


def _compare_records(
    symbol: str, types: tuple[RecordType, ...], left: Array, right: Array
) -> Array:
    if not types[0].same_columns(types[1]):
        raise errors.DatatypeMismatch(
            "cannot compare records whose columns differ in number or type"
        )
    return compare(symbol, types, left, right)


for _symbol in COMPARISONS:
    _register = function(_symbol, [RECORD, RECORD], BOOL, form=Form.ARRAYS, typed=True)
    _register(partial(_compare_records, _symbol))


@function("$row", [ANY], RECORD, strict=False, variadic=True)
def make_row(*fields: Value) -> Row:
    """Compute `$row(a, ...)`, which is `ROW(a, ...)`.

    The call's type is a `RecordType` with the fields.
    """
    return fields


@function("$has_value", [RECORD], BOOL)
def has_value(row: Row) -> bool:
    """Compute `$has_value(row)`: whether some field is not NULL, for a row of unknown fields."""
    return any(field is not None for field in row)


@function("$field", [RECORD, INT4], ANY)
def select_field(row: Row, position: int) -> Value:
    """Compute `$field(row, position)`, counted from 0. The call's type is the field's."""
    return row[position]
