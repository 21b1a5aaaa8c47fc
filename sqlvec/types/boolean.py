"""The boolean type."""

from typing import Any

import numpy as np

from sqlvec.types.base import SPACES, Type, Value
from sqlvec.types.registry import register_type


def _spellings(*words: str) -> set[str]:
    """Return the words and their prefixes. A lone "o" could be either "on" or "off"."""
    return {word[: end + 1] for word in words for end in range(len(word))} - {"o"}


_TRUE = _spellings("true", "yes", "on", "1")
_FALSE = _spellings("false", "no", "off", "0")


class BooleanType(Type):
    def parse(self, text: str) -> bool:
        word = text.strip(SPACES).lower()
        if word not in _TRUE and word not in _FALSE:
            raise self.malformed(text)
        return word in _TRUE

    def format(self, value: Value) -> str:
        return "t" if value else "f"

    def from_python(self, value: Any) -> Value:
        return bool(value) if isinstance(value, bool | np.bool_) else super().from_python(value)


BOOL = register_type(
    BooleanType("bool", 16, 1000, "B", sql_name="boolean", dtype=np.dtype(bool), preferred=True)
)
