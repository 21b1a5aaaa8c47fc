"""What every SQL type can do. Each family subclasses `Type` and overrides what differs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sqlvec import errors

if TYPE_CHECKING:
    from sqlvec.types.column import Column

Value: TypeAlias = Any  # one SQL value in its type's own representation; None is NULL
Array: TypeAlias = NDArray[Any]

OBJECT: np.dtype[Any] = np.dtype(object)
FEW_VALUES = 3  # which are converted one by one sooner than together
SPACES = " \t\n\r\v\f"  # what input functions skip


@dataclass(frozen=True, eq=False, repr=False)
class Type:
    """A type with its modifier, such as `varchar(20)`. Values are never changed in place."""

    name: str  # as in pg_type: "int4"
    oid: int
    array_oid: int
    category: str  # pg_type.typcategory, which overload resolution goes by
    _: KW_ONLY
    sql_name: str = ""  # as in messages, where that differs: "integer"
    dtype: np.dtype[Any] = OBJECT  # of a column; fixed-width values sort as their numbers do
    preferred: bool = False  # within its category
    comparable: bool = True  # whether it has `=` and `<`, and so a `key`
    modifier: tuple[int, ...] = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and (self.oid, self.modifier) == (other.oid, other.modifier)

    def __hash__(self) -> int:
        return self.oid

    def __repr__(self) -> str:
        """Return the spelling of `format_type`."""
        modifier = f"({','.join(map(str, self.modifier))})" if self.modifier else ""
        return (self.sql_name or self.name) + modifier

    @property
    def base(self) -> Self:
        """This type without its modifier."""
        return replace(self, modifier=()) if self.modifier else self

    @property
    def typmod(self) -> int:
        """The modifier as pg_attribute encodes it."""
        return self.modifier[0] if self.modifier else -1

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        """What one value occupies in a block: a number, a row of them, or OBJECT for bytes."""
        return self.dtype

    def modified(self, modifier: tuple[int, ...]) -> Self:
        """Return this type with a modifier from SQL text, which is checked."""
        raise errors.SqlSyntaxError(f'type modifier is not allowed for type "{self.name}"')

    def fit(self, value: Value, explicit: bool) -> Value:
        """Round, pad or cut `value` to the modifier, or raise."""
        return value

    def parse(self, text: str) -> Value:
        """Read a value from text, as the input function. It does not apply the modifier."""
        return text

    def format(self, value: Value) -> str:
        """Print a value, as the output function."""
        return str(value)

    def to_python(self, value: Value) -> object:
        """Return what psycopg would return. The caller may change it freely."""
        return value

    def all_to_python(self, values: Sequence[Value]) -> Sequence[object]:
        """Return `to_python` of each value that is not NULL."""
        convert = self.to_python
        return [None if value is None else convert(value) for value in values]

    def from_python(self, value: Any) -> Value:
        """Return the checked value of a Python object, which is not None or a `str`."""
        raise errors.DatatypeMismatch(f"cannot use a Python {type(value).__name__} as type {self}")

    def encode(self, value: Value) -> bytes:
        """Return the stored form, where `stored_dtype` is OBJECT. It is part of the file format."""
        return self.format(value).encode()

    def decode(self, data: bytes) -> Value:
        return self.parse(data.decode())

    def key(self, value: Value) -> bytes:
        """Return bytes that compare as the values do. Fixed-width types need not define it.

        No key is a prefix of another, so keys can be concatenated. Indexes store them.
        """
        raise errors.UndefinedFunction(f"could not identify an ordering operator for type {self}")

    def sortable(self, column: Column) -> Array:
        """Turn a column without NULLs into numbers or objects that Python compares as SQL does.

        Floats are the exception: NaN is the largest and equals itself, which callers handle.
        """
        if self.dtype != OBJECT:
            return column.values
        return np.fromiter(map(self.key, column.values), object, len(column))

    def malformed(self, text: str, detail: str | None = None) -> errors.Error:
        """Return the error of an input function."""
        message = f'invalid input syntax for type {self.base}: "{text}"'
        return errors.InvalidTextRepresentation(message, detail=detail)


def bytes_key(data: bytes) -> bytes:
    """Return a `Type.key` for a string of bytes."""
    return data.replace(b"\0", b"\0\xff") + b"\0\0"


# The type of a quoted literal, NULL or untyped parameter, until its context gives it one.
UNKNOWN = Type("unknown", 705, 0, "X")
VOID = Type("void", 2278, 0, "P", comparable=False)

# For signatures. In one call, every ANYELEMENT and the elements of every ANYARRAY are one type;
# the COMPATIBLE pair are cast to a common type. ANY takes each argument as it comes.
ANY = Type("any", 2276, 0, "P", sql_name='"any"')
ANYELEMENT = Type("anyelement", 2283, 0, "P")
ANYNONARRAY = Type("anynonarray", 2776, 0, "P")
ANYENUM = Type("anyenum", 3500, 0, "P")
ANYARRAY = Type("anyarray", 2277, 0, "P")
ANYCOMPATIBLE = Type("anycompatible", 5077, 0, "P")
ANYCOMPATIBLEARRAY = Type("anycompatiblearray", 5078, 0, "P")
