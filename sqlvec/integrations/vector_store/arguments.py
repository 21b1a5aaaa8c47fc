"""What the application passes to a `VectorStore`, checked and made ready for SQL."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from sqlvec import errors

Id = int | str
Metadata = Iterable[Mapping[str, Any] | None] | None

ID_TYPES = {int: "bigint", str: "text"}


def columns(keys: Any, vectors: Any, metadata: Metadata) -> dict[str, Any]:
    """Check the items, and return them as the table's columns, for `Connection.load`."""
    listed = ids(keys)
    if len(set(listed)) < len(listed):
        ((repeated, _),) = Counter(listed).most_common(1)
        raise errors.UniqueViolation(f"id {repeated!r} is given more than once")
    if not hasattr(vectors, "__array__"):
        vectors = _listed(vectors, "vectors")
    is_empty = not listed and np.iterable(vectors) and not list(vectors)
    matrix = np.empty((0, 1)) if is_empty else numbers(vectors, "vectors", 2)
    documents = [None] * len(listed) if metadata is None else _listed(metadata, "metadata")
    for name, size in (("vectors", len(matrix)), ("metadata", len(documents))):
        if size != len(listed):
            raise errors.DataException(f"ids has length {len(listed)}, but {name} has {size}")
    return {"id": listed, "embedding": matrix, "metadata": list(map(_document, documents))}


def is_one_id(value: object) -> TypeGuard[Id]:
    return isinstance(value, int | str | np.integer)


def ids(values: Any) -> list[Id]:
    """Return the ids as a list, all `int` or all `str`."""
    listed = [
        value.item() if isinstance(value, np.generic) else value for value in _listed(values, "ids")
    ]
    for value in listed:
        if type(value) not in ID_TYPES:
            raise errors.DatatypeMismatch(f"an id must be an int or a str, not {value!r}")
        if type(value) is not type(listed[0]):
            raise errors.DatatypeMismatch(
                f"ids must all be int or all be str, unlike {listed[0]!r} and {value!r}"
            )
    return listed


def numbers(value: Any, name: str, axes: int) -> NDArray[np.float32]:
    try:
        array = np.asarray(value.tolist() if getattr(value, "dtype", None) == "O" else value)
    except (ValueError, TypeError, RuntimeError) as error:
        message = f"{name} must be numbers in rows that all have the same dimension"
        raise errors.DataException(message, detail=str(error)) from None
    if array.dtype.kind not in "fiub":
        raise errors.DatatypeMismatch(f"{name} must consist of numbers")
    if array.ndim != axes:
        wanted = "one vector" if axes == 1 else "a matrix, with a row for each id"
        raise errors.DataException(f"{name} must be {wanted}, not of shape {array.shape}")
    with np.errstate(over="ignore"):  # the database refuses the infinity
        return array.astype(np.float32, copy=False)


def count(top_k: Any) -> int:
    if isinstance(top_k, bool) or not isinstance(top_k, int | np.integer) or top_k < 0:
        raise errors.InvalidParameterValue(f"top_k must be an int, 0 or more, not {top_k!r}")
    return int(top_k)


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise errors.DatatypeMismatch(f"a path must be a str or a Path, not {type(value).__name__}")
    return os.fsdecode(value)


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
        raise errors.DatatypeMismatch(f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def _document(metadata: Any) -> dict[str, Any]:
    if metadata is not None and not isinstance(metadata, Mapping):
        raise errors.DatatypeMismatch(f"each metadata must be a dict, not {metadata!r:.50}")
    return dict(metadata or ())
