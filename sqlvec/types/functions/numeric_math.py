"""Operators and functions of numeric.

An inexact result gets at least 16 significant digits, and no smaller a scale than its arguments.
PostgreSQL counts those digits from a rough estimate of the result, so the same estimates are made.
"""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import partial, reduce

from sqlvec import errors
from sqlvec.types import numeric
from sqlvec.types.functions import mathematics
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import EXACT, NAN, NUMERIC, ONE, ZERO, checked, rounded, scale
from sqlvec.types.registry import function

_GUARD_DIGITS = 12
_MAX_EXPONENTIAL = 6000  # e to a higher power is refused
_MAX_FACTORIAL = 32_177
_LOG10_E = math.log10(math.e)

_unary = partial(function, parameters=[NUMERIC], result=NUMERIC)
_binary = partial(function, parameters=[NUMERIC, NUMERIC], result=NUMERIC)

_binary("+")(numeric.add)
_binary("-")(numeric.subtract)
_binary("*")(numeric.multiply)
_binary("/")(numeric.divide)
_binary("% mod")(numeric.remainder)
_unary("-")(EXACT.minus)
_unary("@ abs")(EXACT.abs)
_unary("sign")(lambda number: EXACT.compare(number, ZERO))


def _round(rounding: str, number: Decimal, places: int = 0) -> Decimal:
    places = max(-numeric.MAX_WHOLE_DIGITS - 1, min(places, numeric.MAX_SCALE))
    return rounded(number, places, rounding)


_unary("ceil ceiling")(partial(_round, ROUND_CEILING))
_unary("floor")(partial(_round, ROUND_FLOOR))
for _parameters in ([NUMERIC], [NUMERIC, INT4]):
    function("round", _parameters, NUMERIC)(partial(_round, ROUND_HALF_UP))
    function("trunc", _parameters, NUMERIC)(partial(_round, ROUND_DOWN))


@_unary("trim_scale")
def _trim_scale(number: Decimal) -> Decimal:
    return numeric.from_decimal(EXACT.normalize(number))


@function("scale", [NUMERIC], INT4)
def _scale(number: Decimal) -> int | None:
    return scale(number) if number.is_finite() else None


function("min_scale", [NUMERIC], INT4)(lambda number: _scale(_trim_scale(number)))


@_binary("div")
def _whole_quotient(left: Decimal, right: Decimal) -> Decimal:
    if right and left.is_finite() and right.is_finite():
        return checked(EXACT.divide_int(left, right))
    return numeric.divide(left, right)


def _of_whole_numbers(run: Callable[[int, int], int], left: Decimal, right: Decimal) -> Decimal:
    if not (left.is_finite() and right.is_finite()):
        return NAN
    places = max(scale(left), scale(right))
    result = run(int(EXACT.scaleb(left, places)), int(EXACT.scaleb(right, places)))
    return checked(EXACT.scaleb(result, -places))


_binary("gcd")(partial(_of_whole_numbers, math.gcd))
_binary("lcm")(partial(_of_whole_numbers, math.lcm))


@function("factorial", [INT8], NUMERIC)
def _factorial(number: int) -> Decimal:
    if number < 0:
        raise errors.NumericValueOutOfRange("factorial of a negative number is undefined")
    if number > _MAX_FACTORIAL:
        raise numeric.too_large()
    return reduce(EXACT.multiply, range(2, number + 1), ONE)


@function("width_bucket", [NUMERIC, NUMERIC, NUMERIC, INT4], INT4)
def _width_bucket(operand: Decimal, low: Decimal, high: Decimal, count: int) -> int:
    specials = [0.0 if number.is_finite() else float(number) for number in (operand, low, high)]
    mathematics.check_buckets(specials[0], specials[1], specials[2], count, low == high)
    exact = Fraction(operand) if operand.is_finite() else float(operand)
    return mathematics.bucket(exact, Fraction(low), Fraction(high), count)


def _result_scale(magnitude: float, *arguments: Decimal) -> int:
    """Return the scale of a result of about 10 ** magnitude."""
    places = max(numeric.SIGNIFICANT_DIGITS - int(magnitude), *map(scale, arguments))
    return min(places, numeric.MAX_CHOSEN_SCALE)


