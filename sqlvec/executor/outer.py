"""Outer values: what a plan reads from enclosing rows and CTEs, and what may be kept meanwhile."""

from collections.abc import Callable, Hashable
from operator import is_
from typing import TypeVar
from weakref import WeakValueDictionary

import numpy as np

from sqlvec.executor.ordering import Codes, from_zero, pack
from sqlvec.executor.run import Run
from sqlvec.sql.tree import Node, free_columns, free_ctes
from sqlvec.types.base import OBJECT, Type, Value
from sqlvec.types.column import Coded, Column

T = TypeVar("T")


def cte_key(cte: int) -> int:
    """Return where a CTE's rows are in `Run.outer`, so that new rows count as a new outer value."""
    return -1 - cte


def remembered(node: Node, compute: Callable[[Run], T]) -> Callable[[Run], T]:
    """Cache `compute` for a run, until an outer value that `node` reads changes."""
    keys = [*free_columns(node), *map(cte_key, set(free_ctes(node)))]

    def recall(run: Run) -> T:
        # Identity is cheap, and unlike `=` it tells 1.0 from 1.00.
        inputs = [run.outer[key] for key in keys]
        kept: tuple[list[Value], T] | None = run.scratch.get(recall)
        if kept is None or not all(map(is_, inputs, kept[0])):
            kept = run.scratch[recall] = inputs, compute(run)
        return kept[1]

    return recall


class _Slot:
    """Where a value is in `Run.scratch`. It hashes by identity, which is quick."""


_slots = WeakValueDictionary[Hashable, _Slot]()


def shared_in_run(key: Hashable, compute: Callable[[Run], T]) -> Callable[[Run], T]:
    """Return `compute`, done once a run for all the callers that give an equal `key`."""
    slot = _slots.setdefault(key, _Slot())

    def recall(run: Run) -> T:
        if slot not in run.scratch:
            run.scratch[slot] = compute(run)
        return run.scratch[slot]  # type: ignore[no-any-return]

    return recall


def exact_key(type: Type, value: Value) -> Hashable:
    """Return a key that is equal for two values only if no function can tell them apart."""
    if value is None or isinstance(value, str | int):
        return value
    return type.encode(value) if type.dtype == OBJECT else repr(value)


def exact_codes(type: Type, column: Column) -> Codes:
    """Return codes that differ for values that are equal but not the same, as 1.0 and 1.00 are."""
    if isinstance(column, Coded):
        numbers = column.codes
    elif type.dtype != OBJECT:
        numbers = column.values.view(f"i{type.dtype.itemsize}")
    else:
        seen: dict[object, int] = {}
        keys = (exact_key(type, value) for value in column.tolist())
        numbers = np.array([seen.setdefault(key, len(seen)) for key in keys])
    nulls = Codes(column.null_mask().astype(np.int64), 2)
    return pack([nulls, from_zero(numbers.astype(np.int64))], column.size)
