"""real and double precision. Values are Python floats; those of real are exact in 32 bits."""

import math
import re
import struct
from decimal import Decimal
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import SPACES, Array, Type, Value
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.integers import INTEGERS, IntegerType
from sqlvec.types.registry import CastContext, Form, cast, register_type

_NUMBER = re.compile(r"[+-]?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?", re.IGNORECASE)
_SPECIAL = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE | re.ASCII)
_SINGLE = struct.Struct("f")


def overflow() -> errors.Error:
    return errors.NumericValueOutOfRange("value out of range: overflow")


def underflow() -> errors.Error:
    return errors.NumericValueOutOfRange("value out of range: underflow")


class FloatType(Type):
    @cached_property
    def digits(self) -> int:
        """How many decimal digits survive a round trip through this type."""
        return int(np.finfo(self.dtype).precision)

    def nearest(self, number: float) -> float:
        """Return the closest value of this type, which may be zero or infinite."""
        return number

    def rounded(self, number: float, digits: str) -> float:
        """Return the value nearest to a decimal, given the double that is nearest to it."""
        # Rounding twice goes wrong only where the first lands halfway between two reals. Such a
        # double has few bits, and one step towards the decimal puts it on the right side.
        nearest = self.nearest(number)
        is_suspect = nearest != number and (math.frexp(number)[0] * 2**25).is_integer()
        if is_suspect and (side := Decimal(digits).compare(Decimal.from_float(number))):
            return self.nearest(math.nextafter(number, math.copysign(math.inf, side)))
        return nearest

    def _round_trip(self, value: float) -> str:
        return repr(float(value))

    def _positional(self, value: float) -> str:
        return repr(float(value)).removesuffix(".0")

    def shortest(self, value: float) -> str:
        """Return the fewest digits that read back as `value`, in any notation."""
        text = self._round_trip(value)
        if 10**self.digits < abs(value) < math.inf:
            # PostgreSQL will not print a number exactly halfway to the next float, as Python may.
            gap = 2.0 ** (math.frexp(value)[1] - 1 - np.finfo(self.dtype).nmant)
            places = len(Decimal(text).as_tuple().digits)
            while 2 * abs(int(Decimal(text)) - int(value)) == gap:
                text, places = f"{value:.{places}e}", places + 1
        return text

    def parse(self, text: str) -> float:
        digits = text.strip(SPACES)
        match = _NUMBER.fullmatch(digits)
        if match is None:
            if _SPECIAL.fullmatch(digits):
                return float(digits)
            raise self.malformed(text)
        number = self.rounded(float(digits), digits)
        if math.isinf(number) or (number == 0 and match[1].strip("0.")):
            raise errors.NumericValueOutOfRange(f'"{text}" is out of range for type {self}')
        return number

    def format(self, value: Value) -> str:
        if 1e-4 <= abs(value) < 1e6:  # where neither type has an exponent, and no number is halfway
            return self._positional(value)
        if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        text = self.shortest(value)
        if "e" not in text and abs(value) < 10**self.digits:
            return text.removesuffix(".0")
        number = Decimal(text)
        exponent = number.adjusted()
        if -4 <= exponent < self.digits:
            return f"{number:f}"
        mantissa = f"{number:e}".partition("e")[0]
        return f"{mantissa.rstrip('0').rstrip('.')}e{exponent:+03}"

    def from_python(self, value: Any) -> Value:
        if isinstance(value, float | np.floating):
            number = self.nearest(float(value))
            if math.isinf(number) and not math.isinf(value):
                raise overflow()
            if number == 0 and value != 0:
                raise underflow()
            return number
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            value = Decimal(int(value))
        return self.parse(str(value)) if isinstance(value, Decimal) else super().from_python(value)

    def narrowed(self, numbers: Array) -> Array:
        """Convert numbers of any type to this one."""
        with np.errstate(all="ignore"):
            result = numbers.astype(self.dtype, copy=False)
        if numbers.dtype.kind == "f" and numbers.itemsize > result.itemsize:
            if np.count_nonzero(np.isinf(result)) != np.count_nonzero(np.isinf(numbers)):
                raise overflow()
            if np.count_nonzero(result) != np.count_nonzero(numbers):
                raise underflow()
        return result


class RealType(FloatType):
    def nearest(self, number: float) -> float:
        try:
            return float(_SINGLE.unpack(_SINGLE.pack(number))[0])
        except OverflowError:
            return math.copysign(math.inf, number)

    def _round_trip(self, value: float) -> str:
        return np.format_float_scientific(np.float32(value), trim="-")

    def _positional(self, value: float) -> str:
        return np.format_float_positional(np.float32(value), trim="-")

    def to_python(self, value: Value) -> float:
        return float(self.shortest(value))  # 0.1, as a client would read it, not 0.100000001


FLOAT4 = RealType("float4", 700, 1021, "N", sql_name="real", dtype=np.dtype(np.float32))
FLOAT8 = FloatType(
    "float8", 701, 1022, "N", sql_name="double precision", dtype=np.dtype(float), preferred=True
)
FLOATS = (register_type(FLOAT4), register_type(FLOAT8))


def _to_integer(target: IntegerType, numbers: Array) -> Array:
    if not np.isfinite(numbers).all():
        raise target.out_of_range()
    return target.narrowed(np.rint(numbers))


for _left, _right in product(FLOATS, repeat=2):
    register_comparisons(_left, _right)

for _float, _integer in product(FLOATS, INTEGERS):
    _single = float if _float is FLOAT8 else None
    cast(_integer, _float, CastContext.IMPLICIT, form=Form.ARRAYS, single=_single)(_float.narrowed)
    cast(_float, _integer, CastContext.ASSIGNMENT, form=Form.ARRAYS)(partial(_to_integer, _integer))

cast(FLOAT4, FLOAT8, CastContext.IMPLICIT, form=Form.ARRAYS, single=float)(FLOAT8.narrowed)
cast(FLOAT8, FLOAT4, CastContext.ASSIGNMENT, form=Form.ARRAYS)(FLOAT4.narrowed)
