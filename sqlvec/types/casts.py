"""Conversions between types: the registered casts, and those that follow from general rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlvec import errors
from sqlvec.types.apply import OnColumns, on_columns, on_values
from sqlvec.types.arrays import ArrayType, Items, flatten, shaped_like
from sqlvec.types.base import UNKNOWN, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.records import RECORD, RecordType, Row
from sqlvec.types.registry import CASTS, CastContext, Form, Function, Volatility


def find_cast(source: Type, target: Type) -> CastContext | None:
    """Return the weakest context in which `source` converts to `target`, or None if none."""
    if source.oid == target.oid or source == UNKNOWN:
        return CastContext.IMPLICIT
    if registered := CASTS.get((source.oid, target.oid)):
        return registered.context
    if isinstance(source, ArrayType) and isinstance(target, ArrayType):
        return find_cast(source.element, target.element)
    if isinstance(source, RecordType) and isinstance(target, RecordType):
        return _find_record_cast(source, target)
    if target.category == "S":
        return CastContext.ASSIGNMENT
    return CastContext.EXPLICIT if source.category == "S" else None


def _find_record_cast(source: RecordType, target: RecordType) -> CastContext | None:
    if target == RECORD:
        return CastContext.IMPLICIT
    if source != RECORD or len(source.fields) != len(target.fields):
        return None
    contexts = [
        find_cast(a, b) for (_, a), (_, b) in zip(source.fields, target.fields, strict=True)
    ]
    found = [context for context in contexts if context is not None]
    return max(found, default=CastContext.IMPLICIT) if found == contexts else None


def cast_volatility(source: Type, target: Type) -> Volatility:
    conversion = _conversion(source, target, explicit=True)
    return conversion.volatility if conversion else Volatility.IMMUTABLE


def converter(source: Type, target: Type, explicit: bool) -> Function | None:
    """Return the function that converts a value and fits it to the target's modifier.

    None when nothing need be done. An `explicit` cast cuts a string that is too long.
    """
    conversion = _conversion(source, target, explicit)
    if not target.modifier or source == target:
        return conversion
    fit = _fit(target, explicit)
    if conversion is None:
        return fit
    derived = partial(Function, target.name, (source,), target, volatility=conversion.volatility)
    if conversion.form is Form.VALUES:
        convert = on_values(conversion, [source], target.base)
        fit_value = on_values(fit, [target.base], target)
        return derived(lambda value: fit_value(convert(value)))
    convert_all = on_columns(conversion, [source], target.base)
    fit_all = on_columns(fit, [target.base], target)

    def convert_and_fit(column: Column) -> Column:
        return fit_all([convert_all([column], column.size)], column.size)

    return derived(convert_and_fit, form=Form.COLUMNS)


def _fit(target: Type, explicit: bool) -> Function:
    def fit(value: Value) -> Value:
        return target.fit(value, explicit)

    derived = partial(Function, target.name, (target.base,), target)
    if fit_column := getattr(target, "fit_column", None):  # vectors are checked where they lie
        return derived(fit_column, form=Form.COLUMNS, single=fit)
    return derived(fit)


def value_converter(source: Type, target: Type, explicit: bool) -> Callable[[Value], Value]:
    """Return `converter`, to be called on one value or None."""
    conversion = converter(source, target, explicit)
    return on_values(conversion, [source], target) if conversion else lambda value: value


def _conversion(source: Type, target: Type, explicit: bool) -> Function | None:
    """Return the change of representation alone."""
    if source.oid == target.oid:
        return None
    if registered := CASTS.get((source.oid, target.oid)):
        function = registered.function
        if function and function.typed:
            return replace(function, run=partial(function.run, (source, target)), typed=False)
        return function
    if find_cast(source, target) is None:
        raise errors.CannotCoerce(f"cannot cast type {source.base} to {target.base}")
    derived = partial(Function, target.name, (source,), target.base)
    if isinstance(source, ArrayType) and isinstance(target, ArrayType):
        each = _conversion(source.element, target.element, explicit)
        if each is None:
            return None
        convert = on_columns(each, [source.element], target.element.base)
        return derived(partial(_convert_array, source.element, convert), volatility=each.volatility)
    if isinstance(source, RecordType) and isinstance(target, RecordType):
        if target == RECORD:
            return None
        pairs = [(a, b) for (_, a), (_, b) in zip(source.fields, target.fields, strict=True)]
        converters = [value_converter(a, b, explicit) for a, b in pairs]

        def convert_fields(row: Row) -> Row:
            return tuple(each(field) for each, field in zip(converters, row, strict=True))

        volatility = max((cast_volatility(a, b) for a, b in pairs), default=Volatility.IMMUTABLE)
        return derived(convert_fields, volatility=volatility)
    volatility = max(_text_volatility(source), _text_volatility(target))
    return derived(lambda value: target.parse(source.format(value)), volatility=volatility)


def _convert_array(element: Type, convert: OnColumns, array: Items) -> Items:
    elements = Column.of(element, flatten(array))
    return shaped_like(array, convert([elements], elements.size).tolist())


def _text_volatility(type: Type) -> Volatility:
    """Return the volatility of a type's text.

    The text of times depends on settings, and that of enums and `reg` types on the catalog.
    """
    varies = type.category in "ACDEPT" or type.name.startswith("reg")
    return Volatility.STABLE if varies else Volatility.IMMUTABLE
