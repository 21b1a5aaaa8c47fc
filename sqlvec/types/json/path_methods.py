"""What an SQL/JSON path can do with single items: methods, arithmetic and comparison."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from sqlvec import errors
from sqlvec.types.base import Type, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.floats import FLOAT8
from sqlvec.types.integers import INT4, INT8
from sqlvec.types.json.builtins import builtin, convert
from sqlvec.types.json.constructors import iso_8601
from sqlvec.types.json.tree import CONTAINERS, KINDS, NUMBERS, Tree, dump, number
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.temporal import DATE, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.temporal.zones import format_offset
from sqlvec.types.text import TEXT

Item = Any  # a tree or a `Moment`


@dataclass(frozen=True, slots=True)
class Moment:
    """A date or a time, which JSON lacks. It leaves a path as a string."""

    type: Type
    value: Value
    offset: int = 0  # of a timestamptz: that of the zone it was written in, which it is shown in

    def __str__(self) -> str:
        if self.type.base != TIMESTAMPTZ:
            return iso_8601(self.type, self.value)
        local, space, era = iso_8601(TIMESTAMP, self.value + self.offset).partition(" ")
        offset = format_offset(self.offset)
        return f"{local}{offset}{':00' * (':' not in offset)}{space}{era}"

    def rank(self, type: Type, zoned: bool) -> Value:
        """Return what it compares as among values of `type`, even if it is later than any."""
        try:
            return self.to(type, zoned)
        except errors.DatetimeFieldOverflow:
            return math.inf

    def to(self, type: Type, zoned: bool) -> Value:
        """Convert to another type, which only the `_tz` functions may do by the session's zone."""
        if (self.type.base == TIMESTAMPTZ) != (type == TIMESTAMPTZ) and not zoned:
            raise errors.FeatureNotSupported(
                f"cannot convert value from {self.type.name} to {type.name} "
                "without time zone usage",
                hint="Use the function whose name ends in _tz.",
            )
        return convert(self.type, type)(self.value)


def kind_of(item: Item) -> str:
    return str(item.type.base) if isinstance(item, Moment) else KINDS[type(item)]


def calculate(name: str, *numbers: Tree) -> Tree:
    """Apply one of numeric's operators or functions."""
    return number(builtin(name, *[NUMERIC] * len(numbers))(*map(Decimal, numbers)))


_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def compare(name: str, zoned: bool, left: Item, right: Item) -> bool | None:
    """Compare two items. None is unknown."""
    if name == "starts with":
        return left.startswith(right) if type(left) is type(right) is str else None
    if left is None or right is None:
        return _COMPARE[name](0, 0) if left is right else name == "!="
    if type(left) is type(right) is Moment:
        types = {left.type.base, right.type.base}
        if TIME in types and len(types) > 1:
            return None
        common = next(type for type in (TIME, TIMESTAMPTZ, TIMESTAMP, DATE) if type in types)
        return _COMPARE[name](left.rank(common, zoned), right.rank(common, zoned))
    if type(left) in CONTAINERS or kind_of(left) != kind_of(right):
        return None
    return _COMPARE[name](left, right)


def matches_regex(item: Item, pattern: str, flags: str) -> bool | None:
    if type(item) is not str:
        return None
    # XQuery's flags say how newlines are treated in other terms than PostgreSQL's.
    mode = "q" if "q" in flags else "pnsw"[("m" in flags) + 2 * ("s" in flags)]
    found: bool = builtin("regexp_like", TEXT, TEXT, TEXT)(
        item, pattern, mode + "i" * ("i" in flags)
    )
    return found


class _Inapplicable(errors.NonNumericSqlJsonItem):
    def __init__(self, item: Item, what: str) -> None:
        shown = f"a JSON {kind_of(item)}" if type(item) in CONTAINERS else f'"{item}"'
        super().__init__(f"jsonpath item method cannot take {shown} as {what}")


def _numeric(name: str, item: Item) -> Tree:
    if type(item) not in NUMBERS:
        raise _Inapplicable(item, "a number")
    return calculate(name, item)


def _through(target: Type, item: Item) -> Tree:
    """Return a string or a number as a number that `target` can hold."""
    try:
        if type(item) is str:
            value = target.fit(target.parse(item), True) if target.modifier else target.parse(item)
            return number(convert(target, NUMERIC)(value))
        if type(item) in NUMBERS:
            value = convert(NUMERIC, target)(Decimal(item))
            return item if target == FLOAT8 else number(Decimal(value))
    except errors.DataError:
        pass
    raise _Inapplicable(item, f"type {target}")


