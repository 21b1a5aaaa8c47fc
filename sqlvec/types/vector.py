"""pgvector's dense types, `vector` and `halfvec`. A value is a one-dimensional array."""

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from sqlvec import errors
from sqlvec.types.base import OBJECT, SPACES, Array, Type
from sqlvec.types.column import Column, Vectors
from sqlvec.types.float_text import read_floats, write_floats
from sqlvec.types.floats import FLOAT4
from sqlvec.types.registry import register_type

FLOAT32: np.dtype[Any] = np.dtype(np.float32)
FLOAT16: np.dtype[Any] = np.dtype(np.float16)
MAX_DIMENSIONS = 16000

_NUMBER = re.compile(
    r"\s*(?P<number>[+-]?(?:(?P<hex>0x(?:[\da-f]++\.?[\da-f]*+|\.[\da-f]++)(?:p[+-]?\d++)?)"
    r"|(?:\d++(?:\.\d*+)?|\.\d++)(?:e[+-]?\d++)?|(?P<word>inf(?:inity)?|nan)))\s*",
    re.IGNORECASE | re.ASCII,
)
_HALF_OVERFLOW = 65520  # the least that a halfvec rounds to infinity
_CHECKED_AT_ONCE = 1 << 20  # elements, so that checking a large matrix takes little memory


