"""smallint, integer, bigint and oid. Values are Python ints."""

import re
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from sqlvec import errors
from sqlvec.types.base import SPACES, Array, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.comparison import register_comparisons
from sqlvec.types.registry import CastContext, Form, cast, register_type

DIGITS = "[0-9]+(?:_[0-9]+)*"
NON_DECIMAL = re.compile(r"[+-]?0(?:x(?:_?[0-9a-f])+|o(?:_?[0-7])+|b(?:_?[01])+)", re.IGNORECASE)
_DECIMAL = re.compile(f"[+-]?{DIGITS}")


class IntegerType(Type):
    @cached_property
    def range(self) -> range:
        limits = np.iinfo(self.dtype)
        return range(limits.min, limits.max + 1)

    def out_of_range(self) -> errors.Error:
        return errors.NumericValueOutOfRange(f"{self} out of range")

    def checked(self, number: int) -> int:
        if number not in self.range:
            raise self.out_of_range()
        return number

    def narrowed(self, numbers: Array) -> Array:
        """Convert whole numbers of any width to this type's."""
        if not np.can_cast(numbers.dtype, self.dtype) and numbers.size:
            self.checked(int(numbers.min()))
            self.checked(int(numbers.max()))
        return numbers.astype(self.dtype, copy=False)

    def parse(self, text: str) -> int:
        is_plain = text.isdigit() and text.isascii() and len(text) < 20
        number = int(text) if is_plain else self._read(text)
        if number not in self.range:
            raise errors.NumericValueOutOfRange(f'value "{text}" is out of range for type {self}')
        return number

    def _read(self, text: str) -> int:
        digits = text.strip(SPACES)
        if _DECIMAL.fullmatch(digits):
            if len(digits) < 100:
                return int(digits)
            # Python will not convert very long digit strings, which may still be mostly zeros.
            return int(Decimal(digits)) if Decimal(digits).adjusted() < 100 else 10**100
        if NON_DECIMAL.fullmatch(digits):
            return int(digits, 0)
        raise self.malformed(text)

    def from_python(self, value: Any) -> Value:
        if type(value) is int:
            return self.checked(value)
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            return self.checked(int(value))
        if isinstance(value, float | np.floating):
            if not np.isfinite(value):
                raise self.out_of_range()
            return self.checked(round(value))
        if isinstance(value, Decimal):
            if not value.is_finite():
                special = "NaN" if value.is_nan() else "infinity"
                raise errors.FeatureNotSupported(f"cannot convert {special} to {self}")
            if value and value.adjusted() > 20:
                raise self.out_of_range()
            return self.checked(int(value.to_integral_value(ROUND_HALF_UP)))
        return super().from_python(value)


class OidType(IntegerType):
    def _read(self, text: str) -> int:
        number = super()._read(text)
        return number % 2**32 if number in INT4.range else number


INT2 = IntegerType("int2", 21, 1005, "N", sql_name="smallint", dtype=np.dtype(np.int16))
INT4 = IntegerType("int4", 23, 1007, "N", sql_name="integer", dtype=np.dtype(np.int32))
INT8 = IntegerType("int8", 20, 1016, "N", sql_name="bigint", dtype=np.dtype(np.int64))
OID = OidType("oid", 26, 1028, "N", dtype=np.dtype(np.uint32), preferred=True)
INTEGERS = (INT2, INT4, INT8)

for _type in (*INTEGERS, OID):
    register_type(_type)
register_comparisons(OID)

for _source, _target in product(INTEGERS, repeat=2):
    register_comparisons(_source, _target)
    if _source is not _target:
        _widens = _source.dtype.itemsize < _target.dtype.itemsize
        _context = CastContext.IMPLICIT if _widens else CastContext.ASSIGNMENT
        cast(_source, _target, _context, form=Form.ARRAYS, single=_target.checked)(_target.narrowed)

cast(INT8, OID, CastContext.IMPLICIT, form=Form.ARRAYS)(OID.narrowed)


@cast(INT2, OID, CastContext.IMPLICIT, form=Form.ARRAYS)
@cast(INT4, OID, CastContext.IMPLICIT, form=Form.ARRAYS)
@cast(OID, INT4, CastContext.ASSIGNMENT, form=Form.ARRAYS)
@cast(OID, INT8, CastContext.ASSIGNMENT, form=Form.ARRAYS)
@cast(INT4, BOOL, CastContext.EXPLICIT, form=Form.ARRAYS)
@cast(BOOL, INT4, CastContext.EXPLICIT, form=Form.ARRAYS)
def _as_numpy_converts(numbers: Array) -> Array:
    """Return the numbers as they are.

    Results take their type's dtype. Between integer and oid that wraps, as PostgreSQL does.
    """
    return numbers
