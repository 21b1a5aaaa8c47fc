"""How an aggregate function is told which rows belong together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column
from sqlvec.types.registry import F, Form, function


@dataclass(frozen=True, slots=True)
class Groups:
    """Row i is in group `ids[i]`. A group may be empty, and its rows are in aggregation order."""

    ids: Array
    count: int
    result: Type  # of the call, with any polymorphic type resolved

    def lists(self, column: Column) -> Iterator[list[Value]]:
        """The values of each group in turn."""
        values = column.take(np.argsort(self.ids, kind="stable")).tolist()
        ends = np.cumsum(np.bincount(self.ids, minlength=self.count)).tolist()
        return (values[start:end] for start, end in pairwise([0, *ends]))


def aggregate(names: str, parameters: list[Type], result: Type, **options: Any) -> Callable[[F], F]:
    """Register an aggregate written for one group: it takes a list for each argument.

    An empty group gives NULL without a call.
    """

    def register(run: F) -> F:
        def on_groups(types: tuple[Type, ...], groups: Groups, *columns: Column) -> Column:
            first = (types,) if options.get("typed") else ()
            lists = zip(*map(groups.lists, columns), strict=True)
            return Column.of(groups.result, [run(*first, *g) if g[0] else None for g in lists])

        settings = {**options, "typed": True, "form": Form.AGGREGATE}
        function(names, parameters, result, **settings)(on_groups)
        return run

    return register
