"""Set-returning functions, in FROM or in the select list.

    SELECT id, unnest(tags) FROM docs
    SELECT n FROM generate_series(1, 1000000000) n LIMIT 3

Results are drawn a batch at a time. Batches start small, in case a LIMIT needs no more.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat

import numpy as np

from sqlvec.executor.batch import BATCH_ROWS, Batch, Extended, pick
from sqlvec.executor.expressions import Scope
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.expressions import Call, Expr
from sqlvec.sql.plan import Columns, Unnest
from sqlvec.types.apply import implementation
from sqlvec.types.base import Array, Value
from sqlvec.types.column import Column
from sqlvec.types.registry import Form

_FIRST_BATCH_ROWS = 1024

# What one call returns for each row of a batch.
Results = Callable[[Batch, Run], Iterable[Iterable[Value]]]
# Results, each batch of them with the ascending positions of the rows that they came from.
Expanded = Iterator[tuple[Array, Batch]]


@build.register
def _unnest(plan: Unnest, compiler: Compiler) -> Operator:
    source, available = compiler.compile(plan.source), column_ids(plan.source)
    expand = compile_expansion(plan, available, compiler)

    def unnest(run: Run) -> Iterator[Batch]:
        for batch in source(run):
            for rows, results in expand(batch, run):
                yield Extended(pick(batch, rows), results.columns) if available else results

    return unnest


def compile_expansion(
    plan: Unnest, available: frozenset[int], compiler: Compiler
) -> Callable[[Batch, Run], Expanded]:
    """Return the calls of `plan`, for the rows of any batch that holds the columns `available`."""
    scope = Scope(available, compiler)
    calls = [_compile_call(call, scope) for call in plan.calls]

    def expand(batch: Batch, run: Run) -> Expanded:
        results = zip(*(call(batch, run) for call in calls), strict=True)
        for piece in _Expansion(plan).pieces(results):
            run.host.check_for_interrupt()
            yield piece

    return expand


def _compile_call(call: Expr, scope: Scope) -> Results:
    if not isinstance(call, Call) or call.function.form is not Form.SET:
        evaluate = scope.column(call)
        return lambda batch, run: zip(evaluate(batch, run).tolist())
    function = implementation(call.function, [argument.type for argument in call.arguments])
    arguments, strict = scope.columns(call.arguments), call.function.strict

    def unless_null(*values: Value) -> Iterable[Value]:
        return () if any(value is None for value in values) else function(*values)

    def results(batch: Batch, run: Run) -> Iterable[Iterable[Value]]:
        if not (columns := arguments(batch, run)):
            return (function() for _ in range(batch.size))
        skips = strict and any(column.nulls is not None for column in columns)
        return map(unless_null if skips else function, *(column.tolist() for column in columns))

    return results


class _Expansion:
    """Collects what the calls return for the rows of one batch, and cuts it into batches."""

    def __init__(self, plan: Unnest) -> None:
        self.plan = plan
        self.limit = _FIRST_BATCH_ROWS
        self.items: list[list[Value]] = [[] for _ in plan.calls]
        self.spans: list[tuple[int, int, int]] = []  # source row, items it gave before, and now

    def pieces(self, results: Iterable[tuple[Iterable[Value], ...]]) -> Expanded:
        for row, sets in enumerate(results):
            if len(sets) == 1 and isinstance(sets[0], range) and sets[0][256:]:
                if self.spans:
                    yield self._flush()
                yield from self._series(row, sets[0])
                continue
            iterators, before = list(map(iter, sets)), 0
            while True:
                held = len(self.items[0])
                for items, iterator in zip(self.items, iterators, strict=True):
                    items.extend(islice(iterator, self.limit - held))
                size = max(map(len, self.items))
                if len(sets) > 1:
                    for items in self.items:
                        items.extend(repeat(None, size - len(items)))
                if size > held:
                    self.spans.append((row, before, size - held))
                if size < self.limit:
                    break
                before += size - held
                yield self._flush()
        if self.spans:
            yield self._flush()

    def _series(self, row: int, numbers: range) -> Expanded:
        ((output,),), before = self.plan.outputs, 0
        while part := numbers[before : before + self.limit]:
            # A step times a count may wrap around, but then the sum wraps back.
            values = (np.arange(len(part)) * part.step + part.start).astype(output.type.dtype)
            yield self._piece(np.array([[row, before, len(part)]]), {output.id: Column(values)})
            before += len(part)

    def _flush(self) -> tuple[Array, Batch]:
        columns: dict[int, Column] = {}
        for call, outputs, items in zip(
            self.plan.calls, self.plan.outputs, self.items, strict=True
        ):
            columns |= _as_columns(call, outputs, items)
        spans, self.spans, self.items = self.spans, [], [[] for _ in self.items]
        return self._piece(np.array(spans), columns)

    def _piece(self, spans: Array, columns: dict[int, Column]) -> tuple[Array, Batch]:
        self.limit = min(8 * self.limit, BATCH_ROWS)
        rows, before, sizes = spans.T
        if self.plan.ordinality:
            starts = np.repeat(np.cumsum(sizes) - sizes - before, sizes)
            columns[self.plan.ordinality.id] = Column(np.arange(1, len(starts) + 1) - starts)
        rows = rows.repeat(sizes)
        return rows, Batch(len(rows), columns)


def _as_columns(call: Expr, outputs: Columns, items: list[Value]) -> dict[int, Column]:
    if len(outputs) == 1 and outputs[0].type == call.type:
        return {outputs[0].id: Column.of(outputs[0].type, items)}
    nulls = (None,) * len(outputs)
    fields = zip(*(nulls if item is None else item for item in items), strict=True)
    return {
        out.id: Column.of(out.type, values) for out, values in zip(outputs, fields, strict=True)
    }
