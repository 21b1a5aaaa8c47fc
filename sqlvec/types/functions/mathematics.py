"""Mathematical functions of double precision, and of integers.

Those that must round go through the C library one value at a time, as in PostgreSQL: numpy's own
versions differ in the last digit from one processor to the next.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import TypeVar

import numpy as np

from sqlvec import errors
from sqlvec.types.base import Array
from sqlvec.types.floats import FLOAT8, overflow, underflow
from sqlvec.types.integers import INT4, INT8, IntegerType
from sqlvec.types.registry import Form, function

Unary = Callable[[float], float]
Real = TypeVar("Real", float, Fraction)

_DEGREE = math.pi / 180
_unary = partial(function, parameters=[FLOAT8], result=FLOAT8)
_binary = partial(function, parameters=[FLOAT8, FLOAT8], result=FLOAT8)

_EXACT: dict[str, Callable[[Array], Array]] = {
    "ceil ceiling": np.ceil,
    "floor": np.floor,
    "round": np.rint,
    "trunc": np.trunc,
    "sign": lambda numbers: (numbers > 0).astype(float) - (numbers < 0),
}
for _names, _exact in _EXACT.items():
    _unary(_names, form=Form.ARRAYS)(_exact)

function("pi", [], FLOAT8)(lambda: math.pi)


def negative_root() -> errors.Error:
    return errors.InvalidArgumentForPowerFunction("cannot take square root of a negative number")


def check_logarithm(is_zero: bool, is_negative: bool) -> None:
    if is_zero or is_negative:
        what = "zero" if is_zero else "a negative number"
        raise errors.InvalidArgumentForLogarithm(f"cannot take logarithm of {what}")


def check_power(zero_to_negative: bool, negative_to_fraction: bool) -> None:
    if zero_to_negative:
        raise errors.InvalidArgumentForPowerFunction("zero raised to a negative power is undefined")
    if negative_to_fraction:
        raise errors.InvalidArgumentForPowerFunction(
            "a negative number raised to a non-integer power yields a complex result"
        )


@_unary("|/ sqrt", form=Form.ARRAYS)
def _square_root(numbers: Array) -> Array:
    if (numbers < 0).any():
        raise negative_root()
    return np.sqrt(numbers)


def _logarithm(run: Unary, number: float) -> float:
    if number <= 0:
        check_logarithm(number == 0, number < 0)
    return run(number)


def _scaling(run: Callable[..., float], number: float, *others: float) -> float:
    """Call a function that takes no finite number but zero to zero or infinity."""
    try:
        result = run(number, *others)
    except OverflowError:
        raise overflow() from None
    if (not result or math.isinf(result)) and number and all(map(math.isfinite, (number, *others))):
        raise overflow() if result else underflow()
    return result


@_binary("^ pow power")
def _power(base: float, exponent: float) -> float:
    check_power(base == 0 and exponent < 0, base < 0 and exponent % 1 > 0)
    return _scaling(math.pow, base, exponent)


def _within_domain(run: Unary, number: float) -> float:
    try:
        return run(number)
    except ValueError:
        raise errors.NumericValueOutOfRange("input is out of range") from None


def _hyperbolic(run: Unary, number: float) -> float:
    try:
        return run(number)
    except OverflowError:
        return math.copysign(math.inf, run(math.copysign(1, number)))


def _gamma(run: Unary, number: float) -> float:
    try:
        return run(number)
    except (ValueError, OverflowError):
        raise overflow() from None


def _divide(left: float, right: float) -> float:
    return left / right if right else math.copysign(math.inf, left) * math.copysign(1, right)


# Functions of degrees are scaled so that the well-known angles give exact results.
def _first_quadrant_sine(angle: float) -> float:
    if angle <= 30:
        return math.sin(angle * _DEGREE) / math.sin(30 * _DEGREE) / 2
    return 1 - (1 - math.cos((90 - angle) * _DEGREE)) / (1 - math.cos(60 * _DEGREE)) / 2


def _first_quadrant_cosine(angle: float) -> float:
    if angle <= 60:
        return 1 - (1 - math.cos(angle * _DEGREE)) / (1 - math.cos(60 * _DEGREE)) / 2
    return _first_quadrant_sine(90 - angle)


def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    angle = math.fmod(degrees, 360)
    sine_sign = math.copysign(1, angle)
    angle = abs(angle)
    if angle > 180:
        angle, sine_sign = 360 - angle, -sine_sign
    angle, cosine_sign = (180 - angle, -1) if angle > 90 else (angle, 1)
    return sine_sign * _first_quadrant_sine(angle), cosine_sign * _first_quadrant_cosine(angle)


def _ratio_in_degrees(step: int, degrees: float) -> float:
    """Return the tangent, or with a `step` of -1 the cotangent."""
    return (
        _divide(*_sine_and_cosine(degrees)[::step]) / _divide(*_sine_and_cosine(45)[::step]) + 0.0
    )


def _arcsine_in_degrees(number: float) -> float:
    if number < 0:
        return -_arcsine_in_degrees(-number)
    if number <= 0.5:
        return math.asin(number) / math.asin(0.5) * 30
    return 90 - math.acos(number) / math.acos(0.5) * 60


def _arccosine_in_degrees(number: float) -> float:
    if number > 0.5:
        return math.acos(number) / math.acos(0.5) * 60
    return 90 - _arcsine_in_degrees(number)


_PLAIN: dict[str, Unary] = {
    "||/ cbrt": math.cbrt,
    "exp": partial(_scaling, math.exp),
    "ln": partial(_logarithm, math.log),
    "log log10": partial(_logarithm, math.log10),
    "degrees": partial(_scaling, lambda radians: radians / _DEGREE),
    "radians": partial(_scaling, lambda degrees: degrees * _DEGREE),
    "sinh": partial(_hyperbolic, math.sinh),
    "cosh": partial(_hyperbolic, math.cosh),
    "gamma": partial(_scaling, partial(_gamma, math.gamma)),
    "lgamma": partial(_gamma, math.lgamma),
    "erf": math.erf,
    "erfc": math.erfc,
}
_TRIGONOMETRIC: dict[str, Unary] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(math, name) for name in ("tanh", "asinh", "acosh")},
    "atanh": lambda number: number * math.inf if abs(number) == 1 else math.atanh(number),
    "cot": lambda radians: _divide(1, math.tan(radians)),
    "sind": lambda degrees: _sine_and_cosine(degrees)[0],
    "cosd": lambda degrees: _sine_and_cosine(degrees)[1],
    "tand": partial(_ratio_in_degrees, 1),
    "cotd": partial(_ratio_in_degrees, -1),
    "asind": _arcsine_in_degrees,
    "acosd": _arccosine_in_degrees,
    "atand": lambda number: math.atan(number) / math.atan(1) * 45,
}
for _names, _run in _PLAIN.items():
    _unary(_names)(_run)
for _names, _run in _TRIGONOMETRIC.items():
    _unary(_names)(partial(_within_domain, _run))
_binary("atan2")(math.atan2)
_binary("atan2d")(lambda y, x: math.atan2(y, x) / math.atan(1) * 45)


def check_buckets(operand: float, low: float, high: float, count: int, is_empty: bool) -> None:
    for wrong, problem in (
        (count <= 0, "count must be greater than zero"),
        (any(map(math.isnan, (operand, low, high))), "operand and bounds cannot be NaN"),
        (math.isinf(low) or math.isinf(high), "lower and upper bounds must be finite"),
        (is_empty, "lower bound cannot equal upper bound"),
    ):
        if wrong:
            raise errors.InvalidArgumentForWidthBucketFunction(problem)


def bucket(operand: Real | float, low: Real, high: Real, count: int) -> int:
    if low > high:
        operand, low, high = -operand, -low, -high
    if operand < low:
        return 0
    if operand >= high:
        return INT4.checked(count + 1)
    # Halving keeps the differences of floats finite.
    return min(int(count * ((operand / 2 - low / 2) / (high / 2 - low / 2))), count - 1) + 1


@function("width_bucket", [FLOAT8, FLOAT8, FLOAT8, INT4], INT4)
def _width_bucket(operand: float, low: float, high: float, count: int) -> int:
    check_buckets(operand, low, high, count, low / 2 == high / 2)
    return bucket(operand, low, high, count)


def _in_range(run: Callable[[int, int], int], type: IntegerType, left: int, right: int) -> int:
    return type.checked(run(left, right))


for _integer in (INT4, INT8):
    function("gcd", [_integer, _integer], _integer)(partial(_in_range, math.gcd, _integer))
    function("lcm", [_integer, _integer], _integer)(partial(_in_range, math.lcm, _integer))
