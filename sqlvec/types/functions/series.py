"""generate_series of numbers."""

from collections.abc import Iterator
from decimal import Decimal

from sqlvec import errors
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.numeric import NUMERIC, ONE, add
from sqlvec.types.registry import Form, function


def _check_step(step: int | Decimal) -> None:
    if not step:
        raise errors.InvalidParameterValue("step size cannot equal zero")


def _integer_series(start: int, stop: int, step: int = 1) -> range:
    _check_step(step)
    return range(start, stop + (1 if step > 0 else -1), step)


def _numeric_series(start: Decimal, stop: Decimal, step: Decimal = ONE) -> Iterator[Decimal]:
    for name, number in (("start value", start), ("stop value", stop), ("step size", step)):
        if not number.is_finite():
            special = "NaN" if number.is_nan() else "infinity"
            raise errors.InvalidParameterValue(f"{name} cannot be {special}")
    _check_step(step)
    while start <= stop if step > 0 else start >= stop:
        yield start
        start = add(start, step)


for _count in (2, 3):
    function("generate_series", [INT4] * _count, INT4, form=Form.SET)(_integer_series)
    function("generate_series", [INT8] * _count, INT8, form=Form.SET)(_integer_series)
    function("generate_series", [NUMERIC] * _count, NUMERIC, form=Form.SET)(_numeric_series)
