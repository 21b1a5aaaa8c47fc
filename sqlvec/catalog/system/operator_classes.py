"""Operator classes as pg_opclass lists them: once for each access method that has them."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from sqlvec.catalog.catalog import IndexOf
from sqlvec.catalog.extensions import extension_of_class, extension_of_type
from sqlvec.schema import IndexKey
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import ANYARRAY, ANYENUM, Type
from sqlvec.types.index_methods import INDEX_METHODS
from sqlvec.types.operator_classes import OPERATOR_CLASSES
from sqlvec.types.registry import TYPES
from sqlvec.types.text import BPCHAR, TEXT, VARCHAR

_FIRST_OID = 14_000
_ORDERED_METHODS = ("btree", "hash")


class ListedClass(NamedTuple):
    oid: int
    type: Type
    default: bool
    method: str
    name: str

    @property
    def extension(self) -> str | None:
        return extension_of_class(self.method, self.name) or extension_of_type(self.type)


def _ordering_class(type: Type) -> str:
    """Return the name of the default class for B-tree and hash indexes."""
    if isinstance(type, ArrayType) or type == ANYARRAY:
        return "array_ops"
    if type.category == "E" or type == ANYENUM:
        return "enum_ops"
    if type.name.startswith("reg"):
        return "oid_ops"
    return "text_ops" if type.base == VARCHAR else f"{type.name}_ops"


@cache
def listed_classes() -> Mapping[tuple[str, str], ListedClass]:
    """Return the operator classes, by access method and name."""
    found: dict[tuple[str, str], tuple[Type, bool]] = {}
    for method in _ORDERED_METHODS:
        for type in (ANYARRAY, ANYENUM, *TYPES.values()):
            if type.comparable:
                found.setdefault((method, _ordering_class(type)), (type, True))
        for name in ("varchar_ops", "text_pattern_ops", "varchar_pattern_ops"):
            found[method, name] = TEXT, False
        found[method, "bpchar_pattern_ops"] = BPCHAR, False
    for known in OPERATOR_CLASSES.values():
        for method in known.methods:
            default = known.default and INDEX_METHODS[method].has_default_classes
            found.setdefault((method, known.name), (known.type, default))
    return {key: ListedClass(oid, *found[key], *key) for oid, key in enumerate(found, _FIRST_OID)}


def class_of_key(found: IndexOf, key: IndexKey) -> ListedClass:
    name = key.operator_class or _ordering_class(found.table.column(key.column).type)
    return listed_classes()[found.index.method, name]
