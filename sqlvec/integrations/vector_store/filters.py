"""Turns a filter, such as `{"year": {"$gte": 2020}}`, into a condition on the jsonb `metadata`.

Values become parameters and keys become quoted literals, so filters of one shape share a plan.
A missing key counts as null, and a value is ordered only among those of its own type.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sqlvec import errors

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_SCALARS = (str, int, float)  # the usual values, which skip the slower checks
_DEEPEST = 32
_EXACT_AS_FLOAT = 2**53
# Whether `->>` could give this text for a value that is not a string.
_could_be_json = re.compile(r"-?[\d.]+|true|false|[\[{].*", re.DOTALL).fullmatch


class Translator:
    """A translator of filters into SQL, which appends their values to `parameters`.

    Unless `is_wary`, a condition fails with 22023 if it looks for a number and meets another
    type. That spares a test of each row's type.
    """

    __slots__ = ("is_wary", "parameters")

    def __init__(self, parameters: list[Any], is_wary: bool) -> None:
        self.parameters, self.is_wary = parameters, is_wary

    def condition(self, filters: Mapping[str, Any], depth: int = 0) -> str:
        if type(filters) is not dict and not isinstance(filters, Mapping):
            raise _invalid(f"a filter must be a dict, not {type(filters).__name__}")
        if depth > _DEEPEST:
            raise errors.StatementTooComplex(f"a filter cannot be nested over {_DEEPEST} deep")
        terms = []
        for key, wanted in filters.items():
            if not isinstance(key, str):
                raise _invalid(f"a filter's key must be a str, not {key!r}")
            if key == "$and":
                for part in _listed(key, wanted):
                    terms.append(self.condition(part, depth + 1))
            elif key == "$or":
                terms.append(_any_of([self.condition(x, depth + 1) for x in _listed(key, wanted)]))
            elif type(wanted) not in _SCALARS and _has_operators(wanted):
                for operator, value in wanted.items():
                    terms.append(self._test(key, operator, value))
            elif key[:1] == "$":
                raise _invalid(f'"{key}" cannot combine filters: use $and or $or')
            else:
                terms.append(self._equals(key, wanted))
        return " AND ".join(terms) or "true"

    def _test(self, key: str, operator: str, value: Any) -> str:
        if operator in _COMPARISONS:
            return self._compare(key, operator, value if type(value) in _SCALARS else _plain(value))
        if operator in ("$eq", "$ne"):
            holds = self._equals(key, value)
        elif operator in ("$in", "$nin"):
            holds = self._among(key, _listed(operator, value))
        else:
            known = "$eq, $ne, $gt, $gte, $lt, $lte, $in or $nin"
            raise _invalid(f'"{operator}" is not a filter operator: use {known}')
        return f"({holds}) IS NOT TRUE" if operator.startswith("$n") else holds

    def _equals(self, key: str, value: Any) -> str:
        if value is None:
            return f"metadata ->> {_quoted(key)} IS NULL"
        if isinstance(value, str) and not _could_be_json(value):
            return f"metadata ->> {_quoted(key)} = {self._parameter(value)}"
        document = self._parameter({key: value})
        if isinstance(value, str | int | float):
            return f"metadata @> {document}"
        # An array or an object also contains any part of itself.
        return f"metadata -> {_quoted(key)} = {document} -> {_quoted(key)}"

    def _among(self, key: str, values: list[Any]) -> str:
        """Test whether the key's value, or an item of it if it is a list, is one of `values`."""
        texts, numbers, terms, values = [], [], [], list(map(_plain, values))
        for value in values:
            if isinstance(value, str):
                texts.append(value)
            elif _is_number(value) and abs(value) < _EXACT_AS_FLOAT:
                numbers.append(float(value))
            else:
                terms.append(self._equals(key, value))
        if texts:
            is_plain = not any(map(_could_be_json, texts))
            stored = f"metadata ->> {_quoted(key)}" if is_plain else self._typed(key, "text")
            terms.append(f"{stored} = ANY ({self._parameter(texts)})")
        if numbers:
            terms.append(f"{self._typed(key, 'float8')} = ANY ({self._parameter(numbers)})")
        if items := [
            {key: [each]} for each in values if isinstance(each, str | int | float | None)
        ]:
            is_list = f"jsonb_typeof(metadata -> {_quoted(key)}) = 'array'"
            terms.append(f"({is_list} AND metadata @> ANY ({self._parameter(items)}))")
        return _any_of(terms)

    def _compare(self, key: str, operator: str, value: Any) -> str:
        if isinstance(value, str):
            kind = "text"
        elif not _is_number(value):
            raise _invalid(f"{operator} needs a number or a str, not {value!r}")
        elif isinstance(value, int) and abs(value) >= _EXACT_AS_FLOAT:
            kind = "numeric"
        else:
            kind, value = "float8", float(value)
        return f"{self._typed(key, kind)} {_COMPARISONS[operator]} {self._parameter(value)}"

    def _typed(self, key: str, kind: str) -> str:
        """Return the key's value as that SQL type, or NULL if it is of another."""
        member = f"metadata -> {_quoted(key)}"
        if kind == "text":
            return (
                f"CASE WHEN jsonb_typeof({member}) = 'string' THEN metadata ->> {_quoted(key)} END"
            )
        if self.is_wary:
            return f"CASE WHEN jsonb_typeof({member}) = 'number' THEN ({member})::{kind} END"
        return f"({member})::{kind}"

    def _parameter(self, value: Any) -> str:
        self.parameters.append(value)
        return f"${len(self.parameters)}"


def _has_operators(wanted: Any) -> bool:
    if type(wanted) is dict or isinstance(wanted, Mapping):
        for name in wanted:
            if isinstance(name, str) and name[:1] == "$":
                return True
    return False


def _any_of(terms: list[str]) -> str:
    return f"({' OR '.join(terms) or 'false'})"


def _listed(operator: str, values: Any) -> list[Any]:
    if type(values) is list:
        return values
    is_array = isinstance(values, np.ndarray) and values.ndim
    if not (is_array or isinstance(values, list | tuple | set | frozenset | range)):
        raise _invalid(f"{operator} needs a list, not {type(values).__name__}")
    return list(values)


def _plain(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # as it is stored: a float32 has only so many digits
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and type(value) is not bool and value == value


def _quoted(key: str) -> str:
    return "'" + key.replace("'", "''") + "'"


def _invalid(message: str) -> errors.Error:
    return errors.InvalidParameterValue(message)
