"""Casts that the binder adds, and the type that several expressions have in common."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from sqlvec import errors
from sqlvec.sql import expressions as e
from sqlvec.sql.binder.parameters import (
    OpenParameter,
    SequenceParameter,
    default_type,
    is_untyped,
)
from sqlvec.types.arrays import ArrayType
from sqlvec.types.base import UNKNOWN, Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.casts import cast_volatility, find_cast, value_converter
from sqlvec.types.records import RecordType
from sqlvec.types.registry import CastContext, Volatility
from sqlvec.types.text import TEXT

# Words whose meaning is the clock's, and dates such as 1/2/2020 whose meaning is DateStyle's.
_RELATIVE_TIME = re.compile(r"now|today|tomorrow|yesterday|(?<![\d:./-])\d\d?[/.-]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Quoted(e.Expr):
    """A quoted literal, or NULL, that has no type yet. None outlives binding."""

    text: str | None
    position: int | None = field(default=None, compare=False)
    # Whether it is in the statement itself, and not in stored SQL that may never be reached.
    is_direct: bool = field(default=False, compare=False)
    # The type of time that it has been given, if the session decides which time it means.
    read_late_as: list[Type] = field(default_factory=list, compare=False)


def can_coerce(source: Type, target: Type, context: CastContext = CastContext.IMPLICIT) -> bool:
    if isinstance(source, SequenceParameter):
        return source.can_be(target) or (
            isinstance(target, ArrayType) and can_coerce(source.element, target.element, context)
        )
    found = find_cast(source, target)
    return found is not None and found <= context


def coerce(value: e.Expr, target: Type, context: CastContext = CastContext.IMPLICIT) -> e.Expr:
    """Return `value` as `target`. It keeps its own modifier if `target` has none."""
    converted = try_coerce(value, target, context)
    if converted is None:
        raise errors.CannotCoerce(
            f"cannot cast type {default_type(value.type).base} to {target.base}"
        )
    return converted


def try_coerce(value: e.Expr, target: Type, context: CastContext) -> e.Expr | None:
    explicit = context is CastContext.EXPLICIT
    if isinstance(value, Quoted):
        value = _read_literal(value, target, explicit)
    elif isinstance(value, OpenParameter):
        value = value.offer(target)
    if value.type.oid == target.oid and target.modifier in ((), value.type.modifier):
        _check_same_columns(value.type, target)
        return value
    return e.Cast(target, value, explicit) if can_coerce(value.type, target, context) else None


def _check_same_columns(source: Type, target: Type) -> None:
    """Refuse records whose columns differ.

    Anonymous records are one type, but a value is read by the fields that its column has.
    """
    if isinstance(source, ArrayType) and isinstance(target, ArrayType):
        source, target = source.element, target.element
    if not (isinstance(source, RecordType) and isinstance(target, RecordType)):
        return
    if source.fields and target.fields and not source.same_columns(target):
        raise errors.unsupported("a mixture of records with different column types")


def _read_literal(literal: Quoted, target: Type, explicit: bool) -> e.Expr:
    text = literal.text
    if text is None:
        return e.Const(target if explicit else target.base, None)
    element = target.element if isinstance(target, ArrayType) else target
    try:
        if element.name in e.NAMES_OF_OBJECTS:
            if literal.is_direct:  # a wrong name is an error even if no row needs the value
                value_converter(TEXT, target, False)(text)
            return e.Cast(target, e.Const(TEXT, text))
        value = target.parse(text)
        fitted = target.fit(value, True) if explicit and target.modifier else value
    except errors.Error as error:
        error.position = literal.position
        raise
    if element.name == "timestamptz" or (element.category == "D" and _RELATIVE_TIME.search(text)):
        literal.read_late_as.append(target)
        return e.Cast(target, e.Const(TEXT, text))
    return e.Const(target if explicit else target.base, fitted)


def resolve_unknown(value: e.Expr) -> e.Expr:
    """Return `value` with a type, in a place that asks for none."""
    return coerce(value, default_type(value.type)) if is_untyped(value.type) else value


def fold(value: e.Expr) -> e.Expr:
    """Return `value` as a constant, if it is only immutable casts of one."""
    if not (isinstance(value, e.Cast) and isinstance(operand := fold(value.operand), e.Const)):
        return value
    convert = _immutable_converter(operand.type, value.type, value.explicit)
    return e.Const(value.type, convert(operand.value)) if convert else value


@lru_cache(maxsize=256)
def _immutable_converter(
    source: Type, target: Type, explicit: bool
) -> Callable[[Value], Value] | None:
    is_immutable = cast_volatility(source, target) is Volatility.IMMUTABLE
    return value_converter(source, target, explicit) if is_immutable else None


def require(value: e.Expr, target: Type, construct: str) -> e.Expr:
    """Return the argument of a construct such as WHERE or LIMIT, which takes one type."""
    converted = try_coerce(value, target, CastContext.ASSIGNMENT)
    if converted is None:
        raise errors.DatatypeMismatch(
            f"argument of {construct} must be type {target}, not type {value.type.base}"
        )
    return converted


def as_boolean(value: e.Expr, construct: str) -> e.Expr:
    return require(value, BOOL, construct)


def assign(value: e.Expr, target: Type, column: str, what: str = "expression") -> e.Expr:
    """Return `value` as it is stored in `column`."""
    converted = try_coerce(value, target, CastContext.ASSIGNMENT)
    if converted is None:
        raise errors.DatatypeMismatch(
            f'column "{column}" is of type {target.base} '
            f"but {what} is of type {default_type(value.type).base}",
            hint="You will need to rewrite or cast the expression.",
        )
    return converted


def leading_type(types: Iterable[Type]) -> Type | None:
    """Return the type that the others would become, or None if they are of unlike categories."""
    best = UNKNOWN
    for type in dict.fromkeys(types):
        if is_untyped(type):
            best = type if best == UNKNOWN else best
        elif is_untyped(best):
            best = type
        elif type.category != best.category:
            return None
        elif type.oid != best.oid and not best.preferred:
            best = type if can_coerce(best, type) and not can_coerce(type, best) else best
    return default_type(best).base


def find_common_type(types: Sequence[Type]) -> Type | None:
    best = leading_type(types)
    return best if best and all(can_coerce(type, best) for type in set(types)) else None


def common_type(types: Sequence[Type], construct: str) -> Type:
    """Return the type of a CASE, UNION or the like.

    It has a modifier if all of `types` have that one.
    """
    best = leading_type(types)
    if best is None:
        first, *others = (type for type in types if not is_untyped(type))
        other = next(type for type in others if type.category != first.category)
        raise errors.DatatypeMismatch(
            f"{construct} types {first.base} and {other.base} cannot be matched"
        )
    distinct = set(types)
    for type in distinct:
        if not can_coerce(type, best):
            raise errors.CannotCoerce(f"{construct} could not convert type {type.base} to {best}")
    return types[0] if len(distinct) == 1 and types[0].modifier else best


def unify(values: Sequence[e.Expr], construct: str) -> tuple[Type, tuple[e.Expr, ...]]:
    """Return the common type of `values`, and each of them as that type."""
    type = common_type([value.type for value in values], construct)
    return type, tuple(coerce(value, type) for value in values)


def comparable(value: e.Expr, need: str = "equality") -> e.Expr:
    """Return `value` as a key to sort or group by."""
    value = resolve_unknown(value)
    check_comparable(value.type, need)
    return value


def check_comparable(type: Type, need: str = "equality") -> None:
    if not type.comparable:
        raise errors.UndefinedFunction(f"could not identify an {need} operator for type {type}")
