"""`DataFrame.to_sql` makes a vector column of a column of arrays.

pandas declares every column of objects as text, before a dialect has seen any value, and has no
hook for that. So the method that creates its table is wrapped, and acts for sqlvec's engines alone.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cache, wraps
from typing import Any

import numpy as np
from sqlalchemy import ARRAY, BigInteger, Boolean, Double, LargeBinary, Text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.types import TypeEngine

from sqlvec.integrations.sqlalchemy.vectors import VECTOR

_MOST_DIMENSIONS = 16_000
_EXACT_INTEGERS = 1 << 24  # in a float32
_LARGEST_ELEMENT = float(np.finfo(np.float32).max)
_ELEMENT_TYPES = {"b": Boolean, "i": BigInteger, "u": BigInteger, "f": Double}


def teach_pandas() -> None:
    if module := sys.modules.get("pandas.io.sql"):
        _wrap_creation(module.SQLTable)


@cache
def _wrap_creation(table_class: Any) -> None:
    create = table_class._execute_create

    @wraps(create)
    def create_with_vectors(self: Any) -> None:
        if self.pd_sql.con.dialect.driver == "sqlvec":
            for name, values in self.frame.items():
                column = self.table.columns[str(name)]
                if isinstance(column.type, Text) and name not in (self.dtype or ()):
                    column.type = _type_of(values.dropna().tolist()) or column.type
        create(self)

    table_class._execute_create = create_with_vectors


def _type_of(values: list[Any]) -> TypeEngine[Any] | None:
    """None where text will do."""
    if not values:
        return None
    if all(isinstance(value, bytes) for value in values):
        return LargeBinary()
    if all(isinstance(value, np.ndarray | list | tuple) for value in values):
        return _type_of_sequences(values)
    return JSONB(none_as_null=True) if all(isinstance(v, Mapping) for v in values) else None


def _type_of_sequences(values: list[Any]) -> TypeEngine[Any] | None:
    """A vector, unless that would lose something: then an SQL array."""
    try:
        arrays = [array for array in map(np.asarray, values) if array.size]
    except ValueError:  # ragged within one value
        return JSONB(none_as_null=True)
    if not arrays or all(array.dtype.kind == "U" or _is_text(array) for array in arrays):
        return ARRAY(Text)
    kinds = {array.dtype.kind for array in arrays}
    if not kinds <= _ELEMENT_TYPES.keys():
        return JSONB(none_as_null=True)
    limit = _LARGEST_ELEMENT if "f" in kinds else _EXACT_INTEGERS
    shape = arrays[0].shape
    if (
        "b" not in kinds
        and len(arrays) == len(values)
        and len(shape) == 1
        and shape[0] <= _MOST_DIMENSIONS
        and all(
            a.shape == shape and -limit <= float(a.min()) and float(a.max()) <= limit
            for a in arrays
        )
    ):
        return VECTOR(shape[0])
    return ARRAY(_ELEMENT_TYPES[max(kinds, key="biuf".index)])


def _is_text(array: Any) -> bool:
    return array.dtype.kind == "O" and all(isinstance(item, str | None) for item in array.flat)
