"""Array types. Values are lists, with None for NULL, nested for more than one dimension.

No other type may use a plain `list` for its values, or it would be taken for a dimension.
"""

import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from math import prod
from typing import Any, TypeGuard

import numpy as np
from msgspec import msgpack

from sqlvec import errors
from sqlvec.limits.watch import check_length, joined, reserve
from sqlvec.types.base import OBJECT, SPACES, Type, Value
from sqlvec.types.float_text import doubles, write_floats
from sqlvec.types.floats import FloatType
from sqlvec.types.integers import INT4, IntegerType
from sqlvec.types.keys import value_key
from sqlvec.types.number_lists import read_numbers
from sqlvec.types.text import TextType
from sqlvec.types.vector import VectorType

MAX_DIMENSIONS = 6
MAX_ELEMENTS = 2**27 - 1

# Bulk work pays from these sizes on, and up to them is over soon enough to need no pause.
_BULK_CHARACTERS, BULK_ELEMENTS = range(64, 1 << 22), range(16, 1 << 18)

Items = list[Value]


class Shifted(Items):
    """An array with a dimension that does not start at 1."""

    __slots__ = ("lower",)
    lower: tuple[int, ...]


def is_nested(array: Items) -> bool:
    return bool(array) and type(array[0]) is list


def is_long_and_whole(array: Items) -> bool:
    """Tell whether an array is one to convert in bulk: long, of one dimension, without NULLs."""
    return len(array) in BULK_ELEMENTS and not is_nested(array) and None not in array


def shape(array: Items) -> tuple[int, ...]:
    """Return the length of each dimension. An empty array has none."""
    if is_nested(array):
        return (len(array), *shape(array[0]))
    return (len(array),) if array else ()


def lower_bounds(array: Items) -> tuple[int, ...]:
    return array.lower if isinstance(array, Shifted) else (1,) * len(shape(array))


def flatten(array: Items) -> Items:
    """Return every element, in storage order. The result may be `array` itself."""
    while is_nested(array):
        array = list(chain.from_iterable(array))
    return array


def nest(elements: Items, lengths: Sequence[int]) -> Items:
    """Return the inverse of `flatten`."""
    for length in reversed(lengths[1:] if elements else ()):
        elements = [elements[start : start + length] for start in range(0, len(elements), length)]
    return elements


def starting_at(array: Items, lower: Sequence[int]) -> Items:
    """Return the same elements, with these lower bounds."""
    if not array or all(bound == 1 for bound in lower):
        return array if type(array) is list else list(array)
    for bound, length in zip(lower, shape(array), strict=True):
        if bound + length not in INT4.range:
            raise errors.ProgramLimitExceeded(f"array lower bound is too large: {bound}")
    shifted = Shifted(array)
    shifted.lower = tuple(lower)
    return shifted


def shaped_like(array: Items, elements: Items) -> Items:
    """Give as many other elements the dimensions of `array`."""
    return starting_at(nest(elements, shape(array)), lower_bounds(array))


def map_elements(convert: Callable[[Value], Any], array: Items) -> Items:
    """Return an array of the same shape and bounds. NULLs stay as they are."""
    if is_nested(array):
        result: Items = [map_elements(convert, part) for part in array]
    else:
        result = [None if element is None else convert(element) for element in array]
    return starting_at(result, array.lower) if isinstance(array, Shifted) else result


def check_size(dimensions: int, elements: int = 0) -> None:
    if dimensions > MAX_DIMENSIONS:
        raise errors.ProgramLimitExceeded(
            f"number of array dimensions exceeds the maximum allowed ({MAX_DIMENSIONS})"
        )
    if elements > MAX_ELEMENTS:
        message = f"array size exceeds the maximum allowed ({MAX_ELEMENTS})"
        raise errors.ProgramLimitExceeded(message)
    reserve(8 * elements)


def stack(arrays: Sequence[Items | None]) -> Items:
    """Return an array with one more dimension, as `ARRAY[a, b]` makes of arrays."""
    parts = [array for array in arrays if array]
    if not parts:
        return []
    if len(parts) < len(arrays) or len({(shape(p), lower_bounds(p)) for p in parts}) > 1:
        raise errors.ArraySubscriptError(
            "multidimensional arrays must have array expressions with matching dimensions"
        )
    lower = (1, *lower_bounds(parts[0]))
    check_size(len(lower), len(parts) * prod(shape(parts[0])))
    return starting_at([list(part) for part in parts], lower)


def describe_bounds(array: Items) -> str:
    """Return an array's bounds as text, such as `[1:2][0:4]`."""
    dimensions = zip(lower_bounds(array), shape(array), strict=True)
    return "".join(f"[{lower}:{lower + length - 1}]" for lower, length in dimensions)


