"""How a value becomes one of a variable's type: by an assignment cast, or else through text."""

from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest

from sqlvec import errors
from sqlvec.executor.compiled.expressions import stored_form
from sqlvec.types.base import Type, Value
from sqlvec.types.casts import find_cast, value_converter
from sqlvec.types.records import RecordType, layout
from sqlvec.types.registry import CastContext

Convert = Callable[[Value], Value]

_MOST_KEPT = 1000


class Conversions:
    """One program's conversions. Records of any layout are equal types, so it goes by identity."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], tuple[Convert | None, Type, Type]] = {}
        self._canonical: dict[Hashable, Type] = {}
        self._by_identity: dict[int, tuple[Type, Type]] = {}

    def convert(self, value: Value, source: Type, target: Type) -> Value:
        if value is None or source is target:
            return value
        known = self._known.get(key := (id(source), id(target)))
        if known is None:
            if len(self._known) > _MOST_KEPT:
                self._known.clear()
            known = self._known[key] = conversion(source, target), source, target
        return known[0](value) if known[0] else value

    def canonical(self, type: Type) -> Type:
        """Return one object for all the types that have the same layout as this."""
        known = self._by_identity.get(id(type))
        if known is None:
            if len(self._by_identity) > _MOST_KEPT:
                self._by_identity.clear()
            known = self._canonical.setdefault(layout(type), type), type
            self._by_identity[id(type)] = known
        return known[0]


def conversion(source: Type, target: Type) -> Convert | None:
    """Return the conversion of a value that is not NULL, or None if it can stay as it is."""
    if isinstance(source, RecordType) and isinstance(target, RecordType):
        return _of_rows([type for _, type in source.fields], [type for _, type in target.fields])
    if layout(source) == layout(target) or layout(source.base) == layout(target):
        return None
    context = find_cast(source, target)
    if context is None or context > CastContext.ASSIGNMENT:
        return lambda value: target.fit(target.parse(source.format(value)), False)
    convert, plain = value_converter(source, target, False), stored_form(target)
    return (lambda value: plain(convert(value))) if plain else convert


def _of_rows(sources: Sequence[Type], targets: Sequence[Type]) -> Convert | None:
    """Convert field by field. Spare ones are dropped, and missing ones are NULL."""
    each = list(map(conversion, sources, targets))
    if len(sources) == len(targets) and not any(each):
        return None

    def convert(row: Sequence[Value]) -> Value:
        fields = (v if v is None or f is None else f(v) for f, v in zip(each, row, strict=False))
        return (*fields, *[None] * (len(targets) - len(each)))

    return convert


def require_same_fields(given: Sequence[Type], wanted: Sequence[Type], message: str) -> None:
    """Raise unless a row has the very types that a function returns."""
    for number, (found, expected) in enumerate(zip_longest(given, wanted), 1):
        if len(given) != len(wanted):
            detail = (
                f"Number of returned columns ({len(given)}) does not match "
                f"expected column count ({len(wanted)})."
            )
        elif found.oid != expected.oid:
            detail = (
                f"Returned type {found} does not match expected type {expected} in column {number}."
            )
        else:
            continue
        raise errors.DatatypeMismatch(message, detail=detail)
