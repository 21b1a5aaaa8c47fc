"""A plan's generated function, and the choice on each run between that and the batch operators."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np

from sqlvec import errors
from sqlvec.executor.batch import Batch
from sqlvec.executor.compiled.ctes import define
from sqlvec.executor.compiled.generator import Generator, Layout
from sqlvec.executor.compiled.placement import Placement, can_run_again, reads_one_row
from sqlvec.executor.compiled.runtime import NeedsBatches, Row, RowChanged, column_of
from sqlvec.executor.operator import Compiler
from sqlvec.executor.run import Run
from sqlvec.sql.plan import Columns, Join, Plan, Recursion
from sqlvec.sql.tree import walk
from sqlvec.tables.workspace import View
from sqlvec.types.base import Array, Type
from sqlvec.types.column import Column

EXECUTION = "sqlvec.execution"

_MOST_NODES = 2000  # of a plan and its expressions; compiling more would seldom pay
_FORCED_BUDGET = 1_000_000
_LONGEST_PAUSE = 1024  # runs
_PAUSE_BEFORE_REGENERATING = 16  # by then a table has probably grown
_FINAL_ERRORS = (
    *(errors.QueryCanceled, errors.OutOfMemory, errors.AdminShutdown, errors.StatementTooComplex),
    *(errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure),
)

Function = Callable[[Run, list[Row] | None], list[Row]]


class Pipeline:
    """Runs a plan by rows for as long as that pays. It is generated when it is first run.

    It leaves no effect unless it finishes, so the batch operators can always start again. They do
    so after an error too: they alone decide whether a row that fails was needed.
    """

    is_whole = False  # whether its plan is the whole statement's

    def __init__(self, plan: Plan, compiler: Compiler) -> None:
        self.plan, self._compiler = plan, compiler
        self._function: Function | None = None
        self._waiting = 0  # runs that are left to the batches; negative for all
        self._pause = 0  # how many were, after the last hand-over

    @property
    def is_given_up(self) -> bool:
        return self._waiting < 0

    def rows(self, run: Run, given: list[Row] | None = None) -> list[Row] | None:
        """Return the rows, or None if the batch operators must find them."""
        if self._waiting:
            self._waiting -= 1
            return None
        if (function := self._function or self.generate(run)) is None:
            return None
        try:
            rows = function(run, given)
        except _FINAL_ERRORS:
            raise
        except RowChanged as change:  # which says nothing of the next run
            return None if change.is_deleted else self._with_latest_row(run)
        except (NeedsBatches, errors.Error):
            if run.host.settings.values[EXECUTION] != "rows":
                self._waiting, self._pause = self._pause, min(2 * self._pause + 1, _LONGEST_PAUSE)
                self._function = function if self._pause < _PAUSE_BEFORE_REGENERATING else None
            return None
        self._pause >>= 1
        return rows

    def _with_latest_row(self, run: Run) -> list[Row] | None:
        """Run again on the latest commit, if a changed row is all that the statement reads."""
        latest = run.host.workspace.view()
        if latest.base is run.view.base or not (self.is_whole and reads_one_row(self.plan)):
            return None
        run.view = latest
        run.scratch.clear()
        return self.rows(run)

    def generate(self, run: Run) -> Function | None:
        """Make the function, for tables of the size that they have in `run`, if there is one."""
        mode, plan = run.host.settings.values[EXECUTION], self.plan
        self._waiting = -1
        if mode == "batches" or sum(1 for _ in walk(plan)) > _MOST_NODES:
            return None
        placement = Placement(run.view, mode == "rows")
        if not self._may_start_again(run.view, placement):
            return None
        generator = Generator(placement, self._compiler, run.host.names())
        try:
            if (rows := self._write(generator)) is None:
                return None
            generator.code.line(f"return {rows}")
            generator.code.budget += _FORCED_BUDGET if mode == "rows" else 0
            function = generator.code.function()
        except (SyntaxError, RecursionError):  # it is nested more deeply than Python allows
            return None
        except NeedsBatches:
            return None
        function = self._guarded(function)
        if generator.publishes_ctes:
            function = _with_own_outer(function)
        if self._compiler.metrics is not None:
            function = _reporting(function, plan, self._compiler)
        self._function, self._waiting = function, 0
        return function

    def _may_start_again(self, view: View, placement: Placement) -> bool:
        return can_run_again(self.plan, view)

    def _guarded(self, function: Function) -> Function:
        """Return `function`, made to leave no effect if it raises."""
        return function

    def _write(self, generator: Generator) -> str | None:
        """Write the code, and return a variable for its rows, or None if it would save nothing."""
        if not generator.placement.by_rows(self.plan):
            return None
        return generator.values_of(self.plan, self.plan.columns)


class Round(Pipeline):
    """The step of a recursion, which is `given` the rows of the last round."""

    def __init__(self, recursion: Recursion, compiler: Compiler) -> None:
        super().__init__(recursion.step, compiler)
        self._recursion = recursion

    def _write(self, generator: Generator) -> str | None:
        define(generator, self._recursion.cte, "given", self._recursion.outputs)
        return super()._write(generator)


class Input(Pipeline):
    """The input of a batch operator. Its rows hold slots, for columns to be read on demand."""

    _layout: Layout

    def _write(self, generator: Generator) -> str | None:
        if not generator.placement.by_rows(self.plan):
            return None
        generator.need(self.plan.columns)
        generator.measured_outside = self.plan
        rows, self._layout, _ = generator.keep(self.plan, list)
        return rows if generator.operators > 1 or isinstance(self.plan, Join) else None

    def batch(self, run: Run) -> Batch | None:
        rows = self.rows(run)
        return None if rows is None else _KeptRows(rows, self.plan.columns, self._layout, run.view)


class _KeptRows(Batch):
    __slots__ = ("layout", "outputs", "rows", "view")

    def __init__(self, rows: list[Row], outputs: Columns, layout: Layout, view: View) -> None:
        self.size, self.columns = len(rows), {}
        self.rows, self.outputs, self.layout, self.view = rows, outputs, layout, view

    def take(self, rows: Array) -> Batch:
        kept = [*map(self.rows.__getitem__, rows.tolist())]
        return _KeptRows(kept, self.outputs, self.layout, self.view)

    def fetch(self, id: int) -> Column:
        variable, stored, is_padded = self.layout.bindings[id]
        values = [*map(itemgetter(self.layout.variables.index(variable)), self.rows)]
        if stored is None or not values:
            return Column.of(self._type_of(id), values)
        places = [place for place in values if place is not None] if is_padded else values
        if isinstance(stored, int):
            column = column_of(places, stored, self._type_of(id))
        else:
            column = self.view.table(stored[0]).read(stored[1], np.array(places, np.int64))
        if len(places) == len(values):
            return column
        return column.spread(np.array([place is not None for place in values]))

    def _type_of(self, id: int) -> Type:
        return next(column.type for column in self.outputs if column.id == id)


def _with_own_outer(function: Function) -> Function:
    """Wrap `function` to run with outer values of its own.

    An enclosing `With` may have the number of a recursion within, and be part way through.
    """

    def call(run: Run, given: list[Row] | None) -> list[Row]:
        outer, run.outer = run.outer, run.outer.copy()
        try:
            return function(run, given)
        finally:
            run.outer = outer

    return call


def _reporting(function: Function, plan: Plan, compiler: Compiler) -> Function:
    """Wrap `function` to undo its metrics if it hands over.

    Under EXPLAIN ANALYZE, the figures are those of the way that gave the rows.
    """
    nodes = [compiler.metrics_of(node) for node in walk(plan) if isinstance(node, Plan)]
    figures = [each for each in nodes if each is not None]

    def call(run: Run, given: list[Row] | None) -> list[Row]:
        before = [(each.loops, each.rows, each.seconds, each.details.copy()) for each in figures]
        try:
            rows = function(run, given)
        except BaseException:
            for each, (loops, count, seconds, details) in zip(figures, before, strict=True):
                each.loops, each.rows, each.seconds = loops, count, seconds
                each.details.clear()  # a search's report shares the dict
                each.details |= details
            raise
        figures[0].details["Compiled"] = "true"
        return rows

    return call
