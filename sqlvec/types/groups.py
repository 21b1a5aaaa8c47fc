"""How an aggregate function is told which rows belong together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from sqlvec.limits.pacing import over_numbers
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.registry import F, Form, function


class RowSets(Protocol):
    """Sets of rows that an associative operation can be folded over: groups, or window frames."""

    @property
    def result(self) -> Type: ...

    def sizes(self) -> Array:
        """Return how many rows each set has."""

    def fold(self, operation: np.ufunc, values: Array, identity: Value) -> Array:
        """Apply `operation` over each set's values in order, in the dtype of `values`."""

    def runs(self, rows: int) -> tuple[Array, Array]:
        """Return an order of the rows in which each set begins a run, and each row's run's start.

        Frames have one only if those that overlap start at the same row.
        """


@dataclass(frozen=True, slots=True)
class Groups:
    """Rows in groups.

    Row i is in group `ids[i]`. A group may be empty, and its rows are in aggregation order.
    """

    ids: Array
    count: int
    result: Type  # of the call, with any polymorphic type resolved

    def lists(self, column: Column) -> Iterator[list[Value]]:
        """Return the values of each group in turn."""
        values = (column if self.count == 1 else column.take(self.order())).tolist()
        ends = np.cumsum(self.sizes()).tolist()
        return (values[start:end] for start, end in pairwise([0, *ends]))

    def order(self) -> Array:
        """Return the rows of the first group, then of the second, and so on."""
        # numpy sorts 16-bit numbers by radix.
        ids = self.ids.astype(np.min_scalar_type(self.count))
        return over_numbers(len(ids), lambda: ids.argsort(kind="stable"))

    def runs(self, rows: int) -> tuple[Array, Array]:
        sizes = self.sizes()
        return self.order(), np.repeat(np.cumsum(sizes) - sizes, sizes)

    def sizes(self) -> Array:
        if self.count == 1:
            return np.array([len(self.ids)])
        return np.bincount(self.ids, minlength=self.count)

    def fold(self, operation: np.ufunc, values: Array, identity: Value) -> Array:
        results = np.full(self.count, identity, values.dtype)
        # `reduce` adds floats pairwise, which would round differently from PostgreSQL.
        if self.count == 1 and not (operation is np.add and values.dtype.kind == "f"):
            results[0] = operation.reduce(values, initial=identity)
        else:
            operation.at(results, self.ids, values)
        return results


# The implementations that accept any `RowSets`, and whether each needs `runs`.
FOLDING: dict[Callable[..., Any], bool] = {}


def folding(
    names: str, parameters: list[Type], result: Type, needs_runs: bool = False, **options: Any
) -> Callable[[F], F]:
    """Register an aggregate written for `RowSets`, which is as quick over a moving frame."""

    def register(run: F) -> F:
        FOLDING[run] = needs_runs
        return function(names, parameters, result, form=Form.AGGREGATE, **options)(run)

    return register


def aggregate(names: str, parameters: list[Type], result: Type, **options: Any) -> Callable[[F], F]:
    """Register an aggregate written for one group: it takes a list for each argument.

    An empty group gives NULL without a call.
    """

    def register(run: F) -> F:
        typed = options.get("typed")

        def one_group(types: tuple[Type, ...], *lists: list[Value]) -> Value:
            return None if not lists[0] else run(types, *lists) if typed else run(*lists)

        def on_groups(types: tuple[Type, ...], groups: Groups, *columns: Column) -> Column:
            lists = zip(*map(groups.lists, columns), strict=True)
            return Column.of(groups.result, [one_group(types, *group) for group in lists])

        settings = {**options, "typed": True, "form": Form.AGGREGATE, "one_group": one_group}
        function(names, parameters, result, **settings)(on_groups)
        return run

    return register
