"""How PostgreSQL lays out the values of a type, which the catalogs and the protocol both report."""

from typing import NamedTuple

from sqlvec.catalog.builtin_types import EXTENSION_TYPES, element_of
from sqlvec.types.base import Type

# Where it is not the size of the type's dtype. -2 is for a string that ends in a NUL.
_LENGTHS = {
    "char": 1,
    "void": 4,
    "tid": 6,
    "interval": 16,
    "uuid": 16,
    "name": 64,
    "cstring": -2,
    "unknown": -2,
}
_ALIGNMENTS = {-2: "c", 1: "c", 2: "s", 6: "s", 8: "d", 16: "c", 64: "c"}  # by length


class Layout(NamedTuple):
    length: int
    by_value: bool
    alignment: str
    storage: str


def type_length(type: Type) -> int:
    """Return the type's pg_type.typlen, which is -1 if it varies."""
    if type.category == "E":
        return 4
    return _LENGTHS.get(type.name, -1 if type.dtype == object else type.dtype.itemsize)


def type_layout(type: Type) -> Layout:
    length, element = type_length(type), element_of(type)
    is_wide = type_length(element) == 8 or element.name in ("interval", "record")
    alignment = "d" if is_wide else _ALIGNMENTS.get(length, "i")
    if length != -1 or type.name in ("tsquery", "int2vector", "oidvector"):
        storage = "p"
    else:
        storage = "e" if type.name in EXTENSION_TYPES else "m" if type.name == "numeric" else "x"
    return Layout(length, length in (1, 2, 4, 8), alignment, storage)