def is_packed_as_is(type: Type) -> bool:
    """Return whether MessagePack holds the type's values itself, and not their `encode`d bytes."""
    return type.dtype != OBJECT or type.category == "S"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArrayType(Type):
    """The type of arrays of `element`, whose modifier it shares."""

    element: Type

    def __repr__(self) -> str:
        return self.sql_name or f"{self.element}[]"

    @property
    def base(self) -> "ArrayType":
        return array_of(self.element.base) if self.modifier else self

    @property
    def typmod(self) -> int:
        return self.element.typmod

    def modified(self, modifier: tuple[int, ...]) -> "ArrayType":
        return array_of(self.element.modified(modifier))

    def fit(self, value: Items, explicit: bool) -> Items:
        return map_elements(lambda element: self.element.fit(element, explicit), value)

    def parse(self, text: str) -> Items:
        is_integer = isinstance(self.element, IntegerType) and len(text) < _BULK_CHARACTERS.stop
        is_listed = (is_integer or len(text) in _BULK_CHARACTERS) and text[:1] + text[-1:] == "{}"
        if is_listed and (numbers := read_numbers(self.element, text[1:-1])) is not None:
            return numbers
        return map_elements(self.element.parse, _read_literal(text))

    def format(self, value: Items) -> str:
        if isinstance(self.element, FloatType) and is_long_and_whole(value):
            braced = "{" + write_floats(doubles(value).astype(self.element.dtype)) + "}"
        else:
            braced = _write_literal(map_elements(self.element.format, value))
        return (
            f"{describe_bounds(value)}={braced}" if value and isinstance(value, Shifted) else braced
        )

    def to_python(self, value: Items) -> object:
        if self.element.category in "EC":  # psycopg has no loader for a user's types
            return self.format(value)
        return map_elements(self.element.to_python, starting_at(value, ()))

    def from_python(self, value: Any) -> Value:
        if not _is_sequence(value):
            return super().from_python(value)
        return self._from_sequence(value, 1)

    def _from_sequence(self, items: Any, depth: int) -> Items:
        check_size(depth)
        element = self.element
        classes = set(map(type, items)) if isinstance(items, list) else None
        if classes == {int} and isinstance(element, IntegerType):
            element.checked(min(items))
            element.checked(max(items))
            return list(items)
        if isinstance(element, VectorType) and (vectors := _as_vectors(element, items, classes)):
            return vectors
        if classes == {str} and type(element) is TextType:
            element.parse("".join(items))  # which has a fault if one of them does
            return list(items)
        if classes in ({int}, {float}) and len(items) > 16:
            numbers = doubles(items) if type(items[0]) is float else np.array(items)
            if numbers.dtype.kind != "f" or isinstance(items[0], float):  # else it has rounded
                items = numbers
        if isinstance(items, np.ndarray):
            if items.ndim == 1 and _holds_numbers(element, items.dtype):
                assert isinstance(element, IntegerType | FloatType)
                return element.narrowed(items).tolist()  # type: ignore[no-any-return]
            items = items.tolist() if items.ndim == 1 and items.dtype.kind in "US" else list(items)
        if len(items) and all(map(partial(_is_dimension, element), items)):
            return stack([self._from_sequence(part, depth + 1) for part in items])
        parse, convert = element.parse, element.from_python
        return [
            None if item is None else parse(str(item)) if isinstance(item, str) else convert(item)
            for item in items
        ]

    def encode(self, value: Items) -> bytes:
        """Encode as MessagePack the nested elements, then any lower bounds that are not all 1."""
        if not is_packed_as_is(self.element):
            value = map_elements(self.element.encode, value)
        return msgpack.encode(
            [list(value), *value.lower] if isinstance(value, Shifted) else [value]
        )

    def decode(self, data: bytes) -> Items:
        array, *lower = msgpack.decode(data)
        if not is_packed_as_is(self.element):
            array = map_elements(self.element.decode, array)
        return starting_at(array, lower)

    def key(self, value: Items) -> bytes:
        """Return an array's sort key.

        The elements decide; only then do the shape and the bounds.
        """
        elements = b"".join([value_key(self.element, element) for element in flatten(value)])
        lengths = shape(value)
        numbers = (*lengths, *(bound + 2**31 for bound in lower_bounds(value)))
        return elements + struct.pack(f">xB{len(numbers)}I", len(lengths), *numbers)


def array_of(element: Type) -> ArrayType:
    """Return the type of arrays of `element`. An array of arrays has the type of its parts."""
    return element if stacks(element) else _array_of(element, id(element))


def stacks(type: Type) -> TypeGuard[ArrayType]:
    """Tell whether values of `type`, gathered in an array, become another dimension of it.

    That holds for all arrays but those, such as int2vector, that have an array type of their own.
    """
    return isinstance(type, ArrayType) and not type.array_oid


