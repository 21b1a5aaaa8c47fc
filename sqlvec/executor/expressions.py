"""Compiles a bound expression into a closure, once.

An expression that reads the row becomes a function of a batch. One that does not becomes a
function of the run alone, which works on single values and never touches numpy. Either sees only
the rows that reach it, so only those can raise its errors.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from sqlvec.executor.batch import NO_ROWS, ONE_ROW, Batch, Extended
from sqlvec.executor.operator import Compiler
from sqlvec.executor.outer import exact_key, shared_in_run
from sqlvec.executor.run import Run
from sqlvec.sql import expressions as e
from sqlvec.sql.tree import children, free_columns, volatility, walk
from sqlvec.types.apply import on_columns, on_values
from sqlvec.types.base import OBJECT, Array, Type, Value
from sqlvec.types.casts import cast_volatility, converter
from sqlvec.types.column import Column, Repeated
from sqlvec.types.comparison import COMPARISONS
from sqlvec.types.registry import Volatility
from sqlvec.types.sizes import value_bytes

Evaluator = Callable[[Batch, Run], Column]
Condition = Callable[[Batch, Run], Array]  # the positions of the true rows, ascending
Scalar = Callable[[Run], Value]


def compile_expression(expr: e.Expr, available: frozenset[int], compiler: Compiler) -> Evaluator:
    """Compile an expression for batches that hold the columns `available`.

    Any other column is an outer reference.
    """
    return Scope(available, compiler).column(expr)


def compile_condition(expr: e.Expr, available: frozenset[int], compiler: Compiler) -> Condition:
    return Scope(available, compiler).condition(expr)


def compile_value(expr: e.Expr, compiler: Compiler) -> Scalar:
    """Compile an expression that reads no row."""
    return Scope(frozenset(), compiler).value(expr)


class Reads(NamedTuple):
    """What an expression depends on."""

    columns: frozenset[int] = frozenset()  # of the row or of outer rows
    parameters: bool = False
    volatility: Volatility = Volatility.IMMUTABLE
    subquery: bool = False


_NOTHING, _ONLY_PARAMETERS = Reads(), Reads(parameters=True)
_FEW_ROWS = 512
_WITH_NAN_LARGEST: dict[str, Callable[[Any, Any], Any]] = {
    ">": lambda values, value: ~(values <= value),
    ">=": lambda values, value: ~(values < value),
}


class Scope:
    """Compiles expressions over one set of columns."""

    def __init__(self, available: frozenset[int], compiler: Compiler) -> None:
        self.available = available
        self.compiler = compiler
        self.deriving = False  # whether this is inside an expression that goes through `derived`
        self._reads: dict[int, tuple[e.Expr, Reads]] = {}
        self._types: dict[int, Type] = {}  # of the columns that have been read

    def reads(self, expr: e.Expr) -> Reads:
        if isinstance(expr, e.Const):
            return _NOTHING
        if id(expr) not in self._reads:
            self._reads[id(expr)] = expr, self._analyse(expr)
        return self._reads[id(expr)][1]

    def _analyse(self, expr: e.Expr) -> Reads:
        own = Volatility.IMMUTABLE
        match expr:
            case e.Param():
                return Reads(parameters=True)
            case e.ColumnRef():
                self._types[expr.id] = expr.type
                return Reads(frozenset([expr.id]))
            case e.Subquery():
                # A volatile plan that reads nothing of the row still runs only once.
                own = volatility(expr.test) if expr.test else own
                return Reads(free_columns(expr), True, own, subquery=True)
            case e.Call(function=function) | e.Quantified(operator=function):
                own = max(function.volatility, Volatility.STABLE if function.costly else own)
            case e.Cast():
                own = cast_volatility(expr.operand.type, expr.type)
            case e.NewSnapshot():
                own = Volatility.VOLATILE
        parts = [self.reads(child) for child in children(expr) if isinstance(child, e.Expr)]
        columns = frozenset[int]().union(*(part.columns for part in parts))
        return Reads(
            columns - {expr.column.id} if isinstance(expr, e.Let) else columns,
            any(part.parameters for part in parts),
            max([own, *(part.volatility for part in parts)]),
            any(part.subquery for part in parts),
        )

    def varies(self, expr: e.Expr) -> bool:
        """Return whether two rows of one batch can differ in `expr`."""
        reads = self.reads(expr)
        volatile = reads.volatility >= Volatility.VOLATILE
        return volatile or not self.available.isdisjoint(reads.columns)

    def is_constant(self, expr: e.Expr) -> bool:
        """Return whether `expr` is the same in every run."""
        return self.reads(expr) == _NOTHING

    def value(self, expr: e.Expr) -> Scalar:
        match expr:
            case e.Const(value=value):
                return lambda run: value
            case e.Param(index=index):
                return lambda run: run.parameters[index]
            case e.ColumnRef(id=id):
                return lambda run: run.outer[id]
        compute = self._computed_value(expr)
        if self.is_constant(expr):
            return once(compute)
        # Such as `$1::vector` or `plainto_tsquery($2)`, which a statement may mention many times.
        is_built = expr.type.dtype == OBJECT and expr.type.category not in "SN"
        if is_built and self.reads(expr) == _ONLY_PARAMETERS:
            return shared_in_run((expr, isinstance(expr, e.Cast) and expr.explicit), compute)
        return compute

    def _computed_value(self, expr: e.Expr) -> Scalar:
        operands: Sequence[e.Expr]
        if isinstance(expr, e.Call):
            function, operands = expr.function, expr.arguments
        elif isinstance(expr, e.Cast):
            if (cast := converter(expr.operand.type, expr.type, expr.explicit)) is None:
                return self.value(expr.operand)
            function, operands = cast, [expr.operand]
        else:
            evaluate = build_expression(expr, self)
            return lambda run: evaluate(ONE_ROW, run).tolist()[0]
        call = on_values(function, [operand.type for operand in operands], expr.type)
        arguments = list(map(self.value, operands))
        return lambda run: call(*[argument(run) for argument in arguments])

    def column(self, expr: e.Expr) -> Evaluator:
        if not self.varies(expr):
            value, dtype = self.value(expr), expr.type.dtype
            return lambda batch, run: Repeated(
                dtype, value(run) if batch.size else None, batch.size
            )
        if not self.deriving and self._is_worth_deriving(expr):
            return self._derived(expr)
        return build_expression(expr, self)

    def columns(self, exprs: Iterable[e.Expr]) -> Callable[[Batch, Run], list[Column]]:
        evaluators = list(map(self.column, exprs))
        return lambda batch, run: [evaluate(batch, run) for evaluate in evaluators]

    def condition(self, expr: e.Expr) -> Condition:
        """Compile a filter. It is cheaper than `column`, since NULL need not be told from false."""
        if self.varies(expr):
            return build_condition(expr, self)
        value = self.value(expr)
        return lambda batch, run: np.arange(batch.size) if batch.size and value(run) else NO_ROWS

    def _is_worth_deriving(self, expr: e.Expr) -> bool:
        """Return whether `expr` is the part of an expression that stored rows should cache.

        Of `meta ->> 'lang' = $1` that is the left side, which serves whatever it is compared with.
        """
        reads = self.reads(expr)
        if not isinstance(expr, e.Call | e.Cast | e.Quantified | e.Case) or reads.subquery:
            return False
        if reads.volatility or len(reads.columns & self.available) != 1:
            return False
        if isinstance(expr, e.Quantified) and not self.varies(expr.array):
            return False
        if isinstance(expr, e.Cast) and not converter(expr.operand.type, expr.type, expr.explicit):
            return False
        (id,) = reads.columns & self.available
        if self._types[id].stored_dtype != OBJECT:
            return False
        if any(isinstance(node, e.Let) for node in walk(expr)):
            return False
        if not (reads.parameters or len(reads.columns) > 1 or expr.type.category == "B"):
            return True
        inner = [c for c in children(expr) if isinstance(c, e.Expr) and self.varies(c)]
        return any(
            isinstance(c, e.ColumnRef) or (c.type.dtype == OBJECT and c.type.category not in "SN")
            for c in inner
        )

    def _derived(self, expr: e.Expr) -> Evaluator:
        (id,) = self.reads(expr).columns & self.available
        self.deriving = True
        evaluate = build_expression(expr, self)
        self.deriving = False
        nodes = [node for node in walk(expr) if isinstance(node, e.Expr)]
        shape = shape_of(expr, id)
        inputs = [
            (node.type, self.value(node))
            for node in nodes
            if isinstance(node, e.Param) or (isinstance(node, e.ColumnRef) and node.id != id)
        ]

        def derive(batch: Batch, run: Run) -> Column:
            key = shape, tuple([exact_key(type, value(run)) for type, value in inputs])
            return batch.derived(
                id, key, lambda column: evaluate(Batch(column.size, {id: column}), run)
            )

        return derive


def shape_of(expr: e.Expr, column_id: int) -> Hashable:
    """Return a key that is equal for the same expression of one column, in any statement."""
    return tuple(_describe(node, column_id) for node in walk(expr) if isinstance(node, e.Expr))


def _describe(node: e.Expr, column_id: int) -> Hashable:
    """Return one node without its children, in terms that do not differ between statements."""
    detail: Hashable = None
    match node:
        case e.Const():
            detail = exact_key(node.type, node.value)
        case e.ColumnRef():
            detail = node.id == column_id
        case e.Call():
            detail = node.function
        case e.Cast():
            detail = node.explicit
        case e.Quantified():
            detail = node.operator, node.every
    operands = len(list(children(node)))
    return type(node).__name__, node.type.oid, node.type.modifier, detail, operands


def once(compute: Scalar) -> Scalar:
    """Return `compute`, whose first result serves every later run."""
    results: list[Value] = []

    def recall(run: Run) -> Value:
        if not results:
            results.append(compute(run))
            if run is not None:  # a cast of a literal is computed without one
                run.host.note_constant(value_bytes(results[0]))
        return results[0]

    return recall


def truth(column: Column, value: bool = True) -> Array:
    """Return a mask of the rows that are `value`, and so not NULL."""
    mask = column.values if value else ~column.values
    return mask if column.nulls is None else mask & ~column.nulls


@singledispatch
def build_expression(expr: e.Expr, scope: Scope) -> Evaluator:
    """Return the evaluator for one node, which compiles its operands with `scope`."""
    raise NotImplementedError(type(expr).__name__)


@singledispatch
def build_condition(expr: e.Expr, scope: Scope) -> Condition:
    evaluate = scope.column(expr)
    return lambda batch, run: truth(evaluate(batch, run)).nonzero()[0]


@build_condition.register
def _call_condition(expr: e.Call, scope: Scope) -> Condition:
    """Compile a call as a filter.

    A search tests a few rows at a time, so the usual comparisons skip a call's fixed costs.
    """
    evaluate, test = scope.column(expr), expr.function.single

    def scan(batch: Batch, run: Run) -> Array:
        return truth(evaluate(batch, run)).nonzero()[0]

    if expr.function.name in COMPARISONS and {a.type.name for a in expr.arguments} == {"float8"}:
        test = _WITH_NAN_LARGEST.get(expr.function.name, COMPARISONS[expr.function.name])
    elif test is None or test is not COMPARISONS.get(expr.function.name):
        return scan
    left, right = expr.arguments
    # Among objects, what stands in for a NULL may have no order.
    if scope.varies(right) or (left.type.dtype == OBJECT and expr.function.name != "="):
        return scan
    column_of, value_of = scope.column(left), scope.value(right)

    def compare(batch: Batch, run: Run) -> Array:
        if not 0 < batch.size <= _FEW_ROWS:
            return scan(batch, run)
        column, value = column_of(batch, run), value_of(run)
        if value is None:
            return NO_ROWS
        if value != value:  # NaN equals itself in SQL
            return scan(batch, run)
        return truth(Column(test(column.values, value), column.nulls)).nonzero()[0]

    return compare


@build_expression.register
def _column(expr: e.ColumnRef, scope: Scope) -> Evaluator:
    id = expr.id
    return lambda batch, run: batch.column(id)


@build_expression.register
def _call(expr: e.Call, scope: Scope) -> Evaluator:
    call = on_columns(expr.function, [argument.type for argument in expr.arguments], expr.type)
    arguments = list(map(scope.column, expr.arguments))
    return lambda batch, run: call([argument(batch, run) for argument in arguments], batch.size)


@build_expression.register
def _cast(expr: e.Cast, scope: Scope) -> Evaluator:
    operand = scope.column(expr.operand)
    function = converter(expr.operand.type, expr.type, expr.explicit)
    if function is None:
        return operand
    call = on_columns(function, [expr.operand.type], expr.type)
    return lambda batch, run: call([operand(batch, run)], batch.size)


@build_expression.register
def _not(expr: e.Not, scope: Scope) -> Evaluator:
    operand = scope.column(expr.operand)

    def evaluate(batch: Batch, run: Run) -> Column:
        column = operand(batch, run)
        return Column(~column.values, column.nulls)

    return evaluate


@build_expression.register
def _is_null(expr: e.IsNull, scope: Scope) -> Evaluator:
    operand = scope.column(expr.operand)
    return lambda batch, run: Column(operand(batch, run).null_mask())


@build_expression.register
def _let(expr: e.Let, scope: Scope) -> Evaluator:
    id, value = expr.column.id, scope.column(expr.value)
    body = compile_expression(expr.body, scope.available | {id}, scope.compiler)
    return lambda batch, run: body(Extended(batch, {id: value(batch, run)}), run)


@build_expression.register
def _new_snapshot(expr: e.NewSnapshot, scope: Scope) -> Evaluator:
    value = scope.column(expr.value)
    return lambda batch, run: value(batch, run.with_new_snapshot())
