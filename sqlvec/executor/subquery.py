"""Subqueries that the planner has not turned into joins.

    SELECT id, (SELECT max(at) FROM edits WHERE doc = d.id) FROM docs d
    WHERE owner NOT IN (SELECT id FROM banned)

A plan that reads nothing of the row runs once. Any other runs for each distinct outer value in a
batch, or for each row if it is volatile.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from itertools import pairwise, repeat
from typing import TypeVar

import numpy as np

from sqlvec import errors
from sqlvec.executor import spill
from sqlvec.executor.batch import Batch, gather, narrow
from sqlvec.executor.branches import interleave
from sqlvec.executor.expressions import (
    Condition,
    Evaluator,
    Scalar,
    Scope,
    build_condition,
    build_expression,
    truth,
)
from sqlvec.executor.limit import compile_head
from sqlvec.executor.matching import Matcher, RightSide
from sqlvec.executor.operator import Compiler, Operator
from sqlvec.executor.ordering import Codes, dense, first_rows, pack, stable_order
from sqlvec.executor.outer import exact_codes, remembered
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import column_ids
from sqlvec.planner.postponement import postpone_into_test
from sqlvec.sql.expressions import ColumnRef, Expr, IsNull, Subquery, SubqueryKind
from sqlvec.sql.plan import Plan, Project
from sqlvec.sql.tree import Node, children, free_columns, volatility
from sqlvec.types.aggregates.collecting import accumulate_arrays
from sqlvec.types.arrays import stacks
from sqlvec.types.base import Array, Type, Value
from sqlvec.types.column import Column, Repeated
from sqlvec.types.registry import Volatility

T = TypeVar("T")
Keep = Callable[[Scalar], Scalar]


@build_condition.register
def _true_rows(expr: Subquery, scope: Scope) -> Condition:
    evaluate = _compile(expr, scope, _compile_has_match)
    return lambda batch, run: truth(evaluate(batch, run)).nonzero()[0]


@build_expression.register
def _subquery(expr: Subquery, scope: Scope) -> Evaluator:
    return _compile(expr, scope, _compile_any)


def _compile(
    expr: Subquery, scope: Scope, compile_any: Callable[[Subquery, Scope, Keep], Evaluator]
) -> Evaluator:
    outer = dict(_types_of(free_columns(expr.plan) & scope.available, expr.plan))
    each_row = volatility(expr.plan) >= Volatility.VOLATILE

    def groups(batch: Batch) -> Codes:
        if each_row or batch.size == 1:
            return Codes(np.arange(batch.size), batch.size)
        keys = (exact_codes(type, batch.column(id)) for id, type in outer.items())
        return dense(pack(keys, batch.size))

    def bind_each(batch: Batch, groups: Codes, run: Run) -> Iterator[None]:
        """Make the outer values of each group current in turn."""
        firsts = first_rows(*groups)
        for values in zip(*(batch.column(id).take(firsts).tolist() for id in outer), strict=True):
            run.host.check_for_interrupt()
            run.outer.update(zip(outer, values, strict=True))
            yield

    keep: Keep = (lambda compute: compute) if outer else partial(remembered, expr.plan)

    if expr.kind is SubqueryKind.ANY:
        test = compile_any(expr, scope, keep)

        def test_each_group(batch: Batch, run: Run) -> Column:
            if not outer or not batch.size:
                return test(batch, run)
            numbers = groups(batch)
            order, ends = stable_order(numbers), np.bincount(numbers.values).cumsum().tolist()
            members = (order[start:end] for start, end in pairwise([0, *ends]))
            bound = zip(members, bind_each(batch, numbers, run), strict=True)
            return interleave([(rows, test(narrow(batch, rows), run)) for rows, _ in bound])

        return test_each_group

    value = keep(_compile_value(expr, scope.compiler))

    def evaluate(batch: Batch, run: Run) -> Column:
        if not outer or not batch.size:
            return Repeated(expr.type, value(run) if batch.size else None, batch.size)
        numbers = groups(batch)
        values = [value(run) for _ in bind_each(batch, numbers, run)]
        return Column.of(expr.type, values).take(numbers.values)

    return evaluate


def _types_of(ids: frozenset[int], node: Node) -> Iterator[tuple[int, Type]]:
    """Yield the ids and types of those outer columns, wherever `node` reads them."""
    if not ids.isdisjoint(free_columns(node)):
        if isinstance(node, ColumnRef):
            yield node.id, node.type
        for child in children(node):
            yield from _types_of(ids, child)


def _compile_value(expr: Subquery, compiler: Compiler) -> Scalar:
    plan = expr.plan
    if expr.kind is SubqueryKind.EXISTS:
        # Its select list is never evaluated: `EXISTS (SELECT 1 / 0)` is true.
        source = compiler.compile(plan.source) if isinstance(plan, Project) else None
        rows = compiler.compile(plan) if source is None else compiler.measure(plan, source)
        return lambda run: any(batch.size for batch in rows(run))
    head, column = compile_head(plan, compiler), plan.columns[0]

    def scalar(run: Run) -> Value:
        batches = (batch for batch in head(run, 2) if batch.size)
        found = [value for batch in batches for value in batch.column(column.id).tolist()]
        if len(found) > 1:
            raise errors.CardinalityViolation(
                "more than one row returned by a subquery used as an expression"
            )
        return found[0] if found else None

    if expr.kind is SubqueryKind.SCALAR:
        return scalar

    def array(run: Run) -> list[Value]:
        rows = spill.hold_all(head(run, None), [column.id])
        return rows.column(column.id).tolist() if rows.size else []

    return (lambda run: accumulate_arrays(array(run))) if stacks(column.type) else array


def _compile_parts(
    plan: Plan, source: Operator, arrange: Callable[[Batch, Run], T], keep: Keep
) -> Callable[[Run], Iterable[T]]:
    """Compile the rows of `plan`, arranged for look-ups.

    If they do not fit in memory they come in parts, which are read and arranged for each batch.
    """
    ids = column_ids(plan)

    def hold(run: Run) -> tuple[T] | spill.Tape:
        rows = spill.hold(source(run), ids)
        if not isinstance(rows, Batch):
            return spill.Tape(ids).write(rows)
        return (arrange(rows if rows.size else gather((), plan.columns), run),)

    held = keep(hold)

    def parts(run: Run) -> Iterable[T]:
        if isinstance(rows := held(run), spill.Tape):
            return map(arrange, spill.chunks_of(spill.hold(rows, ids), ids), repeat(run))
        return rows  # type: ignore[no-any-return]

    return parts


def _compile_has_match(expr: Subquery, scope: Scope, keep: Keep) -> Evaluator:
    """Compile a test that is true if some row passes, else false: a condition needs no NULLs."""
    plan, test = expr.plan, expr.test
    assert test is not None

    def compile(rows: Plan, source: Operator, test: Expr, compiler: Compiler) -> Evaluator:
        matcher = Matcher(test, scope.available, column_ids(rows), compiler)
        arranged = _compile_parts(rows, source, matcher.arrange, keep)

        def test_each_part(batch: Batch, run: Run) -> Column:
            found = np.zeros(batch.size, bool)
            for right in arranged(run) if batch.size else ():
                found |= matcher.has_match(batch, right, run)
            return Column(found)

        return test_each_part

    usual = compile(plan, scope.compiler.compile(plan), test, scope.compiler)
    if volatility(expr) >= Volatility.VOLATILE:
        return usual

    @cache
    def fallback() -> Evaluator:
        rows, stricter = postpone_into_test(plan, test)
        return compile(rows, Compiler().compile_fallback(rows), stricter, Compiler())

    def has_match(batch: Batch, run: Run) -> Column:
        if fallback not in run.scratch:
            try:
                return usual(batch, run)
            except errors.ROW_ERRORS:
                run.scratch[fallback] = True
        return fallback()(batch, run)

    return has_match


def _compile_any(expr: Subquery, scope: Scope, keep: Keep) -> Evaluator:
    """Compile ANY.

    It is true where the test is true for some row, else NULL where it is NULL for some.
    """
    assert expr.test is not None
    source = scope.compiler.compile(expr.plan)
    sides = scope.available, column_ids(expr.plan), scope.compiler
    is_true, is_null = Matcher(expr.test, *sides), Matcher(IsNull(expr.type, expr.test), *sides)
    only_keys = is_true.residual is None and not any(key.nulls_match for key in is_true.keys)

    def arrange(rows: Batch, run: Run) -> tuple[RightSide, RightSide]:
        """Return all the rows, and those that can make the test NULL for an operand that is not."""
        right = is_true.arrange(rows, run)
        if only_keys:
            rows = narrow(rows, _has_null(right.key_columns).nonzero()[0])
        return right, is_null.arrange(rows, run)

    arranged = _compile_parts(expr.plan, source, arrange, keep)

    def test(batch: Batch, run: Run) -> Column:
        if not batch.size:
            return Repeated(expr.type, False, 0)
        return reduce(_either, (test_part(batch, *part, run) for part in arranged(run)))

    def test_part(batch: Batch, right: RightSide, doubtful: RightSide, run: Run) -> Column:
        if only_keys and right.lookup is not None:
            operands = is_true.left_keys(batch, run)
            found, has_null = right.lookup.contains(operands), _has_null(operands)
            if len(operands) == 1:
                return Column(found, ~found if doubtful.rows.size else has_null)
        else:
            found, has_null = is_true.has_match(batch, right, run), np.zeros(batch.size, bool)
        unknown = np.zeros(batch.size, bool)
        everything = is_null.arrange(right.rows, run)
        for wanted, side in ((has_null, everything), (~has_null & ~found, doubtful)):
            if side.rows.size and len(rows := wanted.nonzero()[0]):
                unknown[rows] = is_null.has_match(narrow(batch, rows), side, run)
        return Column(found, unknown)

    return test


def _either(one: Column, other: Column) -> Column:
    found = truth(one) | truth(other)
    return Column(found, ~found & (one.null_mask() | other.null_mask()))


def _has_null(columns: Sequence[Column]) -> Array:
    return np.logical_or.reduce([column.null_mask() for column in columns])  # type: ignore[no-any-return]
