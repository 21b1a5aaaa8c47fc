"""From a filter, such as `{"year": {"$gte": 2020}}`, to a condition on the jsonb `metadata`.

Values become parameters and keys become quoted literals, so filters of one shape share a plan.
A missing key counts as null, and a value is ordered only among those of its own type.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sqlvec import errors

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_DEEPEST = 32
_EXACT_AS_FLOAT = 2**53


def condition(filters: Mapping[str, Any], parameters: list[Any], depth: int = 0) -> str:
    """Its values are appended to `parameters`."""
    if type(filters) is not dict and not isinstance(filters, Mapping):
        raise _invalid(f"a filter must be a dict, not {type(filters).__name__}")
    if depth > _DEEPEST:
        raise errors.StatementTooComplex(f"a filter cannot be nested over {_DEEPEST} deep")
    terms = []
    for key, wanted in filters.items():
        if not isinstance(key, str):
            raise _invalid(f"a filter's key must be a str, not {key!r}")
        if key == "$and" or key == "$or":
            parts = [condition(part, parameters, depth + 1) for part in _listed(key, wanted)]
            terms.append(" AND ".join(parts or ["true"]) if key == "$and" else _any_of(parts))
        elif key.startswith("$") and not _has_operators(wanted):
            raise _invalid(f'"{key}" cannot combine filters: use $and or $or')
        elif _has_operators(wanted):
            terms += [_test(key, operator, value, parameters) for operator, value in wanted.items()]
        else:
            terms.append(_equals(key, wanted, parameters))
    return " AND ".join(terms) or "true"


def _has_operators(wanted: Any) -> bool:
    if type(wanted) in (str, int) or not isinstance(wanted, Mapping):
        return False
    return any(isinstance(name, str) and name.startswith("$") for name in wanted)


def _test(key: str, operator: str, value: Any, parameters: list[Any]) -> str:
    if operator in _COMPARISONS:
        return _compare(key, operator, value, parameters)
    if operator == "$eq":
        return _equals(key, value, parameters)
    if operator == "$ne":
        return f"({_equals(key, value, parameters)}) IS NOT TRUE"
    if operator == "$in":
        return _among(key, _listed(operator, value), parameters)
    if operator == "$nin":
        return f"({_among(key, _listed(operator, value), parameters)}) IS NOT TRUE"
    raise _invalid(
        f'"{operator}" is not a filter operator: use $eq, $ne, $gt, $gte, $lt, $lte, $in or $nin'
    )


def _equals(key: str, value: Any, parameters: list[Any]) -> str:
    if value is None:
        return f"metadata ->> {_quoted(key)} IS NULL"
    parameters.append({key: value})
    contains = f"metadata @> ${len(parameters)}"
    if isinstance(value, str | int | float):
        return contains
    # An array or an object also contains any part of itself.
    return f"metadata -> {_quoted(key)} = ${len(parameters)} -> {_quoted(key)}"


def _among(key: str, values: list[Any], parameters: list[Any]) -> str:
    texts, numbers, terms = list[str](), list[float](), []
    for value in map(_plain, values):
        if isinstance(value, str):
            texts.append(value)
        elif _is_number(value) and abs(value) < _EXACT_AS_FLOAT:
            numbers.append(float(value))
        else:
            terms.append(_equals(key, value, parameters))
    for kind, some in (("text", texts), ("float8", numbers)):
        if some:
            parameters.append(some)
            terms.append(f"{_typed(key, kind)} = ANY (${len(parameters)})")
    return _any_of(terms)


def _compare(key: str, operator: str, value: Any, parameters: list[Any]) -> str:
    if isinstance(value := _plain(value), str):
        kind = "text"
    elif not _is_number(value):
        raise _invalid(f"{operator} needs a number or a str, not {value!r}")
    elif isinstance(value, int) and abs(value) >= _EXACT_AS_FLOAT:
        kind = "numeric"
    else:
        kind, value = "float8", float(value)
    parameters.append(value)
    return f"{_typed(key, kind)} {_COMPARISONS[operator]} ${len(parameters)}"


def _typed(key: str, kind: str) -> str:
    """The key's value as that SQL type, or NULL if it is of another."""
    stored = "string" if kind == "text" else "number"
    return (
        f"CASE WHEN jsonb_typeof(metadata -> {_quoted(key)}) = '{stored}' "
        f"THEN (metadata ->> {_quoted(key)})::{kind} END"
    )


def _any_of(terms: list[str]) -> str:
    return f"({' OR '.join(terms) or 'false'})"


def _listed(operator: str, values: Any) -> list[Any]:
    is_array = isinstance(values, np.ndarray) and values.ndim
    if not (is_array or isinstance(values, list | tuple | set | frozenset | range)):
        raise _invalid(f"{operator} needs a list, not {type(values).__name__}")
    return list(values)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def _quoted(key: str) -> str:
    return "'" + key.replace("'", "''") + "'"


def _invalid(message: str) -> errors.Error:
    return errors.InvalidParameterValue(message)
