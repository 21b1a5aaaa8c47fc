"""JSON as Python objects in jsonb's canonical form, and its text.

A tree is made of dict, list, str, bool and None, with int or Decimal for an exact number. The keys
of a dict are in jsonb's order: shorter ones first, then by their bytes. No tree is ever changed.
"""

import datetime
import json
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from sqlvec import errors
from sqlvec.types.text import checked_text

Tree: TypeAlias = Any
T = TypeVar("T")

MAX_DEPTH = 200  # low enough that any recursion over a tree fits on Python's stack
NUMBERS = (int, Decimal)
CONTAINERS = (dict, list)
KINDS: dict[type, str] = {
    type(None): "null",
    str: "string",
    int: "number",
    Decimal: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}

_INT_DIGITS = 4000  # Python refuses to print or read an int much longer than this
_NUMERIC_DIGITS, _NUMERIC_SCALE = 131072, 16383
_read_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
_STRING_OR_TINY_NUMBER = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|([\d.]+E-\d+)')
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)

compact = msgspec.json.Encoder(decimal_format="number").encode


def too_deep() -> errors.Error:
    return errors.StatementTooComplex(
        "stack depth limit exceeded", detail=f"JSON can be nested {MAX_DEPTH} levels deep."
    )


def read_with(reader: Callable[[str], T], text: str) -> T:
    """Call one of msgspec's decoders, and fail as PostgreSQL does."""
    try:
        return reader(text)
    except RecursionError:
        raise too_deep() from None
    except InvalidOperation:
        raise errors.NumericValueOutOfRange("value overflows numeric format") from None
    except (msgspec.DecodeError, ValueError) as error:
        detail = str(error).removeprefix("JSON is malformed: ")
        raise errors.InvalidTextRepresentation(
            "invalid input syntax for type json", detail=f"{detail[:1].upper()}{detail[1:]}."
        ) from None


def load(text: str | bytes) -> Tree:
    """Return the tree of text that is in canonical form, as `compact` writes it."""
    try:
        return _read_exactly(text)
    except msgspec.ValidationError:  # an integer too long for msgspec, which comes first
        msgspec.json.decode(text, type=msgspec.Raw)  # it is stricter than the reader below
        return json.loads(text, parse_float=Decimal, parse_int=lambda d: number(Decimal(d)))


def check_text_depth(text: str) -> None:
    """Raise if text nests too deeply, before a decoder recurses into it in C."""
    if len(text) > MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
        bare = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
        marks = np.frombuffer(bare.translate(None, _NOT_MARKS), np.uint8)
        marks = marks[~np.logical_xor.accumulate(marks == ord('"'))]  # outside strings
        if _STEPS[marks].cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise too_deep()


def parse(text: str) -> Tree:
    check_text_depth(text)
    return canonical(read_with(load, text))


def load_inexactly(text: str | bytes) -> object:
    """Return what `json.loads` gives, with floats for fractions."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # a number out of msgspec's range, or json's lone surrogate
        return json.loads(text, parse_int=lambda digits: int(Decimal(digits)))


def dump(tree: Tree) -> str:
    """Print a tree as jsonb's output."""
    return without_exponents(msgspec.json.format(compact(tree), indent=0).decode())


def without_exponents(text: str) -> str:
    """Spell out the numbers that Decimal prints as 1E-7."""
    if "E-" not in text:
        return text
    return _STRING_OR_TINY_NUMBER.sub(lambda m: f"{Decimal(m[1]):f}" if m[1] else m[0], text)


def quote(text: str) -> str:
    return json.encoder.encode_basestring(text)


def number(value: Decimal) -> int | Decimal:
    if not value.is_finite():
        raise errors.InvalidTextRepresentation(
            "invalid input syntax for type json", detail=f'Token "{value}" is invalid.'
        )
    exponent = int(value.as_tuple().exponent)
    if -exponent > _NUMERIC_SCALE or (value and value.adjusted() >= _NUMERIC_DIGITS):
        raise errors.NumericValueOutOfRange("value overflows numeric format")
    if exponent < 0:
        return value or value.copy_abs()
    return int(value) if not value or value.adjusted() < _INT_DIGITS else Decimal(f"{value:f}")


