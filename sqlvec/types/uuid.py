"""uuid. Values are 16 `bytes`, which are quicker than `uuid.UUID` to make, hash and compare."""

import re
import uuid
from typing import Any

from sqlvec.types.base import Type, Value
from sqlvec.types.bytea import ByteaType
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import register_type

_UUID = re.compile(r"(\{)?((?:[0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4})(?(1)\})")
_UNKNOWN_SAFETY = uuid.SafeUUID.unknown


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
        object.__setattr__(made, "int", int.from_bytes(value))
        object.__setattr__(made, "is_safe", _UNKNOWN_SAFETY)
        return made

    def from_python(self, value: Any) -> Value:
        return value.bytes if isinstance(value, uuid.UUID) else Type.from_python(self, value)

    def key(self, value: bytes) -> bytes:
        return value


UUID = register_type(UuidType("uuid", 2950, 2951, "U"))
register_comparisons(UUID)
