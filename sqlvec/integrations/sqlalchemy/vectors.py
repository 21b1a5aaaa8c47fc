"""Vector columns. Dense ones travel as arrays, even for types that were written to pass text."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Dialect, Float, String
from sqlalchemy.types import TypeEngine, UserDefinedType

Processor = Callable[[Any], Any]

_DENSE = re.compile(r'(?:\w+\.)?"?(?:vector|halfvec)"?\s*(?:\(|$)', re.IGNORECASE)
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # all that a double holds exactly


class _Embedding(UserDefinedType[Any]):
    cache_ok = True
    name: ClassVar[str]

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim

    def get_col_spec(self, **_: Any) -> str:
        return self.name if self.dim is None else f"{self.name}({self.dim:d})"

    def literal_processor(self, dialect: Dialect) -> Processor:
        quote = String().literal_processor(dialect)  # type: ignore[no-untyped-call]
        return lambda value: quote(as_text(value))

    def compare_values(self, x: Any, y: Any) -> bool:
        return np.array_equal(x, y)

    class comparator_factory(UserDefinedType.Comparator[Any]):
        def _distance(self, operator: str, other: Any) -> ColumnElement[float]:
            return self.expr.op(operator, return_type=Float)(other)

        def l2_distance(self, other: Any) -> ColumnElement[float]:
            return self._distance("<->", other)

        def max_inner_product(self, other: Any) -> ColumnElement[float]:
            return self._distance("<#>", other)

        def cosine_distance(self, other: Any) -> ColumnElement[float]:
            return self._distance("<=>", other)

        def l1_distance(self, other: Any) -> ColumnElement[float]:
            return self._distance("<+>", other)


class VECTOR(_Embedding):
    """A `vector` column. It takes a list or an array, and gives a float32 array."""

    cache_ok, name = True, "VECTOR"


class HALFVEC(_Embedding):
    """A `halfvec` column, which takes and gives what `VECTOR` does."""

    cache_ok, name = True, "HALFVEC"


class SPARSEVEC(_Embedding):
    """A `sparsevec` column. It takes a list, an array or its text, and gives its text."""

    cache_ok, name = True, "SPARSEVEC"


def as_text(vector: Any) -> str:
    if isinstance(vector, str):
        return vector
    numbers = as_printed(np.asarray(vector, np.float32))
    return f"[{','.join(repr(number).removesuffix('.0') for number in numbers)}]"


def as_printed(vector: NDArray[np.float32]) -> list[float]:
    """Return the numbers that a client reads from the text: 0.1, and not 0.10000000149."""
    exact = vector.astype(np.float64)
    with np.errstate(divide="ignore"):
        places = np.where(exact, 5 - np.floor(np.log10(np.abs(exact))), 0).astype(np.intp)
    extreme = np.flatnonzero((places < 0) | (places + 3 >= len(_POWERS_OF_TEN)))
    places[extreme] = 0
    # Of the roundings to six, seven, eight and nine digits, the first that reads back the same.
    scales = _POWERS_OF_TEN[:4, None] * _POWERS_OF_TEN[places]
    rounded = np.rint(exact * scales) / scales
    shortest = (rounded.astype(np.float32) == vector).argmax(axis=0)
    numbers = rounded[shortest, np.arange(len(vector))]
    numbers[extreme] = list(map(float, vector[extreme].astype(str)))  # some models have a few
    return numbers.tolist()  # type: ignore[no-any-return]


def is_dense(type: TypeEngine[Any]) -> bool:
    spell = getattr(type, "get_col_spec", None) if isinstance(type, UserDefinedType) else None
    try:
        return spell is not None and _DENSE.match(spell()) is not None
    except (TypeError, KeyError):  # it needs the compiler's arguments, which a vector does not
        return False


def passing_arrays(type: TypeEngine[Any]) -> TypeEngine[Any]:
    """Copy pgvector-python's type, or an application's own, so that it understands this driver."""
    if isinstance(type, _PassesArrays):
        return type
    kind: Any = type.__class__
    adapted: TypeEngine[Any] = object.__new__(_with_arrays(kind))
    vars(adapted).update(vars(type))
    return adapted


@cache
def _with_arrays(kind: type[Any]) -> type[Any]:
    return type(kind.__name__, (_PassesArrays, kind), {"cache_ok": kind.cache_ok})


def _packed(value: Any) -> Any:
    """Convert a list to a float32 array, which the driver takes fastest.

    The driver has the errors for what is not one.
    """
    if type(value) is np.ndarray and value.dtype == np.float64:
        value = value.tolist()
    if type(value) is list:
        with suppress(struct.error, OverflowError):
            return np.frombuffer(bytearray(struct.pack(f"={len(value)}f", *value)), np.float32)
    return value


def _is_pgvectors(process: Processor) -> bool:
    return (getattr(process, "__module__", None) or "").startswith("pgvector.")


class _PassesArrays(UserDefinedType[Any]):
    """A mixin that passes vectors as arrays.

    Writing and reading a vector's text would take many times as long as a search.
    """

    def bind_processor(self, dialect: Dialect) -> Processor | None:
        to_text = super().bind_processor(dialect)
        if to_text is None:
            return _packed
        if not _is_pgvectors(to_text):
            return to_text
        return lambda value: (_packed if isinstance(value, np.ndarray | list) else to_text)(value)

    def result_processor(self, dialect: Dialect, coltype: object) -> Processor | None:
        from_text = super().result_processor(dialect, coltype)
        if from_text is None:
            return None
        convert = _shortcut_for(from_text) or (lambda vector: from_text(as_text(vector)))

        def process(value: Any) -> Any:
            if value is None or isinstance(value, str):
                return from_text(value)
            return convert(np.asarray(value, np.float32))

        return process


def _shortcut_for(from_text: Processor) -> Processor | None:
    """Return a converter that skips the text, if `from_text` is pgvector-python's.

    pgvector-python gives an array, a list or a `HalfVector`, by its version and the type.
    """
    if not _is_pgvectors(from_text):
        return None
    kind = type(from_text("[0]"))
    return np.asarray if kind is np.ndarray else as_printed if kind is list else kind
