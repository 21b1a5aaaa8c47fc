"""A plan's leaf whose rows are handed to it, by another operator or by the application."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlvec.executor.batch import Batch
from sqlvec.executor.operator import Compiler, Operator, build
from sqlvec.executor.run import Run
from sqlvec.sql.plan import Source


@dataclass(frozen=True, slots=True)
class Given(Source):
    """The rows last passed to `supply`."""

    def supply(self, run: Run, batches: Iterable[Batch]) -> Run:
        """Make these the rows of later calls in `run`."""
        run.scratch[Given, self.outputs] = batches
        return run


@build.register
def _given(plan: Given, compiler: Compiler) -> Operator:
    return lambda run: run.scratch[Given, plan.outputs]
