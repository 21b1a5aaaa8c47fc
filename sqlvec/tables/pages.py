"""Pages: runs of a column's slots as Python's own sequences, so that reading a few calls no Python.

The value of a slot is `page_of(slot >> PAGE_BITS)[slot & PAGE_MASK]`, and None is NULL.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import ismethod
from typing import Any

import numpy as np

from sqlvec.storage.arrays import BytesArray, FixedArray
from sqlvec.types.base import Type, Value

PAGE_BITS = 8
PAGE_SIZE = 1 << PAGE_BITS
PAGE_MASK = PAGE_SIZE - 1

Page = Any  # indexed by the offset of a slot
PageOf = Callable[[int], Page]

_VALUE_BYTES = 80  # of a Python object, beside its content
_GROWTH = 6  # from its stored form, of a value that becomes many objects
_SINGLE_OBJECTS = {"text", "varchar", "bpchar", "bytea", "json", "tsvector", "vector", "halfvec"}


def growth(type: Type) -> int:
    """Return how many times larger a value is in memory than in the file."""
    return 1 if type.name in _SINGLE_OBJECTS else _GROWTH


@dataclass(eq=False)
class _Cached:
    """A page in the cache. When it leaves, the page tables let go of the page too."""

    page: Page


class _PageTable(dict[int, Page]):
    """A column's pages by number. `load` gives one that is missing, bare or as it is cached."""

    def __init__(self, load: Callable[[int], Page | _Cached]) -> None:
        self._load = load
        self._watches: dict[int, object] = {}

    def __missing__(self, number: int) -> Page:
        loaded = self._load(number)
        page = self[number] = loaded.page if type(loaded) is _Cached else loaded
        if page is not loaded:
            self._watches[number] = weakref.ref(loaded, partial(_drop, weakref.ref(self), number))
        return page


def _drop(table: Callable[[], _PageTable | None], number: int, _: object) -> None:
    if pages := table():
        pages.pop(number, None)


@dataclass(slots=True)
class _ReadEachTime:
    """A page whose values are too large to keep."""

    get: Callable[[int], Value]
    start: int

    def __getitem__(self, offset: int) -> Value:
        return self.get(self.start + offset)


class _DecodedOnDemand(dict[int, Value]):
    """A page whose values are too dear to decode before they are asked for."""

    __slots__ = ("_decode", "_stored")

    def __init__(self, stored: list[bytes | None], decode: Callable[[bytes], Value]) -> None:
        self._stored, self._decode = stored, decode

    def __missing__(self, offset: int) -> Value:
        data = self._stored[offset]
        value = self[offset] = None if data is None else self._decode(data)
        return value


def unkept_pages(get: Callable[[int], Value]) -> PageOf:
    """Return pages that ask `get` for each value."""
    return _PageTable(lambda number: _ReadEachTime(get, number << PAGE_BITS)).__getitem__


def number_pages(values: FixedArray, nulls: FixedArray) -> PageOf:
    """Return the pages of a column of numbers. One without a NULL is read in place."""

    def part(array: FixedArray, start: int) -> Any:
        offset = start & ((1 << array.shift) - 1)
        return array.block(start >> array.shift)[offset : offset + PAGE_SIZE]

    def load(number: int) -> Page | _Cached:
        start = number << PAGE_BITS
        if nulls.is_zero or not (is_null := part(nulls, start)).any():
            return part(values, start).data

        def with_nulls() -> tuple[_Cached, int]:
            page = np.where(is_null, np.array(None), part(values, start)).tolist()
            return _Cached(page), 40 * PAGE_SIZE

        blocks, keys = zip(*(x.version(start, start + 1) for x in (values, nulls)), strict=True)
        return values.txn.cached(max(blocks), (_Cached, keys, values.item), with_nulls)

    return _PageTable(load).__getitem__


def decoded_pages(values: BytesArray, type: Type, get: Callable[[int], Value]) -> PageOf:
    """Return the pages of a column of encoded values, each of which is one of its blocks."""
    assert values.shift == PAGE_BITS

    def decode(number: int) -> tuple[_Cached, int]:
        stored: list[Any] = values.read(number << PAGE_BITS, (number + 1) << PAGE_BITS)
        size = sum(map(len, filter(None, stored)))
        if ismethod(type.decode):  # it is written in Python
            page: Page = _DecodedOnDemand(stored, type.decode)
            return _Cached(page), (1 + growth(type)) * size + 3 * _VALUE_BYTES * PAGE_SIZE
        try:
            page = [*map(type.decode, stored)]
        except TypeError:  # there is a NULL
            page = [None if data is None else type.decode(data) for data in stored]
        return _Cached(page), 2 * size + _VALUE_BYTES * PAGE_SIZE

    def load(number: int) -> Page | _Cached:
        if not (id := values.block_id(number)):
            return [get(number << PAGE_BITS)] * PAGE_SIZE  # of the fill
        if id & 1:  # it has long values
            return _ReadEachTime(get, number << PAGE_BITS)
        return values.txn.cached(id, (_Cached, id, type), partial(decode, number))

    return _PageTable(load).__getitem__
