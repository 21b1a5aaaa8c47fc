"""Compiled pipelines: a plan of few rows as one generated Python function over plain values.

    SELECT c.body, d.title FROM chunks c JOIN documents d ON d.id = c.document WHERE c.id = $1

A batch operator costs tens of microseconds however few its rows are. Here that statement is two
B-tree probes and two reads, with nothing between them.

`placement.py` says which nodes run by rows, `generator.py` writes their code, and `pipeline.py`
runs it until the rows grow. The other modules each register some kinds of node or expression.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlvec.executor.batch import Batch
from sqlvec.executor.compiled import (  # noqa: F401
    aggregates,
    choices,
    ctes,
    expressions,
    joins,
    lock_rows,
    operators,
    scans,
    searches,
    subqueries,
    windows,
)
from sqlvec.executor.compiled.ctes import has_small_values
from sqlvec.executor.compiled.pipeline import EXECUTION, Input, Pipeline, Round
from sqlvec.executor.compiled.placement import saves_work
from sqlvec.executor.compiled.runtime import Row
from sqlvec.executor.compiled.writes import WritePipeline, write_of
from sqlvec.executor.operator import Compiler, Operator
from sqlvec.executor.run import Run
from sqlvec.planner.metrics import Metrics
from sqlvec.sql.plan import Plan

__all__ = ["EXECUTION", "Pipeline", "Round", "Row", "compile_pipelines", "has_small_values"]


def compile_pipelines(plan: Plan, metrics: dict[int, Metrics] | None) -> tuple[Pipeline, Operator]:
    """Return the pipeline of a whole statement, and the operator to run when that gives no rows.

    Each input of that operator, and of those below it, tries a pipeline of its own first.
    """
    compiler = _PipelineCompiler(metrics, root=plan)
    kind = WritePipeline if write_of(plan) else Pipeline
    pipeline = kind(plan, compiler)
    pipeline.is_whole = True
    return pipeline, compiler.compile(plan)


@dataclass(frozen=True)
class _PipelineCompiler(Compiler):
    root: Plan | None = None
    # By the id() of each node, since a pipeline and the operators above it may both ask for one.
    operators: dict[int, tuple[Plan, Operator]] = field(default_factory=dict)

    def compile(self, plan: Plan) -> Operator:
        if id(plan) not in self.operators:
            self.operators[id(plan)] = plan, super().compile(plan)
        return self.operators[id(plan)][1]

    def _build(self, plan: Plan) -> Operator:
        batches = super()._build(plan)
        if plan is self.root or not saves_work(plan):
            return batches
        pipeline = Input(plan, self)

        def operator(run: Run) -> Iterable[Batch]:
            batch = pipeline.batch(run)
            return batches(run) if batch is None else (batch,)

        return operator
