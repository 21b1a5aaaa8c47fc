"""numeric, with PostgreSQL's rules for the scale of each result.

Values are Decimals whose exponent is minus their scale, and zero has no sign. Python's operators
round to the thread's decimal context, so compute with `EXACT` or with the functions here.
"""

import re
from dataclasses import replace
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_HALF_UP, Context, Decimal
from functools import partial, total_ordering
from typing import Any, Self

import numpy as np

from sqlvec import errors
from sqlvec.types.base import SPACES, Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.float_text import read_floats
from sqlvec.types.floats import FLOATS, FloatType
from sqlvec.types.integers import DIGITS, INTEGERS, NON_DECIMAL
from sqlvec.types.registry import Bulk, CastContext, cast, register_type

# Sums and products are exact in it. Quotients would never end: use `divide`.
EXACT = Context(MAX_PREC, ROUND_HALF_UP, MIN_EMIN, MAX_EMAX, capitals=1, clamp=0, traps=[])
ZERO, ONE, NAN, INFINITY = Decimal(0), Decimal(1), Decimal("NaN"), Decimal("Infinity")

MAX_WHOLE_DIGITS = 131_072
MAX_SCALE = 16_383
MAX_CHOSEN_SCALE = 1000  # of a modifier, and of a result that has to be rounded
SIGNIFICANT_DIGITS = 16  # the fewest that a rounded result gets

_NUMBER = re.compile(
    rf"[+-]?(?:{DIGITS}(?:\.(?:{DIGITS})?)?|\.{DIGITS})(?:e[+-]?{DIGITS})?|nan|[+-]?inf(?:inity)?",
    re.IGNORECASE | re.ASCII,
)
_CAST_AT_ONCE = range(16, 2**16 + 1)  # values: enough to pay, and few enough to stay stoppable
_INVERT = bytes(range(255, -1, -1))


def too_large() -> errors.Error:
    return errors.NumericValueOutOfRange("value overflows numeric format")


def division_by_zero() -> errors.Error:
    return errors.DivisionByZero("division by zero")


def scale(number: Decimal) -> int:
    """Return the count of digits after the point; 0 for NaN and the infinities."""
    exponent = EXACT.multiply(number, ZERO).adjusted()  # much quicker than `as_tuple`
    return -exponent if exponent < 0 else 0


def checked(number: Decimal) -> Decimal:
    """Return the result of exact arithmetic on values, as a value."""
    if number.adjusted() >= MAX_WHOLE_DIGITS:
        raise too_large()
    return number or number.copy_abs()


def rounded(number: Decimal, places: int, rounding: str = ROUND_HALF_UP) -> Decimal:
    """Return `number` to `places` after the point, or before it if that is negative."""
    if not number.is_finite():
        return number
    number = number.quantize(EXACT.scaleb(ONE, -places), rounding, EXACT)
    return checked(number if places >= 0 else EXACT.quantize(number, ONE))


def from_decimal(number: Decimal) -> Decimal:
    """Convert any Decimal to a value."""
    if not number.is_finite():
        return NAN if number.is_nan() else number
    places = scale(number)
    if places > MAX_SCALE or (number and number.adjusted() >= MAX_WHOLE_DIGITS):
        raise too_large()
    return checked(number if places else EXACT.quantize(number, ONE))


def add(left: Decimal, right: Decimal) -> Decimal:
    return checked(EXACT.add(left, right))


def subtract(left: Decimal, right: Decimal) -> Decimal:
    return checked(EXACT.subtract(left, right))


def multiply(left: Decimal, right: Decimal) -> Decimal:
    product = checked(EXACT.multiply(left, right))
    return rounded(product, MAX_SCALE) if scale(product) > MAX_SCALE else product


def leading_group(number: Decimal) -> tuple[int, int]:
    """Return the exponent and first digit in base 10,000, by which PostgreSQL chooses scales."""
    if not number:
        return 0, 0
    weight = number.adjusted() // 4
    return weight, abs(int(EXACT.scaleb(number, -4 * weight)))


def divide(left: Decimal, right: Decimal, places: int | None = None) -> Decimal:
    """Return the quotient, rounded to `places` or else to the scale that `/` gives it."""
    if not right and not left.is_nan():
        raise division_by_zero()
    if not (left.is_finite() and right.is_finite()):
        return EXACT.divide(left, right) or ZERO
    if places is None:
        (left_weight, left_digit), (right_weight, right_digit) = map(leading_group, (left, right))
        weight = left_weight - right_weight - (left_digit <= right_digit)
        places = max(SIGNIFICANT_DIGITS - 4 * weight, scale(left), scale(right))
        places = min(places, MAX_CHOSEN_SCALE)
    with_spare_digit = EXACT.divide_int(EXACT.scaleb(left, places + 1), right)
    return rounded(EXACT.scaleb(with_spare_digit, -places - 1), places)


