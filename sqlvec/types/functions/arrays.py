"""Functions that measure, build and rearrange arrays."""

from collections.abc import Callable
from functools import partial
from math import prod

from sqlvec import errors
from sqlvec.limits.pacing import sorted_positions
from sqlvec.limits.watch import joined
from sqlvec.types.arrays import (
    ArrayType,
    Items,
    array_of,
    check_size,
    describe_bounds,
    flatten,
    is_nested,
    lower_bounds,
    nest,
    shape,
    starting_at,
)
from sqlvec.types.base import ANYARRAY, ANYCOMPATIBLE, ANYCOMPATIBLEARRAY, ANYELEMENT, Value
from sqlvec.types.boolean import BOOL
from sqlvec.types.integers import INT4
from sqlvec.types.keys import value_key
from sqlvec.types.registry import Form, Volatility, function
from sqlvec.types.text import TEXT

function("cardinality", [ANYARRAY], INT4)(lambda array: prod(shape(array)) if array else 0)
function("array_ndims", [ANYARRAY], INT4)(lambda array: len(shape(array)) or None)
function("array_dims", [ANYARRAY], TEXT)(lambda array: describe_bounds(array) or None)
function("unnest", [ANYARRAY], ANYELEMENT, form=Form.SET)(flatten)


@function("generate_subscripts", [ANYARRAY, INT4], INT4, form=Form.SET)
@function("generate_subscripts", [ANYARRAY, INT4, BOOL], INT4, form=Form.SET)
def _subscripts(array: Items, dimension: int, backwards: bool = False) -> range:
    lengths = shape(array)
    if not 1 <= dimension <= len(lengths):
        return range(0)
    first = lower_bounds(array)[dimension - 1]
    return range(first, first + lengths[dimension - 1])[:: -1 if backwards else 1]


def _measure(measure: Callable[[range], int], array: Items, dimension: int) -> int | None:
    subscripts = _subscripts(array, dimension)
    return measure(subscripts) if subscripts else None


function("array_length", [ANYARRAY, INT4], INT4)(partial(_measure, len))
function("array_lower", [ANYARRAY, INT4], INT4)(partial(_measure, lambda extent: extent[0]))
function("array_upper", [ANYARRAY, INT4], INT4)(partial(_measure, lambda extent: extent[-1]))

_joining = partial(function, result=ANYCOMPATIBLEARRAY, strict=False)


def _extend(array: Items | None, before: Items, after: Items) -> Items:
    if array and is_nested(array):
        raise errors.DataException("argument must be empty or one-dimensional array")
    return starting_at([*before, *(array or ()), *after], lower_bounds(array or []))


@_joining("|| array_append", [ANYCOMPATIBLEARRAY, ANYCOMPATIBLE])
def _append(array: Items | None, element: Value) -> Items:
    return _extend(array, [], [element])


@_joining("|| array_prepend", [ANYCOMPATIBLE, ANYCOMPATIBLEARRAY])
def _prepend(element: Value, array: Items | None) -> Items:
    return _extend(array, [element], [])


@_joining("|| array_cat", [ANYCOMPATIBLEARRAY, ANYCOMPATIBLEARRAY])
def _concatenate(left: Items | None, right: Items | None) -> Items | None:
    """Concatenate two arrays.

    An array with one dimension fewer than the other becomes one of its rows.
    """
    if not left or not right:
        return left or (left if right is None else right)
    left_extents, right_extents = (
        list(zip(lower_bounds(side), shape(side), strict=True)) for side in (left, right)
    )
    check_size(len(left_extents), prod(shape(left)) + prod(shape(right)))
    if left_extents[1:] == right_extents[1:]:
        return starting_at([*left, *right], lower_bounds(left))
    if left_extents[1:] == right_extents:
        return starting_at([*left, list(right)], lower_bounds(left))
    if left_extents == right_extents[1:]:
        return starting_at([list(left), *right], lower_bounds(right))
    raise errors.ArraySubscriptError(
        "cannot concatenate incompatible arrays",
        detail=f"Their dimensions are {describe_bounds(left)} and {describe_bounds(right)}.",
    )


def _fill(element: Value, *settings: Items | None) -> Items:
    """Return an array of copies of `element`.

    `settings` are the lengths, and perhaps the lower bounds.
    """
    for numbers in settings:
        if numbers is None or None in numbers:
            raise errors.NullValueNotAllowed("dimension values cannot be null")
        if is_nested(numbers) or len(numbers) != len(settings[0] or ()):
            raise errors.ArraySubscriptError("wrong number of array subscripts")
    lengths, lower, *_ = [*(numbers or [] for numbers in settings), []]
    count = prod(lengths) if lengths else 0
    check_size(len(lengths), count if min(lengths, default=0) >= 0 else INT4.range.stop)
    return starting_at(nest([element] * count, lengths), lower)


for _count in (1, 2):
    function("array_fill", [ANYELEMENT, *[array_of(INT4)] * _count], ANYARRAY, strict=False)(_fill)


@function("trim_array", [ANYARRAY, INT4], ANYARRAY)
def _trim(array: Items, count: int) -> Items:
    if not 0 <= count <= len(array):
        message = f"number of elements to trim must be between 0 and {len(array)}"
        raise errors.ArraySubscriptError(message)
    return array[: len(array) - count]


@function("array_reverse", [ANYARRAY], ANYARRAY)
def _reverse(array: Items) -> Items:
    return starting_at(array[::-1], lower_bounds(array))


def _sort(
    types: tuple[ArrayType, ...],
    array: Items,
    descending: bool = False,
    nulls_first: bool | None = None,
) -> Items:
    item_type = types[0] if is_nested(array) else types[0].element
    present = [item for item in array if item is not None]
    step = -1 if descending else 1  # twice, so that equal items keep their order
    present = present[::step]
    order = sorted_positions([value_key(item_type, item) for item in present])
    present = [present[position] for position in order[::step]]
    nulls = [None] * (len(array) - len(present))
    in_front = descending if nulls_first is None else nulls_first
    return starting_at(nulls + present if in_front else present + nulls, lower_bounds(array))


for _count in (0, 1, 2):
    _names = ("array", "descending", "nulls_first")[: _count + 1]
    function("array_sort", [ANYARRAY, *[BOOL] * _count], ANYARRAY, typed=True, names=_names)(_sort)


def _to_string(
    types: tuple[ArrayType, ...],
    array: Items | None,
    delimiter: str | None,
    null: str | None = None,
) -> str | None:
    if array is None or delimiter is None:
        return None
    format = types[0].element.format
    texts = (null if element is None else format(element) for element in flatten(array))
    return joined(delimiter, [text for text in texts if text is not None])


for _parameters in ([ANYARRAY, TEXT], [ANYARRAY, TEXT, TEXT]):
    function(
        "array_to_string", _parameters, TEXT, strict=False, typed=True, volatility=Volatility.STABLE
    )(_to_string)