@lru_cache(maxsize=1024)
def _array_of(element: Type, identity: int) -> ArrayType:
    # Equal types will not do as the key: an enum keeps its oid when its labels change.
    if not element.array_oid:
        raise errors.UndefinedObject(f"could not find array type for data type {element}")
    return ArrayType(
        f"_{element.name}",
        element.array_oid,
        0,
        "A",
        comparable=element.comparable,
        modifier=element.modifier,
        element=element,
    )


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _is_dimension(element: Type, item: object) -> bool:
    """Return whether a sequence is part of the array, and not one vector, record or document."""
    is_one_value = element.category in "CP" or element.name in (
        "vector",
        "halfvec",
        "json",
        "jsonb",
    )
    return not is_one_value and _is_sequence(item)


def _as_vectors(element: VectorType, items: Any, classes: set[type] | None) -> Items | None:
    """Read a matrix, or a list of equally long arrays, at once. Return None for anything else."""
    if isinstance(items, np.ndarray) or classes == {np.ndarray}:
        with suppress(ValueError, errors.Error):  # they differ in length, or one has a fault
            return [*element.narrow(element.numbers_of(np.array(items), 2))]
    return None


def _holds_numbers(element: Type, dtype: np.dtype[Any]) -> bool:
    if isinstance(element, IntegerType):
        return dtype.kind in "iu"
    return isinstance(element, FloatType) and dtype.kind in "iuf"


_BOUNDS = re.compile(r"\s*\[(?:([+-]?\d{1,20}):)?([+-]?\d{1,20})\]", re.ASCII)
_TOKEN = re.compile(
    r'\s*+(?:([{},])|"((?:[^"\\]++|\\.)*+)"|((?:\s*+(?:[^\s{},"\\]++|\\.))++))',
    re.ASCII | re.DOTALL,
)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[\s{},"\\]|^(?:null)?\Z', re.ASCII | re.IGNORECASE)


def _read_literal(text: str) -> Items:
    """Return the text of each element, in the array's shape."""

    def malformed(detail: str) -> errors.Error:
        return errors.InvalidTextRepresentation(f'malformed array literal: "{text}"', detail=detail)

    position, lower, lengths = 0, [], []
    while bounds := _BOUNDS.match(text, position):
        position = bounds.end()
        lower.append(int(bounds[1] or 1))
        lengths.append(int(bounds[2]) - lower[-1] + 1)
        if lower[-1] not in INT4.range or int(bounds[2]) not in INT4.range:
            raise errors.ProgramLimitExceeded("array bound is out of integer range")
        if lengths[-1] < 1:
            raise errors.ArraySubscriptError("upper bound cannot be less than lower bound")
    body = text[position:].lstrip(SPACES)
    if lower and not body.startswith("="):
        raise malformed('Missing "=" after array dimensions.')
    array = _read_braces(body[1:] if lower else body, malformed)
    if not _is_rectangular(array, shape(array)):
        raise malformed("Multidimensional arrays must have sub-arrays with matching dimensions.")
    if not flatten(array):
        array = []
    if lower and tuple(lengths) != shape(array):
        raise malformed("Specified array dimensions do not match array contents.")
    return starting_at(array, lower)


def _read_braces(text: str, malformed: Callable[[str], errors.Error]) -> Items:
    open_lists: list[Items] = []
    position, after_item = 0, False
    while token := _TOKEN.match(text, position):
        position = token.end()
        mark, quoted, bare = token.groups()
        if not open_lists and mark != "{":
            raise malformed('Array value must start with "{" or dimension information.')
        closes_empty = mark == "}" and not open_lists[-1]
        if after_item != (mark in (",", "}")) and not closes_empty:
            raise malformed(f'Unexpected "{mark}" character.' if mark else "Unexpected element.")
        after_item = mark not in ("{", ",")
        if mark == "{":
            open_lists.append([])
            check_size(len(open_lists))
        elif mark == "}":
            finished = open_lists.pop()
            if not open_lists:
                if text[position:].strip(SPACES):
                    raise malformed("Junk after closing right brace.")
                return finished
            open_lists[-1].append(finished)
        elif bare is not None and bare.upper() == "NULL":
            open_lists[-1].append(None)
        elif mark is None:
            item = quoted if bare is None else bare
            open_lists[-1].append(_ESCAPED.sub(r"\1", item) if "\\" in item else item)
    raise malformed("Unexpected end of input.")


def _is_rectangular(array: Value, lengths: tuple[int, ...]) -> bool:
    if type(array) is not list or len(array) != (lengths[0] if lengths else 0):
        return False
    if lengths[1:] or (array and array[0] == []):
        return all(_is_rectangular(part, lengths[1:]) for part in array)
    return list not in map(type, array)


def _write_literal(texts: Items) -> str:
    return (
        "{"
        + joined(",", [*map(_write_literal if is_nested(texts) else _write_element, texts)])
        + "}"
    )


def _write_element(text: str | None) -> str:
    if text is None:
        return "NULL"
    if _NEEDS_QUOTES.search(text):
        check_length(len(text) + text.count("\\") + text.count('"'))
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return text
