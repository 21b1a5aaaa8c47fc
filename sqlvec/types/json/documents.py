"""The two types. A json value is its text, as it was written; a jsonb value wraps a tree."""

import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import Any

import msgspec

from sqlvec.types.base import Type, Value, bytes_key
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.json import tree
from sqlvec.types.json.tree import Tree
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.registry import CastContext, cast, register_type


class Jsonb(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A jsonb value. The wrapper keeps JSON's null and arrays apart from SQL's."""

    root: Tree


class DocumentType(Type):
    """What lets a function be written once for both types. Parts are values of the same type."""

    def kind(self, value: Value) -> str:
        """Return the kind of value, as json_typeof names it."""
        raise NotImplementedError

    def members(self, value: Value) -> Iterable[tuple[str, Value]]:
        """Return the keys and values of an object."""
        raise NotImplementedError

    def elements(self, value: Value) -> list[Value]:
        """Return the elements of an array."""
        raise NotImplementedError

    def field(self, value: Value, key: str) -> Value:
        """Apply the `->` operator with a key."""
        raise NotImplementedError

    def element(self, value: Value, index: int) -> Value:
        """Apply the `->` operator with a position."""
        raise NotImplementedError

    def text(self, value: Value) -> str | None:
        """Return a string without its quotes, NULL for null, and anything else as it prints."""
        raise NotImplementedError

    def readable(self, value: Value) -> Value:
        """Return `value`, or raise if any of its strings is one that no text can hold."""
        return value

    def trust(self, text: str) -> Value:
        """Return the value of text that is known to be JSON."""
        raise NotImplementedError


class _Key:
    """A key that equals no other, so that a dict keeps an object's duplicates."""

    def __init__(self, text: str) -> None:
        self.text = text


_root_of = attrgetter("root")
_read_whole = msgspec.json.Decoder(msgspec.Raw).decode
_read_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_read_members = msgspec.json.Decoder(
    dict[_Key, msgspec.Raw], dec_hook=lambda _, text: _Key(tree.string(text))
).decode
_KIND_BY_INITIAL = {
    "{": "object",
    "[": "array",
    '"': "string",
    "t": "boolean",
    "f": "boolean",
    "n": "null",
}


# Any escape, with the digits of one that is NUL or half of a surrogate pair.
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]|u(0000|d[89a-f]..)|.)", re.IGNORECASE)


def _without_surrogates(text: str) -> str:
    """Return JSON of the same layout without the escapes that msgspec refuses unless paired."""
    return text.replace("\\ud", "\\u0").replace("\\uD", "\\u0") if "\\" in text else text


def _write_escaped(node: Tree) -> str:
    """Return the text of a tree whose strings may have lone surrogates, which UTF-8 cannot hold."""
    if type(node) is dict:
        members = (f"{json.dumps(key)}: {_write_escaped(part)}" for key, part in node.items())
        return "{" + ", ".join(members) + "}"
    if type(node) is list:
        return f"[{', '.join(map(_write_escaped, node))}]"
    return json.dumps(node) if type(node) is str else tree.dump(node)


class JsonType(DocumentType):
    """The type json.

    Any escape is valid in it. One that no text can hold is an error once strings are read.
    """

    def parse(self, text: str) -> str:
        tree.check_text_depth(text)
        tree.read_with(_read_whole, _without_surrogates(text))
        return text

    def decode(self, data: bytes) -> str:
        return data.decode()

    def to_python(self, value: str) -> object:
        return tree.read_with(tree.load_inexactly, value)

    def from_python(self, value: Any) -> str:
        root = tree.canonical(value, for_jsonb=False)
        try:
            return tree.dump(root)
        except UnicodeEncodeError:
            return _write_escaped(root)

    def readable(self, value: str) -> str:
        if "\\u0000" in value or "\\ud" in value or "\\uD" in value:
            for digits in filter(None, _ESCAPE.findall(value)):
                tree.string(chr(int(digits, 16)))
        return value

    def kind(self, value: str) -> str:
        return _KIND_BY_INITIAL.get(value.lstrip()[0], "number")

    def members(self, value: str) -> Iterable[tuple[str, str]]:
        return [
            (key.text, str(raw, "utf-8"))
            for key, raw in _read_members(self.readable(value)).items()
        ]

    def elements(self, value: str) -> list[str]:
        masked = _without_surrogates(value)
        parts = [str(raw, "utf-8") for raw in _read_elements(masked)]
        if masked != value:
            end = masked.index("[") + 1
            for number, part in enumerate(parts):
                start = masked.index(part, end)
                parts[number] = value[start : (end := start + len(part))]
        return parts

    def field(self, value: str, key: str) -> str | None:
        is_object = self.kind(self.readable(value)) == "object"
        raw = _read_fields(value).get(key) if is_object else None
        return None if raw is None else str(raw, "utf-8")

    def element(self, value: str, index: int) -> str | None:
        raws = _read_elements(value) if self.kind(self.readable(value)) == "array" else []
        return str(raws[index], "utf-8") if -len(raws) <= index < len(raws) else None

    def text(self, value: str) -> str | None:
        kind = self.kind(value)
        if kind == "string":
            return tree.string(tree.read_with(tree.load, value))
        return None if kind == "null" else value

    def trust(self, text: str) -> str:
        return text