def _context(digits: float) -> Context:
    context = EXACT.copy()
    context.prec = max(int(digits), 0) + _GUARD_DIGITS
    return context


def _is_negative(number: Decimal) -> bool:
    return number.is_signed()  # `<` would signal at NaN


@_unary("sqrt")
def square_root(number: Decimal, places: int | None = None) -> Decimal:
    """Return the square root, rounded to `places` or else to the scale that `sqrt` gives it."""
    if _is_negative(number):
        raise mathematics.negative_root()
    if not number.is_finite():
        return number
    if places is None:
        places = _result_scale(2 * numeric.leading_group(number)[0] + 1, number)
    with_spare_digit = math.isqrt(int(EXACT.scaleb(number, 2 * places + 2)))
    return rounded(EXACT.scaleb(with_spare_digit, -places - 1), places)


@_unary("exp")
def _exponential(number: Decimal) -> Decimal:
    if not number.is_finite():
        return EXACT.exp(number)
    if number >= _MAX_EXPONENTIAL:
        raise numeric.too_large()
    if number <= -_MAX_EXPONENTIAL:
        return rounded(ZERO, numeric.MAX_CHOSEN_SCALE)
    magnitude = float(number) * _LOG10_E
    places = _result_scale(magnitude, number)
    return rounded(_context(magnitude + places).exp(number), places)


def _magnitude_of_logarithm(number: Decimal) -> int:
    if Decimal("0.9") <= number <= Decimal("1.1"):
        return EXACT.subtract(number, ONE).adjusted() if number != ONE else 0
    return int(math.log10(abs(float(_context(0).ln(number)))))


@_unary("ln")
def _natural_logarithm(number: Decimal) -> Decimal:
    mathematics.check_logarithm(not number, _is_negative(number))
    if not number.is_finite():
        return number
    magnitude = _magnitude_of_logarithm(number)
    places = _result_scale(magnitude, number)
    return rounded(_context(magnitude + places).ln(number), places)


@_binary("log")
def _logarithm(base: Decimal, number: Decimal) -> Decimal:
    if base.is_nan() or number.is_nan():
        return NAN
    mathematics.check_logarithm(not (base and number), _is_negative(base) or _is_negative(number))
    if base.is_infinite() or number.is_infinite():
        return numeric.divide(number, base)
    magnitude = _magnitude_of_logarithm(number) - _magnitude_of_logarithm(base)
    places = _result_scale(magnitude, base, number)
    context = _context(magnitude + places)
    return numeric.divide(context.ln(number), context.ln(base), places)


_unary("log log10")(partial(_logarithm, Decimal(10)))


@_binary("^ pow power")
def _power(base: Decimal, exponent: Decimal) -> Decimal:
    if base.is_nan() or exponent.is_nan():
        return ONE if base == 1 or exponent == 0 else NAN
    is_whole = exponent == exponent.to_integral_value()
    mathematics.check_power(not base and exponent < 0, base < 0 and not is_whole)
    if base.is_infinite() or exponent.is_infinite():
        if base.copy_abs() == 1:
            return ONE
        return checked(EXACT.power(base if exponent.is_finite() else base.copy_abs(), exponent))
    is_small = is_whole and INT4.range.start <= exponent < INT4.range.stop
    if not base:
        places = _result_scale(0, base, exponent) if is_small else numeric.SIGNIFICANT_DIGITS
        return rounded(ZERO if exponent else ONE, places)
    magnitude = float(EXACT.multiply(_context(8).log10(base.copy_abs()), exponent))
    if magnitude > (numeric.MAX_WHOLE_DIGITS if is_small else _MAX_EXPONENTIAL * _LOG10_E):
        raise numeric.too_large()
    if magnitude < -numeric.MAX_CHOSEN_SCALE - 1:
        return rounded(ZERO, numeric.MAX_CHOSEN_SCALE)
    places = _result_scale(magnitude, base, exponent)
    return rounded(_context(magnitude + places).power(base, exponent), places)
