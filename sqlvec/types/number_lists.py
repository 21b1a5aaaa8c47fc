"""Reads lists of plain numbers in bulk, for the input of arrays and for long `ARRAY[...]`s."""

import re
from decimal import Decimal

import msgspec

from sqlvec.types.base import Type, Value
from sqlvec.types.float_text import read_floats
from sqlvec.types.floats import FloatType
from sqlvec.types.integers import INT4, INT8, INTEGERS, IntegerType
from sqlvec.types.numeric import MAX_SCALE, NUMERIC

_read_integers = msgspec.json.Decoder(list[int]).decode
_check_numbers = msgspec.json.Decoder(list[float]).decode
# Without one of these, or a zero that may have a sign, a Decimal is a value of numeric as it is.
_UNUSUAL_EXPONENT = re.compile(r"e(?!-\d\d?\b)")


def _integers(text: str, *types: IntegerType) -> tuple[IntegerType, list[int]] | None:
    """Return the first of `types` that holds all the numbers, if any does, with the numbers."""
    try:
        numbers = _read_integers(text)
    except (msgspec.DecodeError, UnicodeError):
        return None
    least, most = min(numbers, default=0), max(numbers, default=0)
    return next(((t, numbers) for t in types if least in t.range and most in t.range), None)


def _decimals(listed: str) -> list[Decimal] | None:
    try:
        if not _check_numbers(f"[{listed}]"):
            return []
    except (msgspec.DecodeError, UnicodeError):
        return None
    parts = listed.split(",")
    if _UNUSUAL_EXPONENT.search(listed) or "E" in listed or max(map(len, parts)) > MAX_SCALE // 2:
        return None
    numbers = list(map(Decimal, parts))
    return numbers if all(numbers) else [number or number.copy_abs() for number in numbers]


def read_numbers(type: Type, listed: str) -> list[Value] | None:
    """Read `1, 2.5` as values of `type`, or return None if they must be read one by one."""
    if isinstance(type, FloatType):
        numbers = read_floats(type, f"[{listed}]")
        return None if numbers is None else numbers.tolist()
    if isinstance(type, IntegerType) and type in INTEGERS:
        found = _integers(f"[{listed}]", type)
        return found and found[1]
    return _decimals(listed) if type.oid == NUMERIC.oid else None


def literals_type(listed: str) -> Type:
    """Return the type that numeric literals with commas between them have in common."""
    found = _integers(f"[{listed}]", INT4, INT8)
    return found[0] if found else NUMERIC