class JsonbType(DocumentType):
    """The type jsonb. A value is stored as canonical JSON, so that one call into C reads it."""

    def parse(self, text: str) -> Jsonb:
        return Jsonb(tree.parse(text))

    trust = parse

    def format(self, value: Jsonb) -> str:
        return tree.dump(value.root)

    def to_python(self, value: Jsonb) -> object:
        return tree.load_inexactly(tree.compact(value.root))

    def all_to_python(self, values: Sequence[Value]) -> Sequence[object]:
        if None in values:
            return super().all_to_python(values)
        return tree.load_inexactly(tree.compact([*map(_root_of, values)]))  # type: ignore[return-value]

    def from_python(self, value: Any) -> Jsonb:
        return Jsonb(tree.canonical(value))

    def encode(self, value: Jsonb) -> bytes:
        return tree.compact(value.root)

    def decode(self, data: bytes) -> Jsonb:
        return Jsonb(tree.load(data))

    def key(self, value: Jsonb) -> bytes:
        # At the top level only, PostgreSQL puts the empty array before every scalar.
        return b"\0" if value.root == [] else tree_key(value.root)

    def kind(self, value: Jsonb) -> str:
        return tree.KINDS[type(value.root)]

    def members(self, value: Jsonb) -> Iterable[tuple[str, Jsonb]]:
        return zip(value.root, map(Jsonb, value.root.values()), strict=True)

    def elements(self, value: Jsonb) -> list[Jsonb]:
        return list(map(Jsonb, value.root))

    def field(self, value: Jsonb, key: str) -> Jsonb | None:
        root = value.root
        return Jsonb(root[key]) if type(root) is dict and key in root else None

    def element(self, value: Jsonb, index: int) -> Jsonb | None:
        if type(value.root) is dict:
            return None
        elements = value.root if type(value.root) is list else [value.root]
        return Jsonb(elements[index]) if -len(elements) <= index < len(elements) else None

    def text(self, value: Jsonb) -> str | None:
        return tree_text(value.root)


def tree_text(node: Tree) -> str | None:
    if node is None or type(node) is str:
        return node
    return str(node) if type(node) is int else tree.dump(node)


def tree_key(node: Tree) -> bytes:
    """Return a document's sort key.

    Kinds sort as null, string, number, boolean, array, object; containers first by size.
    """
    kind = type(node)
    if kind is str:
        return b"\2" + bytes_key(node.encode())
    if kind in tree.NUMBERS:
        return b"\3" + NUMERIC.key(Decimal(node))
    if kind is bool:
        return b"\4\1" if node else b"\4\0"
    if kind is list:
        return b"\5" + len(node).to_bytes(4) + b"".join(map(tree_key, node))
    if kind is dict:
        members = [bytes_key(key.encode()) + tree_key(value) for key, value in node.items()]
        return b"\6" + len(node).to_bytes(4) + b"".join(members)
    return b"\1"


JSON = register_type(JsonType("json", 114, 199, "U", comparable=False))
JSONB = register_type(JsonbType("jsonb", 3802, 3807, "U"))
register_comparisons(JSONB)
cast(JSON, JSONB, CastContext.ASSIGNMENT)(JSONB.parse)
cast(JSONB, JSON, CastContext.ASSIGNMENT)(JSONB.format)