def remainder(left: Decimal, right: Decimal) -> Decimal:
    if not right and not left.is_nan():
        raise division_by_zero()
    return checked(EXACT.remainder(left, right))


@total_ordering
class _Largest:
    """Stands for NaN in comparisons."""

    def __lt__(self, other: object) -> bool:
        return False


_LARGEST = _Largest()


class NumericType(Type):
    @property
    def typmod(self) -> int:
        return (self.modifier[0] << 16 | self.modifier[1] & 0x7FF) + 4 if self.modifier else -1

    def modified(self, modifier: tuple[int, ...]) -> Self:
        if len(modifier) not in (1, 2):
            raise errors.InvalidParameterValue("invalid NUMERIC type modifier")
        precision, places = (*modifier, 0)[:2]
        limit = MAX_CHOSEN_SCALE
        if not 1 <= precision <= limit:
            message = f"NUMERIC precision {precision} must be between 1 and {limit}"
            raise errors.InvalidParameterValue(message)
        if abs(places) > limit:
            message = f"NUMERIC scale {places} must be between {-limit} and {limit}"
            raise errors.InvalidParameterValue(message)
        return replace(self, modifier=(precision, places))

    def fit(self, value: Value, explicit: bool) -> Value:
        if not self.modifier or value.is_nan():
            return value
        precision, places = self.modifier
        value = rounded(value, places)
        if value.is_infinite() or (value and value.adjusted() >= precision - places):
            raise errors.NumericValueOutOfRange(
                "numeric field overflow",
                detail=f"A field with precision {precision}, scale {places} must round to "
                f"an absolute value less than 10^{precision - places}.",
            )
        return value

    def parse(self, text: str) -> Decimal:
        digits = text.strip(SPACES)
        if _NUMBER.fullmatch(digits):
            number = Decimal(digits, EXACT)
            if number.is_nan() and digits.lower() != "nan":  # an exponent beyond even Decimal's
                raise too_large()
            return from_decimal(number)
        if NON_DECIMAL.fullmatch(digits):
            return checked(Decimal(int(digits, 0)))
        raise self.malformed(text)

    def format(self, value: Value) -> str:
        return f"{value:f}"

    def from_python(self, value: Any) -> Value:
        if isinstance(value, Decimal):
            return from_decimal(value)
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            return checked(Decimal(int(value)))
        if isinstance(value, float | np.floating):
            return self.parse(str(value))
        return super().from_python(value)

    def decode(self, data: bytes) -> Decimal:
        return Decimal(data.decode())

    def key(self, value: Value) -> bytes:
        """Return a byte for the class of number, then exponent and digits, inverted if negative."""
        if not value.is_finite():
            return b"\6" if value.is_nan() else b"\5" if value > 0 else b"\1"
        if not value:
            return b"\3"
        digits = bytes(digit + 1 for digit in value.as_tuple().digits).rstrip(b"\1")
        magnitude: bytes = (value.adjusted() + (1 << 23)).to_bytes(3) + digits + b"\0"
        return b"\4" + magnitude if value > 0 else b"\2" + magnitude.translate(_INVERT)

    def sortable(self, column: Column) -> Array:
        values = column.values
        is_nan = values != values
        return np.where(is_nan, np.array(_LARGEST), values) if is_nan.any() else values


NUMERIC = register_type(NumericType("numeric", 1700, 1231, "N"))
register_comparisons(NUMERIC)


def _from_float(source: FloatType, number: float) -> Decimal:
    return from_decimal(Decimal(f"{number:.{source.digits}g}"))


def _to_floats(target: FloatType, column: Column) -> Column | None:
    if len(column) not in _CAST_AT_ONCE:
        return None
    numbers = read_floats(target, f"[{','.join(map(str, column.tolist()))}]")
    return None if numbers is None else Column(numbers)


for _integer in INTEGERS:
    cast(_integer, NUMERIC, CastContext.IMPLICIT)(Decimal)
    cast(NUMERIC, _integer, CastContext.ASSIGNMENT)(_integer.from_python)

for _float in FLOATS:
    cast(_float, NUMERIC, CastContext.ASSIGNMENT)(partial(_from_float, _float))
    _bulk = Bulk(0, partial(_to_floats, _float))
    cast(NUMERIC, _float, CastContext.IMPLICIT, bulk=_bulk)(_float.from_python)
