"""AND, OR, CASE and COALESCE, whose later operands see only the rows left undecided.

SELECT CASE WHEN n <> 0 THEN total / n END FROM t WHERE kind = 'sum' AND raw::int > 0
"""

from collections.abc import Sequence

import numpy as np

from sqlvec.executor.batch import Batch, narrow
from sqlvec.executor.expressions import (
    Condition,
    Evaluator,
    Scope,
    build_condition,
    build_expression,
    truth,
)
from sqlvec.executor.run import Run
from sqlvec.sql import expressions as e
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, Repeated, concatenate


class _Undecided:
    """The rows of a batch that the operands so far have left for the next one."""

    __slots__ = ("batch", "rows")

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.rows: Array = np.arange(batch.size)

    def remove(self, positions: Array) -> Array:
        """Drop the rows at `positions`, and return where they were in the whole batch."""
        removed: Array = self.rows[positions]
        if len(positions):
            stays = np.ones(self.batch.size, bool)
            stays[positions] = False
            others = stays.nonzero()[0]
            self.batch, self.rows = self.batch.take(others), self.rows[others]
        return removed


@build_condition.register
def _all_of(expr: e.And, scope: Scope) -> Condition:
    first, *later = map(scope.condition, expr.operands)

    def test(batch: Batch, run: Run) -> Array:
        rows = first(batch, run)
        for term in later:
            if not len(rows):
                break
            rows = rows[term(narrow(batch, rows), run)]
        return rows

    return test


@build_condition.register
def _any_of(expr: e.Or, scope: Scope) -> Condition:
    terms = list(map(scope.condition, expr.operands))

    def test(batch: Batch, run: Run) -> Array:
        passed, rest = np.zeros(batch.size, bool), _Undecided(batch)
        for term in terms:
            if not rest.batch.size:
                break
            passed[rest.remove(term(rest.batch, run))] = True
        return passed.nonzero()[0]

    return test


def interleave(parts: Sequence[tuple[Array, Column]]) -> Column:
    """One column from several, each with the ascending positions of its rows."""
    if len(parts) == 1:
        return parts[0][1]
    rows = np.concatenate([rows for rows, _ in parts])
    positions = np.empty_like(rows)
    positions[rows] = np.arange(len(rows))
    return concatenate([_coded_if_label(column) for _, column in parts]).take(positions)


def _coded_if_label(column: Column) -> Column:
    """A label from one arm of a CASE as a dictionary entry, so that the result is coded too."""
    if not isinstance(column, Repeated) or column.dtype != OBJECT or column.value is None:
        return column
    return Coded(np.zeros(column.size, np.intp), Repeated(OBJECT, column.value, 1).values)


@build_expression.register
def _connective(expr: e.And | e.Or, scope: Scope) -> Evaluator:
    operands = list(map(scope.column, expr.operands))
    decisive = isinstance(expr, e.Or)  # the value that settles the result

    def evaluate(batch: Batch, run: Run) -> Column:
        settled, unknown = np.zeros((2, batch.size), bool)
        rest = _Undecided(batch)
        for operand in operands:
            if not rest.batch.size:
                break
            column = operand(rest.batch, run)
            if column.nulls is not None:
                unknown[rest.rows[column.nulls]] = True
            settled[rest.remove(truth(column, decisive).nonzero()[0])] = True
        return Column(settled if decisive else ~settled, unknown & ~settled)

    return evaluate


@build_expression.register
def _case(expr: e.Case, scope: Scope) -> Evaluator:
    conditions, results = map(scope.condition, expr.conditions), map(scope.column, expr.results)
    arms, default = list(zip(conditions, results, strict=True)), scope.column(expr.default)

    def evaluate(batch: Batch, run: Run) -> Column:
        parts: list[tuple[Array, Column]] = []
        rest = _Undecided(batch)
        for condition, result in arms:
            rows = condition(rest.batch, run)
            if len(rows) == rest.batch.size:
                return interleave([*parts, (rest.rows, result(rest.batch, run))])
            if len(rows):
                column = result(rest.batch.take(rows), run)
                parts.append((rest.remove(rows), column))
        return interleave([*parts, (rest.rows, default(rest.batch, run))])

    return evaluate


@build_expression.register
def _coalesce(expr: e.Coalesce, scope: Scope) -> Evaluator:
    *operands, last = map(scope.column, expr.operands)

    def evaluate(batch: Batch, run: Run) -> Column:
        parts: list[tuple[Array, Column]] = []
        rest = _Undecided(batch)
        for operand in operands:
            column = operand(rest.batch, run)
            if column.nulls is None or not column.nulls.any():
                return interleave([*parts, (rest.rows, column)])
            if len(rows := (~column.nulls).nonzero()[0]):
                parts.append((rest.remove(rows), column.take(rows)))
        return interleave([*parts, (rest.rows, last(rest.batch, run))])

    return evaluate