def _decimal(item: Item, *modifier: int) -> Tree:
    return _through(NUMERIC.modified(modifier) if modifier else NUMERIC, item)


def _boolean(item: Item) -> bool:
    try:
        if type(item) is str:
            return bool(BOOL.parse(item))
        if type(item) is bool or (type(item) in NUMBERS and INT4.parse(dump(item)) is not None):
            return bool(item)
    except errors.DataError:
        pass
    raise _Inapplicable(item, "type boolean")


def _string(item: Item) -> str:
    if item is None or type(item) in CONTAINERS:
        raise _Inapplicable(item, "a string")
    return str(item) if isinstance(item, str | Moment) else dump(item)


_DAY, _CLOCK = r"\d+-\d\d?-\d\d?", r"\d\d?:\d\d?:\d\d?(\.\d{1,6})?"
_ZONE = r" ?([+-]\d\d?(:\d\d)?|[A-Za-z]+)"
_ISO_FORMS = (
    (DATE, _DAY),
    (TIME, _CLOCK),
    (TIMESTAMP, f"{_DAY}[ T]{_CLOCK}"),
    (TIMESTAMPTZ, f"{_DAY}[ T]{_CLOCK}{_ZONE}"),
)


def _datetime(item: Item, *template: str) -> Moment:
    if template:
        raise errors.unsupported("a template for the jsonpath method .datetime()")
    text = item.strip() if isinstance(item, str) else ""
    if re.fullmatch(_CLOCK + _ZONE, text):
        raise errors.unsupported("time with time zone")
    for type, form in _ISO_FORMS:
        if re.fullmatch(form, text):
            try:
                if type != TIMESTAMPTZ:
                    return Moment(type, type.parse(text))
                instant = type.parse(text)
                return Moment(type, instant, TIMESTAMP.parse(text) - instant)
            except errors.DataError:
                break
    raise errors.InvalidArgumentForSqlJsonDatetimeFunction(
        f"datetime format is not recognized: {_string(item) if text else kind_of(item)}"
    )


def _moment(target: Type, item: Item, *precision: int, zoned: bool) -> Moment:
    moment = _datetime(item)
    if moment.type == (DATE if target == TIME else TIME):
        raise errors.InvalidArgumentForSqlJsonDatetimeFunction(
            f'{target.name} format is not recognized: "{item}"'
        )
    value = moment.to(target, zoned)
    offset = moment.offset
    if target == TIMESTAMPTZ != moment.type:
        offset = moment.to(TIMESTAMP, zoned) - value
    return Moment(
        target, target.modified(precision).fit(value, True) if precision else value, offset
    )


def _time_with_zone(item: Item, *precision: int) -> Moment:
    raise errors.unsupported("time with time zone")


class ItemMethod(NamedTuple):
    run: Callable[..., Item] | None  # None where the evaluator does the work
    arguments: int = 0  # at most
    zoned: bool = False  # whether `run` is told if it may use the time zone


METHODS = {
    "type": ItemMethod(kind_of),
    "size": ItemMethod(None),
    "keyvalue": ItemMethod(None),
    "abs": ItemMethod(partial(_numeric, "abs")),
    "floor": ItemMethod(partial(_numeric, "floor")),
    "ceiling": ItemMethod(partial(_numeric, "ceil")),
    "double": ItemMethod(partial(_through, FLOAT8)),
    "integer": ItemMethod(partial(_through, INT4)),
    "bigint": ItemMethod(partial(_through, INT8)),
    "number": ItemMethod(_decimal),
    "decimal": ItemMethod(_decimal, 2),
    "boolean": ItemMethod(_boolean),
    "string": ItemMethod(_string),
    "datetime": ItemMethod(_datetime, 1),
    "date": ItemMethod(partial(_moment, DATE), 0, zoned=True),
    "time": ItemMethod(partial(_moment, TIME), 1, zoned=True),
    "time_tz": ItemMethod(_time_with_zone, 1),
    "timestamp": ItemMethod(partial(_moment, TIMESTAMP), 1, zoned=True),
    "timestamp_tz": ItemMethod(partial(_moment, TIMESTAMPTZ), 1, zoned=True),
}
