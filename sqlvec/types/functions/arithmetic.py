"""Arithmetic over whole arrays of integers and floats.

numpy wraps and overflows in silence, so each operation looks at its results. The first test is
cheap and nearly always passes; only after it fails is the exact question asked.
"""

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from sqlvec.types.base import Array
from sqlvec.types.floats import FLOAT8, FLOATS, FloatType, overflow, underflow
from sqlvec.types.integers import INT4, INT8, INTEGERS, IntegerType
from sqlvec.types.numeric import NUMERIC, division_by_zero
from sqlvec.types.registry import Form, function

Operation = Callable[[Any, Any], Any]

_on_arrays = partial(function, form=Form.ARRAYS)
_RING: dict[str, Operation] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _extremes(numbers: Array) -> tuple[int, int]:
    return int(numbers.min()), int(numbers.max())


def _exactly(operation: Operation, result: IntegerType, left: Array, right: Array) -> Array:
    """Add, subtract or multiply. No result lies beyond those of the operands' extremes."""
    corners = product(_extremes(left), _extremes(right))
    if all(operation(*corner) in result.range for corner in corners):
        return operation(left, right)  # type: ignore[no-any-return]
    wider = object if result is INT8 else np.int64
    return result.narrowed(operation(left.astype(wider), right.astype(wider)))


def _exactly_one(operation: Operation, result: IntegerType) -> Callable[[int, int], int]:
    """Return `operation` on single numbers."""
    low, high = result.range.start, result.range.stop

    def compute(left: int, right: int) -> int:
        number: int = operation(left, right)
        if low <= number < high:
            return number
        raise result.out_of_range()

    return compute


def _quotient(result: IntegerType, left: Array, right: Array) -> Array:
    """Divide integers, rounding towards zero where numpy rounds down."""
    if left.min() >= 0 and right.min() > 0:
        return left // right
    if ((left == result.range.start) & (right == -1)).any():
        raise result.out_of_range()
    return (left - _remainder(left, right)) // right  # type: ignore[no-any-return]


def _remainder(left: Array, right: Array) -> Array:
    """Return the remainder, which has the sign of the dividend."""
    if not right.all():
        raise division_by_zero()
    if len(right) == 1 and right[0] > 0 and left.min() >= 0:
        return left - left // right * right  # type: ignore[no-any-return]
    return np.fmod(left, np.where(right == -1, 1, right))


def _one_remainder(left: int, right: int) -> int:
    if not right:
        raise division_by_zero()
    return left % abs(right) if left >= 0 else -(-left % abs(right))


def _one_quotient(left: int, right: int) -> int:
    return (left - _one_remainder(left, right)) // right


def _signed(operation: Callable[[Array], Array], type: IntegerType, numbers: Array) -> Array:
    if numbers.min() == type.range.start:
        raise type.out_of_range()
    return operation(numbers)


def _shift(operation: Operation, numbers: Array, places: Array) -> Array:
    """Shift as x86 does: at least 32 bits wide, and by the count modulo the width."""
    wide = numbers.astype(np.promote_types(numbers.dtype, np.int32))
    return operation(wide, places & (8 * wide.itemsize - 1))  # type: ignore[no-any-return]


for _left, _right in product(INTEGERS, repeat=2):
    _wider = max(_left, _right, key=INTEGERS.index)
    for _symbol, _operation in _RING.items():
        _single = _exactly_one(_operation, _wider)
        _register = _on_arrays(_symbol, [_left, _right], _wider, single=_single)
        _register(partial(_exactly, _operation, _wider))
    _single = _exactly_one(_one_quotient, _wider)
    _on_arrays("/", [_left, _right], _wider, single=_single)(partial(_quotient, _wider))

for _integer in INTEGERS:
    _on_arrays("% mod", [_integer, _integer], _integer, single=_one_remainder)(_remainder)
    _negative = partial(_exactly_one(operator.sub, _integer), 0)
    _on_arrays("-", [_integer], _integer, single=_negative)(partial(_signed, np.negative, _integer))
    _on_arrays("@ abs", [_integer], _integer)(partial(_signed, np.abs, _integer))
    _on_arrays("~", [_integer], _integer)(np.invert)
    _on_arrays("&", [_integer, _integer], _integer)(np.bitwise_and)
    _on_arrays("|", [_integer, _integer], _integer)(np.bitwise_or)
    _on_arrays("#", [_integer, _integer], _integer)(np.bitwise_xor)
    _on_arrays("<<", [_integer, INT4], _integer)(partial(_shift, np.left_shift))
    _on_arrays(">>", [_integer, INT4], _integer)(partial(_shift, np.right_shift))


def _floating(operation: Operation, left: Array, right: Array) -> Array:
    divides = operation is operator.truediv
    if divides and not right.all() and ((right == 0) & ~np.isnan(left)).any():
        raise division_by_zero()
    try:
        with np.errstate(all="ignore", over="raise"):
            result: Array = operation(left, right)
    except FloatingPointError:
        raise overflow() from None
    if (divides or operation is operator.mul) and not result.all():
        vanished = (result == 0) & (left != 0) & (right != 0) & np.isfinite(right)
        if vanished.any():
            raise underflow()
    return result


def _one_floating(operation: Operation, result: FloatType, left: float, right: float) -> float:
    """Return an ordinary result at once, and leave zeros and infinities to `_floating`."""
    if right:
        number: float = operation(left, right)
        # A double has enough digits that rounding twice gives the nearest real.
        number = number if result is FLOAT8 else result.nearest(number)
        if number and number - number == 0:
            return number
    elif operation is not operator.truediv:
        return operation(left, right)  # type: ignore[no-any-return]
    return _floating(operation, *np.array([[left], [right]], result.dtype)).item()  # type: ignore[no-any-return]


for _float, _other in product(FLOATS, repeat=2):
    _result = max(_float, _other, key=FLOATS.index)
    for _symbol, _operation in {**_RING, "/": operator.truediv}.items():
        _one = partial(_one_floating, _operation, _result)
        _on_arrays(_symbol, [_float, _other], _result, single=_one)(partial(_floating, _operation))

for _float in FLOATS:
    _on_arrays("-", [_float], _float, single=operator.neg)(np.negative)
    _on_arrays("@ abs", [_float], _float, single=abs)(np.abs)

for _number in (*INTEGERS, *FLOATS, NUMERIC):
    _on_arrays("+", [_number], _number)(lambda numbers: numbers)
