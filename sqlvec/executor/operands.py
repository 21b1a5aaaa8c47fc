"""The inputs of an operator that must see all its rows before it can yield any."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlvec.executor.batch import Batch, Extended
from sqlvec.executor.expressions import Evaluator, compile_expression
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.planner.analysis import column_ids
from sqlvec.sql.expressions import ColumnRef, Expr, SortKey
from sqlvec.sql.plan import Plan
from sqlvec.sql.tree import volatility
from sqlvec.types.registry import Volatility


class Operands:
    """The batches of a plan, with a column for each expression that has been added.

    Those are computed batch by batch, while their inputs are in the processor's cache.
    """

    def __init__(self, source: Plan, compiler: Compiler) -> None:
        self.used: dict[int, ColumnRef] = {}
        self._source, self._compiler = compiler.compile(source), compiler
        self._available, self._live = column_ids(source), compiler.liveness.of(source)
        self._computed: dict[int, Evaluator] = {}
        self._shared: dict[Expr, ColumnRef] = {}

    def add(self, expr: Expr) -> ColumnRef:
        """Return the column that will hold `expr`, which may read the columns added before it."""
        if isinstance(expr, ColumnRef) and expr.id in self._available:
            column = expr
        elif expr in self._shared:
            column = self._shared[expr]
        else:
            column = ColumnRef.new(expr.type, "operand")
            self._computed[column.id] = compile_expression(expr, self._available, self._compiler)
            self._available |= {column.id}
            if volatility(expr) < Volatility.VOLATILE:
                self._shared[expr] = column
        self.used[column.id] = column
        return column

    def ids(self, exprs: Iterable[Expr]) -> list[int]:
        return [self.add(expr).id for expr in exprs]

    def sort_keys(self, keys: Iterable[SortKey]) -> list[SortKey]:
        """Return the keys, with a column in place of each expression."""
        return [replace(key, expression=self.add(key.expression)) for key in keys]

    def live_ids(self) -> set[int]:
        """Return the columns that have been added, and those of the plan that anything reads."""
        return self._live | self.used.keys()

    def batches(self, run: Run) -> Iterable[Batch]:
        return self._extended(run) if self._computed else self._source(run)

    def _extended(self, run: Run) -> Iterator[Batch]:
        for batch in self._source(run):
            extended = Extended(batch, {})
            for id, evaluate in self._computed.items():
                extended.added[id] = extended.columns[id] = evaluate(extended, run)
            yield extended
