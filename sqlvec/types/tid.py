"""The type of `ctid`, which tells rows apart where no key does. A value is a row's slot number."""

import re

import numpy as np

from sqlvec.types.base import Array, Type
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.integers import INT8
from sqlvec.types.registry import Form, function, register_type

# Slots are shown as PostgreSQL's block and offset, of which the second counts from 1.
_OFFSETS = 2**16
_TEXT = re.compile(r"\s*\(\s*(\d{1,10}),\s*(\d{1,5})\)\s*")


class TidType(Type):
    def parse(self, text: str) -> int:
        found = _TEXT.fullmatch(text)
        if not found or int(found[2]) > _OFFSETS:
            raise self.malformed(text)
        return int(found[1]) * _OFFSETS + int(found[2]) - 1

    def format(self, value: int) -> str:
        block, offset = divmod(value, _OFFSETS)
        return f"({block},{offset + 1})"

    def to_python(self, value: int) -> object:
        return self.format(value)


TID = register_type(TidType("tid", 27, 1010, "U", dtype=np.dtype(np.int64)))
register_comparisons(TID)


@function("$tid", [INT8], TID, form=Form.ARRAYS)
def _of_slots(slots: Array) -> Array:
    return slots
