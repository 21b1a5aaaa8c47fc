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

from sqlvec.integrations.lists import ListSurvey
from sqlvec.integrations.sqlalchemy.vectors import VECTOR

_SURVEYED_ROWS = 1024  # at once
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
                    column.type = _type_of(str(name), values.dropna().tolist()) or column.type
        create(self)

    table_class._execute_create = create_with_vectors


def _type_of(name: str, values: list[Any]) -> TypeEngine[Any] | None:
    """Return the column type for these values, or None where text will do."""
    if not values:
        return None
    if all(isinstance(value, bytes) for value in values):
        return LargeBinary()
    if all(isinstance(value, np.ndarray | list | tuple) for value in values):
        return _type_of_sequences(name, values)
    return JSONB(none_as_null=True) if all(isinstance(v, Mapping) for v in values) else None


def _type_of_sequences(name: str, values: list[Any]) -> TypeEngine[Any] | None:
    """Return a vector type or, if that would lose something, an SQL array."""
    try:
        arrays = [array for array in map(np.asarray, values) if array.size]
    except ValueError:  # ragged within one value
        return JSONB(none_as_null=True)
    if not arrays or all(array.dtype.kind == "U" or _is_text(array) for array in arrays):
        return ARRAY(Text)
    kinds = {array.dtype.kind for array in arrays}
    if not kinds <= _ELEMENT_TYPES.keys():
        return JSONB(none_as_null=True)
    if "b" not in kinds and len(arrays) == len(values) and all(a.ndim == 1 for a in arrays):
        survey = ListSurvey(name)
        for start in range(0, len(arrays), _SURVEYED_ROWS):
            some = arrays[start : start + _SURVEYED_ROWS]
            survey.see(map(len, some), np.concatenate(some))
        if survey.has_one_length and survey.dimensions:
            return VECTOR(survey.dimensions)
    return ARRAY(_ELEMENT_TYPES[max(kinds, key="biuf".index)])


def _is_text(array: Any) -> bool:
    return array.dtype.kind == "O" and all(isinstance(item, str | None) for item in array.flat)