def check_same_dimensions(left: int, right: int, name: str = "vector") -> None:
    if left != right:
        raise errors.DataException(
            f"different {name} dimensions {left} and {right}",
            hint="Check that both vectors came from the same embedding model.",
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EmbeddingType(Type):
    """What dense and sparse vectors share: finite elements, and a modifier that counts them."""

    element: np.dtype[Any] = FLOAT32
    max_dimensions: int = MAX_DIMENSIONS

    def modified(self, modifier: tuple[int, ...]) -> Self:
        if len(modifier) != 1:
            raise errors.InvalidParameterValue("invalid type modifier")
        if modifier[0] < 1:
            problem = "must be at least 1"
        elif modifier[0] > self.max_dimensions:
            problem = f"cannot exceed {self.max_dimensions}"
        else:
            return replace(self, modifier=modifier)
        raise errors.InvalidParameterValue(f"dimensions for type {self.name} {problem}")

    def fit(self, value: Any, explicit: bool) -> Any:
        self.check_modifier(len(value))
        return value

    def check_modifier(self, dimensions: int) -> None:
        if self.modifier and dimensions != self.modifier[0]:
            raise errors.DataException(
                f"expected {self.modifier[0]} dimensions, not {dimensions}",
                hint="Check that this vector came from the same embedding model as the others.",
            )

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions < 1:
            raise errors.DataException(f"{self.name} must have at least 1 dimension")
        if dimensions > self.max_dimensions:
            raise errors.ProgramLimitExceeded(
                f"{self.name} cannot have more than {self.max_dimensions} dimensions"
            )

    def narrow(self, numbers: Array) -> Array:
        """Convert numbers, in any shape, to checked elements.

        Those that already are so are not copied.
        """
        elements = numbers
        if numbers.dtype != self.element:
            with np.errstate(all="ignore"):
                elements = numbers.astype(FLOAT32, copy=False).astype(self.element, copy=False)
        flat = elements.reshape(-1)
        for start in range(0, flat.size, _CHECKED_AT_ONCE):
            finite = np.isfinite(flat[start : start + _CHECKED_AT_ONCE])
            if not finite.all():
                raise self._not_finite(float(numbers.flat[start + int(finite.argmin())]))
        return elements

    def _not_finite(self, number: float) -> errors.Error:
        if math.isfinite(number):
            return self.out_of_range(f"{number:g}")
        kind = "NaN" if math.isnan(number) else "infinite value"
        return errors.DataException(f"{kind} not allowed in {self.name}")

    def out_of_range(self, text: str) -> errors.Error:
        return errors.NumericValueOutOfRange(f'"{text}" is out of range for type {self.name}')

    def parse_element(self, part: str, text: str) -> float:
        """Read one number of `text`, in any of the spellings that C accepts, as a real."""
        if (match := _NUMBER.match(part)) is None:
            raise self.malformed(text)
        digits = match["number"]
        try:
            exact = Decimal.from_float(float.fromhex(digits)) if match["hex"] else digits
            number = FLOAT4.rounded(float(exact), str(exact))
        except OverflowError:
            number = math.inf
        if match["word"]:
            raise self._not_finite(number)
        if abs(number) >= (_HALF_OVERFLOW if self.element == FLOAT16 else math.inf):
            raise self.out_of_range(digits)
        if match.end() < len(part):
            raise self.malformed(text)
        return number

    def numbers_of(self, value: Any, axes: int) -> Array:
        """Return a Python sequence, array or tensor as a numeric array with that many axes."""
        try:
            numbers = np.asarray(value.to_numpy() if hasattr(value, "to_numpy") else value)
            if numbers.dtype == OBJECT and numbers.ndim == axes:
                if any(number is None for number in numbers.flat):
                    raise errors.NullValueNotAllowed("array must not contain nulls")
                numbers = numbers.astype(np.float64)
        except (TypeError, ValueError, OverflowError, RuntimeError) as error:
            raise errors.DataException(f"cannot read a {self.name}: {error}") from error
        if not numbers.ndim or numbers.dtype.kind not in "fiub":
            raise errors.DatatypeMismatch(
                f"cannot use a Python {type(value).__name__} as type {self}",
                hint="A vector is a list or an array of real numbers.",
            )
        if numbers.ndim != axes:
            raise errors.DataException(
                f"array must be {axes}-D", detail=f"This one has the shape {numbers.shape}."
            )
        self.check_dimensions(numbers.shape[-1])
        return numbers


class VectorType(EmbeddingType):
    """The type of dense vectors. A value is stored as its elements, little-endian."""

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        return np.dtype((self.element, self.modifier)) if self.modifier else OBJECT

    def fit_column(self, column: Column) -> Column:
        """Check a whole column against the modifier."""
        if isinstance(column, Vectors):
            if column.item.shape != self.modifier and not column.null_mask().all():
                self.check_modifier(column.item.shape[0])
        else:
            for dimensions in {len(value) for value in column.tolist() if value is not None}:
                self.check_modifier(dimensions)
        return column

    def parse(self, text: str) -> Array:
        numbers = read_floats(FLOAT4, text, may_underflow=True)
        if numbers is None:
            numbers = np.array(self._parse_each(text), FLOAT32)
        self.check_dimensions(len(numbers))
        return numbers if self.element is FLOAT32 else self.narrow(numbers)

    def _parse_each(self, text: str) -> list[float]:
        """Read from left to right, so that the error is the one that pgvector gives."""
        body = text.strip(SPACES)
        if not body.startswith("["):
            raise self.malformed(text, 'Vector contents must start with "[".')
        listed, closing, junk = body[1:].partition("]")
        parts = listed.split(",", self.max_dimensions) if listed.strip(SPACES) else []
        numbers = [self.parse_element(part, text) for part in parts[: self.max_dimensions]]
        if not closing and not parts:
            raise self.malformed(text)
        self.check_dimensions(len(parts))
        if junk or not closing:
            raise self.malformed(text, "Junk after closing right brace." if junk else None)
        return numbers

    def format(self, value: Array) -> str:
        return f"[{write_floats(value)}]"

    def format_all(self, values: Sequence[Array]) -> list[str]:
        """Print several vectors. Those of one length take one pass of numpy between them."""
        if len(set(map(len, values))) != 1:
            return [*map(self.format, values)]
        return ["[" + text for text in f",{write_floats(np.array(values))}".split(",[")[1:]]

    def to_python(self, value: Array) -> Array:
        return value.astype(FLOAT32)

    def from_python(self, value: Any) -> Array:
        if type(value) is np.ndarray:
            if value.dtype is FLOAT32 is self.element and value.ndim == 1:
                # Every search comes this way, and numpy's tests cost several times as much. Only an
                # element that is huge or not finite has all the high bits of its exponent set.
                high = value.tobytes()[3::4]
                if 0 < len(high) <= MAX_DIMENSIONS and 0x7F not in high and 0xFF not in high:
                    return value.copy()
        elif type(value) is list and self.element is FLOAT32:
            with suppress(struct.error, OverflowError):  # numpy reads a list more slowly
                packed = np.frombuffer(struct.pack(f"={len(value)}f", *value), FLOAT32)
                return self.from_python(packed)
        return self.narrow(self.numbers_of(value, 1)).copy()

    def from_matrix(self, matrix: Any, nulls: Array | None = None) -> Column:
        """Return a checked column, with a row of `matrix` for each value.

        It may share their memory.
        """
        numbers = self.numbers_of(matrix, 2)
        if nulls is not None and not np.isfinite(numbers[nulls]).all():
            numbers = np.where(nulls[:, None], 0, numbers)
        return self.fit_column(Vectors.of_matrix(self.narrow(numbers), nulls))

    def encode(self, value: Array) -> bytes:
        return value.tobytes()

    def decode(self, data: bytes) -> Array:
        return np.frombuffer(bytes(data), self.element)

    def key(self, value: Array) -> bytes:
        # No finite element has a key of zero, so the zeros at the end put a prefix first.
        return element_keys(value).tobytes() + bytes(4)


def element_keys(elements: Array) -> Array:
    """Return big-endian integers in the order of the elements, of which -0 is 0."""
    bits = (elements.astype(FLOAT32) + np.float32(0)).view(np.int32)
    keys: Array = bits ^ ((bits >> 31) | np.int32(-(1 << 31)))
    return keys.astype(">i4")


VECTOR = register_type(VectorType("vector", 16384, 16385, "U"))
HALFVEC = register_type(VectorType("halfvec", 16386, 16387, "U", element=FLOAT16))
