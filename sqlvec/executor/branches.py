"""AND, OR, CASE and COALESCE, whose later operands see only the rows left undecided.

SELECT CASE WHEN n <> 0 THEN total / n END FROM t WHERE kind = 'sum' AND raw::int > 0

In a condition, an operand of AND that fails waits until the others have rejected what they can.
"""

from collections.abc import Container, Iterable, Sequence

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import ONE_ROW, Batch, narrow
from sqlvec.executor.expressions import (
    Condition,
    Evaluator,
    Scope,
    build_condition,
    build_expression,
    truth,
)
from sqlvec.executor.run import Run
from sqlvec.planner.postponement import Lenient
from sqlvec.sql import expressions as e
from sqlvec.sql.tree import conjuncts, has_effects
from sqlvec.types.base import OBJECT, Array
from sqlvec.types.column import Coded, Column, Repeated, concatenate
from sqlvec.types.registry import Volatility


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
    operands = conjuncts(expr)
    terms = list(map(scope.condition, operands))
    first, *later = terms
    once = {t for t, x in zip(terms, operands, strict=True) if has_effects(x)}

    def test(batch: Batch, run: Run) -> Array:
        term, rows = first, None
        try:
            rows = first(batch, run)
            for term in later:
                if not len(rows):
                    break
                rows = rows[term(narrow(batch, rows), run)]
            return rows
        except errors.ROW_ERRORS:
            if term in once:
                raise
        rows = np.arange(batch.size) if rows is None else rows
        # The term waits until the others have left it fewer rows.
        rows, failures = _try_each(terms[terms.index(term) + 1 :], batch, rows, run, once)
        return _settle([term, *failures], batch, rows, run)

    return test


def _try_each(
    terms: Iterable[Condition], batch: Batch, rows: Array, run: Run, once: Container[Condition] = ()
) -> tuple[Array, dict[Condition, errors.Error]]:
    """Return the `rows` that pass the terms which do not fail, and the errors of those which do."""
    failures: dict[Condition, errors.Error] = {}
    for term in terms:
        try:
            rows = rows[term(narrow(batch, rows), run)] if len(rows) else rows
        except errors.ROW_ERRORS as error:
            if term in once:
                raise
            failures[term] = error
    return rows, failures


def _settle(terms: Sequence[Condition], batch: Batch, rows: Array, run: Run) -> Array:
    """Return the `rows` that pass all of `terms`. Raise only for one that none of them rejects."""
    rows, failures = _try_each(terms, batch, rows, run)
    if not failures or not len(rows):
        return rows
    if len(failures) < len(terms):
        return _settle([*failures], batch, rows, run)
    if len(failures) == 1 or len(rows) == 1:
        raise failures[terms[0]]
    # Each may reject the rows for which another fails.
    run.host.check_for_interrupt()
    return np.concatenate([_settle(terms, batch, half, run) for half in np.array_split(rows, 2)])


@build_condition.register
def _lenient(expr: Lenient, scope: Scope) -> Condition:
    terms = list(map(scope.condition, conjuncts(expr.condition)))

    def test(batch: Batch, run: Run) -> Array:
        rows, failures = _try_each(terms, batch, np.arange(batch.size), run)
        return rows if len(rows) == batch.size else _try_each(failures, batch, rows, run)[0]

    return test


@build_expression.register
def _lenient_value(expr: Lenient, scope: Scope) -> Evaluator:
    return as_column(_lenient(expr, scope))


@build_condition.register
def _any_of(expr: e.Or, scope: Scope) -> Condition:
    terms = list(map(scope.condition, expr.operands))
    # PostgreSQL folds these before it reads a row, as in `raw::int > $1 OR $1 IS NULL`.
    fixed = [
        term
        for term, reads in zip(terms, map(scope.reads, expr.operands), strict=True)
        if not (reads.columns or reads.subquery) and reads.volatility < Volatility.VOLATILE
    ]

    def test(batch: Batch, run: Run) -> Array:
        passed, rest = np.zeros(batch.size, bool), _Undecided(batch)
        try:
            for term in terms:
                if not rest.batch.size:
                    break
                passed[rest.remove(term(rest.batch, run))] = True
        except errors.ROW_ERRORS:
            if not any(len(term(ONE_ROW, run)) for term in fixed):
                raise
            return np.arange(batch.size)
        return passed.nonzero()[0]

    return test


def as_column(condition: Condition) -> Evaluator:
    """Return an evaluator that is true for the rows that `condition` accepts, else false."""

    def evaluate(batch: Batch, run: Run) -> Column:
        passed = np.zeros(batch.size, bool)
        passed[condition(batch, run)] = True
        return Column(passed)

    return evaluate


def interleave(parts: Sequence[tuple[Array, Column]]) -> Column:
    """Return one column from several, each with the ascending positions of its rows."""
    if len(parts) == 1:
        return parts[0][1]
    rows = np.concatenate([rows for rows, _ in parts])
    positions = np.empty_like(rows)
    positions[rows] = np.arange(len(rows))
    return concatenate([_coded_if_label(column) for _, column in parts]).take(positions)


def _coded_if_label(column: Column) -> Column:
    """Make the label of one arm of a CASE a dictionary entry, so that the result is coded too."""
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
    match expr.operands:
        case (e.And() | e.Or() | e.Subquery() as test, e.Const(value=False)):
            return as_column(scope.condition(test))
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
