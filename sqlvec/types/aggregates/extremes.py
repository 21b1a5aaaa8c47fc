"""min, max and any_value, which each choose one of the values."""

from functools import partial

import numpy as np

from sqlvec.types.aggregates.sums import unless_empty
from sqlvec.types.base import ANYARRAY, ANYELEMENT, ANYENUM, OBJECT, Array, Type, Value
from sqlvec.types.bytea import BYTEA
from sqlvec.types.column import Column
from sqlvec.types.floats import FLOATS
from sqlvec.types.groups import RowSets, folding
from sqlvec.types.integers import INTEGERS, OID
from sqlvec.types.keys import key_function
from sqlvec.types.numeric import NUMERIC
from sqlvec.types.ordering import ranks
from sqlvec.types.records import RECORD
from sqlvec.types.temporal import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ
from sqlvec.types.text import BPCHAR, TEXT
from sqlvec.types.tid import TID


def values_at(column: Column, rows: Array) -> Column:
    """Return the values at `rows`, and NULL for a negative one."""
    present = rows >= 0
    return column.take(rows) if present.all() else column.take(rows[present]).spread(present)


def _extreme(greatest: bool, types: tuple[Type, ...], sets: RowSets, column: Column) -> Column:
    (type,) = types
    if type.dtype == OBJECT:
        # The row's position breaks ties, as between 1.0 and 1.00, and says where the winner is.
        size, order = max(column.size, 1), ranks(type, column)
        if column.size and not 0 <= order.min() <= order.max() < size:
            order = np.unique(order, return_inverse=True)[1]
        tagged = (order if greatest else size - order) * size + np.arange(column.size)
        best = sets.fold(np.maximum, tagged, -1)
        return values_at(column, np.where(best < 0, -1, best % size))
    operation: np.ufunc
    if type.dtype.kind == "f":
        # NaN is the greatest float: `maximum` passes it on, and `fmin` passes it over.
        operation, identity = (np.maximum, -np.inf) if greatest else (np.fmin, np.nan)
    else:
        limits = np.iinfo(type.dtype)
        operation, identity = (np.maximum, limits.min) if greatest else (np.minimum, limits.max)
    with np.errstate(invalid="ignore"):
        return unless_empty(sets, sets.fold(operation, column.values, identity))


def _one_extreme(greatest: bool, types: tuple[Type, ...], values: list[Value]) -> Value:
    is_plain = types[0].dtype.kind in "iu" or types[0] is TEXT
    key = None if is_plain else key_function(types[0])
    return (max if greatest else min)(reversed(values), key=key, default=None)


@folding("any_value", [ANYELEMENT], ANYELEMENT, one_group=lambda _, each: next(iter(each), None))
def _any_value(sets: RowSets, column: Column) -> Column:
    firsts = sets.fold(np.minimum, np.arange(column.size), column.size)
    return values_at(column, np.where(firsts < column.size, firsts, -1))


_NUMBERS = (*INTEGERS, OID, TID, *FLOATS, NUMERIC)
_TIMES = (DATE, TIME, TIMESTAMP, TIMESTAMPTZ, INTERVAL)

for _type in (*_NUMBERS, *_TIMES, TEXT, BPCHAR, BYTEA, ANYARRAY, ANYENUM, RECORD):
    for _name, _greatest in (("min", False), ("max", True)):
        _one_group = partial(_one_extreme, _greatest)
        _register = folding(_name, [_type], _type, typed=True, one_group=_one_group)
        _register(partial(_extreme, _greatest))
