"""uuid. Values are 16 `bytes`, which are quicker than `uuid.UUID` to make, hash and compare."""

import re
import uuid
from collections import deque
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from sqlvec.types.base import FEW_VALUES, Type, Value
from sqlvec.types.bytea import ByteaType
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import register_type

_UUID = re.compile(r"(\{)?((?:[0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4})(?(1)\})")
_UNKNOWN_SAFETY = uuid.SafeUUID.unknown
_set_number, _set_safety = (vars(uuid.UUID)[slot].__set__ for slot in ("int", "is_safe"))


class UuidType(ByteaType):
    def parse(self, text: str) -> bytes:
        match = _UUID.fullmatch(text)
        if match is None:
            raise self.malformed(text)
        return bytes.fromhex(match[2].replace("-", ""))

    def format(self, value: bytes) -> str:
        digits = value.hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def to_python(self, value: bytes) -> uuid.UUID:
        made = object.__new__(uuid.UUID)  # its constructor's checks take several times as long
        _set_number(made, int.from_bytes(value))
        _set_safety(made, _UNKNOWN_SAFETY)
        return made

    def all_to_python(self, values: Sequence[Value]) -> Sequence[object]:
        if len(values) <= FEW_VALUES or None in values:
            return super().all_to_python(values)
        made = [*map(object.__new__, repeat(uuid.UUID, len(values)))]
        deque(map(_set_number, made, map(int.from_bytes, values)), 0)
        deque(map(_set_safety, made, repeat(_UNKNOWN_SAFETY)), 0)
        return made

    def from_python(self, value: Any) -> Value:
        return value.bytes if isinstance(value, uuid.UUID) else Type.from_python(self, value)

    key = staticmethod(bytes)  # type: ignore[assignment]


UUID = register_type(UuidType("uuid", 2950, 2951, "U"))
register_comparisons(UUID)
