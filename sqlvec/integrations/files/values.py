"""The columns of a result, and its values as PostgreSQL prints them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import sqlvec

_ARRAY_TOKEN = re.compile(r'([{}])|"((?:[^"\\]++|\\.)*+)"|([^,{}]+)', re.DOTALL)
_TYPE = "SELECT format_type(oid, NULL), typcategory FROM pg_catalog.pg_type WHERE oid = ?"
_TEXT, _FIRST_USER_OID = 25, 16384
# Text is known from the start: a query after SHOW would take a snapshot that SHOW does not.
_built_in_types = {_TEXT: ("text", "S")}


class Field(NamedTuple):
    name: str
    type: str
    category: str  # as pg_type has it, such as N for numbers


def _type_of(db: sqlvec.Connection, oid: int) -> tuple[str, str]:
    if oid in _built_in_types:
        return _built_in_types[oid]
    ((name, category),) = db.execute(_TYPE, (oid,)).fetchall() or [_built_in_types[_TEXT]]
    found = name.removeprefix("public."), category  # pgvector's, when that is not on the path
    if oid < _FIRST_USER_OID:
        _built_in_types[oid] = found
    return found


def fields_of(db: sqlvec.Connection, description: Sequence[Any]) -> list[Field]:
    fields = []
    for column in description:
        type, category = _type_of(db, column.type_code)
        if column.precision is not None:
            type += f"({column.precision},{column.scale})"
        elif column.display_size is not None:
            type += f"({column.display_size})"
        elif type in ("character", "bit"):  # which would mean a length of one
            type += " varying"
        fields.append(Field(column.name, type, category))
    return fields


def array_items(text: str) -> list[Any]:
    """Return an array as nested lists of its elements' texts."""
    open_lists: list[list[Any]] = [[]]
    for token in _ARRAY_TOKEN.finditer(text, text.index("{")):
        brace, quoted, bare = token.groups()
        if brace == "{":
            open_lists[-1].append([])
            open_lists.append(open_lists[-1][-1])
        elif brace:
            open_lists.pop()
        elif bare:
            open_lists[-1].append(None if bare == "NULL" else bare)
        else:
            open_lists[-1].append(re.sub(r"\\(.)", r"\1", quoted, flags=re.DOTALL))
    return list(open_lists[0][0])


def vector_of(text: str, type: str) -> NDArray[np.float32]:
    """Decode the hex of pgvector's binary form: two 16-bit words, and then the elements."""
    element = ">f2" if type.startswith("halfvec") else ">f4"
    return np.frombuffer(bytes.fromhex(text), element, offset=4).astype(np.float32)