def string(text: str) -> str:
    if "\0" in text:
        raise errors.UntranslatableCharacter(
            "unsupported Unicode escape sequence", detail="\\u0000 cannot be converted to text."
        )
    try:
        return checked_text(text)
    except errors.CharacterNotInRepertoire:
        raise errors.InvalidTextRepresentation(
            "invalid input syntax for type json", detail="Unicode surrogates must come in pairs."
        ) from None


def _key_order(key: str) -> tuple[int, str]:
    return len(string(key).encode()), key


# Documents of one table mostly have the same keys.
@lru_cache(maxsize=512)
def _sorted_few(keys: tuple[str, ...]) -> list[str]:
    return sorted(keys, key=_key_order)


def sorted_keys(members: Mapping[str, Tree]) -> Iterable[str]:
    return _sorted_few(tuple(members)) if len(members) < 64 else sorted(members, key=_key_order)


def ordered(members: dict[str, Tree]) -> dict[str, Tree]:
    """Return the object with these members."""
    return {key: members[key] for key in sorted_keys(members)}


def canonical(node: Any, for_jsonb: bool = True, depth: int = 0) -> Tree:
    """Return the tree of a Python object that has a JSON form, in containers of its own.

    Unless it is `for_jsonb`, keys keep their order and strings may hold anything.
    """
    kind = type(node)
    if kind is str:
        return node if (node.isascii() and "\0" not in node) or not for_jsonb else string(node)
    if kind is int:
        return node if node.bit_length() < 3 * _INT_DIGITS else number(Decimal(node))
    if kind is bool or node is None:
        return node
    if kind is Decimal:
        return number(node)
    if kind is not dict and kind is not list:
        return canonical(_plain(node), for_jsonb, depth)
    if depth >= MAX_DEPTH:
        raise too_deep()
    depth += 1
    if kind is list:
        return [canonical(element, for_jsonb, depth) for element in node]
    if set(map(type, node)) != {str}:
        node = {_key_text(key): value for key, value in node.items()}
    keys = sorted_keys(node) if for_jsonb else node
    return {key: canonical(node[key], for_jsonb, depth) for key in keys}


def _plain(node: Any) -> Any:
    match node:
        case np.floating():
            return Decimal(str(node))
        case float():
            return Decimal(float.__repr__(node))
        case np.ndarray() if node.ndim and node.dtype.kind == "f":
            return list(node)  # as numpy's own scalars, which print no digits that they lack
        case np.ndarray() | np.generic():
            return node.tolist()
        case str():
            return str.__str__(node)
        case int():
            return int(node)
        case Mapping():
            return dict(node)
        case list() | tuple():
            return list(node)
        case datetime.date() | datetime.time():
            return node.isoformat()
        case uuid.UUID():
            return str(node)
    raise errors.DatatypeMismatch(f"a Python {type(node).__name__} has no JSON form")


def _key_text(key: Any) -> str:
    tree = canonical(key)
    if type(tree) in CONTAINERS:
        raise errors.DatatypeMismatch(f"a Python {type(key).__name__} cannot be a key in JSON")
    return tree if type(tree) is str else dump(tree)


def check_depth(tree: Tree, allowed: int = MAX_DEPTH) -> None:
    """Raise if there are more levels of containers than `allowed`."""
    level = [tree]
    while level := [node for node in level if type(node) in CONTAINERS]:
        allowed -= 1
        if allowed < 0:
            raise too_deep()
        level = [child for node in level for child in children(node)]


def children(node: Tree) -> Iterable[Tree]:
    """Return the elements of an array or the values of an object."""
    return node.values() if type(node) is dict else node


def as_index(step: str) -> int | None:
    """Return the array position that a step of a path stands for, if any."""
    if re.fullmatch(r"\s*[+-]?[0-9]{1,10}", step) and -(1 << 31) <= int(step) < 1 << 31:
        return int(step)
    return None
